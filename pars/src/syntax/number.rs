//! Number literals, and their conversion to SI and back.

use vipars_base::format::{rounded, significant};

/// A unit that may follow a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// `ms`.
    Millisecond,
    /// `s`.
    Second,
    /// `min`.
    Minute,
    /// `mm`.
    Millimetre,
    /// `cm`.
    Centimetre,
    /// `m`.
    Metre,
    /// `deg`.
    Degree,
    /// `rad`.
    Radian,
    /// `m/s`.
    MetrePerSecond,
    /// `deg/s`.
    DegreePerSecond,
    /// `rad/s`.
    RadianPerSecond,
    /// `m/s²`.
    MetrePerSecondSquared,
    /// `rad/s²`.
    RadianPerSecondSquared,
    /// `W`.
    Watt,
    /// `h`.
    Hour,
    /// `km`.
    Kilometre,
    /// `km/h`.
    KilometrePerHour,
    /// `m/s^2`, which is `m/s²` in ASCII.
    MetrePerSecondSquaredAscii,
    /// `rad/s^2`, which is `rad/s²` in ASCII.
    RadianPerSecondSquaredAscii,
    /// `Hz`.
    Hertz,
    /// `%`.
    Percent,
}

impl Unit {
    /// Every unit. Of two that start alike, the longer comes later.
    pub const ALL: [Self; 21] = [
        Self::Millisecond,
        Self::Second,
        Self::Minute,
        Self::Millimetre,
        Self::Centimetre,
        Self::Metre,
        Self::Degree,
        Self::Radian,
        Self::MetrePerSecond,
        Self::DegreePerSecond,
        Self::RadianPerSecond,
        Self::MetrePerSecondSquared,
        Self::RadianPerSecondSquared,
        Self::Watt,
        Self::Hour,
        Self::Kilometre,
        Self::KilometrePerHour,
        Self::MetrePerSecondSquaredAscii,
        Self::RadianPerSecondSquaredAscii,
        Self::Hertz,
        Self::Percent,
    ];

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        const SYMBOLS: [&str; Unit::ALL.len()] = [
            "ms", "s", "min", "mm", "cm", "m", "deg", "rad", "m/s", "deg/s", "rad/s", "m/s²", "rad/s²", "W",
            "h", "km", "km/h", "m/s^2", "rad/s^2", "Hz", "%",
        ];
        SYMBOLS[self as usize]
    }

    /// The SI unit that a number with this unit is converted to. A percentage becomes a plain number, which has none.
    pub fn si(self) -> Option<Self> {
        Some(match self {
            Self::Millisecond | Self::Minute | Self::Hour => Self::Second,
            Self::Millimetre | Self::Centimetre | Self::Kilometre => Self::Metre,
            Self::Degree => Self::Radian,
            Self::DegreePerSecond => Self::RadianPerSecond,
            Self::KilometrePerHour => Self::MetrePerSecond,
            Self::MetrePerSecondSquaredAscii => Self::MetrePerSecondSquared,
            Self::RadianPerSecondSquaredAscii => Self::RadianPerSecondSquared,
            Self::Percent => return None,
            si => si,
        })
    }

    /// Whether it measures time.
    pub fn is_time(self) -> bool {
        self.si() == Some(Self::Second)
    }

    /// The value that a model gets by writing this amount with this unit.
    pub fn to_si(self, amount: f64) -> f64 {
        let magnitude = Number::new(&format!("{:e}", amount.abs()), Some(self));
        magnitude.map_or(f64::INFINITY, |number| number.value).copysign(amount)
    }

    /// How many of this unit a value in SI units is. The rounding error of the conversion is taken off.
    pub fn amount(self, value: f64) -> f64 {
        rounded(value / self.to_si(1.0), 15)
    }

    /// A numeral with this unit after it.
    pub fn after(self, numeral: &str) -> String {
        format!("{numeral}{}{}", if self == Self::Percent { "" } else { " " }, self.symbol())
    }

    /// A value in SI units as a literal in this unit, with so many significant digits.
    pub fn literal(self, value: f64, digits: usize) -> String {
        self.after(&significant(self.amount(value), digits))
    }
}

/// A number as it was written. It is finite and not negative.
#[derive(Clone, Debug, PartialEq)]
pub struct Number {
    /// The numeral, without its unit.
    pub numeral: String,
    /// Its unit, if it had one.
    pub unit: Option<Unit>,
    /// Its value in SI units.
    pub value: f64,
}

impl Number {
    /// Converts a decimal numeral, unless it is malformed or too large.
    pub fn new(numeral: &str, unit: Option<Unit>) -> Option<Self> {
        let plain = numeral.replace('_', "");
        let (mantissa, exponent) = plain.split_once(['e', 'E']).unwrap_or((&plain, "0"));
        let exponent: i32 = exponent.parse().ok()?;
        if !mantissa.bytes().all(|byte| byte.is_ascii_digit() || byte == b'.') {
            return None;
        }
        // Scaling the decimal text leaves a single rounding, in `parse`.
        let scaled = |digits: &str, shift: i64| format!("{digits}e{}", i64::from(exponent) + shift).parse();
        let value: f64 = match unit {
            Some(Unit::Millisecond | Unit::Millimetre) => scaled(mantissa, -3),
            Some(Unit::Centimetre | Unit::Percent) => scaled(mantissa, -2),
            Some(Unit::Kilometre) => scaled(mantissa, 3),
            Some(Unit::KilometrePerHour) => scaled(mantissa, 3).map(|metres: f64| metres / 3600.0),
            Some(Unit::Hour) => scaled(&times_six(&times_six(mantissa)), 2),
            Some(Unit::Minute) => scaled(&times_six(mantissa), 1),
            Some(Unit::Degree | Unit::DegreePerSecond) => scaled(mantissa, 0).map(radians),
            _ => scaled(mantissa, 0),
        }
        .ok()?;
        value.is_finite().then(|| Self { numeral: numeral.to_owned(), unit, value })
    }
}

fn times_six(mantissa: &str) -> String {
    let mut carry = 0;
    let mut digits: Vec<u8> = mantissa.bytes().collect();
    for digit in digits.iter_mut().rev().filter(|digit| digit.is_ascii_digit()) {
        let product = (*digit - b'0') * 6 + carry;
        (*digit, carry) = (b'0' + product % 10, product / 10);
    }
    format!("{carry}{}", String::from_utf8_lossy(&digits))
}

/// Multiplies by pi/180 in twice the working precision.
fn radians(degrees: f64) -> f64 {
    degrees.mul_add(0.017_453_292_519_943_295, degrees * 2.948_652_270_870_168_7e-19)
}
