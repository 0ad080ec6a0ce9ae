//! The primitive operators that work on a mission: `check`, `verify` and `tune`.

use std::path::PathBuf;

use serde_json::{Value, json};
use vipars_engine::{Engine, Error, Options, Verdict, Verification};
use vipars_load::{Inputs, Mission};

use super::diagnosis::diagnose;
use super::parameters::real;
use super::request::leaves;
use super::template::words;
use crate::supervise::axis::is_file;
use crate::supervise::design::{Settings, written};
use crate::supervise::expression::Facts;
use crate::supervise::tune::confirm;
use crate::supervise::{Axis, Objective, Tune, design};

/// A first look of this precision is enough to see that a design fails, and why.
const COARSE: f64 = 0.02;

/// The keys that, unless they are written, have the value of the goal's input of the same name.
pub(super) const QUESTION: [&str; 7] = ["mission", "env", "overlay", "nodes", "set", "criterion", "require"];

pub(super) fn keys(kind: &str) -> &'static [&'static str] {
    const ALL: [&str; 13] = [
        "mission",
        "env",
        "overlay",
        "nodes",
        "set",
        "criterion",
        "require",
        "design",
        "vary",
        "choose",
        "minimize",
        "maximize",
        "max_trials",
    ];
    &ALL[..if kind == "tune" { ALL.len() } else { QUESTION.len() + 1 }]
}

pub(super) fn results(kind: &str) -> &'static [&'static str] {
    const ALL: [&str; 9] =
        ["params", "robot", "thresholds", "settings", "met", "shortfall", "criteria", "measures", "why"];
    &ALL[..if kind == "check" { 4 } else { ALL.len() }]
}

/// What one of these operators found.
pub(super) struct Finding {
    pub result: Facts,
    pub settings: Settings,
    pub verification: Option<Verification>,
}

/// The mission that a call asks about, before any design.
pub(super) fn inputs(call: &Facts) -> Inputs {
    let [mission, env, overlay, nodes, settings, criteria, requirements] =
        QUESTION.map(|key| call.get(key).map(words).unwrap_or_default());
    let [mission, env, mut overlay, nodes] =
        [mission, env, overlay, nodes].map(|paths| Vec::from_iter(paths.into_iter().map(PathBuf::from)));
    Inputs {
        mission,
        env,
        overlay: overlay.pop(),
        nodes,
        settings,
        criteria,
        requirements,
        ..Inputs::default()
    }
}

/// The entries that have a value, of a table or of a list of tables in which the later override the earlier.
fn entries(value: &Value) -> Result<Facts, Error> {
    match value {
        Value::Null => Ok(Facts::new()),
        Value::Object(table) => Ok(leaves(table).into_iter().filter(|entry| !entry.1.is_null()).collect()),
        Value::Array(tables) => {
            Ok(tables.iter().map(entries).collect::<Result<Vec<_>, _>>()?.into_iter().flatten().collect())
        }
        _ => Err(Error::new(format!("expected a table of params, not {value}"))),
    }
}

/// The axes of `vary` or `choose`. One with an end that has no value is left out.
pub(super) fn axes(table: &Value, are_ranges: bool) -> Result<Vec<Axis>, Error> {
    let axis = |(name, values): (String, Value)| match values.as_array() {
        Some(values) if values.iter().any(Value::is_null) => None,
        Some(values) if !are_ranges => Some(Axis::values(&name, values.iter().map(written))),
        Some(ends) => Some(match ends.iter().map(real).collect::<Vec<_>>()[..] {
            [Some(low), Some(high)] => Axis::range(&name, low, high, None),
            _ => Err(Error::new(format!("the range of `{name}` must be two numbers, as in [0, 1]"))),
        }),
        None => Some(format!("{name}={}", written(&values)).parse()),
    };
    entries(table)?.into_iter().filter_map(axis).collect()
}

/// `own` is the mission of `base`.
pub(super) fn run(
    kind: &str,
    call: &Facts,
    base: &Inputs,
    own: &Mission,
    options: &Options,
) -> Result<Finding, Error> {
    let key = |key: &str| call.get(key).unwrap_or(&Value::Null);
    let (mut settings, mut verification) = (entries(key("design"))?, None);
    if kind == "tune" {
        let axes = [axes(key("choose"), false)?, axes(key("vary"), true)?].concat();
        let mut tune = Tune::new(design::apply(base, &settings), axes);
        let text = |name| key(name).as_str().map(String::from);
        tune.objective =
            text("minimize").map(Objective::Minimize).or(text("maximize").map(Objective::Maximize));
        tune.max_trials = key("max_trials").as_u64().map(|trials| trials as usize);
        let tuning = tune.run(options)?;
        settings.extend(tuning.settings);
        verification = Some(tuning.verification);
    }
    let inputs = design::apply(base, &settings);
    let mission = Mission::load(&inputs)?;
    if kind == "verify" {
        verification = Some(verify(&mission, options)?);
    }
    let (own, params) = (design::params(own)?, design::params(&mission)?);
    // Another robot has other defaults, so beside one every setting counts.
    let is_own_file = |value: &Value| base.env.iter().any(|file| file.to_str() == value.as_str());
    let same_files = settings.iter().all(|(name, value)| !is_file(name, value) || is_own_file(value));
    settings.retain(|name, value| match is_file(name, value) {
        true => !is_own_file(value),
        false => !same_files || own.get(name).is_none_or(|own| params.get(name) != Some(own)),
    });
    let robot =
        inputs.env.iter().find(|file| design::is_robot(&inputs, file)).map(|file| file.display().to_string());
    let thresholds = mission.loaded.model.criteria.iter().filter(|it| it.threshold.is_some()).count();
    let values = [params.into(), robot.into(), thresholds.into(), settings.clone().into()];
    let outcome = verification.as_ref().map(|verification| outcome(&mission, verification)).transpose()?;
    let values = values.into_iter().chain(outcome.into_iter().flatten());
    let result = results(kind).iter().map(|name| name.to_string()).zip(values).collect();
    Ok(Finding { result, settings, verification })
}

/// Designs are compared on shared draws, and one that is not seen to fail there is judged on fresh ones.
fn verify(mission: &Mission, options: &Options) -> Result<Verification, Error> {
    let coarse =
        Options { engine: Engine::Sample, precision: options.precision.max(COARSE), ..options.clone() };
    let coarse = Options { relative_precision: None, distributions: false, ..coarse };
    let first = mission.with_job(|job| vipars_engine::verify(job, &coarse, None))?;
    if first.verdict == Some(Verdict::NotMet) {
        return Ok(first);
    }
    confirm(mission, &Options { seed: design::fresh_seed(options.seed, 1), ..options.clone() })
}

/// The values of the last five [`results`].
fn outcome(mission: &Mission, result: &Verification) -> Result<[Value; 5], Error> {
    let gaps = result.criteria.iter().filter_map(|criterion| {
        let gap = criterion.threshold? - criterion.probability.unwrap_or(0.5);
        Some(if criterion.bound == Some("<=") { -gap } else { gap }.max(0.0))
    });
    let criteria = result.criteria.iter().map(|it| {
        let met = it.verdict.map(|verdict| verdict == Verdict::Met);
        (&it.name, json!({"probability": it.probability, "lower": it.lower, "upper": it.upper, "met": met}))
    });
    Ok([
        result.verdict.is_none_or(|verdict| verdict == Verdict::Met).into(),
        gaps.fold(0.0, |sum, gap| sum + gap).into(),
        criteria.collect(),
        result.measures.iter().map(|measure| (&measure.name, json!(measure))).collect(),
        diagnose(mission, result)?.into(),
    ])
}
