//! What the user's own files and flags have settled already, so that the prelude does not contradict them.

use pars::syntax::{Declaration, Dialect, Expr, ExprKind, parse_expr, parse_file};
use pars::{FileId, Loader, Source};
use rustc_hash::FxHashSet;

#[derive(Default)]
pub(super) struct UsersFiles {
    /// The names that a file sets. Two `set`s of one name can be an error, so the prelude leaves these out.
    set: FxHashSet<String>,
    /// The names that `--set` gives, which wins over every file.
    flagged: FxHashSet<String>,
    /// Those of both kinds whose value, in the end, is written out in numbers.
    literal: FxHashSet<String>,
    declared: FxHashSet<String>,
}

/// Whether a value reads no name, and so is the same in all runs.
fn is_literal(value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Number(_) => true,
        ExprKind::Negate(inner) => is_literal(inner),
        ExprKind::Vector(parts) => parts.iter().all(is_literal),
        _ => false,
    }
}

impl UsersFiles {
    /// Looks through `given` and all that they use, instances aside.
    pub fn new(given: &[Source], settings: &[String], loader: &dyn Loader) -> Self {
        let mut found = Self::default();
        let (mut open, mut seen) = (given.to_vec(), FxHashSet::default());
        while let Some(source) = open.pop() {
            if !seen.insert(source.name.clone()) {
                continue;
            }
            for declaration in parse_file(FileId::default(), &source.text).0.declarations() {
                let name = declaration.name().text.clone();
                match declaration {
                    Declaration::Use(_, None) => open.extend(loader.load(&source.name, &name)),
                    Declaration::Set(_, value) => {
                        found.literal.extend(is_literal(value).then(|| name.clone()));
                        found.set.insert(name);
                    }
                    Declaration::Use(..) | Declaration::Criterion(..) | Declaration::Measure(..) => {}
                    _ => _ = found.declared.insert(name),
                }
            }
        }
        for (name, value) in settings.iter().filter_map(|setting| setting.split_once('=')) {
            let name = name.trim().to_owned();
            match parse_expr(FileId::default(), value, Dialect::Model).is_ok_and(|value| is_literal(&value)) {
                true => found.literal.insert(name.clone()),
                false => found.literal.remove(&name),
            };
            found.flagged.insert(name);
        }
        found
    }

    /// Whether a file gives this name a value, and no flag overrides that.
    pub fn is_left_to_file(&self, name: &str) -> bool {
        self.set.contains(name) && !self.flagged.contains(name)
    }

    pub fn has_literal(&self, name: &str) -> bool {
        self.literal.contains(name)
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
