//! The syntax of a monitor's spec file. It has the lexer and the grammar of expressions that models have.
//!
//! A declaration begins with its keyword at the start of a line, and goes on over the lines that are indented
//! further. So no word is reserved, and a later keyword cannot change what an older file means.

use super::build::Parsed;
use super::context::{self, Start};
use super::lexer::{self, Lexeme, Token};
use super::{Dialect, Expr, ExprKind, Name, parse_tokens, whole};
use crate::{Diagnostic, FileId, Span};

/// The newest version of the format.
const VERSION: u32 = 1;

/// The most `forall`s before one declaration.
const MOST_QUANTIFIERS: usize = 16;

/// The keywords, in the order in which their declarations take effect, so that a file's own order does not matter.
const KEYWORDS: &str =
    "version use period stale tolerance domain field feature region relation formula group dependent";

type Result<T> = std::result::Result<T, Diagnostic>;

/// A statement with the `forall`s that repeat it.
#[derive(Debug)]
pub struct Declaration {
    /// The word that begins the statement.
    pub keyword: Name,
    /// The name and the domain of each `forall`, outermost first.
    pub quantifiers: Vec<(String, Expr)>,
    /// A syntax error counts only when the statement takes effect, which under an empty domain it never does.
    pub statement: Result<Statement>,
}

/// What a declaration says. A name is an [`Expr`] where it may have indices, as `altitude[u]` does.
#[derive(Debug)]
pub enum Statement {
    /// `use "file"`.
    Use(String),
    /// `period`, `stale` or `tolerance`, as the keyword tells, with its value.
    Setting(Expr),
    /// `domain NAME = {a, b}`, with a list or a `range`.
    Domain(Name, Expr),
    /// `field NAME = FIELD`.
    Field(Expr, Expr),
    /// `feature NAME = EXPRESSION`.
    Feature(Expr, Expr),
    /// `region a, b`.
    Regions(Vec<Expr>),
    /// `region NAME = SHAPE`.
    Shape(Expr, Expr),
    /// `relation DC(a, b), EC(b, c)`.
    Relations(Vec<Expr>),
    /// `formula NAME: FORMULA`: the name, the formula, and its text without comments.
    Formula(String, Expr, Name),
    /// `group NAME: a, b`, after `dependent` or not as the keyword tells.
    Group(Name, Vec<String>),
}

/// Parses a spec, and gives its declarations in the order in which they take effect.
pub fn parse(file: FileId, text: &str) -> Result<Vec<Declaration>> {
    let (mut lexemes, mut in_comment) = (lexer::lex(whole(file, text), text)?.0, false);
    // In a spec, `#` starts a comment as `//` does.
    lexemes.retain(|lexeme| {
        in_comment = in_comment && !lexeme.starts_line || lexeme.token == Token::Hash;
        !in_comment
    });
    let indent = |lexeme: &Lexeme| {
        text[..lexeme.span.start as usize].bytes().rev().take_while(|byte| !b"\r\n".contains(byte)).count()
    };
    let (mut rest, mut all) = (lexemes.as_slice(), Vec::new());
    while let [first, later @ ..] = rest {
        let margin = indent(first);
        let continues = |next: &&Lexeme| !next.starts_line || nesting(next) < 0 || indent(next) > margin;
        let (own, later) = rest.split_at(1 + later.iter().take_while(continues).count());
        rest = later;
        let mut tokens = Tokens { lexemes: own, source: text, start: first.span };
        if first.text == "version" {
            // This comes before any other error, because a later version may have keywords that this one has not.
            tokens.word();
            if !tokens.text().text.parse().is_ok_and(|version| (1..=VERSION).contains(&version)) {
                return Err(tokens.error(format!("this release reads specs up to version {VERSION}")));
            }
        } else {
            all.push(tokens.declaration());
        }
    }
    let mut all = all.into_iter().collect::<Result<Vec<_>>>()?;
    all.sort_by_cached_key(|own| KEYWORDS.split(' ').position(|keyword| keyword == own.keyword.text));
    Ok(all)
}

