//! The order on types, what they are called, and how an expression is fitted to one.

use std::sync::Arc;

use super::{Checker, counted};
use crate::model::{BinaryOp, Expr, ExprKind, Model, Term, TermKind, Type};
use crate::{Diagnostic, Span, limits};

/// The type of a sum over an empty list of unknown items: a zero that serves as a real or as any vector. Its
/// value is a real, which is what the finished model calls it.
pub(super) const ZERO: Type = Type::Vector(0);
pub(super) const POINT: Type = Type::Vector(2);

pub(super) fn list(item: Type, length: usize) -> Type {
    Type::List(Arc::new(item), length)
}

/// The least type that holds the values of both.
pub(super) fn join(a: &Type, b: &Type) -> Option<Type> {
    Some(match (a, b) {
        _ if a == b => a.clone(),
        (Type::Never, other) | (other, Type::Never) => other.clone(),
        (Type::Vector(0), other @ (Type::Real | Type::Vector(_)))
        | (other @ (Type::Real | Type::Vector(_)), Type::Vector(0)) => other.clone(),
        (Type::List(a, m), Type::List(b, n)) if m == n => list(join(a, b)?, *n),
        (Type::Distribution(a), Type::Distribution(b)) => Type::Distribution(Arc::new(join(a, b)?)),
        (Type::Record(a), Type::Record(b)) if a.len() == b.len() => {
            let field = |(a, b): (&(String, Type), &(String, Type))| {
                Some((a.0.clone(), join(&a.1, &b.1).filter(|_| a.0 == b.0)?))
            };
            Type::Record(a.iter().zip(b.iter()).map(field).collect::<Option<_>>()?)
        }
        _ => return None,
    })
}

/// Whether a value must be rebuilt to pass from one type to a greater one: a [`ZERO`] becomes a vector.
pub(super) fn reshapes(from: &Type, to: &Type) -> bool {
    match (from, to) {
        (Type::Vector(0), Type::Vector(length)) => *length > 0,
        (Type::List(from, length), Type::List(to, _)) => *length > 0 && reshapes(from, to),
        (Type::Record(from), Type::Record(to)) => {
            from.iter().zip(to.iter()).any(|(a, b)| reshapes(&a.1, &b.1))
        }
        _ => false,
    }
}

pub(super) fn is_comparable(ty: &Type) -> bool {
    match ty {
        Type::Region | Type::Distribution(_) => false,
        Type::List(item, _) => is_comparable(item),
        Type::Record(fields) => fields.iter().all(|(_, ty)| is_comparable(ty)),
        _ => true,
    }
}

/// The type of what is drawn from a distribution, or from a list of them.
fn drawn(ty: &Type) -> Option<Type> {
    match ty {
        Type::Distribution(value) => Some((**value).clone()),
        Type::List(item, length) => Some(list(drawn(item)?, *length)),
        Type::Never => Some(Type::Never),
        _ => None,
    }
}

/// A type's depth and the numbers in its values. `visited` counts the work.
fn extent(ty: &Type, visited: &mut usize) -> (usize, usize) {
    *visited += 1;
    let (depth, size) = match ty {
        Type::Vector(length) => return (0, *length.max(&1)),
        Type::List(item, length) => {
            let (depth, size) = extent(item, visited);
            (depth, size.saturating_mul(*length.max(&1)))
        }
        Type::Distribution(value) => extent(value, visited),
        Type::Record(fields) => (fields.iter().map(|(_, ty)| extent(ty, visited)))
            .fold((0, 0), |all: (usize, usize), one| (all.0.max(one.0), all.1.saturating_add(one.1))),
        _ => return (0, 1),
    };
    (depth + 1, size)
}

impl Checker<'_, '_> {
    /// A type in words, with its article.
    pub(super) fn describe(&self, ty: &Type) -> String {
        self.words(ty, false, 3)
    }

    fn words(&self, ty: &Type, plural: bool, depth: usize) -> String {
        let noun = |noun: &str| if plural { format!("{noun}s") } else { format!("a {noun}") };
        match ty {
            Type::Real | Type::Vector(0) => noun("real"),
            Type::Bool => noun("Boolean"),
            Type::Region => noun("region"),
            Type::Never => noun("value"),
            Type::Vector(length) => format!("{} of {length}", noun("vector")),
            Type::Enum(id) => format!("{} of `{}`", noun("value"), self.model[*id].name),
            Type::List(_, 0) => {
                format!("{}empty list{}", if plural { "" } else { "an " }, if plural { "s" } else { "" })
            }
            _ if depth == 0 => "…".to_owned(),
            Type::List(item, length) => {
                let items = self.words(item, *length > 1, depth - 1);
                format!(
                    "{} of {length} {}",
                    noun("list"),
                    items.trim_start_matches("a ").trim_start_matches("an ")
                )
            }
            Type::Distribution(value) => {
                format!("{} of {}", noun("distribution"), self.words(value, true, depth - 1))
            }
            Type::Record(fields) => {
                let shown = fields
                    .iter()
                    .take(8)
                    .map(|(name, ty)| format!("{name}: {}", self.words(ty, false, depth - 1)));
                let shown: Vec<_> = shown.chain((fields.len() > 8).then(|| "…".to_owned())).collect();
                format!("{} {{{}}}", noun("record"), shown.join(", "))
            }
        }
    }

