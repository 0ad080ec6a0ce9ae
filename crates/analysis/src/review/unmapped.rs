//! Where the things that are not on Nav2's map may be, if that differs by run or by instant.

use pars::model::{Expr, ExprKind, Model};
use vipars_engine::{Job, replay};
use vipars_space::DrawShape;

use super::Example;
use super::bodies::short_name;
use super::scene::{drawings, members};

/// The things are looked for at the start of so many runs, besides the typical ones.
const RUNS: u64 = 40;
/// The typical runs are looked at this often, for so many seconds.
const PERIOD: f64 = 0.5;
const SPAN: f64 = 60.0;
/// The most outlines of one thing.
const MOST_OUTLINES: usize = 200;

/// One member of a region `unmapped`.
pub struct Thing {
    /// The name of its region, or of the instance that has it. It is empty for a shape that is written in place.
    pub name: String,
    /// Places where it has been seen in some run.
    pub outlines: Vec<DrawShape>,
}

/// The members of a region that are not constant, each with the name of the innermost region that it is in.
fn uncertain<'m>(model: &'m Model, name: &'m str, region: &'m Expr) -> Vec<(&'m str, &'m Expr)> {
    let member = |part: &'m Expr| match part.kind {
        _ if part.constant => Vec::new(),
        ExprKind::Definition(id) => uncertain(model, &model[id].name, &model[id].value),
        _ => vec![(name, part)],
    };
    members(region).into_iter().flat_map(member).collect()
}

/// Whether two outlines differ by less than a third of their size.
fn is_like(a: &DrawShape, b: &DrawShape) -> bool {
    let ([lo, hi], other) = (a.bounds(), b.bounds());
    let allowed = (hi[0] - lo[0]).min(hi[1] - lo[1]) / 3.0;
    [lo, hi].as_flattened().iter().zip(other.as_flattened()).all(|(a, b)| (a - b).abs() <= allowed)
}

pub(super) fn things(job: &Job, seed: u64, examples: &[Example]) -> Vec<Thing> {
    let (model, tick) = (&job.loaded.model, job.loaded.tick);
    let regions = model.navigations().into_iter().filter_map(|navigation| navigation.unmapped);
    let mut parts: Vec<_> = regions.flat_map(|id| uncertain(model, "", &model[id].value)).collect();
    // The robots of a team often have the same things, and each has the others.
    parts.sort_by_key(|part| (part.0, part.1.span));
    parts.dedup_by_key(|part| (part.0, part.1.span));
    parts.retain(|part| pars::model::Role::of(part.0) != Some(pars::model::Role::Footprint));
    let blank = |(name, _): &(&str, _)| Thing { name: short_name(name).to_owned(), outlines: Vec::new() };
    let mut things: Vec<_> = parts.iter().map(blank).collect();

    let (last, stride) = (job.horizon().min((SPAN / tick) as u32), ((PERIOD / tick) as u32).max(1));
    let runs = (0..RUNS).map(|run| (run, 0)).chain(examples.iter().map(|example| (example.run, last)));
    for (run, last) in runs.filter(|_| !parts.is_empty()) {
        replay(job, seed, run, last, |tick, evaluator| {
            for (thing, (_, part)) in things.iter_mut().zip(&parts).filter(|_| tick.is_multiple_of(stride)) {
                for outline in evaluator.region(part).iter().flat_map(drawings) {
                    if thing.outlines.len() < MOST_OUTLINES
                        && !thing.outlines.iter().any(|known| is_like(known, &outline))
                    {
                        thing.outlines.push(outline);
                    }
                }
            }
        });
    }
    things
}
