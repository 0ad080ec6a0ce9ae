//! The runs that wait for their blocks within an instant.

use std::collections::BTreeMap;

use vipars_flow::{BlockId, Program};

use super::batch::{Lanes, has_any, join};
use super::merged::MergedBlocks;
use super::tile::{LANES, Mask};

/// Some runs at one block.
pub(super) struct Turn {
    pub block: BlockId,
    pub lanes: Lanes,
    /// A bound on the steps that any of them has taken in this instant.
    pub steps: u32,
}

/// A turn that is played with the code of merged blocks, and the index of its own block among those.
pub(super) type Pooled = (usize, Turn);

/// The turns that are due, in the order of their blocks' priorities.
#[derive(Default)]
pub(super) struct Queue(BTreeMap<((u32, u32, u32), BlockId), Turn>);

impl Queue {
    pub(super) fn push(&mut self, program: &Program, Turn { block, lanes, steps }: Turn) {
        let turn = Turn { block, lanes: Lanes::new(), steps };
        let turn = self.0.entry((program[block].priority, block)).or_insert(turn);
        turn.steps = turn.steps.max(steps);
        join(&mut turn.lanes, lanes);
    }

    pub(super) fn pop(&mut self) -> Option<Turn> {
        self.0.pop_first().map(|entry| entry.1)
    }

    /// Takes out of `own`, and out of the waiting turns of the blocks that are merged with it, the runs that are better
    /// played together. A block keeps a page only if it has that page to itself and fills at least half of it.
    pub(super) fn pool(&mut self, program: &Program, merged: &MergedBlocks, own: &mut Turn) -> Vec<Pooled> {
        let key = |block: BlockId| (program[block].priority, block);
        let mut waiting: Vec<_> =
            merged.members.iter().filter_map(|&block| self.0.remove(&key(block))).collect();
        if waiting.is_empty() {
            return Vec::new();
        }
        let mut turns: Vec<_> = std::iter::once(own).chain(&mut waiting).collect();
        let mut taken = vec![Lanes::new(); turns.len()];
        let page_count = turns[0].lanes.len();
        for page in 0..page_count {
            let mut present = turns.iter().map(|turn| turn.lanes[page]).filter(|mask| !mask.is_empty());
            if present.next().is_some_and(|mask| mask.count() < LANES / 2) || present.next().is_some() {
                for (turn, taken) in turns.iter_mut().zip(&mut taken) {
                    if !turn.lanes[page].is_empty() {
                        taken.resize(page_count, Mask::NONE);
                        taken[page] = std::mem::take(&mut turn.lanes[page]);
                    }
                }
            }
        }
        let pooled = turns.iter().zip(taken).filter(|(_, lanes)| !lanes.is_empty()).map(|(turn, lanes)| {
            let member = merged.members.partition_point(|&block| block < turn.block);
            (member, Turn { block: turn.block, lanes, steps: turn.steps })
        });
        let pooled = pooled.collect();
        self.0.extend(
            waiting.into_iter().filter(|turn| has_any(&turn.lanes)).map(|turn| (key(turn.block), turn)),
        );
        pooled
    }
}
