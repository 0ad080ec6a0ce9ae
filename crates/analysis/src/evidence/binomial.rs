//! Tests of a rate on so many trials, and their power, as pure functions.

use statrs::distribution::{Binomial, ContinuousCDF, Discrete, Normal};

/// Up to here, the logarithms of factorials keep the digits that tell equally likely counts.
pub(super) const MOST_TRIALS: u64 = 10_000_000;

/// A binomial distribution over the counts whose probabilities a float can hold.
struct Masses {
    first: u64,
    masses: Vec<f64>,
}

impl Masses {
    fn new(rate: f64, trials: u64) -> Self {
        let mean = rate * trials as f64;
        let reach = 40.0 * (mean * (1.0 - rate)).sqrt() + 200.0;
        let (first, last) = ((mean - reach) as u64, trials.min((mean + reach) as u64));
        let binomial = Binomial::new(rate, trials).expect("rates are checked where they come in");
        let masses: Vec<_> = (first..=last).map(|count| binomial.pmf(count)).collect();
        // The terms share most of their rounding error, which this takes out.
        let total: f64 = masses.iter().sum();
        Self { first, masses: masses.into_iter().map(|mass| mass / total).collect() }
    }

    fn p_value(&self, count: u64) -> f64 {
        let own = count.checked_sub(self.first).and_then(|index| self.masses.get(index as usize));
        let limit = own.unwrap_or(&0.0) * (1.0 + 1e-7);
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

/// The nearest true rates, below and above, at which the exact test at the level `alpha` rejects a rate that lies
/// in `predicted` with probability `power`. There may be none.
pub(super) fn detectable(predicted: [f64; 2], trials: u64, alpha: f64, power: f64) -> [Option<f64>; 2] {
    let below = |rate: f64| {
        let null = Masses::new(rate, trials);
        let lower: Vec<_> = (null.first..=(rate * trials as f64) as u64).collect();
        let kept = null.first + lower.partition_point(|&count| null.p_value(count) <= alpha) as u64;
        let (mut found, mut missed) = (0.0, rate);
        for _ in 0..36 {
            let truth = (found + missed) / 2.0;
            let Masses { first, masses } = Masses::new(truth, trials);
            let rejected: f64 = masses.iter().take(kept.saturating_sub(first) as usize).sum();
            *(if rejected >= power { &mut found } else { &mut missed }) = truth;
        }
        (kept > 0).then_some(found)
    };
    [below(predicted[0]), below(1.0 - predicted[1]).map(|failures| 1.0 - failures)]
}
