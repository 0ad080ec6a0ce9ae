//! A design is a mission with some params set and some files, such as its robot, chosen. Sweeps, searches and the
//! supervisor all describe their candidates in this way.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use pars::Diagnostic;
use pars::front_end::declares_robot;
use pars::model::Model;
use serde_json::{Map, Value};
use vipars_engine::{Error, ErrorKind, Options, Progress, to_json, with_large_stack};
use vipars_load::files::Files;
use vipars_load::{Inputs, Library, Mission};

use super::axis::{Axis, Domain, is_file};
use super::expression::{Facts, is_vector};

/// What a design changes, by name: a number in SI units, a Boolean, or the text of an expression or of a path.
pub type Settings = Map<String, Value>;

/// Writes a JSON value as a PARS expression. A string is taken to hold an expression already, and is not quoted.
pub fn written(value: &Value) -> String {
    let join = |items: Vec<String>| items.join(", ");
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => format!("[{}]", join(items.iter().map(written).collect())),
        Value::Object(axes) if is_vector(axes) => format!("({})", join(axes.values().map(written).collect())),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}: {}", written(value)));
            format!("{{{}}}", join(fields.collect()))
        }
        _ => value.to_string(),
    }
}

/// Splits settings into the files that they choose, and the params that they set, each as `name=value`.
pub fn parts(settings: &Settings) -> (Vec<PathBuf>, Vec<String>) {
    let (files, params): (Vec<_>, Vec<_>) = settings.iter().partition(|(name, value)| is_file(name, value));
    (
        files.into_iter().map(|(_, value)| written(value).into()).collect(),
        params.into_iter().map(|(name, value)| format!("{name}={}", written(value))).collect(),
    )
}

/// The inputs of a design. A chosen robot takes the place of the one in `env`.
pub fn apply(base: &Inputs, settings: &Settings) -> Inputs {
    let (mut inputs, (files, params)) = (base.clone(), parts(settings));
    inputs.settings.extend(params);
    let (robots, worlds): (Vec<_>, Vec<_>) = files.into_iter().partition(|file| is_robot(base, file));
    inputs.env.retain(|file| robots.is_empty() || !is_robot(base, file));
    // The robot goes first, because a translated team uses the first `--env` file as its robot.
    inputs.env = [robots, inputs.env, worlds].concat();
    inputs
}

/// Whether a file declares `Env`, itself or in a file that it uses.
pub(super) fn is_robot(inputs: &Inputs, path: &Path) -> bool {
    let files = Files::new(inputs.files.clone());
    let library = Library::new(&files);
    library.open(path, path).is_ok_and(|source| declares_robot(&source, &library))
}

/// The values of a mission's params.
pub(super) fn params(mission: &Mission) -> Result<Facts, Error> {
    let (loaded, model) = (&mission.loaded, &mission.loaded.model);
    let params = model.definitions.iter().filter(|it| !it.is_region && it.value.constant);
    let values = params.filter_map(|param| {
        let value = to_json(&loaded.evaluate(&param.value).ok()?, &param.value.ty, model);
        Some((param.name.clone(), value))
    });
    with_large_stack(|| Ok(values.collect()))
}

/// The settings at this index in the Cartesian product of the axes. The last axis changes fastest.
pub(super) fn combination(axes: &[(String, Vec<Value>)], mut index: usize) -> Settings {
    let mut settings: Vec<_> = Vec::new();
    for (name, values) in axes.iter().rev() {
        settings.push((name.clone(), values[index % values.len()].clone()));
        index /= values.len();
    }
    settings.into_iter().rev().collect()
}

/// How many combinations there are, if that is within the limit.
pub(super) fn combinations(axes: &[(String, Vec<Value>)], limit: usize) -> Option<usize> {
    axes.iter().try_fold(1, |count: usize, axis| count.checked_mul(axis.1.len()).filter(|n| *n <= limit))
}

