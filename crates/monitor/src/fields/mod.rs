//! The latest value of every field of the log (a *source*), and of every name in a formula (a *need*). `link` finds
//! which source feeds which need.

mod link;
mod spelling;

use std::cell::RefCell;
use std::collections::VecDeque;

use indexmap::IndexMap;
use link::{Index, Item, Link, Pick};
use pars::{Diagnostic, Span};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};
use smallvec::SmallVec;
use spelling::{OTHER_UNITS, with_unit, without_indices};
pub(super) use spelling::{key, loose, parts, similar, suggest};

use super::ids::IdMap;
use super::{Value, log, table};

/// A field of the log.
pub(super) type SourceId = u32;

/// A name that a formula reads.
pub(super) type NeedId = u32;

/// The index of the present item of each list that is being run over, outermost first.
type Cursor = SmallVec<[u32; 2]>;

/// From so many needs on, it pays to track which of them a sample changes.
const MANY_NEEDS: usize = 256;

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub value: Value,
    pub time: i64,
    /// The sample that set it, counted from 1, or 0.
    pub sample: u64,
}

impl Slot {
    const EMPTY: Self = Self { value: Value::UNKNOWN, time: 0, sample: 0 };
}

#[derive(Debug)]
struct Need {
    /// Its spelling in the log. A part `#0` stands for each index of the outermost list that is being run over.
    name: String,
    /// The place of its first use.
    span: Span,
    /// The list of which it names an item, or a field of an item, or 0.
    list: SourceId,
}

/// Which needs each sample changes.
#[derive(Debug, Default)]
struct Changes {
    /// The sources that have been set since the last sample.
    set: Vec<SourceId>,
    /// Under `--stale`, when each source was set, the oldest first.
    ageing: VecDeque<(i64, SourceId)>,
    /// For each source, the needs that it feeds.
    readers: IdMap<SmallVec<[NeedId; 1]>>,
    /// The needs whose links have changed since the last sample.
    relinked: Vec<NeedId>,
    sources: Vec<SourceId>,
    needs: Vec<NeedId>,
}

#[derive(Debug, Default)]
pub(super) struct Fields {
    /// Source 0 stands for a field that the log does not have, and never has a value.
    slots: Vec<Slot>,
    index: Index,
    /// By their keys in the log.
    needs: IndexMap<String, Need, FxBuildHasher>,
    links: Vec<Link>,
    /// The needs by the loose names of the sources that could feed them, and those that must be linked again.
    candidates: FxHashMap<String, SmallVec<[NeedId; 1]>>,
    unlinked: Vec<NeedId>,
    /// The needs that a similar field fed until a better one came, each with that similar field.
    pub misled: Vec<(NeedId, String)>,
    /// Whether any need has been linked to a field that is only similar.
    pub has_similar: bool,
    /// The needs that name an item of a list by a word.
    picks: Vec<Pick>,
    cursor: RefCell<Cursor>,
    /// The links of needs with `#`, for the indices at which they have been read.
    item_links: RefCell<FxHashMap<(NeedId, Cursor), Link>>,
    /// For each need with `#` that has been read, whether any item has had it.
    found: RefCell<FxHashMap<NeedId, bool>>,
    /// The loose names of the needs, and of the objects and lists that contain them.
    wanted: FxHashSet<String>,
    /// The same without indices, for the needs with `#`.
    wanted_in_items: FxHashSet<String>,
    /// For each name in formulas its field of the log, and whether the user has said so.
    renamed: FxHashMap<String, (String, bool)>,
    /// What the user may have meant, for the needs that were perhaps not meant as fields.
    pub hints: FxHashMap<NeedId, String>,
    /// A value that was set before this time is unknown.
    fresh_from: i64,
    changes: Option<Box<Changes>>,
}

/// The parts of a name, once for each of its indices, with that index made 0.
fn in_first_items(name: &str) -> Vec<Vec<&str>> {
    let parts: Vec<_> = parts(name).collect();
    let indices = (0..parts.len()).filter(|&at| parts[at].parse::<u32>().is_ok());
    indices.map(|at| [&parts[..at], &["0"], &parts[at + 1..]].concat()).collect()
}

impl Fields {
    pub(super) fn new() -> Self {
        Self { slots: vec![Slot::EMPTY], index: Index::new(), ..Self::default() }
    }

    /// Has the log's `field`, with all that it holds, feed `feature`. Says whether nothing fed that before. A pose that
    /// feeds a robot's position feeds its heading too, unless another field does.
    pub(super) fn rename(&mut self, feature: &str, field: &str) -> bool {
        let feature = key(feature);
        let robot = feature.strip_suffix("position").filter(|robot| robot.is_empty() || robot.ends_with('.'));
        if let Some(robot) = robot.filter(|_| log::frames(field).is_some()) {
            self.renamed.entry(format!("{robot}heading")).or_insert((format!("{field}.heading"), false));
        }
        self.renamed.insert(feature, (field.to_owned(), true)).is_none_or(|(_, was_stated)| !was_stated)
    }

