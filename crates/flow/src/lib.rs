//! The semantics of PARS, and the flow functions that are extracted from it.
//!
//! [`expr`] evaluates expressions, and [`network`] applies the rules of an instant to processes. Both work on numbers that
//! may be unknown, and then record their arithmetic instead of doing it. The other modules use that to turn a model into a
//! [`Program`] of *blocks*: each is what happens from one state of a group of processes until the rules need a condition
//! that is not known. A period is a path of blocks from one instant to the next.
//!
//! Nothing here knows how blocks are executed, where random numbers come from, or what becomes of verdicts.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

mod between;
mod block;
mod causes;
mod delay;
pub mod expand;
mod explore;
pub mod expr;
mod goals;
pub mod inspect;
mod lower;
mod margins;
pub mod network;
mod observer;
mod period;
mod premises;
mod shared;
mod standing;
mod summaries;
mod system;

pub use between::Crossing;
pub(crate) use block::Block;
pub use block::{BlockId, Column, Edge, Recording};
pub use causes::Harm;
pub use explore::{Policy, Program};
pub use goals::{Goal, Goals};
pub use margins::{MOST_WAYS, Margins, Way};
pub use observer::{Emission, EmissionKind, Outcome};
pub use period::{Context, Pause, State};
pub use standing::{MissionStatus, StateText};
pub use system::{Detail, System};
