//! A mission's own criteria on a log. Their atoms go through the evaluator that verifies them, with the signals
//! taken from the log, so that the two agree bit for bit.

use std::collections::BTreeSet;
use std::sync::Arc;

use pars::model::{BinaryOp, Expr, ExprKind, Status, Type};
use pars::{Diagnostic, Span};
use vipars_base::keyed::Key;
use vipars_engine::Error;
use vipars_flow::expand::{Atom, Expanded, Expander, Operator};
use vipars_flow::expr::{Evaluator, Fault, LoadedModel, Machine, Memory, Num, Slot};
use vipars_flow::network::subexpressions;
use vipars_flow::{Goals, expr};
use vipars_load::Mission;
use vipars_logic::Truth;
use vipars_logic::mtl::Window;

use super::compile::{Compiled, window};
use super::fields::{Fields, NeedId};
use super::term::{Now, Test, certain};
use super::watch::Watch;
use super::{Binding, Monitor, Value, doubt, log};

type AtomList<'m> = Vec<Atom<'m>>;

self_cell::self_cell!(
    /// The atoms of a formula in the order of their numbers, with the model whose expressions they refer to.
    struct Atoms {
        owner: Arc<LoadedModel>,
        #[covariant]
        dependent: AtomList,
    }
);

/// The fields that make up a value.
#[derive(Debug)]
enum Feed {
    Number(NeedId),
    Truth(Test),
    Variant(NeedId, Vec<String>),
    Items(Vec<Feed>),
}

/// One formula of a mission, with what it reads.
pub(super) struct Criterion {
    atoms: Atoms,
    feeds: Vec<(Slot, Feed)>,
    memory: Memory,
    /// When it was first evaluated, counted from the first sample.
    started: Option<i64>,
    /// The horizon as two times after the start. A sample at or after the first is the last one, and a sample after
    /// the second does not count.
    pub horizon: [i64; 2],
    /// The mission's tick, in milliseconds.
    pub tick: f64,
    /// Why an atom was first unknown.
    pub fault: Option<String>,
}

fn known(evaluator: &mut Evaluator, expr: &Expr) -> Result<f64, Fault> {
    Ok(evaluator.num(expr)?.known().unwrap_or(f64::NAN))
}

/// The robustness margin of a condition. It evaluates both sides of `and` and `or`, and a side that fails there gives
/// NaN.
fn margin(evaluator: &mut Evaluator, expr: &Expr) -> f64 {
    let mut real = |expr| known(evaluator, expr).unwrap_or(f64::NAN);
    match &expr.kind {
        ExprKind::Not(inner) => -margin(evaluator, inner),
        ExprKind::Binary(BinaryOp::And, a, b) => margin(evaluator, a).min(margin(evaluator, b)),
        ExprKind::Binary(BinaryOp::Or, a, b) => margin(evaluator, a).max(margin(evaluator, b)),
        ExprKind::Binary(BinaryOp::Implies, a, b) => (-margin(evaluator, a)).max(margin(evaluator, b)),
        ExprKind::Binary(BinaryOp::Less | BinaryOp::LessOrEqual, a, b) => real(b) - real(a),
        ExprKind::Binary(BinaryOp::Greater | BinaryOp::GreaterOrEqual, a, b) => real(a) - real(b),
        ExprKind::Binary(BinaryOp::Equal, a, b) if a.ty == Type::Real => -(real(a) - real(b)).abs(),
        ExprKind::Binary(BinaryOp::NotEqual, a, b) if a.ty == Type::Real => (real(a) - real(b)).abs(),
        _ => (real(expr) - 0.5) * f64::INFINITY,
    }
}

impl Feed {
    fn has_come(&self, fields: &Fields) -> bool {
        match self {
            Self::Number(need) | Self::Variant(need, _) | Self::Truth(Test::Field(need)) => {
                fields.has_come(*need)
            }
            Self::Truth(_) => true,
            Self::Items(items) => items.iter().any(|item| item.has_come(fields)),
        }
    }

    fn is_pose(&self, fields: &Fields) -> bool {
        match self {
            Self::Number(need) => log::frames(fields.name(*need)).is_some(),
            Self::Items(items) => items.iter().any(|item| item.is_pose(fields)),
            _ => false,
        }
    }

