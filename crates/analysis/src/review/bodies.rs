//! The things on a map whose places differ by run or by instant: robots, targets, people and the like.

use std::collections::BTreeSet;

use pars::model::{DefinitionId, Expr, ExprKind, Model, Role, Type, split_alias};
use vipars_engine::{Job, replay};
use vipars_flow::expr::{Evaluator, LoadedModel};
use vipars_flow::network::Usage;
use vipars_space::DrawShape;

use super::scene::{drawings, members, point};
use super::uses::Use;
use super::{Kind, descendants};

/// A body that is random and stands still is looked for in so many runs.
const RUNS: u64 = 40;
/// The most parts of one body that are drawn.
const MOST_PARTS: usize = 32;

/// What a body is to the robots.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Standing {
    /// It is a robot's footprint.
    Robot,
    /// A robot looks for it, or a criterion wants it reached.
    Target,
    /// It is among a robot's `obstacles`, or a criterion wants it avoided.
    Obstacle,
    /// Nothing says.
    Other,
}

/// A region or a target that moves or is random.
pub struct Body {
    /// Its name, or that of the instance whose body it is. For a robot it is the alias, which may be empty.
    pub name: String,
    /// What it is to the robots.
    pub standing: Standing,
    /// Where it is in a sample of runs, if it stands still.
    pub seen: Vec<DrawShape>,
}

/// Whether a value can change during a run.
pub(super) fn moves(model: &Model, expr: &Expr) -> bool {
    let mut usage = Usage::default();
    usage.add(model, expr);
    usage.reads_time || !usage.reads.is_empty() || !usage.previous.is_empty()
}

/// The name by which a page calls a declaration. An instance such as `crate` is known by its `body` or its `spot`.
pub(super) fn short_name(name: &str) -> &str {
    match split_alias(name) {
        (alias, "body" | "leaf" | "spot") if !alias.is_empty() => alias,
        _ => name,
    }
}

/// The name of a param or a `random`, if the expression is nothing else.
pub(super) fn name_of<'m>(model: &'m Model, expr: &Expr) -> Option<&'m str> {
    match expr.kind {
        ExprKind::Definition(id) => Some(&model[id].name),
        ExprKind::Random(id) => Some(&model[id].name),
        _ => None,
    }
}

/// The items of a list that is written out, here or in a param; or else the expression itself.
pub(super) fn items<'m>(model: &'m Model, list: &'m Expr) -> Vec<&'m Expr> {
    match (&list.kind, &list.ty) {
        (ExprKind::List(items), _) => items.iter().collect(),
        (ExprKind::Definition(id), Type::List(..)) => items(model, &model[*id].value),
        _ => vec![list],
    }
}

/// The params and regions that some expressions read, directly or through others.
fn reached<'m>(model: &'m Model, roots: impl Iterator<Item = &'m Expr>) -> BTreeSet<DefinitionId> {
    let (mut open, mut found) = (Vec::from_iter(roots), BTreeSet::new());
    while let Some(expr) = open.pop() {
        for part in descendants(expr) {
            if let ExprKind::Definition(id) = part.kind
                && found.insert(id)
            {
                open.push(&model[id].value);
            }
        }
    }
    found
}

