//! YAML text to a tree that knows where each key and value stands. Knows nothing of Nav2.

use std::collections::HashMap;
use std::rc::Rc;

use pars::{Diagnostic, FileId, Span};
use serde_saphyr::granit_parser::{self as parser, ErrorKind, Event, Parser, ScalarStyle, StructureStyle};

use crate::limits;

/// One YAML value.
#[derive(Debug)]
pub(crate) struct Value {
    pub kind: Kind,
    pub span: Span,
    /// Levels of lists and maps in it, with aliases written out.
    depth: usize,
    /// Values in it, with aliases written out.
    size: usize,
}

#[derive(Debug)]
pub(crate) enum Kind {
    Scalar { text: String, is_quoted: bool },
    List(Vec<Use>),
    Map { pairs: Vec<Pair>, is_flow: bool },
}

/// A value where it stands, or where an alias names it.
#[derive(Clone, Debug)]
pub(crate) struct Use {
    pub value: Rc<Value>,
    /// The value's own text, or the alias.
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) struct Pair {
    pub key: String,
    pub key_span: Span,
    pub value: Use,
    /// Whether `<<` brought it in from another map.
    pub is_merged: bool,
}

impl Use {
    pub fn is_alias(&self) -> bool {
        self.span != self.value.span
    }
}

impl Value {
    pub fn text(&self) -> Option<&str> {
        match &self.kind {
            Kind::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(&self.kind, Kind::Scalar { text, is_quoted: false } if ["", "~", "null"].contains(&text.as_str()))
    }

    /// The number that it spells, quoted or not. It may be infinite.
    pub fn number(&self) -> Option<f64> {
        let text = self.text()?.trim().to_lowercase().replace(".inf", "inf");
        text.parse().ok().filter(|number: &f64| !number.is_nan())
    }

    /// The Boolean that it spells, in any of the ways that ROS accepts.
    pub fn boolean(&self) -> Option<bool> {
        match self.text()?.trim().to_lowercase().as_str() {
            "true" | "yes" | "y" | "on" => Some(true),
            "false" | "no" | "n" | "off" => Some(false),
            _ => None,
        }
    }

    pub fn items(&self) -> Option<&[Use]> {
        match &self.kind {
            Kind::List(items) => Some(items),
            _ => None,
        }
    }

    pub fn pairs(&self) -> Option<&[Pair]> {
        match &self.kind {
            Kind::Map { pairs, .. } => Some(pairs),
            _ => None,
        }
    }

    /// Whether two scalars or lists mean the same.
    pub fn agrees_with(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (Kind::List(these), Kind::List(those)) => {
                these.len() == those.len()
                    && these.iter().zip(those).all(|(a, b)| a.value.agrees_with(&b.value))
            }
            _ if self.number().is_some() => self.number() == other.number(),
            _ if self.boolean().is_some() => self.boolean() == other.boolean(),
            _ => self.text() == other.text(),
        }
    }
}

/// A list or a map whose end has not been met. A map's children are its keys and values in turn.
struct Open {
    is_map: bool,
    is_flow: bool,
    anchor: usize,
    start: Span,
    children: Vec<Use>,
}

impl Open {
    fn close(self, end: Span, text: &str) -> Value {
        let last = self.children.iter().map(|child| child.span.end).max().filter(|_| !self.is_flow);
        let span = Span { end: last.unwrap_or(end.end).max(self.start.start), ..self.start };
        let depth = 1 + self.children.iter().map(|child| child.value.depth).max().unwrap_or(0);
        let size = self.children.iter().fold(1, |size: usize, child| size.saturating_add(child.value.size));
        let kind = if self.is_map {
            Kind::Map { pairs: pairs(&self.children, text), is_flow: self.is_flow }
        } else {
            Kind::List(self.children)
        };
        Value { kind, span, depth, size }
    }
}

/// Merged pairs come first, in rising priority, so that a later pair always overrides an earlier one.
fn pairs(children: &[Use], text: &str) -> Vec<Pair> {
    let (mut merged, mut own) = (Vec::new(), Vec::new());
    for pair in children.chunks_exact(2) {
        let (key, value) = (&pair[0], &pair[1]);
        if key.value.text() == Some("<<") {
            let maps = value.value.items().unwrap_or(std::slice::from_ref(value));
            let pairs = maps.iter().rev().filter_map(|map| map.value.pairs()).flatten();
            merged.extend(pairs.map(|pair| Pair { is_merged: true, ..pair.clone() }));
        } else {
            let name = key.value.text().unwrap_or(&text[key.span.range()]);
            let name = name.chars().take(limits::KEY_BYTES + 1).collect();
            own.push(Pair { key: name, key_span: key.span, value: value.clone(), is_merged: false });
        }
    }
    merged.extend(own);
    merged
}

