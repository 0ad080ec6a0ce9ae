//! The batch kernel: compiles the blocks of a program, and runs them over many runs at once with SIMD instructions
//! that are chosen at run time.
//!
//! A *batch* holds the states of a few thousand runs. Each run has a *lane*, and each variable a *column*. The lanes are
//! cut into *pages* of 512, and one column of one page is a *tile*, on which every step of the code works. A *mask* is a
//! set of a page's lanes; Booleans are kept as masks.
//!
//! A block is compiled in this order: `plan` lists what it must compute, `schedule` decides for which lanes, `compile`
//! chooses the steps, `absorb` merges neighbouring steps, and `allocate` assigns tiles. `dispatch` and `execute` run it.
//!
//! Every engine uses the kernel. The engines differ only in their [`Driver`], and in what they do to the batch between
//! instants.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

mod absorb;
mod allocate;
mod arithmetic;
mod batch;
mod code;
mod compile;
mod conjunctions;
mod dispatch;
mod driver;
mod executable;
mod execute;
mod functions;
mod lanewise;
mod locality;
mod merged;
mod order;
mod plan;
mod queue;
mod schedule;
mod store;
mod stored;
mod tile;
mod uniform;
mod views;

pub use batch::{Batch, members};
use batch::{Lanes, has_any, join, size};
use code::{Code, Exit};
use dispatch::{Dispatch, ExitMasks};
pub use driver::{Driver, NormalParams, Runs};
pub use executable::Executable;
use execute::Registers;
use merged::MergedBlocks;
use order::PACKING_COST;
use pars::Diagnostic;
use queue::{Pooled, Queue, Turn};
pub use tile::{LANES, Mask, Operand, Tile};
use uniform::UniformInputs;
use vipars_flow::expr::{Fault, Overflow};
use vipars_flow::network::MOST_STEPS;
use vipars_flow::{BlockId, Column, Program};
use vipars_logic::automaton;

/// Two columns that travel with each run, and that the kernel only hands to the driver. The sampler keeps in them the
/// key of the run's random draws and the run's number.
pub const KEY: Column = 0;
pub const NAME: Column = 1;

/// Once the automaton of a nested formula has grown to this size, the states that no run is in are dropped.
pub const AUTOMATON_SIZE: usize = 1 << 20;

/// A run in which a check failed, such as that for a division by zero. The kernel knows the place in the model and the
/// cause. To learn the values, the interpreter replays the run.
pub struct Failure {
    pub name: f64,
    pub tick: u32,
    pub fault: Fault,
}

/// Plays a batch of runs, one instant at a time. Each thread has its own.
pub struct Kernel<'s, 'm> {
    pub program: Executable<'s, 'm>,
    pub batch: Batch,
    /// Of the runs that have had an error, the one with the least name.
    pub failure: Option<Failure>,
    /// An estimate of all the work that it has done. The unit of work is one addition in one lane.
    pub work: u64,
    registers: Registers,
    uniform_inputs: UniformInputs,
    arch: pulp::Arch,
    /// The work that has been lost, since the batch was last sorted, because runs of different modes shared pages.
    waste: usize,
    /// The batch is sorted again when `waste` exceeds this, which is about what sorting costs.
    patience: usize,
    automaton_limit: usize,
}

impl<'s, 'm> Kernel<'s, 'm> {
    pub fn new(program: &Executable<'s, 'm>) -> Self {
        let (mut batch, registers) = (Batch::default(), Registers::new(program.system.automata()));
        batch.widen(program.width());
        Self {
            program: program.clone(),
            batch,
            failure: None,
            work: 0,
            registers,
            uniform_inputs: UniformInputs::default(),
            arch: vipars_base::simd::arch(),
            waste: 0,
            patience: 0,
            automaton_limit: AUTOMATON_SIZE,
        }
    }

    /// The most runs that a batch should have: enough to fill tiles in many modes, and at most 64 MiB.
    pub fn capacity(program: &Program) -> usize {
        ((8 << 20) / program.width() / LANES * LANES).clamp(LANES, 4096)
    }

    /// Puts so many runs before their first instant. Their keys and names are left to the caller.
    pub fn start(&mut self, runs: usize) {
        self.batch.reset(runs);
        (NAME + 1..self.program.system.shared_end()).for_each(|column| self.batch.fill(column, |_| 0.0));
        self.batch.waiting.extend(self.program.starts.iter().map(|&start| (start, self.batch.alive.clone())));
        self.failure = None;
        (self.waste, self.patience) = (0, PACKING_COST);
    }

