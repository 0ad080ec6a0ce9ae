//! Writes one robot: a behaviour and a trigger for each state, the automaton over them, nested automata, and the
//! cycle that joins them to the robot's pose and wheels.

use std::collections::HashMap;

use indexmap::IndexMap;
use pars::{Diagnostic, SourceMap};

use super::layout::{comment, process, wrapped};
use super::step::{Params, Step};
use super::{Member, state_names};
use crate::controller::{Automaton, Controller, State, Value};
use crate::names::{Names, identifier, remark};

pub(super) struct Written {
    /// The body of the robot's `Mission`.
    pub body: String,
    /// The automaton over the states.
    pub plan: String,
    pub params: String,
    pub processes: String,
    /// The states in which the mission can end or stay, and how.
    pub ends: Vec<(usize, End)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    /// It has no exit, and its behaviour has soon done all that it does.
    Rests,
    /// It has no exit, and its behaviour goes on for ever.
    Stays,
    /// The robot's program can end in it.
    Halts,
}

/// For each robot and each key that it sends, the signal that says in which cycle it last did.
pub(super) struct Mailbox(Vec<IndexMap<String, String>>);

impl Mailbox {
    pub fn new(members: &[Member], names: &mut Names) -> Self {
        let outbox = |member: &Member| {
            let signal = |key: &String| {
                (key.clone(), names.claim(&member.declared(&format!("sent_{}", identifier(key, "key")))))
            };
            member.controller.broadcasts.iter().map(signal).collect()
        };
        Self(members.iter().map(outbox).collect())
    }
}

/// Where a [`Step`] belongs: its automaton (a nested one's term, or else the mission's) and its state. The step
/// that drives the wheels belongs to no state.
type Place = Option<(Option<usize>, usize)>;

