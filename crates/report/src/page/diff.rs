//! The page of `diff`: whether anything got worse, by how much, and the runs that show it.

use maud::{Markup, html};
use vipars_analysis::review::parameters;
use vipars_analysis::safety::{CriterionChange, Difference};
use vipars_engine::Verdict;
use vipars_load::Mission;

use super::chart::Axis;
use super::frame::{self, Page, Section, capitalised, chip, command, prose, stated};
use super::table::{Cell, table};
use super::{Origin, assumptions};
use crate::diff::{Comparison, criterion_cells, measure_cells, signed, word};
use crate::words::cut_short;

/// A change with its interval, on a scale that shows how much is allowed.
fn gauge(criterion: &CriterionChange, allow: f64) -> Markup {
    let limit = if criterion.worse == "higher" { allow } else { -allow };
    let reach = 1.25 * criterion.upper.max(-criterion.lower).max(allow).max(1e-9);
    let axis = Axis { from: -reach, to: reach, ticks: Vec::new() };
    html! {
        svg.gauge aria-hidden="true" {
            line.track x1="0" x2="100%" y1="14" y2="14" {}
            line.allowed x1=(axis.at(limit)) x2=(if criterion.worse == "higher" { "0" } else { "100%" }) y1="14" y2="14" {}
            line.threshold x1=(axis.at(limit)) x2=(axis.at(limit)) y1="3" y2="25" {}
            text.strong x=(axis.at(limit)) y="40" text-anchor="middle" { (signed(limit)) }
            line.interval x1=(axis.at(criterion.lower)) x2=(axis.at(criterion.upper)) y1="14" y2="14" {}
            @if let Some(change) = criterion.change { circle cx=(axis.at(change)) cy="14" r="5.5" {} }
        }
    }
}

fn card(comparison: &Comparison, criterion: &CriterionChange) -> Markup {
    let [old, new, change, interval] = criterion_cells(criterion);
    html! {
        article class={"criterion " (frame::style(Some(criterion.verdict)).0)} {
            div.what {
                h3 { span.name { (criterion.name) } (chip(Some(criterion.verdict), word(criterion.verdict))) }
                p.words {
                    "Its probability goes from " (old) " to " (new) ". "
                    @if criterion.assumed { "It is assumed that lower is worse." } @else { (capitalised(criterion.worse)) " is worse." }
                }
                @if let Some(&run) = criterion.turned_bad.first() {
                    p.aside { (comparison.turns(criterion)) ". To replay the first, before and after:" }
                    @for line in comparison.replays(run) { (command(&line)) }
                }
            }
            div.how {
                p.figure { span.estimate { (change) } }
                (gauge(criterion, comparison.result.allow))
                p.aside { (capitalised(&interval)) @if !criterion.exact { ", at " (stated(comparison.result.confidence)) " confidence" } "." }
            }
        }
    }
}

fn measures(result: &Difference) -> Markup {
    let rows = result.measures.iter().map(|measure| {
        let figures = measure_cells(measure).into_iter().map(Cell::figure);
        [Cell::name(&measure.name).class("title")].into_iter().chain(figures).collect()
    });
    html! {
        p.lead { "Each mean is over the runs in which the measure is taken. The intervals are approximate, and bear on no verdict." }
        (table(Some("measures"), &["Measure", "Old mean", "New mean", "Change", "Interval", "Never taken"], rows))
    }
}

/// Two values, of which long ones are cut to the part in which they begin to differ.
fn excerpts(values: [&str; 2]) -> [String; 2] {
    const LONGEST: usize = 80;
    let shared = values[0].chars().zip(values[1].chars()).take_while(|(old, new)| old == new).count();
    let is_long = values.iter().any(|value| value.chars().count() > LONGEST);
    let from = if is_long { shared.saturating_sub(LONGEST / 4) } else { 0 };
    values.map(|value| {
        let [before, after] =
            [from > 0, value.chars().count() > from + LONGEST].map(|is_cut| if is_cut { "…" } else { "" });
        format!("{before}{}{after}", String::from_iter(value.chars().skip(from).take(LONGEST)))
    })
}

/// The params whose values differ, with the old and the new value.
fn changed_params(missions: [&Mission; 2]) -> Vec<[String; 3]> {
    let [old, new] = missions.map(|mission| {
        let values = parameters(&mission.loaded).into_iter();
        values
            .map(|own| (own.name, own.numbers.map_or(own.written, |numbers| numbers.text(10))))
            .collect::<indexmap::IndexMap<_, _>>()
    });
    let names = new.keys().chain(old.keys().filter(|name| !new.contains_key(*name)));
    let rows = names.filter(|name| old.get(*name) != new.get(*name)).map(|name| {
        let [old, new] = excerpts([&old, &new].map(|values| values.get(name).map_or("–", String::as_str)));
        [name.clone(), old, new]
    });
    rows.collect()
}

/// The page of `vipars diff --report`, as HTML. The mission of `origin` is the new one.
pub fn page(origin: &Origin, comparison: &Comparison, old: &Mission) -> String {
    let result = comparison.result;
    let word = match result.verdict {
        Some(Verdict::Met) => "No worse",
        Some(Verdict::NotMet) => "Worse",
        Some(Verdict::Undecided) => "Undecided",
        None => "No verdict",
    };
    let caveat = frame::caveat(
        &format!(
            "{}This compares two predictions, and says nothing of whether either is good enough.",
            cut_short(result.cut_short)
        ),
        &result.warnings,
    );
    let banner = frame::banner(result.verdict, word, &comparison.headline(), caveat);
    let cards = html! { @for criterion in &result.criteria { (card(comparison, criterion)) } };
    let params = origin.mission.map(|new| changed_params([old, new])).unwrap_or_default();
    let changed = html! {
        p.lead { "The params that differ, in metres, seconds and radians. Processes and regions may differ too." }
        (table(None, &["Param", "Old", "New"], params.iter().map(|[name, old, new]| {
            vec![Cell::name(name), Cell::figure(old).class("words"), Cell::figure(new).class("words")]
        })))
    };
    let how = html! { h3 { "Method" } p { (prose(&comparison.method())) " The parameters above are those of the new mission." } };
    let sections = [
        (!result.criteria.is_empty()).then_some(Section {
            id: "criteria",
            title: "What must hold",
            body: cards,
        }),
        (!result.measures.is_empty()).then(|| Section {
            id: "means",
            title: "Measures",
            body: measures(result),
        }),
        (!params.is_empty()).then_some(Section { id: "changes", title: "What was changed", body: changed }),
        Some(assumptions::section_of(
            origin,
            &[old],
            &result.warnings,
            html! { (assumptions::parameters_of(origin)) (how) },
        )),
    ];
    Page {
        kind: "Comparison of two versions",
        origin,
        banner,
        sections: sections.into_iter().flatten().collect(),
    }
    .html()
}
