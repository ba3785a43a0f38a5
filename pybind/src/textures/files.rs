//! Python's side of work on files: opening and saving, their exceptions, progress, and Ctrl-C.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyOSError;
use pyo3::import_exception;
use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tilemem_host::files::{self, FileError, FileType, Problem, Progress, SaveOptions};

use super::Texture;
use crate::context::UNBOUNDED;
use crate::convert::Buffer;
use crate::device::Resource;
use crate::error::{Error, Result};

import_exception!(tilemem._errors, TextureFileError);

const REPORT_EVERY: Duration = Duration::from_millis(50);
/// A file object is given this much at a time.
const WRITE_BYTES: usize = 4 << 20;

impl From<FileError> for Error {
    fn from(error: FileError) -> Self {
        let message = error.to_string();
        match (error.problem, error.path) {
            (Problem::Io(error), path) => Self::Python(match error.raw_os_error() {
                // With a number, Python picks the subclass and adds the file's name. Windows reads
                // the second, as one of its own codes.
                Some(number) => {
                    let cause = error.to_string().replace(&format!(" (os error {number})"), "");
                    PyOSError::new_err((
                        number,
                        cause,
                        path.map(|path| path.into_os_string()),
                        number,
                    ))
                }
                None => io::Error::new(error.kind(), message).into(),
            }),
            (problem @ Problem::TemporaryFolder { .. }, _) => {
                Self::Python(PyOSError::new_err(problem.to_string()))
            }
            (Problem::Source(raised), _) => {
                raised.downcast().map_or_else(|_| Self::invalid(message), |it| Self::Python(*it))
            }
            (Problem::NoMemory(bytes), _) => Self::no_memory(bytes),
            (Problem::Model(error), None) => error.into(),
            (Problem::Damaged(_), _) => Self::Python(TextureFileError::new_err(message)),
            (Problem::OtherShape | Problem::NoResource(_) | Problem::WrongExtension(_), _)
            | (_, None) => Self::invalid(message),
            (_, Some(_)) => Self::Python(TextureFileError::new_err(message)),
        }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        FileError::from(problem).into()
    }
}

/// Opens a texture file for `load_texture`. `header_only` puts off decoding an image.
#[pyfunction]
#[pyo3(signature = (path, *, header_only=false))]
pub fn open_texture(py: Python<'_>, path: PathBuf, header_only: bool) -> Result<Texture> {
    let open = if header_only { files::Texture::open_header } else { files::Texture::open };
    Ok(py.detach(|| open(&path))?.into())
}

/// Opens a copy of a texture file's contents for `load_texture`.
#[pyfunction]
pub fn parse_texture(contents: &Bound<'_, PyAny>) -> Result<Texture> {
    let copy = Buffer::get(contents)?.gather()?;
    match contents.py().detach(|| files::Texture::from_file_contents(copy)) {
        Ok(texture) => Ok(texture.into()),
        Err(FileError { problem: Problem::NoMemory(bytes), .. }) => Err(Error::no_memory(bytes)),
        Err(error) => Err(TextureFileError::new_err(error.to_string()).into()),
    }
}

/// Writes `data` as a file that appears whole or not at all, and replaces none of `inputs`.
#[pyfunction]
#[pyo3(signature = (path, data, *, inputs=Vec::new()))]
#[pyo3(text_signature = "(path, data, *, inputs=())")]
pub fn write_file(path: PathBuf, data: &Bound<'_, PyAny>, inputs: Vec<PathBuf>) -> Result {
    let copy = Buffer::get(data)?.gather()?;
    Ok(data.py().detach(|| files::write_file(&path, &copy, &inputs))?)
}

/// Writes a texture resource as a DDS file, which appears whole or not at all.
#[pyfunction]
#[pyo3(signature = (resource, path, *, cube=false, progress=None, timeout=None))]
pub fn save_dds(
    py: Python<'_>,
    resource: &Resource,
    path: &Bound<'_, PyAny>,
    cube: bool,
    progress: Option<Py<PyAny>>,
    timeout: Option<f64>,
) -> Result {
    let (context, resource) = (&resource.context, resource.handle());
    let name = name_of(path)?;
    let save = |core: &tilemem::Resource| {
        with_progress(progress.as_ref(), |progress| match &name {
            Some(name) => files::save_dds(core, cube, name, progress).map(|()| Vec::new()),
            None => files::encode_dds(core, cube, progress),
        })
    };
    let contents = context.after_queue(py, timeout, |timeout| {
        context.copy(py, UNBOUNDED, timeout, || resource.with(|_, core| Ok(save(core))))?
    })?;
    write_all(path, &contents)
}

/// Saves to a path or to a file object.
pub fn save(
    texture: &files::Texture,
    file: &Bound<'_, PyAny>,
    options: SaveOptions,
    report: Option<Py<PyAny>>,
) -> Result {
    let (py, report) = (file.py(), report.as_ref());
    if let Some(path) = name_of(file)? {
        return py
            .detach(|| with_progress(report, |progress| texture.save(&path, options, progress)));
    }
    let file_type =
        match (options.file_type, file.getattr("name").and_then(|it| it.extract::<PathBuf>())) {
            (Some(file_type), _) => file_type,
            (None, Ok(name)) => FileType::for_path(&name, None)?,
            (None, Err(_)) => {
                return Err(Error::invalid("a file object with no name needs a container"));
            }
        };
    let encode = |progress: Progress| texture.encode(file_type, options.compress, progress);
    write_all(file, &py.detach(|| with_progress(report, encode))?)
}

/// `None` for a file object, which is anything else that has a `write` method.
fn name_of(file: &Bound<'_, PyAny>) -> PyResult<Option<PathBuf>> {
    let is_object = file.hasattr("write")? && !file.hasattr("__fspath__")?;
    if is_object { Ok(None) } else { file.extract().map(Some) }
}

fn write_all(file: &Bound<'_, PyAny>, mut rest: &[u8]) -> Result {
    while !rest.is_empty() {
        let part = &rest[..rest.len().min(WRITE_BYTES)];
        // An unbuffered file may take less than it is given.
        let taken = file
            .call_method1("write", (PyBytes::new(file.py(), part),))?
            .extract()
            .unwrap_or(part.len());
        if taken == 0 {
            return Err(PyErr::from(io::Error::from(io::ErrorKind::WriteZero)).into());
        }
        rest = &rest[taken.min(part.len())..];
    }
    Ok(())
}

/// Runs `work`, which a signal's handler or the `report` callback can stop by raising.
pub fn with_progress<T>(
    report: Option<&Py<PyAny>>,
    work: impl FnOnce(Progress) -> std::result::Result<T, FileError>,
) -> Result<T> {
    let (mut raised, mut last) = (None, None::<Instant>);
    let result = work(&mut |done, total| {
        if done < total && last.is_some_and(|last| last.elapsed() < REPORT_EVERY) {
            return ControlFlow::Continue(());
        }
        last = Some(Instant::now());
        raised = Python::attach(|py| {
            py.check_signals()?;
            report.map(|report| report.call1(py, (done, total))).transpose().map(drop)
        })
        .err();
        if raised.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    });
    raised.map_or_else(|| Ok(result?), |raised| Err(raised.into()))
}
