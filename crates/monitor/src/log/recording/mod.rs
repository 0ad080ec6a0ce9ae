//! Reads a ROS recording as a log: MCAP files, SQLite bags and ROS 1 bags, alone or as the parts of one run.
//!
//! `parts` finds the files, `gaps` what they lack, `chunked` and `sqlite` divide each into blocks, and `order` merges their
//! messages by time.
//! This module decodes the messages that are wanted into records. Any other message only moves time on.

mod bytes;
mod cdr;
mod chunked;
mod frame;
mod gaps;
mod idl;
mod library;
mod metadata;
mod order;
pub(super) mod parts;
mod schema;
mod sqlite;
mod stamps;
pub(crate) mod tf;

use std::borrow::Cow;
use std::collections::VecDeque;
use std::io::Read;
use std::sync::Arc;

use chunked::Live;
use indexmap::IndexSet;
use library::Library;
use order::Ordered;
use parts::{Container, Parts, Stored};
use rustc_hash::FxHashMap;
use schema::Schema;
use stamps::Restamped;
use tf::Transforms;

use super::givers::Givers;
use super::{Clock, Entry, LogOptions, Loss, NameId, Names, Record, Wanted};
use crate::{Time, Value};

/// The most messages of one time that are put in a fixed order.
const MOST_TIED: usize = 4096;

/// The text that defines a type. It is empty if the recording has only the type's name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
struct Definition {
    name: String,
    /// Such as `ros2msg` or `ros2idl`.
    language: String,
    text: String,
}

/// A topic with one type. A topic has several channels if its publishers or its parts disagree on that.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
struct Channel {
    /// With its leading slash.
    topic: String,
    /// How its messages are serialised, such as `cdr`.
    encoding: String,
    definition: Definition,
}

impl Channel {
    fn new(topic: &str, encoding: &str, definition: Definition) -> Self {
        Self { topic: format!("/{}", topic.trim_start_matches('/')), encoding: encoding.into(), definition }
    }
}

/// The channels of all parts. A message refers to its channel by its index here.
type Catalogue = IndexSet<Channel>;

struct Message {
    time: i64,
    channel: u32,
    /// Its bytes, if its channel is wanted.
    data: Option<Vec<u8>>,
    /// The number of the first file of its recording.
    origin: u32,
    /// If its transforms are taken each at its own stamp, the stamp of those whose turn it is.
    only: Option<i64>,
}

impl Message {
    fn new(time: i64, channel: u32, data: Option<Vec<u8>>) -> Self {
        Self { time, channel, data, origin: 0, only: None }
    }
}

/// A message's own bytes, which rosbag2 may have compressed one message at a time.
fn payload<'a>(schema: &Schema, data: &'a [u8]) -> Result<Cow<'a, [u8]>, String> {
    if schema.is_ros1 || !data.starts_with(parts::ZSTD_MAGIC) {
        return Ok(data.into());
    }
    let plain = zstd::Decoder::with_buffer(data)
        .and_then(|decoder| vipars_load::files::read_from(decoder, bytes::LARGEST_RECORD as usize));
    plain.map(Cow::from).map_err(|cause| format!("it cannot be decompressed: {cause}"))
}

/// The error for two recordings that both have a topic or a frame at the same times.
fn two_runs(files: &[String], both: [usize; 2], what: &str) -> String {
    let [one, other] = both.map(|file| &files[file]);
    format!(
        "{one} and {other} have {what} at the same times, so they are not parts of one run: give one at a time"
    )
}

/// What is known of a channel while its messages are read.
struct Topic {
    name: String,
    id: NameId,
    type_name: String,
    schema: Arc<Result<Schema, String>>,
    /// Whether formulas read its fields, and whether they read poses that are made of it.
    has_wanted_fields: bool,
    has_wanted_transforms: bool,
    messages: u64,
}

impl Topic {
    /// The fields that it bears on, unless it bears on poses, whose names are not its own.
    fn fields(&self) -> Option<Vec<String>> {
        (!self.has_wanted_transforms).then(|| vec![self.name.clone()])
    }

    /// The names of its fields.
    fn paths(&self) -> Vec<String> {
        Result::iter(&self.schema).flat_map(|schema| field_names(&self.name, schema)).collect()
    }

