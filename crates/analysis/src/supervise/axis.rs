//! An axis of a search or a sweep: one thing that may change, and the values that it may take.

use std::str::FromStr;

use indexmap::IndexMap;
use pars::syntax::{self, Dialect};
use pars::{Diagnostic, FileId};
use serde_json::Value;
use vipars_base::format::exact;
use vipars_engine::Error;

use super::expression::{constant, number};
use crate::units::WrittenUnit;

/// The most points in a sweep, and so the most values on one axis.
pub(crate) const MOST_POINTS: usize = 100_000;

/// A param with a range or a list of values, or a choice among files.
///
/// It is written `speed=0.3..0.9`, `beams=5..21:2` (in steps of 2), `start=(0,0),(1,0)` or `env=a.pars,b.pars`.
#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub(super) name: String,
    pub(crate) domain: Domain,
    /// The unit of the first of its numbers that has one.
    pub(crate) unit: WrittenUnit,
    /// The upper end of a range as it was given, if its steps fall short of that.
    pub(crate) missed_end: Option<f64>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Domain {
    Range(Range),
    /// Numbers, Booleans, and the texts of other expressions or of paths.
    Values(Vec<Value>),
}

/// A closed interval of numbers. If it has a step, `high` is a whole number of steps above `low`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Range {
    pub low: f64,
    pub high: f64,
    pub step: Option<f64>,
    /// The unit in which a search prefers round numbers.
    pub unit: WrittenUnit,
}

/// Rounds away the floating-point error of arithmetic on numbers as large as `scale`, so that 0.1 + 0.2 gives 0.3.
pub(crate) fn tidy(x: f64, scale: f64) -> f64 {
    let places = (13.0 - scale.abs().log10()).clamp(0.0, 330.0) as usize;
    format!("{x:.places$}").parse().unwrap_or(x) + 0.0
}

impl Range {
    pub(crate) fn width(&self) -> f64 {
        self.high - self.low
    }

    /// The value `low + steps * step`, without floating-point error.
    pub(super) fn stepped(&self, steps: f64, step: f64) -> f64 {
        let x = self.low + steps * step;
        if steps == 0.0 { x } else { tidy(x, self.low.abs().max(x.abs())).clamp(self.low, self.high) }
    }
}

impl Axis {
    /// A param that may take any value from `low` to `high`. With a step, it takes only `low`, `low + step` and so
    /// on.
    pub fn range(name: &str, low: f64, high: f64, step: Option<f64>) -> Result<Self, Error> {
        let mut range = Range { low, high, step, unit: WrittenUnit::default() };
        let ends = format!("{}..{}", exact(low), exact(high));
        if low >= high {
            let error = Diagnostic::error(format!("the range of `{name}`, {ends}, is empty"));
            return Err(error.hint("write the lower end first; fix one value with `--set`").into());
        } else if !range.width().is_finite() {
            return Err(Error::new(format!("the range of `{name}`, {ends}, is too wide to compute with")));
        }
        if let Some(step) = step {
            let steps = (range.width() / step * (1.0 + 1e-12)).floor();
            if !(1.0..=1e12).contains(&steps) {
                let message = format!("the step of `{name}`, {}, does not fit its range {ends}", exact(step));
                return Err(Error::new(message));
            }
            range.high = range.stepped(steps, step);
        }
        let missed_end = step.filter(|step| high - range.high > 1e-9 * step).map(|_| high);
        Ok(Self { name: checked(name)?, domain: Domain::Range(range), unit: range.unit, missed_end })
    }

    /// A param that takes each of these PARS expressions. If they are `.pars` files, or the name is `env`, each is
    /// added to the mission as a robot or a world instead.
    pub fn values(name: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, Error> {
        let (mut distinct, mut unit) = (IndexMap::new(), None);
        for text in values {
            let text = text.as_ref().trim();
            let value = if text.is_empty() {
                return Err(Error::new(format!("a value of `{name}` is missing")));
            } else if is_file(name, &text.into()) {
                text.into()
            } else {
                let refuse = |error: Diagnostic| {
                    Error::new(format!("`{text}` is no value for `{name}`: {}", error.message))
                };
                unit = unit.or(syntax::parse_expr(FileId(0), text, Dialect::Model).map_err(refuse)?.unit());
                constant(text).unwrap_or_else(|| text.into())
            };
            distinct.insert(value.to_string(), value);
        }
        if distinct.is_empty() {
            return Err(Error::new(format!("`{name}` has no values")));
        }
        let domain = Domain::Values(distinct.into_values().collect());
        Ok(Self { name: checked(name)?, domain, unit: WrittenUnit(unit), missed_end: None })
    }

    /// The name of the param that it changes, or the name of its choice among files.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Its values in a grid. A range without a step has `levels` of them.
    pub(crate) fn levels(&self, levels: usize) -> Result<Vec<Value>, Error> {
        let range = match &self.domain {
            Domain::Values(values) => return Ok(values.clone()),
            Domain::Range(range) => range,
        };
        let steps = range.step.map_or(levels as f64 - 1.0, |step| (range.width() / step).round());
        if !(1.0..MOST_POINTS as f64).contains(&steps) {
            return Err(Error::new(format!("`{}` must have from 2 to {MOST_POINTS} values", self.name)));
        }
        let inner = (0..steps as usize).map(|k| range.stepped(k as f64, range.width() / steps));
        Ok(inner.chain([range.high]).map(number).collect())
    }
}

/// Whether a setting names a robot or a world, not the value of a param.
pub(super) fn is_file(name: &str, value: &Value) -> bool {
    value.as_str().is_some_and(|text| name == "env" || text.to_lowercase().ends_with(".pars"))
}

/// Refuses a name that is not a PARS name, which may have dots and the numbers of members.
fn checked(name: &str) -> Result<String, Error> {
    let path = syntax::parse_expr(FileId(0), name, Dialect::Model).ok().and_then(|tree| {
        let is_member = matches!(tree.kind, syntax::ExprKind::Field(..)) && tree.root().is_some();
        tree.path().or_else(|| is_member.then(|| tree.to_string()))
    });
    path.ok_or_else(|| Error::new(format!("`{name}` is not the name of a param")))
}

/// The pieces between the separators that stand outside brackets and quotes.
pub(crate) fn split<'a>(text: &'a str, separator: &str) -> Vec<&'a str> {
    let (mut pieces, mut start, mut depth, mut quoted) = (Vec::new(), 0, 0, false);
    for (at, character) in text.char_indices() {
        match character {
            '"' => quoted = !quoted,
            '(' | '[' | '{' if !quoted => depth += 1,
            ')' | ']' | '}' if !quoted => depth -= 1,
            _ if !quoted && depth == 0 && at >= start && text[at..].starts_with(separator) => {
                pieces.push(&text[start..at]);
                start = at + separator.len();
            }
            _ => {}
        }
    }
    pieces.push(&text[start..]);
    pieces
}

