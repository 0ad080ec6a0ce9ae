//! Shows values in the units in which they were written. The values themselves are always in SI units.

use std::collections::BTreeMap;

use pars::syntax::Unit;
use serde::Serialize;
use serde_json::Value;
use vipars_base::format::{rounded, significant};

use crate::supervise::design::{settings_text, written};
use crate::supervise::{Axis, Settings};

/// The digits with which a setting is shown. The steps of a range are computed in SI units, and keep no more.
const DIGITS: usize = 10;

/// The unit in which a value was written, if it had one. As JSON it is the unit's symbol.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct WrittenUnit(pub Option<Unit>);

impl Serialize for WrittenUnit {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0.map(Unit::symbol).serialize(serializer)
    }
}

impl WrittenUnit {
    /// How many of this unit a value is.
    pub fn amount(self, value: f64) -> f64 {
        self.0.map_or(value, |unit| unit.amount(value))
    }

    /// The value that so many of this unit are.
    pub(crate) fn value(self, amount: f64) -> f64 {
        self.0.map_or(amount, |unit| unit.to_si(amount))
    }

    /// The value with the error of arithmetic in SI units taken off, so that it can be written exactly in this unit.
    pub(crate) fn tidied(self, value: f64) -> f64 {
        self.0.map_or(value, |unit| unit.to_si(rounded(unit.amount(value), DIGITS)))
    }

    /// A real or a vector as a PARS literal, with so many significant digits.
    pub fn text(self, values: &[f64], digits: usize) -> String {
        let each = values
            .iter()
            .map(|&x| self.0.map_or_else(|| significant(x, digits), |unit| unit.literal(x, digits)));
        let text = each.collect::<Vec<_>>().join(", ");
        if values.len() == 1 { text } else { format!("({text})") }
    }

    /// A setting as people read it.
    pub fn setting(self, value: &Value) -> String {
        self.0.zip(value.as_f64()).map_or_else(|| written(value), |(unit, x)| unit.literal(x, DIGITS))
    }
}

/// The unit in which the numbers of each axis were written, for the axes that have one.
#[derive(Clone, Debug, Default, Serialize)]
pub struct WrittenUnits(BTreeMap<String, WrittenUnit>);

impl WrittenUnits {
    pub(crate) fn new<'a>(axes: impl IntoIterator<Item = &'a Axis>) -> Self {
        let with_units = axes.into_iter().filter(|axis| axis.unit.0.is_some());
        Self(with_units.map(|axis| (axis.name().to_owned(), axis.unit)).collect())
    }

    /// Whether no axis has a unit.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The unit of one axis.
    pub fn of(&self, name: &str) -> WrittenUnit {
        self.0.get(name).copied().unwrap_or_default()
    }

    /// Settings as people read them, such as `heading = 30 deg, env = a.pars`.
    pub fn text(&self, settings: &Settings) -> String {
        settings_text(
            &settings
                .iter()
                .map(|(name, value)| (name.clone(), self.of(name).setting(value).into()))
                .collect(),
        )
    }

    /// The same settings, in which each number that its unit can give exactly is a literal in that unit.
    pub fn literals(&self, settings: &Settings) -> Settings {
        let literal = |(name, value): (&String, &Value)| {
            let unit = self.of(name);
            let is_exact = unit.0.is_some() && value.as_f64().is_some_and(|x| unit.tidied(x) == x);
            (name.clone(), if is_exact { unit.setting(value).into() } else { value.clone() })
        };
        settings.iter().map(literal).collect()
    }
}
