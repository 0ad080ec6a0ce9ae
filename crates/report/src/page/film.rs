//! What the time slider of the map shows: the elements that it changes, and their values at each of its stops.

use std::collections::BTreeMap;

use maud::{Markup, html};
use serde_json::{Value, json};
use vipars_analysis::review::{Frame, Standing};
use vipars_space::{DrawShape, Point};

use super::frame::seconds;
use super::labels::haloed;
use super::map::Map;
use super::navigation::PLAN;
use super::palette::{INK, PAPER, hue, ramp};
use super::view;

/// The share of the runs that each shade and those darker than it hold at one time.
pub(super) const NOW: [(f64, &str); 4] = [(1.0, "all"), (0.95, "95%"), (0.8, "80%"), (0.5, "half")];
/// With more cells than this at one time each has too few runs to mean much, and they are merged.
const MOST_CELLS: usize = 500;
/// The bytes that the slider's heat may take, and those of each run that it follows.
const HEAT_BYTES: usize = 1_200_000;
const RUN_BYTES: usize = 80_000;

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

/// The layers of the heat at one time.
pub(super) fn heat(map: &Map) -> Markup {
    html! { g.now { @for shade in 0..NOW.len() { @for (index, place) in map.distributions.places.iter().enumerate() {
        path data-place=(index) data-shade=(shade) fill=(ramp(Some(index))[shade]) transform=(map.grid(place)) {}
    } } } }
}

/// The paths of the run that is followed: its plans, its bodies and its centres, in the order of [`snapshot`].
pub(super) fn shapes(map: &Map) -> Markup {
    html! { g.now {
        path.plan data-shape fill="none" stroke=(PLAN) stroke-width="4" stroke-opacity=".45" {}
        @for (index, body) in map.scene.bodies.iter().enumerate() {
            @let (paint, is_robot) = (map.body_paint(index), body.standing == Standing::Robot);
            path data-shape fill=(if is_robot { PAPER } else { paint }) fill-opacity=".55" stroke=(paint) stroke-width=(if body.standing == Standing::Target { 4.0 } else { 1.8 }) {}
        }
        @for place in 0..map.distributions.places.len() {
            path.centre data-shape stroke=(if map.is_team() { hue(place) } else { INK }) stroke-width="7" {}
        }
    } }
}

/// The names that follow the bodies and the centres, in the order of [`snapshot`].
pub(super) fn tags(map: &Map) -> Markup {
    let bodies = map.scene.bodies.iter().enumerate().filter(|(_, body)| body.standing != Standing::Robot);
    let bodies = bodies.map(|(index, body)| (body.name.as_str(), map.body_paint(index), -6.0));
    let places =
        (0..map.distributions.places.len()).filter_map(|place| Some((map.owner(place)?, hue(place), 20.0)));
    html! { g.now { @for (name, paint, dy) in bodies.chain(places) {
        svg data-tag { (haloed(&map.short(name), [0.0, dy], "middle", paint)) }
    } } }
}

/// One run at one time: the data of each of the [`shapes`], and the place of each of the [`tags`] if it is in view.
fn snapshot(map: &Map, frame: &Frame) -> Value {
    let view = &map.view;
    let plans: String = frame.plans.iter().map(|plan| view.line(plan)).collect();
    let outlines =
        frame.bodies.iter().map(|parts| String::from_iter(parts.iter().map(|part| view.outline(part))));
    let centres = frame.places.iter().map(|place| view.dots(place.as_slice()));
    let bodies =
        map.scene.bodies.iter().zip(&frame.bodies).filter(|(body, _)| body.standing != Standing::Robot);
    let tops = bodies.map(|(_, parts)| {
        let [lo, hi] = parts.iter().map(DrawShape::bounds).find(|&bounds| view.meets(bounds))?;
        Some([lo[0].midpoint(hi[0]), hi[1]])
    });
    let places =
        frame.places.iter().enumerate().filter(|&(place, _)| map.owner(place).is_some()).map(|own| *own.1);
    let shown =
        |point: Option<Point>| point.filter(|&point| view.meets([point; 2])).map(|point| view.shares(point));
    json!([
        Vec::from_iter([plans].into_iter().chain(outlines).chain(centres)),
        Vec::from_iter(tops.chain(places).map(shown))
    ])
}

/// What the slider shows at each of its stops.
pub(super) fn stops(map: &Map) -> Value {
    let distributions = map.distributions;
    let heat: Vec<Vec<_>> = (0..distributions.times.len())
        .map(|frame| distributions.places.iter().map(|place| shades(&place.at[frame])).collect())
        .collect();
    let runs =
        map.scene.examples.iter().map(|own| own.frames.iter().map(|frame| snapshot(map, frame)).collect());
    let runs: Vec<Vec<_>> = runs.collect();
    let heaviest = runs.iter().map(|run| json!(run).to_string().len()).max().unwrap_or(0);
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
