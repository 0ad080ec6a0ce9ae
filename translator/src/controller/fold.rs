//! Types every link of a network, folds what is constant, and finds the mission by following the input of the drive node.

use std::collections::{HashMap, HashSet};

use indexmap::IndexSet;
use pars::{Diagnostic, Span};

use super::{Automaton, Controller, Node, State, Term, Value, inputs};
use crate::library::{Definition, Library};
use crate::network::{self, Link, Network, Source};
use crate::parsing::suggest;
use crate::signature::{Input, Type};

struct Folder<'a, 'n> {
    network: &'n Network<'a>,
    library: &'a Library,
    written: &'n HashSet<&'n str>,
    /// The folded value of each of the network's nodes, unless it has an error or has not been folded yet.
    values: Vec<Option<Value>>,
    terms: Vec<Term<'a>>,
    /// For each term, a node at or below it that changes the store or the world.
    actors: Vec<Option<Span>>,
    functions: HashMap<(&'a str, Vec<Value>), usize>,
    acts: HashMap<&'a str, bool>,
    idle_keys: IndexSet<String>,
    unsent: HashSet<String>,
    errors: Vec<Diagnostic>,
}

/// `written` holds the keys that anything can set in this robot's store.
pub(super) fn controller<'a>(
    network: &Network<'a>,
    library: &'a Library,
    written: &HashSet<&str>,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Controller<'a>, Vec<Diagnostic>> {
    let mut folder = Folder {
        network,
        library,
        written,
        values: vec![None; network.nodes.len()],
        terms: Vec::new(),
        actors: Vec::new(),
        functions: HashMap::new(),
        acts: HashMap::new(),
        idle_keys: IndexSet::new(),
        unsent: HashSet::new(),
        errors: Vec::new(),
    };
    for &index in &network.order {
        let node = &network.nodes[index];
        folder.values[index] = match (&node.automaton, library.node(node.procedure.text)) {
            (Some(automaton), _) => folder.automaton(node, automaton),
            (None, definition) => definition.and_then(|definition| folder.node(node, definition)),
        };
    }
    if !folder.errors.is_empty() {
        folder.errors.sort_by_key(|error| error.labels[0].0);
        return Err(folder.errors);
    }
    folder.finish(warnings).map_err(|error| vec![error])
}

