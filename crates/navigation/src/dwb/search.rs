//! The search for the velocity with the least score, by branch and bound.
//!
//! No critic's score is negative, so a sum of some of them bounds the total from below. The cheap ones come first.

use smallvec::SmallVec;

use super::oscillation::Bans;
use super::rollout::{EPSILON, Ramp, Rollout, Turn, samples};
use super::{Dwb, ObstacleCritic, Phase};
use crate::controller::View;
use crate::geometry::{Frame, along, distance, dot, minus, norm, position, rotate, wrap};
use crate::grid::Cell;
use crate::inflation::{INSCRIBED, LETHAL};
use crate::local::LocalCostmap;
use crate::memo::CellMemo;
use crate::{Point, Velocity};

/// The most poses of one rollout that are checked against the costmap.
const MOST_POSES: u32 = 400;

pub(super) struct Search<'a> {
    dwb: &'a Dwb,
    view: &'a View<'a>,
    phase: Phase,
    bans: &'a Bans,
    /// The weights of one cell of distance for `GoalAlign`, `PathAlign`, `PathDist` and `GoalDist`.
    weights: [f64; 4],
    path: PathCells,
    /// The cells that `GoalDist` and `GoalAlign` measure to.
    goal: Cell,
    goal_ahead: Cell,
    /// How far the robot's centre can move before it may meet an obstacle's inscribed zone, or the costmap's edge.
    free_travel: f64,
    costs: CellMemo<u8>,
    path_distances: CellMemo<u32>,
}

impl<'a> Search<'a> {
    pub fn new(dwb: &'a Dwb, view: &'a View<'a>, phase: Phase, bans: &'a Bans) -> Self {
        let costmap = view.costmap;
        let to_goal = position(view.goal);
        let is_nose_at_goal = norm(to_goal) <= dwb.path_align.forward_point_distance.abs();
        let path_align = if is_nose_at_goal { 0.0 } else { dwb.path_align.scale };
        let scales = [dwb.goal_align.scale, path_align, dwb.path_dist_scale, dwb.goal_dist_scale];
        let path = PathCells::new(costmap, view.path);

        // `GoalAlign` moves the path's last pose towards the goal, and takes what of that lies within the costmap.
        let last = view.path[view.path.len() - 1];
        let ahead = along(last, to_goal, dwb.goal_align.forward_point_distance / norm(to_goal).max(1e-9));
        let mut goal_ahead = path.last;
        if path.is_whole {
            let before = view.path[view.path.len().saturating_sub(2)];
            let cells = points_up_to(before, ahead, costmap.resolution()).map(|point| costmap.cell(point));
            goal_ahead =
                cells.take_while(|&cell| costmap.contains(cell)).last().unwrap_or(costmap.cell(before));
        }
        let footprint = costmap.footprint();
        Self {
            dwb,
            view,
            phase,
            bans,
            weights: scales.map(|scale| scale * costmap.resolution() / 2.0),
            goal: path.last,
            goal_ahead,
            path,
            free_travel: costmap.free_travel([0.0; 2]) + footprint.circumscribed - footprint.inscribed,
            costs: CellMemo::new(),
            path_distances: CellMemo::new(),
        }
    }

    /// The legal velocity with the least score. Of several with the same score, DWB takes the least.
    pub fn best(mut self) -> Option<Velocity> {
        let (dwb, view) = (self.dwb, self.view);
        let share = dwb.speed_share(view.speed_limit);
        let [ahead, sideways, turn_rates] = [0, 1, 2].map(|axis| {
            let mut samples = samples(dwb, axis, view.velocity[axis], share, view.period);
            samples.retain(|velocity| !self.bans.forbids(axis, *velocity));
            samples
        });
        let top_speed = norm(position(dwb.max_velocity)) * share;
        let turns: SmallVec<[(Turn, f64); 64]> = (turn_rates.iter())
            .map(|&rate| Turn::new(dwb, view.velocity[2], rate, top_speed))
            .map(|turn| (turn, self.turn_score(&turn)))
            .collect();

        let mut best = (f64::INFINITY, None);
        // The fastest come first, because they usually win, and so rule out most of the others.
        for (&x, &y) in ahead.iter().rev().flat_map(|x| sideways.iter().rev().map(move |y| (x, y))) {
            let Some(speed_score) = self.speed_score([x, y], share) else { continue };
            let ramps =
                [(0, x), (1, y)].map(|(axis, target)| Ramp::new(dwb, axis, view.velocity[axis], target));
            let is_slow = x * x + y * y + EPSILON < dwb.min_speed_xy.max(0.0).powi(2);
            let is_sliding = y != 0.0 || view.velocity[1] != 0.0;
            for (turn, turn_score) in turns.iter().rev() {
                let rate = turn.ramp.target;
                if (is_slow && rate.abs() + EPSILON < dwb.min_speed_theta) || [x, y, rate] == [0.0; 3] {
                    continue;
                }
                let mut origin = turn.displacement(ramps[0], dwb.sim_time);
                if is_sliding {
                    origin =
                        along(origin, rotate(turn.displacement(ramps[1], dwb.sim_time), [0.0, 1.0]), 1.0);
                }
                let score = speed_score + turn_score + dwb.prefer_forward.score(x, rate);
                let end = Frame { origin, ahead: turn.ahead };
                if let Some(score) = self.total([x, y, rate], &end, score, best.0) {
                    best = (score, Some([x, y, rate]));
                }
            }
        }
        best.1
    }

