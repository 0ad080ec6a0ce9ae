//! Finds the source that feeds each need.
//!
//! That is the one that is spelled the same apart from its brackets. Failing that, it is one that differs only in letter
//! case, spaces, underscores or a unit in brackets, and failing that an item of a list.

use indexmap::IndexSet;
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::spelling::{key, loose, with_unit};
use super::{Fields, NeedId, SourceId};
use crate::Value;

const AXES: [&str; 3] = ["x", "y", "z"];

/// What a list of names is called, beside the lists of whose items it gives the names.
const NAME_LISTS: [&str; 3] = ["name", "names", "joint_names"];

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) enum Item {
    #[default]
    Whole,
    At(u32),
    /// The source depends on the present item of a list that is being run over.
    Each,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Link {
    pub source: SourceId,
    pub item: Item,
    /// Whether the source is spelled differently.
    pub is_similar: bool,
}

/// An item of a list that a need names by a word, as `position[elbow]` does.
#[derive(Debug)]
pub(super) struct Pick {
    list: SourceId,
    pub names: SourceId,
    word: String,
    /// The source that keeps the item, since a message may list only some of the joints.
    pub own: SourceId,
}

/// The names of the sources.
#[derive(Debug, Default)]
pub(super) struct Index {
    names: IndexSet<String, FxBuildHasher>,
    /// Three maps from names to sources: by key, by loose name, and by loose name without a unit. A name that two sources
    /// share maps to 0.
    forms: [FxHashMap<String, SourceId>; 3],
    pub topics: FxHashSet<String>,
    /// The sources that keep picked items. A joint that is called `y` is not the second item of its list.
    picked: FxHashSet<SourceId>,
}

pub(super) fn runs_over_list(key: &str) -> bool {
    key.split('.').any(|part| part.strip_prefix('#').is_some_and(|depth| depth.parse::<u8>().is_ok()))
}

/// The list and the word, if a name may pick an item by a word.
fn picked(name: &str) -> Option<(&str, &str)> {
    let (list, word) = match name.strip_suffix(']') {
        Some(open) => open.rsplit_once('[')?,
        None => name.rsplit_once('.').filter(|(_, last)| !AXES.contains(last))?,
    };
    (word.parse::<f64>().is_err() && !word.starts_with('#')).then_some((list, word.trim_matches(['"', '\''])))
}

/// The lists in which the word may stand, if a name may pick an item by one.
pub(super) fn name_lists(name: &str) -> Vec<String> {
    let beside =
        |(list, _): (&str, &str)| list.rfind('.').map_or(String::new(), |dot| list[..=dot].to_owned());
    picked(name)
        .map(beside)
        .iter()
        .flat_map(|parent| NAME_LISTS.map(|names| format!("{parent}{names}")))
        .collect()
}

/// The list, and the index in it, if a key ends in an index or an axis.
fn indexed(key: &str) -> Option<(&str, u32)> {
    let (list, last) = key.rsplit_once('.')?;
    Some((list, AXES.iter().position(|axis| *axis == last).map(|axis| axis as u32).or(last.parse().ok())?))
}

/// The keys before each index in a key, the shortest first.
fn lists(key: &str) -> impl Iterator<Item = &str> {
    let is_index = |rest: &str| rest.split('.').next().is_some_and(|part| part.parse::<u32>().is_ok());
    key.match_indices('.').filter(move |(dot, _)| is_index(&key[dot + 1..])).map(|(dot, _)| &key[..dot])
}

/// The loose names of all sources whose coming may change the link of a need.
pub(super) fn candidates(name: &str, key: &str) -> FxHashSet<String> {
    let mut names = name_lists(name);
    names
        .extend([key].into_iter().chain(lists(key)).chain(picked(name).map(|pick| pick.0)).map(String::from));
    if let Some((list, index)) = indexed(key) {
        names.extend([list.into(), format!("{list}.{index}")]);
        names.extend(AXES.get(index as usize).map(|axis| format!("{list}.{axis}")));
    }
    names.iter().map(|name| loose(name)).collect()
}

impl Index {
    pub(super) fn new() -> Self {
        Self { names: IndexSet::from_iter(["\0".into()]), ..Self::default() }
    }

    /// The source of this name, and whether it is new.
    pub(super) fn insert(&mut self, name: &str) -> (SourceId, bool) {
        if let Some(id) = self.names.get_index_of(name) {
            return (id as SourceId, false);
        }
        let id = self.names.insert_full(name.to_owned()).0 as SourceId;
        let forms = [Some(key(name)), Some(loose(name)), with_unit(name).map(|(bare, _)| loose(bare))];
        for (index, form) in self.forms.iter_mut().zip(forms) {
            form.into_iter()
                .for_each(|form| _ = index.entry(form).and_modify(|shared| *shared = 0).or_insert(id));
        }
        (id, true)
    }

    pub(super) fn name(&self, source: SourceId) -> &str {
        &self.names[source as usize]
    }

    pub(super) fn names(&self) -> impl Iterator<Item = (SourceId, &str)> {
        (0..).zip(self.names.iter().map(String::as_str)).skip(1)
    }

    /// Whether an item of a list has had a field.
    pub(super) fn has_below(&self, list: &str) -> bool {
        self.names.iter().any(|name| name.strip_prefix(list).is_some_and(|rest| rest.starts_with('[')))
    }

    /// The source that is spelled as this key, or else the only one that is similar.
    fn whole(&self, key: &str) -> Option<Link> {
        let get = |form: usize, key: &str| self.forms[form].get(key).copied().filter(|source| *source > 0);
        if let Some(source) = get(0, key) {
            return Some(Link { source, ..Link::default() });
        }
        let loose = loose(key);
        let source = get(1, &loose).or_else(|| get(2, &loose))?;
        let [own, other] =
            [key, self.name(source)].map(|name| name.split(['.', '[']).next().unwrap_or_default());
        (own == other || !self.topics.contains(own)).then_some(Link {
            source,
            item: Item::Whole,
            is_similar: true,
        })
    }

    pub(super) fn find(&self, key: &str) -> Option<Link> {
        self.whole(key).or_else(|| {
            let (list, index) = indexed(key)?;
            let axis = || {
                self.whole(&format!("{list}.{}", AXES.get(index as usize)?))
                    .filter(|link| !self.picked.contains(&link.source))
            };
            let item = || Some(Link { item: Item::At(index), ..self.whole(list)? });
            self.whole(&format!("{list}.{index}")).or_else(axis).or_else(item)
        })
    }
}

impl Fields {
    /// Links the needs that are new, and those that a new source may feed.
    #[inline]
    pub(crate) fn link(&mut self) {
        if !self.unlinked.is_empty() {
            self.relink();
        }
    }

    #[cold]
    fn relink(&mut self) {
        let mut needs = std::mem::take(&mut self.unlinked);
        needs.sort_unstable();
        needs.dedup();
        for need in needs {
            let (link, list) = self.best_link(need);
            let old = std::mem::replace(&mut self.links[need as usize], link);
            if old.is_similar && old.source != link.source && self.slot(old.source).sample > 0 {
                self.misled.push((need, self.index.name(old.source).into()));
            }
            self.has_similar |= link.is_similar;
            if std::mem::replace(&mut self.needs[need as usize].list, list) != list || old != link {
                self.note_link(need);
            }
        }
    }

    /// The link of a need, and the list that it is in.
    fn best_link(&mut self, need: NeedId) -> (Link, SourceId) {
        let (key, name) = self
            .needs
            .get_index(need as usize)
            .map(|(key, need)| (key.clone(), need.name.clone()))
            .unwrap_or_default();
        let list = lists(&key).find_map(|list| self.index.whole(list)).map_or(0, |link| link.source);
        let same = self
            .index
            .names
            .get_index_of(&name)
            .map(|source| Link { source: source as SourceId, ..Link::default() });
        let link = same
            .or_else(|| self.index.whole(&key))
            .or_else(|| self.new_pick(&name))
            .or_else(|| self.index.find(&key));
        (link.unwrap_or_default(), list)
    }

    fn new_pick(&mut self, name: &str) -> Option<Link> {
        let list_of = |name: &str| {
            let source = self.index.whole(&key(name))?.source;
            matches!(self.slot(source).value, Value::List(_)).then_some(source)
        };
        let (list, word) = picked(name)?;
        let (list, names) = (list_of(list)?, name_lists(name).iter().find_map(|names| list_of(names))?);
        let own = self.source(name).0;
        self.index.picked.insert(own);
        self.picks.push(Pick { list, names, word: word.into(), own });
        Some(Link { source: own, ..Link::default() })
    }

    /// Hands on the picked items of the lists that have been set for this sample.
    pub(super) fn pick(&mut self, sample: u64) {
        for index in 0..self.picks.len() {
            let Pick { list, names, ref word, own } = self.picks[index];
            let list = self.slot(list);
            if list.sample == sample
                && let (Value::List(items), Value::List(names)) = (&list.value, &self.slot(names).value)
                && let Some(at) =
                    names.iter().position(|name| matches!(name, Value::Text(name) if **name == **word))
            {
                let (value, time) = (items.get(at).cloned().unwrap_or(Value::UNKNOWN), list.time);
                self.set(own, &value, time, sample);
            }
        }
    }

    /// The link of a need, for the present items of the lists that are being run over.
    pub(super) fn present_link(&self, need: NeedId) -> Link {
        if !self.is_item(need) {
            return self.links[need as usize];
        }
        let cursor = self.cursor.borrow();
        *self.item_links.borrow_mut().entry((need, cursor.clone())).or_insert_with(|| {
            let index =
                |part: &str| Some(cursor.get(part.strip_prefix('#')?.parse::<usize>().ok()?)?.to_string());
            let parts: Vec<_> =
                super::parts(self.name(need)).map(|part| index(part).unwrap_or(part.into())).collect();
            let link = self.index.find(&parts.join("."));
            *self.found.borrow_mut().entry(need).or_default() |= link.is_some();
            link.unwrap_or_default()
        })
    }
}
