//! The files that make up a recording: those of a bag's folder, or those that the user has named.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use super::bytes::is_cut_off;
use super::chunked::Chunked;
use super::frame::{BAG_MAGIC, Format};
use super::gaps::Extent;
use super::metadata::Metadata;
use super::order::{Block, Times};
use super::sqlite::{self, Database};
use super::{Catalogue, Message};

pub(in crate::log) const ZSTD_MAGIC: &[u8] = &[0x28, 0xb5, 0x2f, 0xfd];

const EXTENSIONS: [&str; 3] = ["mcap", "db3", "bag"];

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
    /// The folder in which it or its original lies, unless it came from a stream.
    pub(super) folder: Option<PathBuf>,
    container: Container,
    path: PathBuf,
    /// Removes the file when it is dropped, if that is a copy.
    _copy: Option<TempPath>,
}

impl Stored {
    pub(in crate::log) fn at(path: &Path, container: Container) -> Self {
        Self {
            name: path.display().to_string(),
            folder: path.parent().map(Path::to_owned),
            container,
            path: path.into(),
            _copy: None,
        }
    }

    /// Copies a pipe or a decompressed file to a temporary file. If that input is cut off, so is the copy.
    pub(in crate::log) fn copy(
        name: String,
        container: Container,
        mut input: impl Read,
        original: Option<&Path>,
    ) -> io::Result<Self> {
        let mut copy = io::BufWriter::with_capacity(1 << 18, NamedTempFile::new()?);
        match io::copy(&mut input, &mut copy) {
            Err(error) if !is_cut_off(&error) => return Err(error),
            _ => {}
        }
        let copy = copy.into_inner().map_err(io::IntoInnerError::into_error)?.into_temp_path();
        Ok(Self {
            name,
            folder: original.and_then(Path::parent).map(Path::to_owned),
            container,
            path: copy.to_path_buf(),
            _copy: Some(copy),
        })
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
pub(super) fn numbered(name: &str) -> Option<(&str, u64)> {
    let (recording, number) = stem(name)?.rsplit_once('_')?;
    let is_date = |tail: &str| tail.split('-').count() == 6 && tail.replace('-', "").parse::<u64>().is_ok();
    let date = recording.len().checked_sub(19).filter(|&at| recording.get(at..).is_some_and(is_date));
    Some((
        &recording[..date.filter(|_| name.contains(".bag")).unwrap_or(recording.len())],
        number.parse().ok()?,
    ))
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
    let metadata = Metadata::read(folder);
    let listed: Vec<_> = metadata.parts().collect();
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
    /// For each file, the first file of the same recording.
    origins: Vec<u32>,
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
        // The parts of one recording may overlap. Files that are numbered from 1 may be those of several robots.
        let mut origins = Vec::<u32>::new();
        for (number, file) in (0..).zip(&files) {
            let continues = |first: &u32| {
                numbered(&file.name)
                    .is_some_and(|own| numbered(&files[*first as usize].name) == Some((own.0, 0)))
            };
            origins.push(origins.last().copied().filter(continues).unwrap_or(number));
        }
        Ok(Self { files, origins, parts, connection: (0, None) })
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
        let mut messages = messages
            .map_err(|cause| if self.files.len() > 1 { format!("in {name}, {cause}") } else { cause })?;
        messages.iter_mut().for_each(|message| message.origin = self.origins[*file]);
        Ok(messages)
    }

    pub(super) fn names(&self) -> Vec<String> {
        self.files.iter().map(|file| file.name.clone()).collect()
    }

    /// What the scan has found in each file.
    pub(super) fn extents(&self) -> Vec<Extent<'_>> {
        let mut extents: Vec<_> = self
            .files
            .iter()
            .map(|file| Extent { file, times: Times::default(), pieces: Vec::new(), damage: None })
            .collect();
        let mut pieces = vec![Times::default(); self.parts.len()];
        self.blocks().for_each(|block| pieces[block.part].append(&block.times));
        for ((file, part), times) in self.parts.iter().zip(pieces) {
            extents[*file].times.append(&times);
            extents[*file].pieces.push(times);
            if let Part::Chunked(Chunked { lost_from: Some(lost_from), has_end, .. }) = part {
                let damage = extents[*file].damage.get_or_insert((*lost_from, *has_end));
                damage.0 = damage.0.min(*lost_from);
            }
        }
        extents
    }
}
