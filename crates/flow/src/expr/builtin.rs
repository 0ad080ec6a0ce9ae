//! The built-in functions, in terms of scalar operations.

use pars::model::{Builtin, Expr, RelationSet, Type};
use vipars_base::operator::{Binary, Unary};

use super::value::Tag;
use super::{Machine, Num, Value, distribution, region, relation};

/// Applies a function to the `values` of its `arguments`.
pub(super) fn apply(m: &Machine, function: Builtin, values: &[Value], arguments: &[Expr]) -> Value {
    let real = |index: usize| values[index].num();
    let point = |index: usize| region::point(&values[index]);
    let unary = |operator| Value::from(m.unary(operator, real(0)));
    let fold = |operator| values[1..].iter().fold(real(0), |a, b| m.binary(operator, a, b.num())).into();
    let direction = |angle| [m.unary(Unary::Cos, angle), m.unary(Unary::Sin, angle)];
    match function {
        Builtin::Abs => unary(Unary::Abs),
        Builtin::Sign => unary(Unary::Sign),
        Builtin::Floor => unary(Unary::Floor),
        Builtin::Round => unary(Unary::Round),
        Builtin::Sqrt => unary(Unary::Sqrt),
        Builtin::Exp => unary(Unary::Exp),
        Builtin::Ln => unary(Unary::Ln),
        Builtin::Sin => unary(Unary::Sin),
        Builtin::Cos => unary(Unary::Cos),
        Builtin::Tan => unary(Unary::Tan),
        Builtin::Asin => unary(Unary::Asin),
        Builtin::Acos => unary(Unary::Acos),
        Builtin::Wrap => unary(Unary::Wrap),
        Builtin::Ceil => m.ceil(real(0)).into(),
        Builtin::Min => fold(Binary::Min),
        Builtin::Max => fold(Binary::Max),
        Builtin::Mod => fold(Binary::Mod),
        Builtin::Atan2 => fold(Binary::Atan2),
        Builtin::Clamp => {
            let (low, high) = (real(1), real(2));
            m.require(m.at_most(low, high), "the bounds of `clamp` are the wrong way round", || {
                format!("the lower is {low} and the upper {high}")
            });
            m.min(m.max(real(0), low), high).into()
        }
        Builtin::Norm => m.norm(&values[0].leaves()).into(),
        Builtin::Dot => m.dot(&values[0].leaves(), &values[1].leaves()).into(),
        Builtin::Unit if values[0].items().len() == 2 => region::unit(m, point(0)).into_iter().collect(),
        Builtin::Unit => {
            let length = m.norm(&values[0].leaves());
            let length = m.select(m.less(0.0, length), length, 1.0);
            values[0].map(&mut |x| m.divide(x, length))
        }
        Builtin::Angle => m.binary(Binary::Atan2, point(0)[1], point(0)[0]).into(),
        Builtin::Polar => direction(real(1)).into_iter().map(|x| m.multiply(real(0), x)).collect(),
        Builtin::Rotate => {
            let ([x, y], [cos, sin]) = (point(0), direction(real(1)));
            [m.subtract(m.multiply(x, cos), m.multiply(y, sin)), m.dot(&[x, y], &[sin, cos])]
                .into_iter()
                .collect()
        }
        Builtin::Empty | Builtin::Circle | Builtin::Rect | Builtin::Polygon | Builtin::Union => {
            region::make(m, function, values)
        }
        Builtin::Distance => region::distance(m, point(0), &values[1]).into(),
        Builtin::Nearest => region::nearest(m, point(0), &values[1]).into_iter().collect(),
        Builtin::Ray => {
            let reach = real(3);
            m.require(m.at_most(0.0, reach), "the reach of a ray is negative", || format!("it is {reach}"));
            region::ray(m, point(0), direction(real(1)), &values[2], reach).into()
        }
        Builtin::Within if arguments[0].ty == Type::Region => {
            let inside = RelationSet::TPP.union(RelationSet::NTPP).union(RelationSet::EQ);
            relation::holds(m, inside, &values[0], &values[1]).into()
        }
        Builtin::Within => m.at_most(region::distance(m, point(0), &values[1]), Num::FALSE).into(),
        Builtin::MvNormal => distribution::multivariate_normal(m, &values[0], &values[1]),
        Builtin::Normal
        | Builtin::Uniform
        | Builtin::Exponential
        | Builtin::Bernoulli
        | Builtin::Choice
        | Builtin::Mixture => {
            distribution::validate(m, function, values);
            Value::Group(Tag::Made(function), values.into())
        }
    }
}
