//! Tests a robot model on real drives by giving it their commands. It reports the coverage of the predicted
//! regions, the errors at the end, and how often a run ends within each radius of the predicted point.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use nalgebra::Vector2;
use serde::Serialize;
use vipars_engine::{Error, Options, position_signal, sample_poses};
use vipars_load::{Inputs, Mission};

use super::calibration::end_error;
use super::drive::Drive;
use super::kinematics::Geometry;
use super::robot::number;
use super::{Calibration, Chassis, Layout, replay, segments};
use crate::evidence::agreement::{Count, Pair, Prediction};
use crate::evidence::coverage::{CHECKPOINTS, CoverageTally, Forecast, RegionCheck};
use crate::evidence::tracker::{Tracker, param};
use crate::evidence::{Agreement, Comparison, Stage, coverage};

/// How many runs of the model are sampled to predict each real one, unless `Options::runs` is set.
const SAMPLES: u64 = 2000;

/// The model that predicts the runs.
#[derive(Clone, Debug)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "a comparison has only one")]
pub enum Robot {
    /// A robot on the standard interface: the `env` and `settings` of these inputs.
    Given(Inputs),
    /// For each set of logs, a robot calibrated on all other sets. A set is a folder or, if all logs share one, a log.
    CrossValidated(Chassis),
}

/// What to replay. Begin with [`Replay::new`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Replay {
    /// The logs, one for each run. They must have ground truth.
    pub logs: Vec<PathBuf>,
    /// How to read them. A robot that was calibrated supplies the nominal dimensions that are left out.
    pub layout: Layout,
    /// The model that predicts them.
    pub robot: Robot,
    /// The radii r, in m, of the criteria "ends within r of the predicted point". By default they are round numbers
    /// that span the predicted errors.
    pub within: Vec<f64>,
}

impl Replay {
    /// A replay of these logs.
    pub fn new(logs: Vec<PathBuf>, layout: Layout, robot: Robot) -> Self {
        Self { logs, layout, robot, within: Vec::new() }
    }
}

/// How far some runs ended from their predictions.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct EndErrors {
    /// The log's or the folder's path.
    pub name: String,
    /// How many runs there are.
    pub runs: u64,
    /// How many ended inside their 50%, 90% and 99% regions.
    pub inside: [u64; 3],
    /// The mean distance in m from the true end to the predicted point, which is the mean of the sampled ends.
    pub mean_error: f64,
    /// The mean error of dead reckoning with the nominal dimensions.
    pub nominal_error: f64,
    /// The mean radius in m of a circle with the area of the 50%, 90% and 99% regions.
    pub radii: [f64; 3],
}

/// How all the replayed runs ended.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Replays {
    /// Whether each set was predicted by a robot that was calibrated without it.
    pub cross_validated: bool,
    /// The errors of all runs together.
    pub pooled: EndErrors,
    /// The errors of each set of runs. A set is a folder or, if all logs are in one folder, a single log.
    pub sets: Vec<EndErrors>,
    /// The errors of each run.
    pub runs: Vec<EndErrors>,
}

/// How one real run ended, compared with its prediction.
struct Ending<'d> {
    drive: &'d Drive,
    /// The distance in m from the true end to the mean of the sampled ends.
    error: f64,
    /// The true end, checked against the predicted region of each level.
    checks: [RegionCheck; 3],
    /// The distances of the sampled ends from their mean, in ascending order.
    distances: Vec<f32>,
}

fn summary(name: &Path, endings: &[Ending]) -> EndErrors {
    let mean = |of: &dyn Fn(&Ending) -> f64| endings.iter().map(of).sum::<f64>() / endings.len() as f64;
    EndErrors {
        name: name.display().to_string(),
        runs: endings.len() as u64,
        inside: [0, 1, 2]
            .map(|level| endings.iter().filter(|ending| ending.checks[level].inside > 0.0).count() as u64),
        mean_error: mean(&|ending| ending.error),
        nominal_error: mean(&|ending| end_error(ending.drive, &Geometry::zeros())),
        radii: [0, 1, 2].map(|level| mean(&|ending| ending.checks[level].size)),
    }
}

/// Predicts drives with one robot model. It keeps the robot's files in memory, and loads them anew with the
/// generated mission of each drive.
struct Predictor {
    inputs: Inputs,
    /// The robot without any mission, from which its params and its tick are read.
    robot: Mission,
}

