//! An area given by its directed edges: a polygon with holes, or the outline of a map's cells.

use std::sync::Arc;

use super::plane::{Edge, Rect, reciprocal};
use super::tree::Tree;
use super::{Point, predicate};

/// With more edges than this, searching a tree lane by lane beats trying every edge on all lanes at once.
const FEW_EDGES: usize = 96;

#[derive(Clone, Debug)]
pub(super) struct Polygon {
    pub bounds: Rect,
    edges: Edges,
}

#[derive(Clone, Debug)]
enum Edges {
    /// A triangle or a footprint, which is made afresh for every run and tick.
    Inline([Edge; 4], usize),
    Few(Arc<[Edge]>),
    Many(Arc<Indexed>),
}

impl Polygon {
    /// From edges that close up, with the inside on their left.
    pub fn new(edges: Vec<Edge>) -> Self {
        let bounds = edges.iter().fold(Rect::NONE, |all, edge| all.join(edge.bounds()));
        let few = edges.len() <= FEW_EDGES;
        Self {
            bounds,
            edges: if few { Edges::Few(edges.into()) } else { Edges::Many(Indexed::new(edges).into()) },
        }
    }

    /// The polygon of three or four points, without allocating, if it turns the same way at each.
    #[inline]
    pub fn small_convex(points: &[Point]) -> Option<Self> {
        let (count, [a, b, c, d]) = match *points {
            [a, b, c] => (3, [a, b, c, a]),
            [a, b, c, d] => (4, [a, b, c, d]),
            _ => return None,
        };
        let turn = |a, b, c| predicate::side(&Edge { a, b }, c);
        let first = turn(a, b, c);
        let turns =
            if count == 3 { [first; 4] } else { [first, turn(b, c, d), turn(c, d, a), turn(d, a, b)] };
        let ends = if turns.iter().all(|&turn| turn > 0.0) {
            [(a, b), (b, c), (c, d), (d, a)]
        } else if turns.iter().all(|&turn| turn < 0.0) {
            [(b, a), (c, b), (d, c), (a, d)]
        } else {
            return None;
        };
        let bounds = Rect::spanning(a, b).join(Rect::spanning(c, d));
        Some(Self { bounds, edges: Edges::Inline(ends.map(|(a, b)| Edge { a, b }), count) })
    }

    #[inline(always)]
    pub fn edges(&self) -> &[Edge] {
        match &self.edges {
            Edges::Inline(edges, count) => &edges[..*count],
            Edges::Few(edges) => edges,
            Edges::Many(indexed) => &indexed.edges,
        }
    }

    /// The tree over the edges, if they are many.
    #[inline(always)]
    pub fn indexed(&self) -> Option<&Indexed> {
        if let Edges::Many(indexed) = &self.edges { Some(indexed) } else { None }
    }

    /// Whether `test` holds of some edge whose bounds meet `area`. It is also told the edge's index.
    #[inline]
    pub fn any_edge(&self, area: &Rect, mut test: impl FnMut(usize, &Edge) -> bool) -> bool {
        match self.indexed() {
            Some(indexed) => indexed.any_edge(area, test),
            None => {
                self.edges().iter().enumerate().any(|(i, edge)| edge.bounds().meets(area) && test(i, edge))
            }
        }
    }
}

/// Edges, indexed by a tree of bounding boxes.
#[derive(Debug)]
pub(super) struct Indexed {
    pub edges: Vec<Edge>,
    tree: Tree,
}

impl Indexed {
    pub fn new(edges: Vec<Edge>) -> Self {
        Self { tree: Tree::new(edges.iter().map(Edge::bounds)), edges }
    }

    /// Whether `test` holds of some edge whose bounds meet `area`. It is also told the edge's index.
    #[inline]
    pub fn any_edge(&self, area: &Rect, mut test: impl FnMut(usize, &Edge) -> bool) -> bool {
        self.tree.any(area, |i| self.edges[i].bounds().meets(area) && test(i, &self.edges[i]))
    }

    /// Whether the edges wind round `p`. On an edge, rounding decides.
    pub fn surrounds(&self, p: Point) -> bool {
        let mut winding = 0;
        self.any_edge(&Rect::at(p).rightwards(), |_, edge| {
            winding += edge.winding(p, edge.side(p));
            false
        });
        winding != 0
    }

    /// The squared distance from `p` to the edges, and their closest point.
    pub fn closest(&self, p: Point) -> (f64, Point) {
        let least = self.tree.least(f64::INFINITY, |bounds| bounds.square(p), |i| self.edges[i].closest(p).0);
        least.map_or((f64::INFINITY, p), |(_, i)| self.edges[i].closest(p))
    }

    /// The range to the edges, at most `limit`.
    pub fn ray(&self, p: Point, direction: Point, limit: f64) -> f64 {
        let inverse = direction.map(reciprocal);
        let floor = |bounds: &Rect| bounds.grown(bounds.join(Rect::at(p)).rounding()).ray(p, inverse);
        self.tree.least(limit, floor, |i| self.edges[i].ray(p, direction)).map_or(limit, |(range, _)| range)
    }
}
