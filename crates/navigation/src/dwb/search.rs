//! The search for the velocity with the least score, by branch and bound.
//!
//! No critic's score is negative, so a sum of some of them bounds the total from below. The cheap ones come first.

use smallvec::SmallVec;

use super::ends::{LANES, Lanes, Turns, Vectors, lanes};
use super::oscillation::Bans;
use super::path::PathCells;
use super::rollout::{EPSILON, Ramp, Rollout, samples};
use super::{Dwb, ObstacleCritic, Phase};
use crate::controller::View;
use crate::geometry::{Frame, dot, norm, position, rotate, rough_direction, unit_or, wrap};
use crate::grid::Cell;
use crate::inflation::{INSCRIBED, LETHAL};
use crate::memo::CellMemo;
use crate::{Point, Velocity};

/// The most poses of one rollout that are checked against the costmap.
const MOST_POSES: u32 = 400;

pub(super) struct Search<'a> {
    dwb: &'a Dwb,
    view: &'a View<'a>,
    phase: Phase,
    /// The robot's cell, and its place within that.
    origin: Cell,
    start: Vectors,
    /// The weights of one cell of distance for `PathAlign` and `PathDist`.
    path_weights: [f32; 2],
    path: PathCells,
    costs: CellMemo<u8>,
    path_distances: CellMemo<f32>,
}

/// The velocities to try. Each block of turn rates comes with the part of the score that depends only on them.
struct Candidates<'a> {
    ahead: &'a [f64],
    sideways: &'a [f64],
    turns: &'a [(Turns, Lanes)],
    /// The share of its top speeds that DWB may use.
    share: f64,
}

/// The ends of one block of rollouts.
struct Ends<'a> {
    places: Vectors,
    turns: &'a Turns,
    centres: Vectors,
    /// The cells of the points ahead that `GoalAlign` and `PathAlign` look at.
    noses: [Vectors; 2],
}

impl<'a> Search<'a> {
    #[inline(always)]
    pub fn new(dwb: &'a Dwb, view: &'a View<'a>, phase: Phase) -> Self {
        let (costmap, to_goal) = (view.costmap, position(view.goal));
        let is_nose_at_goal = norm(to_goal) <= dwb.path_align.forward_point_distance.abs();
        let scales = [if is_nose_at_goal { 0.0 } else { dwb.path_align.scale }, dwb.path_dist_scale];
        let (origin, place) = (costmap.cell([0.0; 2]), costmap.lattice().to_cells(costmap.truth.origin));
        let shift = unit_or(to_goal, [0.0; 2]).map(|x| x * dwb.goal_align.forward_point_distance);
        Self {
            dwb,
            view,
            phase,
            origin,
            start: Vectors::all(
                [0, 1].map(|axis| ((place[axis] - f64::from(origin[axis])) as f32).clamp(1e-5, 0.99999)),
            ),
            path_weights: scales.map(|scale| (scale * costmap.resolution() / 2.0) as f32),
            path: PathCells::new(costmap, origin, view.path, shift),
            costs: CellMemo::new(),
            path_distances: CellMemo::new(),
        }
    }

    /// The legal velocity with the least score. Of several with the same score, DWB takes the least.
    pub fn best(&mut self, bans: &Bans) -> Option<Velocity> {
        let (dwb, view) = (self.dwb, self.view);
        let share = dwb.speed_share(view.speed_limit);
        let allowed = |axis: usize| {
            let mut samples = samples(dwb, axis, view.velocity[axis], share, view.period);
            samples.retain(|velocity| !bans.forbids(axis, *velocity));
            samples
        };
        let top_speed = norm(position(dwb.max_velocity)) * share;
        let heading = view.costmap.truth.ahead.map(|x| (x * view.costmap.lattice().cells_per_metre) as f32);
        let mut turns = SmallVec::<[_; 8]>::new();
        for rates in allowed(2).chunks(LANES) {
            let block = Turns::new(dwb, view.velocity[2], rates, top_speed, heading);
            let scores =
                lanes(
                    |i| if i < rates.len() { self.turn_score(block.ramps[i]) as f32 } else { f32::INFINITY },
                );
            turns.push((block, scores));
        }
        let candidates = Candidates { ahead: &allowed(0), sideways: &allowed(1), turns: &turns, share };

        // The best by where it ends is usually clear all the way there, and then no other needs checking.
        let sums = |critic: &ObstacleCritic| critic.scale > 0.0 && critic.sum_scores;
        if !sums(&dwb.base_obstacle) && !sums(&dwb.obstacle_footprint) {
            let best = self.least(&candidates, false)?;
            if self.sweep(best).is_some() {
                return Some(best);
            }
        }
        self.least(&candidates, true)
    }