    /// The name in the log of what formulas call `name`.
    pub(super) fn in_log(&self, name: &str) -> String {
        let key = key(name);
        let mut ends = key.match_indices('.').map(|(end, _)| end).chain([key.len()]).rev();
        // A word in brackets stays in them, since it may pick an item of a list.
        let rest = |end: usize| match key[end..].rsplit_once('.') {
            Some((between, last)) if name.ends_with(']') => format!("{between}[{last}]"),
            _ => key[end..].to_owned(),
        };
        ends.find_map(|end| Some(self.renamed.get(&key[..end])?.0.clone() + &rest(end)))
            .unwrap_or_else(|| name.to_owned())
    }

    /// What formulas call a field of the log, if that is another name.
    pub(super) fn in_formulas(&self, name: &str) -> Option<String> {
        let name = key(name);
        self.renamed.iter().find_map(|(feature, (field, _))| {
            let rest =
                name.strip_prefix(&key(field)).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            Some(format!("{feature}{rest}"))
        })
    }

    pub(super) fn need(&mut self, name: &str, span: Span) -> NeedId {
        let name = self.in_log(name);
        let key = key(&name);
        if let Some(id) = self.needs.get_index_of(&key) {
            return id as NeedId;
        }
        let (id, is_item) = (self.needs.len() as NeedId, link::runs_over_list(&key));
        for own in std::iter::once(name.clone()).chain(link::name_lists(&name)) {
            let outer = own.match_indices(['.', '[']).map(|(end, _)| &own[..end]).chain([own.as_str()]);
            if is_item {
                self.wanted_in_items.extend(outer.map(without_indices));
            } else {
                self.wanted.extend(outer.map(loose));
            }
        }
        if !is_item {
            // The first item of a list shows whether a later one, which may never come, would have this field.
            for first in in_first_items(&name) {
                self.wanted.extend((1..=first.len()).map(|end| loose(&first[..end].join("."))));
            }
            link::candidates(&name, &key)
                .into_iter()
                .for_each(|source| self.candidates.entry(source).or_default().push(id));
            self.unlinked.push(id);
        }
        self.links.push(Link { item: if is_item { Item::Each } else { Item::Whole }, ..Link::default() });
        self.needs.insert(key, Need { name, span, list: 0 });
        if self.needs.len() == MANY_NEEDS {
            self.track_changes();
        }
        id
    }

    pub(super) fn are_many(&self) -> bool {
        self.needs.len() >= MANY_NEEDS
    }

    pub(super) fn needed(&self) -> impl Iterator<Item = &str> {
        self.needs.values().map(|need| need.name.as_str())
    }

    /// Whether a field, or one inside it, may feed a need.
    pub(super) fn wants(&self, name: &str) -> bool {
        self.wanted.contains(&loose(name))
            || self.wanted.contains(&loose(table::heading(name).0))
            || !self.wanted_in_items.is_empty() && self.wanted_in_items.contains(&without_indices(name))
    }

    /// The source of this name, and whether it is new.
    pub(super) fn source(&mut self, name: &str) -> (SourceId, bool) {
        let (id, is_new) = self.index.insert(name);
        if is_new {
            self.slots.push(Slot::EMPTY);
            for form in [Some(name), with_unit(name).map(|(bare, _)| bare)].into_iter().flatten() {
                self.unlinked.extend(self.candidates.get(&loose(form)).into_iter().flatten());
            }
            // Only a list that is longer than any before it brings new names, so this does not happen at every record.
            if !self.item_links.get_mut().is_empty() {
                self.item_links.take();
            }
        }
        (id, is_new)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (SourceId, &str)> {
        self.index.names()
    }

    /// Says which topics a recording has. A name that begins with one of them is never fed from another.
    pub(super) fn set_topics<'a>(&mut self, topics: impl Iterator<Item = &'a str>) {
        self.index.topics.extend(topics.map(String::from));
    }

    #[inline]
    pub(super) fn slot(&self, source: SourceId) -> &Slot {
        &self.slots[source as usize]
    }

    #[inline]
    pub(super) fn set(&mut self, source: SourceId, value: &Value, time: i64, sample: u64) {
        let slot = &mut self.slots[source as usize];
        if let Some(changes) = &mut self.changes
            && slot.sample != sample
        {
            changes.set.push(source);
        }
        (slot.time, slot.sample) = (time, sample);
        // Copying a whole `Value` just after its parts were written defeats store forwarding, so scalars are copied by
        // kind.
        match *value {
            Value::Bool(truth) => slot.value = Value::Bool(truth),
            Value::Number(number) => slot.value = Value::Number(number),
            _ => slot.value = value.clone(),
        }
    }

