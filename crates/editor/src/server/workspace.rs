//! The documents that are open, what checking them has found, and the way from a source back to the editor's file.

use std::cell::OnceCell;
use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};

use indexmap::{IndexMap, IndexSet};
use pars::{Request, Source, SymbolKind, Symbols};
use serde_json::{Value, json};
use tempfile::TempDir;
use vipars_engine::Error;
use vipars_load::files::{self, Files};
use vipars_load::{BUILT_IN, Inputs, Library, Mission, built_in};
use vipars_monitor::{Monitor, Options};

use super::{diagnostics, places};
use crate::Language;

/// A buffer of the editor's.
pub(super) struct Document {
    pub uri: String,
    /// Its file. A buffer without one is given a name in the working directory.
    pub path: PathBuf,
    pub language: Language,
    pub text: String,
    version: Option<i64>,
    /// Whether anything that it may read has changed since it was checked.
    is_stale: bool,
    /// The mission or library that it is, if the last check found no error.
    pub mission: Option<Mission>,
    /// What the last check found, each with the URI of the file that it is about.
    diagnostics: Vec<(String, Value)>,
}

impl Document {
    pub fn new(uri: String, language_id: &str, version: Option<i64>, text: String) -> Self {
        let unnamed = || format!("{}.pars", uri.replace(|c: char| !c.is_alphanumeric(), "-")).into();
        let path: PathBuf = places::path_of(&uri).unwrap_or_else(unnamed);
        let is_spec = language_id == "pars-monitor" || path.extension().is_some_and(|it| it == "monitor");
        let language = if is_spec { Language::Spec } else { Language::Model };
        Self { uri, path, language, text, version, is_stale: true, mission: None, diagnostics: Vec::new() }
    }
}

pub(super) struct Workspace {
    env: Vec<PathBuf>,
    /// By URI, with the one that was edited last at the end.
    documents: IndexMap<String, Document>,
    /// The files whose diagnostics the editor has yet to be sent.
    unpublished: BTreeSet<String>,
    /// A read-only copy of the built-in library, which is made when a place in it is first shown.
    library: OnceCell<Option<TempDir>>,
}

impl Workspace {
    pub fn new(env: Vec<PathBuf>) -> Self {
        Self { env, documents: IndexMap::new(), unpublished: BTreeSet::new(), library: OnceCell::new() }
    }

    pub fn document(&self, uri: &str) -> Option<&Document> {
        self.documents.get(uri)
    }

    /// The open models, beginning with the one that was edited last.
    pub fn models(&self) -> impl Iterator<Item = &Document> {
        self.documents.values().rev().filter(|document| document.language == Language::Model)
    }

    pub fn open(&mut self, document: Document) {
        self.remove(&document.uri);
        self.documents.insert(document.uri.clone(), document);
    }

    pub fn edit(&mut self, uri: &str, version: Option<i64>, text: String) {
        let Some(old) = self.documents.shift_remove(uri) else { return };
        self.forget(uri);
        self.documents.insert(uri.into(), Document { text, version, is_stale: true, ..old });
    }

    pub fn close(&mut self, uri: &str) {
        self.remove(uri);
        self.unpublished.insert(uri.into());
    }

    fn remove(&mut self, uri: &str) {
        let diagnostics = self.documents.shift_remove(uri).into_iter().flat_map(|old| old.diagnostics);
        self.unpublished.extend(diagnostics.map(|(uri, _)| uri));
        self.forget(uri);
    }

    /// Drops what the other documents have found in a file whose text has changed.
    fn forget(&mut self, uri: &str) {
        self.documents.values_mut().for_each(|other| other.diagnostics.retain(|found| found.0 != uri));
        self.invalidate();
    }

    /// Has every document checked again.
    pub fn invalidate(&mut self) {
        self.documents.values_mut().for_each(|document| document.is_stale = true);
    }

    /// Checks the stale document that was edited last, and says whether there was one.
    pub fn check_next(&mut self) -> bool {
        let Some(index) = self.documents.values().rposition(|document| document.is_stale) else {
            return false;
        };
        let document = &self.documents[index];
        let loaded = catch_unwind(AssertUnwindSafe(|| self.load(document)))
            .unwrap_or_else(|_| Err(Error::new("a fault in vipars stopped the check of this file")));
        let found = match &loaded {
            Ok(Some(mission)) => {
                diagnostics::convert(self, document, (&mission.warnings, &mission.loaded.sources))
            }
            Ok(None) => Vec::new(),
            Err(error) => diagnostics::convert(self, document, error.diagnostics()),
        };
        let document = &mut self.documents[index];
        let places = document.diagnostics.iter().chain(&found).map(|(uri, _)| uri);
        self.unpublished.extend(places.chain([&document.uri]).cloned());
        (document.is_stale, document.mission, document.diagnostics) = (false, loaded.ok().flatten(), found);
        true
    }

