//! The latest value of every field, and which field of the log (a *source*) feeds which name in a formula (a *need*).
//!
//! A need is fed by the source that is spelled the same apart from its brackets. Failing that, it is fed by one that
//! differs only in letter case, spaces, underscores or a unit in brackets, and failing that by an item of a list.

use indexmap::IndexMap;
use pars::{Diagnostic, Span};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Value;
use crate::table;

/// A field of the log.
pub(super) type SourceId = u32;

/// A name that a formula reads.
pub(super) type NeedId = u32;

const SI_UNITS: [&str; 16] =
    ["m", "s", "m/s", "rad", "rad/s", "m/s2", "m/s^2", "m/s²", "V", "A", "N", "W", "kg", "Hz", "%", "-"];
const OTHER_UNITS: [&str; 9] = ["mm", "cm", "km", "ms", "min", "deg", "deg/s", "km/h", "°"];

/// The parts of a name: `altitude[uav1]`, `altitude(uav1)` and `altitude.uav1` have the same.
pub(super) fn parts(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(['.', '[', ']', '(', ')', ',']);
    parts.map(|part| part.trim().trim_matches(['"', '\''])).filter(|part| !part.is_empty())
}

pub(super) fn key(name: &str) -> String {
    parts(name).collect::<Vec<_>>().join(".")
}

/// The form of a name that ignores letter case, spaces and signs. A dot keeps two neighbouring numbers apart.
pub(super) fn loose(name: &str) -> String {
    let mut loose = String::new();
    for word in name.split(|c: char| !c.is_alphanumeric()) {
        if loose.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            loose.push('.');
        }
        loose.extend(word.chars().flat_map(char::to_lowercase));
    }
    loose
}

/// A heading's name and unit, if it has one.
fn with_unit(name: &str) -> Option<(&str, &str)> {
    let (bare, unit) = table::heading(name);
    let is_unit = |unit: &&str| {
        SI_UNITS.contains(unit) || OTHER_UNITS.contains(unit) || name[bare.len()..].starts_with(" (")
    };
    Some((bare, unit.filter(is_unit)?))
}

#[derive(Clone, Debug)]
pub(super) struct Slot {
    pub value: Value,
    pub time: i64,
    /// The sample that set it, counted from 1, or 0.
    pub sample: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
struct Link {
    /// Source 0 stands for a field that the log does not have, and never has a value.
    source: SourceId,
    item: Option<u16>,
}

#[derive(Debug)]
pub(super) struct Fields {
    sources: IndexMap<String, Slot>,
    /// Three maps from names to sources: by [`key`], by [`loose`] name, and by loose name without a unit. A name that
    /// two sources share maps to 0.
    indices: [FxHashMap<String, SourceId>; 3],
    /// The needs by their keys in the log, each with its spelling and the place of its first use.
    needs: IndexMap<String, (String, Span)>,
    links: Vec<Link>,
    linked: bool,
    /// The loose names of the needs, and of the objects and lists that contain them.
    wanted: FxHashSet<String>,
    renamed: FxHashMap<String, String>,
    /// The needs that stand beside `==`, where the user may have meant a word and forgotten its quotes.
    pub bare_words: FxHashSet<NeedId>,
    /// A value that was set before this time is unknown.
    pub fresh_from: i64,
}

impl Default for Fields {
    fn default() -> Self {
        let sources = IndexMap::from([("\0".into(), Slot { value: Value::UNKNOWN, time: 0, sample: 0 })]);
        let (indices, needs, links, wanted, renamed, bare_words) = Default::default();
        Self { sources, indices, needs, links, linked: true, wanted, renamed, bare_words, fresh_from: 0 }
    }
}

impl Fields {
    /// Has the log's `field`, with all that it holds, feed `feature`. Says whether nothing fed that before.
    pub(super) fn rename(&mut self, feature: &str, field: &str) -> bool {
        self.renamed.insert(key(feature), field.to_owned()).is_none()
    }

    /// The name in the log of what formulas call `name`.
    pub(super) fn in_log(&self, name: &str) -> String {
        let key = key(name);
        let mut ends = key.match_indices('.').map(|(end, _)| end).chain([key.len()]).rev();
        ends.find_map(|end| Some(self.renamed.get(&key[..end])?.clone() + &key[end..]))
            .unwrap_or_else(|| name.to_owned())
    }

