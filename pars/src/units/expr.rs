//! The dimensions of expressions, and the warnings about their operands.

use super::dimension::{Dimension, Dimensions};
use super::{Inference, Store};
use crate::model::{BinaryOp, Builtin, Comprehension, Expr, ExprKind, FunctionId, Reduction, Type};
use crate::syntax::Unit;
use crate::{Diagnostic, Span, limits};

const NUMBERS_ARE_SI: &str = "each is converted to SI units, and the numbers are then used as they are";

/// An expression with its dimensions.
type Operand<'x> = (&'x Expr, Dimensions);

impl Inference<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Dimensions {
        self.steps += 1;
        if self.steps > limits::MODEL_NODES || self.depth > limits::MODEL_DEPTH {
            return Dimensions::Any;
        }
        self.depth += 1;
        let dimensions = self.form(expr);
        self.depth -= 1;
        dimensions
    }

    fn form(&mut self, expr: &Expr) -> Dimensions {
        match &expr.kind {
            ExprKind::Real(_) => self.literals.get(&expr.span).map_or(Dimensions::Any, |&unit| unit.into()),
            ExprKind::Time => Dimensions::All(Dimension::CLOCK),
            ExprKind::Definition(id) => self.stored(Store::Definition(*id)),
            ExprKind::Random(id) => self.stored(Store::Random(*id)),
            ExprKind::Signal(id) | ExprKind::Previous(id) => self.stored(Store::Signal(*id)),
            ExprKind::Variable(id) => self
                .frame
                .process
                .map_or(Dimensions::Any, |process| self.stored(Store::Variable(process, *id))),
            ExprKind::Local(index) => self.frame.locals.get(*index).cloned().unwrap_or(Dimensions::Any),
            ExprKind::Vector(parts) | ExprKind::Record(parts) => {
                let parts: Vec<_> = parts.iter().map(|part| self.expr(part)).collect();
                if parts.iter().all(|part| *part == Dimensions::Any) {
                    Dimensions::Any
                } else {
                    Dimensions::Parts(parts.into())
                }
            }
            ExprKind::List(items) => Dimensions::one_of(items.iter().map(|item| self.expr(item))),
            ExprKind::Member(whole, index) => self.expr(whole).part(*index),
            ExprKind::Index(whole, index) => {
                self.expr(index);
                let items = self.expr(whole);
                if let Type::Vector(_) = whole.ty { items.component() } else { items }
            }
            ExprKind::Negate(operand) | ExprKind::Not(operand) => self.expr(operand),
            ExprKind::Binary(op, a, b) => self.binary(*op, a, b, expr.span),
            ExprKind::If(condition, yes, no) => {
                self.expr(condition);
                self.expr(yes).or(&self.expr(no))
            }
            ExprKind::Call(function, arguments) => self.call(*function, arguments, expr.span),
            ExprKind::Builtin(function, arguments) => self.builtin(*function, arguments, expr.span),
            ExprKind::Comprehension(each)
            | ExprKind::Reduce(Reduction::Sum | Reduction::Min | Reduction::Max, each) => self.each(each),
            ExprKind::Reduce(_, each) => {
                self.each(each);
                Dimensions::Any
            }
            ExprKind::Relation(_, a, b) => self.expr(a).or(&self.expr(b)),
            ExprKind::Bool(_)
            | ExprKind::Variant(_)
            | ExprKind::Status(_)
            | ExprKind::Range(_)
            | ExprKind::Map(..) => Dimensions::Any,
        }
    }

    /// Works with a local for the items of a list.
    pub(super) fn for_each<T>(&mut self, list: &Expr, work: impl FnOnce(&mut Self) -> T) -> T {
        let items = self.expr(list).written();
        self.frame.locals.push(items);
        let result = work(self);
        self.frame.locals.pop();
        result
    }

    fn each(&mut self, each: &Comprehension) -> Dimensions {
        self.for_each(&each.list, |this| {
            each.filter.iter().for_each(|filter| _ = this.expr(filter));
            this.expr(&each.item)
        })
    }

    /// A function is checked anew for each combination of dimensions that it is called with.
    fn call(&mut self, function: FunctionId, arguments: &[Expr], span: Span) -> Dimensions {
        let key =
            (function, arguments.iter().map(|argument| self.expr(argument).written()).collect::<Vec<_>>());
        if let Some(result) = self.results.get(&key) {
            return result.clone();
        }
        let has_units = key.1.iter().any(|argument| *argument != Dimensions::Any);
        let frame = super::Frame { process: None, locals: key.1.clone(), call: has_units.then_some(span) };
        let result = self.within(frame, |this| this.expr(&this.model[function].body));
        self.results.insert(key, result.clone());
        result
    }

    fn binary(&mut self, op: BinaryOp, a: &Expr, b: &Expr, span: Span) -> Dimensions {
        let both = [(a, self.expr(a)), (b, self.expr(b))];
        let [(_, left), (_, right)] = &both;
        match (op, &b.kind) {
            (BinaryOp::Multiply, _) => left.times(right, 1.0),
            (BinaryOp::Divide, _) => left.times(right, -1.0),
            (BinaryOp::Power, ExprKind::Real(exponent)) => left.power(*exponent),
            (BinaryOp::Concatenate, _) => left.or(right),
            (BinaryOp::Add | BinaryOp::Subtract, _) => {
                self.common(&both, &format!("`{}` is applied to", op.symbol()), span)
            }
            (BinaryOp::Power | BinaryOp::And | BinaryOp::Or | BinaryOp::Implies, _) => Dimensions::Any,
            _ => {
                self.common(&both, "this compares", span);
                Dimensions::Any
            }
        }
    }

    /// The dimensions of operands that must all have the same. `action` starts the warning if they have not.
    fn common(&mut self, operands: &[Operand], action: &str, span: Span) -> Dimensions {
        let mut known = operands.iter().filter(|(_, dimensions)| *dimensions != Dimensions::Any);
        let Some((first, so_far)) = known.next() else { return Dimensions::Any };
        // Beside a bare number, `time` may stand for anything.
        let is_partial = operands.iter().any(|(_, dimensions)| *dimensions == Dimensions::Any);
        let mut so_far = if is_partial { so_far.written() } else { so_far.clone() };
        for (next, dimensions) in known {
            let mut clash = None;
            so_far = so_far.zip(dimensions, &mut |a, b| match a.zip(b) {
                None => a.or(b).filter(|only| only.is_written),
                Some((a, b)) if a.agrees(b) => Some(if a.is_written { a } else { b }),
                Some((a, b)) => {
                    // What has no written unit clashes only with a constant, which no run can have made out of it.
                    let counts = |own: Dimension, other: &Expr| {
                        own.is_written || other.constant && !own.agrees(Dimension::RATIO)
                    };
                    if counts(a, next) && counts(b, first) && (a.is_written || b.is_written) {
                        clash.get_or_insert((a.describe(), b.describe()));
                    }
                    None
                }
            });
            if let Some((a, b)) = clash {
                let warning = Diagnostic::warning(format!("{action} {a} and {b}")).at(span);
                self.warn(warning.label(first.span, a).label(next.span, b).hint(NUMBERS_ARE_SI));
                return Dimensions::Any;
            }
        }
        so_far
    }

    /// Warns unless a value has the dimension of this unit, and says whether it has. `what` is the subject of the warning.
    pub(super) fn expect(&mut self, (expr, found): &Operand, unit: Unit, what: &str) -> bool {
        let (wanted, mut wrong) = (Dimension::of(unit), None);
        found.zip(&Dimensions::Any, &mut |own, _| {
            wrong = wrong.or(own.filter(|own| own.is_written && !own.agrees(wanted)));
            None
        });
        let Some(wrong) = wrong else { return true };
        let warning = Diagnostic::warning(format!("{what} {}, not {}", wanted.describe(), wrong.describe()))
            .at(expr.span);
        let units = Unit::ALL
            .into_iter()
            .filter(|other| other.si() == unit.si())
            .map(|unit| format!("`{}`", unit.symbol()));
        self.warn(
            warning
                .hint(format!("write it in {}, or as a bare number", units.collect::<Vec<_>>().join(" or "))),
        );
        false
    }

    /// The value of a bare number, or of its negative.
    pub(super) fn bare(&self, expr: &Expr) -> Option<f64> {
        match &expr.kind {
            ExprKind::Real(value) if !self.literals.contains_key(&expr.span) => Some(*value),
            ExprKind::Negate(operand) => self.bare(operand).map(|value| -value),
            _ => None,
        }
    }

    /// Warns of a bare number that was probably meant in degrees. `unit` is `deg` or `deg/s`.
    pub(super) fn warn_of_degrees(&mut self, value: f64, unit: Unit, span: Span) {
        let radians = unit.si().unwrap_or(unit).after(&value.to_string());
        let warning = Diagnostic::warning(format!(
            "this bare number is taken as {radians}, which is {}",
            unit.literal(value, 4)
        ));
        self.warn(
            warning
                .at(span)
                .hint(format!("write `{}`, or `{radians}` if that is meant", unit.after(&value.to_string()))),
        );
    }

    /// Checks the constant arguments of a function. The others are let be, as a model may well write `sin(position.x)`.
    fn check_arguments(&mut self, function: Builtin, arguments: &[Operand]) {
        use Builtin::{
            Bernoulli, Circle, Cos, Distance, Gamma, LogNormal, Nearest, Polar, Polygon, Ray, Rect, Rotate,
            Sin, Tan, Weibull, Within, Wrap,
        };
        use Unit::{Metre, Percent, Radian};
        let wanted: &[Option<Unit>] = match function {
            Sin | Cos | Tan | Wrap => &[Some(Radian)],
            Polar | Rotate => &[None, Some(Radian)],
            Circle | Rect => &[Some(Metre), Some(Metre)],
            Polygon | Distance | Nearest | Within => &[Some(Metre)],
            Ray => &[Some(Metre), Some(Radian), None, Some(Metre)],
            Bernoulli | Gamma | Weibull => &[Some(Percent)],
            LogNormal => &[Some(Percent), Some(Percent)],
            _ => &[],
        };
        for (argument, unit) in arguments.iter().zip(wanted) {
            let Some(unit) = unit.filter(|_| argument.0.constant) else { continue };
            self.expect(argument, unit, "this argument should be");
            if let Some(value) =
                self.bare(argument.0).filter(|value| unit == Radian && *value != 0.0 && value % 15.0 == 0.0)
            {
                self.warn_of_degrees(value, Unit::Degree, argument.0.span);
            }
        }
    }

    fn builtin(&mut self, function: Builtin, arguments: &[Expr], span: Span) -> Dimensions {
        use Builtin::*;
        let arguments: Vec<Operand> =
            arguments.iter().map(|argument| (argument, self.expr(argument))).collect();
        self.check_arguments(function, &arguments);
        let argument = |index: usize| arguments[index].1.clone();
        let ratio = Dimensions::All(Dimension::RATIO);
        match function {
            Min | Max | Clamp | Mod | Normal | Uniform | TruncatedNormal => {
                self.common(&arguments, "these arguments are", span)
            }
            Atan2 => {
                self.common(&arguments, "these arguments are", span);
                ratio
            }
            Sin | Cos | Tan | Asin | Acos | Atan | Angle | Sign | Unit | Exp => ratio,
            Abs | Wrap | MvNormal => argument(0),
            Norm | Polar | Rotate => argument(0).component(),
            Dot => argument(0).component().times(&argument(1).component(), 1.0),
            Sqrt => argument(0).power(0.5),
            Exponential => argument(0).power(-1.0),
            Gamma | Weibull | Mixture => argument(1),
            Distance | Nearest | Ray => Dimensions::All(Dimension::DISTANCE),
            _ => Dimensions::Any,
        }
    }
}
