//! Fits a robot's geometry and noise to its logged drives, and says which parameters the drives cannot identify.

use std::path::PathBuf;

use nalgebra::{DVector, SMatrix, Vector3};
use serde::{Deserialize, Serialize};
use vipars_engine::Error;
use vipars_engine::statistics::critical_t;

use super::drive::Drive;
use super::kinematics::{self, AHEAD, ASIDE, CRAB, Geometry, IMBALANCE, PARTS, SIZE, SPIN, TRACK, reckon};
use super::segments::{self, Motions, NOISES};
use super::{Layout, mixed};
use crate::evidence::comparison::condensed;
use crate::evidence::quoted;

pub(super) type Covariance = SMatrix<f64, PARTS, PARTS>;

/// The kind of drive. Both kinds are fitted in the same way, and differ only in what is assumed about the
/// parameters that the logs cannot identify.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Chassis {
    /// Two driven wheels, whose effective track is near the nominal one.
    #[default]
    Differential,
    /// Tracks or fixed wheels that slide in a turn, so that the effective track may be far wider.
    SkidSteer,
}

/// Whether a calibrated number comes from the logs or from an assumption.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Support {
    /// The logs determine it.
    Measured,
    /// The logs determine only a combination of it and another number, which had to be assumed.
    Confounded,
    /// The logs say nothing of it. It is the nominal or an assumed value.
    Assumed,
}

/// One dimension of the robot.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Parameter {
    /// Its name. In the robot's PARS file, the param has this name after the prefix `drive_`.
    pub name: &'static str,
    /// `m` or `rad`, or nothing for a ratio.
    pub unit: &'static str,
    /// The value that the robot's own odometry assumes.
    pub nominal: f64,
    /// The calibrated value, which the robot's PARS file has.
    pub value: f64,
    /// The standard error of the value. If the value is assumed, so is this.
    pub standard_error: f64,
    /// The lower end of its 95% interval.
    pub lower: f64,
    /// The upper end of that interval.
    pub upper: f64,
    /// Its standard deviation from run to run.
    pub spread: f64,
    /// Whether the value comes from the logs.
    pub support: Support,
}

/// The standard deviation of one kind of noise.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Deviation {
    /// What varies.
    pub name: &'static str,
    /// `m`, `rad` or `s`, or nothing for a ratio.
    pub unit: &'static str,
    /// The standard deviation. That of slip is given after 1 m or 1 rad, and grows with the square root of the
    /// distance or the turn.
    pub value: f64,
    /// Measured or assumed.
    pub support: Support,
}

/// A robot model fitted to logs. As JSON it is what `vipars calibrate --json` prints.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Calibration {
    /// The kind of drive.
    pub chassis: Chassis,
    /// How many runs it was fitted to.
    pub runs: usize,
    /// How far they drove, in m.
    pub distance: f64,
    /// How much they turned, in rad.
    pub turn: f64,
    /// The wheels' diameters (or sizes over the nominal one, if that is not given), the effective tracks in curves and
    /// on the spot, the angle at which the robot runs to its heading, and the tracked point's place on the robot.
    pub parameters: Vec<Parameter>,
    /// The spreads between runs, the slip, and the tracker's errors.
    pub noise: Vec<Deviation>,
    /// The names of the parameters that are not measured.
    pub unidentified: Vec<&'static str>,
    /// The mean distance in m from a run's true end to that of dead reckoning with the fitted dimensions. These are the
    /// runs that were fitted, so new ones will do worse.
    pub mean_error: f64,
    /// The mean error of dead reckoning with the nominal dimensions.
    pub nominal_error: f64,
    /// Warnings about the logs and the fit, each on one line.
    pub warnings: Vec<String>,
    #[serde(skip)]
    pub(super) covariance: Covariance,
    #[serde(skip)]
    pub(super) layout: Layout,
    #[serde(skip)]
    pub(super) is_commanded: bool,
}

