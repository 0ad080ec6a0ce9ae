//! The waypoints of each robot, joined in the order in which it drives to them.
//!
//! The text of a mission does not show that order, so it is taken from the calls that a few runs make.

use indexmap::IndexMap;
use pars::model::{Expr, Role, SchemaId, TermKind, Type, split_alias};
use vipars_engine::{Job, replay_events};
use vipars_flow::expr::{LoadedModel, Value};
use vipars_flow::network::{Event, subterms, terms_in};
use vipars_space::Point;

use super::descendants;
use super::scene::{point, points};

/// The most legs of one route.
const MOST_LEGS: usize = 2000;

/// The fixed points to which one robot is told to drive.
#[derive(Default)]
pub struct Route {
    /// The robot's alias.
    pub alias: String,
    /// The points, with those to which none of the runs that were looked at set out.
    pub waypoints: Vec<Point>,
    /// Each pair of points of which the second follows the first in some run, in the order of driving.
    pub legs: Vec<[Point; 2]>,
}

/// How far one robot has come in one run.
#[derive(Default)]
struct Progress {
    /// Its latest goal, unless that was no fixed point.
    last: Option<Point>,
    /// The list that it was last told to follow.
    list: Vec<Point>,
    /// Whether no goal has come since. A behaviour that follows a list usually goes to each of its points in turn.
    is_list_new: bool,
}

impl Route {
    fn visit(&mut self, point: Point) {
        if self.waypoints.len() < MOST_LEGS && !self.waypoints.contains(&point) {
            self.waypoints.push(point);
        }
    }

    fn join(&mut self, from: Option<Point>, to: Point) {
        self.visit(to);
        let leg = from.filter(|&from| from != to).map(|from| [from, to]);
        let leg = leg.filter(|leg| self.legs.len() < MOST_LEGS && !self.legs.contains(leg));
        self.legs.extend(leg);
    }

    /// Notes the first argument of a call that drives somewhere.
    fn note(&mut self, progress: &mut Progress, (goal, ty): (&Value, &Type), fixed: &[Point]) {
        let is_list = matches!(ty, Type::List(..));
        let goals = if is_list {
            goal.items().iter().filter_map(point).collect()
        } else {
            Vec::from_iter(point(goal))
        };
        if !goals.iter().all(|goal| fixed.contains(goal)) {
            *progress = Progress::default();
        } else if is_list && goals != progress.list {
            goals.iter().for_each(|&goal| self.join(progress.last.replace(goal), goal));
            (progress.list, progress.is_list_new) = (goals, true);
        } else if let ([goal], false) = (&goals[..], is_list) {
            let is_joined = std::mem::take(&mut progress.is_list_new) && progress.list.contains(goal);
            self.join(progress.last.replace(*goal).filter(|_| !is_joined), *goal);
        }
    }
}

/// The constant points in some expressions.
fn constants<'m>(loaded: &LoadedModel, exprs: impl Iterator<Item = &'m Expr>) -> Vec<Point> {
    exprs.flat_map(descendants).flat_map(|part| points(loaded, part)).collect()
}

/// The route of each robot that has one, from these runs. A goal that is random or computed on the way is left out.
pub(super) fn routes(job: &Job, seed: u64, runs: impl Iterator<Item = u64>) -> Vec<Route> {
    let (loaded, model) = (job.loaded, &job.loaded.model);
    let driver = |schema: SchemaId| {
        let name = model[schema].name.as_str();
        (Role::of(name) == Some(Role::Travel)).then(|| split_alias(name).0)
    };
    let terms = || model.processes.iter().flat_map(|process| terms_in(&process.body));
    let mut routes = IndexMap::<&str, Route>::new();
    for term in terms() {
        if let TermKind::Call(call) = &term.kind
            && let Some(alias) = driver(model[call.process].schema)
        {
            let route =
                routes.entry(alias).or_insert_with(|| Route { alias: alias.into(), ..Route::default() });
            call.arguments
                .iter()
                .take(1)
                .flat_map(|goal| points(loaded, goal))
                .for_each(|goal| route.visit(goal));
        }
    }
    if routes.is_empty() {
        return Vec::new();
    }
    let params =
        model.definitions.iter().filter(|own| !own.is_region).flat_map(|own| points(loaded, &own.value));
    let fixed = [params.collect(), constants(loaded, terms().flat_map(|term| subterms(term).0))].concat();
    let start = |alias: &str| {
        let own = model.definitions.iter().find(|own| split_alias(&own.name) == (alias, Role::Start.name()));
        Progress { last: own.and_then(|own| points(loaded, &own.value).pop()), ..Progress::default() }
    };
    for run in runs {
        let mut progress: Vec<_> = routes.keys().map(|alias| start(alias)).collect();
        replay_events(job, seed, run, |_, events| {
            for event in events {
                match event {
                    Event::Call(process, arguments) => {
                        let own = driver(process.schema).and_then(|alias| routes.get_full_mut(alias));
                        let goal = arguments.first().zip(process.variables.first().map(|own| &own.ty));
                        if let Some(((index, _, route), goal)) = own.zip(goal.filter(|own| is_place(own.1))) {
                            route.note(&mut progress[index], goal, &fixed);
                        }
                    }
                    // In a team, that may be the end of only one robot's part.
                    Event::End(schema, ..) if model.mission == Some(*schema) && routes.len() == 1 => {
                        return false;
                    }
                    _ => {}
                }
            }
            true
        });
    }
    routes.into_values().filter(|route| !route.waypoints.is_empty()).collect()
}

/// Whether a type is that of a point, or of a list of points.
fn is_place(ty: &Type) -> bool {
    match ty {
        Type::List(item, _) => **item == Type::Vector(2),
        _ => *ty == Type::Vector(2),
    }
}
