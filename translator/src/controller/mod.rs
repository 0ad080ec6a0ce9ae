//! A robot's network as the writer needs it: checked against the library, with constants folded and equal
//! functions merged. Nothing in it depends on the names or the order of the file's nodes.

mod fold;
mod inputs;

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use pars::{Diagnostic, Sources, Span};

use crate::library::{Definition, Library};
use crate::literal::{Classes, Literal};
use crate::network::{Network, Source};
use crate::parsing::suggest;
use crate::signature::Type;

/// The most robots in one team.
const MAX_ROBOTS: usize = 100;

/// What feeds an input of a node: a constant, or the output of another node.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Value {
    /// A quantity, by the bits of its `f64`.
    Real(u64),
    Point(u64, u64),
    Whole(i64),
    Bool(bool),
    /// The output of a behaviour that never moves.
    Still,
    Classes(Classes),
    /// A value of a PARS enum.
    Symbol(String),
    /// A key of the store, or a string that nothing reads.
    Text(String),
    Term(usize),
    List(Vec<Value>),
}

impl Value {
    /// The terms directly in it.
    pub fn terms(&self) -> Vec<usize> {
        match self {
            Self::Term(term) => vec![*term],
            Self::List(items) => items.iter().flat_map(Self::terms).collect(),
            _ => Vec::new(),
        }
    }

    pub fn real(&self) -> Option<f64> {
        match self {
            Self::Real(bits) => Some(f64::from_bits(*bits)),
            _ => None,
        }
    }
}

/// A node or a nested automaton that is left after folding. [`Value::Term`] holds its index.
pub(crate) enum Term<'a> {
    Node(Node<'a>),
    Automaton(Automaton),
}

pub(crate) struct Node<'a> {
    pub definition: &'a Definition,
    /// In the order of the signature.
    pub inputs: Vec<Value>,
    pub span: Span,
}

impl Node<'_> {
    pub fn input(&self, name: &str) -> Option<&Value> {
        self.definition
            .signature
            .inputs
            .iter()
            .position(|input| input.name == name)
            .map(|at| &self.inputs[at])
    }

    /// Whether it is the built-in node of this name.
    pub fn is(&self, name: &str) -> bool {
        !self.definition.is_custom && self.definition.name == name
    }
}

pub(crate) struct Automaton {
    pub states: Vec<State>,
    pub start: usize,
}

pub(crate) struct State {
    pub label: String,
    /// Where the state is declared.
    pub span: Span,
    pub behavior: Value,
    /// Triggers and their targets, in the order of their priority. None is constantly false.
    pub exits: Vec<(Value, usize)>,
}

impl Automaton {
    /// The states that transitions can lead to, from the start on.
    pub fn reachable(&self) -> IndexSet<usize> {
        let mut found = IndexSet::from([self.start]);
        let mut next = 0;
        while let Some(&state) = found.get_index(next) {
            found.extend(self.targets(state));
            next += 1;
        }
        found
    }

    /// The other states that one transition can lead to.
    pub fn targets(&self, state: usize) -> IndexSet<usize> {
        self.states[state].possible_exits().iter().map(|(_, to)| *to).filter(|to| *to != state).collect()
    }
}

impl State {
    /// The exits up to the first that is always open.
    pub fn possible_exits(&self) -> &[(Value, usize)] {
        let certain = self.exits.iter().position(|(trigger, _)| *trigger == Value::Bool(true));
        &self.exits[..certain.map_or(self.exits.len(), |at| at + 1)]
    }
}

