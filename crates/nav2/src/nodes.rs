//! Finds each ROS node's parameters in the YAML tree, as ROS does: through namespaces, wildcards and dotted keys.

use std::collections::{BTreeMap, HashMap};

use pars::{Diagnostic, Span};

use crate::yaml::{Pair, Use, Value};
use crate::{Named, limits};

/// The key under which a node's parameters stand.
pub(crate) const PARAMETERS: &str = "ros__parameters";

/// The nodes that vipars reads.
pub(crate) const KNOWN: [&str; 12] = [
    "controller_server",
    "planner_server",
    "local_costmap",
    "global_costmap",
    "bt_navigator",
    "behavior_server",
    "recoveries_server",
    "velocity_smoother",
    "collision_monitor",
    "waypoint_follower",
    "amcl",
    "map_server",
];

/// One parameter, or one group of them.
#[derive(Clone, Debug)]
pub(crate) struct Entry {
    pub key_span: Span,
    pub written: Use,
    /// Whether its text also serves another node or key, so that it cannot be changed alone.
    pub is_shared: bool,
    /// Whether it stands under `/**`, which speaks to every node.
    pub is_for_all: bool,
    /// The same key's earlier place, if that gave another value.
    pub overrides: Option<Span>,
}

impl Entry {
    pub fn value(&self) -> &Value {
        &self.written.value
    }

    pub fn span(&self) -> Span {
        self.written.span
    }
}

/// One `ros__parameters`, with the keys above it.
#[derive(Clone, Debug)]
pub(crate) struct Section {
    /// The keys above it, as they are written.
    pub keys: Vec<String>,
    /// The parts of the node's full name, of which some may be `*` or `**`.
    parts: Vec<String>,
    /// The innermost of the keys above it.
    pub span: Span,
    pub body: Use,
    pub is_shared: bool,
    /// A key beside it that leads to no other section, and so has lost its indentation.
    pub stray: Option<Named>,
}

impl Section {
    /// The node that it is for, unless it is for all.
    pub fn name(&self) -> Option<&str> {
        self.parts.iter().rev().map(String::as_str).take(2).find(|part| !is_wildcard(part)).filter(|name| {
            // `local_costmap/*` reaches the one node in that namespace.
            self.parts.last().is_some_and(|last| last == name) || name.ends_with("_costmap")
        })
    }

    /// The namespace of the robot that it is for, without wildcards.
    pub fn namespace(&self) -> String {
        let above = self.parts.iter().map(String::as_str);
        above.filter(|part| !is_wildcard(part) && Some(*part) != self.name()).collect::<Vec<_>>().join("/")
    }

    /// Whether it is for the robot in this namespace, or for any robot.
    pub fn is_in(&self, namespace: &str) -> bool {
        [namespace, ""].contains(&self.namespace().as_str())
    }

    /// The text of one of its own keys.
    pub fn text(&self, key: &str) -> Option<&str> {
        self.body.value.pairs()?.iter().rfind(|pair| pair.key == key)?.value.value.text()
    }

    /// Whether it is for a costmap, but lacks the namespace of the same name in which that node runs.
    pub fn misses_its_costmap(&self) -> bool {
        let is_named_once = self.parts.iter().filter(|part| Some(part.as_str()) == self.name()).count() == 1;
        let ends_in_wildcard = self.parts.iter().rev().take(2).any(|part| is_wildcard(part));
        matches!(self.name(), Some("local_costmap" | "global_costmap")) && is_named_once && !ends_in_wildcard
    }
}

fn is_wildcard(part: &str) -> bool {
    part == "*" || part == "**"
}

/// All sections of the file, in order.
pub(crate) fn sections(documents: &[Use]) -> Result<Vec<Section>, Diagnostic> {
    let mut sections = Vec::new();
    for document in documents {
        collect(document, &mut Vec::new(), false, &mut sections)?;
    }
    Ok(sections)
}

fn collect<'a>(
    map: &'a Use,
    above: &mut Vec<&'a Pair>,
    is_shared: bool,
    sections: &mut Vec<Section>,
) -> Result<(), Diagnostic> {
    let pairs = map.value.pairs().unwrap_or_default();
    let stray = pairs.iter().find(|pair| pair.key != PARAMETERS && !holds_section(&pair.value));
    for pair in pairs {
        check_length(above.iter().map(|outer| outer.key.len() + 1).sum::<usize>() + pair.key.len(), pair)?;
        let is_shared = is_shared || pair.is_merged || pair.value.is_alias();
        if pair.key == PARAMETERS {
            let keys: Vec<String> = above.iter().map(|outer| outer.key.clone()).collect();
            let parts = keys.iter().flat_map(|key| key.split('/')).filter(|part| !part.is_empty());
            let span = above.last().unwrap_or(&pair).key_span;
            let parts = parts.map(str::to_owned).collect();
            let stray = stray.map(|stray| Named { text: stray.key.clone(), span: stray.key_span });
            sections.push(Section { parts, keys, span, body: pair.value.clone(), is_shared, stray });
        } else {
            above.push(pair);
            collect(&pair.value, above, is_shared, sections)?;
            above.pop();
        }
    }
    Ok(())
}

