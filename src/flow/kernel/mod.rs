//! The batch kernel: runs the blocks of a program over many states at once, with SIMD chosen at run time.
//!
//! Every engine uses it. They differ in their [`Host`], and in what they do to the batch between instants.

mod arithmetic;
mod batch;
mod code;
mod compile;
mod dispatch;
mod execute;
mod schedule;
mod tile;

use std::collections::{BTreeMap, BTreeSet};

use batch::Lanes;
pub(crate) use batch::{Batch, members};
pub(crate) use code::{Code, Exit};
use dispatch::{Dispatch, MOVE_COST};
use execute::Registers;
pub(crate) use tile::{LANES, Mask, Operand, Tile};

use pars::Diagnostic;

use super::{BlockId, Column, Program, Topic};
use crate::expr::graph::Draw;
use crate::expr::{Caution, Fault, Slot};
use crate::logic::automaton;
use crate::network::MOST_STEPS;

/// The columns that tell the runs apart. Only hosts know what they hold.
pub(crate) const KEY: Column = 0;
pub(crate) const NAME: Column = 1;

/// An automaton of this size is cleared of the states that no run is in.
pub(crate) const AUTOMATON_SIZE: usize = 1 << 20;

/// Some runs of a tile, in one instant.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a> {
    pub mask: Mask,
    pub tick: u32,
    pub keys: &'a Tile,
    pub names: &'a Tile,
}

impl Runs<'_> {
    /// Hands over each lane with its values. That a premise holds is news only once.
    pub(crate) fn each(self, topic: Topic, values: &[Operand], mut take: impl FnMut(usize, &[f64])) {
        let mut numbers = smallvec::SmallVec::<[f64; 8]>::from_elem(0.0, values.len());
        for lane in self.mask.lanes().take(if let Topic::Premise(_) = topic { 1 } else { LANES }) {
            numbers.iter_mut().zip(values).for_each(|(number, value)| *number = value.at(lane));
            take(lane, &numbers);
        }
    }
}

/// Gives the kernel its random numbers, and takes its news.
pub(crate) trait Host {
    /// Fills the first tile, or both with a pair of normal variates. The operands are the occurrence and the thresholds.
    fn draw(&mut self, runs: Runs, draw: Draw, operands: &[Operand], out: [&mut Tile; 2]);

    fn emit(&mut self, runs: Runs, topic: Topic, values: &[Operand]);
}

/// A run that tripped a check. The kernel knows the place and the cause, but not the values.
pub(crate) struct Failure {
    pub name: f64,
    pub tick: u32,
    pub fault: Fault,
}

pub(crate) struct Kernel<'s, 'm> {
    pub program: Program<'s, 'm>,
    pub batch: Batch,
    /// Of the runs that have had an error, the one with the least name.
    pub failure: Option<Failure>,
    /// All that it has computed, in additions.
    pub work: u64,
    registers: Registers,
    arch: pulp::Arch,
    /// Work lost to disorder since the batch was last rearranged.
    waste: usize,
    automaton_limit: usize,
}

impl<'s, 'm> Kernel<'s, 'm> {
    pub(crate) fn new(program: &Program<'s, 'm>) -> Self {
        let (mut batch, registers) = (Batch::default(), Registers::new(program.system.automata()));
        batch.widen(program.width());
        Self {
            program: program.clone(),
            batch,
            failure: None,
            work: 0,
            registers,
            arch: pulp::Arch::new(),
            waste: 0,
            automaton_limit: AUTOMATON_SIZE,
        }
    }

    /// The most runs that a batch should have: enough to fill tiles in many modes, and at most 64 MiB.
    pub(crate) fn capacity(program: &Program) -> usize {
        ((8 << 20) / program.width() / LANES * LANES).clamp(LANES, 4096)
    }

    /// Puts so many runs before their first instant. Their keys and names are left to the caller.
    pub(crate) fn start(&mut self, runs: usize) {
        self.batch.reset(runs);
        (NAME + 1..self.program.system.shared_end()).for_each(|column| self.batch.fill(column, |_| 0.0));
        self.batch.waiting.extend(self.program.starts.iter().map(|&start| (start, self.batch.alive.clone())));
        self.failure = None;
        self.waste = 0;
    }

    /// Plays one instant of every run that is alive.
    pub(crate) fn step(&mut self, tick: u32, host: &mut dyn Host) -> Result<(), Fault> {
        let waiting = std::mem::take(&mut self.batch.waiting).into_iter();
        // With each block's runs goes a bound on the steps that any of them has taken.
        let mut queue: BTreeMap<_, _> =
            waiting.map(|(id, lanes)| ((self.program[id].priority, id), (lanes, 0))).collect();
        while let Some(((_, id), (lanes, steps))) = queue.pop_first() {
            if steps > MOST_STEPS && self.program.system.caution == Caution::Hopeful {
                self.fail(&lanes, tick, || Diagnostic::error("the instant does not end"));
                continue;
            }
            if self.program[id].flow.is_none() {
                self.program.extend(id)?;
                self.batch.widen(self.program.width());
            }
            let block = self.program.blocks[id.index()].clone();
            let Some((recording, code)) = &block.flow else {
                unreachable!("a round records its first block")
            };
            self.registers.prepare(code, tick);
            let (batch, registers) = (&mut self.batch, &mut self.registers);
            let parting = self.arch.dispatch(Dispatch { code, lanes: &lanes, tick, batch, registers, host });
            self.waste += parting.waste;
            self.work += u64::from(code.cost) * lanes.iter().map(|mask| mask.count() as u64).sum::<u64>();
            let check = self.registers.tripped.map(|check| &recording.checks[check as usize]);
            self.fail(&parting.failed, tick, || match check {
                Some(check) => Diagnostic::error(check.cause.clone()).at(check.span),
                None => Diagnostic::error("a number is too large"),
            });
            for ((_, exit, _), lanes) in code.exits.iter().zip(parting.exits) {
                match *exit {
                    _ if lanes.iter().all(|mask| mask.is_empty()) => {}
                    Exit::To { block, next_instant: true } => {
                        join(self.batch.waiting.entry(block).or_default(), lanes)
                    }
                    Exit::To { block, .. } => {
                        let (queued, most) = queue.entry((self.program[block].priority, block)).or_default();
                        *most = (*most).max(steps.saturating_add(recording.steps));
                        join(queued, lanes);
                    }
                    Exit::Retire => self.retire(&lanes),
                    Exit::Fail(ref fault) => self.fail(&lanes, tick, || (**fault).clone()),
                }
            }
        }
        let alive = &self.batch.alive;
        self.batch.waiting.retain(|_, lanes| {
            lanes.iter_mut().zip(alive).for_each(|(mask, &alive)| *mask = *mask & alive);
            lanes.iter().any(|mask| !mask.is_empty())
        });
        Ok(())
    }

