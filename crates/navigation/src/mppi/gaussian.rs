//! A Gaussian that is multiplied by one weight after another, and matched to the product's mean and covariance each
//! time. This is assumed density filtering (Minka 2001). Each weight depends on one linear function of the variable.

use std::array::from_fn;
use std::f64::consts::{FRAC_1_SQRT_2, TAU};
use std::sync::LazyLock;

pub(super) type Vector<const N: usize> = [f32; N];

#[inline(always)]
pub(super) fn inner<const N: usize>(a: &Vector<N>, b: &Vector<N>) -> f64 {
    // Four partial sums fit a vector register.
    let mut sums = [0.0; 4];
    for (a, b) in a.as_chunks::<4>().0.iter().zip(b.as_chunks::<4>().0) {
        sums = from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    ((sums[0] + sums[2]) + (sums[1] + sums[3])).into()
}

/// `a` plus `times` the vector `b`.
#[inline(always)]
pub(super) fn add_scaled<const N: usize>(a: &Vector<N>, b: &Vector<N>, times: f64) -> Vector<N> {
    let times = times as f32;
    from_fn(|i| a[i] + b[i] * times)
}

/// The distribution of one linear function of the variable.
#[derive(Clone, Copy, Debug)]
pub(super) struct Marginal {
    pub mean: f64,
    pub variance: f64,
}

/// What a weight does to a marginal: the first derivative of the logarithm of the mean weight by the marginal's mean,
/// and minus the second.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Pull {
    pub slope: f64,
    pub curvature: f64,
}

impl Marginal {
    /// The same, with independent noise of a variance added.
    #[inline(always)]
    pub fn blurred(self, variance: f64) -> Self {
        Self { variance: self.variance + variance, ..self }
    }

    /// The pull of a weight that is 1 for positive values and 0 for negative ones.
    pub fn kept_positive(self) -> Pull {
        let deviation = self.variance.sqrt();
        let (ratio, excess) = inverse_mills_ratio(self.mean / deviation);
        Pull { slope: ratio / deviation, curvature: ratio * excess / self.variance }
    }

    /// The pull of the weight exp(-cost), where the cost grows from zero by `below` for each unit below zero, and by
    /// `above` for each unit above. The product is a mixture of two truncated Gaussians.
    #[inline]
    pub fn charged(self, below: f64, above: f64) -> Pull {
        let deviation = self.variance.sqrt();
        let z = self.mean / deviation;
        let (upper, upper_excess) = inverse_mills_ratio(z - above * deviation);
        let (lower, lower_excess) = inverse_mills_ratio(-z - below * deviation);
        let share_above = lower / (lower + upper);
        let change = share_above * (1.0 - share_above) * (upper_excess + lower_excess) / deviation;
        Pull { slope: below - (above + below) * share_above, curvature: (above + below) * change }
    }

    /// The pull of a cost with this mean gradient and mean second derivative, by one step of Newton's method.
    #[inline(always)]
    pub fn newton(self, gradient: f64, second: f64) -> Pull {
        let damping = 1.0 / (1.0 + second * self.variance);
        Pull { slope: -gradient * damping, curvature: second * damping }
    }
}

/// The posterior of the standard Gaussian after some iterations, each of which starts afresh from the last one's mean.
///
/// All iterations are taken to meet the same weights. Each weight is replaced by the Gaussian one that would have its
/// effect in one iteration, and those are applied once, to a prior that has the variance of all iterations together.
pub(super) struct Gaussian<const N: usize> {
    mean: Vector<N>,
    covariance: [Vector<N>; N],
    /// One over the number of iterations.
    share: f64,
    /// The product of v (2 - v) over the updates, where v is the share of its marginal's variance that one left.
    narrowing: f64,
}

impl<const N: usize> Gaussian<N> {
    /// Keeps the covariance positive in single precision.
    const LEAST_VARIANCE: f64 = 1e-10;

    /// `drift` is how far other causes move the mean in each iteration.
    #[inline(always)]
    pub fn new(drift: &Vector<N>, iterations: f64) -> Self {
        let mut covariance = [[0.0; N]; N];
        (0..N).for_each(|i| covariance[i][i] = iterations as f32);
        Self {
            mean: add_scaled(&[0.0; N], drift, iterations),
            covariance,
            share: 1.0 / iterations,
            narrowing: 1.0,
        }
    }

    /// The mean after all iterations.
    pub fn mean(&self) -> &Vector<N> {
        &self.mean
    }

    /// How far the mean moves in one iteration.
    pub fn step(&self) -> Vector<N> {
        add_scaled(&[0.0; N], &self.mean, self.share)
    }

    /// The share of samples from the standard Gaussian that still counts once they are weighted so as to follow this
    /// one, leaving aside that its mean has moved.
    pub fn efficiency(&self) -> f64 {
        self.narrowing.sqrt()
    }

    #[inline(always)]
    fn spread_along(&self, row: &Vector<N>) -> Vector<N> {
        let mut spread = [0.0; N];
        for (column, &factor) in self.covariance.iter().zip(row) {
            spread = from_fn(|i| spread[i] + column[i] * factor);
        }
        spread
    }

    /// The distribution of `offset` plus the inner product of `row` with the variable, with one iteration's variance.
    #[inline(always)]
    pub fn marginal(&self, offset: f64, row: &Vector<N>) -> Marginal {
        let variance = self.share * inner(row, &self.spread_along(row)).abs() + Self::LEAST_VARIANCE;
        Marginal { mean: offset + inner(row, &self.mean), variance }
    }

