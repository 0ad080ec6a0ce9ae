//! Params, regions, `random`s and functions. Each is typed when it is first read, so that it enters the model
//! after what it reads, and a cycle shows as a read of something unfinished.

use rustc_hash::{FxHashMap, FxHashSet};

use super::expr::Typed;
use super::{Checker, Frame, Local, Reads, Variation, counted};
use crate::model::{
    Definition, DefinitionId, Expr, ExprKind, Function, FunctionId, Random, RandomId, Type, Written,
};
use crate::names::{Entity, HORIZON, TICK};
use crate::syntax::{self, ExprKind as Syntax, Unit};
use crate::{Diagnostic, Span, limits};

const DEFAULT_TICK: f64 = 0.1;

/// What the declaration of `tick` or `horizon` would say, if they had one.
fn predeclared(index: usize) -> Written {
    let doc = if index == TICK { "The time step." } else { "How far ahead runs are followed." };
    Written { doc: doc.into(), unit: Some(Unit::Second), has_units: false }
}

/// Something that has been typed, with its index in the model.
#[derive(Clone)]
pub(super) struct Finished {
    pub id: u32,
    pub ty: Type,
    pub reads: Reads,
}

/// A function, the types of its arguments, and those of their values that lengths may depend on.
type Signature = (usize, Vec<(Type, Option<u64>)>);

#[derive(Default)]
pub(super) struct Globals {
    values: FxHashMap<Entity, Finished>,
    functions: FxHashMap<Signature, Finished>,
    /// The functions that read signals, which depend on the renaming and, until types are final, on those.
    signal_readers: FxHashMap<(Signature, usize), Finished>,
    /// The params and `random`s that take the `len` of a signal, whose type may yet grow.
    provisional: Vec<Entity>,
    pub called: FxHashSet<usize>,
    /// Whether a function may make a list whose length is one of its arguments.
    sized: FxHashMap<usize, bool>,
    /// Whether a declaration in the second unit hides a built-in name from the first.
    pub shadows: FxHashMap<(usize, usize), bool>,
    /// What is being typed, outermost first, with its name and whether it must not change during a run.
    open: Vec<(Entity, String, bool)>,
}

impl Globals {
    /// Forgets all that depends on the types of signals.
    pub fn forget_signals(&mut self) {
        self.signal_readers.clear();
        self.provisional.drain(..).for_each(|entity| _ = self.values.remove(&entity));
    }

    /// Whether the walk is in a param or a `random`.
    pub fn in_constant(&self) -> bool {
        self.open.last().is_some_and(|(.., constant)| *constant)
    }
}

