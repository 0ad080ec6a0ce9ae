//! A mission's own criteria on a log. Their atoms go through the evaluator that verifies them, with the signals
//! taken from the log, so that the two agree bit for bit.

use std::collections::BTreeSet;
use std::sync::Arc;

use pars::model::{
    BinaryOp, Expr, ExprKind, Formula as Typed, FormulaKind, Interval, Quantifier, Status, Type,
};
use pars::{Diagnostic, Span};
use vipars_base::keyed::Key;
use vipars_engine::Error;
use vipars_flow::expr::{Evaluator, Fault, LoadedModel, Machine, Memory, Num, Slot};
use vipars_flow::network::subexpressions;
use vipars_flow::{Goals, expr};
use vipars_load::Mission;
use vipars_logic::Truth;
use vipars_logic::mtl::{Formula, Window};

use super::compile::{Compiled, window};
use super::fields::{Fields, NeedId};
use super::term::{Now, Test, certain};
use super::watch::Watch;
use super::{Binding, Monitor, Value};

/// The lists of the quantifiers around something, outermost first, each with the index of its item.
type Bound<'m> = Vec<(&'m Expr, usize)>;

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
    loaded: Arc<LoadedModel>,
    /// Which criterion, and whether this is its condition.
    which: (usize, bool),
    feeds: Vec<(Slot, Feed)>,
    memory: Memory,
    started: bool,
    /// The time after the start from which a sample is the last, and that after which it does not count.
    pub horizon: [i64; 2],
    /// Why an atom was first unknown.
    pub fault: Option<String>,
}

fn length(list: &Expr) -> usize {
    if let Type::List(_, length) | Type::Vector(length) = list.ty { length } else { 0 }
}

/// Visits the atoms of a formula from left to right, with its quantifiers written out.
fn each_atom<'m>(formula: &'m Typed, bound: &mut Bound<'m>, visit: &mut impl FnMut(&'m Expr, &Bound<'m>)) {
    match &formula.kind {
        FormulaKind::Atom(atom) => visit(atom, bound),
        FormulaKind::Not(a) | FormulaKind::Always(_, a) | FormulaKind::Eventually(_, a) => {
            each_atom(a, bound, visit)
        }
        FormulaKind::And(a, b)
        | FormulaKind::Or(a, b)
        | FormulaKind::Implies(a, b)
        | FormulaKind::Until(_, a, b) => {
            each_atom(a, bound, visit);
            each_atom(b, bound, visit);
        }
        FormulaKind::Quantified(_, list, body) => {
            for index in 0..length(list) {
                bound.push((list, index));
                each_atom(body, bound, visit);
                bound.pop();
            }
        }
    }
}

fn typed(loaded: &LoadedModel, (index, is_condition): (usize, bool)) -> Option<&Typed> {
    let criterion = &loaded.model.criteria[index];
    if is_condition { criterion.given.as_ref() } else { Some(&criterion.formula) }
}

fn known(evaluator: &mut Evaluator, expr: &Expr) -> Result<f64, Fault> {
    Ok(evaluator.num(expr)?.known().unwrap_or(f64::NAN))
}

/// How far the numbers of a condition are from changing it. What is evaluated only for this may fail.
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
                    now.complain(|| {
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
        let Self { loaded, which, feeds, memory, started, fault, .. } = self;
        let mut machine = Machine::computing(Key(0), 0);
        machine.tick = Num::Known(elapsed as f64 / 1e9 / loaded.tick);
        let is_first = !std::mem::replace(started, true);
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
                value = value.or_else(|| (!feed.has_come(now.fields)).then(declared).flatten());
                put(memory, Slot::Previous(signal), previous);
            }
            put(memory, *slot, value);
        }
        let unknown_status =
            |slot: &Slot| !matches!(slot, Slot::Signal(_) | Slot::Random(_)) && memory.get(*slot).is_none();
        // The evaluator takes a status that it does not have as false.
        let is_blind = feeds.iter().any(|(slot, _)| unknown_status(slot));
        typed(loaded, *which).into_iter().for_each(|formula| {
            each_atom(formula, &mut Vec::new(), &mut |atom, bound| {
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
                    let margin =
                        if truth == Truth::Unknown { f64::NAN } else { margin(&mut evaluator, atom) };
                    margins.push(if margin.is_nan() { certain(truth) } else { margin });
                }
            });
        });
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
    bound: Bound<'m>,
    binding: Binding,
    atoms: u32,
    compiled: Compiled,
}

