//! The search along a single range, by bisection. It does not assume that the probability is monotonic in the
//! param: a robot that is too slow is late, and one that is too fast collides.

use vipars_engine::Error;

use super::race::{Race, Score};
use super::search::{Choice, resolution, rounded};
use crate::supervise::axis::Range;

/// The range is explored to about one part in this many before the search gives up, or accepts a local optimum.
const PIECES: f64 = 16.0;
/// The Lipschitz constant that is assumed for a margin, in probits per whole range. It bounds how much better a
/// value can be than the two failing values on either side of it.
const SLOPE: f64 = 48.0;

struct Line<'a> {
    choice: &'a Choice,
    range: Range,
    /// The values that have been evaluated, in ascending order.
    points: Vec<(f64, Score)>,
}

/// Finds a value that passes. Then it improves the objective or, without one, moves back towards the mission's own
/// value.
pub(super) fn search(race: &mut Race, choice: &Choice) -> Result<(), Error> {
    let mut line = Line { choice, range: choice.ranges[0].1, points: Vec::new() };
    let (start, Range { low, high, .. }) = (choice.start[0], line.range);
    if race.measure.is_some() {
        line.scan(race)?;
    } else {
        for x in [start, low, high] {
            if line.evaluate(race, x)? {
                break;
            }
        }
    }
    // Until some value passes, split the most promising gap between those that have failed.
    while line.best().is_none() && race.left() > 0 {
        let Some(x) = line.most_promising() else { break };
        line.evaluate(race, x)?;
    }
    if race.measure.is_some() { line.improve(race) } else { line.approach(race, start) }
}

impl Line<'_> {
    /// Evaluates a value, and says whether it passes.
    fn evaluate(&mut self, race: &mut Race, x: f64) -> Result<bool, Error> {
        let score = self.choice.evaluate(race, &[x])?;
        let passes = score.passes;
        if let Err(place) = self.points.binary_search_by(|point| point.0.total_cmp(&x)) {
            self.points.insert(place, (x, score));
        }
        Ok(passes)
    }

    /// The index of the passing point with the least cost.
    fn best(&self) -> Option<usize> {
        let passing = self.points.iter().enumerate().filter(|(_, point)| point.1.passes);
        passing.min_by(|a, b| a.1.1.rank().1.total_cmp(&b.1.1.rank().1)).map(|best| best.0)
    }

    /// A round value near the middle of `a` and `b`. There is none if they are within the range's resolution, or
    /// within `least`, of each other.
    fn middle(&self, a: f64, b: f64, least: f64) -> Option<f64> {
        let (width, middle) = ((a - b).abs(), a.midpoint(b));
        let x = rounded(&self.range, middle, width / 8.0);
        (width > resolution(&self.range, middle).max(least) && x != a && x != b).then_some(x)
    }

    /// Evaluates evenly spaced values over the whole range. Where costs are known without sampling, the cheapest go
    /// first, so that the first to pass rules out the rest.
    fn scan(&mut self, race: &mut Race) -> Result<(), Error> {
        let piece = self.range.width() / PIECES;
        let values = (0..=PIECES as u32)
            .map(|k| rounded(&self.range, self.range.low + f64::from(k) * piece, piece / 8.0));
        let values = std::iter::once(self.choice.start[0]).chain(values);
        let mut by_cost: Vec<_> =
            values.map(|x| (race.known_cost(&self.choice.at(&[x])).unwrap_or(f64::INFINITY), x)).collect();
        by_cost.sort_by(|a, b| a.0.total_cmp(&b.0));
        by_cost.into_iter().try_for_each(|(_, x)| self.evaluate(race, x).map(drop))
    }

    /// The middle of the gap between two evaluated values in which the worst margin could be highest. A gap is
    /// considered if it could hold a passing value, or is still wide.
    fn most_promising(&self) -> Option<f64> {
        let gaps = self.points.windows(2).filter_map(|pair| {
            let ((a, left), (b, right)) = (&pair[0], &pair[1]);
            // If both ends were ruled out by their cost alone, there is nothing better to find between them.
            if left.trial.is_none() && right.trial.is_none() {
                return None;
            }
            // Between two values that fail for different causes, both causes may be absent.
            let ends = left.margins.iter().zip(&right.margins).zip(left.causes.iter().zip(&right.causes));
            let bounds =
                ends.map(|((l, r), causes)| l.max(*r).max(if causes.0 == causes.1 { f64::MIN } else { 0.0 }));
            let bound = bounds.reduce(f64::min).unwrap_or(left.worst().max(right.worst())).min(0.0);
            let share = (b - a) / self.range.width();
            let potential = bound + SLOPE * share;
            (potential > 0.0 || share > 1.3 / PIECES).then_some((potential, self.middle(*a, *b, 0.0)?))
        });
        gaps.max_by(|a, b| a.0.total_cmp(&b.0)).map(|gap| gap.1)
    }

    /// Bisects the gaps beside the best value until they close.
    fn improve(&mut self, race: &mut Race) -> Result<(), Error> {
        while let Some(best) = self.best().filter(|_| race.left() > 0) {
            let x = self.points[best].0;
            let beside =
                [best.checked_sub(1), Some(best + 1)].into_iter().filter_map(|index| self.points.get(index?));
            let gaps = beside.filter_map(|(other, score)| {
                // If the neighbour costs more, the optimum on that side is not at a threshold. The objective is
                // flat near such an optimum, so a coarser resolution is enough.
                let is_worse = score.trial.is_some() && score.cost > self.points[best].1.cost;
                let least = if is_worse { self.range.width() / 100.0 } else { 0.0 };
                Some(((other - x).abs(), self.middle(x, *other, least)?))
            });
            let Some((_, next)) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            self.evaluate(race, next)?;
        }
        Ok(())
    }

    /// Bisects between the value that passed and the mission's own, to change it no more than is needed.
    fn approach(&mut self, race: &mut Race, start: f64) -> Result<(), Error> {
        let Some(mut good) = self.best().map(|best| self.points[best].0) else { return Ok(()) };
        let between = self.points.iter().map(|point| point.0).filter(|x| (x - start) * (good - x) > 0.0);
        let mut bad = between.min_by(|a, b| (a - good).abs().total_cmp(&(b - good).abs())).unwrap_or(start);
        while let Some(x) = self.middle(good, bad, (0.02 * good.abs()).min(self.range.width() / 32.0)) {
            *(if self.evaluate(race, x)? { &mut good } else { &mut bad }) = x;
        }
        Ok(())
    }
}
