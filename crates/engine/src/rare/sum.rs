//! The sum of the ladders' estimates, its interval, and the passes that narrow it at the least cost.

use super::ladder::{self, ISLANDS, Level};
use super::name::MOST_PASSES;
use crate::statistics;

/// The relative variance that one level adds to an island's estimate where the margin is linear in the draws. A few
/// islands that happen to agree are not trusted to have much less.
const VARIANCE_PER_LEVEL: f64 = 0.025;
/// The same for a level whose chains follow a line.
const VARIANCE_PER_LINE: f64 = 0.01;
/// The same for the last step, which has no chains.
const LEAST_VARIANCE: f64 = 0.002;

/// One way in one stratum, whose pilot has reached the outcome.
pub(super) struct Ladder {
    /// The stratum and the way.
    pub place: (usize, usize),
    pub levels: Vec<Level>,
    /// The probability of the stratum. The others are probabilities within it.
    mass: f64,
    pilot: f64,
    pub islands: Vec<f64>,
}

impl Ladder {
    pub(super) fn new(place: (usize, usize), mass: f64, levels: Vec<Level>, pilot: f64) -> Self {
        Self { place, levels, mass, pilot, islands: Vec::new() }
    }

    /// The pilot's estimate is biased, so it counts only for a ladder that is too small to deserve a pass.
    pub(super) fn estimate(&self) -> f64 {
        let count = self.islands.len() as f64;
        self.mass
            * if self.islands.is_empty() { self.pilot } else { self.islands.iter().sum::<f64>() / count }
    }

    /// The variance of its estimate after so many `more` passes, in units of `scale` squared.
    fn variance(&self, more: usize, scale: f64) -> f64 {
        let (known, mean) = (self.islands.len(), self.estimate() / scale);
        if known + more == 0 {
            return (3.0 * mean).powi(2);
        }
        let squares: f64 =
            self.islands.iter().map(|island| (self.mass * island / scale - mean).powi(2)).sum();
        let size = if mean > 0.0 { mean } else { 3.0 * self.mass * self.pilot / scale };
        let added = |level: &Level| if level.line.is_some() { VARIANCE_PER_LINE } else { VARIANCE_PER_LEVEL };
        let least = size * size * (LEAST_VARIANCE + self.levels.iter().map(added).sum::<f64>());
        least.max(squares / (known.max(2) - 1) as f64) / (known + more * ISLANDS) as f64
    }
}

#[derive(Default)]
pub(super) struct Sum {
    pub ladders: Vec<Ladder>,
    /// A bound on what the ladders that were not followed to their end may add.
    pub neglected: f64,
    /// The relative variance of the number by which the sum will be divided.
    pub outer_variance: f64,
}

impl Sum {
    pub(super) fn estimate(&self) -> f64 {
        self.ladders.iter().map(Ladder::estimate).sum()
    }

    /// The unit in which variances are computed, so that they do not underflow.
    fn scale(&self) -> f64 {
        let pilots = || self.ladders.iter().map(|ladder| ladder.mass * ladder.pilot).sum::<f64>();
        if self.estimate() > 0.0 { self.estimate() } else { pilots().max(f64::MIN_POSITIVE) }
    }

    /// The half-width of the interval of the logarithm, after `more` passes of each ladder. It is Student's, with the
    /// degrees of freedom of Welch and Satterthwaite.
    fn reach(&self, more: &[usize], alpha: f64) -> f64 {
        let (scale, mut variance, mut spread) = (self.scale(), 0.0, 0.0);
        for (ladder, &more) in self.ladders.iter().zip(more) {
            let own = ladder.variance(more, scale);
            variance += own;
            spread += own * own / (ladder.islands.len() + more * ISLANDS).saturating_sub(1).max(3) as f64;
        }
        let freedom = (variance * variance / spread.max(f64::MIN_POSITIVE)).clamp(3.0, 1000.0);
        statistics::critical_t(freedom as usize + 1, alpha) * (variance + self.outer_variance).sqrt()
    }

    /// The lower end, the estimate and the upper end. A product of shares has a long upper tail, so the interval is
    /// symmetric in the logarithm.
    pub(super) fn interval(&self, alpha: f64) -> [f64; 3] {
        let (p, reach) = (self.estimate(), self.reach(&vec![0; self.ladders.len()], alpha));
        [p * (-reach).exp(), p, p * reach.exp() + self.neglected]
    }

    /// The next passes, each as a ladder's index and the number of the pass. There are none if the half-width is within
    /// `precision` of the estimate, or if the `runs` that are left allow none.
    pub(super) fn plan(&self, alpha: f64, precision: f64, mut runs: u64) -> Vec<(usize, usize)> {
        let (scale, mut more, mut plan) = (self.scale(), vec![0; self.ladders.len()], Vec::new());
        // No pass narrows what is neglected, so it may take only so much of the width.
        let allowed = precision - (self.neglected / scale / 2.0).min(precision / 4.0);
        let done: usize = self.ladders.iter().map(|ladder| ladder.islands.len() / ISLANDS).sum();
        while plan.len() < done.max(2)
            && (done + plan.len() == 0 || self.reach(&more, alpha).sinh() > allowed)
        {
            let gains = self.ladders.iter().zip(&more).enumerate().filter_map(|(index, (ladder, &more))| {
                let (nth, cost) = (ladder.islands.len() / ISLANDS + more, ladder::cost(ladder.levels.len()));
                let gain = ladder.variance(more, scale) - ladder.variance(more + 1, scale);
                (cost <= runs && nth < MOST_PASSES && gain > 0.0).then_some((
                    gain / cost as f64,
                    index,
                    nth,
                    cost,
                ))
            });
            let Some((_, index, nth, cost)) = gains.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            (more[index], runs) = (more[index] + 1, runs - cost);
            plan.push((index, nth));
        }
        plan
    }
}
