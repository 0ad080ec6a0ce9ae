//! The blackboard: each entry becomes a signal, whose type is inferred from all that writes it.

pub(crate) mod host;
mod probe;
mod range;
pub(crate) mod uses;
mod value;

use std::collections::{BTreeSet, HashMap};

use indexmap::{IndexMap, IndexSet};
use pars::Diagnostic;

use crate::catalogue::{CASES, Kind, PortType, Version};
use crate::definitions::Definitions;
use crate::leaves::Leaves;
use crate::names::{Names, identifier, verbatim};
use crate::script::{Assignment, Expr};
use crate::tree::{EntryId, Node, NodeId, Port, PortValue, Tree};
use crate::{limits, literal};
use host::{HostKind, HostValue};
pub(crate) use probe::Probe;
use probe::Question;
pub(crate) use range::{Range, Texts, Type};
use uses::{Source, Uses};
pub(crate) use value::{Check, Compiler, Refusal, Value, joined};

pub(crate) struct Blackboard {
    /// One for each entry.
    pub slots: Vec<Slot>,
    pub texts: Texts,
    /// The type of each result of each custom node that writes an entry.
    pub results: HashMap<(NodeId, usize), Type>,
}

/// How one entry is kept.
#[derive(Clone, Debug, Default)]
pub(crate) struct Slot {
    pub key: String,
    /// Absent if nothing reads or writes the entry.
    pub range: Option<Range>,
    /// The name by which criteria read it.
    pub name: String,
    /// The expression that reads it. It is a signal if the tree writes it.
    pub value: String,
    pub host: Option<HostValue>,
    /// What the user's declaration for it can be, which may be less than the entry can.
    pub host_range: Option<Range>,
    /// The signal that says whether it has been written, unless it always has.
    pub written: Option<String>,
    /// The condition that it holds integers only: `true`, `false` or a signal.
    pub is_integer: String,
    /// The signal that says whether a script created it, where `SetBlackboard` would then spoil it.
    pub scripted: Option<String>,
    /// The signal that counts the items that have been taken from it, if it is a queue.
    pub taken: Option<String>,
    /// Whether the library creates it, empty, when it loads the tree.
    pub exists_at_load: bool,
    pub is_unset: bool,
    pub watchers: Vec<NodeId>,
}

/// What the blackboard is inferred from.
#[derive(Clone, Copy)]
pub(crate) struct Context<'a> {
    pub tree: &'a Tree,
    pub leaves: &'a Leaves,
    pub uses: &'a [Uses<'a>],
    pub definitions: &'a Definitions,
    /// What the names of each node's signals begin with.
    pub stems: &'a [String],
    pub probe: Probe<'a>,
}

impl Blackboard {
    pub fn infer(context: Context, names: &mut Names) -> Result<Self, Diagnostic> {
        let mut board =
            Self { slots: slots(context, names), texts: Texts::default(), results: HashMap::new() };
        let open_texts = known_texts(context, &board.texts);
        let mut inference = Inference { context, open_texts, answers: IndexMap::new(), board: &mut board };
        inference.run(names)?;
        board.add_flags(context, names);
        for ((slot, uses), entry) in board.slots.iter().zip(context.uses).zip(&context.tree.entries) {
            if slot.host.as_ref().is_some_and(|host| host.kind == HostKind::Function)
                && !uses.writes.is_empty()
            {
                let message =
                    format!("the tree writes the entry `{}`, so a function cannot stand for it", slot.key);
                return Err(Diagnostic::error(message)
                    .at(entry.span)
                    .hint("declare it as a `signal` or a `param`"));
            }
        }
        Ok(board)
    }

