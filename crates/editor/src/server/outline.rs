//! The declarations of one file, from its tokens alone, so that one with a syntax error is still listed.

use std::ops::Range;

use pars::syntax::Token;
use pars::syntax::TokenKind::{Close, Comment, Keyword, Label, Mark, Name, Open, Text};
use serde_json::{Value, json};

use super::places::Positions;
use super::workspace::Document;

/// One declared name.
pub(super) struct Entry<'a> {
    pub keyword: &'a str,
    /// The bytes of the name. That of a `use` is its alias, or else its path.
    pub name: Range<usize>,
    /// The bytes of the whole declaration.
    pub whole: Range<usize>,
}

/// The tokens of a document without its comments.
pub(super) fn code(document: &Document) -> Vec<Token<'_>> {
    document.language.tokens(&document.text).into_iter().filter(|token| token.kind != Comment).collect()
}

/// The tokens of each declaration.
pub(super) fn declarations<'t, 'a>(code: &'t [Token<'a>]) -> impl Iterator<Item = &'t [Token<'a>]> {
    code.chunk_by(|_, next| !next.starts_declaration)
}

/// By how much a token changes the depth of brackets.
pub(super) fn nesting(token: &Token) -> i32 {
    i32::from(token.kind == Open) - i32::from(token.kind == Close)
}

pub(super) fn bytes(tokens: &[Token]) -> Option<Range<usize>> {
    Some(tokens.first()?.span.start as usize..tokens.last()?.span.end as usize)
}

/// How many of these tokens make up the name that they begin with, such as `lead.speed` or `team[i].start`.
pub(super) fn name_length(tokens: &[Token]) -> usize {
    let (mut depth, mut expects_name) = (0, true);
    let is_part = |token: &&Token| {
        let is_part = depth > 0
            || match (token.kind, token.text) {
                (Name | Text, _) => expects_name,
                (Label, _) | (Mark, ".") | (Open, "[") => true,
                _ => false,
            };
        (depth, expects_name) = (depth + nesting(token), token.text == ".");
        is_part
    };
    tokens.iter().take_while(is_part).count()
}

pub(super) fn entries<'a>(code: &[Token<'a>]) -> Vec<Entry<'a>> {
    let mut entries = Vec::new();
    for declaration in declarations(code) {
        let mut own = declaration;
        // These are what may come before the keyword in a spec.
        while let Some(colon) = own.iter().position(|it| it.text == ":").filter(|_| own[0].text == "forall") {
            own = &own[colon + 1..];
        }
        let [keyword, rest @ ..] = &own[usize::from(own.len() > 1 && own[0].text == "dependent")..] else {
            continue;
        };
        if keyword.kind != Keyword {
            continue;
        }
        let alias = rest.iter().position(|it| keyword.text == "use" && (it.kind, it.text) == (Keyword, "as"));
        let mut rest = &rest[alias.map_or(0, |at| at + 1)..];
        while let (name, later) = rest.split_at(name_length(rest))
            && let Some((name, whole)) =
                bytes(name).zip(bytes(declaration)).filter(|_| keyword.text != "relation")
        {
            entries.push(Entry { keyword: keyword.text, name, whole });
            // `shared a, b` and a spec's `region a, b` declare several.
            rest = later.split_first().filter(|(next, _)| next.text == ",").map_or(&[], |(_, others)| others);
        }
    }
    entries
}

/// The answer to `documentSymbol`.
pub(super) fn symbols(document: &Document) -> Value {
    let positions = Positions::new(&document.text);
    let symbol = |entry: Entry| {
        // These are the protocol's numbers for the nearest of its kinds.
        let kind = match entry.keyword {
            "use" => 2,
            "process" => 5,
            "set" => 7,
            "field" => 8,
            "enum" | "domain" => 10,
            "fn" => 12,
            "param" => 14,
            "measure" => 16,
            "criterion" | "formula" => 17,
            "group" => 18,
            "region" => 19,
            _ => 13,
        };
        json!({
            "name": document.text[entry.name.clone()].split_whitespace().collect::<Vec<_>>().join(" "),
            "detail": entry.keyword,
            "kind": kind,
            "range": positions.range(entry.whole),
            "selectionRange": positions.range(entry.name),
        })
    };
    entries(&code(document)).into_iter().map(symbol).collect()
}
