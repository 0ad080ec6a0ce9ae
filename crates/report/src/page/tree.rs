//! A behaviour tree, with a row for each node: how often it runs, succeeds and fails, and its status in one run.
//!
//! The tree grows downwards and is indented by depth. Unlike a drawing from the root down, that stays legible with
//! hundreds of nodes, on a phone, and across the pages of a printout.

use maud::{Markup, PreEscaped, html};
use serde_json::{Value, json};
use vipars_analysis::review::{History, NodeStatus, TreeReview};
use vipars_base::format::significant;
use vipars_engine::StateMachine;
use vipars_engine::statistics::clopper_pearson;
use vipars_load::{Category, Mission, NodeOutline, Outline};

use super::frame::{Section, chance, command, prose, seconds, stated};
use super::{Review, places};
use crate::words::{counted, percent};

/// A node that lies deeper is indented no further, and has its depth beside it.
const MOST_LEVELS: usize = 24;
/// A tree with more nodes scrolls in a box of its own, so that the slider stays in view.
const MOST_UNBOXED: usize = 24;
/// The most characters of a node's attributes that are shown.
const MOST_CHARACTERS: usize = 120;

fn word(status: NodeStatus) -> &'static str {
    match status {
        NodeStatus::Running => "running",
        NodeStatus::Succeeded => "succeeded",
        NodeStatus::Failed => "failed",
        NodeStatus::Skipped => "skipped",
        NodeStatus::Halted => "halted",
    }
}

/// The CSS class of a node's box, and the symbol in it. The symbols of control nodes are the usual ones.
fn shape(node: &NodeOutline) -> (&'static str, Option<&'static str>) {
    let is = |kind: &str| node.id.contains(kind);
    match node.category {
        _ if node.is_subtree => ("subtree", None),
        Category::Action => ("action", None),
        Category::Condition => ("condition", None),
        Category::Decorator => ("control", Some("◇")),
        Category::Control if is("Sequence") => ("control", Some("→")),
        Category::Control if is("Fallback") => ("control", Some("?")),
        Category::Control if is("Parallel") => ("control", Some("⇉")),
        Category::Control => ("control", Some("□")),
    }
}

/// For each node, a letter for each level of its indentation, which says how the lines to its parents run there: `v`
/// passes, `t` branches to the node, `l` ends at the node, and a blank has none.
fn guides(outline: &Outline) -> Vec<String> {
    let mut guides: Vec<String> = Vec::new();
    for (index, node) in outline.nodes.iter().enumerate() {
        guides.push(node.parent.map_or(String::new(), |parent| {
            let is_last = outline.nodes[parent].children.last() == Some(&index);
            guides[parent].replace('t', "v").replace('l', " ") + if is_last { "l" } else { "t" }
        }));
    }
    guides
}