    /// Warns of the user's signals and functions that look like entries and are not.
    pub fn lookalikes(&self, context: Context) -> Vec<Diagnostic> {
        let entries = self.slots.iter().zip(&context.tree.entries);
        let unhosted = entries
            .filter(|(slot, entry)| slot.range.is_some() && slot.host.is_none() && entry.owner.is_none());
        let warn =
            |(slot, entry): (&Slot, &crate::tree::Entry)| {
                let (key, prefixed) = (&slot.key, format!("bb_{}", identifier(&slot.key)));
                let is_leaf = context.leaves.values().any(|leaf| leaf.name == *key);
                let changes =
                    host::find(key, context.definitions).is_some_and(|host| host.kind != HostKind::Fixed);
                let name = if changes && !is_leaf {
                    key
                } else {
                    Some(&prefixed).filter(|name| context.definitions.taken.contains(*name))?
                };
                let warning = Diagnostic::warning(format!(
                    "your `{name}` is not the entry `{key}`, which is `{}`",
                    slot.name
                ));
                Some(warning.at(entry.span).hint(format!(
                    "to share the entry with the tree, declare `signal {}`",
                    host::long_name(key)
                )))
            };
        unhosted.filter_map(warn).collect()
    }

    /// The value with which a subtree's entry is loaded. Version 4 makes numbers of what looks like them.
    pub fn initial(&self, tree: &Tree, entry: EntryId) -> Option<Value> {
        let text = tree.entries[entry].initial.as_ref()?;
        Some(match literal::number(text).filter(|_| tree.version == Version::Four) {
            Some(x) if text.contains(['.', 'e', 'E']) => Value::real(x),
            Some(x) => Value::integer(x),
            None => Value::new(Range::of_texts([text.clone()]), ""),
        })
    }

    /// Gives signals to what can only be known during a run, for the few entries where it matters.
    fn add_flags(&mut self, context: Context, names: &mut Names) {
        for (entry, uses) in context.uses.iter().enumerate() {
            let mut compiler = Compiler::new(self, BTreeSet::new());
            let mut creators: IndexSet<_> =
                self.initial(context.tree, entry).map(|it| it.is_integer).into_iter().collect();
            let (mut is_scripted, mut is_set) = (false, false);
            for source in &uses.writes {
                match *source {
                    Source::Statement(script, statement, index)
                        if statement.targets[index].1 == Assignment::Create =>
                    {
                        is_scripted = true;
                        let is_copy = statement.value.names().next().is_some()
                            && matches!(statement.value, Expr::Name(_) | Expr::Conditional(_));
                        let value = compiler.expr(&statement.value, script).ok().filter(|_| !is_copy);
                        creators.insert(value.map_or("varies".into(), |value| value.is_integer));
                    }
                    Source::Statement(..) | Source::Place => {}
                    Source::Port(port) => is_set |= matches!(port.value, PortValue::Literal(_)),
                    Source::Result(..) | Source::Item(_) => drop(creators.insert("false".into())),
                }
            }
            let slot = &mut self.slots[entry];
            // A port or the host program gives the entry its type before any script can, and which is not known.
            let is_typed = uses.has_typed_port || slot.host.is_some();
            let is_number = slot.range.as_ref().is_some_and(|range| range.ty == Type::Number);
            let is_integral = slot.range.as_ref().is_some_and(|range| range.is_integral);
            slot.is_integer = match creators.first().map(String::as_str) {
                _ if is_typed || !is_number => "false".into(),
                Some("true") if creators.len() == 1 || context.tree.entries[entry].initial.is_some() => {
                    "true".into()
                }
                Some("false") if creators.len() == 1 || context.tree.entries[entry].initial.is_some() => {
                    "false".into()
                }
                None => "false".into(),
                Some(_) if is_integral && !creators.contains("varies") => creators[0].clone(),
                Some(_) => names.claim(&format!("{}_is_integer", slot.name)),
            };
            if is_scripted && is_set && !is_typed && slot.written.is_some() {
                slot.scripted = Some(names.claim(&format!("{}_scripted", slot.name)));
            }
        }
    }
}

