//! Works out which column of a log holds which quantity, and in which unit.

use std::f64::consts::{PI, TAU};
use std::path::PathBuf;

use vipars_monitor::{Clock, TimeUnit, table};

use crate::evidence::{normalise, quoted};

/// How to read logs of a robot's wheels or commands, with its true pose. Begin with [`Layout::default`].
#[derive(Clone, Debug, Default)]
pub struct Layout {
    /// Each is `[-]ROLE[:UNIT][=COLUMN]`, as `--columns` takes them. Roles that are left out are found by heading.
    pub columns: Vec<String>,
    /// The unit of times, unless their column states one. The default is seconds, but milliseconds in JSON Lines.
    pub time_unit: Option<TimeUnit>,
    /// Which time the messages of a ROS recording have.
    pub clock: Clock,
    /// Folders with the `.msg` or `.idl` files of types that a recording does not define.
    pub msg_paths: Vec<PathBuf>,
    /// The unit of `x` and `y`, and per second of `speed`: `m` (the default), `cm`, `mm`, `in` or `ft`.
    pub length_unit: Option<String>,
    /// The unit of `heading`, and per second of `turn`: `rad` (the default) or `deg`.
    pub angle_unit: Option<String>,
    /// The unit of `left` and `right`: `ticks` (the default), a length, an angle or `rev`; any of those with `/s`;
    /// or `rpm`.
    pub wheel_unit: Option<String>,
    /// Whether `left` and `right` are running totals, and not what the wheels did since the row before.
    pub cumulative: bool,
    /// The count at which running totals wrap around to 0, such as 65536.
    pub rollover: Option<f64>,
    /// The nominal distance between the left and the right wheels, in m.
    pub track: Option<f64>,
    /// The nominal diameter of the wheels, in m.
    pub wheel_diameter: Option<f64>,
    /// The encoder's ticks in one turn of a wheel.
    pub ticks_per_turn: Option<f64>,
    /// Obliges a struct literal to end in `..`, so that a release can add fields. `#[non_exhaustive]` would forbid
    /// literals altogether.
    #[doc(hidden)]
    pub _more: (),
}

/// The quantity that a column holds. `Qx` to `Qw` are the orientation as a quaternion.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Role {
    Time,
    X,
    Y,
    Heading,
    Qx,
    Qy,
    Qz,
    Qw,
    Left,
    Right,
    Speed,
    Turn,
}

/// Each role with the headings that mean it, its own name first.
pub(super) const ROLES: [(Role, &[&str]); 12] = [
    (Role::Time, &["time", "t", "timestamp", "stamp"]),
    (Role::X, &["x", "positionx", "truex", "xtrue", "gtx", "xgt", "tx", "prsrx"]),
    (Role::Y, &["y", "positiony", "truey", "ytrue", "gty", "ygt", "ty", "prsry"]),
    (Role::Heading, &["heading", "theta", "yaw", "th", "trueheading", "truetheta", "gttheta", "thetagt"]),
    (Role::Qx, &["qx", "orientationx", "qrsx"]),
    (Role::Qy, &["qy", "orientationy", "qrsy"]),
    (Role::Qz, &["qz", "orientationz", "qrsz"]),
    (Role::Qw, &["qw", "orientationw", "qrsw"]),
    (Role::Left, &["left", "leftticks", "ticksleft", "leftwheel", "leftencoder"]),
    (Role::Right, &["right", "rightticks", "ticksright", "rightwheel", "rightencoder"]),
    (Role::Speed, &["speed", "v", "linearx", "robotorderx"]),
    (Role::Turn, &["turn", "turnrate", "omega", "w", "angularz", "robotordery"]),
];

const LENGTHS: [(&str, f64); 5] = [("m", 1.0), ("cm", 0.01), ("mm", 0.001), ("in", 0.0254), ("ft", 0.3048)];
const ANGLES: [(&str, f64); 6] = [
    ("rad", 1.0),
    ("radians", 1.0),
    ("deg", PI / 180.0),
    ("degrees", PI / 180.0),
    ("°", PI / 180.0),
    ("rev", TAU),
];

