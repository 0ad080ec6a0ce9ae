//! Distance, nearest point and range, for `N` points at once.
//!
//! A single query is the case `N = 1` of the code that a batch runs, so both round alike. Discs, rectangles
//! and small polygons are tried on every lane, in loops that vectorise; maps and trees only on wanted lanes.

// Several columns are indexed by one lane.
#![allow(clippy::needless_range_loop)]

use super::plane::{Rect, dot, max, min, reciprocal, square};
use super::solid::{Group, Solid};
use super::{FAR, Point, Shape};

/// The columns of `N` points or vectors.
pub(super) type Columns<'a, const N: usize> = [&'a [f64; N]; 2];

/// The indices of the set bits.
#[inline(always)]
pub(super) fn each(mut bits: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lowest = (bits != 0).then_some(bits.trailing_zeros() as usize);
        bits &= bits.wrapping_sub(1);
        lowest
    })
}

#[inline(always)]
fn lane<const N: usize>(columns: Columns<N>, i: usize) -> Point {
    [columns[0][i], columns[1][i]]
}

/// The same number, in a form that the compiler cannot recognise as the one that it replaces. Otherwise it would store
/// only the lanes that change, and masked stores are slow on many processors.
#[inline(always)]
fn opaque(x: f64) -> f64 {
    x + 0.0
}

#[inline(always)]
fn lesser(a: f64, b: f64) -> f64 {
    opaque(min(a, b))
}

/// The columns of one point.
#[inline(always)]
pub(super) fn alone(p: &Point) -> Columns<'_, 1> {
    [std::array::from_ref(&p[0]), std::array::from_ref(&p[1])]
}

/// The least signed distance of each lane so far. Distances that are computed as squares are kept apart as squares, so
/// that one square root serves them all.
struct Gaps<const N: usize> {
    signed: [f64; N],
    squared: [f64; N],
}

impl<const N: usize> Gaps<N> {
    const NONE: Self = Self { signed: [f64::INFINITY; N], squared: [f64::INFINITY; N] };

    /// Takes one more solid into account. With `EXACT`, the distance outside is exact and the depth inside may be
    /// given as 0. Without it, the depth inside is kept, and the distance outside may be only a lower bound.
    #[inline(always)]
    fn add<const EXACT: bool>(&mut self, solid: &Solid, wanted: u64, p: Columns<N>) {
        match solid {
            &Solid::Disc(disc) => {
                for i in 0..N {
                    self.signed[i] = lesser(disc.signed(lane(p, i)), self.signed[i]);
                }
            }
            &Solid::Rect(rect) => {
                for i in 0..N {
                    let [x, y] = rect.excess(lane(p, i));
                    let outside = [max(x, 0.0), max(y, 0.0)];
                    self.squared[i] = lesser(dot(outside, outside), self.squared[i]);
                }
                // Few tiles have a lane inside, and only those need the depth.
                if !EXACT && self.squared.iter().fold(false, |inside, &squared| inside | (squared == 0.0)) {
                    for i in 0..N {
                        let [x, y] = rect.excess(lane(p, i));
                        self.signed[i] =
                            lesser(if max(x, y) < 0.0 { max(x, y) } else { f64::INFINITY }, self.signed[i]);
                    }
                }
            }
            Solid::Polygon(polygon) => {
                let (mut squared, mut winding) = ([f64::INFINITY; N], [0; N]);
                if let Some(indexed) = polygon.indexed() {
                    for i in each(wanted) {
                        squared[i] = indexed.closest(lane(p, i)).0;
                        winding[i] = i64::from(indexed.surrounds(lane(p, i)));
                    }
                } else {
                    for &edge in polygon.edges() {
                        for i in 0..N {
                            squared[i] = lesser(edge.closest(lane(p, i)).0, squared[i]);
                            winding[i] += edge.winding(lane(p, i), edge.side(lane(p, i)));
                        }
                    }
                }
                for i in 0..N {
                    let gap = squared[i].sqrt();
                    self.signed[i] = lesser(if winding[i] == 0 { gap } else { -gap }, self.signed[i]);
                }
            }
            Solid::Map(grid) if EXACT => {
                for i in each(wanted) {
                    self.squared[i] = lesser(grid.closest(lane(p, i)).0, self.squared[i]);
                }
            }
            Solid::Map(grid) => {
                let margins = grid.margins(wanted, p);
                for i in 0..N {
                    self.signed[i] = lesser(margins[i], self.signed[i]);
                }
            }
        }
    }

