//! The files that make up a recording: those of a bag's folder, or those that the user has named.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use serde::Deserialize;
use tempfile::{NamedTempFile, TempPath};
use vipars_load::files;

use super::bytes::is_cut_off;
use super::chunked::Chunked;
use super::frame::{BAG_MAGIC, Format};
use super::order::{Block, Times};
use super::sqlite::{self, Database};
use super::{Catalogue, Message};
use crate::Time;
use crate::log::Loss;

pub(in crate::log) const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

const EXTENSIONS: [&str; 3] = ["mcap", "db3", "bag"];
const LARGEST_METADATA: usize = 64 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::log) enum Container {
    Mcap,
    Bag,
    Sqlite,
}

impl Container {
    /// The first bytes of each. No shorter beginning tells them apart from text.
    pub(in crate::log) const MAGICS: [(Self, &[u8]); 3] =
        [(Self::Mcap, mcap::MAGIC), (Self::Bag, BAG_MAGIC), (Self::Sqlite, sqlite::MAGIC)];

    pub(super) fn format(self) -> Option<Format> {
        match self {
            Self::Mcap => Some(Format::Mcap),
            Self::Bag => Some(Format::Bag),
            Self::Sqlite => None,
        }
    }
}

/// A file in which one can seek.
pub(in crate::log) struct Stored {
    /// What messages call it.
    pub name: String,
    container: Container,
    path: PathBuf,
    /// Removes the file when it is dropped, if that is a copy.
    _copy: Option<TempPath>,
}

impl Stored {
    pub(in crate::log) fn at(path: &Path, container: Container) -> Self {
        Self { name: path.display().to_string(), container, path: path.into(), _copy: None }
    }

    /// Copies a pipe or a decompressed file to a temporary file. If that input is cut off, so is the copy.
    pub(in crate::log) fn copy(name: String, container: Container, mut input: impl Read) -> io::Result<Self> {
        let mut copy = io::BufWriter::with_capacity(1 << 18, NamedTempFile::new()?);
        match io::copy(&mut input, &mut copy) {
            Err(error) if !is_cut_off(&error) => return Err(error),
            _ => {}
        }
        let copy = copy.into_inner().map_err(io::IntoInnerError::into_error)?.into_temp_path();
        Ok(Self { name, container, path: copy.to_path_buf(), _copy: Some(copy) })
    }
}

/// A file's name without the endings that say how it is stored, if it has the ending of a recording.
pub(in crate::log) fn stem(name: &str) -> Option<&str> {
    let strip = |name: &'_ str, ending: &str| {
        name.rsplit_once('.').filter(|(_, own)| own.eq_ignore_ascii_case(ending)).map(|(stem, _)| stem.len())
    };
    let name = &name
        [..["zstd", "zst", "active"].iter().find_map(|ending| strip(name, ending)).unwrap_or(name.len())];
    EXTENSIONS.iter().find_map(|ending| strip(name, ending)).map(|length| &name[..length])
}

/// The name of the recording that a file is a part of, and the number of the part. `rosbag record --split` puts the
/// time at which each part began before that number.
fn numbered(name: &str) -> Option<(&str, u64)> {
    let (recording, number) = stem(name)?.rsplit_once('_')?;
    let is_date = |tail: &str| tail.split('-').count() == 6 && tail.replace('-', "").parse::<u64>().is_ok();
    let date = recording.len().checked_sub(19).filter(|&at| recording.get(at..).is_some_and(is_date));
    Some((
        &recording[..date.filter(|_| name.contains(".bag")).unwrap_or(recording.len())],
        number.parse().ok()?,
    ))
}

#[derive(Deserialize)]
struct Metadata {
    rosbag2_bagfile_information: Information,
}

#[derive(Deserialize)]
struct Information {
    relative_file_paths: Vec<String>,
}

