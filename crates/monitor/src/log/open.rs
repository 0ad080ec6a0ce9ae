//! Tells from its first bytes what a file or a stream holds, and opens the reader for that.

use std::io::{self, BufRead, Cursor, Read};
use std::path::{Path, PathBuf};

use vipars_engine::Error;

use super::recording::Recording;
use super::recording::parts::{self, Container, Stored, ZSTD_MAGIC};
use super::{Clock, Log, LogOptions, Names, Reader, Reorder, json, rows, several};
use crate::table;

type Input = Box<dyn Read + Send>;

/// An input whose first bytes have been looked at.
struct Sniffed {
    name: String,
    /// From its first byte on, and decompressed.
    input: Input,
    /// `None` for text.
    container: Option<Container>,
    was_compressed: bool,
}

fn unreadable(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(format!("cannot read {name}: {cause}"))
}

/// Reads for as long as the bytes so far could be the beginning of a magic, so that a live stream is not kept waiting.
fn beginning(input: &mut Input) -> io::Result<Vec<u8>> {
    let mut start = Vec::new();
    let is_open = |start: &[u8]| {
        let mut magics = Container::MAGICS.iter().map(|known| known.1).chain([ZSTD_MAGIC]);
        magics.any(|magic| magic.len() > start.len() && magic.starts_with(start))
    };
    while is_open(&start) && input.take(1).read_to_end(&mut start)? > 0 {}
    Ok(start)
}

impl Sniffed {
    fn new(name: String, mut input: Input) -> Result<Self, Error> {
        let mut start = beginning(&mut input).map_err(|cause| unreadable(&name, cause))?;
        let was_compressed = start == ZSTD_MAGIC;
        if was_compressed {
            let decoder = zstd::Decoder::new(Cursor::new(start).chain(input));
            input = Box::new(decoder.map_err(|cause| unreadable(&name, cause))?);
            start = beginning(&mut input).map_err(|cause| unreadable(&name, cause))?;
        }
        let container = Container::MAGICS.iter().find(|known| known.1 == start).map(|known| known.0);
        if container.is_none() && parts::stem(&name).is_some() {
            let cause = match start.as_slice() {
                [] => "is empty",
                _ => "does not begin as an MCAP file, an SQLite bag or a ROS 1 bag of version 2 does",
            };
            return Err(Error::new(format!("{name} {cause}")));
        }
        Ok(Self { name, input: Box::new(Cursor::new(start).chain(input)), container, was_compressed })
    }

    fn open(path: &Path) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file = vipars_load::files::open(path).map_err(|cause| unreadable(&name, cause))?;
        Self::new(name, Box::new(file))
    }

    /// A recording as a file in which one can seek. That is `path` itself where possible.
    fn store(self, container: Container, path: Option<&Path>) -> Result<Stored, Error> {
        match path.filter(|path| !self.was_compressed && path.is_file()) {
            Some(path) => Ok(Stored::at(path, container)),
            None => Stored::copy(self.name.clone(), container, self.input, path).map_err(|cause| {
                Error::new(format!("cannot copy {} to a temporary file: {cause}", self.name))
            }),
        }
    }
}

/// Whether this text is JSON Lines, and not a table.
fn is_json(name: &str, text: &mut table::Input) -> Result<bool, Error> {
    let lower = name.to_lowercase();
    let extension =
        lower.trim_end_matches(".zstd").trim_end_matches(".zst").rsplit('.').next().unwrap_or_default();
    let start = text.fill_buf().map_err(|cause| unreadable(name, cause))?.trim_ascii_start();
    let is_json = matches!(start, [] | [b'{' | b'[', ..]) || ["jsonl", "ndjson", "json"].contains(&extension);
    Ok(is_json && !["csv", "tsv"].contains(&extension))
}

impl Log {
    /// Opens a file, or the folder of a bag.
    pub fn open(path: &Path, options: &LogOptions) -> Result<Self, Error> {
        Self::open_all(&[path.into()], options)
    }

