//! The keyed generator. A draw is a function of (seed, run, tick, site, occurrence), not of its place in a
//! stream, so dropping a dead draw, the thread count and the batch size change nothing.

use std::convert::Infallible;

use rand::TryRng;

const GOLDEN: u64 = 0x9e37_79b9_7f4a_7c15;

/// 64 well-mixed bits that name a seed, a run or a site. As a generator it counts on from there.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key(pub u64);

/// The finaliser of SplitMix64 (Steele, Lea and Flood 2014), with Stafford's constants.
#[inline(always)]
pub fn mix(x: u64) -> u64 {
    let x = (x ^ x >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let x = (x ^ x >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    x ^ x >> 31
}

impl Key {
    pub fn seed(seed: u64) -> Self {
        Self(0).child(seed)
    }

    pub fn named(name: &str) -> Self {
        name.bytes().fold(Self(GOLDEN), |key, byte| key.child(byte.into()))
    }

    /// The key of this key's `index`-th part.
    #[inline(always)]
    pub fn child(self, index: u64) -> Self {
        Self(mix(self.0.wrapping_add(mix(index.wrapping_add(1).wrapping_mul(GOLDEN)))))
    }

    /// What this site adds to a run's key at one tick and occurrence.
    #[inline(always)]
    pub fn at(self, tick: u32, occurrence: f64) -> Self {
        Self(self.child(tick.into()).0.wrapping_add((occurrence + 0.0).to_bits()))
    }

    /// The random bits of this run at an event made by [`Key::at`].
    #[inline(always)]
    pub fn bits(self, event: Self) -> u64 {
        mix(self.0.wrapping_add(event.0))
    }
}

impl TryRng for Key {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok((self.try_next_u64()? >> 32) as u32)
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        self.0 = self.0.wrapping_add(GOLDEN);
        Ok(mix(self.0))
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        rand::rand_core::utils::fill_bytes_via_next_word(bytes, || self.try_next_u64())
    }
}

/// A uniform variate strictly between 0 and 1, from the high 52 bits.
#[inline(always)]
pub fn uniform(bits: u64) -> f64 {
    f64::from_bits(bits >> 12 | 1f64.to_bits()) - (1.0 - f64::EPSILON / 2.0)
}

/// Two independent standard normal variates, by Box and Muller's method, from 32 bits for the radius and 32
/// for the angle.
///
/// Single precision doubles the lanes of a vector register. Its error of 1e-7, and the cut at 6.6
/// deviations, lie far below what sampling can resolve.
#[inline(always)]
pub fn normals(radius_bits: u32, angle_bits: u32) -> (f32, f32) {
    const MINUS_TWICE_LOG: [f32; 9] = [
        -2.0,
        0.999_999_94,
        -0.666_683_85,
        0.500_027_06,
        -0.399_118_66,
        0.331_559_87,
        -0.299_548_03,
        0.285_385_16,
        -0.170_666_26,
    ];
    const SINE: [f32; 5] = [std::f32::consts::PI, -5.167_71, 2.550_077_4, -0.598_290_4, 0.077_655_91];
    const COSINE: [f32; 5] = [0.999_999_94, -4.934_793, 4.058_410_6, -1.331_873, 0.219_682_43];
    const ROOT_HALF: u32 = std::f32::consts::FRAC_1_SQRT_2.to_bits();

    // The uniform variate is (k + 1/2) / 2^31, taken apart into 2^exponent (1 + f).
    let bits = ((radius_bits >> 1) as i32 as f32 + 0.5).to_bits().wrapping_sub(ROOT_HALF);
    let exponent = ((bits as i32) >> 23).wrapping_sub(31) as f32;
    let f = f32::from_bits((bits & 0x7f_ffff).wrapping_add(ROOT_HALF)) - 1.0;
    let radius = exponent.mul_add(-2.0 * std::f32::consts::LN_2, f * polynomial(f, MINUS_TWICE_LOG)).sqrt();

    // An angle in the right half plane, and one bit that turns it round.
    let half_turns = angle_bits as i32 as f32 * (0.5 / (1u32 << 31) as f32);
    let radius = f32::from_bits(radius.to_bits() ^ radius_bits << 31);
    let z = half_turns * half_turns;
    (radius * polynomial(z, COSINE), radius * half_turns * polynomial(z, SINE))
}

#[inline(always)]
fn polynomial<const N: usize>(x: f32, coefficients: [f32; N]) -> f32 {
    (0..N - 1).rev().fold(coefficients[N - 1], |sum, i| sum.mul_add(x, coefficients[i]))
}

#[cfg(test)]
mod tests {
    use statrs::distribution::{ChiSquared, ContinuousCDF, Normal};

    use super::*;

    /// Pearson's test that pairs of uniform variates fill a grid evenly, at a level of 1e-4.
    fn assert_even(pair: impl Fn(u64) -> (f64, f64)) {
        const SIDE: usize = 32;
        const DRAWS: u64 = 400_000;
        let mut counts = [0.0; SIDE * SIDE];
        for (u, v) in (0..DRAWS).map(pair) {
            counts[(u * SIDE as f64) as usize * SIDE + (v * SIDE as f64) as usize] += 1.0;
        }
        let expected = DRAWS as f64 / counts.len() as f64;
        let statistic: f64 = counts.iter().map(|count| (count - expected).powi(2) / expected).sum();
        let p = ChiSquared::new(counts.len() as f64 - 1.0).unwrap().sf(statistic);
        assert!((1e-4..1.0 - 1e-4).contains(&p), "p = {p}");
    }

    #[test]
    fn neighbouring_keys_give_independent_draws() {
        let draw = |seed, run, tick, site, occurrence| {
            uniform(Key::seed(seed).child(run).bits(Key::named("P").child(site).at(tick, occurrence)))
        };
        assert_even(|k| (draw(0, k, 0, 0, 0.0), draw(1, k, 0, 0, 0.0)));
        assert_even(|k| (draw(0, 2 * k, 0, 0, 0.0), draw(0, 2 * k + 1, 0, 0, 0.0)));
        assert_even(|k| (draw(0, k, 0, 1, 0.0), draw(0, k, 1, 0, 0.0)));
        assert_even(|k| (draw(0, 0, k as u32, 0, 0.0), draw(0, 0, k as u32, 0, 1.0)));
    }

    #[test]
    fn normal_pairs_are_independent_and_normal() {
        assert_even(|k| {
            let bits = Key::seed(3).child(k).0;
            let (a, b) = normals((bits >> 32) as u32, bits as u32);
            (Normal::standard().cdf(a.into()), Normal::standard().cdf(b.into()))
        });
    }

    #[test]
    fn normal_radii_follow_the_closed_form_to_both_ends() {
        for k in (0..31).map(|power| 1u32 << power).chain([0, (1 << 31) - 1]) {
            let (a, b) = normals(k << 1, 12345 << 16);
            let square = -2.0 * ((f64::from(k) + 0.5) / 2f64.powi(31)).ln();
            approx::assert_relative_eq!(
                f64::from(a * a + b * b),
                square,
                epsilon = 1e-6,
                max_relative = 1e-6
            );
        }
        assert!(uniform(0) > 0.0 && uniform(u64::MAX) < 1.0);
    }
}
