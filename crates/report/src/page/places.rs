//! The maps of a review: where runs go, with the time slider; where they fail; where they end; and the figure.

use std::collections::BTreeMap;

use geo::ConvexHull;
use maud::{Markup, html};
use pars::model::{Role, split_alias};
use serde_json::json;
use vipars_analysis::review::{Example, Kind};
use vipars_base::format::significant;
use vipars_space::{DrawShape, Point};

use super::Review;
use super::frame::{Section, command, listed, prose, seconds};
use super::map::{BAD, EVER, INK, Map, cross, paint, ramp, uncertain};
use super::navigation::PLAN;
use super::plain::Plain;
use super::view::{self, View, WIDTH};
use crate::words::counted;

/// The share of the runs that each shade and those darker than it hold at one time.
const NOW: [(f64, &str); 4] = [(1.0, "all"), (0.95, "95%"), (0.8, "80%"), (0.5, "half")];
/// With more cells than this at one time each has too few runs to mean much, and they are merged.
const MOST_CELLS: usize = 500;
/// The bytes that the slider's heat may take, and those of each run that it follows.
const HEAT_BYTES: usize = 1_200_000;
const RUN_BYTES: usize = 80_000;

/// A small picture, with what it stands for.
pub(super) type Key = (Markup, String);

pub(super) fn stroke(paint: &str, dashes: Option<&str>) -> Markup {
    html! { path d="M1 7h20" stroke=(paint) stroke-width="1.8" stroke-dasharray=[dashes] stroke-linecap="round" {} }
}

fn dots(paint: &str) -> Markup {
    html! { path d="M5 9h.01M11 4h.01M16 10h.01" stroke=(paint) stroke-width="4.5" stroke-linecap="round" {} }
}

/// The keys to the regions and the route.
pub(super) fn ground_keys(map: &Map) -> Vec<Key> {
    let kinds = [Kind::Obstacle, Kind::Unmapped, Kind::KeepOut, Kind::Goal].into_iter();
    let kinds = kinds.filter(|&kind| map.scene.regions.iter().any(|region| region.kind == kind)).map(paint);
    let keys = kinds.map(|(fill, stroke, _, name)| {
        (html! { rect x="3" y="1" width="16" height="12" fill=(fill) stroke=(stroke) {} }, name.into())
    });
    let uncertain = uncertain(html! { rect x="3" y="1" width="16" height="12" {} });
    keys.chain(
        (!map.scene.things.is_empty()).then(|| (uncertain, "may be there, and is not on the map".into())),
    )
    .chain((!map.scene.routes.is_empty()).then(|| (stroke("#5d6b7a", Some("1 5")), "planned route".into())))
    .collect()
}

fn run_keys(map: &Map) -> Vec<Key> {
    let has = |is_bad: bool| map.scene.examples.iter().any(|own| own.failure.is_some() == is_bad);
    let bad = html! { (stroke(BAD, Some("5 4"))) g transform="translate(16 7) scale(.8)" { (cross()) } };
    let keys = [
        has(false).then(|| (stroke(INK, None), "good run".into())),
        has(true).then(|| (bad, "failed run".into())),
    ];
    keys.into_iter().flatten().collect()
}

fn shade_keys(place: usize, names: [(f64, &str); 4]) -> Vec<Key> {
    let shades = ramp(place).into_iter().zip(names);
    shades
        .map(|(fill, (_, name))| {
            (html! { rect x="3" y="1" width="16" height="12" fill=(fill) {} }, name.into())
        })
        .collect()
}

/// What a place is called: the robot's name, where there are several.
fn owner<'a>(map: &Map<'a>, place: usize) -> Option<&'a str> {
    let signal = &map.distributions.places[place].signal;
    match (Role::of(signal), split_alias(signal).0) {
        (Some(Role::Position), "") => (map.distributions.places.len() > 1).then_some(signal),
        (Some(Role::Position), alias) => Some(alias),
        _ => Some(signal),
    }
}

pub(super) fn legend(title: &str, keys: Vec<Key>) -> Markup {
    html! { p.legend {
        @if !title.is_empty() { span { (title) } }
        @for (picture, name) in keys { span { svg width="22" height="14" aria-hidden="true" { (picture) } (name) } }
    } }
}

pub(super) fn framed(view: &View, label: &str, map: Markup) -> Markup {
    let style = format!("aspect-ratio:{WIDTH}/{};--ratio:{:.3}", view.height, WIDTH / view.height);
    html! { div.map { svg role="img" aria-label=(label) style=(style) { (map) } } }
}

