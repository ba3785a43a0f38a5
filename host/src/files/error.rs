//! Why a texture could not be read or written.

use std::fmt;
use std::path::{Path, PathBuf};

use super::TextureFormat;

/// As much as a message repeats of a file's contents, or of a decoder's words about them.
const MAX_QUOTED: usize = 160;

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
            Some(path) => write!(f, "'{}': {}", one_line(&path.to_string_lossy()), self.problem),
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
    #[error("not a DDS, KTX2, baked, PNG, JPEG, TGA, BMP, TIFF, WebP, HDR or EXR file")]
    Foreign,
    #[error("truncated: the header calls for {needed} bytes, but the file has {len}")]
    Truncated { needed: u64, len: u64 },
    #[error("truncated while it was open")]
    Shrunk,
    #[error("damaged: {0}")]
    Damaged(String),
    #[error("{0}")]
    Undecodable(String),
    #[error("the format {0} has no DXGI equal")]
    NoDxgiEqual(String),
    #[error("Direct3D has no resources of the format {0}")]
    NoResource(TextureFormat),
    #[error("no format is called '{}'; try a name such as BC7, RGBA8, ASTC_6x6 or XRGB8888", one_line(.0))]
    UnknownFormat(String),
    #[error("the {what} '{value}' is not {expected}")]
    Invalid { what: &'static str, value: String, expected: &'static str },
    #[error("{0} cannot hold {1}")]
    CannotHold(&'static str, String),
    #[error("{0}")]
    WrongExtension(String),
    #[error("no memory for {0} bytes")]
    NoMemory(u64),
    #[error("the temporary folder '{}' cannot be used: {error}", one_line(&.folder.to_string_lossy()))]
    TemporaryFolder { folder: PathBuf, error: std::io::Error },
    /// What the function of [`Texture::from_fn`](super::Texture::from_fn) returned.
    #[error(transparent)]
    Source(Box<dyn std::error::Error + Send + Sync>),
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
        Self::Damaged(quoted(&cause.to_string()))
    }

    pub(super) fn invalid(what: &'static str, value: &str, expected: &'static str) -> Self {
        Self::Invalid { what, value: quoted(value), expected }
    }
}

/// Text from a file or a decoder, made fit for a message.
pub(super) fn quoted(text: &str) -> String {
    let start: String = text.trim_end().chars().take(MAX_QUOTED).collect();
    one_line(&start) + if start.len() < text.trim_end().len() { "..." } else { "" }
}

fn one_line(text: &str) -> String {
    let shown = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.into() };
    text.chars().map(shown).collect()
}
