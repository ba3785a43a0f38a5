//! `SurfaceLayout` and `layouts`.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString, PyTuple};
use tilemem::surface::{
    self, Block, LayoutKind, LayoutOption, Side, SurfaceBox, SurfaceDesc, SurfaceError,
};
use tilemem::swizzle::Engine;
use tilemem::{Elements, Pitch, Quantity};

use crate::context::copying;
use crate::convert::{
    ArrayShape, Output, Position, Size, U32, U64, call_python, pitch, triple, with_array,
};
use crate::error::{Error, Result};
use crate::layout::TexelBox;
use crate::swizzle::with_engine;
use crate::textures::AnyFormat;

impl From<SurfaceError> for Error {
    fn from(error: SurfaceError) -> Self {
        match error {
            SurfaceError::Invalid(error) => error.into(),
            error => Self::invalid(error.to_string()),
        }
    }
}

/// Where every byte of a console's or a Linux driver's surface lies.
///
/// `layout` is a name that `layouts()` lists, or a DRM modifier. `size` is in texels, and
/// `mip_levels=0` is a full chain. The linear form is tightly packed: layer by layer, each with its
/// mips from the largest.
#[pyclass(module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct SurfaceLayout(surface::SurfaceLayout);

/// A name, or a DRM modifier.
fn kind(layout: &Bound<'_, PyAny>) -> Result<LayoutKind> {
    let Ok(name) = layout.cast::<PyString>() else {
        return Ok(LayoutKind::from_modifier(layout.extract::<U64>()?.0)?);
    };
    let name = name.to_cow()?;
    name.parse().map_err(|error| match error {
        SurfaceError::UnknownName | SurfaceError::CompressedName => Error::invalid(format!(
            "the layout is '{name:.80}', but {error}; see `tilemem layouts`"
        )),
        error => error.into(),
    })
}

/// A `Block`, or any format.
fn block(format: &Bound<'_, PyAny>) -> Result<Block> {
    if format.is_instance_of::<PyTuple>() {
        let [U32(bytes), U32(width), U32(height)] = format.extract()?;
        return Ok(Block::new(bytes, width, height));
    }
    let AnyFormat(format) = format.extract()?;
    let [width, height] = format.block();
    Ok(match format.dxgi() {
        Some(format) => format.try_into()?,
        None => Block::new(format.bytes_per_block().unwrap_or(0), width, height),
    })
}

#[pymethods]
impl SurfaceLayout {
    #[new]
    #[pyo3(signature = (layout, format, size, mip_levels=U32(1), array_size=U32(1), **options))]
    #[pyo3(text_signature = "(layout, format, size, mip_levels=1, array_size=1, **options)")]
    fn new(
        layout: &Bound<'_, PyAny>,
        format: &Bound<'_, PyAny>,
        size: Size,
        mip_levels: U32,
        array_size: U32,
        options: Option<&Bound<'_, PyDict>>,
    ) -> Result<Self> {
        let kind = kind(layout)?;
        let mut desc = SurfaceDesc::new(block(format)?, size.0)
            .with_mip_levels(mip_levels.0)
            .with_array_size(array_size.0);
        for (name, value) in options.into_iter().flatten() {
            let name = name.to_string();
            let Some(&option) = LayoutOption::ALL.iter().find(|option| option.name() == name)
            else {
                let known = Vec::from_iter(kind.options().iter().map(|option| option.name()));
                return Err(Error::invalid(format!(
                    "{kind} has no option {name:.40}, only {known:?}"
                )));
            };
            desc = value.extract::<Option<U32>>()?.map_or(desc, |value| desc.with(option, value.0));
        }
        Ok(Self(surface::SurfaceLayout::new(kind, &desc)?))
    }

