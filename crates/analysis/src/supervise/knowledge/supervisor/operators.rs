//! Runs one operator: a program, a call on a mission, or the steps of a complex one.

use toml::Spanned;
use vipars_engine::Error;
use vipars_load::Mission;

use super::{Supervisor, Want, suffer, verdicts};
use crate::supervise::design::unless_interrupted;
use crate::supervise::expression::{Facts, Undefined};
use crate::supervise::knowledge::RuleKind::Choice;
use crate::supervise::knowledge::format::{
    CRASHED, Goal, INCOMPLETE, MissionCall, Operator, STEP_FAILED, UNMET,
};
use crate::supervise::knowledge::program::Mishap;
use crate::supervise::knowledge::template::words;
use crate::supervise::knowledge::{Attempt, Decision, Pursuit, missions, program};

/// A program's time limit, unless it has its own.
const SECONDS: f64 = 60.0;

impl<'a> Supervisor<'a> {
    /// Runs an operator, and says whether there is a result to evaluate. The steps' results join the facts.
    pub(super) fn run(
        &mut self,
        want: &Want,
        operator: &'a Operator,
        facts: &mut Facts,
        attempt: &mut Attempt,
    ) -> Result<bool, Error> {
        self.options.report("supervising", 0, 1)?;
        self.tries_left -= 1;
        let calls = [("check", &operator.check), ("verify", &operator.verify), ("tune", &operator.tune)];
        let result = match calls.into_iter().find_map(|(kind, call)| Some((kind, call.as_ref()?))) {
            Some((kind, call)) => self.call(kind, call, want.goal, facts, attempt)?,
            None if operator.program.is_some() => self.execute(operator, facts, attempt)?,
            None => Ok(Some(self.take_steps(want, operator, facts, attempt)?)),
        };
        let result = match result {
            Ok(result) => result,
            Err(mishap) => {
                suffer(attempt, mishap);
                return Ok(false);
            }
        };
        let (mut known, mut missing) = (facts.clone(), Vec::new());
        known.insert("result".into(), result.clone().into());
        for name in want.goal.output_names() {
            let mapped = operator.outputs.get(name).map(|data| self.fill(data, &known)).transpose()?;
            match mapped
                .filter(|value| !value.is_null() || operator.program.is_none())
                .or_else(|| result.as_ref()?.get(name).cloned())
            {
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
            suffer(attempt, (INCOMPLETE, because));
        }
        Ok(missing.is_empty() && !step_failed)
    }

    fn execute(
        &self,
        operator: &Operator,
        facts: &Facts,
        attempt: &mut Attempt,
    ) -> Result<Result<Option<Facts>, Mishap>, Error> {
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
        let seconds = operator.time_limit.as_ref().map_or(SECONDS, |limit| limit.get_ref().0);
        let codes = operator.exit_codes.as_ref().map_or(&[0][..], |codes| codes.get_ref());
        let interrupted = std::cell::Cell::new(None);
        let goes_on = || {
            self.options.report("running", 0, 1).inspect_err(|&cause| interrupted.set(Some(cause))).is_ok()
        };
        let result = program::run(&attempt.command, seconds, codes, goes_on);
        interrupted.get().map_or(Ok(result), |cause| Err(cause.into()))
    }

    /// An error in the mission as it was given ends the request; one in a design is a crash.
    fn call(
        &self,
        kind: &str,
        call: &MissionCall,
        goal: &Goal,
        facts: &Facts,
        attempt: &mut Attempt,
    ) -> Result<Result<Option<Facts>, Mishap>, Error> {
        let inherited = goal.all_inputs().filter(|name| missions::QUESTION.contains(name));
        let mut keys: Facts = inherited.map(|name| (name.into(), facts.get(name).cloned().into())).collect();
        for (key, data) in call.iter() {
            keys.insert(key.into(), self.fill(data, facts)?);
        }
        let base = missions::inputs(&keys);
        let own = Mission::load(&base)?;
        if kind == "check" {
            own.check()?;
        }
        let finding = match unless_interrupted(missions::run(kind, &keys, &base, &own, self.options))? {
            Ok(finding) => finding,
            Err(error) => return Ok(Err((CRASHED, error.messages().join("; ")))),
        };
        if let Some(verification) = finding.verification {
            let unmet = verification.criteria.iter().filter_map(|criterion| {
                let verdict = criterion.verdict.filter(|verdict| *verdict != vipars_engine::Verdict::Met)?;
                Some(format!("`{}` is {}", criterion.name, verdict.as_str()))
            });
            if let unmet @ [_, ..] = &unmet.collect::<Vec<_>>()[..] {
                suffer(attempt, (UNMET, unmet.join(", ")));
            }
            (attempt.settings, attempt.verification, attempt.mission) =
                (Some(finding.settings), Some(verification), Some(base));
        }
        Ok(Ok(Some(finding.result)))
    }

    /// Makes a complex operator's requests in order, and gives their outputs, of which the later override the earlier.
    fn take_steps(
        &mut self,
        want: &Want,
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
                attempt.decisions.push(Decision::own(Choice, format!("skip the step {name}"), because));
                continue;
            }
            // An input that the step does not write is the parent's of the same name.
            let parents = |input: &&str| {
                goal.inputs.iter().any(|it| it.get_ref() == input)
                    || want.goal.all_inputs().any(|it| it == *input)
            };
            let inherited = goal
                .all_inputs()
                .filter(parents)
                .filter_map(|input| Some((input.into(), facts.get(input)?.clone())));
            let mut inputs: Facts = inherited.collect();
            for (input, data) in step.inputs.iter() {
                inputs.insert(input.into(), self.fill(data, facts)?);
            }
            let (path, require) = (
                format!("{}/{}/{name}", want.path, attempt.operator),
                step.require.as_ref().map(Spanned::get_ref),
            );
            let pursuit = self.pursue(&Want { name: goal_name, goal, require, path }, inputs)?;
            let mut known = verdicts(goal, pursuit.best.map(|best| &pursuit.tries[best]));
            known.insert("succeeded".into(), pursuit.succeeded.into());
            facts.insert(name.clone(), known.into());
            outputs.extend(pursuit.outputs.clone());
            let has_failed = !pursuit.succeeded && !step.may_fail;
            attempt.steps.push(Pursuit { step: Some(name.clone()), ..pursuit });
            if has_failed {
                suffer(attempt, (STEP_FAILED, format!("the step {name} did not reach its goal")));
                break;
            }
        }
        Ok(outputs)
    }
}
