//! `vipars sweep`.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use indexmap::IndexSet;
use pars::Diagnostic;
use serde_json::Value;
use vipars_analysis::supervise::design::settings_text;
use vipars_analysis::supervise::resume::resume;
use vipars_load::files;
use vipars_report as report;
use vipars_report::page::Origin;
use vipars_report::words::counted;

use super::arguments::{EngineArguments, MissionArguments};
use super::tune::{AxisArguments, check_output};
use super::{Exit, console, page};
use crate::{Error, Grid, Mission, Options};

#[derive(clap::Args)]
pub(super) struct Sweep {
    #[command(flatten)]
    mission: MissionArguments,
    #[command(flatten)]
    axes: AxisArguments,
    /// How many values a range without a step has
    #[arg(long, value_name = "N", default_value_t = crate::Sweep::LEVELS)]
    levels: usize,
    /// Keep the points in FILE.json or FILE.csv as they finish; the same command goes on where it was interrupted
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Begin again, whatever the file holds
    #[arg(long, requires = "output")]
    overwrite: bool,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Print the result as CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[command(flatten)]
    engine: EngineArguments,
}

/// The files in which finished points are saved. CSV holds too little to resume from, so a JSON file is kept beside
/// it.
struct Output {
    json: PathBuf,
    csv: Option<PathBuf>,
    next_save: Instant,
}

impl Output {
    fn new(path: &Path) -> Result<Self, Error> {
        let (json, csv) = match path.extension().map(|it| it.to_ascii_lowercase()) {
            Some(extension) if extension == "json" => (path.into(), None),
            Some(extension) if extension == "csv" => {
                ([path.as_os_str(), "json".as_ref()].join(".".as_ref()).into(), Some(path.into()))
            }
            _ => return Err(Error::new(format!("{} must end in .json or .csv", path.display()))),
        };
        Ok(Self { json, csv, next_save: Instant::now() })
    }

    fn resume(&self, sweep: &crate::Sweep, options: &Options) -> Result<Vec<Option<Value>>, Error> {
        let has_rows = |path: &&PathBuf| path.metadata().is_ok_and(|file| file.len() > 0);
        if let Some(csv) = self.csv.as_ref().filter(has_rows).filter(|_| !self.json.exists()) {
            let (csv, json) = (csv.display(), self.json.display());
            let error = Diagnostic::error(format!("{csv} exists, and there is no {json} to resume it from"));
            return Err(error.hint("name another file, or give `--overwrite` to begin again").into());
        }
        resume(sweep, options, &self.json)
    }

    /// Saves the finished points. Once the file is large, the next save waits ten times as long as this one took,
    /// so that saving stays a small part of the sweep's time.
    fn save(&mut self, grid: &Grid<&Value>) -> Result<(), Error> {
        let start = Instant::now();
        let json = serde_json::to_string_pretty(grid).map_err(|cause| Error::new(cause.to_string()))? + "\n";
        let csv =
            self.csv.as_ref().map(|path| report::sweep::csv(grid).map(|text| (path, text))).transpose()?;
        let is_slow = json.len() > 1 << 20;
        [(&self.json, json)]
            .into_iter()
            .chain(csv)
            .try_for_each(|(path, text)| files::write(path, text.as_bytes()))?;
        self.next_save = Instant::now() + if is_slow { 10 * start.elapsed() } else { Duration::ZERO };
        Ok(())
    }
}

impl Sweep {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let inputs = self.mission.inputs();
        let mut output = self.output.as_deref().map(Output::new).transpose()?;
        self.output.iter().try_for_each(|path| check_output(path, &inputs))?;
        let (sweep, options) =
            (crate::Sweep::new(inputs.clone(), &self.axes.axes()?, self.levels)?, self.engine.options());
        let first = sweep.inputs(0);
        let mission =
            self.report.as_ref().and_then(|_| Mission::load(&inputs).or_else(|_| Mission::load(&first)).ok());
        let read = self.report.iter().flat_map(|_| sweep.files().into_keys()).collect();
        let origin = Origin { command, mission: mission.as_ref(), files: read };
        page::check(&origin, self.report.iter().chain(&self.output))?;
        let mut points = match output.as_ref().filter(|_| !self.overwrite) {
            Some(output) => output.resume(&sweep, &options)?,
            None => vec![None; sweep.count()],
        };
        if let kept @ 1.. = points.iter().flatten().count() {
            console::note(&format!(
                "Resuming: {kept} of {} kept.",
                counted(sweep.count(), "point", "points")
            ));
        }
        for index in 0..points.len() {
            if points[index].is_none() {
                let point = serde_json::to_value(sweep.point_in_turn(index, &options)?);
                points[index] = Some(point.map_err(|cause| Error::new(cause.to_string()))?);
                if let Some(output) = output.as_mut().filter(|output| Instant::now() >= output.next_save) {
                    output.save(&sweep.grid(points.iter().flatten().collect()))?;
                }
            }
        }
        // Dropping the options clears the progress bar.
        drop(options);
        let grid = sweep.grid(points.iter().flatten().collect());
        output.iter_mut().try_for_each(|output| output.save(&grid))?;
        let warnings =
            grid.points.iter().flat_map(|point| point["warnings"].as_array().into_iter().flatten());
        let warnings: IndexSet<_> = warnings.filter_map(Value::as_str).collect();
        console::warn_briefly(warnings.iter().take(20));
        match (self.json, self.csv) {
            (true, _) => console::print_json(&grid)?,
            (_, true) => console::print(&report::sweep::csv(&grid)?)?,
            _ => console::print(&report::sweep::text(&grid))?,
        }
        if let Some(path) = &self.report {
            let warnings: Vec<_> = warnings.iter().take(20).map(|&warning| warning.into()).collect();
            let page = report::page::sweep::page(&origin, &grid, &sweep.choices(), &warnings);
            files::write(path, page.as_bytes())?;
        }
        let errors = grid
            .points
            .iter()
            .enumerate()
            .filter_map(|(index, point)| Some((index, point["error"].as_str()?)));
        match errors.clone().next() {
            Some((index, error)) => Err(Error::new(format!(
                "the model has an error at {}. With {}: {error}",
                counted(errors.count(), "point", "points"),
                settings_text(&sweep.settings(index))
            ))),
            None => Ok(Exit::Fine),
        }
    }
}