fn factor(units: &[(&str, f64)], unit: &str) -> Option<f64> {
    units.iter().find(|known| known.0 == unit).map(|known| known.1)
}

/// Splits a heading such as `x (mm)` or `x_mm` into its normalised name and the unit that it states.
fn name_and_unit(heading: &str) -> (String, Option<&str>) {
    let heading = heading.trim_matches(['#', '%', ':', ' ']);
    let is_unit = |word: &str| {
        let word = word.to_lowercase();
        factor(&LENGTHS, &word).or(factor(&ANGLES, &word)).is_some()
            || word == "rpm"
            || word.parse::<TimeUnit>().is_ok()
    };
    match (table::heading(heading), heading.rsplit_once(['_', ' '])) {
        _ if is_nested(heading) => (heading.replace(['"', '\'', ' '], ""), None),
        ((name, Some("")), _) => (normalise(name), None),
        ((name, Some(unit)), _) if unit.parse::<u32>().is_err() => (normalise(name), Some(unit)),
        (_, Some((name, unit))) if is_unit(unit) => (normalise(name), Some(unit)),
        _ => (heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect(), None),
    }
}

/// Whether the brackets in a name hold an index, a joint or a frame, and not a unit.
fn is_nested(field: &str) -> bool {
    let is_unit = |word: &str| {
        let word = word.split('/').next().unwrap_or(word);
        factor(&LENGTHS, word).or(factor(&ANGLES, word)).is_some()
            || ["ticks", "rpm"].contains(&word)
            || word.parse::<TimeUnit>().is_ok()
    };
    field.starts_with("tf(")
        || field.split_once('[').is_some_and(|(path, rest)| {
            path.starts_with('/')
                || path.contains('.') && !path.ends_with(' ') && !is_unit(rest.trim_end_matches(']'))
        })
}

fn role_of(heading: &str) -> Option<Role> {
    let name = name_and_unit(heading).0;
    ROLES.iter().find(|(_, names)| names.contains(&&*name)).map(|(role, _)| *role)
}

impl Role {
    pub(super) fn name(self) -> &'static str {
        ROLES[self as usize].1[0]
    }
}

/// One entry of `--columns`: where the user says that a role is, and how to read it.
#[derive(Clone, Debug)]
pub(super) struct Choice {
    pub role: Role,
    is_negated: bool,
    pub unit: Option<String>,
    /// The column's heading, or its number counted from 1.
    pub place: String,
}

/// The column that was found for a role, and the factor that converts its numbers to SI units.
#[derive(Clone, Copy, Debug)]
pub(super) struct Source {
    pub column: usize,
    pub factor: f64,
    /// Whether the numbers are rates per second.
    pub is_rate: bool,
    /// Whether neither `--columns` nor the heading states a unit.
    pub is_bare: bool,
}

/// The source of each role that the log has, indexed by [`Role`].
pub(super) type Sources = [Option<Source>; ROLES.len()];

impl Layout {
    /// Checks the robot's dimensions, and parses `columns`.
    pub(super) fn choices(&self) -> Result<Vec<Choice>, String> {
        let sizes = [("track", self.track), ("wheel-diameter", self.wheel_diameter)];
        if let Some((flag, Some(size))) =
            sizes.into_iter().find(|size| size.1.is_some_and(|size| !(1e-3..=20.0).contains(&size)))
        {
            return Err(format!(
                "--{flag} is {size} m, and must be from 1 mm to 20 m: give metres, or a unit as in 84mm"
            ));
        } else if [self.ticks_per_turn, self.rollover]
            .into_iter()
            .flatten()
            .any(|count| !(1e-3..1e20).contains(&count))
        {
            return Err("--ticks-per-turn and --rollover must be positive".into());
        }
        let mut choices = Vec::<Choice>::new();
        for (index, text) in self.entries().iter().map(|text| text.trim()).enumerate() {
            if ["", "_", "-", "skip"].contains(&text) {
                continue;
            }
            let (left, place) = text
                .split_once('=')
                .map_or((text, (index + 1).to_string()), |(left, place)| (left, place.trim().into()));
            let (name, unit) =
                left.split_once(':').map_or((left, None), |(name, unit)| (name, Some(unit.trim().into())));
            let unknown = || {
                format!(
                    "`{name}` in --columns is none of {}; `_` skips a column",
                    quoted(&ROLES.map(|role| role.1[0]))
                )
            };
            let role = role_of(name).ok_or_else(unknown)?;
            if choices.iter().any(|other| other.role == role || other.place == place) {
                return Err(format!("--columns has `{}`, or its column, twice", role.name()));
            }
            choices.push(Choice { role, is_negated: name.starts_with('-'), unit, place });
        }
        Ok(choices)
    }

