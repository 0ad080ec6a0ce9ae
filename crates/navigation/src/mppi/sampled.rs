//! One iteration of MPPI as Nav2 does it, with every noisy copy rolled out and scored. The tests hold the model to this.

use std::f64::consts::{FRAC_PI_2, PI};
use std::sync::LazyLock;

use vipars_base::keyed::{Key, mix, normals};

use super::sequence::{Commands, MOST_STEPS, Sequence, StepLimits};
use super::settings::{Cost, MotionModel};
use super::{AXES, Mppi, Start};
use crate::controller::View;
use crate::geometry::{Frame, distance, dot, minus, norm, position, rotate, rough_direction, wrap};
use crate::inflation::{INSCRIBED, LETHAL};
use crate::{Point, Pose, Velocity};

static NORMALS: LazyLock<Vec<f32>> = LazyLock::new(|| {
    let draws = (0..1 << 15).map(|i| Key::seed(i).0).map(|bits| normals(bits as u32, (bits >> 32) as u32).0);
    draws.flat_map(|z| [z, -z]).collect()
});

struct Sample {
    noise: Vec<[f32; 3]>,
    velocities: Vec<Velocity>,
    poses: Vec<Pose>,
}

/// The weighted mean of the noise, unless every copy collides.
pub(super) fn change(
    mppi: &Mppi,
    view: &View,
    sequence: &Sequence,
    start: Start,
    key: Key,
) -> Option<Commands> {
    let copies: Vec<Sample> =
        (0..mppi.batch_size as u64).map(|i| roll_out(mppi, sequence, start, key.child(i))).collect();
    let nearest = |path: &[Point], point: Point| {
        let squared = path.iter().map(|&pose| dot(minus(pose, point), minus(pose, point)));
        squared
            .enumerate()
            .fold((0, f64::INFINITY), |least, next| if next.1 < least.1 { next } else { least })
            .0
    };
    let path = &view.path[nearest(view.path, position(start.pose))..];
    let path = &path[..path.iter().take_while(|&&pose| view.costmap.cost(pose).is_some()).count().max(1)];
    let furthest = copies.iter().fold(0, |furthest, copy| {
        furthest + nearest(&path[furthest..], position(copy.poses[mppi.steps() - 1]))
    });
    let is_free =
        path.iter().map(|&pose| view.costmap.cost(pose).is_some_and(|cost| cost < INSCRIBED)).collect();
    let to_goal = distance(position(start.pose), position(view.goal));
    let critics = Critics { mppi, view, start, to_goal, path, is_free, furthest };

    let cost = |copy: &Sample| {
        let effort = (0..mppi.axes()).map(|axis| {
            let products =
                sequence.along(axis).iter().zip(&copy.noise).map(|(command, noise)| command * noise[axis]);
            f64::from(products.sum::<f32>()) * mppi.gamma / mppi.deviation[AXES[axis]].powi(2)
        });
        let others =
            || critics.velocities(copy) + critics.goal(copy) + critics.path(copy) + effort.sum::<f64>();
        critics.obstacles(copy).map_or(f64::INFINITY, |cost| cost + others())
    };
    let costs: Vec<f64> = copies.iter().map(cost).collect();
    let least = costs.iter().copied().fold(f64::INFINITY, f64::min);
    let weights: Vec<f64> = costs.iter().map(|cost| ((least - cost) / mppi.temperature).exp()).collect();
    let (total, mut change) = (weights.iter().sum::<f64>(), [[0.0; MOST_STEPS]; 3]);
    for (copy, weight) in copies.iter().zip(weights) {
        for (step, noise) in copy.noise.iter().enumerate() {
            (0..3).for_each(|axis| change[axis][step] += noise[axis] * (weight / total) as f32);
        }
    }
    least.is_finite().then_some(change)
}

