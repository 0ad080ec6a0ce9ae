//! Arithmetic without rounding: binary fractions of any length, and the roots of quadratics over them.

use std::cmp::Ordering::{self, Equal, Greater, Less};
use std::ops::{Add, Mul, Neg, Sub};

use num_bigint::{BigInt, Sign};

/// `mantissa * 2^exponent`.
#[derive(Clone, Debug)]
pub(super) struct Exact {
    mantissa: BigInt,
    exponent: i64,
}

impl From<f64> for Exact {
    fn from(value: f64) -> Self {
        if value == 0.0 {
            return Self::ZERO;
        }
        let bits = value.to_bits() as i64;
        let (biased, fraction) = (bits >> 52 & 0x7ff, bits & ((1 << 52) - 1));
        let whole = if biased == 0 { fraction << 1 } else { fraction | 1 << 52 };
        let zeros = i64::from(whole.trailing_zeros());
        Self { mantissa: ((whole >> zeros) * bits.signum()).into(), exponent: biased - 1075 + zeros }
    }
}

impl Exact {
    pub const ZERO: Self = Self { mantissa: BigInt::ZERO, exponent: 0 };

    /// `a - b`.
    pub fn between(a: f64, b: f64) -> Self {
        Self::from(a) - &Self::from(b)
    }

    pub fn sign(&self) -> Ordering {
        match self.mantissa.sign() {
            Sign::Minus => Less,
            Sign::NoSign => Equal,
            Sign::Plus => Greater,
        }
    }

    /// Times `2^power`.
    pub fn scaled(mut self, power: i64) -> Self {
        self.exponent += power;
        self
    }

    pub fn squared(&self) -> Self {
        self * self
    }

    /// The value, if it lies between 0 and 1, to within 2^-53.
    pub fn fraction(&self) -> f64 {
        let shift = self.exponent + 62;
        let fixed = if shift < 0 { &self.mantissa >> -shift } else { &self.mantissa << shift };
        fixed.iter_u64_digits().next().unwrap_or(0) as f64 / (1u64 << 62) as f64
    }
}

impl Add<&Exact> for Exact {
    type Output = Exact;
    fn add(self, other: &Exact) -> Exact {
        match (other.sign(), other.exponent - self.exponent) {
            (Equal, _) => self,
            (_, shift @ 0..) => Exact { mantissa: self.mantissa + (&other.mantissa << shift), ..self },
            (_, shift) => {
                Exact { mantissa: (self.mantissa << -shift) + &other.mantissa, exponent: other.exponent }
            }
        }
    }
}

impl Neg for Exact {
    type Output = Exact;
    fn neg(self) -> Exact {
        Exact { mantissa: -self.mantissa, ..self }
    }
}

impl Sub<&Exact> for Exact {
    type Output = Exact;
    fn sub(self, other: &Exact) -> Exact {
        -(-self + other)
    }
}

impl Mul for &Exact {
    type Output = Exact;
    fn mul(self, other: &Exact) -> Exact {
        Exact { mantissa: &self.mantissa * &other.mantissa, exponent: self.exponent + other.exponent }
    }
}

/// The sign of a sum, from the signs of its two terms and, if they differ, that of `first² - second²`.
fn sign_of_sum(first: Ordering, second: Ordering, squares: impl FnOnce() -> Ordering) -> Ordering {
    match (first, second) {
        (Greater, Less) => squares(),
        (Less, Greater) => squares().reverse(),
        _ => first.then(second),
    }
}

/// The sign of `b * sqrt(c)`.
fn sign_of_root(b: &Exact, c: &Exact) -> Ordering {
    if c.sign() == Equal { Equal } else { b.sign() }
}

/// The sign of `a + b * sqrt(c)`.
fn sign_of_surd(a: &Exact, b: &Exact, c: &Exact) -> Ordering {
    sign_of_sum(a.sign(), sign_of_root(b, c), || (a.squared() - &(&b.squared() * c)).sign())
}

