//! Merges the records of several logs by time. The logs may follow each other, or run side by side with different fields.

use rustc_hash::FxHashMap;
use vipars_engine::Error;

use super::{Entry, Log, NameId, Names, Record, Wanted};

struct Member {
    log: Log,
    /// Its next record, if that has been read.
    next: Option<Record>,
    ended: bool,
    /// Its names as those of the whole.
    names: FxHashMap<NameId, NameId>,
}

pub(super) struct Several {
    members: Vec<Member>,
    /// The member that gave the last record.
    current: usize,
    /// For each field, the member that gave it last, and the one before that.
    givers: FxHashMap<NameId, (usize, Option<usize>)>,
}

impl Several {
    pub(super) fn new(logs: Vec<Log>) -> Self {
        let members =
            logs.into_iter().map(|log| Member { log, next: None, ended: false, names: FxHashMap::default() });
        Self { members: members.collect(), current: 0, givers: FxHashMap::default() }
    }

    pub(super) fn logs(&self) -> impl Iterator<Item = &Log> {
        self.members.iter().map(|member| &member.log)
    }

    pub(super) fn logs_mut(&mut self) -> impl Iterator<Item = &mut Log> {
        self.members.iter_mut().map(|member| &mut member.log)
    }

    pub(super) fn current(&self) -> &Log {
        &self.members[self.current].log
    }

    pub(super) fn read(
        &mut self,
        record: &mut Record,
        names: &mut Names,
        wanted: Wanted,
    ) -> Result<Entry, Error> {
        for (index, member) in
            self.members.iter_mut().enumerate().filter(|(_, member)| member.next.is_none() && !member.ended)
        {
            let mut next = Record::default();
            match member.log.read(&mut next, wanted)? {
                Entry::Sample => member.next = Some(next),
                Entry::End => member.ended = true,
                other => {
                    (self.current, record.place) = (index, next.place);
                    return Ok(other);
                }
            }
        }
        let times = self
            .members
            .iter()
            .enumerate()
            .filter_map(|(index, member)| Some((member.next.as_ref()?.time, index)));
        let Some((_, index)) = times.min() else { return Ok(Entry::End) };
        (self.current, *record) = (index, self.members[index].next.take().unwrap_or_default());
        for (id, _) in &mut record.values {
            let Member { log, names: known, .. } = &mut self.members[index];
            if !known.contains_key(id) {
                let name = log.names.name(*id);
                let own = names.child(None, name, name.as_bytes(), wanted);
                known.insert(*id, own.map_err(|cause| log.error(record.place, cause))?);
            }
            *id = known[id];
            let (last, before) = self.givers.entry(*id).or_insert((index, None));
            if *last != index && before.replace(std::mem::replace(last, index)) == Some(index) {
                let (field, other) = (names.name(*id), &self.members[before.unwrap_or(index)].log.name);
                let cause = format!(
                    "{other} has `{field}` at the same times, so they are not parts of one run: give one log at a time"
                );
                return Err(self.members[index].log.error(record.place, cause));
            }
        }
        Ok(Entry::Sample)
    }
}
