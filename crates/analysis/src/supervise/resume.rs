//! Reads the finished points of a sweep from its output file, so that the sweep can go on after an interruption.
//!
//! The file is the sweep's JSON result, and is always replaced atomically. Its points are kept as untyped JSON, so
//! that a file opens whatever fields another release gave them.

use std::io::ErrorKind;
use std::path::Path;

use pars::Diagnostic;
use rustc_hash::FxHashMap;
use serde::Deserialize;
use serde_json::Value;
use vipars_engine::{Error, Options};
use vipars_load::files;

use super::{Settings, Sweep};

const MOST_BYTES: usize = 2 << 30;

#[derive(Deserialize)]
struct Stored {
    version: u32,
    #[serde(default)]
    points: Vec<Value>,
}

/// The stored result of each point of the sweep, or `None` where it must still be computed. It refuses a file that
/// holds points of a different sweep, since saving would overwrite them.
pub fn resume(sweep: &Sweep, options: &Options, path: &Path) -> Result<Vec<Option<Value>>, Error> {
    let refuse = |cause: String| {
        let error = Diagnostic::error(format!("{} {cause}", path.display()));
        Error::from(error.hint("name another file, or give `--overwrite` to begin again"))
    };
    let text = match files::read(path, MOST_BYTES) {
        Ok(bytes) => files::decode(&bytes),
        Err(cause) if cause.kind() == ErrorKind::NotFound => String::new(),
        Err(cause) => return Err(refuse(format!("cannot be read: {cause}"))),
    };
    if text.trim().is_empty() {
        return Ok(vec![None; sweep.count()]);
    }
    let stored: Stored = serde_json::from_str(&text)
        .map_err(|cause| refuse(format!("exists, and is not the result of a sweep: {cause}")))?;
    if stored.version != Sweep::VERSION {
        return Err(refuse(format!("has version {}, which needs a later release of vipars", stored.version)));
    }
    let key = |settings: &Settings| {
        let mut settings = settings.clone();
        settings.sort_keys();
        Value::from(settings).to_string()
    };
    let indices: FxHashMap<_, _> =
        (0..sweep.count()).map(|index| (key(&sweep.settings(index)), index)).collect();
    let (mut points, mut foreign) = (vec![None; sweep.count()], 0);
    // A point with an error is tried again: the cause may have been a missing file.
    for point in stored.points.into_iter().filter(|point| point.get("error").is_none()) {
        let index = point["settings"].as_object().and_then(|settings| indices.get(&key(settings)));
        match index.filter(|index| point["digest"] == sweep.digest(**index, options)) {
            Some(&index) => points[index] = Some(point),
            None => foreign += 1,
        }
    }
    if foreign > 0 {
        return Err(refuse(format!(
            "holds points of a sweep with other files, values or flags ({foreign} of them)"
        )));
    }
    Ok(points)
}
