//! The choice of controller, and what a controller is shown in each cycle.

use serde::Deserialize;

use crate::dwb::Dwb;
use crate::local::LocalCostmap;
use crate::mppi::Mppi;
use crate::rpp::Rpp;
use crate::{Point, Pose, Velocity};

#[derive(Clone, Debug, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Controller {
    Rpp(Rpp),
    Dwb(Box<Dwb>),
    Mppi(Box<Mppi>),
}

/// Which part of the path a controller looks at.
pub(crate) struct Pruning {
    /// The pose nearest to the robot is sought within this length of path. All before it is dropped for good.
    pub search: f64,
    /// If this is given, the path starts at the first pose within this distance of the robot, not at the nearest.
    pub first_within: Option<f64>,
    /// The path is cut where it first gets further than this from the robot.
    pub radius: f64,
    /// The path is also cut after this length.
    pub length: f64,
}

/// What the speed mask allows where the robot believes that it is.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum SpeedLimit {
    None,
    /// A share of the controller's top speed.
    Share(f64),
    /// In m/s.
    Absolute(f64),
}

impl SpeedLimit {
    /// The top speed that takes the place of the controller's own.
    pub fn applied_to(self, top_speed: f64) -> f64 {
        match self {
            Self::None => top_speed,
            Self::Share(share) => top_speed * share,
            Self::Absolute(speed) => speed,
        }
    }
}

/// The inputs of a controller. All points and poses are in the robot's frame, where x points ahead.
///
/// The path is seen from the believed pose, and the costmap from the true one.
#[allow(dead_code, reason = "not every controller reads every input")]
pub(crate) struct View<'a> {
    /// The pruned path, from the pose nearest to the robot. It is never empty. Its poses are about half a cell of the
    /// map apart, as NavFn's are.
    pub path: &'a [Point],
    /// The length of `path`.
    pub path_length: f64,
    /// The heading of the last pose of `path`. NavFn gives all poses but the goal the map's heading 0.
    pub last_heading: f64,
    /// Whether `path` runs to the end of the whole path.
    pub reaches_goal: bool,
    /// The last pose of the whole path.
    pub goal: Pose,
    pub costmap: &'a LocalCostmap<'a>,
    pub velocity: Velocity,
    pub speed_limit: SpeedLimit,
    pub is_new_path: bool,
    pub seed: u64,
    /// The time until the next cycle.
    pub period: f64,
    pub xy_goal_tolerance: f64,
    pub yaw_goal_tolerance: f64,
}

impl Controller {
    pub fn check(&self) -> Result<(), String> {
        match self {
            Self::Rpp(rpp) => rpp.check(),
            Self::Dwb(dwb) => dwb.check(),
            Self::Mppi(mppi) => mppi.check(),
        }
    }

    /// How many numbers of its memory it uses.
    pub fn memory_used(&self) -> usize {
        match self {
            Self::Rpp(_) => 1,
            Self::Dwb(_) => Dwb::MEMORY,
            Self::Mppi(mppi) => mppi.memory_used(),
        }
    }

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Mppi(_))
    }

    /// `half_extent` is half of the local costmap's longer side.
    pub fn pruning(&self, half_extent: f64) -> Pruning {
        match self {
            Self::Rpp(rpp) => rpp.pruning(half_extent),
            Self::Dwb(dwb) => dwb.pruning(half_extent),
            Self::Mppi(mppi) => mppi.pruning(half_extent),
        }
    }

    /// It makes no use of the path beyond the first pose that is this far from the robot.
    pub fn sight(&self) -> f64 {
        if let Self::Rpp(rpp) = self { rpp.sight() } else { f64::INFINITY }
    }

    /// The command of one cycle, if there is a valid one.
    pub fn command(&self, view: &View, memory: &mut [f64]) -> Option<Velocity> {
        match self {
            Self::Rpp(rpp) => rpp.command(view, &mut memory[0]),
            Self::Dwb(dwb) => dwb.command(view, memory),
            Self::Mppi(mppi) => mppi.command(view, memory),
        }
    }
}
