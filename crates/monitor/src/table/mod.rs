//! Tables as people save them: any separator, decimal commas, titles above the header, empty rows, no header.
//!
//! It streams rows of text, and reads cells as numbers or as yes and no. It knows nothing of what they mean.

mod cell;
mod trajectory;

use std::borrow::Cow;
use std::io::{BufRead, BufReader, Cursor, Read};

pub use cell::{Numerals, boolean, heading, is_missing, with_seconds};
use csv::ByteRecord;
use vipars_engine::Error;

use crate::{Time, TimeUnit, date};

/// The lines from which the layout is worked out. The header must be among them.
const HEAD_LINES: usize = 200;

/// The most bytes in one row.
pub(crate) const LONGEST_ROW: u64 = 64 << 20;

pub(crate) type Input = BufReader<Box<dyn Read + Send>>;

/// Text as UTF-8, or as its byte order mark says.
pub(crate) fn decoded(input: impl Read + Send + 'static) -> Input {
    let mut decoder = encoding_rs_io::DecodeReaderBytesBuilder::new();
    BufReader::with_capacity(1 << 16, Box::new(decoder.utf8_passthru(true).strip_bom(true).build(input)))
}

/// An input with the bytes that have been looked at put back in front of it.
type Rewound = std::io::Chain<Cursor<Vec<u8>>, Input>;

/// A table that is read one row at a time.
pub struct Table {
    /// What messages call it.
    pub name: String,
    /// The columns' names, or nothing if the first full row holds numbers.
    pub header: Option<Vec<String>>,
    /// How its numbers are written.
    pub numerals: Numerals,
    reader: csv::Reader<std::io::Take<Ending<Rewound>>>,
    record: ByteRecord,
    row: Row,
    /// The line of the header, or the one before the first row.
    above: u64,
    /// The column that gives the date for a time of day.
    date_column: Option<usize>,
    date_order: Option<date::Order>,
    /// The cells that a whole row has: as many as at least half of the first rows need for their values.
    least_width: usize,
    /// How many rows have been as wide as the header, and how many narrower.
    widths: [u64; 2],
}

/// A reader that knows whether its input has come to an end.
struct Ending<R> {
    input: R,
    has_ended: bool,
}

impl<R: Read> Read for Ending<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        self.input.read(buffer).inspect(|length| self.has_ended = *length == 0)
    }
}

/// A row that is not empty.
#[derive(Clone, Debug, Default)]
pub struct Row {
    /// Counted from 1.
    pub line: u64,
    text: String,
    ends: Vec<usize>,
    /// Whether any run of spaces and tabs separates its cells, and whether it then began with `#` or `%`.
    is_spaced: bool,
    is_comment: bool,
}

impl Row {
    /// A cell without the spaces around it. Past the end of the row it is empty.
    pub fn cell(&self, column: usize) -> &str {
        let start = column.checked_sub(1).and_then(|before| self.ends.get(before)).map_or(0, |end| *end);
        self.ends.get(column).map_or("", |&end| &self.text[start..end])
    }

    /// The text of each cell, from left to right.
    pub fn cells(&self) -> impl Iterator<Item = &str> {
        (0..self.ends.len()).map(|column| self.cell(column))
    }

    /// Reads the next record, and says whether there was one.
    fn read<R: Read>(&mut self, reader: &mut csv::Reader<R>, record: &mut ByteRecord) -> csv::Result<bool> {
        if !reader.read_byte_record(record)? {
            return Ok(false);
        }
        // The reader's own place for a record lies before the empty lines above it.
        self.line = (self.line + 1).max(reader.position().line() - 1);
        self.text.clear();
        self.ends.clear();
        if self.is_spaced {
            self.split_at_spaces(record);
            return Ok(true);
        }
        for cell in &*record {
            let cell = String::from_utf8_lossy(cell);
            let cell = cell.trim();
            // A space after the separator hides the quotes from the reader.
            self.text
                .push_str(cell.strip_prefix('"').and_then(|cell| cell.strip_suffix('"')).unwrap_or(cell));
            self.ends.push(self.text.len());
        }
        Ok(true)
    }

    fn split_at_spaces(&mut self, record: &ByteRecord) {
        let line = record.iter().map(String::from_utf8_lossy).collect::<Vec<_>>().join(" ");
        self.is_comment = line.trim_start().starts_with(['#', '%']);
        let mut depth = 0_usize;
        for word in line.trim_start().trim_start_matches(['#', '%']).split_whitespace() {
            // A unit in brackets belongs to the heading before it, and may have spaces of its own.
            if (depth > 0 || word.starts_with(['(', '[']) && self.text.ends_with(char::is_alphabetic))
                && self.ends.pop().is_some()
            {
                self.text.push(' ');
            }
            depth =
                (depth + word.matches(['(', '[']).count()).saturating_sub(word.matches([')', ']']).count());
            self.text.push_str(word);
            self.ends.push(self.text.len());
        }
    }

