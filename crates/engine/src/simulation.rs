//! One run as rows that `monitor` reads.

use pars::model::{Model, RandomId, SchemaId, SignalId, Type};
use serde_json::{Map, Value as Json, json};
use vipars_flow::expr::{Fault, Slot, Value};
use vipars_flow::network::{End, Event, Offer};

use super::Job;
use super::interpreter::Interpreter;

/// Without a horizon, a run is shown until the mission ends or is in deadlock, and for so many ticks at most.
const MOST_OPEN_TICKS: u32 = 10_000;

/// Hands each instant's row to `take`, for as long as that returns true.
pub fn simulate(
    job: &Job,
    seed: u64,
    run: u64,
    with_events: bool,
    mut take: impl FnMut(Map<String, Json>) -> bool,
) -> Result<(), Fault> {
    let (system, model) = (job.for_replay(seed, run)?, &job.loaded.model);
    let mut interpreter = Interpreter::new(job, &system, seed, run);
    for tick in 0..=job.goals.horizon.unwrap_or(MOST_OPEN_TICKS) {
        let mut events = Vec::new();
        interpreter.step(with_events.then_some(&mut events))?;
        let mut row = Map::new();
        row.insert("time".into(), number((job.loaded.seconds(tick) * 1e9).round() / 1e6));
        let signals = (0..)
            .map(SignalId)
            .zip(&model.signals)
            .map(|(id, signal)| (Slot::Signal(id), &signal.name, &signal.ty));
        let randoms = (0..)
            .map(RandomId)
            .zip(&model.randoms)
            .map(|(id, random)| (Slot::Random(id), &random.name, &random.ty));
        for (slot, name, ty) in signals.chain(randoms) {
            row.extend(
                interpreter.state.memory.get(slot).map(|value| (name.clone(), to_json(value, ty, model))),
            );
        }
        for (name, slot) in [("done", Slot::Done), ("failed", Slot::Failed), ("deadlock", Slot::Deadlock)] {
            row.entry(name).or_insert(interpreter.is(slot).into());
        }
        let active =
            (0..).map(SchemaId).zip(&model.schemas).filter(|&(id, _)| interpreter.is(Slot::Active(id)));
        row.entry("active").or_insert(active.map(|(_, schema)| schema.name.as_str()).collect());
        if with_events {
            row.insert(
                "events".into(),
                events.iter().filter_map(|event| describe_event(job, event)).collect(),
            );
        }
        let over = job.goals.horizon.is_none() && (interpreter.has_ended() || interpreter.is(Slot::Deadlock));
        if !take(row) || over {
            break;
        }
    }
    Ok(())
}

fn describe_event(job: &Job, event: &Event) -> Option<Json> {
    let model = &job.loaded.model;
    let system = model.system.map(|system| model[system].schema);
    Some(match event {
        Event::Call(process, arguments) => {
            let arguments = process.variables.iter().zip(arguments);
            let arguments: Map<_, _> = arguments
                .map(|(variable, value)| (variable.name.clone(), to_json(value, &variable.ty, model)))
                .collect();
            json!({"event": "call", "process": model[process.schema].name, "arguments": arguments})
        }
        Event::Bind { process, variable, value, drawn: true } => {
            json!({"event": "draw", "process": model[*process].name, "variable": variable.name, "value": to_json(value, &variable.ty, model)})
        }
        Event::Bind { .. } | Event::Random(..) => return None,
        Event::End(schema, ..) if Some(*schema) == system => return None,
        Event::End(schema, end, _) => {
            json!({"event": if *end == End::Stopped { "stop" } else { "abort" }, "process": model[*schema].name})
        }
        Event::Wait { term, process, .. } => {
            let (port, sends) = vipars_flow::network::port_of(term)?;
            let (to, place) = (if sends { "send" } else { "receive" }, job.loaded.sources.place(term.span));
            json!({"event": "wait", "process": model[*process].name, "to": to, "port": model[port].name, "place": place})
        }
        Event::Send { value, sender, receivers, .. } => {
            let (port, name) = (&model[sender.port], |offer: &Offer| model[offer.process].name.as_str());
            let receivers: Vec<_> = receivers.iter().map(name).collect();
            json!({"event": "send", "process": name(sender), "port": port.name, "value": to_json(value, &port.ty, model), "receivers": receivers})
        }
    })
}

/// Whole numbers are written without a point.
fn number(x: f64) -> Json {
    if x.fract() == 0.0 && x.abs() < 1e15 { (x as i64).into() } else { x.into() }
}

/// A value of the interpreter. Regions and distributions are `null`.
pub fn to_json(value: &Value, ty: &Type, model: &Model) -> Json {
    let x = || value.num().known().unwrap_or_default();
    let items = |ty| value.items().iter().map(move |item| to_json(item, ty, model));
    match ty {
        Type::Real => number(x()),
        Type::Bool => (x() != 0.0).into(),
        Type::Enum(id) => model[*id].variants[x() as usize].as_str().into(),
        Type::Vector(2 | 3) => ["x", "y", "z"].into_iter().zip(items(&Type::Real)).collect(),
        Type::Vector(_) => items(&Type::Real).collect(),
        Type::List(item, _) => items(item).collect(),
        Type::Record(fields) => fields
            .iter()
            .zip(value.items())
            .map(|((name, ty), item)| (name, to_json(item, ty, model)))
            .collect(),
        Type::Region | Type::Distribution(_) | Type::Never => Json::Null,
    }
}
