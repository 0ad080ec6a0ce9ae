//! The top of a review: go or no-go, and each criterion with its probability.

use maud::{Markup, html};
use pars::model::{Aggregate, Builtin, ExprKind, Measure};
use vipars_base::format::significant;
use vipars_engine::{CriterionResult, Verdict, Verification};
use vipars_flow::expr::LoadedModel;

use super::Review;
use super::frame::{self, Section, chance, chip, listed, prose, stated};
use super::plain::Plain;
use super::table::{Cell, table};
use crate::words::cut_short;

/// The overall verdict as go or no-go, with the requirements that decide it.
pub(super) fn banner(result: &Verification) -> Markup {
    let (criteria, verdict) = (&result.criteria, result.verdict);
    let names: Vec<_> = criteria
        .iter()
        .filter(|criterion| criterion.verdict == verdict)
        .map(|criterion| format!("`{}`", criterion.name))
        .collect();
    let (these, are) = if names.len() == 1 { ("The requirement", "is") } else { ("The requirements", "are") };
    let these = format!("{these} {} {are}", listed(&names));
    let (word, why) = match verdict {
        Some(Verdict::Met) if names.len() > 1 => {
            ("Go", format!("Every requirement is met: {}.", listed(&names)))
        }
        Some(Verdict::Met) => ("Go", format!("{these} met.")),
        Some(Verdict::NotMet) => ("No-go", format!("{these} not met.")),
        Some(Verdict::Undecided) if result.cut_short => ("Undecided", format!("{these} not settled yet.")),
        Some(Verdict::Undecided) => ("Undecided", format!("{these} {}", why_undecided(criteria))),
        None => {
            ("No verdict", "Nothing says how likely success must be. `--require` sets a requirement.".into())
        }
    };
    let is_exact = criteria.iter().all(|criterion| criterion.exact);
    let sure = if verdict.is_some() && !is_exact {
        format!(", at {} confidence", stated(result.confidence))
    } else {
        String::new()
    };
    frame::banner(
        verdict,
        word,
        &why,
        frame::caveat(
            &format!("{}This is a prediction{sure}.", cut_short(result.cut_short)),
            &result.warnings,
        ),
    )
}

/// A criterion's `probability`, `below` and `above` as one figure, which is never 0% or 100% unless that is exact.
pub(super) fn estimate(fields: [Option<f64>; 3]) -> Markup {
    html! {
        @match fields {
            [None, _, _] => small { "undefined" },
            [_, Some(bound), _] => { small { "below " } (chance(bound)) },
            [_, _, Some(bound)] if 1.0 - bound >= 1e-15 => { small { "above " } (chance(bound)) },
            [Some(p), _, _] => (chance(p)),
        }
    }
}

/// The probability as a natural frequency, such as 1 run in 20, which people judge better than a percentage.
fn frequency(criterion: &CriterionResult) -> Option<String> {
    let p = criterion.probability?;
    // To say that a collision "fails" in some runs would read as if those were the bad ones.
    let [holds, fails] = if criterion.is_mishap { ["happens", "is avoided"] } else { ["holds", "fails"] };
    let (verb, rare) = if p >= 0.5 { (fails, criterion.complement?) } else { (holds, p) };
    Some(match rare {
        0.0 if criterion.exact && criterion.is_mishap && p >= 0.5 => "It always happens.".into(),
        0.0 if criterion.exact => format!("It never {verb}."),
        0.0 => format!("It {verb} in none of the runs that were tried."),
        _ if criterion.below.or(criterion.above).is_some() => {
            format!("It {verb} in too few runs to count, but it can.")
        }
        ..0.095 => format!("It {verb} in about 1 run in {}.", significant(1.0 / rare, 2)),
        _ => format!("It {verb} in about {:.0} runs in 100.", 100.0 * rare),
    })
}

/// The interval and the threshold on one scale, which is magnified when both are near an end.
pub(super) fn gauge(criterion: &CriterionResult) -> Markup {
    let threshold = criterion.threshold;
    let (least, most) =
        (criterion.lower.min(threshold.unwrap_or(1.0)), criterion.upper.max(threshold.unwrap_or(0.0)));
    let spans = [0.001, 0.002, 0.005, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5];
    let span = spans
        .into_iter()
        .find(|span| threshold.is_some() && most.min(1.0 - least) <= 0.8 * span)
        .unwrap_or(1.0);
    let from = if most < 0.5 { 0.0 } else { 1.0 - span };
    let at = |p: f64| format!("{:.2}%", 100.0 * (p - from) / span);
    html! {
        svg.gauge aria-hidden="true" {
            line.track x1="0" x2="100%" y1="14" y2="14" {}
            @if let Some(threshold) = threshold {
                line.allowed x1=(at(threshold)) x2=(if criterion.bound == Some("<=") { "0" } else { "100%" }) y1="14" y2="14" {}
                line.threshold x1=(at(threshold)) x2=(at(threshold)) y1="3" y2="25" {}
                @if (0.12..0.88).contains(&((threshold - from) / span)) {
                    text.strong x=(at(threshold)) y="40" text-anchor="middle" { (stated(threshold)) }
                }
            }
            line.interval x1=(at(criterion.lower)) x2=(at(criterion.upper)) y1="14" y2="14" {}
            @if let Some(p) = criterion.probability.filter(|_| criterion.above.or(criterion.below).is_none()) {
                circle cx=(at(p)) cy="14" r="5.5" {}
            }
            text x="0" y="40" { (stated(from)) }
            text x="100%" y="40" text-anchor="end" { (stated(from + span)) }
        }
    }
}