fn track(view: &View, example: &Example) -> Markup {
    let (paint, dashes) = if example.failure.is_some() { (BAD, Some("5 4")) } else { (INK, None) };
    let path: String = example.paths.iter().map(|path| view.line(path)).collect();
    html! { path.track data-run=(example.run) d=(path) fill="none" stroke=(paint) stroke-width="1.5" stroke-dasharray=[dashes] {} }
}

fn crosses(map: &Map, examples: &[&Example]) -> Markup {
    let places = examples.iter().filter_map(|example| {
        let (criterion, rank) = example.failure?;
        Some((example.run, map.result.criteria[criterion].failures[rank].position?))
    });
    html! { @for (run, place) in places { g.track data-run=(run) { (map.view.pin(place, cross())) } } }
}

/// For each shade, the fewest cells that hold its share of one time's runs.
fn shades(cells: &[(i32, i32, f64)]) -> [String; 4] {
    let merged = |merge: i32| {
        let mut merged = BTreeMap::<_, f64>::new();
        cells.iter().for_each(|&(i, j, p)| {
            *merged.entry([i.div_euclid(merge), j.div_euclid(merge)]).or_default() += p
        });
        (merge, Vec::from_iter(merged))
    };
    let mut sizes = (0..31).map(|doublings| merged(1 << doublings));
    let (merge, mut cells) = sizes.find(|own| own.1.len() <= MOST_CELLS).unwrap_or_default();
    cells.sort_by(|a, b| b.1.total_cmp(&a.1));
    let total: f64 = cells.iter().map(|cell| cell.1).sum();
    NOW.map(|(share, _)| {
        let mut left = share * total;
        let last = cells.iter().find(|cell| {
            left -= cell.1;
            left <= 0.0
        });
        let least = last.map_or(0.0, |cell| cell.1);
        view::cells(cells.iter().filter(|cell| cell.1 >= least).map(|cell| cell.0), merge)
    })
}

/// What the slider shows at each of its stops.
fn film(map: &Map) -> serde_json::Value {
    let (distributions, view) = (map.distributions, &map.view);
    let heat: Vec<Vec<_>> = (0..distributions.times.len())
        .map(|frame| distributions.places.iter().map(|place| shades(&place.at[frame])).collect())
        .collect();
    let outlines = |parts: &[DrawShape]| parts.iter().map(|part| view.outline(part)).collect::<String>();
    let lines = |paths: &[Vec<Point>]| paths.iter().map(|path| view.line(path)).collect::<String>();
    let runs = map.scene.examples.iter().map(|example| {
        let frames = example.frames.iter();
        frames
            .map(|own| {
                [
                    view.dots(&own.places),
                    outlines(&own.bodies[0]),
                    outlines(&own.bodies[1]),
                    lines(&own.plans),
                ]
            })
            .collect()
    });
    let runs: Vec<Vec<[String; 4]>> = runs.collect();
    let heaviest =
        runs.iter().map(|run| run.iter().flatten().map(String::len).sum::<usize>()).max().unwrap_or(0);
    let bytes: usize = heat.iter().flatten().flatten().map(String::len).sum();
    let (stride, last) =
        (bytes.div_ceil(HEAT_BYTES).max(heaviest.div_ceil(RUN_BYTES)).max(1), heat.len() - 1);
    let stops = (0..last).step_by(stride).chain([last]).map(|frame| {
        let runs: Vec<_> = runs.iter().map(|run| run.get(frame).or(run.last())).collect();
        let at = distributions.times[frame];
        json!({"at": at, "time": seconds(at), "heat": heat[frame], "runs": runs})
    });
    stops.collect()
}

pub(super) fn story(review: &Review, example: &Example) -> String {
    let (criteria, loaded) = (&review.result.criteria, &review.mission.loaded);
    let name = |index: usize| format!("`{}`", criteria[index].name);
    match example.failure {
        Some((index, rank)) => {
            let failure = &criteria[index].failures[rank];
            let what = Plain(loaded).failure(&loaded.model.criteria[index], failure);
            let verb = if criteria[index].is_mishap { "Brings about" } else { "Fails" };
            format!("{verb} {} at {}. {what}", name(index), seconds(loaded.seconds(failure.tick)))
        }
        None if example.misses.is_empty() => "Succeeds.".into(),
        None => format!(
            "Succeeds, but for {}.",
            listed(&Vec::from_iter(example.misses.iter().copied().map(name)))
        ),
    }
}

