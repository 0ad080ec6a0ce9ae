//! What the exact filter finds. It keeps the mass of both sides of every question, because a small remainder is lost
//! when it is subtracted from 1.

use vipars_flow::{EmissionKind, Outcome, System};

use super::FilterSink;
use crate::estimate::Estimate;
use crate::summary::SummaryBuilder;
use crate::tally::{Counting, Tally};

/// Given an event that is less likely than this, a probability could lose its digits to underflow.
const LEAST_CONDITION: f64 = 1e-280;

pub(crate) struct Masses<'s, 'm> {
    counting: Counting<'s, 'm>,
    /// For each flag of [`EmissionKind::Finished`], the mass in which it is false and the mass in which it is true.
    flags: Vec<[f64; 2]>,
    /// How many instants have been played.
    ticks: u64,
}

impl<'s, 'm> Masses<'s, 'm> {
    pub(crate) fn new(system: &'s System<'m>) -> Self {
        let mut tally = Tally::new(system, 1.0);
        tally.measures.fill(SummaryBuilder::exact());
        Self {
            flags: vec![[0.0; 2]; 1 + tally.measures.len()],
            counting: Counting { system, tally },
            ticks: 0,
        }
    }

    /// Whether some criterion is given an event, or some measure is taken on one, that is too unlikely to divide by.
    pub(crate) fn underflows(&self) -> bool {
        let given = self
            .counting
            .tally
            .criteria
            .iter()
            .map(|own| own.weights[Outcome::Holds as usize] + own.weights[Outcome::Fails as usize]);
        given
            .chain(self.flags[1..].iter().map(|taken| taken[1]))
            .any(|mass| mass > 0.0 && mass < LEAST_CONDITION)
    }

    pub(crate) fn criteria(&self) -> Vec<Estimate> {
        let estimates = self.counting.tally.criteria.iter().map(|own| {
            let [holds, fails] =
                [Outcome::Holds, Outcome::Fails].map(|outcome| own.weights[outcome as usize]);
            // A mass is rounded a few times in each instant, and once more for each term of its sum.
            Estimate::exact(holds, fails, 8 * self.ticks + own.counts.iter().sum::<u64>())
        });
        estimates.collect()
    }

    pub(crate) fn deadlock(&self) -> f64 {
        Estimate::exact(self.flags[0][1], self.flags[0][0], 0).holds.estimate
    }

    /// For each measure, the probability that it is never taken.
    pub(crate) fn never(&self) -> Vec<f64> {
        self.flags[1..]
            .iter()
            .map(|&[never, taken]| Estimate::exact(never, taken, 0).holds.estimate)
            .collect()
    }

    pub(crate) fn into_tally(mut self) -> Tally {
        self.counting.tally.settle();
        self.counting.tally
    }
}

impl FilterSink for Masses<'_, '_> {
    fn emit(&mut self, kind: EmissionKind, values: &[f64], tick: u32, point: Option<usize>, weight: f64) {
        if kind == EmissionKind::Finished {
            self.flags
                .iter_mut()
                .zip(values)
                .for_each(|(masses, &flag)| masses[usize::from(flag != 0.0)] += weight);
        }
        self.counting.emit(kind, values, tick, point, weight);
    }

    fn close(&mut self, _: u32) {
        self.ticks += 1;
    }

    fn bytes(&self) -> usize {
        self.counting.tally.measures.iter().map(SummaryBuilder::bytes).sum()
    }
}
