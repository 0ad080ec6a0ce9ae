//! Ports and signals: their types, who writes them, and the renamings that decide which one a name means.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use rustc_hash::FxHashMap;

use super::expr::Typed;
use super::types::{join, length_hint, settled};
use super::{Checker, Pass, Variation};
use crate::model::{Expr, ExprKind, Port, PortId, Signal, SignalId, Type};
use crate::names::{Entity, Names, similar};
use crate::{Diagnostic, Span};

/// A type that grows as the first pass finds what is stored under one name.
#[derive(Clone)]
pub(super) struct Slot {
    pub ty: Type,
    /// The value that last made it grow.
    pub origin: Span,
}

impl Slot {
    /// Widens the type to hold values of `ty`. Says whether it grew, or gives `None` if the types have no join.
    pub fn widen(&mut self, ty: &Type, origin: Span) -> Option<bool> {
        let joined = join(&self.ty, ty)?;
        let grew = joined != self.ty;
        if grew {
            *self = Self { ty: joined, origin };
        }
        Some(grew)
    }
}

/// A port or a signal. The signals come first, in the order that [`Names`] has them in.
pub(super) struct Channel {
    pub name: String,
    pub slot: Slot,
    pub written: bool,
    pub read: bool,
    /// The specialisations to walk again if the type grows.
    watchers: BTreeSet<usize>,
    /// Its index in the model.
    id: Option<u32>,
}

/// The channels that stand for others.
pub(super) type Renaming = BTreeMap<usize, usize>;

pub(super) struct Channels {
    pub all: Vec<Channel>,
    /// Whether some type has grown.
    pub grown: bool,
    signals: usize,
    ports: FxHashMap<String, usize>,
    /// The port that a name after `hide` makes in one specialisation.
    hidden: FxHashMap<(Option<usize>, Span), usize>,
    renamings: Vec<Rc<Renaming>>,
    renaming_ids: FxHashMap<Rc<Renaming>, usize>,
}

impl Channels {
    pub fn new(names: &Names) -> Self {
        let none = Rc::new(Renaming::new());
        let mut channels = Self {
            all: Vec::new(),
            grown: false,
            signals: names.signals.len(),
            ports: FxHashMap::default(),
            hidden: FxHashMap::default(),
            renamings: vec![none.clone()],
            renaming_ids: FxHashMap::from_iter([(none, 0)]),
        };
        names.signals.iter().for_each(|signal| _ = channels.add(signal.name.clone()));
        channels
    }

    fn add(&mut self, name: String) -> usize {
        let slot = Slot { ty: Type::Never, origin: Span::default() };
        self.all.push(Channel {
            name,
            slot,
            written: false,
            read: false,
            watchers: BTreeSet::new(),
            id: None,
        });
        self.all.len() - 1
    }

    /// The port with this full name, before any renaming.
    pub fn port(&mut self, name: String) -> usize {
        if let Some(port) = self.ports.get(&name) {
            return *port;
        }
        let port = self.add(name.clone());
        self.ports.insert(name, port);
        port
    }

    pub fn hidden(&mut self, process: Option<usize>, name: &str, span: Span) -> usize {
        if let Some(port) = self.hidden.get(&(process, span)) {
            return *port;
        }
        let port = self.add(name.to_owned());
        self.hidden.insert((process, span), port);
        port
    }

    fn noun(&self, channel: usize) -> &'static str {
        if channel < self.signals { "signal" } else { "port" }
    }
}

pub(super) fn port_hint(name: &str) -> String {
    format!("`{name}` is a port, which holds no value: a process receives from it with `In<{name}><v>`")
}

impl Checker<'_, '_> {
    /// The channel that stands for this one here.
    pub(super) fn renamed(&self, channel: usize) -> usize {
        *self.channels.renamings[self.frame.renaming].get(&channel).unwrap_or(&channel)
    }

