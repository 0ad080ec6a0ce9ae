//! The temporal skeleton of a formula, and its division into conjuncts so that a violation can name its binding.

use pars::model::{BinaryOp, Quantifier};
use pars::syntax::{Expr, ExprKind, Interval, Temporal};
use vipars_logic::mtl::{Formula, LONGEST, Window};

use super::truth::junction;
use super::{Compiler, Result, fail};
use crate::Binding;
use crate::fields::NeedId;
use crate::term::Test;

/// A formula, ready to be watched.
#[derive(Debug, Default)]
pub(crate) struct Compiled {
    pub atoms: Vec<Test>,
    pub conjuncts: Vec<Formula>,
    /// For each conjunct, the objects that its quantifiers stand for.
    pub bindings: Vec<Binding>,
    pub needs: Vec<NeedId>,
    /// Whether it compares numbers, and so has a margin.
    pub numeric: bool,
    /// Whether fields that it does not name may bear on it, through stated relations or through chronicles.
    pub reads_more: bool,
    /// Its longest duration that is written with a unit, in milliseconds, or 0.
    pub unit_bound: f64,
}

impl Compiled {
    pub(crate) fn atom(&mut self, test: Test) -> Formula {
        self.atoms.push(test);
        Formula::Atom(self.atoms.len() as u32 - 1)
    }
}

/// The window between two bounds in nanoseconds. An upper bound beyond the length of any log counts as no bound.
pub(crate) fn window(from: f64, to: f64) -> Window {
    Window {
        from: (from.round() as i64).clamp(0, LONGEST),
        to: (to < LONGEST as f64).then(|| to.round() as i64),
    }
}

fn is_temporal(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Temporal(..) | ExprKind::Until(..))
        || expr.children().into_iter().any(is_temporal)
}

/// Whether `forall` stands at the top of a formula or among its conjuncts.
fn has_forall(expr: &Expr) -> bool {
    conjuncts(expr).iter().any(|part| matches!(part.kind, ExprKind::Quantified(Quantifier::All, ..)))
}

/// The operands of its outermost `and`s, from left to right.
fn conjuncts(expr: &Expr) -> Vec<&Expr> {
    let (mut open, mut conjuncts) = (vec![expr], Vec::new());
    while let Some(expr) = open.pop() {
        match &expr.kind {
            ExprKind::Binary(BinaryOp::And, a, b) => open.extend([&**b, &**a]),
            _ => conjuncts.push(expr),
        }
    }
    conjuncts
}

