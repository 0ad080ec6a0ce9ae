//! How likely is a robot mission to succeed?
//!
//! ```
//! use vipars::{Inputs, Mission, Options};
//!
//! let mut inputs = Inputs::new("harvest.pars");
//! let text = "random ripe ~ bernoulli(0.6)  process SYS = Cond<ripe>  criterion picked: done";
//! inputs.files = Some([("harvest.pars".into(), text.into())].into()); // Leave this out to read the disk.
//!
//! let result = Mission::load(&inputs)?.verify(&Options::default())?;
//! assert!(result.criteria[0].exact && result.criteria[0].probability == Some(0.6));
//! # Ok::<(), vipars::Error>(())
//! ```

#[cfg(feature = "cli")]
pub mod cli;

pub use vipars_engine::{
    Band, CriterionResult, CrossCheck, Curve, Deadlock, Distributions, Engine, Error, ErrorKind, Failure,
    FailureState, MeasureResult, Mode, Nav2Error, Occupancy, Options, Preview, Progress, RareEvent,
    StateMachine, StateShare, Summary, Verdict, Verification, Workers,
};
pub use vipars_flow::{Harm, MissionStatus};
pub use vipars_load::{Distro, Inputs, Mission, Translation, translate};

#[doc(no_inline)]
pub use self::{supervisor::*, sweep::*, tune::*};

/// Predictions against reality: tests of a predicted rate on real trials, and robots fitted to real logs.
///
/// ```
/// use vipars::Options;
/// use vipars::evidence::{Finding, Study, Trials, compare};
///
/// let mut study = Study::new(Trials::Counts { successes: vec![88], trials: vec![106] });
/// study.predicted = vec![0.85];
/// let row = &compare(&study, &Options::default())?.criteria[0];
/// assert_eq!(row.finding, Finding::NotRejected);
/// assert!((row.p_one_sided - 0.284).abs() < 0.001);
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod evidence {
    pub use vipars_analysis::evidence::{
        Agreement, Calibration, Chassis, Comparison, Coverage, Deviation, EndErrors, Finding, Layout,
        Parameter, Quantity, Replay, Replays, Robot, Stage, Study, Support, Trials, calibrate, compare,
        compare_replays, replay_mission,
    };
}

/// Checks real runs: formulas and chronicles over logs and live streams, with the logic that verifies a mission.
///
/// ```
/// use vipars::monitor::{Event, Monitor, Options, Time, Verdict};
///
/// let mut monitor = Monitor::new(Options::default());
/// monitor.add("high", "always [0, 1 s] altitude > 20")?;
/// monitor.on_event(|event| {
///     if let Event::Verdict { name, verdict, decided_at, .. } = event {
///         println!("{name} is {verdict} at {decided_at}");
///     }
/// });
/// monitor.push(Time::from_millis(0), [("altitude", 25.0)])?;
/// monitor.push(Time::from_millis(100), [("altitude", 18.5)])?;
/// let outcome = &monitor.outcomes()[0];
/// assert_eq!((outcome.verdict, outcome.margin), (Verdict::Violated, Some(-1.5)));
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod monitor {
    pub use vipars_monitor::{
        Binding, Clock, Event, LogOptions, Monitor, Options, Outcome, Time, TimeUnit, Value, Verdict,
    };
}

/// The questions of a safety review: did a change make a mission worse, what is its worst case, and how wrong may each
/// assumption be?
///
/// ```
/// use vipars::safety::Diff;
/// use vipars::{Inputs, Options, Verdict};
///
/// let mut old = Inputs::new("harvest.pars");
/// let text = "param p = 0.6  random ripe ~ bernoulli(p)  process SYS = Cond<ripe>  criterion picked >= 0.5: done";
/// old.files = Some([("harvest.pars".into(), text.into())].into());
/// let mut new = old.clone();
/// new.settings.push("p = 0.55".into());
/// assert_eq!(Diff::new(old, new).run(&Options::default())?.verdict, Some(Verdict::NotMet));
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod safety {
    pub use vipars_analysis::safety::{
        Commands, CriterionChange, CriterionWorst, Diff, Difference, Limit, MeasureChange, ShareMet,
        Tolerance, Tolerances, Tried, Uncertain, Worst, WorstCase, WorstSetting,
    };
}

/// Pursues a goal by the rules of a knowledge base, and records each attempt and decision.
///
/// ```
/// use vipars::{KnowledgeBase, Options};
///
/// let base = KnowledgeBase::load("repair.toml")?;
/// let mut request = base.request("wander.pars")?;
/// request.inputs.insert("require".into(), ["stays >= 0.1"].into());
/// assert!(base.supervise(&request, &Options::default())?.succeeded);
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod supervisor {
    pub use vipars_analysis::supervise::{
        Attempt, Decision, KnowledgeBase, Pursuit, Request, RuleKind, Supervision,
    };
}

/// Verifies a mission at every point of a grid of settings.
///
/// ```
/// use vipars::{Inputs, Options, Sweep};
///
/// let sweep = Sweep::new(Inputs::new("wander.pars"), &["leg=0.5,1".parse()?], Sweep::LEVELS)?;
/// let mut options = Options::default();
/// options.runs = Some(1000);
/// assert_eq!(sweep.point(1, &options)?.settings["leg"], 1);
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod sweep {
    pub use vipars_analysis::supervise::{Axis, Grid, Settings, Sweep, SweepPoint};
}

/// Searches for settings at which a mission meets its criteria.
///
/// ```
/// use vipars::{Inputs, Options, Tune};
///
/// let mut mission = Inputs::new("wander.pars");
/// mission.requirements.push("stays >= 0.8".into());
/// let tuning = Tune::new(mission, vec!["leg=0.25..1:0.25".parse()?]).run(&Options::default())?;
/// assert!(tuning.found);
/// # Ok::<(), vipars::Error>(())
/// ```
pub mod tune {
    pub use vipars_analysis::supervise::{Axis, Objective, Settings, Trial, TrialOutcome, Tune, Tuning};
}
