//! `vipars diff`.

use std::path::PathBuf;

use vipars_load::files;
use vipars_report::diff::Comparison;
use vipars_report::page::{self as pages, Origin};

use super::arguments::{EngineArguments, MissionArguments};
use super::stopping::StopArguments;
use super::{Exit, console, page};
use crate::{Error, Inputs, Mission};

const EXAMPLES: &str = "\
The first MISSION is the old version and the second the new. Both get any further files, and all flags but those that
name a side. With only one MISSION, those flags make the difference.

Examples:
  vipars diff old.pars new.pars --env pioneer3at.pars --junit diff.xml
  vipars diff mission.pars --new-set speed=0.6";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "vipars diff [OPTIONS] <OLD> <NEW> [MISSION]...")]
pub(super) struct Diff {
    #[command(flatten)]
    mission: MissionArguments,
    /// By how much a probability may get worse
    #[arg(long, value_name = "CHANGE", default_value_t = 0.01)]
    allow: f64,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Also write the verdicts as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    /// Only print this run of the old mission, with the luck that it had in the comparison
    #[arg(long, value_name = "RUN")]
    replay_old: Option<u64>,
    #[command(flatten)]
    sides: SideArguments,
    #[command(flatten)]
    engine: EngineArguments,
    #[command(flatten)]
    stopping: StopArguments,
}

#[derive(clap::Args)]
#[command(next_help_heading = "For one side only")]
struct SideArguments {
    /// Override a param or a region of the old mission
    #[arg(long, value_name = "NAME=EXPR")]
    old_set: Vec<String>,
    /// Override one of the new mission
    #[arg(long, value_name = "NAME=EXPR")]
    new_set: Vec<String>,
    /// A robot or a world for the old mission
    #[arg(long, value_name = "FILE")]
    old_env: Vec<PathBuf>,
    /// One for the new mission
    #[arg(long, value_name = "FILE")]
    new_env: Vec<PathBuf>,
    /// Leaves or nodes for the old mission
    #[arg(long, value_name = "FILE.pars")]
    old_nodes: Vec<PathBuf>,
    /// Those for the new mission
    #[arg(long, value_name = "FILE.pars")]
    new_nodes: Vec<PathBuf>,
}

impl Diff {
    /// The old and the new mission.
    fn versions(&self) -> Result<[Inputs; 2], Error> {
        let (both, SideArguments { old_set, new_set, old_env, new_env, old_nodes, new_nodes }) =
            (self.mission.inputs(), &self.sides);
        let sides = [(old_set, old_env, old_nodes), (new_set, new_env, new_nodes)];
        if both.mission.len() < 2 && sides[0] == sides[1] {
            let error = Error::new("there is only one mission, and nothing to compare it with");
            return Err(
                error.hint("give the old and the new file, or a change such as `--new-set speed=0.6`".into())
            );
        }
        Ok([0, 1].map(|side| {
            let (mut inputs, (settings, env, nodes)) = (both.clone(), sides[side]);
            if inputs.mission.len() > 1 {
                inputs.mission.remove(1 - side);
            }
            inputs.settings.extend_from_slice(settings);
            // A translated team takes the first of these files for its robot.
            inputs.env.splice(0..0, env.iter().cloned());
            inputs.nodes.extend_from_slice(nodes);
            inputs
        }))
    }

    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let [old, new] = self.versions()?;
        let mut diff = crate::safety::Diff::new(old, new);
        diff.allow = self.allow;
        if let Some(run) = self.replay_old {
            return console::print_rows(|take| diff.simulate_old(self.engine.seed, run, take))
                .map(|()| Exit::Fine);
        }
        let options = self.stopping.options(&self.engine);
        let (old, new) = (Mission::load(&diff.old)?, Mission::load(&diff.new)?);
        let origin = Origin {
            command: command.clone(),
            mission: Some(&new),
            files: old.files().into_keys().collect(),
        };
        page::check(&origin, self.junit.iter().chain(&self.report))?;
        let result = diff.run(&options)?;
        // Dropping the options clears the progress bar.
        drop(options);
        let comparison = Comparison { diff: &diff, result: &result, command: &command };
        console::warn_briefly(&result.warnings);
        if self.json {
            console::print_json(&result)?;
        } else {
            console::print(&comparison.text())?;
        }
        self.junit.iter().try_for_each(|path| files::write(path, comparison.junit().as_bytes()))?;
        if let Some(path) = &self.report {
            let render = || Ok(pages::diff::page(&origin, &comparison, &old));
            files::write(path, vipars_engine::with_large_stack(render)?.as_bytes())?;
        }
        Ok(result.verdict.into())
    }
}
