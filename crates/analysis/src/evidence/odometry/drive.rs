//! One logged run of a wheeled robot: how far its odometry says that it went, and where it really was.

use std::f64::consts::TAU;
use std::path::{Path, PathBuf};

use vipars_base::math::wrap;
use vipars_engine::Error;
use vipars_monitor::log::{Entry, Log, Record};
use vipars_monitor::table::Table;
use vipars_monitor::{LogOptions, Time, TimeUnit, table};

use super::layout::{Choice, Layout, ROLES, Role, Sources};
use crate::evidence::coverage::Pose;
use crate::evidence::{distinct, listed};

const MOST_ROWS: usize = 20_000_000;

/// In SI. Nothing in a real log comes near it, and its squares stay finite.
const LARGEST: f64 = 1e15;

/// Weighs turns against distance, in m, where a log of commands comes without a track.
const USUAL_TRACK: f64 = 0.3;

#[derive(Clone, Debug)]
pub(super) struct Drive {
    pub path: PathBuf,
    /// The nominal distance between the wheels.
    pub track: f64,
    /// Whether it tells commands, and not wheels.
    pub is_commanded: bool,
    /// In seconds, from 0.
    pub times: Vec<f64>,
    /// The nominal distance ahead and turn from the start to each time.
    pub travel: Vec<[f64; 2]>,
    /// The true poses, with headings that do not wrap, each with the index of its time. If there are any, they
    /// include the first and the last time.
    pub fixes: Vec<(usize, Pose)>,
}

/// What a log has told so far, in SI.
#[derive(Default)]
struct Reader {
    times: Vec<f64>,
    /// Left and right, or speed and turn: each reading with the index of its time.
    motion: [Vec<(usize, f64)>; 2],
    fixes: Vec<(usize, Pose)>,
    start: Option<Time>,
}

fn motion_roles(sources: &Sources) -> [Role; 2] {
    let has_wheels = sources[Role::Left as usize].or(sources[Role::Right as usize]).is_some();
    if has_wheels { [Role::Left, Role::Right] } else { [Role::Speed, Role::Turn] }
}

/// Refuses a log that lacks a role.
fn require(
    sources: &Sources,
    headings: &[String],
    needs_truth: bool,
    needs_time: bool,
) -> Result<(), String> {
    let has = |role: Role| sources[role as usize].is_some();
    let heading = if has(Role::Qw) && !has(Role::Heading) { Role::Qz } else { Role::Heading };
    let truth = [Role::X, Role::Y, heading].into_iter().filter(|_| needs_truth);
    let needed = needs_time.then_some(Role::Time).into_iter().chain(truth).chain(motion_roles(sources));
    let lacking: Vec<_> = needed.filter(|role| !has(*role)).map(Role::name).collect();
    let example = "--columns time,x,y,heading,left,right";
    if lacking.is_empty() {
        return Ok(());
    } else if sources.iter().all(Option::is_none) && headings.iter().all(String::is_empty) {
        return Err(format!("there is no header: say what the columns are, in their order, as in {example}"));
    }
    let wheels = if lacking.ends_with(&["speed", "turn"]) { " (or `left` and `right`)" } else { "" };
    let among = if headings.iter().all(String::is_empty) {
        "in --columns".into()
    } else {
        format!("among {}", listed(headings))
    };
    Err(format!(
        "{}{wheels} cannot be found {among}: name each, as in --columns {}=COLUMN",
        listed(&lacking),
        lacking[0]
    ))
}

impl Reader {
    /// Takes a row's numbers as they are written, by role. NaN is no news.
    fn take(
        &mut self,
        time: Time,
        numbers: &[f64; ROLES.len()],
        sources: &Sources,
        layout: &Layout,
    ) -> Result<(), String> {
        let time = (time.as_nanos() - self.start.get_or_insert(time).as_nanos()) as f64 / 1e9;
        if self.times.last().is_some_and(|last| time < *last) {
            return Err("the time goes back: a log holds one run, in order".into());
        } else if self.times.len() == MOST_ROWS {
            return Err(format!("there are more than {MOST_ROWS} rows"));
        } else if let Some(role) = numbers.iter().position(|number| number.abs() > LARGEST) {
            return Err(format!("`{}` is absurdly large", ROLES[role].0.name()));
        }
        let value = |role: Role| {
            sources[role as usize].map_or(f64::NAN, |source| source.factor * numbers[role as usize])
        };
        let (index, roles) = (self.times.len(), motion_roles(sources));
        let readings = roles.map(value);
        let is_step =
            sources[roles[0] as usize].is_some_and(|source| !source.is_rate) && !layout.is_cumulative();
        if is_step && readings[0].is_nan() != readings[1].is_nan() {
            return Err(
                "one wheel has no count, so the way is lost from here: fill it in, or cut the log".into()
            );
        }
        for (series, reading) in self.motion.iter_mut().zip(readings).filter(|(_, reading)| !reading.is_nan())
        {
            series.push((index, reading));
        }
        let [x, y] =
            [Role::Qx, Role::Qy].map(|role| if sources[role as usize].is_some() { value(role) } else { 0.0 });
        let [z, w] = [Role::Qz, Role::Qw].map(value);
        let yaw = || (2.0 * (w * z + x * y)).atan2(w * w + x * x - y * y - z * z);
        let heading = if sources[Role::Heading as usize].is_some() { value(Role::Heading) } else { yaw() };
        let pose = [value(Role::X), value(Role::Y), heading];
        self.fixes.extend(pose.iter().all(|part| part.is_finite()).then_some((index, pose)));
        self.times.push(time);
        Ok(())
    }

