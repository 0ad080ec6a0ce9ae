//! How the PARS text is laid out on the page.

const WIDTH: usize = 116;

pub(super) fn heading(title: &str) -> String {
    format!("\n// ---- {title} ----\n\n")
}

/// A line of code with its line end. Where it is too long, it is broken after a comma or before `else` or `or`, as
/// far outside all brackets as will fit.
pub(super) fn wrapped(line: &str) -> String {
    let indent = line.len() - line.trim_start().len() + 4;
    let (mut depth, mut breaks) = (0, Vec::new());
    for (at, character) in line.char_indices() {
        match character {
            '(' | '[' | '{' => depth += 1,
            ')' | ']' | '}' => depth -= 1,
            '<' if !line[..at].ends_with(' ') => depth += 1,
            '>' if !line[..at].ends_with(' ') => depth -= 1,
            ' ' if line[..at].ends_with([',', ';'])
                || [" else ", " or "].iter().any(|word| line[at..].starts_with(word)) =>
            {
                breaks.push((at, depth));
            }
            _ => {}
        }
    }
    let (mut text, mut from, mut room, mut rest) = (String::new(), 0, WIDTH, &breaks[..]);
    while line.len() - from > room && !rest.is_empty() {
        let fitting = rest.partition_point(|(at, _)| at - from <= room).max(1);
        let best = (0..fitting).rev().min_by_key(|&candidate| rest[candidate].1).unwrap_or(0);
        text += &format!("{}\n{:indent$}", &line[from..rest[best].0], "");
        (from, room, rest) = (rest[best].0 + 1, WIDTH - indent, &rest[best + 1..]);
    }
    text + &line[from..] + "\n"
}

/// A comment, broken between words.
pub(super) fn comment(prose: &str) -> String {
    let mut lines = vec!["//".to_owned()];
    for word in prose.split_whitespace() {
        match lines.last_mut() {
            Some(line) if line.len() + word.len() < WIDTH => *line += &format!(" {word}"),
            _ => lines.push(format!("//   {word}")),
        }
    }
    lines.join("\n") + "\n"
}

/// A process whose body is a sequence, one term a line.
pub(super) fn process(header: &str, terms: &[String]) -> String {
    let whole = format!("process {header} = {}\n", terms.join("; "));
    if whole.len() <= WIDTH {
        return whole;
    }
    let line =
        |(index, term)| wrapped(&format!("    {term}{}", if index + 1 < terms.len() { ";" } else { "" }));
    wrapped(&format!("process {header} =")) + &terms.iter().enumerate().map(line).collect::<String>()
}

/// A list or a call with one item a line.
pub(super) fn listing(opening: &str, items: &[String], closing: &str) -> String {
    let line = |(index, item)| {
        wrapped(&format!("    {item}{}", if index + 1 < items.len() { "," } else { closing }))
    };
    match items {
        [] => format!("{opening}{closing}\n"),
        _ => format!("{opening}\n{}", items.iter().enumerate().map(line).collect::<String>()),
    }
}
