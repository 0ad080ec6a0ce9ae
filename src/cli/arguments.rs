//! The flags that several commands share.

use std::path::PathBuf;

use super::quantities::count;
use crate::{Distro, Engine, Error, Inputs, Mission, Options};

/// What makes up a mission.
#[derive(clap::Args, Clone)]
pub(super) struct MissionArguments {
    /// The mission: a .pars file, a name in the built-in library, a behaviour tree, Nav2's parameter file, or MissionLab's .cnl or .cdl files
    #[arg(required = true, value_name = "MISSION")]
    pub mission: Vec<PathBuf>,
    /// A robot or a world, such as pioneer3at.pars
    #[arg(long, value_name = "FILE")]
    pub env: Vec<PathBuf>,
    /// The map of a MissionLab mission
    #[arg(long, value_name = "FILE.ovl")]
    pub overlay: Option<PathBuf>,
    /// A tree's leaves, or more CNL nodes for a MissionLab mission, written in PARS
    #[arg(long, value_name = "FILE.pars")]
    pub nodes: Vec<PathBuf>,
    #[command(flatten)]
    pub tree: TreeArguments,
    #[command(flatten)]
    pub goals: GoalArguments,
    /// Override a param or a region
    #[arg(long = "set", value_name = "NAME=EXPR")]
    pub settings: Vec<String>,
    /// Ask for this formula, beside a file's own criteria or in place of the default ones; it may begin with 'name:' or 'name >= p:'
    #[arg(long = "criterion", value_name = "FORMULA", allow_hyphen_values = true)]
    pub criteria: Vec<String>,
    /// Give a criterion a threshold, as in 'docked>=0.9'
    #[arg(long = "require", value_name = "NAME>=P")]
    pub requirements: Vec<String>,
}

/// The flags of a mission that is a behaviour tree, or has a Nav2 parameter file.
#[derive(clap::Args, Clone)]
pub(super) struct TreeArguments {
    /// The behaviour tree to run, if the file has several
    #[arg(long, value_name = "ID")]
    pub tree: Option<String>,
    /// The version of Nav2's nodes: humble, jazzy, kilted or rolling [default: humble for format 3, else jazzy]
    #[arg(long, value_name = "NAME")]
    pub distro: Option<Distro>,
    /// Nav2's map
    #[arg(long, value_name = "MAP.yaml")]
    pub map: Option<PathBuf>,
    /// Nav2's keep-out mask
    #[arg(long, value_name = "MASK.yaml", alias = "keepout")]
    pub keep_out: Option<PathBuf>,
    /// Nav2's speed mask
    #[arg(long, value_name = "MASK.yaml")]
    pub speed_mask: Option<PathBuf>,
    /// Where Nav2's robot starts, in the map's frame, as in 3,8 or 3,8,90deg
    #[arg(long, value_name = "X,Y[,HEADING]", allow_hyphen_values = true)]
    pub start: Option<String>,
}

/// Nav2's goals. They stand apart because `compare` has a `--goal` of its own.
#[derive(clap::Args, Clone)]
pub(super) struct GoalArguments {
    /// Where Nav2's robot must go; several goals are visited in turn
    #[arg(long = "goal", value_name = "X,Y[,HEADING]", allow_hyphen_values = true)]
    pub goals: Vec<String>,
}

impl TreeArguments {
    /// Inputs that have these flags and nothing else.
    pub(super) fn inputs(&self) -> Inputs {
        let Self { tree, distro, map, keep_out, speed_mask, start } = self.clone();
        Inputs { tree, distro, map, keep_out, speed_mask, start, ..Inputs::default() }
    }
}

impl MissionArguments {
    pub(super) fn inputs(&self) -> Inputs {
        let Self { mission, env, overlay, nodes, tree, goals, settings, criteria, requirements } =
            self.clone();
        let goals = goals.goals;
        Inputs { mission, env, overlay, nodes, goals, settings, criteria, requirements, ..tree.inputs() }
    }

    pub(super) fn load(&self) -> Result<Mission, Error> {
        Mission::load(&self.inputs())
    }
}

/// How to verify.
#[derive(clap::Args, Clone)]
#[command(next_help_heading = "Engine")]
pub(super) struct EngineArguments {
    /// How probabilities are found
    #[arg(long, value_parser = super::choices::engine(), default_value = "auto", ignore_case = true)]
    pub engine: Engine,
    /// The greatest half-width of an interval
    #[arg(long, value_name = "HALF_WIDTH", default_value_t = Options::default().precision)]
    pub precision: f64,
    /// The greatest half-width as a share of a small probability, such as 0.2
    #[arg(long, value_name = "SHARE")]
    pub relative_precision: Option<f64>,
    /// How sure the intervals, and all verdicts together, are
    #[arg(long, default_value_t = Options::default().confidence)]
    pub confidence: f64,
    /// Sample exactly this many runs
    #[arg(long, value_name = "N", value_parser = count)]
    pub runs: Option<u64>,
    /// The budget while a verdict is open [default: 16 times what the precision can need]
    #[arg(long, value_name = "N", value_parser = count, conflicts_with = "runs")]
    pub max_runs: Option<u64>,
    /// The seed of the sampled runs
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub seed: u64,
    /// How many threads work; results do not depend on it [default: one for each core]
    #[arg(long, value_name = "N")]
    pub threads: Option<usize>,
    /// The filter's memory budget
    #[arg(long, value_name = "MIB", default_value_t = (Options::default().memory >> 20) as u32)]
    pub memory: u32,
}

impl EngineArguments {
    /// Options that show a progress bar on a terminal, until they are dropped.
    pub(super) fn options(&self) -> Options {
        let Self { engine, precision, relative_precision, confidence, runs, max_runs, seed, threads, memory } =
            *self;
        let memory = (memory as usize) << 20;
        Options {
            engine,
            precision,
            relative_precision,
            confidence,
            runs,
            max_runs,
            seed,
            threads,
            memory,
            ..super::progress::shown()
        }
    }
}
