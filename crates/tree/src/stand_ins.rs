//! What a tree needs that the user has not defined: the error that lists it all, and the file of stand-ins for it.

use std::collections::HashSet;
use std::fmt::Write;

use indexmap::{IndexMap, IndexSet};
use pars::{Diagnostic, Sources, Span};

use crate::blackboard::uses::Uses;
use crate::blackboard::{Texts, Type, host};
use crate::catalogue::{Category, Kind, Trigger};
use crate::definitions::{Abilities, Definitions};
use crate::document::Document;
use crate::leaves::{self, Argument, Leaf};
use crate::names::{Names, identifier, is_predeclared, remark};
use crate::tree::{EntryId, Node, NodeId, Tree};
use crate::{Distro, nav2};

/// The library file that stand-ins use.
const LIBRARY: &str = "stand_ins.pars";
/// What that file declares.
const LIBRARY_NAMES: [&str; 2] = ["Takes", "TakesAtMost"];

/// A function that one of Nav2's decorators asks about the robot.
pub(crate) struct Sensor {
    pub name: &'static str,
    /// The signal of a library robot that answers it, and how.
    pub from_robot: Option<(&'static str, &'static str)>,
    stand_in: &'static str,
}

impl Sensor {
    pub fn of(kind: Kind) -> Option<Self> {
        let (name, from_robot, stand_in) = match kind {
            Kind::Throttle(Trigger::Distance) => (
                "believed_place",
                Some(("believed_pose", "(believed_pose.x, believed_pose.y)")),
                "// Where the robot believes that it is.\nfn believed_place() = (0.25 m/s * time, 0)",
            ),
            Kind::Throttle(Trigger::Speed) => (
                "smoothed_speed",
                Some(("twist", "abs(twist.x)")),
                "// How fast the robot drives.\nfn smoothed_speed() = 0.25 m/s",
            ),
            Kind::PathLongerOnApproach => (
                "path_got_longer",
                None,
                "// Whether a path shorter than `prox_len` has given way to one over `length_factor` times as long.\n\
                 fn path_got_longer(prox_len, length_factor) = false",
            ),
            _ => return None,
        };
        Some(Self { name, from_robot, stand_in })
    }

    fn is_missing(&self, definitions: &Definitions) -> bool {
        definitions.get(self.name).is_none()
            && self.from_robot.is_none_or(|it| definitions.get(it.0).is_none())
    }
}

/// A type of node without a definition.
pub(crate) struct Unknown {
    pub name: String,
    pub nodes: Vec<NodeId>,
    category: Category,
    inputs: IndexSet<String>,
    outputs: IndexSet<String>,
}

impl Unknown {
    pub fn new(name: String, nodes: Vec<NodeId>, tree: &Tree, document: &Document) -> Self {
        let uses = || nodes.iter().map(|&node| &tree.nodes[node]);
        let id = &tree.nodes[nodes[0]].id;
        let model = document.models.get(id);
        let (mut inputs, mut outputs) = (IndexSet::new(), IndexSet::new());
        for port in uses().flat_map(|node| node.ports.keys()) {
            let is_output = nav2::is_output(id, port);
            let stated = model.and_then(|model| model.ports.get(port));
            let (is_input, is_output) =
                stated.map_or((!is_output, is_output), |it| (it.is_input, it.is_output));
            inputs.extend(is_input.then(|| port.clone()));
            outputs.extend(is_output.then(|| port.clone()));
        }
        let guess = if nav2::sounds_like_condition(id) { Category::Condition } else { Category::Action };
        let category = match uses().map(|node| node.children.len()).max() {
            Some(0) => uses().find_map(|node| node.category).unwrap_or(guess),
            Some(1) => Category::Decorator,
            _ => Category::Control,
        };
        Self { name, nodes, category, inputs, outputs }
    }

    /// How a node would be called, once it has its stand-in.
    pub fn leaf(&self, node: &Node) -> Leaf {
        let argument = |port: &String| Argument {
            name: port.clone(),
            port: node.ports.get(port).cloned(),
            default: None,
        };
        Leaf {
            arguments: self.inputs.iter().map(argument).collect(),
            results: self.outputs.iter().map(|port| node.entry(port)).collect(),
            ..Leaf::plain(self.name.clone(), false, Abilities::ALL)
        }
    }
}

