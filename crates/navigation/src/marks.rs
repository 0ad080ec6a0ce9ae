//! What a costmap remembers of the things that its laser has seen.
//!
//! A thing's rim is cut into parts of about one cell each. A [`Mark`] holds the place where the thing was seen, and a
//! bit for each part that is marked.

use smallvec::SmallVec;

use crate::cache::Key;
use crate::footprint::Footprint;
use crate::geometry::{Frame, along, distance, minus, norm, plus};
use crate::grid::{Cell, Lattice};
use crate::laser::Scene;
use crate::local::is_within;
use crate::settings::ObstacleSettings;
use crate::things::Shape;
use crate::{Mark, Point, Thing};

/// A real holds this many bits exactly.
const MOST_PARTS: u32 = 52;

/// How a rim is cut into parts.
#[derive(Clone, Copy)]
struct Parts {
    count: u32,
    length: f64,
}

impl Parts {
    fn new(shape: &Shape, resolution: f64) -> Self {
        let perimeter = shape.perimeter();
        let count = ((perimeter / resolution) as u32).saturating_add(1).clamp(8, MOST_PARTS);
        Self { count, length: perimeter / f64::from(count) }
    }

    /// Visits points on each part, at most `spacing` apart unless the thing is huge, each with the bit of its part.
    #[inline]
    fn for_each_point(self, shape: &Shape, spacing: f64, mut visit: impl FnMut(u64, Point)) {
        const MOST_POINTS: u32 = 256;
        let each = ((self.length / spacing) as u32).min(MOST_POINTS - 1) + 1;
        let (mut bit, mut next_part) = (1, each);
        shape.for_each_rim_point(self.count * each, |i, point| {
            if i == next_part {
                (bit, next_part) = (bit << 1, next_part + each);
            }
            visit(bit, point);
        });
    }
}

/// A thing as a costmap has it.
pub(crate) struct Marked {
    pub centre: Point,
    pub shape: Shape,
    bits: u64,
}

impl Marked {
    /// Nothing if no part is marked.
    #[inline]
    pub fn new(mark: &Mark, thing: &Thing) -> Option<Self> {
        let bits = mark[2] as u64;
        (bits != 0).then(|| Self { centre: [mark[0], mark[1]], shape: thing.outline.split().1, bits })
    }

    pub fn add_to(&self, key: Key) -> Key {
        self.shape.add_to(key.with_reals(&self.centre).with(self.bits))
    }

    /// Whether it may have a cell in a box that is given by its lowest cell and the one just beyond its highest.
    pub fn may_overlap(&self, lattice: &Lattice, [low, beyond]: [Cell; 2]) -> bool {
        let [from, to] =
            [-1.0, 1.0].map(|side| lattice.cell(along(self.centre, [side; 2], self.shape.radius)));
        (0..2).all(|axis| to[axis] >= low[axis] && from[axis] < beyond[axis])
    }

    /// Visits the marked cells in their order around the rim.
    #[inline]
    pub fn for_each_cell(&self, lattice: &Lattice, mut visit: impl FnMut(Cell)) {
        let mut last = None;
        let parts = Parts::new(&self.shape, lattice.resolution);
        parts.for_each_point(&self.shape, lattice.resolution * 0.75, |bit, point| {
            if self.bits & bit != 0 {
                let cell = rim_cell(lattice, self.centre, point);
                if last.replace(cell) != Some(cell) {
                    visit(cell);
                }
            }
        });
    }
}

/// The cell of a point of a rim. A side that runs along a border between cells marks those on its inside.
#[inline(always)]
fn rim_cell(lattice: &Lattice, centre: Point, point: Point) -> Cell {
    lattice.cell(along(centre, point, 1.0 - 1e-5))
}

