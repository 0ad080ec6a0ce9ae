//! Merges the records of several logs by time. The logs may follow each other, or run side by side with different fields.

use rustc_hash::{FxHashMap, FxHashSet};
use vipars_engine::Error;

use super::givers::Givers;
use super::{Entry, Log, Loss, NameId, Names, Record, Wanted};
use crate::Time;
use crate::fields::{key, similar};

struct Member {
    log: Log,
    /// Its next record, if that has been read.
    next: Option<Record>,
    ended: bool,
    /// Its names as those of the whole, each with the time of its first value.
    names: FxHashMap<NameId, (NameId, Time)>,
}

pub(super) struct Several {
    members: Vec<Member>,
    /// The member that gave the last record.
    current: usize,
    givers: FxHashMap<NameId, Givers>,
    /// The keys of the fields that are read.
    asked: FxHashSet<String>,
    /// From the end on, the losses that the caller has not been told of yet.
    losses: Option<Vec<Loss>>,
}

impl Several {
    pub(super) fn new(logs: Vec<Log>) -> Self {
        let members =
            logs.into_iter().map(|log| Member { log, next: None, ended: false, names: FxHashMap::default() });
        let (givers, asked) = Default::default();
        Self { members: members.collect(), current: 0, givers, asked, losses: None }
    }

    pub(super) fn ask(&mut self, fields: &[&str]) {
        self.asked.extend(fields.iter().map(|field| key(field)));
    }

    /// The values that go unread because their file spells a field in another way than the file that is read for it.
    fn misspelt(&self, names: &Names) -> Vec<Loss> {
        let mut spellings = FxHashMap::<String, Vec<NameId>>::default();
        self.givers.keys().for_each(|&id| spellings.entry(similar(names.name(id))).or_default().push(id));
        let mut losses = Vec::new();
        for member in &self.members {
            let own: FxHashSet<_> = member.names.values().map(|name| name.0).collect();
            for &(id, since) in member.names.values() {
                let name = names.name(id);
                let others = spellings[&similar(name)].iter().filter(|other| !own.contains(other));
                for other in others.map(|&other| names.name(other)) {
                    if !self.asked.contains(&key(name)) || key(name) == key(other) {
                        let file = &member.log.name;
                        let cause =
                            format!("{file} has `{name}` where another file has `{other}`: spell them alike");
                        losses.push(Loss {
                            fields: Some(vec![other.into()]),
                            ..Loss::new(since, Time::LAST, cause)
                        });
                    }
                }
            }
        }
        losses.sort_by(|a, b| (b.from, &b.cause).cmp(&(a.from, &a.cause)));
        losses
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
        let Some((_, index)) = times.min() else {
            if self.losses.is_none() {
                self.losses = Some(self.misspelt(names));
            }
            return Ok(self
                .losses
                .as_mut()
                .and_then(Vec::pop)
                .map_or(Entry::End, |loss| Entry::Lost(loss.into())));
        };
        (self.current, *record) = (index, self.members[index].next.take().unwrap_or_default());
        for (id, _) in &mut record.values {
            let Member { log, names: known, .. } = &mut self.members[index];
            if !known.contains_key(id) {
                let name = log.names.name(*id);
                let own = names.child(None, name, name.as_bytes(), wanted);
                let own = own.map_err(|cause| log.error(record.place, cause))?;
                names.set_event(own, log.names.is_event(*id));
                known.insert(*id, (own, record.time));
            }
            *id = known[id].0;
            if let Some(other) = self.givers.entry(*id).or_default().take_turn(index) {
                let (field, other) = (names.name(*id), &self.members[other].log.name);
                let cause = format!(
                    "{other} has `{field}` at the same times, so they are not parts of one run: give one log at a time"
                );
                return Err(self.members[index].log.error(record.place, cause));
            }
        }
        Ok(Entry::Sample)
    }
}
