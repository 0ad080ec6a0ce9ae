//! `vipars worst`.

use std::path::PathBuf;

use vipars_load::files;
use vipars_report as report;
use vipars_report::page::Origin;

use super::arguments::{EngineArguments, MissionArguments};
use super::stopping::StopArguments;
use super::{Exit, console, page};
use crate::{Error, Mission};

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  vipars worst mission.pars --vary slip=0..0.1 --vary 'start=(0,0)..(1,2)' --vary gps_fitted=true,false")]
pub(super) struct Worst {
    #[command(flatten)]
    mission: MissionArguments,
    /// A param and the values that it may have: slip=0..0.1, 'start=(0,0)..(1,2)', gps_fitted=true,false or env=a.pars,b.pars
    #[arg(long, value_name = "NAME=VALUES", alias = "choose")]
    vary: Vec<String>,
    /// The share of all settings that must be shown to meet each threshold
    #[arg(long, default_value_t = 0.95)]
    share: f64,
    /// How many settings are drawn at random to show that [default: enough if all but one meet]
    #[arg(long, value_name = "N")]
    samples: Option<usize>,
    /// About the most settings that the search tries for each criterion [default: 100, and 100 a range]
    #[arg(long, value_name = "N")]
    max_trials: Option<usize>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    engine: EngineArguments,
    #[command(flatten)]
    stopping: StopArguments,
}

impl Worst {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let options = self.stopping.options(&self.engine);
        let uncertain = self.vary.iter().map(|text| text.parse()).collect::<Result<_, _>>()?;
        let mut search = crate::safety::Worst::new(self.mission.inputs(), uncertain);
        (search.share, search.samples, search.max_trials) = (self.share, self.samples, self.max_trials);
        // A mission may load only once a file has been chosen for it, so its outputs are checked again at the end.
        let (plain, outputs) = (self.mission.load().ok(), || self.junit.iter().chain(&self.report));
        page::check(
            &Origin { command: String::new(), mission: plain.as_ref(), files: Vec::new() },
            outputs(),
        )?;
        let mut result = search.run(&options)?;
        report::worst::add_commands(&mut result, &search, &options);
        // Dropping the options clears the progress bar.
        drop(options);

        console::warn_briefly(&result.warnings);
        if self.json {
            console::print_json(&result)?;
        } else {
            console::print(&report::worst::text(&result))?;
        }
        let deciding = result.criteria.iter().find(|criterion| criterion.verdict == result.verdict);
        let mission =
            Mission::load(&search.inputs_with(&deciding.unwrap_or(&result.criteria[0]).worst.settings))?;
        let origin = Origin { command, mission: Some(&mission), files: Vec::new() };
        page::check(&origin, outputs())?;
        self.junit
            .iter()
            .try_for_each(|path| files::write(path, report::worst::junit(&result, &search).as_bytes()))?;
        if let Some(path) = &self.report {
            let render = || Ok(report::page::worst::page(&origin, &result));
            files::write(path, vipars_engine::with_large_stack(render)?.as_bytes())?;
        }
        Ok(if result.cut_short && result.verdict.is_none() { Exit::Undecided } else { result.verdict.into() })
    }
}