    /// Brings the links up to date once all values of a record have been set, and hands on the items that are picked by
    /// their names.
    #[inline]
    pub(super) fn end_record(&mut self, sample: u64) {
        self.link();
        if !self.picks.is_empty() {
            self.pick(sample);
        }
    }

    /// Starts to track which sources and needs each sample changes. At the next sample, all count as changed.
    pub(super) fn track_changes(&mut self) {
        if self.changes.is_none() {
            self.changes = Some(Box::new(Changes {
                set: (1..self.slots.len() as SourceId).collect(),
                ..Changes::default()
            }));
            (0..self.links.len() as NeedId).for_each(|need| self.note_link(need));
        }
    }

    fn note_link(&mut self, need: NeedId) {
        if let Some(changes) = &mut self.changes {
            for source in [self.links[need as usize].source, self.needs[need as usize].list] {
                changes.readers.entry(source).or_default().extend((source > 0).then_some(need));
            }
            changes.relinked.push(need);
        }
    }

    /// Begins a sample, at which a value that was set before `fresh_from` is stale.
    #[inline]
    pub(super) fn begin_sample(&mut self, fresh_from: Option<i64>) {
        self.link();
        self.fresh_from = fresh_from.unwrap_or(0);
        if let Some(changes) = &mut self.changes {
            changes.collect(&self.slots, fresh_from);
        }
    }

    /// The sources and the needs that this sample has set or made stale, if that is tracked. Some may be listed twice.
    #[inline]
    pub(super) fn changed(&self) -> Option<(&[SourceId], &[NeedId])> {
        self.changes.as_ref().map(|changes| (changes.sources.as_slice(), changes.needs.as_slice()))
    }

    /// The value of a source, which is unknown if it is stale.
    #[inline]
    pub(super) fn current(&self, source: SourceId) -> &Value {
        let slot = self.slot(source);
        if slot.time >= self.fresh_from { &slot.value } else { &Value::UNKNOWN }
    }

    #[inline]
    pub(super) fn value(&self, need: NeedId) -> &Value {
        match self.links[need as usize] {
            Link { source, item: Item::Whole, .. } => self.current(source),
            _ => self.item(need),
        }
    }

    fn item(&self, need: NeedId) -> &Value {
        let Link { source, item, .. } = self.present_link(need);
        match (self.current(source), item) {
            (value, Item::Whole) => value,
            (Value::List(items), Item::At(index)) => items.get(index as usize).unwrap_or(&Value::UNKNOWN),
            _ => &Value::UNKNOWN,
        }
    }

    /// Makes the item with this index the present one of the list that is run over at this depth.
    pub(super) fn move_cursor(&self, depth: usize, index: u32) {
        let mut cursor = self.cursor.borrow_mut();
        cursor.resize(depth, 0);
        cursor.push(index);
    }

    pub(super) fn cursor(&self, depth: usize) -> u32 {
        self.cursor.borrow().get(depth).copied().unwrap_or(0)
    }

    /// Whether it stands for each item of a list in turn.
    pub(super) fn is_item(&self, need: NeedId) -> bool {
        self.links[need as usize].item == Item::Each
    }

    /// The slot that gives a need its value, or that would if its list were long enough.
    pub(super) fn origin(&self, need: NeedId) -> &Slot {
        let (own, list) =
            (self.slot(self.links[need as usize].source), self.slot(self.needs[need as usize].list));
        if own.sample == 0 && matches!(list.value, Value::List(_)) { list } else { own }
    }

    /// Whether the log has had a value for it, or for the list that it is in. So an index that a formula guards by the
    /// length of the list does not make it wait for a list that is long enough.
    pub(super) fn has_come(&self, need: NeedId) -> bool {
        self.origin(need).sample > 0 || self.is_item(need)
    }

    /// Whether the log has no such field, or its list no such item.
    pub(super) fn is_absent(&self, need: NeedId) -> bool {
        let Link { source, item, .. } = self.present_link(need);
        match (item, &self.slot(source).value) {
            (Item::At(index), Value::List(items)) => items.len() <= index as usize,
            (Item::At(_), value) if !value.is_unknown() => true,
            _ => source == 0,
        }
    }

    pub(super) fn is_stale(&self, need: NeedId) -> bool {
        !self.is_item(need) && self.origin(need).time < self.fresh_from
    }

    pub(super) fn name(&self, need: NeedId) -> &str {
        &self.needs[need as usize].name
    }

    /// Its name for a message, with `[…]` for each item of a list.
    pub(super) fn shown(&self, need: NeedId) -> String {
        (0..10).fold(self.name(need).to_owned(), |name, depth| name.replace(&format!("#{depth}"), "…"))
    }

