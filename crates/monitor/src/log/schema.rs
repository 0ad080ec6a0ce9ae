//! The layout of a ROS 2 message, from the `.msg` or IDL text that a recording carries.

use rustc_hash::FxHashMap;

/// The most messages inside each other.
pub(super) const DEEPEST: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Kind {
    Bool,
    /// Of so many bytes.
    Unsigned(usize),
    Signed(usize),
    Float(usize),
    Text,
    WideText,
    /// The message with this number.
    Message(usize),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Count {
    One,
    Fixed(usize),
    /// The count comes before the items.
    Stated,
}

#[derive(Debug)]
pub(super) struct Field {
    pub name: String,
    pub kind: Kind,
    pub count: Count,
}

/// The fields of each message. The first is the topic's own.
#[derive(Debug)]
pub(super) struct Schema(pub Vec<Vec<Field>>);

/// Each message's fields as they are written, by `package/Name`: type, name and count.
type Written = FxHashMap<String, Vec<(String, String, Count)>>;

/// `package/Name`, of `package/msg/Name` or `package::msg::Name`.
fn short(name: &str) -> String {
    let mut parts = name.trim().split(['/', ':']).filter(|part| !part.is_empty());
    let first = parts.next().unwrap_or_default();
    parts.next_back().map_or(first.to_owned(), |last| format!("{first}/{last}"))
}

fn primitive(name: &str) -> Option<Kind> {
    Some(match name {
        "bool" | "boolean" => Kind::Bool,
        "byte" | "char" | "uint8" | "octet" => Kind::Unsigned(1),
        "int8" => Kind::Signed(1),
        "uint16" | "unsigned short" => Kind::Unsigned(2),
        "int16" | "short" => Kind::Signed(2),
        "uint32" | "unsigned long" => Kind::Unsigned(4),
        "int32" | "long" => Kind::Signed(4),
        "uint64" | "unsigned long long" => Kind::Unsigned(8),
        "int64" | "long long" => Kind::Signed(8),
        "float32" | "float" => Kind::Float(4),
        "float64" | "double" => Kind::Float(8),
        "string" => Kind::Text,
        "wstring" => Kind::WideText,
        _ => return None,
    })
}

impl Schema {
    /// Reads the schema of the message type `name`.
    pub(super) fn new(name: &str, encoding: &str, text: &str) -> Result<Self, String> {
        let mut written = match encoding {
            "ros2msg" => read_msg(name, text)?,
            "ros2idl" => read_idl(text)?,
            "" => return Err("the recording has no schema for it".into()),
            other => {
                return Err(format!("its schema is `{other}`, and only ros2msg and ros2idl can be read"));
            }
        };
        for built_in in ["builtin_interfaces/Time", "builtin_interfaces/Duration"] {
            let fields = [("int32", "sec"), ("uint32", "nanosec")]
                .map(|(kind, name)| (kind.into(), name.into(), Count::One));
            written.entry(built_in.into()).or_insert(fields.into());
        }
        let (mut order, mut messages) = (indexmap::IndexSet::from([short(name)]), Vec::new());
        while let Some(message) = order.get_index(messages.len()).cloned() {
            let fields =
                written.get(&message).ok_or_else(|| format!("its schema does not define `{message}`"))?;
            let package = message.split('/').next().unwrap_or_default();
            let fields = fields.iter().map(|(kind, name, count)| {
                let kind = primitive(kind).unwrap_or_else(|| {
                    let full = match short(kind) {
                        full if full.contains('/') => full,
                        own if written.contains_key(&format!("{package}/{own}")) => {
                            format!("{package}/{own}")
                        }
                        own if own == "Header" => "std_msgs/Header".into(),
                        own if own == "time" || own == "duration" => "builtin_interfaces/Time".into(),
                        own => format!("{package}/{own}"),
                    };
                    Kind::Message(order.insert_full(full).0)
                });
                Field { name: name.clone(), kind, count: *count }
            });
            messages.push(fields.collect());
        }
        Ok(Self(messages))
    }
}

fn count(inside: &str) -> Result<Count, String> {
    match inside.trim() {
        bound if bound.is_empty() || bound.starts_with("<=") => Ok(Count::Stated),
        length => length
            .parse()
            .map(Count::Fixed)
            .map_err(|_| format!("its schema has an array of `{length}` items")),
    }
}

fn read_msg(name: &str, text: &str) -> Result<Written, String> {
    let (mut written, mut current) = (Written::from_iter([(short(name), Vec::new())]), short(name));
    for line in text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
        if let Some(name) = line.strip_prefix("MSG:") {
            current = short(name);
            written.insert(current.clone(), Vec::new());
        } else if !line.is_empty() && !line.starts_with("==") {
            let (kind, rest) = line
                .split_once(char::is_whitespace)
                .ok_or_else(|| format!("its schema has the line `{line}`"))?;
            let rest = rest.trim_start();
            let (name, after) =
                rest.split_at(rest.find(|c: char| c == '=' || c.is_whitespace()).unwrap_or(rest.len()));
            if after.trim_start().starts_with('=') {
                continue;
            }
            let array = kind.strip_suffix(']').and_then(|kind| kind.split_once('['));
            let (kind, count) = array
                .map_or(Ok((kind, Count::One)), |(kind, inside)| count(inside).map(|count| (kind, count)))?;
            let kind = kind.split("<=").next().unwrap_or(kind);
            written.entry(current.clone()).or_default().push((kind.into(), name.into(), count));
        }
    }
    Ok(written)
}

