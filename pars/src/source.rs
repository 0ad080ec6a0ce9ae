//! Source texts and places in them.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::{Origin, SourceMap, syntax};

/// Identifies one text in [`Sources`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FileId(pub u32);

impl FileId {
    /// The first file of a compilation.
    pub const MISSION: Self = Self(0);
}

/// A range of bytes in one source text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Span {
    /// The text.
    pub file: FileId,
    /// The first byte.
    pub start: u32,
    /// One past the last byte.
    pub end: u32,
}

impl Span {
    /// Its bytes, for slicing the text.
    pub fn range(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// One text: a file, or the value of a command-line flag.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Source {
    /// What messages call it. Two sources with one name are the same file.
    pub name: String,
    /// Its contents.
    pub text: String,
}

impl Source {
    /// What the names of the built-in library's files begin with.
    pub const BUILT_IN: &str = "<library>/";

    /// Whether it is a file of the built-in library.
    pub fn is_built_in(&self) -> bool {
        self.name.starts_with(Self::BUILT_IN)
    }
}

/// Every text that was read for one model.
#[derive(Clone, Debug, Default)]
pub struct Sources {
    files: Vec<Source>,
    /// What the mission was translated from, if a front end made it.
    pub source_map: SourceMap,
}

impl Sources {
    /// Adds a text.
    pub fn add(&mut self, source: Source) -> FileId {
        self.files.push(source);
        FileId(self.files.len() as u32 - 1)
    }

    /// Copies the texts of `other` that these spans lie in, and makes the spans point into the copies.
    pub fn import<'s>(&mut self, other: &Self, spans: impl Iterator<Item = &'s mut Span>) {
        let mut copies = FxHashMap::default();
        for span in spans {
            span.file = *copies.entry(span.file).or_insert_with(|| self.add(other.get(span.file).clone()));
        }
    }

    /// The text with this id.
    pub fn get(&self, file: FileId) -> &Source {
        &self.files[file.0 as usize]
    }

    /// All texts, in the order in which they were read.
    pub fn iter(&self) -> impl Iterator<Item = &Source> {
        self.files.iter()
    }

    /// The text that a span covers.
    pub fn text(&self, span: Span) -> &str {
        &self.get(span.file).text[span.range()]
    }

    /// The PARS text that a span covers, on one line and without comments.
    pub fn one_line(&self, span: Span) -> String {
        syntax::one_line(self.text(span))
    }

    /// The user's own state or node that a span of a translated mission was made from.
    pub fn origin(&self, span: Span) -> Option<&Origin> {
        self.source_map.origin(span)
    }

    /// The line and the column of a span's start, both counted from 1.
    pub fn position(&self, span: Span) -> (usize, usize) {
        let before = self.get(span.file).text[..span.start as usize].trim_start_matches('\u{feff}');
        let line = before.rsplit('\n').next().unwrap_or_default();
        (before.matches('\n').count() + 1, line.chars().count() + 1)
    }

    /// `file:line:column` of a span's start.
    pub fn place(&self, span: Span) -> String {
        let (line, column) = self.position(span);
        format!("{}:{line}:{column}", self.get(span.file).name)
    }
}
