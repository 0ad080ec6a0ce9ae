//! Numbers and vectors. A vector is its components, and constants are folded.

use pars::arithmetic::{self, Arithmetic};
use pars::model::{BinaryOp, Builtin};
use pars::syntax::{Expr, ExprKind, Unit};
use vipars_base::operator::{Binary, Unary};

use super::{Compiler, Object, Result, Sort, fail};
use crate::term;
use crate::term::{Numbers, Real, Test};

/// The most terms in an operand that a function has to repeat.
const MOST_REPEATED: usize = 20_000;

pub(super) fn axis(name: &str) -> Option<usize> {
    ["x", "y", "z"].iter().position(|axis| *axis == name).or(name.parse().ok())
}

fn unary(operator: Unary, x: Real) -> Real {
    match x {
        Real::Constant(x) => Real::Constant(term::unary(operator, x)),
        x => Real::Unary(operator, x.into()),
    }
}

fn binary(operator: Binary, a: Real, b: Real) -> Real {
    match (a, b) {
        (Real::Constant(a), Real::Constant(b)) => Real::Constant(term::binary(operator, a, b)),
        // A dot product starts from zero. Its terms are finite or unknown, so adding that zero changes nothing.
        (Real::Constant(0.0), term @ Real::Binary(Binary::Multiply | Binary::Power, _))
            if operator == Binary::Add =>
        {
            term
        }
        (a, b) => Real::Binary(operator, [a, b].into()),
    }
}

/// Folds from the left as a model does, and a long list by halves so that it does not grow deep.
fn fold(operator: Binary, mut items: Vec<Real>) -> Option<Real> {
    if items.len() > 64 {
        let later = items.split_off(items.len() / 2);
        return Some(binary(operator, fold(operator, items)?, fold(operator, later)?));
    }
    items.into_iter().reduce(|a, b| binary(operator, a, b))
}

/// The arithmetic that builds terms, and computes at once what is constant.
struct Terms<'a>(Numbers<'a>);

impl Arithmetic for Terms<'_> {
    type Num = Real;

    fn constant(&self, x: f64) -> Real {
        Real::Constant(x)
    }

    fn unary(&self, operator: Unary, x: Real) -> Real {
        unary(operator, x)
    }

    fn binary(&self, operator: Binary, a: Real, b: Real) -> Real {
        binary(operator, a, b)
    }

    fn one_if_zero(&self, length: Real) -> Real {
        match length {
            Real::Constant(length) => Real::Constant(self.0.one_if_zero(length)),
            length => Real::OneIfZero(length.into()),
        }
    }

    fn checked_clamp(&self, x: Real, low: Real, high: Real) -> Real {
        match [x, low, high] {
            [Real::Constant(x), Real::Constant(low), Real::Constant(high)] => {
                Real::Constant(self.0.checked_clamp(x, low, high))
            }
            operands => Real::Clamp(operands.into(), self.0.span),
        }
    }
}