    /// The loss of its messages from a time on, if they lack wanted fields that another type on the same topic has.
    fn mismatch(&self, topics: &[Self], since: Time, wanted: Wanted) -> Option<Loss> {
        let others = topics.iter().filter(|other| other.id == self.id && !std::ptr::eq(*other, self));
        let mut lacks = Vec::new();
        for other in others {
            let own = self.paths();
            let paths = other.paths().into_iter().filter(|path| !own.contains(path) && wanted(path));
            lacks.extend(paths.map(|path| (path, &other.type_name)));
        }
        let (field, other) = lacks.first()?;
        let (name, own) = (&self.name, &self.type_name);
        let cause = format!("{name} carries {own} as well as {other}, and only the latter has `{field}`");
        // The path of a list's first item stands for all items.
        let fields = lacks.iter().map(|lack| lack.0.split('[').next().unwrap_or_default().to_owned());
        Some(Loss { fields: Some(fields.collect()), ..Loss::new(since, Time::LAST, cause) })
    }
}

fn field_names(topic: &str, schema: &Schema) -> Vec<String> {
    let paths = if schema.is_event() { vec![String::new()] } else { schema.paths() };
    paths.iter().map(|path| format!("{topic}{path}")).collect()
}

enum Source {
    Stored(Ordered),
    Restamped(Restamped),
    Live(Live),
}

pub(super) struct Recording {
    source: Source,
    catalogue: Catalogue,
    library: Library,
    schemas: FxHashMap<(Definition, bool), Arc<Result<Schema, String>>>,
    clock: Clock,
    /// The topic of each channel, and whether the bytes of its messages are needed.
    topics: Vec<Topic>,
    wanted: Vec<bool>,
    /// The wanted topics whose messages have no fields.
    events: Vec<NameId>,
    /// The fields that have been asked for by name.
    asked: Vec<String>,
    transforms: Transforms,
    /// Messages of one time, each with the number of the record that it goes in, and the first message after them.
    tied: VecDeque<(u32, Message)>,
    ahead: Option<Message>,
    /// The losses that the caller has not been told of yet.
    losses: Vec<Loss>,
    warnings: Vec<String>,
    messages: u64,
    /// The time of the latest message.
    time: Time,
    /// The names of the files, and for each topic the recordings that gave it last.
    files: Vec<String>,
    givers: FxHashMap<NameId, Givers>,
    ended: bool,
}

impl Recording {
    fn new(source: Source, catalogue: Catalogue, options: &LogOptions) -> Result<Self, String> {
        Ok(Self {
            source,
            catalogue,
            library: Library::new(&options.msg_paths)?,
            schemas: FxHashMap::default(),
            clock: options.clock,
            topics: Vec::new(),
            wanted: Vec::new(),
            events: Vec::new(),
            asked: Vec::new(),
            transforms: Transforms::default(),
            tied: VecDeque::new(),
            ahead: None,
            losses: Vec::new(),
            warnings: Vec::new(),
            messages: 0,
            time: Time::default(),
            files: Vec::new(),
            givers: FxHashMap::default(),
            ended: false,
        })
    }

    /// The recording that these files hold together. `is_folder` says that they should be all of its parts.
    pub(super) fn stored(files: Vec<Stored>, is_folder: bool, options: &LogOptions) -> Result<Self, String> {
        let mut catalogue = Catalogue::default();
        let parts = Parts::scan(files, &mut catalogue)?;
        let (losses, files) = (gaps::find(&parts.extents(), is_folder)?, parts.names());
        Ok(Self { losses, files, ..Self::new(Source::Stored(Ordered::new(parts)), catalogue, options)? })
    }

    /// Whether a container can be read as it is written.
    pub(super) fn can_be_live(container: Container, options: &LogOptions) -> bool {
        container.format().is_some() && options.clock == Clock::Log
    }

    pub(super) fn live(
        container: Container,
        input: impl Read + Send + 'static,
        options: &LogOptions,
    ) -> Result<Self, String> {
        let format = container.format().ok_or("a database cannot be read as a stream")?;
        Self::new(Source::Live(Live::new(format, input)), Catalogue::default(), options)
    }

    pub(super) fn topics(&self) -> impl Iterator<Item = &str> {
        self.catalogue.iter().map(|channel| channel.topic.as_str())
    }

    fn namespaces(catalogue: &Catalogue) -> Vec<&str> {
        let namespaces = catalogue.iter().filter_map(|channel| tf::namespace(&channel.topic));
        namespaces.collect::<IndexSet<_>>().into_iter().collect()
    }

    /// Says which fields will be read, so that the poses among them can be worked out.
    pub(super) fn ask(&mut self, fields: &[&str]) {
        self.asked
            .extend(fields.iter().filter(|field| tf::frames(field).is_some()).map(|field| field.to_string()));
    }

    fn schema(&mut self, channel: usize) -> Arc<Result<Schema, String>> {
        let Channel { encoding, definition, .. } = &self.catalogue[channel];
        if encoding != "cdr" && encoding != "ros1" {
            return Err(format!("its messages are `{encoding}`, and only those of ROS can be read")).into();
        }
        let (is_ros1, library) = (encoding == "ros1", &self.library);
        let known = self.schemas.entry((definition.clone(), is_ros1));
        known.or_insert_with(|| Schema::new(definition, is_ros1, library).into()).clone()
    }