    /// Multiplies by a weight that depends on that linear function. `pull` is given the function's distribution.
    #[inline(always)]
    pub fn weigh(&mut self, offset: f64, row: &Vector<N>, pull: impl FnOnce(Marginal) -> Pull) {
        const MOST_REMOVED: f64 = 0.99;
        let spread = self.spread_along(row);
        let whole = inner(row, &spread).abs();
        let variance = self.share * whole + Self::LEAST_VARIANCE;
        let Pull { slope, curvature } = pull(Marginal { mean: offset + inner(row, &self.mean), variance });
        let damping = 1.0 / (1.0 + curvature * (1.0 - self.share) * whole);
        self.mean = add_scaled(&self.mean, &spread, slope * damping);
        if curvature * whole > 1e-3 {
            self.narrowing *= 1.0 - (curvature * variance).min(MOST_REMOVED).powi(2);
            let curvature = if curvature * damping * whole < MOST_REMOVED {
                curvature * damping
            } else {
                MOST_REMOVED / whole
            };
            let scaled = add_scaled(&[0.0; N], &spread, curvature);
            for (column, factor) in self.covariance.iter_mut().zip(scaled) {
                *column = from_fn(|i| column[i] - spread[i] * factor);
            }
        }
    }

    /// Multiplies by exp(-cost), for a cost with this gradient everywhere.
    #[inline(always)]
    pub fn tilt(&mut self, gradient: &Vector<N>) {
        self.mean = add_scaled(&self.mean, &self.spread_along(gradient), -1.0);
    }
}

pub(super) fn normal_cdf(z: f64) -> f64 {
    libm::erfc(-z * FRAC_1_SQRT_2) / 2.0
}

/// The normal distribution function, to within 0.025.
#[inline(always)]
pub(super) fn rough_normal_cdf(z: f32) -> f32 {
    let t = (z / 2.0).clamp(-1.0, 1.0);
    0.5 + t * (0.75 - 0.25 * t * t)
}

/// A bell of the same area and variance as the normal density, which is zero beyond 2.65.
#[inline(always)]
pub(super) fn rough_normal_density(z: f64) -> f64 {
    let t = 1.0 - z * z / 7.0;
    if t > 0.0 { 0.3543 * t * t } else { 0.0 }
}

/// The normal density over the distribution function, and that plus `z`. The second is the mean of a normal variate
/// with mean `z` and variance 1, given that it is positive.
#[inline(always)]
fn inverse_mills_ratio(z: f64) -> (f64, f64) {
    const REACH: f64 = 6.0;
    const PER_UNIT: f64 = 16.0;
    const ENTRIES: usize = (2.0 * REACH * PER_UNIT) as usize + 2;
    static TABLE: LazyLock<[f64; ENTRIES]> = LazyLock::new(|| {
        let ratio = |z: f64| libm::exp(-z * z / 2.0) / TAU.sqrt() / normal_cdf(z);
        from_fn(|i| ratio(i as f64 / PER_UNIT - REACH))
    });
    if z.abs() < REACH {
        let place = (z + REACH) * PER_UNIT;
        let (table, index) = (&*TABLE, place as u32);
        let [low, high] = [0, 1].map(|next| table[index as usize + next]);
        let ratio = low + (high - low) * (place - f64::from(index));
        (ratio, ratio + z)
    } else if z < 0.0 {
        let excess = -1.0 / (z + 2.0 / z);
        (excess - z, excess)
    } else {
        (0.0, z)
    }
}

#[cfg(test)]
mod tests {
    use approx::assert_abs_diff_eq;

    use super::*;

    /// The mean and variance of a normal variate under a weight, by the midpoint rule.
    fn integrated(prior: Marginal, weight: impl Fn(f64) -> f64) -> [f64; 2] {
        let mut sums = [0.0; 3];
        for x in (-40_000..40_000).map(|i| (f64::from(i) + 0.5) / 10_000.0) {
            let mass = weight(x) * (-(x - prior.mean).powi(2) / prior.variance / 2.0).exp();
            sums = [sums[0] + mass, sums[1] + mass * x, sums[2] + mass * x * x];
        }
        [sums[1] / sums[0], sums[2] / sums[0] - (sums[1] / sums[0]).powi(2)]
    }

    #[test]
    fn an_update_has_the_moments_of_the_product() {
        let row = [0.1, -0.2, 0.2, 0.0];
        for offset in [-0.9, -0.3, 0.0, 0.1, 0.8] {
            for slopes in [None, Some((5.0, 5.0)), Some((30.0, 0.0)), Some((0.5, 12.0))] {
                let mut belief = Gaussian::new(&[0.0; 4], 1.0);
                let expected = integrated(Marginal { mean: offset, variance: 0.09 }, |x| match slopes {
                    Some((below, above)) => (if x < 0.0 { below * x } else { -above * x }).exp(),
                    None => f64::from(x > 0.0),
                });
                belief.weigh(offset, &row, |prior| match slopes {
                    Some((below, above)) => prior.charged(below, above),
                    None => prior.kept_positive(),
                });
                let after = belief.marginal(offset, &row);
                assert_abs_diff_eq!([after.mean, after.variance][..], expected[..], epsilon = 5e-4);
            }
        }
    }
}
