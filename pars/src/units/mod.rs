//! Warns of quantities whose units do not go together, such as `1 m + 1 s`.
//!
//! A correct model must get no warning, so the inference claims a dimension only where written units leave no doubt. A
//! bare number fits everything, and so does a product with one: in `0.5 * tick`, the 0.5 may be a speed. A variable, a
//! port or a signal has a dimension only if all that is stored in it has the same.

mod dimension;
mod expr;

use rustc_hash::FxHashMap;

use crate::model::{
    Call, DefinitionId, Expr, ExprKind, Formula, FormulaKind, FunctionId, Model, PortId, ProcessId, RandomId,
    Role, SignalId, Term, TermKind, Type, VariableId,
};
use crate::names::{Entity, Names};
use crate::syntax::{self, Unit};
use crate::{Diagnostic, Sources, Span, limits};
use dimension::{Dimension, Dimensions};

/// The unit of each number that has one, by its place.
pub(crate) type Literals = FxHashMap<Span, Unit>;

/// A bare angle of this size is more than a full turn, even one that is rounded up.
const BEYOND_A_TURN: f64 = 7.0;

/// Something that holds a value.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Store {
    Definition(DefinitionId),
    Random(RandomId),
    Signal(SignalId),
    Port(PortId),
    Variable(ProcessId, VariableId),
}

/// Where a store gets a value from.
#[derive(Clone, Copy)]
enum Origin<'m> {
    /// An expression, with the process that evaluates it.
    Expr(Option<ProcessId>, &'m Expr),
    Store(Store),
}

/// The declaration that the walk is in.
#[derive(Default)]
struct Frame {
    process: Option<ProcessId>,
    locals: Vec<Dimensions>,
    /// The call that gave a function's parameters their dimensions.
    call: Option<Span>,
}

struct Inference<'m> {
    model: &'m Model,
    names: &'m Names<'m>,
    literals: &'m Literals,
    sources: &'m Sources,
    origins: FxHashMap<Store, Vec<Origin<'m>>>,
    /// The dimensions of the stores that have been read. One that is still being worked out fits everything.
    stores: FxHashMap<Store, Dimensions>,
    results: FxHashMap<(FunctionId, Vec<Dimensions>), Dimensions>,
    frame: Frame,
    /// Past the limits on these two, nothing more is known.
    depth: usize,
    steps: usize,
    warnings: Vec<Diagnostic>,
}

/// The warnings about the units of a model that has no errors.
pub(crate) fn check<'m>(
    model: &'m Model,
    names: &'m Names<'m>,
    literals: &'m Literals,
    sources: &'m Sources,
) -> Vec<Diagnostic> {
    let (origins, stores, results, frame, warnings) = Default::default();
    let mut inference = Inference {
        model,
        names,
        literals,
        sources,
        origins,
        stores,
        results,
        frame,
        depth: 0,
        steps: 0,
        warnings,
    };
    let mut terms = Vec::new();
    for (id, process) in (0..).map(ProcessId).zip(&model.processes) {
        inference.trace(id, &process.body, &mut terms);
    }
    for (id, signal) in (0..).map(SignalId).zip(&model.signals) {
        signal.initial.iter().for_each(|value| inference.note(Store::Signal(id), Origin::Expr(None, value)));
    }
    let definitions = (0..model.definitions.len() as u32).map(DefinitionId).map(Store::Definition);
    let randoms = (0..model.randoms.len() as u32).map(RandomId).map(Store::Random);
    let signals = (0..model.signals.len() as u32).map(SignalId).map(Store::Signal);
    definitions.chain(randoms).chain(signals).for_each(|store| _ = inference.stored(store));
    for (process, term) in terms {
        inference.within(Frame { process: Some(process), ..Frame::default() }, |this| this.term(term));
    }
    inference.questions();
    inference.warnings
}

/// Whether a type is that of a point, or of a list of them.
fn holds_points(ty: &Type) -> bool {
    if let Type::List(item, _) = ty { holds_points(item) } else { *ty == Type::Vector(2) }
}

/// The unit that the robot interface gives a name, if its type is the one that the interface has for it.
fn prescribed(name: &str, ty: &Type) -> Option<Unit> {
    Role::of(name)?.unit().filter(|&unit| unit == Unit::Metre && holds_points(ty))
}

