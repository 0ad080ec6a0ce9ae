//! Writes a team and its world as one PARS file, in the order in which a person would read it.

mod layout;
mod notes;
mod questions;
mod robot;
mod step;
mod world;

use std::collections::HashSet;

use indexmap::IndexSet;
use pars::front_end::{Input, Translation};
use pars::syntax::words;
use pars::{Diagnostic, Origin};

use crate::controller::{Controller, State};
use crate::library::{Entry, Kind, Library};
use crate::names::{Names, identifier, remark};
use crate::overlay::Overlay;
use crate::{MissionLab, ROBOT};
use layout::{heading, wrapped};
use robot::{Mailbox, Written};

/// The names that every translation declares or expects.
const FIXED: &str = "Mission SYS Env State state start start_heading targets obstacles robot position heading \
    echoes sightings robot_colours team_positions cnl_robot cnl_cycle tick horizon time done failed";

/// What a robot's controller reads from its robot, and what it sends and publishes under the robot's name.
const INTERFACE: [&[&str]; 2] = [
    &["pose", "position", "heading", "echoes", "sightings"],
    &["command", "state", "cnl_cycle", "mlab_placement"],
];

/// A robot, and what its names start with.
struct Member<'a, 'c> {
    controller: &'c Controller<'a>,
    /// The instance of the robot model, in a team.
    alias: Option<String>,
    /// Its states' values of the enum `State`.
    states: Vec<String>,
}

impl Member<'_, '_> {
    /// A name of the robot model.
    fn own(&self, name: &str) -> String {
        self.alias.as_ref().map_or_else(|| name.to_owned(), |alias| format!("{alias}.{name}"))
    }

    /// One of its states, as the source map names it.
    fn origin(&self, state: &State) -> Origin {
        let robot = self.alias.as_ref().map(|_| self.controller.name.to_owned());
        Origin { kind: "state", name: remark(&state.label), robot, span: state.span }
    }

    /// A name that the translation declares for this robot.
    fn declared(&self, name: &str) -> String {
        self.alias.as_ref().map_or_else(|| name.to_owned(), |alias| format!("{alias}_{name}"))
    }
}

pub(crate) fn file(
    team: &[Controller],
    overlay: Option<&Overlay>,
    library: &Library,
    options: &MissionLab,
    input: &Input,
    translation: &mut Translation,
) -> Result<(), Diagnostic> {
    let Translation { warnings, source_map, .. } = translation;
    let mut names = Names::reserving(library.names().chain(FIXED.split_whitespace()));
    let members: Vec<_> = team
        .iter()
        .map(|controller| Member {
            controller,
            alias: (team.len() > 1).then(|| names.claim(&format!("robot{}", controller.rank + 1))),
            states: state_names(controller.mission.states.iter().map(|state| state.label.as_str())),
        })
        .collect();
    let mailbox = Mailbox::new(&members, &mut names);
    let robots = (0..members.len())
        .map(|index| robot::write(&members, index, &mailbox, &mut names, options.general, source_map));
    let robots = robots.collect::<Result<Vec<_>, _>>()?;

    let behaviors: String = robots.iter().map(|robot| robot.processes.as_str()).collect();
    let nodes = library.needed_by(&behaviors);
    let read: HashSet<_> =
        nodes.iter().flat_map(|entry| words(&entry.code)).chain(words(&behaviors)).collect();
    let world = world::write(overlay, &members, &read, &mut names, warnings)?;
    let plans: String = robots.iter().map(|robot| robot.plan.as_str()).collect();
    let entries = library.needed_by(&format!("{plans}{behaviors}{world}"));

    for entry in entries.iter().filter(|entry| entry.is_custom) {
        source_map.add_copy(&entry.name, entry.span);
    }

    let mut text = notes::write(
        &members,
        overlay,
        input.missions.iter().chain(&options.overlay).chain(input.nodes),
        warnings,
    );
    text += "use \"missionlab_adapter.pars\"\n";
    for member in &members {
        match &member.alias {
            Some(alias) => {
                text += &format!("use \"{ROBOT}\" as {alias}\nuse \"missionlab_adapter.pars\" as {alias}\n")
            }
            None => text += &format!("use \"{ROBOT}\"\n"),
        }
    }
    if members.len() > 1 {
        text += &format!("set mlab_simulated = {}\n", members[0].own("mlab_simulated"));
        text += &format!("set mlab_step = {}\n", members[0].own("mlab_step"));
    }
    text += &heading("The mission");
    let states: IndexSet<_> = members.iter().flat_map(|member| &member.states).map(String::as_str).collect();
    text += &wrapped(&format!("enum State {{ {} }}", Vec::from_iter(states).join(", ")));
    text += &match &robots[..] {
        [only] => lone_mission(&members[0], only),
        _ => team_mission(&members, &robots, &entries, library, &mut names),
    };
    text += &plans;
    text += &questions::write(&members, &robots, overlay, input.omit);
    text += &heading("Gains and goals");
    text.extend(robots.iter().map(|robot| robot.params.as_str()));
    text += &heading("The world");
    text += &world;
    text += &heading("Behaviours and triggers");
    text += &behaviors;
    text += &heading("Nodes");
    text += &definitions(&entries, library, members.len() > 1);
    translation.text = text;
    translation.mishaps.extend(questions::MISHAPS.map(str::to_owned));
    Ok(())
}