pub(crate) struct Controller<'a> {
    pub name: &'a str,
    /// Its number in MissionLab's team, from 0, which decides where it starts.
    pub rank: usize,
    /// Each after those that it reads.
    pub terms: Vec<Term<'a>>,
    /// The node that drives the wheels. Its input `v` is `mission`'s output.
    pub drive: Node<'a>,
    pub mission: Automaton,
    /// Whether an FSA feeds the wheels. If not, `mission` has one state, which drives from the first cycle.
    pub has_fsa: bool,
    /// The keys that it sends to its teammates.
    pub broadcasts: IndexSet<String>,
    /// The keys that it reads and nothing writes.
    pub idle_keys: IndexSet<String>,
    /// The messages that it awaits and nothing sends.
    pub unsent: HashSet<String>,
    /// The actuators that have no effect on the robot.
    pub ignored: Vec<&'a str>,
}

impl<'a> Controller<'a> {
    /// The terms that can run when these values are asked for, each once. Nested automata count if `deep`.
    pub fn cone<'v>(&self, roots: impl IntoIterator<Item = &'v Value>, deep: bool) -> IndexSet<usize> {
        let mut found: IndexSet<_> = roots.into_iter().flat_map(Value::terms).collect();
        let mut next = 0;
        while let Some(&term) = found.get_index(next) {
            match &self.terms[term] {
                Term::Node(node) => found.extend(node.inputs.iter().flat_map(Value::terms)),
                Term::Automaton(inner) if deep => found.extend(roots_of(inner).flat_map(Value::terms)),
                Term::Automaton(_) => {}
            }
            next += 1;
        }
        found
    }

    /// The nodes that can run when these values are asked for.
    pub fn nodes<'v>(&self, roots: impl IntoIterator<Item = &'v Value>) -> impl Iterator<Item = &Node<'a>> {
        self.cone(roots, true).into_iter().filter_map(|term| self.node(&Value::Term(term)))
    }

    /// All values that the mission can ask for.
    pub fn roots(&self) -> impl Iterator<Item = &Value> {
        roots_of(&self.mission).chain(&self.drive.inputs)
    }

    pub fn node(&self, value: &Value) -> Option<&Node<'a>> {
        match value {
            Value::Term(term) => match &self.terms[*term] {
                Term::Node(node) => Some(node),
                Term::Automaton(_) => None,
            },
            _ => None,
        }
    }

    /// Whether a term is an automaton or a node that is written as a process.
    pub fn is_process(&self, term: usize) -> bool {
        self.node(&Value::Term(term)).is_none_or(|node| node.definition.ports.is_some())
    }

    pub fn uses(&self, procedure: &str) -> bool {
        self.nodes(self.roots()).any(|node| node.definition.name == procedure)
    }
}

fn roots_of(automaton: &Automaton) -> impl Iterator<Item = &Value> {
    let states = automaton.reachable().into_iter().map(|state| &automaton.states[state]);
    states.flat_map(|state| {
        std::iter::once(&state.behavior).chain(state.exits.iter().map(|(trigger, _)| trigger))
    })
}

/// The robots' controllers, by rank.
pub(crate) fn team<'a>(
    networks: &[Network<'a>],
    library: &'a Library,
    sources: &Sources,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Controller<'a>>, Vec<Diagnostic>> {
    let mut errors: Vec<_> =
        networks.iter().flat_map(|network| unsupported(network, library, sources)).collect();
    errors.extend(roster(networks, warnings).err());
    if !errors.is_empty() {
        return Err(errors);
    }
    let keys: Vec<_> = networks.iter().map(|network| Keys::of(network, library)).collect();
    let numbers: Option<IndexSet<_>> =
        networks.iter().map(|network| robot_number(network.robot.text)).collect();
    let numbers = numbers.filter(|numbers| numbers.len() == networks.len());
    let mut team = Vec::new();
    for (index, network) in networks.iter().enumerate() {
        let written =
            keys.iter().flat_map(|keys| &keys.sent).chain(&keys[index].set).map(String::as_str).collect();
        let rank = numbers.as_ref().map_or(index, |numbers| numbers[index] - 1);
        match fold::controller(network, library, &written, warnings) {
            Ok(controller) => {
                team.push(Controller { rank, broadcasts: keys[index].sent.clone(), ..controller })
            }
            Err(found) => errors.extend(found),
        }
    }
    team.sort_by_key(|controller| controller.rank);
    if errors.is_empty() { Ok(team) } else { Err(errors) }
}

