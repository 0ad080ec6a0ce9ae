//! Writes changed params back into a parameter file, and leaves the rest of its text as it is.

use std::collections::BTreeMap;
use std::ops::Range;
use std::rc::Rc;

use pars::syntax::{self, Dialect, Expr, ExprKind};
use pars::{Diagnostic, FileId, Loader};
use serde_json::Value as Json;
use vipars_base::format;

use crate::declared::{Declared, Shape};
use crate::file::File;
use crate::nodes::{Node, PARAMETERS};
use crate::reader::{Place, Reader, planar};
use crate::yaml::{Kind, Use};
use crate::{Choice, keys, read_stack};

/// The file with only these params' values changed. A key is added where it was unset, and comments and layout are kept.
///
/// A value is a number in SI units, a Boolean, a vector or a list of points, or the PARS text of one of these.
pub fn rewrite(
    text: &str,
    changes: &[(String, Json)],
    choice: &Choice,
    library: &dyn Loader,
) -> Result<String, String> {
    let declared = Declared::load(library)?;
    let first_cause =
        |errors: Vec<Diagnostic>| errors.into_iter().map(|error| error.message).next().unwrap_or_default();
    let read = |text: &str| {
        let file = File::parse(FileId::default(), text).map_err(|error| error.message)?;
        let reader = read_stack(&file, choice, &declared).map_err(first_cause)?;
        Ok::<_, String>((file, reader))
    };
    let (mut file, original) = read(text)?;
    let (mut text, mut changed) = (text.to_owned(), values(&original));
    for (name, value) in changes {
        let places = original.places.get(name).ok_or_else(|| no_key(name, &original))?;
        for place in places {
            let failed =
                |cause: String| format!("cannot write `{name}` as `{}.{}`: {cause}", place.node, place.key);
            let node =
                Node::gather(&place.node, &file.sections, &file.namespace).map_err(|error| error.message)?;
            text = apply(&text, edits(&text, &file, &node, place, value).map_err(failed)?);
            let reader;
            (file, reader) = read(&text).map_err(failed)?;
            changed = values(&reader);
        }
    }
    // An anchor, or a key that two plugins read, can carry a change further than was meant.
    let before = values(&original);
    let is_meant = |name: &String| changes.iter().any(|change| change.0 == *name);
    // A footprint takes the radius out of use, as it does under `--set`.
    let is_displaced = |name: &String| name.ends_with("_robot_radius") && !changed.contains_key(name);
    let mut names = before.keys().chain(changed.keys()).filter(|name| !is_meant(name) && !is_displaced(name));
    match names.find(|name| before.get(*name) != changed.get(*name)) {
        Some(name) => {
            Err(format!("the file cannot hold this change alone, since it would also change `{name}`"))
        }
        None => agree(changes, &original).map(|()| text),
    }
}

fn values(reader: &Reader) -> BTreeMap<String, String> {
    let all = reader.parameters.params.iter().chain(&reader.parameters.settings);
    all.map(|setting| (setting.name.clone(), setting.value.clone())).collect()
}

/// Refuses two values for params that have one key.
fn agree(changes: &[(String, Json)], reader: &Reader) -> Result<(), String> {
    let mut seen = BTreeMap::new();
    for (name, value) in changes {
        for place in &reader.places[name] {
            if let Some((other, earlier)) = seen.insert((&place.node, &place.key), (name, value))
                && other != name
                && earlier != value
            {
                return Err(format!(
                    "`{other}` and `{name}` have one key, `{}`, so they cannot differ",
                    place.key
                ));
            }
        }
    }
    Ok(())
}

fn no_key(name: &str, reader: &Reader) -> String {
    let why = match reader.parameters.settings.iter().find(|setting| setting.name == name) {
        Some(setting) => format!("; it follows from `{}`", setting.key),
        None if reader.declared.get(name).is_some() => {
            "; the file's plugins and layers do not read it".into()
        }
        None => String::new(),
    };
    format!("`{name}` has no key in the parameter file{why}")
}

