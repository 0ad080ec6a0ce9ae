//! A model of AMCL. A believed pose and a covariance stand in for the particles.
//!
//! AMCL weighs a particle by 1 plus a sum over the beams, so a scan corrects only a share of the particles, and a
//! small share if few beams hit or the particles lie far from the truth. An update is therefore a mixture of a Kalman
//! update and of none. That lets the model lag in a corridor, and get lost in an open hall, as AMCL does.

mod field;
mod matrix;
#[cfg(test)]
mod tests;

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::Arc;

use serde::Deserialize;

use self::field::Field;
use self::matrix::{Matrix, Vector, inner};
use crate::geometry::{direction, norm, position, wrap};
use crate::settings::check_range;
use crate::{Occupancy, Pose};

// These five constants were fitted to runs of AMCL. `docs/navigation.md` says to which, and where they hold.
/// How sharp the peak of a scan's weight is, in 1/m², with a `sigma_hit` of [`FITTED_SIGMA_HIT`].
const SHARPNESS: f64 = 10.5;
/// The height of that peak, as a share of the weight of a perfect match.
const PEAK: f64 = 0.26;
/// How much the spread of the particles' headings shortens their mean step, relative to a normal spread.
const LAG: f64 = 0.88;
/// How strongly the map's pull moves the belief.
const PULL: f64 = 2.2;
/// The random error that resampling adds to the particles' mean, as a share of their deviation.
const RESAMPLING_ERROR: f64 = 0.055;
const FITTED_SIGMA_HIT: f64 = 0.2;

/// AMCL's settings. `models/nav2_amcl.pars` describes them.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AmclSettings {
    motion_model: MotionModel,
    alphas: [f64; 5],
    max_beams: f64,
    /// The greatest range of a return that AMCL uses.
    range: f64,
    sigma_hit: f64,
    z_hit: f64,
    z_rand: f64,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq)]
enum MotionModel {
    #[serde(rename = "DifferentialMotionModel")]
    Differential,
    #[serde(rename = "OmniMotionModel")]
    Omni,
}

/// AMCL on one map and with one choice of settings. The caller decides when an update is due, and follows odometry in
/// between.
pub struct Amcl {
    settings: AmclSettings,
    field: Field,
    /// AMCL centres its first cell on the map's origin, and so believes everything half a cell lower in x and in y.
    half_cell: f64,
}

impl Amcl {
    /// Checks the map and the settings. Tables are made when they are first needed.
    pub fn new(map: Arc<Occupancy>, settings: AmclSettings) -> Result<Self, String> {
        map.check("map")?;
        for (number, alpha) in (1..).zip(settings.alphas) {
            check_range("amcl", &[(&format!("alpha{number}"), alpha)], 0.0, 1000.0)?;
        }
        check_range("amcl", &[("max_beams", settings.max_beams)], 2.0, 1e6)?;
        check_range("amcl", &[("laser_max_range", settings.range)], 0.01, 1e6)?;
        check_range("amcl", &[("sigma_hit", settings.sigma_hit)], 0.001, 100.0)?;
        check_range("amcl", &[("z_hit", settings.z_hit), ("z_rand", settings.z_rand)], 0.0, 1000.0)?;
        Ok(Self { half_cell: map.resolution / 2.0, field: Field::new(map, settings.clone()), settings })
    }

    /// One update of the belief and of the particles' covariance, which is the upper triangle row by row, and starts
    /// as zeros. `belief` is that of the last update, and `moved` is the odometry's move since then, in the robot's frame
    /// at that time. `noise` holds standard normal variates.
    pub fn update(
        &self,
        belief: &mut Pose,
        covariance: &mut [f64; 6],
        moved: Pose,
        truth: Pose,
        noise: [f64; 3],
    ) {
        let (predicted, spread) = self.predict(*belief, Matrix::from_triangle(*covariance), moved);
        let (corrected, spread) = self.correct(predicted, spread, truth);
        let error = spread.cholesky().apply(noise);
        let pose: Pose = from_fn(|i| corrected[i] + RESAMPLING_ERROR * error[i]);
        // Only absurd inputs overflow. The belief then stays as it was.
        if pose.iter().chain(&spread.triangle()).all(|x| x.is_finite()) {
            (*belief, *covariance) = ([pose[0], pose[1], wrap(pose[2])], spread.triangle());
        }
    }

