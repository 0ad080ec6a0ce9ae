//! The names that can be written at the cursor. The editor narrows them by what has been typed.

use indexmap::IndexMap;
use pars::namespace::KEYWORDS;
use pars::syntax::Token;
use pars::syntax::TokenKind::{Comment, Keyword, Name, Number, Text};
use pars::{SymbolKind, Symbols};
use serde_json::{Value, json};
use vipars_load::built_in;

use super::hover::declared;
use super::outline;
use super::places::Positions;
use super::resolve::Cursor;
use crate::Language;

/// The protocol's kinds of completion.
#[derive(Clone, Copy)]
enum Kind {
    Function = 3,
    Variable = 6,
    Class = 7,
    Module = 9,
    Enum = 13,
    Keyword = 14,
    File = 17,
    EnumMember = 20,
    Constant = 21,
    Event = 23,
}

const SPEC_KEYWORDS: &str = "use period stale tolerance domain field feature region relation formula group dependent \
    always eventually until forall exists in and or not if then else true false";

/// By their labels. Of two with one label, the first hides the other.
#[derive(Default)]
struct Items(IndexMap<String, Value>);

impl Items {
    fn add(&mut self, label: &str, kind: Kind, detail: &str) -> &mut Value {
        let order = format!("{:05}", self.0.len());
        let item = || json!({"label": label, "kind": kind as u8, "detail": detail, "sortText": order});
        self.0.entry(label.into()).or_insert_with(item)
    }
}

/// The answer to `completion`.
pub(super) fn complete(cursor: &Cursor) -> Value {
    let (text, offset, mut items) = (&cursor.document.text, cursor.offset, Items::default());
    let tokens = cursor.document.language.tokens(text);
    let begun = &tokens[..tokens.partition_point(|token| (token.span.start as usize) < offset)];
    let typed = begun.last().filter(|token| offset <= token.span.end as usize);
    let line = text[..offset].rsplit(['\n', '\r']).next().unwrap_or_default();
    let quoted = line.rsplit_once('"').filter(|(before, _)| before.matches('"').count().is_multiple_of(2));
    match (typed.map(|token| token.kind), quoted) {
        (Some(Comment), _) => {}
        (_, Some((before, path))) if before.trim() == "use" => files(cursor, path, &mut items),
        (Some(Number | Text), _) | (_, Some(_)) => {}
        (kind, None) => {
            let before = &begun[..begun.len() - usize::from(matches!(kind, Some(Name | Keyword)))];
            names(cursor, before, &mut items)
        }
    }
    items.0.into_values().collect()
}

/// The files that a `use` can name, whose path begins as `typed`.
fn files(cursor: &Cursor, typed: &str, items: &mut Items) {
    let (folder, name) = typed.rsplit_once('/').unwrap_or((".", typed));
    let is_model = cursor.document.language == Language::Model;
    let extensions: &[_] = if is_model { &[".pars"] } else { &[".pars", ".monitor", ".crs"] };
    let entries = std::fs::read_dir(cursor.folder().join(folder)).into_iter().flatten().flatten();
    let others = entries.filter(|entry| !cursor.document.path.ends_with(entry.file_name()) || folder != ".");
    for name in others.filter_map(|entry| entry.file_name().into_string().ok()) {
        if extensions.iter().any(|extension| name.ends_with(extension)) {
            items.add(&name, Kind::File, "");
        }
    }
    for (name, _) in built_in(false).filter(|_| is_model && !typed.contains('/')) {
        items.add(name, Kind::File, "built in");
    }
    let range = Positions::new(&cursor.document.text).range(cursor.offset - name.len()..cursor.offset);
    items.0.iter_mut().for_each(|(label, item)| item["textEdit"] = json!({"range": range, "newText": label}));
}

/// The names that can follow these tokens.
fn names(cursor: &Cursor, before: &[Token], items: &mut Items) {
    let qualifier = before.split_last().filter(|(last, _)| last.text == ".").map(|(_, qualifier)| qualifier);
    let own = before.iter().rposition(|token| token.starts_declaration).map_or(before, |at| &before[at..]);
    let is_setting =
        matches!(own, [first, name @ ..] if first.text == "set" && outline::name_length(name) == name.len());
    let is_port = matches!(before, [.., callee, _] if matches!(callee.text, "In" | "Out"));
    let is_anything = qualifier.is_none() && !is_setting && !is_port;
    for local in
        cursor.locals().iter().filter(|local| is_anything && local.token.span.end as usize != cursor.offset)
    {
        items.add(local.token.text, Kind::Variable, local.role.words());
    }
    for scope in &cursor.models {
        let paths = qualifier.map_or(vec![String::new()], |tokens| {
            cursor.paths(scope, tokens).into_iter().take(1).map(|path| path + ".").collect()
        });
        for start in
            scope.prefixes.iter().flat_map(|prefix| paths.iter().map(move |path| format!("{prefix}{path}")))
        {
            for symbol in &scope.symbols.all {
                let is_wanted = match symbol.kind {
                    SymbolKind::Param | SymbolKind::Region => !is_port,
                    SymbolKind::Port => is_port || qualifier.is_some() && !is_setting,
                    _ => !is_setting && !is_port,
                };
                let Some(name) = symbol.name.strip_prefix(&start).filter(|_| is_wanted) else { continue };
                match name.split_once(['.', '[']) {
                    Some(_) if symbol.kind == SymbolKind::Variant => {}
                    Some((alias, _)) => _ = items.add(alias, Kind::Module, "an instance"),
                    None if items.0.contains_key(name) => {}
                    None => {
                        let description = declared(&scope.symbols, symbol);
                        items.add(name, kind(symbol.kind), &description.code)["documentation"] =
                            description.paragraphs.concat().into();
                    }
                }
            }
        }
    }
    if !is_anything {
        return;
    }
    let (text, is_model) = (&cursor.document.text, cursor.document.language == Language::Model);
    // These are a spec's names, and those of a model's declarations that have a syntax error.
    for entry in outline::entries(&cursor.code).into_iter().filter(|entry| entry.name.end != cursor.offset) {
        if !matches!(entry.keyword, "use" | "set" | "criterion" | "measure" | "formula" | "group") {
            items.add(text[entry.name].split('[').next().unwrap_or_default(), Kind::Variable, entry.keyword);
        }
    }
    if is_model {
        Symbols::basic_processes()
            .for_each(|(name, usage)| _ = items.add(name, Kind::Class, &usage.replace('`', "")));
        Symbols::built_in_values().for_each(|name| _ = items.add(name, Kind::Constant, "built in"));
        for (name, parameters) in Symbols::built_in_functions() {
            items.add(name, Kind::Function, &format!("{name}({parameters})"));
        }
    }
    let keywords = if is_model { [KEYWORDS, "attempts least greatest"] } else { [SPEC_KEYWORDS, ""] };
    keywords
        .iter()
        .flat_map(|it| it.split_whitespace())
        .for_each(|word| _ = items.add(word, Kind::Keyword, ""));
    pars::model::RelationSet::NAMES
        .iter()
        .for_each(|name| _ = items.add(name, Kind::Function, "an RCC-8 relation"));
}

fn kind(kind: SymbolKind) -> Kind {
    match kind {
        SymbolKind::Param | SymbolKind::Region => Kind::Constant,
        SymbolKind::Random | SymbolKind::Signal => Kind::Variable,
        SymbolKind::Enum => Kind::Enum,
        SymbolKind::Variant => Kind::EnumMember,
        SymbolKind::Function => Kind::Function,
        SymbolKind::Process => Kind::Class,
        SymbolKind::Port => Kind::Event,
    }
}
