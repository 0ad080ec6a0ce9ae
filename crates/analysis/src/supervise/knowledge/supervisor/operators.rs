//! Runs one operator: a program, a call on a mission, or the steps of a complex one.

use std::cell::Cell;

use toml::Spanned;
use vipars_engine::{Error, Verdict};
use vipars_load::Mission;

use super::{Supervisor, Target, assess_built_in, facts_of};
use crate::supervise::design::unless_interrupted;
use crate::supervise::expression::{Facts, Undefined};
use crate::supervise::knowledge::RuleKind::Choice;
use crate::supervise::knowledge::format::{
    CRASHED, Goal, INCOMPLETE, MissionCall, Operator, STEP_FAILED, UNMET,
};
use crate::supervise::knowledge::program::BuiltInAssessment;
use crate::supervise::knowledge::template::words;
use crate::supervise::knowledge::{Attempt, Decision, Pursuit, missions, program};

/// A program's time limit in seconds, unless its operator has a `time_limit`.
const DEFAULT_TIME_LIMIT: f64 = 60.0;

impl<'a> Supervisor<'a> {
    /// Runs an operator, and says whether it gave a complete result to evaluate. The results of a complex
    /// operator's steps are added to `facts`.
    pub(super) fn run(
        &mut self,
        target: &Target,
        operator: &'a Operator,
        facts: &mut Facts,
        attempt: &mut Attempt,
    ) -> Result<bool, Error> {
        self.options.report("supervising", 0, 1)?;
        self.tries_left -= 1;
        let result = match operator.calls().next() {
            Some((kind, call)) => self.call(kind, call, target.goal, facts, attempt)?,
            None if operator.program.is_some() => self.execute(operator, facts, attempt)?,
            None => Ok(Some(self.take_steps(target, operator, facts, attempt)?)),
        };
        let result = match result {
            Ok(result) => result,
            Err(assessment) => {
                assess_built_in(attempt, assessment);
                return Ok(false);
            }
        };
        let (mut known, mut missing) = (facts.clone(), Vec::new());
        known.insert("result".into(), result.clone().into());
        for name in target.goal.output_names() {
            let mapped = operator.outputs.get(name).map(|data| self.fill(data, &known)).transpose()?;
            let mapped = mapped.filter(|value| !value.is_null() || operator.program.is_none());
            match mapped.or_else(|| result.as_ref()?.get(name).cloned()) {
                Some(value) => drop(attempt.outputs.insert(name.into(), value)),
                None => missing.push(name),
            }
        }
        let step_failed = attempt.assessments.iter().any(|it| it == STEP_FAILED);
        if !missing.is_empty() && !step_failed {
            let because = match result {
                Some(_) => format!("its result has no `{}`", missing.join("`, `")),
                None => "it printed no JSON object".into(),
            };
            assess_built_in(attempt, (INCOMPLETE, because));
        }
        Ok(missing.is_empty() && !step_failed)
    }

    /// Runs an operator's program. The inner error is a failed try, which rules can act on.
    fn execute(
        &self,
        operator: &Operator,
        facts: &Facts,
        attempt: &mut Attempt,
    ) -> Result<Result<Option<Facts>, BuiltInAssessment>, Error> {
        for (place, word) in
            operator.program.iter().flat_map(|list| list.get_ref().iter().map(move |word| (list, word)))
        {
            match word.fill(facts, false) {
                Ok(value) => attempt.command.extend(words(&value)),
                Err(cause @ Undefined::Absent(_)) => {
                    return Ok(Err((CRASHED, format!("it cannot be started: {cause}"))));
                }
                Err(cause) => return Err(self.error(place, cause)),
            }
        }
        let seconds = operator.time_limit.as_ref().map_or(DEFAULT_TIME_LIMIT, |limit| limit.get_ref().0);
        let codes = operator.exit_codes.as_ref().map_or(&[0][..], |codes| codes.get_ref());
        let interrupted = Cell::new(None);
        let goes_on = || {
            self.options.report("running", 0, 1).inspect_err(|&cause| interrupted.set(Some(cause))).is_ok()
        };
        let result = program::run(&attempt.command, seconds, codes, goes_on);
        interrupted.get().map_or(Ok(result), |cause| Err(cause.into()))
    }