pub(super) struct Writer<'a, 'c> {
    pub controller: &'c Controller<'a>,
    pub names: Names,
    member: &'c Member<'a, 'c>,
    source_map: SourceMap,
    outbox: &'c IndexMap<String, String>,
    /// The steps that run each term.
    places: HashMap<usize, Vec<Place>>,
    keys: IndexMap<String, String>,
    term_signals: HashMap<(usize, &'static str), String>,
    automata: HashMap<usize, String>,
    params: String,
    signals: String,
    nested: String,
}

/// The names of the two processes of a state of the mission.
struct Pair {
    behavior: String,
    trigger: Option<String>,
}

pub(super) fn write<'a, 'c>(
    members: &'c [Member<'a, 'c>],
    index: usize,
    mailbox: &'c Mailbox,
    names: &mut Names,
    general: bool,
    source_map: &mut SourceMap,
) -> Result<Written, Diagnostic> {
    let member = &members[index];
    let controller = member.controller;
    let mission = &controller.mission;
    let mut writer = Writer {
        controller,
        names: std::mem::take(names),
        member,
        source_map: std::mem::take(source_map),
        outbox: &mailbox.0[index],
        places: places(controller),
        keys: IndexMap::new(),
        term_signals: HashMap::new(),
        automata: HashMap::new(),
        params: String::new(),
        signals: String::new(),
        nested: String::new(),
    };
    let reachable = mission.reachable();
    let is_chain =
        |(at, &state): (usize, &usize)| mission.targets(state).iter().eq(reachable.get_index(at + 1));
    let is_linear = !general && reachable.iter().enumerate().all(is_chain);
    let (mut processes, mut pairs) = (String::new(), IndexMap::new());
    for &state in &reachable {
        pairs.insert(state, writer.state(state, general, &mut processes)?);
    }
    let plan_name = writer.names.claim(&member.declared("MissionStates"));
    let plan =
        if is_linear { writer.chain(&plan_name, &pairs) } else { writer.graph(&plan_name, &pairs, general) };
    let cycle_name = writer.names.claim(&member.declared("MissionCycle"));
    let cycle = writer.cycle(&cycle_name, members, index, mailbox)?;
    let sent: String = writer.outbox.values().map(|signal| format!("signal {signal} = -2\n")).collect();
    let signals = sent + &writer.signals;
    (*names, *source_map) = (writer.names, writer.source_map);
    Ok(Written {
        body: format!("({plan_name} # {cycle_name}); Out<command, (0, 0)>"),
        plan,
        params: writer.params.trim_start().to_owned() + if index + 1 < members.len() { "\n" } else { "" },
        processes: [cycle, processes, writer.nested, signals]
            .map(|part| part.trim().to_owned() + "\n\n")
            .concat()
            .trim_end()
            .to_owned()
            + "\n"
            + if index + 1 < members.len() { "\n" } else { "" },
        ends: reachable.iter().filter_map(|&state| Some((state, end(controller, state)?))).collect(),
    })
}

fn triggers(state: &State) -> Vec<&Value> {
    state.exits.iter().map(|(trigger, _)| trigger).collect()
}

fn all_of(state: &State) -> Vec<&Value> {
    std::iter::once(&state.behavior).chain(triggers(state)).collect()
}

fn places(controller: &Controller) -> HashMap<usize, Vec<Place>> {
    let mut steps = vec![(None, controller.drive.inputs.iter().collect())];
    for number in controller.mission.reachable() {
        let state = &controller.mission.states[number];
        steps.extend([vec![&state.behavior], triggers(state)].map(|roots| (Some((None, number)), roots)));
    }
    for term in controller.cone(controller.roots(), true) {
        if let crate::controller::Term::Automaton(inner) = &controller.terms[term] {
            let step = |number: usize| (Some((Some(term), number)), all_of(&inner.states[number]));
            steps.extend(inner.reachable().into_iter().map(step));
        }
    }
    let mut places = HashMap::<_, Vec<_>>::new();
    for (place, roots) in steps {
        for term in controller.cone(roots, false) {
            places.entry(term).or_default().push(place);
        }
    }
    places
}

fn end(controller: &Controller, number: usize) -> Option<End> {
    let state = &controller.mission.states[number];
    let is_brief = controller.node(&state.behavior).is_some_and(|node| node.definition.is_brief);
    if state.exits.is_empty() && (is_brief || state.behavior == Value::Still) {
        Some(End::Rests)
    } else if controller.nodes(all_of(state)).any(|node| node.is("HALT") || node.is("TERMINATE_MISSION")) {
        Some(End::Halts)
    } else {
        controller.mission.targets(number).is_empty().then_some(End::Stays)
    }
}

/// The state that follows, by the priority of the exits.
fn choice(exits: &[(String, usize)], name: impl Fn(usize) -> String, own: usize) -> String {
    let certain = exits.iter().position(|(trigger, _)| trigger == "true");
    let tests = exits[..certain.unwrap_or(exits.len())].iter();
    let tests: String = tests.map(|(trigger, to)| format!("if {trigger} then {} else ", name(*to))).collect();
    tests + &name(certain.map_or(own, |at| exits[at].1))
}

/// Runs the term that belongs to a value of `subject`, which has one of these values.
fn dispatch(subject: &str, cases: Vec<(String, String)>) -> String {
    let last = cases.len().saturating_sub(1);
    let case = |(at, (value, term))| {
        if at < last { format!("if {subject} == {value} then {term} else ") } else { term }
    };
    cases.into_iter().enumerate().map(case).collect()
}

impl Step<'_, '_, '_> {
    fn exits(&mut self, state: &State) -> Result<Vec<(String, usize)>, Diagnostic> {
        state.exits.iter().map(|(trigger, to)| Ok((self.value(trigger, "trigger")?, *to))).collect()
    }

