//! The probability of success against the time allowed.

use pars::model::{Criterion, ExprKind, FormulaKind, Interval};
use vipars_engine::{Curve, Error, Job, with_large_stack};
use vipars_flow::Outcome;
use vipars_flow::expr::LoadedModel;
use vipars_load::Mission;

/// The runs that look past a deadline.
const RUNS: u64 = 4096;

/// How a criterion that waits for a goal would fare under other deadlines.
pub struct Deadline {
    /// The criterion's place among them all.
    pub criterion: usize,
    /// The one that it has, in seconds.
    pub given: f64,
    /// Deadlines in seconds, each with its probability. Those past the given one rest on fewer runs.
    pub curve: Vec<[f64; 2]>,
}

/// The interval of a criterion that is `eventually` or `until` of plain conditions. Only there is "known to hold by
/// t" the same as "holds under the deadline t". Nobody allows time for a mishap.
fn interval(criterion: &mut Criterion) -> Option<&mut Option<Interval>> {
    let is_plain = |formula: &pars::model::Formula| matches!(formula.kind, FormulaKind::Atom(_));
    if criterion.is_mishap() || !criterion.given.as_ref().is_none_or(is_plain) {
        return None;
    }
    match &mut criterion.formula.kind {
        FormulaKind::Eventually(interval, goal) if is_plain(goal) => Some(interval),
        FormulaKind::Until(interval, hold, goal) if is_plain(hold) && is_plain(goal) => Some(interval),
        _ => None,
    }
}

impl Deadline {
    /// One for each criterion that has a deadline, and time before it.
    pub fn all(mission: &Mission, curves: &[Curve], seed: u64) -> Result<Vec<Self>, Error> {
        with_large_stack(|| {
            let (loaded, mut model) = (&mission.loaded, mission.loaded.model.clone());
            let mut deadlines = Vec::new();
            for (index, (criterion, curve)) in model.criteria.iter_mut().zip(curves).enumerate() {
                let Some(interval) = interval(criterion) else { continue };
                let horizon = curve.times.last().copied().unwrap_or_default();
                let seconds = |bound: &pars::model::Expr| loaded.real(bound).ok();
                let from = interval.as_ref().and_then(|interval| seconds(&interval.lower)).unwrap_or(0.0);
                let upper = interval.as_mut().and_then(|interval| interval.upper.as_mut());
                let given = upper.as_deref().and_then(seconds).map_or(horizon, |upper| upper.min(horizon));
                if from < given {
                    upper.into_iter().for_each(|upper| upper.kind = ExprKind::Real(2.0 * given));
                    let earlier = curve.times.iter().zip(&curve.holds).filter(|(time, _)| **time < given);
                    let last = [given, curve.holds.last().copied().unwrap_or_default()];
                    let curve = earlier.map(|(&time, &p)| [time, p]).chain([last]).collect();
                    deadlines.push(Self { criterion: index, given, curve });
                }
            }
            // A horizon that was set may be read by the model, and must stay.
            if model.horizon.is_none() && !deadlines.is_empty() {
                model.criteria = deadlines.iter().map(|own| model.criteria[own.criterion].clone()).collect();
                model.measures.clear();
                // A model need not make sense past its deadline. Its curves then end there.
                let longer = LoadedModel::new(model, loaded.sources.clone(), loaded.maps.clone()).ok();
                let outcomes = longer.and_then(|longer| {
                    vipars_engine::sample_outcomes(&Job::new(&longer).ok()?, seed, RUNS).ok()
                });
                for (deadline, outcomes) in deadlines.iter_mut().zip(outcomes.unwrap_or_default()) {
                    deadline.extend(&outcomes, loaded);
                }
            }
            Ok(deadlines)
        })
    }

    /// Shares out what fails under the given deadline as the runs that missed it fare with twice the time.
    fn extend(&mut self, outcomes: &[(Outcome, u32)], loaded: &LoadedModel) {
        let arrivals = outcomes.iter().filter_map(|&(outcome, tick)| match outcome {
            Outcome::Holds => Some(loaded.seconds(tick)),
            Outcome::Fails => Some(f64::INFINITY),
            Outcome::Excluded => None,
        });
        let mut late: Vec<_> = arrivals.filter(|&time| time > self.given * (1.0 + 1e-9)).collect();
        late.sort_by(f64::total_cmp);
        let reached = self.curve.last().map_or(0.0, |last| last[1]);
        for step in (1..=200).filter(|_| !late.is_empty()) {
            let time = self.given * (1.0 + f64::from(step) / 200.0);
            let share = late.partition_point(|&arrival| arrival <= time + 1e-9) as f64 / late.len() as f64;
            self.curve.push([time, reached + (1.0 - reached) * share]);
        }
    }

    /// The least deadline that gives this probability.
    pub fn needed_for(&self, probability: f64) -> Option<f64> {
        self.curve.iter().find(|point| point[1] >= probability - 1e-12).map(|point| point[0])
    }
}
