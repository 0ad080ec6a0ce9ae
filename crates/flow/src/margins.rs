//! Robustness margins: how far a run stayed from a given outcome of a criterion. Searches are steered by them, and no
//! verdict rests on them.
//!
//! A margin is 0 where the outcome has come about. Of alternatives the least counts, and conditions that must hold
//! together add up, as in the branch distance of search-based testing. Alternatives may be in different units, so that
//! the least of them would hide the others. The outermost alternatives are therefore kept apart, as the outcome's *ways*.

use pars::Span;
use pars::model::{BinaryOp, Expr, ExprKind, Reduction, SignalId, TermKind, Type};

use super::goals::{Tree, Window};
use super::{Goals, Outcome};
use crate::expr::{Evaluator, Fault, LoadedModel, Machine, Memory, Num, Slot, gap};
use crate::network::{Usage, subexpressions, terms_in};

/// The margin of a Boolean that compares nothing and has the wrong value. It outweighs any ordinary distance, and a sum
/// with it still shows one.
const NO_GAP: f64 = 1e6;
/// The margin of a condition that cannot be evaluated, and the greatest margin.
const FAR: f64 = 1e12;
/// Keeps a comparison that fails with equal sides from having a margin of 0.
const LEAST_GAP: f64 = 1e-15;
/// Ways beyond this number are joined.
pub const MOST_WAYS: usize = 32;
/// Once the conditions of a criterion have been taken apart into so many pieces, the rest count as plain Booleans.
const MOST_PIECES: usize = 4000;

/// What leads from the top of an atom to a condition inside it.
#[derive(Clone, Copy)]
enum Scope<'m> {
    /// A name is bound to this item of a list.
    Item(&'m Expr, usize),
    /// A function is called with these arguments.
    Call(&'m [Expr]),
}

/// How a margin is computed.
#[derive(Clone)]
enum Gauge<'m> {
    Condition {
        expr: &'m Expr,
        scopes: Vec<Scope<'m>>,
        wanted: bool,
    },
    Least(Vec<Self>),
    Sum(Vec<Self>),
    /// The least margin in a window, until the criterion is decided.
    Once(Window, Box<Self>),
    /// The sum of the margins in a window. For a goal that must not be reached, it falls both as the goal is reached
    /// later and as it is reached more narrowly.
    Throughout(Window, Box<Self>),
    /// A nested `always`: the margin now, plus how many instants the streak in which it was 0 is short of this length.
    Streak(u32, Box<Self>),
}

impl<'m> Gauge<'m> {
    fn inner(&self) -> &[Self] {
        match self {
            Self::Condition { .. } => &[],
            Self::Least(parts) | Self::Sum(parts) => parts,
            Self::Once(_, inner) | Self::Throughout(_, inner) | Self::Streak(_, inner) => {
                std::slice::from_ref(inner)
            }
        }
    }

    /// It and all gauges inside it.
    fn all(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|gauge| open.extend(gauge.inner().iter().rev())))
    }
}

