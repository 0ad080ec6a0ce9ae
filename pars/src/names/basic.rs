//! The basic processes, and the walks over a term that need only to tell them from calls.

use crate::Span;
use crate::syntax::{Call, ExprKind, Term, TermKind};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Basic {
    Delay,
    Ran,
    In,
    Out,
    Cond,
    At,
    Set,
    Stop,
    Abort,
}

impl Basic {
    pub const NAMES: [&str; 9] = ["Delay", "Ran", "In", "Out", "Cond", "At", "Set", "Stop", "Abort"];

    pub fn named(name: &str) -> Option<Self> {
        use Basic::*;
        let index = Self::NAMES.iter().position(|known| *known == name)?;
        Some([Delay, Ran, In, Out, Cond, At, Set, Stop, Abort][index])
    }

    pub fn usage(self) -> &'static str {
        match self {
            Self::Delay => "`Delay<time>`",
            Self::Ran => "`Ran<distribution><variable>`",
            Self::In => "`In<port><variable>`",
            Self::Out => "`Out<port, value>`",
            Self::Cond => "`Cond<condition>` or `Cond<op, a, b>`",
            Self::At => "`At<signal, value>` or `At<position>`",
            Self::Set => "`Set<signal, value>`",
            Self::Stop => "`Stop`, with nothing after it",
            Self::Abort => "`Abort`, with nothing after it",
        }
    }
}

impl Call {
    /// The port or the signal that a basic process names, if it names one.
    pub(crate) fn channel(&self) -> Option<(String, Span)> {
        let first = self.arguments.first()?;
        match Basic::named(&self.name.text)? {
            Basic::At if self.arguments.len() == 1 && self.results.is_none() => {
                Some((crate::model::Role::Position.name().to_owned(), self.name.span))
            }
            Basic::At | Basic::Set | Basic::In | Basic::Out => Some((first.path()?, first.span)),
            _ => None,
        }
    }
}

/// Every term without terms inside it, from left to right.
fn leaves(term: &Term) -> impl Iterator<Item = &Term> {
    let mut open = vec![term];
    std::iter::from_fn(move || {
        loop {
            let term = open.pop()?;
            match term.children() {
                children if children.is_empty() => return Some(term),
                children => open.extend(children.into_iter().rev()),
            }
        }
    })
}

/// The calls in a term, those of basic processes included.
pub(crate) fn calls(term: &Term) -> impl Iterator<Item = &Call> {
    leaves(term).filter_map(|term| if let TermKind::Call(call) = &term.kind { Some(&**call) } else { None })
}

/// The places where a term binds a variable.
pub(crate) fn bindings(term: &Term) -> Vec<(&str, Span)> {
    let mut found = Vec::new();
    for leaf in leaves(term) {
        match &leaf.kind {
            TermKind::Let(name, _) => found.push((name.text.as_str(), name.span)),
            TermKind::Call(call)
                if matches!(Basic::named(&call.name.text), None | Some(Basic::In | Basic::Ran)) =>
            {
                for result in call.results.iter().flatten() {
                    if let ExprKind::Name(name) = &result.kind {
                        found.push((name.as_str(), result.span));
                    }
                }
            }
            _ => {}
        }
    }
    found
}
