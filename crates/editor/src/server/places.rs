//! Places as the protocol has them: files by URI, and columns in UTF-16 code units.

use std::ops::Range;
use std::path::{Path, PathBuf};

use line_index::{LineIndex, TextSize, WideEncoding, WideLineCol};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Both numbers count from 0.
#[derive(Clone, Copy, Default, Deserialize, Serialize)]
pub(super) struct Position {
    line: u32,
    character: u32,
}

/// Converts between the bytes of a text and its positions.
pub(super) struct Positions<'a> {
    text: &'a str,
    index: LineIndex,
}

impl<'a> Positions<'a> {
    pub fn new(text: &'a str) -> Self {
        Self { text, index: LineIndex::new(text) }
    }

    /// The byte at a position. One past the end of its line, or of the text, means that end.
    pub fn offset(&self, Position { line, character }: Position) -> usize {
        let Some(bytes) = self.index.line(line).map(Range::<usize>::from) else { return self.text.len() };
        let own = self.text[bytes.clone()].trim_end_matches(['\r', '\n']);
        let place = self.index.to_utf8(WideEncoding::Utf16, WideLineCol { line, col: character });
        let column = place.map_or(own.len(), |place| own.len().min(place.col as usize));
        bytes.start + (0..=column).rfind(|&column| own.is_char_boundary(column)).unwrap_or_default()
    }

    pub fn range(&self, bytes: Range<usize>) -> Value {
        let [start, end] = [bytes.start, bytes.end].map(|offset| {
            let place = self.index.try_line_col(TextSize::new(offset as u32));
            let place = place.and_then(|place| self.index.to_wide(WideEncoding::Utf16, place));
            place.map(|place| Position { line: place.line, character: place.col }).unwrap_or_default()
        });
        json!({"start": start, "end": end})
    }
}

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_').remove(b'~');

/// The file that a URI names, unless it is a buffer without one.
pub(super) fn path_of(uri: &str) -> Option<PathBuf> {
    let path = uri.strip_prefix("file://")?;
    let path = percent_decode_str(path.strip_prefix("localhost").unwrap_or(path)).decode_utf8().ok()?;
    Some(path.strip_prefix('/').filter(|_| cfg!(windows)).unwrap_or(&path).into())
}

/// The URI of an absolute path.
pub(super) fn uri_of(path: &Path) -> String {
    let path = path.to_string_lossy().replace(std::path::MAIN_SEPARATOR, "/");
    format!("file:///{}", utf8_percent_encode(path.trim_start_matches('/'), ESCAPED))
}
