//! Reads a table with a row for each trial, in the many forms in which people type one. A cell or a column that
//! could be read in two ways is refused, with its line number.

use std::fmt::Display;
use std::ops::Range;
use std::path::Path;

use vipars_engine::Error;
use vipars_monitor::table::{Numerals, Row, Table};
use vipars_monitor::{Time, TimeUnit, table};

use super::Study;
use crate::evidence::agreement::Count;
use crate::evidence::{normalise, quoted};

const SUCCESSES: [&str; 12] =
    ["pass", "passed", "success", "successful", "succeeded", "ok", "p", "s", "met", "satisfied", "✓", "✔"];
const FAILURES: [&str; 14] = [
    "fail",
    "failed",
    "failure",
    "unsuccessful",
    "nok",
    "not ok",
    "ko",
    "not met",
    "violated",
    "timeout",
    "timed out",
    "aborted",
    "✗",
    "✘",
];

/// Normalised headings of a column in which "yes" means that the trial succeeded.
const OUTCOME: [&str; 11] = [
    "outcome",
    "result",
    "success",
    "successful",
    "succeeded",
    "pass",
    "passed",
    "passfail",
    "ok",
    "verdict",
    "status",
];
/// Headings of a column in which "yes" means that the trial failed.
const OPPOSITE: [&str; 3] = ["fail", "failed", "failure"];
/// Headings of a column of durations, in order of preference.
const DURATION: [&str; 6] = ["duration", "elapsed", "elapsedtime", "timetaken", "seconds", "time"];
/// Headings of a column that says how many trials a row stands for.
const REPEATS: [&str; 3] = ["count", "frequency", "tally"];

/// Headings of columns that identify or describe a trial. A row that has one is likely to be the header.
const LABELS: [&str; 12] =
    ["trial", "run", "runid", "trialid", "id", "name", "number", "attempt", "test", "date", "robot", "notes"];

const MOST_ROWS: usize = 2_000_000;

/// The meaning of a cell in a column of outcomes.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cell {
    /// A word such as `pass` or `fail`, which means the same under any heading.
    Outcome(bool),
    /// A yes or a no, whose meaning depends on whether the heading asks about success or about failure.
    Answer(bool),
}

/// Whether a row holds totals or averages of the other rows.
pub(super) fn is_summary(row: &Row) -> bool {
    let first = row.cells().find(|cell| !cell.is_empty()).map(normalise).unwrap_or_default();
    ["total", "totals", "subtotal", "grandtotal", "sum", "mean", "average", "successrate"].contains(&&*first)
}

/// A table of trials, with its header told apart from its rows and its totals removed.
struct Sheet {
    name: String,
    numerals: Numerals,
    header: Option<Row>,
    rows: Vec<Row>,
}

impl Sheet {
    fn is_number(&self, cell: &str) -> bool {
        matches!(self.numerals.number(cell), Ok(Some(_)))
    }

    fn value(&self, cell: &str) -> Option<Cell> {
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
        match self.numerals.number(cell) {
            Ok(Some(number @ (0.0 | 1.0))) => Some(Cell::Answer(number == 1.0)),
            _ if is_among(&SUCCESSES) || is_among(&FAILURES) => Some(Cell::Outcome(is_among(&SUCCESSES))),
            _ => table::boolean(cell).map(Cell::Answer),
        }
    }

    /// Whether a row is anything but a header. That is hard to tell because words such as `pass` serve both as
    /// headings and as outcomes. Such a word is a heading if the cells below use another vocabulary (`pass` above
    /// `no`, or `success` above `pass`) or if it stands beside a label such as `run`. Otherwise, or if the row has
    /// a number, it is an outcome.
    fn is_data(&self, row: &Row, is_heading: impl Fn(&str) -> bool) -> bool {
        let has_number = row.cells().any(|cell| self.is_number(cell));
        let has_label = row.cells().any(|cell| LABELS.contains(&&*normalise(cell)));
        let is_trial = |(column, cell): (usize, &str)| {
            let below = self.rows.iter().take(400).filter(|other| other.line > row.line);
            // `f` is skipped because it belongs to both vocabularies: it may stand for `fail` or for `false`.
            let mut below =
                below.map(|other| other.cell(column)).filter(|other| !other.eq_ignore_ascii_case("f"));
            let Some(Cell::Outcome(outcome)) = self.value(cell) else { return false };
            let is_repeated = below.clone().any(|other| other.eq_ignore_ascii_case(cell));
            let has_other_vocabulary = below.any(|other| match self.value(other) {
                Some(Cell::Outcome(success)) => success == outcome && !is_repeated,
                value => value.is_some(),
            });
            has_number || !has_other_vocabulary && !has_label
        };
        row.cells().enumerate().filter(|(_, cell)| is_heading(cell)).all(is_trial)
    }

