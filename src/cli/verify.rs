//! `vipars verify`.

use std::path::PathBuf;

use serde::Serialize;
use vipars_analysis::review::{Deadline, Scene, Sensitivity, Variation};
use vipars_load::files;
use vipars_report as report;
use vipars_report::page::Review;

use super::arguments::{EngineArguments, MissionArguments};
use super::{Exit, console, page};
use crate::{Error, Verdict, Verification};

#[derive(clap::Args)]
pub(super) struct Verify {
    #[command(flatten)]
    mission: MissionArguments,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Add to the JSON how criteria, signals, modes and places are distributed over time
    #[arg(long, requires = "json")]
    distributions: bool,
    /// The side of the cells of those places, and of the heat map [default: some 80 span them]
    #[arg(long, value_name = "METRES")]
    cell: Option<f64>,
    #[command(flatten)]
    review: ReviewArguments,
    #[command(flatten)]
    engine: EngineArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Review")]
struct ReviewArguments {
    /// Write one self-contained page on which to say go or no-go
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Write the map with its heat and runs as a figure
    #[arg(long, value_name = "FILE.svg")]
    plot: Option<PathBuf>,
    /// Find how the probabilities move with each param, or with those named, and with half the tick
    #[arg(long, value_name = "NAME,…", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    sensitivity: Option<Vec<String>>,
    /// The share by which each param is lowered and raised
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, requires = "sensitivity")]
    sensitivity_step: f64,
    /// The runs for each changed value
    #[arg(long, value_name = "N", default_value_t = 2000, requires = "sensitivity", value_parser = super::quantities::count)]
    sensitivity_runs: u64,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    result: &'a Verification,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitivity: Option<&'a Sensitivity>,
}

impl From<Option<Verdict>> for Exit {
    fn from(verdict: Option<Verdict>) -> Self {
        match verdict {
            None | Some(Verdict::Met) => Self::Fine,
            Some(Verdict::NotMet) => Self::NotMet,
            Some(Verdict::Undecided) => Self::Undecided,
        }
    }
}

impl Verify {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let (mission, words, review) = (self.mission.load()?, self.mission.words(), &self.review);
        let origin = report::page::Origin { command, mission: Some(&mission), files: Default::default() };
        page::check(&origin, review.report.iter().chain(&review.plot))?;
        let variation = review.sensitivity.as_ref().map(|names| Variation {
            names: names.iter().map(|name| name.trim().into()).collect(),
            step: review.sensitivity_step,
            runs: review.sensitivity_runs,
        });
        variation.as_ref().map(|variation| variation.choose(&mission)).transpose()?;

        let draws = review.report.is_some() || review.plot.is_some();
        let options = crate::Options {
            distributions: self.distributions || draws,
            cell: self.cell,
            ..self.engine.options()
        };
        let mut result = mission.verify(&options)?;
        let vary =
            |variation| Sensitivity::new((&self.mission.inputs(), &mission), &options, &result, &variation);
        let sensitivity = variation.map(vary).transpose()?;
        let distributions =
            if self.distributions { result.distributions.clone() } else { result.distributions.take() };
        let distributions = distributions.filter(|_| draws);
        let scene = distributions.as_ref().map(|own| Scene::new(&mission, (&result, own), &options));
        let scene = scene.transpose()?.flatten();
        // The progress bar goes with the options.
        drop(options);

        console::warn(&result.diagnostics, &mission.loaded.sources);
        let sensitivity = sensitivity.as_ref();
        if self.json {
            console::print_json(&Output { result: &result, sensitivity })?;
        } else {
            let moves = sensitivity.map(report::sensitivity::text).unwrap_or_default();
            console::print(&format!("{}\n{moves}", report::verification::text(&result, &words)))?;
        }
        if let Some((path, distributions)) = review.report.as_ref().zip(distributions.as_ref()) {
            let (mission, words, result, scene) = (&mission, &words, &result, scene.as_ref());
            let deadlines = &Deadline::all(mission, &distributions.criteria, result.seed)?;
            let review =
                Review { origin, mission, words, result, distributions, scene, deadlines, sensitivity };
            files::write(path, vipars_engine::with_large_stack(|| Ok(review.page()))?.as_bytes())?;
        }
        if let Some(path) = &review.plot {
            let (scene, distributions) = scene.zip(distributions).ok_or_else(|| {
                Error::new("there is no map to plot: no signal is a point, such as `position`")
            })?;
            files::write(path, report::page::figure(&scene, &distributions, &result).as_bytes())?;
        }
        Ok(result.verdict.into())
    }
}
