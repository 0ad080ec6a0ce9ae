//! The records of MCAP files and ROS 1 bags. The two formats are built alike: chunks of messages, each followed by an
//! index for each channel, with definitions in the chunks and again at the end.

use std::io::{self, BufReader, Read};

use mcap::records::{Record, op};

use super::bytes::{Bytes, Stream, cut_off, damaged};
use super::{Channel, Definition};

pub(super) const BAG_MAGIC: &[u8] = b"#ROSBAG V2.0\n";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Mcap,
    Bag,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Compression {
    None,
    Zstd,
    Lz4,
    Bzip2,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Chunk {
    pub compression: Compression,
    /// How many bytes it takes in the file after its header, and how many when it is decompressed.
    pub length: u64,
    pub size: u64,
    /// It has no checksum if this is 0.
    pub checksum: u32,
    /// The time of its earliest message, if its header says.
    pub earliest: Option<i64>,
}

/// A record. Those with a `length` have so many bytes still to be read or skipped.
pub(super) enum Frame {
    Message {
        channel: u32,
        time: i64,
        length: u64,
    },
    Chunk(Chunk),
    /// The time of each message of a channel in the chunk before, with its offset in the decompressed chunk.
    Index {
        channel: u32,
        entries: Vec<(i64, u64)>,
    },
    Schema(u16, Definition),
    /// With the number of its schema, unless it carries its own definition.
    Channel(u32, Channel, Option<u16>),
    /// How many messages the file says that it has.
    Count(u64),
    /// No message lies after this place in the file.
    DataEnd(u64),
    /// The end of an MCAP file.
    Footer,
    Other {
        length: u64,
    },
}

impl Format {
    pub(super) fn magic(self) -> &'static [u8] {
        match self {
            Self::Mcap => mcap::MAGIC,
            Self::Bag => BAG_MAGIC,
        }
    }

    pub(super) fn frame(self, bytes: &mut Bytes) -> io::Result<Frame> {
        match self {
            Self::Mcap => mcap_frame(bytes),
            Self::Bag => bag_frame(bytes),
        }
    }
}

impl Chunk {
    /// The records inside it, given the file just after its header.
    pub(super) fn open<'a>(&self, file: &'a mut Bytes<'_>) -> io::Result<Bytes<'a>> {
        let decoder: Box<dyn Read + Send + 'a> = match self.compression {
            Compression::None => return Ok(Bytes::new(file, 0, self.size.min(self.length))),
            Compression::Zstd => Box::new(zstd::Decoder::new(file.take(self.length))?),
            Compression::Lz4 => Box::new(lz4::Decoder::new(file.take(self.length))?),
            Compression::Bzip2 => Box::new(bzip2::read::BzDecoder::new(file.take(self.length))),
        };
        Ok(Bytes::new(Stream(BufReader::new(decoder)), 0, self.size))
    }
}

fn compression(name: &[u8]) -> io::Result<Compression> {
    Ok(match name {
        b"" | b"none" => Compression::None,
        b"zstd" => Compression::Zstd,
        b"lz4" => Compression::Lz4,
        b"bz2" => Compression::Bzip2,
        _ => {
            let name = name[..name.len().min(20)].escape_ascii();
            return Err(damaged(format!("a chunk is compressed with `{name}`, and not zstd, lz4 or bz2")));
        }
    })
}

/// The unsigned number in up to eight bytes, least significant first.
fn number(bytes: &[u8]) -> u64 {
    bytes.iter().rfold(0, |number, byte| number << 8 | u64::from(*byte))
}

fn mcap_time(bytes: &[u8]) -> i64 {
    number(bytes).try_into().unwrap_or(i64::MAX)
}

