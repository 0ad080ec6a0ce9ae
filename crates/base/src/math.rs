//! Elementary functions without branches or calls, so that a loop over them becomes SIMD code that gives
//! the same bits as one call.
//!
//! The policy on fused multiply-add: these functions fuse where they say `mul_add`, on every processor, and
//! a model's own arithmetic never does. The polynomials are Chebyshev fits, good to the last place or two.
//! No function tells -0 from 0.

use std::f64::consts::{FRAC_2_PI, FRAC_PI_2, FRAC_PI_4, LN_2, PI, SQRT_2, TAU};

/// Adding this rounds to an integer, which is left in the low bits.
pub const ROUNDER: f64 = 1.5 * (1u64 << 52) as f64;

/// The lesser, as one instruction. It is `b` if either is NaN.
#[inline(always)]
pub fn min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

/// The greater, as one instruction. It is `b` if either is NaN.
#[inline(always)]
pub fn max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    let mut i = N - 1;
    while i > 0 {
        i -= 1;
        sum = sum.mul_add(x, coefficients[i]);
    }
    sum
}

/// The sine and cosine. Beyond 1e15 rad, where floats are a good part of a turn apart, they only stay in [-1, 1].
#[inline(always)]
pub fn sin_cos(x: f64) -> (f64, f64) {
    const SINE: [f64; 6] = [
        -0.16666666666666666,
        0.008333333333330925,
        -0.00019841269836722437,
        2.755731608382574e-6,
        -2.505112794596564e-8,
        1.591784866512194e-10,
    ];
    const COSINE: [f64; 8] = [
        1.0,
        -0.5,
        0.041666666666666664,
        -0.0013888888888887382,
        2.480158729874308e-5,
        -2.755731726001471e-7,
        2.0876143829213695e-9,
        -1.1382456865826238e-11,
    ];
    let shifted = x.mul_add(FRAC_2_PI, ROUNDER);
    let (quadrant, quarters) = (shifted.to_bits(), shifted - ROUNDER);
    let r = quarters.mul_add(-6.123233995736766e-17, quarters.mul_add(-FRAC_PI_2, x));
    let r = min(max(r, -1.0), 1.0);
    let z = r * r;
    let (sine, cosine) = ((r * z).mul_add(polynomial(z, SINE), r), polynomial(z, COSINE));
    let (sine, cosine) = if quadrant & 1 == 0 { (sine, cosine) } else { (cosine, sine) };
    let flip = |value: f64, quadrant: u64| f64::from_bits(value.to_bits() ^ (quadrant & 2) << 62);
    (flip(sine, quadrant), flip(cosine, quadrant.wrapping_add(1)))
}

/// The angle of (x, y) in [-pi, pi], and 0 at the origin.
#[inline(always)]
pub(crate) fn atan2(y: f64, x: f64) -> f64 {
    const ARCTANGENT: [f64; 11] = [
        -0.3333333333333333,
        0.1999999999999548,
        -0.14285714284657894,
        0.11111111014561013,
        -0.09090904549884611,
        0.07692182535116648,
        -0.06664502215671447,
        0.058580687568615106,
        -0.05085030492810941,
        0.03921955253255129,
        -0.019162068915902577,
    ];
    let (small, large) = (min(x.abs(), y.abs()), max(x.abs(), y.abs()));
    let past_sixteenth = small > large * (SQRT_2 - 1.0);
    let numerator = if past_sixteenth { 0.5 * (small - large) } else { small };
    let denominator = if past_sixteenth { small.mul_add(0.5, 0.5 * large) } else { large };
    let t = numerator / max(denominator, f64::MIN_POSITIVE);
    let z = t * t;
    let angle = (t * z).mul_add(polynomial(z, ARCTANGENT), t) + if past_sixteenth { FRAC_PI_4 } else { 0.0 };
    let angle = if y.abs() > x.abs() { FRAC_PI_2 - angle } else { angle };
    let angle = if x < 0.0 { PI - angle } else { angle };
    if y < 0.0 { -angle } else { angle }
}