fn slots(context: Context, names: &mut Names) -> Vec<Slot> {
    let needed: BTreeSet<_> =
        host::needed(context.tree, context.uses, context.definitions).into_iter().collect();
    let mut slots = Vec::new();
    for (id, (entry, uses)) in context.tree.entries.iter().zip(context.uses).enumerate() {
        let is_named = uses.is_read || uses.is_created || !uses.watchers.is_empty();
        let host = host::find(&entry.key, context.definitions).filter(|host| {
            // Where the tree creates the entry, a signal of the same name may well be something else.
            let is_meant = !uses.is_created || host.kind == HostKind::Fixed || host.has_long_name;
            needed.contains(&id) || (entry.owner.is_none() && is_named && is_meant)
        });
        let is_used = uses.is_read || uses.is_created || host.is_some();
        let owner = entry.owner.map(|node| format!("{}_", context.stems[node])).unwrap_or_default();
        let name = if is_used {
            names.claim(&format!("bb_{owner}{}", identifier(&entry.key)))
        } else {
            String::new()
        };
        let is_always_written = (host.is_some() || entry.initial.is_some()) && !uses.is_unset;
        let is_live = |host: &&HostValue| match host.kind {
            HostKind::Fixed => false,
            HostKind::Signal => true,
            HostKind::Function => true,
        };
        slots.push(Slot {
            key: entry.key.clone(),
            value: host.as_ref().filter(is_live).map_or_else(|| name.clone(), |host| host.code.clone()),
            written: (is_used && !is_always_written).then(|| names.claim(&format!("{name}_written"))),
            taken: uses.is_queue.then(|| names.claim(&format!("{name}_taken"))),
            is_integer: "false".into(),
            exists_at_load: uses.has_typed_port,
            is_unset: uses.is_unset,
            watchers: uses.watchers.clone(),
            name,
            host,
            ..Slot::default()
        });
    }
    slots
}

/// Every text that a leaf or the host program could put on the blackboard: all that the tree or the user's files name.
fn known_texts(context: Context, texts: &Texts) -> Range {
    let mut known: Vec<&str> =
        context.tree.entries.iter().filter_map(|entry| entry.initial.as_deref()).collect();
    let mut in_scripts = Vec::new();
    for (id, node) in context.tree.nodes.iter().enumerate() {
        let statements = node.scripts.values().flat_map(|script| &script.statements);
        let exprs = statements.flat_map(|statement| statement.value.descendants());
        in_scripts.extend(
            exprs.filter_map(|expr| if let Expr::Text(text) = expr { Some(text.as_str()) } else { None }),
        );
        match context.leaves.get(&id) {
            Some(leaf) => {
                known.extend(leaf.arguments.iter().filter_map(
                    |argument| match &argument.port.as_ref()?.value {
                        PortValue::Literal(text) => Some(text.as_str()),
                        PortValue::Entry(_) => None,
                    },
                ))
            }
            None => known.extend(
                CASES.iter().chain(&["value", "value_A", "value_B"]).filter_map(|port| node.literal(port)),
            ),
        }
    }
    known.retain(|text| Type::of_literal(text) == Type::Text);
    known.extend(in_scripts);
    // A text that is a name already keeps that name.
    known.sort_by_key(|text| identifier(text) != *text);
    known.into_iter().for_each(|text| drop(texts.value(text)));
    let variants: BTreeSet<_> = texts.variants().into_values().collect();
    for name in context.definitions.texts.iter().filter(|name| !variants.contains(*name)) {
        texts.value(if name == "none" { "" } else { name });
    }
    // The empty text also stands for any that the tree does not name, so that no comparison is sure to hold.
    texts.value("");
    Range::of_texts(texts.variants().into_keys())
}

/// The items of a `Loop…` node's queue: the type of one, and the list as a value.
pub(crate) fn queue(compiler: &mut Compiler, node: &Node) -> Result<(Range, Value), Refusal> {
    let item = match node.kind {
        Kind::Loop(PortType::Boolean) => Type::Boolean,
        Kind::Loop(PortType::Text) => Type::Text,
        _ => Type::Number,
    };
    let queue = match &node.ports["queue"].value {
        PortValue::Literal(text) => Value::new(Range::of_texts([text.clone()]), ""),
        PortValue::Entry(entry) => compiler.entry(*entry)?,
    };
    let text = match (&queue.range.ty, queue.range.texts.first()) {
        (Type::List(item, _), _) if **item == Type::Text => {
            return Ok((Range::of_texts(compiler.board.texts.variants().into_keys()), queue));
        }
        (Type::List(item, _), _) => return Ok((Range::any((**item).clone()), queue)),
        (Type::Text, Some(text)) if queue.range.texts.len() == 1 => text,
        _ => return Err("a queue must be a list, or one text such as `1;2;3`".into()),
    };
    let items: Vec<_> = text.split_terminator(';').map(str::to_owned).collect();
    let codes = items.iter().map(|text| {
        item.read(text, &compiler.board.texts).ok_or(format!("`{text}` is not {}", item.describe()))
    });
    let codes = codes.collect::<Result<Vec<_>, _>>()?;
    let list = Value::new(
        Range::any(Type::List(item.clone().into(), items.len())),
        format!("[{}]", codes.join(", ")),
    );
    let numbers = items.iter().filter_map(|text| range::number_in(text));
    Ok((
        if item == Type::Text { Range::of_texts(items.clone()) } else { Range::of_numbers(item, numbers) },
        list,
    ))
}