    /// The entries of `columns`. The commas of `tf(map, base_link)` have split it, so it is joined again here, and
    /// `pose=` stands for its three roles.
    fn entries(&self) -> Vec<String> {
        let mut entries = Vec::<String>::new();
        for piece in &self.columns {
            match entries.last_mut().filter(|last| last.contains("=tf(") && !last.contains(')')) {
                Some(open) => *open = format!("{open},{piece}"),
                None => entries.push(piece.clone()),
            }
        }
        let each = entries.into_iter().flat_map(|entry| match entry.trim().strip_prefix("pose=") {
            Some(pose) => ["x", "y", "heading"].map(|role| format!("{role}={pose}.{role}")).to_vec(),
            None => vec![entry],
        });
        each.collect()
    }

    /// Whether a choice names one of these headings.
    pub(super) fn is_among(choice: &Choice, headings: &[String]) -> bool {
        let name = name_and_unit(&choice.place).0;
        choice.place.parse::<usize>().is_ok()
            || headings.iter().any(|heading| name_and_unit(heading).0 == name)
    }

    /// Whether a row with this cell is the header.
    pub(super) fn is_heading(choices: &[Choice], cell: &str) -> bool {
        role_of(cell).is_some()
            || choices.iter().any(|choice| choice.place == cell && cell.parse::<f64>().is_err())
    }

    /// Finds the roles among the headings, which are empty in a table without a header.
    pub(super) fn sources(
        &self,
        choices: &[Choice],
        headings: &[String],
        warnings: &mut Vec<String>,
    ) -> Result<Sources, String> {
        let mut columns = [None; ROLES.len()];
        for Choice { role, place, .. } in choices {
            let numbered =
                || place.parse::<usize>().ok()?.checked_sub(1).filter(|column| *column < headings.len());
            let named = headings.iter().position(|heading| heading == place);
            let named = named.or_else(|| {
                headings.iter().position(|heading| name_and_unit(heading).0 == name_and_unit(place).0)
            });
            let Some(column) = numbered().or(named) else {
                let has_names = headings.iter().any(|heading| !heading.is_empty());
                let present = if has_names { quoted(headings) } else { headings.len().to_string() };
                return Err(format!(
                    "there is no column `{place}` for `{}`: the columns are {present}",
                    role.name()
                ));
            };
            if role_of(&headings[column]).is_some_and(|other| other != *role) && named.is_none() {
                warnings.push(format!(
                    "--columns takes the column headed `{}` as `{}`",
                    headings[column],
                    role.name()
                ));
            }
            columns[*role as usize] = Some(column);
        }
        let chosen = columns;
        let is_chosen = |roles: [Role; 2]| roles.iter().any(|role| chosen[*role as usize].is_some());
        for (role, _) in ROLES.into_iter().filter(|(role, _)| chosen[*role as usize].is_none()) {
            // Wheels and commands are alternatives, and so are a heading and a quaternion. The one that the user
            // chose is used, and without a choice the wheels come first.
            let is_superseded = match role {
                Role::Left | Role::Right => is_chosen([Role::Speed, Role::Turn]),
                Role::Speed | Role::Turn => columns[Role::Left as usize].is_some(),
                Role::Heading => is_chosen([Role::Qz, Role::Qw]),
                _ => false,
            };
            let mut found = (0..headings.len()).filter(|&column| {
                !is_superseded && role_of(&headings[column]) == Some(role) && !chosen.contains(&Some(column))
            });
            columns[role as usize] = found.next();
            if let Some((first, second)) = columns[role as usize].zip(found.next()) {
                let (first, second, name) = (&headings[first], &headings[second], role.name());
                return Err(format!(
                    "`{first}` and `{second}` could each be `{name}`: choose with --columns {name}=…"
                ));
            }
        }
        let mut sources = Sources::default();
        for (role, column) in ROLES.into_iter().filter_map(|(role, _)| Some((role, columns[role as usize]?)))
        {
            let choice = choices.iter().find(|choice| choice.role == role);
            let stated =
                choice.and_then(|choice| choice.unit.as_deref()).or(name_and_unit(&headings[column]).1);
            let (factor, is_rate) = self.scale(role, stated)?;
            let sign = if choice.is_some_and(|choice| choice.is_negated) { -1.0 } else { 1.0 };
            sources[role as usize] =
                Some(Source { column, factor: sign * factor, is_rate, is_bare: stated.is_none() });
        }
        Ok(sources)
    }

