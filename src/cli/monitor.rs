//! `vipars monitor`.

use std::collections::BTreeSet;
use std::io::{self, BufWriter, Seek, Write};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use serde_json::json;
use tempfile::SpooledTempFile;
use vipars_engine::with_large_stack;
use vipars_monitor::log::Log;
use vipars_monitor::{Clock, Event, LogOptions, Monitor, Options, Outcome, TimeUnit, Verdict};
use vipars_report as report;

use super::quantities::{duration, length, pair, period};
use super::{Exit, console};
use crate::{Error, Inputs, Mission};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("what").args(["formula", "spec"]).multiple(true).required(true))]
pub(super) struct Watch {
    /// A log in JSON Lines or a table, a ROS recording or a bag's folder, or several files that hold one run; or - for a
    /// live stream on standard input
    #[arg(required = true, value_name = "LOG")]
    logs: Vec<PathBuf>,
    /// A formula, in which bare bounds are milliseconds; may be repeated
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    formula: Vec<String>,
    /// A spec of named formulas, chronicles (.crs), or a mission (.pars) with its criteria; may be repeated
    #[arg(long, value_name = "FILE")]
    spec: Vec<PathBuf>,
    /// A robot or a world for the mission, such as pioneer3at.pars
    #[arg(long, value_name = "FILE")]
    env: Vec<PathBuf>,
    /// Overrides a param or a region of the mission
    #[arg(long = "set", value_name = "NAME=EXPR")]
    settings: Vec<String>,
    /// Gives the mission this criterion too; it may begin with 'name:'
    #[arg(long = "criterion", value_name = "FORMULA", allow_hyphen_values = true)]
    criteria: Vec<String>,
    /// Declares a domain for quantifiers
    #[arg(long, value_name = "NAME=A,B")]
    domain: Vec<String>,
    /// Has a field of the log, with all that it holds, feed a name in the formulas, as in 'position=tf(map, base_link)'
    #[arg(long, value_name = "NAME=FIELD")]
    field: Vec<String>,
    #[command(flatten)]
    log: LogFlags,
    /// Samples the latest values at this period, and not at every record
    #[arg(long, value_name = "DURATION", value_parser = period)]
    period: Option<Duration>,
    /// Takes a value that is older than this as unknown
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    stale: Option<Duration>,
    /// Takes shapes that come this near each other as touching
    #[arg(long, value_name = "METRES", value_parser = length)]
    tolerance: Option<f64>,
    /// Saves the work of robustness margins
    #[arg(long)]
    no_margins: bool,
    /// Writes JSON: one document, or for a live stream a line for each event and then one for the result
    #[arg(long)]
    json: bool,
}

/// How to read a log's times.
#[derive(clap::Args)]
pub(super) struct LogFlags {
    /// The field that holds the time [default: time, timestamp, stamp or t]
    #[arg(long, value_name = "FIELD")]
    time_field: Option<String>,
    /// The unit of times that are bare numbers: min, s, ms, us or ns [default: what their name says, else ms]
    #[arg(long, value_name = "UNIT")]
    time_unit: Option<TimeUnit>,
    /// Puts samples that come up to this late in their place, and does not skip them
    #[arg(long, value_name = "DURATION", value_parser = duration)]
    reorder: Option<Duration>,
    #[command(flatten)]
    recording: RecordingFlags,
}

/// How to read a ROS recording.
#[derive(Clone, clap::Args)]
pub(super) struct RecordingFlags {
    /// The time of a message in a ROS recording: `log`, when it was logged, or `stamp`, that in its header
    #[arg(long, value_name = "log|stamp", default_value = "log")]
    pub clock: Clock,
    /// A folder with the .msg or .idl files of types that a recording does not define; may be repeated
    #[arg(long = "msg-path", value_name = "FOLDER")]
    pub msg_paths: Vec<PathBuf>,
}

impl LogFlags {
    pub(super) fn options(&self) -> LogOptions {
        LogOptions {
            time_field: self.time_field.clone(),
            time_unit: self.time_unit,
            reorder: self.reorder,
            clock: self.recording.clock,
            msg_paths: self.recording.msg_paths.clone(),
            _more: (),
        }
    }
}