/// By how much a lexeme changes the depth of brackets.
fn nesting(lexeme: &Lexeme) -> i32 {
    match lexeme.token {
        Token::OpenParen | Token::OpenSquare | Token::OpenBrace => 1,
        Token::CloseParen | Token::CloseSquare | Token::CloseBrace => -1,
        _ => 0,
    }
}

/// Consecutive lexemes of one declaration.
#[derive(Clone, Copy)]
struct Tokens<'a> {
    lexemes: &'a [Lexeme<'a>],
    /// The text of the whole file.
    source: &'a str,
    /// The place to blame if there are no lexemes.
    start: Span,
}

impl Tokens<'_> {
    fn span(self) -> Span {
        let ends = self.lexemes.first().zip(self.lexemes.last());
        ends.map_or(self.start, |(first, last)| Span { end: last.span.end, ..first.span })
    }

    fn error(self, message: impl Into<String>) -> Diagnostic {
        Diagnostic::error(message).at(self.span())
    }

    /// The lexemes after the one at this index.
    fn after(self, index: usize) -> Self {
        let span = self.lexemes[index].span;
        Self { lexemes: &self.lexemes[index + 1..], start: Span { start: span.end, ..span }, ..self }
    }

    /// Takes the first lexeme off, and gives its text. That is empty if there is none.
    fn word(&mut self) -> Name {
        let Some(first) = self.lexemes.first() else { return self.text() };
        *self = self.after(0);
        Name { text: first.text.to_owned(), span: first.span }
    }

    /// The lexemes as they are written, with one blank for each line break and its comments.
    fn text(self) -> Name {
        let (mut text, mut end) = (String::new(), self.span().start);
        for Lexeme { span, starts_line, .. } in self.lexemes {
            if *starts_line && !text.is_empty() {
                text.push(' ');
                end = span.start;
            }
            text += &self.source[end as usize..span.end as usize];
            end = span.end;
        }
        Name { text, span: self.span() }
    }

    /// A name that is taken as it is written, with or without quotes, such as `keep-out zone` or `../a.crs`.
    fn label(self) -> String {
        self.text().text.trim_matches('"').to_owned()
    }

    fn expr(self) -> Result<Expr> {
        let piece = context::classify(self.lexemes, Start::Expr, Dialect::Monitor);
        match parse_tokens(piece, Start::Expr, self.span())? {
            Parsed::Expr(expr) => Ok(expr),
            _ => unreachable!("the start token selects an expression"),
        }
    }

    /// What stands before and after the first of these marks that is outside all brackets.
    fn split(self, marks: &[Token]) -> Option<(Self, Self)> {
        let mut depth = 0;
        let at = self.lexemes.iter().position(|lexeme| {
            depth += nesting(lexeme);
            depth == 0 && marks.contains(&lexeme.token)
        })?;
        Some((Self { lexemes: &self.lexemes[..at], ..self }, self.after(at)))
    }

    /// The two sides of `NAME = …` or `NAME: …`. `form` shows the user what is expected.
    fn definition(self, form: &str) -> Result<(Self, Self)> {
        let sides = self.split(&[Token::Assign, Token::Colon]).filter(|(name, _)| !name.lexemes.is_empty());
        sides.ok_or_else(|| self.error(format!("expected `{form}`")))
    }

    /// The items between commas. A comma may follow the last one.
    fn items(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        while let Some((item, later)) = self.split(&[Token::Comma]) {
            items.push(item);
            self = later;
        }
        items.extend(Some(self).filter(|last| !last.lexemes.is_empty()));
        items
    }

    fn exprs(self) -> Result<Vec<Expr>> {
        self.items().into_iter().map(Self::expr).collect()
    }

    /// The same without the braces or square brackets that may stand around a set.
    fn unenclosed(self) -> Self {
        match self.lexemes {
            [first, inner @ .., last] if matches!((first.text, last.text), ("{", "}") | ("[", "]")) => {
                Self { lexemes: inner, ..self.after(0) }
            }
            _ => self,
        }
    }

    fn declaration(mut self) -> Result<Declaration> {
        let (mut keyword, mut written) = (self.word(), Vec::new());
        while keyword.text == "forall" && written.len() < MOST_QUANTIFIERS {
            let (name, word_in) = (self.word(), self.word());
            let Some((domain, later)) = self.split(&[Token::Colon]).filter(|_| word_in.text == "in") else {
                return Err(
                    Diagnostic::error("expected `forall NAME in DOMAIN:` and a declaration").at(keyword.span)
                );
            };
            written.push((name.text, domain));
            self = later;
            keyword = self.word();
        }
        if !KEYWORDS.split(' ').any(|known| known == keyword.text) {
            let near = crate::nearest(&keyword.text, KEYWORDS.split(' '))
                .map(|near| format!("did you mean `{near}`?"));
            let usage = "write a formula as `formula NAME: …`, and indent the lines that continue one";
            let error = Diagnostic::error("a declaration cannot begin like this").at(keyword.span);
            return Err(error.hint(near.unwrap_or(usage.into())));
        }
        if !written.is_empty() && !["field", "feature", "region", "relation"].contains(&&*keyword.text) {
            let message = "only a field, a feature, a region or a relation can follow `forall` here";
            return Err(Diagnostic::error(message).at(keyword.span));
        }
        let mut quantifiers = Vec::new();
        let domains = written
            .into_iter()
            .try_for_each(|(name, domain)| domain.expr().map(|domain| quantifiers.push((name, domain))));
        let statement = domains.and_then(|()| self.statement(&keyword));
        Ok(Declaration { keyword, quantifiers, statement })
    }

    /// Parses what follows a keyword.
    fn statement(mut self, keyword: &Name) -> Result<Statement> {
        let both = |(name, value): (Self, Self)| Ok((name.expr()?, value.expr()?));
        match keyword.text.as_str() {
            "use" => Ok(Statement::Use(self.label())),
            "period" | "stale" | "tolerance" => {
                let value = self.split(&[Token::Assign, Token::Colon]).map_or(self, |sides| sides.1);
                value.expr().map(Statement::Setting)
            }
            "domain" => {
                let (name, members) = self.definition("domain NAME = {a, b}")?;
                let members = match members.lexemes {
                    [first, second, ..] if (first.text, second.text) == ("range", "(") => members.expr()?,
                    _ => Expr::new(ExprKind::List(members.unenclosed().exprs()?), members.span()),
                };
                Ok(Statement::Domain(name.text(), members))
            }
            "field" => both(self.definition("field NAME = FIELD")?)
                .map(|(name, field)| Statement::Field(name, field)),
            "feature" => both(self.definition("feature NAME = EXPRESSION")?)
                .map(|(name, value)| Statement::Feature(name, value)),
            "region" => match self.split(&[Token::Assign]) {
                Some(sides) => both(sides).map(|(name, shape)| Statement::Shape(name, shape)),
                None => self.unenclosed().exprs().map(Statement::Regions),
            },
            "relation" => self.exprs().map(Statement::Relations),
            "formula" => {
                let (name, formula) = self.definition("formula NAME: FORMULA")?;
                Ok(Statement::Formula(name.label(), formula.expr()?, formula.text()))
            }
            "dependent" if self.word().text != "group" => {
                Err(Diagnostic::error("expected `dependent group NAME: a, b`").at(keyword.span))
            }
            _ => {
                let (name, members) = self.definition("group NAME: a, b")?;
                let members = members.unenclosed().items().into_iter().map(Self::label).collect();
                Ok(Statement::Group(Name { text: name.label(), span: self.span() }, members))
            }
        }
    }
}
