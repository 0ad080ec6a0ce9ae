//! A model that can be run, and the threads on which it is.

use std::sync::Arc;

use pars::Diagnostic;
use pars::model::ProcessId;
use vipars_flow::expr::{Draws, Fault, LoadedModel, Luck, Overflow};
use vipars_flow::network::{Facts, paired_keys};
use vipars_flow::{Detail, Goals, Policy, System};
use vipars_kernel::Kernel;

use crate::{Engine, Error, ErrorKind, Interrupted, Options};

/// Room for the deepest model that the language's limits allow.
const STACK_BYTES: usize = 48 << 20;

/// Does some work on a thread with a deep stack.
pub fn with_large_stack<T: Send>(work: impl FnOnce() -> Result<T, Error> + Send) -> Result<T, Error> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
        let thread = thread
            .map_err(|cause| Error::of_kind(ErrorKind::System, format!("cannot start a thread: {cause}")))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// Threads with deep stacks: so many, or one for each core.
pub fn pool(threads: Option<usize>) -> Result<rayon::ThreadPool, Error> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let builder = rayon::ThreadPoolBuilder::new().num_threads(threads.unwrap_or(cores).min(4 * cores));
    builder
        .stack_size(STACK_BYTES)
        .build()
        .map_err(|cause| Error::of_kind(ErrorKind::System, format!("cannot start threads: {cause}")))
}

/// Why an engine gave up.
pub(crate) enum Stop {
    /// The model has an error.
    Error(Fault),
    /// The kernel tripped a check that the interpreter has not confirmed. Unless overflow was checked, the alarm
    /// may be false.
    Alarm(Fault),
    /// The caller asked for it, through [`Options::progress`](crate::Options::progress), or the job is cut short.
    Interrupted,
}

impl From<Interrupted> for Stop {
    fn from(_: Interrupted) -> Self {
        Self::Interrupted
    }
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Error(fault)
    }
}

/// A model with a system to run, and what is asked about its runs. Every engine works on one.
pub struct Job<'m> {
    /// The model.
    pub loaded: &'m LoadedModel,
    /// Its criteria, with quantifiers expanded and times in ticks.
    pub goals: Goals<'m>,
    /// Whether criteria without a threshold get a verdict too, as they do in a comparison of two missions.
    pub judges_all: bool,
    pub(super) policy: Policy,
    luck: Luck,
    facts: Facts,
    root: ProcessId,
}

impl<'m> Job<'m> {
    /// It is an error if the model has no system, or if a criterion cannot be judged.
    pub fn new(loaded: &'m LoadedModel) -> Result<Self, Fault> {
        let root = loaded.model.system.ok_or_else(|| {
            Diagnostic::error("there is nothing to run").hint(
                "declare `process SYS`, or `process Mission` with a robot such as `--env pioneer3at.pars`",
            )
        })?;
        Ok(Self {
            loaded,
            goals: Goals::new(loaded)?,
            judges_all: false,
            policy: Policy::SHIPPED,
            luck: Luck::default(),
            facts: Facts::new(&loaded.model),
            root,
        })
    }

    /// Lets each run meet the luck that the run of the same number has in another version of the mission. It says
    /// whether that differs from the luck that the run has by itself.
    pub fn share_luck(&mut self, other: &LoadedModel) -> bool {
        let keys = paired_keys(self.loaded, other);
        self.luck.keys = (!keys.is_empty()).then(|| Arc::new(keys));
        self.luck.keys.is_some()
    }

    /// Whether a criterion gets a verdict.
    pub(super) fn judges(&self, criterion: usize) -> bool {
        self.judges_all || self.goals.criteria[criterion].threshold.is_some()
    }

