//! A map as a union of closed square cells, and its queries.
//!
//! The outline of the cells, with its corners rounded once into the world's frame, is what the map *is*. The
//! tables only get to the same answers sooner.

use std::fmt;
use std::sync::OnceLock;

use super::Point;
use super::field::{Cells, STEPS};
use super::lanes::each;
use super::plane::{Edge, Rect, cross, dot, max, min, minus, reciprocal, square};
use super::polygon::Indexed;

/// The most straight runs in a map's outline.
const MAX_EDGES: usize = 10_000_000;
/// The side, in cells, of a block that shares one list of edges.
const BLOCK: usize = 8;

/// Where a map's cells lie in the world.
#[derive(Clone, Copy)]
pub(super) struct Frame {
    /// The lower left corner.
    pub origin: Point,
    /// The unit vector along a row.
    pub axis: Point,
    /// A cell's side in metres.
    pub resolution: f64,
}

impl Frame {
    fn corner(&self, [x, y]: [usize; 2]) -> Point {
        let (x, y, [cos, sin]) = (x as f64 * self.resolution, y as f64 * self.resolution, self.axis);
        [self.origin[0] + (x * cos - y * sin), self.origin[1] + (x * sin + y * cos)]
    }

    /// A vector of the world along the rows and the columns.
    #[inline(always)]
    fn turn(&self, vector: Point) -> Point {
        [dot(self.axis, vector), cross(self.axis, vector)]
    }
}

pub(super) struct Grid {
    frame: Frame,
    cells_per_metre: f64,
    width: usize,
    height: usize,
    /// The image in its own frame.
    sheet: Rect,
    /// More than rounding can move a point among the cells, in cells.
    blur: f64,
    /// The bounds of the whole image.
    pub extent: Rect,
    /// The bounds of the filled cells.
    pub bounds: Rect,
    pub outline: Indexed,
    clearances: Vec<i16>,
    strides: Vec<u8>,
    /// For each block, the edges that can be nearest to a point in it. Runs visit few blocks, so each list is
    /// made when first needed.
    blocks: Vec<OnceLock<Box<[Edge]>>>,
}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Grid({} x {} cells in {:?})", self.width, self.height, self.extent)
    }
}

/// A ray on its way through the cells, mirrored so that it heads up and to the right.
#[derive(Clone, Copy, Default)]
struct Walk {
    start: Point,
    direction: Point,
    inverse: Point,
    cell: [i32; 2],
    /// Where its quadrant's strides start.
    table: usize,
    /// The cells that it has gone, and that it may go.
    range: f64,
    limit: f64,
}

impl Grid {
    /// `None` if no cell is filled.
    pub fn new(cells: &Cells, frame: Frame) -> Result<Option<Self>, String> {
        let (width, height) = (cells.width, cells.height);
        let mut edges = Vec::new();
        cells.trace(|a, b| {
            if edges.len() <= MAX_EDGES {
                edges.push(Edge { a: frame.corner(a), b: frame.corner(b) });
            }
        });
        if edges.len() > MAX_EDGES {
            return Err(format!("its obstacles have more than {MAX_EDGES} edges, which is the limit"));
        }
        let diagonal = |a, b| Rect::spanning(frame.corner(a), frame.corner(b));
        let extent = diagonal([0, 0], [width, height]).join(diagonal([width, 0], [0, height]));
        Ok((!edges.is_empty()).then(|| Self {
            frame,
            cells_per_metre: 1.0 / frame.resolution,
            width,
            height,
            sheet: Rect { lo: [0.0; 2], hi: [width as f64, height as f64] },
            blur: extent.rounding() / frame.resolution,
            extent,
            bounds: edges.iter().fold(Rect::NONE, |all, edge| all.join(edge.bounds())),
            outline: Indexed::new(edges),
            clearances: cells.clearances(),
            strides: cells.strides(),
            blocks: vec![OnceLock::new(); width.div_ceil(BLOCK) * height.div_ceil(BLOCK)],
        }))
    }

    /// A point of the world, in cells from the lower left corner.
    #[inline(always)]
    fn place(&self, p: Point) -> Point {
        let [x, y] = self.frame.turn(minus(p, self.frame.origin));
        [x * self.cells_per_metre, y * self.cells_per_metre]
    }

