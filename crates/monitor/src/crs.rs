//! Reads `.crs` files: the domains, attributes and chronicles of the Chronicle Recognition System, with `hold`
//! and `noevent`.

use indexmap::{IndexMap, IndexSet};
use logos::Logos;
use pars::{Diagnostic, FileId, Span};
use vipars_logic::chronicle::{Chronicle, Distances, Pattern, Symbol, Term, UNKNOWN};

use super::compile::Result;
use super::{Time, TimeUnit};

/// The most time points, and the most events, in one chronicle.
const MOST_POINTS: usize = 64;

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"[\s\u{feff}]+")]
#[logos(skip(r"(//|#)[^\r\n]*", allow_greedy = true))]
#[logos(skip r"/\*([^*]|\*+[^*/])*\*+/")]
enum Token {
    #[regex(r"/?[\p{XID_Start}_](/?[\p{XID_Continue}.])*")]
    Word,
    #[regex(r"\?\p{XID_Continue}*")]
    Variable,
    #[regex(r"[0-9]+(\.[0-9]+)?")]
    Number,
    #[regex(r#""[^"\r\n]*""#)]
    Text,
    #[regex(r"[-+(){}\[\],:;~*<>=]|<=|>=|==")]
    Mark,
}

/// A set of symbols, or all but a set.
#[derive(Clone, Debug)]
pub(super) struct Domain {
    listed: Vec<Symbol>,
    is_complement: bool,
}

impl Domain {
    const ALL: Self = Self { listed: Vec::new(), is_complement: true };

    pub(super) fn has(&self, symbol: &str) -> bool {
        self.listed.iter().any(|listed| listed.eq_ignore_ascii_case(symbol)) != self.is_complement
    }

    pub(super) fn is_boolean(&self) -> bool {
        !self.is_complement && self.has("true") && self.has("false")
    }
}

/// What events are about: an attribute, or a chronicle, whose event is its recognition.
#[derive(Clone, Debug)]
pub(super) struct Kind {
    pub span: Span,
    pub parameters: Vec<(String, Domain)>,
    /// The values of an attribute.
    pub values: Option<Domain>,
}

/// A chronicle with the names of its parts. Its parameters are its first variables.
pub(super) struct Definition {
    pub kind: usize,
    pub points: Vec<String>,
    pub chronicle: Chronicle,
}

/// What the files that have been read declare.
#[derive(Clone, Debug, Default)]
pub(super) struct Vocabulary {
    domains: IndexMap<String, Domain>,
    pub kinds: IndexMap<String, Kind>,
}

/// A time point and an offset in nanoseconds.
type Moment = (usize, i128);

#[derive(Default)]
struct Draft {
    variables: IndexSet<String>,
    points: IndexMap<String, Span>,
    /// `t[later] - t[earlier] <= most`, with its place.
    bounds: Vec<(usize, usize, i128, Span)>,
    events: Vec<(Pattern, usize)>,
    holds: Vec<(Pattern, [usize; 2], Span)>,
    absences: Vec<(Pattern, [usize; 2])>,
}

struct Parser<'a> {
    tokens: Vec<(Option<Token>, &'a str, Span)>,
    at: usize,
    vocabulary: &'a mut Vocabulary,
}

fn fail<T>(span: Span, message: impl Into<String>) -> Result<T> {
    Err(Diagnostic::error(message).at(span).into())
}

/// Reads a file, adds its names to the vocabulary, and gives its chronicles.
pub(super) fn read(file: FileId, text: &str, vocabulary: &mut Vocabulary) -> Result<Vec<Definition>> {
    let span = |start: usize, end: usize| Span { file, start: start as u32, end: end as u32 };
    let tokens = Token::lexer(text)
        .spanned()
        .map(|(token, range)| (token.ok(), &text[range.clone()], span(range.start, range.end)));
    let tokens = tokens.chain([(None, "", span(text.len(), text.len()))]).collect();
    let (mut parser, mut definitions) = (Parser { tokens, at: 0, vocabulary }, Vec::new());
    while parser.at + 1 < parser.tokens.len() {
        if parser.eat("domain") {
            parser.domain_declaration()?;
        } else if parser.eat("attribute") {
            parser.attribute()?;
        } else if parser.eat("chronicle") {
            definitions.push(parser.chronicle()?);
        } else if !parser.eat(";") {
            return parser.expected("`domain`, `attribute` or `chronicle`");
        }
    }
    Ok(definitions)
}

