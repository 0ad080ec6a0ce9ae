//! The conditions that can hold a process back for good, because only a signal's change can change them.
//!
//! A *gate* is the condition of an `if` or a `Cond`, taken apart at its `and`, `or` and `not`. A *steady* part of it
//! reads nothing that changes but signals, so it keeps its value for as long as nobody publishes those. Any other
//! part may come out either way. In a radio's `pending > 0 and due <= time`, the first part is steady.

use std::collections::BTreeSet;

use pars::model::{BinaryOp, Call, Expr, ExprKind, Process, SignalId, Term, TermKind};
use rustc_hash::FxHashMap;

use super::facts::{address, terms_in};
use super::{Facts, Usage};
use crate::expr::{Evaluator, LoadedModel, Machine, Memory, Num, Value};

/// Steady parts beyond this number count as unknown, as do those inside more than this many nested functions.
const MOST_STEADY: usize = 256;
const MOST_NESTED_FUNCTIONS: usize = 3;

enum Gate {
    Unknown,
    Constant(bool),
    Steady(usize),
    Not(Box<Gate>),
    And(Box<[Gate; 2]>),
}

struct Steady<'m> {
    expr: &'m Expr,
    process: &'m Process,
    variables: Vec<Option<Value>>,
    signals: BTreeSet<SignalId>,
}

/// The gates of all polling loops, and those of the world around the mission.
pub(super) struct Gates<'m> {
    loaded: &'m LoadedModel,
    /// By the address of the condition, and of the call whose constant arguments it reads, or else 0.
    gates: FxHashMap<(usize, usize), Gate>,
    steady: Vec<Steady<'m>>,
    /// The signals that the mission publishes or that a loop polls. Following others would slow every run, since what
    /// the observer reads must be stored, and they seldom decide a deadlock.
    followed: BTreeSet<SignalId>,
}

