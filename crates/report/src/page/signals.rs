//! Bands for signals over time, such as the battery's charge.

use maud::{Markup, html};
use pars::FileId;
use pars::model::Role;
use vipars_analysis::review::atoms;
use vipars_base::format::significant;
use vipars_engine::{Band, Summary};
use vipars_flow::network::Usage;

use super::Review;
use super::chart::{Axis, Chart};
use super::frame::{Section, prose, seconds};
use crate::words::{counted, percent};

/// The most charts that are visible at first. The others are folded away.
const MOST_OPEN: usize = 6;
/// The most charts on the page.
const MOST_SHOWN: usize = 30;

fn chart(band: &Band, remark: &str, times: &[f64]) -> Markup {
    let all = times.iter().zip(&band.values);
    let known: Vec<_> = all.filter_map(|(&time, summary)| Some((time, summary.as_ref()?))).collect();
    let lowest = known.iter().map(|point| point.1.p05).fold(f64::INFINITY, f64::min);
    let highest = known.iter().map(|point| point.1.p95).fold(f64::NEG_INFINITY, f64::max);
    let y =
        if band.boolean { Axis::new(0.0, 1.0, 2.0).in_per_cent() } else { Axis::round(lowest, highest, 4.0) };
    let chart = Chart { x: Axis::time(times.last().copied().unwrap_or(0.0), 4.0), y };
    let middle = |summary: &Summary| if band.boolean { summary.mean } else { summary.median };
    let between = |ends: fn(&Summary) -> [f64; 2]| {
        let points = known.iter().map(|(time, summary)| [*time, ends(summary)[0], ends(summary)[1]]);
        chart.band(&Vec::from_iter(points))
    };
    let curves = html! {
        @if !band.boolean {
            path.outer d=(between(|summary| [summary.p05, summary.p95])) {}
            path.inner d=(between(|summary| [summary.p25, summary.p75])) {}
        }
        path.line d=(chart.line(known.iter().map(|(time, summary)| [*time, middle(summary)]))) {}
    };
    let readings = known.iter().step_by(known.len().div_ceil(70).max(1)).map(|&(time, summary)| {
        let [low, median, high] = [summary.p05, summary.median, summary.p95].map(|x| significant(x, 3));
        let value = if band.boolean { percent(summary.mean) } else { format!("{median} ({low} to {high})") };
        ([time, middle(summary)], format!("{}: {value}", seconds(time)))
    });
    html! {
        figure.small {
            h3 { (band.name) @if band.boolean { " is true" } }
            p.aside.caption { (prose(remark)) }
            (chart.draw(&format!("{} over time", band.name), curves, html! {}, &readings.collect::<Vec<_>>()))
        }
    }
}

pub(super) fn section(review: &Review) -> Option<Section> {
    let (loaded, distributions) = (&review.mission.loaded, review.distributions);
    let model = &loaded.model;
    let mut usage = Usage::default();
    let conditions = model.criteria.iter().flat_map(|criterion| atoms(&criterion.formula));
    conditions.for_each(|atom| usage.add(model, atom));
    model.measures.iter().for_each(|measure| usage.add(model, &measure.value));
    let bands = distributions.signals.iter().filter_map(|band| {
        let owns = |name: &str| {
            band.name
                .strip_prefix(name)
                .is_some_and(|rest| matches!(rest, "" | ".x" | ".y" | ".z") || rest.starts_with('['))
        };
        let (index, signal) = model.signals.iter().enumerate().find(|(_, signal)| owns(&signal.name))?;
        let (first, mut values) = (band.values.iter().flatten().next()?, band.values.iter().flatten());
        let is_mapped = distributions.places.iter().any(|place| place.signal == signal.name)
            && !band.name.ends_with(".z");
        let role = Role::of(&signal.name);
        let is_read = usage.reads.iter().any(|read| read.index() == index) && role != Some(Role::Heading);
        // Under Nav2 the tree's blackboard holds the numbers of paths, which tell a reader nothing.
        let is_own = signal.span.file == FileId::MISSION && model.navigations().is_empty();
        let is_first = !is_mapped && (is_read || is_own || role == Some(Role::Battery));
        let remark = signal.declared.doc.to_string();
        let varies = values.any(|summary| summary.min != first.min || summary.max != first.min);
        varies.then_some((is_first, band, remark))
    });
    let mut bands: Vec<_> = bands.collect();
    bands.sort_by_key(|band| (!band.0, !band.0 && band.1.name.starts_with("bb_")));
    let open =
        bands.iter().filter(|band| band.0).count().next_multiple_of(3).clamp(3, MOST_OPEN).min(bands.len());
    let charts = |bands: &[(bool, &Band, String)]| {
        html! {
            div.multiples { @for (_, band, remark) in bands { (chart(band, remark, &distributions.times)) } }
        }
    };
    let body = html! {
        p.lead { "The line is the median. Half of the runs lie in the inner band, and 9 in 10 in the outer one. Lengths are in metres, times in seconds and angles in radians." }
        (charts(&bands[..open]))
        @if bands.len() > open {
            details.optional {
                summary { (counted(bands.len() - open, "more signal", "more signals")) }
                (charts(&bands[open..bands.len().min(MOST_SHOWN)]))
                @if bands.len() > MOST_SHOWN { p.aside { code { "--json --distributions" } " has the rest." } }
            }
        }
    };
    (!bands.is_empty()).then_some(Section { id: "signals", title: "Signals over time", body })
}
