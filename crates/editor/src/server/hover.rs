//! What is shown when the reader points at a name.

use pars::syntax::{Declaration, Number, parse_file};
use pars::{FileId, Span, Symbol, SymbolKind, Symbols};
use serde_json::{Value, json};
use vipars_base::format::significant;
use vipars_load::Mission;

use super::diagnostics::short_place;
use super::places::Positions;
use super::resolve::{Cursor, Scope, Target};

/// The most characters of code that are shown.
const LONGEST: usize = 240;

/// A line of code, and paragraphs about it.
#[derive(Default)]
pub(super) struct Description {
    pub code: String,
    pub paragraphs: Vec<String>,
}

/// The answer to `hover`.
pub(super) fn hover(cursor: &Cursor, reads_markdown: bool) -> Option<Value> {
    let (bytes, target) = cursor.target()?;
    let text = &cursor.document.text;
    let Description { code, paragraphs } = match target {
        Target::Global(scope, symbol) => with_value(cursor, scope, symbol),
        Target::Local(local) => Description {
            code: local.token.text.into(),
            paragraphs: vec![format!("This is {}.", local.role.words())],
        },
        Target::Entry(entry) => {
            let item = cursor.models.first().and_then(|own| {
                own.symbols
                    .trees
                    .first()?
                    .item_at(Span { start: entry.whole.start as u32, ..Span::default() })
            });
            let own = cursor.code.iter().filter(|token| entry.whole.contains(&(token.span.start as usize)));
            let (mut code, mut end) = (String::new(), entry.whole.start as u32);
            for token in own {
                code.extend([if token.span.start > end { " " } else { "" }, token.text]);
                end = token.span.end;
            }
            Description { code, paragraphs: Vec::from_iter(item.map(|item| item.doc.to_string())) }
        }
        Target::BuiltIn(code) => Description { code, paragraphs: vec!["This is built in.".into()] },
        Target::File(source) => {
            let doc = parse_file(FileId::MISSION, &source.text).0.doc(&source.text);
            Description { code: format!("use \"{}\"", source.name), paragraphs: vec![doc] }
        }
    };
    let (code, paragraphs) = (shortened(&code), paragraphs.into_iter().filter(|text| !text.is_empty()));
    let (kind, parts): (_, Vec<_>) = match reads_markdown {
        true => (
            "markdown",
            [format!("```pars\n{code}\n```")].into_iter().chain(paragraphs.map(|it| escaped(&it))).collect(),
        ),
        false => ("plaintext", [code].into_iter().chain(paragraphs).collect()),
    };
    Some(
        json!({"contents": {"kind": kind, "value": parts.join("\n\n")}, "range": Positions::new(text).range(bytes)}),
    )
}

/// A global as its declaration gives it, with its comment.
pub(super) fn declared(symbols: &Symbols, symbol: &Symbol) -> Description {
    let Symbol { name, kind, span, .. } = symbol;
    let item = symbols.trees[span.file.0 as usize].item_at(*span).filter(|_| *span != Span::default());
    let own = item.and_then(|item| item.declaration.as_ref());
    let text = |span| shortened(&symbols.sources.one_line(span));
    let (code, is_documented) = match (kind, own) {
        (SymbolKind::Param, Some(Declaration::Param(_, value))) => {
            (format!("param {name} = {}", text(value.span)), true)
        }
        (SymbolKind::Param, _) => (format!("param {name}"), false),
        (SymbolKind::Port, _) => (format!("port {name}"), false),
        (SymbolKind::Signal, Some(Declaration::Process(_))) => (format!("signal {name}"), false),
        (SymbolKind::Variant, _) => (name.clone(), true),
        (_, Some(Declaration::Process(process))) => {
            let header = text(Span { start: span.end, end: process.body.span.start, ..*span });
            (format!("process {name}{}", header.trim_end_matches(['=', '(', ' '])), true)
        }
        _ => {
            let whole = item.map_or(*span, |item| item.span);
            let keyword = symbols.sources.one_line(Span { end: span.start, ..whole });
            (format!("{keyword} {name}{}", text(Span { start: span.end, ..whole })), true)
        }
    };
    let doc = item.filter(|_| is_documented).map(|item| item.doc.to_string());
    Description { code, paragraphs: doc.into_iter().filter(|doc| !doc.is_empty()).collect() }
}

