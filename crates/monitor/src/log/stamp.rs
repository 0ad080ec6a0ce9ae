//! Which field of a log is its time, and in which unit. The unit is never guessed from the values.

use super::{LogOptions, NameId, Names};
use crate::{Time, TimeUnit, table};

/// The usual names of the time, the likeliest first.
const NAMES: [&str; 6] = ["time", "timestamp", "stamp", "t", "datetime", "elapsed"];

#[derive(Debug)]
pub(super) struct Stamp {
    pub field: NameId,
    name: String,
    /// The unit, if the name or the user gave it.
    unit: Option<TimeUnit>,
    /// The first and last of the times that needed the default unit, and how many did.
    bare: (Time, Time, u64),
}

/// A heading's name in lower case, and its unit: `Time (s)`, `time_ns`, `timeMs`, `time/s`, `Time in seconds`.
fn divide(heading: &str) -> (String, Option<&str>) {
    let (name, unit) = table::heading(heading.trim().trim_start_matches(['#', '%']).trim_start());
    let plain = |name: &str| name.trim_end_matches(" in").to_lowercase().replace([' ', '_', '-'], "");
    let cuts =
        name.char_indices().filter(|(_, c)| unit.is_none() && (" _-/".contains(*c) || c.is_uppercase()));
    let mut parts = cuts.map(|(at, _)| (&name[..at], name[at..].trim_start_matches([' ', '_', '-', '/'])));
    let suffixed = parts.rfind(|(name, unit)| !name.is_empty() && unit.parse::<TimeUnit>().is_ok());
    suffixed.map_or((plain(name), unit), |(name, unit)| (plain(name), Some(unit)))
}

/// How good a name for the time this is, with 0 the best.
pub(super) fn rank(heading: &str, options: &LogOptions) -> Option<usize> {
    let (name, unit) = divide(heading);
    match &options.time_field {
        Some(chosen) if chosen == heading => Some(0),
        Some(chosen) => (divide(chosen) == (name, None)).then_some(1),
        None => {
            NAMES.iter().position(|usual| *usual == name).map(|rank| 2 * rank + usize::from(unit.is_some()))
        }
    }
}

/// The number, if the text is 1 to 19 digits.
#[inline(always)]
fn whole_number(text: &[u8]) -> Option<u64> {
    let mut count = (1..20).contains(&text.len()).then_some(0)?;
    for digit in text {
        count = count * 10 + u64::from(digit.is_ascii_digit().then(|| digit - b'0')?);
    }
    Some(count)
}

impl Stamp {
    pub(super) fn find(names: &Names, options: &LogOptions) -> Result<Self, String> {
        let ranked = names.leaves().filter_map(|(id, name)| Some((rank(name, options)?, id, name)));
        let Some((_, field, name)) = ranked.min() else {
            let some: Vec<_> = names.leaves().take(12).map(|(_, name)| format!("`{name}`")).collect();
            let wanted = options.time_field.as_deref().unwrap_or("time");
            return Err(format!(
                "there is no field `{wanted}` among {}; name the time with --time-field",
                some.join(", ")
            ));
        };
        let mut stamp =
            Self { field, name: name.to_owned(), unit: options.time_unit, bare: Default::default() };
        match divide(name).1 {
            Some(unit) if unit.parse::<TimeUnit>().is_ok() => stamp.state_unit(unit)?,
            Some(unit)
                if ["h", "hr", "hours", "days", "ticks", "frames"].contains(&&*unit.to_lowercase()) =>
            {
                stamp.state_unit(unit)?;
            }
            _ => {}
        }
        Ok(stamp)
    }

    /// Takes the unit that the log states.
    pub(super) fn state_unit(&mut self, word: &str) -> Result<(), String> {
        let unit = word.parse()?;
        if self.unit.replace(unit).is_some_and(|other| other != unit) {
            return Err(format!(
                "the log says that `{}` is in {word}, and --time-unit says otherwise",
                self.name
            ));
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8]) -> Result<Time, String> {
        let unit = self.unit.unwrap_or(TimeUnit::Milliseconds);
        let (time, bare) = match whole_number(text) {
            Some(count) => (Time(i128::from(count) * unit.nanoseconds()), true),
            None => Time::read(&String::from_utf8_lossy(text), unit)?,
        };
        if bare {
            self.bare = (if self.bare.2 == 0 { time } else { self.bare.0 }, time, self.bare.2 + 1);
        }
        Ok(time)
    }

    /// A warning if the times were taken as milliseconds by default, and their values suggest another unit.
    pub(super) fn warning(&self) -> Option<String> {
        let (first, last, count) = self.bare;
        let step = (last.as_millis() - first.as_millis()) / (count as f64 - 1.0);
        let doubt = match first.as_millis() {
            _ if self.unit.is_some() || count == 0 => return None,
            1e14.. => "its values look like microseconds or nanoseconds",
            1e9..4e9 => "its values look like seconds since 1970",
            _ if step > 0.0 && step < 1.0 => "its samples are then less than 1 ms apart",
            _ if step >= 1e6 => "its samples are then more than a quarter of an hour apart",
            _ if !self.name.eq_ignore_ascii_case("time") => "the log does not state its unit",
            _ => return None,
        };
        Some(format!("`{}` was read as milliseconds, but {doubt}; give --time-unit", self.name))
    }
}
