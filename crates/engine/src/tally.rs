//! Adds up the emissions of many runs. Each engine weighs its runs in its own way.

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use vipars_flow::{EmissionKind, MissionStatus, Outcome, StateText, System};

use super::filter::FilterSink;
use super::summary::SummaryBuilder;

/// The most bins into which time is cut, so that memory does not grow with the horizon.
const MOST_BINS: u32 = 1000;
/// How many runs are kept as examples of an outcome, and of a cause.
const EXAMPLES: usize = 5;
const INCIDENTS: usize = 500;
/// How many runs are kept of those that end while the mission waits in one way.
const WAITING_RUNS: usize = 2000;

/// How many ticks one bin of time has. Bin k ends with tick k times this number.
pub(super) fn stride(horizon: u32) -> u32 {
    horizon.div_ceil(MOST_BINS).max(1)
}

/// One bad run.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(super) struct Incident {
    pub run: u64,
    pub tick: u32,
    pub place: Option<[f64; 2]>,
    /// A key of [`Tally::states`].
    pub state: u64,
}

/// A key of [`Outcomes::causes`] is a cause's index, or -1 for none, and how far the mission had come.
pub(super) fn cause_and_status(key: i32) -> (Option<usize>, MissionStatus) {
    (usize::try_from(key.div_euclid(4)).ok(), MissionStatus::ALL[key.rem_euclid(4) as usize])
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Outcomes {
    /// By [`Outcome`].
    pub weights: [f64; 3],
    pub counts: [u64; 3],
    /// The weight that came to fail, and to hold, in each bin of time.
    pub timeline: [Vec<f64>; 2],
    /// The first runs that fail, and that hold.
    pub examples: [Vec<u64>; 2],
    /// For each [cause and status](cause_and_status): how many bad runs it has, and the first of them.
    pub causes: BTreeMap<i32, (u64, Vec<Incident>)>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct Tally {
    /// The weight of all runs.
    pub total: f64,
    pub criteria: Vec<Outcomes>,
    pub measures: Vec<SummaryBuilder>,
    /// By who waits on which port, a line each: the weight, and the first run.
    pub deadlocks: BTreeMap<String, (f64, u64)>,
    /// The same for runs that end while the whole mission waits, in no proved deadlock, with the first few runs. They
    /// are counted only if the model reads `deadlock`.
    pub waiting: BTreeMap<String, (f64, Vec<u64>)>,
    /// The states of the mission in the bad runs.
    pub states: FxHashMap<u64, StateText>,
    pub premises: Vec<bool>,
}

impl Tally {
    pub(super) fn new(system: &System, total: f64) -> Self {
        let (goals, measures) =
            (system.goals, vec![SummaryBuilder::default(); system.loaded.model.measures.len()]);
        let criteria = vec![Outcomes::default(); goals.criteria.len()];
        Self {
            total,
            criteria,
            measures,
            deadlocks: BTreeMap::new(),
            waiting: BTreeMap::new(),
            states: FxHashMap::default(),
            premises: vec![false; goals.premises.len()],
        }
    }

    /// Counts one emission of one run.
    #[inline]
    pub(super) fn add(
        &mut self,
        system: &System,
        kind: EmissionKind,
        values: &[f64],
        tick: u32,
        run: u64,
        weight: f64,
    ) {
        match kind {
            EmissionKind::Verdict(index) => {
                let (tally, outcome) = (&mut self.criteria[index as usize], Outcome::of(values[0]));
                tally.weights[outcome as usize] += weight;
                tally.counts[outcome as usize] += 1;
                let Some(timeline) = tally.timeline.get_mut(outcome as usize) else { return };
                let bin = tick.div_ceil(stride(system.goals.horizon.unwrap_or(0))) as usize;
                timeline.resize(timeline.len().max(bin + 1), 0.0);
                timeline[bin] += weight;
                let &[_, cause, placed, x, y, status, ref states @ ..] = values else { return };
                let examples = &mut tally.examples[outcome as usize];
                if examples.get(EXAMPLES - 1).is_none_or(|&last| run < last) {
                    examples.insert(examples.partition_point(|&other| other < run), run);
                    examples.truncate(EXAMPLES);
                }
                if (outcome == Outcome::Holds) != system.goals.criteria[index as usize].wants_truth {
                    let (count, incidents) = tally.causes.entry((4.0 * cause + status) as i32).or_default();
                    let mix = |key: u64, x: &f64| {
                        (key.rotate_left(23) ^ x.to_bits()).wrapping_mul(0x9e37_79b9_7f4a_7c15)
                    };
                    let state = states.iter().fold(status as u64, mix);
                    let describe =
                        || system.states.describe(system.loaded, MissionStatus::ALL[status as usize], states);
                    self.states.entry(state).or_insert_with(describe);
                    *count += 1;
                    incidents.push(Incident { run, tick, place: (placed != 0.0).then_some([x, y]), state });
                }
            }
            EmissionKind::Measure(index) => {
                self.measures[index as usize]
                    .add(values.first().copied().unwrap_or_else(|| system.loaded.seconds(tick)), weight);
            }
            EmissionKind::Deadlock if values[0] > 0.0 => {
                self.add_deadlock(&system.deadlock.describe(values[0]), (weight, run))
            }
            EmissionKind::Deadlock if values[0] < 0.0 => {
                self.add_waiting(&system.deadlock.describe(values[0]), weight, &[run])
            }
            EmissionKind::Deadlock | EmissionKind::Raised(_) => {}
            EmissionKind::Premise(index) => self.premises[index as usize] = true,
            EmissionKind::Finished | EmissionKind::Signals | EmissionKind::Margins(_) => {}
        }
    }

    fn add_deadlock(&mut self, waits: &str, (weight, run): (f64, u64)) {
        match self.deadlocks.get_mut(waits) {
            Some(known) => *known = (known.0 + weight, known.1.min(run)),
            None => drop(self.deadlocks.insert(waits.into(), (weight, run))),
        }
    }

    fn add_waiting(&mut self, waits: &str, weight: f64, runs: &[u64]) {
        let (total, first) = self.waiting.entry(waits.into()).or_default();
        *total += weight;
        runs.iter().for_each(|run| first.insert(first.partition_point(|other| other < run), *run));
        first.truncate(WAITING_RUNS);
    }

    /// Brings it into a form that does not depend on the order in which runs were added.
    pub(super) fn settle(&mut self) {
        self.measures.iter_mut().for_each(SummaryBuilder::settle);
        for (_, incidents) in self.criteria.iter_mut().flat_map(|tally| tally.causes.values_mut()) {
            if incidents.len() > INCIDENTS {
                incidents.select_nth_unstable_by_key(INCIDENTS, |incident| incident.run);
                incidents.truncate(INCIDENTS);
            }
            incidents.sort_unstable_by_key(|incident| incident.run);
        }
    }

    /// Takes in the settled tally of later runs.
    pub(super) fn merge(&mut self, later: Self) {
        self.total += later.total;
        for (own, later) in self.criteria.iter_mut().zip(later.criteria) {
            own.weights.iter_mut().zip(later.weights).for_each(|(own, later)| *own += later);
            own.counts.iter_mut().zip(later.counts).for_each(|(own, later)| *own += later);
            for (own, later) in own.timeline.iter_mut().zip(later.timeline) {
                own.resize(own.len().max(later.len()), 0.0);
                own.iter_mut().zip(later).for_each(|(own, later)| *own += later);
            }
            own.examples
                .iter_mut()
                .zip(later.examples)
                .for_each(|(own, later)| own.extend(later.iter().take(EXAMPLES - own.len())));
            for (cause, (count, incidents)) in later.causes {
                let own = own.causes.entry(cause).or_default();
                own.0 += count;
                own.1.extend(incidents.iter().take(INCIDENTS - own.1.len()));
            }
        }
        self.measures.iter_mut().zip(later.measures).for_each(|(own, later)| own.merge(later));
        later.deadlocks.into_iter().for_each(|(waits, known)| self.add_deadlock(&waits, known));
        later.waiting.into_iter().for_each(|(waits, (weight, runs))| self.add_waiting(&waits, weight, &runs));
        self.states.extend(later.states);
        self.premises.iter_mut().zip(later.premises).for_each(|(own, later)| *own |= later);
    }
}

/// Counts what the filter finds.
pub(super) struct Counting<'s, 'm> {
    pub system: &'s System<'m>,
    pub tally: Tally,
}

impl FilterSink for Counting<'_, '_> {
    fn emit(&mut self, kind: EmissionKind, values: &[f64], tick: u32, _: Option<usize>, weight: f64) {
        self.tally.add(self.system, kind, values, tick, 0, weight);
    }
}