    fn retire(&mut self, lanes: &[Mask]) {
        self.batch.alive.iter_mut().zip(lanes).for_each(|(alive, &mask)| *alive = *alive & !mask);
    }

    fn fail(&mut self, lanes: &[Mask], tick: u32, error: impl FnOnce() -> Diagnostic) {
        let Some(name) = members(lanes).map(|lane| self.batch.get(lane, NAME)).reduce(f64::min) else {
            return;
        };
        if self.failure.as_ref().is_none_or(|failure| name < failure.name) {
            self.failure = Some(Failure { name, tick, fault: error().into() });
        }
        self.retire(lanes);
    }

    /// The columns that some waiting run will read.
    fn live_columns(&self) -> BTreeSet<Column> {
        let mut columns = Vec::new();
        self.program.state_columns(&self.batch.waiting.keys().copied().collect::<Vec<_>>(), &mut columns);
        columns.into_iter().collect()
    }

    /// Makes a batch of the runs in these lanes, which may repeat.
    pub(crate) fn rearrange(&mut self, order: &[u32]) {
        let columns =
            self.live_columns().into_iter().chain([KEY, NAME]).chain(self.program.system.column(Slot::Steps));
        self.batch.rearrange(order, columns, |block| self.program[block].state.group);
        self.waste = 0;
    }

    /// The waiting runs by mode: by their block in the first group, then in the second, and so on.
    pub(crate) fn order_by_mode(&self) -> Vec<u32> {
        let mut order: Vec<_> = members(&self.batch.alive).map(|lane| lane as u32).collect();
        let mut modes = vec![0; self.batch.end()];
        for group in (0..self.program.starts.len()).rev() {
            let blocks: Vec<_> = self
                .batch
                .waiting
                .iter()
                .filter(|(block, _)| self.program[**block].state.group == group)
                .collect();
            if blocks.len() > 1 {
                let (mut places, mut total) = (Vec::new(), 0);
                for (mode, (_, lanes)) in blocks.into_iter().enumerate() {
                    places.push(total);
                    members(lanes).for_each(|lane| (modes[lane], total) = (mode, total + 1));
                }
                for lane in order.clone() {
                    let place = &mut places[modes[lane as usize]];
                    order[*place] = lane;
                    *place += 1;
                }
            }
        }
        order
    }

    /// Sorts the batch by mode once disorder has cost more than sorting does.
    pub(crate) fn tidy(&mut self) {
        let cost = (self.batch.count() + 2 * LANES) * MOVE_COST * self.program.starts.len();
        if self.waste > 8 * cost && self.waste > (self.live_columns().len() + 8) * cost {
            self.rearrange(&self.order_by_mode());
        }
        self.prune_automata();
    }

    /// Whether the automata hold so many states that they should forget those that no run is in.
    pub(crate) fn automata_are_large(&self) -> bool {
        self.registers.automata.iter().any(|automaton| automaton.size() > self.automaton_limit)
    }

    /// Lets an automaton forget all but these states, which it renumbers.
    pub(crate) fn retain_states(&mut self, number: usize, states: &mut [automaton::State]) {
        self.registers.automata[number].retain(states);
        self.automaton_limit = self.automaton_limit.max(4 * self.registers.automata[number].size());
    }

    pub(crate) fn prune_automata(&mut self) {
        if self.automata_are_large() {
            let lanes: Vec<_> = members(&self.batch.alive).collect();
            for (number, column) in self.program.system.residual_columns().enumerate() {
                let mut states: Vec<_> =
                    lanes.iter().map(|&lane| self.batch.get(lane, column) as automaton::State).collect();
                self.retain_states(number, &mut states);
                lanes
                    .iter()
                    .zip(states)
                    .for_each(|(&lane, state)| self.batch.set(lane, column, state.into()));
            }
        }
    }

    /// The block of each group at which each lane waits, lane by lane.
    pub(crate) fn modes(&self, modes: &mut Vec<BlockId>) {
        let groups = self.program.starts.len();
        modes.resize(self.batch.end() * groups, BlockId(0));
        for (&block, lanes) in &self.batch.waiting {
            let group = self.program[block].state.group;
            members(lanes).for_each(|lane| modes[lane * groups + group] = block);
        }
    }
}

fn join(lanes: &mut Lanes, more: Lanes) {
    if lanes.is_empty() {
        *lanes = more;
    } else {
        lanes.iter_mut().zip(more).for_each(|(mask, more)| *mask = *mask | more);
    }
}
