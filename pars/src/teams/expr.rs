//! Expressions: paths into teams, and quantifiers and lists over their members.

use super::member::{Bindings, Holder};
use super::{Binding, Expander, variable};
use crate::Span;
use crate::model::{BinaryOp, Quantifier, Type};
use crate::syntax::{Expr, ExprKind, Name, Number};

/// The local that counts through the members of a filtered list. No model can spell it.
const COUNTER: &str = "[member]";

fn number(value: usize, span: Span) -> Expr {
    Expr::new(ExprKind::Number(Number { numeral: value.to_string(), unit: None, value: value as f64 }), span)
}

/// Joins neighbours until one is left, so that the depth grows only with the logarithm of their number.
fn balanced<T>(mut items: Vec<T>, join: &impl Fn(T, T) -> T) -> Option<T> {
    if items.len() < 2 {
        return items.pop();
    }
    let later = items.split_off(items.len() / 2);
    Some(join(balanced(items, join)?, balanced(later, join)?))
}

/// The one of these expressions whose number [`COUNTER`] holds. The others are not evaluated.
fn selected(items: Vec<(usize, Expr)>, span: Span) -> Option<Expr> {
    let join = |(first, low): (usize, Expr), (split, high): (usize, Expr)| {
        let counter = Expr::new(ExprKind::Name(COUNTER.to_owned()), span);
        let is_low =
            Expr::new(ExprKind::Binary(BinaryOp::Less, counter.into(), number(split, span).into()), span);
        (first, Expr::new(ExprKind::If(is_low.into(), low.into(), high.into()), span))
    };
    balanced(items, &join).map(|(_, expr)| expr)
}

/// Calls the function that an expanded path names, or each of those that it lists.
fn called(path: Expr, name: &Name, arguments: &[Expr], span: Span) -> Expr {
    let text = path.path().unwrap_or_else(|| name.text.clone());
    let kind = match path.kind {
        ExprKind::List(all) => {
            ExprKind::List(all.into_iter().map(|path| called(path, name, arguments, span)).collect())
        }
        ExprKind::Index(all, index) => ExprKind::Index(called(*all, name, arguments, span).into(), index),
        _ => ExprKind::Call(Name { text, span: name.span }, arguments.to_vec()),
    };
    Expr::new(kind, span)
}

