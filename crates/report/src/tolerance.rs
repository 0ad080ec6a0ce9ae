//! Tolerances as text.

use vipars_analysis::safety::{Limit, Tolerance};
use vipars_base::format::significant;
use vipars_engine::Verdict;

use super::words::{counted, headed_table};

/// What is known beyond one end of a range.
fn beyond(limit: Limit, turns: Option<String>) -> String {
    match (limit, turns) {
        (_, Some(turns)) => format!("turns at {turns}"),
        (Limit::Refused, _) => "refused".into(),
        (Limit::Untried, _) => "not tried".into(),
        _ => "undecided".into(),
    }
}

/// The value, its slack, the range in which the verdict stays, and what lies below and above that.
pub(crate) fn cells(own: &Tolerance) -> [String; 5] {
    let show = |value: f64| own.written_unit.text(&[value], 6);
    let slack =
        own.slack.map_or(if own.cut_short { "cut short" } else { "-" }.into(), |slack| match own.value {
            0.0 => own.written_unit.text(&[slack], 3),
            _ => format!("{}%", significant(100.0 * slack, 3)),
        });
    [
        show(own.value),
        slack,
        format!("{} to {}", show(own.lower), show(own.upper)),
        beyond(own.lower_limit, own.turns_below.map(show)),
        beyond(own.upper_limit, own.turns_above.map(show)),
    ]
}

pub(crate) const HEAD: [&str; 6] =
    ["param", "value", "may be off by", "the verdict stays from", "below", "above"];
pub(crate) const METHOD: &str = "Each number was moved alone, and only some values in each range were tried. Several wrong numbers together may turn the verdict sooner.";

/// What must be known to read the table, a sentence each.
pub(crate) fn notes(tolerances: &[Tolerance]) -> Vec<String> {
    let doubts = tolerances.iter().flat_map(|own| &own.warnings);
    let approximate = tolerances.iter().filter(|own| own.approximate).map(|own| format!("`{}`", own.name));
    let names = approximate.collect::<Vec<_>>().join(", ");
    let approximate =
        format!("Approximate results, which can miss a cause, stand behind the range of {names}.");
    let doubts = doubts.map(|warning| format!("There is no verdict {warning}."));
    doubts.chain((!names.is_empty()).then_some(approximate)).collect()
}

/// Why there are no tolerances.
pub(crate) fn absence(verdict: Option<Verdict>) -> &'static str {
    match verdict {
        Some(Verdict::Undecided) => "There are no tolerances, because the verdict is undecided.",
        _ => "There are no tolerances, because the mission has no assumed numbers.",
    }
}

/// What `--tolerance` adds to the text of `vipars verify`. Unless `all` are wanted, it only counts the numbers at which
/// the verdict was never lost.
pub fn text(tolerances: &[Tolerance], verdict: Option<Verdict>, all: bool) -> String {
    const MOST_LOOSE: usize = 5;
    let Some(verdict) = verdict.filter(|_| !tolerances.is_empty()) else { return absence(verdict).into() };
    let tight = tolerances.iter().filter(|own| !own.is_loose()).count();
    let shown = if all || tolerances.len() - tight <= MOST_LOOSE { tolerances.len() } else { tight };
    let rows = tolerances[..shown].iter().map(|own| [&[own.name.clone()][..], &cells(own)].concat());
    let mut text =
        format!("How far each number can be wrong while the verdict stays `{}`\n", verdict.as_str());
    if shown > 0 {
        text += &headed_table(HEAD, rows, "  ");
    }
    if shown < tolerances.len() {
        let rest = counted(tolerances.len() - shown, "other number", "other numbers");
        text += &format!("  It stays at every value that was tried of {rest}, which --json has.\n");
    }
    text.extend(notes(tolerances).iter().map(|note| format!("  {note}\n")));
    text + "\n" + METHOD
}
