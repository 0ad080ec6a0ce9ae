//! A calibration as text.

use vipars_analysis::evidence::{Calibration, Deviation, Parameter, Support};
use vipars_base::format::significant;

use super::comparison::length;
use super::words::{counted, headed_table, table};

/// The factor and the suffix with which a quantity in this SI unit is shown. A robot's dimensions and errors are
/// small, so they are easier to read in mm, degrees and ms.
fn scale(unit: &str) -> (f64, &'static str) {
    match unit {
        "m" => (1000.0, " mm"),
        "rad" => (1_f64.to_degrees(), " deg"),
        "s" => (1000.0, " ms"),
        _ => (100.0, "%"),
    }
}

/// A parameter's row. Its value has as many decimal places as give two digits of its margin of error.
fn parameter(parameter: &Parameter) -> Vec<String> {
    let (factor, unit) = scale(parameter.unit);
    let margin = factor * (parameter.upper - parameter.value);
    let places = (1.0 - margin.log10().floor()).clamp(0.0, 6.0) as usize;
    let value = format!("{:.places$} ± {margin:.places$}{unit}", factor * parameter.value);
    let (nominal, spread) =
        (significant(factor * parameter.nominal, 6) + unit, significant(factor * parameter.spread, 2) + unit);
    let note = match parameter.support {
        Support::Measured => return vec![parameter.name.into(), nominal, value, spread],
        Support::Confounded => format!("{value}, if the rest is nominal"),
        _ => format!("{value} is assumed"),
    };
    vec![parameter.name.into(), nominal, "not identified".into(), String::new(), note]
}

fn deviation(noise: &Deviation) -> Vec<String> {
    let (factor, unit) = scale(noise.unit);
    let assumed = if noise.support == Support::Measured { "" } else { "assumed" };
    vec![noise.name.into(), significant(factor * noise.value, 2) + unit, assumed.into()]
}

pub(crate) const HEAD: [&str; 4] = ["", "nominal", "fitted (95%)", "spread between runs"];
pub(crate) const CAVEAT: &str = "New runs will do worse than those that were fitted: `vipars compare --replay LOG... --cross-validate` says by how much.";

/// A row for each dimension. One that is not identified has a note after its columns.
pub(crate) fn dimensions(calibration: &Calibration) -> Vec<Vec<String>> {
    calibration.parameters.iter().map(parameter).collect()
}

/// A row for each standard deviation but the spreads, which stand with the dimensions.
pub(crate) fn noise(calibration: &Calibration) -> Vec<Vec<String>> {
    calibration.noise.iter().filter(|noise| !noise.name.starts_with("spread")).map(deviation).collect()
}

/// What it was fitted to.
pub(crate) fn basis(Calibration { runs, distance, turn, .. }: &Calibration) -> String {
    let (runs, turn) = (counted(*runs, "run", "runs"), turn.to_degrees());
    format!("Fitted to {runs}, with {distance:.1} m of driving and {turn:.0} deg of turning")
}

/// The error of dead reckoning, as a sentence.
pub(crate) fn accuracy(calibration: &Calibration) -> String {
    let [fitted, nominal] = [calibration.mean_error, calibration.nominal_error].map(length);
    format!(
        "Dead reckoning misses the true ends by {fitted} on average, against {nominal} with the nominal dimensions."
    )
}

/// What `vipars calibrate` prints: the fitted dimensions, the noise, and the error of dead reckoning.
pub fn text(calibration: &Calibration) -> String {
    format!(
        "{}\n{}\nStandard deviations; slip is after 1 m or 1 rad\n{}\n{}\n{CAVEAT}\n",
        basis(calibration),
        headed_table(HEAD, dimensions(calibration), "  "),
        table(&noise(calibration), "  "),
        accuracy(calibration),
    )
}
