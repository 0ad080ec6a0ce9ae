//! The supervisor's loop: choose an operator, initialise it, run it, evaluate the result, and then adjust its
//! parameters or choose another.
//!
//! The loop always ends. An operator is chosen at most once for a request, never runs with the same parameters
//! twice, and has a limit on its tries. The check has made sure that goals form no cycle.

mod operators;

use std::fmt::Display;
use std::path::Path;

use indexmap::IndexMap;
use rustc_hash::FxHashMap;
use serde_json::Value;
use toml::Spanned;
use vipars_engine::{Error, Options};

use super::format::{Data, Goal, INCOMPLETE, Method, Operator, Rule, Table, UNMET, names};
use super::parameters::{self, ParameterState};
use super::program::BuiltInAssessment;
use super::record::RuleKind::{Adjustment, Choice, Evaluation, Initialisation};
use super::{Attempt, Decision, KnowledgeBase, Pursuit, Request, RuleKind, Supervision, error_at, span};
use crate::supervise::design::{settings_text, written};
use crate::supervise::expression::{Expression, Facts, Undefined};

/// The most tries of an operator that has no `max_tries`.
const DEFAULT_TRIES: usize = 20;

pub(super) fn supervise(
    base: &KnowledgeBase,
    request: &Request,
    options: &Options,
) -> Result<Supervision, Error> {
    let task = base.task(request)?;
    let folder = Path::new(&base.text.source().name).parent().filter(|folder| folder.is_dir());
    let folder = folder.unwrap_or(Path::new(".")).display().to_string();
    let globals =
        Facts::from_iter([("context".into(), task.context.into()), ("folder".into(), folder.into())]);
    let mut supervisor = Supervisor { base, options, globals, memory: FxHashMap::default(), tries_left: 0 };
    let mut items = Vec::new();
    for inputs in task.items {
        supervisor.tries_left = request.max_tries;
        let (name, goal, require) = (request.goal.as_str(), task.goal, task.require.as_ref());
        items.push(supervisor.pursue(&Target { name, goal, require, path: String::new() }, inputs)?);
    }
    Ok(Supervision { succeeded: items.iter().all(|item| item.succeeded), items })
}

/// A goal to pursue, for the user's request or for a step of a complex operator.
struct Target<'a> {
    name: &'a str,
    goal: &'a Goal,
    /// A condition that the outputs must meet, beyond the goal's own rules.
    require: Option<&'a Expression>,
    /// The operators and steps that lead here. It is the key of [`Supervisor::memory`].
    path: String,
}

struct Supervisor<'a> {
    base: &'a KnowledgeBase,
    options: &'a Options,
    /// The names that every rule can read: `context` and `folder`.
    globals: Facts,
    /// The operator and the parameters that were last accepted for each [`Target::path`]. The next item of a
    /// sequence starts from them.
    memory: FxHashMap<String, (String, Facts)>,
    tries_left: usize,
}

/// The parameters of the operator that is being tried.
type States<'a> = IndexMap<&'a str, ParameterState>;

fn values(states: &States) -> Facts {
    states.iter().map(|(name, state)| (name.to_string(), state.value.clone())).collect()
}

/// What rules can read about a try: its outputs, and whether it has each assessment. Without a try, the outputs are
/// null and the assessments false.
fn facts_of(goal: &Goal, attempt: Option<&Attempt>) -> Facts {
    let output = |name| attempt.and_then(|attempt| attempt.outputs.get(name)).cloned().into();
    let has = |name| attempt.is_some_and(|attempt| attempt.assessments.iter().any(|it| it == name));
    let outputs = goal.output_names().map(|name| (name.into(), output(name)));
    outputs.chain(goal.assessments().map(|name| (name.into(), has(name).into()))).collect()
}

/// Records that something is wrong with a try, and the decision that found it.
fn assess(attempt: &mut Attempt, assessment: &str, decision: Decision) {
    if attempt.assessments.iter().all(|known| known != assessment) {
        attempt.assessments.push(assessment.into());
    }
    attempt.decisions.push(decision);
}

