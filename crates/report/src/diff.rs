//! The result of `diff` as text and as JUnit XML.

use vipars_analysis::safety::{CriterionChange, Diff, Difference, MeasureChange};
use vipars_base::format::significant;
use vipars_engine::Verdict;

use super::junit::{self, Case};
use super::tuning::words;
use super::verification::replay;
use super::words::{counted, cut_short, headed_table, probability};

/// A comparison with its result.
pub struct Comparison<'a> {
    /// What was compared.
    pub diff: &'a Diff,
    /// What was found.
    pub result: &'a Difference,
    /// The command line that compares them.
    pub command: &'a str,
}

fn with_sign(x: f64, size: String) -> String {
    if x == 0.0 { "0".into() } else { format!("{}{size}", if x < 0.0 { '-' } else { '+' }) }
}

/// A change of a probability.
pub(crate) fn signed(change: f64) -> String {
    with_sign(
        change,
        if change.abs() < 1e-4 { significant(change.abs(), 2) } else { format!("{:.4}", change.abs()) },
    )
}

/// What a verdict says of a change.
pub(crate) fn word(verdict: Verdict) -> &'static str {
    match verdict {
        Verdict::Met => "met",
        Verdict::NotMet => "worse",
        Verdict::Undecided => "undecided",
    }
}

/// The old and the new probability, the change and its interval.
pub(crate) fn criterion_cells(criterion: &CriterionChange) -> [String; 4] {
    let [old, new] = [criterion.old, criterion.new].map(|p| p.map_or("-".into(), probability));
    let ends = format!("{} to {}", signed(criterion.lower), signed(criterion.upper));
    let interval = match criterion.change {
        None => "-".into(),
        _ if criterion.exact => "exact".into(),
        _ if criterion.approximate => ends + " (approximate)",
        _ => ends,
    };
    [old, new, criterion.change.map_or("-".into(), signed), interval]
}

/// The old and the new mean, the change and its interval, and how often the measure is not taken.
pub(crate) fn measure_cells(measure: &MeasureChange) -> [String; 5] {
    let [old, new] =
        [measure.old, measure.new].map(|mean| mean.map_or("-".into(), |mean| significant(mean, 4)));
    let [change, lower, upper] = [measure.change, measure.lower, measure.upper]
        .map(|x| x.map_or("-".into(), |x| with_sign(x, significant(x.abs(), 3))));
    let never = format!("{} to {}", probability(measure.old_never), probability(measure.new_never));
    [old, new, change, if lower == upper { lower } else { format!("{lower} to {upper}") }, never]
}

