//! Ties Nav2's leaves to the library's model of Nav2, which is there when the mission has a parameter file.

use pars::Diagnostic;
use pars::syntax::Declaration;

use crate::Distro;
use crate::catalogue::Kind;
use crate::definitions::Definitions;
use crate::leaves::{Leaf, Leaves};
use crate::tree::{EntryId, Node, NodeId, Port, PortValue, Tree};

/// Nav2's leaves that the library has no model of, with what they would need.
const NOT_MODELLED: [(&str, &str); 8] = [
    ("ComputeRoute", "the route server and its graph"),
    ("ComputeAndTrackRoute", "the route server and its graph"),
    ("ConcatenatePaths", "more than one path at a time"),
    ("GetPoseFromPath", "more than one path at a time"),
    ("IsWithinPathTrackingBounds", "the controller's tracking feedback"),
    ("DockRobot", "the docking server"),
    ("UndockRobot", "the docking server"),
    ("AssistedTeleop", "a person at the controls"),
];

/// Whether the files hold the library's leaves for Nav2.
pub(crate) fn is_present(definitions: &Definitions) -> bool {
    definitions.get("Nav2EndVisit").is_some()
}

/// Whether a planner is ticked only as often as a decorator allows, in a pipeline that goes on while it is RUNNING.
/// Only there does it make no difference that a real planner is RUNNING for a moment.
fn is_paced(tree: &Tree, id: NodeId) -> bool {
    let mut ancestors = std::iter::successors(tree.nodes[id].parent, |&id| tree.nodes[id].parent);
    let throttle = ancestors.find(|&id| matches!(tree.nodes[id].kind, Kind::Throttle(_)));
    throttle
        .and_then(|id| tree.nodes[id].parent)
        .is_some_and(|id| tree.nodes[id].kind == Kind::PipelineSequence)
}

/// The name of the library's process for a node, or why this use of the node has none.
fn name(tree: &Tree, id: NodeId, definitions: &Definitions) -> Result<String, String> {
    let node = &tree.nodes[id];
    let refuse = |what: &str| Err(format!("Nav2's `{}` is not modelled {what}", node.id));
    let frame = node.literal("goal").map(|goal| goal.split(';').collect::<Vec<_>>());
    if let Some([_, frame, _, _, _, _, _, _, _]) = frame.as_deref()
        && frame.trim() != "map"
        && definitions.get(&format!("Nav2{}", node.id)).is_some()
    {
        return refuse(&format!("with a goal in the frame `{}`; give it in `map`", frame.trim()));
    }
    let name = match node.id.as_str() {
        "ComputePathToPose" | "ComputePathThroughPoses" if node.ports.contains_key("start") => {
            return refuse("with a `start` other than the robot's pose");
        }
        "ComputePathToPose" | "ComputePathThroughPoses" if !is_paced(tree, id) => {
            &format!("{}Slowly", node.id)
        }
        "TruncatePathLocal" if node.number("distance_forward").is_none_or(|distance| distance >= 0.0) => {
            return refuse("with a limit on `distance_forward`");
        }
        "NavigateToPose" | "NavigateThroughPoses"
            if node.literal("behavior_tree").is_some_and(|it| !it.is_empty()) =>
        {
            return refuse("with a `behavior_tree` of its own; make that tree a `SubTree`");
        }
        "IsBatteryLow" if node.flag("is_voltage") == Some(true) => return refuse("for a voltage"),
        "ClearEntireCostmap" => match ["local", "global"]
            .map(|it| node.literal("service_name").is_some_and(|name| name.contains(it)))
        {
            [true, false] => "ClearLocalCostmap",
            [false, true] => "ClearGlobalCostmap",
            _ => return refuse("unless its `service_name` says `local` or `global`"),
        },
        id => match NOT_MODELLED.iter().find(|leaf| leaf.0 == id) {
            Some((_, need)) => return refuse(&format!("since it needs {need}")),
            None => id,
        },
    };
    Ok(format!("Nav2{name}"))
}

/// The library's definition of a node. An error says why Nav2's leaf of this name has none.
pub(crate) fn definition<'a>(
    tree: &Tree,
    id: NodeId,
    definitions: &'a Definitions,
) -> Result<Option<&'a Declaration>, String> {
    if !is_present(definitions) || !tree.nodes[id].children.is_empty() {
        return Ok(None);
    }
    Ok(definitions
        .get(&name(tree, id, definitions)?)
        .filter(|it| !["Nav2EndVisit", "Nav2CountPassed"].contains(&&*it.name().text)))
}

