//! Checks the paths to which pages and figures are to be written.

use std::path::{Path, PathBuf};

use vipars_report::page::Origin;

use crate::{Error, Mission};

/// Refuses, before the work begins, a path that cannot be written or that would replace an input or another output.
pub(super) fn check<'a>(
    origin: &Origin,
    outputs: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<(), Error> {
    let identity = |path: &Path| std::fs::canonicalize(path).or_else(|_| std::path::absolute(path)).ok();
    let read = origin.mission.map(Mission::files).unwrap_or_default();
    let mut taken: Vec<_> = read.keys().chain(&origin.files).filter_map(|path| identity(path)).collect();
    for path in outputs {
        let target = identity(path).unwrap_or_default();
        let cause = if target.is_dir() {
            "it is a folder"
        } else if !target.parent().is_some_and(Path::is_dir) {
            "its folder does not exist"
        } else if taken.contains(&target) {
            "this command reads or writes it already"
        } else {
            taken.push(target);
            continue;
        };
        return Err(Error::new(format!("cannot write {}: {cause}", path.display())));
    }
    Ok(())
}
