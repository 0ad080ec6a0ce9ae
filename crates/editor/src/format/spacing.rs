//! The blanks between the tokens of one line.

use std::borrow::Cow;

use pars::syntax::Token;
use pars::syntax::TokenKind::{Close, Keyword, Label, Mark, Name, Number, Open, Text};

/// What the tokens so far say about the next one.
#[derive(Clone, Copy, Default)]
pub(super) struct Context<'a> {
    pub previous: Option<Token<'a>>,
    /// Whether the previous token ends an operand, so that a `-` subtracts and a bracket calls or indexes.
    pub follows_operand: bool,
    /// Whether the previous token is a `-` that negates.
    follows_negation: bool,
    pub is_in_enum: bool,
}

impl<'a> Context<'a> {
    /// The context after one more token. `closes_interval` says that it is the `]` of `always [0, 1 s]`.
    pub fn after(self, token: &Token<'a>, closes_interval: bool) -> Self {
        let follows_operand = match token.kind {
            Name | Number | Text => true,
            Close => !closes_interval,
            Keyword => matches!(token.text, "true" | "false" | "attempt" | "attempts"),
            _ => false,
        };
        Self {
            previous: Some(*token),
            follows_operand,
            follows_negation: (token.kind, token.text) == (Mark, "-") && !self.follows_operand,
            is_in_enum: if token.starts_declaration { token.text == "enum" } else { self.is_in_enum },
        }
    }
}

/// What stands between the previous token and the `next` on its line. `text` is that of the file.
pub(super) fn between<'a>(context: Context, next: &Token, text: &'a str) -> &'a str {
    let Some(previous) = context.previous else { return "" };
    let is_tight = match ((previous.kind, previous.text), (next.kind, next.text)) {
        ((Label, _), (Label, _)) => return super::gap(text, &previous, next),
        // A numeral would take the dot.
        ((Number, _), (Mark, ".")) => false,
        ((Open, _), _) | (_, (Close, _)) => !context.is_in_enum,
        ((Mark, "."), _) | (_, (Mark, "," | ";" | ":" | ".")) => true,
        _ if context.follows_negation => true,
        (_, (Open, bracket)) => context.follows_operand && bracket != "{",
        _ => false,
    };
    if is_tight { "" } else { " " }
}

/// A token as it is written out. A number has one blank before its unit, and none before `%`.
pub(super) fn spelling<'a>(token: &Token<'a>) -> Cow<'a, str> {
    let is_in_numeral = |c: char| c.is_ascii_digit() || "._eE+-".contains(c);
    match token.text.find(|c| !is_in_numeral(c)).filter(|_| token.kind == Number) {
        Some(end) => match (&token.text[..end], token.text[end..].trim_start()) {
            (numeral, "%") => format!("{numeral}%").into(),
            (numeral, unit) => format!("{numeral} {unit}").into(),
        },
        None => token.text.into(),
    }
}
