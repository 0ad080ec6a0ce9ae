//! The share of all settings that meet a threshold, from those that were drawn at random or listed.

use std::sync::Arc;

use vipars_engine::statistics::clopper_pearson;
use vipars_engine::{Verdict, Verification};

use super::super::assess::Standing;
use super::{Point, ShareMet};
use crate::supervise::Settings;

/// How often a setting that was drawn at random may be taken to meet a threshold although it does not.
pub(super) const WRONGLY_MET: f64 = 0.02;

/// The least share of all settings that meet a threshold, if so many of those drawn were found to. Each finding is wrong
/// with probability `wrong` at most, so a setting is found to meet with probability at most `share + (1 - share) wrong`.
pub(super) fn least_share(met: usize, drawn: usize, alpha: f64, wrong: f64) -> f64 {
    ((clopper_pearson(met as u64, drawn as u64, alpha)[0] - wrong) / (1.0 - wrong)).max(0.0)
}

/// The share of the settings that meet a criterion's threshold. `alpha` is given if the points were drawn at random.
/// `count` were to be judged, and those that were not count against both bounds.
pub(super) fn share_met(
    (points, count): (&[Arc<Point>], usize),
    confirmed: &[(Settings, Verification)],
    criterion: usize,
    alpha: Option<f64>,
) -> Option<ShareMet> {
    points.first()?.criteria[criterion].verdict?;
    let standings = points.iter().map(|point| {
        let mut own = point.criteria[criterion].clone();
        // A listed setting that was left open has the verdict of its confirmation. Drawn ones must all be judged alike.
        if alpha.is_none()
            && own.verdict == Some(Verdict::Undecided)
            && own.doubt.is_none()
            && let Some((_, result)) = confirmed.iter().find(|other| other.0 == point.settings)
        {
            own.verdict = result.criteria[criterion].verdict;
        }
        own
    });
    let standings: Vec<_> = standings.collect();
    let with = |verdict| standings.iter().filter(move |own| own.verdict == Some(verdict));
    let open = |is_such: fn(&Standing) -> bool| with(Verdict::Undecided).filter(|own| is_such(own)).count();
    let [met, not_met] = [Verdict::Met, Verdict::NotMet].map(|verdict| with(verdict).count());
    let likely = open(|own| own.doubt.is_none() && own.probability.is_some() && own.excess <= 0.0);
    let wrong = if points.iter().all(|point| point.is_exact) { 0.0 } else { WRONGLY_MET };
    let least = |found: usize| {
        alpha.map_or(found as f64 / count as f64, |alpha| least_share(found, count, alpha, wrong))
    };
    Some(ShareMet {
        estimate: (met + likely) as f64 / points.len() as f64,
        lower: least(met),
        upper: 1.0 - least(not_met),
        met,
        not_met,
        undecided: count - met - not_met,
        in_doubt: open(|own| own.doubt.is_some()),
        never_given: open(|own| own.probability.is_none()),
    })
}
