//! The scalar operations that every expression comes down to. Booleans are 0 and 1.

use super::{math, special};

/// The largest magnitude of a [`Binary::Ratio`].
pub const STEEPEST: f64 = 1e12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unary {
    Negate,
    Abs,
    Sign,
    Floor,
    Round,
    Sqrt,
    Exp,
    Ln,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    /// The distribution function of the standard normal.
    Phi,
    /// Its inverse. A probability of 0 or 1 counts as the nearest that has a finite result.
    Probit,
    Wrap,
    Not,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Binary {
    Add,
    Subtract,
    Multiply,
    Divide,
    /// A quotient that is clamped, and so finite even over zero.
    Ratio,
    Power,
    Min,
    Max,
    Mod,
    Atan2,
    /// The quantile of the gamma distribution with shape a and scale 1, at the probability `Phi(b)`.
    GammaQuantile,
    /// The first component of the unit vector along (a, b).
    UnitX,
    /// Its second component.
    UnitY,
    Less,
    Equal,
    And,
    Or,
    /// Whether the magnitude of a is above b, or a is NaN.
    Exceeds,
}

#[inline(always)]
pub fn truth(condition: bool) -> f64 {
    if condition { 1.0 } else { 0.0 }
}

impl Unary {
    #[inline(always)]
    pub fn apply(self, x: f64) -> f64 {
        match self {
            Self::Negate => -x,
            Self::Abs => x.abs(),
            Self::Sign => truth(x > 0.0) - truth(x < 0.0),
            Self::Floor => x.floor(),
            Self::Round => x.round(),
            Self::Sqrt => x.sqrt(),
            Self::Exp => x.exp(),
            Self::Ln => math::ln(x),
            Self::Sin => math::sin_cos(x).0,
            Self::Cos => math::sin_cos(x).1,
            Self::Tan => x.tan(),
            Self::Asin => x.asin(),
            Self::Acos => x.acos(),
            Self::Phi => special::phi(x),
            Self::Probit => special::probit(x),
            Self::Wrap => math::wrap(x),
            Self::Not => 1.0 - x,
        }
    }

    /// The operation on `x`, as a model would write it.
    pub fn written(self, x: impl std::fmt::Display) -> String {
        match self {
            Self::Negate => format!("-{x}"),
            Self::Not => format!("not {x}"),
            _ => format!("{self:?}").to_lowercase() + &format!("({x})"),
        }
    }
}

impl Binary {
    #[inline(always)]
    pub fn apply(self, a: f64, b: f64) -> f64 {
        match self {
            Self::Add => a + b,
            Self::Subtract => a - b,
            Self::Multiply => a * b,
            Self::Divide => a / b,
            Self::Ratio => math::max(math::min(a / (b + 0.0), STEEPEST), -STEEPEST),
            Self::Power if b == 2.0 => a * a,
            Self::Power if b == 3.0 => a * a * a,
            Self::Power if b == 4.0 => (a * a) * (a * a),
            Self::Power if b == 0.5 => a.sqrt(),
            Self::Power => a.powf(b),
            Self::Min | Self::And => math::min(a, b),
            Self::Max | Self::Or => math::max(a, b),
            Self::Mod => math::modulo(a, b),
            Self::Atan2 => math::atan2(a, b),
            Self::GammaQuantile => special::gamma_quantile(a, b),
            Self::UnitX => math::unit(a, b).0,
            Self::UnitY => math::unit(a, b).1,
            Self::Less => truth(a < b),
            Self::Equal => truth(a == b),
            Self::Exceeds => 1.0 - truth(a.abs() <= b),
        }
    }

    /// Its symbol, if it is written between its operands.
    pub fn symbol(self) -> Option<&'static str> {
        Some(match self {
            Self::Add => "+",
            Self::Subtract => "-",
            Self::Multiply => "*",
            Self::Divide | Self::Ratio => "/",
            Self::Power => "^",
            Self::Less => "<",
            Self::Equal => "==",
            Self::And => "and",
            Self::Or => "or",
            _ => return None,
        })
    }

    /// The operation on `a` and `b`, as a model would write it.
    pub fn written(self, a: impl std::fmt::Display, b: impl std::fmt::Display) -> String {
        match (self, self.symbol()) {
            (_, Some(symbol)) => format!("{a} {symbol} {b}"),
            (Self::UnitX, _) => format!("unit(({a}, {b})).x"),
            (Self::UnitY, _) => format!("unit(({a}, {b})).y"),
            _ => format!("{self:?}").to_lowercase() + &format!("({a}, {b})"),
        }
    }
}
