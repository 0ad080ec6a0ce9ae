//! What is not known about a mission, as a unit cube whose points are settings.

use std::str::FromStr;

use indexmap::IndexMap;
use serde_json::Value;
use vipars_base::format::exact;
use vipars_engine::Error;

use crate::supervise::axis::{Domain, MOST_POINTS, Range, split};
use crate::supervise::expression::{constant, number};
use crate::supervise::{Axis, Settings};

/// A param whose value is not known, with the values that it may have.
///
/// It is written as an [`Axis`] is, or with a box of vectors, as in `start=(0,0)..(1,2)`. A range in steps has both its
/// ends, even if the last step is then shorter.
#[derive(Clone, Debug, PartialEq)]
pub struct Uncertain {
    /// For a box, its two corners.
    pub(super) axis: Axis,
    /// The ends of each component of a box.
    components: Vec<[f64; 2]>,
}

impl From<Axis> for Uncertain {
    fn from(axis: Axis) -> Self {
        Self { axis, components: Vec::new() }
    }
}

/// The components of a vector of constants, if the text is one.
fn vector(text: &str) -> Option<Vec<f64>> {
    let components = split(text.trim().strip_prefix('(')?.strip_suffix(')')?, ",");
    let numbers = components.iter().map(|text| constant(text)?.as_f64()).collect::<Option<Vec<_>>>();
    numbers.filter(|numbers| numbers.len() > 1)
}

impl FromStr for Uncertain {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let (name, values) = text.split_once('=').unwrap_or_default();
        let ends = split(values, "..");
        let (&[first, last], Some(low), Some(high)) =
            (&ends[..], vector(ends[0]), vector(ends[ends.len() - 1]))
        else {
            return Ok(text.parse::<Axis>()?.into());
        };
        let (name, components) =
            (name.trim(), Vec::from_iter(low.iter().zip(&high).map(|(&a, &b)| [a.min(b), a.max(b)])));
        if low.len() != high.len() {
            return Err(Error::new(format!(
                "the corners of `{name}` have {} and {} components",
                low.len(),
                high.len()
            )));
        } else if components.iter().any(|[low, high]| !(high - low).is_finite()) {
            return Err(Error::new(format!(
                "the range of `{name}`, {}, is too wide to compute with",
                values.trim()
            )));
        } else if low == high {
            let error = Error::new(format!("the range of `{name}`, {}, is empty", values.trim()));
            return Err(error.hint("fix one value with `--set`".into()));
        }
        Ok(Self { axis: Axis::values(name, [first, last])?, components })
    }
}

fn vector_text(components: impl IntoIterator<Item = f64>) -> Value {
    format!("({})", Vec::from_iter(components.into_iter().map(exact)).join(", ")).into()
}

/// The values of a list or of a range in steps, with vectors in SI units.
fn listed(axis: &Axis) -> Result<Vec<Value>, Error> {
    let values = axis.levels(2)?.into_iter().chain(axis.missed_end.map(number));
    let values = values.map(|value| value.as_str().and_then(vector).map_or(value, vector_text));
    Ok(IndexMap::<_, _>::from_iter(values.map(|value| (value.to_string(), value))).into_values().collect())
}

/// One coordinate of the cube.
enum Side {
    Range(Range),
    Values(Vec<Value>),
}

impl Side {
    /// The value at a coordinate, with no more digits than tell points apart that are a tenth of `step` from each other.
    fn at(&self, unit: f64, step: f64) -> Value {
        match self {
            Self::Values(values) => {
                values[((unit * values.len() as f64) as usize).min(values.len() - 1)].clone()
            }
            Self::Range(range) if unit <= 0.0 || range.low == range.high => number(range.low),
            Self::Range(range) if unit >= 1.0 => number(range.high),
            Self::Range(range) => {
                let places = (1.0 - (step * range.unit.amount(range.width())).log10().floor())
                    .clamp(0.0, 330.0) as usize;
                let x = range.unit.amount(range.low + unit * range.width());
                let x = range.unit.value(format!("{x:.places$}").parse().unwrap_or(x));
                number(x.clamp(range.low, range.high) + 0.0)
            }
        }
    }
}

