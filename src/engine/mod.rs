//! The filter, the sampler and their statistics, and the plain interpreter that both are held to.

mod estimate;
mod interpreter;
mod job;
mod lint;
mod options;
mod sampler;
mod simulation;
mod spread;
pub(crate) mod statistics;
mod tally;
mod trial;
mod verification;
mod verify;

pub(crate) use job::{Job, deeply};
pub(crate) use lint::lint;
pub use options::{Engine, Options, Progress};
pub use spread::Summary;
pub use verification::{
    CriterionResult, CrossCheck, Deadlock, Failure, MeasureResult, Verdict, Verification,
};
