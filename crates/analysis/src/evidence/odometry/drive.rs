//! One logged run of a wheeled robot: how far its odometry says that it went, and where it really was.

use std::f64::consts::TAU;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use vipars_base::math::wrap;
use vipars_engine::Error;
use vipars_monitor::log::{Entry, Log, Record};
use vipars_monitor::table::Table;
use vipars_monitor::{LogOptions, Selection, Time, TimeUnit, table};

use super::layout::{Choice, Layout, ROLES, Role, Sources};
use crate::evidence::coverage::Pose;
use crate::evidence::{quoted, require_distinct};

const MOST_ROWS: usize = 20_000_000;

/// The largest number that a log may hold. No real log comes near it, and sums of its squares stay finite.
const LARGEST: f64 = 1e15;

/// The track, in m, that is assumed if a log of commands comes without one. It sets how much a turn counts against
/// a distance.
const USUAL_TRACK: f64 = 0.3;

/// One logged run, in SI units.
#[derive(Clone, Debug)]
pub(super) struct Drive {
    pub path: PathBuf,
    /// The nominal distance between the wheels.
    pub track: f64,
    /// Whether the log holds the commands that the robot was given, rather than the motion of its wheels.
    pub is_commanded: bool,
    /// In seconds, from 0.
    pub times: Vec<f64>,
    /// The nominal distance ahead and turn from the start to each time.
    pub travel: Vec<[f64; 2]>,
    /// The true poses, with headings that do not wrap, each with the index of its time. If there are any, they
    /// include the first and the last time.
    pub fixes: Vec<(usize, Pose)>,
}

/// Reads one log, and holds its rows so far in SI units.
struct Reader<'a> {
    path: &'a Path,
    layout: &'a Layout,
    choices: &'a [Choice],
    needs_truth: bool,
    warnings: Vec<String>,
    times: Vec<f64>,
    /// The readings of the left and right wheels, or of the speed and turn commands, each with the index of its
    /// time.
    motion: [Vec<(usize, f64)>; 2],
    fixes: Vec<(usize, Pose)>,
    start: Option<Time>,
}

/// The two roles that describe the motion: the wheels if the log has them, and otherwise the commands.
fn motion_roles(sources: &Sources) -> [Role; 2] {
    let has_wheels = sources[Role::Left as usize].or(sources[Role::Right as usize]).is_some();
    if has_wheels { [Role::Left, Role::Right] } else { [Role::Speed, Role::Turn] }
}

/// Refuses a log that lacks a column for a role that is needed.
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
        format!("among {}", quoted(headings))
    };
    Err(format!(
        "{}{wheels} cannot be found {among}: name each, as in --columns {}=COLUMN",
        quoted(&lacking),
        lacking[0]
    ))
}