    /// A type that was just built, unless it is past a limit.
    pub(super) fn bounded(&mut self, ty: Type, span: Span) -> Type {
        let mut visited = 0;
        let (depth, size) = extent(&ty, &mut visited);
        self.budget.charge(visited / 4, span);
        let message = if depth > limits::TYPE_DEPTH {
            format!("this value nests deeper than the limit of {} lists and records", limits::TYPE_DEPTH)
        } else if size > limits::VALUE_SIZE {
            format!("this value is larger than the limit of {}", counted(limits::VALUE_SIZE, "number"))
        } else {
            return ty;
        };
        self.budget.exceed(Diagnostic::error(message).at(span));
        Type::Never
    }

    /// Reports that an expression is not what was `wanted`.
    pub(super) fn mismatch(&mut self, expr: &Expr, wanted: &str) {
        let mut error =
            Diagnostic::error(format!("expected {wanted}, found {}", self.describe(&expr.ty))).at(expr.span);
        error.hints.extend(remedy(&expr.ty, wanted).map(str::to_owned));
        self.report_mismatch(error);
    }

    /// The expression as a value of exactly this type.
    pub(super) fn expect(&mut self, expr: Expr, wanted: &Type) -> Expr {
        if join(&expr.ty, wanted).as_ref() == Some(wanted) {
            return self.fit(expr, wanted);
        }
        self.mismatch(&expr, &self.describe(wanted));
        Expr { ty: Type::Never, ..expr }
    }

    /// The expression as a value of a type that holds its own.
    pub(super) fn fit(&mut self, expr: Expr, to: &Type) -> Expr {
        if !reshapes(&expr.ty, to) {
            return expr;
        }
        let (constant, span) = (expr.constant, expr.span);
        let kind = match (expr.kind, to) {
            (kind, Type::Vector(length)) => {
                let one = Expr { kind: ExprKind::Real(1.0), ty: Type::Real, constant: true, span };
                let ones =
                    Expr { kind: ExprKind::Vector(vec![one; *length]), ty: to.clone(), constant: true, span };
                self.budget.charge(*length, span);
                ExprKind::Binary(BinaryOp::Multiply, Box::new(Expr { kind, ..expr }), Box::new(ones))
            }
            (ExprKind::List(items), Type::List(item, _)) => {
                ExprKind::List(items.into_iter().map(|expr| self.fit(expr, item)).collect())
            }
            (ExprKind::Record(values), Type::Record(fields)) => ExprKind::Record(
                values.into_iter().zip(fields.iter()).map(|(expr, (_, ty))| self.fit(expr, ty)).collect(),
            ),
            (kind, _) => {
                self.report_mismatch(shapeless(span));
                kind
            }
        };
        Expr { kind, ty: to.clone(), constant, span }
    }

    /// The type of all these expressions, to which they are fitted. `what` names them in an error.
    pub(super) fn unify(&mut self, exprs: Vec<Expr>, what: &str) -> (Vec<Expr>, Type) {
        let (mut ty, mut first) = (Type::Never, None);
        for expr in &exprs {
            let Some(joined) = join(&ty, &expr.ty) else {
                let mut error = Diagnostic::error(format!("{what} have different types"));
                error = error.label(expr.span, format!("this is {}", self.describe(&expr.ty)));
                error.labels.extend(first.map(|first| (first, format!("this is {}", self.describe(&ty)))));
                error.hints.extend(length_hint(&ty, &expr.ty));
                self.report_mismatch(error);
                return (exprs, Type::Never);
            };
            if joined != ty {
                (ty, first) = (joined, Some(expr.span));
            }
        }
        (exprs.into_iter().map(|expr| self.fit(expr, &ty)).collect(), ty)
    }

    /// The type of what is drawn from this expression.
    pub(super) fn drawn(&mut self, distribution: &Expr) -> Type {
        drawn(&distribution.ty).unwrap_or_else(|| {
            self.mismatch(distribution, "a distribution");
            Type::Never
        })
    }
}

pub(super) fn shapeless(span: Span) -> Diagnostic {
    Diagnostic::error("this holds a sum over an empty list, which is not known to be a vector")
        .at(span)
        .hint("add `(0, 0)` to the sum")
}

pub(super) fn length_hint(a: &Type, b: &Type) -> Option<String> {
    matches!((a, b), (Type::List(_, m), Type::List(_, n)) if m != n)
        .then(|| "the length of a list is part of its type, and cannot change during a run".to_owned())
}

