//! PARS expressions over named data: the conditions of rules, objectives, and the values of flags.
//!
//! Nothing is evaluated here. Each name is replaced by its value, and the language does the rest.

use indexmap::IndexSet;
use pars::model::Type;
use pars::syntax::{self, Dialect, Expr, ExprKind};
use pars::{Diagnostic, FileId, Loader, Request, Source, Span};
use serde_json::{Map, Value};
use vipars_engine::{to_json, with_large_stack};
use vipars_flow::expr::{LoadedModel, Maps};

/// Data by name. What is `null` has no value.
pub(crate) type Facts = Map<String, Value>;

/// Stands for a name without a value. It has every type, and fails only if it is evaluated.
const ABSENT: &str = "[][_nowhere]";

#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Expression {
    pub text: String,
    /// The pieces of the text that the language must not see, in order.
    holes: Vec<(Span, Hole)>,
    /// Its path, if it is only a name.
    whole: Option<String>,
}

#[derive(Clone, Debug)]
enum Hole {
    Path(String),
    Has(String),
    Text(String),
}

/// Why an expression has no value.
#[derive(Debug)]
pub(crate) enum Undefined {
    /// It reads this name, which has none.
    Absent(String),
    Invalid(String),
}

impl std::fmt::Display for Undefined {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        match self {
            Self::Absent(path) => write!(formatter, "`{path}` has no value"),
            Self::Invalid(cause) => formatter.write_str(cause),
        }
    }
}

impl Expression {
    /// The spans of an error count from the start of `text`.
    pub fn parse(text: &str) -> Result<Self, Diagnostic> {
        let tree = syntax::parse_expr(FileId(0), text, Dialect::Model)?;
        let mut holes = Vec::new();
        find_holes(&tree, &mut vec!["pi"], &mut holes);
        holes.sort_by_key(|hole| hole.0);
        let whole = tree.path().filter(|_| !holes.is_empty());
        Ok(Self { text: text.into(), holes, whole })
    }

    /// The dotted names that it reads.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.holes.iter().filter_map(|(_, hole)| match hole {
            Hole::Path(path) | Hole::Has(path) => Some(path.as_str()),
            Hole::Text(_) => None,
        })
    }

    pub(crate) fn evaluate(&self, facts: &Facts) -> Result<Value, Undefined> {
        if let Some(path) = &self.whole {
            return lookup(facts, path).cloned().ok_or_else(|| Undefined::Absent(path.clone()));
        }
        let (mut texts, mut source, mut done) = (IndexSet::new(), String::from("param _it = (\n"), 0);
        let mut absent = Vec::new();
        for (span, hole) in &self.holes {
            source += &self.text[done..span.start as usize];
            done = span.end as usize;
            let value = match hole {
                Hole::Path(path) => lookup(facts, path).map_or_else(
                    || {
                        absent.push((source.len()..source.len() + ABSENT.len() + 2, path));
                        ABSENT.into()
                    },
                    |value| literal(value, &mut texts),
                ),
                Hole::Has(path) => lookup(facts, path).is_some().to_string(),
                Hole::Text(text) => literal(&text.as_str().into(), &mut texts),
            };
            source += &format!("({value})");
        }
        // The language has no texts, but the values of an enum compare as texts do.
        let variants: Vec<_> = (0..=texts.len()).map(|index| format!("t{index}")).collect();
        source += &format!(
            "{}\n)\nparam _nowhere = sin(0)\nenum Text {{ {} }}",
            &self.text[done..],
            variants.join(", ")
        );
        compute(source).map(|value| with_texts(value, &texts)).map_err(|error| {
            let place = error.labels.first().map_or(0, |label| label.0.start as usize);
            match absent.iter().find(|(range, _)| range.contains(&place)) {
                Some((_, path)) => Undefined::Absent((*path).clone()),
                None => {
                    let remarks = error.labels.first().map(|label| &label.1).filter(|text| !text.is_empty());
                    Undefined::Invalid(remarks.iter().fold(error.message.clone(), |a, b| a + ": " + b))
                }
            }
        })
    }

    pub(crate) fn holds(&self, facts: &Facts) -> Result<bool, Undefined> {
        let value = self.evaluate(facts)?;
        value.as_bool().ok_or_else(|| Undefined::Invalid(format!("it is {value}, not true or false")))
    }

    pub fn number(&self, facts: &Facts) -> Result<f64, Undefined> {
        let value = self.evaluate(facts)?;
        value.as_f64().ok_or_else(|| Undefined::Invalid(format!("it is {value}, not a number")))
    }
}