/// One update of a costmap's obstacle layer from a scan.
pub(crate) struct Update<'a> {
    pub scene: &'a Scene<'a>,
    pub settings: &'a ObstacleSettings,
    pub footprint: &'a Footprint,
    pub lattice: &'a Lattice,
    /// The robot's pose in the costmap's frame.
    pub robot: Frame,
    /// Marks outside this box of cells are lost.
    pub window: [Cell; 2],
    /// The place of a thing is rounded to a multiple of this, unless it is zero.
    pub rounding: f64,
    /// A thing that is seen within this distance of its marks has not moved, so that its hidden parts stay marked.
    pub stillness: f64,
}

impl Update<'_> {
    pub fn apply_to_all(&self, things: &[Thing], marks: &mut [Mark]) {
        for (number, (thing, mark)) in things.iter().zip(marks).enumerate() {
            *mark = self.apply(number, thing, *mark);
        }
    }

    /// The mark of the thing of this number after the scan.
    fn apply(&self, number: usize, thing: &Thing, mark: Mark) -> Mark {
        let (old_centre, old_bits) = ([mark[0], mark[1]], mark[2] as u64 & ((1 << MOST_PARTS) - 1));
        let is_near = self.scene.holds(number);
        if !is_near && old_bits == 0 {
            return [0.0; 3];
        }
        let (true_centre, shape) = thing.outline.split();
        let parts = Parts::new(&shape, self.lattice.resolution);
        let (seen, cleared) = if is_near { self.scan(&shape, parts, true_centre) } else { (0, 0) };
        let centre = self.rounded(self.to_costmap(true_centre));
        let (centre, bits) = if is_near && old_bits != 0 && distance(centre, old_centre) <= self.stillness {
            (if seen == 0 { old_centre } else { centre }, old_bits & !cleared | seen)
        } else if seen != 0 {
            (centre, seen)
        } else if old_bits != 0 {
            (old_centre, old_bits & !self.scan(&shape, parts, self.to_truth(old_centre)).1)
        } else {
            return [0.0; 3];
        };
        match bits & !self.lost(&shape, parts, centre, bits) {
            0 => [0.0; 3],
            bits => [centre[0], centre[1], bits as f64],
        }
    }

    fn to_costmap(&self, point: Point) -> Point {
        if self.robot == self.scene.pose { point } else { self.robot.outward(self.scene.pose.inward(point)) }
    }

    fn to_truth(&self, point: Point) -> Point {
        self.scene.pose.outward(self.robot.inward(point))
    }

    fn rounded(&self, point: Point) -> Point {
        if self.rounding > 0.0 { point.map(|x| (x / self.rounding).round() * self.rounding) } else { point }
    }

    /// The parts of a rim around `centre` that beams reach: those in the range for marking, and those in the range
    /// for clearing.
    fn scan(&self, shape: &Shape, parts: Parts, centre: Point) -> (u64, u64) {
        /// A long part counts as reached if one of its points at this spacing is.
        const SPACING: f64 = 0.25;
        let (scene, settings) = (self.scene, self.settings);
        let marking = settings.obstacle_min_range..settings.obstacle_max_range.min(scene.laser.range);
        let clearing = settings.raytrace_max_range.min(scene.laser.range);
        let (reach, offset) = (marking.end.max(clearing), minus(centre, scene.pose.origin));
        if norm(offset) - shape.radius > reach {
            return (0, 0);
        }
        let has_clear_view = scene.has_clear_view(centre, shape.radius);
        let (mut seen, mut cleared) = (0, 0);
        parts.for_each_point(shape, SPACING, |bit, point| {
            let sight = plus(offset, point);
            let range = norm(sight);
            if !(range > 0.0 && range <= reach) {
                return;
            }
            let (ahead, just_short) = (along([0.0; 2], sight, 1.0 / range), range - 1e-4);
            if scene.faces(ahead)
                && scene.thing_range(ahead) >= just_short
                && (has_clear_view || scene.wall_range(ahead, range) >= just_short)
            {
                seen |= if marking.contains(&range) { bit } else { 0 };
                cleared |= if range <= clearing { bit } else { 0 };
            }
        });
        (seen, cleared)
    }

    /// Those of the parts `bits` that lie outside the window or under the robot.
    fn lost(&self, shape: &Shape, parts: Parts, centre: Point, bits: u64) -> u64 {
        let lattice = self.lattice;
        let near = shape.radius + self.footprint.circumscribed + 2.0 * lattice.resolution;
        let may_be_covered =
            self.settings.footprint_clearing_enabled && distance(centre, self.robot.origin) < near;
        let is_inside = |side| is_within(self.window, lattice.cell(along(centre, [side; 2], shape.radius)));
        if !may_be_covered && is_inside(-1.0) && is_inside(1.0) {
            return 0;
        }
        let (mut inside, mut covered) = (0, 0);
        parts.for_each_point(shape, lattice.resolution * 0.75, |bit, point| {
            if bits & bit != 0 {
                let cell = rim_cell(lattice, centre, point);
                inside |= if is_within(self.window, cell) { bit } else { 0 };
                if may_be_covered && self.footprint.covers(lattice, &self.robot, cell) {
                    covered |= bit;
                }
            }
        });
        !inside | covered
    }
}

