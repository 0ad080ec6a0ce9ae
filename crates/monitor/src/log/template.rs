//! The fast path for JSON Lines. Most lines differ from an earlier one only in their values, so the text between the
//! values of one line is kept as a template. A line that matches the template needs no parsing. Any other line is left
//! to the parser, which also reports every error.

use std::ops::Range;

use super::NameId;
use crate::Value;

/// What a value is for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Purpose {
    Time,
    Field(NameId),
    Unwanted,
}

/// The text between two values.
#[derive(Debug, Default)]
struct Fixed {
    /// Its first 16 bytes, padded with zeros, and a mask of those that it really has. One comparison then matches a
    /// short text.
    head: (u128, u128),
    text: Box<[u8]>,
}

#[derive(Debug)]
pub(super) struct LineTemplate {
    /// Each value, with the text before it.
    slots: Vec<(Fixed, Purpose)>,
    end: Fixed,
    fields: usize,
}

impl Fixed {
    fn new(text: &[u8]) -> Self {
        let head = |byte: &dyn Fn(u8) -> u8| {
            u128::from_le_bytes(std::array::from_fn(|at| text.get(at).copied().map_or(0, byte)))
        };
        Self { head: (head(&|byte| byte), head(&|_| u8::MAX)), text: text.into() }
    }

    /// What follows it, if the input starts with it.
    #[inline(always)]
    fn strip<'a>(&self, input: &'a [u8]) -> Option<&'a [u8]> {
        match input.first_chunk() {
            Some(&head) if self.text.len() <= head.len() => {
                (u128::from_le_bytes(head) & self.head.1 == self.head.0).then(|| &input[self.text.len()..])
            }
            _ => input.strip_prefix(&*self.text),
        }
    }
}

impl LineTemplate {
    /// The template of a line, which includes its line break, given where its values are. None of them may be in an
    /// array.
    pub(super) fn new(line: &[u8], values: &[(Range<usize>, Purpose)]) -> Self {
        let mut at = 0;
        let slots = values.iter().map(|(span, purpose)| {
            (Fixed::new(&line[std::mem::replace(&mut at, span.end)..span.start]), *purpose)
        });
        let slots = slots.collect();
        let fields = values.iter().filter(|value| matches!(value.1, Purpose::Field(_))).count();
        Self { slots, end: Fixed::new(&line[at..]), fields }
    }

    /// Reads the first line of the input if it fits, and gives its time as spelled and its length.
    #[inline(always)]
    pub(super) fn read<'a>(
        &self,
        input: &'a [u8],
        values: &mut Vec<(NameId, Value)>,
    ) -> Option<(&'a [u8], usize)> {
        // Values are written in place, because copying one just after its parts were written defeats store forwarding.
        if values.len() != self.fields {
            values.resize(self.fields, (0, Value::UNKNOWN));
        }
        let (mut rest, mut time, mut values) = (input, &input[..0], values.iter_mut());
        for (before, purpose) in &self.slots {
            rest = before.strip(rest)?;
            let (token, after) = token(rest)?;
            rest = after;
            match (*purpose, token) {
                (Purpose::Unwanted, _) => {}
                (Purpose::Time, Token::Number(text) | Token::Text(text)) => time = text,
                (Purpose::Time, Token::Truth(_)) => return None,
                (Purpose::Field(field), token) => {
                    let (name, value) = values.next()?;
                    *name = field;
                    match token {
                        Token::Truth(truth) => *value = Value::Bool(truth),
                        Token::Number(word) => {
                            let number =
                                short_decimal(word).or_else(|| str::from_utf8(word).ok()?.parse().ok())?;
                            *value = Value::Number((!number.is_nan()).then_some(number)?);
                        }
                        Token::Text(text) => *value = str::from_utf8(text).ok()?.into(),
                    }
                }
            }
        }
        Some((time, input.len() - self.end.strip(rest)?.len()))
    }
}

