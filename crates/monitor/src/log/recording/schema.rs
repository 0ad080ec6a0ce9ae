//! The layout of a ROS message, from the `.msg` or IDL text that defines it.

use std::sync::Arc;

use indexmap::IndexSet;
use rustc_hash::FxHashMap;

use super::library::Library;
use super::{Definition, idl};
use crate::Value;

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
    /// The enum with this number.
    Enum(usize),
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
    /// What ROS 1 calls it, where ROS 2 has renamed it. It can be read under both names.
    pub old_name: Option<&'static str>,
    pub kind: Kind,
    pub count: Count,
}

#[derive(Debug)]
pub(super) struct Layout {
    pub fields: Vec<Field>,
    /// Whether XCDR2 puts its length before it, if its IDL says.
    pub is_appendable: Option<bool>,
}

#[derive(Debug)]
pub(super) struct Schema {
    /// The first is the topic's own.
    pub messages: Vec<Layout>,
    /// The values of each enum by their numbers.
    pub enums: Vec<FxHashMap<u32, Value>>,
    /// Whether messages are serialised as ROS 1 does it, and not in CDR.
    pub is_ros1: bool,
}

/// A type as it is written.
#[derive(Clone, Debug)]
pub(super) enum Type {
    /// The type, name and count of each field, and whether the message is appendable.
    Message(Vec<(String, String, Count)>, Option<bool>),
    Enum(Vec<(u32, String)>),
}

/// Types by `package/Name`.
pub(super) type Types = FxHashMap<String, Type>;

/// `package/Name`, of `package/msg/Name` or `package::msg::Name`.
pub(super) fn short(name: &str) -> String {
    let mut parts = name.trim().split(['/', ':']).filter(|part| !part.is_empty());
    let first = parts.next().unwrap_or_default();
    parts.next_back().map_or(first.to_owned(), |last| format!("{first}/{last}"))
}

