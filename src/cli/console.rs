//! Standard output for results, and standard error for the rest. A closed pipe is no error.

use std::io::{self, IsTerminal, Write};

use crate::Error;

/// Whether diagnostics should be coloured.
pub(super) fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error, if anyone reads it.
pub(super) fn note(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}

/// Writes warnings with excerpts of their sources.
pub(super) fn warn(warnings: &[pars::Diagnostic], sources: &pars::Sources) {
    warnings.iter().for_each(|warning| note(&(warning.render(sources, has_colour()) + "\n")));
}

/// Writes warnings that are a line each.
pub(super) fn warn_briefly(warnings: impl IntoIterator<Item = impl std::fmt::Display>) {
    warnings.into_iter().for_each(|warning| note(&format!("warning: {warning}")));
}

/// Whether writing to standard output may go on, given how the last write went.
pub(super) fn still_open(written: io::Result<()>) -> Result<bool, Error> {
    match written {
        Ok(()) => Ok(true),
        Err(cause) if cause.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(cause) => Err(Error::new(format!("cannot write the result: {cause}"))),
    }
}

/// Writes a result, ending it with one line break.
pub(super) fn print(text: &str) -> Result<(), Error> {
    still_open(writeln!(io::stdout(), "{}", text.trim_end())).map(drop)
}

/// Writes a result as JSON.
pub(super) fn print_json(result: &impl serde::Serialize) -> Result<(), Error> {
    print(&serde_json::to_string_pretty(result).map_err(|cause| Error::new(cause.to_string()))?)
}
