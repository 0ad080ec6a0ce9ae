//! Text to an untyped tree with spans, and back. Knows no names and no types.
//!
//! One grammar of expressions and formulas serves models, monitors and rules. Trees compare equal whatever
//! their spans, and print (with [`Display`](std::fmt::Display)) as text that parses back equal.

mod build;
mod context;
mod errors;
mod lexer;
mod number;
mod printer;
mod tree;

lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, missing_docs, unused_imports)]
    grammar,
    "/syntax/grammar.rs"
);

pub use number::{Number, Unit};
pub use tree::{
    Call, Declaration, Expr, ExprKind, File, Interval, Name, Parameter, Process, Question, Temporal, Term,
    TermKind,
};

use crate::model::Bound;
use crate::{Diagnostic, FileId, Span, limits};
use build::{Builder, Parsed};
use context::Start;
use lexer::{Lexeme, Token};

/// The two spellings of formulas.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// As in a `.pars` file.
    Model,
    /// Also quantifiers without a colon, and ROS topics such as `/odom` as names.
    Monitor,
}

/// Parses a file. A declaration with a syntax error is left out, and the others are still read.
pub fn parse_file(file: FileId, text: &str) -> (File, Vec<Diagnostic>) {
    let (tree, errors, _) = parse_declarations(file, text);
    (tree, errors)
}

/// Parses one expression or formula.
pub fn parse_expr(file: FileId, text: &str, dialect: Dialect) -> Result<Expr, Diagnostic> {
    parse_expr_at(Span { file, start: 0, end: text.len().try_into().unwrap_or(u32::MAX) }, text, dialect)
}

/// Parses the expression or formula that `span` covers in `text`, which is the whole of the span's file.
pub fn parse_expr_at(span: Span, text: &str, dialect: Dialect) -> Result<Expr, Diagnostic> {
    match parse_piece(span, text, Start::Expr, dialect)? {
        Parsed::Expr(expr) => Ok(expr),
        _ => unreachable!("the start token selects an expression"),
    }
}

/// As [`parse_file`], with the words of the declarations that were left out.
pub(crate) fn parse_declarations(file: FileId, text: &str) -> (File, Vec<Diagnostic>, Vec<String>) {
    let (mut tree, mut errors, mut lost) = (File::default(), Vec::new(), Vec::new());
    let lexemes = match lexer::lex(whole(file, text), text) {
        Ok(lexemes) => lexemes,
        Err(error) => return (tree, vec![error], lost),
    };
    let mut rest = lexemes.as_slice();
    while !rest.is_empty() && errors.len() <= limits::DIAGNOSTICS {
        let piece = context::classify(rest, Start::Declaration, Dialect::Model);
        let (own, later) = rest.split_at(piece.consumed);
        match parse_tokens(piece, Start::Declaration, own[0].span) {
            Ok(Parsed::Declaration(declaration)) => tree.declarations.push(*declaration),
            Ok(_) => unreachable!("the start token selects a declaration"),
            Err(error) => {
                errors.push(error);
                let words = own.iter().filter(|lexeme| lexeme.token == Token::Word);
                lost.extend(words.map(|lexeme| lexeme.text.to_owned()));
            }
        }
        rest = later;
    }
    (tree, errors, lost)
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
    let start = if context::has_label(&lexer::lex(span, text)?) { Start::Criterion } else { Start::Question };
    match parse_piece(span, text, start, Dialect::Model)? {
        Parsed::Criterion(name, question) => Ok((name, *question)),
        _ => unreachable!("the start token selects a criterion"),
    }
}

fn whole(file: FileId, text: &str) -> Span {
    Span { file, start: 0, end: text.len().try_into().unwrap_or(u32::MAX) }
}

fn parse_piece(span: Span, text: &str, start: Start, dialect: Dialect) -> Result<Parsed, Diagnostic> {
    let lexemes = lexer::lex(span, text)?;
    parse_tokens(context::classify(&lexemes, start, dialect), start, span)
}

fn parse_tokens(piece: context::Piece<'_>, start: Start, place: Span) -> Result<Parsed, Diagnostic> {
    let marker = Lexeme { token: Token::Start(start), text: "", span: place, starts_line: false };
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
