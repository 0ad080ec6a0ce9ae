//! The nodes, written in PARS: the built-in ones and the user's. Keeps each declaration's text, so that a
//! translation can hold just those that it needs.

use std::collections::HashSet;

use indexmap::IndexMap;
use pars::syntax::{self, Comment, Declaration, Item, Name, words};
use pars::{Diagnostic, FileId, Source, Sources, Span};

use crate::signature::{Signature, Type};

const BUILT_IN: [(&str, &str); 8] = [
    ("motion.pars", include_str!("../nodes/motion.pars")),
    ("sensing.pars", include_str!("../nodes/sensing.pars")),
    ("triggers.pars", include_str!("../nodes/triggers.pars")),
    ("store.pars", include_str!("../nodes/store.pars")),
    ("actions.pars", include_str!("../nodes/actions.pars")),
    ("indoor.pars", include_str!("../nodes/indoor.pars")),
    ("operator.pars", include_str!("../nodes/operator.pars")),
    ("cycle.pars", include_str!("../nodes/cycle.pars")),
];

pub(crate) fn built_in() -> impl Iterator<Item = Source> {
    BUILT_IN.iter().map(|(name, text)| Source { name: format!("nodes/{name}"), text: (*text).to_owned() })
}

/// One declaration.
pub(crate) struct Entry {
    pub name: String,
    /// Its comment, without the `@` lines.
    pub comment: String,
    pub code: String,
    /// Where it is declared.
    pub span: Span,
    pub kind: Kind,
    /// Whether it comes from a user's file.
    pub is_custom: bool,
}

pub(crate) enum Kind {
    Node(Definition),
    Enum(Vec<String>),
    /// With its initial value.
    Signal(String),
    Other,
}

/// A function or a process that a CNL node can name.
pub(crate) struct Definition {
    pub name: String,
    pub signature: Signature,
    /// The inputs that the function or process takes, in its order.
    pub parameters: Vec<String>,
    /// A process's port lists.
    pub ports: Option<[Vec<String>; 2]>,
    /// A process's private state at activation.
    pub memory: Option<String>,
    /// What each `@assumes` line says.
    pub assumptions: Vec<String>,
    /// Whether its output is zero and it has done all its work after one cycle (`@brief`).
    pub is_brief: bool,
    pub is_custom: bool,
}

#[derive(Default)]
pub(crate) struct Library {
    entries: IndexMap<String, Entry>,
    /// The signals that all robots have in common.
    shared: HashSet<String>,
}

impl Library {
    pub fn read(sources: &Sources, built_in: &[FileId], custom: &[FileId]) -> Result<Self, Vec<Diagnostic>> {
        let (mut library, mut errors) = (Self::default(), Vec::new());
        for &file in built_in.iter().chain(custom) {
            let text = &sources.get(file).text;
            let (tree, faults) = syntax::parse_file(file, text);
            if !faults.is_empty() {
                errors.extend(faults);
                continue;
            }
            for (index, (item, declaration)) in tree.parsed().enumerate() {
                // Comments that belong to no declaration stay with the one before them.
                let next = tree
                    .items
                    .get(index + 1)
                    .map(|it| it.comments_above.first().map_or(it.span, |it| it.span));
                let code = &text[item.span.start as usize..next.map_or(text.len(), |it| it.start as usize)];
                let added = library.add(declaration, item, code, custom.contains(&file));
                errors.extend(
                    added.err().map(|message| Diagnostic::error(message).at(declaration.name().span)),
                );
            }
        }
        if errors.is_empty() { Ok(library) } else { Err(errors) }
    }

    fn add(
        &mut self,
        declaration: &Declaration,
        item: &Item,
        code: &str,
        is_custom: bool,
    ) -> Result<(), String> {
        let comments = &item.comments_above;
        let name = declaration.name().text.clone();
        let texts = |names: &[Name]| names.iter().map(|name| name.text.clone()).collect::<Vec<_>>();
        let kind = match declaration {
            Declaration::Shared(names) => {
                self.shared.extend(texts(names));
                return Ok(());
            }
            Declaration::Use(..)
            | Declaration::Set(..)
            | Declaration::Criterion(..)
            | Declaration::Measure(..) => {
                return Err("a file of nodes cannot hold `use`, `set`, a criterion or a measure".to_owned());
            }
            Declaration::Function(..) | Declaration::Process(_) => {
                self.definition(declaration, comments, is_custom)?.map_or(Kind::Other, Kind::Node)
            }
            Declaration::Enum(_, values) => Kind::Enum(texts(values)),
            Declaration::Signal(_, initial) => Kind::Signal(initial.to_string()),
            Declaration::Param(..) | Declaration::Region(..) | Declaration::Random(..) => Kind::Other,
        };
        let prose = comments.iter().filter(|line| annotation(line).is_none());
        let entry = Entry {
            name: name.clone(),
            comment: prose.map(|line| format!("// {}", line.text).trim_end().to_owned() + "\n").collect(),
            code: code.trim_end().to_owned(),
            span: item.span,
            kind,
            is_custom,
        };
        match self.entries.insert(name, entry) {
            Some(earlier) if earlier.is_custom => Err(format!("`{}` is declared twice", earlier.name)),
            _ => Ok(()),
        }
    }

