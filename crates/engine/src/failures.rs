//! Why bad runs are bad, and the kinds of deadlock.

use pars::model::Criterion;
use serde::Serialize;
use vipars_flow::{Goal, Harm, Outcome};

use super::summary::SummaryBuilder;
use super::tally::{Incident, Outcomes, Tally};
use super::{Job, Summary};

/// One cause of bad runs.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// The piece of the formula that is to blame, as it is written.
    pub part: String,
    /// What it did.
    pub harm: Harm,
    /// The index of the item at which each quantifier around it stood.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub items: Vec<usize>,
    /// Its share of the sampled bad runs.
    pub share: f64,
    /// When it happens, in seconds.
    pub time: Summary,
    /// Where it happens in a typical one of these runs.
    pub position: Option<[f64; 2]>,
    /// The number of that run.
    pub run: u64,
    /// Where it happened in the first few hundred of these runs.
    #[serde(skip)]
    pub positions: Vec<[f64; 2]>,
    /// Where `part` is written.
    #[serde(skip)]
    #[doc(hidden)]
    pub span: pars::Span,
    /// The instant at which it happens in `run`.
    #[serde(skip)]
    #[doc(hidden)]
    pub tick: u32,
}

/// One way to be in deadlock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Deadlock {
    /// Who waits on which port.
    pub waits: Vec<String>,
    /// Its probability.
    pub probability: f64,
    /// A sampled run that ends so.
    pub run: Option<u64>,
}

/// The causes of a criterion's bad runs among those `sampled`, the commonest first.
pub(super) fn failures(job: &Job, criterion: &Criterion, goal: &Goal, sampled: &Outcomes) -> Vec<Failure> {
    let bad = if goal.wants_truth { Outcome::Fails } else { Outcome::Holds };
    let failures = sampled.causes.iter().filter_map(|(&cause, (count, incidents))| {
        let whole = (
            criterion.formula.span,
            if goal.wants_truth { Harm::Broken } else { Harm::Occurred },
            Vec::new(),
        );
        let cause = usize::try_from(cause).ok().map(|cause| &job.goals.causes[cause]);
        let (span, harm, items) = cause.map_or(whole, |cause| (cause.span, cause.harm, cause.items.clone()));
        let mut times = SummaryBuilder::default();
        incidents.iter().for_each(|incident| times.add(job.loaded.seconds(incident.tick), 1.0));
        times.settle();
        let (typical, positions) =
            (typical(incidents)?, incidents.iter().filter_map(|incident| incident.place).collect());
        let share = *count as f64 / sampled.counts[bad as usize] as f64;
        Some(Failure {
            part: job.loaded.text(span),
            harm,
            items,
            share,
            time: times.summary()?,
            position: typical.place,
            run: typical.run,
            positions,
            span,
            tick: typical.tick,
        })
    });
    let mut failures: Vec<_> = failures.collect();
    failures.sort_by(|a, b| b.share.total_cmp(&a.share));
    failures
}

/// The incident whose place has the most others near it: a median could fall between two clusters.
fn typical(incidents: &[Incident]) -> Option<&Incident> {
    let places: Vec<_> = incidents.iter().filter_map(|incident| incident.place).collect();
    let remoteness = |incident: &Incident| {
        let distance = |[x, y]: [f64; 2]| {
            places.iter().map(|place| ((place[0] - x).abs() + (place[1] - y).abs()).sqrt()).sum::<f64>()
        };
        incident.place.map_or(f64::INFINITY, distance)
    };
    let candidates = incidents.iter().take(64).map(|incident| (remoteness(incident), incident));
    candidates.min_by(|a, b| a.0.total_cmp(&b.0)).map(|candidate| candidate.1)
}

pub(super) fn deadlocks(tally: &Tally, sampled: &Tally) -> Vec<Deadlock> {
    let kinds = tally.deadlocks.iter().map(|(waits, (weight, _))| Deadlock {
        waits: waits.lines().map(String::from).collect(),
        probability: (weight / tally.total).min(1.0),
        run: sampled.deadlocks.get(waits).map(|known| known.1),
    });
    let mut kinds: Vec<_> = kinds.collect();
    kinds.sort_by(|a, b| b.probability.total_cmp(&a.probability));
    kinds
}
