//! Exact yes-or-no questions about points, edges and discs. Floating point answers wherever its error bound
//! allows, which is nearly always.

use std::cmp::Ordering::{self, Greater, Less};

use robust::Coord;

use super::Point;
use super::exact::Exact;
use super::plane::{Disc, Edge, Rect, square};

/// Positive if `p` is on the left of `edge`, negative on its right, and 0 on its line. The sign is exact.
#[inline]
pub(super) fn side(edge: &Edge, p: Point) -> f64 {
    let coord = |[x, y]: Point| Coord { x, y };
    robust::orient2d(coord(edge.a), coord(edge.b), coord(p))
}

/// Whether two edges share a point.
#[inline]
pub(super) fn edges_meet(e: &Edge, f: &Edge) -> bool {
    let straddles = |line: &Edge, other: &Edge| {
        let (a, b) = (side(line, other.a), side(line, other.b));
        !((a > 0.0) & (b > 0.0) | (a < 0.0) & (b < 0.0))
    };
    e.bounds().meets(&f.bounds()) && straddles(e, f) && straddles(f, e)
}

/// Whether two edges share more than a point.
pub(super) fn edges_overlap(e: &Edge, f: &Edge) -> bool {
    let (first, second) = (e.bounds(), f.bounds());
    let share = |axis: usize| first.lo[axis].max(second.lo[axis]) < first.hi[axis].min(second.hi[axis]);
    (share(0) || share(1)) && side(e, f.a) == 0.0 && side(e, f.b) == 0.0
}

/// How the distance from `p` to `q` compares with `r + s`, which is not negative.
#[inline]
pub(super) fn reach(p: Point, q: Point, r: f64, s: f64) -> Ordering {
    let (distance, limit) = (square(p, q), (r + s) * (r + s));
    if (distance - limit).abs() > 1e-14 * (distance + limit) + 1e-200 {
        return if distance < limit { Less } else { Greater };
    }
    exact_reach(p, q, r, s)
}

#[cold]
fn exact_reach(p: Point, q: Point, r: f64, s: f64) -> Ordering {
    let distance = Exact::between(p[0], q[0]).squared() + &Exact::between(p[1], q[1]).squared();
    (distance - &Exact::between(r, -s).squared()).sign()
}

/// Whether a disc holds a point.
#[inline]
pub(super) fn disc_holds(disc: &Disc, p: Point) -> bool {
    reach(disc.centre, p, disc.radius, 0.0) != Greater
}

/// How a distance, given squared and off by less than `slack`, compares with `radius`, if that is certain.
#[inline]
pub(super) fn surely(square: f64, radius: f64, slack: f64) -> Option<Ordering> {
    if square > (radius + slack) * (radius + slack) {
        Some(Greater)
    } else {
        (radius > slack && square < (radius - slack) * (radius - slack)).then_some(Less)
    }
}

/// Whether a disc and an edge share a point.
#[inline]
pub(super) fn disc_meets_edge(disc: &Disc, edge: &Edge) -> bool {
    let slack = Rect::join(disc.bounds(), edge.bounds()).rounding();
    match surely(edge.closest(disc.centre).0, disc.radius, slack) {
        Some(order) => order == Less,
        None => disc_holds(disc, edge.a) || disc_holds(disc, edge.b) || disc_meets_middle(disc, edge),
    }
}

/// Whether the foot of the centre on the edge's line lies within both the edge and the disc.
#[cold]
fn disc_meets_middle(disc: &Disc, edge: &Edge) -> bool {
    let [x, y] = [0, 1].map(|axis| Exact::between(edge.b[axis], edge.a[axis]));
    let [u, v] = [0, 1].map(|axis| Exact::between(disc.centre[axis], edge.a[axis]));
    let (length, along) = (x.squared() + &y.squared(), &x * &u + &(&y * &v));
    let side = &x * &v - &(&y * &u);
    along.sign() == Greater
        && (along - &length).sign() == Less
        && (side.squared() - &(&length * &Exact::from(disc.radius).squared())).sign() != Greater
}
