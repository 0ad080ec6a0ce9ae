//! Orders the messages of a recording by the stamps in their headers, and not by when they were logged.
//!
//! A message without a stamp gets the time that the robot's clock showed when it was logged. That is interpolated from
//! `/clock`, or without one from the topic that has the most stamps. No message can be placed before all have been seen,
//! so the wanted ones wait in a temporary file.

use std::fs::File;
use std::io::{self, BufWriter, Read, Seek, Write};
use std::sync::Arc;

use indexmap::IndexSet;

use super::order::Ordered;
use super::schema::{Schema, short};
use super::{Message, Topic, cdr, payload, tf};
use crate::Time;
use crate::log::{Loss, Names};

const SECOND: i64 = 1_000_000_000;

/// How far a stamp may lie behind the robot's clock when its message is logged, and how far ahead.
const MOST_BEHIND: i64 = 2 * SECOND;
const MOST_AHEAD: i64 = SECOND;

/// Where a message may have its stamp, the likeliest place first.
const PLACES: [&str; 4] = [".header.stamp", TRANSFORMS, ".clock", ".stamp"];
const TRANSFORMS: &str = ".transforms[0].header.stamp";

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

/// The messages of one channel in one recording, or of those the transforms of one frame.
#[derive(PartialEq, Eq, Hash)]
struct Series {
    channel: u32,
    origin: u32,
    frame: Option<Arc<str>>,
    /// Whether each of its entries stands only for the transforms that have its stamp.
    is_divided: bool,
}

impl Series {
    /// Whether it is the transform that a localiser publishes, which is the one to the frame `odom`.
    fn is_correction(&self) -> bool {
        self.frame.as_ref().is_some_and(|frame| frame.ends_with("odom"))
    }
}

struct Entry {
    /// When it was logged, until it has been given its place.
    time: i64,
    stamp: Option<i64>,
    series: u32,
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
    series: IndexSet<Series>,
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
        let Self { mut entries, series, file } = read(messages, topics, wanted)?;
        let (clock, clock_topic) = robot_clock(&entries, &series, topics)?;
        for loss in losses.iter_mut() {
            // A message is logged after it was stamped, so one that is lost may be a little older than the loss.
            let convert = |time: Time| Time::from_nanos(clock.at(time.0 as i64));
            (loss.from, loss.to) = (Time(convert(loss.from).0 - i128::from(SECOND)), convert(loss.to));
        }
        // Any other topic may have several publishers, whose stamps are a little out of order.
        let slack = if clock_topic == "/clock" { SECOND / 100 } else { SECOND };
        for pair in clock.0.windows(2).filter(|pair| pair[1].1 < pair[0].1.saturating_sub(slack)).take(10) {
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
        let mut is_stamped = vec![false; series.len()];
        entries.iter().for_each(|entry| {
            is_stamped[entry.series as usize] |= entry.stamp.is_some_and(|stamp| stamp != 0)
        });
        let (mut has_come, mut is_reported) = (vec![false; series.len()], vec![false; topics.len()]);
        for entry in &mut entries {
            let (number, shown) = (entry.series as usize, clock.at(entry.time));
            let (own, is_first) = (&series[number], !std::mem::replace(&mut has_come[number], true));
            let channel = own.channel as usize;
            // In a fast simulation, the recorder's own delays are long in simulated time.
            let [before, after] = [-1, 1].map(|side| clock.at(entry.time.saturating_add(side * SECOND / 4)));
            let plausible =
                before.min(shown.saturating_sub(MOST_BEHIND))..=after.max(shown.saturating_add(MOST_AHEAD));
            // A localiser dates its transform ahead, so that it stays valid, and it is in force as soon as it comes.
            let least_lead = if own.is_correction() { 0 } else { SECOND / 2 };
            let is_post_dated = |stamp: i64| {
                own.frame.is_some() && (least_lead..60 * SECOND).contains(&stamp.saturating_sub(shown))
            };
            entry.time = match entry.stamp.filter(|_| is_stamped[number] && wanted[channel]) {
                None => shown,
                Some(0) if shown.saturating_abs() < SECOND => 0,
                Some(stamp) if is_post_dated(stamp) => shown,
                // A latched message, such as a map, was stamped long before it was logged.
                Some(stamp)
                    if is_first
                        && stamp != 0
                        && stamp < begin.saturating_sub(SECOND).max(*plausible.start()) =>
                {
                    shown
                }
                Some(stamp) if stamp != 0 && plausible.contains(&stamp) => stamp,
                Some(stamp) => {
                    if !std::mem::replace(&mut is_reported[channel], true) {
                        let ([stamp, shown], topic) =
                            ([stamp, shown].map(Time::from_nanos), &topics[channel].name);
                        let cause = format!(
                            "a message on {topic} has the stamp {stamp}, and was logged when {clock_topic} showed {shown}"
                        );
                        let loss = Loss::new(Time::from_nanos(begin), Time::from_nanos(end), cause);
                        losses.push(Loss { fields: topics[channel].fields(), ..loss });
                    }
                    shown
                }
            };
        }
        entries.sort_by_key(|entry| entry.time);
        entries.reverse();
        Ok(Self { entries, series, file })
    }

