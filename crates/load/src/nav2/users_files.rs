//! What the user's own files and flags have settled already, so that the prelude does not contradict them.

use pars::syntax::{Declaration, parse_file};
use pars::{FileId, Loader, Source};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct UsersFiles {
    /// The names that a file sets. Two `set`s of one name can be an error, so the prelude leaves these out.
    set: FxHashSet<String>,
    /// The names that `--set` gives, which wins over every file.
    flagged: FxHashSet<String>,
    declared: FxHashSet<String>,
}

impl UsersFiles {
    /// Looks through `given` and all that they use, instances aside.
    pub fn new(given: &[Source], settings: &[String], loader: &dyn Loader) -> Self {
        let flagged =
            settings.iter().filter_map(|setting| Some(setting.split_once('=')?.0.trim().to_owned()));
        let mut found = Self { flagged: flagged.collect(), ..Self::default() };
        let (mut open, mut seen) = (given.to_vec(), FxHashSet::default());
        while let Some(source) = open.pop() {
            if !seen.insert(source.name.clone()) {
                continue;
            }
            for declaration in parse_file(FileId::default(), &source.text).0.declarations() {
                let name = declaration.name().text.clone();
                match declaration {
                    Declaration::Use(_, None) => open.extend(loader.load(&source.name, &name)),
                    Declaration::Set(..) => _ = found.set.insert(name),
                    Declaration::Use(..) | Declaration::Criterion(..) | Declaration::Measure(..) => {}
                    _ => _ = found.declared.insert(name),
                }
            }
        }
        found
    }

    pub fn has_set(&self, name: &str) -> bool {
        self.set.contains(name)
    }

    /// Whether a file or a flag gives this name a value.
    pub fn gives(&self, name: &str) -> bool {
        self.set.contains(name) || self.flagged.contains(name)
    }

    pub fn declares(&self, name: &str) -> bool {
        self.declared.contains(name)
    }
}
