//! MPPI's critics that draw the robot along the path and to the goal.

use std::f64::consts::{FRAC_PI_2, PI, SQRT_2};

use smallvec::SmallVec;

use super::gaussian::{Gaussian, Marginal, Vector, add_scaled, inner, rough_normal_cdf};
use super::noise::{MODES, Noise, STAGES};
use super::rollout::{Rollout, Stage};
use super::settings::Cost;
use super::{AHEAD, Mppi, Start};
use crate::Point;
use crate::controller::View;
use crate::geometry::{along, distance, dot, minus, norm, position, unit_or, wrap};
use crate::inflation::INSCRIBED;

/// The critics that take a mean over a rollout look at every other stage, each of which stands for this share of it.
const SHARE_OF_MEAN: f64 = 2.0 / STAGES as f64;

/// The share of its weight that `PathAngleCritic` has here. This is fitted: Nav2 turns towards a path behind it more
/// slowly than the critic's rule alone would make it, for a reason that is not known.
pub(super) const PATH_ANGLE_STRENGTH: f64 = 0.7;

/// The path and the goal of one tick.
pub(super) struct Guide<'a> {
    view: &'a View<'a>,
    /// The path, up to where it leaves the costmap.
    path: &'a [Point],
    /// The mean distance between its poses.
    spacing: f64,
    /// The poses of the path that lie within the inscribed radius of an obstacle, in rising order.
    blocked: SmallVec<[usize; 32]>,
    /// The pose that was nearest to the robot in the last cycle.
    first: usize,
}

impl<'a> Guide<'a> {
    pub fn new(view: &'a View<'a>) -> Self {
        let (costmap, whole) = (view.costmap, view.path);
        let spacing = (view.path_length / (whole.len() - 1).max(1) as f64).max(1e-6);
        let inside = costmap.inner_radius();
        let is_outside =
            |pose: &Point| dot(*pose, *pose) > inside * inside && !costmap.contains(costmap.cell(*pose));
        let path = &whole[..whole.iter().position(is_outside).unwrap_or(whole.len()).max(1)];
        // A pose's distance from an obstacle is that of its cell, so it can fall by a cell's diagonal in one step.
        let (inscribed, slack) = (costmap.footprint().inscribed, SQRT_2 * costmap.resolution());
        let (mut blocked, mut index) = (SmallVec::new(), 0);
        while index < path.len() {
            let clearance = costmap.distance(path[index]) - inscribed;
            if clearance <= 0.0 && costmap.cost(path[index]) >= Some(INSCRIBED) {
                blocked.push(index);
            }
            index += 1 + ((clearance - slack) / spacing).min(1e6) as u32 as usize;
        }
        Self { view, path, spacing, blocked, first: 0 }
    }

    pub fn distance_to_goal(&self, start: Start) -> f64 {
        distance(position(start.pose), position(self.view.goal))
    }

    pub fn is_at_goal(&self, to_goal: f64) -> bool {
        to_goal < self.view.xy_goal_tolerance
    }

    /// Weighs the copies by each of the critics that applies.
    pub fn weigh<const N: usize>(
        &mut self,
        mppi: &Mppi,
        noise: &Noise,
        rollout: &Rollout<N>,
        start: Start,
        belief: &mut Gaussian<N>,
    ) {
        let (to_goal, goal) = (self.distance_to_goal(start), self.view.goal);
        let applies_beyond = |cost: Cost, threshold| cost.weight > 0.0 && to_goal >= threshold;
        let applies_within = |cost: Cost, threshold| cost.weight > 0.0 && to_goal < threshold;
        self.first = self.nearest_from(self.first, position(start.pose));
        let (last, furthest) = (self.path.len() - 1, self.furthest(noise, rollout.end()));
        let sampled = || rollout.stages.iter().step_by(2);

        if applies_beyond(mppi.path_follow.cost, mppi.path_follow.threshold) && last > self.first {
            let mut target =
                last.min(furthest.saturating_add(mppi.path_follow.offset_from_furthest as usize));
            while target + 1 < last && self.blocked.contains(&target) {
                target += 1;
            }
            let slope = mppi.path_follow.cost.slope(|| distance(rollout.end().place, self.path[target]));
            weigh_distance(belief, rollout.end(), self.path[target], slope / mppi.temperature);
        }
        if applies_within(mppi.goal.cost, mppi.goal.threshold) {
            let mean =
                || SHARE_OF_MEAN * sampled().map(|stage| distance(stage.place, position(goal))).sum::<f64>();
            let slope = SHARE_OF_MEAN * mppi.goal.cost.slope(mean) / mppi.temperature;
            sampled().for_each(|stage| weigh_distance(belief, stage, position(goal), slope));
        }
        if applies_within(mppi.goal_angle.cost, mppi.goal_angle.threshold) {
            let error = |stage: &Stage<N>| wrap(stage.heading - goal[2]);
            let mean = || SHARE_OF_MEAN * sampled().map(|stage| error(stage).abs()).sum::<f64>();
            let slope = SHARE_OF_MEAN * mppi.goal_angle.cost.slope(mean) / mppi.temperature;
            sampled().for_each(|stage| weigh_angle(belief, error(stage), &stage.heading_row, PI, slope));
        }
        if applies_beyond(mppi.path_angle.cost, mppi.path_angle.threshold) {
            let target = last.min(furthest.saturating_add(mppi.path_angle.offset_from_furthest as usize));
            self.weigh_path_angle(mppi, rollout.end(), start, target, belief);
        }
        if applies_beyond(mppi.path_align.cost, mppi.path_align.threshold) {
            let reached = furthest - self.first;
            let blocked = self.blocked.iter().filter(|index| (self.first..furthest).contains(index)).count();
            let is_blocked =
                blocked > 2 && blocked as f64 > mppi.path_align.max_path_occupancy_ratio * reached as f64;
            if reached as f64 >= mppi.path_align.offset_from_furthest.max(1.0) && !is_blocked {
                self.weigh_alignment(mppi, noise, rollout, furthest, belief);
            }
        }
    }

