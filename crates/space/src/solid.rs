//! The validated parts of a union, and the exact tests of contact between two of them.

use std::cmp::Ordering::{Greater, Less};
use std::sync::Arc;

use super::grid::Grid;
use super::plane::{Disc, Edge, Rect};
use super::polygon::Polygon;
use super::predicate::{disc_holds, disc_meets_edge, edges_meet, reach, side, surely};
use super::tree::Tree;
use super::{Point, Shape};

/// A closed set that is not empty. All but a map are connected.
#[derive(Clone, Debug)]
pub(super) enum Solid {
    Disc(Disc),
    /// A thin wall if it has no area, but never a point.
    Rect(Rect),
    Polygon(Polygon),
    Map(Arc<Grid>),
}

impl Solid {
    #[inline]
    pub fn bounds(&self) -> Rect {
        match self {
            Self::Disc(disc) => disc.bounds(),
            Self::Rect(rect) => *rect,
            Self::Polygon(polygon) => polygon.bounds,
            Self::Map(grid) => grid.bounds,
        }
    }

    /// Whether it is a point or a thin wall.
    #[inline]
    pub fn is_thin(&self) -> bool {
        match self {
            Self::Disc(disc) => disc.radius == 0.0,
            Self::Rect(rect) => rect.is_thin(),
            Self::Polygon(_) | Self::Map(_) => false,
        }
    }

    /// Where it is, if it is a point.
    pub fn as_point(&self) -> Option<Point> {
        if let Self::Disc(Disc { centre, radius: 0.0 }) = self { Some(*centre) } else { None }
    }

    /// One of its points.
    #[inline]
    pub fn anchor(&self) -> Point {
        match self {
            Self::Disc(disc) => disc.centre,
            Self::Rect(rect) => rect.lo,
            Self::Polygon(polygon) => polygon.edges()[0].a,
            Self::Map(grid) => grid.outline.edges[0].a,
        }
    }

    /// The number of its edges, counting a circle as none.
    #[inline]
    pub fn edge_count(&self) -> usize {
        match self {
            Self::Disc(_) => 0,
            Self::Rect(_) => 4,
            Self::Polygon(polygon) => polygon.edges().len(),
            Self::Map(grid) => grid.outline.edges.len(),
        }
    }

    /// Whether `test` holds of some straight edge whose bounds meet `area`.
    #[inline]
    pub fn any_edge(&self, area: &Rect, mut test: impl FnMut(&Edge) -> bool) -> bool {
        match self {
            Self::Disc(_) => false,
            Self::Rect(rect) => {
                let corners = rect.corners();
                (0..4).any(|i| {
                    let edge = Edge { a: corners[i], b: corners[(i + 1) % 4] };
                    edge.bounds().meets(area) && edge.a != edge.b && test(&edge)
                })
            }
            Self::Polygon(polygon) => polygon.any_edge(area, |_, edge| test(edge)),
            Self::Map(grid) => grid.outline.any_edge(area, |_, edge| test(edge)),
        }
    }

    #[inline]
    pub fn holds(&self, p: Point) -> bool {
        match self {
            Self::Disc(disc) => disc_holds(disc, p),
            Self::Rect(rect) => rect.covers(&Rect::at(p)),
            Self::Polygon(polygon) => polygon.bounds.covers(&Rect::at(p)) && self.edges_hold(p),
            Self::Map(grid) => grid.surely_holds(p).unwrap_or_else(|| self.edges_hold(p)),
        }
    }

    fn edges_hold(&self, p: Point) -> bool {
        let mut winding = 0;
        let on_edge = self.any_edge(&Rect::at(p).rightwards(), |edge| {
            let side = side(edge, p);
            winding += edge.winding(p, side);
            side == 0.0 && edge.bounds().covers(&Rect::at(p))
        });
        on_edge || winding != 0
    }

    /// Whether the two share a point.
    pub fn meets(&self, other: &Self) -> bool {
        let (small, large) =
            if self.edge_count() <= other.edge_count() { (self, other) } else { (other, self) };
        let area = small.bounds();
        if !area.meets(&large.bounds()) {
            return false;
        }
        match (small, large) {
            (Self::Disc(a), Self::Disc(b)) => reach(a.centre, b.centre, a.radius, b.radius) != Greater,
            (Self::Disc(disc), Self::Rect(rect)) => disc_holds(disc, rect.nearest(disc.centre)),
            (Self::Disc(disc), _) => {
                if let Self::Map(grid) = large {
                    // This slack is far more than the rounding error in the positions of the cells, which are turned
                    // and shifted into the world.
                    let slack = 100.0 * area.join(grid.extent).rounding();
                    if let Some(order) = surely(grid.closest(disc.centre).0, disc.radius, slack) {
                        return order == Less;
                    }
                }
                large.any_edge(&area, |edge| disc_meets_edge(disc, edge)) || large.holds(disc.centre)
            }
            (Self::Rect(_), Self::Rect(_)) => true,
            _ => {
                let meets_edge =
                    |e: &Edge| small.holds(e.a) || small.any_edge(&e.bounds(), |f| edges_meet(e, f));
                large.any_edge(&area, meets_edge)
                    || match small {
                        Self::Map(_) => small.any_edge(&large.bounds(), |edge| large.holds(edge.a)),
                        _ => large.holds(small.anchor()),
                    }
            }
        }
    }
}

/// Many solids, indexed by a tree of bounding boxes.
#[derive(Debug)]
pub(super) struct Group {
    pub solids: Vec<Solid>,
    pub tree: Tree,
}

impl Group {
    pub fn new(solids: Vec<Solid>) -> Self {
        // Rays are tried on the boxes in floating point, so those must not be tight.
        let bounds = solids.iter().map(Solid::bounds).map(|bounds| bounds.grown(bounds.rounding()));
        Self { tree: Tree::new(bounds), solids }
    }
}

/// A union that borrows its parts, and so costs nothing to make.
#[derive(Clone, Copy)]
pub(super) struct Union<'a> {
    pub solids: &'a [Solid],
    pub shapes: &'a [&'a Shape],
}

impl<'a> Union<'a> {
    pub fn of(solids: &'a [Solid]) -> Self {
        Self { solids, shapes: &[] }
    }

    #[inline]
    pub fn bounds(&self) -> Rect {
        let shapes = self.shapes.iter().map(|shape| shape.bounds);
        self.solids.iter().map(Solid::bounds).chain(shapes).fold(Rect::NONE, Rect::join)
    }

    #[inline]
    pub fn is_empty(&self) -> bool {
        self.solids.is_empty() && self.shapes.iter().all(|shape| shape.is_empty())
    }

    /// Its solid, if it has just one.
    #[inline]
    pub fn single(&self) -> Option<&'a Solid> {
        match (self.solids, self.shapes) {
            ([solid], []) => Some(solid),
            ([], [shape]) if shape.solids.len() == 1 && shape.groups.is_empty() => shape.solids.first(),
            _ => None,
        }
    }

    /// Whether `test` holds of some solid whose bounds meet `area`.
    #[inline]
    pub fn any(&self, area: &Rect, mut test: impl FnMut(&'a Solid) -> bool) -> bool {
        let mut test = |solid: &'a Solid| solid.bounds().meets(area) && test(solid);
        self.solids.iter().any(&mut test)
            || self.shapes.iter().any(|shape| {
                shape.solids.iter().any(&mut test)
                    || shape.groups.iter().any(|group| group.tree.any(area, |i| test(&group.solids[i])))
            })
    }

    #[inline]
    pub fn holds(&self, p: Point) -> bool {
        self.any(&Rect::at(p), |solid| solid.holds(p))
    }
}
