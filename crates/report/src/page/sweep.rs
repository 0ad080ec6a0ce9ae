//! The page of `sweep`. It reads the points as JSON, which is how a resumed sweep has them.

use indexmap::{IndexMap, IndexSet};
use maud::{Markup, html};
use serde_json::Value;
use vipars_analysis::supervise::design::settings_text;
use vipars_analysis::supervise::{Grid, Settings};
use vipars_base::format::significant;
use vipars_engine::Verdict;
use vipars_load::Mission;

use super::designs::{Dot, MOST_SERIES, Plot, Series};
use super::frame::{self, Page, Section, chance, chip, listed, prose};
use super::table::{self, Cell};
use super::{Origin, assumptions, criteria};
use crate::sweep::{named, names, shortfall};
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
        let others: Vec<_> = others
            .map(|name| format!("{name} = {}", grid.written_units.of(name).setting(&point["settings"][name])))
            .collect();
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
            .map(|point| named(point, list, name))
            .filter_map(|own| Some((own["bound"].as_str()?, own["threshold"].as_f64()?.to_bits())))
            .collect();
        let threshold =
            thresholds.first().filter(|_| thresholds.len() == 1).map(|own| (own.0, f64::from_bits(own.1)));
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
            Plot {
                title,
                across,
                unit: grid.written_units.of(across),
                series: series.collect(),
                is_probability,
                threshold,
                joins: true,
            }
            .draw()
        })
    });
    let plots: Vec<_> = plots.collect();
    html! {
        p.lead {
            "An upright stroke is a probability's interval. Settings without a unit are in metres, seconds and radians."
            @if lines.len() > MOST_SERIES * MOST_PLOTS { " Only the first " (MOST_SERIES * MOST_PLOTS) " of " (counted(lines.len(), "line", "lines")) " are drawn." }
        }
        div.pair[plots.len() > 1] { @for plot in plots { (plot) } }
    }
}

/// For each requirement of a point, its share of bad runs as a multiple of the share that is allowed, the greatest first.
fn strains(point: &Value) -> Vec<f64> {
    let criteria = point["criteria"].as_array().into_iter().flatten();
    let strains = criteria.filter_map(|own| {
        let (threshold, p) = (own["threshold"].as_f64()?, own["probability"].as_f64());
        let bad = |p: f64| if own["bound"] == "<=" { p } else { 1.0 - p };
        Some(p.map_or(f64::INFINITY, |p| bad(p) / bad(threshold).max(1e-300)))
    });
    let mut strains: Vec<_> = strains.collect();
    strains.sort_by(|a, b| b.total_cmp(a));
    strains
}

/// The points that have this verdict and do best on their tightest requirement, then on the next, and so on.
fn best<'a>(grid: &Grid<&'a Value>, wanted: Verdict) -> Vec<&'a Value> {
    let mut points: Vec<_> =
        grid.points.iter().copied().filter(|point| verdict(point) == Some(wanted)).collect();
    let least = points.iter().map(|point| strains(point)).reduce(|a, b| if b < a { b } else { a });
    points.retain(|point| Some(strains(point)) == least);
    points
}

/// A row for each design, which begins with its verdict.
fn table(grid: &Grid<&Value>, best: Option<(&Value, &str)>) -> Markup {
    let (judged, measures) = (names(grid, "criteria"), names(grid, "measures"));
    let has_verdicts = grid.points.iter().any(|point| verdict(point).is_some() || point["error"].is_string());
    let mut head = Vec::from_iter(has_verdicts.then(|| "verdict".to_owned()));
    head.extend(grid.axes.keys().cloned().chain(judged.iter().map(|&name| name.into())));
    head.extend(measures.iter().map(|name| format!("mean {name}")));
    head.extend((judged.is_empty() && measures.is_empty()).then(|| "error".into()));
    let rows = grid.points.iter().take(MOST_ROWS).map(|&point| {
        let judgement = html! {
            @if point["error"].is_string() { (chip(None, "error")) }
            @if let Some(verdict) = verdict(point) { (chip(Some(verdict), verdict.as_str())) }
            @if let Some((_, word)) = best.filter(|best| std::ptr::eq(best.0, point)) { " " strong.best { (word) } }
        };
        let mut row = Vec::from_iter(has_verdicts.then(|| Cell::figure(judgement).class("title verdict")));
        row.extend(grid.axes.keys().map(|name| Cell::name(grid.written_units.of(name).setting(&point["settings"][name]))));
        if let Some(error) = point["error"].as_str() {
            row.push(Cell::figure(prose(error)).class("rest"));
            return row;
        }
        row.extend(judged.iter().map(|name| named(point, "criteria", name)).map(|result| {
            let (class, icon) = frame::style(verdict(result));
            Cell::figure(html! {
                @if result.is_null() { "–" } @else {
                    @if verdict(result).is_some_and(|own| own != Verdict::Met) { (icon) }
                    (criteria::estimate(["probability", "below", "above"].map(|field| result[field].as_f64())))
                }
                @if let Some([lower, upper]) = interval(result) { small.range { (chance(lower)) " to " (chance(upper)) } }
            })
            .class(class)
        }));
        let means = measures.iter().map(|name| named(point, "measures", name)["mean"].as_f64());
        row.extend(means.map(|mean| Cell::figure(mean.map_or("–".into(), |mean| significant(mean, 4)))));
        row
    });
    let required = judged.iter().filter_map(|name| {
        let all = grid.points.iter().map(|point| named(point, "criteria", name));
        let all: IndexSet<_> = all
            .filter_map(|own| Some(frame::requirement(own["bound"].as_str()?, own["threshold"].as_f64()?)))
            .collect();
        all.first().filter(|_| all.len() == 1).map(|words| format!("`{name}` {words}"))
    });
    let required: Vec<_> = required.collect();
    html! {
        @if !required.is_empty() { p.lead { (prose(&listed(&required))) "." } }
        (table::table(Some("designs"), &head, rows))
        @if grid.points.len() > MOST_ROWS { p.aside { (prose("`--json` and `--csv` have the rest.")) } }
    }
}

