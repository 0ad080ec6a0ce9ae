//! `vipars sweep`.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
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
use super::stopping::StopArguments;
use super::tune::{AxisArguments, check_output};
use super::{Exit, console, page};
use crate::{Error, Grid, Mission, Options};

/// The least time from one save of the output to the next.
const LEAST_PAUSE: Duration = Duration::from_millis(500);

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
    #[command(flatten)]
    stopping: StopArguments,
}

/// The files in which finished points are saved. CSV holds too little to resume from, so a JSON file is kept beside
/// it.
struct Output {
    json: PathBuf,
    csv: Option<PathBuf>,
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
        Ok(Self { json, csv })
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

    fn save(&self, grid: &Grid<&Value>) -> Result<(), Error> {
        let json = serde_json::to_string_pretty(grid).map_err(|cause| Error::new(cause.to_string()))? + "\n";
        files::write(&self.json, json.as_bytes())?;
        self.csv.iter().try_for_each(|path| files::write(path, report::sweep::csv(grid)?.as_bytes()))
    }

    /// Saves the finished `points` whenever `news` says that there are more, until its sender is dropped. After each save
    /// it pauses, so that saving stays a small part of the sweep's time.
    fn keep_saving(&self, sweep: &crate::Sweep, points: &Points, news: Receiver<()>) -> Result<(), Error> {
        let (mut is_stale, mut next_save) = (false, Instant::now());
        loop {
            let pause =
                if is_stale { next_save.saturating_duration_since(Instant::now()) } else { Duration::MAX };
            match news.recv_timeout(pause) {
                Ok(()) => is_stale = true,
                Err(RecvTimeoutError::Disconnected) => return Ok(()),
                Err(RecvTimeoutError::Timeout) => {
                    let start = Instant::now();
                    self.save(&finished(sweep, points))?;
                    (is_stale, next_save) = (false, Instant::now() + LEAST_PAUSE.max(20 * start.elapsed()));
                }
            }
        }
    }
}

/// The result of each point, once it has one.
type Points = [OnceLock<Value>];

fn finished<'a>(sweep: &crate::Sweep, points: &'a Points) -> Grid<&'a Value> {
    sweep.grid(points.iter().filter_map(OnceLock::get).collect())
}

/// Computes the missing points in turn, until the options stop it. Another thread saves them meanwhile, so that none
/// has to wait for the end of a slow point after it.
fn compute(
    sweep: &crate::Sweep,
    points: &Points,
    options: &Options,
    output: Option<&Output>,
) -> Result<(), Error> {
    std::thread::scope(|scope| {
        let (tell, news) = mpsc::channel();
        let saver = output.map(|output| scope.spawn(|| output.keep_saving(sweep, points, news)));
        for (index, slot) in points.iter().enumerate().filter(|(_, slot)| slot.get().is_none()) {
            let Some(point) = sweep.point_in_turn(index, options)? else { break };
            let point = serde_json::to_value(point).map_err(|cause| Error::new(cause.to_string()))?;
            slot.get_or_init(|| point);
            // The saver hangs up only if it has failed.
            if saver.is_some() && tell.send(()).is_err() {
                break;
            }
        }
        drop(tell);
        saver.map_or(Ok(()), |saver| saver.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
    })
}

impl Sweep {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let options = self.stopping.options(&self.engine);
        let inputs = self.mission.inputs();
        let output = self.output.as_deref().map(Output::new).transpose()?;
        self.output.iter().try_for_each(|path| check_output(path, &inputs))?;
        let sweep = crate::Sweep::new(inputs.clone(), &self.axes.axes()?, self.levels)?;
        let first = sweep.inputs(0);
        let mission =
            self.report.as_ref().and_then(|_| Mission::load(&inputs).or_else(|_| Mission::load(&first)).ok());
        let read = self.report.iter().flat_map(|_| sweep.files().into_keys()).collect();
        let origin = Origin { command, mission: mission.as_ref(), files: read };
        page::check(&origin, self.report.iter().chain(&self.output))?;
        let points = match output.as_ref().filter(|_| !self.overwrite) {
            Some(output) => output.resume(&sweep, &options)?,
            None => vec![None; sweep.count()],
        };
        if let kept @ 1.. = points.iter().flatten().count() {
            console::note(&format!(
                "Resuming: {kept} of {} kept.",
                counted(sweep.count(), "point", "points")
            ));
        }
        let points =
            Vec::from_iter(points.into_iter().map(|point| point.map_or_else(OnceLock::new, OnceLock::from)));
        compute(&sweep, &points, &options, output.as_ref())?;
        // Dropping the options clears the progress bar.
        drop(options);
        let mut grid = finished(&sweep, &points);
        grid.cut_short = !grid.complete;
        output.iter().try_for_each(|output| output.save(&grid))?;
        let warnings =
            grid.points.iter().flat_map(|point| point["warnings"].as_array().into_iter().flatten());
        let warnings: IndexSet<_> = warnings.filter_map(Value::as_str).collect();
        console::warn_briefly(warnings.iter().take(20));
        match (self.json, self.csv) {
            (true, _) => console::print_json(&grid)?,
            (_, true) => {
                report::sweep::shortfall(&grid).iter().for_each(|sentence| console::note(sentence));
                console::print(&report::sweep::csv(&grid)?)?
            }
            _ => console::print(&report::sweep::text(&grid))?,
        }
        if let Some(path) = &self.report {
            let warnings: Vec<_> = warnings.iter().take(20).map(|&warning| warning.into()).collect();
            let page = report::page::sweep::page(&origin, &grid, &sweep.choices(), &warnings);
            files::write(path, page.as_bytes())?;
        }
        let errors = points
            .iter()
            .enumerate()
            .filter_map(|(index, point)| Some((index, point.get()?["error"].as_str()?)));
        match errors.clone().next() {
            Some((index, error)) => Err(Error::new(format!(
                "the model has an error at {}. With {}: {error}",
                counted(errors.count(), "point", "points"),
                settings_text(&sweep.settings(index))
            ))),
            None => Ok(if grid.cut_short { Exit::Undecided } else { Exit::Fine }),
        }
    }
}
