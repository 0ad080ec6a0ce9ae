//! A model that can be run, and the threads on which it is.

use pars::Diagnostic;
use pars::model::ProcessId;

use crate::Error;
use crate::expr::{Caution, Constants, Fault};
use crate::flow::kernel::Kernel;
use crate::flow::{Detail, Goals, System};
use crate::network::Facts;

/// Room for the deepest model that the language's limits allow.
const STACK_BYTES: usize = 48 << 20;

/// Does some work on a thread with a deep stack.
pub(crate) fn deeply<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread.map_err(|cause| Error::new(format!("cannot start a thread: {cause}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Threads with deep stacks: so many, or one for each core.
pub(crate) fn pool(threads: Option<usize>) -> Result<rayon::ThreadPool, Error> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(cores).min(4 * cores));
    builder
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|cause| Error::new(format!("cannot start threads: {cause}")))
}

/// Why an engine gave up.
pub(super) enum Stop {
    Error(Fault),
    /// The kernel tripped a check that the interpreter has not confirmed. Unless the kernel was careful, the alarm
    /// may be false.
    Alarm(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Error(fault)
    }
}

pub(crate) struct Job<'m> {
    pub constants: &'m Constants,
    pub goals: Goals<'m>,
    facts: Facts,
    root: ProcessId,
}

impl<'m> Job<'m> {
    pub(crate) fn new(constants: &'m Constants) -> Result<Self, Fault> {
        let root = constants.model.system.ok_or_else(|| {
            Diagnostic::error("there is nothing to run").hint(
                "declare `process SYS`, or `process Mission` with a robot such as `--env pioneer3at.pars`",
            )
        })?;
        Ok(Self { constants, goals: Goals::new(constants)?, facts: Facts::new(&constants.model), root })
    }

    /// The system for the kernel.
    pub(crate) fn split(&self, detail: Detail, caution: Caution) -> System<'_> {
        System::split(self.constants, &self.goals, &self.facts, self.root, detail, caution)
    }

    /// The system for the interpreter.
    pub(crate) fn whole(&self) -> System<'_> {
        System::whole(self.constants, &self.goals, &self.facts, self.root)
    }

    /// The last instant.
    pub(crate) fn horizon(&self) -> u32 {
        self.goals.horizon.unwrap_or(0)
    }

    pub(crate) fn error(&self, fault: Diagnostic) -> Error {
        Error::located(&self.constants.sources, [fault])
    }

    /// Stops if a run has tripped a check of the kernel.
    pub(super) fn sound_alarm(&self, kernel: &mut Kernel) -> Result<(), Stop> {
        let Some(failure) = kernel.failure.take() else { return Ok(()) };
        Err(Stop::Alarm(failure.fault.hint(format!("this can happen {}", self.when(failure.tick))).into()))
    }

    /// An instant as messages name it.
    pub(super) fn when(&self, tick: u32) -> String {
        format!("at {} s (tick {tick})", self.constants.seconds(tick))
    }
}

/// Tries some work hopefully, and carefully if that raises an alarm.
pub(super) fn cautiously<T>(mut work: impl FnMut(Caution) -> Result<T, Stop>) -> Result<T, Fault> {
    let result = match work(Caution::Hopeful) {
        Err(Stop::Alarm(_)) => work(Caution::Careful),
        result => result,
    };
    result.map_err(|(Stop::Error(fault) | Stop::Alarm(fault))| fault)
}