fn roll_out(mppi: &Mppi, sequence: &Sequence, start: Start, key: Key) -> Sample {
    let steps = mppi.steps();
    let mut copy = Sample {
        noise: Vec::with_capacity(steps),
        velocities: Vec::with_capacity(steps),
        poses: Vec::with_capacity(steps),
    };
    let (Start { mut pose, mut velocity }, normals) = (start, &*NORMALS);
    let limits = AXES.map(|axis| StepLimits::new(mppi, axis));
    for step in 0..steps {
        let [x, y] = rotate(position(velocity), rough_direction(pose[2]));
        pose =
            [pose[0] + x * mppi.model_dt, pose[1] + y * mppi.model_dt, pose[2] + velocity[2] * mppi.model_dt];
        copy.poses.push(pose);
        copy.velocities.push(velocity);
        let (bits, mut noise) = (mix(key.0.wrapping_add(step as u64)), [0.0; 3]);
        for (number, &axis) in AXES[..mppi.axes()].iter().enumerate() {
            noise[number] = mppi.deviation[axis] as f32 * normals[(bits >> (16 * number)) as u16 as usize];
            let (now, command) = (velocity[axis] as f32, sequence.along(number)[step] + noise[number]);
            velocity[axis] = limits[number].apply(now, command - now).into();
        }
        copy.noise.push(noise);
    }
    copy
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    sum / f64::from(count.max(1))
}

fn charge(cost: Cost, applies: bool, measure: impl FnOnce() -> f64) -> f64 {
    if applies && cost.weight > 0.0 {
        (cost.weight * measure()).powi((cost.power as i32).max(1))
    } else {
        0.0
    }
}

struct Critics<'a> {
    mppi: &'a Mppi,
    view: &'a View<'a>,
    start: Start,
    to_goal: f64,
    path: &'a [Point],
    is_free: Vec<bool>,
    furthest: usize,
}

