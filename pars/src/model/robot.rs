//! The robot interface: the names by which missions, robots and reports understand each other.
//!
//! A model says what a declaration is for by giving it one of these names. This file is the only place that
//! knows them; `docs/models.md` describes them for users.

use super::{DefinitionId, Model, SignalId, Type};
use crate::syntax::Unit;

/// What a declaration means to the robot interface.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// The process that is the robot.
    Env,
    /// The signal with its true place.
    Position,
    /// The signal with its true heading.
    Heading,
    /// The signal with the pose that it believes it has.
    BelievedPose,
    /// The signal with its battery's charge.
    Battery,
    /// The signal with its laser's readings.
    Echoes,
    /// The signal with its camera's readings.
    Sightings,
    /// The param that says how far its laser reaches.
    LaserRange,
    /// The param that says how far its camera reaches.
    CameraRange,
    /// The region that it covers.
    Footprint,
    /// The region that it must not touch.
    Obstacles,
    /// The param with the point where it starts.
    Start,
    /// The param with the points that its camera looks for.
    Targets,
    /// The param with the points by which it localises.
    Landmarks,
    /// A behaviour that drives to its first argument, a point or a list of points.
    Travel,
}

const NAMES: [(&str, Role); 17] = [
    ("Env", Role::Env),
    ("position", Role::Position),
    ("heading", Role::Heading),
    ("believed_pose", Role::BelievedPose),
    ("battery", Role::Battery),
    ("echoes", Role::Echoes),
    ("sightings", Role::Sightings),
    ("laser_range", Role::LaserRange),
    ("camera_range", Role::CameraRange),
    ("robot", Role::Footprint),
    ("obstacles", Role::Obstacles),
    ("start", Role::Start),
    ("targets", Role::Targets),
    ("landmarks", Role::Landmarks),
    ("GoTo", Role::Travel),
    ("MoveTo", Role::Travel),
    ("Follow", Role::Travel),
];

/// The alias and the rest of a full name: `lead` and `position` for `lead.position`. At the top level the alias
/// is empty.
pub fn split_alias(name: &str) -> (&str, &str) {
    name.rsplit_once('.').unwrap_or(("", name))
}

impl Role {
    /// The role of the declaration with this full name, in whichever instance it is.
    pub fn of(name: &str) -> Option<Self> {
        NAMES.iter().find(|(own, _)| *own == split_alias(name).1).map(|(_, role)| *role)
    }

    /// The name that has this role.
    pub fn name(self) -> &'static str {
        NAMES.iter().find(|(_, role)| *role == self).map_or("", |(name, _)| name)
    }

    /// The unit that the interface prescribes for its numbers.
    pub fn unit(self) -> Option<Unit> {
        match self {
            Self::Position | Self::Start | Self::Targets | Self::Landmarks => Some(Unit::Metre),
            Self::Heading => Some(Unit::Radian),
            _ => None,
        }
    }
}

/// One robot of a model: the top level or an instance, if it has a position or a footprint.
#[derive(Clone, Debug, Default)]
pub struct Robot {
    /// Its instance, such as `lead`. It is empty at the top level.
    pub alias: String,
    /// A vector of two or three.
    pub position: Option<SignalId>,
    /// A real.
    pub heading: Option<SignalId>,
    /// The pose that it believes it has.
    pub believed_pose: Option<SignalId>,
    /// The region that it covers.
    pub footprint: Option<DefinitionId>,
    /// Its own region of obstacles, or else that of the top level.
    pub obstacles: Option<DefinitionId>,
}

impl Model {
    /// The robot that a signal, a region or any other declaration belongs to, by its full name: the one in the
    /// innermost instance around it.
    pub fn robot_of(&self, name: &str) -> Option<&Robot> {
        let mut aliases = std::iter::successors(Some(split_alias(name).0), |alias| {
            (!alias.is_empty()).then(|| split_alias(alias).0)
        });
        aliases.find_map(|alias| self.robot(alias))
    }

    /// The robot with this alias. The empty alias is the top level.
    pub fn robot(&self, alias: &str) -> Option<&Robot> {
        self.robots.iter().find(|robot| robot.alias == alias)
    }

    /// Whether a signal is the position of a robot.
    pub fn is_position(&self, signal: SignalId) -> bool {
        self.robots.iter().any(|robot| robot.position == Some(signal))
    }

    pub(crate) fn find_robots(&self) -> Vec<Robot> {
        // Keyed by alias, so that the top level comes first.
        let mut robots = std::collections::BTreeMap::<&str, Robot>::new();
        for (id, signal) in (0..).map(SignalId).zip(&self.signals) {
            let robot = robots.entry(split_alias(&signal.name).0).or_default();
            match (Role::of(&signal.name), &signal.ty) {
                (Some(Role::Position), Type::Vector(2 | 3)) => robot.position = Some(id),
                (Some(Role::Heading), Type::Real) => robot.heading = Some(id),
                (Some(Role::BelievedPose), _) => robot.believed_pose = Some(id),
                _ => {}
            }
        }
        for (id, region) in (0..).map(DefinitionId).zip(&self.definitions).filter(|(_, it)| it.is_region) {
            let robot = robots.entry(split_alias(&region.name).0).or_default();
            match Role::of(&region.name) {
                Some(Role::Footprint) => robot.footprint = Some(id),
                Some(Role::Obstacles) => robot.obstacles = Some(id),
                _ => {}
            }
        }
        let common = robots.get("").and_then(|top| top.obstacles);
        let robots = robots.into_iter().filter(|(_, it)| it.position.is_some() || it.footprint.is_some());
        robots
            .map(|(alias, it)| Robot { alias: alias.into(), obstacles: it.obstacles.or(common), ..it })
            .collect()
    }
}
