//! The controller server: its controller, with a rotation shim or a path handler, and its two checkers.

use pars::Diagnostic;
use vipars_base::format::significant;

use crate::Choice;
use crate::file::File;
use crate::keys::{self, Keys};
use crate::nodes::Scope;
use crate::plugins::{self, Plugin, Slot, class_name};
use crate::reader::{Reader, quoted};
use crate::review::{self, Review};

const CONTROLLER: Slot =
    Slot { title: "controller", key: "controller_plugins", unset: ("FollowPath", "DWBLocalPlanner") };
const GOAL_CHECKER: Slot =
    Slot { title: "goal checker", key: "goal_checker_plugins", unset: ("goal_checker", "SimpleGoalChecker") };
const PROGRESS_CHECKER: Slot = Slot {
    title: "progress checker",
    key: "progress_checker_plugins",
    unset: ("progress_checker", "SimpleProgressChecker"),
};
const PATH_HANDLER: Slot = Slot {
    title: "path handler",
    key: "path_handler_plugins",
    unset: ("PathHandler", "FeasiblePathHandler"),
};

pub(crate) fn read(reader: &mut Reader, file: &File, choice: &Choice) {
    let server = file.node("controller_server").scope();
    reader.set("controller_frequency", &server, "controller_frequency");
    if let Some(entry) = server.get("controller_frequency")
        && entry.value().number().is_some_and(|frequency| frequency <= 0.0)
    {
        reader.reject("controller_frequency", &entry.written, "above 0");
    }
    review::take(reader, &server, "the controller server", "controller", &keys::CONTROLLER_SERVER);

    let controllers = CONTROLLER.list(reader, &server);
    reader.parameters.controllers = plugins::ids(&controllers);
    if let Some(plugin) = CONTROLLER.choose(reader, &server, &controllers, choice.controller.as_deref()) {
        controller(reader, &server, plugin);
    }

    // Foxy had one goal checker, and Humble has one progress checker.
    let single = Slot { key: "goal_checker_plugin", ..GOAL_CHECKER };
    let is_single = file.predates_humble() && server.get(GOAL_CHECKER.key).is_none();
    let slot = if is_single { single } else { GOAL_CHECKER };
    let checkers = slot.list(reader, &server);
    reader.parameters.goal_checkers = plugins::ids(&checkers);
    let asked = choice.goal_checker.as_deref().filter(|id| !id.is_empty());
    let first = checkers.first().map(|plugin| plugin.id.as_str());
    if let Some(plugin) = slot.choose(reader, &server, &checkers, asked.or(first)) {
        if asked.is_none() && checkers.len() > 1 {
            let message =
                format!("there are several goal checkers, and vipars takes the first, `{}`", plugin.id);
            let hint = "Nav2 fails each FollowPath unless the tree names one in `goal_checker_id`";
            reader.warn(Diagnostic::warning(message).at(reader.span(&server, slot.key)).hint(hint));
        }
        goal_checker(reader, &plugin);
    }

    let single = Slot { key: "progress_checker_plugin", ..PROGRESS_CHECKER };
    let is_single = server.get(single.key).is_some() && server.get(PROGRESS_CHECKER.key).is_none();
    let slot = if is_single { single } else { PROGRESS_CHECKER };
    let checkers = slot.list(reader, &server);
    if let Some(plugin) = slot.choose(reader, &server, &checkers, None) {
        progress_checker(reader, &plugin);
    }
}

fn controller(reader: &mut Reader, server: &Scope, plugin: Plugin) {
    let mut controller = Controller { plugin, shim_keys: None, path_handler: None };
    if controller.plugin.class == "RotationShimController" && controller.unwrap_shim(reader).is_none() {
        let message = "the rotation shim has no `primary_controller`";
        return reader.fail(Diagnostic::error(message).at(controller.plugin.span));
    }
    // Only Rolling has path handlers, and it moved some of the controllers' keys to them.
    if server.get(PATH_HANDLER.key).is_some() || server.get(PATH_HANDLER.unset.0).is_some() {
        let handlers = PATH_HANDLER.list(reader, server);
        if let Some(handler) = PATH_HANDLER.choose(reader, server, &handlers, None) {
            if handler.class != PATH_HANDLER.unset.1 {
                stand_in(reader, &PATH_HANDLER, &handler);
            }
            review::take(reader, &handler.scope, "the path handler", "", &keys::PATH_HANDLER);
            controller.path_handler = Some(handler.scope);
        }
    }
    match controller.plugin.class.as_str() {
        "RegulatedPurePursuitController" => controller.pure_pursuit(reader),
        "DWBLocalPlanner" if controller.plugin.scope.entries().next().is_some() => controller.dwb(reader),
        "MPPIController" => controller.mppi(reader, server),
        _ => controller.other(reader),
    }
}

