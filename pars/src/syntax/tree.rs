//! The untyped tree.

use std::sync::Arc;

use super::{Number, Unit};
use crate::Span;
use crate::model::{Aggregate, BinaryOp, Bound, Composition, Quantifier, RelationSet};

/// One file.
#[derive(Clone, Debug, Default)]
pub struct File {
    /// Its declarations, broken ones included, in the order in which they are written.
    pub items: Vec<Item>,
    /// All its comments in order, those inside declarations included.
    pub comments: Vec<Comment>,
}

/// The text of one declaration, and what was made of it.
#[derive(Clone, Debug)]
pub struct Item {
    /// The declaration, unless it has a syntax error.
    pub declaration: Option<Declaration>,
    /// From its keyword to its last token.
    pub span: Span,
    /// The comment lines directly above it.
    pub comments_above: Vec<Comment>,
    /// Its documentation: the comment at the end of its first line, or else those above it, joined into one line.
    pub doc: Arc<str>,
}

/// A comment, which runs from `//` to the end of the line.
#[derive(Clone, Debug)]
pub struct Comment {
    /// What follows the slashes, without blanks around it.
    pub text: String,
    /// Where it is written, with the slashes.
    pub span: Span,
    /// Whether it has its line to itself.
    pub starts_line: bool,
}

/// A name. Where a port, a process or the target of a `set` is named, it may hold dots.
///
/// The names that belong to teams are written like expressions, and `text` is that expression as it prints: the alias
/// `team[n]`, the path `team[i + 1].GoTo`, and the pair `(a, b)` that a quantifier binds.
#[derive(Clone, Debug)]
pub struct Name {
    /// Its spelling.
    pub text: String,
    /// Where it is written.
    pub span: Span,
}

/// A declaration.
#[derive(Clone, Debug, PartialEq)]
pub enum Declaration {
    /// `use "path"` or `use "path" as alias`.
    Use(Name, Option<Name>),
    /// `shared a, b`.
    Shared(Vec<Name>),
    /// `param n = e`.
    Param(Name, Expr),
    /// `region n = e`.
    Region(Name, Expr),
    /// `set n = e`.
    Set(Name, Expr),
    /// `random n ~ e`.
    Random(Name, Expr),
    /// `signal n = e`.
    Signal(Name, Expr),
    /// `enum Kind { A, B }`.
    Enum(Name, Vec<Name>),
    /// `fn f(a, b) = e`.
    Function(Name, Vec<Name>, Expr),
    /// `process N<params>(ins)(outs)<results> = body`.
    Process(Process),
    /// `criterion n >= p: F given G`.
    Criterion(Name, Question),
    /// `measure n: e when c`, or `measure n: least e until c` and its like.
    Measure(Name, Measure),
}

/// What a measure asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Measure {
    /// `least`, `greatest` or `sum`.
    pub aggregate: Option<Aggregate>,
    /// What is measured.
    pub value: Expr,
    /// What follows `when`, or with an aggregate `until`.
    pub condition: Option<Expr>,
}

/// What a criterion asks.
#[derive(Clone, Debug, PartialEq)]
pub struct Question {
    /// `>= p` or `<= p`.
    pub threshold: Option<(Bound, Expr)>,
    /// The formula.
    pub formula: Expr,
    /// The formula after `given`.
    pub given: Option<Expr>,
}

/// A process declaration.
#[derive(Clone, Debug, PartialEq)]
pub struct Process {
    /// Its name.
    pub name: Name,
    /// Its parameters.
    pub parameters: Vec<Parameter>,
    /// Its input ports, then its output ports.
    pub ports: [Vec<Name>; 2],
    /// The variables that it returns.
    pub results: Vec<Name>,
    /// What it does.
    pub body: Term,
}

/// A parameter of a process.
#[derive(Clone, Debug, PartialEq)]
pub struct Parameter {
    /// Its name.
    pub name: Name,
    /// Its value where a call gives none.
    pub default: Option<Expr>,
}

