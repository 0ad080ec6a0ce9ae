//! A monitor's events and outcomes as text.

use vipars_base::format::significant;
use vipars_monitor::{Binding, Event, Monitor, Outcome, Verdict};

use super::words::counted;

/// Escapes the control characters in text that comes from a log, so that they cannot act on the terminal.
fn escaped(text: &str) -> String {
    text.chars()
        .map(|c| if c.is_control() { c.escape_default().to_string() } else { c.to_string() })
        .collect()
}

fn pairs(binding: &Binding) -> String {
    binding.iter().map(|(name, object)| format!("{name} = {object}")).collect::<Vec<_>>().join(", ")
}

/// The line for an event, if it has one. Verdicts and the beginnings of violations are printed only for a `live`
/// stream, since for a file the summary and the whole violations say the same.
pub fn event(event: &Event, live: bool) -> Option<String> {
    let blamed = |binding: &Binding| {
        if binding.is_empty() { String::new() } else { format!(" by {}", pairs(binding)) }
    };
    Some(escaped(&match event {
        Event::Verdict { name, verdict, decided_at, .. } if live => {
            format!("{name}: {verdict} at {decided_at}")
        }
        Event::ViolationBegan { name, binding, begin, .. } if live => {
            format!("{name}: violation{} since {begin}", blamed(binding))
        }
        Event::Violation { name, binding, begin, end, .. } if begin == end => {
            format!("{name}: violation{} at {begin}", blamed(binding))
        }
        Event::Violation { name, binding, begin, end, .. } => {
            format!("{name}: violation{} from {begin} to {end}", blamed(binding))
        }
        Event::Instance { name, arguments, times, .. } => {
            let arguments =
                if arguments.is_empty() { String::new() } else { format!("[{}]", pairs(arguments)) };
            let mut times = Vec::from_iter(times);
            times.sort_by_key(|(_, time)| **time);
            let times: Vec<_> = times.iter().map(|(point, time)| format!("{point} = {time}")).collect();
            format!("{name}{arguments}: recognised with {}", times.join(", "))
        }
        Event::Contradiction { time, constraints, .. } => {
            format!("contradiction at {time}: {}", constraints.join(" and "))
        }
        Event::Consistent { time, .. } => format!("the contradiction ends at {time}"),
        Event::Removed { name, because_of, .. } if name == because_of => format!("{name}: removed"),
        Event::Removed { name, because_of, .. } => format!("{name}: removed with {because_of}"),
        Event::Warning { message, .. } => format!("warning: {message}"),
        _ => return None,
    }))
}

/// A formula's verdict, with its violations, its margin and its unknown samples.
fn standing(outcome: &Outcome) -> String {
    let at = outcome.decided_at.map_or(String::new(), |time| format!(" at {time}"));
    let so_far = if outcome.verdict == Verdict::Pending { " so far" } else { "" };
    let remarks = [
        Some(format!("{}{at}", outcome.verdict)),
        outcome.cause.as_ref().map(|cause| format!("because {}", escaped(cause))),
        outcome.removed.then(|| "removed".into()),
        (outcome.violation_count > 0).then(|| counted(outcome.violation_count, "violation", "violations")),
        outcome.margin.map(|margin| format!("margin {}{so_far}", significant(margin, 6))),
        (outcome.unknown_samples > 0)
            .then(|| format!("unknown at {}", counted(outcome.unknown_samples, "sample", "samples"))),
    ];
    remarks.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

/// A line for each formula and chronicle, and the count of samples.
pub fn summary(monitor: &Monitor, outcomes: &[Outcome]) -> String {
    let formulas = outcomes.iter().map(|outcome| (outcome.name.clone(), standing(outcome)));
    let chronicles = monitor
        .instance_counts()
        .into_iter()
        .map(|(name, count)| (name, counted(count, "instance", "instances")));
    let rows: Vec<_> = formulas.chain(chronicles).collect();
    let width =
        rows.iter().map(|(name, _)| name.chars().count()).filter(|width| *width <= 60).max().unwrap_or(0);
    let rows: String =
        rows.iter().map(|(name, standing)| format!("{:width$}  {standing}\n", escaped(name))).collect();
    let skipped = if monitor.skipped() > 0 {
        format!(", and {} from the past skipped", monitor.skipped())
    } else {
        String::new()
    };
    format!("{rows}{}{skipped}", counted(monitor.samples(), "sample", "samples"))
}