    /// The header of a loop that holds these memories, and its call of itself.
    fn looping(&self, name: &str, results: &str) -> (String, String) {
        let firsts: Vec<_> =
            self.memories.iter().map(|(memory, first)| format!("{memory} = {first}")).collect();
        let currents: Vec<_> = self.memories.iter().map(|(memory, _)| memory.as_str()).collect();
        match (firsts.is_empty(), results.is_empty()) {
            (true, true) => (name.to_owned(), name.to_owned()),
            (true, false) => (format!("{name}<>{results}"), name.to_owned()),
            _ => (
                format!("{name}<{}>{results}", firsts.join(", ")),
                format!("{name}<{}>", currents.join(", ")),
            ),
        }
    }
}

impl Writer<'_, '_> {
    /// Whether only one step runs a term.
    pub fn is_private(&self, term: usize) -> bool {
        self.places[&term].len() == 1
    }

    /// Whether two steps that run a term can be active in one cycle.
    pub fn is_contended(&self, term: usize) -> bool {
        let places = &self.places[&term];
        let automaton = |place: &Place| place.map(|(automaton, _)| automaton);
        places.windows(2).any(|pair| pair[0] == pair[1] || automaton(&pair[0]) != automaton(&pair[1]))
    }

    /// The signal of a key of this robot's store.
    pub fn key(&mut self, key: &str) -> String {
        let declare = || {
            let signal = self.names.claim(&self.member.declared(&format!("key_{}", identifier(key, "key"))));
            self.signals += &format!("signal {signal} = cnl_unset // \"{}\"\n", remark(key));
            signal
        };
        self.keys.entry(key.to_owned()).or_insert_with(declare).clone()
    }

    pub fn sent(&self, key: &str) -> String {
        self.outbox[key].clone()
    }

    /// The signal in which a term keeps something from cycle to cycle.
    pub fn signal_of(
        &mut self,
        term: usize,
        prefix: &str,
        label: &str,
        role: &'static str,
        first: &str,
    ) -> String {
        let declare = || {
            let signal = self.names.claim(&format!("{prefix}_{}_{role}", identifier(label, "node")));
            self.signals += &wrapped(&format!("signal {signal} = cnl_idle({first})"));
            signal
        };
        self.term_signals.entry((term, role)).or_insert_with(declare).clone()
    }

    fn close(&mut self, params: &Params) {
        if !params.declarations.is_empty() {
            self.params += &format!("\n{}", params.declarations);
        }
    }