impl<'m> Inference<'m> {
    fn within<T>(&mut self, frame: Frame, work: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.frame, frame);
        let result = work(self);
        self.frame = outer;
        result
    }

    /// The library is left out: the user cannot mend it, and it takes each param in the unit that its comment gives.
    fn warn(&mut self, warning: Diagnostic) {
        let place = warning.labels[0].0;
        let is_new = self.warnings.iter().all(|other| other.labels[0].0 != place);
        if is_new && !self.sources.get(place.file).is_built_in() && self.warnings.len() <= limits::DIAGNOSTICS
        {
            let call = self.frame.call.into_iter();
            self.warnings.push(
                call.fold(warning, |warning, call| warning.label(call, "with the arguments of this call")),
            );
        }
    }

    fn note(&mut self, store: Store, origin: Origin<'m>) {
        self.origins.entry(store).or_default().push(origin);
    }

    /// Notes what a term stores where, and lists it and the terms inside it.
    fn trace(&mut self, process: ProcessId, term: &'m Term, terms: &mut Vec<(ProcessId, &'m Term)>) {
        let (own, value) =
            (|id: &VariableId| Store::Variable(process, *id), |expr| Origin::Expr(Some(process), expr));
        terms.push((process, term));
        match &term.kind {
            TermKind::Ran(expr, variable) | TermKind::Let(variable, expr) => {
                self.note(own(variable), value(expr))
            }
            TermKind::In(port, Some(variable)) => self.note(own(variable), Origin::Store(Store::Port(*port))),
            TermKind::Out(port, expr) => self.note(Store::Port(*port), value(expr)),
            TermKind::At(signal, expr) | TermKind::Set(signal, expr) => {
                self.note(Store::Signal(*signal), value(expr))
            }
            TermKind::Call(call) => {
                for (parameter, argument) in (0..).map(VariableId).zip(&call.arguments) {
                    let is_kept = call.process == process
                        && matches!(argument.kind, ExprKind::Variable(id) if id == parameter);
                    if !is_kept {
                        self.note(Store::Variable(call.process, parameter), value(argument));
                    }
                }
                for (target, result) in call.results.iter().zip(&self.model[call.process].results) {
                    self.note(own(target), Origin::Store(Store::Variable(call.process, *result)));
                }
            }
            TermKind::Sequence(all) | TermKind::Fallback(all) | TermKind::Parallel(_, all) => {
                all.iter().for_each(|inner| self.trace(process, inner, terms));
            }
            TermKind::If(_, yes, no) => [yes, no].into_iter().for_each(|arm| self.trace(process, arm, terms)),
            TermKind::Retry(_, inner) | TermKind::Hide(_, inner) => self.trace(process, inner, terms),
            TermKind::Stop
            | TermKind::Abort
            | TermKind::Delay(_)
            | TermKind::Cond(_)
            | TermKind::In(_, None) => {}
        }
    }

    fn stored(&mut self, store: Store) -> Dimensions {
        if let Some(known) = self.stores.get(&store) {
            return known.clone();
        } else if self.depth > limits::MODEL_DEPTH {
            return Dimensions::Any;
        }
        self.stores.insert(store, Dimensions::Any);
        self.depth += 1;
        let model = self.model;
        let dimensions = self.within(Frame::default(), |this| match store {
            Store::Definition(id) => this.definition(id),
            Store::Random(id) => this.expr(&model[id].distribution).written(),
            Store::Signal(id) => {
                let held = this.held(store);
                prescribed(&model[id].name, &model[id].ty)
                    .map_or(held, |_| Dimensions::All(Dimension::DISTANCE))
            }
            Store::Port(_) | Store::Variable(..) => this.held(store),
        });
        self.depth -= 1;
        self.stores.insert(store, dimensions.clone());
        dimensions
    }

    /// What all the values of a store have in common.
    fn held(&mut self, store: Store) -> Dimensions {
        let origins =
            self.origins.remove(&store).unwrap_or_default().into_iter().map(|origin| match origin {
                Origin::Expr(process, expr) => {
                    self.within(Frame { process, ..Frame::default() }, |this| this.expr(expr))
                }
                Origin::Store(other) => self.stored(other),
            });
        Dimensions::one_of(origins).written()
    }

    /// Checks the value of a param against the unit of its declaration, which a bare `set` then has too.
    fn definition(&mut self, id: DefinitionId) -> Dimensions {
        let definition = &self.model[id];
        let value = (&definition.value, self.expr(&definition.value));
        let declared =
            definition.declared.unit.or_else(|| prescribed(&definition.name, &definition.value.ty));
        let Some(unit) = declared.filter(|_| definition.set.is_some() || id == self.model.tick) else {
            return value.1;
        };
        let (name, count) = (&definition.name, self.warnings.len());
        let fits = self.expect(&value, unit, &format!("`{name}` is"));
        if let Some(number) = self.bare(&definition.value) {
            self.check_bare_angle(name, number, unit, definition.value.span);
        }
        if let Some(warning) =
            self.warnings.get_mut(count).filter(|_| definition.span != definition.value.span)
        {
            warning.labels.push((definition.span, "it is declared here".to_owned()));
        }
        match value.1 {
            _ if id == self.model.tick => Dimensions::All(Dimension::CLOCK),
            // A `set` may change the type, and the unit need not hold for what it adds.
            Dimensions::Any if definition.value.ty == Type::Real || holds_points(&definition.value.ty) => {
                unit.into()
            }
            own if fits => own,
            _ => Dimensions::Any,
        }
    }

    /// Warns of `set start_heading = 90`. A number with many digits has been computed, and so is in radians.
    fn check_bare_angle(&mut self, name: &str, number: f64, declared: Unit, span: Span) {
        let Some(Entity::Definition(index)) = self.names.entity(name) else { return };
        let default = self.names.definitions[index].item.declared.map(|default| &default.kind);
        let is_small =
            matches!(default, Some(syntax::ExprKind::Number(default)) if default.value < BEYOND_A_TURN);
        let degrees = match declared {
            Unit::Degree | Unit::DegreePerSecond => declared,
            Unit::Radian => Unit::Degree,
            _ => return,
        };
        if is_small && number.abs() >= BEYOND_A_TURN && (number * 4.0).fract() == 0.0 {
            self.warn_of_degrees(number, degrees, span);
        }
    }

    fn expr_in(&mut self, expr: &Expr, unit: Unit, what: &str) {
        let operand = (expr, self.expr(expr));
        self.expect(&operand, unit, what);
    }

    /// Checks the expressions of a term, but not the terms inside it.
    fn term(&mut self, term: &Term) {
        match &term.kind {
            TermKind::Delay(time) => self.expr_in(time, Unit::Second, "this should be"),
            TermKind::Call(call) => self.arguments(call),
            TermKind::Ran(expr, _)
            | TermKind::Out(_, expr)
            | TermKind::Cond(expr)
            | TermKind::Let(_, expr)
            | TermKind::Retry(expr, _)
            | TermKind::If(expr, ..) => _ = self.expr(expr),
            // What is published was checked with its signal.
            _ => {}
        }
    }

    /// Checks the arguments of a call against the units of the defaults, and the goal of a behaviour that drives.
    fn arguments(&mut self, call: &Call) {
        let Some(callee) = self.names.processes.get(self.model[call.process].schema.index()) else { return };
        for (index, (argument, parameter)) in call.arguments.iter().zip(&callee.item.parameters).enumerate() {
            let is_goal =
                index == 0 && Role::of(&callee.name) == Some(Role::Travel) && holds_points(&argument.ty);
            match parameter.default.as_ref().and_then(syntax::Expr::unit).or(is_goal.then_some(Unit::Metre)) {
                Some(unit) => {
                    self.expr_in(argument, unit, &format!("the `{}` of `{}` is", parameter.name, callee.name))
                }
                None => _ = self.expr(argument),
            }
        }
    }

    fn questions(&mut self) {
        for criterion in &self.model.criteria {
            criterion.given.iter().chain([&criterion.formula]).for_each(|formula| self.formula(formula));
            for threshold in criterion.threshold.iter() {
                self.expr_in(&threshold.probability, Unit::Percent, "a threshold is");
            }
        }
        self.model.measures.iter().flat_map(|measure| measure.exprs()).for_each(|expr| _ = self.expr(expr));
    }

    fn formula(&mut self, formula: &Formula) {
        let (interval, operands) = match &formula.kind {
            FormulaKind::Atom(expr) => return drop(self.expr(expr)),
            FormulaKind::Quantified(_, list, body) => return self.for_each(list, |this| this.formula(body)),
            FormulaKind::Not(a) => (&None, vec![a]),
            FormulaKind::And(a, b) | FormulaKind::Or(a, b) | FormulaKind::Implies(a, b) => {
                (&None, vec![a, b])
            }
            FormulaKind::Always(interval, a) | FormulaKind::Eventually(interval, a) => (interval, vec![a]),
            FormulaKind::Until(interval, a, b) => (interval, vec![a, b]),
        };
        for bound in interval.iter().flat_map(|interval| interval.upper.iter().chain([&interval.lower])) {
            self.expr_in(bound, Unit::Second, "a bound of an interval is");
        }
        operands.into_iter().for_each(|operand| self.formula(operand));
    }
}
