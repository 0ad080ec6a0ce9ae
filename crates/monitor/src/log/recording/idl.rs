//! Reads the part of IDL in which ROS 2 messages are defined: modules, structs, enums, typedefs and constants.

use rustc_hash::FxHashMap;

use super::schema::{Count, Type, Types, count, short};

#[derive(logos::Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
#[logos(skip(r"(//|#|====|IDL: )[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
enum Token {
    #[regex(r"[A-Za-z0-9_:]+")]
    Word,
    #[regex(r#""([^"\\]|\\.)*""#)]
    #[regex(r"'([^'\\]|\\.)'")]
    Text,
    #[regex(r"[@(){}<>\[\];,=]")]
    Mark,
}

/// The words and marks of IDL. Annotations are left out, except for those that change how a message is serialised or
/// what it means. Each of those becomes a token that begins with `@`.
fn tokens(text: &str) -> Result<Vec<&str>, String> {
    let mut tokens = Vec::new();
    let mut rest = <Token as logos::Logos>::lexer(text)
        .spanned()
        .map(|(_, span)| text.get(span).unwrap_or(""))
        .peekable();
    while let Some(token) = rest.next() {
        if token != "@" {
            tokens.push(token);
            continue;
        }
        let (name, mut arguments) = (rest.next().unwrap_or_default(), Vec::new());
        let mut depth = i64::from(rest.next_if_eq(&"(").is_some());
        while depth > 0
            && let Some(token) = rest.next()
        {
            depth += i64::from(token == "(") - i64::from(token == ")");
            arguments.push(token);
        }
        match (name, arguments.as_slice()) {
            ("final", _) | ("extensibility", [.., "FINAL", _]) => tokens.push("@final"),
            ("appendable", _) | ("extensibility", [.., "APPENDABLE", _]) => tokens.push("@appendable"),
            ("value", [.., number, _]) => tokens.extend(["@value", number]),
            ("mutable" | "extensibility" | "optional" | "bit_bound", _) => {
                return Err(format!("its schema has `@{name}`, which vipars cannot decode"));
            }
            _ => {}
        }
    }
    Ok(tokens)
}

#[derive(Default)]
struct Reader<'a> {
    types: Types,
    aliases: FxHashMap<String, (String, Count)>,
    constants: FxHashMap<&'a str, &'a str>,
    /// The modules, and perhaps the struct or enum, inside which the reader stands.
    scopes: Vec<&'a str>,
    /// The full name of that struct or enum.
    current: Option<String>,
}

/// The last part of a name such as `a::msg::B`.
fn last(name: &str) -> &str {
    name.rsplit(':').next().unwrap_or(name)
}

fn unknown(statement: &[&str]) -> String {
    let statement: String = statement.join(" ").chars().take(80).collect();
    format!("its schema has `{statement}`, which is not the IDL of a message")
}

pub(super) fn read(text: &str) -> Result<Types, String> {
    let mut reader = Reader::default();
    for statement in tokens(text)?.split_inclusive(|token| ["{", "}", ";"].contains(token)) {
        reader.statement(statement)?;
    }
    Ok(reader.types)
}

impl<'a> Reader<'a> {
    fn full_name(&self, name: &str) -> String {
        self.scopes.first().map_or(name.into(), |package| format!("{package}/{name}"))
    }

