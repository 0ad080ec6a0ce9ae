//! The result of `verify` as text.

use indexmap::{IndexMap, IndexSet};
use vipars_base::format::{plain_within, significant};
use vipars_engine::{CriterionResult, Engine, Failure, FailureState, MeasureResult, Nav2Error, Verification};
use vipars_flow::{Harm, MissionStatus};

use super::words::{command, counted, percent, probability, table, with_complement};

/// More causes or kinds of deadlock than this are left to the JSON.
const MOST_SHOWN: usize = 5;
/// The same for the states of one cause.
const MOST_STATES: usize = 3;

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
    for (index, others) in explained(result) {
        let criterion = &result.criteria[index];
        let rows = criterion.failures.iter().take(MOST_SHOWN).flat_map(|failure| {
            let errors = failure.nav2_errors.iter().map(|error| match error.share {
                1.0 => nav2_error(error),
                share => format!("{} of them: {}", percent(share), nav2_error(error)),
            });
            let states = errors.chain(states(failure)).map(|state| vec![String::new(), format!("  {state}")]);
            [vec![format!("{:>4}", percent(failure.share)), cause(failure)]].into_iter().chain(states)
        });
        let rows = table(&rows.collect::<Vec<_>>(), "  ");
        let causes = format!("{rows}  To replay one: {}\n", replay(criterion.failures[0].run));
        let verb = if criterion.is_mishap { "comes about" } else { "fails" };
        parts.push(format!("Why `{}` {verb}{}\n{causes}", criterion.name, likewise(&others)));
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
        "cross-check".into(),
    ]];
    for criterion in &result.criteria {
        let interval = match criterion.exact {
            true if criterion.probability.is_none() => "-".into(),
            true => "exact".into(),
            false => ends(criterion).join(" to "),
        };
        let required = requirement(criterion);
        // The check is rough, so its estimate would look like a disagreement where there is none.
        let second = criterion.filter.filter(|filter| !filter.agrees);
        let second = second.map(|filter| format!("DISAGREES: {}", probability(filter.probability)));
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

/// A criterion's threshold with its side.
pub(crate) fn requirement(criterion: &CriterionResult) -> Option<String> {
    criterion.bound.zip(criterion.threshold).map(|(bound, p)| match criterion.threshold_complement {
        rest if rest > 0.0 && rest < 1e-12 => format!("{bound} 1 - {rest:e}"),
        _ => format!("{bound} {}", plain_within(p, 1e-9..2.0)),
    })
}

/// A criterion's probability, with its interval where that says more.
pub(crate) fn interval(criterion: &CriterionResult) -> String {
    match estimate(criterion) {
        own if criterion.probability.is_none() || criterion.below.or(criterion.above).is_some() => own,
        own if criterion.exact => format!("exactly {own}"),
        own => format!("{own}, from {}", ends(criterion).join(" to ")),
    }
}

/// For each verdict that more runs could settle, a sentence on how many it needs and how long they take here.
pub fn advice(result: &Verification) -> Vec<String> {
    let lines = result.criteria.iter().filter_map(|criterion| {
        let (runs, name) = (criterion.runs_needed?, &criterion.name);
        let seconds = runs * result.seconds_per_run;
        let units = [(31_557_600.0, "years"), (86_400.0, "days"), (3600.0, "hours"), (60.0, "minutes")];
        let (unit, word) = units.into_iter().find(|unit| seconds >= 2.0 * unit.0).unwrap_or((1.0, "s"));
        let (count, time) = (plain_within(runs, 1.0..1e6), significant(seconds / unit, 2));
        let flags = if runs <= 1e12 { format!(": `--engine sample --runs {count}`") } else { String::new() };
        Some(format!(
            "`{name}` is undecided. If its estimate is right, a guaranteed verdict needs about {count} runs, which would take about {time} {word} here{flags}"
        ))
    });
    lines.collect()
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

/// A failure as a clause, given the words for what its part was.
pub(crate) fn with_status(failure: &Failure, part: &str) -> String {
    let at_deadline = matches!(failure.harm, Harm::Missed | Harm::Persisted);
    match (failure.mission, at_deadline) {
        (MissionStatus::Finished, true) => format!("the mission finished, but {part} at the deadline"),
        (MissionStatus::Aborted, true) => format!("the mission gave up, and {part} at the deadline"),
        (MissionStatus::Deadlock, true) => format!("the mission is in deadlock, and {part} at the deadline"),
        (_, true) => format!("time ran out, and {part}"),
        (MissionStatus::Finished, false) => format!("the mission has finished, and {part}"),
        (MissionStatus::Aborted, false) => format!("the mission gave up, and {part}"),
        (MissionStatus::Deadlock, false) => format!("the mission is in deadlock, and {part}"),
        (_, false) => part.into(),
    }
}

/// What the quantifiers around a failure's part stood for, and the robots that this makes it about.
pub(crate) fn bindings(failure: &Failure) -> String {
    let quoted =
        |names: &[String]| Vec::from_iter(names.iter().map(|name| format!("`{name}`"))).join(" and ");
    match (&failure.bindings[..], &failure.robots[..]) {
        ([], _) => String::new(),
        (bindings, robots @ [_, _])
            if !robots.iter().all(|robot| bindings.iter().any(|it| it.ends_with(&format!("= {robot}")))) =>
        {
            format!(" for {} (the robots {})", quoted(bindings), quoted(robots))
        }
        (bindings, _) => format!(" for {}", quoted(bindings)),
    }
}

/// The words between a failure's time and its position.
pub(crate) fn near(failure: &Failure) -> String {
    let robot = failure.robots.first().filter(|alias| !alias.is_empty());
    robot.map_or(", near".into(), |alias| format!(", with `{alias}` near"))
}

/// The index of the first criterion that goes wrong in the very same way as the one with this index. Such criteria share
/// one explanation.
fn first_alike(result: &Verification, index: usize) -> usize {
    let explanation = |criterion: &CriterionResult| {
        let failures = criterion.failures.iter().take(MOST_SHOWN);
        let told = failures.map(|failure| {
            let errors = Vec::from_iter(
                failure.nav2_errors.iter().map(|error| (percent(error.share), nav2_error(error))),
            );
            (percent(failure.share), cause(failure), states(failure), errors)
        });
        (criterion.is_mishap, criterion.failures.first().map(|failure| failure.run), Vec::from_iter(told))
    };
    let (own, run) =
        (&result.criteria[index], |criterion: &CriterionResult| Some(criterion.failures.first()?.run));
    let is_alike = |other: &CriterionResult| run(other) == run(own) && explanation(other) == explanation(own);
    result.criteria[..index].iter().position(is_alike).unwrap_or(index)
}

/// The criteria that have failures and are the [first of their kind](first_alike), each by its index and with the names of
/// the later ones that are like it.
pub(crate) fn explained(result: &Verification) -> IndexMap<usize, Vec<&str>> {
    let mut explained = IndexMap::<_, Vec<_>>::new();
    for (index, criterion) in result.criteria.iter().enumerate().filter(|(_, own)| !own.failures.is_empty()) {
        let first = first_alike(result, index);
        explained.entry(first).or_default().extend((first != index).then_some(criterion.name.as_str()));
    }
    explained
}

/// The clause that names the criteria which share an explanation.
pub(crate) fn likewise(names: &[&str]) -> String {
    if names.is_empty() { String::new() } else { format!(", and likewise `{}`", names.join("`, `")) }
}

/// The commonest states in which a failure happens, a clause each. One at time 0 has none worth telling.
pub(crate) fn states(failure: &Failure) -> Vec<String> {
    let describe = |own: &FailureState| {
        let calls = own.state.iter().enumerate().map(|(index, state)| {
            own.source.get(index).map_or(format!("`{state}`"), |place| format!("`{state}` ({place})"))
        });
        let has_ended = matches!(failure.mission, MissionStatus::Aborted | MissionStatus::Finished);
        let word = if has_ended { "last in" } else { "in" };
        let calls =
            (!own.state.is_empty()).then(|| format!("{word} {}", Vec::from_iter(calls).join(" and ")));
        // The members of a team often wait in the same way.
        let waits: IndexSet<_> = own.waits.iter().collect();
        let clauses =
            Vec::from_iter(calls.into_iter().chain(waits.into_iter().map(|wait| match failure.mission {
                MissionStatus::Aborted => wait.replacen(" waits ", " waited ", 1),
                _ => wait.clone(),
            })));
        let share = if own.share < 1.0 { format!("{} of them: ", percent(own.share)) } else { String::new() };
        share + &clauses.join("; ")
    };
    failure.states.iter().filter(|_| failure.time.max > 0.0).take(MOST_STATES).map(describe).collect()
}

/// Nav2's latest error before a failure, as a clause.
pub(crate) fn nav2_error(error: &Nav2Error) -> String {
    let Nav2Error { code, name, meaning, robot, .. } = error;
    let on = if robot.is_empty() { String::new() } else { format!(" on `{robot}`") };
    format!("Nav2's last error{on} was {code} `{name}`: {meaning}")
}

/// What went wrong, when and where, as a sentence.
pub(crate) fn cause(failure: &Failure) -> String {
    let truth = matches!(failure.harm, Harm::Occurred | Harm::Persisted);
    let what = with_status(failure, &format!("`{}` is {truth}{}", failure.part, bindings(failure)));
    let [early, median, late] =
        [failure.time.p05, failure.time.median, failure.time.p95].map(|time| significant(time, 4));
    let when = if early == late {
        format!("at {median} s")
    } else {
        format!("typically at {median} s ({early} to {late} s)")
    };
    let place = failure.position.map(|[x, y]| format!("{} ({x:.2}, {y:.2})", near(failure)));
    format!("{what}, {when}{}", place.unwrap_or_default())
}

/// How the result came about, as a sentence.
pub(crate) fn method(result: &Verification) -> String {
    let runs = format!("{} with seed {}", counted(result.runs, "run", "runs"), result.seed);
    let is_filtered =
        |own: &CriterionResult| own.engine == Engine::Filter && own.approximate && own.filter.is_none();
    let filtered = result.criteria.iter().all(is_filtered);
    let how = match (result.states, result.points.map(|points| counted(points, "point", "points"))) {
        (Some(states), _) => {
            format!("Filtered exactly, with at most {} at a time", counted(states, "state", "states"))
        }
        (None, Some(points)) if filtered => {
            format!("Filtered with {points} (quasi-Monte Carlo: the intervals are approximate)")
        }
        (None, Some(points)) => {
            let mut checks = result.criteria.iter().filter_map(|criterion| criterion.filter);
            let finding = if checks.all(|check| check.agrees) { "agrees" } else { "DISAGREES" };
            format!("Sampled {runs}; the filter's rough cross-check with {points} {finding}")
        }
        (None, None) => format!("Sampled {runs}"),
    };
    let rare = result.criteria.iter().filter_map(|criterion| {
        let (rare, name) = (criterion.rare?, &criterion.name);
        Some(format!(
            "`{name}` is from {} of subset simulation, whose interval is approximate. Plain runs show only that it is from {} to {}.\n",
            counted(rare.runs, "run", "runs"),
            probability(rare.lower),
            probability(rare.upper)
        ))
    });
    let rest: String = rare.chain(early_end(result).map(|sentence| format!("{sentence}\n"))).collect();
    format!("{how}; horizon {} s, tick {} s.\n{rest}", result.horizon, result.tick)
}

/// If the job ended before it had its precision, a sentence that says so.
pub(crate) fn early_end(result: &Verification) -> Option<&'static str> {
    if result.cut_short && result.runs == 0 && result.states.or(result.points).is_none() {
        Some("The job was cut short before any run had finished.")
    } else if result.cut_short {
        Some("The job was cut short. Its intervals hold, but may be wider than was asked.")
    } else {
        result.decided_early.then_some("The job stopped at its verdict. Its intervals hold, but may be wide.")
    }
}