/// The lists of events in the JSON result. They may be too long for memory, so they are spooled to temporary files.
const LISTS: [&str; 4] = ["violations", "instances", "contradictions", "warnings"];

/// Writes the monitor's events as they come, and its result at the end.
struct Output {
    live: bool,
    json: bool,
    stdout: BufWriter<io::Stdout>,
    lists: [BufWriter<SpooledTempFile>; 4],
    lengths: [u64; 4],
    /// The names of the formulas that have been violated. The final outcomes are not enough, since a stream can
    /// remove a formula and add another of the same name.
    violated: BTreeSet<String>,
    /// The first error in writing. After one, nothing more is written.
    written: io::Result<()>,
}

impl Output {
    fn handle(&mut self, event: &Event) {
        if let Event::Verdict { name, verdict: Verdict::Violated, .. } = event {
            self.violated.insert(name.clone());
        }
        if self.written.is_ok() {
            self.written = self.write(event);
        }
    }

    fn write(&mut self, event: &Event) -> io::Result<()> {
        match (event, self.json) {
            (Event::Warning { .. }, _) => {
                report::monitor::event(event, self.live).into_iter().for_each(|line| console::note(&line))
            }
            (_, false) => report::monitor::event(event, self.live)
                .map_or(Ok(()), |line| writeln!(self.stdout, "{line}"))?,
            _ => {}
        }
        if self.json && self.live {
            writeln!(self.stdout, "{}", json!(event))?;
        } else if self.json {
            let (list, item) = match event {
                Event::Violation { .. } => (0, json!(event)),
                Event::Instance { .. } => (1, json!(event)),
                Event::Contradiction { .. } | Event::Consistent { .. } => (2, json!(event)),
                Event::Warning { message, .. } => (3, json!(message)),
                _ => return Ok(()),
            };
            self.lengths[list] += 1;
            write!(self.lists[list], "{}\n    {item}", if self.lengths[list] > 1 { "," } else { "" })?;
        }
        if self.live { self.stdout.flush() } else { Ok(()) }
    }

    fn conclude(&mut self, monitor: &Monitor, outcomes: &[Outcome]) -> io::Result<()> {
        std::mem::replace(&mut self.written, Ok(()))?;
        let chronicles = monitor
            .instance_counts()
            .into_iter()
            .map(|(name, count)| json!({"name": name, "instance_count": count}));
        let (chronicles, samples, skipped) =
            (chronicles.collect::<Vec<_>>(), monitor.samples(), monitor.skipped());
        let result =
            json!({"monitors": outcomes, "chronicles": chronicles, "samples": samples, "skipped": skipped});
        if !self.json {
            writeln!(self.stdout, "{}", report::monitor::summary(monitor, outcomes))?;
        } else if self.live {
            writeln!(self.stdout, "{result}")?;
        } else {
            // Reopen the document, and copy the spooled lists into it.
            write!(self.stdout, "{}", format!("{result:#}").trim_end_matches('}').trim_end())?;
            for ((name, list), length) in LISTS.iter().zip(&mut self.lists).zip(self.lengths) {
                write!(self.stdout, ",\n  \"{name}\": [")?;
                list.rewind()?;
                io::copy(list.get_mut(), &mut self.stdout)?;
                write!(self.stdout, "{}]", if length > 0 { "\n  " } else { "" })?;
            }
            writeln!(self.stdout, "\n}}")?;
        }
        self.stdout.flush()
    }
}