    /// Whether it is empty, a rule or a comment.
    fn is_blank(&self) -> bool {
        let is_comment =
            self.is_comment || self.text.starts_with("# ") || self.cell(0) == "#" && self.filled() == 1;
        self.text.bytes().all(|byte| b"-=".contains(&byte)) || is_comment
    }

    fn filled(&self) -> usize {
        self.cells().filter(|cell| !cell.is_empty()).count()
    }

    /// How many cells it has up to the last that is filled.
    fn filled_width(&self) -> usize {
        (0..self.ends.len()).rfind(|&column| !self.cell(column).is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether spaces separate its cells, so that none can be empty.
    pub fn is_spaced(&self) -> bool {
        self.is_spaced
    }

    fn has_number(&self) -> bool {
        self.cells().any(cell::is_numeral)
    }
}

/// A CSV reader for which a line feed ends a line, unless the `head` of the file has only carriage returns. A carriage
/// return before a line feed is trimmed off later.
fn reader<R: Read>(separator: u8, head: &[u8], input: R) -> csv::Reader<R> {
    let end = csv::Terminator::Any(if head.contains(&b'\n') { b'\n' } else { b'\r' });
    csv::ReaderBuilder::new()
        .delimiter(separator)
        .terminator(end)
        .has_headers(false)
        .flexible(true)
        .from_reader(input)
}

impl Table {
    /// Works out the layout. A row with a cell that `is_heading` is the header, whatever stands above it. Of a
    /// `live` stream it reads no further than that row.
    pub fn new(
        name: String,
        mut input: Input,
        live: bool,
        is_heading: impl Fn(&str) -> bool,
    ) -> Result<Self, Error> {
        let has_heading = |line: &str| {
            let is_spaced = || line.split_whitespace().find(|word| *word != "#").is_some_and(&is_heading);
            line.split(['\t', ';', ',', '|']).any(|cell| is_heading(cell.trim())) || is_spaced()
        };
        let mut head = Vec::new();
        for _ in 0..HEAD_LINES {
            let (start, room) = (head.len(), (1_u64 << 20).saturating_sub(head.len() as u64));
            let read = input.by_ref().take(room).read_until(b'\n', &mut head);
            let read = read.map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
            let line = String::from_utf8_lossy(&head[start..]);
            if read == 0 || live && has_heading(&line) {
                break;
            }
        }
        if head.starts_with(b"PK\x03\x04") || head.contains(&0) {
            return Err(Error::new(format!("{name} is not text: save the table as CSV in UTF-8")));
        }
        let (separator, rows) = split(&head, &is_heading);
        let (header, above) = find_header(&rows, is_heading);
        let data = || rows.iter().filter(|row| row.line > above);
        let header = header.or_else(|| trajectory::implied_header(data()));
        let numerals = Numerals::new(separator, data().flat_map(Row::cells));
        let date_column = header.iter().flatten().position(|cell| date::is_heading(cell));
        let date_order = date::Order::of(data().flat_map(Row::cells));
        let mut widths: Vec<_> = data().map(Row::filled_width).collect();
        widths.sort_unstable();
        let stated = header.as_ref().filter(|_| separator == b' ').map_or(0, Vec::len);
        let least_width = widths.get(widths.len() / 2).copied().unwrap_or(stated);
        let input = Ending { input: Cursor::new(head.clone()).chain(input), has_ended: false };
        let (reader, record) = (reader(separator, &head, input.take(LONGEST_ROW)), ByteRecord::new());
        let row = Row { is_spaced: separator == b' ', ..Row::default() };
        Ok(Self {
            name,
            header,
            numerals,
            reader,
            record,
            row,
            above,
            date_column,
            date_order,
            least_width,
            widths: [0; 2],
        })
    }

    /// As [`new`](Self::new), of a file.
    pub fn open(path: &std::path::Path, is_heading: impl Fn(&str) -> bool) -> Result<Self, Error> {
        let name = path.display().to_string();
        let file = vipars_load::files::open(path)
            .map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
        Self::new(name, decoded(file), false, is_heading)
    }

    /// Gives every row from the first, for a caller that knows better which of them is the header.
    pub fn without_header(self) -> Self {
        Self { header: None, above: 0, ..self }
    }

    /// The next row below the header.
    pub fn next_row(&mut self) -> Result<Option<&Row>, Error> {
        loop {
            self.reader.get_mut().set_limit(LONGEST_ROW);
            let found = self.row.read(&mut self.reader, &mut self.record);
            if !found.map_err(|cause| Error::new(format!("cannot read {}: {cause}", self.name)))? {
                return Ok(None);
            }
            if self.reader.get_ref().limit() == 0 {
                return Err(
                    self.error(format!("the row is longer than {} MiB: is a quote open?", LONGEST_ROW >> 20))
                );
            }
            let header = self.header.as_deref();
            let repeats = header.is_some_and(|header| self.row.cells().eq(header.iter().map(String::as_str)));
            if self.row.line <= self.above || self.row.is_blank() || repeats {
                continue;
            }
            if let Some(width) = header.map(<[String]>::len)
                && (width..self.row.ends.len()).any(|column| !self.row.cell(column).is_empty())
            {
                let (cells, cause) =
                    (self.row.ends.len(), "a decimal comma needs quotes or another separator");
                return Err(self.error(format!("the row has {cells} cells and the header {width}; {cause}")));
            }
            self.widths[usize::from(header.is_some_and(|header| self.row.ends.len() < header.len()))] += 1;
            return Ok(Some(&self.row));
        }
    }

    /// Whether the row that was given last breaks off with the file: it has no line break, and is the only one that is
    /// narrower than the header.
    pub fn is_cut_off(&self) -> bool {
        let is_narrow = || self.header.as_ref().is_some_and(|header| self.row.ends.len() < header.len());
        self.widths[0] > 0 && self.widths[1] == 1 && self.reader.get_ref().get_ref().has_ended && is_narrow()
    }

    /// Whether the row that was given last lacks a cell, so that the others may stand in the wrong columns.
    pub fn is_short(&self) -> bool {
        self.row.ends.len() < self.least_width
    }

    /// The unit of time that the table's format prescribes, if it is a well-known one.
    pub fn usual_time_unit(&self) -> Option<TimeUnit> {
        trajectory::time_unit(self.header.as_deref()?)
    }

    /// The time in a column of a row, with a plain numeral for a number, and with its date if another column has that.
    pub fn time_text<'a>(&self, row: &'a Row, column: usize) -> Result<Cow<'a, str>, String> {
        let time = row.cell(column);
        if let Some(numeral) = self.numerals.numeral(time)? {
            return Ok(numeral);
        }
        let heading = self.header.as_ref().and_then(|header| header.get(column));
        let time = with_seconds(heading.map_or("", String::as_str), time);
        let time = match self.date_column.filter(|date| *date != column).map(|date| row.cell(date)) {
            Some(date) if !date.is_empty() && Time::from_clock(&time).is_some() => {
                date::join(date, &time).into()
            }
            _ => time,
        };
        Ok(self.date_order.and_then(|order| order.to_iso(&time)).map_or(time, Cow::from))
    }

