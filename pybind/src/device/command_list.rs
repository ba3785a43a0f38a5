//! `CommandList`.

use std::sync::{Mutex, MutexGuard};

use pyo3::prelude::*;
use tilemem::{CopyLocation, TileCopyFlags};

use super::Resource;
use crate::context::{Context, lock};
use crate::convert::{Enum, Position, U32, U64};
use crate::error::Result;
use crate::layout::{TexelBox, TileRegion, footprint};
use crate::record::{Json, Line, Name, Object, keys, record};

/// Copies that are checked when recorded, and run when a queue executes them.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct CommandList {
    list: Mutex<tilemem::CommandList<'static>>,
    pub name: Name,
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
    fn get(&self) -> CopyLocation<'_, 'static> {
        let resource = &self.resource.get().resource;
        match self.part {
            Part::Subresource(index) => CopyLocation::Subresource(resource, index),
            Part::Footprint(footprint) => CopyLocation::Footprint(resource, footprint),
        }
    }
}

impl Json for Location<'_> {
    fn write(&self, line: &mut Line) -> std::io::Result<()> {
        let resource = self.resource.get();
        match self.part {
            Part::Subresource(index) => {
                Object(keys!(pResource: resource, SubresourceIndex: index)).write(line)
            }
            Part::Footprint(placed) => {
                Object(keys!(pResource: resource, PlacedFootprint: placed)).write(line)
            }
        }
    }
}

impl CommandList {
    pub fn new(context: &Context) -> Result<Self> {
        let name = Name::new(context.recorder(), "list");
        let create = || Ok(context.device().create_command_list());
        let list = Mutex::new(record!(*context, "create_command_list" {id: name}, create())?);
        Ok(Self { list, name: name.made(), context: context.clone() })
    }

    /// Nobody waits for the GIL with this lock held, so it is safe to take with or without it.
    pub fn lock(&self) -> MutexGuard<'_, tilemem::CommandList<'static>> {
        lock(&self.list)
    }
}

#[pymethods]
impl CommandList {
    #[pyo3(signature = (resource, region, buffer, offset=U64(0), flags=Enum::default()))]
    #[pyo3(text_signature = "($self, resource, region, buffer, offset=0, flags=...)")]
    fn copy_tiles(
        &self,
        resource: &Resource,
        region: &TileRegion,
        buffer: &Resource,
        offset: U64,
        flags: Enum<TileCopyFlags>,
    ) -> Result {
        let region = region.resolve(resource.resource.layout())?;
        Ok(record!(
            self.context,
            "copy_tiles" {
                list: self, pTiledResource: resource, pTileRegionStartCoordinate: region.start,
                pTileRegionSize: region.size, pBuffer: buffer, BufferStartOffsetInBytes: offset.0,
                Flags: flags.0
            },
            self.lock().copy_tiles(&resource.resource, &region, &buffer.resource, offset.0, flags.0)
        )?)
    }

    #[pyo3(signature = (dst, src, *, dst_point=Position::ORIGIN, src_box=None))]
    #[pyo3(text_signature = "($self, dst, src, *, dst_point=..., src_box=None)")]
    fn copy_texture_region(
        &self,
        dst: Location,
        src: Location,
        dst_point: Position,
        src_box: Option<&TexelBox>,
    ) -> Result {
        let ([x, y, z], area) = (dst_point.0, src_box.map(|area| area.0));
        Ok(record!(
            self.context,
            "copy_texture_region" {
                list: self, pDst: dst, DstX: x, DstY: y, DstZ: z, pSrc: src, pSrcBox: area
            },
            self.lock().copy_texture_region(dst.get(), [x, y, z], src.get(), area)
        )?)
    }

    fn copy_buffer_region(
        &self,
        dst: &Resource,
        dst_offset: U64,
        src: &Resource,
        src_offset: U64,
        size: U64,
    ) -> Result {
        let (U64(to), U64(from), U64(size)) = (dst_offset, src_offset, size);
        Ok(record!(
            self.context,
            "copy_buffer_region" {
                list: self, pDstBuffer: dst, DstOffset: to, pSrcBuffer: src, SrcOffset: from,
                NumBytes: size
            },
            self.lock().copy_buffer_region(&dst.resource, to, &src.resource, from, size)
        )?)
    }

    fn copy_resource(&self, dst: &Resource, src: &Resource) -> Result {
        Ok(record!(
            self.context,
            "copy_resource" {list: self, pDstResource: dst, pSrcResource: src},
            self.lock().copy_resource(&dst.resource, &src.resource)
        )?)
    }

    fn close(&self) -> Result {
        Ok(record!(self.context, "close" {list: self}, self.lock().close())?)
    }

    fn reset(&self) -> Result {
        record!(self.context, "reset" {list: self}, self.lock().reset())?;
        self.context.after_drop();
        Ok(())
    }

    fn __repr__(&self) -> String {
        format!("<CommandList of {} commands>", self.lock().len())
    }
}
