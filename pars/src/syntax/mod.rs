//! Text to an untyped tree with spans, and back. Knows no names and no types.
//!
//! One grammar of expressions and formulas serves models, monitors and rules. Trees compare equal whatever
//! their spans and comments, and print (with [`Display`](std::fmt::Display)) as text that parses back equal.
//!
//! Every text has a [`File`], however broken it is, and each of its bytes is white space or lies in one of the
//! file's items or comments. So a tool can rewrite one part of a file and keep the rest as it was.

mod build;
mod comments;
mod context;
mod errors;
mod lexer;
mod number;
mod printer;
pub mod spec;
mod tokens;
mod tree;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs, unused_imports)]
    grammar,
    "/syntax/grammar.rs"
);

pub(crate) use lexer::one_line;
pub use lexer::words;
pub use number::{Number, Unit};
pub use tokens::{Token, TokenKind, tokens};
pub use tree::{
    Call, Comment, Connective, Declaration, Expr, ExprKind, File, Interval, Item, Measure, Name, Parameter,
    Process, Question, Replicated, Temporal, Term, TermKind,
};

use crate::model::Bound;
use crate::{Diagnostic, FileId, Span, limits};
use build::{Builder, Parsed};
use context::Start;
use lexer::Lexeme;

/// The two spellings of formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// As in a `.pars` file.
    Model,
    /// Also quantifiers without a colon, and ROS topics such as `/odom` as names.
    Monitor,
}

/// Parses a file. After a syntax error, parsing goes on at the next declaration.
pub fn parse_file(file: FileId, text: &str) -> (File, Vec<Diagnostic>) {
    let (lexemes, comments) = match lexer::lex(whole(file, text), text) {
        Ok(lexed) => lexed,
        Err(error) => {
            return (
                File { items: vec![Item::new(None, whole(file, text))], comments: Vec::new() },
                vec![error],
            );
        }
    };
    let (mut tree, mut errors) = (File { items: Vec::new(), comments }, Vec::new());
    let mut rest = lexemes.as_slice();
    while let Some(first) = rest.first() {
        // Once there are more errors than can be shown, all that remains is one item that is not parsed.
        let (mut declaration, mut consumed) = (None, rest.len());
        if errors.len() <= limits::DIAGNOSTICS {
            let piece = context::classify(rest, Start::Declaration, Dialect::Model);
            consumed = piece.consumed;
            match parse_tokens(piece, Start::Declaration, first.span) {
                Ok(Parsed::Declaration(parsed)) => declaration = Some(*parsed),
                Ok(_) => unreachable!("the start token selects a declaration"),
                Err(error) => errors.push(error),
            }
        }
        tree.items.push(Item::new(declaration, Span { end: rest[consumed - 1].span.end, ..first.span }));
        rest = &rest[consumed..];
    }
    comments::attach(&mut tree, text);
    (tree, errors)
}

/// Parses one expression or formula.
pub fn parse_expr(file: FileId, text: &str, dialect: Dialect) -> Result<Expr, Diagnostic> {
    parse_expr_at(whole(file, text), text, dialect)
}

/// Parses the expression or formula that `span` covers in `text`, which is the whole of the span's file.
pub fn parse_expr_at(span: Span, text: &str, dialect: Dialect) -> Result<Expr, Diagnostic> {
    match parse_piece(span, text, Start::Expr, dialect)? {
        Parsed::Expr(expr) => Ok(expr),
        _ => unreachable!("the start token selects an expression"),
    }
}

/// Parses `name = expr`.
pub(crate) fn parse_setting(file: FileId, text: &str) -> Result<Declaration, Diagnostic> {
    match parse_piece(whole(file, text), text, Start::Setting, Dialect::Model)? {
        Parsed::Declaration(declaration) => Ok(*declaration),
        _ => unreachable!("the start token selects a setting"),
    }
}

/// Parses `name >= p` or `name <= p`.
pub(crate) fn parse_requirement(file: FileId, text: &str) -> Result<(Name, Bound, Expr), Diagnostic> {
    match parse_piece(whole(file, text), text, Start::Requirement, Dialect::Model)? {
        Parsed::Requirement(name, (bound, probability)) => Ok((name, bound, probability)),
        _ => unreachable!("the start token selects a requirement"),
    }
}

/// Parses what follows the word `criterion`, where the name may be left out.
pub(crate) fn parse_criterion(file: FileId, text: &str) -> Result<(Option<Name>, Question), Diagnostic> {
    let span = whole(file, text);
    let start =
        if context::has_label(&lexer::lex(span, text)?.0) { Start::Criterion } else { Start::Question };
    match parse_piece(span, text, start, Dialect::Model)? {
        Parsed::Criterion(name, question) => Ok((name, *question)),
        _ => unreachable!("the start token selects a criterion"),
    }
}

pub(crate) fn whole(file: FileId, text: &str) -> Span {
    Span { file, start: 0, end: text.len().try_into().unwrap_or(u32::MAX) }
}

fn parse_piece(span: Span, text: &str, start: Start, dialect: Dialect) -> Result<Parsed, Diagnostic> {
    let (lexemes, _) = lexer::lex(span, text)?;
    parse_tokens(context::classify(&lexemes, start, dialect), start, span)
}

fn parse_tokens(piece: context::Piece<'_>, start: Start, place: Span) -> Result<Parsed, Diagnostic> {
    let marker = Lexeme { token: lexer::Token::Start(start), text: "", span: place, starts_line: false };
    let tokens = std::iter::once(&marker).chain(&piece.lexemes);
    let tokens = tokens.map(|lexeme| Ok((lexeme.span.start, *lexeme, lexeme.span.end)));
    let tokens: &mut dyn Iterator<Item = _> = &mut tokens.chain(piece.error.clone().map(Err));
    grammar::StartParser::new()
        .parse(Builder { file: place.file }, tokens)
        .map_err(|error| errors::explain(error, &piece, place))
}

/// Whether a name is reserved for an RCC-8 relation.
pub(crate) fn is_relation(name: &str) -> bool {
    build::relation(name).is_some()
}
