//! `Resource`.

use std::ops::Range;

use pyo3::PyVisit;
use pyo3::prelude::*;
use tilemem::dma::Segment;
use tilemem::{Pitch, ResourceKind, TILE_SIZE, TileCoordinate};

use super::{Heap, Mapping};
use tilemem_host::device;

use crate::context::{BRIEF, Context, Timeout, Traversed};
use crate::convert::{
    ArrayShape, ByteRange, Enum, Output, U32, U64, call_python, check_room, pitch, with_array,
    with_input,
};
use crate::error::{Error, Result};
use crate::layout::{ResourceDesc, SubresourceArguments, TexelBox, TileRegion, tiling};

type Object<'py> = Bound<'py, PyAny>;

/// About what the results of `tile_mappings` and `mapped_runs` take while they are being made.
const TABLE_BYTES_PER_TILE: u64 = 8;
const PYTHON_BYTES_PER_RUN: u64 = 200;

/// A buffer or a texture.
///
/// The methods that take `timeout` ignore the heap's type, and come after the work on
/// `device.queue`. If a wait holds that queue they raise, unless given a timeout in seconds.
/// Data is tightly packed unless pitches are given. A read returns `out`, or else new bytes.
#[pyclass(module = "tilemem", frozen, eq, weakref)]
#[derive(PartialEq)]
pub struct Resource {
    pub(super) handle: device::Resource,
    pub context: Context,
}

/// A box of a subresource, and how the caller's copy of it is spaced.
struct Texels {
    index: u32,
    area: Option<tilemem::TexelBox>,
    pitch: Pitch,
    /// Whether Direct3D's rules for WriteToSubresource and ReadFromSubresource apply.
    is_strict: bool,
}

impl Resource {
    pub fn new(py: Python<'_>, context: &Context, handle: device::Resource) -> Self {
        Self { context: context.over(py, || Some(handle.placement().ok()?.0.id())), handle }
    }

    /// For code that may keep the handle, or give it to a command.
    pub fn handle(&self) -> &device::Resource {
        self.context.entrust();
        &self.handle
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Resource {
    /// The number that names the resource among the live resources of its device.
    #[getter]
    fn id(&self) -> u32 {
        self.handle.id().0
    }

    /// The label that the resource was created with, or None.
    #[getter]
    fn label(&self) -> Result<Option<String>> {
        Ok(self.handle.label()?)
    }

    /// The resource's description.
    #[getter]
    fn desc(&self) -> ResourceDesc {
        ResourceDesc(*self.handle.desc())
    }

    /// Whether the resource is committed, placed or reserved.
    #[getter]
    fn kind(&self) -> Enum<ResourceKind> {
        Enum(self.handle.kind())
    }

    /// `GetGPUVirtualAddress`, which textures have too. `Device.translate` finds its memory.
    #[getter]
    fn gpu_address(&self) -> Result<u64> {
        Ok(self.handle.gpu_address()?.0)
    }

    /// How many Maps of its subresources have not been unmapped yet.
    #[getter]
    fn map_count(&self) -> u32 {
        self.handle.map_count()
    }

    /// The resource's heap and its byte offset there. A reserved resource has none.
    fn placement(&self, py: Python<'_>) -> Result<(Heap, u64)> {
        let (heap, offset) = self.handle.placement()?;
        Ok((Heap::new(py, &self.context, heap), offset))
    }

    /// The address of the first byte for other bus masters, such as a DMA engine.
    fn bus_address(&self) -> Result<u64> {
        Ok(self.handle.bus_address()?.into())
    }

    /// The scatter-gather list of a range of its memory, as a DMA engine needs it.
    #[pyo3(signature = (range=ByteRange::All, *, timeout=None))]
    #[pyo3(text_signature = "($self, range=None, *, timeout=None)")]
    fn segments<'py>(
        &self,
        py: Python<'py>,
        range: ByteRange,
        timeout: Option<f64>,
    ) -> Result<Vec<Object<'py>>> {
        self.context.after_queue(py, timeout, |timeout| {
            let segments =
                self.context.copy(py, BRIEF, timeout, || self.handle.segments(range.bounds()))?;
            check_room(segments.len() as u64 * PYTHON_BYTES_PER_RUN)?;
            let class = py.import("tilemem._records")?.getattr("Segment")?;
            let record =
                |it: Segment| Ok(class.call1((it.offset, it.len, it.address.map(u64::from)))?);
            segments.into_iter().map(record).collect()
        })
    }