fn mcap_frame(bytes: &mut Bytes) -> io::Result<Frame> {
    let [opcode, length @ ..] = bytes.array::<9>()?;
    let length = u64::from_le_bytes(length);
    let after = |header: u64| length.checked_sub(header).ok_or_else(|| damaged("a record is too short"));
    Ok(match opcode {
        // A file system leaves zeros where it had not written yet when the power failed.
        0 => return Err(cut_off()),
        op::MESSAGE => {
            let header = bytes.array::<22>()?;
            Frame::Message {
                channel: number(&header[..2]) as u32,
                time: mcap_time(&header[6..14]),
                length: after(22)?,
            }
        }
        op::CHUNK => {
            let header = bytes.array::<32>()?;
            let name = bytes.vec(number(&header[28..]).min(32))?;
            bytes.pass(8)?;
            Frame::Chunk(Chunk {
                compression: compression(&name)?,
                length: after(40 + name.len() as u64)?,
                size: number(&header[16..24]),
                checksum: number(&header[24..28]) as u32,
                earliest: Some(mcap_time(&header[..8])),
            })
        }
        op::MESSAGE_INDEX => {
            let (header, body) = (bytes.array::<6>()?, bytes.vec(after(6)?)?);
            let entries = body.chunks_exact(16).take(number(&header[2..]) as usize / 16);
            let entries = entries.map(|entry| (mcap_time(&entry[..8]), number(&entry[8..]))).collect();
            Frame::Index { channel: number(&header[..2]) as u32, entries }
        }
        op::SCHEMA | op::CHANNEL => match mcap::parse_record(opcode, &bytes.vec(length)?) {
            Ok(Record::Schema { header, data }) => {
                let text = String::from_utf8_lossy(&data).into();
                Frame::Schema(header.id, Definition { name: header.name, language: header.encoding, text })
            }
            Ok(Record::Channel(channel)) => Frame::Channel(
                channel.id.into(),
                Channel::new(&channel.topic, &channel.message_encoding, Definition::default()),
                Some(channel.schema_id),
            ),
            _ => return Err(damaged("a schema or a channel cannot be read")),
        },
        op::STATISTICS => {
            let count = u64::from_le_bytes(bytes.array()?);
            bytes.pass(after(8)?).map(|()| Frame::Count(count))?
        }
        op::DATA_END => bytes.pass(length).map(|()| Frame::DataEnd(bytes.at))?,
        op::FOOTER => bytes.pass(length.saturating_add(mcap::MAGIC.len() as u64)).map(|()| Frame::Footer)?,
        _ => Frame::Other { length },
    })
}

/// The header of a record in a ROS 1 bag: fields `name=value`, each after its length.
struct Header(Vec<u8>);

impl Header {
    fn get(&self, name: &str) -> io::Result<&[u8]> {
        let mut rest = self.0.as_slice();
        while let Some((length, after)) = rest.split_first_chunk::<4>()
            && let Some((field, after)) = after.split_at_checked(number(length) as usize)
        {
            if let Some([b'=', value @ ..]) = field.strip_prefix(name.as_bytes()) {
                return Ok(value);
            }
            rest = after;
        }
        Err(damaged(format!("a record has no `{name}`")))
    }

    fn text(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(self.get(name)?).into())
    }

    fn sized(&self, name: &str, size: usize) -> io::Result<&[u8]> {
        let value = Some(self.get(name)?).filter(|value| value.len() == size);
        value.ok_or_else(|| damaged(format!("a record's `{name}` does not have {size} bytes")))
    }
}

fn bag_time(bytes: &[u8]) -> i64 {
    (number(&bytes[..4]) * 1_000_000_000 + number(&bytes[4..8])) as i64
}

fn bag_frame(bytes: &mut Bytes) -> io::Result<Frame> {
    const MESSAGE: u8 = 2;
    const BAG_HEADER: u8 = 3;
    const INDEX: u8 = 4;
    const CHUNK: u8 = 5;
    const CONNECTION: u8 = 7;
    let header = match number(&bytes.array::<4>()?) {
        0 => return Err(cut_off()),
        length @ ..=0xf_ffff => Header(bytes.vec(length)?),
        _ => return Err(damaged("a record's header is larger than 1 MiB")),
    };
    let length = number(&bytes.array::<4>()?);
    let channel = || header.sized("conn", 4).map(|channel| number(channel) as u32);
    Ok(match header.sized("op", 1)?[0] {
        MESSAGE => Frame::Message { channel: channel()?, time: bag_time(header.sized("time", 8)?), length },
        BAG_HEADER => match number(header.sized("index_pos", 8)?) {
            // The recorder fills this in when it closes the bag.
            0 => Frame::Other { length },
            end => bytes.pass(length).map(|()| Frame::DataEnd(end))?,
        },
        INDEX => {
            let body = bytes.vec(length)?;
            let entries = body.chunks_exact(12).map(|entry| (bag_time(entry), number(&entry[8..])));
            Frame::Index { channel: channel()?, entries: entries.collect() }
        }
        CHUNK => {
            // Both sizes stay 0 while the recorder writes the chunk, which then goes on to the end of the file.
            let open_ended = |size: u64| if length == 0 { u64::MAX / 2 } else { size };
            Frame::Chunk(Chunk {
                compression: compression(header.get("compression")?)?,
                length: open_ended(length),
                size: open_ended(number(header.sized("size", 4)?)),
                checksum: 0,
                earliest: None,
            })
        }
        CONNECTION => {
            let body = Header(bytes.vec(length)?);
            let (name, text) = (body.text("type")?, body.text("message_definition")?);
            let definition = Definition { name, language: "ros1msg".into(), text };
            Frame::Channel(channel()?, Channel::new(&header.text("topic")?, "ros1", definition), None)
        }
        _ => Frame::Other { length },
    })
}