    /// The part of the score that depends only on the speeds, if they are allowed.
    fn speed_score(&self, speeds: Point, share: f64) -> Option<f64> {
        let (dwb, squared) = (self.dwb, dot(speeds, speeds));
        if dwb.max_speed_xy >= 0.0 && squared > (dwb.max_speed_xy * share).powi(2) + EPSILON {
            return None;
        }
        let current = position(self.view.velocity);
        match self.phase {
            Phase::Travelling => Some(0.0),
            Phase::Slowing => (squared < dot(current, current))
                .then_some(dwb.rotate_to_goal.scale * dwb.rotate_to_goal.slowing_factor * squared),
            Phase::Turning => (squared == 0.0).then_some(0.0),
        }
    }

    /// The part of the score that depends only on the turn rate.
    fn turn_score(&self, turn: &Turn) -> f64 {
        let (dwb, critic) = (self.dwb, &self.dwb.rotate_to_goal);
        let twirling = dwb.twirling_scale * turn.ramp.target.abs();
        if self.phase == Phase::Travelling {
            return twirling;
        }
        let time =
            if critic.lookahead_time < 0.0 { dwb.sim_time } else { critic.lookahead_time.min(dwb.sim_time) };
        twirling + critic.scale * wrap(self.view.goal[2] - turn.ramp.covered(time)).abs()
    }

    /// Adds the remaining critics to `score`. Returns nothing if the rollout is illegal or scores more than `bound`.
    #[inline(always)]
    fn total(&mut self, velocity: Velocity, end: &Frame, mut score: f64, bound: f64) -> Option<f64> {
        let (dwb, costmap) = (self.dwb, self.view.costmap);
        // Equal scores must compare as equal, in whatever order their terms were added.
        let bound = bound + 1e-9;
        let [goal_align, path_align, path_dist, goal_dist] = self.weights;
        let nose_at = |distance| costmap.cell(along(end.origin, end.ahead, distance));
        let (centre, goal_nose) = (costmap.cell(end.origin), nose_at(dwb.goal_align.forward_point_distance));
        score +=
            goal_dist * manhattan(centre, self.goal) + goal_align * manhattan(goal_nose, self.goal_ahead);
        if score > bound || !costmap.contains(centre) || (goal_align > 0.0 && !costmap.contains(goal_nose)) {
            return None;
        }
        score += path_dist * self.path_distance(centre);
        if path_align > 0.0 && score <= bound {
            let nose = nose_at(dwb.path_align.forward_point_distance);
            score += path_align * costmap.contains(nose).then(|| self.path_distance(nose))?;
        }
        if score <= bound && dwb.base_obstacle.scale > 0.0 && !dwb.base_obstacle.sum_scores {
            score += dwb.base_obstacle.scale * f64::from(self.centre_cost(centre)?);
        }
        if score <= bound && dwb.obstacle_footprint.scale > 0.0 && !dwb.obstacle_footprint.sum_scores {
            score += dwb.obstacle_footprint.scale * f64::from(self.outline_cost(end)?);
        }
        if score <= bound {
            score += self.sweep(&Rollout::new(dwb, self.view.velocity, velocity))?;
        }
        (score <= bound).then_some(score)
    }

    /// Checks every pose of a rollout, and returns the scores of the critics that add up costs along it.
    fn sweep(&mut self, rollout: &Rollout) -> Option<f64> {
        let (dwb, costmap) = (self.dwb, self.view.costmap);
        // DWB's poses can lie far closer together than the cells, so some are left out.
        let count = |length: f64| {
            ((2.0 * length / costmap.resolution()) as u32).clamp(1, rollout.steps.min(MOST_POSES))
        };
        let poses = |count| [Frame::IDENTITY].into_iter().chain(rollout.poses(count));
        // DWB's rollout has its first pose, one for each step, and the last one again.
        let summed = |critic: &ObstacleCritic, sum: u32, count: u32| {
            let mean = f64::from(sum) / f64::from(count + 1);
            if critic.sum_scores { critic.scale * mean * (f64::from(rollout.steps) + 2.0) } else { 0.0 }
        };
        let mut score = 0.0;
        let (centre, outline) = (&dwb.base_obstacle, &dwb.obstacle_footprint);
        if centre.scale > 0.0 && (centre.sum_scores || rollout.length >= self.free_travel) {
            let count = count(rollout.length);
            let costs = poses(count).map(|pose| self.centre_cost(costmap.cell(pose.origin)).map(u32::from));
            score += summed(centre, costs.sum::<Option<u32>>()?, count);
        }
        if outline.scale > 0.0 {
            let count = count((rollout.length + rollout.angle * costmap.footprint().circumscribed) / 2.0);
            let cost = |pose: Frame| match outline.sum_scores {
                true => self.outline_cost(&pose).map(u32::from),
                false => (!costmap.collides(&pose)).then_some(0),
            };
            score += summed(outline, poses(count).map(cost).sum::<Option<u32>>()?, count);
        }
        Some(score)
    }

