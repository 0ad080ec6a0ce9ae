//! Computes what a review of a mission shows beyond its verdicts. The crate `vipars-report` draws it.

mod deadline;
mod examples;
mod findings;
mod parameters;
mod scene;
mod sensitivity;
mod tree;
mod trips;
mod unmapped;

pub use deadline::Deadline;
pub use examples::Example;
pub use findings::{Findings, Purpose};
pub(crate) use parameters::Numbers;
pub use parameters::{Parameter, parameters};
use pars::model::{Expr, Formula, FormulaKind};
pub use scene::{Kind, Scene};
pub(crate) use sensitivity::SPREADS;
pub use sensitivity::{CriterionSensitivity, Effect, Influence, Sensitivity, Variation};
pub use tree::{History, NodeStatus, TreeReview};
pub use trips::{Events, Localisation, Trips};
use vipars_flow::network::subexpressions;

/// The atoms of a formula, each with whether the formula wants it true.
pub fn atoms(formula: &Formula) -> Vec<(&Expr, bool)> {
    let (mut open, mut atoms) = (vec![(formula, true)], Vec::new());
    while let Some((formula, wanted)) = open.pop() {
        match &formula.kind {
            FormulaKind::Atom(atom) => atoms.push((atom, wanted)),
            FormulaKind::Not(a) => open.push((a, !wanted)),
            FormulaKind::Implies(a, b) => open.extend([(&**b, wanted), (a, !wanted)]),
            FormulaKind::And(a, b) | FormulaKind::Or(a, b) | FormulaKind::Until(_, a, b) => {
                open.extend([(&**b, wanted), (a, wanted)]);
            }
            FormulaKind::Always(_, a) | FormulaKind::Eventually(_, a) | FormulaKind::Quantified(_, _, a) => {
                open.push((a, wanted));
            }
        }
    }
    atoms
}

/// An expression and all that are written inside it.
pub fn descendants(expr: &Expr) -> impl Iterator<Item = &Expr> {
    let mut open = vec![expr];
    std::iter::from_fn(move || {
        let expr = open.pop()?;
        open.extend(subexpressions(expr));
        Some(expr)
    })
}
