//! The search over several ranges. It evaluates scattered points to find a promising start, and then runs the
//! derivative-free optimiser COBYLA (Powell 1994) from there.
//!
//! Each range is scaled to run from 0 to 1. Common random numbers make the margins smooth enough for the
//! optimiser's linear models.

use std::cell::RefCell;

use cobyla::{Func, RhoBeg, StopTols};
use vipars_engine::Error;

use super::race::{Race, Score, WORST_MARGIN};
use super::search::{Choice, resolution, rounded};

/// The optimiser aims this many probits beyond each threshold, because it may converge to a constraint from the
/// wrong side.
const OVERSHOOT: f64 = 0.02;

struct Space<'a, 'r> {
    race: &'a mut Race<'r>,
    choice: &'a Choice,
    /// The points that have been evaluated, in order.
    points: Vec<(Vec<f64>, Score)>,
    /// How many points of the Halton sequence have been tried.
    scattered: u32,
    /// The points from which the optimiser has set out.
    origins: Vec<Vec<f64>>,
}

/// Finds a point that passes. Then it improves the objective or, without one, moves back towards the mission's own
/// design.
pub(super) fn search(race: &mut Race, choice: &Choice) -> Result<(), Error> {
    let start =
        choice.ranges.iter().zip(&choice.start).map(|((_, range), x)| (x - range.low) / range.width());
    let (start, has_objective): (Vec<_>, _) = (start.collect(), race.measure.is_some());
    let mut space = Space { race, choice, points: Vec::new(), scattered: 0, origins: Vec::new() };
    space.evaluate(&start, 0.0, true)?;
    if has_objective {
        space.scatter(true)?;
    }
    while space.best().is_none() && space.scatter(false)? {
        space.climb()?;
    }
    if has_objective { space.improve() } else { space.approach(&start) }
}

/// The Halton sequence, which fills the cube evenly however early it is cut off. It begins in the middle.
fn halton(index: u32, dimensions: usize) -> Vec<f64> {
    let primes = (2..).filter(|n: &u32| (2..*n).all(|factor| !n.is_multiple_of(factor)));
    let coordinate = |base: u32| {
        let digits =
            std::iter::successors(Some(index), |rest| Some(rest / base)).take_while(|rest| *rest > 0);
        let inverse: f64 =
            digits.zip(1..).map(|(rest, place)| f64::from(rest % base) / f64::from(base).powi(place)).sum();
        // Plain Halton points begin along a diagonal. A different multiplier in each dimension breaks that up.
        (0.5 + inverse * f64::from(base / 2).max(1.0)).fract()
    };
    primes.take(dimensions).map(coordinate).collect()
}

fn between(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b).map(|(a, b)| a.midpoint(*b)).collect()
}

fn distance(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| (a - b).abs()).fold(0.0, f64::max)
}

impl Space<'_, '_> {
    /// Evaluates the design with the roundest values within `slack` of a point.
    fn evaluate(&mut self, point: &[f64], slack: f64, prune: bool) -> Result<Score, Error> {
        let values = self.choice.ranges.iter().zip(point).enumerate().map(|(axis, ((_, range), unit))| {
            let (x, initial) = (range.low + unit.clamp(0.0, 1.0) * range.width(), self.choice.start[axis]);
            let slack = (slack * range.width()).max(resolution(range, x) / 4.0);
            if (x - initial).abs() <= 1e-9 * range.width() { initial } else { rounded(range, x, slack) }
        });
        let values: Vec<_> = values.collect();
        let score = self.race.evaluate(self.choice.at(&values), prune)?;
        let units =
            self.choice.ranges.iter().zip(values).map(|((_, range), x)| (x - range.low) / range.width());
        self.points.push((units.collect(), score.clone()));
        Ok(score)
    }

    /// The passing point with the least cost.
    fn best(&self) -> Option<(Vec<f64>, Score)> {
        let passing = self.points.iter().filter(|point| point.1.passes);
        passing.min_by(|a, b| a.1.rank().1.total_cmp(&b.1.rank().1)).cloned()
    }

    /// Evaluates the next batch of Halton points, and says whether any needed a new trial. Unless `whole` is set,
    /// it stops at the first that passes.
    fn scatter(&mut self, whole: bool) -> Result<bool, Error> {
        let (dimensions, before) = (self.choice.ranges.len(), self.race.trials.len());
        for _ in 0..4 * dimensions {
            let point = halton(self.scattered, dimensions);
            self.scattered += 1;
            if self.evaluate(&point, 0.02, true)?.passes && !whole {
                break;
            }
        }
        Ok(self.race.trials.len() > before)
    }

    /// Runs the optimiser until a point passes. It starts from the point with the least shortfall that is not near
    /// an earlier start.
    fn climb(&mut self) -> Result<(), Error> {
        let sampled = self.points.iter().filter(|point| !point.1.margins.is_empty());
        let worst = sampled.clone().map(|point| point.1.shortfall()).fold(0.0, f64::max);
        let new = sampled.filter(|point| self.origins.iter().all(|origin| distance(origin, &point.0) > 0.1));
        let origin = new.min_by(|a, b| a.1.shortfall().total_cmp(&b.1.shortfall()));
        // If the best of them is as bad as the worst, the margins are flat and the optimiser has no slope to
        // follow.
        let Some(origin) =
            origin.filter(|origin| origin.1.shortfall() < worst).map(|origin| origin.0.clone())
        else {
            return Ok(());
        };
        self.origins.push(origin.clone());
        if self.best().is_none() {
            self.optimise(&origin, 0.25, 0.01, None)?;
        }
        Ok(())
    }

