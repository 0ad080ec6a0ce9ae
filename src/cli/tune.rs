//! `vipars tune`.

use std::path::{Path, PathBuf};

use vipars_analysis::supervise::parameter_file;
use vipars_load::{files, is_parameter_file};
use vipars_report as report;
use vipars_report::page::Origin;
use vipars_report::tuning;

use super::arguments::{EngineArguments, MissionArguments};
use super::stopping::StopArguments;
use super::{Exit, console, page};
use crate::{Axis, Error, Inputs, Mission, Objective, Settings};

/// What may change.
#[derive(clap::Args)]
pub(super) struct AxisArguments {
    /// A param and its values: speed=0.3..0.9, laser_beams=5..21:2 (in steps) or speed=0.4,0.5,0.6
    #[arg(long, value_name = "NAME=VALUES")]
    vary: Vec<String>,
    /// Alternatives: robots or worlds, as in env=pioneer3at.pars,turtlebot.pars, or the values of a param
    #[arg(long, value_name = "NAME=A,B")]
    choose: Vec<String>,
}

impl AxisArguments {
    pub(super) fn axes(&self) -> Result<Vec<Axis>, Error> {
        self.choose.iter().chain(&self.vary).map(|text| text.parse()).collect()
    }
}

#[derive(clap::Args)]
pub(super) struct Tune {
    #[command(flatten)]
    mission: MissionArguments,
    #[command(flatten)]
    axes: AxisArguments,
    /// Of the designs that meet the criteria, find the one with the least of this: params, measures, criteria
    #[arg(long, alias = "minimise", value_name = "EXPR", allow_hyphen_values = true)]
    minimize: Option<String>,
    /// The same, with the most
    #[arg(
        long,
        alias = "maximise",
        value_name = "EXPR",
        allow_hyphen_values = true,
        conflicts_with = "minimize"
    )]
    maximize: Option<String>,
    /// The most candidates to sample [default: 60 for one range, else 40 a range or 80 with an objective, a choice]
    #[arg(long, value_name = "N")]
    max_trials: Option<usize>,
    /// Write the design, if one is found, as `set` lines; or to FILE.yaml, as a changed Nav2 parameter file
    #[arg(short, long, value_name = "FILE.pars")]
    output: Option<PathBuf>,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    engine: EngineArguments,
    #[command(flatten)]
    stopping: StopArguments,
}

/// Refuses, before any work is done, to write a design where it cannot go or over a file of the mission.
pub(super) fn check_output(path: &Path, inputs: &Inputs) -> Result<(), Error> {
    let folder = std::path::absolute(path).ok().and_then(|path| Some(path.parent()?.to_owned()));
    if path.is_dir() || !folder.is_some_and(|folder| folder.is_dir()) {
        return Err(Error::new(format!(
            "cannot write {}: it is no file in a folder that exists",
            path.display()
        )));
    }
    let used = Mission::load(inputs).map(|mission| mission.files()).unwrap_or_default();
    let mut read = inputs.mission.iter().chain(&inputs.env).chain(used.keys());
    if path
        .canonicalize()
        .is_ok_and(|path| read.any(|file| file.canonicalize().is_ok_and(|file| file == path)))
    {
        return Err(Error::new(format!("{} is a file of the mission, and is left as it is", path.display())));
    }
    Ok(())
}

/// Writes the settings that make a mission into a design, if one was found, and says how to use the file.
pub(super) fn write_design(path: &Path, design: Option<(&Inputs, &Settings)>) -> Result<(), Error> {
    let Some((base, settings)) = design else {
        console::note(&format!("There is no design, so {} is not written.", path.display()));
        return Ok(());
    };
    check_output(path, &vipars_analysis::supervise::design::apply(base, settings))?;
    let (text, inputs) = match is_parameter_file(path) {
        true => parameter_file::write(path, base, settings)?,
        false => tuning::design_file(path, base, settings),
    };
    files::write(path, text.as_bytes())?;
    console::note(&format!("Wrote {}. Use it as in\n  {}", path.display(), tuning::verify_command(&inputs)));
    Ok(())
}

impl Tune {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let options = self.stopping.options(&self.engine);
        let mut tune = crate::Tune::new(self.mission.inputs(), self.axes.axes()?);
        let objective = self.minimize.as_deref().or(self.maximize.as_deref());
        tune.objective =
            self.minimize.clone().map(Objective::Minimize).or(self.maximize.clone().map(Objective::Maximize));
        tune.max_trials = self.max_trials;
        self.output.iter().try_for_each(|path| check_output(path, &tune.inputs))?;
        self.report.iter().try_for_each(|path| check_output(path, &tune.inputs))?;
        if self.output.as_deref().is_some_and(is_parameter_file) {
            parameter_file::check(&tune.inputs, &tune.axes)?;
        }
        let result = tune.run(&options)?;
        // Dropping the options clears the progress bar.
        drop(options);
        let design = tune.inputs_with(&result.settings);
        let mission = Mission::load(&design)?;
        console::warn(&result.verification.diagnostics, &mission.loaded.sources);
        if self.json {
            console::print_json(&result)?;
        } else {
            console::print(&tuning::text(&result, &design, objective))?;
        }
        let settings = match self.output.as_deref().is_some_and(is_parameter_file) {
            true => result.settings.clone(),
            false => result.written_units.literals(&result.settings),
        };
        let found = result.found.then_some((&tune.inputs, &settings));
        self.output.iter().try_for_each(|path| write_design(path, found))?;
        if let Some(path) = &self.report {
            let origin = Origin { command, mission: Some(&mission), files: Vec::new() };
            page::check(&origin, self.output.iter().chain([path]))?;
            let render = || Ok(report::page::tuning::page(&origin, &result, (&design, &mission), objective));
            files::write(path, vipars_engine::with_large_stack(render)?.as_bytes())?;
        }
        let is_open = result.verification.cut_short && !result.found;
        Ok(if is_open { Exit::Undecided } else { result.verification.verdict.into() })
    }
}