    #[inline(always)]
    fn least(&self, i: usize) -> f64 {
        min(self.signed[i], self.squared[i].sqrt())
    }
}

/// The distances with `EXACT`, and the margins without.
#[inline(always)]
pub(super) fn gaps<const N: usize, const EXACT: bool>(shape: &Shape, wanted: u64, p: Columns<N>) -> [f64; N] {
    let mut out = [FAR; N];
    if shape.is_empty() {
        return out;
    }
    if let (false, [Solid::Map(grid)], []) = (EXACT, &shape.solids[..], &shape.groups[..]) {
        return grid.margins(wanted, p);
    }
    let mut gaps = Gaps::NONE;
    for solid in &shape.solids {
        gaps.add::<EXACT>(solid, wanted, p);
    }
    for group in &shape.groups {
        for i in each(wanted) {
            gaps.signed[i] = min(group_gap(group, lane(p, i)), gaps.signed[i]);
        }
    }
    for i in 0..N {
        out[i] = if EXACT { max(gaps.least(i), 0.0) } else { gaps.least(i) };
    }
    out
}

/// The distance outside a group, and inside, minus the depth in one of its solids.
#[inline(never)]
fn group_gap(group: &Group, p: Point) -> f64 {
    let gap = |index: usize| {
        let mut gaps = Gaps::NONE;
        gaps.add::<false>(&group.solids[index], 1, alone(&p));
        gaps.least(0)
    };
    group
        .tree
        .least(f64::INFINITY, |bounds| bounds.square(p).sqrt(), gap)
        .map_or(f64::INFINITY, |(gap, _)| gap)
}

/// The closest points so far. Of two that are equally close, the first stays.
struct Closest<const N: usize> {
    squared: [f64; N],
    x: [f64; N],
    y: [f64; N],
}

impl<const N: usize> Closest<N> {
    const NONE: Self = Self { squared: [f64::INFINITY; N], x: [0.0; N], y: [0.0; N] };

    #[inline(always)]
    fn offer(&mut self, i: usize, (squared, [x, y]): (f64, Point)) {
        let closer = squared < self.squared[i];
        self.x[i] = opaque(std::hint::select_unpredictable(closer, x, self.x[i]));
        self.y[i] = opaque(std::hint::select_unpredictable(closer, y, self.y[i]));
        self.squared[i] = lesser(squared, self.squared[i]);
    }

    #[inline(always)]
    fn add(&mut self, solid: &Solid, wanted: u64, p: Columns<N>) {
        match solid {
            &Solid::Disc(disc) => {
                for i in 0..N {
                    self.offer(i, disc.closest(lane(p, i)));
                }
            }
            &Solid::Rect(rect) => {
                for i in 0..N {
                    let nearest = rect.nearest(lane(p, i));
                    self.offer(i, (square(lane(p, i), nearest), nearest));
                }
            }
            Solid::Polygon(polygon) => {
                if let Some(indexed) = polygon.indexed() {
                    for i in each(wanted) {
                        let p = lane(p, i);
                        self.offer(i, if indexed.surrounds(p) { (0.0, p) } else { indexed.closest(p) });
                    }
                    return;
                }
                let mut winding = [0; N];
                for &edge in polygon.edges() {
                    for i in 0..N {
                        self.offer(i, edge.closest(lane(p, i)));
                        winding[i] += edge.winding(lane(p, i), edge.side(lane(p, i)));
                    }
                }
                for i in 0..N {
                    self.squared[i] = opaque(if winding[i] == 0 { self.squared[i] } else { 0.0 });
                }
            }
            Solid::Map(grid) => {
                for i in each(wanted) {
                    self.offer(i, grid.closest(lane(p, i)));
                }
            }
        }
    }
}

