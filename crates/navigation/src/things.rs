//! Things that are not on the map, and their outlines.

use std::f64::consts::TAU;

use smallvec::SmallVec;

use crate::Point;
use crate::cache::Key;
use crate::geometry::{along, cross, direction, distance, distance_to_sides, dot, minus, norm};
use crate::geometry::{polygon_contains, rotate, sides};

/// Something that is not on the map, where it truly is now. An absent one still has its outline.
#[derive(Clone, Copy, Debug)]
pub struct Thing<'a> {
    pub present: bool,
    pub outline: Outline<'a>,
}

#[derive(Clone, Copy, Debug)]
pub enum Outline<'a> {
    Disc { centre: Point, radius: f64 },
    Rect { corner: Point, opposite: Point },
    Polygon(&'a [Point]),
}

/// An outline around its own centre. A costmap remembers where it saw the centre.
pub(crate) struct Shape {
    /// The radius of the least circle around the centre that holds it.
    pub radius: f64,
    /// A disc has none.
    corners: SmallVec<[Point; 8]>,
}

impl Outline<'_> {
    /// Its centre, and its shape around that.
    #[inline]
    pub(crate) fn split(&self) -> (Point, Shape) {
        match *self {
            Self::Disc { centre, radius } => {
                (centre, Shape { radius: radius.abs(), corners: SmallVec::new() })
            }
            Self::Rect { corner: a, opposite: b } => Shape::of_polygon(&[a, [b[0], a[1]], b, [a[0], b[1]]]),
            Self::Polygon(corners) => Shape::of_polygon(corners),
        }
    }
}

impl Shape {
    fn of_polygon(corners: &[Point]) -> (Point, Self) {
        let sum = corners.iter().fold([0.0; 2], |sum, &corner| along(sum, corner, 1.0));
        let centre = sum.map(|x| x / corners.len().max(1) as f64);
        let corners: SmallVec<_> = corners.iter().map(|&corner| minus(corner, centre)).collect();
        let radius = corners.iter().map(|&corner| dot(corner, corner)).fold(0.0, f64::max).sqrt();
        (centre, Self { radius, corners })
    }

    fn is_disc(&self) -> bool {
        self.corners.is_empty()
    }

    pub fn add_to(&self, key: Key) -> Key {
        key.with(self.corners.len() as u64).with_reals(&[self.radius]).with_reals(self.corners.as_flattened())
    }

    pub fn perimeter(&self) -> f64 {
        if self.is_disc() {
            TAU * self.radius
        } else {
            sides(&self.corners).map(|(a, b)| distance(a, b)).sum()
        }
    }

    /// Visits `count` points that are evenly spaced around the rim, each with its number.
    #[inline]
    pub fn for_each_rim_point(&self, count: u32, mut visit: impl FnMut(u32, Point)) {
        if self.is_disc() {
            let half_step = direction(TAU / f64::from(2 * count));
            let step = rotate(half_step, half_step);
            let mut point = half_step.map(|x| x * self.radius);
            for i in 0..count {
                visit(i, point);
                point = rotate(point, step);
            }
            return;
        }
        let spacing = self.perimeter() / f64::from(count);
        let (mut i, mut ahead) = (0, spacing / 2.0);
        for (from, to) in sides(&self.corners) {
            let length = distance(from, to);
            while ahead < length && i < count {
                visit(i, along(from, minus(to, from), ahead / length));
                (i, ahead) = (i + 1, ahead + spacing);
            }
            ahead -= length;
        }
    }

    pub fn contains(&self, point: Point) -> bool {
        dot(point, point) < self.radius * self.radius
            && (self.is_disc() || polygon_contains(&self.corners, point))
    }

    pub fn distance_to_rim(&self, point: Point) -> f64 {
        if self.is_disc() {
            (norm(point) - self.radius).abs()
        } else {
            distance_to_sides(point, &self.corners)
        }
    }

    /// How far a ray from outside runs along the unit vector `ahead` until it meets the rim. It is infinite for a miss.
    #[inline]
    pub fn range(&self, from: Point, ahead: Point) -> f64 {
        let (to_closest, offset) = (-dot(from, ahead), cross(from, ahead));
        if offset.abs() > self.radius {
            return f64::INFINITY;
        }
        if self.is_disc() {
            let range = to_closest - (self.radius * self.radius - offset * offset).sqrt();
            return if range >= 0.0 { range } else { f64::INFINITY };
        }
        let to_side = |(a, b): (Point, Point)| {
            let (a, b) = (minus(a, from), minus(b, from));
            let (left_a, left_b) = (cross(ahead, a), cross(ahead, b));
            ((left_a > 0.0) != (left_b > 0.0))
                .then(|| cross(a, b) / (left_b - left_a))
                .filter(|&range| range >= 0.0)
        };
        sides(&self.corners).filter_map(to_side).fold(f64::INFINITY, f64::min)
    }
}
