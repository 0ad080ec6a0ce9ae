//! Names in expressions: locals, variables, globals and built-in values, and what to say when there is none.

use super::expr::Typed;
use super::{Checker, Pass, Variation, builtin};
use crate::model::{Builtin, EnumId, ExprKind, Status, Type, VariableId};
use crate::names::Entity;
use crate::syntax::{self, ExprKind as Syntax, Name};
use crate::{Diagnostic, Severity, Span, nearest};

pub(crate) const VALUES: [&str; 6] = ["pi", "time", "empty", "done", "failed", "deadlock"];

/// What an unknown name should have been.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wanted {
    Value,
    Signal,
    Function,
    Process,
    Setting,
}

impl<'a> Checker<'_, 'a> {
    /// A name or another expression, and the fields after it, of which the first may belong to the name.
    pub(super) fn path(&mut self, expr: &'a syntax::Expr) -> Typed {
        let (mut root, mut fields) = (expr, Vec::new());
        while let Syntax::Field(inner, field) = &root.kind {
            fields.push(field);
            root = inner;
        }
        fields.reverse();
        let mut taken = 0;
        let mut value = match &root.kind {
            Syntax::Name(name) if fields.is_empty() => return self.name(name, root.span, &[], &mut taken),
            Syntax::Name(name) => {
                self.node(root.span, |this| this.name(name, root.span, &fields, &mut taken))
            }
            _ => self.expr(root),
        };
        value.span.end = fields[..taken].last().map_or(value.span.end, |field| field.span.end);
        for field in &fields[taken..] {
            let (constant, span) = (value.constant, Span { end: field.span.end, ..value.span });
            let (kind, ty) = self.member(value, field);
            value = crate::model::Expr { kind, ty, constant, span };
        }
        self.reads.height += fields.len();
        (value.kind, value.ty)
    }

    /// `taken` is set to the number of `fields` that are part of the name.
    fn name(&mut self, name: &str, span: Span, fields: &[&Name], taken: &mut usize) -> Typed {
        if let Some(index) = self.frame.locals.iter().rposition(|local| local.name == name) {
            let local = &self.frame.locals[index];
            self.reads.vary(local.variation, span);
            self.reads.local = Some(index);
            return (ExprKind::Local(index), local.ty.clone());
        }
        if let Some(variable) = self.variable(name, span) {
            return variable;
        }
        let (names, unit) = (self.names, self.frame.unit);
        let dotted =
            |count: usize| fields[..count].iter().fold(name.to_owned(), |path, it| path + "." + &it.text);
        let counts = (0..=fields.len().min(names.most_parts() - 1)).rev();
        let declared = counts.clone().find_map(|count| Some((count, names.lookup(unit, &dotted(count))?)));
        let is_builtin = VALUES.contains(&name);
        let found = declared
            .filter(|(count, entity)| *count > 0 || !is_builtin || self.hides_builtin(*entity))
            .or_else(|| {
                let mut counts = counts.filter(|_| !is_builtin);
                counts.find_map(|count| Some((count, names.lookup_listed(unit, &dotted(count))?)))
            });
        let up_to =
            |count: usize| Span { end: fields[..count].last().map_or(span.end, |it| it.span.end), ..span };
        if let Some((count, entity)) = found {
            *taken = count;
            if let Entity::Enum(index) = entity {
                *taken = fields.len().min(count + 1);
                return self.variant(index, up_to(count), fields.get(count).copied());
            }
            return self.global(entity, &dotted(count), up_to(count));
        }
        if is_builtin {
            return self.builtin_value(name, span);
        }
        let mut scope = names.program.scopes_around(unit).find_map(|scope| scope.instances.get(name));
        while let Some((inner, field)) = scope.zip(fields.get(*taken)) {
            scope = names.program.scopes[*inner].instances.get(&field.text);
            *taken += 1;
        }
        self.unknown(&dotted(*taken), up_to(*taken), Wanted::Value);
        self.hole()
    }

    fn variable(&mut self, name: &str, span: Span) -> Option<Typed> {
        let process = &self.processes.all[self.frame.process?];
        let outline = &self.outlines[process.schema];
        let index = *outline.index.get(name)?;
        let ty = process.variables[index].ty.clone();
        if self.frame.bound[index] == 0 {
            let error = Diagnostic::error(format!("`{name}` is read before anything binds it")).at(span);
            let error = error.label(outline.variables[index].1, "this makes it a variable of the process");
            return Some(self.refuse(match self.names.lookup(self.frame.unit, name) {
                Some(global) => error.hint(format!(
                    "`{name}` is also {}, but a variable hides a global throughout its process: rename the variable",
                    self.names.kind(global)
                )),
                None => error.hint("each call starts with only its parameters bound: pass it as one, or bind it first"),
            }));
        }
        self.reads.vary(Variation::ByInstant, span);
        Some((ExprKind::Variable(VariableId(index as u32)), ty))
    }

    /// Whether a declaration takes the place of a built-in name here. It does not in a file that knows nothing of
    /// it, so that a mission's `param time` leaves the clock to its libraries.
    pub(super) fn hides_builtin(&mut self, entity: Entity) -> bool {
        let (reader, (_, owner)) = (self.frame.unit, self.names.origin(entity));
        let program = self.names.program;
        reader == owner
            || *self
                .globals
                .shadows
                .entry((reader, owner))
                .or_insert_with(|| program.used_by([reader]).contains(&owner))
    }

    fn global(&mut self, entity: Entity, name: &str, span: Span) -> Typed {
        if matches!(name, "time" | "done" | "failed" | "deadlock") {
            let message = format!("this `{name}` is {}, not the built-in `{name}`", self.names.kind(entity));
            let warning = Diagnostic::warning(message)
                .at(span)
                .label(self.names.origin(entity).0, "it comes from here");
            self.report(warning.hint("give it another name"));
        }
        let hint = match entity {
            Entity::Definition(index) => return self.read_definition(index, span),
            Entity::Random(index) => return self.read_random(index, span),
            Entity::Signal(index) => return self.read_signal(index, span, ExprKind::Signal),
            Entity::Process(_) => format!("a criterion asks whether it runs with `active({name})`"),
            Entity::Function(_) | Entity::Enum(_) => format!("call it: `{name}(…)`"),
        };
        let message = format!("`{name}` is {}, not a value", self.names.kind(entity));
        self.refuse(Diagnostic::error(message).at(span).hint(hint))
    }

    fn variant(&mut self, index: usize, span: Span, variant: Option<&Name>) -> Typed {
        let id = EnumId(index as u32);
        let declared = &self.model[id];
        let Some(variant) = variant else {
            let error = Diagnostic::error(format!("`{}` is an enum, not a value", declared.name)).at(span);
            let hint =
                format!("name one of its values, such as `{}.{}`", declared.name, declared.variants[0]);
            return self.refuse(error.hint(hint));
        };
        if let Some(position) = declared.variants.iter().position(|name| *name == variant.text) {
            self.budget.charge(position / 64, span);
            return (ExprKind::Variant(position), Type::Enum(id));
        }
        let hint = match nearest(&variant.text, declared.variants.iter().map(String::as_str)) {
            Some(name) => format!("did you mean `{name}`?"),
            None => format!("its values are {}", abridged(declared.variants.iter().map(String::as_str))),
        };
        let error = Diagnostic::error(format!("`{}` has no value `{variant}`", declared.name));
        self.budget.charge(declared.variants.len(), span);
        self.refuse(error.at(variant.span).hint(hint))
    }

    fn builtin_value(&mut self, name: &str, span: Span) -> Typed {
        match name {
            "pi" => (ExprKind::Real(std::f64::consts::PI), Type::Real),
            "empty" => (ExprKind::Builtin(Builtin::Empty, Vec::new()), Type::Region),
            "time" => {
                self.reads.vary(Variation::ByInstant, span);
                (ExprKind::Time, Type::Real)
            }
            "done" => self.status(Status::Done, span),
            "failed" => self.status(Status::Failed, span),
            _ => self.status(Status::Deadlock, span),
        }
    }

    pub(super) fn status(&mut self, status: Status, span: Span) -> Typed {
        self.reads.vary(Variation::ByInstant, span);
        self.reads.status = Some(span);
        (ExprKind::Status(status), Type::Bool)
    }

    /// Reports a name that nothing declares, unless another file may yet do so.
    pub(super) fn unknown(&mut self, name: &str, span: Span, wanted: Wanted) {
        let lost = name.split('.').any(|part| self.names.program.unparsed_words.contains(part));
        if self.pass == Pass::Infer
            || lost
            || self.lenient && self.findings.needed_names.contains(name)
            || self.lenient && !self.in_mission()
        {
            return;
        }
        let noun = match wanted {
            Wanted::Value => "name",
            Wanted::Signal => "signal",
            Wanted::Function => "function",
            Wanted::Process => "process",
            Wanted::Setting => "param or region",
        };
        let mut error = Diagnostic::error(format!("unknown {noun} `{name}`")).at(span);
        if self.may_suggest(span) {
            error.hints.extend(self.explain_unknown(name, wanted));
        }
        let lacks_env = self.names.process(0, "Mission").is_some();
        let is_flag = self.frame.unit > 0 && self.in_mission();
        let may_be_supplied = match wanted {
            Wanted::Setting => !is_flag,
            Wanted::Function | Wanted::Process => lacks_env,
            Wanted::Value | Wanted::Signal => lacks_env || !self.globals.in_constant(),
        };
        if self.lenient && !self.has_system && may_be_supplied && (lacks_env || error.hints.is_empty()) {
            self.findings.needed_names.insert(name.to_owned());
            error.severity = Severity::Warning;
            error.hints.push("a file that is used with this one must supply it".to_owned());
        } else if error.hints.is_empty() && wanted == Wanted::Value {
            error.hints.push(match self.frame.process {
                Some(_) => {
                    "it is not a variable of this process, and nothing declares or publishes it".to_owned()
                }
                None => "nothing declares or publishes it".to_owned(),
            });
        }
        self.report(error);
    }

    fn explain_unknown(&self, name: &str, wanted: Wanted) -> Option<String> {
        let (names, unit) = (self.names, self.frame.unit);
        let mut others: Vec<&str> = Vec::new();
        let fits: fn(Entity) -> bool = match wanted {
            Wanted::Value => {
                if let Some(hint) = self.misplaced(name) {
                    return Some(hint);
                }
                others.extend(VALUES.into_iter().chain(["true", "false"]));
                others.extend(self.frame.locals.iter().map(|local| local.name));
                let outline =
                    self.frame.process.map(|process| &self.outlines[self.processes.all[process].schema]);
                others.extend(
                    outline.iter().flat_map(|outline| outline.variables.iter().map(|(name, _)| *name)),
                );
                |entity| !matches!(entity, Entity::Function(_) | Entity::Process(_))
            }
            Wanted::Signal => |entity| matches!(entity, Entity::Signal(_)),
            Wanted::Setting => |entity| matches!(entity, Entity::Definition(_)),
            Wanted::Function => {
                if let Some(meant) = builtin::synonym(name) {
                    return Some(format!("write `{meant}`"));
                }
                others.extend(builtin::names().chain(crate::model::RelationSet::NAMES));
                |entity| matches!(entity, Entity::Function(_))
            }
            Wanted::Process => {
                others.extend(crate::names::Basic::NAMES);
                |entity| matches!(entity, Entity::Process(_))
            }
        };
        names.suggest(unit, name, fits, &others).map(|meant| format!("did you mean `{meant}`?"))
    }

    /// What a name is, if it exists but is no value.
    fn misplaced(&self, name: &str) -> Option<String> {
        let (names, unit) = (self.names, self.frame.unit);
        if names.ports.contains(&names.channel(unit, name)) {
            return Some(super::channel::port_hint(name));
        }
        if names.program.scopes_around(unit).any(|scope| scope.instances.contains_key(name)) {
            return Some(format!("`{name}` is an instance: name something in it, as in `{name}.position`"));
        }
        if builtin::names().any(|function| function == name) {
            return Some(format!("`{name}` is a function: call it, as in `{name}(…)`"));
        }
        let owner = self.model.enums.iter().find(|it| it.variants.iter().any(|variant| variant == name))?;
        Some(format!("did you mean `{}.{name}`?", owner.name))
    }
}

/// The first few names, in a row.
pub(super) fn abridged<'n>(mut names: impl Iterator<Item = &'n str>) -> String {
    let shown: Vec<_> = names.by_ref().take(12).map(|name| format!("`{name}`")).collect();
    shown.join(", ") + if names.next().is_some() { ", …" } else { "" }
}
