//! `TileRegion`, `TileRange` and `Box`.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict};
use tilemem::{ResourceLayout, TileCoordinate, TileRangeKind, TileRegionSize};

use super::SubresourceArguments;
use crate::convert::U32;
use crate::error::{Error, Result};

/// What `pickle` takes to call a function with keywords.
type Reduced<'py> = PyResult<(Bound<'py, PyAny>, ())>;

/// The call of a class, or of one of its static methods, that makes a value again.
struct Recipe {
    method: Option<&'static str>,
    keywords: Vec<(&'static str, Option<u32>)>,
}

impl Recipe {
    fn reduce<'py>(self, this: &Bound<'py, PyAny>) -> Reduced<'py> {
        let (py, class) = (this.py(), this.get_type().into_any());
        let keywords: Bound<PyDict> = self.keywords.into_py_dict(py)?;
        let make = py.import("tilemem._describe")?.getattr("rebuild")?;
        let call = py.import("functools")?.call_method(
            "partial",
            (make, class, self.method),
            Some(&keywords),
        )?;
        Ok((call, ()))
    }

    fn repr(self, class: &str) -> String {
        let word = |(name, value): (_, Option<u32>)| {
            format!("{name}={}", value.map_or("None".into(), |n| n.to_string()))
        };
        let keywords: Vec<_> = self.keywords.into_iter().map(word).collect();
        format!(
            "{class}{}({})",
            self.method.map_or(String::new(), |name| format!(".{name}")),
            keywords.join(", ")
        )
    }
}

/// Some tiles of a resource, in order. Make one with `TileRegion.box` or `TileRegion.run`.
///
/// Positions are in tiles. Any packed mip names the mip tail of its layer, in which `x` counts
/// tiles.
#[pyclass(module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct TileRegion {
    region: tilemem::TileRegion,
    /// These become a subresource index once the resource is known.
    mip_and_layer: [Option<u32>; 2],
}

impl TileRegion {
    fn new(
        size: TileRegionSize,
        [x, y, z, subresource]: [U32; 4],
        mip_and_layer: [Option<U32>; 2],
    ) -> Self {
        let start = TileCoordinate { x: x.0, y: y.0, z: z.0, subresource: subresource.0 };
        Self {
            region: tilemem::TileRegion { start, size },
            mip_and_layer: mip_and_layer.map(|part| part.map(|part| part.0)),
        }
    }

    #[inline]
    pub fn resolve(&self, layout: &ResourceLayout) -> Result<tilemem::TileRegion> {
        self.resolve_by(|[mip, layer, plane]| layout.subresource_index(mip, layer, plane))
    }

    /// `index` gives the subresource of a mip, layer and plane.
    #[inline]
    pub fn resolve_by(
        &self,
        index: impl FnOnce([u32; 3]) -> tilemem::Result<u32>,
    ) -> Result<tilemem::TileRegion> {
        let ([mip, layer], start) =
            (self.mip_and_layer.map(|part| part.map(U32)), self.region.start);
        let subresource =
            SubresourceArguments(U32(start.subresource), [mip, layer, None]).index_by(index)?;
        Ok(tilemem::TileRegion { start: start.in_subresource(subresource), ..self.region })
    }

    /// A run has no sides.
    fn side(&self, axis: usize) -> Option<u32> {
        if let TileRegionSize::Box(sides) = self.region.size { Some(sides[axis]) } else { None }
    }

    fn recipe(&self) -> Recipe {
        let TileCoordinate { x, y, z, subresource } = self.region.start;
        let (method, size) = match self.region.size {
            TileRegionSize::Run(count) => ("run", vec![("count", count)]),
            TileRegionSize::Box([width, height, depth]) => {
                ("box", vec![("width", width), ("height", height), ("depth", depth)])
            }
        };
        let start = [("x", x), ("y", y), ("z", z), ("subresource", subresource)]
            .into_iter()
            .filter(|part| part.1 != 0);
        let named =
            ["mip", "layer"].into_iter().zip(self.mip_and_layer).filter(|part| part.1.is_some());
        let keywords = size
            .into_iter()
            .chain(start)
            .map(|(name, value)| (name, Some(value)))
            .chain(named)
            .collect();
        Recipe { method: Some(method), keywords }
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl TileRegion {
    /// A box of tiles within one mip level. In an array, `depth` steps through layers.
    #[staticmethod]
    #[pyo3(name = "box", signature = (*, x=U32(0), y=U32(0), z=U32(0), width=U32(1), height=U32(1), depth=U32(1), subresource=U32(0), mip=None, layer=None))]
    #[pyo3(
        text_signature = "(*, x=0, y=0, z=0, width=1, height=1, depth=1, subresource=0, mip=None, layer=None)"
    )]
    fn boxed(
        x: U32,
        y: U32,
        z: U32,
        width: U32,
        height: U32,
        depth: U32,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
    ) -> Self {
        Self::new(
            TileRegionSize::Box([width.0, height.0, depth.0]),
            [x, y, z, subresource],
            [mip, layer],
        )
    }

