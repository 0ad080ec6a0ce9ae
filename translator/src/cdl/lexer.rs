//! The tokens of CDL. Screen positions are skipped.

use logos::Logos;

use crate::parsing::{block_comment, literal};

#[derive(Clone, Copy, Debug, Logos)]
#[logos(skip r"[ \t\r\n\f\u{feff}]+")]
#[logos(skip r"<[-+0-9., \t]*>")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip(r"/\*", block_comment))]
pub(crate) enum Token<'a> {
    #[token("bindArch")]
    Architecture,
    #[regex("inst(BP|Group|Agent|Op)")]
    Instance,
    #[token("from")]
    From,
    #[token("if")]
    If,
    #[token("goto")]
    Goto,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token("[")]
    Begin,
    #[token("]")]
    End,
    #[token(",")]
    Comma,
    #[token(":")]
    Colon,
    #[token(";")]
    Semicolon,
    #[token("=")]
    Equals,
    #[token("%")]
    Percent,
    #[regex(r"\$?[A-Za-z_0-9][A-Za-z0-9_.*\-]*")]
    Name(&'a str),
    #[regex(r"\|[^|\n]*\|", |lexer| lexer.slice().trim_matches('|'))]
    Description(&'a str),
    #[token("{", literal)]
    Literal(&'a str),
}
