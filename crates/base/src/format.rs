//! Numbers as text.

/// A number to so many significant digits, without trailing zeros.
pub fn significant(x: f64, digits: usize) -> String {
    let rounded = format!("{x:.*e}", digits - 1).parse().unwrap_or(x) + 0.0;
    if rounded == 0.0 || (1e-4..1e9).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}
