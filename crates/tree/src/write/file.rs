//! Puts the translation together: the criteria, the blackboard, the root's ticks, the nodes, and the runtime that they use.

use std::cell::RefCell;
use std::collections::HashSet;
use std::fmt::Write;

use indexmap::IndexMap;
use pars::front_end::Omit;
use pars::{Diagnostic, Origin, Source, SourceMap, Sources};

use super::term::{NOTHING, Term, bare, beside, branch, is, only_if, set, steps, term, when};
use super::{Exception, NO_NODE, Plan, State, Writer};
use crate::blackboard::{Compiler, Value};
use crate::catalogue::Status::{Failure, Running, Success};
use crate::catalogue::{Category, Kind, Version};
use crate::dry_run::Note;
use crate::names::{Names, remark, verbatim};
use crate::outline::{NodeOutline, Outline};

const RUNTIME: &str = include_str!("runtime.pars");
/// How long a run lasts if nothing else says so.
const HORIZON: &str = "10 min";

/// What the file has beside the tree.
pub(crate) struct Form<'a> {
    pub omit: Omit,
    /// Library files that it uses.
    pub uses: &'a [&'a str],
    /// Declarations that have been made for it, in the writer's spelling.
    pub declarations: &'a [String],
    /// The user's files that it holds in full.
    pub included: &'a [Source],
}

pub(crate) struct Output {
    pub text: String,
    pub source_map: SourceMap,
    pub outline: Outline,
    /// The criteria that are bad when they hold.
    pub mishaps: Vec<String>,
    pub diagnostics: Vec<Diagnostic>,
}

/// Writes the translation of a tree.
pub(crate) fn write(plan: Plan, names: Names, form: &Form, sources: &Sources) -> Output {
    let count = plan.tree.nodes.len();
    let (roles, timers, exceptions, diagnostics) = Default::default();
    let (declarations, ports) = (vec![IndexMap::new(); count], vec![String::new(); count]);
    let writer = Writer {
        plan,
        state: RefCell::new(State { names, roles, declarations, ports, timers, exceptions, diagnostics }),
    };
    let flags: Vec<_> = (0..count)
        .map(|id| ["running", "succeeded", "failed", "ran"].map(|role| writer.signal(id, role, false)))
        .collect();
    let root = writer.slot_anyway(0);
    (0..count).for_each(|id| writer.write_node(id));

    let lines = Lines::new(sources);
    let mut mishaps = Vec::new();
    let mut text = writer.heading(form, sources);
    text += &writer.questions(form, &mut mishaps);
    text += &writer.blackboard();
    text += &writer.mission(root);
    let mut source_map = SourceMap::default();
    let mut signals = String::new();
    let node_signal = writer.state.borrow().names.spell("tree_node");
    for (id, (node, declarations)) in
        plan.tree.nodes.iter().zip(&writer.state.borrow().declarations).enumerate()
    {
        let named = node.name.as_ref().map(|name| format!(" \"{}\"", remark(name))).unwrap_or_default();
        let subtree = if node.kind == Kind::SubTree { "SubTree " } else { "" };
        _ = writeln!(text, "\n// {subtree}{}{named}, line {}", remark(&node.id), lines.of(node.span));
        let origin = Origin { kind: "node", name: node.label().to_owned(), robot: None, span: node.span };
        let (own_signals, processes): (Vec<_>, Vec<_>) =
            declarations.iter().partition(|it| it.1.starts_with("signal"));
        for (name, declaration) in processes.into_iter().rev() {
            _ = writeln!(text, "{declaration}");
            source_map.add_declaration(name, origin.clone());
        }
        for (name, declaration) in own_signals {
            _ = writeln!(signals, "{declaration}");
            source_map.add_declaration(name, origin.clone());
        }
        source_map.add_value(&node_signal, &plan.stems[id], origin);
    }
    text += "\n// What criteria can ask of each node, and what a few nodes remember between their runs.\n";
    text += &signals;
    let stems: Vec<_> = plan.stems.chunks(4).map(|line| verbatim(&line.join(", "))).collect();
    _ = writeln!(text, "\nenum Node {{\n    _,\n    {}\n}}", stems.join(",\n    "));
    form.declarations.iter().for_each(|declaration| _ = writeln!(text, "\n{declaration}"));

    let State { names, exceptions, diagnostics, roles, .. } = writer.state.into_inner();
    let exceptions: Vec<Exception> = exceptions.into_iter().collect();
    if !exceptions.is_empty() {
        text += "\n// The values of `tree_exception`.\n";
    }
    for (number, exception) in (1..).zip(&exceptions) {
        _ = writeln!(text, "// {number}: line {}, {}", lines.of(exception.span), remark(&exception.cause));
    }
    let needs_texts =
        pars::syntax::words(&text).any(|word| word == "Text") || !plan.definitions.texts.is_empty();
    if needs_texts {
        plan.board.texts.value("");
        _ = write!(text, "\n// The texts of the tree.\n{}\n", plan.board.texts.declaration());
    }
    text += &runtime(&text, &plan.definitions.words, &names);
    let mut text = names.spell(&text);
    for source in form.included {
        _ = write!(
            text,
            "\n// The file {}\n\n{}\n",
            remark(&source.name),
            source.text.trim_start_matches('\u{feff}').trim_end()
        );
    }

    let nodes = plan.tree.nodes.iter().zip(flags).enumerate().map(
        |(id, (node, [running, succeeded, failed, ran]))| NodeOutline {
            id: node.id.clone(),
            name: node.name.clone(),
            attributes: node.attributes.clone(),
            category: node.category.unwrap_or(match plan.leaves.get(&id) {
                Some(leaf) if leaf.is_function => Category::Condition,
                _ => Category::Action,
            }),
            is_subtree: node.kind == Kind::SubTree,
            span: node.span,
            parent: node.parent,
            children: node.children.clone(),
            process: roles[&(id, "node".to_owned())].clone(),
            ran,
            running,
            succeeded,
            failed,
        },
    );
    let outline = Outline {
        id: plan.tree.id.clone(),
        nodes: nodes.collect(),
        status: names.spell("tree_status"),
        node: names.spell("tree_node"),
        exception: names.spell("tree_exception"),
        exceptions,
        ended: names.spell("Ended"),
        note: names.spell("Note"),
    };
    Output { text, source_map, outline, mishaps, diagnostics: diagnostics.into_iter().collect() }
}