    #[inline(always)]
    fn cost(&mut self, cell: Cell) -> u8 {
        let costmap = self.view.costmap;
        self.costs.get(cell, |cell| if costmap.contains(cell) { costmap.cell_cost(cell) } else { LETHAL })
    }

    /// The cost of a cell, if the robot's centre may be in it.
    #[inline(always)]
    fn centre_cost(&mut self, cell: Cell) -> Option<u8> {
        Some(self.cost(cell)).filter(|&cost| cost < INSCRIBED)
    }

    /// The greatest cost under the outline at a pose, unless that is a collision.
    fn outline_cost(&mut self, pose: &Frame) -> Option<u8> {
        let (costmap, mut greatest) = (self.view.costmap, 0);
        costmap.footprint().any_outline_cell(costmap.lattice(), &costmap.truth.compose(pose), |cell| {
            greatest = greatest.max(self.cost(cell));
            false
        });
        // A lethal cell under the robot may have been cleared, which only `collides` knows.
        (greatest < LETHAL || !costmap.collides(pose)).then_some(greatest)
    }

    #[inline(always)]
    fn path_distance(&mut self, cell: Cell) -> f64 {
        self.path_distances.get(cell, |cell| self.path.distance(cell)).into()
    }
}

#[inline(always)]
fn manhattan(a: Cell, b: Cell) -> f64 {
    f64::from(a[0].abs_diff(b[0]) + a[1].abs_diff(b[1]))
}

/// The point `to`, after the points with which DWB fills a gap of five cells or more before it.
#[inline(always)]
fn points_up_to(from: Point, to: Point, resolution: f64) -> impl Iterator<Item = Point> {
    let steps = ((distance(from, to) / resolution - 3.0) as u32).clamp(1, MOST_POSES);
    (1..steps).map(move |i| along(from, minus(to, from), f64::from(i) / f64::from(steps))).chain([to])
}

/// The cells of the path, up to where it leaves the costmap.
struct PathCells {
    /// The coordinates of the cells, counted from `origin`. The last is repeated to fill a whole number of lanes.
    coordinates: [SmallVec<[f32; 96]>; 2],
    origin: Cell,
    last: Cell,
    /// Whether the path ends within the costmap.
    is_whole: bool,
}

impl PathCells {
    const LANES: usize = 8;

    fn new(costmap: &LocalCostmap, path: &[Point]) -> Self {
        let origin = costmap.cell(path[0]);
        let mut cells = Self { coordinates: Default::default(), origin, last: origin, is_whole: true };
        cells.push(origin);
        let mut has_entered = false;
        'path: for pair in path.windows(2) {
            for point in points_up_to(pair[0], pair[1], costmap.resolution()) {
                let cell = costmap.cell(point);
                if has_entered && !costmap.contains(cell) {
                    cells.is_whole = false;
                    break 'path;
                }
                has_entered = costmap.contains(cell);
                if cell != cells.last {
                    cells.push(cell);
                }
            }
        }
        while !cells.coordinates[0].len().is_multiple_of(Self::LANES) {
            cells.push(cells.last);
        }
        cells
    }

    fn push(&mut self, cell: Cell) {
        self.last = cell;
        for axis in [0, 1] {
            self.coordinates[axis].push((cell[axis] - self.origin[axis]) as f32);
        }
    }

    /// DWB's distance from a cell to the path: the Manhattan distance to the cell that is nearest in a straight line.
    fn distance(&self, cell: Cell) -> u32 {
        // One number holds both distances, so that finding the least is a single vector instruction.
        const RADIX: f32 = 256.0;
        let [x, y] = [0, 1].map(|axis| (cell[axis] - self.origin[axis]) as f32);
        let [xs, ys] = self.coordinates.each_ref().map(|axis| axis.as_chunks::<{ Self::LANES }>().0);
        let mut least = [f32::INFINITY; Self::LANES];
        for (xs, ys) in xs.iter().zip(ys) {
            for lane in 0..Self::LANES {
                let (dx, dy) = ((xs[lane] - x).abs(), (ys[lane] - y).abs());
                let both = (dx * dx + dy * dy) * RADIX + dx + dy;
                least[lane] = if both < least[lane] { both } else { least[lane] };
            }
        }
        let least = least.into_iter().fold(f32::INFINITY, |a, b| if a < b { a } else { b });
        // Far from the path the two no longer fit into one number, and the straight distance has to do.
        if least < RADIX * RADIX * RADIX / 2.0 {
            least as u32 % RADIX as u32
        } else {
            (least / RADIX).sqrt() as u32
        }
    }
}
