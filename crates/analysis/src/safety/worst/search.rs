//! The search for the settings at which a criterion does worst.
//!
//! Every setting meets the same luck, so that small differences between settings show. The search is a compass search
//! (Kolda, Lewis and Torczon 2003), which needs no slopes and reaches corners. It is made once for the share of bad
//! runs and once for each way's margin, because a margin leads to a narrow pocket where the share is flat or misleads.

use std::sync::Arc;

use rustc_hash::FxHashMap;
use vipars_engine::{Error, Verdict};

use super::super::assess::{Standing, Test};
use super::{Point, Trials};

/// How many points each goal is pursued from, and how far apart those are at least.
const STARTS: usize = 4;
const APART: f64 = 0.2;
/// The first step, the step below which a search may be given up, and the last step, as shares of a range.
const STEPS: [f64; 3] = [0.25, 0.02, 1e-5];
const MOST_WAYS: usize = 8;
/// Of a list with no more values than this, each is a neighbour of every other.
const SHORT_LIST: usize = 6;

/// What a search lowers.
#[derive(Clone, Copy, PartialEq)]
enum Goal {
    /// The share of good runs and, where that ties, the least margin.
    Share,
    Margin(usize),
}

impl Goal {
    fn cost(self, standing: &Standing) -> [f64; 2] {
        match self {
            Self::Share => [-standing.excess, standing.margins.iter().copied().fold(f64::MAX, f64::min)],
            Self::Margin(way) => [standing.margins.get(way).copied().unwrap_or(f64::MAX), -standing.excess],
        }
    }
}

/// The points in the order of a goal, the worst first.
fn ranked(points: &[Arc<Point>], criterion: usize, goal: Goal) -> Vec<Arc<Point>> {
    let mut points = points.to_vec();
    points.sort_by(|a, b| {
        let [a, b] = [a, b].map(|point| goal.cost(&point.criteria[criterion]));
        a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1]))
    });
    points
}

/// The few points that may be the worst for a criterion.
pub(super) fn finalists(points: &[Arc<Point>], criterion: usize) -> Vec<Arc<Point>> {
    let ways = points.first().map_or(0, |point| point.criteria[criterion].margins.len()).min(MOST_WAYS);
    let nearest = (0..ways).flat_map(|way| ranked(points, criterion, Goal::Margin(way)).into_iter().take(1));
    let by_share = ranked(points, criterion, Goal::Share);
    let failing = by_share.iter().find(|point| point.criteria[criterion].verdict == Some(Verdict::NotMet));
    by_share.iter().take(3).chain(failing).cloned().chain(nearest).collect()
}

/// The worst of some points that were judged alike.
pub(super) fn worst(points: &[Arc<Point>], criterion: usize) -> Option<Arc<Point>> {
    ranked(points, criterion, Goal::Share).into_iter().next()
}

pub(super) struct Search<'a> {
    trials: &'a Trials<'a>,
    test: Test,
    /// Every point that has been tried with the shared luck, in order.
    pub points: Vec<Arc<Point>>,
    by_settings: FxHashMap<String, Arc<Point>>,
}

impl<'a> Search<'a> {
    pub(super) fn new(trials: &'a Trials<'a>, test: Test) -> Self {
        Self { trials, test, points: Vec::new(), by_settings: FxHashMap::default() }
    }

    /// Tries those of these places that are new.
    fn try_all(&mut self, places: Vec<Vec<f64>>, step: f64) -> Result<Vec<Arc<Point>>, Error> {
        let (mut keys, mut new) = (Vec::new(), Vec::new());
        for place in places {
            let settings = self.trials.space.settings(&place, step);
            let key = serde_json::Value::from(settings.clone()).to_string();
            if !self.by_settings.contains_key(&key) && !keys.contains(&key) {
                new.push((place, settings, self.trials.options.seed));
            }
            keys.push(key);
        }
        for point in self.trials.assess(&self.test, new)? {
            self.by_settings
                .insert(serde_json::Value::from(point.settings.clone()).to_string(), point.clone());
            self.points.push(point);
        }
        Ok(keys.iter().map(|key| self.by_settings[key].clone()).collect())
    }

    /// Tries the corners of the cube if they are few, and its middle. Later points only steer, and no doubts are looked for
    /// at them.
    pub(super) fn try_corners(&mut self) -> Result<(), Error> {
        let dimensions = self.trials.space.dimensions();
        let corners = (0..if dimensions <= 4 { 1 << dimensions } else { 0 })
            .map(|corner: u32| (0..dimensions).map(|side| f64::from(corner >> side & 1)).collect());
        self.try_all(corners.chain([vec![0.5; dimensions]]).collect(), STEPS[0])?;
        self.test.heeds_doubts = false;
        Ok(())
    }

