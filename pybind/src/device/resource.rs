//! `Resource`.

use pyo3::prelude::*;
use tilemem::{Pitch, ResourceKind, TILE_SIZE, TileCoordinate};

use super::{Heap, Mapping};
use tilemem_host::device;

use crate::context::{BRIEF, Context};
use crate::convert::{
    ArrayShape, ByteRange, Enum, Output, Target, U32, U64, call_python, check_room, pitch, reserve,
    with_array, with_input,
};
use crate::error::{Error, Result};
use crate::layout::{ResourceDesc, SubresourceArguments, TexelBox, TileRegion, tiling};
use crate::record::{Data, Hash, Runs, record};

type Object<'py> = Bound<'py, PyAny>;

/// About what the results of `tile_mappings` and `mapped_runs` take while they are being made.
const TABLE_BYTES_PER_TILE: u64 = 8;
const PYTHON_BYTES_PER_RUN: u64 = 200;

/// A buffer or a texture.
#[pyclass(module = "tilemem", frozen, eq, weakref)]
#[derive(PartialEq)]
pub struct Resource {
    pub resource: tilemem::Resource<'static>,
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

#[allow(dead_code)]
impl Resource {
    pub fn handle(&self) -> device::Resource {
        self.context.own(self.resource.clone())
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Resource {
    #[getter]
    fn id(&self) -> u32 {
        self.resource.id().0
    }

    #[getter]
    fn label(&self) -> Result<Option<String>> {
        Ok(self.handle().label()?)
    }

    #[getter]
    fn desc(&self) -> ResourceDesc {
        ResourceDesc(*self.resource.desc())
    }

    #[getter]
    fn kind(&self) -> Enum<ResourceKind> {
        Enum(self.resource.kind())
    }

    #[getter]
    fn gpu_address(&self) -> u64 {
        self.resource.gpu_address().0
    }

    #[getter]
    fn map_count(&self) -> u32 {
        self.resource.map_count()
    }

    fn placement(&self) -> Result<(Heap, u64)> {
        let (heap, offset) = self.resource.placement()?;
        Ok((Heap { heap: heap.clone(), context: self.context.clone() }, offset))
    }

    fn bus_address(&self) -> Result<u64> {
        Ok(self.resource.bus_address()?)
    }

    #[pyo3(signature = (first=U32(0), count=None))]
    #[pyo3(text_signature = "($self, first=0, count=None)")]
    fn tiling<'py>(&self, py: Python<'py>, first: U32, count: Option<U32>) -> Result<Object<'py>> {
        tiling(py, self.resource.layout(), first, count)
    }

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
        let layout = self.resource.layout();
        let subresource = SubresourceArguments(subresource, [mip, layer, None]).index(layout)?;
        Ok(layout.tile_number(TileCoordinate { x: x.0, y: y.0, z: z.0, subresource })?)
    }

