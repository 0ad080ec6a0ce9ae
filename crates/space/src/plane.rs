//! Rectangles, discs and edges, and their formulas in floating point.
//!
//! The formulas are free of branches and always inlined, so that a loop over lanes vectorises and still
//! rounds as a single call does.

use vipars_base::format::exact as number;
pub(super) use vipars_base::math::{max, min};

use super::Point;

/// What a ray that meets nothing gives.
pub(super) const MISS: f64 = f64::INFINITY;
/// Adding this changes nothing but an exact zero, so that a ray that runs along a side of a rectangle touches it.
pub(super) const NUDGE: f64 = 1e-100;
/// The greatest [`reciprocal`].
pub(super) const STEEPEST: f64 = 1e200;

#[inline(always)]
pub(super) fn minus(a: Point, b: Point) -> Point {
    [a[0] - b[0], a[1] - b[1]]
}

#[inline(always)]
pub(super) fn dot(a: Point, b: Point) -> f64 {
    a[0] * b[0] + a[1] * b[1]
}

#[inline(always)]
pub(super) fn cross(a: Point, b: Point) -> f64 {
    a[0] * b[1] - a[1] * b[0]
}

/// The squared distance of two points.
#[inline(always)]
pub(super) fn square(a: Point, b: Point) -> f64 {
    let offset = minus(a, b);
    dot(offset, offset)
}

/// The reciprocal of a component of a direction, kept finite.
#[inline(always)]
pub(super) fn reciprocal(component: f64) -> f64 {
    max(min(1.0 / component, STEEPEST), -STEEPEST)
}

/// A point as messages show it.
pub(super) fn show(p: Point) -> String {
    format!("({}, {})", number(p[0]), number(p[1]))
}

/// A closed rectangle along the axes: a piece of a region, or the bounds of something.
#[derive(Clone, Copy, Debug)]
pub(super) struct Rect {
    pub lo: Point,
    pub hi: Point,
}

impl Rect {
    /// The bounds of nothing.
    pub const NONE: Self = Self { lo: [f64::INFINITY; 2], hi: [f64::NEG_INFINITY; 2] };
    /// The whole plane.
    pub const ALL: Self = Self { lo: [f64::NEG_INFINITY; 2], hi: [f64::INFINITY; 2] };

    #[inline(always)]
    pub fn spanning(a: Point, b: Point) -> Self {
        Self { lo: [min(a[0], b[0]), min(a[1], b[1])], hi: [max(a[0], b[0]), max(a[1], b[1])] }
    }

    #[inline(always)]
    pub fn at(p: Point) -> Self {
        Self { lo: p, hi: p }
    }

    #[inline(always)]
    pub fn join(self, other: Self) -> Self {
        Self { lo: Self::spanning(self.lo, other.lo).lo, hi: Self::spanning(self.hi, other.hi).hi }
    }

    #[inline(always)]
    pub fn grown(self, by: f64) -> Self {
        Self { lo: [self.lo[0] - by, self.lo[1] - by], hi: [self.hi[0] + by, self.hi[1] + by] }
    }

    /// The strip from this rectangle to the right: what a winding number depends on.
    pub fn rightwards(self) -> Self {
        Self { lo: self.lo, hi: [f64::INFINITY, self.hi[1]] }
    }

    /// An upper bound on the rounding error of a length that is computed from points in this rectangle.
    #[inline(always)]
    pub fn rounding(&self) -> f64 {
        1e-14 * (max(-self.lo[0], self.hi[0]) + max(-self.lo[1], self.hi[1])) + 1e-60
    }

    /// Whether it has no area.
    pub fn is_thin(&self) -> bool {
        self.lo[0] == self.hi[0] || self.lo[1] == self.hi[1]
    }

    #[inline(always)]
    pub fn meets(&self, other: &Self) -> bool {
        (self.lo[0] <= other.hi[0])
            & (other.lo[0] <= self.hi[0])
            & (self.lo[1] <= other.hi[1])
            & (other.lo[1] <= self.hi[1])
    }

    #[inline(always)]
    pub fn covers(&self, other: &Self) -> bool {
        (self.lo[0] <= other.lo[0])
            & (other.hi[0] <= self.hi[0])
            & (self.lo[1] <= other.lo[1])
            & (other.hi[1] <= self.hi[1])
    }

    /// The corners, anticlockwise.
    pub fn corners(&self) -> [Point; 4] {
        [self.lo, [self.hi[0], self.lo[1]], self.hi, [self.lo[0], self.hi[1]]]
    }

    #[inline(always)]
    pub fn nearest(&self, p: Point) -> Point {
        [min(max(p[0], self.lo[0]), self.hi[0]), min(max(p[1], self.lo[1]), self.hi[1])]
    }

    /// The squared distance from `p`.
    #[inline(always)]
    pub fn square(&self, p: Point) -> f64 {
        square(p, self.nearest(p))
    }

    /// How far `p` lies beyond the nearer side along each axis; negative between the sides.
    #[inline(always)]
    pub fn excess(&self, p: Point) -> Point {
        [max(self.lo[0] - p[0], p[0] - self.hi[0]), max(self.lo[1] - p[1], p[1] - self.hi[1])]
    }