impl Comparison<'_> {
    /// The answer in a sentence.
    pub(crate) fn headline(&self) -> String {
        let (result, allow) = (self.result, significant(self.result.allow, 10));
        let own = result.criteria.iter().filter(|criterion| Some(criterion.verdict) == result.verdict);
        let removed = result.removed.iter().filter(|_| result.verdict == Some(Verdict::Undecided));
        let names = own.map(|criterion| &criterion.name).chain(removed).map(|name| format!("`{name}`"));
        let names = names.collect::<Vec<_>>().join(", ");
        match result.verdict {
            Some(Verdict::Met) => format!("No criterion got worse by more than {allow}."),
            Some(Verdict::NotMet) => format!("{names} got worse by more than {allow}."),
            Some(Verdict::Undecided) => {
                format!("It is not known whether {names} got worse by more than {allow}.")
            }
            None => "The missions share only measures, which have no verdict.".into(),
        }
    }

    /// The commands that replay a run of the old mission, and of the new one.
    pub(crate) fn replays(&self, run: u64) -> [String; 2] {
        let [old, new] = [&self.diff.old, &self.diff.new]
            .map(|inputs| replay(&words(inputs, false), self.result.seed, run));
        [if self.result.realigned { format!("{} --replay-old {run}", self.command) } else { old }, new]
    }

    /// How many runs turned each way, as a clause.
    pub(crate) fn turns(&self, criterion: &CriterionChange) -> String {
        let runs = Vec::from_iter(criterion.turned_bad.iter().take(5).map(u64::to_string)).join(", ");
        let more = if criterion.worsened > 5 { ", …" } else { "" };
        format!(
            "{} turned bad ({runs}{more}), and {} turned good",
            counted(criterion.worsened, "run", "runs"),
            criterion.improved
        )
    }

    /// How the result came about, and what was assumed.
    pub(crate) fn method(&self) -> String {
        let result = self.result;
        let runs =
            format!("the same {} of each with seed {}", counted(result.runs, "run", "runs"), result.seed);
        let mut text = match result.criteria.first().is_some_and(|criterion| criterion.exact) {
            true => format!("Both were filtered exactly. The examples are from {runs}."),
            false => format!("Sampled {runs}."),
        };
        text.insert_str(0, cut_short(result.cut_short));
        let assumed =
            result.criteria.iter().filter(|criterion| criterion.assumed).map(|own| format!("`{}`", own.name));
        if let names @ [_, ..] = &assumed.collect::<Vec<_>>()[..] {
            text += &format!(
                " It is assumed that lower is worse for {}; a threshold, as from `--require`, says which way is.",
                names.join(", ")
            );
        }
        text
    }

    /// What `vipars diff` prints.
    pub fn text(&self) -> String {
        let (result, mut parts) = (self.result, Vec::new());
        let interval = format!("{}% interval", significant(100.0 * result.confidence, 10));
        if !result.criteria.is_empty() {
            let rows = result.criteria.iter().map(|criterion| {
                [
                    &[criterion.name.clone()][..],
                    &criterion_cells(criterion),
                    &[word(criterion.verdict).into()],
                ]
                .concat()
            });
            parts.push(headed_table(["criterion", "old", "new", "change", &interval, "verdict"], rows, ""));
        }
        if !result.measures.is_empty() {
            let rows = result
                .measures
                .iter()
                .map(|measure| [&[measure.name.clone()][..], &measure_cells(measure)].concat());
            parts.push(headed_table(
                ["measure", "old mean", "new mean", "change", &interval, "never"],
                rows,
                "",
            ));
        }
        for criterion in &result.criteria {
            if let Some([old, new]) = criterion.turned_bad.first().map(|&run| self.replays(run)) {
                parts.push(format!(
                    "For `{}`, {}. To replay the first:\n  old: {old}\n  new: {new}\n",
                    criterion.name,
                    self.turns(criterion)
                ));
            }
        }
        parts.push(format!("{}\n{}\n", self.headline(), self.method()));
        parts.join("\n")
    }

    /// The file of `vipars diff --junit`.
    pub fn junit(&self) -> String {
        let cases = self.result.criteria.iter().map(|criterion| {
            let [old, new, change, interval] = criterion_cells(criterion);
            let replays = criterion
                .turned_bad
                .first()
                .map(|&run| [&[self.turns(criterion)][..], &self.replays(run)].concat());
            Case {
                name: criterion.name.clone(),
                verdict: Some(criterion.verdict),
                message: format!(
                    "from {old} to {new}, a change of {change} ({interval}); it may get {} by {}",
                    criterion.worse, self.result.allow
                ),
                details: replays.unwrap_or_default(),
            }
        });
        let removed = self.result.removed.iter().map(|name| Case {
            name: name.clone(),
            verdict: Some(Verdict::Undecided),
            message: "the new mission does not have this criterion".into(),
            details: Vec::new(),
        });
        let suite = format!("diff {}", words(&self.diff.new, false).first().map_or("", String::as_str));
        let notes =
            self.result.cut_short.then(|| self.method()).into_iter().chain(self.result.warnings.clone());
        junit::xml(&suite, &cases.chain(removed).collect::<Vec<_>>(), &notes.collect::<Vec<_>>())
    }
}