    fn table(
        &mut self,
        path: &Path,
        layout: &Layout,
        choices: &[Choice],
        needs_truth: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Sources, Error> {
        let mut table = Table::open(path, |cell| Layout::is_heading(choices, cell))?;
        let located = |cause: String| Error::new(format!("{}: {cause}", path.display()));
        let mut row = table.next_row()?.ok_or_else(|| located("there are no rows".into()))?.clone();
        let mut headings =
            table.header.clone().unwrap_or_else(|| row.cells().map(|_| String::new()).collect());
        let has_units =
            table.header.is_some() && row.cells().all(|cell| !cell.contains(|c: char| c.is_ascii_digit()));
        for (heading, unit) in
            headings.iter_mut().zip(row.cells()).filter(|(_, unit)| has_units && !table::is_missing(unit))
        {
            *heading = format!("{heading} ({})", unit.trim_matches(['(', ')', '[', ']']));
        }
        let sources = layout.sources(choices, &headings, warnings).map_err(located)?;
        require(&sources, &headings, needs_truth, true).map_err(located)?;
        let clock = sources[Role::Time as usize].ok_or_else(|| located("there is no time".into()))?;
        let units =
            [TimeUnit::Minutes, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];
        let unit = units
            .into_iter()
            .find(|unit| unit.nanoseconds() as f64 / 1e9 == clock.factor)
            .unwrap_or(TimeUnit::Seconds);
        let (numerals, mut is_data) = (table.numerals, !has_units);
        loop {
            let mut take = || {
                if row.cells().skip(headings.len()).any(|cell| !cell.is_empty()) {
                    return Err(
                        "the row has more cells than the first; a decimal comma needs another separator"
                            .into(),
                    );
                }
                let mut numbers = [f64::NAN; ROLES.len()];
                for ((role, _), source) in ROLES.into_iter().zip(sources).skip(1) {
                    if let Some(cell) =
                        source.map(|source| row.cell(source.column)).filter(|cell| !table::is_missing(cell))
                    {
                        let number = numerals.number(cell)?;
                        numbers[role as usize] = number
                            .ok_or_else(|| format!("`{}` is `{cell}`, which is no number", role.name()))?;
                    }
                }
                let time = row.cell(clock.column);
                self.take(
                    Time::read(numerals.numeral(time)?.as_deref().unwrap_or(time), unit)?.0,
                    &numbers,
                    &sources,
                    layout,
                )
            };
            if std::mem::replace(&mut is_data, true) {
                take().map_err(|cause| table.error(cause))?;
            }
            let Some(next) = table.next_row()? else { return Ok(sources) };
            row.clone_from(next);
        }
    }

    /// JSON Lines or MCAP, whose fields are not all known before the end. So it is read twice.
    fn recording(
        &mut self,
        path: &Path,
        layout: &Layout,
        choices: &[Choice],
        needs_truth: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Sources, Error> {
        let located = |cause: String| Error::new(format!("{}: {cause}", path.display()));
        let clock = choices.iter().find(|choice| choice.role == Role::Time);
        let stated =
            clock.and_then(|clock| clock.unit.as_deref()).map(str::parse).transpose().map_err(located)?;
        let time_field = clock.map(|clock| clock.place.clone());
        let options =
            LogOptions { time_field, time_unit: stated.or(layout.time_unit), ..LogOptions::default() };
        let (mut log, mut record) = (Log::open(path, &options)?, Record::default());
        while !matches!(log.read(&mut record, &|_| true)?, Entry::End) {}
        let headings: Vec<_> = log.names.leaves().map(|leaf| leaf.1.to_owned()).collect();
        let choices: Vec<_> = choices.iter().filter(|choice| choice.role != Role::Time).cloned().collect();
        let sources = layout.sources(&choices, &headings, warnings).map_err(located)?;
        require(&sources, &headings, needs_truth, false).map_err(located)?;
        let (mut log, mut roles) = (Log::open(path, &options)?, rustc_hash::FxHashMap::default());
        loop {
            match log.read(&mut record, &|_| true)? {
                Entry::Sample => {}
                Entry::Control(_) => continue,
                Entry::End => return Ok(sources),
            }
            let mut numbers = [f64::NAN; ROLES.len()];
            for (id, value) in &record.values {
                let name = log.names.name(*id);
                let role = || {
                    sources
                        .iter()
                        .position(|source| source.is_some_and(|source| headings[source.column] == name))
                };
                if let Some(role @ 1..) = *roles.entry(*id).or_insert_with(role) {
                    let lack = || log.error(record.place, format!("`{name}` is {value}, which is no number"));
                    numbers[role] = value.number().ok_or_else(lack)?;
                }
            }
            if numbers.iter().any(|number| !number.is_nan()) {
                self.take(record.time, &numbers, &sources, layout)
                    .map_err(|cause| log.error(record.place, cause))?;
            }
        }
    }

    /// A side's total at each time, from its readings. A rate holds until the next, and before the first it is 0.
    fn totals(&self, side: usize, is_rate: bool, period: Option<f64>, is_cumulative: bool) -> Vec<f64> {
        let (mut totals, series) = (vec![0.0; self.times.len()], &self.motion[side]);
        let ends = series.iter().skip(1).copied().map(Some).chain([None]);
        for (&(from, reading), next) in series.iter().zip(ends) {
            let to = next.map_or(self.times.len() - 1, |next| next.0);
            let (span, before) = (self.times[to] - self.times[from], totals[from]);
            let change = match next {
                _ if is_rate => reading * span,
                None => 0.0,
                Some((_, next)) if !is_cumulative => next,
                Some((_, next)) => {
                    next - reading - period.map_or(0.0, |period| period * ((next - reading) / period).round())
                }
            };
            for (total, time) in totals[from + 1..=to].iter_mut().zip(&self.times[from + 1..]) {
                let share = if span > 0.0 { (time - self.times[from]) / span } else { 1.0 };
                *total = before + change * share;
            }
        }
        totals
    }

    fn finish(
        mut self,
        path: &Path,
        sources: &Sources,
        layout: &Layout,
        needs_truth: bool,
    ) -> Result<Drive, String> {
        let roles = motion_roles(sources);
        let is_commanded = roles[0] == Role::Speed;
        let track = layout.track.or(is_commanded.then_some(USUAL_TRACK));
        let track = track.ok_or("wheels need --track, the distance between the left and the right")?;
        let [first, second] = [0, 1].map(|side| {
            let (factor, is_rate) =
                sources[roles[side] as usize].map_or((1.0, true), |source| (source.factor, source.is_rate));
            self.totals(
                side,
                is_rate,
                layout.rollover.map(|count| count * factor.abs()),
                layout.is_cumulative(),
            )
        });
        if !needs_truth {
            // Only the start matters then, and an early end of the truth must not cut the commands short.
            self.fixes.truncate(1);
        }
        let from = self.fixes.first().map_or(0, |fix| fix.0);
        let to = if needs_truth {
            self.fixes.last().map_or(0, |fix| fix.0)
        } else {
            self.times.len().saturating_sub(1)
        };
        if to <= from || self.times[to] == self.times[from] || self.motion.iter().any(Vec::is_empty) {
            let truth = if needs_truth { "a true pose at two times at least, and " } else { "" };
            return Err(format!(
                "a run needs {truth}readings of `{}` and `{}` over some time",
                roles[0].name(),
                roles[1].name()
            ));
        }
        let times: Vec<_> = self.times[from..=to].iter().map(|time| time - self.times[from]).collect();
        let step = times[to - from] / (to - from) as f64;
        let is_assumed =
            layout.time_unit.is_none() && sources[Role::Time as usize].is_some_and(|source| source.is_bare);
        if is_assumed && to - from > 10 && !(2e-4..=4.0).contains(&step) {
            return Err(format!("as its times were read, the rows are {step:.2e} s apart: give --time-unit"));
        }
        let travel = (from..=to).map(|index| {
            let (a, b) = (first[index] - first[from], second[index] - second[from]);
            if is_commanded { [a, b] } else { [(a + b) / 2.0, (b - a) / track] }
        });
        let travel: Vec<_> = travel.collect();
        let mut fixes: Vec<_> = self.fixes.into_iter().map(|(index, pose)| (index - from, pose)).collect();
        let headings = || fixes.iter().map(|fix| fix.1[2]);
        if headings().fold(f64::MIN, f64::max) - headings().fold(f64::MAX, f64::min) < TAU + 0.01 {
            // Across a gap in the truth, only the odometry can tell how many whole turns were made.
            for next in 1..fixes.len() {
                let ((early, before), (late, after)) = (fixes[next - 1], fixes[next]);
                let turn =
                    if late > early + 1 || to - from < 10 { travel[late][1] - travel[early][1] } else { 0.0 };
                fixes[next].1[2] = before[2] + turn + wrap(after[2] - before[2] - turn);
            }
        }
        Ok(Drive { path: path.into(), track, is_commanded, times, travel, fixes })
    }
}

impl Layout {
    fn is_cumulative(&self) -> bool {
        self.cumulative || self.rollover.is_some()
    }
}

impl Drive {
    /// Without `needs_truth`, it has at most the first true pose.
    pub(super) fn read(
        path: &Path,
        layout: &Layout,
        needs_truth: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let (choices, mut reader, mut told) =
            (layout.choices().map_err(Error::new)?, Reader::default(), Vec::new());
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_recording =
            ["jsonl", "ndjson", "json", "mcap", "db3", "bag"].iter().any(|known| extension == *known);
        let read = if is_recording { Reader::recording } else { Reader::table };
        let sources = read(&mut reader, path, layout, &choices, needs_truth, &mut told)?;
        warnings.extend(told.into_iter().map(|warning| format!("{}: {warning}", path.display())));
        reader
            .finish(path, &sources, layout, needs_truth)
            .map_err(|cause| Error::new(format!("{}: {cause}", path.display())))
    }

    /// Logs with ground truth, all of wheels or all of commands.
    pub(super) fn read_all(
        paths: &[PathBuf],
        layout: &Layout,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Self>, Error> {
        distinct(paths)?;
        let drives = paths
            .iter()
            .map(|path| Self::read(path, layout, true, warnings))
            .collect::<Result<Vec<_>, _>>()?;
        if let Some(other) = drives.iter().find(|drive| drive.is_commanded != drives[0].is_commanded) {
            let (first, other) = (paths[0].display(), other.path.display());
            return Err(Error::new(format!(
                "of {first} and {other}, one has wheels and one commands: choose with --columns"
            )));
        }
        Ok(drives)
    }

    pub(super) fn duration(&self) -> f64 {
        self.times[self.times.len() - 1]
    }

    /// The nominal distance and turn of each step between two indices.
    pub(super) fn steps(&self, from: usize, to: usize) -> impl Iterator<Item = [f64; 2]> {
        self.travel[from..=to].windows(2).map(|pair| [pair[1][0] - pair[0][0], pair[1][1] - pair[0][1]])
    }

    pub(super) fn travel_at(&self, time: f64) -> [f64; 2] {
        let next = self.times.partition_point(|own| *own <= time);
        let Some(last) = next.checked_sub(1).filter(|_| time > 0.0) else { return [0.0; 2] };
        let Some(after) = self.travel.get(next) else { return self.travel[last] };
        let share = (time - self.times[last]) / (self.times[next] - self.times[last]);
        [0, 1].map(|part| self.travel[last][part] + share * (after[part] - self.travel[last][part]))
    }

    /// The nominal speed and turn rate about a time.
    pub(super) fn rates_at(&self, time: f64) -> [f64; 2] {
        const REACH: f64 = 0.1;
        let (early, late) = ((time - REACH).max(0.0), (time + REACH).min(self.duration()));
        let (before, after) = (self.travel_at(early), self.travel_at(late));
        [0, 1].map(|part| if late > early { (after[part] - before[part]) / (late - early) } else { 0.0 })
    }

    /// The true pose at a time, unless that lies in a gap of more than half a second.
    pub(super) fn truth_at(&self, time: f64) -> Option<Pose> {
        let next = self.fixes.partition_point(|fix| self.times[fix.0] < time);
        let (&(early, before), &(late, after)) =
            (self.fixes.get(next.checked_sub(1)?)?, self.fixes.get(next)?);
        let (early, late) = (self.times[early], self.times[late]);
        let pose = std::array::from_fn(|part| {
            before[part] + (after[part] - before[part]) * (time - early) / (late - early)
        });
        (late - early <= 0.5 || (time - early).min(late - time) < 1e-6).then_some(pose)
    }
}
