//! The evaluator of expressions. It knows values, functions, regions and distributions, and nothing of
//! processes.
//!
//! It is a partial evaluator: a [`Num`] is either known or a node of a [`Graph`]. With known inputs it
//! computes results, which is what the interpreter needs. With unknown ones it records the same scalar
//! operations, which become the flow functions. That is why the two agree bit for bit.

mod builtin;
mod constants;
mod distribution;
mod evaluate;
pub(crate) mod graph;
pub(crate) mod keyed;
mod machine;
pub(crate) mod math;
mod memory;
pub(crate) mod operator;
mod range;
mod region;
mod relation;
mod value;

pub(crate) use constants::{Constants, TICK_TOLERANCE};
pub(crate) use evaluate::Evaluator;
pub(crate) use graph::{Graph, Num};
pub(crate) use machine::{Check, Fault, Machine};
pub(crate) use memory::{Memory, Slot};
pub(crate) use range::Caution;
pub(crate) use value::Value;
