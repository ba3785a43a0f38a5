//! `ResourceDesc`, and the questions that it can answer.

use pyo3::prelude::*;
use pyo3::types::{PyDict, PyTuple};
use tilemem::{
    AllocationInfo, CopyableFootprint, Dimension, Footprint, Format, ResourceFlags, ResourceLayout,
    TextureLayout,
};

use crate::convert::{Enum, U32, U64, call_python, triple};
use crate::error::{Error, Result};

/// The constructor's arguments, in order.
const FIELDS: [&str; 10] = [
    "dimension",
    "format",
    "width",
    "height",
    "depth_or_array_size",
    "mip_levels",
    "sample_count",
    "alignment",
    "layout",
    "flags",
];

/// Describes a buffer or a texture. The description is checked when it is used.
///
/// `mip_levels=0` is the full mip chain. `layout=None` and `flags=None` choose the usual ones for
/// the kind of resource. A cube is a 2D array of six layers.
#[pyclass(module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct ResourceDesc(pub tilemem::ResourceDesc);

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl ResourceDesc {
    #[new]
    #[pyo3(signature = (dimension, format, width, height=U32(1), depth_or_array_size=U32(1), mip_levels=U32(1), sample_count=U32(1), alignment=U32(0), layout=None, flags=None))]
    #[pyo3(
        text_signature = "(dimension, format, width, height=1, depth_or_array_size=1, mip_levels=1, sample_count=1, alignment=0, layout=None, flags=None)"
    )]
    fn new(
        dimension: Enum<Dimension>,
        format: Enum<Format>,
        width: U64,
        height: U32,
        depth_or_array_size: U32,
        mip_levels: U32,
        sample_count: U32,
        alignment: U32,
        layout: Option<Enum<TextureLayout>>,
        flags: Option<Enum<ResourceFlags>>,
    ) -> Self {
        Self(tilemem::ResourceDesc {
            dimension: dimension.0,
            format: format.0,
            width: width.0,
            height: height.0,
            depth_or_array_size: depth_or_array_size.0,
            mip_levels: mip_levels.0,
            sample_count: sample_count.0,
            alignment: alignment.0,
            layout: layout.map(|layout| layout.0),
            flags: flags.map(|flags| flags.0),
        })
    }

    /// Describes a buffer of `size` bytes.
    #[staticmethod]
    #[pyo3(signature = (size, *, alignment=U32(0), layout=None, flags=None))]
    #[pyo3(text_signature = "(size, *, alignment=0, layout=None, flags=None)")]
    fn buffer(
        size: U64,
        alignment: U32,
        layout: Option<Enum<TextureLayout>>,
        flags: Option<Enum<ResourceFlags>>,
    ) -> Self {
        let (dimension, format, one) = (Enum(Dimension::Buffer), Enum(Format::UNKNOWN), U32(1));
        Self::new(dimension, format, size, one, one, one, one, alignment, layout, flags)
    }

    /// Describes a 1D texture, or an array of them. `mip_levels=0` is the full mip chain.
    #[staticmethod]
    #[pyo3(signature = (format, width, *, array_size=U32(1), mip_levels=U32(1), alignment=U32(0), layout=None, flags=None))]
    #[pyo3(
        text_signature = "(format, width, *, array_size=1, mip_levels=1, alignment=0, layout=None, flags=None)"
    )]
    fn texture_1d(
        format: Enum<Format>,
        width: U64,
        array_size: U32,
        mip_levels: U32,
        alignment: U32,
        layout: Option<Enum<TextureLayout>>,
        flags: Option<Enum<ResourceFlags>>,
    ) -> Self {
        let (dimension, one) = (Enum(Dimension::Texture1D), U32(1));
        Self::new(
            dimension, format, width, one, array_size, mip_levels, one, alignment, layout, flags,
        )
    }

    /// Describes a 2D texture, or an array of them. `mip_levels=0` is the full mip chain.
    #[staticmethod]
    #[pyo3(signature = (format, width, height, *, array_size=U32(1), mip_levels=U32(1), sample_count=U32(1), alignment=U32(0), layout=None, flags=None))]
    #[pyo3(
        text_signature = "(format, width, height, *, array_size=1, mip_levels=1, sample_count=1, alignment=0, layout=None, flags=None)"
    )]
    fn texture_2d(
        format: Enum<Format>,
        width: U64,
        height: U32,
        array_size: U32,
        mip_levels: U32,
        sample_count: U32,
        alignment: U32,
        layout: Option<Enum<TextureLayout>>,
        flags: Option<Enum<ResourceFlags>>,
    ) -> Self {
        let dimension = Enum(Dimension::Texture2D);
        Self::new(
            dimension,
            format,
            width,
            height,
            array_size,
            mip_levels,
            sample_count,
            alignment,
            layout,
            flags,
        )
    }

    /// Describes a volume texture. `mip_levels=0` is the full mip chain.
    #[staticmethod]
    #[pyo3(signature = (format, width, height, depth, *, mip_levels=U32(1), alignment=U32(0), layout=None, flags=None))]
    #[pyo3(
        text_signature = "(format, width, height, depth, *, mip_levels=1, alignment=0, layout=None, flags=None)"
    )]
    fn texture_3d(
        format: Enum<Format>,
        width: U64,
        height: U32,
        depth: U32,
        mip_levels: U32,
        alignment: U32,
        layout: Option<Enum<TextureLayout>>,
        flags: Option<Enum<ResourceFlags>>,
    ) -> Self {
        let dimension = Enum(Dimension::Texture3D);
        Self::new(
            dimension,
            format,
            width,
            height,
            depth,
            mip_levels,
            U32(1),
            alignment,
            layout,
            flags,
        )
    }

    /// Whether it is a buffer, or a 1D, 2D or 3D texture.
    #[getter]
    fn dimension(&self) -> Enum<Dimension> {
        Enum(self.0.dimension)
    }

    /// The format of the texels.
    #[getter]
    fn format(&self) -> Enum<Format> {
        Enum(self.0.format)
    }

    /// The width of mip 0 in texels, or the size of a buffer in bytes.
    #[getter]
    fn width(&self) -> u64 {
        self.0.width
    }

    /// The height of mip 0 in texels.
    #[getter]
    fn height(&self) -> u32 {
        self.0.height
    }

    /// The depth of mip 0 in texels: 1 unless it is a volume.
    #[getter]
    fn depth(&self) -> u32 {
        self.0.depth()
    }

    /// The number of array layers: 1 for a volume.
    #[getter]
    fn array_size(&self) -> u32 {
        self.0.array_size()
    }

    /// The depth of a volume, or the number of array layers of any other texture.
    #[getter]
    fn depth_or_array_size(&self) -> u32 {
        self.0.depth_or_array_size
    }

    /// The number of mip levels. 0 asks for the full chain.
    #[getter]
    fn mip_levels(&self) -> u32 {
        self.0.mip_levels
    }

    /// The number of samples in a texel.
    #[getter]
    fn sample_count(&self) -> u32 {
        self.0.sample_count
    }

    /// The placement alignment in bytes. 0 asks for the default.
    #[getter]
    fn alignment(&self) -> u32 {
        self.0.alignment
    }

    /// How the texels are arranged in memory. None asks for the usual layout.
    #[getter]
    fn layout(&self) -> Option<Enum<TextureLayout>> {
        self.0.layout.map(Enum)
    }

    /// The uses that the resource allows. None asks for the usual flags.
    #[getter]
    fn flags(&self) -> Option<Enum<ResourceFlags>> {
        self.0.flags.map(Enum)
    }

    /// The number of subresources: mip levels times array layers times planes.
    #[getter]
    fn subresource_count(&self) -> Result<u32> {
        Ok(ResourceLayout::new(&self.0)?.subresource_count())
    }

    /// `D3D12CalcSubresource`: the index of a mip, layer and plane, each of which must exist.
    #[pyo3(signature = (mip=U32(0), layer=U32(0), plane=U32(0)))]
    #[pyo3(text_signature = "($self, mip=0, layer=0, plane=0)")]
    fn subresource_index(&self, mip: U32, layer: U32, plane: U32) -> Result<u32> {
        Ok(ResourceLayout::new(&self.0)?.subresource_index(mip.0, layer.0, plane.0)?)
    }

    /// The format and size of a subresource.
    #[pyo3(signature = (subresource=U32(0), *, mip=None, layer=None, plane=None))]
    #[pyo3(text_signature = "($self, subresource=0, *, mip=None, layer=None, plane=None)")]
    fn subresource_info<'py>(
        &self,
        py: Python<'py>,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
        plane: Option<U32>,
    ) -> Result<Bound<'py, PyAny>> {
        let layout = ResourceLayout::new(&self.0)?;
        let index = SubresourceArguments(subresource, [mip, layer, plane]).index(&layout)?;
        let found = layout.subresource(index)?;
        let (texels, elements) = (triple(found.texels.0), triple(found.elements.0));
        let fields = (
            index,
            found.mip,
            found.layer,
            found.plane,
            Enum(found.format),
            texels,
            elements,
            found.element_bytes,
            found.packed_bytes,
        );
        Ok(call_python(py, "_records", "SubresourceInfo", fields)?)
    }

    /// `GetCopyableFootprints`: how the subresources lie in a buffer for a copy.
    #[pyo3(signature = (first=U32(0), count=None, base_offset=U64(0)))]
    #[pyo3(text_signature = "($self, first=0, count=None, base_offset=0)")]
    fn copyable_footprints<'py>(
        &self,
        py: Python<'py>,
        first: U32,
        count: Option<U32>,
        base_offset: U64,
    ) -> Result<Bound<'py, PyAny>> {
        let footprints =
            self.0.copyable_footprints(first.0, count.map(|count| count.0), base_offset.0)?;
        let (total_bytes, class) =
            (footprints.total_bytes(), py.import("tilemem._records")?.getattr("Footprint")?);
        let layouts = footprints.map(|CopyableFootprint { footprint, num_rows, row_size }| {
            let Footprint { offset, format, texels: [width, height, depth], row_pitch } = footprint;
            class.call1((offset, Enum(format), width, height, depth, row_pitch, num_rows, row_size))
        });
        let layouts = layouts.collect::<PyResult<Vec<_>>>()?;
        Ok(call_python(py, "_records", "CopyableFootprints", (total_bytes, layouts))?)
    }

    /// `GetResourceTiling`: the tiles of a reserved resource with this description.
    #[pyo3(signature = (first=U32(0), count=None))]
    #[pyo3(text_signature = "($self, first=0, count=None)")]
    fn tiling<'py>(
        &self,
        py: Python<'py>,
        first: U32,
        count: Option<U32>,
    ) -> Result<Bound<'py, PyAny>> {
        tiling(py, &ResourceLayout::reserved(&self.0)?, first, count)
    }

    /// A copy of the description with some of the constructor's arguments changed.
    #[pyo3(signature = (**changes))]
    fn replace<'py>(
        this: &Bound<'py, Self>,
        changes: Option<&Bound<'py, PyDict>>,
    ) -> PyResult<Bound<'py, PyAny>> {
        let fields = PyDict::new(this.py());
        FIELDS.iter().try_for_each(|name| fields.set_item(name, this.getattr(name)?))?;
        changes.map(|changes| fields.update(changes.as_mapping())).transpose()?;
        this.get_type().call((), Some(&fields))
    }

    fn __getnewargs__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyTuple>> {
        PyTuple::new(
            this.py(),
            FIELDS.iter().map(|name| this.getattr(name)).collect::<PyResult<Vec<_>>>()?,
        )
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        call_python(this.py(), "_describe", "resource_desc", (this,))
    }
}

