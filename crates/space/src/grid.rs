//! A map as a union of closed square cells, and its queries.
//!
//! The map is defined by the outline of its cells, whose corners are rounded once into the frame of the world. The
//! lookup tables only reach the same answers sooner.

#[cfg(target_arch = "x86_64")]
mod wide;

use std::fmt;
use std::hint::select_unpredictable as select;
use std::sync::OnceLock;

use vipars_base::math::ROUNDER;

use super::Point;
use super::field::{Cells, STEPS};
use super::lanes::{Columns, each};
use super::plane::{Edge, MISS, Rect, cross, dot, max, min, minus, reciprocal, square};
use super::polygon::Indexed;

/// The most straight runs in a map's outline.
const MAX_EDGES: usize = 10_000_000;
/// The side, in cells, of a block that shares one list of edges.
const BLOCK: usize = 8;
/// The lanes that go on stepping together until all their rays have ended.
const GROUP: usize = 8;

/// Where a map's cells lie in the world.
#[derive(Clone, Copy)]
pub struct Frame {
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
    pub frame: Frame,
    cells_per_metre: f64,
    pub width: usize,
    pub height: usize,
    /// The image in its own frame.
    sheet: Rect,
    /// An upper bound, in cells, on the rounding error of a point's place in the image.
    rounding_in_cells: f64,
    /// The bounds of the whole image.
    pub extent: Rect,
    /// The bounds of the filled cells.
    pub bounds: Rect,
    pub outline: Indexed,
    clearances: Vec<i16>,
    strides: Vec<[u8; 2]>,
    /// For each block, the edges that can be nearest to a point in it. Runs visit few blocks, so each list is
    /// made when first needed.
    blocks: Vec<OnceLock<Box<[Edge]>>>,
}

impl fmt::Debug for Grid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Grid({} x {} cells in {:?})", self.width, self.height, self.extent)
    }
}

/// Rays on their way through the cells, by column, each mirrored so that it heads up and to the right.
struct Walks<const N: usize> {
    start: [[f64; N]; 2],
    direction: [[f64; N]; 2],
    inverse: [[f64; N]; 2],
    cell: [[f64; N]; 2],
    /// Where its quadrant's strides start.
    table: [f64; N],
    /// How far it may go and how far it has gone, in cells. The second is infinite once it has missed.
    limit: [f64; N],
    range: [f64; N],
    /// Where its next stride is, and that stride, which is 0 once it has ended.
    entry: [u64; N],
    stride: [u64; N],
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
            rounding_in_cells: extent.rounding() / frame.resolution,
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
    pub fn place(&self, p: Point) -> Point {
        let [x, y] = self.frame.turn(minus(p, self.frame.origin));
        [x * self.cells_per_metre, y * self.cells_per_metre]
    }

    /// The cell nearest to a place.
    #[inline(always)]
    fn cell(&self, place: Point) -> [usize; 2] {
        [(place[0] as u32 as usize).min(self.width - 1), (place[1] as u32 as usize).min(self.height - 1)]
    }

    #[inline(always)]
    pub fn clearance(&self, [x, y]: [usize; 2]) -> i16 {
        self.clearances[y * self.width + x]
    }

    /// Whether a place in `cell` is within rounding of a line between columns, and of one between rows.
    #[inline(always)]
    fn on_lines(&self, place: Point, cell: [usize; 2]) -> [bool; 2] {
        let on_line = |axis: usize| {
            (place[axis] - f64::from(cell[axis] as u32) - 0.5).abs() >= 0.5 - self.rounding_in_cells
        };
        [on_line(0), on_line(1)]
    }

    /// Whether a filled cell holds `p`, unless it is within rounding of the outline.
    #[inline]
    pub fn surely_holds(&self, p: Point) -> Option<bool> {
        let place = self.place(p);
        if !self.sheet.grown(self.rounding_in_cells).covers(&Rect::at(place)) {
            return Some(false);
        }
        let cell = self.cell(place);
        let clearance = self.clearance(cell);
        (!matches!(clearance, -1 | 0) || self.on_lines(place, cell) == [false; 2]).then_some(clearance < 0)
    }

