//! Turns records into samples, in which each field has its most recent value, and steps every formula through each
//! sample.

use std::cell::RefCell;
use std::time::Duration;

use vipars_logic::mtl::LONGEST;
use vipars_logic::{Clock, Needed};

use super::fields::SourceId;
use super::log::Loss;
use super::scene::Statement;
use super::term::{Now, ReversedClamps};
use super::wide::Agenda;
use super::{Event, Monitor, Time, Value};

/// The most periods between two records.
const LONGEST_GAP: i64 = 10_000_000;

const MINUTE: i64 = 60_000_000_000;

/// The fewest samples between two rounds of pruning.
const PRUNE_EVERY: u64 = 2048;

/// What a name in the log stands for.
#[derive(Clone, Copy, Debug)]
pub(super) enum Role {
    Field(SourceId),
    /// A field that is true only at the moment at which a message comes.
    Event(SourceId),
    Relation(Statement),
}

/// Times are nanoseconds after the origin, which is the first record's time.
#[derive(Debug, Default)]
pub(super) struct Sampler {
    pub clock: Clock,
    origin: Option<Time>,
    latest: i64,
    /// Whether the latest record has not been made part of a sample yet.
    open: bool,
    next_period: i64,
    /// Under a period, the events that have come since the last sample. They are true at the next one.
    events: Vec<SourceId>,
    next_prune: u64,
    /// How many records were skipped for being out of order, the time of the first, and the latest time before that
    /// one.
    pub skipped: (u64, Time, Time),
    /// The second time of a log that begins at 0 and then leaps, until that has been reported.
    after_zero: Option<i64>,
    /// What was wrong with a sample.
    pub fault: Option<String>,
    pub reversed: ReversedClamps,
    /// How many of the reversed clamps have been reported.
    reported: usize,
    pub lines: Option<Box<super::feed::Pushed>>,
}

impl Sampler {
    /// The time of the newest sample.
    pub(super) fn time(&self) -> Time {
        self.absolute(if self.clock.count() > 0 { self.clock.now() } else { 0 })
    }

    fn absolute(&self, offset: i64) -> Time {
        Time(self.origin.unwrap_or_default().0 + i128::from(offset))
    }
}

fn nanoseconds(duration: Duration) -> i64 {
    duration.as_nanos().min(LONGEST as u128) as i64
}

impl Monitor {
    /// How many samples there have been.
    pub fn samples(&self) -> u64 {
        self.sampler.clock.count()
    }

    /// How many records were skipped because they were older than one before them.
    pub fn skipped(&self) -> u64 {
        self.sampler.skipped.0
    }

    pub(super) fn role(&mut self, name: &str) -> Role {
        if let Some(statement) = name.ends_with([')', ']']).then(|| self.scene.statement(name)).flatten() {
            return Role::Relation(statement);
        }
        let (source, is_new) = self.fields.source(name);
        if is_new && !self.chronicles.is_empty() {
            self.chronicles.feed_field(source, self.fields.in_formulas(name).as_deref().unwrap_or(name));
        }
        Role::Field(source)
    }

    /// Whether a value would replace a different one that has not been part of a sample yet.
    #[inline]
    pub(super) fn overwrites(&self, role: Role, value: &Value) -> bool {
        let (Role::Field(source) | Role::Event(source)) = role else { return false };
        let slot = self.fields.slot(source);
        slot.sample > self.samples() && slot.value != *value
    }

    /// Makes the samples that are due before a record of this time, and says whether the record is to be taken.
    /// Records of one time make one sample together, unless the later one `overwrites` a value of the earlier.
    #[inline(always)]
    pub(super) fn advance(
        &mut self,
        time: Time,
        overwrites: impl FnOnce(&Self) -> bool,
    ) -> Result<bool, String> {
        let offset = time.0 - self.sampler.origin.get_or_insert(time).0;
        if offset < self.sampler.latest.into() {
            let (count, first, after) = self.sampler.skipped;
            let latest = self.sampler.absolute(self.sampler.latest);
            self.sampler.skipped = if count == 0 { (1, time, latest) } else { (count + 1, first, after) };
            return Ok(false);
        }
        if offset > LONGEST.into() {
            return Err(format!(
                "{time} is more than 146 years after the first sample: is the unit of time right?"
            ));
        }
        let offset = offset as i64;
        if offset - self.sampler.latest >= MINUTE {
            self.note_leap(offset);
        }
        match self.options.period.map(|period| nanoseconds(period).max(1)) {
            Some(period) if (offset - self.sampler.next_period) / period > LONGEST_GAP => {
                return Err(format!(
                    "{time} is more than {LONGEST_GAP} periods after the sample before: is the unit of time right?"
                ));
            }
            Some(period) if offset > self.sampler.latest => {
                self.scene.commit();
                while self.sampler.next_period < offset {
                    self.sample_period(period);
                }
            }
            None if self.sampler.open && (offset > self.sampler.latest || overwrites(self)) => {
                self.sample(self.sampler.latest)
            }
            _ => {}
        }
        (self.sampler.latest, self.sampler.open) = (offset, true);
        Ok(true)
    }

