//! What Nav2 does on the way: its plans, where it takes another way or tries to recover, and where localisation is worst.

use maud::{Markup, html};
use vipars_analysis::review::{Events, Localisation, Trips};
use vipars_base::format::significant;
use vipars_space::Point;

use super::Review;
use super::failures::bar;
use super::frame::{Section, command, prose};
use super::labels::{Pins, square};
use super::legend::{Key, block, ground_keys, legend, stroke};
use super::map::Map;
use super::palette::{self, INK, PAPER, RECOVERY, hue};
use super::view::{self, View};
use crate::words::{counted, percent};

/// The colour of a first plan.
pub(super) const PLAN: &str = hue(0);
const REROUTE: &str = hue(1);
/// The shades for errors of localisation, from small to large.
const SHADES: [&str; 4] = [palette::ERROR_0, palette::ERROR_1, palette::ERROR_2, palette::ERROR_3];
/// The most robots that are shown.
const MOST_ROBOTS: usize = 4;

fn near([x, y]: Point) -> String {
    format!("({x:.1},\u{a0}{y:.1})")
}

fn length(metres: f64) -> String {
    if metres < 1.0 {
        format!("{}\u{a0}cm", significant(100.0 * metres, 2))
    } else {
        format!("{}\u{a0}m", significant(metres, 2))
    }
}

fn reroute_mark() -> Markup {
    html! { circle r="3.5" fill=(PAPER) stroke=(REROUTE) stroke-width="2" {} }
}

fn recovery_mark() -> Markup {
    html! { path d="M0 -5.5l5 9h-10z" fill=(RECOVERY) stroke=(INK) stroke-width=".8" {} }
}

fn worst_mark() -> Markup {
    html! { @for (paint, width) in [(PAPER, 5), (INK, 2)] { circle r="9" fill="none" stroke=(paint) stroke-width=(width) {} } }
}

fn mark_key(mark: Markup, name: &str) -> Key {
    (html! { g transform="translate(11 7)" { (mark) } }, name.into())
}

/// The square badge of a hotspot, with its number.
fn badge(number: usize) -> Markup {
    html! {
        rect x="-9.5" y="-9.5" width="19" height="19" rx="4" fill=(INK) stroke=(PAPER) stroke-width="1.5" {}
        text y="4.2" text-anchor="middle" fill=(PAPER) font-weight="700" { (number + 1) }
    }
}

/// A mark at each place, but only one for places that would hide each other.
fn marks(view: &View, places: &[Point], mark: fn() -> Markup) -> Markup {
    let spot = |place: &Point| view.place(*place).map(|x| (x / 7.0) as i64);
    let mut places = places.to_vec();
    places.sort_by_key(spot);
    places.dedup_by_key(|place| spot(place));
    html! { @for &place in places.iter().step_by(places.len().div_ceil(400).max(1)) { (view.pin(place, mark())) } }
}

fn how_often(events: &Events, never: &str, what: &str) -> Markup {
    html! { @if events.share == 0.0 { (never) } @else {
        (what) " in " strong { (percent(events.share)) } " of them"
        @if events.mean >= 1.05 { ", and in those " (significant(events.mean, 2)) " times on average" }
        "."
    } }
}

fn plans(review: &Review, map: &Map, trips: &Trips) -> Markup {
    let view = &map.view;
    let lines = |paths: &[Vec<Point>]| paths.iter().map(|path| view.line(path)).collect::<String>();
    let over = html! {
        path.detours d=(lines(&trips.detours)) fill="none" stroke=(REROUTE) stroke-width="1.4" stroke-opacity=".75" stroke-dasharray="5 4" {}
        path.plans d=(lines(&trips.plans)) fill="none" stroke=(PLAN) stroke-width="2.2" {}
    };
    let kinds = [(&trips.reroutes, "Plans another way"), (&trips.recoveries, "Tries to recover")];
    let hotspots =
        kinds.iter().flat_map(|&(events, what)| events.hotspots.iter().map(move |hotspot| (hotspot, what)));
    let hotspots: Vec<_> = hotspots.collect();
    let mut pins = map.flags(view, &Vec::from_iter(hotspots.iter().map(|own| own.0.place)), INK, badge);
    pins.markup = html! {
        (marks(view, &trips.reroutes.places, reroute_mark))
        (marks(view, &trips.recoveries.places, recovery_mark))
        (pins.markup)
    };
    let keys = [
        (!trips.plans.is_empty()).then(|| (stroke(PLAN, None), "first plan for a goal".into())),
        (!trips.detours.is_empty()).then(|| (stroke(REROUTE, Some("5 4")), "another way".into())),
        (trips.reroutes.share > 0.0).then(|| mark_key(reroute_mark(), "where that was planned")),
        (trips.recoveries.share > 0.0).then(|| mark_key(recovery_mark(), "a recovery")),
    ];
    html! {
        p.lead {
            (counted(trips.runs, "run was", "runs were")) " followed until the mission ended. "
            @if trips.plans.is_empty() { "Nav2 finds no path in any of them." }
            @else { (how_often(&trips.reroutes, "Nav2 keeps to its first route in all of them.", "Nav2 leaves its route for another")) }
            " " (how_often(&trips.recoveries, "It never starts a recovery action.", "It starts a recovery action"))
        }
        figure {
            (map.framed(view, "The paths that Nav2 plans", html! {}, over, pins))
            figcaption { (legend("", keys.into_iter().flatten().chain(ground_keys(map)).collect())) }
        }
        @if !hotspots.is_empty() {
            div.causes.hotspots {
                h3 { "Where that happens most, as a share of all runs" }
                @for (number, (hotspot, what)) in hotspots.iter().enumerate() {
                    div.cause {
                        div { p.share { (percent(hotspot.share)) } (bar(hotspot.share)) }
                        div {
                            p { svg.badge viewBox="-11 -11 22 22" { (badge(number)) } (what) " near " (near(hotspot.place)) "." }
                            (command(&review.replay(hotspot.run)))
                        }
                    }
                }
            }
        }
    }
}