    /// The row that [`next_row`](Self::next_row) gave last.
    pub fn row(&self) -> &Row {
        &self.row
    }

    /// An error in that row.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{}: {cause}", self.name, self.row.line))
    }
}

/// The separator that gives the most rows one width, and the rows of the head.
fn split(head: &[u8], is_heading: impl Fn(&str) -> bool) -> (u8, Vec<Row>) {
    let rows = |separator| {
        let (mut reader, mut record, mut row) = (
            reader(separator, head, head),
            ByteRecord::new(),
            Row { is_spaced: separator == b' ', ..Row::default() },
        );
        let rows = std::iter::from_fn(|| row.read(&mut reader, &mut record).ok()?.then(|| row.clone()));
        // NumPy writes its header as a comment.
        let counts = |row: &Row| !row.is_blank() || row.filled() > 1 && row.cells().any(&is_heading);
        rows.filter(|row| counts(row) && !row.cell(0).starts_with("sep=")).collect::<Vec<_>>()
    };
    if let [b's', b'e', b'p', b'=', separator, ..] = head {
        return (*separator, rows(*separator));
    }
    let score = |rows: &[Row]| {
        let widths = || rows.iter().map(|row| row.ends.len()).filter(|width| *width > 1);
        let alike = widths().map(|width| widths().filter(|other| *other == width).count()).max().unwrap_or(0);
        // A separator that occurs only in a title above the table does not count.
        if rows.last().is_some_and(|last| last.ends.len() > 1) || alike * 2 > rows.len() { alike } else { 0 }
    };
    // Of separators that score the same, the later one wins. So a comma beside a semicolon or a tab is taken as a
    // decimal mark.
    let best = [b'|', b',', b';', b'\t'].map(|separator| (separator, rows(separator)));
    let best = best.into_iter().max_by_key(|(_, rows)| score(rows)).unwrap_or_default();
    // Spaces separate only columns of numbers, since they also stand between words. They win if the header has no other
    // separator either, for a comma in the numbers is then a decimal mark.
    let mut spaced = rows(b' ');
    let width = spaced.iter().rev().take(2).map(|row| row.ends.len()).max().unwrap_or(0);
    let is_numeric =
        |row: &Row| row.cells().filter(|cell| cell::is_numeral(cell)).count() * 2 >= row.ends.len().max(3);
    let is_value = |cell: &&str| {
        cell.contains(|c: char| c.is_ascii_digit()) || ["true", "false"].contains(&&*cell.to_lowercase())
    };
    let has_values = |row: &Row| row.cells().filter(is_value).count() > 1;
    let is_header = |row: &Row| row.ends.len() == width && width > 1 && row.cells().any(&is_heading);
    let has_other_header =
        score(&best.1) > 0 && best.1.iter().any(|row| row.filled() > 1 && row.cells().any(&is_heading));
    let is_spaced = match spaced.iter().any(is_header) {
        true => {
            !has_other_header
                && spaced
                    .iter()
                    .rev()
                    .take(2)
                    .any(|last| has_values(last) || is_header(last) && spaced.len() == 1)
        }
        false => {
            score(&best.1) == 0 && spaced.iter().filter(|row| is_numeric(row)).count() * 2 > spaced.len()
        }
    };
    spaced.retain(|row| !row.is_comment || is_header(row));
    if is_spaced { (b' ', spaced) } else { best }
}

