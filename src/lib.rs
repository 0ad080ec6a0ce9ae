//! How likely is a robot mission to succeed?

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
mod space;
mod supervise;
mod table;

pub use engine::{
    Band, CriterionResult, CrossCheck, Curve, Deadlock, Distributions, Engine, Failure, MeasureResult, Mode,
    Occupancy, Options, Progress, StateMachine, StateShare, Summary, Verdict, Verification,
};
pub use error::Error;
pub use flow::Harm;
pub use load::{Inputs, Mission, Translation, translate};
pub use supervise::{
    Attempt, Axis, Decision, Grid, KnowledgeBase, Objective, Pursuit, Request, RuleKind, Settings,
    Supervision, Sweep, SweepPoint, Trial, TrialOutcome, Tune, Tuning,
};