const LANES: usize = 8;

/// Some cells, laid out so that the distance to the nearest is found with vector instructions.
pub(crate) struct CellSet {
    /// The cells are stored relative to this one, so that single precision holds them exactly.
    anchor: Cell,
    /// The columns and the rows of `LANES` cells at a time. The last block repeats a cell to fill up.
    blocks: SmallVec<[[[f32; LANES]; 2]; 8]>,
    count: usize,
    low: [f32; 2],
    high: [f32; 2],
}

impl CellSet {
    #[inline]
    pub fn new(anchor: Cell) -> Self {
        Self { anchor, blocks: SmallVec::new(), count: 0, low: [f32::MAX; 2], high: [f32::MIN; 2] }
    }

    #[inline(always)]
    fn relative(&self, cell: Cell) -> [f32; 2] {
        [0, 1].map(|axis| (cell[axis] - self.anchor[axis]) as f32)
    }

    #[inline]
    pub fn push(&mut self, cell: Cell) {
        let (cell, lane) = (self.relative(cell), self.count % LANES);
        if lane == 0 {
            self.blocks.push(cell.map(|x| [x; LANES]));
        }
        let block = &mut self.blocks[self.count / LANES];
        (block[0][lane], block[1][lane]) = (cell[0], cell[1]);
        self.low = [0, 1].map(|axis| lesser(self.low[axis], cell[axis]));
        self.high = [0, 1].map(|axis| greater(self.high[axis], cell[axis]));
        self.count += 1;
    }

    /// The squared distance from a cell to the nearest of the set, or `limit` if that is less.
    #[inline(always)]
    pub fn nearest_squared(&self, cell: Cell, limit: u32) -> u32 {
        if self.count == 0 { limit } else { self.search(cell, limit) }
    }

    fn search(&self, cell: Cell, limit: u32) -> u32 {
        let cell = self.relative(cell);
        let outside = [0, 1]
            .map(|axis| greater(greater(self.low[axis] - cell[axis], cell[axis] - self.high[axis]), 0.0));
        if outside[0] * outside[0] + outside[1] * outside[1] >= limit as f32 {
            return limit;
        }
        let mut least = [f32::MAX; LANES];
        for [columns, rows] in &self.blocks {
            for lane in 0..LANES {
                let (dx, dy) = (columns[lane] - cell[0], rows[lane] - cell[1]);
                least[lane] = lesser(least[lane], dx * dx + dy * dy);
            }
        }
        limit.min(least.into_iter().fold(f32::MAX, lesser) as u32)
    }
}

/// The lesser, as one instruction. `f32::min` takes several, to deal with NaN.
#[inline(always)]
pub(crate) fn lesser(a: f32, b: f32) -> f32 {
    if a < b { a } else { b }
}

#[inline(always)]
pub(crate) fn greater(a: f32, b: f32) -> f32 {
    if a > b { a } else { b }
}
