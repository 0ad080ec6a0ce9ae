//! `vipars inspect`.

use serde_json::Value;
use vipars_engine::simple_signals;
use vipars_flow::expr::Overflow;
use vipars_flow::inspect::Inspection;
use vipars_flow::{Detail, Program};
use vipars_report::inspection::Stage;

use super::arguments::MissionArguments;
use super::{Exit, choices, console};
use crate::Error;

#[derive(clap::Args)]
pub(super) struct Inspect {
    #[command(flatten)]
    mission: MissionArguments,
    /// The stages to show [default: all; with --dot, the network]
    #[arg(long, value_name = "STAGE", value_parser = choices::stage(), value_delimiter = ',', ignore_case = true)]
    show: Vec<Stage>,
    /// Print Graphviz source
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

impl Inspect {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mission = self.mission.load()?;
        console::warn(&mission.warnings, &mission.loaded.sources);
        let inspection = mission.with_job(|job| {
            // A run stops as soon as all criteria are decided. With no criterion it would stop at once and show no
            // period, so the signals are asked for instead.
            let detail = if job.goals.criteria.is_empty() {
                Detail::Signals(simple_signals(job))
            } else {
                Detail::Verdicts
            };
            let system = job.split(detail, Overflow::Speculative);
            Ok(Inspection::new(&Program::new(&system).map_err(|fault| job.error(*fault))?))
        })?;
        let default = if self.dot { &[Stage::Dbn][..] } else { &Stage::ALL };
        let stages = if self.show.is_empty() { default } else { &self.show }.iter();
        if self.json {
            console::print_json(&stages.map(|stage| stage.json(&inspection)).collect::<Value>())?;
        } else {
            let titled = stages.len() > 1 && !self.dot;
            let text = |stage: &Stage| {
                let title =
                    if titled { format!("== {stage:?} ==\n\n").to_uppercase() } else { String::new() };
                title + &if self.dot { stage.dot(&inspection) } else { stage.text(&inspection) }
            };
            console::print(&stages.map(text).collect::<Vec<_>>().join("\n"))?;
        }
        Ok(Exit::Fine)
    }
}
