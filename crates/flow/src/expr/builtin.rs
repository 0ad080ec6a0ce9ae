//! The built-in functions of a model. The numeric ones are defined in [`pars::arithmetic`], for all of vipars.

use pars::arithmetic::{self, Arithmetic};
use pars::model::{Builtin, Expr, RelationSet, Type};
use smallvec::SmallVec;
use vipars_base::operator::{Binary, Unary};

use super::value::Tag;
use super::{Machine, Num, Value, distribution, query, ray, region, relation};

impl Arithmetic for Machine {
    type Num = Num;

    fn constant(&self, x: f64) -> Num {
        x.into()
    }

    fn unary(&self, operator: Unary, x: Num) -> Num {
        Machine::unary(self, operator, x)
    }

    fn binary(&self, operator: Binary, a: Num, b: Num) -> Num {
        Machine::binary(self, operator, a, b)
    }

    fn one_if_zero(&self, length: Num) -> Num {
        self.select(self.less(0.0, length), length, 1.0)
    }

    fn checked_clamp(&self, x: Num, low: Num, high: Num) -> Num {
        let detail = || format!("the lower is {low} and the upper {high}");
        self.require(self.at_most(low, high), arithmetic::REVERSED_BOUNDS, detail);
        arithmetic::clamp(self, x, low, high)
    }
}

/// Applies a function to the `values` of its `arguments`.
pub(super) fn apply(m: &Machine, function: Builtin, values: &[Value], arguments: &[Expr]) -> Value {
    let real = |index: usize| values[index].num();
    let point = |index: usize| region::point(&values[index]);
    let direction = |angle| [m.unary(Unary::Cos, angle), m.unary(Unary::Sin, angle)];
    match function {
        Builtin::Empty | Builtin::Circle | Builtin::Rect | Builtin::Polygon | Builtin::Union => {
            region::make(m, function, values)
        }
        Builtin::Distance if arguments[0].ty == Type::Region => {
            query::distance(m, &values[0], &values[1], None).into()
        }
        Builtin::FirstTouch => query::first_touch(m, values).into(),
        Builtin::Distance => region::distance(m, point(0), &values[1]).into(),
        Builtin::Nearest => region::nearest(m, point(0), &values[1]).into_iter().collect(),
        Builtin::Ray => {
            let reach = real(3);
            m.require(m.at_most(0.0, reach), "the reach of a ray is negative", || format!("it is {reach}"));
            ray::ray(m, point(0), direction(real(1)), &values[2], reach).into()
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
        | Builtin::LogNormal
        | Builtin::Gamma
        | Builtin::Weibull
        | Builtin::TruncatedNormal
        | Builtin::Bernoulli
        | Builtin::Choice
        | Builtin::Mixture => {
            distribution::validate(m, function, values);
            Value::Group(Tag::Made(function), values.into())
        }
        _ => {
            let x: SmallVec<[Num; 8]> = values.iter().flat_map(Value::leaves).collect();
            let real = arithmetic::real(m, function, &x).map(Value::from);
            real.or_else(|| arithmetic::vector(m, function, &x).map(Value::from_iter))
                .expect("every other function is numeric, and the checker has counted its arguments")
        }
    }
}
