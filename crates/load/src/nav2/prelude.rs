//! Writes the PARS file that stands for a parameter file, a map, a start and goals.

use std::fmt::Write;
use std::path::{Path, PathBuf};

use pars::{Diagnostic, Loader, Source};
use vipars_engine::Error;
use vipars_nav2::{Named, Setting};
use vipars_tree::Distro;

use super::ParameterFile;
use super::pose::Pose;
use super::users_files::UsersFiles;
use crate::Inputs;
use crate::files::Files;

/// What follows the name of the parameter file in that of its prelude.
pub(super) const PRELUDE_SUFFIX: &str = " (as PARS)";

/// The robot of a mission that has no other.
const DEFAULT_ROBOT: &str = "nav2_robot.pars";

/// The params of the robot's true outline, each with the costmap's param whose value it takes from the file.
pub const OUTLINE_PARAMS: [(&str, &str); 2] =
    [("robot_radius", "global_robot_radius"), ("robot_footprint", "global_footprint")];

/// What the prelude goes with.
#[derive(Clone, Copy)]
pub(crate) enum Purpose {
    Pars,
    Tree {
        distro: Distro,
        /// Whether the tree reads a goal that it does not set itself.
        needs_goal: bool,
        /// Whether the user's criteria leave the horizon open.
        needs_horizon: bool,
    },
    /// Only stand-ins are written, so the map, the start and the goals may be missing.
    StandIns,
}

pub(crate) struct Prelude<'a> {
    pub inputs: &'a Inputs,
    pub files: &'a Files,
    /// The user's PARS files.
    pub given: &'a [Source],
    pub loader: &'a dyn Loader,
    pub purpose: Purpose,
    /// Whether it goes into a translation that may be saved anywhere, and so needs absolute paths.
    pub is_saved: bool,
}

struct Lines<'a> {
    text: String,
    users: &'a UsersFiles,
}

impl Lines<'_> {
    /// Sets a param, unless one of the user's files does.
    fn set(&mut self, name: &str, value: &str, remark: &str) {
        if !self.users.has_set(name) {
            self.add("set", name, value, remark);
        }
    }

    fn add(&mut self, keyword: &str, name: &str, value: &str, remark: &str) {
        let remark: String = remark.chars().map(|c| if c.is_control() { ' ' } else { c }).collect();
        let gap = if remark.is_empty() { "" } else { "    // " };
        _ = writeln!(self.text, "{keyword} {name} = {value}{gap}{remark}");
    }
}

