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

pub mod cli;
mod engine;
mod error;
pub mod evidence;
mod expr;
mod files;
mod flow;
mod load;
mod logic;
pub mod monitor;
mod network;
mod report;
mod review;
mod simd;
mod space;
mod supervise;
mod table;

pub use engine::{
    Band, CriterionResult, CrossCheck, Curve, Deadlock, Distributions, Engine, Failure, MeasureResult, Mode,
    Occupancy, Options, Progress, StateMachine, StateShare, Summary, Verdict, Verification, Workers,
};
pub use error::Error;
pub use flow::Harm;
pub use load::{Inputs, Mission, Translation, translate};
pub use supervise::{
    Attempt, Axis, Decision, Grid, KnowledgeBase, Objective, Pursuit, Request, RuleKind, Settings,
    Supervision, Sweep, SweepPoint, Trial, TrialOutcome, Tune, Tuning,
};
