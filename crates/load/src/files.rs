//! Reading and writing whole files.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use sha2::{Digest, Sha256};
use vipars_engine::{Error, ErrorKind};

/// Where a mission's files come from: the disk, or a set that was given in its place. It keeps what it reads, so
/// that a result can name its inputs and a job can travel.
#[derive(Debug, Default)]
pub struct Files {
    given: Option<BTreeMap<PathBuf, Vec<u8>>>,
    /// Texts that an editor has not saved, by their [`identity`].
    unsaved: BTreeMap<PathBuf, String>,
    read: Mutex<BTreeMap<PathBuf, Vec<u8>>>,
}

impl Files {
    /// Reads the `given` files in place of the disk, if there are any.
    pub fn new(given: Option<BTreeMap<PathBuf, Vec<u8>>>) -> Self {
        Self { given, ..Self::default() }
    }

    /// Reads these texts in place of the files at their paths, and all else from the disk.
    pub fn with_unsaved<'a>(texts: impl IntoIterator<Item = (&'a Path, &'a str)>) -> Self {
        let unsaved = texts.into_iter().map(|(path, text)| (identity(path), text.to_owned())).collect();
        Self { unsaved, ..Self::default() }
    }

    /// A file's bytes, unless there are more than `limit`.
    pub fn read(&self, path: &Path, limit: usize) -> io::Result<Vec<u8>> {
        let bytes = match &self.given {
            Some(given) => given.get(path).cloned().ok_or(io::ErrorKind::NotFound)?,
            None if self.unsaved.is_empty() => read(path, limit)?,
            None => match self.unsaved.get(&identity(path)) {
                Some(text) => read_from(text.as_bytes(), limit)?,
                // To read a pipe or a terminal would hold the editor's server up for ever.
                None if path.exists() && !path.is_file() => return Err(io::Error::other("it is not a file")),
                None => read(path, limit)?,
            },
        };
        self.read.lock().unwrap_or_else(PoisonError::into_inner).insert(path.into(), bytes.clone());
        Ok(bytes)
    }

    /// All that has been read, by the paths that were asked for.
    pub fn contents(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.read.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

/// What all paths to one file have in common.
pub fn identity(path: &Path) -> PathBuf {
    std::fs::canonicalize(path).unwrap_or_else(|_| plain(path))
}

/// A path without `.` and `..`, for a file that is not on this disk.
fn plain(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut plain, component| {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => drop(plain.pop()),
            _ => plain.push(component),
        }
        plain
    })
}

/// Opens a file that is read as a stream, such as a log.
pub fn open(path: &Path) -> io::Result<File> {
    File::open(path)
}

/// A file's bytes, unless there are more than `limit`.
pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_from(open(path)?, limit)
}

/// All of a reader's bytes, unless there are more than `limit`.
pub fn read_from(reader: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(limit as u64 + 1).read_to_end(&mut bytes)?;
    if bytes.len() > limit {
        return Err(io::Error::other(format!("it is larger than the limit of {} MiB", limit >> 20)));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

/// Replaces a file all at once: a failure leaves what was there.
pub fn write(path: &Path, contents: &[u8]) -> Result<(), Error> {
    let attempt = || -> io::Result<()> {
        let old = std::fs::metadata(path).ok();
        if old.as_ref().is_some_and(|old| !old.is_file()) {
            // A device or a pipe must stay what it is.
            return std::fs::write(path, contents);
        }
        let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        let fill = |mut file: File| {
            old.as_ref().map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
            file.write_all(contents)?;
            file.sync_all().map(|()| file)
        };
        #[cfg(target_os = "linux")]
        if let Ok(new) = fill_unnamed(folder, fill) {
            return Ok(new.persist(&path)?);
        }
        let new = tempfile::Builder::new().make_in(folder, |name| File::create_new(name))?;
        fill(new.as_file().try_clone()?)?;
        Ok(new.persist(&path).map(drop)?)
    };
    attempt().map_err(|cause| {
        Error::of_kind(ErrorKind::System, format!("cannot write {}: {cause}", path.display()))
    })
}

/// Makes a file that gets its temporary name only once it is filled, so that a process that is killed meanwhile leaves
/// nothing behind. Not every file system can do that.
#[cfg(target_os = "linux")]
fn fill_unnamed(
    folder: &Path,
    fill: impl Fn(File) -> io::Result<File>,
) -> io::Result<tempfile::NamedTempFile<()>> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, OFlags};
    let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
    let file = fill(rustix::fs::open(folder, flags, 0o666.into())?.into())?;
    let link = format!("/proc/self/fd/{}", file.as_raw_fd());
    tempfile::Builder::new()
        .make_in(folder, |name| Ok(rustix::fs::linkat(CWD, &link, CWD, name, AtFlags::SYMLINK_FOLLOW)?))
}

/// The SHA-256 of a file that may be larger than memory. A pipe has none, because it cannot be read again.
pub fn hash_of(path: &Path) -> Option<String> {
    let (mut file, mut hash) = (BufReader::new(path.is_file().then(|| open(path))?.ok()?), Sha256::new());
    while let bytes @ [_, ..] = file.fill_buf().ok()? {
        hash.update(bytes);
        let length = bytes.len();
        file.consume(length);
    }
    Some(format!("{:x}", hash.finalize()))
}
