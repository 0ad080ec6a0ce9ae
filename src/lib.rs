//! How likely is a robot mission to succeed?

pub mod cli;
mod error;
mod files;
mod report;

pub use error::Error;
//! Probabilistic verification of behaviour-based robot missions.

mod space;