    /// The cell nearest to a place.
    #[inline(always)]
    fn cell(&self, place: Point) -> [usize; 2] {
        [(place[0] as u32 as usize).min(self.width - 1), (place[1] as u32 as usize).min(self.height - 1)]
    }

    #[inline(always)]
    fn clearance(&self, [x, y]: [usize; 2]) -> i16 {
        self.clearances[y * self.width + x]
    }

    /// Whether a place in `cell` is within rounding of a line between columns, and of one between rows.
    #[inline(always)]
    fn on_lines(&self, place: Point, cell: [usize; 2]) -> [bool; 2] {
        let on_line =
            |axis: usize| (place[axis] - f64::from(cell[axis] as u32) - 0.5).abs() >= 0.5 - self.blur;
        [on_line(0), on_line(1)]
    }

    /// Whether a filled cell holds `p`, unless it is within rounding of the outline.
    #[inline]
    pub fn surely_holds(&self, p: Point) -> Option<bool> {
        let place = self.place(p);
        if !self.sheet.grown(self.blur).covers(&Rect::at(place)) {
            return Some(false);
        }
        let cell = self.cell(place);
        let clearance = self.clearance(cell);
        (!matches!(clearance, -1 | 0) || self.on_lines(place, cell) == [false; 2]).then_some(clearance < 0)
    }

    /// A lower bound on the distance, or inside, minus one on the depth.
    #[inline(always)]
    pub fn margin(&self, p: Point) -> f64 {
        let place = self.place(p);
        let clearance = self.clearance(self.cell(place));
        let cells = f64::from(clearance + i16::from(clearance < 0)) / STEPS;
        if self.sheet.covers(&Rect::at(place)) {
            return cells * self.frame.resolution;
        }
        // From outside, the way to any cell turns by at least a right angle at the image's nearest point.
        (self.sheet.square(place) + max(cells, 0.0) * cells).sqrt() * self.frame.resolution
    }

    /// The squared distance from `p`, and the closest point.
    pub fn closest(&self, p: Point) -> (f64, Point) {
        let place = self.place(p);
        if !self.sheet.covers(&Rect::at(place)) {
            return self.outline.closest(p);
        }
        let cell = self.cell(place);
        if self.clearance(cell) < 0 {
            return (0.0, p);
        }
        let (x, y) = (cell[0] / BLOCK, cell[1] / BLOCK);
        let edges = self.blocks[y * self.width.div_ceil(BLOCK) + x].get_or_init(|| self.contenders(x, y));
        let mut best = (f64::INFINITY, p);
        for edge in edges {
            let found = edge.closest(p);
            best = std::hint::select_unpredictable(found.0 < best.0, found, best);
        }
        best
    }

    /// The edges that can be nearest to some point of a block. An edge cannot if one point of the outline is
    /// nearer at all four corners, for the places where one point beats another form a half-plane.
    #[cold]
    fn contenders(&self, x: usize, y: usize) -> Box<[Edge]> {
        let at = |[i, j]: [usize; 2]| self.frame.corner([x * BLOCK + i, y * BLOCK + j]);
        let corners = [[0, 0], [BLOCK, 0], [0, BLOCK], [BLOCK, BLOCK]].map(at);
        let slack = 100.0 * self.blur * self.frame.resolution;
        let radii = [at([BLOCK / 2; 2]), corners[0], corners[1], corners[2], corners[3]].map(|probe| {
            let rival = self.outline.closest(probe).1;
            corners.map(|corner| square(corner, rival).sqrt() + slack)
        });
        let area = (0..4).fold(Rect::NONE, |all, i| all.join(Rect::at(corners[i]).grown(radii[0][i])));
        let mut edges = Vec::new();
        self.outline.any_edge(&area, |_, edge| {
            let squares = corners.map(|corner| edge.closest(corner).0);
            if radii.iter().all(|radii| (0..4).any(|i| squares[i] <= radii[i] * radii[i])) {
                edges.push(*edge);
            }
            false
        });
        edges.into()
    }