impl<'m> Builder<'_, 'm> {
    /// A tick that is no whole number of nanoseconds gives times that are each rounded their own way.
    fn slack(&self) -> f64 {
        let tick = self.loaded.tick * 1e9;
        if (tick - tick.round()).abs() < 1e-7 { 0.0 } else { 1.0 }
    }

    fn evaluate(
        &self,
        work: impl FnOnce(&mut Evaluator) -> Result<expr::Value, Fault>,
    ) -> Result<expr::Value, Fault> {
        self.loaded.with_evaluator(|evaluator| {
            for &(list, index) in &self.bound {
                evaluator.bind(list, index).unwrap_or_else(|_| evaluator.bind_nothing());
            }
            work(evaluator)
        })
    }

    /// `None` if it is empty.
    fn window(&self, interval: &Option<Interval>) -> Result<Option<Window>, Fault> {
        let Some(Interval { lower, upper }) = interval else { return Ok(Some(Window::OPEN)) };
        let nanoseconds = |bound| {
            Ok::<_, Fault>(
                self.evaluate(|evaluator| evaluator.value(bound))?.num().known().unwrap_or(0.0) * 1e9,
            )
        };
        let window = window(
            nanoseconds(lower)? - self.slack(),
            upper.as_ref().map_or(Ok(f64::INFINITY), nanoseconds)? + self.slack(),
        );
        Ok(Some(window).filter(|window| window.to.is_none_or(|to| window.from <= to)))
    }

    fn for_each<T>(
        &mut self,
        list: &'m Expr,
        mut work: impl FnMut(&mut Self, usize) -> Result<T, Fault>,
    ) -> Result<Vec<T>, Fault> {
        let each = (0..length(list)).map(|index| {
            self.bound.push((list, index));
            let result = work(self, index);
            self.bound.pop();
            result
        });
        each.collect()
    }

    fn divide(&mut self, formula: &'m Typed) -> Result<(), Fault> {
        match &formula.kind {
            FormulaKind::And(a, b) => self.divide(a).and_then(|()| self.divide(b)),
            FormulaKind::Quantified(Quantifier::All, list, body) => {
                let name = self.loaded.sources.text(formula.span).split_whitespace().nth(1).unwrap_or("item");
                let (items, outer) =
                    (self.evaluate(|evaluator| evaluator.value(list)).ok(), self.binding.clone());
                self.for_each(list, |this, index| {
                    let written = match (&items, &list.ty) {
                        (Some(items), Type::List(ty, _)) if **ty != Type::Region => {
                            items.items()[index].written(ty, &this.loaded.model, &|x| x.to_string())
                        }
                        _ => format!("item {index}"),
                    };
                    this.binding.insert(name.to_owned(), written);
                    this.divide(body)
                })?;
                self.binding = outer;
                Ok(())
            }
            _ => {
                let conjunct = self.formula(formula)?;
                self.compiled.conjuncts.push(conjunct);
                self.compiled.bindings.push(self.binding.clone());
                Ok(())
            }
        }
    }

    /// Numbers the atoms in the order of [`each_atom`].
    fn formula(&mut self, formula: &'m Typed) -> Result<Formula, Fault> {
        let until = |window: Option<Window>, hold: Option<Formula>, goal: Formula| {
            window.map_or(Formula::Any(Vec::new()), |window| {
                Formula::Until(window, hold.map(Box::new), goal.into())
            })
        };
        Ok(match &formula.kind {
            FormulaKind::Atom(_) => {
                self.atoms += 1;
                Formula::Atom(self.atoms - 1)
            }
            FormulaKind::Not(a) => !self.formula(a)?,
            FormulaKind::And(a, b) => Formula::All(vec![self.formula(a)?, self.formula(b)?]),
            FormulaKind::Or(a, b) => Formula::Any(vec![self.formula(a)?, self.formula(b)?]),
            FormulaKind::Implies(a, b) => Formula::Any(vec![!self.formula(a)?, self.formula(b)?]),
            FormulaKind::Always(interval, a) => !until(self.window(interval)?, None, !self.formula(a)?),
            FormulaKind::Eventually(interval, a) => until(self.window(interval)?, None, self.formula(a)?),
            FormulaKind::Until(interval, a, b) => {
                until(self.window(interval)?, Some(self.formula(a)?), self.formula(b)?)
            }
            FormulaKind::Quantified(quantifier, list, body) => {
                let parts = self.for_each(list, |this, _| this.formula(body))?;
                if *quantifier == Quantifier::All { Formula::All(parts) } else { Formula::Any(parts) }
            }
        })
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

    fn feeds(&mut self, formula: &'m Typed) -> Result<Vec<(Slot, Feed)>, Fault> {
        let (model, mut read) = (&self.loaded.model, Vec::new());
        each_atom(formula, &mut Vec::new(), &mut |atom, bound| {
            read.extend(bound.iter().map(|bound| bound.0).chain([atom]))
        });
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
        for which in (0..loaded.model.criteria.len()).flat_map(|index| [(index, false), (index, true)]) {
            let Some(formula) = typed(loaded, which) else { continue };
            let name = loaded.model.criteria[which.0].name.clone() + if which.1 { " given" } else { "" };
            let text = loaded.sources.text(formula.span);
            let place = self.add_source(&format!("criterion {name}"), text);
            let (bound, binding, compiled) = Default::default();
            let mut builder =
                Builder { loaded, fields: &mut self.fields, place, bound, binding, atoms: 0, compiled };
            let feeds = builder.divide(formula).and_then(|()| builder.feeds(formula)).map_err(located)?;
            let horizon = [-1.0, 1.0].map(|side| (horizon + side * builder.slack()).round() as i64);
            let criterion = Criterion {
                loaded: loaded.clone(),
                which,
                feeds,
                memory: Memory::default(),
                started: false,
                horizon,
                fault: None,
            };
            let compiled = Compiled { numeric: true, ..builder.compiled };
            let mut watch = Watch::new(&name, text, compiled, self.options.margins, Some(criterion));
            watch.about.outcome.is_condition = which.1;
            self.insert(watch)?;
        }
        Ok(())
    }
}
