//! Reads JSON Lines. Parsing is a large part of a monitor's time, so this has a scanner of its own, with a fast path in
//! [`template`]. The scanner also hands on each time as it is spelled, which keeps its nanoseconds, and accepts the `NaN`
//! that Python writes. `docs/performance.md` compares the fast path with the crate `jiter`.

use std::io::{BufRead, Read};
use std::ops::Range;

use super::stamp::Stamp;
use super::template::{self, LineTemplate, Purpose};
use super::{Entry, LogOptions, Loss, NameId, Names, Record, Wanted};
use crate::table::{Input, LONGEST_ROW};
use crate::{Time, Value, date};

/// The most objects and arrays inside each other.
const DEEPEST: usize = 64;

/// The keys of control lines.
const CONTROLS: [&str; 3] = ["add", "remove", "declare"];

/// After so many lines in a row that do not match the template, a new template is made from the next line.
const MOST_MISMATCHES: u32 = 32;

pub(super) struct Lines {
    input: Input,
    parser: Parser,
    template: Option<LineTemplate>,
    mismatches: u32,
    /// A line that does not lie whole in the input's buffer.
    long: Vec<u8>,
    count: u64,
    ended: bool,
    cut_off: bool,
}

impl Lines {
    pub(super) fn new(input: Input, options: &LogOptions) -> Self {
        let (parser, long) = (Parser::new(options), Vec::new());
        Self { input, parser, template: None, mismatches: 0, long, count: 0, ended: false, cut_off: false }
    }

    /// Reads the next line if it is already in the buffer and matches the template.
    #[inline(always)]
    pub(super) fn read_by_template(&mut self, record: &mut Record) -> Option<()> {
        let (time, length) = self.template.as_ref()?.read(self.input.buffer(), &mut record.values)?;
        record.time = self.parser.stamp.as_mut()?.read(time).ok()?;
        self.input.consume(length);
        self.count += 1;
        (record.place, self.mismatches) = (self.count, 0);
        Some(())
    }

