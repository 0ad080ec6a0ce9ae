//! Calls of declared processes: arguments and defaults, renamed ports, and results.

use rustc_hash::FxHashSet;

use super::channel::Slot;
use super::name::Wanted;
use super::types::{reshapes, shapeless};
use super::{Checker, Frame, Pass, counted};
use crate::model::{Call, Expr, ProcessId, TermKind, Type, VariableId};
use crate::names::Entity;
use crate::syntax::{self, ExprKind as Syntax};
use crate::{Diagnostic, Span};

impl<'a> Checker<'_, 'a> {
    pub(super) fn find_process(&mut self, name: &str, span: Span) -> Option<usize> {
        match self.names.lookup(self.frame.unit, name) {
            Some(Entity::Process(schema)) => return Some(schema),
            Some(other) => {
                let message = format!("`{name}` is {}, not a process", self.names.kind(other));
                self.report(Diagnostic::error(message).at(span));
            }
            None => self.unknown(name, span, Wanted::Process),
        }
        None
    }

    pub(super) fn call(&mut self, call: &'a syntax::Call, span: Span, tail: bool) -> Option<TermKind> {
        let arguments = call.arguments.iter().map(|argument| self.operand(argument)).collect();
        let schema = self.find_process(&call.name.text, call.name.span)?;
        let renaming = self.renaming_for(call, schema, span)?;
        let targets = self.targets(call, schema, span, tail)?;
        let (mut invocation, callee) = self.invoke(schema, renaming, arguments, span)?;
        for (&(name, at), source) in targets.iter().zip(self.results(schema)) {
            invocation.results.push(self.take_result(name, at, callee, source));
        }
        Some(TermKind::Call(invocation))
    }

    /// The typed call, whose results are still to be filled in, and the specialisation that it calls. There is
    /// no specialisation if the call can never be made.
    pub(super) fn invoke(
        &mut self,
        schema: usize,
        renaming: usize,
        mut arguments: Vec<Expr>,
        span: Span,
    ) -> Option<(Call, Option<usize>)> {
        let declared = &self.names.processes[schema];
        let parameters = &declared.item.parameters;
        let missing = parameters.iter().skip(arguments.len()).find(|parameter| parameter.default.is_none());
        if missing.is_some() || arguments.len() > parameters.len() {
            let (name, count) = (&declared.name, counted(parameters.len(), "argument"));
            self.report(match missing {
                Some(missing) => Diagnostic::error(format!("`{name}` needs a value for `{}`", missing.name))
                    .at(span)
                    .label(missing.name.span, "this has no default"),
                None => Diagnostic::error(format!("`{name}` takes {count}, not {}", arguments.len()))
                    .at(span)
                    .label(declared.span, "it is declared here")
                    .hint("results go in a second pair of angle brackets: `Name<arguments><results>`"),
            });
            return None;
        }
        for position in arguments.len()..parameters.len() {
            arguments.extend(self.default_argument(schema, position, renaming));
        }
        let caller = self.frame.process.map(|caller| self.processes.all[caller].schema);
        let recursive =
            caller.is_some_and(|caller| self.outlines[caller].group == self.outlines[schema].group);
        if self.pass == Pass::Unreached {
            return Some((Call { process: ProcessId(0), arguments, results: Vec::new(), recursive }, None));
        }
        let slots = arguments.iter().map(|argument| Slot { ty: argument.ty.clone(), origin: argument.span });
        let callee = self.specialise(schema, renaming, slots.collect(), span, recursive);
        let arguments = arguments.into_iter().enumerate().map(|(position, argument)| {
            let held = self.processes.all[callee].variables[position].ty.clone();
            self.fit(argument, &held)
        });
        let arguments = arguments.collect();
        Some((
            Call { process: self.process_id(callee), arguments, results: Vec::new(), recursive },
            Some(callee),
        ))
    }

    pub(super) fn default_argument(
        &mut self,
        schema: usize,
        position: usize,
        renaming: usize,
    ) -> Option<Expr> {
        let declared = &self.names.processes[schema];
        let parameters = &declared.item.parameters;
        let default = parameters[position].default.as_ref()?;
        let mut open = vec![default];
        while let Some(expr) = open.pop() {
            open.extend(expr.children());
            if let Syntax::Name(name) = &expr.kind
                && self.outlines[schema]
                    .index
                    .get(name.as_str())
                    .is_some_and(|at| *at != position && *at < parameters.len())
            {
                let error =
                    Diagnostic::error(format!("a default cannot read the parameter `{name}`")).at(expr.span);
                return Some(
                    self.node(default.span, |this| this.refuse(error.hint("pass the value in each call"))),
                );
            }
        }
        Some(self.within(Frame { unit: declared.unit, renaming, ..Frame::default() }, |this| {
            this.operand(default)
        }))
    }

    /// The renaming inside a call. A listed name is renamed both as a port and as a signal.
    fn renaming_for(&mut self, call: &syntax::Call, schema: usize, span: Span) -> Option<usize> {
        let (names, declared) = (self.names, &self.names.processes[schema]);
        let mut changes = Vec::new();
        for ((formals, actuals), noun) in declared.item.ports.iter().zip(&call.ports).zip(["input", "output"])
        {
            if !actuals.is_empty() && actuals.len() != formals.len() {
                let (name, count) = (&declared.name, counted(formals.len(), noun));
                let hint = "the first parentheses rename the header's inputs, the second its outputs; arguments go in angle brackets";
                let error = Diagnostic::error(format!("`{name}` lists {count}, not {}", actuals.len()));
                self.report(error.at(span).label(declared.span, "it is declared here").hint(hint));
                return None;
            }
            for (formal, actual) in formals.iter().zip(actuals) {
                let port = self.channels.port(names.channel(declared.unit, &formal.text));
                let target = self.port(&actual.text);
                if changes.iter().any(|(from, to)| *from == port && *to != target) {
                    let error = Diagnostic::error(format!("`{formal}` is given two names")).at(actual.span);
                    self.report(error.label(formal.span, "this is both an input and an output"));
                }
                changes.push((port, target));
                let from = names.listed_signal(declared.unit, &formal.text);
                let to =
                    names.listed_signal(self.frame.unit, &actual.text).map(|signal| self.renamed(signal));
                changes.extend(from.zip(to));
                self.budget.charge(changes.len() / 64, span);
            }
        }
        Some(self.rename(&changes, span))
    }

    /// The variables that get the callee's results.
    fn targets(
        &mut self,
        call: &'a syntax::Call,
        schema: usize,
        span: Span,
        tail: bool,
    ) -> Option<Vec<(&'a str, Span)>> {
        let declared = &self.names.processes[schema];
        let Some(written) = &call.results else {
            let caller = self.names.processes[self.processes.all[self.frame.process?].schema].item;
            return Some(
                caller.results.iter().filter(|_| tail).map(|name| (name.text.as_str(), span)).collect(),
            );
        };
        if written.len() > declared.item.results.len() {
            let (name, count) = (&declared.name, counted(declared.item.results.len(), "result"));
            let error = Diagnostic::error(format!("`{name}` has {count}, not {}", written.len())).at(span);
            self.report(error.label(declared.span, "it is declared here"));
            return None;
        }
        let (mut targets, mut seen) = (Vec::new(), FxHashSet::default());
        for result in written {
            let name = self.target(result)?;
            if !seen.insert(name) {
                self.report(Diagnostic::error(format!("`{name}` would get two results")).at(result.span));
            }
            targets.push((name, result.span));
        }
        Some(targets)
    }

    fn take_result(
        &mut self,
        name: &str,
        span: Span,
        callee: Option<usize>,
        source: VariableId,
    ) -> VariableId {
        let Some(callee) = callee else { return self.bind(name, &Type::Never, span).0 };
        self.processes.all[callee].callers.extend(self.processes.current);
        let given = self.processes.all[callee].variables[source.index()].ty.clone();
        let (variable, held) = self.bind(name, &given, span);
        // A result is not converted on its way back, so the callee must already give it the variable's type.
        if reshapes(&given, &held) {
            self.widen_variable(callee, source.index(), &held, span);
            self.report_mismatch(shapeless(span));
        }
        variable
    }
}
