//! State diagrams: the states from top to bottom, how likely each is to be reached, and when runs are in it.

use indexmap::IndexSet;
use maud::{Markup, html};
use pars::model::{Model, split_alias};
use unicode_width::UnicodeWidthStr;
use vipars_engine::StateMachine;

use super::chart::{Axis, Chart, stretched};
use super::frame::{Section, listed};
use super::map::place_of;
use super::palette::hue;
use super::{Review, tree};
use crate::words::{counted, percent};

/// The vertical gap between two states, in pixels.
const GAP: usize = 30;
/// The least height of a state's box, and that of each line of its name, in pixels.
const BOX: usize = 44;
const LINE: usize = 16;
/// The room for a name on a phone before the lanes take theirs, and the width of a letter, in pixels.
const NAME_WIDTH: usize = 240;
const LETTER: usize = 8;
/// An arrow between states that are not neighbours runs in a lane to their left. This is a lane's width, in pixels.
const LANE: usize = 36;
const MOST_LANES: usize = 3;
const MOST_STATES: usize = 16;
const MOST_MACHINES: usize = 24;

/// The states to draw: the likeliest, in the order in which they are first reached, with `done` and `failed` last.
fn shown(machine: &StateMachine) -> Vec<usize> {
    let mut states: Vec<_> = (0..machine.states.len()).collect();
    states.sort_by(|&a, &b| machine.states[b].reached.total_cmp(&machine.states[a].reached));
    states.truncate(MOST_STATES);
    states.sort_by_key(|&state| {
        (["done", "failed"].iter().position(|&end| end == machine.states[state].name), state)
    });
    states
}

fn diagram(machine: &StateMachine, times: &[f64], paint: &str) -> Markup {
    let states = shown(machine);
    let row = |state| states.iter().position(|&shown| shown == state);
    let mut moves: Vec<_> =
        machine.transitions.iter().filter_map(|&(from, to, p)| Some((row(from)?, row(to)?, p))).collect();
    moves.sort_by(|a, b| b.2.total_cmp(&a.2));
    let (steps, others): (Vec<_>, Vec<_>) =
        moves.into_iter().partition(|(from, to, _)| from.abs_diff(*to) == 1);
    // Each arc takes the first lane in which it overlaps no likelier one. If there is none, it is left out.
    let mut arcs = Vec::<(usize, usize, f64, usize)>::new();
    for (from, to, p) in others {
        let crosses = |arc: &(usize, usize, f64, usize)| {
            from.min(to) <= arc.0.max(arc.1) && arc.0.min(arc.1) <= from.max(to)
        };
        let lane = (1..=MOST_LANES).find(|&lane| !arcs.iter().any(|arc| arc.3 == lane && crosses(arc)));
        arcs.extend(lane.map(|lane| (from, to, p, lane)));
    }
    let gutter = arcs.iter().map(|arc| arc.3 * LANE + 16).max().unwrap_or(0);
    // The arrows are drawn in pixels, so all boxes have one height, which holds the longest name whole.
    let letters = states.iter().map(|&state| machine.states[state].name.width()).max().unwrap_or(0);
    let height = BOX.max(LINE * letters.div_ceil((NAME_WIDTH - gutter) / LETTER) + 12);
    let pitch = height + GAP;
    let hidden = machine.transitions.len() - steps.len() - arcs.len();
    let chart =
        Chart { x: Axis::time(times.last().copied().unwrap_or(0.0), 4.0), y: Axis::new(0.0, 1.0, 1.0) };
    html! {
        div.machine style={"padding-left:" (gutter) "px;--box:" (height) "px"} {
            svg.arrows aria-hidden="true" {
                @for (from, to, p) in steps {
                    @let (top, gap, x) = (from.min(to) * pitch + height + 2, GAP - 4, gutter + if to > from { 22 } else { 88 });
                    @if to > from { path d={"M" (x) " " (top) "v" (gap) "m-4 -6l4 6 4 -6"} {} }
                    @else { path d={"M" (x) " " (top + gap) "v-" (gap) "m-4 6l4 -6 4 6"} {} }
                    text x=(x + 8) y=(top + gap / 2 + 4) { (percent(p)) }
                }
                @for &(from, to, p, lane) in &arcs {
                    @let [start, end] = [from, to].map(|row| row * pitch + if (row == from) == (from < to) { height - 18 + 4 * lane } else { 18 - 4 * lane });
                    path d={"M" (gutter) " " (start) "H" (gutter - lane * LANE) "V" (end) "H" (gutter - 2) "m-6 -4l6 4 -6 4"} {}
                    text.haloed x=(gutter - lane * LANE) y=((start + end) / 2 + 4) text-anchor="middle" { (percent(p)) }
                }
            }
            @for state in states.iter().map(|&state| &machine.states[state]) {
                div.state {
                    div.box.end[["done", "failed"].contains(&state.name.as_str())] {
                        span.name { (state.name) } span.reached { (percent(state.reached)) }
                    }
                    @let points: Vec<_> = times.iter().zip(&state.probability).map(|(&time, &p)| [time, 0.0, p]).collect();
                    svg.strip role="img" aria-label={"When runs are in " (state.name)} { (stretched(html! { path fill=(paint) d=(chart.band(&points)) {} })) }
                }
            }
            div.state.scale { div {} svg aria-hidden="true" {
                @for (time, text) in &chart.x.ticks { text x=(chart.x(*time)) y="12" text-anchor="middle" { (text) } }
            } }
        }
        @if hidden > 0 || states.len() < machine.states.len() {
            p.aside {
                "Left out, as the least likely: "
                @if states.len() < machine.states.len() { (counted(machine.states.len() - states.len(), "state", "states")) " and " }
                (counted(hidden, "arrow", "arrows")) "."
            }
        }
    }
}

