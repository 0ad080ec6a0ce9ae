//! The pass between lexer and parser that settles what depends on context: which words are keywords, which
//! `<`, `>` and `[` are brackets, and where a declaration ends. It is what keeps the grammar LR(1).

use super::Dialect;
use super::lexer::{Keyword, Lexeme, Token};
use crate::model::Aggregate;
use crate::{Diagnostic, Span, limits};

/// What the parser is asked to read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Start {
    Declaration,
    Expr,
    Setting,
    Requirement,
    Criterion,
    Question,
}

/// The lexemes of one declaration or flag, ready for the parser.
pub(super) struct Piece<'a> {
    pub lexemes: Vec<Lexeme<'a>>,
    /// How many lexemes of the input it covers.
    pub consumed: usize,
    /// What cut `lexemes` short.
    pub error: Option<Diagnostic>,
}

/// A construct that has been opened and not yet closed.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Frame {
    /// Parentheses around terms.
    Terms,
    /// Any bracket around expressions.
    Bracket,
    Interval,
    Angle,
    /// The condition of an `if` between terms.
    Guard,
    /// An `if` expression, up to its `else`.
    Conditional,
    /// The value of a `let`, or the limit after `within`.
    Binding,
    /// What a replicated composition runs over, from its `for` to its `:`.
    Domain,
}

struct Classifier<'a, 'b> {
    input: &'b [Lexeme<'a>],
    at: usize,
    dialect: Dialect,
    output: Vec<Lexeme<'a>>,
    frames: Vec<Frame>,
    /// Whether the last lexeme ended an operand or a term.
    after_operand: bool,
    in_formula: bool,
    in_process: bool,
    in_header: bool,
    /// Whether this is a measure that begins with `least`, `greatest` or `sum`.
    in_aggregate: bool,
    /// Where a quantifier's colon is to be supplied.
    colon_before: Option<usize>,
}

/// Classifies the first declaration of `input`, or for any other start all of it.
pub(super) fn classify<'a>(input: &[Lexeme<'a>], start: Start, dialect: Dialect) -> Piece<'a> {
    let piece = classify_as(input, start, dialect, false);
    if is_aggregate(input, &piece.lexemes) { classify_as(input, start, dialect, true) } else { piece }
}

/// Where the value of a measure begins, after `measure name:` or `measure team[i].name:`.
fn measured(input: &[Lexeme<'_>]) -> usize {
    const LONGEST_NAME: usize = 32;
    input
        .iter()
        .take(LONGEST_NAME)
        .position(|lexeme| lexeme.token == Token::Colon)
        .map_or(3, |colon| colon + 1)
}

/// Whether a declaration is a measure over many instants. Its first word is not reserved, so only the lack of a `when`
/// tells `least -x` from a subtraction. A lone call, as in `sum(list)`, is taken for a measure that lacks its `when`.
fn is_aggregate(input: &[Lexeme<'_>], lexemes: &[Lexeme<'_>]) -> bool {
    let has = |keyword| lexemes.iter().any(|lexeme| lexeme.token == Token::Keyword(keyword));
    let Some([word, next, ..]) = input.get(measured(input)..) else { return false };
    let is_call = word.text == "sum" && next.token == Token::OpenParen && next.span.start == word.span.end;
    lexemes.len() > measured(input)
        && lexemes[0].token == Token::Keyword(Keyword::Measure)
        && Aggregate::named(word.text).is_some()
        && !has(Keyword::When)
        && (!is_call || has(Keyword::Until))
}

fn classify_as<'a>(input: &[Lexeme<'a>], start: Start, dialect: Dialect, in_aggregate: bool) -> Piece<'a> {
    let mut pass = Classifier {
        input,
        at: 0,
        dialect,
        output: Vec::new(),
        frames: Vec::new(),
        after_operand: false,
        in_formula: matches!(start, Start::Expr | Start::Criterion | Start::Question),
        in_process: false,
        in_header: false,
        in_aggregate,
        colon_before: None,
    };
    let in_file = start == Start::Declaration;
    if let Some(keyword) = declaration_keyword(pass.word(0)).filter(|_| in_file) {
        pass.in_formula = keyword == Keyword::Criterion;
        (pass.in_process, pass.in_header) = (keyword == Keyword::Process, keyword == Keyword::Process);
        pass.output.push(Lexeme { token: Token::Keyword(keyword), ..input[0] });
        pass.at = 1;
    }
    let mut failure = None;
    while pass.at < input.len() && !(in_file && pass.at > 0 && pass.starts_declaration()) {
        let kept = pass.output.len();
        if let Err(error) = pass.step() {
            failure.get_or_insert((kept, error));
        }
        pass.at += 1;
    }
    if let Some((kept, _)) = failure {
        pass.output.truncate(kept);
    }
    Piece { lexemes: pass.output, consumed: pass.at, error: failure.map(|(_, error)| error) }
}