/// The number or Boolean that a text such as `30 deg` stands for, if it reads no name.
pub(crate) fn constant(text: &str) -> Option<Value> {
    let value = Expression::parse(text).ok()?.evaluate(&Facts::new()).ok()?;
    (value.is_number() || value.is_boolean()).then_some(value)
}

/// A number as JSON. A whole one has no point, so that equal numbers are equal values.
pub(crate) fn number(x: f64) -> Value {
    if x.fract() == 0.0 && x.abs() < 1e15 { (x as i64).into() } else { x.into() }
}

/// Follows a dotted name through tables, whose own keys may hold dots too.
pub(crate) fn lookup<'a>(facts: &'a Facts, path: &str) -> Option<&'a Value> {
    let whole = facts.get(path).filter(|value| !value.is_null());
    whole.or_else(|| {
        path.match_indices('.')
            .find_map(|(dot, _)| lookup(facts.get(&path[..dot])?.as_object()?, &path[dot + 1..]))
    })
}

fn find_holes<'a>(expr: &'a Expr, bound: &mut Vec<&'a str>, holes: &mut Vec<(Span, Hole)>) {
    if let Some(path) = expr.path() {
        if !bound.iter().any(|name| path.split('.').next() == Some(name)) {
            holes.push((expr.span, Hole::Path(path)));
        }
        return;
    }
    let (name, list) = match &expr.kind {
        ExprKind::Text(text) => return holes.push((expr.span, Hole::Text(text.clone()))),
        ExprKind::Call(name, arguments) if name.text == "has" && arguments.len() == 1 => {
            return holes.extend(arguments[0].path().map(|path| (expr.span, Hole::Has(path))));
        }
        ExprKind::Comprehension { name, list, .. } | ExprKind::Quantified(_, name, list, _) => (name, list),
        _ => return expr.children().into_iter().for_each(|child| find_holes(child, bound, holes)),
    };
    find_holes(list, bound, holes);
    bound.push(&name.text);
    for child in expr.children().into_iter().filter(|child| !std::ptr::eq(*child, &**list)) {
        find_holes(child, bound, holes);
    }
    bound.pop();
}

/// Whether a rule can name it.
pub(crate) fn is_name(text: &str) -> bool {
    let tree = syntax::parse_expr(FileId(0), text, Dialect::Model);
    tree.is_ok_and(|tree| matches!(tree.kind, ExprKind::Name(name) if name == text && name != "pi"))
}

fn literal(value: &Value, texts: &mut IndexSet<String>) -> String {
    let mut join = |items: &mut dyn Iterator<Item = (String, &Value)>| {
        items.map(|(label, item)| label + &literal(item, texts)).collect::<Vec<_>>().join(", ")
    };
    match value {
        Value::Null => ABSENT.into(),
        Value::String(text) => format!("Text.t{}", texts.insert_full(text.clone()).0),
        Value::Array(items) => format!("[{}]", join(&mut items.iter().map(|item| (String::new(), item)))),
        Value::Object(fields) if is_vector(fields) => {
            format!("({})", join(&mut fields.values().map(|item| (String::new(), item))))
        }
        Value::Object(fields) => {
            let named = fields.iter().filter(|field| is_name(field.0) && !field.1.is_null());
            format!("{{{}}}", join(&mut named.map(|(name, item)| (format!("{name}: "), item))))
        }
        _ => value.to_string(),
    }
}

