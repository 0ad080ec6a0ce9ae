//! Pairs the draws of two versions of a mission, so that both can meet the same luck.
//!
//! A draw's key says where it stands: in which chain of calls, and as which draw of its process. An edit that adds a draw
//! or a call therefore changes the keys of those after it. Here each draw of one version is given the key of the draw
//! that resembles it most in the other. No two get the same key, so the draws stay independent, and a poor match costs
//! only precision.

use std::collections::VecDeque;

use pars::model::{Model, ProcessId, TermKind};
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_base::keyed::Key;

use super::{Facts, terms_in};
use crate::expr::LoadedModel;

/// A model whose calls unfold to more than this keeps its own keys.
const MOST_CALLS: usize = 200_000;

/// A `random`, or a `Ran` under one chain of calls. Each field but the key is the hash of a text.
#[derive(Clone, Copy)]
struct Site {
    key: Key,
    /// The calls that lead to it as they are written, and only the names of their processes.
    calls: Key,
    callers: Key,
    process: Key,
    variable: Key,
    distribution: Key,
}

/// What two sites must have in common to be paired, from the strictest test to the loosest.
const RESEMBLANCES: [fn(&Site) -> [Key; 4]; 10] = [
    |site| [site.calls, site.process, site.variable, site.distribution],
    |site| [site.calls, site.process, site.variable, ANY],
    |site| [site.callers, site.process, site.variable, site.distribution],
    |site| [site.callers, site.process, site.variable, ANY],
    // The call has moved.
    |site| [ANY, site.process, site.variable, site.distribution],
    // The variable or the process has another name.
    |site| [site.callers, site.process, ANY, site.distribution],
    |site| [ANY, ANY, site.variable, site.distribution],
    |site| [ANY, site.process, site.variable, ANY],
    |site| [ANY, ANY, ANY, site.distribution],
    |site| [site.key, ANY, ANY, ANY],
];
const ANY: Key = Key(0);

/// Whether each process draws, itself or in a process that it calls.
fn drawing_processes(model: &Model) -> Vec<bool> {
    let mut callers = vec![Vec::new(); model.processes.len()];
    let mut open = Vec::new();
    for (index, process) in model.processes.iter().enumerate() {
        for term in terms_in(&process.body) {
            match &term.kind {
                TermKind::Call(call) => callers[call.process.index()].push(index),
                TermKind::Ran(..) => open.push(index),
                _ => {}
            }
        }
    }
    let mut draws = vec![false; model.processes.len()];
    while let Some(index) = open.pop() {
        if !std::mem::replace(&mut draws[index], true) {
            open.extend(&callers[index]);
        }
    }
    draws
}

/// Every site of a model, unless there are too many.
fn sites(loaded: &LoadedModel) -> Option<Vec<Site>> {
    let (model, facts) = (&loaded.model, Facts::new(&loaded.model));
    let text = |span| Key::named(&loaded.text(span).replace(char::is_whitespace, ""));
    let name = |id: ProcessId| Key::named(&model[model[id].schema].name);
    let randoms = model.randoms.iter().map(|random| {
        let (key, distribution) = (Key::named(&random.name), text(random.distribution.span));
        Site { key, calls: ANY, callers: ANY, process: ANY, variable: key, distribution }
    });
    let (mut sites, draws): (Vec<_>, _) = (randoms.collect(), drawing_processes(model));
    let (mut open, mut seen) = (VecDeque::from([(model.system?, [Key(0); 3])]), FxHashSet::default());
    while let Some((id, [path, calls, callers])) = open.pop_front() {
        if !draws[id.index()] || !seen.insert((id, path)) {
            continue;
        } else if seen.len() > MOST_CALLS {
            return None;
        }
        for term in terms_in(&model[id].body) {
            let key = path.child(facts.key(term).0);
            match &term.kind {
                TermKind::Call(call) if call.recursive => {
                    open.push_back((call.process, [path, calls, callers]))
                }
                TermKind::Call(call) => {
                    let chain = [key, calls.child(text(term.span).0), callers.child(name(call.process).0)];
                    open.push_back((call.process, chain));
                }
                TermKind::Ran(distribution, variable) => sites.push(Site {
                    key,
                    calls,
                    callers,
                    process: name(id),
                    variable: Key::named(&model[id].variables[variable.index()].name),
                    distribution: text(distribution.span),
                }),
                _ => {}
            }
        }
    }
    // The specialisations of a process in one loop share their sites.
    let mut keys = FxHashSet::default();
    sites.retain(|site| keys.insert(site.key));
    Some(sites)
}

/// The keys that the draws of `own` take in order to meet the luck of `other`. Those that stay are left out.
pub fn paired_keys(own: &LoadedModel, other: &LoadedModel) -> FxHashMap<Key, Key> {
    let Some((mut own, mut other)) = sites(own).zip(sites(other)) else { return FxHashMap::default() };
    let (mut keys, mut taken) = (FxHashMap::default(), FxHashSet::default());
    for resemblance in RESEMBLANCES {
        let mut free = FxHashMap::<_, VecDeque<_>>::default();
        other.iter().for_each(|site| free.entry(resemblance(site)).or_default().push_back(site.key));
        own.retain(|site| {
            let partner = free.get_mut(&resemblance(site)).and_then(VecDeque::pop_front);
            keys.extend(partner.map(|partner| (site.key, partner)));
            taken.extend(partner);
            partner.is_none()
        });
        other.retain(|site| !taken.contains(&site.key));
    }
    let displaced = own.iter().filter(|site| taken.contains(&site.key));
    keys.extend(displaced.map(|site| (site.key, Key::named("unpaired").child(site.key.0))));
    keys.retain(|own, other| own != other);
    keys
}
