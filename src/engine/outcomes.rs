//! Sampled runs one by one: how each came out, and what one looked like.

use super::draws::{self, Keyed};
use super::interpreter::{Interpreter, run_key};
use super::{Job, job};
use crate::Error;
use crate::expr::{Evaluator, Machine};
use crate::flow::kernel::{Kernel, Operand, Runs};
use crate::flow::{Detail, Outcome, Program, Topic};

impl Job<'_> {
    /// For each criterion, its outcome and the instant that decided it, in each of the first runs of a seed. All
    /// the work is done on the caller's thread.
    pub(crate) fn outcomes(&self, seed: u64, runs: u64) -> Result<Vec<Vec<(Outcome, u32)>>, Error> {
        let sample = |caution| {
            let system = self.split(Detail::Verdicts, caution);
            let program = Program::new(&system)?;
            let mut outcomes = vec![vec![(Outcome::Excluded, 0); runs as usize]; self.goals.criteria.len()];
            let mut host = Keyed::new(|runs: Runs, topic, values: &[Operand]| {
                let Topic::Verdict(index) = topic else { return };
                runs.each(topic, values, |lane, numbers| {
                    outcomes[index as usize][runs.names.0[lane] as usize] =
                        (Outcome::of(numbers[0]), runs.tick);
                });
            });
            let (mut kernel, size) = (Kernel::new(&program), Kernel::capacity(&program));
            for first in (0..runs).step_by(size) {
                draws::start(&mut kernel, seed, first..runs.min(first + size as u64));
                let mut tick = 0;
                while kernel.batch.count() > 0 {
                    kernel.step(tick, &mut host)?;
                    kernel.tidy();
                    tick += 1;
                }
                self.confirm(&mut kernel, seed)?;
            }
            Ok(outcomes)
        };
        job::cautiously(sample).map_err(|fault| self.error(*fault))
    }

    /// Plays a run up to an instant, and lends `look` an evaluator at the end of each. It stops early at an error,
    /// which a run may meet once all is decided.
    pub(crate) fn replay(&self, seed: u64, run: u64, last: u32, mut look: impl FnMut(u32, &mut Evaluator)) {
        let system = self.whole();
        let mut interpreter = Interpreter::new(self, &system, seed, run);
        for tick in 0..=last {
            if interpreter.step(None).is_err() {
                return;
            }
            let machine = Machine::computing(run_key(seed, run), tick);
            look(tick, &mut Evaluator::new(self.constants, &machine, &interpreter.state.memory));
        }
    }
}