    /// The factor that converts a role's numbers to SI units, and whether they are rates.
    fn scale(&self, role: Role, stated: Option<&str>) -> Result<(f64, bool), String> {
        let (general, usual) = match role {
            Role::Time => {
                let unit = stated.map_or(Ok(self.time_unit.unwrap_or(TimeUnit::Seconds)), str::parse)?;
                return Ok((unit.nanoseconds() as f64 / 1e9, false));
            }
            Role::Qx | Role::Qy | Role::Qz | Role::Qw => return Ok((1.0, false)),
            Role::X | Role::Y | Role::Speed => (&self.length_unit, "m"),
            Role::Heading | Role::Turn => (&self.angle_unit, "rad"),
            Role::Left | Role::Right => (&self.wheel_unit, "ticks"),
        };
        let written = stated.or(general.as_deref()).unwrap_or(usual);
        let lower = written.to_lowercase().replace(" s^-1", "/s");
        let (unit, is_rate) = lower.strip_suffix("/s").map_or((&*lower, false), |unit| (unit, true));
        let need =
            |size: Option<f64>, flag: &str| size.ok_or_else(|| format!("wheels in {written} need --{flag}"));
        let radius = || need(self.wheel_diameter, "wheel-diameter").map(|diameter| diameter / 2.0);
        let scale = match role {
            Role::X | Role::Y => factor(&LENGTHS, &lower).map(|factor| (factor, false)),
            Role::Heading => factor(&ANGLES, &lower).map(|factor| (factor, false)),
            Role::Speed => factor(&LENGTHS, unit).map(|factor| (factor, true)),
            Role::Turn => factor(&ANGLES, unit).map(|factor| (factor, true)),
            _ if ["ticks", "tick", "counts"].contains(&unit) => Some((
                TAU / need(self.ticks_per_turn, "ticks-per-turn, or another --wheel-unit")? * radius()?,
                is_rate,
            )),
            _ if lower == "rpm" => Some((TAU / 60.0 * radius()?, true)),
            _ => match factor(&ANGLES, unit) {
                Some(angle) => Some((angle * radius()?, is_rate)),
                None => factor(&LENGTHS, unit).map(|length| (length, is_rate)),
            },
        };
        scale.ok_or_else(|| {
            let known = match usual {
                "m" => "m, cm, mm, in or ft",
                "rad" => "rad or deg",
                _ => "ticks, m, cm, mm, rad, deg or rev, any of those with /s, or rpm",
            };
            format!(
                "`{written}` is no unit of `{0}`: give {known}, as in --columns {0}:{usual}=…",
                role.name()
            )
        })
    }
}