    /// Searches for one criterion with about so many new points. It starts from the worst of the points so far and of
    /// the `scattered` ones, which had luck of their own.
    pub(super) fn pursue(
        &mut self,
        criterion: usize,
        scattered: &[Arc<Point>],
        budget: usize,
    ) -> Result<(), Error> {
        let (known, end) = ([scattered, &self.points].concat(), self.points.len().saturating_add(budget));
        // The ways whose margins shrink the most from a usual setting to the worst one come first.
        let shrinkage = |&way: &usize| {
            let points = ranked(&known, criterion, Goal::Margin(way));
            let margin = |rank: usize| Goal::Margin(way).cost(&points[rank].criteria[criterion])[0];
            margin(0) / margin(points.len() / 2).max(f64::MIN_POSITIVE)
        };
        let mut ways: Vec<_> =
            (0..known[0].criteria[criterion].margins.len()).map(|way| (shrinkage(&way), way)).collect();
        ways.sort_by(|a, b| a.0.total_cmp(&b.0));
        let goals: Vec<_> =
            ways.iter().take(MOST_WAYS).map(|way| Goal::Margin(way.1)).chain([Goal::Share]).collect();
        // A fifth of the budget is kept for the last climb, and no climb may take all of the rest.
        let (most, mut visited) = (budget * 2 / 5, Vec::<(Goal, Vec<f64>)>::new());
        for (round, &goal) in (0..STARTS).flat_map(|round| goals.iter().map(move |goal| (round, goal))) {
            let is_new = |point: &Arc<Point>| {
                let is_near =
                    |other: &[f64]| other.iter().zip(&point.place).all(|(a, b)| (a - b).abs() < APART);
                !visited.iter().any(|(own, other)| *own == goal && is_near(other))
            };
            let fails = |point: &Arc<Point>| point.criteria[criterion].verdict == Some(Verdict::NotMet);
            let limit = (end - budget / 5).min(self.points.len().saturating_add(most));
            if self.points.len() >= limit || round > 0 && self.points.iter().any(fails) {
                break;
            } else if let Some(start) = ranked(&known, criterion, goal).into_iter().find(is_new) {
                let reached = self.climb(criterion, goal, &start.place, limit)?;
                visited.extend([(goal, start.place.clone()), (goal, reached)]);
            }
        }
        worst(&self.points, criterion)
            .map_or(Ok(()), |start| self.climb(criterion, Goal::Share, &start.place, end).map(drop))
    }

    /// The values next to `unit` on one coordinate.
    fn neighbours(&self, side: usize, unit: f64, step: f64) -> Vec<f64> {
        match self.trials.space.count(side) {
            Some(count @ ..=SHORT_LIST) => {
                (0..count).map(|index| (index as f64 + 0.5) / count as f64).collect()
            }
            count => {
                let step = count.map_or(step, |count| step.max(1.0 / count as f64));
                vec![(unit - step).max(0.0), (unit + step).min(1.0)]
            }
        }
    }

    /// Goes from a place to ever worse ones, until there are `limit` points in all, and gives the last place.
    fn climb(
        &mut self,
        criterion: usize,
        goal: Goal,
        start: &[f64],
        limit: usize,
    ) -> Result<Vec<f64>, Error> {
        let cost = |point: &Point| goal.cost(&point.criteria[criterion]);
        let (mut here, mut step) = (self.try_all(vec![start.to_vec()], STEPS[2])?.remove(0), STEPS[0]);
        let is_over = |point: &Point| {
            let standing = &point.criteria[criterion];
            cost(point)[0] == 0.0 && goal != Goal::Share
                || standing.margins.contains(&0.0)
                    && standing.probability.is_some_and(|p| p == 0.0 || p == 1.0)
        };
        while self.points.len() < limit && step >= STEPS[2] && !is_over(&here) {
            let moves = (0..start.len()).flat_map(|side| {
                self.neighbours(side, here.place[side], step).into_iter().map(move |unit| (side, unit))
            });
            let moves: Vec<_> = moves.filter(|&(side, unit)| unit != here.place[side]).collect();
            let moved = |moves: &[(usize, f64)]| {
                let mut place = here.place.clone();
                moves.iter().for_each(|&(side, unit)| place[side] = unit);
                place
            };
            let polled = self.try_all(moves.iter().map(|&own| moved(&[own])).collect(), step)?;
            let mut gains: Vec<_> = moves
                .into_iter()
                .zip(polled.iter().cloned())
                .filter(|own| cost(&own.1) < cost(&here))
                .collect();
            gains.sort_by(|a, b| cost(&b.1).partial_cmp(&cost(&a.1)).unwrap_or(std::cmp::Ordering::Equal));
            if let Some((_, best)) = gains.last() {
                // All the moves that gain are tried at once too. On one coordinate the best comes last, and wins.
                let together = moved(&Vec::from_iter(gains.iter().map(|gain| gain.0)));
                let together = self.try_all(vec![together], step)?.remove(0);
                here = if cost(&together) < cost(best) { together } else { best.clone() };
                continue;
            }
            // This is a local minimum. Smaller steps pay only while the margin is within reach of its changes.
            let change = polled.iter().map(|point| cost(point)[0] - cost(&here)[0]).fold(0.0, f64::max);
            let is_flat = polled.iter().all(|point| cost(point) == cost(&here));
            if is_flat || step < STEPS[1] && (goal == Goal::Share || 4.0 * change < cost(&here)[0]) {
                break;
            }
            step /= 2.0;
        }
        Ok(here.place.clone())
    }
}
