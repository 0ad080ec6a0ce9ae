//! A table with a row for each trial, as people type it. What could be read in two ways is refused with its row.

use std::path::Path;

use vipars_engine::Error;
use vipars_monitor::table::{Numerals, Row, Table};
use vipars_monitor::{TimeUnit, table};

use super::Study;
use crate::evidence::agreement::Count;
use crate::evidence::{listed, plain};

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

/// Headings over outcomes, over their opposites, over durations and over numbers of like trials.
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
const OPPOSITE: [&str; 3] = ["fail", "failed", "failure"];
const DURATION: [&str; 6] = ["duration", "elapsed", "elapsedtime", "timetaken", "seconds", "time"];
const REPEATS: [&str; 3] = ["count", "frequency", "tally"];

/// Headings over what tells trials apart.
const LABELS: [&str; 12] =
    ["trial", "run", "runid", "trialid", "id", "name", "number", "attempt", "test", "date", "robot", "notes"];

const MOST_ROWS: usize = 2_000_000;

/// What a cell says.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Said {
    /// Success or failure, whatever the heading.
    Outcome(bool),
    /// Yes or no to the heading.
    Answer(bool),
}

/// Whether a row sums up the others.
pub(super) fn is_summary(row: &Row) -> bool {
    let first = row.cells().find(|cell| !cell.is_empty()).map(plain).unwrap_or_default();
    ["total", "totals", "subtotal", "grandtotal", "sum", "mean", "average", "successrate"].contains(&&*first)
}

struct Sheet {
    name: String,
    numerals: Numerals,
    header: Option<Row>,
    rows: Vec<Row>,
}

impl Sheet {
    fn said(&self, cell: &str) -> Option<Said> {
        let is_among = |words: &[&str]| words.iter().any(|word| word.eq_ignore_ascii_case(cell));
        match self.numerals.number(cell) {
            Ok(Some(number @ (0.0 | 1.0))) => Some(Said::Answer(number == 1.0)),
            _ if is_among(&SUCCESSES) || is_among(&FAILURES) => Some(Said::Outcome(is_among(&SUCCESSES))),
            _ => table::boolean(cell).map(Said::Answer),
        }
    }

    /// Whether a row is no header, though it may have words that could be headings. `pass` is a trial above `fail`, and
    /// a heading above `no` or beside `run`; `success` is a heading above `pass`.
    fn is_data(&self, row: &Row, is_heading: impl Fn(&str) -> bool) -> bool {
        let has_number = row.cells().any(|cell| matches!(self.numerals.number(cell), Ok(Some(_))));
        let is_trial = |(column, cell): (usize, &str)| {
            let below = self.rows.iter().take(400).filter(|other| other.line > row.line);
            let mut below =
                below.map(|other| other.cell(column)).filter(|other| !other.eq_ignore_ascii_case("f"));
            let Some(Said::Outcome(own)) = self.said(cell) else { return false };
            let is_repeated = below.clone().any(|other| other.eq_ignore_ascii_case(cell));
            let is_foreign = below.any(|other| match self.said(other) {
                Some(Said::Outcome(success)) => success == own && !is_repeated,
                said => said.is_some(),
            });
            has_number || !is_foreign && !row.cells().any(|cell| LABELS.contains(&&*plain(cell)))
        };
        row.cells().enumerate().filter(|(_, cell)| is_heading(cell)).all(is_trial)
    }

