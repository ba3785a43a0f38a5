//! From the core's errors to the exceptions of `tilemem._errors`.

use pyo3::import_exception;
use pyo3::prelude::*;
use tilemem_host::device::CreateError;
use tilemem_host::files::FileError;

import_exception!(tilemem._errors, ArgumentTypeError);
import_exception!(tilemem._errors, InvalidArgumentError);
import_exception!(tilemem._errors, InvalidCallError);
import_exception!(tilemem._errors, OutOfMemoryError);
import_exception!(tilemem._errors, WaitTimeoutError);

pub type Result<T = ()> = std::result::Result<T, Error>;

pub enum Error {
    Core(tilemem::Error),
    Python(PyErr),
}

impl Error {
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::Python(InvalidArgumentError::new_err(message.into()))
    }

    pub fn wrong_type(value: &Bound<'_, PyAny>, wanted: &str) -> Self {
        let given = value.get_type().name().map_or("object".into(), |name| name.to_string());
        Self::Python(ArgumentTypeError::new_err(format!("expected {wanted}, not {given}")))
    }

    pub fn invalid_call(message: impl Into<String>) -> Self {
        Self::Python(InvalidCallError::new_err(message.into()))
    }

    pub fn no_memory(bytes: u64) -> Self {
        Self::Python(OutOfMemoryError::new_err(format!("no memory for {bytes} bytes")))
    }

    pub fn timeout(message: impl Into<String>) -> Self {
        Self::Python(WaitTimeoutError::new_err(message.into()))
    }
}

impl From<Error> for PyErr {
    fn from(error: Error) -> Self {
        let error = match error {
            Error::Core(error) => error,
            Error::Python(error) => return error,
        };
        let arguments = (error.to_string(), error.hresult());
        match error.hresult() {
            tilemem::Error::E_INVALIDARG => InvalidArgumentError::new_err(arguments),
            tilemem::Error::E_OUTOFMEMORY => OutOfMemoryError::new_err(arguments),
            tilemem::Error::DXGI_ERROR_WAIT_TIMEOUT => WaitTimeoutError::new_err(arguments),
            _ => InvalidCallError::new_err(arguments),
        }
    }
}

impl From<PyErr> for Error {
    fn from(error: PyErr) -> Self {
        Self::Python(error)
    }
}

impl From<tilemem::Error> for Error {
    fn from(error: tilemem::Error) -> Self {
        Self::Core(error)
    }
}

impl From<CreateError> for Error {
    fn from(error: CreateError) -> Self {
        match error {
            CreateError::Core(error) => error.into(),
            CreateError::Record { path, error } => {
                FileError { path: Some(path), problem: error.into() }.into()
            }
        }
    }
}

impl From<tilemem::Rule> for Error {
    fn from(rule: tilemem::Rule) -> Self {
        Self::Core(rule.into())
    }
}

impl From<tilemem::swizzle::PatternError> for Error {
    fn from(error: tilemem::swizzle::PatternError) -> Self {
        Self::Core(error.into())
    }
}