#[derive(logos::Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
#[logos(skip(r"(//|#|====|IDL: )[^\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
enum Token {
    #[regex(r"[A-Za-z0-9_:]+")]
    Word,
    #[regex(r#""([^"\\]|\\.)*""#)]
    Text,
    #[regex(r"[@(){}<>\[\];,]")]
    Mark,
}

/// The words and marks of IDL, without its annotations.
fn idl_tokens(text: &str) -> Vec<&str> {
    let mut tokens = Vec::new();
    let mut rest = <Token as logos::Logos>::lexer(text)
        .spanned()
        .map(|(_, span)| text.get(span).unwrap_or(""))
        .peekable();
    while let Some(token) = rest.next() {
        if token != "@" {
            tokens.push(token);
        } else if rest.next().is_some() && rest.next_if_eq(&"(").is_some() {
            let mut depth = 1;
            while depth > 0
                && let Some(token) = rest.next()
            {
                depth += i64::from(token == "(") - i64::from(token == ")");
            }
        }
    }
    tokens
}

fn read_idl(text: &str) -> Result<Written, String> {
    let (mut written, mut aliases) = (Written::default(), FxHashMap::<String, (String, Count)>::default());
    let (mut scopes, mut message) = (Vec::new(), None);
    for statement in idl_tokens(text).split_inclusive(|token| ["{", "}", ";"].contains(token)) {
        match statement {
            [kind, name, "{"] => {
                scopes.push(*name);
                message = (*kind == "struct").then(|| format!("{}/{name}", scopes[0]));
                written.extend(message.clone().map(|message| (message, Vec::new())));
            }
            [.., "}"] => (_, message) = (scopes.pop(), None),
            [";"] | ["const", ..] => {}
            [declaration @ .., ";"] => {
                let (is_alias, declaration) =
                    declaration.strip_prefix(&["typedef"]).map_or((false, declaration), |rest| (true, rest));
                let (kind, name, count) = match declaration {
                    ["sequence", "<", inside @ .., ">", name] => (inside, *name, Count::Stated),
                    [kind @ .., name, "[", length, "]"] => (kind, *name, count(length)?),
                    [kind @ .., name] => (kind, *name, Count::One),
                    [] => continue,
                };
                let kind =
                    kind.split(|token| ["<", ","].contains(token)).next().unwrap_or_default().join(" ");
                let (kind, count) = match aliases.get(&kind) {
                    Some((kind, inner)) if count == Count::One => (kind.clone(), *inner),
                    Some((kind, Count::One)) => (kind.clone(), count),
                    _ => (kind, count),
                };
                if is_alias {
                    aliases.insert(name.into(), (kind, count));
                } else if let Some(message) = &message {
                    written.entry(message.clone()).or_default().push((kind, name.into(), count));
                }
            }
            _ => {
                return Err(format!(
                    "its schema has `{}`, which is not the IDL of a message",
                    statement.join(" ")
                ));
            }
        }
    }
    Ok(written)
}
