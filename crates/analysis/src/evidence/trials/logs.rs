//! Uses logs as trials. The mission's criteria are monitored on each log, and the logged poses are checked against
//! the predicted regions.

use std::path::{Path, PathBuf};
use std::sync::mpsc;

use pars::model::Role;
use vipars_base::math::wrap;
use vipars_engine::{Error, Options, position_signal, sample_poses, with_large_stack};
use vipars_flow::Goals;
use vipars_load::Mission;
use vipars_logic::Truth;
use vipars_monitor as monitor;
use vipars_monitor::{Event, Monitor, Selection, Time, Verdict};

use super::Study;
use crate::evidence::agreement::Count;
use crate::evidence::coverage::{CHECKPOINTS, CoverageTally, Forecast, Pose};
use crate::evidence::tracker::Tracker;
use crate::evidence::{Coverage, Stage, coverage, quoted, require_distinct};

/// How many runs of the model are sampled to build its regions, unless `Options::runs` is set.
const SAMPLES: u64 = 4000;

/// Counts the logs that satisfy each criterion. It is an error if no log decides a criterion that the user has chosen, or any
/// criterion at all. Another criterion that no log decides gets a warning. It also says whether that leaves the comparison
/// undecided, which it does unless the logs merely end too soon.
pub(super) fn count(
    paths: &[PathBuf],
    mission: &Mission,
    study: &Study,
    names: &[String],
    warnings: &mut Vec<String>,
) -> Result<(Vec<Count>, bool), Error> {
    require_distinct(paths)?;
    let (mut counts, mut open) = (vec![Count::default(); names.len()], vec![Vec::new(); names.len()]);
    // For each criterion, the first reason other than its length for which a log does not decide it.
    let mut doubts = vec![None; names.len()];
    for path in paths {
        let (outcomes, log_warnings) = with_large_stack(|| watch(path, mission, study, names))?;
        warnings.extend(log_warnings);
        let outcome = |name: &str| outcomes.iter().find(|outcome| outcome.name == name);
        for (index, name) in names.iter().enumerate() {
            // The monitor reports a criterion's condition as `NAME given`. A log that violates it is not counted.
            let both = [outcome(&format!("{name} given")), outcome(name)];
            match both.map(|outcome| outcome.map(|outcome| outcome.verdict)) {
                [Some(Verdict::Violated), _] => {}
                [Some(Verdict::Pending), _] | [_, None | Some(Verdict::Pending)] => {
                    counts[index].undecided += 1;
                    // The monitor has warned of a verdict that it withholds, and of a value that is unknown.
                    let mut pending =
                        both.into_iter().flatten().filter(|own| own.verdict == Verdict::Pending);
                    let unknown = || "a value that it reads is unknown at some samples".to_owned();
                    match pending
                        .find_map(|own| own.cause.clone().or((own.unknown_samples > 0).then(unknown)))
                    {
                        Some(doubt) => _ = doubts[index].get_or_insert(doubt),
                        None => open[index].push(path.display().to_string()),
                    }
                }
                [_, Some(verdict)] => counts[index].add(verdict == Verdict::Satisfied, 1),
            }
        }
    }
    for (name, open) in names.iter().zip(&open).filter(|(_, open)| !open.is_empty()) {
        warnings.push(format!("`{name}` is not decided by {}, which must go on for longer", quoted(open)));
    }
    let is_choice = !(study.names.is_empty() && study.predicted.is_empty());
    let is_needed = is_choice || counts.iter().all(|count| count.trials == 0);
    let mut is_undecided = false;
    for ((name, count), doubt) in names.iter().zip(&counts).zip(&doubts).filter(|each| each.0.1.trials == 0) {
        let usual = if count.undecided > 0 { "they end too soon" } else { "what is given holds in none" };
        let message = format!("no log decides `{name}`: {}", doubt.as_deref().unwrap_or(usual));
        if is_needed {
            return Err(Error::new(message));
        }
        warnings.push(message);
        is_undecided |= doubt.is_some();
    }
    Ok((counts, is_undecided))
}

/// Monitors the named criteria on one log, and gives their outcomes and the warnings.
fn watch(
    path: &Path,
    mission: &Mission,
    study: &Study,
    names: &[String],
) -> Result<(Vec<monitor::Outcome>, Vec<String>), Error> {
    let mut monitor = Monitor::new(monitor::Options { margins: false, ..Default::default() });
    for (name, field) in &study.fields {
        monitor.rename(name, field)?;
    }
    monitor.add_mission(mission)?;
    for outcome in monitor.outcomes() {
        if !names.iter().any(|name| name == outcome.name.trim_end_matches(" given")) {
            monitor.remove(&outcome.name)?;
        }
    }
    let ((sender, warnings), file) = (mpsc::channel(), path.display().to_string());
    monitor.on_event(move |event| {
        if let Event::Warning { message, .. } = event {
            sender.send(format!("{file}: {}", message.trim_start_matches(&format!("{file}: ")))).ok();
        }
    });
    monitor.read_log(path, &study.log)?;
    Ok((monitor.outcomes(), warnings.try_iter().collect()))
}

/// The poses of one log, each with the seconds since the log's first sample.
struct Trajectory {
    poses: Vec<(f64, Pose)>,
    /// Whether the last pose is where the mission ended.
    has_ended: bool,
}

