//! Times, exact to the nanosecond, and the ways in which logs spell them.

use std::fmt;
use std::str::FromStr;

/// The time of a sample, from any origin. It is shown, and written to JSON, in milliseconds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Time(pub(crate) i128);

/// The unit of a time that is a bare number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum TimeUnit {
    /// `min`.
    Minutes,
    /// `s`.
    Seconds,
    /// `ms`.
    Milliseconds,
    /// `us`.
    Microseconds,
    /// `ns`.
    Nanoseconds,
}

const MILLISECOND: i128 = 1_000_000;

/// The most digits of nanoseconds: far beyond any clock, and far within the type.
const MOST_DIGITS: u32 = 30;

impl Time {
    /// Earlier and later than any time that can be read.
    pub(crate) const FIRST: Self = Self(-10_i128.pow(MOST_DIGITS + 1));
    pub(crate) const LAST: Self = Self(10_i128.pow(MOST_DIGITS + 1));

    /// So many nanoseconds after the origin.
    pub fn from_nanos(nanoseconds: i64) -> Self {
        Self(nanoseconds.into())
    }

    /// So many milliseconds after the origin.
    pub fn from_millis(milliseconds: i64) -> Self {
        Self(i128::from(milliseconds) * MILLISECOND)
    }

    /// The time that a number stands for, as its shortest decimal form reads, unless it is not finite or absurdly large.
    pub fn from_number(number: f64, unit: TimeUnit) -> Option<Self> {
        Self::from_numeral(&format!("{number:e}"), unit)
    }

    /// Nanoseconds after the origin.
    pub fn as_nanos(self) -> i128 {
        self.0
    }

    /// Milliseconds after the origin.
    pub fn as_millis(self) -> f64 {
        (self.0 / MILLISECOND) as f64 + (self.0 % MILLISECOND) as f64 / 1e6
    }

    /// Reads a decimal numeral without going through a float, which cannot hold today's date in nanoseconds.
    pub(crate) fn from_numeral(numeral: &str, unit: TimeUnit) -> Option<Self> {
        let (mantissa, exponent) = numeral.split_once(['e', 'E']).unwrap_or((numeral, "0"));
        let unsigned = mantissa.strip_prefix(['-', '+']).unwrap_or(mantissa);
        let (whole, fraction) = unsigned.split_once('.').unwrap_or((unsigned, ""));
        let digits = whole.bytes().chain(fraction.bytes());
        if whole.len() + fraction.len() == 0 || !digits.clone().all(|digit| digit.is_ascii_digit()) {
            return None;
        }
        let (mut value, mut shift) = (0_i128, i64::from(exponent.parse::<i32>().ok()?) + whole.len() as i64);
        for digit in digits {
            if value >= 10_i128.pow(24) {
                break;
            }
            (value, shift) = (value * 10 + i128::from(digit - b'0'), shift - 1);
        }
        let (value, scale) =
            (value * unit.nanoseconds(), 10_i128.checked_pow(shift.unsigned_abs().min(38) as u32)?);
        let value = if shift < 0 { (value + scale / 2) / scale } else { value.checked_mul(scale)? };
        (value < 10_i128.pow(MOST_DIGITS)).then_some(Self(if mantissa.starts_with('-') {
            -value
        } else {
            value
        }))
    }

    /// Reads a numeral that may have a unit, a date and time (in UTC without an offset), a time of day, or
    /// minutes and seconds. Says too whether it needed `unit`.
    #[doc(hidden)]
    pub fn read(text: &str, unit: TimeUnit) -> Result<(Self, bool), String> {
        let text = text.trim();
        if let Some(time) = Self::from_numeral(text, unit) {
            return Ok((time, true));
        }
        let numeral = text.trim_end_matches(char::is_alphabetic);
        let measured =
            text[numeral.len()..].parse().ok().and_then(|unit| Self::from_numeral(numeral.trim(), unit));
        let iso = text.trim_end_matches("UTC").trim_end().replacen('/', "-", 2);
        let stamp = match iso.parse::<jiff::Timestamp>() {
            Ok(stamp) => Some(stamp),
            Err(_) => {
                let date = iso.parse().map(Some).or_else(|_| super::date::read(text))?;
                date.and_then(|date| jiff::tz::Offset::UTC.to_timestamp(date).ok())
            }
        };
        let time =
            measured.or(stamp.map(|stamp| Self(stamp.as_nanosecond()))).or_else(|| Self::from_clock(text));
        time.map(|time| (time, false)).ok_or_else(|| {
            let text: String = text.chars().take(60).collect();
            format!("`{text}` is no time: write a number, or ISO 8601 with the year first, as in 2026-03-01T12:00:00Z")
        })
    }

