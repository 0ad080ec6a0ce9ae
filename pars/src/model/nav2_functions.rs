//! The built-in functions on which the library's model of Nav2 rests. `models/nav2_stack.pars` shows their use.
//!
//! Their arguments have these forms:
//!
//! - `stack`: a constant record of Nav2's settings and maps.
//! - `situation`: a record of the believed pose `belief`, the region `things` of what is not on the map, and the true
//!   pose `truth`.
//! - `marks`: what a costmap remembers, as a list with a vector of three for each thing.
//! - `route`: what identifies a path, as a record of its `goals`, the `key` that the planner gave, and the `marks` with
//!   which it was planned.

/// How many points [`Nav2Function::PathPoints`] gives.
pub const PATH_POINTS: usize = 32;

/// A built-in function of navigation. A pose is (x, y, heading), and a velocity is (ahead, to the left, turn rate).
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Nav2Function {
    /// A pose as it is, or a point with the heading 0.
    Pose,
    /// What is solid in a constant region: of a map only the occupied cells, placed as Nav2 places them.
    Walls,
    /// The marks after an update of the global costmap.
    MarkGlobal,
    /// The marks after an update of the local costmap.
    MarkLocal,
    /// A plan from the believed pose: its `end`, `error`, `key`, `length` and `unknown_length`.
    Plan,
    /// Whether the rest of a path is free in the global costmap.
    IsPathValid,
    /// Points evenly spaced along a path.
    PathPoints,
    /// The last pose of a path that lies at least some distance from its end, facing that end.
    PathCut,
    /// An error of the model unless its argument holds, which says that a path is the one planned last.
    RequireLatest,
    /// One cycle of the controller: `is_valid`, `memory`, `place`, `remaining` and `velocity`.
    Follow,
    /// Whether the footprint stays clear in the local costmap, at a velocity and for a time.
    IsMotionClear,
    /// The command that the collision monitor lets through.
    Monitor,
    /// One update of AMCL: its `belief` and its `covariance`.
    Localise,
}
