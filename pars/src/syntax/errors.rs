//! Writes the messages for the parser's errors, and guesses the remedy from the tokens around them.

use lalrpop_util::ParseError;

use super::Unit;
use super::build::Failure;
use super::context::{DECLARATIONS, Piece};
use super::lexer::{Keyword, Lexeme, Token};
use crate::suggest::nearest;
use crate::{Diagnostic, Span};

/// Where the parser stopped.
struct Stop<'a, 'b> {
    before: &'b [Lexeme<'a>],
    found: Option<Lexeme<'a>>,
    expected: Vec<String>,
}

pub(super) fn explain(failure: Failure<'_>, piece: &Piece<'_>, place: Span) -> Diagnostic {
    let (found, expected) = match failure {
        ParseError::User { error } => return error,
        ParseError::UnrecognizedToken { token: (_, found, _), expected } => (Some(found), expected),
        ParseError::ExtraToken { token: (_, found, _) } => (Some(found), Vec::new()),
        ParseError::UnrecognizedEof { expected, .. } => (None, expected),
        ParseError::InvalidToken { .. } => (None, Vec::new()),
    };
    let read = piece.lexemes.partition_point(|lexeme| found.is_none_or(|found| lexeme.span < found.span));
    let expected = expected.iter().map(|terminal| terminal.trim_matches('"').to_owned()).collect();
    let stop = Stop { before: &piece.lexemes[..read], found, expected };
    let end = stop.before.last().map_or(place.start, |last| last.span.end);
    let span = found.map_or(Span { start: end, end, ..place }, |found| found.span);
    let mut error = Diagnostic::error(stop.message()).at(span);
    if let Some(open) = stop.unclosed() {
        error = error.label(open.span, "this is still open");
    }
    error.hints.extend(stop.hint());
    error
}

impl Stop<'_, '_> {
    fn expects(&self, terminal: &str) -> bool {
        self.expected.iter().any(|expected| expected == terminal)
    }

    fn message(&self) -> String {
        let found = match self.found {
            Some(found) if found.text.starts_with('"') && found.token == Token::Invalid => {
                return "this text has no closing `\"` on its line".to_owned();
            }
            Some(found) => {
                let text: String = found.text.chars().take(40).collect();
                let shown =
                    if text.contains(char::is_control) { text.escape_debug().to_string() } else { text };
                format!("`{shown}`")
            }
            None => "nothing more".to_owned(),
        };
        format!("expected {}, found {found}", self.expectation())
    }

    fn expectation(&self) -> String {
        for (terminal, class) in [("param", "a declaration"), ("number", "a value"), ("let", "a process")] {
            if self.expects(terminal) {
                return class.to_owned();
            }
        }
        // After a complete operand or term, only what would close it is worth listing.
        let continues = self.expects("*") || self.expects(";");
        let closers = [")", "]", "}", "close angle", ",", "then", "else", "when", ":"];
        let mut options: Vec<String> = (self.expected.iter())
            .filter(|terminal| {
                if continues {
                    closers.contains(&terminal.as_str())
                } else {
                    self.expected.len() == 1 || !matches!(terminal.as_str(), "." | "[")
                }
            })
            .map(|terminal| match terminal.as_str() {
                "word" => "a name".to_owned(),
                "text" => "a file name in double quotes".to_owned(),
                "open angle" => "`<`".to_owned(),
                "close angle" => "`>`".to_owned(),
                "measured until" => "`until`".to_owned(),
                other => format!("`{other}`"),
            })
            .collect();
        if continues {
            let operator = if self.expects("*") { "an operator" } else { "`;`, `?`, `#`, `&`, `|`" };
            options.insert(0, operator.to_owned());
        }
        if options.len() == usize::from(continues) {
            options.push("the end of the declaration".to_owned());
        }
        let last = options.pop().unwrap_or_default();
        if options.is_empty() { last } else { format!("{} or {last}", options.join(", ")) }
    }

