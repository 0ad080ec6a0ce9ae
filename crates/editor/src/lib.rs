//! Helps people to write models and monitor specs: [`format()`] lays a file out, and [`serve`] is the language server.

mod format;
mod server;

use pars::syntax::{self, Token};

pub use format::format;
pub use server::serve;

/// The two kinds of file that people write in the syntax of PARS.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    /// A `.pars` file.
    Model,
    /// A monitor's spec.
    Spec,
}

impl Language {
    fn tokens(self, text: &str) -> Vec<Token<'_>> {
        match self {
            Self::Model => syntax::tokens(text),
            Self::Spec => syntax::spec::tokens(text),
        }
    }
}
