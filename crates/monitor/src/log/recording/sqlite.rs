//! Reads a ROS 2 bag in SQLite in blocks of rows. SQLite keeps most of a large message on pages of its own, which
//! are not read unless the message is wanted.

use std::path::Path;

use rusqlite::{Connection, OpenFlags, Result};
use rustc_hash::FxHashMap;

use super::order::{Block, Times};
use super::{Catalogue, Channel, Definition, Message};

pub(super) const MAGIC: &[u8] = b"SQLite format 3\0";

/// The bytes after which a block is ended, and what a row counts for besides its message.
const LARGEST_BLOCK: u64 = 16 << 20;
const ROW_BYTES: u64 = 1024;

pub(super) struct Database {
    /// The first and the last row of each block.
    blocks: Vec<([i64; 2], Times)>,
    /// The number that each topic has in the whole recording.
    channels: FxHashMap<i64, u32>,
}

fn open(path: &Path) -> Result<Connection> {
    let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let has_beside = |ending: &str| {
        let mut name = path.clone().into_os_string();
        name.push(ending);
        std::fs::metadata(name).is_ok_and(|metadata| metadata.len() > 0)
    };
    // A recorder that was killed leaves its last messages in a write-ahead log. Without one, the file is opened as
    // immutable, so that SQLite writes nothing beside it and can read it from a folder that is read-only.
    if has_beside("-wal") {
        return Connection::open_with_flags(path, flags);
    }
    let escaped = path.as_os_str().as_encoded_bytes().iter().map(|byte| format!("%{byte:02x}"));
    let uri = format!("file:{}?immutable=1", escaped.collect::<String>());
    Connection::open_with_flags(uri, flags | OpenFlags::SQLITE_OPEN_URI)
}

fn explain(error: rusqlite::Error) -> String {
    match error.sqlite_error_code() {
        Some(rusqlite::ErrorCode::DatabaseCorrupt | rusqlite::ErrorCode::NotADatabase) => {
            "the file is damaged or cut off, and SQLite cannot read it".into()
        }
        _ => format!("SQLite cannot read it as a ROS 2 bag: {error}"),
    }
}

/// A view is refused in place of a table, since a query of one might never end.
fn has_table(connection: &Connection, name: &str) -> Result<bool> {
    connection.prepare("SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?")?.exists([name])
}

/// The definitions of the types by their names. Bags have had them since ROS 2 Iron.
fn definitions(connection: &Connection) -> Result<FxHashMap<String, Definition>> {
    if !has_table(connection, "message_definitions")? {
        return Ok(FxHashMap::default());
    }
    let query =
        "SELECT topic_type, encoding, CAST(encoded_message_definition AS TEXT) FROM message_definitions";
    let mut query = connection.prepare(query)?;
    let rows = query.query_map([], |row| {
        Ok((row.get(0)?, Definition { name: row.get(0)?, language: row.get(1)?, text: row.get(2)? }))
    });
    rows?.collect()
}

impl Database {
    pub(super) fn scan(path: &Path, catalogue: &mut Catalogue) -> std::result::Result<Self, String> {
        let connection = open(path).map_err(explain)?;
        for table in ["topics", "messages"] {
            if !has_table(&connection, table).map_err(explain)? {
                return Err(format!("this SQLite file is no ROS 2 bag: it has no table `{table}`"));
            }
        }
        Self::read(&connection, catalogue).map_err(explain)
    }

    fn read(connection: &Connection, catalogue: &mut Catalogue) -> Result<Self> {
        let (definitions, mut channels) = (definitions(connection)?, FxHashMap::default());
        let mut topics = connection.prepare("SELECT id, name, type, serialization_format FROM topics")?;
        let mut rows = topics.query([])?;
        while let Some(row) = rows.next()? {
            let (topic, name, encoding): (String, String, String) = (row.get(1)?, row.get(2)?, row.get(3)?);
            let definition =
                definitions.get(&name).cloned().unwrap_or(Definition { name, ..Definition::default() });
            let (channel, _) = catalogue.insert_full(Channel::new(&topic, &encoding, definition));
            channels.insert(row.get(0)?, channel as u32);
        }
        let (mut blocks, mut size) = (Vec::<([i64; 2], Times)>::new(), LARGEST_BLOCK);
        let mut messages =
            connection.prepare("SELECT rowid, timestamp, length(data) FROM messages ORDER BY rowid")?;
        let mut rows = messages.query([])?;
        while let Some(row) = rows.next()? {
            let id = row.get(0)?;
            if size >= LARGEST_BLOCK {
                blocks.push(([id, id], Times::default()));
                size = 0;
            }
            let last = blocks.len() - 1;
            blocks[last].0[1] = id;
            blocks[last].1.add(row.get(1)?);
            size += ROW_BYTES + u64::from(row.get::<_, u32>(2)?);
        }
        Ok(Self { blocks, channels })
    }

    pub(super) fn blocks(&self, part: usize) -> impl Iterator<Item = Block> {
        self.blocks.iter().enumerate().map(move |(number, block)| Block { part, number, times: block.1 })
    }

    /// The messages of a block, with the bytes of those whose channels are `wanted`. `connection` is kept for the next
    /// block of the same file.
    pub(super) fn load(
        &self,
        path: &Path,
        connection: &mut Option<Connection>,
        number: usize,
        wanted: &[bool],
    ) -> std::result::Result<Vec<Message>, String> {
        let ids = self.channels.iter().filter(|(_, channel)| wanted[**channel as usize]);
        let query = format!(
            "SELECT topic_id, timestamp, CASE WHEN topic_id IN ({}) THEN data END FROM messages \
             WHERE rowid BETWEEN ? AND ? ORDER BY rowid",
            ids.map(|(id, _)| id.to_string()).collect::<Vec<_>>().join(", ")
        );
        let connection = match connection {
            Some(connection) => connection,
            None => connection.insert(open(path).map_err(explain)?),
        };
        let mut query = connection.prepare(&query).map_err(explain)?;
        let rows = query
            .query_map(self.blocks[number].0, |row| Ok((row.get::<_, i64>(0)?, row.get(1)?, row.get(2)?)));
        let each = rows.map_err(explain)?.map(|row| {
            let (topic, time, data) = row.map_err(explain)?;
            let channel = *self.channels.get(&topic).ok_or("the file is damaged: a message has no topic")?;
            Ok(Message::new(time, channel, data))
        });
        each.collect()
    }
}
