//! The filter, the sampler and their statistics, and the plain interpreter that both are held to.

mod distributions;
mod doubts;
mod draws;
mod error;
mod estimate;
mod failures;
mod filter;
mod interpreter;
mod job;
mod lint;
mod nav2_errors;
mod options;
mod outcomes;
mod paths;
mod race;
mod reach;
mod sampler;
mod shares;
mod simulation;
pub mod statistics;
mod summary;
mod tally;
#[cfg(test)]
mod tests;
mod trace;
mod trial;
mod verification;
mod verify;

pub use distributions::{Band, Curve, Distributions, Mode, Occupancy, StateMachine, StateShare};
pub use error::{Error, ErrorKind, Interrupted};
pub use estimate::LEAST_PROBABILITY;
pub use failures::{Deadlock, Failure, FailureState};
pub use job::{Job, pool, with_large_stack};
pub use lint::lint;
pub use nav2_errors::Nav2Error;
pub use options::{Engine, Options, Progress};
pub use outcomes::{replay, replay_events, sample_outcomes};
pub use paths::{count_true_at_end, follow, position_signal, sample_poses, sample_signal, simple_signals};
pub use race::{Look, race};
pub use shares::{Workers, answer_shares};
pub use simulation::{simulate, to_json};
pub use summary::Summary;
pub use trial::watch_trial_runs;
pub use verification::{CriterionResult, CrossCheck, MeasureResult, Verdict, Verification};
pub use verify::verify;
