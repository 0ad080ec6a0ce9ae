//! What the operators and the numeric built-in functions mean, in terms of scalar operations.
//!
//! Three parts of vipars compute expressions: the checker's constant folder, the evaluator of models, and the
//! compiler of monitors. Each implements [`Arithmetic`] for its own kind of number and takes everything else from
//! here, so that an expression has one value, bit for bit, wherever it stands.

use vipars_base::operator::{Binary, Unary};

use crate::model::{BinaryOp, Builtin};

/// The cause that is given when a result is infinite or NaN.
pub const NOT_FINITE: &str = "the result is not a finite number";
/// The cause that is given when the lower bound of `clamp` is above the upper one.
pub const REVERSED_BOUNDS: &str = "the bounds of `clamp` are the wrong way round";

/// The scalar operations on some kind of number. They may compute a result, or record how to compute it later.
pub trait Arithmetic {
    /// A real, or a Boolean as 0 or 1.
    type Num: Clone;

    /// A number that is known now.
    fn constant(&self, x: f64) -> Self::Num;
    /// The number that [`Unary::apply`] gives.
    fn unary(&self, operator: Unary, x: Self::Num) -> Self::Num;
    /// The number that [`Binary::apply`] gives.
    fn binary(&self, operator: Binary, a: Self::Num, b: Self::Num) -> Self::Num;
    /// A length that is safe to divide by: 1 in place of 0.
    fn one_if_zero(&self, length: Self::Num) -> Self::Num;
    /// The result of [`clamp`], after the implementor's own way of reporting bounds that are the wrong way round.
    fn checked_clamp(&self, x: Self::Num, low: Self::Num, high: Self::Num) -> Self::Num;
}

/// The scalar operation of `+`, `-`, `*`, `/` or `^`. On vectors it applies to each component.
pub fn componentwise(operator: BinaryOp) -> Option<Binary> {
    Some(match operator {
        BinaryOp::Add => Binary::Add,
        BinaryOp::Subtract => Binary::Subtract,
        BinaryOp::Multiply => Binary::Multiply,
        BinaryOp::Divide => Binary::Divide,
        BinaryOp::Power => Binary::Power,
        _ => return None,
    })
}

/// Compares two values, each given as all of its numbers. It gives nothing if the operator is not a comparison.
pub fn compare<A: Arithmetic>(m: &A, operator: BinaryOp, a: &[A::Num], b: &[A::Num]) -> Option<A::Num> {
    let less =
        |a: &[A::Num], b: &[A::Num]| Some(m.binary(Binary::Less, a.first()?.clone(), b.first()?.clone()));
    let not = |truth| m.unary(Unary::Not, truth);
    let equal = || fold_pairs(m, Binary::And, 1.0, Binary::Equal, a, b);
    match operator {
        BinaryOp::Less => less(a, b),
        BinaryOp::Greater => less(b, a),
        BinaryOp::LessOrEqual => less(b, a).map(not),
        BinaryOp::GreaterOrEqual => less(a, b).map(not),
        BinaryOp::Equal => Some(equal()),
        BinaryOp::NotEqual => Some(not(equal())),
        _ => None,
    }
}