    /// The range along a ray, given the [`reciprocal`]s of its direction.
    #[inline(always)]
    pub fn ray(&self, p: Point, inverse: Point) -> f64 {
        let x = [(self.lo[0] - p[0] - NUDGE) * inverse[0], (self.hi[0] - p[0] + NUDGE) * inverse[0]];
        let y = [(self.lo[1] - p[1] - NUDGE) * inverse[1], (self.hi[1] - p[1] + NUDGE) * inverse[1]];
        let enter = max(max(min(x[0], x[1]), min(y[0], y[1])), 0.0);
        let leave = min(max(x[0], x[1]), max(y[0], y[1]));
        if enter <= leave { enter } else { MISS }
    }
}

/// A closed disc; a point if its radius is 0.
#[derive(Clone, Copy, Debug)]
pub(super) struct Disc {
    pub centre: Point,
    pub radius: f64,
}

impl Disc {
    /// Its bounding box. Rounding is monotonic, so this meets and covers every rectangle that the exact box does.
    #[inline(always)]
    pub fn bounds(&self) -> Rect {
        Rect::at(self.centre).grown(self.radius)
    }

    /// The distance from the circle, negative inside.
    #[inline(always)]
    pub fn signed(&self, p: Point) -> f64 {
        square(p, self.centre).sqrt() - self.radius
    }

    /// The squared distance from `p`, and the closest point.
    #[inline(always)]
    pub fn closest(&self, p: Point) -> (f64, Point) {
        let offset = minus(p, self.centre);
        let length = dot(offset, offset).sqrt();
        let (gap, scale) = (max(length - self.radius, 0.0), self.radius / length);
        let (x, y) = (self.centre[0] + offset[0] * scale, self.centre[1] + offset[1] * scale);
        (gap * gap, [if gap > 0.0 { x } else { p[0] }, if gap > 0.0 { y } else { p[1] }])
    }

    #[inline(always)]
    pub fn ray(&self, p: Point, direction: Point) -> f64 {
        let offset = minus(self.centre, p);
        let (along, aside) = (dot(offset, direction), cross(offset, direction));
        let limit = self.radius * self.radius;
        let chord = limit - aside * aside;
        let range = max(along - max(chord, 0.0).sqrt(), 0.0);
        let range = if (chord >= 0.0) & (along > 0.0) { range } else { MISS };
        if dot(offset, offset) <= limit { 0.0 } else { range }
    }
}

/// A closed segment from `a` to `b`. In an outline, the inside is on its left.
#[derive(Clone, Copy, Debug)]
pub(super) struct Edge {
    pub a: Point,
    pub b: Point,
}

impl Edge {
    #[inline(always)]
    pub fn bounds(&self) -> Rect {
        Rect::spanning(self.a, self.b)
    }

    /// Positive if `p` is on the left: its distance from the line, times the edge's length.
    #[inline(always)]
    pub fn side(&self, p: Point) -> f64 {
        cross(minus(self.b, self.a), minus(p, self.a))
    }

    /// The squared distance from `p`, and the closest point.
    #[inline(always)]
    pub fn closest(&self, p: Point) -> (f64, Point) {
        let span = minus(self.b, self.a);
        let length = dot(span, span);
        let inverse = 1.0 / max(length, 1e-200);
        let along = dot(minus(p, self.a), span);
        let side = self.side(p);
        let (before, beyond) = (along <= 0.0, along >= length);
        let end = [if before { self.a[0] } else { self.b[0] }, if before { self.a[1] } else { self.b[1] }];
        let foot = [self.a[0] + span[0] * (along * inverse), self.a[1] + span[1] * (along * inverse)];
        let (to_end, to_foot, off) = (square(p, end), side * (side * inverse), before | beyond);
        (
            if off { to_end } else { to_foot },
            [if off { end[0] } else { foot[0] }, if off { end[1] } else { foot[1] }],
        )
    }

    /// The edge's share of the winding number round `p`, given the sign of its [`side`](Self::side).
    #[inline(always)]
    pub fn winding(&self, p: Point, side: f64) -> i64 {
        let (starts_below, ends_below) = (self.a[1] <= p[1], self.b[1] <= p[1]);
        i64::from(starts_below & !ends_below & (side > 0.0))
            - i64::from(!starts_below & ends_below & (side < 0.0))
    }

    /// The range along a ray. Which side of the ray an end lies on is computed from that end alone, so two edges that
    /// share it agree, and no ray slips between them.
    #[inline(always)]
    pub fn ray(&self, p: Point, direction: Point) -> f64 {
        let (a, b) = (minus(self.a, p), minus(self.b, p));
        let (side_a, side_b) = (cross(direction, a), cross(direction, b));
        let (along_a, along_b) = (dot(direction, a), dot(direction, b));
        let (crossing, parallel) = (cross(a, b) / (side_b - side_a), side_a == side_b);
        let range = if parallel { 0.0 } else { crossing };
        let range = min(max(range, min(along_a, along_b)), max(along_a, along_b));
        let hit = (min(side_a, side_b) <= 0.0) & (max(side_a, side_b) >= 0.0) & (range >= 0.0);
        if hit { range.abs() } else { MISS }
    }
}
