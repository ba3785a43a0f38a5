//! `Pattern`, `swizzle` and `unswizzle`.

use pyo3::prelude::*;
use pyo3::types::{IntoPyDict, PyDict, PyString, PyTuple};
use tilemem::swizzle::{Engine, Kernel, Surface};
use tilemem::{Elements, Pitch};

use crate::context::{self, copying};
use crate::convert::{
    ArrayShape, Output, Position, Size, U32, U64, each, pitch, triple, with_array,
};
use crate::error::{Error, Result};
use crate::layout::TexelBox;

/// How the bytes of a tile are arranged: what goes into each bit of the offset, bit 0 first.
///
/// `X` is the column in elements, `y` the row, `z` the slice, `s` the sample, and `^` is XOR, as in
/// `"X0 y0 X1^y1 y1"`. `x` is the column in bytes, and a pattern that names it lists every bit.
/// `tile` is needed when XOR terms fit several shapes, and to confirm that `x` splits an element.
#[pyclass(module = "tilemem", frozen, eq, hash)]
#[derive(PartialEq, Hash)]
pub struct Pattern(pub tilemem::Pattern);

#[pymethods]
impl Pattern {
    #[new]
    #[pyo3(signature = (bits, element_bytes, *, tile=None))]
    fn new(bits: &Bound<'_, PyAny>, element_bytes: U32, tile: Option<Size>) -> Result<Self> {
        let bits = match bits.cast::<PyString>() {
            Ok(text) => text.clone().into_any(),
            Err(_) => {
                let words = each(bits, |word: &Bound<PyString>| Ok(word.clone()))?;
                PyString::new(bits.py(), " ").call_method1("join", (words,))?
            }
        };
        Ok(Self(tilemem::Pattern::parse(
            bits.extract()?,
            element_bytes.0,
            tile.map(|tile| tile.0),
        )?))
    }

    /// The pattern of a function from `x, y`, or `x, y, z`, to an element's byte offset.
    ///
    /// `size` is one tile, or an image that is an odd number of tiles wide. Every element is
    /// checked, and if there is no pattern the error says why.
    #[staticmethod]
    fn infer(
        address: &Bound<'_, PyAny>,
        element_bytes: U32,
        size: &Bound<'_, PyAny>,
    ) -> Result<Self> {
        let (axes, count) = (size.extract::<Size>()?.0, size.len()?);
        let call = |position: Elements| -> PyResult<U32> {
            address.py().check_signals()?;
            address.call1(PyTuple::new(address.py(), &position[..count])?)?.extract()
        };
        let mut failure = None;
        let ask = |position| match failure {
            None => call(position)
                .map(|address| address.0)
                .map_err(|error| failure = Some(error))
                .unwrap_or(0),
            Some(_) => 0,
        };
        let pattern = tilemem::Pattern::infer(ask, element_bytes.0, axes);
        failure.map_or_else(|| Ok(Self(pattern?)), |error| Err(error.into()))
    }

