//! Tells files that follow each other from files that have the same thing at the same times, which are two runs.

/// The file that gave something last, and the one before that.
#[derive(Debug, Default)]
pub(super) struct Givers {
    last: Option<usize>,
    before: Option<usize>,
}

impl Givers {
    /// Notes that a file gives it. If that file has given it before, and another one since, this is that other one.
    pub(super) fn take_turn(&mut self, file: usize) -> Option<usize> {
        let other = self.last.replace(file).filter(|last| *last != file)?;
        (self.before.replace(other) == Some(file)).then_some(other)
    }
}
