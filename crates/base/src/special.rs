//! The special functions by which a normal variate becomes one of another distribution. Unlike those of
//! [`math`](crate::math), they are computed one number at a time, and keep their precision far out in the tails.

use std::f64::consts::SQRT_2;

use statrs::function::erf::{erfc, erfc_inv};
use statrs::function::gamma::{checked_gamma_lr, checked_gamma_ur, ln_gamma};

/// The probability that a standard normal variate is below `x`.
pub(crate) fn phi(x: f64) -> f64 {
    erfc(-x / SQRT_2) / 2.0
}

/// The inverse of [`phi`].
pub(crate) fn probit(p: f64) -> f64 {
    -SQRT_2 * erfc_inv(2.0 * p.clamp(1e-300, 1f64.next_down()))
}

/// The quantile of the gamma distribution with this shape and scale 1, at the probability `phi(z)`. It is 0 for a shape
/// that is not positive, which its caller reports.
///
/// The logarithm of either tail's probability is concave in that of the quantile, so Newton's method converges on it.
/// It starts from the approximation of Wilson and Hilferty (1931), or from the first term of the series about 0.
pub(crate) fn gamma_quantile(shape: f64, z: f64) -> f64 {
    /// From this shape on, the approximation is off by less than 1e-5 deviations.
    const LARGE_SHAPE: f64 = 1e6;
    /// Below the quantile with this logarithm, the first term of the series has all its digits.
    const SMALL_LOG: f64 = -30.0;
    const MOST_STEPS: usize = 100;

    if shape.is_nan() || shape <= 0.0 || z.is_nan() {
        return 0.0;
    }
    let z = z.clamp(-30.0, 30.0);
    let approximation = shape * (1.0 - 1.0 / (9.0 * shape) + z / (3.0 * shape.sqrt())).max(0.0).powi(3);
    if shape >= LARGE_SHAPE {
        return approximation;
    }
    let (tail, log_gamma) = (phi(-z.abs()), ln_gamma(shape));
    let log_below = if z < 0.0 { tail.ln() } else { (-tail).ln_1p() };
    let least = (log_below + log_gamma + shape.ln()) / shape;
    if least < SMALL_LOG {
        // A draw is never 0, even where it is too small for a double.
        return least.exp().max(f64::MIN_POSITIVE);
    }
    let mut log = least.max(approximation.ln());
    for _ in 0..MOST_STEPS {
        let x = log.exp();
        let reached = if z < 0.0 { checked_gamma_lr(shape, x) } else { checked_gamma_ur(shape, x) };
        let Ok(reached) = reached else { break };
        let slope = (shape * log - x - log_gamma).exp() / reached;
        // A tail of 0 lies too far out to have a slope, so the step goes back towards the middle.
        let outwards = if reached > 0.0 { ((reached / tail).ln() / slope).clamp(-1.0, 1.0) } else { -0.5 };
        log = least.max(if z < 0.0 { log - outwards } else { log + outwards });
        if outwards.abs() < 1e-7 {
            break;
        }
    }
    log.exp()
}

#[cfg(test)]
mod tests {
    use approx::assert_relative_eq;

    use super::*;

    fn variates() -> impl Iterator<Item = f64> {
        (-36..=36).map(|k| f64::from(k) / 4.0)
    }

    #[test]
    fn the_gamma_quantile_has_its_closed_forms_in_both_tails() {
        for z in variates() {
            // With shape 1 it is exponential.
            let exponential = if z < 0.0 { -(-phi(z)).ln_1p() } else { -phi(-z).ln() };
            assert_relative_eq!(gamma_quantile(1.0, z), exponential, epsilon = 0.0, max_relative = 1e-9);
            // With shape 1/2 it is half the square of a normal variate.
            let above = 2.0 * phi(-(2.0 * gamma_quantile(0.5, z)).sqrt());
            assert_relative_eq!(above, phi(-z), epsilon = 0.0, max_relative = 1e-8);
            // With a whole shape, its upper tail is a sum of Poisson probabilities.
            let x = gamma_quantile(40.0, z);
            let terms =
                (1..=40).scan((-x).exp(), |term, k| Some(std::mem::replace(term, *term * x / f64::from(k))));
            assert_relative_eq!(terms.sum::<f64>(), phi(-z), epsilon = 0.0, max_relative = 1e-8);
        }
    }

    #[test]
    fn the_gamma_quantile_inverts_the_distribution_at_extreme_shapes() {
        assert!(gamma_quantile(0.001, -1.0) > 0.0);
        for shape in [1e-6, 1e-3, 0.05, 0.3, 2.5, 1e3, 9e5, 2e6] {
            let quantiles: Vec<_> = variates().map(|z| gamma_quantile(shape, z)).collect();
            assert!(quantiles.is_sorted() && quantiles.iter().all(|x| x.is_finite()), "{shape}");
            for (z, x) in variates().zip(quantiles).filter(|(_, x)| *x > 1e-12) {
                let tail = if z < 0.0 { checked_gamma_lr(shape, x) } else { checked_gamma_ur(shape, x) };
                assert_relative_eq!(tail.unwrap(), phi(-z.abs()), epsilon = 0.0, max_relative = 1e-4);
            }
        }
        for shape in [-1.0, 0.0, 1e-300, 1e-20, 1e300] {
            assert!(variates().all(|z| gamma_quantile(shape, z).is_finite()), "{shape}");
        }
    }

    #[test]
    fn probit_inverts_phi_far_out() {
        // scipy.stats.norm.sf(5.4)
        assert_relative_eq!(phi(-5.4), 3.332044848542857e-8, epsilon = 0.0, max_relative = 1e-9);
        for z in (0..=36).map(|k| -f64::from(k)) {
            assert_relative_eq!(probit(phi(z)), z, epsilon = 1e-9);
        }
        assert!(probit(0.0) > -40.0 && probit(1.0) < 40.0);
    }
}
