//! A grid of designs, each verified as `verify` would verify it alone.

use std::collections::BTreeMap;
use std::hash::Hasher;
use std::path::PathBuf;

use fnv::FnvHasher;
use serde::Serialize;
use serde_json::{Value, json};
use vipars_engine::{Error, Options, Progress, Verification};
use vipars_load::{Inputs, Mission};

use super::axis::{Axis, MOST_POINTS};
use super::design::{self, Settings};
use crate::units::WrittenUnits;

/// A grid of designs. Its points are numbered from 0, and the last axis changes fastest.
///
/// A point depends on nothing but the mission, its settings and the options, so points can be computed in any
/// order and on any machine. All share the seed, which makes their differences less noisy than the points are.
#[derive(Clone, Debug)]
pub struct Sweep {
    base: Inputs,
    axes: Vec<(String, Vec<Value>)>,
    count: usize,
    units: WrittenUnits,
}

/// One design of a sweep, with its verification.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SweepPoint {
    /// Its value on each axis.
    pub settings: Settings,
    /// The result. It is absent if the model has an error at these settings.
    #[serde(flatten)]
    pub verification: Option<Verification>,
    /// The model's error at these settings, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// A hash of all that the result depends on: the files' contents, the flags and the options.
    pub digest: String,
}

/// The result of a sweep. As JSON it is what `vipars sweep --json` prints, and what `-o` keeps.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Grid<Point = SweepPoint> {
    /// The version of this format: 1.
    pub version: u32,
    /// Whether no point is missing.
    pub complete: bool,
    /// Whether the options stopped the sweep. The point that was under way is then left out, like those after it.
    pub cut_short: bool,
    /// The values on each axis, by its name.
    pub axes: Settings,
    /// The unit in which each axis was written, for showing its settings.
    #[doc(hidden)]
    #[serde(skip_serializing_if = "WrittenUnits::is_empty")]
    pub written_units: WrittenUnits,
    /// The finished points, in order.
    pub points: Vec<Point>,
}

impl Sweep {
    /// How many values a range without a step has, unless another number is asked for.
    pub const LEVELS: usize = 5;
    pub(super) const VERSION: u32 = 1;

    /// Lays out the grid, and checks that the mission loads and has the params.
    pub fn new(base: Inputs, axes: &[Axis], levels: usize) -> Result<Self, Error> {
        let levels = axes.iter().map(|axis| Ok((axis.name.clone(), axis.levels(levels)?)));
        let levels = levels.collect::<Result<Vec<_>, Error>>()?;
        let count = design::combinations(&levels, MOST_POINTS)
            .ok_or_else(|| Error::new(format!("the grid has more points than the limit of {MOST_POINTS}")))?;
        design::check(&base, axes)?;
        Ok(Self { base, axes: levels, count, units: WrittenUnits::new(axes) })
    }

    /// How many points it has.
    pub fn count(&self) -> usize {
        self.count
    }

    /// A point's value on each axis.
    pub fn settings(&self, index: usize) -> Settings {
        design::combination(&self.axes, index)
    }

    /// The mission at a point.
    pub fn inputs(&self, index: usize) -> Inputs {
        design::apply(&self.base, &self.settings(index))
    }

