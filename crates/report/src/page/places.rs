//! The maps of a review: where runs go, with the time slider; where they fail; where they end; and the figure.

use geo::ConvexHull;
use maud::{Markup, html};
use vipars_analysis::review::{Example, Kind};
use vipars_space::{DrawShape, Point};

use super::frame::{Section, command, listed, prose, rounded_up, seconds};
use super::labels::{Pins, square};
use super::legend::{Key, body_keys, dots, ground_keys, legend, robot_keys, run_keys, shade_keys, stroke};
use super::map::{EVER, Map, cross};
use super::navigation::PLAN;
use super::palette::{BAD, FAINT, INK, PAPER, hue};
use super::plain::Plain;
use super::view::{self, View, WIDTH};
use super::{Review, film};
use crate::words::counted;

const EVER_TITLE: &str = "Runs that ever pass here, at least:";

fn track(view: &View, example: &Example) -> Markup {
    let (paint, dashes) = if example.failure.is_some() { (BAD, Some("5 4")) } else { (INK, None) };
    let path: String = example.paths.iter().map(|path| view.line(path)).collect();
    html! { path.track data-run=(example.run) d=(path) fill="none" stroke=(paint) stroke-width="1.5" stroke-dasharray=[dashes] {} }
}

fn crosses(map: &Map, examples: &[&Example]) -> Pins {
    let places = examples.iter().filter_map(|example| {
        let (criterion, rank) = example.failure?;
        Some((example.run, map.result.criteria[criterion].failures[rank].position?))
    });
    let markup = html! { @for (run, place) in places.clone() { g.track data-run=(run) { (map.view.pin(place, cross())) } } };
    Pins { markup, rooms: places.map(|(_, place)| (place, square(7.0))).collect() }
}

/// When a bad run fails, in seconds.
fn failure_time(review: &Review, example: &Example) -> Option<f64> {
    let (criterion, rank) = example.failure?;
    Some(review.mission.loaded.seconds(review.result.criteria[criterion].failures[rank].tick))
}

