//! Expands CDL's agents into nodes, as MissionLab's compiler would. Parameters are dynamically scoped.

use std::cell::Cell;
use std::collections::HashMap;
use std::rc::Rc;

use indexmap::{IndexMap, IndexSet};
use pars::{Diagnostic, FileId};

use super::{Agent, COMPILE, File, Input, Item, Value};
use crate::library::Library;
use crate::network::{Automaton, Exit, Link, MAX_DEPTH, Network, Node, Source, State};
use crate::parsing::{Word, suggest};

/// The most agents that one file may expand to. A `GoTo` with its trigger takes about 50.
const MAX_AGENTS: usize = 1_000_000;

/// The parameters of one agent, inside those of the agents around it.
struct Frame<'a, 'f> {
    parameters: Vec<Parameter<'a, 'f>>,
    /// Whether these are a library agent's defaults, which yield to any outer value.
    defaults: bool,
    outer: Scope<'a, 'f>,
}

struct Parameter<'a, 'f> {
    name: Word<'a>,
    value: &'f Value<'a>,
    used: Cell<bool>,
}

type Scope<'a, 'f> = Option<Rc<Frame<'a, 'f>>>;

struct Expander<'a, 'f> {
    instances: HashMap<&'a str, &'f Agent<'a>>,
    table: IndexMap<&'a str, &'f Agent<'a>>,
    table_file: FileId,
    library: &'f Library,
    /// The mission's agent that is being expanded, at which an error inside a library agent is reported.
    site: Word<'a>,
    nodes: Vec<Node<'a>>,
    /// The robot's instances that are already expanded, by their names and the frames that they were expanded in.
    shared: HashMap<(&'a str, Option<*const Frame<'a, 'f>>), Source<'a>>,
    frames: Vec<Rc<Frame<'a, 'f>>>,
    unknown: Vec<Word<'a>>,
    depth: usize,
    work: usize,
}

pub(super) fn team<'a>(
    mission: &File<'a>,
    table: &File<'a>,
    library: &Library,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Network<'a>>, Vec<Diagnostic>> {
    let mut instances = HashMap::new();
    for (name, agent) in &mission.instances {
        if instances.insert(name.text, agent).is_some() {
            return Err(vec![Diagnostic::error(format!("`{}` is defined twice", name.text)).at(name.span)]);
        }
    }
    let mut expander = Expander {
        instances,
        table: table.instances.iter().map(|(name, agent)| (name.text, agent)).collect(),
        table_file: table.architecture.span.file,
        library,
        site: mission.team.name,
        nodes: Vec::new(),
        shared: HashMap::new(),
        frames: Vec::new(),
        unknown: Vec::new(),
        depth: 0,
        work: 0,
    };
    let robots = expander.robots(&mission.team);
    if !expander.unknown.is_empty() {
        return Err(expander.unknown_agents());
    }
    warnings.extend(expander.unused_parameters());
    let robots = robots.map_err(|error| vec![error])?;
    let names: Vec<_> = robots.iter().map(|(name, _)| name.text).collect();
    let network = |(name, nodes): (Word<'a>, _)| {
        Network::new(name, names.iter().copied().filter(|other| *other != name.text).collect(), nodes)
    };
    robots.into_iter().map(network).collect::<Result<_, _>>().map_err(|error| vec![error])
}

impl<'a> Agent<'a> {
    fn inputs(&self) -> impl Iterator<Item = &Input<'a>> {
        self.items
            .iter()
            .flatten()
            .filter_map(|item| if let Item::Input(input) = item { Some(input) } else { None })
    }

    fn members(&self) -> impl Iterator<Item = &Agent<'a>> {
        self.items
            .iter()
            .flatten()
            .filter_map(|item| if let Item::Agent(agent) = item { Some(agent) } else { None })
    }

    fn is_group(&self) -> bool {
        self.name.text.is_empty()
    }

    /// The device of a binding point.
    fn binding(&self) -> Option<&Agent<'a>> {
        self.inputs().find_map(|input| match &input.value {
            Some(Value::Agent(device)) if input.name.text == "bound_to" => Some(device),
            _ => None,
        })
    }
}

