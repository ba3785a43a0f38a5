//! Why a method failed, and saying so on standard error.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::io::Write;
use std::sync::Mutex;

use crate::com::lock;
use crate::sys::*;

pub type Result<T = ()> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Core(#[from] tilemem::Error),
    /// `E_INVALIDARG`, for a rule that only COM has.
    #[error("{0}")]
    Invalid(&'static str),
    /// A misuse that has another code.
    #[error("{1}")]
    Failed(HRESULT, &'static str),
    /// A code that answers a question, such as `S_FALSE` or `E_NOINTERFACE`, and is no misuse.
    #[error("the answer is {0:#x}")]
    Answer(HRESULT),
    #[error("not supported: this library has Direct3D's memory and copies, and runs no shaders")]
    Unsupported,
}

impl Error {
    pub const NULL: Self = Self::Invalid("a pointer that is needed is null");
    pub const PANIC: Self = Self::Failed(E_FAIL, "tilemem panicked, which is a fault of its own");

    pub fn code(self) -> HRESULT {
        match self {
            Self::Core(error) => error.hresult() as HRESULT,
            Self::Invalid(_) => E_INVALIDARG,
            Self::Failed(code, _) | Self::Answer(code) => code,
            Self::Unsupported => E_NOTIMPL,
        }
    }
}

pub fn require(holds: bool, rule: &'static str) -> Result {
    if holds { Ok(()) } else { Err(Error::Invalid(rule)) }
}

/// Unlike `eprintln!`, this does not panic if standard error is closed.
pub fn print(message: impl Display) {
    let _ = std::io::stderr().write_all(format!("tilemem: {message}\n").as_bytes());
}

/// Prints a method's first error, and no later one.
pub fn print_once(method: &'static str, error: Error) {
    static NAMED: Mutex<BTreeSet<&str>> = Mutex::new(BTreeSet::new());
    if lock(&NAMED).insert(method) {
        print(format_args!("{method}: {error}"));
    }
}
