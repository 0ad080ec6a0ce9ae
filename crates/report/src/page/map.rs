//! Draws the layers of a map.

use indexmap::IndexSet;
use maud::{Markup, html};
use pars::model::{Role, split_alias};
use vipars_analysis::review::{Kind, Mark, Route, Scene, Standing};
use vipars_engine::{Distributions, Occupancy, Verification};
use vipars_space::{DrawShape, Point};

use super::chart::Axis;
use super::labels::{self, Label, Pins, square};
use super::palette::{self, BAD, FAINT, FRAME, GOOD, GRID, INK, PAPER, UNMAPPED, hue, ramp};
use super::view::{self, View, WIDTH};

/// For each shade of the heat map, the least share of runs that ever visit a cell, and its label in the legend.
pub(super) const EVER: [(f64, &str); 4] = [(0.0, "some"), (0.02, "2%"), (0.1, "10%"), (0.3, "30%")];
/// The most causes of failure that get a letter on the map.
const MOST_CAUSES: usize = 6;

/// The most marks of one sort, and the most labels, on a map.
const MOST_MARKS: usize = 500;
/// A name with more characters stands in the legend, and only its number on the map.
const LONGEST_LABEL: usize = 20;

/// How a kind of region is drawn.
pub(super) struct Paint {
    pub fill: &'static str,
    pub stroke: &'static str,
    pub dashes: Option<&'static str>,
    pub width: f64,
    /// Its name in the legend.
    pub name: &'static str,
}

pub(super) fn paint(kind: Kind) -> Paint {
    let (fill, stroke, dashes, name) = match kind {
        Kind::Obstacle => (palette::OBSTACLE, palette::OBSTACLE, None, "obstacle"),
        Kind::Unmapped => (palette::UNMAPPED_TINT, UNMAPPED, None, "not on the map"),
        Kind::KeepOut => (palette::BAD_TINT, BAD, None, "keep out"),
        Kind::Goal => (palette::GOOD_TINT, GOOD, None, "goal"),
        Kind::Fence => ("none", INK, Some("9 4 1 4"), "stay inside"),
        Kind::Zone => (palette::ZONE_TINT, palette::ZONE, Some("5 3"), "a rule applies here"),
        Kind::Other => (palette::OTHER_TINT, palette::OTHER, Some("2 3"), "other region"),
    };
    Paint { fill, stroke, dashes, width: if kind == Kind::Fence { 1.8 } else { 1.3 }, name }
}

/// The index of a robot's position among the places, which is also the number of its hue.
pub(super) fn place_of(distributions: &Distributions, alias: &str) -> Option<usize> {
    distributions.places.iter().position(|place| split_alias(&place.signal) == (alias, Role::Position.name()))
}

/// Paints shapes as places where a thing that is not on the map may be. They are outlined first and then filled, so
/// that those which overlap look like one area.
pub(super) fn uncertain(shapes: Markup) -> Markup {
    html! { g.uncertain opacity=".75" {
        g fill="none" stroke=(UNMAPPED) stroke-width="2.4" stroke-dasharray="3 4" { (shapes) }
        g fill=(palette::UNMAPPED_WASH) { (shapes) }
    } }
}

/// The mark for the place at which a run failed.
pub(super) fn cross() -> Markup {
    html! { @for (paint, width) in [(PAPER, 5.5), (BAD, 2.5)] {
        path d="M-5 -5l10 10M5 -5l-10 10" stroke=(paint) stroke-width=(width) stroke-linecap="round" {}
    } }
}