#[inline(always)]
pub(super) fn nearests<const N: usize>(shape: &Shape, wanted: u64, p: Columns<N>) -> [[f64; N]; 2] {
    let mut out = [*p[0], *p[1]];
    if shape.is_empty() {
        for x in &mut out[0] {
            *x += FAR;
        }
        return out;
    }
    let mut closest = Closest::NONE;
    for solid in &shape.solids {
        closest.add(solid, wanted, p);
    }
    for group in &shape.groups {
        for i in each(wanted) {
            closest.offer(i, group_closest(group, lane(p, i)));
        }
    }
    for i in 0..N {
        let outside = closest.squared[i] > 0.0;
        out[0][i] = std::hint::select_unpredictable(outside, closest.x[i], p[0][i]);
        out[1][i] = std::hint::select_unpredictable(outside, closest.y[i], p[1][i]);
    }
    out
}

#[inline(never)]
fn group_closest(group: &Group, p: Point) -> (f64, Point) {
    let closest = |index: usize| {
        let mut closest = Closest::NONE;
        closest.add(&group.solids[index], 1, alone(&p));
        (closest.squared[0], [closest.x[0], closest.y[0]])
    };
    let least = group.tree.least(f64::INFINITY, |bounds| bounds.square(p), |index| closest(index).0);
    least.map_or((f64::INFINITY, p), |(_, index)| closest(index))
}

/// Rays, with the reciprocals of their directions if a rectangle needs them.
struct Rays<'a, const N: usize> {
    p: Columns<'a, N>,
    direction: Columns<'a, N>,
    inverse: Columns<'a, N>,
}

impl<const N: usize> Rays<'_, N> {
    #[inline(always)]
    fn shorten(&self, solid: &Solid, wanted: u64, ranges: &mut [f64; N]) {
        let Self { p, direction, inverse } = *self;
        match solid {
            &Solid::Disc(disc) => {
                for i in 0..N {
                    ranges[i] = lesser(disc.ray(lane(p, i), lane(direction, i)), ranges[i]);
                }
            }
            &Solid::Rect(rect) => {
                for i in 0..N {
                    ranges[i] = lesser(rect.ray(lane(p, i), lane(inverse, i)), ranges[i]);
                }
            }
            Solid::Polygon(polygon) => {
                let mut winding = [0; N];
                if let Some(indexed) = polygon.indexed() {
                    for i in each(wanted) {
                        ranges[i] = indexed.ray(lane(p, i), lane(direction, i), ranges[i]);
                        winding[i] = i64::from(indexed.surrounds(lane(p, i)));
                    }
                } else {
                    for &edge in polygon.edges() {
                        for i in 0..N {
                            ranges[i] = lesser(edge.ray(lane(p, i), lane(direction, i)), ranges[i]);
                            winding[i] += edge.winding(lane(p, i), edge.side(lane(p, i)));
                        }
                    }
                }
                for i in 0..N {
                    ranges[i] = opaque(if winding[i] == 0 { ranges[i] } else { 0.0 });
                }
            }
            Solid::Map(_) => {}
        }
    }
}

/// Shortens ranges to the first contact with anything but a map.
#[inline(always)]
pub(super) fn rays<const N: usize>(
    shape: &Shape,
    wanted: u64,
    p: Columns<N>,
    direction: Columns<N>,
    mut ranges: [f64; N],
) -> [f64; N] {
    let mut inverse = [[0.0; N]; 2];
    if shape.solids.iter().any(|solid| matches!(solid, Solid::Rect(_))) {
        for i in 0..N {
            inverse[0][i] = reciprocal(direction[0][i]);
            inverse[1][i] = reciprocal(direction[1][i]);
        }
    }
    let rays = Rays { p, direction, inverse: inverse.each_ref() };
    for solid in &shape.solids {
        rays.shorten(solid, wanted, &mut ranges);
    }
    for group in &shape.groups {
        for i in each(wanted) {
            ranges[i] = group_ray(group, lane(p, i), lane(direction, i), ranges[i]);
        }
    }
    ranges
}

#[inline(never)]
fn group_ray(group: &Group, p: Point, direction: Point, limit: f64) -> f64 {
    let inverse = direction.map(reciprocal);
    let ray = Rays { p: alone(&p), direction: alone(&direction), inverse: alone(&inverse) };
    let range = |index: usize| {
        let mut range = [limit];
        ray.shorten(&group.solids[index], 1, &mut range);
        range[0]
    };
    group.tree.least(limit, |bounds: &Rect| bounds.ray(p, inverse), range).map_or(limit, |(range, _)| range)
}
