//! The grammar's actions: they make the tree's nodes, and refuse what the grammar lets through.

use lalrpop_util::ParseError;

use super::lexer::{Lexeme, Token};
use super::{Declaration, Expr, ExprKind, Name, Number, Question, Term, TermKind};
use crate::model::{BinaryOp, Bound, Composition, RelationSet};
use crate::{Diagnostic, FileId, Span, limits};

pub(super) type Failure<'a> = ParseError<u32, Lexeme<'a>, Diagnostic>;

pub(super) type Ports = [Vec<Name>; 2];

/// What the parser read, according to its start token.
pub(crate) enum Parsed {
    Declaration(Box<Declaration>),
    Expr(Expr),
    Requirement(Name, (Bound, Expr)),
    Criterion(Option<Name>, Box<Question>),
}

#[derive(Clone, Copy)]
pub(crate) struct Builder {
    pub file: FileId,
}

/// The base relation with this reserved name.
pub(crate) fn relation(name: &str) -> Option<RelationSet> {
    let name = match name {
        "TPPI" => "TPPi",
        "NTPPI" => "NTPPi",
        other => other,
    };
    RelationSet::NAMES.iter().position(|known| *known == name).map(|bit| RelationSet(1 << bit))
}

fn refuse<'a, T>(error: Diagnostic) -> Result<T, Failure<'a>> {
    Err(ParseError::User { error })
}

fn too_deep<'a, T>(span: Span) -> Result<T, Failure<'a>> {
    let message = format!("this is nested deeper than the limit of {} levels", limits::SYNTAX_DEPTH);
    let hint = "each operator of a chain and each `else if` is a level: use a list, or give parts names";
    refuse(Diagnostic::error(message).at(Span { end: span.start, ..span }).hint(hint))
}

impl Builder {
    pub fn span(self, start: u32, end: u32) -> Span {
        Span { file: self.file, start, end }
    }

    pub fn expr<'a>(self, start: u32, kind: ExprKind, end: u32) -> Result<Expr, Failure<'a>> {
        let expr = Expr::new(kind, self.span(start, end));
        if expr.depth() > limits::SYNTAX_DEPTH { too_deep(expr.span) } else { Ok(expr) }
    }

    pub fn term<'a>(self, start: u32, kind: TermKind, end: u32) -> Result<Term, Failure<'a>> {
        let term = Term::new(kind, self.span(start, end));
        if term.depth() > limits::SYNTAX_DEPTH { too_deep(term.span) } else { Ok(term) }
    }

    /// A name that is made of several tokens.
    pub fn name(self, start: u32, text: String, end: u32) -> Name {
        Name { text, span: self.span(start, end) }
    }

    pub fn binary<'a>(
        self,
        start: u32,
        a: Expr,
        op: BinaryOp,
        b: Expr,
        end: u32,
    ) -> Result<Expr, Failure<'a>> {
        self.expr(start, ExprKind::Binary(op, Box::new(a), Box::new(b)), end)
    }

    /// A concurrent composition, or the only term.
    pub fn compose<'a>(
        self,
        start: u32,
        how: Composition,
        terms: Vec<Term>,
        end: u32,
    ) -> Result<Term, Failure<'a>> {
        self.chain(start, |terms| TermKind::Parallel(how, terms), terms, end)
    }

    /// The terms as the parts of one, or the only term.
    pub fn chain<'a>(
        self,
        start: u32,
        kind: impl FnOnce(Vec<Term>) -> TermKind,
        mut terms: Vec<Term>,
        end: u32,
    ) -> Result<Term, Failure<'a>> {
        if terms.len() == 1 { Ok(terms.remove(0)) } else { self.term(start, kind(terms), end) }
    }
}

pub(super) fn number(lexeme: Lexeme<'_>) -> Result<ExprKind, Failure<'_>> {
    let unit = if let Token::Number(unit) = lexeme.token { unit } else { None };
    let numeral = lexeme.text[..lexeme.text.len() - unit.map_or(0, |unit| unit.symbol().len())].trim_end();
    match Number::new(numeral, unit) {
        Some(number) => Ok(ExprKind::Number(number)),
        None => refuse(Diagnostic::error("this number is out of range").at(lexeme.span)),
    }
}

pub(super) fn unquote(lexeme: Lexeme<'_>) -> Name {
    Name { text: lexeme.text[1..lexeme.text.len() - 1].to_owned(), span: lexeme.span }
}

pub(super) fn call<'a>(callee: &Expr, arguments: Vec<Expr>) -> Result<ExprKind, Failure<'a>> {
    let is_member = matches!(callee.kind, ExprKind::Field(..)) && callee.root().is_some();
    let Some(text) = callee.path().or_else(|| is_member.then(|| callee.to_string())) else {
        let error = Diagnostic::error("only a function can be called").at(callee.span);
        return refuse(error.hint("to multiply, write `*` before the parenthesis"));
    };
    match relation(&text) {
        Some(set) => relate(set, callee.span, arguments),
        None => Ok(ExprKind::Call(Name { text, span: callee.span }, arguments)),
    }
}

pub(super) fn index<'a>(base: Expr, indices: Vec<Expr>) -> Result<ExprKind, Failure<'a>> {
    if let ExprKind::Name(name) = &base.kind
        && let Some(set) = relation(name)
    {
        return relate(set, base.span, indices);
    }
    Ok(ExprKind::Index(Box::new(base), indices))
}

pub(super) fn relations<'a>(names: &[Name], span: Span, regions: Vec<Expr>) -> Result<ExprKind, Failure<'a>> {
    let mut set = RelationSet(0);
    for name in names {
        let Some(one) = relation(&name.text) else {
            let error = Diagnostic::error(format!("`{}` is not an RCC-8 relation", name.text)).at(name.span);
            return refuse(error.hint(format!("the relations are {}", RelationSet::NAMES.join(", "))));
        };
        set = set.union(one);
    }
    relate(set, span, regions)
}

fn relate<'a>(set: RelationSet, span: Span, regions: Vec<Expr>) -> Result<ExprKind, Failure<'a>> {
    match <[Expr; 2]>::try_from(regions) {
        Ok([a, b]) => Ok(ExprKind::Relation(set, Box::new(a), Box::new(b))),
        Err(regions) => {
            refuse(Diagnostic::error(format!("a relation takes 2 regions, not {}", regions.len())).at(span))
        }
    }
}
