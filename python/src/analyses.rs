//! The functions that compare two versions of a mission, find its worst case, tune it, and calibrate a robot.

use std::path::PathBuf;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use vipars::safety::{Diff, Tolerances, Worst};
use vipars::{Mission, Objective, Tune, evidence};

use crate::arguments::{Inputs, Layout, Options};
use crate::background::{background, to_json};

#[pyfunction]
pub(crate) fn diff(py: Python, old: Inputs, new: Inputs, allow: f64, options: Options) -> PyResult<String> {
    let mut diff = Diff::new(old.into(), new.into());
    diff.allow = allow;
    to_json(&background(py, move |caller| diff.run(&caller.options(options)))?)
}

#[pyfunction]
pub(crate) fn worst(
    py: Python,
    inputs: Inputs,
    vary: Vec<String>,
    share: f64,
    samples: Option<usize>,
    max_trials: Option<usize>,
    options: Options,
) -> PyResult<String> {
    let result = background(py, move |caller| {
        let uncertain = vary.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let (mut search, options) = (Worst::new(inputs.into(), uncertain), caller.options(options));
        (search.share, search.samples, search.max_trials) = (share, samples, max_trials);
        let mut result = search.run(&options)?;
        vipars::cli::add_commands(&mut result, &search, &options);
        Ok(result)
    })?;
    to_json(&result)
}

/// Verifies a mission, and gives that result and the tolerances of these params, or of all if none is named.
#[pyfunction]
pub(crate) fn tolerances(
    py: Python,
    inputs: Inputs,
    names: Vec<String>,
    options: Options,
) -> PyResult<(String, String)> {
    let (result, tolerances) = background(py, move |caller| {
        let (inputs, options): (vipars::Inputs, _) = (inputs.into(), caller.options(options));
        let mut result = Mission::load(&inputs)?.verify(&options)?;
        let tolerances = Tolerances::new(names).run(&inputs, &result, &options)?;
        result.cut_short |= tolerances.iter().any(|own| own.cut_short);
        Ok((result, tolerances))
    })?;
    Ok((to_json(&result)?, to_json(&tolerances)?))
}

#[pyfunction]
pub(crate) fn tune(
    py: Python,
    inputs: Inputs,
    vary: Vec<String>,
    minimize: Option<String>,
    maximize: Option<String>,
    max_trials: Option<usize>,
    options: Options,
) -> PyResult<String> {
    if minimize.is_some() && maximize.is_some() {
        return Err(PyValueError::new_err("give minimize or maximize, not both"));
    }
    let result = background(py, move |caller| {
        let axes = vary.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let mut tune = Tune::new(inputs.into(), axes);
        tune.objective = minimize.map(Objective::Minimize).or(maximize.map(Objective::Maximize));
        tune.max_trials = max_trials;
        tune.run(&caller.options(options))
    })?;
    to_json(&result)
}

/// Fits a robot to logs, and gives the result and the robot as PARS.
#[pyfunction]
pub(crate) fn calibrate(
    py: Python,
    logs: Vec<PathBuf>,
    layout: Layout,
    chassis: String,
) -> PyResult<(String, String)> {
    let layout = evidence::Layout::try_from(layout)?;
    let chassis: evidence::Chassis =
        serde_json::from_value(chassis.into()).map_err(|cause| PyValueError::new_err(cause.to_string()))?;
    let calibration = background(py, move |_| evidence::calibrate(&logs, &layout, chassis))?;
    Ok((to_json(&calibration)?, calibration.to_pars()))
}
