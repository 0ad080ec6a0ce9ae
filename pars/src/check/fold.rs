//! Works out the constants that the lengths of lists depend on. All other values are the caller's to compute.

use std::rc::Rc;

use super::Checker;
use crate::model::{BinaryOp, Builtin, Comprehension, Expr, ExprKind, Model, Reduction};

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
}

impl Checker<'_, '_> {
    /// The value of a real, if it is known before the run.
    pub(super) fn fold(&mut self, expr: &Expr) -> Option<f64> {
        let locals = self.frame.locals.iter().map(|local| local.known.map(Value::Number)).collect();
        let mut folder = Folder { model: &self.model, locals, steps: 0 };
        let value = folder.number(expr);
        self.budget.charge(folder.steps / 8, expr.span);
        value
    }
}

fn truth(holds: bool) -> f64 {
    f64::from(u8::from(holds))
}

impl Folder<'_> {
    fn number(&mut self, expr: &Expr) -> Option<f64> {
        if let Value::Number(x) = self.value(expr)? { Some(x) } else { None }
    }

    fn group(&mut self, expr: &Expr) -> Option<Rc<[Value]>> {
        if let Value::Group(items) = self.value(expr)? { Some(items) } else { None }
    }

    fn with_locals(&mut self, locals: Vec<Option<Value>>, body: &Expr) -> Option<Value> {
        let outer = std::mem::replace(&mut self.locals, locals);
        let value = self.value(body);
        self.locals = outer;
        value
    }

    fn value(&mut self, expr: &Expr) -> Option<Value> {
        self.steps += if let ExprKind::Range(length) = expr.kind { length } else { 1 };
        if self.steps > STEPS || expr.ty == crate::model::Type::Never {
            return None;
        }
        let model = self.model;
        let x = match &expr.kind {
            ExprKind::Real(x) => *x,
            ExprKind::Bool(holds) => truth(*holds),
            ExprKind::Variant(index) => *index as f64,
            ExprKind::Local(index) => return self.locals.get(*index)?.clone(),
            ExprKind::Definition(id) if expr.constant => {
                return self.with_locals(Vec::new(), &model[*id].value);
            }
            ExprKind::Call(id, arguments) => {
                let arguments = arguments.iter().map(|argument| self.value(argument)).collect();
                return self.with_locals(arguments, &model[*id].body);
            }
            ExprKind::Vector(items) | ExprKind::List(items) | ExprKind::Record(items) => {
                return items.iter().map(|item| self.value(item)).collect::<Option<_>>().map(Value::Group);
            }
            ExprKind::Range(length) => {
                return Some(Value::Group((0..*length).map(|i| Value::Number(i as f64)).collect()));
            }
            ExprKind::Member(group, index) => return self.group(group)?.get(*index).cloned(),
            ExprKind::Index(group, index) => {
                let index = self.number(index).filter(|index| *index >= 0.0 && index.fract() == 0.0)?;
                return self.group(group)?.get(index as usize).cloned();
            }
            ExprKind::If(condition, yes, no) => {
                let arm = if self.number(condition)? != 0.0 { yes } else { no };
                return self.value(arm);
            }
            ExprKind::Negate(x) => -self.number(x)?,
            ExprKind::Not(x) => 1.0 - self.number(x)?,
            ExprKind::Binary(op, a, b) => {
                let (a, b) = (self.value(a)?, self.value(b)?);
                return self.binary(*op, &a, &b);
            }
            ExprKind::Builtin(Builtin::Norm, arguments) => {
                let square = |it: &Value| if let Value::Number(x) = it { Some(x * x) } else { None };
                self.group(&arguments[0])?.iter().map(square).sum::<Option<f64>>()?.sqrt()
            }
            ExprKind::Builtin(function, arguments) => {
                builtin(*function, &arguments.iter().map(|it| self.number(it)).collect::<Option<Vec<_>>>()?)?
            }
            ExprKind::Comprehension(each) => return Some(Value::Group(self.each(each)?.into())),
            ExprKind::Reduce(reduction, each) => {
                let number = |item| if let Value::Number(x) = item { Some(x) } else { None };
                let items = self.each(each)?.into_iter().map(number).collect::<Option<Vec<_>>>()?.into_iter();
                match reduction {
                    Reduction::Sum => items.sum(),
                    Reduction::Min => items.reduce(f64::min)?,
                    Reduction::Max => items.reduce(f64::max)?,
                    Reduction::Any => items.fold(0.0, f64::max),
                    Reduction::All => items.fold(1.0, f64::min),
                    Reduction::Argmin => return None,
                }
            }
            _ => return None,
        };
        Some(Value::Number(x))
    }

    fn each(&mut self, each: &Comprehension) -> Option<Vec<Value>> {
        let mut items = Vec::new();
        for local in self.group(&each.list)?.iter() {
            self.locals.push(Some(local.clone()));
            let passes = each.filter.as_ref().map_or(Some(1.0), |filter| self.number(filter));
            let item = passes.map(|passes| (passes != 0.0).then(|| self.value(&each.item)));
            self.locals.pop();
            if let Some(item) = item? {
                items.push(item?);
            }
        }
        Some(items)
    }

    fn binary(&mut self, op: BinaryOp, left: &Value, right: &Value) -> Option<Value> {
        use BinaryOp::*;
        let (a, b) = match (left, right) {
            (Value::Number(a), Value::Number(b)) => (*a, *b),
            (Value::Group(a), Value::Group(b)) => {
                self.steps += a.len() + b.len();
                let items = match op {
                    Concatenate => Some(a.iter().chain(b.iter()).cloned().collect()),
                    Add | Subtract => a.iter().zip(b.iter()).map(|(a, b)| self.binary(op, a, b)).collect(),
                    _ => None,
                };
                return items.map(Value::Group);
            }
            _ => return None,
        };
        Some(Value::Number(match op {
            Add => a + b,
            Subtract => a - b,
            Multiply => a * b,
            Divide => a / b,
            Power => a.powf(b),
            Less => truth(a < b),
            LessOrEqual => truth(a <= b),
            Greater => truth(a > b),
            GreaterOrEqual => truth(a >= b),
            Equal => truth(a == b),
            NotEqual => truth(a != b),
            And => a.min(b),
            Or => a.max(b),
            Implies => (1.0 - a).max(b),
            Concatenate => return None,
        }))
    }
}