/// The ways in which all of several things come about, given the ways of each.
fn together(parts: Vec<Vec<Gauge<'_>>>) -> Vec<Gauge<'_>> {
    let count = parts.iter().fold(1, |count: usize, ways| count.saturating_mul(ways.len()));
    let size: usize = parts.iter().flatten().map(|way| way.all().count()).sum();
    if parts.len() > 1 && (count > 8 || count > 1 && size > 200) {
        return vec![Gauge::Sum(parts.into_iter().map(Gauge::Least).collect())];
    }
    let sums = parts.iter().fold(vec![Vec::new()], |sums, ways| {
        let longer =
            |sum: &Vec<_>| ways.iter().map(|way| [&sum[..], std::slice::from_ref(way)].concat()).collect();
        sums.iter().flat_map::<Vec<Vec<_>>, _>(longer).collect()
    });
    sums.into_iter().map(Gauge::Sum).collect()
}

fn joined(any: bool, parts: Vec<Vec<Gauge<'_>>>) -> Vec<Gauge<'_>> {
    if any { parts.concat() } else { together(parts) }
}

struct Builder<'m> {
    loaded: &'m LoadedModel,
    horizon: u32,
    pieces: usize,
    /// The signals whose publications are being taken apart.
    open_signals: Vec<SignalId>,
}

impl<'m> Builder<'m> {
    /// The ways in which a formula is `wanted`: at time 0 if it `is_outermost`, and else at the present instant.
    fn formula(&mut self, tree: &Tree<'m>, wanted: bool, is_outermost: bool) -> Vec<Gauge<'m>> {
        let once = |ways: Vec<Gauge<'m>>, window| -> Vec<_> {
            ways.into_iter()
                .map(|way| if is_outermost { Gauge::Once(window, way.into()) } else { way })
                .collect()
        };
        match tree {
            Tree::Atom(atom) => {
                let scopes: Vec<_> =
                    atom.bindings.iter().map(|&(list, index)| Scope::Item(list, index)).collect();
                once(
                    self.condition(atom.expr, &scopes, wanted != atom.negated),
                    Window { from: 0, to: Some(0) },
                )
            }
            Tree::Not(inner) => self.formula(inner, !wanted, is_outermost),
            Tree::All(parts) | Tree::Any(parts) => joined(
                matches!(tree, Tree::Any(_)) == wanted,
                parts.iter().map(|part| self.formula(part, wanted, is_outermost)).collect(),
            ),
            Tree::Until((window, _), _, goal) if wanted => once(self.formula(goal, true, false), *window),
            Tree::Until((window, _), hold, goal) => {
                let missed = Box::new(Gauge::Least(self.formula(goal, false, false)));
                let missed = match is_outermost {
                    true => Gauge::Throughout(*window, missed),
                    false => Gauge::Streak(window.to.unwrap_or(self.horizon) + 1, missed),
                };
                let broken = hold.iter().flat_map(|hold| self.formula(hold, false, false)).collect();
                [vec![missed], once(broken, Window { from: 0, to: window.to })].concat()
            }
        }
    }

    /// The ways in which a Boolean expression is `wanted`.
    fn condition(&mut self, expr: &'m Expr, scopes: &[Scope<'m>], wanted: bool) -> Vec<Gauge<'m>> {
        let (model, inside) = (&self.loaded.model, |scope| [scopes, &[scope]].concat());
        let whole = || vec![Gauge::Condition { expr, scopes: scopes.to_vec(), wanted }];
        self.pieces += 1;
        match &expr.kind {
            _ if self.pieces > MOST_PIECES => whole(),
            ExprKind::Bool(truth) => joined(*truth != wanted, Vec::new()),
            ExprKind::Not(inner) => self.condition(inner, scopes, !wanted),
            ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
                let first = self.condition(a, scopes, wanted != (*operator == BinaryOp::Implies));
                joined((*operator != BinaryOp::And) == wanted, vec![first, self.condition(b, scopes, wanted)])
            }
            ExprKind::If(test, yes, no) => {
                let arm = |(arm, taken)| {
                    together(vec![self.condition(test, scopes, taken), self.condition(arm, scopes, wanted)])
                };
                [(&**yes, true), (&**no, false)].map(arm).concat()
            }
            ExprKind::Definition(id) => self.condition(&model[*id].value, &inside(Scope::Call(&[])), wanted),
            ExprKind::Call(function, arguments) => {
                self.condition(&model[*function].body, &inside(Scope::Call(arguments)), wanted)
            }
            ExprKind::Reduce(reduction @ (Reduction::Any | Reduction::All), each) => {
                let Type::List(_, length @ ..=MOST_PIECES) = each.list.ty else { return whole() };
                let any = (*reduction == Reduction::Any) == wanted;
                let items = (0..length).map(|index| {
                    let scopes = inside(Scope::Item(&each.list, index));
                    let filter = each.filter.as_ref().map(|filter| self.condition(filter, &scopes, any));
                    joined(
                        !any,
                        filter.into_iter().chain([self.condition(&each.item, &scopes, wanted)]).collect(),
                    )
                });
                joined(any, items.collect())
            }
            ExprKind::Signal(id) | ExprKind::Previous(id) if self.open_signals.contains(id) => Vec::new(),
            ExprKind::Signal(id) => self.signal(*id, whole().remove(0), wanted),
            _ => whole(),
        }
    }

    /// The ways in which a Boolean signal is `wanted`, of which `own` is the plain gauge. A signal has no margin itself,
    /// but a condition that is published to it has one, if that reads no variable and so can be evaluated here.
    fn signal(&mut self, id: SignalId, own: Gauge<'m>, wanted: bool) -> Vec<Gauge<'m>> {
        let model = &self.loaded.model;
        let (mut ways, mut seen, mut is_also_plain) = (Vec::new(), Vec::new(), false);
        self.open_signals.push(id);
        for term in model.processes.iter().flat_map(|process| terms_in(&process.body)) {
            let (TermKind::Set(signal, value) | TermKind::At(signal, value)) = &term.kind else { continue };
            if *signal != id || seen.contains(&term.span) {
                continue;
            }
            seen.push(term.span);
            if let ExprKind::Bool(truth) = value.kind {
                is_also_plain |= truth == wanted;
            } else if !reads_variable(value) {
                ways.extend(self.condition(value, &[], wanted));
            }
        }
        self.open_signals.pop();
        let plain = (is_also_plain || ways.is_empty()).then(|| own.clone());
        ways.into_iter().map(|way| Gauge::Least(vec![own.clone(), way])).chain(plain).collect()
    }
}

