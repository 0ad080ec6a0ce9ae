//! Grids of square cells: a ROS map, and the distance from each cell to the nearest obstacle.

use crate::Point;
use crate::geometry::{along, floor, minus};

/// A column and a row.
pub(crate) type Cell = [i32; 2];

/// A map as `map_server` publishes it. The first row is the lowest. Nav2 ignores the yaw of a map's origin.
#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    pub width: usize,
    pub height: usize,
    pub resolution: f64,
    pub origin: Point,
    /// From 0 for free to [`Self::OCCUPIED`], or else [`Self::UNKNOWN`].
    pub cells: Vec<u8>,
}

impl Occupancy {
    pub const OCCUPIED: u8 = 100;
    pub const UNKNOWN: u8 = 255;

    pub(crate) fn check(&self, name: &str) -> Result<(), String> {
        let size = self.width.checked_mul(self.height);
        if size != Some(self.cells.len()) || self.cells.is_empty() {
            return Err(format!(
                "the {name} has {} cells for a size of {} by {}",
                self.cells.len(),
                self.width,
                self.height
            ));
        }
        if self.width.max(self.height) > 1 << 16 || self.cells.len() > 1 << 30 {
            return Err(format!(
                "the {name} is too large to plan on: it has {} by {} cells",
                self.width, self.height
            ));
        }
        if !((1e-4..=1e3).contains(&self.resolution) && self.origin.iter().all(|x| x.is_finite())) {
            return Err(format!(
                "the {name} needs a finite origin, and a resolution between 0.1 mm and 1 km"
            ));
        }
        Ok(())
    }

    pub(crate) fn lattice(&self) -> Lattice {
        Lattice::new(self.origin, self.resolution, [self.width as i32, self.height as i32])
    }

    /// The occupancy at a point, which is unknown off the map.
    pub(crate) fn at(&self, point: Point) -> u8 {
        let lattice = self.lattice();
        lattice.index(lattice.cell(point)).map_or(Self::UNKNOWN, |index| self.cells[index])
    }
}

/// Where the cells of a grid lie in the plane.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lattice {
    pub origin: Point,
    pub resolution: f64,
    pub cells_per_metre: f64,
    pub size: [i32; 2],
}

impl Lattice {
    pub fn new(origin: Point, resolution: f64, size: [i32; 2]) -> Self {
        Self { origin, resolution, cells_per_metre: 1.0 / resolution, size }
    }

    pub fn cell_count(&self) -> usize {
        self.size[0] as usize * self.size[1] as usize
    }

    /// A point in units of cells, counted from the origin.
    #[inline(always)]
    pub fn to_cells(self, point: Point) -> Point {
        along([0.0; 2], minus(point, self.origin), self.cells_per_metre)
    }

    #[inline(always)]
    pub fn to_metres(self, cells: Point) -> Point {
        along(self.origin, cells, self.resolution)
    }

    /// The cell that holds a point. It may lie off the grid.
    #[inline(always)]
    pub fn cell(&self, point: Point) -> Cell {
        let [x, y] = self.to_cells(point);
        [floor(x), floor(y)]
    }

    #[inline(always)]
    pub fn centre(&self, cell: Cell) -> Point {
        self.to_metres(cell.map(|i| f64::from(i) + 0.5))
    }

    /// Where a cell stands in an array of rows, if it is on the grid.
    #[inline(always)]
    pub fn index(&self, [x, y]: Cell) -> Option<usize> {
        let [width, height] = self.size;
        ((x as u32) < width as u32 && (y as u32) < height as u32)
            .then(|| y as usize * width as usize + x as usize)
    }

    #[inline(always)]
    pub fn cell_at(&self, index: usize) -> Cell {
        let width = self.size[0] as u32;
        [(index as u32 % width) as i32, (index as u32 / width) as i32]
    }
}

/// The squared distance from each cell to the nearest obstacle cell, between their centres and in cells.
pub(crate) struct DistanceGrid {
    pub lattice: Lattice,
    squared: Vec<u16>,
}

impl DistanceGrid {
    /// Greater distances, in cells, are stored as this one.
    pub const REACH: u32 = 255;

    /// The exact transform of Meijster, Roerdink and Hesselink (2000): first along columns, then along rows.
    pub fn new(lattice: Lattice, is_obstacle: impl Fn(usize) -> bool) -> Self {
        let width = lattice.size[0] as usize;
        let far = Self::REACH as u16;
        let mut squared: Vec<u16> =
            (0..lattice.cell_count()).map(|i| if is_obstacle(i) { 0 } else { far }).collect();
        for i in width..squared.len() {
            squared[i] = squared[i].min(squared[i - width] + 1);
        }
        for i in (0..squared.len() - width).rev() {
            squared[i] = squared[i].min(squared[i + width] + 1);
        }
        // Each entry is a parabola of the lower envelope: its column, its height, and the first column where it is lowest.
        let mut envelope: Vec<(i64, i64, i64)> = Vec::new();
        for row in squared.chunks_mut(width) {
            envelope.clear();
            for (x, &vertical) in (0i64..).zip(row.iter()).filter(|(_, vertical)| **vertical < far) {
                let height = i64::from(vertical).pow(2);
                while envelope
                    .last()
                    .is_some_and(|&(at, h, from)| (from - at).pow(2) + h > (from - x).pow(2) + height)
                {
                    envelope.pop();
                }
                let crossing =
                    |&(at, h, _): &(i64, i64, i64)| 1 + (x * x - at * at + height - h) / (2 * (x - at));
                envelope.push((x, height, envelope.last().map_or(0, crossing)));
            }
            let mut lowest = 0;
            for (x, value) in (0i64..).zip(row) {
                while envelope.get(lowest + 1).is_some_and(|next| next.2 <= x) {
                    lowest += 1;
                }
                let exact =
                    envelope.get(lowest).map_or(i64::MAX, |&(at, height, _)| (x - at).pow(2) + height);
                *value = exact.min(i64::from(far).pow(2)) as u16;
            }
        }
        Self { lattice, squared }
    }

    #[inline(always)]
    pub fn squared_at(&self, index: usize) -> u32 {
        self.squared[index].into()
    }

    /// The squared distance of any cell. Off the grid it is a lower bound.
    #[inline(always)]
    pub fn squared(&self, cell: Cell) -> u32 {
        self.lattice.index(cell).map_or_else(|| self.squared_outside(cell), |index| self.squared_at(index))
    }

    #[cold]
    fn squared_outside(&self, cell: Cell) -> u32 {
        let edge = [0, 1].map(|axis| cell[axis].clamp(0, self.lattice.size[axis] - 1));
        let beyond = [0, 1].map(|axis| cell[axis].abs_diff(edge[axis]).min(Self::REACH).pow(2));
        (self.squared(edge) + beyond[0] + beyond[1]).min(Self::REACH.pow(2))
    }
}