/// The files of the recording in a folder. A recorder that was killed has written no `metadata.yaml`, or one that
/// lacks the last parts, so the parts are found by their names as well.
pub(in crate::log) fn in_folder(folder: &Path) -> Result<Vec<PathBuf>, String> {
    let entries = std::fs::read_dir(folder).and_then(Iterator::collect::<io::Result<Vec<_>>>);
    let mut names: Vec<_> = entries
        .map_err(|cause| cause.to_string())?
        .iter()
        .filter_map(|entry| entry.file_name().into_string().ok())
        .filter(|name| !name.starts_with('.'))
        .collect();
    // Playing a compressed bag leaves a decompressed copy beside each part. Sorted, that comes last and wins.
    names.sort_by_key(|name| std::cmp::Reverse(name.len()));
    let mut present: BTreeMap<_, _> =
        names.iter().filter_map(|name| Some((stem(name)?, name.as_str()))).collect();
    let text =
        files::read(&folder.join("metadata.yaml"), LARGEST_METADATA).map(|bytes| files::decode(&bytes));
    let listed = text.ok().and_then(|text| serde_saphyr::from_str::<Metadata>(&text).ok());
    let listed =
        listed.map_or(Vec::new(), |metadata| metadata.rosbag2_bagfile_information.relative_file_paths);
    let listed: Vec<_> = listed.iter().map(|path| path.rsplit(['/', '\\']).next().unwrap_or(path)).collect();
    if let Some(missing) =
        listed.iter().find(|name| stem(name).is_none_or(|stem| !present.contains_key(stem)))
    {
        return Err(format!(
            "its metadata.yaml lists {missing}, which is not there: name the parts that are"
        ));
    }
    let recording =
        |name: &'_ str| numbered(name).map_or(stem(name).unwrap_or(name), |part| part.0).to_owned();
    let own: BTreeSet<_> = listed.iter().map(|name| recording(name)).collect();
    present.retain(|_, name| own.is_empty() || own.contains(&recording(name)));
    let recordings: BTreeMap<_, _> = present.values().map(|name| (recording(name), *name)).collect();
    match recordings.values().collect::<Vec<_>>()[..] {
        [] => {
            Err("it is a folder without any .mcap, .db3 or .bag file: name a log, or a bag's own folder"
                .into())
        }
        [one, other, ..] if own.is_empty() => {
            Err(format!("it holds several recordings, such as {one} and {other}: name the one to read"))
        }
        _ => {
            let mut names: Vec<_> = present.into_values().collect();
            names.sort_by_key(|name| numbered(name));
            Ok(names.into_iter().map(|name| folder.join(name)).collect())
        }
    }
}

enum Part {
    Chunked(Chunked),
    Database(Database),
}

pub(super) struct Parts {
    files: Vec<Stored>,
    /// Each with the number of its file.
    parts: Vec<(usize, Part)>,
    /// The database that was read last, with the number of its part.
    connection: (usize, Option<rusqlite::Connection>),
}

fn explain(cause: io::Error) -> String {
    match cause.raw_os_error() {
        Some(_) => cause.to_string(),
        None => format!("the file is damaged: {cause}"),
    }
}

impl Parts {
    /// Scans files, and enters their channels in the catalogue. An error begins with the name of its file.
    pub(super) fn scan(mut files: Vec<Stored>, catalogue: &mut Catalogue) -> Result<Self, String> {
        files.sort_by_cached_key(|file| numbered(&file.name).map(|(name, number)| (name.to_owned(), number)));
        let mut parts = Vec::new();
        for (number, Stored { name, container, path, .. }) in files.iter().enumerate() {
            let Some(format) = container.format() else {
                let database = Database::scan(path, catalogue).map_err(|cause| format!("{name}: {cause}"))?;
                parts.push((number, Part::Database(database)));
                continue;
            };
            let mut next = Some(0);
            while let Some(start) = next {
                let part = Chunked::scan(format, path, start, catalogue);
                let part = part.map_err(|cause| format!("{name}: {}", explain(cause)))?;
                next = part.next;
                parts.push((number, Part::Chunked(part)));
            }
        }
        Ok(Self { files, parts, connection: (0, None) })
    }