    /// `GetResourceTiling`: how the resource is divided into tiles.
    #[pyo3(signature = (first=U32(0), count=None))]
    #[pyo3(text_signature = "($self, first=0, count=None)")]
    fn tiling<'py>(&self, py: Python<'py>, first: U32, count: Option<U32>) -> Result<Object<'py>> {
        tiling(py, self.handle.layout(), first, count)
    }

    /// The number of a tile in the whole resource.
    #[pyo3(signature = (x=U32(0), y=U32(0), z=U32(0), subresource=U32(0), *, mip=None, layer=None))]
    #[pyo3(text_signature = "($self, x=0, y=0, z=0, subresource=0, *, mip=None, layer=None)")]
    fn tile_number(
        &self,
        x: U32,
        y: U32,
        z: U32,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
    ) -> Result<u32> {
        let layout = self.handle.layout();
        let subresource = SubresourceArguments(subresource, [mip, layer, None]).index(layout)?;
        Ok(layout.tile_number(TileCoordinate { x: x.0, y: y.0, z: z.0, subresource })?)
    }

    /// A row for each tile: its heap's `id` and its tile there, or -1 and -1.
    #[pyo3(signature = (first=U32(0), count=None, *, timeout=None))]
    #[pyo3(text_signature = "($self, first=0, count=None, *, timeout=None)")]
    fn tile_mappings<'py>(
        &self,
        py: Python<'py>,
        first: U32,
        count: Option<U32>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let total = self.handle.layout().tiling()?.total_tiles;
        let end = count.map_or(total.max(first.0), |count| first.0.saturating_add(count.0));
        if end > total {
            return Err(Error::invalid(format!(
                "the tiles end at {end}, but the resource has {total}"
            )));
        }
        check_room(u64::from(end - first.0) * TABLE_BYTES_PER_TILE)?;
        self.context.after_queue(py, timeout, |timeout| {
            let runs = self.mapped_runs_in(py, first.0..end, timeout)?;
            Ok(call_python(py, "_arrays", "mapping_table", (first.0, end - first.0, runs))?)
        })
    }

    /// The first tile, count, heap id and first heap tile of each run that is mapped now.
    fn mapped_runs(&self, py: Python<'_>) -> Result<Vec<(u32, u32, u32, u32)>> {
        self.mapped_runs_in(py, 0..u32::MAX, Timeout::NONE)
    }

    /// `Map`: gives the CPU access to a subresource's bytes, until the `Mapping` is unmapped.
    ///
    /// `read_range` is `(begin, end)`, or None for everything. If it is left out, it is empty on
    /// write-combined memory, and everything elsewhere.
    #[pyo3(signature = (subresource=U32(0), *, read_range=ByteRange::Default, pointer=true, mip=None, layer=None, plane=None))]
    #[pyo3(
        text_signature = "($self, subresource=0, *, read_range=..., pointer=True, mip=None, layer=None, plane=None)"
    )]
    fn map(
        &self,
        py: Python<'_>,
        subresource: U32,
        read_range: ByteRange,
        pointer: bool,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
    ) -> Result<Mapping> {
        let index =
            SubresourceArguments(subresource, [mip, layer, plane]).index(self.handle.layout())?;
        Mapping::new(py, self, index, read_range, pointer)
    }

    /// `CopyTiles` straight from `data`, which has 64 KB for each tile.
    #[pyo3(signature = (region, data, *, timeout=None))]
    fn write_tiles(
        &self,
        py: Python<'_>,
        region: &TileRegion,
        data: &Object,
        timeout: Option<f64>,
    ) -> Result {
        let region = region.resolve(self.handle.layout())?;
        self.context.after_queue(py, timeout, |timeout| {
            with_array(
                data,
                || ArrayShape::of_tiles(self.handle.layout(), region.size),
                |data| {
                    self.context
                        .copy(py, data.len(), timeout, || self.handle.write_tiles(&region, data))
                },
            )
        })
    }

    /// `CopyTiles` straight to memory. Gaps of edge tiles are zero, or untouched in `out`.
    #[pyo3(signature = (region, out=None, *, timeout=None))]
    fn read_tiles<'py>(
        &self,
        py: Python<'py>,
        region: &TileRegion,
        out: Option<&Object<'py>>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let layout = self.handle.layout();
        let region = region.resolve(layout)?;
        let len = region.tile_count().saturating_mul(TILE_SIZE);
        let has_gaps = out.is_none() && layout.has_edge_tiles(&region)?;
        self.context.after_queue(py, timeout, |timeout| {
            Output { out, len, has_gaps }.fill_array(
                py,
                || ArrayShape::of_tiles(layout, region.size),
                |out| self.context.copy(py, len, timeout, || self.handle.read_tiles(&region, out)),
            )
        })
    }

    /// Writes `data` to a buffer, at a byte offset.
    #[pyo3(signature = (offset, data, *, timeout=None))]
    fn write_bytes(
        &self,
        py: Python<'_>,
        offset: U64,
        data: &Object,
        timeout: Option<f64>,
    ) -> Result {
        self.context
            .after_queue(py, timeout, |timeout| self.store_bytes(py, offset.0, None, data, timeout))
    }

    /// Reads `size` bytes from a buffer, at a byte offset.
    #[pyo3(signature = (offset, size, *, timeout=None))]
    fn read_bytes<'py>(
        &self,
        py: Python<'py>,
        offset: U64,
        size: U64,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        self.context.after_queue(py, timeout, |timeout| {
            self.load_bytes(py, offset.0, size.0, None, timeout)
        })
    }

    /// Writes a subresource, or a box of it. The samples of a texel are adjacent in `data`.
    #[pyo3(signature = (data, subresource=U32(0), r#box=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None, timeout=None))]
    #[pyo3(
        text_signature = "($self, data, subresource=0, box=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None, timeout=None)"
    )]
    fn write(
        &self,
        data: &Object,
        subresource: U32,
        r#box: Option<&TexelBox>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
        timeout: Option<f64>,
    ) -> Result {
        let texels =
            self.texels(subresource, [mip, layer, plane], r#box, pitch(row_pitch, depth_pitch))?;
        self.context.after_queue(data.py(), timeout, |timeout| match self.byte_range(&texels)? {
            Some((offset, len)) => self.store_bytes(data.py(), offset, Some(len), data, timeout),
            None => self.store_texels(&texels, data, timeout),
        })
    }

    /// Reads a subresource, or a box of it, into `out` or into new bytes.
    #[pyo3(signature = (subresource=U32(0), r#box=None, out=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None, timeout=None))]
    #[pyo3(
        text_signature = "($self, subresource=0, box=None, out=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None, timeout=None)"
    )]
    fn read<'py>(
        &self,
        py: Python<'py>,
        subresource: U32,
        r#box: Option<&TexelBox>,
        out: Option<&Object<'py>>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let texels =
            self.texels(subresource, [mip, layer, plane], r#box, pitch(row_pitch, depth_pitch))?;
        self.context.after_queue(py, timeout, |timeout| self.load(py, &texels, out, timeout))
    }

    /// As `read`, shaped `([depth,] height, width[, samples][, channels])`.
    ///
    /// Blocks of a BC format come as their bytes, and channels of unequal size as one integer.
    #[pyo3(signature = (subresource=U32(0), r#box=None, *, mip=None, layer=None, plane=None, timeout=None))]
    #[pyo3(
        text_signature = "($self, subresource=0, box=None, *, mip=None, layer=None, plane=None, timeout=None)"
    )]
    fn read_array<'py>(
        &self,
        py: Python<'py>,
        subresource: U32,
        r#box: Option<&TexelBox>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let texels = self.texels(subresource, [mip, layer, plane], r#box, Pitch::TIGHT)?;
        let size = match self.byte_range(&texels)? {
            Some((_, len)) => [len, 1, 1],
            None => self.handle.measure(texels.index, texels.area)?.map(u64::from),
        };
        check_room(size.iter().product())?;
        let array = call_python(py, "_arrays", "empty", (self.desc(), texels.index, size))?;
        self.context
            .after_queue(py, timeout, |timeout| self.load(py, &texels, Some(&array), timeout))
    }

    /// `WriteToSubresource`: writes without waiting for a queue.
    ///
    /// The CPU must be able to reach the texture's heap.
    #[pyo3(signature = (data, subresource=U32(0), r#box=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None))]
    #[pyo3(
        text_signature = "($self, data, subresource=0, box=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None)"
    )]
    fn write_to_subresource(
        &self,
        data: &Object,
        subresource: U32,
        r#box: Option<&TexelBox>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
    ) -> Result {
        let texels =
            self.texels(subresource, [mip, layer, plane], r#box, pitch(row_pitch, depth_pitch))?;
        self.store_texels(&Texels { is_strict: true, ..texels }, data, Timeout::NONE)
    }

    /// `ReadFromSubresource`: reads without waiting for a queue.
    ///
    /// The CPU must be able to reach the texture's heap.
    #[pyo3(signature = (subresource=U32(0), r#box=None, out=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None))]
    #[pyo3(
        text_signature = "($self, subresource=0, box=None, out=None, *, mip=None, layer=None, plane=None, row_pitch=None, depth_pitch=None)"
    )]
    fn read_from_subresource<'py>(
        &self,
        py: Python<'py>,
        subresource: U32,
        r#box: Option<&TexelBox>,
        out: Option<&Object<'py>>,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
    ) -> Result<Object<'py>> {
        let texels =
            self.texels(subresource, [mip, layer, plane], r#box, pitch(row_pitch, depth_pitch))?;
        self.load_texels(py, &Texels { is_strict: true, ..texels }, out, Timeout::NONE)
    }

    fn _repr_svg_<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_tile_map", "svg", (this,))
    }

    fn __hash__(&self) -> u32 {
        self.id()
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_describe", "resource", (this,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Traversed {
        self.context.traverse(&visit)
    }
}