/// Widens each entry's range until it holds all that is written to it.
struct Inference<'a, 'b> {
    context: Context<'a>,
    /// What a text from a leaf or from the host program can be.
    open_texts: Range,
    /// What the compiler has said, or will be asked.
    answers: IndexMap<Question, Option<Vec<Option<Type>>>>,
    board: &'b mut Blackboard,
}

impl Inference<'_, '_> {
    fn run(&mut self, names: &Names) -> Result<(), Diagnostic> {
        let entries = 0..self.board.slots.len();
        loop {
            let mut changed = false;
            for entry in entries.clone() {
                changed |= self.widen(entry)?;
            }
            if changed || self.ask(names) {
                continue;
            }
            // What is left is never written, or only from itself. Any type will do for it.
            let is_open = |entry: &EntryId| {
                !self.board.slots[*entry].name.is_empty() && self.board.slots[*entry].range.is_none()
            };
            let open: Vec<_> = entries.clone().filter(is_open).collect();
            let unwritten: Vec<_> =
                open.iter().copied().filter(|&entry| self.context.uses[entry].writes.is_empty()).collect();
            let Some(&first) = open.first() else { return Ok(()) };
            for entry in if unwritten.is_empty() { vec![first] } else { unwritten } {
                let example =
                    self.context.uses[entry].example.filter(|text| Type::of_literal(text) == Type::Text);
                let range = example.map_or(Range::any(Type::Number), |_| self.open_texts.clone());
                self.board.slots[entry].range = Some(range);
            }
        }
    }

    /// Puts the open questions to the compiler, and says whether there were any.
    fn ask(&mut self, names: &Names) -> bool {
        if self.answers.values().all(Option::is_some) {
            return false;
        }
        let declared =
            self.board.slots.iter().filter(|slot| self.context.definitions.words.contains(&slot.name));
        let blank =
            |slot: &Slot| slot.range.as_ref().map_or("0".into(), |range| range.ty.blank(&self.board.texts));
        let mut declarations: String =
            declared.map(|slot| format!("signal {} = {}\n", slot.name, blank(slot))).collect();
        if ["Env", "SYS"].iter().all(|name| self.context.definitions.get(name).is_none()) {
            declarations += "process Env = Stop\n";
        }
        self.board.texts.value("");
        let open: Vec<_> = self.answers.iter().filter(|it| it.1.is_none()).map(|it| it.0).collect();
        let found = self.context.probe.ask(&open, &declarations, names, &self.board.texts);
        self.answers
            .values_mut()
            .filter(|answer| answer.is_none())
            .zip(found)
            .for_each(|(open, found)| *open = Some(found));
        true
    }

    /// The range of one value of a question, once the compiler has been asked.
    fn answer(&mut self, question: Question, index: usize) -> Option<Range> {
        let ty = self.answers.entry(question).or_default().as_ref()?[index].clone().unwrap_or(Type::Number);
        Some(if ty == Type::Text { self.open_texts.clone() } else { Range::any(ty) })
    }

