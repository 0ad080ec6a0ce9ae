//! Reads an MCAP file or a ROS 1 bag in blocks. A scan steps from record to record without opening the chunks, so it
//! needs no summary at the end of the file, and works on one that is cut off. The indexes after each chunk then give
//! the times of the messages that nobody reads, so that images need not be read or decompressed.

use std::collections::VecDeque;
use std::io::{self, BufReader, Read, Seek};
use std::path::Path;

use rustc_hash::{FxHashMap, FxHashSet};

use super::bytes::{Bytes, Stream, damaged, is_cut_off};
use super::frame::{Chunk, Compression, Format, Frame};
use super::order::{Block, Times};
use super::{Catalogue, Channel, Definition, Message};

/// The bytes after which a row of messages outside any chunk is ended.
const LARGEST_BLOCK: u64 = 1 << 20;

/// A chunk is read whole, and its checksum is verified, unless its indexes save reading so many bytes.
const LEAST_SAVING: u64 = 128 << 10;

/// The channels and schemas that a file has defined so far, by its own numbers for them.
#[derive(Default)]
struct Definitions {
    schemas: FxHashMap<u16, Definition>,
    channels: FxHashMap<u32, (Channel, Option<u16>)>,
}

impl Definitions {
    /// Keeps what a record defines, and skips the rest of any other record.
    fn take(&mut self, frame: Frame, bytes: &mut Bytes) -> io::Result<()> {
        match frame {
            Frame::Schema(id, definition) => _ = self.schemas.entry(id).or_insert(definition),
            Frame::Channel(id, channel, schema) => _ = self.channels.entry(id).or_insert((channel, schema)),
            Frame::Message { length, .. } | Frame::Other { length } | Frame::Chunk(Chunk { length, .. }) => {
                bytes.pass(length)?
            }
            _ => {}
        }
        Ok(())
    }

    fn is_defined(&self, id: u32) -> bool {
        let has_schema = |schema: u16| schema == 0 || self.schemas.contains_key(&schema);
        self.channels.get(&id).is_some_and(|channel| channel.1.is_none_or(has_schema))
    }

    /// The number that a channel has in the whole recording.
    fn enter(&self, id: u32, catalogue: &mut Catalogue) -> io::Result<u32> {
        let (mut channel, schema) = self.channels.get(&id).ok_or_else(no_channel)?.clone();
        if let Some(definition) = schema.and_then(|schema| self.schemas.get(&schema)) {
            channel.definition = definition.clone();
        }
        Ok(catalogue.insert_full(channel).0 as u32)
    }
}

fn no_channel() -> io::Error {
    damaged("a message has no channel")
}

/// A message with its file's number for its channel, whose `length` bytes come next.
type Visit<'a> = &'a mut dyn FnMut(u32, i64, u64, &mut Bytes) -> io::Result<()>;

/// Visits every message up to the end of these bytes.
fn walk(format: Format, bytes: &mut Bytes, definitions: &mut Definitions, visit: Visit) -> io::Result<()> {
    while bytes.remaining() > 0 {
        match format.frame(bytes)? {
            Frame::Message { channel, time, length } => visit(channel, time, length, bytes)?,
            other => definitions.take(other, bytes)?,
        }
    }
    Ok(())
}

/// Visits every message of a chunk, and verifies its checksum.
fn walk_chunk(
    format: Format,
    chunk: &Chunk,
    file: &mut Bytes,
    definitions: &mut Definitions,
    visit: Visit,
) -> io::Result<()> {
    let mut inside = chunk.open(file)?;
    inside.checksum = (chunk.checksum != 0).then(Default::default);
    walk(format, &mut inside, definitions, visit)?;
    match inside.checksum.map(crc32fast::Hasher::finalize) {
        Some(checksum) if checksum != chunk.checksum => Err(damaged("a chunk does not match its checksum")),
        _ => Ok(()),
    }
}

fn open(path: &Path, at: u64, end: u64) -> io::Result<Bytes<'static>> {
    let mut file = vipars_load::files::open(path)?;
    let end = end.min(file.metadata()?.len());
    file.seek(io::SeekFrom::Start(at))?;
    Ok(Bytes::new(BufReader::new(file), at, end))
}

/// A chunk with its indexes, or a row of messages outside any chunk.
struct Section {
    /// Where its messages begin, which for a chunk is after its header, and where it ends.
    start: u64,
    end: u64,
    chunk: Option<Chunk>,
    /// The channels that its indexes list. It is empty if they are missing or may be incomplete.
    indexed: Vec<u32>,
    is_cut: bool,
    times: Times,
}