/// The variance components of the mixed model: each one's name, its unit, and the standard deviation that is
/// assumed if the logs say nothing about it. The first [`PARTS`] are the spreads of the geometry between runs.
const NOISE: [(&str, &str, f64); PARTS + NOISES] = [
    ("spread_of_size", "", 0.003),
    ("spread_of_imbalance", "", 0.001),
    ("spread_of_track", "", 0.005),
    ("spread_of_spin_track", "", 0.003),
    ("spread_of_crab", "rad", 0.003),
    ("spread_of_offset_ahead", "m", 0.001),
    ("spread_of_offset_aside", "m", 0.001),
    ("slip_ahead_by_distance", "m", 0.002),
    ("slip_aside_by_distance", "m", 0.001),
    ("slip_of_heading_by_distance", "rad", 0.005),
    ("slip_of_position_by_turn", "m", 0.0005),
    ("slip_of_heading_by_turn", "rad", 0.003),
    ("tracker_position", "m", 0.001),
    ("tracker_heading", "rad", 0.003),
    ("tracker_time", "s", 0.02),
];

/// The standard deviation from its nominal value that is assumed for each part of the geometry, if the logs cannot
/// identify that part.
fn prior_deviations(chassis: Chassis, track: f64) -> Geometry {
    let (width, spin, ahead) =
        if chassis == Chassis::SkidSteer { (0.4, 0.1, 0.2) } else { (0.05, 0.01, 0.05) };
    Geometry::from([0.02, 0.01, width, spin, 0.01, ahead * track, 0.05 * track])
}

/// Converts a geometry to the physical dimensions that users know, in the order of [`Calibration::parameters`].
fn dimensions(g: &Geometry, diameter: f64, track: f64) -> Geometry {
    let [left, right] = [-0.5, 0.5].map(|side| diameter * g[SIZE].exp() * (1.0 + side * g[IMBALANCE]));
    Geometry::from([
        left,
        right,
        track * g[TRACK].exp(),
        track * (g[TRACK] + g[SPIN]).exp(),
        g[CRAB],
        g[AHEAD],
        g[ASIDE],
    ])
}

/// The distance from a drive's true end to that of dead reckoning.
pub(super) fn end_error(drive: &Drive, geometry: &Geometry) -> f64 {
    let ((_, start), (last, end)) = (drive.fixes[0], drive.fixes[drive.fixes.len() - 1]);
    (reckon(start.into(), drive.steps(0, last), geometry, drive.track) - Vector3::from(end)).xy().norm()
}

/// Fits a differential or skid-steer robot to logs of its wheels or commands with ground truth, one for each run.
pub fn calibrate(logs: &[PathBuf], layout: &Layout, chassis: Chassis) -> Result<Calibration, Error> {
    let mut warnings = Vec::new();
    let drives = Drive::read_all(logs, layout, &mut warnings)?;
    let mut calibration =
        Calibration::new(&drives.iter().collect::<Vec<_>>(), layout, chassis).map_err(Error::new)?;
    calibration.warnings.splice(0..0, condensed(warnings));
    Ok(calibration)
}

/// Fits the `free` parts of the geometry by Gauss-Newton iteration, and estimates the variances again at each step.
/// It gives `None` if the iteration does not converge.
fn solve(
    drives: &[&Drive],
    mut geometry: Geometry,
    free: &[usize],
    assumed: &DVector<f64>,
) -> Option<(Geometry, mixed::Fit)> {
    let mut variances = assumed.clone();
    for _ in 0..20 {
        let blocks: Vec<_> =
            drives.iter().map(|drive| segments::linearise(drive, drives.len(), &geometry)).collect();
        let fit = mixed::fit(&blocks, free, &variances, assumed)?;
        geometry += &fit.effects;
        if free.iter().all(|&part| fit.effects[part].abs() <= 0.2 * fit.covariance[(part, part)].sqrt()) {
            return Some((geometry, fit));
        }
        variances = fit.variances;
    }
    None
}