fn assess_built_in(attempt: &mut Attempt, (assessment, because): BuiltInAssessment) {
    assess(attempt, assessment, Decision::built_in(Evaluation, assessment, because));
}

impl<'a> Supervisor<'a> {
    fn error<T>(&self, place: &Spanned<T>, cause: impl Display) -> Error {
        self.base.text.error(error_at(place, cause.to_string()))
    }

    /// Evaluates the expressions in some data. One that reads a name without a value gives null.
    fn fill(&self, data: &Data, facts: &Facts) -> Result<Value, Error> {
        data.get_ref().fill(facts, true).map_err(|cause| self.error(data, cause))
    }

    /// The record of a decision that a rule made.
    fn decision(&self, kind: RuleKind, rule: &Spanned<impl Rule>, action: impl Into<String>) -> Decision {
        let place = self.base.text.sources.place(span(rule.span()));
        let (rule, line) = (rule.get_ref(), place.rsplit(':').nth(1).unwrap_or_default());
        let condition = rule.condition().map(|condition| &condition.get_ref().text);
        let name = rule.name().cloned().unwrap_or_else(|| format!("at line {line}"));
        let because = rule.because().or(condition).cloned();
        Decision { kind, action: action.into(), rule: Some(name), place: Some(place), because }
    }

    /// Whether a rule's condition holds. The inner error says that it reads a name that has no value yet, and the
    /// outer one that the condition is faulty.
    fn test(&self, rule: &impl Rule, facts: &Facts) -> Result<Result<bool, Undefined>, Error> {
        let Some(condition) = rule.condition() else { return Ok(Ok(true)) };
        match condition.get_ref().holds(facts) {
            Err(cause @ Undefined::Invalid(_)) => Err(self.error(condition, cause)),
            truth => Ok(truth),
        }
    }

    /// Whether a rule fires. One that reads a name without a value does not, and the log says that it was passed
    /// over.
    fn fires(
        &self,
        kind: RuleKind,
        rule: &Spanned<impl Rule>,
        facts: &Facts,
        log: &mut Vec<Decision>,
    ) -> Result<bool, Error> {
        Ok(self.test(rule.get_ref(), facts)?.unwrap_or_else(|cause| {
            let decision = self.decision(kind, rule, "passed over");
            log.push(Decision { because: Some(cause.to_string()), ..decision });
            false
        }))
    }

