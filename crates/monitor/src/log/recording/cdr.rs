//! Decodes a message by its schema: in the Common Data Representation (XCDR1 or XCDR2 of DDS-XTypes 1.3), or as ROS 1
//! serialises it, which is the same without a header and without alignment.

use super::schema::{Count, DEEPEST, Kind, Schema};
use crate::Value;
use crate::log::{NameId, Names, Wanted};

const SHORT: &str = "it is shorter than its schema says";

/// The most messages that take no bytes, which ROS 1 allows, in one message.
const MOST_EMPTY: usize = 1 << 20;

struct Decoder<'a> {
    schema: &'a Schema,
    /// What follows the header. Alignment counts from here.
    bytes: &'a [u8],
    at: usize,
    big_endian: bool,
    /// The widest alignment.
    widest: usize,
    is_xcdr2: bool,
    /// Whether the length of a message comes before it, unless its schema says otherwise.
    is_delimited: bool,
    empty_messages: usize,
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
    let (form, widest, bytes) = match *message {
        _ if schema.is_ros1 => (1, 1, message),
        [0, form @ (0 | 1), _, _, ref bytes @ ..] => (form, 8, bytes),
        [0, form @ 6..=9, _, _, ref bytes @ ..] => (form, 4, bytes),
        [_, _, _, _, ..] => return Err("it is neither plain nor delimited CDR".into()),
        _ => return Err(SHORT.into()),
    };
    let (big_endian, is_xcdr2, is_delimited) = (form % 2 == 0, form >= 6, form >= 8);
    let mut decoder = Decoder {
        schema,
        bytes,
        at: 0,
        big_endian,
        widest,
        is_xcdr2,
        is_delimited,
        empty_messages: 0,
        names,
        wanted,
        values,
    };
    decoder.message(0, Some(topic), 0)?;
    // A writer may pad a message to a multiple of four bytes. More than that means that the schema is not the message's.
    let rest = &bytes[decoder.at.min(bytes.len())..];
    let is_padding = rest.len() < 4 && (bytes.len() % 4 == 0 || rest.iter().all(|byte| *byte == 0));
    if rest.is_empty() || is_padding && !schema.is_ros1 { Ok(()) } else { Err(left_over(rest.len())) }
}