    /// Rearranges the linear form, or only `box` of one `mip` and `layer`.
    ///
    /// The rest is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
    #[pyo3(signature = (data, out=None, *, mip=None, layer=None, r#box=None, row_pitch=None, depth_pitch=None, threads=None, kernel=None))]
    #[allow(clippy::too_many_arguments)]
    fn swizzle<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        out: Option<&Bound<'py, PyAny>>,
        mip: Option<U32>,
        layer: Option<U32>,
        r#box: Option<&TexelBox>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
        threads: Option<U32>,
        kernel: Option<&str>,
    ) -> Result<Bound<'py, PyAny>> {
        let part = self.part([mip, layer], r#box, pitch(row_pitch, depth_pitch))?;
        with_engine(threads, kernel, |engine| self.convert(data, Side::Linear, out, engine, part))
    }

    /// Rearranges the swizzled surface, or `box` of one `mip` and `layer`, into linear rows.
    ///
    /// It is the inverse of `swizzle`. `data` has exactly `swizzled_bytes`.
    #[pyo3(signature = (data, out=None, *, mip=None, layer=None, r#box=None, row_pitch=None, depth_pitch=None, threads=None, kernel=None))]
    #[allow(clippy::too_many_arguments)]
    fn unswizzle<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        out: Option<&Bound<'py, PyAny>>,
        mip: Option<U32>,
        layer: Option<U32>,
        r#box: Option<&TexelBox>,
        row_pitch: Option<U64>,
        depth_pitch: Option<U64>,
        threads: Option<U32>,
        kernel: Option<&str>,
    ) -> Result<Bound<'py, PyAny>> {
        let part = self.part([mip, layer], r#box, pitch(row_pitch, depth_pitch))?;
        with_engine(threads, kernel, |engine| self.convert(data, Side::Swizzled, out, engine, part))
    }

    /// Where a mip of a layer lies, in the swizzled surface and in the linear form.
    #[pyo3(signature = (mip=U32(0), layer=U32(0)), text_signature = "($self, mip=0, layer=0)")]
    fn subresource<'py>(&self, py: Python<'py>, mip: U32, layer: U32) -> Result<Bound<'py, PyAny>> {
        let surface::SurfaceSubresource { texels, elements, linear, swizzled } =
            self.0.subresource(mip.0, layer.0)?;
        let fields = (
            triple(texels.0),
            triple(elements.0),
            linear.start,
            linear.end - linear.start,
            swizzled.start,
            swizzled.end - swizzled.start,
        );
        Ok(call_python(py, "_surfaces", "SurfaceSubresource", fields)?)
    }

    /// Where a byte of the element at `position` lies in the swizzled surface.
    #[pyo3(signature = (position, mip=U32(0), layer=U32(0), *, byte=U32(0)))]
    #[pyo3(text_signature = "($self, position, mip=0, layer=0, *, byte=0)")]
    fn address(&self, position: Position, mip: U32, layer: U32, byte: U32) -> Result<u64> {
        Ok(self.0.address(mip.0, layer.0, position.0, byte.0)?)
    }

    /// Raises unless `length` is `swizzled_bytes`, and names a change that would fit it.
    fn check_length(&self, length: U64) -> Result {
        Ok(self.0.check_length(Side::Swizzled, length.0)?)
    }

    /// The name of the layout.
    #[getter]
    fn name(&self) -> String {
        self.0.kind().to_string()
    }

    /// The layout's DRM format modifier, or None if it has none.
    #[getter]
    fn modifier(&self) -> Option<u64> {
        self.0.kind().modifier()
    }

    /// The size of one element of the format, in bytes and in texels.
    #[getter]
    fn block<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        let Block { bytes, width, height } = self.0.desc().block;
        call_python(py, "_surfaces", "Block", (bytes, width, height))
    }

    /// The width, height and depth of mip 0, in texels.
    #[getter]
    fn size(&self) -> (u32, u32, u32) {
        triple(self.0.desc().size.0)
    }

    /// The number of mip levels.
    #[getter]
    fn mip_levels(&self) -> u32 {
        self.0.desc().mip_levels
    }

    /// The number of array layers.
    #[getter]
    fn array_size(&self) -> u32 {
        self.0.desc().array_size
    }

    /// The layout's options that were given to the constructor, by name.
    #[getter]
    fn options<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let set = |&option: &LayoutOption| Some((option.name(), self.0.desc().option(option)?));
        LayoutOption::ALL.iter().filter_map(set).into_py_dict(py)
    }

    /// The bytes in a row of elements on the tiled side, as DRM reports it. None for
    /// consoles.
    #[getter]
    fn pitch(&self) -> Option<u32> {
        self.0.pitch()
    }

    /// The size of the swizzled surface in bytes, with its padding.
    #[getter]
    fn swizzled_bytes(&self) -> u64 {
        self.0.swizzled_bytes()
    }

    /// The size of the tightly packed linear form in bytes.
    #[getter]
    fn linear_bytes(&self) -> u64 {
        self.0.linear_bytes()
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyTuple>, Bound<'py, PyDict>)> {
        let arguments =
            (self.name(), self.block(py)?, self.size(), self.mip_levels(), self.array_size());
        Ok((arguments.into_pyobject(py)?, self.options(py)?))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let options: String =
            self.options(py)?.iter().map(|(name, value)| format!(", {name}={value}")).collect();
        let (name, block, size) = (self.name(), self.block(py)?, self.size());
        let (mips, layers) = (self.mip_levels(), self.array_size());
        Ok(format!(
            "SurfaceLayout('{name}', {block}, {size:?}, mip_levels={mips}, array_size={layers}{options})"
        ))
    }
}