impl FromStr for Axis {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| {
            let forms = "write NAME=LOW..HIGH, NAME=LOW..HIGH:STEP or NAME=A,B,C, with a point for decimals";
            Error::from(Diagnostic::error(format!("cannot read `{text}`: {cause}")).hint(forms))
        };
        let (name, values) = text.split_once('=').ok_or_else(|| refuse("it has no `=`"))?;
        let (name, values) = (name.trim(), values.trim());
        let real = |text: &str| {
            let real = constant(text).and_then(|value| value.as_f64());
            real.ok_or_else(|| refuse(&format!("`{}` is not a number", text.trim())))
        };
        match split(values, "..")[..] {
            _ if is_file(name, &values.into()) => Self::values(name, values.split(',')),
            [_] => Self::values(name, split(values, ",")),
            [_, rest] if rest.starts_with('.') => Err(refuse("a range has two dots")),
            [low, rest] => {
                let (high, step) = rest.split_once(':').map_or((rest, None), |(a, b)| (a, Some(b)));
                let mut axis = Self::range(name, real(low)?, real(high)?, step.map(real).transpose()?)?;
                let unit_of = |text| syntax::parse_expr(FileId(0), text, Dialect::Model).ok()?.unit();
                axis.unit = WrittenUnit([low, high].into_iter().chain(step).find_map(unit_of));
                if let Domain::Range(range) = &mut axis.domain {
                    range.unit = axis.unit;
                }
                Ok(axis)
            }
            _ => Err(refuse("a range has two ends")),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn axes_are_read_as_people_write_them() {
        for (text, expected) in [
            ("speed=0.4,0.5, 0.6,0.50", json!([0.4, 0.5, 0.6])),
            ("speed = 0.1..0.5:0.1", json!([0.1, 0.2, 0.3, 0.4, 0.5])),
            ("speed=0.3 m/s .. 0.9 m/s", json!([0.3, 0.6, 0.9])),
            ("gap=-30cm..35cm:10cm", json!([-0.3, -0.2, -0.1, 0, 0.1, 0.2, 0.3])),
            ("rate=1e-20..3e-20", json!([1e-20, 2e-20, 3e-20])),
            ("lead.start=(0,0),(1, 2 m)", json!(["(0,0)", "(1, 2 m)"])),
            ("gps=true,false", json!([true, false])),
            ("walls=map(\"../a,b.yaml\"),empty", json!(["map(\"../a,b.yaml\")", "empty"])),
            ("world=../a.pars,../b.pars", json!(["../a.pars", "../b.pars"])),
            ("env=pioneer3at", json!(["pioneer3at"])),
        ] {
            assert_eq!(Value::from(text.parse::<Axis>().unwrap().levels(3).unwrap()), expected, "{text}");
        }
    }

    #[test]
    fn bad_axes_name_the_cause() {
        for (text, cause) in [
            ("speed", "no `=`"),
            ("speed=", "missing"),
            ("speed=1,,2", "missing"),
            ("speed=0.9..0.3", "empty"),
            ("speed=1..1", "empty"),
            ("speed=-1e308..1e308", "-1e308..1e308, is too wide"),
            ("speed=0,3..0,9", "`0,3` is not a number"),
            ("speed=0...9", "two dots"),
            ("speed=0..1..2", "two ends"),
            ("speed=0..1:0", "step"),
            ("speed=0..1:2", "step"),
            ("speed=1 +", "no value"),
            ("a b=1,2", "not the name"),
        ] {
            let message = text.parse::<Axis>().unwrap_err().to_string();
            assert!(message.contains(cause), "{text}: {message}");
        }
    }
}