impl Prelude<'_> {
    pub fn write(&self, file: &mut ParameterFile) -> Result<Source, Error> {
        let users = UsersFiles::new(self.given, &self.inputs.settings, self.loader);
        self.check_flags(&users)?;
        let mut lines = Lines { text: String::new(), users: &users };
        let library = if let Purpose::Pars = self.purpose { "nav2_actions.pars" } else { "nav2_leaves.pars" };
        let has_robot = users.declares("Env");
        let robot = (!has_robot).then_some(&DEFAULT_ROBOT);
        for used in [&library].into_iter().chain(&file.parameters.uses).chain(robot) {
            _ = writeln!(lines.text, "use \"{used}\"");
        }
        lines.text.push('\n');
        self.maps(&mut lines, file)?;
        let start = self.start(&mut lines, file)?;
        self.goals(&mut lines, &start, file)?;
        lines.text.push('\n');
        self.settings(&mut lines, file, !has_robot || users.declares("robot_footprint"));
        // The name has no folder, so that the paths in the text start from the working folder, as the flags' do.
        let name = format!("{}{PRELUDE_SUFFIX}", file.path.file_name().unwrap_or_default().display());
        Ok(Source { name, text: lines.text })
    }

    /// Refuses a flag whose value one of the user's files would override.
    fn check_flags(&self, users: &UsersFiles) -> Result<(), Error> {
        let inputs = self.inputs;
        let start = inputs.start.as_ref().map(|text| Pose::parse("--start", text)).transpose()?;
        // A file's own start may be uncertain, and `--start` is then its usual value.
        let flags = [
            ("--map", "nav_map", inputs.map.is_some()),
            ("--keep-out", "nav_keep_out", inputs.keep_out.is_some()),
            ("--speed-mask", "nav_speed_mask", inputs.speed_mask.is_some()),
            ("--goal", "nav_goals", !inputs.goals.is_empty()),
            ("--start", "start", start.is_some() && users.has_literal("start")),
            (
                "--start",
                "start_heading",
                start.is_some_and(|pose| pose.has_heading) && users.has_literal("start_heading"),
            ),
        ];
        match flags.into_iter().find(|(_, name, is_given)| *is_given && users.is_left_to_file(name)) {
            Some((flag, name, _)) => Err(Error::new(format!(
                "`{flag}` would have no effect, since one of the `.pars` files sets `{name}`; give only one of the two"
            ))),
            None => Ok(()),
        }
    }

    fn is_strict(&self) -> bool {
        !matches!(self.purpose, Purpose::StandIns)
    }

    fn maps(&self, lines: &mut Lines, file: &mut ParameterFile) -> Result<(), Error> {
        let (inputs, parameters) = (self.inputs, &file.parameters);
        let named = |named: &Option<Named>| file.locate(named.as_ref()?, "maps", self.files);
        let map = inputs.map.clone().or_else(|| named(&parameters.map));
        let masks = [
            (
                "nav_keep_out",
                "--keep-out",
                &inputs.keep_out,
                &parameters.keep_out_mask,
                parameters.uses_keep_out,
            ),
            (
                "nav_speed_mask",
                "--speed-mask",
                &inputs.speed_mask,
                &parameters.speed_mask,
                parameters.uses_speed_mask,
            ),
        ];
        let mut warnings = Vec::new();
        match map {
            Some(path) => lines.set("nav_map", &self.map(&path)?, ""),
            None if lines.users.gives("nav_map") || !self.is_strict() => {}
            None => return Err(Error::new("Nav2 needs a map: give its YAML file, as in `--map depot.yaml`")),
        }
        for (region, flag, given, in_file, is_used) in masks {
            match given.clone().or_else(|| named(in_file).filter(|_| is_used)) {
                Some(path) => lines.set(region, &self.map(&path)?, ""),
                None if is_used && !parameters.masks_left_to_launch && !lines.users.gives(region) => warnings
                    .push(
                        Diagnostic::warning(format!(
                            "{} has a filter whose mask was not found, so there is none",
                            file.path.display()
                        ))
                        .hint(format!("give the mask's YAML file with `{flag}`")),
                    ),
                None => {}
            }
        }
        file.warnings.extend(warnings);
        Ok(())
    }

    /// The expression that reads a map.
    fn map(&self, path: &Path) -> Result<String, Error> {
        // Reading it now words an error by the user's own path, and not by a line of the prelude.
        crate::ros_map::check_description(self.files, path).map_err(Error::new)?;
        let absolute = std::path::absolute(path).ok().filter(|_| self.is_saved);
        let path: PathBuf = absolute.unwrap_or_else(|| path.into());
        match path.to_str().filter(|text| !text.contains(['"', '\n', '\r'])) {
            Some(text) => Ok(format!("map(\"{text}\")")),
            None => Err(Error::new(format!(
                "the path of a map may have no `\"` and no line break: {}",
                path.display()
            ))),
        }
    }

    /// Sets the start, and gives a constant expression for it.
    fn start(&self, lines: &mut Lines, file: &ParameterFile) -> Result<String, Error> {
        let given = self.inputs.start.as_ref().map(|text| Pose::parse("--start", text)).transpose()?;
        let is_users = lines.users.gives("start");
        let Some(pose) = given.or(file.parameters.initial_pose.filter(|_| !is_users).map(Pose::of)) else {
            return match is_users || !self.is_strict() {
                true => Ok("start".into()),
                false => Err(Error::new("the robot needs a start: give it as in `--start 3,8,90deg`")),
            };
        };
        lines.set("start", &pose.point(), "");
        lines.set("start_heading", &pose.heading, "");
        Ok(if is_users && !lines.users.has_literal("start") { pose.point() } else { "start".into() })
    }

    fn goals(&self, lines: &mut Lines, start: &str, file: &mut ParameterFile) -> Result<(), Error> {
        let goals = self.inputs.goals.iter().map(|text| Pose::parse("--goal", text).map(|pose| pose.whole()));
        let goals = goals.collect::<Result<Vec<_>, _>>()?;
        let has_goals = !goals.is_empty() || lines.users.gives("nav_goals");
        let (needs_goal, needs_horizon) = match self.purpose {
            Purpose::Pars => return Ok(()),
            Purpose::StandIns => {
                lines.text += "signal entry_goal = (0, 0, 0)\nsignal entry_goals = [(0, 0, 0)]\n";
                return Ok(());
            }
            Purpose::Tree { needs_goal, needs_horizon, .. } => (needs_goal, needs_horizon),
        };
        let declares_goal =
            ["goal", "goals", "entry_goal", "entry_goals"].iter().any(|name| lines.users.declares(name));
        if !has_goals && needs_goal && !declares_goal {
            return Err(Error::new(
                "the tree needs a goal: give it as in `--goal 19,11` or `--goal 19,11,90deg`",
            ));
        } else if has_goals && !needs_goal {
            file.warnings.push(Diagnostic::warning(
                "the tree takes no `goal` or `goals` from outside, so the goals are not used",
            ));
        }
        let uses_goals = has_goals && needs_goal;
        if uses_goals {
            if !goals.is_empty() {
                lines.set("nav_goals", &format!("[{}]", goals.join(", ")), "");
            }
            lines.text += "\n// The entries that Nav2's navigator puts on the blackboard.\n";
            lines.text += "signal entry_goal = nav_goal_poses()[0]\nsignal entry_goals = nav_goal_poses()\n";
        }
        lines.text += "\n// What the bare map says of the start and the goals.\n";
        _ = writeln!(lines.text, "param nav_first_plans = nav_survey({start})");
        if uses_goals && needs_horizon {
            let remark = "Three times the first plans' length at top speed, and a minute.";
            lines.set("horizon", "nav_horizon(nav_first_plans)", remark);
        }
        Ok(())
    }

    fn settings(&self, lines: &mut Lines, file: &ParameterFile, has_files_outline: bool) {
        let settings = &file.parameters.settings;
        // A radius that the user gives takes the place of the file's footprint too.
        let has_files_outline = has_files_outline && !lines.users.gives(OUTLINE_PARAMS[0].0);
        let origin =
            |setting: &Setting| format!("{}, line {}.", setting.key, file.sources.position(setting.span).0);
        for param in &file.parameters.params {
            lines.add("param", &param.name, &param.value, &origin(param));
        }
        for setting in settings {
            let remark = origin(setting);
            lines.set(&setting.name, &setting.value, &remark);
            let outline = OUTLINE_PARAMS.iter().find(|names| has_files_outline && names.1 == setting.name);
            if let Some((name, _)) = outline {
                lines.set(name, &setting.value, &remark);
            }
        }
        let is_set = |name| settings.iter().any(|setting| setting.name == name);
        if has_files_outline && !is_set(OUTLINE_PARAMS[0].1) {
            lines.set(OUTLINE_PARAMS[0].0, "0.1 m", "Nav2's radius for a file that gives none.");
        }
        if matches!(self.purpose, Purpose::Tree { distro: Distro::Humble, .. })
            && !is_set("behavior_smoothed")
        {
            lines.set("behavior_smoothed", "false", "As in Humble.");
        }
        if file.has_stand_in {
            lines.set("nav_has_stand_in", "true", "A warning names what is not modelled.");
        }
    }
}
