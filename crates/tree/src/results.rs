//! Finds the results that a process has surely bound when it stops, so that a leaf is known to write their entries.

use std::collections::{BTreeSet, HashMap};

use pars::model::Composition;
use pars::syntax::{Declaration, ExprKind, Process, Term, TermKind};

/// For each process, whether each of its results is certain. It errs towards results that are not.
#[derive(Clone, Default)]
pub(crate) struct CertainResults(HashMap<String, Vec<bool>>);

impl CertainResults {
    /// Starts from results that are all certain, which is right for a loop, and narrows until nothing changes.
    pub fn find<'a>(declarations: impl Iterator<Item = &'a Declaration>) -> Self {
        let processes = declarations.filter_map(|declaration| match declaration {
            Declaration::Process(process) => Some(process),
            _ => None,
        });
        let processes: Vec<_> = processes.collect();
        let mut known =
            Self(processes.iter().map(|it| (it.name.text.clone(), vec![true; it.results.len()])).collect());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for process in processes.iter().filter(|process| !process.results.is_empty()) {
                let bound = known.at_stop(&process.body, process, true);
                let certain = process.results.iter().map(|result| {
                    process.parameters.iter().any(|parameter| parameter.name == *result)
                        || bound.as_ref().is_none_or(|bound| bound.contains(result.text.as_str()))
                });
                let certain: Vec<_> = certain.collect();
                changed |= known.0.insert(process.name.text.clone(), certain.clone()) != Some(certain);
            }
        }
        known
    }

    pub fn has(&self, process: &str, result: usize) -> bool {
        self.0.get(process).is_some_and(|results| results.get(result) == Some(&true))
    }

    /// The variables that a term has surely bound when it stops, unless it never does. `is_last` says that the process
    /// then stops too.
    fn at_stop<'a>(&self, term: &'a Term, process: &'a Process, is_last: bool) -> Option<BTreeSet<&'a str>> {
        let children = term.children();
        let parts = children.iter().enumerate().map(|(index, child)| {
            let hands_on = match term.kind {
                TermKind::Sequence(_) => index + 1 == children.len(),
                TermKind::Parallel(composition, _) => composition == Composition::Concurrent,
                TermKind::Hide(..) => false,
                _ => true,
            };
            self.at_stop(child, process, is_last && hands_on)
        });
        match &term.kind {
            TermKind::Let(name, _) => Some([name.text.as_str()].into()),
            TermKind::Call(call) if matches!(call.name.text.as_str(), "Abort" | "At") => None,
            TermKind::Call(call) => {
                let targets: Vec<_> = match &call.results {
                    Some(written) => written
                        .iter()
                        .map(
                            |result| if let ExprKind::Name(name) = &result.kind { name.as_str() } else { "" },
                        )
                        .collect(),
                    None => {
                        process.results.iter().filter(|_| is_last).map(|name| name.text.as_str()).collect()
                    }
                };
                let is_basic = call.results.is_some() && matches!(call.name.text.as_str(), "In" | "Ran");
                let bound = targets.into_iter().enumerate();
                Some(
                    bound
                        .filter(|(index, _)| is_basic || self.has(&call.name.text, *index))
                        .map(|it| it.1)
                        .collect(),
                )
            }
            TermKind::Sequence(_) | TermKind::Parallel(Composition::Joint, _) => {
                parts.collect::<Option<Vec<_>>>().map(|parts| parts.into_iter().flatten().collect())
            }
            // Any one of the parts may be the only one that has stopped.
            _ => parts.flatten().reduce(|a, b| &a & &b),
        }
    }
}