impl Resource {
    /// The first tile, count, heap and first heap tile of each run of consecutive mappings.
    fn mapped_runs_in(
        &self,
        py: Python<'_>,
        tiles: Range<u32>,
        timeout: Timeout,
    ) -> Result<Vec<(u32, u32, u32, u32)>> {
        let runs =
            self.context.copy(py, BRIEF, timeout, || self.handle.mapped_runs(tiles.clone()))?;
        check_room(runs.len() as u64 * PYTHON_BYTES_PER_RUN)?;
        Ok(runs.into_iter().map(|run| (run.first, run.count, run.heap.0, run.heap_tile)).collect())
    }

    fn texels(
        &self,
        index: U32,
        parts: [Option<U32>; 3],
        area: Option<&TexelBox>,
        pitch: Pitch,
    ) -> Result<Texels> {
        let index = SubresourceArguments(index, parts).index(self.handle.layout())?;
        Ok(Texels { index, area: area.map(|area| area.0), pitch, is_strict: false })
    }

    fn shape(&self, &Texels { index, area, pitch, .. }: &Texels) -> Result<Option<ArrayShape>> {
        let size = self.handle.measure(index, area)?;
        Ok(Some(ArrayShape::of_box(self.handle.layout(), index, size)?.with_pitch(pitch)))
    }