/// A subresource's index, or its mip, layer and plane.
#[derive(Clone, Copy)]
pub struct SubresourceArguments(pub U32, pub [Option<U32>; 3]);

impl SubresourceArguments {
    #[inline]
    pub fn index(self, layout: &ResourceLayout) -> Result<u32> {
        self.index_by(|[mip, layer, plane]| layout.subresource_index(mip, layer, plane))
    }

    /// `index` gives the subresource of a mip, layer and plane.
    #[inline]
    pub fn index_by(self, index: impl FnOnce([u32; 3]) -> tilemem::Result<u32>) -> Result<u32> {
        match self {
            Self(U32(index), [None, None, None]) => Ok(index),
            Self(U32(0), parts) => Ok(index(parts.map(|part| part.map_or(0, |part| part.0)))?),
            _ => Err(Error::invalid("give either a subresource index, or mip, layer and plane")),
        }
    }
}

/// `GetResourceAllocationInfo`: room for these resources, placed one after another.
#[pyfunction]
#[pyo3(signature = (*descs))]
pub fn allocation_info<'py>(
    py: Python<'py>,
    descs: Vec<PyRef<ResourceDesc>>,
) -> Result<Bound<'py, PyAny>> {
    let AllocationInfo { size, alignment } =
        AllocationInfo::of(&descs.iter().map(|desc| desc.0).collect::<Vec<_>>())?;
    Ok(call_python(py, "_records", "AllocationInfo", (size, alignment))?)
}

