//! The ways in which samples reach a monitor: one by one, as lines of JSON, or from a log; and the end of them.

use std::io::Read;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use pars::Diagnostic;
use serde::Deserialize;
use vipars_engine::Error;

use super::fields::suggest;
use super::log::{Entry, Log, Loss, NameId, Names, Parser, Record};
use super::sample::Role;
use super::watch::State;
use super::{Event, LogOptions, Monitor, Time, Value, scene};

/// The most records between two calls of the function that may stop the reading of a file.
const RECORDS_PER_CHECK: u64 = 1024;

/// The roles of a log's names, as far as they have had values.
#[derive(Debug, Default)]
struct Roles(Vec<Option<Role>>);

impl Roles {
    #[inline(always)]
    fn get(&mut self, id: NameId, names: &Names, monitor: &mut Monitor) -> Role {
        self.0.get(id as usize).copied().flatten().unwrap_or_else(|| self.learn(id, names, monitor))
    }

    #[cold]
    fn learn(&mut self, id: NameId, names: &Names, monitor: &mut Monitor) -> Role {
        self.0.resize(self.0.len().max(id as usize + 1), None);
        *self.0[id as usize].insert(match monitor.role(names.name(id)) {
            Role::Field(source) if names.is_event(id) => Role::Event(source),
            role => role,
        })
    }
}

/// What [`Monitor::push_json`] keeps from line to line.
#[derive(Debug)]
pub(super) struct Pushed {
    parser: Parser,
    names: Names,
    roles: Roles,
}

/// A line that changes what is watched.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Control {
    declare: Option<String>,
    remove: Option<String>,
    add: Option<String>,
    formula: Option<String>,
    group: Option<String>,
    #[serde(default)]
    dependent: bool,
}

impl Monitor {
    /// Takes the fields that have new values at a time, and reports at once what follows. The others keep theirs.
    /// A sample from the past is skipped and counted. After an error the monitor can go on: what was wrong counted
    /// as unknown.
    pub fn push<N: AsRef<str>, V: Into<Value>>(
        &mut self,
        time: Time,
        fields: impl IntoIterator<Item = (N, V)>,
    ) -> Result<(), Error> {
        let mut result = Ok(());
        if self.advance(time, |_| false).map_err(Error::new)? {
            for (name, value) in fields {
                let role = self.role(name.as_ref());
                result = result.and(self.set(role, &value.into()));
            }
            self.fields.end_record(self.samples() + 1);
            self.flush();
        } else {
            self.skip(time, fields.into_iter().map(|(name, _)| name.as_ref().to_owned()).collect());
        }
        self.sampler.fault.take().map_or(result, Err).map_err(Error::new)
    }

    /// Takes one line of JSON Lines, with its `time` in milliseconds, or a control line.
    pub fn push_json(&mut self, line: &str) -> Result<(), Error> {
        let new = || {
            Pushed {
                parser: Parser::new(&LogOptions::default()),
                names: Names::default(),
                roles: Roles::default(),
            }
            .into()
        };
        let (mut pushed, mut record) = (self.sampler.lines.take().unwrap_or_else(new), Record::default());
        let result = match pushed.parser.parse(line.as_bytes(), &mut record, &mut pushed.names, &|_| true) {
            Ok(Some(Entry::Sample)) => {
                let taken = self.take(&record, &pushed.names, &mut pushed.roles);
                self.flush();
                self.sampler.fault.take().map_or(taken, Err).map_err(Error::new)
            }
            Ok(Some(Entry::Control(line))) => self.control(&line),
            Ok(_) => Ok(()),
            Err(cause) => Err(Error::new(cause)),
        };
        self.sampler.lines = Some(pushed);
        result
    }

    /// Takes a whole log, and [finishes](Self::finish). It is JSON Lines, a table, a ROS recording or a bag's folder.
    pub fn read_log(&mut self, path: impl AsRef<Path>, options: &LogOptions) -> Result<(), Error> {
        self.read_logs(&[path.as_ref().into()], options, || ControlFlow::Continue(()))
    }

    /// As [`read_log`](Self::read_log), of several files that hold one run. `check` is called now and then. If it
    /// breaks, the reading stops without finishing.
    pub fn read_logs(
        &mut self,
        paths: &[PathBuf],
        options: &LogOptions,
        check: impl Fn() -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.follow(Log::open_all(paths, options)?, false, &|| check().is_continue(), Err)
    }

    /// As [`read_log`](Self::read_log), from a reader. Messages call it `name`.
    pub fn read(
        &mut self,
        name: &str,
        log: impl Read + Send + 'static,
        options: &LogOptions,
    ) -> Result<(), Error> {
        self.follow(Log::new(name.into(), log, options, false)?, false, &|| true, Err)
    }