    /// The best of the candidates, by all of each rollout if `sweeps`, and otherwise by its end alone.
    fn least(&mut self, candidates: &Candidates, sweeps: bool) -> Option<Velocity> {
        let (dwb, view) = (self.dwb, self.view);
        let per_cell = |scale: f64| (scale * view.costmap.resolution() / 2.0) as f32;
        let (goal_dist, goal_align) = (per_cell(dwb.goal_dist_scale), per_cell(dwb.goal_align.scale));
        let noses =
            [&dwb.goal_align, &dwb.path_align].map(|critic| [critic.forward_point_distance as f32; LANES]);
        let (mut best, mut bound) = (None, f32::MAX);
        // The fastest come first, because they usually win, and so rule out most of the others.
        for &x in candidates.ahead.iter().rev() {
            for &y in candidates.sideways.iter().rev() {
                let Some(speed_score) = self.speed_score([x, y], candidates.share) else { continue };
                let (ahead, sideways) =
                    (Ramp::new(dwb, 0, view.velocity[0], x), Ramp::new(dwb, 1, view.velocity[1], y));
                let is_slow = x * x + y * y + EPSILON < dwb.min_speed_xy.max(0.0).powi(2);
                for (turns, turn_scores) in candidates.turns.iter().rev() {
                    let mut places = self.start.plus(turns.displacement(ahead), [1.0; LANES]);
                    if y != 0.0 || view.velocity[1] != 0.0 {
                        places = places.plus(turns.displacement(sideways).turned_left(), [1.0; LANES]);
                    }
                    let (centres, goal_noses) = (places.cells(), places.plus(turns.ahead, noses[0]).cells());
                    let (to_goal, from_nose) =
                        (centres.manhattan(self.path.goal), goal_noses.manhattan(self.path.shifted_goal));
                    let scores = lanes(|i| {
                        speed_score as f32
                            + turn_scores[i]
                            + goal_dist * to_goal[i]
                            + goal_align * from_nose[i]
                    });
                    if !scores.iter().fold(false, |any, &score| any | (score <= bound)) {
                        continue;
                    }
                    let noses = [goal_noses, places.plus(turns.ahead, noses[1]).cells()];
                    let ends = Ends { places, turns, centres, noses };
                    for lane in (0..LANES).rev() {
                        let rate = turns.ramps[lane].target;
                        let is_too_slow = is_slow && rate.abs() + EPSILON < dwb.min_speed_theta;
                        if scores[lane] > bound || is_too_slow || [x, y, rate] == [0.0; 3] {
                            continue;
                        }
                        let score = scores[lane] + dwb.prefer_forward.score(x, rate) as f32;
                        let Some(mut score) = self.end_score(&ends, lane, score, bound) else { continue };
                        if sweeps {
                            score += self.sweep([x, y, rate]).unwrap_or(f32::INFINITY);
                        }
                        if score <= bound {
                            // Equal scores must compare as equal, in whatever order their terms were added.
                            (best, bound) = (Some([x, y, rate]), score * (1.0 + 4.0 * f32::EPSILON));
                        }
                    }
                }
            }
        }
        best
    }

    /// The part of the score that depends only on the speeds, if they are allowed.
    #[inline(always)]
    fn speed_score(&self, speeds: Point, share: f64) -> Option<f64> {
        let (dwb, squared) = (self.dwb, dot(speeds, speeds));
        if dwb.max_speed_xy >= 0.0 && squared > (dwb.max_speed_xy * share).powi(2) + EPSILON {
            return None;
        }
        let current = position(self.view.velocity);
        match self.phase {
            Phase::Travelling => Some(0.0),
            Phase::Slowing => (squared < dot(current, current))
                .then_some(dwb.rotate_to_goal.scale * dwb.rotate_to_goal.slowing_factor.max(0.0) * squared),
            Phase::Turning => (squared == 0.0).then_some(0.0),
        }
    }

    /// The part of the score that depends only on the turn rate.
    #[inline(always)]
    fn turn_score(&self, turn: Ramp) -> f64 {
        let (dwb, critic) = (self.dwb, &self.dwb.rotate_to_goal);
        let twirling = dwb.twirling_scale * turn.target.abs();
        if self.phase == Phase::Travelling {
            return twirling;
        }
        let time =
            if critic.lookahead_time < 0.0 { dwb.sim_time } else { critic.lookahead_time.min(dwb.sim_time) };
        twirling + critic.scale * wrap(self.view.goal[2] - turn.covered(time)).abs()
    }

