//! Reading and writing whole files.

use std::collections::BTreeMap;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use crate::Error;

/// Where a mission's files come from: the disk, or a set that was given in its place. It keeps what it reads, so
/// that a result can name its inputs and a job can travel.
#[derive(Debug, Default)]
pub(crate) struct Files {
    given: Option<BTreeMap<PathBuf, Vec<u8>>>,
    read: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
}

impl Files {
    pub(crate) fn new(given: Option<BTreeMap<PathBuf, Vec<u8>>>) -> Self {
        Self { given, read: Mutex::default() }
    }

    /// A file's bytes, unless there are more than `limit`.
    pub(crate) fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let bytes = match &self.given {
            Some(given) => given.get(path).cloned().ok_or(io::ErrorKind::NotFound)?,
            None => read(path, limit)?,
        };
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into(), bytes.clone());
        Ok(bytes)
    }

    /// All that has been read, by the paths that were asked for.
    pub(crate) fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// A file's bytes, unless there are more than `limit`.
pub(crate) fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_from(std::fs::File::open(path)?, limit)
}

/// All of a reader's bytes, unless there are more than `limit`.
pub(crate) fn read_from(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says.
pub(crate) fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Replaces a file all at once: a failure leaves what was there.
pub(crate) fn write(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let attempt = || -> io::Result<()> {
        let old = std::fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // A device or a pipe must stay what it is.
            return std::fs::write(path, contents);
        }
        let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let mut new = tempfile::Builder::new().make_in(folder, |name| std::fs::File::create_new(name))?;
        old.map_or(Ok(()), |old| new.as_file().set_permissions(old.permissions()))?;
        new.write_all(contents)?;
        new.as_file().sync_all()?;
        Ok(new.persist(&path).map(drop)?)
    };
    attempt().map_err(|cause| Error::new(format!("cannot write {}: {cause}", path.display())))
}