    /// The first pose from `index` on that is no further from a point than the one after it.
    fn nearest_from(&self, mut index: usize, point: Point) -> usize {
        let squared = |index: usize| dot(minus(self.path[index], point), minus(self.path[index], point));
        while index + 1 < self.path.len() && squared(index + 1) < squared(index) {
            index += 1;
        }
        index
    }

    /// The unit vector along the path at a pose. It spans several poses, since NavFn's path wavers from one to the next.
    fn tangent(&self, index: usize) -> Point {
        let [from, to] =
            [index.saturating_sub(2), (index + 2).min(self.path.len() - 1)].map(|i| self.path[i]);
        unit_or(minus(to, from), [1.0, 0.0])
    }

    /// The furthest pose of the path that is the nearest one to the end of some copy.
    fn furthest<const N: usize>(&self, noise: &Noise, end: &Stage<N>) -> usize {
        const STRIDE: usize = 4;
        let nearest = |point: Point| {
            let mut least = (f64::INFINITY, self.first);
            for index in (self.first..self.path.len()).step_by(STRIDE) {
                let offset = minus(self.path[index], point);
                if dot(offset, offset) < least.0 {
                    least = (dot(offset, offset), index);
                }
            }
            self.nearest_from(least.1.saturating_sub(STRIDE - 1).max(self.first), point)
        };
        // The copy that gets furthest is the one that strays most along the path's direction where it ends.
        let stray = |index: usize| {
            let row = end.row_along(self.tangent(index));
            let with_excess: Vector<N> =
                std::array::from_fn(|i| row[i] * noise.axes[i / MODES].excess as f32);
            let scale = noise.extreme / inner(&row, &with_excess).sqrt().max(1e-9);
            nearest(along(end.place, end.place_rows.each_ref().map(|axis| inner(axis, &with_excess)), scale))
        };
        let first_guess = stray(nearest(end.place));
        first_guess.max(stray(first_guess))
    }

    /// `PathAngleCritic`, for a pose of the path.
    fn weigh_path_angle<const N: usize>(
        &self,
        mppi: &Mppi,
        end: &Stage<N>,
        start: Start,
        target: usize,
        belief: &mut Gaussian<N>,
    ) {
        let (critic, view) = (&mppi.path_angle, self.view);
        let is_either_way = critic.mode == 1.0 && mppi.min_velocity[0].abs() >= 1e-6;
        let error = |place: Point, heading: f64| {
            let offset = minus(self.path[target], place);
            let bearing = libm::atan2(offset[1], offset[0]);
            let is_backwards = if critic.mode == 2.0 {
                // NavFn gives every pose but the goal the map's heading 0.
                let [cos, sin] = view.costmap.belief.ahead;
                let along_path =
                    if target + 1 == view.path.len() { view.last_heading } else { libm::atan2(-sin, cos) };
                wrap(bearing - along_path).abs() > FRAC_PI_2
            } else {
                is_either_way && wrap(bearing - heading).abs() > FRAC_PI_2
            };
            wrap(heading - bearing + if is_backwards { PI } else { 0.0 })
        };
        if error(position(start.pose), start.pose[2]).abs() < critic.max_angle_to_furthest {
            return;
        }
        // The bearing changes by the move across the line of sight over the distance, which the copies' spread blurs.
        let offset = minus(self.path[target], end.place);
        let spread: f64 = end.place_rows.iter().map(|row| inner(row, row)).sum();
        let across = end.row_along([-offset[1], offset[0]]);
        let row = add_scaled(&end.heading_row, &across, 1.0 / (dot(offset, offset) + spread + 1e-12));
        let error = error(end.place, end.heading);
        let slope = PATH_ANGLE_STRENGTH * critic.cost.slope(|| error.abs()) / mppi.temperature;
        weigh_angle(belief, error, &row, if is_either_way { FRAC_PI_2 } else { PI }, slope);
    }

