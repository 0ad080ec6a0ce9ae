//! Reads some fields of a log by the names that formulas would use, for callers that have no formulas.

use std::path::Path;

use pars::{Diagnostic, Sources, Span};
use vipars_engine::Error;

use super::early::PATIENCE;
use super::fields::{Fields, NeedId, SourceId};
use super::log::{Entry, Log, Loss, Record, frames};
use super::{LogOptions, Time, Value};

/// A log, with the fields that are read of it.
pub struct Selection {
    log: Log,
    fields: Fields,
    needs: Vec<NeedId>,
    /// The source of each of the log's names that has had a value.
    sources: Vec<Option<SourceId>>,
    record: Record,
    count: u64,
    has_looked_ahead: bool,
    losses: Vec<Loss>,
}

impl Selection {
    /// Opens a log to read these `names`. `renamed` has names with the fields of the log that feed them.
    pub fn open(
        path: &Path,
        options: &LogOptions,
        names: &[&str],
        renamed: &[(String, String)],
    ) -> Result<Self, Error> {
        let (mut log, mut fields) = (Log::open(path, options)?, Fields::new());
        renamed.iter().for_each(|(name, field)| _ = fields.rename(name, field));
        let needs = names.iter().map(|name| fields.need(name, Span::default())).collect();
        log.ask(&fields.needed().collect::<Vec<_>>());
        fields.set_topics(log.topics());
        Ok(Self {
            log,
            fields,
            needs,
            sources: Vec::new(),
            record: Record::default(),
            count: 0,
            has_looked_ahead: false,
            losses: Vec::new(),
        })
    }

    /// Reads the next record, and gives its time.
    pub fn advance(&mut self) -> Result<Option<Time>, Error> {
        let Self { log, fields, sources, record, count, losses, .. } = self;
        loop {
            match log.read(record, &|name| fields.wants(name))? {
                // The run begins once the robot has been localised.
                Entry::Sample
                    if *count == 0
                        && record.values.is_empty()
                        && fields.needed().any(|name| frames(name).is_some()) => {}
                Entry::Sample => break,
                Entry::End => return Ok(None),
                Entry::Lost(loss) => losses.push(*loss),
                Entry::Control(_) => {}
            }
        }
        *count += 1;
        for &(id, ref value) in &record.values {
            sources.resize(sources.len().max(id as usize + 1), None);
            let source = *sources[id as usize].get_or_insert_with(|| fields.source(log.names.name(id)).0);
            fields.set(source, value, 0, *count);
        }
        fields.end_record(*count);
        if fields.has_similar && !std::mem::replace(&mut self.has_looked_ahead, true) {
            log.names_ahead(&|name| fields.wants(name)).iter().for_each(|name| _ = fields.source(name));
        }
        fields.begin_sample(None);
        Ok(Some(record.time))
    }

    /// The value of the name with this index, if the last record has given one.
    pub fn new_value(&self, index: usize) -> Option<&Value> {
        let need = self.needs[index];
        (self.fields.origin(need).sample == self.count).then(|| self.fields.value(need))
    }

    /// Why the name with this index has had no value, if it has had none.
    pub fn lack(&mut self, index: usize) -> Option<String> {
        let need = Some(self.needs[index]).filter(|&need| self.fields.is_lacking(need))?;
        let others = self.log.field_names();
        let lack =
            self.fields.lack(need, &self.log.name, &others.iter().map(String::as_str).collect::<Vec<_>>());
        let hints = self.log.why_absent(self.fields.name(need)).map_or(lack.hints.clone(), |why| vec![why]);
        Some(Diagnostic { labels: Vec::new(), hints, ..lack }.brief(&Sources::default()))
    }

    /// The earliest loss so far of any field that is read, in a run that begins at this time. What is missing only at its
    /// beginning does not count.
    pub fn first_loss(&self, begin: Time) -> Option<&Loss> {
        let is_read = |field: &String| self.needs.iter().any(|&need| self.fields.is_fed_by(need, field));
        let losses = self.losses.iter().filter(|loss| {
            (loss.from >= begin || loss.to.0 > begin.0 + i128::from(PATIENCE))
                && loss.fields.as_ref().is_none_or(|lost| lost.iter().any(is_read))
        });
        losses.min_by_key(|loss| loss.from)
    }

    /// An error in the last record.
    pub fn error(&self, cause: impl std::fmt::Display) -> Error {
        self.log.error(self.record.place, cause)
    }

    /// What the user should know about the part of the log that has been read.
    pub fn warnings(&self) -> Vec<String> {
        self.log.warnings()
    }
}