    /// Outside the filled cells, a lower bound on the distance. Inside them, the negative of a lower bound on the
    /// depth.
    #[inline(always)]
    pub fn margin(&self, p: Point) -> f64 {
        let place = self.place(p);
        let clearance = self.clearance(self.cell(place));
        let cells = f64::from(clearance + i16::from(clearance < 0)) / STEPS;
        if self.sheet.covers(&Rect::at(place)) {
            return cells * self.frame.resolution;
        }
        // For a point off the image, the path to any cell by way of the image's nearest point has an angle of at least
        // 90 degrees there. So the squares of the two legs add up to a lower bound.
        (self.sheet.square(place) + max(cells, 0.0) * cells).sqrt() * self.frame.resolution
    }

    /// [`Self::margin`] of the `wanted` ones of `N` points, in loops that become vector code but for the look-ups.
    #[inline(always)]
    pub fn margins<const N: usize>(&self, wanted: u64, [x, y]: Columns<N>) -> [f64; N] {
        let (mut entries, mut clearances, mut margins, mut off_image) = ([0; N], [0; N], [0.0; N], 0);
        let [width, height] = self.sheet.hi;
        for i in 0..N {
            let place = self.place([x[i], y[i]]);
            let cell = |place, size: f64| min(max(place, 0.0), size - 1.0).floor();
            entries[i] = (cell(place[1], height) * width + cell(place[0], width) + ROUNDER).to_bits() as u32;
            off_image |= u32::from(!self.sheet.covers(&Rect::at(place)));
        }
        for i in 0..N {
            clearances[i] = i32::from(self.clearances[entries[i] as usize]);
        }
        for i in 0..N {
            margins[i] =
                f64::from(clearances[i] + i32::from(clearances[i] < 0)) / STEPS * self.frame.resolution;
        }
        if off_image != 0 {
            each(wanted).for_each(|i| margins[i] = self.margin([x[i], y[i]]));
        }
        margins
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
        let edges =
            self.blocks[y * self.width.div_ceil(BLOCK) + x].get_or_init(|| self.candidate_edges(x, y));
        let mut best = (f64::INFINITY, p);
        for edge in edges {
            let found = edge.closest(p);
            best = select(found.0 < best.0, found, best);
        }
        best
    }

