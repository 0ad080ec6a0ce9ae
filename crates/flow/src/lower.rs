//! Lowers the blocks that a round of exploration has found to the form that the kernel compiles: drops dead variables
//! and dead draws, gives the live variables columns, and orders the blocks.

use std::sync::Arc;

use indexmap::IndexMap;
use petgraph::graphmap::DiGraphMap;
use petgraph::visit::DfsPostOrder;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlockId, Column, Edge, Program, Recording, System};
use crate::expr::Num;
use crate::expr::graph::{Input, NodeId, Operation};
use crate::network::Owner;

/// How the columns of a batch are assigned to variables.
#[derive(Clone)]
pub(super) struct Layout {
    pub width: Column,
    /// For each shared column, whether some block reads it.
    pub read: Vec<bool>,
    /// Whether every block that can be reached has been recorded. Only then is liveness known for the whole program.
    pub complete: bool,
    /// Each group's own columns.
    own: Vec<Vec<Column>>,
    /// The column that each variable was last given. Giving it the same one in the next block saves a copy.
    homes: FxHashMap<(usize, Owner, usize), Column>,
}

impl Layout {
    pub(super) fn new(system: &System) -> Self {
        let width = system.shared_end();
        let own = vec![Vec::new(); system.group_count()];
        Self { width, read: vec![false; width as usize], complete: true, own, homes: FxHashMap::default() }
    }
}

impl Recording {
    /// The blocks that it leads to, each with the numbers of its state and whether it is in the next instant.
    pub(crate) fn targets(&self) -> impl Iterator<Item = (BlockId, &[Num], bool)> {
        self.edges.iter().filter_map(|edge| match edge {
            Edge::To { block, numbers, next_instant } => Some((*block, &numbers[..], *next_instant)),
            Edge::Retire | Edge::Fail(_) => None,
        })
    }

    /// The input that a number is, if it is one.
    pub fn input(&self, x: Num) -> Option<Input> {
        if let Operation::Input(input) = self.graph[x.node()?].operation { Some(input) } else { None }
    }
}

impl Program<'_, '_> {
    /// Lowers the blocks from `first` on, and gives each its recording if it has one.
    pub(super) fn lower(&mut self, first: BlockId, mut recordings: IndexMap<BlockId, Recording>) {
        recordings.sort_keys();
        let new = first.index()..self.blocks.len();
        if new.clone().any(|index| !recordings.contains_key(&BlockId(index as u32))) {
            self.layout.complete = false;
            self.layout.read.fill(true);
        }
        if self.layout.complete {
            self.drop_repeated_stores(&mut recordings);
        }
        self.find_live(first, &recordings);
        let mut callers = FxHashMap::default();
        for (&id, recording) in &recordings {
            for (target, numbers, _) in recording.targets().filter(|(target, ..)| *target > id) {
                callers.entry(target).or_insert((id, recording, numbers));
            }
        }
        for id in new.map(|index| BlockId(index as u32)) {
            self.assign_columns(id, callers.get(&id).copied());
        }
        self.rank(first, &recordings);
        for (id, mut recording) in recordings {
            recording.stores.retain(|&(column, _)| self.reads_shared(column));
            Arc::make_mut(&mut self.blocks[id.index()]).recording = Some(recording);
        }
    }

