//! Criteria in the form in which runs are judged: quantifiers expanded, times in ticks, and each formula a
//! Boolean combination of *parts* that are decided one by one.
//!
//! A part with a single temporal operator needs no state beyond its verdict, and becomes arithmetic. A nested
//! one is progressed by an automaton or, if that would have too many states, by delay lines.

use std::convert::Infallible;
use std::sync::Arc;

use pars::model::{self, Bound, Criterion, FormulaKind};
use pars::{Diagnostic, Span};
use vipars_logic::automaton;
use vipars_logic::mtl::{self, Formula};

use super::causes::{Blame, Cause};
use super::delay::DelayLines;
pub(super) use super::expand::Atom;
use super::expand::{Expanded, Expander, Operator};
use super::premises::Premise;
use crate::expr::{Fault, LoadedModel, TICK_TOLERANCE};
use crate::network::Usage;

/// The longest horizon.
pub(crate) const MOST_TICKS: u32 = 10_000_000;
/// The most atoms under one nested operator: their truths travel as the bits of one float.
const MOST_NESTED_ATOMS: usize = 50;

/// The automata's first atoms read the clock: the outermost interval has opened; it goes on after this instant.
pub(super) const OPENED: u32 = 1;
pub(super) const GOES_ON: u32 = 2;

/// A closed interval in ticks. Without an end it lasts to the horizon.
pub(super) type Window = mtl::Window<u32>;

/// A formula in ticks, with the place of each temporal operator. Only such an operator stands under a `Not`.
pub(super) type Tree<'m> = Formula<Atom<'m>, (Window, Span)>;

/// A Boolean combination of parts, by their indices. It has no temporal operator, and only a part stands under a `Not`.
pub(super) type Claim = Formula<u32, Infallible>;

/// How one part is decided.
#[derive(Clone, Debug)]
pub(super) enum Test<'m> {
    Now(Atom<'m>),
    Until { window: Window, hold: Option<Atom<'m>>, goal: Atom<'m> },
    Nested { window: Window, automaton: u32, atoms: Vec<Atom<'m>>, lines: Option<Arc<DelayLines>> },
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
    /// One minus the threshold, with the digits that a threshold near 1 cannot hold.
    pub threshold_complement: f64,
    /// Whether a run is a good one if the formula holds in it.
    pub wants_truth: bool,
}

impl Goal {
    /// The outcome of a bad run.
    pub fn bad(&self) -> super::Outcome {
        if self.wants_truth { super::Outcome::Fails } else { super::Outcome::Holds }
    }
}

/// All that is asked about a model's runs.
#[derive(Clone, Debug)]
pub struct Goals<'m> {
    /// The last instant. There is none if the model has no criterion and sets no horizon.
    pub horizon: Option<u32>,
    pub criteria: Vec<Goal>,
    pub causes: Vec<Cause<'m>>,
    pub premises: Vec<Premise<'m>>,
    pub warnings: Vec<Diagnostic>,
    /// What the criteria and measures read.
    pub(super) usage: Usage,
    pub(super) parts: Vec<Part<'m>>,
    pub(super) automata: Vec<automaton::Formula>,
    /// The formula of each criterion, from which its margins are made.
    pub(super) formulas: Vec<Tree<'m>>,
}

impl<'m> Goals<'m> {
    pub fn new(loaded: &'m LoadedModel) -> Result<Self, Fault> {
        let model = &loaded.model;
        let (criteria, causes, premises, warnings, usage, parts, automata, formulas) = Default::default();
        let goals =
            Self { horizon: None, criteria, causes, premises, warnings, usage, parts, automata, formulas };
        let (mut expander, mut expanded) = (Expander::new(loaded), Vec::new());
        for criterion in &model.criteria {
            let (formula, antecedents) = (expander.expand(&criterion.formula)?, expander.take_antecedents());
            let given = criterion.given.as_ref().map(|given| expander.expand(given)).transpose()?;
            expanded.push((criterion, formula, given, antecedents));
        }
        let formulas = expanded.iter().flat_map(|(criterion, formula, given, _)| {
            [(&criterion.formula, formula)].into_iter().chain(criterion.given.iter().zip(given))
        });
        let mut builder = Builder { loaded, goals };
        builder.goals.horizon = builder.horizon(formulas)?;
        for (criterion, formula, given, antecedents) in expanded {
            let goal = builder.goal(criterion, &formula, given.as_ref())?;
            builder.add_premises(antecedents);
            builder.goals.criteria.push(goal);
        }
        for expr in model.measures.iter().flat_map(model::Measure::exprs) {
            builder.goals.usage.add(model, expr);
        }
        Ok(builder.goals)
    }

    /// Whether some formula's automaton may have very many states, so that delay lines can take its place.
    pub fn has_delay_lines(&self) -> bool {
        self.parts.iter().any(|part| matches!(part.test, Test::Nested { lines: Some(_), .. }))
    }
}

