//! Logs and live streams as timed records of named values: JSON Lines, CSV and MCAP. It knows nothing of formulas.
//!
//! A record holds only what its line, row or message has. Nested values are flattened to names such as
//! `pose.position.x` and `points[0].x`. Records come in the order of the file, but for a bounded reordering.

mod cdr;
mod json;
mod names;
mod recording;
mod reorder;
mod rows;
mod schema;
mod stamp;
mod template;

use std::io::{BufRead, BufReader, Cursor, Read};
use std::path::Path;
use std::time::Duration;

pub(super) use json::Parser;
pub(crate) use names::{NameId, Names, Wanted};
use reorder::Reorder;
use vipars_engine::Error;

use super::{Time, TimeUnit, Value};
use crate::table;

/// How to read a log.
#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    /// The field that holds the time, if it is not `time`, `timestamp`, `stamp` or `t`.
    pub time_field: Option<String>,
    /// The unit of times that are bare numbers, if their name does not say it and it is not milliseconds.
    pub time_unit: Option<TimeUnit>,
    /// How late a sample may come and still be put in its place. An MCAP recording is always reordered.
    pub reorder: Option<Duration>,
    /// This hidden field forces a struct literal to end in `..Default::default()`, so that a release can add fields.
    /// `#[non_exhaustive]` would forbid literals altogether.
    #[doc(hidden)]
    pub _more: (),
}

/// One line, row or message.
#[derive(Clone, Debug, Default)]
pub struct Record {
    /// When it was recorded.
    pub time: Time,
    /// The number of its line or message, from 1.
    pub place: u64,
    /// The fields that it has.
    pub values: Vec<(NameId, Value)>,
}

/// What has been read.
pub enum Entry {
    /// A sample, which is now in the caller's record.
    Sample,
    /// A line of JSON that has no time, and asks to add, remove or declare something.
    Control(String),
    /// The log has ended.
    End,
}

enum Reader {
    Json(Box<json::Lines>),
    Rows(Box<rows::Rows>),
    Recording(Box<recording::Recording>),
}

/// A log or a live stream in any of the formats, read one record at a time.
pub struct Log {
    /// What messages call it.
    pub name: String,
    /// Every name so far. A table's are all here from the start.
    pub names: Names,
    reader: Reader,
    reorder: Option<Reorder>,
}

impl Log {
    /// Opens a file. Its first bytes tell its format.
    pub fn open(path: &Path, options: &LogOptions) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file = vipars_load::files::open(path).map_err(|cause| unreadable(&name, &cause))?;
        Self::new(name, file, options, false)
    }

    /// Reads any of the formats. Of a `live` stream it never waits for more than the next record.
    pub fn new(
        name: String,
        mut input: impl Read + Send + 'static,
        options: &LogOptions,
        live: bool,
    ) -> Result<Self, Error> {
        let mut magic = Vec::new();
        input
            .by_ref()
            .take(mcap::MAGIC.len() as u64)
            .read_to_end(&mut magic)
            .map_err(|cause| unreadable(&name, &cause))?;
        let extension = name.rsplit('.').next().unwrap_or_default().to_lowercase();
        let (mut names, mut reorder) = (Names::default(), options.reorder.map(Reorder::by_time));
        let reader = if magic == mcap::MAGIC {
            if options.time_field.is_some() || options.time_unit.is_some() {
                return Err(Error::new(format!(
                    "{name}: a message's time is when it was logged, and cannot be chosen"
                )));
            }
            reorder = reorder.or((!live).then(Reorder::by_size));
            Reader::Recording(
                recording::Recording::new(Box::new(BufReader::new(Cursor::new(magic).chain(input)))).into(),
            )
        } else if ["mcap", "db3", "bag"].contains(&extension.as_str()) {
            let remedy = "`ros2 bag convert` writes it from other recordings";
            return Err(Error::new(format!("{name} does not begin as an MCAP file does; {remedy}")));
        } else {
            let mut text = table::decoded(Cursor::new(magic).chain(input));
            let start = text.fill_buf().map_err(|cause| unreadable(&name, &cause))?.trim_ascii_start();
            let is_json = matches!(start, [] | [b'{' | b'[', ..])
                || ["jsonl", "ndjson", "json"].contains(&extension.as_str());
            if is_json && !["csv", "tsv"].contains(&extension.as_str()) {
                Reader::Json(json::Lines::new(text, options).into())
            } else {
                Reader::Rows(rows::Rows::new(name.clone(), text, options, live, &mut names)?.into())
            }
        };
        Ok(Self { name, names, reader, reorder })
    }

    /// Reads the next entry. `wanted` is asked once for each name whether its values, or any below it, matter.
    /// After an error it goes on with the next line, or ends.
    #[inline(always)]
    pub fn read(&mut self, record: &mut Record, wanted: Wanted) -> Result<Entry, Error> {
        if let (Reader::Json(lines), None) = (&mut self.reader, &self.reorder)
            && lines.read_by_template(record).is_some()
        {
            return Ok(Entry::Sample);
        }
        self.read_any(record, wanted)
    }

    fn read_any(&mut self, record: &mut Record, wanted: Wanted) -> Result<Entry, Error> {
        loop {
            if self.reorder.as_mut().is_some_and(|reorder| reorder.release(record)) {
                return Ok(Entry::Sample);
            }
            record.values.clear();
            let entry = match &mut self.reader {
                Reader::Json(lines) => lines.read(record, &mut self.names, wanted),
                Reader::Rows(rows) => rows.read(record, &mut self.names, wanted)?,
                Reader::Recording(recording) => recording.read(record, &mut self.names, wanted),
            };
            match (entry.map_err(|cause| self.error(record.place, cause))?, &mut self.reorder) {
                (Entry::Sample, Some(reorder)) => reorder.hold(std::mem::take(record)),
                (Entry::End, Some(reorder)) if !reorder.is_empty() => reorder.drain(),
                (entry, _) => return Ok(entry),
            }
        }
    }

    /// Whether every name is known before the first record.
    pub(crate) fn has_header(&self) -> bool {
        matches!(self.reader, Reader::Rows(_))
    }

    /// An error in the record at this place.
    pub fn error(&self, place: u64, cause: impl std::fmt::Display) -> Error {
        Error::new(match self.reader {
            Reader::Recording(_) => format!("{}: message {place}: {cause}", self.name),
            _ => format!("{}:{place}: {cause}", self.name),
        })
    }

    /// What the user should know about the part that has been read.
    pub fn warnings(&self) -> Vec<String> {
        let warnings = match &self.reader {
            Reader::Json(lines) => lines.warnings(),
            Reader::Rows(rows) => rows.warnings(&self.names),
            Reader::Recording(recording) => recording.warnings(),
        };
        warnings.into_iter().map(|warning| format!("{}: {warning}", self.name)).collect()
    }

    /// The topics of a recording that give no values, each with the reason.
    pub(crate) fn silent_topics(&self) -> Vec<(String, String)> {
        if let Reader::Recording(recording) = &self.reader { recording.silent_topics() } else { Vec::new() }
    }
}

fn unreadable(name: &str, cause: &std::io::Error) -> Error {
    Error::new(format!("cannot read {name}: {cause}"))
}
