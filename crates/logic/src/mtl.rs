//! Formulas of metric temporal logic over numbered atoms, and their three truth values.

use std::ops::Not;

/// Kleene's values, ordered so that `and` is the minimum and `or` the maximum.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Truth {
    False,
    Unknown,
    True,
}

impl Truth {
    /// The conjunction. It looks no further than the first that is false.
    #[inline]
    pub fn all(truths: impl IntoIterator<Item = Self>) -> Self {
        let mut least = Self::True;
        for truth in truths {
            least = least.min(truth);
            if least == Self::False {
                break;
            }
        }
        least
    }

    /// The disjunction. It looks no further than the first that is true.
    #[inline]
    pub fn any(truths: impl IntoIterator<Item = Self>) -> Self {
        !Self::all(truths.into_iter().map(Not::not))
    }
}

impl From<bool> for Truth {
    #[inline]
    fn from(holds: bool) -> Self {
        if holds { Self::True } else { Self::False }
    }
}

impl Not for Truth {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        match self {
            Self::False => Self::True,
            Self::Unknown => Self::Unknown,
            Self::True => Self::False,
        }
    }
}

/// The latest time, and the longest bound. Twice this still fits, so that sums cannot overflow.
pub const LONGEST: i64 = i64::MAX / 2 - 1;

/// A closed interval of time after the present sample, with `0 <= from <= to <= LONGEST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    pub from: i64,
    pub to: Option<i64>,
}

impl Window {
    /// From now on.
    pub const OPEN: Self = Self { from: 0, to: None };
}

#[derive(Clone, Debug, PartialEq)]
pub enum Formula {
    Atom(u32),
    Not(Box<Formula>),
    All(Vec<Formula>),
    Any(Vec<Formula>),
    /// `hold until goal`, or without a hold `eventually goal`.
    Until(Window, Option<Box<Formula>>, Box<Formula>),
}

impl Formula {
    pub fn until(window: Window, hold: Self, goal: Self) -> Self {
        Self::Until(window, Some(hold.into()), goal.into())
    }

    pub fn eventually(window: Window, goal: Self) -> Self {
        Self::Until(window, None, goal.into())
    }

    pub fn always(window: Window, body: Self) -> Self {
        !Self::eventually(window, !body)
    }
}

impl Not for Formula {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(other.into()),
        }
    }
}
