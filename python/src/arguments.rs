//! Converts the dictionaries that Python passes into the library's argument types.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use vipars::evidence::{self, Trials};
use vipars::monitor::LogOptions;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Inputs {
    mission: Vec<PathBuf>,
    env: Vec<PathBuf>,
    overlay: Option<PathBuf>,
    nodes: Vec<PathBuf>,
    tree: Option<String>,
    #[pyo3(from_py_with = distro)]
    distro: Option<vipars::Distro>,
    map: Option<PathBuf>,
    keep_out: Option<PathBuf>,
    speed_mask: Option<PathBuf>,
    start: Option<String>,
    goals: Vec<String>,
    script: Option<PathBuf>,
    leaves: bool,
    settings: Vec<String>,
    criteria: Vec<String>,
    requirements: Vec<String>,
    files: Option<BTreeMap<PathBuf, Vec<u8>>>,
}

fn distro(name: &Bound<PyAny>) -> PyResult<Option<vipars::Distro>> {
    name.extract::<Option<String>>()?.map(|name| name.parse().map_err(PyValueError::new_err)).transpose()
}

impl From<Inputs> for vipars::Inputs {
    fn from(given: Inputs) -> Self {
        let mut inputs = Self::default();
        Inputs {
            mission: inputs.mission,
            env: inputs.env,
            overlay: inputs.overlay,
            nodes: inputs.nodes,
            tree: inputs.tree,
            distro: inputs.distro,
            map: inputs.map,
            keep_out: inputs.keep_out,
            speed_mask: inputs.speed_mask,
            start: inputs.start,
            goals: inputs.goals,
            script: inputs.script,
            leaves: inputs.leaves,
            settings: inputs.settings,
            criteria: inputs.criteria,
            requirements: inputs.requirements,
            files: inputs.files,
        } = given;
        inputs
    }
}

/// The engine's options. A key that is absent keeps the library's default.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Options {
    #[pyo3(default, from_py_with = engine)]
    engine: vipars::Engine,
    #[pyo3(default)]
    precision: Option<f64>,
    #[pyo3(default)]
    relative_precision: Option<f64>,
    #[pyo3(default)]
    confidence: Option<f64>,
    #[pyo3(default)]
    runs: Option<u64>,
    #[pyo3(default)]
    max_runs: Option<u64>,
    #[pyo3(default)]
    decide: bool,
    #[pyo3(default, from_py_with = time_limit)]
    time_limit: Option<Instant>,
    #[pyo3(default)]
    seed: u64,
    threads: Option<usize>,
    /// In MiB.
    #[pyo3(default)]
    memory: Option<u32>,
    #[pyo3(default)]
    distributions: bool,
    #[pyo3(default)]
    cell: Option<f64>,
}

fn engine(name: &Bound<PyAny>) -> PyResult<vipars::Engine> {
    let name = name.extract::<String>()?.to_lowercase();
    serde_json::from_value(name.into()).map_err(|cause| PyValueError::new_err(cause.to_string()))
}

/// The end of a time limit in seconds that begins now. One that is too long to count has none.
fn time_limit(seconds: &Bound<PyAny>) -> PyResult<Option<Instant>> {
    let Some(seconds) = seconds.extract::<Option<f64>>()? else { return Ok(None) };
    Ok(Duration::try_from_secs_f64(seconds).ok().and_then(|limit| Instant::now().checked_add(limit)))
}

impl From<Options> for vipars::Options {
    fn from(given: Options) -> Self {
        let mut options = Self::default();
        options.engine = given.engine;
        options.precision = given.precision.unwrap_or(options.precision);
        options.relative_precision = given.relative_precision;
        options.confidence = given.confidence.unwrap_or(options.confidence);
        (options.runs, options.max_runs) = (given.runs, given.max_runs);
        (options.decide, options.stop_at) = (given.decide, given.time_limit);
        (options.seed, options.threads) = (given.seed, given.threads);
        options.memory = given.memory.map_or(options.memory, |mib| (mib as usize) << 20);
        (options.distributions, options.cell) = (given.distributions, given.cell);
        options
    }
}

/// How to read a log's times.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Times {
    time_field: Option<String>,
    time_unit: Option<String>,
    clock: String,
    msg_path: Vec<PathBuf>,
}

impl TryFrom<Times> for LogOptions {
    type Error = PyErr;

    fn try_from(given: Times) -> PyResult<Self> {
        let time_unit =
            given.time_unit.map(|unit| unit.parse()).transpose().map_err(PyValueError::new_err)?;
        let clock = given.clock.parse().map_err(PyValueError::new_err)?;
        Ok(Self {
            time_field: given.time_field,
            time_unit,
            clock,
            msg_paths: given.msg_path,
            ..Self::default()
        })
    }
}

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Study {
    mission: Option<Inputs>,
    predicted: Vec<f64>,
    names: Vec<String>,
    deadlines: Vec<f64>,
    goal: Option<String>,
    successes: Vec<u64>,
    trials: Vec<u64>,
    outcomes: Option<PathBuf>,
    columns: Vec<String>,
    duration_column: Option<String>,
    counts: Option<PathBuf>,
    logs: Option<Vec<PathBuf>>,
    fields: Vec<(String, String)>,
    times: Times,
}

impl TryFrom<Study> for evidence::Study {
    type Error = PyErr;

    fn try_from(given: Study) -> PyResult<Self> {
        let Study { successes, trials, .. } = given;
        let mut study =
            Self::new(match (given.outcomes, given.counts, given.logs, successes.len() + trials.len()) {
                (Some(path), None, None, 0) => Trials::Outcomes(path),
                (None, Some(path), None, 0) => Trials::Experiments(path),
                (None, None, Some(logs), 0) => Trials::Logs(logs),
                (None, None, None, 1..) => Trials::Counts { successes, trials },
                _ => {
                    return Err(PyValueError::new_err(
                        "give one of: successes with trials, outcomes, counts, logs",
                    ));
                }
            });
        study.mission = given.mission.map(Into::into);
        (study.predicted, study.names) = (given.predicted, given.names);
        (study.deadlines, study.goal) = (given.deadlines, given.goal);
        (study.columns, study.duration_column) = (given.columns, given.duration_column);
        (study.fields, study.log) = (given.fields, given.times.try_into()?);
        Ok(study)
    }
}

/// How to read logs of wheels or commands.
#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub(crate) struct Layout {
    columns: Vec<String>,
    track: Option<f64>,
    wheel_diameter: Option<f64>,
    ticks_per_turn: Option<f64>,
    wheel_unit: Option<String>,
    cumulative: bool,
    rollover: Option<f64>,
    length_unit: Option<String>,
    angle_unit: Option<String>,
    time_unit: Option<String>,
    clock: String,
    msg_path: Vec<PathBuf>,
}

impl TryFrom<Layout> for evidence::Layout {
    type Error = PyErr;

    fn try_from(given: Layout) -> PyResult<Self> {
        Ok(Self {
            columns: given.columns,
            track: given.track,
            wheel_diameter: given.wheel_diameter,
            ticks_per_turn: given.ticks_per_turn,
            wheel_unit: given.wheel_unit,
            cumulative: given.cumulative,
            rollover: given.rollover,
            length_unit: given.length_unit,
            angle_unit: given.angle_unit,
            time_unit: given.time_unit.map(|unit| unit.parse()).transpose().map_err(PyValueError::new_err)?,
            clock: given.clock.parse().map_err(PyValueError::new_err)?,
            msg_paths: given.msg_path,
            ..Self::default()
        })
    }
}
