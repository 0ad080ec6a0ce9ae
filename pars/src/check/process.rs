//! Specialisations of processes, the types of their variables, and the worklist that walks them.

use std::collections::{BTreeSet, VecDeque};

use rustc_hash::{FxHashMap, FxHashSet};

use super::channel::Slot;
use super::{Checker, Frame, Pass};
use crate::model::{Process, ProcessId, SchemaId, Type, Variable, VariableId};
use crate::names::{bindings, calls};
use crate::{Diagnostic, Span, limits};

/// A process with the types of its arguments and a renaming.
pub(super) struct Specialisation {
    pub schema: usize,
    renaming: usize,
    pub variables: Vec<Slot>,
    /// Variables for values that nothing reads, and whose type differs from that of the name they are bound to.
    spares: Vec<Variable>,
    call: Option<Span>,
    /// The specialisations to walk again if the type of a result grows.
    pub callers: BTreeSet<usize>,
    queued: bool,
    id: Option<ProcessId>,
}

#[derive(Default)]
pub(super) struct Specialisations {
    pub all: Vec<Specialisation>,
    index: FxHashMap<(usize, usize, Vec<Type>), usize>,
    /// How many specialisations the loops have made of a process under one renaming.
    turns: FxHashMap<(usize, usize), usize>,
    emitted: u32,
    /// The declared processes that the model holds.
    pub reached: FxHashSet<usize>,
    /// The specialisations that are still to be walked.
    queue: VecDeque<usize>,
    /// The specialisation that is being walked, even while the walk is inside a function that it calls.
    pub current: Option<usize>,
}

impl Specialisations {
    pub fn enqueue(&mut self, process: usize) {
        if !std::mem::replace(&mut self.all[process].queued, true) {
            self.queue.push_back(process);
        }
    }
}

impl Checker<'_, '_> {
    /// The specialisation for these arguments. `looping` says that the call continues a loop.
    pub(super) fn specialise(
        &mut self,
        schema: usize,
        renaming: usize,
        arguments: Vec<Slot>,
        call: Span,
        looping: bool,
    ) -> usize {
        let key = (schema, renaming, arguments.iter().map(|slot| slot.ty.clone()).collect());
        if let Some(known) = self.processes.index.get(&key) {
            return *known;
        }
        let declared = &self.names.processes[schema];
        let turns = self.processes.turns.entry((schema, renaming)).or_default();
        *turns += usize::from(looping);
        if *turns > limits::LOOP_SPECIALISATIONS {
            let (name, limit) = (&declared.name, limits::LOOP_SPECIALISATIONS);
            let message = format!(
                "the loop `{name}` changes the types of its arguments more often than the limit of {limit}"
            );
            let hint = "the length of a list is part of its type: keep a list of fixed length, and an index";
            self.budget.exceed(Diagnostic::error(message).at(call).hint(hint));
        }
        let blamed = (!arguments.is_empty() || renaming > 0).then(|| self.call_to_blame(call, declared.span));
        let index = self.add_specialisation(schema, renaming, arguments, blamed);
        self.processes.index.insert(key, index);
        // The first pass also makes specialisations for types that are still growing.
        self.budget.limit_specialisations(self.processes.index.len() / 2, call);
        if self.pass == Pass::Infer {
            self.processes.enqueue(index);
        }
        index
    }

    fn add_specialisation(
        &mut self,
        schema: usize,
        renaming: usize,
        mut variables: Vec<Slot>,
        call: Option<Span>,
    ) -> usize {
        let others = &self.outlines[schema].variables[variables.len()..];
        variables.extend(others.iter().map(|(_, origin)| Slot { ty: Type::Never, origin: *origin }));
        self.budget.charge(variables.len(), self.names.processes[schema].span);
        let (spares, callers) = Default::default();
        self.processes.all.push(Specialisation {
            schema,
            renaming,
            variables,
            spares,
            call,
            callers,
            queued: false,
            id: None,
        });
        self.processes.all.len() - 1
    }

    /// The place of a specialisation in the model. The second pass walks them in this order.
    pub(super) fn process_id(&mut self, process: usize) -> ProcessId {
        if self.pass == Pass::Emit && self.processes.all[process].id.is_none() {
            self.processes.all[process].id = Some(ProcessId(self.processes.emitted));
            self.processes.emitted += 1;
            self.processes.reached.insert(self.processes.all[process].schema);
            self.processes.enqueue(process);
        }
        self.processes.all[process].id.unwrap_or(ProcessId(0))
    }

    /// Walks specialisations until none is left.
    pub(super) fn drain(&mut self) {
        while let Some(index) = self.processes.queue.pop_front().filter(|_| self.budget.remains()) {
            self.processes.all[index].queued = false;
            if self.pass == Pass::Infer {
                self.globals.forget_signals();
            }
            let process = self.walk(index);
            if self.pass == Pass::Emit {
                self.model.processes.push(process);
            }
        }
    }

