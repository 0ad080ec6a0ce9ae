//! Finds the params that a mission takes for counts although it loads with a fraction, as a behaviour tree does, which
//! throws an exception only when the node is ticked.

use pars::model::{BinaryOp, Builtin, DefinitionId, Expr, ExprKind, Model, SignalId, TermKind};
use rustc_hash::FxHashSet;
use vipars_flow::network::{subterms, terms_in};

use crate::review::descendants;

/// A param or a signal.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Holder {
    Param(DefinitionId),
    Signal(SignalId),
}

fn holder(expr: &Expr) -> Option<Holder> {
    match expr.kind {
        ExprKind::Definition(id) => Some(Holder::Param(id)),
        ExprKind::Signal(id) => Some(Holder::Signal(id)),
        _ => None,
    }
}

/// The `x` of a test for a fraction: `x - round(x)`, or `x` compared with `round(x)` or `floor(x)`.
fn tested(expr: &Expr) -> Option<Holder> {
    let ExprKind::Binary(operator, plain, rounded) = &expr.kind else { return None };
    let ExprKind::Builtin(rounding, arguments) = &rounded.kind else { return None };
    let is_test = matches!(
        (operator, rounding),
        (BinaryOp::Subtract, Builtin::Round)
            | (BinaryOp::Equal | BinaryOp::NotEqual, Builtin::Round | Builtin::Floor)
    );
    holder(plain).filter(|&own| is_test && holder(&arguments[0]) == Some(own))
}

/// The names of the params whose values come unchanged to a test for a fraction.
pub(super) fn counts(model: &Model) -> Vec<&str> {
    let terms = || model.processes.iter().flat_map(|process| terms_in(&process.body));
    let exprs = terms().flat_map(|term| subterms(term).0).flat_map(descendants);
    let (mut open, mut seen, mut names) =
        (Vec::from_iter(exprs.filter_map(tested)), FxHashSet::default(), Vec::new());
    while let Some(next) = open.pop() {
        match next {
            _ if !seen.insert(next) => {}
            Holder::Param(id) => {
                names.push(model[id].name.as_str());
                open.extend(holder(&model[id].value));
            }
            Holder::Signal(id) => {
                let written = terms().filter_map(|term| match &term.kind {
                    TermKind::Set(signal, value) if *signal == id => Some(value),
                    _ => None,
                });
                open.extend(written.chain(&model[id].initial).filter_map(holder));
            }
        }
    }
    names
}
