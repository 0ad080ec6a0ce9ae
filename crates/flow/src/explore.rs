//! Finds the blocks of a system: the fixpoint of its port automata.
//!
//! States of one mode share a block, which keeps as constants the numbers on which they all agree. A round of
//! exploration goes on until no block changes or its budget is spent. What it leaves open is explored when some
//! run gets there, so a model with very many modes pays only for those that have probability.

use std::collections::BTreeSet;
use std::sync::Arc;

use indexmap::IndexMap;
use pars::Diagnostic;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::block::{self, FlatState, Pattern};
use super::lower::Layout;
use super::shared::Settled;
use super::{Block, BlockId, Column, Recording, State, System};
use crate::expr::{Fault, Num};

/// The most that all blocks together may hold, in recorded operations and numbers of states: about half a gigabyte.
const MOST_SIZE: usize = 6_000_000;

/// The first round goes on past its budget while no group has taken one part in so many of it. A large team is thus
/// explored once, and not again by each thread.
const GROUPS_PER_BUDGET: usize = 8;
/// A group with more blocks than this has them because its modes multiply.
const MANY_BLOCKS: usize = 1000;

/// The settings of exploration and of the kernel that trade one cost against another. None may change a result.
#[derive(Clone, Copy, Debug)]
pub struct Policy {
    /// The budget of the first round of exploration, in the unit of `MOST_SIZE`. Later rounds get a hundredth of it.
    pub first_round: usize,
    /// The kernel looks for inputs on which all runs agree once in so many turns of a block.
    pub uniform_period: u32,
    /// Whether it uses the code that it compiles for such inputs only where that is clearly cheaper.
    pub uniform_must_pay: bool,
}

impl Policy {
    /// What users get. Tests also use settings that make small programs take the paths of large ones.
    pub const SHIPPED: Self = Self { first_round: 2_000_000, uniform_period: 16, uniform_must_pay: true };
}

/// The blocks that have been found. Clones share them, and go on growing by themselves.
#[derive(Clone)]
pub struct Program<'s, 'm> {
    pub system: &'s System<'m>,
    pub blocks: Vec<Arc<Block<'m>>>,
    /// Where each group begins.
    pub starts: Vec<BlockId>,
    pub(super) layout: Layout,
    settled: Option<Settled>,
    modes: FxHashMap<Arc<[u64]>, SmallVec<[BlockId; 1]>>,
    size: usize,
}

impl<'m> std::ops::Index<BlockId> for Program<'_, 'm> {
    type Output = Block<'m>;

    fn index(&self, id: BlockId) -> &Block<'m> {
        &self.blocks[id.index()]
    }
}

/// A recording's part of `MOST_SIZE`. Each operation counts once more for the kernel's code.
fn recorded_size(recording: &Recording) -> usize {
    2 * recording.graph.len()
}

/// The blocks that may still change.
struct Round {
    /// Blocks from this one on are new.
    first: BlockId,
    stale: BTreeSet<BlockId>,
}

impl<'s, 'm> Program<'s, 'm> {
    pub fn new(system: &'s System<'m>) -> Result<Self, Fault> {
        let (blocks, starts, modes) = Default::default();
        let mut program =
            Self { system, blocks, starts, layout: Layout::new(system), settled: None, modes, size: 0 };
        let mut round = Round { first: BlockId(0), stale: BTreeSet::new() };
        for group in 0..system.group_count() {
            let (mut state, mut flat) = (State::start(system, group), FlatState::default());
            state.visit(&mut flat);
            let start = program.arrive(&mut round, state, flat).0;
            program.starts.push(start);
        }
        program.explore(round, system.policy.first_round)?;
        Ok(program)
    }

    /// How many columns its states take.
    pub fn width(&self) -> usize {
        self.layout.width as usize
    }

    /// Whether every block that can be reached has been recorded.
    pub(crate) fn is_complete(&self) -> bool {
        self.layout.complete
    }

    /// Whether any block reads this shared column.
    pub(crate) fn reads_shared(&self, column: Column) -> bool {
        self.layout.read[column as usize]
    }

    /// The columns that will be read of a run that waits at these blocks: theirs, then the shared ones.
    pub fn state_columns(&self, blocks: &[BlockId], columns: &mut Vec<Column>) {
        columns.clear();
        columns.extend(blocks.iter().flat_map(|&block| self[block].columns.iter().flatten()));
        columns.extend(self.system.lasting_columns().filter(|&column| self.reads_shared(column)));
    }

