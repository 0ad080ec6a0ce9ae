//! Expands the quantifiers of a criterion and evaluates its time bounds. This is the only place that does so: the
//! engines and the monitor both start from the [`Expanded`] formula.

use pars::model::{BinaryOp, Expr, ExprKind, Formula, FormulaKind, Interval, Quantifier, Reduction, Type};
use pars::{Diagnostic, Span};
use vipars_logic::mtl;

use crate::expr::{Evaluator, Fault, LoadedModel, TICK_TOLERANCE};

/// The most items that quantifiers may run over, in all criteria together.
const MOST_ITEMS: usize = 100_000;

/// A formula without quantifiers, whose time bounds are in seconds.
pub type Expanded<'m> = mtl::Formula<Atom<'m>, Operator<'m>>;

/// The lists of the quantifiers around something, outermost first, each with the index of its item.
pub type Bindings<'m> = Vec<(&'m Expr, usize)>;

/// A condition on one instant.
#[derive(Clone, Debug)]
pub struct Atom<'m> {
    pub expr: &'m Expr,
    pub bindings: Bindings<'m>,
    /// Set only when a negation is moved into the atom, which the expansion itself never does.
    pub(crate) negated: bool,
}

/// A temporal operator as it was written, under one binding of the quantifiers around it.
#[derive(Clone, Debug)]
pub struct Operator<'m> {
    /// Its interval in seconds.
    pub seconds: mtl::Window<f64>,
    /// The place of the operator with its operands, and that of its upper bound.
    pub(crate) span: Span,
    pub(crate) upper: Option<Span>,
    pub bindings: Bindings<'m>,
    /// The name that each of those quantifiers binds.
    pub names: Vec<&'m str>,
}

/// The left side of an implication, under one binding of the quantifiers around it.
pub(crate) struct Antecedent<'m> {
    pub formula: Expanded<'m>,
    pub span: Span,
    /// The intervals of the temporal operators around it, outermost first, each with whether it is that of an `until`.
    pub enclosing: Vec<(mtl::Window<f64>, bool)>,
}

impl LoadedModel {
    /// Lends an evaluator that knows nothing of any run, with the names of some quantifiers bound. A name whose list
    /// varies from run to run gets a dummy value, which the checker keeps constants from reading.
    pub fn with_bindings<T>(&self, bindings: &[(&Expr, usize)], work: impl FnOnce(&mut Evaluator) -> T) -> T {
        self.with_evaluator(|evaluator| {
            for &(list, index) in bindings {
                evaluator.bind(list, index).unwrap_or_else(|_| evaluator.bind_nothing());
            }
            work(evaluator)
        })
    }

    /// The value of a time bound in seconds, which must not be negative.
    pub(crate) fn duration(&self, bindings: &[(&Expr, usize)], bound: &Expr) -> Result<f64, Fault> {
        let seconds =
            self.with_bindings(bindings, |evaluator| evaluator.num(bound))?.known().unwrap_or_default();
        if seconds / self.tick >= -TICK_TOLERANCE {
            return Ok(seconds);
        }
        Err(Diagnostic::error("this time is negative").label(bound.span, format!("it is {seconds} s")).into())
    }
}

/// Expands the formulas of one model.
pub struct Expander<'m> {
    loaded: &'m LoadedModel,
    bindings: Bindings<'m>,
    names: Vec<&'m str>,
    enclosing: Vec<(mtl::Window<f64>, bool)>,
    /// How many items quantifiers have run over.
    items: usize,
    /// The same for the search for implications inside the atoms of one formula.
    searched: usize,
    antecedents: Vec<Antecedent<'m>>,
}

impl<'m> Expander<'m> {
    pub fn new(loaded: &'m LoadedModel) -> Self {
        let (bindings, names, enclosing, antecedents) = Default::default();
        Self { loaded, bindings, names, enclosing, items: 0, searched: 0, antecedents }
    }

    pub fn expand(&mut self, formula: &'m Formula) -> Result<Expanded<'m>, Fault> {
        (self.searched, self.antecedents) = (0, Vec::new());
        self.formula(formula)
    }

    /// The antecedents in the formula that was expanded last, in the order of the text. They only serve a warning, so
    /// there are none if the search for them has gone past the limit.
    pub(crate) fn take_antecedents(&mut self) -> Vec<Antecedent<'m>> {
        let antecedents = std::mem::take(&mut self.antecedents);
        if self.searched > MOST_ITEMS { Vec::new() } else { antecedents }
    }

