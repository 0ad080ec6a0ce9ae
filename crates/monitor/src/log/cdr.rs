//! Decodes a message in the Common Data Representation by its schema.

use super::schema::{Count, DEEPEST, Kind, Schema};
use super::{NameId, Names, Wanted};
use crate::Value;

const SHORT: &str = "it is shorter than its schema says";

pub(super) struct Decoder<'a> {
    schema: &'a Schema,
    /// What follows the header. Alignment counts from here.
    bytes: &'a [u8],
    at: usize,
    big_endian: bool,
    /// The widest alignment.
    widest: usize,
    names: &'a mut Names,
    wanted: Wanted<'a>,
    values: &'a mut Vec<(NameId, Value)>,
}

/// Appends the wanted fields of a message, named under `topic`, to `values`.
pub(super) fn decode(
    schema: &Schema,
    message: &[u8],
    topic: NameId,
    names: &mut Names,
    wanted: Wanted,
    values: &mut Vec<(NameId, Value)>,
) -> Result<(), String> {
    let (&[0, form @ (0 | 1 | 6 | 7), ..], bytes) = message.split_first_chunk::<4>().ok_or(SHORT)? else {
        return Err("it is not plain CDR".into());
    };
    let (big_endian, widest) = (form % 2 == 0, if form < 2 { 8 } else { 4 });
    Decoder { schema, bytes, at: 0, big_endian, widest, names, wanted, values }.message(0, Some(topic), 0)
}

impl<'a> Decoder<'a> {
    fn take(&mut self, length: usize) -> Result<&'a [u8], String> {
        let taken = self.bytes.get(self.at..).and_then(|rest| rest.get(..length)).ok_or(SHORT)?;
        self.at += length;
        Ok(taken)
    }

    fn unsigned(&mut self, width: usize) -> Result<u64, String> {
        self.at = self.at.next_multiple_of(width.min(self.widest));
        let (bytes, append) =
            (self.take(width)?.iter(), |number: u64, byte: &u8| number << 8 | u64::from(*byte));
        Ok(if self.big_endian { bytes.fold(0, append) } else { bytes.rfold(0, append) })
    }

    /// Reads a message. Without a `name`, its fields are not wanted and are only skipped.
    fn message(&mut self, number: usize, name: Option<NameId>, depth: usize) -> Result<(), String> {
        let fields = &self.schema.0[number];
        if depth > DEEPEST {
            return Err(format!("its messages are nested more than {DEEPEST} deep"));
        }
        let start = self.at;
        for field in fields {
            let own = name
                .map(|name| self.names.child(Some(name), &field.name, field.name.as_bytes(), self.wanted));
            let own = own.transpose()?;
            let wanted = own.filter(|own| self.names.is_wanted(*own));
            match (field.count, field.kind) {
                (Count::One, Kind::Message(inner)) => self.message(inner, own, depth + 1)?,
                (Count::One, kind) => {
                    let value = self.scalar(kind, wanted.is_some())?;
                    self.values.extend(wanted.map(|own| (own, value)));
                }
                (Count::Fixed(count), kind) => self.list(kind, count, wanted, depth)?,
                (Count::Stated, kind) => {
                    self.unsigned(4).and_then(|count| self.list(kind, count as usize, wanted, depth))?
                }
            }
        }
        // ROS encodes a message without fields as one byte. So every message consumes input, which bounds the work.
        self.take(usize::from(self.at == start)).map(drop)
    }

    fn list(&mut self, kind: Kind, count: usize, name: Option<NameId>, depth: usize) -> Result<(), String> {
        if count > self.bytes.len() {
            return Err(SHORT.into());
        }
        if let (None, Kind::Unsigned(width) | Kind::Signed(width) | Kind::Float(width), 1..) =
            (name, kind, count)
        {
            return self.unsigned(width).and_then(|_| self.take(width * (count - 1))).map(drop);
        }
        let mut items = Vec::new();
        for index in 0..count {
            let item = if let Kind::Message(inner) = kind {
                let item = name.map_or(Ok(None), |name| self.names.item(name, index, self.wanted))?;
                self.message(inner, item, depth + 1).map(|()| Value::UNKNOWN)?
            } else {
                self.scalar(kind, name.is_some())?
            };
            items.extend(name.map(|_| item));
        }
        name.into_iter().for_each(|name| self.names.set_list(name, std::mem::take(&mut items), self.values));
        Ok(())
    }

    fn scalar(&mut self, kind: Kind, wanted: bool) -> Result<Value, String> {
        Ok(match kind {
            Kind::Bool => Value::Bool(self.unsigned(1)? != 0),
            Kind::Unsigned(width) => Value::Number(self.unsigned(width)? as f64),
            Kind::Signed(width) => {
                let unused = 64 - 8 * width;
                Value::Number(((self.unsigned(width)? << unused) as i64 >> unused) as f64)
            }
            Kind::Float(4) => Value::Number(f32::from_bits(self.unsigned(4)? as u32).into()),
            Kind::Float(_) => Value::Number(f64::from_bits(self.unsigned(8)?)),
            Kind::Text => {
                let text = self.unsigned(4).and_then(|length| self.take(length as usize))?;
                if wanted {
                    String::from_utf8_lossy(text).trim_end_matches('\0').into()
                } else {
                    Value::UNKNOWN
                }
            }
            Kind::WideText => {
                let units: Result<Vec<_>, _> =
                    (0..self.unsigned(4)?).map(|_| self.unsigned(4).map(|unit| unit as u16)).collect();
                String::from_utf16_lossy(&units?).as_str().into()
            }
            Kind::Message(_) => Value::UNKNOWN,
        })
    }
}