fn holds_section(map: &Use) -> bool {
    map.value
        .pairs()
        .unwrap_or_default()
        .iter()
        .any(|pair| pair.key == PARAMETERS || holds_section(&pair.value))
}

fn check_length(length: usize, pair: &Pair) -> Result<(), Diagnostic> {
    if length > limits::KEY_BYTES {
        let message = format!("this key, with the keys above it, is longer than {} bytes", limits::KEY_BYTES);
        return Err(Diagnostic::error(message).at(pair.key_span));
    }
    Ok(())
}

/// All that the file gives one node.
#[derive(Debug)]
pub(crate) struct Node {
    pub name: String,
    /// The last of its own sections, if it has one.
    pub section: Option<Section>,
    /// Its parameters and their groups, by their dotted names.
    pub entries: BTreeMap<String, Entry>,
    /// Groups and sections that are written twice: the name, the later place and the earlier one.
    pub repeated_groups: Vec<(String, Span, Span)>,
}

impl Node {
    /// A node's own sections override those for all nodes. Of several robots, it takes the one in `namespace`.
    pub fn gather(name: &str, sections: &[Section], namespace: &str) -> Result<Self, Diagnostic> {
        let own = || sections.iter().filter(move |section| section.name() == Some(name));
        let is_ours = |section: &&Section| section.is_in(namespace);
        let mut chosen: Vec<&Section> = own().filter(is_ours).collect();
        chosen.sort_by_cached_key(|section| !section.namespace().is_empty());
        let mut node = Self {
            name: name.into(),
            section: chosen.last().copied().cloned(),
            entries: BTreeMap::new(),
            repeated_groups: Vec::new(),
        };
        for section in sections.iter().filter(|section| section.name().is_none()).filter(is_ours) {
            node.add(&section.body, "", true, true)?;
        }
        let mut seen = HashMap::new();
        for section in chosen {
            if let Some(earlier) = seen.insert(&section.keys, section.span).filter(|_| !section.is_shared) {
                node.repeated_groups.push((name.into(), section.span, earlier));
            }
            node.add(&section.body, "", section.is_shared, false)?;
        }
        Ok(node)
    }

    fn add(&mut self, map: &Use, prefix: &str, is_shared: bool, is_for_all: bool) -> Result<(), Diagnostic> {
        let pairs = map.value.pairs().unwrap_or_default();
        let last: HashMap<&str, usize> =
            pairs.iter().zip(0..).map(|(pair, i)| (pair.key.as_str(), i)).collect();
        for (index, pair) in pairs.iter().enumerate() {
            if pair.is_merged && last[pair.key.as_str()] != index {
                continue;
            }
            let key = format!("{prefix}{}", pair.key);
            check_length(key.len(), pair)?;
            let is_group = pair.value.value.pairs().is_some();
            let is_shared = is_shared || pair.is_merged || (is_group && pair.value.is_alias());
            let mut overrides = None;
            if let Some(earlier) = self.entries.get(&key).filter(|earlier| !earlier.is_shared && !is_shared) {
                if is_group {
                    self.repeated_groups.push((key.clone(), pair.key_span, earlier.key_span));
                } else if !earlier.value().agrees_with(&pair.value.value) {
                    overrides = Some(earlier.span());
                }
            }
            if is_group {
                self.add(&pair.value, &format!("{key}."), is_shared, is_for_all)?;
            }
            let written = pair.value.clone();
            self.entries
                .insert(key, Entry { key_span: pair.key_span, written, is_shared, is_for_all, overrides });
        }
        Ok(())
    }

    pub fn scope(&self) -> Scope<'_> {
        Scope { node: self, prefix: String::new() }
    }
}

/// The parameters of a node whose names start alike, such as those of one plugin.
#[derive(Clone, Debug)]
pub(crate) struct Scope<'a> {
    pub node: &'a Node,
    /// Empty, or ending in a dot.
    prefix: String,
}

impl<'a> Scope<'a> {
    pub fn child(&self, name: &str) -> Self {
        Self { node: self.node, prefix: format!("{}{name}.", self.prefix) }
    }

    /// A key's full name in its node.
    pub fn key(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }

    /// A key's full name in the file.
    pub fn path(&self, key: &str) -> String {
        format!("{}.{}{key}", self.node.name, self.prefix)
    }

    pub fn get(&self, key: &str) -> Option<&'a Entry> {
        self.node.entries.get(&self.key(key))
    }

    pub fn text(&self, key: &str) -> Option<&'a str> {
        self.get(key)?.value().text()
    }

    pub fn number(&self, key: &str) -> Option<f64> {
        self.get(key)?.value().number()
    }

    /// Everything in it, by the names that are left without the prefix.
    pub fn entries(&self) -> impl Iterator<Item = (&'a str, &'a Entry)> {
        let from_here = self.node.entries.range(self.prefix.clone()..);
        from_here.map_while(|(key, entry)| Some((key.strip_prefix(self.prefix.as_str())?, entry)))
    }

    /// The key that opens it, or else the nearest place that there is.
    pub fn span(&self) -> Option<Span> {
        let group = self.node.entries.get(self.prefix.trim_end_matches('.'));
        group.map(|entry| entry.key_span).or(self.node.section.as_ref().map(|section| section.span))
    }
}
