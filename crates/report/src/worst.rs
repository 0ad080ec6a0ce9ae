//! The result of `worst` as text and as JUnit XML.

use vipars_analysis::safety::{Commands, CriterionWorst, Worst, WorstCase};
use vipars_base::format::significant;
use vipars_engine::{Engine, Options, Verdict};

use super::junit::{self, Case};
use super::tuning::words;
use super::verification::{cause, interval, replay, requirement};
use super::words::{command, counted, cut_short};

/// Gives each worst setting the commands that show it. `options` are those of the search.
pub fn add_commands(result: &mut WorstCase, search: &Worst, options: &Options) {
    let usual = Options::default();
    for worst in result.criteria.iter_mut().map(|criterion| &mut criterion.worst) {
        let inputs = search.inputs_with(&worst.settings);
        let flags = [
            ("--seed", (options.engine != Engine::Filter).then(|| worst.seed.to_string())),
            ("--confidence", (worst.confidence != usual.confidence).then(|| worst.confidence.to_string())),
            (
                "--engine",
                (options.engine != usual.engine).then(|| format!("{:?}", options.engine).to_lowercase()),
            ),
            ("--precision", (options.precision != usual.precision).then(|| options.precision.to_string())),
            ("--relative-precision", options.relative_precision.map(|share| share.to_string())),
            ("--runs", options.runs.map(|runs| runs.to_string())),
            ("--max-runs", options.max_runs.map(|runs| runs.to_string())),
        ];
        let flags = flags.into_iter().filter_map(|(flag, value)| Some([flag.into(), value?])).flatten();
        let line: Vec<_> = ["verify".into()]
            .into_iter()
            .chain(words(&inputs, true))
            .chain(flags)
            .chain(options.decide.then(|| "--decide".into()))
            .collect();
        let simulate = worst.run.map(|run| replay(&words(&inputs, false), worst.seed, run));
        worst.commands = Some(Commands::new(command(line.iter().map(String::as_str)), simulate));
    }
}

/// A share in per cent that never claims more than it is.
fn at_least(share: f64) -> String {
    format!("{}%", significant((1000.0 * share + 1e-9).floor() / 10.0, 4))
}

/// The answer for one criterion, as a sentence.
pub(crate) fn headline(criterion: &CriterionWorst, result: &WorstCase) -> String {
    let (name, at) = (&criterion.name, result.written_units.text(&criterion.worst.settings));
    let worst =
        if result.exhaustive && !result.cut_short { "The worst is" } else { "The worst that was found is" };
    match (criterion.verdict, criterion.worst.verdict) {
        (Some(Verdict::NotMet), _) => format!("`{name}` is not met at `{at}`."),
        (Some(Verdict::Met), _) => {
            format!("No setting was found at which `{name}` is not met. {worst} `{at}`.")
        }
        (Some(_), _) if result.cut_short => {
            format!("`{name}` is undecided, because the job was cut short. {worst} `{at}`.")
        }
        (_, Some(Verdict::Undecided)) => {
            format!("`{name}` is undecided at `{at}`, which is the worst setting that was found.")
        }
        _ if criterion.share_met.is_some_and(|share| share.in_doubt > 0) => {
            format!(
                "`{name}` is undecided, because its verdict is in doubt at some settings. {worst} `{at}`."
            )
        }
        (Some(_), _) => format!(
            "`{name}` is undecided: no failing setting was confirmed, but too few were shown to meet it. {worst} `{at}`."
        ),
        (None, _) => {
            let assumed = if criterion.assumed { ", and it is assumed that lower is worse" } else { "" };
            format!("`{name}` has no threshold{assumed}. {worst} `{at}`.")
        }
    }
}

/// How a criterion does at its worst setting, as a sentence.
pub(crate) fn there(criterion: &CriterionWorst) -> String {
    let required = requirement(&criterion.worst.result).map(|required| format!(", and must be {required}"));
    format!("There its probability is {}{}.", interval(&criterion.worst.result), required.unwrap_or_default())
}

/// What is known of the other settings, as a sentence.
pub(crate) fn share(criterion: &CriterionWorst, result: &WorstCase) -> Option<String> {
    let share = criterion.share_met?;
    let rest = if result.cut_short { "were untried or needed more runs" } else { "needed more runs to tell" };
    let open = [
        (share.in_doubt, "had a verdict that is in doubt"),
        (share.never_given, "never had what is given"),
        (share.undecided - share.in_doubt - share.never_given, rest),
    ];
    let open = open.into_iter().filter(|own| own.0 > 0).map(|(count, why)| format!(", and {count} {why}"));
    let counts = format!("{} met it, {} did not{}", share.met, share.not_met, open.collect::<String>());
    Some(match result.exhaustive {
        true => format!("Of all {}, {counts}.", counted(result.samples, "setting", "settings")),
        false => format!(
            "At least {} of all settings meet it, at {}% confidence: of {} drawn at random, {counts}.",
            at_least(share.lower),
            significant(100.0 * result.confidence, 10),
            result.samples
        ),
    })
}

/// How the result came about.
pub(crate) fn method(result: &WorstCase) -> String {
    let (tried, runs) =
        (counted(result.tried.len(), "setting", "settings"), counted(result.runs, "run", "runs"));
    let caveat = if result.exhaustive && !result.cut_short {
        ""
    } else {
        " A worse setting may exist that the search did not find."
    };
    let how = if result.filtered { "with the filter, which takes no seed" } else { "on fresh draws" };
    format!(
        "{}Tried {tried} in {runs} with seed {}, and verified the worst {how}.{caveat}",
        cut_short(result.cut_short),
        result.seed
    )
}

fn details(criterion: &CriterionWorst, result: &WorstCase) -> Vec<String> {
    let worst = &criterion.worst;
    let why = worst.failures.first().filter(|_| worst.verdict != Some(Verdict::Met));
    let why = why.map(|failure| format!("The commonest cause: {}.", cause(failure)));
    let commands = worst.commands.iter().flat_map(|commands| {
        let simulate = commands.simulate.iter().map(|line| format!("To replay a bad run: {line}"));
        [format!("To verify it: {}", commands.verify)].into_iter().chain(simulate)
    });
    [there(criterion)].into_iter().chain(why).chain(share(criterion, result)).chain(commands).collect()
}

/// What `vipars worst` prints.
pub fn text(result: &WorstCase) -> String {
    let criteria = result.criteria.iter().map(|criterion| {
        let lines = details(criterion, result).into_iter().map(|line| format!("  {line}\n"));
        format!("{}\n{}", headline(criterion, result), lines.collect::<String>())
    });
    criteria.chain([method(result)]).collect::<Vec<_>>().join("\n")
}

/// The file of `vipars worst --junit`.
pub fn junit(result: &WorstCase, search: &Worst) -> String {
    let cases = result.criteria.iter().map(|criterion| Case {
        name: criterion.name.clone(),
        verdict: criterion.verdict,
        message: headline(criterion, result),
        details: details(criterion, result),
    });
    let suite = format!("worst {}", words(&search.inputs, false).first().map_or("", String::as_str));
    junit::xml(&suite, &cases.collect::<Vec<_>>(), &result.warnings)
}
