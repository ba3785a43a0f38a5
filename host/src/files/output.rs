//! Files that appear whole or not at all, written by several threads.

use std::io::Write;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use tempfile::NamedTempFile;
use tilemem::swizzle::Workers;

use super::bytes::{Cursor, Input};
use super::{FileError, Problem, Result};
use crate::Threads;

/// Is told the bytes done and the bytes in all, on the calling thread, and can cancel the work.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> ControlFlow<()>;

/// The [`Progress`] of a caller who has no use for it.
pub fn no_progress(_done: u64, _total: u64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// A temporary file beside its destination. Dropping it unfinished removes it.
pub(super) struct Output {
    file: NamedTempFile,
    /// As the caller gave it.
    path: PathBuf,
    /// With symbolic links followed.
    destination: PathBuf,
    /// Writes to one file take turns, so a few threads are enough to keep them coming.
    pub most_threads: usize,
}

impl Output {
    pub fn create(path: &Path, input: Option<&Input>) -> Result<Self, FileError> {
        let create = || {
            let old = path.metadata().ok();
            if old.as_ref().is_some_and(|old| !old.is_file()) {
                return Err(Problem::NotAFile);
            }
            let handle = same_file::Handle::from_path(path).ok();
            if input.is_some_and(|input| handle.as_ref() == Some(&input.handle)) {
                return Err(Problem::ReplacesInput);
            }
            let destination = path.canonicalize().or_else(|_| std::path::absolute(path))?;
            let folder = destination.parent().ok_or(Problem::NotAFile)?;
            // Opened as any new file is, and not for its owner alone as temporary files are.
            let open = |path: &Path| std::fs::File::create_new(path);
            let file = tempfile::Builder::new().prefix(".tilemem-").make_in(folder, open)?;
            if let Some(old) = old {
                file.as_file().set_permissions(old.permissions())?;
            }
            Ok(Self { file, path: path.to_owned(), destination, most_threads: 3 })
        };
        create().map_err(|problem| problem.at(path))
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), FileError> {
        let written = Cursor { file: self.file.as_file(), offset }.write_all(bytes);
        written.map_err(|error| Problem::from(error).at(&self.path))
    }

    /// Runs `work` on each job, with a buffer to reuse. It returns the bytes that it wrote, which
    /// come to `total`. The first error stops all threads.
    pub fn run<J>(
        &self,
        total: u64,
        jobs: impl Iterator<Item = J> + Send,
        work: impl Fn(J, &mut Vec<u8>) -> Result<usize, FileError> + Sync,
        progress: Progress,
    ) -> Result<(), FileError> {
        let (queue, failure) = (Mutex::new((jobs, 0)), OnceLock::new());
        let take_jobs = |progress: Progress| {
            let (mut buffer, mut written) = (Vec::new(), 0);
            while failure.get().is_none() {
                let (job, done) = {
                    let (jobs, done) = &mut *queue.lock().unwrap_or_else(PoisonError::into_inner);
                    *done += written as u64;
                    (jobs.next(), *done)
                };
                let Some(job) = job else { return };
                let result = match progress(done, total) {
                    ControlFlow::Continue(()) => work(job, &mut buffer),
                    ControlFlow::Break(()) => Err(Problem::Cancelled.at(&self.path)),
                };
                match result {
                    Ok(bytes) => written = bytes,
                    Err(error) => _ = failure.set(error),
                }
            }
        };
        std::thread::scope(|scope| {
            for _ in 1..Threads::default().threads_for(total).min(self.most_threads) {
                let helper = || take_jobs(&mut no_progress);
                let _ = std::thread::Builder::new().spawn_scoped(scope, helper);
            }
            take_jobs(progress);
        });
        failure.into_inner().map_or(Ok(()), Err)?;
        match progress(total, total) {
            ControlFlow::Continue(()) => Ok(()),
            ControlFlow::Break(()) => Err(Problem::Cancelled.at(&self.path)),
        }
    }

    pub fn finish(self) -> Result<(), FileError> {
        let persisted = self.file.persist(&self.destination);
        persisted.map(drop).map_err(|failure| Problem::from(failure.error).at(&self.path))
    }
}
