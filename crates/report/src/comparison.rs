//! A comparison of predictions with trials, as text.

use vipars_analysis::evidence::{
    Agreement, Comparison, Coverage, EndErrors, Finding, Quantity, Replays, Stage,
};
use vipars_base::format::significant;

use super::words::{counted, headed_table, probability, table};

/// A length in the unit that suits it.
pub(super) fn length(metres: f64) -> String {
    if metres.abs() < 1.0 {
        format!("{} mm", significant(1000.0 * metres, 3))
    } else {
        format!("{} m", significant(metres, 3))
    }
}

fn between(lower: f64, upper: f64) -> String {
    format!("{} to {}", probability(lower), probability(upper))
}

pub(super) fn p_value(p: f64) -> String {
    if p == 0.0 || p >= 0.001 { format!("{p:.3}") } else { significant(p, 2) }
}

fn z(row: &Agreement) -> String {
    row.z.map_or("infinite".into(), |z| format!("{z:.3}"))
}

pub(super) fn finding_text(finding: Finding) -> String {
    ["not rejected", "undecided", "REJECTED"][finding as usize].into()
}

pub(super) fn count(row: &Agreement) -> String {
    let undecided =
        if row.undecided > 0 { format!(", and {} undecided", row.undecided) } else { String::new() };
    format!("{} of {}{undecided}", row.successes, row.trials)
}

/// What a row of coverage is about, such as `position at the end`.
pub(super) fn subject(row: &Coverage) -> String {
    let quantity = if row.quantity == Quantity::Position { "position" } else { "heading" };
    format!("{quantity} {}", if row.stage == Stage::End { "at the end" } else { "along the run" })
}

/// One rate in full: both tests, the conclusion, and the differences that the trials could have detected.
fn single(row: &Agreement, confidence: &str) -> String {
    let is_stated = row.predicted_lower == row.predicted_upper;
    let interval = |lower, upper| format!("{confidence} interval {}", between(lower, upper));
    // The usual rule for the normal approximation: at least 5 expected successes, and 5 expected failures.
    let is_rough = row.trials as f64 * row.predicted.min(1.0 - row.predicted) < 5.0;
    let lenient = p_value(row.p_lenient) != p_value(row.p_exact);
    let rows = [
        [
            "predicted".into(),
            probability(row.predicted),
            if is_stated { String::new() } else { interval(row.predicted_lower, row.predicted_upper) },
        ],
        [
            "empirical".into(),
            probability(row.empirical),
            format!("{}, from {}", interval(row.lower, row.upper), count(row)),
        ],
        [
            "z test".into(),
            format!("z = {}", z(row)),
            format!(
                "one-sided p = {}{}",
                p_value(row.p_one_sided),
                if is_rough { "; rough with so few trials" } else { "" }
            ),
        ],
        [
            "exact test".into(),
            format!("p = {}", p_value(row.p_exact)),
            if lenient {
                format!("two-sided; at most {} for what is uncertain", p_value(row.p_lenient))
            } else {
                "two-sided".into()
            },
        ],
    ];
    let side = |rate: Option<f64>, way: &str| {
        rate.map(|rate| format!("{rate:.3} or {way} ({:+.3})", rate - row.predicted))
    };
    let sides: Vec<_> = [side(row.detectable_below, "less"), side(row.detectable_above, "more")]
        .into_iter()
        .flatten()
        .collect();
    let trials = counted(row.trials, "trial", "trials");
    let power = if sides.is_empty() {
        format!("With {trials}, no difference at all could have been detected.")
    } else {
        format!(
            "With {trials}, a true rate of {} is detected 4 times in 5.\nA smaller difference can easily go unseen.",
            sides.join(", or of ")
        )
    };
    format!("{}\n{}\n{}\n{power}\n", row.name, table(&rows.map(Vec::from), "  "), row.conclusion)
}

/// Several rates, with a row for each.
fn several(rows: &[Agreement], confidence: &str) -> String {
    let interval = format!("{confidence} interval");
    let header =
        ["", "predicted", "empirical", &interval, "trials", "z", "p (z)", "p (exact)", "detectable", ""];
    let line = |row: &Agreement| {
        let margin = (row.predicted - row.predicted_lower).max(row.predicted_upper - row.predicted);
        let sides = [("≤", row.detectable_below), ("≥", row.detectable_above)];
        let sides: Vec<_> =
            sides.into_iter().filter_map(|(way, rate)| Some(format!("{way}{:.2}", rate?))).collect();
        vec![
            row.name.clone(),
            probability(row.predicted)
                + &if margin > 0.0 { format!(" ±{}", significant(margin, 1)) } else { String::new() },
            probability(row.empirical),
            format!("{:.3} to {:.3}", row.lower, row.upper),
            count(row),
            z(row),
            p_value(row.p_one_sided),
            p_value(row.p_exact),
            if sides.is_empty() { "none".into() } else { sides.join(" ") },
            finding_text(row.finding),
        ]
    };
    let flagged = rows.iter().filter(|row| row.finding != Finding::NotRejected);
    let mut conclusion: String = flagged.map(|row| format!("{}: {}\n", row.name, row.conclusion)).collect();
    if conclusion.is_empty() {
        conclusion =
            "The differences can be chance, so the trials reject no prediction. Nor do they prove any.\n"
                .into();
    }
    format!(
        "{}\n{conclusion}p (z) is one-sided. With {} rows, one is rejected if its exact, two-sided p is at most {}.\n\
         A true rate under `detectable` is detected 4 times in 5; a smaller difference can easily go unseen.\n",
        headed_table(header, rows.iter().map(line), ""),
        rows.len(),
        significant(rows[0].significance, 2),
    )
}

