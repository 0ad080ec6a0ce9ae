//! Why runs fail, the commonest cause first, and where.

use maud::{Markup, html};
use vipars_engine::Failure;

use super::frame::{Section, chance, command, prose, seconds, sentence};
use super::map::Map;
use super::plain::Plain;
use super::{Review, places};
use crate::verification::{explained, likewise, nav2_error, near, states};
use crate::words::{counted, percent};

const MOST_SHOWN: usize = 6;

fn circumstances(failure: &Failure) -> String {
    let [early, median, late] = [failure.time.p05, failure.time.median, failure.time.p95].map(seconds);
    let when = if early == late {
        format!("At {median}")
    } else {
        format!("Typically at {median} ({early} to {late})")
    };
    let place =
        failure.position.map(|[x, y]| format!("{} ({x:.1},\u{a0}{y:.1})", near(failure))).unwrap_or_default();
    format!("{when}{place}.")
}

pub(super) fn bar(share: f64) -> Markup {
    html! { div.bar { span style={"width:" (format!("{:.1}%", 100.0 * share))} {} } }
}

pub(super) fn section(review: &Review, map: Option<&Map>) -> Option<Section> {
    let (result, loaded) = (review.result, &review.mission.loaded);
    let failing = explained(result);
    let body = html! {
        @if let Some(figure) = map.and_then(places::failures) { (figure) }
        @for (&index, others) in &failing {
            @let criterion = &result.criteria[index];
            div.causes {
                h3 { "Of the runs in which " code { (criterion.name) } @if criterion.is_mishap { " comes about" } @else { " fails" } (prose(&likewise(others))) }
                @for (rank, failure) in criterion.failures.iter().enumerate().take(MOST_SHOWN) {
                    div.cause {
                        div { p.share { (percent(failure.share)) } (bar(failure.share)) }
                        div {
                            p { (map.and_then(|map| map.badge(index, rank)).unwrap_or_default())
                                (prose(&Plain(loaded).failure(&loaded.model.criteria[index], failure))) " "
                                span.aside { (prose(&circumstances(failure))) } }
                            @for state in states(failure) { p.aside { (prose(&sentence(&state))) } }
                            (command(&review.replay(failure.run)))
                            @for error in &failure.nav2_errors {
                                div.code {
                                    p { strong { (percent(error.share)) } " of them: " (prose(&nav2_error(error))) "." }
                                    @if failure.nav2_errors.len() > 1 || error.share < 1.0 { (command(&review.replay(error.run))) }
                                }
                            }
                        }
                    }
                }
                @if criterion.failures.len() > MOST_SHOWN {
                    p.aside { code { "--json" } " has " (counted(criterion.failures.len() - MOST_SHOWN, "rarer cause", "rarer causes")) "." }
                }
            }
        }
        @if !result.deadlocks.is_empty() {
            div.causes {
                h3 { "The mission comes into deadlock in " (chance(result.deadlock)) " of all runs" }
                @for kind in result.deadlocks.iter().take(MOST_SHOWN) {
                    div.cause {
                        div { p.share { (chance(kind.probability)) } (bar(kind.probability)) }
                        div {
                            p { (prose(&kind.waits.join("; "))) "." }
                            @if let Some(run) = kind.run { (command(&(review.replay(run) + " --events"))) }
                        }
                    }
                }
            }
        }
    };
    (!failing.is_empty() || !result.deadlocks.is_empty()).then_some(Section {
        id: "failures",
        title: "Why it fails",
        body,
    })
}