impl Trajectory {
    /// Reads up to the mission's end, or the first sample from the horizon on.
    fn read(path: &Path, study: &Study, horizon: f64) -> Result<Self, Error> {
        let [position, angle] = [Role::Position, Role::Heading].map(Role::name);
        let [x, y] = ["x", "y"].map(|axis| format!("{position}.{axis}"));
        // The loops below refer to these names by their indices.
        let mut log = Selection::open(path, &study.log, &[&x, &y, angle, "done", "failed"], &study.fields)?;
        let (mut poses, mut pose, mut start) = (Vec::<(f64, Pose)>::new(), [f64::NAN; 3], None::<Time>);
        // If a log has neither `done` nor `failed`, the mission is taken to end at its last sample.
        let (mut logs_end, mut has_ended) = (false, false);
        while let Some(time) = log.advance()? {
            let time = (time.as_nanos() - start.get_or_insert(time).as_nanos()) as f64 / 1e9;
            let last = poses.last().map_or(0.0, |last| last.0);
            if time < last {
                continue;
            } else if time > last && (has_ended || last >= horizon) {
                break;
            }
            let mut has_moved = false;
            for (axis, value) in (0..3).filter_map(|axis| Some((axis, log.new_value(axis)?))) {
                (pose[axis], has_moved) = (value.number().unwrap_or(f64::NAN), true);
            }
            for status in (3..5).filter_map(|status| log.new_value(status)) {
                (logs_end, has_ended) = (true, has_ended || status.truth() == Some(Truth::True));
            }
            if (has_moved || has_ended) && (pose[0] + pose[1]).is_finite() {
                poses.pop_if(|last| last.0 == time);
                poses.push((time, pose));
            }
        }
        let mut is_whole = true;
        if let Some((start, loss)) = start.and_then(|start| Some((start, log.first_loss(start)?))) {
            // No pose is known from there on, and none may be interpolated.
            let known = poses
                .partition_point(|pose| pose.0 <= (loss.from.as_nanos() - start.as_nanos()) as f64 / 1e9);
            is_whole = has_ended && known == poses.len();
            poses.truncate(known);
        }
        Ok(Self { poses, has_ended: is_whole && (has_ended || !logs_end) })
    }

    /// The pose at a time, interpolated between samples. After the mission has ended it is the final pose, as in a
    /// sampled run.
    fn at(&self, time: f64) -> Option<Pose> {
        let next = self.poses.partition_point(|sample| sample.0 < time - 1e-9);
        let Some(&(late, after)) = self.poses.get(next) else {
            return self.poses.last().filter(|_| self.has_ended).map(|last| last.1);
        };
        if late <= time + 1e-9 {
            return Some(after);
        }
        let (early, before) = self.poses[next.checked_sub(1)?];
        let change = [after[0] - before[0], after[1] - before[1], wrap(after[2] - before[2])];
        Some(std::array::from_fn(|axis| before[axis] + change[axis] * (time - early) / (late - early)))
    }
}

/// Measures how often the logged poses lie in the mission's predicted regions. The result is empty if the model or
/// the logs have no `position`.
pub(super) fn cover(
    paths: &[PathBuf],
    mission: &Mission,
    study: &Study,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Vec<Coverage>, Error> {
    let loaded = &mission.loaded;
    let horizon = Goals::new(loaded).ok().and_then(|goals| goals.horizon).unwrap_or(0);
    if horizon == 0 || loaded.model.system.is_none() {
        return Ok(Vec::new());
    }
    let Some(position) = mission.with_job(|job| Ok(position_signal(job)))? else {
        return Ok(Vec::new());
    };
    let tracks = paths.iter().map(|path| Trajectory::read(path, study, loaded.seconds(horizon)));
    let tracks = tracks.collect::<Result<Vec<_>, _>>()?;
    for (path, _) in paths.iter().zip(&tracks).filter(|(_, track)| track.poses.is_empty()) {
        let cause = "it has no `position.x` and `position.y` to hold to the predicted regions; see --field";
        warnings.push(format!("{}: {cause}", path.display()));
    }
    let Some(longest) = tracks.iter().filter_map(|track| Some(track.poses.last()?.0)).reduce(f64::max) else {
        return Ok(Vec::new());
    };
    let span = (longest / loaded.tick).round().clamp(1.0, horizon.into());
    let mut ticks: Vec<_> =
        (1..=CHECKPOINTS).map(|check| (span * check as f64 / CHECKPOINTS as f64).ceil() as u32).collect();
    ticks.dedup();
    ticks.push(horizon);
    let (samples, tracker) = (coverage::samples(options, SAMPLES), Tracker::of(mission)?);
    let mut snapshots = mission.with_job(|job| sample_poses(job, position, samples, &ticks, options))?;
    if snapshots.iter().flatten().any(|pose| pose[0].is_nan()) {
        warnings.push("the model does not always publish `position`, so its regions were not checked".into());
        return Ok(Vec::new());
    }
    (0..)
        .zip(&mut snapshots)
        .for_each(|(check, poses)| tracker.add_noise(poses, [0.0; 2], options.seed, check));
    let (forecasts, mut tally) =
        (snapshots.iter().map(|poses| Forecast::new(poses)).collect::<Vec<_>>(), CoverageTally::default());
    for track in &tracks {
        let checks = forecasts
            .iter()
            .zip(&ticks)
            .map(|(forecast, &tick)| Some((forecast, track.at(loaded.seconds(tick))?)));
        let mut checks: Vec<_> = checks.collect();
        tally.add(Stage::End, checks.pop().flatten().as_slice());
        tally.add(Stage::Along, &checks.into_iter().flatten().collect::<Vec<_>>());
    }
    Ok(tally.coverage(samples, 1.0 - options.confidence))
}