struct Controller<'a, 'k> {
    plugin: Plugin<'a>,
    /// The keys that a rotation shim has read, if they lie beside the controller's own.
    shim_keys: Option<Vec<&'k str>>,
    path_handler: Option<Scope<'a>>,
}

impl<'k> Controller<'_, 'k> {
    /// Reads the shim, and goes on to the controller that it wraps.
    fn unwrap_shim(&mut self, reader: &mut Reader<'k>) -> Option<()> {
        let shim = self.plugin.scope.clone();
        reader.derive("shim_enabled", true, &shim, "plugin");
        let nested = shim.child("primary_controller");
        let class = if nested.get("plugin").is_some() {
            review::take(reader, &shim, "the rotation shim", "shim", &keys::SHIM);
            self.plugin.scope = nested.clone();
            reader.name(&nested, "plugin")?
        } else {
            self.shim_keys = Some(review::set_all(reader, &shim, "shim", &keys::SHIM));
            reader.name(&shim, "primary_controller")?
        };
        (self.plugin.class, self.plugin.span) = (class_name(&class.text).into(), class.span);
        Some(())
    }

    /// Reads the keys that lie directly in the controller.
    fn take(&self, reader: &mut Reader<'k>, title: &str, prefix: &str, table: &Keys) -> Review {
        let mut modelled = review::set_all(reader, &self.plugin.scope, prefix, table);
        modelled.extend(self.shim_keys.iter().flatten());
        let tables: Vec<_> =
            [table].into_iter().chain(self.shim_keys.as_ref().map(|_| &keys::SHIM)).collect();
        let mut review = Review::of(title);
        review.check(reader, &self.plugin.scope, &modelled, &tables);
        review
    }

    fn pure_pursuit(&self, reader: &mut Reader<'k>) {
        let scope = &self.plugin.scope;
        self.take(reader, "Regulated Pure Pursuit", "rpp", &keys::PURE_PURSUIT).report(reader);
        let (has_old, has_new) =
            (scope.get("desired_linear_vel").is_some(), scope.get("max_linear_vel").is_some());
        let is_rolling = self.path_handler.is_some();
        if has_new && !has_old && reader.parameters.predates_jazzy {
            let message = "before Rolling, Nav2 ignores `max_linear_vel`, and so does vipars for this file";
            let warning = Diagnostic::warning(message).at(reader.span(scope, "max_linear_vel"));
            reader.warn(warning.hint("did you mean `desired_linear_vel`?"));
        } else if (has_new && is_rolling) || (!has_old && (has_new || is_rolling)) {
            reader.set("rpp_desired_linear_vel", scope, "max_linear_vel");
        }
        if let Some(handler) = &self.path_handler {
            reader.set("rpp_max_robot_pose_search_dist", handler, "max_robot_pose_search_dist");
        }
    }

    fn dwb(&self, reader: &mut Reader<'k>) {
        let scope = &self.plugin.scope;
        reader.parameters.uses.push("nav2_dwb.pars");
        let mut review = self.take(reader, "DWB", "dwb", &keys::DWB);
        if let Some(handler) = &self.path_handler {
            reader.set("dwb_forward_prune_distance", handler, "prune_distance");
        }
        for (prefix, critic) in self.critics(reader, "dwb", &keys::DWB) {
            reader.derive(&format!("{prefix}_enabled"), true, scope, "critics");
            review.take(reader, &critic, &prefix, &keys::DWB_CRITIC);
        }
        review.report(reader);
        // Files for a differential drive often leave a sideways speed in, which DWB then cannot reach.
        let allows = |key: &&str| scope.number(key).is_some_and(|limit| limit != 0.0);
        if let Some(key) =
            ["max_vel_y", "min_vel_y"].into_iter().find(allows).filter(|_| allows(&"acc_lim_y"))
        {
            reader.derive("robot_is_omnidirectional", true, scope, key);
        }
    }

    fn mppi(&self, reader: &mut Reader<'k>, server: &Scope) {
        let scope = &self.plugin.scope;
        reader.parameters.uses.push("nav2_mppi.pars");
        let mut review = self.take(reader, "MPPI", "mppi", &keys::MPPI);
        if let Some(handler) = &self.path_handler {
            reader.set_or("mppi_prune_distance", handler, "prune_distance", "2 m");
        }
        self.motion_model(reader);
        for (prefix, critic) in self.critics(reader, "mppi", &keys::MPPI) {
            let name = format!("{prefix}_enabled");
            reader.derive(&name, true, scope, "critics");
            reader.set(&name, &critic, "enabled");
            if reader.value_of(&name) == Some("true") {
                review.take(reader, &critic, &prefix, &keys::MPPI_CRITIC);
                if critic.get("mode").is_none()
                    && reader.boolean(&critic, "forward_preference") == Some(false)
                {
                    reader.derive("mppi_pathanglecritic_mode", 1, &critic, "forward_preference");
                    reader.places.remove("mppi_pathanglecritic_mode");
                }
            }
        }
        review.report(reader);
        let period = 1.0 / server.number("controller_frequency").unwrap_or(20.0);
        let (step, span) = (scope.number("model_dt").unwrap_or(0.05), reader.span(scope, "model_dt"));
        let [period_text, step_text] = [period, step].map(|seconds| significant(seconds, 3));
        if period > step + 1e-6 {
            reader.note_refusal(
                span,
                format!("`model_dt` is shorter than the controller's period of {period_text} s"),
            );
        } else if period < step - 1e-6 {
            let message = format!(
                "vipars runs MPPI once in each `model_dt` of {step_text} s, not every {period_text} s"
            );
            reader.warn(Diagnostic::warning(message).at(span));
        }
    }

    /// On Rolling, `motion_model` is the ID of a plugin with keys of its own.
    fn motion_model(&self, reader: &mut Reader) {
        let scope = &self.plugin.scope;
        let plugin =
            scope.text("motion_model").map(|id| scope.child(id)).filter(|it| it.get("plugin").is_some());
        match &plugin {
            Some(plugin) => reader.set("mppi_motion_model", plugin, "plugin"),
            None => reader.set("mppi_motion_model", scope, "motion_model"),
        }
        match reader.value_of("mppi_motion_model").and_then(|value| value.rsplit('.').next()) {
            Some("Omni") => reader.derive("robot_is_omnidirectional", true, scope, "motion_model"),
            Some("Ackermann") => {
                let limits = plugin.unwrap_or_else(|| scope.child("AckermannConstraints"));
                reader.set("mppi_ackermannconstraints_min_turning_r", &limits, "min_turning_r");
            }
            _ => {}
        }
    }

    /// The params' prefix and the scope of each listed critic that is modelled.
    fn critics(&self, reader: &mut Reader, prefix: &str, table: &Keys) -> Vec<(String, Scope<'_>)> {
        let scope = &self.plugin.scope;
        let listed = reader.names(scope, "critics").unwrap_or_default();
        if listed.is_empty() {
            let message = format!("`{}` has no `critics`, so it cannot choose a command", self.plugin.id);
            reader.fail(Diagnostic::error(message).at(reader.span(scope, "critics")));
        }
        let (mut modelled, mut others) = (Vec::<(String, Scope)>::new(), Vec::new());
        for critic in &listed {
            let own = scope.child(&critic.text);
            let class = class_name(own.text("class").unwrap_or(&critic.text));
            let known =
                table.groups.iter().find(|known| [class, class.trim_end_matches("Critic")].contains(known));
            let name = known.map(|known| format!("{prefix}_{}", known.to_lowercase()));
            match name.filter(|name| reader.declared.get(&format!("{name}_enabled")).is_some()) {
                Some(name) if modelled.iter().all(|(earlier, _)| *earlier != name) => {
                    modelled.push((name, own))
                }
                _ if own.get("enabled").and_then(|entry| entry.value().boolean()) == Some(false) => {}
                _ => others.push(critic),
            }
        }
        if let Some(first) = others.first() {
            let names: Vec<_> = others.iter().map(|critic| &critic.text).collect();
            let message =
                format!("vipars has no model of the critic {}, and leaves it out", quoted(&names, "or"));
            let near = pars::nearest(&first.text, table.groups.iter().copied());
            let warning = Diagnostic::warning(message).at(first.span);
            reader.doubt(
                near.iter().fold(warning, |warning, near| warning.hint(format!("did you mean `{near}`?"))),
            );
        }
        for (key, entry) in scope.entries() {
            let Some((group, _)) = key.split_once('.') else { continue };
            let names = || listed.iter().map(|critic| critic.text.as_str());
            let is_meant = table.groups.contains(&group) || names().any(|name| name == group);
            if !is_meant && let Some(near) = pars::nearest(group, names()) {
                let message = format!("no critic is called `{group}`, so Nav2 ignores its settings");
                reader.warn(
                    Diagnostic::warning(message).at(entry.key_span).hint(format!("did you mean `{near}`?")),
                );
            }
        }
        modelled
    }

    /// Pure Pursuit stands in for any other controller, at that controller's top speed if it can be found.
    fn other(&self, reader: &mut Reader) {
        let Plugin { class, scope, span, .. } = &self.plugin;
        let speeds = ["max_vel_x", "v_linear_max", "desired_linear_vel", "max_linear_vel", "vx_max"];
        if let Some(key) = speeds.into_iter().find(|key| scope.number(key).is_some()) {
            reader.set("rpp_desired_linear_vel", scope, key);
        }
        let what = match scope.entries().next() {
            Some(_) => format!("the controller `{class}` is not modelled"),
            None => "the file configures no controller".into(),
        };
        let speed = reader.value_of("rpp_desired_linear_vel").unwrap_or("its default speed");
        let message = format!("{what}; Regulated Pure Pursuit at {speed} stands in for it");
        reader.doubt(Diagnostic::warning(message).at(*span));
    }
}

