//! `vipars verify`.

use super::arguments::{EngineArguments, MissionArguments};
use super::{Exit, console};
use crate::{Error, Verdict, report};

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
    /// The side of the cells of those places [default: some 80 span them]
    #[arg(long, value_name = "METRES")]
    cell: Option<f64>,
    #[command(flatten)]
    engine: EngineArguments,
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
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mission = self.mission.load()?;
        let result = mission.verify(&crate::Options {
            distributions: self.distributions,
            cell: self.cell,
            ..self.engine.options()
        })?;
        console::warn(&result.diagnostics, &mission.constants.sources);
        if self.json {
            console::print_json(&result)?;
        } else {
            console::print(&report::verification::text(&result, &self.mission.words()))?;
        }
        Ok(result.verdict.into())
    }
}