    fn value(&self, now: &Now) -> Option<expr::Value> {
        let number = match self {
            Self::Items(items) => return items.iter().map(|item| item.value(now)).collect(),
            Self::Number(need) => now.real(&super::term::Real::Field(*need)),
            Self::Truth(test) => [0.0, f64::NAN, 1.0][now.truth(test) as usize],
            Self::Variant(need, names) => {
                let value = now.fields.value(*need);
                let exact =
                    names.iter().position(|name| matches!(value, Value::Text(text) if **text == **name));
                let index = exact.or_else(|| names.iter().position(|name| value.is_word(name)));
                if index.is_none() && value.truth() != Some(Truth::Unknown) {
                    now.report_fault(|| {
                        format!("`{}` is {value}, and none of {}", now.fields.name(*need), names.join(", "))
                    });
                }
                index? as f64
            }
        };
        number.is_finite().then(|| Num::Known(number).into())
    }
}

impl Criterion {
    /// Gives the atoms' truths at a sample so long after the start, and their margins if asked.
    pub(super) fn evaluate(
        &mut self,
        now: &Now,
        elapsed: i64,
        truths: &mut Vec<Truth>,
        mut margins: Option<&mut Vec<f64>>,
    ) {
        let Self { atoms, feeds, memory, started, fault, .. } = self;
        let loaded = atoms.borrow_owner();
        let mut machine = Machine::computing(Key(0), 0);
        machine.tick = Num::Known(elapsed as f64 / 1e9 / loaded.tick);
        let is_first = started.is_none();
        let age = elapsed - *started.get_or_insert(elapsed);
        // The slots' order puts `random`s before the signals whose first values may read them.
        for (slot, feed) in feeds.iter() {
            let mut value = feed.value(now);
            if let Slot::Signal(signal) = *slot {
                let declared = || {
                    Evaluator::new(loaded, &machine, memory)
                        .value(loaded.model[signal].initial.as_ref()?)
                        .ok()
                };
                let previous = if is_first { declared() } else { memory.get(*slot).cloned() };
                // The model's start may stand in for a measured pose only for a moment.
                let is_initial =
                    || !feed.has_come(now.fields) && (age <= 1_000_000_000 || !feed.is_pose(now.fields));
                value = value.or_else(|| is_initial().then(declared).flatten());
                put(memory, Slot::Previous(signal), previous);
            }
            put(memory, *slot, value);
        }
        let unknown_status =
            |slot: &Slot| !matches!(slot, Slot::Signal(_) | Slot::Random(_)) && memory.get(*slot).is_none();
        // The evaluator takes a status that it does not have as false.
        let is_blind = feeds.iter().any(|(slot, _)| unknown_status(slot));
        for &Atom { expr: atom, bindings: ref bound, .. } in atoms.borrow_dependent() {
            let mut evaluator = Evaluator::new(loaded, &machine, memory);
            let bindings = bound.iter().try_for_each(|(list, index)| evaluator.bind(list, *index));
            let truth = match bindings.and_then(|()| known(&mut evaluator, atom)) {
                Ok(_) if is_blind && slots(loaded, [atom]).iter().any(unknown_status) => Truth::Unknown,
                Ok(holds) => (holds != 0.0).into(),
                Err(cause) => {
                    fault.get_or_insert_with(|| cause.brief(&loaded.sources));
                    Truth::Unknown
                }
            };
            truths.push(truth);
            if let Some(margins) = &mut margins {
                let margin = if truth == Truth::Unknown { f64::NAN } else { margin(&mut evaluator, atom) };
                margins.push(if margin.is_nan() { certain(truth) } else { margin });
            }
        }
    }
}

fn put(memory: &mut Memory, slot: Slot, value: Option<expr::Value>) {
    match value {
        Some(value) => memory.set(slot, value),
        None => drop(memory.0.remove(&slot)),
    }
}