    /// Adds the other critics of a rollout's end to `score`. Nothing if the end is illegal or scores over `bound`.
    #[inline(always)]
    fn end_score(&mut self, ends: &Ends, lane: usize, mut score: f32, bound: f32) -> Option<f32> {
        let (dwb, costmap, origin) = (self.dwb, self.view.costmap, self.origin);
        let cell = |cells: &Vectors| {
            [origin[0].wrapping_add(cells.x[lane] as i32), origin[1].wrapping_add(cells.y[lane] as i32)]
        };
        let inside = |cells: &Vectors| Some(cell(cells)).filter(|&cell| costmap.contains(cell));
        let ([path_align, path_dist], centre) = (self.path_weights, inside(&ends.centres)?);
        score += path_dist * self.path_distance(centre);
        if score <= bound && path_align > 0.0 {
            score += path_align * self.path_distance(inside(&ends.noses[1])?);
        }
        if score <= bound && dwb.base_obstacle.scale > 0.0 && !dwb.base_obstacle.sum_scores {
            score += dwb.base_obstacle.scale as f32 * f32::from(self.centre_cost(centre)?);
        }
        if score <= bound && dwb.obstacle_footprint.scale > 0.0 && !dwb.obstacle_footprint.sum_scores {
            let in_lane = |vectors: &Vectors| [f64::from(vectors.x[lane]), f64::from(vectors.y[lane])];
            let [x, y] = in_lane(&ends.places);
            let place = costmap.lattice().to_metres([x + f64::from(origin[0]), y + f64::from(origin[1])]);
            let pose =
                Frame { origin: place, ahead: in_lane(&ends.turns.ahead).map(|x| x * costmap.resolution()) };
            score += dwb.obstacle_footprint.scale as f32 * f32::from(self.outline_cost(&pose)?);
        }
        (score <= bound && (dwb.goal_align.scale == 0.0 || inside(&ends.noses[0]).is_some())).then_some(score)
    }

    /// Checks every pose of a rollout, and returns the scores of the critics that add up costs along it.
    fn sweep(&mut self, velocity: Velocity) -> Option<f32> {
        let (dwb, costmap) = (self.dwb, self.view.costmap);
        let (rollout, footprint) = (Rollout::new(dwb, self.view.velocity, velocity), costmap.footprint());
        // DWB's poses can lie far closer together than the cells, so some are left out.
        let count = |length: f64| {
            ((2.0 * length / costmap.resolution()) as u32).clamp(1, rollout.steps.min(MOST_POSES))
        };
        // DWB's rollout has its first pose, one for each step, and the last one again.
        let summed = |critic: &ObstacleCritic, sum: u32, count: u32| {
            let mean = f64::from(sum) / f64::from(count + 1);
            if critic.sum_scores { critic.scale * mean * (f64::from(rollout.steps) + 2.0) } else { 0.0 }
        };
        let free_travel = costmap.free_travel([0.0; 2]);
        let (centre, outline, mut score) = (&dwb.base_obstacle, &dwb.obstacle_footprint, 0.0);
        let may_touch = rollout.length >= free_travel + footprint.circumscribed - footprint.inscribed;
        if centre.scale > 0.0 && (centre.sum_scores || may_touch) {
            let (count, mut sum) = (count(rollout.length), 0);
            for (place, _) in rollout.poses(count) {
                sum += u32::from(self.centre_cost(costmap.cell(place))?);
            }
            score += summed(centre, sum, count);
        }
        if outline.scale > 0.0 && (outline.sum_scores || rollout.length >= free_travel) {
            let (count, mut sum) =
                (count((rollout.length + rollout.angle * footprint.circumscribed) / 2.0), 0);
            for (origin, heading) in rollout.poses(count) {
                let pose = Frame { origin, ahead: rough_direction(heading) };
                if outline.sum_scores {
                    sum += u32::from(self.outline_cost(&costmap.truth.compose(&pose))?);
                } else if costmap.collides(&pose) {
                    return None;
                }
            }
            score += summed(outline, sum, count);
        }
        Some(score as f32)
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

    /// The greatest cost under the outline at a pose in the costmap's frame, unless that is a collision.
    fn outline_cost(&mut self, pose: &Frame) -> Option<u8> {
        let (costmap, mut greatest) = (self.view.costmap, 0);
        let [cos, sin] = costmap.truth.ahead;
        let local =
            Frame { origin: costmap.truth.inward(pose.origin), ahead: rotate(pose.ahead, [cos, -sin]) };
        if costmap.free_travel(local.origin) > costmap.inflation_profile().radius && !costmap.has_keep_out() {
            return Some(0);
        }
        costmap.footprint().any_outline_cell(costmap.lattice(), pose, |cell| {
            greatest = greatest.max(self.cost(cell));
            false
        });
        // A lethal cell under the robot may have been cleared, which only `collides` knows.
        (greatest < LETHAL || !costmap.collides(&local)).then_some(greatest)
    }

    #[inline(always)]
    fn path_distance(&mut self, cell: Cell) -> f32 {
        self.path_distances.get(cell, |cell| self.path.distance(cell))
    }
}
