//! Parsers for the values of flags, most of which are numbers with units.

use std::time::Duration;

use vipars_monitor::{Time, TimeUnit};

/// A whole number, which may be written as `1e6` or `1_000_000`.
pub(super) fn count(text: &str) -> Result<u64, String> {
    let number =
        text.replace('_', "").parse::<f64>().ok().filter(|number| *number >= 0.0 && number.fract() == 0.0);
    number.map(|number| number as u64).ok_or_else(|| "it is no whole number".into())
}

/// Reads a number that is not negative, with an optional unit. The first of `units` is the default. Each unit's
/// size is a numerator and a denominator, so that `84mm` gives exactly the same number as `0.084`.
fn measure(text: &str, units: &[(&str, f64, f64)]) -> Result<f64, String> {
    let numeral = text.trim().trim_end_matches(|c: char| c.is_alphabetic() || c == '%');
    let unit = units.iter().find(|unit| [unit.0, ""].contains(&&text.trim()[numeral.len()..]));
    let number = numeral.trim().parse::<f64>().ok().filter(|number| (0.0..1e12).contains(number));
    let names: Vec<_> = units.iter().map(|unit| unit.0).filter(|name| !name.is_empty()).collect();
    let measure = number.zip(unit).map(|(number, unit)| number * unit.1 / unit.2);
    measure.ok_or_else(|| format!("write a number of 0 or more, which may end in {}", names.join(" or ")))
}

pub(super) fn length(text: &str) -> Result<f64, String> {
    measure(text, &[("m", 1.0, 1.0), ("cm", 1.0, 100.0), ("mm", 1.0, 1000.0)])
}

pub(super) fn seconds(text: &str) -> Result<f64, String> {
    measure(text, &[("s", 1.0, 1.0), ("ms", 1.0, 1000.0), ("min", 60.0, 1.0), ("h", 3600.0, 1.0)])
}

pub(super) fn rate(text: &str) -> Result<f64, String> {
    let rate = measure(text, &[("", 1.0, 1.0), ("%", 1.0, 100.0)]).ok().filter(|rate| *rate <= 1.0);
    rate.ok_or("write a rate from 0 to 1 with a decimal point, as in 0.85, or 85%".into())
}

/// Reads a duration for the monitor, where a bare number is in milliseconds.
pub(super) fn duration(text: &str) -> Result<Duration, String> {
    let time =
        Time::read(text, TimeUnit::Milliseconds).ok().and_then(|(time, _)| time.as_nanos().try_into().ok());
    time.map(Duration::from_nanos).ok_or("write milliseconds, or a unit as in 0.5s".into())
}

/// Splits `NAME=VALUE`, and trims both sides.
pub(super) fn pair(text: &str) -> Result<(String, String), String> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.trim().into(), value.trim().into()))
}

pub(super) fn period(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|period| !period.is_zero()).ok_or("a period is longer than 0".into())
}
