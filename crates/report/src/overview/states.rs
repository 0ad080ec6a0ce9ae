//! Lists the machine of the mission, and those of its branches.

use std::collections::{HashMap, VecDeque};

use indexmap::IndexSet;
use pars::model::{ProcessId, TermKind};
use vipars_flow::expr::LoadedModel;
use vipars_flow::network::End;

use super::machine::{Builder, Id, Machine, Node};
use super::wording::Wording;
use super::{Diagram, Exit, State, branches, headed, indented};

/// A label that is longer than this is cut.
const LONGEST_LABEL: usize = 200;

/// The mission comes first.
pub(super) fn diagrams(loaded: &LoadedModel) -> Vec<Diagram> {
    let model = &loaded.model;
    let mission = model.processes.iter().position(|process| Some(process.schema) == model.mission);
    let system = model
        .system
        .map(|id| if let TermKind::Call(call) = &model[id].body.kind { call.process } else { id });
    let Some(root) = mission.map(|index| ProcessId(index as u32)).or(system) else { return Vec::new() };
    let (wording, mut builder) = (Wording::new(loaded, root), Builder::default());
    let machine = builder.process(&wording);
    let mut open = VecDeque::from([(wording.process_name().to_owned(), String::new(), &machine)]);
    let mut diagrams = Vec::new();
    while let Some((name, place, machine)) = open.pop_front() {
        let ends = if place.is_empty() { ["done", "failed"] } else { ["stop", "abort"] };
        let listing = Listing::new(machine, ends);
        for (number, id) in (1..).zip(&listing.numbered) {
            let Node::State(state) = &machine.nodes[*id] else { continue };
            let place = format!(" (in state {number} of {name})");
            open.extend(state.parts.iter().map(|(own, part)| (own.clone(), place.clone(), part)));
        }
        diagrams.push(listing.diagram(name, &place));
    }
    if let Some(last) = diagrams.last_mut().filter(|_| builder.is_cut_short()) {
        last.text +=
            "\nThe mission is too large to show in full. Some calls are shown without what is inside them.\n";
    }
    diagrams
}

struct Listing<'a, 'm> {
    machine: &'a Machine<'m>,
    /// The states, and the steps to which several paths lead. Their numbers count from 1.
    numbered: IndexSet<Id>,
    /// What a stop and an abort are called.
    ends: [&'static str; 2],
}

impl<'a, 'm> Listing<'a, 'm> {
    fn new(machine: &'a Machine<'m>, ends: [&'static str; 2]) -> Self {
        let (mut numbered, mut entries) = (machine.reachable(), HashMap::<Id, usize>::new());
        let successors = numbered.iter().flat_map(|id| machine.successors(*id));
        successors
            .chain([machine.resolve(machine.start)])
            .for_each(|id| *entries.entry(id).or_default() += 1);
        numbered.retain(|id| match machine.nodes[*id] {
            Node::End(_) => false,
            Node::State(_) => true,
            _ => entries[id] > 1,
        });
        Self { machine, numbered, ends }
    }

    /// What a node that has a number, or an end, is called.
    fn name(&self, id: Id) -> Option<String> {
        match self.machine.nodes[id] {
            Node::End(end) => Some(self.ends[usize::from(end == End::Aborted)].into()),
            _ => self.numbered.get_index_of(&id).map(|index| (index + 1).to_string()),
        }
    }

    /// The steps from a node up to the next that has a name.
    fn going_to(&self, id: Id) -> Vec<String> {
        let id = self.machine.resolve(id);
        match self.name(id) {
            Some(number) if self.numbered.contains(&id) => vec![format!("go to {number}")],
            Some(end) => vec![end],
            None => self.steps(id),
        }
    }

    /// The same, beginning with what the node itself does.
    fn steps(&self, id: Id) -> Vec<String> {
        match &self.machine.nodes[id] {
            Node::Do(step, next) => [vec![step.clone()], self.going_to(*next)].concat(),
            Node::If(condition, yes, no) => branches(condition, self.going_to(*yes), self.going_to(*no)),
            Node::State(state) if !state.exits.is_empty() => {
                let exit =
                    |(condition, to): &(String, Id)| headed(format!("when {condition}"), self.going_to(*to));
                state.exits.iter().flat_map(exit).collect()
            }
            _ => vec!["it never ends".into()],
        }
    }

    fn exits(&self, event: &str, from: Id) -> Vec<Exit> {
        let paths =
            self.machine.paths(from, |id| self.numbered.contains(&id), usize::MAX).unwrap_or_default();
        let exit = |(condition, to): (String, Id)| Exit {
            condition: if event.is_empty() || condition.is_empty() {
                format!("{event}{condition}")
            } else {
                format!("{event}, and then {condition}")
            },
            to: self.name(to).unwrap_or_default(),
        };
        paths.into_iter().map(exit).collect()
    }

    fn diagram(&self, name: String, place: &str) -> Diagram {
        let (machine, width) = (self.machine, self.numbered.len().to_string().len());
        let mut text =
            format!("{name}{place}\n{}", indented(&headed("start".into(), self.going_to(machine.start)), 2));
        let mut states =
            vec![State { id: "start".into(), label: "start".into(), exits: self.exits("", machine.start) }];
        let loops = machine.nodes.iter().enumerate().rev().filter_map(|(id, node)| match node {
            Node::Loop(process, _) => Some((machine.resolve(id), *process)),
            _ => None,
        });
        let loops: HashMap<_, _> = loops.collect();
        for (number, &id) in (1..).zip(&self.numbered) {
            let passing = loops.get(&id).map_or("at once".into(), |process| format!("{process}, at once"));
            let (label, process, exits) = match &machine.nodes[id] {
                Node::State(state) => (state.label.clone(), Some(state.process), state.exits.clone()),
                Node::If(condition, yes, no) => (
                    passing,
                    None,
                    vec![(condition.clone(), *yes), (super::wording::negated(condition), *no)],
                ),
                _ => (
                    passing,
                    None,
                    machine.successors(id).into_iter().map(|next| (String::new(), next)).collect(),
                ),
            };
            let label = match label.char_indices().nth(LONGEST_LABEL) {
                Some((end, _)) => format!("{} …", &label[..end]),
                None => label,
            };
            let is_elsewhere =
                |process: &&str| name.split('<').next() != Some(process) && !name.starts_with("branch ");
            let process = process.filter(is_elsewhere).map(|process| format!("   (in {process})"));
            text += &format!("  {number:>width$}  {label}{}\n", process.unwrap_or_default());
            text += &indented(&self.steps(id), width + 6);
            let exits = exits.iter().flat_map(|(event, to)| self.exits(event, *to)).collect();
            states.push(State { id: number.to_string(), label, exits });
        }
        Diagram { name, states, text }
    }
}
