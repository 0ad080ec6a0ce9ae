//! The kinematic model: how a robot with two driven sides really moves when its odometry counts a step.
//! `robot.pars` has the same equations in PARS, and the two must be kept in agreement.
//!
//! One form serves a differential drive and a skid-steer, whose sides slide so that it turns as if its track were
//! wider, and about a point ahead of or behind its centre.

use nalgebra::{SVector, Vector3};

/// How the real robot differs from its nominal dimensions. All zeros is the nominal robot, and the constants below
/// are the indices of the parts.
pub(super) type Geometry = SVector<f64, PARTS>;

pub(super) const PARTS: usize = 7;

/// The logarithm of the wheels' mean size over the nominal one.
pub(super) const SIZE: usize = 0;
/// The right wheel's size less the left one's, over their mean.
pub(super) const IMBALANCE: usize = 1;
/// The logarithm of the effective track in curves over the nominal one.
pub(super) const TRACK: usize = 2;
/// The logarithm of the effective track on the spot over that in curves.
pub(super) const SPIN: usize = 3;
/// The angle in rad by which the robot runs to the left of its heading.
pub(super) const CRAB: usize = 4;
/// How far in m the tracked point lies ahead of the point about which the robot turns, and how far to its left.
pub(super) const AHEAD: usize = 5;
pub(super) const ASIDE: usize = 6;

/// The part of a step's nominal turn that is due to the inner wheel running backwards. It is the whole turn when
/// the robot turns on the spot, and 0 in a wide curve.
pub(super) fn spin([distance, turn]: [f64; 2], track: f64) -> f64 {
    turn.signum() * (turn.abs() - 2.0 * distance.abs() / track).max(0.0)
}

/// How far the faster wheel rolls in a step.
pub(super) fn rolled([distance, turn]: [f64; 2], track: f64) -> f64 {
    distance.abs() + turn.abs() * track / 2.0
}

/// Gives the function from a nominal step (distance, turn) to the true one (ahead, to the left, turn).
pub(super) fn stepper(geometry: &Geometry, track: f64) -> impl Fn([f64; 2]) -> Vector3<f64> + use<> {
    let g = *geometry;
    let (size, gain, spin_gain) = (g[SIZE].exp(), (g[SIZE] - g[TRACK]).exp(), (-g[SPIN]).exp() - 1.0);
    move |step @ [distance, turn]| {
        let ahead = size * (distance + g[IMBALANCE] * turn * track / 4.0);
        let turn = gain * (turn + g[IMBALANCE] * distance / track + spin_gain * spin(step, track));
        Vector3::new(ahead - g[ASIDE] * turn, g[CRAB] * ahead + g[AHEAD] * turn, turn)
    }
}

/// The pose after a step that is given in the robot's frame, by the midpoint rule.
pub(super) fn stepped(pose: Vector3<f64>, step: Vector3<f64>) -> Vector3<f64> {
    pose + rotated(step, pose.z + step.z / 2.0)
}

/// A step or a difference of poses, with its position turned by an angle.
pub(super) fn rotated(step: Vector3<f64>, angle: f64) -> Vector3<f64> {
    let (sin, cos) = angle.sin_cos();
    Vector3::new(cos * step.x - sin * step.y, sin * step.x + cos * step.y, step.z)
}

/// Dead reckoning: the pose that a robot of this geometry reaches from `start` after these nominal steps.
pub(super) fn reckon(
    start: Vector3<f64>,
    steps: impl Iterator<Item = [f64; 2]>,
    geometry: &Geometry,
    track: f64,
) -> Vector3<f64> {
    steps.map(stepper(geometry, track)).fold(start, stepped)
}
