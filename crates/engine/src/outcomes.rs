//! Sampled runs one by one: how each came out, and what one looked like.

use vipars_flow::expr::{Evaluator, Machine};
use vipars_flow::network::Event;
use vipars_flow::{Detail, EmissionKind, Outcome};
use vipars_kernel::{Executable, Kernel, Operand, Runs};

use super::draws::{self, Keyed};
use super::interpreter::{Interpreter, run_key};
use super::{Job, Options};
use crate::Error;

/// For each criterion, its outcome and the instant that decided it, in each of the first runs of a seed. All
/// the work is done on the caller's thread. Of the options it heeds only `stop` and `stop_at`.
pub fn sample_outcomes(
    job: &Job,
    seed: u64,
    runs: u64,
    options: &Options,
) -> Result<Vec<Vec<(Outcome, u32)>>, Error> {
    let sample = |overflow| {
        let system = job.split(Detail::Verdicts, overflow);
        let program = Executable::new(&system)?;
        let mut outcomes = vec![vec![(Outcome::Excluded, 0); runs as usize]; job.goals.criteria.len()];
        let mut driver = Keyed::new(|runs: Runs, kind, values: &[Operand]| {
            let EmissionKind::Verdict(index) = kind else { return };
            runs.each(kind, values, |lane, numbers| {
                outcomes[index as usize][runs.names.0[lane] as usize] = (Outcome::of(numbers[0]), runs.tick);
            });
        });
        let (mut kernel, size) = (Kernel::new(&program), Kernel::capacity(&program));
        for first in (0..runs).step_by(size) {
            draws::start(&mut kernel, seed, first..runs.min(first + size as u64));
            let mut tick = 0;
            while kernel.batch.count() > 0 {
                kernel.step(tick, &mut driver)?;
                kernel.tidy();
                options.check_stop()?;
                tick += 1;
            }
            crate::interpreter::confirm_failure(job, &mut kernel, seed)?;
        }
        Ok(outcomes)
    };
    job.with_overflow_retry(sample)
}

/// Plays a run up to the horizon, and gives `take` the events of each instant for as long as it returns true. Like
/// [`replay`], it stops early at an error.
pub fn replay_events(job: &Job, seed: u64, run: u64, mut take: impl FnMut(u32, &[Event]) -> bool) {
    let Ok(system) = job.for_replay(seed, run) else { return };
    let mut interpreter = Interpreter::new(job, &system, seed, run);
    for tick in 0..=job.horizon() {
        let mut events = Vec::new();
        if interpreter.step(Some(&mut events)).is_err() || !take(tick, &events) {
            return;
        }
    }
}

/// Plays a run up to an instant, and lends `look` an evaluator at the end of each. It stops early at an error,
/// which a run may meet once all is decided.
pub fn replay(job: &Job, seed: u64, run: u64, last: u32, mut look: impl FnMut(u32, &mut Evaluator)) {
    let Ok(system) = job.for_replay(seed, run) else { return };
    let mut interpreter = Interpreter::new(job, &system, seed, run);
    for tick in 0..=last {
        if interpreter.step(None).is_err() {
            return;
        }
        let machine = Machine::computing(run_key(seed, run), tick);
        look(tick, &mut Evaluator::new(job.loaded, &machine, &interpreter.state.memory));
    }
}