    /// Tries operators for a goal until a result is accepted, or no operator or try is left.
    fn pursue(&mut self, target: &Target<'_>, inputs: Facts) -> Result<Pursuit, Error> {
        let (goal, mut facts) = (target.goal, self.globals.clone());
        facts.extend(goal.defaults.iter().map(|(name, value)| (name.into(), value.clone())));
        facts.extend(inputs.clone().into_iter().filter(|input| !input.1.is_null()));
        facts.extend(facts_of(goal, None));
        facts.insert("best".into(), facts_of(goal, None).into());
        let (step, best, outputs, tries, decisions) = Default::default();
        let (name, succeeded) = (target.name.into(), false);
        let mut pursuit = Pursuit { goal: name, step, inputs, succeeded, best, outputs, tries, decisions };
        let mut untried = self.base.file.operators_for(target.name);
        let mut best_rank = None;
        while !pursuit.succeeded && self.has_tries(&mut pursuit.decisions) {
            let Some((name, operator)) = self.choose(target, &mut untried, &facts, &mut pursuit.decisions)?
            else {
                break;
            };
            let mut states = self.initialise(target, name, operator, &facts, &mut pursuit.decisions)?;
            let mut tried = Vec::new();
            loop {
                let mut known = facts.clone();
                known.extend(values(&states));
                tried.push(values(&states));
                let parameters =
                    values(&states).into_iter().filter(|parameter| !parameter.1.is_null()).collect();
                let decisions = std::mem::take(&mut pursuit.decisions);
                let mut attempt =
                    Attempt { operator: name.into(), parameters, decisions, ..Attempt::default() };
                let has_result = self.run(target, operator, &mut known, &mut attempt)?;
                known.extend(facts_of(goal, Some(&attempt)));
                if has_result {
                    self.evaluate(target, &known, &mut attempt)?;
                }
                pursuit.succeeded = attempt.assessments.is_empty();
                let rank = Some(self.rank(goal, &known, &attempt, has_result)?);
                // Without a score, the later of two equally ranked tries counts as the better, since it has been
                // adjusted further.
                if rank > best_rank || (rank == best_rank && goal.score.is_none()) {
                    (best_rank, pursuit.best, pursuit.outputs) =
                        (rank, Some(pursuit.tries.len()), attempt.outputs.clone());
                    facts.insert("best".into(), facts_of(goal, Some(&attempt)).into());
                }
                facts.extend(facts_of(goal, Some(&attempt)));
                known.extend(facts.clone());
                pursuit.tries.push(attempt);
                if pursuit.succeeded {
                    self.memory.insert(target.path.clone(), (name.into(), values(&states)));
                    break;
                } else if self.tries_left == 0 {
                    break;
                } else if let Some(why) =
                    self.adjust(operator, &mut states, &known, &tried, &mut pursuit.decisions)?
                {
                    pursuit.decisions.push(Decision::built_in(
                        Adjustment,
                        format!("{name} is exhausted"),
                        why,
                    ));
                    break;
                }
            }
        }
        Ok(pursuit)
    }

    /// Whether the request has tries left. If not, the log says that it gives up.
    fn has_tries(&self, log: &mut Vec<Decision>) -> bool {
        if self.tries_left == 0 {
            log.push(Decision::built_in(Choice, "give up", "the request has had all its tries"));
        }
        self.tries_left > 0
    }

    /// The key by which tries are ranked, with greater being better. It compares in turn whether a try was
    /// accepted, whether it has a result, the goal's score, and how few assessments it has.
    fn rank(
        &self,
        goal: &Goal,
        facts: &Facts,
        attempt: &Attempt,
        has_result: bool,
    ) -> Result<(bool, bool, Option<f64>, i64), Error> {
        let score = goal.score.as_ref().map_or(Ok(None), |score| match score.get_ref().number(facts) {
            Err(cause @ Undefined::Invalid(_)) => Err(self.error(score, cause)),
            value => Ok(value.ok()),
        })?;
        Ok((attempt.assessments.is_empty(), has_result, score, -(attempt.assessments.len() as i64)))
    }

    /// Removes the next operator to try from `untried`. Of those that no rule rejects, it takes the one that worked
    /// last time, or else the one that a rule prefers, or else the first. The rules are evaluated anew each time,
    /// since they can read what went wrong in the last try.
    fn choose(
        &self,
        target: &Target,
        untried: &mut Vec<(&'a str, &'a Operator)>,
        facts: &Facts,
        log: &mut Vec<Decision>,
    ) -> Result<Option<(&'a str, &'a Operator)>, Error> {
        let mut fired = Vec::new();
        for rule in target.goal.choice.iter().filter(|_| !untried.is_empty()) {
            // Before the first try, a rule about results has nothing to read. That is expected, so it is not
            // logged.
            let is_first = self.base.file.operators_for(target.name).len() == untried.len();
            let reads_results = |path: &str| {
                target.goal.output_names().chain(["best"]).any(|it| path.split('.').next() == Some(it))
            };
            let is_early = is_first
                && rule.get_ref().condition().is_some_and(|it| it.get_ref().paths().any(reads_results));
            let log = if is_early { &mut Vec::new() } else { &mut *log };
            fired.extend(self.fires(Choice, rule, facts, log)?.then_some(rule));
        }
        let mut allowed = untried.clone();
        allowed.retain(|(name, operator)| {
            let veto = fired.iter().find(|rule| operator.is_among(name, names(&rule.get_ref().reject)));
            log.extend(veto.map(|rule| self.decision(Choice, rule, format!("not {name}"))));
            veto.is_none()
        });
        let remembered =
            self.memory.get(&target.path).and_then(|last| allowed.iter().find(|it| it.0 == last.0));
        let remembered =
            remembered.map(|it| (it, Decision::built_in(Choice, it.0, "it worked the last time")));
        let preferred = fired.iter().find_map(|rule| {
            let it = allowed.iter().find(|it| it.1.is_among(it.0, names(&rule.get_ref().prefer)))?;
            Some((it, self.decision(Choice, rule, it.0)))
        });
        let because =
            if allowed.len() == 1 { "there is no other" } else { "it is the next in the knowledge base" };
        let next = allowed.first().map(|it| (it, Decision::built_in(Choice, it.0, because)));
        let Some((&chosen, decision)) = remembered.or(preferred).or(next) else {
            log.push(Decision::built_in(Choice, "give up", "no operator is left"));
            return Ok(None);
        };
        log.push(decision);
        untried.retain(|other| other.0 != chosen.0);
        Ok(Some(chosen))
    }

