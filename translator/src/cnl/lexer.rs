//! The tokens of CNL. The C++ of a procedure is one token.

use logos::{Lexer, Logos};

use crate::parsing::{block_comment, literal};

#[derive(Clone, Copy, Debug, Logos)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip(r"(//|#include)[^\n]*", allow_greedy = true))]
#[logos(skip(r"/\*", block_comment))]
pub(crate) enum Token<'a> {
    #[token("modulename")]
    ModuleName,
    #[token("module")]
    Module,
    #[token("nprocedure")]
    Procedure,
    #[token("node")]
    Node,
    #[token("is")]
    Is,
    #[token("with")]
    With,
    #[token("list")]
    List,
    #[token("nend")]
    End,
    #[token("=")]
    Equals,
    #[token(";")]
    Semicolon,
    /// From `once` to `pend`.
    #[token("once", code)]
    Code,
    #[regex(r"\$?[A-Za-z_0-9][A-Za-z0-9_\-]*")]
    Name(&'a str),
    #[regex(r"\|[^|\n]*\|")]
    Description,
    #[token("{", literal)]
    Literal(&'a str),
}

fn code<'a>(lexer: &mut Lexer<'a, Token<'a>>) -> bool {
    keyword_line(lexer.remainder(), "pend").map(|start| lexer.bump(start + "pend".len())).is_some()
}

/// Where a keyword first stands alone on a line.
pub(crate) fn keyword_line(text: &str, keyword: &str) -> Option<usize> {
    let mut start = 0;
    for line in text.split_inclusive('\n') {
        if line.trim() == keyword {
            return Some(start + line.len() - line.trim_start().len());
        }
        start += line.len();
    }
    None
}
