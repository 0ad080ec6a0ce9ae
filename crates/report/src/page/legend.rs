//! The keys under a map.

use maud::{Markup, html};
use vipars_analysis::review::{Kind, Standing};

use super::map::{Map, Paint, cross, paint, possible, uncertain};
use super::palette::{BAD, FAINT, INK, hue, ramp};

/// A small picture, with what it stands for.
pub(super) type Key = (Markup, String);

pub(super) fn stroke(paint: &str, dashes: Option<&str>) -> Markup {
    html! { path d="M1 7h20" stroke=(paint) stroke-width="1.8" stroke-dasharray=[dashes] stroke-linecap="round" {} }
}

pub(super) fn dots(paint: &str) -> Markup {
    html! { path d="M5 9h.01M11 4h.01M16 10h.01" stroke=(paint) stroke-width="4.5" stroke-linecap="round" {} }
}

pub(super) fn block(fill: &str) -> Markup {
    html! { rect x="3" y="1" width="16" height="12" fill=(fill) {} }
}

/// The keys to the bodies that are no robots: to all, or to those whose possible places are drawn.
pub(super) fn body_keys(map: &Map, are_seen: bool) -> Vec<Key> {
    let bodies = map.scene.bodies.iter().enumerate().filter(|(_, body)| !are_seen || !body.seen.is_empty());
    let keys = bodies.filter_map(|(index, body)| {
        let (colour, disc) = (map.body_paint(index), "M5 7a6 6 0 0 0 12 0a6 6 0 0 0 -12 0z");
        let name = match body.standing {
            Standing::Robot => return None,
            Standing::Target => format!("{} (target)", body.name),
            Standing::Obstacle => format!("{} (obstacle)", body.name),
            Standing::Other => body.name.clone(),
        };
        Some(match are_seen {
            true => (possible(disc, colour), name + " may be here"),
            false => (html! { path d=(disc) fill=(colour) fill-opacity=".55" stroke=(colour) {} }, name),
        })
    });
    keys.collect()
}

/// The keys to the regions, the route and the long names.
pub(super) fn ground_keys(map: &Map) -> Vec<Key> {
    let kinds =
        [Kind::Obstacle, Kind::Unmapped, Kind::KeepOut, Kind::Goal, Kind::Fence, Kind::Zone].into_iter();
    let kinds = kinds.filter(|&kind| map.scene.regions.iter().any(|region| region.kind == kind)).map(paint);
    let keys = kinds.map(|Paint { fill, stroke, dashes, name, .. }| {
        (html! { rect x="3" y="1" width="16" height="12" fill=(fill) stroke=(stroke) stroke-dasharray=[dashes] {} }, name.into())
    });
    let uncertain = uncertain(html! { rect x="3" y="1" width="16" height="12" {} });
    let notes = map.notes.iter().map(|name| {
        (html! { text x="11" y="11.5" text-anchor="middle" fill=(INK) font-weight="600" { (map.short(name)) } }, name.clone())
    });
    keys.chain(
        (!map.scene.things.is_empty()).then(|| (uncertain, "may be there, and is not on the map".into())),
    )
    .chain(body_keys(map, true))
    .chain((!map.scene.routes.is_empty()).then(|| (stroke(FAINT, Some("1 5")), "planned route".into())))
    .chain(notes)
    .collect()
}

pub(super) fn run_keys(map: &Map) -> Vec<Key> {
    let has = |is_bad: bool| map.scene.examples.iter().any(|own| own.failure.is_some() == is_bad);
    let bad = html! { (stroke(BAD, Some("5 4"))) g transform="translate(16 7) scale(.8)" { (cross()) } };
    let keys = [
        has(false).then(|| (stroke(INK, None), "good run".into())),
        has(true).then(|| (bad, "failed run".into())),
    ];
    keys.into_iter().flatten().collect()
}

/// The keys to the shades of the heat map. For a team they are grey, and [`robot_keys`] gives the hues.
pub(super) fn shade_keys(map: &Map, names: [(f64, &str); 4]) -> Vec<Key> {
    let shades = ramp((!map.is_team()).then_some(0)).into_iter().zip(names);
    shades.map(|(fill, (_, name))| (block(fill), name.into())).collect()
}

/// The hue of each place that has a name.
pub(super) fn robot_keys(map: &Map) -> Vec<Key> {
    let places = 0..map.distributions.places.len();
    places.filter_map(|place| Some((block(hue(place)), map.owner(place)?.into()))).collect()
}

pub(super) fn legend(title: &str, keys: Vec<Key>) -> Markup {
    html! { @if !keys.is_empty() { p.legend {
        @if !title.is_empty() { span { (title) } }
        @for (picture, name) in keys { span { svg width="22" height="14" aria-hidden="true" { (picture) } (name) } }
    } } }
}
