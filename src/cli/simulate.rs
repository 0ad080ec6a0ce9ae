//! `vipars simulate`.

use std::path::PathBuf;

use super::arguments::MissionArguments;
use super::{Exit, console};
use crate::{Error, Inputs, Mission};

#[derive(clap::Args)]
pub(super) struct Simulate {
    #[command(flatten)]
    mission: MissionArguments,
    /// The seed that `verify` had
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
    /// The number of the run
    #[arg(long, value_name = "K", default_value_t = 0)]
    run: u64,
    /// Tell every call, wait and send, in each row's `events`
    #[arg(long)]
    events: bool,
    /// Make a dry run of a behaviour tree, with leaves that follow the scripts in this file
    #[arg(long, value_name = "CASE.json")]
    script: Option<PathBuf>,
    /// The rows are JSON with or without this
    #[arg(long)]
    json: bool,
}

impl Simulate {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mission = Mission::load(&Inputs { script: self.script, ..self.mission.inputs() })?;
        console::warn(&mission.warnings, &mission.loaded.sources);
        console::print_rows(|take| mission.simulate(self.seed, self.run, self.events, take))
            .map(|()| Exit::Fine)
    }
}