fn reads_variable(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Variable(_)) || subexpressions(expr).into_iter().any(reads_variable)
}

/// Whether an expression reads nothing but `random`s and constants.
fn is_drawn_at_start(expr: &Expr) -> bool {
    use ExprKind::{Binary, Index, Local, Member, Random};
    let is_plain = matches!(expr.kind, Random(_) | Local(_) | Index(..) | Member(..) | Binary(..));
    expr.constant || is_plain && subexpressions(expr).into_iter().all(is_drawn_at_start)
}

/// One way in which an outcome can come about.
pub struct Way<'m>(Gauge<'m>);

impl Way<'_> {
    /// Where its first condition is written.
    pub fn span(&self) -> Option<Span> {
        self.0
            .all()
            .find_map(|gauge| if let Gauge::Condition { expr, .. } = gauge { Some(expr.span) } else { None })
    }

    /// Whether it hangs on `random`s alone, and on nothing that happens in the run.
    pub fn is_drawn_at_start(&self) -> bool {
        let is_drawn = |scope: &Scope| match scope {
            Scope::Item(list, _) => is_drawn_at_start(list),
            Scope::Call(arguments) => arguments.iter().all(is_drawn_at_start),
        };
        self.0.all().all(|gauge| match gauge {
            Gauge::Condition { expr, scopes, .. } => is_drawn_at_start(expr) && scopes.iter().all(is_drawn),
            _ => true,
        })
    }
}

/// The margins that a system reports.
#[derive(Default)]
pub struct Margins<'m> {
    /// Criteria by their indices, each with the ways to the outcome that is asked about. There is at least one way.
    pub criteria: Vec<(u32, Vec<Way<'m>>)>,
    /// Runs go on until this instant, even if their criteria are decided.
    pub(super) last: u32,
}

impl<'m> Margins<'m> {
    pub(super) fn new(loaded: &'m LoadedModel, goals: &Goals<'m>, outcomes: &[(u32, Outcome)]) -> Self {
        let (horizon, mut margins) = (goals.horizon.unwrap_or(0), Self::default());
        for &(index, outcome) in outcomes {
            let mut builder = Builder { loaded, horizon, pieces: 0, open_signals: Vec::new() };
            let ways = builder.formula(&goals.formulas[index as usize], outcome == Outcome::Holds, true);
            for gauge in ways.iter().flat_map(Gauge::all) {
                if let Gauge::Throughout(window, _) = gauge {
                    margins.last = margins.last.max(window.to.unwrap_or(horizon));
                }
            }
            let groups = ways.chunks(ways.len().div_ceil(MOST_WAYS).max(1)).map(<[_]>::to_vec);
            let groups = groups.chain(ways.is_empty().then(Vec::new));
            margins.criteria.push((index, groups.map(|group| Way(Gauge::Least(group))).collect()));
        }
        margins
    }

