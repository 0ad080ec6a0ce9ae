//! Where pages and figures may be written.

use std::path::{Path, PathBuf};

use vipars_report::page::Origin;

use crate::Error;

/// Refuses, before the work begins, a path that cannot be written or that would replace an input or another output.
pub(super) fn check<'a>(
    origin: &Origin,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let identity = |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let read = origin.mission.map(crate::Mission::files).unwrap_or_default();
    let mut taken: Vec<_> = read.keys().chain(&origin.files).filter_map(|path| identity(path)).collect();
    for path in outputs {
        let own = identity(path).unwrap_or_default();
        let cause = if own.is_dir() {
            "it is a folder"
        } else if !own.parent().is_some_and(Path::is_dir) {
            "its folder does not exist"
        } else if taken.contains(&own) {
            "this command reads or writes it already"
        } else {
            taken.push(own);
            continue;
        };
        return Err(Error::new(format!("cannot write {}: {cause}", path.display())));
    }
    Ok(())
}