    /// What formulas call a field of the log, if that is another name.
    pub(super) fn in_formulas(&self, name: &str) -> Option<String> {
        let name = key(name);
        self.renamed.iter().find_map(|(feature, field)| {
            let rest =
                name.strip_prefix(&key(field)).filter(|rest| rest.is_empty() || rest.starts_with('.'))?;
            Some(format!("{feature}{rest}"))
        })
    }

    pub(super) fn need(&mut self, name: &str, span: Span) -> NeedId {
        let name = self.in_log(name);
        let entry = self.needs.entry(key(&name));
        let id = entry.index() as NeedId;
        entry.or_insert_with(|| {
            self.wanted.extend(
                name.match_indices(['.', '[']).map(|(end, _)| loose(&name[..end])).chain([loose(&name)]),
            );
            self.links.push(Link::default());
            self.linked = false;
            (name, span)
        });
        id
    }

    pub(super) fn needed(&self) -> impl Iterator<Item = &str> {
        self.needs.values().map(|need| need.0.as_str())
    }

    /// Whether a field, or one inside it, may feed a need.
    pub(super) fn wants(&self, name: &str) -> bool {
        self.wanted.contains(&loose(name)) || self.wanted.contains(&loose(table::heading(name).0))
    }

    /// The source of this name, and whether it is new.
    pub(super) fn source(&mut self, name: &str) -> (SourceId, bool) {
        if let Some(id) = self.sources.get_index_of(name) {
            return (id as SourceId, false);
        }
        let id =
            self.sources.insert_full(name.to_owned(), Slot { value: Value::UNKNOWN, time: 0, sample: 0 }).0
                as SourceId;
        let keys = [Some(key(name)), Some(loose(name)), with_unit(name).map(|(bare, _)| loose(bare))];
        for (index, key) in self.indices.iter_mut().zip(keys) {
            key.into_iter()
                .for_each(|key| _ = index.entry(key).and_modify(|shared| *shared = 0).or_insert(id));
        }
        self.linked = false;
        (id, true)
    }

    pub(super) fn sources(&self) -> impl Iterator<Item = (SourceId, &str)> {
        (0..).zip(self.sources.keys().map(String::as_str)).skip(1)
    }

    #[inline]
    pub(super) fn slot(&self, source: SourceId) -> &Slot {
        &self.sources[source as usize]
    }

    #[inline]
    pub(super) fn set(&mut self, source: SourceId, value: &Value, time: i64, sample: u64) {
        let slot = &mut self.sources[source as usize];
        (slot.time, slot.sample) = (time, sample);
        // Copying a whole `Value` just after its parts were written defeats store forwarding, so scalars are copied by
        // kind.
        match *value {
            Value::Bool(truth) => slot.value = Value::Bool(truth),
            Value::Number(number) => slot.value = Value::Number(number),
            _ => slot.value = value.clone(),
        }
    }

    /// Finds the source of every need again, if a source or a need has been added since last time.
    #[inline]
    pub(super) fn link(&mut self) {
        if !std::mem::replace(&mut self.linked, true) {
            self.links =
                self.needs.iter().map(|(key, (name, _))| self.find(key, name).unwrap_or_default()).collect();
        }
    }

    fn find(&self, key: &str, name: &str) -> Option<Link> {
        let find = |key: &str| {
            let keys = [key.to_owned(), loose(key), loose(key)];
            self.indices
                .iter()
                .zip(keys)
                .find_map(|(index, key)| index.get(&key).copied().filter(|source| *source > 0))
        };
        let whole = self.sources.get_index_of(name).map(|source| source as SourceId).or_else(|| find(key));
        whole.map(|source| Link { source, item: None }).or_else(|| {
            let (list, last) = key.rsplit_once('.')?;
            let item = ["x", "y", "z"]
                .iter()
                .position(|axis| *axis == last)
                .map(|axis| axis as u16)
                .or(last.parse().ok())?;
            let source = find(&format!("{list}.{item}")).map(|source| Link { source, item: None });
            let axis = || find(&format!("{list}.{}", ["x", "y", "z"].get(item as usize)?));
            let axis = || axis().map(|source| Link { source, item: None });
            source.or_else(axis).or_else(|| Some(Link { source: find(list)?, item: Some(item) }))
        })
    }

