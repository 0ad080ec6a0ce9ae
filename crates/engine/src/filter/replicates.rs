//! The error bar of the weighted points: the variance between passes whose sequences are shifted differently.

use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;
use vipars_flow::Outcome;
use vipars_kernel::{Executable, Kernel};

use super::discrete::Coverage;
use super::points::Pass;
use super::quasi_random::MOST_POINTS;
use crate::estimate::{Estimate, Interval};
use crate::job::Stop;
use crate::tally::{Counting, Tally};
use crate::{Engine, Job, Options, estimate, statistics};

/// Fewer replicates than this are too skewed for Student's interval.
const REPLICATES: usize = 32;
const FIRST_POINTS: usize = 512;
/// Larger replicates are more even, but no plain one has more than one in so many of all the points.
const LARGEST_SHARE: usize = 24;
/// With fewer points of one outcome than this, the variance of the replicates is itself too uncertain.
const FEW_HITS: u64 = 60;
/// If splitting's interval reaches further than this many times its estimate, a few replicates hold nearly all of the
/// weight. Far heavier points may then be still to come, so it gives no upper end.
const ROUGHEST: f64 = 4.0 / 3.0;

pub(crate) struct Replicates<'s, 'm> {
    job: &'s Job<'m>,
    program: &'s Executable<'s, 'm>,
    options: &'s Options,
    splits: bool,
    /// For each criterion and replicate, the weight that holds and the weight that fails.
    outcomes: Vec<Vec<[f64; 2]>>,
    count: usize,
    /// The sum of the squares of the replicates' sizes.
    squared_sizes: f64,
    /// How often [`Self::refine`] has looked for a verdict in new points.
    looks: i32,
    coverage: Coverage,
    /// Of all replicates together.
    pub tally: Tally,
}

impl<'s, 'm> Replicates<'s, 'm> {
    pub(crate) fn new(
        job: &'s Job<'m>,
        program: &'s Executable<'s, 'm>,
        options: &'s Options,
        splits: bool,
    ) -> Self {
        let (outcomes, tally) = (vec![Vec::new(); job.goals.criteria.len()], Tally::new(program.system, 0.0));
        Self {
            job,
            program,
            options,
            splits,
            outcomes,
            count: 0,
            squared_sizes: 0.0,
            looks: 0,
            coverage: Coverage::default(),
            tally,
        }
    }

    pub(crate) fn points(&self) -> u64 {
        self.tally.total as u64
    }

    /// Adds about so many points, in at least so many replicates.
    pub(crate) fn add(&mut self, points: u64, least: usize) -> Result<(), Stop> {
        // The budget is shared out as if to 16 threads, so that results do not depend on how many there are.
        let fitting = (self.options.memory / 16 / (8 * self.program.width() + 200)).clamp(16, MOST_POINTS);
        let share =
            if self.count == 0 { usize::MAX } else { (self.points() + points) as usize / LARGEST_SHARE };
        let size = 1 << (points as usize / least).min(share).clamp(16, fitting).ilog2();
        let count = (points as usize).div_ceil(size).max(least);
        let (system, done, ticks) =
            (self.program.system, AtomicU64::new(0), u64::from(self.job.horizon()) + 1);
        let go_on =
            || self.options.report("filtering", done.fetch_add(1, Ordering::Relaxed), count as u64 * ticks);
        let replicates: Vec<_> = (self.count..self.count + count).collect();
        for wave in replicates.chunks(256) {
            let passes =
                wave.par_iter().with_max_len(1).map(|&replicate| {
                    // Each begins with the same program, because the numbers of later blocks order the points.
                    let mut kernel = Kernel::new(self.program);
                    let mut counting = Counting { system, tally: Tally::new(system, size as f64) };
                    let coverage = Pass { replicate: replicate as u32, points: size, splits: self.splits }
                        .run(&mut kernel, &mut counting, go_on)?;
                    self.job.check_kernel(&mut kernel)?;
                    counting.tally.settle();
                    Ok((counting.tally, coverage))
                });
            for pass in passes.collect::<Vec<Result<_, Stop>>>() {
                let (tally, coverage) = pass?;
                self.coverage.merge(coverage);
                for (outcomes, own) in self.outcomes.iter_mut().zip(&tally.criteria) {
                    outcomes
                        .push([own.weights[Outcome::Holds as usize], own.weights[Outcome::Fails as usize]]);
                }
                self.tally.merge(tally);
            }
        }
        self.count += count;
        self.squared_sizes += (count * size * size) as f64;
        Ok(())
    }