/// A process expression.
#[derive(Clone, Debug)]
pub struct Term {
    /// What it does.
    pub kind: TermKind,
    /// Where it is written.
    pub span: Span,
    depth: u32,
}

/// The forms of process expression.
#[derive(Clone, Debug, PartialEq)]
pub enum TermKind {
    /// A call of a declared or a basic process.
    Call(Box<Call>),
    /// `let v = e`.
    Let(Name, Box<Expr>),
    /// `P ; Q ; …`.
    Sequence(Vec<Term>),
    /// `P ? Q ? …`.
    Fallback(Vec<Term>),
    /// `P within t`.
    TimeLimit(Box<Term>, Box<Expr>),
    /// `P within n attempts`.
    Retry(Box<Term>, Box<Expr>),
    /// `P # Q`, `P & Q` or `P | Q`, with two or more terms.
    Parallel(Composition, Vec<Term>),
    /// `if c then P else Q`.
    If(Box<Expr>, Box<Term>, Box<Term>),
    /// `hide a, b in P`.
    Hide(Vec<Name>, Box<Term>),
    /// `(| for a in team: P)`, and the same with another composition.
    Replicated(Box<Replicated>),
}

/// A composition of one copy of a term for each member of a team.
#[derive(Clone, Debug, PartialEq)]
pub struct Replicated {
    /// What stands between the copies.
    pub connective: Connective,
    /// What each member is called.
    pub name: Name,
    /// The members.
    pub list: Expr,
    /// The term that is copied.
    pub body: Term,
}

/// An operator that stands between terms.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Connective {
    /// `#`, `&` or `|`.
    Parallel(Composition),
    /// `;`.
    Sequence,
    /// `?`.
    Fallback,
}

/// `N<arguments>(ins)(outs)<results>`.
#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    /// The callee.
    pub name: Name,
    /// Its arguments.
    pub arguments: Vec<Expr>,
    /// The names for its input ports, then for its output ports.
    pub ports: [Vec<Name>; 2],
    /// The second pair of angle brackets, if it is there: variables, or the value in `Out<port><e>`.
    pub results: Option<Vec<Expr>>,
}

/// An expression or a formula.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it says.
    pub kind: ExprKind,
    /// Where it is written, without any parentheses around it.
    pub span: Span,
    depth: u32,
}

/// The forms of expression and formula.
#[derive(Clone, Debug, PartialEq)]
pub enum ExprKind {
    /// A number. A negative one is a `Negate`.
    Number(Number),
    /// `true` or `false`.
    Bool(bool),
    /// What stands between double quotes.
    Text(String),
    /// A name without dots, or a ROS topic with its slashes.
    Name(String),
    /// `e.field`, which is also how a dotted name is read: see [`Expr::path`].
    Field(Box<Expr>, Name),
    /// `e[i]`, or with several indices.
    Index(Box<Expr>, Vec<Expr>),
    /// `f(a, b)`.
    Call(Name, Vec<Expr>),
    /// `DC(a, b)`, `DC[a, b]` or `{TPP, NTPP}(a, b)`.
    Relation(RelationSet, Box<Expr>, Box<Expr>),
    /// `(a, b, …)`.
    Vector(Vec<Expr>),
    /// `[a, b, …]`.
    List(Vec<Expr>),
    /// `{a: …}`.
    Record(Vec<(Name, Expr)>),
    /// `[item for name in list if filter]`.
    Comprehension {
        /// What each element gives.
        item: Box<Expr>,
        /// What each element is called.
        name: Name,
        /// The elements.
        list: Box<Expr>,
        /// Which elements count.
        filter: Option<Box<Expr>>,
    },
    /// `-e`.
    Negate(Box<Expr>),
    /// `not e`.
    Not(Box<Expr>),
    /// An infix operator other than `until`.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `if c then a else b`.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// `always [a, b] F` or `eventually [a, b] F`.
    Temporal(Temporal, Option<Box<Interval>>, Box<Expr>),
    /// `F until [a, b] G`.
    Until(Option<Box<Interval>>, Box<Expr>, Box<Expr>),
    /// `forall name in domain: F`, or `exists`.
    Quantified(Quantifier, Name, Box<Expr>, Box<Expr>),
}