    /// The edges that can be nearest to some point of a block. An edge is ruled out if one point of the outline is
    /// nearer than it at all four corners of the block, because the places that are nearer to one point than to
    /// another form a half-plane.
    #[cold]
    fn candidate_edges(&self, x: usize, y: usize) -> Box<[Edge]> {
        let at = |[i, j]: [usize; 2]| self.frame.corner([x * BLOCK + i, y * BLOCK + j]);
        let corners = [[0, 0], [BLOCK, 0], [0, BLOCK], [BLOCK, BLOCK]].map(at);
        let slack = 100.0 * self.rounding_in_cells * self.frame.resolution;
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
    /// The lanes stride in step. Only looking a stride up is done lane by lane; the rest vectorises.
    #[inline(always)]
    pub fn shorten<const N: usize>(
        &self,
        wanted: u64,
        p: Columns<N>,
        direction: Columns<N>,
        ranges: &mut [f64; N],
    ) {
        let (mut walks, doubtful) = self.start_walks(p, direction, ranges);
        let mut walking = wanted;
        for i in each(wanted & doubtful) {
            let (p, direction) = ([p[0][i], p[1][i]], [direction[0][i], direction[1][i]]);
            if !self.can_walk(p, direction) {
                ranges[i] = self.ray_to_outline(p, direction, ranges[i]);
                (walks.range[i], walking) = (MISS, walking & !(1 << i));
            }
        }
        while walking != 0 {
            for i in each(walking) {
                let stride = u16::from_le_bytes(self.strides[walks.entry[i % N] as usize]);
                walks.stride[i % N] = stride.into();
                walking ^= u64::from(stride == 0) << i;
            }
            for group in 0..N.div_ceil(GROUP) {
                if walking >> (group * GROUP) & ((1 << GROUP) - 1) != 0 {
                    for i in 0..GROUP.min(N) {
                        self.step(&mut walks, group * GROUP + i);
                    }
                }
            }
        }
        for (i, (range, cells)) in ranges.iter_mut().zip(walks.range).enumerate() {
            *range = min(select(wanted & 1 << i != 0, cells * self.frame.resolution, MISS), *range) + 0.0;
        }
    }

    /// The walks, and the lanes that start off the image or on a line between cells.
    #[inline(always)]
    fn start_walks<const N: usize>(
        &self,
        p: Columns<N>,
        direction: Columns<N>,
        limits: &[f64; N],
    ) -> (Walks<N>, u64) {
        let (pair, zeros) = ([[0.0; N]; 2], [0.0; N]);
        let mut walks = Walks {
            start: pair,
            direction: pair,
            inverse: pair,
            cell: pair,
            table: zeros,
            limit: zeros,
            range: zeros,
            entry: [0; N],
            stride: [0; N],
        };
        let (count, mut doubtful) = (self.clearances.len() as f64, 0);
        for i in 0..N {
            let place = self.place([p[0][i], p[1][i]]);
            let direction = self.frame.turn([direction[0][i], direction[1][i]]);
            let mut plain = true;
            for axis in 0..2 {
                let (backwards, size) = (direction[axis] < 0.0, self.sheet.hi[axis]);
                let start = select(backwards, size - place[axis], place[axis]);
                let cell = min(max(start.floor(), 0.0), size - 1.0);
                plain &= (start - cell - 0.5).abs() < 0.5 - self.rounding_in_cells;
                (walks.start[axis][i], walks.cell[axis][i]) = (start, cell);
                walks.direction[axis][i] = direction[axis].abs();
                walks.inverse[axis][i] = reciprocal(direction[axis].abs());
                walks.table[i] += select(backwards, count * (axis + 1) as f64, 0.0);
            }
            walks.limit[i] = limits[i] * self.cells_per_metre;
            walks.entry[i] = whole(walks.table[i] + walks.cell[1][i] * self.sheet.hi[0] + walks.cell[0][i]);
            doubtful |= u64::from(!plain) << i;
        }
        (walks, doubtful)
    }

    /// Whether a ray can be followed from cell to cell. It cannot if it starts off the image or on the outline, or
    /// runs along a line between cells, because a walk would look at only one of the cells that it touches.
    fn can_walk(&self, p: Point, direction: Point) -> bool {
        let (place, direction) = (self.place(p), self.frame.turn(direction));
        let cell = self.cell(place);
        let (on_lines, at_outline) = (self.on_lines(place, cell), matches!(self.clearance(cell), -1 | 0));
        let grazes = |axis: usize| on_lines[axis] && (at_outline || direction[axis].abs() < 1e-12);
        self.sheet.covers(&Rect::at(place)) && !grazes(0) && !grazes(1)
    }

    /// Crosses the free rectangle ahead. A walk that has ended keeps its range.
    #[inline(always)]
    fn step<const N: usize>(&self, walks: &mut Walks<N>, i: usize) {
        let (stride, cell) = (walks.stride[i], [walks.cell[0][i], walks.cell[1][i]]);
        let beyond = [cell[0] + real(stride & 0xff), cell[1] + real(stride >> 8)];
        let exit = |axis: usize| (beyond[axis] - walks.start[axis][i]) * walks.inverse[axis][i];
        let (right, top) = (exit(0), exit(1));
        let range = max(min(right, top), walks.range[i]);
        // The ray leaves by one side alone, so that it cannot slip between two cells that share a corner.
        let sideways = right < top;
        let next = |axis: usize, leaves: bool| {
            let reached = (walks.start[axis][i] + range * walks.direction[axis][i]).floor();
            select(leaves, beyond[axis], max(min(reached, beyond[axis] - 1.0), cell[axis]))
        };
        let (x, y) = (next(0, sideways), next(1, !sideways));
        let under_way = (x < self.sheet.hi[0]) & (y < self.sheet.hi[1]) & (range <= walks.limit[i]);
        let entry = whole(walks.table[i] + y * self.sheet.hi[0] + x);
        walks.entry[i] = select(under_way, entry, self.strides.len() as u64 - 1);
        walks.range[i] = select(stride == 0, walks.range[i], select(under_way, range, MISS));
        (walks.cell[0][i], walks.cell[1][i]) = (x, y);
    }

    #[inline(never)]
    fn ray_to_outline(&self, p: Point, direction: Point, limit: f64) -> f64 {
        let inside = self.sheet.covers(&Rect::at(self.place(p))) && self.closest(p).0 == 0.0;
        if inside { 0.0 } else { self.outline.ray(p, direction, limit) }
    }
}

/// Adding this to a whole number leaves the number in the low bits. Unlike a cast, that vectorises on every processor.
const TWO_TO_52: f64 = (1u64 << 52) as f64;

#[inline(always)]
fn whole(value: f64) -> u64 {
    (value + TWO_TO_52).to_bits() ^ TWO_TO_52.to_bits()
}

#[inline(always)]
fn real(value: u64) -> f64 {
    f64::from_bits(value | TWO_TO_52.to_bits()) - TWO_TO_52
}
