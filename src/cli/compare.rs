//! `vipars compare`.

use std::path::PathBuf;

use clap::ArgGroup;
use vipars_analysis::evidence::{self, Chassis, Comparison, Finding, Replay, Robot, Study, Trials};
use vipars_load::files;
use vipars_monitor::LogOptions;
use vipars_report as report;
use vipars_report::page::Origin;

use super::arguments::{EngineArguments, TreeArguments};
use super::calibrate::LayoutFlags;
use super::quantities::{length, pair, rate, seconds};
use super::{Exit, choices, console, page};
use crate::{Error, Inputs, Mission};

const EXAMPLES: &str = "\
Examples:
  vipars compare --predicted 0.85 --successes 88 --trials 106
  vipars compare mission.pars --env pioneer3at.pars --outcomes trials.csv
  vipars compare mission.pars --env pioneer3at.pars --logs runs/*.jsonl --deadline 30s,45s,60s
  vipars compare --counts experiments.csv
  vipars compare --env robot.pars --replay runs/*.csv --columns time,x,y,heading,right,left --within 10mm,20mm
  vipars compare --cross-validate --replay sets/*/*.csv --columns time,x,y,heading,right,left \\
      --track 0.2 --wheel-diameter 0.084 --ticks-per-turn 2796.8

Exit codes: 0 not rejected, which is no proof; 1 rejected; 2 bad input; 3 the logs do not tell.";

/// The flags that apply only to `--replay`.
const OF_REPLAYS: [&str; 12] = [
    "within",
    "cross_validate",
    "chassis",
    "columns",
    "track",
    "wheel_diameter",
    "ticks_per_turn",
    "wheel_unit",
    "cumulative",
    "rollover",
    "length_unit",
    "angle_unit",
];
/// The flags that give trials for a comparison of success rates.
const RATES: [&str; 4] = ["successes", "outcomes", "counts", "logs"];

#[derive(clap::Args)]
#[command(after_help = EXAMPLES, override_usage = "vipars compare [MISSION]... [OPTIONS] <--successes|--outcomes|--counts|--logs|--replay>")]
#[command(group = ArgGroup::new("evidence").args(RATES).arg("replay").required(true))]
#[command(group = ArgGroup::new("of_replays").args(OF_REPLAYS).multiple(true).conflicts_with_all(RATES))]
pub(super) struct Compare {
    /// The mission whose criteria are predicted: a file, or a name in the built-in library
    #[arg(value_name = "MISSION")]
    mission: Vec<PathBuf>,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,

