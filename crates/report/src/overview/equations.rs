//! What each process computes, step by step. Functions stay calls, and a vector or a list stays one value.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};
use pars::model::{ProcessId, Term, TermKind, split_alias};
use serde::Serialize;
use vipars_load::Mission;

use super::wording::{Wording, symbol};
use super::{branches, headed, indented, nested};

/// The steps of one process, or the draws that are made before a run.
#[derive(Serialize)]
pub(super) struct Listing {
    name: String,
    /// The instances in which it reads the same. The top level has an empty name.
    instances: Vec<String>,
    lines: Vec<String>,
}

/// Writes the steps of one process.
struct Writer<'m> {
    wording: Wording<'m>,
    /// Each with the number of its parameters.
    callees: Vec<(ProcessId, usize)>,
    /// How many values have been written, in equations, as conditions or as arguments.
    values: usize,
}

/// The draws, and then each process that runs and computes anything, callers before their callees.
pub(super) fn listings(mission: &Mission) -> Vec<Listing> {
    let (loaded, model) = (&*mission.loaded, &mission.loaded.model);
    let Some(system) = model.system else { return Vec::new() };
    let wording = |process, full| within_instance(Wording::new(loaded, process), full);
    let mut draws = IndexMap::<_, Vec<_>>::new();
    for random in &model.randoms {
        let (wording, alias, name) = wording(system, &random.name);
        draws.entry(alias).or_default().push(format!("{name} ~ {}", wording.expr(&random.distribution)));
    }
    let mut all = IndexMap::<_, IndexSet<_>>::new();
    for (alias, lines) in draws {
        all.entry(("before the run".to_owned(), lines)).or_default().insert(alias);
    }
    let (mut open, mut seen) = (vec![(system, 0)], HashSet::new());
    while let Some((id, parameters)) = open.pop() {
        if !seen.insert(id) {
            continue;
        }
        let (wording, alias, name) = wording(id, &model[model[id].schema].name);
        let mut writer = Writer { wording, callees: Vec::new(), values: 0 };
        let lines = writer.lines(&model[id].body);
        // What passes a tree's ticks on is no part of the user's model.
        let is_generated = mission.tree.is_some() && model[id].body.span.file == pars::FileId::MISSION;
        if writer.values > 0 && !is_generated {
            let parameters =
                Vec::from_iter(model[id].variables[..parameters].iter().map(|it| it.name.as_str()));
            let name = if parameters.is_empty() {
                name.into()
            } else {
                format!("{name}<{}>", parameters.join(", "))
            };
            all.entry((name, lines)).or_default().insert(alias);
        }
        // The system is `Env | Mission`, and the mission is shown first.
        if id != system {
            writer.callees.reverse();
        }
        open.extend(writer.callees);
    }
    let listing = |((name, lines), instances): (_, IndexSet<&str>)| Listing {
        name,
        instances: instances.into_iter().map(String::from).collect(),
        lines,
    };
    all.into_iter().map(listing).collect()
}

/// The wording without the prefix of a full name, and that name's alias and rest.
fn within_instance<'m>(wording: Wording<'m>, full: &'m str) -> (Wording<'m>, &'m str, &'m str) {
    let (alias, name) = split_alias(full);
    (Wording { prefix: &full[..full.len() - name.len()], ..wording }, alias, name)
}

pub(super) fn text(listings: &[Listing]) -> String {
    let text = |Listing { name, instances, lines }: &Listing| {
        let places = instances.iter().map(|alias| if alias.is_empty() { "the top level" } else { alias });
        let places = if *instances == [""] {
            String::new()
        } else {
            format!(" (in {})", Vec::from_iter(places).join(", "))
        };
        format!("\n{name}{places}\n{}", indented(lines, 2))
    };
    listings.iter().map(text).fold("A prime marks a new value, and ~ a draw.\n".into(), |all, it| all + &it)
}

impl<'m> Writer<'m> {
    fn lines(&mut self, term: &'m Term) -> Vec<String> {
        let (wording, model) = (self.wording.clone(), self.wording.model());
        let line = match &term.kind {
            TermKind::Stop => return Vec::new(),
            TermKind::Abort => "abort".into(),
            TermKind::Delay(time) => format!("wait {}", wording.expr(time)),
            TermKind::Let(..) | TermKind::Ran(..) | TermKind::Set(..) => {
                self.value(wording.equation(term).unwrap_or_default())
            }
            TermKind::At(signal, value) => self.value(format!(
                "{}' = {}, and wait",
                wording.name(&model[*signal].name),
                wording.expr(value)
            )),
            TermKind::Out(port, value) => {
                self.value(format!("send {} = {}", wording.name(&model[*port].name), wording.expr(value)))
            }
            TermKind::In(port, variable) => {
                let variable = variable.map(|it| format!(" as {}", wording.variable(it))).unwrap_or_default();
                format!("receive {}{variable}", wording.name(&model[*port].name))
            }
            TermKind::Cond(condition) => match wording.truth(condition) {
                Some(true) => return Vec::new(),
                Some(false) => "abort".into(),
                None => self.value(format!("abort unless {}", wording.expr(condition))),
            },
            TermKind::Sequence(terms) => {
                let aborts = |term: &Term| matches!(&term.kind, TermKind::Cond(it) if wording.truth(it) == Some(false));
                let count = terms.iter().position(aborts).map_or(terms.len(), |last| last + 1);
                return terms[..count].iter().flat_map(|term| self.lines(term)).collect();
            }
            TermKind::Hide(_, inner) => return self.lines(inner),
            TermKind::If(condition, yes, no) => {
                return match wording.truth(condition) {
                    Some(holds) => self.lines(if holds { yes } else { no }),
                    None => branches(&self.value(wording.expr(condition)), self.lines(yes), self.lines(no)),
                };
            }
            TermKind::Retry(count, body) => {
                return headed(format!("try up to {} times", wording.expr(count)), self.some_lines(body));
            }
            TermKind::Fallback(terms) => {
                let heads = ["try"].into_iter().chain(std::iter::repeat("if that aborts"));
                return heads
                    .zip(terms)
                    .flat_map(|(head, term)| headed(head.into(), self.some_lines(term)))
                    .collect();
            }
            TermKind::Parallel(composition, terms) => {
                let each: Vec<_> = terms.iter().map(|term| self.some_lines(term)).collect();
                if terms.iter().all(|term| matches!(&term.kind, TermKind::Call(call) if !call.recursive)) {
                    return vec![wording.term(term)];
                }
                let marks = || [symbol(*composition)].into_iter().chain(std::iter::repeat(" "));
                let lines = each
                    .iter()
                    .flat_map(|lines| marks().zip(lines).map(|(mark, line)| format!("{mark} {line}")));
                return nested("side by side", lines);
            }
            TermKind::Call(call) => {
                self.callees.push((call.process, call.arguments.len()));
                if call.process == wording.process {
                    let assignments = wording.assignments(call, &wording);
                    self.values += assignments.len();
                    return [assignments, vec!["repeat".into()]].concat();
                }
                let text = wording.call(call, term.span);
                self.values += usize::from(text.ends_with('>'));
                if call.results.is_empty() { text } else { format!("{} = {text}", wording.results(call)) }
            }
        };
        vec![line]
    }

    /// The lines of a term that must be seen even if it does nothing.
    fn some_lines(&mut self, term: &'m Term) -> Vec<String> {
        Some(self.lines(term)).filter(|lines| !lines.is_empty()).unwrap_or_else(|| vec!["stop".into()])
    }

    fn value(&mut self, line: String) -> String {
        self.values += 1;
        line
    }
}
