//! Where a texture is written, by several threads: a file, or memory.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock, PoisonError};

use same_file::Handle;
use tilemem::swizzle::Workers;

use super::{FileError, Problem, Result};
use crate::output::OutputFile;
use crate::{Threads, fits_in_memory};

/// Is told the bytes done and the bytes in all, on the calling thread, and can cancel the work.
pub type Progress<'a> = &'a mut dyn FnMut(u64, u64) -> ControlFlow<()>;

/// The [`Progress`] of a caller who has no use for it.
pub fn no_progress(_done: u64, _total: u64) -> ControlFlow<()> {
    ControlFlow::Continue(())
}

/// Writes `bytes` as a file that appears whole or not at all, and replaces none of `inputs`.
pub fn write_file(path: &Path, bytes: &[u8], inputs: &[PathBuf]) -> Result<(), FileError> {
    let output = Output::create(path, None, inputs)?;
    output.write_at(0, bytes)?;
    output.finish().map(drop)
}

pub(super) struct Output {
    /// With its path as the caller gave it. Without a file, the bytes go to `memory`.
    file: Option<(OutputFile, PathBuf)>,
    memory: Mutex<Vec<u8>>,
    pub most_threads: usize,
}

impl Output {
    pub fn in_memory() -> Self {
        // Writes take turns, so a few threads are enough to keep them coming.
        Self { file: None, memory: Mutex::default(), most_threads: 3 }
    }

    /// A file that is not the open file `origin`, nor one of `inputs`, under any name.
    pub fn create(
        path: &Path,
        origin: Option<&Handle>,
        inputs: &[PathBuf],
    ) -> Result<Self, FileError> {
        // Opening a pipe would block.
        let handle = |path: &Path| path.is_file().then(|| Handle::from_path(path).ok()).flatten();
        let is_input = |old: Handle| {
            origin == Some(&old) || inputs.iter().any(|input| handle(input).as_ref() == Some(&old))
        };
        if handle(path).is_some_and(is_input) {
            return Err(Problem::ReplacesInput.at(path));
        }
        let file = OutputFile::create(path).map_err(|error| Problem::from(error).at(path))?;
        Ok(Self { file: Some((file, path.to_owned())), ..Self::in_memory() })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<(), FileError> {
        self.writer(offset).write_all(bytes).map_err(|error| self.blame(error))
    }

    pub const fn writer(&self, offset: u64) -> Writer<'_> {
        Writer { output: self, offset }
    }

    pub fn blame(&self, problem: impl Into<Problem>) -> FileError {
        FileError {
            path: self.file.as_ref().map(|(_, path)| path.clone()),
            problem: problem.into(),
        }
    }

    pub fn report(&self, progress: Progress, done: u64, total: u64) -> Result<(), FileError> {
        progress(done, total).continue_value().ok_or_else(|| self.blame(Problem::Cancelled))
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
                match self.report(progress, done, total).and_then(|()| work(job, &mut buffer)) {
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
        self.report(progress, total, total)
    }

    /// Puts a file in its place, or returns what was written to memory.
    pub fn finish(self) -> Result<Vec<u8>, FileError> {
        if let Some((file, path)) = self.file {
            file.finish().map_err(|error| Problem::from(error).at(&path))?;
        }
        Ok(self.memory.into_inner().unwrap_or_else(PoisonError::into_inner))
    }
}

/// A position that is independent of any other thread's.
pub(super) struct Writer<'a> {
    output: &'a Output,
    offset: u64,
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let len = match &self.output.file {
            #[cfg(unix)]
            Some((file, _)) => {
                std::os::unix::fs::FileExt::write_at(file.file(), bytes, self.offset)?
            }
            #[cfg(windows)]
            Some((file, _)) => {
                std::os::windows::fs::FileExt::seek_write(file.file(), bytes, self.offset)?
            }
            None => {
                let mut memory = self.output.memory.lock().unwrap_or_else(PoisonError::into_inner);
                if !fits_in_memory(self.offset + bytes.len() as u64) {
                    return Err(io::ErrorKind::OutOfMemory.into());
                }
                let mut cursor = io::Cursor::new(&mut *memory);
                cursor.set_position(self.offset);
                cursor.write(bytes)?
            }
        };
        self.offset += len as u64;
        Ok(len)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
