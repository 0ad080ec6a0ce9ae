//! Points, poses and polygons in the plane.
//!
//! `f64::floor` and `f64::mul_add` are avoided, since they are calls on a processor's base instruction set.

use std::f64::consts::PI;

use vipars_base::math::{ROUNDER, max, min};

use crate::{Point, Pose};

/// The greatest integer that is not above `x`, kept small enough that sums and differences of two cannot overflow.
#[inline(always)]
pub(crate) fn floor(x: f64) -> i32 {
    const LIMIT: f64 = (1 << 29) as f64;
    let x = min(max(x, -LIMIT), LIMIT);
    let rounded = x + ROUNDER;
    rounded.to_bits() as i32 - i32::from(rounded - ROUNDER > x)
}

/// The angle brought into [-pi, pi).
#[inline]
pub(crate) fn wrap(angle: f64) -> f64 {
    if (-PI..PI).contains(&angle) { angle } else { vipars_base::math::wrap(angle) }
}

#[inline(always)]
pub(crate) fn position(pose: Pose) -> Point {
    [pose[0], pose[1]]
}

#[inline(always)]
pub(crate) fn plus(a: Point, b: Point) -> Point {
    [a[0] + b[0], a[1] + b[1]]
}

#[inline(always)]
pub(crate) fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

/// `from`, moved by `times` the vector `step`.
#[inline(always)]
pub(crate) fn along(from: Point, step: Point, times: f64) -> Point {
    [from[0] + step[0] * times, from[1] + step[1] * times]
}

#[inline(always)]
pub(crate) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

#[inline(always)]
pub(crate) fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

#[inline(always)]
pub(crate) fn norm(a: Point) -> f64 {
    dot(a, a).sqrt()
}

#[inline(always)]
pub(crate) fn distance(a: Point, b: Point) -> f64 {
    norm(minus(a, b))
}

/// The unit vector at an angle.
#[inline]
pub(crate) fn direction(angle: f64) -> Point {
    let (sin, cos) = libm::sincos(angle);
    [cos, sin]
}

/// The unit vector at an angle, to within 1e-5, in a quarter of the time that [`direction`] takes.
#[inline(always)]
pub(crate) fn rough_direction(angle: f64) -> Point {
    // The Taylor series of half the angle converge quickly.
    let half = wrap(angle) / 2.0;
    let (z, squared) = (half * half, half * half * half * half);
    let sin = half
        * (1.0 - z * (1.0 / 6.0)
            + squared * (1.0 / 120.0 - z * (1.0 / 5040.0) + squared * (1.0 / 362_880.0)));
    let tail = 1.0 / 40_320.0 - z * (1.0 / 3_628_800.0);
    let cos = 1.0 - z * 0.5 + squared * (1.0 / 24.0 - z * (1.0 / 720.0) + squared * tail);
    [cos * cos - sin * sin, 2.0 * sin * cos]
}

/// The unit vector along `vector`, or `otherwise` if that has no length.
#[inline(always)]
pub(crate) fn unit_or(vector: Point, otherwise: Point) -> Point {
    let length = norm(vector);
    if length > 1e-12 { vector.map(|x| x / length) } else { otherwise }
}

/// `point`, turned about the origin by the angle of the unit vector `by`.
#[inline(always)]
pub(crate) fn rotate(point: Point, by: Point) -> Point {
    [by[0] * point[0] - by[1] * point[1], by[1] * point[0] + by[0] * point[1]]
}

/// A pose, as the change of coordinates between the robot's frame and the frame that the pose is given in.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Frame {
    pub origin: Point,
    /// The unit vector along the heading.
    pub ahead: Point,
}

impl Frame {
    pub const IDENTITY: Self = Self { origin: [0.0; 2], ahead: [1.0, 0.0] };

    #[inline]
    pub fn new(pose: Pose) -> Self {
        Self { origin: position(pose), ahead: direction(pose[2]) }
    }

    /// Where a point of this frame lies in the outer one.
    #[inline(always)]
    pub fn outward(&self, point: Point) -> Point {
        plus(self.origin, rotate(point, self.ahead))
    }

    /// Where a point of the outer frame lies in this one.
    #[inline(always)]
    pub fn inward(&self, point: Point) -> Point {
        rotate(minus(point, self.origin), [self.ahead[0], -self.ahead[1]])
    }

    /// A frame that is given in this one, as seen from the outer one.
    #[inline(always)]
    pub fn compose(&self, inner: &Self) -> Self {
        Self { origin: self.outward(inner.origin), ahead: rotate(inner.ahead, self.ahead) }
    }

    /// One Euler step, as Nav2 projects a motion: it moves by `shift` in its own frame, and then turns.
    #[inline(always)]
    pub fn step(&mut self, shift: Point, turn: Point) {
        *self = self.compose(&Self { origin: shift, ahead: turn });
    }
}

/// The sides of a polygon, each as its two ends.
pub(crate) fn sides(corners: &[Point]) -> impl Iterator<Item = (Point, Point)> {
    (0..corners.len()).map(|i| (corners[i], corners[if i + 1 == corners.len() { 0 } else { i + 1 }]))
}

pub(crate) fn nearest_on_segment(point: Point, from: Point, to: Point) -> Point {
    let side = minus(to, from);
    let squared = dot(side, side);
    let share = if squared > 0.0 { (dot(minus(point, from), side) / squared).clamp(0.0, 1.0) } else { 0.0 };
    along(from, side, share)
}

pub(crate) fn distance_to_segment(point: Point, from: Point, to: Point) -> f64 {
    distance(point, nearest_on_segment(point, from, to))
}

/// The distance from a point to the nearest side of a polygon.
pub(crate) fn distance_to_sides(point: Point, corners: &[Point]) -> f64 {
    sides(corners).map(|(from, to)| distance_to_segment(point, from, to)).fold(f64::INFINITY, f64::min)
}

pub(crate) fn polygon_contains(corners: &[Point], point: Point) -> bool {
    let crosses = |&(a, b): &(Point, Point)| {
        (a[1] > point[1]) != (b[1] > point[1]) && (cross(minus(b, a), minus(point, a)) > 0.0) == (b[1] > a[1])
    };
    sides(corners).filter(crosses).count() % 2 == 1
}
