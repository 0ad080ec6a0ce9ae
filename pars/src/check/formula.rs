//! Criteria and measures.

use rustc_hash::FxHashSet;

use super::name::abridged;
use super::types::settle;
use super::{Checker, Reads, Variation};
use crate::Diagnostic;
use crate::model::{
    BinaryOp, Bound, Criterion, Expr, Formula, FormulaKind, Interval, Measure, Threshold, Type,
};
use crate::names::similar;
use crate::syntax::{self, ExprKind as Syntax, Temporal};

/// The parts of a formula that hold a temporal operator, by address.
type Temporals = FxHashSet<*const syntax::Expr>;

fn find_temporals(expr: &syntax::Expr, found: &mut Temporals) -> bool {
    let mut temporal = matches!(expr.kind, Syntax::Temporal(..) | Syntax::Until(..));
    for child in expr.children() {
        temporal |= find_temporals(child, found);
    }
    temporal && found.insert(expr)
}

impl<'a> Checker<'_, 'a> {
    pub(super) fn questions(&mut self) {
        let names = self.names;
        for declared in &names.criteria {
            let question = declared.item;
            let (criterion, reads) = self.apart(|this| {
                this.in_unit(declared.unit, |this| Criterion {
                    name: declared.name.clone(),
                    formula: this.whole_formula(&question.formula),
                    given: question.given.as_ref().map(|given| this.whole_formula(given)),
                    threshold: question
                        .threshold
                        .as_ref()
                        .map(|(bound, value)| this.threshold(*bound, value)),
                    leaning: Bound::AtLeast,
                    doc: names.program.doc(declared.span),
                    span: declared.span,
                })
            });
            self.budget.limit_operations(reads.operations, declared.span);
            self.model.criteria.extend((!reads.hole).then_some(criterion));
        }
        for declared in &names.measures {
            let (measure, reads) = self.apart(|this| {
                this.in_unit(declared.unit, |this| Measure {
                    name: declared.name.clone(),
                    aggregate: declared.item.aggregate,
                    value: this.atom(&declared.item.value, &Type::Real),
                    condition: declared.item.condition.as_ref().map(|it| this.atom(it, &Type::Bool)),
                    doc: names.program.doc(declared.span),
                    span: declared.span,
                })
            });
            self.model.measures.extend((!reads.hole).then_some(measure));
        }
        for (name, bound, value) in &names.program.requirements {
            let threshold = self.in_unit(0, |this| this.threshold(*bound, value));
            let known: Vec<&str> = names.criteria.iter().map(|criterion| criterion.name.as_str()).collect();
            if let Some(criterion) = self.model.criteria.iter_mut().find(|it| it.name == name.text) {
                criterion.threshold = Some(threshold);
            } else if !known.contains(&name.text.as_str()) && !names.program.has_syntax_errors {
                let hint = match similar(&name.text, &known) {
                    _ if names.measures.iter().any(|it| it.name == name.text) => {
                        "a measure has no verdict".to_owned()
                    }
                    Some(meant) => format!("did you mean `{meant}`?"),
                    None if known.is_empty() => "the model has no criteria".to_owned(),
                    None => format!("the criteria are {}", abridged(known.into_iter())),
                };
                self.report(
                    Diagnostic::error(format!("unknown criterion `{name}`")).at(name.span).hint(hint),
                );
            }
        }
    }

    fn atom(&mut self, expr: &'a syntax::Expr, ty: &Type) -> Expr {
        let mut expr = self.expr_of(expr, ty);
        settle(&mut expr);
        expr
    }

    fn constant(&mut self, expr: &'a syntax::Expr, what: &str, hint: &str) -> Expr {
        let (expr, reads) = self.apart(|this| this.atom(expr, &Type::Real));
        self.limit_variation(reads, Variation::Constant, what, hint);
        self.reads.add(reads);
        expr
    }

    fn threshold(&mut self, bound: Bound, probability: &'a syntax::Expr) -> Threshold {
        Threshold { bound, probability: self.constant(probability, "a threshold", "") }
    }

    fn whole_formula(&mut self, expr: &'a syntax::Expr) -> Formula {
        let mut temporals = Temporals::default();
        find_temporals(expr, &mut temporals);
        self.formula(expr, &temporals)
    }

    fn formula(&mut self, expr: &'a syntax::Expr, temporals: &Temporals) -> Formula {
        let part = |this: &mut Self, part: &'a syntax::Expr| Box::new(this.formula(part, temporals));
        let kind = match &expr.kind {
            _ if !temporals.contains(&std::ptr::from_ref(expr)) => {
                FormulaKind::Atom(self.atom(expr, &Type::Bool))
            }
            Syntax::Not(a) => FormulaKind::Not(part(self, a)),
            Syntax::Binary(BinaryOp::And, a, b) => FormulaKind::And(part(self, a), part(self, b)),
            Syntax::Binary(BinaryOp::Or, a, b) => FormulaKind::Or(part(self, a), part(self, b)),
            Syntax::Binary(BinaryOp::Implies, a, b) => FormulaKind::Implies(part(self, a), part(self, b)),
            Syntax::Temporal(Temporal::Always, bounds, a) => {
                FormulaKind::Always(self.interval(bounds), part(self, a))
            }
            Syntax::Temporal(Temporal::Eventually, bounds, a) => {
                FormulaKind::Eventually(self.interval(bounds), part(self, a))
            }
            Syntax::Until(bounds, a, b) => {
                FormulaKind::Until(self.interval(bounds), part(self, a), part(self, b))
            }
            Syntax::Quantified(quantifier, name, list, body) => {
                let (mut list, _, (body, variation)) = self.for_each(&name.text, list, |this| {
                    (
                        part(this, body),
                        this.frame.locals.last().map(|local| local.variation).unwrap_or_default(),
                    )
                });
                let reads = Reads { variation, cause: Some(list.span), ..Reads::default() };
                let hint = "run over the indices instead: `forall i in range(len(list)): …`";
                self.limit_variation(
                    reads,
                    Variation::ByRun,
                    "a list that temporal operators range over",
                    hint,
                );
                settle(&mut list);
                FormulaKind::Quantified(*quantifier, list, body)
            }
            _ => FormulaKind::Atom(self.atom(expr, &Type::Bool)),
        };
        Formula { kind, span: expr.span }
    }

    fn interval(&mut self, interval: &'a Option<Box<syntax::Interval>>) -> Option<Interval> {
        let interval = interval.as_deref()?;
        let is_open = matches!(&interval.upper.kind, Syntax::Name(name) if name == "horizon")
            && self.frame.locals.iter().all(|local| local.name != "horizon");
        Some(Interval {
            lower: self.bound(&interval.lower),
            upper: (!is_open).then(|| self.bound(&interval.upper)),
        })
    }

    fn bound(&mut self, bound: &'a syntax::Expr) -> Expr {
        if let Syntax::Number(number) = &bound.kind {
            match number.unit {
                None if number.value != 0.0 => self.report(
                    Diagnostic::error("a bound of an interval needs a unit")
                        .at(bound.span)
                        .hint(format!("write `{number} s` or `{number} ms`")),
                ),
                Some(unit) if !unit.is_time() => self.report(
                    Diagnostic::error(format!("`{number}` is not a time"))
                        .at(bound.span)
                        .hint("the units of time are `ms`, `s`, `min` and `h`"),
                ),
                _ => {}
            }
        }
        self.constant(bound, "a bound of an interval", "compare with `time` inside the formula instead")
    }
}
