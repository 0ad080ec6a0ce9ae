//! Decides which comments document which declaration.

use super::{Comment, File};

/// Gives each item the comments directly above it, and its documentation. `file.comments` is in order.
pub(super) fn attach(file: &mut File, text: &str) {
    let File { items, comments } = file;
    let line_ends = |from: u32, to: u32| {
        let gap = &text[from as usize..to as usize];
        gap.matches('\n').count().max(gap.matches('\r').count())
    };
    let mut previous_end = 0;
    for index in 0..items.len() {
        let span = items[index].span;
        let next_start = items.get(index + 1).map_or(u32::MAX, |next| next.span.start);
        let (before, after) = comments.split_at(comments.partition_point(|it| it.span.start < span.start));
        let mut start = span.start;
        let is_directly_above = |it: &&Comment| {
            let end = std::mem::replace(&mut start, it.span.start);
            it.starts_line && it.span.start >= previous_end && line_ends(it.span.end, end) == 1
        };
        let above = &before[before.len() - before.iter().rev().take_while(is_directly_above).count()..];
        let beside = after.first().filter(|it| it.span.start < next_start);
        let beside = beside.filter(|it| line_ends(span.start, it.span.start) == 0);
        let doc = beside.map_or(above, std::slice::from_ref);
        items[index].doc = doc.iter().map(|it| it.text.as_str()).collect::<Vec<_>>().join(" ").into();
        items[index].comments_above = above.to_vec();
        previous_end = span.end;
    }
}

impl File {
    /// The first paragraph of the comment that opens the file, on one line.
    pub fn doc(&self, text: &str) -> String {
        let mut end = 0;
        let follows = |it: &&Comment| {
            let gap = &text[std::mem::replace(&mut end, it.span.end) as usize..it.span.start as usize];
            gap.trim_start_matches('\u{feff}').trim().is_empty()
                && gap.matches('\n').count() <= 1
                && !it.text.is_empty()
        };
        self.comments.iter().take_while(follows).map(|it| it.text.as_str()).collect::<Vec<_>>().join(" ")
    }
}