fn remedy(found: &Type, wanted: &str) -> Option<&'static str> {
    Some(match (found, wanted) {
        (Type::Distribution(_), _) if !wanted.contains("distribution") => {
            "draw a value first, with `Ran<distribution><v>` or `random v ~ distribution`"
        }
        (Type::Bool, "a real") => "write `if c then 1 else 0`",
        (Type::Real, "a Boolean") => "compare it, as in `x > 0`",
        (Type::Vector(2..), "a real") => "take a component such as `.x`, or the length with `norm`",
        (Type::Vector(2), "a region") => "make a region of a point with `circle(point, radius)`",
        (Type::Vector(3..), "a vector of 2") => "take the first two components: `(v.x, v.y)`",
        (Type::List(item, _), "a region") if **item == Type::Region => "join a list of regions with `union`",
        (Type::List(..), "a vector of 2") => "a vector is written in parentheses, a list in square brackets",
        (Type::Vector(2..), "a list") => "a list is written in square brackets, a vector in parentheses",
        (Type::Real, "a list") => "`range(n)` is the list of the numbers from 0 to n - 1",
        (_, "a distribution") => "write one such as `normal(mean, sd)`, `uniform(lo, hi)` or `bernoulli(p)`",
        _ => return None,
    })
}

/// The type as the model has it, where a [`ZERO`] is a real.
pub(super) fn settled(ty: &Type) -> Type {
    fn unsettled(ty: &Type) -> bool {
        match ty {
            Type::List(inner, _) | Type::Distribution(inner) => unsettled(inner),
            Type::Record(fields) => fields.iter().any(|(_, ty)| unsettled(ty)),
            other => *other == ZERO,
        }
    }
    match ty {
        _ if !unsettled(ty) => ty.clone(),
        Type::List(item, length) => list(settled(item), *length),
        Type::Distribution(value) => Type::Distribution(Arc::new(settled(value))),
        Type::Record(fields) => {
            Type::Record(fields.iter().map(|(name, ty)| (name.clone(), settled(ty))).collect())
        }
        _ => Type::Real,
    }
}

pub(super) fn settle(expr: &mut Expr) {
    expr.ty = settled(&expr.ty);
    match &mut expr.kind {
        ExprKind::Vector(parts)
        | ExprKind::List(parts)
        | ExprKind::Record(parts)
        | ExprKind::Call(_, parts)
        | ExprKind::Builtin(_, parts) => parts.iter_mut().for_each(settle),
        ExprKind::Member(a, _) | ExprKind::Negate(a) | ExprKind::Not(a) | ExprKind::Map(_, Some(a)) => {
            settle(a)
        }
        ExprKind::Index(a, b) | ExprKind::Binary(_, a, b) | ExprKind::Relation(_, a, b) => {
            [a, b].into_iter().for_each(|part| settle(part));
        }
        ExprKind::If(a, b, c) => [a, b, c].into_iter().for_each(|part| settle(part)),
        ExprKind::Comprehension(each) | ExprKind::Reduce(_, each) => {
            [&mut each.list, &mut each.item].into_iter().chain(&mut each.filter).for_each(settle);
        }
        _ => {}
    }
}

fn settle_term(term: &mut Term) {
    match &mut term.kind {
        TermKind::Stop | TermKind::Abort | TermKind::In(..) => {}
        TermKind::Delay(expr)
        | TermKind::Ran(expr, _)
        | TermKind::Out(_, expr)
        | TermKind::Cond(expr)
        | TermKind::At(_, expr)
        | TermKind::Set(_, expr)
        | TermKind::Let(_, expr) => settle(expr),
        TermKind::Sequence(terms) | TermKind::Fallback(terms) | TermKind::Parallel(_, terms) => {
            terms.iter_mut().for_each(settle_term)
        }
        TermKind::Retry(count, body) => {
            settle(count);
            settle_term(body);
        }
        TermKind::If(condition, yes, no) => {
            settle(condition);
            [yes, no].into_iter().for_each(|arm| settle_term(arm));
        }
        TermKind::Hide(_, inner) => settle_term(inner),
        TermKind::Call(call) => call.arguments.iter_mut().for_each(settle),
    }
}

/// Settles all but the criteria and measures, which are settled as they are made.
pub(super) fn settle_model(model: &mut Model) {
    model.definitions.iter_mut().for_each(|definition| settle(&mut definition.value));
    model.functions.iter_mut().for_each(|function| settle(&mut function.body));
    model.randoms.iter_mut().for_each(|random| settle(&mut random.distribution));
    model.signals.iter_mut().flat_map(|signal| &mut signal.initial).for_each(settle);
    for process in &mut model.processes {
        process.variables.iter_mut().for_each(|variable| variable.ty = settled(&variable.ty));
        settle_term(&mut process.body);
    }
}
