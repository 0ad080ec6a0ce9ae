//! The indentation of each line, from the brackets, `if`s and bindings that are open where it begins.
//!
//! The later lines of such a construct are either *aligned* under its start, or *hang* one level below the line on
//! which it starts. The author chooses: lines that were indented by more than one level are aligned.

use pars::syntax::Token;
use pars::syntax::TokenKind::{Close, Keyword, Mark, Open};

use super::INDENT;
use super::spacing::Context;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Construct {
    #[default]
    Declaration,
    Bracket,
    /// The brackets after a temporal keyword.
    Interval,
    /// An `if` before its `else`.
    If,
    Else,
    /// A `let` or a quantifier.
    Binding,
}

/// A construct that has been opened and not yet closed.
#[derive(Default)]
struct Frame {
    construct: Construct,
    /// The indentation of the line on which it starts, and that which the author gave that line.
    line: (usize, usize),
    /// The column under which its lines may be aligned.
    column: Option<usize>,
    /// The indentation of its later lines, once the first of them has settled it.
    base: Option<usize>,
    /// The tightness of the operators that begin its lines, loosest first. Each is indented below the one before.
    operators: Vec<usize>,
    /// Whether one of its lines has begun with a composition such as `#`.
    has_leading_composition: bool,
}

#[derive(Default)]
pub(super) struct Indenter<'a> {
    frames: Vec<Frame>,
    /// The indentation of the current line, and that which the author gave it.
    line: (usize, usize),
    is_line_start: bool,
    context: Context<'a>,
}

fn is_composition(token: &Token) -> bool {
    token.kind == Mark && matches!(token.text, "?" | "#" | "&" | "|")
}

/// How tightly an infix operator binds.
fn tightness(token: &Token) -> Option<usize> {
    const LEVELS: [&str; 7] = ["->", "or", "and", "until", "< <= > >= == !=", "+ - ++", "* / ^"];
    let level = LEVELS.iter().position(|level| level.split(' ').any(|operator| operator == token.text));
    level.filter(|_| matches!(token.kind, Mark | Keyword))
}

impl Frame {
    /// Gives the indentation of a line directly inside it. `written` is that which the author gave the line.
    fn indent(&mut self, first: &Token, follows_operand: bool, written: usize) -> usize {
        let is_branch = matches!(self.construct, Construct::If | Construct::Else)
            && !(first.kind == Keyword && matches!(first.text, "then" | "else"));
        let inside = if is_branch { INDENT } else { 0 };
        let (hanging, is_written_deep) = (self.line.0 + INDENT, written > self.line.1 + inside + INDENT);
        let aligned = self.column.filter(|&column| column <= hanging || is_written_deep);
        let base = *self.base.get_or_insert(aligned.unwrap_or(hanging)) + inside;
        if is_composition(first) {
            self.has_leading_composition = true;
            return base;
        }
        let mut levels = 0;
        if let Some(own) = tightness(first).filter(|_| follows_operand) {
            self.operators.retain(|&other| other < own);
            levels = self.operators.len();
            self.operators.push(own);
        }
        base + levels * INDENT + if self.has_leading_composition { "# ".len() } else { 0 }
    }
}

impl<'a> Indenter<'a> {
    pub fn context(&self) -> Context<'a> {
        self.context
    }

    /// Gives the indentation of the line that begins with this token. `written` is that which the author gave it.
    pub fn begin_line(&mut self, first: &Token, written: usize) -> usize {
        let indent = if first.starts_declaration {
            self.frames = vec![Frame { line: (0, written), ..Frame::default() }];
            0
        } else {
            self.close_before(first);
            match self.frames.last_mut() {
                Some(frame) if first.kind == Close => frame.line.0,
                Some(frame) => frame.indent(first, self.context.follows_operand, written),
                None => INDENT,
            }
        };
        (self.line, self.is_line_start) = ((indent, written), true);
        indent
    }

    /// Closes the constructs that have no closing token of their own, and that this token ends.
    fn close_before(&mut self, token: &Token) {
        let ends_ifs = match (token.kind, token.text) {
            (Keyword, "then" | "else") => false,
            (Keyword, "if") if self.context.follows_operand => true,
            (Close, _) | (Mark, "," | ";") | (Keyword, "for" | "given" | "when") => true,
            _ if is_composition(token) => true,
            _ => return,
        };
        let is_ended = |frame: &mut Frame| match frame.construct {
            Construct::Else | Construct::Binding => true,
            Construct::If => ends_ifs,
            _ => false,
        };
        while self.frames.pop_if(is_ended).is_some() {}
        if let Some(frame) = self.frames.last_mut() {
            frame.operators.clear();
        }
    }

    /// Takes note of a token that is written at this column.
    pub fn pass(&mut self, token: &Token<'a>, column: usize, ends_line: bool) {
        self.close_before(token);
        let follows = |words: &[&str]| {
            self.context.previous.is_some_and(|it| it.kind == Keyword && words.contains(&it.text))
        };
        let open = |construct, column| Frame { construct, line: self.line, column, ..Frame::default() };
        let mut closes_interval = false;
        match (token.kind, token.text, self.frames.last_mut()) {
            (Open, bracket, _) => {
                let is_interval = bracket == "[" && follows(&["always", "eventually", "until"]);
                let construct = if is_interval { Construct::Interval } else { Construct::Bracket };
                // The braces of an enum have a blank inside them, so its lines hang.
                let is_aligned = !ends_line && !self.context.is_in_enum;
                self.frames.push(open(construct, is_aligned.then_some(column + 1)));
            }
            (Close, ..) => {
                closes_interval = self.frames.pop().is_some_and(|it| it.construct == Construct::Interval)
            }
            // This is the filter of a comprehension.
            (Keyword, "if", _) if self.context.follows_operand => {}
            (Keyword, "if", Some(chain)) if follows(&["else"]) && !self.is_line_start => {
                chain.construct = Construct::If
            }
            (Keyword, "if", _) => self.frames.push(open(Construct::If, Some(column))),
            (Keyword, "else", Some(frame)) => frame.construct = Construct::Else,
            (Keyword, "let" | "forall" | "exists", _) => self.frames.push(open(Construct::Binding, None)),
            _ => {}
        }
        (self.context, self.is_line_start) = (self.context.after(token, closes_interval), false);
    }
}
