//! The filter's second opinion on what the sampler has found.

use vipars_kernel::Executable;

use super::{Attempt, Findings};
use crate::estimate::{self, Estimate};
use crate::filter::replicates::Replicates;
use crate::job::Stop;
use crate::sampler::Sampler;

/// The check has a point for so many of the sampler's runs. In such small numbers a point costs up to ten runs, so this
/// holds the check to a fifth of the cost of the sampling.
const RUNS_PER_POINT: u64 = 50;
/// Fewer points than the least would tell nothing, and more than the most would not be worth their time.
const LEAST_POINTS: u64 = 256;
const MOST_POINTS: u64 = 8192;
const REPLICATES: usize = 8;
/// How often the check of all criteria may fail by chance.
const LEVEL: f64 = 0.001;

impl Attempt<'_> {
    /// Adds the filter's estimate to each of the sampler's. The intervals, and so the verdicts, stay the sampler's.
    pub(super) fn cross_check(
        &self,
        sampler: &Sampler,
        program: &Executable,
        findings: &mut Findings,
    ) -> Result<(), Stop> {
        let (job, options) = (self.job, self.options);
        // A job that only wants its verdict is not kept waiting for a check that is large beside it.
        let least = if options.decide { 0 } else { LEAST_POINTS };
        let points = (sampler.runs / RUNS_PER_POINT).clamp(least, MOST_POINTS);
        let mut replicates = Replicates::new(job, program, options, false);
        let level = LEVEL / job.goals.criteria.len() as f64;
        for (index, alpha) in estimate::alphas(&job.goals, options).into_iter().enumerate() {
            let sampled = findings.estimates[index];
            // Splitting takes longer than the sampling did, so it is only for a relative precision that is still owed.
            let splits = !sampled.is_relatively_precise(options);
            let (second, wide) = if findings.subsets[index].is_some() {
                continue;
            } else if splits {
                let split = self.split(index, findings)?;
                (split, split.widened())
            } else if points >= LEAST_POINTS {
                if replicates.points() == 0 {
                    replicates.add(1 << points.ilog2(), REPLICATES)?;
                    *findings.points.get_or_insert(0) += replicates.points();
                }
                (replicates.estimate(index, alpha), replicates.estimate(index, level))
            } else {
                continue;
            };
            // Splitting has no opinion if it hardly reached the outcome, or missed discrete outcomes that are likelier.
            let has_opinion = !splits || second.half_width() < 2.0 * second.rarer().estimate;
            let Some(probability) = second.probability().filter(|_| has_opinion) else { continue };
            let agrees = wide.agrees_with(&Estimate::sampled(&sampler.tally.criteria[index], level));
            findings.checks[index] = Some((second, agrees));
            if !agrees {
                let warning = self.disagreement(index, &second, &sampled);
                findings.warnings.push(warning.hint("the sampler's interval stands; try another `--seed`"));
            } else if splits && (sampled.holds.lower..=sampled.holds.upper).contains(&probability) {
                findings.estimates[index] = sampled.centred_on(&second);
            }
        }
        Ok(())
    }
}