    /// Shortens each wanted range to the first contact with the map.
    ///
    /// A step waits for the table entry that the step before it found. So the lanes take their steps in turn,
    /// and the processor overlaps the waits.
    #[inline(always)]
    pub fn shorten<const N: usize>(
        &self,
        wanted: u64,
        p: [&[f64; N]; 2],
        direction: [&[f64; N]; 2],
        ranges: &mut [f64; N],
    ) {
        let (mut walks, mut lanes, mut count) = ([Walk::default(); N], [0u8; N], 0);
        let mut walking = 0;
        for i in each(wanted) {
            let (p, direction) = ([p[0][i], p[1][i]], [direction[0][i], direction[1][i]]);
            if let Some(walk) = self.set_out(p, direction, ranges[i]) {
                (walks[i], lanes[count]) = (walk, i as u8);
                count += 1;
                walking |= 1 << i;
            } else {
                ranges[i] = self.ray_to_outline(p, direction, ranges[i]);
            }
        }
        while count > 0 {
            for turn in 0..std::mem::take(&mut count) {
                let lane = lanes[turn % N];
                lanes[count % N] = lane;
                count += usize::from(self.step(&mut walks[usize::from(lane) % N]));
            }
        }
        for i in each(walking) {
            let hit = min(walks[i].range * self.frame.resolution, ranges[i]);
            ranges[i] = std::hint::select_unpredictable(self.is_under_way(&walks[i]), hit, ranges[i]);
        }
    }

    /// `None` for a ray that starts off the image, starts on the outline, or runs along a line between cells:
    /// a walk would look at only one of the cells that it touches.
    #[inline(always)]
    fn set_out(&self, p: Point, direction: Point, limit: f64) -> Option<Walk> {
        let (place, direction) = (self.place(p), self.frame.turn(direction));
        if !self.sheet.covers(&Rect::at(place)) {
            return None;
        }
        let cell = self.cell(place);
        let on_lines = self.on_lines(place, cell);
        let grazes = |axis: usize| {
            on_lines[axis] && (direction[axis].abs() < 1e-12 || matches!(self.clearance(cell), -1 | 0))
        };
        if grazes(0) || grazes(1) {
            return None;
        }
        let backwards = [direction[0] < 0.0, direction[1] < 0.0];
        let mirror = |axis: usize| {
            std::hint::select_unpredictable(backwards[axis], self.sheet.hi[axis] - place[axis], place[axis])
        };
        let (start, direction) = ([mirror(0), mirror(1)], [direction[0].abs(), direction[1].abs()]);
        let cell = self.cell(start);
        Some(Walk {
            start,
            direction,
            inverse: [reciprocal(direction[0]), reciprocal(direction[1])],
            cell: [cell[0] as i32, cell[1] as i32],
            table: (usize::from(backwards[0]) + 2 * usize::from(backwards[1])) * self.clearances.len(),
            range: 0.0,
            limit: limit * self.cells_per_metre,
        })
    }

    #[inline(always)]
    fn is_under_way(&self, walk: &Walk) -> bool {
        ((walk.cell[0] as usize) < self.width)
            & ((walk.cell[1] as usize) < self.height)
            & (walk.range <= walk.limit)
    }

    /// Crosses the free square ahead, and says whether to go on. In a filled cell the walk stays as it is.
    #[inline(always)]
    fn step(&self, walk: &mut Walk) -> bool {
        use std::hint::select_unpredictable as select;
        let [x, y] = walk.cell;
        let stride = i32::from(self.strides[walk.table + y as usize * self.width + x as usize]);
        let exit =
            |axis: usize| (f64::from(walk.cell[axis] + stride) - walk.start[axis]) * walk.inverse[axis];
        let (right, top) = (exit(0), exit(1));
        let range = max(min(right, top), walk.range);
        // The ray leaves by one side alone, so that it cannot slip between two cells that share a corner.
        let next = |axis: usize, leaves: bool| {
            let (first, reached) =
                (walk.cell[axis], (walk.start[axis] + range * walk.direction[axis]) as i32);
            select(leaves, first + stride, reached.min(first + stride - 1).max(first))
        };
        (walk.cell, walk.range) = ([next(0, right < top), next(1, right >= top)], range);
        (stride > 0) & self.is_under_way(walk)
    }

    #[inline(never)]
    fn ray_to_outline(&self, p: Point, direction: Point, limit: f64) -> f64 {
        let inside = self.sheet.covers(&Rect::at(self.place(p))) && self.closest(p).0 == 0.0;
        if inside { 0.0 } else { self.outline.ray(p, direction, limit) }
    }
}