impl<'a> Parser<'a> {
    fn span(&self) -> Span {
        self.tokens[self.at].2
    }

    fn since(&self, start: Span) -> Span {
        Span { end: self.tokens[self.at.saturating_sub(1)].2.end.max(start.start), ..start }
    }

    fn expected<T>(&self, what: &str) -> Result<T> {
        let found = self.tokens[self.at].1;
        fail(
            self.span(),
            if found.is_empty() {
                format!("expected {what} before the end")
            } else {
                format!("expected {what}, not `{found}`")
            },
        )
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.tokens[self.at].1.eq_ignore_ascii_case(text);
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<()> {
        if self.eat(text) { Ok(()) } else { self.expected(&format!("`{text}`")) }
    }

    fn take(&mut self, kind: Token) -> Option<&'a str> {
        let (token, text, _) = self.tokens[self.at];
        self.at += usize::from(token == Some(kind));
        (token == Some(kind)).then_some(text)
    }

    fn word(&mut self, what: &str) -> Result<(&'a str, Span)> {
        let span = self.span();
        self.take(Token::Word).map_or_else(|| self.expected(what), |word| Ok((word, span)))
    }

    /// Items between brackets, or none if the opening bracket is not here.
    fn list<T>(
        &mut self,
        [open, close]: [&str; 2],
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut items = Vec::new();
        if self.eat(open) {
            while !self.eat(close) {
                items.push(item(self)?);
                if !self.eat(",") {
                    return self.expect(close).map(|()| items);
                }
            }
        }
        Ok(items)
    }

    fn symbol(&mut self) -> Result<Symbol> {
        let sign = if self.eat("-") { "-" } else { "" };
        let symbol = [Token::Word, Token::Number, Token::Text].into_iter().find_map(|kind| self.take(kind));
        symbol.map_or_else(
            || self.expected("a value"),
            |symbol| Ok(format!("{sign}{}", symbol.trim_matches('"')).into()),
        )
    }

    fn domain(&mut self) -> Result<Domain> {
        let negated = self.eat("~");
        let domain = if self.tokens[self.at].1 == "{" {
            Domain { listed: self.list(["{", "}"], Self::symbol)?, is_complement: false }
        } else {
            let (name, span) = self.word("a domain")?;
            self.vocabulary
                .domains
                .get(name)
                .cloned()
                .ok_or_else(|| undeclared("domain", name, span, self.vocabulary.domains.keys()))?
        };
        Ok(Domain { is_complement: domain.is_complement != negated, ..domain })
    }

    fn domain_declaration(&mut self) -> Result<()> {
        let (name, _) = self.word("the domain's name")?;
        self.expect("=")?;
        let domain = self.domain()?;
        self.vocabulary.domains.insert(name.into(), domain);
        Ok(())
    }

    fn parameters(&mut self) -> Result<Vec<(String, Domain)>> {
        self.list(["[", "]"], |this| match this.take(Token::Variable) {
            Some(variable) => Ok((variable[1..].to_owned(), Domain::ALL)),
            None => this.expected("a variable such as `?obj`"),
        })
    }

    fn declare(&mut self, name: &str, kind: Kind) -> Result<usize> {
        match self.vocabulary.kinds.get_full(name) {
            // Each file declares the attributes that it uses, so the same declaration may come again.
            Some((number, _, first))
                if first.span.file != kind.span.file
                    && first.values.is_some()
                    && kind.values.is_some()
                    && first.parameters.len() == kind.parameters.len() =>
            {
                Ok(number)
            }
            Some((.., first)) => Err(Diagnostic::error(format!("`{name}` is declared twice"))
                .at(kind.span)
                .label(first.span, "first here")
                .into()),
            None => Ok(self.vocabulary.kinds.insert_full(name.into(), kind).0),
        }
    }

