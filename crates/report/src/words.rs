//! Numbers, commands and tables as people read them.

use indicatif::HumanCount;
use unicode_width::UnicodeWidthStr;
use vipars_base::format::significant;
use vipars_engine::LEAST_PROBABILITY;

/// What a result says of itself if it was cut short, with a space after it.
pub(crate) fn cut_short(is_cut_short: bool) -> &'static str {
    if is_cut_short { "The job was cut short. " } else { "" }
}

/// A count with its noun, such as `1 run` or `12,000 runs`.
pub fn counted(count: impl TryInto<u64>, one: &str, many: &str) -> String {
    let count = count.try_into().unwrap_or(u64::MAX);
    format!("{} {}", HumanCount(count), if count == 1 { one } else { many })
}

/// A probability to four places, or to as many as it takes not to look like 0 or 1 when it is not.
pub(crate) fn probability(p: f64) -> String {
    match 1.0 - p {
        // So near to 1, a double does not say how near.
        rest if rest > 0.0 && rest < 1e-15 => "above 1 - 1e-15".into(),
        _ if p > 0.0 && p < LEAST_PROBABILITY => format!("below {LEAST_PROBABILITY:e}"),
        rest => with_complement(p, rest),
    }
}

/// As [`probability`], for one whose complement is known with more digits than `1 - p` has.
pub(crate) fn with_complement(p: f64, rest: f64) -> String {
    match (p, rest) {
        (0.0, _) | (_, 0.0) => format!("{p}"),
        (..1e-3, _) => significant(p, 3),
        (_, ..1e-6) => format!("1 - {}", significant(rest, 3)),
        (_, ..1e-3) => format!("{p:.*}", (1.0 - rest.log10().floor()) as usize),
        _ => format!("{p:.4}"),
    }
}

/// A share in per cent, which never looks like none or all when it is not.
pub(crate) fn percent(share: f64) -> String {
    match share {
        0.0 | 1.0 | 0.01..=0.99 => format!("{:.0}%", 100.0 * share),
        ..0.01 => "<1%".into(),
        _ => ">99%".into(),
    }
}

/// A command line of `vipars` that a shell reads back as these words.
pub fn command<'a>(words: impl IntoIterator<Item = &'a str>) -> String {
    let words = std::iter::once("vipars").chain(words);
    shlex::Quoter::new().allow_nul(true).join(words).unwrap_or_default()
}

/// A [`table`] whose first row is a header.
pub(crate) fn headed_table(
    header: impl IntoIterator<Item = impl Into<String>>,
    rows: impl IntoIterator<Item = Vec<String>>,
    indent: &str,
) -> String {
    let header = header.into_iter().map(Into::into).collect();
    table(&Vec::from_iter([header].into_iter().chain(rows)), indent)
}

/// Rows in columns that are aligned to the left.
pub(crate) fn table(rows: &[Vec<String>], indent: &str) -> String {
    // Control characters in a user's text would break the row or act on the terminal.
    let plain = |cell: &String| cell.replace(char::is_control, " ");
    let width = |column: usize| {
        rows.iter().filter_map(|row| row.get(column)).map(|cell| plain(cell).width()).max().unwrap_or(0)
    };
    let widths: Vec<_> = (0..rows.iter().map(Vec::len).max().unwrap_or(0)).map(width).collect();
    let line = |row: &Vec<String>| {
        let cells = row.iter().map(plain).zip(&widths);
        cells
            .map(|(cell, width)| format!("{cell}{}", " ".repeat(width - cell.width() + 2)))
            .collect::<String>()
    };
    rows.iter().map(|row| format!("{indent}{}\n", line(row).trim_end())).collect()
}
