//! What stands on a mission's map: its regions, routes and marks, and where its runs end.
//!
//! A model does not say what a region is for, so that is inferred from its role in the robot interface and from how
//! the criteria use it.

use pars::model::{Builtin, DefinitionId, Expr, ExprKind, Navigation, Role, Type, split_alias};
use vipars_engine::{Distributions, Error, Job, Options, Verification, with_large_stack};
use vipars_flow::expr::{LoadedModel, Value};
use vipars_load::Mission;
use vipars_space::{DrawShape, Point};

use super::bodies::{self, Body, items, name_of, short_name};
use super::route::{Route, routes};
use super::unmapped::{Thing, things};
use super::uses::{Use, uses};
use super::{Example, Trips, descendants};

/// How many runs are sampled for the spatial envelope, which shows where runs end.
const ENDS: u64 = 1000;
/// The most parts of regions that are drawn.
const MOST_PARTS: usize = 5000;

/// What a region is for. The kinds are in the order in which they are drawn, so a later one covers an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A region that no criterion is about.
    Other,
    /// A criterion asks something else of the robot in it, or the criteria want it both reached and avoided.
    Zone,
    /// A criterion wants the robot to stay inside it.
    Fence,
    /// A criterion wants the robot to reach it.
    Goal,
    /// A criterion wants the robot to stay outside it, or it is Nav2's keep-out mask.
    KeepOut,
    /// It is one of the robot's `obstacles`, or an occupancy map.
    Obstacle,
    /// It is an obstacle that Nav2's map does not have.
    Unmapped,
}

impl Kind {
    /// What a region is for that is used in all these ways.
    fn of_all(kinds: &[Self]) -> Self {
        let is_entered = kinds.contains(&Self::Goal) || kinds.contains(&Self::Fence);
        match kinds.iter().copied().max().unwrap_or(Self::Other) {
            Self::KeepOut if is_entered => Self::Zone,
            kind => kind,
        }
    }
}

/// A start, a target or a landmark.
pub struct Mark {
    /// What it is called on the map.
    pub label: String,
    /// The alias of the robot that has it.
    pub alias: String,
    /// Which of the three it is.
    pub role: Role,
    /// Where it is.
    pub point: Point,
}

/// A region that is the same in all runs and at all times.
pub struct Region {
    /// Its name, or the text of the expression that a criterion has for it.
    pub name: String,
    /// What it is for.
    pub kind: Kind,
    /// The shapes whose union it is.
    pub parts: Vec<DrawShape>,
}

/// Everything that is drawn on a mission's map, besides the heat map of the runs.
pub struct Scene {
    /// The regions that never change. No part is in two of them.
    pub regions: Vec<Region>,
    /// Whether some parts were left out because there were too many.
    pub is_abridged: bool,
    /// Each robot's waypoints.
    pub routes: Vec<Route>,
    /// Starts, targets and landmarks.
    pub marks: Vec<Mark>,
    /// The regions and targets that move or are random.
    pub bodies: Vec<Body>,
    /// For each position signal in `Distributions::places`, where a sample of runs is at the horizon.
    pub ends: Vec<Vec<Point>>,
    /// A few typical runs.
    pub examples: Vec<Example>,
    /// What Nav2 does, for each robot that runs it.
    pub trips: Vec<Trips>,
    /// The things that are not on Nav2's map, and are not always in the same place.
    pub things: Vec<Thing>,
}

pub(super) fn point(value: &Value) -> Option<Point> {
    let numbers = value.leaves();
    Some([numbers.first()?.known()?, numbers.get(1)?.known()?])
}

pub(super) fn drawings(value: &Value) -> Vec<DrawShape> {
    match value {
        Value::Fixed(shape) => shape.drawings().collect(),
        _ => value.items().iter().flat_map(drawings).collect(),
    }
}

/// The members of a union that changes, or else the region itself.
pub(super) fn members(region: &Expr) -> Vec<&Expr> {
    match &region.kind {
        ExprKind::Builtin(Builtin::Union, parts) | ExprKind::List(parts) if !region.constant => {
            parts.iter().flat_map(members).collect()
        }
        _ => vec![region],
    }
}

