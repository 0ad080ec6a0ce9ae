//! The plain interpreter: one run, one number at a time, with the whole system in one piece. It replays runs for
//! users and words their errors, and tests hold the kernel to it.

use vipars_base::keyed::Key;
use vipars_flow::expr::{Fault, Machine, Num, Slot};
use vipars_flow::network::{Event, Halt};
use vipars_flow::{Context, Emission, Pause, State, System};
use vipars_kernel::{AUTOMATON_SIZE, Kernel};
use vipars_logic::automaton;
use vipars_logic::automaton::Automaton;

use super::Job;
use super::job::Stop;

pub(super) struct Interpreter<'s> {
    job: &'s Job<'s>,
    system: &'s System<'s>,
    seed: u64,
    run: u64,
    pub state: State<'s>,
    /// The instant that comes next.
    pub tick: u32,
    /// The steps of the rules so far.
    pub steps: u64,
    /// Whether all criteria and measures are decided.
    pub decided: bool,
    automata: Vec<Automaton>,
}

/// The key of a run's draws.
#[inline]
pub(super) fn run_key(seed: u64, run: u64) -> Key {
    Key::seed(seed).child(run)
}

impl<'s> Interpreter<'s> {
    /// `system` is the job's whole one.
    pub(super) fn new(job: &'s Job<'s>, system: &'s System<'s>, seed: u64, run: u64) -> Self {
        let (state, automata) = (State::start(system, 0), system.automata());
        Self { job, system, seed, run, state, tick: 0, steps: 0, decided: false, automata }
    }

    /// Plays one instant.
    pub(super) fn step(&mut self, events: Option<&mut Vec<Event<'s>>>) -> Result<Vec<Emission>, Fault> {
        let machine =
            Machine::computing(run_key(self.seed, self.run), self.tick).with_luck(&self.system.luck);
        let mut context =
            Context { automata: &mut self.automata, events, ..Context::new(self.system, &machine) };
        self.decided = match self.state.proceed(&mut context) {
            Ok(pause) => pause == Pause::Decided,
            Err(Halt::Fault(fault)) => {
                let (when, seed, run) = (self.job.when(self.tick), self.seed, self.run);
                let hint = format!(
                    "this happens {when} in the run that `simulate` shows with `--seed {seed} --run {run}`"
                );
                return Err(fault.hint(hint).into());
            }
            Err(Halt::Fork(_) | Halt::Cut) => unreachable!("all numbers are known"),
        };
        let Context { emissions, steps, .. } = context;
        (self.tick, self.steps) = (self.tick + 1, self.steps + u64::from(steps));
        for (slot, automaton) in (0..)
            .map(Slot::Residual)
            .zip(&mut self.automata)
            .filter(|(_, automaton)| automaton.size() > AUTOMATON_SIZE)
        {
            let mut state = [self.state.memory.num(slot).known().unwrap_or_default() as automaton::State];
            automaton.retain(&mut state);
            self.state.memory.set(slot, Num::Known(state[0].into()));
        }
        Ok(emissions)
    }

    pub(super) fn is(&self, slot: Slot) -> bool {
        self.state.memory.num(slot) == Num::TRUE
    }

    pub(super) fn has_ended(&self) -> bool {
        self.is(Slot::Done) || self.is(Slot::Failed)
    }
}

/// If a run of this seed has tripped a check of the kernel, plays it again to word the error.
pub(super) fn confirm_failure(job: &Job, kernel: &mut Kernel, seed: u64) -> Result<(), Stop> {
    if let Some(failure) = &kernel.failure {
        let system = job.whole();
        let mut interpreter = Interpreter::new(job, &system, seed, failure.name as u64);
        (0..=failure.tick).try_for_each(|_| interpreter.step(None).map(drop))?;
    }
    job.check_kernel(kernel)
}
