//! Reads an MCAP recording of ROS 2 from start to end. It uses no index, so it can read the complete messages of a
//! truncated file.

use std::collections::BTreeMap;
use std::io::Read;

use mcap::records::{Channel, Record as Item};
use mcap::sans_io::linear_reader::{LinearReadEvent, LinearReader, LinearReaderOptions};
use mcap::{McapError, McapResult};

use super::schema::Schema;
use super::{Entry, Names, Record, Wanted, cdr};
use crate::Time;

/// The most bytes in one message, or in any other record but a chunk.
const LARGEST_RECORD: usize = 256 << 20;

struct Topic {
    /// With its leading slash.
    name: String,
    schema: std::sync::Arc<Result<Schema, String>>,
    messages: u64,
}

pub(super) struct Recording {
    input: Box<dyn Read + Send>,
    reader: LinearReader,
    contents: Contents,
    ended: bool,
    cut_off: bool,
}

#[derive(Default)]
struct Contents {
    schemas: BTreeMap<u16, std::sync::Arc<Result<Schema, String>>>,
    topics: BTreeMap<u16, Topic>,
    messages: u64,
}

impl Recording {
    pub(super) fn new(input: Box<dyn Read + Send>) -> Self {
        let options = LinearReaderOptions::default().with_validate_chunk_crcs(true);
        let reader = LinearReader::new_with_options(options.with_record_length_limit(LARGEST_RECORD));
        Self { input, reader, contents: Contents::default(), ended: false, cut_off: false }
    }

    pub(super) fn read(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Entry, String> {
        record.place = self.contents.messages + 1;
        while !self.ended {
            match self.step(record, names, wanted) {
                Ok(None) => {}
                Ok(Some(decoded)) => return decoded.map(|()| Entry::Sample),
                Err(McapError::UnexpectedEof) => (self.ended, self.cut_off) = (true, true),
                Err(cause) => {
                    self.ended = true;
                    return Err(format!("the file is damaged: {cause}"));
                }
            }
        }
        Ok(Entry::End)
    }

    /// Takes one step of the MCAP reader. If that reaches a message, it gives the result of decoding it.
    fn step(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> McapResult<Option<Result<(), String>>> {
        use mcap::records::op;
        match self.reader.next_event().transpose()? {
            None => self.ended = true,
            Some(LinearReadEvent::ReadRequest(length)) => {
                let read = self.input.read(self.reader.insert(length.min(1 << 20)))?;
                self.reader.notify_read(read);
            }
            Some(LinearReadEvent::Record {
                opcode: opcode @ (op::SCHEMA | op::CHANNEL | op::MESSAGE),
                data,
            }) => match mcap::parse_record(opcode, data)? {
                Item::Schema { header, data } => {
                    let read = || {
                        Schema::new(&header.name, &header.encoding, &String::from_utf8_lossy(&data)).into()
                    };
                    self.contents.schemas.entry(header.id).or_insert_with(read);
                }
                Item::Channel(channel) => self.contents.add_topic(&channel),
                Item::Message { header, data } => {
                    record.time = Time(header.log_time.into());
                    return Ok(Some(self.contents.decode(header.channel_id, &data, record, names, wanted)));
                }
                _ => {}
            },
            Some(_) => {}
        }
        Ok(None)
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let whole = self.contents.messages;
        self.cut_off
            .then(|| format!("the file is cut off; the {whole} messages before the cut were read"))
            .into_iter()
            .collect()
    }

    pub(super) fn silent_topics(&self) -> Vec<(String, String)> {
        let silent = self.contents.topics.values().filter_map(|topic| match &*topic.schema {
            _ if topic.messages == 0 => Some((topic.name.clone(), "it has no messages".into())),
            Err(cause) => Some((topic.name.clone(), cause.clone())),
            Ok(_) => None,
        });
        silent.collect()
    }
}

impl Contents {
    fn add_topic(&mut self, channel: &Channel) {
        let schema = match (channel.message_encoding.as_str(), self.schemas.get(&channel.schema_id)) {
            ("cdr", Some(schema)) => schema.clone(),
            ("cdr", None) => Err("the recording has no schema for it".into()).into(),
            (other, _) => Err(format!("its messages are `{other}`, and only CDR can be read")).into(),
        };
        let name = format!("/{}", channel.topic.trim_start_matches('/'));
        self.topics.entry(channel.id).or_insert(Topic { name, schema, messages: 0 });
    }

    fn decode(
        &mut self,
        channel: u16,
        data: &[u8],
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<(), String> {
        self.messages += 1;
        let topic = self.topics.get_mut(&channel).ok_or("the file is damaged: the message has no channel")?;
        topic.messages += 1;
        let name = names.child(None, &topic.name, topic.name.as_bytes(), wanted)?;
        // A topic that nobody wants still moves time on, and its first message gives names to suggest.
        match &*topic.schema {
            Ok(schema) if names.is_wanted(name) || topic.messages == 1 => {
                let decoded = cdr::decode(schema, data, name, names, wanted, &mut record.values);
                decoded.or_else(|cause| {
                    if names.is_wanted(name) { Err(format!("on {}, {cause}", topic.name)) } else { Ok(()) }
                })
            }
            _ => Ok(()),
        }
    }
}