pub(super) fn journey(review: &Review, map: &Map) -> Section {
    let (view, places, examples) = (&map.view, &map.distributions.places, &map.scene.examples);
    let under = html! {
        g.ever { (map.heat()) }
        g.now { @for shade in 0..NOW.len() { @for (index, place) in places.iter().enumerate() {
            path data-place=(index) data-shade=(shade) fill=(ramp(index)[shade]) transform=(map.grid(place)) {}
        } } }
    };
    let over = html! {
        g.now { path.plan data-body="3" fill="none" stroke=(PLAN) stroke-width="4" stroke-opacity=".45" {} }
        @for example in examples { (track(view, example)) }
        g.now { path.others data-body="2" {} path.robots data-body="1" {} path.centres data-body="0" {} }
    };
    let film = film(map);
    let body = html! {
        figure #film data-film=(film) {
            (framed(view, "The map, with where the robot may be", map.draw(view, under, over, crosses(map, &Vec::from_iter(examples)))))
            div.controls hidden {
                button #play type="button" { "Play" }
                input #time type="range" min="0" max=(film.as_array().map_or(0, Vec::len) - 1) value="0" aria-label="Time";
                output #clock for="time" {}
                button #whole type="button" aria-pressed="true" { "Whole mission" }
            }
            @if review.tree.is_some() { (super::tree::active_path()) }
            figcaption {
                @for place in 0..places.len() {
                    @let owner = owner(map, place).map(|name| format!(" ({name})")).unwrap_or_default();
                    div.ever { (legend(&format!("Runs that ever pass here{owner}, at least:"), shade_keys(place, EVER))) }
                    div.now { (legend(&format!("At this time{owner}, the area that holds:"), shade_keys(place, NOW))) }
                }
                (legend("", [ground_keys(map), run_keys(map)].concat()))
                @if !map.scene.trips.is_empty() { div.now { (legend("", vec![(stroke(PLAN, None), "the run's latest plan".into())])) } }
                @if map.scene.is_abridged { p.notice { "The regions have too many parts to draw them all." } }
            }
        }
        @if !examples.is_empty() {
            h3 { "Typical runs" }
            p.aside.screen { "Choose one to follow it with the slider. Its command replays it in full." }
            div.runs { @for (index, example) in examples.iter().enumerate() {
                div.run {
                    label {
                        input type="radio" name="run" value=(index) data-run=(example.run) checked[index == 0];
                        svg width="22" height="14" aria-hidden="true" { @if example.failure.is_some() { (stroke(BAD, Some("5 4"))) } @else { (stroke(INK, None)) } }
                        span { strong { "Run " (example.run) ". " } (prose(&story(review, example))) }
                    }
                    (command(&review.replay(example.run)))
                }
            } }
        }
    };
    Section { id: "map", title: "Where it goes", body }
}

fn scatter(view: &View, points: &[Point], paint: &str) -> Markup {
    html! { path d=(view.dots(points)) stroke=(paint) stroke-width="4.5" stroke-opacity=".6" {} }
}

/// Where runs fail, if that is known.
pub(super) fn failures(map: &Map) -> Option<Markup> {
    let (view, incidents) = (&map.view, map.incidents(400.0));
    let keys = [
        vec![(dots(BAD), "where a run failed; a letter marks a typical place for its cause".into())],
        ground_keys(map),
    ];
    (!incidents.is_empty()).then(|| html! { figure.lesser {
        (framed(view, "Where runs fail", map.draw(view, html! {}, scatter(view, &incidents, BAD), map.badges(view))))
        figcaption { (legend("", keys.concat())) }
    } })
}