    /// Makes a topic of each channel that is new in the catalogue.
    fn add_topics(&mut self, names: &mut Names, wanted: Wanted) -> Result<(), String> {
        if self.topics.len() == self.catalogue.len() {
            return Ok(());
        }
        let is_live = matches!(self.source, Source::Live(_));
        let namespaces = if is_live { Vec::new() } else { Self::namespaces(&self.catalogue) };
        self.asked.drain(..).for_each(|field| self.transforms.ask(&field, &namespaces));
        for channel in self.topics.len()..self.catalogue.len() {
            let schema = self.schema(channel);
            let Channel { topic: name, definition, .. } = &self.catalogue[channel];
            let id = names.child(None, name, name.as_bytes(), wanted)?;
            let (has_wanted_fields, has_wanted_transforms) =
                (names.is_wanted(id), self.transforms.reads(name));
            if has_wanted_fields
                && schema.as_ref().as_ref().is_ok_and(Schema::is_event)
                && !self.events.contains(&id)
            {
                self.events.push(id);
                names.set_event(id, true);
            }
            self.wanted.push((has_wanted_fields || has_wanted_transforms) && schema.is_ok());
            let (name, type_name) = (name.clone(), definition.name.clone());
            self.topics.push(Topic {
                name,
                id,
                type_name,
                schema,
                has_wanted_fields,
                has_wanted_transforms,
                messages: 0,
            });
        }
        Ok(())
    }

    fn next_message(&mut self) -> Result<Option<Message>, String> {
        match &mut self.source {
            _ if self.ahead.is_some() => Ok(self.ahead.take()),
            Source::Stored(messages) => messages.next(&self.wanted),
            Source::Restamped(messages) => messages.next(),
            Source::Live(live) => {
                live.next(&mut self.catalogue).map_err(|cause| format!("the stream is damaged: {cause}"))
            }
        }
    }

    /// Looks at the transforms of the first minute. A static one holds from the start, even if the recorder has received
    /// it a little later. Of the others, the first of each frame is noted.
    fn preview_transforms(&mut self) -> Result<(), String> {
        const MINUTE: i64 = 60_000_000_000;
        let wanted: Vec<_> =
            self.topics.iter().map(|topic| topic.has_wanted_transforms && topic.schema.is_ok()).collect();
        let mut messages = match &mut self.source {
            _ if !wanted.contains(&true) => return Ok(()),
            Source::Stored(messages) => messages.preview(&wanted, MINUTE)?,
            Source::Restamped(messages) => messages.preview(&wanted, MINUTE)?,
            Source::Live(_) => return Ok(()),
        };
        messages.sort_by_key(|message| !tf::is_static(&self.topics[message.channel as usize].name));
        for message in &messages {
            let Topic { name, schema, .. } = &self.topics[message.channel as usize];
            if !tf::is_static(name) && self.transforms.foresees_all() {
                break;
            } else if let (Ok(schema), Some(data)) = (&**schema, &message.data) {
                // A message that cannot be decoded is reported when its turn comes.
                _ = payload(schema, data)
                    .and_then(|data| self.transforms.preview(name, message, schema, &data));
            }
        }
        Ok(())
    }

    /// Fetches the messages of the next time. The first of each topic go in one record, the second ones in the next, and
    /// so on. So the records do not depend on how the recorder has interleaved the topics.
    fn fetch(&mut self, names: &mut Names, wanted: Wanted) -> Result<(), String> {
        let is_first = self.topics.is_empty();
        self.add_topics(names, wanted)?;
        if let (Source::Stored(messages), Clock::Stamp) = (&mut self.source, self.clock) {
            self.source =
                Source::Restamped(Restamped::new(messages, &self.topics, &self.wanted, &mut self.losses)?);
        }
        if is_first {
            self.preview_transforms()?;
        }
        let Some(first) = self.next_message()? else {
            if matches!(&self.source, Source::Live(live) if live.is_cut()) {
                self.warnings.push(format!(
                    "the stream is cut off; the {} messages before the cut were read",
                    self.messages
                ));
            }
            self.ended = true;
            return Ok(());
        };
        let time = first.time;
        self.tied.push_back((0, first));
        if let Source::Live(_) = self.source {
            return self.add_topics(names, wanted);
        }
        loop {
            self.ahead = self.next_message()?;
            let Some(next) = self.ahead.take_if(|next| next.time == time && self.tied.len() < MOST_TIED)
            else {
                break;
            };
            self.tied.push_back((0, next));
        }
        if self.tied.len() > 1 {
            let mut counts = FxHashMap::<NameId, u32>::default();
            for (round, message) in &mut self.tied {
                let topic = &self.topics[message.channel as usize];
                let count = counts.entry(topic.id).or_default();
                (*round, *count) = (*count, *count + u32::from(topic.has_wanted_fields));
            }
            self.tied.make_contiguous().sort_by_key(|(round, _)| *round);
        }
        Ok(())
    }

