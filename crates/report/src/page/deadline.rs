//! The section on how the probability of success depends on the time allowed.

use maud::{Markup, html};
use vipars_analysis::review::Deadline;
use vipars_engine::CriterionResult;

use super::Review;
use super::chart::{Axis, Chart};
use super::frame::{Section, chance, enough_seconds, stated, stated_seconds};

/// One criterion's curve, beside a table of the time to allow for each of a few probabilities.
fn panel(criterion: &CriterionResult, deadline: &Deadline) -> Markup {
    let [longest, best] = deadline.curve.last().copied().unwrap_or_default();
    // The chart ends a little after the deadline, or after the curve has levelled off if that is later.
    let settled = deadline.needed_for(best - 0.002).unwrap_or(longest);
    let end = (1.15 * settled.max(deadline.given)).min(longest);
    let shown: Vec<_> = deadline.curve.iter().copied().filter(|point| point[0] <= end).collect();
    let chart = Chart { x: Axis::time(end, 7.0), y: Axis::new(0.0, 1.0, 5.0).in_per_cent() };
    let within = shown.partition_point(|point| point[0] <= deadline.given);
    // The probability is constant between instants. With few of them, that is visible, and is drawn as steps.
    let stairs = |points: &[[f64; 2]]| -> Vec<_> {
        let steps = points.windows(2).flat_map(|pair| [[pair[1][0], pair[0][1]], pair[1]]);
        if points.len() < 100 {
            points.first().copied().into_iter().chain(steps).collect()
        } else {
            points.into()
        }
    };
    let (before, after) = (stairs(&shown[..within]), &shown[within.saturating_sub(1)..]);
    let curves = html! {
        path.outer d=(chart.band(&before.iter().map(|&[time, p]| [time, 0.0, p]).collect::<Vec<_>>())) {}
        path.line d=(chart.line(before)) {}
        path.line.dashed d=(chart.line(after.iter().copied())) {}
    };
    let is_left = chart.x.share(deadline.given) < 0.5;
    let marks = html! {
        line.rule x1=(chart.x(deadline.given)) x2=(chart.x(deadline.given)) y1="0" y2="100%" {}
        text.strong x=(chart.x(deadline.given)) y="100%" dx=(if is_left { 6 } else { -6 }) dy="-8" text-anchor=(if is_left { "start" } else { "end" }) { "deadline " (stated_seconds(deadline.given)) }
        @if let Some(threshold) = criterion.threshold {
            line.rule x1="0" x2="100%" y1=(chart.y(threshold)) y2=(chart.y(threshold)) {}
            text.strong x="4" y=(chart.y(threshold)) dy=(if threshold > 0.5 { 15 } else { -6 }) { "required " (stated(threshold)) }
        }
    };
    let readings =
        shown.iter().map(|&[time, p]| ([time, p], format!("{} by {}", chance(p), enough_seconds(time))));
    html! {
        div.panel.beside {
            figure {
                h3 { (criterion.name) }
                (chart.draw(&format!("The probability of {} against the time allowed", criterion.name), curves, marks, &readings.collect::<Vec<_>>()))
            }
            div {
                table.numbers.allowance {
                    thead { tr { th { "For a chance of" } th { "allow" } } }
                    tbody { @for level in [0.5, 0.8, 0.9, 0.95, 0.99] { tr {
                        th { (stated(level)) }
                        @match deadline.needed_for(level) {
                            Some(time) if time <= deadline.given => td { (enough_seconds(time)) },
                            Some(time) => td { "about " (enough_seconds(time)) },
                            None => td.aside { "not reached" },
                        }
                    } } }
                }
                @if deadline.needed_for(0.99).is_none() {
                    p.aside { "With " (enough_seconds(longest)) " it comes to " (chance(best)) "." }
                }
            }
        }
    }
}

pub(super) fn section(review: &Review) -> Option<Section> {
    let looks_beyond = review
        .deadlines
        .iter()
        .any(|deadline| deadline.curve.last().is_some_and(|last| last[0] > deadline.given));
    // A criterion whose condition never held has no chance under any deadline.
    let has_probability = |own: &&Deadline| review.result.criteria[own.criterion].probability.is_some();
    let deadlines: Vec<_> = review.deadlines.iter().filter(has_probability).collect();
    let body = html! {
        p.lead {
            "The chance that each criterion holds under each deadline, with all else unchanged."
            @if looks_beyond { " The dashed part looks past the mission's own deadline, with fewer runs." }
        }
        @for deadline in &deadlines { (panel(&review.result.criteria[deadline.criterion], deadline)) }
    };
    (!deadlines.is_empty()).then_some(Section { id: "deadline", title: "How long to allow", body })
}
