//! Makes the stack and AMCL from a model's settings, once for all runs and all instances that have the same.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, PoisonError};

use by_address::ByAddress;
use pars::model::{Model, Type};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use vipars_navigation::{self as navigation, Amcl, Occupancy, Stack};
use vipars_space::Shape;

use super::fixed;
use crate::expr::{LoadedModel, Value};

/// What a call of navigation goes to.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Server {
    Stack(ByAddress<Arc<Stack>>),
    Amcl(ByAddress<Arc<Amcl>>),
}

impl std::fmt::Debug for Server {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(if let Self::Stack(_) = self { "Stack" } else { "Amcl" })
    }
}

type Region = ByAddress<Arc<Shape>>;

/// A record of settings with its type.
type Given<'a> = (&'a Value, &'a Type);

/// The servers that a model has asked for.
#[derive(Default)]
pub struct Servers {
    known: Mutex<Known>,
    /// The bytes that the caches of all stacks together may hold, or 0 while each keeps its own default.
    memory: AtomicUsize,
}

#[derive(Default)]
struct Known {
    /// By the record of settings itself, which is nearly always the value of one param. This look-up is the quick one.
    by_record: FxHashMap<ByAddress<Arc<[Value]>>, Server>,
    /// By the settings as text, and the maps.
    by_content: FxHashMap<(String, Vec<Region>), Server>,
}

/// More records than this are not remembered, since they are then being made afresh for each call.
const MOST_RECORDS: usize = 1024;

/// How a region that is no map becomes one.
#[derive(serde::Deserialize)]
struct Raster {
    resolution: f64,
    margin: f64,
    /// The share of its top speed that the robot keeps in a region that stands for a speed mask.
    slow_share: f64,
}

impl Servers {
    /// Limits what the caches of all stacks hold together.
    pub fn limit_memory(&self, bytes: usize) {
        self.memory.store(bytes, Ordering::Relaxed);
        self.share_memory(&self.known.lock().unwrap_or_else(PoisonError::into_inner));
    }

    fn share_memory(&self, known: &Known) {
        let stacks = || {
            known
                .by_content
                .values()
                .filter_map(|it| if let Server::Stack(it) = it { Some(it) } else { None })
        };
        let bytes = self.memory.load(Ordering::Relaxed) / stacks().count().max(1);
        stacks().filter(|_| bytes > 0).for_each(|stack| stack.limit_memory(bytes));
    }

    /// The stack of a record `{keep_out, map, raster, settings, speed_mask}`.
    pub(super) fn stack(&self, loaded: &LoadedModel, given: Given) -> Result<Server, String> {
        self.find(loaded, given, || {
            let raster: Raster = decode(loaded, field(given, "raster")?)?;
            let mask = |name, value| {
                let shape = fixed(field(given, name)?.0)?;
                let mask = || loaded.maps.occupancy(shape, raster.resolution, 0.0, value);
                (!shape.is_empty()).then(mask).transpose()
            };
            if !(0.01..=1.0).contains(&raster.slow_share) {
                return Err(format!("`nav_slow_share` must be from 0.01 to 1, not {}", raster.slow_share));
            }
            let maps = navigation::Maps {
                map: map(loaded, given)?,
                keep_out: mask("keep_out", 100)?,
                speed: mask("speed_mask", (100.0 * (1.0 - raster.slow_share)).round() as u8)?,
            };
            let stack = Stack::new(maps, decode(loaded, field(given, "settings")?)?)?;
            Ok(Server::Stack(ByAddress(Arc::new(stack))))
        })
    }

    /// The AMCL of a record `{map, raster, settings}`.
    pub(super) fn amcl(&self, loaded: &LoadedModel, given: Given) -> Result<Server, String> {
        self.find(loaded, given, || {
            let amcl = Amcl::new(map(loaded, given)?, decode(loaded, field(given, "settings")?)?)?;
            Ok(Server::Amcl(ByAddress(Arc::new(amcl))))
        })
    }

    fn find(
        &self,
        loaded: &LoadedModel,
        (value, ty): Given,
        make: impl FnOnce() -> Result<Server, String>,
    ) -> Result<Server, String> {
        let Value::Group(_, fields) = value else { unreachable!("the checker has seen a record") };
        let (record, mut known) =
            (ByAddress(fields.clone()), self.known.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(server) = known.by_record.get(&record) {
            return Ok(server.clone());
        }
        let regions = fields.iter().filter_map(|field| fixed(field).ok().cloned()).collect();
        let content = (to_json(value, ty, &loaded.model).to_string(), regions);
        let server = known.by_content.get(&content).cloned().map_or_else(make, Ok)?;
        if known.by_content.insert(content, server.clone()).is_none() {
            self.share_memory(&known);
        }
        if known.by_record.len() < MOST_RECORDS {
            known.by_record.insert(record, server.clone());
        }
        Ok(server)
    }
}

fn map(loaded: &LoadedModel, given: Given) -> Result<Arc<Occupancy>, String> {
    let raster: Raster = decode(loaded, field(given, "raster")?)?;
    loaded.maps.occupancy(fixed(field(given, "map")?.0)?, raster.resolution, raster.margin, 100)
}

fn field<'a>((value, ty): Given<'a>, name: &str) -> Result<Given<'a>, String> {
    let fields = if let Type::Record(fields) = ty { &fields[..] } else { &[] };
    let found = fields.iter().zip(value.items()).find(|((own, _), _)| own == name);
    found.map(|((_, ty), value)| (value, ty)).ok_or_else(|| format!("Nav2's settings lack `{name}`"))
}

fn decode<T: DeserializeOwned>(loaded: &LoadedModel, (value, ty): Given) -> Result<T, String> {
    serde_json::from_value(to_json(value, ty, &loaded.model))
        .map_err(|cause| format!("a setting of Nav2 has the wrong form: {cause}"))
}

fn to_json(value: &Value, ty: &Type, model: &Model) -> Json {
    let x = || value.num().known().unwrap_or_default();
    let items = |ty| value.items().iter().map(move |item| to_json(item, ty, model)).collect();
    match ty {
        Type::Real => x().into(),
        Type::Bool => (x() != 0.0).into(),
        Type::Enum(id) => model[*id].variants[x() as usize].as_str().into(),
        Type::Vector(_) => items(&Type::Real),
        Type::List(item, _) => items(item),
        Type::Record(fields) => fields
            .iter()
            .zip(value.items())
            .map(|((name, ty), item)| (name, to_json(item, ty, model)))
            .collect(),
        Type::Region | Type::Distribution(_) | Type::Never => Json::Null,
    }
}
