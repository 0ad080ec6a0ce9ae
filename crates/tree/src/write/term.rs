//! Process terms, and their layout as text.

use crate::catalogue::Status;

const WIDTH: usize = 116;
const INDENT: &str = "    ";
/// Terms that are nested deeper than this are not indented further, so that the text grows no faster than the tree.
const MOST_INDENTS: usize = 12;

#[derive(Clone, Debug)]
pub(super) enum Term {
    /// A call or a `let`.
    Basic(String),
    /// `P ; Q`. Without terms it is `Stop`.
    Sequence(Vec<Term>),
    If(String, Box<Term>, Box<Term>),
    /// `P # Q`.
    Race(Vec<Term>),
}

/// A basic term from a format string.
macro_rules! term {
    ($($format:tt)*) => { $crate::write::term::Term::Basic(format!($($format)*)) };
}

/// Terms in sequence.
macro_rules! steps {
    ($($term:expr),* $(,)?) => { [$($term),*].into_iter().collect::<$crate::write::term::Term>() };
}

pub(super) use {steps, term};

pub(super) const NOTHING: Term = Term::Sequence(Vec::new());

impl FromIterator<Term> for Term {
    fn from_iter<I: IntoIterator<Item = Term>>(terms: I) -> Self {
        let parts = terms
            .into_iter()
            .flat_map(|term| if let Self::Sequence(inner) = term { inner } else { vec![term] });
        <[_; 1]>::try_from(parts.collect::<Vec<_>>()).map_or_else(Self::Sequence, |[only]| only)
    }
}

/// An operand without the parentheses that enclose all of it, unless they make a vector.
pub(super) fn bare(operand: &str) -> &str {
    let Some(inner) = operand.strip_prefix('(').and_then(|rest| rest.strip_suffix(')')) else {
        return operand;
    };
    let mut depth = 0;
    let encloses = inner.chars().all(|c| {
        depth += i32::from(matches!(c, '(' | '[' | '{')) - i32::from(matches!(c, ')' | ']' | '}'));
        depth > 0 || (depth == 0 && c != ',')
    });
    if encloses { inner } else { operand }
}

/// An operand as it may stand between angle brackets.
pub(super) fn argument(operand: &str) -> &str {
    if operand.contains(['<', '>', '=']) { operand } else { bare(operand) }
}

pub(super) fn branch(condition: impl AsRef<str>, yes: Term, no: Term) -> Term {
    match bare(condition.as_ref()) {
        "true" => yes,
        "false" => no,
        _ if yes.is_nothing() && no.is_nothing() => NOTHING,
        condition => Term::If(condition.to_owned(), yes.into(), no.into()),
    }
}

pub(super) fn when(condition: impl AsRef<str>, then: Term) -> Term {
    branch(condition, then, NOTHING)
}

/// The term if the flag is set, and otherwise nothing.
pub(super) fn only_if(flag: bool, term: Term) -> Term {
    if flag { term } else { NOTHING }
}

/// The first of some terms whose condition holds.
pub(super) fn first_of(cases: Vec<(String, Term)>, otherwise: Term) -> Term {
    cases.into_iter().rev().fold(otherwise, |rest, (condition, term)| branch(condition, term, rest))
}

/// The condition that the variable `status` has this value.
pub(super) fn is(status: Status) -> String {
    format!("status == {status}")
}

pub(super) fn is_not(status: Status) -> String {
    format!("status != {status}")
}

/// Gives the variable `status` this value.
pub(super) fn give(status: Status) -> Term {
    term!("let status = {status}")
}

pub(super) fn set(signal: &str, value: impl ToString) -> Term {
    term!("Set<{signal}, {}>", argument(&value.to_string()))
}

/// `main` beside terms that never end, which end with it.
pub(super) fn beside(mut others: Vec<Term>, main: Term) -> Term {
    if others.is_empty() {
        return main;
    }
    others.push(main);
    Term::Race(others)
}

impl Term {
    pub fn is_nothing(&self) -> bool {
        matches!(self, Self::Sequence(terms) if terms.is_empty())
    }

    fn is_composition(&self) -> bool {
        matches!(self, Self::Sequence(_) | Self::Race(_)) && !self.is_nothing()
    }

    /// The declaration of a process with this body.
    pub fn declare(&self, header: &str) -> String {
        let mut text = format!("process {header} =");
        match self.on_one_line(WIDTH.saturating_sub(text.len() + 1)) {
            Some(line) => text += &format!(" {line}"),
            None => {
                new_line(&mut text, 1);
                self.lay_out(&mut text, 1);
            }
        }
        text
    }

    /// The term on one line, if that takes no more than `room` bytes.
    fn on_one_line(&self, room: usize) -> Option<String> {
        let mut line = String::new();
        self.append(&mut line, false, room).map(|()| line)
    }

    fn append(&self, line: &mut String, as_operand: bool, room: usize) -> Option<()> {
        let grouped = as_operand && self.is_composition();
        *line += if grouped { "(" } else { "" };
        match self {
            Self::Basic(text) => *line += text,
            Self::Sequence(terms) if terms.is_empty() => *line += "Stop",
            Self::Sequence(terms) | Self::Race(terms) => {
                let separator = if let Self::Race(_) = self { " # " } else { "; " };
                for (index, term) in terms.iter().enumerate() {
                    *line += if index == 0 { "" } else { separator };
                    term.append(line, true, room)?;
                }
            }
            Self::If(condition, yes, no) => {
                *line += &format!("if {condition} then ");
                (line.len() <= room).then_some(())?;
                yes.append(line, true, room)?;
                *line += " else ";
                no.append(line, true, room)?;
            }
        }
        *line += if grouped { ")" } else { "" };
        (line.len() <= room).then_some(())
    }

    fn lay_out(&self, text: &mut String, depth: usize) {
        match self {
            Self::Sequence(terms) | Self::Race(terms) if !terms.is_empty() => {
                let is_race = matches!(self, Self::Race(_));
                for (index, term) in terms.iter().enumerate() {
                    if index > 0 {
                        *text += if is_race { "" } else { ";" };
                        new_line(text, depth);
                        *text += if is_race { "# " } else { "" };
                    }
                    term.lay_out_operand(text, depth, false);
                }
            }
            Self::If(..) => {
                let mut rest = self;
                while let Self::If(condition, yes, no) = rest {
                    *text += &format!("if {condition} then ");
                    yes.lay_out_operand(text, depth, true);
                    if no.is_nothing() || text.ends_with(&format!("{INDENT})")) {
                        *text += " ";
                    } else {
                        new_line(text, depth);
                    }
                    *text += "else ";
                    rest = no;
                }
                rest.lay_out_operand(text, depth, true);
            }
            _ => _ = self.append(text, false, usize::MAX),
        }
    }

    fn lay_out_operand(&self, text: &mut String, depth: usize, is_arm: bool) {
        let used = text.len() - text.rfind('\n').map_or(0, |at| at + 1);
        let mut line = String::new();
        if self.append(&mut line, true, WIDTH.saturating_sub(used + if is_arm { 10 } else { 0 })).is_some() {
            *text += &line;
        } else if self.is_composition() || (is_arm && matches!(self, Self::If(..))) {
            *text += "(";
            new_line(text, depth + 1);
            self.lay_out(text, depth + 1);
            new_line(text, depth);
            *text += ")";
        } else {
            self.lay_out(text, depth);
        }
    }
}

fn new_line(text: &mut String, depth: usize) {
    *text += "\n";
    *text += &INDENT.repeat(depth.min(MOST_INDENTS));
}
