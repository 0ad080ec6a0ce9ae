//! The negation normal form (NNF) that an interval monitor works on. Negations are moved into the atoms, so a negated
//! `until` becomes its dual, `release`. A part that no finite log can confirm becomes false.

use super::mtl::{Formula, LONGEST, Truth, Window};

/// A formula without negations. As more samples come, it can only become true at more of them.
pub(super) enum Nnf {
    Constant(bool),
    /// The atom has this value. Neither literal of an unknown atom holds.
    Literal(u32, Truth),
    /// Two or more operands, in the order of rising look-ahead.
    All(Vec<Nnf>),
    Any(Vec<Nnf>),
    /// The second operand holds somewhere in the window, and the first at every sample before that one.
    Until(Window, Option<Box<Nnf>>, Box<Nnf>),
    /// The second operand holds throughout the window, except after a sample at which the first holds.
    Release(Window, Option<Box<Nnf>>, Box<Nnf>),
}

impl Nnf {
    /// The normal form of `formula` if `holds`, and else that of its negation. `closes` says whether the log ends at a
    /// horizon. If it does not, an `always` without a deadline can never be confirmed.
    pub(super) fn new(formula: &Formula, holds: bool, closes: bool) -> Self {
        let nnf = |formula: &Formula| Self::new(formula, holds, closes);
        match formula {
            Formula::Atom(atom) => Self::Literal(*atom, holds.into()),
            Formula::Not(inner) => Self::new(inner, !holds, closes),
            Formula::All(parts) => Self::junction(holds, parts.iter().map(nnf)),
            Formula::Any(parts) => Self::junction(!holds, parts.iter().map(nnf)),
            Formula::Until(window, hold, goal) => {
                let hold = hold.as_deref().map(nnf).filter(|hold| !hold.is(holds)).map(Box::new);
                match nnf(goal) {
                    Self::Constant(false) if holds => Self::Constant(false),
                    goal if holds => Self::Until(*window, hold, goal.into()),
                    _ if hold.is_none() && window.to.is_none() && !closes => Self::Constant(false),
                    goal => Self::Release(*window, hold, goal.into()),
                }
            }
        }
    }

    pub(super) fn is(&self, value: bool) -> bool {
        matches!(self, Self::Constant(constant) if *constant == value)
    }

    /// A conjunction if `all`, and else a disjunction, flattened and with its constants folded.
    fn junction(all: bool, operands: impl Iterator<Item = Self>) -> Self {
        let mut parts = Vec::new();
        for nnf in operands {
            match nnf {
                Self::Constant(value) if value == all => {}
                Self::Constant(value) => return Self::Constant(value),
                Self::All(inner) if all => parts.extend(inner),
                Self::Any(inner) if !all => parts.extend(inner),
                other => parts.push(other),
            }
        }
        // Operands that are decided soon are combined first, so that only their joint result has to wait for the rest.
        parts.sort_by_cached_key(|part| part.look_ahead().unwrap_or(i64::MAX));
        match parts.len() {
            0 => Self::Constant(all),
            1 => parts.remove(0),
            _ if all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

    /// How long after a sample it may still read an atom, or `None` if there is no bound.
    pub(super) fn look_ahead(&self) -> Option<i64> {
        match self {
            Self::Constant(_) | Self::Literal(..) => Some(0),
            Self::All(parts) | Self::Any(parts) => parts.last()?.look_ahead(),
            Self::Until(window, ..) | Self::Release(window, ..) => {
                Some((window.to? + self.operands_look_ahead()?).min(LONGEST))
            }
        }
    }

    /// The look-ahead of a temporal operator's operands.
    pub(super) fn operands_look_ahead(&self) -> Option<i64> {
        let (Self::Until(_, first, second) | Self::Release(_, first, second)) = self else { return None };
        Some(second.look_ahead()?.max(first.as_deref().map_or(Some(0), Self::look_ahead)?))
    }
}
