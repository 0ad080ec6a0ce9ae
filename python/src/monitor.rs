//! The monitor, whose events Python collects after each call.

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use serde_json::json;
use vipars::monitor;

use crate::arguments::{Inputs, Times};
use crate::background::{background, raise};

fn lock<T>(shared: &Mutex<T>) -> MutexGuard<'_, T> {
    shared.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pyclass(frozen, module = "vipars._native")]
pub(crate) struct Monitor {
    inner: Arc<Mutex<monitor::Monitor>>,
    /// The events as JSON, until Python takes them.
    events: Arc<Mutex<Vec<String>>>,
}

impl Monitor {
    fn with<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut monitor::Monitor) -> Result<T, vipars::Error> + Send,
    ) -> PyResult<T> {
        py.detach(|| work(&mut lock(&self.inner))).map_err(raise)
    }
}

#[pymethods]
impl Monitor {
    #[new]
    fn new(
        period: Option<Duration>,
        stale: Option<Duration>,
        tolerance: Option<f64>,
        margins: bool,
    ) -> PyResult<Self> {
        if period.is_some_and(|period| period.is_zero()) {
            return Err(PyValueError::new_err("a period is longer than 0"));
        } else if tolerance.is_some_and(|metres| !(0.0..1e50).contains(&metres)) {
            return Err(PyValueError::new_err("a tolerance is 0 or more metres"));
        }
        let mut options = monitor::Options::default();
        (options.period, options.stale, options.tolerance, options.margins) =
            (period, stale, tolerance, margins);
        let (mut inner, events) = (monitor::Monitor::new(options), Arc::new(Mutex::new(Vec::new())));
        let waiting = events.clone();
        inner.on_event(move |event| lock(&waiting).push(json!(event).to_string()));
        Ok(Self { inner: Arc::new(inner.into()), events })
    }

    fn take_events(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.events))
    }

    fn load(&self, py: Python, path: PathBuf) -> PyResult<()> {
        self.with(py, |monitor| monitor.load(path))
    }

    fn declare(&self, py: Python, origin: &str, text: &str) -> PyResult<()> {
        self.with(py, |monitor| monitor.declare(origin, text))
    }

    fn add(&self, py: Python, name: &str, formula: &str) -> PyResult<()> {
        self.with(py, |monitor| monitor.add(name, formula))
    }

    fn add_mission(&self, py: Python, inputs: Inputs) -> PyResult<()> {
        let inner = self.inner.clone();
        background(py, move |caller| {
            let mission = vipars::Mission::load(&inputs.into())?;
            if caller.is_cancelled() { Ok(()) } else { lock(&inner).add_mission(&mission) }
        })
    }

    fn group(&self, py: Python, name: &str, members: Vec<String>, dependent: bool) -> PyResult<()> {
        let members: Vec<_> = members.iter().map(String::as_str).collect();
        self.with(py, |monitor| monitor.group(name, &members, dependent))
    }

    fn remove(&self, py: Python, name: &str) -> PyResult<()> {
        self.with(py, |monitor| monitor.remove(name))
    }

    fn push_json(&self, py: Python, line: &str) -> PyResult<()> {
        self.with(py, |monitor| monitor.push_json(line))
    }

    /// Has Python deliver the pending events now and then, so that they do not pile up in memory.
    fn read_log(&self, py: Python, paths: Vec<PathBuf>, times: Times, deliver: Py<PyAny>) -> PyResult<()> {
        let (inner, events, options) = (self.inner.clone(), self.events.clone(), times.try_into()?);
        let deliver = Arc::new(deliver);
        background(py, move |caller| {
            lock(&inner).read_logs(&paths, &options, || {
                let (deliver, is_quiet) = (deliver.clone(), lock(&events).is_empty());
                let has_failed = !is_quiet && caller.ask(move |py| deliver.call0(py).map(drop)).is_none();
                if has_failed || caller.is_cancelled() {
                    ControlFlow::Break(())
                } else {
                    ControlFlow::Continue(())
                }
            })
        })
    }

    fn finish(&self, py: Python) -> PyResult<()> {
        self.with(py, monitor::Monitor::finish)
    }

    /// The outcomes and the counts so far, as JSON.
    fn state(&self, py: Python) -> PyResult<String> {
        self.with(py, |monitor| {
            let instances: serde_json::Map<_, _> =
                monitor.instance_counts().into_iter().map(|(name, count)| (name, count.into())).collect();
            let state = json!({
                "monitors": monitor.outcomes(),
                "instance_counts": instances,
                "fields": monitor.fields(),
                "samples": monitor.samples(),
                "skipped": monitor.skipped(),
            });
            Ok(state.to_string())
        })
    }
}