/// `(whole + factor * sqrt(radicand)) / divisor`, with a positive divisor.
#[derive(Clone, Debug)]
pub(super) struct Root {
    whole: Exact,
    factor: Exact,
    radicand: Exact,
    divisor: Exact,
}

impl Root {
    pub fn of(value: Exact) -> Self {
        Self::new(value, 0.0, Exact::ZERO, 1.0.into())
    }

    fn new(whole: Exact, factor: f64, radicand: Exact, divisor: Exact) -> Self {
        if divisor.sign() == Less {
            Self { whole: -whole, factor: (-factor).into(), radicand, divisor: -divisor }
        } else {
            Self { whole, factor: factor.into(), radicand, divisor }
        }
    }

    pub fn compare(&self, other: &Self) -> Ordering {
        // The sign of a + b sqrt(c) + d sqrt(e).
        let a = &self.whole * &other.divisor - &(&other.whole * &self.divisor);
        let (b, c) = (&self.factor * &other.divisor, &self.radicand);
        let (d, e) = (-(&other.factor * &self.divisor), &other.radicand);
        sign_of_sum(sign_of_surd(&a, &b, c), sign_of_root(&d, e), || {
            let rational = a.squared() + &(&b.squared() * c) - &(&d.squared() * e);
            sign_of_surd(&rational, &(&a * &b).scaled(1), c)
        })
    }

    /// A short binary fraction strictly between this and a greater root, both from 0 to 1.
    pub fn between(&self, upper: &Self) -> Exact {
        let (mut middle, mut step) = (Exact::from(0.5), Exact::from(0.25));
        loop {
            let probe = Self::of(middle.clone());
            if probe.compare(self) != Greater {
                middle = middle + &step;
            } else if probe.compare(upper) != Less {
                middle = middle - &step;
            } else {
                return middle;
            }
            step = step.scaled(-1);
        }
    }

    /// The value, if it lies between 0 and 1, to within 2^-52.
    pub fn fraction(&self) -> f64 {
        let mut below = 0.0;
        for bit in 1..=52 {
            let probe = below + 1.0 / (1u64 << bit) as f64;
            match Self::of(probe.into()).compare(self) {
                Less => below = probe,
                Equal => return probe,
                Greater => {}
            }
        }
        below
    }
}

/// A polynomial of degree at most 2, lowest power first.
#[derive(Clone, Debug)]
pub(super) struct Quadratic(pub [Exact; 3]);

impl Quadratic {
    pub fn is_zero(&self) -> bool {
        self.0.iter().all(|coefficient| coefficient.sign() == Equal)
    }

    pub fn at(&self, t: &Exact) -> Exact {
        &(&self.0[2] * t + &self.0[1]) * t + &self.0[0]
    }

    pub fn sign_at(&self, t: &Root) -> Ordering {
        let [c, b, a] = &self.0;
        let linear = b * &t.divisor;
        let rational = a * &(t.whole.squared() + &(&t.factor.squared() * &t.radicand))
            + &(&linear * &t.whole)
            + &(c * &t.divisor.squared());
        sign_of_surd(&rational, &(&((a * &t.whole).scaled(1) + &linear) * &t.factor), &t.radicand)
    }

    /// The real roots; none for a constant.
    pub fn roots(&self) -> Vec<Root> {
        let [c, b, a] = &self.0;
        if a.sign() == Equal {
            let root = || Root::new(-c.clone(), 0.0, Exact::ZERO, b.clone());
            return (b.sign() != Equal).then(root).into_iter().collect();
        }
        let radicand = b.squared() - &(a * c).scaled(2);
        let root = |factor| Root::new(-b.clone(), factor, radicand.clone(), a.clone().scaled(1));
        match radicand.sign() {
            Less => Vec::new(),
            Equal => vec![root(0.0)],
            Greater => vec![root(-1.0), root(1.0)],
        }
    }
}
