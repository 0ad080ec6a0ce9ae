//! Draws the layers of a map. Colours are set in SVG attributes and not in a style sheet, so that any program can
//! show a saved figure.
//!
//! The hues are those of Okabe and Ito (2008), and no two things differ by hue alone.

use maud::{Markup, html};
use pars::model::Role;
use vipars_analysis::review::{Kind, Scene};
use vipars_engine::{Distributions, Occupancy, Verification};
use vipars_space::{DrawShape, Point};

use super::chart::Axis;
use super::view::{self, Bounds, View, WIDTH};

pub(super) const INK: &str = "#1c2733";
pub(super) const BAD: &str = "#c44e00";
const FAINT: &str = "#5d6b7a";
/// The shades of the heat map for each robot, from the rarely visited cells to the common ones.
const RAMPS: [[&str; 4]; 3] = [
    ["#dcebf7", "#b2d3ee", "#7db5e0", "#3f8fcb"],
    ["#f7e4ef", "#ecc2da", "#dc98bf", "#c2669f"],
    ["#f8f0c8", "#eedd8c", "#dcc24d", "#b89a12"],
];
/// For each shade of the heat map, the least share of runs that ever visit a cell, and its label in the legend.
pub(super) const EVER: [(f64, &str); 4] = [(0.0, "some"), (0.02, "2%"), (0.1, "10%"), (0.3, "30%")];
/// The most causes of failure that get a letter on the map.
const MOST_CAUSES: usize = 6;

/// The shades for the position signal with this index.
pub(super) fn ramp(place: usize) -> [&'static str; 4] {
    RAMPS[place % RAMPS.len()]
}

/// How a kind of region is drawn: its fill, its stroke, the stroke's dashes, and its name in the legend.
pub(super) fn paint(kind: Kind) -> (&'static str, &'static str, Option<&'static str>, &'static str) {
    match kind {
        Kind::Obstacle => ("#77828e", "#77828e", None, "obstacle"),
        Kind::Unmapped => ("#c9ad8c", "#6b4a26", None, "not on the map"),
        Kind::KeepOut => ("#fbe6d7", BAD, None, "keep out"),
        Kind::Goal => ("#dff3ec", "#007a59", None, "goal"),
        Kind::Other => ("#f3f0e8", "#a39a82", Some("2 3"), "other region"),
    }
}

/// Paints shapes as places where a thing that is not on the map may be. They are outlined first and then filled, so
/// that those which overlap look like one area.
pub(super) fn uncertain(shapes: Markup) -> Markup {
    html! { g.uncertain opacity=".75" {
        g fill="none" stroke=(paint(Kind::Unmapped).1) stroke-width="2.4" stroke-dasharray="3 4" { (shapes) }
        g fill="#e6d6c2" { (shapes) }
    } }
}

/// The mark for the place at which a run failed.
pub(super) fn cross() -> Markup {
    html! { @for (paint, width) in [("#fff", 5.5), (BAD, 2.5)] {
        path d="M-5 -5l10 10M5 -5l-10 10" stroke=(paint) stroke-width=(width) stroke-linecap="round" {}
    } }
}

/// The round badge of a cause, with its letter.
fn badge(number: usize) -> Markup {
    html! {
        circle r="10" fill=(BAD) stroke="#fff" stroke-width="1.5" {}
        text y="4.2" text-anchor="middle" fill="#fff" font-weight="700" { (char::from(b'A' + number as u8)) }
    }
}

/// The data that all the maps of one page are drawn from.
pub(super) struct Map<'a> {
    pub scene: &'a Scene,
    pub distributions: &'a Distributions,
    pub result: &'a Verification,
    /// The view that takes in every run, the routes, and the regions near them.
    pub view: View,
    /// The failures that are marked, by criterion and rank.
    causes: Vec<(usize, usize)>,
}

/// Opposite corners of each cell that any run visits.
fn visited_corners(place: &Occupancy) -> impl Iterator<Item = Point> {
    let corners = |&(i, j, _): &(i32, i32, f64)| {
        [-0.5, 0.5].map(|side| [i, j].map(|at| (f64::from(at) + side) * place.cell))
    };
    place.ever.iter().flat_map(corners)
}

impl<'a> Map<'a> {
    pub(super) fn new(scene: &'a Scene, distributions: &'a Distributions, result: &'a Verification) -> Self {
        let visited = distributions.places.iter().flat_map(visited_corners);
        let plans =
            scene.trips.iter().flat_map(|own| own.plans.iter().chain(&own.detours).chain([&own.goals]));
        let travelled = view::bounds(visited.chain(scene.routes.iter().chain(plans).flatten().copied()))
            .unwrap_or_default();
        // Regions widen the view, unless the journey would shrink to a speck in it.
        let (mut bounds, mut margin, limit) = (travelled, 0.05, 2.5 * view::extent(travelled));
        for region in scene.regions.iter().flat_map(|region| &region.parts) {
            let wider = view::bounds(bounds.into_iter().chain(region.bounds())).unwrap_or(bounds);
            if view::extent(wider) <= limit.max(5.0) { bounds = wider } else { margin = 0.15 }
        }
        let ranks = (0..MOST_CAUSES)
            .flat_map(|rank| (0..result.criteria.len()).map(move |criterion| (criterion, rank)));
        let is_placed = |&(criterion, rank): &(usize, usize)| {
            result.criteria[criterion].failures.get(rank).is_some_and(|failure| failure.position.is_some())
        };
        let mut causes: Vec<_> = ranks.filter(is_placed).take(MOST_CAUSES).collect();
        causes.sort_unstable();
        Self { scene, distributions, result, view: View::round(bounds, margin), causes }
    }

