//! Flow functions, the dynamic Bayesian network over them, and the batch kernel that runs them.
//!
//! A *block* is what happens from one state of a group until the rules need a condition that is not known, as
//! straight-line arithmetic. A period is a path of blocks from one instant to the next. Nothing here knows where
//! random numbers come from, or what becomes of verdicts: that is the [`kernel::Host`]'s business.

mod block;
mod causes;
mod explore;
mod goals;
pub(crate) mod inspect;
pub(crate) mod kernel;
mod observer;
mod period;
mod premises;
mod seal;
mod shared;
mod system;

pub(crate) use block::{Block, BlockId, Column, Edge, Recording};
pub use causes::Harm;
pub(crate) use causes::is_position;
pub(crate) use explore::Program;
pub(crate) use goals::{Goal, Goals};
pub(crate) use observer::{Emission, Outcome, Topic};
pub(crate) use period::{Context, Pause, State};
pub(crate) use system::{Detail, System};