    /// A robot or a world, such as pioneer3at.pars
    #[arg(long, value_name = "FILE", help_heading = "Prediction")]
    env: Vec<PathBuf>,
    /// A tree's leaves, or more CNL nodes for a MissionLab mission, written in PARS
    #[arg(long, value_name = "FILE.pars", help_heading = "Prediction", requires = "mission")]
    nodes: Vec<PathBuf>,
    #[command(flatten)]
    tree: TreeArguments,
    /// Override a param or a region
    #[arg(long = "set", value_name = "NAME=EXPR", help_heading = "Prediction")]
    settings: Vec<String>,
    /// The predicted rate, as 0.85 or 85%, in place of verifying; several with commas
    #[arg(long, value_name = "RATE", value_delimiter = ',', value_parser = rate, help_heading = "Prediction")]
    predicted: Vec<f64>,
    /// Compare only these of the mission's criteria
    #[arg(long = "name", value_name = "NAME", value_delimiter = ',', help_heading = "Prediction")]
    names: Vec<String>,
    /// Compare this formula instead; it may begin with 'name:'
    #[arg(
        long = "criterion",
        value_name = "FORMULA",
        allow_hyphen_values = true,
        help_heading = "Prediction"
    )]
    criteria: Vec<String>,
    /// Compare instead whether the goal is reached by each of these times, as in 30s,45s,60s
    #[arg(long = "deadline", alias = "deadlines", value_name = "TIME", value_delimiter = ',', value_parser = seconds, help_heading = "Prediction")]
    deadlines: Vec<f64>,
    /// What must hold by a deadline [default: done]; with Nav2's parameter file, a goal as for `verify`
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true, help_heading = "Prediction")]
    goal: Vec<String>,

    /// How many trials succeeded; with commas, for each rate
    #[arg(long, value_name = "K", value_delimiter = ',', requires = "trials", help_heading = "Trials")]
    successes: Vec<u64>,
    /// How many trials there were; with commas, for each rate
    #[arg(long, value_name = "N", value_delimiter = ',', conflicts_with_all = ["outcomes", "counts", "logs", "replay"], help_heading = "Trials")]
    trials: Vec<u64>,
    /// A CSV with a row for each trial: yes or no, pass or fail, 1 or 0
    #[arg(long, value_name = "FILE", help_heading = "Trials")]
    outcomes: Option<PathBuf>,
    /// The heading or number of its column of outcomes, if that is not plain; with commas, for each rate
    #[arg(long, value_name = "COLUMN", value_delimiter = ',', conflicts_with_all = ["successes", "counts", "logs", "replay"], help_heading = "Trials")]
    column: Vec<String>,
    /// Its column of durations, for --deadline [default: duration]
    #[arg(long, value_name = "COLUMN", conflicts_with_all = ["successes", "counts", "logs", "replay"], help_heading = "Trials")]
    duration_column: Option<String>,
    /// A CSV with a row for each experiment: successes, trials, and predicted or mission, env, set, criterion
    #[arg(long, value_name = "FILE", help_heading = "Trials")]
    counts: Option<PathBuf>,
    /// A log or a bag's folder for each trial, on which the mission's criteria are monitored
    #[arg(long, alias = "log", value_name = "LOG", num_args = 1.., help_heading = "Trials")]
    logs: Vec<PathBuf>,
    /// Has a field of those logs feed a name in the mission, as in position=/mocap.pose.position
    #[arg(long = "field", value_name = "NAME=FIELD", value_parser = pair, conflicts_with_all = ["successes", "counts", "outcomes", "replay"], help_heading = "Trials")]
    fields: Vec<(String, String)>,
    /// The field of those logs that holds the time [default: time, timestamp, stamp or t]
    #[arg(long, value_name = "FIELD", conflicts_with_all = ["successes", "counts", "outcomes", "replay"], help_heading = "Trials")]
    time_field: Option<String>,

    /// Logs of wheels or commands with ground truth: each run is predicted by giving its commands to the robot in --env
    #[arg(long, value_name = "LOG", num_args = 1.., conflicts_with_all = ["predicted", "names", "criteria", "deadlines"], help_heading = "Replays")]
    replay: Vec<PathBuf>,
    /// In place of --env, predict each folder of logs by a robot calibrated on the others
    #[arg(long, conflicts_with_all = ["mission", "env", "settings"], help_heading = "Replays")]
    cross_validate: bool,
    /// The kind of drive, for --cross-validate [default: differential]
    #[arg(long, value_parser = choices::chassis(), ignore_case = true, hide_possible_values = false, help_heading = "Replays")]
    chassis: Option<Chassis>,
    /// The radii of "ends within r of the predicted point", as in 10mm,20mm,50mm [default: round ones that suit]
    #[arg(long, value_name = "LENGTH", value_delimiter = ',', value_parser = length, help_heading = "Replays")]
    within: Vec<f64>,
    #[command(flatten)]
    layout: LayoutFlags,
    #[command(flatten)]
    engine: EngineArguments,
}

impl Compare {
    /// The mission, without the criteria that flags add.
    fn inputs(&self) -> Inputs {
        let [mission, env, nodes] = [&self.mission, &self.env, &self.nodes].map(Vec::clone);
        let goals = if self.has_nav2() { self.goal.clone() } else { Vec::new() };
        Inputs { mission, env, nodes, goals, settings: self.settings.clone(), ..self.tree.inputs() }
    }