    /// The renaming in force, with these changes.
    pub(super) fn rename(&mut self, changes: &[(usize, usize)], span: Span) -> usize {
        if changes.is_empty() {
            return self.frame.renaming;
        }
        let mut renaming = Renaming::clone(&self.channels.renamings[self.frame.renaming]);
        self.budget.charge(renaming.len(), span);
        renaming.extend(changes.iter().copied());
        renaming.retain(|from, to| from != to);
        let Channels { renamings, renaming_ids, .. } = &mut self.channels;
        *renaming_ids.entry(Rc::new(renaming)).or_insert_with_key(|renaming| {
            renamings.push(renaming.clone());
            renamings.len() - 1
        })
    }

    /// The port that a name means here.
    pub(super) fn port(&mut self, name: &str) -> usize {
        let port = self.channels.port(self.names.channel(self.frame.unit, name));
        self.renamed(port)
    }

    pub(super) fn port_id(&mut self, port: usize, span: Span) -> PortId {
        let channel = &mut self.channels.all[port];
        if self.pass == Pass::Emit && channel.id.is_none() {
            channel.id = Some(self.model.ports.len() as u32);
            self.model.ports.push(Port { name: channel.name.clone(), ty: settled(&channel.slot.ty), span });
        }
        PortId(channel.id.unwrap_or_default())
    }

    pub(super) fn signal_id(&mut self, signal: usize) -> SignalId {
        let channel = &mut self.channels.all[signal];
        if self.pass == Pass::Emit && channel.id.is_none() {
            channel.id = Some(self.model.signals.len() as u32);
            let (name, ty, signal) =
                (channel.name.clone(), settled(&channel.slot.ty), &self.names.signals[signal]);
            let declared = signal.item.map(|value| self.names.program.written(value)).unwrap_or_default();
            self.model.signals.push(Signal { name, ty, initial: None, declared, span: signal.span });
        }
        SignalId(channel.id.unwrap_or_default())
    }

    /// The type of a channel's values, as far as it is known.
    pub(super) fn watch(&mut self, channel: usize) -> Type {
        let is_declared = self.names.signals.get(channel).is_some_and(|signal| signal.item.is_some());
        let channel = &mut self.channels.all[channel];
        match self.pass {
            Pass::Infer => channel.watchers.extend(self.processes.current),
            Pass::Unreached if !is_declared => return Type::Never,
            Pass::Emit | Pass::Unreached => {}
        }
        channel.slot.ty.clone()
    }

    pub(super) fn widen_channel(&mut self, channel: usize, ty: &Type, span: Span) {
        if self.pass == Pass::Infer && self.channels.all[channel].slot.widen(ty, span) == Some(true) {
            self.channels.grown = true;
            for watcher in std::mem::take(&mut self.channels.all[channel].watchers) {
                self.processes.enqueue(watcher);
            }
        }
    }

    /// Records that a value is sent or published, and fits it to the channel.
    pub(super) fn write(&mut self, channel: usize, value: Expr) -> Expr {
        self.channels.all[channel].written |= self.pass == Pass::Infer;
        self.widen_channel(channel, &value.ty, value.span);
        if self.pass == Pass::Infer {
            return value;
        }
        let ty = self.watch(channel);
        if join(&ty, &value.ty).is_some() {
            return self.fit(value, &ty);
        }
        let Channel { name, slot, .. } = &self.channels.all[channel];
        let what = format!("the {} `{name}`", self.channels.noun(channel));
        let error = self.conflict(&what, slot, &value.ty, value.span);
        self.report_mismatch(error);
        value
    }

    /// The error for a value that does not go with what a port, a signal or a variable holds already.
    pub(super) fn conflict(&self, what: &str, slot: &Slot, ty: &Type, span: Span) -> Diagnostic {
        let mut error = Diagnostic::error(format!("{what} is given values of two types"))
            .label(span, format!("this is {}", self.describe(ty)))
            .label(slot.origin, format!("this is {}", self.describe(&slot.ty)));
        error.hints.extend(length_hint(&slot.ty, ty));
        error
    }

