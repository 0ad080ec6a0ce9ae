//! Text to lexemes. Every word is a [`Token::Word`] here; `context` finds the keywords.

use logos::Logos;

use super::context::Start;
use super::{Comment, Unit};
use crate::{Diagnostic, Span, limits};

#[derive(Logos, Clone, Copy, Debug, PartialEq, Eq)]
#[logos(skip r"[\s\u{feff}]+")]
pub(crate) enum Token {
    #[regex(r"//[^\r\n]*", allow_greedy = true)]
    Comment,
    #[regex(r"[\p{XID_Start}_]\p{XID_Continue}*")]
    Word,
    #[regex(r"([0-9][0-9_]*(\.[0-9_]*)?|\.[0-9][0-9_]*)([eE][+-]?[0-9]+)?", unit)]
    Number(Option<Unit>),
    #[regex(r#""[^"\r\n]*""#)]
    Text,
    #[token("(")]
    OpenParen,
    #[token(")")]
    CloseParen,
    #[token("[")]
    OpenSquare,
    #[token("]")]
    CloseSquare,
    #[token("{")]
    OpenBrace,
    #[token("}")]
    CloseBrace,
    #[token("⟨")]
    #[token("\u{2329}")]
    #[token("\u{3008}")]
    OpenAngle,
    #[token("⟩")]
    #[token("\u{232a}")]
    #[token("\u{3009}")]
    CloseAngle,
    #[token("<")]
    Less,
    #[token("<=")]
    LessOrEqual,
    #[token(">")]
    Greater,
    #[token(">=")]
    GreaterOrEqual,
    #[token("==")]
    Equal,
    #[token("!=")]
    NotEqual,
    #[token("=")]
    Assign,
    #[token("~")]
    Tilde,
    #[token("+")]
    Plus,
    #[token("++")]
    PlusPlus,
    #[token("-")]
    Minus,
    #[token("*")]
    Star,
    #[token("/")]
    Slash,
    #[token("^")]
    Caret,
    #[token("->")]
    Arrow,
    #[token(".")]
    Dot,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    #[token("#")]
    Hash,
    #[token("&")]
    Ampersand,
    #[token("|")]
    Bar,
    #[token("?")]
    Question,
    /// Text that is not a token. Operators of other languages are kept whole, so that a hint can name them.
    #[token("&&")]
    #[token("||")]
    #[token("**")]
    #[token("=>")]
    #[token("/*")]
    Invalid,
    /// The `[` of an interval.
    OpenInterval,
    Keyword(Keyword),
    /// Tells the parser what to read.
    Start(Start),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Keyword {
    /// `least`, `greatest` or `sum` at the start of a measure.
    Aggregate,
    Always,
    And,
    As,
    Attempts,
    Criterion,
    Else,
    Enum,
    Eventually,
    Exists,
    False,
    Fn,
    For,
    Forall,
    Given,
    Hide,
    If,
    In,
    Let,
    Measure,
    /// The `until` that ends such a measure. It binds more loosely than any operator.
    MeasuredUntil,
    Not,
    Or,
    Param,
    Process,
    Random,
    Region,
    Set,
    Shared,
    Signal,
    Then,
    True,
    Until,
    Use,
    When,
    Within,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Lexeme<'a> {
    pub token: Token,
    pub text: &'a str,
    pub span: Span,
    /// Whether only blanks precede it on its line.
    pub starts_line: bool,
}

/// Takes the unit that follows a numeral on its line, if one does.
fn unit(lexer: &mut logos::Lexer<'_, Token>) -> Option<Unit> {
    let rest = lexer.remainder();
    let word = rest.trim_start_matches(|c: char| c.is_whitespace() && !matches!(c, '\r' | '\n'));
    let unit = Unit::ALL.into_iter().rev().find(|unit| {
        let after = word.strip_prefix(unit.symbol());
        // In `2 m/s^2.5`, the 2 is only the start of the exponent.
        let continues = |c: char| c.is_alphanumeric() || c == '_' || c == '.' && unit.symbol().ends_with('2');
        after.is_some_and(|after| !after.starts_with(continues))
    })?;
    lexer.bump(rest.len() - word.len() + unit.symbol().len());
    Some(unit)
}

/// The lexemes and the comments of the part of `text` that `span` covers.
pub(super) fn lex(span: Span, text: &str) -> Result<(Vec<Lexeme<'_>>, Vec<Comment>), Diagnostic> {
    if (span.end - span.start) as usize > limits::SOURCE_BYTES {
        let message = format!("this text is larger than the limit of {} MiB", limits::SOURCE_BYTES >> 20);
        return Err(Diagnostic::error(message).at(Span { end: span.start, ..span }));
    }
    let text = &text[span.range()];
    let (mut lexemes, mut comments) = (Vec::new(), Vec::new());
    let mut end = 0;
    for (token, range) in Token::lexer(text).spanned() {
        let starts_line = end == 0 || text[end..range.start].contains(['\n', '\r']);
        end = range.end;
        let span = Span { start: span.start + range.start as u32, end: span.start + end as u32, ..span };
        let text = &text[range];
        match token.unwrap_or(Token::Invalid) {
            Token::Comment => comments.push(Comment { text: text[2..].trim().to_owned(), span, starts_line }),
            token => lexemes.push(Lexeme { token, text, span, starts_line }),
        }
    }
    // A topic's segments are joined later, which takes the text from its first slash on.
    for lexeme in lexemes.iter_mut().filter(|lexeme| lexeme.token == Token::Slash) {
        lexeme.text = topic(&text[(lexeme.span.start - span.start) as usize..]);
    }
    Ok((lexemes, comments))
}

/// The names and keywords in PARS text. Fields, comments and what stands in quotes are left out.
pub fn words(text: &str) -> impl Iterator<Item = &str> {
    let mut previous = Err(());
    Token::lexer(text).spanned().filter_map(move |(token, range)| {
        let is_field = std::mem::replace(&mut previous, token) == Ok(Token::Dot);
        (token == Ok(Token::Word) && !is_field).then(|| &text[range])
    })
}

/// PARS text on one line and without its comments.
pub(crate) fn one_line(text: &str) -> String {
    let (mut line, mut end) = (String::new(), 0);
    for (_, range) in Token::lexer(text).spanned().filter(|(token, _)| *token != Ok(Token::Comment)) {
        let gap = &text[end..range.start];
        line += if gap.contains(['\n', '\r']) { " " } else { gap };
        end = range.end;
        line += &text[range];
    }
    line
}

/// The ROS topic at the start of `text`, or its slash alone if there is none.
fn topic(text: &str) -> &str {
    const LONGEST: usize = 256;
    let bytes = text.as_bytes();
    let starts_word = |at: usize| bytes.get(at).is_some_and(|b| b.is_ascii_alphabetic() || *b == b'_');
    let length = (0..bytes.len().min(LONGEST))
        .take_while(|&at| match bytes[at] {
            b'/' => starts_word(at + 1),
            byte => byte.is_ascii_alphanumeric() || byte == b'_',
        })
        .count();
    &text[..length.max(1)]
}
