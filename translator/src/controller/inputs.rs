//! Converts a literal to the type of the input that it feeds, as C++ would.

use pars::Diagnostic;

use super::Value;
use crate::library::Library;
use crate::literal::{Classes, Literal};
use crate::parsing::Word;
use crate::signature::Type;

/// The limit on literals. With gains below it, a sum of MissionLab's "infinite" repulsions is still finite.
const MAX_NUMBER: f64 = 1e30;

pub(super) fn convert(word: Word, input: &str, ty: &Type, library: &Library) -> Result<Value, Diagnostic> {
    let literal = Literal::read(word)?;
    let error = |message: String| Diagnostic::error(message).at(word.span);
    let bits = |number: f64| match number.abs() <= MAX_NUMBER {
        true => Ok((number + 0.0).to_bits()),
        false => Err(error(format!("a number may be at most {MAX_NUMBER:e}"))),
    };
    let colour = |classes: Classes| classes.colours().next().map(Value::Symbol);
    let is_boolean = matches!(word.text.trim(), "true" | "false" | "TRUE" | "FALSE");
    Ok(match (ty, &literal) {
        (Type::Unstated, Literal::Number(number)) if is_boolean => Value::Bool(*number != 0.0),
        (Type::Double | Type::Unstated, Literal::Number(number)) => Value::Real(bits(*number)?),
        (Type::Vector | Type::Unstated, Literal::Vector(x, y)) => Value::Point(bits(*x)?, bits(*y)?),
        (Type::Int, Literal::Number(number)) if number.abs() <= f64::from(i32::MAX) => {
            Value::Whole(*number as i64)
        }
        (Type::Int, Literal::Number(_)) => {
            return Err(error(format!("this is too large for the int `{input}`")));
        }
        (Type::Boolean, Literal::Number(number)) => Value::Bool(*number != 0.0),
        // In C++ a string is a pointer that is not null, so it converts to true.
        (Type::Boolean, Literal::Text(_)) => Value::Bool(true),
        (Type::Key | Type::Text | Type::Unstated, Literal::Text(text)) => Value::Text(text.clone()),
        (Type::Digits, Literal::Text(text)) => Value::Whole(leading_integer(text)),
        (Type::Classes, Literal::Number(mask)) => Value::Classes(Classes::from_mask(*mask)),
        (Type::Class, Literal::Number(mask)) => {
            colour(Classes::from_mask(*mask)).ok_or_else(|| error(format!("`{input}` names no class")))?
        }
        (Type::Colour, Literal::Text(name)) => {
            colour(Classes::of_colour(name)).ok_or_else(|| error(format!("`{input}` names no colour")))?
        }
        (Type::Enum(name), Literal::Number(_) | Literal::Text(_)) => {
            let values = library.enum_values(name).ok_or_else(|| {
                error(format!("`{input}` has the type `{name}`, which is neither a CNL type nor an enum"))
            })?;
            let found = values.iter().enumerate().find(|(number, value)| match &literal {
                Literal::Text(text) => text == *value,
                other => *other == Literal::Number(*number as f64),
            });
            let (_, value) =
                found.ok_or_else(|| error(format!("`{input}` is one of {}", values.join(", "))))?;
            Value::Symbol(format!("{name}.{value}"))
        }
        _ => {
            return Err(error(format!(
                "`{input}` has the type `{ty}`, but this literal is {}",
                literal.kind()
            )));
        }
    })
}

/// As C's `atoi`.
fn leading_integer(text: &str) -> i64 {
    let text = text.trim_start();
    let sign = usize::from(text.starts_with(['+', '-']));
    let digits = text[sign..].bytes().take_while(u8::is_ascii_digit).count();
    text[..sign + digits].parse().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_string_gives_its_leading_integer() {
        assert_eq!([" 42 m", "-7.9", "x1", "", "+"].map(super::leading_integer), [42, -7, 0, 0, 0]);
    }
}
