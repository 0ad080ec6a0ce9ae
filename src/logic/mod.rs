//! MTL progression, RCC-8 constraint reasoning and chronicles. Atoms and regions are numbers here, and time is an
//! integer; it knows nothing of robots or files.

pub(crate) mod automaton;
pub(crate) mod chronicle;
mod claim;
mod clock;
mod closure;
mod consistency;
mod margin;
pub(crate) mod mtl;
pub(crate) mod network;
mod progression;
mod proof;
pub(crate) mod rcc8;
mod runs;
#[cfg(test)]
mod tests;

pub(crate) use clock::{Clock, Needed};
pub(crate) use consistency::Constraint;
pub(crate) use margin::Margin;
pub(crate) use mtl::Truth;
pub(crate) use progression::{Progression, Workspace};