impl<'a, 'f> Expander<'a, 'f> {
    fn robots(&mut self, team: &'f Agent<'a>) -> Result<Vec<(Word<'a>, Vec<Node<'a>>)>, Diagnostic> {
        let mut robots = Vec::new();
        for (vehicle, scope) in self.leaves(team, None)? {
            let named = vehicle.binding().and_then(|device| Some((device.label?, device)));
            let (Some((name, device)), "vehicle") = (named, vehicle.name.text) else {
                let error = Diagnostic::error("this is not a robot that is bound to a vehicle");
                return Err(error
                    .at(vehicle.name.span)
                    .hint("bind the mission to a robot in MissionLab's editor"));
            };
            let scope = self.enter(vehicle, scope, false);
            for member in device.members() {
                for (actuator, scope) in self.leaves(member, scope.clone())? {
                    self.agent(actuator, scope)?;
                }
            }
            self.shared.clear();
            robots.push((name, std::mem::take(&mut self.nodes)));
        }
        if robots.is_empty() {
            return Err(Diagnostic::error("the mission has no robot").at(team.name.span));
        }
        Ok(robots)
    }

    /// Bounds the depth and the size of the expansion, which also stops an agent that contains itself.
    fn nested<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T, Diagnostic>) -> Result<T, Diagnostic> {
        self.work += 1;
        if self.work > MAX_AGENTS {
            return Err(Diagnostic::error(format!("the mission expands to more than {MAX_AGENTS} agents"))
                .at(self.site.span));
        }
        if self.depth >= 2 * MAX_DEPTH {
            return Err(
                Diagnostic::error("this agent contains itself, or is nested too deep").at(self.site.span)
            );
        }
        self.depth += 1;
        let result = work(self);
        self.depth -= 1;
        result
    }

    /// The agents in a group, through inner groups and the names of instances.
    fn leaves(
        &mut self,
        agent: &'f Agent<'a>,
        scope: Scope<'a, 'f>,
    ) -> Result<Vec<(&'f Agent<'a>, Scope<'a, 'f>)>, Diagnostic> {
        self.site = agent.name;
        self.nested(|this| {
            if agent.items.is_none() {
                let instance = this.instances.get(agent.name.text).copied().ok_or_else(|| {
                    Diagnostic::error(format!("the file does not define `{}`", agent.name.text))
                        .at(agent.name.span)
                })?;
                return this.leaves(instance, scope);
            }
            if !agent.is_group() {
                return Ok(vec![(agent, scope)]);
            }
            let scope = this.enter(agent, scope, false);
            let members = agent.members().map(|member| this.leaves(member, scope.clone()));
            Ok(members.collect::<Result<Vec<_>, _>>()?.concat())
        })
    }

    /// The scope inside an agent. The inputs of a binding point act as parameters of its device.
    fn enter(&mut self, agent: &'f Agent<'a>, outer: Scope<'a, 'f>, defaults: bool) -> Scope<'a, 'f> {
        let binds = agent.binding().is_some();
        let parameter = |item: &'f Item<'a>| match item {
            Item::Parameter(name, value) => {
                Some(Parameter { name: *name, value: value.as_ref()?, used: false.into() })
            }
            Item::Input(input) if binds => {
                Some(Parameter { name: input.name, value: input.value.as_ref()?, used: true.into() })
            }
            _ => None,
        };
        let parameters: Vec<_> = agent.items.iter().flatten().filter_map(parameter).collect();
        if parameters.is_empty() {
            return outer;
        }
        let frame = Rc::new(Frame { parameters, defaults, outer });
        self.frames.push(Rc::clone(&frame));
        Some(frame)
    }

    fn agent(&mut self, agent: &'f Agent<'a>, scope: Scope<'a, 'f>) -> Result<Source<'a>, Diagnostic> {
        self.nested(|this| this.expand(agent, scope, false))
    }

    fn expand(
        &mut self,
        agent: &'f Agent<'a>,
        scope: Scope<'a, 'f>,
        defaults: bool,
    ) -> Result<Source<'a>, Diagnostic> {
        let name = agent.name;
        let in_table = name.span.file == self.table_file;
        if !in_table {
            self.site = name;
        }
        if let (None, false, Some(&instance)) = (&agent.items, in_table, self.instances.get(name.text)) {
            let key = (name.text, scope.as_ref().map(Rc::as_ptr));
            if let Some(&source) = self.shared.get(&key) {
                return Ok(source);
            }
            let source = self.agent(instance, scope)?;
            self.shared.insert(key, source);
            return Ok(source);
        }
        let scope = self.enter(agent, scope, defaults);
        let public = name.text.starts_with(|c: char| c.is_ascii_uppercase());
        if let Some(&definition) = self.table.get(name.text).filter(|_| in_table || public) {
            if let Some(input) = agent.inputs().next() {
                let message = format!("write a parameter of `{}` as `%{}`", name.text, input.name.text);
                return Err(Diagnostic::error(message).at(input.name.span));
            }
            return self.nested(|this| this.expand(definition, scope, definition.is_group()));
        }
        if agent.is_group() {
            let mut members = agent.members();
            let (Some(only), None) = (members.next(), members.next()) else {
                return Err(Diagnostic::error("this group must hold exactly one agent").at(name.span));
            };
            return self.agent(only, scope);
        }
        if let Some(device) = agent.binding() {
            return self.agent(device, scope);
        }
        let (automaton, links) = match name.text {
            "FSA" => self.automaton(agent, &scope).map(|(automaton, links)| (Some(automaton), links))?,
            _ if self.library.node(name.text).is_some() => (None, self.links(agent, &scope)?),
            _ => {
                self.unknown.push(name);
                (None, Vec::new())
            }
        };
        let procedure = if in_table { Word { span: self.site.span, ..name } } else { name };
        self.nodes.push(Node { name: procedure, procedure, automaton, links });
        Ok(Source::Node(self.nodes.len() - 1, procedure.span))
    }

    /// A node's links. The items of lists pair up by their indices.
    fn links(&mut self, agent: &'f Agent<'a>, scope: &Scope<'a, 'f>) -> Result<Vec<Link<'a>>, Diagnostic> {
        let index = |input: &Input<'a>| input.index.map(|index| index.text);
        let indices: IndexSet<_> = agent.inputs().map(index).collect();
        let mut inputs: Vec<_> = agent.inputs().collect();
        inputs.sort_by_key(|input| indices.get_index_of(&index(input)));
        let given = inputs.into_iter().filter_map(|input| Some((input.name, input.value.as_ref()?)));
        given.map(|(name, value)| Ok(Link { name, source: self.value(name, value, scope)? })).collect()
    }

    fn automaton(
        &mut self,
        agent: &'f Agent<'a>,
        scope: &Scope<'a, 'f>,
    ) -> Result<(Automaton, Vec<Link<'a>>), Diagnostic> {
        let mut states = IndexMap::new();
        let mut links = Vec::new();
        let mut rules = Vec::new();
        for input in agent.inputs() {
            match (input.name.text, input.index, &input.value) {
                ("rules", Some(from), Some(Value::Rule(trigger, to))) => rules.push((from, trigger, *to)),
                ("rules", _, None) => {}
                ("society", Some(state), Some(behavior)) => {
                    let label =
                        input.label.filter(|label| !label.is_empty()).unwrap_or(state.text).to_owned();
                    if states
                        .insert(state.text, State { label, span: state.span, exits: Vec::new() })
                        .is_some()
                    {
                        return Err(Diagnostic::error(format!("state `{}` is defined twice", state.text))
                            .at(state.span));
                    }
                    links.push(Link { name: input.name, source: self.value(input.name, behavior, scope)? });
                }
                _ => {
                    let message =
                        "expected `society[STATE] = behaviour` or `rules[STATE] = if [trigger] goto STATE`";
                    return Err(Diagnostic::error(message).at(input.name.span));
                }
            }
        }
        let number = |states: &IndexMap<&str, State>, state: Word| {
            states.get_index_of(state.text).ok_or_else(|| {
                let error =
                    Diagnostic::error(format!("the FSA has no state `{}`", state.text)).at(state.span);
                suggest(error, state.text, states.keys().copied())
            })
        };
        for (trigger, (from, condition, to)) in rules.into_iter().enumerate() {
            let (state, target) = (number(&states, from)?, number(&states, to)?);
            states[state].exits.push(Exit { trigger, target, span: from.span });
            links.push(Link {
                name: Word { text: "triggers", ..from },
                source: self.agent(condition, scope.clone())?,
            });
        }
        let start = number(&states, Word { text: "Start", ..agent.name })?;
        Ok((Automaton { states: states.into_values().collect(), start }, links))
    }

    fn value(
        &mut self,
        name: Word<'a>,
        value: &'f Value<'a>,
        scope: &Scope<'a, 'f>,
    ) -> Result<Source<'a>, Diagnostic> {
        match value {
            Value::Agent(agent) => self.agent(agent, scope.clone()),
            Value::Rule(..) => Err(Diagnostic::error("a rule belongs in an FSA's `rules`").at(name.span)),
            Value::Literal(literal) => match literal.text.trim().strip_prefix('^') {
                Some(pushed) => {
                    self.pushed(pushed.split_once('%').map_or(name.text, |(_, name)| name.trim()), scope)
                }
                None => Ok(Source::Literal(*literal)),
            },
        }
    }

    /// The value that the nearest enclosing agent gives a parameter, or else its default.
    fn pushed(&mut self, name: &str, scope: &Scope<'a, 'f>) -> Result<Source<'a>, Diagnostic> {
        let frames = std::iter::successors(scope.as_deref(), |frame| frame.outer.as_deref());
        let givers =
            frames.filter_map(|frame| Some((frame, frame.parameters.iter().rfind(|p| p.name.text == name)?)));
        let Some((frame, parameter)) = givers.min_by_key(|(frame, _)| frame.defaults) else {
            let error = Diagnostic::error(format!("`{}` needs the parameter `%{name}`", self.site.text));
            return Err(error.at(self.site.span));
        };
        parameter.used.set(true);
        self.nested(|this| this.value(parameter.name, parameter.value, &frame.outer))
    }

    fn unknown_agents(&self) -> Vec<Diagnostic> {
        let mut errors = IndexMap::new();
        for agent in &self.unknown {
            let fresh = || Diagnostic::error(format!("the agent `{}` is not known", agent.text));
            errors.entry(agent.text).or_insert_with(fresh).labels.push((agent.span, String::new()));
        }
        let known =
            || self.table.keys().copied().filter(|name| name.starts_with(|c: char| c.is_ascii_uppercase()));
        errors.into_iter().map(|(name, error)| suggest(error, name, known()).hint(COMPILE)).collect()
    }

    fn unused_parameters(&self) -> Vec<Diagnostic> {
        let mut used = IndexMap::new();
        for parameter in self.frames.iter().flat_map(|frame| &frame.parameters) {
            if parameter.name.span.file != self.table_file {
                *used.entry((parameter.name.span, parameter.name.text)).or_insert(false) |=
                    parameter.used.get();
            }
        }
        let unused = used.into_iter().filter(|(_, used)| !used);
        unused
            .map(|((place, name), _)| Diagnostic::warning(format!("no agent reads `%{name}`")).at(place))
            .collect()
    }
}