    /// Direct3D's 64 KB standard swizzle for 2D textures.
    #[staticmethod]
    fn standard_2d(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::standard_2d(element_bytes.0)?))
    }

    /// Direct3D's 64 KB standard swizzle for volumes.
    #[staticmethod]
    fn standard_3d(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::standard_3d(element_bytes.0)?))
    }

    /// The vendors' extension of the standard swizzle to 2, 4, 8 or 16 samples.
    #[staticmethod]
    fn standard_msaa(element_bytes: U32, samples: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::standard_msaa(element_bytes.0, samples.0)?))
    }

    /// Intel TileX: a 4 KB tile of 512 bytes by 8 rows.
    #[staticmethod]
    fn intel_tile_x(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::intel_tile_x(element_bytes.0)?))
    }

    /// Intel TileY: a 4 KB tile of 128 bytes by 32 rows.
    #[staticmethod]
    fn intel_tile_y(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::intel_tile_y(element_bytes.0)?))
    }

    /// Intel Tile4: a 4 KB tile of 128 bytes by 32 rows.
    #[staticmethod]
    fn intel_tile_4(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::intel_tile_4(element_bytes.0)?))
    }

    /// Intel Tile64 for 2D textures: a 64 KB tile.
    #[staticmethod]
    fn intel_tile_64(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::intel_tile_64(element_bytes.0)?))
    }

    /// Intel Tile64 for volumes: a 64 KB tile.
    #[staticmethod]
    fn intel_tile_64_3d(element_bytes: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::intel_tile_64_3d(element_bytes.0)?))
    }

    /// NVIDIA's block linear layout, which the Nintendo Switch uses.
    ///
    /// `block_height` and `block_depth` count GOBs (groups of 64 bytes by 8 rows), from 1 to 32.
    #[staticmethod]
    #[pyo3(signature = (element_bytes, block_height, block_depth=U32(1)))]
    #[pyo3(text_signature = "(element_bytes, block_height, block_depth=1)")]
    fn nvidia_block_linear(
        element_bytes: U32,
        block_height: U32,
        block_depth: U32,
    ) -> Result<Self> {
        Ok(Self(tilemem::Pattern::nvidia_block_linear(
            element_bytes.0,
            block_height.0,
            block_depth.0,
        )?))
    }

    /// Morton order (Z-order) in a square of `side` by `side` elements.
    #[staticmethod]
    fn morton_2d(element_bytes: U32, side: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::morton_2d(element_bytes.0, side.0)?))
    }

    /// Morton order (Z-order) in a cube with edges of `side` elements.
    #[staticmethod]
    fn morton_3d(element_bytes: U32, side: U32) -> Result<Self> {
        Ok(Self(tilemem::Pattern::morton_3d(element_bytes.0, side.0)?))
    }

    /// The pattern as text, in the notation that the constructor takes.
    #[getter]
    fn bits(&self) -> String {
        self.0.to_string()
    }

    /// The bytes in an element, which is a texel or a block of a compressed format.
    #[getter]
    fn element_bytes(&self) -> u32 {
        self.0.element_bytes()
    }

    /// The number of samples in a texel.
    #[getter]
    fn samples(&self) -> u32 {
        self.0.samples()
    }

    /// The width, height and depth of a tile, in elements.
    #[getter]
    fn tile(&self) -> (u32, u32, u32) {
        triple(self.0.tile())
    }

    /// The size of a tile in bytes.
    #[getter]
    fn tile_bytes(&self) -> u32 {
        self.0.tile_bytes()
    }

    /// The bytes of an image of `size` elements, padded to whole tiles.
    fn swizzled_size(&self, size: Size) -> Result<u64> {
        Ok(Surface::new(&self.0, size.0)?.swizzled_bytes())
    }

    /// Where an element starts in a swizzled image of `size`, by default one tile.
    #[pyo3(signature = (position, size=None, *, sample=U32(0)))]
    #[pyo3(text_signature = "($self, position, size=None, *, sample=0)")]
    fn address(&self, position: Position, size: Option<Size>, sample: U32) -> Result<u64> {
        Ok(Surface::new(&self.0, size.map_or(self.0.tile(), |size| size.0))?
            .address(position.0, sample.0)?)
    }

    fn __getnewargs_ex__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<((String, u32), Bound<'py, PyDict>)> {
        Ok(((self.bits(), self.element_bytes()), [("tile", self.tile())].into_py_dict(py)?))
    }

    fn __repr__(&self) -> String {
        format!("Pattern('{}', {}, tile={:?})", self.0, self.element_bytes(), self.tile())
    }
}

/// The names of the copy routines that this CPU can run, from slowest to fastest.
///
/// The `kernel` arguments take one of them.
#[pyfunction]
pub fn kernels() -> Vec<&'static str> {
    Kernel::available().map(Kernel::name).collect()
}

