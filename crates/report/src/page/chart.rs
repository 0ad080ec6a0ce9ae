//! Charts that fill any width and keep their text one size: places are shares of the plot, not pixels.

use maud::{Markup, html};

use super::frame::stated;
use crate::words::significant;

/// Curves are drawn in a square of this side, which is stretched over the plot.
const SIDE: f64 = 1000.0;

#[derive(Clone)]
pub(super) struct Axis {
    pub from: f64,
    pub to: f64,
    pub ticks: Vec<(f64, String)>,
}

/// The least of 1, 2 and 5 times a power of ten that cuts a span into at most so many steps.
pub(super) fn step(span: f64, steps: f64) -> f64 {
    let power = 10f64.powf((span / steps).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|digit| digit * power)
        .into_iter()
        .find(|step| step * steps >= span)
        .unwrap_or(10.0 * power)
}

impl Axis {
    /// From one value to another, with round ticks between them.
    pub(super) fn new(from: f64, to: f64, steps: f64) -> Self {
        let slack = if to - from > 1e-9 * to.abs() { 0.0 } else { (0.1 * to.abs()).max(0.5) };
        let (from, to) = (from - slack, to + slack);
        let step = step(to - from, steps);
        let first = (from / step - 1e-9).ceil();
        let ticks =
            (0..=20).map(|k| (first + f64::from(k)) * step).take_while(|&tick| tick <= to + 1e-9 * step);
        Self { from, to, ticks: ticks.map(|tick| (tick, significant(tick, 10))).collect() }
    }

    /// Widened to round values.
    pub(super) fn round(from: f64, to: f64, steps: f64) -> Self {
        let Self { from, to, .. } = Self::new(from, to, steps);
        let step = step(to - from, steps);
        let (first, last) = ((from / step + 1e-9).floor(), (to / step - 1e-9).ceil());
        Self::new(first * step, last * step, (last - first) * 1.001)
    }

    pub(super) fn time(to: f64, steps: f64) -> Self {
        Self::new(0.0, if to > 0.0 { to } else { 1.0 }, steps)
            .labelled(|time| format!("{} s", significant(time, 10)))
    }

    pub(super) fn labelled(mut self, label: impl Fn(f64) -> String) -> Self {
        self.ticks.iter_mut().for_each(|tick| tick.1 = label(tick.0));
        self
    }

    pub(super) fn in_per_cent(self) -> Self {
        self.labelled(stated)
    }

    pub(super) fn share(&self, value: f64) -> f64 {
        (value - self.from) / (self.to - self.from)
    }

    /// As a length in SVG or CSS.
    pub(super) fn at(&self, value: f64) -> String {
        format!("{:.2}%", 100.0 * self.share(value))
    }
}

pub(super) struct Chart {
    pub x: Axis,
    pub y: Axis,
}

impl Chart {
    pub(super) fn x(&self, value: f64) -> String {
        self.x.at(value)
    }

    pub(super) fn y(&self, value: f64) -> String {
        format!("{:.2}%", 100.0 * (1.0 - self.y.share(value)))
    }

    /// The data of a path through these points.
    pub(super) fn line(&self, points: impl IntoIterator<Item = [f64; 2]>) -> String {
        let place = |[x, y]: [f64; 2]| {
            [self.x.share(x), 1.0 - self.y.share(y)].map(|share| (SIDE * share).round() + 0.0)
        };
        let mut places: Vec<_> = points.into_iter().map(place).collect();
        places.dedup();
        let texts = places
            .iter()
            .enumerate()
            .map(|(at, [x, y])| format!("{}{x} {y}", if at == 0 { 'M' } else { ' ' }));
        texts.collect()
    }

    /// The same for the area between two curves, each point of which is x, the lower y and the upper y.
    pub(super) fn band(&self, points: &[[f64; 3]]) -> String {
        let back = points.iter().rev().map(|&[x, _, upper]| [x, upper]);
        self.line(points.iter().map(|&[x, lower, _]| [x, lower]).chain(back))
    }

    /// `curves` has paths from [`line`](Self::line) and [`band`](Self::band). `marks` are placed by
    /// [`x`](Self::x) and [`y`](Self::y). A pointer shows the nearest of the `readings`.
    pub(super) fn draw(
        &self,
        label: &str,
        curves: Markup,
        marks: Markup,
        readings: &[([f64; 2], String)],
    ) -> Markup {
        let readings = readings.iter().map(|([x, y], text)| (self.x(*x), self.y(*y), text));
        let readings = serde_json::to_string(&readings.collect::<Vec<_>>()).ok().filter(|json| json != "[]");
        html! {
            div.chart { svg role="img" aria-label=(label) data-readings=[readings] {
                @for (value, text) in &self.y.ticks {
                    line.grid x1="0" x2="100%" y1=(self.y(*value)) y2=(self.y(*value)) {}
                    text x="-8" y=(self.y(*value)) dy="4" text-anchor="end" { (text) }
                }
                @for (value, text) in &self.x.ticks {
                    text x=(self.x(*value)) y="100%" dy="19" text-anchor="middle" { (text) }
                }
                (stretched(curves))
                (marks)
            } }
        }
    }
}

/// Lays paths over the whole of the element round them.
pub(super) fn stretched(curves: Markup) -> Markup {
    html! { svg.curves viewBox={"0 0 " (SIDE) " " (SIDE)} preserveAspectRatio="none" { (curves) } }
}