    /// Opens the files and folders that hold one run. Their records are merged by time.
    pub fn open_all(paths: &[PathBuf], options: &LogOptions) -> Result<Self, Error> {
        let (mut files, mut has_folder) = (Vec::new(), false);
        for path in paths {
            let folder =
                if path.ends_with("metadata.yaml") { path.with_file_name(".") } else { path.clone() };
            if folder.is_dir() {
                files.extend(
                    parts::in_folder(&folder)
                        .map_err(|cause| unreadable(&path.display().to_string(), cause))?,
                );
                has_folder = true;
            } else {
                files.push(path.clone());
            }
        }
        // `bag/*` names the metadata as well as the parts.
        let mut seen = std::collections::BTreeSet::new();
        files.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
        let (mut stored, mut logs) = (Vec::new(), Vec::new());
        for path in &files {
            // A recorder that is killed just after a split leaves an empty part, which counts as cut off.
            let is_empty = path.metadata().is_ok_and(|own| own.is_file() && own.len() == 0);
            if is_empty && files.len() > 1 && parts::stem(&path.to_string_lossy()).is_some() {
                stored.push(Stored::at(path, Container::Mcap));
                continue;
            }
            let sniffed = Sniffed::open(path)?;
            match sniffed.container {
                Some(container) => stored.push(sniffed.store(container, Some(path))?),
                None => logs.push(Self {
                    path: path.is_file().then(|| path.clone()),
                    ..Self::text(sniffed, options, false)?
                }),
            }
        }
        let name = match paths {
            [] => return Err(Error::new("there is no log")),
            [only] => only.display().to_string(),
            [first, ..] => format!("{} and {} more", first.display(), paths.len() - 1),
        };
        if !stored.is_empty() {
            // The options for the time apply to the text, if there is any.
            let own = LogOptions { time_field: None, time_unit: None, ..options.clone() };
            let options = if logs.is_empty() { options } else { &own };
            logs.push(Self::recording(name.clone(), options, || {
                Recording::stored(stored, has_folder, options)
            })?);
        }
        Ok(match <[_; 1]>::try_from(logs) {
            Ok([only]) => only,
            Err(logs) => Self::of(
                name,
                Reader::Several(several::Several::new(logs).into()),
                Names::default(),
                &LogOptions::default(),
            ),
        })
    }

    /// Reads any of the formats. Of a `live` stream it never waits for more than the next record, unless that is an
    /// SQLite bag or is to be put in the order of its stamps.
    pub fn new(
        name: String,
        input: impl Read + Send + 'static,
        options: &LogOptions,
        live: bool,
    ) -> Result<Self, Error> {
        let sniffed = Sniffed::new(name.clone(), Box::new(input))?;
        match sniffed.container {
            None => Self::text(sniffed, options, live),
            Some(container) if live && Recording::can_be_live(container, options) => {
                Self::recording(name, options, || Recording::live(container, sniffed.input, options))
            }
            Some(container) => {
                let file = sniffed.store(container, None)?;
                Self::recording(name, options, || Recording::stored(vec![file], false, options))
            }
        }
    }

    /// Whether a path holds a table, and not JSON Lines or a recording. A pipe is told by its name, since looking at it
    /// would use it up.
    pub fn is_table(path: &Path) -> bool {
        let name = path.display().to_string();
        if !path.is_file() || path.ends_with("metadata.yaml") {
            return !path.is_dir() && !path.ends_with("metadata.yaml") && parts::stem(&name).is_none();
        }
        Sniffed::open(path).is_ok_and(|sniffed| {
            let (is_text, mut text) =
                (sniffed.container.is_none() && !sniffed.was_compressed, table::decoded(sniffed.input));
            is_text
                && (text.fill_buf().is_ok_and(<[u8]>::is_empty)
                    || !is_json(&name, &mut text).unwrap_or(false))
        })
    }

    fn recording(
        name: String,
        options: &LogOptions,
        open: impl FnOnce() -> Result<Recording, String>,
    ) -> Result<Self, Error> {
        if options.time_field.is_some() || options.time_unit.is_some() {
            return Err(Error::new(format!(
                "{name}: a message's time is when it was logged, or with --clock stamp that of its header; \
                 --time-field and --time-unit are for text"
            )));
        }
        let recording = open().map_err(Error::new)?;
        Ok(Self::of(name, Reader::Recording(recording.into()), Names::default(), options))
    }

    fn text(Sniffed { name, input, .. }: Sniffed, options: &LogOptions, live: bool) -> Result<Self, Error> {
        if options.clock == Clock::Stamp {
            return Err(Error::new(format!(
                "{name} is text, and --clock stamp is for recordings: choose its time with --time-field"
            )));
        }
        let (mut text, mut names) = (table::decoded(input), Names::default());
        let reader = if is_json(&name, &mut text)? {
            Reader::Json(json::Lines::new(text, options).into())
        } else {
            Reader::Rows(rows::Rows::new(name.clone(), text, options, live, &mut names)?.into())
        };
        Ok(Self::of(name, reader, names, options))
    }

    fn of(name: String, reader: Reader, names: Names, options: &LogOptions) -> Self {
        Self { name, names, reader, reorder: options.reorder.map(Reorder::by_time), path: None }
    }
}
