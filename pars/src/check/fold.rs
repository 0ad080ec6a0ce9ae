//! Works out the constants that the lengths of lists depend on. All other values are the caller's to compute.
//!
//! The operators and functions are those of [`crate::arithmetic`], so a length agrees with what a run computes.

use std::cell::Cell;
use std::rc::Rc;

use vipars_base::operator::{Binary, Unary, truth};

use super::Checker;
use crate::Diagnostic;
use crate::arithmetic::{self, Arithmetic};
use crate::model::{BinaryOp, Comprehension, Expr, ExprKind, Model, Reduction, Type};

/// The most steps that one constant may take.
const STEPS: usize = 1_000_000;

#[derive(Clone, PartialEq)]
enum Value {
    /// A real, a Boolean as 0 or 1, or the index of an enum value.
    Number(f64),
    Group(Rc<[Value]>),
}

struct Folder<'m> {
    model: &'m Model,
    locals: Vec<Option<Value>>,
    steps: usize,
    /// The cause of the first step at which a run would have failed.
    fault: Cell<Option<&'static str>>,
}

impl Checker<'_, '_> {
    /// The value of a real, if it is known before the run.
    ///
    /// A length such as `min(3, 1 / 0)` is accepted with a warning, although a run would fail on that expression.
    pub(super) fn fold(&mut self, expr: &Expr) -> Option<f64> {
        let locals = self.frame.locals.iter().map(|local| local.known.map(Value::Number)).collect();
        let mut folder = Folder { model: &self.model, locals, steps: 0, fault: Cell::new(None) };
        let value = folder.number(expr);
        let (steps, fault) = (folder.steps, folder.fault.get());
        self.budget.charge(steps / 8, expr.span);
        if let Some((value, cause)) = value.filter(|value| value.is_finite()).zip(fault) {
            let warning = Diagnostic::warning(format!("in a step of this constant, {cause}"))
                .label(expr.span, format!("it is taken as {value}"));
            self.report(warning.hint("this is an error anywhere but in the length of a list"));
        }
        value
    }
}

/// After a fault it goes on as IEEE 754 does: `ln(0)` is minus infinity, and `min` and `max` pass over a NaN.
impl Arithmetic for Folder<'_> {
    type Num = f64;

    fn constant(&self, x: f64) -> f64 {
        x
    }

    fn unary(&self, operator: Unary, x: f64) -> f64 {
        self.finite(if operator == Unary::Ln && x == 0.0 { f64::NEG_INFINITY } else { operator.apply(x) })
    }

    fn binary(&self, operator: Binary, a: f64, b: f64) -> f64 {
        let passes_over = matches!(operator, Binary::Min | Binary::Max) && b.is_nan();
        self.finite(if passes_over { a } else { operator.apply(a, b) })
    }

    fn one_if_zero(&self, length: f64) -> f64 {
        if length == 0.0 { 1.0 } else { length }
    }

    fn checked_clamp(&self, x: f64, low: f64, high: f64) -> f64 {
        self.require(low <= high, arithmetic::REVERSED_BOUNDS);
        arithmetic::clamp(self, x, low, high)
    }
}

impl Value {
    fn group(items: impl IntoIterator<Item = f64>) -> Self {
        Self::Group(items.into_iter().map(Self::Number).collect())
    }

    /// All its numbers, from left to right.
    fn leaves(&self) -> Vec<f64> {
        match self {
            Self::Number(x) => vec![*x],
            Self::Group(items) => items.iter().flat_map(Self::leaves).collect(),
        }
    }
}

