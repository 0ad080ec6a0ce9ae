//! Shares the trials out among the choices, and names the winner.

use vipars_engine::Error;
use vipars_load::Mission;

use super::race::{Race, Score};
use super::{Tune, line, space};
use crate::supervise::axis::{Domain, Range, tidy};
use crate::supervise::design;
use crate::supervise::design::Settings;
use crate::supervise::expression::number;

const MOST_CHOICES: usize = 1000;
const MOST_RANGES: usize = 20;

/// One combination of the listed values, and the ranges that are left to search under it.
pub(super) struct Choice {
    /// With the ranges at their start.
    pub settings: Settings,
    pub ranges: Vec<(String, Range)>,
    /// The mission's own values, as far as they lie in the ranges.
    pub start: Vec<f64>,
}

impl Choice {
    pub(super) fn at(&self, point: &[f64]) -> Settings {
        let mut settings = self.settings.clone();
        settings.extend(self.ranges.iter().zip(point).map(|((name, _), &x)| (name.clone(), number(x))));
        settings
    }

    pub(super) fn judge(&self, race: &mut Race, point: &[f64]) -> Result<Score, Error> {
        race.judge(self.at(point), true)
    }
}

/// Two values that are nearer than this count as one design: 0.2% of the value, or of the range if that is less.
pub(super) fn resolution(range: &Range, x: f64) -> f64 {
    range.step.unwrap_or((0.002 * x.abs()).clamp(1e-5 * range.width(), 0.002 * range.width()))
}

/// The allowed value with the fewest digits within `slack` of `x`.
pub(super) fn rounded(range: &Range, x: f64, slack: f64) -> f64 {
    if let Some(step) = range.step {
        return range.stepped(((x - range.low) / step).round(), step);
    } else if let Some(end) = [range.low, range.high].into_iter().find(|end| (x - end).abs() <= slack) {
        return end;
    }
    let units = (0..17).map(|finer| 10f64.powi(range.width().log10().ceil() as i32 - finer));
    let near = units.map(|unit| (x / unit).round() * unit).find(|near| (near - x).abs() <= slack);
    near.map_or(x, |near| tidy(near, near)).clamp(range.low, range.high)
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
        let files = chosen.iter().filter(|(name, value)| crate::supervise::axis::is_file(name, value));
        let files: Settings = files.map(|(name, value)| (name.clone(), value.clone())).collect();
        let own = design::params(&Mission::load(&tune.inputs_with(&files))?)?;
        let start = ranges.iter().map(|(name, range)| {
            let own =
                own.get(name).and_then(|value| value.as_f64()).unwrap_or(range.low.midpoint(range.high));
            rounded(range, own.clamp(range.low, range.high), 0.0)
        });
        let changes = chosen.iter().filter(|&(name, value)| match files.contains_key(name) {
            true => !tune.inputs.env.iter().any(|file| file.to_str() == value.as_str()),
            false => own.get(name) != Some(value),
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

/// The trial that is to be confirmed: the best that passed, or else the one that came nearest.
pub(super) fn search(race: &mut Race, choices: &[Choice]) -> Result<usize, Error> {
    let limit = race.limit;
    let mut choices: Vec<_> = choices.iter().map(|choice| (race.price(&choice.settings), choice)).collect();
    choices.sort_by(|a, b| a.0.unwrap_or(f64::INFINITY).total_cmp(&b.0.unwrap_or(f64::INFINITY)));
    for (index, (_, choice)) in choices.iter().enumerate() {
        // What one choice leaves of its share goes to the later ones.
        race.limit = limit;
        race.limit = race.trials.len() + race.left().div_ceil(choices.len() - index);
        match choice.ranges.len() {
            0 => drop(choice.judge(race, &[])?),
            1 => line::search(race, choice)?,
            _ => space::search(race, choice)?,
        }
        if race.has_winner() && race.measure.is_none() {
            break;
        }
    }
    let winner = race.leader.as_ref().and_then(|leader| leader.trial);
    let winner = winner.filter(|&trial| race.trials[trial].error.is_none());
    winner.ok_or_else(|| race.error.clone().unwrap_or_else(|| Error::new("no candidate was tried")))
}
