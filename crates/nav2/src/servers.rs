//! The planner, the velocity smoother, the behaviours, the waypoint follower and the navigator.

use pars::Diagnostic;

use crate::file::File;
use crate::nodes::Scope;
use crate::plugins::{self, Slot};
use crate::reader::Reader;
use crate::review::{self, Review};
use crate::{Choice, Named, keys};

const PLANNER: Slot = Slot { title: "planner", key: "planner_plugins", unset: ("GridBased", "NavfnPlanner") };

/// The IDs and the classes of the behaviours that a tree's leaves stand for.
const BEHAVIORS: [(&str, &str); 4] =
    [("spin", "Spin"), ("backup", "BackUp"), ("drive_on_heading", "DriveOnHeading"), ("wait", "Wait")];

pub(crate) fn read(reader: &mut Reader, file: &File, choice: &Choice) {
    planner(reader, &file.node("planner_server").scope(), choice);
    smoother(reader, file);
    behaviors(reader, file);
    waypoint_follower(reader, &file.node("waypoint_follower").scope());
    let navigator = file.node("bt_navigator").scope();
    reader.parameters.tree_to_pose = tree(reader, &navigator, "default_nav_to_pose_bt_xml")
        .or_else(|| tree(reader, &navigator, "default_bt_xml_filename"));
    reader.parameters.tree_through_poses = tree(reader, &navigator, "default_nav_through_poses_bt_xml");
    reader.parameters.map = reader.text(&file.node("map_server").scope(), "yaml_filename");
}

fn planner(reader: &mut Reader, server: &Scope, choice: &Choice) {
    review::take(reader, server, "the planner server", "planner", &keys::PLANNER_SERVER);
    let planners = PLANNER.list(reader, server);
    reader.parameters.planners = plugins::ids(&planners);
    let Some(plugin) = PLANNER.choose(reader, server, &planners, choice.planner.as_deref()) else { return };
    let (class, scope) = (plugin.class.as_str(), &plugin.scope);
    if class == "NavfnPlanner" {
        return review::take(reader, scope, "NavFn", "planner", &keys::NAVFN);
    }
    review::set_all(reader, scope, "planner", &keys::NAVFN);
    match class {
        "SmacPlanner2D" => reader.set_or("planner_tolerance", scope, "tolerance", "0.125 m"),
        "SmacPlannerHybrid" | "SmacPlannerLattice" => {
            reader.set_or("planner_tolerance", scope, "tolerance", "0.25 m")
        }
        "ThetaStarPlanner" => {
            reader.derive("planner_tolerance", "0 m", scope, "plugin");
            reader.places.remove("planner_tolerance");
        }
        _ => {}
    }
    let warning = |rest: &str| {
        Diagnostic::warning(format!("the planner `{class}` is not modelled; NavFn stands in for it, {rest}"))
            .at(plugin.span)
    };
    if ["SmacPlanner2D", "ThetaStarPlanner"].contains(&class) {
        reader.warn(warning("which passes the same gaps, but may keep another distance from obstacles"));
    } else {
        reader.doubt(warning("which plans for a disc that can turn on the spot"));
    }
}