/// All that is missing.
pub(crate) struct Missing<'a> {
    tree: &'a Tree,
    uses: &'a [Uses<'a>],
    definitions: &'a Definitions,
    unknown: &'a [Unknown],
    /// One entry for each key that the host program would set.
    entries: IndexMap<&'a str, EntryId>,
    sensors: IndexMap<&'static str, (Sensor, NodeId)>,
}

impl<'a> Missing<'a> {
    pub fn find(
        tree: &'a Tree,
        uses: &'a [Uses<'a>],
        definitions: &'a Definitions,
        unknown: &'a [Unknown],
    ) -> Self {
        let (mut entries, mut sensors) = (IndexMap::new(), IndexMap::new());
        for entry in host::needed(tree, uses, definitions) {
            let key = tree.entries[entry].key.as_str();
            if host::find(key, definitions).is_none() {
                entries.entry(key).or_insert(entry);
            }
        }
        for (id, node) in tree.nodes.iter().enumerate() {
            if let Some(sensor) = Sensor::of(node.kind).filter(|sensor| sensor.is_missing(definitions)) {
                sensors.entry(sensor.name).or_insert((sensor, id));
            }
        }
        Self { tree, uses, definitions, unknown, entries, sensors }
    }

    /// The errors that list it all. `notes` says more about some unknown nodes, by their IDs.
    pub fn errors(&self, notes: &IndexMap<String, String>) -> Vec<Diagnostic> {
        let first = |unknown: &Unknown| &self.tree.nodes[unknown.nodes[0]];
        let mut errors = Vec::new();
        let nodes = self.unknown.iter().map(|unknown| (first(unknown).id.as_str(), first(unknown).span));
        errors.extend(listing(["node is", "nodes are"], "not defined", nodes).map(|error| {
            let notes = self.unknown.iter().filter_map(|unknown| {
                let id = &first(unknown).id;
                notes.get(id).cloned().or_else(|| self.note(id))
            });
            notes.fold(error, Diagnostic::hint)
        }));
        // Whether an unknown node reads or writes an entry is only a guess.
        let unknown_nodes =
            self.unknown.iter().flat_map(|unknown| &unknown.nodes).map(|&id| &self.tree.nodes[id]);
        let doubtful: HashSet<_> =
            unknown_nodes.flat_map(|node| node.ports.keys().filter_map(|port| node.entry(port))).collect();
        let entries = self.entries.iter().filter(|(_, entry)| !doubtful.contains(*entry));
        let entries = entries.map(|(key, entry)| (*key, self.tree.entries[*entry].span));
        let cause = "read before anything in the tree has written it, so the host program must set it";
        let subject = ["entry or enum name is", "entries or enum names are each"];
        errors.extend(
            listing(subject, cause, entries.clone()).map(|error| {
                entries.filter_map(|(key, _)| self.entry_note(key)).fold(error, Diagnostic::hint)
            }),
        );
        let sensors = self.sensors.iter().map(|(name, (_, node))| (*name, self.tree.nodes[*node].span));
        errors.extend(listing(
            ["function is", "functions are"],
            "needed by Nav2's decorators, and not defined",
            sensors,
        ));
        let remedy = "`vipars translate TREE --leaves -o leaves.pars` writes stand-ins: fill them in, and add `--nodes leaves.pars`";
        errors.into_iter().map(|error| error.hint(remedy)).collect()
    }

    /// Why an entry may seem to have no source, where that is not that the host program sets it.
    fn entry_note(&self, key: &str) -> Option<String> {
        let mut nodes = self.tree.nodes.iter().filter(|node| node.kind == Kind::Custom);
        let names_it = |node: &Node, port: &str| {
            node.entry(port).is_some_and(|entry| self.tree.entries[entry].key == key)
        };
        let ignored = nodes.find_map(|node| {
            let definition = leaves::definition(&identifier(&node.id), self.definitions)?;
            let is_ignored =
                |port: &&String| leaves::header_names(definition).all(|name| name != identifier(port));
            Some((&node.id, node.ports.keys().filter(is_ignored).find(|port| names_it(node, port))?))
        });
        if let Some((id, port)) = ignored {
            Some(format!("if `{id}` writes `{key}`, its process needs a result `{}`", identifier(port)))
        } else if key.starts_with('{') {
            Some("in format 3, a `SubTree` names its parent's entries without braces".to_owned())
        } else {
            let is_taken = self.definitions.taken.contains(key) || is_predeclared(key);
            is_taken.then(|| {
                format!(
                    "`{key}` means something else in PARS, so declare the entry as `{}`",
                    host::long_name(key)
                )
            })
        }
    }

    /// What an unknown node may have been meant to be.
    fn note(&self, id: &str) -> Option<String> {
        const COMMON: [&str; 16] = [
            "Sequence",
            "Fallback",
            "ReactiveSequence",
            "ReactiveFallback",
            "SequenceWithMemory",
            "Parallel",
            "Inverter",
            "ForceSuccess",
            "ForceFailure",
            "RetryUntilSuccessful",
            "KeepRunningUntilFailure",
            "SubTree",
            "AlwaysSuccess",
            "AlwaysFailure",
            "PipelineSequence",
            "RecoveryNode",
        ];
        if Kind::of_nav2(id, Distro::Rolling).is_some() {
            return Some(format!("Nav2 has `{id}` only with `--distro rolling`"));
        }
        let defined = self
            .definitions
            .taken
            .iter()
            .map(String::as_str)
            .filter(|name| self.definitions.own(name).is_some());
        pars::nearest(id, COMMON.into_iter().chain(defined))
            .map(|meant| format!("did you mean `{meant}` for `{id}`?"))
    }

    /// The file of stand-ins.
    pub fn stand_ins(&self, sources: &Sources) -> String {
        let mut taken = self.definitions.taken.clone();
        let is_own = |name: &&str| self.definitions.own(name).is_some();
        let has_library = !LIBRARY_NAMES.iter().any(is_own);
        taken.extend(LIBRARY_NAMES.map(str::to_owned));
        let mut name = |wanted: String, other: String| {
            let name = if taken.contains(&wanted) || is_predeclared(&wanted) { other } else { wanted };
            taken.insert(name.clone());
            name
        };
        let leaves: Vec<_> =
            self.unknown.iter().map(|it| name(it.name.clone(), format!("{}_", it.name))).collect();
        let entries: Vec<_> =
            self.entries.keys().map(|key| name(identifier(key), host::long_name(key))).collect();
        let names = Names::avoiding(&taken);

        let mut text = format!(
            "// Stand-ins for what the tree `{}` leaves to its program. Every time, chance and value here is made up:\n\
             // put in your own, and give this file with `--nodes`.\n\
             //\n\
             // An action is a process that stops for SUCCESS and aborts for FAILURE. A condition is a function.\n\
             // Input ports are parameters, and output ports are results. Leave out those that you do not need.\n",
            remark(&self.tree.id)
        );
        if has_library {
            _ = writeln!(text, "use \"{LIBRARY}\"");
        }
        let line = |span| sources.position(span).0;
        for (unknown, name) in self.unknown.iter().zip(leaves) {
            let first = &self.tree.nodes[unknown.nodes[0]];
            let guessed = if first.category.is_none() { ", going by its name" } else { "" };
            let category = format!("{:?}", unknown.category);
            _ = writeln!(text, "\n// {category}{guessed}; line {}.", line(first.span));
            _ = writeln!(text, "{}", self.definition(unknown, &name, has_library, &names));
        }
        if !entries.is_empty() {
            text += "\n// Entries and enum names that the tree reads and does not set. One that changes can be a `signal`.\n";
        }
        let mut enum_values = 0..;
        for ((key, &entry), name) in self.entries.iter().zip(entries) {
            let is_enum = key.chars().any(char::is_uppercase) && !key.chars().any(char::is_lowercase);
            let value = match self.value(entry, &names) {
                zero if zero == "0" && is_enum => enum_values.next().unwrap_or(0).to_string(),
                zero if zero == "0" && !self.uses[entry].is_in_script => "1".to_owned(),
                value => value,
            };
            _ = writeln!(text, "param {name} = {value}    // Line {}.", line(self.tree.entries[entry].span));
        }
        self.sensors.values().for_each(|(sensor, _)| _ = writeln!(text, "\n{}", sensor.stand_in));
        text
    }

    /// A value of the type that the tree seems to expect of an entry.
    fn value(&self, entry: EntryId, names: &Names) -> String {
        let (uses, texts) = (&self.uses[entry], Texts::default());
        let example = uses.example.and_then(|text| Type::of_literal(text).read(text, &texts));
        names.spell(&if uses.is_queue { "[1, 2]".into() } else { example.unwrap_or("0".into()) })
    }

    fn definition(&self, unknown: &Unknown, name: &str, has_library: bool, names: &Names) -> String {
        let nodes = || unknown.nodes.iter().map(|&node| &self.tree.nodes[node]);
        let id = &self.tree.nodes[unknown.nodes[0]].id;
        let is_always_given = |port: &String| nodes().all(|node| node.ports.contains_key(port));
        let (given, optional): (Vec<_>, Vec<_>) =
            unknown.inputs.iter().partition(|port| is_always_given(port));
        let is_function =
            unknown.category == Category::Condition && optional.is_empty() && unknown.outputs.is_empty();
        let mut parameters: IndexMap<_, _> = given.into_iter().map(|port| (identifier(port), "")).collect();
        optional.into_iter().for_each(|port| _ = parameters.entry(identifier(port)).or_insert(" = 0"));
        let listed: Vec<_> = parameters.iter().map(|(name, default)| format!("{name}{default}")).collect();
        let holds = !nav2::is_usually_false(id);
        if is_function {
            // This one of Nav2's succeeds in its first tick, which makes its trees plan at all.
            let holds = if id == "GlobalUpdatedGoal" { "time == 0".to_owned() } else { holds.to_string() };
            return format!("fn {name}({}) = {holds}", listed.join(", "));
        }

        let most_children = nodes().map(|node| node.children.len()).max().unwrap_or(0);
        let children: Vec<_> = match most_children {
            1 => vec!["child".to_owned()],
            count => (1..=count).map(|number| format!("child_{number}")).collect(),
        };
        let results: IndexMap<_, _> = unknown.outputs.iter().map(|port| (identifier(port), port)).collect();
        let mut outputs = Vec::new();
        for (result, port) in results.iter().filter(|(result, _)| !parameters.contains_key(*result)) {
            let value = nodes()
                .find_map(|node| node.entry(port))
                .map_or("0".into(), |entry| self.value(entry, names));
            outputs.push(format!("let {result} = {value}"));
        }
        let mut steps: Vec<_> =
            children.iter().map(|child| format!("{}({child})", names.spell("Child"))).collect();
        steps.extend(match unknown.category {
            Category::Condition => Some(format!("Cond<{holds}>")),
            Category::Action if nav2::is_instant(id) || nav2::is_service(id) => {
                (steps.is_empty() && outputs.is_empty()).then(|| "Stop".into())
            }
            Category::Action if has_library => Some("Takes<1 s, 2 s, 0.9>".into()),
            Category::Action => Some("Delay<1 s>".into()),
            Category::Decorator | Category::Control => None,
        });
        // An action gives its outputs only if it succeeds. Other nodes give theirs before any child runs.
        let at = if unknown.category == Category::Action { steps.len() } else { 0 };
        steps.splice(at..at, outputs);
        let mut header = format!("process {name}");
        if !listed.is_empty() || (!results.is_empty() && children.is_empty()) {
            _ = write!(header, "<{}>", listed.join(", "));
        }
        if !children.is_empty() {
            _ = write!(header, "({})", children.join(", "));
        }
        if !results.is_empty() {
            _ = write!(header, "<{}>", results.keys().cloned().collect::<Vec<_>>().join(", "));
        }
        let body = steps.join("; ");
        format!("{header} ={}{body}", if header.len() + body.len() > 105 { "\n    " } else { " " })
    }
}

/// One error for some names, each with its place.
fn listing<'n>(
    subject: [&str; 2],
    cause: &str,
    names: impl Iterator<Item = (&'n str, Span)>,
) -> Option<Diagnostic> {
    /// Further names are listed without their lines.
    const MOST_PLACES: usize = 50;
    let (names, spans): (Vec<_>, Vec<_>) = names.map(|(name, span)| (format!("`{name}`"), span)).unzip();
    let subject = match names.len() {
        0 => return None,
        1 => format!("this {}", subject[0]),
        count => format!("{count} {}", subject[1]),
    };
    let error = Diagnostic::error(format!("{subject} {cause}: {}", names.join(", ")));
    Some(spans.into_iter().take(MOST_PLACES).fold(error, Diagnostic::at))
}