impl Watch {
    fn monitor(&self) -> Result<Monitor, Error> {
        let Self { period, stale, tolerance, no_margins, .. } = *self;
        let mut monitor = Monitor::new(Options { period, stale, tolerance, margins: !no_margins, _more: () });
        let split = |flag: &str, setting: &str| {
            pair(setting).map_err(|_| Error::new(format!("--{flag} {setting} has no `=`")))
        };
        for domain in &self.domain {
            let (name, words) = split("domain", domain)?;
            // A value from the command line is literal text, so it is quoted unless it is a number.
            let quoted =
                |word: &str| if word.parse::<f64>().is_ok() { word.into() } else { format!("\"{word}\"") };
            let words: Vec<String> =
                words.split(',').map(str::trim).filter(|word| !word.is_empty()).map(quoted).collect();
            monitor.declare("--domain", &format!("domain {name} = {}", words.join(", ")))?;
        }
        for field in &self.field {
            split("field", field).and_then(|(name, field)| monitor.rename(&name, &field))?;
        }
        let is_mission = |path: &PathBuf| {
            path.extension().is_some_and(|extension| {
                ["pars", "cnl", "cdl"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            })
        };
        let (mission, specs): (Vec<_>, Vec<_>) = self.spec.iter().cloned().partition(is_mission);
        specs.iter().try_for_each(|path| monitor.load(path))?;
        let (env, settings, criteria) = (self.env.clone(), self.settings.clone(), self.criteria.clone());
        if !mission.is_empty() {
            monitor.add_mission(&Mission::load(&Inputs {
                mission,
                env,
                settings,
                criteria,
                ..Inputs::default()
            })?)?;
        } else if env.len() + settings.len() + criteria.len() > 0 {
            return Err(Error::new(
                "--env, --set and --criterion go with a mission: give it as --spec mission.pars",
            ));
        }
        self.formula.iter().try_for_each(|formula| monitor.add(formula, formula))?;
        Ok(monitor)
    }

    pub(super) fn run(self) -> Result<Exit, Error> {
        with_large_stack(|| self.watch())
    }

    fn watch(&self) -> Result<Exit, Error> {
        let live = self.logs.iter().any(|path| path.as_os_str() == "-");
        if live && self.logs.len() > 1 {
            return Err(Error::new("a live stream cannot be read together with files"));
        }
        let (mut monitor, options) = (self.monitor()?, self.log.options());
        if !live && monitor.outcomes().is_empty() && monitor.instance_counts().is_empty() {
            return Err(Error::new(
                "there is nothing to monitor: the spec has no formula, criterion or chronicle",
            ));
        }
        let (stdout, lists) =
            (BufWriter::new(io::stdout()), LISTS.map(|_| BufWriter::new(SpooledTempFile::new(1 << 20))));
        let output = Output {
            live,
            json: self.json,
            stdout,
            lists,
            lengths: [0; 4],
            violated: BTreeSet::new(),
            written: Ok(()),
        };
        let output = Arc::new(Mutex::new(output));
        let shared = Arc::clone(&output);
        monitor.on_event(move |event| shared.lock().unwrap_or_else(PoisonError::into_inner).handle(event));

        let log = if live {
            Log::new("standard input".into(), io::stdin(), &options, true)
        } else {
            Log::open_all(&self.logs, &options)
        };
        // On a live stream, a bad line is reported and skipped, so that a running robot does not go unmonitored.
        let mut was_bad = false;
        let has_reader = || !live || output.lock().is_ok_and(|output| output.written.is_ok());
        let followed = monitor.follow(log?, live, &has_reader, |error| {
            was_bad = true;
            live.then(|| console::note(&error.render(console::has_colour()))).ok_or(error)
        });
        let (outcomes, mut output) =
            (monitor.outcomes(), output.lock().unwrap_or_else(PoisonError::into_inner));
        followed.inspect_err(|_| drop(output.stdout.flush()))?;
        console::still_open(output.conclude(&monitor, &outcomes))?;
        let is_open = |outcome: &Outcome| {
            outcome.verdict == Verdict::Pending && (!outcome.removed || outcome.cause.is_some())
        };
        // A violated `given` only means that its criterion does not apply to this log. A verdict with a cause against it
        // has been taken back.
        for excused in outcomes.iter().filter(|outcome| outcome.is_condition || outcome.cause.is_some()) {
            output.violated.remove(&excused.name);
        }
        Ok(match () {
            () if was_bad => Exit::BadInput,
            () if !output.violated.is_empty() => Exit::NotMet,
            () if outcomes.iter().any(is_open) => Exit::Undecided,
            () => Exit::Fine,
        })
    }
}
