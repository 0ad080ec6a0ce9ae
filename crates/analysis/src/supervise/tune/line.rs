//! The search along one range, by bisection. It does not take the probability to be monotonic: a robot that is too
//! slow is late, and one that is too fast collides.

use vipars_engine::Error;

use super::race::{Race, Score};
use super::search::{Choice, resolution, rounded};
use crate::supervise::axis::Range;

/// The range is cut into so many pieces before the search gives up, or takes an optimum for the best.
const PIECES: f64 = 16.0;
/// The steepest that a margin is taken to rise between two values that fail alike, in probits over the range.
const SLOPE: f64 = 48.0;

struct Line<'a> {
    choice: &'a Choice,
    range: Range,
    /// In ascending order.
    points: Vec<(f64, Score)>,
}

pub(super) fn search(race: &mut Race, choice: &Choice) -> Result<(), Error> {
    let mut line = Line { choice, range: choice.ranges[0].1, points: Vec::new() };
    let (start, Range { low, high, .. }) = (choice.start[0], line.range);
    if race.measure.is_some() {
        line.survey(race)?;
    } else {
        for x in [start, low, high] {
            if line.judge(race, x)? {
                break;
            }
        }
    }
    // Where the objective alone ruled a value out, there is nothing better to find.
    while line.best().is_none() && race.left() > 0 {
        let Some(x) = line.most_promising() else { break };
        line.judge(race, x)?;
    }
    if race.measure.is_some() { line.improve(race) } else { line.approach(race, start) }
}

impl Line<'_> {
    /// Whether the value passes.
    fn judge(&mut self, race: &mut Race, x: f64) -> Result<bool, Error> {
        let score = self.choice.judge(race, &[x])?;
        let passes = score.passes;
        if let Err(place) = self.points.binary_search_by(|point| point.0.total_cmp(&x)) {
            self.points.insert(place, (x, score));
        }
        Ok(passes)
    }

    fn best(&self) -> Option<usize> {
        let passing = self.points.iter().enumerate().filter(|(_, point)| point.1.passes);
        passing.min_by(|a, b| a.1.1.rank().1.total_cmp(&b.1.1.rank().1)).map(|best| best.0)
    }

    /// A round value near the middle, unless the ends count as one design or are nearer than `least`.
    fn middle(&self, a: f64, b: f64, least: f64) -> Option<f64> {
        let (width, middle) = ((a - b).abs(), a.midpoint(b));
        let x = rounded(&self.range, middle, width / 8.0);
        (width > resolution(&self.range, middle).max(least) && x != a && x != b).then_some(x)
    }

    /// Tries values all over the range, the cheapest first if their costs are known.
    fn survey(&mut self, race: &mut Race) -> Result<(), Error> {
        let piece = self.range.width() / PIECES;
        let values = (0..=PIECES as u32)
            .map(|k| rounded(&self.range, self.range.low + f64::from(k) * piece, piece / 8.0));
        let values = std::iter::once(self.choice.start[0]).chain(values);
        let mut priced: Vec<_> =
            values.map(|x| (race.price(&self.choice.at(&[x])).unwrap_or(f64::INFINITY), x)).collect();
        priced.sort_by(|a, b| a.0.total_cmp(&b.0));
        priced.into_iter().try_for_each(|(_, x)| self.judge(race, x).map(drop))
    }

    /// The middle of the gap in which the worst margin could be highest, if it could be a pass anywhere.
    fn most_promising(&self) -> Option<f64> {
        let gaps = self.points.windows(2).filter_map(|pair| {
            let ((a, left), (b, right)) = (&pair[0], &pair[1]);
            if left.trial.is_none() && right.trial.is_none() {
                return None;
            }
            // Between two values that fail for different causes, both causes may be absent.
            let ends = left.margins.iter().zip(&right.margins).zip(left.causes.iter().zip(&right.causes));
            let hopes =
                ends.map(|((l, r), causes)| l.max(*r).max(if causes.0 == causes.1 { f64::MIN } else { 0.0 }));
            let hope = hopes.reduce(f64::min).unwrap_or(left.worst().max(right.worst())).min(0.0);
            let share = (b - a) / self.range.width();
            let promise = hope + SLOPE * share;
            (promise > 0.0 || share > 1.3 / PIECES).then_some((promise, self.middle(*a, *b, 0.0)?))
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
                // Near an optimum that no threshold bounds, the objective is flat.
                let is_worse = score.trial.is_some() && score.cost > self.points[best].1.cost;
                let least = if is_worse { self.range.width() / 100.0 } else { 0.0 };
                Some(((other - x).abs(), self.middle(x, *other, least)?))
            });
            let Some((_, next)) = gaps.max_by(|a, b| a.0.total_cmp(&b.0)) else { break };
            self.judge(race, next)?;
        }
        Ok(())
    }

    /// Bisects between the value that passed and the mission's own, to change it no more than is needed.
    fn approach(&mut self, race: &mut Race, start: f64) -> Result<(), Error> {
        let Some(mut good) = self.best().map(|best| self.points[best].0) else { return Ok(()) };
        let between = self.points.iter().map(|point| point.0).filter(|x| (x - start) * (good - x) > 0.0);
        let mut bad = between.min_by(|a, b| (a - good).abs().total_cmp(&(b - good).abs())).unwrap_or(start);
        while let Some(x) = self.middle(good, bad, (0.02 * good.abs()).min(self.range.width() / 32.0)) {
            *(if self.judge(race, x)? { &mut good } else { &mut bad }) = x;
        }
        Ok(())
    }
}
