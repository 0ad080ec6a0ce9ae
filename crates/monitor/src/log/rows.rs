//! Reads a table as a log. One column holds the times, and an empty cell means that its field has not changed.

use vipars_engine::Error;

use super::stamp::{self, Stamp};
use super::{Entry, LogOptions, Loss, NameId, Names, Record, Wanted};
use crate::table::{Input, Table};
use crate::{Time, TimeUnit, Value, table};

pub(super) struct Rows {
    table: Table,
    stamp: Stamp,
    time_column: usize,
    /// Each column that has a name, with how many of its cells were empty.
    columns: Vec<(usize, NameId, u64)>,
    started: bool,
    ended: bool,
    /// How many rows had no time, and the line of the first.
    untimed: (u64, u64),
    /// The rows that were left out since the last that was taken. They are reported once the time after them is known.
    unplaced: Option<Loss>,
    /// The record that has been held back for that report.
    held: Option<Record>,
    cut_off: Option<String>,
    /// The warning for the first row that lacks a cell.
    short: Option<String>,
}

impl Rows {
    pub(super) fn new(
        name: String,
        input: Input,
        options: &LogOptions,
        live: bool,
        names: &mut Names,
    ) -> Result<Self, Error> {
        let table = Table::new(name, input, live, |cell| stamp::rank(cell, options).is_some())?;
        let error = |cause: String| Error::new(format!("{}: {cause}", table.name));
        let header = table.header.as_deref();
        let header = header.ok_or_else(|| {
            error("there is no header: name the columns in a first row, one of them `time`".into())
        })?;
        let mut columns: Vec<(usize, NameId, u64)> = Vec::new();
        for (column, heading) in header.iter().enumerate().filter(|(_, heading)| !heading.is_empty()) {
            let id = names.child(None, heading, heading.as_bytes(), &|_| true).map_err(error)?;
            if (id as usize) < columns.len() {
                return Err(error(format!("two columns are called `{heading}`")));
            }
            columns.push((column, id, 0));
        }
        let mut stamp = Stamp::find(names, options).map_err(error)?;
        stamp.expect_unit(table.usual_time_unit());
        let time_column = columns.remove(stamp.field as usize).0;
        Ok(Self {
            table,
            stamp,
            time_column,
            columns,
            started: false,
            ended: false,
            untimed: (0, 0),
            unplaced: None,
            held: None,
            cut_off: None,
            short: None,
        })
    }

