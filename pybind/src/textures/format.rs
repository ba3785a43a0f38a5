//! `TextureFormat`.

use pyo3::prelude::*;
use tilemem::Format;
use tilemem_host::files;

use crate::convert::Enum;
use crate::error::Error;

/// A DXGI format, or one that Direct3D lacks, such as ASTC, ETC or 24-bit RGB.
///
/// It is made from a `Format`, which it then equals, or from a name in any case: DXGI's, Vulkan's,
/// DRM's, or a short one such as "BC7", "RGBA8_SRGB", "ASTC_6x6" or "ETC1".
#[pyclass(module = "tilemem", frozen)]
pub struct TextureFormat(pub files::TextureFormat);

/// A `TextureFormat`, a `Format` or a name.
pub struct AnyFormat(pub files::TextureFormat);

impl FromPyObject<'_, '_> for AnyFormat {
    type Error = PyErr;

    fn extract(format: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        Ok(Self(if let Ok(format) = format.cast::<TextureFormat>() {
            format.get().0
        } else if let Ok(name) = format.extract::<String>() {
            name.parse().map_err(Error::from)?
        } else {
            format.extract::<Enum<Format>>()?.0.into()
        }))
    }
}

#[pymethods]
impl TextureFormat {
    #[new]
    fn new(format: AnyFormat) -> Self {
        Self(format.0)
    }

    /// Lists every format that a `Texture` can have.
    #[staticmethod]
    fn all() -> Vec<Self> {
        files::TextureFormat::all()
            .filter(|it| it.dxgi() != Some(Format::UNKNOWN))
            .map(Self)
            .collect()
    }

    /// The format's name, which the constructor takes.
    #[getter]
    fn name(&self) -> &'static str {
        self.0.name()
    }

    /// The same format as a `Format`, or None if Direct3D lacks it.
    #[getter]
    fn dxgi(&self) -> Option<Enum<Format>> {
        self.0.dxgi().map(Enum)
    }

    /// The width and height of a block, in texels.
    #[getter]
    fn block(&self) -> (u32, u32) {
        self.0.block().into()
    }

    /// The size of a block in bytes, or None for a planar format.
    #[getter]
    fn bytes_per_block(&self) -> Option<u32> {
        self.0.bytes_per_block()
    }

    /// Whether the format is block-compressed, as BC, ETC and ASTC are.
    #[getter]
    fn is_compressed(&self) -> bool {
        self.0.is_compressed()
    }

    fn __eq__(&self, other: &Bound<'_, PyAny>) -> bool {
        let is_name = other.is_instance_of::<pyo3::types::PyString>();
        !is_name && other.extract::<AnyFormat>().is_ok_and(|other| other.0 == self.0)
    }

    /// That of the `Format` that it equals, if there is one.
    fn __hash__(&self, py: Python<'_>) -> PyResult<isize> {
        match self.dxgi() {
            Some(format) => format.into_pyobject(py)?.hash(),
            None => self.name().into_pyobject(py)?.hash(),
        }
    }

    fn __getnewargs__(&self) -> (&'static str,) {
        (self.name(),)
    }

    fn __str__(&self) -> &'static str {
        self.name()
    }

    fn __repr__(&self) -> String {
        format!("TextureFormat('{}')", self.0)
    }
}
