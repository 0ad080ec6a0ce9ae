//! The distance between two unions.

use std::cell::Cell;

use super::plane::{Edge, Rect, max, min};
use super::rcc8::with_unions;
use super::solid::{Solid, Union};
use super::{FAR, Piece};

/// The least distance between a point of `a` and a point of `b`, or `limit` if that is less. It is 0 if they touch, and
/// an empty union is [`FAR`] from everything. The lower the limit, the less is searched.
pub fn separation(a: &[Piece], b: &[Piece], limit: f64) -> Result<f64, String> {
    with_unions(a, b, |a, b| between_unions(a, b, min(limit, FAR)))
}

fn between_unions(a: &Union, b: &Union, limit: f64) -> f64 {
    // The prepared shapes have the trees, so they are the side that is searched.
    let (a, b) = if b.shapes.is_empty() { (b, a) } else { (a, b) };
    let mut least = limit;
    a.any(&Rect::ALL, |own| {
        // The distance from any one point is an upper bound, which keeps the search close by.
        least = b.shapes.iter().fold(least, |least, shape| min(shape.distance(own.anchor()), least));
        b.any(&own.bounds().grown(least), |other| {
            least = between_solids(own, other, least);
            least <= 0.0
        });
        least <= 0.0
    });
    least
}

fn between_solids(a: &Solid, b: &Solid, limit: f64) -> f64 {
    if a.meets(b) {
        return min(0.0, limit);
    }
    // Neither lies inside the other, so their closest points are on their boundaries.
    let (small, large) = if a.edge_count() <= b.edge_count() { (a, b) } else { (b, a) };
    let (least, bounds) = (Cell::new(limit), small.bounds());
    let offer = |distance: f64| {
        least.set(min(max(distance, 0.0), least.get()));
        false
    };
    match (small, large) {
        (Solid::Disc(a), Solid::Disc(b)) => offer(b.signed(a.centre) - a.radius),
        (Solid::Disc(disc), _) => large
            .any_edge(&bounds.grown(limit), |edge| offer(edge.closest(disc.centre).0.sqrt() - disc.radius)),
        _ => large.any_edge(&bounds.grown(limit), |edge| {
            small.any_edge(&edge.bounds().grown(least.get()), |own| offer(between_edges(own, edge)))
        }),
    };
    least.get()
}

/// The distance between two edges that do not cross.
fn between_edges(e: &Edge, f: &Edge) -> f64 {
    min(min(e.closest(f.a).0, e.closest(f.b).0), min(f.closest(e.a).0, f.closest(e.b).0)).sqrt()
}