impl SurfaceLayout {
    /// The part that the arguments of a copy choose, or `None` for the whole of several subresources.
    fn part(
        &self,
        [mip, layer]: [Option<U32>; 2],
        area: Option<&TexelBox>,
        pitch: Pitch,
    ) -> Result<Option<SurfaceBox>> {
        if mip.is_none() && layer.is_none() && area.is_none() {
            if pitch == Pitch::TIGHT {
                return Ok(None);
            } else if !self.is_one_image() {
                return Err(Error::invalid("a pitch is for one subresource: give mip= or layer="));
            }
        }
        let [mip, layer] = [mip, layer].map(|index| index.map_or(0, |index| index.0));
        Ok(Some(SurfaceBox { mip, layer, area: area.map(|area| area.0), pitch }))
    }

    fn is_one_image(&self) -> bool {
        self.mip_levels() == 1 && self.array_size() == 1
    }

    /// What an array must look like to be the linear side, if that is one image.
    fn array_shape(&self, part: Option<SurfaceBox>) -> Result<Option<ArrayShape>> {
        let Some(part) = part.or(self.is_one_image().then(SurfaceBox::default)) else {
            return Ok(None);
        };
        let ([width, height, depth], bytes) = (self.0.measure(&part)?.0, self.0.desc().block.bytes);
        Ok(Some(
            ArrayShape::new(Elements([width / bytes, height, depth]), bytes).with_pitch(part.pitch),
        ))
    }

    fn convert<'py>(
        &self,
        data: &Bound<'py, PyAny>,
        source: Side,
        out: Option<&Bound<'py, PyAny>>,
        engine: Engine,
        part: Option<SurfaceBox>,
    ) -> Result<Bound<'py, PyAny>> {
        let (py, layout) = (data.py(), &self.0);
        let (moved, linear_len) = match part {
            None => (layout.linear_bytes(), layout.linear_bytes()),
            Some(part) => {
                let size = layout.measure(&part)?;
                (size.count(), part.pitch.measure(size)?.1)
            }
        };
        let len = if source == Side::Linear { layout.swizzled_bytes() } else { linear_len };
        let shape = |side| move || if source == side { self.array_shape(part) } else { Ok(None) };
        with_array(data, shape(Side::Linear), |input| {
            // Refused before a result of that size is made.
            if source == Side::Swizzled || part.is_none() {
                layout.check_length(source, input.len())?;
            } else if input.len() < linear_len {
                let (what, value) = (Quantity::DataSize, input.len());
                return Err(tilemem::Error::TooSmall { what, value, limit: linear_len }.into());
            }
            Output { out, len, has_gaps: len != moved }.fill_array(
                py,
                shape(Side::Swizzled),
                |target| {
                    input.check_apart_from(target)?;
                    Ok(copying(py, moved, || match source {
                        Side::Linear => {
                            engine.swizzle_surface(input, target, layout, part.as_ref())
                        }
                        Side::Swizzled => {
                            engine.unswizzle_surface(input, target, layout, part.as_ref())
                        }
                    })?)
                },
            )
        })
    }
}

/// Every layout that `SurfaceLayout` knows.
#[pyfunction]
pub fn layouts(py: Python<'_>) -> PyResult<Vec<Bound<'_, PyAny>>> {
    let option = |option: &LayoutOption| {
        let values = PyTuple::new(py, option.values())?;
        call_python(py, "_surfaces", "LayoutOption", (option.name(), values, option.about()))
    };
    let describe = |kind: LayoutKind| {
        let options = kind.options().iter().map(option).collect::<PyResult<Vec<_>>>()?;
        call_python(
            py,
            "_surfaces",
            "LayoutInfo",
            (kind.to_string(), kind.modifier(), options, kind.about()),
        )
    };
    LayoutKind::all().map(describe).collect()
}