/// One recording in a file. A file has several if they have been joined end to end.
pub(super) struct Chunked {
    format: Format,
    sections: Vec<Section>,
    /// The number that each channel has in the whole recording.
    channels: FxHashMap<u32, u32>,
    /// If it is cut off or has a hole, the earliest time that a lost message may have had.
    pub lost_from: Option<i64>,
    /// Whether it has its end, so that what is lost was not cut off.
    pub has_end: bool,
    /// Where in the file the next recording begins.
    pub next: Option<u64>,
}

/// What a scan has found so far.
#[derive(Default)]
struct Scan {
    sections: Vec<Section>,
    definitions: Definitions,
    /// The channels of the messages that lie outside any chunk.
    loose: FxHashSet<u32>,
    data_end: Option<u64>,
    count: u64,
    /// Where the last whole record ends.
    reached: u64,
}

impl Scan {
    /// Takes records up to the footer or the end of the file.
    fn run(&mut self, format: Format, bytes: &mut Bytes) -> io::Result<()> {
        let section = |start, chunk| Section {
            start,
            end: u64::MAX,
            chunk,
            indexed: Vec::new(),
            is_cut: false,
            times: Times::default(),
        };
        while bytes.remaining() > 0 {
            let start = bytes.at;
            match format.frame(bytes)? {
                Frame::Message { channel, time, length } => {
                    bytes.pass(length)?;
                    let has_room =
                        |last: &Section| last.chunk.is_none() && start - last.start < LARGEST_BLOCK;
                    if !self.sections.last().is_some_and(has_room) {
                        self.sections.push(section(start, None));
                    }
                    let last = self.sections.len() - 1;
                    self.sections[last].times.add(time);
                    self.sections[last].end = bytes.at;
                    self.loose.insert(channel);
                }
                Frame::Chunk(chunk) => {
                    let mut section = section(bytes.at, Some(chunk));
                    let passed = bytes.pass(chunk.length);
                    section.is_cut = passed.is_err();
                    section.end = if section.is_cut { bytes.end } else { bytes.at };
                    self.sections.push(section);
                    passed?;
                }
                Frame::Index { channel, entries } => {
                    if let Some(last) = self.sections.last_mut().filter(|last| last.chunk.is_some()) {
                        entries.iter().for_each(|entry| last.times.add(entry.0));
                        last.indexed.push(channel);
                        // Indexes list messages by channel, which says nothing of the order in which they were written.
                        (last.end, last.times.lateness) = (bytes.at, 0);
                    }
                }
                Frame::Count(count) => self.count = count,
                Frame::DataEnd(end) => self.data_end = Some(end),
                Frame::Footer => return Ok(()),
                other => self.definitions.take(other, bytes)?,
            }
            self.reached = bytes.at;
        }
        Ok(())
    }

    /// Opens the chunks that have no indexes to rely on, and those that may define a channel that is still unknown.
    fn open_chunks(&mut self, format: Format, path: &Path) -> io::Result<()> {
        let Self { sections, definitions, loose, .. } = self;
        let is_miscounted = sections.iter().map(|section| section.times.count).sum::<u64>() < self.count;
        let mut unknown: FxHashSet<u32> = loose.clone();
        unknown.extend(sections.iter().flat_map(|section| &section.indexed));
        unknown.retain(|&channel| !definitions.is_defined(channel));
        for section in sections {
            let Some(chunk) = section.chunk else { continue };
            if is_miscounted {
                section.indexed.clear();
            } else if !section.indexed.is_empty() && unknown.is_empty() {
                continue;
            }
            let mut times = Times::default();
            let mut visit = |_, time, length, bytes: &mut Bytes| bytes.pass(length).map(|()| times.add(time));
            let mut file = open(path, section.start, section.end)?;
            let walked = walk_chunk(format, &chunk, &mut file, definitions, &mut visit);
            walked.or_else(|error| if section.is_cut { Ok(()) } else { Err(error) })?;
            if times.count != section.times.count {
                section.indexed.clear();
            }
            section.times = times;
            unknown.retain(|&channel| !definitions.is_defined(channel));
        }
        Ok(())
    }

    /// The earliest time that a message after the cut may have had: as far back from the latest message as any message
    /// before the cut was out of order.
    fn lost_from(&self) -> i64 {
        let mut all = Times::default();
        self.sections.iter().for_each(|section| all.append(&section.times));
        let unread = self.sections.last().filter(|last| last.is_cut).and_then(|last| {
            last.chunk?.earliest.filter(|&earliest| last.times.count == 0 || earliest < last.times.earliest)
        });
        let read = (all.count > 0).then(|| all.latest.saturating_sub(all.lateness));
        read.into_iter().chain(unread).min().unwrap_or(i64::MIN)
    }
}

