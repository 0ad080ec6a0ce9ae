//! Sampling for a search: no warnings and no cross-check, and the caller says when to stop.

use super::job::{self, Stop};
use super::sampler::Sampler;
use super::{Job, MeasureResult, Options};
use crate::Error;
use crate::flow::{Detail, Outcome, Program};

/// What the first so many runs came to.
pub(crate) struct Look {
    pub runs: u64,
    pub criteria: Vec<Count>,
    pub measures: Vec<MeasureResult>,
}

#[derive(Clone, Copy)]
pub(crate) struct Count {
    pub holds: u64,
    pub fails: u64,
    /// Stands for the commonest cause of bad runs.
    pub cause: Option<i32>,
}

impl Job<'_> {
    /// Samples up to each count of runs in turn while `go_on` wants more, and gives the looks that it took.
    pub(crate) fn race(
        &self,
        options: &Options,
        counts: &[u64],
        go_on: impl Fn(&[Look]) -> bool + Sync,
    ) -> Result<Vec<Look>, Error> {
        let attempt = |caution| -> Result<_, Stop> {
            let system = self.split(Detail::Causes, caution);
            let program = Program::new(&system)?;
            let (mut sampler, mut looks) =
                (Sampler::new(self, &program, options, options.seed, caution), Vec::new());
            for &runs in counts {
                sampler.extend(runs, runs)?;
                let criteria = sampler.tally.criteria.iter().map(|tally| Count {
                    holds: tally.counts[Outcome::Holds as usize],
                    fails: tally.counts[Outcome::Fails as usize],
                    cause: tally.causes.iter().max_by_key(|cause| cause.1.0).map(|cause| *cause.0),
                });
                let measures = self.measure_results(&sampler.tally, Some(runs));
                looks.push(Look { runs, criteria: criteria.collect(), measures });
                if !go_on(&looks) {
                    break;
                }
            }
            Ok(looks)
        };
        job::pool(options.threads)?.install(|| job::cautiously(attempt)).map_err(|fault| self.error(*fault))
    }
}