    /// A criterion's probability, with an interval that misses with a probability of about `alpha`.
    pub(crate) fn estimate(&self, criterion: usize, alpha: f64) -> Estimate {
        let (outcomes, pooled) = (&self.outcomes[criterion], &self.tally.criteria[criterion]);
        let counted = Estimate { engine: Engine::Filter, ..Estimate::sampled(pooled, alpha) };
        // The work is done on the rarer outcome, whose digits would be lost beside 1.
        let [holds, fails] = [Outcome::Holds, Outcome::Fails].map(|outcome| pooled.weights[outcome as usize]);
        let (rarer, side) = if fails < holds { (Outcome::Fails, 1) } else { (Outcome::Holds, 0) };
        let pairs: Vec<_> = outcomes.iter().map(|own| (own[side], own[0] + own[1])).collect();
        let Some((p, error)) = statistics::ratio(&pairs) else { return counted };
        // Replicates of unequal sizes say as much about the variance as so many equal ones (Kish 1965).
        let effective = if self.splits {
            pairs.len()
        } else {
            (self.tally.total.powi(2) / self.squared_sizes).round() as usize
        };
        let reach = statistics::critical_t(effective, alpha) * error;
        // Runs that take an outcome which splitting missed may all go either way.
        let missed = self.coverage.missed() / (holds + fails);
        let [holds, fails] = [Outcome::Holds, Outcome::Fails].map(|outcome| pooled.counts[outcome as usize]);
        let [low, high] = if self.splits {
            // The replicates' estimates are products of many shares, and so have a long upper tail.
            [p - reach, if reach < ROUGHEST * p { p * (reach / p).exp() + missed } else { 1.0 }]
        } else if holds.min(fails) < FEW_HITS {
            let [low, high] = statistics::clopper_pearson(holds.min(fails), holds + fails, alpha);
            [low.min(p - reach), high.max(p + reach)]
        } else {
            // Evenly spaced points can give every replicate the same count, though the truth lies between two counts.
            let reach = reach.hypot(-alpha.ln() / (holds + fails) as f64);
            [p - reach, p + reach]
        };
        let interval = Interval { estimate: p, lower: low.max(0.0) / (1.0 + missed), upper: high.min(1.0) };
        Estimate::of(rarer, interval, Engine::Filter)
    }

    /// Adds points until `shortfall`, which says by what factor the intervals are too wide, is at most 1 or the
    /// budget is spent. An interval with a verdict gets less of the error at each look.
    pub(crate) fn refine(&mut self, shortfall: impl Fn(&[Estimate]) -> f64) -> Result<Vec<Estimate>, Stop> {
        let (goals, options) = (&self.job.goals, self.options);
        let (alphas, looks) = (estimate::alphas(goals, options), estimate::looks(goals, options));
        let budget = looks.last().map_or(0, |look| look.0);
        let first = (REPLICATES * FIRST_POINTS * if self.splits { 2 } else { 1 }) as u64;
        let mut wanted = options.runs.unwrap_or(first.min(budget));
        // Points that are added for precision alone are no further attempt at a verdict.
        let mut is_look = true;
        loop {
            // An earlier call may have added these points already.
            if wanted > self.points() {
                self.add(
                    wanted - self.points(),
                    if self.splits || self.count == 0 { REPLICATES } else { 1 },
                )?;
                self.looks += i32::from(is_look);
            }
            let share = 0.5f64.powi(self.looks);
            let alphas = alphas
                .iter()
                .zip(&goals.criteria)
                .map(|(alpha, goal)| alpha * goal.threshold.map_or(1.0, |_| share));
            let estimates: Vec<_> =
                alphas.enumerate().map(|(criterion, alpha)| self.estimate(criterion, alpha)).collect();
            let factor = shortfall(&estimates);
            if factor <= 1.0 || self.points() >= budget {
                return Ok(estimates);
            }
            is_look = self.splits || factor >= estimate::OPEN_VERDICT;
            let growth = match factor * factor {
                needed if self.splits => (1.1 * needed).max(1.5),
                // The larger replicates to come are more even, so fewer points may do.
                needed if is_look => 0.75 * needed,
                needed => (1.03 * needed).max(1.1),
            };
            wanted = budget.min((self.points() as f64 * growth.min(16.0)).ceil() as u64);
        }
    }
}
