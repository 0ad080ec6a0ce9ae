//! What is known of the shared columns once all the blocks that write them are recorded. A column that always holds
//! one number need not be read, and a number that a column already holds need not be stored.

use std::collections::BTreeSet;

use indexmap::IndexMap;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{BlockId, Column, Program, Recording};
use crate::expr::graph::{Input, NodeId, Operation};
use crate::expr::{Num, Slot};
use crate::network::{GOES_ON, blocks_mission};

/// Shared columns that hold the same number in every run, whenever the observer looks.
pub(super) type Settled = FxHashMap<Column, f64>;

/// Shared columns, each with a number that it holds.
type Contents = FxHashSet<(Column, Num)>;

impl Program<'_, '_> {
    /// Whether this block only judges what other groups have done in the instant.
    pub(super) fn only_observes(&self, id: BlockId) -> bool {
        self[id].state.group == self.system.partition.groups.len() && !self.starts.contains(&id)
    }

    /// The shared columns that the observer can take to be constant, given the recordings of all blocks but its own.
    pub(super) fn find_settled(&self, recordings: &IndexMap<BlockId, Recording>) -> Settled {
        let mut stored = FxHashMap::<Column, FxHashSet<Num>>::default();
        for &(column, x) in recordings.values().flat_map(|recording| &recording.stores) {
            stored.entry(column).or_default().insert(x);
        }
        let at_start: Contents = self.starts.iter().flat_map(|id| &recordings[id].stores).copied().collect();
        let standings = self.system.shared.iter().filter(|shared| matches!(shared.slot, Slot::Standing(_)));
        let mut standings = standings.filter_map(|shared| stored.get(&shared.columns.start)).flatten();
        let is_never_blocked = !standings.any(|standing| standing.known().is_none_or(blocks_mission));
        let settled = self.system.shared.iter().filter_map(|shared| {
            let column = shared.columns.start;
            let value = match (shared.slot, stored.get(&column)) {
                (Slot::Stopped(_) | Slot::Aborted(_), None) => Num::FALSE,
                (Slot::Standing(_), _) if is_never_blocked => GOES_ON.into(),
                // Each group stores this in every instant.
                (Slot::Standing(_), Some(values)) if values.len() == 1 => *values.iter().next()?,
                (Slot::Published(_), _) if at_start.contains(&(column, Num::TRUE)) => Num::TRUE,
                _ => return None,
            };
            Some((column, value.known()?))
        });
        settled.collect()
    }

    /// Drops each store of what an earlier block of the same turn has stored, on every path. It needs the recordings
    /// of all blocks.
    pub(super) fn drop_repeated_stores(&self, recordings: &mut IndexMap<BlockId, Recording>) {
        // What the columns are known to hold when each block begins. Here node k stands for the block's parameter k.
        let mut entries: FxHashMap<_, _> = self.starts.iter().map(|&id| (id, Contents::default())).collect();
        let mut stale: BTreeSet<_> = self.starts.iter().copied().collect();
        while let Some(id) = stale.pop_first() {
            let recording = &recordings[&id];
            let written: FxHashSet<_> = recording.stores.iter().map(|store| store.0).collect();
            let mut contents = recording.contents(&entries[&id]);
            contents.retain(|(column, _)| !written.contains(column));
            contents.extend(&recording.stores);
            for (target, numbers, next_instant) in recording.targets() {
                // Between two turns another group may write.
                let same_turn = !next_instant && self[target].priority.0 == self[id].priority.0;
                let mut passed =
                    if same_turn { self.pass(&contents, target, numbers) } else { Contents::default() };
                let before = entries.get(&target);
                passed.retain(|content| before.is_none_or(|before| before.contains(content)));
                if before != Some(&passed) {
                    entries.insert(target, passed);
                    stale.insert(target);
                }
            }
        }
        for (id, recording) in recordings {
            let contents = entries.get(id).map(|entry| recording.contents(entry)).unwrap_or_default();
            recording.stores.retain(|store| !contents.contains(store));
        }
    }

    /// What the target of an edge knows of the columns: the constants, and the numbers that it gets as parameters.
    fn pass(&self, contents: &Contents, target: BlockId, numbers: &[Num]) -> Contents {
        let parameters: FxHashMap<_, _> = (self[target].pattern.positions().into_iter().zip(0..))
            .map(|(position, parameter)| (numbers[position], Num::Node(NodeId(parameter))))
            .collect();
        let name = |x: Num| if x.known().is_some() { Some(x) } else { parameters.get(&x).copied() };
        contents.iter().filter_map(|&(column, x)| Some((column, name(x)?))).collect()
    }
}

impl Recording {
    /// Restates what the columns hold when the block begins, with the nodes of its own graph for its parameters.
    fn contents(&self, entry: &Contents) -> Contents {
        let own = |x: Num| match x {
            Num::Known(_) => Some(x),
            Num::Node(NodeId(index)) => {
                self.graph.find(Operation::Input(Input::Parameter(index)), &[]).map(Num::Node)
            }
        };
        entry.iter().filter_map(|&(column, x)| Some((column, own(x)?))).collect()
    }
}