    /// The signal that a publication of this name means here.
    pub(super) fn published(&mut self, name: &str, span: Span) -> Option<usize> {
        let mut full = self.names.channel(self.frame.unit, name);
        if let Some(Entity::Signal(signal)) = self.names.entity(&full) {
            let signal = self.renamed(signal);
            full.clone_from(&self.channels.all[signal].name);
            if matches!(self.names.entity(&full), None | Some(Entity::Signal(_))) {
                return Some(signal);
            }
        }
        let entity = self.names.entity(&full)?;
        let mut error =
            Diagnostic::error(format!("`{full}` is {}, not a signal", self.names.kind(entity))).at(span);
        error.labels.extend(
            Some(self.names.origin(entity).0)
                .filter(|at| at.end > 0)
                .map(|at| (at, "it is declared here".into())),
        );
        self.report(
            error.hint("only a signal can be published: declare it with `signal`, or choose another name"),
        );
        None
    }

    pub(super) fn read_signal(&mut self, signal: usize, span: Span, kind: fn(SignalId) -> ExprKind) -> Typed {
        let signal = self.renamed(signal);
        self.reads.vary(Variation::ByInstant, span);
        self.reads.signal = true;
        let ty = self.watch(signal);
        let Channel { name, written, .. } = &self.channels.all[signal];
        if *written || self.pass == Pass::Infer {
            return (kind(self.signal_id(signal)), ty);
        }
        if !self.lenient {
            let hint = if self.names.ports.contains(name) {
                port_hint(name)
            } else {
                format!(
                    "no process that the system runs has `At<{name}, …>` or `Set<{name}, …>`, and there is no `signal {name} = …`"
                )
            };
            let mut error = Diagnostic::error(format!("nobody publishes the signal `{name}`")).at(span);
            error.hints.extend(self.similar_channel(signal, span, |other| other.written));
            self.findings.unconnected.push(error.hint(hint));
        }
        self.hole()
    }

    /// A hint with a wanted channel of the same kind and a similar name.
    fn similar_channel(
        &mut self,
        channel: usize,
        span: Span,
        wanted: fn(&Channel) -> bool,
    ) -> Option<String> {
        if !self.may_suggest(span) {
            return None;
        }
        let (signals, ports) = self.channels.all.split_at(self.channels.signals);
        let others = if channel < signals.len() { signals } else { ports };
        let others: Vec<&str> =
            others.iter().filter(|other| wanted(other)).map(|other| other.name.as_str()).collect();
        similar(&self.channels.all[channel].name, &others).map(|meant| format!("did you mean `{meant}`?"))
    }

    /// Reports an `In` without any `Out`.
    pub(super) fn check_written(&mut self, port: usize, span: Span) {
        self.channels.all[port].read |= self.pass == Pass::Infer;
        if self.pass != Pass::Emit || self.lenient || self.channels.all[port].written {
            return;
        }
        let name = self.channels.all[port].name.clone();
        let mut error = Diagnostic::error(format!("nobody writes the port `{name}`"))
            .label(span, "this would wait for ever");
        error.labels.extend(
            self.frame.call.filter(|_| self.frame.renaming > 0).map(|call| (call, "in this call".into())),
        );
        let hint = if self.channels.ports.get(&name) != Some(&port) {
            "`hide` makes it private, so the writer must run inside the `hide`".to_owned()
        } else if matches!(self.names.entity(&name), Some(Entity::Signal(_))) {
            format!("there is a signal `{name}`, which an expression reads by its name")
        } else if let Some(hint) = self.similar_channel(port, span, |other| other.written) {
            hint
        } else {
            format!("no process that the system runs has `Out<{name}, …>`")
        };
        self.findings.unconnected.push(error.hint(hint));
    }

    /// Warns of an `Out` without any `In`. A library may well offer more than a mission takes.
    pub(super) fn check_read(&mut self, port: usize, span: Span) {
        let Channel { name, read, .. } = &self.channels.all[port];
        if self.pass == Pass::Emit && !self.lenient && !read && self.in_mission() {
            let message = format!("nobody reads the port `{name}`");
            let mut warning = Diagnostic::warning(message).label(span, "this waits until it is aborted");
            warning.hints.extend(self.similar_channel(port, span, |other| other.read));
            self.findings.unconnected.push(warning);
        }
    }
}