/// Each body, with the regions or the points that it consists of. `seen` is still empty.
pub(super) fn find<'m>(loaded: &'m LoadedModel, uses: &[Use<'m>]) -> Vec<(Body, Vec<&'m Expr>)> {
    let model = &loaded.model;
    let with_role = |role| {
        let definitions = model.definitions.iter();
        definitions.filter(move |own| Role::of(&own.name) == Some(role)).map(|own| &own.value)
    };
    let used = |kind, is_point: bool| {
        uses.iter()
            .filter(move |own| own.kind == kind && own.radius.is_some() == is_point)
            .map(|own| own.place)
    };
    let goals = reached(model, used(Kind::Goal, false));
    let obstacles = reached(model, with_role(Role::Obstacles).chain(used(Kind::KeepOut, false)));
    let targets = with_role(Role::Targets).chain(used(Kind::Goal, true)).flat_map(|list| items(model, list));
    let mut targets: Vec<_> =
        targets.filter(|own| !own.constant).map(|own| (name_of(model, own), own)).collect();
    // Without a name, a point may depend on what a quantifier binds, and cannot be evaluated alone.
    targets.retain(|(_, own)| !descendants(own).any(|part| matches!(part.kind, ExprKind::Local(_))));

    let (mut bodies, mut embodied) = (Vec::new(), Vec::new());
    for (id, region) in (0..).map(DefinitionId).zip(&model.definitions) {
        let mut parts = members(&region.value);
        parts.retain(|part| part.ty == Type::Region && !part.constant && name_of(model, part).is_none());
        if parts.is_empty() || region.value.ty != Type::Region {
            continue;
        }
        let named = parts.iter().flat_map(|part| descendants(part)).filter_map(|part| name_of(model, part));
        let held: Vec<_> = named.filter(|&name| targets.iter().any(|own| own.0 == Some(name))).collect();
        let (name, standing) = match short_name(&region.name) {
            _ if Role::of(&region.name) == Some(Role::Footprint) => {
                (split_alias(&region.name).0, Standing::Robot)
            }
            name if !held.is_empty() || goals.contains(&id) => (name, Standing::Target),
            name if obstacles.contains(&id) || Role::of(name) == Some(Role::Obstacles) => {
                (name, Standing::Obstacle)
            }
            name => (name, Standing::Other),
        };
        embodied.extend(held);
        bodies.push((Body { name: name.into(), standing, seen: Vec::new() }, parts));
    }
    for (name, target) in targets {
        if name.is_none_or(|name| !embodied.contains(&name)) {
            embodied.extend(name);
            let name = name.map_or_else(|| loaded.text(target.span), |name| short_name(name).into());
            bodies.push((Body { name, standing: Standing::Target, seen: Vec::new() }, vec![target]));
        }
    }
    bodies
}

/// Where a body's parts are now. A point is a disc without a radius.
pub(super) fn shapes(evaluator: &mut Evaluator, parts: &[&Expr]) -> Vec<DrawShape> {
    let mut shapes = Vec::new();
    for part in parts {
        if part.ty == Type::Region {
            shapes.extend(evaluator.region(part).iter().flat_map(drawings));
        } else if let Ok(value) = evaluator.value(part) {
            let points = match part.ty {
                Type::List(..) => value.items().iter().filter_map(point).collect(),
                _ => Vec::from_iter(point(&value)),
            };
            shapes.extend(points.into_iter().map(|centre| DrawShape::Disc { centre, radius: 0.0 }));
        }
    }
    shapes.retain(|shape| !matches!(shape, DrawShape::Map(_)));
    shapes.truncate(MOST_PARTS);
    shapes
}

/// The bodies, with the places of those that stand still. With Nav2, obstacles are shown as its unmapped things.
pub(super) fn sample(job: &Job, seed: u64, mut bodies: Vec<(Body, Vec<&Expr>)>) -> Vec<Body> {
    let model = &job.loaded.model;
    let has_nav2 = !model.navigations().is_empty();
    let mut still: Vec<_> =
        bodies.iter_mut().filter(|own| !own.1.iter().any(|part| moves(model, part))).collect();
    still.retain(|own| own.0.standing == Standing::Target || !has_nav2);
    for run in 0..if still.is_empty() { 0 } else { RUNS } {
        replay(job, seed, run, 0, |_, evaluator| {
            for (body, parts) in &mut still {
                let mut shapes = shapes(evaluator, parts);
                shapes.retain(|shape| !body.seen.contains(shape));
                body.seen.extend(shapes);
            }
        });
    }
    bodies.into_iter().map(|own| own.0).collect()
}
