//! Formulas of metric temporal logic (MTL), and their three truth values.
//!
//! One [`Formula`] type serves every stage and all three algorithms. Only its atoms and its windows differ: expressions
//! and seconds in a model, numbered atoms and ticks for the automaton, and numbered atoms and nanoseconds on a log.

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

/// A closed interval of time after the present. Without an end it lasts for as long as the run or the log does.
/// On a log, `0 <= from <= to <= LONGEST`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Window<T = i64> {
    pub from: T,
    pub to: Option<T>,
}

impl Window {
    /// From now on.
    pub const OPEN: Self = Self { from: 0, to: None };
}

/// A formula with atoms of type `A`, whose temporal operators each carry a `W`, such as their window.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Formula<A = u32, W = Window> {
    Atom(A),
    Not(Box<Self>),
    /// A conjunction, which is true if it is empty.
    All(Vec<Self>),
    /// A disjunction, which is false if it is empty.
    Any(Vec<Self>),
    /// `hold until goal`, or without a hold `eventually goal`. `always F` is written as `not eventually not F`.
    Until(W, Option<Box<Self>>, Box<Self>),
}

impl<A, W> Formula<A, W> {
    pub fn until(window: W, hold: Self, goal: Self) -> Self {
        Self::Until(window, Some(hold.into()), goal.into())
    }

    pub fn eventually(window: W, goal: Self) -> Self {
        Self::Until(window, None, goal.into())
    }

    pub fn always(window: W, body: Self) -> Self {
        !Self::eventually(window, !body)
    }

    /// The formulas directly inside it, from left to right.
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Atom(_) => Vec::new(),
            Self::Not(inner) => vec![inner],
            Self::All(parts) | Self::Any(parts) => parts.iter().collect(),
            Self::Until(_, hold, goal) => hold.as_deref().into_iter().chain([&**goal]).collect(),
        }
    }

    /// The same formula over other atoms and windows. Every atom is visited, from left to right. An operator for which
    /// `window` gives nothing has no instant at which to reach its goal, and so becomes false.
    pub fn map<'a, B, V>(
        &'a self,
        atom: &mut impl FnMut(&'a A) -> B,
        window: &impl Fn(&W) -> Option<V>,
    ) -> Formula<B, V> {
        match self {
            Self::Atom(own) => Formula::Atom(atom(own)),
            Self::Not(inner) => !inner.map(atom, window),
            Self::All(parts) => Formula::All(parts.iter().map(|part| part.map(atom, window)).collect()),
            Self::Any(parts) => Formula::Any(parts.iter().map(|part| part.map(atom, window)).collect()),
            Self::Until(own, hold, goal) => {
                let (hold, goal) =
                    (hold.as_ref().map(|hold| hold.map(atom, window).into()), goal.map(atom, window));
                window(own)
                    .map_or(Formula::Any(Vec::new()), |window| Formula::Until(window, hold, goal.into()))
            }
        }
    }
}

impl<A, W> Not for Formula<A, W> {
    type Output = Self;

    fn not(self) -> Self {
        match self {
            Self::Not(inner) => *inner,
            other => Self::Not(other.into()),
        }
    }
}
