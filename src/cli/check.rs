//! `vipars check`.

use serde_json::json;
use vipars_report::words::counted;

use super::arguments::MissionArguments;
use super::{Exit, console};
use crate::Error;

#[derive(clap::Args)]
pub(super) struct Check {
    #[command(flatten)]
    mission: MissionArguments,
    /// Print the errors and warnings as JSON too
    #[arg(long)]
    json: bool,
}

impl Check {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let checked = self.mission.load().and_then(|mission| Ok((mission.diagnose()?, mission)));
        if let (Err(error), true) = (&checked, self.json) {
            console::print_json(&json!({"ok": false, "errors": error.messages(), "warnings": []}))?;
        }
        let (warnings, mission) = checked?;
        let (model, sources) = (&mission.loaded.model, &mission.loaded.sources);
        console::warn(&warnings, sources);
        if self.json {
            let warnings: Vec<_> = warnings.iter().map(|warning| warning.brief(sources)).collect();
            console::print_json(
                &json!({"ok": true, "errors": [], "warnings": warnings, "library": model.system.is_none()}),
            )?;
        } else {
            let (criteria, measures) = (
                counted(model.criteria.len(), "criterion", "criteria"),
                counted(model.measures.len(), "measure", "measures"),
            );
            let kind = if model.system.is_some() {
                format!("a system with {criteria} and {measures}")
            } else {
                "a library".into()
            };
            console::print(&format!("ok: {kind}; {}", counted(warnings.len(), "warning", "warnings")))?;
        }
        Ok(Exit::Fine)
    }
}
