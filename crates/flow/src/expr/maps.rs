//! The maps that a model names. Reading them is left to the caller, so that evaluation never touches a file.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use by_address::ByAddress;
use rustc_hash::FxHashMap;
use vipars_navigation::Occupancy;
use vipars_space::{Cells, Frame, Shape};

use super::Value;
use super::navigation::Servers;

type ReadShape = dyn Fn(&Path, bool) -> Result<Shape, String> + Send + Sync;
type ReadOccupancy = dyn Fn(&Path) -> Result<Occupancy, String> + Send + Sync;

/// The most cells into which a region that is no map is divided.
const MOST_RASTER_CELLS: f64 = 25e6;

/// Reads each map once, so that all instances and all clones share it.
#[derive(Clone)]
pub struct Maps {
    read_shape: Arc<ReadShape>,
    read_occupancy: Arc<ReadOccupancy>,
    known: Arc<Mutex<Known>>,
    /// The navigation stacks that work on these maps.
    pub servers: Arc<Servers>,
}

#[derive(Default)]
struct Known {
    /// By the path, and whether unknown cells are free.
    shapes: FxHashMap<(PathBuf, bool), Arc<Shape>>,
    occupancies: FxHashMap<PathBuf, Arc<Occupancy>>,
}

impl Maps {
    /// Both functions are given the path of a map's YAML file, and the first also whether unknown cells are free.
    pub fn new(
        read_shape: impl Fn(&Path, bool) -> Result<Shape, String> + Send + Sync + 'static,
        read_occupancy: impl Fn(&Path) -> Result<Occupancy, String> + Send + Sync + 'static,
    ) -> Self {
        let (known, servers) = Default::default();
        Self { read_shape: Arc::new(read_shape), read_occupancy: Arc::new(read_occupancy), known, servers }
    }

    /// For a model that may not name a map.
    pub fn none() -> Self {
        let refusal =
            |path: &Path| format!("cannot read the map {}: no file can be read here", path.display());
        Self::new(move |path, _| Err(refusal(path)), move |path| Err(refusal(path)))
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn get(&self, path: PathBuf, unknown_is_free: bool) -> Result<Arc<Shape>, String> {
        let (key, mut known) = ((path, unknown_is_free), self.known());
        if let Some(shape) = known.shapes.get(&key) {
            return Ok(shape.clone());
        }
        let shape = Arc::new((self.read_shape)(&key.0, unknown_is_free)?);
        Ok(known.shapes.entry(key).or_insert(shape).clone())
    }

    /// The cells of the file that a region was read from, if it is a map and nothing else.
    fn source_of(&self, region: &Arc<Shape>) -> Result<Option<Arc<Occupancy>>, String> {
        let mut known = self.known();
        let found = known.shapes.iter().find(|(_, shape)| Arc::ptr_eq(shape, region));
        let Some(path) = found.map(|((path, _), _)| path.clone()) else { return Ok(None) };
        if let Some(occupancy) = known.occupancies.get(&path) {
            return Ok(Some(occupancy.clone()));
        }
        let occupancy = Arc::new((self.read_occupancy)(&path)?);
        Ok(Some(known.occupancies.entry(path).or_insert(occupancy).clone()))
    }

    /// A region as Nav2 would be given it. A map is its own cells. Any other region is divided into cells out to a
    /// `margin` round it, and those that it covers get the occupancy `value`.
    pub(super) fn occupancy(
        &self,
        region: &Arc<Shape>,
        resolution: f64,
        margin: f64,
        value: u8,
    ) -> Result<Arc<Occupancy>, String> {
        if let Some(occupancy) = self.source_of(region)? {
            return Ok(occupancy);
        } else if resolution < 1e-3 || margin < 0.0 {
            return Err("`nav_map_resolution` must be at least 1 mm, and `nav_map_margin` at least 0".into());
        }
        let [low, high] = region.bounds().unwrap_or_default();
        let first = low.map(|x| ((x - margin) / resolution).floor() - 1.0);
        let [width, height] =
            [0, 1].map(|axis| ((high[axis] + margin) / resolution).ceil() + 1.0 - first[axis]);
        if width * height > MOST_RASTER_CELLS {
            return Err(format!(
                "a region that Nav2 plans on needs {width} x {height} cells, and the limit is {MOST_RASTER_CELLS}; \
                 raise `nav_map_resolution`"
            ));
        }
        let (width, height) = (width as usize, height as usize);
        let centre = |axis: usize, index: usize| (first[axis] + index as f64 + 0.5) * resolution;
        // With half a cell's reach, a wall without thickness still fills an unbroken line of cells.
        let cell = |index: usize| {
            let distance = region.distance([centre(0, index % width), centre(1, index / width)]);
            if distance <= 0.5001 * resolution { value } else { 0 }
        };
        let (origin, cells) =
            (first.map(|index| index * resolution), (0..width * height).map(cell).collect());
        Ok(Arc::new(Occupancy { width, height, resolution, origin, cells }))
    }

    /// What is solid in a constant region that Nav2 plans on. Of a map, that is only the occupied cells.
    pub(super) fn walls(&self, region: &Value) -> Result<Value, String> {
        let source = if let Value::Fixed(shape) = region { self.source_of(shape)? } else { None };
        let Some(map) = source else { return Ok(region.clone()) };
        let filled = map.cells.iter().map(|&cell| cell == 100).collect();
        let frame = Frame { origin: map.origin, axis: [1.0, 0.0], resolution: map.resolution };
        let shape = Shape::from_cells(&Cells { width: map.width, height: map.height, filled }, frame)?;
        Ok(Value::Fixed(ByAddress(Arc::new(shape))))
    }
}
