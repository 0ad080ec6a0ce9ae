//! Number literals and their conversion to SI.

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
}

impl Unit {
    /// Every unit. Of two that start alike, the longer comes later.
    pub const ALL: [Self; 14] = [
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
    ];

    /// How it is written.
    pub fn symbol(self) -> &'static str {
        ["ms", "s", "min", "mm", "cm", "m", "deg", "rad", "m/s", "deg/s", "rad/s", "m/s²", "rad/s²", "W"]
            [self as usize]
    }

    /// The SI unit that a number with this unit is converted to.
    #[must_use]
    pub fn si(self) -> Self {
        match self {
            Self::Millisecond | Self::Minute => Self::Second,
            Self::Millimetre | Self::Centimetre => Self::Metre,
            Self::Degree => Self::Radian,
            Self::DegreePerSecond => Self::RadianPerSecond,
            si => si,
        }
    }

    /// Whether it measures time.
    pub fn is_time(self) -> bool {
        self.si() == Self::Second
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
            Some(Unit::Centimetre) => scaled(mantissa, -2),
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
