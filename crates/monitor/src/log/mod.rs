//! Logs and live streams as timed records of named values: JSON Lines, tables and ROS recordings. It knows nothing of
//! formulas.
//!
//! A record holds only what its line, row or message has. Nested values are flattened to names such as
//! `pose.position.x` and `points[0].x`. The records of a recording come in the order of their times, and those of text in
//! the order of the file, but for a bounded reordering. Whatever a reader has to leave out, it reports as a [`Loss`].

mod givers;
mod json;
mod names;
mod open;
mod recording;
mod reorder;
mod rows;
mod several;
mod stamp;
mod template;

use std::path::PathBuf;
use std::time::Duration;

pub(super) use json::Parser;
pub(crate) use names::{NameId, Names, Wanted};
pub(crate) use recording::tf::frames;
use reorder::Reorder;
use vipars_engine::Error;

use super::{Time, TimeUnit, Value};

/// Which time a message of a recording has.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Clock {
    /// `log`: when it was logged.
    #[default]
    Log,
    /// `stamp`: the stamp in its header, which in a simulation is simulated time.
    Stamp,
}

impl std::str::FromStr for Clock {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        match word.trim().to_lowercase().as_str() {
            "log" => Ok(Self::Log),
            "stamp" => Ok(Self::Stamp),
            _ => Err(format!("`{word}` is no clock: they are log and stamp")),
        }
    }
}

/// How to read a log.
#[derive(Clone, Debug, Default)]
pub struct LogOptions {
    /// The field that holds the time, if it is not `time`, `timestamp`, `stamp` or `t`.
    pub time_field: Option<String>,
    /// The unit of times that are bare numbers, if their name does not say it and it is not milliseconds.
    pub time_unit: Option<TimeUnit>,
    /// How late a sample may come and still be put in its place. A recording in a file is always in order.
    pub reorder: Option<Duration>,
    /// Which time the messages of a recording have.
    pub clock: Clock,
    /// Folders with the `.msg` or `.idl` files of types that a recording does not define.
    pub msg_paths: Vec<PathBuf>,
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

/// Records that the log should have, and that could not be read or placed in time.
#[derive(Clone, Debug)]
pub struct Loss {
    /// The earliest time that they may have had.
    pub from: Time,
    /// The latest.
    pub to: Time,
    /// The fields or topics that they had, if that is known.
    pub fields: Option<Vec<String>>,
    /// What has happened to them.
    pub cause: String,
}

impl Loss {
    pub(crate) fn new(from: Time, to: Time, cause: String) -> Self {
        Self { from, to, fields: None, cause }
    }
}

/// What has been read.
pub enum Entry {
    /// A sample, which is now in the caller's record.
    Sample,
    /// A line of JSON that has no time, and asks to add, remove or declare something.
    Control(String),
    /// Something is missing.
    Lost(Box<Loss>),
    /// The log has ended.
    End,
}

enum Reader {
    Json(Box<json::Lines>),
    Rows(Box<rows::Rows>),
    Recording(Box<recording::Recording>),
    Several(Box<several::Several>),
}

/// A log or a live stream in any of the formats, read one record at a time.
pub struct Log {
    /// What messages call it.
    pub name: String,
    /// Every name so far. A table's are all here from the start.
    pub names: Names,
    reader: Reader,
    reorder: Option<Reorder>,
    /// Where it can be read a second time, if it is text.
    path: Option<PathBuf>,
}

impl Log {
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
                Reader::Several(several) => Ok(several.read(record, &mut self.names, wanted)?),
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
        Error::new(match &self.reader {
            Reader::Several(several) => return several.current().error(place, cause.to_string()),
            Reader::Recording(_) => format!("{}: message {place}: {cause}", self.name),
            _ => format!("{}:{place}: {cause}", self.name),
        })
    }

    /// The logs that it merges, or else itself.
    fn members(&self) -> Vec<&Self> {
        if let Reader::Several(several) = &self.reader { several.logs().collect() } else { vec![self] }
    }

