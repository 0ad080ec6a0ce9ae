//! Rays among shapes that move, and so cannot be prepared once for all runs.
//!
//! A laser casts many rays from one point. What does not depend on a ray's direction is worked out once for all of them,
//! and a shape that is out of reach in every lane is left out. Whether a lane can meet a shape depends on that lane
//! alone, so a batch gives the same bits as a single query.

// Several columns are indexed by one lane.
#![allow(clippy::needless_range_loop)]

use std::hint::select_unpredictable as select;
use std::ops::Range;

use vipars_base::operator::Binary;

use super::Point;
use super::plane::{Rect, cross, dot, max, min, minus};

/// A point or a vector in each of `N` lanes, by coordinate.
type Points<const N: usize> = [[f64; N]; 2];

/// What lies farther away than this many times a ray's reach cannot be met, whatever the rounding.
const BEYOND: f64 = 1.0 + 1e-9;

/// The discs and polygons that rays can meet from one point in each of `N` lanes.
///
/// They are kept relative to that point. In a lane in which a shape is absent or out of reach its numbers are NaN, which
/// fails every test for a hit.
#[derive(Clone)]
pub struct View<const N: usize> {
    wanted: u64,
    origin: Points<N>,
    /// It is 0 in a lane whose origin is inside a shape.
    reach: [f64; N],
    /// Each centre, by how much its squared distance exceeds the squared radius, and a lower bound on the disc's distance.
    discs: Vec<(Points<N>, [f64; N], f64)>,
    corners: Vec<Points<N>>,
    /// The corners of each closed ring of edges, and a lower bound on its distance.
    rings: Vec<(Range<usize>, f64)>,
}

impl<const N: usize> Default for View<N> {
    fn default() -> Self {
        let (discs, corners, rings) = Default::default();
        Self { wanted: 0, origin: [[0.0; N]; 2], reach: [0.0; N], discs, corners, rings }
    }
}

#[inline(always)]
fn lane<const N: usize>(points: &Points<N>, i: usize) -> Point {
    [points[0][i], points[1][i]]
}

/// The least and the greatest of some numbers that are not negative. A NaN counts as the greatest. Such numbers are ordered
/// as their bits are, and the compiler makes vector code of that.
#[inline(always)]
fn extremes<const N: usize>(numbers: &[f64; N]) -> [f64; 2] {
    let (mut least, mut greatest) = (u64::MAX, 0);
    for x in numbers {
        (least, greatest) = (least.min(x.abs().to_bits()), greatest.max(x.abs().to_bits()));
    }
    [f64::from_bits(least), f64::from_bits(greatest)]
}

impl<const N: usize> View<N> {
    /// Empties it. Lane `i` is wanted if that bit of `wanted` is set; the others meet nothing.
    #[inline(always)]
    pub fn begin(&mut self, wanted: u64, origin: Points<N>, reach: [f64; N]) {
        (self.wanted, self.origin, self.reach) = (wanted, origin, reach);
        self.discs.clear();
        self.corners.clear();
        self.rings.clear();
    }

    #[inline(always)]
    fn counts(&self, present: &[f64; N], i: usize) -> bool {
        (self.wanted & 1 << i != 0) & (present[i] != 0.0)
    }

    /// Adds a disc, in the lanes in which `present` is not 0.
    #[inline(always)]
    pub fn add_disc(&mut self, present: [f64; N], mut centre: Points<N>, radius: [f64; N]) {
        let (mut excess, mut squares, mut near_lanes) = ([0.0; N], [0.0; N], 0);
        for i in 0..N {
            let offset = minus(lane(&centre, i), lane(&self.origin, i));
            let (squared, farthest) = (dot(offset, offset), (self.reach[i] + radius[i]) * BEYOND);
            let is_near = self.counts(&present, i) & (squared <= farthest * farthest);
            excess[i] = select(is_near, squared - radius[i] * radius[i], f64::NAN);
            squares[i] = select(is_near, squared, f64::NAN);
            (centre[0][i], centre[1][i]) = (offset[0], offset[1]);
            self.reach[i] = min(select(excess[i] <= 0.0, 0.0, f64::INFINITY), self.reach[i]);
            near_lanes |= u64::from(is_near);
        }
        if near_lanes != 0 {
            self.discs.push((centre, excess, extremes(&squares)[0].sqrt() - extremes(&radius)[1]));
        }
    }

