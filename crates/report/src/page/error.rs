//! The page that takes the place of an earlier one when a command ends in an error.

use maud::html;
use vipars_engine::Verdict;

use super::Origin;
use super::frame::{self, Page, Section, command};

/// Whether some bytes are a page that any release of vipars has written.
pub fn is_page(bytes: &[u8]) -> bool {
    bytes.starts_with(b"<!DOCTYPE html>") && String::from_utf8_lossy(bytes).contains("</main><footer>vipars ")
}

/// The page, as HTML. `line` is the command line, and `error` is what it printed.
pub fn page(line: &str, error: &str) -> String {
    let why = "The command that was to write this page ended in an error. The page that stood here was about an earlier \
               command, and has been replaced so that nobody acts on it.";
    let body =
        html! { pre.notice { (error.trim_end()) } h3 { "The command" } p #reproduce { (command(line)) } };
    Page {
        kind: "Error",
        origin: &Origin { command: line.into(), mission: None, files: Vec::new() },
        banner: frame::banner(Some(Verdict::NotMet), "No result", why, html! {}),
        sections: vec![Section { id: "error", title: "The error", body }],
    }
    .titled("vipars")
}
