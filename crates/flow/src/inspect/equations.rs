//! Blocks as equations.

use rustc_hash::{FxHashMap, FxHashSet};
use serde::Serialize;
use vipars_base::operator::{Binary, Unary};

use super::names::Names;
use crate::expr::graph::{NodeId, Operation, Probe, Variate};
use crate::expr::{Graph, Num};
use crate::{BlockId, Edge, Program, Recording};

/// A subexpression that is longer than this gets a line of its own.
const LONGEST: usize = 70;

/// One block.
#[derive(Serialize)]
pub struct Flow {
    pub block: usize,
    pub group: usize,
    /// Where the processes stand, if an instant can begin with it.
    pub mode: Option<String>,
    pub messages: Vec<String>,
    pub equations: Vec<String>,
    pub steps: Vec<Step>,
}

/// One exit of a block.
#[derive(Serialize)]
pub struct Step {
    /// The condition under which runs take it. The last exit takes all other runs, and has none.
    pub condition: Option<String>,
    /// Absent if the run ends.
    pub block: Option<usize>,
    pub next_instant: bool,
    pub error: Option<String>,
    pub assignments: Vec<String>,
}

/// The blocks that runs can reach, in the order in which they are found.
pub(super) fn reachable<'a>(program: &'a Program) -> Vec<(BlockId, &'a Recording, bool)> {
    let mut found: indexmap::IndexMap<_, _> = program.starts.iter().map(|&start| (start, true)).collect();
    let mut next = 0;
    while let Some((&id, _)) = found.get_index(next) {
        for (target, _, next_instant) in program[id].recording.iter().flat_map(Recording::targets) {
            *found.entry(target).or_default() |= next_instant;
        }
        next += 1;
    }
    found.into_iter().filter_map(|(id, begins)| Some((id, program[id].recording.as_ref()?, begins))).collect()
}

pub(super) fn flows(program: &Program, names: &Names) -> Vec<Flow> {
    let model = &program.system.loaded.model;
    let flows = reachable(program).into_iter().map(|(id, recording, begins)| {
        let arguments = |edge: &Edge| match edge {
            Edge::To { block, numbers, .. } => names.arguments(*block, numbers),
            _ => Vec::new(),
        };
        let emissions: Vec<_> = recording
            .emissions
            .iter()
            .filter_map(|emission| Some((names.subject(emission.kind)?, emission)))
            .collect();
        let told = emissions
            .iter()
            .flat_map(|(_, emission)| emission.values.iter().copied().chain([emission.guard]));
        let stored = recording
            .edges
            .iter()
            .flat_map(arguments)
            .map(|argument| argument.1)
            .chain(recording.stores.iter().map(|store| store.1));
        let mut writer = Writer::new(
            names,
            id,
            &recording.graph,
            told.chain(stored).chain([recording.condition]).collect(),
        );

        for (name, emission) in emissions {
            let value = emission.values.first().map_or("time".into(), |&x| writer.text(x, 0));
            writer.equations.push(format!("{name} = {value}, when {}", writer.text(emission.guard, 0)));
        }
        let assign = |(name, x): (String, Num), writer: &Writer| {
            Some(writer.text(x, 0)).filter(|value| *value != name).map(|value| format!("{name}' = {value}"))
        };
        let stores: Vec<_> = recording
            .stores
            .iter()
            .filter_map(|&(column, x)| assign((names.column(column), x), &writer))
            .collect();
        writer.equations.extend(stores);
        let steps = recording.edges.iter().enumerate().map(|(index, edge)| Step {
            condition: (index + 1 < recording.edges.len()).then(|| writer.text(recording.condition, 0)),
            block: if let Edge::To { block, .. } = edge { Some(block.index()) } else { None },
            next_instant: matches!(edge, Edge::To { next_instant: true, .. }),
            error: if let Edge::Fail(fault) = edge {
                Some(fault.brief(&program.system.loaded.sources))
            } else {
                None
            },
            assignments: arguments(edge)
                .into_iter()
                .filter_map(|argument| assign(argument, &writer))
                .collect(),
        });
        let (steps, state) = (steps.collect(), &program[id].state);
        let mode = begins.then(|| match state.network.describe(model).join(" ‖ ") {
            _ if program.starts.contains(&id) => "start".into(),
            mode if mode.is_empty() => "the criteria".into(),
            mode => mode,
        });
        Flow {
            block: id.index(),
            group: state.group,
            mode,
            messages: names.blocks[id.index()].1.messages.clone(),
            equations: writer.equations,
            steps,
        }
    });
    flows.collect()
}

struct Writer<'a> {
    names: &'a Names<'a>,
    /// Each node's text, and how tightly that binds.
    texts: FxHashMap<NodeId, (String, u8)>,
    equations: Vec<String>,
}

const ATOM: u8 = 9;

