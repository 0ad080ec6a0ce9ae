//! Interval arithmetic, which proves most validity checks needless.
//!
//! Rounding is monotone, so bounds that are computed with the operation's own rounding hold exactly.

use std::f64::consts::PI;

use vipars_base::operator::{Binary, STEEPEST, Unary};

/// What recorded operations may assume about the size of numbers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Overflow {
    /// State stays below 1e30, so that few operations can overflow. A check that trips may be a false alarm,
    /// and the work must then be done again with [`Overflow::Checked`].
    Speculative,
    /// Any finite number may occur. A check that trips is an error of the model.
    Checked,
}

impl Overflow {
    /// The largest magnitude of a checked value.
    pub fn limit(self) -> f64 {
        match self {
            Self::Speculative => 1e30,
            Self::Checked => f64::MAX,
        }
    }
}

/// Closed bounds on a value. Infinite ones say that it may not be a finite number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    pub low: f64,
    pub high: f64,
}

impl Range {
    pub(super) const TRUTH: Self = Self::new(0.0, 1.0);
    const DOUBTFUL: Self = Self::within(f64::INFINITY);

    pub(super) const fn new(low: f64, high: f64) -> Self {
        Self { low, high }
    }

    pub(super) const fn within(magnitude: f64) -> Self {
        Self::new(-magnitude, magnitude)
    }

    pub(super) fn magnitude(self) -> f64 {
        self.low.abs().max(self.high.abs())
    }

    pub(super) fn hull(self, other: Self) -> Self {
        Self::new(self.low.min(other.low), self.high.max(other.high))
    }

    /// What is left of the range once a check has held the magnitude to `limit`.
    pub(super) fn checked(self, limit: f64) -> Self {
        Self::new(self.low.clamp(-limit, limit), self.high.clamp(-limit, limit))
    }

    fn holds_zero(self) -> bool {
        self.low <= 0.0 && 0.0 <= self.high
    }

    fn abs(self) -> Self {
        Self::new(if self.holds_zero() { 0.0 } else { self.low.abs().min(self.high.abs()) }, self.magnitude())
    }

    pub(super) fn unary(self, operator: Unary) -> Self {
        match operator {
            Unary::Negate => Self::new(-self.high, -self.low),
            Unary::Abs => self.abs(),
            Unary::Sqrt if self.low < 0.0 => Self::new(0.0, f64::INFINITY),
            Unary::Sign | Unary::Floor | Unary::Round | Unary::Sqrt => {
                Self::new(operator.apply(self.low), operator.apply(self.high))
            }
            Unary::Exp => Self::new(0.0, 2.0 * self.high.exp() + f64::MIN_POSITIVE),
            Unary::Ln if self.low > 0.0 => Self::within(750.0),
            Unary::Asin | Unary::Acos if self.magnitude() <= 1.0 => Self::within(4.0),
            Unary::Ln | Unary::Asin | Unary::Acos => Self::DOUBTFUL,
            Unary::Sin | Unary::Cos => Self::within(1.0),
            Unary::Tan => Self::within(1e20),
            Unary::Wrap => Self::within(PI),
            Unary::Probit => Self::within(40.0),
            Unary::Not | Unary::Phi => Self::TRUTH,
        }
    }

    /// The range of the operation, where `same` says that both operands are one value.
    pub(super) fn binary(self, operator: Binary, other: Self, same: bool) -> Self {
        let corners = |a: Self, b: Self| {
            let all = [(a.low, b.low), (a.low, b.high), (a.high, b.low), (a.high, b.high)];
            all.map(|(a, b)| operator.apply(a, b))
                .into_iter()
                .fold(Self::new(f64::INFINITY, f64::NEG_INFINITY), |range, x| range.hull(Self::new(x, x)))
        };
        match operator {
            Binary::Multiply if same => corners(self.abs(), self.abs()),
            Binary::Divide | Binary::Mod if other.holds_zero() => Self::DOUBTFUL,
            Binary::Add
            | Binary::Subtract
            | Binary::Multiply
            | Binary::Divide
            | Binary::Min
            | Binary::Max => corners(self, other),
            Binary::Mod if self.magnitude() / other.abs().low < 1e300 => Self::within(other.magnitude()),
            Binary::Mod | Binary::Power | Binary::GammaQuantile => Self::DOUBTFUL,
            Binary::Ratio => Self::within(STEEPEST),
            Binary::Atan2 => Self::within(4.0),
            Binary::UnitX | Binary::UnitY if self.hull(other).magnitude() < 1e150 => Self::within(2.0),
            Binary::UnitX | Binary::UnitY => Self::DOUBTFUL,
            Binary::Less | Binary::Equal | Binary::And | Binary::Or | Binary::Exceeds => Self::TRUTH,
        }
    }
}
