//! Typed expressions.

use vipars_base::RelationSet;

use super::{DefinitionId, FunctionId, Nav2Function, RandomId, SchemaId, SignalId, Type, VariableId};
use crate::Span;

/// A typed expression.
#[derive(Clone, Debug)]
pub struct Expr {
    /// What it computes.
    pub kind: ExprKind,
    /// The type of its value.
    pub ty: Type,
    /// Whether it has one value in all runs and instants and under all bindings: it reads no variable,
    /// signal, `random`, status, time or local bound outside itself, not even through definitions and functions.
    pub constant: bool,
    /// Where it is written.
    pub span: Span,
}

/// The forms of expression.
#[derive(Clone, Debug)]
pub enum ExprKind {
    /// A number in SI units; also `pi`, and `len(l)`.
    Real(f64),
    /// `true` or `false`.
    Bool(bool),
    /// The enum value with this index.
    Variant(usize),
    /// A param or a region.
    Definition(DefinitionId),
    /// A `random`.
    Random(RandomId),
    /// A signal's latest value.
    Signal(SignalId),
    /// `prev(s)`.
    Previous(SignalId),
    /// A variable of the running process.
    Variable(VariableId),
    /// A function's parameter, or a name bound by a comprehension or a quantifier. They are numbered from 0
    /// in the order of their binding, afresh in each function and definition.
    Local(usize),
    /// `time`.
    Time,
    /// How the run stands. Only criteria and measures read this.
    Status(Status),
    /// `(a, b, …)`.
    Vector(Vec<Expr>),
    /// `[a, b, …]`.
    List(Vec<Expr>),
    /// `range(n)`.
    Range(usize),
    /// `{a: …}`, with the fields in the order of its type.
    Record(Vec<Expr>),
    /// A vector's component or a record's field, by position.
    Member(Box<Expr>, usize),
    /// `l[i]`, on a list or a vector.
    Index(Box<Expr>, Box<Expr>),
    /// `-x`, on a real or a vector.
    Negate(Box<Expr>),
    /// `not c`.
    Not(Box<Expr>),
    /// An infix operator.
    Binary(BinaryOp, Box<Expr>, Box<Expr>),
    /// `if c then a else b`.
    If(Box<Expr>, Box<Expr>, Box<Expr>),
    /// A call of a declared function.
    Call(FunctionId, Vec<Expr>),
    /// A call of a built-in function.
    Builtin(Builtin, Vec<Expr>),
    /// `[e for x in l]`, without a filter.
    Comprehension(Box<Comprehension>),
    /// A reduction. A plain list `l` stands as `[x for x in l]`, and a quantifier over a formula without
    /// temporal operators as `all` or `any`.
    Reduce(Reduction, Box<Comprehension>),
    /// Whether two regions stand in one of these RCC-8 relations.
    Relation(RelationSet, Box<Expr>, Box<Expr>),
    /// `map("file.yaml")`, with the path as written, which is relative to the file of this expression's span.
    /// `map("file.yaml", unknown_is_free)` has the constant Boolean too.
    Map(String, Option<Box<Expr>>),
}

/// `[item for x in list if filter]`. `x` is the next [`ExprKind::Local`].
#[derive(Clone, Debug)]
pub struct Comprehension {
    /// The list that `x` runs over.
    pub list: Expr,
    /// Which items count.
    pub filter: Option<Expr>,
    /// What each gives. It means nothing if the list is empty.
    pub item: Expr,
}

/// The predeclared atoms.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Status {
    /// The mission has stopped.
    Done,
    /// The mission has aborted.
    Failed,
    /// The run is in deadlock.
    Deadlock,
    /// This process ran at some point in this instant.
    Active(SchemaId),
}

