//! Who writes and who reads each port and signal.

use std::collections::BTreeSet;

use pars::model::{Formula, FormulaKind, Model, TermKind};
use serde::Serialize;

use crate::goals::operands;
use crate::network::{Usage, subterms};

#[derive(Serialize)]
pub struct Wire {
    pub name: String,
    pub writers: BTreeSet<String>,
    pub readers: BTreeSet<String>,
}

/// The ports, and the signals.
pub(super) fn wires(model: &Model) -> (Vec<Wire>, Vec<Wire>) {
    let wire =
        |name: &String| Wire { name: name.clone(), writers: BTreeSet::new(), readers: BTreeSet::new() };
    let mut ports: Vec<_> = model.ports.iter().map(|port| wire(&port.name)).collect();
    let mut signals: Vec<_> = model.signals.iter().map(|signal| wire(&signal.name)).collect();
    let mut readers = Vec::new();
    for process in &model.processes {
        let (name, mut usage, mut open) =
            (&model[process.schema].name, Usage::default(), vec![&process.body]);
        while let Some(term) = open.pop() {
            let (exprs, terms) = subterms(term);
            exprs.iter().for_each(|expr| usage.add(model, expr));
            open.extend(terms);
            match term.kind {
                TermKind::In(port, _) => ports[port.index()].readers.extend([name.clone()]),
                TermKind::Out(port, _) => ports[port.index()].writers.extend([name.clone()]),
                TermKind::At(signal, _) | TermKind::Set(signal, _) => {
                    signals[signal.index()].writers.extend([name.clone()])
                }
                _ => {}
            }
        }
        readers.push((name.clone(), usage));
    }
    for criterion in &model.criteria {
        let mut usage = Usage::default();
        let mut open: Vec<&Formula> = std::iter::once(&criterion.formula).chain(&criterion.given).collect();
        while let Some(formula) = open.pop() {
            open.extend(operands(formula));
            if let FormulaKind::Atom(expr) = &formula.kind {
                usage.add(model, expr);
            }
        }
        readers.push((format!("criterion {}", criterion.name), usage));
    }
    for measure in &model.measures {
        let mut usage = Usage::default();
        measure.exprs().for_each(|expr| usage.add(model, expr));
        readers.push((format!("measure {}", measure.name), usage));
    }
    for (name, usage) in readers {
        usage
            .reads
            .union(&usage.previous)
            .for_each(|signal| signals[signal.index()].readers.extend([name.clone()]));
    }
    (ports, signals)
}