/// A number of up to 15 digits without an exponent. Its digits and its power of ten are exact in a double, so their
/// quotient is the nearest double, as the general parser would find it in twice the time.
#[inline(always)]
fn short_decimal(word: &[u8]) -> Option<f64> {
    let (sign, digits) = word.strip_prefix(b"-").map_or((1.0, word), |digits| (-1.0, digits));
    let (mut whole, mut scale) = (0, 0_i64);
    digits.first().filter(|first| first.is_ascii_digit() && digits.len() <= 15)?;
    for &byte in digits {
        match byte {
            b'0'..=b'9' => (whole, scale) = (10 * whole + i64::from(byte - b'0'), 10 * scale),
            b'.' if scale == 0 => scale = 1,
            _ => return None,
        }
    }
    Some(sign * whole as f64 / scale.max(1) as f64)
}

enum Token<'a> {
    Truth(bool),
    Number(&'a [u8]),
    /// A string without escapes.
    Text(&'a [u8]),
}

/// The plain value with which the input starts, and what follows it.
#[inline(always)]
fn token(input: &[u8]) -> Option<(Token<'_>, &[u8])> {
    match input {
        [b't', b'r', b'u', b'e', rest @ ..] => Some((Token::Truth(true), rest)),
        [b'f', b'a', b'l', b's', b'e', rest @ ..] => Some((Token::Truth(false), rest)),
        [b'-' | b'0'..=b'9', ..] => {
            let (word, rest) = input.split_at(word_length(input));
            Some((Token::Number(word), rest))
        }
        [b'"', rest @ ..] => {
            let end = memchr::memchr3(b'"', b'\\', b'\n', rest).filter(|&end| rest[end] == b'"')?;
            Some((Token::Text(&rest[..end]), &rest[end + 1..]))
        }
        _ => None,
    }
}

/// The length of the number or other bare word with which the input starts.
#[inline(always)]
pub(super) fn word_length(input: &[u8]) -> usize {
    let mut length = 0;
    while input.get(length).is_some_and(|byte| !matches!(byte, 0..=b' ' | b',' | b'}' | b']')) {
        length += 1;
    }
    length
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand::seq::IndexedRandom;
    use vipars_base::keyed::Key;

    use super::super::{Entry, Log, LogOptions, Names, Parser, Record};

    #[test]
    fn a_log_reads_as_its_lines_do_alone() {
        let plain = [
            "true",
            "false",
            "0",
            "-2.5e3",
            "17",
            "-0.1",
            "4.35",
            "0.30000000000000004",
            "\"go\"",
            "\"é, }\"",
            "\"\"",
        ];
        let odd = [
            "null",
            "-NaN",
            "\"a\\\"b\"",
            "[1, 2]",
            "{\"x\": 1}",
            "1x",
            "1.2.3",
            "-",
            "truest",
            "\"open",
            "",
            " 1",
            "1 ",
        ];
        let (mut generator, options) = (Key::seed(1), LogOptions::default());
        let mut line = |time: u32| {
            let [a, b, c, d] = [(); 4].map(|()| {
                let kinds = if time > 0 && generator.random_ratio(1, 40) { &odd[..] } else { &plain };
                *kinds.choose(&mut generator).unwrap()
            });
            let time = if time % 7 == 6 { format!("\"{time}.5 ms\"") } else { time.to_string() };
            format!(
                r#"{{"a": {a}, "time": {time}, "a key of over 16 bytes": {{"x":{b},"no":{c}}}, "z": {d}}}"#
            )
        };
        let lines: Vec<_> = (0..3000).map(&mut line).collect();
        let wanted = |name: &str| !name.ends_with("no");
        let text = std::io::Cursor::new(lines.join("\r\n") + "\n");
        let mut log = Log::new("log".into(), text, &options, false).unwrap();
        let (mut parser, mut names) = (Parser::new(&options), Names::default());
        let (mut record, mut alone) = (Record::default(), Record::default());
        for (place, line) in (1..).zip(&lines) {
            let expected = parser.parse(line.as_bytes(), &mut alone, &mut names, &wanted);
            assert_eq!(
                matches!(log.read(&mut record, &wanted), Ok(Entry::Sample)),
                expected.is_ok(),
                "{line}"
            );
            alone.place = place;
            assert!(expected.is_err() || format!("{record:?}") == format!("{alone:?}"), "{line}: {record:?}");
        }
    }
}