/// Infix operators.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinaryOp {
    /// `+` on two reals or two vectors.
    Add,
    /// `-` on two reals or two vectors.
    Subtract,
    /// `*` on two reals, or a real and a vector in either order.
    Multiply,
    /// `/` of a real or a vector by a real.
    Divide,
    /// `^` on reals.
    Power,
    /// `++` on lists.
    Concatenate,
    /// `<` on reals.
    Less,
    /// `<=` on reals.
    LessOrEqual,
    /// `>` on reals.
    Greater,
    /// `>=` on reals.
    GreaterOrEqual,
    /// `==` on two values of one type that holds no region or distribution.
    Equal,
    /// `!=`, likewise.
    NotEqual,
    /// `and`.
    And,
    /// `or`.
    Or,
    /// `->`.
    Implies,
}

/// Reductions of a list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Reduction {
    /// The sum of reals or of vectors. Over an empty list of unknown items it is a real.
    Sum,
    /// The least real.
    Min,
    /// The greatest real.
    Max,
    /// Whether some Boolean is true.
    Any,
    /// Whether every Boolean is true.
    All,
    /// The first index of the least real, or -1.
    Argmin,
}

/// Built-in functions. Points are vectors of two; all else is real unless it says otherwise.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// `is_bound(v)`. Its argument is a variable, which is not evaluated.
    IsBound,
    /// `abs(x)`.
    Abs,
    /// `sign(x)`.
    Sign,
    /// `min(a, b, …)`, of two or more.
    Min,
    /// `max(a, b, …)`, of two or more.
    Max,
    /// `clamp(x, lo, hi)`.
    Clamp,
    /// `floor(x)`.
    Floor,
    /// `ceil(x)`.
    Ceil,
    /// `round(x)`.
    Round,
    /// `mod(x, divisor)`.
    Mod,
    /// `sqrt(x)`.
    Sqrt,
    /// `exp(x)`.
    Exp,
    /// `ln(x)`.
    Ln,
    /// `sin(a)`.
    Sin,
    /// `cos(a)`.
    Cos,
    /// `tan(a)`.
    Tan,
    /// `asin(x)`.
    Asin,
    /// `acos(x)`.
    Acos,
    /// `atan(x)`.
    Atan,
    /// `atan2(y, x)`.
    Atan2,
    /// `wrap(a)`.
    Wrap,
    /// `norm(v)` of any vector.
    Norm,
    /// `dot(u, v)` of two vectors of one length.
    Dot,
    /// `unit(v)` of any vector.
    Unit,
    /// `angle(point)`.
    Angle,
    /// `polar(r, a)`.
    Polar,
    /// `rotate(point, a)`.
    Rotate,
    /// `empty`.
    Empty,
    /// `circle(point, r)`.
    Circle,
    /// `rect(point, point)`.
    Rect,
    /// `polygon(outline, hole…)`, each a list of three or more points.
    Polygon,
    /// `union(…)` of regions and lists of regions.
    Union,
    /// `distance(point or region, region)`.
    Distance,
    /// `nearest(point, region)`.
    Nearest,
    /// `ray(point, heading, region, max)`.
    Ray,
    /// `within(point or region, region)`.
    Within,
    /// `first_touch(body, from, to, before, after, leap)`, of a region, two poses, two regions and a real.
    FirstTouch,
    /// `normal(real, real)`, or `normal(vector, real or vector)`.
    Normal,
    /// `mvnormal(vector, covariance)`, whose rows are a list of vectors or of lists of reals.
    MvNormal,
    /// `uniform(lo, hi)`, both reals or both vectors.
    Uniform,
    /// `exponential(rate)`.
    Exponential,
    /// `lognormal(mu, sigma)`, which are the mean and the deviation of the logarithm.
    LogNormal,
    /// `gamma(shape, scale)`.
    Gamma,
    /// `weibull(shape, scale)`.
    Weibull,
    /// `truncated_normal(mean, sd, lo, hi)`.
    TruncatedNormal,
    /// `bernoulli(p)`.
    Bernoulli,
    /// `choice(weights)`, a list of one or more reals.
    Choice,
    /// `mixture(weights, distributions)`, two lists of one length.
    Mixture,
    /// A function on which the model of Nav2 rests.
    Nav2(Nav2Function),
}
