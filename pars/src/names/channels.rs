//! Finds the ports and signals, which need no declaration, in the processes that name them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Basic, Declared, Entity, Names, calls};
use crate::syntax::Declaration;
use crate::{Diagnostic, Span};

/// A full name, and where it is written.
type Mention = Declared<()>;

impl Names<'_> {
    pub(super) fn find_channels(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        let (mut published, mut listed, mut ports) = (Vec::new(), Vec::new(), FxHashSet::default());
        let mut renamed: FxHashMap<String, Vec<Mention>> = FxHashMap::default();
        for &Declared { unit, item: process, .. } in &self.processes {
            let mention =
                |name: &str, span: Span| Mention { name: self.channel(unit, name), span, unit, item: () };
            listed.extend(process.ports.iter().flatten().map(|name| mention(&name.text, name.span)));
            for call in calls(&process.body) {
                listed.extend(call.ports.iter().flatten().map(|name| mention(&name.text, name.span)));
                match (Basic::named(&call.name.text), call.channel()) {
                    (Some(Basic::In | Basic::Out), Some((name, _))) => {
                        _ = ports.insert(self.channel(unit, &name))
                    }
                    (_, Some((name, span))) => published.push(mention(&name, span)),
                    _ => {}
                }
                let Some(callee) = self.process(unit, &call.name.text) else { continue };
                let callee = &self.processes[callee];
                for (formal, actual) in callee.item.ports[1].iter().zip(&call.ports[1]) {
                    let formal = self.channel(callee.unit, &formal.text);
                    renamed.entry(formal).or_default().push(mention(&actual.text, actual.span));
                }
            }
        }
        self.ports = ports;
        // A call that renames a published signal publishes the new name.
        let mut open = std::collections::VecDeque::from(published);
        while let Some(Mention { name, span, unit, .. }) = open.pop_front() {
            open.extend(renamed.remove(&name).unwrap_or_default());
            if !self.table.contains_key(&name) {
                self.table.insert(name.clone(), Entity::Signal(self.signals.len()));
                self.signals.push(Declared { name, span, unit, item: None });
            }
        }
        for Mention { name, span, unit, .. } in listed {
            if !self.listed.contains_key(&name) && !matches!(self.entity(&name), Some(Entity::Signal(_))) {
                self.listed.insert(name.clone(), self.signals.len());
                self.signals.push(Declared { name, span, unit, item: None });
            }
        }
        self.check_shared(diagnostics);
    }

    fn check_shared(&self, diagnostics: &mut Vec<Diagnostic>) {
        for (unit, declaration) in self.program.declarations() {
            match declaration {
                Declaration::Shared(names) => {
                    for name in names.iter().filter(|name| !self.ports.contains(&name.text)) {
                        let own = self.entity(&format!("{}{name}", self.program.prefix(unit)));
                        if let Some(entity) = own.filter(|entity| !matches!(entity, Entity::Signal(_))) {
                            let message = format!(
                                "`{name}` is {}, and only ports and signals can be shared",
                                self.kind(entity)
                            );
                            let hint = "declare it outside the instances: they read an outer name that they do not declare";
                            diagnostics.push(Diagnostic::error(message).at(name.span).hint(hint));
                        }
                    }
                }
                Declaration::Signal(name, value) => {
                    if let Some(Entity::Signal(signal)) = self.entity(&self.channel(unit, &name.text))
                        && let first = &self.signals[signal]
                        && first.span == name.span
                        && first.unit != unit
                        && !self.means_the_same(value, [first.unit, unit])
                    {
                        let message =
                            format!("the shared signal `{name}` has a first value for each instance");
                        let hint =
                            "write a value that reads no name of the instance, or declare the signal outside";
                        diagnostics.push(Diagnostic::error(message).at(value.span).hint(hint));
                    }
                }
                _ => {}
            }
        }
    }
}