/// Whether a table is a vector as JSON has it.
pub(crate) fn is_vector(fields: &Facts) -> bool {
    let axes = ["x", "y", "z"].into_iter().take(fields.len().max(2));
    fields.keys().eq(axes) && fields.values().all(Value::is_number)
}

fn with_texts(value: Value, texts: &IndexSet<String>) -> Value {
    match value {
        Value::String(variant) => {
            variant[1..].parse().ok().and_then(|index| texts.get_index(index)).cloned().into()
        }
        Value::Array(items) => items.into_iter().map(|item| with_texts(item, texts)).collect(),
        Value::Object(fields) => {
            fields.into_iter().map(|(name, item)| (name, with_texts(item, texts))).collect()
        }
        _ => value,
    }
}

struct NoFiles;

impl Loader for NoFiles {
    fn load(&self, _: &str, _: &str) -> Result<Source, String> {
        Err("an expression uses no file".into())
    }
}

/// The value of the param `_it`.
fn compute(text: String) -> Result<Value, Diagnostic> {
    let request = Request { files: vec![Source { name: "expression".into(), text }], ..Request::default() };
    let work = || {
        let pars::Compilation { sources, model, mut diagnostics, .. } = pars::compile(&request, &NoFiles);
        let model = model.ok_or_else(|| diagnostics.swap_remove(0))?;
        let loaded =
            LoadedModel::new(model, sources, Maps::none()).map_err(|mut errors| errors.swap_remove(0))?;
        let it = loaded.model.definitions.iter().find(|definition| definition.name == "_it");
        let it = it.map(|it| &it.value).filter(|it| !matches!(it.ty, Type::Region | Type::Distribution(_)));
        let it = it.ok_or_else(|| Diagnostic::error("a region or a distribution cannot stand here"))?;
        Ok(to_json(&loaded.evaluate(it).map_err(|fault| *fault)?, &it.ty, &loaded.model))
    };
    with_large_stack(|| Ok(work()))
        .unwrap_or_else(|error| Err(Diagnostic::error(error.messages().join("; "))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn evaluate(text: &str) -> Result<Value, String> {
        let facts = json!({
            "matches": 71, "low": -2, "mode": "a \"b\"", "none": null, "empty": [],
            "context": {"depth": {"x": 3, "y": 4}, "lead.speed": 0.5},
            "items": [{"kind": "car", "size": 2}, {"kind": "post", "size": 5}],
        });
        let value = Expression::parse(text).unwrap().evaluate(facts.as_object().unwrap());
        value.map_err(|cause| cause.to_string())
    }

    #[test]
    fn names_stand_for_their_values() {
        for (text, expected) in [
            ("matches < 215 / 3", json!(true)),
            ("low ^ 2 // a remark", json!(4)),
            ("mode", json!("a \"b\"")),
            ("mode == \"b\"", json!(false)),
            ("if matches > 100 then \"many\" else mode", json!("a \"b\"")),
            ("norm(context.depth) + context.depth.x + context.lead.speed", json!(8.5)),
            ("(context).depth.y", json!(4)),
            ("sum([matches.size for matches in items if matches.kind == \"post\"]) + matches", json!(76)),
            ("exists item in items: item.size > 4", json!(true)),
            ("len(empty) + 200 cm", json!(2)),
            ("has(none) and none > 1", json!(false)),
            ("if has(context.height) then context.height else 7", json!(7)),
        ] {
            assert_eq!(evaluate(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_has_no_value_says_why() {
        assert_eq!(evaluate("matches > 1 and 2 * none > 1"), Err("`none` has no value".into()));
        assert_eq!(evaluate("max(1, context.height)"), Err("`context.height` has no value".into()));
        assert!(evaluate("mode < 3").unwrap_err().contains("Text"));
        assert!(evaluate("1 / (matches - 71)").unwrap_err().contains("finite"));
    }
}