impl<'m> Gates<'m> {
    pub(super) fn new(loaded: &'m LoadedModel, facts: &Facts) -> Self {
        let model = &loaded.model;
        let polls = |process: &Process| terms_in(&process.body).any(|term| facts.polled(term).is_some());
        let conditions = |process: &'m Process| terms_in(&process.body).filter_map(super::facts::condition);
        let (mut followed, mut in_mission) = (Usage::default(), BTreeSet::from_iter(model.mission));
        for process in &model.processes {
            if model.mission == Some(process.schema) {
                let usage = Usage::of_term(model, &process.body);
                followed.reads.extend(usage.publishes);
                in_mission.extend(usage.calls);
            }
            if polls(process) {
                conditions(process).for_each(|condition| followed.add(model, condition));
            }
        }
        // A region or a distribution cannot be stored in columns.
        followed.reads.retain(|&signal| Value::of_type(&model[signal].ty, &mut || Num::FALSE).is_some());
        let mut gates =
            Self { loaded, gates: FxHashMap::default(), steady: Vec::new(), followed: followed.reads };
        let mut add = |process: &'m Process, call: usize, variables: &[Option<Value>]| {
            for condition in conditions(process) {
                let gate = gates.gate(condition, process, variables, 0);
                gates.gates.insert((address(condition), call), gate);
            }
        };
        for process in &model.processes {
            if polls(process) || model.mission.is_some() && !in_mission.contains(&process.schema) {
                add(process, 0, &vec![None; process.variables.len()]);
            }
            for term in terms_in(&process.body) {
                if let TermKind::Call(call @ Call { recursive: false, arguments, .. }) = &term.kind
                    && !arguments.is_empty()
                    && polls(&model[call.process])
                {
                    add(&model[call.process], address(term), &fixed_arguments(loaded, facts, call));
                }
            }
        }
        gates
    }

    fn gate(
        &mut self,
        expr: &'m Expr,
        process: &'m Process,
        variables: &[Option<Value>],
        depth: usize,
    ) -> Gate {
        let (loaded, not) = (self.loaded, |gate| Gate::Not(Box::new(gate)));
        let mut inner = |expr, depth| self.gate(expr, process, variables, depth);
        match &expr.kind {
            _ if expr.constant => {
                loaded.real(expr).map_or(Gate::Unknown, |value| Gate::Constant(value != 0.0))
            }
            ExprKind::Not(a) => not(inner(a, depth)),
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
                let (a, b) = (inner(a, depth), inner(b, depth));
                match operator {
                    BinaryOp::And => Gate::And([a, b].into()),
                    BinaryOp::Or => not(Gate::And([not(a), not(b)].into())),
                    _ => not(Gate::And([a, not(b)].into())),
                }
            }
            ExprKind::Call(function, arguments) if arguments.is_empty() && depth < MOST_NESTED_FUNCTIONS => {
                inner(&loaded.model[*function].body, depth + 1)
            }
            _ => {
                let mut usage = Usage::default();
                usage.add(&loaded.model, expr);
                let is_steady = !usage.reads_time
                    && usage.previous.is_empty()
                    && usage.variables.iter().all(|variable| variables[variable.index()].is_some())
                    && usage.reads.is_subset(&self.followed);
                // Following a `random` would keep it in the exact filter's states to the end of the run.
                if !is_steady
                    || usage.reads.is_empty() && usage.variables.is_empty()
                    || self.steady.len() == MOST_STEADY
                {
                    return Gate::Unknown;
                }
                self.steady.push(Steady {
                    expr,
                    process,
                    variables: variables.to_vec(),
                    signals: usage.reads,
                });
                Gate::Steady(self.steady.len() - 1)
            }
        }
    }

    /// The signals that [`Gates::values`] reads.
    pub(super) fn signals(&self) -> impl Iterator<Item = SignalId> {
        self.steady.iter().flat_map(|steady| steady.signals.iter().copied())
    }

    /// The value of each steady part: 0 or 1, or 2 if it cannot be evaluated.
    pub(super) fn values(&self, m: &Machine, memory: &Memory) -> impl Iterator<Item = Num> {
        self.steady.iter().map(move |steady| {
            let mut evaluator =
                Evaluator::new(self.loaded, m, memory).inside(&steady.process.variables, &steady.variables);
            let (value, faulty) = m.tolerate(|| evaluator.num(steady.expr));
            m.select(faulty, 2.0, value.unwrap_or(Num::FALSE))
        })
    }

    /// Whether a condition may yet be false, and whether it may yet be true, if only the `published` signals change.
    /// `call` began the loop that it is in, and `values` are those of [`Gates::values`].
    pub(super) fn outcomes(
        &self,
        (condition, call): (&Expr, Option<&Term>),
        values: &[f64],
        published: &BTreeSet<SignalId>,
    ) -> [bool; 2] {
        fn of(gate: &Gate, steady: &impl Fn(usize) -> Option<bool>) -> [bool; 2] {
            match gate {
                Gate::Unknown => [true; 2],
                Gate::Constant(value) => [!value, *value],
                Gate::Steady(index) => steady(*index).map_or([true; 2], |value| [!value, value]),
                Gate::Not(inner) => {
                    let [no, yes] = of(inner, steady);
                    [yes, no]
                }
                Gate::And(both) => {
                    let [a, b] = [0, 1].map(|side| of(&both[side], steady));
                    [a[0] || b[0], a[1] && b[1]]
                }
            }
        }
        let steady = |index: usize| {
            (values[index] < 2.0 && self.steady[index].signals.is_disjoint(published))
                .then(|| values[index] == 1.0)
        };
        let gate = |call| self.gates.get(&(address(condition), call));
        of(call.and_then(|call| gate(address(call))).or(gate(0)).unwrap_or(&Gate::Unknown), &steady)
    }
}

/// The variables of a called loop that keep one constant value for as long as it goes round.
fn fixed_arguments(loaded: &LoadedModel, facts: &Facts, call: &Call) -> Vec<Option<Value>> {
    let callee = &loaded.model[call.process];
    let value = |index: usize| {
        let argument = call.arguments.get(index).filter(|argument| argument.constant)?;
        let is_passed_on = terms_in(&callee.body).all(|term| match &term.kind {
            TermKind::Call(next) if next.recursive => {
                next.process == call.process
                    && matches!(next.arguments[index].kind, ExprKind::Variable(same) if same.index() == index)
            }
            _ => true,
        });
        let is_rebound = facts.binds(&callee.body).iter().any(|bound| bound.index() == index);
        loaded.evaluate(argument).ok().filter(|_| is_passed_on && !is_rebound)
    };
    (0..callee.variables.len()).map(value).collect()
}
