//! What has to be shown for a formula to be true, or to be false: its negation normal form, without the parts
//! that no finite log can show.

use super::mtl::{Formula, LONGEST, Truth, Window};

pub(super) enum Claim {
    Constant(bool),
    /// The atom has this value. Neither literal of an unknown atom holds.
    Literal(u32, Truth),
    /// Two or more, by rising look-ahead.
    All(Vec<Claim>),
    Any(Vec<Claim>),
    /// The second holds somewhere in the window, and the first everywhere before.
    Until(Window, Option<Box<Claim>>, Box<Claim>),
    /// The second holds throughout the window, but for samples after one at which the first holds.
    Release(Window, Option<Box<Claim>>, Box<Claim>),
}

impl Claim {
    /// The claim that `formula` has the value `holds`, on a log that `closes` at a horizon or may go on for ever.
    pub(super) fn new(formula: &Formula, holds: bool, closes: bool) -> Self {
        let claim = |formula: &Formula| Self::new(formula, holds, closes);
        match formula {
            Formula::Atom(atom) => Self::Literal(*atom, holds.into()),
            Formula::Not(inner) => Self::new(inner, !holds, closes),
            Formula::All(parts) => Self::junction(holds, parts.iter().map(claim)),
            Formula::Any(parts) => Self::junction(!holds, parts.iter().map(claim)),
            Formula::Until(window, hold, goal) => {
                let hold = hold.as_deref().map(claim).filter(|hold| !hold.is(holds)).map(Box::new);
                match claim(goal) {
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

    fn junction(all: bool, claims: impl Iterator<Item = Self>) -> Self {
        let mut parts = Vec::new();
        for claim in claims {
            match claim {
                Self::Constant(value) if value == all => {}
                Self::Constant(value) => return Self::Constant(value),
                Self::All(inner) if all => parts.extend(inner),
                Self::Any(inner) if !all => parts.extend(inner),
                other => parts.push(other),
            }
        }
        // What is soon known is joined first, so that only its result waits for the rest.
        parts.sort_by_cached_key(|part| part.look_ahead().unwrap_or(i64::MAX));
        match parts.len() {
            0 => Self::Constant(all),
            1 => parts.remove(0),
            _ if all => Self::All(parts),
            _ => Self::Any(parts),
        }
    }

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
