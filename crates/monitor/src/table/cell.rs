//! What one cell says: a number in the file's own spelling, yes or no, nothing, or a heading with its unit.

use std::borrow::Cow;

/// How a file writes numbers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Numerals {
    decimal_mark: char,
}

/// Whether this may be a whole number with one mark before its thousands.
fn is_ambiguous(cell: &str) -> bool {
    let digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    cell.trim_start_matches(['-', '+']).split_once(['.', ',']).is_some_and(|(whole, rest)| {
        (1..=3).contains(&whole.len())
            && !whole.starts_with('0')
            && rest.len() == 3
            && digits(whole)
            && digits(rest)
    })
}

/// The numeral with a decimal point and no grouping, if it is one. A lone mark is taken as the decimal one.
fn respell(cell: &str) -> Option<Cow<'_, str>> {
    let is_plain = |text: &str| text.bytes().any(|byte| byte.is_ascii_digit()) && text.parse::<f64>().is_ok();
    if is_plain(cell) {
        return Some(cell.into());
    }
    let cell = cell.replace('\u{2212}', "-");
    let last = cell.rfind(['.', ',']).filter(|&at| !cell[..at].contains(&cell[at..=at]));
    let (whole, fraction) = last.map_or((&*cell, ""), |at| (&cell[..at], &cell[at + 1..]));
    let mut groups = whole.split(['.', ',', ' ', '\'', '\u{a0}', '\u{202f}']);
    let mut plain = groups.next()?.to_owned();
    for group in groups {
        plain += (group.len() == 3).then_some(group)?;
    }
    let plain = if last.is_some() { format!("{plain}.{fraction}") } else { plain };
    is_plain(&plain).then_some(plain.into())
}

pub(super) fn is_numeral(cell: &str) -> bool {
    respell(cell).is_some()
}

impl Numerals {
    /// The spelling that these cells show, or else the one that goes with the separator.
    pub(super) fn new<'a>(separator: u8, cells: impl Iterator<Item = &'a str>) -> Self {
        let (mut commas, mut points) = (0, 0);
        for cell in
            cells.filter(|cell| !is_ambiguous(cell) && respell(cell).is_some_and(|plain| plain.contains('.')))
        {
            *(if cell.rfind(',') > cell.rfind('.') { &mut commas } else { &mut points }) += 1;
        }
        Self {
            decimal_mark: if commas > points || commas == points && separator == b';' { ',' } else { '.' },
        }
    }

    /// The cell with a decimal point and no grouping, `None` if it is no number, or why it is ambiguous.
    pub fn numeral(self, cell: &str) -> Result<Option<Cow<'_, str>>, String> {
        if !cell.contains(self.decimal_mark) && is_ambiguous(cell) {
            let (whole, fraction) = (cell.replace(['.', ','], ""), cell.replace(',', "."));
            let remedy = "save the numbers with one decimal mark and no grouping";
            return Err(format!("`{cell}` may mean {whole} or the fraction {fraction}: {remedy}"));
        }
        Ok(respell(cell))
    }

    /// As [`numeral`](Self::numeral), and converted.
    pub fn number(self, cell: &str) -> Result<Option<f64>, String> {
        Ok(self.numeral(cell)?.and_then(|plain| plain.parse().ok()))
    }
}

fn is_among(cell: &str, words: &[&str]) -> bool {
    words.iter().any(|word| word.eq_ignore_ascii_case(cell))
}

/// The truth that a word states, in any letter case.
pub fn boolean(cell: &str) -> Option<bool> {
    if is_among(cell, &["true", "yes", "y", "t", "on"]) {
        Some(true)
    } else {
        is_among(cell, &["false", "no", "n", "f", "off"]).then_some(false)
    }
}

/// Whether a cell says that there is no value, or is a spreadsheet's error.
pub fn is_missing(cell: &str) -> bool {
    let errors = ["#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"];
    is_among(cell, &["", "-", "nan", "-nan", "na", "n/a", "null", "none"]) || is_among(cell, &errors)
}

/// A heading's name, and the unit in brackets after it: `speed (m/s)`, `time [ms]`.
pub fn heading(cell: &str) -> (&str, Option<&str>) {
    let split = cell.strip_suffix([')', ']']).and_then(|open| open.rsplit_once(['(', '[']));
    split.map_or((cell, None), |(name, unit)| (name.trim_end(), Some(unit.trim())))
}

/// A time with its seconds, if the heading says that `0:41` is hours and minutes.
pub fn with_seconds<'a>(heading: &str, cell: &'a str) -> Cow<'a, str> {
    let is_short = cell.matches(':').count() == 1 && cell.ends_with(|c: char| c.is_ascii_digit());
    let says_hours = |heading: String| heading.contains("h:m") && !heading.contains(":s");
    if is_short && says_hours(heading.to_lowercase()) { format!("{cell}:00").into() } else { cell.into() }
}
