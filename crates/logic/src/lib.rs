//! MTL progression, RCC-8 constraint reasoning and chronicles. Atoms and regions are numbers here, and time is an
//! integer; it knows nothing of robots or files.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

pub mod automaton;
pub mod chronicle;
mod claim;
mod clock;
mod closure;
mod consistency;
mod margin;
pub mod mtl;
pub mod network;
mod progression;
mod proof;
pub mod rcc8;
mod runs;
#[cfg(test)]
mod tests;

pub use clock::{Clock, Needed};
pub use consistency::Constraint;
pub use margin::Margin;
pub use mtl::Truth;
pub use progression::{Progression, Workspace};