/// The temporal prefixes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Temporal {
    /// `always`.
    Always,
    /// `eventually`.
    Eventually,
}

/// `[lower, upper]` after a temporal keyword.
#[derive(Clone, Debug, PartialEq)]
pub struct Interval {
    /// The lower bound.
    pub lower: Expr,
    /// The upper bound.
    pub upper: Expr,
}

impl File {
    /// The declarations that have no syntax error.
    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.parsed().map(|(_, declaration)| declaration)
    }

    /// The declarations that have no syntax error, each with its item.
    pub fn parsed(&self) -> impl Iterator<Item = (&Item, &Declaration)> {
        self.items.iter().filter_map(|item| Some((item, item.declaration.as_ref()?)))
    }

    /// The item that holds the start of a span.
    pub fn item_at(&self, span: Span) -> Option<&Item> {
        let next = self.items.partition_point(|item| item.span.end <= span.start);
        self.items.get(next).filter(|item| item.span.start <= span.start)
    }
}

impl Item {
    /// An item without comments.
    pub fn new(declaration: Option<Declaration>, span: Span) -> Self {
        Self { declaration, span, comments_above: Vec::new(), doc: Arc::default() }
    }
}

impl Declaration {
    /// The name that it declares or sets. For `use` this is the path, and for `shared` the first name.
    pub fn name(&self) -> &Name {
        match self {
            Self::Shared(names) => &names[0],
            Self::Process(process) => &process.name,
            Self::Use(name, _)
            | Self::Param(name, _)
            | Self::Region(name, _)
            | Self::Set(name, _)
            | Self::Random(name, _)
            | Self::Signal(name, _)
            | Self::Enum(name, _)
            | Self::Function(name, ..)
            | Self::Criterion(name, _)
            | Self::Measure(name, ..) => name,
        }
    }
}

/// The expressions directly inside an [`ExprKind`], as shared or as mutable references.
macro_rules! children {
    ($kind:expr, $iter:ident, $deref:ident $(, $mut:tt)?) => {{
        fn bounds(interval: &$($mut)? Option<Box<Interval>>) -> impl Iterator<Item = &$($mut)? Expr> {
            interval.$deref().into_iter().flat_map(|Interval { lower, upper }| [lower, upper])
        }
        let children: Vec<&$($mut)? Expr> = match $kind {
            ExprKind::Number(_) | ExprKind::Bool(_) | ExprKind::Text(_) | ExprKind::Name(_) => Vec::new(),
            ExprKind::Field(a, _) | ExprKind::Negate(a) | ExprKind::Not(a) => vec![a],
            ExprKind::Index(a, indices) => std::iter::once(&$($mut)? **a).chain(indices).collect(),
            ExprKind::Call(_, all) | ExprKind::Vector(all) | ExprKind::List(all) => all.$iter().collect(),
            ExprKind::Record(fields) => fields.$iter().map(|(_, value)| value).collect(),
            ExprKind::Relation(_, a, b) | ExprKind::Binary(_, a, b) | ExprKind::Quantified(_, _, a, b) => {
                vec![a, b]
            }
            ExprKind::Comprehension { item, list, filter, .. } => {
                [&$($mut)? **item, list].into_iter().chain(filter.$deref()).collect()
            }
            ExprKind::If(a, b, c) => vec![a, b, c],
            ExprKind::Temporal(_, interval, a) => bounds(interval).chain([&$($mut)? **a]).collect(),
            ExprKind::Until(interval, a, b) => bounds(interval).chain([&$($mut)? **a, b]).collect(),
        };
        children
    }};
}

impl Expr {
    /// An expression at a place.
    pub fn new(kind: ExprKind, span: Span) -> Self {
        let mut expr = Self { kind, span, depth: 0 };
        expr.depth = 1 + expr.children().iter().map(|child| child.depth).max().unwrap_or(0);
        expr
    }

    /// The expressions directly inside this one, interval bounds included.
    pub fn children(&self) -> Vec<&Self> {
        children!(&self.kind, iter, as_deref)
    }