    /// Checks a document as the commands would, without running it. A spec gives no mission.
    fn load(&self, document: &Document) -> Result<Option<Mission>, Error> {
        if document.language == Language::Spec {
            let origin = document.path.display().to_string();
            return Monitor::new(Options::default()).declare(&origin, &document.text).map(|()| None);
        }
        let inputs = Inputs { env: self.env_for(document).to_vec(), ..Inputs::new(&document.path) };
        Mission::load_from(&inputs, self.files()).map(Some)
    }

    /// The parameters of a `publishDiagnostics` for each file that has news.
    pub fn take_diagnostics(&mut self) -> Vec<Value> {
        // The places that were found in a stale document belong to an older text. Its check will come.
        let is_ready = |uri: &String| self.documents.get(uri).is_none_or(|document| !document.is_stale);
        let ready: Vec<_> = std::mem::take(&mut self.unpublished).into_iter().filter(is_ready).collect();
        let parameters = |uri: String| {
            let all = self.documents.values().flat_map(|document| &document.diagnostics);
            let own: IndexSet<_> = all.filter(|found| found.0 == uri).map(|found| &found.1).collect();
            let mut parameters = json!({"uri": uri, "diagnostics": Vec::from_iter(own)});
            if let Some(version) = self.document(&uri).and_then(|document| document.version) {
                parameters["version"] = version.into();
            }
            parameters
        };
        ready.into_iter().map(parameters).collect()
    }

    /// The disk, with the open documents in place of their files.
    pub fn files(&self) -> Files {
        Files::with_unsaved(self.documents.values().map(|it| (it.path.as_path(), it.text.as_str())))
    }

    /// The server's `--env`, if the document is a mission that lacks one.
    fn env_for(&self, document: &Document) -> &[PathBuf] {
        let lacks_env = || {
            let symbols = self.collect(document, &[]);
            let has = |name| symbols.all.iter().any(|it| it.kind == SymbolKind::Process && it.name == name);
            has("Mission") && !has("Env") && !has("SYS")
        };
        if !self.env.is_empty() && lacks_env() { &self.env } else { &[] }
    }

    /// What a model and the files that it uses declare.
    pub fn symbols(&self, document: &Document) -> Symbols {
        self.collect(document, self.env_for(document))
    }

    fn collect(&self, document: &Document, env: &[PathBuf]) -> Symbols {
        let files = self.files();
        let library = Library::new(&files);
        let opened = [&document.path].into_iter().chain(env).map_while(|path| library.open(path, path).ok());
        Symbols::collect(&Request { files: opened.collect(), ..Request::default() }, &library)
    }

    /// The URI under which the editor can show a source.
    pub fn uri_of(&self, source: &Source) -> Option<String> {
        let path = match source.name.strip_prefix(BUILT_IN) {
            Some(name) => self.library.get_or_init(|| copy_library().ok()).as_ref()?.path().join(name),
            None => source.name.as_str().into(),
        };
        let identity = files::identity(&path);
        let open = self.documents.values().find(|document| files::identity(&document.path) == identity);
        Some(open.map_or_else(|| places::uri_of(&identity), |document| document.uri.clone()))
    }
}

/// Whether a source is the text of a document. A copy of a built-in model is read as that model.
pub(super) fn is_document(source: &Source, document: &Document) -> bool {
    match source.name.strip_prefix(BUILT_IN) {
        Some(name) => document.path.ends_with(name) && source.text == document.text,
        None => files::identity(Path::new(&source.name)) == files::identity(&document.path),
    }
}

fn copy_library() -> std::io::Result<TempDir> {
    let folder = tempfile::Builder::new().prefix("vipars-library-").tempdir()?;
    for (name, text) in built_in(false).chain(built_in(true)) {
        let path = folder.path().join(name);
        std::fs::write(&path, text)?;
        let mut permissions = std::fs::metadata(&path)?.permissions();
        permissions.set_readonly(true);
        std::fs::set_permissions(&path, permissions)?;
    }
    Ok(folder)
}