/// The signals, `random`s and statuses that expressions read.
fn slots<'m>(loaded: &'m LoadedModel, exprs: impl IntoIterator<Item = &'m Expr>) -> BTreeSet<Slot> {
    let (model, mut open) = (&loaded.model, Vec::from_iter(exprs));
    let (mut slots, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(expr) = open.pop() {
        if expr.constant || !seen.insert(std::ptr::from_ref(expr)) {
            continue;
        }
        open.extend(subexpressions(expr));
        match expr.kind {
            ExprKind::Definition(id) => open.push(&model[id].value),
            ExprKind::Call(id, _) => open.push(&model[id].body),
            ExprKind::Random(id) => slots.extend([Slot::Random(id)]),
            ExprKind::Status(status) => slots.extend([Slot::from(status)]),
            ExprKind::Signal(id) => slots.extend([Slot::Signal(id)]),
            ExprKind::Previous(id) => {
                slots.insert(Slot::Signal(id));
                open.extend(&model[id].initial);
            }
            _ => {}
        }
    }
    slots
}

struct Builder<'a, 'm> {
    loaded: &'m LoadedModel,
    fields: &'a mut Fields,
    /// Where the monitor's own sources have the criterion's text.
    place: Span,
    atoms: AtomList<'m>,
    compiled: Compiled,
}

/// By how many nanoseconds a time may miss a bound. If the tick is not a whole number of nanoseconds, the times in a
/// trace and the bounds are each rounded their own way.
fn slack(loaded: &LoadedModel) -> f64 {
    let tick = loaded.tick * 1e9;
    if (tick - tick.round()).abs() < 1e-7 { 0.0 } else { 1.0 }
}

/// An interval in nanoseconds, unless it is empty.
fn nanoseconds(seconds: Window<f64>, slack: f64) -> Option<Window> {
    let window = window(seconds.from * 1e9 - slack, seconds.to.unwrap_or(f64::INFINITY) * 1e9 + slack);
    window.to.is_none_or(|to| window.from <= to).then_some(window)
}

impl<'m> Builder<'_, 'm> {
    /// Adds the conjuncts of a formula, so that each outer `always` reports its own violations.
    fn divide(&mut self, formula: &Expanded<'m>) {
        if let Expanded::All(parts) = formula {
            return parts.iter().for_each(|part| self.divide(part));
        }
        let (atoms, slack) = (&mut self.atoms, slack(self.loaded));
        let mut number = |atom: &Atom<'m>| {
            atoms.push(atom.clone());
            atoms.len() as u32 - 1
        };
        let conjunct =
            formula.map(&mut |atom| number(atom), &|operator| nanoseconds(operator.seconds, slack));
        let mut outermost = formula;
        while let Expanded::Not(inner) = outermost {
            outermost = inner;
        }
        let binding = if let Expanded::Until(operator, ..) = outermost {
            self.binding(operator)
        } else {
            Binding::new()
        };
        self.compiled.conjuncts.push(conjunct);
        self.compiled.bindings.push(binding);
    }

    /// The objects that the quantifiers around an operator stand for, as a model would write them.
    fn binding(&self, Operator { bindings, names, .. }: &Operator) -> Binding {
        let each = bindings.iter().zip(names).enumerate().map(|(depth, (&(list, index), name))| {
            let items = self.loaded.with_bindings(&bindings[..depth], |evaluator| evaluator.value(list));
            let written = match (items, &list.ty) {
                (Ok(items), Type::List(ty, _)) if **ty != Type::Region => {
                    items.items()[index].written(ty, &self.loaded.model, &|x| x.to_string())
                }
                _ => format!("item {index}"),
            };
            (name.to_string(), written)
        });
        each.collect()
    }

    fn need(&mut self, name: &str) -> NeedId {
        let need = self.fields.need(name, self.place);
        self.compiled.needs.push(need);
        need
    }

    fn feed(&mut self, name: &str, ty: &Type, span: Span) -> Result<Feed, Fault> {
        let parts: Vec<_> = match ty {
            Type::Real => return Ok(Feed::Number(self.need(name))),
            Type::Bool => return Ok(Feed::Truth(Test::Field(self.need(name)))),
            Type::Enum(id) => {
                return Ok(Feed::Variant(self.need(name), self.loaded.model[*id].variants.clone()));
            }
            Type::Vector(length @ ..4) => ["x", "y", "z"][..*length]
                .iter()
                .map(|axis| (format!("{name}.{axis}"), &Type::Real))
                .collect(),
            Type::Vector(length) => {
                (0..*length).map(|index| (format!("{name}[{index}]"), &Type::Real)).collect()
            }
            Type::List(item, length) => {
                (0..*length).map(|index| (format!("{name}[{index}]"), &**item)).collect()
            }
            Type::Record(fields) => {
                fields.iter().map(|(field, ty)| (format!("{name}.{field}"), ty)).collect()
            }
            Type::Region | Type::Distribution(_) | Type::Never => {
                let error = Diagnostic::error(format!(
                    "a criterion reads `{name}`, and a log cannot hold a region or a distribution"
                ));
                return Err(error
                    .at(span)
                    .hint("publish its numbers, and declare a `region` that is made of them")
                    .into());
            }
        };
        parts
            .into_iter()
            .map(|(name, ty)| self.feed(&name, ty, span))
            .collect::<Result<_, _>>()
            .map(Feed::Items)
    }

    /// The fields for everything that the atoms read.
    fn feeds(&mut self) -> Result<Vec<(Slot, Feed)>, Fault> {
        let model = &self.loaded.model;
        let read =
            self.atoms.iter().flat_map(|atom| atom.bindings.iter().map(|bound| bound.0).chain([atom.expr]));
        let each = slots(self.loaded, read).into_iter().map(|slot| {
            let statuses =
                [(Status::Done, "done"), (Status::Failed, "failed"), (Status::Deadlock, "deadlock")];
            let feed = match slot {
                Slot::Signal(id) => self.feed(&model[id].name, &model[id].ty, model[id].span)?,
                Slot::Random(id) => self.feed(&model[id].name, &model[id].ty, model[id].span)?,
                Slot::Active(id) => {
                    Feed::Truth(Test::Has(self.need("active"), model[id].name.as_str().into()))
                }
                _ => Feed::Truth(Test::Field(self.need(
                    statuses.iter().find(|status| Slot::from(status.0) == slot).map_or("", |status| status.1),
                ))),
            };
            Ok((slot, feed))
        });
        each.collect()
    }
}

