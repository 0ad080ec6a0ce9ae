//! Criteria in the form in which runs are judged: quantifiers expanded, times in ticks, and each formula a
//! Boolean combination of *parts* that are decided one by one.
//!
//! A part with a single temporal operator needs no state beyond its verdict, and becomes arithmetic. A nested
//! one is progressed by an automaton.

use pars::model::{
    BinaryOp, Bound, Criterion, Expr, ExprKind, Formula, FormulaKind, Interval, Quantifier, Type,
};
use pars::{Diagnostic, Span};
use vipars_logic::automaton;

use super::causes::{Blame, Cause};
use super::premises::{self, Premise};
use crate::expr::{Fault, LoadedModel, TICK_TOLERANCE};
use crate::network::Usage;

/// The longest horizon.
pub(crate) const MOST_TICKS: u32 = 10_000_000;
/// The most atoms in all criteria, once quantifiers are expanded.
const MOST_ATOMS: usize = 100_000;
/// The most atoms under one nested operator: their truths travel as the bits of one float.
const MOST_NESTED_ATOMS: usize = 50;

/// The automata's first atoms read the clock: the outermost interval has opened; it goes on after this instant.
pub(super) const OPENED: u32 = 1;
pub(super) const GOES_ON: u32 = 2;

/// The lists of the quantifiers around something, outermost first, each with the index of its item.
pub(super) type Bindings<'m> = Vec<(&'m Expr, usize)>;

/// A condition on one instant.
#[derive(Clone, Debug)]
pub(super) struct Atom<'m> {
    pub expr: &'m Expr,
    pub bindings: Bindings<'m>,
    pub negated: bool,
}

impl<'m> Atom<'m> {
    /// The operands of its outermost `and`s, from left to right.
    pub(super) fn conjuncts(&self) -> Vec<&'m Expr> {
        let (mut open, mut conjuncts) = (vec![self.expr], Vec::new());
        while let Some(expr) = open.pop() {
            match &expr.kind {
                ExprKind::Binary(BinaryOp::And, a, b) => open.extend([&**b, &**a]),
                _ => conjuncts.push(expr),
            }
        }
        conjuncts
    }
}

/// A closed interval in ticks. Without an end it lasts to the horizon.
#[derive(Clone, Copy, Debug)]
pub(super) struct Window {
    pub from: u32,
    pub to: Option<u32>,
}

/// A formula in which only `until` is negated.
#[derive(Clone, Debug)]
pub(super) enum Tree<'m> {
    Atom(Atom<'m>),
    All(Vec<Self>),
    Any(Vec<Self>),
    Until { negated: bool, window: Window, hold: Option<Box<Self>>, goal: Box<Self>, span: Span },
}

impl Tree<'_> {
    fn not(self) -> Self {
        match self {
            Self::Atom(atom) => Self::Atom(Atom { negated: !atom.negated, ..atom }),
            Self::All(parts) => Self::Any(parts.into_iter().map(Self::not).collect()),
            Self::Any(parts) => Self::All(parts.into_iter().map(Self::not).collect()),
            Self::Until { negated, window, hold, goal, span } => {
                Self::Until { negated: !negated, window, hold, goal, span }
            }
        }
    }

    /// `eventually` goes inside `or`, which gives many small automata in place of their product.
    pub(super) fn eventually(self, window: Window, span: Span) -> Self {
        match self {
            Self::Any(parts) => {
                Self::Any(parts.into_iter().map(|part| part.eventually(window, span)).collect())
            }
            goal => Self::Until { negated: false, window, hold: None, goal: Box::new(goal), span },
        }
    }
}

/// A Boolean combination of parts.
#[derive(Clone, Debug)]
pub(super) enum Claim {
    Part { index: u32, negated: bool },
    All(Vec<Claim>),
    Any(Vec<Claim>),
}