impl Calibration {
    pub(super) fn new(drives: &[&Drive], layout: &Layout, chassis: Chassis) -> Result<Self, String> {
        let track = layout
            .track
            .ok_or("a calibration needs --track, the distance between the left and the right wheels")?;
        let (guess, motions) = (segments::first_guess(drives)?, Motions::of(drives));
        let Motions { drive, turn, both_turns } = motions;
        // A part is fitted only if the drives have the kind of motion that shows it. The others stay fixed at
        // nominal.
        let is_free = [drive, drive, turn, both_turns, drive, turn, turn];
        let free: Vec<_> = (0..PARTS).filter(|&part| is_free[part]).collect();
        if free.is_empty() {
            return Err("the robot hardly moves in these logs, so they identify nothing: drive a metre, or a half turn".into());
        }
        let assumed = DVector::from_iterator(NOISE.len(), NOISE.map(|noise| noise.2 * noise.2));
        let (geometry, fit) = solve(drives, guess, &free, &assumed)
            .ok_or("the fit does not settle, so the logs are not of one wheeled robot on level ground: check --columns")?;

        // If a fixed part is in fact not nominal, the fitted parts are biased by as much as compensates for it (the
        // omitted-variable bias). Each column of `shifts` is the error of all parts when one fixed part is off by
        // its assumed standard deviation.
        let (fitted, prior_deviations) =
            (Covariance::from_column_slice(fit.covariance.as_slice()), prior_deviations(chassis, track));
        let fixed = Geometry::from_fn(|part, _| if is_free[part] { 0.0 } else { prior_deviations[part] });
        let fixed = Covariance::from_diagonal(&fixed);
        let shifts = fixed - fitted * Covariance::from_column_slice(fit.information.as_slice()) * fixed;
        // With only one kind of turn in the logs, the track in curves and the track on the spot are fitted as one.
        let is_tied = turn && !both_turns;
        let induced = shifts * shifts.transpose();
        let support = |part: usize| match () {
            () if !is_free[part] => Support::Assumed,
            () if induced[(part, part)].sqrt() > 0.3 * prior_deviations[part] => Support::Confounded,
            () => Support::Measured,
        };
        let total = |of: fn([f64; 2], f64) -> f64| {
            let steps = drives.iter().flat_map(|drive| drive.steps(0, drive.times.len() - 1));
            steps.map(|step| of(step, track).abs()).sum::<f64>()
        };
        let (distance, turned) = (total(|step, _| step[0]), total(|step, _| step[1]));
        let wheels =
            Some(support(SIZE)).filter(|size| *size != Support::Measured).unwrap_or(support(IMBALANCE));
        let mut supports =
            [wheels, wheels, support(TRACK), support(TRACK), support(CRAB), support(AHEAD), support(ASIDE)];
        if is_tied && drive {
            // The one track that is fitted was measured on the kind of turn that the logs have.
            let on_the_spot = 2.0 * total(kinematics::spin) > turned;
            (supports[2], supports[3]) = if on_the_spot {
                (Support::Assumed, Support::Measured)
            } else {
                (support(TRACK), Support::Assumed)
            };
        } else if is_tied {
            (supports[2], supports[3]) = (Support::Assumed, Support::Confounded);
        }
        let covariance = fitted + induced;

        // The delta method carries the errors and spreads of the geometry over to the physical dimensions.
        let diameter = layout.wheel_diameter.unwrap_or(1.0);
        let [nominal, values] =
            [Geometry::zeros(), geometry].map(|geometry| dimensions(&geometry, diameter, track));
        let slope =
            |part| (dimensions(&(geometry + Geometry::ith(part, 1e-7)), diameter, track) - values) / 1e-7;
        let slopes = Covariance::from_columns(&std::array::from_fn::<_, PARTS, _>(slope));
        let spreads = Covariance::from_diagonal(&fit.variances.fixed_rows::<PARTS>(0).into_owned());
        let [errors, spreads] = [covariance, spreads]
            .map(|matrix| (slopes * matrix * slopes.transpose()).diagonal().map(f64::sqrt));
        let (left, right, unit) = if layout.wheel_diameter.is_some() {
            ("left_diameter", "right_diameter", "m")
        } else {
            ("left_size", "right_size", "")
        };
        let names = [
            (left, unit),
            (right, unit),
            ("track", "m"),
            ("spin_track", "m"),
            ("crab", "rad"),
            ("offset_ahead", "m"),
            ("offset_aside", "m"),
        ];
        let critical = critical_t(drives.len().max(4), 0.05);
        let parameters = names.into_iter().enumerate().map(|(part, (name, unit))| Parameter {
            name,
            unit,
            nominal: nominal[part],
            value: values[part],
            standard_error: errors[part],
            lower: values[part] - critical * errors[part],
            upper: values[part] + critical * errors[part],
            spread: spreads[part],
            support: supports[part],
        });
        let parameters: Vec<_> = parameters.collect();
        let noise = NOISE.into_iter().enumerate().map(|(kind, (name, unit, assumed))| {
            let value = fit.variances[kind].sqrt();
            // A variance counts as measured if enough data bear on it, or if it is far from the assumed value,
            // since only the logs can have moved it there.
            let is_measured = fit.freedom[kind] >= 1.5 || (value / assumed).ln().abs() > 0.5;
            let support = if is_measured { Support::Measured } else { Support::Assumed };
            Deviation { name, unit, value, support }
        });
        let mean_error = |geometry| {
            drives.iter().map(|drive| end_error(drive, &geometry)).sum::<f64>() / drives.len() as f64
        };
        let unidentified = parameters.iter().filter(|parameter| parameter.support != Support::Measured);
        let mut calibration = Self {
            chassis,
            runs: drives.len(),
            distance,
            turn: turned,
            unidentified: unidentified.map(|parameter| parameter.name).collect(),
            parameters,
            noise: noise.collect(),
            mean_error: mean_error(geometry),
            nominal_error: mean_error(Geometry::zeros()),
            warnings: Vec::new(),
            covariance,
            layout: layout.clone(),
            is_commanded: drives[0].is_commanded,
        };
        calibration.warnings = calibration.find_warnings(drives, motions, &geometry, &fit.misfits);
        Ok(calibration)
    }

