//! The ways in which a run can go wrong: which piece of a criterion did what, and at which robot.

use indexmap::IndexSet;
use pars::Span;
use pars::model::{
    BinaryOp, Expr, ExprKind, FormulaKind, RandomId, Reduction, RelationSet, Robot, SignalId, Type,
    split_alias,
};

use super::goals::{Atom, Builder, Goals, Test, operands};
use crate::expr::graph::{Input, Operation};
use crate::expr::{Draws, Evaluator, LoadedModel, Machine, Memory, Num, Overflow, Slot, Value};
use crate::network::{Usage, subexpressions};

/// A condition that would fall into more pieces than this is blamed as a whole.
const MOST_PIECES: usize = 512;

/// What a piece of a criterion did to make a run a bad one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Harm {
    /// It had to stay true, and was false.
    Broken,
    /// It had to become true, and was false when its time ran out.
    Missed,
    /// It had to stay false, and was true.
    Occurred,
    /// It had to become false, and was true when its time ran out.
    Persisted,
}

/// One piece of a criterion that a bad run can be blamed on.
#[derive(Clone, Debug)]
pub struct Cause<'m> {
    pub span: Span,
    pub harm: Harm,
    /// Whether the piece asks that two regions be apart.
    pub is_clearance: bool,
    /// The aliases of the robots that it reads, if the model has several. The failure is placed at the first.
    pub robots: Vec<&'m str>,
    /// The signal that says where it happened.
    pub place: Option<SignalId>,
    /// True in an instant in which the piece is to blame. For a nested formula, only its bindings mean something.
    pub(super) piece: Atom<'m>,
}

/// How a part is charged with a bad run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blame {
    pub criterion: usize,
    /// The part's truth value that does harm.
    pub harmful: bool,
    /// The causes from `goal` up to `hold` lie in its only atom or its goal, and those from there up to `end` in what
    /// must hold meanwhile.
    pub goal: usize,
    pub hold: usize,
    pub end: usize,
}

impl Cause<'_> {
    /// The index of the item at which each quantifier around it stands.
    pub fn items(&self) -> Vec<usize> {
        self.piece.bindings.iter().map(|binding| binding.1).collect()
    }

    /// What each of those quantifiers binds, as in `i = 2`.
    pub fn bindings(&self, loaded: &LoadedModel) -> Vec<String> {
        let bindings = &self.piece.bindings;
        let describe = |(depth, &(list, index)): (usize, &(&Expr, usize))| {
            let value = loaded.with_evaluator(|evaluator| {
                for &(list, index) in &bindings[..depth] {
                    evaluator.bind(list, index).ok()?;
                }
                evaluator.value(list).ok()
            });
            let item = match (&list.kind, &list.ty, value) {
                (ExprKind::List(items), ..) => loaded.text(items[index].span),
                (_, Type::List(ty, _), Some(value)) if list.constant && **ty != Type::Region => {
                    value.items()[index].written(ty, &loaded.model, &|x| x.to_string())
                }
                _ => format!("{}[{index}]", loaded.text(list.span)),
            };
            // The model keeps no names of bound variables, but the text before the list ends with `NAME in`.
            let before = &loaded.sources.get(list.span.file).text[..list.span.start as usize];
            match before.split_whitespace().rev().take(2).collect::<Vec<_>>()[..] {
                ["in", name] => format!("{name} = {item}"),
                _ => item,
            }
        };
        bindings.iter().enumerate().map(describe).chain(members(loaded, self.piece.expr)).collect()
    }
}

/// The members of teams that the names in a condition stand for, as in `a = r[0]`. A quantifier over a team leaves no
/// trace in the model, except that `r[0].position` is written as `a.position`.
fn members(loaded: &LoadedModel, condition: &Expr) -> Vec<String> {
    let (model, mut open, mut found) = (&loaded.model, vec![condition], IndexSet::new());
    while let Some(expr) = open.pop() {
        open.extend(subexpressions(expr).into_iter().rev());
        let name = match expr.kind {
            ExprKind::Signal(id) => &model[id].name,
            ExprKind::Definition(id) => &model[id].name,
            ExprKind::Random(id) => &model[id].name,
            _ => continue,
        };
        let (text, member) = (loaded.text(expr.span), split_alias(name).0);
        let written = split_alias(&text).0;
        if member.ends_with(']') && !written.is_empty() && !member.ends_with(written) {
            found.insert((written.to_owned(), member));
        }
    }
    // A name that runs over several members, as in a sum, singles out none.
    let is_single = |written: &String| found.iter().filter(|other| other.0 == *written).count() == 1;
    found
        .iter()
        .filter(|(written, _)| is_single(written))
        .map(|(written, member)| format!("{written} = {member}"))
        .collect()
}