/// A node's type if it has a name of its own, and its ports and scripts.
fn details(node: &NodeOutline) -> String {
    let id = node.name.as_ref().filter(|name| **name != node.id).map(|_| node.id.as_str());
    let words = node.is_subtree.then_some("SubTree").into_iter().chain(id);
    let text = Vec::from_iter(words.chain(node.attributes.iter().map(String::as_str))).join(" ");
    match text.char_indices().nth(MOST_CHARACTERS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// A share of the counted runs. Whoever points at it sees the count and its interval.
fn share(class: &str, count: u64, runs: u64, confidence: f64) -> Markup {
    let [lower, upper] = clopper_pearson(count, runs, 1.0 - confidence).map(chance);
    let share = count as f64 / runs as f64;
    html! {
        td class=(class) style={"--share:" (format!("{:.1}%", 100.0 * share))} title={(count) " of " (runs) ": " (lower) " to " (upper)} {
            @if count == 0 { "–" } @else { (percent(share)) }
        }
    }
}

fn table(review: &Review, outline: &Outline, tree: &TreeReview) -> Markup {
    let (sources, guides) = (&review.mission.loaded.sources, guides(outline));
    let levels = guides.iter().map(String::len).max().unwrap_or(0).clamp(1, MOST_LEVELS);
    let file = |node: &NodeOutline| sources.get(node.span.file).name.as_str();
    html! {
        div.nodes.boxed[outline.nodes.len() > MOST_UNBOXED] style={"--levels:" (levels)} { table {
            thead { tr {
                th { "Node" } th.place { "Line" }
                @if !tree.counts.is_empty() { th { "Runs" } th { "Succeeds" } th { "Fails" } }
            } }
            tbody { @for (index, (node, guide)) in outline.nodes.iter().zip(&guides).enumerate() {
                @let ((class, symbol), counts) = (shape(node), tree.counts.get(index));
                tr.unseen[counts.is_some_and(|counts| counts[0] == 0)] data-depth=(guide.len()) {
                    th scope="row" { div {
                        @for line in guide[guide.len().saturating_sub(MOST_LEVELS)..].chars() { i class=[(line != ' ').then_some(line)] {} }
                        span {
                            @if guide.len() > MOST_LEVELS { small { "depth " (guide.len()) " " } }
                            b class={"node " (class)} { @if let Some(symbol) = symbol { span aria-hidden="true" { (symbol) } } span.label { (node.label()) } }
                            " " @let details = details(node); small title=(details) { (details) }
                        }
                    } }
                    td.place {
                        @if file(node) != file(&outline.nodes[0]) { (file(node).rsplit(['/', '\\']).next().unwrap_or_default()) ":" }
                        (sources.position(node.span).0)
                    }
                    @for (class, &count) in ["ran", "passed", "lost"].into_iter().zip(counts.into_iter().flatten()) {
                        (share(class, count, tree.runs, review.result.confidence))
                    }
                }
            } }
        } }
    }
}

/// How far the shares can be trusted.
fn precision(tree: &TreeReview, confidence: f64) -> String {
    let interval = |count| clopper_pearson(count, tree.runs, 1.0 - confidence);
    let [lower, upper] = interval(tree.runs / 2);
    format!(
        "The shares are counted in {}, even where the criteria are exact. At {} confidence each is within {:.1} percentage \
         points before it is rounded. A dash (none) or 100% says only that all those runs agreed: the other outcome may \
         still have a chance of up to {}%.",
        counted(tree.runs, "sampled run", "sampled runs"),
        stated(confidence),
        50.0 * (upper - lower),
        significant(100.0 * interval(0)[1], 2),
    )
}

/// What the script needs to follow a run.
fn history(history: &History) -> Value {
    let changes = history.changes.iter().map(|&(tick, node, status)| json!([tick, node, word(status)]));
    json!({"run": history.example.run, "last": history.last_tick, "changes": Vec::from_iter(changes)})
}

/// Whether a state diagram would show only how the translation of a tree works: its processes, its root's status, or
/// the node that it blames on the way to `tree_node`.
pub(super) fn is_internal(mission: &Mission, machine: &StateMachine) -> bool {
    let Some(outline) = &mission.tree else { return false };
    let ty =
        |name: &str| mission.loaded.model.signals.iter().find(|signal| signal.name == name).map(|it| &it.ty);
    let (name, own) = (&machine.name, ty(&machine.name));
    own.is_none() || *name == outline.status || *name != outline.node && own == ty(&outline.node)
}

/// The line on which the script names the nodes that are running.
pub(super) fn active_path() -> Markup {
    html! { p.path.screen {} }
}

pub(super) fn section(review: &Review) -> Option<Section> {
    let (outline, tree) = review.mission.tree.as_ref().zip(review.tree)?;
    let data =
        json!({"tick": review.result.tick, "runs": Vec::from_iter(tree.histories.iter().map(history))});
    let body = html! {
        style { (PreEscaped(include_str!("tree.css"))) }
        p.lead {
            "Each node has the share of all runs in which it ever runs, succeeds and fails, within " (seconds(review.result.horizon)) ". "
            "A node that is ticked again can do both in one run, and one that is halted does neither."
        }
        @if tree.counts.is_empty() {
            p.notice { "The shares are left out, because a run has an error after its criteria are decided." }
        }
        div #nodes data-tree=(data) {
            @if !tree.histories.is_empty() {
                div.follow.screen hidden {
                    select aria-label="The run to follow" { @for own in &tree.histories {
                        option { "Run " (own.example.run) ". " (places::story(review, &own.example).replace('`', "")) }
                    } }
                    div.controls {
                        button.earlier type="button" { "Previous" }
                        button.later type="button" { "Next" }
                        input type="range" min="0" value="0" aria-label="Time in this run";
                        output {}
                    }
                    (active_path())
                }
            }
            (table(review, outline, tree))
            p.legend.screen {
                span { "In the run that is followed:" }
                @for status in [NodeStatus::Running, NodeStatus::Succeeded, NodeStatus::Failed, NodeStatus::Halted, NodeStatus::Skipped] {
                    span data-status=(word(status)) { b.node { (word(status)) } }
                }
            }
        }
        @if !tree.counts.is_empty() { p.aside { (precision(tree, review.result.confidence)) } }
        @for own in tree.histories.iter().filter(|own| own.is_cut) {
            p.aside.screen { "Run " (own.example.run) " changes too often to be followed past " (seconds(review.mission.loaded.seconds(own.last_tick))) "." }
        }
        // A map lists the same runs.
        @if review.scene.is_none() && !tree.histories.is_empty() {
            h3 { "Typical runs" }
            div.runs { @for History { example, .. } in &tree.histories {
                div.run { strong { "Run " (example.run) ". " } (prose(&places::story(review, example))) (command(&review.replay(example.run))) }
            } }
        }
        script { (PreEscaped(include_str!("tree.js"))) }
    };
    Some(Section { id: "tree", title: "The tree", body })
}
