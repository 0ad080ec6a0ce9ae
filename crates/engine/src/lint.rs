//! Errors and warnings that need the values of constants, but no run.

use pars::model::{BinaryOp, Expr, ExprKind, Term, TermKind, Type};
use pars::{Diagnostic, Span};
use rustc_hash::FxHashSet;
use vipars_flow::expr::{LoadedModel, Num, TICK_TOLERANCE};
use vipars_flow::network::{Usage, subexpressions, subterms};

/// Finds invalid constant distributions and regions, constant delays that are rounded, fallbacks and retries of what
/// cannot abort, and sensors that are asked for more than their range. The first two are not sought in what a constant condition rules out.
pub fn lint(loaded: &LoadedModel) -> Vec<Diagnostic> {
    let model = &loaded.model;
    let mut linter =
        Linter { loaded, found: indexmap::IndexSet::new(), seen: FxHashSet::default(), exprs: Vec::new() };
    let mut terms: Vec<_> = model.system.iter().map(|&system| &model[system].body).collect();
    while let Some(term) = terms.pop() {
        terms.extend(linter.term(term).into_iter().rev());
    }
    linter.exprs.extend(model.definitions.iter().map(|definition| &definition.value));
    linter.exprs.extend(model.randoms.iter().map(|random| &random.distribution));
    linter.exprs.reverse();
    while let Some(expr) = linter.exprs.pop() {
        linter.expr(expr);
    }
    linter.found.into_iter().chain(crate::reach::warnings(loaded)).take(pars::limits::DIAGNOSTICS).collect()
}

/// Moves the main place of an error in the built-in library to a `set` of the user's that the expression reads.
fn blame_setting(loaded: &LoadedModel, expr: &Expr, mut error: Diagnostic) -> Diagnostic {
    let (mut open, mut seen) = (vec![expr], FxHashSet::default());
    while let Some(expr) = open.pop() {
        open.extend(subexpressions(expr));
        if let ExprKind::Definition(id) = expr.kind
            && id != loaded.model.tick
            && seen.insert(id)
        {
            let (name, value) = (&loaded.model[id].name, &loaded.model[id].value);
            error = error.led_to_by(value.span, &format!("`{name}` is set here"), &loaded.sources);
            open.push(value);
        }
    }
    error
}

struct Linter<'m> {
    loaded: &'m LoadedModel,
    found: indexmap::IndexSet<Diagnostic>,
    /// The bodies that have been reached, by address.
    seen: FxHashSet<usize>,
    exprs: Vec<&'m Expr>,
}

impl<'m> Linter<'m> {
    fn is_new<T>(&mut self, body: &T) -> bool {
        self.seen.insert(std::ptr::from_ref(body) as usize)
    }

    fn known(&self, expr: &Expr) -> Option<f64> {
        expr.constant
            .then(|| self.loaded.evaluate(expr).ok()?.leaves().first().copied().and_then(Num::known))?
    }

    /// Checks a term, and gives the terms that it may run.
    fn term(&mut self, term: &'m Term) -> Vec<&'m Term> {
        let (exprs, mut terms) = subterms(term);
        self.exprs.extend(exprs);
        match &term.kind {
            TermKind::If(condition, yes, no) => {
                return self
                    .known(condition)
                    .map_or(terms, |holds| vec![if holds != 0.0 { yes } else { no }]);
            }
            TermKind::Sequence(_) => {
                let aborts = |term: &&Term| matches!(&term.kind, TermKind::Cond(condition) if self.known(condition) == Some(0.0));
                terms.truncate(terms.iter().position(aborts).unwrap_or(terms.len()));
            }
            TermKind::Fallback(alternatives) => {
                for pair in alternatives.windows(2) {
                    self.needs_abort(&pair[0], pair[1].span, "this alternative never runs");
                }
            }
            TermKind::Retry(count, body) => {
                self.needs_abort(body, count.span, "there is never a second attempt")
            }
            TermKind::Call(call) => {
                terms.extend(Some(&self.loaded.model[call.process].body).filter(|body| self.is_new(*body)))
            }
            TermKind::Delay(expr) => {
                let (seconds, tick) = (self.known(expr).unwrap_or(0.0), self.loaded.tick);
                let ticks = (seconds / tick - TICK_TOLERANCE).ceil();
                if seconds > 0.0 && ticks - seconds / tick > TICK_TOLERANCE {
                    let warning =
                        Diagnostic::warning(format!("this delay is not a whole number of ticks of {tick} s"))
                            .label(
                                expr.span,
                                format!(
                                    "{seconds} s is rounded up to {} s",
                                    self.loaded.seconds(ticks as u32)
                                ),
                            )
                            .hint("make it a multiple of `tick`, or set a shorter tick");
                    self.found.insert(warning);
                }
            }
            _ => {}
        }
        terms
    }

    /// Warns of what happens only when a term aborts, if it cannot.
    fn needs_abort(&mut self, term: &Term, at: Span, message: &str) {
        if !Usage::of_term(&self.loaded.model, term).may_abort {
            let warning = Diagnostic::warning(message).at(at).label(term.span, "this cannot abort");
            self.found.insert(warning.hint(
                "a process aborts by `Abort`, by `Cond`, or by a time limit, as in `P within 30 s`; `?` binds tighter than `#`",
            ));
        }
    }

    fn expr(&mut self, expr: &'m Expr) {
        let mut inner = subexpressions(expr);
        match &expr.kind {
            _ if expr.constant => {
                if let Type::Distribution(_) | Type::Region = expr.ty {
                    let fault = self.loaded.evaluate(expr).err();
                    self.found.extend(fault.map(|fault| blame_setting(self.loaded, expr, *fault)));
                }
                return;
            }
            ExprKind::If(condition, yes, no) => {
                inner = self.known(condition).map_or(inner, |holds| vec![if holds != 0.0 { yes } else { no }])
            }
            ExprKind::Binary(BinaryOp::And | BinaryOp::Implies, a, _) if self.known(a) == Some(0.0) => return,
            ExprKind::Binary(BinaryOp::Or, a, _) if self.known(a) == Some(1.0) => return,
            ExprKind::Comprehension(each) | ExprKind::Reduce(_, each)
                if matches!(each.list.ty, Type::List(_, 0)) =>
            {
                return;
            }
            ExprKind::Call(function, _) => {
                inner.extend(Some(&self.loaded.model[*function].body).filter(|body| self.is_new(*body)))
            }
            _ => {}
        }
        self.exprs.extend(inner.into_iter().rev());
    }
}
