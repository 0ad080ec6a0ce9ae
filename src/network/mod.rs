//! Processes as port automata, and the rules of an instant. Nothing here knows of criteria or of batches.
//!
//! The rules run on [`Num`](crate::expr::Num)s. Where a condition is not known they halt with the state intact,
//! so that the caller can follow both outcomes.

mod act;
mod communicate;
mod facts;
mod instant;
mod partition;
mod thread;

pub(crate) use act::{Event, Halt, MOST_STEPS, Runner, port_of};
pub(crate) use communicate::Offer;
pub(crate) use facts::{Facts, Usage, subexpressions, subterms};
pub(crate) use instant::Network;
pub(crate) use partition::{Group, Partition};
pub(crate) use thread::{End, Owner, Visitor};
