//! XML text to elements with spans.
//!
//! BehaviorTree.CPP reads its files with a lenient parser, and real trees rely on that: scripts hold a bare `&&` or
//! `<`, and comments hold `--`. So all of these are accepted here too.

use pars::{Diagnostic, FileId, Span};
use quick_xml::Reader;
use quick_xml::events::{BytesStart, Event};

use crate::limits;

#[derive(Clone, Debug)]
pub(crate) struct Element {
    pub tag: String,
    /// The start tag.
    pub span: Span,
    pub attributes: Vec<Attribute>,
    pub children: Vec<Element>,
}

#[derive(Clone, Debug)]
pub(crate) struct Attribute {
    pub name: String,
    pub value: String,
    /// From the name to the closing quote.
    pub span: Span,
}

impl Element {
    pub fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|attribute| attribute.name == name)
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.attribute(name).map(|attribute| attribute.value.as_str())
    }

    pub fn required(&self, name: &str) -> Result<&Attribute, Diagnostic> {
        let missing = || Diagnostic::error(format!("`<{}>` needs the attribute `{name}`", self.tag));
        self.attribute(name).ok_or_else(|| missing().at(self.span))
    }

    /// This element and all inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|element| open.extend(element.children.iter().rev())))
    }
}

/// Parses a file, and gives its outermost element.
pub(crate) fn parse(file: FileId, whole: &str) -> Result<Element, Diagnostic> {
    let text = whole.trim_start_matches('\u{feff}');
    let file = File { id: file, text: whole };
    let skipped = whole.len() - text.len();
    let mut reader = Reader::from_str(text);
    let (mut open, mut root) = (Vec::<Element>::new(), None);
    loop {
        let start = skipped + reader.buffer_position() as usize;
        let event = reader.read_event();
        let span = file.span(start, skipped + reader.buffer_position() as usize);
        let closed = match event {
            Ok(Event::Start(_)) if open.len() == limits::DEPTH => {
                let message = format!("elements are nested more than {} deep", limits::DEPTH);
                return Err(Diagnostic::error(message).at(span));
            }
            Ok(Event::Start(tag)) => {
                open.push(file.element(&tag, span)?);
                None
            }
            Ok(Event::Empty(tag)) => Some(file.element(&tag, span)?),
            Ok(Event::End(_)) => open.pop(),
            Ok(Event::DocType(_)) if whole[span.range()].contains("<!ENTITY") => {
                let error = Diagnostic::error("the file declares XML entities, and vipars expands none");
                let hint = "BehaviorTree.CPP does not expand them either: write the text out";
                return Err(error.at(file.span(start, start + "<!DOCTYPE".len())).hint(hint));
            }
            Ok(Event::Eof) => break,
            Ok(_) => None,
            Err(cause) => {
                let at = skipped + reader.error_position() as usize;
                return Err(malformed(cause).at(file.span(at, at + 1)));
            }
        };
        match (closed, open.last_mut()) {
            (Some(element), Some(parent)) => parent.children.push(element),
            (Some(element), None) if root.is_some() => {
                return Err(malformed("there is a second outermost element").at(element.span));
            }
            (Some(element), None) => root = Some(element),
            (None, _) => {}
        }
    }
    match open.pop() {
        Some(element) => Err(malformed(format!("`<{}>` is never closed", element.tag)).at(element.span)),
        None => root.ok_or_else(|| malformed("the file has no element").at(file.span(0, 0))),
    }
}

fn malformed(cause: impl std::fmt::Display) -> Diagnostic {
    Diagnostic::error(format!("the XML is malformed: {cause}"))
}

struct File<'a> {
    id: FileId,
    text: &'a str,
}

impl File<'_> {
    /// The span of these bytes, widened to whole characters.
    fn span(&self, start: usize, end: usize) -> Span {
        let is_boundary = |at: &usize| self.text.is_char_boundary(*at);
        let start = (0..=start.min(self.text.len())).rfind(is_boundary).unwrap_or(0);
        let end = (end.max(start)..self.text.len()).find(is_boundary).unwrap_or(self.text.len());
        Span { file: self.id, start: start as u32, end: end as u32 }
    }

    /// Where a slice of the text begins. The reader borrows names and values from the text.
    fn offset(&self, slice: &str) -> usize {
        slice.as_ptr().addr().saturating_sub(self.text.as_ptr().addr())
    }

    fn element(&self, tag: &BytesStart, span: Span) -> Result<Element, Diagnostic> {
        let mut attributes = Vec::new();
        for attribute in tag.attributes() {
            let attribute = attribute.map_err(|cause| {
                let cause = cause.to_string();
                // The reader's own position counts from the start of the tag, which would mislead.
                malformed(cause.split_once(": ").map_or(&*cause, |parts| parts.1)).at(span)
            })?;
            let end = self.offset(&attribute.value) + attribute.value.len() + 1;
            attributes.push(Attribute {
                name: attribute.key.0.to_owned(),
                value: unescape(&attribute.value),
                span: self.span(self.offset(attribute.key.0), end),
            });
        }
        Ok(Element { tag: tag.name().0.to_owned(), span, attributes, children: Vec::new() })
    }
}

/// Replaces the five standard entities and character references. Any other `&` stands for itself.
fn unescape(value: &str) -> String {
    let mut pieces = value.split('&');
    let mut text = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (name, rest) = piece.split_at(piece.find(';').map_or(0, |at| at + 1));
        let reference = format!("&{name}");
        text += quick_xml::escape::unescape(&reference).as_deref().unwrap_or(&reference);
        text += rest;
    }
    text
}

/// Text as it may stand in an attribute or between tags.
pub(crate) fn escape(text: &str) -> String {
    quick_xml::escape::escape(text).into_owned()
}