/// The spatial envelope of Lyons and Arkin (2004): where runs end, and the contour round that.
pub(super) fn envelope(review: &Review, map: &Map) -> Option<Section> {
    let panels = map.scene.ends.iter().enumerate().filter_map(|(place, ends)| {
        let spread = view::bounds(ends.iter().copied())?;
        // A goal that is near gives the spread a scale.
        let goals = map.scene.regions.iter().filter(|region| region.kind == Kind::Goal).flat_map(|region| &region.parts);
        let near = goals.map(DrawShape::bounds).filter(|&goal| View::round(spread, 0.5).meets(goal));
        let view = View::round(view::bounds(near.flatten().chain(spread))?, 0.15);
        let view = if view.scale < map.view.scale { map.view } else { view };
        let hull = geo::MultiPoint::from_iter(ends.iter().copied()).convex_hull();
        let hull: Vec<_> = hull.exterior().coords().map(|corner| [corner.x, corner.y]).collect();
        let middle = |mut values: Vec<f64>, share: f64| {
            values.sort_by(f64::total_cmp);
            values[((values.len() as f64 * share).ceil() as usize).max(1) - 1]
        };
        let [x, y] = [0, 1].map(|axis| middle(ends.iter().map(|end| end[axis]).collect(), 0.5));
        let radius = middle(ends.iter().map(|end| (end[0] - x).hypot(end[1] - y)).collect(), 0.95);
        let dark = ramp(place)[3];
        let over = html! {
            path d={(view.line(&hull)) "z"} fill="none" stroke=(dark) stroke-width="1.5" {}
            (scatter(&view, ends, dark))
        };
        let keys = vec![(dots(dark), format!("the end of one of {}", counted(ends.len(), "run", "runs"))), (stroke(dark, None), "their outer contour".into())];
        Some(html! { figure.lesser {
            @if let Some(name) = owner(map, place) { h3 { (name) } }
            p { "95% of the runs end within " strong { (significant(radius, 2)) "\u{a0}m" } " of " (format!("({x:.2},\u{a0}{y:.2}).")) }
            (framed(&view, "Where runs end", map.draw(&view, html! {}, over, html! {})))
            figcaption { (legend("", keys)) }
        } })
    });
    let panels: Vec<_> = panels.take(4).collect();
    let body = html! {
        p.lead { "The spatial envelope: where runs are after " (seconds(review.result.horizon)) ", whether they have succeeded or not." }
        div.pair[panels.len() > 1] { @for panel in &panels { (panel) } }
    };
    (!panels.is_empty()).then_some(Section { id: "envelope", title: "Where it ends up", body })
}

/// An SVG file of the map with its heat, a run or two of each sort, the failures and a legend.
pub(super) fn figure(map: &Map) -> String {
    const MARGIN: f64 = 48.0;
    let (view, incidents) = (&map.view, map.incidents(150.0));
    let sorts = [false, true]
        .map(|is_bad| map.scene.examples.iter().filter(move |own| own.failure.is_some() == is_bad).take(2));
    let examples: Vec<_> = sorts.into_iter().flatten().collect();
    let over =
        html! { (scatter(view, &incidents, BAD)) @for example in &examples { (track(view, example)) } };
    let mut rows: Vec<_> = (0..map.distributions.places.len())
        .map(|place| {
            let owner = owner(map, place).map(|name| format!(" ({name})")).unwrap_or_default();
            (format!("Runs that ever pass here{owner}, at least:"), shade_keys(place, EVER))
        })
        .collect();
    let failed = (!incidents.is_empty()).then(|| (dots(BAD), "failure".into()));
    rows.push((String::new(), [ground_keys(map), run_keys(map), Vec::from_iter(failed)].concat()));
    let width = |text: &str| (6.6 * text.chars().count() as f64).round();
    let (across, down) = (WIDTH + MARGIN + 20.0, (view.height + 50.0 + 24.0 * rows.len() as f64).ceil());
    let figure = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(across) height=(down) viewBox={"0 0 " (across) " " (down)}
            font-family="Helvetica, Arial, sans-serif" font-size="13" {
            title { "Where the robot may go" }
            rect width="100%" height="100%" fill="#fff" {}
            svg x=(MARGIN) y="12" width=(WIDTH) height=(view.height) overflow="visible" {
                (map.draw(view, map.heat(), over, crosses(map, &examples)))
            }
            @for (row, (title, keys)) in rows.iter().enumerate() {
                g transform={"translate(" (MARGIN) " " (view.height + 46.0 + 24.0 * row as f64) ")"} fill=(INK) {
                    text y="11.5" { (title) }
                    @for (index, (picture, name)) in keys.iter().enumerate() {
                        @let x = width(title) + keys[..index].iter().map(|key| width(&key.1) + 42.0).sum::<f64>();
                        g transform={"translate(" (x) " 0)"} { (picture) text x="27" y="11.5" { (name) } }
                    }
                }
            }
        }
    };
    figure.into_string() + "\n"
}