pub(super) struct Space {
    /// Each param with its coordinates. One with several is a vector.
    params: Vec<(String, std::ops::Range<usize>)>,
    sides: Vec<Side>,
}

impl Space {
    pub(super) fn new(uncertain: &[Uncertain]) -> Result<Self, Error> {
        let (mut params, mut sides) = (Vec::new(), Vec::new());
        for Uncertain { axis, components } in uncertain {
            let first = sides.len();
            match axis.domain {
                Domain::Range(range) if range.step.is_none() => sides.push(Side::Range(range)),
                _ if components.is_empty() => sides.push(Side::Values(listed(axis)?)),
                _ => sides.extend(components.iter().map(|&[low, high]| {
                    Side::Range(Range { low, high, step: None, unit: Default::default() })
                })),
            }
            params.push((axis.name().into(), first..sides.len()));
        }
        Ok(Self { params, sides })
    }

    pub(super) fn dimensions(&self) -> usize {
        self.sides.len()
    }

    /// How many values a coordinate has, unless it is a range. A component that does not vary has one.
    pub(super) fn count(&self, side: usize) -> Option<usize> {
        match &self.sides[side] {
            Side::Values(values) => Some(values.len()),
            Side::Range(range) => (range.low == range.high).then_some(1),
        }
    }

    /// The settings at a point of the cube, with as many digits as a search in steps of this size needs.
    pub(super) fn settings(&self, point: &[f64], step: f64) -> Settings {
        let params = self.params.iter().map(|(name, sides)| {
            let mut values: Vec<_> =
                sides.clone().map(|side| self.sides[side].at(point[side], step)).collect();
            (
                name.clone(),
                if values.len() > 1 {
                    vector_text(values.iter().filter_map(Value::as_f64))
                } else {
                    values.remove(0)
                },
            )
        });
        params.collect()
    }

    /// A point for each setting, if all values are listed and their combinations are not too many.
    pub(super) fn all(&self) -> Option<Vec<Vec<f64>>> {
        let counts = (0..self.dimensions()).map(|side| self.count(side)).collect::<Option<Vec<_>>>()?;
        let total = counts
            .iter()
            .try_fold(1_usize, |total, &count| total.checked_mul(count).filter(|&n| n <= MOST_POINTS))?;
        let point = |mut index: usize| {
            let mut point = vec![0.0; counts.len()];
            for (unit, &count) in point.iter_mut().zip(&counts).rev() {
                (*unit, index) = (((index % count) as f64 + 0.5) / count as f64, index / count);
            }
            point
        };
        Some((0..total).map(point).collect())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn boxes_ranges_and_lists_become_settings() {
        let given = ["start=(0, 2 m)..(50 cm, -1)", "slip=0..0.1", "gps=true,false", "n=1..7:2"]
            .map(|text| text.parse().unwrap());
        let space = Space::new(&given).unwrap();
        let settings = space.settings(&[1.0, 1.0 / 7.0, 0.123456, 0.9, 0.6], 0.01);
        assert_eq!(
            Value::from(settings),
            json!({"start": "(0.5, -0.571)", "slip": 0.0123, "gps": false, "n": 5})
        );
        assert!(space.all().is_none() && Space::new(&given[2..]).unwrap().all().unwrap().len() == 8);
        for (text, cause) in
            [("p=(0,0)..(1,2,3)", "2 and 3"), ("p=(1,1)..(1,1)", "empty"), ("p=(0,0)..1", "not a number")]
        {
            assert!(text.parse::<Uncertain>().unwrap_err().to_string().contains(cause), "{text}");
        }
    }
}