/// Finds the lines of many spans without reading a file for each.
struct Lines(Vec<Vec<usize>>);

impl Lines {
    fn new(sources: &Sources) -> Self {
        Self(
            sources
                .iter()
                .map(|source| source.text.match_indices('\n').map(|found| found.0).collect())
                .collect(),
        )
    }

    fn of(&self, span: pars::Span) -> usize {
        1 + self.0[span.file.0 as usize].partition_point(|&end| end < span.start as usize)
    }
}

/// The parts of the runtime that a text or the user's files use, directly or not.
fn runtime(text: &str, users_words: &HashSet<String>, names: &Names) -> String {
    let parts: Vec<_> = RUNTIME.trim_end().split("\n\n").collect();
    let declared = |part| pars::syntax::words(part).nth(1).unwrap_or_default();
    let mut used: HashSet<_> = pars::syntax::words(text).chain(["tree_node", "tree_exception"]).collect();
    used.extend(users_words.contains(&names.spell("Child")).then_some("Child"));
    loop {
        let count = used.len();
        let needed: Vec<_> = parts.iter().filter(|part| used.contains(declared(part))).collect();
        used.extend(needed.iter().flat_map(|part| pars::syntax::words(part)));
        if used.len() == count {
            return needed
                .iter()
                .fold("\n// What the nodes are made of.\n".into(), |all, part| format!("{all}\n{part}\n"));
        }
    }
}