impl Compiler<'_> {
    pub(crate) fn compile(mut self, expr: &Expr) -> Result<Compiled> {
        let mut compiled = Compiled::default();
        self.divide(expr, None, &mut compiled)?;
        (compiled.needs, compiled.numeric) = (self.state.needs, self.state.numeric);
        compiled.reads_more = self.state.inferred || self.state.reads_chronicle;
        compiled.unit_bound = self.state.unit_bound;
        compiled.needs.sort_unstable();
        compiled.needs.dedup();
        Ok(compiled)
    }

    /// Adds the conjuncts of a formula, which stands under an `always` with this window if there is one.
    fn divide(&mut self, expr: &Expr, always: Option<Window>, compiled: &mut Compiled) -> Result<()> {
        let before = compiled.conjuncts.len();
        let divides = if always.is_some() { has_forall(expr) } else { is_temporal(expr) };
        match &expr.kind {
            ExprKind::Binary(BinaryOp::And, ..) if divides => {
                // What is not divided further stays together, to be judged jointly.
                let (own, rest): (Vec<_>, Vec<_>) = conjuncts(expr)
                    .into_iter()
                    .partition(|part| is_temporal(part) || always.is_some() && has_forall(part));
                own.into_iter().try_for_each(|part| self.divide(part, always, compiled))?;
                if !rest.is_empty() {
                    let atom = compiled.atom(junction(
                        true,
                        rest.into_iter().map(|part| self.test(part)).collect::<Result<Vec<_>>>()?,
                    ));
                    self.add(atom, always, compiled);
                }
                Ok(())
            }
            ExprKind::Quantified(Quantifier::All, name, domain, body)
                if divides && (is_temporal(body) || self.list_field(domain)?.is_none()) =>
            {
                self.for_each(&name.text, domain, |this| this.divide(body, always, compiled)).map(drop)
            }
            ExprKind::Temporal(Temporal::Always, interval, body) if always.is_none() => {
                let (window, atoms) = (self.window(interval)?, compiled.atoms.len());
                self.divide(body, Some(window), compiled)?;
                // A further conjunct is needed in two cases. Relations that are possible for each object alone may be
                // impossible for all together. And an `always` over an empty domain must still stay pending until its
                // window is over.
                let together =
                    compiled.conjuncts.len() > before + 1 && self.state.inferred && !is_temporal(body);
                if together || compiled.conjuncts.len() == before {
                    let atom = compiled.atom(Test::Compatible(compiled.atoms[atoms..].to_vec()));
                    self.add(atom, Some(window), compiled);
                }
                Ok(())
            }
            _ => {
                let formula = self.formula(expr, compiled)?;
                self.add(formula, always, compiled);
                Ok(())
            }
        }
    }

    fn add(&self, formula: Formula, always: Option<Window>, compiled: &mut Compiled) {
        compiled.conjuncts.push(if let Some(window) = always {
            Formula::always(window, formula)
        } else {
            formula
        });
        compiled
            .bindings
            .push(self.state.bound.iter().map(|(name, object)| (name.clone(), object.to_string())).collect());
    }

    fn formula(&mut self, expr: &Expr, compiled: &mut Compiled) -> Result<Formula> {
        self.nested(expr, |this| {
            Ok(match &expr.kind {
                ExprKind::Temporal(Temporal::Always, interval, body) => {
                    Formula::always(this.window(interval)?, this.formula(body, compiled)?)
                }
                ExprKind::Temporal(_, interval, goal) => {
                    Formula::eventually(this.window(interval)?, this.formula(goal, compiled)?)
                }
                ExprKind::Until(interval, hold, goal) => Formula::until(
                    this.window(interval)?,
                    this.formula(hold, compiled)?,
                    this.formula(goal, compiled)?,
                ),
                ExprKind::Not(inner) if is_temporal(inner) => !this.formula(inner, compiled)?,
                ExprKind::Binary(BinaryOp::And, ..) | ExprKind::Quantified(Quantifier::All, ..)
                    if is_temporal(expr) =>
                {
                    this.junction(true, expr, compiled)?
                }
                ExprKind::Binary(BinaryOp::Or | BinaryOp::Implies, ..) | ExprKind::Quantified(..)
                    if is_temporal(expr) =>
                {
                    this.junction(false, expr, compiled)?
                }
                _ => compiled.atom(this.test(expr)?),
            })
        })
    }

    /// A conjunction or a disjunction. Its parts without temporal operators become one atom, to be judged jointly.
    fn junction(&mut self, all: bool, expr: &Expr, compiled: &mut Compiled) -> Result<Formula> {
        let mut parts = (Vec::new(), Vec::new());
        self.gather(all, expr, compiled, &mut parts)?;
        let (tests, mut formulas) = parts;
        if !tests.is_empty() || formulas.is_empty() {
            formulas.push(compiled.atom(junction(all, tests)));
        }
        Ok(if all { Formula::All(formulas) } else { Formula::Any(formulas) })
    }

    /// Collects the operands of a junction: the tests of one sample in `parts.0`, and the temporal formulas in
    /// `parts.1`.
    fn gather(
        &mut self,
        all: bool,
        expr: &Expr,
        compiled: &mut Compiled,
        parts: &mut (Vec<Test>, Vec<Formula>),
    ) -> Result<()> {
        match &expr.kind {
            _ if !is_temporal(expr) => parts.0.push(self.test(expr)?),
            ExprKind::Binary(operator, a, b)
                if *operator == if all { BinaryOp::And } else { BinaryOp::Or } =>
            {
                self.gather(all, a, compiled, parts)?;
                self.gather(all, b, compiled, parts)?;
            }
            ExprKind::Binary(BinaryOp::Implies, a, b) if !all => {
                self.gather(all, &Expr::new(ExprKind::Not(a.clone()), a.span), compiled, parts)?;
                self.gather(all, b, compiled, parts)?;
            }
            ExprKind::Quantified(quantifier, name, domain, body)
                if all == (*quantifier == Quantifier::All) =>
            {
                self.for_each(&name.text, domain, |this| this.gather(all, body, compiled, parts))?;
            }
            _ => parts.1.push(self.formula(expr, compiled)?),
        }
        Ok(())
    }

    fn window(&mut self, interval: &Option<Box<Interval>>) -> Result<Window> {
        let Some(Interval { lower, upper }) = interval.as_deref() else { return Ok(Window::OPEN) };
        let is_open = matches!(&upper.kind, ExprKind::Name(name) if ["inf", "oo", "infinity", "horizon"].contains(&name.as_str()));
        let (from, to) =
            (self.constant(lower, true)?, if is_open { f64::INFINITY } else { self.constant(upper, true)? });
        if from < 0.0 {
            return fail(lower, "an interval cannot begin in the past");
        }
        if to < from {
            return fail(upper, format!("the interval ends at {to} ms, before it begins at {from} ms"));
        }
        Ok(window(from * 1e6, to * 1e6))
    }
}