impl Predictor {
    fn new(inputs: &Inputs) -> Result<Self, Error> {
        let robot = Mission::load(inputs)?;
        let has = |name: &str| robot.loaded.model.schemas.iter().any(|schema| schema.name == name);
        if !has("Env") || has("Mission") || has("SYS") || param(&robot, "start_heading").is_none() {
            return Err(Error::new(
                "a replay needs a robot on the standard interface and no mission, as in --env robot.pars",
            ));
        }
        Ok(Self { inputs: Inputs { files: Some(robot.files()), ..inputs.clone() }, robot })
    }

    fn calibrated(calibration: &Calibration) -> Result<Self, Error> {
        let path = PathBuf::from("calibrated.pars");
        let files = Some(BTreeMap::from([(path.clone(), calibration.to_pars().into_bytes())]));
        Self::new(&Inputs { env: vec![path], files, ..Inputs::default() })
    }

    /// Fills in the layout's missing dimensions from those that the robot was calibrated with, and refuses any that
    /// differ from them.
    fn complete_layout(&self, layout: &mut Layout) -> Result<(), Error> {
        let Layout { track, wheel_diameter, ticks_per_turn, .. } = layout;
        for (given, name) in
            [(track, "track"), (wheel_diameter, "wheel_diameter"), (ticks_per_turn, "ticks_per_turn")]
        {
            let Some(&[calibrated]) = param(&self.robot, &format!("odometry_{name}")).as_deref() else {
                continue;
            };
            if (*given.get_or_insert(calibrated) / calibrated - 1.0).abs() > 1e-4 {
                let flag = name.replace('_', "-");
                return Err(Error::new(format!(
                    "the robot was calibrated with --{flag} {calibrated}: give the same, or leave it out"
                )));
            }
        }
        Ok(())
    }

    /// Samples the model under a drive's commands, and adds the checks of the drive's true poses to `tally`.
    fn predict<'d>(
        &self,
        drive: &'d Drive,
        samples: u64,
        options: &Options,
        tally: &mut CoverageTally,
    ) -> Result<Ending<'d>, Error> {
        let (loaded, mut inputs, path) = (&self.robot.loaded, self.inputs.clone(), PathBuf::from("(replay)"));
        let text = replay::mission(drive, loaded.tick)?;
        inputs.files.get_or_insert_default().insert(path.clone(), text.into_bytes());
        inputs.mission.insert(0, path);
        let last = replay::ticks(drive, loaded.tick);
        let mut ticks: Vec<_> =
            (1..=CHECKPOINTS).map(|check| (last * check).div_ceil(CHECKPOINTS) as u32).collect();
        ticks.dedup();
        let (tracker, mut checks) = (Tracker::of(&self.robot)?, Vec::new());
        let mut snapshots = Mission::load(&inputs)?.with_job(|job| {
            let position =
                position_signal(job).ok_or_else(|| Error::new("the robot has no signal `position`"))?;
            sample_poses(job, position, samples, &ticks, options)
        })?;
        let real_end = drive.fixes[drive.fixes.len() - 1].1;
        for (poses, &tick) in snapshots.iter_mut().zip(&ticks) {
            let time = loaded.seconds(tick).min(drive.duration());
            tracker.add_noise(poses, drive.rates_at(time), options.seed, tick.into());
            let real = if tick as usize == last { Some(real_end) } else { drive.truth_at(time) };
            checks.extend(real.map(|real| (Forecast::new(poses), real)));
        }
        let checks: Vec<_> = checks.iter().map(|(forecast, real)| (forecast, *real)).collect();
        tally.add(Stage::Along, &checks);
        tally.add(Stage::End, &checks[checks.len() - 1..]);
        let regions = &checks[checks.len() - 1].0.0[0];
        let distance = |pose: &[f64; 3]| (Vector2::new(pose[0], pose[1]) - regions.centre).norm();
        let mut distances: Vec<_> =
            snapshots[ticks.len() - 1].iter().map(|pose| distance(pose) as f32).collect();
        distances.sort_unstable_by(f32::total_cmp);
        Ok(Ending {
            drive,
            error: distance(&real_end),
            checks: regions.check(&real_end).unwrap_or_default(),
            distances,
        })
    }
}

