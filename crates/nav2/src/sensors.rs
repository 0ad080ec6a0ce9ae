//! A costmap's obstacle and voxel layers, and their sources. The model has one planar laser for them all.

use pars::Diagnostic;

use crate::keys;
use crate::nodes::Scope;
use crate::plugins::Plugin;
use crate::reader::{Reader, quoted};
use crate::review::Review;

struct Source<'a> {
    name: String,
    scope: Scope<'a>,
    /// Whether its layer is Nav2's own obstacle or voxel layer.
    is_modelled: bool,
    is_laser: bool,
    marks: bool,
    clears: bool,
}

/// Reads the enabled `layers` of the costmap whose params start with `prefix`.
pub(crate) fn read(
    reader: &mut Reader,
    review: &mut Review,
    prefix: &str,
    costmap: &Scope,
    layers: &[&Plugin],
) {
    let sources: Vec<Source> = layers.iter().flat_map(|layer| sources(reader, review, layer)).collect();
    let markers = lasers_if_any(sources.iter().filter(|source| source.marks).collect());
    reader.derive(&format!("{prefix}_obstacle_layer"), !markers.is_empty(), costmap, "plugins");
    let Some(layer) = layers.first() else { return };
    if markers.is_empty() {
        let message =
            format!("`{}` has no source that marks, so the {prefix} costmap sees nothing", layer.id);
        return reader
            .warn(Diagnostic::warning(message).at(reader.span(&layer.scope, "observation_sources")));
    }
    let scopes: Vec<_> = layers.iter().map(|layer| &layer.scope).collect();
    set_in_all(reader, prefix, "footprint_clearing_enabled", &layer.scope, &scopes);

    let furthest = range(reader, prefix, &markers, "obstacle_max_range", 2.5);
    let scopes: Vec<_> = markers.iter().map(|source| &source.scope).collect();
    set_in_all(reader, prefix, "obstacle_min_range", &furthest.scope, &scopes);
    let clearers = lasers_if_any(sources.iter().filter(|source| source.clears).collect());
    if clearers.is_empty() {
        reader.derive(&format!("{prefix}_raytrace_max_range"), "0 m", &furthest.scope, "clearing");
    } else {
        range(reader, prefix, &clearers, "raytrace_max_range", 3.0);
    }

    let others: Vec<_> = sources.iter().filter(|source| source.marks && !source.is_laser).collect();
    if let Some(first) = others.first() {
        let names: Vec<_> = others.iter().map(|source| &source.name).collect();
        let message = format!(
            "point clouds are not modelled; one planar laser stands in for {}",
            quoted(&names, "and")
        );
        let warning = Diagnostic::warning(message).at(reader.span(&first.scope, "data_type"));
        reader.warn(warning.hint("`scan_field` is that laser's field of view"));
    }
    if markers.iter().all(|source| source.is_modelled && source.scope.get("max_obstacle_height").is_none()) {
        let message = format!(
            "`{}` has no `max_obstacle_height`, so Nav2 drops each point above the height 0 and may see nothing; vipars keeps them",
            furthest.name
        );
        let warning = Diagnostic::warning(message).at(reader.span(&furthest.scope, "max_obstacle_height"));
        reader.doubt(warning.hint("a source needs its own, such as `max_obstacle_height: 2.0`"));
    }
    for scope in layers.iter().map(|layer| &layer.scope).chain(markers.iter().map(|source| &source.scope)) {
        let [low, high] = ["min_obstacle_height", "max_obstacle_height"].map(|key| reader.number(scope, key));
        if low.unwrap_or(0.0) >= high.unwrap_or(2.0) {
            let message = "no height lies between `min_obstacle_height` and `max_obstacle_height`, so Nav2 drops every \
                           point; vipars keeps them";
            reader.doubt(Diagnostic::warning(message).at(reader.span(scope, "max_obstacle_height")));
        }
    }
}

fn sources<'a>(reader: &mut Reader, review: &mut Review, layer: &Plugin<'a>) -> Vec<Source<'a>> {
    let is_modelled = ["ObstacleLayer", "VoxelLayer"].contains(&layer.class.as_str());
    if is_modelled {
        review.check(reader, &layer.scope, &[], &[&keys::OBSTACLE_LAYER]);
    } else {
        let message = format!(
            "`{}` is not modelled; an obstacle layer stands in for it, whose marks stay until a beam clears them",
            layer.class
        );
        reader.warn(Diagnostic::warning(message).at(layer.span));
    }
    let mut sources = Vec::new();
    for name in reader.names(&layer.scope, "observation_sources").unwrap_or_default() {
        let scope = layer.scope.child(&name.text);
        if scope.entries().next().is_none() {
            let groups = layer.scope.entries().filter(|(_, entry)| entry.value().pairs().is_some());
            if let Some(near) = pars::nearest(&name.text, groups.map(|(key, _)| key)) {
                let warning = Diagnostic::warning(format!("the source `{}` has no settings", name.text));
                reader.warn(warning.at(name.span).hint(format!("did you mean `{near}`?")));
            }
        }
        if is_modelled {
            review.check(reader, &scope, &[], &[&keys::SOURCE]);
        }
        sources.push(Source {
            name: name.text,
            is_modelled,
            is_laser: scope.text("data_type").map_or(is_modelled, |kind| kind == "LaserScan"),
            marks: reader.boolean(&scope, "marking").unwrap_or(true),
            // The other layers forget by themselves, which clearing comes nearest to.
            clears: reader.boolean(&scope, "clearing").unwrap_or(false) || !is_modelled,
            scope,
        });
    }
    sources
}

fn lasers_if_any<'s, 'a>(mut sources: Vec<&'s Source<'a>>) -> Vec<&'s Source<'a>> {
    if sources.iter().any(|source| source.is_laser) {
        sources.retain(|source| source.is_laser);
    }
    sources
}

/// Takes a range from the first of the sources that reach furthest, and gives that source.
fn range<'s, 'a>(
    reader: &mut Reader,
    prefix: &str,
    sources: &[&'s Source<'a>],
    key: &str,
    unset: f64,
) -> &'s Source<'a> {
    let ranges: Vec<f64> =
        sources.iter().map(|source| reader.number(&source.scope, key).unwrap_or(unset)).collect();
    let best =
        (0..ranges.len()).fold(0, |best, index| if ranges[index] > ranges[best] { index } else { best });
    let furthest = sources[best];
    if ranges.iter().any(|range| *range != ranges[best]) {
        let message =
            format!("the sources differ in `{key}`, and vipars takes the greatest for its one laser");
        reader.warn(Diagnostic::warning(message).at(reader.span(&furthest.scope, key)));
    }
    let scopes: Vec<_> = sources.iter().map(|source| &source.scope).collect();
    set_in_all(reader, prefix, key, &furthest.scope, &scopes);
    furthest
}

/// Reads a key in one scope. A change of its param goes to all of the scopes.
fn set_in_all(reader: &mut Reader, prefix: &str, key: &str, read: &Scope, all: &[&Scope]) {
    let name = format!("{prefix}_{key}");
    reader.set(&name, read, key);
    let Some(shape) = reader.declared.get(&name) else { return };
    for scope in all.iter().filter(|scope| scope.key(key) != read.key(key)) {
        reader.add_place(&name, shape, scope, key);
    }
}