    /// Warns of what the logs cannot identify, and of results that suggest a wrong flag or a spoilt run.
    fn find_warnings(
        &self,
        drives: &[&Drive],
        motions: Motions,
        geometry: &Geometry,
        misfits: &[f64],
    ) -> Vec<String> {
        let mut warnings = Vec::new();
        if !self.unidentified.is_empty() {
            let remedy = match motions {
                Motions { drive: false, .. } => "add runs that drive ahead",
                Motions { turn: false, .. } => "add runs that turn both ways, in curves and on the spot",
                _ if self.unidentified.contains(&"spin_track") => "add runs that turn on the spot",
                _ => "add runs with curves",
            };
            warnings.push(format!("the logs cannot identify {}: {remedy}", quoted(&self.unidentified)));
        }
        if self.runs < 5 {
            warnings.push("with fewer than 5 runs, the spread between runs and so the standard errors are largely assumed".into());
        }
        if !self.is_commanded && geometry[SIZE].abs() > 0.1 {
            let size = geometry[SIZE].exp();
            warnings.push(format!("the wheels come out at {size:.2} times their nominal size: check --wheel-diameter and --ticks-per-turn"));
        }
        if self.chassis == Chassis::Differential && (geometry[TRACK] + geometry[SPIN]).abs() > 0.2 {
            let width = (geometry[TRACK] + geometry[SPIN]).exp();
            warnings.push(format!("the track comes out at {width:.2} times the nominal one: check --track, or give --chassis skid-steer"));
        }
        // The limit is as high as five standard deviations because real errors have heavier tails than normal ones.
        let outliers = drives.iter().zip(misfits).filter(|(_, misfit)| **misfit > 5.0);
        let outliers: Vec<_> = outliers.map(|(drive, _)| drive.path.display().to_string()).collect();
        if !outliers.is_empty() {
            warnings.push(format!("the noise is widened by runs that fit far worse than the rest, as after a push or a glitch of the tracker: {}", quoted(&outliers)));
        }
        warnings
    }
}
