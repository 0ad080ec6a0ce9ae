//! `vipars calibrate` and `vipars replay`, and the flags with which a robot's logs are read.

use std::path::{Path, PathBuf};

use serde_json::json;
use vipars_analysis::evidence::{self, Chassis, Layout};
use vipars_load::files;
use vipars_monitor::TimeUnit;
use vipars_report as report;
use vipars_report::page::Origin;

use super::monitor::RecordingFlags;
use super::quantities::{length, seconds};
use super::{Exit, choices, console, page};
use crate::Error;

const COLUMNS: &str = "\
What each column is, as in time,x,y,heading,left,right. Not needed if a header has these names.

time           when the row was logged
x, y, heading  the true pose, anticlockwise; qx, qy, qz, qw may stand for the heading
left, right    what each wheel did since the row before
speed, turn    or else the command, which holds until the next
_              a column to skip

ROLE=COLUMN picks a column by its heading or number, ROLE:UNIT gives its unit, and -ROLE turns its sign: \
time=stamp,x:mm=3,-left=enc_a

In a ROS recording a column is a field, as in left=/joint_states.position[left_wheel], and pose=tf(map,base_link) \
gives x, y and heading.";

const EXAMPLES: &str = "\
Examples:
  Encoder ticks in files without a header, with the right wheel before the left:
    vipars calibrate runs/*.csv --columns time,x,y,heading,right,left \\
        --track 0.2 --wheel-diameter 0.084 --ticks-per-turn 2796.8 -o robot.pars
  Commands, under the header time,x,y,heading,speed,turn:
    vipars calibrate runs/*.csv --track 0.4 --chassis skid-steer -o robot.pars
  Then test the robot on other runs:
    vipars compare --env robot.pars --replay new/*.csv --columns time,x,y,heading,right,left";

/// How to read logs of wheels or commands.
#[derive(clap::Args)]
#[command(next_help_heading = "Logs of wheels or commands")]
pub(super) struct LayoutFlags {
    /// What each column is, as in time,x,y,heading,left,right; speed,turn may stand for the wheels, and _ skips one
    #[arg(long, value_name = "ROLES", value_delimiter = ',', allow_hyphen_values = true, long_help = COLUMNS)]
    columns: Vec<String>,
    /// The nominal distance between the left and the right wheels, in m or as in 200mm
    #[arg(long, value_name = "LENGTH", value_parser = length)]
    track: Option<f64>,
    /// The nominal diameter of the wheels, in m or as in 84mm
    #[arg(long, value_name = "LENGTH", value_parser = length)]
    wheel_diameter: Option<f64>,
    /// Encoder ticks in one turn of a wheel: those of the motor times the gear ratio
    #[arg(long, value_name = "N", alias = "ticks-per-rev")]
    ticks_per_turn: Option<f64>,
    /// Of left and right: ticks, m, cm, mm, rad, deg or rev; any of those with /s; or rpm [default: ticks]
    #[arg(long, value_name = "UNIT")]
    wheel_unit: Option<String>,
    /// Left and right are running totals
    #[arg(long)]
    cumulative: bool,
    /// They are running totals that start again after so many counts, such as 65536
    #[arg(long, value_name = "N")]
    rollover: Option<f64>,
    /// Of x, y and speed, unless their headings say: m, cm, mm, in or ft [default: m]
    #[arg(long, value_name = "UNIT")]
    length_unit: Option<String>,
    /// Of heading and turn, unless their headings say: rad or deg [default: rad]
    #[arg(long, value_name = "UNIT")]
    angle_unit: Option<String>,
    /// Of times, unless their heading says: min, s, ms, us or ns [default: s; but ms in JSON Lines and in
    /// `compare --logs`, as for `monitor`]
    #[arg(long, value_name = "UNIT")]
    pub time_unit: Option<TimeUnit>,
    #[command(flatten)]
    pub recording: RecordingFlags,
}

impl LayoutFlags {
    pub(super) fn layout(self) -> Layout {
        Layout {
            columns: self.columns,
            track: self.track,
            wheel_diameter: self.wheel_diameter,
            ticks_per_turn: self.ticks_per_turn,
            wheel_unit: self.wheel_unit,
            cumulative: self.cumulative,
            rollover: self.rollover,
            length_unit: self.length_unit,
            angle_unit: self.angle_unit,
            time_unit: self.time_unit,
            clock: self.recording.clock,
            msg_paths: self.recording.msg_paths,
            _more: (),
        }
    }
}

/// Writes a PARS file, but never over a file of another kind: `-o *.csv` would otherwise overwrite the first log
/// that the shell expands it to.
fn write(path: &Path, text: &str) -> Result<(), Error> {
    if path.is_file() && path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("pars")) {
        return Err(Error::new(format!(
            "{} is there already and is no .pars file, so it is left as it is",
            path.display()
        )));
    }
    files::write(path, text.as_bytes()).inspect(|()| console::note(&format!("wrote {}", path.display())))
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Calibrate {
    /// A log for each run, as a table, JSON Lines, a ROS recording or a bag's folder: the true pose, and the wheels or the commands
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// Write the robot to this .pars file
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The kind of drive
    #[arg(long, value_parser = choices::chassis(), default_value = "differential", ignore_case = true, alias = "model")]
    chassis: Chassis,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    /// Write the result as one self-contained page
    #[arg(long, value_name = "FILE.html")]
    report: Option<PathBuf>,
    #[command(flatten)]
    layout: LayoutFlags,
}

impl Calibrate {
    pub(super) fn run(self, command: String) -> Result<Exit, Error> {
        let origin = Origin { command, mission: None, files: self.logs.clone() };
        self.report.iter().try_for_each(|path| page::check(&origin, self.output.iter().chain([path])))?;
        let calibration = evidence::calibrate(&self.logs, &self.layout.layout(), self.chassis)?;
        console::warn_briefly(&calibration.warnings);
        match &self.output {
            Some(path) => write(path, &calibration.to_pars())?,
            None => console::note("no robot is written without -o robot.pars"),
        }
        if self.json {
            console::print_json(&calibration)?;
        } else {
            console::print(&report::calibration::text(&calibration))?;
        }
        if let Some(path) = &self.report {
            files::write(path, report::page::calibration::page(&origin, &calibration).as_bytes())?;
        }
        Ok(Exit::Fine)
    }
}

#[derive(clap::Args)]
#[command(after_help = "\
Example:
  vipars replay run.csv --columns time,x,y,heading,speed,turn -o again.pars
  vipars verify again.pars --env robot.pars

To hold a robot's predictions to the real runs, see `vipars compare --replay`.")]
pub(super) struct Replay {
    /// The log of one run: the wheels or the commands, and perhaps the true pose
    log: PathBuf,
    /// Write the mission to this .pars file, and not to standard output
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The mission's time step
    #[arg(long, value_name = "SECONDS", default_value = "0.1", value_parser = seconds)]
    tick: f64,
    /// Print the mission as JSON, under `mission`
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    layout: LayoutFlags,
}

impl Replay {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mission = evidence::replay_mission(&self.log, &self.layout.layout(), self.tick)?;
        self.output.iter().try_for_each(|path| write(path, &mission))?;
        if self.json {
            console::print_json(&json!({"mission": mission}))?;
        } else if self.output.is_none() {
            console::print(&mission)?;
        }
        Ok(Exit::Fine)
    }
}