/// A sentence that names the first of the best designs, which have this verdict.
fn choice(grid: &Grid<&Value>, best: &[&Value], verdict: Verdict) -> Option<String> {
    let settings = grid.written_units.text(best.first()?["settings"].as_object()?);
    let equals = match best.len() - 1 {
        0 => String::new(),
        others => format!(" {} as well.", counted(others, "other does", "others do")),
    };
    Some(match verdict {
        Verdict::Met => {
            format!("The best is `{settings}`: it has the most room on its tightest requirement.{equals}")
        }
        Verdict::Undecided => format!("The best is `{settings}`, which is undecided.{equals}"),
        Verdict::NotMet => format!("The nearest miss is `{settings}`.{equals}"),
    })
}

/// The page of `vipars sweep --report`, as HTML. `choices` are those of the sweep.
pub fn page(
    origin: &Origin,
    grid: &Grid<&Value>,
    choices: &[(Settings, Mission)],
    warnings: &[String],
) -> String {
    let count = |wanted| grid.points.iter().filter(|point| verdict(point) == Some(wanted)).count();
    let [met, missed, open] = [Verdict::Met, Verdict::NotMet, Verdict::Undecided].map(count);
    let designs = counted(grid.points.len(), "design", "designs");
    let errors = grid.points.iter().filter(|point| point["error"].is_string()).count();
    let counts = [(Verdict::Met, met), (Verdict::Undecided, open), (Verdict::NotMet, missed)];
    // The banner takes the colour of the best verdict that any design has.
    let tone = counts.into_iter().find(|(_, count)| *count > 0).map(|(verdict, _)| verdict);
    let best = tone.map(|tone| best(grid, tone)).unwrap_or_default();
    let others = [
        (missed, "design misses a requirement", "designs miss a requirement"),
        (open, "design is undecided", "designs are undecided"),
        (errors, "design has an error", "designs have an error"),
    ];
    let others = others.iter().filter(|own| own.0 > 0).map(|&(count, one, many)| counted(count, one, many));
    let others =
        Some(listed(&Vec::from_iter(others))).filter(|text| !text.is_empty()).map(|text| format!(" {text}."));
    let (advice, others) = (
        "Each verdict stands alone: verify the design that you choose with another `--seed`.",
        others.unwrap_or_default()
            + &shortfall(grid).map(|sentence| format!(" {sentence}")).unwrap_or_default(),
    );
    let has_results = errors < grid.points.len();
    let banner = match tone {
        _ if grid.points.is_empty() => {
            frame::banner(Some(Verdict::Undecided), "No result", others.trim(), html! {})
        }
        _ if !has_results => {
            let why =
                "The model has an error in every design, so none was verified. The table gives the errors.";
            frame::banner(Some(Verdict::NotMet), "No result", why, html! {})
        }
        None => {
            let why =
                format!("Nothing says how likely success must be. `--require` sets a requirement.{others}");
            frame::banner(None, &designs, &why, frame::caveat("", warnings))
        }
        Some(verdict) => {
            let why = choice(grid, &best, verdict).unwrap_or_default() + &others;
            frame::banner(tone, &format!("{met} of {designs} can go"), &why, frame::caveat(advice, warnings))
        }
    };
    let best =
        best.first().map(|&point| (point, if tone == Some(Verdict::NotMet) { "nearest" } else { "best" }));
    let titled: Vec<_> = choices.iter().map(|(files, mission)| (settings_text(files), mission)).collect();
    let parameters = html! { @if !choices.is_empty() {
        (assumptions::parameters_by_choice(&titled))
        p.aside { "These are the mission's own values. Each design overrides those in its row." }
    } };
    let missions: Vec<_> = choices.iter().map(|choice| &choice.1).collect();
    let sections = [
        Some(Section { id: "points", title: "Every design", body: table(grid, best) }),
        has_results.then(|| Section { id: "charts", title: "How the designs compare", body: plots(grid) }),
        Some(assumptions::section_of(origin, &missions, warnings, parameters)),
    ];
    Page { kind: "Sweep of designs", origin, banner, sections: sections.into_iter().flatten().collect() }
        .html()
}