    /// For a buffer, the offset and length of the bytes that a box stands for.
    fn byte_range(&self, texels: &Texels) -> Result<Option<(u64, u64)>> {
        if !self.handle.desc().is_buffer() {
            return Ok(None);
        }
        let size = self.handle.layout().subresource(texels.index)?.packed_bytes;
        match texels.area {
            None => Ok(Some((0, size))),
            Some(tilemem::TexelBox { start: [left, 0, 0], end: [right, 1, 1] }) => {
                Ok(Some((left.into(), right.saturating_sub(left).into())))
            }
            Some(_) => Err(Error::invalid("a box in a buffer has only x and width, in bytes")),
        }
    }

    fn store_bytes(
        &self,
        py: Python<'_>,
        offset: u64,
        len: Option<u64>,
        data: &Object,
        timeout: Timeout,
    ) -> Result {
        with_input(data, |data| match len {
            Some(expected) if expected != data.len() => Err(tilemem::Error::Mismatch {
                what: tilemem::Quantity::DataSize,
                value: data.len(),
                expected,
            }
            .into()),
            _ => {
                self.context.copy(py, data.len(), timeout, || self.handle.write_bytes(offset, data))
            }
        })
    }

    fn store_texels(&self, texels: &Texels, data: &Object, timeout: Timeout) -> Result {
        let &Texels { index, area, pitch, is_strict } = texels;
        with_array(
            data,
            || self.shape(texels),
            |input| {
                self.context.copy(data.py(), input.len(), timeout, || match is_strict {
                    true => self.handle.write_to_subresource(index, area, input, pitch),
                    false => self.handle.write(index, area, input, pitch),
                })
            },
        )
    }

    fn load<'py>(
        &self,
        py: Python<'py>,
        texels: &Texels,
        out: Option<&Object<'py>>,
        timeout: Timeout,
    ) -> Result<Object<'py>> {
        match self.byte_range(texels)? {
            Some((offset, len)) => self.load_bytes(py, offset, len, out, timeout),
            None => self.load_texels(py, texels, out, timeout),
        }
    }

    fn load_bytes<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        len: u64,
        out: Option<&Object<'py>>,
        timeout: Timeout,
    ) -> Result<Object<'py>> {
        // An empty read at the end checks the range before a result of that size is made.
        let (desc, end) = (self.handle.desc(), offset.saturating_add(len));
        if end > desc.width || !desc.is_buffer() {
            self.handle.read_bytes(end, &mut [])?;
        }
        Output { out, len, has_gaps: false }.fill(py, |out| {
            let out = out.first(len)?;
            self.context.copy(py, len, timeout, || self.handle.read_bytes(offset, out))
        })
    }

    fn load_texels<'py>(
        &self,
        py: Python<'py>,
        texels: &Texels,
        out: Option<&Object<'py>>,
        timeout: Timeout,
    ) -> Result<Object<'py>> {
        let &Texels { index, area, pitch, is_strict } = texels;
        let len = pitch.measure(self.handle.measure(index, area)?)?.1;
        let has_gaps = pitch != Pitch::TIGHT;
        Output { out, len, has_gaps }.fill_array(
            py,
            || self.shape(texels),
            |out| {
                self.context.copy(py, len, timeout, || match is_strict {
                    true => self.handle.read_from_subresource(index, area, out, pitch),
                    false => self.handle.read(index, area, out, pitch),
                })
            },
        )
    }
}