    /// The badge that marks a cause on the map, for use in text. Not every cause has one.
    pub(super) fn badge(&self, criterion: usize, rank: usize) -> Option<Markup> {
        let number = self.causes.iter().position(|&cause| cause == (criterion, rank))?;
        Some(html! { svg.badge viewBox="-11 -11 22 22" { (badge(number)) } })
    }

    /// About `most` places at which runs failed. Each marked cause gets a part of them in proportion to its
    /// probability.
    pub(super) fn incidents(&self, most: f64) -> Vec<Point> {
        let weight = |&(criterion, rank): &(usize, usize)| {
            let result = &self.result.criteria[criterion];
            let p = result.probability.unwrap_or(0.0);
            result.failures[rank].share * if result.is_mishap { p } else { 1.0 - p }
        };
        let total: f64 = self.causes.iter().map(weight).sum();
        let places = self.causes.iter().flat_map(|cause @ &(criterion, rank)| {
            let count = (most * weight(cause) / total).max(3.0) as usize;
            self.result.criteria[criterion].failures[rank].positions.iter().take(count).copied()
        });
        places.collect()
    }

    /// The badges of the causes, at their typical places.
    pub(super) fn badges(&self, view: &View) -> Markup {
        let places = self
            .causes
            .iter()
            .filter_map(|&(criterion, rank)| self.result.criteria[criterion].failures[rank].position);
        self.flags(view, &Vec::from_iter(places), BAD, badge)
    }

    /// A numbered badge on a stem at each place. One that would cover another is shifted sideways.
    pub(super) fn flags(
        &self,
        view: &View,
        places: &[Point],
        stem: &str,
        badge: fn(usize) -> Markup,
    ) -> Markup {
        html! { @for (number, &place) in places.iter().enumerate() {
            @let is_near = |other: &&Point| (other[0] - place[0]).hypot(other[1] - place[1]) * view.scale < 30.0;
            @let aside = 22 * places[..number].iter().filter(is_near).count();
            (view.pin(place, html! {
                path d={"M0 0L" (aside) " -24"} stroke=(stem) stroke-width="1.5" {}
                g transform={"translate(" (aside) " -24)"} { (badge(number)) }
            }))
        } }
    }

    fn regions(&self, view: &View, wanted: impl Fn(Kind) -> bool, is_filled: bool) -> Markup {
        html! { @for region in self.scene.regions.iter().filter(|region| wanted(region.kind)) {
            @let (fill, stroke, dashes, _) = paint(region.kind);
            g fill=(if is_filled { fill } else { "none" }) stroke=(stroke) stroke-dasharray=[dashes] stroke-width="1.3" {
                title { (region.name) }
                @for part in &region.parts {
                    @if is_filled && region.kind != Kind::Obstacle { (view.rim(part)) }
                    (view.shape(part))
                }
            }
        } }
    }

    /// The SVG transform from the cell indices of an occupancy grid to the view.
    pub(super) fn grid(&self, place: &Occupancy) -> String {
        self.view.grid([-place.cell / 2.0; 2], [place.cell, 0.0])
    }

    /// The heat map of the share of runs that ever visit each cell.
    pub(super) fn heat(&self) -> Markup {
        html! { @for (shade, (least, _)) in EVER.into_iter().enumerate() {
            @for (index, place) in self.distributions.places.iter().enumerate() {
                @let cells = place.ever.iter().filter(|cell| cell.2 >= least).map(|&(i, j, _)| [i, j]);
                path fill=(ramp(index)[shade]) transform=(self.grid(place)) d=(view::cells(cells, 1)) {}
            }
        } }
    }

