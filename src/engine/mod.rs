//! The filter, the sampler and their statistics, and the plain interpreter that both are held to.

mod distributions;
mod draws;
mod estimate;
mod filter;
mod interpreter;
mod job;
mod lint;
mod options;
mod outcomes;
mod paths;
mod race;
mod sampler;
mod shares;
mod simulation;
mod spread;
pub(crate) mod statistics;
mod tally;
#[cfg(test)]
mod tests;
mod trace;
mod trial;
mod verification;
mod verify;

pub use distributions::{Band, Curve, Distributions, Mode, Occupancy, StateMachine, StateShare};
pub(crate) use job::{Job, deeply, pool};
pub(crate) use lint::lint;
pub use options::{Engine, Options, Progress};

pub(crate) use race::Look;
pub use shares::Workers;
pub(crate) use simulation::to_json;
pub use spread::Summary;
pub use verification::{
    CriterionResult, CrossCheck, Deadlock, Failure, MeasureResult, Verdict, Verification,
};
