//! A dry run: the tree with leaves that follow scripts, and its events as the library's own traces record them.

use std::collections::HashMap;

use pars::Diagnostic;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::catalogue::Version;
use crate::definitions::Abilities;
use crate::leaves::Leaf;
use crate::names::Names;
use crate::{Distro, Outline};

/// The scripts of a dry run's leaves, and how the tree is ticked.
#[derive(Clone, Debug, Deserialize)]
pub struct Case {
    /// By each leaf's name, or else its ID.
    leaves: HashMap<String, Script>,
    #[serde(default = "default_tick")]
    pub(crate) tick_ms: f64,
    #[serde(default = "default_ticks")]
    pub(crate) max_ticks: u32,
    call: Option<Call>,
    pub(crate) nav2: Option<Distro>,
    goal_changes: Option<Ticks>,
}

fn default_tick() -> f64 {
    100.0
}

fn default_ticks() -> u32 {
    1000
}

#[derive(Clone, Debug, Deserialize)]
#[serde(tag = "kind", content = "script", rename_all = "lowercase")]
enum Script {
    /// Its value in each root tick.
    Condition(Vec<bool>),
    /// For each attempt, how many root ticks it takes and how it ends.
    Action(Vec<(u32, Outcome)>),
    Service(Vec<(u32, Outcome)>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Outcome {
    Success,
    Failure,
}

/// The library's function that makes a root tick.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
enum Call {
    #[serde(rename = "tickOnce", alias = "tickWhileRunning")]
    Once,
    #[serde(rename = "tickExactlyOnce")]
    ExactlyOnce,
    #[serde(rename = "tickRoot")]
    Root,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(untagged)]
enum Ticks {
    One(u32),
    Several(Vec<u32>),
}

/// What a call of the runtime's `Note` tells.
#[derive(Clone, Copy)]
pub(crate) enum Note {
    Start,
    /// An action has finished or has been halted.
    End,
    Check,
    /// The last tick is over, and the tree is about to be halted.
    FinalHalt,
}

impl Case {
    /// Reads a case from JSON. The error is the cause, with its line and column.
    pub fn parse(text: &str) -> Result<Self, String> {
        let case: Self =
            serde_json::from_str(text.trim_start_matches('\u{feff}')).map_err(|cause| cause.to_string())?;
        let is_empty = |script: &Script| match script {
            Script::Condition(values) => values.is_empty(),
            Script::Action(attempts) | Script::Service(attempts) => attempts.is_empty(),
        };
        if let Some(name) = case.leaves.iter().filter(|leaf| is_empty(leaf.1)).map(|leaf| leaf.0).min() {
            return Err(format!("the script of `{name}` is empty"));
        } else if case.tick_ms <= 0.0 || case.max_ticks == 0 {
            return Err("`tick_ms` and `max_ticks` must be above 0".into());
        }
        Ok(case)
    }

    /// The version that has its call.
    pub(crate) fn version(&self) -> Option<Version> {
        self.call.map(|call| if call == Call::Root { Version::Three } else { Version::Four })
    }

    pub(crate) fn ticks_exactly_once(&self) -> bool {
        self.call == Some(Call::ExactlyOnce)
    }

    /// The root ticks before which the entry `goal` changes.
    pub(crate) fn goal_changes(&self) -> &[u32] {
        match &self.goal_changes {
            Some(Ticks::One(tick)) => std::slice::from_ref(tick),
            Some(Ticks::Several(ticks)) => ticks,
            None => &[],
        }
    }

    pub(crate) fn has(&self, label: &str) -> bool {
        self.leaves.contains_key(label)
    }

    /// A scripted leaf, with the declarations that define it. Each node gets its own, and so its own place in the script.
    pub(crate) fn leaf(&self, label: &str, stem: &str, names: &mut Names) -> Option<(Leaf, String)> {
        let script = self.leaves.get(label)?;
        let name = names.claim(&format!("{stem}_script"));
        let list =
            |items: &mut dyn Iterator<Item = String>| format!("[{}]", items.collect::<Vec<_>>().join(", "));
        match script {
            Script::Condition(values) => {
                let (last, values) = (values.len() - 1, list(&mut values.iter().map(bool::to_string)));
                let text = format!("fn {name}() = {values}[min(round(time / tick), {last})]");
                Some((Leaf::plain(name, true, Abilities { waits: false, ..Abilities::ALL }), text))
            }
            Script::Action(attempts) | Script::Service(attempts) => {
                let (next, last) = (names.claim(&format!("{stem}_attempt")), attempts.len() - 1);
                let ticks = list(&mut attempts.iter().map(|attempt| attempt.0.to_string()));
                let succeeds =
                    list(&mut attempts.iter().map(|attempt| (attempt.1 == Outcome::Success).to_string()));
                let text = format!(
                    "signal {next} = 0\nprocess {name} =\n    let count = {next}; Set<{next}, min(count + 1, {last})>;\n    \
                     Delay<{ticks}[count] * tick>; Cond<{succeeds}[count]>"
                );
                let keeps_result = matches!(script, Script::Action(_));
                Some((Leaf { keeps_result, ..Leaf::plain(name, false, Abilities::ALL) }, text))
            }
        }
    }
}

impl Outline {
    /// Adds `tree` to a row of a dry run, which must have its `events`. The row of a last tick that leaves the tree
    /// RUNNING also gets `final_halt`. It says whether the run goes on, or else gives the exception that has ended it.
    pub fn describe_tick(&self, row: &mut Map<String, Value>) -> Result<bool, Diagnostic> {
        let thrown =
            row.get(&self.exception).and_then(Value::as_u64).and_then(|number| number.checked_sub(1));
        if let Some(exception) = thrown.and_then(|index| self.exceptions.get(index as usize)) {
            return Err(Diagnostic::error(format!("the tree throws an exception: {}", exception.cause))
                .at(exception.span));
        }
        let all = row.get("events").and_then(Value::as_array).map_or(&[][..], Vec::as_slice);
        let notes = all.iter().filter(|event| event["event"] == "call" && event["process"] == *self.note);
        let (mut events, mut final_halt) = (Vec::new(), None);
        for arguments in notes.filter_map(|event| event["arguments"].as_object()) {
            let [node, note, status] = arguments.values().collect::<Vec<_>>()[..] else { continue };
            let Some(node) = node.as_u64().and_then(|node| self.nodes.get(node as usize)) else { continue };
            let (leaf, status) = (node.label(), status.as_str().unwrap_or_default().to_uppercase());
            let event = match note {
                _ if *note == Note::Start as u8 => json!(["start", leaf]),
                _ if *note == Note::Check as u8 => json!(["check", leaf, status == "SUCCESS"]),
                _ if *note == Note::End as u8 && status == "IDLE" => json!(["halt", leaf]),
                _ if *note == Note::End as u8 => json!(["finish", leaf, status]),
                _ => {
                    final_halt = Some(Vec::new());
                    continue;
                }
            };
            final_halt.as_mut().unwrap_or(&mut events).push(event);
        }
        let status = row.get(&self.status).and_then(Value::as_str).unwrap_or_default().to_uppercase();
        let goes_on = status == "RUNNING" && final_halt.is_none();
        row.insert("tree".into(), json!({"status": status, "events": events}));
        row.extend(final_halt.map(|events| ("final_halt".to_owned(), events.into())));
        Ok(goes_on)
    }
}
