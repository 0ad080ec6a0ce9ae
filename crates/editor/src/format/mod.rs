//! The formatter. It changes only white space: it keeps the author's line breaks, and decides the indentation and the
//! blanks between tokens. Before it gives a result, it checks that the result means what the original did.

mod comments;
mod indent;
mod spacing;

use pars::syntax::{Token, TokenKind, parse_file, spec};
use pars::{Diagnostic, FileId, Source, Sources};
use unicode_width::UnicodeWidthStr;
use vipars_engine::{Error, with_large_stack};

use crate::Language;
use indent::Indenter;

/// One level of indentation, in columns.
const INDENT: usize = 4;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The formatted text of a file. A file with a syntax error is refused.
pub fn format(source: &Source, language: Language) -> Result<String, Error> {
    with_large_stack(|| {
        let refuse = |errors: Vec<Diagnostic>| {
            let mut sources = Sources::default();
            sources.add(source.clone());
            Err(Error::located(&sources, errors))
        };
        let errors = syntax_errors(&source.text, language);
        if !errors.is_empty() {
            return refuse(errors);
        }
        let formatted = lay_out(&source.text, language);
        if !means_the_same(&source.text, &formatted, language) {
            let message = format!("{} cannot be formatted without a change to its meaning", source.name);
            let size = format!("formatting may have taken it past {} MiB", pars::limits::SOURCE_BYTES >> 20);
            let is_large = formatted.len() > pars::limits::SOURCE_BYTES;
            let hint = if is_large { size } else { "this is a fault in vipars: please report it".into() };
            return refuse(vec![Diagnostic::error(message).hint(hint)]);
        }
        Ok(formatted)
    })
}

fn syntax_errors(text: &str, language: Language) -> Vec<Diagnostic> {
    match language {
        Language::Model => parse_file(FileId::MISSION, text).1,
        Language::Spec => match spec::parse(FileId::MISSION, text) {
            Ok(declarations) => declarations.into_iter().filter_map(|it| it.statement.err()).collect(),
            Err(error) => vec![error],
        },
    }
}

/// Whether two texts have the same tokens and comments in the same declarations, and for models also the same syntax
/// trees with the same documentation.
fn means_the_same(old: &str, new: &str, language: Language) -> bool {
    let tokens = |text| {
        let all = language.tokens(text);
        let each = all.iter().enumerate().map(|(index, token)| {
            let spelling = match (token.kind, all[..index].last()) {
                (TokenKind::Number, _) => token.text.split_whitespace().collect(),
                (TokenKind::Label, Some(before)) if before.kind == TokenKind::Label => {
                    let gap = gap(text, before, token);
                    format!("{}{}", if line_ends(gap) > 0 { " " } else { gap }, token.text)
                }
                _ => token.text.trim_end().to_owned(),
            };
            (token.kind, token.starts_declaration, spelling)
        });
        each.collect::<Vec<_>>()
    };
    let has_same_trees = || {
        let [old, new] = [old, new].map(|text| parse_file(FileId::MISSION, text).0);
        old == new && old.items.iter().map(|item| &item.doc).eq(new.items.iter().map(|item| &item.doc))
    };
    tokens(old) == tokens(new)
        && match language {
            Language::Model => has_same_trees(),
            Language::Spec => syntax_errors(new, language).is_empty(),
        }
}

/// One line of the result.
#[derive(Default)]
struct Line<'a> {
    follows_blank_line: bool,
    /// Its tokens, without the comment.
    tokens: Vec<Token<'a>>,
    comment: Option<Comment<'a>>,
    /// How far the author indented it.
    written_indent: usize,
    indent: usize,
    /// Its tokens with the blanks between them.
    code: String,
}

struct Comment<'a> {
    text: &'a str,
    /// Where the author began it.
    written_column: usize,
    /// How many columns the author left between the code and it.
    written_gap: usize,
    column: usize,
}

impl Line<'_> {
    /// The column after its code.
    fn end(&self) -> usize {
        self.indent + self.code.width()
    }
}