    fn message(&self, &Entry { time, stamp, series, length, offset }: &Entry) -> Result<Message, String> {
        let (mut data, mut file) = (length.map(|length| vec![0; length as usize]), &self.file);
        if let Some(data) = &mut data {
            file.seek(io::SeekFrom::Start(offset)).and_then(|_| file.read_exact(data)).map_err(unwritable)?;
        }
        let Series { channel, origin, is_divided, .. } = self.series[series as usize];
        Ok(Message { time, channel, data, origin, only: stamp.filter(|_| is_divided) })
    }

    /// The `wanted` messages of the first so many nanoseconds. They come again later.
    pub(super) fn preview(&self, wanted: &[bool], span: i64) -> Result<Vec<Message>, String> {
        let end = self.entries.last().map_or(0, |first| first.time.saturating_add(span));
        let early = self.entries.iter().rev().take_while(|entry| entry.time <= end);
        let early = early.filter(|entry| wanted[self.series[entry.series as usize].channel as usize]);
        early.map(|entry| self.message(entry)).collect()
    }

    pub(super) fn next(&mut self) -> Result<Option<Message>, String> {
        self.entries.pop().map(|entry| self.message(&entry)).transpose()
    }
}

/// Every message in the order of the log, with the time at which it was logged.
fn read(messages: &mut Ordered, topics: &[Topic], wanted: &[bool]) -> Result<Restamped, String> {
    let places = topics.iter().zip(wanted).map(|(topic, &wanted)| {
        // A static transform holds at all times, whatever its stamp says.
        let is_read =
            (wanted || !BULKY.contains(&short(&topic.type_name).as_str())) && !tf::is_static(&topic.name);
        let schema = topic.schema.as_ref().as_ref().ok().filter(|_| is_read)?;
        Some((schema, place(schema)?))
    });
    let places: Vec<_> = places.collect();
    let loaded: Vec<_> =
        places.iter().zip(wanted).map(|(place, wanted)| place.is_some() || *wanted).collect();
    let mut file = BufWriter::new(tempfile::tempfile().map_err(unwritable)?);
    let (mut entries, mut offset, mut names) = (Vec::new(), 0, Names::default());
    let (mut series, mut decoder) = (IndexSet::new(), tf::Decoder::default());
    while let Some(Message { time, channel, data, origin, .. }) = messages.next(&loaded)? {
        // A wanted message that cannot be decoded is reported when its turn comes.
        let stamps = places[channel as usize].zip(data.as_ref()).and_then(|((schema, place), data)| {
            let data = payload(schema, data).ok()?;
            if place != TRANSFORMS {
                return Some(vec![(stamp(schema, place, &data, &mut names).ok()?, None)]);
            }
            let transforms = decoder.decode(schema, &data).ok()?.into_iter();
            Some(transforms.map(|own| (Some(own.stamp), Some(own.child))).collect())
        });
        let mut stamps = stamps.filter(|stamps| !stamps.is_empty()).unwrap_or_else(|| vec![(None, None)]);
        let Topic { has_wanted_transforms, has_wanted_fields, .. } = topics[channel as usize];
        let is_divided = has_wanted_transforms && !has_wanted_fields;
        stamps.truncate(if is_divided { usize::MAX } else { 1 });
        stamps.sort_by_key(|own| own.0);
        stamps.dedup_by_key(|own| own.0);
        let kept = data.filter(|_| wanted[channel as usize]);
        entries.extend(stamps.into_iter().map(|(stamp, frame)| {
            let series = series.insert_full(Series { channel, origin, frame, is_divided }).0 as u32;
            Entry { time, stamp, series, length: kept.as_ref().map(|data| data.len() as u32), offset }
        }));
        let kept = kept.unwrap_or_default();
        file.write_all(&kept).map_err(unwritable)?;
        offset += kept.len() as u64;
    }
    Ok(Restamped {
        entries,
        series,
        file: file.into_inner().map_err(|error| unwritable(error.into_error()))?,
    })
}

/// The robot's clock, and the topic from which it is taken.
fn robot_clock<'a>(
    entries: &[Entry],
    series: &IndexSet<Series>,
    topics: &'a [Topic],
) -> Result<(RobotClock, &'a str), String> {
    let readings = || {
        entries.iter().filter_map(|entry| {
            Some((entry.series as usize, entry.time, entry.stamp.filter(|stamp| *stamp != 0)?))
        })
    };
    let mut counts = vec![0_u64; series.len()];
    readings().for_each(|reading| counts[reading.0] += 1);
    let source =
        |number: usize| (topics[series[number].channel as usize].name.as_str(), &series[number].frame);
    // Transforms come last, and last of those the localiser's, which are dated ahead.
    let best = (0..series.len()).filter(|&number| counts[number] > 0).max_by_key(|&number| {
        let ((topic, frame), count) = (source(number), counts[number]);
        (
            topic == "/clock",
            count > 1,
            frame.is_none(),
            !series[number].is_correction(),
            count,
            std::cmp::Reverse((topic, frame)),
        )
    });
    let best = source(best.ok_or("no message has a stamp in its header: leave out --clock stamp")?);
    let own = readings().filter(|reading| source(reading.0) == best);
    Ok((RobotClock(own.map(|(_, time, stamp)| (time, stamp)).collect()), best.0))
}
