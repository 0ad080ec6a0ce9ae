//! The path as DWB's critics see it: as cells of the local costmap, counted from the robot's.

use smallvec::SmallVec;

use super::ends::{LANES, Lanes, lanes};
use crate::Point;
use crate::geometry::{along, dot, minus};
use crate::grid::Cell;
use crate::local::LocalCostmap;
use crate::marks::lesser;

/// The cells of the path, up to where it leaves the costmap.
pub(super) struct PathCells {
    /// The columns and the rows of several cells at a time. The last block repeats a cell to fill up.
    blocks: SmallVec<[[Lanes; 2]; 32]>,
    count: usize,
    /// The robot's cell.
    origin: Cell,
    /// The cell that `GoalDist` measures to.
    pub goal: [f32; 2],
    /// The cell that `GoalAlign` measures to.
    pub shifted_goal: [f32; 2],
}

impl PathCells {
    /// `GoalAlign` moves the last pose of the path by `shift`.
    pub fn new(costmap: &LocalCostmap, origin: Cell, path: &[Point], shift: Point) -> Self {
        let mut cells =
            Self { blocks: SmallVec::new(), count: 0, origin, goal: [0.0; 2], shifted_goal: [0.0; 2] };
        let (mut last, mut before) = (costmap.cell(path[0]), path[0]);
        cells.push(last);
        let (mut has_entered, mut has_left) = (false, false);
        for &point in &path[1..] {
            for_points_up_to(before, point, costmap.resolution(), |point| {
                let cell = costmap.cell(point);
                if cell != last && !has_left {
                    has_left = has_entered && !costmap.contains(cell);
                    if !has_left {
                        has_entered = costmap.contains(cell);
                        last = cell;
                        cells.push(cell);
                    }
                }
            });
            before = point;
        }
        cells.goal = cells.relative(last);
        if !has_left {
            let before = path[path.len().saturating_sub(2)];
            last = costmap.cell(before);
            for_points_up_to(
                before,
                along(path[path.len() - 1], shift, 1.0),
                costmap.resolution(),
                |point| {
                    last = Some(costmap.cell(point)).filter(|&cell| costmap.contains(cell)).unwrap_or(last);
                },
            );
        }
        cells.shifted_goal = cells.relative(last);
        cells
    }

    #[inline(always)]
    fn relative(&self, cell: Cell) -> [f32; 2] {
        [(cell[0] - self.origin[0]) as f32, (cell[1] - self.origin[1]) as f32]
    }

    #[inline(always)]
    fn push(&mut self, cell: Cell) {
        let ([x, y], lane) = (self.relative(cell), self.count % LANES);
        if lane == 0 {
            self.blocks.push([[x; LANES], [y; LANES]]);
        }
        let block = &mut self.blocks[self.count / LANES];
        (block[0][lane], block[1][lane]) = (x, y);
        self.count += 1;
    }

    /// DWB's distance from a cell to the path: the Manhattan distance to the cell that is nearest in a straight line.
    pub fn distance(&self, cell: Cell) -> f32 {
        // One number holds both distances, so that finding the least is a single vector instruction.
        const RADIX: f32 = 256.0;
        let [x, y] = self.relative(cell);
        let mut least = [f32::INFINITY; LANES];
        for [columns, rows] in &self.blocks {
            let (dx, dy) = (lanes(|i| (columns[i] - x).abs()), lanes(|i| (rows[i] - y).abs()));
            least = lanes(|i| lesser(least[i], (dx[i] * dx[i] + dy[i] * dy[i]) * RADIX + dx[i] + dy[i]));
        }
        let least = lesser(lesser(least[0], least[2]), lesser(least[1], least[3]));
        // Far from the path the two no longer fit into one number, and the straight distance has to do.
        if least < RADIX * RADIX * RADIX / 2.0 {
            (least as u32 % RADIX as u32) as f32
        } else {
            (least / RADIX).sqrt()
        }
    }
}

/// Visits `to`, after the points with which DWB fills a gap of five cells or more before it.
#[inline(always)]
fn for_points_up_to(from: Point, to: Point, resolution: f64, mut visit: impl FnMut(Point)) {
    const MOST_POINTS: u32 = 1000;
    let gap = minus(to, from);
    if dot(gap, gap) >= 25.0 * resolution * resolution {
        let steps = ((dot(gap, gap).sqrt() / resolution - 3.0) as u32).min(MOST_POINTS);
        (1..steps).for_each(|i| visit(along(from, gap, f64::from(i) / f64::from(steps))));
    }
    visit(to);
}
