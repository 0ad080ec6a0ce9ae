//! The page of `sweep`. It reads the points as JSON, which is how a resumed sweep has them.

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use serde_json::Value;
use vipars_analysis::supervise::Grid;
use vipars_analysis::supervise::design::written;
use vipars_base::format::significant;
use vipars_engine::Verdict;

use super::designs::{Dot, MOST_SERIES, Plot, Series};
use super::frame::{self, Page, Section, chance, chip, prose};
use super::{Origin, assumptions, criteria};
use crate::sweep::{named, names};
use crate::words::counted;

/// More points than this are left to the JSON and the CSV.
const MOST_ROWS: usize = 1000;
/// The most charts for one outcome. Each has up to [`MOST_SERIES`] lines.
const MOST_PLOTS: usize = 4;
/// The most dots on one line.
const MOST_DOTS: usize = 100;

fn verdict(judged: &Value) -> Option<Verdict> {
    [Verdict::Met, Verdict::NotMet, Verdict::Undecided]
        .into_iter()
        .find(|&verdict| judged["verdict"] == verdict.as_str())
}

fn interval(criterion: &Value) -> Option<[f64; 2]> {
    Some([criterion["lower"].as_f64()?, criterion["upper"].as_f64()?]).filter(|_| criterion["exact"] != true)
}

/// Charts of each outcome against one axis, with a line for each combination of the others. That axis is the
/// numeric one with the most values, if there is one.
fn plots(grid: &Grid<&Value>) -> Markup {
    let size = |values: &Value| {
        values
            .as_array()
            .map_or((false, 0), |all| (all.len() > 1 && all.iter().all(Value::is_number), all.len()))
    };
    let Some((across, _)) = grid.axes.iter().rev().max_by_key(|(_, values)| size(values)) else {
        return html! {};
    };
    let mut lines = IndexMap::<_, Vec<_>>::new();
    for &point in &grid.points {
        let others = grid.axes.keys().filter(|name| *name != across);
        let others: Vec<_> =
            others.map(|name| format!("{name} = {}", written(&point["settings"][name]))).collect();
        lines.entry(others.join(", ")).or_default().push(point);
    }
    let lines = Vec::from_iter(lines);
    let outcomes = [("criteria", "probability"), ("measures", "mean")].into_iter();
    let outcomes =
        outcomes.flat_map(|(list, field)| names(grid, list).into_iter().map(move |name| (list, field, name)));
    let plots = outcomes.flat_map(|(list, field, name)| {
        let thresholds: IndexSet<_> = grid
            .points
            .iter()
            .filter_map(|point| named(point, list, name)["threshold"].as_f64().map(f64::to_bits))
            .collect();
        let threshold = thresholds.first().filter(|_| thresholds.len() == 1).copied().map(f64::from_bits);
        lines.chunks(MOST_SERIES).take(MOST_PLOTS).map(move |lines| {
            let series = lines.iter().map(|(others, points)| {
                let dots = points.iter().step_by(points.len().div_ceil(MOST_DOTS)).filter_map(|point| {
                    let result = named(point, list, name);
                    Some(Dot {
                        setting: &point["settings"][across],
                        value: result[field].as_f64()?,
                        interval: interval(result),
                    })
                });
                Series { name: others.clone(), dots: dots.collect() }
            });
            let is_probability = list == "criteria";
            let title = if is_probability { name.into() } else { format!("mean {name}") };
            Plot { title, across, series: series.collect(), is_probability, threshold, joins: true }.draw()
        })
    });
    let plots: Vec<_> = plots.collect();
    html! {
        p.lead {
            "An upright stroke is a probability's interval. Settings are in metres, seconds and radians."
            @if lines.len() > MOST_SERIES * MOST_PLOTS { " Only the first " (MOST_SERIES * MOST_PLOTS) " of " (counted(lines.len(), "line", "lines")) " are drawn." }
        }
        div.pair[plots.len() > 1] { @for plot in plots { (plot) } }
    }
}

fn table(grid: &Grid<&Value>) -> Markup {
    let (judged, measures) = (names(grid, "criteria"), names(grid, "measures"));
    html! {
        div.scroll { table.numbers #designs {
            thead { tr {
                @for name in grid.axes.keys().map(String::as_str).chain(judged.iter().copied()) { th { (name) } }
                @for name in &measures { th { "mean " (name) } }
                th {}
            } }
            tbody { @for point in grid.points.iter().take(MOST_ROWS) { tr {
                @for name in grid.axes.keys() { th { (written(&point["settings"][name])) } }
                @if let Some(error) = point["error"].as_str() {
                    td.error colspan=(judged.len() + measures.len() + 1) { (prose(error)) }
                } @else {
                    @for result in judged.iter().map(|name| named(point, "criteria", name)) { td {
                        (criteria::estimate(["probability", "below", "above"].map(|field| result[field].as_f64())))
                        @if let Some([lower, upper]) = interval(result) { small.range { (chance(lower)) " to " (chance(upper)) } }
                    } }
                    @for name in &measures { td { (named(point, "measures", name)["mean"].as_f64().map_or("–".into(), |mean| significant(mean, 4))) } }
                    td { @if let Some(verdict) = verdict(point) { (chip(Some(verdict), verdict.as_str())) } }
                }
            } } }
        } }
        @if grid.points.len() > MOST_ROWS { p.aside { (prose("`--json` and `--csv` have the rest.")) } }
    }
}

/// The page of `vipars sweep --report`, as HTML.
pub fn page(origin: &Origin, grid: &Grid<&Value>, warnings: &[String]) -> String {
    let count = |wanted| grid.points.iter().filter(|point| verdict(point) == Some(wanted)).count();
    let [met, missed, open] = [Verdict::Met, Verdict::NotMet, Verdict::Undecided].map(count);
    let designs = counted(grid.points.len(), "design", "designs");
    let errors = grid.points.iter().filter(|point| point["error"].is_string()).count();
    let counts = [(Verdict::Met, met), (Verdict::Undecided, open), (Verdict::NotMet, missed)];
    // The banner takes the colour of the best verdict that any design has.
    let tone = counts.into_iter().find(|(_, count)| *count > 0).map(|(verdict, _)| verdict);
    let (word, mut why) = match tone {
        None => (designs, "Nothing says how likely success must be.".to_owned()),
        Some(_) => (
            format!("{met} of {designs} can go"),
            format!(
                "Every requirement is met by {met}; one is missed by {missed}; too close to call: {open}."
            ),
        ),
    };
    why.extend((errors > 0).then(|| format!(" The model has an error in {errors}.")));
    let advice = "Each verdict stands alone: verify the design that you choose with another `--seed`.";
    let banner = frame::banner(tone, &word, &why, frame::caveat(advice, warnings));
    let note =
        html! { p.aside { "These are the mission's own values. Each design overrides those in its row." } };
    let sections = vec![
        Section { id: "charts", title: "How the designs compare", body: plots(grid) },
        Section { id: "points", title: "Every design", body: table(grid) },
        assumptions::section(origin, warnings, note),
    ];
    Page { kind: "Sweep of designs", origin, banner, sections }.html()
}
