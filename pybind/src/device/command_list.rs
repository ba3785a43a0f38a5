//! `CommandList`.

use std::sync::{Mutex, PoisonError};

use pyo3::PyVisit;
use pyo3::prelude::*;
use pyo3::sync::MutexExt;
use tilemem::TileCopyFlags;
use tilemem_host::device::{self, CopyLocation};

use super::Resource;
use crate::context::{Context, Traversed};
use crate::convert::{Enum, Position, U32, U64};
use crate::error::Result;
use crate::layout::{TexelBox, TileRegion, footprint};

/// Copies that are checked when recorded, and run when a queue executes them.
///
/// Executing a list closes it. It can be executed again, and keeps its resources alive.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct CommandList {
    handle: Mutex<device::CommandList>,
    pub context: Context,
}

/// A texture, `(texture, subresource)` or `(buffer, footprint)`.
pub struct Location<'py> {
    resource: Bound<'py, Resource>,
    part: Part,
}

enum Part {
    Subresource(u32),
    Footprint(tilemem::Footprint),
}

impl<'py> FromPyObject<'_, 'py> for Location<'py> {
    type Error = PyErr;

    fn extract(location: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        if let Ok(resource) = location.cast::<Resource>() {
            return Ok(Self { resource: resource.to_owned(), part: Part::Subresource(0) });
        }
        let (resource, part): (Bound<Resource>, Bound<PyAny>) = location.extract()?;
        let part = match part.is_instance_of::<pyo3::types::PyTuple>() {
            true => Part::Footprint(footprint(&part)?),
            false => Part::Subresource(part.extract::<U32>()?.0),
        };
        Ok(Self { resource, part })
    }
}

impl Location<'_> {
    fn get(&self) -> CopyLocation<'_> {
        let resource = self.resource.get().handle();
        match self.part {
            Part::Subresource(index) => CopyLocation::Subresource(resource, index),
            Part::Footprint(footprint) => CopyLocation::Footprint(resource, footprint),
        }
    }
}

impl CommandList {
    pub fn new(py: Python<'_>, context: &Context) -> Result<Self> {
        let handle = Mutex::new(context.handle.create_command_list()?);
        Ok(Self { handle, context: context.clone_ref(py) })
    }

    pub fn execute_on(&self, py: Python<'_>, queue: &device::Queue) -> tilemem::Result {
        self.locked(py, |list| self.context.run(py, list.bytes(), || queue.execute(list)))
    }

    /// The lock is held within a call of the device, so that a child that is forked meanwhile
    /// gets an error and does not wait for it.
    #[inline]
    fn locked<T>(
        &self,
        py: Python<'_>,
        call: impl FnOnce(&mut device::CommandList) -> tilemem::Result<T>,
    ) -> tilemem::Result<T> {
        self.context.handle.with(|_| {
            call(&mut self.handle.lock_py_attached(py).unwrap_or_else(PoisonError::into_inner))
        })
    }
}

#[pymethods]
impl CommandList {
    /// `CopyTiles`. The buffer holds the tiles one after another, each row-major.
    #[pyo3(signature = (resource, region, buffer, offset=U64(0), flags=Enum::default()))]
    #[pyo3(text_signature = "($self, resource, region, buffer, offset=0, flags=...)")]
    fn copy_tiles(
        &self,
        py: Python<'_>,
        resource: &Resource,
        region: &TileRegion,
        buffer: &Resource,
        offset: U64,
        flags: Enum<TileCopyFlags>,
    ) -> Result {
        let region = region.resolve(resource.handle.layout())?;
        Ok(self.locked(py, |list| {
            list.copy_tiles(resource.handle(), &region, buffer.handle(), offset.0, flags.0)
        })?)
    }

    /// `CopyTextureRegion`: copies `src`, or `src_box` of it, to `dst_point` in `dst`.
    ///
    /// Each side is a texture, `(texture, subresource)` or `(buffer, footprint)`.
    #[pyo3(signature = (dst, src, *, dst_point=Position::ORIGIN, src_box=None))]
    #[pyo3(text_signature = "($self, dst, src, *, dst_point=..., src_box=None)")]
    fn copy_texture_region(
        &self,
        py: Python<'_>,
        dst: Location,
        src: Location,
        dst_point: Position,
        src_box: Option<&TexelBox>,
    ) -> Result {
        let area = src_box.map(|area| area.0);
        Ok(self
            .locked(py, |list| list.copy_texture_region(dst.get(), dst_point.0, src.get(), area))?)
    }

    /// `CopyBufferRegion`: copies `size` bytes. Within one buffer, the ranges must not
    /// overlap.
    fn copy_buffer_region(
        &self,
        py: Python<'_>,
        dst: &Resource,
        dst_offset: U64,
        src: &Resource,
        src_offset: U64,
        size: U64,
    ) -> Result {
        let (U64(to), U64(from), U64(size)) = (dst_offset, src_offset, size);
        Ok(self.locked(py, |list| {
            list.copy_buffer_region(dst.handle(), to, src.handle(), from, size)
        })?)
    }

    /// `CopyResource`: copies every subresource, between resources of equal size.
    fn copy_resource(&self, py: Python<'_>, dst: &Resource, src: &Resource) -> Result {
        Ok(self.locked(py, |list| list.copy_resource(dst.handle(), src.handle()))?)
    }

    /// `Close`: ends recording. Executing the list closes it too.
    fn close(&self, py: Python<'_>) -> Result {
        Ok(self.locked(py, |list| list.close())?)
    }

    /// `Reset`: empties a closed list, and opens it for recording.
    fn reset(&self, py: Python<'_>) -> Result {
        self.locked(py, |list| list.reset())?;
        self.context.after_drop();
        Ok(())
    }

    fn __repr__(&self, py: Python<'_>) -> Result<String> {
        Ok(format!("<CommandList of {} commands>", self.locked(py, |list| Ok(list.len()))?))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}
