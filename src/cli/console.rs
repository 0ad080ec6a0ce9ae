//! Writes results to standard output, and everything else to standard error. A closed pipe, as after `| head`, is
//! not an error.

use std::fmt::Display;
use std::io::{self, IsTerminal, Write};

use pars::{Diagnostic, Sources};
use serde::Serialize;

use crate::Error;

/// Whether diagnostics should be coloured.
pub(super) fn has_colour() -> bool {
    io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty())
}

/// Writes a line to standard error. A failure is ignored, since there is nowhere to report it.
pub(super) fn note(text: &str) {
    writeln!(io::stderr(), "{text}").ok();
}

/// Writes warnings with excerpts of their sources.
pub(super) fn warn(warnings: &[Diagnostic], sources: &Sources) {
    warnings.iter().for_each(|warning| note(&(warning.render(sources, has_colour()) + "\n")));
}

/// Writes warnings that are a line each.
pub(super) fn warn_briefly(warnings: impl IntoIterator<Item = impl Display>) {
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

/// Writes the rows that `play` hands to its argument as JSON Lines, for as long as they can be written.
pub(super) fn print_rows(
    play: impl FnOnce(
        &mut (dyn FnMut(serde_json::Map<String, serde_json::Value>) -> bool + Send),
    ) -> Result<(), Error>,
) -> Result<(), Error> {
    let (mut out, mut written) = (io::BufWriter::new(io::stdout()), Ok(()));
    let played = play(&mut |row| {
        written = writeln!(out, "{}", serde_json::Value::Object(row));
        written.is_ok()
    });
    still_open(written.and_then(|()| out.flush()))?;
    played
}

/// Writes a result as JSON.
pub(super) fn print_json(result: &impl Serialize) -> Result<(), Error> {
    print(&serde_json::to_string_pretty(result).map_err(|cause| Error::new(cause.to_string()))?)
}
