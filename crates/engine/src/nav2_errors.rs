//! What bad runs under Nav2 have to tell: the error codes that Nav2 last gave, and whether they only lacked time.

use std::collections::BTreeMap;

use pars::Diagnostic;
use serde::Serialize;
use vipars_flow::{Harm, MissionStatus};

use super::tally::{Incident, Tally};
use super::{Failure, Job, Verification};

/// The runs of one [`Failure`] in which Nav2's latest error was the same.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Nav2Error {
    /// The code, as Nav2's Jazzy release numbers it.
    pub code: u16,
    /// The name of the code in Nav2's action definitions, such as `NO_VALID_PATH`.
    pub name: &'static str,
    /// What happened, as a clause.
    pub meaning: &'static str,
    /// The alias of the robot. It is empty at the top level.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub robot: String,
    /// Its share of the failure's first few hundred runs.
    pub share: f64,
    /// The first of those runs.
    pub run: u64,
}

/// The name and the meaning of a code. Those from 300 are for a path through several poses.
fn describe(code: u16) -> (&'static str, &'static str) {
    match code {
        103 => ("INVALID_PATH", "the controller was given no path that it could follow"),
        104 => (
            "PATIENCE_EXCEEDED",
            "the controller found no safe command for longer than its `failure_tolerance`",
        ),
        105 => (
            "FAILED_TO_MAKE_PROGRESS",
            "the robot did not move far enough in the time that the progress checker allows",
        ),
        106 => ("NO_VALID_CONTROL", "the controller found no safe command"),
        203 | 303 => ("START_OUTSIDE_MAP", "the robot believed that it was off the map"),
        204 | 304 => ("GOAL_OUTSIDE_MAP", "the goal is off the map"),
        205 | 305 => ("START_OCCUPIED", "the robot believed that it was inside an obstacle"),
        206 | 306 => ("GOAL_OCCUPIED", "the goal is in or too near an obstacle"),
        208 | 308 => ("NO_VALID_PATH", "the planner found no way to the goal"),
        309 => ("NO_VIAPOINTS_GIVEN", "the planner was given no poses to pass through"),
        603 => {
            ("STOP_ON_MISSED_WAYPOINT", "the waypoint follower stopped at a waypoint that it could not reach")
        }
        701 => ("TIMEOUT", "a spin did not finish in its time allowance"),
        703 => ("COLLISION_AHEAD", "a spin would have hit something"),
        711 => ("TIMEOUT", "backing up did not finish in its time allowance"),
        713 => ("INVALID_INPUT", "the distance or the speed for backing up was not valid"),
        714 => ("COLLISION_AHEAD", "backing up would have hit something"),
        721 => ("TIMEOUT", "driving on a heading did not finish in its time allowance"),
        723 => ("COLLISION_AHEAD", "driving on a heading would have hit something"),
        724 => ("INVALID_INPUT", "the distance or the speed for driving on a heading was not valid"),
        _ => ("UNKNOWN", "vipars does not know this code"),
    }
}

/// The errors among the incidents of one cause, the commonest first.
pub(super) fn nav2_errors(incidents: &[Incident], sampled: &Tally) -> Vec<Nav2Error> {
    let mut runs = BTreeMap::<&(String, u16), Vec<u64>>::new();
    for incident in incidents {
        for error in &sampled.states[&incident.state].nav2_errors {
            runs.entry(error).or_default().push(incident.run);
        }
    }
    let errors = runs.into_iter().map(|((robot, code), runs)| {
        let ((name, meaning), share) = (describe(*code), runs.len() as f64 / incidents.len() as f64);
        Nav2Error { code: *code, name, meaning, robot: robot.clone(), share, run: runs[0] }
    });
    let mut errors: Vec<_> = errors.collect();
    errors.sort_by(|a, b| b.share.total_cmp(&a.share));
    errors
}

/// A warning if runs have failed only by being under way at the horizon that vipars chose for a trip under Nav2.
pub(super) fn horizon_warning(job: &Job, result: &Verification) -> Option<Diagnostic> {
    let (model, sources) = (&job.loaded.model, &job.loaded.sources);
    let is_default = |span: pars::Span| sources.get(span.file).text[span.range()].starts_with("nav_horizon(");
    model.horizon.filter(|&horizon| is_default(model[horizon].value.span))?;
    let is_under_way = |failure: &Failure| {
        failure.mission == MissionStatus::Running
            && failure.harm == Harm::Missed
            && failure.tick == job.horizon()
    };
    result.criteria.iter().flat_map(|criterion| &criterion.failures).any(is_under_way).then(|| {
        let horizon = vipars_base::format::significant(result.horizon, 4);
        Diagnostic::warning(format!(
            "some runs fail by being still under way at the default horizon, {horizon} s"
        ))
        .hint("if they are only slow, give the time that you allow, as in `--set horizon=10min`")
    })
}