impl Chunked {
    /// Scans the recording that begins at `start` in a file.
    pub(super) fn scan(
        format: Format,
        path: &Path,
        start: u64,
        catalogue: &mut Catalogue,
    ) -> io::Result<Self> {
        let (mut bytes, mut scan) = (open(path, start, u64::MAX)?, Scan::default());
        if !format.magic().starts_with(&bytes.vec(bytes.remaining().min(format.magic().len() as u64))?) {
            return Err(damaged("other bytes follow the end of the recording"));
        }
        let next = match scan.run(format, &mut bytes) {
            Ok(()) => (bytes.remaining() > 0).then_some(bytes.at),
            Err(error) if is_cut_off(&error) => None,
            Err(error) => return Err(error),
        };
        let is_whole = scan.data_end.is_some_and(|end| end <= scan.reached);
        if !is_whole && let Some(last) = scan.sections.last_mut() {
            last.indexed.clear();
        }
        scan.open_chunks(format, path)?;
        let mut ids: Vec<_> = scan.definitions.channels.keys().copied().collect();
        ids.sort_unstable();
        let channels = ids.into_iter().map(|id| Ok((id, scan.definitions.enter(id, catalogue)?)));
        let channels = channels.collect::<io::Result<_>>()?;
        let lacks_some = scan.sections.iter().map(|section| section.times.count).sum::<u64>() < scan.count;
        let lost_from = if is_whole { lacks_some.then_some(i64::MIN) } else { Some(scan.lost_from()) };
        let has_end = match format {
            _ if is_whole => true,
            Format::Bag => scan.data_end.is_some_and(|end| end < bytes.end),
            Format::Mcap => {
                let end = open(path, bytes.end.saturating_sub(8).max(start + 8), u64::MAX)?.array::<8>();
                end.is_ok_and(|end| end == mcap::MAGIC)
            }
        };
        Ok(Self { format, sections: scan.sections, channels, lost_from, has_end, next })
    }

    pub(super) fn blocks(&self, part: usize) -> impl Iterator<Item = Block> {
        self.sections.iter().enumerate().map(move |(number, section)| Block {
            part,
            number,
            times: section.times,
        })
    }

    /// The messages of a block, with the bytes of those whose channels are `wanted`.
    pub(super) fn load(&self, path: &Path, number: usize, wanted: &[bool]) -> io::Result<Vec<Message>> {
        let section = &self.sections[number];
        if let Some(messages) = self.load_by_indexes(path, section, wanted)? {
            return Ok(messages);
        }
        let (mut file, mut messages) = (open(path, section.start, section.end)?, Vec::new());
        let mut visit = |id, time, length, bytes: &mut Bytes| {
            let channel = *self.channels.get(&id).ok_or_else(no_channel)?;
            let data = if wanted[channel as usize] {
                Some(bytes.vec(length)?)
            } else {
                bytes.pass(length).map(|()| None)?
            };
            messages.push(Message::new(time, channel, data));
            Ok(())
        };
        let ignored = &mut Definitions::default();
        let walked = match &section.chunk {
            Some(chunk) => walk_chunk(self.format, chunk, &mut file, ignored, &mut visit),
            None => walk(self.format, &mut file, ignored, &mut visit),
        };
        // The scan has counted the whole messages before the cut.
        if section.is_cut && messages.len() as u64 == section.times.count {
            Ok(messages)
        } else {
            walked.map(|()| messages)
        }
    }

