//! Tests of pages and text through the library, in one binary because linking is slow. The tests that need the
//! command or a browser are in `tests/suite` at the root of the repository.

mod designs;
mod maps;
mod navigation;
mod review;
mod trials;

use vipars_engine::Options;
use vipars_load::{Inputs, Mission};
use vipars_report::page::Origin;
use vipars_testing::html::texts;

/// The inputs of a mission `m.pars` that is held in memory.
fn model(text: impl Into<String>) -> Inputs {
    Inputs { files: Some([("m.pars".into(), text.into().into())].into()), ..Inputs::new("m.pars") }
}

/// Options that sample exactly this many runs.
fn runs(runs: u64) -> Options {
    Options { runs: Some(runs), ..Options::default() }
}

fn origin(mission: Option<&Mission>) -> Origin<'_> {
    Origin { command: "vipars".into(), mission, files: Vec::new() }
}

/// The verdict at the top of a page.
fn verdict(page: &str) -> Vec<String> {
    texts(page, "<p id=\"verdict\">", "</p>")
}
