//! Intervals and tests, as pure functions.

use statrs::distribution::{ContinuousCDF, Normal, StudentsT};
use statrs::function::beta::{beta_reg, ln_beta};

/// The `z` that a standard normal variate exceeds in magnitude with probability `alpha`.
pub fn critical_z(alpha: f64) -> f64 {
    -Normal::standard().inverse_cdf(alpha / 2.0)
}

/// Clopper and Pearson (1934): the two-sided interval that misses with probability at most `alpha`.
pub fn clopper_pearson(successes: u64, trials: u64, alpha: f64) -> [f64; 2] {
    [least_rate(successes, trials, alpha / 2.0), 1.0 - least_rate(trials - successes, trials, alpha / 2.0)]
}

/// The rate at which so many successes or more have the probability `tail`.
fn least_rate(successes: u64, trials: u64, tail: f64) -> f64 {
    /// Beyond this the continued fraction of the beta function stops before it has converged.
    const LARGE: f64 = 20_000.0;
    let (a, b) = (successes as f64, (trials - successes) as f64 + 1.0);
    if successes == 0 {
        return 0.0;
    } else if a.min(b) > LARGE {
        // Abramowitz and Stegun 26.5.22, which is good to 1e-9 here.
        let z = critical_z(2.0 * tail);
        let (lambda, h) = ((z * z - 3.0) / 6.0, 2.0 / (1.0 / (2.0 * a - 1.0) + 1.0 / (2.0 * b - 1.0)));
        let w = z * (h + lambda).sqrt() / h
            - (1.0 / (2.0 * b - 1.0) - 1.0 / (2.0 * a - 1.0)) * (lambda + 5.0 / 6.0 - 2.0 / (3.0 * h));
        return a / (a + b * (2.0 * w).exp());
    }
    last_rejected(a / trials as f64, |rate| beta_reg(a, b, rate) < tail)
}

/// Robbins (1970): a confidence sequence. With probability 1 - `alpha` these intervals hold at every number of trials
/// at once, so it does not matter when one stops, or why.
///
/// A rate is rejected once the trials are 1 / `alpha` times as likely under Jeffreys's mixture of all rates as under
/// it. For the true rate that ratio is a martingale, so by Ville's inequality it ever gets there with probability `alpha`
/// at most.
pub(super) fn confidence_sequence(successes: u64, trials: u64, alpha: f64) -> [f64; 2] {
    let least = |successes: u64| {
        let (a, b) = (successes as f64, (trials - successes) as f64);
        let mixture = ln_beta(a + 0.5, b + 0.5) - ln_beta(0.5, 0.5);
        last_rejected(a / trials.max(1) as f64, |rate| {
            mixture - a * rate.ln() - b * (-rate).ln_1p() > -alpha.ln()
        })
    };
    [least(successes), 1.0 - least(trials - successes)]
}

/// The greatest rate below the `observed` one that a test rejects, or else 0.
fn last_rejected(observed: f64, is_rejected: impl Fn(f64) -> bool) -> f64 {
    // Bisection on the bits finds a tiny rate to as many digits as a large one.
    let (mut low, mut high) = (0, observed.to_bits());
    while high - low > 1 {
        let middle = low.midpoint(high);
        *(if is_rejected(f64::from_bits(middle)) { &mut low } else { &mut high }) = middle;
    }
    f64::from_bits(low)
}

/// The ratio of two sums over independent replicates, and its standard error by the delta method (Cochran 1977, 6.4).
pub(super) fn ratio(replicates: &[(f64, f64)]) -> Option<(f64, f64)> {
    let n = replicates.len() as f64;
    let (top, bottom) = replicates.iter().fold((0.0, 0.0), |sums, pair| (sums.0 + pair.0, sums.1 + pair.1));
    let ratio = (bottom > 0.0).then(|| top / bottom)?;
    // The squares of a tiny ratio's residuals would underflow, and make it look certain.
    let norm = replicates.iter().map(|pair| (pair.0 - ratio * pair.1) / bottom).fold(0.0, f64::hypot);
    Some((ratio, norm * (n / (n - 1.0)).sqrt()))
}

/// Student (1908): the multiple of a standard error from so many replicates that is exceeded with probability `alpha`.
pub fn critical_t(replicates: usize, alpha: f64) -> f64 {
    StudentsT::new(0.0, 1.0, replicates as f64 - 1.0).map_or(f64::INFINITY, |t| -t.inverse_cdf(alpha / 2.0))
}