/// Whether a criterion starts with `name:` or `name >= p:`.
pub(super) fn has_label(lexemes: &[Lexeme<'_>]) -> bool {
    match lexemes {
        [name, next, rest @ ..] if name.token == Token::Word => match next.token {
            Token::Colon => true,
            Token::GreaterOrEqual | Token::LessOrEqual => reaches(rest, Token::Colon),
            _ => false,
        },
        _ => false,
    }
}

/// Whether `wanted` comes, outside brackets, before a quantifier or the end of the enclosing bracket.
fn reaches(lexemes: &[Lexeme<'_>], wanted: Token) -> bool {
    let mut depth = 0;
    for lexeme in lexemes {
        match lexeme.token {
            token if token == wanted && depth == 0 => return true,
            Token::Word if matches!(lexeme.text, "forall" | "exists" | "always" | "eventually") => break,
            Token::OpenParen | Token::OpenSquare | Token::OpenBrace => depth += 1,
            Token::CloseParen | Token::CloseSquare | Token::CloseBrace if depth == 0 => break,
            Token::CloseParen | Token::CloseSquare | Token::CloseBrace => depth -= 1,
            _ => {}
        }
    }
    false
}

pub(super) const DECLARATIONS: [(&str, Keyword); 12] = [
    ("use", Keyword::Use),
    ("shared", Keyword::Shared),
    ("param", Keyword::Param),
    ("region", Keyword::Region),
    ("set", Keyword::Set),
    ("random", Keyword::Random),
    ("signal", Keyword::Signal),
    ("enum", Keyword::Enum),
    ("fn", Keyword::Fn),
    ("process", Keyword::Process),
    ("criterion", Keyword::Criterion),
    ("measure", Keyword::Measure),
];

fn declaration_keyword(word: &str) -> Option<Keyword> {
    DECLARATIONS.iter().find(|(text, _)| *text == word).map(|(_, keyword)| *keyword)
}

/// The words that are keywords wherever they are not a field.
fn reserved(word: &str) -> Option<Keyword> {
    Some(match word {
        "if" => Keyword::If,
        "then" => Keyword::Then,
        "else" => Keyword::Else,
        "and" => Keyword::And,
        "or" => Keyword::Or,
        "not" => Keyword::Not,
        "true" => Keyword::True,
        "false" => Keyword::False,
        _ => return None,
    })
}

/// The words that are keywords only after an operand.
fn infix(word: &str) -> Option<Keyword> {
    Some(match word {
        "until" => Keyword::Until,
        "for" => Keyword::For,
        "in" => Keyword::In,
        "given" => Keyword::Given,
        "when" => Keyword::When,
        "as" => Keyword::As,
        _ => return None,
    })
}

impl<'a> Classifier<'a, '_> {
    fn token(&self, ahead: usize) -> Option<Token> {
        self.input.get(self.at + ahead).map(|lexeme| lexeme.token)
    }

    /// The word so far ahead, or nothing if something else is there.
    fn word(&self, ahead: usize) -> &'a str {
        self.input.get(self.at + ahead).filter(|next| next.token == Token::Word).map_or("", |next| next.text)
    }

    fn previous(&self) -> Option<Token> {
        self.output.last().map(|lexeme| lexeme.token)
    }

    fn among_terms(&self) -> bool {
        self.in_process && matches!(self.frames.last(), None | Some(Frame::Terms))
    }

    fn starts_declaration(&self) -> bool {
        if declaration_keyword(self.word(0)).is_none() {
            return false;
        }
        let starts_line = self.input[self.at].starts_line;
        if self.after_operand {
            return starts_line || self.frames.iter().all(|frame| *frame == Frame::Binding);
        }
        // The declaration before is unfinished, unless this word is its operand.
        let name = self.word(1);
        let named =
            !name.is_empty() && reserved(name).or(infix(name)).or(declaration_keyword(name)).is_none();
        starts_line && (named || self.token(1) == Some(Token::Text))
    }

    fn step(&mut self) -> Result<(), Diagnostic> {
        let mut lexeme = self.input[self.at];
        if self.colon_before.take_if(|before| *before <= self.at).is_some() {
            let span = Span { end: lexeme.span.start, ..lexeme.span };
            self.output.push(Lexeme { token: Token::Colon, text: ":", span, ..lexeme });
            self.after_operand = false;
        }
        let mut ends_operand = false;
        match lexeme.token {
            Token::Word => {
                lexeme.token = self.keyword(lexeme.text).map_or(Token::Word, Token::Keyword);
                ends_operand = matches!(
                    lexeme.token,
                    Token::Word | Token::Keyword(Keyword::True | Keyword::False | Keyword::Attempts)
                );
                if let Token::Keyword(keyword) = lexeme.token {
                    self.enter(keyword);
                }
            }
            Token::Number(unit) => {
                let raised = self.input.get(self.at + 1).filter(|next| next.token == Token::Caret);
                if let (Some(unit), Some(caret)) = (unit, raised)
                    && caret.span.start == lexeme.span.end
                    && unit.symbol().contains('/')
                {
                    self.after_operand = true;
                    return Err(Diagnostic::error("a unit cannot be raised to a power")
                        .at(Span { end: caret.span.end, ..lexeme.span })
                        .hint("write an acceleration in `m/s^2` or `rad/s^2`; to square a speed, put it in parentheses"));
                }
                ends_operand = true;
            }
            Token::Text | Token::Invalid => ends_operand = true,
            Token::Slash if self.dialect == Dialect::Monitor && !self.after_operand && lexeme.text != "/" => {
                lexeme.token = Token::Word;
                lexeme.span.end = lexeme.span.start + lexeme.text.len() as u32;
                while self.input.get(self.at + 1).is_some_and(|next| next.span.end <= lexeme.span.end) {
                    self.at += 1;
                }
                ends_operand = true;
            }
            Token::Slash => lexeme.text = "/",
            Token::OpenParen if self.among_terms() && !self.after_operand => self.frames.push(Frame::Terms),
            Token::OpenSquare
                if matches!(
                    self.previous(),
                    Some(Token::Keyword(Keyword::Always | Keyword::Eventually | Keyword::Until))
                ) =>
            {
                lexeme.token = Token::OpenInterval;
                self.frames.push(Frame::Interval);
            }
            Token::OpenParen | Token::OpenSquare | Token::OpenBrace => self.frames.push(Frame::Bracket),
            Token::CloseParen | Token::CloseSquare | Token::CloseBrace => {
                self.close(Frame::Binding);
                ends_operand = self.frames.pop() != Some(Frame::Interval);
            }
            Token::Less | Token::OpenAngle if self.among_terms() => {
                lexeme.token = Token::OpenAngle;
                self.frames.push(Frame::Angle);
            }
            // Between `⟨ ⟩` too, so that the two spellings mean the same.
            Token::Greater | Token::CloseAngle if self.close(Frame::Angle) => {
                lexeme.token = Token::CloseAngle;
                ends_operand = true;
            }
            Token::GreaterOrEqual if self.in_header && self.frames == [Frame::Angle] => {
                let middle = lexeme.span.start + 1;
                let span = Span { end: middle, ..lexeme.span };
                self.output.push(Lexeme { token: Token::CloseAngle, text: ">", span, ..lexeme });
                (lexeme.token, lexeme.text, lexeme.span.start) = (Token::Assign, "=", middle);
                self.frames.clear();
                self.in_header = false;
            }
            Token::Colon => _ = self.close(Frame::Domain),
            Token::Assign if self.frames.is_empty() => self.in_header = false,
            Token::Semicolon | Token::Question | Token::Hash | Token::Ampersand | Token::Bar => {
                self.close(Frame::Binding);
            }
            _ => {}
        }
        self.after_operand = ends_operand;
        self.output.push(lexeme);
        if self.frames.len() > limits::BRACKETS {
            self.frames.clear();
            let message = format!("this is nested deeper than the limit of {} brackets", limits::BRACKETS);
            return Err(Diagnostic::error(message)
                .at(lexeme.span)
                .hint("give the inner parts names of their own"));
        }
        Ok(())
    }

    /// Closes the innermost frame if it is of this kind.
    fn close(&mut self, frame: Frame) -> bool {
        self.frames.pop_if(|last| *last == frame).is_some()
    }

    fn keyword(&self, word: &str) -> Option<Keyword> {
        let is_label = !self.after_operand
            && self.token(1) == Some(Token::Colon)
            && matches!(self.previous(), Some(Token::OpenBrace | Token::Comma));
        if self.previous() == Some(Token::Dot) || is_label {
            return None;
        }
        if let Some(keyword) = reserved(word) {
            return Some(keyword);
        }
        if self.in_aggregate && self.at == measured(self.input) {
            return Some(Keyword::Aggregate);
        } else if self.in_aggregate && self.after_operand && word == "until" && self.frames.is_empty() {
            return Some(Keyword::MeasuredUntil);
        } else if self.after_operand {
            let in_binding = self.frames.last() == Some(&Frame::Binding);
            return match word {
                "within" if self.among_terms() || in_binding => Some(Keyword::Within),
                "attempt" | "attempts" if in_binding => Some(Keyword::Attempts),
                _ => infix(word),
            };
        }
        let is_declared_name = self.at == 1 && declaration_keyword(self.input[0].text).is_some();
        let before_name = !self.word(1).is_empty();
        match word {
            _ if is_declared_name => None,
            "let" if self.among_terms() && before_name => Some(Keyword::Let),
            "hide" if self.among_terms() && before_name => Some(Keyword::Hide),
            "for" if self.among_terms() && self.after_connective() => Some(Keyword::For),
            "forall" if self.before_binder() => Some(Keyword::Forall),
            "exists" if self.before_binder() => Some(Keyword::Exists),
            "always" if self.before_formula() => Some(Keyword::Always),
            "eventually" if self.before_formula() => Some(Keyword::Eventually),
            _ => None,
        }
    }

    /// Whether a parenthesis and an operator between terms have just been read, as in `(|`.
    fn after_connective(&self) -> bool {
        use Token::{Ampersand, Bar, Hash, OpenParen, Question, Semicolon};
        let [.., open, connective] = &self.output[..] else { return false };
        open.token == OpenParen && matches!(connective.token, Bar | Ampersand | Hash | Question | Semicolon)
    }

    /// Whether `a in` or `(a, b) in` comes next.
    fn before_binder(&self) -> bool {
        use Token::{CloseParen, Comma, OpenParen, Word};
        let is_pair =
            (1..6).map(|ahead| self.token(ahead)).eq([OpenParen, Word, Comma, Word, CloseParen].map(Some));
        self.token(1) == Some(Word) && self.word(2) == "in"
            || self.dialect == Dialect::Model && is_pair && self.word(6) == "in"
    }

    /// Whether what comes next makes a temporal operator of this word.
    fn before_formula(&self) -> bool {
        match self.token(1) {
            _ if self.among_terms() => false,
            _ if self.in_formula => true,
            Some(Token::OpenSquare) => reaches(&self.input[self.at + 2..], Token::Comma),
            Some(Token::OpenParen | Token::OpenBrace | Token::Number(_)) => true,
            Some(Token::Word) => {
                let next = self.word(1);
                next == "not" || reserved(next).or(infix(next)).or(declaration_keyword(next)).is_none()
            }
            _ => false,
        }
    }

    fn enter(&mut self, keyword: Keyword) {
        match keyword {
            Keyword::If if self.after_operand => {}
            Keyword::If if self.among_terms() => self.frames.push(Frame::Guard),
            Keyword::If => self.frames.push(Frame::Conditional),
            Keyword::Then => _ = self.close(Frame::Guard),
            Keyword::Else => _ = self.close(Frame::Conditional) || self.close(Frame::Binding),
            Keyword::For if !self.after_operand => self.frames.push(Frame::Domain),
            Keyword::Let => self.frames.push(Frame::Binding),
            Keyword::Within => {
                self.close(Frame::Binding);
                self.frames.push(Frame::Binding);
            }
            Keyword::Attempts => _ = self.close(Frame::Binding),
            Keyword::Forall | Keyword::Exists
                if self.dialect == Dialect::Monitor && !reaches(&self.input[self.at + 3..], Token::Colon) =>
            {
                self.colon_before = Some(self.at + self.domain_end());
            }
            _ => {}
        }
    }

    /// How far ahead the domain of a quantifier without a colon ends: it is a name, a list or a `range`.
    fn domain_end(&self) -> usize {
        let mut ahead = 3;
        if self.word(ahead) == "range" && self.token(ahead + 1) == Some(Token::OpenParen) {
            ahead += 1;
        }
        let mut depth = 0;
        while let Some(token) = self.token(ahead) {
            ahead += 1;
            match token {
                Token::OpenParen | Token::OpenSquare => depth += 1,
                Token::CloseParen | Token::CloseSquare => depth -= 1,
                _ => {}
            }
            if depth <= 0 && token != Token::Dot && self.token(ahead) != Some(Token::Dot) {
                break;
            }
        }
        ahead
    }
}