#[derive(Clone, Debug)]
pub(super) enum Test<'m> {
    Now(Atom<'m>),
    Until { window: Window, hold: Option<Atom<'m>>, goal: Atom<'m> },
    Nested { window: Window, automaton: u32, atoms: Vec<Atom<'m>> },
}

#[derive(Clone, Debug)]
pub(super) struct Part<'m> {
    pub test: Test<'m>,
    /// Absent for a part that no run fails by: one of a condition or a premise.
    pub blame: Option<Blame>,
}

/// One criterion.
#[derive(Clone, Debug)]
pub struct Goal {
    pub(super) claim: Claim,
    pub(super) given: Option<Claim>,
    pub threshold: Option<(Bound, f64)>,
    /// Whether a run is a good one if the formula holds in it.
    pub wants_truth: bool,
}

/// All that is asked about a model's runs.
#[derive(Clone, Debug)]
pub struct Goals<'m> {
    /// The last instant. There is none if the model has no criterion and sets no horizon.
    pub horizon: Option<u32>,
    pub criteria: Vec<Goal>,
    pub causes: Vec<Cause>,
    pub premises: Vec<Premise<'m>>,
    pub warnings: Vec<Diagnostic>,
    /// What the criteria and measures read.
    pub(super) usage: Usage,
    pub(super) parts: Vec<Part<'m>>,
    pub(super) automata: Vec<automaton::Until>,
}

impl<'m> Goals<'m> {
    pub fn new(loaded: &'m LoadedModel) -> Result<Self, Fault> {
        let model = &loaded.model;
        let (criteria, causes, premises, warnings, usage, parts, automata) = Default::default();
        let goals = Self { horizon: None, criteria, causes, premises, warnings, usage, parts, automata };
        let mut builder = Builder { loaded, goals, bindings: Vec::new(), atoms: 0 };
        builder.goals.horizon = builder.horizon()?;
        for criterion in &model.criteria {
            builder.criterion(criterion)?;
        }
        for expr in model.measures.iter().flat_map(|measure| [&measure.condition, &measure.value]) {
            builder.goals.usage.add(model, expr);
        }
        Ok(builder.goals)
    }
}

pub(super) struct Builder<'m> {
    pub loaded: &'m LoadedModel,
    pub goals: Goals<'m>,
    pub bindings: Bindings<'m>,
    atoms: usize,
}

/// The formulas directly inside a formula, and the interval of its operator if that is temporal.
pub(super) fn operands(formula: &Formula) -> (Vec<&Formula>, Option<&Option<Interval>>) {
    match &formula.kind {
        FormulaKind::Atom(_) => (Vec::new(), None),
        FormulaKind::Not(a) | FormulaKind::Quantified(_, _, a) => (vec![a], None),
        FormulaKind::And(a, b) | FormulaKind::Or(a, b) | FormulaKind::Implies(a, b) => (vec![a, b], None),
        FormulaKind::Always(interval, a) | FormulaKind::Eventually(interval, a) => (vec![a], Some(interval)),
        FormulaKind::Until(interval, a, b) => (vec![a, b], Some(interval)),
    }
}

impl<'m> Builder<'m> {
    /// Does some work with the next local bound to each item of a list in turn.
    pub(super) fn for_each<T>(
        &mut self,
        list: &'m Expr,
        mut work: impl FnMut(&mut Self) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let (Type::List(_, length) | Type::Vector(length)) = list.ty else { return Ok(Vec::new()) };
        (0..length)
            .map(|index| {
                self.count_atom(list.span)?;
                self.bindings.push((list, index));
                let result = work(self);
                self.bindings.pop();
                result
            })
            .collect()
    }

    fn count_atom(&mut self, span: Span) -> Result<(), Fault> {
        self.atoms += 1;
        if self.atoms > MOST_ATOMS {
            return Err(Diagnostic::error(format!("the criteria expand to more than {MOST_ATOMS} parts"))
                .at(span)
                .into());
        }
        Ok(())
    }