fn primitive(name: &str, is_ros1: bool) -> Option<Kind> {
    Some(match name {
        "bool" | "boolean" => Kind::Bool,
        "byte" if is_ros1 => Kind::Signed(1),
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

/// The types that `time` and `duration` stand for in ROS 1.
const ROS1_TIME: &str = "ros1/Time";
const ROS1_DURATION: &str = "ros1/Duration";

impl Schema {
    /// Reads the definition that a recording has of a type. What it leaves out is taken from the library.
    pub(super) fn new(definition: &Definition, is_ros1: bool, library: &Library) -> Result<Self, String> {
        let Definition { name, language, text } = definition;
        let mut types = match language.as_str() {
            "ros1msg" | "ros2msg" if !text.trim().is_empty() || is_ros1 => read_msg(name, text)?,
            "ros2idl" | "omgidl" if !text.trim().is_empty() => idl::read(text)?,
            _ if name.is_empty() => return Err("the recording does not say what type it has".into()),
            // An empty definition is that of a type without fields, unless the library knows better.
            "ros2msg" if library.find(&short(name))?.is_none() => read_msg(name, "")?,
            "" | "unknown" | "ros2msg" | "ros2idl" => Types::default(),
            other => return Err(format!("its schema is `{other}`, and only .msg and IDL can be read")),
        };
        let (mut order, mut messages, mut enums) = (IndexSet::from([short(name)]), Vec::new(), Vec::new());
        while let Some(message) = order.get_index(messages.len()).cloned() {
            let Type::Message(written, is_appendable) = define(&message, &mut types, library)?.clone() else {
                return Err(format!("`{message}` is an enum, and not a message"));
            };
            let mut fields = Vec::new();
            for (kind, name, count) in written {
                let kind = match primitive(&kind, is_ros1) {
                    Some(kind) => kind,
                    None => {
                        let full = qualify(&kind, &message, is_ros1, &types);
                        if let Type::Enum(variants) = define(&full, &mut types, library)? {
                            let value = |(number, name): &(u32, String)| {
                                (*number, Value::Variant(Arc::new((name.clone(), *number))))
                            };
                            enums.push(variants.iter().map(value).collect());
                            Kind::Enum(enums.len() - 1)
                        } else {
                            Kind::Message(order.insert_full(full).0)
                        }
                    }
                };
                let is_time = message == ROS1_TIME || message == ROS1_DURATION;
                let old_name = is_time.then_some(if name == "sec" { "secs" } else { "nsecs" });
                fields.push(Field { name, old_name, kind, count });
            }
            messages.push(Layout { fields, is_appendable });
        }
        Ok(Self { messages, enums, is_ros1 })
    }

    /// Whether its messages have no fields, so that all they say is that something has happened.
    pub(super) fn is_event(&self) -> bool {
        self.messages[0].fields.iter().all(|field| field.name == "structure_needs_at_least_one_member")
    }

    pub(super) fn is_quaternion(&self, message: usize) -> bool {
        let fields = &self.messages[message].fields;
        fields.iter().map(|field| field.name.as_str()).eq(["x", "y", "z", "w"])
            && fields.iter().all(|field| matches!((field.kind, field.count), (Kind::Float(8), Count::One)))
    }

    /// The path of every field below the topic, with the first item of each list of messages. It stops at 2,000.
    pub(super) fn paths(&self) -> Vec<String> {
        const MOST_PATHS: usize = 2000;
        let (mut open, mut paths) = (std::collections::VecDeque::from([(String::new(), 0)]), Vec::new());
        for _ in 0..MOST_PATHS {
            let Some((above, message)) = open.pop_front() else { break };
            for Field { name, kind, count, .. } in self.messages[message].fields.iter().take(MOST_PATHS) {
                let path = format!("{above}.{name}");
                match (kind, count) {
                    _ if path.len() > 1024 || paths.len() + open.len() > MOST_PATHS => {}
                    (Kind::Message(inner), Count::One) => open.push_back((path, *inner)),
                    (Kind::Message(inner), _) => {
                        open.push_back((format!("{path}[0]"), *inner));
                        paths.push(path);
                    }
                    _ => paths.push(path),
                }
            }
        }
        paths
    }
}

/// The `package/Name` of a type that a field of `message` names.
fn qualify(kind: &str, message: &str, is_ros1: bool, types: &Types) -> String {
    let (kind, package) = (short(kind), message.split('/').next().unwrap_or_default());
    let sibling = format!("{package}/{kind}");
    match kind.as_str() {
        _ if kind.contains('/') => kind,
        _ if types.contains_key(&sibling) => sibling,
        _ if types.contains_key(&kind) => kind,
        "Header" => "std_msgs/Header".into(),
        "time" if is_ros1 => ROS1_TIME.into(),
        "duration" if is_ros1 => ROS1_DURATION.into(),
        "time" | "duration" => "builtin_interfaces/Time".into(),
        _ => sibling,
    }
}

/// The type of this name, which is added from the library if it is not among the `types` yet.
fn define<'a>(name: &str, types: &'a mut Types, library: &Library) -> Result<&'a Type, String> {
    if !types.contains_key(name) {
        for (name, found) in library.find(name)?.into_iter().flatten() {
            types.entry(name).or_insert(found);
        }
    }
    types.get(name).ok_or_else(|| {
        format!(
            "the recording does not define `{name}`; give the folder that has its .msg file as --msg-path"
        )
    })
}

pub(super) fn count(inside: &str) -> Result<Count, String> {
    match inside.trim() {
        bound if bound.is_empty() || bound.starts_with("<=") => Ok(Count::Stated),
        length => length
            .parse()
            .map(Count::Fixed)
            .map_err(|_| format!("its schema has an array of `{length}` items")),
    }
}

/// Reads the `.msg` text of the type `name`, after which those of other types may follow.
pub(super) fn read_msg(name: &str, text: &str) -> Result<Types, String> {
    let mut messages = vec![(short(name), Vec::new())];
    for line in text.lines().map(|line| line.split('#').next().unwrap_or_default().trim()) {
        if let Some(name) = line.strip_prefix("MSG:") {
            messages.push((short(name), Vec::new()));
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
            let last = messages.len() - 1;
            messages[last].1.push((kind.into(), name.into(), count));
        }
    }
    Ok(messages.into_iter().map(|(name, fields)| (name, Type::Message(fields, None))).collect())
}
