//! The library's one error type.

use std::sync::Arc;

use pars::{Diagnostic, Severity, Sources};

/// Why a job could not be done. It displays as a compiler's messages do, with the place and the cause.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", self.render(false))]
pub struct Error {
    kind: ErrorKind,
    diagnostics: Vec<Diagnostic>,
    sources: Arc<Sources>,
}

/// The broad cause of an [`Error`], for a program that handles some causes differently from others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A model, formula, log or other input has a mistake, or a file that was named as one cannot be read.
    Input,
    /// One of the [`Options`](crate::Options) is out of its range.
    Options,
    /// The operating system refused something else, such as writing a file or starting a thread.
    System,
    /// The callback in [`Options::progress`](crate::Options::progress) asked for the work to stop.
    Interrupted,
}

impl Error {
    /// Its broad cause.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// As [`Error::new`], for a cause that is not a mistake in the input.
    #[doc(hidden)]
    pub fn of_kind(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, ..Self::new(message) }
    }

    /// An error whose message names its own place, if it has one.
    #[doc(hidden)]
    pub fn new(message: impl Into<String>) -> Self {
        Diagnostic::error(message).into()
    }

    /// Diagnostics whose spans lie in `sources`.
    #[doc(hidden)]
    pub fn located(sources: &Sources, diagnostics: impl IntoIterator<Item = Diagnostic>) -> Self {
        Self {
            kind: ErrorKind::Input,
            diagnostics: diagnostics.into_iter().collect(),
            sources: Arc::new(sources.clone()),
        }
    }

    /// An error of a model. One that has no place in it is given the name of the mission's file.
    #[doc(hidden)]
    pub fn in_model(sources: &Sources, mut diagnostic: Diagnostic) -> Self {
        if let (Some(mission), []) = (sources.iter().next(), &diagnostic.labels[..]) {
            diagnostic.message = format!("{}: {}", mission.name, diagnostic.message);
        }
        Self::located(sources, [diagnostic])
    }

    /// Adds a hint to its first diagnostic.
    #[doc(hidden)]
    pub fn hint(mut self, hint: String) -> Self {
        self.diagnostics.iter_mut().take(1).for_each(|first| first.hints.push(hint.clone()));
        self
    }

    /// Its diagnostics, and the texts that their spans lie in.
    #[doc(hidden)]
    pub fn diagnostics(&self) -> (&[Diagnostic], &Sources) {
        (&self.diagnostics, &self.sources)
    }

    /// Each diagnostic on one line: place, cause and remedies.
    pub fn messages(&self) -> Vec<String> {
        self.diagnostics.iter().map(|diagnostic| diagnostic.brief(&self.sources)).collect()
    }

    /// All diagnostics with excerpts of the sources, in a terminal's colours or without.
    pub fn render(&self, colour: bool) -> String {
        let rendered = self.diagnostics.iter().map(|diagnostic| diagnostic.render(&self.sources, colour));
        rendered.collect::<Vec<_>>().join("\n\n")
    }
}

/// A list with each diagnostic's `severity`, `message` and `hints`, and its `file`, `line` and `column` unless the
/// message names the place.
impl serde::Serialize for Error {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.diagnostics.iter().map(|diagnostic| {
            let diagnostic = diagnostic.traced(&self.sources);
            let span = diagnostic.labels.first().map(|label| label.0);
            let (line, column) = span.map(|span| self.sources.position(span)).unzip();
            serde_json::json!({
                "severity": if diagnostic.severity == Severity::Error { "error" } else { "warning" },
                "message": diagnostic.message,
                "hints": diagnostic.hints,
                "file": span.map(|span| &self.sources.get(span.file).name),
                "line": line,
                "column": column,
            })
        }))
    }
}

/// For a diagnostic without spans.
impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::located(&Sources::default(), [diagnostic])
    }
}

/// The work is to stop, because [`Options::progress`](crate::Options::progress) has asked for that or because the job is
/// cut short.
#[derive(Clone, Copy, Debug)]
pub struct Interrupted;

impl From<Interrupted> for Error {
    fn from(_: Interrupted) -> Self {
        Self::of_kind(ErrorKind::Interrupted, "interrupted")
    }
}