    /// `count` consecutive tiles, which wrap over rows, slices, mips, mip tails and layers.
    #[staticmethod]
    #[pyo3(signature = (count, *, x=U32(0), y=U32(0), z=U32(0), subresource=U32(0), mip=None, layer=None))]
    #[pyo3(text_signature = "(count, *, x=0, y=0, z=0, subresource=0, mip=None, layer=None)")]
    fn run(
        count: U32,
        x: U32,
        y: U32,
        z: U32,
        subresource: U32,
        mip: Option<U32>,
        layer: Option<U32>,
    ) -> Self {
        Self::new(TileRegionSize::Run(count.0), [x, y, z, subresource], [mip, layer])
    }

    /// The column of the first tile.
    #[getter]
    fn x(&self) -> u32 {
        self.region.start.x
    }

    /// The row of the first tile.
    #[getter]
    fn y(&self) -> u32 {
        self.region.start.y
    }

    /// The slice of the first tile.
    #[getter]
    fn z(&self) -> u32 {
        self.region.start.z
    }

    /// The subresource index that was given. It does not reflect `mip` and `layer`.
    #[getter]
    fn subresource(&self) -> u32 {
        self.region.start.subresource
    }

    /// The mip level that was given, or None.
    #[getter]
    fn mip(&self) -> Option<u32> {
        self.mip_and_layer[0]
    }

    /// The array layer that was given, or None.
    #[getter]
    fn layer(&self) -> Option<u32> {
        self.mip_and_layer[1]
    }

    /// The width of a box in tiles, or None for a run.
    #[getter]
    fn width(&self) -> Option<u32> {
        self.side(0)
    }

    /// The height of a box in tiles, or None for a run.
    #[getter]
    fn height(&self) -> Option<u32> {
        self.side(1)
    }

    /// The depth of a box in tiles, or None for a run.
    #[getter]
    fn depth(&self) -> Option<u32> {
        self.side(2)
    }

    /// The same as `tile_count`.
    #[getter]
    fn count(&self) -> u64 {
        self.tile_count()
    }

    /// The number of tiles in the region.
    #[getter]
    fn tile_count(&self) -> u64 {
        self.region.tile_count()
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        this.get().recipe().reduce(this)
    }

    fn __repr__(&self) -> String {
        self.recipe().repr("TileRegion")
    }
}

/// What the next `count` tiles of an update are mapped to: the heap's tiles from `offset`.
///
/// `count=None` is all the tiles if this is the only range, and otherwise one.
#[pyclass(module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct TileRange(pub tilemem::TileRange);

impl TileRange {
    fn of(kind: TileRangeKind, count: Option<U32>) -> Self {
        Self(tilemem::TileRange { kind, count: count.map(|count| count.0) })
    }

    fn recipe(&self) -> Recipe {
        let method = match self.0.kind {
            TileRangeKind::From(_) => None,
            TileRangeKind::Reuse(_) => Some("reuse"),
            TileRangeKind::Null => Some("null"),
            TileRangeKind::Skip => Some("skip"),
        };
        let offset = self.offset().map(|offset| ("offset", Some(offset)));
        Recipe { method, keywords: offset.into_iter().chain([("count", self.0.count)]).collect() }
    }
}

#[pymethods]
impl TileRange {
    #[new]
    #[pyo3(signature = (offset=U32(0), count=None))]
    #[pyo3(text_signature = "(offset=0, count=None)")]
    fn new(offset: U32, count: Option<U32>) -> Self {
        Self::of(TileRangeKind::From(offset.0), count)
    }

    /// Maps all `count` tiles to the one tile of the heap at `offset`.
    #[staticmethod]
    #[pyo3(signature = (offset, count=None))]
    fn reuse(offset: U32, count: Option<U32>) -> Self {
        Self::of(TileRangeKind::Reuse(offset.0), count)
    }

    /// Unmaps `count` tiles.
    #[staticmethod]
    #[pyo3(signature = (count=None))]
    fn null(count: Option<U32>) -> Self {
        Self::of(TileRangeKind::Null, count)
    }

    /// Leaves the mappings of `count` tiles as they are.
    #[staticmethod]
    #[pyo3(signature = (count=None))]
    fn skip(count: Option<U32>) -> Self {
        Self::of(TileRangeKind::Skip, count)
    }