    fn members_mut(&mut self) -> Vec<&mut Self> {
        match self {
            Self { reader: Reader::Several(several), .. } => several.logs_mut().collect(),
            _ => vec![self],
        }
    }

    fn recordings(&self) -> impl Iterator<Item = &recording::Recording> {
        self.members().into_iter().filter_map(|log| {
            if let Reader::Recording(recording) = &log.reader { Some(&**recording) } else { None }
        })
    }

    /// Whether it is a ROS recording, whose names are all known from its schemas.
    pub fn is_recording(&self) -> bool {
        matches!(self.reader, Reader::Recording(_))
    }

    /// What the user should know about the part that has been read.
    pub fn warnings(&self) -> Vec<String> {
        let each = self.members().into_iter().flat_map(|log| {
            let warnings = match &log.reader {
                Reader::Json(lines) => lines.warnings(),
                Reader::Rows(rows) => rows.warnings(&log.names),
                Reader::Recording(recording) => recording.warnings(),
                Reader::Several(_) => Vec::new(),
            };
            warnings.into_iter().map(|warning| format!("{}: {warning}", log.name))
        });
        each.collect()
    }

    /// Why the unit that was assumed for its times is unlikely, if it is, given a bound of so many milliseconds that was
    /// written with a unit. `tick` is a step between samples that would be no surprise.
    pub(crate) fn unit_doubt(&self, bound: f64, tick: Option<f64>) -> Option<String> {
        self.members().into_iter().find_map(|log| {
            let stamp = match &log.reader {
                Reader::Json(lines) => lines.stamp()?,
                Reader::Rows(rows) => rows.stamp(),
                _ => return None,
            };
            Some(format!("{}: {}", log.name, stamp.doubt(bound, tick)?))
        })
    }

    /// Says before the first record which fields will be read, since a pose such as `tf("map", "base_link")` is worked
    /// out only on request.
    pub(crate) fn ask(&mut self, fields: &[&str]) {
        if let Reader::Several(several) = &mut self.reader {
            several.ask(fields);
        }
        for log in self.members_mut() {
            if let Reader::Recording(recording) = &mut log.reader {
                recording.ask(fields);
            }
        }
    }

    /// The topics of a recording, with or without messages.
    pub(crate) fn topics(&self) -> impl Iterator<Item = &str> {
        self.recordings().flat_map(recording::Recording::topics)
    }

    /// Why a recording gives no value for a field, unless that is just that it has no such field.
    pub(crate) fn why_absent(&self, field: &str) -> Option<String> {
        self.recordings().find_map(|recording| recording.why_absent(field))
    }

    /// The names of the fields that have been read so far, or that the schemas of a recording have.
    pub fn field_names(&mut self) -> Vec<String> {
        let each = self.members_mut().into_iter().flat_map(|log| match &mut log.reader {
            Reader::Recording(recording) => recording.field_names(),
            _ => log.names.leaves().map(|leaf| leaf.1.to_owned()).collect(),
        });
        each.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The wanted names that text has anywhere, as far as that can be found out by reading it a second time.
    pub(crate) fn names_ahead(&self, wanted: Wanted) -> Vec<String> {
        let mut found = Vec::new();
        for member in self.members() {
            let again = match (&member.reader, &member.path) {
                (Reader::Json(lines), Some(path)) => {
                    Self::open(path, lines.options()).ok().map(|mut again| {
                        let mut record = Record::default();
                        while again.read(&mut record, wanted).is_ok_and(|entry| !matches!(entry, Entry::End))
                        {
                        }
                        again
                    })
                }
                (Reader::Recording(_), _) => continue,
                _ => None,
            };
            let names = again.as_ref().unwrap_or(member).names.leaves().map(|leaf| leaf.1);
            found.extend(names.filter(|name| wanted(name)).map(String::from));
        }
        found
    }
}