/// The N of `missionRobotN`, the name that MissionLab's editor gives.
fn robot_number(name: &str) -> Option<usize> {
    name.rsplit_once("Robot")?.1.parse().ok().filter(|number| (1..=MAX_ROBOTS).contains(number))
}

fn roster(networks: &[Network], warnings: &mut Vec<Diagnostic>) -> Result<(), Diagnostic> {
    if let Some(extra) = networks.get(MAX_ROBOTS) {
        return Err(Diagnostic::error(format!("a team has at most {MAX_ROBOTS} robots")).at(extra.robot.span));
    }
    let mut present = IndexMap::new();
    for robot in networks.iter().map(|network| network.robot) {
        if let Some(earlier) = present.insert(robot.text, robot.span) {
            let error = Diagnostic::error(format!("the robot `{}` is given twice", robot.text));
            return Err(error.at(robot.span).label(earlier, "first here"));
        }
    }
    let named = networks.iter().flat_map(|network| &network.teammates);
    for absent in named.filter(|name| !present.contains_key(*name)).collect::<IndexSet<_>>() {
        let message = format!("the teammate `{absent}` is left out: it sends no message, and nobody sees it");
        warnings.push(Diagnostic::warning(message).hint(format!("name `{absent}.cnl` too")));
    }
    Ok(())
}

/// An error for each procedure that the library lacks, with all its lines.
fn unsupported(network: &Network, library: &Library, sources: &Sources) -> Vec<Diagnostic> {
    const SHOWN: usize = 50;
    let mut uses = IndexMap::<_, Vec<_>>::new();
    for node in network.nodes.iter().filter(|node| node.automaton.is_none()) {
        if library.node(node.procedure.text).is_none() {
            uses.entry(node.procedure.text).or_default().push(node.procedure.span);
        }
    }
    let error = |(name, places): (&str, Vec<Span>)| {
        let source = sources.get(places[0].file);
        let line = |place: &Span| (source.text[..place.start as usize].matches('\n').count() + 1).to_string();
        let mut lines: Vec<_> = places.iter().take(SHOWN).map(line).collect();
        lines.extend((places.len() > SHOWN).then(|| format!("and {} more", places.len() - SHOWN)));
        let plural = if places.len() > 1 { "s" } else { "" };
        let error = Diagnostic::error(format!(
            "unsupported procedure `{name}`, at line{plural} {}",
            lines.join(", ")
        ));
        let nodes = library.names().filter(|name| library.node(name).is_some());
        suggest(error.at(places[0]), name, nodes)
            .hint("write it in PARS, and add it with `--nodes FILE.pars`")
    };
    uses.into_iter().take(pars::limits::DIAGNOSTICS).map(error).collect()
}

/// The keys that a robot's nodes can set in its own store, and in its teammates'.
#[derive(Default)]
struct Keys {
    set: HashSet<String>,
    sent: IndexSet<String>,
}

impl Keys {
    fn of(network: &Network, library: &Library) -> Self {
        let mut keys = Self::default();
        for node in &network.nodes {
            let Some(Definition { signature, ports: Some([_, outs]), .. }) =
                library.node(node.procedure.text)
            else {
                continue;
            };
            for input in signature.inputs.iter().filter(|input| input.ty == Type::Key) {
                let linked = node.links.iter().find(|link| link.name.text == input.name).and_then(|link| {
                    let Source::Literal(word) = link.source else { return None };
                    let Ok(Literal::Text(key)) = Literal::read(word) else { return None };
                    Some(key)
                });
                let key = input.fixed_key.clone().or(linked);
                keys.set.extend(key.clone().filter(|_| outs.contains(&input.name)));
                keys.sent.extend(key.filter(|_| outs.contains(&format!("{}_sent", input.name))));
            }
        }
        keys.sent.sort();
        keys
    }
}
