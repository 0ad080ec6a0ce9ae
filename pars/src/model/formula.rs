//! Typed criteria and measures.

use std::sync::Arc;

use super::Expr;
use crate::Span;

/// A question about the probability of a formula.
#[derive(Clone, Debug)]
pub struct Criterion {
    /// Its name, with the instance's prefix.
    pub name: String,
    /// What is asked about.
    pub formula: Formula,
    /// The condition after `given`.
    pub given: Option<Formula>,
    /// What the probability must reach.
    pub threshold: Option<Threshold>,
    /// Whether a high or a low probability is good, if there is no threshold to tell. It is [`Bound::AtLeast`]
    /// except for the criteria that a front end lists as mishaps.
    pub leaning: Bound,
    /// Its documentation comment.
    pub doc: Arc<str>,
    /// The name in the declaration.
    pub span: Span,
}

impl Criterion {
    /// Whether a run is a bad one if the formula holds in it.
    pub fn is_mishap(&self) -> bool {
        self.threshold.as_ref().map_or(self.leaning, |threshold| threshold.bound) == Bound::AtMost
    }
}

/// `>= p` or `<= p`.
#[derive(Clone, Debug)]
pub struct Threshold {
    /// Which side is good.
    pub bound: Bound,
    /// A constant real.
    pub probability: Expr,
}

/// The good side of a threshold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Bound {
    /// `>=`.
    AtLeast,
    /// `<=`.
    AtMost,
}

/// How a measure combines the values of many instants.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Aggregate {
    /// `least`.
    Least,
    /// `greatest`.
    Greatest,
    /// `sum`.
    Sum,
}

impl Aggregate {
    /// The one that is written as this word.
    pub fn named(word: &str) -> Option<Self> {
        [Self::Least, Self::Greatest, Self::Sum].into_iter().find(|aggregate| aggregate.word() == word)
    }

    /// How it is written.
    pub fn word(self) -> &'static str {
        match self {
            Self::Least => "least",
            Self::Greatest => "greatest",
            Self::Sum => "sum",
        }
    }
}

/// `measure n: value when condition`, or `measure n: least value until condition` and its like.
#[derive(Clone, Debug)]
pub struct Measure {
    /// Its name, with the instance's prefix.
    pub name: String,
    /// Without one, it is the value of a single instant.
    pub aggregate: Option<Aggregate>,
    /// A real.
    pub value: Expr,
    /// A Boolean, in whose first true instant the measure is taken. An aggregate is taken at the horizon at the
    /// latest, and needs none.
    pub condition: Option<Expr>,
    /// Its documentation comment.
    pub doc: Arc<str>,
    /// The name in the declaration.
    pub span: Span,
}

impl Measure {
    /// Its value and its condition.
    pub fn exprs(&self) -> impl Iterator<Item = &Expr> {
        std::iter::once(&self.value).chain(&self.condition)
    }
}

/// A formula of metric temporal logic.
#[derive(Clone, Debug)]
pub struct Formula {
    /// What it says.
    pub kind: FormulaKind,
    /// Where it is written.
    pub span: Span,
}

/// The forms of formula. Every form but `Atom` has a temporal operator somewhere inside it.
#[derive(Clone, Debug)]
pub enum FormulaKind {
    /// A Boolean expression: a largest part without temporal operators.
    Atom(Expr),
    /// `not F`.
    Not(Box<Formula>),
    /// `F and G`.
    And(Box<Formula>, Box<Formula>),
    /// `F or G`.
    Or(Box<Formula>, Box<Formula>),
    /// `F -> G`.
    Implies(Box<Formula>, Box<Formula>),
    /// `always [a, b] F`.
    Always(Option<Interval>, Box<Formula>),
    /// `eventually [a, b] F`.
    Eventually(Option<Interval>, Box<Formula>),
    /// `F until [a, b] G`.
    Until(Option<Interval>, Box<Formula>, Box<Formula>),
    /// `forall x in list: F` or `exists`. `x` is the next [`Local`](super::ExprKind::Local). The list varies at
    /// most from run to run. If it is empty, the body means nothing.
    Quantified(Quantifier, Expr, Box<Formula>),
}

/// The quantifiers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Quantifier {
    /// `forall`.
    All,
    /// `exists`.
    Some,
}

/// A closed interval in seconds. Each bound is constant, but for names that quantifiers bind to constant lists.
#[derive(Clone, Debug)]
pub struct Interval {
    /// The lower bound.
    pub lower: Expr,
    /// The upper bound, or `None` for a bare `horizon`.
    pub upper: Option<Expr>,
}