impl<'m> Builder<'m> {
    /// Lists the causes of a part that does harm when it is `harmful`, and its text when that is `written`.
    pub(super) fn blame(&mut self, test: &Test<'m>, harmful: bool, written: bool, span: Span) -> Blame {
        let (loaded, causes) = (self.loaded, &mut self.goals.causes);
        let first = causes.len();
        let mut hold_first = None;
        match test {
            Test::Now(atom) => causes.extend(causes_in(loaded, atom, harmful, false)),
            Test::Until { hold, goal, .. } => {
                causes.extend(causes_in(loaded, goal, harmful, !harmful));
                hold_first = Some(causes.len());
                causes.extend(hold.iter().flat_map(|hold| causes_in(loaded, hold, false, false)));
            }
            Test::Nested { atoms, .. } => {
                causes.extend(atoms.iter().min_by_key(|atom| atom.bindings.len()).map(|outermost| {
                    let robots: IndexSet<_> = atoms.iter().flat_map(|atom| robots_in(loaded, atom)).collect();
                    let robots = if robots.len() > 2 { Vec::new() } else { robots.into_iter().collect() };
                    let harm = if written { Harm::Occurred } else { Harm::Broken };
                    Cause { span, harm, is_clearance: false, robots, place: None, piece: outermost.clone() }
                }));
            }
        }
        // A piece that reads no robot, such as `done`, is about the one that the rest of the part reads.
        let (model, own) = (&loaded.model, &mut causes[first..]);
        let subjects: IndexSet<_> = own.iter().flat_map(|cause| cause.robots.first().copied()).collect();
        let mut usage = Usage::default();
        test.atoms().for_each(|atom| usage.add(model, atom.expr));
        let point = usage.reads.iter().copied().find(|&signal| model[signal].ty == Type::Vector(2));
        for cause in own {
            if cause.robots.is_empty() && subjects.len() == 1 {
                cause.robots.extend(&subjects);
            }
            cause.place = match &model.robots[..] {
                [] => point,
                [only] => only.position.or(point),
                _ => cause.robots.first().and_then(|alias| model.robot(alias)?.position),
            };
        }
        let (criterion, end) = (self.goals.criteria.len(), self.goals.causes.len());
        Blame { criterion, harmful, goal: first, hold: hold_first.unwrap_or(end), end }
    }
}

impl Goals<'_> {
    /// The indices of the criteria that read `deadlock`.
    pub fn reading_deadlock(&self, loaded: &LoadedModel) -> impl Iterator<Item = usize> {
        (0..self.criteria.len()).filter(|&index| {
            let (criterion, mut usage) = (&loaded.model.criteria[index], Usage::default());
            let mut open: Vec<_> = criterion.given.iter().chain([&criterion.formula]).collect();
            while let Some(formula) = open.pop() {
                open.extend(operands(formula));
                if let FormulaKind::Atom(expr) = &formula.kind {
                    usage.add(&loaded.model, expr);
                }
            }
            usage.reads_deadlock
        })
    }
}

impl<'m> Test<'m> {
    pub(super) fn atoms(&self) -> impl Iterator<Item = &Atom<'m>> {
        let (hold, rest) = match self {
            Self::Now(atom) => (&None, std::slice::from_ref(atom)),
            Self::Until { hold, goal, .. } => (hold, std::slice::from_ref(goal)),
            Self::Nested { atoms, .. } => (&None, &atoms[..]),
        };
        hold.iter().chain(rest)
    }
}