    /// Checks a process that nothing calls.
    pub(super) fn check_unreached(&mut self, schema: usize) {
        let index = self.add_specialisation(schema, 0, Vec::new(), None);
        self.walk(index);
        for position in 0..self.names.processes[schema].item.parameters.len() {
            self.default_argument(schema, position, 0);
        }
    }

    fn walk(&mut self, index: usize) -> Process {
        let &Specialisation { schema, renaming, call, .. } = &self.processes.all[index];
        let (declared, outline) = (&self.names.processes[schema], &self.outlines[schema]);
        let bound =
            (0..outline.variables.len()).map(|at| usize::from(at < declared.item.parameters.len())).collect();
        let frame = Frame {
            unit: declared.unit,
            renaming,
            locals: Vec::new(),
            process: Some(index),
            bound,
            call,
            message: None,
        };
        self.processes.current = Some(index);
        let body = self.within(frame, |this| this.term(&declared.item.body, true));
        self.processes.current = None;
        self.check_results(schema);
        let process = &mut self.processes.all[index];
        let named = outline.variables.iter().zip(&process.variables);
        let named = named.map(|((name, _), slot)| Variable { name: (*name).to_owned(), ty: slot.ty.clone() });
        let variables = named.chain(process.spares.drain(..)).collect();
        Process { schema: SchemaId(schema as u32), variables, results: self.results(schema), body }
    }

    pub(super) fn results(&self, schema: usize) -> Vec<VariableId> {
        let results = self.names.processes[schema].item.results.iter();
        results.map(|name| VariableId(self.outlines[schema].index[name.text.as_str()] as u32)).collect()
    }

    /// Reports a result that neither the process nor any callee can bind.
    fn check_results(&mut self, schema: usize) {
        let (names, declared) = (self.names, &self.names.processes[schema]);
        let process = declared.item;
        if process.results.is_empty() || self.pass == Pass::Infer {
            return;
        }
        let callees = calls(&process.body).filter(|call| call.results.is_none());
        let callees = callees.filter_map(|call| names.process(declared.unit, &call.name.text));
        let handed_on = callees.map(|callee| names.processes[callee].item.results.len()).max().unwrap_or(0);
        let mut bound: FxHashSet<&str> = bindings(&process.body).into_iter().map(|(name, _)| name).collect();
        bound.extend(process.parameters.iter().map(|parameter| parameter.name.text.as_str()));
        for result in process.results.iter().skip(handed_on).filter(|it| !bound.contains(it.text.as_str())) {
            let mut error = Diagnostic::error(format!("nothing binds the result `{result}`")).at(result.span);
            let meant =
                self.may_suggest(result.span).then(|| crate::nearest(&result.text, bound.iter().copied()));
            error.hints.push(match meant.flatten() {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "a result names a variable of the process".to_owned(),
            });
            self.report(error);
        }
    }

    /// Widens a variable's type to hold values of `ty`, and says whether that is possible.
    pub(super) fn widen_variable(&mut self, process: usize, variable: usize, ty: &Type, span: Span) -> bool {
        let grew = self.processes.all[process].variables[variable].widen(ty, span);
        if grew == Some(true) && self.pass == Pass::Infer {
            self.processes.enqueue(process);
            for caller in std::mem::take(&mut self.processes.all[process].callers) {
                self.processes.enqueue(caller);
            }
        }
        grew.is_some()
    }

    /// What a variable of the current process holds so far.
    pub(super) fn variable_slot(&self, name: &str) -> Option<&Slot> {
        let process = &self.processes.all[self.frame.process?];
        Some(&process.variables[*self.outlines[process.schema].index.get(name)?])
    }

    /// Binds a variable of the current process to values of `ty`, and gives the type that it holds.
    pub(super) fn bind(&mut self, name: &str, ty: &Type, span: Span) -> (VariableId, Type) {
        let Some(process) = self.frame.process else { unreachable!("only the terms of a process bind") };
        let outline = &self.outlines[self.processes.all[process].schema];
        let index = outline.index[name];
        self.frame.bound[index] += 1;
        let fits = self.widen_variable(process, index, ty, span);
        let process = &mut self.processes.all[process];
        if fits {
            return (VariableId(index as u32), process.variables[index].ty.clone());
        }
        process.spares.push(Variable { name: name.to_owned(), ty: ty.clone() });
        let spare = VariableId((process.variables.len() + process.spares.len() - 1) as u32);
        if outline.used.contains(name) {
            let slot = process.variables[index].clone();
            let error = self.conflict(&format!("the variable `{name}`"), &slot, ty, span);
            self.report_mismatch(
                error.hint("a variable has one type throughout its process: use another name"),
            );
        }
        (spare, ty.clone())
    }
}