    fn attribute(&mut self) -> Result<()> {
        let (name, span) = self.word("the attribute's name")?;
        let (mut parameters, mut values) = (self.parameters()?, Domain::ALL);
        let mut open = self.eat("{");
        while open {
            let place = self.span();
            if let Some(variable) = self.take(Token::Variable) {
                self.expect("in")?;
                match (parameters.iter_mut().find(|parameter| parameter.0 == variable[1..]), self.domain()?) {
                    (Some(parameter), domain) => parameter.1 = domain,
                    (None, domain) if variable == "?value" => values = domain,
                    _ => return fail(place, format!("`{variable}` is neither a parameter nor `?value`")),
                }
            } else if !self.eat(";") && !self.eat(",") {
                open = self.expect("}").map(|()| false)?;
            }
        }
        self.declare(name, Kind { span, parameters, values: Some(values) }).map(drop)
    }

    fn chronicle(&mut self) -> Result<Definition> {
        let (name, span) = self.word("the chronicle's name")?;
        let parameters = self.parameters()?;
        let mut draft = Draft {
            variables: parameters.iter().map(|parameter| parameter.0.clone()).collect(),
            ..Draft::default()
        };
        if draft.variables.len() < parameters.len() || name.contains('.') {
            return fail(self.since(span), "a chronicle's name has no dots, and its parameters differ");
        }
        self.expect("{")?;
        while !self.eat("}") {
            let start = self.span();
            self.statement(&mut draft)?;
            if draft.points.len().max(draft.events.len()) > MOST_POINTS {
                return fail(
                    start,
                    format!("a chronicle may have {MOST_POINTS} time points, and as many events"),
                );
            }
        }
        let points = draft.points.keys().cloned().collect();
        let chronicle = draft.finish(parameters.len(), span)?;
        Ok(Definition {
            kind: self.declare(name, Kind { span, parameters, values: None })?,
            points,
            chronicle,
        })
    }

    fn statement(&mut self, draft: &mut Draft) -> Result<()> {
        let start = self.span();
        let is_call = self.tokens.get(self.at + 1).is_some_and(|next| next.1 == "(");
        match ["event", "hold", "noevent"].into_iter().find(|keyword| is_call && self.eat(keyword)) {
            None if self.eat(";") || self.eat(",") => Ok(()),
            None if is_call => self.expected("`event`, `hold` or `noevent`"),
            None => self.constraint(draft),
            Some(keyword) => {
                self.expect("(")?;
                let pattern = self.pattern(draft, keyword == "hold")?;
                self.expect(",")?;
                if keyword == "event" {
                    let point = self.point(draft)?;
                    draft.events.push((pattern, point));
                } else {
                    let &[from, to] = self.list(["(", ")"], |this| this.point(draft))?.as_slice() else {
                        return fail(
                            self.since(start),
                            format!("`{keyword}` needs two time points, as in `(t0, t1)`"),
                        );
                    };
                    draft.bounds.push((to, from, 0, self.since(start)));
                    if keyword == "hold" {
                        draft.holds.push((pattern, [from, to], self.since(start)))
                    } else {
                        draft.absences.push((pattern, [from, to]))
                    }
                }
                self.expect(")")
            }
        }
    }

    fn term(&mut self, draft: &mut Draft) -> Result<(Term, Span)> {
        let span = self.span();
        let term = match self.take(Token::Variable) {
            Some("?") => Term::Any,
            Some(variable) => Term::Variable(draft.variables.insert_full(variable[1..].into()).0),
            None if self.eat("*") => Term::Any,
            None => Term::Constant(self.symbol()?),
        };
        Ok((term, span))
    }

