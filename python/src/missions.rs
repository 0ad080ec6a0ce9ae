//! The functions that verify, simulate, translate, compare and sweep missions.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::Arc;

use pyo3::prelude::*;
use vipars::{Mission, evidence};

use crate::arguments::{Inputs, Options, Study};
use crate::background::{Caller, background, to_json};

type Files = BTreeMap<OsString, Cow<'static, [u8]>>;

fn as_bytes(files: BTreeMap<PathBuf, Vec<u8>>) -> Files {
    files.into_iter().map(|(path, bytes)| (path.into(), bytes.into())).collect()
}

/// Samples elsewhere, through a Python function. That takes the descriptions of some shares of the runs, and
/// returns what [`sample`] gave for each.
struct Workers(Caller, Arc<Py<PyAny>>);

impl vipars::Workers for Workers {
    fn sample(&self, shares: Vec<String>) -> Result<Vec<String>, String> {
        let function = self.1.clone();
        self.0.ask(move |py| function.call1(py, (shares,))?.extract(py)).ok_or("interrupted".into())
    }
}

#[pyfunction]
pub(crate) fn verify(
    py: Python,
    inputs: Inputs,
    options: Options,
    workers: Option<Py<PyAny>>,
) -> PyResult<String> {
    background(py, |caller| {
        let mut options = caller.options(options);
        options.workers = workers.map(|function| Arc::new(Workers(caller.clone(), function.into())) as _);
        Mission::load(&inputs.into())?.verify(&options).map(|result| to_json(&result))
    })?
}

/// Samples shares of a verification's runs, on a worker.
#[pyfunction]
pub(crate) fn sample(
    py: Python,
    inputs: Inputs,
    options: Options,
    shares: Vec<String>,
) -> PyResult<Vec<String>> {
    background(py, move |caller| Mission::load(&inputs.into())?.sample(&shares, &caller.options(options)))
}

/// Every file that the mission reads, so that a worker without the same disk can load it.
#[pyfunction]
pub(crate) fn files(py: Python, inputs: Inputs) -> PyResult<Files> {
    background(py, |_| Ok(as_bytes(Mission::load(&inputs.into())?.files())))
}

/// Simulates one run, and gives a line of JSON for each instant.
#[pyfunction]
pub(crate) fn simulate(
    py: Python,
    inputs: Inputs,
    seed: u64,
    run: u64,
    events: bool,
) -> PyResult<Vec<String>> {
    background(py, move |caller| {
        let mut rows = Vec::new();
        Mission::load(&inputs.into())?.simulate(seed, run, events, |row| {
            rows.push(serde_json::Value::from(row).to_string());
            !caller.is_cancelled()
        })?;
        Ok(rows)
    })
}

/// Translates a mission, and gives the PARS text and the warnings.
#[pyfunction]
pub(crate) fn translate(py: Python, inputs: Inputs) -> PyResult<(String, Vec<String>)> {
    background(py, |_| vipars::translate(&inputs.into()).map(|done| (done.text.clone(), done.warnings())))
}

#[pyfunction]
pub(crate) fn compare(py: Python, study: Study, options: Options) -> PyResult<String> {
    let study = study.try_into()?;
    to_json(&background(py, move |caller| evidence::compare(&study, &caller.options(options)))?)
}

#[pyclass(frozen, module = "vipars._native")]
pub(crate) struct Sweep(Arc<vipars::Sweep>);

#[pymethods]
impl Sweep {
    #[new]
    fn new(py: Python, inputs: Inputs, axes: Vec<String>, levels: usize) -> PyResult<Self> {
        background(py, move |_| {
            let axes = axes.iter().map(|axis| axis.parse()).collect::<Result<Vec<_>, _>>()?;
            Ok(Self(vipars::Sweep::new(inputs.into(), &axes, levels)?.into()))
        })
    }

    fn __len__(&self) -> usize {
        self.0.count()
    }

    /// The result without its points.
    fn grid(&self) -> PyResult<String> {
        to_json(&self.0.grid::<()>(Vec::new()))
    }

    fn files(&self, py: Python) -> PyResult<Files> {
        let sweep = self.0.clone();
        background(py, move |_| Ok(as_bytes(sweep.files())))
    }

    /// These points, or the first of them if the options cut it short.
    fn points(&self, py: Python, options: Options, indices: Vec<usize>) -> PyResult<Vec<String>> {
        let sweep = self.0.clone();
        background(py, move |caller| {
            let options = caller.options(options);
            let points =
                indices.into_iter().map_while(|index| sweep.point_in_turn(index, &options).transpose());
            points.map(|point| point.map(|point| to_json(&point))).collect()
        })?
    }
}
