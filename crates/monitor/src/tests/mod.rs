//! The monitor through its library interface. Expected values are those of the oracles in `../shared`, or are worked
//! out from the definitions.

mod arithmetic;
mod chronicles;
mod doubts;
mod formulas;
mod lists;
mod logs;
mod missions;
mod recordings;
mod regions;
mod specs;
mod wide;

use std::io::Cursor;
use std::sync::mpsc;

use serde_json::{Value, json};
use vipars_engine::Error;

use crate::{LogOptions, Monitor, Options};

/// What a monitor has made of a whole log.
struct Run {
    monitor: Monitor,
    /// Every event as JSON.
    events: Vec<Value>,
    result: Result<(), Error>,
}

impl Run {
    /// Gives a new monitor its formulas by `prepare`, and then the log of this name.
    fn new(
        prepare: impl FnOnce(&mut Monitor) -> Result<(), Error>,
        name: &str,
        log: impl AsRef<[u8]>,
        options: &LogOptions,
    ) -> Self {
        let (mut monitor, (sender, events)) = (Monitor::new(Options::default()), mpsc::channel());
        monitor.on_event(move |event| _ = sender.send(json!(event)));
        let log = Cursor::new(log.as_ref().to_vec());
        let result = prepare(&mut monitor).and_then(|()| monitor.read(name, log, options));
        Self { monitor, events: events.try_iter().collect(), result }
    }

    /// The same on JSON Lines with these samples.
    fn on(samples: &Value, prepare: impl FnOnce(&mut Monitor) -> Result<(), Error>) -> Self {
        let lines: String = samples.as_array().unwrap().iter().map(|sample| format!("{sample}\n")).collect();
        Self::new(prepare, "log.jsonl", lines, &LogOptions::default())
    }

    /// `violated 200` or `pending` for each formula.
    #[track_caller]
    fn verdicts(&self) -> String {
        let outcomes = self.outcomes(&["verdict", "decided_at"]);
        let each =
            outcomes.as_array().unwrap().iter().map(|own| format!("{} {}", own[0].as_str().unwrap(), own[1]));
        each.collect::<Vec<_>>().join(", ").replace(" null", "")
    }

    /// Some fields of each formula's outcome.
    #[track_caller]
    fn outcomes(&self, fields: &[&str]) -> Value {
        self.result.as_ref().unwrap();
        self.monitor.outcomes().iter().map(|outcome| pick(&json!(outcome), fields)).collect()
    }

    /// Some fields of each event of one kind.
    #[track_caller]
    fn events(&self, kind: &str, fields: &[&str]) -> Value {
        self.result.as_ref().unwrap();
        self.events.iter().filter(|event| event["event"] == kind).map(|event| pick(event, fields)).collect()
    }

    #[track_caller]
    fn assert_warned(&self, part: &str) {
        let warnings = self.events("warning", &["message"]).to_string();
        assert!(warnings.contains(part), "no `{part}` in {warnings}");
    }

    /// Asserts that the input was refused with a message that has all these parts.
    #[track_caller]
    fn assert_refused(&self, parts: &[&str]) {
        let message = self.result.as_ref().unwrap_err().to_string();
        assert!(parts.iter().all(|part| message.contains(part)), "not all of {parts:?} in\n{message}");
    }
}

fn pick(object: &Value, fields: &[&str]) -> Value {
    fields.iter().map(|field| object[field].clone()).collect()
}

fn run(formula: &str, samples: Value) -> Run {
    Run::on(&samples, |monitor| monitor.add(formula, formula))
}

fn run_spec(spec: &str, samples: Value) -> Run {
    Run::on(&samples, |monitor| monitor.declare("it.monitor", spec))
}

/// One field's values, 100 ms apart.
fn series(field: &str, values: Value) -> Value {
    (0..)
        .zip(values.as_array().unwrap())
        .map(|(step, value)| json!({"time": 100 * step, field: value}))
        .collect()
}

/// Copies of some bytes, each with a few of them changed, dropped or repeated.
fn damaged(bytes: &[u8], count: usize) -> impl Iterator<Item = Vec<u8>> {
    let mut state = 1_u64;
    let mut below = move |limit: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (state >> 33) as usize % limit
    };
    (0..count).map(move |_| {
        let mut copy = bytes.to_vec();
        for _ in 0..=below(3) {
            if copy.is_empty() {
                break;
            }
            let (at, other) = (below(copy.len()), below(bytes.len()));
            match below(6) {
                0 => copy[at] = below(256) as u8,
                1 => copy[at] = bytes[other],
                // These keep the length, and so the places of all records after them.
                4 => copy[at] = [0, 1, 0x7f, 0x80, 0xff][below(5)],
                5 => copy.iter_mut().skip(at).take(8).for_each(|byte| *byte = 0xff),
                2 => _ = copy.drain(at..(at + below(12)).min(copy.len())),
                _ => _ = copy.splice(at..at, bytes[other..(other + below(12)).min(bytes.len())].to_vec()),
            }
        }
        copy
    })
}
