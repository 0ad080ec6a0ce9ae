//! What the files of a run are known to lack, from their ends, their names, their times and their metadata.

use std::collections::BTreeMap;
use std::path::Path;

use super::metadata::{Metadata, is_same_part};
use super::order::Times;
use super::parts::{Stored, numbered};
use crate::Time;
use crate::log::Loss;

const SECOND: i64 = 1_000_000_000;

/// What a scan has found in one file.
pub(super) struct Extent<'a> {
    pub file: &'a Stored,
    pub times: Times,
    /// The same for each recording in it, since several may have been joined end to end.
    pub pieces: Vec<Times>,
    /// If messages are lost, the earliest time that one may have had, and whether the file has its end all the same.
    pub damage: Option<(i64, bool)>,
}

impl Extent<'_> {
    fn span(&self) -> i64 {
        self.times.latest.saturating_sub(self.times.earliest)
    }

    /// Whether the two were recorded at the same time for most of the shorter one.
    fn runs_beside(&self, other: &Self) -> bool {
        let common = self
            .times
            .latest
            .min(other.times.latest)
            .saturating_sub(self.times.earliest.max(other.times.earliest));
        common > self.span().min(other.span()).max(0) / 2
    }
}

/// The longest silence that is no surprise beside messages of these times.
fn longest_pause(times: &Times) -> i64 {
    let step = times.latest.saturating_sub(times.earliest).checked_div(times.count as i64 - 1);
    step.map_or(60 * SECOND, |step| step.saturating_mul(20).clamp(5 * SECOND, 60 * SECOND))
}

fn loss(from: i64, to: i64, cause: String) -> Loss {
    Loss::new(Time::from_nanos(from), Time::from_nanos(to.max(from)), cause)
}

/// The latest time in some files.
fn latest(files: &[Extent]) -> i64 {
    files.iter().map(|file| file.times.latest).max().unwrap_or(i64::MIN)
}

fn earliest(files: &[Extent]) -> i64 {
    files.iter().map(|file| file.times.earliest).min().unwrap_or(i64::MAX)
}

/// All that is missing from some files, which are sorted by their recordings and numbers. If they are those of a folder,
/// and nothing explains a long pause between them, they are several recordings, which is an error.
pub(super) fn find(files: &[Extent], is_folder: bool) -> Result<Vec<Loss>, String> {
    let (mut losses, mut is_listed, mut folders) = (Vec::new(), false, BTreeMap::new());
    let recording = |extent: &Extent| numbered(&extent.file.name).map(|part| part.0.to_owned());
    for parts in files.chunk_by(|a, b| recording(a).is_some() && recording(a) == recording(b)) {
        let metadata = parts[0]
            .file
            .folder
            .as_ref()
            .map(|folder| &*folders.entry(folder).or_insert_with(|| Metadata::read(folder)));
        let metadata =
            metadata.filter(|own| own.parts().any(|listed| is_same_part(listed, &parts[0].file.name)));
        is_listed |= metadata.is_some();
        losses.extend(damaged(parts, files.len() == 1));
        losses.extend(skipped(parts, metadata.is_some(), is_folder));
        losses.extend(metadata.into_iter().flat_map(|metadata| miscounted(parts, metadata)));
    }
    let pieces = files.iter().flat_map(|extent| extent.pieces.iter().map(|times| (extent.file, times)));
    let mut pieces: Vec<_> = pieces.filter(|(_, times)| times.count > 0).collect();
    pieces.sort_by_key(|(_, times)| times.earliest);
    let Some(mut last) = pieces.first().copied() else { return Ok(losses) };
    for next in pieces {
        let ((before, early), (after, late)) = (last, next);
        let (from, to, pause) = (early.latest, late.earliest, late.earliest.saturating_sub(early.latest));
        let is_known = |loss: &Loss| loss.from <= Time::from_nanos(from) && Time::from_nanos(to) <= loss.to;
        if pause > longest_pause(early).max(longest_pause(late)) && !losses.iter().any(is_known) {
            let cause =
                format!("a recording in {} begins {} s after the one before it", after.name, pause / SECOND);
            if is_folder && !is_listed && before.folder == after.folder {
                return Err(format!("{cause}, so the folder holds several recordings: name the one to read"));
            }
            losses.push(loss(from, to, format!("{cause}, and nothing was recorded between them")));
        }
        last = if late.latest > from { next } else { last };
    }
    Ok(losses)
}