    /// Records that these declarations were made from a state.
    fn trace<'n>(&mut self, state: &State, declarations: impl IntoIterator<Item = &'n String>) {
        for name in declarations {
            self.source_map.add_declaration(name, self.member.origin(state));
        }
    }

    fn value_of(&self, state: usize) -> String {
        format!("State.{}", self.member.states[state])
    }

    /// Whether a state's trigger says where to go next, and does not merely stop.
    fn chooses(&self, number: usize, general: bool) -> bool {
        let exits = self.controller.mission.states[number].possible_exits();
        general || exits.iter().any(|(_, to)| *to != exits[0].1 || *to == number)
    }

    fn state(&mut self, number: usize, general: bool, text: &mut String) -> Result<Pair, Diagnostic> {
        let state = &self.controller.mission.states[number];
        let mut params = Params::new(self.member.declared(&self.member.states[number]));
        let behavior = self.names.claim(&format!("{}_behavior", params.prefix));
        let trigger =
            (!state.exits.is_empty()).then(|| self.names.claim(&format!("{}_trigger", params.prefix)));
        let (own, chooses, member) = (self.value_of(number), self.chooses(number, general), self.member);
        let pulse = || "In<cnl_cycle>".to_owned();

        let mut step = Step::new(self, &mut params, &[&state.behavior], true);
        step.terms.push(pulse());
        let output = step.value(&state.behavior, "output")?;
        let (header, again) = step.looping(&behavior, "");
        step.terms.extend([format!("CnlFollow<{own}, {output}>"), again]);
        *text += &format!("\n{}", process(&header, &step.terms));

        if let Some(trigger) = &trigger {
            let mut step = Step::new(self, &mut params, &triggers(state), true);
            step.terms.push(pulse());
            let exits = step.exits(state)?;
            let (header, again) = step.looping(trigger, if chooses { "<next>" } else { "" });
            if chooses {
                let next = choice(&exits, |to| format!("State.{}", member.states[to]), number);
                step.terms.extend([
                    format!("let next = {next}"),
                    format!("if next == {own} then {again} else Stop"),
                ]);
            } else if exits.iter().all(|(condition, _)| condition != "true") {
                let any = exits.into_iter().map(|(condition, _)| condition).collect::<Vec<_>>().join(" or ");
                step.terms.push(format!("if {any} then Stop else {again}"));
            } else {
                // A trigger that ended with its `In` would cut off the behaviour before that had run.
                step.terms.push("Stop".to_owned());
            }
            *text += &process(&header, &step.terms);
        }
        self.close(&params);
        self.trace(state, params.names().chain([&behavior]).chain(&trigger));
        self.source_map.add_value(member.own("state"), &member.states[number], member.origin(state));
        Ok(Pair { behavior, trigger })
    }

    /// The term that runs a state's behaviour until its trigger fires.
    fn stay(&self, number: usize, pair: &Pair, results: &str) -> String {
        match &pair.trigger {
            Some(trigger) => format!("({} # {trigger}{results})", pair.behavior),
            None if end(self.controller, number) == Some(End::Rests) => {
                format!("({} # CnlRest)", pair.behavior)
            }
            None => pair.behavior.clone(),
        }
    }

    /// The terms that run before the first state, and the comment to write above them.
    fn opening(&self) -> (Vec<String>, String) {
        match self.controller.has_fsa {
            true => (
                vec!["In<cnl_cycle>".to_owned()],
                format!("\n{}", comment("In its first cycle an FSA has asked for nothing yet.")),
            ),
            false => (Vec::new(), "\n".to_owned()),
        }
    }

    fn chain(&self, name: &str, pairs: &IndexMap<usize, Pair>) -> String {
        let (mut terms, remark) = self.opening();
        terms.extend(pairs.iter().map(|(&number, pair)| self.stay(number, pair, "")));
        format!("{remark}process {name} =\n    {}\n", terms.join(";\n    "))
    }

    fn graph(&mut self, name: &str, pairs: &IndexMap<usize, Pair>, general: bool) -> String {
        let member = self.member;
        let claim = |&number: &usize| {
            (number, self.names.claim(&member.declared(&format!("{}_state", member.states[number]))))
        };
        let names: IndexMap<_, _> = pairs.keys().map(claim).collect();
        let (mut first, remark) = self.opening();
        first.push(names[0].clone());
        let mut text = remark + &process(name, &[first.join("; ")]);
        for (&number, pair) in pairs {
            let targets = self.controller.mission.targets(number);
            let chooses = self.chooses(number, general) && targets.len() > 1;
            let mut terms = vec![self.stay(number, pair, if chooses { "<><next>" } else { "" })];
            let cases: Vec<_> = targets.iter().map(|to| (self.value_of(*to), names[to].clone())).collect();
            match cases.len() {
                0 => {}
                1 => terms[0] += &format!("; {}", cases[0].1),
                _ => terms.push(dispatch("next", cases)),
            }
            text += &process(&names[&number], &terms);
            self.trace(&self.controller.mission.states[number], [&names[&number]]);
        }
        text
    }

    /// The process that runs one cycle of a nested automaton.
    pub fn automaton(
        &mut self,
        term: usize,
        automaton: &Automaton,
        prefix: &str,
    ) -> Result<String, Diagnostic> {
        if let Some(known) = self.automata.get(&term) {
            return Ok(known.clone());
        }
        let [name, kind, signal] =
            ["automaton", "Inner", "fsa"].map(|role| self.names.claim(&format!("{prefix}_{role}")));
        self.automata.insert(term, name.clone());
        let labels = state_names(automaton.states.iter().map(|state| state.label.as_str()));
        let value = |state: usize| format!("{kind}.{}", labels[state]);
        let first = value(automaton.start);
        let (mut steps, mut cases) = (String::new(), Vec::new());
        for number in automaton.reachable() {
            let state = &automaton.states[number];
            let mut params = Params::new(format!("{prefix}_{}", labels[number]));
            let step_name = self.names.claim(&format!("{}_step", params.prefix));
            let mut step = Step::new(self, &mut params, &all_of(state), false);
            let output = step.value(&state.behavior, "output")?;
            step.terms.push(format!("let output = {output}"));
            let next = choice(&step.exits(state)?, value, number);
            step.terms.push(format!("let next = {next}"));
            steps += &process(&format!("{step_name}<><output, next>"), &step.terms);
            cases.push((value(number), format!("{step_name}<><output, next>")));
            self.close(&params);
            self.trace(state, params.names().chain([&step_name]));
        }
        let body = [
            format!("let fsa = {signal}"),
            format!(
                "if cnl_is_new(fsa) then (let output = (0, 0); let next = fsa.asked) else {}",
                dispatch("fsa.asked", cases)
            ),
            format!("Set<{signal}, cnl_advance(fsa, {first}, output, next)>"),
            format!("let output = {signal}.output"),
        ];
        self.nested += &format!("\n// The automaton inside {prefix}.\n");
        self.nested += &wrapped(&format!("enum {kind} {{ {} }}", labels.join(", ")));
        self.nested += &format!("signal {signal} = cnl_dormant({first})\n");
        self.nested += &(process(&format!("{name}<><output>"), &body) + &steps);
        Ok(name)
    }

    /// The loop that reads the pose and the teammates' messages, has the active state run once, and drives.
    fn cycle(
        &mut self,
        name: &str,
        members: &[Member],
        index: usize,
        mailbox: &Mailbox,
    ) -> Result<String, Diagnostic> {
        let controller = self.controller;
        let mut params = Params::new(self.member.declared("mission"));
        let mut step =
            Step::new(self, &mut params, &controller.drive.inputs.iter().collect::<Vec<_>>(), false);
        let velocity = step.function(&controller.drive)?;
        let inputs = step.terms;
        self.close(&params);

        let belief = if controller.uses("SETXYTHETA") { "cnl_reframed(belief)" } else { "belief" };
        let mut terms = vec!["In<pose><belief>".to_owned(), format!("Set<cnl_pose, {belief}>")];
        for (key, signal) in &self.keys {
            let others = mailbox.0.iter().enumerate().filter(|(sender, _)| *sender != index);
            let sent: Vec<_> =
                others.filter_map(|(_, outbox)| Some(format!("prev({})", outbox.get(key)?))).collect();
            terms.extend(
                (!sent.is_empty())
                    .then(|| format!("Set<{signal}, cnl_delivered({signal}, [{}])>", sent.join(", "))),
            );
        }
        terms.push("Out<cnl_cycle, true>".to_owned());
        terms.extend(inputs);

        let others_use = |procedure| {
            members.iter().enumerate().any(|(at, other)| at != index && other.controller.uses(procedure))
        };
        let ends = [
            (controller.uses("HALT") || controller.uses("TERMINATE_MISSION"), "cnl_halted".to_owned()),
            (others_use("TERMINATE_MISSION"), "prev(cnl_terminated)".to_owned()),
            (others_use("PICKUP_OBJECT"), format!("prev(cnl_destroyed)[{index}]")),
        ];
        let ends: Vec<_> =
            ends.into_iter().filter_map(|(possible, condition)| possible.then_some(condition)).collect();
        let drive = format!("Out<command, mlab_command(velocity)>; {name}");
        terms.push(format!("let velocity = {velocity}"));
        terms.push(if ends.is_empty() {
            drive
        } else {
            format!("if {} then Stop else ({drive})", ends.join(" or "))
        });
        Ok(comment(
            "One cycle: the active behaviour and trigger each run once, on one pose, before the wheels turn.",
        ) + &process(name, &terms))
    }
}
