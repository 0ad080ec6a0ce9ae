//! Places names on a map so that they cover neither each other nor the marks.
//!
//! Text keeps its size while the map is scaled, so all lengths here are in pixels, for a map of a given width.

use maud::{Markup, html};
use unicode_width::UnicodeWidthStr;
use vipars_space::Point;

use super::palette::PAPER;
use super::view::{Bounds, View, WIDTH};

/// The width of a map on a phone, or beside another, and the least that it otherwise has.
const TIGHT: f64 = 300.0;
const ROOMY: f64 = 600.0;
/// A map is at least this high where it is not limited by its width.
const ROOMY_HEIGHT: f64 = 400.0;
const LETTER: f64 = 7.4;

/// A name, and what it belongs to.
pub(super) struct Label {
    pub text: String,
    /// The corners of its object, in metres.
    pub bounds: Bounds,
    /// How far from those it stays.
    pub gap: f64,
    pub paint: &'static str,
    /// The CSS class that it shares with its object, if that is not always shown.
    pub class: Option<&'static str>,
}

/// Marks on a map, and the room that each takes up around its place.
#[derive(Default)]
pub(super) struct Pins {
    pub markup: Markup,
    pub rooms: Vec<(Point, Bounds)>,
}

/// The room of a mark that reaches so far in each direction.
pub(super) const fn square(reach: f64) -> Bounds {
    [[-reach; 2], [reach; 2]]
}

/// Text with a halo. It is drawn twice, because not every program can paint a stroke under a fill.
pub(super) fn haloed(text: &str, [dx, dy]: Point, anchor: &str, paint: &str) -> Markup {
    html! { @for halo in [true, false] {
        text x=(dx) y=(dy) text-anchor=(anchor) fill=(paint) font-weight="600" stroke=[halo.then_some(PAPER)] stroke-width="3" stroke-linejoin="round" { (text) }
    } }
}

fn overlap(a: &Bounds, b: &Bounds) -> bool {
    (0..2).all(|axis| a[0][axis] < b[1][axis] && b[0][axis] < a[1][axis])
}

/// Each label goes above, below, beside or inside its object, in the first of those places that is free. If a mark is in
/// all of them it takes one that has no other label, and if there is none it is left out.
fn layout(view: &View, labels: &[Label], rooms: &[(Point, Bounds)], width: f64) -> Markup {
    let pixel = |point| view.place(point).map(|length| length * width / WIDTH);
    let around =
        |point, room: Bounds| room.map(|corner| [0, 1].map(|axis| pixel(point)[axis] + corner[axis]));
    let marks: Vec<_> = rooms.iter().map(|&(point, room)| around(point, room)).collect();
    let (mut taken, height) = (Vec::new(), view.height * width / WIDTH);
    let placed = labels.iter().filter_map(|label| {
        let [lo, hi] = label.bounds.map(|at| [0, 1].map(|axis| at[axis].max(view.area[0][axis]).min(view.area[1][axis])));
        let ([x, y], gap) = ([0, 1].map(|axis| lo[axis].midpoint(hi[axis])), label.gap);
        let upright = |point, dy| ["middle", "start", "end"].map(|anchor| (point, [0.0, dy], anchor));
        let [above, below] = [upright([x, hi[1]], -gap - 3.0), upright([x, lo[1]], gap + 11.0)];
        let beside = [([hi[0], y], [gap + 1.0, 4.0], "start"), ([lo[0], y], [-gap - 1.0, 4.0], "end")];
        let places = [&[above[0], below[0]], &beside, &above[1..], &below[1..], &upright([x, hi[1]], gap + 14.0)].concat();
        let length = LETTER * label.text.width() as f64;
        let room = |&(point, [dx, dy], anchor): &(Point, Point, &str)| {
            let left = dx - length * if anchor == "start" { 0.0 } else if anchor == "end" { 1.0 } else { 0.5 };
            around(point, [[left, dy - 10.0], [left + length, dy + 3.0]])
        };
        let mut free = places.iter().filter(|place| {
            let room @ [lo, hi] = room(place);
            lo[0] >= 0.0 && lo[1] >= 0.0 && hi[0] <= width && hi[1] <= height && !taken.iter().any(|other| overlap(&room, other))
        });
        let clear = free.clone().find(|place| !marks.iter().any(|mark| overlap(&room(place), mark)));
        let place @ &(point, offset, anchor) = clear.or_else(|| free.next())?;
        taken.push(room(place));
        Some(html! { g class=[label.class] { (view.pin(point, haloed(&label.text, offset, anchor, label.paint))) } })
    });
    html! { @for label in placed { (label) } }
}

/// The labels, laid out once for a wide map and once for a narrow one. The style sheet shows one of the two.
pub(super) fn draw(view: &View, labels: &[Label], rooms: &[(Point, Bounds)]) -> Markup {
    html! {
        g.roomy { (layout(view, labels, rooms, ROOMY.min(ROOMY_HEIGHT * WIDTH / view.height))) }
        g.tight display="none" { (layout(view, labels, rooms, TIGHT)) }
    }
}