    /// Plays one instant of every run that is alive.
    pub fn step(&mut self, tick: u32, driver: &mut dyn Driver) -> Result<(), Fault> {
        let mut queue = Queue::default();
        for (block, lanes) in std::mem::take(&mut self.batch.waiting) {
            queue.push(&self.program, Turn { block, lanes, steps: 0 });
        }
        while let Some(mut turn) = queue.pop() {
            if !self.program.is_compiled(turn.block) {
                self.program.extend(turn.block)?;
                self.batch.widen(self.program.width());
            }
            let block = self.program.compiled(turn.block).clone();
            let mut cheaper = None;
            if !driver.counts_draws() {
                if let Some(merged) = &block.merged {
                    self.play_together(merged, &mut turn, tick, driver, &mut queue);
                }
                cheaper = self.uniform_inputs.code(self.arch, &self.program, &self.batch, &turn);
            }
            if has_any(&turn.lanes) {
                let code = cheaper.as_deref().unwrap_or(&block.code);
                let exit_masks = self.dispatch(code, &turn.lanes, &[], tick, driver);
                self.route(&turn, exit_masks, tick, &mut queue);
            }
        }
        let alive = &self.batch.alive;
        self.batch.waiting.retain(|_, lanes| {
            lanes.iter_mut().zip(alive).for_each(|(mask, &alive)| *mask = *mask & alive);
            has_any(lanes)
        });
        Ok(())
    }

    /// Runs the code that several merged blocks share, on the pages that hold runs of more than one of them. Those runs
    /// are taken out of `turn` and out of the queue.
    fn play_together(
        &mut self,
        merged: &MergedBlocks,
        turn: &mut Turn,
        tick: u32,
        driver: &mut dyn Driver,
        queue: &mut Queue,
    ) {
        let pooled = queue.pool(&self.program, merged, turn);
        if pooled.is_empty() {
            return;
        }
        let mut lanes = Lanes::new();
        pooled.iter().for_each(|(_, turn)| join(&mut lanes, turn.lanes.clone()));
        let exit_masks = self.dispatch(&merged.code, &lanes, &pooled, tick, driver);
        for (_, turn) in &pooled {
            self.route(turn, exit_masks.among(&turn.lanes), tick, queue);
        }
    }

    fn dispatch(
        &mut self,
        code: &Code,
        lanes: &[Mask],
        pooled: &[Pooled],
        tick: u32,
        driver: &mut dyn Driver,
    ) -> ExitMasks {
        let common = |column| members(lanes).next().map_or(0.0, |lane| self.batch.get(lane, column));
        self.registers.prepare(code, tick, common);
        let test_deadlock = &|numbers: &[f64]| self.program.system.test_deadlock(numbers);
        let (batch, registers) = (&mut self.batch, &mut self.registers);
        let exit_masks = vipars_base::dispatch!(
            block_arithmetic,
            self.arch,
            Dispatch { code, lanes, members: pooled, tick, batch, registers, driver, test_deadlock }
        );
        self.waste += exit_masks.waste;
        exit_masks
    }

    /// Passes the runs that have executed a block on to its successors, or retires them, or records their error.
    fn route(&mut self, turn: &Turn, exit_masks: ExitMasks, tick: u32, queue: &mut Queue) {
        let block = self.program.blocks[turn.block.index()].clone();
        let (recording, code) = (block.recorded(), self.program.compiled(turn.block).code.clone());
        self.work += u64::from(code.cost) * size(&turn.lanes) as u64;
        let check = self.registers.tripped.map(|check| &recording.checks[check as usize]);
        self.fail(&exit_masks.failed, tick, || match check {
            Some(check) => Diagnostic::error(check.cause.clone()).at(check.span),
            None => Diagnostic::error("a number is too large"),
        });
        let steps = turn.steps.saturating_add(recording.steps);
        for ((_, exit, _), lanes) in code.exits.iter().zip(exit_masks.exits) {
            match *exit {
                _ if lanes.is_empty() => {}
                Exit::To { block, next_instant: true } => {
                    join(self.batch.waiting.entry(block).or_default(), lanes)
                }
                Exit::To { .. }
                    if steps > MOST_STEPS && self.program.system.overflow == Overflow::Speculative =>
                {
                    self.fail(&lanes, tick, || Diagnostic::error("the instant does not end"))
                }
                Exit::To { block, .. } => queue.push(&self.program, Turn { block, lanes, steps }),
                Exit::Retire => self.retire(&lanes),
                Exit::Fail(ref fault) => self.fail(&lanes, tick, || (**fault).clone()),
            }
        }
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

    /// Whether the automata hold so many states that they should forget those that no run is in.
    pub fn automata_are_large(&self) -> bool {
        self.registers.automata.iter().any(|automaton| automaton.size() > self.automaton_limit)
    }

    /// Lets an automaton forget all but these states, which it renumbers.
    pub fn retain_states(&mut self, number: usize, states: &mut [automaton::State]) {
        self.registers.automata[number].retain(states);
        self.automaton_limit = self.automaton_limit.max(4 * self.registers.automata[number].size());
    }

    pub fn prune_automata(&mut self) {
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
    pub fn modes(&self, modes: &mut Vec<BlockId>) {
        let groups = self.program.starts.len();
        modes.resize(self.batch.end() * groups, BlockId(0));
        for (&block, lanes) in &self.batch.waiting {
            let group = self.program[block].state.group;
            members(lanes).for_each(|lane| modes[lane * groups + group] = block);
        }
    }
}