impl Writer<'_> {
    fn heading(&self, form: &Form, sources: &Sources) -> String {
        let tree = self.plan.tree;
        let file = &sources.get(tree.nodes[0].span.file).name;
        let file = remark(file.rsplit(['/', '\\']).next().unwrap_or(file));
        let version = if tree.version == Version::Three { 3 } else { 4 };
        let mut text = format!(
            "// The behaviour tree `{}` of {file}, as version {version} of BehaviorTree.CPP runs it. Translated by vipars.\n\
             //\n\
             // Each node is a process that lasts until the node ends. Its result is the node's status, or `Idle` if it was\n\
             // halted. To return RUNNING, it calls `StillRunning` and waits for the next tick. A node that acts in every tick\n\
             // has each child in a slot beside it, and ticks and halts it through a port.\n",
            remark(&tree.id)
        );
        form.uses.iter().for_each(|file| _ = writeln!(text, "{}", verbatim(&format!("use \"{file}\""))));
        text
    }

    /// The default criteria, measures and horizon.
    fn questions(&self, form: &Form, mishaps: &mut Vec<String>) -> String {
        let definitions = self.plan.definitions;
        if let Some(case) = self.plan.case {
            return format!("\nset tick = {} ms\nset horizon = {} * tick\n", case.tick_ms, case.max_ticks);
        }
        let (has_robot, ended) = (definitions.has_robot(), "(done or failed)");
        let may_throw = !self.state.borrow().exceptions.is_empty();
        let has_nav2 = self.has_nav2();
        let apart = verbatim(if has_nav2 {
            "(DC(robot, obstacles) and not contact)"
        } else {
            "DC(robot, obstacles)"
        });
        let criteria = [
            ("succeeded", "not failed until done".to_owned(), "The tree ends in SUCCESS.", true, false),
            (
                "arrived",
                "not failed until (done and nav_has_arrived)".to_owned(),
                "The tree ends in SUCCESS, and the robot is really at each goal.",
                self.has_goal(),
                false,
            ),
            (
                "collision",
                format!("not {ended} until not {apart}"),
                "The robot touches an obstacle before the tree ends.",
                has_robot,
                true,
            ),
            (
                "delivered",
                format!("({apart} and not failed) until (done and {apart})"),
                "The tree ends in SUCCESS without a collision.",
                has_robot,
                false,
            ),
            (
                "exception",
                format!("not {ended} until tree_exception != 0"),
                "A node or a script throws an exception.",
                may_throw,
                true,
            ),
            (
                "still_running",
                format!("always not {ended}"),
                "The tree has not ended by the horizon.",
                !has_nav2,
                true,
            ),
        ];
        let mut text = String::from("\n");
        if !form.omit.horizon && !definitions.sets_horizon {
            _ = writeln!(text, "set horizon = {HORIZON}");
        }
        for (name, formula, meaning, _, is_bad) in
            criteria.into_iter().filter(|it| it.3 && !form.omit.criteria)
        {
            _ = writeln!(text, "// {meaning}\ncriterion {name}: {formula}");
            mishaps.extend(is_bad.then(|| name.to_owned()));
        }
        let has_odometer = has_robot && definitions.get("odometer").is_some();
        for (name, value, is_known) in [("duration", "time", true), ("distance", "odometer", has_odometer)] {
            if is_known && !definitions.questions.contains(name) {
                _ = writeln!(text, "measure {name}: {value} when {}", bare(ended));
            }
        }
        if has_robot && !definitions.questions.contains("clearance") {
            _ = writeln!(
                text,
                "measure clearance: least {} until {}",
                verbatim("distance(robot, obstacles)"),
                bare(ended)
            );
        }
        text
    }

    fn blackboard(&self) -> String {
        let (tree, board) = (self.plan.tree, self.plan.board);
        let mut text = String::new();
        for (entry, slot) in board.slots.iter().enumerate() {
            let Some(range) = slot.range.as_ref().filter(|_| slot.value == slot.name) else { continue };
            let mut compiler = Compiler::new(board, Default::default());
            let hosted = slot
                .host_range
                .clone()
                .zip(slot.host.as_ref())
                .map(|(range, host)| Value::new(range, &host.code));
            let given = hosted.or_else(|| board.initial(tree, entry));
            let is_integer = given.as_ref().map_or("false".into(), |value| value.is_integer.clone());
            let first =
                given.and_then(|value| compiler.convert(value, &range.ty).ok()).map(|value| value.code);
            let flags = [
                (slot.written.as_ref(), first.is_some().to_string()),
                (Some(&slot.is_integer).filter(|flag| flag.starts_with(&slot.name)), is_integer),
                (slot.scripted.as_ref(), "false".into()),
                (slot.taken.as_ref(), "0".into()),
            ];
            _ = writeln!(
                text,
                "signal {} = {}",
                slot.name,
                bare(&first.unwrap_or_else(|| range.ty.blank(&board.texts)))
            );
            flags.iter().for_each(|(flag, value)| {
                flag.iter().for_each(|flag| _ = writeln!(text, "signal {flag} = {value}"))
            });
        }
        // The host's own signals and functions stand for their entries, and need only what the tree adds to them.
        for slot in board.slots.iter().filter(|slot| slot.range.is_some() && slot.value != slot.name) {
            slot.written.iter().for_each(|flag| _ = writeln!(text, "signal {flag} = true"));
            slot.taken.iter().for_each(|count| _ = writeln!(text, "signal {count} = 0"));
        }
        if text.is_empty() { text } else { format!("\n// The blackboard.\n{text}") }
    }

    /// Tells the nodes that watch an entry when the host's signal or function for it has changed.
    fn notice_host_changes(&self) -> Term {
        let board = self.plan.board;
        let live = board.slots.iter().enumerate().filter(|(_, slot)| slot.value != slot.name);
        let notices = live.flat_map(|(entry, slot)| {
            slot.watchers.iter().filter_map(move |&watcher| {
                let seen = self.signal(
                    watcher,
                    &format!("seen_{entry}"),
                    slot.range.as_ref()?.ty.blank(&board.texts),
                );
                let (changed, value) = (self.changed(watcher), &slot.value);
                Some(steps![set(&changed, format!("({changed} or {value} != {seen})")), set(&seen, value)])
            })
        });
        notices.collect()
    }

    fn mission(&self, root: Term) -> String {
        let (plan, port) = (self.plan, self.name(0, "port"));
        let mut text =
            String::from("\n// The root is ticked once in each instant, after all else has had its turn.\n");
        let needs_robot = plan.definitions.taken.contains("pose");
        if plan.definitions.get("Env").is_none() && plan.definitions.get("SYS").is_none() && !needs_robot {
            text += "process Env = Stop\n";
        }
        let mut run = beside(vec![root], term!("Tree_ticks<status><status>"));
        let processes = plan.leaves.values().map(|leaf| leaf.name.as_str()).chain(["Env"]);
        let stands = !self.has_nav2()
            && plan.definitions.has_robot()
            && plan.definitions.reach(["Env"], "In", "command")
            && !plan.definitions.reach(processes, "Out", "command");
        if stands {
            text += "// No leaf drives the robot, and PARS asks for a sender on every port that is read.\n";
            run = steps![term!("if false then Out<command, (0, 0)> else Stop"), run];
        }
        let run = steps![term!("let status = {Running}"), run, term!("Cond<({})>", is(Success))];
        _ = writeln!(text, "{}", if self.has_nav2() { self.navigator(run) } else { run.declare("Mission") });

        let mut pass = term!("Tick({port})<status>");
        if self.yields() && plan.case.is_none_or(|case| !case.ticks_exactly_once()) {
            let again = when(format!("{} and tree_awake", is(Running)), term!("Tree_pass<status>"));
            let body = steps![pass, again];
            _ = writeln!(
                text,
                "{}",
                steps![set("tree_awake", false), body].declare("Tree_pass<status><status>")
            );
            pass = steps![term!("Tree_pass<status><status>"), set("tree_awake", false)];
        }
        let timers = self.state.borrow().timers.clone();
        let timers = timers.iter().map(|left| set(left, format!("max({left} - 1, 0)")));
        let mut next = steps![
            set("tree_blame", NO_NODE),
            term!("Delay<tick>"),
            timers.collect(),
            term!("Tree_ticks<status>")
        ];
        let mut new_goal = NOTHING;
        if let Some(case) = plan.case {
            let watchers = (0..plan.tree.nodes.len()).filter(|&id| self.node(id).watches_goal());
            let changes = watchers.map(|id| set(&self.changed(id), true)).collect();
            let ticks: Vec<_> =
                case.goal_changes().iter().map(|tick| format!("round(time / tick) == {tick}")).collect();
            new_goal = only_if(!ticks.is_empty(), when(ticks.join(" or "), changes));
            let halt = steps![term!("Note<0, {}, status>", Note::FinalHalt as u8), term!("Halted({port})")];
            next = branch(format!("round(time / tick) + 1 < {}", case.max_ticks), next, halt);
        }
        let body = steps![
            new_goal,
            self.notice_host_changes(),
            pass,
            set("tree_status", "status"),
            when(is(Failure), set("tree_node", "tree_blame")),
            when(is(Running), next)
        ];
        _ = writeln!(text, "{}", body.declare("Tree_ticks<status><status>"));
        text
    }
}
