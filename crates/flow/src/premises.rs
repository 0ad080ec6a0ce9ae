//! Finds the premises of a criterion's implications. One that never holds makes the criterion say nothing.

use pars::Span;
use pars::model::{BinaryOp, Expr, ExprKind, Formula, FormulaKind, Reduction};

use super::goals::{Atom, Builder, Claim, Window, operands};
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

/// Adds the premises of the next criterion. After an error it has added none.
pub(super) fn find<'m>(builder: &mut Builder<'m>, formula: &'m Formula) -> Result<(), Fault> {
    let known = builder.goals.premises.len();
    in_formula(builder, formula, Window { from: 0, to: Some(0) })
        .inspect_err(|_| builder.goals.premises.truncate(known))
}

fn premise<'b, 'm>(builder: &'b mut Builder<'m>, span: Span) -> &'b mut Premise<'m> {
    let (criterion, premises) = (builder.goals.criteria.len(), &mut builder.goals.premises);
    let index = premises
        .iter()
        .rposition(|premise| (premise.criterion, premise.span) == (criterion, span))
        .unwrap_or_else(|| {
            premises.push(Premise { criterion, span, atoms: Vec::new(), claims: Vec::new() });
            premises.len() - 1
        });
    &mut premises[index]
}

fn add_atom<'m>(builder: &mut Builder<'m>, expr: &'m Expr, window: Window) {
    let atom = builder.atom(expr);
    premise(builder, expr.span).atoms.push((window, atom));
}

fn in_formula<'m>(builder: &mut Builder<'m>, formula: &'m Formula, mut window: Window) -> Result<(), Fault> {
    match &formula.kind {
        FormulaKind::Atom(expr) => return in_expr(builder, expr, window),
        FormulaKind::Quantified(_, list, body) => {
            return builder.for_each(list, |builder| in_formula(builder, body, window)).map(drop);
        }
        FormulaKind::Implies(condition, _) => match &condition.kind {
            FormulaKind::Atom(expr) => add_atom(builder, expr, window),
            _ => {
                let tree = builder.tree(condition)?;
                let tree = if window.to == Some(0) { tree } else { tree.eventually(window, condition.span) };
                let claim = builder.claim(tree, None)?;
                premise(builder, condition.span).claims.push(claim);
            }
        },
        _ => {}
    }
    let (inner, interval) = operands(formula);
    if let Some(interval) = interval {
        let Some(own) = builder.window(interval.as_ref())? else { return Ok(()) };
        let waits = if let FormulaKind::Until(..) = formula.kind { 0 } else { own.from };
        window = Window {
            from: window.from.saturating_add(waits),
            to: window.to.zip(own.to).map(|(a, b)| a.saturating_add(b)),
        };
    }
    inner.into_iter().try_for_each(|inner| in_formula(builder, inner, window))
}

fn in_expr<'m>(builder: &mut Builder<'m>, expr: &'m Expr, window: Window) -> Result<(), Fault> {
    match &expr.kind {
        ExprKind::Not(inner) => in_expr(builder, inner, window),
        ExprKind::Binary(operator @ (BinaryOp::And | BinaryOp::Or | BinaryOp::Implies), a, b) => {
            if *operator == BinaryOp::Implies {
                add_atom(builder, a, window);
            }
            in_expr(builder, a, window).and_then(|()| in_expr(builder, b, window))
        }
        ExprKind::Reduce(Reduction::All | Reduction::Any, each) => {
            builder.for_each(&each.list, |builder| in_expr(builder, &each.item, window)).map(drop)
        }
        _ => Ok(()),
    }
}