/// The natural logarithm, and NaN unless `x` is positive.
#[inline(always)]
pub(crate) fn ln(x: f64) -> f64 {
    const AREA_TANGENT: [f64; 7] = [
        0.666666666666667,
        0.3999999999989924,
        0.2857142862609589,
        0.2222221111514416,
        0.18182890556695605,
        0.15331674030167858,
        0.14617037548791695,
    ];
    const ROOT_HALF: u64 = (SQRT_2 / 2.0).to_bits();
    let subnormal = x < f64::MIN_POSITIVE;
    let bits = if subnormal { x * (1u64 << 54) as f64 } else { x }.to_bits();
    let bits = bits.wrapping_add(1f64.to_bits() - ROOT_HALF);
    let exponent =
        f64::from_bits(bits >> 52 | ROUNDER.to_bits()) - (ROUNDER + if subnormal { 1077.0 } else { 1023.0 });
    let f = f64::from_bits((bits & ((1 << 52) - 1)).wrapping_add(ROOT_HALF)) - 1.0;
    let s = f / (2.0 + f);
    let z = s * s;
    let mantissa = s.mul_add(z.mul_add(polynomial(z, AREA_TANGENT), -f), f);
    if x > 0.0 { exponent.mul_add(LN_2, mantissa) } else { f64::NAN }
}

/// The angle brought into [-pi, pi).
#[inline(always)]
pub fn wrap(angle: f64) -> f64 {
    let r = angle.mul_add(1.0 / TAU, 0.5).floor().mul_add(-TAU, angle);
    let r = if r < -PI { r + TAU } else { r };
    let r = if r >= PI { r - TAU } else { r };
    if r.abs() > PI { -PI } else { r }
}

/// The remainder with the divisor's sign, and NaN if that is zero.
#[inline(always)]
pub(crate) fn modulo(x: f64, divisor: f64) -> f64 {
    let r = (x / divisor).floor().mul_add(-divisor, x);
    let r = if r * 1f64.copysign(divisor) < 0.0 { r + divisor } else { r };
    // A tiny negative x rounds up to the divisor itself.
    if r.abs() >= divisor.abs() && r.abs() <= f64::MAX { 0.0 } else { r }
}

/// The unit vector along (x, y), and zero if its squared length is zero or subnormal.
///
/// Newton's method and a last correction of each quotient give what a square root and two divisions do, to
/// the last place but for rare ties, in a fifth of the time that a vector divider takes.
#[inline(always)]
pub(crate) fn unit(x: f64, y: f64) -> (f64, f64) {
    let (length, inverse) = length_and_inverse(x, y);
    (share(x, length, inverse), share(y, length, inverse))
}

/// The first half of [`unit`].
#[inline(always)]
pub fn length_and_inverse(x: f64, y: f64) -> (f64, f64) {
    let square = x * x + y * y;
    let half = 0.5 * square;
    let refine = |r: f64| r.mul_add((half * r).mul_add(-r, 0.5), r);
    let guess = f64::from_bits(0x5fe6_eb50_c7b5_37a9_u64.wrapping_sub(square.to_bits() >> 1));
    let inverse = refine(refine(refine(guess)));
    let length = square * inverse;
    let length = length.mul_add(-length, square).mul_add(0.5 * inverse, length);
    (length, if square >= f64::MIN_POSITIVE { inverse } else { 0.0 })
}

/// The second half of [`unit`], for one component.
#[inline(always)]
pub fn share(part: f64, length: f64, inverse: f64) -> f64 {
    (part * inverse).mul_add(-length, part).mul_add(inverse, part * inverse)
}