    /// An operator's first parameters. The defaults are overridden by the initialisation rules, and those by the
    /// values that worked last time.
    fn initialise(
        &self,
        target: &Target,
        name: &str,
        operator: &'a Operator,
        facts: &Facts,
        log: &mut Vec<Decision>,
    ) -> Result<States<'a>, Error> {
        let (mut states, mut facts) = (States::new(), facts.clone());
        for (name, parameter) in operator.parameter.iter() {
            let range = parameter.range.as_ref().map(|range| {
                parameters::range(name, &self.fill(range, &facts)?, parameter.whole)
                    .map_err(|cause| self.error(range, cause))
            });
            let range = range.transpose()?;
            let mut state = ParameterState::new(range.flatten(), parameter.whole);
            if let Some(default) = parameter.default.as_ref().filter(|_| range != Some(None)) {
                state.set(self.fill(default, &facts)?).map_err(|cause| self.error(default, cause))?;
            }
            facts.insert(name.into(), state.value.clone());
            states.insert(name, state);
        }
        let mut decisions = Vec::new();
        for rule in &operator.initialisation {
            if self.fires(Initialisation, rule, &facts, &mut decisions)? {
                let changes = self.set(&rule.get_ref().set, &mut states, &facts, &[])?;
                if !changes.is_empty() {
                    decisions.push(self.decision(Initialisation, rule, settings_text(&changes)));
                }
                facts.extend(changes);
            }
        }
        if let Some((_, last)) = self.memory.get(&target.path).filter(|last| last.0 == name) {
            let mut kept = Facts::new();
            for (name, state) in
                states.iter_mut().filter(|(name, state)| !state.value.is_null() && !last[**name].is_null())
            {
                kept.extend(state.set(last[*name].clone()).map(|()| (name.to_string(), state.value.clone())));
            }
            if !kept.is_empty() {
                decisions = vec![Decision::built_in(
                    Initialisation,
                    settings_text(&kept),
                    "that worked the last time",
                )];
            }
        }
        log.extend(decisions);
        Ok(states)
    }

    /// Sets the parameters that are not `fixed`, and gives their new values.
    fn set(
        &self,
        settings: &Table<Data>,
        states: &mut States,
        facts: &Facts,
        fixed: &[String],
    ) -> Result<Facts, Error> {
        let mut changes = Facts::new();
        for (name, data) in settings.iter().filter(|setting| fixed.iter().all(|name| name != setting.0)) {
            let (value, state) = (self.fill(data, facts)?, &mut states[name]);
            if !value.is_null() {
                state.set(value).map_err(|cause| self.error(data, cause))?;
                changes.insert(name.into(), state.value.clone());
            }
        }
        Ok(changes)
    }

    /// Applies the adjustment rules after a try that was not accepted. Every rule whose condition holds acts, but a
    /// parameter is moved only by the first rule that changes it. If the operator is exhausted, it gives the
    /// reason.
    fn adjust(
        &self,
        operator: &Operator,
        states: &mut States,
        facts: &Facts,
        tried: &[Facts],
        log: &mut Vec<Decision>,
    ) -> Result<Option<String>, Error> {
        if operator.adjustment.is_empty() {
            return Ok(Some("it has no adjustment rules".into()));
        } else if tried.len() >= operator.max_tries.as_ref().map_or(DEFAULT_TRIES, |tries| *tries.get_ref()) {
            return Ok(Some(format!("it has reached its limit of tries, {}", tried.len())));
        }
        let (mut moved, mut any_fired, before) = (Vec::new(), false, values(states));
        for place in &operator.adjustment {
            if !self.fires(Adjustment, place, facts, log)? {
                continue;
            }
            let (rule, mut actions) = (place.get_ref(), Vec::new());
            any_fired = true;
            rule.set.iter().try_for_each(|settings| self.set(settings, states, facts, &moved).map(drop))?;
            for (up, list) in [(true, &rule.increase), (false, &rule.decrease)] {
                for name in
                    names(list).iter().filter(|name| !moved.contains(name) && !before[*name].is_null())
                {
                    let method = rule.by.or(operator.parameter.get(name).and_then(|parameter| parameter.by));
                    let state = &mut states[name.as_str()];
                    state
                        .adjust(up, method.unwrap_or(Method::Bisection))
                        .map_err(|cause| self.error(place, format!("cannot adjust `{name}`: {cause}")))?;
                    let way = if up { "higher" } else { "lower" };
                    actions.extend((state.value == before[name]).then(|| format!("{name} can go no {way}")));
                }
            }
            for (name, state) in states.iter() {
                if state.value != before[*name] && moved.iter().all(|moved| moved != name) {
                    let old = Some(&before[*name]).filter(|old| !old.is_null());
                    let old = old.map(|old| format!(" from {}", written(old))).unwrap_or_default();
                    actions.push(format!("{name}{old} to {}", written(&state.value)));
                    moved.push(name.to_string());
                }
            }
            log.extend((!actions.is_empty()).then(|| self.decision(Adjustment, place, actions.join(", "))));
        }
        let why = match (any_fired, moved.is_empty()) {
            (false, _) => "no adjustment rule applies",
            (_, true) => "the rules that apply can change nothing",
            _ if tried.contains(&values(states)) => "it has had these parameters before",
            _ => return Ok(None),
        };
        Ok(Some(why.into()))
    }

    /// Applies the evaluation rules and the request's own condition. If one of them reads an output that has no
    /// value, the try is assessed as `incomplete`, so it is not accepted.
    fn evaluate(&self, target: &Target, facts: &Facts, attempt: &mut Attempt) -> Result<(), Error> {
        for rule in &target.goal.evaluation {
            let assessment = rule.get_ref().assess.get_ref();
            match self.test(rule.get_ref(), facts)? {
                Ok(true) => assess(attempt, assessment, self.decision(Evaluation, rule, assessment)),
                Ok(false) => {}
                Err(cause) => {
                    let decision = self.decision(Evaluation, rule, INCOMPLETE);
                    assess(attempt, INCOMPLETE, Decision { because: Some(cause.to_string()), ..decision });
                }
            }
        }
        let Some(require) = target.require else { return Ok(()) };
        match require.holds(facts) {
            Ok(true) => {}
            Ok(false) => assess_built_in(attempt, (UNMET, format!("the request requires {}", require.text))),
            Err(cause @ Undefined::Absent(_)) => assess_built_in(attempt, (INCOMPLETE, cause.to_string())),
            Err(cause) => return Err(Error::new(format!("cannot decide `{}`: {cause}", require.text))),
        }
        Ok(())
    }
}
