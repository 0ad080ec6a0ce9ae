//! The syntax of a monitor's spec file. It has the lexer and the grammar of expressions that models have.
//!
//! A declaration begins with its keyword at the start of a line, and goes on over the lines that are indented
//! further. So no word is reserved, and a later keyword cannot change what an older file means.

use super::build::Parsed;
use super::context::{self, Start};
use super::lexer::{self, Lexeme, Token};
use super::{Dialect, Expr, ExprKind, Name, TokenKind, parse_tokens, whole};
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
    let (lexemes, mut all) = (lex(file, text)?.0, Vec::new());
    for own in declarations(&lexemes, text) {
        let first = own[0];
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

/// The tokens and comments of a spec, in order, whether or not it has mistakes.
pub fn tokens(text: &str) -> Vec<super::Token<'_>> {
    let (lexemes, comments) = lex(FileId::MISSION, text).unwrap_or_default();
    let mut all =
        Vec::from_iter(comments.into_iter().map(|it| super::Token::new(TokenKind::Comment, it, text)));
    for own in declarations(&lexemes, text) {
        let mut tokens = Tokens { lexemes: own, source: text, start: own[0].span }.classified(text);
        tokens.iter_mut().take(1).for_each(|first| first.starts_declaration = true);
        all.extend(tokens);
    }
    all.sort_by_key(|token| token.span.start);
    all
}

/// The lexemes, and the places of the comments. In a spec, `#` starts a comment as `//` does.
fn lex(file: FileId, text: &str) -> Result<(Vec<Lexeme<'_>>, Vec<Span>)> {
    let (mut lexemes, slashed) = lexer::lex(whole(file, text), text)?;
    let mut comments = Vec::<Span>::new();
    lexemes.retain(|Lexeme { token, span, .. }| {
        let is_inside = comments.last().is_some_and(|comment| span.start < comment.end);
        if *token == Token::Hash && !is_inside {
            let line = text[span.start as usize..].split(['\r', '\n']).next().unwrap_or_default();
            comments.push(Span { end: span.start + line.len() as u32, ..*span });
        }
        !is_inside && *token != Token::Hash
    });
    // Of two comments that end together, the later is part of the other.
    comments.extend(slashed.iter().map(|comment| comment.span));
    comments.sort();
    comments.dedup_by_key(|comment| comment.end);
    Ok((lexemes, comments))
}

/// The lexemes of each declaration.
fn declarations<'a>(mut rest: &'a [Lexeme<'a>], text: &'a str) -> impl Iterator<Item = &'a [Lexeme<'a>]> {
    let indent = move |lexeme: &Lexeme| {
        text[..lexeme.span.start as usize].bytes().rev().take_while(|byte| !b"\r\n".contains(byte)).count()
    };
    std::iter::from_fn(move || {
        let (first, later) = rest.split_first()?;
        let margin = indent(first);
        let continues = |next: &&Lexeme| !next.starts_line || nesting(next) < 0 || indent(next) > margin;
        rest.split_off(..1 + later.iter().take_while(continues).count())
    })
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

    /// The tokens of a whole declaration. Its keywords and labels are told from its expressions. `source` is the
    /// text of the file, which outlives the lexemes.
    fn classified(mut self, source: &str) -> Vec<super::Token<'_>> {
        let mut all = Vec::new();
        let code = |lexemes: &[Lexeme]| {
            let piece = context::classify(lexemes, Start::Expr, Dialect::Monitor);
            super::tokens::of_lexemes(&piece.lexemes, source)
        };
        let token = |kind, lexeme: &Lexeme| super::Token::new(kind, lexeme.span, source);
        let starts_with = |own: Self, word| own.lexemes.first().is_some_and(|first| first.text == word);
        while let Some((prefix, later)) =
            starts_with(self, "forall").then(|| self.split(&[Token::Colon])).flatten()
        {
            all.extend(code(&self.lexemes[..=prefix.lexemes.len()]));
            self = later;
        }
        let count = if starts_with(self, "dependent") { 2 } else { 1 };
        let Some((keywords, rest)) = self.lexemes.split_at_checked(count) else { return all };
        all.extend(keywords.iter().map(|keyword| token(TokenKind::Keyword, keyword)));
        self.lexemes = rest;
        let keyword = keywords[count - 1].text;
        let labelled = match (keyword, self.split(&[Token::Assign, Token::Colon])) {
            ("domain" | "formula" | "group", Some((name, _))) => name.lexemes.len(),
            ("use" | "domain" | "formula" | "group", _) => rest.len(),
            _ => 0,
        };
        let (label, rest) = rest.split_at(labelled);
        all.extend(label.iter().map(|lexeme| token(TokenKind::Label, lexeme)));
        match rest {
            [separator, members @ ..] if keyword == "group" => {
                all.push(token(TokenKind::Mark, separator));
                let inner = Self { lexemes: members, ..self }.unenclosed().lexemes.len();
                let (outside, mut depth) = (i32::from(inner < members.len()), 0);
                all.extend(members.iter().map(|member| {
                    depth += nesting(member);
                    let is_separator = member.token == Token::Comma && depth == outside;
                    token(if is_separator { TokenKind::Mark } else { TokenKind::Label }, member)
                }));
            }
            _ => all.extend(code(rest)),
        }
        all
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
