//! What the processes wait for between two instants, and how that is put in words.

use pars::model::{Composition, ExprKind, SchemaId, Term, TermKind};
use pars::{FileId, Span};
use vipars_base::keyed::Key;

use super::thread::{Frame, Thread};
use super::{Facts, Network, port_of};
use crate::expr::LoadedModel;

/// An `In`, `Out`, `At` or `Delay` that is running at the end of an instant.
#[derive(Clone, Copy, Debug)]
pub struct Wait<'m> {
    pub term: &'m Term,
    pub process: SchemaId,
    /// Where that process was called.
    pub call: Option<Span>,
    /// Tells it from all other waits of the run. Every `Delay` of one polling loop has the key of that loop.
    pub key: Key,
    pub in_mission: bool,
    /// Whether a `#` around it has another branch that may end the wait.
    pub optional: bool,
    /// Whether time alone will not end it: it is an `At`, a port without a partner, or a polling loop.
    pub blocked: bool,
}

impl Wait<'_> {
    /// Whether it is an `At`, which waits for nothing.
    pub fn is_at(&self) -> bool {
        matches!(self.term.kind, TermKind::At(..))
    }

    /// Who waits for what.
    pub fn describe(&self, loaded: &LoadedModel, facts: &Facts) -> String {
        let (model, name) = (&loaded.model, &loaded.model[self.process].name);
        match (port_of(self.term), facts.polled(self.term)) {
            (Some((port, true)), _) => format!("{name} waits to send on {}", model[port].name),
            (Some((port, false)), _) => format!("{name} waits to receive on {}", model[port].name),
            (_, Some(condition)) => format!("{name} waits on the condition {}", loaded.text(condition)),
            _ => format!("{name} waits in {}", loaded.text(self.term.span)),
        }
    }

    /// Whether it says something about the state of the mission. Every control loop waits for the next tick.
    pub(crate) fn is_notable(&self, loaded: &LoadedModel) -> bool {
        match &self.term.kind {
            TermKind::Delay(time) if !self.blocked => {
                !matches!(time.kind, ExprKind::Definition(id) if id == loaded.model.tick)
            }
            _ => self.blocked && !self.is_at(),
        }
    }
}

impl<'m> Network<'m> {
    /// All that waits, from left to right.
    pub fn waits(&mut self, loaded: &'m LoadedModel, facts: &Facts) -> Vec<Wait<'m>> {
        let offers = super::communicate::offers(loaded, facts, &mut self.components);
        let mut waits = Vec::new();
        for component in &self.components {
            if let Thread::Call(frame) = &component.thread {
                gather(&component.thread, frame, facts, (component.in_mission, false), &mut waits);
            }
        }
        for offer in &offers {
            if offers.iter().any(|other| other.sends != offer.sends && other.shares_port(offer)) {
                waits.iter_mut().filter(|wait| wait.key == offer.key).for_each(|wait| wait.blocked = false);
            }
        }
        waits
    }

    /// The calls that the mission is in, each with those inside it: `Search(Detected, Follow)`. What runs inside a
    /// process of the built-in library is left out.
    pub(crate) fn mission_state(&self, loaded: &LoadedModel) -> Vec<String> {
        let own =
            self.components.iter().filter(|component| component.in_mission || component.thread.has_mission());
        own.flat_map(|component| calls(&component.thread, loaded, 0, false)).collect()
    }
}

fn gather<'m>(
    thread: &Thread<'m>,
    frame: &Frame<'m>,
    facts: &Facts,
    (in_mission, mut optional): (bool, bool),
    waits: &mut Vec<Wait<'m>>,
) {
    match thread {
        Thread::Waiting(term) | Thread::Timer(term, ..) => {
            let polls = facts.polled(term).is_some();
            let key = if polls { frame.path } else { frame.path.child(facts.key(term).0) };
            let blocked = polls || matches!(thread, Thread::Waiting(_));
            let (process, call) = (frame.process.schema, frame.call.map(|call| call.span));
            waits.push(Wait { term, process, call, key, in_mission, optional, blocked });
        }
        Thread::Call(frame) => {
            return gather(&frame.body, frame, facts, (in_mission || frame.is_mission, optional), waits);
        }
        Thread::Parallel(Term { kind: TermKind::Parallel(Composition::Disabling, terms), .. }, _) => {
            optional |= terms.iter().filter(|term| !matches!(term.kind, TermKind::At(..))).count() > 1;
        }
        _ => {}
    }
    thread.children().iter().for_each(|child| gather(child, frame, facts, (in_mission, optional), waits));
}

/// The outermost calls in a thread that lie `inside` the mission. `depth` is the number of calls around it.
fn calls(thread: &Thread, loaded: &LoadedModel, depth: usize, inside: bool) -> Vec<String> {
    let Thread::Call(frame) = thread else {
        return thread.children().iter().flat_map(|child| calls(child, loaded, depth, inside)).collect();
    };
    let schema = &loaded.model[frame.process.schema];
    let is_root = loaded.model.mission.map_or(depth == 1, |mission| mission == frame.process.schema);
    // A mission that is a loop goes on in other processes than the one that it began in.
    if !inside && (is_root || !frame.is_mission || depth == 0) {
        return calls(&frame.body, loaded, depth + 1, is_root);
    }
    let mut text = schema.name.clone();
    // Arguments tell the legs of a route apart. Those of a loop change as it goes round.
    if let Some(Term { kind: TermKind::Call(call), span }) = frame.call.filter(|_| !schema.recursive) {
        let written = call.arguments.iter().filter(|argument| {
            argument.span.file == span.file && (span.start..span.end).contains(&argument.span.start)
        });
        let arguments = written.map(|argument| loaded.text(argument.span)).collect::<Vec<_>>().join(", ");
        if (1..=30).contains(&arguments.len()) {
            text += &format!("<{arguments}>");
        }
    }
    let inner = calls(&frame.body, loaded, depth + 1, true);
    let file = schema.span.file;
    if !inner.is_empty() && (file == FileId::MISSION || !loaded.sources.get(file).is_built_in()) {
        text += &format!("({})", inner.join(", "));
    }
    vec![text]
}
