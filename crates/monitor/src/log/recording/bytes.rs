//! A stretch of a file or a stream that is read from front to back, and in which unwanted bytes can be skipped.

use std::fs::File;
use std::io::{self, BufReader, Read};

/// The most bytes in one message, or in any other record but a chunk.
pub(super) const LARGEST_RECORD: u64 = 256 << 20;

pub(super) trait Skip: Read + Send {
    fn skip(&mut self, length: u64) -> io::Result<()> {
        let skipped = io::copy(&mut Read::take(self, length), &mut io::sink())?;
        if skipped < length { Err(cut_off()) } else { Ok(()) }
    }
}

impl Skip for BufReader<File> {
    fn skip(&mut self, length: u64) -> io::Result<()> {
        self.seek_relative(length.try_into().map_err(|_| cut_off())?)
    }
}

/// A reader that has to read what it skips.
pub(super) struct Stream<R>(pub R);

impl<R: Read> Read for Stream<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

impl<R: Read + Send> Skip for Stream<R> {}

pub(super) fn cut_off() -> io::Error {
    io::Error::new(io::ErrorKind::UnexpectedEof, "a record ends too soon")
}

pub(super) fn is_cut_off(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::UnexpectedEof
}

pub(super) fn damaged(cause: impl ToString) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

pub(super) struct Bytes<'a> {
    source: Box<dyn Skip + 'a>,
    pub at: u64,
    pub end: u64,
    /// The checksum of all that has been read, if one is kept. Skipping then has to read too.
    pub checksum: Option<crc32fast::Hasher>,
}

impl<'a> Bytes<'a> {
    /// The bytes of a source that stands at `at`, up to `end`.
    pub(super) fn new(source: impl Skip + 'a, at: u64, end: u64) -> Self {
        Self { source: Box::new(source), at, end, checksum: None }
    }

    pub(super) fn remaining(&self) -> u64 {
        self.end.saturating_sub(self.at)
    }

    pub(super) fn array<const N: usize>(&mut self) -> io::Result<[u8; N]> {
        let mut array = [0; N];
        self.read_exact(&mut array).map(|()| array)
    }

    pub(super) fn vec(&mut self, length: u64) -> io::Result<Vec<u8>> {
        if length > self.remaining() {
            return Err(cut_off());
        } else if length > LARGEST_RECORD {
            return Err(damaged(format!(
                "a record is larger than the limit of {} MiB",
                LARGEST_RECORD >> 20
            )));
        }
        let mut bytes = vec![0; length as usize];
        self.read_exact(&mut bytes).map(|()| bytes)
    }

    pub(super) fn pass(&mut self, length: u64) -> io::Result<()> {
        if length > self.remaining() {
            Err(cut_off())
        } else if self.checksum.is_some() {
            Stream(self).skip(length)
        } else {
            self.at += length;
            self.source.skip(length)
        }
    }
}

impl Read for Bytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let room = self.remaining().min(buffer.len() as u64) as usize;
        if room == 0 {
            return Ok(0);
        }
        let length = self.source.read(&mut buffer[..room])?;
        self.at += length as u64;
        if let Some(checksum) = &mut self.checksum {
            checksum.update(&buffer[..length]);
        }
        Ok(length)
    }
}

impl Skip for &mut Bytes<'_> {
    fn skip(&mut self, length: u64) -> io::Result<()> {
        self.pass(length)
    }
}
