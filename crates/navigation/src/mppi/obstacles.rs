//! MPPI's critics that keep the robot away from obstacles: `CostCritic` and `ObstaclesCritic`.

use smallvec::SmallVec;

use super::gaussian::{Gaussian, Vector, add_scaled, inner, rough_normal_cdf, rough_normal_density};
use super::noise::{MODES, Noise, STAGES};
use super::rollout::{Rollout, Stage};
use super::{Mppi, Start};
use crate::Point;
use crate::geometry::{
    Frame, along, cross, dot, floor, minus, nearest_on_segment, norm, rotate, rough_direction, sides, unit_or,
};
use crate::grid::Cell;
use crate::inflation::{INSCRIBED, LETHAL};
use crate::local::LocalCostmap;
use crate::memo::CellMemo;

/// A limit is left out if the mean rollout keeps to it by this many standard deviations.
const OUT_OF_REACH: f64 = 6.0;
/// A limit that the weighted copies keep to by this many standard deviations rules out next to none of them.
const SLACK: f64 = 2.5;
/// How many limits are applied. Those of neighbouring stages say nearly the same, and would count it many times.
const MOST_LIMITS: usize = 3;

/// A distance that must stay positive for a copy not to collide: an offset plus a linear function of the modes.
pub(super) struct Limit<const N: usize> {
    offset: f64,
    row: Vector<N>,
}

pub(super) type Limits<const N: usize> = SmallVec<[Limit<N>; 16]>;

/// A distance to something, and the unit vector along which it grows.
#[derive(Clone, Copy, Default)]
struct Clearance {
    distance: f64,
    away: Point,
}

/// The local costmap, as a smooth field of distances.
pub(super) struct Surroundings<'a> {
    mppi: &'a Mppi,
    costmap: &'a LocalCostmap<'a>,
    /// Whether some critic rules out collisions, and whether all that do test the outline and not the centre.
    avoids_collisions: bool,
    tests_outline: bool,
    /// The variance of the difference between the smooth field and the costmap, whose cells are square.
    roughness: f64,
    distances: CellMemo<f32>,
    /// The clearance of each stage of the latest rollout.
    clearances: [Clearance; STAGES],
}

impl<'a> Surroundings<'a> {
    pub fn new(mppi: &'a Mppi, costmap: &'a LocalCostmap<'a>) -> Self {
        let critics = [
            (mppi.costmap.cost.weight > 0.0, mppi.costmap.consider_footprint),
            (mppi.obstacles.enabled, mppi.obstacles.consider_footprint),
        ];
        Self {
            mppi,
            costmap,
            avoids_collisions: critics.iter().any(|critic| critic.0),
            tests_outline: critics.iter().all(|&(is_used, tests_outline)| !is_used || tests_outline),
            roughness: costmap.resolution().powi(2) / 12.0,
            distances: CellMemo::new(),
            clearances: Default::default(),
        }
    }

    /// Finds the limits that a rollout comes near. Returns the least margin to any of them, in standard deviations of
    /// the copies, or nothing if the robot collides where it stands.
    pub fn inspect<const N: usize>(
        &mut self,
        noise: &Noise,
        rollout: &Rollout<N>,
        start: Start,
        limits: &mut Limits<N>,
    ) -> Option<f64> {
        if !self.avoids_collisions {
            return Some(f64::INFINITY);
        }
        let (costmap, roughness) = (self.costmap, self.roughness);
        // All copies take their first step at the measured velocity.
        let first = start.after(start.velocity, self.mppi.model_dt).frame();
        let cost = costmap.cost(first.origin)?;
        if cost >= if self.tests_outline { LETHAL } else { INSCRIBED }
            || (self.tests_outline && costmap.collides(&first))
        {
            return None;
        }

        let excess: Vector<N> = std::array::from_fn(|i| noise.axes[i / MODES].excess as f32);
        let (footprint, half_cell) = (costmap.footprint(), costmap.resolution() / 2.0);
        let mut least = f64::INFINITY;
        for (number, stage) in rollout.stages.iter().enumerate() {
            let variance = stage.place_rows.iter().map(|row| inner(row, row)).sum::<f64>() + roughness;
            let is_in_reach =
                |offset: f64| offset < 0.0 || offset * offset < OUT_OF_REACH * OUT_OF_REACH * variance;
            let mut add = |offset: f64, row: Vector<N>| {
                if offset < 0.0 {
                    let with_excess = std::array::from_fn(|i| row[i] * excess[i]);
                    least = least.min(offset / (inner(&row, &with_excess) + roughness).sqrt());
                }
                limits.push(Limit { offset, row });
            };
            let back = stage.step.map(|x| -x);
            let centre = self.clearance(stage.place, back);
            self.clearances[number] = centre;
            let outline =
                if self.tests_outline { footprint.circumscribed + half_cell } else { self.inscribed_zone() };
            if is_in_reach(centre.distance - outline) {
                if self.tests_outline && !footprint.is_round {
                    let (lever, nearest) = self.outline_clearance(stage, centre);
                    let row = add_scaled(
                        &stage.row_along(nearest.away),
                        &stage.heading_row,
                        cross(lever, nearest.away),
                    );
                    add(nearest.distance - half_cell, row);
                } else {
                    add(centre.distance - outline, stage.row_along(centre.away));
                }
            }
            if is_in_reach(costmap.inner_radius() - norm(stage.place)) {
                let edge = self.edge_clearance(stage.place);
                if is_in_reach(edge.distance) {
                    add(edge.distance, stage.row_along(edge.away));
                }
            }
            if costmap.has_keep_out() {
                // A keep-out zone is not inflated, so the centre may come right up to it.
                let zone = interpolate(costmap, stage.place, back, |cell| costmap.keep_out_distance(cell));
                let offset =
                    zone.distance - half_cell - if self.tests_outline { footprint.inscribed } else { 0.0 };
                if is_in_reach(offset) {
                    add(offset, stage.row_along(zone.away));
                }
            }
        }
        Some(least)
    }