/// The header if there is one, and the last line above the data.
fn find_header(rows: &[Row], is_heading: impl Fn(&str) -> bool) -> (Option<Vec<String>>, u64) {
    let is_named = |row: &&Row| row.cells().any(&is_heading);
    let leading =
        rows.iter().skip_while(|row| !is_named(row)).take_while(|row| is_named(row) || !row.has_number());
    let named = leading.filter(is_named).max_by_key(|row| row.filled());
    let width = rows[rows.len() / 2..].iter().map(Row::filled).max().unwrap_or(0);
    let full = rows.iter().find(|row| row.filled() * 2 > width && row.ends.len() >= width);
    match named.or(full.filter(|row| !row.has_number())) {
        Some(row) => (Some(row.cells().map(String::from).collect()), row.line),
        None => (None, full.map_or(0, |row| row.line - 1)),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> (Option<Vec<String>>, Vec<Vec<String>>) {
        let input = decoded(Cursor::new(text.to_owned()));
        let mut table = Table::new("t.csv".into(), input, false, |cell| cell == "outcome").unwrap();
        let rows =
            std::iter::from_fn(|| Some(table.next_row().unwrap()?.cells().map(String::from).collect()));
        let rows = rows.collect();
        (table.header, rows)
    }

    #[test]
    fn layouts_read_alike() {
        let clean = read("run,outcome\n1,yes\n2,no\n");
        assert_eq!(clean.0.as_deref().unwrap(), ["run", "outcome"]);
        assert_eq!(clean.1, [["1", "yes"], ["2", "no"]]);
        for text in [
            "\u{feff}run;outcome\r\n1;yes\r\n;\r\n\r\n2;no",
            "Trials, second day\n\nrun\toutcome\n1\tyes\n2\tno\n",
            "sep=|\nrun|outcome\n1|yes\n---|---\n2|no\n",
            "Robot,3\nrun, \"outcome\"\n1, yes\n# a remark\nrun,outcome\n2, no\n",
        ] {
            assert_eq!(read(text), clean, "{text}");
        }
    }

    #[test]
    fn a_first_row_of_numbers_is_data() {
        assert_eq!(
            read("A title\n0;1,5\n1;2,5\n"),
            (None, vec![vec!["0".into(), "1,5".into()], vec!["1".into(), "2,5".into()]])
        );
        assert_eq!(read("Monday, late\noutcome\nyes\nno\n").1, [["yes"], ["no"]]);
    }

    #[test]
    fn numbers_follow_the_file_or_are_refused() {
        let commas = Numerals::new(b';', ["0,5"].into_iter());
        let points = Numerals::new(b',', ["0.5"].into_iter());
        assert_eq!(commas.number("1,234"), Ok(Some(1.234)));
        assert_eq!(commas.number("\u{2212}1.234,5"), Ok(Some(-1234.5)));
        assert_eq!(commas.number("1 234"), Ok(Some(1234.0)));
        assert_eq!(points.number("1,234.5"), Ok(Some(1234.5)));
        assert_eq!(points.number("1.234"), Ok(Some(1.234)));
        assert_eq!(points.number("idle"), Ok(None));
        assert!(commas.number("1.234").unwrap_err().contains("1234"));
        assert!(points.number("1,234").is_err());
    }
}
