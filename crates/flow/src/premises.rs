//! The premises of a criterion's implications. If one never holds, the criterion is vacuous: it holds for no reason.

use pars::Span;

use super::expand::{Antecedent, Atom, Expanded};
use super::goals::{Builder, Claim, Window, eventually};
use crate::expr::Fault;

/// One premise as it is written, with an instance for each binding of the quantifiers around it.
#[derive(Clone, Debug)]
pub struct Premise<'m> {
    pub criterion: usize,
    pub span: Span,
    /// The instances without temporal operators, each with the instants at which it matters.
    pub(super) atoms: Vec<(Window, Atom<'m>)>,
    /// For each of the others, the claim that it holds at such an instant.
    pub(super) claims: Vec<Claim>,
}

impl<'m> Builder<'m> {
    /// Adds the premises of the next criterion. They only serve a warning, so if one is past a limit it adds none.
    pub(super) fn add_premises(&mut self, antecedents: Vec<Antecedent<'m>>) {
        let known = self.goals.premises.len();
        if antecedents.into_iter().try_for_each(|antecedent| self.add_premise(antecedent)).is_err() {
            self.goals.premises.truncate(known);
        }
    }

    fn add_premise(&mut self, Antecedent { formula, span, enclosing }: Antecedent<'m>) -> Result<(), Fault> {
        // The instants at which the implication is evaluated: the sum of the intervals around it. The left side of an
        // `until` is evaluated from the start, whatever the lower bound.
        let mut window = Window { from: 0, to: Some(0) };
        for (seconds, is_until) in enclosing {
            let Some(own) = self.window(seconds) else { return Ok(()) };
            window.from = window.from.saturating_add(if is_until { 0 } else { own.from });
            window.to = window.to.zip(own.to).map(|(a, b)| a.saturating_add(b));
        }
        if let Expanded::Atom(atom) = formula {
            self.premise(span).atoms.push((window, atom));
        } else {
            let tree = self.in_ticks(&formula);
            let claim =
                self.claim(if window.to == Some(0) { tree } else { eventually(tree, window, span) }, None)?;
            self.premise(span).claims.push(claim);
        }
        Ok(())
    }

    /// The premise of the next criterion that is written at this place. It is added if it is new.
    fn premise(&mut self, span: Span) -> &mut Premise<'m> {
        let (criterion, premises) = (self.goals.criteria.len(), &mut self.goals.premises);
        let known =
            premises.iter().rposition(|premise| (premise.criterion, premise.span) == (criterion, span));
        let index = known.unwrap_or_else(|| {
            premises.push(Premise { criterion, span, atoms: Vec::new(), claims: Vec::new() });
            premises.len() - 1
        });
        &mut premises[index]
    }
}
