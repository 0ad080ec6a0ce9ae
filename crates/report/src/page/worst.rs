//! The page of `worst`: each criterion at its worst setting, and the settings that were tried.

use maud::{Markup, html};
use serde_json::Value;
use vipars_analysis::safety::{CriterionWorst, Tried, WorstCase};
use vipars_analysis::supervise::Settings;
use vipars_engine::Verdict;

use super::designs::{Dot, Plot, Series};
use super::frame::{self, Page, Section, chip, command, listed, prose};
use super::{Origin, assumptions, criteria};
use crate::verification::cause;
use crate::worst::{headline, method, share, there};

const MOST_PLOTS: usize = 12;
/// Of more settings than this, only every so many are drawn.
const MOST_DOTS: usize = 600;

fn card(criterion: &CriterionWorst, result: &WorstCase) -> Markup {
    let (worst, own) = (&criterion.worst, &criterion.worst.result);
    html! {
        article class={"criterion " (frame::style(criterion.verdict).0)} {
            div.what {
                h3 { span.name { (criterion.name) } @if let Some(verdict) = criterion.verdict { (chip(Some(verdict), verdict.as_str())) } }
                p.words { (prose(&headline(criterion, result))) " " (share(criterion, result).unwrap_or_default()) }
                p.formula { code { (own.formula) } }
                @if let Some(failure) = worst.failures.first() { p.aside { "The commonest cause of bad runs: " (prose(&cause(failure))) "." } }
                @if let Some(commands) = &worst.commands {
                    (command(&commands.verify))
                    @if let Some(line) = &commands.simulate { (command(line)) }
                }
            }
            div.how {
                p.figure { span.estimate { (criteria::estimate([own.probability, own.below, own.above])) } @if let Some((bound, threshold)) = own.bound.zip(own.threshold) { span.required { (frame::requirement(bound, threshold)) } } }
                (criteria::gauge(own))
                p.aside { (there(criterion)) }
            }
        }
    }
}

/// The settings with each vector of numbers taken apart, so that its components can be plotted.
fn scalars(settings: &Settings) -> Settings {
    let mut scalars = Settings::new();
    for (name, value) in settings {
        let inner = value.as_str().and_then(|text| text.strip_prefix('(')?.strip_suffix(')'));
        match inner
            .and_then(|inner| inner.split(',').map(|x| x.trim().parse().ok()).collect::<Option<Vec<f64>>>())
        {
            Some(numbers) => scalars.extend(
                numbers.into_iter().enumerate().map(|(k, x)| (format!("{name}[{k}]"), Value::from(x))),
            ),
            None => drop(scalars.insert(name.clone(), value.clone())),
        }
    }
    scalars
}

/// A chart of each criterion's estimates against each thing that varies.
fn search(result: &WorstCase) -> Markup {
    let tried = result.tried.iter().step_by(result.tried.len().div_ceil(MOST_DOTS).max(1));
    let tried: Vec<(&Tried, _)> = tried.map(|own| (own, scalars(&own.settings))).collect();
    let mut plots = Vec::new();
    for (index, criterion) in result.criteria.iter().enumerate() {
        let (worst, settings) = (&criterion.worst, scalars(&criterion.worst.settings));
        for (across, setting) in settings.iter().take(MOST_PLOTS.saturating_sub(plots.len())) {
            let group = |name: &str, searched| {
                let dots =
                    tried.iter().filter(|own| own.0.searched == searched).filter_map(|(own, settings)| {
                        Some(Dot {
                            setting: settings.get(across)?,
                            value: own.probabilities[index]?,
                            interval: None,
                        })
                    });
                Series { name: name.into(), dots: dots.collect() }
            };
            let confirmed = worst.probability.map(|value| Dot {
                setting,
                value,
                interval: Some([worst.lower, worst.upper]),
            });
            let series = vec![
                group(if result.exhaustive { "listed" } else { "drawn at random" }, false),
                group("searched", true),
                Series { name: "the worst, verified".into(), dots: confirmed.into_iter().collect() },
            ];
            let (title, threshold) = (criterion.name.clone(), worst.result.bound.zip(criterion.threshold));
            plots.push(
                Plot {
                    title,
                    across,
                    unit: result.written_units.of(across),
                    series,
                    is_probability: true,
                    threshold,
                    joins: false,
                }
                .draw(),
            );
        }
    }
    html! {
        p.lead { "Each mark is one setting, in metres, seconds and radians unless its axis has a unit. Most had few runs, so their estimates are rough." }
        div.pair[plots.len() > 1] { @for plot in plots { (plot) } }
    }
}

/// The page of `vipars worst --report`, as HTML.
pub fn page(origin: &Origin, result: &WorstCase) -> String {
    let deciding: Vec<_> =
        result.criteria.iter().filter(|criterion| criterion.verdict == result.verdict).collect();
    let names = listed(&Vec::from_iter(deciding.iter().map(|criterion| format!("`{}`", criterion.name))));
    let (word, why) = match result.verdict {
        Some(Verdict::NotMet) => ("A setting fails", headline(deciding[0], result)),
        Some(Verdict::Undecided) => ("Undecided", headline(deciding[0], result)),
        Some(Verdict::Met) => {
            ("No failing setting is found", format!("The worst settings that were found meet {names}."))
        }
        None => {
            ("No verdict", "Nothing says how likely success must be. `--require` sets a requirement.".into())
        }
    };
    let first = if result.cut_short {
        "The job was cut short."
    } else if result.exhaustive {
        "Every listed setting was tried."
    } else {
        "A search cannot prove that no worse setting exists."
    };
    let banner = frame::banner(result.verdict, word, &why, frame::caveat(first, &result.warnings));
    let how = html! { h3 { "Method" } p { (method(result)) " The parameters above are those of the worst setting." } };
    let sections = vec![
        Section {
            id: "criteria",
            title: "Each criterion at its worst",
            body: html! { @for criterion in &result.criteria { (card(criterion, result)) } },
        },
        Section { id: "search", title: "The settings that were tried", body: search(result) },
        assumptions::section(origin, &result.warnings, how),
    ];
    Page { kind: "Worst case", origin, banner, sections }.html()
}