/// An entry on the root's blackboard.
pub(crate) fn root_entry(tree: &Tree, key: &str) -> Option<EntryId> {
    tree.entries.iter().position(|entry| entry.owner.is_none() && entry.key == key)
}

/// Gives a leaf of the library what its header cannot say, and warns of what it leaves out.
pub(crate) fn complete(tree: &Tree, node: &Node, leaf: &mut Leaf, warnings: &mut Vec<Diagnostic>) {
    let warn = |message: &str| Diagnostic::warning(message).at(node.span);
    match node.id.as_str() {
        // These are actions, although they take no time here.
        "ComputePathToPose" | "ComputePathThroughPoses" => leaf.keeps_result = true,
        "SmoothPath" => {
            leaf.keeps_result = true;
            warnings.push(warn("`SmoothPath` is not modelled: the path stays as it was planned"));
        }
        // It reads the goal from the blackboard without a port.
        "GlobalUpdatedGoal" => {
            let port = root_entry(tree, "goal")
                .map(|entry| Port { value: PortValue::Entry(entry), span: node.span });
            leaf.arguments
                .iter_mut()
                .for_each(|argument| argument.port = argument.port.take().or(port.clone()));
        }
        "Spin" | "BackUp" | "DriveOnHeading" if node.flag("disable_collision_checks") == Some(true) => {
            warnings.push(warn("`disable_collision_checks` is not modelled: this behaviour still checks"));
        }
        _ => {}
    }
}

/// What a tree asks of Nav2, which decides how the parameter file is read.
#[derive(Clone, Debug)]
pub struct Demands {
    /// Whose version of Nav2's nodes it has.
    pub distro: Distro,
    /// Whether it reads a `goal` or `goals` that it does not create itself.
    pub needs_goal: bool,
    /// The plugins that it names.
    pub plugins: PluginIds,
}

/// The IDs by which a tree chooses among the plugins of a parameter file.
#[derive(Clone, Debug, Default)]
pub struct PluginIds {
    /// For `FollowPath`.
    pub controller: Asked,
    /// For the planner's actions.
    pub planner: Asked,
    /// For `FollowPath` too.
    pub goal_checker: Asked,
}

/// The IDs of one kind of plugin.
#[derive(Clone, Debug, Default)]
pub struct Asked {
    /// Those that the tree spells out, in order and each once.
    pub named: Vec<String>,
    /// Whether something other than a selector may put one on the blackboard.
    pub is_computed: bool,
}

impl Demands {
    pub(crate) fn of(tree: &Tree, leaves: &Leaves) -> Self {
        let uses = crate::blackboard::uses::find(tree, leaves);
        let asked = |kind: &str| {
            let ports = [format!("{kind}_id"), format!("default_{kind}")];
            let named = tree.nodes.iter().flat_map(|node| ports.iter().filter_map(|port| node.literal(port)));
            let named: indexmap::IndexSet<_> = named.filter(|id| !id.is_empty()).map(str::to_owned).collect();
            let selectors = |entry| {
                tree.nodes
                    .iter()
                    .filter(|node| node.entry(&format!("selected_{kind}")) == Some(entry))
                    .count()
            };
            let mut entries = tree.nodes.iter().filter_map(|node| node.entry(&ports[0]));
            let is_computed = entries.any(|entry| {
                tree.entries[entry].initial.is_some() || uses[entry].writes.len() > selectors(entry)
            });
            Asked { named: named.into_iter().collect(), is_computed }
        };
        // `RemovePassedGoals` writes `goals`, but only from what it has read there.
        let is_needed = |key, may_be_written| {
            root_entry(tree, key).is_some_and(|entry| {
                (uses[entry].is_read || !uses[entry].watchers.is_empty())
                    && (may_be_written || !uses[entry].is_created)
            })
        };
        let plugins = PluginIds {
            controller: asked("controller"),
            planner: asked("planner"),
            goal_checker: asked("goal_checker"),
        };
        Self {
            distro: tree.distro,
            needs_goal: is_needed("goal", false) || is_needed("goals", true),
            plugins,
        }
    }
}
