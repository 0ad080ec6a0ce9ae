//! What a costmap remembers of the things that its laser has seen.
//!
//! A thing's rim is cut into parts of about one cell each. A [`Mark`] holds the place where the thing was seen, and a
//! bit for each part that is marked.

use std::ops::Range;

use smallvec::SmallVec;

use crate::cache::Key;
use crate::footprint::Footprint;
use crate::geometry::{Frame, along, cross, distance, dot, minus, norm, plus, rotate};
use crate::grid::{Cell, Lattice};
use crate::laser::Scene;
use crate::local::is_within;
use crate::settings::ObstacleSettings;
use crate::things::Shape;
use crate::{Mark, Point, Thing};

/// A real holds this many bits exactly.
const MOST_PARTS: u32 = 52;

/// The marked cells are those of points on the rim that lie at most this many cells apart.
const POINT_SPACING: f64 = 0.75;

/// How a rim is cut into parts.
#[derive(Clone, Copy)]
struct Parts {
    count: u32,
    length: f64,
}

impl Parts {
    fn new(shape: &Shape, resolution: f64) -> Self {
        let perimeter = shape.perimeter();
        let count =
            ((perimeter / (POINT_SPACING * resolution)) as u32).saturating_add(1).clamp(8, MOST_PARTS);
        Self { count, length: perimeter / f64::from(count) }
    }

    /// Visits points on each of the parts `bits`, at most `spacing` apart unless the thing is huge, each with its bit.
    #[inline(always)]
    fn for_each_point(self, shape: &Shape, bits: u64, spacing: f64, visit: impl FnMut(u64, Point)) {
        const MOST_POINTS: u32 = 256;
        let each = ((self.length / spacing) as u32).min(MOST_POINTS - 1) + 1;
        shape.for_each_rim_point(self.count, each, bits, visit);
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
    pub fn may_overlap(&self, lattice: &Lattice, window: [Cell; 2]) -> bool {
        may_overlap(lattice, window, self.centre, &self.shape)
    }

    /// Visits the marked cells in their order around the rim.
    #[inline]
    pub fn for_each_cell(&self, lattice: &Lattice, mut visit: impl FnMut(Cell)) {
        let mut last = None;
        let parts = Parts::new(&self.shape, lattice.resolution);
        parts.for_each_point(&self.shape, self.bits, POINT_SPACING * lattice.resolution, |_, point| {
            let cell = rim_cell(lattice, self.centre, point);
            if last.replace(cell) != Some(cell) {
                visit(cell);
            }
        });
    }
}

#[inline]
fn may_overlap(lattice: &Lattice, [low, beyond]: [Cell; 2], centre: Point, shape: &Shape) -> bool {
    let [from, to] = [-1.0, 1.0].map(|side| lattice.cell(along(centre, [side; 2], shape.radius)));
    (0..2).all(|axis| to[axis] >= low[axis] && from[axis] < beyond[axis])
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
    /// Whether single beams count: those that graze a thing mark little of it, and clear marks on its hidden side. This
    /// matters little near the laser, where beams are dense.
    pub by_beams: bool,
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
        let centre = self.rounded(self.to_costmap(true_centre));
        let is_still = is_near && old_bits != 0 && distance(centre, old_centre) <= self.stillness;
        let seen = if is_near {
            self.seen(&shape, parts, true_centre, if is_still { old_bits } else { 0 })
        } else {
            0
        };
        let (centre, bits) = if seen != 0 && !is_still {
            (centre, seen)
        } else {
            let centre = if seen == 0 { old_centre } else { centre };
            let is_safe = is_still && !self.by_beams && self.is_in_marking_range(&shape, centre);
            let cleared = if is_safe { 0 } else { self.cleared(&shape, parts, centre, old_bits & !seen) };
            (centre, old_bits & !cleared | seen)
        };
        match bits & !self.lost(&shape, parts, centre, bits) {
            0 => [0.0; 3],
            bits => [centre[0], centre[1], bits as f64],
        }
    }

    fn to_costmap(&self, point: Point) -> Point {
        if self.robot == self.scene.pose { point } else { self.robot.outward(self.scene.pose.inward(point)) }
    }

    fn rounded(&self, point: Point) -> Point {
        if self.rounding > 0.0 { point.map(|x| (x / self.rounding).round() * self.rounding) } else { point }
    }

    fn marking_range(&self) -> Range<f64> {
        self.settings.obstacle_min_range..self.settings.obstacle_max_range.min(self.scene.laser.range)
    }