    /// The names in the log of all fields that formulas, regions and chronicles have asked for.
    pub fn fields(&self) -> Vec<String> {
        self.fields.needed().map(String::from).collect()
    }

    /// Ends the violations that are still going on; the end itself decides nothing. It is an error if a formula
    /// reads a field or a region that no sample has had.
    pub fn finish(&mut self) -> Result<(), Error> {
        self.conclude(None)
    }

    #[inline(always)]
    fn take(&mut self, record: &Record, names: &Names, roles: &mut Roles) -> Result<(), String> {
        let overwrites = |monitor: &Self| {
            let role = |id: NameId| roles.0.get(id as usize).copied().flatten();
            record
                .values
                .iter()
                .any(|(id, value)| role(*id).is_some_and(|role| monitor.overwrites(role, value)))
        };
        if self.advance(record.time, overwrites)? {
            for &(id, ref value) in &record.values {
                let role = roles.get(id, names, self);
                self.set(role, value).map_err(|cause| format!("in `{}`, {cause}", names.name(id)))?;
            }
            self.fields.end_record(self.samples() + 1);
        } else {
            self.skip(record.time, record.values.iter().map(|(id, _)| names.name(*id).to_owned()).collect());
        }
        Ok(())
    }

    /// Tells the formulas of a record from the past, which had these fields.
    #[cold]
    fn skip(&mut self, time: Time, fields: Vec<String>) {
        let cause = format!(
            "the record at {time} was skipped, since it came after one at {}; see --reorder",
            self.latest()
        );
        self.lose(&Loss { fields: Some(fields), ..Loss::new(time, time, cause) });
    }

    fn control(&mut self, line: &str) -> Result<(), Error> {
        let control: Control =
            serde_json::from_str(line).map_err(|cause| Error::new(format!("bad control line: {cause}")))?;
        if control.add.is_some() != control.formula.is_some()
            || control.add.is_none() && control.group.is_some()
        {
            return Err(Error::new(
                "bad control line: `add` gives the name for a `formula`, and perhaps its `group`",
            ));
        }
        self.flush();
        control.declare.map_or(Ok(()), |text| self.declare("declare", &text))?;
        control.remove.map_or(Ok(()), |name| self.remove(&name))?;
        if let Some((name, formula)) = control.add.zip(control.formula) {
            self.add(&name, &formula)?;
            control.group.map_or(Ok(()), |group| self.group(&group, &[&name], control.dependent))?;
        }
        Ok(())
    }

    /// Reads a whole log, and finishes. `on_error` decides whether to go on after a bad record.
    ///
    /// It stops without finishing once `goes_on` gives false. Each record of a `live` stream is a sample as soon as it
    /// comes, whereas those of a file are joined if they have the same time.
    #[doc(hidden)]
    pub fn follow(
        &mut self,
        mut log: Log,
        live: bool,
        goes_on: &dyn Fn() -> bool,
        mut on_error: impl FnMut(Error) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (mut roles, mut record, mut open, mut announced) =
            (Roles::default(), Record::default(), 0, false);
        let (mut count, mut may_look_ahead) = (0_u64, !live && !log.has_header());
        log.ask(&self.fields.needed().collect::<Vec<_>>());
        self.fields.set_topics(log.topics());
        if log.has_header() {
            log.names.leaves().for_each(|(id, _)| _ = roles.get(id, &log.names, self));
            self.check_names(Some(&mut log))?;
        }
        loop {
            // What a live stream adds later may read any field.
            let entry = log.read(&mut record, &|name| live || self.wants(name));
            let is_end = matches!(entry, Ok(Entry::End));
            let done = match entry {
                Ok(Entry::Sample) => {
                    self.take(&record, &log.names, &mut roles).map_err(|cause| log.error(record.place, cause))
                }
                Ok(Entry::Control(line)) => {
                    log.names.want_all();
                    self.control(&line).map_err(|error| log.error(record.place, error.messages().join("; ")))
                }
                Ok(Entry::Lost(loss)) => {
                    self.lose(&loss);
                    Ok(())
                }
                Ok(Entry::End) => Ok(()),
                Err(error) => {
                    let cause = format!("a record could not be read: {}", error.messages().join("; "));
                    self.lose(&Loss::new(self.latest(), self.latest(), cause));
                    Err(error)
                }
            };
            if may_look_ahead && self.fields.has_similar {
                // The field that is spelled alike may yet come, and must then have fed its name from the start.
                may_look_ahead = false;
                log.names_ahead(&|name| self.fields.wants(name)).iter().for_each(|name| _ = self.role(name));
                self.fields.link();
                self.fields.misled.clear();
            }
            if live || is_end {
                self.flush();
            }
            if let Some(cause) = self.sampler.fault.take() {
                on_error(log.error(if live { record.place } else { open }, cause))?;
            }
            done.or_else(&mut on_error)?;
            if is_end {
                return self.conclude(Some(&mut log));
            }
            if live && self.samples() > 0 && !std::mem::replace(&mut announced, true) {
                self.announce_waiting();
            }
            count += 1;
            if (live || count % RECORDS_PER_CHECK == 0) && !goes_on() {
                return Ok(());
            }
            open = record.place;
        }
    }

