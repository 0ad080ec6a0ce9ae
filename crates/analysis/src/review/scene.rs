//! What stands on a mission's map: its regions, routes and marks, and where its runs end.
//!
//! A model does not say what a region is for, so that is inferred from its role in the robot interface and from how
//! the criteria use it.

use pars::model::{
    BinaryOp, Builtin, DefinitionId, Expr, ExprKind, Navigation, RelationSet, Role, TermKind, Type,
    split_alias,
};
use vipars_engine::{Distributions, Error, Job, Options, Verification, with_large_stack};
use vipars_flow::expr::{LoadedModel, Value};
use vipars_flow::network::{Usage, subexpressions, subterms};
use vipars_load::Mission;
use vipars_space::{DrawShape, Point};

use super::unmapped::{Thing, things};
use super::{Example, Trips, atoms, descendants};

/// How many runs are sampled for the spatial envelope, which shows where runs end.
const ENDS: u64 = 1000;
/// The most parts of regions that are drawn.
const MOST_PARTS: usize = 5000;

/// What a region is for. The kinds are in the order in which they are drawn, so a later one covers an earlier.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A region that no criterion is about.
    Other,
    /// A criterion wants the robot inside it.
    Goal,
    /// A criterion wants the robot outside it, or it is Nav2's keep-out mask.
    KeepOut,
    /// It is one of the robot's `obstacles`, or an occupancy map.
    Obstacle,
    /// It is an obstacle that Nav2's map does not have.
    Unmapped,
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
    /// Each robot's waypoints, from its start.
    pub routes: Vec<Vec<Point>>,
    /// Starts, targets and landmarks, each with its label.
    pub marks: Vec<(String, Role, Point)>,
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

/// The parts of declared regions that differ by run or instant, each with its region's name.
pub(super) fn moving(loaded: &LoadedModel) -> Vec<(&str, &Expr)> {
    let regions = loaded.model.definitions.iter().filter(|definition| definition.value.ty == Type::Region);
    let parts = regions.flat_map(|definition| {
        members(&definition.value).into_iter().map(|part| (definition.name.as_str(), part))
    });
    let is_written_here =
        |part: &Expr| part.ty == Type::Region && !matches!(part.kind, ExprKind::Definition(_));
    parts.filter(|(_, part)| !part.constant && is_written_here(part)).collect()
}

/// Reads the fixed regions, the routes and the marks from a model's definitions and criteria.
struct SceneReader<'m>(&'m LoadedModel);

