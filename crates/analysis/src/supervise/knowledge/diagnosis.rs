//! Classifies why a mission misses its thresholds, as a collision, lateness and so on, so that rules can choose a
//! repair. It replays a typical run of each cause of failure.

use pars::FileId;
use pars::syntax::{self, Dialect, Expr, ExprKind};
use serde_json::Value;
use vipars_engine::{Error, Failure, Verdict, Verification};
use vipars_flow::{Harm, MissionStatus};
use vipars_load::Mission;

use crate::supervise::expression::Facts;

const KINDS: [&str; 7] = ["collision", "late", "lost", "stuck", "deadlock", "gave_up", "other"];
/// Only this many of each criterion's commonest causes are replayed.
const MOST_CAUSES: usize = 6;
/// A robot counts as stuck if it has moved less than this many metres in this many seconds.
const STUCK: (f64, f64) = (0.1, 5.0);

/// For each of the [`KINDS`], its share of the bad runs of the criteria that are not met. The further fact `drift`
/// is the mean distance in those runs between where a robot is and where it believes that it is.
pub(super) fn diagnose(mission: &Mission, result: &Verification) -> Result<Facts, Error> {
    let mut findings = Vec::new();
    for criterion in
        result.criteria.iter().filter(|it| it.verdict.is_some_and(|verdict| verdict != Verdict::Met))
    {
        let p = criterion.probability.unwrap_or(0.5);
        let bad = if criterion.is_mishap { p } else { 1.0 - p };
        for failure in criterion.failures.iter().take(MOST_CAUSES) {
            findings.push((bad * failure.share, replay(mission, result.seed, failure)?));
        }
    }
    let total = findings.iter().map(|finding| finding.0).sum::<f64>().max(f64::MIN_POSITIVE);
    let mean = |of: &dyn Fn(&(&str, f64)) -> f64| {
        let mean = findings.iter().map(|(weight, finding)| weight * of(finding)).sum::<f64>() / total;
        Value::from((mean * 1e3).round() / 1e3 + 0.0)
    };
    // Knowledge bases count on `other` to include the missions that gave up.
    let is = |found: &str, kind: &str| found == kind || (found, kind) == ("gave_up", "other");
    let shares = KINDS.map(|kind| (kind.into(), mean(&|finding| f64::from(is(finding.0, kind)))));
    Ok(shares.into_iter().chain([("drift".into(), mean(&|finding| finding.1))]).collect())
}

/// The kind of a failure, and the drift when it happens.
fn replay(mission: &Mission, seed: u64, failure: &Failure) -> Result<(&'static str, f64), Error> {
    let end = mission.loaded.seconds(failure.tick);
    let (mut earlier, mut last) = (Facts::new(), Facts::new());
    mission.simulate(seed, failure.run, false, |row| {
        let time = row["time"].as_f64().unwrap_or_default() / 1e3;
        if time <= end - STUCK.1 {
            earlier.clone_from(&row);
        }
        last = row;
        time < end
    })?;
    let apart = |a: &Value, b: &Value| {
        Some((a["x"].as_f64()? - b["x"].as_f64()?).hypot(a["y"].as_f64()? - b["y"].as_f64()?))
    };
    let model = &mission.loaded.model;
    // In a team, only the robots that the failure is about count.
    let robots = model
        .robots
        .iter()
        .filter(|robot| failure.robots.is_empty() || failure.robots.contains(&robot.alias));
    let robots = robots.filter_map(|robot| Some((&model[robot.position?].name, robot.believed_pose)));
    let drifts =
        robots.clone().filter_map(|(place, belief)| apart(last.get(place)?, last.get(&model[belief?].name)?));
    let progress =
        robots.filter_map(|(place, _)| apart(last.get(place)?, earlier.get(place)?)).reduce(f64::max);
    let part = syntax::parse_expr(FileId(0), &failure.part, Dialect::Model);
    let kind = match failure.harm {
        Harm::Broken | Harm::Occurred if part.as_ref().is_ok_and(is_about_contact) => "collision",
        _ if failure.mission == MissionStatus::Deadlock => "deadlock",
        _ if failure.mission == MissionStatus::Aborted => "gave_up",
        Harm::Broken | Harm::Occurred => "other",
        // The controller believes that it has finished, and yet the goal was missed.
        _ if failure.mission == MissionStatus::Finished => "lost",
        _ if progress.is_some_and(|metres| metres < STUCK.0) => "stuck",
        _ => "late",
    };
    Ok((kind, drifts.fold(0.0, f64::max)))
}

/// Whether the part of a criterion that failed relates regions or measures a distance.
fn is_about_contact(expr: &Expr) -> bool {
    match &expr.kind {
        ExprKind::Relation(..) => true,
        ExprKind::Call(name, _) if ["distance", "within"].contains(&name.text.as_str()) => true,
        // A nested temporal formula is blamed as a whole, so the failure may just as well be one of timing.
        ExprKind::Temporal(..) | ExprKind::Until(..) => false,
        _ => expr.children().into_iter().any(is_about_contact),
    }
}
