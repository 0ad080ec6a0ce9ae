//! A model of Nav2 that is cheap enough to run by the thousand. `docs/navigation.md` has the method and its limits.
//!
//! A run owns no costmap and no path. It owns a few numbers, and looks the rest up in tables that all runs share.
//! Every function is pure: what is cached, evicted or shared between threads changes no bit of a result.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

mod amcl;
mod cache;
mod controller;
mod dwb;
mod footprint;
mod geometry;
mod global;
mod grid;
mod inflation;
mod laser;
mod local;
mod marks;
mod memo;
mod monitor;
mod mppi;
mod planner;
mod rpp;
mod settings;
mod shim;
mod stack;
#[cfg(test)]
mod testing;
mod things;

use std::sync::Arc;

pub use amcl::{Amcl, AmclSettings};
pub use grid::Occupancy;
pub use settings::Settings;
pub use stack::Stack;
pub use things::{Outline, Thing};

pub type Point = [f64; 2];
/// x, y and the heading.
pub type Pose = [f64; 3];
/// The speed ahead, the speed to the left, and the turn rate.
pub type Velocity = [f64; 3];

/// What a costmap remembers of one thing: where it was seen, and a bit for each marked part of its rim.
/// All zero means nothing.
pub type Mark = [f64; 3];

/// The cell that a path starts from, and a bit for each thing that had a say in it. With the goals, and the marks and
/// outlines at the time of planning, this is enough to find the path again.
pub type PlanKey = [f64; 2];

/// How many numbers a controller may remember from one cycle to the next.
pub const MEMORY: usize = 48;

#[derive(Clone)]
pub struct Maps {
    pub map: Arc<Occupancy>,
    pub keep_out: Option<Arc<Occupancy>>,
    pub speed: Option<Arc<Occupancy>>,
}

/// Where the robot is, where it believes that it is, and what stands around it that is not on the map.
#[derive(Clone, Copy, Debug)]
pub struct Situation<'a> {
    pub truth: Pose,
    pub belief: Pose,
    pub things: &'a [Thing<'a>],
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Plan {
    /// 0, or Nav2's code: 203 for a start off the map, 204 for a goal off the map, 206 for an occupied goal, and 208
    /// where there is no path.
    pub error: u16,
    pub key: PlanKey,
    pub length: f64,
    /// The path's last pose, which is not the goal if that is blocked.
    pub end: Pose,
    /// How many metres of the path lie in unknown cells.
    pub unknown_length: f64,
}

/// Names one path through all of `goals`. The marks and things are those at the time of planning.
#[derive(Clone, Copy, Debug)]
pub struct Route<'a> {
    pub key: PlanKey,
    pub goals: &'a [Pose],
    pub marks: &'a [Mark],
    pub things: &'a [Thing<'a>],
}

/// What a run keeps between two cycles of the controller.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Following {
    /// How many poses the controller has pruned from the path. The caller sets it to 0 with each new path.
    pub place: f64,
    /// The controller's own numbers. The caller sets them to 0 when a `FollowPath` starts.
    pub memory: [f64; MEMORY],
}

/// The inputs of one cycle of the controller.
#[derive(Clone, Copy, Debug)]
pub struct Cycle<'a> {
    pub situation: Situation<'a>,
    pub local_marks: &'a [Mark],
    pub velocity: Velocity,
    pub is_new_path: bool,
    /// Fresh in each cycle. Only a random controller reads it.
    pub seed: u64,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Command {
    pub is_valid: bool,
    pub velocity: Velocity,
    /// How many metres of the path are left.
    pub remaining: f64,
}