fn smoother(reader: &mut Reader, file: &File) {
    let scope = file.node("velocity_smoother").scope();
    if !file.has("velocity_smoother") && file.predates_humble() {
        return reader.derive(
            "smoother_enabled",
            false,
            &file.node("recoveries_server").scope(),
            "recovery_plugins",
        );
    }
    review::take(reader, &scope, "the velocity smoother", "smoother", &keys::SMOOTHER);
    for (key, sign) in
        [("max_velocity", 1.0), ("min_velocity", -1.0), ("max_accel", 1.0), ("max_decel", -1.0)]
    {
        let items = scope.get(key).and_then(|entry| entry.value().items()).unwrap_or_default();
        if let Some(item) = items.iter().find(|item| item.value.number().is_some_and(|it| it * sign < 0.0)) {
            reader.reject(
                key,
                item,
                if sign > 0.0 { "zero or more in each part" } else { "zero or less in each part" },
            );
        }
    }
    // The limit is easily overlooked when the file does not mention it.
    let speeds = ["rpp_desired_linear_vel", "dwb_max_vel_x", "mppi_vx_max"];
    let mut speeds =
        reader.parameters.settings.iter().filter(|setting| speeds.contains(&setting.name.as_str()));
    let is_fast = |value: &str| value.trim_end_matches(" m/s").parse().is_ok_and(|speed: f64| speed > 0.5);
    if let Some(speed) =
        speeds.find(|speed| is_fast(&speed.value)).filter(|_| scope.get("max_velocity").is_none())
    {
        let message = format!(
            "the robot will not reach {}: Nav2's launch files start a velocity smoother, whose `max_velocity` is 0.5 m/s unless it is set",
            speed.value
        );
        let hint =
            "set it under `velocity_smoother`, or use `--set smoother_enabled=false` if you launch none";
        reader.warn(Diagnostic::warning(message).at(speed.span).hint(hint));
    }
}

fn behaviors(reader: &mut Reader, file: &File) {
    let (node, list) = if file.predates_humble() {
        ("recoveries_server", "recovery_plugins")
    } else {
        ("behavior_server", "behavior_plugins")
    };
    let server = file.node(node).scope();
    let mut review = Review::of("the behaviour server");
    review.take(reader, &server, "behavior", &keys::BEHAVIOR_SERVER);
    let behaviors = plugins::list(reader, &server, list, &BEHAVIORS);
    reader.parameters.behaviors = plugins::ids(&behaviors);
    for plugin in behaviors {
        let Some((id, class)) = BEHAVIORS.into_iter().find(|(id, _)| *id == plugin.id) else { continue };
        if plugin.class == class {
            review.take(reader, &plugin.scope, "behavior", &keys::BEHAVIOR);
        } else {
            let message = format!(
                "the behaviour `{}` is not modelled; Nav2's {class} stands in for `{id}`",
                plugin.class
            );
            reader.warn(Diagnostic::warning(message).at(plugin.span));
        }
    }
    review.report(reader);
    if reader.parameters.predates_jazzy {
        reader.derive("behavior_smoothed", false, &server, list);
    }
}

fn waypoint_follower(reader: &mut Reader, server: &Scope) {
    let mut review = Review::of("the waypoint follower");
    review.take(reader, server, "waypoint", &keys::WAYPOINT_FOLLOWER);
    let tasks = plugins::list(
        reader,
        server,
        "waypoint_task_executor_plugin",
        &[("wait_at_waypoint", "WaitAtWaypoint")],
    );
    if let Some(task) = tasks.first().filter(|task| reader.boolean(&task.scope, "enabled") != Some(false)) {
        if task.class == "WaitAtWaypoint" {
            reader.set("waypoint_pause_duration", &task.scope, "waypoint_pause_duration");
            review.take(reader, &task.scope, "waypoint", &keys::WAIT_AT_WAYPOINT);
        } else {
            let message =
                format!("the waypoint task `{}` is not modelled, and takes no time here", task.class);
            reader.warn(
                Diagnostic::warning(message)
                    .at(task.span)
                    .hint("`--set waypoint_pause_duration=…` gives it one"),
            );
        }
    }
    review.report(reader);
}

/// A tree's path, or on Rolling its ID. Some files hold a remark there, which their launch file replaces.
fn tree(reader: &mut Reader, navigator: &Scope, key: &str) -> Option<Named> {
    let tree = reader.text(navigator, key)?;
    if tree.text.ends_with(".xml") || tree.text.contains('/') || !tree.text.contains(' ') {
        return Some(tree);
    }
    let message =
        format!("`{key}` names no file, so vipars cannot tell which tree the launch file puts there");
    reader.warn(Diagnostic::warning(message).at(tree.span).hint("give the tree on the command line"));
    None
}
