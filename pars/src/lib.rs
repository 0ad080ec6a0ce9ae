//! The PARS language: text to a typed [`Model`](model::Model). This crate does no I/O.
//!
//! [`compile`] runs the stages in order: `load` follows `use`, `teams` writes out what is said of teams for each
//! member, `names` builds the namespaces, `structure` checks the shape of processes, `check` infers types and writes
//! the model, and `units` warns of quantities that do not go together. A mission in another format is
//! first turned into PARS text by a [`front_end`].

pub mod arithmetic;
mod check;
mod compile;
mod diagnostic;
pub mod front_end;
pub mod limits;
mod load;
pub mod model;
mod names;
pub mod namespace;
mod source;
mod source_map;
mod structure;
mod suggest;
mod symbols;
pub mod syntax;
mod teams;
mod units;

pub use compile::{Compilation, Loader, Request, compile, compile_declarations};
pub use diagnostic::{Diagnostic, Severity};
pub use source::{FileId, Source, Sources, Span};
pub use source_map::{Origin, SourceMap};
pub use suggest::nearest;
pub use symbols::{Symbol, SymbolKind, Symbols};