/// Some bytes of the text, and what takes their place.
type Edit = (Range<usize>, String);

fn apply(text: &str, mut edits: Vec<Edit>) -> String {
    let mut text = text.to_owned();
    edits.sort_by_key(|(range, _)| range.start);
    for (range, new) in edits.into_iter().rev() {
        text.replace_range(range, &new);
    }
    text
}

fn edits(text: &str, file: &File, node: &Node, place: &Place, value: &Json) -> Result<Vec<Edit>, String> {
    let parts = yaml_parts(place, value)?;
    let whole = if matches!(place.shape, Shape::Vector(_)) {
        format!("[{}]", parts.join(", "))
    } else {
        parts.concat()
    };
    let Some(entry) = node.entries.get(&place.key).filter(|entry| !entry.is_shared) else {
        return Ok(vec![addition(text, file, node, &place.key, &whole)?]);
    };
    let items = entry.value().items().filter(|_| !entry.written.is_alias() && parts.len() > 1);
    let replaced: Vec<(&Use, String)> = match items.and_then(|items| planar(items, parts.len())) {
        Some(items) => items.into_iter().zip(parts).collect(),
        None => vec![(&entry.written, whole)],
    };
    // The aliases of an anchored value keep the old one.
    let anchored = replaced.iter().map(|(written, _)| *written).chain([&entry.written]);
    let anchored: Vec<_> = anchored.filter(|written| !written.is_alias()).collect();
    let mut edits: Vec<Edit> =
        replaced.iter().map(|(written, new)| (extent(text, written), new.clone())).collect();
    let mut open: Vec<&Use> = file.documents.iter().collect();
    while let Some(written) = open.pop() {
        if !written.is_alias() {
            let own = written.value.pairs().unwrap_or_default().iter().filter(|pair| !pair.is_merged);
            open.extend(own.map(|pair| &pair.value).chain(written.value.items().unwrap_or_default()));
        } else if let Some(anchor) = anchored.iter().find(|anchor| Rc::ptr_eq(&anchor.value, &written.value))
            && edits.iter().all(|(range, _)| !range.contains(&written.span.range().start))
        {
            edits.push((written.span.range(), text[extent(text, anchor)].to_owned()));
        }
    }
    Ok(edits)
}

/// The bytes of a value, without the white space that may end a block of text.
fn extent(text: &str, written: &Use) -> Range<usize> {
    let Range { start, end } = written.span.range();
    start..start + text[start..end].trim_end().len()
}

/// Adds a key at the end of the innermost of its groups that the node has, with dots for the groups that it lacks.
fn addition(text: &str, file: &File, node: &Node, key: &str, value: &str) -> Result<Edit, String> {
    let newline = if text.contains("\r\n") { "\r\n" } else { "\n" };
    let groups = key.rmatch_indices('.').filter_map(|(dot, _)| {
        let group = node.entries.get(&key[..dot]).filter(|entry| !entry.is_shared)?;
        Some((&group.written, &key[dot + 1..])).filter(|_| group.value().pairs().is_some())
    });
    let section = node.section.as_ref();
    if section.is_some_and(|section| section.is_shared) {
        return Err("its section is an alias of another".into());
    }
    let Some((map, key)) = groups.chain(section.map(|section| (&section.body, key))).next() else {
        // A new section goes into the namespace of the controller's, so that it reaches the same robot.
        let beside = file.node("controller_server").section.iter().flat_map(|section| &section.keys);
        let beside = beside.map(|key| key.trim_matches('/')).collect::<Vec<_>>().join("/");
        let namespace = beside.strip_suffix("controller_server").unwrap_or_default();
        let name =
            if namespace.is_empty() { node.name.clone() } else { format!("/{namespace}{}", node.name) };
        let gap = if text.ends_with('\n') { "" } else { newline };
        let section =
            format!("{gap}{newline}{name}:{newline}  {PARAMETERS}:{newline}    {key}: {value}{newline}");
        return Ok((text.len()..text.len(), section));
    };
    let end = extent(text, map).end;
    let line_end = text[end..].find(['\r', '\n']).map_or(text.len(), |length| end + length);
    let indent = |at: usize| {
        let line = &text[text[..at].rfind('\n').map_or(0, |before| before + 1)..];
        &line[..line.len() - line.trim_start_matches(' ').len()]
    };
    Ok(match &map.value.kind {
        Kind::Map { is_flow: true, pairs } => {
            let last =
                pairs.iter().filter(|pair| !pair.is_merged).map(|pair| pair.value.span.range().end).max();
            let at = last.unwrap_or(map.span.range().start + 1);
            let (before, after) =
                if last.is_some() { (", ", "") } else { ("", if pairs.is_empty() { "" } else { ", " }) };
            (at..at, format!("{before}{key}: {value}{after}"))
        }
        Kind::Map { .. } => {
            (line_end..line_end, format!("{newline}{}{key}: {value}", indent(map.span.range().start)))
        }
        _ => (line_end..line_end, format!("{newline}{}  {key}: {value}", indent(end))),
    })
}

