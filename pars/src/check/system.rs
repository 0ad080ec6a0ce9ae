//! Finds the system, and runs the passes from it.

use super::global::Globals;
use super::name::Wanted;
use super::types::{join, settle_model};
use super::{Checker, Pass, Variation, blank};
use crate::model::{
    Composition, DefinitionId, Process, ProcessId, Role, Schema, SchemaId, Term, TermKind, Type,
};
use crate::names::{HORIZON, TICK};
use crate::{Diagnostic, Severity};

impl Checker<'_, '_> {
    pub(super) fn run(&mut self) {
        let roots = self.roots();
        self.lenient = !self.has_system;
        self.infer(&roots);

        (self.pass, self.budget.nodes) = (Pass::Emit, 0);
        (self.model, self.globals) = (blank(self.names, self.outlines), Globals::default());
        self.clock();
        self.first_values();
        let calls = self.start(&roots);
        self.finish_system(calls);
        self.questions();
        self.remaining_values();
        settle_model(&mut self.model);

        self.pass = Pass::Unreached;
        let functions = self.model.functions.len();
        self.unreached();
        self.model.functions.truncate(functions);
    }

    /// The processes that make up the system. A library has no system, but its `Env` is worth checking as a whole.
    fn roots(&mut self) -> Vec<usize> {
        let names = self.names;
        let [system, env, mission] = ["SYS", Role::Env.name(), "Mission"].map(|name| names.process(0, name));
        self.has_system = system.is_some() || env.is_some() && mission.is_some();
        if let (false, Some(mission)) = (self.has_system, mission) {
            let hint = match names.suggest(0, "Env", |it| matches!(it, crate::names::Entity::Process(_)), &[])
            {
                Some(env) if env.ends_with(".Env") => {
                    format!("say which robots run, as in `process Env = {env} | …`")
                }
                _ => "name a robot with `--env`, as in `--env pioneer3at.pars`, or declare `Env` or `SYS`"
                    .to_owned(),
            };
            let warning = Diagnostic::warning("there is a `Mission`, but no `Env` for it to run in");
            self.findings.diagnostics.push(warning.at(names.processes[mission].span).hint(hint));
        }
        let roots = if system.is_some() { [system, None] } else { [env, mission] };
        let has_defaults =
            |root: &usize| names.processes[*root].item.parameters.iter().all(|it| it.default.is_some());
        roots.into_iter().flatten().filter(|root| self.has_system || has_defaults(root)).collect()
    }

    /// The first pass. The first values of signals and the default arguments of the roots are not in the worklist,
    /// so they are typed again until no type grows.
    fn infer(&mut self, roots: &[usize]) {
        while self.budget.remains() {
            self.channels.grown = false;
            self.globals.forget_signals();
            self.first_values();
            self.start(roots);
            if !self.channels.grown {
                break;
            }
        }
    }

    /// Calls the roots, and walks all that they reach.
    fn start(&mut self, roots: &[usize]) -> Vec<Term> {
        let mut calls = Vec::new();
        for root in roots {
            let span = self.names.processes[*root].span;
            let call = self.invoke(*root, 0, Vec::new(), span);
            self.findings.skipped_terms |= call.is_none();
            calls.extend(call.map(|(call, _)| Term { kind: TermKind::Call(call), span }));
        }
        self.drain();
        calls
    }