fn builtin(function: Builtin, arguments: &[f64]) -> Option<f64> {
    Some(match (function, arguments) {
        (Builtin::Min, _) => arguments.iter().copied().reduce(f64::min)?,
        (Builtin::Max, _) => arguments.iter().copied().reduce(f64::max)?,
        (Builtin::Abs, [x]) => x.abs(),
        (Builtin::Sign, [x]) => truth(*x > 0.0) - truth(*x < 0.0),
        (Builtin::Floor, [x]) => x.floor(),
        (Builtin::Ceil, [x]) => x.ceil(),
        (Builtin::Round, [x]) => x.round(),
        (Builtin::Sqrt, [x]) => x.sqrt(),
        (Builtin::Exp, [x]) => x.exp(),
        (Builtin::Ln, [x]) => x.ln(),
        (Builtin::Sin, [x]) => x.sin(),
        (Builtin::Cos, [x]) => x.cos(),
        (Builtin::Tan, [x]) => x.tan(),
        (Builtin::Asin, [x]) => x.asin(),
        (Builtin::Acos, [x]) => x.acos(),
        (Builtin::Atan2, [y, x]) => y.atan2(*x),
        (Builtin::Mod, [x, divisor]) => x - divisor * (x / divisor).floor(),
        (Builtin::Clamp, [x, low, high]) => x.max(*low).min(*high),
        _ => return None,
    })
}