/// The aliases of the robots that a diagram is about: those whose processes it runs, or whose signal it shows.
fn robots<'m>(model: &'m Model, machine: &StateMachine) -> IndexSet<&'m str> {
    let calls = machine.calls.iter().map(|&(_, schema)| model[schema].name.as_str());
    let names = calls.chain(machine.calls.is_empty().then_some(machine.name.as_str()));
    names.filter_map(|name| Some(model.robot_of(name)?.alias.as_str())).collect()
}

/// A signal's name. For one of several parts of a mission: its robots, and the processes that `Mission` calls for it.
fn title(model: &Model, machine: &StateMachine) -> String {
    if machine.calls.is_empty() || machine.name == "mission" {
        return machine.name.clone();
    }
    let calls = || machine.calls.iter().filter(|call| Some(call.1) != model.mission);
    let depth = calls().map(|call| call.0).min();
    let outermost: IndexSet<_> =
        calls().filter(|call| Some(call.0) == depth).map(|call| &model[call.1].name).collect();
    let processes = listed(&Vec::from_iter(outermost.into_iter().take(3).cloned()));
    let robots = robots(model, machine).into_iter().filter(|alias| !alias.is_empty()).map(String::from);
    match listed(&Vec::from_iter(robots)) {
        robots if robots.is_empty() && processes.is_empty() => machine.name.clone(),
        robots if robots.is_empty() => processes,
        robots if processes.starts_with(&format!("{robots}.")) => robots,
        robots => format!("{robots}: {processes}"),
    }
}

pub(super) fn section(review: &Review) -> Option<Section> {
    let distributions = review.distributions;
    let machines = distributions.machines.iter().filter(|machine| machine.states.len() > 1);
    let machines = machines.filter(|machine| !tree::is_internal(review.mission, machine));
    // This signal is how the parts of the model of Nav2 talk to each other.
    let has_nav2 = !review.mission.loaded.model.navigations().is_empty();
    let machines = machines.filter(|machine| !(has_nav2 && split_alias(&machine.name).1 == "nav_control"));
    let (machines, model): (Vec<_>, _) = (machines.collect(), &review.mission.loaded.model);
    // The diagram of one robot has the hue that the robot has on the map. The others have hues that nothing there has.
    let mut spare = distributions.places.len() + review.scene.map_or(0, |scene| scene.bodies.len())..;
    let hues = machines.iter().map(|machine| {
        let robots = robots(model, machine);
        let own =
            robots.first().filter(|_| robots.len() == 1).and_then(|alias| place_of(distributions, alias));
        let own = own.filter(|_| !machine.calls.is_empty() || distributions.places.len() > 1);
        hue(own.or((machines.len() == 1).then_some(0)).or_else(|| spare.next()).unwrap_or(0))
    });
    let body = html! {
        p.lead {
            "Each box is a state, with the share of runs that ever reach it, and each arrow has the share that ever take it. "
            "The shaded curve is the share of runs that are in the state at each time. " code { "done" } " says that the controller has ended, rightly or not."
        }
        @for (machine, paint) in machines.iter().zip(hues).take(MOST_MACHINES) {
            div.panel {
                @if machine.name != "mission" || machines.len() > 1 {
                    h3 { svg.swatch aria-hidden="true" { circle cx="6" cy="6" r="6" fill=(paint) {} } (title(model, machine)) }
                }
                @if review.mission.tree.as_ref().is_some_and(|tree| tree.node == machine.name) {
                    p.lead { "A run stays in its last node once the tree has ended. A node that takes no time, such as a condition, is a state only for the runs that end in it." }
                }
                (diagram(machine, &distributions.times, paint))
            }
        }
        @if machines.len() > MOST_MACHINES {
            p.notice { code { "--json --distributions" } " has " (counted(machines.len() - MOST_MACHINES, "more diagram", "more diagrams")) "." }
        }
    };
    (!machines.is_empty()).then_some(Section { id: "states", title: "What it does", body })
}