    #[cold]
    fn note_leap(&mut self, offset: i64) {
        if self.sampler.origin == Some(Time(0)) && self.sampler.latest == 0 {
            self.sampler.after_zero = Some(offset);
            // No run has a pause of eleven days, which is also what seconds since 1970 come to if read as milliseconds.
            if offset >= 1_000_000_000_000_000 {
                self.doubt_zero();
            }
        }
    }

    /// Reports a first time of 0 if the leap after it was a thousand times the mean step since.
    pub(super) fn check_zero(&mut self) {
        let (Some(second), steps @ 1..) = (self.sampler.after_zero, self.samples().saturating_sub(2) as i64)
        else {
            return;
        };
        if second / 1000 > (self.sampler.latest - second) / steps {
            self.doubt_zero();
        }
    }

    fn doubt_zero(&mut self) {
        let second = Time::from_nanos(self.sampler.after_zero.take().unwrap_or(0));
        let cause = format!("the log has the time 0 and then {second}, so a record was probably not stamped");
        self.scratch.events.push(Event::Warning { message: cause.clone() });
        self.lose(&Loss::new(Time::FIRST, Time::LAST, cause));
    }

    /// The time of the latest record, or an earlier one than any if there has been none.
    pub(super) fn latest(&self) -> Time {
        self.sampler.origin.map_or(Time::FIRST, |_| self.sampler.absolute(self.sampler.latest))
    }

    /// Tells every formula of records that were not read.
    #[cold]
    pub(super) fn lose(&mut self, loss: &Loss) {
        self.fields.link();
        self.watches.values_mut().for_each(|watch| watch.lose(loss, &self.fields, &mut self.scratch));
        self.dispatch_events();
    }

    /// Withholds the verdicts of the formulas that have read a similar field in place of one that has come later.
    #[cold]
    fn doubt_misled(&mut self) {
        for (need, similar) in std::mem::take(&mut self.fields.misled) {
            let name = self.fields.name(need);
            for watch in self.watches.values_mut().filter(|watch| watch.details.needs.contains(&need)) {
                if watch.details.outcome.started_at.is_some() {
                    watch.distrust(
                        format!("`{similar}` was read as `{name}`, and later another field fitted that name"),
                        &mut self.scratch,
                    );
                }
            }
        }
    }

    /// Takes one value of the record that [`advance`](Self::advance) has let in.
    #[inline(always)]
    pub(super) fn set(&mut self, role: Role, value: &Value) -> Result<(), String> {
        match role {
            Role::Field(source) => self.fields.set(source, value, self.sampler.latest, self.samples() + 1),
            Role::Event(source) => self.set_event(source, value),
            Role::Relation(statement) => self.scene.observe(statement, value)?,
        }
        Ok(())
    }

    #[inline(never)]
    fn set_event(&mut self, source: SourceId, value: &Value) {
        if !self.sampler.events.contains(&source) {
            self.fields.set(source, value, self.sampler.latest, self.samples() + 1);
            let is_held = self.options.period.is_some() && *value == Value::Bool(true);
            self.sampler.events.extend(is_held.then_some(source));
        }
    }

    /// Makes the sample that is due under a period.
    fn sample_period(&mut self, period: i64) {
        let offset = self.sampler.next_period;
        self.sample(offset);
        self.sampler.next_period += period;
        while let Some(source) = self.sampler.events.pop() {
            self.fields.set(source, &Value::Bool(false), offset, self.samples() + 1);
        }
    }

    /// Makes the sample of the latest record now, without waiting for more records of the same time.
    pub(super) fn flush(&mut self) {
        self.scene.commit();
        match self.options.period.map(|period| nanoseconds(period).max(1)) {
            _ if !self.sampler.open => {}
            Some(period) if self.sampler.next_period == self.sampler.latest => self.sample_period(period),
            Some(_) => {}
            None => self.sample(self.sampler.latest),
        }
    }

