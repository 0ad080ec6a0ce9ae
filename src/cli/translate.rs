//! `vipars translate`.

use std::path::{Path, PathBuf};

use pars::Diagnostic;
use serde_json::json;
use vipars_load::{files, translate};

use super::arguments::{GoalArguments, TreeArguments};
use super::{Exit, console};
use crate::{Error, Inputs};

#[derive(clap::Args)]
pub(super) struct Translate {
    /// A behaviour tree, Nav2's parameter file or both; a .cdl file, or a .cnl file for each robot
    #[arg(required = true, value_name = "MISSION")]
    mission: Vec<PathBuf>,
    /// The map of a MissionLab mission
    #[arg(long, value_name = "FILE.ovl")]
    overlay: Option<PathBuf>,
    /// A tree's leaves, or more CNL nodes, written in PARS
    #[arg(long, value_name = "FILE.pars")]
    nodes: Vec<PathBuf>,
    /// A robot or a world with which a tree's translation will be verified
    #[arg(long, value_name = "FILE")]
    env: Vec<PathBuf>,
    #[command(flatten)]
    tree: TreeArguments,
    #[command(flatten)]
    goals: GoalArguments,
    /// Write stand-ins for the leaves and entries that a tree needs, in place of the tree
    #[arg(long)]
    leaves: bool,
    /// Write a linear mission as a general automaton too
    #[arg(long)]
    general: bool,
    /// Write to this file, not to standard output
    #[arg(short, long, value_name = "FILE.pars")]
    output: Option<PathBuf>,
    /// Print the translation and its warnings as JSON
    #[arg(long)]
    json: bool,
}

impl Translate {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let Self {
            mission,
            overlay,
            nodes,
            env,
            tree,
            goals: GoalArguments { goals },
            leaves,
            general,
            output,
            json,
        } = self;
        if let Some(target) = output.as_ref().and_then(|path| path.canonicalize().ok()) {
            let read = mission.iter().chain(&overlay).chain(&nodes).chain(&env);
            let mut read = read.chain([&tree.map, &tree.keep_out, &tree.speed_mask].into_iter().flatten());
            if let Some(input) = read.find(|input| input.canonicalize().is_ok_and(|input| input == target)) {
                return Err(Error::new(format!("the output would replace {}", input.display())));
            }
        }
        let inputs = Inputs { mission, overlay, nodes, env, goals, leaves, general, ..tree.inputs() };
        let translation = translate(&inputs)?;
        console::warn(&translation.diagnostics, &translation.sources);
        if let Some(path) = &output {
            files::write(path, translation.text.as_bytes())?;
            let warnings = Vec::from_iter(inputs.nodes.iter().flat_map(|nodes| stranded_files(nodes, path)));
            console::warn(&warnings, &translation.sources);
        }
        if json {
            console::print_json(&json!({"pars": translation.text, "warnings": translation.warnings()}))?;
        } else if output.is_none() {
            console::print(&translation.text)?;
        }
        Ok(Exit::Fine)
    }
}

/// Warns of the files that a `--nodes` file names, such as by `use`, and that its copy in `output` does not lead to. A
/// path in PARS is read from the folder of the file that has it.
fn stranded_files(nodes: &Path, output: &Path) -> Vec<Diagnostic> {
    let text = std::fs::read_to_string(nodes).unwrap_or_default();
    let code = text.lines().filter_map(|line| line.split("//").next());
    let beside =
        |file: &Path, name: &str| file.with_file_name(name).canonicalize().ok().filter(|it| it.is_file());
    let names = code.flat_map(|line| line.split('"').skip(1).step_by(2));
    let stranded =
        names.filter(|name| beside(nodes, name).is_some_and(|meant| beside(output, name) != Some(meant)));
    let warning = |name| {
        let (nodes, output) = (nodes.display(), output.display());
        Diagnostic::warning(format!(
            "{nodes} names the file `{name}`, which is another file or none from {output}"
        ))
        .hint(format!("write the translation into the folder of {nodes}, or change that path in it"))
    };
    stranded.map(warning).collect()
}