    pub(super) fn blocks(&self) -> impl Iterator<Item = Block> {
        self.parts.iter().enumerate().flat_map(|(number, (_, part))| match part {
            Part::Chunked(chunked) => chunked.blocks(number).collect::<Vec<_>>(),
            Part::Database(database) => database.blocks(number).collect(),
        })
    }

    pub(super) fn load(&mut self, block: &Block, wanted: &[bool]) -> Result<Vec<Message>, String> {
        let (file, part) = &self.parts[block.part];
        let Stored { name, path, .. } = &self.files[*file];
        let messages = match part {
            Part::Chunked(chunked) => chunked.load(path, block.number, wanted).map_err(explain),
            Part::Database(database) => {
                if self.connection.0 != block.part {
                    self.connection = (block.part, None);
                }
                database.load(path, &mut self.connection.1, block.number, wanted)
            }
        };
        messages.map_err(|cause| if self.files.len() > 1 { format!("in {name}, {cause}") } else { cause })
    }

    /// What is known to be missing: the rest of a file that is cut off, and parts that their numbers skip. In a
    /// `folder`, the first part must be there too.
    pub(super) fn losses(&self, is_folder: bool) -> Vec<Loss> {
        let mut times = vec![Times::default(); self.files.len()];
        self.blocks().for_each(|block| times[self.parts[block.part].0].append(&block.times));
        // The latest time in the files before each, and the earliest in those from it on.
        let before = |file: usize| times[..file].iter().map(|times| times.latest).max().unwrap_or(i64::MIN);
        let from = |file: usize| times[file..].iter().map(|times| times.earliest).min().unwrap_or(i64::MAX);
        let loss = |from: i64, to: i64, cause| {
            Loss::new(Time::from_nanos(from), Time::from_nanos(to.max(from)), cause)
        };
        let mut losses = Vec::new();
        for (file, part) in &self.parts {
            if let Part::Chunked(Chunked { lost_from: Some(lost_from), .. }) = part {
                let name = if self.files.len() > 1 { &self.files[*file].name } else { "the file" };
                let cause = format!(
                    "{name} is cut off; the {} messages before the cut were read",
                    times[*file].count
                );
                let lost_from =
                    if times[*file].count == 0 { before(*file).max(*lost_from) } else { *lost_from };
                losses.push(loss(lost_from, i64::MAX, cause));
            }
        }
        let numbers: Vec<_> = self.files.iter().map(|file| numbered(&file.name)).collect();
        for (file, part) in numbers.iter().enumerate() {
            let Some((recording, number)) = *part else { continue };
            let expected = match file.checked_sub(1).and_then(|before| numbers[before]) {
                Some((same, before)) if same == recording => before.saturating_add(1),
                _ if is_folder => 0,
                _ => number,
            };
            if number > expected {
                let cause = format!(
                    "the part with the number {expected} is missing before {}",
                    self.files[file].name
                );
                losses.push(loss(before(file), from(file), cause));
            }
        }
        losses
    }

    /// A warning if the files lie so far apart in time that they may be separate runs.
    pub(super) fn pause(&self) -> Option<String> {
        const LONGEST_PAUSE: i64 = 60_000_000_000;
        let mut times = vec![Times::default(); self.parts.len()];
        self.blocks().for_each(|block| times[block.part].append(&block.times));
        let mut parts: Vec<_> = times.iter().zip(&self.parts).filter(|(times, _)| times.count > 0).collect();
        parts.sort_by_key(|(times, _)| times.earliest);
        let mut latest = parts.first()?.0.latest;
        parts.iter().find_map(|(times, (file, _))| {
            let pause = times.earliest.saturating_sub(latest);
            latest = latest.max(times.latest);
            let (name, seconds) = (&self.files[*file].name, pause / 1_000_000_000);
            (pause > LONGEST_PAUSE).then(|| {
                format!(
                    "all parts were read as one run, although {name} begins {seconds} s after those before it"
                )
            })
        })
    }
}
