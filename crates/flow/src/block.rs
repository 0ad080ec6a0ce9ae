//! Blocks, which are like the basic blocks of a compiler. A block begins at a state of the processes in which some
//! numbers are unknown parameters. Its recording is the straight-line arithmetic that the rules then do, up to the end of
//! the instant or to a condition that depends on a parameter or a draw.

use rustc_hash::FxHashMap;
use smallvec::{SmallVec, smallvec};

use super::shared::Settled;
use super::{Context, Emission, Pause, State, System};
use crate::expr::graph::{Input, NodeId, Operation};
use crate::expr::{Check, Fault, Graph, Machine, Num};
use crate::network::{Event, Halt, Owner, Visitor};

/// The place of one number in a batch of states.
pub type Column = u32;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct BlockId(pub u32);

impl BlockId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// What a block assumes about the numbers of its state, as in constant propagation. Each is either a known constant or a
/// parameter, written as the node with the parameter's index. Numbers that are always equal share one parameter.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Pattern(Vec<Num>);

impl Pattern {
    fn of<K: std::hash::Hash + Eq>(numbers: impl Iterator<Item = Result<Num, K>>) -> Self {
        let mut parameters = FxHashMap::default();
        let mut parameter = |key| {
            let next = NodeId(parameters.len() as u32);
            Num::Node(*parameters.entry(key).or_insert(next))
        };
        Self(numbers.map(|number| number.unwrap_or_else(&mut parameter)).collect())
    }

    /// The narrowest pattern that admits these numbers.
    pub(super) fn new(numbers: &[Num]) -> Self {
        Self::of(numbers.iter().map(|&x| x.node().map_or(Ok(x), Err)))
    }

    /// The narrowest pattern that admits all that this one does, and these numbers too.
    pub(super) fn widened(&self, numbers: &[Num]) -> Self {
        Self::of(
            self.0.iter().zip(numbers).map(|(&old, &new)| {
                if old == new && old.known().is_some() { Ok(old) } else { Err((old, new)) }
            }),
        )
    }

    /// For each parameter, the index of the first number of the state that it stands for.
    pub(super) fn positions(&self) -> Vec<usize> {
        let mut positions = Vec::new();
        for (position, number) in self.0.iter().enumerate() {
            positions.extend((number.node() == Some(NodeId(positions.len() as u32))).then_some(position));
        }
        positions
    }
}

/// A state split into its mode and its numbers. The tags encode the mode: two states with equal tags differ only in
/// their numbers.
#[derive(Default)]
pub(super) struct FlatState {
    pub tags: Vec<u64>,
    pub numbers: Vec<Num>,
    pub owners: Vec<(Owner, usize)>,
}

impl Visitor for FlatState {
    fn tag(&mut self, tag: u64) {
        self.tags.push(tag);
    }

    fn number(&mut self, owner: Owner, component: usize, x: Num) -> Num {
        self.numbers.push(x);
        self.owners.push((owner, component));
        x
    }
}

/// Replaces every number of a state.
struct Rewrite<F>(F);

impl<F: FnMut(Num) -> Num> Visitor for Rewrite<F> {
    fn tag(&mut self, _: u64) {}

    fn number(&mut self, _: Owner, _: usize, x: Num) -> Num {
        (self.0)(x)
    }
}

/// Where runs go from a block.
#[derive(Clone, Debug)]
pub enum Edge {
    /// On to another block, in this instant or the next. `numbers` are all those of the state in which it is entered.
    To { block: BlockId, numbers: Vec<Num>, next_instant: bool },
    /// Every criterion and measure is decided, so the run need not go on.
    Retire,
    /// The model has an error.
    Fail(Fault),
}

/// The flow functions of a block.
#[derive(Clone, Debug)]
pub struct Recording {
    pub graph: Graph,
    pub checks: Vec<Check>,
    pub emissions: Vec<Emission>,
    /// New values of shared columns.
    pub stores: Vec<(Column, Num)>,
    /// Runs take the first edge where this is true, and else the second.
    pub condition: Num,
    pub edges: SmallVec<[Edge; 2]>,
    /// How many steps of the rules it stands for.
    pub steps: u32,
}

impl Recording {
    /// Every number that it reads from its graph.
    fn numbers(&mut self) -> impl Iterator<Item = &mut Num> {
        let checks = self.checks.iter_mut().flat_map(|check| [&mut check.guard, &mut check.violated]);
        let emissions =
            self.emissions.iter_mut().flat_map(|own| own.values.iter_mut().chain([&mut own.guard]));
        let edges = self.edges.iter_mut().flat_map(|edge| match edge {
            Edge::To { numbers, .. } => &mut numbers[..],
            Edge::Retire | Edge::Fail(_) => &mut [],
        });
        let stores = self.stores.iter_mut().map(|store| &mut store.1);
        checks.chain(emissions).chain(edges).chain(stores).chain([&mut self.condition])
    }