    fn has_nav2(&self) -> bool {
        self.mission.iter().any(|path| vipars_load::is_parameter_file(path))
    }

    /// What must hold by a deadline, if `--goal` says that.
    fn formula_by_deadline(&self) -> Result<Option<String>, Error> {
        match &self.goal[..] {
            _ if self.has_nav2() => Ok(None),
            [] => Ok(None),
            [formula] if !self.deadlines.is_empty() => Ok(Some(formula.clone())),
            _ => Err(Error::new("`--goal` is given once, and goes with `--deadline`")),
        }
    }

    fn compare(self) -> Result<Comparison, Error> {
        let goal = self.formula_by_deadline()?;
        let inputs = Inputs { criteria: self.criteria.clone(), ..self.inputs() };
        let options = self.engine.options();
        let has_files = inputs.mission.len() + inputs.env.len() > 0;
        if !self.replay.is_empty() {
            let robot = match (self.cross_validate, has_files) {
                (true, _) => Robot::CrossValidated(self.chassis.unwrap_or_default()),
                (_, true) => Robot::Given(inputs),
                _ => {
                    return Err(Error::new(
                        "--replay needs a robot: give --env robot.pars, or --cross-validate",
                    ));
                }
            };
            let mut replay = Replay::new(self.replay, self.layout.layout(), robot);
            replay.within = self.within;
            return evidence::compare_replays(&replay, &options);
        }
        let trials = match (self.outcomes, self.counts) {
            (Some(path), _) => Trials::Outcomes(path),
            (_, Some(path)) => Trials::Experiments(path),
            _ if self.logs.is_empty() => Trials::Counts { successes: self.successes, trials: self.trials },
            _ => Trials::Logs(self.logs),
        };
        let has_inputs = has_files || inputs.settings.len() + inputs.criteria.len() > 0;
        if has_inputs && inputs.mission.is_empty() && !matches!(trials, Trials::Experiments(_)) {
            return Err(Error::new(
                "--env, --set and --criterion go with a mission: give it first, before --logs",
            ));
        }
        let log = LogOptions {
            time_field: self.time_field,
            time_unit: self.layout.time_unit,
            clock: self.layout.recording.clock,
            msg_paths: self.layout.recording.msg_paths,
            ..LogOptions::default()
        };
        let mut study = Study { mission: has_inputs.then_some(inputs), log, ..Study::new(trials) };
        (study.predicted, study.names, study.fields) = (self.predicted, self.names, self.fields);
        (study.deadlines, study.goal) = (self.deadlines, goal);
        (study.columns, study.duration_column) = (self.column, self.duration_column);
        evidence::compare(&study, &options)
    }

    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let (path, inputs, Self { mission, env, .. }) = (self.report.clone(), self.inputs(), &self);
        // The page lists the mission's files. If it does not load, the comparison below reports why.
        let mission =
            (path.is_some() && mission.len() + env.len() > 0).then(|| Mission::load(&inputs).ok()).flatten();
        let files =
            self.outcomes.iter().chain(&self.counts).chain(&self.logs).chain(&self.replay).cloned().collect();
        let origin = Origin { command, mission: mission.as_ref(), files };
        page::check(&origin, &path)?;
        let (json, comparison) = (self.json, self.compare()?);
        console::warn_briefly(&comparison.warnings);
        if json {
            console::print_json(&comparison)?;
        } else {
            console::print(&report::comparison::text(&comparison))?;
        }
        if let Some(path) = path {
            files::write(&path, report::page::comparison::page(&origin, &comparison).as_bytes())?;
        }
        Ok(match comparison.finding {
            Finding::NotRejected => Exit::Fine,
            Finding::Rejected => Exit::NotMet,
            _ => Exit::Undecided,
        })
    }
}
