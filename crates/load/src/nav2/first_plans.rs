//! Checks a mission with Nav2 once its constants are known: its world, and its start and goals on the bare map.

use pars::Diagnostic;
use pars::model::Definition;
use serde::Deserialize;
use vipars_base::format::significant;
use vipars_flow::expr::LoadedModel;

/// A path that ends further than this many metres from its goal has been moved by the planner's tolerance.
const MOVED: f64 = 0.1;
/// A path through less unknown ground than this many metres only grazes it.
const GRAZING: f64 = 0.2;

/// The value of `nav_survey` in `nav2_leaves.pars`.
#[derive(Deserialize)]
struct Survey {
    start: Place,
    wall_gap: f64,
    keep_out_gap: f64,
    start_plan: Plan,
    goals: Vec<Place>,
    to_each: Vec<Plan>,
    keep_out_gaps: Vec<f64>,
    through_all: Plan,
}

#[derive(Deserialize)]
struct Plan {
    error: u16,
    end: Place,
    unknown_length: f64,
}

#[derive(Clone, Copy, Deserialize)]
struct Place {
    x: f64,
    y: f64,
}

impl std::fmt::Display for Place {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "({}, {})", significant(self.x, 5), significant(self.y, 5))
    }
}

/// The errors and warnings of a model that may use Nav2.
pub(crate) fn check(loaded: &LoadedModel) -> Vec<Diagnostic> {
    let definitions = &loaded.model.definitions;
    let find = |name: &str| definitions.iter().find(|definition| definition.name == name);
    let is_built_in = |span: pars::Span| loaded.sources.get(span.file).is_built_in();
    let mut found: Vec<_> = super::settings::warnings(loaded).collect();
    for stack in definitions.iter().filter(|it| is_built_in(it.span)) {
        let Some(prefix) = stack.name.strip_suffix("nav_stack") else { continue };
        if let Some(obstacles) = find(&format!("{prefix}obstacles")).filter(|it| !is_built_in(it.value.span))
        {
            let error =
                Diagnostic::error("Nav2 would know nothing of these obstacles").at(obstacles.value.span);
            found.push(error.hint(
                "set `nav_map` for what is on its map, `unmapped` for what its laser sees, and `unseen` for the rest",
            ));
        }
        let has_contacts = loaded.model.signals.iter().any(|it| it.name == format!("{prefix}contact"));
        if let Some(unseen) = find(&format!("{prefix}unseen")).filter(|it| it.set.is_some() && !has_contacts)
        {
            let error =
                Diagnostic::error("nothing would stop the robot at what is `unseen`").at(unseen.value.span);
            found.push(error.hint(format!(
                "write `use \"contact.pars\"` beside the robot, and run `{prefix}Contacts` to the right of `{prefix}Env` in `SYS`"
            )));
        }
        let survey =
            find(&format!("{prefix}nav_first_plans")).and_then(|definition| survey(loaded, definition));
        found.extend(survey.iter().flat_map(Survey::findings));
    }
    found
}

fn survey(loaded: &LoadedModel, definition: &Definition) -> Option<Survey> {
    let value = definition.value.constant.then(|| loaded.evaluate(&definition.value).ok())??;
    serde_json::from_value(vipars_engine::to_json(&value, &definition.value.ty, &loaded.model)).ok()
}

impl Survey {
    fn findings(&self) -> Vec<Diagnostic> {
        let (start, frame) = (self.start, "places are in metres, in the frame that the map's `origin` gives");
        if self.start_plan.error == 203 {
            return vec![Diagnostic::error(format!("the start {start} is off the map")).hint(frame)];
        } else if self.wall_gap == 0.0 {
            return vec![Diagnostic::error(format!("the start {start} is in a wall of the map")).hint(frame)];
        }
        let mut found = Vec::new();
        for ((goal, plan), &keep_out_gap) in self.goals.iter().zip(&self.to_each).zip(&self.keep_out_gaps) {
            let moved = (plan.end.x - goal.x).hypot(plan.end.y - goal.y);
            found.extend(match plan.error {
                0 => (moved > MOVED).then(|| {
                    let moved = significant(moved, 2);
                    Diagnostic::warning(format!("the robot does not fit at the goal {goal}, so the path ends {moved} m from it"))
                        .hint("Nav2 counts arriving there as a success; the criterion `arrived` asks how near it really is")
                }),
                204 => Some(Diagnostic::error(format!("the goal {goal} is off the map")).hint(frame)),
                code => Some(self.no_route(*goal, keep_out_gap, code)),
            });
        }
        let unknown = self
            .to_each
            .iter()
            .chain([&self.through_all])
            .map(|plan| plan.unknown_length)
            .fold(0.0, f64::max);
        if unknown > GRAZING {
            let length = significant(unknown, 2);
            let warning =
                Diagnostic::warning(format!("the first plans cross {length} m of the map's unknown cells"));
            found.push(warning.hint(
                "as for Nav2's laser, those are open ground here; if they are walls, mark them in the map or set \
                 `planner_allow_unknown` to false",
            ));
        }
        found
    }

    fn no_route(&self, goal: Place, keep_out_gap: f64, code: u16) -> Diagnostic {
        let start = self.start;
        let error = Diagnostic::error(format!(
            "there is no route from the start {start} to the goal {goal}: Nav2's error {code}"
        ));
        error.hint(match (self.keep_out_gap, keep_out_gap) {
            (0.0, _) => "the start is in the keep-out mask".to_owned(),
            (_, 0.0) => "the goal is in the keep-out mask".to_owned(),
            _ => format!(
                "the goal may be in a wall, or a gap may be too narrow for the costmap's footprint; the start is {} m from a wall",
                significant(self.wall_gap, 2)
            ),
        })
    }
}