    fn finish_system(&mut self, mut calls: Vec<Term>) {
        let Some(span) = calls.last().map(|call| call.span).filter(|_| self.has_system) else {
            self.model.processes.clear();
            return;
        };
        let body = match calls.len() {
            1 => calls.remove(0),
            _ => Term { kind: TermKind::Parallel(Composition::Concurrent, calls), span },
        };
        let model = &mut self.model;
        let schema = SchemaId(model.schemas.len() as u32);
        model.schemas.push(Schema {
            name: "system".to_owned(),
            recursive: false,
            doc: Default::default(),
            span,
        });
        model.system = Some(ProcessId(model.processes.len() as u32));
        model.processes.push(Process { schema, variables: Vec::new(), results: Vec::new(), body });
        let mission = self.names.process(0, "Mission");
        model.mission =
            mission.filter(|it| self.processes.reached.contains(it)).map(|it| SchemaId(it as u32));
        if let Some(mission) = mission.filter(|_| model.mission.is_none() && !self.findings.skipped_terms) {
            let warning =
                Diagnostic::warning("`SYS` never calls `Mission`").at(self.names.processes[mission].span);
            self.report(warning.hint("`done` and `failed` then speak of the whole system"));
        }
    }

    fn clock(&mut self) {
        let definitions = &self.names.definitions;
        self.model.tick =
            DefinitionId(self.definition(TICK, definitions[TICK].span).map_or(0, |tick| tick.id));
        if definitions[HORIZON].item.setting.is_some() {
            let horizon = self.definition(HORIZON, definitions[HORIZON].span);
            self.model.horizon = horizon.filter(|it| !it.reads.hole).map(|it| DefinitionId(it.id));
        }
    }

    /// The declared values of signals.
    fn first_values(&mut self) {
        for (signal, declared) in self.names.signals.iter().enumerate() {
            let Some(value) = declared.item else { continue };
            let (value, reads) = self.apart(|this| this.in_unit(declared.unit, |this| this.expr(value)));
            let what = format!("the first value of `{}`", declared.name);
            self.limit_variation(
                reads,
                Variation::ByRun,
                &what,
                "it is worked out once, before anything runs",
            );
            let (id, value) = (self.signal_id(signal), self.write(signal, value));
            if self.pass == Pass::Emit && !reads.hole {
                self.model.signals[id.index()].initial = Some(value);
            }
        }
    }

    /// The `random`s, params and regions that nothing has read, and the `set`s of names that nobody declares.
    fn remaining_values(&mut self) {
        let names = self.names;
        for (unit, name) in &names.stray_settings {
            self.in_unit(*unit, |this| this.unknown(&name.text, name.span, Wanted::Setting));
        }
        for (index, declared) in names.randoms.iter().enumerate() {
            self.apart(|this| this.read_random(index, declared.span));
        }
        for regions in [false, true] {
            self.lenient |= regions;
            for (index, declared) in names.definitions.iter().enumerate() {
                if index != HORIZON && declared.item.is_region == regions {
                    self.definition(index, declared.span);
                }
            }
        }
    }

    fn unreached(&mut self) {
        let names = self.names;
        for schema in 0..names.processes.len() {
            if !self.processes.reached.contains(&schema) {
                self.check_unreached(schema);
            }
        }
        for (index, declared) in names.functions.iter().enumerate() {
            if !self.globals.called.contains(&index) {
                self.function((index, vec![(Type::Never, None); declared.item.0.len()]), declared.span, None);
            }
        }
        let failed =
            self.findings.diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error);
        for (index, declared) in names.definitions.iter().enumerate() {
            let (Some(default), Some((_, setting))) = (declared.item.declared, declared.item.setting) else {
                continue;
            };
            let (default, _) = self.apart(|this| this.in_unit(declared.unit, |this| this.expr(default)));
            let Some(value) = self.definition(index, declared.span) else { continue };
            if failed && differs(&default.ty, &value.ty) {
                let message = format!("this value does not suit `{}`", declared.name);
                let error = Diagnostic::error(message)
                    .label(setting.span, format!("this is {}", self.describe(&value.ty)))
                    .label(default.span, format!("it is declared as {}", self.describe(&default.ty)));
                self.retyped.found.push((index, error));
            }
        }
    }
}

/// Whether two types differ in more than the lengths of lists.
fn differs(a: &Type, b: &Type) -> bool {
    match (a, b) {
        (Type::List(a, _), Type::List(b, _)) => differs(a, b),
        _ => join(a, b).is_none(),
    }
}
