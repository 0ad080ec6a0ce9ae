//! The PARS language: text to a typed [`Model`](model::Model). This crate does no I/O.

mod diagnostic;
pub mod model;
mod source;

pub use diagnostic::{Diagnostic, Severity};
pub use source::{FileId, Source, Sources, Span};
