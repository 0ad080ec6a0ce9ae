//! Numbers and vectors. A vector is its components, and constants are folded.

use pars::model::BinaryOp;
use pars::syntax::{Expr, ExprKind, Unit};
use vipars_base::operator::{Binary, Unary};

use super::{Compiler, Object, Result, Sort, fail};
use crate::term;
use crate::term::{Real, Test};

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

fn dot(a: &[Real], b: &[Real]) -> Real {
    let products = a.iter().zip(b).map(|(a, b)| binary(Binary::Multiply, a.clone(), b.clone()));
    fold(Binary::Add, products.collect()).unwrap_or(Real::Constant(0.0))
}

fn norm(vector: &[Real]) -> Real {
    let squares = vector.iter().map(|x| binary(Binary::Power, x.clone(), Real::Constant(2.0)));
    unary(Unary::Sqrt, fold(Binary::Add, squares.collect()).unwrap_or(Real::Constant(0.0)))
}

fn operator(operator: BinaryOp) -> Option<Binary> {
    Some(match operator {
        BinaryOp::Add => Binary::Add,
        BinaryOp::Subtract => Binary::Subtract,
        BinaryOp::Multiply => Binary::Multiply,
        BinaryOp::Divide => Binary::Divide,
        BinaryOp::Power => Binary::Power,
        _ => return None,
    })
}

fn function(name: &str) -> Option<Unary> {
    use Unary::{Abs, Acos, Asin, Cos, Exp, Floor, Ln, Round, Sign, Sin, Sqrt, Tan, Wrap};
    let functions = [Abs, Sign, Floor, Round, Sqrt, Exp, Ln, Sin, Cos, Tan, Asin, Acos, Wrap];
    functions.into_iter().find(|function| format!("{function:?}").eq_ignore_ascii_case(name))
}

impl Compiler<'_> {
    pub(crate) fn real(&mut self, expr: &Expr) -> Result<Real> {
        match self.nested(expr, |this| this.number(expr))? {
            Real::Constant(number) if number.is_nan() => fail(expr, "the result is not a finite number"),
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
            (ExprKind::Number(number), _) => Real::Constant(match number.unit {
                Some(unit) if self.state.in_milliseconds && unit.is_time() => {
                    (number.value * 1e9).round() / 1e6
                }
                Some(unit @ (Unit::Metre | Unit::Millimetre)) if self.state.in_milliseconds => {
                    return fail(
                        expr,
                        format!("`{}` is no unit of time: they are ms, s and min", unit.symbol()),
                    );
                }
                _ => number.value,
            }),
            (ExprKind::Name(name), None) if name == "pi" => Real::Constant(std::f64::consts::PI),
            (ExprKind::Name(name), None) if name == "time" => Real::Time,
            (ExprKind::Negate(x), _) => unary(Unary::Negate, self.real(x)?),
            (ExprKind::Binary(written, a, b), _) => {
                let Some(operator) = operator(*written) else { return fail(expr, "a number is needed here") };
                binary(operator, self.real(a)?, self.real(b)?)
            }
            (ExprKind::If(condition, yes, no), _) => {
                Real::If(self.test(condition)?.into(), [self.real(yes)?, self.real(no)?].into())
            }
            (ExprKind::Call(name, arguments), _)
                if super::function_sort(&name.text) == Some(Sort::Number) =>
            {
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

    fn call(&mut self, expr: &Expr, name: &str, arguments: &[Expr]) -> Result<Real> {
        let negated = |x| unary(Unary::Negate, x);
        Ok(match (name, arguments, function(name)) {
            (_, [x], Some(function)) => unary(function, self.real(x)?),
            ("ceil", [x], _) => negated(unary(Unary::Floor, negated(self.real(x)?))),
            ("mod", [a, b], _) => binary(Binary::Mod, self.real(a)?, self.real(b)?),
            ("atan2", [y, x], _) => binary(Binary::Atan2, self.real(y)?, self.real(x)?),
            ("clamp", [x, low, high], _) => {
                binary(Binary::Min, binary(Binary::Max, self.real(x)?, self.real(low)?), self.real(high)?)
            }
            ("min", [_, ..], _) => self.reduce(Binary::Min, f64::INFINITY, arguments)?,
            ("max", [_, ..], _) => self.reduce(Binary::Max, f64::NEG_INFINITY, arguments)?,
            ("sum", [_], _) => self.reduce(Binary::Add, 0.0, arguments)?,
            ("len", [list], _) => {
                match self.name(list)?.filter(|name| !self.declared.domains.contains_key(name)) {
                    Some(name) if !matches!(list.kind, ExprKind::Call(..)) => {
                        Real::Length(self.need(&name, list))
                    }
                    _ => Real::Constant(self.domain(list)?.len() as f64),
                }
            }
            ("norm", [vector], _) => norm(&self.vector(vector)?),
            ("dot", [a, b], _) => {
                let [a, b] = self.alike(expr, a, b)?;
                dot(&a, &b)
            }
            ("angle", [point], _) => {
                let [x, y] = self.point(point)?;
                binary(Binary::Atan2, y, x)
            }
            ("distance", [a, b], _) if self.sort(b)? == Sort::Region => {
                Real::Distance(self.point(a)?.into(), self.shaped(b)?)
            }
            ("distance", [a, b], _) => norm(&self.componentwise(expr, Binary::Subtract, a, b)?),
            _ => return fail(expr, format!("`{name}` does not take {} arguments", arguments.len())),
        })
    }

    fn reduce(&mut self, operator: Binary, of_nothing: f64, arguments: &[Expr]) -> Result<Real> {
        let items = match arguments {
            [list] => match self.name(list)? {
                Some(name) => return Ok(Real::Fold(operator, of_nothing, self.need(&name, list))),
                None => self.items(list, Self::real)?,
            },
            _ => {
                arguments.iter().map(|x| Ok((Test::Constant(true), self.real(x)?))).collect::<Result<_>>()?
            }
        };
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
                Ok((
                    filter.as_ref().map_or(Ok(Test::Constant(true)), |filter| this.test(filter))?,
                    compile(this, item)?,
                ))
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

    /// Compiles what will be copied, and counts the copies against the limit.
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
        let direction = |angle: Real| [unary(Unary::Cos, angle.clone()), unary(Unary::Sin, angle)];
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
            (ExprKind::Call(name, arguments), _)
                if super::function_sort(&name.text) == Some(Sort::Vector) =>
            {
                match (name.text.as_str(), arguments.as_slice()) {
                    ("unit", [vector]) => {
                        let vector = self.repeated(vector, Self::vector)?;
                        let length = binary(Binary::Max, norm(&vector), Real::Constant(f64::MIN_POSITIVE));
                        scaled(Binary::Divide, vector, length)
                    }
                    ("polar", [length, angle]) => scaled(
                        Binary::Multiply,
                        direction(self.repeated(angle, Self::real)?).into(),
                        self.repeated(length, Self::real)?,
                    ),
                    ("rotate", [point, angle]) => {
                        let (point, [cos, sin]) = (
                            self.repeated(point, Self::point)?,
                            direction(self.repeated(angle, Self::real)?),
                        );
                        vec![
                            dot(&point, &[cos.clone(), unary(Unary::Negate, sin.clone())]),
                            dot(&point, &[sin, cos]),
                        ]
                    }
                    (name, _) => {
                        return fail(expr, format!("`{name}` does not take {} arguments", arguments.len()));
                    }
                }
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
