//! A parameter file as a whole: whether it is one, and which robot and distribution it is for.

use pars::{Diagnostic, FileId, Span};

use crate::nodes::{self, KNOWN, Node, PARAMETERS, Section};
use crate::reader::{Reader, quoted};
use crate::yaml::{self, Use};

/// A file without any of these does not say how the robot navigates.
const CORE: [&str; 4] = ["controller_server", "planner_server", "local_costmap", "global_costmap"];

pub(crate) struct File {
    /// The empty span at its start.
    pub start: Span,
    pub documents: Vec<Use>,
    pub sections: Vec<Section>,
    /// The namespace of the first robot that has one.
    pub namespace: String,
    /// One for each name in [`KNOWN`], whether or not the file has a section for it.
    nodes: Vec<Node>,
}

impl File {
    pub fn parse(file: FileId, text: &str) -> Result<Self, Diagnostic> {
        let start = Span { file, start: 0, end: 0 };
        let documents = yaml::parse(file, text)?;
        let sections = nodes::sections(&documents)?;
        if !sections.iter().any(is_core) {
            return Err(not_for_nav2(&documents, &sections).at(start));
        }
        let mut namespaces = sections.iter().filter(|section| is_core(section)).map(Section::namespace);
        let namespace = namespaces.find(|namespace| !namespace.is_empty()).unwrap_or_default();
        let nodes = KNOWN.iter().map(|name| Node::gather(name, &sections, &namespace));
        Ok(Self { start, nodes: nodes.collect::<Result<_, _>>()?, documents, sections, namespace })
    }

    /// One of the [`KNOWN`] nodes.
    pub fn node(&self, name: &str) -> &Node {
        self.nodes.iter().find(|node| node.name == name).expect("a known node")
    }

    pub fn has(&self, name: &str) -> bool {
        self.node(name).section.is_some()
    }

    /// Galactic and Foxy had a recoveries server, and no velocity smoother. Later files may still carry its section.
    pub fn predates_humble(&self) -> bool {
        let text = |node: &str, key: &str| self.node(node).scope().text(key).unwrap_or_default();
        let is_later =
            ["behavior_server", "velocity_smoother", "collision_monitor"].iter().any(|name| self.has(name))
                || self.node("controller_server").entries.contains_key("progress_checker_plugins")
                || text("amcl", "robot_model_type").contains("::")
                || text("planner_server", "GridBased.plugin").contains("::");
        self.has("recoveries_server") && !is_later
    }

    /// Since Jazzy, all of Nav2's own plugins are named with `::`, and behaviours read two costmaps.
    pub fn predates_jazzy(&self) -> bool {
        let entries =
            ["planner_server", "behavior_server"].into_iter().flat_map(|name| &self.node(name).entries);
        let mut classes =
            entries.filter(|(key, _)| key.ends_with(".plugin")).filter_map(|it| it.1.value().text());
        let mut own = classes.clone().filter(|class| class.starts_with("nav2_behaviors"));
        match own.next().or_else(|| classes.find(|class| class.starts_with("nav2_"))) {
            Some(class) => class.contains('/'),
            None => {
                self.predates_humble() || self.node("behavior_server").entries.contains_key("costmap_topic")
            }
        }
    }

