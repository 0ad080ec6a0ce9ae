//! An operator's parameters: their ranges, and their adjustment by a step, a percentage or bisection.

use pars::Diagnostic;
use serde_json::Value;

use super::error_at;
use super::format::{Method, Name, Parameter};
use crate::supervise::axis::tidy;
use crate::supervise::expression::{constant, number};

/// Bisection stops when the bracket has shrunk to this share of the parameter's range.
const FINEST: f64 = 1e-3;

/// Reads a number. It may be written as a string so that it can have a unit, as in `"2 min"`.
pub(super) fn real(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| constant(value.as_str()?)?.as_f64())
}

/// Reads the two ends of a range. It gives `None` if the range or either end is null.
pub(super) fn range(name: &str, value: &Value, whole: bool) -> Result<Option<[f64; 2]>, String> {
    let malformed = || format!("the range of `{name}` must be two numbers, as in [0, 1]");
    let [low, high] = match value.as_array().map(Vec::as_slice) {
        _ if value.is_null() => return Ok(None),
        Some([low, high]) if low.is_null() || high.is_null() => return Ok(None),
        Some([low, high]) => [real(low).ok_or_else(malformed)?, real(high).ok_or_else(malformed)?],
        _ => return Err(malformed()),
    };
    let ends = if whole { [low.ceil(), high.floor()] } else { [low, high] };
    if ends[0] > ends[1] {
        Err(format!("the range of `{name}`, {low} to {high}, is empty"))
    } else {
        Ok(Some(ends))
    }
}

/// The error in a parameter's range or default, as far as they are constants and can be checked before a run.
pub(super) fn check(name: &Name, parameter: &Parameter) -> Option<Diagnostic> {
    let place = parameter.range.as_ref()?;
    let [low, high] = match range(name.get_ref(), &place.get_ref().constant()?, parameter.whole) {
        Ok(ends) => ends?,
        Err(cause) => return Some(error_at(place, cause)),
    };
    let default = parameter.default.as_ref()?;
    let fits = real(&default.get_ref().constant()?).is_some_and(|x| (low..=high).contains(&x));
    (!fits)
        .then(|| error_at(default, format!("the default of `{name}` is not a number from {low} to {high}")))
}

/// The state of one parameter across the tries of its operator.
pub(super) struct ParameterState {
    /// The current value. If it is null, no rule raises or lowers it.
    pub value: Value,
    range: Option<[f64; 2]>,
    whole: bool,
    /// The greatest value that was found too low, and the least that was found too high.
    bracket: [Option<f64>; 2],
}

impl ParameterState {
    /// A parameter that starts in the middle of its range, or null if it has none.
    pub(super) fn new(range: Option<[f64; 2]>, whole: bool) -> Self {
        let mut state = Self { value: Value::Null, range, whole, bracket: [None; 2] };
        range.iter().for_each(|[low, high]| state.put(low.midpoint(*high)));
        state
    }

    fn put(&mut self, x: f64) {
        let x = if self.whole { x.round() } else { tidy(x, x) };
        self.value = number(self.range.map_or(x, |[low, high]| x.clamp(low, high)));
    }

    /// Sets the value, clamped to the range and rounded if it must be whole.
    pub(super) fn set(&mut self, value: Value) -> Result<(), String> {
        if value.is_null() || (self.range.is_none() && !self.whole) {
            self.value = value;
        } else {
            self.put(real(&value).ok_or_else(|| format!("it must be a number, not {value}"))?);
        }
        Ok(())
    }

    /// Moves it up or down, as far as its range allows.
    pub(super) fn adjust(&mut self, up: bool, method: Method) -> Result<(), String> {
        if self.value.is_null() {
            return Ok(());
        }
        let x = real(&self.value).ok_or_else(|| format!("it is {}, not a number", self.value))?;
        let (sign, ahead) = (if up { 1.0 } else { -1.0 }, usize::from(up));
        self.bracket[1 - ahead] = Some(x);
        // If the rules now want to pass a value that was found to go too far, other parameters must have changed
        // since, and that end of the bracket is forgotten.
        self.bracket[ahead] = self.bracket[ahead].filter(|bound| sign * (bound - x) > 0.0);
        let least = if self.whole { 1.0 } else { 0.0 };
        // `least` makes sure that a whole parameter moves at all.
        let step = match (method, self.range) {
            (Method::Step(step), _) => step.max(least),
            (Method::Percentage(share), _) => (x.abs() * share / 100.0).max(least),
            (Method::Bisection, None) => 0.0,
            (Method::Bisection, Some(ends)) => {
                let (width, gap) =
                    (ends[1] - ends[0], (self.bracket[ahead].unwrap_or(ends[ahead]) - x).abs());
                match self.bracket[ahead] {
                    Some(_) if gap <= least.max(if self.whole { 0.0 } else { FINEST * width }) => 0.0,
                    // Halving would never reach the end of the range itself.
                    None if gap <= least.max(width / 16.0) => gap,
                    _ => gap / 2.0,
                }
            }
        };
        if step > 0.0 && (x + sign * step).is_finite() {
            self.put(tidy(x + sign * step, x.abs().max(step)));
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn adjusted(range: [f64; 2], whole: bool, start: f64, method: Method, ups: &[bool]) -> Vec<f64> {
        let mut state = ParameterState::new(Some(range), whole);
        state.set(start.into()).unwrap();
        let adjust = |up: &bool| {
            state.adjust(*up, method).unwrap();
            state.value.as_f64().unwrap()
        };
        ups.iter().map(adjust).collect()
    }

    #[test]
    fn a_parameter_moves_within_its_range() {
        let (up, down) = ([true; 5], [false; 4]);
        assert_eq!(adjusted([0.0, 0.45], false, 0.1, Method::Step(0.1), &up), [0.2, 0.3, 0.4, 0.45, 0.45]);
        assert_eq!(adjusted([-1.0, 1.0], false, 0.3, Method::Step(0.1), &down), [0.2, 0.1, 0.0, -0.1]);
        assert_eq!(
            adjusted([-9.0, 1.0], false, -2.0, Method::Percentage(50.0), &down),
            [-3.0, -4.5, -6.75, -9.0]
        );
        assert_eq!(adjusted([0.0, 4.0], true, 0.0, Method::Percentage(10.0), &up), [1.0, 2.0, 3.0, 4.0, 4.0]);
        assert_eq!(adjusted([0.0, 16.0], false, 0.0, Method::Bisection, &up), [8.0, 12.0, 14.0, 15.0, 16.0]);
        let wanted = [true, false, true, false, true];
        assert_eq!(adjusted([0.0, 16.0], true, 0.0, Method::Bisection, &wanted), [8.0, 4.0, 6.0, 5.0, 5.0]);
    }
}