/// The run counts at which a sampler may look, each with its share of the error. The shares sum to 1, so by
/// Boole's inequality the intervals of all looks hold together.
///
/// The largest share goes to the count that reaches the precision at any probability. Earlier looks let clear cases
/// stop soon, and later ones serve open verdicts, up to the budget.
pub(super) fn looks(precision: f64, alpha: f64, budget: Option<u64>) -> Vec<(u64, f64)> {
    const MAIN: f64 = 0.55;
    let enough = ((critical_z(MAIN * alpha) / (2.0 * precision)).powi(2) + 1.0 / precision).ceil() as u64;
    let budget = budget.unwrap_or(16 * enough);
    let mut looks = vec![(enough / 16, 0.04), (enough / 4, 0.08), (enough / 2, 0.13), (enough, MAIN)];
    let later: Vec<_> =
        (1..).map(|doublings| enough << doublings).take_while(|&runs| runs < budget).collect();
    looks.extend(later.iter().map(|&runs| (runs, 0.1 / later.len() as f64)));
    looks.retain(|&(runs, _)| (1..budget).contains(&runs));
    looks.push((budget, 1.0 - looks.iter().map(|look| look.1).sum::<f64>()));
    looks
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    #[test]
    fn intervals_agree_with_scipy() {
        // scipy.stats.beta.ppf(0.025, k, n - k + 1) and beta.ppf(0.975, k + 1, n - k)
        for (successes, trials, expected) in [
            (88, 106, [0.7449666075589, 0.8961408508876]),
            (0, 50, [0.0, 0.0711217364642]),
            (50, 50, [0.9288782635358, 1.0]),
            (3, 1_000_000, [6.186725501906e-07, 8.767247788068e-06]),
            (19_000, 40_000, [0.4700956825433, 0.4799079474572]),
            (25_000, 60_000, [0.4127176408307, 0.4206237545647]),
            (400_000, 1_000_000, [0.3990396084325, 0.4009609708278]),
            (15_000, 10_000_000, [0.001476107876251, 0.001524181483439]),
            (300_000_000, 1_000_000_000, [0.2999715975024, 0.3000284036554]),
        ] {
            let interval = clopper_pearson(successes, trials, 0.05);
            assert_relative_eq!(&interval[..], &expected[..], epsilon = 1e-9);
        }
    }

    #[test]
    fn a_confidence_sequence_holds_at_every_count_at_once() {
        const ALPHA: f64 = 0.1;
        for rate in [0.01, 0.3, 0.5, 0.95] {
            // By the number of successes, the probability of the paths on which no interval has missed yet.
            let mut held = vec![1.0];
            for trials in 1..=200 {
                let paths = |successes: usize| {
                    let by_success = successes.checked_sub(1).map_or(0.0, |before| held[before] * rate);
                    let [lower, upper] = confidence_sequence(successes as u64, trials as u64, ALPHA);
                    let all = by_success + held.get(successes).map_or(0.0, |own| own * (1.0 - rate));
                    if (lower..=upper).contains(&rate) { all } else { 0.0 }
                };
                held = (0..=trials).map(paths).collect();
            }
            let missed = 1.0 - held.iter().sum::<f64>();
            assert!((ALPHA / 10.0..ALPHA).contains(&missed), "{missed} at {rate}");
        }
        // Two successes have the probability 3/8 under the mixture.
        assert_relative_eq!(confidence_sequence(2, 2, ALPHA)[0], (ALPHA * 0.375).sqrt(), epsilon = 1e-12);
        assert_eq!(confidence_sequence(0, 0, ALPHA), [0.0, 1.0]);
    }

    #[test]
    fn looks_share_out_the_whole_error_and_reach_the_precision() {
        for (precision, budget) in
            [(0.005, None), (0.2, None), (0.005, Some(1000)), (0.01, Some(5_000_000)), (0.5, Some(1))]
        {
            let looks = looks(precision, 0.05, budget);
            assert_relative_eq!(looks.iter().map(|look| look.1).sum::<f64>(), 1.0);
            assert!(looks.is_sorted_by(|a, b| a.0 < b.0) && looks.iter().all(|look| look.1 > 0.0));
            let reaches = |&(runs, share): &(u64, f64)| {
                let [lower, upper] = clopper_pearson(runs / 2, runs, 0.05 * share);
                upper - lower <= 2.0 * precision
            };
            assert!(budget.is_some() || reaches(looks.iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap()));
        }
    }
}
