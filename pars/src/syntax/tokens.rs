//! The tokens of a file as the parser sees them, for tools that work on text that may be broken.

use super::Dialect;
use super::context::{self, Start};
use super::lexer::{self, Lexeme};
use crate::{FileId, Span};

/// A token or a comment.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Token<'a> {
    /// What it is at this place.
    pub kind: TokenKind,
    /// Its spelling.
    pub text: &'a str,
    /// Where it is written.
    pub span: Span,
    /// Whether a declaration, broken or not, begins with it.
    pub starts_declaration: bool,
}

/// What a [`Token`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TokenKind {
    /// A comment, to the end of its line.
    Comment,
    /// A word that is no keyword here, or a ROS topic.
    Name,
    /// A word that is a keyword here.
    Keyword,
    /// A number with its unit.
    Number,
    /// Text in double quotes.
    Text,
    /// An opening bracket. A `<` is one where it opens the arguments of a process.
    Open,
    /// A closing bracket.
    Close,
    /// An operator or a separator.
    Mark,
    /// Part of a spec's name or path that is taken as it is written, with the blanks inside it.
    Label,
}

/// The tokens and comments of a model, in order. A text past the limit of size has none.
pub fn tokens(text: &str) -> Vec<Token<'_>> {
    let (lexemes, comments) = lexer::lex(super::whole(FileId::MISSION, text), text).unwrap_or_default();
    let (mut rest, mut all) = (lexemes.as_slice(), Vec::new());
    while !rest.is_empty() {
        let (piece, first) = (context::classify(rest, Start::Declaration, Dialect::Model), all.len());
        all.extend(of_lexemes(&piece.lexemes, text));
        all.iter_mut().skip(first).take(1).for_each(|token| token.starts_declaration = true);
        rest = &rest[piece.consumed..];
    }
    all.extend(comments.iter().map(|comment| Token::new(TokenKind::Comment, comment.span, text)));
    all.sort_by_key(|token| token.span.start);
    all
}

/// The tokens of classified lexemes, without those that the classifier has supplied.
pub(super) fn of_lexemes<'a>(lexemes: &[Lexeme<'_>], text: &'a str) -> Vec<Token<'a>> {
    use lexer::Token::*;
    let written = lexemes.iter().filter(|lexeme| lexeme.span.start < lexeme.span.end);
    let kind = |lexeme: &Lexeme| match lexeme.token {
        Word => TokenKind::Name,
        Keyword(_) => TokenKind::Keyword,
        Number(..) => TokenKind::Number,
        Text => TokenKind::Text,
        OpenParen | OpenSquare | OpenBrace | OpenAngle | OpenInterval => TokenKind::Open,
        CloseParen | CloseSquare | CloseBrace | CloseAngle => TokenKind::Close,
        _ => TokenKind::Mark,
    };
    written.map(|lexeme| Token::new(kind(lexeme), lexeme.span, text)).collect()
}

impl<'a> Token<'a> {
    pub(super) fn new(kind: TokenKind, span: Span, text: &'a str) -> Self {
        Self { kind, text: &text[span.range()], span, starts_declaration: false }
    }
}