fn constant(loaded: &LoadedModel, expr: &Expr) -> Option<Value> {
    expr.constant.then(|| loaded.evaluate(expr).ok()).flatten()
}

/// The points of a constant point or list of points.
pub(super) fn points(loaded: &LoadedModel, expr: &Expr) -> Vec<Point> {
    match &expr.ty {
        Type::Vector(2) => constant(loaded, expr).iter().filter_map(point).collect(),
        Type::List(item, _) if **item == Type::Vector(2) => {
            constant(loaded, expr).map_or(Vec::new(), |list| list.items().iter().filter_map(point).collect())
        }
        _ => Vec::new(),
    }
}

/// Reads the fixed regions and the marks from a model's definitions and criteria.
struct SceneReader<'m>(&'m LoadedModel);

impl SceneReader<'_> {
    /// The parts of a region that never change.
    fn fixed(&self, region: &Expr) -> Vec<DrawShape> {
        let part = |part: &Expr| match (constant(self.0, part), &part.kind) {
            (Some(value), _) => drawings(&value),
            (None, ExprKind::Definition(id)) => self.fixed(&self.0.model[*id].value),
            _ => Vec::new(),
        };
        members(region).into_iter().flat_map(part).collect()
    }

    /// The region that a criterion names.
    fn used(&self, &Use { place, radius, kind }: &Use) -> Region {
        let parts = match radius.map(|radius| constant(self.0, radius)?.num().known()) {
            None => self.fixed(place),
            Some(None) => Vec::new(),
            Some(Some(radius)) => {
                points(self.0, place).into_iter().map(|centre| DrawShape::Disc { centre, radius }).collect()
            }
        };
        Region { name: self.0.text(place.span), kind, parts }
    }

    /// The regions, and whether parts were left out.
    fn regions(&self, uses: &[Use]) -> (Vec<Region>, bool) {
        let declared = self.0.model.definitions.iter().map(|definition| {
            let kind = if Role::of(&definition.name) == Some(Role::Obstacles) {
                Kind::Obstacle
            } else {
                Kind::Other
            };
            let holds_regions = descendants(&definition.value).any(|part| part.ty == Type::Region);
            let parts = if holds_regions { self.fixed(&definition.value) } else { Vec::new() };
            Region { name: definition.name.clone(), kind, parts }
        });
        // Nav2's names say outright what a part is, so they overrule what is inferred.
        let navigations = self.0.model.navigations();
        let named = |region: fn(&Navigation) -> Option<DefinitionId>| -> Vec<_> {
            navigations.iter().filter_map(region).flat_map(|id| self.fixed(&self.0.model[id].value)).collect()
        };
        let stated = [
            (named(|it| it.unmapped), Kind::Unmapped),
            (named(|it| it.map), Kind::Obstacle),
            (named(|it| it.keep_out), Kind::KeepOut),
        ];
        // A part that is in several regions takes the name of the first.
        let (mut parts, mut is_abridged) = (Vec::<(DrawShape, String, Vec<Kind>)>::new(), false);
        for Region { name, kind, parts: shapes } in declared.chain(uses.iter().map(|own| self.used(own))) {
            for part in shapes {
                // With Nav2, a map of cells may also be a mask.
                let is_map = matches!(part, DrawShape::Map(_)) && navigations.is_empty();
                let stated = stated.iter().find(|own| own.0.contains(&part));
                let kind = stated.map_or(if is_map { Kind::Obstacle } else { kind }, |own| own.1);
                match parts.iter().position(|known| known.0 == part) {
                    Some(known) => parts[known].2.push(kind),
                    None if parts.len() < MOST_PARTS => parts.push((part, name.clone(), vec![kind])),
                    None => is_abridged = true,
                }
            }
        }
        let mut parts: Vec<_> =
            parts.into_iter().map(|(part, name, kinds)| (part, name, Kind::of_all(&kinds))).collect();
        parts.sort_by_key(|part| part.2);
        let regions = parts.chunk_by(|a, b| (&a.1, a.2) == (&b.1, b.2)).map(|parts| Region {
            name: parts[0].1.clone(),
            kind: parts[0].2,
            parts: parts.iter().map(|part| part.0.clone()).collect(),
        });
        (regions.collect(), is_abridged)
    }

    /// A target is called by the name of its param, or else by its number.
    fn marks(&self) -> Vec<Mark> {
        let (model, mut marks) = (&self.0.model, Vec::<Mark>::new());
        for own in &model.definitions {
            let (alias, Some(role)) = (split_alias(&own.name).0, Role::of(&own.name)) else { continue };
            let word = match role {
                Role::Start => "start",
                Role::Targets => "target",
                Role::Landmarks => "landmark",
                _ => continue,
            };
            let named = items(model, &own.value).into_iter().flat_map(|item| {
                let name =
                    name_of(model, item).filter(|_| role == Role::Targets && item.ty == Type::Vector(2));
                points(self.0, item).into_iter().map(move |point| (name, point))
            });
            let named: Vec<_> = named.collect();
            for (index, &(name, point)) in named.iter().enumerate() {
                let label = match name {
                    Some(name) => short_name(name).into(),
                    None if role == Role::Landmarks => word.into(),
                    None if named.len() > 1 => format!("{alias} {word} {index}"),
                    None => format!("{alias} {word}"),
                };
                marks.push(Mark { label: label.trim_start().into(), alias: alias.into(), role, point });
            }
        }
        marks
    }
}