/// Whether a `set` of this name reaches a param. The name of a team stands for each of its members.
pub(super) fn covers(name: &str, param: &str) -> bool {
    let agree = |(own, full): (&str, &str)| {
        full.strip_prefix(own).is_some_and(|rest| rest.is_empty() || rest.starts_with('['))
    };
    name.split('.').count() == param.split('.').count() && name.split('.').zip(param.split('.')).all(agree)
}

/// Refuses an empty list of axes, two axes of one name, and a param that the mission lacks under some choice of
/// files.
pub(crate) fn check(base: &Inputs, axes: &[Axis]) -> Result<(), Error> {
    const MOST_LOADED: usize = 1000;
    if axes.is_empty() {
        let hint = "give `--vary NAME=LOW..HIGH`, `--vary NAME=A,B,C` or `--choose env=A.pars,B.pars`";
        return Err(Diagnostic::error("there is nothing to vary").hint(hint).into());
    }
    let (mut choices, mut names) = (Vec::new(), Vec::new());
    for (index, axis) in axes.iter().enumerate() {
        match &axis.domain {
            _ if axes[..index].iter().any(|other| other.name == axis.name) => {
                return Err(Error::new(format!("`{}` is varied twice", axis.name)));
            }
            Domain::Values(values) if values.iter().all(|value| is_file(&axis.name, value)) => {
                choices.push((axis.name.clone(), values.clone()));
            }
            _ => names.push(axis.name.as_str()),
        }
    }
    let count = combinations(&choices, MOST_LOADED)
        .ok_or_else(|| Error::new(format!("there are more than {MOST_LOADED} choices of files")))?;
    for choice in (0..count).map(|index| combination(&choices, index)) {
        let mission = Mission::load(&apply(base, &choice))?;
        let known = mission.loaded.model.definitions.iter().map(|definition| definition.name.as_str());
        let known: Vec<_> = known.chain(["horizon"]).collect();
        if let Some(name) = names.iter().find(|name| !known.iter().any(|param| covers(name, param))) {
            let with: String = choice.values().map(|file| format!(" with {}", written(file))).collect();
            let error = Diagnostic::error(format!("the mission{with} has no param `{name}` to vary"));
            let near = pars::nearest(name, known).map(|near| format!("did you mean `{near}`?"));
            return Err(near.into_iter().fold(error, Diagnostic::hint).into());
        }
    }
    Ok(())
}

/// How to give a mission's first criterion a threshold, as a hint.
pub(crate) fn how_to_require(model: &Model) -> String {
    let first = model.criteria.first();
    let name = first.map_or("NAME", |criterion| &criterion.name);
    match first.is_some_and(|criterion| criterion.is_mishap()) {
        true => format!("give `--require '{name}<=0.01'`"),
        false => format!(
            "give `--require '{name}>=0.9'` if it should hold, or `--require '{name}<=0.01'` if it should not"
        ),
    }
}

/// The same options for one part of a larger task. `convert` turns the part's progress into that of the whole.
pub(crate) fn with_progress_as(
    options: &Options,
    convert: impl Fn(Progress) -> Progress + Send + Sync + 'static,
) -> Options {
    let progress =
        options.progress.clone().map(|report| Arc::new(move |progress| report(convert(progress))) as _);
    Options { progress, ..options.clone() }
}

/// Separates an interruption, which ends all work and becomes the outer error, from an error in one design.
pub(crate) fn unless_interrupted<T>(result: Result<T, Error>) -> Result<Result<T, Error>, Error> {
    match result {
        Err(error) if error.kind() == ErrorKind::Interrupted => Err(error),
        result => Ok(result),
    }
}

/// The nth seed derived from `seed`, whose runs are independent of those of `seed`. It stays below 2⁵³, so that a
/// JSON reader that uses doubles gets it exactly.
pub(crate) fn fresh_seed(seed: u64, nth: u64) -> u64 {
    (seed % (1 << 52)).wrapping_add(nth * 1_000_003)
}

/// Settings as people read them, such as `speed = 0.5, env = a.pars`.
pub fn settings_text(settings: &Settings) -> String {
    settings.iter().map(|(name, value)| format!("{name} = {}", written(value))).collect::<Vec<_>>().join(", ")
}
