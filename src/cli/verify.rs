//! `vipars verify`.

use std::path::PathBuf;

use serde::Serialize;
use vipars_analysis::review::{Findings, Purpose, Sensitivity, Variation};
use vipars_load::files;
use vipars_report as report;
use vipars_report::page::Origin;
use vipars_report::tuning;

use super::arguments::{EngineArguments, MissionArguments};
use super::quantities::count;
use super::stopping::StopArguments;
use super::{Exit, console, page};
use crate::safety::{Tolerance, Tolerances};
use crate::{Error, Options, Verdict, Verification};

#[derive(clap::Args)]
pub(super) struct Verify {
    #[command(flatten)]
    mission: MissionArguments,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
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
    #[command(flatten)]
    stopping: StopArguments,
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
    /// Find how far each assumed number, or those named, can be wrong before the verdict turns
    #[arg(long, value_name = "NAME,…", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    tolerance: Option<Vec<String>>,
    /// Find how the probabilities move with each param, or with those named, and with half the tick
    #[arg(long, value_name = "NAME,…", num_args = 0..=1, require_equals = true, value_delimiter = ',')]
    sensitivity: Option<Vec<String>>,
    /// The share by which each param is lowered and raised
    #[arg(long, value_name = "SHARE", default_value_t = 0.2, requires = "sensitivity")]
    sensitivity_step: f64,
    /// The runs for each changed value
    #[arg(long, value_name = "N", default_value_t = 2000, requires = "sensitivity", value_parser = count)]
    sensitivity_runs: u64,
}

/// What `--json` prints.
#[derive(Serialize)]
struct Output<'a> {
    #[serde(flatten)]
    result: &'a Verification,
    #[serde(skip_serializing_if = "Option::is_none")]
    sensitivity: Option<&'a Sensitivity>,
    #[serde(skip_serializing_if = "Option::is_none")]
    tolerance: Option<&'a [Tolerance]>,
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
        let options = self.stopping.options(&self.engine);
        let (inputs, mission, review) = (self.mission.inputs(), self.mission.load()?, &self.review);
        let origin = Origin { command, mission: Some(&mission), files: Vec::new() };
        page::check(&origin, review.report.iter().chain(&review.plot).chain(&self.junit))?;
        let assumed = review
            .tolerance
            .as_ref()
            .map(|names| Tolerances::new(names.iter().map(|name| name.trim().into()).collect()));
        // A misspelt param is reported before the verification, which may take long.
        assumed.iter().try_for_each(|assumed| assumed.choose(&mission).map(drop))?;
        let variation = review.sensitivity.as_ref().map(|names| Variation {
            names: names.iter().map(|name| name.trim().into()).collect(),
            step: review.sensitivity_step,
            runs: review.sensitivity_runs,
        });
        let purpose = match (&review.report, &review.plot) {
            (Some(_), _) => Purpose::Page,
            (None, Some(_)) => Purpose::Figure,
            (None, None) => Purpose::Verdicts,
        };
        let options = Options { distributions: self.distributions, cell: self.cell, ..options };
        let mut findings = Findings::new((&inputs, &mission), &options, variation.as_ref(), purpose)?;
        let tolerance =
            assumed.as_ref().map(|assumed| assumed.run(&inputs, &findings.result, &options)).transpose()?;
        findings.result.cut_short |= tolerance.iter().flatten().any(|own| own.cut_short);
        // Dropping the options clears the progress bar.
        drop(options);

        let (result, sensitivity) = (&findings.result, findings.sensitivity.as_ref());
        let (words, tolerance) = (tuning::words(&inputs, false), tolerance.as_deref());
        console::warn(&result.diagnostics, &mission.loaded.sources);
        if self.json {
            console::print_json(&Output { result, sensitivity, tolerance })?;
        } else {
            let effects = sensitivity.map(report::sensitivity::text).unwrap_or_default();
            let is_named = assumed.is_some_and(|assumed| !assumed.names.is_empty());
            let ranges = tolerance.map(|all| report::tolerance::text(all, result.verdict, is_named) + "\n\n");
            let verdicts = report::verification::text(result, &words);
            console::print(&format!("{verdicts}\n{}{effects}", ranges.unwrap_or_default()))?;
        }
        // The time differs from one call to the next, so this is no part of the result.
        report::verification::advice(result)
            .iter()
            .for_each(|advice| console::note(&format!("note: {advice}")));
        if let Some(path) = &self.junit {
            files::write(path, report::junit::verification(result, &words).as_bytes())?;
        }
        if let Some(path) = &review.report {
            files::write(path, report::page::review(origin, &words, &findings, tolerance)?.as_bytes())?;
        }
        if let Some(path) = &review.plot {
            match report::page::figure(&findings) {
                Some(figure) => files::write(path, figure.as_bytes())?,
                None if result.cut_short => console::note(&format!(
                    "The job was cut short without a map, so {} is not written.",
                    path.display()
                )),
                None => {
                    return Err(Error::new(
                        "there is no map to plot: no signal is a point, such as `position`",
                    ));
                }
            }
        }
        let has_nothing = result.runs == 0 && result.states.or(result.points).is_none();
        Ok(if has_nothing { Exit::Undecided } else { result.verdict.into() })
    }
}
