//! Turns a logged drive into a mission that sends the same commands to any robot on the standard interface.

use std::path::Path;

use vipars_engine::Error;

use super::Layout;
use super::drive::Drive;
use super::robot::number;

/// The commands are written as one list of pairs, which must fit the language's limit on the size of a value.
const MOST_COMMANDS: usize = pars::limits::VALUE_SIZE / 2;

/// A mission in PARS that repeats a log's commands, or the motion of its wheels, in steps of `tick` seconds.
/// It starts from the log's first true pose, if there is one, and measures by how much it misses the last.
pub fn replay_mission(log: &Path, layout: &Layout, tick: f64) -> Result<String, Error> {
    if !(1e-4..=100.0).contains(&tick) {
        return Err(Error::new("the tick must be from 0.0001 to 100 s"));
    }
    let read = |needs_truth| Drive::read(log, layout, needs_truth, &mut Vec::new());
    let drive = read(true).or_else(|_| read(false))?;
    let mut text = mission(&drive, tick)? + "set tick = replay_period\n";
    if let [_, .., (_, [x, y, _])] = drive.fixes[..] {
        text += &format!(
            "\n// Where the real run ended, in m.\nparam replay_end = ({}, {})\n",
            number(x, 12),
            number(y, 12)
        );
        text += "measure miss: norm(position - replay_end) when done\n";
    }
    Ok(text + "measure end_x: position.x when done\nmeasure end_y: position.y when done\n")
}

/// How many ticks a drive takes.
pub(super) fn ticks(drive: &Drive, tick: f64) -> usize {
    (drive.duration() / tick - 1e-6).ceil().max(1.0) as usize
}

/// The mission's text. Each command is the mean of the logged motion over one tick, so that no travel is lost when
/// the log's rate differs from the model's.
pub(super) fn mission(drive: &Drive, tick: f64) -> Result<String, Error> {
    let (ticks, name) = (ticks(drive, tick), drive.path.display());
    if ticks > MOST_COMMANDS {
        let cause = format!(
            "it lasts {:.0} s, which is more than {MOST_COMMANDS} ticks of {tick} s",
            drive.duration()
        );
        return Err(Error::new(format!("{name}: {cause}: cut it, or take a longer tick")));
    }
    let travel =
        |index: usize| drive.travel_at(if index == ticks { f64::INFINITY } else { index as f64 * tick });
    let command = |index| {
        let [speed, turn] =
            [0, 1].map(|part| number((travel(index + 1)[part] - travel(index)[part]) / tick, 7));
        format!("({speed}, {turn})")
    };
    let commands: Vec<_> = (0..ticks).map(command).collect();
    let commands: Vec<_> = commands.chunks(4).map(|line| line.join(", ")).collect();
    let start = drive.fixes.first().map(|(_, [x, y, heading])| {
        format!(
            "\nset start = ({}, {})\nset start_heading = {}\n",
            number(*x, 12),
            number(*y, 12),
            number(*heading, 12)
        )
    });
    Ok(format!(
        "// Repeats the run in {file:?} on a robot with the standard interface, which `--env` gives.
// It is open loop: the robot gets the same commands wherever it is.
{start}
// The (speed in m/s, turn rate in rad/s) in each period.
param replay_period = {tick} s
param replay_commands = [
    {commands}]

fn replay_index() = floor(time / replay_period + 1e-6)

process Mission =
    if replay_index() < len(replay_commands)
    then (Out<command, replay_commands[replay_index()]>; Delay<tick>; Mission)
    else Stop

set horizon = len(replay_commands) * replay_period
",
        file = name.to_string(),
        start = start.unwrap_or_default(),
        commands = commands.join(",\n    "),
    ))
}