    /// `attribute[arguments]:(before, after)`, or with one value if it `holds`, or a chronicle with its arguments.
    fn pattern(&mut self, draft: &mut Draft, holds: bool) -> Result<Pattern> {
        let (name, span) = self.word("an attribute")?;
        let Some((number, _, kind)) = self.vocabulary.kinds.get_full(name) else {
            return Err(undeclared("attribute", name, span, self.vocabulary.kinds.keys()));
        };
        let (kind, mut terms) = (kind.clone(), self.list(["[", "]"], |this| this.term(draft))?);
        if terms.len() != kind.parameters.len() {
            return fail(self.since(span), format!("`{name}` has {} parameters", kind.parameters.len()));
        }
        if kind.values.is_some() {
            self.expect(":")?;
            let values =
                if holds { vec![self.term(draft)?] } else { self.list(["(", ")"], |this| this.term(draft))? };
            if !holds && (values.len() != 2 || values[0].0 == values[1].0 && values[0].0 != Term::Any) {
                return fail(
                    self.since(span),
                    "an event is a change between two different values, as in `(false, true)`",
                );
            }
            terms.extend(values);
        } else if holds {
            return fail(span, format!("`{name}` is a chronicle, which has no value to hold"));
        }
        let domains = kind.parameters.iter().map(|parameter| &parameter.1).chain(kind.values.iter().cycle());
        for ((term, span), domain) in terms.iter().zip(domains) {
            if let Term::Constant(symbol) = term
                && !domain.has(symbol)
                && **symbol != *UNKNOWN
            {
                return fail(*span, format!("`{symbol}` is outside the domain that `{name}` declares"));
            }
        }
        Ok(Pattern { kind: number, terms: terms.into_iter().map(|term| term.0).collect() })
    }

    /// Milliseconds, or a number with a unit.
    fn duration(&mut self) -> Result<i128> {
        let (span, sign) = (self.span(), if self.eat("-") { -1 } else { 1 });
        let Some(numeral) = self.take(Token::Number) else {
            return self.expected("a number of milliseconds");
        };
        let unit =
            ["ms", "s", "min"].into_iter().find(|unit| self.eat(unit)).and_then(|unit| unit.parse().ok());
        let time = Time::from_numeral(numeral, unit.unwrap_or(TimeUnit::Milliseconds));
        time.map_or_else(|| fail(span, "this duration is too long"), |time| Ok(sign * time.0))
    }

    fn moment(&mut self, draft: &mut Draft) -> Result<Moment> {
        let (name, span) = self.word("a time point, an `event`, a `hold` or a `noevent`")?;
        let entry = draft.points.entry(name.into());
        let point = entry.index();
        entry.or_insert(span);
        let before_number = self.tokens.get(self.at + 1).is_some_and(|next| next.0 == Some(Token::Number));
        let shifted = before_number && (self.eat("+") || self.tokens[self.at].1 == "-");
        Ok((point, if shifted { self.duration()? } else { 0 }))
    }

    /// Reads a time point. `t + 500` becomes a new point at a fixed distance from `t`.
    fn point(&mut self, draft: &mut Draft) -> Result<usize> {
        let start = self.span();
        let (point, offset) = self.moment(draft)?;
        if offset == 0 {
            return Ok(point);
        }
        let name = format!(
            "{} {} {}",
            draft.points.get_index(point).map_or("", |point| point.0),
            if offset < 0 { '-' } else { '+' },
            Time(offset.abs())
        );
        let own = draft.points.insert_full(name, self.since(start)).0;
        draft
            .bounds
            .extend([(point, own, offset, self.since(start)), (own, point, -offset, self.since(start))]);
        Ok(own)
    }

