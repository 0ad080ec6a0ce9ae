//! The last section of every page: the warnings, parameters, method and files behind a result, and the command that
//! reproduces it.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use maud::{Markup, PreEscaped, html};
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
/// The most choices of files whose parameters are listed.
const MOST_CHOICES: usize = 24;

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

    /// Every file with its SHA-256, those of the `others` among them, and the command.
    fn provenance(&self, others: &[&Mission]) -> Markup {
        let missions = || self.mission.iter().chain(others);
        let read: IndexMap<_, _> = missions().flat_map(|mission| mission.files()).collect();
        let read = read.iter().map(|(path, bytes)| (path.display().to_string(), &bytes[..]));
        let sources = missions().flat_map(|mission| mission.loaded.sources.iter());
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
    let numbers = parameter
        .numbers
        .as_ref()
        .map(|numbers| parameter.written_unit.text(&numbers.0, 6).replace(' ', "\u{a0}"));
    let mut written: String = parameter.written.chars().take(LONGEST_VALUE).collect();
    written.extend((written.len() < parameter.written.len()).then_some('…'));
    let unit = parameter.unit.as_ref().map(|unit| format!("\u{a0}{unit}")).unwrap_or_default();
    html! {
        @match numbers {
            Some(numbers) if written.is_empty() => { (numbers) },
            Some(numbers) if parameter.is_derived => { (numbers) " " code.aside { (written) } },
            _ => { (written) @if !parameter.has_unit { (unit) } },
        }
    }
}

/// The comment of the line that gave a parameter its value. That of a declaration may say where the default is from, so
/// it is never shown as if it were about a value that has been set.
fn remark(parameter: &Parameter) -> Markup {
    html! {
        @match parameter.set_remark.as_deref() {
            None => (prose(&parameter.remark)),
            Some("") if parameter.remark.is_empty() => {},
            Some("") => { "Set without a comment. The default has: " q { (prose(&parameter.remark)) } },
            Some(remark) => (prose(remark)),
        }
    }
}

/// A table of parameters for each file that gave some their values. Those of the built-in library are folded away.
fn parameter_tables(mission: &Mission) -> Vec<String> {
    let table = |group: &[Parameter]| {
        html! {
            details.parameters open[!group[0].origin.starts_with(BUILT_IN)] {
                summary { (group[0].origin) " " span.aside { (counted(group.len(), "parameter", "parameters")) } }
                table { tbody { @for parameter in group {
                    tr { th { code { (parameter.name) } } td.value { (value(parameter)) } td.aside { (remark(parameter)) } }
                } } }
            }
        }
    };
    parameters(&mission.loaded).chunk_by(|a, b| a.origin == b.origin).map(|group| table(group).0).collect()
}

/// The parameters of a page's mission.
pub(super) fn parameters_of(origin: &Origin) -> Markup {
    html! { @if let Some(mission) = origin.mission { h3 { "Parameters" } (PreEscaped(parameter_tables(mission).concat())) } }
}

/// The parameters of several missions, each of which has a title. The tables that all have in common come first.
pub(super) fn parameters_by_choice(choices: &[(String, &Mission)]) -> Markup {
    let tables: Vec<_> = choices.iter().take(MOST_CHOICES).map(|choice| parameter_tables(choice.1)).collect();
    let is_common = |table: &&String| tables.iter().all(|own| own.contains(table));
    html! {
        h3 { "Parameters" }
        @for table in tables.iter().take(1).flatten().filter(is_common) { (PreEscaped(table)) }
        @for ((title, _), own) in choices.iter().zip(&tables).filter(|_| choices.len() > 1) {
            h3 { "With " code { (title) } }
            @if own.iter().all(|table| is_common(&table)) { p.aside { "No other parameters." } }
            @for table in own.iter().filter(|table| !is_common(table)) { (PreEscaped(table)) }
        }
        @if choices.len() > MOST_CHOICES {
            p.notice { "The parameters of " (counted(choices.len() - MOST_CHOICES, "more choice", "more choices")) " of files are left out." }
        }
    }
}

/// Says whether the filter's probabilities agree with the sampled ones, if both were computed.
fn cross_check(result: &Verification) -> Markup {
    let checks: Vec<_> =
        result.criteria.iter().filter_map(|criterion| Some((criterion, criterion.filter?))).collect();
    html! {
        @if !checks.is_empty() {
            p { "The filter is a second way to the same probabilities. It gets little time, so its figures are rough:" }
            ul #cross-check { @for (criterion, check) in checks {
                li {
                    code { (criterion.name) } " between " (chance(check.lower)) " and " (chance(check.upper))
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
    section_of(origin, &[], warnings, html! { (parameters_of(origin)) (more) })
}

/// The section of a page that is also about `others`. `middle` stands between the warnings and the files.
pub(super) fn section_of(
    origin: &Origin,
    others: &[&Mission],
    warnings: &[String],
    middle: Markup,
) -> Section {
    let body = html! {
        p.lead { "Every prediction on this page is a model's. What the model leaves out, or has wrong, is in none of its intervals." }
        h3 #warnings { "Warnings" }
        @if warnings.is_empty() { p { "None." } }
        @for warning in warnings { p.notice { (prose(warning)) } }
        (middle)
        (origin.provenance(others))
    };
    Section { id: "assumptions", title: "Assumptions", body }
}
