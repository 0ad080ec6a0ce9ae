//! A probability with its interval, and whether that is good enough.
//!
//! A double cannot tell 1 - 1e-20 from 1, so an estimate carries the probabilities of both outcomes, and every
//! decision is taken on the one that is nearer to 0.

use pars::model::Bound;
use vipars_flow::{Goal, Goals, Outcome};

use super::tally::Outcomes;
use super::{Engine, Options, Verdict, statistics};

/// Two exact probabilities that differ by no more than this share of the smaller outcome are equal. It covers the
/// rounding of decimals such as 0.9 to doubles, and of their products.
pub(super) const TIE: f64 = 2e-14;
/// The greatest double below 1. It stands for every probability that is nearer to 1 without being 1.
pub(super) const NEARLY_ONE: f64 = 1f64.next_down();
/// Below this, an exact probability has lost its digits to underflow, and is only known to be positive.
pub const LEAST_PROBABILITY: f64 = 1e-305;

/// The least [`Estimate::shortfall`] while a verdict is undecided.
pub(super) const OPEN_VERDICT: f64 = 2.0;

/// The probability of one outcome.
#[derive(Clone, Copy, Debug)]
pub(super) struct Interval {
    pub estimate: f64,
    pub lower: f64,
    pub upper: f64,
}