    #[pyo3(signature = (first=U32(0), count=None, *, timeout=None))]
    #[pyo3(text_signature = "($self, first=0, count=None, *, timeout=None)")]
    fn tile_mappings<'py>(
        &self,
        py: Python<'py>,
        first: U32,
        count: Option<U32>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let total = self.resource.layout().tiling()?.total_tiles;
        let end = count.map_or(total.max(first.0), |count| first.0.saturating_add(count.0));
        if end > total {
            return Err(Error::invalid(format!(
                "the tiles end at {end}, but the resource has {total}"
            )));
        }
        check_room(u64::from(end - first.0) * TABLE_BYTES_PER_TILE)?;
        self.context.finish_queue(py, timeout)?;
        let runs = self.mapped_runs_in(py, first.0..end)?;
        Ok(call_python(py, "_arrays", "mapping_table", (first.0, end - first.0, runs))?)
    }

    fn mapped_runs(&self, py: Python<'_>) -> Result<Vec<(u32, u32, u32, u32)>> {
        let runs = self.mapped_runs_in(py, 0..u32::MAX)?;
        check_room(runs.len() as u64 * PYTHON_BYTES_PER_RUN).map(|()| runs)
    }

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
            SubresourceArguments(subresource, [mip, layer, plane]).index(self.resource.layout())?;
        Mapping::new(py, self, index, read_range, pointer)
    }

    #[pyo3(signature = (region, data, *, timeout=None))]
    fn write_tiles(
        &self,
        py: Python<'_>,
        region: &TileRegion,
        data: &Object,
        timeout: Option<f64>,
    ) -> Result {
        let region = region.resolve(self.resource.layout())?;
        self.context.finish_queue(py, timeout)?;
        with_array(
            data,
            || ArrayShape::of_tiles(self.resource.layout(), region.size),
            |data| {
                self.context.call(py, data.len(), || {
                    record!(
                        self.context,
                        "write_tiles" {
                            pResource: self, pTileRegionStartCoordinate: region.start,
                            pTileRegionSize: region.size, size: data.len(), data: Data(data.span())
                        },
                        self.resource.write_tiles(&region, data)
                    )
                })
            },
        )
    }

    #[pyo3(signature = (region, out=None, *, timeout=None))]
    fn read_tiles<'py>(
        &self,
        py: Python<'py>,
        region: &TileRegion,
        out: Option<&Object<'py>>,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        let layout = self.resource.layout();
        let region = region.resolve(layout)?;
        let len = region.tile_count().saturating_mul(TILE_SIZE);
        let has_gaps = out.is_none() && layout.has_edge_tiles(&region)?;
        self.context.finish_queue(py, timeout)?;
        Output { out, len, has_gaps }.fill_array(
            py,
            || ArrayShape::of_tiles(layout, region.size),
            |out| {
                self.context.call(py, len, || {
                    record!(
                        self.context,
                        "read_tiles" {
                            pResource: self, pTileRegionStartCoordinate: region.start,
                            pTileRegionSize: region.size, size: out.span().len(),
                            data: kept(out, len, layout.has_edge_tiles(&region) == Ok(true))
                        },
                        self.resource.read_tiles(&region, out),
                        |_| {sha256: Hash(out.span())}
                    )
                })
            },
        )
    }

    #[pyo3(signature = (offset, data, *, timeout=None))]
    fn write_bytes(
        &self,
        py: Python<'_>,
        offset: U64,
        data: &Object,
        timeout: Option<f64>,
    ) -> Result {
        self.context.finish_queue(py, timeout)?;
        self.store_bytes(py, offset.0, None, data)
    }

    #[pyo3(signature = (offset, size, *, timeout=None))]
    fn read_bytes<'py>(
        &self,
        py: Python<'py>,
        offset: U64,
        size: U64,
        timeout: Option<f64>,
    ) -> Result<Object<'py>> {
        self.context.finish_queue(py, timeout)?;
        self.load_bytes(py, offset.0, size.0, None)
    }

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
        self.context.finish_queue(data.py(), timeout)?;
        match self.byte_range(&texels)? {
            Some((offset, len)) => self.store_bytes(data.py(), offset, Some(len), data),
            None => self.store_texels(&texels, data),
        }
    }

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
        self.context.finish_queue(py, timeout)?;
        self.load(py, &texels, out)
    }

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
            None => self.resource.measure(texels.index, texels.area)?.map(u64::from),
        };
        check_room(size.iter().product())?;
        let array = call_python(py, "_arrays", "empty", (self.desc(), texels.index, size))?;
        self.context.finish_queue(py, timeout)?;
        self.load(py, &texels, Some(&array))
    }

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
        self.store_texels(&Texels { is_strict: true, ..texels }, data)
    }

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
        self.load_texels(py, &Texels { is_strict: true, ..texels }, out)
    }

    fn __hash__(&self) -> u32 {
        self.id()
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_describe", "resource", (this,))
    }
}

impl Resource {
    /// The first tile, count, heap and first heap tile of each run of consecutive mappings.
    fn mapped_runs_in(
        &self,
        py: Python<'_>,
        tiles: std::ops::Range<u32>,
    ) -> Result<Vec<(u32, u32, u32, u32)>> {
        let collect = || {
            let mut runs: Vec<(u32, u32, u32, u32)> = Vec::new();
            for (tile, target) in self.resource.tile_mappings()?.mapped(tiles.clone()) {
                match runs.last_mut() {
                    Some((first, count, heap, start))
                        if (*first + *count, *heap, *start + *count)
                            == (tile, target.heap.0, target.tile) =>
                    {
                        *count += 1
                    }
                    _ => match reserve(&mut runs, 1) {
                        Ok(()) => runs.push((tile, 1, target.heap.0, target.tile)),
                        Err(error) => return Ok(Err(error)),
                    },
                }
            }
            Ok(Ok(runs))
        };
        self.context.call(py, BRIEF, || {
            record!(
                self.context,
                "get_tile_mappings" {pResource: self, first: tiles.start, end: tiles.end},
                collect(),
                |runs| {runs: runs.as_deref().ok().map(Runs)}
            )
        })?
    }

    fn texels(
        &self,
        index: U32,
        parts: [Option<U32>; 3],
        area: Option<&TexelBox>,
        pitch: Pitch,
    ) -> Result<Texels> {
        let index = SubresourceArguments(index, parts).index(self.resource.layout())?;
        Ok(Texels { index, area: area.map(|area| area.0), pitch, is_strict: false })
    }

