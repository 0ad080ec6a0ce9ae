//! The supervisor of Thonnat, Clément and van den Elst (1993): it pursues a goal by the rules of a knowledge base.
//!
//! `format` defines the file and `check` validates it. `supervisor` is the main loop, and `record` holds what it
//! did.

mod check;
mod diagnosis;
mod format;
mod missions;
mod parameters;
mod program;
mod record;
mod request;
mod supervisor;
mod template;

use std::ops::Range;
use std::path::Path;

use pars::{Diagnostic, FileId, Source, Sources, Span};
pub use record::{Attempt, Decision, Pursuit, RuleKind, Supervision};
pub use request::Request;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use toml::Spanned;
use vipars_engine::{Error, Options};
use vipars_load::Library;
use vipars_load::files::Files;

/// The latest version of knowledge bases and requests. A file without one has version 1.
const VERSION: i64 = 1;

/// Goals, the operators that reach them, and the rules for using those.
pub struct KnowledgeBase {
    file: format::File,
    text: TomlFile,
}

impl KnowledgeBase {
    /// Reads and checks the file at this path, or else the built-in one of this name.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        let (files, path) = (Files::default(), path.as_ref());
        let text = TomlFile::new(Library::new(&files).open(path, path).map_err(Error::new)?);
        let file = text.parse()?;
        match check::check(&file) {
            errors if errors.is_empty() => Ok(Self { file, text }),
            errors => Err(Error::located(&text.sources, errors)),
        }
    }

    /// Pursues a request's goal, for each item of its sequence in turn. Missions are verified with these options.
    ///
    /// It runs whatever programs the knowledge base names.
    pub fn supervise(&self, request: &Request, options: &Options) -> Result<Supervision, Error> {
        let options = &options.without_early_stop();
        options.validate()?;
        supervisor::supervise(self, request, options)
    }
}

/// The text of a TOML file, kept so that errors can point into it.
struct TomlFile {
    sources: Sources,
}

fn span(range: Range<usize>) -> Span {
    Span { file: FileId(0), start: range.start as u32, end: range.end as u32 }
}

/// An error at the place where something is written.
fn error_at<T>(place: &Spanned<T>, message: impl Into<String>) -> Diagnostic {
    Diagnostic::error(message).at(span(place.span()))
}

/// Adds a hint to the error for an unknown name: the nearest known name, or else all of them if they are few.
fn suggesting<'a>(error: Diagnostic, name: &str, known: impl IntoIterator<Item = &'a str>) -> Diagnostic {
    const MOST_LISTED: usize = 30;
    let known: Vec<_> = known.into_iter().collect();
    match pars::nearest(name, known.iter().copied()) {
        Some(near) => error.hint(format!("did you mean `{near}`?")),
        None if (1..=MOST_LISTED).contains(&known.len()) => {
            error.hint(format!("there is {}", known.join(", ")))
        }
        None => error,
    }
}

impl TomlFile {
    fn new(source: Source) -> Self {
        let mut sources = Sources::default();
        sources.add(source);
        Self { sources }
    }

    fn source(&self) -> &Source {
        self.sources.get(FileId(0))
    }

    fn error(&self, error: Diagnostic) -> Error {
        Error::located(&self.sources, [error])
    }

    /// Parses the file. Its version is checked first, so that a file of a later version is refused for that reason,
    /// and not for one of its new keys.
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            version: Option<Spanned<i64>>,
        }
        let refuse = |error: toml::de::Error| {
            let place = span(error.span().unwrap_or_default());
            self.error(Diagnostic::error(error.message().trim_end()).at(place))
        };
        let text = &self.source().text;
        let version = toml::from_str::<Versioned>(text).map_err(refuse)?.version;
        if let Some(version) = version.filter(|version| !(1..=VERSION).contains(version.get_ref())) {
            let message =
                format!("this release of vipars reads version {VERSION}, not {}", version.get_ref());
            return Err(self.error(error_at(&version, message)));
        }
        toml::from_str(text).map_err(refuse)
    }
}