fn gap<'a>(text: &'a str, before: &Token, after: &Token) -> &'a str {
    &text[before.span.end as usize..after.span.start as usize]
}

fn line_ends(gap: &str) -> usize {
    gap.matches('\n').count().max(gap.matches('\r').count())
}

/// The column that follows this start of a line.
fn column_after(start: &str) -> usize {
    let mut parts = start.trim_start_matches(BYTE_ORDER_MARK).split('\t').map(str::width);
    let first = parts.next().unwrap_or_default();
    parts.fold(first, |column, width| (column / INDENT + 1) * INDENT + width)
}

/// The lines as the author broke them, except that each declaration begins one.
fn lines<'a>(text: &'a str, language: Language) -> Vec<Line<'a>> {
    let (mut lines, mut end, mut line_start) = (Vec::<Line>::new(), 0, 0);
    for token in language.tokens(text) {
        let start = token.span.start as usize;
        let gap = &text[end..start];
        let line_end = gap.rfind(['\n', '\r']);
        line_start = line_end.map_or(line_start, |at| end + at + 1);
        let column = || column_after(&text[line_start..start]);
        if lines.is_empty() || line_end.is_some() || token.starts_declaration {
            let follows_blank_line = !lines.is_empty() && line_ends(gap) > 1;
            let written_indent = if lines.is_empty() || line_end.is_some() { column() } else { 0 };
            lines.push(Line { follows_blank_line, written_indent, ..Line::default() });
        }
        let line = lines.last_mut().expect("a line has been begun");
        if token.kind == TokenKind::Comment {
            let written_gap = column() - column_after(&text[line_start..end.max(line_start)]).min(column());
            line.comment = Some(Comment {
                text: token.text.trim_end(),
                written_column: column(),
                written_gap,
                column: 0,
            });
        } else {
            line.tokens.push(token);
        }
        end = token.span.end as usize;
    }
    lines
}

fn lay_out(text: &str, language: Language) -> String {
    let (mut lines, mut indenter) = (lines(text, language), Indenter::default());
    for line in &mut lines {
        let Some(first) = line.tokens.first() else { continue };
        line.indent = indenter.begin_line(first, line.written_indent);
        let mut column = line.indent;
        for (index, token) in line.tokens.iter().enumerate() {
            let blank = if index == 0 { "" } else { spacing::between(indenter.context(), token, text) };
            let spelling = spacing::spelling(token);
            column += blank.width();
            indenter.pass(token, column, index + 1 == line.tokens.len());
            column += spelling.width();
            line.code.extend([blank, &spelling]);
        }
    }
    comments::place(&mut lines);

    let is_crlf = text.split_once('\n').is_some_and(|(first, _)| first.ends_with('\r'));
    let line_end = if is_crlf { "\r\n" } else { "\n" };
    let mut formatted = String::from_iter(text.starts_with(BYTE_ORDER_MARK).then_some(BYTE_ORDER_MARK));
    for line in &lines {
        formatted.extend(line.follows_blank_line.then_some(line_end));
        formatted.extend([&*" ".repeat(line.indent), &line.code]);
        if let Some(comment) = &line.comment {
            formatted.extend([&*" ".repeat(comment.column - line.end()), comment.text]);
        }
        formatted += line_end;
    }
    formatted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_check_notices_each_kind_of_change() {
        for (old, new, language) in [
            ("param a = 2 m / s", "param a = 2 m/s", Language::Model),
            ("param a = 1 // A.", "param a = 1", Language::Model),
            ("// A.\nparam a = 1", "// A.\n\nparam a = 1", Language::Model),
            ("param a = 1 // A.\nparam b = 2", "param a = 1\n// A.\nparam b = 2", Language::Model),
            ("formula keep-out: x", "formula keep - out: x", Language::Spec),
            ("region a,\n  region", "region a,\nregion", Language::Spec),
        ] {
            assert!(means_the_same(old, old, language) && !means_the_same(old, new, language), "{new}");
        }
    }
}