/// The ways for an atom to have this value, on the way or when time runs out.
fn causes_in<'m>(loaded: &'m LoadedModel, atom: &Atom<'m>, value: bool, at_deadline: bool) -> Vec<Cause<'m>> {
    let whole = Atom { negated: atom.negated == value, ..atom.clone() };
    let causes = pieces(loaded, whole).into_iter().map(|piece| Cause {
        span: piece.expr.span,
        harm: match (piece.negated, at_deadline) {
            (true, false) => Harm::Broken,
            (true, true) => Harm::Missed,
            (false, false) => Harm::Occurred,
            (false, true) => Harm::Persisted,
        },
        is_clearance: matches!(piece.expr.kind, ExprKind::Relation(RelationSet::DC, ..)),
        robots: robots_in(loaded, &piece),
        place: None,
        piece,
    });
    causes.collect()
}

/// Takes an atom apart into alternatives, from left to right: it is true exactly if one of them is. So a false `and`
/// gives its operands, and a false `forall` its items.
fn pieces<'m>(loaded: &'m LoadedModel, atom: Atom<'m>) -> Vec<Atom<'m>> {
    let of = |expr, negated| Atom { expr, negated, ..atom.clone() };
    let alternatives = match (&atom.expr.kind, atom.negated) {
        (ExprKind::Not(inner), negated) => vec![of(inner, !negated)],
        (ExprKind::Binary(BinaryOp::And, a, b), true) | (ExprKind::Binary(BinaryOp::Or, a, b), false) => {
            vec![of(a, atom.negated), of(b, atom.negated)]
        }
        (ExprKind::Reduce(Reduction::All, each), true) | (ExprKind::Reduce(Reduction::Any, each), false) => {
            let length = match (&each.list.ty, &each.list.kind, &each.item.kind) {
                _ if each.filter.is_some() => 0,
                // `all([a, b])` has no condition of its own to show.
                (_, ExprKind::List(items), ExprKind::Local(_)) if each.item.span == each.list.span => {
                    return split(loaded, items.iter().map(|item| of(item, atom.negated)).collect(), atom);
                }
                (Type::List(_, length) | Type::Vector(length), ..) if *length <= MOST_PIECES => *length,
                _ => 0,
            };
            let item = |index| {
                let mut item = of(&each.item, atom.negated);
                item.bindings.push((&each.list, index));
                item
            };
            (0..length).map(item).collect()
        }
        // In a team, a function that names a condition may hide which robot is meant.
        (ExprKind::Call(function, arguments), negated)
            if arguments.is_empty() && atom.bindings.is_empty() && loaded.model.robots.len() > 1 =>
        {
            let body = &loaded.model[*function].body;
            Vec::from_iter((!loaded.sources.get(body.span.file).is_built_in()).then(|| of(body, negated)))
        }
        _ => Vec::new(),
    };
    split(loaded, alternatives, atom)
}

/// The pieces of some alternatives, or the `whole` if that would say as much.
fn split<'m>(loaded: &'m LoadedModel, alternatives: Vec<Atom<'m>>, whole: Atom<'m>) -> Vec<Atom<'m>> {
    let all = alternatives.into_iter().flat_map(|alternative| pieces(loaded, alternative));
    let all: Vec<_> = all.take(MOST_PIECES + 1).collect();
    if (2..=MOST_PIECES).contains(&all.len()) { all } else { vec![whole] }
}

/// The aliases of the robots that an atom reads in a model with several, the one that it is most about first. It
/// gives none if the atom reads more than two and singles out none of them.
fn robots_in<'m>(loaded: &'m LoadedModel, atom: &Atom) -> Vec<&'m str> {
    let model = &loaded.model;
    if model.robots.len() < 2 {
        return Vec::new();
    }
    let mut robots = robots_read(loaded, atom, atom.expr);
    let mut core = atom.expr;
    while let ExprKind::Not(inner) | ExprKind::Binary(BinaryOp::Implies, _, inner) = &core.kind {
        core = inner;
    }
    // In `DC(wing.robot, wing.obstacles)` the obstacles may hold the whole team.
    let is_footprint = |side: &&Expr| matches!(side.kind, ExprKind::Definition(id) if model.robots.iter().any(|robot| robot.footprint == Some(id)));
    let mut sides = match &core.kind {
        ExprKind::Relation(..) => subexpressions(core),
        ExprKind::Binary(_, a, b) => [a, b].into_iter().flat_map(|side| geometric_operands(side)).collect(),
        _ => geometric_operands(core),
    };
    sides.sort_by_key(|side| !is_footprint(side));
    let subject = sides
        .into_iter()
        .chain([core])
        .map(|side| robots_read(loaded, atom, side))
        .find(|robots| robots.len() == 1);
    if robots.len() > 2 || subject.is_none() && chooses(loaded, core) {
        robots.clear();
    }
    subject.into_iter().flatten().chain(robots).collect::<IndexSet<_>>().into_iter().collect()
}