/// The round badge of a cause, with its letter.
fn badge(number: usize) -> Markup {
    html! {
        circle r="10" fill=(BAD) stroke=(PAPER) stroke-width="1.5" {}
        text y="4.2" text-anchor="middle" fill=(PAPER) font-weight="700" { (char::from(b'A' + number as u8)) }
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
    /// The names that are too long to stand on the map, where the first is `[1]`.
    pub notes: IndexSet<String>,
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
        let travelled = view::bounds(
            visited.chain(scene.routes.iter().map(|route| &route.waypoints).chain(plans).flatten().copied()),
        )
        .unwrap_or_default();
        // Regions widen the view, unless the journey would shrink to a speck in it.
        let (mut bounds, mut margin, limit) = (travelled, 0.05, 2.5 * view::extent(travelled));
        for region in scene.regions.iter().flat_map(|region| &region.parts) {
            let wider = view::bounds(bounds.into_iter().chain(region.bounds())).unwrap_or(bounds);
            if view::extent(wider) <= limit.max(5.0) { bounds = wider } else { margin = 0.15 }
        }
        let explained = crate::verification::explained(result);
        let ranks =
            (0..MOST_CAUSES).flat_map(|rank| explained.keys().map(move |&criterion| (criterion, rank)));
        let is_placed = |&(criterion, rank): &(usize, usize)| {
            result.criteria[criterion].failures.get(rank).is_some_and(|failure| failure.position.is_some())
        };
        let mut causes: Vec<_> = ranks.filter(is_placed).collect();
        // The causes that bear on the verdict come first.
        let is_required =
            |name: &str| result.criteria.iter().any(|own| own.name == name && own.threshold.is_some());
        causes.sort_by_cached_key(|&(criterion, _)| {
            result.criteria[criterion].threshold.is_none()
                && !explained[&criterion].iter().any(|name| is_required(name))
        });
        causes.truncate(MOST_CAUSES);
        causes.sort_unstable();
        let view = View::round(bounds, margin);
        let mut map = Self { scene, distributions, result, view, causes, notes: IndexSet::new() };
        let names = map.labels(&view).into_iter().map(|label| label.text);
        let names = names.chain(scene.bodies.iter().map(|body| body.name.clone()));
        let names = names
            .chain((0..distributions.places.len()).filter_map(|place| map.owner(place).map(String::from)));
        map.notes = names.filter(|name| name.chars().count() > LONGEST_LABEL).collect();
        map
    }

    /// A name as it stands on the map.
    pub(super) fn short(&self, name: &str) -> String {
        self.notes.get_index_of(name).map_or(name.into(), |index| format!("[{}]", index + 1))
    }

    /// What a place is called: the robot's name, where there are several.
    pub(super) fn owner(&self, place: usize) -> Option<&'a str> {
        let signal = &self.distributions.places[place].signal;
        match (Role::of(signal), split_alias(signal).0) {
            (Some(Role::Position), "") => self.is_team().then_some("robot"),
            (Some(Role::Position), alias) => Some(alias),
            _ => Some(signal),
        }
    }

    pub(super) fn is_team(&self) -> bool {
        self.distributions.places.len() > 1
    }

    /// The hue of a robot in a team, or else a neutral colour.
    fn robot_paint(&self, alias: &str, neutral: &'static str) -> &'static str {
        place_of(self.distributions, alias).filter(|_| self.is_team()).map_or(neutral, hue)
    }

    /// A robot's footprint has the colour of its robot. Each other body has a hue of its own.
    pub(super) fn body_paint(&self, index: usize) -> &'static str {
        let bodies = &self.scene.bodies;
        if bodies[index].standing == Standing::Robot {
            return self.robot_paint(&bodies[index].name, INK);
        }
        let earlier = bodies[..index].iter().filter(|body| body.standing != Standing::Robot);
        hue(self.distributions.places.len() + earlier.count())
    }

    fn mark_paint(&self, mark: &Mark) -> &'static str {
        match mark.role {
            Role::Start => self.robot_paint(&mark.alias, INK),
            Role::Targets => self.robot_paint(&mark.alias, GOOD),
            _ => FAINT,
        }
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
    pub(super) fn badges(&self, view: &View) -> Pins {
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
    ) -> Pins {
        let mut asides = Vec::<f64>::new();
        for &place in places {
            // Badges keep their size, so they must be apart at each width that the map may have.
            let covers = |aside: f64| {
                places.iter().zip(&asides).any(|(other, shifted)| {
                    [0.375, 0.55, 0.75, 1.1].map(|zoom| zoom * view.scale).iter().any(|scale| {
                        ((place[0] - other[0]) * scale + aside - shifted).hypot((place[1] - other[1]) * scale)
                            < 20.0
                    })
                })
            };
            let shifts = [0.0, 22.0, -22.0, 44.0, -44.0, 66.0, -66.0, 88.0, -88.0];
            asides.push(shifts.into_iter().find(|&aside| !covers(aside)).unwrap_or(110.0));
        }
        let markup = html! { @for (number, &place) in places.iter().enumerate() {
            (view.pin(place, html! {
                path d={"M0 0L" (asides[number]) " -24"} stroke=(stem) stroke-width="1.5" {}
                g transform={"translate(" (asides[number]) " -24)"} { (badge(number)) }
            }))
        } };
        let room = |number: usize| [[asides[number] - 11.0, -35.0], [asides[number] + 11.0, -13.0]];
        Pins {
            markup,
            rooms: places.iter().enumerate().map(|(number, &place)| (place, room(number))).collect(),
        }
    }

    fn regions(&self, view: &View, wanted: impl Fn(Kind) -> bool, is_filled: bool) -> Markup {
        html! { @for region in self.scene.regions.iter().filter(|region| wanted(region.kind)) {
            @let Paint { fill, stroke, dashes, width, .. } = paint(region.kind);
            g fill=(if is_filled { fill } else { "none" }) stroke=(stroke) stroke-dasharray=[dashes] stroke-width=(width) {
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
                path fill=(ramp(Some(index))[shade]) transform=(self.grid(place)) d=(view::cells(cells, 1)) {}
            }
        } }
    }

    /// The names of the marks, the regions and the things in view. An earlier one has the first choice of room.
    fn labels(&self, view: &View) -> Vec<Label> {
        let label = |name: &str, bounds, gap, paint| Label {
            text: self.short(name),
            bounds,
            gap,
            paint,
            class: None,
        };
        let highest = |shapes: &[DrawShape]| {
            let corners = shapes.iter().map(DrawShape::bounds).filter(|&bounds| view.meets(bounds));
            corners.rev().max_by(|a, b| a[1][1].total_cmp(&b[1][1]))
        };
        let regions = self.scene.regions.iter().filter(|region| region.kind != Kind::Obstacle).rev();
        let regions = regions.filter_map(|region| {
            // The cells of a mask may lie anywhere within its bounds, so there is no one place for its name.
            let parts = region.parts.iter().filter(|part| !matches!(part, DrawShape::Map(_)));
            let bounds = parts.map(DrawShape::bounds).find(|&bounds| view.meets(bounds))?;
            let colour = if region.kind == Kind::Other { FAINT } else { paint(region.kind).stroke };
            Some(label(&region.name, bounds, 3.0, colour))
        });
        // A target in the disc that has its name needs no second one.
        let is_named = |mark: &&Mark| self.scene.regions.iter().any(|region| region.name == mark.label);
        let marks = self.scene.marks.iter().filter(|mark| view.meets([mark.point; 2]) && !is_named(mark));
        let marks =
            marks.map(|mark| label(&mark.label, [mark.point; 2], 8.0, self.robot_paint(&mark.alias, INK)));
        let things = self.scene.things.iter().filter(|thing| !thing.name.is_empty());
        let things =
            things.filter_map(|thing| Some(label(&thing.name, highest(&thing.outlines)?, 3.0, UNMAPPED)));
        let bodies = self.scene.bodies.iter().enumerate();
        let bodies = bodies.filter_map(|(index, body)| {
            Some(label(&body.name, highest(&body.seen)?, 4.0, self.body_paint(index)))
        });
        let uncertain = things.chain(bodies).map(|label| Label { class: Some("ever"), ..label });
        regions.chain(marks).chain(uncertain).take(MOST_MARKS).collect()
    }

    /// A route's waypoints, and an arrowhead on each leg that is long enough for one.
    fn waypoints(&self, view: &View, route: &Route) -> Markup {
        let paint = self.robot_paint(&route.alias, FAINT);
        html! {
            @for &[from, to] in route.legs.iter().take(MOST_MARKS) {
                @let [dx, dy] = [0, 1].map(|axis| to[axis] - from[axis]);
                @if dx.hypot(dy) * view.scale > 60.0 {
                    @let turn = format!("rotate({:.0})", -dy.atan2(dx).to_degrees());
                    (view.pin([from[0] + 0.7 * dx, from[1] + 0.7 * dy], html! {
                        path d="M-5 -5L6 0L-5 5L-2 0z" transform=(turn) fill=(paint) stroke=(PAPER) {}
                    }))
                }
            }
            @for &point in route.waypoints.iter().take(MOST_MARKS) {
                (view.pin(point, html! { circle r="3.5" fill=(PAPER) stroke=(paint) stroke-width="1.5" {} }))
            }
        }
    }

    /// A whole map in the frame that a page gives it. The page's script reads coordinates from its area.
    pub(super) fn framed(&self, view: &View, label: &str, under: Markup, over: Markup, pins: Pins) -> Markup {
        let (ratio, letters) = (WIDTH / view.height, axes(view)[1].letters());
        let area = Vec::from_iter(view.area.as_flattened().iter().map(f64::to_string)).join(" ");
        html! { div.map style={"--letters:" (letters)} {
            svg role="img" aria-label=(label) data-area=(area) style=(format!("aspect-ratio:{WIDTH}/{};--ratio:{ratio:.3}", view.height)) {
                (self.draw(view, under, over, pins))
            }
        } }
    }

    /// A whole map, to go inside an `svg` of the view's proportions. `under` lies under the obstacles and `over`
    /// above them, both in the view's units. `pins` are placed by [`View::pin`].
    pub(super) fn draw(&self, view: &View, under: Markup, over: Markup, mut pins: Pins) -> Markup {
        let [across, up] = axes(view);
        let marks = || self.scene.marks.iter().take(MOST_MARKS);
        pins.rooms.extend(marks().map(|mark| (mark.point, square(6.0))));
        html! {
            @for (index, (x, text)) in across.ticks.iter().enumerate() {
                @let [x, _] = view.shares([*x, 0.0]);
                line x1=(x) x2=(x) y1="0" y2="100%" stroke=(GRID) {}
                text class=[across.minor(index)] x=(x) y="100%" dy="17" text-anchor="middle" fill=(FAINT) { (text) }
            }
            @for (y, text) in &up.ticks {
                @let [_, y] = view.shares([0.0, *y]);
                line x1="0" x2="100%" y1=(y) y2=(y) stroke=(GRID) {}
                text x="-6" y=(y) dy="4" text-anchor="end" fill=(FAINT) { (text) }
            }
            svg.world viewBox={"0 0 " (WIDTH) " " (view.height)} preserveAspectRatio="none" stroke-linejoin="round" stroke-linecap="round" {
                (self.regions(view, |kind| kind < Kind::Obstacle, true))
                (under)
                (self.regions(view, |kind| kind < Kind::Obstacle, false))
                @for thing in &self.scene.things {
                    (uncertain(html! { @for outline in &thing.outlines { (view.shape(outline)) } }))
                }
                (self.regions(view, |kind| kind >= Kind::Obstacle, true))
                @for (index, body) in self.scene.bodies.iter().enumerate().filter(|own| !own.1.seen.is_empty()) {
                    g.uncertain { (possible(&String::from_iter(body.seen.iter().map(|shape| view.outline(shape))), self.body_paint(index))) }
                }
                @for route in &self.scene.routes {
                    path.route d=(String::from_iter(route.legs.iter().map(|leg| view.line(leg)))) fill="none" stroke=(self.robot_paint(&route.alias, FAINT)) stroke-width="1.5" stroke-dasharray="1 5" {}
                }
                (over)
            }
            rect width="100%" height="100%" fill="none" stroke=(FRAME) {}
            @for route in &self.scene.routes { (self.waypoints(view, route)) }
            @for mark in marks() {
                (view.pin(mark.point, html! { g fill=(self.mark_paint(mark)) stroke=(PAPER) stroke-width="1.5" {
                    title { (mark.label) }
                    @if mark.role == Role::Start { circle r="5.5" {} } @else { path d="M0 -7l7 7 -7 7 -7 -7z" {} }
                } }))
            }
            (pins.markup)
            (labels::draw(view, &self.labels(view), &pins.rooms))
        }
    }
}

/// Paints the outlines that a body has in a sample of runs.
pub(super) fn possible(outlines: &str, paint: &str) -> Markup {
    html! { path d=(outlines) fill=(paint) fill-opacity=".14" stroke=(paint) stroke-opacity=".55" {} }
}

/// The horizontal and the vertical axis of a view. The last tick of each has the unit.
fn axes(view: &View) -> [Axis; 2] {
    let [lo, hi] = view.area;
    [(0, 8.0), (1, 8.0 * view.height / WIDTH)].map(|(axis, steps)| {
        // An axis with a single tick shows no scale. Asking for five steps always gives at least two.
        let even = Axis::new(lo[axis], hi[axis], steps);
        let mut own = if even.ticks.len() < 2 { Axis::new(lo[axis], hi[axis], 5.0) } else { even };
        own.ticks.last_mut().into_iter().for_each(|tick| tick.1 += " m");
        own
    })
}