/// The `kernel=` argument.
pub fn engine(kernel: Option<&str>) -> Result<Engine<'static>> {
    let find = |name| {
        let unknown =
            || Error::invalid(format!("kernel is '{name:.40}', but this CPU has {:?}", kernels()));
        Kernel::available().find(|kernel| kernel.name() == name).ok_or_else(unknown)
    };
    Ok(Engine { kernel: kernel.map(find).transpose()?, ..Engine::DEFAULT })
}

/// Lends the engine that the `threads=` and `kernel=` arguments ask for.
pub fn with_engine<T>(
    threads: Option<U32>,
    kernel: Option<&str>,
    job: impl FnOnce(Engine) -> Result<T>,
) -> Result<T> {
    let threads = context::threads(threads.map(|threads| threads.0))?;
    job(Engine { workers: Some(&threads), ..engine(kernel)? })
}

/// Declares one of the two functions, which take the same arguments.
macro_rules! converter {
    ($(#[$doc:meta])* $name:ident, to_tiles: $to_tiles:literal) => {
        $(#[$doc])*
        #[pyfunction]
        #[pyo3(signature = (data, pattern, size, out=None, *, r#box=None, row_pitch=None, depth_pitch=None, threads=None, kernel=None))]
        #[allow(clippy::too_many_arguments)]
        pub fn $name<'py>(
            data: &Bound<'py, PyAny>,
            pattern: &Pattern,
            size: Size,
            out: Option<&Bound<'py, PyAny>>,
            r#box: Option<&TexelBox>,
            row_pitch: Option<U64>,
            depth_pitch: Option<U64>,
            threads: Option<U32>,
            kernel: Option<&str>,
        ) -> Result<Bound<'py, PyAny>> {
            let (area, pitch) = (r#box.map(|area| area.0), pitch(row_pitch, depth_pitch));
            with_engine(threads, kernel, |engine| {
                convert(data, out, engine, (&pattern.0, size), area, pitch, $to_tiles)
            })
        }
    };
}

converter! {
    /// Rearranges a linear image of `size` elements, or only `box` of it, into tiles.
    ///
    /// Padding is zero in new bytes, and untouched in `out`. The pitches describe the linear side.
    swizzle, to_tiles: true
}
converter! {
    /// Rearranges a tiled image of `size` elements, or only `box` of it, into linear rows.
    ///
    /// It is the inverse of `swizzle`. The pitches describe the linear side.
    unswizzle, to_tiles: false
}

fn convert<'py>(
    data: &Bound<'py, PyAny>,
    out: Option<&Bound<'py, PyAny>>,
    engine: Engine,
    (pattern, size): (&tilemem::Pattern, Size),
    area: Option<tilemem::TexelBox>,
    pitch: Pitch,
    to_tiles: bool,
) -> Result<Bound<'py, PyAny>> {
    let surface = &Surface::new(pattern, size.0)?;
    let (py, size) = (data.py(), surface.measure(area)?);
    let moved = size.count();
    let (linear, tiled) = (pitch.measure(size)?.1, surface.swizzled_bytes());
    let (needed, len) = if to_tiles { (linear, tiled) } else { (tiled, linear) };
    let shape = |is_linear: bool| {
        let bytes = pattern.element_bytes() * pattern.samples();
        let elements = Elements([size[0] / bytes, size[1], size[2]]);
        move || Ok(is_linear.then(|| ArrayShape::new(elements, bytes).with_pitch(pitch)))
    };
    with_array(data, shape(to_tiles), |input| {
        // Refused before a result of that size is made.
        if input.len() < needed {
            let (what, value) = (tilemem::Quantity::DataSize, input.len());
            return Err(tilemem::Error::TooSmall { what, value, limit: needed }.into());
        }
        Output { out, len, has_gaps: len != moved }.fill_array(py, shape(!to_tiles), |target| {
            input.check_apart_from(target)?;
            Ok(copying(py, moved, || match to_tiles {
                true => engine.swizzle(input, pitch, target, surface, area),
                false => engine.unswizzle(input, target, pitch, surface, area),
            })?)
        })
    })
}
