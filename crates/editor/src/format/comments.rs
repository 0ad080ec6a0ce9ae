//! The columns of comments. The code of the lines has been laid out already.

use pars::syntax::TokenKind;

use super::{INDENT, Line};

/// Gives each comment its column.
pub(super) fn place(lines: &mut [Line]) {
    align_trailing(lines);
    let mut start = 0;
    while start < lines.len() {
        let count = lines[start..].iter().take_while(|line| line.tokens.is_empty()).count();
        indent_own_lines(lines, start..start + count);
        start += count + 1;
    }
}

/// Comments after code that the author has put in one column stay in one column, which moves right if it must. Any other
/// keeps its distance from the code.
fn align_trailing(lines: &mut [Line]) {
    let with_code = lines.iter_mut().filter(|line| !line.tokens.is_empty());
    let mut trailing: Vec<_> =
        with_code.filter_map(|line| Some((line.end(), line.comment.as_mut()?))).collect();
    for group in trailing.chunk_by_mut(|a, b| a.1.written_column == b.1.written_column) {
        let least = group.iter().map(|(end, _)| end + 1).max().unwrap_or_default();
        let wanted = match group {
            [(end, alone)] => *end + alone.written_gap,
            _ => group[0].1.written_column,
        };
        group.iter_mut().for_each(|(_, comment)| comment.column = wanted.max(least));
    }
}

/// Places the comments that have these lines to themselves. They are indented as the code after them, except for those
/// that go on from a comment after code, or from the end of a declaration.
fn indent_own_lines(lines: &mut [Line], own: std::ops::Range<usize>) {
    let next = lines.get(own.end).filter(|next| !next.tokens[0].starts_declaration);
    let is_inside = next.is_some();
    let usual =
        next.map_or(0, |next| next.indent + if next.tokens[0].kind == TokenKind::Close { INDENT } else { 0 });
    let margin = lines.get(own.end).map_or(0, |next| next.written_indent);
    let before = own.start.checked_sub(1).map(|index| &lines[index]);
    let mut continued =
        before.and_then(|line| line.comment.as_ref()).map(|it| (it.written_column, it.column));
    let mut follows_declaration = !is_inside && before.is_some_and(|line| line.indent > 0);
    for line in &mut lines[own] {
        let Some(comment) = &mut line.comment else { continue };
        continued =
            continued.filter(|(written, _)| !line.follows_blank_line && *written == comment.written_column);
        follows_declaration &= !line.follows_blank_line && comment.written_column > margin;
        comment.column = match continued {
            Some((_, column)) => column,
            None if follows_declaration => INDENT,
            None => usual,
        };
    }
}
