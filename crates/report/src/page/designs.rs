//! Many designs side by side: a chart of one outcome against one setting, for the pages of `sweep` and `tune`.

use indexmap::IndexSet;
use maud::{Markup, html};
use serde_json::Value;
use vipars_analysis::supervise::design::written;
use vipars_analysis::units::WrittenUnit;

use super::chart::{Axis, Chart, MOST_LETTERS};
use super::frame::requirement;
use super::palette::{BAD, GOOD, PAPER, hue};

/// The colour and the marker of each series.
const SERIES: [(&str, &str); 5] = [
    (hue(0), "M-4.5 0a4.5 4.5 0 0 0 9 0a4.5 4.5 0 0 0 -9 0"),
    (BAD, "M-4 -4h8v8h-8z"),
    (GOOD, "M0 -5.5l5.5 9.5h-11z"),
    (hue(1), "M0 -6l6 6 -6 6 -6 -6z"),
    (hue(2), "M0 5.5l5.5 -9.5h-11z"),
];
pub(super) const MOST_SERIES: usize = SERIES.len();

/// One design: its setting on the horizontal axis, and its outcome with its interval.
pub(super) struct Dot<'a> {
    pub setting: &'a Value,
    pub value: f64,
    pub interval: Option<[f64; 2]>,
}

pub(super) struct Series<'a> {
    pub name: String,
    pub dots: Vec<Dot<'a>>,
}

/// A chart of one outcome against one setting.
pub(super) struct Plot<'a> {
    pub title: String,
    /// The name of the setting on the horizontal axis.
    pub across: &'a str,
    /// The unit in which that setting is shown.
    pub unit: WrittenUnit,
    pub series: Vec<Series<'a>>,
    pub is_probability: bool,
    /// The side of the threshold, as `>=` or `<=`, and its value.
    pub threshold: Option<(&'a str, f64)>,
    /// Whether a line joins the dots of a series, where the settings are numbers.
    pub joins: bool,
}

impl Plot<'_> {
    pub(super) fn draw(&self) -> Markup {
        let dots = || self.series.iter().flat_map(|series| &series.dots);
        let span = |values: Vec<f64>| {
            values.iter().fold([f64::INFINITY, f64::NEG_INFINITY], |[lo, hi], &x| [lo.min(x), hi.max(x)])
        };
        if dots().next().is_none() {
            return html! {};
        }
        // Settings that are not numbers are spaced evenly, in the order in which they first occur.
        let choices: IndexSet<_> = dots().map(|dot| written(dot.setting)).collect();
        let is_numeric = dots().all(|dot| dot.setting.is_number());
        let place = |dot: &Dot| {
            dot.setting
                .as_f64()
                .filter(|_| is_numeric)
                .map(|x| self.unit.amount(x))
                .or(choices.get_index_of(&written(dot.setting)).map(|at| at as f64))
                .unwrap_or(0.0)
        };
        let [first, last] = span(dots().map(place).collect());
        // Names that do not fit under the axis of a narrow chart are numbered there, and given in full below it.
        let longest = choices.iter().map(|name| name.chars().count() + 2).max().unwrap_or(0);
        let is_numbered = !is_numeric && longest * choices.len() > MOST_LETTERS;
        let ticks = (0..).zip(&choices).step_by(choices.len().div_ceil(8));
        let tick = |(at, name): (u32, &String)| {
            (at.into(), if is_numbered { format!("[{}]", at + 1) } else { name.clone() })
        };
        let x = match is_numeric {
            true => Axis::new(first - 0.03 * (last - first), last + 0.03 * (last - first), 7.0),
            false => Axis { from: -0.5, to: last + 0.5, ticks: ticks.map(tick).collect() },
        };
        let [lowest, highest] = span(
            dots()
                .flat_map(|dot| dot.interval.unwrap_or([dot.value; 2]))
                .chain(self.threshold.map(|own| own.1))
                .collect(),
        );
        let y = match self.is_probability {
            true if highest - lowest < 1e-9 => Axis::new(0.0, 1.0, 5.0).in_per_cent(),
            true => Axis::round(lowest, highest, 5.0).in_per_cent(),
            false => Axis::round(lowest, highest, 5.0),
        };
        let chart = Chart { x, y };
        let styled = || self.series.iter().zip(SERIES).filter(|(series, _)| !series.dots.is_empty());
        let curves = html! { @for (series, (paint, _)) in styled().filter(|_| self.joins && is_numeric) {
            @let points = { let mut points: Vec<_> = series.dots.iter().map(|dot| [place(dot), dot.value]).collect(); points.sort_by(|a, b| a[0].total_cmp(&b[0])); points };
            path fill="none" stroke=(paint) stroke-width="1.6" d=(chart.line(points)) {}
        } };
        let marks = html! {
            @if let Some((_, threshold)) = self.threshold {
                line.rule x1="0" x2="100%" y1=(chart.y(threshold)) y2=(chart.y(threshold)) {}
            }
            @for (series, (paint, marker)) in styled() { g fill=(paint) stroke=(paint) { @for dot in &series.dots {
                @let x = chart.x(place(dot));
                @if let Some([lower, upper]) = dot.interval { line x1=(x) x2=(x) y1=(chart.y(lower)) y2=(chart.y(upper)) stroke-width="1.5" {} }
                svg x=(x) y=(chart.y(dot.value)) { path d=(marker) stroke=(PAPER) {} }
            } } }
        };
        html! { figure {
            h3 { (self.title) @if let Some((bound, threshold)) = self.threshold { " " span.aside { (requirement(bound, threshold)) " (dashed)" } } }
            (chart.draw(&format!("{} against {}", self.title, self.across), curves, marks, &[]))
            p.across { code { (self.across) } @if let Some(unit) = self.unit.0 { " in " (unit.symbol()) } }
            @if is_numbered { p.legend { @for (number, name) in (1..).zip(&choices) { span { "[" (number) "] " (name) } } } }
            p.legend { @for (series, (paint, marker)) in styled().filter(|(series, _)| !series.name.is_empty()) {
                span { svg width="14" height="14" viewBox="-7 -7 14 14" aria-hidden="true" { path d=(marker) fill=(paint) {} } (series.name) }
            } }
        } }
    }
}
