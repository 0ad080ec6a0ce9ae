//! Processes as port automata, and the rules of an instant. Nothing here knows of criteria or of batches.
//!
//! The rules run on [`Num`](crate::expr::Num)s. Where a condition is not known they halt with the state intact,
//! so that the caller can follow both outcomes.

mod act;
mod communicate;
mod deadlock;
mod facts;
mod futures;
mod gates;
mod instant;
mod pairing;
mod partition;
mod thread;
mod waits;

pub(crate) use act::Runner;
pub use act::{Event, Halt, MOST_STEPS, port_of};
pub use communicate::Offer;
pub use deadlock::DeadlockTest;
pub(crate) use deadlock::{GOES_ON, blocks_mission};
pub use facts::{Facts, Usage, subexpressions, subterms, terms_in};
pub use instant::Network;
pub use pairing::paired_keys;
pub(crate) use partition::{Group, Partition};
pub use thread::End;
pub(crate) use thread::{Owner, Visitor};
pub use waits::Wait;
