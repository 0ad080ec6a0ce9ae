//! Checks the paths to which pages and figures are to be written, and leaves no stale page at one.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use vipars_load::files;
use vipars_report::page::{Origin, error};

use super::console;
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

/// No page of vipars has more bytes than this.
const LARGEST_PAGE: usize = 1 << 28;

/// The files that a command is to write its result to and that exist already, each with its flag and its time.
pub(super) struct EarlierOutputs(Vec<(&'static str, PathBuf, SystemTime)>);

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok().filter(std::fs::Metadata::is_file)?.modified().ok()
}

impl EarlierOutputs {
    /// Finds them in the words of a command line, which may be one that cannot be parsed.
    pub(super) fn find(arguments: &[OsString]) -> Self {
        let outputs = ["--report", "--plot", "--junit"].into_iter().filter_map(|flag| {
            let path: PathBuf = arguments.iter().enumerate().find_map(|(index, word)| {
                match word.to_str()?.strip_prefix(flag)? {
                    "" => arguments.get(index + 1).map(PathBuf::from),
                    rest => rest.strip_prefix('=').map(PathBuf::from),
                }
            })?;
            modified(&path).map(|time| (flag, path, time))
        });
        Self(outputs.collect())
    }

    /// After the command `line` has ended in an error, replaces an earlier page by one that says so. Any other file
    /// that the command has not written stays as it is, with a note.
    pub(super) fn retire(self, line: &str, error: &str) {
        for (flag, path, _) in self.0.iter().filter(|(_, path, time)| modified(path) == Some(*time)) {
            let is_replaced = *flag == "--report"
                && files::read(path, LARGEST_PAGE).is_ok_and(|bytes| error::is_page(&bytes))
                && files::write(path, error::page(line, error).as_bytes()).is_ok();
            let fate = if is_replaced {
                "now says that there is no result"
            } else {
                "still holds what it held before"
            };
            console::note(&format!("note: {} {fate}", path.display()));
        }
    }
}
