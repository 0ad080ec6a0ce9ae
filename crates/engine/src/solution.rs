//! The exact filter by itself, for analyses that try many settings and sample only where they must.

use vipars_kernel::Executable;

use super::filter::exact::Exact;
use super::filter::masses::Masses;
use super::tally::Tally;
use super::verification::{criterion_result, measure_results};
use super::{CriterionResult, Engine, Job, MeasureResult, Options};
use crate::Error;

/// What the filter may spend on one setting, in the kernel's additions: a few tenths of a second under `auto`, and some
/// seconds when it was asked for.
const AUTO_WORK: u64 = 1_000_000_000;
const FILTER_WORK: u64 = 20_000_000_000;

/// The exact answers to a mission's questions, without example runs.
pub struct Solution {
    /// In the order of their declaration.
    pub criteria: Vec<CriterionResult>,
    /// In the order of their declaration.
    pub measures: Vec<MeasureResult>,
    pub(super) tally: Tally,
    /// The most that the filter held at one time.
    pub(super) states: u64,
}

/// Solves a mission exactly, if it is finite and small and the options do not ask for the sampler.
pub fn solve(job: &Job, options: &Options) -> Result<Option<Solution>, Error> {
    job.check_questions()?;
    job.limit_caches(options);
    let work = match options.engine {
        Engine::Sample => return Ok(None),
        Engine::Auto => AUTO_WORK,
        Engine::Filter => FILTER_WORK,
    };
    let options = &job.exact_options(options);
    job.with_overflow_retry(|overflow| {
        let system = job.for_exact_filter(overflow);
        let program = Executable::new(&system)?;
        let mut masses = Masses::new(&system);
        let states = Exact::new(job, &program, options, work).run(&mut masses)?;
        let Some(states) = states.ok().filter(|_| !masses.underflows()) else { return Ok(None) };
        let (estimates, unsampled) = (masses.criteria(), Tally::new(&system, 0.0));
        let criteria = job.loaded.model.criteria.iter().zip(&job.goals.criteria).enumerate();
        let criteria = criteria.map(|(index, (criterion, goal))| {
            criterion_result(job, criterion, goal, estimates[index], (index, &unsampled))
        });
        let (never, tally) = (masses.never(), masses.into_tally());
        let mut measures = measure_results(job, &tally, None);
        // The tally's sums cannot tell 1 from nearly 1.
        measures.iter_mut().zip(never).for_each(|(measure, never)| measure.never = never);
        Ok(Some(Solution { criteria: criteria.collect(), measures, tally, states: states as u64 }))
    })
}