    /// It is an error if nothing is asked about the runs, or if nothing says how long they are.
    pub(super) fn check_questions(&self) -> Result<(), Error> {
        let model = &self.loaded.model;
        if model.criteria.is_empty() && model.measures.is_empty() {
            let hint = "declare one, as in `criterion arrives: eventually [0, 60 s] done`, or give one with `--criterion`";
            return Err(self.error(Diagnostic::error("the model has no criterion").hint(hint)));
        } else if self.goals.horizon.is_none() {
            let error = Diagnostic::error("`horizon` must be set, because no criterion says how far to look")
                .at(model.measures[0].span);
            return Err(self.error(error.hint("write `set horizon = 60 s`")));
        }
        Ok(())
    }

    /// Lets the caches of navigation's plans take half of the memory that the options allow.
    pub(super) fn limit_caches(&self, options: &Options) {
        self.loaded.maps.servers.limit_memory(options.memory / 2);
    }

    /// The system for the kernel, with draws for the sampler.
    pub fn split(&self, detail: Detail, overflow: Overflow) -> System<'_> {
        let mut system = System::split(self.loaded, &self.goals, &self.facts, self.root, detail, overflow);
        (system.policy, system.luck) = (self.policy, self.luck.clone());
        system
    }

    /// The system for the kernel, with draws for the filter.
    pub(super) fn for_filter(&self, detail: Detail, overflow: Overflow) -> System<'_> {
        let mut system = self.split(detail, overflow);
        system.draws = Draws::Weighted;
        system
    }

    /// The system for the exact filter. Its automata forget what no longer matters, which delay lines do not.
    pub(super) fn for_exact_filter(&self, overflow: Overflow) -> System<'_> {
        let mut system = self.for_filter(Detail::Verdicts, overflow);
        system.uses_delay_lines = false;
        system
    }

    /// The options for the exact filter. Under `auto` it soon gives up on a formula whose states may double in every tick.
    pub(super) fn exact_options(&self, options: &Options) -> Options {
        let is_risky = options.engine == Engine::Auto && self.goals.has_delay_lines();
        Options { memory: options.memory / if is_risky { 16 } else { 1 }, ..options.clone() }
    }

    /// The system for the interpreter.
    pub fn whole(&self) -> System<'_> {
        let mut system = System::whole(self.loaded, &self.goals, &self.facts, self.root);
        system.luck = self.luck.clone();
        system
    }

    /// The system in which the interpreter plays a run that a result has named.
    pub(super) fn for_replay(&self, seed: u64, run: u64) -> Result<System<'_>, Fault> {
        let mut system = self.whole();
        system.luck.variates = crate::rare::luck_of(self, seed, run)?.and_then(|luck| luck.variates);
        Ok(system)
    }

    /// The last instant.
    pub fn horizon(&self) -> u32 {
        self.goals.horizon.unwrap_or(0)
    }

    /// An error at a place in the model.
    pub fn error(&self, fault: Diagnostic) -> Error {
        Error::in_model(&self.loaded.sources, fault)
    }

    /// Stops if a run has tripped a check of the kernel.
    pub(super) fn check_kernel(&self, kernel: &mut Kernel) -> Result<(), Stop> {
        let Some(failure) = kernel.failure.take() else { return Ok(()) };
        Err(Stop::Alarm(failure.fault.hint(format!("this can happen {}", self.when(failure.tick))).into()))
    }

    /// An instant as messages name it.
    pub(super) fn when(&self, tick: u32) -> String {
        format!("at {} s (tick {tick})", self.loaded.seconds(tick))
    }

    /// Does some work on the assumption that no number grows huge. If that trips a check, it is done again with
    /// every check in force, which tells a false alarm from an error of the model.
    pub(super) fn with_overflow_retry<T>(
        &self,
        mut work: impl FnMut(Overflow) -> Result<T, Stop>,
    ) -> Result<T, Error> {
        let result = match work(Overflow::Speculative) {
            Err(Stop::Alarm(_)) => work(Overflow::Checked),
            result => result,
        };
        result.map_err(|stop| self.stopped(stop))
    }

    /// Why an engine gave up, as the caller is told it.
    fn stopped(&self, stop: Stop) -> Error {
        match stop {
            Stop::Error(fault) | Stop::Alarm(fault) => self.error(*fault),
            Stop::Interrupted => Interrupted.into(),
        }
    }
}
