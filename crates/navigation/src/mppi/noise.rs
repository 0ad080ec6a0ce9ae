//! The noise that MPPI adds to its sequence, and what becomes of it in a rollout.
//!
//! A rollout follows the noisy commands only as fast as the acceleration limits allow. With the usual settings the noise
//! keeps those limits busy, so the mean velocity lags the commands as if through a first-order filter. The critics see
//! little but the noise's slow part, which a few modes along each axis describe.

use std::array::from_fn;
use std::f64::consts::{PI, TAU};

use super::gaussian::{Vector, normal_cdf};
use super::sequence::{Commands, MOST_STEPS};
use super::{AXES, Mppi};

/// How many modes describe the noise along one axis.
pub(super) const MODES: usize = 4;
/// How many poses of a rollout the critics look at.
pub(super) const STAGES: usize = 14;

#[derive(Clone, Debug)]
pub(super) struct Noise {
    pub axes: Vec<AxisNoise>,
    /// How many steps of a rollout lie before each of the poses that the critics look at.
    pub stage_ends: [usize; STAGES],
    /// How many standard deviations from their mean the furthest of the copies lies, in any one direction.
    pub extreme: f64,
    batch_size: f64,
}

#[derive(Clone, Debug)]
pub(super) struct AxisNoise {
    /// The deviation of the noise in each command.
    pub deviation: f32,
    /// The share of the way to its command that the mean velocity moves in one step.
    pub gain: f32,
    /// The deviation of the velocity about its mean.
    pub velocity_deviation: f32,
    /// How many times the variance of a long sum of velocities exceeds that of the sum of their commands.
    pub excess: f64,
    /// The share of a change to each command that reaches the velocities before the rollout ends.
    pub influence: Vec<f32>,
    /// The changes to the commands that one standard deviation of each mode stands for. They are orthogonal.
    modes: [Vec<f32>; MODES],
    /// What those add to the distance or angle that a rollout covers in each stage.
    pub responses: [[f32; MODES]; STAGES],
}

impl Noise {
    pub fn new(mppi: &Mppi) -> Self {
        let stage_ends = from_fn(|stage| ((stage + 1) * mppi.steps()).div_ceil(STAGES));
        // The mean of the greatest of many normal variates, from its Gumbel limit.
        let (log, euler) = (libm::log(mppi.batch_size), 0.5772);
        let root = (2.0 * log).sqrt();
        Self {
            axes: AXES[..mppi.axes()].iter().map(|&axis| AxisNoise::new(mppi, axis, &stage_ends)).collect(),
            stage_ends,
            extreme: root - (libm::log(4.0 * PI * log) / 2.0 - euler) / root,
            batch_size: mppi.batch_size,
        }
    }

    /// How many standard deviations of each mode a change to the commands amounts to.
    pub fn project<const N: usize>(&self, change: &Commands) -> Vector<N> {
        from_fn(|i| {
            let (axis, change) = (&self.axes[i / MODES], &change[i / MODES]);
            let pairs = axis.modes[i % MODES].as_chunks::<4>().0.iter().zip(change.as_chunks::<4>().0);
            let sums = pairs.fold([0.0; 4], |sums, (a, b)| from_fn(|lane| sums[lane] + a[lane] * b[lane]));
            ((sums[0] + sums[2]) + (sums[1] + sums[3])) / (axis.deviation * axis.deviation)
        })
    }

    pub fn add_modes<const N: usize>(&self, change: &mut Commands, amounts: Vector<N>) {
        for ((axis, change), amounts) in self.axes.iter().zip(change).zip(amounts.as_chunks::<MODES>().0) {
            for (mode, amount) in axis.modes.iter().zip(amounts) {
                change.iter_mut().zip(mode).for_each(|(change, mode)| *change += mode * amount);
            }
        }
    }

