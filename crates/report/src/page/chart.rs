//! SVG charts that stretch to any width while their text keeps its size. To allow that, positions are percentages
//! of the plot, not pixels.

use maud::{Markup, html};
use vipars_base::format::significant;

use super::frame::stated;

/// Curves are drawn in a square of this side, which is stretched over the plot.
const SIDE: f64 = 1000.0;
/// So many letters and spaces fit under the axis of a narrow chart.
pub(super) const MOST_LETTERS: usize = 40;

/// A linear scale, with the value and the label of each tick.
#[derive(Clone)]
pub(super) struct Axis {
    pub from: f64,
    pub to: f64,
    pub ticks: Vec<(f64, String)>,
}

/// The least of 1, 2 and 5 times a power of ten that cuts a span into at most so many steps.
fn step(span: f64, steps: f64) -> f64 {
    let power = 10f64.powf((span / steps).log10().floor());
    [1.0, 2.0, 5.0]
        .map(|digit| digit * power)
        .into_iter()
        .find(|step| step * steps >= span)
        .unwrap_or(10.0 * power)
}

impl Axis {
    /// An axis between two values, with at most about `steps` round ticks. An empty range is widened.
    pub(super) fn new(from: f64, to: f64, steps: f64) -> Self {
        let slack = if to - from > 1e-9 * to.abs() { 0.0 } else { (0.1 * to.abs()).max(0.5) };
        let (from, to) = (from - slack, to + slack);
        let step = step(to - from, steps);
        let first = (from / step - 1e-9).ceil();
        let ticks =
            (0..=20).map(|k| (first + f64::from(k)) * step).take_while(|&tick| tick <= to + 1e-9 * step);
        Self { from, to, ticks: ticks.map(|tick| (tick, significant(tick, 10))).collect() }
    }

    /// An axis whose ends are moved outwards to round values.
    pub(super) fn round(from: f64, to: f64, steps: f64) -> Self {
        let Self { from, to, .. } = Self::new(from, to, steps);
        let step = step(to - from, steps);
        let (first, last) = ((from / step + 1e-9).floor(), (to / step - 1e-9).ceil());
        Self::new(first * step, last * step, (last - first) * 1.001)
    }

    /// An axis of seconds from 0.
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

    /// The letters of the longest label.
    pub(super) fn letters(&self) -> usize {
        self.ticks.iter().map(|tick| tick.1.chars().count()).max().unwrap_or(0)
    }

    /// The CSS class of a horizontal tick whose label is left out where the axis is narrow. The last one stays.
    pub(super) fn minor(&self, index: usize) -> Option<&'static str> {
        let every = ((self.letters() + 2) * self.ticks.len()).div_ceil(MOST_LETTERS);
        (!(self.ticks.len() - 1 - index).is_multiple_of(every)).then_some("minor")
    }

    /// Where a value lies, from 0 at the start of the axis to 1 at its end.
    pub(super) fn share(&self, value: f64) -> f64 {
        (value - self.from) / (self.to - self.from)
    }

    /// Where a value lies, as a percentage for SVG or CSS.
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

    /// The vertical position of a value. In SVG it is measured from the top.
    pub(super) fn y(&self, value: f64) -> String {
        format!("{:.2}%", 100.0 * (1.0 - self.y.share(value)))
    }

    /// The `d` attribute of a path through these points.
    pub(super) fn line(&self, points: impl IntoIterator<Item = [f64; 2]>) -> String {
        let place = |[x, y]: [f64; 2]| {
            [self.x.share(x), 1.0 - self.y.share(y)].map(|share| (SIDE * share).round() + 0.0)
        };
        polyline(points.into_iter().map(place).collect())
    }

    /// The `d` attribute of the area between two curves. Each point is an x, the lower y and the upper y.
    pub(super) fn band(&self, points: &[[f64; 3]]) -> String {
        let back = points.iter().rev().map(|&[x, _, upper]| [x, upper]);
        self.line(points.iter().map(|&[x, lower, _]| [x, lower]).chain(back))
    }

    /// Draws the chart with its axes. `curves` has paths from [`line`](Self::line) and [`band`](Self::band), and
    /// `marks` has elements that are placed with [`x`](Self::x) and [`y`](Self::y). When the pointer is over the
    /// chart, the page's script shows the text of the nearest of the `readings`.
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
            div.chart style={"--letters:" (self.y.letters())} { svg role="img" aria-label=(label) data-readings=[readings] {
                @for (value, text) in &self.y.ticks {
                    line.grid x1="0" x2="100%" y1=(self.y(*value)) y2=(self.y(*value)) {}
                    text x="-8" y=(self.y(*value)) dy="4" text-anchor="end" { (text) }
                }
                @for (index, (value, text)) in self.x.ticks.iter().enumerate() {
                    text class=[self.x.minor(index)] x=(self.x(*value)) y="100%" dy="19" text-anchor="middle" { (text) }
                }
                (stretched(curves))
                (marks)
            } }
        }
    }
}

/// The `d` attribute of an SVG path through points that are in the path's own units.
pub(super) fn polyline(mut points: Vec<[f64; 2]>) -> String {
    points.dedup();
    let texts =
        points.iter().enumerate().map(|(at, [x, y])| format!("{}{x} {y}", if at == 0 { 'M' } else { ' ' }));
    texts.collect()
}

/// Stretches paths that are drawn in a square of [`SIDE`] over the whole of the enclosing element.
pub(super) fn stretched(curves: Markup) -> Markup {
    html! { svg.curves viewBox={"0 0 " (SIDE) " " (SIDE)} preserveAspectRatio="none" { (curves) } }
}
