//! The section on sensitivity: how each probability changes with each param, and with the tick.

use maud::{Markup, html};
use vipars_analysis::review::{CriterionSensitivity, Effect, Sensitivity};
use vipars_base::format::significant;
use vipars_engine::CriterionResult;

use super::Review;
use super::chart::Axis;
use super::frame::{Section, chance, prose, seconds, stated};
use crate::sensitivity::{MOST_SHOWN, exceptions, unclear};
use crate::words::counted;

/// A change of probability in percentage points.
fn points(change: f64) -> String {
    let size = if change.abs() < 0.001 {
        significant(100.0 * change.abs(), 2)
    } else {
        format!("{:.1}", 100.0 * change.abs())
    };
    let sign = if change < 0.0 {
        "−"
    } else if change > 0.0 {
        "+"
    } else {
        ""
    };
    format!("{sign}{size}")
}

/// One bar of a tornado chart, with a whisker for its interval.
fn bar(axis: &Axis, effect: &Effect, class: &str) -> Markup {
    html! {
        svg class={"effect " (class)} aria-hidden="true" {
            line.rule x1=(axis.at(0.0)) x2=(axis.at(0.0)) y1="-4" y2="26" {}
            line.size x1=(axis.at(0.0)) x2=(axis.at(effect.change)) y1="11" y2="11" {}
            @if effect.lower < effect.upper {
                line.whisker x1=(axis.at(effect.lower)) x2=(axis.at(effect.upper)) y1="11" y2="11" {}
                @for end in [effect.lower, effect.upper] { line.whisker x1=(axis.at(end)) x2=(axis.at(end)) y1="7" y2="15" {} }
            }
        }
    }
}

/// One criterion's tornado chart of the params with a significant effect, and its result with half the tick.
fn panel(criterion: &CriterionResult, sensitivity: &CriterionSensitivity) -> Markup {
    let clear: Vec<_> = sensitivity.parameters.iter().filter(|param| param.is_clear()).collect();
    let shown = &clear[..clear.len().min(MOST_SHOWN)];
    let effects = || shown.iter().flat_map(|influence| influence.effects());
    let axis = Axis::new(
        effects().map(|effect| effect.lower).fold(0.0, f64::min),
        effects().map(|effect| effect.upper).fold(0.0, f64::max),
        4.0,
    );
    html! {
        div.panel {
            h3 { (sensitivity.name) }
            @if !shown.is_empty() {
                div.tornado {
                    @for influence in shown {
                        div.influence {
                            p.subject { code { (influence.name) } " " span.aside { "now " (influence.show(&influence.value)) } }
                            @for (effect, class) in [(&influence.down, "down"), (&influence.up, "up")] {
                                @if let Some(effect) = effect {
                                    span.setting { (class) " to " (influence.show(&effect.value)) }
                                    (bar(&axis, effect, class))
                                    span.change.aside[!effect.is_clear()] { (points(effect.change)) }
                                }
                            }
                        }
                    }
                }
            }
            p.aside {
                @if clear.len() > shown.len() { (counted(clear.len() - shown.len(), "more has", "more have")) " a smaller effect. " }
                @if let (count @ 1.., most) = unclear(sensitivity) {
                    (counted(count, "parameter shows", "parameters show")) " no clear effect: at most " (significant(100.0 * most, 2)) " points. "
                }
            }
            @if let Some(finer) = &sensitivity.half_tick {
                @let verdict_changes = finer.verdict != criterion.verdict;
                p.tick.notice[finer.effect.is_clear() || verdict_changes] {
                    strong { @if finer.effect.is_clear() { "The time step matters. " } @else { "Half the time step makes no clear difference. " } }
                    "With a step of " (seconds(finer.effect.value.0[0])) " the estimate is " (chance(finer.probability))
                    @if finer.effect.lower < finer.effect.upper {
                        ", a change of between " (points(finer.effect.lower)) " and " (points(finer.effect.upper)) " points"
                    }
                    @if let Some(verdict) = finer.verdict.filter(|_| verdict_changes) { ", and the verdict becomes " strong { (verdict.as_str()) } }
                    "."
                }
            }
        }
    }
}

fn body(sensitivity: &Sensitivity, criteria: &[CriterionResult]) -> Markup {
    html! {
        p.lead {
            "Each parameter was lowered and raised, one at a time. The step is " (stated(sensitivity.step)) "." (prose(&exceptions(sensitivity)))
            " A bar is the change of the probability, in percentage points"
            @if let Some(runs) = sensitivity.runs { ", over the same " (counted(runs, "run", "runs")) "; the thin line on it is the margin of error" }
            ". Those at the top are the ones to measure or to tune first."
        }
        @for (criterion, effects) in criteria.iter().zip(&sensitivity.criteria) { (panel(criterion, effects)) }
        @if !sensitivity.skipped.is_empty() {
            details.optional {
                summary { "The model refuses " (counted(sensitivity.skipped.len(), "changed value", "changed values")) }
                ul { @for skipped in &sensitivity.skipped { li { code { (skipped.setting) } ": " (prose(&skipped.reason)) } } }
            }
        }
    }
}

pub(super) fn section(review: &Review) -> Section {
    let body = match review.sensitivity {
        Some(sensitivity) => body(sensitivity, &review.result.criteria),
        None => {
            html! { p.lead { (prose("Not examined. `--sensitivity` adds how the probabilities move with each parameter, and with half the time step.")) } }
        }
    };
    Section { id: "sensitivity", title: "What matters most", body }
}
