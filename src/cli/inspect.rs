//! `vipars inspect`.

use serde_json::Value;
use vipars_engine::{Job, simple_signals};
use vipars_flow::expr::Overflow;
use vipars_flow::inspect::Inspection;
use vipars_flow::{Detail, Program};
use vipars_report::inspection::Stage;
use vipars_report::overview::Part;

use super::arguments::MissionArguments;
use super::{Exit, choices, console};
use crate::{Error, Mission};

#[derive(clap::Args)]
pub(super) struct Inspect {
    #[command(flatten)]
    mission: MissionArguments,
    /// What to show [default: states and equations; with --json, every stage; with --dot, the network]
    #[arg(long, value_name = "PART", value_parser = choices::stage(), value_delimiter = ',', ignore_case = true)]
    show: Vec<Shown>,
    /// Show every stage of the compilation, from the wiring to the Bayesian network
    #[arg(long, conflicts_with = "show")]
    detail: bool,
    /// Print Graphviz source
    #[arg(long, conflicts_with = "json")]
    dot: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// What `--show` can name.
#[derive(Clone, Copy)]
pub(super) enum Shown {
    Part(Part),
    Stage(Stage),
}

impl Inspect {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mission = self.mission.load()?;
        console::warn(&mission.warnings, &mission.loaded.sources);
        let shown = match self {
            Self { ref show, .. } if !show.is_empty() => show.clone(),
            Self { detail: true, .. } | Self { json: true, .. } => Stage::ALL.map(Shown::Stage).into(),
            Self { dot: true, .. } => vec![Shown::Stage(Stage::Dbn)],
            _ => Part::ALL.map(Shown::Part).into(),
        };
        console::print(&mission.with_job(|job| self.render(&shown, &mission, job))?)?;
        Ok(Exit::Fine)
    }

    fn render(&self, shown: &[Shown], mission: &Mission, job: &Job) -> Result<String, Error> {
        // Only the stages need the model to be explored, which is slow for a large one.
        let mut explored = None;
        let (mut fields, mut texts) = (Vec::new(), Vec::new());
        for one in shown {
            let (title, text) = match *one {
                Shown::Part(part) if self.json => {
                    fields.push(part.json(mission));
                    continue;
                }
                Shown::Part(part) => {
                    let text = if self.dot { part.dot(mission) } else { Some(part.text(mission)) };
                    let refusal = "the equations have no picture: `--show states` or `--show dbn` has one";
                    (format!("{part:?}"), text.ok_or_else(|| Error::new(refusal))?)
                }
                Shown::Stage(stage) => {
                    let inspection = match &explored {
                        Some(inspection) => inspection,
                        None => explored.insert(explore(job)?),
                    };
                    if self.json {
                        fields.push(stage.json(inspection));
                        continue;
                    }
                    (
                        format!("{stage:?}"),
                        if self.dot { stage.dot(inspection) } else { stage.text(inspection) },
                    )
                }
            };
            let is_titled = shown.len() > 1 && !self.dot;
            texts.push(if is_titled { format!("== {} ==\n\n{text}", title.to_uppercase()) } else { text });
        }
        if self.json {
            return Ok(format!("{:#}", Value::from_iter(fields)));
        } else if self.show.is_empty() && explored.is_none() {
            texts.push("`--detail` shows what the engines make of this.".into());
        }
        Ok(texts.join("\n"))
    }
}

fn explore(job: &Job) -> Result<Inspection, Error> {
    // A run stops as soon as all criteria are decided. With no criterion it would stop at once and show no period, so
    // the signals are asked for instead.
    let detail =
        if job.goals.criteria.is_empty() { Detail::Signals(simple_signals(job)) } else { Detail::Verdicts };
    let system = job.split(detail, Overflow::Speculative);
    Ok(Inspection::new(&Program::new(&system).map_err(|fault| job.error(*fault))?))
}
