//! The evaluator of expressions. It knows values, functions, regions and distributions, and nothing of
//! processes.
//!
//! It is a partial evaluator: a [`Num`] is either known or a node of a [`Graph`]. With known inputs it
//! computes results, which is what the interpreter needs. With unknown ones it records the same scalar
//! operations, which become the flow functions. That is why the two agree bit for bit.

mod builtin;
mod distribution;
mod evaluate;
mod gap;
pub mod graph;
mod loaded;
mod machine;
mod maps;
mod memory;
mod navigation;
pub mod query;
mod range;
mod ray;
mod reach;
mod region;
mod relation;
mod value;

pub use evaluate::Evaluator;
pub(crate) use gap::gap;
pub use graph::{Draws, Graph, Num};
pub use loaded::{LoadedModel, TICK_TOLERANCE};
pub(crate) use machine::Check;
pub use machine::{Fault, Luck, Machine, Variates};
pub use maps::Maps;
pub use memory::{Memory, Slot};
pub use navigation::Call;
pub use range::Overflow;
pub use ray::fill_view;
pub use reach::useful_reaches;
pub use value::Value;