    /// Reads a table. `known` has the normalised headings that are expected besides the usual ones.
    fn open(path: &Path, known: &[String], warnings: &mut Vec<String>) -> Result<Self, Error> {
        // `Table` would take a first row of `yes` for a header, so the header is found here instead.
        let mut table = Table::open(path, |_| false)?.without_header();
        let mut rows = Vec::new();
        while let Some(row) = table.next_row()? {
            rows.push(row.clone());
            if rows.len() > MOST_ROWS {
                return Err(table.error(format!("there are more than {MOST_ROWS} rows: give counts instead")));
            }
        }
        rows.retain(|row| !row.cell(0).starts_with("sep="));
        let mut sheet = Self { name: table.name, numerals: table.numerals, header: None, rows };
        if let Some(index) = sheet.find_header(known) {
            let header = sheet.rows.drain(..=index).next_back();
            sheet.rows.retain(|row| header.as_ref().is_some_and(|header| !row.cells().eq(header.cells())));
            sheet.header = header;
        }
        for row in sheet.rows.extract_if(.., |row| is_summary(row)) {
            warnings.push(format!("{}:{}: a row of totals was left out", sheet.name, row.line));
        }
        if sheet.rows.is_empty() {
            return Err(Error::new(format!("{} has no trials", sheet.name)));
        }
        Ok(sheet)
    }

    /// The index of the header, if there is one. Titles and other text may stand above it.
    fn find_header(&self, known: &[String]) -> Option<usize> {
        let is_heading = |cell: &str| {
            let name = normalise(cell);
            OUTCOME.iter().chain(&OPPOSITE).chain(&DURATION).any(|usual| *usual == name)
                || known.contains(&name)
        };
        let is_named = |row: &Row| !self.is_data(row, is_heading);
        let has_value =
            |row: &Row| row.cells().any(|cell| self.value(cell).is_some() || self.is_number(cell));
        let head = &self.rows[..self.rows.len().min(200)];
        if let Some(first) = head.iter().position(is_named) {
            let leading =
                (first..head.len()).take_while(|&index| is_named(&head[index]) || !has_value(&head[index]));
            return leading.filter(|&index| is_named(&head[index])).last();
        }
        // No known heading was found, so the header is the first leading row of text that is not a title. A title
        // is narrower than the next row, or has a blank line after it. Text after the header is refused later, as a
        // bad trial.
        let filled = |row: &Row| row.cells().filter(|cell| !cell.is_empty()).count();
        let text = head.iter().take_while(|row| !has_value(row)).count();
        let is_title = |index: usize| {
            let (row, next) = (&head[index], &head[index + 1]);
            filled(row) < filled(next) || next.line > row.line + 1
        };
        (0..text).find(|&index| index + 1 == text || !is_title(index))
    }

    fn heading(&self, column: usize) -> &str {
        self.header.as_ref().map_or("", |header| header.cell(column))
    }

    /// How messages name a column: by its heading, or else by its number.
    fn label(&self, column: usize) -> String {
        let heading = self.heading(column);
        if heading.is_empty() { (column + 1).to_string() } else { heading.into() }
    }

    fn columns(&self) -> Range<usize> {
        0..self.rows.iter().take(200).chain(&self.header).map(|row| row.cells().count()).max().unwrap_or(0)
    }

    fn error(&self, row: &Row, cause: impl Display) -> Error {
        Error::new(format!("{}:{}: {cause}", self.name, row.line))
    }

    /// The column whose normalised heading is one of `names`. It is an error if there are several.
    fn headed(&self, names: &[&str]) -> Result<Option<usize>, Error> {
        let columns: Vec<_> =
            self.columns().filter(|&column| names.contains(&&*normalise(self.heading(column)))).collect();
        if columns.len() > 1 { Err(self.ambiguity(&columns)) } else { Ok(columns.first().copied()) }
    }

    fn ambiguity(&self, columns: &[usize]) -> Error {
        let labels: Vec<_> = columns.iter().map(|&column| self.label(column)).collect();
        let cause = format!("the columns {} could each be meant: choose with --column", quoted(&labels));
        self.error(self.header.as_ref().unwrap_or(&self.rows[0]), cause)
    }

    /// The column that the user has chosen by its heading or number.
    fn chosen(&self, choice: &str) -> Result<usize, Error> {
        let numbered = choice.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let found =
            self.headed(&[&normalise(choice)])?.or(numbered.filter(|column| self.columns().contains(column)));
        let labels: Vec<_> = self.columns().map(|column| self.label(column)).collect();
        found.ok_or_else(|| {
            Error::new(format!("{} has no column `{choice}`: it has {}", self.name, quoted(&labels)))
        })
    }

