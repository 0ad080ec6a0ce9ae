//! Looks for what criteria miss between two ticks, such as a robot that steps through a thin wall.
//!
//! Criteria see only instants. Here the signals that place a condition's points and regions are moved along a
//! straight line from one instant to the next, and the condition is tested on the way.

use std::collections::BTreeSet;

use pars::Span;
use pars::model::{BinaryOp, Builtin, Expr, ExprKind, SignalId, Type};
use rustc_hash::FxHashSet;
use vipars_base::keyed::Key;
use vipars_space::Shape;

use super::Goals;
use super::goals::{Atom, Claim, Test, Window};
use crate::expr::{Evaluator, LoadedModel, Machine, Memory, Num, Slot, Value};
use crate::network::{Usage, subexpressions};

/// A step is tested at points that are at most this many metres apart, unless that takes more than `MOST_POINTS`.
const SPACING: f64 = 0.02;
const MOST_POINTS: f64 = 200.0;

/// A condition on places that decides a part of a criterion as soon as it is true.
pub struct Crossing<'m> {
    pub criterion: usize,
    /// Whether the run is a bad one if the condition comes true.
    pub harms: bool,
    window: Window,
    event: Atom<'m>,
    shapes: Shapes<'m>,
}

/// What one step did to a [`Crossing`].
#[derive(Clone, Copy, Default)]
pub struct Step {
    /// How far its points and regions moved, added up, in metres. It is 0 if that is too little to pass anything by.
    pub length: f64,
    /// How many points on the way were tested.
    pub tests: u64,
    /// Whether the condition was true on the way, and false at both ends.
    pub missed: bool,
}

/// The geometry in a condition.
#[derive(Default)]
struct Shapes<'m> {
    signals: BTreeSet<SignalId>,
    /// The declared regions that move, and the constant ones.
    moving: Vec<&'m Expr>,
    fixed: Vec<&'m Expr>,
    /// The widths of the discs and margins that are known without running, in metres. A point has none.
    widths: Vec<f64>,
}

impl<'m> Goals<'m> {
    /// The conditions of the criteria that a step could pass by. Those under nested temporal operators are left out.
    pub fn crossings(&self, loaded: &'m LoadedModel) -> Vec<Crossing<'m>> {
        let mut crossings = Vec::new();
        // Each part comes with its criterion, and with the truth value that does harm. For a part of what is `given`,
        // that is the value that would take a run out of the count.
        let blamed = self
            .parts
            .iter()
            .filter_map(|part| Some((part, part.blame?.criterion, part.blame?.harmful, true)));
        let given = self.criteria.iter().enumerate().flat_map(|(criterion, goal)| {
            let parts = goal.given.iter().flat_map(|given| parts_towards(given, false));
            parts.map(move |(index, harmful)| (&self.parts[index as usize], criterion, harmful, false))
        });
        for (part, criterion, harmful, either_way) in blamed.chain(given) {
            let Test::Until { window, hold, goal } = &part.test else { continue };
            let breach = hold.iter().map(|hold| {
                (Atom { negated: !hold.negated, ..hold.clone() }, Window { from: 0, ..*window }, !harmful)
            });
            for (event, window, harms) in breach.chain([(goal.clone(), *window, harmful)]) {
                let shapes = Shapes::of(loaded, &event);
                if (harms || either_way) && !(shapes.signals.is_empty() && shapes.moving.is_empty()) {
                    crossings.push(Crossing { criterion, harms, window, event, shapes });
                }
            }
        }
        crossings
    }
}

/// The parts of a claim, each with its truth value that tends to give the claim this `value`.
fn parts_towards(claim: &Claim, value: bool) -> Vec<(u32, bool)> {
    match claim {
        Claim::Atom(index) => vec![(*index, value)],
        Claim::Not(inner) => parts_towards(inner, !value),
        Claim::All(members) | Claim::Any(members) => {
            members.iter().flat_map(|member| parts_towards(member, value)).collect()
        }
        Claim::Until(never, ..) => match *never {},
    }
}

impl<'m> Shapes<'m> {
    fn of(loaded: &'m LoadedModel, atom: &Atom<'m>) -> Self {
        let (model, mut shapes) = (&loaded.model, Self::default());
        let (mut all, mut placing, mut has_norm) = (Usage::default(), Usage::default(), false);
        let lists = atom.bindings.iter().map(|binding| binding.0);
        let (mut open, mut seen) = (Vec::from_iter(lists.chain([atom.expr])), FxHashSet::default());
        open.iter().for_each(|expr| all.add(model, expr));
        let constant = |expr: &Expr| expr.constant.then(|| loaded.real(expr).ok()).flatten();
        while let Some(expr) = open.pop() {
            match &expr.kind {
                _ if !seen.insert(std::ptr::from_ref(expr)) => continue,
                _ if expr.constant => {
                    shapes.fixed.extend((expr.ty == Type::Region).then_some(expr));
                    continue;
                }
                ExprKind::Definition(id) => {
                    shapes.moving.extend(model[*id].is_region.then_some(&model[*id].value));
                    open.push(&model[*id].value);
                }
                ExprKind::Call(function, _) => open.push(&model[*function].body),
                ExprKind::Builtin(Builtin::Circle, both) => {
                    shapes.widths.extend(constant(&both[1]).map(|r| 2.0 * r))
                }
                ExprKind::Builtin(Builtin::Within, both) if both[0].ty != Type::Region => {
                    shapes.widths.push(0.0)
                }
                ExprKind::Builtin(Builtin::Norm, _) => has_norm = true,
                ExprKind::Binary(
                    BinaryOp::Less | BinaryOp::LessOrEqual | BinaryOp::Greater | BinaryOp::GreaterOrEqual,
                    a,
                    b,
                ) => {
                    for (length, margin) in [(a, b), (b, a)] {
                        if let ExprKind::Builtin(Builtin::Distance | Builtin::Norm, _) = length.kind {
                            shapes.widths.extend(constant(margin).map(|margin| 2.0 * margin));
                        }
                    }
                }
                _ => {}
            }
            if let ExprKind::Relation(..) | ExprKind::Builtin(Builtin::Distance | Builtin::Within, _) =
                expr.kind
            {
                placing.add(model, expr);
                has_norm = true;
            }
            open.extend(subexpressions(expr));
        }
        // A position may reach the geometry through a quantifier or a function's parameter.
        let positions = all.reads.into_iter().filter(|&signal| has_norm && model.is_position(signal));
        let is_continuous = |signal: &SignalId| matches!(model[*signal].ty, Type::Real | Type::Vector(_));
        shapes.signals = placing.reads.into_iter().filter(is_continuous).chain(positions).collect();
        shapes
    }
}

impl Crossing<'_> {
    /// Where the condition is written.
    pub fn span(&self) -> Span {
        self.event.expr.span
    }

