//! The names that one declaration binds, from its tokens alone, since it is seldom whole while it is being typed.

use std::ops::Range;

use pars::syntax::Token;
use pars::syntax::TokenKind::{Close, Keyword, Name, Open};

use super::outline::{name_length, nesting};

/// A parameter, a variable, or a name that a quantifier or a comprehension binds.
#[derive(Clone)]
pub(super) struct Local<'a> {
    /// Where it is bound.
    pub token: Token<'a>,
    pub role: Role,
    /// The bytes in which it can be read.
    scope: Range<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Parameter,
    Variable,
    /// What a quantifier, a comprehension or a replicated composition binds.
    Item,
    /// The `i` of `set team[i].start`, unless a param has that name.
    Member,
}

impl Role {
    pub fn words(self) -> &'static str {
        match self {
            Self::Parameter => "a parameter",
            Self::Variable => "a variable",
            Self::Item => "each item in turn",
            Self::Member => "each member of the team in turn",
        }
    }
}

/// The locals that can be read at a byte of a declaration. One that hides another comes before it.
pub(super) fn visible_at<'a>(declaration: &[Token<'a>], offset: usize) -> Vec<Local<'a>> {
    let mut locals = locals(declaration);
    locals.retain(|local| local.scope.contains(&offset));
    locals.sort_by_key(|local| local.scope.len());
    locals
}

fn locals<'a>(tokens: &[Token<'a>]) -> Vec<Local<'a>> {
    const EVERYWHERE: Range<usize> = 0..usize::MAX;
    let Some((keyword, rest)) = tokens.split_first() else { return Vec::new() };
    let name_end = 1 + name_length(rest);
    // The brackets that are open, by their places among the tokens.
    let (mut open, mut is_in_header, mut locals) = (Vec::<usize>::new(), true, Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match token.kind {
            Open => open.push(at),
            Close => _ = open.pop(),
            _ => is_in_header &= !(open.is_empty() && token.text == "="),
        }
        let Some(before) = tokens[..at].last().filter(|_| token.kind == Name) else { continue };
        let bracket = open.last().copied().filter(|_| before.kind == Open || before.text == ",");
        let is_angled = bracket.is_some_and(|at| !matches!(tokens[at].text, "(" | "[" | "{"));
        // In `forall (a, b) in …`, the keyword stands before the bracket.
        let pair = bracket.filter(|&at| tokens[at].text == "(" && at > 0);
        let (binder, around) =
            pair.map_or((before, &open[..]), |at| (&tokens[at - 1], &open[..open.len() - 1]));
        let (role, scope) = match (binder.kind, binder.text) {
            (Keyword, "let") => (Role::Variable, EVERYWHERE),
            (Keyword, word @ ("for" | "forall" | "exists")) => {
                let outer = around.last().copied();
                let start = outer.filter(|_| word == "for").map_or(binder, |at| &tokens[at]).span.start;
                (Role::Item, start as usize..outer.map_or(usize::MAX, |at| end_of_bracket(&tokens[at..])))
            }
            _ if bracket.is_none() => continue,
            _ if at < name_end && keyword.text != "use" => (Role::Member, EVERYWHERE),
            _ if is_in_header && open.len() == 1 && (keyword.text == "fn" || is_angled) => {
                (Role::Parameter, EVERYWHERE)
            }
            _ if is_angled && bracket.is_some_and(|at| holds_results(&tokens[..at])) => {
                (Role::Variable, EVERYWHERE)
            }
            _ => continue,
        };
        locals.push(Local { token: *token, role, scope });
    }
    locals
}

/// The byte after the bracket that these tokens begin with, which may never be closed.
fn end_of_bracket(tokens: &[Token]) -> usize {
    let mut depth = 0;
    let is_last = |token: &&Token| {
        depth += nesting(token);
        depth == 0
    };
    tokens.iter().find(is_last).map_or(usize::MAX, |last| last.span.end as usize)
}

/// Whether angle brackets after these tokens bind the results of a call. Those of `Out<port><e>` hold a value.
fn holds_results(before: &[Token]) -> bool {
    let mut depth = 0;
    let is_outside = |token: &&Token| {
        depth += nesting(token);
        depth == 0 && token.kind != Open
    };
    let callee = before.iter().rev().find(is_outside);
    before.last().is_some_and(|last| last.kind == Close)
        && callee.is_some_and(|callee| !matches!(callee.text, "Out" | "At" | "Set"))
}