    fn formula(&mut self, formula: &'m Formula) -> Result<Expanded<'m>, Fault> {
        let not = |inner: Expanded<'m>| Expanded::Not(inner.into());
        Ok(match &formula.kind {
            FormulaKind::Atom(expr) => {
                self.search(expr);
                self.atom(expr)
            }
            FormulaKind::Not(inner) => not(self.formula(inner)?),
            FormulaKind::And(a, b) => Expanded::All(vec![self.formula(a)?, self.formula(b)?]),
            FormulaKind::Or(a, b) => Expanded::Any(vec![self.formula(a)?, self.formula(b)?]),
            FormulaKind::Implies(a, b) => {
                let (position, condition) = (self.antecedents.len(), self.formula(a)?);
                let span = if let FormulaKind::Atom(expr) = &a.kind { expr.span } else { a.span };
                self.antecedents.insert(position, self.antecedent(condition.clone(), span));
                Expanded::Any(vec![not(condition), self.formula(b)?])
            }
            FormulaKind::Always(interval, body) => {
                let (operator, _, body) = self.temporal(formula.span, interval, None, body)?;
                not(Expanded::eventually(operator, not(body)))
            }
            FormulaKind::Eventually(interval, goal) => {
                let (operator, _, goal) = self.temporal(formula.span, interval, None, goal)?;
                Expanded::eventually(operator, goal)
            }
            FormulaKind::Until(interval, hold, goal) => {
                let (operator, hold, goal) = self.temporal(formula.span, interval, Some(hold), goal)?;
                Expanded::Until(operator, hold.map(Box::new), goal.into())
            }
            FormulaKind::Quantified(quantifier, list, body) => {
                self.names
                    .push(self.loaded.sources.text(formula.span).split_whitespace().nth(1).unwrap_or("item"));
                let parts =
                    (0..length(list)).map(|index| self.instance(list, index, body)).collect::<Result<_, _>>();
                self.names.pop();
                if *quantifier == Quantifier::All { Expanded::All(parts?) } else { Expanded::Any(parts?) }
            }
        })
    }

    /// The body of a quantifier for one item of its list.
    fn instance(&mut self, list: &'m Expr, index: usize, body: &'m Formula) -> Result<Expanded<'m>, Fault> {
        self.items += 1;
        if self.items > MOST_ITEMS {
            let error = Diagnostic::error(format!("the criteria expand to more than {MOST_ITEMS} parts"));
            return Err(error.at(list.span).into());
        }
        self.bindings.push((list, index));
        let instance = self.formula(body);
        self.bindings.pop();
        instance
    }

    /// A temporal operator and its operands.
    fn temporal(
        &mut self,
        span: Span,
        interval: &Option<Interval>,
        hold: Option<&'m Formula>,
        goal: &'m Formula,
    ) -> Result<(Operator<'m>, Option<Expanded<'m>>, Expanded<'m>), Fault> {
        let (lower, upper) =
            interval.as_ref().map_or((None, None), |own| (Some(&own.lower), own.upper.as_ref()));
        let evaluate =
            |bound: Option<&Expr>| bound.map(|bound| self.loaded.duration(&self.bindings, bound)).transpose();
        let seconds = mtl::Window { from: evaluate(lower)?.unwrap_or(0.0), to: evaluate(upper)? };
        self.enclosing.push((seconds, hold.is_some()));
        let (hold, goal) = (hold.map(|hold| self.formula(hold)).transpose(), self.formula(goal));
        self.enclosing.pop();
        let (bindings, names, upper) =
            (self.bindings.clone(), self.names.clone(), upper.map(|upper| upper.span));
        Ok((Operator { seconds, span, upper, bindings, names }, hold?, goal?))
    }

    fn atom(&self, expr: &'m Expr) -> Expanded<'m> {
        Expanded::Atom(Atom { expr, bindings: self.bindings.clone(), negated: false })
    }

    fn antecedent(&self, formula: Expanded<'m>, span: Span) -> Antecedent<'m> {
        Antecedent { formula, span, enclosing: self.enclosing.clone() }
    }

    /// Notes the implications inside an atom. The checker has turned its quantifiers into `all` and `any`.
    fn search(&mut self, expr: &'m Expr) {
        match &expr.kind {
            ExprKind::Not(inner) => self.search(inner),
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
                if *operator == BinaryOp::Implies {
                    self.antecedents.push(self.antecedent(self.atom(a), a.span));
                }
                self.search(a);
                self.search(b);
            }
            ExprKind::Reduce(Reduction::All | Reduction::Any, each) => {
                self.searched += length(&each.list);
                if self.searched > MOST_ITEMS {
                    return;
                }
                for index in 0..length(&each.list) {
                    self.bindings.push((&each.list, index));
                    self.search(&each.item);
                    self.bindings.pop();
                }
            }
            _ => {}
        }
    }
}

fn length(list: &Expr) -> usize {
    if let Type::List(_, length) | Type::Vector(length) = list.ty { length } else { 0 }
}
