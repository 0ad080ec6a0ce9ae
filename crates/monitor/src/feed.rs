//! The ways in which samples reach a monitor: one by one, as lines of JSON, or from a log; and the end of them.

use std::io::Read;
use std::path::Path;

use pars::Diagnostic;
use serde::Deserialize;
use vipars_engine::Error;

use super::fields::suggest;
use super::log::{Entry, Log, NameId, Names, Parser, Record};
use super::sample::Role;
use super::watch::State;
use super::{Event, LogOptions, Monitor, Time, Value, scene};

/// The roles of a log's names, as far as they have had values.
#[derive(Debug, Default)]
struct Roles(Vec<Option<Role>>);

impl Roles {
    #[inline]
    fn get(&mut self, id: NameId, names: &Names, monitor: &mut Monitor) -> Role {
        if let Some(Some(role)) = self.0.get(id as usize) {
            return *role;
        }
        self.0.resize(self.0.len().max(id as usize + 1), None);
        *self.0[id as usize].insert(monitor.role(names.name(id)))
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
            self.flush();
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

    /// Takes a whole log in JSON Lines, CSV or MCAP, and [finishes](Self::finish).
    pub fn read_log(&mut self, path: impl AsRef<Path>, options: &LogOptions) -> Result<(), Error> {
        self.follow(Log::open(path.as_ref(), options)?, None, Err)
    }

    /// As [`read_log`](Self::read_log), from a reader. Messages call it `name`.
    pub fn read(
        &mut self,
        name: &str,
        log: impl Read + Send + 'static,
        options: &LogOptions,
    ) -> Result<(), Error> {
        self.follow(Log::new(name.into(), log, options, false)?, None, Err)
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
        }
        Ok(())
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
    /// With `has_listener` the log is a live stream, which is followed for as long as that function gives true. Each
    /// record of a stream is a sample as soon as it comes, whereas those of a file are joined if they have the same
    /// time.
    #[doc(hidden)]
    pub fn follow(
        &mut self,
        mut log: Log,
        has_listener: Option<&dyn Fn() -> bool>,
        mut on_error: impl FnMut(Error) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let live = has_listener.is_some();
        let (mut roles, mut record, mut open, mut announced) =
            (Roles::default(), Record::default(), 0, false);
        if log.has_header() {
            log.names.leaves().for_each(|(id, _)| _ = roles.get(id, &log.names, self));
            self.check_names(Some(&log))?;
        }
        loop {
            // What a live stream adds later may read any field.
            let is_wanted = |name: &str| {
                live || !self.chronicles.is_empty()
                    || self.fields.wants(name)
                    || scene::stated(name).is_some()
            };
            let entry = log.read(&mut record, &is_wanted);
            let is_end = matches!(entry, Ok(Entry::End));
            let done = match entry {
                Ok(Entry::Sample) => {
                    self.take(&record, &log.names, &mut roles).map_err(|cause| log.error(record.place, cause))
                }
                Ok(Entry::Control(line)) => {
                    log.names.want_all();
                    self.control(&line).map_err(|error| log.error(record.place, error.messages().join("; ")))
                }
                Ok(Entry::End) => Ok(()),
                Err(error) => Err(error),
            };
            if live || is_end {
                self.flush();
            }
            if let Some(cause) = self.sampler.fault.take() {
                on_error(log.error(if live { record.place } else { open }, cause))?;
            }
            done.or_else(&mut on_error)?;
            if is_end {
                return self.conclude(Some(&log));
            }
            if live && self.samples() > 0 && !std::mem::replace(&mut announced, true) {
                self.announce_waiting();
            }
            if has_listener.is_some_and(|has_listener| !has_listener()) {
                return Ok(());
            }
            open = record.place;
        }
    }

    /// A live stream has no end at which a misspelt field would be found, so say early what is missing.
    fn announce_waiting(&mut self) {
        let others: Vec<_> = self.fields.sources().map(|source| source.1).collect();
        for (name, watch) in &self.watches {
            if let Some(lack) = watch
                .details
                .needs
                .iter()
                .find_map(|&need| self.fields.lack(need, "the first sample", &others))
            {
                let cause = Diagnostic { labels: Vec::new(), ..lack }.brief(&self.sources);
                self.scratch.events.push(Event::Warning { message: format!("`{name}` waits: {cause}") });
            }
        }
        self.dispatch_events();
    }

    fn conclude(&mut self, log: Option<&Log>) -> Result<(), Error> {
        self.flush();
        self.fields.link();
        let (time, clock) = (self.sampler.time(), &self.sampler.clock);
        let mut warnings = log.map_or(Vec::new(), Log::warnings);
        for (name, watch) in self.watches.iter_mut().filter(|(_, watch)| watch.is_active()) {
            if let Some(&need) = watch
                .details
                .needs
                .iter()
                .find(|need| log.is_some_and(Log::has_header) && !self.fields.has_come(**need))
            {
                warnings.push(format!(
                    "`{name}` reads `{}`, which has no value in any row",
                    self.fields.name(need)
                ));
            }
            watch.close(time, clock, None, &mut self.scratch);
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
            _ => self.check_names(log),
        }
    }

    /// Refuses the fields, regions and attributes that are read but have not appeared.
    fn check_names(&mut self, log: Option<&Log>) -> Result<(), Error> {
        self.fields.link();
        let own = || self.fields.sources().map(|source| source.1).collect();
        let others: Vec<_> = log.map_or_else(own, |log| log.names.leaves().map(|leaf| leaf.1).collect());
        let (name, silent) = log.map_or(("the stream", Vec::new()), |log| (&log.name, log.silent_topics()));
        let watched = self
            .watches
            .values()
            .filter(|watch| watch.state != State::Removed)
            .flat_map(|watch| &watch.details.needs);
        let figures =
            self.scene.regions.values().flat_map(|region| &region.figure).flat_map(|figure| &figure.needs);
        let needs: indexmap::IndexSet<_> =
            watched.chain(figures).chain(&self.chronicles.needs).copied().collect();
        let lacks = needs.into_iter().filter_map(|need| {
            let lack = self.fields.lack(need, name, &others)?;
            let topic = silent
                .iter()
                .find(|(topic, _)| self.fields.name(need).split(['.', '[']).next() == Some(topic));
            Some(topic.map_or(lack.clone(), |(topic, why)| Diagnostic {
                hints: vec![format!("{topic} gives none: {why}")],
                ..lack
            }))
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
