//! Sensitivities as text.

use indexmap::IndexSet;
use vipars_analysis::review::{CriterionSensitivity, Effect, Influence, Sensitivity};
use vipars_base::format::significant;

use super::words::{counted, headed_table, probability};

/// More params than this are left to the JSON.
pub(super) const MOST_SHOWN: usize = 10;

fn signed(change: f64) -> String {
    format!("{:+.4}", (change * 1e4).round() / 1e4 + 0.0)
}

fn change(effect: &Effect) -> String {
    let margin = (effect.upper - effect.lower) / 2.0;
    signed(effect.change) + &if margin > 0.0 { format!(" ± {margin:.4}") } else { String::new() }
}

/// How many params have no significant effect, and the largest effect that any of their intervals allows.
pub(super) fn unclear(criterion: &CriterionSensitivity) -> (usize, f64) {
    let others = || criterion.parameters.iter().filter(|param| !param.is_clear());
    let effects = others().flat_map(Influence::effects);
    (others().count(), effects.map(|effect| effect.upper.max(-effect.lower)).fold(0.0, f64::max))
}

/// A sentence on the params that were not moved by the step, because they stay whole.
pub(super) fn exceptions(sensitivity: &Sensitivity) -> String {
    let params = sensitivity.criteria.iter().flat_map(|criterion| &criterion.parameters);
    let steps = params.filter_map(|param| Some((&param.name, param.step()?)));
    let others = steps.filter(|(_, step)| (step - sensitivity.step).abs() > 1e-9);
    let others: IndexSet<_> =
        others.map(|(name, step)| format!("`{name}` by {}%", significant(100.0 * step, 3))).collect();
    match others.is_empty() {
        true => String::new(),
        false => format!(
            " A whole number without a unit stays whole, which moves {}.",
            Vec::from_iter(others).join(", ")
        ),
    }
}

fn criterion(criterion: &CriterionSensitivity) -> String {
    let clear: Vec<_> = criterion.parameters.iter().filter(|param| param.is_clear()).collect();
    let mut text = format!("What moves `{}`\n", criterion.name);
    if !clear.is_empty() {
        let head = ["param", "value", "lowered to", "change", "raised to", "change"];
        let rows = clear.iter().take(MOST_SHOWN).map(|param| {
            let sides = [&param.down, &param.up].into_iter().flat_map(|effect| match effect {
                Some(effect) => [param.show(&effect.value), change(effect)],
                None => ["-".into(), "-".into()],
            });
            [param.name.clone(), param.show(&param.value)].into_iter().chain(sides).collect()
        });
        text += &headed_table(head, rows, "  ");
    }
    if clear.len() > MOST_SHOWN {
        text += &format!("  --json has {} with a smaller effect.\n", clear.len() - MOST_SHOWN);
    }
    if let (count @ 1.., most) = unclear(criterion) {
        let params = counted(count, "param has", "params have");
        text += &format!("  {params} no clear effect: at most {}.\n", significant(most, 2));
    }
    if let Some(finer) = &criterion.half_tick {
        let verdict = finer.verdict.map(|verdict| format!(", {}", verdict.as_str())).unwrap_or_default();
        let judgement = if finer.effect.is_clear() { "the tick matters" } else { "no clear effect" };
        let (p, change) = (probability(finer.probability), change(&finer.effect));
        text += &format!("  With half the tick: {p}{verdict} ({change}: {judgement}).\n");
    }
    text
}

/// What `--sensitivity` adds to the text of `vipars verify`.
pub fn text(sensitivity: &Sensitivity) -> String {
    let mut parts: Vec<_> = sensitivity.criteria.iter().map(criterion).collect();
    let how = match sensitivity.runs {
        Some(runs) => format!("on the same {}", counted(runs, "run", "runs")),
        None => "by the filter".into(),
    };
    let mut method = format!(
        "Each param was moved alone, {how}. The step is {}%.",
        significant(100.0 * sensitivity.step, 6)
    );
    method += &exceptions(sensitivity);
    if !sensitivity.skipped.is_empty() {
        let settings: Vec<_> = sensitivity.skipped.iter().map(|skipped| skipped.setting.as_str()).collect();
        method += &format!(" The model refuses {}.", settings.join(", "));
    }
    parts.push(method);
    parts.join("\n")
}