    /// A copy in which each outermost part for which `replacement` gives something is replaced by that.
    #[must_use]
    pub fn substituted(&self, replacement: &mut dyn FnMut(&Self) -> Option<Self>) -> Self {
        let mut copy = self.clone();
        let mut open = vec![&mut copy];
        while let Some(expr) = open.pop() {
            match replacement(expr) {
                Some(new) => *expr = new,
                None => open.extend(children!(&mut expr.kind, iter_mut, as_deref_mut, mut)),
            }
        }
        copy
    }

    /// This expression and all that are inside it, at any depth.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|expr| open.extend(expr.children())))
    }

    /// The unit in which the value is written, if its numbers show one. A product has none, and nor has a vector
    /// that mixes lengths with angles.
    pub fn unit(&self) -> Option<Unit> {
        const KEEP_UNITS: [&str; 7] = ["abs", "min", "max", "clamp", "normal", "uniform", "truncated_normal"];
        let parts = match &self.kind {
            ExprKind::Number(number) => return number.unit,
            ExprKind::Negate(_) | ExprKind::Vector(_) | ExprKind::List(_) => self.children(),
            ExprKind::Binary(BinaryOp::Add | BinaryOp::Subtract | BinaryOp::Concatenate, a, b)
            | ExprKind::If(_, a, b) => vec![&**a, b],
            ExprKind::Call(name, both) if matches!(name.text.as_str(), "gamma" | "weibull") => {
                both.iter().skip(1).collect()
            }
            ExprKind::Call(name, _) if KEEP_UNITS.contains(&name.text.as_str()) => self.children(),
            _ => return None,
        };
        let mut units = parts.into_iter().filter_map(Self::unit);
        units.next().filter(|first| units.all(|unit| unit.si() == first.si()))
    }

    /// The dotted name that this spells, if it is only a name and fields: `lead.position.x`.
    pub fn path(&self) -> Option<String> {
        let (mut parts, mut expr) = (Vec::new(), self);
        while let ExprKind::Field(inner, field) = &expr.kind {
            parts.push(field.text.as_str());
            expr = inner;
        }
        let ExprKind::Name(first) = &expr.kind else { return None };
        parts.push(first);
        parts.reverse();
        Some(parts.join("."))
    }

    /// The name that a chain of fields and indices starts from: `team` in `team[0].position`.
    pub fn root(&self) -> Option<&str> {
        let mut expr = self;
        while let ExprKind::Field(inner, _) | ExprKind::Index(inner, _) = &expr.kind {
            expr = inner;
        }
        if let ExprKind::Name(name) = &expr.kind { Some(name) } else { None }
    }

    pub(super) fn depth(&self) -> usize {
        self.depth as usize
    }
}

impl Term {
    /// A term at a place.
    pub fn new(kind: TermKind, span: Span) -> Self {
        let mut term = Self { kind, span, depth: 0 };
        term.depth = 1 + term.children().iter().map(|child| child.depth).max().unwrap_or(0);
        term
    }

    /// The terms directly inside this one.
    pub fn children(&self) -> Vec<&Self> {
        match &self.kind {
            TermKind::Call(_) | TermKind::Let(..) => Vec::new(),
            TermKind::Sequence(terms) | TermKind::Fallback(terms) | TermKind::Parallel(_, terms) => {
                terms.iter().collect()
            }
            TermKind::If(_, yes, no) => vec![yes, no],
            TermKind::Replicated(each) => vec![&each.body],
            TermKind::Hide(_, body) | TermKind::TimeLimit(body, _) | TermKind::Retry(body, _) => vec![body],
        }
    }

    pub(super) fn depth(&self) -> usize {
        self.depth as usize
    }
}

impl PartialEq for File {
    fn eq(&self, other: &Self) -> bool {
        self.declarations().eq(other.declarations())
    }
}

impl PartialEq for Name {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}

impl PartialEq for Term {
    fn eq(&self, other: &Self) -> bool {
        self.kind == other.kind
    }
}
