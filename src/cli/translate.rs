//! `vipars translate`.

use std::path::PathBuf;

use serde_json::json;
use vipars_load::{files, translate};

use super::arguments::TreeArguments;
use super::{Exit, console};
use crate::{Error, Inputs};

#[derive(clap::Args)]
pub(super) struct Translate {
    /// A behaviour tree, a .cdl file, or a .cnl file for each robot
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
            tree: TreeArguments { tree, distro },
            leaves,
            general,
            output,
            json,
        } = self;
        if let Some(target) = output.as_ref().and_then(|path| path.canonicalize().ok()) {
            let mut read = mission.iter().chain(&overlay).chain(&nodes).chain(&env);
            if let Some(input) = read.find(|input| input.canonicalize().is_ok_and(|input| input == target)) {
                return Err(Error::new(format!("the output would replace {}", input.display())));
            }
        }
        let inputs =
            Inputs { mission, overlay, nodes, env, tree, distro, leaves, general, ..Inputs::default() };
        let translation = translate(&inputs)?;
        console::warn(&translation.diagnostics, &translation.sources);
        if let Some(path) = &output {
            files::write(path, translation.text.as_bytes())?;
        }
        if json {
            console::print_json(&json!({"pars": translation.text, "warnings": translation.warnings()}))?;
        } else if output.is_none() {
            console::print(&translation.text)?;
        }
        Ok(Exit::Fine)
    }
}