impl SceneReader<'_> {
    fn constant(&self, expr: &Expr) -> Option<Value> {
        expr.constant.then(|| self.0.evaluate(expr).ok()).flatten()
    }

    /// The parts of a region that never change.
    fn fixed(&self, region: &Expr) -> Vec<DrawShape> {
        let part = |part: &Expr| match (self.constant(part), &part.kind) {
            (Some(value), _) => drawings(&value),
            (None, ExprKind::Definition(id)) => self.fixed(&self.0.model[*id].value),
            _ => Vec::new(),
        };
        members(region).into_iter().flat_map(part).collect()
    }

    /// The points of a constant point or list of points.
    fn points(&self, expr: &Expr) -> Vec<Point> {
        match (self.constant(expr), &expr.ty) {
            (Some(value), Type::Vector(2)) => point(&value).into_iter().collect(),
            (Some(value), Type::List(item, _)) if **item == Type::Vector(2) => {
                value.items().iter().filter_map(point).collect()
            }
            _ => Vec::new(),
        }
    }

    /// The disc that the condition `norm(position - place) < radius` describes, with the text of its centre.
    fn vicinity(&self, distance: &Expr, radius: &Expr) -> Option<(String, DrawShape)> {
        let ExprKind::Builtin(Builtin::Norm, offset) = &distance.kind else { return None };
        let (centre, name) = match &offset[0].kind {
            ExprKind::Binary(BinaryOp::Subtract, a, b) => {
                let place = if a.constant { a } else { b };
                (*self.points(place).first()?, self.0.text(place.span))
            }
            _ => return None,
        };
        let mut usage = Usage::default();
        usage.add(&self.0.model, distance);
        let radius = self.constant(radius)?.num().known().filter(|_| !usage.reads.is_empty())?;
        Some((name, DrawShape::Disc { centre, radius }))
    }

    /// The regions that the criteria want reached or avoided.
    fn regions_in_criteria(&self) -> Vec<Region> {
        let mut open = Vec::new();
        for criterion in self.0.model.criteria.iter().rev() {
            let is_wanted = !criterion.is_mishap();
            open.extend(
                atoms(&criterion.formula).into_iter().map(|(atom, wanted)| (atom, wanted == is_wanted)),
            );
        }
        let mut regions = Vec::new();
        while let Some((expr, wanted)) = open.pop() {
            let mut add = |name, inside, parts| {
                regions.push(Region {
                    name,
                    kind: if inside == wanted { Kind::Goal } else { Kind::KeepOut },
                    parts,
                });
            };
            match &expr.kind {
                ExprKind::Not(a) => open.push((a, !wanted)),
                ExprKind::Binary(BinaryOp::Implies, a, b) => open.extend([(&**a, !wanted), (b, wanted)]),
                ExprKind::Relation(relations, a, b) => [a, b].into_iter().for_each(|region| {
                    add(self.0.text(region.span), !relations.meets(RelationSet::DC), self.fixed(region));
                }),
                ExprKind::Builtin(Builtin::Within, both) => {
                    add(self.0.text(both[1].span), true, self.fixed(&both[1]));
                }
                ExprKind::Binary(
                    order @ (BinaryOp::Less
                    | BinaryOp::LessOrEqual
                    | BinaryOp::Greater
                    | BinaryOp::GreaterOrEqual),
                    a,
                    b,
                ) => {
                    let inside = matches!(order, BinaryOp::Less | BinaryOp::LessOrEqual);
                    self.vicinity(a, b).into_iter().for_each(|(name, disc)| add(name, inside, vec![disc]));
                }
                _ => open.extend(subexpressions(expr).into_iter().map(|part| (part, wanted))),
            }
        }
        regions
    }

    /// The regions, and whether parts were left out.
    fn regions(&self) -> (Vec<Region>, bool) {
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
        // A part that is in several regions takes the name of the first, and the greatest of their kinds.
        let (mut parts, mut is_abridged) = (Vec::<(DrawShape, String, Kind)>::new(), false);
        for Region { name, kind, parts: shapes } in declared.chain(self.regions_in_criteria()) {
            for part in shapes {
                // With Nav2, a map of cells may also be a mask.
                let is_map = matches!(part, DrawShape::Map(_)) && navigations.is_empty();
                let stated = stated.iter().find(|own| own.0.contains(&part));
                let kind = stated.map_or(if is_map { Kind::Obstacle } else { kind }, |own| own.1);
                match parts.iter().position(|known| known.0 == part) {
                    Some(known) => parts[known].2 = parts[known].2.max(kind),
                    None if parts.len() < MOST_PARTS => parts.push((part, name.clone(), kind)),
                    None => is_abridged = true,
                }
            }
        }
        parts.sort_by_key(|part| part.2);
        let regions = parts.chunk_by(|a, b| (&a.1, a.2) == (&b.1, b.2)).map(|parts| Region {
            name: parts[0].1.clone(),
            kind: parts[0].2,
            parts: parts.iter().map(|part| part.0.clone()).collect(),
        });
        (regions.collect(), is_abridged)
    }

    /// The constant points that the behaviours are told to drive to, by the alias of their instance.
    fn routes(&self) -> indexmap::IndexMap<&str, Vec<Point>> {
        let (model, mut routes) = (&self.0.model, indexmap::IndexMap::<_, Vec<_>>::new());
        let (mut calls, mut open) =
            (Vec::new(), Vec::from_iter(model.processes.iter().map(|process| &process.body)));
        while let Some(term) = open.pop() {
            open.extend(subterms(term).1);
            if let TermKind::Call(call) = &term.kind {
                calls.push((term.span, call));
            }
        }
        calls.sort_by_key(|call| call.0);
        let name = |call: &pars::model::Call| model[model[call.process].schema].name.as_str();
        for (_, call) in calls.iter().filter(|call| Role::of(name(call.1)) == Some(Role::Travel)) {
            routes
                .entry(split_alias(name(call)).0)
                .or_default()
                .extend(call.arguments.iter().take(1).flat_map(|goal| self.points(goal)));
        }
        routes
    }

    fn start(&self, alias: &str) -> Vec<Point> {
        let definitions = self.0.model.definitions.iter();
        definitions
            .filter(|definition| split_alias(&definition.name) == (alias, Role::Start.name()))
            .flat_map(|definition| self.points(&definition.value))
            .collect()
    }

    fn marks(&self) -> Vec<(String, Role, Point)> {
        let mut marks = Vec::new();
        for own in &self.0.model.definitions {
            let Some(role) = Role::of(&own.name) else { continue };
            let label = match role {
                Role::Start => own.name.replace('.', " "),
                Role::Targets => "target".into(),
                Role::Landmarks => "landmark".into(),
                _ => continue,
            };
            marks.extend(self.points(&own.value).into_iter().map(|point| (label.clone(), role, point)));
        }
        marks
    }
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
                let ends =
                    vipars_engine::sample_signal(&job, &place.signal, ENDS, &[job.horizon()], &options)
                        .unwrap_or_default();
                ends.iter().flatten().flatten().map(|end| [end[0], end[1]]).collect()
            });
            let routes = reader.routes().into_iter().filter(|route| !route.1.is_empty());
            let routes = routes.map(|(alias, mut route)| {
                route.dedup();
                [reader.start(alias), route].concat()
            });
            let (regions, is_abridged) = reader.regions();
            // Each cell must hold many runs for its error of localisation to mean something.
            let cell = (2.0 * distributions.places[0].cell).max(0.25);
            let navigations = loaded.model.navigations();
            let trips: Vec<_> =
                navigations.iter().filter_map(|own| Trips::sample(&job, own, cell, &options)).collect();
            let goals =
                trips.iter().flat_map(|own| &own.goals).map(|&goal| ("goal".into(), Role::Targets, goal));
            let examples = Example::all(&job, result, distributions)?;
            Ok(Some(Self {
                regions,
                is_abridged,
                routes: routes.collect(),
                marks: reader.marks().into_iter().chain(goals).collect(),
                ends: ends.collect(),
                things: things(&job, result.seed, &examples),
                examples,
                trips,
            }))
        })
    }
}