    /// Drops the nodes that nothing reads, which in a team are mostly the columns of other robots. It gives the new id of
    /// each node that is kept, by its old one.
    pub(crate) fn prune(&mut self) -> Vec<Option<NodeId>> {
        let roots: Vec<_> = self.numbers().map(|x| *x).collect();
        let ids = self.graph.retain_needed(roots);
        self.numbers().for_each(|x| *x = x.renumbered(&ids));
        ids
    }
}

#[derive(Clone)]
pub struct Block<'m> {
    pub state: State<'m>,
    pub(super) pattern: Pattern,
    /// For each number of the state, the variable or slot that it belongs to, and which of its components it is.
    pub owners: Vec<(Owner, usize)>,
    /// Blocks run in the order of these: the stage of the instant, the group, and a topological rank. The rank makes a
    /// block wait for all that lead to it, so that runs which took different paths execute it together.
    pub priority: (u32, u32, u32),
    /// The column of each parameter that is live.
    pub columns: Vec<Option<Column>>,
    /// Absent until some run needs it.
    pub recording: Option<Recording>,
}

impl Block<'_> {
    /// The recording of a block that some run has needed.
    pub fn recorded(&self) -> &Recording {
        self.recording.as_ref().expect("a round records its first block")
    }

    /// The owner of each parameter.
    pub fn parameters(&self) -> Vec<(Owner, usize)> {
        self.pattern.positions().into_iter().map(|position| self.owners[position]).collect()
    }

    /// The live columns that an edge into this block fills, and with which of its `numbers`.
    pub fn arguments(&self, numbers: &[Num]) -> Vec<(Column, Num)> {
        let arguments = self.pattern.positions().into_iter().zip(&self.columns);
        arguments.filter_map(|(position, column)| Some(((*column)?, numbers[position]))).collect()
    }
}

/// Records what follows from a state. `arrive` finds the block of each state that it leads to.
pub(super) fn record<'m>(
    system: &System<'m>,
    mut state: State<'m>,
    pattern: &Pattern,
    settled: &Settled,
    events: Option<&mut Vec<Event<'m>>>,
    mut arrive: impl FnMut(State<'m>, FlatState) -> (BlockId, Vec<Num>),
) -> Recording {
    let m = Machine::recording(system.overflow, system.draws).with_luck(&system.luck);
    let input = |input| m.record(Operation::Input(input), &[]);
    let mut entries = pattern
        .0
        .iter()
        .map(|&entry| entry.node().map_or(entry, |parameter| input(Input::Parameter(parameter.0))));
    state.visit(&mut Rewrite(|x| entries.next().unwrap_or(x)));
    let before =
        |column| settled.get(&column).map_or_else(|| input(Input::Shared(column)), |&x| Num::Known(x));
    for shared in &system.shared {
        let mut columns = shared.columns.clone();
        state.memory.set(shared.slot, shared.blank.map(&mut |x| columns.next().map_or(x, before)));
    }

    let mut context = Context { events, ..Context::new(system, &m) };
    let end = state.proceed(&mut context);
    let Context { emissions, steps, .. } = context;
    let mut stores = Vec::new();
    for shared in &system.shared {
        let numbers = state.memory.0.remove(&shared.slot).into_iter().flat_map(|value| value.leaves());
        stores.extend(shared.columns.clone().zip(numbers).filter(|&(column, x)| x != before(column)));
    }

    let (checks, graph) = (m.checks.into_inner(), m.graph.into_inner());
    let mut edge = |mut state: State<'m>, pause| {
        if pause == Pause::Decided {
            return Edge::Retire;
        }
        state.tidy(system);
        let mut flat = FlatState::default();
        state.visit(&mut flat);
        let (block, numbers) = arrive(state, flat);
        Edge::To { block, numbers, next_instant: pause == Pause::Instant }
    };
    let (condition, edges) = match end {
        Ok(pause) => (Num::TRUE, smallvec![edge(state, pause)]),
        Err(Halt::Cut) => (Num::TRUE, smallvec![edge(state, Pause::Turn)]),
        Err(Halt::Fault(fault)) => (Num::TRUE, smallvec![Edge::Fail(fault)]),
        Err(Halt::Fork(condition)) => {
            let arms = [(state.clone(), true), (state, false)].map(|(mut state, value)| {
                let settled = graph.consequences(condition, value);
                state.visit(&mut Rewrite(|x| simplified(&graph, &settled, x)));
                let pause = state.conclude(system).unwrap_or(Pause::Turn);
                edge(state, pause)
            });
            (condition, arms.into())
        }
    };
    Recording { graph, checks, emissions, stores, condition, edges, steps }
}

/// Simplifies a number on a branch where some conditions are known to be true or false.
fn simplified(graph: &Graph, settled: &FxHashMap<NodeId, bool>, mut x: Num) -> Num {
    while let Some(node) = x.node() {
        let selects = graph[node].operation == Operation::Select;
        let choice = graph[node]
            .operands
            .first()
            .filter(|_| selects)
            .and_then(|condition| settled.get(&condition.node()?));
        match (settled.get(&node), choice) {
            (Some(&value), _) => return value.into(),
            (_, Some(&first)) => x = graph[node].operands[if first { 1 } else { 2 }],
            _ => break,
        }
    }
    x
}
