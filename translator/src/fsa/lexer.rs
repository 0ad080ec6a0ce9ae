//! The tokens of the C++ in an FSA's procedure.

use logos::Logos;

use crate::parsing::block_comment;

#[derive(Clone, Copy, Debug, Logos)]
#[logos(skip r"[ \t\r\n\f]+")]
#[logos(skip(r"//[^\n]*", allow_greedy = true))]
#[logos(skip(r"/\*", block_comment))]
pub(crate) enum Token {
    #[token("if")]
    If,
    #[token("else")]
    Else,
    #[token("for")]
    For,
    #[token("switch")]
    Switch,
    #[token("case")]
    Case,
    #[token("(")]
    Open,
    #[token(")")]
    Close,
    #[token("{")]
    Begin,
    #[token("}")]
    End,
    #[token(";")]
    Semicolon,
    #[token(":")]
    Colon,
    /// Control flow that no FSA has.
    #[regex("while|do|goto|return|continue|default|try", priority = 20)]
    Foreign,
    /// A name, a number, a string or an operator.
    #[regex(r"[A-Za-z0-9_$]+")]
    #[regex(r#""([^"\\\n]|\\[^\n])*""#)]
    #[regex(r"[-+*/%&|^<>=!]=?|->|\+\+|--|&&|\|\||[\[\].,?~]")]
    Word,
}