/// A global with its place, and for a param or a region the value that is in force.
fn with_value(cursor: &Cursor, scope: &Scope, symbol: &Symbol) -> Description {
    let (symbols, Symbol { name, span, setting, kind }) = (&scope.symbols, symbol);
    let place = |span: Span| short_place(symbols.sources.get(span.file), &symbols.sources, span);
    let Description { code: as_declared, mut paragraphs } = declared(symbols, symbol);
    let keyword = if *kind == SymbolKind::Region { "region" } else { "param" };
    let set = setting.map(|span| (span, shortened(&symbols.sources.one_line(span))));
    let mission = scope.root.mission.as_ref().filter(|_| *kind == SymbolKind::Param);
    let value = mission.and_then(|mission| value(mission, name)).or(set.clone().map(|set| set.1));
    let code = value.map_or_else(|| as_declared.clone(), |value| format!("{keyword} {name} = {value}"));
    if let Some((span, text)) = set {
        let doc = symbols.trees[span.file.0 as usize].item_at(span).map_or("", |item| &item.doc);
        paragraphs.push(format!("Set to `{text}` in {}. {doc}", place(span)).trim_end().into());
    }
    if *span == Span::default() {
        let definition =
            mission.and_then(|it| it.loaded.model.definitions.iter().find(|it| it.name == *name));
        paragraphs.insert(0, definition.map(|it| it.declared.doc.to_string()).unwrap_or_default());
    } else if let Some((_, written)) = as_declared.split_once(" = ").filter(|_| code != as_declared) {
        paragraphs.push(format!("Declared as `{written}` in {}.", place(*span)));
    } else if !super::workspace::is_document(symbols.sources.get(span.file), cursor.document) {
        paragraphs.push(format!("From {}.", place(*span)));
    }
    Description { code, paragraphs }
}

/// The value of a constant param, in the unit in which it is written.
fn value(mission: &Mission, name: &str) -> Option<String> {
    let (loaded, model) = (&mission.loaded, &mission.loaded.model);
    let definition = model.definitions.iter().find(|it| it.name == name && it.value.constant)?;
    // Numbers whose units differ, or stand in a product, have no one unit.
    let written =
        definition.set.iter().chain([&definition.declared]).find(|it| it.has_units || it.unit.is_some());
    let unit = written.map_or(definition.si_unit(), |written| written.unit);
    let one = Number::new("1", unit)?;
    let number = |x: f64| {
        let numeral = significant(x / one.value, 10);
        Number { numeral, ..one.clone() }.to_string()
    };
    let value = loaded.evaluate(&definition.value).ok()?;
    let text = value.written(&definition.value.ty, model, &|x| number(x.known().unwrap_or_default()));
    // Regions and distributions have no text of their own.
    Some(text).filter(|text| !text.contains("a region") && !text.contains("a distribution"))
}

fn shortened(code: &str) -> String {
    code.char_indices().nth(LONGEST).map_or_else(|| code.to_owned(), |(end, _)| format!("{} …", &code[..end]))
}

/// A comment as Markdown in which only its pairs of backticks have a meaning.
fn escaped(text: &str) -> String {
    let has_pairs = text.matches('`').count().is_multiple_of(2) && !text.contains("``");
    let (mut markdown, mut is_in_code) = (String::new(), false);
    for c in text.chars() {
        if c == '`' && has_pairs {
            is_in_code = !is_in_code;
        } else if !is_in_code && "\\`*_[]<>#&|~$".contains(c) {
            markdown.push('\\');
        }
        markdown.push(c);
    }
    markdown
}