impl Interval {
    /// That of the other outcome. Its estimate and lower end are 1 only where this outcome is ruled out.
    fn complement(self) -> Self {
        let rest = |p: f64| if p > 0.0 { (1.0 - p).min(NEARLY_ONE) } else { 1.0 };
        Self { estimate: rest(self.estimate), lower: rest(self.upper), upper: 1.0 - self.lower }
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Estimate {
    pub holds: Interval,
    pub fails: Interval,
    /// False if what was `given` never held. The intervals are then from 0 to 1.
    pub is_defined: bool,
    pub engine: Engine,
    /// Present if it is exact: a bound on its relative error from rounding.
    pub rounding: Option<f64>,
}

impl Estimate {
    /// An estimate that is not exact, from the probability of one outcome.
    pub(super) fn of(outcome: Outcome, own: Interval, engine: Engine) -> Self {
        let (holds, fails) =
            if outcome == Outcome::Holds { (own, own.complement()) } else { (own.complement(), own) };
        Self { holds, fails, is_defined: true, engine, rounding: None }
    }

    /// From a number of runs that was fixed in advance.
    pub(super) fn sampled(outcomes: &Outcomes, alpha: f64) -> Self {
        Self::counted(outcomes.counts, alpha, statistics::clopper_pearson)
    }

    /// From the counts of the outcomes in any number of runs, whyever there are no more.
    pub(super) fn sequential(counts: [u64; 3], alpha: f64) -> Self {
        Self::counted(counts, alpha, statistics::confidence_sequence)
    }

    fn counted(counts: [u64; 3], alpha: f64, interval: fn(u64, u64, f64) -> [f64; 2]) -> Self {
        let holds = counts[Outcome::Holds as usize];
        let trials = holds + counts[Outcome::Fails as usize];
        let [lower, upper] = interval(holds, trials, alpha);
        let interval = Interval { estimate: holds as f64 / trials.max(1) as f64, lower, upper };
        Self { is_defined: trials > 0, ..Self::of(Outcome::Holds, interval, Engine::Sample) }
    }

    /// From the exact masses of both outcomes, each of which has been rounded at most so many times.
    pub(super) fn exact(holds: f64, fails: f64, roundings: u64) -> Self {
        let (rarer, mass) = if holds <= fails { (Outcome::Holds, holds) } else { (Outcome::Fails, fails) };
        let (total, is_defined) = (holds + fails, holds + fails > 0.0);
        let estimate = if is_defined { mass / total } else { 0.0 };
        let (lower, upper) = match mass {
            _ if !is_defined => (0.0, 1.0),
            0.0 | LEAST_PROBABILITY.. => (estimate, estimate),
            _ => (0.0, LEAST_PROBABILITY / total),
        };
        let rounding = Some(roundings as f64 * f64::EPSILON);
        Self { is_defined, rounding, ..Self::of(rarer, Interval { estimate, lower, upper }, Engine::Filter) }
    }

    pub(super) fn is_exact(&self) -> bool {
        self.rounding.is_some()
    }

    /// The probability that the formula holds.
    pub(super) fn probability(&self) -> Option<f64> {
        self.is_defined.then_some(self.holds.estimate)
    }

    /// The probability of the less likely outcome.
    pub(super) fn rarer(&self) -> Interval {
        if self.holds.estimate <= self.fails.estimate { self.holds } else { self.fails }
    }

    /// The probability of an outcome.
    pub(super) fn side(&self, outcome: Outcome) -> Interval {
        if outcome == Outcome::Holds { self.holds } else { self.fails }
    }

    /// About how many runs decide a threshold nine times in ten if the estimate is right, with an interval that misses
    /// with probability `alpha`. It is absent if no number is likely to.
    pub(super) fn runs_needed(&self, goal: &Goal, alpha: f64) -> Option<f64> {
        let (p, limit) = match goal.threshold?.1 {
            limit @ ..=0.5 => (self.holds.estimate, limit),
            _ => (self.fails.estimate, goal.threshold_complement),
        };
        let runs = if p == 0.0 {
            (2.0 / alpha).ln() / limit
        } else {
            // The likelihood ratio of one run, on average.
            let divergence = p * (p / limit).ln() + (1.0 - p) * ((-p).ln_1p() - (-limit).ln_1p());
            // However far above the limit it is, the outcome must come about a few times.
            let least = if p > limit { 4.0 / p } else { 0.0 };
            least.max(
                (statistics::critical_z(alpha) + statistics::critical_z(0.2)).powi(2) / (2.0 * divergence),
            )
        };
        (self.is_defined && limit > 0.0 && runs > 0.0 && runs.is_finite()).then_some(runs)
    }

    /// Absent without a threshold.
    pub(super) fn verdict(&self, goal: &Goal) -> Option<Verdict> {
        let (bound, p) = goal.threshold?;
        let (own, limit, is_ceiling) = match p <= 0.5 {
            true => (self.holds, p, bound == Bound::AtMost),
            false => (self.fails, goal.threshold_complement, bound == Bound::AtLeast),
        };
        // By how much the interval's two ends are on the right side of the threshold.
        let [worst, best] = if is_ceiling {
            [limit - own.upper, limit - own.lower]
        } else {
            [own.lower - limit, own.upper - limit]
        };
        let (tie, doubt) =
            self.rounding.map_or((0.0, 0.0), |rounding| (TIE * limit, (TIE + rounding) * limit));
        // An outcome that has come about is possible, however little is known of its probability.
        let is_forbidden = limit == 0.0 && self.is_defined && own.estimate > 0.0;
        Some(if worst >= -tie {
            Verdict::Met
        } else if best < -doubt || is_forbidden {
            Verdict::NotMet
        } else {
            Verdict::Undecided
        })
    }

    pub(super) fn half_width(&self) -> f64 {
        (self.rarer().upper - self.rarer().lower) / 2.0
    }

    /// Whether one of the two outcomes never came about, though it may be possible.
    pub(super) fn is_one_sided(&self) -> bool {
        !self.is_exact() && self.is_defined && self.rarer().estimate == 0.0
    }

    /// Whether all that is known of the rarer outcome is its upper end.
    pub(super) fn is_only_bounded(&self) -> bool {
        self.is_one_sided() || self.is_exact() && self.is_defined && self.half_width() > 0.0
    }

    pub(super) fn is_relatively_precise(&self, options: &Options) -> bool {
        options.relative_precision.is_none_or(|share| self.half_width() <= share * self.rarer().estimate)
    }

    /// By what factor its interval is too wide for the precision, for the relative precision if `relatively`, and for
    /// a verdict on `goal`.
    pub(super) fn shortfall(&self, options: &Options, goal: Option<&Goal>, relatively: bool) -> f64 {
        let relative = options
            .relative_precision
            .filter(|_| relatively)
            .map_or(1.0, |share| share * self.rarer().estimate);
        let is_open = goal.and_then(|goal| self.verdict(goal)) == Some(Verdict::Undecided);
        (self.half_width() / options.precision.min(relative)).max(if is_open { OPEN_VERDICT } else { 0.0 })
    }

    /// The same estimate with an interval that is twice as wide.
    pub(super) fn widened(self) -> Self {
        let reach = self.half_width();
        let [holds, fails] = [self.holds, self.fails].map(|own| Interval {
            lower: own.lower - reach,
            upper: own.upper + reach,
            ..own
        });
        Self { holds, fails, ..self }
    }

    /// The same estimate, within an `earlier` interval that holds together with its own.
    pub(super) fn within(self, earlier: &Self) -> Self {
        let [holds, fails] =
            [(self.holds, earlier.holds), (self.fails, earlier.fails)].map(|(own, earlier)| {
                let (lower, upper) = (own.lower.max(earlier.lower), own.upper.min(earlier.upper));
                Interval { lower: lower.min(own.estimate), upper: upper.max(own.estimate), ..own }
            });
        Self { holds, fails, ..self }
    }

    /// The same interval round another engine's estimate.
    pub(super) fn centred_on(mut self, other: &Self) -> Self {
        (self.holds.estimate, self.fails.estimate) = (other.holds.estimate, other.fails.estimate);
        Self { engine: other.engine, ..self }
    }

    /// Whether two independent estimates differ by no more than their intervals allow.
    pub(super) fn agrees_with(&self, other: &Self) -> bool {
        let (own, others) = (self.holds, other.holds);
        let (high, low) = if own.estimate > others.estimate { (own, others) } else { (others, own) };
        let allowed = (high.estimate - high.lower).hypot(low.upper - low.estimate) + TIE;
        !self.is_defined || !other.is_defined || high.estimate - low.estimate <= allowed
    }
}

/// The verdict of runs in which a criterion held and failed so often, by an interval that misses with probability `alpha`.
pub fn sampled_verdict(goal: &Goal, [fails, holds]: [u64; 2], alpha: f64) -> Option<Verdict> {
    Estimate::sampled(&Outcomes { counts: [fails, holds, 0], ..Outcomes::default() }, alpha).verdict(goal)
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