impl Monitor {
    /// Watches each criterion of a mission under its own name, from the next sample to the mission's horizon. The
    /// condition after a `given` is watched beside it, as `NAME given`.
    pub fn add_mission(&mut self, mission: &Mission) -> Result<(), Error> {
        let loaded = &mission.loaded;
        let located = |fault: Fault| Error::located(&loaded.sources, [*fault]);
        let horizon = loaded.seconds(Goals::new(loaded).map_err(located)?.horizon.unwrap_or(0)) * 1e9;
        let horizon = [-1.0, 1.0].map(|side| (horizon + side * slack(loaded)).round() as i64);
        for (index, criterion) in loaded.model.criteria.iter().enumerate() {
            let written = [Some(&criterion.formula), criterion.given.as_ref()].into_iter().flatten();
            for (written, is_condition) in written.zip([false, true]) {
                let name = criterion.name.clone() + if is_condition { " given" } else { "" };
                let text = loaded.sources.text(written.span);
                let place = self.add_source(&format!("criterion {name}"), text);
                let (mut feeds, mut compiled) = (Vec::new(), Compiled::default());
                let atoms = Atoms::try_new(loaded.clone(), |loaded| {
                    // The atoms must borrow from the cell's own handle on the model.
                    let own = &loaded.model.criteria[index];
                    let formula = own.given.as_ref().filter(|_| is_condition).unwrap_or(&own.formula);
                    let (fields, atoms) = (&mut self.fields, Vec::new());
                    let mut builder = Builder { loaded, fields, place, atoms, compiled: Compiled::default() };
                    builder.divide(&Expander::new(loaded).expand(formula)?);
                    (feeds, compiled) = (builder.feeds()?, Compiled { numeric: true, ..builder.compiled });
                    Ok(builder.atoms)
                });
                let (atoms, memory) = (atoms.map_err(located)?, Memory::default());
                let criterion = Criterion {
                    atoms,
                    feeds,
                    memory,
                    started: None,
                    horizon,
                    tick: loaded.tick * 1e3,
                    fault: None,
                };
                let reaches = compiled
                    .conjuncts
                    .iter()
                    .map(|own| doubt::reach(own).unwrap_or(i64::MAX).min(horizon[1]));
                compiled.unit_bound = reaches.max().unwrap_or(0) as f64 / 1e6;
                let mut watch = Watch::new(&name, text, compiled, self.options.margins, Some(criterion));
                watch.details.outcome.is_condition = is_condition;
                self.insert(watch)?;
            }
        }
        Ok(())
    }
}