    /// Runs `check`, `verify` or `tune`. An error in the original mission ends the whole request. An error that
    /// appears only with the design applied is a failed try, assessed as `crashed`.
    fn call(
        &self,
        kind: &str,
        call: &MissionCall,
        goal: &Goal,
        facts: &Facts,
        attempt: &mut Attempt,
    ) -> Result<Result<Option<Facts>, BuiltInAssessment>, Error> {
        let inherited = goal.all_inputs().filter(|name| missions::INPUT_KEYS.contains(name));
        let mut keys: Facts = inherited.map(|name| (name.into(), facts.get(name).cloned().into())).collect();
        for (key, data) in call.iter() {
            keys.insert(key.into(), self.fill(data, facts)?);
        }
        let base = missions::inputs(&keys)?;
        let original = Mission::load(&base)?;
        if kind == "check" {
            original.check()?;
        }
        let finding = match unless_interrupted(missions::run(kind, &keys, &base, &original, self.options))? {
            Ok(finding) => finding,
            Err(error) => return Ok(Err((CRASHED, error.messages().join("; ")))),
        };
        if let Some(verification) = finding.verification {
            let unmet = verification.criteria.iter().filter_map(|criterion| {
                let verdict = criterion.verdict.filter(|verdict| *verdict != Verdict::Met)?;
                Some(format!("`{}` is {}", criterion.name, verdict.as_str()))
            });
            if let unmet @ [_, ..] = &unmet.collect::<Vec<_>>()[..] {
                assess_built_in(attempt, (UNMET, unmet.join(", ")));
            }
            (attempt.settings, attempt.verification, attempt.mission) =
                (Some(finding.settings), Some(verification), Some(base));
        }
        Ok(Ok(Some(finding.result)))
    }

    /// Pursues the goals of a complex operator's steps in order, and gives their outputs. Where two steps have an
    /// output of the same name, the later one wins.
    fn take_steps(
        &mut self,
        target: &Target,
        operator: &'a Operator,
        facts: &mut Facts,
        attempt: &mut Attempt,
    ) -> Result<Facts, Error> {
        let mut outputs = Facts::new();
        for step in &operator.step {
            let (name, goal_name) = (step.name().get_ref(), step.goal.get_ref());
            let Some(goal) = self.base.file.goal.get(goal_name) else { continue };
            if let Some(condition) = &step.condition
                && !condition.get_ref().holds(facts).map_err(|cause| self.error(condition, cause))?
            {
                let because = format!("`{}` does not hold", condition.get_ref().text);
                attempt.decisions.push(Decision::built_in(Choice, format!("skip the step {name}"), because));
                continue;
            }
            // If a step leaves out an input, it inherits the parent's value of the same name. An input that has a
            // default is inherited only from the inputs of the parent's goal.
            let is_inherited = |input: &&str| {
                goal.inputs.iter().any(|it| it.get_ref() == input)
                    || target.goal.all_inputs().any(|it| it == *input)
            };
            let inherited = goal.all_inputs().filter(is_inherited);
            let mut inputs: Facts =
                inherited.filter_map(|input| Some((input.into(), facts.get(input)?.clone()))).collect();
            for (input, data) in step.inputs.iter() {
                inputs.insert(input.into(), self.fill(data, facts)?);
            }
            let path = format!("{}/{}/{name}", target.path, attempt.operator);
            let require = step.require.as_ref().map(Spanned::get_ref);
            let pursuit = self.pursue(&Target { name: goal_name, goal, require, path }, inputs)?;
            let mut known = facts_of(goal, pursuit.best.map(|best| &pursuit.tries[best]));
            known.insert("succeeded".into(), pursuit.succeeded.into());
            facts.insert(name.clone(), known.into());
            outputs.extend(pursuit.outputs.clone());
            let has_failed = !pursuit.succeeded && !step.may_fail;
            attempt.steps.push(Pursuit { step: Some(name.clone()), ..pursuit });
            if has_failed {
                assess_built_in(attempt, (STEP_FAILED, format!("the step {name} did not reach its goal")));
                break;
            }
        }
        Ok(outputs)
    }
}