    pub(super) fn atom(&self, expr: &'m Expr) -> Atom<'m> {
        Atom { expr, bindings: self.bindings.clone(), negated: false }
    }

    fn seconds(&self, bound: &Expr) -> Result<f64, Fault> {
        let seconds = self.loaded.with_evaluator(|evaluator| {
            // A bound does not read what is bound to a list that varies.
            for &(list, index) in &self.bindings {
                evaluator.bind(list, index).unwrap_or_else(|_| evaluator.bind_nothing());
            }
            evaluator.num(bound)
        })?;
        match seconds.known().unwrap_or_default() {
            seconds if seconds / self.loaded.tick >= -TICK_TOLERANCE => Ok(seconds),
            seconds => Err(Diagnostic::error("this time is negative")
                .label(bound.span, format!("it is {seconds} s"))
                .into()),
        }
    }

    fn ticks_within(&self, seconds: f64) -> u32 {
        (seconds / self.loaded.tick + TICK_TOLERANCE).floor() as u32
    }

    fn look_ahead(&mut self, formula: &'m Formula) -> Result<f64, Fault> {
        if let FormulaKind::Quantified(_, list, body) = &formula.kind {
            return Ok(self.for_each(list, |this| this.look_ahead(body))?.into_iter().fold(0.0, f64::max));
        }
        let (inner, interval) = operands(formula);
        let own =
            match interval.map(|interval| interval.as_ref().and_then(|interval| interval.upper.as_ref())) {
                None => 0.0,
                Some(Some(upper)) => self.seconds(upper)?,
                Some(None) => {
                    let error = Diagnostic::error(
                        "`horizon` must be set, because this looks ahead without bound",
                    )
                    .at(formula.span)
                    .hint("give the operator an interval such as `[0, 60 s]`, or write `set horizon = 60 s`");
                    return Err(error.into());
                }
            };
        inner.into_iter().try_fold(own, |longest, inner| Ok(longest.max(own + self.look_ahead(inner)?)))
    }

    fn horizon(&mut self) -> Result<Option<u32>, Fault> {
        let model = &self.loaded.model;
        let mut longest = None;
        if let Some(horizon) = model.horizon {
            longest = Some((self.seconds(&model[horizon].value)?, model[horizon].value.span));
        } else {
            for formula in model
                .criteria
                .iter()
                .flat_map(|criterion| std::iter::once(&criterion.formula).chain(&criterion.given))
            {
                let seconds = self.look_ahead(formula)?;
                longest =
                    longest.filter(|&(longest, _)| longest >= seconds).or(Some((seconds, formula.span)));
            }
            self.atoms = 0;
        }
        let Some((seconds, span)) = longest else { return Ok(None) };
        if self.ticks_within(seconds) > MOST_TICKS {
            let error =
                Diagnostic::error(format!("the horizon is more than the limit of {MOST_TICKS} ticks"))
                    .label(span, format!("this is {seconds:e} s, and a tick is {} s", self.loaded.tick))
                    .hint("look less far ahead, or set a longer `tick`");
            return Err(error.into());
        }
        Ok(Some(self.ticks_within(seconds)))
    }

    /// The interval in ticks, unless it holds no instant.
    pub(super) fn window(&self, interval: Option<&Interval>) -> Result<Option<Window>, Fault> {
        let Some(interval) = interval else { return Ok(Some(Window { from: 0, to: None })) };
        let from = (self.seconds(&interval.lower)? / self.loaded.tick - TICK_TOLERANCE).ceil() as u32;
        let to = interval
            .upper
            .as_ref()
            .map(|upper| self.seconds(upper))
            .transpose()?
            .map(|upper| self.ticks_within(upper));
        let horizon = self.goals.horizon.unwrap_or(MOST_TICKS);
        Ok((from <= to.unwrap_or(horizon).min(horizon))
            .then_some(Window { from, to: to.filter(|&to| to < horizon) }))
    }

    fn warn(&mut self, warning: Diagnostic) {
        if !self.goals.warnings.contains(&warning) {
            self.goals.warnings.push(warning);
        }
    }

    fn until(
        &mut self,
        interval: Option<&Interval>,
        hold: Option<Tree<'m>>,
        goal: Tree<'m>,
        span: Span,
    ) -> Result<Tree<'m>, Fault> {
        let Some(window) = self.window(interval)? else {
            let warning = Diagnostic::warning("no instant up to the horizon lies in this interval")
                .at(span)
                .hint("`always` holds on an empty interval, and `eventually` and `until` fail");
            self.warn(warning);
            return Ok(Tree::Any(Vec::new()));
        };
        if let Some(upper) = interval.and_then(|interval| interval.upper.as_ref())
            && Some(self.ticks_within(self.seconds(upper)?)) > self.goals.horizon
        {
            self.warn(Diagnostic::warning("the horizon cuts this interval short").at(upper.span));
        }
        Ok(match hold {
            None => goal.eventually(window, span),
            Some(hold) => {
                Tree::Until { negated: false, window, hold: Some(Box::new(hold)), goal: Box::new(goal), span }
            }
        })
    }