    fn wants(&self, name: &str) -> bool {
        !self.chronicles.is_empty() || self.fields.wants(name) || scene::stated(name).is_some()
    }

    /// A live stream has no end at which a misspelt field would be found, so say early what is missing.
    fn announce_waiting(&mut self) {
        let others: Vec<_> = self.fields.sources().map(|source| source.1).collect();
        for (name, watch) in &self.watches {
            if let Some(&need) = watch.details.needs.iter().find(|need| self.fields.is_lacking(**need)) {
                let lack = self.fields.lack(need, "the first sample", &others);
                let cause = Diagnostic { labels: Vec::new(), ..lack }.brief(&self.sources);
                self.scratch.events.push(Event::Warning { message: format!("`{name}` waits: {cause}") });
            }
        }
        self.dispatch_events();
    }

    fn conclude(&mut self, log: Option<&mut Log>) -> Result<(), Error> {
        self.flush();
        self.fields.link();
        self.check_zero();
        let (time, clock) = (self.sampler.time(), &self.sampler.clock);
        let mut warnings = log.as_deref().map_or(Vec::new(), Log::warnings);
        let has_header = log.as_deref().is_some_and(Log::has_header);
        for (name, watch) in self.watches.iter_mut().filter(|(_, watch)| watch.is_active()) {
            if let Some(&need) =
                watch.details.needs.iter().find(|need| has_header && !self.fields.has_come(**need))
            {
                warnings.push(format!(
                    "`{name}` reads `{}`, which has no value in any row",
                    self.fields.name(need)
                ));
            }
            watch.close(time, clock, None, &mut self.scratch);
        }
        for watch in self.watches.values_mut() {
            let bound = watch.unit_bound();
            if let Some(doubt) =
                log.as_deref().zip(bound).and_then(|(log, (bound, tick))| log.unit_doubt(bound, tick))
            {
                if !warnings.contains(&doubt) {
                    warnings.push(doubt.clone());
                }
                watch.distrust(doubt, &mut self.scratch);
            }
        }
        if let (count @ 1.., first, after) = self.sampler.skipped {
            warnings.push(format!(
                "samples from the past were skipped: {count}, the first at {first} after one at {after}"
            ));
        }
        warnings.extend(self.fields.unit_warnings());
        self.scratch.events.extend(warnings.into_iter().map(|message| Event::Warning { message }));
        self.dispatch_events();
        match log {
            Some(log) if self.samples() == 0 => Err(Error::new(format!("{} has no samples", log.name))),
            log => self.check_names(log),
        }
    }

    /// Refuses the fields, regions and attributes that are read but have not appeared.
    fn check_names(&mut self, log: Option<&mut Log>) -> Result<(), Error> {
        self.fields.link();
        let own = || self.fields.sources().map(|source| source.1.to_owned()).collect();
        let (others, log) = log.map_or_else(|| (own(), None), |log| (log.field_names(), Some(&*log)));
        let others: Vec<_> = others.iter().map(String::as_str).collect();
        let name = log.map_or("the stream", |log| &log.name);
        let watched = self
            .watches
            .values()
            .filter(|watch| watch.state != State::Removed)
            .flat_map(|watch| &watch.details.needs);
        let figures =
            self.scene.regions.values().flat_map(|region| &region.figure).flat_map(|figure| &figure.needs);
        let needs: indexmap::IndexSet<_> =
            watched.chain(figures).chain(&self.chronicles.needs).copied().collect();
        let lacks = needs.into_iter().filter(|&need| self.fields.is_lacking(need)).map(|need| {
            let lack = self.fields.lack(need, name, &others);
            let why = log.and_then(|log| log.why_absent(self.fields.name(need)));
            Diagnostic { hints: why.map_or(lack.hints.clone(), |why| vec![why]), ..lack }
        });
        let known = self.scene.regions.values().filter(|region| region.undeclared_at.is_none());
        let known: Vec<_> = known.map(|region| region.name.as_str()).collect();
        let undeclared = self.scene.regions.values().filter_map(|region| {
            let message =
                format!("the region `{}` is not declared, and {name} has no relation of it", region.name);
            Some(suggest(Diagnostic::error(message).at(region.undeclared_at?), &region.name, &known))
        });
        let errors: Vec<_> =
            lacks.chain(undeclared).chain(self.chronicles.lacks(name, &others)).take(10).collect();
        if errors.is_empty() { Ok(()) } else { Err(Error::located(&self.sources, errors)) }
    }
}