    fn is_in_marking_range(&self, shape: &Shape, centre: Point) -> bool {
        let range = distance(centre, self.robot.origin);
        [(range - shape.radius).max(0.0), range + shape.radius]
            .iter()
            .all(|range| self.marking_range().contains(range))
    }

    /// The parts of a rim around its true centre that the scan marks. Those among `marked` count even behind a wall,
    /// since they stay marked either way.
    fn seen(&self, shape: &Shape, parts: Parts, centre: Point, marked: u64) -> u64 {
        /// A long part counts as seen if one of its points at this spacing is.
        const SPACING: f64 = 0.25;
        let (scene, marking) = (self.scene, self.marking_range());
        let offset = minus(centre, scene.pose.origin);
        if norm(offset) - shape.radius > marking.end
            || !may_overlap(self.lattice, self.window, self.to_costmap(centre), shape)
        {
            return 0;
        }
        let (mut seen, mut has_clear_view) = (0, None);
        parts.for_each_point(shape, u64::MAX, SPACING, |bit, point| {
            let sight = plus(offset, point);
            if shape.faces_away(point, sight) {
                return;
            }
            let range = norm(sight);
            let (ahead, just_short) = (along([0.0; 2], sight, 1.0 / range), range - 1e-4);
            if marking.contains(&range)
                && scene.faces(ahead)
                && scene.thing_range(ahead) >= just_short
                && !(self.by_beams
                    && shape.is_grazed(point, ahead)
                    && !self.is_hit(sight, ahead, parts.length))
                && (marked & bit != 0
                    || *has_clear_view.get_or_insert_with(|| scene.has_clear_view(centre, shape.radius))
                    || scene.wall_range(ahead, range) >= just_short)
            {
                seen |= bit;
            }
        });
        seen
    }

    /// Whether a beam ends on a rim that it grazes, on the part of this length around the point at `sight` from
    /// the laser. One hit marks the whole part, so a hit on its nearest quarter is left to the part before.
    fn is_hit(&self, sight: Point, ahead: Point, length: f64) -> bool {
        let (scene, middle) = (self.scene, along(sight, ahead, length / 4.0));
        scene.laser.beams_beside(scene.pose.inward(plus(scene.pose.origin, sight))).any(|beam| {
            let beam = rotate(beam, scene.pose.ahead);
            distance(along([0.0; 2], beam, scene.thing_range(beam)), middle) <= length / 2.0
        })
    }

    /// Those of the parts `bits` that the scan clears. Far from the laser a beam can miss a cell, and one cell that is
    /// left keeps its part marked.
    fn cleared(&self, shape: &Shape, parts: Parts, centre: Point, bits: u64) -> u64 {
        if distance(centre, self.robot.origin) - shape.radius > self.settings.raytrace_max_range {
            return 0;
        }
        let mut left = 0;
        parts.for_each_point(shape, bits, POINT_SPACING * self.lattice.resolution, |bit, point| {
            if left & bit == 0 && !self.clears(centre, point) {
                left |= bit;
            }
        });
        bits & !left
    }

    /// Whether a beam passes through the cell of a point of a rim, or ends by that point without marking it.
    fn clears(&self, centre: Point, point: Point) -> bool {
        let (scene, resolution) = (self.scene, self.lattice.resolution);
        let cell = self.robot.inward(self.lattice.centre(rim_cell(self.lattice, centre, point)));
        let (to_cell, point) = (norm(cell), self.robot.inward(plus(centre, point)));
        to_cell <= self.settings.raytrace_max_range.min(scene.laser.range)
            && [cell, point].into_iter().flat_map(|target| scene.laser.beams_beside(target)).any(|beam| {
                let (true_ahead, ahead) = (rotate(beam, scene.pose.ahead), rotate(beam, self.robot.ahead));
                let range = scene.thing_range(true_ahead);
                // A line of cells has one cell in each column, or else in each row.
                let half_width = resolution / 2.0 * ahead[0].abs().max(ahead[1].abs());
                let reaches = if (range - dot(beam, point)).abs() <= resolution {
                    let is_beside = cross(beam, point).abs().min(cross(beam, cell).abs()) <= half_width;
                    is_beside && !self.marking_range().contains(&range)
                } else {
                    range >= to_cell && cross(beam, cell).abs() <= half_width
                };
                reaches && scene.wall_range(true_ahead, to_cell) >= to_cell - resolution
            })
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
        parts.for_each_point(shape, bits, POINT_SPACING * lattice.resolution, |bit, point| {
            let cell = rim_cell(lattice, centre, point);
            inside |= if is_within(self.window, cell) { bit } else { 0 };
            if may_be_covered && self.footprint.covers(lattice, &self.robot, cell) {
                covered |= bit;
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
