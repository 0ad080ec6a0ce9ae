//! Finds how the probability of success depends on the time that a criterion allows.

use pars::model::{Criterion, Expr, ExprKind, Formula, FormulaKind, Interval};
use vipars_engine::{Curve, Error, Job, Options, Verification, sample_outcomes, with_large_stack};
use vipars_flow::Outcome;
use vipars_flow::expr::LoadedModel;
use vipars_load::Mission;

/// How many extra runs are sampled to extend a curve beyond the criterion's own deadline.
const RUNS: u64 = 4096;

/// The probability that a criterion with a deadline would have under other deadlines.
pub struct Deadline {
    /// The criterion's index in the model.
    pub criterion: usize,
    /// The criterion's own deadline, in seconds.
    pub given: f64,
    /// Pairs of a deadline in seconds and its probability. Those beyond `given` are estimated from fewer runs.
    pub curve: Vec<[f64; 2]>,
}

/// The interval of a criterion that has a deadline, which is an `eventually` or an `until` of conditions without
/// temporal operators. Only for those is "known to hold by t" the same as "holds under the deadline t". A mishap,
/// such as a collision, is excluded, since its interval is not a time that anyone would choose to allow.
fn interval(criterion: &mut Criterion) -> Option<&mut Option<Interval>> {
    let is_plain = |formula: &Formula| matches!(formula.kind, FormulaKind::Atom(_));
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
    /// The curve of each criterion that has a deadline later than the start of its interval. Up to the deadline it
    /// comes from the verification's `curves`. Beyond, it comes from a copy of the model in which the deadlines are
    /// doubled.
    pub(super) fn all(
        mission: &Mission,
        (result, curves): (&Verification, &[Curve]),
        options: &Options,
    ) -> Result<Vec<Self>, Error> {
        with_large_stack(|| {
            let (loaded, mut model) = (&mission.loaded, mission.loaded.model.clone());
            let mut deadlines = Vec::new();
            for (index, (criterion, curve)) in model.criteria.iter_mut().zip(curves).enumerate() {
                let Some(interval) = interval(criterion) else { continue };
                let horizon = curve.times.last().copied().unwrap_or_default();
                let seconds = |bound: &Expr| loaded.real(bound).ok();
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
            // If the user set the horizon, the model's behaviour may depend on it, so the runs cannot be made
            // longer.
            if model.horizon.is_none() && !deadlines.is_empty() {
                model.criteria =
                    deadlines.iter().map(|deadline| model.criteria[deadline.criterion].clone()).collect();
                model.measures.clear();
                // A model may have an error after its deadline, where the verification never went. Its curves are
                // then not extended.
                let longer = LoadedModel::new(model, loaded.sources.clone(), loaded.maps.clone()).ok();
                let outcomes = longer.and_then(|longer| {
                    sample_outcomes(&Job::new(&longer).ok()?, result.seed, result.affordable(RUNS), options)
                        .ok()
                });
                for (deadline, outcomes) in deadlines.iter_mut().zip(outcomes.unwrap_or_default()) {
                    deadline.extend(&outcomes, loaded);
                }
            }
            Ok(deadlines)
        })
    }

    /// Extends the curve to twice the deadline. The probability of missing the deadline is divided among the later
    /// times in proportion to when the late runs in `outcomes` arrive, so that the two parts of the curve join up.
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
