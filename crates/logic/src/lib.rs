//! The logics of vipars: metric temporal logic (MTL), the RCC-8 relations between regions, and chronicles. Atoms and
//! regions are only numbers here and time is an integer, so this crate knows nothing of robots or files.
//!
//! Three algorithms work on one [`mtl::Formula`]. The [`automaton`] decides a formula on the regular ticks of a model,
//! [`Progression`] decides it on the irregular samples of a log, and [`Margin`] computes its robustness there.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

pub mod automaton;
pub mod chronicle;
mod clock;
mod closure;
mod consistency;
mod intervals;
mod margin;
pub mod mtl;
pub mod network;
mod nnf;
mod progression;
pub mod rcc8;
mod runs;
#[cfg(test)]
mod tests;

pub use clock::{Clock, Needed};
pub use consistency::Constraint;
pub use margin::Margin;
pub use mtl::Truth;
pub use progression::{Progression, Workspace};