impl<'a> Checker<'_, 'a> {
    /// Types something, unless that would go round in a circle.
    fn guarded(
        &mut self,
        entity: Entity,
        name: &str,
        constant: bool,
        span: Span,
        work: impl FnOnce(&mut Self) -> Finished,
    ) -> Option<Finished> {
        if let Some(start) = self.globals.open.iter().position(|(open, ..)| *open == entity) {
            let cycle = self.globals.open[start..].iter().map(|(_, name, _)| name.as_str());
            let (message, hint) = match entity {
                Entity::Function(_) => {
                    ("calls itself", "a function cannot be recursive: use a list, or a process")
                }
                _ => (
                    "is defined in terms of itself",
                    "`set` replaces a value, so it cannot read the one that it replaces",
                ),
            };
            let mut error = Diagnostic::error(format!("`{name}` {message}")).at(span);
            if cycle.len() > 1 {
                error = error.hint(format!("the cycle is {}", super::name::abridged(cycle.chain([name]))));
            }
            let is_set =
                matches!(entity, Entity::Definition(at) if self.names.definitions[at].item.setting.is_some());
            self.report(if is_set || matches!(entity, Entity::Function(_)) {
                error.hint(hint)
            } else {
                error
            });
            return None;
        }
        self.globals.open.push((entity, name.to_owned(), constant));
        let finished = work(self);
        self.globals.open.pop();
        if constant && finished.reads.signal {
            self.globals.provisional.push(entity);
        }
        Some(finished)
    }

    pub(super) fn read_definition(&mut self, index: usize, span: Span) -> Typed {
        if index == HORIZON && self.names.definitions[HORIZON].item.setting.is_none() {
            let error = Diagnostic::error("`horizon` is read, but it is not set").at(span);
            let hint = "its default follows from the criteria: write `set horizon = 60 s`, or the like";
            return if self.lenient { self.hole() } else { self.refuse(error.hint(hint)) };
        }
        let Some(Finished { id, ty, mut reads }) = self.definition(index, span) else { return self.hole() };
        if reads.variation == Variation::Constant {
            reads.operations = 0;
        }
        self.reads.add(reads.through(span));
        (ExprKind::Definition(DefinitionId(id)), ty)
    }

    pub(super) fn definition(&mut self, index: usize, span: Span) -> Option<Finished> {
        let entity = Entity::Definition(index);
        if let Some(finished) = self.globals.values.get(&entity) {
            return Some(finished.clone());
        }
        let declared = &self.names.definitions[index];
        let is_region = declared.item.is_region;
        let finished = self.guarded(entity, &declared.name, !is_region, span, |this| {
            let written =
                declared.item.setting.or(declared.item.declared.map(|value| (declared.unit, value)));
            let (value, mut reads) = this.apart(|this| match written {
                Some((unit, value)) => this.in_unit(unit, |this| match index {
                    TICK | HORIZON => this.expr_of(value, &Type::Real),
                    _ if this.retyped.ignored.contains(&index) => this.node(value.span, Self::hole),
                    _ if is_region => this.expr_of(value, &Type::Region),
                    _ => this.expr(value),
                }),
                None => this.node(declared.span, |_| (ExprKind::Real(DEFAULT_TICK), Type::Real)),
            });
            if !is_region {
                let (most, hint) = match index {
                    TICK | HORIZON => (Variation::Constant, ""),
                    _ if value.ty == Type::Region => {
                        (Variation::ByRun, "a region that moves is declared with `region`")
                    }
                    _ => (
                        Variation::ByRun,
                        "for a value that changes, declare a function such as `fn f() = …`",
                    ),
                };
                this.limit_variation(reads, most, &format!("the param `{}`", declared.name), hint);
                reads = Reads { variation: reads.variation.min(most), status: None, ..reads };
            }
            let ty = if is_region { Type::Region } else { value.ty.clone() };
            let mut id = 0;
            if !reads.hole || index == TICK {
                id = this.model.definitions.len() as u32;
                let span = if declared.item.declared.is_some() { declared.span } else { value.span };
                let program = this.names.program;
                this.model.definitions.push(Definition {
                    name: declared.name.clone(),
                    declared: declared
                        .item
                        .declared
                        .map_or_else(|| predeclared(index), |it| program.written(it)),
                    set: declared.item.setting.map(|(_, it)| program.written(it)),
                    is_region,
                    value,
                    span,
                });
            }
            Finished { id, ty, reads }
        })?;
        self.globals.values.insert(entity, finished.clone());
        Some(finished)
    }

    pub(super) fn read_random(&mut self, index: usize, span: Span) -> Typed {
        let entity = Entity::Random(index);
        let declared = &self.names.randoms[index];
        let finished = self.globals.values.get(&entity).cloned().or_else(|| {
            self.guarded(entity, &declared.name, true, span, |this| {
                let ((distribution, ty), reads) = this.apart(|this| {
                    this.in_unit(declared.unit, |this| {
                        let distribution = this.expr(declared.item);
                        let ty = this.drawn(&distribution);
                        (distribution, ty)
                    })
                });
                let what = format!("the distribution of `{}`", declared.name);
                let hint = "a `random` is drawn before the run; a process draws with `Ran`";
                this.limit_variation(reads, Variation::ByRun, &what, hint);
                let id = this.model.randoms.len() as u32;
                if !reads.hole {
                    let (name, ty) = (declared.name.clone(), super::types::settled(&ty));
                    let (span, declared) = (declared.span, this.names.program.written(declared.item));
                    this.model.randoms.push(Random { name, ty, distribution, declared, span });
                }
                let Reads { hole, height, signal, .. } = reads;
                Finished {
                    id,
                    ty,
                    reads: Reads { variation: Variation::ByRun, hole, height, signal, ..Reads::default() },
                }
            })
        });
        let Some(finished) = finished else { return self.hole() };
        self.globals.values.insert(entity, finished.clone());
        self.reads.add(finished.reads.through(span));
        (ExprKind::Random(RandomId(finished.id)), finished.ty)
    }

    pub(super) fn call_function(&mut self, index: usize, arguments: Vec<Expr>, span: Span) -> Typed {
        let declared = &self.names.functions[index];
        let parameters = declared.item.0;
        if arguments.len() != parameters.len() {
            let (name, count) = (&declared.name, counted(parameters.len(), "argument"));
            let error =
                Diagnostic::error(format!("`{name}` takes {count}, not {}", arguments.len())).at(span);
            return self.refuse(error.label(declared.span, "it is declared here"));
        }
        let sized = self.is_sized(index, 0);
        let known =
            |this: &mut Self, it: &Expr| (sized && it.ty == Type::Real).then(|| this.fold(it)).flatten();
        let signature =
            arguments.iter().map(|it| (it.ty.clone(), known(self, it).map(f64::to_bits))).collect();
        let call = (!arguments.is_empty()).then(|| self.call_to_blame(span, declared.span));
        let Some(function) = self.function((index, signature), span, call) else { return self.hole() };
        self.reads.add(function.reads.through(span));
        (ExprKind::Call(FunctionId(function.id), arguments), function.ty)
    }

    pub(super) fn function(
        &mut self,
        signature: Signature,
        span: Span,
        call: Option<Span>,
    ) -> Option<Finished> {
        let key = (signature, self.frame.renaming);
        if let Some(finished) =
            self.globals.functions.get(&key.0).or_else(|| self.globals.signal_readers.get(&key))
        {
            return Some(finished.clone());
        }
        let ((index, arguments), renaming) = &key;
        let declared = &self.names.functions[*index];
        let (parameters, body) = declared.item;
        let locals = parameters.iter().zip(arguments).map(|(name, (ty, known))| Local {
            name: &name.text,
            ty: ty.clone(),
            variation: Variation::Constant,
            known: known.map(f64::from_bits),
        });
        let frame = Frame {
            unit: declared.unit,
            renaming: *renaming,
            locals: locals.collect(),
            call,
            ..Frame::default()
        };
        self.globals.called.insert(*index);
        let finished = self.guarded(Entity::Function(*index), &declared.name, false, span, |this| {
            let (body, reads) = this.apart(|this| this.within(frame, |this| this.expr(body)));
            let finished = Finished { id: this.model.functions.len() as u32, ty: body.ty.clone(), reads };
            let doc = this.names.program.doc(declared.span);
            this.model.functions.push(Function { name: declared.name.clone(), body, doc });
            finished
        })?;
        if finished.reads.signal {
            self.globals.signal_readers.insert(key, finished.clone());
        } else {
            self.globals.functions.insert(key.0, finished.clone());
        }
        self.budget
            .limit_specialisations(self.globals.functions.len() + self.globals.signal_readers.len(), span);
        Some(finished)
    }

    /// Whether a function has a `range` of more than a `len`, itself or in what it calls.
    fn is_sized(&mut self, index: usize, depth: usize) -> bool {
        if let Some(sized) = self.globals.sized.get(&index) {
            return *sized;
        }
        self.globals.sized.insert(index, false);
        let declared = &self.names.functions[index];
        let mut open: Vec<&syntax::Expr> = vec![declared.item.1];
        let mut sized = false;
        while let Some(expr) = open.pop().filter(|_| !sized && depth < limits::MODEL_DEPTH) {
            open.extend(expr.children());
            let Syntax::Call(name, arguments) = &expr.kind else { continue };
            sized = match self.names.lookup(declared.unit, &name.text) {
                Some(Entity::Function(callee)) => self.is_sized(callee, depth + 1),
                _ => name.text == "range" && !arguments.iter().all(super::list::is_length),
            };
        }
        self.globals.sized.insert(index, sized);
        sized
    }
}
