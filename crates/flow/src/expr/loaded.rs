//! A model with the values of its constants, and its regions prepared once for all runs.

use std::path::Path;
use std::sync::{Mutex, OnceLock};

use by_address::ByAddress;
use pars::model::{DefinitionId, Expr, Model};
use pars::{Diagnostic, Sources, Span};
use rustc_hash::FxHashMap;
use vipars_base::keyed::Key;

use super::{Evaluator, Fault, Machine, Maps, Memory, Value};

/// Times within this many ticks of a whole number count as that number.
pub const TICK_TOLERANCE: f64 = 1e-9;

/// A checked model whose constant definitions are evaluated. This is what every later stage works from.
pub struct LoadedModel {
    pub model: Model,
    pub sources: Sources,
    pub maps: Maps,
    /// The time step in seconds.
    pub tick: f64,
    definitions: Vec<OnceLock<Value>>,
    /// Constant lists and regions, by the address of their expression.
    cache: Mutex<FxHashMap<usize, Value>>,
}

impl LoadedModel {
    /// Evaluates every constant definition. The box keeps the model's expressions at their addresses.
    pub fn new(model: Model, sources: Sources, maps: Maps) -> Result<Box<Self>, Vec<Diagnostic>> {
        let definitions = model.definitions.iter().map(|_| OnceLock::new()).collect();
        let cache = Mutex::default();
        let mut loaded = Box::new(Self { model, sources, maps, tick: 0.0, definitions, cache });
        let mut errors = Vec::new();
        for (definition, known) in loaded.model.definitions.iter().zip(&loaded.definitions) {
            if definition.value.constant {
                match loaded.evaluate(&definition.value) {
                    Ok(value) => drop(known.set(value)),
                    Err(fault) if errors.contains(&*fault) => {}
                    Err(fault) => errors.push(*fault),
                }
            }
        }
        let tick = &loaded.model[loaded.model.tick].value;
        match loaded.real(tick) {
            Ok(seconds) if seconds >= 1e-9 => loaded.tick = seconds,
            Ok(seconds) => errors.push(
                Diagnostic::error("`tick` must be at least a nanosecond")
                    .label(tick.span, format!("this is {seconds} s")),
            ),
            Err(_) => {}
        }
        if errors.is_empty() { Ok(loaded) } else { Err(errors) }
    }

    /// The value of an expression of this model that reads nothing of a run.
    pub fn evaluate(&self, expr: &Expr) -> Result<Value, Fault> {
        self.with_evaluator(|evaluator| evaluator.value(expr))
    }

    pub fn real(&self, expr: &Expr) -> Result<f64, Fault> {
        Ok(self.evaluate(expr)?.num().known().unwrap_or_default())
    }

    /// Calls `work` with an evaluator for constant expressions, which has no signals and no variables.
    pub fn with_evaluator<T>(&self, work: impl FnOnce(&mut Evaluator) -> T) -> T {
        work(&mut Evaluator::new(self, &Machine::computing(Key(0), 0), &Memory::default()))
    }

    /// The source text of a span on one line, without comments.
    pub fn text(&self, span: Span) -> String {
        self.sources.one_line(span)
    }

    /// The time of an instant in seconds, rounded to nanoseconds.
    pub fn seconds(&self, tick: u32) -> f64 {
        (f64::from(tick) * self.tick * 1e9).round() / 1e9
    }

    pub(super) fn definition(&self, id: DefinitionId) -> Option<&Value> {
        self.definitions[id.index()].get()
    }

    /// The value of a constant expression, computed at most once so that its shapes keep their identity.
    pub(super) fn cached(
        &self,
        expr: &Expr,
        compute: impl FnOnce() -> Result<Value, Fault>,
    ) -> Result<Value, Fault> {
        let address = std::ptr::from_ref(expr) as usize;
        let cache = || self.cache.lock().unwrap_or_else(std::sync::PoisonError::into_inner);
        if let Some(value) = cache().get(&address) {
            return Ok(value.clone());
        }
        let value = compute()?;
        Ok(cache().entry(address).or_insert(value).clone())
    }

    /// Reads a map whose path is relative to the file that names it.
    pub(super) fn map(&self, path: &str, unknown_is_free: bool, span: Span) -> Result<Value, Fault> {
        let folder = Path::new(&self.sources.get(span.file).name).parent().unwrap_or(Path::new(""));
        let shape = self.maps.get(folder.join(path), unknown_is_free);
        Ok(Value::Fixed(ByAddress(shape.map_err(|cause| Diagnostic::error(cause).at(span))?)))
    }
}
