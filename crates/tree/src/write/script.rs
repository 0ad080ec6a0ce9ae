//! All that reads or writes the blackboard: scripts, ports, and the nodes that set and compare entries.

use std::collections::BTreeSet;

use pars::{Diagnostic, Span};

use super::Writer;
use super::term::{NOTHING, Term, bare, give, only_if, set, steps, term, when};
use crate::blackboard::{Check, Compiler, Range, Refusal, Type, Value, host, joined};
use crate::catalogue::Status::Success;
use crate::catalogue::{PortType, Version};
use crate::literal;
use crate::script::{Assignment, Comparison};
use crate::tree::{EntryId, NodeId, Port, PortValue, Script};

impl Writer<'_> {
    /// Does some work with a compiler, and gives the checks that must come first. A refusal is reported.
    pub(super) fn compile<T>(
        &self,
        id: NodeId,
        span: Span,
        written: &BTreeSet<EntryId>,
        work: impl FnOnce(&mut Compiler) -> Result<T, Refusal>,
    ) -> (Term, Option<T>) {
        let mut compiler = Compiler::new(self.plan.board, written.clone());
        let result = work(&mut compiler).map_err(|cause| self.report(Diagnostic::error(cause).at(span)));
        (self.checks(id, span, &mut compiler), result.ok())
    }

    /// The checks that a compiler has gathered since it was last asked.
    fn checks(&self, id: NodeId, span: Span, compiler: &mut Compiler) -> Term {
        let check = |Check { condition, cause, unwritten }| {
            if let Some(entry) = unwritten {
                self.warn_unwritten(
                    id,
                    entry,
                    span,
                    "the library then throws an exception, which fails the mission".into(),
                );
            }
            self.throw_if(id, span, &condition, &cause)
        };
        compiler.checks.drain(..).map(check).collect()
    }

    pub(super) fn throw_if(&self, id: NodeId, span: Span, condition: &str, cause: &str) -> Term {
        if !self.plan.facts[id].is_reached {
            return NOTHING;
        }
        if condition == "true" {
            let warning =
                Diagnostic::warning(format!("this throws an exception, which fails the mission: {cause}"));
            self.report(warning.at(span));
        }
        when(condition, self.throw(id, span, cause))
    }

    pub(super) fn warn_unwritten(&self, id: NodeId, entry: EntryId, span: Span, consequence: String) {
        let (entry, slot) = (&self.plan.tree.entries[entry], &self.plan.board.slots[entry]);
        let mut warning =
            Diagnostic::warning(format!("the entry `{}` may be read before it is written", entry.key));
        if slot.scripted.is_some() {
            warning = warning
                .hint("`SetBlackboard` empties an entry that a script has created: write it with a script");
        } else if let Some(subtree) = entry.owner {
            let (key, name) = (&entry.key, &self.node(subtree).id);
            warning = warning
                .hint(format!("`{name}` has a blackboard of its own: is `{key}` remapped on its `SubTree`?"));
        }
        if self.plan.facts[id].is_reached {
            self.report(warning.label(span, consequence));
        }
    }

    /// The value of a built-in node's port as a number, with what must be done before it is used.
    pub(super) fn number(&self, id: NodeId, port: &str) -> (Term, String) {
        let (node, tree) = (self.node(id), self.plan.tree);
        let specs = node.kind.ports(tree.version, tree.distro);
        let takes_integer = specs.iter().any(|spec| spec.0 == port && spec.1 == PortType::Integer);
        let (name, port) = (port, &node.ports[port]);
        let (checks, value) = self.compile(id, port.span, &self.plan.facts[id].before, |compiler| {
            let PortValue::Entry(entry) = port.value else { return compiler.port(port, Some(&Type::Number)) };
            compiler.require_written(entry);
            let mut value = compiler.port(port, Some(&Type::Number))?;
            if takes_integer && !value.range.is_integral {
                // What the user computes, as in `2.3 s / 1 ms`, may miss a whole number by its rounding error.
                let whole = format!("round({})", bare(&value.code));
                let cause = format!("the port `{name}` takes a whole number, and is given a fraction");
                compiler.throw_if(format!("(abs({} - {whole}) > 1e-6)", value.code), cause);
                value.code = whole;
            }
            Ok(value)
        });
        (checks, value.map_or("0".into(), |value| value.code))
    }

    /// The statements of a script, and the value of the last.
    fn statements(
        &self,
        id: NodeId,
        script: &Script,
        compiler: &mut Compiler,
    ) -> Result<(Term, Value), Refusal> {
        let (mut terms, mut value) = (Vec::new(), Value::real(0.0));
        for statement in &script.statements {
            value = compiler.expr(&statement.value, script)?;
            for (name, assignment) in statement.targets.iter().rev() {
                let entry = script.entries[name];
                let slot = &self.plan.board.slots[entry];
                match assignment {
                    Assignment::Update(operator) => {
                        compiler.require_written(entry);
                        value = compiler.binary(*operator, compiler.entry(entry)?, value)?;
                    }
                    Assignment::Replace if !slot.exists_at_load => compiler.require_written(entry),
                    Assignment::Replace | Assignment::Create => {}
                }
                let written = compiler.is_written(entry);
                let mut created = Vec::new();
                if let (Some(scripted), Some(written)) = (&slot.scripted, written) {
                    compiler.throw_if(
                        format!("({scripted} and not {written})"),
                        format!("`SetBlackboard` has emptied `{name}`"),
                    );
                    created.push(set(scripted, true));
                }
                if !matches!(slot.is_integer.as_str(), "true" | "false") {
                    created.push(set(&slot.is_integer, &value.is_integer));
                }
                value = compiler.convert(value, &compiler.entry(entry)?.range.ty)?;
                if slot.is_integer != "false" && !value.range.is_integral && value.range.ty == Type::Number {
                    let parts = [
                        written.unwrap_or("true"),
                        &slot.is_integer,
                        &format!("{0} != floor({0})", value.code),
                    ];
                    let parts = parts.into_iter().filter(|part| *part != "true").map(str::to_owned).collect();
                    let cause = format!("`{name}` was created as an integer, and is given a fraction");
                    compiler.throw_if(format!("({})", bare(&joined(parts, "and"))), cause);
                    if slot.is_integer == "true" {
                        let warning = Diagnostic::warning(format!(
                            "`{name}` is an integer, and the library throws if this gives it a fraction"
                        ));
                        self.report(
                            warning
                                .at(script.span)
                                .hint(format!("create it with a point, as in `{name} := 0.0`")),
                        );
                    }
                }
                terms.push(self.checks(id, script.span, compiler));
                terms.extend(
                    written.map(|written| when(format!("not {written}"), created.into_iter().collect())),
                );
                terms.push(self.write(entry, &value.code, "true", written.is_some()));
                if !slot.is_unset && slot.scripted.is_none() {
                    compiler.written.insert(entry);
                }
                value = compiler.entry(entry)?;
            }
            terms.push(self.checks(id, script.span, compiler));
        }
        Ok((terms.into_iter().collect(), value))
    }

    pub(super) fn run_script(&self, id: NodeId, script: &Script, written: &BTreeSet<EntryId>) -> Term {
        let run = self.compile(id, script.span, written, |compiler| self.statements(id, script, compiler));
        run.1.map_or(NOTHING, |(statements, _)| statements)
    }

    /// A script as a condition, with what must be done before it is tested.
    pub(super) fn test_script(
        &self,
        id: NodeId,
        script: &Script,
        written: &BTreeSet<EntryId>,
    ) -> (Term, String) {
        let (checks, test) = self.compile(id, script.span, written, |compiler| {
            let (statements, value) = self.statements(id, script, compiler)?;
            let value = compiler.convert(value, &Type::Boolean)?;
            Ok((statements, value.range.constant().map_or(value.code, |x| (x != 0.0).to_string())))
        });
        test.map_or((NOTHING, "true".into()), |(statements, holds)| (steps![statements, checks], holds))
    }

    /// The signal that says whether what a node watches has changed since it last looked.
    pub(super) fn changed(&self, id: NodeId) -> String {
        let entry = self.node(id).entry("entry");
        self.signal(
            id,
            "changed",
            entry.is_some_and(|entry| {
                self.plan.board.slots[entry].host.is_some() || self.plan.tree.entries[entry].initial.is_some()
            }),
        )
    }

    /// Writes an entry if a condition holds. This does not branch, so that it adds no modes.
    fn write(&self, entry: EntryId, code: &str, condition: &str, may_be_first: bool) -> Term {
        let slot = &self.plan.board.slots[entry];
        let update = |signal: &str, value: &str| match (condition, value) {
            ("true", _) => set(signal, value),
            (_, "true") => set(signal, format!("({signal} or {condition})")),
            _ => set(signal, format!("(if {} then {value} else {signal})", bare(condition))),
        };
        let watchers = slot.watchers.iter().map(|&watcher| {
            let changed = self.changed(watcher);
            // Nav2 compares goals, where the library counts every write.
            let differs = format!("({changed} or {code} != {})", slot.value);
            update(&changed, if self.node(watcher).watches_goal() { &differs } else { "true" })
        });
        steps![
            watchers.collect(),
            update(&slot.value, code),
            slot.written.as_ref().filter(|_| may_be_first).map_or(NOTHING, |written| update(written, "true")),
            slot.taken.as_ref().map_or(NOTHING, |taken| update(taken, "0")),
        ]
    }

    pub(super) fn assign_if(&self, id: NodeId, entry: EntryId, value: Value, condition: &str) -> Term {
        let (checks, value) = self.compile(id, self.node(id).span, &BTreeSet::new(), |compiler| {
            compiler.convert(value, &compiler.entry(entry)?.range.ty)
        });
        steps![
            when(condition, checks),
            value.map_or(NOTHING, |value| self.write(entry, &value.code, condition, true))
        ]
    }

    pub(super) fn assign(&self, id: NodeId, entry: EntryId, value: Value) -> Term {
        self.assign_if(id, entry, value, "true")
    }

    /// Copies a port's value to an entry. If that is an entry which has not been written, it throws or does nothing.
    pub(super) fn copy(&self, id: NodeId, port: &Port, target: EntryId, throws: bool) -> Term {
        let (checks, value) =
            self.compile(id, port.span, &self.plan.facts[id].before, |compiler| match &port.value {
                PortValue::Literal(text) => {
                    Ok((Value::new(Range::of_texts([text.clone()]), ""), "true".to_owned()))
                }
                PortValue::Entry(entry) => {
                    if throws {
                        compiler.require_written(*entry);
                    }
                    Ok((compiler.entry(*entry)?, compiler.is_written(*entry).unwrap_or("true").to_owned()))
                }
            });
        steps![checks, value.map_or(NOTHING, |(value, written)| self.assign_if(id, target, value, &written))]
    }

    pub(super) fn set_blackboard(&self, id: NodeId) -> Term {
        let node = self.node(id);
        let Some(entry) = node.entry("output_key") else { return NOTHING };
        let slot = &self.plan.board.slots[entry];
        let spoil = slot.scripted.as_ref().zip(slot.written.as_ref());
        let spoil = spoil.map_or(NOTHING, |(scripted, written)| set(written, format!("not {scripted}")));
        steps![
            self.copy(id, &node.ports["value"], entry, true),
            only_if(node.literal("value").is_some(), spoil),
            give(Success)
        ]
    }

    pub(super) fn unset_blackboard(&self, id: NodeId) -> Term {
        let Some(entry) = self.node(id).entry("key") else { return give(Success) };
        let slot = &self.plan.board.slots[entry];
        let watchers = slot.watchers.iter().map(|&watcher| self.changed(watcher));
        let flags = slot.written.iter().chain(&slot.scripted).cloned().chain(watchers);
        steps![flags.map(|flag| term!("Set<{flag}, false>")).collect(), give(Success)]
    }

    /// The condition that two ports have values and that these pass a test. A comparison that would throw is false.
    fn both_ports(
        &self,
        id: NodeId,
        ports: [&str; 2],
        test: impl FnOnce(&mut Compiler, [&Port; 2]) -> Result<Value, Refusal>,
    ) -> String {
        let node = self.node(id);
        let [Some(a), Some(b)] = ports.map(|port| node.ports.get(port)) else { return "false".into() };
        let condition = self.compile(id, node.span, &self.plan.facts[id].before, |compiler| {
            let value = test(compiler, [a, b])?;
            let written =
                ports.iter().filter_map(|port| compiler.is_written(node.entry(port)?)).map(str::to_owned);
            let mut conditions: Vec<_> = written.collect();
            conditions.extend(compiler.checks.drain(..).map(|check| format!("not {}", check.condition)));
            Ok(joined(conditions.into_iter().chain([value.code]).collect(), "and"))
        });
        condition.1.unwrap_or("false".into())
    }

    /// The condition that a `Switch` takes one of its cases.
    pub(super) fn matches_case(&self, id: NodeId, case: &str) -> String {
        self.both_ports(id, ["variable", case], |compiler, ports| {
            let value = |port: &Port| match &port.value {
                PortValue::Literal(text) => Ok(Value::new(Range::of_texts([text.clone()]), "")),
                PortValue::Entry(entry) => compiler.entry(*entry),
            };
            let (variable, mut case) = (value(ports[0])?, value(ports[1])?);
            if variable.range.ty == Type::Text && case.range.ty == Type::Text {
                let compares_numbers = self.plan.tree.version == Version::Four;
                let (a, b) = (compiler.convert(variable, &Type::Text)?, compiler.convert(case, &Type::Text)?);
                if !compares_numbers || b.range.texts.iter().all(|text| literal::number(text).is_none()) {
                    return compiler.compare(Comparison::Equal, a, b);
                }
                return compiler.compare_texts(&a, &b, |a, b| a == b || literal::number(a).is_some_and(|a| Some(a) == literal::number(b)));
            }
            if let PortValue::Literal(name) = &ports[1].value
                && Type::of_literal(name) == Type::Text
            {
                let unknown = format!("the variable is a number, so `{name}` must be an enum name: declare it, as in `param {name} = 1`");
                case = Value::new(Range::any(Type::Number), host::find(name, self.plan.definitions).ok_or(unknown)?.code);
            }
            compiler.compare(Comparison::Equal, variable, case)
        })
    }

    /// The condition of a `BlackboardCheck…`.
    pub(super) fn values_match(&self, id: NodeId, ty: PortType) -> String {
        self.both_ports(id, ["value_A", "value_B"], |compiler, ports| {
            let entry_type = |port: &&Port| match port.value {
                PortValue::Entry(entry) => compiler.entry(entry).ok().map(|value| value.range.ty),
                PortValue::Literal(_) => None,
            };
            let ty = match ty {
                PortType::Text => ports.iter().find_map(entry_type).unwrap_or(Type::Text),
                PortType::Boolean => Type::Boolean,
                _ => Type::Number,
            };
            let (a, b) = (compiler.port(ports[0], Some(&ty))?, compiler.port(ports[1], Some(&ty))?);
            compiler.compare(Comparison::Equal, a, b)
        })
    }
}