    /// The first tile in the heap, or None for a `null` or `skip` range.
    #[getter]
    fn offset(&self) -> Option<u32> {
        match self.0.kind {
            TileRangeKind::From(offset) | TileRangeKind::Reuse(offset) => Some(offset),
            TileRangeKind::Null | TileRangeKind::Skip => None,
        }
    }

    /// The number of tiles that was given, or None.
    #[getter]
    fn count(&self) -> Option<u32> {
        self.0.count
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        this.get().recipe().reduce(this)
    }

    fn __repr__(&self) -> String {
        self.recipe().repr("TileRange")
    }
}

/// A box of texels, by its corner and size or by Direct3D's six edges.
///
/// A corner that is left out is 0, and a size 1.
#[pyclass(name = "Box", module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct TexelBox(pub tilemem::TexelBox);

impl TexelBox {
    fn recipe(&self) -> Recipe {
        let names = ["left", "top", "front", "right", "bottom", "back"];
        let edges = self.0.start.into_iter().chain(self.0.end).map(Some);
        Recipe { method: None, keywords: names.into_iter().zip(edges).collect() }
    }
}

#[pymethods]
impl TexelBox {
    #[new]
    #[pyo3(signature = (*, x=None, y=None, z=None, width=None, height=None, depth=None, left=None, top=None, front=None, right=None, bottom=None, back=None))]
    #[allow(clippy::too_many_arguments)]
    #[rustfmt::skip]
    fn new(
        x: Option<U32>, y: Option<U32>, z: Option<U32>,
        width: Option<U32>, height: Option<U32>, depth: Option<U32>,
        left: Option<U32>, top: Option<U32>, front: Option<U32>,
        right: Option<U32>, bottom: Option<U32>, back: Option<U32>,
    ) -> Result<Self> {
        let axes = [[x, width, left, right], [y, height, top, bottom], [z, depth, front, back]];
        let (mut start, mut end) = ([0; 3], [0; 3]);
        for (axis, [corner, size, near, far]) in axes.into_iter().enumerate() {
            if corner.and(near).or(size.and(far)).is_some() {
                return Err(Error::invalid("a Box takes x or left, width or right, and so on, not both"));
            }
            start[axis] = corner.or(near).map_or(0, |edge| edge.0);
            let sized = start[axis].saturating_add(size.map_or(1, |size| size.0));
            end[axis] = far.map_or(sized, |edge| edge.0);
        }
        Ok(Self(tilemem::TexelBox { start, end }))
    }

    /// The first column, the same as `left`.
    #[getter]
    fn x(&self) -> u32 {
        self.0.start[0]
    }

    /// The first row, the same as `top`.
    #[getter]
    fn y(&self) -> u32 {
        self.0.start[1]
    }

    /// The first slice, the same as `front`.
    #[getter]
    fn z(&self) -> u32 {
        self.0.start[2]
    }

    /// The number of columns.
    #[getter]
    fn width(&self) -> u32 {
        self.0.end[0].saturating_sub(self.0.start[0])
    }

    /// The number of rows.
    #[getter]
    fn height(&self) -> u32 {
        self.0.end[1].saturating_sub(self.0.start[1])
    }

    /// The number of slices.
    #[getter]
    fn depth(&self) -> u32 {
        self.0.end[2].saturating_sub(self.0.start[2])
    }

    /// The first column.
    #[getter]
    fn left(&self) -> u32 {
        self.0.start[0]
    }

    /// The first row.
    #[getter]
    fn top(&self) -> u32 {
        self.0.start[1]
    }

    /// The first slice.
    #[getter]
    fn front(&self) -> u32 {
        self.0.start[2]
    }

    /// The column after the last.
    #[getter]
    fn right(&self) -> u32 {
        self.0.end[0]
    }

    /// The row after the last.
    #[getter]
    fn bottom(&self) -> u32 {
        self.0.end[1]
    }

    /// The slice after the last.
    #[getter]
    fn back(&self) -> u32 {
        self.0.end[2]
    }

    /// `(left, top, front)`: the first texel.
    #[getter]
    fn start(&self) -> (u32, u32, u32) {
        self.0.start.into()
    }

    /// `(right, bottom, back)`: one past the last texel on each axis.
    #[getter]
    fn end(&self) -> (u32, u32, u32) {
        self.0.end.into()
    }

    fn __reduce__<'py>(this: &Bound<'py, Self>) -> Reduced<'py> {
        this.get().recipe().reduce(this)
    }

    fn __repr__(&self) -> String {
        self.recipe().repr("Box")
    }
}
