//! Numbers as text. Every form is one that PARS reads back, and none shows the sign of a zero.

use std::ops::Range;

/// A number with just enough digits to be read back exactly, as in generated models and in messages.
pub fn exact(x: f64) -> String {
    plain_within(x, 1e-6..1e12)
}

/// A number rounded to so many significant digits, without trailing zeros.
pub fn significant(x: f64, digits: usize) -> String {
    plain_within(rounded(x, digits), 1e-4..1e9)
}

/// The double nearest to `x` rounded to so many significant decimal digits.
pub fn rounded(x: f64, digits: usize) -> f64 {
    format!("{x:.*e}", digits - 1).parse().unwrap_or(x)
}

/// As [`exact`], with an exponent unless the number is zero or its magnitude lies in `plain`.
pub fn plain_within(x: f64, plain: Range<f64>) -> String {
    if x == 0.0 || plain.contains(&x.abs()) { format!("{}", x + 0.0) } else { format!("{x:e}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_very_large_and_very_small_numbers_have_an_exponent() {
        let texts = ["0", "0.000001", "-9e-7", "999999999999", "1e12", "0.30000000000000004"];
        assert_eq!([-0.0, 1e-6, -9e-7, 999_999_999_999.0, 1e12, 0.1 + 0.2].map(exact), texts);
        let texts = ["0.3", "1230", "0.0001", "1.23e-5", "1e9"];
        assert_eq!(
            [0.1 + 0.2, 1234.5, 0.000_099_99, 0.000_012_34, 999_999_999.0].map(|x| significant(x, 3)),
            texts
        );
    }
}
