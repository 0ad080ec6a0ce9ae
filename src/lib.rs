//! How likely is a robot mission to succeed?

pub mod cli;
mod error;
mod files;
mod report;
mod space;

pub use error::Error;