    /// The messages of a chunk, if its indexes save reading a good part of it.
    fn load_by_indexes(
        &self,
        path: &Path,
        section: &Section,
        wanted: &[bool],
    ) -> io::Result<Option<Vec<Message>>> {
        let is_worthwhile = |chunk: &Chunk| !section.indexed.is_empty() && chunk.size >= LEAST_SAVING;
        let Some(chunk) = section.chunk.filter(is_worthwhile) else { return Ok(None) };
        let (mut file, mut listed) = (open(path, section.start + chunk.length, section.end)?, Vec::new());
        while file.remaining() > 0 {
            match self.format.frame(&mut file)? {
                Frame::Index { channel: id, entries } => {
                    let channel = *self.channels.get(&id).ok_or_else(no_channel)?;
                    listed.extend(entries.into_iter().map(|(time, offset)| (offset, id, time, channel)));
                }
                other => Definitions::default().take(other, &mut file)?,
            }
        }
        listed.sort_unstable();
        let ends = listed.iter().skip(1).map(|entry| entry.0).chain([chunk.size]);
        let spans = listed.iter().zip(ends).filter(|(entry, _)| wanted[entry.3 as usize]);
        // A compressed chunk must be read up to its last wanted message, while in another one can seek.
        let needed = match chunk.compression {
            Compression::None => {
                spans.fold(0, |sum: u64, (entry, end)| sum.saturating_add(end.saturating_sub(entry.0)))
            }
            _ => spans.map(|(_, end)| end).max().unwrap_or(0),
        };
        if chunk.size.saturating_sub(needed) < LEAST_SAVING {
            return Ok(None);
        }
        let mut file = open(path, section.start, section.end)?;
        let (mut inside, wrong) = (chunk.open(&mut file)?, || damaged("an index does not match its chunk"));
        let each = listed.into_iter().map(|(offset, id, time, channel)| {
            if !wanted[channel as usize] {
                return Ok(Message::new(time, channel, None));
            }
            inside.pass(offset.checked_sub(inside.at).ok_or_else(wrong)?)?;
            match self.format.frame(&mut inside)? {
                Frame::Message { channel: found, time: logged, length } if (found, logged) == (id, time) => {
                    Ok(Message::new(time, channel, Some(inside.vec(length)?)))
                }
                _ => Err(wrong()),
            }
        });
        each.collect::<io::Result<_>>().map(Some)
    }
}

/// A recording that is read as it is written, in the order in which its messages come.
pub(super) struct Live {
    format: Format,
    bytes: Bytes<'static>,
    definitions: Definitions,
    channels: FxHashMap<u32, u32>,
    /// Messages that have been read, with the stream's own numbers for their channels.
    waiting: VecDeque<Message>,
    data_end: Option<u64>,
    ended: bool,
}

impl Live {
    /// `input` begins with the format's magic.
    pub(super) fn new(format: Format, input: impl Read + Send + 'static) -> Self {
        let bytes = Bytes::new(Stream(BufReader::new(input)), 0, u64::MAX);
        let (definitions, channels, waiting) = Default::default();
        Self { format, bytes, definitions, channels, waiting, data_end: None, ended: false }
    }

    /// Whether the stream has ended before its last message.
    pub(super) fn is_cut(&self) -> bool {
        self.ended && self.data_end.is_none_or(|end| end > self.bytes.at)
    }

    pub(super) fn next(&mut self, catalogue: &mut Catalogue) -> io::Result<Option<Message>> {
        while self.waiting.is_empty() && !self.ended {
            match self.step().inspect_err(|_| self.ended = true) {
                Err(error) if !is_cut_off(&error) => return Err(error),
                _ => {}
            }
        }
        // Every channel is entered as soon as it is defined, so that a topic without messages is known too.
        if self.channels.len() < self.definitions.channels.len() {
            for &id in self.definitions.channels.keys() {
                if let std::collections::hash_map::Entry::Vacant(entry) = self.channels.entry(id) {
                    entry.insert(self.definitions.enter(id, catalogue)?);
                }
            }
        }
        let Some(message) = self.waiting.pop_front() else { return Ok(None) };
        Ok(Some(Message { channel: *self.channels.get(&message.channel).ok_or_else(no_channel)?, ..message }))
    }

    fn step(&mut self) -> io::Result<()> {
        let Self { format, bytes, definitions, waiting, .. } = self;
        if bytes.at == 0 {
            bytes.pass(format.magic().len() as u64)?;
        }
        let mut visit = |channel, time, length, bytes: &mut Bytes| {
            bytes.vec(length).map(|data| waiting.push_back(Message::new(time, channel, Some(data))))
        };
        match format.frame(bytes)? {
            Frame::Message { channel, time, length } => visit(channel, time, length, bytes)?,
            Frame::Chunk(chunk) => {
                let end = bytes.at.saturating_add(chunk.length);
                walk_chunk(*format, &chunk, bytes, definitions, &mut visit)?;
                bytes.pass(end.saturating_sub(bytes.at))?;
            }
            Frame::DataEnd(end) => self.data_end = Some(end),
            Frame::Footer => {
                // Another recording may follow, with numbers of its own.
                if bytes.array::<8>()? != mcap::MAGIC {
                    return Err(damaged("other bytes follow the end of the recording"));
                }
                (*definitions, self.channels, self.data_end) = Default::default();
            }
            other => definitions.take(other, bytes)?,
        }
        Ok(())
    }
}
