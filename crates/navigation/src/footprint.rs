//! The robot's outline, as a costmap sees it.

use std::f64::consts::TAU;

use crate::Point;
use crate::geometry::{Frame, direction, distance_to_sides, dot, norm, polygon_contains};
use crate::grid::{Cell, Lattice};
use crate::settings::check_range;

pub(crate) struct Footprint {
    /// The padded outline, in the robot's frame.
    pub corners: Vec<Point>,
    /// The least distance from the robot's centre to the outline.
    pub inscribed: f64,
    /// The greatest distance from the robot's centre to the outline.
    pub circumscribed: f64,
    /// Whether it was given as a radius.
    pub is_round: bool,
}

impl Footprint {
    /// Nav2 turns a radius into a regular polygon of this many corners.
    const ROUND_CORNERS: u32 = 16;

    pub fn new(prefix: &str, radius: f64, polygon: &[Point], padding: f64) -> Result<Self, String> {
        check_range(prefix, &[("robot_radius", radius), ("footprint_padding", padding)], 0.0, 100.0)?;
        if matches!(polygon.len(), 1 | 2) || !polygon.iter().all(|&corner| norm(corner) <= 100.0) {
            return Err(format!(
                "`{prefix}_footprint` needs three or more corners within 100 m of the robot, or none"
            ));
        }
        let is_round = polygon.is_empty();
        let round = |i| direction(f64::from(i) * TAU / f64::from(Self::ROUND_CORNERS)).map(|x| x * radius);
        let mut corners =
            if is_round { (0..Self::ROUND_CORNERS).map(round).collect() } else { polygon.to_vec() };
        for x in corners.iter_mut().flatten().filter(|x| **x != 0.0) {
            *x += padding.copysign(*x);
        }
        let inscribed = distance_to_sides([0.0; 2], &corners);
        let circumscribed = corners.iter().map(|&corner| norm(corner)).fold(0.0, f64::max);
        Ok(Self { corners, inscribed, circumscribed, is_round })
    }

    /// Calls `visit` with each cell of the outline at a pose, until that returns true. Returns whether it did.
    pub fn any_outline_cell(
        &self,
        lattice: &Lattice,
        pose: &Frame,
        mut visit: impl FnMut(Cell) -> bool,
    ) -> bool {
        let cell = |corner: &Point| lattice.cell(pose.outward(*corner));
        let first = cell(&self.corners[0]);
        let mut from = first;
        for to in self.corners[1..].iter().map(cell).chain([first]) {
            if any_line_cell(from, to, &mut visit) {
                return true;
            }
            from = to;
        }
        false
    }

    /// Whether a cell lies on or within the outline at a pose. These are the cells that a costmap clears.
    pub fn covers(&self, lattice: &Lattice, pose: &Frame, cell: Cell) -> bool {
        let centre = pose.inward(lattice.centre(cell));
        dot(centre, centre) <= (self.circumscribed + 1.5 * lattice.resolution).powi(2)
            && (polygon_contains(&self.corners, centre)
                || self.any_outline_cell(lattice, pose, |on| on == cell))
    }
}

/// Bresenham's line, without its last cell unless that is the only one.
#[inline(always)]
fn any_line_cell(from: Cell, to: Cell, visit: &mut impl FnMut(Cell) -> bool) -> bool {
    // Far from the origin, rounding can tear the corners of an outline apart.
    const LONGEST: i32 = 1 << 18;
    let (dx, dy) = (to[0] - from[0], to[1] - from[1]);
    let (long, short) = (dx.abs().max(dy.abs()).min(LONGEST), dx.abs().min(dy.abs()).min(LONGEST));
    let diagonal = [dx.signum(), dy.signum()];
    let straight = if dx.abs() >= dy.abs() { [diagonal[0], 0] } else { [0, diagonal[1]] };
    let (mut cell, mut error) = (from, long / 2);
    for _ in 0..long.max(1) {
        if visit(cell) {
            return true;
        }
        error += short;
        let (step, carried) = if error >= long { (diagonal, long) } else { (straight, 0) };
        (cell, error) = ([cell[0] + step[0], cell[1] + step[1]], error - carried);
    }
    false
}