    fn definition(
        &self,
        declaration: &Declaration,
        comments: &[Comment],
        is_custom: bool,
    ) -> Result<Option<Definition>, String> {
        let annotations = |tag: &str| {
            let tagged = comments.iter().filter_map(annotation).filter(|(own, _)| *own == tag);
            tagged.map(|(_, rest)| rest.to_owned()).collect::<Vec<_>>()
        };
        let stated = annotations("node");
        let name = declaration.name().text.clone();
        let texts = |names: &[Name]| names.iter().map(|name| name.text.clone()).collect::<Vec<_>>();
        let (parameters, ports, memory) = match declaration {
            _ if stated.is_empty() && !is_custom => return Ok(None),
            Declaration::Process(process) => {
                let memory =
                    process.parameters.last().filter(|last| process.results.get(1) == Some(&last.name));
                let reset = memory.and_then(|memory| memory.default.as_ref());
                if process.results.len() != 1 + usize::from(reset.is_some()) {
                    let rule = "a node's results are its output and perhaps its memory, a last parameter with a default";
                    return if stated.is_empty() { Ok(None) } else { Err(rule.to_owned()) };
                }
                let inputs = &process.parameters[..process.parameters.len() - usize::from(reset.is_some())];
                let inputs = inputs.iter().map(|input| input.name.text.clone()).collect();
                (
                    inputs,
                    Some(process.ports.each_ref().map(|list| texts(list))),
                    reset.map(ToString::to_string),
                )
            }
            Declaration::Function(_, parameters, _) => (texts(parameters), None, None),
            _ => return Ok(None),
        };
        let signature = match self.node(&name) {
            _ if !stated.is_empty() => Signature::read(&stated.join(" "))?,
            Some(replaced) => replaced.signature.clone(),
            None => Signature::unstated(&parameters),
        };
        let is_value = |name: &str| {
            signature.input(name).is_some_and(|input| !matches!(input.ty, Type::Key | Type::Text))
        };
        if let Some(stray) = parameters.iter().find(|parameter| !is_value(parameter)) {
            return Err(format!("the parameter `{stray}` is no input of the node `{name}` that has a value"));
        }
        let (assumptions, is_brief) = (annotations("assumes"), !annotations("brief").is_empty());
        Ok(Some(Definition { name, signature, parameters, ports, memory, assumptions, is_brief, is_custom }))
    }

    pub fn node(&self, name: &str) -> Option<&Definition> {
        match &self.entries.get(name)?.kind {
            Kind::Node(definition) => Some(definition),
            _ => None,
        }
    }

    pub fn enum_values(&self, name: &str) -> Option<&[String]> {
        match &self.entries.get(name)?.kind {
            Kind::Enum(values) => Some(values),
            _ => None,
        }
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.entries.keys().map(String::as_str)
    }

    pub fn is_shared(&self, signal: &str) -> bool {
        self.shared.contains(signal)
    }

    /// The declarations that some PARS text needs, in the library's order.
    pub fn needed_by(&self, text: &str) -> Vec<&Entry> {
        let mut needed = vec![false; self.entries.len()];
        let mut unread = vec![text];
        while let Some(text) = unread.pop() {
            for (index, _, entry) in words(text).filter_map(|word| self.entries.get_full(word)) {
                if !std::mem::replace(&mut needed[index], true) {
                    unread.push(&entry.code);
                }
            }
        }
        self.entries.values().zip(needed).filter(|(_, needed)| *needed).map(|(entry, _)| entry).collect()
    }

    /// Whether a node can change anything but its own output and memory.
    pub fn acts(&self, node: &Definition) -> bool {
        let publishes = |entry: &&Entry| words(&entry.code).any(|word| matches!(word, "Set" | "At" | "Out"));
        node.ports.is_some() && self.needed_by(&node.name).iter().any(publishes)
    }
}

/// The tag and the rest of a comment `// @tag rest`.
fn annotation(comment: &Comment) -> Option<(&str, &str)> {
    let line = comment.text.strip_prefix('@')?;
    Some(line.split_once(' ').unwrap_or((line, "")))
}
