//! `Texture`, and saving a resource.

use std::path::PathBuf;

use pyo3::prelude::*;
use pyo3::types::PyBytes;
use tilemem::{TILE_SIZE, TileCoordinate};
use tilemem_host::files::{self, FileError, Problem, Shape};

use super::files::with_progress;
use crate::context::{UNBOUNDED, copying};
use crate::convert::{Buffer, U32, call_python, check_room};
use crate::device::{Device, Resource};
use crate::error::{Error, Result};
use crate::layout::{ResourceDesc, SubresourceArguments, TexelBox};

type Object<'py> = Bound<'py, PyAny>;

/// A texture in a file or in the host's memory.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Texture(pub files::Texture);

impl Texture {
    /// The texture, which stays readable for as long as the result is kept.
    #[allow(dead_code)]
    pub fn shared(&self) -> Result<files::Texture> {
        Ok(self.0.clone())
    }
}

/// `None` if the file is of no kind that Rust reads.
#[pyfunction]
pub fn open_texture(py: Python<'_>, path: PathBuf) -> Result<Option<Texture>> {
    match py.detach(|| files::Texture::open(&path)) {
        Err(FileError { problem: Problem::Foreign, .. }) => Ok(None),
        result => Ok(Some(Texture(result?))),
    }
}

/// Writes a texture resource as a DDS file.
#[pyfunction]
#[pyo3(signature = (resource, path, *, cube=false, progress=None, timeout=None))]
pub fn save_dds(
    py: Python<'_>,
    resource: &Resource,
    path: PathBuf,
    cube: bool,
    progress: Option<Py<PyAny>>,
    timeout: Option<f64>,
) -> Result {
    let (context, resource) = (&resource.context, resource.handle());
    let save = |core: &tilemem::Resource| {
        with_progress(progress.as_ref(), |progress| files::save_dds(core, cube, &path, progress))
    };
    context.after_queue(py, timeout, |timeout| {
        context.copy(py, UNBOUNDED, timeout, || resource.with(|_, core| Ok(save(core))))?
    })
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Texture {
    #[new]
    #[pyo3(signature = (desc, data, *, cube=false, origin=None))]
    fn new(
        desc: &ResourceDesc,
        data: &Object,
        cube: bool,
        origin: Option<PathBuf>,
    ) -> Result<Self> {
        let shape = Shape::new(&desc.0)?.with_cube(cube)?;
        let texture = files::Texture::from_bytes(shape, Buffer::get(data)?.gather()?)?;
        Ok(Self(match origin {
            Some(path) => texture.decoded_from(&path)?,
            None => texture,
        }))
    }

    #[getter]
    fn desc(&self) -> ResourceDesc {
        ResourceDesc(*self.0.shape().desc())
    }

    #[getter]
    fn is_cube(&self) -> bool {
        self.0.shape().is_cube()
    }

    #[getter]
    fn alpha_mode(&self) -> String {
        format!("{:?}", self.0.shape().alpha_mode).to_lowercase()
    }

    #[getter]
    fn container(&self) -> String {
        format!("{:?}", self.0.container()).to_lowercase()
    }

    #[getter]
    fn packed_bytes(&self) -> u64 {
        self.0.shape().packed_bytes()
    }

    #[pyo3(signature = (index=U32(0), r#box=None, *, mip=None, layer=None, plane=None))]
    #[pyo3(text_signature = "($self, index=0, box=None, *, mip=None, layer=None, plane=None)")]
    fn subresource<'py>(
        &self,
        py: Python<'py>,
        index: U32,
        r#box: Option<&TexelBox>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
    ) -> Result<Bound<'py, PyBytes>> {
        let index =
            SubresourceArguments(index, [mip, layer, plane]).index(self.0.shape().layout())?;
        let area = r#box.map(|area| area.0);
        read_bytes(py, self.0.measure(index, area)? as u64, |out| self.0.read(index, area, out))
    }

    #[pyo3(signature = (x=U32(0), y=U32(0), z=U32(0), subresource=U32(0), *, mip=None, layer=None))]
    #[pyo3(text_signature = "($self, x=0, y=0, z=0, subresource=0, *, mip=None, layer=None)")]
    fn tile<'py>(
        &self,
        py: Python<'py>,
        x: U32,
        y: U32,
        z: U32,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
    ) -> Result<Bound<'py, PyBytes>> {
        let layout = self.0.shape().layout();
        let subresource = SubresourceArguments(subresource, [mip, layer, None]).index(layout)?;
        let tile = TileCoordinate { x: x.0, y: y.0, z: z.0, subresource };
        read_bytes(py, TILE_SIZE, |out| self.0.read_tiles(tile, out))
    }

    #[pyo3(signature = (target, *, timeout=None))]
    fn upload<'py>(&self, target: &Object<'py>, timeout: Option<f64>) -> Result<Object<'py>> {
        let (py, mut target) = (target.py(), target.clone());
        if target.is_instance_of::<Device>() {
            target = target.call_method1("create_committed_resource", (self.desc(),))?;
        }
        let resource = target.cast::<Resource>().map_err(PyErr::from)?.get();
        let upload = || resource.handle().with(|_, core| Ok(self.0.upload(core)));
        let context = &resource.context;
        context.after_queue(py, timeout, |timeout| {
            Ok(context.copy(py, UNBOUNDED, timeout, upload)??)
        })?;
        Ok(target)
    }

    #[pyo3(signature = (path, *, progress=None))]
    fn bake(&self, py: Python<'_>, path: PathBuf, progress: Option<Py<PyAny>>) -> Result {
        py.detach(|| with_progress(progress.as_ref(), |progress| self.0.bake(&path, progress)))
    }

    #[pyo3(signature = (path, *, progress=None))]
    fn save_dds(&self, py: Python<'_>, path: PathBuf, progress: Option<Py<PyAny>>) -> Result {
        py.detach(|| with_progress(progress.as_ref(), |progress| self.0.save_dds(&path, progress)))
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_describe", "texture", (this,))
    }
}

fn read_bytes<'py>(
    py: Python<'py>,
    len: u64,
    read: impl FnOnce(&mut [u8]) -> std::result::Result<(), FileError> + Send,
) -> Result<Bound<'py, PyBytes>> {
    check_room(len)?;
    let fill = |out: &mut [u8]| Ok(copying(py, len, || read(out)).map_err(Error::from)?);
    Ok(PyBytes::new_with(py, len as usize, fill)?)
}