/// Whether an expression chooses among its operands during a run, as `min`, `union` and `if` do. If it reads two robots,
/// only one of them may then have a part in a failure.
fn chooses(loaded: &LoadedModel, expr: &Expr) -> bool {
    use pars::model::Builtin::{Max, Min, Union};
    !expr.constant
        && match &expr.kind {
            ExprKind::Builtin(Min | Max | Union, _) | ExprKind::If(..) | ExprKind::Reduce(..) => true,
            ExprKind::Definition(id) => chooses(loaded, &loaded.model[*id].value),
            ExprKind::Call(function, _) if chooses(loaded, &loaded.model[*function].body) => true,
            _ => subexpressions(expr).into_iter().any(|inner| chooses(loaded, inner)),
        }
}

/// The operands of `distance` or `within`.
fn geometric_operands(expr: &Expr) -> Vec<&Expr> {
    use pars::model::Builtin::{Distance, Within};
    if let ExprKind::Builtin(Distance | Within, operands) = &expr.kind {
        operands.iter().collect()
    } else {
        Vec::new()
    }
}

/// The robots on which an expression depends once the atom's quantifiers are bound. It is recorded with every signal
/// unknown, so that `places()[i]` depends only on the robot that `i` picks.
fn robots_read<'m>(loaded: &'m LoadedModel, atom: &Atom, expr: &Expr) -> Vec<&'m str> {
    let (model, m) = (&loaded.model, Machine::recording(Overflow::Checked, Draws::Sampled));
    let mut usage = Usage::default();
    atom.bindings.iter().map(|binding| binding.0).chain([expr]).for_each(|expr| usage.add(model, expr));
    let signals = usage.reads.iter().map(|&id| (Slot::Signal(id), &model[id].ty));
    let previous = usage.previous.iter().map(|&id| (Slot::Previous(id), &model[id].ty));
    let randoms = (0..).map(RandomId).zip(&model.randoms).map(|(id, random)| (Slot::Random(id), &random.ty));
    let statuses = [Slot::Done, Slot::Failed, Slot::Deadlock].into_iter();
    let statuses =
        statuses.chain(usage.watches.iter().copied().map(Slot::Active)).map(|slot| (slot, &Type::Bool));
    let (mut memory, mut inputs) = (Memory::default(), Vec::new());
    for (slot, ty) in signals.chain(previous).chain(randoms).chain(statuses) {
        let mut input = || {
            let x = m.record(Operation::Input(Input::Parameter(inputs.len() as u32)), &[]);
            inputs.push((x, slot));
            x
        };
        Value::of_type(ty, &mut input).into_iter().for_each(|value| memory.set(slot, value));
    }
    let mut evaluator = Evaluator::new(loaded, &m, &memory);
    let bound = atom.bindings.iter().try_for_each(|&(list, index)| evaluator.bind(list, index));
    let numbers = bound.and_then(|()| evaluator.value(expr)).map(|value| value.leaves()).unwrap_or_default();
    let needed = m.graph.borrow().needs(numbers);
    let read = inputs.into_iter().filter_map(|input| match input {
        (Num::Node(node), Slot::Signal(id) | Slot::Previous(id)) if needed[node.0 as usize] => Some(id),
        _ => None,
    });
    let (positions, others): (Vec<_>, Vec<_>) = read.partition(|&signal| model.is_position(signal));
    let signals = if positions.is_empty() { others } else { positions };
    let robots = signals.into_iter().filter_map(|signal| model.robot_of(&model[signal].name));
    robots.map(|robot: &Robot| robot.alias.as_str()).collect::<IndexSet<_>>().into_iter().collect()
}