    pub(super) fn read(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Entry, String> {
        record.place = self.messages;
        if !self.transforms.has_more() {
            record.place += 1;
            if self.tied.is_empty() && !self.ended {
                self.fetch(names, wanted).inspect_err(|_| self.ended = true)?;
            }
            if let Some(loss) = self.losses.pop() {
                self.warnings.push(loss.cause.clone());
                return Ok(Entry::Lost(loss.into()));
            }
            let Some(&(round, Message { time, .. })) = self.tied.front() else { return Ok(Entry::End) };
            self.time = Time::from_nanos(time);
            while self.tied.front().is_some_and(|(own, _)| *own == round)
                && let Some((_, message)) = self.tied.pop_front()
            {
                self.messages += 1;
                record.place = self.messages;
                self.decode(&message, record, names, wanted)?;
            }
        }
        record.time = self.time;
        self.transforms.give(record, names, wanted, &mut self.losses, &self.files)?;
        for event in &self.events {
            if record.values.iter().all(|(id, _)| id != event) {
                record.values.push((*event, Value::Bool(false)));
            }
        }
        Ok(Entry::Sample)
    }

    fn decode(
        &mut self,
        message: &Message,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<(), String> {
        self.topics[message.channel as usize].messages += 1;
        let topic = &self.topics[message.channel as usize];
        let schema = match &*topic.schema {
            _ if !topic.has_wanted_fields && !topic.has_wanted_transforms => return Ok(()),
            Ok(schema) => schema,
            Err(cause) => {
                if topic.messages == 1 {
                    let cause = format!("messages on {} cannot be decoded: {cause}", topic.name);
                    self.losses
                        .push(Loss { fields: topic.fields(), ..Loss::new(self.time, Time::LAST, cause) });
                }
                return Ok(());
            }
        };
        let on_topic = |cause| format!("on {}, {cause}", topic.name);
        let data = payload(schema, message.data.as_deref().unwrap_or_default()).map_err(on_topic)?;
        if topic.has_wanted_transforms {
            self.transforms.take(&topic.name, message, schema, &data).map_err(on_topic)?;
        }
        if topic.has_wanted_fields {
            if topic.messages == 1 {
                self.losses.extend(topic.mismatch(&self.topics, self.time, wanted));
            }
            let own = message.origin as usize;
            if let Some(other) = self.givers.entry(topic.id).or_default().take_turn(own) {
                return Err(two_runs(&self.files, [own, other], &topic.name));
            }
            cdr::decode(schema, &data, topic.id, names, wanted, &mut record.values).map_err(on_topic)?;
            record.values.extend(schema.is_event().then_some((topic.id, Value::Bool(true))));
        }
        Ok(())
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.warnings.clone()
    }

    /// The name of every field of every topic, as far as the schemas tell.
    pub(super) fn field_names(&mut self) -> Vec<String> {
        let mut names = IndexSet::new();
        for channel in 0..self.catalogue.len() {
            let (schema, topic) = (self.schema(channel), &self.catalogue[channel].topic);
            match &*schema {
                Ok(schema) => names.extend(field_names(topic, schema)),
                Err(_) => _ = names.insert(topic.clone()),
            }
        }
        names.into_iter().collect()
    }

    /// Why a field has had no value, if that is not just that its topic has no such field.
    pub(super) fn why_absent(&self, field: &str) -> Option<String> {
        if let Some(cause) = self.transforms.why_absent(field, &Self::namespaces(&self.catalogue)) {
            return Some(cause);
        }
        if field.split(['.', '[']).any(|part| part == "heading") && !field.starts_with('/') {
            let mut paths = self.topics.iter().flat_map(Topic::paths);
            let pose = paths.find_map(|path| Some(path.strip_suffix(".orientation.w")?.to_owned()))?;
            return Some(format!(
                "an orientation gives one, as in --field {field}={pose}.orientation.heading"
            ));
        }
        let name = field.split(['.', '[']).next()?;
        let own: Vec<_> = self.topics.iter().filter(|topic| topic.name == name).collect();
        let cause = match own
            .iter()
            .find_map(|topic| topic.schema.as_ref().as_ref().err().filter(|_| topic.messages > 0))
        {
            Some(cause) => cause,
            None if !own.is_empty() && own.iter().all(|topic| topic.messages == 0) => "it has no messages",
            None => return None,
        };
        Some(format!("{name} gives none: {cause}"))
    }
}
