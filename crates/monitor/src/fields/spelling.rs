//! The forms in which names are compared.

use pars::Diagnostic;

use crate::table;

const SI_UNITS: [&str; 16] =
    ["m", "s", "m/s", "rad", "rad/s", "m/s2", "m/s^2", "m/s²", "V", "A", "N", "W", "kg", "Hz", "%", "-"];
pub(super) const OTHER_UNITS: [&str; 10] =
    ["deg s^-1", "mm", "cm", "km", "ms", "min", "deg", "deg/s", "km/h", "°"];

/// The parts of a name: `altitude[uav1]`, `altitude(uav1)` and `altitude.uav1` have the same.
pub(crate) fn parts(name: &str) -> impl Iterator<Item = &str> {
    let parts = name.split(['.', '[', ']', '(', ')', ',']);
    parts.map(|part| part.trim().trim_matches(['"', '\''])).filter(|part| !part.is_empty())
}

pub(crate) fn key(name: &str) -> String {
    parts(name).collect::<Vec<_>>().join(".")
}

/// The form of a name that ignores letter case, spaces and signs. A dot keeps two neighbouring numbers apart.
pub(crate) fn loose(name: &str) -> String {
    let mut loose = String::new();
    for word in name.split(|c: char| !c.is_alphanumeric()) {
        if loose.ends_with(char::is_numeric) && word.starts_with(char::is_numeric) {
            loose.push('.');
        }
        loose.extend(word.chars().flat_map(char::to_lowercase));
    }
    loose
}

/// A heading's name and unit, if it has one.
pub(super) fn with_unit(name: &str) -> Option<(&str, &str)> {
    let (bare, unit) = table::heading(name);
    let is_unit = |unit: &&str| {
        SI_UNITS.contains(unit) || OTHER_UNITS.contains(unit) || name[bare.len()..].starts_with(' ')
    };
    Some((bare, unit.filter(is_unit)?))
}

/// The form that all similar spellings of a name share.
pub(crate) fn similar(name: &str) -> String {
    loose(with_unit(name).map_or(name, |(bare, _)| bare))
}

/// A name without the indices of its lists, be they numbers or the `#0` that stands for each item in turn.
pub(super) fn without_indices(name: &str) -> String {
    let is_index = |part: &str| part.trim_start_matches('#').parse::<u32>().is_ok();
    loose(&parts(name).filter(|part| !is_index(part)).collect::<Vec<_>>().join("."))
}

/// Adds the names that are nearest to one that is missing.
pub(crate) fn suggest(error: Diagnostic, name: &str, others: &[&str]) -> Diagnostic {
    let own = loose(name);
    let likeness = |other: &str| {
        let other = loose(other);
        let contained = other.starts_with(&own) || other.ends_with(&own) || own.starts_with(&other);
        strsim::normalized_damerau_levenshtein(&own, &other).max(if contained { 0.6 } else { 0.0 })
    };
    let mut ranked: Vec<_> = others.iter().take(10_000).map(|other| (likeness(other), *other)).collect();
    ranked.sort_by(|a, b| b.0.total_cmp(&a.0));
    let near = ranked.iter().take(4).take_while(|(likeness, _)| *likeness >= 0.5).count();
    let list = |count| {
        ranked.iter().take(count).map(|(_, other)| format!("`{other}`")).collect::<Vec<_>>().join(", ")
    };
    match near {
        _ if others.is_empty() => error,
        0 => error.hint(format!("it has {}{}", list(12), if others.len() > 12 { " and others" } else { "" })),
        _ => error.hint(format!("did you mean {}?", list(near))),
    }
}
