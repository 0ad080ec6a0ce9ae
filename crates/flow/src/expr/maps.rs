//! The maps that a model names. Reading them is left to the caller, so that evaluation never touches a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use rustc_hash::FxHashMap;
use vipars_space::Shape;

type ReadMap = dyn Fn(&Path, bool) -> Result<Shape, String> + Send + Sync;
type MapsByKey = FxHashMap<(PathBuf, bool), Arc<Shape>>;

/// Reads each map once, so that all instances and all clones share it.
#[derive(Clone)]
pub struct Maps {
    read: Arc<ReadMap>,
    known: Arc<Mutex<MapsByKey>>,
}

impl Maps {
    /// `read` is given the path of a map's YAML file, and whether unknown cells are free.
    pub fn new(read: impl Fn(&Path, bool) -> Result<Shape, String> + Send + Sync + 'static) -> Self {
        Self { read: Arc::new(read), known: Arc::default() }
    }

    /// For a model that may not name a map.
    pub fn none() -> Self {
        Self::new(|path, _| Err(format!("cannot read the map {}: no file can be read here", path.display())))
    }

    pub(super) fn get(&self, path: PathBuf, unknown_is_free: bool) -> Result<Arc<Shape>, String> {
        let (key, mut known) =
            ((path, unknown_is_free), self.known.lock().unwrap_or_else(PoisonError::into_inner));
        if let Some(shape) = known.get(&key) {
            return Ok(shape.clone());
        }
        let shape = Arc::new((self.read)(&key.0, unknown_is_free)?);
        Ok(known.entry(key).or_insert(shape).clone())
    }
}