/// The round errors at which the second, third and fourth shade begin. The largest error gets the fourth.
fn limits(largest: f64) -> Vec<f64> {
    let round = (-5..9).flat_map(|power| [1.0, 2.0, 5.0].map(|digit| digit * 10.0_f64.powi(power)));
    let below: Vec<_> = round.take_while(|&limit| limit <= largest.max(5e-5)).collect();
    below[below.len().saturating_sub(3)..].to_vec()
}

fn localisation(review: &Review, map: &Map, own: &Localisation) -> Markup {
    let view = &map.view;
    let worst = own.cells.iter().max_by(|a, b| a.1.total_cmp(&b.1));
    let worst = worst.map(|&(index, error)| (index.map(|at| f64::from(at) * own.cell), error));
    let limits = limits(worst.map_or(0.0, |worst| worst.1));
    let shades = || SHADES.into_iter().zip(std::iter::once(0.0).chain(limits.iter().copied()));
    let under = html! { @for (fill, least) in shades() {
        @let cells = own.cells.iter().filter(|cell| cell.1 >= least).map(|cell| cell.0);
        path fill=(fill) transform=(view.grid([-own.cell / 2.0; 2], [own.cell, 0.0])) d=(view::cells(cells, 1)) {}
    } };
    let keys = shades().map(|(fill, least)| {
        let name = if least > 0.0 { format!("from {}", length(least)) } else { "less".into() };
        (block(fill), name)
    });
    let keys = keys.chain([mark_key(html! { g transform="scale(.7)" { (worst_mark()) } }, "worst")]);
    let pins = worst.map_or_else(Pins::default, |(place, _)| Pins {
        markup: view.pin(place, worst_mark()),
        rooms: vec![(place, square(11.0))],
    });
    let (error, place, run) = own.worst;
    html! { figure.lesser.localisation {
        h3 { "Where localisation is worst" }
        p {
            @if let Some((place, error)) = worst {
                "Near " (near(place)) " the robot is typically " strong { (length(error)) } " from where it believes it is. "
            }
            "A run's largest error is at most " (length(own.largest[0])) " in half of the runs, and at most " (length(own.largest[1]))
            " in 19 of 20. The largest of all is " (length(error)) ", near " (near(place)) ":"
            (command(&review.replay(run)))
        }
        (map.framed(view, "The error of localisation", under, html! {}, pins))
        figcaption { (legend("Typical error here (root mean square):", keys.collect())) (legend("", ground_keys(map))) }
    } }
}

pub(super) fn section(review: &Review, map: &Map) -> Option<Section> {
    let all = &map.scene.trips;
    let is_stand_in =
        |warning: &&String| warning.contains("stands in for") || warning.contains("not modelled");
    let stand_ins: Vec<_> = review.result.warnings.iter().filter(is_stand_in).collect();
    let body = html! {
        @if !stand_ins.is_empty() {
            div.notice #stand-ins {
                strong { "This is not quite the Nav2 that you run." } " What follows was found with these stand-ins and gaps:"
                ul { @for warning in stand_ins { li { (prose(warning)) } } }
            }
        }
        @for trips in all.iter().take(MOST_ROBOTS) {
            @if all.len() > 1 { h3 { (trips.alias) } }
            (plans(review, map, trips))
            @if let Some(own) = &trips.localisation { (localisation(review, map, own)) }
        }
        @if all.len() > MOST_ROBOTS { p.notice { "Only the first " (MOST_ROBOTS) " robots are shown." } }
    };
    (!all.is_empty()).then_some(Section { id: "navigation", title: "What Nav2 does", body })
}