    /// Weighs the copies by their nearness to obstacles, and rules out those that collide.
    pub fn weigh<const N: usize>(
        &self,
        rollout: &Rollout<N>,
        to_goal: f64,
        limits: &Limits<N>,
        belief: &mut Gaussian<N>,
    ) {
        if !self.avoids_collisions {
            return;
        }
        self.weigh_nearness(rollout, to_goal, belief);
        let mut candidates: SmallVec<[&Limit<N>; 16]> = limits.iter().collect();
        for _ in 0..MOST_LIMITS {
            // Margins are compared by their signed squares.
            let mut tightest = (SLACK * SLACK, None);
            candidates.retain(|limit| {
                let mean = limit.offset + inner(&limit.row, belief.mean());
                mean < 0.0 || mean * mean < SLACK * SLACK * (inner(&limit.row, &limit.row) + self.roughness)
            });
            for (index, limit) in candidates.iter().enumerate() {
                let distance = belief.marginal(limit.offset, &limit.row).blurred(self.roughness);
                let margin = distance.mean * distance.mean.abs() / distance.variance;
                if margin < tightest.0 {
                    tightest = (margin, Some(index));
                }
            }
            let Some(index) = tightest.1 else { break };
            let limit = candidates.swap_remove(index);
            belief
                .weigh(limit.offset, &limit.row, |distance| distance.blurred(self.roughness).kept_positive());
        }
    }

    fn weigh_nearness<const N: usize>(&self, rollout: &Rollout<N>, to_goal: f64, belief: &mut Gaussian<N>) {
        let (mppi, inflation, inscribed) =
            (self.mppi, self.costmap.inflation_profile(), self.inscribed_zone());
        let (critic, obstacles) = (&mppi.costmap, &mppi.obstacles);
        let per_stage = 1.0 / (STAGES as f64 * mppi.temperature);
        let mean_cost = || {
            self.clearances.iter().map(|near| inflation.cost_at(near.distance)).sum::<f64>() / STAGES as f64
        };
        let per_cost = per_stage * critic.cost.slope(|| mean_cost() / f64::from(LETHAL)) / f64::from(LETHAL);
        let charges_costs = f64::from(to_goal >= critic.near_goal_distance);
        let repels = obstacles.enabled && to_goal >= obstacles.near_goal_distance;
        let per_metre = if repels { per_stage * obstacles.repulsion_weight } else { 0.0 };
        // The charge jumps where the inflated zone ends, and where cells start to count as near a collision.
        let critical = inflation.distance_of(critic.near_collision_cost);
        let jumps = [
            (
                inflation.radius,
                charges_costs * per_cost * inflation.cost_at(inflation.radius) + per_metre * inscribed,
            ),
            (
                critical,
                per_cost * (critic.critical_cost - charges_costs * critic.near_collision_cost.min(252.0)),
            ),
        ];
        let jumps = &jumps[..if self.tests_outline || critical > inscribed { 2 } else { 1 }];

        let (mut gradient, step) = ([0.0; N], belief.step());
        for (stage, near) in rollout.stages.iter().zip(&self.clearances) {
            let row = stage.row_along(near.away);
            let (distance, variance) =
                (near.distance + inner(&row, &step), inner(&row, &row) + self.roughness);
            let beyond = distance - inflation.radius;
            if beyond > 0.0 && beyond * beyond > 7.0 * variance {
                continue;
            }
            let sharpness = 1.0 / variance.sqrt();
            let within = f64::from(rough_normal_cdf((-beyond * sharpness) as f32));
            let mut fall = within * per_metre;
            if distance > critical || !self.tests_outline {
                let cost = inflation.cost_at(distance.min(inflation.radius));
                fall += within * charges_costs * per_cost * inflation.decay * cost;
            }
            for (at, jump) in jumps {
                fall += jump * sharpness * rough_normal_density((distance - at) * sharpness);
            }
            gradient = add_scaled(&gradient, &row, -fall);
        }
        belief.tilt(&gradient);

        if obstacles.enabled && obstacles.collision_margin_distance > 0.0 {
            let slope = per_stage * mppi.time_steps * obstacles.critical_weight;
            let margin = (inscribed + obstacles.collision_margin_distance).min(inflation.radius);
            for (stage, near) in rollout.stages.iter().zip(&self.clearances).rev() {
                let (offset, row) = (near.distance - margin, stage.row_along(near.away));
                if offset < 0.0
                    || offset * offset < OUT_OF_REACH * OUT_OF_REACH * (inner(&row, &row) + self.roughness)
                {
                    belief.weigh(offset, &row, |depth| depth.blurred(self.roughness).charged(slope, 0.0));
                }
            }
        }
    }