impl Folder<'_> {
    fn require(&self, valid: bool, cause: &'static str) {
        self.fault.set(self.fault.get().or((!valid).then_some(cause)));
    }

    fn finite(&self, x: f64) -> f64 {
        self.require(x.is_finite(), arithmetic::NOT_FINITE);
        x
    }

    fn number(&mut self, expr: &Expr) -> Option<f64> {
        if let Value::Number(x) = self.value(expr)? { Some(x) } else { None }
    }

    fn group(&mut self, expr: &Expr) -> Option<Rc<[Value]>> {
        if let Value::Group(items) = self.value(expr)? { Some(items) } else { None }
    }

    /// The numbers of some expressions, from left to right.
    fn leaves<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) -> Option<Vec<f64>> {
        let mut leaves = Vec::new();
        for expr in exprs {
            leaves.extend(self.value(expr)?.leaves());
        }
        self.steps += leaves.len().saturating_sub(4);
        Some(leaves)
    }

    fn with_locals(&mut self, locals: Vec<Option<Value>>, body: &Expr) -> Option<Value> {
        let outer = std::mem::replace(&mut self.locals, locals);
        let value = self.value(body);
        self.locals = outer;
        value
    }

    fn value(&mut self, expr: &Expr) -> Option<Value> {
        self.steps += if let ExprKind::Range(length) = expr.kind { length } else { 1 };
        if self.steps > STEPS || expr.ty == Type::Never {
            return None;
        }
        let (model, number) = (self.model, |x| Some(Value::Number(x)));
        match &expr.kind {
            ExprKind::Real(x) => number(*x),
            ExprKind::Bool(holds) => number(truth(*holds)),
            ExprKind::Variant(index) => number(*index as f64),
            ExprKind::Local(index) => self.locals.get(*index)?.clone(),
            ExprKind::Definition(id) if expr.constant => self.with_locals(Vec::new(), &model[*id].value),
            ExprKind::Call(id, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
                self.with_locals(arguments, &model[*id].body)
            }
            ExprKind::Vector(items) | ExprKind::List(items) | ExprKind::Record(items) => {
                items.iter().map(|item| self.value(item)).collect::<Option<_>>().map(Value::Group)
            }
            ExprKind::Range(length) => Some(Value::group((0..*length).map(|index| index as f64))),
            ExprKind::Member(group, index) => self.group(group)?.get(*index).cloned(),
            ExprKind::Index(group, index) => {
                let index = self.number(index).filter(|index| *index >= 0.0 && index.fract() == 0.0)?;
                self.group(group)?.get(index as usize).cloned()
            }
            ExprKind::If(condition, yes, no) => {
                let arm = if self.number(condition)? != 0.0 { yes } else { no };
                self.value(arm)
            }
            ExprKind::Negate(x) => match self.value(x)? {
                Value::Number(x) => number(-x),
                vector => Some(Value::group(vector.leaves().into_iter().map(|x| -x))),
            },
            ExprKind::Not(x) => number(Unary::Not.apply(self.number(x)?)),
            ExprKind::Binary(operator, a, b) => self.infix(*operator, a, b),
            ExprKind::Builtin(function, arguments) => {
                let x = self.leaves(arguments)?;
                let real = arithmetic::real(self, *function, &x).map(Value::Number);
                real.or_else(|| arithmetic::vector(self, *function, &x).map(Value::group))
            }
            ExprKind::Comprehension(each) => {
                Some(Value::Group(self.each(each, None)?.into_iter().map(|item| item.1).collect()))
            }
            ExprKind::Reduce(reduction, each) => self.reduce(*reduction, each, &expr.ty),
            _ => None,
        }
    }

    /// The items that pass the filter, each with its index. It stops after an item that equals `last`.
    fn each(&mut self, each: &Comprehension, last: Option<Value>) -> Option<Vec<(usize, Value)>> {
        let mut items: Vec<(usize, Value)> = Vec::new();
        for (index, local) in self.group(&each.list)?.iter().enumerate() {
            self.locals.push(Some(local.clone()));
            let passes = each.filter.as_ref().map_or(Some(1.0), |filter| self.number(filter));
            let item = passes.map(|passes| (passes != 0.0).then(|| self.value(&each.item)));
            self.locals.pop();
            let Some(item) = item? else { continue };
            items.push((index, item.clone()?));
            if item == last {
                break;
            }
        }
        Some(items)
    }

    fn reduce(&mut self, reduction: Reduction, each: &Comprehension, ty: &Type) -> Option<Value> {
        let (operator, of_nothing, decisive) = match (reduction, ty) {
            (Reduction::Sum, Type::Vector(length)) => {
                (Binary::Add, Some(Value::group(vec![0.0; *length])), None)
            }
            (Reduction::Sum, _) => (Binary::Add, Some(Value::Number(0.0)), None),
            (Reduction::Any, _) => (Binary::Or, Some(Value::Number(0.0)), Some(Value::Number(1.0))),
            (Reduction::All, _) => (Binary::And, Some(Value::Number(1.0)), Some(Value::Number(0.0))),
            (Reduction::Min | Reduction::Argmin, _) => (Binary::Min, None, None),
            (Reduction::Max, _) => (Binary::Max, None, None),
        };
        let items = self.each(each, decisive)?;
        let values = of_nothing.into_iter().chain(items.iter().map(|item| item.1.clone()));
        let result = values.reduce(|a, b| self.componentwise(operator, &a, &b));
        if reduction != Reduction::Argmin {
            return result;
        }
        let least = items.iter().find(|item| Some(&item.1) == result.as_ref());
        Some(Value::Number(least.map_or(-1.0, |item| item.0 as f64)))
    }

    fn infix(&mut self, operator: BinaryOp, a: &Expr, b: &Expr) -> Option<Value> {
        if let Some(operator) = arithmetic::componentwise(operator) {
            let (a, b) = (self.value(a)?, self.value(b)?);
            return Some(self.componentwise(operator, &a, &b));
        }
        Some(match operator {
            // As in a run, the right side counts only if the left one leaves the result open.
            BinaryOp::And | BinaryOp::Or | BinaryOp::Implies => {
                let is_decided = (self.number(a)? != 0.0) == (operator == BinaryOp::Or);
                if is_decided { Value::Number(truth(operator != BinaryOp::And)) } else { self.value(b)? }
            }
            BinaryOp::Concatenate => {
                let (a, b) = (self.group(a)?, self.group(b)?);
                self.steps += a.len() + b.len();
                Value::Group(a.iter().chain(b.iter()).cloned().collect())
            }
            _ => {
                let (a, b) = (self.leaves([a])?, self.leaves([b])?);
                Value::Number(arithmetic::compare(self, operator, &a, &b)?)
            }
        })
    }

    /// An operation on reals and vectors, where a real goes with every component.
    fn componentwise(&mut self, operator: Binary, a: &Value, b: &Value) -> Value {
        let length = match (a, b) {
            (Value::Number(a), Value::Number(b)) => return Value::Number(self.binary(operator, *a, *b)),
            (Value::Group(items), _) | (_, Value::Group(items)) => items.len(),
        };
        self.steps += length;
        let pairs = a.leaves().into_iter().cycle().zip(b.leaves().into_iter().cycle()).take(length);
        Value::group(pairs.map(|(a, b)| self.binary(operator, a, b)))
    }
}