    /// Adds a polygon whose rings each end before their entry in `ring_ends`. `corner` gives its corners by index.
    #[inline(always)]
    pub fn add_polygon(
        &mut self,
        present: [f64; N],
        ring_ends: &[usize],
        corner: impl Fn(usize) -> Points<N>,
    ) {
        let first = self.corners.len();
        let (mut lo, mut hi) = ([[f64::INFINITY; N]; 2], [[f64::NEG_INFINITY; N]; 2]);
        for index in 0..ring_ends.last().copied().unwrap_or(0) {
            let corner = corner(index);
            for axis in 0..2 {
                for i in 0..N {
                    // Adding 0 keeps the compiler from storing only the lanes that change, which is slow.
                    lo[axis][i] = min(corner[axis][i], lo[axis][i]) + 0.0;
                    hi[axis][i] = max(corner[axis][i], hi[axis][i]) + 0.0;
                }
            }
            self.corners.push(corner);
        }
        // The squared distance of its bounding box, or NaN where that is out of reach.
        let (mut gaps, mut near_lanes, mut boxed_lanes) = ([0.0; N], 0, 0);
        for i in 0..N {
            let squared = Rect { lo: lane(&lo, i), hi: lane(&hi, i) }.square(lane(&self.origin, i));
            let farthest = self.reach[i] * BEYOND;
            let is_near = self.counts(&present, i) & (squared <= farthest * farthest);
            gaps[i] = select(is_near, squared, f64::NAN);
            near_lanes |= u64::from(is_near);
            boxed_lanes |= u64::from(gaps[i] == 0.0);
        }
        if near_lanes == 0 {
            return self.corners.truncate(first);
        }
        let (first_ring, mut start, nearest) = (self.rings.len(), first, extremes(&gaps)[0].sqrt());
        for &end in ring_ends {
            self.rings.push((std::mem::replace(&mut start, first + end)..first + end, nearest));
        }
        if boxed_lanes != 0 {
            let crossings = self.crossings(first_ring);
            for i in 0..N {
                self.reach[i] = select((gaps[i] == 0.0) & (crossings[i] % 2 == 1), 0.0, self.reach[i]);
            }
        }
        for corner in &mut self.corners[first..] {
            for axis in 0..2 {
                for i in 0..N {
                    corner[axis][i] =
                        select(gaps[i].is_nan(), f64::NAN, corner[axis][i] - self.origin[axis][i]);
                }
            }
        }
    }

    /// How many edges of the rings from this one on pass to the right of the origin, before they are made relative to it.
    #[inline(always)]
    fn crossings(&self, first_ring: usize) -> [u64; N] {
        let mut crossings = [0; N];
        for (ring, _) in &self.rings[first_ring..] {
            for [a, b] in edges(&self.corners[ring.clone()]) {
                for i in 0..N {
                    let (a, b, p) = (lane(a, i), lane(b, i), lane(&self.origin, i));
                    let (a_above, b_above) = (p[1] < a[1], p[1] < b[1]);
                    let on_left = 0.0 < cross(minus(b, a), minus(p, a));
                    crossings[i] += u64::from((a_above != b_above) & (on_left == b_above));
                }
            }
        }
        crossings
    }

    /// The range to the first contact along a unit direction: 0 inside a shape, and at most the reach. Shapes that are
    /// farther than `useful` in every lane are overlooked.
    #[inline(always)]
    pub fn ranges(&self, direction: [&[f64; N]; 2], useful: f64) -> [f64; N] {
        let direction = |i: usize| [direction[0][i], direction[1][i]];
        let mut ranges = self.reach;
        for (centre, excess, nearest) in &self.discs {
            if *nearest > useful {
                continue;
            }
            // Most rays miss, and need no square root.
            let mut hits = 0;
            for i in 0..N {
                let ahead = dot(lane(centre, i), direction(i));
                hits |= u64::from((0.0 < ahead) & (0.0 <= ahead * ahead - excess[i]));
            }
            if hits != 0 {
                for i in 0..N {
                    let ahead = dot(lane(centre, i), direction(i));
                    let chord = ahead * ahead - excess[i];
                    let is_hit = (0.0 < ahead) & (0.0 <= chord) & (0.0 < excess[i]);
                    let entry = select(is_hit, ahead - max(chord, 0.0).sqrt(), f64::INFINITY);
                    ranges[i] = min(entry, ranges[i]) + 0.0;
                }
            }
        }
        for (ring, nearest) in &self.rings {
            if *nearest > useful {
                continue;
            }
            for [a, b] in edges(&self.corners[ring.clone()]) {
                // Both edges at a corner see it on the same side of the ray, so none slips between them.
                let sides = |i: usize| (cross(direction(i), lane(a, i)), cross(direction(i), lane(b, i)));
                let mut straddles = 0;
                for i in 0..N {
                    straddles |= u64::from(sides(i).0 * sides(i).1 <= 0.0);
                }
                if straddles != 0 {
                    for i in 0..N {
                        let (side_a, side_b) = sides(i);
                        let entry = Binary::Ratio.apply(cross(lane(a, i), lane(b, i)), side_b - side_a);
                        let is_hit = (side_a * side_b <= 0.0) & (0.0 <= entry);
                        ranges[i] = min(select(is_hit, entry, f64::INFINITY), ranges[i]) + 0.0;
                    }
                }
            }
        }
        ranges
    }
}

/// Each corner of a ring with the next.
#[inline(always)]
fn edges<T>(ring: &[T]) -> impl Iterator<Item = [&T; 2]> {
    (0..ring.len()).map(|index| [&ring[index], ring.get(index + 1).unwrap_or(&ring[0])])
}
