//! What all pages share: the HTML document with its banner and sections, and the formatting of numbers and code.

use maud::{DOCTYPE, Markup, PreEscaped, html};
use vipars_base::format::{rounded, significant};
use vipars_engine::Verdict;

use super::{Origin, palette};
use crate::words::counted;

/// The content security policy. It forbids all requests, so that opening a page never contacts a server.
const POLICY: &str =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";

pub(super) struct Page<'a> {
    /// What sort of page it is.
    pub kind: &'a str,
    pub origin: &'a Origin<'a>,
    pub banner: Markup,
    pub sections: Vec<Section>,
}

pub(super) struct Section {
    pub id: &'static str,
    pub title: &'static str,
    pub body: Markup,
}

impl Page<'_> {
    pub(super) fn html(&self) -> String {
        self.titled(&self.origin.title())
    }

    pub(super) fn titled(&self, title: &str) -> String {
        let about = self.origin.about();
        let main = html! {
            @for section in &self.sections { section id=(section.id) { h2 { (section.title) } (section.body) } }
        };
        let page = html! {
            (DOCTYPE)
            html lang="en" {
                head {
                    meta charset="utf-8";
                    meta http-equiv="Content-Security-Policy" content=(POLICY);
                    meta name="viewport" content="width=device-width, initial-scale=1";
                    link rel="icon" href="data:,";
                    title { (title) " · " (self.kind) }
                    style { (PreEscaped(include_str!("page.css"))) (PreEscaped(palette::dark_rules(&main.0))) }
                }
                body {
                    header {
                        p.kind { (self.kind) }
                        h1 { (title) }
                        @if !about.is_empty() { p.about { (prose(&about)) } }
                        (self.banner)
                        @if self.sections.len() > 3 {
                            nav { @for section in &self.sections { a href={"#" (section.id)} { (section.title) } } }
                        }
                    }
                    main { (main) }
                    footer { "vipars " (env!("CARGO_PKG_VERSION")) }
                    script { (PreEscaped(include_str!("page.js"))) }
                }
            }
        };
        page.into_string() + "\n"
    }
}

/// The CSS class and the icon of a verdict. The icon lets a reader tell verdicts apart without their colours.
pub(super) fn style(verdict: Option<Verdict>) -> (&'static str, Markup) {
    let (class, stroke) = match verdict {
        Some(Verdict::Met) => ("met", "M6.5 12.5l3.7 3.7 7.3-8"),
        Some(Verdict::NotMet) => ("missed", "M8 8l8 8M16 8l-8 8"),
        Some(Verdict::Undecided) => ("open", "M9 9.3a3 3 0 1 1 4.4 2.7c-1 .5-1.4 1-1.4 2M12 17.3v.1"),
        None => ("plain", "M12 11v6M12 7.3v.1"),
    };
    (
        class,
        html! { svg.sign viewBox="0 0 24 24" aria-hidden="true" { circle cx="12" cy="12" r="12" {} path d=(stroke) {} } },
    )
}

/// The answer at the top of a page.
pub(super) fn banner(verdict: Option<Verdict>, word: &str, why: &str, rest: Markup) -> Markup {
    let (class, icon) = style(verdict);
    html! { div class={"banner " (class)} { (icon) div { p #verdict { (word) } p.why { (prose(why)) } (rest) } } }
}

/// The banner's last line, which links to the assumptions and to any warnings. `first` is a sentence to put before
/// that.
pub(super) fn caveat(first: &str, warnings: &[String]) -> Markup {
    html! {
        p.caveat {
            (prose(first)) " It all rests on " a href="#assumptions" { "the assumptions" } "."
            @if !warnings.is_empty() {
                " " strong { a href="#warnings" { "Read the " (counted(warnings.len(), "warning", "warnings")) } " first." }
            }
        }
    }
}

/// A small label in the colour of a verdict.
pub(super) fn chip(verdict: Option<Verdict>, word: &str) -> Markup {
    let (class, icon) = style(verdict);
    html! { span class={"chip " (class)} { (icon) (word) } }
}

/// The text before the first piece of code, the code, and the text after it. A backtick that follows a letter or a
/// digit is an apostrophe, and one that nothing closes is itself.
fn split_at_code(text: &str) -> Option<[&str; 3]> {
    let mut backticks = text.match_indices('`').map(|(at, _)| at);
    let open = backticks.find(|&at| !text[..at].ends_with(char::is_alphanumeric))?;
    let close = backticks.next()?;
    Some([&text[..open], &text[open + 1..close], &text[close + 1..]])
}

/// Renders text in which backticks enclose code.
pub(super) fn prose(mut text: &str) -> Markup {
    let mut pieces = Vec::new();
    while let Some([before, code, after]) = split_at_code(text) {
        pieces.push((before, code));
        text = after;
    }
    html! { @for (before, code) in pieces { (before) code { (code) } } (text) }
}

/// The text with its first character in upper case.
pub(super) fn capitalised(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// The text with a capital letter and a full stop.
pub(super) fn sentence(text: &str) -> String {
    capitalised(text) + "."
}

/// Joins items as in a sentence: `a`, `a and b`, `a, b and c`.
pub(super) fn listed(items: &[String]) -> String {
    match items.split_last() {
        Some((last, rest @ [_, ..])) => format!("{} and {last}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// A command line that one click selects.
pub(super) fn command(line: &str) -> Markup {
    html! { code.command { (line) } }
}

/// An estimated probability in per cent, with as many digits as the text output has. It never rounds to 0% or 100%.
pub(super) fn chance(p: f64) -> String {
    match (p, 1.0 - p) {
        (0.0 | 1.0, _) => format!("{}%", 100.0 * p),
        (..vipars_engine::LEAST_PROBABILITY, _) => "nearly 0%".into(),
        (_, ..1e-15) => "nearly 100%".into(),
        (..1e-3, _) => format!("{}%", significant(100.0 * p, 3)),
        (_, rest @ ..1e-3) => format!("{:.*}%", (-1.0 - rest.log10().floor()) as usize, 100.0 * p),
        _ => format!("{:.2}%", 100.0 * p),
    }
}

/// A share that someone chose, such as a threshold, in per cent and in full.
pub(super) fn stated(share: f64) -> String {
    format!("{}%", significant(100.0 * share, 13))
}

/// The least number of so many significant digits that is not below `x`. It is for a figure that must be enough.
pub(super) fn rounded_up(x: f64, digits: usize) -> String {
    let (nearest, step) = (rounded(x, digits), 10f64.powf(x.log10().floor() + 1.0 - digits as f64));
    significant(if nearest < x * (1.0 - 1e-12) { nearest + step } else { nearest }, digits)
}

/// The digits of a time: four, or as many as show its hundredths of a second.
fn time_digits(time: f64) -> usize {
    (time.log10().floor() + 3.0).clamp(4.0, 12.0) as usize
}

pub(super) fn seconds(time: f64) -> String {
    format!("{}\u{a0}s", significant(time, time_digits(time)))
}

/// A time to allow, which is never rounded down.
pub(super) fn enough_seconds(time: f64) -> String {
    format!("{}\u{a0}s", rounded_up(time, time_digits(time)))
}

/// A time that someone chose, such as a deadline, in full.
pub(super) fn stated_seconds(time: f64) -> String {
    format!("{}\u{a0}s", significant(time, 10))
}

/// A threshold with its side, which is `>=` or `<=`.
pub(super) fn requirement(bound: &str, threshold: f64) -> String {
    format!("must be {} {}", if bound == "<=" { "at most" } else { "at least" }, stated(threshold))
}
