//! Orders the messages of a recording by the stamps in their headers, and not by when they were logged.
//!
//! A message without a stamp gets the time that the robot's clock showed when it was logged. That is interpolated from
//! `/clock`, or without one from the topic that has the most stamps. No message can be placed before all have been seen,
//! so the wanted ones wait in a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};

use super::order::Ordered;
use super::schema::{Schema, short};
use super::{Message, Topic, cdr, payload};
use crate::Time;
use crate::log::{Loss, Names};

const SECOND: i64 = 1_000_000_000;

/// Where a message may have its stamp, the likeliest place first.
const PLACES: [&str; 4] = [".header.stamp", ".transforms[0].header.stamp", ".clock", ".stamp"];

/// Types that are too large to read for their stamps alone.
const BULKY: [&str; 3] = ["sensor_msgs/Image", "sensor_msgs/CompressedImage", "sensor_msgs/PointCloud2"];

fn place(schema: &Schema) -> Option<&'static str> {
    let paths = schema.paths();
    PLACES.into_iter().find(|place| paths.contains(&format!("{place}.nanosec")))
}

fn stamp(schema: &Schema, place: &str, message: &[u8], names: &mut Names) -> Result<Option<i64>, String> {
    let wanted = |name: &str| {
        let path = name.trim_start_matches(|c| c != '.');
        PLACES.iter().any(|place| place.starts_with(path) || path.starts_with(place))
    };
    let (root, mut values) = (names.child(None, "message", b"message", &wanted)?, Vec::new());
    cdr::decode(schema, message, root, names, &wanted, &mut values)?;
    let part = |part: &str| {
        let is_part = |id| {
            names.name(id).strip_prefix("message").and_then(|path| path.strip_prefix(place)) == Some(part)
        };
        values.iter().find(|(id, _)| is_part(*id))?.1.number().filter(|number| number.abs() < 5e9)
    };
    Ok(part(".sec")
        .zip(part(".nanosec"))
        .map(|(seconds, nanoseconds)| seconds as i64 * SECOND + nanoseconds as i64))
}

struct Entry {
    /// When it was logged, until it has been given its place.
    time: i64,
    stamp: Option<i64>,
    channel: u32,
    /// How many bytes it has in the temporary file, and where, if it is wanted.
    length: Option<u32>,
    offset: u64,
}

/// The times at which the messages of one topic were logged, each with its stamp.
struct RobotClock(Vec<(i64, i64)>);

impl RobotClock {
    /// What it showed at a time of the log. Beyond its ends it goes on at its mean rate.
    fn at(&self, logged: i64) -> i64 {
        let (first, last) = (self.0[0], self.0[self.0.len() - 1]);
        let (from, [early, late]) = match self.0.partition_point(|reading| reading.0 <= logged) {
            0 => (first, [first, last]),
            next if next == self.0.len() => (last, [first, last]),
            next => (self.0[next - 1], [self.0[next - 1], self.0[next]]),
        };
        let span = |a: i64, b: i64| (i128::from(b) - i128::from(a)) as f64;
        let rate = if late.0 > early.0 { span(early.1, late.1) / span(early.0, late.0) } else { 1.0 };
        from.1.saturating_add((span(from.0, logged) * rate).round() as i64)
    }
}

pub(super) struct Restamped {
    /// The earliest last.
    entries: Vec<Entry>,
    file: File,
}

fn unwritable(cause: io::Error) -> String {
    format!("--clock stamp cannot use a temporary file: {cause}")
}

