//! The costs that MPPI charges for the velocity of each step by itself.
//!
//! Each is small beside the temperature, so it moves a command against its mean gradient by the noise's variance.

use super::gaussian::rough_normal_cdf;
use super::noise::Noise;
use super::sequence::{Commands, MOST_STEPS, Sequence};
use super::settings::{Cost, MotionModel};
use super::{AHEAD, AXES, Mppi, SIDEWAYS, TURN};

/// How these costs move the sequence in one iteration.
pub(super) fn change(
    mppi: &Mppi,
    noise: &Noise,
    sequence: &Sequence,
    to_goal: f64,
    is_at_goal: bool,
) -> Commands {
    let mut gradients = Gradients { mppi, noise, sequence, values: [[0.0; MOST_STEPS]; 3] };
    let time = mppi.model_dt;
    if to_goal >= mppi.prefer_forward.threshold {
        gradients.add_hinges(AHEAD, mppi.prefer_forward.cost, time, &[Hinge::below(0.0)]);
    }
    if !is_at_goal {
        gradients.add_hinges(
            TURN,
            mppi.twirling,
            1.0 / mppi.time_steps,
            &[Hinge::below(0.0), Hinge::above(0.0)],
        );
    }
    for (axis, band) in AXES.map(|axis| mppi.deadband.velocities[axis].abs()).into_iter().enumerate() {
        if axis < mppi.axes() && band > 0.0 {
            let peak = [Hinge::above(-band), Hinge { slope: -2.0, ..Hinge::above(0.0) }, Hinge::above(band)];
            gradients.add_hinges(axis, mppi.deadband.cost, time, &peak);
        }
    }
    gradients.add_constraints();

    let mut change = gradients.values;
    let decay = (mppi.gamma / mppi.temperature) as f32;
    for (number, (change, axis)) in change.iter_mut().zip(&noise.axes).enumerate() {
        let rate = axis.deviation * axis.deviation / mppi.temperature as f32;
        for ((change, command), influence) in
            change.iter_mut().zip(sequence.along(number)).zip(&axis.influence)
        {
            *change = -rate * influence * *change - decay * command;
        }
    }
    change
}

/// The function `slope` × max(`side` × (velocity - `at`), 0).
#[derive(Clone, Copy)]
struct Hinge {
    at: f32,
    side: f32,
    slope: f32,
}

impl Hinge {
    fn above(at: f64) -> Self {
        Self { at: at as f32, side: 1.0, slope: 1.0 }
    }

    fn below(at: f64) -> Self {
        Self { side: -1.0, ..Self::above(at) }
    }

    /// Roughly its mean, over noise of a deviation.
    fn mean(self, velocity: f32, deviation: f32) -> f32 {
        let beyond = self.side * (velocity - self.at);
        self.slope * (beyond + mean_size(beyond, deviation)) / 2.0
    }
}

/// Roughly the mean absolute value of a normal variate.
fn mean_size(mean: f32, deviation: f32) -> f32 {
    (mean * mean + std::f32::consts::FRAC_2_PI * deviation * deviation).sqrt()
}

/// The mean gradient of the cost by each velocity.
struct Gradients<'a> {
    mppi: &'a Mppi,
    noise: &'a Noise,
    sequence: &'a Sequence,
    values: Commands,
}

impl Gradients<'_> {
    /// Adds a critic that measures `scale` times the sum of some hinges over all steps.
    fn add_hinges(&mut self, axis: usize, cost: Cost, scale: f64, hinges: &[Hinge]) {
        if cost.weight == 0.0 {
            return;
        }
        let (commands, deviation) = (self.sequence.along(axis), self.noise.axes[axis].velocity_deviation);
        let measure = || {
            let means = hinges
                .iter()
                .flat_map(|hinge| commands.iter().map(|&command| hinge.mean(command, deviation)));
            scale * f64::from(means.sum::<f32>()).max(0.0)
        };
        let slope = (scale * cost.slope(measure)) as f32;
        for hinge in hinges {
            let (slope, sharpness) = (slope * hinge.slope * hinge.side, hinge.side / deviation);
            for (gradient, command) in self.values[axis].iter_mut().zip(commands) {
                *gradient += slope * rough_normal_cdf((command - hinge.at) * sharpness);
            }
        }
    }

    /// Adds `ConstraintCritic`. Jazzy's bounds on the speed include `vy_max`, whatever the base.
    fn add_constraints(&mut self) {
        let mppi = self.mppi;
        let with_sideways = |speed: f64| (speed * speed + mppi.max_velocity[1].powi(2)).sqrt();
        let high = with_sideways(mppi.max_velocity[0]);
        let low = with_sideways(mppi.min_velocity[0]) * if mppi.min_velocity[0] > 0.0 { 1.0 } else { -1.0 };
        if mppi.motion_model != MotionModel::Omni {
            self.add_hinges(AHEAD, mppi.constraint, mppi.model_dt, &[Hinge::below(low), Hinge::above(high)]);
        }
        let other = match mppi.motion_model {
            MotionModel::DiffDrive => return,
            MotionModel::Omni => SIDEWAYS,
            MotionModel::Ackermann => TURN,
        };
        let [ahead_deviation, other_deviation] =
            [AHEAD, other].map(|axis| self.noise.axes[axis].velocity_deviation);
        let radius = mppi.min_turning_r as f32;
        // For one step: how far it breaks the constraint, and the mean gradient of that by its two velocities.
        let breach = |ahead: f32, second: f32| {
            let [speed, size] = [mean_size(ahead, ahead_deviation), mean_size(second, other_deviation)];
            if other == TURN {
                let spread = (ahead_deviation.powi(2) + (radius * other_deviation).powi(2)).sqrt();
                let chance = rough_normal_cdf((radius * size - speed) / spread) / size;
                (radius - speed / size, [-chance * ahead / speed, chance * speed * second / (size * size)])
            } else {
                let total = (ahead * ahead + size * size).sqrt();
                let beyond = total - if ahead > 0.0 { high } else { -low } as f32;
                (
                    beyond,
                    [ahead, second].map(|part| part / total * rough_normal_cdf(beyond / ahead_deviation)),
                )
            }
        };
        let breaches =
            || self.sequence.along(AHEAD).iter().zip(self.sequence.along(other)).map(|(&a, &b)| breach(a, b));
        let measure = || mppi.model_dt * f64::from(breaches().map(|breach| breach.0.max(0.0)).sum::<f32>());
        let slope = (mppi.model_dt * mppi.constraint.slope(measure)) as f32;
        for (step, (_, gradient)) in breaches().enumerate() {
            self.values[AHEAD][step] += slope * gradient[0];
            self.values[other][step] += slope * gradient[1];
        }
    }
}
