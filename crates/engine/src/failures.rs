//! Why bad runs are bad, and the kinds of deadlock.

use std::collections::BTreeMap;

use pars::model::Criterion;
use serde::Serialize;
use vipars_flow::{Goal, Harm, MissionStatus, Outcome, StateText};

use super::nav2_errors::{Nav2Error, nav2_errors};
use super::summary::SummaryBuilder;
use super::tally::{Incident, Tally, cause_and_status};
use super::{Job, Summary};

/// The bad runs that have one cause, and in which the mission has come equally far.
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
    /// What each of those quantifiers bound, as in `i = 2`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bindings: Vec<String>,
    /// In a model with several robots, the aliases of those that `part` is about. `position` is that of the first.
    pub robots: Vec<String>,
    /// How far the mission had come when the criterion was decided.
    pub mission: MissionStatus,
    /// The states that it was in, the commonest first. For a mission that gave up, they are the last before that.
    pub states: Vec<FailureState>,
    /// If the mission uses Nav2, the latest errors that it had given by then, the commonest first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nav2_errors: Vec<Nav2Error>,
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

/// One state of the mission in which a [`Failure`] happens.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct FailureState {
    /// The processes of the mission that were running, each with those inside it, as in `Search(Detected, Follow)`.
    /// For a translated mission, the user's own states.
    pub state: Vec<String>,
    /// For a translated mission, the file, line and column of each of those.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub source: Vec<String>,
    /// What the mission was waiting for.
    pub waits: Vec<String>,
    /// Its share of the failure's first few hundred runs.
    pub share: f64,
    /// The first of those runs.
    pub run: u64,
}

/// One way to be in deadlock.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Deadlock {
    /// Who waits for what: the mission's branches, and the processes around it that can never go on either.
    pub waits: Vec<String>,
    /// Its probability.
    pub probability: f64,
    /// A sampled run that ends so.
    pub run: Option<u64>,
}

/// The causes of the sampled bad runs of the criterion with this index, the commonest first.
pub(super) fn failures(
    job: &Job,
    criterion: &Criterion,
    goal: &Goal,
    index: usize,
    sampled: &Tally,
) -> Vec<Failure> {
    let (bad, harm) =
        if goal.wants_truth { (Outcome::Fails, Harm::Broken) } else { (Outcome::Holds, Harm::Occurred) };
    let outcomes = &sampled.criteria[index];
    let failures = outcomes.causes.iter().filter_map(|(&key, (count, incidents))| {
        let (cause, mission) = cause_and_status(key);
        let cause = cause.map(|cause| &job.goals.causes[cause]);
        let (span, harm) = cause.map_or((criterion.formula.span, harm), |cause| (cause.span, cause.harm));
        let mut times = SummaryBuilder::default();
        incidents.iter().for_each(|incident| times.add(job.loaded.seconds(incident.tick), 1.0));
        times.settle();
        let mut by_state = BTreeMap::<StateText, Vec<Incident>>::new();
        incidents.iter().for_each(|&incident| {
            let state = StateText { nav2_errors: Vec::new(), ..sampled.states[&incident.state].clone() };
            by_state.entry(state).or_default().push(incident)
        });
        let mut by_state = Vec::from_iter(by_state);
        by_state.sort_by_key(|(_, own)| std::cmp::Reverse(own.len()));
        let typical = *typical(&by_state.first()?.1)?;
        let states =
            by_state.into_iter().filter(|(text, _)| *text != StateText::default()).map(|(text, own)| {
                let (StateText { calls, places, waits, .. }, share) =
                    (text, own.len() as f64 / incidents.len() as f64);
                FailureState { state: calls, source: places, waits, share, run: own[0].run }
            });
        Some(Failure {
            part: job.loaded.text(span),
            harm,
            items: cause.map(|cause| cause.items()).unwrap_or_default(),
            bindings: cause.map(|cause| cause.bindings(job.loaded)).unwrap_or_default(),
            robots: cause.iter().flat_map(|cause| &cause.robots).map(|alias| alias.to_string()).collect(),
            mission,
            states: states.collect(),
            nav2_errors: nav2_errors(incidents, sampled),
            share: *count as f64 / outcomes.counts[bad as usize] as f64,
            time: times.summary()?,
            position: typical.place,
            run: typical.run,
            positions: incidents.iter().filter_map(|incident| incident.place).collect(),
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

/// The kinds of deadlock in a `tally`, the likeliest first, each with a run from the `sampled` ones.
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
