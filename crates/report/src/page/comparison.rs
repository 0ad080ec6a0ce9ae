//! The page of `compare`: predictions beside what real trials gave.

use maud::{Markup, html};
use vipars_analysis::evidence::{Agreement, Comparison, Coverage, Finding, Quantity, Replays};
use vipars_base::format::significant;
use vipars_engine::Verdict;

use super::chart::{Axis, Chart};
use super::frame::{self, Page, Section, capitalised, chance, chip, prose, stated};
use super::table::{Cell, table};
use super::{Origin, assumptions};
use crate::comparison::{count, finding_text, length, p_value, subject};
use crate::words::{counted, percent};

/// The verdict whose colour and icon a finding takes. Trials never prove a prediction, so no finding looks like a
/// met requirement.
fn tone(finding: Finding) -> Option<Verdict> {
    match finding {
        Finding::NotRejected => None,
        Finding::Rejected => Some(Verdict::NotMet),
        _ => Some(Verdict::Undecided),
    }
}

fn label(finding: Finding) -> Markup {
    chip(tone(finding), &finding_text(finding).to_lowercase())
}

/// A prediction as an upright line, and what was seen as a dot with its interval.
fn gauge(predicted: f64, [lower, seen, upper]: [f64; 3]) -> Markup {
    let axis = Axis::new(0.0, 1.0, 2.0).in_per_cent();
    html! {
        svg.gauge aria-hidden="true" {
            line.track x1="0" x2="100%" y1="14" y2="14" {}
            line.interval x1=(axis.at(lower)) x2=(axis.at(upper)) y1="14" y2="14" {}
            line.threshold x1=(axis.at(predicted)) x2=(axis.at(predicted)) y1="3" y2="25" {}
            circle cx=(axis.at(seen)) cy="14" r="5.5" {}
            @for ((value, text), anchor) in axis.ticks.iter().zip(["start", "middle", "end"]) {
                text x=(axis.at(*value)) y="40" text-anchor=(anchor) { (text) }
            }
        }
    }
}

fn card(row: &Agreement, confidence: f64) -> Markup {
    let sides = [(row.detectable_below, "less"), (row.detectable_above, "more")];
    let sides: Vec<_> =
        sides.iter().filter_map(|(rate, way)| Some(format!("{} or {way}", chance((*rate)?)))).collect();
    html! {
        article class={"criterion " (frame::style(tone(row.finding)).0)} {
            div.what {
                h3 { span.name { (row.name) } (label(row.finding)) }
                p.words { (prose(&row.conclusion)) }
                p.aside {
                    @if sides.is_empty() { "So few trials could have shown no difference at all." }
                    @else { "These trials would expose a true rate of " (sides.join(", or of ")) ", 4 times in 5. A smaller difference can easily go unseen." }
                    " Exact test: p = " (p_value(row.p_exact)) "."
                }
            }
            div.how {
                p.figure { span.estimate { (chance(row.empirical)) small { " seen" } } span.required { (chance(row.predicted)) " predicted" } }
                (gauge(row.predicted, [row.lower, row.empirical, row.upper]))
                p.aside { (count(row)) " trials: between " (chance(row.lower)) " and " (chance(row.upper)) ", at " (stated(confidence)) " confidence." }
            }
        }
    }
}

fn coverage(rows: &[Coverage]) -> Markup {
    let panel = |levels: &[Coverage]| {
        let title = capitalised(&subject(&levels[0]));
        html! { div.panel {
            h3 { (title) " " span.aside { (counted(levels[0].runs, "run", "runs")) } }
            div.multiples { @for row in levels {
                div class=(frame::style(tone(row.finding)).0) {
                    p.figure { span { strong { (percent(row.empirical)) } " lay in the " (stated(row.level)) " region" } @if row.finding != Finding::NotRejected { (label(row.finding)) } }
                    (gauge(row.predicted, [row.lower, row.empirical, row.upper]))
                    p.aside { "Its mean radius is " @if row.quantity == Quantity::Position { (length(row.size)) } @else { (significant(row.size.to_degrees(), 2)) "°" } "." }
                }
            } }
        } }
    };
    html! {
        p.lead { "If the model is right, the real robot lies in a predicted 90% region about 9 times in 10. Less often means that the model is biased or too sure of itself; more often, that it is noisier than the robot." }
        @for levels in rows.chunks(3) { (panel(levels)) }
    }
}

/// A scatter plot of each run's error against that of dead reckoning, and a table of the sets.
fn replays(replays: &Replays) -> Markup {
    let most = replays.runs.iter().map(|run| run.mean_error.max(run.nominal_error)).fold(0.0, f64::max);
    let axis = Axis::round(0.0, 1000.0 * most.max(1e-3), 5.0);
    let chart = Chart { x: axis.clone(), y: axis };
    let dots = html! { @for run in &replays.runs {
        circle.point cx=(chart.x(1000.0 * run.nominal_error)) cy=(chart.y(1000.0 * run.mean_error)) r="4" { title { (run.name) } }
    } };
    let sets = replays.sets.iter().map(|set| (set.name.as_str(), set)).chain([("All", &replays.pooled)]);
    let rows = sets.map(|(name, set)| {
        let lengths =
            [set.radii[1], set.mean_error, set.nominal_error].map(|metres| Cell::figure(length(metres)));
        [Cell::name(name).class("title"), Cell::figure(set.runs), Cell::figure(set.inside[1])]
            .into_iter()
            .chain(lengths)
            .collect()
    });
    let diagonal = html! { path.rule d=(chart.line([[0.0; 2], [chart.x.to; 2]])) {} };
    html! {
        p.lead {
            "A dot for each run: how far in mm it ended from the model's prediction (up), and from plain dead reckoning (across). Below the dashed line the model is the better."
            @if replays.cross_validated { " Each set is predicted by a robot that was calibrated on the others." }
        }
        figure { (chart.draw("The model's error against that of dead reckoning", diagonal, dots, &[])) }
        (table(None, &["Set", "Runs", "In the 90% region", "Its radius", "Mean error", "By dead reckoning"], rows))
    }
}

/// The page of `vipars compare --report`, as HTML.
pub fn page(origin: &Origin, comparison: &Comparison) -> String {
    let why = match comparison.finding {
        Finding::NotRejected => {
            "The differences between the predictions and the trials can be chance. That is no proof that the model is right."
        }
        Finding::Rejected => {
            "The trials differ from a prediction by more than chance explains. Do not rely on the model as it is."
        }
        _ => "It hangs on logs that do not decide a criterion.",
    };
    let word = capitalised(&finding_text(comparison.finding).to_lowercase());
    let banner = frame::banner(tone(comparison.finding), &word, why, frame::caveat("", &comparison.warnings));
    let rates = html! {
        p.lead { "The upright line is the prediction. The dot is what the trials gave, with its interval." }
        @for row in &comparison.criteria { (card(row, comparison.confidence)) }
    };
    let section = |id, title, body| Section { id, title, body };
    let (rows, regions) = (&comparison.criteria, &comparison.coverage);
    let sections = [
        (!rows.is_empty()).then(|| section("criteria", "Predicted and seen", rates)),
        (!regions.is_empty()).then(|| section("coverage", "Where the robot really was", coverage(regions))),
        comparison.replays.as_ref().map(|all| section("replays", "Where runs ended", replays(all))),
        Some(assumptions::section(origin, &comparison.warnings, html! {})),
    ];
    let sections = sections.into_iter().flatten().collect();
    Page { kind: "Predictions against trials", origin, banner, sections }.html()
}