/// Applies a function that gives a real. `x` holds the numbers of all arguments from left to right, so that a vector
/// counts as its components. It gives nothing for any other function, or for the wrong count of numbers.
pub fn real<A: Arithmetic>(m: &A, function: Builtin, x: &[A::Num]) -> Option<A::Num> {
    let unary = |operator| if let [x] = x { Some(m.unary(operator, x.clone())) } else { None };
    let fold = |operator| x.iter().cloned().reduce(|a, b| m.binary(operator, a, b));
    match (function, x) {
        (Builtin::Abs, _) => unary(Unary::Abs),
        (Builtin::Sign, _) => unary(Unary::Sign),
        (Builtin::Floor, _) => unary(Unary::Floor),
        (Builtin::Round, _) => unary(Unary::Round),
        (Builtin::Sqrt, _) => unary(Unary::Sqrt),
        (Builtin::Exp, _) => unary(Unary::Exp),
        (Builtin::Ln, _) => unary(Unary::Ln),
        (Builtin::Sin, _) => unary(Unary::Sin),
        (Builtin::Cos, _) => unary(Unary::Cos),
        (Builtin::Tan, _) => unary(Unary::Tan),
        (Builtin::Asin, _) => unary(Unary::Asin),
        (Builtin::Acos, _) => unary(Unary::Acos),
        (Builtin::Wrap, _) => unary(Unary::Wrap),
        (Builtin::Ceil, [x]) => Some(ceil(m, x.clone())),
        (Builtin::Min, _) => fold(Binary::Min),
        (Builtin::Max, _) => fold(Binary::Max),
        (Builtin::Mod, [_, _]) => fold(Binary::Mod),
        (Builtin::Atan, [x]) => Some(m.binary(Binary::Atan2, x.clone(), m.constant(1.0))),
        (Builtin::Atan2, [y, x]) | (Builtin::Angle, [x, y]) => {
            Some(m.binary(Binary::Atan2, y.clone(), x.clone()))
        }
        (Builtin::Clamp, [x, low, high]) => Some(m.checked_clamp(x.clone(), low.clone(), high.clone())),
        (Builtin::Norm, _) => Some(norm(m, x)),
        (Builtin::Dot, _) => Some(dot(m, &x[..x.len() / 2], &x[x.len() / 2..])),
        _ => None,
    }
}

/// As [`real`], for the functions that give a vector.
pub fn vector<A: Arithmetic>(m: &A, function: Builtin, x: &[A::Num]) -> Option<Vec<A::Num>> {
    let binary = |operator, a: &A::Num, b: &A::Num| m.binary(operator, a.clone(), b.clone());
    let direction =
        |angle: &A::Num| [Unary::Cos, Unary::Sin].map(|operator| m.unary(operator, angle.clone()));
    Some(match (function, x) {
        (Builtin::Unit, [x, y]) => vec![binary(Binary::UnitX, x, y), binary(Binary::UnitY, x, y)],
        (Builtin::Unit, _) => {
            let length = m.one_if_zero(norm(m, x));
            x.iter().map(|x| binary(Binary::Divide, x, &length)).collect()
        }
        (Builtin::Polar, [length, angle]) => {
            direction(angle).iter().map(|x| binary(Binary::Multiply, length, x)).collect()
        }
        (Builtin::Rotate, [left, right, angle]) => {
            let [cos, sin] = direction(angle);
            let (along, across) =
                (binary(Binary::Multiply, left, &cos), binary(Binary::Multiply, right, &sin));
            vec![m.binary(Binary::Subtract, along, across), dot(m, &x[..2], &[sin, cos])]
        }
        _ => return None,
    })
}

/// The least whole number that is not below `x`.
pub fn ceil<A: Arithmetic>(m: &A, x: A::Num) -> A::Num {
    m.unary(Unary::Negate, m.unary(Unary::Floor, m.unary(Unary::Negate, x)))
}

/// `x` brought between two bounds. If they are the wrong way round, the result is `high`.
#[inline]
pub fn clamp<A: Arithmetic>(m: &A, x: A::Num, low: A::Num, high: A::Num) -> A::Num {
    m.binary(Binary::Min, m.binary(Binary::Max, x, low), high)
}

/// The dot product, summed from the left.
pub fn dot<A: Arithmetic>(m: &A, a: &[A::Num], b: &[A::Num]) -> A::Num {
    fold_pairs(m, Binary::Add, 0.0, Binary::Multiply, a, b)
}

/// The Euclidean length.
pub fn norm<A: Arithmetic>(m: &A, vector: &[A::Num]) -> A::Num {
    // A square is written as a power so that an expression tree holds each component only once.
    let squares = vector.iter().map(|x| m.binary(Binary::Power, x.clone(), m.constant(2.0)));
    m.unary(Unary::Sqrt, squares.fold(m.constant(0.0), |sum, square| m.binary(Binary::Add, sum, square)))
}

/// Applies `each` to the pairs of components, and joins the results from the left, starting from `first`.
fn fold_pairs<A: Arithmetic>(
    m: &A,
    join: Binary,
    first: f64,
    each: Binary,
    a: &[A::Num],
    b: &[A::Num],
) -> A::Num {
    let results = a.iter().zip(b).map(|(a, b)| m.binary(each, a.clone(), b.clone()));
    results.fold(m.constant(first), |joined, result| m.binary(join, joined, result))
}
