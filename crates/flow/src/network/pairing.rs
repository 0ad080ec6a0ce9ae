//! Pairs the draws of two versions of a mission, so that both can meet the same luck.
//!
//! A draw's key says where it stands: in which chain of calls, and as which draw of its process. An edit that adds a draw
//! or a call therefore changes the keys of those after it. Here each draw of one version is given the key of the draw
//! that resembles it most in the other. No two get the same key, so the draws stay independent, and a poor match costs
//! only precision.

use std::collections::{BTreeSet, VecDeque};

use pars::model::{Expr, ExprKind, Formula, FormulaKind, Model, ProcessId, TermKind, VariableId};
use rustc_hash::{FxHashMap, FxHashSet};
use vipars_base::keyed::Key;

use super::{Facts, subexpressions, subterms, terms_in};
use crate::expr::LoadedModel;
use crate::goals::operands;

/// A model whose calls unfold to more than this keeps its own keys.
const MOST_CALLS: usize = 200_000;

/// A `random`, or a `Ran` under one chain of calls. Each `Key` but the first is the hash of a text.
#[derive(Clone, Copy)]
struct Site {
    key: Key,
    /// The calls that lead to it as they are written, and only the names of their processes.
    calls: Key,
    callers: Key,
    process: Key,
    variable: Key,
    distribution: Key,
    /// What is done with the value, and whether it goes to something that has a name, such as a signal or a port.
    uses: Key,
    is_published: bool,
}

/// What two sites must have in common to be paired, unless the test is not for such a site.
type Resemblance = fn(&Site) -> Option<[Key; 4]>;

/// From the strictest test to the loosest.
const RESEMBLANCES: [Resemblance; 14] = [
    |site| Some([site.calls, site.process, site.variable, site.distribution]),
    |site| Some([site.calls, site.process, site.variable, ANY]),
    |site| Some([site.callers, site.process, site.variable, site.distribution]),
    |site| Some([site.callers, site.process, site.variable, ANY]),
    // The call has moved.
    |site| Some([ANY, site.process, site.variable, site.distribution]),
    // The variable or the process has another name.
    |site| Some([site.callers, site.process, site.uses, site.distribution]),
    |site| site.is_published.then_some([ANY, ANY, site.uses, site.distribution]),
    |site| Some([site.callers, site.process, ANY, site.distribution]),
    |site| Some([ANY, ANY, site.variable, site.distribution]),
    |site| Some([ANY, site.process, site.variable, ANY]),
    |site| Some([ANY, ANY, site.uses, site.distribution]),
    |site| site.is_published.then_some([ANY, ANY, site.uses, ANY]),
    |site| Some([ANY, ANY, ANY, site.distribution]),
    |site| Some([site.key, ANY, ANY, ANY]),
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

fn reads(expr: &Expr, is_source: &impl Fn(&Expr) -> bool) -> bool {
    is_source(expr) || subexpressions(expr).into_iter().any(|part| reads(part, is_source))
}

/// The hash of some uses of a value, and whether one of them has a name.
fn hashed(named: BTreeSet<&str>, plain: BTreeSet<&str>) -> (Key, bool) {
    let key = named.iter().chain(&plain).fold(Key::named("uses"), |key, text| key.child(Key::named(text).0));
    (key, !named.is_empty())
}

/// What a process does with a variable, itself or through other variables, in terms that no renaming in it changes.
fn uses_of_variable(model: &Model, process: ProcessId, variable: VariableId) -> (Key, bool) {
    let (mut tainted, mut named, mut plain) = (vec![variable], BTreeSet::new(), BTreeSet::new());
    for term in terms_in(&model[process].body) {
        let is_tainted = |expr: &Expr| matches!(expr.kind, ExprKind::Variable(id) if tainted.contains(&id));
        if !subterms(term).0.iter().any(|expr| reads(expr, &is_tainted)) {
            continue;
        }
        match &term.kind {
            TermKind::Let(other, _) | TermKind::Ran(_, other) => tainted.push(*other),
            TermKind::Set(signal, _) | TermKind::At(signal, _) => _ = named.insert(&*model[*signal].name),
            TermKind::Out(port, _) => _ = named.insert(&*model[*port].name),
            TermKind::Delay(_) => _ = plain.insert("a delay"),
            TermKind::Call(_) => _ = plain.insert("an argument"),
            _ => _ = plain.insert("a condition"),
        }
    }
    plain.extend(model[process].results.iter().any(|result| tainted.contains(result)).then_some("a result"));
    hashed(named, plain)
}

/// The params, processes and criteria that read a `random`.
fn uses_of_random(loaded: &LoadedModel, is_own: &impl Fn(&Expr) -> bool) -> (Key, bool) {
    let model = &loaded.model;
    let params =
        model.definitions.iter().filter(|param| !param.value.constant && reads(&param.value, is_own));
    let processes = model.processes.iter().filter(|process| {
        terms_in(&process.body).flat_map(|term| subterms(term).0).any(|expr| reads(expr, is_own))
    });
    let criteria = model.criteria.iter().filter(|criterion| formula_reads(&criterion.formula, is_own));
    let names = params.map(|param| &*param.name).chain(processes.map(|process| &*model[process.schema].name));
    hashed(names.chain(criteria.map(|criterion| &*criterion.name)).collect(), BTreeSet::new())
}

fn formula_reads(formula: &Formula, is_source: &impl Fn(&Expr) -> bool) -> bool {
    matches!(&formula.kind, FormulaKind::Atom(expr) if reads(expr, is_source))
        || operands(formula).into_iter().any(|part| formula_reads(part, is_source))
}

/// Every site of a model, unless there are too many.
fn sites(loaded: &LoadedModel) -> Option<Vec<Site>> {
    let (model, facts) = (&loaded.model, Facts::new(&loaded.model));
    let text = |span| Key::named(&loaded.text(span).replace(char::is_whitespace, ""));
    let name = |id: ProcessId| Key::named(&model[model[id].schema].name);
    let randoms = model.randoms.iter().enumerate().map(|(index, random)| {
        let (key, distribution) = (Key::named(&random.name), text(random.distribution.span));
        let is_own = |expr: &Expr| matches!(expr.kind, ExprKind::Random(id) if id.index() == index);
        let (uses, is_published) = uses_of_random(loaded, &is_own);
        Site { key, calls: ANY, callers: ANY, process: ANY, variable: key, distribution, uses, is_published }
    });
    let (mut sites, draws): (Vec<_>, _) = (randoms.collect(), drawing_processes(model));
    let (mut open, mut seen) = (VecDeque::from([(model.system?, [Key(0); 3])]), FxHashSet::default());
    let mut known_uses = FxHashMap::default();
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
                TermKind::Ran(distribution, variable) => {
                    let find = || uses_of_variable(model, id, *variable);
                    let (uses, is_published) = *known_uses.entry((id, *variable)).or_insert_with(find);
                    sites.push(Site {
                        key,
                        calls,
                        callers,
                        process: name(id),
                        variable: Key::named(&model[id].variables[variable.index()].name),
                        distribution: text(distribution.span),
                        uses,
                        is_published,
                    });
                }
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
        for (likeness, key) in other.iter().filter_map(|site| Some((resemblance(site)?, site.key))) {
            free.entry(likeness).or_default().push_back(key);
        }
        own.retain(|site| {
            let partner = resemblance(site).and_then(|likeness| free.get_mut(&likeness)?.pop_front());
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