/// The standard normal quantile of `u` in [2^-53, 1 - 2^-53], to within 1e-7.
#[inline(always)]
pub fn probit(u: f64) -> f64 {
    const QUANTILE: [f64; 22] = [
        4.992535297338609,
        3.568011227314853,
        -0.2538249753355895,
        0.1510947523072668,
        -0.08829148115321829,
        0.036582172975223384,
        0.018796120361332706,
        -0.09944000155075176,
        0.21742898907783167,
        -0.21433028654163597,
        -0.03701364540635976,
        -0.02830442910503529,
        0.5560015957679709,
        0.0673041843601972,
        -1.5511162470516768,
        0.6506331539640996,
        1.5704636884850298,
        -1.0201709933737615,
        -0.7322819011737252,
        0.585154467644291,
        0.13427797873166916,
        -0.12287302678869089,
    ];
    let depth = (4.0 - ln(4.0 * u * (1.0 - u))).sqrt();
    u.mul_add(2.0, -1.0) * polynomial(depth.mul_add(1.0 / 2.2, -4.2 / 2.2), QUANTILE)
}

#[cfg(test)]
mod tests {
    use approx::{assert_abs_diff_eq, assert_relative_eq};
    use rand::RngExt;
    use statrs::distribution::{ContinuousCDF, Normal};

    use super::*;
    use crate::keyed::Key;

    fn pairs() -> impl Iterator<Item = (f64, f64)> {
        let mut generator = Key::seed(1);
        let mut any = move || generator.random_range(-1.0..1.0) * 10f64.powi(generator.random_range(-6..7));
        (0..50_000).map(move |_| (any(), any()))
    }

    #[test]
    fn functions_agree_with_the_standard_library() {
        for (x, y) in pairs() {
            assert_relative_eq!(sin_cos(x).0, x.sin(), epsilon = 1e-24, max_relative = 5e-16);
            assert_relative_eq!(sin_cos(x).1, x.cos(), epsilon = 1e-24, max_relative = 5e-16);
            assert_relative_eq!(atan2(y, x), y.atan2(x), epsilon = 0.0, max_relative = 7e-16);
            assert_relative_eq!(ln(x.abs()), x.abs().ln(), epsilon = 0.0, max_relative = 5e-16);
            assert_relative_eq!(unit(x, y).0, x / x.hypot(y), epsilon = 0.0, max_relative = 5e-16);
            assert_eq!(modulo(x, y.abs()), x.rem_euclid(y.abs()));
            assert_eq!(modulo(x, -y.abs()), -(-x).rem_euclid(y.abs()));
            assert!((-PI..PI).contains(&wrap(x)));
            assert_abs_diff_eq!(wrap(x).sin(), x.sin(), epsilon = 1e-9);
            assert_eq!(unit(0.0, y), (0.0, y.signum()));
        }
    }

    #[test]
    fn edges_are_exact() {
        assert_eq!(sin_cos(0.0), (0.0, 1.0));
        assert_eq!([atan2(0.0, 0.0), atan2(-0.0, -1.0), atan2(2.0, 2.0)], [0.0, PI, FRAC_PI_4]);
        assert_eq!([wrap(PI), wrap(-PI), wrap(PI.next_down()), wrap(0.1)], [-PI, -PI, PI.next_down(), 0.1]);
        assert_eq!([unit(0.0, 0.0), unit(3.0, -4.0)], [(0.0, 0.0), (0.6, -0.8)]);
        assert_eq!([ln(1.0), ln(2.0)], [0.0, LN_2]);
        assert_relative_eq!(ln(1e-310), 1e-310f64.ln(), max_relative = 5e-16);
        assert!(ln(0.0).is_nan() && ln(-1.0).is_nan() && modulo(1.0, 0.0).is_nan());
        assert!(sin_cos(1e300).0.abs() <= 1.0 && wrap(1e300).abs() <= PI);
    }

    #[test]
    fn probit_inverts_the_normal_distribution() {
        for u in (1..1000).map(|k| f64::from(k) / 1000.0).chain((1..=53).map(|k| 0.5f64.powi(k))) {
            assert_abs_diff_eq!(probit(u), Normal::standard().inverse_cdf(u), epsilon = 1e-7);
        }
    }
}