    /// Every file that any point reads. With these as [`Inputs::files`], points are computed without a disk.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        // The base mission is included because its robot is read even when a chosen one replaces it, to see that it
        // is a robot.
        let inputs = (0..self.count).map(|index| self.inputs(index)).chain([self.base.clone()]);
        inputs.filter_map(|inputs| Mission::load(&inputs).ok()).flat_map(|mission| mission.files()).collect()
    }

    /// Each choice of files, with the mission that it gives before any param is varied. If that mission has an
    /// error, the first point that loads stands for it. A sweep that chooses no file has one empty choice.
    #[doc(hidden)]
    pub fn choices(&self) -> Vec<(Settings, Mission)> {
        let mut choices = indexmap::IndexMap::new();
        for index in 0..self.count {
            let mut files = self.settings(index);
            files.retain(|name, value| super::axis::is_file(name, value));
            if let indexmap::map::Entry::Vacant(entry) = choices.entry(design::settings_text(&files))
                && let Ok(mission) = Mission::load(&design::apply(&self.base, &files))
                    .or_else(|_| Mission::load(&self.inputs(index)))
            {
                entry.insert((files, mission));
            }
        }
        choices.into_values().collect()
    }

    /// Verifies one point. An error of the model at these settings is part of the point.
    pub fn point(&self, index: usize, options: &Options) -> Result<SweepPoint, Error> {
        options.validate()?;
        if index >= self.count {
            return Err(Error::new(format!("there is no point {index} in a sweep of {}", self.count)));
        }
        let mission = Mission::load(&self.inputs(index));
        let digest = digest(mission.as_ref().ok(), options);
        // The digest is of the plain numbers, as in every release, but only their units can get a warning.
        let with_units =
            || Mission::load(&design::apply(&self.base, &self.units.literals(&self.settings(index))));
        let mission = if self.units.is_empty() { mission } else { with_units() };
        let result = design::unless_interrupted(mission.and_then(|mission| mission.verify(options)))?;
        let error = result.as_ref().err().map(|error| error.messages().join("; "));
        Ok(SweepPoint { settings: self.settings(index), verification: result.ok(), error, digest })
    }

    /// As [`point`](Self::point), but it reports progress as a part of the whole sweep, and gives nothing if it is
    /// cut short.
    #[doc(hidden)]
    pub fn point_in_turn(&self, index: usize, options: &Options) -> Result<Option<SweepPoint>, Error> {
        const PARTS: u64 = 100;
        if options.must_stop() {
            return Ok(None);
        }
        let (done, total) = (index as u64 * PARTS, self.count as u64 * PARTS);
        let whole = move |part: Progress| {
            let done = done + (PARTS * part.done / part.total.max(1)).min(PARTS);
            Progress::new("sweeping", done, total)
        };
        let point = self.point(index, &design::with_progress_as(options, whole))?;
        Ok(Some(point).filter(|point| point.verification.as_ref().is_none_or(|result| !result.cut_short)))
    }

    /// Verifies every point, or those that it can finish before the options stop it.
    pub fn run(&self, options: &Options) -> Result<Grid, Error> {
        let points = (0..self.count).map_while(|index| self.point_in_turn(index, options).transpose());
        let grid = self.grid(points.collect::<Result<_, _>>()?);
        Ok(Grid { cut_short: !grid.complete, ..grid })
    }

    /// The result that these points make, wherever they were computed.
    pub fn grid<Point>(&self, points: Vec<Point>) -> Grid<Point> {
        let axes = self.axes.iter().map(|(name, values)| (name.clone(), values.clone().into())).collect();
        Grid {
            version: Self::VERSION,
            complete: points.len() == self.count,
            cut_short: false,
            axes,
            written_units: self.units.clone(),
            points,
        }
    }

    /// What [`SweepPoint::digest`] would be.
    pub(super) fn digest(&self, index: usize, options: &Options) -> String {
        digest(Mission::load(&self.inputs(index)).as_ref().ok(), options)
    }
}

/// A hash of everything that a point's result depends on. Stored sweeps are matched by it, so it must stay the same
/// from one release to the next. Paths, time limits and the number of threads are left out, since they do not affect
/// a finished point.
fn digest(mission: Option<&Mission>, options: &Options) -> String {
    let Options { engine, precision, relative_precision, confidence, runs, max_runs, seed, memory, .. } =
        options;
    let how = json!([engine, precision, relative_precision, confidence, runs, max_runs, seed, memory]);
    let sources = mission.iter().flat_map(|mission| mission.loaded.sources.iter());
    let mut others: Vec<_> = mission.map(Mission::files).unwrap_or_default().into_values().collect();
    others.sort();
    let mut hash = FnvHasher::default();
    hash.write(how.to_string().as_bytes());
    if options.decide {
        hash.write(b"decide");
    }
    for bytes in sources.map(|source| source.text.as_bytes()).chain(others.iter().map(Vec::as_slice)) {
        hash.write(&(bytes.len() as u64).to_le_bytes());
        hash.write(bytes);
    }
    format!("{:016x}", hash.finish())
}