    fn shape(&self, &Texels { index, area, pitch, .. }: &Texels) -> Result<Option<ArrayShape>> {
        let size = self.resource.measure(index, area)?;
        Ok(Some(ArrayShape::of_box(self.resource.layout(), index, size)?.with_pitch(pitch)))
    }

    /// For a buffer, the offset and length of the bytes that a box stands for.
    fn byte_range(&self, texels: &Texels) -> Result<Option<(u64, u64)>> {
        if !self.resource.desc().is_buffer() {
            return Ok(None);
        }
        let size = self.resource.layout().subresource(texels.index)?.packed_bytes;
        match texels.area {
            None => Ok(Some((0, size))),
            Some(tilemem::TexelBox { start: [left, 0, 0], end: [right, 1, 1] }) => {
                Ok(Some((left.into(), right.saturating_sub(left).into())))
            }
            Some(_) => Err(Error::invalid("a box in a buffer has only x and width, in bytes")),
        }
    }

    fn store_bytes(&self, py: Python<'_>, offset: u64, len: Option<u64>, data: &Object) -> Result {
        with_input(data, |data| match len {
            Some(expected) if expected != data.len() => Err(tilemem::Error::Mismatch {
                what: tilemem::Quantity::DataSize,
                value: data.len(),
                expected,
            }
            .into()),
            _ => self.context.call(py, data.len(), || {
                record!(
                    self.context,
                    "write_bytes" {
                        pResource: self, offset: offset, size: data.len(), data: Data(data.span())
                    },
                    self.resource.write_bytes(offset, data)
                )
            }),
        })
    }

    fn store_texels(&self, texels: &Texels, data: &Object) -> Result {
        let &Texels { index, area, pitch, is_strict } = texels;
        let op = if is_strict { "write_to_subresource" } else { "write" };
        with_array(
            data,
            || self.shape(texels),
            |input| {
                self.context.call(data.py(), input.len(), || {
                    record!(
                        self.context,
                        op {
                            pResource: self,
                            Subresource: index,
                            pBox: area,
                            RowPitch: pitch.row,
                            DepthPitch: pitch.slice,
                            size: input.len(),
                            data: Data(input.span())
                        },
                        match is_strict {
                            true => self.resource.write_to_subresource(index, area, input, pitch),
                            false => self.resource.write(index, area, input, pitch),
                        }
                    )
                })
            },
        )
    }

    fn load<'py>(
        &self,
        py: Python<'py>,
        texels: &Texels,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        match self.byte_range(texels)? {
            Some((offset, len)) => self.load_bytes(py, offset, len, out),
            None => self.load_texels(py, texels, out),
        }
    }

    fn load_bytes<'py>(
        &self,
        py: Python<'py>,
        offset: u64,
        len: u64,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        // An empty read at the end checks the range before a result of that size is made.
        if let Err(error) = self.resource.read_bytes(offset.saturating_add(len), &mut [])
            && error != tilemem::Error::Busy
        {
            return Ok(
                record!(self.context, "read_bytes" {pResource: self, offset: offset, size: len}, Err(error))?,
            );
        }
        Output { out, len, has_gaps: false }.fill(py, |out| {
            let out = out.first(len)?;
            self.context.call(py, len, || {
                record!(
                    self.context,
                    "read_bytes" {pResource: self, offset: offset, size: len},
                    self.resource.read_bytes(offset, out),
                    |_| {sha256: Hash(out.span())}
                )
            })
        })
    }

    fn load_texels<'py>(
        &self,
        py: Python<'py>,
        texels: &Texels,
        out: Option<&Object<'py>>,
    ) -> Result<Object<'py>> {
        let &Texels { index, area, pitch, is_strict } = texels;
        let len = pitch.measure(self.resource.measure(index, area)?)?.1;
        let (op, has_gaps) =
            (if is_strict { "read_from_subresource" } else { "read" }, pitch != Pitch::TIGHT);
        Output { out, len, has_gaps }.fill_array(
            py,
            || self.shape(texels),
            |out| {
                self.context.call(py, len, || {
                    record!(
                        self.context,
                        op {
                            pResource: self, Subresource: index, pBox: area, RowPitch: pitch.row,
                            DepthPitch: pitch.slice, size: out.span().len(),
                            data: kept(out, len, has_gaps)
                        },
                        match is_strict {
                            true => self.resource.read_from_subresource(index, area, out, pitch),
                            false => self.resource.read(index, area, out, pitch),
                        },
                        |_| {sha256: Hash(out.span())}
                    )
                })
            },
        )
    }
}

/// What `out` holds before a read of `len` bytes, if some of that will stay and so be hashed.
fn kept(out: Target<'_>, len: u64, has_gaps: bool) -> Option<Data<'_>> {
    (has_gaps || out.span().len() as u64 > len).then(|| Data(out.span()))
}
