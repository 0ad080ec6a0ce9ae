//! Entries and enum names that only the program which runs the tree could set. The user declares them in PARS.

use std::collections::HashSet;

use pars::syntax::Declaration;

use super::uses::Uses;
use crate::definitions::Definitions;
use crate::names::{identifier, is_predeclared, verbatim};
use crate::tree::{EntryId, Tree};

/// The user's declaration for an entry.
#[derive(Clone, Debug)]
pub(crate) struct HostValue {
    /// The expression that reads it.
    pub code: String,
    pub kind: HostKind,
    pub has_long_name: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostKind {
    /// A param or a `random`: the entry's first value.
    Fixed,
    /// A signal, which is the entry itself.
    Signal,
    /// A function, which gives the entry's value whenever it is read.
    Function,
}

/// The name under which the user may declare an entry whose own name means something else.
pub(crate) fn long_name(key: &str) -> String {
    format!("entry_{}", identifier(key).trim_matches('_'))
}

/// The name under which the user declares an enum name that does not look like one.
pub(crate) fn enum_name(key: &str) -> String {
    format!("enum_{}", identifier(key).trim_matches('_'))
}

/// What the user has declared for a key. The library's names do not count: an entry `speed` is not its param `speed`.
pub(crate) fn find(key: &str, definitions: &Definitions) -> Option<HostValue> {
    [long_name(key), enum_name(key), identifier(key)]
        .into_iter()
        .filter(|name| !is_predeclared(name))
        .find_map(|name| {
            let has_long_name = name == long_name(key);
            let (code, kind) = match definitions.own(&name)? {
                Declaration::Param(..) | Declaration::Random(..) => (name, HostKind::Fixed),
                Declaration::Signal(..) => (name, HostKind::Signal),
                Declaration::Function(_, parameters, _) if parameters.is_empty() => {
                    (name + "()", HostKind::Function)
                }
                _ => return None,
            };
            Some(HostValue { code: verbatim(&code), kind, has_long_name })
        })
}

/// Whether a name is spelt as C++ programs spell the values of enums: `RED`, `Red` or `kRed`.
fn looks_like_enum(key: &str) -> bool {
    key.strip_prefix('k').unwrap_or(key).starts_with(char::is_uppercase)
}

/// The entries that are read and that nothing in the tree creates.
///
/// The program sets the root's blackboard. In a subtree with a blackboard of its own, such a name in a script is either
/// an enum name, which every script can read, or an entry that lacks its remapping.
pub(crate) fn needed(tree: &Tree, uses: &[Uses], definitions: &Definitions) -> Vec<EntryId> {
    let entries = || tree.entries.iter().zip(uses).enumerate();
    let is_entry = |uses: &Uses| uses.is_created || uses.has_typed_port || !uses.writes.is_empty();
    let keys: HashSet<_> =
        entries().filter(|(_, (_, uses))| is_entry(uses)).map(|(_, it)| &it.0.key).collect();
    let is_enum = |key: &String| {
        let is_constant = |host: HostValue| host.kind == HostKind::Fixed && !host.has_long_name;
        definitions.own(&enum_name(key)).is_some()
            || looks_like_enum(key) && !keys.contains(key) && find(key, definitions).is_none_or(is_constant)
    };
    let needed = entries().filter(|(_, (entry, uses))| {
        let is_global =
            entry.owner.is_none() || uses.is_in_script && uses.writes.is_empty() && is_enum(&entry.key);
        uses.is_read && !uses.is_created && is_global
    });
    needed.map(|(id, _)| id).collect()
}
