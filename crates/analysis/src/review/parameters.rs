//! A model's params, with their values, units and origins.

use pars::model::{Definition, Expr, ExprKind, Type, split_alias};
use serde::Serialize;
use vipars_flow::expr::LoadedModel;

use super::descendants;
use crate::units::WrittenUnit;

/// A real or a vector.
#[derive(Clone, Default)]
pub struct Numbers(pub Vec<f64>);

impl Serialize for Numbers {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match &self.0[..] {
            [real] => real.serialize(serializer),
            vector => vector.serialize(serializer),
        }
    }
}

impl Numbers {
    /// The value as a PARS literal, with this many significant digits.
    pub fn text(&self, digits: usize) -> String {
        WrittenUnit(None).text(&self.0, digits)
    }
}

/// One param of a loaded model.
pub struct Parameter {
    /// Its full name, with the alias of its instance.
    pub name: String,
    /// Its value as it is written.
    pub written: String,
    /// The value of a real or a vector, in SI units.
    pub numbers: Option<Numbers>,
    /// Whether it is worked out from other params.
    pub is_derived: bool,
    /// Whether `written` has units of its own.
    pub has_unit: bool,
    /// The unit of `numbers`, if its value, its declaration or the robot interface gives one.
    pub unit: Option<String>,
    /// The unit in which it is shown.
    pub written_unit: WrittenUnit,
    /// The documentation of its declaration.
    pub remark: String,
    /// The documentation of the `set` that gave it its value, if one did.
    pub set_remark: Option<String>,
    /// The file or the flag that gave it its value.
    pub origin: String,
}

fn reads_others(expr: &Expr) -> bool {
    descendants(expr).any(|part| matches!(part.kind, ExprKind::Definition(_) | ExprKind::Random(_)))
}

impl Parameter {
    fn new(loaded: &LoadedModel, definition: &Definition) -> Self {
        let value = &definition.value;
        let is_numeric = value.constant && matches!(value.ty, Type::Real | Type::Vector(_));
        let numbers = is_numeric.then(|| loaded.evaluate(value).ok()).flatten();
        Self {
            name: definition.name.clone(),
            numbers: numbers.map(|value| Numbers(value.leaves().iter().filter_map(|x| x.known()).collect())),
            is_derived: reads_others(value),
            has_unit: definition.set.as_ref().unwrap_or(&definition.declared).has_units,
            unit: definition.si_unit().map(|unit| unit.symbol().into()),
            written_unit: WrittenUnit(definition.unit()),
            origin: loaded.sources.get(value.span.file).name.clone(),
            written: loaded.sources.one_line(value.span),
            remark: definition.declared.doc.to_string(),
            set_remark: definition.set.as_ref().map(|set| set.doc.to_string()),
        }
    }
}

/// Every param, `tick` among them, in the order of the files.
pub fn parameters(loaded: &LoadedModel) -> Vec<Parameter> {
    let is_shown = |param: &&Definition| !param.is_region && !vipars_load::is_beside_the_point(loaded, param);
    let mut declared: Vec<_> = loaded.model.definitions.iter().filter(is_shown).collect();
    declared.sort_by_key(|definition| {
        (definition.value.span.file, split_alias(&definition.name).0, definition.value.span)
    });
    declared.into_iter().map(|definition| Parameter::new(loaded, definition)).collect()
}