    fn statement(&mut self, statement: &[&'a str]) -> Result<(), String> {
        match *statement {
            ["module", name, "{"] => self.scopes.push(name),
            [ref annotation @ .., keyword @ ("struct" | "enum"), name, "{"] if annotation.len() < 2 => {
                let is_appendable = annotation.first().map(|annotation| *annotation == "@appendable");
                let new = if keyword == "enum" {
                    Type::Enum(Vec::new())
                } else {
                    Type::Message(Vec::new(), is_appendable)
                };
                self.types.insert(self.full_name(name), new);
                self.current = Some(self.full_name(name));
                self.scopes.push(name);
            }
            [ref inside @ .., "}"] => {
                match self.current.take().and_then(|name| self.types.get_mut(&name)) {
                    Some(Type::Enum(variants)) => *variants = enumerators(inside)?,
                    _ if inside.is_empty() => {}
                    _ => return Err(unknown(statement)),
                }
                self.scopes.pop();
            }
            ["const", .., name, "=", value, ";"] => _ = self.constants.insert(name, value),
            [";"] | ["const", ..] | ["struct", _, ";"] => {}
            ["typedef", ref declaration @ .., ";"] => {
                for (kind, name, count) in self.declaration(declaration)? {
                    self.aliases.insert(self.full_name(&name), (kind, count));
                }
            }
            [ref declaration @ .., ";"] => {
                let declared = self.declaration(declaration)?;
                match self.current.as_ref().and_then(|name| self.types.get_mut(name)) {
                    Some(Type::Message(fields, _)) => fields.extend(declared),
                    _ => return Err(unknown(statement)),
                }
            }
            _ => return Err(unknown(statement)),
        }
        Ok(())
    }

    /// The type, name and count of each name in `double x, y[3]` or `sequence<string<8>, 4> names`.
    fn declaration(&self, tokens: &[&'a str]) -> Result<Vec<(String, String, Count)>, String> {
        let type_length = match tokens.iter().rposition(|token| *token == ">") {
            Some(end) => end + 1,
            None => tokens.iter().take_while(|token| ![",", "["].contains(token)).count().saturating_sub(1),
        };
        let (kind, own) = match &tokens[..type_length] {
            ["sequence", "<", inside @ .., ">"] => (inside, Count::Stated),
            kind => (kind, Count::One),
        };
        let kind = kind.split(|token| ["<", ","].contains(token)).next().unwrap_or_default().join(" ");
        let alias = self.aliases.get(&short(&kind)).or_else(|| self.aliases.get(&self.full_name(&kind)));
        let (kind, inner) = alias.cloned().unwrap_or((kind, Count::One));
        let each = tokens[type_length..].split(|token| *token == ",").map(|declarator| {
            let (name, dimensions) = declarator.split_first().ok_or_else(|| unknown(tokens))?;
            let mut counts = vec![inner, own];
            for dimension in dimensions.chunks(3) {
                let ["[", length, "]"] = *dimension else { return Err(unknown(tokens)) };
                counts.push(count(self.constants.get(last(length)).unwrap_or(&length))?);
            }
            // An array of several dimensions is read as one long list.
            let count = counts.into_iter().try_fold(Count::One, |total, count| match (total, count) {
                (Count::One, only) | (only, Count::One) => Some(only),
                (Count::Fixed(a), Count::Fixed(b)) => a.checked_mul(b).map(Count::Fixed),
                _ => None,
            });
            match count.filter(|_| kind != "sequence") {
                _ if kind.is_empty() => Err(unknown(tokens)),
                Some(count) => Ok((kind.clone(), name.to_string(), count)),
                None => Err(format!("its field `{name}` is a list of lists, which vipars cannot decode")),
            }
        });
        each.collect()
    }
}

/// The numbers and names in `IDLE, @value(5) RUN, DONE`.
fn enumerators(tokens: &[&str]) -> Result<Vec<(u32, String)>, String> {
    let mut next = 0_u32;
    let each =
        tokens.split(|token| *token == ",").filter(|enumerator| !enumerator.is_empty()).map(|enumerator| {
            let (number, name) = match *enumerator {
                [name] => (next, name),
                ["@value", number, name] | [name, "=", number] => {
                    (number.parse().map_err(|_| unknown(enumerator))?, name)
                }
                _ => return Err(unknown(enumerator)),
            };
            next = number.wrapping_add(1);
            Ok((number, name.to_owned()))
        });
    each.collect()
}
