//! Finds a model's source: on disk, or else in the library that is built into the program.

use std::cell::RefCell;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use include_dir::{Dir, include_dir};
use pars::{Loader, Source};
use rustc_hash::FxHashMap;

use crate::files;
use crate::files::Files;

static MODELS: Dir = include_dir!("$CARGO_MANIFEST_DIR/models");
static MISSIONS: Dir = include_dir!("$CARGO_MANIFEST_DIR/missions");

/// The mission that `vipars new` writes.
pub const STARTER: &str = include_str!("../missions/starter.pars");

/// What the names of built-in sources begin with.
pub const BUILT_IN: &str = Source::BUILT_IN;

/// The names and texts of the built-in models, or of the example missions.
pub fn built_in(missions: bool) -> impl Iterator<Item = (&'static str, &'static str)> {
    let files = if missions { &MISSIONS } else { &MODELS }.files();
    files
        .filter_map(|file| file.path().to_str().zip(file.contents_utf8()))
        .filter(|(name, _)| name.ends_with(".pars"))
}

/// Finds the sources that a model uses.
pub struct Library<'a> {
    files: &'a Files,
    /// The first name under which each file was met, so that two paths to one file give one source.
    names: RefCell<FxHashMap<PathBuf, String>>,
}

impl<'a> Library<'a> {
    /// Looks in `files` first, and then among the built-in models.
    pub fn new(files: &'a Files) -> Self {
        Self { files, names: RefCell::default() }
    }

    /// The file at `path`, or else the built-in one that was `asked` for.
    pub fn open(&self, path: &Path, asked: &Path) -> Result<Source, String> {
        let bytes = match self.files.read(path, pars::limits::SOURCE_BYTES) {
            Ok(bytes) => bytes,
            Err(cause) if cause.kind() == ErrorKind::NotFound => return Self::open_built_in(path, asked),
            Err(cause) => return Err(format!("cannot read {}: {cause}", path.display())),
        };
        let text = files::decode(&bytes);
        // A copy of a built-in model is that model, or its `use`s and those of the library would declare all twice.
        let name = path.file_name().map(Path::new);
        if let Some((name, _)) =
            built_in(false).find(|model| Some(Path::new(model.0)) == name && model.1 == text)
            && !self.has_edited_neighbour(path)
        {
            return Ok(Source { name: format!("{BUILT_IN}{name}"), text });
        }
        let identity = files::identity(path);
        let name =
            self.names.borrow_mut().entry(identity).or_insert_with(|| path.display().to_string()).clone();
        Ok(Source { name, text })
    }

    fn has_edited_neighbour(&self, path: &Path) -> bool {
        let read = |name| self.files.read(&path.with_file_name(name), pars::limits::SOURCE_BYTES).ok();
        built_in(false).any(|(name, text)| read(name).is_some_and(|bytes| files::decode(&bytes) != text))
    }

    /// The built-in file that was `asked` for. An error names it by `path`.
    pub fn open_built_in(path: &Path, asked: &Path) -> Result<Source, String> {
        let files = || MODELS.files().chain(MISSIONS.files());
        let all = || files().filter_map(|file| file.path().to_str().zip(file.contents_utf8()));
        let bare = asked.strip_prefix("models").or_else(|_| asked.strip_prefix("missions")).unwrap_or(asked);
        if let Some((name, text)) =
            all().find(|(name, _)| Path::new(name) == bare || Path::new(name).with_extension("") == bare)
        {
            return Ok(Source { name: format!("{BUILT_IN}{name}"), text: text.into() });
        }
        let near = pars::nearest(&bare.to_string_lossy(), all().map(|model| model.0));
        let hint = near.map(|name| format!("; did you mean `{name}`?")).unwrap_or_default();
        Err(format!("cannot find {}, on disk or in the built-in library{hint}", path.display()))
    }
}

impl Loader for Library<'_> {
    fn load(&self, from: &str, path: &str) -> Result<Source, String> {
        let asked = Path::new(path);
        match Path::new(from).parent().filter(|_| !from.starts_with(BUILT_IN)) {
            Some(folder) => self.open(&folder.join(asked), asked),
            None => Self::open_built_in(asked, asked),
        }
    }
}