impl Reader<'_> {
    /// An error that names the log.
    fn error(&self, cause: impl Display) -> Error {
        Error::new(format!("{}: {cause}", self.path.display()))
    }

    /// Finds the column of each role among the headings, and refuses a log that lacks one that is needed.
    fn find_sources(
        &mut self,
        choices: &[Choice],
        headings: &[String],
        needs_time: bool,
    ) -> Result<Sources, Error> {
        let sources =
            self.layout.sources(choices, headings, &mut self.warnings).map_err(|cause| self.error(cause))?;
        require(&sources, headings, self.needs_truth, needs_time).map_err(|cause| self.error(cause))?;
        Ok(sources)
    }

    /// Adds a row. `numbers` is indexed by role and in the log's units, with NaN where the row has no value.
    fn add_row(&mut self, time: Time, numbers: &[f64; ROLES.len()], sources: &Sources) -> Result<(), String> {
        let time = (time.as_nanos() - self.start.get_or_insert(time).as_nanos()) as f64 / 1e9;
        if self.times.last().is_some_and(|last| time < *last) {
            return Err("the time goes back: a log holds one run, in order".into());
        } else if self.start == Some(Time::default()) && self.times.last() == Some(&0.0) && time > 1e6 {
            return Err(
                "the time leaps from 0 to a date, so the rows before this were not stamped: remove them"
                    .into(),
            );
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
            sources[roles[0] as usize].is_some_and(|source| !source.is_rate) && !self.layout.is_cumulative();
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

    /// Reads a CSV file or a similar table.
    fn table(&mut self) -> Result<Sources, Error> {
        let mut table = Table::open(self.path, |cell| Layout::is_heading(self.choices, cell))?;
        let mut row = table.next_row()?.ok_or_else(|| self.error("there are no rows"))?.clone();
        let mut headings =
            table.header.clone().unwrap_or_else(|| row.cells().map(|_| String::new()).collect());
        // A first row without any digit is a second line of the header, which gives the units.
        let has_units =
            table.header.is_some() && row.cells().all(|cell| !cell.contains(|c: char| c.is_ascii_digit()));
        for (heading, unit) in
            headings.iter_mut().zip(row.cells()).filter(|(_, unit)| has_units && !table::is_missing(unit))
        {
            *heading = format!("{heading} ({})", unit.trim_matches(['(', ')', '[', ']']));
        }
        let sources = self.find_sources(self.choices, &headings, true)?;
        let clock = sources[Role::Time as usize].ok_or_else(|| self.error("there is no time"))?;
        let units =
            [TimeUnit::Minutes, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];
        let unit = units
            .into_iter()
            .find(|unit| unit.nanoseconds() as f64 / 1e9 == clock.factor)
            .unwrap_or(TimeUnit::Seconds);
        let unit = table
            .usual_time_unit()
            .filter(|_| clock.is_bare && self.layout.time_unit.is_none())
            .unwrap_or(unit);
        let (numerals, mut is_data, mut previous) = (table.numerals, !has_units, None);
        loop {
            let mut add_row = || {
                if row.is_spaced() && table.is_short() {
                    return Err("the row has too few cells: write NaN for a value that is missing".into());
                }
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
                // Only the differences between times matter, and nobody logs wheels by the minute.
                let time = Time::read_next(&table.time_text(&row, clock.column)?, unit, previous, true)?.0;
                self.add_row(*previous.insert(time), &numbers, &sources)
            };
            if table.is_cut_off() {
                self.warnings.push(format!("line {} is cut off, and was left out", row.line));
            } else if std::mem::replace(&mut is_data, true) {
                add_row().map_err(|cause| table.error(cause))?;
            }
            let Some(next) = table.next_row()? else { return Ok(sources) };
            row.clone_from(next);
        }
    }

    /// Reads JSON Lines or a ROS recording. In JSON a field may first appear on the last line, so one pass finds the
    /// fields and a second reads their values.
    fn recording(&mut self) -> Result<Sources, Error> {
        let Self { path, layout, choices, .. } = *self;
        let clock = choices.iter().find(|choice| choice.role == Role::Time);
        let stated = clock.and_then(|clock| clock.unit.as_deref()).map(str::parse).transpose();
        let stated = stated.map_err(|cause: String| self.error(cause))?;
        let time_field = clock.map(|clock| clock.place.clone());
        let (time_unit, clock, msg_paths) =
            (stated.or(layout.time_unit), layout.clock, layout.msg_paths.clone());
        let options = LogOptions { time_field, time_unit, clock, msg_paths, ..LogOptions::default() };
        let (mut log, mut record) = (Log::open(path, &options)?, Record::default());
        while !log.is_recording() && !matches!(log.read(&mut record, &|_| true)?, Entry::End) {}
        let mut headings = log.field_names();
        let choices: Vec<_> = choices.iter().filter(|choice| choice.role != Role::Time).cloned().collect();
        // An item of a list or a pose is not among the fields, and is looked for as a formula's name would be.
        let others = choices.iter().filter(|choice| !Layout::is_among(choice, &headings));
        headings.extend(others.map(|choice| choice.place.clone()).collect::<Vec<_>>());
        let sources = self.find_sources(&choices, &headings, false)?;
        let (roles, names): (Vec<_>, Vec<_>) = (1..ROLES.len())
            .filter_map(|role| Some((role, headings[sources[role]?.column].as_str())))
            .unzip();
        drop(log);
        let mut log = Selection::open(path, &options, &names, &[])?;
        while let Some(time) = log.advance()? {
            let mut numbers = [f64::NAN; ROLES.len()];
            for (index, &role) in roles.iter().enumerate() {
                if let Some(value) = log.new_value(index) {
                    let not_a_number =
                        || log.error(format!("`{}` is {value}, which is no number", names[index]));
                    numbers[role] = value.number().ok_or_else(not_a_number)?;
                }
            }
            if numbers.iter().any(|number| !number.is_nan()) {
                self.add_row(time, &numbers, &sources).map_err(|cause| log.error(cause))?;
            }
        }
        self.stop_at_loss(&log)?;
        let named = format!("{}: ", path.display());
        self.warnings
            .extend(log.warnings().iter().map(|warning| warning.trim_start_matches(&named).to_owned()));
        (0..names.len()).find_map(|index| log.lack(index)).map_or(Ok(sources), |lack| Err(Error::new(lack)))
    }

    /// Ends the run where a log that is cut off stops being complete. A gap inside the run is an error, since the way that
    /// the robot went is lost there.
    fn stop_at_loss(&mut self, log: &Selection) -> Result<(), Error> {
        let (Some(start), Some(&last)) = (self.start, self.times.last()) else { return Ok(()) };
        let first = self.fixes.first().map_or(0.0, |fix| self.times[fix.0]);
        let begin = i64::try_from(start.as_nanos() + (first * 1e9) as i128).map_or(start, Time::from_nanos);
        let Some(loss) = log.first_loss(begin) else { return Ok(()) };
        let [from, to] = [loss.from, loss.to].map(|time| (time.as_nanos() - start.as_nanos()) as f64 / 1e9);
        if from <= first || to <= last && from < last {
            return Err(self.error(format!("the run cannot be followed, because {}", loss.cause)));
        }
        let kept = self.times.partition_point(|time| *time <= from);
        self.times.truncate(kept);
        self.motion.iter_mut().for_each(|series| series.retain(|reading| reading.0 < kept));
        self.fixes.retain(|fix| fix.0 < kept);
        Ok(())
    }

    /// Integrates one series of `motion` into a running total at every time of the log, interpolating between its
    /// readings. A rate holds until the next reading, and is 0 before the first. `period` is where a counter rolls
    /// over.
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

    /// Cuts the log to the time that has ground truth, and converts its motion to distance and turn.
    fn finish(&mut self, sources: &Sources) -> Result<Drive, String> {
        let Self { path, layout, needs_truth, .. } = *self;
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
            // A replay needs only the starting pose, and must keep the commands that follow the last true pose.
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
        let mut fixes: Vec<_> = self.fixes.iter().map(|&(index, pose)| (index - from, pose)).collect();
        let headings = || fixes.iter().map(|fix| fix.1[2]);
        // Headings that span no more than a full turn may have been wrapped, and are unwrapped here. Those that were
        // computed as 2 atan2(qz, qw) span two turns, and leap by one where the quaternion changes its sign.
        let span = headings().fold(f64::MIN, f64::max) - headings().fold(f64::MAX, f64::min);
        let leaps = fixes.windows(2).any(|pair| (pair[1].1[2] - pair[0].1[2]).abs() > 0.8 * TAU);
        if span < TAU + 0.01 || span < 2.0 * TAU + 0.01 && leaps {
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
    /// Reads one log. Without `needs_truth` the log may lack true poses, and only the first of them is kept.
    pub(super) fn read(
        path: &Path,
        layout: &Layout,
        needs_truth: bool,
        warnings: &mut Vec<String>,
    ) -> Result<Self, Error> {
        let choices = &layout.choices().map_err(Error::new)?;
        let (times, motion, fixes, start) = Default::default();
        let mut reader =
            Reader { path, layout, choices, needs_truth, warnings: Vec::new(), times, motion, fixes, start };
        let is_json = path
            .extension()
            .is_some_and(|own| ["jsonl", "ndjson", "json"].iter().any(|json| own.eq_ignore_ascii_case(json)));
        let sources = if Log::is_table(path) && !is_json { reader.table()? } else { reader.recording()? };
        warnings.extend(reader.warnings.iter().map(|warning| format!("{}: {warning}", path.display())));
        reader.finish(&sources).map_err(|cause| reader.error(cause))
    }

    /// Reads logs that have ground truth. They must all hold wheel motion, or all hold commands.
    pub(super) fn read_all(
        paths: &[PathBuf],
        layout: &Layout,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<Self>, Error> {
        require_distinct(paths)?;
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

    /// The nominal distance and turn from the start to a time, interpolated between the rows.
    pub(super) fn travel_at(&self, time: f64) -> [f64; 2] {
        let next = self.times.partition_point(|logged| *logged <= time);
        let Some(last) = next.checked_sub(1).filter(|_| time > 0.0) else { return [0.0; 2] };
        let Some(after) = self.travel.get(next) else { return self.travel[last] };
        let share = (time - self.times[last]) / (self.times[next] - self.times[last]);
        [0, 1].map(|part| self.travel[last][part] + share * (after[part] - self.travel[last][part]))
    }

    /// The nominal speed and turn rate at a time, averaged over 0.1 s on either side.
    pub(super) fn rates_at(&self, time: f64) -> [f64; 2] {
        const HALF_WINDOW: f64 = 0.1;
        let (early, late) = ((time - HALF_WINDOW).max(0.0), (time + HALF_WINDOW).min(self.duration()));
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