    /// Liveness analysis, backwards to a fixpoint. It marks each live parameter of the new blocks with a placeholder
    /// column. In a block that has not been recorded yet, all parameters count as live.
    fn find_live(&mut self, first: BlockId, recordings: &IndexMap<BlockId, Recording>) {
        for (index, block) in self.blocks.iter_mut().enumerate().skip(first.index()) {
            let open = !recordings.contains_key(&BlockId(index as u32));
            Arc::make_mut(block).columns = vec![open.then_some(0); block.pattern.positions().len()];
        }
        let mut callers = FxHashMap::<BlockId, Vec<BlockId>>::default();
        for (&id, recording) in recordings {
            recording.targets().for_each(|(target, ..)| callers.entry(target).or_default().push(id));
        }
        let mut stale: std::collections::BTreeSet<_> = recordings.keys().copied().collect();
        while let Some(id) = stale.pop_last() {
            let recording = &recordings[&id];
            let checks = recording.checks.iter().flat_map(|check| [check.guard, check.violated]);
            let emissions = recording
                .emissions
                .iter()
                .flat_map(|emission| emission.values.iter().copied().chain([emission.guard]));
            let stores = recording.stores.iter().copied().filter(|&(column, _)| self.reads_shared(column));
            let arguments =
                recording.targets().flat_map(|(target, numbers, _)| self[target].arguments(numbers));
            let roots = checks
                .chain(emissions)
                .chain(stores.chain(arguments).map(|store| store.1))
                .chain([recording.condition]);
            let needed = recording.graph.needs(roots);
            for node in (0..).map(NodeId).zip(needed).filter_map(|(node, needed)| needed.then_some(node)) {
                match recording.input(Num::Node(node)) {
                    Some(Input::Parameter(parameter)) if self[id].columns[parameter as usize].is_none() => {
                        Arc::make_mut(&mut self.blocks[id.index()]).columns[parameter as usize] = Some(0);
                        stale.extend(callers.get(&id).into_iter().flatten());
                    }
                    Some(Input::Shared(column))
                        if !std::mem::replace(&mut self.layout.read[column as usize], true) =>
                    {
                        let writes =
                            |recording: &Recording| recording.stores.iter().any(|store| store.0 == column);
                        stale.extend(
                            recordings.iter().filter(|(_, recording)| writes(recording)).map(|(id, _)| id),
                        );
                    }
                    _ => {}
                }
            }
        }
    }

    /// Gives each live parameter of a block a column. A value that is passed on unchanged from the block's first
    /// predecessor stays in its column, which saves a copy.
    fn assign_columns(&mut self, id: BlockId, caller: Option<(BlockId, &Recording, &[Num])>) {
        let block = &self[id];
        let (group, positions) = (block.state.group, block.pattern.positions());
        let live: Vec<_> =
            (0..positions.len()).filter(|&parameter| block.columns[parameter].is_some()).collect();
        let key = |parameter: usize| {
            (group, block.owners[positions[parameter]].0, block.owners[positions[parameter]].1)
        };
        let keys: Vec<_> = (0..positions.len()).map(key).collect();
        let passing = |parameter: usize| {
            let (caller, recording, numbers) = caller?;
            let Input::Parameter(source) = recording.input(numbers[positions[parameter]])? else {
                return None;
            };
            self[caller].columns[source as usize]
        };
        let (mut columns, mut taken) = (vec![None; positions.len()], FxHashSet::default());
        for &parameter in &live {
            columns[parameter] = passing(parameter).filter(|&column| taken.insert(column));
        }
        let layout = &mut self.layout;
        for &parameter in &live {
            let home = || layout.homes.get(&keys[parameter]).copied().filter(|&column| taken.insert(column));
            columns[parameter] = columns[parameter].or_else(home);
        }
        let mut free = layout.own[group].clone().into_iter().filter(|column| !taken.contains(column));
        for &parameter in &live {
            let column = columns[parameter].or_else(|| free.next()).unwrap_or_else(|| {
                layout.own[group].push(layout.width);
                layout.width += 1;
                layout.width - 1
            });
            columns[parameter] = Some(column);
            layout.homes.insert(keys[parameter], column);
        }
        Arc::make_mut(&mut self.blocks[id.index()]).columns = columns;
    }

    /// Ranks the new blocks so that, loops aside, each comes after all that lead to it within an instant.
    fn rank(&mut self, first: BlockId, recordings: &IndexMap<BlockId, Recording>) {
        let mut graph = DiGraphMap::<BlockId, ()>::new();
        for (&id, recording) in recordings {
            graph.add_node(id);
            graph.extend(
                recording
                    .targets()
                    .filter(|(.., next_instant)| !next_instant)
                    .map(|(target, ..)| (id, target)),
            );
        }
        let mut search = DfsPostOrder::empty(&graph);
        let mut rank = u32::MAX - first.0;
        for &root in recordings.keys() {
            search.move_to(root);
            while let Some(id) = search.next(&graph) {
                if id >= first {
                    rank -= 1;
                    Arc::make_mut(&mut self.blocks[id.index()]).priority.2 = rank;
                }
            }
        }
    }
}
