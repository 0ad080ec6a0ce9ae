//! What the readers of CNL, C++ and CDL share: words with their places, and syntax errors.

use std::ops::Range;

use lalrpop_util::ParseError;
use logos::{Lexer, Logos};
use pars::{Diagnostic, FileId, Span};

/// A piece of source text.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Word<'a> {
    pub text: &'a str,
    pub span: Span,
}

pub(crate) fn span(file: FileId, range: Range<usize>) -> Span {
    Span { file, start: range.start as u32, end: range.end as u32 }
}

/// Takes the rest of a literal whose `{` was just read, and gives what stands between the braces.
pub(crate) fn literal<'a, T: Logos<'a, Source = str>>(lexer: &mut Lexer<'a, T>) -> Option<&'a str> {
    let rest = lexer.remainder();
    let (mut quoted, mut escaped, mut last_brace) = (false, false, None);
    for (index, c) in rest.char_indices().take_while(|(_, c)| *c != '\n') {
        match c {
            '}' => last_brace = Some(index),
            '"' if !escaped => quoted = !quoted,
            _ => {}
        }
        escaped = c == '\\' && !escaped;
        if c == '}' && !quoted {
            break;
        }
    }
    let end = last_brace?;
    lexer.bump(end + 1);
    Some(&rest[..end])
}

/// Skips the rest of a comment whose `/*` was just read.
pub(crate) fn block_comment<'a, T: Logos<'a, Source = str, Error = ()>>(
    lexer: &mut Lexer<'a, T>,
) -> Result<logos::Skip, ()> {
    let end = lexer.remainder().find("*/").ok_or(())?;
    lexer.bump(end + 2);
    Ok(logos::Skip)
}

/// The tokens of a part of a file, as the parsers want them.
pub(crate) fn tokens<'a, T>(
    text: &'a str,
    part: Span,
) -> impl Iterator<Item = Result<(usize, T, usize), Diagnostic>>
where
    T: Logos<'a, Source = str, Error = (), Extras = ()> + 'a,
{
    let offset = part.start as usize;
    T::lexer(&text[offset..part.end as usize]).spanned().map(move |(token, range)| {
        let (start, end) = (offset + range.start, offset + range.end);
        token.map(|token| (start, token, end)).map_err(|()| unreadable(text, span(part.file, start..end)))
    })
}

/// The error for text that is not a token.
pub(crate) fn unreadable(text: &str, place: Span) -> Diagnostic {
    let start = place.start as usize;
    let rest = &text[start..];
    let first = rest.chars().next().unwrap_or(' ');
    let message = match first {
        '{' => "this literal has no closing `}` on its line".to_owned(),
        '|' => "this description has no closing `|` on its line".to_owned(),
        '"' => "this string has no closing `\"` on its line".to_owned(),
        '#' => "preprocessor lines are not read; run the file through MissionLab's compiler".to_owned(),
        '\0' | '\u{fffd}' => "the file is not ASCII or UTF-8 text; save it as UTF-8".to_owned(),
        _ if rest.starts_with("/*") => "this comment is never closed: the file is cut off".to_owned(),
        _ if rest.starts_with("once") => "this procedure has no `pend`: the file is cut off".to_owned(),
        _ => format!("unexpected character `{}`", first.escape_debug()),
    };
    Diagnostic::error(message).at(span(place.file, start..(start + first.len_utf8()).min(text.len())))
}

/// Writes the message for a parser's error. `subject` is what was being read.
pub(crate) fn syntax_error<T>(
    error: ParseError<usize, T, Diagnostic>,
    text: &str,
    part: Span,
    subject: &str,
) -> Diagnostic {
    let list = |expected: &[String]| {
        let spell = |name: &String| match name.strip_prefix('"') {
            Some(name) => format!("`{}`", name.trim_end_matches('"')),
            None => format!("a {}", name.to_lowercase()),
        };
        expected.iter().map(spell).collect::<Vec<_>>().join(" or ")
    };
    let unexpected = |range: Range<usize>| {
        let found = text[range.clone()].lines().next().unwrap_or_default();
        let place = span(part.file, range.start..range.start + found.len());
        (format!("unexpected `{found}` in {subject}"), place)
    };
    match error {
        ParseError::User { error } => error,
        ParseError::InvalidToken { location } => unreadable(text, span(part.file, location..location)),
        ParseError::UnrecognizedEof { location, expected } => {
            let end = location.max(part.start as usize);
            Diagnostic::error(format!("{subject} is cut off: expected {}", list(&expected)))
                .at(span(part.file, end..end))
        }
        ParseError::UnrecognizedToken { token: (start, _, end), expected } if !expected.is_empty() => {
            let (message, place) = unexpected(start..end);
            let cut = if text[end..].trim().is_empty() { "; the file may be cut off" } else { "" };
            Diagnostic::error(format!("{message}: expected {}{cut}", list(&expected))).at(place)
        }
        ParseError::UnrecognizedToken { token: (start, _, end), .. }
        | ParseError::ExtraToken { token: (start, _, end) } => {
            let (message, place) = unexpected(start..end);
            Diagnostic::error(message).at(place)
        }
    }
}

/// Adds the closest of some known names as a hint, if one is close.
pub(crate) fn suggest<'a>(
    error: Diagnostic,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Diagnostic {
    match pars::nearest(name, known) {
        Some(known) => error.hint(format!("did you mean `{known}`?")),
        None => error,
    }
}
