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

/// What the user has declared for a key. The library's names do not count: an entry `speed` is not its param `speed`.
pub(crate) fn find(key: &str, definitions: &Definitions) -> Option<HostValue> {
    [long_name(key), identifier(key)].into_iter().filter(|name| !is_predeclared(name)).find_map(|name| {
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

/// The entries that are read and that nothing in the tree creates.
///
/// The program sets the root's blackboard. In a subtree with a blackboard of its own, such a name in a script is
/// taken for an enum name, unless the tree has an entry of that name elsewhere and has only failed to remap it.
pub(crate) fn needed(tree: &Tree, uses: &[Uses]) -> Vec<EntryId> {
    let entries = || tree.entries.iter().zip(uses).enumerate();
    let created: HashSet<_> =
        entries().filter(|(_, (_, uses))| uses.is_created).map(|(_, it)| &it.0.key).collect();
    let needed = entries().filter(|(_, (entry, uses))| {
        let may_be_enum = uses.is_in_script && uses.writes.is_empty() && !created.contains(&entry.key);
        uses.is_read && !uses.is_created && (entry.owner.is_none() || may_be_enum)
    });
    needed.map(|(id, _)| id).collect()
}
