//! Expressions: literals, members and operators.

use rustc_hash::FxHashMap;

use super::types::{ZERO, is_comparable, join, list};
use super::{Checker, Variation};
use crate::model::{BinaryOp, Expr, ExprKind, Type};
use crate::syntax::{self, ExprKind as Syntax, Name};
use crate::{Diagnostic, Span, nearest};

/// An expression before its place and constancy are filled in.
pub(super) type Typed = (ExprKind, Type);

impl<'a> Checker<'_, 'a> {
    pub(super) fn expr(&mut self, expr: &'a syntax::Expr) -> Expr {
        self.node(expr.span, |this| this.form(expr))
    }

    pub(super) fn expr_of(&mut self, expr: &'a syntax::Expr, ty: &Type) -> Expr {
        let expr = self.expr(expr);
        self.expect(expr, ty)
    }

    pub(super) fn exprs(&mut self, exprs: &'a [syntax::Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// Makes one node, keeping count of what it reads and of the limits.
    pub(super) fn node(&mut self, span: Span, build: impl FnOnce(&mut Self) -> Typed) -> Expr {
        self.budget.depth += 1;
        self.budget.limit_depth(self.budget.depth, span);
        let ((kind, ty), mut reads) =
            self.apart(|this| if this.budget.charge(1, span) { build(this) } else { this.hole() });
        self.budget.depth -= 1;
        reads.height += 1;
        reads.operations = reads.operations.saturating_add(1);
        reads.local = reads.local.filter(|local| *local < self.frame.locals.len());
        self.budget.limit_depth(reads.height, span);
        self.budget.limit_operations(reads.operations, span);
        self.reads.add(reads);
        let constant = reads.variation == Variation::Constant && reads.local.is_none() && !reads.hole;
        Expr { kind, ty, constant, span }
    }

    /// A placeholder for an expression with an error. Its type fits everywhere, so one mistake gives one error.
    pub(super) fn hole(&mut self) -> Typed {
        self.reads.hole = true;
        (ExprKind::Real(0.0), Type::Never)
    }

    pub(super) fn refuse(&mut self, error: Diagnostic) -> Typed {
        self.report(error);
        self.hole()
    }

    fn form(&mut self, expr: &'a syntax::Expr) -> Typed {
        let span = expr.span;
        match &expr.kind {
            Syntax::Number(number) => {
                self.findings.literals.extend(number.unit.map(|unit| (span, unit)));
                (ExprKind::Real(number.value), Type::Real)
            }
            Syntax::Bool(value) => (ExprKind::Bool(*value), Type::Bool),
            Syntax::Text(_) => self.refuse(
                Diagnostic::error("text is not a value")
                    .at(span)
                    .hint("a map is read with `map(\"file.yaml\")`; named values are declared with `enum`"),
            ),
            Syntax::Name(_) | Syntax::Field(..) => self.path(expr),
            Syntax::Index(base, indices) => self.index(base, indices),
            Syntax::Call(name, arguments) => self.apply(name, arguments, span),
            Syntax::Relation(set, a, b) => {
                let (a, b) = (self.expr_of(a, &Type::Region), self.expr_of(b, &Type::Region));
                (ExprKind::Relation(*set, a.into(), b.into()), Type::Bool)
            }
            Syntax::Vector(items) => {
                let reals = items.iter().map(|item| self.expr_of(item, &Type::Real)).collect();
                (ExprKind::Vector(reals), self.bounded(Type::Vector(items.len()), span))
            }
            Syntax::List(items) => {
                // Too many items are refused before any is typed.
                self.bounded(list(Type::Never, items.len()), span);
                let items = self.exprs(items);
                let (items, item) = self.unify(items, "the items of this list");
                let ty = self.bounded(list(item, items.len()), span);
                (ExprKind::List(items), ty)
            }
            Syntax::Record(fields) => self.record(fields, span),
            Syntax::Comprehension { item, name, list, filter } => {
                self.comprehension(item, name, list, filter.as_deref(), span)
            }
            Syntax::Negate(operand) => {
                let operand = self.expr(operand);
                let ty = self.numeric(&operand);
                (ExprKind::Negate(operand.into()), ty)
            }
            Syntax::Not(operand) => (ExprKind::Not(self.expr_of(operand, &Type::Bool).into()), Type::Bool),
            Syntax::Binary(op, a, b) => {
                let (a, b) = (self.expr(a), self.expr(b));
                self.binary(*op, a, b, span)
            }
            Syntax::If(condition, yes, no) => {
                let condition = self.expr_of(condition, &Type::Bool);
                let (yes, no) = (self.expr(yes), self.expr(no));
                let (yes, no, ty) = self.pair(yes, no, "the arms of this `if`");
                (ExprKind::If(condition.into(), yes.into(), no.into()), ty)
            }
            Syntax::Quantified(quantifier, name, list, body) => self.quantified(*quantifier, name, list, body),
            Syntax::Temporal(..) | Syntax::Until(..) => {
                self.refuse(Diagnostic::error("a temporal operator cannot stand here").at(span).hint(
                    "it belongs in a criterion, under nothing but `not`, `and`, `or`, `->`, quantifiers and other temporal operators",
                ))
            }
        }
    }

    pub(super) fn pair(&mut self, a: Expr, b: Expr, what: &str) -> (Expr, Expr, Type) {
        let (both, ty) = self.unify(vec![a, b], what);
        let Ok([a, b]) = <[Expr; 2]>::try_from(both) else { unreachable!("unifying keeps the count") };
        (a, b, ty)
    }

    /// The type of an expression that must be a real or a vector.
    pub(super) fn numeric(&mut self, expr: &Expr) -> Type {
        if let Type::Real | Type::Vector(_) | Type::Never = expr.ty {
            return expr.ty.clone();
        }
        self.mismatch(expr, if expr.ty == Type::Bool { "a real" } else { "a real or a vector" });
        Type::Never
    }

    fn record(&mut self, fields: &'a [(Name, syntax::Expr)], span: Span) -> Typed {
        let mut seen = FxHashMap::default();
        let mut values = Vec::new();
        for (name, value) in fields {
            if let Some(first) = seen.insert(&name.text, name.span) {
                let error = Diagnostic::error(format!("the field `{name}` is given twice")).at(name.span);
                return self.refuse(error.label(first, "it is also given here"));
            }
            values.push((name.text.clone(), self.expr(value)));
        }
        values.sort_by(|a, b| a.0.cmp(&b.0));
        let ty = Type::Record(values.iter().map(|(name, value)| (name.clone(), value.ty.clone())).collect());
        (ExprKind::Record(values.into_iter().map(|(_, value)| value).collect()), self.bounded(ty, span))
    }

    pub(super) fn member(&mut self, base: Expr, field: &Name) -> Typed {
        let axis = ["x", "y", "z"].iter().position(|axis| *axis == field.text);
        let hint = match (&base.ty, axis) {
            (Type::Never, _) | (Type::Vector(0), Some(_)) => return (base.kind, base.ty),
            (Type::Vector(length), Some(axis)) if axis < *length => {
                return (ExprKind::Member(base.into(), axis), Type::Real);
            }
            (Type::Record(fields), _) => match fields.binary_search_by(|(name, _)| name.cmp(&field.text)) {
                Ok(index) => {
                    let ty = fields[index].1.clone();
                    return (ExprKind::Member(base.into(), index), ty);
                }
                Err(_) => nearest(&field.text, fields.iter().map(|(name, _)| name.as_str()))
                    .map(|name| format!("did you mean `{name}`?")),
            },
            (Type::Vector(_), None) => {
                Some("the components of a vector are `.x`, `.y`, `.z` or `[i]`".to_owned())
            }
            (Type::List(..), _) => {
                Some("take an item first, with `[i]` or `[… for item in list]`".to_owned())
            }
            _ => None,
        };
        let mut error =
            Diagnostic::error(format!("{} has no `.{field}`", self.describe(&base.ty))).at(field.span);
        error.hints.extend(hint);
        self.report_mismatch(error);
        self.hole()
    }

    fn index(&mut self, base: &'a syntax::Expr, indices: &'a [syntax::Expr]) -> Typed {
        let base = self.expr(base);
        if let Some(second) = indices.get(1) {
            let error = Diagnostic::error("only one index goes between square brackets").at(second.span);
            return self.refuse(error.hint("for a list of lists, write `l[i][j]`"));
        }
        let index = self.expr_of(&indices[0], &Type::Real);
        let ty = match (&base.ty, &index.kind) {
            (Type::Never | Type::Vector(0), _) => return (base.kind, base.ty),
            (Type::List(..) | Type::Vector(_), ExprKind::Real(at)) if at.fract() != 0.0 => {
                return self.refuse(Diagnostic::error("an index must be a whole number").at(index.span));
            }
            (Type::Vector(length), ExprKind::Real(at)) if *at >= *length as f64 => {
                let error =
                    Diagnostic::error(format!("a vector of {length} has no component {at}")).at(index.span);
                self.report_mismatch(error.hint("components are counted from 0"));
                return self.hole();
            }
            (Type::Vector(_), ExprKind::Real(at)) => {
                return (ExprKind::Member(base.into(), *at as usize), Type::Real);
            }
            (Type::Vector(_), _) => Type::Real,
            (Type::List(item, _), _) => (**item).clone(),
            _ => {
                self.mismatch(&base, "a list or a vector");
                return self.hole();
            }
        };
        (ExprKind::Index(base.into(), index.into()), ty)
    }

    pub(super) fn binary(&mut self, op: BinaryOp, a: Expr, b: Expr, span: Span) -> Typed {
        use BinaryOp::*;
        let (a, b, ty) = match op {
            And | Or | Implies => (self.expect(a, &Type::Bool), self.expect(b, &Type::Bool), Type::Bool),
            Less | LessOrEqual | Greater | GreaterOrEqual => {
                (self.expect(a, &Type::Real), self.expect(b, &Type::Real), Type::Bool)
            }
            Power => (self.expect(a, &Type::Real), self.expect(b, &Type::Real), Type::Real),
            Equal | NotEqual => {
                let (a, b, ty) = self.pair(a, b, "the sides of this comparison");
                if !is_comparable(&ty) {
                    let error =
                        Diagnostic::error(format!("{} cannot be compared", self.describe(&ty))).at(span);
                    self.report_mismatch(if ty == Type::Region {
                        error.hint("write `EQ(a, b)`")
                    } else {
                        error
                    });
                }
                (a, b, Type::Bool)
            }
            Divide => {
                let ty = self.numeric(&a);
                (a, self.expect(b, &Type::Real), ty)
            }
            Add | Subtract | Multiply | Concatenate => match combined(op, &a.ty, &b.ty) {
                Some(ty) if op == Concatenate => {
                    let ty = self.bounded(ty, span);
                    let mut side = |side: Expr| match (&side.ty, &ty) {
                        (Type::List(_, length), Type::List(item, _)) => {
                            let wanted = Type::List(item.clone(), *length);
                            self.fit(side, &wanted)
                        }
                        _ => side,
                    };
                    (side(a), side(b), ty)
                }
                Some(ty) if op == Multiply => (a, b, ty),
                Some(ty) => (self.fit(a, &ty), self.fit(b, &ty), ty),
                None => {
                    self.misapplied(op, &a, &b, span);
                    return self.hole();
                }
            },
        };
        (ExprKind::Binary(op, a.into(), b.into()), ty)
    }

    fn misapplied(&mut self, op: BinaryOp, a: &Expr, b: &Expr, span: Span) {
        let hint = match (op, &a.ty, &b.ty) {
            (_, Type::Distribution(_), _) | (_, _, Type::Distribution(_)) => {
                "draw a value first, with `Ran<distribution><v>` or `random v ~ distribution`"
            }
            (BinaryOp::Concatenate, ..) => "`++` joins two lists of one type of item",
            (BinaryOp::Multiply, Type::Vector(_), Type::Vector(_)) => "the scalar product is `dot(a, b)`",
            (BinaryOp::Add, Type::List(..), Type::List(..)) => "lists are joined with `++`",
            (BinaryOp::Add, Type::Region, Type::Region) => "regions are joined with `union(a, b)`",
            (_, Type::Bool, _) | (_, _, Type::Bool) => "to count a condition, write `if c then 1 else 0`",
            (BinaryOp::Multiply, ..) => "`*` takes two reals, or a real and a vector",
            _ => "`+` and `-` take two reals, or two vectors of one length",
        };
        let (left, right) = (self.describe(&a.ty), self.describe(&b.ty));
        let error = Diagnostic::error(format!("cannot apply `{}` to {left} and {right}", op.symbol()));
        self.report_mismatch(error.at(span).hint(hint));
    }
}

/// The type of a sum, a difference, a product or a concatenation.
fn combined(op: BinaryOp, a: &Type, b: &Type) -> Option<Type> {
    if op == BinaryOp::Concatenate {
        return match (a, b) {
            (Type::List(a, m), Type::List(b, n)) => Some(list(join(a, b)?, m + n)),
            (Type::Never | Type::List(..), Type::Never | Type::List(..)) => Some(Type::Never),
            _ => None,
        };
    }
    if ![a, b].iter().all(|ty| matches!(ty, Type::Real | Type::Vector(_) | Type::Never)) {
        return None;
    }
    if op != BinaryOp::Multiply {
        return join(a, b);
    }
    Some(match (a, b) {
        (Type::Vector(1..), Type::Vector(1..)) => return None,
        (vector @ Type::Vector(1..), _) | (_, vector @ Type::Vector(1..)) => vector.clone(),
        (Type::Never, _) | (_, Type::Never) => Type::Never,
        (Type::Real, Type::Real) => Type::Real,
        _ => ZERO,
    })
}
