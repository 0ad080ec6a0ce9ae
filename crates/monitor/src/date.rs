//! Dates as spreadsheets write them, with the day or the month first.

use jiff::civil::{Date, DateTime, Time};

const DATES: [&str; 13] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y",
];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

/// Whether a field of this name gives the date for a time of day.
pub(super) fn is_heading(name: &str) -> bool {
    ["date", "day", "datum"]
        .contains(&&*crate::table::heading(name.trim_start_matches(['#', ' '])).0.to_lowercase())
}

/// A date and a time of day as one text.
pub(super) fn join(date: &str, time: &str) -> String {
    // A spreadsheet may show a date with the time 00:00:00.
    format!("{} {time}", date.trim_end_matches("00:00:00").trim_end_matches([' ', 'T']))
}

/// Whether a file writes the day or the month first.
#[derive(Clone, Copy, Debug)]
pub(super) struct Order(&'static str);

impl Order {
    const ALL: [Self; 4] = [Self("%d/%m/%Y"), Self("%m/%d/%Y"), Self("%d-%m-%Y"), Self("%m-%d-%Y")];

    /// The order of the dates with which these cells begin, if only one fits them all.
    pub(super) fn of<'a>(cells: impl Iterator<Item = &'a str>) -> Option<Self> {
        let cells = cells.filter(|cell| cell.matches(['/', '-']).count() > 1);
        let dates: Vec<_> =
            cells.filter(|cell| Self::ALL.iter().any(|order| order.to_iso(cell).is_some())).collect();
        let mut fitting =
            Self::ALL.into_iter().filter(|order| dates.iter().all(|date| order.to_iso(date).is_some()));
        fitting.next().filter(|_| fitting.next().is_none())
    }

    /// The text with the year first, if it begins with a date in this order.
    pub(super) fn to_iso(self, text: &str) -> Option<String> {
        let (date, rest) = text.split_at(text.find([' ', ',']).unwrap_or(text.len()));
        Some(format!("{}{rest}", Date::strptime(self.0, date).ok().filter(|day| day.year() > 999)?))
    }
}

/// The time of day, if the text is one.
pub(super) fn clock(text: &str) -> Option<Time> {
    CLOCKS.iter().find_map(|form| Time::strptime(form, text).ok())
}

/// The date and time, if the text is one. It is an error if it can be read in two ways.
pub(super) fn read(text: &str) -> Result<Option<DateTime>, String> {
    let Some((date, clock)) =
        text.find(':').and_then(|colon| text[..colon].rfind(' ')).map(|gap| text.split_at(gap))
    else {
        return Ok(None);
    };
    let date = date.replace(',', "");
    let Some(clock) = self::clock(&clock.trim().replace(',', ".")) else { return Ok(None) };
    // A year of two digits could be the day.
    let mut days =
        DATES.iter().filter_map(|form| Date::strptime(form, &date).ok()).filter(|day| day.year() > 999);
    let first = days.next();
    match first.zip(days.find(|&day| Some(day) != first)) {
        Some((one, other)) => {
            Err(format!("`{date}` may mean {one} or {other}: save the dates with the year first"))
        }
        None => Ok(first.map(|day| day.to_datetime(clock))),
    }
}