impl<'a> Writer<'a> {
    /// Writes all that the roots need. What has a name, is used twice or is long gets an equation.
    fn new(names: &'a Names, block: BlockId, graph: &Graph, roots: Vec<Num>) -> Self {
        let mut writer = Self { names, texts: FxHashMap::default(), equations: Vec::new() };
        let needed: Vec<_> = (0..)
            .map(NodeId)
            .zip(graph.needs(roots.iter().copied()))
            .filter_map(|(node, needed)| needed.then_some(node))
            .collect();
        let (mut used, mut twice) = (FxHashSet::default(), FxHashSet::default());
        let operands = needed.iter().flat_map(|&node| graph[node].operands.iter().copied());
        twice.extend(operands.chain(roots).filter_map(Num::node).filter(|&node| !used.insert(node)));
        let mut taken: FxHashSet<_> = names.blocks[block.index()].0.iter().cloned().collect();
        let mut temporaries = (1..).map(|number| format!("t{number}"));
        for node in needed {
            let (text, binding) = writer.operation(block, &graph[node].operation, &graph[node].operands);
            let is_plain = matches!(graph[node].operation, Operation::Input(_) | Operation::Tick);
            let is_draw = matches!(graph[node].operation, Operation::Draw(_));
            let name = names.blocks[block.index()].1.nodes.get(&node).filter(|_| !is_plain).cloned();
            let name = name.or_else(|| {
                (!is_plain && (is_draw || twice.contains(&node) || text.len() > LONGEST))
                    .then(|| temporaries.next())?
            });
            let Some(mut name) = name else {
                writer.texts.insert(node, (text, binding));
                continue;
            };
            while !taken.insert(name.clone()) {
                name.push('\'');
            }
            writer.equations.push(format!("{name} {} {text}", if is_draw { "~" } else { "=" }));
            writer.texts.insert(node, (name, ATOM));
        }
        writer
    }

    /// A number's text, in parentheses if it binds less tightly than `least`.
    fn text(&self, x: Num, least: u8) -> String {
        match x.node().map(|node| &self.texts[&node]) {
            Some((text, binding)) if *binding < least => format!("({text})"),
            Some((text, _)) => text.clone(),
            None => self.names.constant(x.known().unwrap_or_default()),
        }
    }

    fn operation(&self, block: BlockId, operation: &Operation, operands: &[Num]) -> (String, u8) {
        let at = |index: usize, least| self.text(operands[index], least);
        let list =
            |first: usize| (first..operands.len()).map(|index| at(index, 0)).collect::<Vec<_>>().join(", ");
        let text = match operation {
            Operation::Input(input) => self.names.input(block, *input),
            Operation::Tick => "k".into(),
            Operation::Unary(Unary::Not) => return (Unary::Not.written(at(0, 5)), 3),
            Operation::Unary(Unary::Negate) => return (Unary::Negate.written(at(0, 8)), 7),
            Operation::Unary(operator) => operator.written(at(0, 0)),
            Operation::Binary(operator) if operator.symbol().is_some() => {
                let binding = match operator {
                    Binary::Or => 1,
                    Binary::And => 2,
                    Binary::Less | Binary::Equal => 4,
                    Binary::Add | Binary::Subtract => 5,
                    Binary::Power => 8,
                    _ => 6,
                };
                return (
                    operator.written(at(0, binding + u8::from(binding % 4 == 0)), at(1, binding + 1)),
                    binding,
                );
            }
            Operation::Binary(operator) => operator.written(at(0, 0), at(1, 0)),
            Operation::Select => return (format!("if {} then {} else {}", at(0, 1), at(1, 1), at(2, 0)), 0),
            Operation::Lookup(table) => format!("[{} constants][{}]", table.len(), at(0, 0)),
            Operation::Probe(probe, _) => {
                let point = format!("({}, {})", at(1, 0), at(2, 0));
                match probe {
                    Probe::Distance => format!("distance({point}, region)"),
                    Probe::Margin => format!("clearance({point}, region)"),
                    Probe::NearestX => format!("nearest({point}, region).x"),
                    Probe::NearestY => format!("nearest({point}, region).y"),
                    Probe::Ray => format!("ray({point}, ({}, {}), region, {})", at(3, 0), at(4, 0), at(5, 0)),
                }
            }
            Operation::View(_) => format!("view({})", list(1)),
            Operation::Sight => format!("ray({}, ({}, {}))", at(0, 0), at(1, 0), at(2, 0)),
            Operation::Relate(comparison) => {
                let relations = (0..)
                    .zip(pars::model::RelationSet::NAMES)
                    .filter(|(bit, _)| comparison.relations.0 >> bit & 1 != 0);
                let relations: Vec<_> = relations.map(|relation| relation.1).collect();
                return (format!("{} and {}({})", at(0, 2), relations.join("|"), list(1)), 2);
            }
            Operation::Query(query) => {
                return (format!("if {} then {}({}) else 0", at(0, 1), query.name(), list(1)), 0);
            }
            Operation::Draw(draw) if matches!(draw.variate, Variate::Uniform | Variate::Discrete) => {
                "uniform(0, 1)".into()
            }
            Operation::Draw(_) => "normal(0, 1)".into(),
            Operation::Deadlock => format!("test_deadlock({})", list(0)),
            Operation::Call(call) => format!("nav2.{:?}({})", call.function(), list(1)),
            Operation::Result(index) => format!("{}[{index}]", at(0, ATOM)),
            Operation::Progress(_) => format!("progress({})", list(0)),
        };
        (text, ATOM)
    }
}