    /// Reads the next row. The outer error already names its place, and the caller adds the place to the inner one.
    pub(super) fn read(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Result<Entry, String>, Error> {
        if let Some(held) = self.held.take() {
            *record = held;
            return Ok(Ok(Entry::Sample));
        }
        if !self.started {
            self.columns.iter().for_each(|column| names.ask(column.1, wanted));
            self.columns.retain(|column| names.is_wanted(column.1));
        }
        while !self.ended {
            let line = self.table.row().line;
            match self.table.next_row().map(|row| row.is_some()) {
                Ok(true) => {}
                Ok(false) => break,
                Err(error) => {
                    self.ended = self.table.row().line == line;
                    return Err(error);
                }
            }
            let row = self.table.row();
            record.place = row.line;
            let time = row.cell(self.time_column);
            let unit = time.trim_matches(['(', ')', '[', ']']);
            if !std::mem::replace(&mut self.started, true) && unit.parse::<TimeUnit>().is_ok() {
                self.stamp.state_unit(unit).map_err(|cause| self.table.error(cause))?;
            } else if self.table.is_cut_off() {
                // The last cell that it has may be only a part of one.
                let is_timed = self.time_column + 1 < row.cells().count();
                let cause = format!("line {} is cut off, and was left out", row.line);
                let (latest, time) = (self.stamp.latest(), is_timed.then(|| self.time().ok()).flatten());
                self.cut_off = Some(cause.clone());
                return Ok(Ok(Entry::Lost(Loss::new(time.unwrap_or(latest), Time::LAST, cause).into())));
            } else if table::is_missing(time) {
                self.leave_out(names);
            } else if self.table.is_short() {
                let cause = format!("the row on line {} has too few cells, and was left out", row.line);
                self.short.get_or_insert_with(|| cause.clone());
                self.unplaced.get_or_insert(Loss::new(self.stamp.latest(), Time::LAST, cause)).fields = None;
            } else {
                let converted =
                    self.time().map(|time| record.time = time).and_then(|()| self.convert(record, names));
                return Ok(converted.map(|()| match self.unplaced.take() {
                    Some(loss) => {
                        self.held = Some(record.clone());
                        Entry::Lost(Loss { to: record.time, ..loss }.into())
                    }
                    None => Entry::Sample,
                }));
            }
        }
        Ok(Ok(self.unplaced.take().map_or(Entry::End, |loss| Entry::Lost(loss.into()))))
    }

    /// Notes that the present row has no time.
    fn leave_out(&mut self, names: &Names) {
        let row = self.table.row();
        self.untimed = (self.untimed.0 + 1, if self.untimed.0 == 0 { row.line } else { self.untimed.1 });
        // A row of mere text above the first time is a remark, or gives the units.
        let has_value =
            |cell: &str| table::boolean(cell).is_some() || self.table.numerals.number(cell) != Ok(None);
        let is_data = self.stamp.latest() > Time::FIRST || row.cells().any(has_value);
        for (_, name, _) in self.columns.iter().filter(|column| is_data && !row.cell(column.0).is_empty()) {
            let cause = format!("the row on line {} has no time, and was left out", row.line);
            let new = Loss { fields: Some(Vec::new()), ..Loss::new(self.stamp.latest(), Time::LAST, cause) };
            let name = names.name(*name);
            if let Some(fields) = &mut self.unplaced.get_or_insert(new).fields
                && fields.iter().all(|field| field != name)
            {
                fields.push(name.into());
            }
        }
    }

    fn time(&mut self) -> Result<Time, String> {
        self.stamp.read(self.table.time_text(self.table.row(), self.time_column)?.as_bytes())
    }

    pub(super) fn stamp(&self) -> &Stamp {
        &self.stamp
    }

    fn convert(&mut self, record: &mut Record, names: &Names) -> Result<(), String> {
        let (row, numerals) = (self.table.row(), self.table.numerals);
        for (column, name, empty) in &mut self.columns {
            let cell = row.cell(*column);
            let value = if cell.is_empty() {
                *empty += 1;
                continue;
            } else if let Some(truth) =
                ["false", "true"].iter().position(|word| word.eq_ignore_ascii_case(cell))
            {
                Value::Bool(truth == 1)
            } else if let Some(items) = cell.starts_with('[').then(|| list(cell)).flatten() {
                items
            } else {
                let number =
                    numerals.number(cell).map_err(|cause| format!("in `{}`, {cause}", names.name(*name)))?;
                number.map_or_else(|| cell.into(), Value::Number)
            };
            record.values.push((*name, value));
        }
        Ok(())
    }

    pub(super) fn warnings(&self, names: &Names) -> Vec<String> {
        let (count, line) = self.untimed;
        let untimed = (count > 0)
            .then(|| format!("rows without a time were left out: {count}, the first on line {line}"));
        let sparse = self.columns.iter().filter(|column| column.2 > 0);
        let sparse: Vec<_> =
            sparse.take(8).map(|(_, name, empty)| format!("{empty} of `{}`", names.name(*name))).collect();
        let sparse = (!sparse.is_empty())
            .then(|| format!("empty cells kept the value before them: {}", sparse.join(", ")));
        [untimed, self.short.clone(), self.cut_off.clone(), sparse, self.stamp.warning()]
            .into_iter()
            .flatten()
            .collect()
    }
}

/// A list as JSON or Python writes it.
fn list(cell: &str) -> Option<Value> {
    let items =
        cell.strip_prefix('[')?.strip_suffix(']')?.split(',').map(str::trim).filter(|item| !item.is_empty());
    Some(
        items
            .map(|item| item.parse().map_or_else(|_| item.trim_matches(['"', '\'']).into(), Value::Number))
            .collect(),
    )
}
