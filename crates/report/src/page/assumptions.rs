//! The last section of every page: the warnings, parameters, method and files behind a result, and the command that
//! reproduces it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use maud::{Markup, html};
use pars::Source;
use sha2::{Digest, Sha256};
use vipars_analysis::review::{Parameter, parameters};
use vipars_engine::Verification;
use vipars_load::files::hash_of;
use vipars_load::{BUILT_IN, Mission};

use super::Review;
use super::frame::{Section, chance, command, prose};
use crate::verification::method;
use crate::words::counted;

/// A parameter's value is cut off after this many characters.
const LONGEST_VALUE: usize = 300;

/// What a page was made from, so that its reader can check and reproduce it.
pub struct Origin<'a> {
    /// The command line that makes it.
    pub command: String,
    /// The mission, unless the page is about none, as when stated rates are compared with trials.
    pub mission: Option<&'a Mission>,
    /// The files that the command read besides those of the mission.
    pub files: Vec<PathBuf>,
}

impl Origin<'_> {
    fn source(&self) -> Option<&Source> {
        self.mission?.loaded.sources.iter().next()
    }

    /// The page's title: the stem of the mission's file, or its folder's name if the file is just `mission.pars`.
    pub(super) fn title(&self) -> String {
        let Some(path) = self.source().map(|source| Path::new(&source.name)) else { return "Trials".into() };
        let folder = path.parent().and_then(Path::file_name).filter(|_| path.ends_with("mission.pars"));
        folder.or(path.file_stem()).unwrap_or_default().to_string_lossy().into()
    }

    /// The first paragraph of the mission's opening comment.
    pub(super) fn about(&self) -> String {
        let doc = |text: &str| pars::syntax::parse_file(pars::FileId::MISSION, text).0.doc(text);
        self.source().map(|source| doc(&source.text)).unwrap_or_default()
    }

    /// Every file with its SHA-256, and the command.
    fn provenance(&self) -> Markup {
        let read = self.mission.map(Mission::files).unwrap_or_default();
        let read = read.iter().map(|(path, bytes)| (path.display().to_string(), &bytes[..]));
        let sources = self.mission.iter().flat_map(|mission| mission.loaded.sources.iter());
        let built_in = sources.filter(|source| source.name.starts_with(BUILT_IN));
        let in_memory = read.chain(built_in.map(|source| (source.name.clone(), source.text.as_bytes())));
        let others =
            self.files.iter().map(|path| (path.display().to_string(), hash_of(path).unwrap_or("–".into())));
        let hashed = in_memory.map(|(name, bytes)| (name, format!("{:x}", Sha256::digest(bytes))));
        let files: IndexMap<_, _> = hashed.chain(others).collect();
        html! {
            @if !files.is_empty() {
                h3 { "Files" }
                table.files {
                    thead { tr { th { "File" } th { "SHA-256" } } }
                    tbody { @for (name, hash) in files {
                        tr { th { (name) } td { code { (hash) } } }
                    } }
                }
            }
            h3 { "To make this page again" }
            p { "With vipars " (env!("CARGO_PKG_VERSION")) ", in the same folder:" }
            p #reproduce { (command(&self.command)) }
        }
    }
}

/// A parameter's value as it is written, with its unit. A derived one also shows what it evaluates to.
fn value(parameter: &Parameter) -> Markup {
    let numbers = parameter.numbers.as_ref().map(|numbers| numbers.text(6));
    let mut written: String = parameter.written.chars().take(LONGEST_VALUE).collect();
    written.extend((written.len() < parameter.written.len()).then_some('…'));
    let unit = parameter.unit.as_ref().map(|unit| format!("\u{a0}{unit}")).unwrap_or_default();
    html! {
        @match numbers {
            Some(numbers) if written.is_empty() => { (numbers) (unit) },
            Some(numbers) if parameter.is_derived => { (numbers) (unit) " " code.aside { (written) } },
            _ => { (written) @if !parameter.has_unit { (unit) } },
        }
    }
}

/// Every parameter, by the file that gave it its value. Those of the built-in library are folded away.
fn parameter_tables(mission: &Mission) -> Markup {
    let all = parameters(&mission.loaded);
    html! {
        h3 { "Parameters" }
        @for group in all.chunk_by(|a, b| a.origin == b.origin) {
            details.parameters open[!group[0].origin.starts_with(BUILT_IN)] {
                summary { (group[0].origin) " " span.aside { (counted(group.len(), "parameter", "parameters")) } }
                table { tbody { @for parameter in group {
                    tr { th { code { (parameter.name) } } td.value { (value(parameter)) } td.aside {
                        (prose(&parameter.remark))
                        @if !parameter.set_remark.is_empty() { " Where it is set: " (prose(&parameter.set_remark)) }
                    } }
                } } }
            }
        }
    }
}

/// Says whether the filter's probabilities agree with the sampled ones, if both were computed.
fn cross_check(result: &Verification) -> Markup {
    let checks: Vec<_> =
        result.criteria.iter().filter_map(|criterion| Some((criterion, criterion.filter?))).collect();
    html! {
        @if !checks.is_empty() {
            p { "The filter is a second way to the same probabilities. It finds:" }
            ul #cross-check { @for (criterion, check) in checks {
                li {
                    code { (criterion.name) } " " (chance(check.probability))
                    @if check.agrees { ", which agrees with the sampled runs." } @else { ", which " strong { "disagrees" } " with the sampled runs." }
                }
            } }
        }
    }
}

/// Says how a review's figures were computed.
pub(super) fn how(review: &Review) -> Markup {
    html! {
        h3 { "Method" }
        p {
            (method(review.result)) " Conditions are judged at each tick, and not in between. The maps, states and signals rest on "
            (counted(review.distributions.points, "run", "runs")) " of their own"
            @if review.distributions.exact { ", but are exact for each single time" } "."
        }
        (cross_check(review.result))
    }
}

/// The section. `more` is what a particular page adds after the parameters.
pub(super) fn section(origin: &Origin, warnings: &[String], more: Markup) -> Section {
    let body = html! {
        p.lead { "Every prediction on this page is a model's. What the model leaves out, or has wrong, is in none of its intervals." }
        h3 #warnings { "Warnings" }
        @if warnings.is_empty() { p { "None." } }
        @for warning in warnings { p.notice { (prose(warning)) } }
        @if let Some(mission) = origin.mission { (parameter_tables(mission)) }
        (more)
        (origin.provenance())
    };
    Section { id: "assumptions", title: "Assumptions", body }
}
