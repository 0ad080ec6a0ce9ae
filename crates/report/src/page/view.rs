//! A view maps a rectangle of the world, in metres, to SVG coordinates, and draws shapes as paths in them.

use maud::{Markup, html};
use vipars_space::{DrawShape, Point, rectangles};

use super::chart::polyline;

/// The width of a view in its own units, which are the pixels of a figure.
pub(super) const WIDTH: f64 = 800.0;
/// The most rectangles with which one occupancy map is drawn.
const MOST_BLOCKS: usize = 20_000;

/// The lower left and upper right corners of a rectangle.
pub(super) type Bounds = [Point; 2];

pub(super) fn bounds(points: impl IntoIterator<Item = Point>) -> Option<Bounds> {
    let join = |[lo, hi]: Bounds, [p, _]: Bounds| {
        [[lo[0].min(p[0]), lo[1].min(p[1])], [hi[0].max(p[0]), hi[1].max(p[1])]]
    };
    points.into_iter().map(|p| [p, p]).reduce(join)
}

/// The length of a rectangle's longer side.
pub(super) fn extent([lo, hi]: Bounds) -> f64 {
    (hi[0] - lo[0]).max(hi[1] - lo[1])
}

fn tenths(x: f64) -> f64 {
    (x * 10.0).round() / 10.0 + 0.0
}

#[derive(Clone, Copy)]
pub(super) struct View {
    /// The part of the world that is shown.
    pub area: Bounds,
    /// SVG units per metre.
    pub scale: f64,
    pub height: f64,
}

impl View {
    /// A view around a rectangle, with a margin that is a share of its size. It is widened or heightened so that
    /// the figure is neither tall nor a thin strip.
    pub(super) fn round(bounds @ [lo, hi]: Bounds, margin: f64) -> Self {
        let size = Some(extent(bounds)).filter(|&size| size > 1e-6).unwrap_or(1.0);
        let [width, height] = [0, 1].map(|axis| hi[axis] - lo[axis] + 2.0 * margin * size);
        let half = [width.max(height / 0.8) / 2.0, height.max(0.36 * width) / 2.0];
        let area = [-1.0, 1.0].map(|side| [0, 1].map(|axis| lo[axis].midpoint(hi[axis]) + side * half[axis]));
        Self { area, scale: WIDTH / (2.0 * half[0]), height: tenths(WIDTH * half[1] / half[0]) }
    }

    /// A point of the world in the view's units, in which y runs downwards.
    pub(super) fn place(&self, [x, y]: Point) -> Point {
        [(x - self.area[0][0]) * self.scale, (self.area[1][1] - y) * self.scale]
    }

    /// Whether any part of a rectangle is in view.
    pub(super) fn meets(&self, [lo, hi]: Bounds) -> bool {
        (0..2).all(|axis| lo[axis] <= self.area[1][axis] && self.area[0][axis] <= hi[axis])
    }

    /// A point of the world as percentages of the view's width and height.
    pub(super) fn shares(&self, point: Point) -> [String; 2] {
        let [x, y] = self.place(point);
        [x / WIDTH, y / self.height].map(|share| format!("{:.2}%", 100.0 * share))
    }

    /// Places a marker or a label at a point, if that is in view. It keeps its size when the map is scaled.
    pub(super) fn pin(&self, point: Point, what: Markup) -> Markup {
        let [x, y] = self.shares(point);
        html! { @if self.meets([point; 2]) { svg x=(x) y=(y) overflow="visible" { (what) } } }
    }

    /// The `d` attribute of a path through these points.
    pub(super) fn line(&self, points: &[Point]) -> String {
        polyline(points.iter().map(|&point| self.place(point).map(tenths)).collect())
    }

    /// The `d` attribute of a path that appears as dots when it is stroked with round caps.
    pub(super) fn dots(&self, points: &[Point]) -> String {
        let places = points
            .iter()
            .filter(|&&point| self.meets([point; 2]))
            .map(|&point| self.place(point).map(tenths));
        places.map(|[x, y]| format!("M{x} {y}h.01")).collect()
    }

    /// The `d` attribute of the outline of a disc or a polygon.
    pub(super) fn outline(&self, drawing: &DrawShape) -> String {
        match drawing {
            _ if !self.meets(drawing.bounds()) => String::new(),
            DrawShape::Disc { centre, radius } => {
                let ([x, y], r) = (self.place(*centre), tenths(radius * self.scale).max(1.0));
                format!(
                    "M{} {}a{r} {r} 0 0 0 {d} 0a{r} {r} 0 0 0 -{d} 0z",
                    tenths(x - r),
                    tenths(y),
                    d = 2.0 * r
                )
            }
            DrawShape::Rings(rings) => rings.iter().map(|ring| self.line(ring) + "z").collect(),
            DrawShape::Map(_) => String::new(),
        }
    }

    /// Draws one part of a region. It inherits its colours from the enclosing element.
    pub(super) fn shape(&self, drawing: &DrawShape) -> Markup {
        html! {
            @if let DrawShape::Map(sheet) = drawing {
                @let blocks = sheet.blocks(self.area, MOST_BLOCKS);
                path stroke="none" transform=(self.grid(blocks.origin, blocks.step)) d=(tiles(&blocks.rectangles)) {}
            } @else if self.meets(drawing.bounds()) {
                path fill-rule="evenodd" d=(self.outline(drawing)) {}
            }
        }
    }

    /// The edges of a map's cells, to go under its [`shape`](Self::shape), which hides all but the outer ones.
    pub(super) fn rim(&self, drawing: &DrawShape) -> Markup {
        html! { @if let DrawShape::Map(sheet) = drawing {
            @let blocks = sheet.blocks(self.area, MOST_BLOCKS);
            path stroke-width="2.6" vector-effect="non-scaling-stroke" transform=(self.grid(blocks.origin, blocks.step)) d=(tiles(&blocks.rectangles)) {}
        } }
    }

    /// The SVG transform from a grid's columns and rows to the view. The grid begins at `origin`, each column
    /// advances by `step`, and each row by `step` turned a quarter to the left.
    pub(super) fn grid(&self, origin: Point, step: Point) -> String {
        let ([x, y], [along, up]) = (self.place(origin), step.map(|length| length * self.scale));
        format!("matrix({along:.6} {:.6} {:.6} {:.6} {x:.3} {y:.3})", -up, -up, -along)
    }
}

/// The `d` attribute of a path around rectangles of cells. Relative moves keep it short.
fn tiles(rectangles: &[[i32; 4]]) -> String {
    let mut last = [0; 2];
    let tile = |&[x, y, width, height]: &[i32; 4]| {
        let [dx, dy] = [i64::from(x) - last[0], i64::from(y) - last[1]];
        last = [x.into(), y.into()];
        format!("m{dx} {dy}h{width}v{height}h-{width}z")
    };
    rectangles.iter().map(tile).collect()
}

/// The `d` attribute of a path around cells, each of which is `merge` columns wide and `merge` rows high.
pub(super) fn cells(cells: impl Iterator<Item = [i32; 2]>, merge: i32) -> String {
    let mut cells: Vec<_> = cells.collect();
    cells.sort_unstable_by_key(|&[x, y]| (y, x));
    let scaled =
        rectangles(&cells).into_iter().map(|rectangle| rectangle.map(|length| length.saturating_mul(merge)));
    tiles(&Vec::from_iter(scaled))
}
