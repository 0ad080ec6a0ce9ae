//! Tables of numbers. Where one is too wide for a phone or for paper, each row becomes a block in which every cell
//! stands under its column's name, so that nothing is cut off.

use maud::{Markup, Render, html};

/// A table with more columns than this may not fit the width of a sheet of paper.
const MOST_PRINTED: usize = 8;
/// A table with up to this many fits a phone.
const MOST_NARROW: usize = 3;

pub(super) struct Cell {
    content: Markup,
    is_name: bool,
    class: Option<&'static str>,
}

impl Cell {
    /// A figure, which is never broken across lines.
    pub(super) fn figure(content: impl Render) -> Self {
        Self { content: content.render(), is_name: false, class: None }
    }

    /// A cell that says which row this is.
    pub(super) fn name(content: impl Render) -> Self {
        Self { is_name: true, ..Self::figure(content) }
    }

    pub(super) fn class(self, class: &'static str) -> Self {
        Self { class: Some(class), ..self }
    }
}

/// A cell of the class `rest` spans the columns that are left.
pub(super) fn table(
    id: Option<&str>,
    head: &[impl AsRef<str>],
    rows: impl Iterator<Item = Vec<Cell>>,
) -> Markup {
    html! {
        div.scroll { table.numbers.broad[head.len() > MOST_NARROW].broader[head.len() > MOST_PRINTED] id=[id] {
            thead { tr { @for name in head { th { (name.as_ref()) } } } }
            tbody { @for row in rows { tr { @for (index, (cell, name)) in row.iter().zip(head).enumerate() {
                @if cell.class == Some("rest") {
                    td.rest colspan=(head.len() - index) { (cell.content) }
                } @else if cell.is_name {
                    th class=[cell.class] data-column=(name.as_ref()) { (cell.content) }
                } @else {
                    td class=[cell.class] data-column=(name.as_ref()) { (cell.content) }
                }
            } } } }
        } }
    }
}