    /// Whether a field or a topic of the log feeds a need, or would if it had a value.
    pub(super) fn is_fed_by(&self, need: NeedId, field: &str) -> bool {
        let name = self.name(need);
        self.index.name(self.links[need as usize].source) == field
            || self.links[need as usize].source == 0 && loose(name) == loose(field)
            || name.as_bytes().first() == field.as_bytes().first() && {
                let mut own = parts(name);
                parts(field).all(|part| own.next() == Some(part))
            }
    }

    /// Why a need has no known value, if it has none.
    pub(super) fn why_unknown(&self, need: NeedId) -> Option<String> {
        let cause = match self.value(need) {
            _ if self.is_item(need) && self.found.borrow().get(&need) == Some(&false) => "has had no value",
            _ if self.is_item(need) => return None,
            _ if !self.has_come(need) => "has had no value",
            _ if self.is_stale(need) => "is stale",
            _ if self.is_absent(need) => "is not in its list",
            // The items of a list of messages have no values of their own.
            Value::List(items)
                if items.iter().all(Value::is_unknown) && self.index.has_below(self.name(need)) =>
            {
                return None;
            }
            Value::List(items) if items.iter().any(Value::is_unknown) => "holds a NaN",
            value if value.number().is_some_and(f64::is_nan) => "is NaN or has no value",
            _ => return None,
        };
        Some(format!("`{}` {cause}", self.shown(need)))
    }

    /// Whether no field feeds a need, although one should have by now.
    pub(super) fn is_lacking(&self, need: NeedId) -> bool {
        let (Link { source, item, .. }, list) = (self.links[need as usize], self.needs[need as usize].list);
        match item {
            Item::Each => self.found.borrow().get(&need) == Some(&false),
            Item::At(_) => !matches!(&self.slot(source).value, Value::List(_)) && self.is_absent(need),
            // An item that no list has been long enough to have is missed only if the first has no such field.
            Item::Whole if source == 0 && matches!(self.slot(list).value, Value::List(_)) => {
                let has_items = matches!(&self.slot(list).value, Value::List(items) if !items.is_empty());
                let list: Vec<_> = parts(self.index.name(list)).collect();
                let field = parts(self.name(need)).nth(list.len() + 1);
                field.is_some_and(|field| {
                    let first = [&list[..], &["0", field]].concat();
                    has_items
                        && !self.sources().any(|(_, name)| parts(name).take(first.len()).eq(first.clone()))
                })
            }
            Item::Whole => {
                source == 0
                    || self.slot(source).sample == 0 && self.picks.iter().any(|pick| pick.own == source)
            }
        }
    }

    /// The error for a need that [is lacking](Self::is_lacking). `others` are the names that the log does have.
    pub(super) fn lack(&self, need: NeedId, log: &str, others: &[&str]) -> Diagnostic {
        let (name, source) = (self.shown(need), self.links[need as usize].source);
        let error =
            Diagnostic::error(format!("{log} has no field `{name}`")).at(self.needs[need as usize].span);
        let error = match self
            .picks
            .iter()
            .find(|pick| pick.own == source)
            .map(|pick| &self.slot(pick.names).value)
        {
            Some(Value::List(names)) => {
                let names: Vec<_> = names.iter().take(20).map(Value::to_string).collect();
                error.hint(format!("the last message has the names {}", names.join(", ")))
            }
            _ => suggest(error, &name, others),
        };
        self.hints.get(&need).into_iter().fold(error, |error, hint| error.hint(hint.clone()))
    }

    /// A warning for each column whose unit is not the one in which formulas compute.
    pub(super) fn unit_warnings(&self) -> impl Iterator<Item = String> {
        let used: std::collections::BTreeSet<_> = self.links.iter().map(|link| link.source).collect();
        used.into_iter().filter_map(|source| {
            let name = self.index.name(source);
            with_unit(name).filter(|(_, unit)| OTHER_UNITS.contains(unit))?;
            Some(format!("`{name}` is read as it is written, while a number with a unit in a formula is converted to SI"))
        })
    }
}

impl Changes {
    fn collect(&mut self, slots: &[Slot], fresh_from: Option<i64>) {
        self.sources.clear();
        self.sources.append(&mut self.set);
        if let Some(fresh_from) = fresh_from {
            self.sources.sort_by_key(|&source| slots[source as usize].time);
            self.ageing.extend(self.sources.iter().map(|&source| (slots[source as usize].time, source)));
            let stale = self.ageing.partition_point(|(time, _)| *time < fresh_from);
            self.sources.extend(self.ageing.drain(..stale).map(|(_, source)| source));
        }
        self.needs.clear();
        self.needs.append(&mut self.relinked);
        self.needs.extend(self.sources.iter().filter_map(|source| self.readers.get(source)).flatten());
    }
}
