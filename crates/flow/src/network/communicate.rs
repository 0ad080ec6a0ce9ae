//! The second rule of an instant: the leftmost `Out` that has a listening `In` sends.

use pars::model::{PortId, SchemaId, Term, TermKind};
use vipars_base::keyed::Key;

use super::Facts;
use super::act::{Event, Runner, Scope, port_of};
use super::instant::Component;
use super::thread::Thread;
use crate::expr::{Fault, LoadedModel};

/// An `In` or an `Out` that waits.
#[derive(Clone, Copy, Debug)]
pub struct Offer<'m> {
    pub term: &'m Term,
    pub process: SchemaId,
    /// Names the term within this call of its process.
    pub key: Key,
    pub port: PortId,
    pub sends: bool,
    /// The run of `hide` that the port is private to, if any.
    private_to: Option<Key>,
    /// False for an `In` that has already received in this instant.
    ready: bool,
    component: u32,
}

impl Offer<'_> {
    pub(super) fn shares_port(&self, other: &Self) -> bool {
        (self.port, self.private_to) == (other.port, other.private_to)
    }
}

/// Finds the waiting `In`s and `Out`s from left to right.
struct Walk<'w, F> {
    facts: &'w Facts,
    hidden: Vec<(PortId, Key)>,
    component: u32,
    /// Gets the offer, its thread, its scope, and the `In`s of its loop that have received.
    visit: F,
}

impl<'m, F: FnMut(Offer<'m>, &mut Thread<'m>, &mut Scope<'_, 'm>, &mut Vec<Key>)> Walk<'_, F> {
    fn thread(
        &mut self,
        thread: &mut Thread<'m>,
        scope: &mut Scope<'_, 'm>,
        mut received: Option<&mut Vec<Key>>,
    ) {
        match thread {
            Thread::Waiting(term) => {
                // An `In` outside every loop and retry runs once, so that it has received need not be remembered.
                let mut forgotten = Vec::new();
                let received = received.unwrap_or(&mut forgotten);
                let Some((port, sends)) = port_of(term) else { return };
                let key = scope.path.child(self.facts.key(term).0);
                let private_to = self.hidden.iter().rfind(|(hidden, _)| *hidden == port).map(|(_, run)| *run);
                let (process, ready, component) =
                    (scope.process.schema, !received.contains(&key), self.component);
                let offer = Offer { term, process, key, port, sends, private_to, ready, component };
                (self.visit)(offer, thread, scope, received);
            }
            Thread::Call(frame) => {
                let mut scope =
                    Scope { process: frame.process, variables: &mut frame.variables, path: frame.path };
                let received = frame.lap.as_mut().map(|lap| &mut lap.received).or(received);
                self.thread(&mut frame.body, &mut scope, received);
            }
            // A loop around the retry goes on remembering, so that the `In` still sets the pace of that loop.
            Thread::Retry(retry) => {
                self.thread(&mut retry.attempt, scope, received.or(Some(&mut retry.lap.received)));
            }
            &mut Thread::Hide(term @ Term { kind: TermKind::Hide(ports, _), .. }, ref mut inner) => {
                let run = scope.path.child(self.facts.key(term).0);
                self.hidden.extend(ports.iter().map(|&port| (port, run)));
                self.thread(inner, scope, received);
                self.hidden.truncate(self.hidden.len() - ports.len());
            }
            _ => thread
                .children_mut()
                .iter_mut()
                .for_each(|child| self.thread(child, scope, received.as_deref_mut())),
        }
    }
}

fn each_offer<'m>(
    loaded: &'m LoadedModel,
    facts: &Facts,
    components: &mut [Component<'m>],
    visit: impl FnMut(Offer<'m>, &mut Thread<'m>, &mut Scope<'_, 'm>, &mut Vec<Key>),
) {
    let mut walk = Walk { facts, hidden: Vec::new(), component: 0, visit };
    for component in components {
        walk.component = component.number;
        walk.thread(&mut component.thread, &mut Scope::outermost(&loaded.model), None);
    }
}

pub(super) fn offers<'m>(
    loaded: &'m LoadedModel,
    facts: &Facts,
    components: &mut [Component<'m>],
) -> Vec<Offer<'m>> {
    let mut offers = Vec::new();
    each_offer(loaded, facts, components, |offer, _, _, _| offers.push(offer));
    offers
}

impl<'m> Runner<'_, 'm> {
    /// Passes one message, unless there is none or its sender's component is not below `limit`.
    pub(super) fn send(&mut self, components: &mut [Component<'m>], limit: u32) -> Result<bool, Fault> {
        let (loaded, facts) = (self.loaded, self.facts);
        let offers = offers(loaded, facts, components);
        let hears =
            |sender: &Offer<'m>, offer: &Offer<'m>| !offer.sends && offer.ready && offer.shares_port(sender);
        let sender =
            offers.iter().find(|sender| sender.sends && offers.iter().any(|offer| hears(sender, offer)));
        let Some(sender) = sender.filter(|sender| sender.component < limit) else { return Ok(false) };
        self.count_step(sender.term)?;

        let mut value = None;
        each_offer(loaded, facts, components, |offer, thread, scope, _| {
            if let (TermKind::Out(_, expr), true) = (&offer.term.kind, offer.key == sender.key) {
                value = Some(self.evaluate(expr, scope));
                *thread = Thread::Served;
            }
        });
        let Some(value) = value.transpose()? else { return Ok(false) };
        each_offer(loaded, facts, components, |offer, thread, scope, received| {
            if hears(sender, &offer) {
                if let TermKind::In(_, Some(variable)) = offer.term.kind {
                    scope.variables[variable.index()] = Some(value.clone());
                }
                received.insert(received.partition_point(|&key| key < offer.key), offer.key);
                *thread = Thread::Served;
            }
        });
        self.tell(|| {
            let receivers = offers.iter().filter(|offer| hears(sender, offer)).copied().collect();
            let rivals = offers
                .iter()
                .filter(|offer| offer.sends && offer.shares_port(sender) && offer.key != sender.key);
            Event::Send { value, sender: *sender, receivers, rivals: rivals.copied().collect() }
        });
        Ok(true)
    }
}