    /// Examines the step that ends in instant `tick`, given the memory of a run before and after it.
    pub fn step(&self, loaded: &LoadedModel, [before, after]: [&Memory; 2], tick: u32) -> Step {
        if tick <= self.window.from || self.window.to.is_some_and(|to| tick > to) {
            return Step::default();
        }
        let numbers = |value: &Value| value.leaves().into_iter().filter_map(Num::known).collect::<Vec<_>>();
        let moves = self.shapes.signals.iter().filter_map(|&signal| {
            Some((
                signal,
                numbers(before.get(Slot::Signal(signal))?),
                numbers(after.get(Slot::Signal(signal))?),
            ))
        });
        let moves: Vec<_> = moves.collect();
        let shift = |from: &[f64], to: &[f64]| {
            from.iter().zip(to).take(2).fold(0.0, |sum, (a, b)| f64::hypot(sum, b - a))
        };
        let value = |expr: &Expr, memory, tick| {
            Evaluator::new(loaded, &Machine::computing(Key(0), tick), memory).value(expr).ok()
        };
        let (mut widths, mut farthest) = (self.shapes.widths.clone(), 0.0);
        for region in &self.shapes.moving {
            let Some((from, to)) = value(region, before, tick - 1).zip(value(region, after, tick)) else {
                continue;
            };
            farthest = shift(&numbers(&from), &numbers(&to)).max(farthest);
            widths.extend(polygon_width(region, &numbers(&to)));
        }
        let points = moves.iter().filter(|(_, from, _)| from.len() > 1);
        let length = points.clone().map(|(_, from, to)| shift(from, to)).sum::<f64>().max(farthest);
        // A step of less than half the width of the narrowest body can only graze a corner.
        if 2.0 * length <= widths.into_iter().reduce(f64::min).unwrap_or(0.0) {
            return Step::default();
        }

        let mut memory = after.clone();
        let mut holds_at = |share: f64| {
            for (signal, from, to) in &moves {
                // A real that changes by more than half a turn is an angle that wraps, or no place at all.
                let share =
                    if from.len() == 1 && shift(from, to) > std::f64::consts::PI { 1.0 } else { share };
                let between = from.iter().zip(to).map(|(a, b)| Num::Known(a + share * (b - a)));
                let value: Value = between.collect();
                memory.set(
                    Slot::Signal(*signal),
                    if from.len() == 1 { value.items()[0].clone() } else { value },
                );
            }
            let mut m = Machine::computing(Key(0), tick);
            m.tick = Num::Known(f64::from(tick - 1) + share);
            let mut evaluator = Evaluator::new(loaded, &m, &memory);
            self.event.bindings.iter().try_for_each(|&(list, index)| evaluator.bind(list, index)).ok()?;
            Some((evaluator.num(self.event.expr).ok()? == Num::TRUE) != self.event.negated)
        };
        let count = (length / SPACING).ceil().min(MOST_POINTS);
        let mut shares: Vec<_> = (1..count as u32).map(|point| f64::from(point) / count).collect();
        // A wall may be thinner than any spacing, so the points at which a straight line enters one are tested too.
        for wall in self.shapes.fixed.iter().filter_map(|wall| loaded.evaluate(wall).ok()) {
            let Value::Fixed(wall) = wall else { continue };
            shares.extend(points.clone().filter_map(|(_, from, to)| entry(&wall, from, to)));
        }
        let missed = shares.iter().any(|&share| holds_at(share) == Some(true))
            && [0.0, 1.0].into_iter().all(|end| holds_at(end) == Some(false));
        Step { length, tests: shares.len() as u64, missed }
    }
}

/// The least extent of a rectangle or a polygon along an axis, given its numbers.
fn polygon_width(region: &Expr, numbers: &[f64]) -> Option<f64> {
    let ExprKind::Builtin(Builtin::Rect | Builtin::Polygon, _) = region.kind else { return None };
    let extent = |axis: usize| {
        let along = || numbers.iter().copied().skip(axis).step_by(2);
        Some(along().reduce(f64::max)? - along().reduce(f64::min)?)
    };
    Some(extent(0)?.min(extent(1)?))
}

/// The share of a step after which a point is just inside a shape, if it gets there.
fn entry(shape: &Shape, from: &[f64], to: &[f64]) -> Option<f64> {
    let [dx, dy] = [to[0] - from[0], to[1] - from[1]];
    let length = Some(dx.hypot(dy)).filter(|&length| length > 0.0)?;
    let range = shape.ray([from[0], from[1]], [dx / length, dy / length], length);
    (range < length).then_some((range + 1e-9) / length)
}
