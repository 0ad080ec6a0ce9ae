//! Hypothesis tests for a binomial proportion, and their power, as pure functions.

use statrs::distribution::{Binomial, ContinuousCDF, Discrete, Normal};

/// The most trials that can be tested. With more, the logarithms of the factorials are too imprecise to tell
/// whether two counts are equally likely, which the exact test must know.
pub(super) const MOST_TRIALS: u64 = 10_000_000;

/// The probability mass function of a binomial distribution, without the far tails, where it underflows.
struct Masses {
    /// The count whose probability is `masses[0]`.
    first: u64,
    masses: Vec<f64>,
}

impl Masses {
    fn new(rate: f64, trials: u64) -> Self {
        let mean = rate * trials as f64;
        let half_width = 40.0 * (mean * (1.0 - rate)).sqrt() + 200.0;
        let (first, last) = ((mean - half_width) as u64, trials.min((mean + half_width) as u64));
        let binomial = Binomial::new(rate, trials).expect("rates are checked where they come in");
        let masses: Vec<_> = (first..=last).map(|count| binomial.pmf(count)).collect();
        // The masses have nearly the same relative rounding error, so normalising them removes most of it.
        let total: f64 = masses.iter().sum();
        Self { first, masses: masses.into_iter().map(|mass| mass / total).collect() }
    }

    /// The total probability of the counts that are no likelier than `count`, allowing for rounding.
    fn p_value(&self, count: u64) -> f64 {
        let observed = count.checked_sub(self.first).and_then(|index| self.masses.get(index as usize));
        let limit = observed.unwrap_or(&0.0) * (1.0 + 1e-7);
        let beyond = self.masses.iter().filter(|mass| **mass <= limit);
        if beyond.clone().count() == self.masses.len() {
            1.0
        } else {
            beyond.fold(0.0, |sum, mass| sum + mass)
        }
    }
}

/// The two-sided exact test: the probability of a count that is no likelier than this one (Sterne 1954).
pub(super) fn exact_test(successes: u64, trials: u64, rate: f64) -> f64 {
    Masses::new(rate, trials).p_value(successes)
}

/// The proportion test of O'Brien et al. (2014, 4.2): z, and its one-sided p towards the side observed.
/// z is infinite where the rate rules the count out.
pub(super) fn z_test(successes: u64, trials: u64, rate: f64) -> (f64, f64) {
    let difference = successes as f64 / trials as f64 - rate;
    let z = if difference == 0.0 { 0.0 } else { difference / (rate * (1.0 - rate) / trials as f64).sqrt() };
    (z, Normal::standard().cdf(-z.abs()))
}

/// The minimum detectable effect: the true rates, nearest below and above the interval `predicted`, at which the
/// exact test at the level `alpha` rejects the prediction with probability `power`. With few trials there may be
/// none.
pub(super) fn detectable(predicted: [f64; 2], trials: u64, alpha: f64, power: f64) -> [Option<f64>; 2] {
    let below = |rate: f64| {
        let null = Masses::new(rate, trials);
        let lower: Vec<_> = (null.first..=(rate * trials as f64) as u64).collect();
        // The test rejects every count below `least_accepted`. Bisection finds the rate that gives such a count
        // often enough.
        let least_accepted = null.first + lower.partition_point(|&count| null.p_value(count) <= alpha) as u64;
        let (mut found, mut missed) = (0.0, rate);
        for _ in 0..36 {
            let truth = (found + missed) / 2.0;
            let Masses { first, masses } = Masses::new(truth, trials);
            let rejected: f64 = masses.iter().take(least_accepted.saturating_sub(first) as usize).sum();
            *(if rejected >= power { &mut found } else { &mut missed }) = truth;
        }
        (least_accepted > 0).then_some(found)
    };
    // A higher rate of successes is a lower rate of failures, so the same search serves both sides.
    [below(predicted[0]), below(1.0 - predicted[1]).map(|failures| 1.0 - failures)]
}
