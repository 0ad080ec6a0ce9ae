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

/// The precision of the first, quick verification, which is enough to see that a design clearly fails, and why.
const COARSE: f64 = 0.02;

/// The keys that make up a mission's [`Inputs`]. One that a call leaves out takes the value of the goal's input of
/// the same name.
pub(super) const INPUT_KEYS: [&str; 9] =
    ["mission", "env", "overlay", "nodes", "set", "criterion", "require", "tree", "distro"];

/// The keys that a call of this kind accepts.
pub(super) fn keys(kind: &str) -> impl Iterator<Item = &str> + Clone {
    const SEARCH: [&str; 5] = ["vary", "choose", "minimize", "maximize", "max_trials"];
    INPUT_KEYS.into_iter().chain(["design"]).chain(SEARCH.into_iter().filter(move |_| kind == "tune"))
}

/// The fields of the `result` that a call of this kind gives.
pub(super) fn results(kind: &str) -> &'static [&'static str] {
    const ALL: [&str; 9] =
        ["params", "robot", "thresholds", "settings", "met", "shortfall", "criteria", "measures", "why"];
    &ALL[..if kind == "check" { 4 } else { ALL.len() }]
}

/// What one of these operators found.
pub(super) struct CallResult {
    /// The values of the [`results`].
    pub result: Facts,
    /// The design, as far as it differs from the original mission.
    pub settings: Settings,
    pub verification: Option<Verification>,
}

/// The inputs of the mission that a call names, without the call's `design`.
pub(super) fn inputs(call: &Facts) -> Result<Inputs, Error> {
    let [mission, env, overlay, nodes, settings, criteria, requirements, mut tree, mut distro] =
        INPUT_KEYS.map(|key| call.get(key).map(words).unwrap_or_default());
    let [mission, env, mut overlay, nodes] =
        [mission, env, overlay, nodes].map(|paths| Vec::from_iter(paths.into_iter().map(PathBuf::from)));
    let overlay = overlay.pop();
    let mut inputs =
        Inputs { mission, env, overlay, nodes, settings, criteria, requirements, ..Inputs::default() };
    // For any other mission, a goal's input of one of these names is the knowledge base's own.
    if vipars_load::is_tree(&inputs)? {
        inputs.tree = tree.pop();
        inputs.distro = distro.pop().map(|name| name.parse().map_err(Error::new)).transpose()?;
    }
    Ok(inputs)
}

/// The entries of a table by their dotted names, without those that are null. In a list of tables, later entries
/// override earlier ones.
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

/// The axes of `vary` (with `are_ranges`) or of `choose`. An axis that has a null among its values is left out.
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

/// Runs a call of this kind. `original` is the mission that was loaded from `base`, before any design is applied.
pub(super) fn run(
    kind: &str,
    call: &Facts,
    base: &Inputs,
    original: &Mission,
    options: &Options,
) -> Result<CallResult, Error> {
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
    let (original, params) = (design::params(original)?, design::params(&mission)?);
    // Drop the settings that change nothing. If another robot was chosen, all params are kept, since its defaults
    // differ.
    let is_original_file = |value: &Value| base.env.iter().any(|file| file.to_str() == value.as_str());
    let same_files = settings.iter().all(|(name, value)| !is_file(name, value) || is_original_file(value));
    settings.retain(|name, value| match is_file(name, value) {
        true => !is_original_file(value),
        false => !same_files || original.get(name).is_none_or(|original| params.get(name) != Some(original)),
    });
    let robot =
        inputs.env.iter().find(|file| design::is_robot(&inputs, file)).map(|file| file.display().to_string());
    let thresholds = mission.loaded.model.criteria.iter().filter(|it| it.threshold.is_some()).count();
    let values = [params.into(), robot.into(), thresholds.into(), settings.clone().into()];
    let outcome = verification.as_ref().map(|verification| outcome(&mission, verification)).transpose()?;
    let values = values.into_iter().chain(outcome.into_iter().flatten());
    let result = results(kind).iter().map(|name| name.to_string()).zip(values).collect();
    Ok(CallResult { result, settings, verification })
}

/// Verifies a design in two stages. The first is coarse and uses the same draws for every design, so that designs
/// can be compared. A design that does not clearly fail there is verified again on fresh draws, which the
/// supervisor's choices cannot have been fitted to.
fn verify(mission: &Mission, options: &Options) -> Result<Verification, Error> {
    let coarse =
        Options { engine: Engine::Sample, precision: options.precision.max(COARSE), ..options.clone() };
    let coarse = Options { relative_precision: None, distributions: false, ..coarse };
    let first = mission.verify(&coarse)?;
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