    /// Reads a time of day, or a duration as a stopwatch shows it: `1:02:03.5`, `0:41` or `1:05 PM`.
    #[doc(hidden)]
    pub fn from_clock(text: &str) -> Option<Self> {
        let text = text.trim().replace(',', ".");
        if text.ends_with(['m', 'M']) {
            let time = super::date::clock(&text)?;
            return Some(Self(time.duration_since(jiff::civil::Time::midnight()).as_nanos()));
        }
        let (hours, minutes, seconds) = match text.split(':').collect::<Vec<_>>()[..] {
            [minutes, seconds] => ("0", minutes, seconds),
            [hours, minutes, seconds] if minutes.len() == 2 && minutes < "60" => (hours, minutes, seconds),
            _ => return None,
        };
        let whole = seconds.split('.').next()?;
        (whole.len() == 2 && whole.parse::<u8>().is_ok_and(|whole| whole <= 60)).then_some(())?;
        let minutes = i128::from(hours.parse::<u32>().ok()?) * 60 + i128::from(minutes.parse::<u32>().ok()?);
        Some(Self(
            minutes * TimeUnit::Minutes.nanoseconds() + Self::from_numeral(seconds, TimeUnit::Seconds)?.0,
        ))
    }

    /// As [`read`](Self::read), for a time in a log that follows the `previous` one. A time of day goes on past midnight.
    /// A first time such as `12:30` is refused, unless it `is_duration`, since it could be hours or minutes.
    #[doc(hidden)]
    pub fn read_next(
        text: &str,
        unit: TimeUnit,
        previous: Option<Self>,
        is_duration: bool,
    ) -> Result<(Self, bool), String> {
        const DAY: i128 = 86_400_000 * MILLISECOND;
        let (time, is_bare) = Self::read(text, unit)?;
        let text = text.trim();
        if is_bare || Self::from_clock(text).is_none() {
            return Ok((time, is_bare));
        }
        let is_short = text.matches(':').count() == 1 && !text.ends_with(['m', 'M']);
        match previous {
            None if is_short
                && !is_duration
                && !text.contains(['.', ','])
                && time.0 >= 60_000 * MILLISECOND =>
            {
                Err(format!(
                    "`{text}` may be a time of day or minutes and seconds: write {text}:00 for the first, or call the column `elapsed`"
                ))
            }
            Some(previous) if !is_short && time.0 < DAY => {
                Ok((Self(time.0 + (previous.0 - time.0 + DAY / 2).div_euclid(DAY).max(0) * DAY), false))
            }
            _ => Ok((time, false)),
        }
    }
}

impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (sign, whole, rest) =
            (if self.0 < 0 { "-" } else { "" }, self.0.abs() / MILLISECOND, self.0.abs() % MILLISECOND);
        write!(f, "{sign}{whole}{} ms", format!(".{rest:06}").trim_end_matches('0').trim_end_matches('.'))
    }
}

impl serde::Serialize for Time {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match i64::try_from(self.0 / MILLISECOND) {
            Ok(whole) if self.0 % MILLISECOND == 0 => serializer.serialize_i64(whole),
            _ => serializer.serialize_f64(self.as_millis()),
        }
    }
}

impl TimeUnit {
    #[inline]
    #[doc(hidden)]
    pub fn nanoseconds(self) -> i128 {
        match self {
            Self::Minutes => 60_000_000_000,
            Self::Seconds => 1_000_000_000,
            Self::Milliseconds => MILLISECOND,
            Self::Microseconds => 1000,
            Self::Nanoseconds => 1,
        }
    }
}

impl FromStr for TimeUnit {
    type Err = String;

    fn from_str(word: &str) -> Result<Self, String> {
        Ok(match word.trim().to_lowercase().as_str() {
            "min" | "mins" | "minute" | "minutes" => Self::Minutes,
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Seconds,
            "ms" | "msec" | "millis" | "millisecond" | "milliseconds" => Self::Milliseconds,
            "us" | "µs" | "μs" | "usec" | "micros" | "microsecond" | "microseconds" => Self::Microseconds,
            "ns" | "nsec" | "nanos" | "nanosecond" | "nanoseconds" => Self::Nanoseconds,
            _ => return Err(format!("`{word}` is no unit of time: they are min, s, ms, us and ns")),
        })
    }
}
