//! The result of `verify` as text.

use vipars_base::format::{plain_within, significant};
use vipars_engine::{CriterionResult, Failure, MeasureResult, Verification};
use vipars_flow::Harm;

use super::words::{command, counted, percent, probability, table, with_complement};

/// More causes or kinds of deadlock than this are left to the JSON.
const MOST_SHOWN: usize = 5;

/// The command that plays a run again.
pub(super) fn replay(mission: &[String], seed: u64, run: u64) -> String {
    let (seed, run) = (seed.to_string(), run.to_string());
    let words = std::iter::once("simulate").chain(mission.iter().map(String::as_str));
    command(words.chain(["--seed", &seed, "--run", &run]))
}

/// `mission` has the words of a command line that name the mission.
pub fn text(result: &Verification, mission: &[String]) -> String {
    let replay = |run| replay(mission, result.seed, run);
    let mut parts = Vec::new();
    if !result.criteria.is_empty() {
        parts.push(criteria(result));
    }
    if !result.measures.is_empty() {
        let head = ["measure", "mean", "sd", "5%", "median", "95%", "never"].map(String::from).to_vec();
        parts.push(table(
            &std::iter::once(head).chain(result.measures.iter().map(measure)).collect::<Vec<_>>(),
            "",
        ));
    }
    for criterion in result.criteria.iter().filter(|criterion| !criterion.failures.is_empty()) {
        let verb = if criterion.is_mishap { "comes about" } else { "fails" };
        let rows = criterion
            .failures
            .iter()
            .take(MOST_SHOWN)
            .map(|failure| vec![format!("{:>4}", percent(failure.share)), cause(failure)]);
        let rows = table(&rows.collect::<Vec<_>>(), "  ");
        parts.push(format!(
            "Why `{}` {verb}\n{rows}  To replay one: {}\n",
            criterion.name,
            replay(criterion.failures[0].run)
        ));
    }
    if !result.deadlocks.is_empty() {
        let rows = result
            .deadlocks
            .iter()
            .take(MOST_SHOWN)
            .map(|kind| vec![probability(kind.probability), kind.waits.join("; ")]);
        let rows = table(&rows.collect::<Vec<_>>(), "  ");
        let example = result
            .deadlocks
            .iter()
            .find_map(|kind| kind.run)
            .map(|run| format!("  To replay one: {} --events\n", replay(run)));
        parts.push(format!(
            "Deadlock has probability {}\n{rows}{}",
            probability(result.deadlock),
            example.unwrap_or_default()
        ));
    }
    parts.push(method(result));
    parts.join("\n")
}

fn criteria(result: &Verification) -> String {
    let interval = format!("{}% interval", significant(100.0 * result.confidence, 10));
    let mut rows = vec![vec![
        "criterion".into(),
        "probability".into(),
        interval,
        "required".into(),
        "verdict".into(),
        "filter".into(),
    ]];
    for criterion in &result.criteria {
        let interval = match criterion.exact {
            true => "exact".into(),
            false => ends(criterion).join(" to "),
        };
        let required =
            criterion.bound.zip(criterion.threshold).map(|(bound, p)| match criterion.threshold_complement {
                rest if rest > 0.0 && rest < 1e-12 => format!("{bound} 1 - {rest:e}"),
                _ => format!("{bound} {}", plain_within(p, 1e-9..2.0)),
            });
        let second = criterion
            .filter
            .filter(|filter| !criterion.approximate && (filter.probability.fract() > 0.0 || !filter.agrees));
        let second = second
            .map(|filter| probability(filter.probability) + if filter.agrees { "" } else { " DISAGREES" });
        let rest = [required, criterion.verdict.map(|verdict| verdict.as_str().into()), second]
            .map(Option::unwrap_or_default);
        rows.push([criterion.name.clone(), estimate(criterion), interval].into_iter().chain(rest).collect());
    }
    for column in (3..6).rev() {
        if rows[1..].iter().all(|row| row[column].is_empty()) {
            rows.iter_mut().for_each(|row| drop(row.remove(column)));
        }
    }
    table(&rows, "")
}

/// The lower and upper end of a criterion's interval.
fn ends(criterion: &CriterionResult) -> [String; 2] {
    let [least, most] = criterion.complement_interval;
    [with_complement(criterion.lower, most), with_complement(criterion.upper, least)]
}

/// A criterion's probability, which is never 0 or 1 unless that is exact.
pub(crate) fn estimate(criterion: &CriterionResult) -> String {
    let [lower, upper] = ends(criterion);
    match criterion.probability.zip(criterion.complement) {
        None => "undefined".into(),
        _ if criterion.below.is_some() => format!("below {upper}"),
        _ if criterion.above.is_some() => format!("above {lower}"),
        Some((p, _)) if criterion.exact && (1e-4..0.9999).contains(&p) => significant(p, 10),
        Some((p, rest)) if criterion.approximate => format!("{} (approximate)", with_complement(p, rest)),
        Some((p, rest)) => with_complement(p, rest),
    }
}

fn measure(measure: &MeasureResult) -> Vec<String> {
    let numbers = measure
        .summary
        .as_ref()
        .map(|summary| [summary.mean, summary.sd, summary.p05, summary.median, summary.p95]);
    let numbers =
        numbers.map_or_else(|| ["-"; 5].map(String::from), |numbers| numbers.map(|x| significant(x, 4)));
    std::iter::once(measure.name.clone()).chain(numbers).chain([probability(measure.never)]).collect()
}

/// What went wrong, when and where, as a sentence.
pub(crate) fn cause(failure: &Failure) -> String {
    let what = match failure.harm {
        Harm::Broken => "is false",
        Harm::Missed => "is still false when time runs out",
        Harm::Occurred => "is true",
        Harm::Persisted => "is still true when time runs out",
        _ => unreachable!("every kind of harm has its words"),
    };
    let items: Vec<_> = failure.items.iter().map(usize::to_string).collect();
    let items = if items.is_empty() { String::new() } else { format!(" for item {}", items.join(", ")) };
    let [early, median, late] =
        [failure.time.p05, failure.time.median, failure.time.p95].map(|time| significant(time, 4));
    let when = if early == late {
        format!("at {median} s")
    } else {
        format!("typically at {median} s ({early} to {late} s)")
    };
    let place = failure.position.map(|[x, y]| format!(", near ({x:.2}, {y:.2})")).unwrap_or_default();
    format!("`{}`{items} {what}, {when}{place}", failure.part)
}

/// How the result came about, as a sentence.
pub(crate) fn method(result: &Verification) -> String {
    let runs = format!("{} with seed {}", counted(result.runs, "run", "runs"), result.seed);
    let filtered =
        result.criteria.iter().all(|criterion| criterion.approximate && criterion.filter.is_none());
    let how = match (result.states, result.points.map(|points| counted(points, "point", "points"))) {
        (Some(states), _) => {
            format!("Filtered exactly, with at most {} at a time", counted(states, "state", "states"))
        }
        (None, Some(points)) if filtered => {
            format!("Filtered with {points} (quasi-Monte Carlo: the intervals are approximate)")
        }
        (None, Some(points)) => format!("Sampled {runs}, and cross-checked by the filter with {points}"),
        (None, None) => format!("Sampled {runs}"),
    };
    format!("{how}; horizon {} s, tick {} s.\n", result.horizon, result.tick)
}