fn left_over(count: usize) -> String {
    format!(
        "it is {count} bytes longer than its schema says, so it was published with another type or version"
    )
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

    /// Reads something by `work`. If it `has_length`, that comes first, and must be right.
    fn delimited(
        &mut self,
        has_length: bool,
        work: impl FnOnce(&mut Self) -> Result<(), String>,
    ) -> Result<(), String> {
        if !has_length {
            return work(self);
        }
        let end = (self.unsigned(4)? as usize).saturating_add(self.at);
        work(self)?;
        match end.checked_sub(self.at).ok_or(SHORT)? {
            padding @ ..4 => self.take(padding).map(drop),
            rest => Err(left_over(rest)),
        }
    }

    /// Reads a message. Without a `name`, its fields are not wanted and are only skipped.
    fn message(&mut self, number: usize, name: Option<NameId>, depth: usize) -> Result<(), String> {
        if depth > DEEPEST {
            return Err(format!("its messages are nested more than {DEEPEST} deep"));
        }
        let stated = self.schema.messages[number].is_appendable.filter(|_| depth > 0);
        self.delimited(self.is_xcdr2 && stated.unwrap_or(self.is_delimited), |this| {
            this.fields(number, name, depth)
        })
    }

    fn fields(&mut self, number: usize, name: Option<NameId>, depth: usize) -> Result<(), String> {
        let (start, schema) = (self.at, self.schema);
        for field in &schema.messages[number].fields {
            let own = self.child(name, &field.name)?;
            let wanted = own.filter(|own| self.names.is_wanted(*own));
            match (field.count, field.kind) {
                (Count::One, Kind::Message(inner)) => {
                    self.message(inner, own, depth + 1)?;
                    if wanted.is_some() && field.name == "orientation" && schema.is_quaternion(inner) {
                        self.heading(own)?;
                    }
                }
                (Count::One, kind) => {
                    let value = self.scalar(kind, wanted.is_some())?;
                    if let Some(old_name) = field.old_name
                        && let Some(old) =
                            self.child(name, old_name)?.filter(|old| self.names.is_wanted(*old))
                    {
                        self.values.push((old, value.clone()));
                    }
                    self.values.extend(wanted.map(|own| (own, value)));
                }
                (count, kind) => {
                    let is_primitive =
                        matches!(kind, Kind::Bool | Kind::Unsigned(_) | Kind::Signed(_) | Kind::Float(_));
                    self.delimited(self.is_xcdr2 && !is_primitive, |this| {
                        this.list(kind, count, wanted, depth)
                    })?
                }
            }
        }
        // ROS 2 encodes a message without fields as one byte. So every message consumes input, which bounds the work.
        match (self.at == start, schema.is_ros1) {
            (false, _) => Ok(()),
            (true, false) if depth == 0 && self.bytes.is_empty() => Ok(()),
            (true, false) => self.take(1).map(drop),
            (true, true) if self.empty_messages == MOST_EMPTY => {
                Err(format!("it holds more than {MOST_EMPTY} empty messages"))
            }
            (true, true) => {
                self.empty_messages += 1;
                Ok(())
            }
        }
    }

    /// Gives the quaternion that has just been read its `heading`, which is the yaw.
    fn heading(&mut self, quaternion: Option<NameId>) -> Result<(), String> {
        if let Some(heading) = self.child(quaternion, "heading")?.filter(|own| self.names.is_wanted(*own)) {
            self.at -= 32;
            let mut part = || self.unsigned(8).map(f64::from_bits);
            let [x, y, z, w] = [part()?, part()?, part()?, part()?];
            let (sine, cosine) = (2.0 * (w * z + x * y), w * w + x * x - y * y - z * z);
            let yaw = if sine == 0.0 && cosine == 0.0 { f64::NAN } else { sine.atan2(cosine) };
            self.values.push((heading, Value::Number(yaw)));
        }
        Ok(())
    }

    fn child(&mut self, parent: Option<NameId>, key: &str) -> Result<Option<NameId>, String> {
        parent.map(|parent| self.names.child(Some(parent), key, key.as_bytes(), self.wanted)).transpose()
    }

    fn list(&mut self, kind: Kind, count: Count, name: Option<NameId>, depth: usize) -> Result<(), String> {
        let count = if let Count::Fixed(count) = count { count } else { self.unsigned(4)? as usize };
        if count > self.bytes.len() {
            return Err(SHORT.into());
        }
        if let (None, Kind::Unsigned(width) | Kind::Signed(width) | Kind::Float(width), 1..) =
            (name, kind, count)
        {
            return self.unsigned(width).and_then(|_| self.take(width * (count - 1))).map(drop);
        }
        if let (Some(name), Kind::Float(4), false, 1..) = (name, kind, self.big_endian, count) {
            // A scan has hundreds of these.
            self.at = self.at.next_multiple_of(self.widest.min(4));
            let numbers = self.take(4 * count)?.as_chunks().0.iter();
            let items = numbers.map(|&bytes| Value::Number(f32::from_le_bytes(bytes).into())).collect();
            self.names.set_list(name, items, self.values);
            return Ok(());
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
                // XCDR2 counts the bytes of UTF-16. Before it, ROS 2 counted characters and gave each four bytes.
                let length = self.unsigned(4)?;
                let (count, width) = if self.is_xcdr2 { (length / 2, 2) } else { (length, 4) };
                let units: Result<Vec<_>, _> =
                    (0..count).map(|_| self.unsigned(width).map(|unit| unit as u16)).collect();
                String::from_utf16_lossy(&units?).as_str().into()
            }
            Kind::Enum(number) => {
                let value = self.unsigned(4)? as u32;
                self.schema.enums[number].get(&value).cloned().unwrap_or(Value::Number(value.into()))
            }
            Kind::Message(_) => Value::UNKNOWN,
        })
    }
}