/// A value as YAML: each part of a vector, or else the whole. A number has the type that Nav2 declares.
fn yaml_parts(place: &Place, value: &Json) -> Result<Vec<String>, String> {
    let key = place.key.rsplit('.').next().unwrap_or_default();
    let literal = literal(value).ok_or_else(|| format!("{value} is not a plain value"))?;
    let numbers =
        |list: &Json| list.as_array()?.iter().map(|part| part.as_f64().map(real)).collect::<Option<Vec<_>>>();
    let parts = match &place.shape {
        Shape::Boolean => literal.as_bool().map(|boolean| vec![boolean.to_string()]),
        Shape::Real(_) if keys::is_integer(key) => {
            let scale = if keys::is_in_milliseconds(key) { 1000.0 } else { 1.0 };
            let number = literal.as_f64().map(|number| format::rounded(number * scale, 14));
            if number.is_some_and(|number| number.fract() != 0.0) {
                return Err(
                    "Nav2 takes only whole numbers there, so list them, or give the range a whole step"
                        .into(),
                );
            }
            number.map(|number| vec![format!("{number:.0}")])
        }
        Shape::Real(_) => literal.as_f64().map(|number| vec![real(number)]),
        Shape::Vector(units) => numbers(&literal).filter(|parts| parts.len() == units.len()),
        Shape::List => literal.as_array().and_then(|points| {
            let point = |point| {
                numbers(point).filter(|parts| parts.len() == 2).map(|parts| format!("[{}]", parts.join(", ")))
            };
            Some(vec![format!("\"[{}]\"", points.iter().map(point).collect::<Option<Vec<_>>>()?.join(", "))])
        }),
        Shape::Enum(..) => return Err("it names a class, which must be changed by hand".into()),
    };
    parts.ok_or_else(|| format!("{value} is a value of another type"))
}

/// A real with a decimal point, without which ROS would take it for an integer.
fn real(number: f64) -> String {
    let text = (number + 0.0).to_string();
    if text.contains('.') { text } else { text + ".0" }
}

/// A value made of numbers, Booleans and arrays alone.
fn literal(value: &Json) -> Option<Json> {
    match value {
        Json::String(text) => evaluate(&syntax::parse_expr(FileId::default(), text, Dialect::Model).ok()?),
        Json::Array(items) => items.iter().map(literal).collect(),
        Json::Object(parts) => parts.values().map(literal).collect(),
        _ => Some(value.clone()),
    }
}

fn evaluate(expr: &Expr) -> Option<Json> {
    match &expr.kind {
        ExprKind::Number(number) => Some(number.value.into()),
        ExprKind::Bool(boolean) => Some((*boolean).into()),
        ExprKind::Negate(inner) => Some((-evaluate(inner)?.as_f64()?).into()),
        ExprKind::Vector(items) | ExprKind::List(items) => items.iter().map(evaluate).collect(),
        _ => None,
    }
}