    /// Adds what the margins read, which may be more than the criteria do.
    pub(super) fn add_usage(&self, loaded: &LoadedModel, usage: &mut Usage) {
        for gauge in self.criteria.iter().flat_map(|(_, ways)| ways).flat_map(|way| way.0.all()) {
            let Gauge::Condition { expr, scopes, .. } = gauge else { continue };
            let outer = scopes.iter().flat_map(|scope| match *scope {
                Scope::Item(list, _) => std::slice::from_ref(list),
                Scope::Call(arguments) => arguments,
            });
            outer.chain([*expr]).for_each(|expr| usage.add(&loaded.model, expr));
        }
    }
}

/// Moves margins on by one instant.
pub(super) struct Meter<'a> {
    pub loaded: &'a LoadedModel,
    pub m: &'a Machine,
    pub memory: &'a mut Memory,
    /// How many slots have been used in this instant. Gauges take theirs in the same order in every instant.
    pub slots: u32,
}

impl Meter<'_> {
    /// The margin of a way so far. `open` says whether the criterion was undecided before this instant.
    pub(super) fn read(&mut self, way: &Way, open: Num) -> Num {
        self.gauge(&way.0, open)
    }

    fn gauge(&mut self, gauge: &Gauge, open: Num) -> Num {
        let m = self.m;
        let parts: Vec<_> = gauge.inner().iter().map(|part| self.gauge(part, open)).collect();
        let within = |window: &Window| {
            let opened = if window.from == 0 { Num::TRUE } else { m.at_most(f64::from(window.from), m.tick) };
            m.and(opened, window.to.map_or(Num::TRUE, |to| m.at_most(m.tick, f64::from(to))))
        };
        match gauge {
            Gauge::Condition { expr, scopes, wanted } => {
                let (margin, faulty) = m.tolerate(|| self.condition(expr, scopes, *wanted));
                m.select(faulty, FAR, margin.unwrap_or(FAR.into()))
            }
            Gauge::Least(_) => parts.into_iter().reduce(|a, b| m.min(a, b)).unwrap_or(FAR.into()),
            Gauge::Sum(_) => parts.into_iter().fold(Num::FALSE, |a, b| m.add(a, b)),
            Gauge::Once(window, _) => {
                self.update(FAR, |least| m.select(m.and(open, within(window)), m.min(least, parts[0]), least))
            }
            Gauge::Throughout(window, _) => {
                self.update(0.0, |sum| m.add(sum, m.select(within(window), parts[0], 0.0)))
            }
            Gauge::Streak(length, _) => {
                let streak =
                    self.update(0.0, |streak| m.select(m.less(0.0, parts[0]), 0.0, m.add(streak, 1.0)));
                m.add(parts[0], m.max(m.subtract(f64::from(*length), streak), 0.0))
            }
        }
    }

    /// Changes the next slot, which holds `first` until it is set.
    fn update(&mut self, first: f64, change: impl FnOnce(Num) -> Num) -> Num {
        let slot = Slot::Margin(self.slots);
        self.slots += 1;
        let value = change(self.memory.get(slot).map_or(first.into(), |value| value.num()));
        // The bounds let interval arithmetic prove that the slot does not overflow.
        let value = self.m.max(self.m.min(value, FAR), 0.0);
        self.memory.set(slot, value);
        value
    }

    fn condition(&self, expr: &Expr, scopes: &[Scope], wanted: bool) -> Result<Num, Fault> {
        let (m, mut evaluator) = (self.m, Evaluator::new(self.loaded, self.m, self.memory));
        for scope in scopes {
            match *scope {
                Scope::Item(list, index) => evaluator.bind(list, index)?,
                Scope::Call(arguments) => evaluator.enter(arguments)?,
            }
        }
        let holds = evaluator.num(expr)?;
        let gap = gap(&mut evaluator, m, expr, wanted)?
            .map_or(NO_GAP.into(), |gap| m.max(m.min(gap, FAR), LEAST_GAP));
        Ok(m.select(if wanted { holds } else { m.not(holds) }, 0.0, gap))
    }
}
