//! Why a texture could not be read or written.

use std::fmt;
use std::path::{Path, PathBuf};

/// A [`Problem`], and the file that has it.
#[derive(Debug, thiserror::Error)]
pub struct FileError {
    /// `None` for a texture in memory, or a resource.
    pub path: Option<PathBuf>,
    /// What is wrong.
    pub problem: Problem,
}

impl fmt::Display for FileError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.path {
            // Quoted and escaped, so that any name stays on one line.
            Some(path) => write!(f, "{path:?}: {}", self.problem),
            None => self.problem.fmt(f),
        }
    }
}

impl<P: Into<Problem>> From<P> for FileError {
    fn from(problem: P) -> Self {
        Self { path: None, problem: problem.into() }
    }
}

/// What is wrong with a file, or with what was asked of it.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
pub enum Problem {
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Model(#[from] tilemem::Error),
    #[error("not a regular file")]
    NotAFile,
    #[error("not a DDS, KTX2 or baked texture")]
    Foreign,
    #[error("truncated: the header calls for {needed} bytes, but the file has {len}")]
    Truncated { needed: u64, len: u64 },
    #[error("truncated while it was open")]
    Shrunk,
    #[error("damaged: {0}")]
    Damaged(String),
    #[error("the format {0} has no DXGI equal")]
    NoDxgiEqual(String),
    #[error("{0} is not supported")]
    Unsupported(String),
    #[error("baked in format version {found}, which is newer than this tilemem's version {known}")]
    Newer { found: u32, known: u32 },
    #[error("the resource's format, size, mips or layers differ from the texture's")]
    OtherShape,
    #[error("the output would replace its own input")]
    ReplacesInput,
    #[error("cancelled")]
    Cancelled,
}

impl Problem {
    pub(super) fn at(self, path: &Path) -> FileError {
        FileError { path: Some(path.to_owned()), problem: self }
    }

    pub(super) fn damaged(cause: impl ToString) -> Self {
        Self::Damaged(cause.to_string())
    }
}
