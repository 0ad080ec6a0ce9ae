//! A calibration as text.

use vipars_analysis::evidence::{Calibration, Deviation, Parameter, Support};

use super::comparison::length;
use super::words::{counted, significant, table};

/// Robots' dimensions and errors are best read in mm and degrees.
fn scale(unit: &str) -> (f64, &'static str) {
    match unit {
        "m" => (1000.0, " mm"),
        "rad" => (1_f64.to_degrees(), " deg"),
        "s" => (1000.0, " ms"),
        _ => (100.0, "%"),
    }
}

fn parameter(own: &Parameter) -> Vec<String> {
    let (factor, unit) = scale(own.unit);
    let reach = factor * (own.upper - own.value);
    let places = (1.0 - reach.log10().floor()).clamp(0.0, 6.0) as usize;
    let value = format!("{:.places$} ± {reach:.places$}{unit}", factor * own.value);
    let (nominal, spread) =
        (significant(factor * own.nominal, 6) + unit, significant(factor * own.spread, 2) + unit);
    match own.support {
        Support::Measured => vec![own.name.into(), nominal, value, spread],
        Support::Confounded => vec![
            own.name.into(),
            nominal,
            "not identified".into(),
            String::new(),
            format!("{value}, if the rest is nominal"),
        ],
        _ => vec![
            own.name.into(),
            nominal,
            "not identified".into(),
            String::new(),
            format!("{value} is assumed"),
        ],
    }
}

fn deviation(own: &Deviation) -> Vec<String> {
    let (factor, unit) = scale(own.unit);
    let assumed = if own.support == Support::Measured { "" } else { "assumed" };
    vec![own.name.into(), significant(factor * own.value, 2) + unit, assumed.into()]
}

pub fn text(calibration: &Calibration) -> String {
    let Calibration { runs, distance, turn, parameters, noise, mean_error, nominal_error, .. } = calibration;
    let header = ["", "nominal", "fitted (95%)", "spread between runs"].map(String::from).into();
    let parameters: Vec<_> = std::iter::once(header).chain(parameters.iter().map(parameter)).collect();
    let noise: Vec<_> = noise.iter().filter(|own| !own.name.starts_with("spread")).map(deviation).collect();
    format!(
        "Fitted to {}, with {distance:.1} m of driving and {:.0} deg of turning\n{}\n\
         Standard deviations; slip is after 1 m or 1 rad\n{}\n\
         Dead reckoning misses the true ends by {} on average, against {} with the nominal dimensions.\n\
         New runs will do worse than those that were fitted: `vipars compare --replay LOG... --cross-validate` says by how much.\n",
        counted(*runs, "run", "runs"),
        turn.to_degrees(),
        table(&parameters, "  "),
        table(&noise, "  "),
        length(*mean_error),
        length(*nominal_error),
    )
}
