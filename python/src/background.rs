//! Runs long work on a thread of its own. Meanwhile the calling thread releases the GIL, checks for Ctrl-C, and
//! runs the Python callbacks that the work asks for.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

use pyo3::exceptions::{PyRuntimeError, PyValueError};
use pyo3::prelude::*;

/// How often the waiting thread lets Python handle signals.
const POLL_INTERVAL: Duration = Duration::from_millis(50);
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

/// Python code that the worker needs the waiting thread to run.
type Callback = Box<dyn FnOnce(Python) -> PyResult<()> + Send>;

/// The worker's handle on the thread that waits for it.
#[derive(Clone)]
pub(crate) struct Caller {
    /// The callbacks to run. `None` says that the work is over.
    callbacks: Sender<Option<Callback>>,
    is_cancelled: Arc<AtomicBool>,
}

impl Caller {
    /// Whether an exception has ended the wait, so that the work should stop.
    pub(crate) fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(Ordering::Relaxed)
    }

    /// Runs a callback on the waiting thread, and gives its result. If it raises an exception, that is raised in
    /// the waiting thread, and this gives `None`.
    pub(crate) fn ask<T: Send + 'static>(
        &self,
        callback: impl FnOnce(Python) -> PyResult<T> + Send + 'static,
    ) -> Option<T> {
        let (reply, answer) = mpsc::channel();
        let callback = move |py: Python| callback(py).map(|value| drop(reply.send(value)));
        self.callbacks.send(Some(Box::new(callback))).ok()?;
        answer.recv().ok()
    }

    /// Options with a progress callback that stops the work once it is cancelled.
    pub(crate) fn options(&self, options: impl Into<vipars::Options>) -> vipars::Options {
        let (mut options, caller) = (options.into(), self.clone());
        options.progress = Some(Arc::new(move |_| !caller.is_cancelled()));
        options
    }
}

/// Runs `work` on a new thread, and waits for its result. After an exception, such as `KeyboardInterrupt`, it
/// returns at once, and the worker stops by itself when it next checks.
pub(crate) fn background<T: Send + 'static>(
    py: Python,
    work: impl FnOnce(&Caller) -> Result<T, vipars::Error> + Send + 'static,
) -> PyResult<T> {
    let (callbacks, inbox) = mpsc::channel();
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let caller = Caller { callbacks, is_cancelled: is_cancelled.clone() };
    let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        let result = work(&caller);
        caller.callbacks.send(None).ok();
        result
    })?;
    py.detach(move || {
        loop {
            let done = match inbox.recv_timeout(POLL_INTERVAL) {
                Ok(Some(callback)) => Python::attach(|py| callback(py).and_then(|()| py.check_signals())),
                Err(RecvTimeoutError::Timeout) if !thread.is_finished() => {
                    Python::attach(|py| py.check_signals())
                }
                _ => break,
            };
            done.inspect_err(|_| is_cancelled.store(true, Ordering::Relaxed))?;
        }
        thread
            .join()
            .map_err(|_| PyRuntimeError::new_err("vipars has panicked, which is a bug"))?
            .map_err(raise)
    })
}
