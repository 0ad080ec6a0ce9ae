//! Shapes as a drawing needs them.

use std::collections::BTreeMap;
use std::sync::Arc;

use by_address::ByAddress;

use super::grid::Grid;
use super::plane::Rect;
use super::solid::Solid;
use super::{Point, Shape};

/// One part of a shape.
#[derive(Clone, Debug, PartialEq)]
pub enum DrawShape {
    Disc {
        centre: Point,
        radius: f64,
    },
    /// An outline and its holes.
    Rings(Vec<Vec<Point>>),
    Map(Sheet),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Sheet(ByAddress<Arc<Grid>>);

/// Rectangles that cover a map's filled cells.
pub struct Blocks {
    /// Where column 0 and row 0 begin.
    pub origin: Point,
    /// From one column to the next. Rows follow at a right angle to the left.
    pub step: Point,
    /// Each as its column, row, width and height.
    pub rectangles: Vec<[i32; 4]>,
}

impl Shape {
    pub(super) fn all_solids(&self) -> impl Iterator<Item = &Solid> {
        self.solids.iter().chain(self.groups.iter().flat_map(|group| &group.solids))
    }

    pub fn drawings(&self) -> impl Iterator<Item = DrawShape> {
        self.all_solids().map(|solid| match solid {
            Solid::Disc(disc) => DrawShape::Disc { centre: disc.centre, radius: disc.radius },
            Solid::Rect(rect) => DrawShape::Rings(vec![rect.corners().into()]),
            Solid::Polygon(polygon) => {
                // The edges of a ring follow each other, forwards or each turned round.
                let rings = polygon.edges().chunk_by(|one, next| one.b == next.a || one.a == next.b);
                DrawShape::Rings(rings.map(|ring| ring.iter().map(|edge| edge.a).collect()).collect())
            }
            Solid::Map(grid) => DrawShape::Map(Sheet(ByAddress(grid.clone()))),
        })
    }
}

impl DrawShape {
    /// The lower left and upper right corners of the least rectangle round it.
    pub fn bounds(&self) -> [Point; 2] {
        let bounds = match self {
            Self::Disc { centre, radius } => Rect::at(*centre).grown(*radius),
            Self::Rings(rings) => rings.iter().flatten().map(|&p| Rect::at(p)).fold(Rect::NONE, Rect::join),
            Self::Map(sheet) => sheet.0.bounds,
        };
        [bounds.lo, bounds.hi]
    }
}

impl Sheet {
    /// What lies between two corners, in at most so many rectangles. To keep to that, cells are merged into larger
    /// ones, which are filled if any of theirs is: no wall is lost.
    pub fn blocks(&self, [lo, hi]: [Point; 2], most: usize) -> Blocks {
        let grid = &self.0;
        let corners = Rect::spanning(lo, hi).corners().map(|corner| Rect::at(grid.place(corner)));
        let area = corners.into_iter().fold(Rect::NONE, Rect::join);
        let [columns, rows] = [(0, grid.width), (1, grid.height)]
            .map(|(axis, cells)| area.lo[axis] as usize..(area.hi[axis].ceil() as usize).min(cells));
        let mut merge = (columns.len().max(rows.len()) / 2000).max(1);
        loop {
            let mut filled = Vec::new();
            for y in (rows.start / merge)..rows.end.div_ceil(merge) {
                let own = |at: usize, end: usize| at * merge..end.min((at + 1) * merge);
                let is_filled = |&x: &usize| {
                    own(y, grid.height).any(|y| own(x, grid.width).any(|x| grid.clearance([x, y]) < 0))
                };
                let row = (columns.start / merge)..columns.end.div_ceil(merge);
                filled.extend(row.filter(is_filled).map(|x| [x as i32, y as i32]));
            }
            let rectangles = rectangles(&filled);
            if rectangles.len() <= most {
                let step = grid.frame.axis.map(|x| x * grid.frame.resolution * merge as f64);
                return Blocks { origin: grid.frame.origin, step, rectangles };
            }
            merge += merge.div_ceil(2);
        }
    }
}

/// Covers cells, which are in order of row and then column, by rectangles: column, row, width and height.
pub fn rectangles(cells: &[[i32; 2]]) -> Vec<[i32; 4]> {
    let mut rectangles: Vec<[i32; 4]> = Vec::new();
    let mut latest = BTreeMap::<_, usize>::new();
    for run in cells.chunk_by(|one, next| [one[0].saturating_add(1), one[1]] == *next) {
        let ([x, y], width) = (run[0], run.len() as i32);
        match latest.get(&(x, width)).map(|&index| &mut rectangles[index]) {
            Some(below) if below[1].saturating_add(below[3]) == y => below[3] += 1,
            _ => {
                latest.insert((x, width), rectangles.len());
                rectangles.push([x, y, width, 1]);
            }
        }
    }
    rectangles
}