/// The marks of a robot's goals under Nav2, numbered from 1 if there are several.
fn goals(trips: &Trips) -> impl Iterator<Item = Mark> {
    trips.goals.iter().zip(1..).map(|(&point, number)| {
        let number = if trips.goals.len() > 1 { format!(" {number}") } else { String::new() };
        let label = format!("{} goal{number}", trips.alias).trim_start().into();
        Mark { label, alias: trips.alias.clone(), role: Role::Targets, point }
    })
}

impl Scene {
    /// The scene of a verified mission. There is none if no signal is a position.
    pub(super) fn new(
        mission: &Mission,
        (result, distributions): (&Verification, &Distributions),
        options: &Options,
    ) -> Result<Option<Self>, Error> {
        if distributions.places.iter().all(|place| place.ever.is_empty()) {
            return Ok(None);
        }
        let options = Options { seed: result.seed, ..options.clone() };
        with_large_stack(|| {
            let (reader, loaded) = (SceneReader(&mission.loaded), &mission.loaded);
            let job = Job::new(loaded).map_err(|fault| Error::from(*fault))?;
            let ends = distributions.places.iter().map(|place| {
                // A run may have an error after all its criteria are decided. That does not affect the result, so
                // only the envelope is left out.
                let ends = vipars_engine::sample_signal(
                    &job,
                    &place.signal,
                    result.affordable(ENDS),
                    &[job.horizon()],
                    &options,
                )
                .unwrap_or_default();
                ends.iter().flatten().flatten().map(|end| [end[0], end[1]]).collect()
            });
            let uses = uses(loaded);
            let ((regions, is_abridged), bodies) = (reader.regions(&uses), bodies::find(loaded, &uses));
            // Each cell must hold many runs for its error of localisation to mean something.
            let cell = (2.0 * distributions.places[0].cell).max(0.25);
            let navigations = loaded.model.navigations();
            let trips: Vec<_> = navigations
                .iter()
                .filter_map(|own| Trips::sample(&job, own, cell, (result, &options)))
                .collect();
            let examples = Example::all(&job, result, distributions, &bodies)?;
            let runs = examples.iter().map(|example| example.run).chain(examples.is_empty().then_some(0));
            Ok(Some(Self {
                regions,
                is_abridged,
                routes: routes(&job, result.seed, runs),
                marks: reader.marks().into_iter().chain(trips.iter().flat_map(goals)).collect(),
                bodies: bodies::sample(&job, result.seed, bodies),
                ends: ends.collect(),
                things: things(&job, result.seed, &examples),
                examples,
                trips,
            }))
        })
    }
}