    pub(super) fn read(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Entry, String> {
        while !self.ended {
            self.count += 1;
            record.place = self.count;
            let buffer = self
                .input
                .fill_buf()
                .inspect_err(|_| self.ended = true)
                .map_err(|cause| cause.to_string())?;
            let entry = if let Some(end) = memchr::memchr(b'\n', buffer) {
                self.mismatches = (self.mismatches + 1) % MOST_MISMATCHES;
                self.parser.spans = (self.mismatches == 0).then(Vec::new);
                let entry = self.parser.parse(&buffer[..end], record, names, wanted);
                if let (Some(spans), Ok(Some(Entry::Sample))) = (self.parser.spans.take(), &entry) {
                    self.template = Some(LineTemplate::new(&buffer[..=end], &spans));
                }
                self.input.consume(end + 1);
                entry?
            } else {
                self.read_long(record, names, wanted)?
            };
            if let Some(entry) = entry {
                // A control line changes which fields are wanted.
                self.template.take_if(|_| matches!(entry, Entry::Control(_)));
                return Ok(entry);
            }
        }
        Ok(Entry::End)
    }

    fn read_long(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Option<Entry>, String> {
        self.long.clear();
        let read = self.input.by_ref().take(LONGEST_ROW).read_until(b'\n', &mut self.long);
        self.ended = self.long.last() != Some(&b'\n');
        if read.map_err(|cause| cause.to_string())? as u64 == LONGEST_ROW {
            return Err(format!("the line is longer than {} MiB", LONGEST_ROW >> 20));
        }
        let entry = self.parser.parse(&self.long, record, names, wanted);
        let unfinished =
            || serde_json::from_slice::<serde::de::IgnoredAny>(&self.long).is_err_and(|why| why.is_eof());
        self.cut_off = entry.is_err() && self.ended && self.parser.stamp.is_some() && unfinished();
        if !self.cut_off {
            return entry;
        }
        // If the line is whole up to some comma after its time, then closing it there tells that time.
        let latest = self.stamp().map_or(Time::FIRST, Stamp::latest);
        let time = memchr::memchr_iter(b',', &self.long).take(64).find_map(|comma| {
            let entry = self.parser.parse(&[&self.long[..comma], b"}"].concat(), record, names, wanted);
            matches!(entry, Ok(Some(Entry::Sample))).then_some(record.time)
        });
        Ok(Some(Entry::Lost(Loss::new(time.unwrap_or(latest), Time::LAST, self.cut()).into())))
    }

    fn cut(&self) -> String {
        format!("line {} is cut off, and was left out", self.count)
    }

    pub(super) fn stamp(&self) -> Option<&Stamp> {
        self.parser.stamp.as_ref()
    }

    pub(super) fn options(&self) -> &LogOptions {
        &self.parser.options
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        self.cut_off.then(|| self.cut()).into_iter().chain(self.stamp().and_then(Stamp::warning)).collect()
    }
}

/// Reads single lines.
#[derive(Debug)]
pub(crate) struct Parser {
    options: LogOptions,
    stamp: Option<Stamp>,
    /// The field that gives the date, once the time has been a time of day.
    date_field: Option<NameId>,
    /// Where the line's values are, if that is asked for and none is in an array.
    spans: Option<Vec<(Range<usize>, Purpose)>>,
}

impl Parser {
    pub fn new(options: &LogOptions) -> Self {
        Self { options: options.clone(), stamp: None, date_field: None, spans: None }
    }

    /// What a line holds, unless it is empty or a comment.
    #[inline]
    pub fn parse(
        &mut self,
        line: &[u8],
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Option<Entry>, String> {
        record.values.clear();
        self.spans.iter_mut().for_each(Vec::clear);
        let time_field = self.stamp.as_ref().map(|stamp| stamp.field);
        let mut scanner = Scanner {
            line,
            at: 0,
            names,
            wanted,
            values: &mut record.values,
            spans: &mut self.spans,
            time_field,
            time: None,
            date_field: self.date_field,
            date: None,
            fault: None,
        };
        match (scanner.peek(), line.trim_ascii()) {
            (b'{', _) => {}
            (_, [] | [b'[' | b']'] | [b'#', ..] | [b'/', b'/', ..]) => return Ok(None),
            _ => return Err("this is not a JSON object: JSON Lines has one whole object on each line".into()),
        }
        if scanner.object(None, true, 0).is_none() || !matches!(line[scanner.at..].trim_ascii(), [] | [b','])
        {
            return Err(scanner.explain());
        }
        if let (Some(text), Some(stamp)) = (scanner.time, &mut self.stamp) {
            let is_clock = matches!(text, [_, b':', ..] | [_, _, b':', ..]);
            if let Some(date) = scanner.date.filter(|date| is_clock && !date.is_empty()) {
                let [date, time] = [date, text].map(String::from_utf8_lossy);
                record.time = stamp.read(date::join(&date.replace("\\/", "/"), &time).as_bytes())?;
                return Ok(Some(Entry::Sample));
            } else if is_clock && self.date_field.is_none() {
                self.date_field = date_beside(stamp.field, names);
                if self.date_field.is_some() {
                    return self.parse(line, record, names, wanted);
                }
            }
            record.time = stamp.read(text)?;
            return Ok(Some(Entry::Sample));
        }
        self.parse_untimed(line, record, names, wanted)
    }

    #[cold]
    fn parse_untimed(
        &mut self,
        line: &[u8],
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Option<Entry>, String> {
        let object: serde_json::Map<_, _> = serde_json::from_slice(line).unwrap_or_default();
        let is_timed = object.keys().any(|key| super::stamp::rank(key, &self.options).is_some());
        if !is_timed && CONTROLS.iter().any(|key| object.contains_key(*key)) {
            return Ok(Some(Entry::Control(String::from_utf8_lossy(line).into_owned())));
        }
        if let Some(stamp) = &self.stamp {
            return Err(format!("the sample has no `{}`", names.name(stamp.field)));
        }
        self.stamp = Some(Stamp::find(names, &self.options)?);
        self.parse(line, record, names, wanted)
    }
}

/// The field for the date that stands in the same object as the time.
fn date_beside(time: NameId, names: &Names) -> Option<NameId> {
    let object = names.name(time).trim_end_matches(|c| c != '.');
    names
        .leaves()
        .find(|(_, name)| name.strip_prefix(object).is_some_and(date::is_heading))
        .map(|leaf| leaf.0)
}

/// The state of parsing one line. Its methods give `None` at an error, which is a syntax error unless `fault` names
/// another cause.
struct Scanner<'a, 'b> {
    line: &'a [u8],
    at: usize,
    names: &'b mut Names,
    wanted: Wanted<'b>,
    values: &'b mut Vec<(NameId, Value)>,
    spans: &'b mut Option<Vec<(Range<usize>, Purpose)>>,
    time_field: Option<NameId>,
    time: Option<&'a [u8]>,
    date_field: Option<NameId>,
    date: Option<&'a [u8]>,
    fault: Option<String>,
}

impl<'a> Scanner<'a, '_> {
    #[cold]
    fn explain(self) -> String {
        self.fault.unwrap_or_else(|| match self.line.get(self.at..).map(<[u8]>::trim_ascii) {
            None | Some([]) => {
                "the line ends inside an object: JSON Lines has one whole object on each line".into()
            }
            Some(rest) => {
                let rest: String = String::from_utf8_lossy(rest).chars().take(24).collect();
                format!("this is not JSON from column {}: `{}`", self.at + 1, rest.escape_debug())
            }
        })
    }

    fn checked<T>(&mut self, result: Result<T, String>) -> Option<T> {
        result.map_err(|cause| self.fault = Some(cause)).ok()
    }

    /// The next byte that is not blank, or 0 at the end.
    #[inline(always)]
    fn peek(&mut self) -> u8 {
        loop {
            match self.line.get(self.at) {
                Some(b' ' | b'\t' | b'\r' | b'\n') => self.at += 1,
                next => return next.copied().unwrap_or(0),
            }
        }
    }

    #[inline(always)]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == byte;
        self.at += usize::from(found);
        found
    }

    /// Reads the object that starts here. Its fields are named only if it is `kept`.
    fn object(&mut self, name: Option<NameId>, kept: bool, depth: usize) -> Option<()> {
        self.at += 1;
        while !self.eat(b'}') {
            (self.peek() == b'"').then_some(())?;
            let field = if !kept {
                self.string().map(|_| None)?
            } else if let Some((field, length)) =
                self.names.expect(name, &self.line[self.at + 1..], Some(b'"'))
            {
                self.at += length + 2;
                Some(field)
            } else {
                let spelled = self.string()?;
                let key = self.unescape(spelled)?;
                let field = self.names.child(name, &key, spelled, self.wanted);
                Some(self.checked(field)?)
            };
            self.eat(b':').then_some(())?;
            self.value(field, depth)?;
            (self.eat(b',') || self.peek() == b'}').then_some(())?;
        }
        Some(())
    }

    #[inline(always)]
    fn value(&mut self, field: Option<NameId>, depth: usize) -> Option<()> {
        let wanted = field.filter(|field| self.names.is_wanted(*field));
        let (first, start) = (self.peek(), self.at);
        match first {
            b'{' | b'[' if depth == DEEPEST => {
                self.checked(Err(format!("values are nested more than {DEEPEST} deep")))?
            }
            b'{' => return self.object(field, field.is_some(), depth + 1),
            b'[' => self.array(wanted, depth + 1)?,
            b'"' if field.is_some() && field == self.time_field => self.time = Some(self.string()?),
            _ if field.is_some() && field == self.time_field => self.time = Some(self.word()),
            b'"' if field.is_some() && field == self.date_field => {
                let date = self.string()?;
                // A template would read the time without its date.
                (self.date, *self.spans) = (Some(date), None);
                self.values
                    .extend(wanted.map(|field| (field, String::from_utf8_lossy(date).as_ref().into())));
            }
            _ => match (self.scalar(wanted.is_some())?, field) {
                (value, Some(field)) if value.is_unknown() => self.names.set_unknown(field, self.values),
                (value, Some(field)) if wanted.is_some() => self.values.push((field, value)),
                _ => {}
            },
        }
        if let Some(spans) = self.spans {
            let is_time = field.is_some() && field == self.time_field;
            let purpose =
                if is_time { Purpose::Time } else { wanted.map_or(Purpose::Unwanted, Purpose::Field) };
            spans.push((start..self.at, purpose));
        }
        Some(())
    }

    fn array(&mut self, name: Option<NameId>, depth: usize) -> Option<()> {
        let mut items = Vec::new();
        *self.spans = None;
        self.at += 1;
        while !self.eat(b']') {
            let item = if let b'{' | b'[' = self.peek() {
                let item = name.map_or(Ok(None), |name| self.names.item(name, items.len(), self.wanted));
                let item = self.checked(item)?;
                self.value(item, depth).map(|()| Value::UNKNOWN)?
            } else {
                self.scalar(name.is_some())?
            };
            items.extend(name.map(|_| item));
            (self.eat(b',') || self.peek() == b']').then_some(())?;
        }
        name.into_iter().for_each(|name| self.names.set_list(name, std::mem::take(&mut items), self.values));
        Some(())
    }

    /// A value that is neither an object nor an array. Unless it is `wanted`, it is only passed over.
    #[inline(always)]
    fn scalar(&mut self, wanted: bool) -> Option<Value> {
        let rest = &self.line[self.at..];
        if rest.starts_with(b"true") || rest.starts_with(b"false") {
            self.at += if rest[0] == b't' { 4 } else { 5 };
            return Some(Value::Bool(rest[0] == b't'));
        }
        if rest.starts_with(b"\"") {
            let spelled = self.string()?;
            return Some(if wanted {
                Value::Text(self.unescape(spelled)?.into())
            } else {
                Value::Bool(false)
            });
        }
        let word = self.word();
        let number = match word {
            b"null" => Some(f64::NAN),
            [b'-' | b'0'..=b'9', ..] if !wanted => Some(0.0),
            _ => str::from_utf8(word).ok().and_then(|word| word.parse().ok()),
        };
        self.at -= if number.is_none() { word.len() } else { 0 };
        number.map(Value::Number)
    }

    #[inline(always)]
    fn word(&mut self) -> &'a [u8] {
        let rest = &self.line[self.at..];
        let length = template::word_length(rest);
        self.at += length;
        &rest[..length]
    }

    /// What stands between the quote that is here and the one that closes it.
    fn string(&mut self) -> Option<&'a [u8]> {
        let start = self.at + 1;
        let mut end = start;
        loop {
            let Some(offset) = self.line.get(end..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest))
            else {
                self.at = self.line.len();
                return None;
            };
            end += offset;
            if self.line[end] == b'"' {
                self.at = end + 1;
                return Some(&self.line[start..end]);
            }
            end += 2;
        }
    }

    fn unescape(&mut self, spelled: &'a [u8]) -> Option<std::borrow::Cow<'a, str>> {
        let text = String::from_utf8_lossy(spelled);
        if !text.contains('\\') {
            return Some(text);
        }
        let text = serde_json::from_str::<String>(&format!("\"{text}\""));
        self.checked(text.map_err(|_| "a string has an escape that JSON does not know".into()))
            .map(Into::into)
    }
}