pub(super) struct Builder<'m> {
    pub loaded: &'m LoadedModel,
    pub goals: Goals<'m>,
}

/// The formulas directly inside a formula as it is written.
pub(super) fn operands(formula: &model::Formula) -> Vec<&model::Formula> {
    match &formula.kind {
        FormulaKind::Atom(_) => Vec::new(),
        FormulaKind::Not(a) | FormulaKind::Quantified(_, _, a) => vec![a],
        FormulaKind::Always(_, a) | FormulaKind::Eventually(_, a) => vec![a],
        FormulaKind::And(a, b) | FormulaKind::Or(a, b) | FormulaKind::Implies(a, b) => vec![a, b],
        FormulaKind::Until(_, a, b) => vec![a, b],
    }
}

/// The negation of a tree, moved inwards as far as the atoms and the temporal operators.
fn negate(tree: Tree<'_>) -> Tree<'_> {
    match tree {
        Tree::Atom(atom) => Tree::Atom(Atom { negated: !atom.negated, ..atom }),
        Tree::All(parts) => Tree::Any(parts.into_iter().map(negate).collect()),
        Tree::Any(parts) => Tree::All(parts.into_iter().map(negate).collect()),
        Tree::Not(_) | Tree::Until(..) => !tree,
    }
}

/// `eventually goal`. It is moved inside `or`, which gives many small automata in place of their product.
pub(super) fn eventually(goal: Tree<'_>, window: Window, span: Span) -> Tree<'_> {
    match goal {
        Tree::Any(parts) => Tree::Any(parts.into_iter().map(|part| eventually(part, window, span)).collect()),
        goal => Tree::eventually((window, span), goal),
    }
}

/// How many seconds after the present a formula may still read an atom.
fn look_ahead(formula: &Expanded) -> Result<f64, Fault> {
    let own = match formula {
        Formula::Until(operator, ..) => operator.seconds.to.ok_or_else(|| {
            Diagnostic::error("`horizon` must be set, because this looks ahead without bound")
                .at(operator.span)
                .hint("give the operator an interval such as `[0, 60 s]`, or write `set horizon = 60 s`")
        })?,
        _ => 0.0,
    };
    formula.operands().into_iter().try_fold(own, |longest, inner| Ok(longest.max(own + look_ahead(inner)?)))
}

impl<'m> Builder<'m> {
    fn ticks_within(&self, seconds: f64) -> u32 {
        (seconds / self.loaded.tick + TICK_TOLERANCE).floor() as u32
    }

    /// The last instant: the one that the model sets, or else the last that any of these formulas reads.
    fn horizon<'a>(
        &self,
        formulas: impl Iterator<Item = (&'a model::Formula, &'a Expanded<'a>)>,
    ) -> Result<Option<u32>, Fault> {
        let model = &self.loaded.model;
        let mut longest = None;
        if let Some(horizon) = model.horizon {
            longest = Some((self.loaded.duration(&[], &model[horizon].value)?, model[horizon].value.span));
        } else {
            for (written, formula) in formulas {
                let seconds = look_ahead(formula)?;
                longest =
                    longest.filter(|&(longest, _)| longest >= seconds).or(Some((seconds, written.span)));
            }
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

    /// An interval in ticks, unless it holds no instant up to the horizon.
    pub(super) fn window(&self, seconds: mtl::Window<f64>) -> Option<Window> {
        let from = (seconds.from / self.loaded.tick - TICK_TOLERANCE).ceil() as u32;
        let to = seconds.to.map(|to| self.ticks_within(to));
        let horizon = self.goals.horizon.unwrap_or(MOST_TICKS);
        (from <= to.unwrap_or(horizon).min(horizon))
            .then_some(Window { from, to: to.filter(|&to| to < horizon) })
    }

    fn warn(&mut self, warning: Diagnostic) {
        if !self.goals.warnings.contains(&warning) {
            self.goals.warnings.push(warning);
        }
    }

    fn until(&mut self, operator: &Operator, hold: Option<Tree<'m>>, goal: Tree<'m>) -> Tree<'m> {
        let Some(window) = self.window(operator.seconds) else {
            let warning = Diagnostic::warning("no instant up to the horizon lies in this interval")
                .at(operator.span)
                .hint("`always` holds on an empty interval, and `eventually` and `until` fail");
            self.warn(warning);
            return Tree::Any(Vec::new());
        };
        if let Some((to, span)) = operator.seconds.to.zip(operator.upper)
            && Some(self.ticks_within(to)) > self.goals.horizon
        {
            self.warn(Diagnostic::warning("the horizon cuts this interval short").at(span));
        }
        match hold {
            None => eventually(goal, window, operator.span),
            Some(hold) => Tree::until((window, operator.span), hold, goal),
        }
    }

    /// Converts a formula's intervals to ticks and moves its negations inwards. It also notes what the atoms read.
    pub(super) fn in_ticks(&mut self, formula: &Expanded<'m>) -> Tree<'m> {
        match formula {
            Formula::Atom(atom) => {
                self.goals.usage.add(&self.loaded.model, atom.expr);
                Tree::Atom(atom.clone())
            }
            Formula::Not(inner) => negate(self.in_ticks(inner)),
            Formula::All(parts) => Tree::All(parts.iter().map(|part| self.in_ticks(part)).collect()),
            Formula::Any(parts) => Tree::Any(parts.iter().map(|part| self.in_ticks(part)).collect()),
            Formula::Until(operator, hold, goal) => {
                let (hold, goal) = (hold.as_ref().map(|hold| self.in_ticks(hold)), self.in_ticks(goal));
                self.until(operator, hold, goal)
            }
        }
    }

    /// Makes parts of a tree. `harmful` is the truth value of the whole that makes a run a bad one, if any does.
    pub(super) fn claim(&mut self, tree: Tree<'m>, harmful: Option<bool>) -> Result<Claim, Fault> {
        let mut each = |parts: Vec<Tree<'m>>| {
            parts.into_iter().map(|part| self.claim(part, harmful)).collect::<Result<_, _>>()
        };
        let negated = matches!(tree, Tree::Not(_));
        let (test, span) = match if negated { !tree } else { tree } {
            Tree::All(parts) => return Ok(Claim::All(each(parts)?)),
            Tree::Any(parts) => return Ok(Claim::Any(each(parts)?)),
            Tree::Not(_) => unreachable!("only a temporal operator is negated"),
            Tree::Atom(atom) => (Test::Now(atom.clone()), atom.expr.span),
            Tree::Until((window, span), hold, goal) => match (hold.map(|hold| *hold), *goal) {
                (None, Tree::Atom(goal)) => (Test::Until { window, hold: None, goal }, span),
                (Some(Tree::Atom(hold)), Tree::Atom(goal)) => {
                    (Test::Until { window, hold: Some(hold), goal }, span)
                }
                (hold, goal) => (self.nested(window, hold, goal, span)?, span),
            },
        };
        let blame = harmful.map(|harmful| self.blame(&test, harmful != negated, harmful, span));
        self.goals.parts.push(Part { test, blame });
        let part = Claim::Atom(self.goals.parts.len() as u32 - 1);
        Ok(if negated { !part } else { part })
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
        let mut number = |atom: &Atom<'m>| {
            atoms.push(atom.clone());
            GOES_ON + atoms.len() as u32
        };
        let mut numbered = |tree: Tree<'m>| tree.map(&mut |atom| number(atom), &|operator| Some(operator.0));
        let (hold, goal) = (hold.map(&mut numbered), numbered(goal));
        let lines = DelayLines::new(window, hold.as_ref(), &goal, self.goals.horizon.unwrap_or(MOST_TICKS));
        let [hold, goal] = [(GOES_ON, hold), (OPENED, Some(goal))].map(|(clock, operand)| {
            Formula::All([Formula::Atom(clock)].into_iter().chain(operand).collect())
        });
        let until = Formula::until(Window { from: 0, to: None }, hold, goal);
        if atoms.len() > MOST_NESTED_ATOMS {
            let error = Diagnostic::error(format!(
                "more than {MOST_NESTED_ATOMS} conditions stand under nested temporal operators"
            ))
            .label(span, format!("this has {}", atoms.len()))
            .hint("move the quantifier outwards, or inside the innermost temporal operator");
            return Err(error.into());
        }
        self.goals.automata.push(until);
        Ok(Test::Nested {
            window,
            automaton: self.goals.automata.len() as u32 - 1,
            atoms,
            lines: lines.map(Arc::new),
        })
    }

    fn goal(
        &mut self,
        criterion: &Criterion,
        formula: &Expanded<'m>,
        given: Option<&Expanded<'m>>,
    ) -> Result<Goal, Fault> {
        let mut goal = Goal {
            claim: Claim::All(Vec::new()),
            given: None,
            threshold: None,
            threshold_complement: 1.0,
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
            let pair =
                self.loaded.with_evaluator(|evaluator| evaluator.with_complement(&threshold.probability))?;
            let [p, complement] = pair.map(|x| x.known().unwrap_or_default().clamp(0.0, 1.0));
            (goal.threshold, goal.threshold_complement) = (Some((threshold.bound, p)), complement);
        }
        let tree = self.in_ticks(formula);
        self.goals.formulas.push(tree.clone());
        goal.claim = self.claim(tree, Some(!goal.wants_truth))?;
        if let Some(given) = given {
            let tree = self.in_ticks(given);
            goal.given = Some(self.claim(tree, None)?);
        }
        Ok(goal)
    }
}
