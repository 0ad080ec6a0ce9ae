//! A model's params, with their values, units and origins.

use pars::model::{Definition, Expr, ExprKind, Type};
use serde::Serialize;
use vipars_base::format::significant;
use vipars_flow::expr::LoadedModel;

use super::descendants;

/// The units that a number may carry, longest first, each with the one that it is converted to.
const UNITS: [(&str, &str); 11] = [
    ("deg/s", "rad/s"),
    ("rad/s", "rad/s"),
    ("m/s", "m/s"),
    ("deg", "rad"),
    ("rad", "rad"),
    ("min", "s"),
    ("ms", "s"),
    ("mm", "m"),
    ("cm", "m"),
    ("m", "m"),
    ("s", "s"),
];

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
    /// As PARS reads them.
    pub fn text(&self, digits: usize) -> String {
        let texts: Vec<_> = self.0.iter().map(|&x| significant(x, digits)).collect();
        if texts.len() == 1 { texts.concat() } else { format!("({})", texts.join(", ")) }
    }
}

pub struct Parameter {
    pub name: String,
    /// Its value as it is written.
    pub written: String,
    /// The value of a real or a vector, in SI units.
    pub numbers: Option<Numbers>,
    /// Whether it is worked out from other params.
    pub is_derived: bool,
    /// Whether `written` has units of its own.
    pub has_unit: bool,
    /// The unit of `numbers`, if its value, its declaration or its comment tells.
    pub unit: Option<String>,
    pub remark: String,
    /// The file or the flag that gave it its value.
    pub origin: String,
}

/// The SI unit of each number in a text that carries one.
fn units(text: &str) -> Vec<&'static str> {
    let after_digits =
        text.match_indices(|c: char| c.is_ascii_digit()).map(|(at, _)| text[at + 1..].trim_start());
    let unit = |rest: &str| {
        let ends_word = |tail: &str| !tail.starts_with(|c: char| c.is_alphanumeric() || c == '_');
        UNITS.iter().find(|unit| rest.strip_prefix(unit.0).is_some_and(ends_word)).map(|unit| unit.1)
    };
    after_digits.filter_map(unit).collect()
}

/// The unit in a comment such as "The charger's centre, in m."
fn unit_in(remark: &str) -> Option<String> {
    let words: Vec<_> = remark.split_whitespace().collect();
    let known = ["m", "s", "m/s", "m/s²", "rad", "rad/s", "rad/s²", "W", "Wh", "J", "kg", "Hz"];
    let mut named = words.windows(2).filter(|pair| pair[0].eq_ignore_ascii_case("in"));
    let unit =
        named.find_map(|pair| pair[1].strip_suffix(['.', ',', ':']).filter(|unit| known.contains(unit)))?;
    // "in rad/s, for each rad" is another unit.
    (!remark.contains("for each")).then(|| unit.into())
}

fn reads_others(expr: &Expr) -> bool {
    descendants(expr).any(|part| matches!(part.kind, ExprKind::Definition(_) | ExprKind::Random(_)))
}

impl Parameter {
    fn new(loaded: &LoadedModel, definition: &Definition, is_time: bool) -> Self {
        let (value, source) = (&definition.value, loaded.sources.get(definition.span.file));
        let remark = match definition.name.as_str() {
            "tick" => "The time step.".into(),
            "horizon" => "How far ahead runs are followed.".into(),
            _ => remark(&source.text, definition.span.start as usize),
        };
        let written = loaded.text(value.span);
        let line = source.text[definition.span.end as usize..].lines().next().unwrap_or_default();
        let declared = line.split("//").next().unwrap_or_default();
        let is_formula = |text: &str| text.replace("/s", "").contains(['*', '/', '^']);
        let only = |text: &str| {
            let units = units(text);
            let is_plain = !is_formula(text) && units.windows(2).all(|pair| pair[0] == pair[1]);
            units.first().filter(|_| is_plain).map(|unit| unit.to_string())
        };
        let is_numeric = value.constant && matches!(value.ty, Type::Real | Type::Vector(_));
        let numbers = is_numeric.then(|| loaded.evaluate(value).ok()).flatten();
        Self {
            name: definition.name.clone(),
            numbers: numbers.map(|value| Numbers(value.leaves().iter().filter_map(|x| x.known()).collect())),
            is_derived: reads_others(value),
            has_unit: !units(&written).is_empty(),
            unit: if is_time {
                Some("s".into())
            } else {
                only(&written).or(only(declared)).or(unit_in(&remark))
            },
            origin: loaded.sources.get(value.span.file).name.clone(),
            written,
            remark,
        }
    }
}

/// Every param, `tick` among them, in the order of the files.
pub fn parameters(loaded: &LoadedModel) -> Vec<Parameter> {
    let model = &loaded.model;
    let is_time =
        |index| [Some(model.tick), model.horizon].into_iter().flatten().any(|id| id.index() == index);
    let mut declared: Vec<_> =
        model.definitions.iter().enumerate().filter(|(_, own)| !own.is_region).collect();
    declared.sort_by_key(|(_, own)| {
        (own.value.span.file, own.name.rsplit_once('.').map(|name| name.0), own.value.span)
    });
    declared.into_iter().map(|(index, own)| Parameter::new(loaded, own, is_time(index))).collect()
}

pub fn comment(line: &str) -> Option<&str> {
    line.trim_start().strip_prefix("//").map(str::trim)
}

/// The comment at the end of the line in which this byte of a source stands, or else directly above that line.
pub fn remark(text: &str, at: usize) -> String {
    let (before, rest) = text.split_at(text[..at].rfind('\n').map_or(0, |end| end + 1));
    if let Some((_, remark)) = rest.lines().next().and_then(|line| line.split_once("//")) {
        return remark.trim().into();
    }
    let mut above: Vec<_> = before.lines().rev().map_while(comment).collect();
    above.reverse();
    above.join(" ")
}