    /// The names of regions and marks. Each goes above, below or inside its object, in the first of those places
    /// where it covers no other name.
    fn labels(&self, view: &View) -> Markup {
        let regions = self.scene.regions.iter().filter(|region| region.kind != Kind::Obstacle).rev();
        let regions = regions.filter_map(|region| {
            // The cells of a mask may lie anywhere within its bounds, so there is no one place for its name.
            let parts = region.parts.iter().filter(|part| !matches!(part, DrawShape::Map(_)));
            let bounds = parts.map(DrawShape::bounds).find(|&bounds| view.meets(bounds))?;
            let colour = if region.kind == Kind::Other { FAINT } else { paint(region.kind).1 };
            Some((&region.name, bounds, 4.0, colour))
        });
        let marks = self.scene.marks.iter().map(|(name, _, point)| (name, [*point; 2], 9.0, INK));
        let things = self.scene.things.iter().filter(|thing| !thing.name.is_empty()).filter_map(|thing| {
            let corners = thing.outlines.iter().map(DrawShape::bounds).filter(|&bounds| view.meets(bounds));
            let highest = corners.rev().max_by(|a, b| a[1][1].total_cmp(&b[1][1]))?;
            Some((&thing.name, highest, 4.0, paint(Kind::Unmapped).1))
        });
        let mut taken = Vec::<Bounds>::new();
        let labels = regions.chain(marks).chain(things).filter_map(|(name, [lo, hi], gap, paint)| {
            let name: String = name.chars().take(28).collect();
            // The text keeps its size when the map is shown on a narrow screen, so its width is overestimated here.
            let (half, x) = (5.0 * name.chars().count() as f64, lo[0].max(view.area[0][0]).midpoint(hi[0].min(view.area[1][0])));
            let sides = [([x, hi[1]], -gap - 2.0), ([x, lo[1]], gap + 11.0), ([x, hi[1].min(view.area[1][1])], gap + 14.0)];
            sides.into_iter().find_map(|(point, dy)| {
                let [x, y] = view.place(point);
                let room = [[x - half, y + 1.4 * dy - 14.0], [x + half, y + 1.4 * dy + 4.0]];
                let hides = |other: &Bounds| (0..2).all(|axis| room[0][axis] < other[1][axis] && other[0][axis] < room[1][axis]);
                let anchor = if x < half { "start" } else if x > WIDTH - half { "end" } else { "middle" };
                (room[0][1] > 0.0 && room[1][1] < view.height && !taken.iter().any(hides)).then(|| {
                    taken.push(room);
                    view.pin(point, html! { @for halo in [true, false] {
                        text y=(dy) text-anchor=(anchor) fill=(paint) font-weight="600" stroke=[halo.then_some("#fff")] stroke-width="3" stroke-linejoin="round" { (name) }
                    } })
                })
            })
        });
        html! { @for label in labels { (label) } }
    }

    /// A whole map, to go inside an `svg` of the view's proportions. `under` lies under the obstacles and `over`
    /// above them, both in the view's units. `pins` are placed by [`View::pin`].
    pub(super) fn draw(&self, view: &View, under: Markup, over: Markup, pins: Markup) -> Markup {
        let [lo, hi] = view.area;
        // An axis with a single tick shows no scale. Asking for five steps always gives at least two.
        let [across, up] = [(0, 8.0), (1, 8.0 * view.height / WIDTH)].map(|(axis, steps)| {
            let even = Axis::new(lo[axis], hi[axis], steps);
            if even.ticks.len() < 2 { Axis::new(lo[axis], hi[axis], 5.0) } else { even }
        });
        let unit = |ticks: &[(f64, String)], index: usize| if index + 1 == ticks.len() { " m" } else { "" };
        html! {
            @for (index, (x, text)) in across.ticks.iter().enumerate() {
                @let [x, _] = view.shares([*x, 0.0]);
                line x1=(x) x2=(x) y1="0" y2="100%" stroke="#eef1f4" {}
                text x=(x) y="100%" dy="17" text-anchor="middle" fill=(FAINT) { (text) (unit(&across.ticks, index)) }
            }
            @for (index, (y, text)) in up.ticks.iter().enumerate() {
                @let [_, y] = view.shares([0.0, *y]);
                line x1="0" x2="100%" y1=(y) y2=(y) stroke="#eef1f4" {}
                text x="-6" y=(y) dy="4" text-anchor="end" fill=(FAINT) { (text) (unit(&up.ticks, index)) }
            }
            svg.world viewBox={"0 0 " (WIDTH) " " (view.height)} preserveAspectRatio="none" stroke-linejoin="round" stroke-linecap="round" {
                (self.regions(view, |kind| kind < Kind::Obstacle, true))
                (under)
                (self.regions(view, |kind| kind < Kind::Obstacle, false))
                @for thing in &self.scene.things {
                    (uncertain(html! { @for outline in &thing.outlines { (view.shape(outline)) } }))
                }
                (self.regions(view, |kind| kind >= Kind::Obstacle, true))
                @for route in &self.scene.routes { path d=(view.line(route)) fill="none" stroke=(FAINT) stroke-width="1.5" stroke-dasharray="1 5" {} }
                (over)
            }
            rect width="100%" height="100%" fill="none" stroke="#d5dbe1" {}
            @for &point in self.scene.routes.iter().flatten().take(500) {
                (view.pin(point, html! { circle r="3.5" fill="#fff" stroke=(FAINT) stroke-width="1.5" {} }))
            }
            @for (_, role, point) in self.scene.marks.iter().take(500) {
                (view.pin(*point, html! {
                    @if *role == Role::Start { circle r="5.5" fill=(INK) stroke="#fff" stroke-width="1.5" {} }
                    @else { path d="M0 -7l7 7 -7 7 -7 -7z" fill=(if *role == Role::Targets { paint(Kind::Goal).1 } else { FAINT }) stroke="#fff" stroke-width="1.5" {} }
                }))
            }
            (self.labels(view))
            (pins)
        }
    }
}