    pub(super) fn tree(&mut self, formula: &'m Formula) -> Result<Tree<'m>, Fault> {
        Ok(match &formula.kind {
            FormulaKind::Atom(expr) => {
                self.goals.usage.add(&self.loaded.model, expr);
                Tree::Atom(self.atom(expr))
            }
            FormulaKind::Not(inner) => self.tree(inner)?.not(),
            FormulaKind::And(a, b) => Tree::All(vec![self.tree(a)?, self.tree(b)?]),
            FormulaKind::Or(a, b) => Tree::Any(vec![self.tree(a)?, self.tree(b)?]),
            FormulaKind::Implies(a, b) => Tree::Any(vec![self.tree(a)?.not(), self.tree(b)?]),
            FormulaKind::Always(interval, body) => {
                let breach = self.tree(body)?.not();
                self.until(interval.as_ref(), None, breach, formula.span)?.not()
            }
            FormulaKind::Eventually(interval, body) => {
                let goal = self.tree(body)?;
                self.until(interval.as_ref(), None, goal, formula.span)?
            }
            FormulaKind::Until(interval, hold, goal) => {
                let (hold, goal) = (self.tree(hold)?, self.tree(goal)?);
                self.until(interval.as_ref(), Some(hold), goal, formula.span)?
            }
            FormulaKind::Quantified(quantifier, list, body) => {
                let parts = self.for_each(list, |this| this.tree(body))?;
                if *quantifier == Quantifier::All { Tree::All(parts) } else { Tree::Any(parts) }
            }
        })
    }

    /// Makes parts of a tree. `harmful` is the truth value of the whole that makes a run a bad one, if any does.
    pub(super) fn claim(&mut self, tree: Tree<'m>, harmful: Option<bool>) -> Result<Claim, Fault> {
        let mut each = |parts: Vec<Tree<'m>>| {
            parts.into_iter().map(|part| self.claim(part, harmful)).collect::<Result<_, _>>()
        };
        let (test, negated, span) = match tree {
            Tree::All(parts) => return Ok(Claim::All(each(parts)?)),
            Tree::Any(parts) => return Ok(Claim::Any(each(parts)?)),
            Tree::Atom(atom) => (Test::Now(atom.clone()), false, atom.expr.span),
            Tree::Until { negated, window, hold, goal, span } => {
                let test = match (hold.map(|hold| *hold), *goal) {
                    (None, Tree::Atom(goal)) => Test::Until { window, hold: None, goal },
                    (Some(Tree::Atom(hold)), Tree::Atom(goal)) => {
                        Test::Until { window, hold: Some(hold), goal }
                    }
                    (hold, goal) => self.nested(window, hold, goal, span)?,
                };
                (test, negated, span)
            }
        };
        let blame = harmful.map(|harmful| self.blame(&test, harmful != negated, harmful, span));
        self.goals.parts.push(Part { test, blame });
        Ok(Claim::Part { index: self.goals.parts.len() as u32 - 1, negated })
    }

