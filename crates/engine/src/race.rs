//! Sampling for a search: no warnings and no cross-check, and the caller says when to stop.

use vipars_flow::{Detail, Outcome};
use vipars_kernel::Executable;

use super::job::{self, Stop};
use super::sampler::Sampler;
use super::{Job, MeasureResult, Options};
use crate::Error;

/// What the first so many runs came to.
pub struct Look {
    /// How many runs were sampled.
    pub runs: u64,
    /// How often each criterion held and failed.
    pub criteria: Vec<Count>,
    /// The result of each measure.
    pub measures: Vec<MeasureResult>,
}

#[derive(Clone, Copy)]
pub struct Count {
    pub holds: u64,
    pub fails: u64,
    /// Stands for the commonest cause of bad runs.
    pub cause: Option<i32>,
}

/// Samples up to each count of runs in turn while `go_on` wants more, and gives the looks that it took.
pub fn race(
    job: &Job,
    options: &Options,
    counts: &[u64],
    go_on: impl Fn(&[Look]) -> bool + Sync,
) -> Result<Vec<Look>, Error> {
    let attempt = |overflow| -> Result<_, Stop> {
        let system = job.split(Detail::Causes, overflow);
        let program = Executable::new(&system)?;
        let (mut sampler, mut looks) =
            (Sampler::new(job, &program, options, options.seed, overflow), Vec::new());
        for &runs in counts {
            sampler.extend(runs, runs)?;
            let criteria = sampler.tally.criteria.iter().map(|tally| Count {
                holds: tally.counts[Outcome::Holds as usize],
                fails: tally.counts[Outcome::Fails as usize],
                cause: tally.causes.iter().max_by_key(|cause| cause.1.0).map(|cause| *cause.0),
            });
            let measures = crate::verification::measure_results(job, &sampler.tally, Some(runs));
            looks.push(Look { runs, criteria: criteria.collect(), measures });
            if !go_on(&looks) {
                break;
            }
        }
        Ok(looks)
    };
    job::pool(options.threads)?.install(|| job.with_overflow_retry(attempt))
}
