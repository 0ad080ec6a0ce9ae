//! The ways in which a run can go wrong: which piece of a criterion did what.

use pars::Span;
use pars::model::{ExprKind, RelationSet, SignalId, Type};

use super::goals::{Atom, Builder, Test};
use crate::network::Usage;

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

#[derive(Clone, Debug)]
pub struct Cause {
    pub span: Span,
    pub harm: Harm,
    /// Whether the piece asks that two regions be apart.
    pub is_clearance: bool,
    /// The index of the item that each quantifier around it stands at.
    pub items: Vec<usize>,
}

/// How a part is charged with a bad run.
#[derive(Clone, Copy, Debug)]
pub(super) struct Blame {
    /// The part's truth value that does harm.
    pub harmful: bool,
    /// The first of the causes that lie in its only atom or its goal, and of those in what must hold meanwhile.
    pub goal: u32,
    pub hold: u32,
    /// The signal that says where it happened.
    pub place: Option<SignalId>,
}

impl Atom<'_> {
    /// Whether, when the atom has this value, some conjunct of its expression is false and can be named.
    pub(super) fn has_culprit(&self, value: bool) -> bool {
        value == self.negated
    }
}

impl<'m> Builder<'m> {
    /// Lists the causes of a part that does harm when it is `harmful`, and its text when that is `written`.
    pub(super) fn blame(&mut self, test: &Test<'m>, harmful: bool, written: bool, span: Span) -> Blame {
        let mut blame = Blame { harmful, goal: self.goals.causes.len() as u32, hold: 0, place: None };
        let atoms: Vec<_> = match test {
            Test::Now(atom) => {
                self.causes_in(atom, harmful, false);
                vec![atom]
            }
            Test::Until { hold, goal, .. } => {
                self.causes_in(goal, harmful, !harmful);
                blame.hold = self.goals.causes.len() as u32;
                hold.iter().for_each(|hold| self.causes_in(hold, false, false));
                hold.iter().chain([goal]).collect()
            }
            Test::Nested { atoms, .. } => {
                let shallowest =
                    atoms.iter().map(|atom| &atom.bindings).min_by_key(|bindings| bindings.len());
                let items = shallowest.into_iter().flatten().map(|binding| binding.1).collect();
                self.goals.causes.push(Cause {
                    span,
                    harm: if written { Harm::Occurred } else { Harm::Broken },
                    is_clearance: false,
                    items,
                });
                atoms.iter().collect()
            }
        };
        let model = &self.loaded.model;
        let mut usage = Usage::default();
        atoms.iter().for_each(|atom| usage.add(model, atom.expr));
        let all = (0..model.signals.len() as u32).map(SignalId);
        let named = usage.reads.iter().copied().chain(all).find(|&signal| model.is_position(signal));
        blame.place =
            named.or_else(|| usage.reads.iter().copied().find(|&signal| model[signal].ty == Type::Vector(2)));
        blame
    }

    /// Lists the ways for an atom to have this value, on the way or when time runs out.
    fn causes_in(&mut self, atom: &Atom<'m>, value: bool, at_deadline: bool) {
        let (pieces, harm) = match atom.has_culprit(value) {
            true => (atom.conjuncts(), if at_deadline { Harm::Missed } else { Harm::Broken }),
            false => (vec![atom.expr], if at_deadline { Harm::Persisted } else { Harm::Occurred }),
        };
        let items: Vec<_> = atom.bindings.iter().map(|binding| binding.1).collect();
        for piece in pieces {
            let is_clearance = matches!(piece.kind, ExprKind::Relation(RelationSet::DC, ..));
            self.goals.causes.push(Cause { span: piece.span, harm, is_clearance, items: items.clone() });
        }
    }
}
