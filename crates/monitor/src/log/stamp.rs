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
    /// The unit that is usual in the log's format.
    usual: Option<TimeUnit>,
    /// Whether a time has been a bare number.
    is_bare: bool,
    /// The first time, the latest, and how often the time has changed.
    first: Option<Time>,
    latest: Time,
    steps: u64,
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
        let mut stamp = Self {
            field,
            name: name.to_owned(),
            unit: options.time_unit,
            usual: None,
            is_bare: false,
            first: None,
            latest: Time::FIRST,
            steps: 0,
        };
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

    /// Takes the unit that the log's format prescribes, unless the log or the user states another.
    pub(super) fn expect_unit(&mut self, usual: Option<TimeUnit>) {
        self.usual = usual;
    }

    /// The time that was read last.
    pub(super) fn latest(&self) -> Time {
        self.latest
    }

    #[inline(always)]
    pub(super) fn read(&mut self, text: &[u8]) -> Result<Time, String> {
        let unit = self.unit.or(self.usual).unwrap_or(TimeUnit::Milliseconds);
        let time = match whole_number(text) {
            Some(count) => {
                self.is_bare = true;
                Time(i128::from(count) * unit.nanoseconds())
            }
            None => self.read_spelled(&String::from_utf8_lossy(text), unit)?,
        };
        self.first.get_or_insert(time);
        self.steps += u64::from(time != std::mem::replace(&mut self.latest, time));
        Ok(time)
    }

    fn read_spelled(&mut self, text: &str, unit: TimeUnit) -> Result<Time, String> {
        let is_duration = divide(&self.name).0 == "elapsed" || self.name.to_lowercase().contains("m:ss");
        let text = table::with_seconds(&self.name, text);
        let (time, is_bare) = Time::read_next(&text, unit, self.first.map(|_| self.latest), is_duration)?;
        self.is_bare |= is_bare;
        Ok(time)
    }

    /// Why milliseconds are unlikely, if the times were taken as those by default. `bound` and `tick` are as for
    /// [`Log::unit_doubt`](super::Log::unit_doubt).
    pub(super) fn doubt(&self, bound: f64, tick: Option<f64>) -> Option<String> {
        let (first, last) = (self.first.filter(|_| self.is_assumed())?.as_millis(), self.latest.as_millis());
        let span = last - first;
        // This is NaN if there is only one time, and so fails every comparison.
        let step = span / (self.steps as f64 - 1.0);
        let doubt = match last {
            1e14.. => "its values look like microseconds or nanoseconds".into(),
            1e9..4e9 => "its values look like seconds since 1970".into(),
            _ if span <= 0.0 || tick.is_some_and(|tick| (step - tick).abs() <= 1e-3 * tick) => return None,
            _ if step < 1.0 => "its samples are then less than 1 ms apart".into(),
            _ if step >= 1e6 => "its samples are then more than a quarter of an hour apart".into(),
            _ if step < 10.0 && span < bound => {
                format!(
                    "the whole log then lasts {}, less than a bound of {bound} ms",
                    Time(self.latest.0 - self.first?.0)
                )
            }
            _ if step >= 5000.0 && step > bound && bound > 0.0 => {
                format!("its samples are then {:.0} s apart, more than a bound of {bound} ms", step / 1000.0)
            }
            // Milliseconds since 1970 look like nothing else.
            1e12..4e12 => return None,
            _ if self.steps >= 50
                && step >= 1000.0
                && (!self.is_usual_name() || step >= 2000.0 && bound > 0.0 && bound < 10.0 * step) =>
            {
                format!("its samples are then {:.0} s apart, as if it counted microseconds", step / 1000.0)
            }
            _ => return None,
        };
        Some(self.explain(doubt))
    }

    /// Whether it has the name under which vipars itself writes milliseconds.
    fn is_usual_name(&self) -> bool {
        self.name.eq_ignore_ascii_case("time")
    }

    fn is_assumed(&self) -> bool {
        self.is_bare && self.unit.or(self.usual).is_none()
    }

    fn explain(&self, doubt: String) -> String {
        format!("`{}` was read as milliseconds, but {doubt}; give --time-unit", self.name)
    }

    /// A warning if the times were taken as milliseconds by default, and their values or their name suggest another unit.
    pub(super) fn warning(&self) -> Option<String> {
        let is_unusual = self.is_assumed() && !self.is_usual_name();
        self.doubt(0.0, None)
            .or_else(|| is_unusual.then(|| self.explain("the log does not state its unit".into())))
    }
}