    /// The shared columns that a block may treat as constants.
    pub(super) fn settled(&self, id: BlockId) -> Settled {
        self.settled.as_ref().filter(|_| self.only_observes(id)).cloned().unwrap_or_default()
    }

    /// Records a block that an earlier round left open. All other blocks that this records are new ones.
    pub fn extend(&mut self, id: BlockId) -> Result<(), Fault> {
        self.explore(
            Round { first: BlockId(self.blocks.len() as u32), stale: BTreeSet::from([id]) },
            self.system.policy.first_round / 100,
        )
    }

    fn explore(&mut self, mut round: Round, budget: usize) -> Result<(), Fault> {
        let mut recordings = IndexMap::<BlockId, Recording>::new();
        // The work on all groups together; on each, without the nodes that were pruned; and the most of those.
        let (mut work, mut by_group, mut most) = (0, vec![0; self.starts.len()], 0);
        while let Some(&first) = round.stale.first() {
            let may_go_on = round.first == BlockId(0) && most < budget / GROUPS_PER_BUDGET;
            if work >= budget && !(may_go_on && self.size < MOST_SIZE / 6 * 5) {
                break;
            }
            // The observer is recorded last, because only then is it known which shared columns are constant.
            let id = round.stale.iter().copied().find(|&id| !self.only_observes(id)).unwrap_or(first);
            if round.first == BlockId(0) && self.only_observes(id) && self.settled.is_none() {
                self.settled = Some(self.find_settled(&recordings));
            }
            round.stale.remove(&id);
            let (state, pattern, settled) =
                (self[id].state.clone(), self[id].pattern.clone(), self.settled(id));
            let mut arrivals = 0;
            let mut recording = block::record(self.system, state, &pattern, &settled, None, |state, flat| {
                arrivals += flat.tags.len();
                self.arrive(&mut round, state, flat)
            });
            work += recording.graph.len() + arrivals + 50;
            recording.prune();
            let own = &mut by_group[self[id].state.group];
            *own += recording.graph.len() + arrivals + 50;
            most = most.max(*own);
            self.size += recorded_size(&recording);
            self.size -= recordings.insert(id, recording).as_ref().map_or(0, recorded_size);
        }
        for id in &round.stale {
            self.size -= recordings.swap_remove(id).as_ref().map_or(0, recorded_size);
        }
        if self.size > MOST_SIZE {
            return Err(self.too_large().into());
        }
        self.lower(round.first, recordings);
        Ok(())
    }

    fn too_large(&self) -> Diagnostic {
        let mut counts = vec![0; self.starts.len()];
        self.blocks.iter().for_each(|block| counts[block.state.group] += 1);
        let error = Diagnostic::error(format!(
            "the model is too large to verify: {} blocks of its period exceed the limit",
            self.blocks.len()
        ));
        error.hint(if counts.into_iter().any(|count| count > MANY_BLOCKS) {
            "let processes that do not wait for each other share signals, not ports, so that their modes do not multiply"
        } else {
            "its modes are few, but each computes much; use fewer robots or shorter lists, or put in each robot's `obstacles` only those that can come near it"
        })
    }

    /// The block for a state, which is widened to admit it if it is new and made if there is none.
    fn arrive(&mut self, round: &mut Round, state: State<'m>, flat: FlatState) -> (BlockId, Vec<Num>) {
        let FlatState { tags, numbers, owners } = flat;
        let size = tags.len();
        let versions = self.modes.entry(tags.into()).or_default();
        let mut pattern = Pattern::new(&numbers);
        for &id in versions.iter() {
            let block = &mut self.blocks[id.index()];
            // A mode's new block admits all states that its earlier blocks do, so that each mode has few blocks.
            pattern = block.pattern.widened(&numbers);
            if pattern == block.pattern {
                return (id, numbers);
            } else if id >= round.first {
                Arc::make_mut(block).pattern = pattern;
                round.stale.insert(id);
                return (id, numbers);
            }
        }
        let id = BlockId(self.blocks.len() as u32);
        versions.push(id);
        round.stale.insert(id);
        self.size += size;
        let priority = (state.order(self.system), state.group as u32, 0);
        self.blocks.push(Arc::new(Block {
            state,
            pattern,
            owners,
            priority,
            columns: Vec::new(),
            recording: None,
        }));
        (id, numbers)
    }
}
