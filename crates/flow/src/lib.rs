//! Flow functions, the dynamic Bayesian network over them, and the batch kernel that runs them.
//!
//! A *block* is what happens from one state of a group until the rules need a condition that is not known, as
//! straight-line arithmetic. A period is a path of blocks from one instant to the next. Nothing here knows where
//! random numbers come from, or what becomes of verdicts: that is the [`kernel::Driver`]'s business.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

mod between;
mod block;
mod causes;
pub mod expand;
mod explore;
pub mod expr;
mod goals;
pub mod inspect;
mod lower;
pub mod network;
mod observer;
mod period;
mod premises;
mod shared;
mod standing;
mod system;

pub use between::Crossing;
pub(crate) use block::Block;
pub use block::{BlockId, Column, Edge, Recording};
pub use causes::Harm;
pub use explore::{Policy, Program};
pub use goals::{Goal, Goals};
pub use observer::{Emission, EmissionKind, Outcome};
pub use period::{Context, Pause, State};
pub use standing::{MissionStatus, StateText};
pub use system::{Detail, System};