fn stand_in(reader: &mut Reader, slot: &Slot, plugin: &Plugin) {
    let message =
        format!("the {} `{}` is not modelled; {} stands in for it", slot.title, plugin.class, slot.unset.1);
    reader.doubt(Diagnostic::warning(message).at(plugin.span));
}

fn goal_checker(reader: &mut Reader, plugin: &Plugin) {
    let scope = &plugin.scope;
    if !["SimpleGoalChecker", "StoppedGoalChecker", "PositionGoalChecker"].contains(&plugin.class.as_str()) {
        review::set_all(reader, scope, "goal_checker", &keys::SIMPLE_GOAL_CHECKER);
        return stand_in(reader, &GOAL_CHECKER, plugin);
    }
    review::take(reader, scope, "the goal checker", "goal_checker", &keys::SIMPLE_GOAL_CHECKER);
    if plugin.class == "StoppedGoalChecker" {
        reader.set_or("goal_checker_trans_stopped_velocity", scope, "trans_stopped_velocity", "0.25 m/s");
        reader.set_or("goal_checker_rot_stopped_velocity", scope, "rot_stopped_velocity", "0.25 rad/s");
    } else if plugin.class == "PositionGoalChecker" {
        // No two headings differ by this much.
        reader.derive("goal_checker_yaw_goal_tolerance", "4 rad", scope, "plugin");
        reader.places.remove("goal_checker_yaw_goal_tolerance");
    }
}

fn progress_checker(reader: &mut Reader, plugin: &Plugin) {
    let scope = &plugin.scope;
    if !["SimpleProgressChecker", "PoseProgressChecker"].contains(&plugin.class.as_str()) {
        review::set_all(reader, scope, "progress_checker", &keys::PROGRESS_CHECKER);
        return stand_in(reader, &PROGRESS_CHECKER, plugin);
    }
    review::take(reader, scope, "the progress checker", "progress_checker", &keys::PROGRESS_CHECKER);
    if plugin.class == "PoseProgressChecker" {
        reader.set_or(
            "progress_checker_required_movement_angle",
            scope,
            "required_movement_angle",
            "0.5 rad",
        );
    }
}