impl<'a> Folder<'a, '_> {
    fn fail<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.errors.push(error);
        None
    }

    fn push(&mut self, term: Term<'a>, actor: Option<Span>) -> Value {
        self.terms.push(term);
        self.actors.push(actor);
        Value::Term(self.terms.len() - 1)
    }

    fn actor<'v>(&self, values: impl IntoIterator<Item = &'v Value>) -> Option<Span> {
        values.into_iter().flat_map(Value::terms).find_map(|term| self.actors[term])
    }

    fn link(&mut self, link: &Link<'a>, ty: &Type) -> Option<Value> {
        let (index, place) = match link.source {
            Source::Literal(word) => {
                return inputs::convert(word, link.name.text, ty, self.library)
                    .map_or_else(|e| self.fail(e), Some);
            }
            Source::Node(index, place) => (index, place),
        };
        let source = &self.network.nodes[index];
        let definition = self.library.node(source.procedure.text).filter(|_| source.automaton.is_none());
        let output = definition.map_or(&Type::Vector, |definition| &definition.signature.output);
        if ty.accepts(output) {
            return self.values[index].clone();
        }
        let (input, procedure) = (link.name.text, source.procedure.text);
        let message = format!("`{input}` has the type `{ty}`, but `{procedure}` gives `{output}`");
        self.fail(Diagnostic::error(message).at(place))
    }

    /// The values of all links of this name. Every error among them is reported.
    fn list(&mut self, node: &network::Node<'a>, name: &str, ty: &Type) -> Option<Vec<Value>> {
        let links = node.links.iter().filter(|link| link.name.text == name);
        links.map(|link| self.link(link, ty)).collect::<Vec<_>>().into_iter().collect()
    }

    fn refuse_strays(&mut self, node: &network::Node<'a>, known: &[&str]) -> Option<()> {
        let Some(stray) = node.links.iter().find(|link| !known.contains(&link.name.text)) else {
            return Some(());
        };
        let error =
            Diagnostic::error(format!("`{}` has no input `{}`", node.procedure.text, stray.name.text));
        self.fail(suggest(error.at(stray.name.span), stray.name.text, known.iter().copied()))
    }

    fn input(&mut self, node: &network::Node<'a>, input: &Input) -> Option<Value> {
        if let Some(key) = &input.fixed_key {
            return Some(Value::Text(key.clone()));
        }
        let mut values = self.list(node, &input.name, &input.ty)?;
        let error = |fault: &str| {
            let message = format!("the input `{}` of `{}` {fault}", input.name, node.procedure.text);
            Diagnostic::error(message).at(node.procedure.span)
        };
        match values.len() {
            _ if input.ty == Type::Unstated && values.iter().any(|value| matches!(value, Value::Text(_))) => {
                self.fail(error("is a string").hint("declare it as `text` or `key` in an `@node` line"))
            }
            0 if !input.is_list => self.fail(error("has no link")),
            1 if !input.is_list => values.pop(),
            _ if input.is_list || input.ty == Type::Unstated => Some(Value::List(values)),
            _ => self.fail(error("has several links")),
        }
    }

    fn node(&mut self, written: &network::Node<'a>, definition: &'a Definition) -> Option<Value> {
        let declared = &definition.signature.inputs;
        let linked = declared.iter().filter(|input| input.fixed_key.is_none());
        self.refuse_strays(written, &linked.map(|input| input.name.as_str()).collect::<Vec<_>>())?;
        let inputs: Vec<_> = declared.iter().map(|input| self.input(written, input)).collect();
        let inputs = inputs.into_iter().collect::<Option<_>>()?;
        let mut node = Node { definition, inputs, span: written.procedure.span };
        if node.is("COOP") {
            node.inputs = self.moving_members(&node)?;
        }
        if let Some(constant) = self.constant(&node) {
            return Some(constant);
        }
        let acts = *self.acts.entry(&definition.name).or_insert_with(|| self.library.acts(definition));
        let actor = acts.then_some(node.span).or_else(|| self.actor(&node.inputs));
        if definition.ports.is_none() {
            let fresh = self.terms.len();
            let term = *self.functions.entry((&definition.name, node.inputs.clone())).or_insert(fresh);
            if term != fresh {
                return Some(Value::Term(term));
            }
        }
        Some(self.push(Term::Node(node), actor))
    }

    /// A `COOP`'s inputs without the members that never move.
    fn moving_members(&mut self, coop: &Node) -> Option<Vec<Value>> {
        let [Value::List(members), Value::List(weights)] = &coop.inputs[..] else { return None };
        if members.len() != weights.len() {
            let message = format!("this `COOP` has {} members, but {} weights", members.len(), weights.len());
            return self.fail(Diagnostic::error(message).at(coop.span));
        }
        let pairs = members.iter().cloned().zip(weights.iter().cloned());
        let moving =
            pairs.filter(|(member, weight)| *member != Value::Still || self.actor([weight]).is_some());
        let (members, weights) = moving.unzip();
        Some(vec![Value::List(members), Value::List(weights)])
    }

    fn constant(&mut self, node: &Node) -> Option<Value> {
        if node.definition.is_custom {
            return None;
        }
        match (node.definition.name.as_str(), &node.inputs[..]) {
            ("NOOP", _) => Some(Value::Still),
            ("CONSTANT" | "STRING_TO_INT", [value]) => Some(value.clone()),
            ("COOP", [Value::List(members), _]) if members.is_empty() => Some(Value::Still),
            ("SCALE_VECTOR", [v, multiplier])
                if multiplier.real() == Some(0.0) && self.actor([v]).is_none() =>
            {
                Some(Value::Still)
            }
            ("DATABASE_DOUBLE" | "DATABASE_INT" | "DATABASE_BOOLEAN", [Value::Text(key), initial])
                if !self.written.contains(key.as_str()) =>
            {
                self.idle_keys.insert(key.clone());
                Some(initial.clone())
            }
            // This is not folded to `false`, which would remove the exit and make the waiting state look final.
            ("NOTIFIED_ONCE", [Value::Text(key)]) if !self.written.contains(key.as_str()) => {
                self.unsent.insert(key.clone());
                None
            }
            _ => None,
        }
    }

    fn automaton(&mut self, node: &network::Node<'a>, written: &network::Automaton) -> Option<Value> {
        self.refuse_strays(node, &["society", "triggers"])?;
        let lists = (self.list(node, "society", &Type::Vector), self.list(node, "triggers", &Type::Boolean));
        let (society, triggers) = (lists.0?, lists.1?);
        if society.len() != written.states.len() {
            let (states, links) = (written.states.len(), society.len());
            let message = format!("this FSA has {states} states, but {links} links to `society`");
            return self.fail(Diagnostic::error(message).at(node.name.span));
        }
        let actor = self.actor(society.iter().chain(&triggers));
        let mut states = Vec::new();
        for (state, behavior) in written.states.iter().zip(society) {
            let mut exits = Vec::new();
            for exit in &state.exits {
                let Some(trigger) = triggers.get(exit.trigger) else {
                    let message = format!(
                        "there is no trigger {}: the FSA's node has {}",
                        exit.trigger,
                        triggers.len()
                    );
                    return self
                        .fail(Diagnostic::error(message).at(exit.span).label(node.name.span, "this node"));
                };
                exits.extend((*trigger != Value::Bool(false)).then(|| (trigger.clone(), exit.target)));
            }
            states.push(State { label: state.label.clone(), span: state.span, behavior, exits });
        }
        Some(self.push(Term::Automaton(Automaton { states, start: written.start }), actor))
    }

    /// The wheels' term, and the names of the other actuators.
    fn actuators(&self, warnings: &mut Vec<Diagnostic>) -> Result<(usize, Vec<&'a str>), Diagnostic> {
        let (mut wheels, mut ignored) = (None, Vec::new());
        for &index in &self.network.actuators {
            let procedure = self.network.nodes[index].procedure;
            let output = self.library.node(procedure.text).map(|definition| &definition.signature.output);
            match (procedure.text, &self.values[index]) {
                ("DRIVE" | "DRIVE_W_SPIN", Some(Value::Term(term))) => {
                    if let Some((_, first)) = wheels.replace((*term, procedure.span)) {
                        let error = Diagnostic::error("the robot has two drive nodes").at(procedure.span);
                        return Err(error.label(first, "the first"));
                    }
                }
                (name, value) => {
                    if let Some(actor) = self.actor(value) {
                        let message = "unsupported: this node changes the store or the world, but does not feed the wheels";
                        return Err(Diagnostic::error(message)
                            .at(actor)
                            .label(procedure.span, "it feeds this"));
                    }
                    if output != Some(&Type::Void) {
                        let warning = Diagnostic::warning("this node is left out: nothing reads it");
                        warnings.push(warning.at(procedure.span));
                    }
                    ignored.push(name);
                }
            }
        }
        let none = || {
            let error = Diagnostic::error("this robot has no `DRIVE` or `DRIVE_W_SPIN` node");
            error.at(self.network.robot.span).hint("is the file cut off?")
        };
        ignored.sort_unstable();
        Ok((wheels.ok_or_else(none)?.0, ignored))
    }

    fn finish(mut self, warnings: &mut Vec<Diagnostic>) -> Result<Controller<'a>, Diagnostic> {
        let (wheels, ignored) = self.actuators(warnings)?;
        let Term::Node(drive) = &self.terms[wheels] else { unreachable!("a drive node is no FSA") };
        let mut drive = Node { inputs: drive.inputs.clone(), ..*drive };
        let at = drive.definition.signature.inputs.iter().position(|input| input.name == "v");
        let at = at.ok_or_else(|| Diagnostic::error("a drive node needs the input `v`").at(drive.span))?;
        let behavior = std::mem::replace(&mut drive.inputs[at], Value::Symbol("cnl_motion".to_owned()));
        let only = State {
            label: "Running".to_owned(),
            span: drive.span,
            behavior: behavior.clone(),
            exits: Vec::new(),
        };
        let mut mission = Automaton { states: vec![only], start: 0 };
        let top = behavior.terms().pop().map(|term| &mut self.terms[term]);
        let has_fsa = if let Some(Term::Automaton(top)) = top {
            mission = Automaton { states: std::mem::take(&mut top.states), start: top.start };
            true
        } else {
            false
        };
        self.idle_keys.sort();
        Ok(Controller {
            name: self.network.robot.text,
            rank: 0,
            terms: self.terms,
            drive,
            mission,
            has_fsa,
            broadcasts: IndexSet::new(),
            idle_keys: self.idle_keys,
            unsent: self.unsent,
            ignored,
        })
    }
}