    /// The innermost open bracket, if the error may be that it was not closed.
    fn unclosed(&self) -> Option<Lexeme<'_>> {
        let mut open = Vec::new();
        for lexeme in self.before {
            match lexeme.token {
                Token::OpenParen
                | Token::OpenSquare
                | Token::OpenBrace
                | Token::OpenAngle
                | Token::OpenInterval => {
                    open.push(*lexeme);
                }
                Token::CloseParen | Token::CloseSquare | Token::CloseBrace | Token::CloseAngle => {
                    _ = open.pop()
                }
                _ => {}
            }
        }
        let ends = self
            .found
            .is_none_or(|found| matches!(found.text, ")" | "]" | "}" | ";" | "?" | "#" | "|" | "&"));
        open.pop()
            .filter(|_| ends && [")", "]", "}", "close angle"].iter().any(|closer| self.expects(closer)))
    }

    fn hint(&self) -> Option<String> {
        let previous = self.before.last().map(|lexeme| lexeme.token);
        let found = self.found.map_or("", |found| found.text);
        let token = self.found.map(|found| found.token);
        let starts_line = self.found.is_some_and(|found| found.starts_line);
        let declarations = DECLARATIONS.map(|(word, _)| word);
        if token == Some(Token::Word) && (starts_line || self.before.is_empty()) {
            if let Some(word) = nearest(found, declarations) {
                return Some(format!("did you mean `{word}`?"));
            }
            if self.expects("param") {
                return Some(format!("a declaration starts with one of: {}", declarations.join(", ")));
            }
        }
        if let Some(hint) = self.about_limits(found) {
            return Some(hint.to_owned());
        }
        let starts_operand = matches!(token, Some(Token::Word | Token::Number(_))) && !starts_line;
        if found == "%" || previous == Some(Token::Number(Some(Unit::Percent))) && starts_operand {
            return Some("`%` follows a number and means per cent; a remainder is `mod(a, b)`".to_owned());
        }
        if token == Some(Token::Word) && self.expects("*") {
            let operators = ["and", "or", "until", "then", "else", "given", "when", "for", "attempts"];
            if let Some(word) = nearest(found, operators.into_iter().filter(|word| self.expects(word))) {
                return Some(format!("did you mean `{word}`?"));
            }
            if matches!(previous, Some(Token::Number(_))) && !starts_line {
                let units = Unit::ALL.map(Unit::symbol).join(", ");
                return Some(format!("the units are {units}; to multiply, write `*`"));
            }
        }
        let prefixes = ["always", "eventually", "forall", "exists"];
        let mut recent = self.before.iter().rev().take(8).filter(|lexeme| lexeme.token == Token::Word);
        let misspelt = recent.find_map(|lexeme| Some((lexeme.text, nearest(lexeme.text, prefixes)?)));
        if let Some((written, meant)) = misspelt.filter(|_| self.expects("*")) {
            return Some(format!("did you mean `{meant}` for `{written}`?"));
        }
        self.remedy(previous, token, found).map(str::to_owned)
    }

    /// Recognises other ways to write a retry, a time limit or a fallback, and the `c ? a : b` of other languages.
    fn about_limits(&self, found: &str) -> Option<&'static str> {
        let previous = self.before.last().map_or("", |lexeme| lexeme.text);
        let is_one_of = |words: &[&str]| words.contains(&found) || words.contains(&previous);
        let has_question = self.before.iter().any(|lexeme| lexeme.token == Token::Question);
        let is_number =
            self.found.is_some_and(|found| matches!(found.token, Token::Number(_) | Token::Minus));
        Some(match found {
            "?" if self.expects("*") || self.expected.is_empty() => {
                "to choose between two values, write `if c then a else b`"
            }
            ":" if has_question => "to choose between two values, write `if c then a else b`",
            _ if previous == "?" && is_number => "to choose between two values, write `if c then a else b`",
            _ if previous == "?" => "`?` stands between two processes; `P ? Stop` goes on however P ends",
            "?" if self.expects("else") => "an arm of `if` is a single term: put a fallback in parentheses",
            _ if !self.expects("within") => return None,
            _ if is_one_of(&["retry", "retries", "try", "tries", "times", "attempts"]) => {
                "to try a process again when it aborts, write `P within 3 attempts`"
            }
            _ if is_one_of(&["timeout", "within"]) || nearest(found, ["within"]).is_some() => {
                "to give a process a time limit, write `P within 30 s`"
            }
            "or" | "else" | "otherwise" if !self.expects("*") => "to run Q if P aborts, write `P ? Q`",
            _ => return None,
        })
    }

    fn remedy(&self, previous: Option<Token>, token: Option<Token>, found: &str) -> Option<&'static str> {
        let is_operand = matches!(token, Some(Token::Word | Token::Number(_) | Token::Minus));
        let starts_line = self.found.is_some_and(|found| found.starts_line);
        let is_name = found.starts_with(char::is_uppercase) || matches!(found, "let" | "if" | "hide");
        let in_process = self.before.first().is_some_and(|first| first.text == "process");
        Some(match found {
            "&&" => "write `and`",
            "||" => "write `or` between conditions, or `|` between processes",
            "!" => "write `not`",
            "**" => "write `^`",
            "=>" => "write `->`",
            "/*" => "a comment runs from `//` to the end of its line",
            "'" | "“" | "”" | "‘" | "’" => "text stands between straight double quotes",
            "−" | "–" | "—" => "write the plain minus sign `-`",
            "≤" | "≥" | "≠" => "write `<=`, `>=` or `!=`",
            "°" => "write `deg`",
            "²" => "an acceleration is in `m/s²` or `rad/s²`, and a square is written `^2`",
            "#" if !in_process => "a comment starts with `//`",
            "&" | "|" if !in_process => "conditions are joined by `and` and `or`",
            "=" if previous == Some(Token::CloseSquare) && self.expected == ["."] => {
                "square brackets here choose a member of a team, as in `set team[0].speed = 1`; a list is given as a whole"
            }
            "=" if self.expects("~") => "a `random` is drawn from a distribution: `random n ~ normal(0, 1)`",
            "=" if self.expects("==") => "to compare, write `==`",
            "=" if self.expects(";") => "to bind a variable, write `let name = value`",
            "<" | "<=" | ">" | ">=" | "==" | "!=" if self.expects("and") => {
                "comparisons do not chain: write `a < b and b < c`"
            }
            ";" if self.expects("else") => "an arm of `if` is a single term: put a sequence in parentheses",
            ";" if !in_process => "a declaration ends without a `;`",
            "," if matches!(previous, Some(Token::Number(_))) => {
                "a decimal is written with a point, and a vector in parentheses"
            }
            _ if self.expects("else") && !is_operand => "an `if` needs an `else`; `else Stop` does nothing",
            _ if self.expects("when") && (token.is_none() || self.before.len() == 4)
                || self.expects("measured until") =>
            {
                "a measure is written `measure name: value when condition`, or `measure name: least value until condition` with `least`, `greatest` or `sum`"
            }
            _ if self.expects(":") && self.expects("*") => {
                "a `:` follows a threshold, and a quantifier's list"
            }
            _ if previous == Some(Token::Semicolon) && self.expects("let") => {
                "`;` stands between two processes, not after the last"
            }
            _ if previous == Some(Token::CloseAngle) && is_operand && !is_name && !starts_line => {
                "inside angle brackets a comparison needs parentheses: `Cond<(a > b)>`"
            }
            _ if self.expects(";") && is_name => "is a `;` missing before this?",
            _ if self.expects("word")
                && matches!(token, Some(Token::Keyword(_)))
                && !self.expects("number") =>
            {
                "this word is reserved: choose another name"
            }
            _ if in_process && self.expects("word") && matches!(token, Some(Token::Number(_))) => {
                "arguments go in angle brackets, and ports in parentheses: `Name<1, 2>(port)`"
            }
            _ if token == Some(Token::Keyword(Keyword::Not)) => "put `not` and its operand in parentheses",
            _ => return None,
        })
    }
}