/// What the page says of the run that the slider follows. Each sentence is for the times from its own on.
fn commentary(review: &Review, example: &Example) -> serde_json::Value {
    let run = format!("Run {}", example.run);
    let failed = failure_time(review, example).map(|time| {
        let rest = if time < review.result.horizon { " It is followed on from there." } else { "" };
        (time, format!("{run} has gone wrong at {}.{rest}", seconds(time)))
    });
    let first = failed
        .as_ref()
        .map_or(format!("{run} is followed."), |own| format!("{run} will go wrong at {}.", seconds(own.0)));
    let stopped = example.stops.map(|time| {
        (time, format!("{run} cannot be followed past {}, because the model then has an error. It is drawn as it last was.", seconds(time)))
    });
    serde_json::json!(Vec::from_iter([(0.0, first)].into_iter().chain(failed).chain(stopped)))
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
    let (view, examples) = (&map.view, &map.scene.examples);
    let under = html! { g.ever { (map.heat()) } (film::heat(map)) };
    let over = html! {
        g.now { @for example in examples.iter().filter(|example| example.failure.is_some()) {
            path.track data-run=(example.run) d=(String::from_iter(example.sequels.iter().map(|path| view.line(path)))) fill="none" stroke=(FAINT) {}
        } }
        @for example in examples { (track(view, example)) }
        (film::shapes(map))
    };
    let mut pins = crosses(map, &Vec::from_iter(examples));
    pins.markup = html! { (pins.markup) (film::tags(map)) };
    let timed_keys = [
        examples
            .iter()
            .any(|example| example.sequels.iter().any(|path| path.len() > 1))
            .then(|| (stroke(FAINT, None), "after it has failed".into())),
        (!map.scene.trips.is_empty()).then(|| (stroke(PLAN, None), "its latest plan".into())),
    ];
    let timed_keys = timed_keys.into_iter().flatten().chain(body_keys(map, false)).collect();
    let robots = review.mission.loaded.model.robots.iter().filter(|robot| robot.position.is_some());
    let missing = robots.count().saturating_sub(map.distributions.places.len());
    let film = film::stops(map);
    let body = html! {
        figure #film data-film=(film) {
            (map.framed(view, "The map, with where the robot may be", under, over, pins))
            div.controls hidden {
                button #play type="button" { "Play" }
                input #time type="range" min="0" max=(film.as_array().map_or(0, Vec::len) - 1) value="0" aria-label="Time";
                output #clock for="time" {}
                button #whole type="button" aria-pressed="true" { "Whole mission" }
            }
            p.aside.now #commentary {}
            @if review.tree.is_some() { (super::tree::active_path()) }
            figcaption {
                (legend("", robot_keys(map)))
                div.ever { (legend(EVER_TITLE, shade_keys(map, EVER))) }
                div.now { (legend("At this time, the area that holds:", shade_keys(map, film::NOW))) }
                (legend("", [ground_keys(map), run_keys(map)].concat()))
                div.now { (legend("In the run that is followed:", timed_keys)) }
                p.legend.screen #pointing hidden { "Point at a map, or touch it, to read its coordinates." }
                @if missing > 0 { p.notice { "The team is too large to draw in full: the paths of " (counted(missing, "robot", "robots")) " are left out." } }
                @if map.scene.is_abridged { p.notice { "The regions have too many parts to draw them all." } }
            }
        }
        @if !examples.is_empty() {
            h3 { "Typical runs" }
            p.aside.screen { "Choose one to follow it with the slider. Its command replays it in full." }
            div.runs { @for (index, example) in examples.iter().enumerate() {
                div.run {
                    label {
                        input type="radio" name="run" value=(index) data-run=(example.run) data-fails=[failure_time(review, example)] data-commentary=(commentary(review, example)) checked[index == 0];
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
    (!incidents.is_empty()).then(|| {
        html! { figure.lesser {
            (map.framed(view, "Where runs fail", html! {}, scatter(view, &incidents, BAD), map.badges(view)))
            figcaption { (legend("", keys.concat())) }
        } }
    })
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
        // The radius must hold for the centre as it is printed.
        let [x, y] = [x, y].map(|length| (100.0 * length).round() / 100.0 + 0.0);
        let radius = middle(ends.iter().map(|end| (end[0] - x).hypot(end[1] - y)).collect(), 0.95);
        let dark = hue(place);
        let over = html! {
            path d={(view.line(&hull)) "z"} fill="none" stroke=(dark) stroke-width="1.5" {}
            (scatter(&view, ends, dark))
        };
        let keys = vec![(dots(dark), format!("the end of one of {}", counted(ends.len(), "run", "runs"))), (stroke(dark, None), "their outer contour".into())];
        Some(html! { figure.lesser {
            @if let Some(name) = map.owner(place) { h3 { svg.swatch aria-hidden="true" { circle cx="6" cy="6" r="6" fill=(dark) {} } (name) } }
            p { "95% of the runs end within " strong { (rounded_up(radius.max(0.01), 2)) "\u{a0}m" } " of " (format!("({x:.2},\u{a0}{y:.2}).")) }
            (map.framed(&view, "Where runs end", html! {}, over, Pins::default()))
            figcaption { (legend("", keys)) }
        } })
    });
    let panels: Vec<_> = panels.collect();
    let body = html! {
        p.lead { "The spatial envelope: where runs are after " (seconds(review.result.horizon)) ", whether they have succeeded or not." }
        div.pair[panels.len() > 1] { @for panel in &panels { (panel) } }
        (legend("", ground_keys(map)))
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
    let failed = (!incidents.is_empty()).then(|| (dots(BAD), "failure".into()));
    let legends = [
        ("", robot_keys(map)),
        (EVER_TITLE, shade_keys(map, EVER)),
        ("", [ground_keys(map), run_keys(map), Vec::from_iter(failed)].concat()),
    ];
    let width = |text: &str| (6.6 * text.chars().count() as f64).round();
    // Each row has a title, and as many keys as fit.
    let mut rows = Vec::<(&str, Vec<Key>)>::new();
    for (title, keys) in legends {
        let mut used = f64::INFINITY;
        for key in keys {
            if used + width(&key.1) + 27.0 > WIDTH {
                rows.push((if used.is_finite() { "" } else { title }, Vec::new()));
                used = width(title);
            }
            used += width(&key.1) + 42.0;
            rows.last_mut().into_iter().zip([key]).for_each(|(row, key)| row.1.push(key));
        }
    }
    let (across, down) = (WIDTH + MARGIN + 20.0, (view.height + 50.0 + 24.0 * rows.len() as f64).ceil());
    let figure = html! {
        svg xmlns="http://www.w3.org/2000/svg" width=(across) height=(down) viewBox={"0 0 " (across) " " (down)}
            font-family="Helvetica, Arial, sans-serif" font-size="13" {
            title { "Where the robot may go" }
            rect width="100%" height="100%" fill=(PAPER) {}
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
