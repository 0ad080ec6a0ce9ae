//! The PARS language: text to a typed [`Model`](model::Model). This crate does no I/O.

mod diagnostic;
pub mod limits;
pub mod model;
mod source;
mod suggest;
pub mod syntax;

pub use diagnostic::{Diagnostic, Severity};
pub use source::{FileId, Source, Sources, Span};
pub use suggest::nearest;
