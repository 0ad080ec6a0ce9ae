//! The definitions of types that a recording does not carry: those in the user's folders, and the common ones of ROS 2.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;
use vipars_load::files;

use super::idl;
use super::schema::{Types, read_msg};

/// A line for each type: its name, a colon, and the lines of its `.msg` file with commas between them.
const COMMON: &str = include_str!("common_types.txt");

/// The most files and folders that are looked at, and the most bytes in one definition.
const MOST_ENTRIES: usize = 1_000_000;
const LARGEST_DEFINITION: usize = 4 << 20;

/// The user's `.msg` and `.idl` files by the names of their types.
#[derive(Default)]
pub(super) struct Library(FxHashMap<String, Vec<PathBuf>>);

/// The package of a file `package/msg/Name.msg`.
fn package(path: &Path) -> Option<&str> {
    let folder = path.parent()?;
    (if folder.ends_with("msg") { folder.parent()? } else { folder }).file_name()?.to_str()
}

impl Library {
    /// Finds the definitions in and below these paths.
    pub(super) fn new(roots: &[PathBuf]) -> Result<Self, String> {
        let (mut library, mut seen) = (Self::default(), BTreeSet::new());
        for root in roots {
            let unreadable = |cause| format!("cannot read --msg-path {}: {cause}", root.display());
            let (mut open, mut room) = (vec![root.canonicalize().map_err(unreadable)?], MOST_ENTRIES);
            while let Some(path) = open.pop() {
                room = room.checked_sub(1).ok_or_else(|| {
                    format!(
                        "--msg-path {} has more than {MOST_ENTRIES} files: name a folder inside it",
                        root.display()
                    )
                })?;
                if path.extension().is_some_and(|extension| extension == "msg" || extension == "idl")
                    && path.is_file()
                {
                    let name = path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
                    library.0.entry(name).or_default().push(path);
                // A workspace is full of links, which may lead in a circle.
                } else if path.is_dir() && path.canonicalize().is_ok_and(|real| seen.insert(real)) {
                    let entries = std::fs::read_dir(&path).into_iter().flatten().flatten();
                    let visible =
                        entries.filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
                    let mut paths: Vec<_> = visible.map(|entry| entry.path()).collect();
                    paths.sort();
                    open.extend(paths);
                }
            }
        }
        Ok(library)
    }

    /// The type `package/Name`, with any others that its file defines. A file of the user's in the folder of that
    /// package comes first, then a common type, and then the user's only file of that name.
    pub(super) fn find(&self, full_name: &str) -> Result<Option<Types>, String> {
        let (wanted, name) = full_name.split_once('/').unwrap_or(("", full_name));
        let paths = self.0.get(name).map_or(&[][..], Vec::as_slice);
        let own = paths.iter().find(|path| package(path) == Some(wanted));
        let common = COMMON.lines().find_map(|line| line.strip_prefix(full_name)?.strip_prefix(':'));
        let only = paths.first().filter(|first| paths.iter().all(|path| package(path) == package(first)));
        let path = match (own, common, only) {
            (Some(path), ..) | (None, None, Some(path)) => path,
            (None, Some(fields), _) => return read_msg(full_name, &fields.replace(',', "\n")).map(Some),
            (None, None, None) => return Ok(None),
        };
        let in_file = |cause: String| format!("{}: {cause}", path.display());
        let text = files::decode(
            &files::read(path, LARGEST_DEFINITION).map_err(|cause| in_file(cause.to_string()))?,
        );
        let is_idl = path.extension().is_some_and(|extension| extension == "idl");
        (if is_idl { idl::read(&text) } else { read_msg(full_name, &text) }).map(Some).map_err(in_file)
    }
}