/// The rest of each part that is cut off or has a hole.
fn damaged(parts: &[Extent], is_only_file: bool) -> Vec<Loss> {
    let each = parts.iter().enumerate().filter_map(|(index, Extent { file, times, damage, .. })| {
        let ((lost_from, has_end), count) = ((*damage)?, times.count);
        let name = if is_only_file { "the file" } else { &file.name };
        let cause = match has_end {
            true => format!("{name} is damaged, and only {count} of its messages could be read"),
            false => format!("{name} is cut off; the {count} messages before the cut were read"),
        };
        Some(loss(
            if count == 0 { latest(&parts[..index]).max(lost_from) } else { lost_from },
            i64::MAX,
            cause,
        ))
    });
    each.collect()
}

/// The parts that the numbers of one recording's files skip. People number their trials and their robots too, so a first
/// number above 0 means that parts are missing only if something else shows that these are parts.
fn skipped(parts: &[Extent], is_listed: bool, is_folder: bool) -> Vec<Loss> {
    let Some((recording, first)) = numbered(&parts[0].file.name) else { return Vec::new() };
    let is_side_by_side = parts.windows(2).any(|pair| pair[0].runs_beside(&pair[1]));
    if is_side_by_side && first > 0 && !is_listed {
        return Vec::new();
    }
    let adjoin = |pair: &[Extent]| {
        pair[1].times.count == 0
            || pair[1].times.earliest.saturating_sub(pair[0].times.latest) <= longest_pause(&pair[0].times)
    };
    // rosbag2 names the parts after their folder, and `rosbag record --split` puts a date before each number.
    let folder =
        parts[0].file.folder.as_ref().and_then(|folder| Path::new(".").join(folder).canonicalize().ok());
    let is_in_own_folder =
        folder.is_some_and(|folder| folder.file_name() == Path::new(recording).file_name());
    let is_dated = parts[0].file.name.rfind('_') != Some(recording.len());
    let is_of_rosbag2 =
        is_in_own_folder || is_folder && !parts[0].file.name.contains(".bag") && parts.len() == 1;
    let is_split = is_listed || is_dated || is_of_rosbag2 || parts.windows(2).any(adjoin);
    let mut expected = if is_split { 0 } else { first };
    let each = parts.iter().enumerate().filter_map(|(index, part)| {
        let (name, number) = (&part.file.name, numbered(&part.file.name)?.1);
        let missing =
            Some(std::mem::replace(&mut expected, number.saturating_add(1))).filter(|own| *own < number)?;
        let cause = format!("the part with the number {missing} is missing before {name}");
        Some(loss(latest(&parts[..index]), earliest(&parts[index..]), cause))
    });
    each.collect()
}

/// The messages that the metadata counts, and that parts which seem whole do not have.
fn miscounted(parts: &[Extent], metadata: &Metadata) -> Vec<Loss> {
    let cause = |name: &str, found: u64, listed: u64| {
        format!("{name} has {found} messages, and metadata.yaml counts {listed}")
    };
    let mut losses = Vec::new();
    for (index, part) in parts.iter().enumerate().filter(|(_, part)| part.damage.is_none()) {
        if let Some(listed) = metadata.count(&part.file.name).filter(|listed| *listed > part.times.count) {
            let from = latest(&parts[..index]).min(part.times.earliest);
            let to = earliest(&parts[index + 1..]).max(part.times.latest);
            losses.push(loss(from, to, cause(&part.file.name, part.times.count, listed)));
        }
    }
    let found: u64 = parts.iter().map(|part| part.times.count).sum();
    let seem_whole =
        parts.len() >= metadata.parts().count() && parts.iter().all(|part| part.damage.is_none());
    if losses.is_empty() && seem_whole && found < metadata.message_count {
        losses.push(loss(i64::MIN, i64::MAX, cause("the bag", found, metadata.message_count)));
    }
    losses
}