    /// How near to an obstacle the cells have a cost that rules out the robot's centre.
    fn inscribed_zone(&self) -> f64 {
        self.costmap.footprint().inscribed.min(self.costmap.inflation_profile().radius)
    }

    #[inline(always)]
    fn clearance(&mut self, point: Point, otherwise: Point) -> Clearance {
        let costmap = self.costmap;
        let distance = |cell| self.distances.get(cell, |cell| costmap.obstacle_distance(cell) as f32).into();
        interpolate(costmap, point, otherwise, distance)
    }

    /// The point of the outline that is nearest to an obstacle, as seen from the centre, and its clearance.
    fn outline_clearance<const N: usize>(
        &mut self,
        stage: &Stage<N>,
        centre: Clearance,
    ) -> (Point, Clearance) {
        let (pose, corners) = (
            Frame { origin: stage.place, ahead: rough_direction(stage.heading) },
            &self.costmap.footprint().corners,
        );
        // Against a wall that is a corner. Against a post it may be any point of the side that faces the post.
        let obstacle = pose.inward(along(stage.place, centre.away, -centre.distance));
        let squared = |point: &Point| dot(minus(*point, obstacle), minus(*point, obstacle));
        let on_sides = sides(corners).map(|(from, to)| nearest_on_segment(obstacle, from, to));
        let facing = on_sides.min_by(|a, b| squared(a).total_cmp(&squared(b)));
        let mut nearest = ([0.0; 2], centre);
        for lever in corners.iter().copied().chain(facing).map(|point| rotate(point, pose.ahead)) {
            let clearance = self.clearance(along(stage.place, lever, 1.0), centre.away);
            if clearance.distance < nearest.1.distance {
                nearest = (lever, clearance);
            }
        }
        // The field cannot tell how deep an obstacle lies within the outline, but the centre's clearance gives a bound.
        let bound = centre.distance - self.costmap.footprint().inscribed;
        if bound < nearest.1.distance.min(0.0) {
            ([0.0; 2], Clearance { distance: bound, ..centre })
        } else {
            nearest
        }
    }

    /// The clearance from the edge of the costmap, beyond which a rollout counts as colliding.
    #[inline(always)]
    fn edge_clearance(&self, point: Point) -> Clearance {
        let costmap = self.costmap;
        let ([x, y], [low, beyond]) =
            (costmap.lattice().to_cells(costmap.truth.outward(point)), costmap.window());
        let [cos, sin] = costmap.truth.ahead;
        let edges = [
            (x - f64::from(low[0]), [cos, -sin]),
            (f64::from(beyond[0]) - x, [-cos, sin]),
            (y - f64::from(low[1]), [sin, cos]),
            (f64::from(beyond[1]) - y, [-sin, -cos]),
        ];
        let (cells, away) =
            edges.into_iter().fold(edges[0], |least, edge| if edge.0 < least.0 { edge } else { least });
        Clearance { distance: cells * costmap.resolution(), away }
    }
}

/// Interpolates the distances of the four cells round a point. Where they are level, `otherwise` leads away.
#[inline(always)]
fn interpolate(
    costmap: &LocalCostmap,
    point: Point,
    otherwise: Point,
    mut distance: impl FnMut(Cell) -> f64,
) -> Clearance {
    let place = costmap.lattice().to_cells(costmap.truth.outward(point)).map(|x| x - 0.5);
    let [x, y] = place.map(floor);
    let [right, up] = [place[0] - f64::from(x), place[1] - f64::from(y)].map(|share| share.clamp(0.0, 1.0));
    let [a, b, c, d] =
        [distance([x, y]), distance([x + 1, y]), distance([x, y + 1]), distance([x + 1, y + 1])];
    let (lower, upper) = (a + (b - a) * right, c + (d - c) * right);
    let [cos, sin] = costmap.truth.ahead;
    let slope = rotate([(b - a) + (d - c - b + a) * up, upper - lower], [cos, -sin]);
    let away = unit_or(if dot(slope, slope) > 1e-12 { slope } else { otherwise }, [-1.0, 0.0]);
    Clearance { distance: lower + (upper - lower) * up, away }
}