    /// The value of a source, which is unknown if it is stale.
    #[inline]
    pub(super) fn current(&self, source: SourceId) -> &Value {
        let slot = self.slot(source);
        if slot.time >= self.fresh_from { &slot.value } else { &Value::UNKNOWN }
    }

    #[inline]
    pub(super) fn value(&self, need: NeedId) -> &Value {
        let link = self.links[need as usize];
        match (self.current(link.source), link.item) {
            (value, None) => value,
            (Value::List(items), Some(item)) => items.get(item as usize).unwrap_or(&Value::UNKNOWN),
            _ => &Value::UNKNOWN,
        }
    }

    /// Whether the log has had a value for it.
    pub(super) fn has_come(&self, need: NeedId) -> bool {
        self.slot(self.links[need as usize].source).sample > 0
    }

    /// Whether the log has no such field, or its list no such item.
    pub(super) fn is_absent(&self, need: NeedId) -> bool {
        let Link { source, item } = self.links[need as usize];
        let beyond = |item: u16| match &self.slot(source).value {
            Value::List(items) => items.len() <= item as usize,
            value => !value.is_unknown(),
        };
        source == 0 || item.is_some_and(beyond)
    }

    pub(super) fn is_stale(&self, need: NeedId) -> bool {
        self.slot(self.links[need as usize].source).time < self.fresh_from
    }

    pub(super) fn name(&self, need: NeedId) -> &str {
        &self.needs[need as usize].0
    }

    /// Why a need has no known value, if it has none.
    pub(super) fn why_unknown(&self, need: NeedId) -> Option<String> {
        let cause = match self.value(need) {
            _ if !self.has_come(need) => "has had no value",
            _ if self.is_stale(need) => "is stale",
            _ if self.is_absent(need) => "is not in its list",
            Value::List(items) if items.iter().any(Value::is_unknown) => "holds a NaN",
            value if value.number().is_some_and(f64::is_nan) => "is NaN or has no value",
            _ => return None,
        };
        Some(format!("`{}` {cause}", self.name(need)))
    }

    /// The error for a need that no field feeds, if it is one. `others` are the names that the log does have.
    pub(super) fn lack(&self, need: NeedId, log: &str, others: &[&str]) -> Option<Diagnostic> {
        let (name, span) = &self.needs[need as usize];
        let Link { source, item } = self.links[need as usize];
        let is_scalar = || !matches!(&self.slot(source).value, Value::List(_)) && self.is_absent(need);
        (source == 0 || item.is_some() && is_scalar()).then(|| {
            let error =
                suggest(Diagnostic::error(format!("{log} has no field `{name}`")).at(*span), name, others);
            if self.bare_words.contains(&need) {
                error.hint(format!("if this is a word, write \"{name}\""))
            } else {
                error
            }
        })
    }

    /// A warning for each column whose unit is not the one in which formulas compute.
    pub(super) fn unit_warnings(&self) -> impl Iterator<Item = String> {
        let used: std::collections::BTreeSet<_> =
            self.links.iter().map(|link| link.source as usize).collect();
        used.into_iter().filter_map(|source| {
            let name = self.sources.get_index(source)?.0;
            with_unit(name).filter(|(_, unit)| OTHER_UNITS.contains(unit))?;
            Some(format!("`{name}` is read as it is written, while a number with a unit in a formula is converted to SI"))
        })
    }
}

/// Adds the names that are nearest to one that is missing.
pub(super) fn suggest(error: Diagnostic, name: &str, others: &[&str]) -> Diagnostic {
    let own = loose(name);
    let likeness = |other: &str| {
        let other = loose(other);
        let contained = other.starts_with(&own) || other.ends_with(&own) || own.starts_with(&other);
        strsim::normalized_damerau_levenshtein(&own, &other).max(if contained { 0.6 } else { 0.0 })
    };
    let mut ranked: Vec<_> = others.iter().take(10_000).map(|other| (likeness(other), *other)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near = ranked.iter().take(4).take_while(|(likeness, _)| *likeness >= 0.5).count();
    let list = |count| {
        ranked.iter().take(count).map(|(_, other)| format!("`{other}`")).collect::<Vec<_>>().join(", ")
    };
    match near {
        _ if others.is_empty() => error,
        0 => error.hint(format!("it has {}{}", list(12), if others.len() > 12 { " and others" } else { "" })),
        _ => error.hint(format!("did you mean {}?", list(near))),
    }
}
