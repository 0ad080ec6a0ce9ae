//! Distinct names for the PARS text that a front end generates.

use rustc_hash::{FxHashMap, FxHashSet};

/// Words that PARS reads as syntax wherever they stand, or at the start of a line, with blanks between them.
pub const KEYWORDS: &str = "if then else and or not true false for in let hide until always eventually forall exists \
    given when as use shared param region set random signal enum fn process criterion measure";

/// The name, with a `_` after it if it is one of the [`KEYWORDS`].
pub fn unreserved(mut name: String) -> String {
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) {
        name.push('_');
    }
    name
}

/// A set of names that are taken.
#[derive(Clone, Default)]
pub struct Namespace {
    taken: FxHashSet<String>,
    /// The last number that was tried on each name.
    suffixes: FxHashMap<String, usize>,
}

impl Namespace {
    /// A namespace in which these names are taken already.
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: names.into_iter().map(str::to_owned).collect(), ..Self::default() }
    }

    /// Whether the name has been reserved or claimed.
    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    /// Takes the name, or else the first free one of `name_2`, `name_3`, ….
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wanted.to_owned()).or_insert(1);
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }
}