    fn widen(&mut self, entry: EntryId) -> Result<bool, Diagnostic> {
        let Context { tree, uses, .. } = self.context;
        let mut ranges = Vec::new();
        if let Some(host) = self.board.slots[entry].host.clone() {
            let found = self.answer(Question { term: "Stop".into(), values: vec![host.code] }, 0);
            self.board.slots[entry].host_range = found.clone();
            ranges.extend(found.map(|range| (range, tree.entries[entry].span)));
        }
        ranges.extend(self.board.initial(tree, entry).map(|value| (value.range, tree.entries[entry].span)));
        for &source in &uses[entry].writes {
            let span = match source {
                Source::Port(port) => port.span,
                Source::Statement(script, ..) => script.span,
                Source::Result(node, _) => tree.nodes[node].span,
                Source::Item(node) => node.span,
                Source::Place => tree.entries[entry].span,
            };
            ranges.extend(self.written_by(source).map(|range| (range, span)));
        }
        let slot = &mut self.board.slots[entry];
        let mut all = slot.range.clone();
        for (range, span) in ranges {
            let before = all.unwrap_or_else(|| range.clone());
            let Some(union) = before.union(&range) else {
                let (key, one, other) = (&slot.key, before.ty.describe(), range.ty.describe());
                let error = Diagnostic::error(format!(
                    "the entry `{key}` is given {other} here, and {one} elsewhere"
                ));
                let hint = match slot.host {
                    Some(_) => {
                        "your declaration of this name counts as the entry's: rename it if it is something else"
                    }
                    None => "in vipars an entry has one type, and a list or a vector one length",
                };
                return Err(error.at(span).hint(hint));
            };
            if union.texts.len() > self.open_texts.texts.len() + limits::TEXTS {
                let message = format!(
                    "the texts in the entry `{}` cannot be bounded: vipars allows {}",
                    slot.key,
                    limits::TEXTS
                );
                return Err(Diagnostic::error(message).at(span));
            }
            all = Some(union);
        }
        // A port with a type converts the text that is written to its entry.
        let uses = &uses[entry];
        let are_literals = uses
            .writes
            .iter()
            .all(|source| matches!(source, Source::Port(Port { value: PortValue::Literal(_), .. })));
        if let Some(range) = &all
            && are_literals
            && uses.has_typed_port
            && !uses.is_compared_as_text
            && !uses.is_queue
            && range.ty == Type::Text
        {
            let ty = Type::of_literals(&range.texts);
            all =
                Range { numbers: Some(Vec::new()), is_integral: true, ..Range::any(ty) }.union(range).or(all);
        }
        Ok(std::mem::replace(&mut slot.range, all.clone()) != all)
    }

    /// The range of what a source writes, if enough is known yet. The writer reports what cannot be translated.
    fn written_by(&mut self, source: Source) -> Option<Range> {
        let mut compiler = Compiler::new(self.board, BTreeSet::new());
        match source {
            Source::Port(Port { value: PortValue::Literal(text), .. }) => {
                Some(Range::of_texts([text.clone()]))
            }
            Source::Port(Port { value: PortValue::Entry(entry), .. }) => {
                self.board.slots[*entry].range.clone()
            }
            Source::Statement(script, statement, index) => {
                let mut value = compiler.expr(&statement.value, script).ok()?;
                for (name, assignment) in statement.targets[index..].iter().rev() {
                    if let Assignment::Update(operator) = assignment {
                        let before = compiler.entry(script.entries[name]).ok()?;
                        value = compiler.binary(*operator, before, value).ok()?;
                    }
                }
                Some(value.range)
            }
            Source::Item(node) => queue(&mut compiler, node).ok().map(|queue| queue.0),
            Source::Place => Some(Range { is_integral: true, ..Range::any(Type::Number) }),
            Source::Result(node, index) => {
                let leaf = &self.context.leaves[&node];
                let mut arguments = Vec::new();
                for argument in &leaf.arguments {
                    let given = argument.port.as_ref().and_then(|port| compiler.port(port, None).ok());
                    // An entry that the leaf both reads and writes may have no other source of its type than the default.
                    let is_own = |port: &Port| matches!(port.value, PortValue::Entry(entry) if leaf.results.contains(&Some(entry)));
                    let default =
                        argument.default.as_ref().filter(|_| argument.port.as_ref().is_none_or(is_own));
                    let given = given.map(|value| value.range.ty.blank(&self.board.texts));
                    arguments.push(given.or(default.map(|default| verbatim(&format!("({default})"))))?);
                }
                let values: Vec<_> = (0..leaf.results.len()).map(|index| format!("_{index}")).collect();
                let term =
                    format!("{}<{}><{}>", verbatim(&leaf.name), arguments.join(", "), values.join(", "));
                let range = self.answer(Question { term, values }, index)?;
                self.board.results.insert((node, index), range.ty.clone());
                Some(range)
            }
        }
    }
}