    fn open(path: &Path, known: &[String], warnings: &mut Vec<String>) -> Result<Self, Error> {
        // A table's own guess at the header would take a first `yes` for one.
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

    /// The row above the first trial. It may be a mere title.
    fn find_header(&self, known: &[String]) -> Option<usize> {
        let is_heading = |cell: &str| {
            let name = plain(cell);
            OUTCOME.iter().chain(&OPPOSITE).chain(&DURATION).any(|usual| *usual == name)
                || known.contains(&name)
        };
        let is_named = |row: &Row| !self.is_data(row, is_heading);
        let has_value = |row: &Row| {
            row.cells()
                .any(|cell| self.said(cell).is_some() || matches!(self.numerals.number(cell), Ok(Some(_))))
        };
        let head = &self.rows[..self.rows.len().min(200)];
        if let Some(first) = head.iter().position(is_named) {
            let leading =
                (first..head.len()).take_while(|&index| is_named(&head[index]) || !has_value(&head[index]));
            return leading.filter(|&index| is_named(&head[index])).last();
        }
        // Of rows of text, a narrow one or one before a gap is a title. Any after the header are trials, and faulty.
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

    fn label(&self, column: usize) -> String {
        Some(self.heading(column))
            .filter(|heading| !heading.is_empty())
            .map_or((column + 1).to_string(), String::from)
    }

    fn columns(&self) -> std::ops::Range<usize> {
        0..self.rows.iter().take(200).chain(&self.header).map(|row| row.cells().count()).max().unwrap_or(0)
    }

    fn error(&self, row: &Row, cause: impl std::fmt::Display) -> Error {
        Error::new(format!("{}:{}: {cause}", self.name, row.line))
    }

    /// The column that has one of these plain headings, if there is just one.
    fn headed(&self, names: &[&str]) -> Result<Option<usize>, Error> {
        let columns: Vec<_> =
            self.columns().filter(|&column| names.contains(&&*plain(self.heading(column)))).collect();
        if columns.len() > 1 { Err(self.doubt(&columns)) } else { Ok(columns.first().copied()) }
    }

    fn doubt(&self, columns: &[usize]) -> Error {
        let labels: Vec<_> = columns.iter().map(|&column| self.label(column)).collect();
        let cause = format!("the columns {} could each be meant: choose with --column", listed(&labels));
        self.error(self.header.as_ref().unwrap_or(&self.rows[0]), cause)
    }

    /// The column that the user has chosen by its heading or number.
    fn chosen(&self, choice: &str) -> Result<usize, Error> {
        let numbered = choice.parse::<usize>().ok().and_then(|number| number.checked_sub(1));
        let found =
            self.headed(&[&plain(choice)])?.or(numbered.filter(|column| self.columns().contains(column)));
        let labels: Vec<_> = self.columns().map(|column| self.label(column)).collect();
        found.ok_or_else(|| {
            Error::new(format!("{} has no column `{choice}`: it has {}", self.name, listed(&labels)))
        })
    }

    /// The one column of outcomes that is not named after a criterion.
    fn outcome_column(
        &self,
        besides: Option<usize>,
        warnings: &mut Vec<String>,
    ) -> Result<Option<usize>, Error> {
        let holds_outcomes = |column: &usize| {
            let cells =
                || self.rows.iter().take(400).map(|row| row.cell(*column)).filter(|cell| !cell.is_empty());
            let is_number =
                |cell| self.said(cell).is_none() && matches!(self.numerals.number(cell), Ok(Some(_)));
            let said = cells().filter(|cell| self.said(cell).is_some()).count();
            // Trials that are numbered from 0 or 1 are not outcomes.
            let is_numbering = said <= 2 && cells().any(is_number);
            said > 0 && 2 * said >= cells().count() && !is_numbering && Some(*column) != besides
        };
        let is_headed = |column: &usize| {
            OUTCOME.iter().chain(&OPPOSITE).any(|usual| *usual == plain(self.heading(*column)))
        };
        let (filled, headed): (Vec<_>, Vec<_>) =
            (self.columns().filter(holds_outcomes).collect(), self.columns().filter(is_headed).collect());
        let both: Vec<_> = filled.iter().copied().filter(is_headed).collect();
        let Some(columns) = [both, headed, filled].into_iter().find(|columns| !columns.is_empty()) else {
            return Ok(None);
        };
        let [column] = columns[..] else { return Err(self.doubt(&columns)) };
        let (heading, first) = (self.heading(column), &self.rows[0]);
        let is_code = ["status", "code", "exit", "error"].iter().any(|word| plain(heading).contains(word));
        if is_code && matches!(self.numerals.number(first.cell(column)), Ok(Some(_))) {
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

    fn outcome(&self, row: &Row, column: usize, is_opposite: bool) -> Result<bool, Error> {
        match (row.cell(column), self.said(row.cell(column))) {
            (_, Some(Said::Outcome(success))) => Ok(success),
            (_, Some(Said::Answer(yes))) => Ok(yes != is_opposite),
            ("", None) => Err(self.error(row, "the trial has no outcome: give one, or delete the row")),
            (cell, None) => {
                Err(self.error(row, format!("`{cell}` is no outcome: write yes or no, pass or fail, 1 or 0")))
            }
        }
    }

    /// In seconds, which is the unit unless the cell or the heading has another.
    fn duration(&self, row: &Row, column: usize) -> Result<f64, Error> {
        let (cell, heading) = (row.cell(column), self.heading(column));
        let width = self.header.as_ref().filter(|_| !heading.is_empty()).map(|header| header.cells().count());
        if width.is_some_and(|width| row.cells().skip(width).any(|cell| !cell.is_empty())) {
            return Err(self.error(row, "the row has more cells than the header: write a decimal point"));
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
        let number = number
            .ok_or_else(|| self.error(row, format!("`{cell}` is no duration: write seconds, as in 42.5")))?;
        let unit: TimeUnit = unit.unwrap_or("s").parse().map_err(|cause: String| self.error(row, cause))?;
        Ok((number * unit.nanoseconds() as f64).round() / 1e9)
    }

    /// The successes in a column, the trials that meet a deadline, or those that are both.
    fn count(
        &self,
        column: Option<usize>,
        name: &str,
        deadline: Option<(usize, f64)>,
    ) -> Result<Count, Error> {
        let heading = column.map(|column| plain(self.heading(column))).unwrap_or_default();
        let is_opposite = OPPOSITE.contains(&&*heading) && heading != plain(name);
        let (repeats, mut count) = (self.headed(&REPEATS)?, Count::default());
        for row in &self.rows {
            let mut success = column.map_or(Ok(true), |column| self.outcome(row, column, is_opposite))?;
            if let Some((durations, limit)) = deadline.filter(|_| success) {
                let cell = row.cell(durations);
                let never = ["never", "dnf"].contains(&&*plain(cell))
                    || matches!(self.said(cell), Some(Said::Outcome(false)));
                success = !never && self.duration(row, durations)? <= limit;
            }
            let times = repeats.map_or(Ok(1), |column| row.cell(column).parse::<u32>());
            count.add(success, times.map_err(|_| self.error(row, "its count is no whole number"))?.into());
        }
        Ok(count)
    }
}

/// The count of each rate. If the rates are all of a mission's criteria, those without a column leave `names`.
pub(super) fn read(
    path: &Path,
    study: &Study,
    names: &mut Vec<String>,
    warnings: &mut Vec<String>,
) -> Result<Vec<Count>, Error> {
    let known = names.iter().chain(&study.columns).chain(&study.duration_column);
    let known: Vec<_> = known.filter(|name| name.parse::<usize>().is_err()).map(|name| plain(name)).collect();
    let sheet = Sheet::open(path, &known, warnings)?;
    if let (Some(header), Ok(Some(_))) = (&sheet.header, sheet.headed(&["successes"])) {
        return Err(
            sheet.error(header, "a table with a column `successes` holds counts: give it with --counts")
        );
    }
    let is_duration = |column: &usize| {
        let heading = sheet.heading(*column);
        let bare = heading.rsplit_once(['_', ' ', '/']).filter(|parts| parts.1.parse::<TimeUnit>().is_ok());
        DURATION.iter().position(|usual| *usual == plain(bare.map_or(heading, |parts| parts.0)))
    };
    let durations = match &study.duration_column {
        Some(choice) => Some(sheet.chosen(choice)?),
        None => sheet
            .columns()
            .filter_map(|column| Some((is_duration(&column)?, column)))
            .min()
            .map(|best| best.1),
    };
    let (mut criteria, deadlines) = (names.clone(), &study.deadlines);
    let deadline_names = criteria.split_off(names.len() - deadlines.len());
    let mut columns: Vec<_> =
        study.columns.iter().map(|choice| sheet.chosen(choice)).collect::<Result<_, _>>()?;
    if columns.is_empty() {
        let own = criteria.iter().map(|name| sheet.headed(&[&plain(name)])).collect::<Result<Vec<_>, _>>()?;
        let is_choice = !study.names.is_empty() || !study.predicted.is_empty();
        if own.iter().any(Option::is_some) && (!is_choice || own.iter().all(Option::is_some)) {
            let lacking: Vec<_> =
                criteria.iter().zip(&own).filter(|pair| pair.1.is_none()).map(|pair| pair.0).collect();
            warnings.extend(
                (!lacking.is_empty())
                    .then(|| format!("{}: no column is there for {}", sheet.name, listed(&lacking))),
            );
            (criteria, columns) =
                criteria.iter().zip(own).filter_map(|(name, column)| Some((name.clone(), column?))).unzip();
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
            listed(&criteria)
        )));
    }
    let mut counts: Vec<_> =
        criteria.iter().zip(&columns).map(|(name, &column)| sheet.count(Some(column), name, None)).collect();
    for &limit in deadlines {
        let lack = || {
            Error::new(format!("{}: deadlines need a column `duration`, or --duration-column", sheet.name))
        };
        let column = if criteria.is_empty() {
            columns.first().copied()
        } else {
            sheet.outcome_column(durations, warnings)?
        };
        counts.push(sheet.count(column, "", Some((durations.ok_or_else(lack)?, limit))));
    }
    *names = [criteria, deadline_names].concat();
    counts.into_iter().collect()
}
