//! Turns the pieces that users write into solids, or says what is wrong with them.

use std::slice;

use vipars_base::format::exact as number;

use super::Point;
use super::plane::{Disc, Edge, Rect, show};
use super::polygon::Polygon;
use super::predicate::{edges_meet, edges_overlap, side};
use super::rcc8::{self, Inside};
use super::solid::{Solid, Union};
use super::tree::Tree;

/// The largest coordinate or radius. Fourth powers of it are still finite.
pub const MAX_LENGTH: f64 = 1e50;
/// The most points in one polygon, its holes included.
const MAX_POINTS: usize = 100_000;

#[inline]
fn check(points: &[Point]) -> Result<(), String> {
    match points.iter().find(|p| !(p[0].abs() <= MAX_LENGTH && p[1].abs() <= MAX_LENGTH)) {
        None => Ok(()),
        Some(&p) => Err(format!("a region's coordinates must be finite and at most 1e50 m, not {}", show(p))),
    }
}

#[inline]
pub(super) fn disc(centre: Point, radius: f64) -> Result<Solid, String> {
    check(&[centre])?;
    if (0.0..=MAX_LENGTH).contains(&radius) {
        Ok(Solid::Disc(Disc { centre, radius }))
    } else if radius < 0.0 {
        Err(format!("the circle at {} has a negative radius, {}", show(centre), number(radius)))
    } else {
        Err(format!("a circle's radius must be finite and at most 1e50 m, not {}", number(radius)))
    }
}

#[inline]
pub(super) fn rect(corner: Point, opposite: Point) -> Result<Solid, String> {
    check(&[corner, opposite])?;
    if corner == opposite { disc(corner, 0.0) } else { Ok(Solid::Rect(Rect::spanning(corner, opposite))) }
}

#[inline]
pub(super) fn polygon(points: &[Point], ring_ends: &[usize]) -> Result<Solid, String> {
    check(points)?;
    if ring_ends == [points.len()] {
        let open = if points.len() > 1 && points.first() == points.last() { &points[1..] } else { points };
        if let Some(polygon) = Polygon::small_convex(open) {
            return Ok(Solid::Polygon(polygon));
        }
    }
    general_polygon(points, ring_ends).map(Solid::Polygon)
}

fn general_polygon(points: &[Point], ring_ends: &[usize]) -> Result<Polygon, String> {
    if points.len() > MAX_POINTS {
        return Err(format!("the polygon has {} points, and the limit is {MAX_POINTS}", points.len()));
    }
    if !ring_ends.is_sorted() || ring_ends.last() != Some(&points.len()) {
        return Err(format!("the polygon has {} points, but its rings end at {ring_ends:?}", points.len()));
    }
    let mut rings = Vec::new();
    let mut start = 0;
    for (index, &end) in ring_ends.iter().enumerate() {
        rings.push(ring(&points[start..end]).map_err(|cause| format!("{} {cause}", ring_name(index)))?);
        start = end;
    }
    if rings.len() == 1 { Ok(rings.remove(0)) } else { with_holes(rings) }
}

fn ring_name(index: usize) -> String {
    if index == 0 { "the polygon's outline".into() } else { format!("the polygon's hole {index}") }
}

fn edge_name(edge: &Edge) -> String {
    format!("the edge between {} and {}", show(edge.a), show(edge.b))
}

/// What one simple ring encloses.
fn ring(points: &[Point]) -> Result<Polygon, String> {
    let mut points = points.to_vec();
    points.dedup();
    if points.len() > 1 && points.first() == points.last() {
        points.pop();
    }
    let count = points.len();
    if count < 3 || points.iter().all(|p| points[..2].contains(p)) {
        return Err(format!("needs 3 distinct points, but has {}", count.min(2)));
    }
    if points.iter().all(|&p| side(&Edge { a: points[0], b: points[1] }, p) == 0.0) {
        return Err(format!(
            "has no area: all its points are in line with {} and {}",
            show(points[0]),
            show(points[1])
        ));
    }
    // The leftmost corner is always convex, so the turn there tells the orientation of the whole ring.
    let first = (1..count).fold(0, |least, i| if points[i] < points[least] { i } else { least });
    if side(&Edge { a: points[(first + count - 1) % count], b: points[first] }, points[(first + 1) % count])
        < 0.0
    {
        points.reverse();
    }
    let polygon =
        Polygon::new((0..count).map(|i| Edge { a: points[i], b: points[(i + 1) % count] }).collect());
    let clash = find_pair(&polygon, |(i, e), (j, f)| {
        if j == i + 1 || j == i + count - 1 { edges_overlap(e, f) } else { edges_meet(e, f) }
    });
    match clash {
        Some([e, f]) => Err(format!("crosses or touches itself: {} meets {}", edge_name(&e), edge_name(&f))),
        None => Ok(polygon),
    }
}

/// Two edges whose bounds meet and of which `test` holds, the lower index first.
fn find_pair(polygon: &Polygon, test: impl Fn((usize, &Edge), (usize, &Edge)) -> bool) -> Option<[Edge; 2]> {
    polygon.edges().iter().enumerate().find_map(|(i, e)| {
        let mut pair = None;
        polygon.any_edge(&e.bounds(), |j, f| {
            pair = (i < j && test((i, e), (j, f))).then_some([*e, *f]);
            pair.is_some()
        });
        pair
    })
}

/// The first ring without the others, which may touch it and each other only at points.
fn with_holes(rings: Vec<Polygon>) -> Result<Polygon, String> {
    let turned = rings[1..].iter().flat_map(Polygon::edges).map(|edge| Edge { a: edge.b, b: edge.a });
    let polygon = Polygon::new(rings[0].edges().iter().copied().chain(turned).collect());
    let starts: Vec<String> = rings.iter().map(|ring| show(ring.edges()[0].a)).collect();
    let rings: Vec<Solid> = rings.into_iter().map(Solid::Polygon).collect();
    let alone = |index: usize| Union::of(slice::from_ref(&rings[index]));
    let tree = Tree::new(rings.iter().map(Solid::bounds));
    for hole in 1..rings.len() {
        let name = || format!("{}, at {},", ring_name(hole), starts[hole]);
        if rcc8::inside(&alone(hole), &alone(0)) == Inside::No {
            return Err(format!("{} is not inside the outline", name()));
        }
        let mut other = 0;
        if tree.any(&rings[hole].bounds(), |index| {
            other = index;
            (1..hole).contains(&index) && rcc8::overlap(&alone(hole), &alone(index))
        }) {
            return Err(format!("{} overlaps hole {other}", name()));
        }
    }
    match find_pair(&polygon, |(_, e), (_, f)| edges_overlap(e, f)) {
        Some([_, edge]) => Err(format!(
            "a polygon's hole may touch the outline or another hole only at points, not along {}",
            edge_name(&edge)
        )),
        None => Ok(polygon),
    }
}
