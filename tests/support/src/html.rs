//! Reads the text of a page.

/// What a reader sees between two marks of a page, for each time that the first occurs.
pub fn texts(page: &str, from: &str, to: &str) -> Vec<String> {
    let visible = |html: &str| {
        let pieces = html.split('<').enumerate().map(|(index, piece)| match piece.split_once('>') {
            Some((_, text)) if index > 0 => text,
            _ => piece,
        });
        let entities = [("&lt;", "<"), ("&gt;", ">"), ("&quot;", "\""), ("&amp;", "&"), ("\u{a0}", " ")];
        entities.iter().fold(pieces.collect::<String>(), |text, (entity, sign)| text.replace(entity, sign))
    };
    page.split(from).skip(1).map(|rest| visible(rest.split(to).next().unwrap())).collect()
}

/// The unsigned numbers in a text.
pub fn numbers(text: &str) -> Vec<f64> {
    let pieces = text.split(|c: char| !c.is_ascii_digit() && c != '.');
    pieces.filter_map(|piece| piece.trim_end_matches('.').parse().ok()).collect()
}