/// Distinct names for an automaton's states. A generated label means nothing, and gives way to the state's number.
fn state_names<'l>(labels: impl Iterator<Item = &'l str>) -> Vec<String> {
    let mut names = Names::default();
    let name = |(number, label): (usize, &str)| match label.starts_with('$') {
        true => names.claim(&format!("State{number}")),
        false => names.claim(&identifier(label, "State")),
    };
    labels.enumerate().map(name).collect()
}

fn lone_mission(member: &Member, robot: &Written) -> String {
    let start = &member.states[member.controller.mission.start];
    format!("signal state = State.{start}\nparam cnl_robot = 0\n\nprocess Mission = {}\n", robot.body)
}

/// Each robot runs the same nodes, with their ports and signals renamed to its own.
fn team_mission(
    members: &[Member],
    robots: &[Written],
    entries: &[&Entry],
    library: &Library,
    names: &mut Names,
) -> String {
    let private = entries.iter().filter_map(|entry| match &entry.kind {
        Kind::Signal(initial) if !library.is_shared(&entry.name) => {
            Some((entry.name.as_str(), initial.as_str()))
        }
        _ => None,
    });
    let private: Vec<_> = private.collect();
    let (mut text, mut calls) = (String::new(), Vec::new());
    for (index, (member, robot)) in members.iter().zip(robots).enumerate() {
        text += &format!("\n// {}\n", member.controller.name);
        let mut formal = INTERFACE.map(|list| list.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>());
        let mut actual = INTERFACE.map(|list| list.iter().map(|name| member.own(name)).collect::<Vec<_>>());
        for (signal, initial) in private.iter().copied().chain([("cnl_robot", index.to_string().as_str())]) {
            let own = names.claim(&member.declared(signal));
            text += &wrapped(&format!("signal {own} = {initial}"));
            formal[1].push(signal.to_owned());
            actual[1].push(own);
        }
        let ports = |[ins, outs]: [Vec<String>; 2]| format!("({})({})", ins.join(", "), outs.join(", "));
        let process = names.claim(&member.declared("mission"));
        let start = &member.states[member.controller.mission.start];
        text += &wrapped(&format!("process {process}{} =", ports(formal)));
        text += &format!("    Set<state, State.{start}>; {}\n", robot.body);
        let joint = if index > 0 { "& " } else { "" };
        calls.push(wrapped(&format!("    {joint}{process}{}", ports(actual))));
    }
    let robots: String = members.iter().map(|member| member.own("Env") + " | ").collect();
    format!("{text}\nprocess Mission =\n{}\nprocess SYS = {robots}Mission\n", calls.concat())
}

/// The library's part of the file. A signal that nothing in this mission sets is a constant, which costs less.
fn definitions(entries: &[&Entry], library: &Library, is_team: bool) -> String {
    let pairs = entries.iter().flat_map(|entry| words(&entry.code).zip(words(&entry.code).skip(1)));
    let varied: HashSet<_> =
        pairs.filter(|pair| matches!(pair.0, "Set" | "prev")).map(|pair| pair.1).collect();
    let definition = |entry: &&Entry| {
        let name = &entry.name;
        let varies = || varied.contains(name.as_str()) || entries.iter().any(|entry| entry.is_custom);
        match &entry.kind {
            Kind::Signal(_) if is_team && !library.is_shared(name) => String::new(),
            Kind::Signal(_) if library.is_shared(name) && !varies() => {
                format!("{}{}\n\n", entry.comment, entry.code.replacen("signal", "param", 1))
            }
            _ => format!("{}{}\n\n", entry.comment, entry.code),
        }
    };
    entries.iter().map(definition).collect::<String>().trim_end().to_owned() + "\n"
}