    /// The outermost interval is read off the clock, so that the automaton's states do not count its ticks.
    fn nested(
        &mut self,
        window: Window,
        hold: Option<Tree<'m>>,
        goal: Tree<'m>,
        span: Span,
    ) -> Result<Test<'m>, Fault> {
        let mut atoms = Vec::new();
        let mut timed = |clock, tree: Option<Tree<'m>>| {
            let parts = std::iter::once(automaton::Formula::Atom(clock))
                .chain(tree.map(|tree| number(tree, &mut atoms)));
            automaton::Formula::All(parts.collect())
        };
        let until = automaton::Until {
            from: 0,
            to: None,
            hold: timed(GOES_ON, hold),
            goal: timed(OPENED, Some(goal)),
        };
        if atoms.len() > MOST_NESTED_ATOMS {
            let error = Diagnostic::error(format!(
                "more than {MOST_NESTED_ATOMS} conditions stand under nested temporal operators"
            ))
            .label(span, format!("this has {}", atoms.len()))
            .hint("move the quantifier outwards, or inside the innermost temporal operator");
            return Err(error.into());
        }
        self.goals.automata.push(until);
        Ok(Test::Nested { window, automaton: self.goals.automata.len() as u32 - 1, atoms })
    }

    fn criterion(&mut self, criterion: &'m Criterion) -> Result<(), Fault> {
        let mut goal = Goal {
            claim: Claim::All(Vec::new()),
            given: None,
            threshold: None,
            wants_truth: !criterion.is_mishap(),
        };
        if let Some(threshold) = &criterion.threshold {
            let p = self.loaded.real(&threshold.probability)?;
            if !(0.0..=1.0).contains(&p) {
                let error = Diagnostic::error("a threshold is a probability, from 0 to 1")
                    .label(threshold.probability.span, format!("this is {p}"));
                return Err(if (1.0..=100.0).contains(&p) {
                    error.hint(format!("for {p}%, write {}", p / 100.0))
                } else {
                    error
                }
                .into());
            }
            goal.threshold = Some((threshold.bound, p));
        }
        let tree = self.tree(&criterion.formula)?;
        goal.claim = self.claim(tree, Some(!goal.wants_truth))?;
        if let Some(given) = &criterion.given {
            let tree = self.tree(given)?;
            goal.given = Some(self.claim(tree, None)?);
        }
        // The search for premises only serves a warning, so it may give up at a limit.
        let atoms = self.atoms;
        premises::find(self, &criterion.formula).ok();
        self.atoms = atoms;
        self.goals.criteria.push(goal);
        Ok(())
    }
}

/// The tree as an automaton reads it, with its atoms added to `atoms`.
fn number<'m>(tree: Tree<'m>, atoms: &mut Vec<Atom<'m>>) -> automaton::Formula {
    use automaton::Formula;
    match tree {
        Tree::Atom(atom) => {
            atoms.push(atom);
            Formula::Atom(GOES_ON + atoms.len() as u32)
        }
        Tree::All(parts) => Formula::All(parts.into_iter().map(|part| number(part, atoms)).collect()),
        Tree::Any(parts) => Formula::Any(parts.into_iter().map(|part| number(part, atoms)).collect()),
        Tree::Until { negated, window: Window { from, to }, hold, goal, .. } => {
            let hold = hold.map_or(Formula::All(Vec::new()), |hold| number(*hold, atoms));
            let until =
                Formula::Until(Box::new(automaton::Until { from, to, hold, goal: number(*goal, atoms) }));
            if negated { Formula::Not(Box::new(until)) } else { until }
        }
    }
}