/// A card for each criterion of a mission.
pub(super) fn cards(loaded: &LoadedModel, criteria: &[CriterionResult], confidence: f64) -> Markup {
    html! {
        @for (declared, criterion) in loaded.model.criteria.iter().zip(criteria) {
            article class={"criterion " (frame::style(criterion.verdict).0)} {
                div.what {
                    h3 { span.name { (criterion.name) } @if let Some(verdict) = criterion.verdict { (chip(Some(verdict), verdict.as_str())) } }
                    p.words { (prose(&Plain(loaded).criterion(declared))) }
                    @if !declared.doc.is_empty() { p.aside { "Its author notes: " (prose(&declared.doc)) } }
                    p.formula { code { (criterion.formula) } }
                }
                div.how {
                    p.figure { span.estimate { (estimate([criterion.probability, criterion.below, criterion.above])) } @if let Some((bound, threshold)) = criterion.bound.zip(criterion.threshold) { span.required { (frame::requirement(bound, threshold)) } } }
                    (gauge(criterion))
                    p.aside {
                        span.range {
                            @if criterion.probability.is_none() { @if declared.given.is_some() { "What is given never held." } @else { "No run had finished." } } @else if criterion.exact { "Exact." } @else {
                                "Between " (chance(criterion.lower)) " and " (chance(criterion.upper)) ", at "
                                @if criterion.approximate && criterion.filter.is_none() { "roughly " }
                                (stated(confidence)) " confidence."
                            }
                        }
                        " " (frequency(criterion).unwrap_or_default())
                    }
                }
            }
        }
    }
}

/// What a measure asks, as it is declared.
fn written(loaded: &LoadedModel, measure: &Measure) -> String {
    let word = measure.aggregate.map(|aggregate| format!("{} ", aggregate.word())).unwrap_or_default();
    let joint = if measure.aggregate.is_some() { "until" } else { "when" };
    let end = measure.condition.as_ref().map(|condition| format!(" {joint} {}", loaded.text(condition.span)));
    format!("{word}{}{}", loaded.text(measure.value.span), end.unwrap_or_default())
}

/// The unit of a measure after a space, where its form shows one.
fn unit(measure: &Measure) -> &'static str {
    match measure.value.kind {
        _ if measure.aggregate == Some(Aggregate::Sum) => "",
        ExprKind::Time => "\u{a0}s",
        ExprKind::Builtin(Builtin::Distance, _) => "\u{a0}m",
        _ => "",
    }
}

/// The criteria's cards, and a table of the measures.
pub(super) fn section(review: &Review) -> Section {
    let (result, model) = (review.result, &review.mission.loaded.model);
    let rows = model.measures.iter().zip(&result.measures).map(|(declared, measure)| {
        let unit = unit(declared);
        let figures = measure.summary.as_ref().map_or(["–"; 3].map(String::from), |summary| {
            let [mean, median, p05, p95] =
                [summary.mean, summary.median, summary.p05, summary.p95].map(|x| significant(x, 4));
            [mean, median, format!("{p05} to {p95}")].map(|text| text + unit)
        });
        let name = Cell::name(
            html! { (measure.name) " " code.aside { (written(&review.mission.loaded, declared)) } },
        );
        [name.class("title")]
            .into_iter()
            .chain(figures.into_iter().chain([chance(measure.never)]).map(Cell::figure))
            .collect()
    });
    let body = html! {
        (cards(&review.mission.loaded, &result.criteria, result.confidence))
        @if !result.measures.is_empty() { (table(Some("measures"), &["Measure", "Mean", "Median", "9 in 10 lie in", "Never taken"], rows)) }
    };
    Section { id: "criteria", title: "What must hold", body }
}

/// The end of a sentence about the undecided criteria, with what would settle them.
fn why_undecided(criteria: &[CriterionResult]) -> &'static str {
    let undecided = criteria.iter().filter(|criterion| criterion.verdict == Some(Verdict::Undecided));
    for (criterion, threshold) in undecided.filter_map(|criterion| Some((criterion, criterion.threshold?))) {
        if criterion.rare.is_some() {
            return "not settled by plain runs. The estimate of so rare an event is approximate, and may miss a cause.";
        } else if criterion.exact || !(criterion.lower..=criterion.upper).contains(&threshold) {
            return "in doubt, whatever the number of runs. See the warnings.";
        } else if threshold == 0.0 || threshold == 1.0 {
            return "not settled. Only an exact result can meet a threshold of 0 or 1.";
        }
    }
    "too close to call. More runs (`--max-runs`) or a safer design can settle it."
}