    /// Runs COBYLA from `origin`. Without a `scale`, it raises the worst margin until a point passes. With one, it
    /// minimises the cost, divided by `scale`, subject to all margins being positive.
    fn optimise(
        &mut self,
        origin: &[f64],
        first_step: f64,
        last_step: f64,
        scale: Option<f64>,
    ) -> Result<(), Error> {
        let (dimensions, thresholds) =
            (origin.len(), self.points.iter().map(|point| point.1.margins.len()).max());
        let highest_cost = self.points.iter().filter_map(|point| point.1.cost).fold(f64::MIN, f64::max);
        // The optimiser has no way to stop early. So once the search is over, its further queries get the last
        // score without any sampling.
        let state = RefCell::new((self, Ok(false), None::<(Vec<f64>, Score)>));
        let score = |x: &[f64]| {
            let (space, over, last) = &mut *state.borrow_mut();
            let point = &x[..dimensions];
            if matches!(over, Ok(false))
                && last.as_ref().is_none_or(|last| last.0 != point)
                && point.iter().all(|x| x.is_finite())
            {
                *over = space.evaluate(point, last_step / 4.0, false).map(|score| {
                    let found = last.insert((point.to_vec(), score)).1.passes && scale.is_none();
                    found || space.race.left() == 0
                });
            }
            last.as_ref().map(|last| last.1.clone())
        };
        // The worst margin is maximised in epigraph form: an extra coordinate is maximised, subject to no margin
        // being below it. Margins are divided by this constant, to give that coordinate a scale like that of the
        // others.
        const MARGIN_SCALE: f64 = 4.0;
        let objective = |x: &[f64], _: &mut ()| match scale {
            Some(scale) => score(x).and_then(|score| score.cost).unwrap_or(highest_cost + scale) / scale,
            None => -x[dimensions],
        };
        let constraint = |index: usize| {
            let score = &score;
            move |x: &[f64], _: &mut ()| {
                let margin =
                    score(x).and_then(|score| score.margins.get(index).copied()).unwrap_or(WORST_MARGIN);
                (margin - OVERSHOOT) / MARGIN_SCALE - x.get(dimensions).unwrap_or(&0.0)
            }
        };
        let constraints: Vec<_> = (0..thresholds.unwrap_or(0)).map(constraint).collect();
        let constraints: Vec<&dyn Func<()>> = constraints.iter().map(|it| it as _).collect();
        let (mut x, mut bounds) = (origin.to_vec(), vec![(0.0, 1.0); dimensions]);
        if scale.is_none() {
            x.push(score(origin).map_or(0.0, |score| score.worst()) / MARGIN_SCALE);
            bounds.push((2.0 * WORST_MARGIN / MARGIN_SCALE, 1.0));
        }
        let stop = StopTols { xtol_abs: vec![last_step; x.len()], ..StopTols::default() };
        let most = if scale.is_some() { 20 } else { 8 } * (dimensions + 1);
        // The optimiser's own result is not needed, since the race has recorded every point that it tried.
        cobyla::minimize(objective, &x, &bounds, &constraints, (), most, RhoBeg::All(first_step), Some(stop))
            .ok();
        state.into_inner().1.map(drop)
    }

    /// Bisects from a point that passes towards one that may not, and gives the last that passed.
    fn bisect(&mut self, mut good: Vec<f64>, mut bad: Vec<f64>, least: f64) -> Result<Vec<f64>, Error> {
        while distance(&good, &bad) > least && self.race.left() > 0 {
            let (middle, slack) = (between(&good, &bad), distance(&good, &bad) / 16.0);
            *(if self.evaluate(&middle, slack, true)?.passes { &mut good } else { &mut bad }) =
                middle.clone();
        }
        Ok(good)
    }

    /// Moves the design that passed back towards the mission's own, one param at a time. The first pass resets each
    /// param that need not change at all, and the second bisects the others.
    fn approach(&mut self, start: &[f64]) -> Result<(), Error> {
        let Some((mut good, _)) = self.best() else { return Ok(()) };
        let mut needed = Vec::new();
        for pass in 0..2 {
            for axis in (0..start.len()).filter(|axis| pass == 0 || needed.contains(axis)).collect::<Vec<_>>()
            {
                let mut reverted = good.clone();
                reverted[axis] = start[axis];
                if pass == 1 {
                    self.bisect(good.clone(), reverted, 0.08)?;
                } else if !self.evaluate(&reverted, 0.0, true)?.passes {
                    needed.push(axis);
                }
                good = self.points.iter().rfind(|point| point.1.passes).map_or(good, |point| point.0.clone());
            }
        }
        Ok(())
    }

    /// Lowers the cost from the best point, with ever smaller first steps.
    fn improve(&mut self) -> Result<(), Error> {
        let costs = self.points.iter().filter_map(|point| point.1.cost);
        let spread = costs.clone().fold(f64::MIN, f64::max) - costs.fold(f64::MAX, f64::min);
        for (first_step, last_step) in [(0.25, 0.01), (0.1, 0.004), (0.03, 0.002)] {
            let Some((origin, _)) = self.best().filter(|_| spread > 0.0 && self.race.left() > 0) else {
                break;
            };
            let first = self.points.len();
            self.optimise(&origin, first_step, last_step, Some(spread))?;
            // The optimiser often ends just on the wrong side of a threshold, so bisect towards its nearest cheaper
            // miss.
            let Some((good, score)) = self.best() else { break };
            let cheaper =
                self.points[first..].iter().filter(|it| it.1.cost.is_some() && it.1.cost < score.cost);
            if let Some(near) = cheaper.min_by(|a, b| a.1.shortfall().total_cmp(&b.1.shortfall())) {
                self.bisect(good, near.0.clone(), last_step.max(distance(&near.0, &origin) / 16.0))?;
            }
        }
        Ok(())
    }
}