/// The coverage of the predicted regions. The rows come in threes, one for each level.
fn coverage(rows: &[Coverage]) -> String {
    let line = |levels: &[Coverage]| {
        let cell = |row: &Coverage| {
            let size = if row.quantity == Quantity::Position {
                length(row.size)
            } else {
                format!("{} deg", significant(row.size.to_degrees(), 2))
            };
            let tied = if row.predicted > row.level + 0.02 {
                format!(" for {:.0}%", 100.0 * row.predicted)
            } else {
                String::new()
            };
            let (share, lower, upper) = (100.0 * row.empirical, 100.0 * row.lower, 100.0 * row.upper);
            format!(
                "{share:.0}%{tied} ({lower:.0} to {upper:.0}) in {size}{}",
                if row.finding == Finding::Rejected { " *" } else { "" }
            )
        };
        [subject(&levels[0]), levels[0].runs.to_string()].into_iter().chain(levels.iter().map(cell)).collect()
    };
    let header = ["", "runs", "50% region", "90% region", "99% region"];
    let rejected = |is_low: bool| {
        rows.iter().any(|row| row.finding == Finding::Rejected && (row.empirical < row.predicted) == is_low)
    };
    let conclusion = match (rejected(true), rejected(false)) {
        (true, _) => {
            "* Rejected: the real pose lay outside too often for chance. The model is biased or too sure of itself."
        }
        (_, true) => {
            "* Rejected: the real pose lay inside too often for chance. The model has more noise than the robot."
        }
        _ => "These shares can be chance, so the runs do not reject the regions. Nor do they prove them.",
    };
    let title = "How often the real pose lay in the predicted region (with its interval), and the region's mean radius";
    format!("{title}\n{}{conclusion}\n", headed_table(header, rows.chunks(3).map(line), "  "))
}

fn replays(replays: &Replays) -> String {
    // The folders that all the paths share are left out, to keep the table narrow.
    let first = &replays.sets[0].name;
    let ends = first.match_indices(['/', '\\']).map(|(at, _)| at + 1);
    let shared = ends
        .take_while(|&end| replays.sets.iter().all(|set| set.name.starts_with(&first[..end])))
        .last()
        .unwrap_or(0);
    let line = |name: &str, set: &EndErrors| {
        let counts = [set.runs].into_iter().chain(set.inside).map(|count| count.to_string());
        let lengths = [set.radii[1], set.mean_error, set.nominal_error]
            .map(|metres| format!("{:.1} mm", 1000.0 * metres));
        let ratio = (set.nominal_error > 0.0).then(|| format!("{:.2}", set.mean_error / set.nominal_error));
        [name.into()].into_iter().chain(counts).chain(lengths).chain(ratio).collect::<Vec<String>>()
    };
    let header =
        ["", "runs", "in 50%", "in 90%", "in 99%", "90% radius", "mean error", "nominal error", "ratio"];
    let sets = replays.sets.iter().map(|set| line(&set.name[shared..], set));
    let lines = sets.chain([line("all", &replays.pooled)]);
    let how =
        if replays.cross_validated { ", each set predicted by a robot calibrated on the others" } else { "" };
    format!("End positions{how}\n{}", headed_table(header, lines, "  "))
}

/// What `vipars compare` prints.
pub fn text(comparison: &Comparison) -> String {
    let confidence = format!("{}%", significant(100.0 * comparison.confidence, 9));
    let rates = match &comparison.criteria[..] {
        [] => None,
        [row] => Some(single(row, &confidence)),
        rows => Some(several(rows, &confidence)),
    };
    let title = if comparison.replays.is_some() {
        "Runs that end within a radius of the predicted point\n"
    } else {
        ""
    };
    let regions = (!comparison.coverage.is_empty()).then(|| coverage(&comparison.coverage));
    let is_explained = comparison.criteria.iter().any(|row| row.finding == Finding::Undecided);
    let undecided = (comparison.finding == Finding::Undecided && !is_explained)
        .then(|| "Undecided: there is a criterion that no log decides. The warnings say why.\n".into());
    let rates = rates.map(|rates| format!("{title}{rates}"));
    let parts = [comparison.replays.as_ref().map(replays), rates, regions, undecided];
    parts.into_iter().flatten().collect::<Vec<_>>().join("\n")
}