impl Critics<'_> {
    fn velocities(&self, copy: &Sample) -> f64 {
        let mppi = self.mppi;
        let integral =
            |rate: &dyn Fn(&Velocity) -> f64| copy.velocities.iter().map(rate).sum::<f64>() * mppi.model_dt;
        let high = norm(position(mppi.max_velocity));
        let low = norm(position(mppi.min_velocity)) * if mppi.min_velocity[0] > 0.0 { 1.0 } else { -1.0 };
        let breach = |velocity: &Velocity| {
            let speed = norm(position(*velocity)).copysign(velocity[0]);
            let is_car = mppi.motion_model == MotionModel::Ackermann;
            let tightness =
                if is_car { (mppi.min_turning_r - (speed / velocity[2]).abs()).max(0.0) } else { 0.0 };
            (speed - high).max(0.0) + (low - speed).max(0.0) + tightness
        };
        let too_slow = |velocity: &Velocity| {
            AXES[..mppi.axes()]
                .iter()
                .map(|&axis| (mppi.deadband.velocities[axis] - velocity[axis].abs()).max(0.0))
                .sum()
        };
        let reversing = || integral(&|velocity| (-velocity[0]).max(0.0));
        let turning = || mean(copy.velocities.iter().map(|velocity| velocity[2].abs()));
        charge(mppi.constraint, true, || integral(&breach))
            + charge(mppi.deadband.cost, true, || integral(&too_slow))
            + charge(mppi.prefer_forward.cost, self.to_goal >= mppi.prefer_forward.threshold, reversing)
            + charge(mppi.twirling, self.to_goal >= self.view.xy_goal_tolerance, turning)
    }

    fn goal(&self, copy: &Sample) -> f64 {
        let (mppi, goal) = (self.mppi, self.view.goal);
        let away = || mean(copy.poses.iter().map(|&pose| distance(position(pose), position(goal))));
        let askew = || mean(copy.poses.iter().map(|pose| wrap(pose[2] - goal[2]).abs()));
        charge(mppi.goal.cost, self.to_goal < mppi.goal.threshold, away)
            + charge(mppi.goal_angle.cost, self.to_goal < mppi.goal_angle.threshold, askew)
    }

    fn path(&self, copy: &Sample) -> f64 {
        let (mppi, path, furthest) = (self.mppi, self.path, self.furthest);
        let (end, last) = (copy.poses[mppi.steps() - 1], path.len() - 1);
        let mut target = last.min(furthest + mppi.path_follow.offset_from_furthest as usize);
        while target + 1 < last && !self.is_free[target] {
            target += 1;
        }
        let follows = self.to_goal >= mppi.path_follow.threshold && last > 0;

        let sighted = path[last.min(furthest + mppi.path_angle.offset_from_furthest as usize)];
        let angle = |pose: Pose| {
            let angle = wrap((sighted[1] - pose[1]).atan2(sighted[0] - pose[0]) - pose[2]).abs();
            if mppi.path_angle.mode == 1.0 && angle > FRAC_PI_2 { PI - angle } else { angle }
        };
        let turns = self.to_goal >= mppi.path_angle.threshold
            && angle(self.start.pose) >= mppi.path_angle.max_angle_to_furthest;

        let blocked = self.is_free[..furthest].iter().filter(|is_free| !**is_free).count() as f64;
        let aligns = self.to_goal >= mppi.path_align.threshold
            && furthest as f64 >= mppi.path_align.offset_from_furthest.max(1.0)
            && !(blocked > 2.0 && blocked / furthest as f64 > mppi.path_align.max_path_occupancy_ratio);
        let misalignment = || {
            let (spacing, mut travelled) = (self.view.path_length / (self.view.path.len() - 1) as f64, 0.0);
            mean((4..mppi.steps()).step_by(4).filter_map(|step| {
                travelled += distance(position(copy.poses[step]), position(copy.poses[step - 4]));
                let index = ((travelled / spacing + 0.5) as usize).min(furthest - 1);
                self.is_free[index].then(|| distance(position(copy.poses[step]), path[index]))
            }))
        };
        charge(mppi.path_follow.cost, follows, || distance(position(end), path[target]))
            + charge(mppi.path_angle.cost, turns, || angle(end))
            + charge(mppi.path_align.cost, aligns, misalignment)
    }

    /// Nothing if the copy collides.
    fn obstacles(&self, copy: &Sample) -> Option<f64> {
        let (mppi, costmap) = (self.mppi, self.view.costmap);
        let cost_at = |pose: &Pose, tests_outline: bool| {
            let cost = costmap.cost(position(*pose))?;
            let collides = match tests_outline {
                true => cost == LETHAL || (cost > 0 && costmap.collides(&Frame::new(*pose))),
                false => cost >= INSCRIBED,
            };
            (!collides).then_some(f64::from(cost))
        };
        let (critic, obstacles, mut total) = (&mppi.costmap, &mppi.obstacles, 0.0);
        if critic.cost.weight > 0.0 {
            let mut sum = 0.0;
            for pose in copy.poses.iter().step_by(2) {
                let cost = cost_at(pose, critic.consider_footprint)?;
                let usual = if self.to_goal < critic.near_goal_distance { 0.0 } else { cost };
                sum += if cost >= critic.near_collision_cost { critic.critical_cost } else { usual };
            }
            total += charge(critic.cost, true, || sum / f64::from(LETHAL) / mppi.steps().div_ceil(2) as f64);
        }
        for pose in copy.poses.iter().filter(|_| obstacles.enabled) {
            let (cost, inflation) =
                (cost_at(pose, obstacles.consider_footprint)?, costmap.inflation_profile());
            if cost > 0.0 {
                let gap = (253.0 / cost).ln() / inflation.decay;
                total += obstacles.critical_weight * (obstacles.collision_margin_distance - gap).max(0.0);
                if self.to_goal >= obstacles.near_goal_distance {
                    total += obstacles.repulsion_weight * (inflation.radius - gap) / mppi.time_steps;
                }
            }
        }
        Some(total)
    }
}
