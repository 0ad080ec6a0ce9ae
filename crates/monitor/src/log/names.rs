//! The names of a log's fields, numbered as they appear. Records repeat their keys, so the next one is predicted.

use indexmap::IndexMap;
use rustc_hash::FxBuildHasher;

use crate::Value;

/// The most names in a log, and the most bytes in one.
const MOST_NAMES: usize = 1 << 20;
const LONGEST_NAME: usize = 1024;

pub(crate) type NameId = u32;

/// Says whether the values under a name matter.
pub(crate) type Wanted<'a> = &'a dyn Fn(&str) -> bool;

#[derive(Debug)]
struct Entry {
    parent: Option<NameId>,
    /// Its last part, as the log spells it.
    key: Box<[u8]>,
    /// The name that followed it in the previous record, which is the prediction for the next one.
    next: NameId,
    wanted: bool,
    /// Whether it is a topic of messages without fields.
    is_event: bool,
    children: Vec<NameId>,
    /// How many items it had last time, if it is a list.
    length: usize,
}

#[derive(Debug, Default)]
pub struct Names {
    entries: IndexMap<String, Entry, FxBuildHasher>,
    last: NameId,
}

impl Names {
    pub fn name(&self, id: NameId) -> &str {
        self.entries.get_index(id as usize).map_or("", |(name, _)| name)
    }

    /// Every name with its number, but for those that only hold others.
    pub fn leaves(&self) -> impl Iterator<Item = (NameId, &str)> {
        let leaves =
            (0..).zip(&self.entries).filter(|(_, (_, entry))| entry.children.is_empty() || entry.length > 0);
        leaves.map(|(id, (name, _))| (id, name.as_str()))
    }

    #[inline]
    pub(super) fn is_wanted(&self, id: NameId) -> bool {
        self.entries[id as usize].wanted
    }

    pub(crate) fn is_event(&self, id: NameId) -> bool {
        self.entries[id as usize].is_event
    }

    pub(super) fn set_event(&mut self, id: NameId, is_event: bool) {
        self.entries[id as usize].is_event |= is_event;
    }

    pub(super) fn ask(&mut self, id: NameId, wanted: Wanted) {
        self.entries[id as usize].wanted = wanted(self.name(id));
    }

    pub(crate) fn want_all(&mut self) {
        self.entries.values_mut().for_each(|entry| entry.wanted = true);
    }

    /// The name that is expected next, and the length of its key, if `text` starts with that key and then `after`.
    #[inline(always)]
    pub(super) fn expect(
        &mut self,
        parent: Option<NameId>,
        text: &[u8],
        after: Option<u8>,
    ) -> Option<(NameId, usize)> {
        let id = self.entries.get_index(self.last as usize)?.1.next;
        let Entry { parent: expected, key, .. } = &self.entries[id as usize];
        // Keys are short, and a loop beats the call of `memcmp`.
        let matches = text.len() >= key.len() && key.iter().zip(text).all(|(a, b)| a == b);
        (matches && *expected == parent && text.get(key.len()).copied() == after).then(|| {
            self.last = id;
            (id, key.len())
        })
    }

    /// The name of `key` under `parent`. `spelled` is what [`expect`](Self::expect) will look for.
    pub(super) fn child(
        &mut self,
        parent: Option<NameId>,
        key: &str,
        spelled: &[u8],
        wanted: Wanted,
    ) -> Result<NameId, String> {
        if let Some((id, _)) = self.expect(parent, spelled, None) {
            return Ok(id);
        }
        let name = match parent {
            Some(parent) if key.starts_with('[') => format!("{}{key}", self.name(parent)),
            Some(parent) => format!("{}.{key}", self.name(parent)),
            None => key.to_owned(),
        };
        let id = match self.entries.get_index_of(&name) {
            Some(id) => id as NameId,
            None if name.len() > LONGEST_NAME => {
                return Err(format!("a field's name is longer than {LONGEST_NAME} bytes"));
            }
            None if self.entries.len() == MOST_NAMES => {
                return Err(format!("there are more than {MOST_NAMES} fields"));
            }
            None => {
                let (id, wanted) = (self.entries.len() as NameId, wanted(&name));
                let entry = Entry {
                    parent,
                    key: spelled.into(),
                    next: id,
                    wanted,
                    is_event: false,
                    children: Vec::new(),
                    length: 0,
                };
                self.entries.insert(name, entry);
                parent.into_iter().for_each(|parent| self.entries[parent as usize].children.push(id));
                id
            }
        };
        self.entries[self.last as usize].next = id;
        self.last = id;
        Ok(id)
    }

    /// The name of an item of a list, if it is wanted.
    pub(super) fn item(
        &mut self,
        list: NameId,
        index: usize,
        wanted: Wanted,
    ) -> Result<Option<NameId>, String> {
        let key = format!("[{index}]");
        Ok(Some(self.child(Some(list), &key, key.as_bytes(), wanted)?).filter(|id| self.is_wanted(*id)))
    }

    /// Gives a list its items. Those that it has lost since last time become unknown.
    pub(super) fn set_list(&mut self, list: NameId, items: Vec<Value>, values: &mut Vec<(NameId, Value)>) {
        let entry = &mut self.entries[list as usize];
        let lost = items.len()..std::mem::replace(&mut entry.length, items.len());
        if !entry.children.is_empty() {
            let name = self.name(list);
            let lost = lost.filter_map(|index| self.entries.get_index_of(&format!("{name}[{index}]")));
            lost.for_each(|item| self.set_unknown(item as NameId, values));
        }
        values.push((list, Value::List(items.into())));
    }

    /// Makes a field unknown, with all that it holds.
    pub(super) fn set_unknown(&self, id: NameId, values: &mut Vec<(NameId, Value)>) {
        let entry = &self.entries[id as usize];
        if entry.wanted {
            values.push((id, Value::UNKNOWN));
        }
        entry.children.iter().for_each(|&child| self.set_unknown(child, values));
    }
}