/// `GetResourceTiling`, which clamps the range of subresources.
pub fn tiling<'py>(
    py: Python<'py>,
    layout: &ResourceLayout,
    first: U32,
    count: Option<U32>,
) -> Result<Bound<'py, PyAny>> {
    let (tiling, class) =
        (layout.tiling()?, py.import("tilemem._records")?.getattr("SubresourceTiling")?);
    let indices = (first.0..layout.subresource_count())
        .take(count.map_or(usize::MAX, |count| count.0 as usize));
    let subresources = indices.map(|index| {
        let ([width, height, depth], first_tile) = layout
            .subresource_tiling(index)?
            .map_or(([0; 3], u32::MAX), |found| (found.grid.0, found.first_tile));
        Ok(class.call1((width, height, depth, first_tile))?)
    });
    let fields = (
        tiling.total_tiles,
        triple(tiling.tile_shape.0),
        tiling.standard_mips,
        tiling.packed_mips,
        tiling.tail_tiles,
        tiling.tail_start,
        subresources.collect::<Result<Vec<_>>>()?,
    );
    Ok(call_python(py, "_records", "Tiling", fields)?)
}

/// Reads a `Footprint`.
pub fn footprint(object: &Bound<'_, PyAny>) -> PyResult<Footprint> {
    let (U64(offset), Enum(format), U32(width), U32(height), U32(depth), U32(row_pitch), _, _): (
        _,
        _,
        _,
        _,
        _,
        _,
        U64,
        U64,
    ) = object.extract()?;
    Ok(Footprint { offset, format, texels: [width, height, depth], row_pitch })
}
