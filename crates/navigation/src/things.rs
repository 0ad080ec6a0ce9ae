//! Things that are not on the map, and their outlines.

use std::f64::consts::TAU;
use std::sync::OnceLock;

use smallvec::SmallVec;

use crate::Point;
use crate::cache::Key;
use crate::geometry::{along, cross, direction, distance, distance_to_sides, dot, minus, norm};
use crate::geometry::{polygon_contains, sides};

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

    /// The rim is cut into `parts` equal parts, each with `each` points at an even spacing. This visits the points of the
    /// parts whose bits are among `bits`, each with its bit.
    #[inline(always)]
    pub fn for_each_rim_point(
        &self,
        parts: u32,
        each: u32,
        mut bits: u64,
        mut visit: impl FnMut(u64, Point),
    ) {
        /// The unit vectors around a circle, by their count.
        static CIRCLES: [OnceLock<Vec<Point>>; 256] = [const { OnceLock::new() }; 256];
        let count = parts * each;
        let on_circle = |i: u32| direction((f64::from(i) + 0.5) * TAU / f64::from(count));
        let circle = CIRCLES.get(count as usize).filter(|_| self.is_disc());
        let circle =
            circle.map_or(&[][..], |circle| circle.get_or_init(|| (0..count).map(on_circle).collect()));
        let spacing = if self.is_disc() { 0.0 } else { self.perimeter() / f64::from(count) };
        let mut sides = sides(&self.corners);
        // The side that the last point lay on: its start, its vector, its length, and the length of rim before it.
        let (mut from, mut side, mut length, mut before) = ([0.0; 2], [0.0; 2], 0.0, 0.0);
        bits &= (1 << parts) - 1;
        while bits != 0 {
            let part = bits.trailing_zeros();
            bits &= bits - 1;
            for i in part * each..(part + 1) * each {
                let point = if self.is_disc() {
                    along(
                        [0.0; 2],
                        circle.get(i as usize).copied().unwrap_or_else(|| on_circle(i)),
                        self.radius,
                    )
                } else {
                    let along_rim = (f64::from(i) + 0.5) * spacing;
                    while along_rim >= before + length
                        && let Some((a, b)) = sides.next()
                    {
                        (from, side, length, before) = (a, minus(b, a), distance(a, b), before + length);
                    }
                    along(from, side, (along_rim - before) / length.max(f64::MIN_POSITIVE))
                };
                visit(1 << part, point);
            }
        }
    }

    /// Whether it is plain that a point of the rim is hidden from one who sees it along `sight`.
    #[inline(always)]
    pub fn faces_away(&self, point: Point, sight: Point) -> bool {
        self.is_disc() && dot(point, sight) >= 0.0
    }

    /// Whether a beam along `ahead` meets a disc's rim at a point at less than 30 degrees.
    #[inline(always)]
    pub fn is_grazed(&self, point: Point, ahead: Point) -> bool {
        self.is_disc() && -dot(point, ahead) < self.radius / 2.0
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