    /// What a finite batch makes of a posterior: the share of the way to its mean that the weighted mean of the copies
    /// gets, since it cannot pass the furthest copy, and that mean's random error in standard deviations of the noise.
    /// `squared` is the squared distance of the posterior's mean from the prior's, in standard deviations.
    pub fn limits_of_sampling(&self, squared: f64, efficiency: f64) -> (f32, f32) {
        let reached = 1.0 / (1.0 + (squared / self.extreme.powi(2)).powi(2)).sqrt().sqrt();
        // For an endless batch this would be 1. A finite one lacks the rare copies whose weights would swamp the rest.
        const SWAMPING: f64 = 0.7;
        let effective_size =
            1.0 + self.batch_size * efficiency * libm::exp(-SWAMPING * squared * reached * reached);
        (reached as f32, (1.0 / effective_size).sqrt() as f32)
    }
}

impl AxisNoise {
    fn new(mppi: &Mppi, axis: usize, stage_ends: &[usize; STAGES]) -> Self {
        let (steps, deviation) = (mppi.steps(), mppi.deviation[axis]);
        let limit = mppi.model_dt * (mppi.acceleration[axis] + mppi.deceleration[axis].abs()) / 2.0;
        // In each step the velocity moves by the gap to its command, clipped to the limit. That is a gain times the
        // gap, plus a remainder that is uncorrelated with it (Bussgang 1952). The gap's spread depends on both.
        let (mut gain, mut excess, mut variance) = (1.0, 1.0, 0.0);
        for _ in 0..8 {
            let gap_variance: f64 = deviation * deviation + variance;
            let z = (limit / gap_variance.sqrt()).clamp(1e-6, 10.0);
            gain = 2.0 * normal_cdf(z) - 1.0;
            let mean_square = gain - 2.0 * z * libm::exp(-z * z / 2.0) / TAU.sqrt() + z * z * (1.0 - gain);
            excess = 1.0 + (mean_square / (gain * gain) - 1.0) * gap_variance / (deviation * deviation);
            variance = deviation * deviation * excess * gain / (2.0 - gain);
        }

        // A cost whose gradient in the velocities is a polynomial in time moves the commands along these modes alone.
        let gradient_in_commands = |degree: usize| {
            let (mut commands, mut later) = (vec![0.0; steps], 0.0);
            for step in (1..steps).rev() {
                later += gain * (libm::pow(2.0 * step as f64 / steps as f64 - 1.0, degree as f64) - later);
                commands[step - 1] = later;
            }
            commands
        };
        let mut modes: [Vec<f64>; MODES] = from_fn(gradient_in_commands);
        let influence = modes[0].iter().map(|&x| x as f32).collect();
        orthonormalise(&mut modes);

        let mut responses = [[0.0; MODES]; STAGES];
        for (number, mode) in modes.iter().enumerate() {
            let mut velocity = 0.0;
            for step in 1..steps {
                velocity += gain * (deviation * mode[step - 1] - velocity);
                responses[stage_ends.partition_point(|&end| end <= step)][number] +=
                    (velocity * mppi.model_dt) as f32;
            }
        }
        let padded = |mode: Vec<f64>| {
            let values = mode.into_iter().map(|x| (x * deviation) as f32).chain([0.0; 3]);
            values.take(steps.next_multiple_of(4).min(MOST_STEPS)).collect()
        };
        Self {
            deviation: deviation as f32,
            gain: gain as f32,
            velocity_deviation: variance.sqrt() as f32,
            excess,
            influence,
            modes: modes.map(padded),
            responses,
        }
    }
}

/// The method of Gram and Schmidt.
fn orthonormalise(vectors: &mut [Vec<f64>]) {
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    for i in 0..vectors.len() {
        let (done, rest) = vectors.split_at_mut(i);
        let vector = &mut rest[0];
        for other in done {
            let share = dot(vector, other);
            vector.iter_mut().zip(other).for_each(|(x, other)| *x -= share * *other);
        }
        let length = dot(vector, vector).sqrt();
        vector.iter_mut().for_each(|x| *x /= length);
    }
}
