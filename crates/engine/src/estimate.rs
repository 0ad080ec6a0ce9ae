//! A probability with its interval, and whether that is good enough.

use pars::model::Bound;
use vipars_flow::{Goals, Outcome};

use super::tally::Outcomes;
use super::{Engine, Options, Verdict, statistics};

/// An exact probability that is this near to its threshold, relatively, reaches it.
const ROUNDING: f64 = 1e-12;

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    /// Absent if what was `given` never held.
    pub probability: Option<f64>,
    pub lower: f64,
    pub upper: f64,
    pub engine: Engine,
    pub exact: bool,
}

impl Estimate {
    pub(super) fn sampled(outcomes: &Outcomes, alpha: f64) -> Self {
        let holds = outcomes.counts[Outcome::Holds as usize];
        let trials = holds + outcomes.counts[Outcome::Fails as usize];
        let [lower, upper] = statistics::clopper_pearson(holds, trials, alpha);
        Self {
            probability: (trials > 0).then(|| holds as f64 / trials as f64),
            lower,
            upper,
            engine: Engine::Sample,
            exact: false,
        }
    }

    pub(super) fn exact(outcomes: &Outcomes) -> Self {
        let holds = outcomes.weights[Outcome::Holds as usize];
        let probability =
            Some(holds / (holds + outcomes.weights[Outcome::Fails as usize])).filter(|p| p.is_finite());
        let (lower, upper) = (probability.unwrap_or(0.0), probability.unwrap_or(1.0));
        Self { probability, lower, upper, engine: Engine::Filter, exact: true }
    }

    pub(super) fn verdict(&self, threshold: Option<(Bound, f64)>) -> Option<Verdict> {
        let (bound, p) = threshold?;
        let slack = if self.exact { ROUNDING * p.min(1.0 - p) } else { 0.0 };
        let (met, missed) = match bound {
            Bound::AtLeast => (self.lower >= p - slack, self.upper < p),
            Bound::AtMost => (self.upper <= p + slack, self.lower > p),
        };
        Some(if met {
            Verdict::Met
        } else if missed {
            Verdict::NotMet
        } else {
            Verdict::Undecided
        })
    }

    pub(super) fn half_width(&self) -> f64 {
        (self.upper - self.lower) / 2.0
    }

    /// Whether one of the two outcomes never came about, though it may be possible.
    pub(super) fn is_one_sided(&self) -> bool {
        !self.exact && self.probability.is_some_and(|p| p == 0.0 || p == 1.0)
    }

    /// The probability or its complement, whichever is smaller.
    pub(super) fn smaller(&self) -> f64 {
        self.probability.map_or(0.0, |p| p.min(1.0 - p))
    }

    pub(super) fn is_relatively_precise(&self, options: &Options) -> bool {
        options.relative_precision.is_none_or(|share| self.half_width() <= share * self.smaller())
    }

    /// By what factor its interval is too wide for the precision, for the relative one if that counts, and for a verdict.
    pub(super) fn shortfall(
        &self,
        options: &Options,
        threshold: Option<(Bound, f64)>,
        relatively: bool,
    ) -> f64 {
        let relative =
            options.relative_precision.filter(|_| relatively).map_or(1.0, |share| share * self.smaller());
        let open = if self.verdict(threshold) == Some(Verdict::Undecided) { 2.0 } else { 0.0 };
        (self.half_width() / options.precision.min(relative)).max(open)
    }

    /// Whether two independent estimates differ by no more than their intervals allow.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let (Some(own), Some(others)) = (self.probability, other.probability) else { return true };
        let (high, low) = if own > others {
            (own - self.lower, other.upper - others)
        } else {
            (others - other.lower, self.upper - own)
        };
        (own - others).abs() <= high.hypot(low) + ROUNDING
    }
}

/// The error that each criterion's interval may have. Those with a threshold share it, so that an overall go or
/// no-go is as sure as was asked.
pub(super) fn alphas(goals: &Goals, options: &Options) -> Vec<f64> {
    let verdicts = goals.criteria.iter().filter(|goal| goal.threshold.is_some()).count() as f64;
    goals
        .criteria
        .iter()
        .map(|goal| (1.0 - options.confidence) / goal.threshold.map_or(1.0, |_| verdicts))
        .collect()
}

/// The run counts at which the sampler looks, each with its share of the error. The last is the budget.
pub(super) fn looks(goals: &Goals, options: &Options) -> Vec<(u64, f64)> {
    let least = alphas(goals, options).into_iter().fold(1.0 - options.confidence, f64::min);
    options.runs.map_or_else(
        || statistics::looks(options.precision, least, options.max_runs),
        |runs| vec![(runs, 1.0)],
    )
}