/// The default radii: those of 1, 2, 5, 10, … mm that span about 10% to 97% of the predicted errors.
fn round_radii(endings: &[Ending]) -> Vec<f64> {
    let share = |radius: f64| {
        endings.iter().map(|ending| ending.share_within(radius)).sum::<f64>() / endings.len() as f64
    };
    let all = (0..8).flat_map(|power| [1, 2, 5].map(|digit| f64::from(digit * 10_i32.pow(power)) / 1000.0));
    let all: Vec<_> = all.skip_while(|&radius| share(radius) < 0.1).collect();
    let enough = all.iter().position(|&radius| share(radius) > 0.97).map_or(all.len(), |last| last + 1);
    all[..enough].to_vec()
}

impl Ending<'_> {
    fn share_within(&self, radius: f64) -> f64 {
        self.distances.partition_point(|distance| f64::from(*distance) <= radius) as f64
            / self.distances.len() as f64
    }
}

/// Predicts each logged run from its own commands, and compares that with where the robot really went.
pub fn compare_replays(replay: &Replay, options: &Options) -> Result<Comparison, Error> {
    let options = &options.without_early_stop();
    options.validate()?;
    if replay.within.iter().any(|radius| !(0.0..1e9).contains(radius)) {
        return Err(Error::new("a radius must be a length of 0 or more"));
    }
    let (alpha, samples) = (1.0 - options.confidence, coverage::samples(options, SAMPLES));
    let (mut layout, mut warnings) = (replay.layout.clone(), Vec::new());
    let given = if let Robot::Given(inputs) = &replay.robot { Some(Predictor::new(inputs)?) } else { None };
    given.iter().try_for_each(|predictor| predictor.complete_layout(&mut layout))?;
    let drives = Drive::read_all(&replay.logs, &layout, &mut warnings)?;
    // The guess is not needed, but making it refuses logs that were read with the wrong columns or units.
    segments::first_guess(&drives.iter().collect::<Vec<_>>()).map_err(Error::new)?;
    let has_folders = drives.iter().any(|drive| drive.path.parent() != drives[0].path.parent());
    let mut sets = IndexMap::<&Path, Vec<&Drive>>::new();
    for drive in &drives {
        let name = drive.path.parent().filter(|_| has_folders).unwrap_or(&drive.path);
        sets.entry(name).or_default().push(drive);
    }
    if given.is_none() && sets.len() < 2 {
        return Err(Error::new("it takes two logs at least to leave one out"));
    }

    let (mut endings, mut summaries, mut tally) = (Vec::new(), Vec::new(), CoverageTally::default());
    let quiet = Options { progress: None, ..options.clone() };
    for (name, set) in &sets {
        let mut calibrated = None;
        if let Robot::CrossValidated(chassis) = replay.robot {
            let others: Vec<_> =
                sets.iter().filter(|set| set.0 != name).flat_map(|set| set.1.iter().copied()).collect();
            let without = |cause: String| format!("without {}: {cause}", name.display());
            let calibration =
                Calibration::new(&others, &layout, chassis).map_err(|cause| Error::new(without(cause)))?;
            calibrated = Some(Predictor::calibrated(&calibration)?);
            warnings.extend(calibration.warnings.into_iter().map(without));
        }
        let predictor = calibrated.as_ref().or(given.as_ref()).expect("a robot is given or calibrated");
        for drive in set {
            options.report("replaying", endings.len() as u64, drives.len() as u64)?;
            endings.push(predictor.predict(drive, samples, &quiet, &mut tally)?);
        }
        summaries.push(summary(name, &endings[endings.len() - set.len()..]));
    }

    // Each run has its own probability of ending within the radius. The count of such runs has less variance than a
    // binomial count at the mean probability (Hoeffding 1956), so the binomial test is conservative.
    let radii = if replay.within.is_empty() { round_radii(&endings) } else { replay.within.clone() };
    let pairs = radii.into_iter().map(|radius| {
        let (mut count, mut chances) = (Count::default(), 0.0);
        for ending in &endings {
            count.add(ending.error <= radius, 1);
            chances += ending.share_within(radius);
        }
        let prediction = Prediction::sampled(chances / endings.len() as f64, samples, alpha);
        Pair { name: format!("within_{}_mm", number(1000.0 * radius, 9)), prediction, count }
    });
    let criteria = Agreement::all(pairs.collect(), alpha)?;
    let runs =
        endings.iter().map(|ending| summary(&ending.drive.path, std::slice::from_ref(ending))).collect();
    let replays = Replays {
        cross_validated: given.is_none(),
        pooled: summary(Path::new("all"), &endings),
        sets: summaries,
        runs,
    };
    let comparison = Comparison::new(criteria, tally.coverage(samples, alpha), options.confidence, warnings);
    Ok(Comparison { replays: Some(replays), ..comparison })
}