    /// Finds the column of outcomes when none is named after a criterion. It prefers a column that has both a usual
    /// heading and outcomes in its cells, then one with such a heading, then one with such cells. `besides` is the
    /// column of durations.
    fn outcome_column(
        &self,
        besides: Option<usize>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<usize>, Error> {
        let holds_outcomes = |column: &usize| {
            let cells =
                || self.rows.iter().take(400).map(|row| row.cell(*column)).filter(|cell| !cell.is_empty());
            let is_other_number = |cell| self.value(cell).is_none() && self.is_number(cell);
            let outcomes = cells().filter(|cell| self.value(cell).is_some()).count();
            // A column that numbers the trials 0, 1, 2, … begins with cells that look like outcomes.
            let is_numbering = outcomes <= 2 && cells().any(is_other_number);
            outcomes > 0 && 2 * outcomes >= cells().count() && !is_numbering && Some(*column) != besides
        };
        let is_headed = |column: &usize| {
            OUTCOME.iter().chain(&OPPOSITE).any(|usual| *usual == normalise(self.heading(*column)))
        };
        let (filled, headed): (Vec<_>, Vec<_>) =
            (self.columns().filter(holds_outcomes).collect(), self.columns().filter(is_headed).collect());
        let both: Vec<_> = filled.iter().copied().filter(is_headed).collect();
        let Some(columns) = [both, headed, filled].into_iter().find(|columns| !columns.is_empty()) else {
            return Ok(None);
        };
        let [column] = columns[..] else { return Err(self.ambiguity(&columns)) };
        let (heading, first) = (self.heading(column), &self.rows[0]);
        let is_code =
            ["status", "code", "exit", "error"].iter().any(|word| normalise(heading).contains(word));
        if is_code && self.is_number(first.cell(column)) {
            let remedy = format!("if 1 is, give --column '{heading}'; if 0 is, head the column `failed`");
            return Err(
                self.error(first, format!("under `{heading}`, either 0 or 1 may be a success: {remedy}"))
            );
        } else if !is_headed(&column) && !heading.is_empty() {
            warnings.push(format!(
                "{}: the column `{heading}` was read as saying whether a trial succeeded",
                self.name
            ));
        }
        Ok(Some(column))
    }

    /// Whether a trial succeeded. `is_opposite` says that the heading asks whether it failed.
    fn outcome(&self, row: &Row, column: usize, is_opposite: bool) -> Result<bool, Error> {
        match (row.cell(column), self.value(row.cell(column))) {
            (_, Some(Cell::Outcome(success))) => Ok(success),
            (_, Some(Cell::Answer(yes))) => Ok(yes != is_opposite),
            ("", None) => Err(self.error(row, "the trial has no outcome: give one, or delete the row")),
            (cell, None) => {
                Err(self.error(row, format!("`{cell}` is no outcome: write yes or no, pass or fail, 1 or 0")))
            }
        }
    }

    /// A trial's duration in seconds. The cell or the heading may give another unit.
    fn duration(&self, row: &Row, column: usize) -> Result<f64, Error> {
        let (cell, heading) = (row.cell(column), self.heading(column));
        let width = self.header.as_ref().filter(|_| !heading.is_empty()).map(|header| header.cells().count());
        if width.is_some_and(|width| row.cells().skip(width).any(|cell| !cell.is_empty())) {
            return Err(self.error(row, "the row has more cells than the header: write a decimal point"));
        }
        // `0:41` is minutes and seconds, unless the heading says that it is hours and minutes.
        let clock = table::with_seconds(heading, cell.trim_end_matches("min"));
        if let Some(time) = Time::from_clock(&clock).filter(|_| !cell.ends_with(['m', 'M'])) {
            return Ok(time.as_nanos() as f64 / 1e9);
        }
        let numeral = cell.trim_end_matches(char::is_alphabetic);
        let suffix = heading
            .rsplit_once(['_', ' ', '/'])
            .map(|parts| parts.1)
            .filter(|unit| unit.parse::<TimeUnit>().is_ok());
        let unit = Some(&cell[numeral.len()..])
            .filter(|unit| !unit.is_empty())
            .or(table::heading(heading).1)
            .or(suffix);
        let number = self.numerals.number(numeral.trim_end()).map_err(|cause| self.error(row, cause))?;
        let number = number.filter(|number| *number >= 0.0);
        let number = number.ok_or_else(|| {
            self.error(
                row,
                format!(
                    "`{cell}` is no duration: write seconds, as in 42.5, or minutes and seconds, as in 1:05"
                ),
            )
        })?;
        let unit: TimeUnit = unit.unwrap_or("s").parse().map_err(|cause: String| self.error(row, cause))?;
        Ok((number * unit.nanoseconds() as f64).round() / 1e9)
    }

    /// Counts the trials that succeeded according to `column` and also met the deadline, where each is given. A
    /// deadline is the column of durations and the limit in seconds.
    fn count(
        &self,
        column: Option<usize>,
        name: &str,
        deadline: Option<(usize, f64)>,
    ) -> Result<Count, Error> {
        let heading = column.map(|column| normalise(self.heading(column))).unwrap_or_default();
        let is_opposite = OPPOSITE.contains(&&*heading) && heading != normalise(name);
        let (repeats, mut count) = (self.headed(&REPEATS)?, Count::default());
        for row in &self.rows {
            let mut success = column.map_or(Ok(true), |column| self.outcome(row, column, is_opposite))?;
            if let Some((durations, limit)) = deadline.filter(|_| success) {
                let cell = row.cell(durations);
                let never = ["never", "dnf"].contains(&&*normalise(cell))
                    || matches!(self.value(cell), Some(Cell::Outcome(false)));
                success = !never && self.duration(row, durations)? <= limit;
            }
            let times = repeats.map_or(Ok(1), |column| row.cell(column).parse::<u32>());
            count.add(success, times.map_err(|_| self.error(row, "its count is no whole number"))?.into());
        }
        Ok(count)
    }
}

/// Counts the successes for each rate in `names`. Unless the user chose the rates, a criterion that has no column
/// is removed from `names` with a warning.
pub(super) fn read(
    path: &Path,
    study: &Study,
    names: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Count>, Error> {
    let known = names.iter().chain(&study.columns).chain(&study.duration_column);
    let known: Vec<_> =
        known.filter(|name| name.parse::<usize>().is_err()).map(|name| normalise(name)).collect();
    let sheet = Sheet::open(path, &known, warnings)?;
    if let (Some(header), Ok(Some(_))) = (&sheet.header, sheet.headed(&["successes"])) {
        return Err(
            sheet.error(header, "a table with a column `successes` holds counts: give it with --counts")
        );
    }
    let is_duration = |column: &usize| {
        let heading = sheet.heading(*column);
        let bare = heading.rsplit_once(['_', ' ', '/']).filter(|parts| parts.1.parse::<TimeUnit>().is_ok());
        DURATION.iter().position(|usual| *usual == normalise(bare.map_or(heading, |parts| parts.0)))
    };
    let chosen = study.duration_column.as_ref().map(|choice| sheet.chosen(choice)).transpose()?;
    let usual = sheet.columns().filter_map(|column| Some((is_duration(&column)?, column))).min();
    let durations = chosen.or(usual.map(|best| best.1));
    let (mut criteria, deadlines) = (names.clone(), &study.deadlines);
    let deadline_names = criteria.split_off(names.len() - deadlines.len());
    let mut columns: Vec<_> =
        study.columns.iter().map(|choice| sheet.chosen(choice)).collect::<Result<_, _>>()?;
    if columns.is_empty() {
        let named =
            criteria.iter().map(|name| sheet.headed(&[&normalise(name)])).collect::<Result<Vec<_>, _>>()?;
        let is_choice = !study.names.is_empty() || !study.predicted.is_empty();
        if named.iter().any(Option::is_some) && (!is_choice || named.iter().all(Option::is_some)) {
            let lacking: Vec<_> =
                criteria.iter().zip(&named).filter(|pair| pair.1.is_none()).map(|pair| pair.0).collect();
            if !lacking.is_empty() {
                warnings.push(format!("{}: no column is there for {}", sheet.name, quoted(&lacking)));
            }
            (criteria, columns) =
                criteria.iter().zip(named).filter_map(|(name, column)| Some((name.clone(), column?))).unzip();
        } else {
            columns.extend(sheet.outcome_column(durations, warnings)?);
        }
    }
    if columns.is_empty() && !criteria.is_empty() {
        return Err(sheet.error(
            &sheet.rows[0],
            "no column holds outcomes, such as yes and no: choose one with --column",
        ));
    } else if columns.len() != criteria.len() && !(criteria.is_empty() && columns.len() == 1) {
        let remedy = "head a column with each name, or choose with --name and --column";
        let (name, found) = (&sheet.name, columns.len());
        return Err(Error::new(format!(
            "{name}: the outcomes of {} are wanted, and the columns for them number {found}: {remedy}",
            quoted(&criteria)
        )));
    }
    let mut counts: Vec<_> =
        criteria.iter().zip(&columns).map(|(name, &column)| sheet.count(Some(column), name, None)).collect();
    for &limit in deadlines {
        let no_durations = || {
            Error::new(format!("{}: deadlines need a column `duration`, or --duration-column", sheet.name))
        };
        let column = if criteria.is_empty() {
            columns.first().copied()
        } else {
            sheet.outcome_column(durations, warnings)?
        };
        counts.push(sheet.count(column, "", Some((durations.ok_or_else(no_durations)?, limit))));
    }
    *names = [criteria, deadline_names].concat();
    counts.into_iter().collect()
}