    /// `PathAlignCritic`, which compares each pose of a rollout with the pose that lies as far along the path.
    fn weigh_alignment<const N: usize>(
        &self,
        mppi: &Mppi,
        noise: &Noise,
        rollout: &Rollout<N>,
        furthest: usize,
        belief: &mut Gaussian<N>,
    ) {
        let ahead = &noise.axes[AHEAD];
        // Even a copy that goes nowhere on average travels, to and fro.
        let stage_time = mppi.model_dt * mppi.time_steps / STAGES as f64;
        let jitter = (f64::from(ahead.velocity_deviation) * stage_time).powi(2) / 2.0;
        // The critic leaves out the first step.
        let mut travelled = -norm(rollout.stages[0].step) * STAGES as f64 / mppi.time_steps;
        let (mut travelled_row, mut before) = ([0.0; N], None::<&Stage<N>>);
        let mut pairs = SmallVec::<[_; STAGES / 2]>::new();
        for (number, stage) in rollout.stages.iter().enumerate() {
            let length = (dot(stage.step, stage.step) + jitter).sqrt();
            travelled += length;
            let direction = stage.step.map(|x| x / length);
            travelled_row = add_scaled(&travelled_row, &stage.row_along(direction), 1.0);
            if let Some(before) = before.replace(stage) {
                travelled_row = add_scaled(&travelled_row, &before.row_along(direction), -1.0);
            }
            let place = (travelled / self.spacing).clamp(0.0, (furthest - 1 - self.first) as f64);
            let index = self.first + place as usize;
            if number % 2 == 0 && !self.blocked.contains(&index) {
                let share = place - (index - self.first) as f64;
                let on_path = along(self.path[index], minus(self.path[index + 1], self.path[index]), share);
                let slides = if index + 1 < furthest { travelled_row } else { [0.0; N] };
                pairs.push((stage, minus(stage.place, on_path), self.tangent(index), slides));
            }
        }
        let share = 1.0 / pairs.len().max(1) as f64;
        let mean = || share * pairs.iter().map(|pair| norm(pair.1)).sum::<f64>();
        let slope = share * mppi.path_align.cost.slope(mean) / mppi.temperature;
        // The critic takes the nearest pose, which is off by a uniform share of the spacing.
        let rounding = self.spacing * self.spacing / 12.0;
        for (stage, offset, tangent, slides) in pairs.iter().rev() {
            let normal = [-tangent[1], tangent[0]];
            let across = (dot(*offset, normal), stage.row_along(normal));
            let lengthwise = (dot(*offset, *tangent), add_scaled(&stage.row_along(*tangent), slides, -1.0));
            weigh_length(belief, [across, lengthwise], rounding, slope);
        }
    }
}

/// Weighs by exp(-slope × the distance from a stage to a point).
fn weigh_distance<const N: usize>(belief: &mut Gaussian<N>, stage: &Stage<N>, target: Point, slope: f64) {
    let offset = minus(stage.place, target);
    let away = unit_or(offset, [1.0, 0.0]);
    let parts = [(norm(offset), stage.row_along(away)), (0.0, stage.row_along([-away[1], away[0]]))];
    weigh_length(belief, parts, 0.0, slope);
}

/// Weighs by exp(-slope × the length of a vector). Each of its two parts is an offset plus a linear function of the
/// modes, and `blur` is the variance of noise that is added to it.
#[inline(always)]
fn weigh_length<const N: usize>(
    belief: &mut Gaussian<N>,
    parts: [(f64, Vector<N>); 2],
    blur: f64,
    slope: f64,
) {
    let mean_square = |part: Marginal| part.mean * part.mean + part.variance;
    let mut other = mean_square(belief.marginal(parts[1].0, &parts[1].1));
    for (offset, row) in &parts {
        belief.weigh(*offset, row, |part| {
            // With this factor the mean of an absolute value gets its true second derivative at zero.
            let rest = FRAC_PI_2 * part.variance + other + blur;
            let per_length = 1.0 / (part.mean * part.mean + rest).sqrt();
            let stiffness = slope * per_length;
            other = mean_square(part);
            // The second bound keeps the step from carrying the mean past zero.
            let second = (stiffness * rest * per_length * per_length).max(stiffness - 1.0 / part.variance);
            part.newton(stiffness * part.mean, second)
        });
    }
}

/// Weighs by exp(-slope × the size of an angle). The size peaks at `peak`, beyond which the other way round is shorter.
fn weigh_angle<const N: usize>(
    belief: &mut Gaussian<N>,
    offset: f64,
    row: &Vector<N>,
    peak: f64,
    slope: f64,
) {
    belief.weigh(offset, row, |angle| {
        let short_of_peak = (peak - angle.mean.abs()) / angle.variance.sqrt();
        if short_of_peak < 2.0 && angle.mean.abs() > peak / 2.0 {
            let balance = 2.0 * f64::from(rough_normal_cdf(short_of_peak as f32)) - 1.0;
            angle.newton(slope * balance * angle.mean.signum(), 0.0)
        } else {
            angle.charged(slope, slope)
        }
    });
}
