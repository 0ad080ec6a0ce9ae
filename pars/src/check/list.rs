//! Comprehensions, reductions, quantifiers over Booleans, `len` and `range`.

use super::expr::Typed;
use super::types::{ZERO, list};
use super::{Checker, Local};
use crate::model::{Comprehension, Expr, ExprKind, Quantifier, Reduction, Type};
use crate::syntax::{self, ExprKind as Syntax, Name};
use crate::{Diagnostic, Span};

/// Whether an expression is a call of `len`.
pub(super) fn is_length(expr: &syntax::Expr) -> bool {
    matches!(&expr.kind, Syntax::Call(name, _) if name.text == "len")
}

fn mentions_length(expr: &syntax::Expr) -> bool {
    is_length(expr) || expr.children().into_iter().any(mentions_length)
}

impl<'a> Checker<'_, 'a> {
    /// The type of a list's items, and its length if that is known.
    pub(super) fn items(&mut self, list: &Expr) -> (Type, Option<usize>) {
        match &list.ty {
            Type::List(item, length) => return ((**item).clone(), Some(*length)),
            Type::Never => {}
            _ => self.mismatch(list, "a list"),
        }
        (Type::Never, None)
    }

    /// Types a list, and `body` with a name for its items.
    pub(super) fn for_each<T>(
        &mut self,
        name: &'a str,
        list: &'a syntax::Expr,
        body: impl FnOnce(&mut Self) -> T,
    ) -> (Expr, Option<usize>, T) {
        let (list, of_list) = self.apart(|this| this.expr(list));
        let (ty, length) = self.items(&list);
        if name.starts_with('(') && !of_list.hole {
            let error = Diagnostic::error("two names can be bound only to the pairs of a team").at(list.span);
            self.report(error.hint(format!("write `{name} in pairs(team)`")));
        }
        self.frame.locals.push(Local { name, ty, variation: of_list.variation, known: None });
        let (result, mut of_body) = self.apart(body);
        self.frame.locals.pop();
        of_body.operations = of_body.operations.saturating_mul(length.unwrap_or(1));
        self.reads.add(of_list);
        self.reads.add(of_body);
        (list, length, result)
    }

    fn each(
        &mut self,
        item: &'a syntax::Expr,
        name: &'a Name,
        list: &'a syntax::Expr,
        filter: Option<&'a syntax::Expr>,
    ) -> (Comprehension, Option<usize>) {
        let (list, length, (filter, item)) = self.for_each(&name.text, list, |this| {
            (filter.map(|filter| this.expr_of(filter, &Type::Bool)), this.expr(item))
        });
        (Comprehension { list, filter, item }, length)
    }

    pub(super) fn comprehension(
        &mut self,
        item: &'a syntax::Expr,
        name: &'a Name,
        over: &'a syntax::Expr,
        filter: Option<&'a syntax::Expr>,
        span: Span,
    ) -> Typed {
        let (each, length) = self.each(item, name, over, filter);
        if let Some(filter) = filter {
            let message =
                "a filtered list can only stand directly in `sum`, `min`, `max`, `any`, `all` or `argmin`";
            let hint = "the length of every list is fixed before the run: keep all items, as in `if c then a else b`";
            return self.refuse(Diagnostic::error(message).at(filter.span).hint(hint));
        }
        let ty = length.map_or(Type::Never, |length| self.bounded(list(each.item.ty.clone(), length), span));
        (ExprKind::Comprehension(each.into()), ty)
    }

    pub(super) fn reduction(&mut self, reduction: Reduction, argument: &'a syntax::Expr) -> Typed {
        let (mut each, length) = match &argument.kind {
            Syntax::Comprehension { item, name, list, filter } => {
                self.each(item, name, list, filter.as_deref())
            }
            _ => {
                let (list, length, item) = self.for_each("", argument, |this| {
                    let index = this.frame.locals.len() - 1;
                    this.reads.operations += 1;
                    let ty = this.frame.locals[index].ty.clone();
                    Expr { kind: ExprKind::Local(index), ty, constant: false, span: argument.span }
                });
                (Comprehension { list, filter: None, item }, length)
            }
        };
        let ty = match reduction {
            Reduction::Sum => match self.numeric(&each.item) {
                Type::Never if length == Some(0) => ZERO,
                ty => ty,
            },
            Reduction::Any | Reduction::All => Type::Bool,
            Reduction::Min | Reduction::Max | Reduction::Argmin => Type::Real,
        };
        if reduction != Reduction::Sum {
            each.item = self.expect(each.item, &ty);
        }
        (ExprKind::Reduce(reduction, each.into()), ty)
    }

    pub(super) fn quantified(
        &mut self,
        quantifier: Quantifier,
        name: &'a Name,
        list: &'a syntax::Expr,
        body: &'a syntax::Expr,
    ) -> Typed {
        let (list, _, item) = self.for_each(&name.text, list, |this| this.expr_of(body, &Type::Bool));
        let reduction = if quantifier == Quantifier::All { Reduction::All } else { Reduction::Any };
        (ExprKind::Reduce(reduction, Comprehension { list, filter: None, item }.into()), Type::Bool)
    }

    /// A length is part of a type, so the list itself is not read.
    pub(super) fn len(&mut self, argument: &'a syntax::Expr) -> Typed {
        let (list, reads) = self.apart(|this| this.expr(argument));
        // The length does not depend on the values of signals, but it does on their types, which may still grow.
        self.reads.signal |= reads.signal;
        let length =
            if let Type::Vector(length @ 1..) = list.ty { Some(length) } else { self.items(&list).1 };
        match length {
            Some(length) => (ExprKind::Real(length as f64), Type::Real),
            None => {
                self.reads.add(reads);
                (list.kind, Type::Never)
            }
        }
    }

    pub(super) fn range(&mut self, argument: &'a syntax::Expr, span: Span) -> Typed {
        let (count, reads) = self.apart(|this| this.expr_of(argument, &Type::Real));
        self.reads.signal |= reads.signal;
        let error = match self.fold(&count) {
            _ if reads.hole => return self.hole(),
            // `range(len(l) - 1)` is empty for an empty list.
            Some(x) if (x - x.round()).abs() <= 1e-9 && (x >= 0.0 || mentions_length(argument)) => {
                let length = x.round() as usize;
                self.reads.operations = length;
                return (ExprKind::Range(length), self.bounded(list(Type::Real, length), span));
            }
            Some(x) => Diagnostic::error("`range` takes a whole number that is not negative")
                .label(count.span, format!("this is {x}")),
            None if self.is_pending(&count) => {
                self.reads.add(reads);
                return (count.kind, Type::Never);
            }
            None => Diagnostic::error("the length of this list is not known before the run")
                .at(count.span)
                .hint("`range` takes arithmetic on numbers, params and `len`; to use fewer items, filter them: `[… for i in range(most) if i < n]`"),
        };
        self.report_mismatch(error);
        self.hole()
    }

    /// Whether a number depends on something whose type is unknown, such as the length of an unknown list.
    fn is_pending(&self, expr: &Expr) -> bool {
        expr.ty == Type::Never
            || match &expr.kind {
                ExprKind::Negate(a) => self.is_pending(a),
                ExprKind::Binary(_, a, b) => self.is_pending(a) || self.is_pending(b),
                ExprKind::If(a, b, c) => [a, b, c].into_iter().any(|part| self.is_pending(part)),
                ExprKind::Builtin(_, parts) | ExprKind::Call(_, parts) => {
                    parts.iter().any(|it| self.is_pending(it))
                }
                // A parameter whose value is not known here may stand for such a number.
                ExprKind::Local(_) => {
                    self.pass == super::Pass::Unreached
                        || self.frame.locals.iter().any(|it| it.ty == Type::Never)
                }
                _ => false,
            }
    }
}