    fn sample(&mut self, offset: i64) {
        self.sampler.open = false;
        self.sampler.clock.tick(offset);
        self.fields.begin_sample(self.options.stale.map(|stale| offset - nanoseconds(stale)));
        if !self.fields.misled.is_empty() {
            self.doubt_misled();
        }
        self.scene.commit();
        self.scene.tolerance = self.options.tolerance.unwrap_or(0.0);
        let (time, fault) = (self.sampler.absolute(offset), RefCell::new(None));
        if !self.scene.moving.is_empty() {
            self.move_regions(time, &fault);
        }
        if !self.chronicles.is_empty() {
            let changes = self.chronicles.changes(&self.now(time, &fault), self.samples());
            let recognised =
                self.chronicles.step(changes, self.sampler.absolute(0), offset, &mut self.scratch.events);
            recognised.unwrap_or_else(|cause| self.now(time, &fault).report_fault(|| cause));
        }
        let now = Now {
            time,
            fields: &self.fields,
            scene: &self.scene,
            chronicles: &self.chronicles,
            fault: &fault,
            reversed: &self.sampler.reversed,
        };
        let mut violated = Vec::new();
        if let Some((_, changed)) = self.fields.changed().filter(|_| self.fields.are_many()) {
            let agenda = self.agenda.get_or_insert_with(|| {
                let mut agenda = Agenda::default();
                (0..)
                    .zip(self.watches.values())
                    .for_each(|(index, watch)| agenda.add(index, &watch.details.needs));
                agenda
            });
            let mut due = Vec::new();
            agenda.due(offset, changed, &mut due);
            for index in due {
                let watch = &mut self.watches[index as usize];
                if watch.step(&now, &self.sampler.clock, &mut self.scratch) {
                    violated.push(watch.details.outcome.name.clone());
                }
                agenda.wake_at(watch.next_look(), index);
            }
        } else {
            for (name, watch) in &mut self.watches {
                if watch.step(&now, &self.sampler.clock, &mut self.scratch) {
                    violated.push(name.clone());
                }
            }
        }
        if self.scene.is_reasoning() {
            let changes = self.scene.take_consistency_changes().into_iter();
            let changes = changes.map(|clash| {
                clash.map_or(Event::Consistent { time }, |constraints| Event::Contradiction {
                    time,
                    constraints,
                })
            });
            self.scratch.events.splice(..0, changes);
        }
        for name in violated {
            let dependents = self.dependents(&name);
            self.retire(dependents, &name);
        }
        if let Some(cause) = fault.into_inner() {
            self.sampler.fault.get_or_insert(format!("at {time}, {cause}"));
        }
        if self.sampler.reversed.get_mut().len() > self.sampler.reported {
            self.report_reversed_clamps(time);
        }
        while let Some(message) = self.scene.map_warnings.pop_first() {
            self.scratch.events.push(Event::Warning { message });
        }
        if self.samples() >= self.sampler.next_prune {
            self.prune();
        }
        self.dispatch_events();
    }

    fn now<'a>(&'a self, time: Time, fault: &'a RefCell<Option<String>>) -> Now<'a> {
        let Self { fields, scene, chronicles, sampler, .. } = self;
        Now { time, fields, scene, chronicles, fault, reversed: &sampler.reversed }
    }

    #[cold]
    fn report_reversed_clamps(&mut self, time: Time) {
        for (span, [low, high]) in self.sampler.reversed.get_mut().iter().skip(self.sampler.reported) {
            let (place, cause) = (self.sources.place(*span), pars::arithmetic::REVERSED_BOUNDS);
            let message = format!(
                "{place}: at {time}, {cause}: the lower is {low} and the upper {high}, so the result is {high}"
            );
            self.scratch.events.push(Event::Warning { message });
            self.sampler.reported += 1;
        }
    }

    fn move_regions(&mut self, time: Time, fault: &RefCell<Option<String>>) {
        for at in 0..self.scene.moving.len() {
            let (id, now) = (self.scene.moving[at], self.now(time, fault));
            let region = &self.scene.regions[id as usize];
            let Some(figure) = &region.figure else { continue };
            let numbers: smallvec::SmallVec<[f64; 8]> =
                figure.numbers.iter().map(|real| now.real(real)).collect();
            if region.numbers == numbers.as_slice() {
                continue;
            }
            let is_late = |&need| !self.fields.has_come(need) || self.fields.is_stale(need);
            let shape = if numbers.iter().any(|number| number.is_nan()) && figure.needs.iter().any(is_late) {
                None
            } else {
                figure
                    .shape(&numbers)
                    .map_err(|cause| {
                        now.report_fault(|| format!("the region `{}` is invalid: {cause}", region.name))
                    })
                    .ok()
            };
            numbers.as_slice().clone_into(&mut self.scene.regions[id as usize].numbers);
            self.scene.set_shape(id, shape);
        }
    }

    #[cold]
    fn prune(&mut self) {
        let clock = &mut self.sampler.clock;
        let mut needed = Needed { from: clock.count(), pinned: Vec::new() };
        self.watches.values_mut().for_each(|watch| watch.prune(clock, &mut needed));
        clock.retain(needed);
        // Pruning takes time in proportion to what is kept, so waiting for that many samples makes its average cost
        // constant.
        self.sampler.next_prune = clock.count() + PRUNE_EVERY.max(clock.size() as u64);
    }
}
