//! The collision monitor's zones. Each number of a zone becomes a param that is named after the zone.

use pars::Diagnostic;
use pars::syntax::Unit;

use crate::declared::quantity;
use crate::file::File;
use crate::nodes::Scope;
use crate::reader::{Reader, outline_text, quoted};
use crate::review::Review;
use crate::{Named, keys};

/// Each number of a zone's record: its key, its unit, its unset value, and the shape or action that reads it.
const NUMBERS: [(&str, Option<Unit>, f64, Option<&str>); 7] = [
    ("radius", Some(Unit::Metre), 0.0, Some("circle")),
    ("min_points", None, 4.0, None),
    ("slowdown_ratio", None, 0.5, Some("slowdown")),
    ("linear_limit", Some(Unit::MetrePerSecond), 0.5, Some("limit")),
    ("angular_limit", Some(Unit::RadianPerSecond), 0.5, Some("limit")),
    ("time_before_collision", Some(Unit::Second), 2.0, Some("approach")),
    ("simulation_time_step", Some(Unit::Second), 0.1, Some("approach")),
];

struct Zone {
    /// The fields of its record, except for the points.
    fields: String,
    points: Vec<[f64; 2]>,
}

pub(crate) fn read(reader: &mut Reader, file: &File) {
    let monitor = file.node("collision_monitor").scope();
    if !file.has("collision_monitor") || reader.boolean(&monitor, "enabled") == Some(false) {
        return;
    }
    let mut review = Review::of("the collision monitor");
    review.check(reader, &monitor, &[], &[&keys::MONITOR]);
    let mut zones = Vec::new();
    for name in enabled(reader, &monitor, "polygons") {
        zones.extend(zone(reader, &mut review, &monitor.child(&name.text), &name));
    }
    review.report(reader);
    if zones.is_empty() || !has_source(reader, &monitor) {
        reader.parameters.params.clear();
        reader.places.retain(|name, _| !name.starts_with("monitor_"));
        return;
    }
    // The items of a list have one type, so a zone with fewer corners repeats its last.
    let corners = zones.iter().map(|zone| zone.points.len()).max().unwrap_or(0);
    let records = zones.into_iter().map(|Zone { fields, mut points }| {
        points.resize(corners, points.last().copied().unwrap_or_default());
        format!("{{{fields}, points: {}}}", outline_text(&points))
    });
    reader.derive(
        "monitor_zones",
        format!("[{}]", records.collect::<Vec<_>>().join(", ")),
        &monitor,
        "polygons",
    );
}

fn enabled(reader: &mut Reader, monitor: &Scope, list: &str) -> Vec<Named> {
    let mut names = reader.names(monitor, list).unwrap_or_default();
    names.retain(|name| reader.boolean(&monitor.child(&name.text), "enabled") != Some(false));
    names
}

fn has_source(reader: &mut Reader, monitor: &Scope) -> bool {
    let sources = enabled(reader, monitor, "observation_sources");
    let is_other =
        |source: &&Named| monitor.child(&source.text).text("type").is_some_and(|kind| kind != "scan");
    let others: Vec<_> = sources.iter().filter(is_other).map(|source| &source.text).collect();
    let span = reader.span(monitor, "observation_sources");
    if sources.is_empty() {
        reader.warn(
            Diagnostic::warning("the collision monitor has no source, so it never slows the robot").at(span),
        );
    } else if !others.is_empty() {
        let message =
            format!("in the collision monitor, one planar laser stands in for {}", quoted(&others, "and"));
        reader.warn(Diagnostic::warning(message).at(span));
    }
    !sources.is_empty()
}

fn zone(reader: &mut Reader, review: &mut Review, scope: &Scope, name: &Named) -> Option<Zone> {
    let action =
        one_of(reader, scope, name, "action_type", &["stop", "slowdown", "limit", "approach", "none"])?;
    if action == "none" {
        return None;
    }
    let kind = one_of(reader, scope, name, "type", &["polygon", "circle", "velocity_polygon"])?;
    let points =
        if kind == "polygon" { reader.outline(scope, "points").unwrap_or_default() } else { Vec::new() };
    let shape = match kind {
        "circle" if scope.get("radius").is_some() => "circle",
        "polygon" if points.len() >= 3 => "polygon",
        "polygon" if action == "approach" && scope.get("polygon_sub_topic").is_none() => "footprint",
        _ if kind == "velocity_polygon" || scope.get("polygon_sub_topic").is_some() => {
            let message = format!(
                "the zone `{}` changes its shape, which is not modelled, so it is left out",
                name.text
            );
            reader.doubt(Diagnostic::warning(message).at(name.span));
            return None;
        }
        _ => {
            let needed = if kind == "circle" { "a `radius`" } else { "three or more `points`" };
            reader.fail(Diagnostic::error(format!("the zone `{}` needs {needed}", name.text)).at(name.span));
            return None;
        }
    };
    review.check(reader, scope, &[], &[&keys::ZONE]);
    let prefix = prefix(reader, &name.text);
    let mut fields = format!("action_type: MonitorAction.{action}, shape: MonitorShape.{shape}");
    for (key, unit, unset, read_by) in NUMBERS {
        let mut value = quantity(unset, unit);
        if read_by.is_none_or(|reading| reading == action || reading == shape) {
            // Humble counts the points that a zone may hold, and not those that set it off.
            let is_old = key == "min_points" && scope.get("max_points").is_some();
            let written = if is_old { "max_points" } else { key };
            value = format!("{prefix}_{written}");
            reader.declare(&value, unit, scope, written, unset);
            value += if is_old { " + 1" } else { "" };
        }
        fields += &format!(", {key}: {value}");
    }
    Some(Zone { fields, points: if shape == "polygon" { points } else { Vec::new() } })
}

/// What a zone's params start with. It is a PARS name, and no other zone's.
fn prefix(reader: &Reader, zone: &str) -> String {
    let plain = zone.chars().map(|c| if c.is_ascii_alphanumeric() { c.to_ascii_lowercase() } else { '_' });
    let mut prefix = format!("monitor_{}", plain.collect::<String>());
    let is_taken = |prefix: &str| {
        ["min_points", "max_points"].iter().any(|key| reader.places.contains_key(&format!("{prefix}_{key}")))
    };
    while is_taken(&prefix) {
        prefix.push('_');
    }
    prefix
}

fn one_of(
    reader: &mut Reader,
    scope: &Scope,
    zone: &Named,
    key: &str,
    allowed: &[&'static str],
) -> Option<&'static str> {
    let found = reader.name(scope, key).and_then(|word| allowed.iter().find(|it| **it == word.text));
    if found.is_none() {
        let message = format!("the zone `{}` needs {} as its `{key}`", zone.text, quoted(allowed, "or"));
        reader.fail(Diagnostic::error(message).at(scope.get(key).map_or(zone.span, |entry| entry.span())));
    }
    found.copied()
}