    /// The mean and covariance of the particles after AMCL's motion model has moved them.
    fn predict(&self, belief: Pose, mut spread: Matrix, moved: Pose) -> (Pose, Matrix) {
        /// AMCL gives no direction to a shorter move, in metres.
        const LEAST_MOVE: f64 = 0.01;
        let [alpha1, alpha2, alpha3, alpha4, alpha5] = self.settings.alphas;
        let (length, turn) = (norm(position(moved)), wrap(moved[2]));
        let is_omni = self.settings.motion_model == MotionModel::Omni;
        let bearing = if length < LEAST_MOVE && !is_omni { 0.0 } else { libm::atan2(moved[1], moved[0]) };
        let turn_variance = |squared_turn: f64| alpha1 * squared_turn + alpha2 * length * length;
        // A differential move is a turn, a straight line and another turn. Reversing does not count as turning.
        let (before, after, squared_turns, across) = if is_omni {
            (0.0, turn_variance(turn * turn), turn * turn, alpha4 * turn * turn + alpha5 * length * length)
        } else {
            let [first, second] =
                [bearing, wrap(turn - bearing)].map(|angle| angle.abs().min(PI - angle.abs()).powi(2));
            (turn_variance(first), turn_variance(second), first + second, 0.0)
        };

        spread.0[2][2] += before;
        // Particles that fan out get less far on average than any one of them drives.
        let step = length * libm::exp(-LAG * spread.0[2][2] / 2.0);
        let [cos, sin] = direction(belief[2] + bearing);
        let motion = Matrix([[1.0, 0.0, -step * sin], [0.0, 1.0, step * cos], [0.0, 0.0, 1.0]]);
        let mut spread = (motion.times(&spread).times(&motion.transposed()))
            .plus(&Matrix::outer([cos, sin, 0.0]), alpha3 * length * length + alpha4 * squared_turns)
            .plus(&Matrix::outer([-sin, cos, 0.0]), across);
        spread.0[2][2] += after;
        ([belief[0] + step * cos, belief[1] + step * sin, belief[2] + turn], spread)
    }

    /// The mean and covariance of the particles after they have been weighed by a scan from the true pose.
    fn correct(&self, belief: Pose, spread: Matrix, truth: Pose) -> (Pose, Matrix) {
        let Some(scan) = self.field.at(position(truth)) else { return (belief, spread) };
        let sharpness = SHARPNESS * (FITTED_SIGMA_HIT / self.settings.sigma_hit).powi(2);
        let information =
            Matrix::ZERO.plus(&Matrix::from_triangle(scan.information.map(f64::from)), sharpness);
        let error: Vector = [
            belief[0] - truth[0] + self.half_cell,
            belief[1] - truth[1] + self.half_cell,
            wrap(belief[2] - truth[2]),
        ];

        // What a Kalman filter would leave of the error and of the covariance.
        let (kept, determinant) = Matrix::IDENTITY.plus(&spread.times(&information), 1.0).inverse();
        let (error_left, narrowed) = (kept.apply(error), kept.times(&spread));
        let correction: Vector = from_fn(|i| error_left[i] - error[i]);

        // The weight under the peak, relative to the weight that every particle has anyway.
        let misfit = inner(error, information.apply(error_left)).max(0.0);
        let odds = PEAK * f64::from(scan.contrast) * libm::exp(-misfit / 2.0) / determinant.max(1.0).sqrt();
        let share = odds / (1.0 + odds);

        let pull = narrowed.apply(scan.pull.map(f64::from));
        let spread = (spread.plus(&spread, -share).plus(&narrowed, share))
            .plus(&Matrix::outer(correction), share * (1.0 - share));
        (from_fn(|i| belief[i] + share * (correction[i] + PULL * pull[i])), spread)
    }
}
