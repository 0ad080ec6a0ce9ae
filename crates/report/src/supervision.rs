//! The result of `supervise` as text: every try, with the decisions that led to it and its evaluation.

use serde_json::{Map, Value};
use vipars_analysis::supervise::design::{apply, settings_text, written};
use vipars_analysis::supervise::{Attempt, Decision, Pursuit, RuleKind, Supervision};

use super::tuning::{verify_command, words};
use super::verification::{self, estimate};
use super::words::{counted, percent};

/// Longer values are left to the JSON.
const WIDEST: usize = 60;

/// What `vipars supervise` prints.
pub fn text(result: &Supervision) -> String {
    let mut lines = Vec::new();
    for (index, item) in result.items.iter().enumerate() {
        let number = if result.items.len() > 1 { format!("Item {}: goal", index + 1) } else { "Goal".into() };
        lines.push(format!("{number} {}{}", item.goal, with(&item.inputs)));
        pursuit(item, "  ", &mut lines);
        lines.push(String::new());
        conclusion(item, &mut lines);
        lines.push(String::new());
    }
    // The text includes the output of external programs, whose control characters must not reach the terminal.
    lines.join("\n").replace(|character: char| character.is_control() && character != '\n', " ")
}

/// Data as `name = value` pairs, without the values that are empty or long.
fn brief(data: &Map<String, Value>) -> String {
    let is_short = |value: &Value| {
        !value.is_null() && !["[]", "{}"].contains(&&*written(value)) && written(value).len() <= WIDEST
    };
    settings_text(&data.clone().into_iter().filter(|entry| is_short(&entry.1)).collect())
}

/// The clause ` with name = value, …`, or nothing if there is no value to show.
fn with(data: &Map<String, Value>) -> String {
    Some(brief(data)).filter(|text| !text.is_empty()).map(|text| format!(" with {text}")).unwrap_or_default()
}

fn decision(decision: &Decision, indent: &str) -> String {
    let verb = match decision.kind {
        RuleKind::Choice => "choice",
        RuleKind::Initialisation => "initialisation",
        RuleKind::Evaluation => "evaluation",
        RuleKind::Adjustment => "adjustment",
    };
    let rule = decision.rule.as_ref().map(|rule| format!("rule {rule}"));
    let reasons: Vec<_> = rule.into_iter().chain(decision.because.clone()).collect();
    format!("{indent}{verb}: {} ({})", decision.action, reasons.join(": "))
}

/// Adds the lines for each try of a goal, with the steps of complex operators indented below it.
fn pursuit(goal: &Pursuit, indent: &str, lines: &mut Vec<String>) {
    let inner = format!("{indent}  ");
    for (index, attempt) in goal.tries.iter().enumerate() {
        let (after, before): (Vec<_>, _) =
            attempt.decisions.iter().partition(|it| it.kind == RuleKind::Evaluation);
        lines.extend(before.iter().map(|it| decision(it, indent)));
        lines.push(format!("{indent}try {}: {}{}", index + 1, attempt.operator, with(&attempt.parameters)));
        for step in &attempt.steps {
            let name =
                step.step.as_ref().filter(|name| **name != step.goal).map(|name| format!("step {name}, "));
            lines.push(format!("{inner}{}goal {}", name.unwrap_or_default(), step.goal));
            pursuit(step, &format!("{inner}  "), lines);
        }
        let result = outcome(attempt);
        lines.extend((!result.is_empty()).then(|| format!("{inner}result: {result}")));
        lines.extend(after.iter().map(|it| decision(it, &inner)));
        lines.extend(attempt.assessments.is_empty().then(|| format!("{inner}accepted")));
    }
    lines.extend(goal.decisions.iter().map(|it| decision(it, indent)));
}

/// A try's result on one line: the probabilities and the causes of bad runs if it verified a mission, and otherwise
/// its outputs.
fn outcome(attempt: &Attempt) -> String {
    let Some(result) = &attempt.verification else {
        return if attempt.steps.is_empty() { brief(&attempt.outputs) } else { String::new() };
    };
    let criteria =
        result.criteria.iter().filter(|criterion| criterion.threshold.is_some() || result.verdict.is_none());
    let criteria: Vec<_> =
        criteria.map(|criterion| format!("{} {}", criterion.name, estimate(criterion))).collect();
    let found = attempt.settings.iter().flatten().filter(|(name, _)| !attempt.parameters.contains_key(*name));
    let found = with(&found.map(|(name, value)| (name.clone(), value.clone())).collect());
    let why = attempt.outputs.get("why").and_then(Value::as_object).into_iter().flatten();
    let why = why.filter_map(|(kind, share)| {
        share
            .as_f64()
            .filter(|share| *share > 0.0 && kind != "drift")
            .map(|share| format!("{} {kind}", percent(share)))
    });
    let why = why.reduce(|all, next| all + ", " + &next).map(|why| format!("; bad runs: {why}"));
    format!("{}{found}{}", criteria.join(", "), why.unwrap_or_default())
}

/// Adds the lines that say whether the goal was reached, with the best result and how to verify it.
fn conclusion(item: &Pursuit, lines: &mut Vec<String>) {
    let tries = counted(item.count_tries(), "try", "tries");
    let best = item.best.map(|best| &item.tries[best]);
    let design = item
        .design()
        .and_then(|it| Some((it.settings.as_ref()?, it.verification.as_ref()?, it.mission.as_ref()?)));
    let what = match (design, best) {
        (Some((changes, ..)), _) if changes.is_empty() => "the mission as it stands".into(),
        (Some((changes, ..)), _) => settings_text(changes),
        (None, Some(best)) => {
            let outputs = Some(brief(&best.outputs)).filter(|text| !text.is_empty());
            let outputs = outputs.map(|text| format!(", which gave {text}")).unwrap_or_default();
            format!("{}{}{outputs}", best.operator, with(&best.parameters))
        }
        (None, None) => "nothing".into(),
    };
    lines.push(match item.succeeded {
        true => format!("Succeeded after {tries}: {what}."),
        false => {
            format!("The goal {} was not reached in {tries}. The best that was found: {what}.", item.goal)
        }
    });
    if let Some((changes, result, mission)) = design {
        let inputs = apply(mission, changes);
        let report = verification::text(result, &words(&inputs, false));
        lines.push(format!("\n{report}To verify the design:\n  {}", verify_command(&inputs)));
    }
}
