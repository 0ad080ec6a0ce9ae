//! What a translation asks when the user does not: how the mission ends, and for how long to watch it.

use geo::Coord;
use pars::front_end::Omit;

use super::layout::{comment, heading, wrapped};
use super::robot::{End, Written};
use super::{Member, world};
use crate::controller::Value;
use crate::names::Names;
use crate::overlay::Overlay;

/// The default criteria that are bad when they hold.
pub(super) const MISHAPS: [&str; 2] = ["collision", "still_running"];
/// The bounds on the estimated horizon, in seconds.
const HORIZON: (f64, f64) = (60.0, 600.0);
/// Added to every estimate, in seconds: a mission that is mostly a wait would otherwise end just at the horizon.
const SLACK: f64 = 30.0;
/// The simulator's cycles in a second.
const PACE: f64 = 10.0;
/// About the top speed of a small wheeled robot, in m/s.
const TOP_SPEED: f64 = 0.5;
/// How far a behaviour that has no fixed goal is taken to travel, in metres.
const ERRAND: f64 = 10.0;

pub(super) fn write(members: &[Member], robots: &[Written], overlay: Option<&Overlay>, omit: Omit) -> String {
    let mut text = String::new();
    if !omit.horizon {
        // A patrol never ends, so every run costs the whole horizon: one round of it must do.
        let is_patrol = robots.iter().any(|robot| robot.ends.is_empty());
        let allow = |simulated| {
            let times = members.iter().map(|member| duration(member, overlay, simulated));
            let (seconds, most) = match is_patrol {
                true => (times.map(|(waits, travel)| waits + travel).fold(0.0, f64::max), HORIZON.1 / 2.0),
                false => (times.map(|(waits, travel)| waits + 2.0 * travel).sum(), HORIZON.1),
            };
            (((seconds + SLACK) / 10.0).ceil() * 10.0).clamp(HORIZON.0, most)
        };
        text += &comment(
            "An estimate from the route and the waits. Set a longer one if the mission is still running.",
        );
        text += &format!("set horizon = if mlab_simulated then {} s else {} s\n", allow(true), allow(false));
    }
    if !omit.criteria {
        text += &criteria(members, robots);
    }
    if text.is_empty() { text } else { heading("What to verify") + &text }
}

fn criteria(members: &[Member], robots: &[Written]) -> String {
    let mut names = Names::reserving(MISHAPS.into_iter().chain(["duration"]));
    let mut text = String::new();
    for (member, robot) in members.iter().zip(robots) {
        for &(number, end) in &robot.ends {
            let state = &member.states[number];
            let is_left = !member.controller.mission.targets(number).is_empty();
            let ended = if end == End::Halts && is_left { "done and " } else { "" };
            let (name, own) = (names.claim(&member.declared(state)), member.own("state"));
            text += &wrapped(&format!("criterion {name}: not done until ({ended}{own} == State.{state})"));
        }
    }
    let touches =
        members.iter().map(|member| format!("not DC({}, {})", member.own("robot"), member.own("obstacles")));
    text += &wrapped(&format!(
        "criterion collision: not done until ({})",
        touches.collect::<Vec<_>>().join(" or ")
    ));
    let can_stop = |robot: &Written| robot.ends.iter().any(|(_, end)| *end != End::Stays);
    if robots.iter().all(can_stop) || members.iter().any(|member| member.controller.uses("TERMINATE_MISSION"))
    {
        text += "criterion still_running: always not done\nmeasure duration: time when done\n";
    }
    text
}

/// A robot's waits, and the time that it needs to visit every goal once.
fn duration(member: &Member, overlay: Option<&Overlay>, simulated: bool) -> (f64, f64) {
    let controller = member.controller;
    let (mut here, mut route, mut waits) = (world::start(overlay, controller.rank), 0.0, 0.0);
    for state in controller.mission.reachable().into_iter().map(|state| &controller.mission.states[state]) {
        let mut errand = 0.0;
        for node in controller.nodes([&state.behavior]) {
            if let Some(Value::Point(x, y)) = node.input("global").or(node.input("new_robot_location")) {
                let goal = Coord { x: f64::from_bits(*x), y: f64::from_bits(*y) };
                route += if node.is("SETXYTHETA") { 0.0 } else { (goal.x - here.x).hypot(goal.y - here.y) };
                (here, errand) = (goal, 0.0);
                break;
            }
            errand = if node.is("COOP") { ERRAND } else { errand };
        }
        route += errand;
        let triggers = controller.nodes(state.exits.iter().map(|(trigger, _)| trigger));
        waits += triggers.filter_map(|node| node.input("delay_time")?.real()).fold(0.0, f64::max);
    }
    let speed = |name| controller.drive.input(name).and_then(Value::real).unwrap_or(TOP_SPEED);
    let speed = speed("base_vel").min(speed("max_vel")).max(1e-3);
    (waits, route / if simulated { speed * PACE } else { speed.min(TOP_SPEED) })
}
