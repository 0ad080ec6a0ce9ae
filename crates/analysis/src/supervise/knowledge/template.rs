//! Templates: TOML values whose strings may hold PARS expressions in braces, such as `"{2 * x}"`.

use pars::Diagnostic;
use serde::Deserialize;
use serde_json::Value;

use crate::supervise::design::written;
use crate::supervise::expression::{Expression, Facts, Undefined, number};

#[derive(Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Template {
    /// A value without expressions.
    Data(Value),
    /// A string that consists of one pair of braces. It has the expression's value, which need not be a string.
    Whole(Expression),
    /// A string with expressions inside it: each expression with the text before it, and then the text after the
    /// last.
    Text(Vec<(String, Expression)>, String),
    List(Vec<Template>),
    Table(Vec<(String, Template)>),
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        Self::parse(&text).map_err(|error| format!("cannot read `{text}`: {}", brief(&error)))
    }
}

fn brief(error: &Diagnostic) -> String {
    error.hints.iter().fold(error.message.clone(), |line, hint| line + "; " + hint)
}

impl TryFrom<Value> for Template {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        Ok(match value {
            Value::String(text) => Self::parse(&text)?,
            Value::Array(items) => {
                Self::List(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?)
            }
            Value::Object(fields) => {
                let fields = fields.into_iter().map(|(name, value)| Ok((name, value.try_into()?)));
                Self::Table(fields.collect::<Result<_, String>>()?)
            }
            Value::Null => return Err("a number must be finite".into()),
            _ => Self::Data(value.as_f64().filter(|_| value.is_f64()).map_or(value, number)),
        })
    }
}

/// The length in bytes of the balanced `{…}` that a text begins with. Braces inside quotes do not count.
fn braced(text: &str) -> Option<usize> {
    let (mut depth, mut quoted) = (0, false);
    let closes = |character: u8| {
        quoted ^= character == b'"';
        depth += if quoted { 0 } else { i32::from(character == b'{') - i32::from(character == b'}') };
        depth == 0
    };
    text.bytes().position(closes).map(|last| last + 1)
}

impl Template {
    fn parse(mut rest: &str) -> Result<Self, String> {
        const LITERAL: &str = "write `{{` and `}}` for the braces themselves";
        let (mut pieces, mut text) = (Vec::new(), String::new());
        while let Some(at) = rest.find(['{', '}']) {
            text += &rest[..at];
            rest = &rest[at..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                text += &rest[..1];
                rest = &rest[2..];
            } else {
                let length = braced(rest).ok_or_else(|| format!("a brace has no partner; {LITERAL}"))?;
                let expression = Expression::try_from(rest[1..length - 1].to_owned());
                pieces.push((std::mem::take(&mut text), expression.map_err(|cause| cause + "; " + LITERAL)?));
                rest = &rest[length..];
            }
        }
        text += rest;
        Ok(match &pieces[..] {
            [] => Self::Data(text.into()),
            [(before, _)] if before.is_empty() && text.is_empty() => Self::Whole(pieces.remove(0).1),
            _ => Self::Text(pieces, text),
        })
    }

    /// The dotted names that its expressions read.
    pub(super) fn paths(&self) -> Vec<&str> {
        match self {
            Self::Data(_) => Vec::new(),
            Self::Whole(expression) => expression.paths().collect(),
            Self::Text(pieces, _) => pieces.iter().flat_map(|piece| piece.1.paths()).collect(),
            Self::List(items) => items.iter().flat_map(Self::paths).collect(),
            Self::Table(fields) => fields.iter().flat_map(|field| field.1.paths()).collect(),
        }
    }

    /// Its value, if that reads no name.
    pub(super) fn constant(&self) -> Option<Value> {
        self.paths().is_empty().then(|| self.fill(&Facts::new(), true).ok())?
    }

    /// Evaluates the expressions. With `lenient`, a string that reads a name without a value gives null instead of
    /// an error.
    pub(super) fn fill(&self, facts: &Facts, lenient: bool) -> Result<Value, Undefined> {
        let value = match self {
            Self::Data(value) => Ok(value.clone()),
            Self::Whole(expression) => expression.evaluate(facts),
            Self::Text(pieces, last) => {
                let pieces =
                    pieces.iter().map(|(before, it)| Ok(before.clone() + &written(&it.evaluate(facts)?)));
                pieces.collect::<Result<String, _>>().map(|text| (text + last).into())
            }
            Self::List(items) => items.iter().map(|item| item.fill(facts, lenient)).collect(),
            Self::Table(fields) => {
                fields.iter().map(|(name, it)| Ok((name, it.fill(facts, lenient)?))).collect()
            }
        };
        match value {
            Err(Undefined::Absent(_)) if lenient => Ok(Value::Null),
            value => value,
        }
    }
}

/// Flattens nested lists into the words of a command line, and leaves out nulls.
pub(super) fn words(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(words).collect(),
        _ => vec![written(value)],
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn braces_hold_expressions() {
        let facts = json!({"n": 2, "name": "{n}", "list": [1, "a"]});
        let fill = |value: Value| {
            Template::try_from(value).map(|it| it.fill(facts.as_object().unwrap(), true).unwrap())
        };
        assert_eq!(fill(json!("{n * 2}")), Ok(json!(4)));
        assert_eq!(fill(json!("é{name}-{n}.txt")), Ok(json!("é{n}-2.txt")));
        assert_eq!(fill(json!("{{\"a\": {n}}}")), Ok(json!("{\"a\": 2}")));
        assert_eq!(fill(json!("{ {a: n}.a }{if n > 1 then \"}\" else name}")), Ok(json!("2}")));
        assert_eq!(fill(json!({"a": ["{list}", 1.0, "x{none}"]})), Ok(json!({"a": [[1, "a"], 1, null]})));
        assert!(fill(json!("{n")).unwrap_err().contains("no partner"));
        assert!(fill(json!("n}")).unwrap_err().contains("no partner"));
    }
}