    fn comparison(&mut self) -> Option<&'static str> {
        ["<=", ">=", "==", "<", ">", "="].into_iter().find(|comparison| self.eat(comparison))
    }

    /// `t1 - t0 < 500`, `t1 - t0 in [1, 500]` or `t0 < t1 <= t2 + 100`.
    fn constraint(&mut self, draft: &mut Draft) -> Result<()> {
        let start = self.span();
        let mut left = self.moment(draft)?;
        // Each says how `t[left] - t[right]` compares with a duration.
        let mut found = Vec::new();
        if self.eat("-") {
            let right = self.moment(draft)?;
            let mut add =
                |comparison, duration| found.push((left.0, right.0, comparison, duration - left.1 + right.1));
            if self.eat("in") {
                self.expect("[")?;
                if !(self.tokens[self.at].1 == "-"
                    && self.tokens[self.at + 1].0 == Some(Token::Word)
                    && self.eat("-")
                    && self.is_infinite())
                {
                    add(">=", self.duration()?);
                }
                self.expect(",")?;
                let upper = if self.is_infinite() { None } else { Some(self.duration()?) };
                let open = self.eat(")") || self.eat("[");
                if !open {
                    self.expect("]")?;
                }
                upper.into_iter().for_each(|upper| add(if open { "<" } else { "<=" }, upper));
            } else if let Some(comparison) = self.comparison() {
                add(comparison, self.duration()?);
            } else {
                return self.expected("a comparison or `in`");
            }
        } else {
            while let Some(comparison) = self.comparison() {
                let right = self.moment(draft)?;
                found.push((left.0, right.0, comparison, right.1 - left.1));
                left = right;
            }
            if found.is_empty() {
                return self.expected("a comparison");
            }
        }
        for (left, right, comparison, duration) in found {
            let strict = i128::from(!comparison.contains('='));
            if !comparison.starts_with('>') {
                draft.bounds.push((right, left, duration - strict, self.since(start)));
            }
            if !comparison.starts_with('<') {
                draft.bounds.push((left, right, -duration - strict, self.since(start)));
            }
        }
        Ok(())
    }

    fn is_infinite(&mut self) -> bool {
        self.eat("+");
        ["oo", "inf"].into_iter().any(|word| self.eat(word))
    }
}

fn undeclared<'a>(
    what: &str,
    name: &str,
    span: Span,
    known: impl Iterator<Item = &'a String>,
) -> Box<Diagnostic> {
    let error = Diagnostic::error(format!("the {what} `{name}` is not declared above")).at(span);
    pars::nearest(name, known.map(String::as_str))
        .into_iter()
        .fold(error, |error, near| error.hint(format!("did you mean `{near}`?")))
        .into()
}

impl Draft {
    fn finish(self, parameters: usize, span: Span) -> Result<Chronicle> {
        let distances = self.distances()?;
        if self.events.is_empty() {
            return fail(span, "a chronicle needs an `event`");
        }
        for (point, (name, span)) in self.points.iter().enumerate() {
            if self.events.iter().all(|event| distances.fixed(event.1, point).is_none()) {
                return fail(*span, format!("`{name}` has no event, and lies at no fixed distance from one"));
            }
        }
        let is_bound = |term: &Term| {
            matches!(term, Term::Constant(_))
                || *term != Term::Any && self.events.iter().any(|event| event.0.terms.contains(term))
        };
        if let Some(free) = (0..parameters).find(|&parameter| !is_bound(&Term::Variable(parameter))) {
            return fail(span, format!("no event gives `?{}` a value", self.variables[free]));
        }
        if let Some((.., span)) = self.holds.iter().find(|hold| !hold.0.terms.iter().all(is_bound)) {
            return fail(*span, "a `hold` takes constants, and variables that an event gives a value");
        }
        let holds = self.holds.into_iter().map(|(pattern, points, _)| (pattern, points)).collect();
        Ok(Chronicle {
            distances,
            variables: self.variables.len(),
            events: self.events,
            holds,
            absences: self.absences,
        })
    }

    /// The minimal network, or an error that shows constraints of which none can be left out.
    fn distances(&self) -> Result<Distances> {
        let solve = |bounds: &[(usize, usize, i128, Span)]| {
            let mut distances = Distances::new(self.points.len());
            bounds
                .iter()
                .position(|&(earlier, later, most, _)| !distances.require(earlier, later, most))
                .map_or(Ok(distances), Err)
        };
        solve(&self.bounds).map_err(|last| {
            // Each round finds one more bound that the contradiction needs, and moves it to the front.
            let (mut clash, mut rest) = (vec![self.bounds[last]], &self.bounds[..last]);
            while let Some(next) =
                solve(&[&clash, rest].concat()).err().and_then(|at| at.checked_sub(clash.len()))
            {
                clash.push(rest[next]);
                rest = &rest[..next];
            }
            let error = Diagnostic::error("the chronicle's constraints cannot all be met");
            clash.iter().fold(error, |error, bound| error.at(bound.3)).into()
        })
    }
}