/// The first no-break space outside comments and quotes. Text that is copied from a web page often has them.
fn no_break_space(text: &str) -> Option<u32> {
    let mut start = 0;
    text.split_inclusive('\n').find_map(|line| {
        let found = line.split(['#', '"', '\'']).next()?.find('\u{a0}').map(|at| (start + at) as u32);
        start += line.len();
        found
    })
}

/// The top value of each document in the text.
pub(crate) fn parse(file: FileId, text: &str) -> Result<Vec<Use>, Diagnostic> {
    let top = Span { file, start: 0, end: 0 };
    if text.len() > limits::FILE_BYTES {
        let message = format!("a parameter file may have at most {} MiB", limits::FILE_BYTES >> 20);
        return Err(Diagnostic::error(message).at(top));
    }
    if let Some(start) = no_break_space(text) {
        let error = Diagnostic::error("this is a no-break space, which YAML does not take for a space");
        return Err(error.at(Span { file, start, end: start + 2 }).hint("replace each with a plain space"));
    }
    let offset = |marker: &parser::Marker| {
        let offset = marker.byte_offset().unwrap_or(0).min(text.len());
        (0..=offset).rev().find(|&offset| text.is_char_boundary(offset)).unwrap_or(0) as u32
    };
    let mut options = parser::Options::default();
    options.set_emit_comments(false);
    let (mut documents, mut open, mut anchors) = (Vec::new(), Vec::<Open>::new(), HashMap::new());
    let mut values = 0;
    for event in Parser::new_from_str_with_options(text, options) {
        let (event, place) = event.map_err(|error| {
            let start = offset(error.marker());
            let diagnostic = Diagnostic::error(format!("this is not valid YAML: {}", error.info()));
            let diagnostic = diagnostic.at(Span { file, start, end: start });
            match error.kind() {
                ErrorKind::TabNotAllowed | ErrorKind::TabInBlockIndentation | ErrorKind::TabInIndentation => {
                    diagnostic.hint("indent with spaces; ROS refuses tabs too")
                }
                _ => diagnostic,
            }
        })?;
        let start = offset(&place.start);
        let span = Span { file, start, end: offset(&place.end).max(start) };
        let is_map = matches!(event, Event::MappingStart { .. });
        let (child, anchor, added) = match event {
            Event::MappingStart { style, anchor_id: anchor, .. }
            | Event::SequenceStart { style, anchor_id: anchor, .. } => {
                let is_flow = style == StructureStyle::Flow;
                open.push(Open { is_map, is_flow, anchor, start: span, children: Vec::new() });
                continue;
            }
            Event::MappingEnd { .. } | Event::SequenceEnd { .. } => {
                let Some(closed) = open.pop() else { continue };
                let anchor = closed.anchor;
                let value = closed.close(span, text);
                (Use { span: value.span, value: Rc::new(value) }, anchor, 1)
            }
            Event::Scalar { value, style, anchor_id, .. } => {
                // A long text counts as several values, since each alias of it is read again.
                let size = 1 + value.len() / 100;
                let is_quoted = !matches!(style, ScalarStyle::Plain { .. });
                let kind = Kind::Scalar { text: value.into_owned(), is_quoted };
                (Use { span, value: Rc::new(Value { kind, span, depth: 0, size }) }, anchor_id, size)
            }
            Event::Alias { anchor_id, .. } => {
                let value: &Rc<Value> = (anchors.get(&anchor_id))
                    .ok_or_else(|| Diagnostic::error("this alias names a value that contains it").at(span))?;
                (Use { span, value: value.clone() }, 0, value.size)
            }
            _ => continue,
        };
        values += added;
        if values > limits::VALUES {
            let message = format!(
                "the file has more than {} keys and values, with aliases written out",
                limits::VALUES
            );
            return Err(Diagnostic::error(message).at(span));
        }
        if child.value.depth + open.len() > limits::DEPTH {
            return Err(
                Diagnostic::error(format!("values are nested more than {} deep", limits::DEPTH)).at(span)
            );
        }
        if anchor != 0 {
            anchors.insert(anchor, child.value.clone());
        }
        open.last_mut().map_or(&mut documents, |parent| &mut parent.children).push(child);
    }
    Ok(documents)
}
