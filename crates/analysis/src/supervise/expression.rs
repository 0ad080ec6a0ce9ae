//! PARS expressions over named data: the conditions of rules, objectives, and the values of flags.
//!
//! Each name in the syntax tree is replaced by its value. The language's own checker and evaluator do the rest.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use pars::model::Type;
use pars::syntax::{self, Declaration, Dialect, Expr, ExprKind, Name, Number};
use pars::{Diagnostic, FileId, Source, Span};
use serde_json::{Map, Value};
use vipars_engine::{to_json, with_large_stack};
use vipars_flow::expr::{LoadedModel, Maps};

/// Data by name. What is `null` has no value.
pub(crate) type Facts = Map<String, Value>;

/// The enum whose values stand for texts. The language has no texts, but enum values compare as texts do.
const TEXTS: &str = "Text";
/// The param whose value is the expression.
const RESULT: &str = "_it";

#[derive(Clone, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Expression {
    pub text: String,
    tree: Expr,
    /// The parts of the tree that are replaced before it is checked, by their places.
    holes: BTreeMap<Span, Hole>,
}

#[derive(Clone, Debug)]
enum Hole {
    /// A dotted name, which stands for its value.
    Path(String),
    /// `has(name)`, which says whether the name has a value.
    Has(String),
    /// A text in quotes.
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
        Ok(Self { text: text.into(), tree, holes: holes.into_iter().collect() })
    }

    /// The dotted names that it reads.
    pub fn paths(&self) -> impl Iterator<Item = &str> {
        self.holes.values().filter_map(|hole| match hole {
            Hole::Path(path) | Hole::Has(path) => Some(path.as_str()),
            Hole::Text(_) => None,
        })
    }

    pub(crate) fn evaluate(&self, facts: &Facts) -> Result<Value, Undefined> {
        if let Some(Hole::Path(path)) = self.holes.get(&self.tree.span) {
            return lookup(facts, path).cloned().ok_or_else(|| Undefined::Absent(path.clone()));
        }
        let outcome = with_large_stack(|| Ok(self.compute(facts)));
        outcome.map_err(|error| Undefined::Invalid(error.messages().join("; ")))?.map_err(|error| {
            let (span, remark) = error.labels.first().cloned().unwrap_or_default();
            match self.holes.get(&span) {
                Some(Hole::Path(path)) if lookup(facts, path).is_none() => Undefined::Absent(path.clone()),
                _ if remark.is_empty() => Undefined::Invalid(error.message),
                _ => Undefined::Invalid(format!("{}: {remark}", error.message)),
            }
        })
    }

    fn compute(&self, facts: &Facts) -> Result<Value, Diagnostic> {
        let mut texts = IndexSet::new();
        let tree = self.tree.substituted(&mut |part| {
            let value = match self.holes.get(&part.span)? {
                Hole::Path(path) => lookup(facts, path).unwrap_or(&Value::Null),
                Hole::Has(path) => &lookup(facts, path).is_some().into(),
                Hole::Text(text) => &text.as_str().into(),
            };
            Some(literal(value, part.span, &mut texts))
        });
        let name = |text: &str| Name { text: text.into(), span: Span::default() };
        let texts = Declaration::Enum(name(TEXTS), texts.iter().map(|text| name(text)).collect());
        let source = Source { name: "expression".into(), text: self.text.clone() };
        let pars::Compilation { sources, model, mut diagnostics, .. } =
            pars::compile_declarations(source, vec![Declaration::Param(name(RESULT), tree), texts]);
        let model = model.ok_or_else(|| diagnostics.swap_remove(0))?;
        let loaded =
            LoadedModel::new(model, sources, Maps::none()).map_err(|mut errors| errors.swap_remove(0))?;
        let it = loaded.model.definitions.iter().find(|definition| definition.name == RESULT);
        let it = it.map(|it| &it.value).filter(|it| !matches!(it.ty, Type::Region | Type::Distribution(_)));
        let it = it.ok_or_else(|| Diagnostic::error("a region or a distribution cannot stand here"))?;
        Ok(to_json(&loaded.evaluate(it).map_err(|fault| *fault)?, &it.ty, &loaded.model))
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

/// The syntax of a value, all of it placed at `span`. The texts in it are added to `texts`.
fn literal(value: &Value, span: Span, texts: &mut IndexSet<String>) -> Expr {
    let name = |text: &str| Name { text: text.into(), span };
    let node = |kind| Box::new(Expr::new(kind, span));
    let mut inner = |item| literal(item, span, texts);
    let kind = match value {
        // `[][0]` has every type, and fails only if it is evaluated.
        Value::Null => {
            ExprKind::Index(node(ExprKind::List(Vec::new())), vec![literal(&0.into(), span, texts)])
        }
        Value::Bool(truth) => ExprKind::Bool(*truth),
        Value::Number(x) if x.as_f64().is_some_and(f64::is_sign_negative) => {
            ExprKind::Negate(Box::new(literal(&x.as_f64().map(f64::abs).into(), span, texts)))
        }
        Value::Number(x) => ExprKind::Number(Number {
            numeral: x.to_string(),
            unit: None,
            value: x.as_f64().unwrap_or_default(),
        }),
        Value::String(text) => {
            texts.insert(text.clone());
            ExprKind::Field(node(ExprKind::Name(TEXTS.into())), name(text))
        }
        Value::Array(items) => ExprKind::List(items.iter().map(inner).collect()),
        Value::Object(axes) if is_vector(axes) => ExprKind::Vector(axes.values().map(inner).collect()),
        Value::Object(fields) => {
            let named = fields.iter().filter(|field| is_name(field.0) && !field.1.is_null());
            ExprKind::Record(named.map(|(label, item)| (name(label), inner(item))).collect())
        }
    };
    Expr::new(kind, span)
}

/// Whether a table is a vector as JSON has it.
pub(crate) fn is_vector(fields: &Facts) -> bool {
    let axes = ["x", "y", "z"].into_iter().take(fields.len().max(2));
    fields.keys().eq(axes) && fields.values().all(Value::is_number)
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
        assert!(evaluate("(1, 2)[low]").is_err());
        assert!(evaluate("mode < 3").unwrap_err().contains("Text"));
        assert!(evaluate("1 / (matches - 71)").unwrap_err().contains("finite"));
    }
}
