//! Nodes that the user defines in PARS, and `Sleep`.

use pars::syntax::{Expr, ExprKind};

use super::Writer;
use super::term::{NOTHING, Term, argument, bare, beside, branch, give, is, only_if, steps, term, when};
use crate::blackboard::{Compiler, Range, Refusal, Type, Value};
use crate::catalogue::Status::{Failure, Idle, Running, Skipped, Success};
use crate::dry_run::Note;
use crate::leaves::{Argument, Leaf};
use crate::names::verbatim;
use crate::nav2;
use crate::tree::{NodeId, PortValue};

/// The type of a default, where its form shows it.
fn evident_type(default: &Expr) -> Option<Type> {
    match &default.kind {
        ExprKind::Number(_) => Some(Type::Number),
        ExprKind::Bool(_) => Some(Type::Boolean),
        ExprKind::Vector(parts) => Some(Type::Vector(parts.len())),
        _ => None,
    }
}

impl Writer<'_> {
    /// Does some work beside the ticks. The work binds `outcome`, which a later tick returns.
    fn in_background(&self, id: NodeId, work: Term, outcome: &str) -> Term {
        let port = self.port(id);
        steps![
            term!("let waiting = false"),
            give(Running),
            Term::Race(vec![
                work,
                term!("Busy<{}, waiting, status>({port})<waiting, status>", self.value(id))
            ]),
            term!("Finish<waiting, status, {outcome}>({port})<status>"),
        ]
    }

    pub(super) fn sleep(&self, id: NodeId, port: &str) -> Term {
        let (checks, time) = self.duration(id, port);
        steps![checks, self.in_background(id, term!("Delay<{time}>"), &Success.to_string())]
    }

    /// Tells a dry run of an event.
    fn note(&self, id: NodeId, note: Note) -> Term {
        only_if(self.plan.case.is_some(), term!("Note<{id}, {}, status>", note as u8))
    }

    pub(super) fn custom(&self, id: NodeId) -> Term {
        let (node, leaf) = (self.node(id), &self.plan.leaves[&id]);
        let (checks, arguments) = self.compile(id, node.span, &self.plan.facts[id].before, |compiler| {
            leaf.arguments
                .iter()
                .map(|argument| self.argument(id, compiler, argument))
                .collect::<Result<Vec<_>, _>>()
        });
        let (name, arguments) = (verbatim(&leaf.name), arguments.unwrap_or_default());
        if leaf.is_function {
            let arguments: Vec<_> = arguments.iter().map(|code| bare(code)).collect();
            return steps![
                checks,
                self.decide(id, format!("{name}({})", arguments.join(", "))),
                self.note(id, Note::Check)
            ];
        }

        let (prepare, results, write) = self.results(id, leaf, &arguments);
        let mut call = name;
        if !arguments.is_empty() || (!results.is_empty() && leaf.child_ports == 0) {
            call +=
                &format!("<{}>", arguments.iter().map(|code| argument(code)).collect::<Vec<_>>().join(", "));
        }
        let requests: Vec<_> =
            (1..=leaf.child_ports).map(|place| self.name(id, &format!("request_{place}"))).collect();
        if !requests.is_empty() {
            call += &format!("({})", requests.join(", "));
        }
        if !results.is_empty() {
            call += &format!("<{}>", results.join(", "));
        }
        // `| Stop` goes on after an abort.
        let attempt = |variable| {
            steps![
                term!("let {variable} = {Failure}"),
                term!("(({call}; let {variable} = {Success}) | Stop)")
            ]
        };
        let run = match (&requests[..], leaf.abilities.waits) {
            ([], false) => attempt("status"),
            ([], true) => {
                let start =
                    only_if(self.plan.case.is_some(), steps![give(Running), self.note(id, Note::Start)]);
                steps![start, self.in_background(id, attempt("outcome"), "outcome"), self.note(id, Note::End)]
            }
            _ => self.serve_children(id, attempt("outcome"), &requests),
        };
        let blame = only_if(requests.is_empty() && leaf.abilities.aborts, when(is(Failure), self.blame(id)));
        let run = steps![checks, prepare, run, blame, write];
        if leaf.keeps_result { self.unless_finished(id, run) } else { run }
    }

    /// The value of one parameter. For an entry that has not been written it is the default, or else blank.
    fn argument(&self, id: NodeId, compiler: &mut Compiler, argument: &Argument) -> Result<String, Refusal> {
        let default = argument.default.as_ref().map(|default| verbatim(&format!("({default})")));
        let Some(port) = &argument.port else { return Ok(default.unwrap_or_default()) };
        // Only a default can tell that a literal such as `1` is meant as a Boolean.
        let is_flag = argument.default.as_ref().and_then(evident_type) == Some(Type::Boolean);
        let is_literal = matches!(port.value, PortValue::Literal(_));
        let value = compiler.port(port, (is_flag && is_literal).then_some(&Type::Boolean))?;
        let PortValue::Entry(entry) = port.value else { return Ok(value.code) };
        let Some(written) = compiler.is_written(entry) else { return Ok(value.code) };
        let suits = argument
            .default
            .as_ref()
            .is_some_and(|it| evident_type(it).is_none_or(|ty| ty == value.range.ty));
        if let Some(default) = default.filter(|_| suits) {
            return Ok(format!("(if {written} then {} else {default})", value.code));
        }
        let blank = value.range.ty.blank(&self.plan.board.texts);
        if nav2::unwritten_value(&self.node(id).id, &argument.name).is_none() {
            let consequence =
                format!("`{}` then gets `{}`", self.node(id).id, self.state.borrow().names.spell(&blank));
            self.warn_unwritten(id, entry, port.span, consequence);
        }
        Ok(format!("(if {written} then {} else {blank})", value.code))
    }

    /// What must come before a leaf's call, the variables for its results, and what writes those that it has bound to
    /// their entries. A result that is also a parameter is bound from the start, so a leaf that fails writes it only if
    /// it has changed. `arguments` are those of the call.
    fn results(&self, id: NodeId, leaf: &Leaf, arguments: &[String]) -> (Term, Vec<String>, Term) {
        let used = leaf.results.iter().rposition(Option::is_some).map_or(0, |_| leaf.results.len());
        let variables: Vec<_> = (1..=used).map(|place| self.name(id, &format!("output_{place}"))).collect();
        let (mut prepare, mut write) = (Vec::new(), Vec::new());
        for (index, (variable, entry)) in variables.iter().zip(&leaf.results).enumerate() {
            let Some(entry) = *entry else { continue };
            let board = self.plan.board;
            let range = board.slots[entry].range.clone().unwrap_or(Range::any(Type::Number));
            let range = match board.results.get(&(id, index)) {
                Some(Type::Text) => Range::of_texts(board.texts.variants().into_keys()),
                Some(ty) if *ty != range.ty => Range::any(ty.clone()),
                _ => range,
            };
            let mut has_failed = is(Failure);
            let given = leaf.outputs.get(index).and_then(|output| arguments.get(output.parameter?));
            if let Some(given) = given.filter(|_| range.ty != Type::Other("empty".into())) {
                let old = self.name(id, &format!("before_{}", index + 1));
                prepare.push(term!("let {old} = {given}"));
                has_failed = format!("({has_failed} and {variable} != {old})");
            }
            let is_written = format!("(is_bound({variable}) and ({} or {has_failed}))", is(Success));
            write.push(self.assign_if(id, entry, Value::new(range, variable), &is_written));
        }
        (prepare.into_iter().collect(), variables, write.into_iter().collect())
    }

    /// A team's own decorator or control node. Its process runs beside the ticks, and asks for a child's ticks by
    /// calling `Child`. Each tick serves those requests, and halts each child that is no longer asked for.
    fn serve_children(&self, id: NodeId, attempt: Term, requests: &[String]) -> Term {
        let (children, ended) = (&self.node(id).children, self.name(id, "ended"));
        let serve = requests.iter().enumerate().map(|(index, port)| {
            // A process may have more ports than this node has children. The others count as skipped.
            let reset = children.get(index).map_or(NOTHING, |&child| self.reset(child));
            let tick = children
                .get(index)
                .map_or(term!("let outcome = {Skipped}"), |&child| self.tick_into(child, "outcome"));
            let answer = Term::Race(vec![term!("Out<{port}, outcome>"), term!("Settle")]);
            steps![
                term!("Peek({port})<request>"),
                when(format!("request != {Running}"), reset),
                when(
                    format!("request != {Skipped}"),
                    steps![tick, answer, when(format!("outcome != {Running}"), term!("let progress = true"))]
                ),
            ]
        });
        let ticks = self.repeating(id, "ticks", &[], |again| {
            let end = self.reset_children(id);
            let wait = steps![when("not progress", self.pause(id)), branch(is(Idle), end.clone(), again)];
            let finish = steps![branch(format!("request == {Success}"), give(Success), give(Failure)), end];
            steps![
                term!("let progress = false"),
                serve.collect(),
                term!("Peek({ended})<request>"),
                branch(format!("request == {Skipped}"), wait, finish),
            ]
        });
        // The `In` keeps this branch from ending the composition.
        let work = steps![attempt, term!("Out<{ended}, outcome>"), term!("In<{ended}>")];
        let slots = children.iter().filter_map(|&child| self.slot(child));
        steps![beside([work].into_iter().chain(slots).collect(), ticks), self.blame_unless_a_child_is(id)]
    }
}