impl Restamped {
    /// Reads a whole recording. The times of the `losses` become stamps too, and stamps that cannot be right are added.
    pub(super) fn new(
        messages: &mut Ordered,
        topics: &[Topic],
        wanted: &[bool],
        losses: &mut Vec<Loss>,
    ) -> Result<Self, String> {
        let (mut entries, file) = read(messages, topics, wanted)?;
        let clock = robot_clock(&entries, topics)?;
        for loss in losses.iter_mut() {
            // A message is logged after it was stamped, so one that is lost may be a little older than the loss.
            let convert = |time: Time| Time::from_nanos(clock.at(time.0 as i64));
            (loss.from, loss.to) = (Time(convert(loss.from).0 - i128::from(SECOND)), convert(loss.to));
        }
        if let Some(pair) = clock.0.windows(2).find(|pair| pair[1].1 < pair[0].1.saturating_sub(5 * SECOND)) {
            let [before, after] = [pair[0].1, pair[1].1].map(Time::from_nanos);
            losses.push(Loss::new(
                after,
                before,
                format!("the stamps go back from {before} to {after}, as if the simulation had been reset"),
            ));
        }
        let ends =
            [entries.first(), entries.last()].map(|entry| clock.at(entry.map_or(0, |entry| entry.time)));
        let readings = || clock.0.iter().map(|reading| reading.1).chain(ends);
        let (begin, end) = (readings().min().unwrap_or(0), readings().max().unwrap_or(0));
        let plausible = begin.saturating_sub(60 * SECOND)..=end.saturating_add(60 * SECOND);
        let mut is_stamped = vec![false; topics.len()];
        entries.iter().for_each(|entry| {
            is_stamped[entry.channel as usize] |= entry.stamp.is_some_and(|stamp| stamp != 0)
        });
        let (mut has_come, mut is_reported) = (vec![false; topics.len()], vec![false; topics.len()]);
        for entry in &mut entries {
            let (channel, shown) = (entry.channel as usize, clock.at(entry.time));
            let is_first = !std::mem::replace(&mut has_come[channel], true);
            entry.time = match entry.stamp.filter(|_| is_stamped[channel]) {
                None => shown,
                Some(0) if shown.saturating_abs() < SECOND => 0,
                // A latched message, such as a map, was stamped long before the recording began.
                Some(stamp) if is_first && stamp != 0 && stamp < begin.saturating_sub(SECOND) => shown,
                Some(stamp) if stamp != 0 && plausible.contains(&stamp) => stamp,
                Some(stamp) => {
                    if wanted[channel] && !std::mem::replace(&mut is_reported[channel], true) {
                        let ([stamp, shown], topic) =
                            ([stamp, shown].map(Time::from_nanos), &topics[channel].name);
                        let cause =
                            format!("a message on {topic} has the stamp {stamp} among stamps near {shown}");
                        let loss = Loss::new(Time::from_nanos(begin), Time::from_nanos(end), cause);
                        losses.push(Loss { fields: topics[channel].fields(), ..loss });
                    }
                    shown
                }
            };
        }
        entries.sort_by_key(|entry| entry.time);
        entries.reverse();
        Ok(Self { entries, file })
    }

    pub(super) fn next(&mut self) -> Result<Option<Message>, String> {
        let Some(Entry { time, channel, length, offset, .. }) = self.entries.pop() else { return Ok(None) };
        let mut data = length.map(|length| vec![0; length as usize]);
        if let Some(data) = &mut data {
            self.file
                .seek(io::SeekFrom::Start(offset))
                .and_then(|_| self.file.read_exact(data))
                .map_err(unwritable)?;
        }
        Ok(Some(Message { time, channel, data }))
    }
}

/// Every message in the order of the log, and the file with the bytes of those that are wanted.
fn read(messages: &mut Ordered, topics: &[Topic], wanted: &[bool]) -> Result<(Vec<Entry>, File), String> {
    let places = topics.iter().zip(wanted).map(|(topic, &wanted)| {
        // A static transform holds at all times, whatever its stamp says.
        let is_read = (wanted || !BULKY.contains(&short(&topic.type_name).as_str()))
            && !topic.name.ends_with("/tf_static");
        let schema = topic.schema.as_ref().as_ref().ok().filter(|_| is_read)?;
        Some((schema, place(schema)?))
    });
    let places: Vec<_> = places.collect();
    let loaded: Vec<_> =
        places.iter().zip(wanted).map(|(place, wanted)| place.is_some() || *wanted).collect();
    let mut file = BufWriter::new(tempfile::tempfile().map_err(unwritable)?);
    let (mut entries, mut offset, mut names) = (Vec::new(), 0, Names::default());
    while let Some(Message { time, channel, data }) = messages.next(&loaded)? {
        // A wanted message that cannot be decoded is reported when its turn comes.
        let stamp = places[channel as usize].zip(data.as_ref()).and_then(|((schema, place), data)| {
            stamp(schema, place, &payload(schema, data).ok()?, &mut names).ok()?
        });
        let kept = data.filter(|_| wanted[channel as usize]);
        entries.push(Entry {
            time,
            stamp,
            channel,
            length: kept.as_ref().map(|data| data.len() as u32),
            offset,
        });
        let kept = kept.unwrap_or_default();
        file.write_all(&kept).map_err(unwritable)?;
        offset += kept.len() as u64;
    }
    Ok((entries, file.into_inner().map_err(|error| unwritable(error.into_error()))?))
}

fn robot_clock(entries: &[Entry], topics: &[Topic]) -> Result<RobotClock, String> {
    let readings =
        || entries.iter().filter_map(|entry| Some((entry, entry.stamp.filter(|stamp| *stamp != 0)?)));
    let mut counts = vec![0_u64; topics.len()];
    readings().for_each(|(entry, _)| counts[entry.channel as usize] += 1);
    // Transforms come last, since a localiser dates its own ahead.
    let best = topics.iter().zip(counts).filter(|(_, count)| *count > 0).max_by_key(|(topic, count)| {
        (
            topic.name == "/clock",
            *count > 1,
            !topic.name.ends_with("/tf"),
            *count,
            std::cmp::Reverse(&topic.name),
        )
    });
    let (best, _) = best.ok_or("no message has a stamp in its header: leave out --clock stamp")?;
    let own = readings().filter(|(entry, _)| topics[entry.channel as usize].name == best.name);
    Ok(RobotClock(own.map(|(entry, stamp)| (entry.time, stamp)).collect()))
}