    /// Warns of sections that are missing, repeated, misnamed or for another robot.
    pub fn review(&self, reader: &mut Reader) {
        let mut others = Vec::new();
        for section in &self.sections {
            let Some(name) = section.name() else { continue };
            if !KNOWN.contains(&name) {
                let absent = KNOWN.into_iter().filter(|known| !self.has(known));
                // Nav2 has a `smoother_server` and a `map_saver`, which are no misspellings.
                if let Some(near) = pars::nearest(name, absent).filter(|_| !is_other_node(name)) {
                    let message = format!("Nav2 has no node `{name}`, so it ignores this section");
                    reader.doubt(
                        Diagnostic::warning(message).at(section.span).hint(format!("did you mean `{near}`?")),
                    );
                }
            } else if !section.is_in(&self.namespace) {
                others.push(section);
            } else if let Some(stray) = &section.stray {
                let message =
                    format!("`{}` stands outside `{PARAMETERS}`, so ROS cannot read the file", stray.text);
                reader.fail(Diagnostic::error(message).at(stray.span).hint("indent it further"));
            } else if name == "recoveries_server" && !self.predates_humble() && !self.has("behavior_server") {
                let message = "since Humble, Nav2 has no `recoveries_server`, so it ignores this section";
                reader.warn(
                    Diagnostic::warning(message).at(section.span).hint("did you mean `behavior_server`?"),
                );
            } else if section.misses_its_costmap() {
                let message = format!(
                    "Nav2 would ignore this section, since its node is `{name}/{name}`; vipars reads it"
                );
                let hint = format!("put a second `{name}:` under the first");
                reader.doubt(Diagnostic::warning(message).at(section.span).hint(hint));
            }
        }
        if let Some(other) = others.first() {
            let read = if self.namespace.is_empty() { "/" } else { &self.namespace };
            let message = format!(
                "vipars reads the nodes in the namespace `{read}`, and leaves out those in `{}`",
                other.namespace()
            );
            reader.warn(Diagnostic::warning(message).at(other.span));
        }
        for (name, later, earlier) in self.nodes.iter().flat_map(|node| &node.repeated_groups) {
            let message = format!(
                "`{name}` is written twice; vipars merges the two, but Nav2's launch files keep only the later"
            );
            reader.doubt(Diagnostic::warning(message).at(*later).label(*earlier, "first here"));
        }
        let missing: Vec<_> =
            ["local_costmap", "global_costmap"].into_iter().filter(|name| !self.has(name)).collect();
        if !missing.is_empty() {
            let message = format!(
                "the file has no {}, so the robot is taken as a disc of 0.1 m radius there, as Nav2 would take it",
                quoted(&missing, "or")
            );
            reader.doubt(
                Diagnostic::warning(message)
                    .at(self.start)
                    .hint("if another file has these settings, join the two"),
            );
        }
        for document in &self.documents {
            for pair in document.value.pairs().unwrap_or_default() {
                let name = pair.key.trim_start_matches('/');
                if KNOWN.contains(&name)
                    && !self.has(name)
                    && others.is_empty()
                    && !pair.value.value.is_null()
                {
                    let message = format!("`{name}` has no `{PARAMETERS}`, so ROS cannot read it");
                    let hint = format!("its settings go under `{PARAMETERS}:`, with two underscores");
                    reader.fail(Diagnostic::error(message).at(pair.key_span).hint(hint));
                }
            }
        }
    }
}

fn is_core(section: &Section) -> bool {
    section.name().is_some_and(|name| CORE.contains(&name))
}

fn is_other_node(name: &str) -> bool {
    ["smoother_server", "map_saver", "route_server", "collision_detector", "mask_server"].contains(&name)
}

/// Says what the YAML seems to be instead.
fn not_for_nav2(documents: &[Use], sections: &[Section]) -> Diagnostic {
    let pairs = || documents.iter().filter_map(|document| document.value.pairs()).flatten();
    let has = |key: &str| pairs().any(|pair| pair.key == key);
    let error = |what: &str| Diagnostic::error(format!("this is not a Nav2 parameter file: {what}"));
    if has("image") && has("resolution") {
        return error("it describes a map").hint("give a map with `--map`");
    }
    if has("services") {
        return error("it is a Docker Compose file");
    }
    if ["DWAPlannerROS", "TrajectoryPlannerROS", "TebLocalPlannerROS", "base_local_planner"]
        .into_iter()
        .any(has)
    {
        return error("it is for ROS 1's `move_base`");
    }
    if let Some(core) = CORE.into_iter().find(|name| has(name)) {
        let hint = format!("in ROS 2, a node's settings go under `{PARAMETERS}:`, with two underscores");
        return error(&format!("`{core}` has no `{PARAMETERS}`")).hint(hint);
    }
    let names: Vec<_> = sections.iter().filter_map(Section::name).collect();
    if !names.is_empty() {
        return error(&format!(
            "it has settings for {}, but no {}",
            quoted(&names, "and"),
            quoted(&CORE, "or")
        ));
    }
    if documents.iter().all(|document| document.value.is_null()) {
        return error("it is empty");
    }
    error(&format!("it has no {}", quoted(&CORE, "or")))
}
