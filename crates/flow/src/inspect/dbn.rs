//! The dynamic Bayesian network: on what each variable of the next instant depends.
//!
//! A variable has one node over all modes, with the parents that it has in any of them.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::FxHashMap;
use serde::Serialize;

use super::equations::reachable;
use super::names::Names;
use crate::expr::Num;
use crate::expr::graph::{Input, NodeId, Operation};
use crate::{BlockId, Edge, Program, Recording};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// A variable or a mode as an instant begins.
    Before,
    Draw,
    /// The same as the instant ends.
    After,
    /// A criterion or a measure.
    Question,
}

pub(crate) type Dbn = DiGraph<(Kind, String), ()>;

type Parents = BTreeSet<NodeIndex>;

/// What a block depends on within an instant: the parents of each of its parameters, and those of the conditions that
/// lead to it.
#[derive(Clone, Default, PartialEq)]
struct Inflow {
    parameters: FxHashMap<String, Parents>,
    control: Parents,
}

struct Builder<'a> {
    program: &'a Program<'a, 'a>,
    names: &'a Names<'a>,
    dbn: Dbn,
    nodes: FxHashMap<(Kind, String), NodeIndex>,
    inflows: IndexMap<BlockId, Inflow>,
    /// The earliest stage and group that write each shared column.
    written: FxHashMap<u32, (u32, u32)>,
}

pub(super) fn build(program: &Program, names: &Names) -> Dbn {
    let (dbn, nodes, inflows, written) = Default::default();
    let mut builder = Builder { program, names, dbn, nodes, inflows, written };
    let blocks = reachable(program);
    for &(id, recording, begins) in &blocks {
        let when = (program[id].priority.0, program[id].priority.1);
        for &(column, _) in recording.stores.iter().filter(|_| when.0 > 0) {
            builder.written.entry(column).and_modify(|first| *first = when.min(*first)).or_insert(when);
        }
        let mut inflow = Inflow::default();
        if begins {
            let live = names.blocks[id.index()]
                .0
                .iter()
                .zip(&program[id].columns)
                .filter(|(_, column)| column.is_some());
            inflow.parameters.extend(
                live.map(|(name, _)| (name.clone(), [builder.node(Kind::Before, name.clone())].into())),
            );
            inflow.control.insert(builder.mode(Kind::Before, id));
        }
        builder.inflows.insert(id, inflow);
    }
    let mut stale: BTreeSet<_> = blocks.iter().map(|block| (program[block.0].priority, block.0)).collect();
    while let Some((_, id)) = stale.pop_first() {
        if let Some(recording) = &program[id].recording {
            stale.extend(
                builder.propagate(id, recording).into_iter().map(|target| (program[target].priority, target)),
            );
        }
    }
    builder.dbn
}

impl Builder<'_> {
    fn node(&mut self, kind: Kind, name: String) -> NodeIndex {
        *self.nodes.entry((kind, name)).or_insert_with_key(|key| self.dbn.add_node(key.clone()))
    }

    fn mode(&mut self, kind: Kind, block: BlockId) -> NodeIndex {
        self.node(
            kind,
            if self.program.starts.len() == 1 {
                "mode".into()
            } else {
                format!("mode {}", self.program[block].state.group)
            },
        )
    }

    fn link(&mut self, parents: &Parents, child: NodeIndex) {
        for &parent in parents.iter().filter(|&&parent| parent != child) {
            self.dbn.update_edge(parent, child, ());
        }
    }

    /// Carries a block's inflow to its outputs, and gives the blocks whose inflow has grown.
    fn propagate(&mut self, id: BlockId, recording: &Recording) -> Vec<BlockId> {
        let (inflow, graph, names) = (self.inflows[&id].clone(), &recording.graph, self.names);
        let told =
            recording.emissions.iter().filter_map(|emission| Some((names.subject(emission.kind)?, emission)));
        let arguments =
            recording.targets().flat_map(|(target, numbers, _)| self.program[target].arguments(numbers));
        let roots = arguments
            .chain(recording.stores.iter().copied())
            .map(|store| store.1)
            .chain([recording.condition]);
        let needed = graph.needs(roots.chain(
            told.clone().flat_map(|(_, emission)| emission.values.iter().copied().chain([emission.guard])),
        ));
        let mut all = vec![Parents::new(); graph.len()];
        for node in (0..).map(NodeId).zip(needed).filter_map(|(node, needed)| needed.then_some(node)) {
            let inherited = graph[node]
                .operands
                .iter()
                .filter_map(|x| x.node())
                .flat_map(|x| &all[x.0 as usize])
                .copied();
            all[node.0 as usize] = match graph[node].operation {
                Operation::Input(input @ Input::Parameter(_)) => {
                    inflow.parameters.get(&names.input(id, input)).cloned().unwrap_or_default()
                }
                Operation::Input(Input::Shared(column)) => {
                    let (stage, group, _) = self.program[id].priority;
                    let is_fresh = self
                        .written
                        .get(&column)
                        .is_some_and(|&first| first < (stage, group) && first.1 != group);
                    [self.node(if is_fresh { Kind::After } else { Kind::Before }, names.column(column))]
                        .into()
                }
                Operation::Draw(_) => {
                    let name = names.blocks[id.index()]
                        .1
                        .nodes
                        .get(&node)
                        .map_or("draw", |name| name.trim_start_matches('~'));
                    inherited.chain([self.node(Kind::Draw, name.into())]).collect()
                }
                _ => inherited.collect(),
            };
        }
        let parents = |x: Num, control: &Parents| {
            x.node().map_or(control.clone(), |node| &all[node.0 as usize] | control)
        };

        for (name, emission) in told {
            let question = self.node(Kind::Question, name);
            emission
                .values
                .iter()
                .chain([&emission.guard])
                .for_each(|&x| self.link(&parents(x, &inflow.control), question));
        }
        for &(column, x) in &recording.stores {
            let variable = self.node(Kind::After, names.column(column));
            self.link(&parents(x, &inflow.control), variable);
        }
        // A branch whose other edge ends the run does not influence the next mode.
        let forks = recording.edges.iter().all(|edge| matches!(edge, Edge::To { .. }));
        let control = parents(if forks { recording.condition } else { Num::TRUE }, &inflow.control);
        let mut grown = Vec::new();
        for (target, numbers, next_instant) in recording.targets() {
            let values = names.arguments(target, numbers).into_iter();
            let passes = |x| recording.input(x).is_some();
            let none = Parents::new();
            let values = values.map(|(name, x)| {
                (name, parents(x, if passes(x) && !forks { &none } else { &inflow.control }))
            });
            if next_instant {
                for (name, parents) in values {
                    let variable = self.node(Kind::After, name);
                    self.link(&parents, variable);
                }
                let mode = self.mode(Kind::After, id);
                self.link(&control, mode);
            } else if let Some(inflow) = self.inflows.get_mut(&target) {
                let before = inflow.clone();
                values.for_each(|(name, parents)| inflow.parameters.entry(name).or_default().extend(parents));
                inflow.control.extend(&control);
                grown.extend((*inflow != before).then_some(target));
            }
        }
        grown
    }
}