impl Expander<'_> {
    pub(super) fn expr(&mut self, expr: &Expr) -> Expr {
        expr.substituted(&mut |part| if self.charge(1, part.span) { self.rewritten(part) } else { None })
    }

    pub(super) fn exprs(&mut self, exprs: &[Expr]) -> Vec<Expr> {
        exprs.iter().map(|expr| self.expr(expr)).collect()
    }

    /// The expansion of an expression, unless it is enough to expand its parts.
    fn rewritten(&mut self, expr: &Expr) -> Option<Expr> {
        let span = expr.span;
        let kind = match &expr.kind {
            ExprKind::Name(name) => match self.binding(name) {
                Some(Binding::Number(value)) => return Some(number(*value, span)),
                Some(Binding::Variable(own)) => ExprKind::Name(own.clone()),
                _ => return self.path(expr),
            },
            ExprKind::Field(..) | ExprKind::Index(..) => return self.path(expr),
            ExprKind::Call(name, arguments) if name.text.contains('.') => {
                let (path, arguments) = (self.path(&self.parsed(name))?, self.exprs(arguments));
                let size = arguments.iter().flat_map(Expr::descendants).count();
                let is_allowed = self.charge(size * path.descendants().count() / 2, span);
                return Some(if is_allowed { called(path, name, &arguments, span) } else { path });
            }
            ExprKind::Call(name, arguments) if name.text == "argmin" && arguments.len() == 1 => {
                ExprKind::Call(name.clone(), vec![self.comprehension(&arguments[0], true)?])
            }
            ExprKind::Comprehension { .. } => return self.comprehension(expr, false),
            ExprKind::Quantified(quantifier, name, list, body) => {
                return Some(self.quantified(*quantifier, name, list, body, span));
            }
            ExprKind::If(condition, yes, no) => match self.condition(condition) {
                Ok(holds) => return Some(self.expr(if holds { yes } else { no })),
                Err(condition) => ExprKind::If(condition, self.expr(yes).into(), self.expr(no).into()),
            },
            ExprKind::Binary(op @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
                match self.condition(a) {
                    Ok(holds) if holds == (*op == BinaryOp::Or) => ExprKind::Bool(*op != BinaryOp::And),
                    Ok(_) => return Some(self.expr(b)),
                    Err(a) => ExprKind::Binary(*op, a, self.expr(b).into()),
                }
            }
            ExprKind::Binary(BinaryOp::Equal | BinaryOp::NotEqual, a, b) => {
                self.check_comparison(a, b, span);
                return None;
            }
            _ => return None,
        };
        Some(Expr::new(kind, span))
    }

    /// The value of a condition that tells members apart, if it is known before the run, or else its expansion. What
    /// it rules out is dropped, and so may name a member that does not exist, as in `if i > 0 then r[i - 1].x else 0`.
    pub(super) fn condition(&mut self, condition: &Expr) -> Result<bool, Box<Expr>> {
        let is_numbered = |part: &Expr| match &part.kind {
            ExprKind::Name(name) => match self.binding(name) {
                Some(binding) => !matches!(binding, Binding::Variable(_)),
                None => matches!(self.first(name), Some(Holder::Team(_))),
            },
            _ => false,
        };
        let (tells_apart, expanded) = (condition.descendants().any(is_numbered), self.expr(condition));
        match tells_apart.then(|| self.constant(&expanded, &Type::Bool)) {
            Some(Ok(truth)) => Ok(truth != 0.0),
            _ => Err(expanded.into()),
        }
    }

    /// A chain of fields and indices, if it starts at a team or an instance.
    pub(super) fn path(&mut self, expr: &Expr) -> Option<Expr> {
        let holder = self.first(expr.root()?)?;
        let (mut steps, mut root) = (Vec::new(), expr);
        while let ExprKind::Field(inner, _) | ExprKind::Index(inner, _) = &root.kind {
            steps.push(root);
            root = inner;
        }
        steps.reverse();
        Some(self.follow(holder, root.span, &steps))
    }

    /// Follows the fields and indices after a team or an instance, which is written at `span`.
    fn follow(&mut self, holder: Holder, span: Span, steps: &[&Expr]) -> Expr {
        let (base, rest) =
            match (holder, steps.split_first().map(|(step, rest)| (&step.kind, step.span, rest))) {
                (Holder::Team(team), Some((ExprKind::Index(_, indices), at, rest))) if indices.len() == 1 => {
                    let index = self.expr(&indices[0]);
                    if let Some(member) = self.member(&team, &index) {
                        return self.follow(Holder::Instance(member), at, rest);
                    }
                    let whole = steps[steps.len() - 1].span;
                    let members = self.members(&team, span).into_iter();
                    let all = members.map(|member| self.follow(Holder::Instance(member), at, rest)).collect();
                    return Expr::new(
                        ExprKind::Index(Expr::new(ExprKind::List(all), whole).into(), vec![index]),
                        whole,
                    );
                }
                (Holder::Team(team), _) => {
                    let count =
                        steps.iter().take_while(|step| matches!(step.kind, ExprKind::Field(..))).count();
                    let (fields, rest) = steps.split_at(count);
                    let members = self.members(&team, span).into_iter();
                    let all =
                        members.map(|member| self.follow(Holder::Instance(member), span, fields)).collect();
                    (Expr::new(ExprKind::List(all), fields.last().map_or(span, |field| field.span)), rest)
                }
                (Holder::Instance(instance), next) => match (next, &instance.seat) {
                    (None, Some((_, seat))) => return number(*seat, span),
                    _ => {
                        if let Some((ExprKind::Field(_, field), at, rest)) = next
                            && let Some(inner) = self.inside(&instance, field)
                        {
                            return self.follow(inner, at, rest);
                        }
                        (Expr::new(ExprKind::Name(instance.path), span), steps)
                    }
                },
            };
        rest.iter().fold(base, |base, step| {
            let kind = match &step.kind {
                ExprKind::Field(_, field) => ExprKind::Field(base.into(), field.clone()),
                ExprKind::Index(_, indices) => ExprKind::Index(base.into(), self.exprs(indices)),
                _ => unreachable!("a step is a field or an index"),
            };
            Expr::new(kind, step.span)
        })
    }

    /// Over members, a quantifier becomes a chain of `and` or of `or`, which may hold temporal operators too.
    fn quantified(
        &mut self,
        quantifier: Quantifier,
        name: &Name,
        list: &Expr,
        body: &Expr,
        span: Span,
    ) -> Expr {
        let Some(copies) = self.copies(name, list) else {
            let (list, body) = (self.expr(list), self.with([variable(&name.text)], |this| this.expr(body)));
            return Expr::new(ExprKind::Quantified(quantifier, name.clone(), list.into(), body.into()), span);
        };
        let is_all = quantifier == Quantifier::All;
        let op = if is_all { BinaryOp::And } else { BinaryOp::Or };
        let bodies = copies.into_iter().map(|copy| self.with(copy, |this| this.expr(body)));
        let bodies = bodies.filter(|body| body.kind != ExprKind::Bool(is_all)).collect();
        let join = |a: Expr, b: Expr| Expr::new(ExprKind::Binary(op, a.into(), b.into()), span);
        balanced(bodies, &join).unwrap_or_else(|| Expr::new(ExprKind::Bool(is_all), span))
    }

    /// Over members, a comprehension becomes a plain list, unless a filter is left that only a run can decide.
    /// With `keeps_indices`, no filter may move an item to another index.
    fn comprehension(&mut self, expr: &Expr, keeps_indices: bool) -> Option<Expr> {
        let ExprKind::Comprehension { item, name, list, filter } = &expr.kind else { return None };
        let kind = match self.copies(name, list) {
            Some(copies) => self.list(copies, item, filter.as_deref(), keeps_indices, list.span),
            None => {
                let list = self.expr(list).into();
                self.with([variable(&name.text)], |this| {
                    let filter = filter.as_ref().map(|filter| this.expr(filter).into());
                    ExprKind::Comprehension { item: this.expr(item).into(), name: name.clone(), list, filter }
                })
            }
        };
        Some(Expr::new(kind, expr.span))
    }

    fn list(
        &mut self,
        copies: Vec<Bindings>,
        item: &Expr,
        filter: Option<&Expr>,
        keeps_indices: bool,
        span: Span,
    ) -> ExprKind {
        let (mut items, mut tests, mut is_plain) = (Vec::new(), Vec::new(), true);
        for (index, copy) in copies.into_iter().enumerate() {
            self.with(copy, |this| {
                let test = filter.map_or(Ok(true), |filter| this.condition(filter));
                is_plain &= test.as_ref().is_ok_and(|&passes| passes || !keeps_indices);
                items.extend((test != Ok(false)).then(|| (index, this.expr(item))));
                tests.push((
                    index,
                    test.map_or_else(|test| *test, |passes| Expr::new(ExprKind::Bool(passes), span)),
                ));
            });
        }
        if is_plain {
            return ExprKind::List(items.into_iter().map(|(_, item)| item).collect());
        }
        let list =
            Expr::new(ExprKind::List((0..tests.len()).map(|index| number(index, span)).collect()), span)
                .into();
        let filter = selected(tests, filter.map_or(span, |filter| filter.span)).map(Box::new);
        selected(items, item.span).map_or(ExprKind::List(Vec::new()), |item| ExprKind::Comprehension {
            item: item.into(),
            name: Name { text: COUNTER.to_owned(), span },
            list,
            filter,
        })
    }
}
