//! Dates as spreadsheets write them, with the day or the month first.

use jiff::civil::{Date, DateTime, Time};

const DATES: [&str; 13] = [
    "%Y-%m-%d", "%Y/%m/%d", "%Y.%m.%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y",
    "%d %b %Y", "%d %B %Y", "%d-%b-%Y", "%b %d %Y", "%B %d %Y",
];
const CLOCKS: [&str; 4] = ["%H:%M:%S%.f", "%H:%M", "%I:%M:%S%.f %p", "%I:%M %p"];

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