impl Compiler<'_> {
    pub(crate) fn real(&mut self, expr: &Expr) -> Result<Real> {
        match self.nested(expr, |this| this.number(expr))? {
            Real::Constant(number) if number.is_nan() => fail(expr, arithmetic::NOT_FINITE),
            real => Ok(real),
        }
    }

    /// A constant, in which a bare number is in milliseconds if it is a `duration`.
    pub(crate) fn constant(&mut self, expr: &Expr, duration: bool) -> Result<f64> {
        let outer = std::mem::replace(&mut self.state.in_milliseconds, duration);
        let real = self.real(expr);
        self.state.in_milliseconds = outer;
        if let Real::Constant(number) = real? { Ok(number) } else { fail(expr, "this must be a constant") }
    }

    fn number(&mut self, expr: &Expr) -> Result<Real> {
        Ok(match (&expr.kind, self.object(expr)) {
            (_, Some(Object::Number(number))) => Real::Constant(*number),
            (_, Some(&Object::Index(depth))) => {
                self.state.items_read += 1;
                Real::Index(depth)
            }
            (ExprKind::Number(number), _) => Real::Constant(match number.unit {
                Some(unit) if self.state.in_milliseconds && unit.is_time() => {
                    let milliseconds = (number.value * 1e9).round() / 1e6;
                    self.state.unit_bound = self.state.unit_bound.max(milliseconds);
                    milliseconds
                }
                Some(unit @ (Unit::Metre | Unit::Millimetre)) if self.state.in_milliseconds => {
                    return fail(
                        expr,
                        format!("`{}` is no unit of time: they are ms, s, min and h", unit.symbol()),
                    );
                }
                _ => number.value,
            }),
            (ExprKind::Name(name), None) if name == "pi" => Real::Constant(std::f64::consts::PI),
            (ExprKind::Name(name), None) if name == "time" => Real::Time,
            (ExprKind::Negate(x), _) => unary(Unary::Negate, self.real(x)?),
            (ExprKind::Binary(written, a, b), _) => {
                let Some(operator) = arithmetic::componentwise(*written) else {
                    return fail(expr, "a number is needed here");
                };
                binary(operator, self.real(a)?, self.real(b)?)
            }
            (ExprKind::If(condition, yes, no), _) => {
                Real::If(self.test(condition)?.into(), [self.real(yes)?, self.real(no)?].into())
            }
            (ExprKind::Call(name, arguments), _) if self.function_sort(&name.text) == Some(Sort::Number) => {
                self.call(expr, &name.text, arguments)?
            }
            _ => match (self.name(expr)?, &expr.kind) {
                (Some(name), _) => self.named(expr, &name)?,
                (None, ExprKind::Field(vector, field)) => {
                    component(expr, self.vector(vector)?, axis(&field.text))?
                }
                (None, ExprKind::Index(vector, index)) if index.len() == 1 => {
                    let index = self.member(&index[0])?.to_string();
                    component(expr, self.vector(vector)?, axis(&index))?
                }
                _ => return fail(expr, "a number is needed here"),
            },
        })
    }

    fn named(&mut self, expr: &Expr, name: &str) -> Result<Real> {
        if let Some((feature, axis)) = self.vector_feature(name) {
            return component(expr, self.feature(&feature, Self::vector)?.unwrap_or_default(), Some(axis));
        }
        Ok(self.feature(name, Self::real)?.unwrap_or_else(|| Real::Field(self.need(name, expr))))
    }

    fn terms(&self, expr: &Expr) -> Terms<'_> {
        Terms(Numbers { span: expr.span, reversed: self.reversed })
    }

    /// Applies one of the functions that models have too. `apply` is [`arithmetic::real`] or [`arithmetic::vector`].
    fn builtin<T>(
        &mut self,
        expr: &Expr,
        name: &str,
        arguments: &[Expr],
        apply: impl Fn(&Terms, Builtin, &[Real]) -> Option<T>,
    ) -> Result<T> {
        use Builtin::{Angle, Dot, Norm, Polar, Rotate, Unit};
        let miscounted = || fail(expr, format!("`{name}` does not take {} arguments", arguments.len()));
        let Some(function) = Builtin::named(name) else { return miscounted() };
        let numbers = match (function, arguments) {
            (Norm, [vector]) => self.vector(vector)?,
            (Dot, [a, b]) => self.alike(expr, a, b)?.concat(),
            (Angle, [point]) => self.point(point)?.into(),
            (Unit, [vector]) => self.repeated(vector, Self::vector)?,
            (Polar, [length, angle]) => {
                vec![self.repeated(length, Self::real)?, self.repeated(angle, Self::real)?]
            }
            (Rotate, [point, angle]) => {
                let [x, y] = self.repeated(point, Self::point)?;
                vec![x, y, self.repeated(angle, Self::real)?]
            }
            (Norm | Dot | Angle | Unit | Polar | Rotate, _) => return miscounted(),
            _ => arguments.iter().map(|x| self.real(x)).collect::<Result<_>>()?,
        };
        apply(&self.terms(expr), function, &numbers).map_or_else(miscounted, Ok)
    }

    /// A call that gives a number. The cases here are those in which a monitor takes more than a model does.
    fn call(&mut self, expr: &Expr, name: &str, arguments: &[Expr]) -> Result<Real> {
        Ok(match (name, arguments) {
            ("min", [_, ..]) => self.reduce(Binary::Min, f64::INFINITY, arguments)?,
            ("max", [_, ..]) => self.reduce(Binary::Max, f64::NEG_INFINITY, arguments)?,
            ("sum", [_]) => self.reduce(Binary::Add, 0.0, arguments)?,
            ("len", [Expr { kind: ExprKind::Comprehension { .. }, .. }]) => {
                self.reduce_with(Binary::Add, 0.0, &arguments[0], |_, _| Ok(Real::Constant(1.0)))?
            }
            ("len", [list]) => {
                match self.name(list)?.filter(|name| !self.declared.domains.contains_key(name)) {
                    Some(name) if !matches!(list.kind, ExprKind::Call(..)) => {
                        Real::Length(self.need(&name, list))
                    }
                    _ => Real::Constant(self.domain(list)?.len() as f64),
                }
            }
            ("distance", [a, b]) if self.has_shape(a)? && self.has_shape(b)? => {
                Real::Separation(self.shaped(a)?, self.shaped(b)?)
            }
            ("distance", [a, b]) if self.sort(b)? == Sort::Region => {
                Real::Distance(self.point(a)?.into(), self.shaped(b)?)
            }
            ("distance", [a, b]) => {
                let offset = self.componentwise(expr, Binary::Subtract, a, b)?;
                arithmetic::norm(&self.terms(expr), &offset)
            }
            _ => self
                .builtin(expr, name, arguments, |terms, function, x| arithmetic::real(terms, function, x))?,
        })
    }

    fn reduce(&mut self, operator: Binary, of_nothing: f64, arguments: &[Expr]) -> Result<Real> {
        match arguments {
            [list] => match self.name(list)? {
                Some(name) => Ok(Real::Fold(operator, of_nothing, self.need(&name, list))),
                None => self.reduce_with(operator, of_nothing, list, Self::real),
            },
            _ => {
                let items = arguments.iter().map(|x| self.real(x)).collect::<Result<_>>()?;
                Ok(fold(operator, items).unwrap_or(Real::Constant(of_nothing)))
            }
        }
    }

    /// Folds a list in square brackets, whose items `number` compiles.
    fn reduce_with(
        &mut self,
        operator: Binary,
        of_nothing: f64,
        list: &Expr,
        number: fn(&mut Self, &Expr) -> Result<Real>,
    ) -> Result<Real> {
        if let Some(reduction) = self.reduction(list, (operator, of_nothing), number)? {
            return Ok(reduction);
        }
        let items = self.items(list, number)?;
        let items = items.into_iter().map(|(counts, item)| match counts {
            Test::Constant(true) => item,
            counts => Real::If(counts.into(), [item, Real::Constant(of_nothing)].into()),
        });
        Ok(fold(operator, items.collect()).unwrap_or(Real::Constant(of_nothing)))
    }

    /// The items of a list that is written out or a comprehension, each with whether it counts.
    pub(super) fn items<T>(
        &mut self,
        expr: &Expr,
        compile: fn(&mut Self, &Expr) -> Result<T>,
    ) -> Result<Vec<(Test, T)>> {
        match &expr.kind {
            ExprKind::List(items) => {
                items.iter().map(|item| Ok((Test::Constant(true), compile(self, item)?))).collect()
            }
            ExprKind::Comprehension { item, name, list, filter } => self.for_each(&name.text, list, |this| {
                Ok((this.filter(filter.as_deref())?, compile(this, item)?))
            }),
            _ => fail(expr, "a list in square brackets is needed here"),
        }
    }

    /// The first two components of a vector.
    pub(super) fn point(&mut self, expr: &Expr) -> Result<[Real; 2]> {
        let mut components = self.vector(expr)?.into_iter();
        components
            .next()
            .zip(components.next())
            .map_or_else(|| fail(expr, "a point is needed here"), |point| Ok(point.into()))
    }

    pub(super) fn vector(&mut self, expr: &Expr) -> Result<Vec<Real>> {
        self.nested(expr, |this| this.components(expr))
    }

    /// Compiles an operand that each component of a vector will repeat, and counts the repetitions against the limit.
    fn repeated<T>(&mut self, expr: &Expr, compile: impl FnOnce(&mut Self, &Expr) -> Result<T>) -> Result<T> {
        let before = self.state.terms;
        let result = compile(self, expr)?;
        let terms = self.state.terms - before;
        self.state.terms += 4 * terms;
        if terms > MOST_REPEATED {
            fail(expr, format!("this operand of a vector has more than {MOST_REPEATED} terms"))
        } else {
            Ok(result)
        }
    }

    fn components(&mut self, expr: &Expr) -> Result<Vec<Real>> {
        let scaled = |operator, vector: Vec<Real>, by: Real| {
            vector.into_iter().map(|x| binary(operator, x, by.clone())).collect()
        };
        Ok(match (&expr.kind, self.object(expr)) {
            (_, Some(Object::Point(point))) => point.iter().copied().map(Real::Constant).collect(),
            (ExprKind::Vector(items), _) if items.len() <= 16 => {
                items.iter().map(|item| self.real(item)).collect::<Result<_>>()?
            }
            (ExprKind::Negate(vector), _) => {
                self.vector(vector)?.into_iter().map(|x| unary(Unary::Negate, x)).collect()
            }
            (ExprKind::Binary(BinaryOp::Add, a, b), _) => self.componentwise(expr, Binary::Add, a, b)?,
            (ExprKind::Binary(BinaryOp::Subtract, a, b), _) => {
                self.componentwise(expr, Binary::Subtract, a, b)?
            }
            (ExprKind::Binary(BinaryOp::Divide, a, b), _) => {
                scaled(Binary::Divide, self.vector(a)?, self.repeated(b, Self::real)?)
            }
            (ExprKind::Binary(BinaryOp::Multiply, a, b), _) => {
                let (vector, by) = if self.sort(a)? == Sort::Number || self.sort(b)? == Sort::Vector {
                    (b, a)
                } else {
                    (a, b)
                };
                scaled(Binary::Multiply, self.vector(vector)?, self.repeated(by, Self::real)?)
            }
            (ExprKind::If(condition, yes, no), _) => {
                let (condition, [yes, no]) =
                    (self.repeated(condition, Self::test)?, self.alike(expr, yes, no)?);
                yes.into_iter()
                    .zip(no)
                    .map(|(yes, no)| Real::If(condition.clone().into(), [yes, no].into()))
                    .collect()
            }
            (ExprKind::Call(name, arguments), _) if self.function_sort(&name.text) == Some(Sort::Vector) => {
                self.builtin(expr, &name.text, arguments, |terms, function, x| {
                    arithmetic::vector(terms, function, x)
                })?
            }
            _ => {
                let Some(name) = self.name(expr)? else {
                    return fail(expr, "a point or a vector is needed here");
                };
                if let Some(vector) = self.feature(&name, Self::vector)? {
                    return Ok(vector);
                }
                let height = Real::Height(self.fields.need(&format!("{name}.z"), expr.span));
                vec![self.named(expr, &format!("{name}.x"))?, self.named(expr, &format!("{name}.y"))?, height]
            }
        })
    }

    /// Two vectors of one length. Against a point of the plane, a field's height is left out.
    pub(super) fn alike(&mut self, expr: &Expr, a: &Expr, b: &Expr) -> Result<[Vec<Real>; 2]> {
        let (mut a, mut b) = (self.vector(a)?, self.vector(b)?);
        match a.len().min(b.len()) {
            2 if a.len().max(b.len()) == 3 => _ = (a.truncate(2), b.truncate(2)),
            _ if a.len() != b.len() => {
                return fail(expr, format!("these vectors have {} and {} components", a.len(), b.len()));
            }
            _ => {}
        }
        Ok([a, b])
    }

    fn componentwise(&mut self, expr: &Expr, operator: Binary, a: &Expr, b: &Expr) -> Result<Vec<Real>> {
        let [a, b] = self.alike(expr, a, b)?;
        Ok(a.into_iter().zip(b).map(|(a, b)| binary(operator, a, b)).collect())
    }
}

fn component(expr: &Expr, vector: Vec<Real>, axis: Option<usize>) -> Result<Real> {
    axis.and_then(|axis| vector.into_iter().nth(axis))
        .map_or_else(|| fail(expr, "the vector has no such component"), Ok)
}
