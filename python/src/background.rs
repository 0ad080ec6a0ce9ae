//! Long work on a thread of its own, while the calling thread lets go of the GIL, looks out for Ctrl-C and runs
//! what the work asks of Python.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

const LOOK_EVERY: Duration = Duration::from_millis(50);
/// Room for the deepest formula that the limits allow.
const STACK_BYTES: usize = 48 << 20;

pyo3::import_exception!(vipars._error, Error);

/// The library's error as `vipars.Error`.
pub(crate) fn raise(error: vipars::Error) -> PyErr {
    Error::new_err((error.to_string(), serde_json::json!(error).to_string()))
}

pub(crate) fn to_json(result: &impl serde::Serialize) -> PyResult<String> {
    serde_json::to_string(result).map_err(|cause| PyValueError::new_err(cause.to_string()))
}

type Errand = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

/// The work's line to the thread that waits for it. An empty message says that the work is over.
#[derive(Clone)]
pub(crate) struct Caller {
    errands: Sender<Option<Errand>>,
    has_left: Arc<AtomicBool>,
}

impl Caller {
    /// Whether an exception has ended the wait, so that the work should stop.
    pub(crate) fn has_left(&self) -> bool {
        self.has_left.load(Ordering::Relaxed)
    }

    /// Has the waiting thread run some Python. An exception is raised there, and gives nothing here.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        errand: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        let errand = move |py: Python| errand(py).map(|value| drop(reply.send(value)));
        self.errands.send(Some(Box::new(errand))).ok()?;
        answer.recv().ok()
    }

    /// Options under which the work stops when the caller has left.
    pub(crate) fn options(&self, options: impl Into<vipars::Options>) -> vipars::Options {
        let (mut options, caller) = (options.into(), self.clone());
        options.progress = Some(Arc::new(move |_| !caller.has_left()));
        options
    }
}

/// Does the work. After an exception it does not wait for it to notice.
pub(crate) fn background<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&Caller) -> Result<T, vipars::Error> + Send + 'static,
) -> PyResult<T> {
    let (errands, inbox) = mpsc::channel();
    let has_left = Arc::new(AtomicBool::new(false));
    let caller = Caller { errands, has_left: has_left.clone() };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let result = work(&caller);
        caller.errands.send(None).ok();
        result
    })?;
    py.detach(move || {
        loop {
            let done = match inbox.recv_timeout(LOOK_EVERY) {
                Ok(Some(errand)) => Python::attach(|py| errand(py).and_then(|()| py.check_signals())),
                Err(RecvTimeoutError::Timeout) if !thread.is_finished() => {
                    Python::attach(|py| py.check_signals())
                }
                _ => break,
            };
            done.inspect_err(|_| has_left.store(true, Ordering::Relaxed))?;
        }
        thread
            .join()
            .map_err(|_| PyRuntimeError::new_err("vipars has panicked, which is a bug"))?
            .map_err(raise)
    })
}
