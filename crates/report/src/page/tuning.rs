//! The page of `tune`: the design that was found, its fresh verdicts, and the search that led to it.

use indicatif::HumanCount;
use maud::{Markup, html};
use vipars_analysis::supervise::{Trial, TrialOutcome, Tuning};
use vipars_base::format::significant;
use vipars_engine::Verdict;
use vipars_load::{Inputs, Mission};

use super::designs::{Dot, Plot, Series};
use super::frame::{self, Page, Section, chance, command};
use super::table::{Cell, table};
use super::{Origin, assumptions, criteria};
use crate::tuning::verify_command;
use crate::verification::method;
use crate::words::{counted, cut_short};

/// More trials than this are left to the JSON.
const MOST_ROWS: usize = 1000;
const MOST_PLOTS: usize = 12;

/// A chart of each threshold's estimates against each setting, and a table of the candidates.
fn search(result: &Tuning, objective: Option<&str>) -> Markup {
    let (trials, criteria) =
        (&result.trials[..result.trials.len().min(MOST_ROWS)], &result.verification.criteria);
    let estimate = |trial: &Trial, name: &str| trial.probabilities.get(name)?.as_f64();
    let series_of = |trial: &Trial| match trial.outcome {
        _ if trial.settings == result.settings => 2,
        TrialOutcome::Passed => 0,
        _ => 1,
    };
    let required = || criteria.iter().filter(|criterion| criterion.threshold.is_some());
    let pairs =
        result.settings.keys().flat_map(|across| required().map(move |criterion| (across, criterion)));
    let plots = pairs.take(MOST_PLOTS).map(|(across, criterion)| {
        let names = ["passed", "did not pass", if result.found { "chosen" } else { "nearest" }];
        let series = names.into_iter().enumerate().map(|(index, name)| {
            let dots = trials.iter().filter(|trial| series_of(trial) == index).filter_map(|trial| {
                Some(Dot {
                    setting: trial.settings.get(across)?,
                    value: estimate(trial, &criterion.name)?,
                    interval: None,
                })
            });
            Series { name: name.into(), dots: dots.collect() }
        });
        let (title, threshold) = (criterion.name.clone(), criterion.bound.zip(criterion.threshold));
        Plot {
            title,
            across,
            unit: result.written_units.of(across),
            series: series.collect(),
            is_probability: true,
            threshold,
            joins: false,
        }
        .draw()
    });
    let plots: Vec<_> = plots.collect();
    let names =
        result.settings.keys().chain(criteria.iter().map(|criterion| &criterion.name)).map(String::as_str);
    let head: Vec<_> = ["outcome"].into_iter().chain(names).chain(objective).chain(["runs"]).collect();
    let rows = trials.iter().map(|trial| {
        let outcome = html! { span title=[&trial.error] { (trial.outcome.describe()) } };
        let settings = result.settings.keys().map(|name| {
            trial
                .settings
                .get(name)
                .map(|value| result.written_units.of(name).setting(value))
                .unwrap_or_default()
        });
        let estimates = criteria.iter().map(|criterion| estimate(trial, &criterion.name).map(chance));
        let value = objective.map(|_| trial.objective.map(|value| significant(value, 4)));
        let figures = estimates.chain(value).chain([Some(HumanCount(trial.runs).to_string())]);
        let figures = figures.map(|figure| Cell::figure(figure.as_deref().unwrap_or("–")));
        [Cell::figure(outcome).class("words")]
            .into_iter()
            .chain(settings.map(Cell::name))
            .chain(figures)
            .collect()
    });
    html! {
        p.lead {
            "The search tried " (counted(result.trials.len(), "candidate", "candidates")) " in " (counted(result.total_runs, "run", "runs"))
            ". It drops a poor one after few runs, so these estimates are rough. Settings without a unit are in metres, seconds and radians."
        }
        div.pair[plots.len() > 1] { @for plot in plots { (plot) } }
        details.optional open[trials.len() <= 20] {
            summary { "The candidates, in order" }
            (table(Some("designs"), &head, rows))
        }
    }
}

/// The page of `vipars tune --report`, as HTML. `design` is the mission with the result's settings, and `objective`
/// is the text of what was optimised.
pub fn page(
    origin: &Origin,
    result: &Tuning,
    design: (&Inputs, &Mission),
    objective: Option<&str>,
) -> String {
    let (verification, chosen) = (&result.verification, result.written_units.text(&result.settings));
    let (tone, word, why) = match (result.found, verification.verdict) {
        (true, _) => (Verdict::Met, "A design is found", format!("`{chosen}` meets every requirement.")),
        _ if verification.cut_short => {
            (Verdict::Undecided, "Undecided", format!("The best design so far is `{chosen}`."))
        }
        (_, Some(Verdict::Undecided)) => {
            (Verdict::Undecided, "Undecided", format!("The best design, `{chosen}`, is too close to call."))
        }
        _ => (Verdict::NotMet, "No design is found", format!("The nearest miss is `{chosen}`.")),
    };
    let value = objective
        .zip(result.objective)
        .map(|(text, value)| format!(" There `{text}` is {}.", significant(value, 4)));
    let first = format!(
        "{}This is a prediction, from runs that the search did not see.",
        cut_short(verification.cut_short)
    );
    let caveat = frame::caveat(&first, &verification.warnings);
    let banner = frame::banner(Some(tone), word, &(why + &value.unwrap_or_default()), caveat);
    let verdicts = html! {
        (criteria::cards(&design.1.loaded, &verification.criteria, verification.confidence))
        h3 { "For its full review, with maps" }
        (command(&format!("{} --report review.html", verify_command(design.0))))
    };
    let how = html! { h3 { "Method" } p { (method(verification)) } };
    let sections = vec![
        Section { id: "criteria", title: "What must hold", body: verdicts },
        Section { id: "search", title: "The search", body: search(result, objective) },
        assumptions::section(origin, &verification.warnings, how),
    ];
    Page { kind: "Search for a design", origin, banner, sections }.html()
}
