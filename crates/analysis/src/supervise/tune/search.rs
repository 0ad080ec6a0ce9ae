//! Divides the budget of trials among the combinations of listed values, searches the ranges under each, and picks
//! the winner.

use vipars_engine::Error;
use vipars_load::Mission;

use super::race::{Race, Score};
use super::{Tune, line, space};
use crate::supervise::axis::{Domain, Range, is_file, tidy};
use crate::supervise::design::{self, Settings};
use crate::supervise::expression::number;

const MOST_CHOICES: usize = 1000;
const MOST_RANGES: usize = 20;

/// One combination of the listed values, and the ranges that are left to search under it.
pub(super) struct Choice {
    /// The value on every axis, with each range at its `start`.
    pub settings: Settings,
    pub ranges: Vec<(String, Range)>,
    /// Where the search starts in each range: the mission's own value, clamped to the range.
    pub start: Vec<f64>,
}

impl Choice {
    /// The settings at which the ranges have these values.
    pub(super) fn at(&self, point: &[f64]) -> Settings {
        let mut settings = self.settings.clone();
        settings.extend(self.ranges.iter().zip(point).map(|((name, _), &x)| (name.clone(), number(x))));
        settings
    }

    pub(super) fn evaluate(&self, race: &mut Race, point: &[f64]) -> Result<Score, Error> {
        race.evaluate(self.at(point), true)
    }
}

/// The distance below which two values near `x` count as one design. It is the range's step, or else 0.2% of the
/// value, or of the range if that is less.
pub(super) fn resolution(range: &Range, x: f64) -> f64 {
    range.step.unwrap_or((0.002 * x.abs()).clamp(1e-5 * range.width(), 0.002 * range.width()))
}

/// The allowed value with the fewest digits within `slack` of `x`.
pub(super) fn rounded(range: &Range, x: f64, slack: f64) -> f64 {
    if let Some(step) = range.step {
        return range.unit.tidied(range.stepped(((x - range.low) / step).round(), step));
    } else if let Some(end) = [range.low, range.high].into_iter().find(|end| (x - end).abs() <= slack) {
        return end;
    }
    let [amount, width, slack] = [x, range.width(), slack].map(|value| range.unit.amount(value));
    let places = (0..17).map(|finer| 10f64.powi(width.log10().ceil() as i32 - finer));
    let near =
        places.map(|place| (amount / place).round() * place).find(|near| (near - amount).abs() <= slack);
    near.map_or(x, |near| range.unit.value(tidy(near, near))).clamp(range.low, range.high)
}

/// Every combination of the listed values, with those that change the least of the mission first.
pub(super) fn choices(tune: &Tune) -> Result<Vec<Choice>, Error> {
    let (mut lists, mut ranges) = (Vec::new(), Vec::new());
    for axis in &tune.axes {
        match &axis.domain {
            Domain::Values(values) => lists.push((axis.name.clone(), values.clone())),
            Domain::Range(range) => ranges.push((axis.name.clone(), *range)),
        }
    }
    let count = design::combinations(&lists, MOST_CHOICES).filter(|_| ranges.len() <= MOST_RANGES);
    let count = count.ok_or_else(|| {
        Error::new(format!(
            "a search takes at most {MOST_RANGES} ranges and {MOST_CHOICES} combinations of values"
        ))
    })?;
    let mut choices = Vec::new();
    for chosen in (0..count).map(|index| design::combination(&lists, index)) {
        let files = chosen.iter().filter(|(name, value)| is_file(name, value));
        let files: Settings = files.map(|(name, value)| (name.clone(), value.clone())).collect();
        let defaults = design::params(&Mission::load(&tune.inputs_with(&files))?)?;
        let start = ranges.iter().map(|(name, range)| {
            let own = defaults.iter().find(|(param, _)| design::covers(name, param));
            let value = own.and_then(|(_, value)| value.as_f64()).unwrap_or(range.low.midpoint(range.high));
            rounded(range, value.clamp(range.low, range.high), 0.0)
        });
        let changes = chosen.iter().filter(|&(name, value)| match files.contains_key(name) {
            true => !tune.inputs.env.iter().any(|file| file.to_str() == value.as_str()),
            false => defaults.get(name) != Some(value),
        });
        let (changes, start) = (changes.count(), start.collect::<Vec<_>>());
        let settings =
            tune.axes.iter().map(|axis| (axis.name.clone(), chosen.get(&axis.name).cloned().into()));
        let mut choice = Choice { settings: settings.collect(), ranges: ranges.clone(), start };
        choice.settings = choice.at(&choice.start);
        choices.push((changes, choice));
    }
    choices.sort_by_key(|choice| choice.0);
    Ok(choices.into_iter().map(|choice| choice.1).collect())
}

/// Searches under every choice, and gives the index of the trial to confirm: the best that passed, or else the
/// nearest miss.
pub(super) fn search(race: &mut Race, choices: &[Choice]) -> Result<usize, Error> {
    let limit = race.limit;
    let mut choices: Vec<_> =
        choices.iter().map(|choice| (race.known_cost(&choice.settings), choice)).collect();
    choices.sort_by(|a, b| a.0.unwrap_or(f64::INFINITY).total_cmp(&b.0.unwrap_or(f64::INFINITY)));
    for (index, (_, choice)) in choices.iter().enumerate() {
        // Each choice gets an equal share of the remaining budget, so what one does not use goes to the later ones.
        race.limit = limit;
        race.limit = race.trials.len() + race.left().div_ceil(choices.len() - index);
        match choice.ranges.len() {
            0 => drop(choice.evaluate(race, &[])?),
            1 => line::search(race, choice)?,
            _ => space::search(race, choice)?,
        }
        if race.has_winner() && race.measure.is_none() {
            break;
        }
    }
    race.leading_trial()
        .ok_or_else(|| race.error.clone().unwrap_or_else(|| Error::new("no candidate was tried")))
}
