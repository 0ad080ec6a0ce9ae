//! Computes what a review of a mission shows beyond its verdicts. The crate `vipars-report` draws it.

mod bodies;
mod deadline;
mod examples;
mod findings;
mod parameters;
mod route;
mod scene;
mod sensitivity;
mod tree;
mod trips;
mod unmapped;
mod uses;

pub use bodies::{Body, Standing};
pub use deadline::Deadline;
pub use examples::{Example, Frame};
pub use findings::{Findings, Purpose};
pub(crate) use parameters::Numbers;
pub use parameters::{Parameter, parameters};
use pars::model::{Expr, Formula, FormulaKind};
pub use route::Route;
pub use scene::{Kind, Mark, Scene};
pub(crate) use sensitivity::SPREADS;
pub use sensitivity::{CriterionSensitivity, Effect, Influence, Sensitivity, Variation};
pub use tree::{History, NodeStatus, TreeReview};
pub use trips::{Events, Localisation, Trips};
use vipars_flow::network::subexpressions;

/// The atoms of a formula.
pub fn atoms(formula: &Formula) -> Vec<&Expr> {
    let (mut open, mut atoms) = (vec![formula], Vec::new());
    while let Some(formula) = open.pop() {
        match &formula.kind {
            FormulaKind::Atom(atom) => atoms.push(atom),
            FormulaKind::And(a, b)
            | FormulaKind::Or(a, b)
            | FormulaKind::Implies(a, b)
            | FormulaKind::Until(_, a, b) => open.extend([&**b, a]),
            FormulaKind::Not(a)
            | FormulaKind::Always(_, a)
            | FormulaKind::Eventually(_, a)
            | FormulaKind::Quantified(_, _, a) => open.push(a),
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
