//! Enters the declarations, and refuses a name that is declared twice.

use rustc_hash::FxHashMap;

use super::{Basic, Declared, Definition, Entity, HORIZON, Names, TICK};
use crate::syntax::{self, Declaration, Expr, ExprKind, Name};
use crate::{Diagnostic, Span};

impl<'a> Names<'a> {
    pub(super) fn declare_all(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        let program = self.program;
        for (index, name) in [(TICK, "tick"), (HORIZON, "horizon")] {
            let item = Definition { is_region: false, declared: None, setting: None };
            self.definitions.push(Declared { name: name.to_owned(), span: Span::default(), unit: 0, item });
            self.table.insert(name.to_owned(), Entity::Definition(index));
        }
        for (unit, declaration) in program.declarations() {
            if let Declaration::Shared(names) = declaration {
                self.shared.extend(names.iter().map(|name| format!("{}{name}", program.prefix(unit))));
            }
        }
        let mut questions = FxHashMap::default();
        let mut enums = FxHashMap::default();
        for (unit, declaration) in program.declarations() {
            let outcome = match declaration {
                Declaration::Criterion(name, question) => {
                    let criterion = self.declared(unit, name, question);
                    let first = questions.insert(criterion.name.clone(), name.span);
                    self.criteria.push(criterion);
                    first.map_or(Ok(()), |first| Err(twice(name, first)))
                }
                Declaration::Measure(name, measure) => {
                    let measure = self.declared(unit, name, measure);
                    let first = questions.insert(measure.name.clone(), name.span);
                    self.measures.push(measure);
                    first.map_or(Ok(()), |first| Err(twice(name, first)))
                }
                // All instances have one type, so that they can tell each other its values.
                Declaration::Enum(name, variants) => {
                    let index = *enums.entry(name.span).or_insert_with(|| {
                        diagnostics.extend(repeated(variants));
                        self.enums.push(Declared {
                            name: name.text.clone(),
                            span: name.span,
                            unit,
                            item: variants,
                        });
                        self.enums.len() - 1
                    });
                    self.enter(self.declared(unit, name, ()).name, name, Entity::Enum(index))
                }
                other => self.declare(unit, other, diagnostics),
            };
            diagnostics.extend(outcome.err());
        }
    }

    fn declared<T>(&self, unit: usize, name: &Name, item: T) -> Declared<T> {
        Declared { name: format!("{}{name}", self.program.prefix(unit)), span: name.span, unit, item }
    }

    fn declare(
        &mut self,
        unit: usize,
        declaration: &'a Declaration,
        diagnostics: &mut Vec<Diagnostic>,
    ) -> Result<(), Diagnostic> {
        match declaration {
            Declaration::Param(name, value) | Declaration::Region(name, value) => {
                let is_region = matches!(declaration, Declaration::Region(..));
                let it =
                    self.declared(unit, name, Definition { is_region, declared: Some(value), setting: None });
                self.enter(it.name.clone(), name, Entity::Definition(self.definitions.len()))?;
                self.definitions.push(it);
            }
            Declaration::Random(name, distribution) => {
                let it = self.declared(unit, name, distribution);
                self.enter(it.name.clone(), name, Entity::Random(self.randoms.len()))?;
                self.randoms.push(it);
            }
            Declaration::Signal(name, value) => self.declare_signal(unit, name, value)?,
            Declaration::Function(name, parameters, body) => {
                diagnostics.extend(repeated(parameters));
                let it = self.declared(unit, name, (parameters.as_slice(), body));
                self.enter(it.name.clone(), name, Entity::Function(self.functions.len()))?;
                self.functions.push(it);
            }
            Declaration::Process(process) => {
                let name = &process.name;
                if Basic::named(&name.text).is_some() {
                    let error = Diagnostic::error(format!("`{name}` is a basic process")).at(name.span);
                    return Err(error.hint("choose another name"));
                }
                diagnostics.extend(repeated(process.parameters.iter().map(|parameter| &parameter.name)));
                diagnostics.extend(process.ports.iter().chain([&process.results]).filter_map(repeated));
                let it = self.declared(unit, name, process);
                self.enter(it.name.clone(), name, Entity::Process(self.processes.len()))?;
                self.processes.push(it);
            }
            _ => {}
        }
        Ok(())
    }

    fn declare_signal(&mut self, unit: usize, name: &Name, value: &'a Expr) -> Result<(), Diagnostic> {
        let full = self.channel(unit, &name.text);
        match self.entity(&full) {
            // Every instance of a file declares its shared signal, but there is only one.
            Some(Entity::Signal(first)) if self.signals[first].span == name.span => {}
            _ => {
                self.enter(full.clone(), name, Entity::Signal(self.signals.len()))?;
                self.signals.push(Declared { name: full, span: name.span, unit, item: Some(value) });
            }
        }
        Ok(())
    }

    fn enter(&mut self, full: String, name: &Name, entity: Entity) -> Result<(), Diagnostic> {
        if syntax::is_relation(&name.text) {
            let error = Diagnostic::error(format!("`{name}` is the name of an RCC-8 relation")).at(name.span);
            return Err(error.hint("choose another name"));
        }
        let setting = format!("to give it another value, write `set {name} = …`");
        if matches!(name.text.as_str(), "tick" | "horizon") {
            return Err(Diagnostic::error(format!("`{name}` is predeclared")).at(name.span).hint(setting));
        }
        let Some(first) = self.entity(&full) else {
            self.table.insert(full, entity);
            return Ok(());
        };
        // The error stands in the file nearer to the user, which is entered first.
        let (mut here, mut there) = (name.clone(), self.origin(first).0);
        if there.file != here.span.file {
            std::mem::swap(&mut here.span, &mut there);
        }
        let error = twice(&here, there);
        let overrides = matches!((first, entity), (Entity::Definition(_), Entity::Definition(_)));
        Err(if overrides && there.file != here.span.file { error.hint(setting) } else { error })
    }

    /// Whether an expression has one meaning in two units.
    pub(super) fn means_the_same(&self, expr: &Expr, units: [usize; 2]) -> bool {
        let agree = |name: &str| self.lookup(units[0], name) == self.lookup(units[1], name);
        let own = match &expr.kind {
            ExprKind::Name(name) => agree(name),
            ExprKind::Call(name, _) => agree(&name.text),
            ExprKind::Field(..) => expr.path().is_none_or(|path| agree(&path)),
            _ => true,
        };
        own && expr.children().into_iter().all(|child| self.means_the_same(child, units))
    }
}

fn twice(name: &Name, other: Span) -> Diagnostic {
    Diagnostic::error(format!("`{name}` is declared twice"))
        .at(name.span)
        .label(other, "it is also declared here")
}

fn repeated<'n>(names: impl IntoIterator<Item = &'n Name>) -> Option<Diagnostic> {
    let mut seen = FxHashMap::default();
    names.into_iter().find_map(|name| Some(twice(name, seen.insert(&name.text, name.span)?)))
}
