//! `Texture`.

use std::path::PathBuf;
use std::sync::{Arc, Mutex};

use pyo3::prelude::*;
use pyo3::types::{PyByteArray, PyBytes};
use pyo3::{PyTraverseError, PyVisit};
use tilemem::{Elements, TILE_SIZE, TileCoordinate};
use tilemem_host::files::{
    self, AlphaMode, Container, FileError, FileType, Sample, SaveOptions, Shape,
};

use super::TextureFormat;
use super::files::{save, with_progress};
use super::format::AnyFormat;
use crate::context::{UNBOUNDED, copying, lock};
use crate::convert::{ArrayShape, Buffer, U32, call_python, check_room, triple};
use crate::device::{Device, Resource};
use crate::error::{Error, Result};
use crate::layout::{ResourceDesc, SubresourceArguments, TexelBox};
use crate::streaming::fill_from;

type Object<'py> = Bound<'py, PyAny>;

/// A texture in a file or in the host's memory. `load_texture` opens one.
///
/// To make one, give `data` tightly packed: layer by layer, each with all its mips. It is copied.
/// Or give a callable, which is asked for texels whenever they are read: it gets a subresource
/// index and a tile's (x, y, z), and returns the tile's 64 KB as CopyTiles takes them. Given None
/// for the tile, it returns a packed mip.
///
/// `np.asarray(texture)` gives mip 0 as it is stored, or decoded if it is stored in blocks or
/// planes. Pickling copies the texels.
#[pyclass(module = "tilemem", frozen, weakref)]
pub struct Texture {
    shape: Shape,
    container: Container,
    /// `None` once it is closed.
    open: Mutex<Option<Open>>,
}

struct Open {
    texture: files::Texture,
    /// The callable that gives its texels, for the garbage collector to see.
    source: Option<Arc<Py<PyAny>>>,
}

impl From<files::Texture> for Texture {
    fn from(texture: files::Texture) -> Self {
        Self::with_source(texture, None)
    }
}

impl Texture {
    fn with_source(texture: files::Texture, source: Option<Arc<Py<PyAny>>>) -> Self {
        let (shape, container) = (*texture.shape(), texture.container());
        Self { shape, container, open: Mutex::new(Some(Open { texture, source })) }
    }

    /// The texture, which stays readable for as long as the result is kept.
    pub fn shared(&self) -> Result<files::Texture> {
        let texture = lock(&self.open).as_ref().map(|open| open.texture.clone());
        texture.ok_or_else(|| Error::invalid_call("the texture is closed"))
    }

    /// Runs long work on it without the GIL.
    fn work<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&files::Texture) -> std::result::Result<T, FileError> + Send,
    ) -> Result<T> {
        let texture = self.shared()?;
        Ok(py.detach(|| work(&texture))?)
    }

    fn of_data(shape: Shape, data: &Object) -> Result<Self> {
        let buffer = Buffer::get(data)?;
        buffer.check_shape(|| array_shape(&shape))?;
        Ok(files::Texture::from_bytes(shape, buffer.gather()?)?.into())
    }

    fn of_callable(shape: Shape, callable: &Object) -> Self {
        let source = Arc::new(callable.clone().unbind());
        let called = source.clone();
        let fill = move |subresource, tile: Option<[u32; 3]>, out: &mut [u8]| {
            Python::attach(|py| fill_from(called.bind(py), shape.layout(), subresource, tile, out))
                .map_err(|error| PyErr::from(error).into())
        };
        Self::with_source(files::Texture::from_fn(shape, fill), Some(source))
    }
}

#[pymethods]
#[allow(clippy::too_many_arguments)]
impl Texture {
    #[new]
    #[pyo3(signature = (desc, data, *, cube=false))]
    fn new(desc: &ResourceDesc, data: &Object, cube: bool) -> Result<Self> {
        let shape = Shape::new(&desc.0)?.with_cube(cube)?;
        if data.is_callable() {
            Ok(Self::of_callable(shape, data))
        } else {
            Self::of_data(shape, data)
        }
    }

    /// A texture of any format, from tightly packed data and (width, height[, depth]).
    ///
    /// Uncompressed texels that DXGI lacks, such as 24-bit RGB, are widened to a format it has.
    #[staticmethod]
    #[pyo3(signature = (data, format, size, *, mip_levels=U32(1), array_size=U32(1), cube=false))]
    #[pyo3(text_signature = "(data, format, size, *, mip_levels=1, array_size=1, cube=False)")]
    fn from_linear(
        data: &Object,
        format: AnyFormat,
        size: Vec<U32>,
        mip_levels: U32,
        array_size: U32,
        cube: bool,
    ) -> Result<Self> {
        use tilemem::{Format::UNKNOWN, ResourceDesc as Desc};
        let desc = match (&size[..], array_size.0) {
            (&[U32(width), U32(height)] | &[U32(width), U32(height), U32(1)], layers) => {
                Desc::texture_2d(UNKNOWN, width, height).with_array_size(layers)
            }
            (&[U32(width), U32(height), U32(depth)], 1) => {
                Desc::texture_3d(UNKNOWN, width, height, depth)
            }
            ([_, _, _], _) => return Err(Error::invalid("a volume cannot have an array_size")),
            _ => {
                return Err(Error::invalid(format!("size has 2 or 3 numbers, not {}", size.len())));
            }
        };
        let shape = Shape::with_format(&desc.with_mip_levels(mip_levels.0), format.0)?;
        Self::of_data(shape.with_cube(cube)?, data)
    }

    /// The container that `save` would write to this name. `default` is for no extension.
    #[staticmethod]
    #[pyo3(signature = (path, default=None))]
    fn container_for(path: PathBuf, default: Option<&str>) -> Result<&'static str> {
        Ok(FileType::for_path(&path, default.map(str::parse).transpose()?)?.name())
    }

    /// Describes a committed, placed or reserved resource that can hold the texture.
    ///
    /// Raises for ASTC and ETC, which Direct3D lacks.
    #[getter]
    fn desc(&self) -> Result<ResourceDesc> {
        Ok(ResourceDesc(*self.shape.resource_desc()?))
    }

    /// The format in which the texels are stored.
    #[getter]
    fn format(&self) -> TextureFormat {
        TextureFormat(self.shape.format())
    }

    /// The width, height and depth of mip 0, in texels.
    #[getter]
    fn size(&self) -> (u32, u32, u32) {
        triple(self.shape.size().0)
    }

    /// The number of dimensions: 1, 2 or 3.
    #[getter]
    fn axes(&self) -> usize {
        self.shape.axes()
    }

    /// The number of mip levels.
    #[getter]
    fn mip_levels(&self) -> u32 {
        self.shape.desc().mip_levels
    }

    /// The number of array layers. A cube is six layers.
    #[getter]
    fn array_size(&self) -> u32 {
        self.shape.desc().array_size()
    }

    /// Whether the layers are the faces of cube maps.
    #[getter]
    fn is_cube(&self) -> bool {
        self.shape.is_cube()
    }

    /// Whether it is a 3D texture.
    #[getter]
    fn is_volume(&self) -> bool {
        self.shape.desc().is_volume()
    }

    /// What alpha means: "unknown", "straight", "premultiplied", "opaque" or "custom".
    #[getter]
    fn alpha_mode(&self) -> &'static str {
        self.shape.alpha_mode.name()
    }

    /// Where red, green, blue and alpha come from, as in KTX2: usually "rgba".
    #[getter]
    fn swizzle(&self) -> String {
        self.shape.swizzle.to_string()
    }

    /// Which way the stored axes run, as in KTX2: usually "rd", for right and down.
    #[getter]
    fn orientation(&self) -> String {
        self.shape.orientation.letters(self.shape.axes())
    }

    /// A DDS code such as "RXGB", for BC3 blocks that hold something other than RGBA.
    #[getter]
    fn channel_code(&self) -> Option<&'static str> {
        self.shape.channel_code.map(|code| code.name())
    }

    /// A KTX2 file's primaries and transfer function, unless they are sRGB's or linear.
    #[getter]
    fn color_space(&self) -> Option<String> {
        self.shape.color_space.map(|space| space.to_string())
    }

    /// Where the texels come from: "dds", "ktx2", "baked", "image", "memory" or "function".
    #[getter]
    fn container(&self) -> String {
        format!("{:?}", self.container).to_lowercase()
    }

    /// The size in bytes of all the subresources, tightly packed.
    #[getter]
    fn packed_bytes(&self) -> u64 {
        self.shape.packed_bytes()
    }

    /// Whether the texture has been closed.
    #[getter]
    fn closed(&self) -> bool {
        lock(&self.open).is_none()
    }

    /// Reads a subresource, or a box of it, tightly packed.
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
        let index = SubresourceArguments(index, [mip, layer, plane]).index(self.shape.layout())?;
        let (texture, area) = (self.shared()?, r#box.map(|area| area.0));
        read_bytes(py, texture.measure(index, area)? as u64, |out| texture.read(index, area, out))
    }

    /// Reads a tile as CopyTiles takes it. What lies beyond the texture's edge is zero.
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
        let (texture, layout) = (self.shared()?, self.shape.layout());
        let subresource = SubresourceArguments(subresource, [mip, layer, None]).index(layout)?;
        let tile = TileCoordinate { x: x.0, y: y.0, z: z.0, subresource };
        read_bytes(py, TILE_SIZE, |out| texture.read_tiles(tile, out))
    }

    /// All texels, as `from_linear` takes them. Another `format` must lose no bit.
    #[pyo3(signature = (format=None))]
    fn to_linear<'py>(
        &self,
        py: Python<'py>,
        format: Option<AnyFormat>,
    ) -> Result<Bound<'py, PyBytes>> {
        let format = format.map_or(self.shape.format(), |format| format.0);
        to_bytes(py, &self.work(py, |texture| texture.to_linear_as(format))?)
    }

    /// An RGBA picture of any format, with the orientation and swizzle applied.
    ///
    /// Its shape is (rows, columns, 4), with slices first for a volume. `dtype` is uint8, uint16
    /// or float32, by default the smallest that keeps the format's precision.
    #[pyo3(signature = (mip=U32(0), layer=U32(0), *, dtype=None))]
    #[pyo3(text_signature = "($self, mip=0, layer=0, *, dtype=None)")]
    fn decode<'py>(
        &self,
        py: Python<'py>,
        mip: U32,
        layer: U32,
        dtype: Option<Object>,
    ) -> Result<Object<'py>> {
        let size_of = |dtype| {
            call_python(py, "_texture_arrays", "sample_bytes", (dtype,))?.extract::<usize>()
        };
        let wanted = dtype.map(size_of).transpose()?;
        let sample = [Sample::U8, Sample::U16, Sample::F32]
            .into_iter()
            .find(|it| Some(it.bytes()) == wanted);
        let picture = self.work(py, |texture| texture.decode(mip.0, layer.0, sample))?;
        check_room(picture.bytes.len() as u64)?;
        let shape =
            picture.size.iter().rev().skip(usize::from(!self.is_volume())).collect::<Vec<_>>();
        let arguments = (PyByteArray::new(py, &picture.bytes), picture.sample.bytes(), shape);
        Ok(call_python(py, "_texture_arrays", "picture", arguments)?)
    }

    /// The same texels, with alpha that is "straight", "premultiplied", "opaque" or "data".
    fn with_alpha(&self, meaning: &str) -> Result<Self> {
        let mode = if meaning == "data" { AlphaMode::Custom } else { meaning.parse()? };
        Ok(self.shared()?.with_alpha_mode(mode).into())
    }

    /// The texture with a full chain, in which a new texel is the mean of the area it covers.
    ///
    /// sRGB is filtered in linear light. Colours are weighted by alpha if `alpha_mode` is
    /// "straight" or "unknown".
    fn with_mips(&self, py: Python<'_>) -> Result<Self> {
        self.work(py, files::Texture::with_mips).map(Self::from)
    }

    /// The same texels, in the format that says that their colours are sRGB-encoded.
    fn as_srgb(&self, py: Python<'_>) -> Result<Self> {
        self.work(py, files::Texture::as_srgb).map(Self::from)
    }

    /// The texture with its orientation and swizzle applied to its texels, without loss.
    fn applied(&self, py: Python<'_>) -> Result<Self> {
        self.work(py, files::Texture::applied).map(Self::from)
    }

    /// Writes every subresource to a resource, or to a new committed one on a device.
    #[pyo3(signature = (target, *, timeout=None))]
    fn upload<'py>(&self, target: &Object<'py>, timeout: Option<f64>) -> Result<Object<'py>> {
        let (py, texture, mut target) = (target.py(), self.shared()?, target.clone());
        if target.is_instance_of::<Device>() {
            target = target.call_method1("create_committed_resource", (self.desc()?,))?;
        }
        let resource = target.cast::<Resource>().map_err(PyErr::from)?.get();
        let upload = || resource.handle().with(|_, core| Ok(texture.upload(core)));
        let context = &resource.context;
        context.after_queue(py, timeout, |timeout| {
            Ok(context.copy(py, UNBOUNDED, timeout, upload)??)
        })?;
        Ok(target)
    }

    /// Writes a .dds, .ktx2, .png or .tiles file, which appears whole or not at all.
    ///
    /// `container` is "dds", "ktx2", "png" or "baked", for a file with no extension. `compress`
    /// packs each tile of a baked file. `progress` gets the bytes done and in all, and may raise.
    /// Neither the texture's own file nor any of `inputs` is ever replaced.
    #[pyo3(signature = (file, container=None, *, compress=false, progress=None, inputs=Vec::new()))]
    #[pyo3(
        text_signature = "($self, file, container=None, *, compress=False, progress=None, inputs=())"
    )]
    fn save(
        &self,
        file: &Object,
        container: Option<&str>,
        compress: bool,
        progress: Option<Py<PyAny>>,
        inputs: Vec<PathBuf>,
    ) -> Result {
        let file_type = container.map(str::parse).transpose()?;
        save(&self.shared()?, file, SaveOptions { file_type, compress, inputs: &inputs }, progress)
    }

    /// Saves the texture as a baked (.tiles) file. The arguments are those of `save`.
    #[pyo3(signature = (path, *, compress=false, progress=None))]
    fn bake(&self, path: &Object, compress: bool, progress: Option<Py<PyAny>>) -> Result {
        self.save(path, Some(FileType::Baked.name()), compress, progress, Vec::new())
    }

    /// Saves the texture as a DDS file. The arguments are those of `save`.
    #[pyo3(signature = (path, *, progress=None))]
    fn save_dds(&self, path: &Object, progress: Option<Py<PyAny>>) -> Result {
        self.save(path, Some(FileType::Dds.name()), false, progress, Vec::new())
    }

    /// The contents of the file that `save` would write.
    #[pyo3(signature = (container, *, compress=false))]
    fn encode<'py>(
        &self,
        py: Python<'py>,
        container: &str,
        compress: bool,
    ) -> Result<Bound<'py, PyBytes>> {
        let (texture, file_type) = (self.shared()?, container.parse()?);
        let encode = |progress: files::Progress| texture.encode(file_type, compress, progress);
        to_bytes(py, &py.detach(|| with_progress(None, encode))?)
    }

    /// Lets go of its file and its texels. A streamer that has it can still read it.
    fn close(&self) {
        // Dropping a callable may run any code, so the lock goes first.
        let open = lock(&self.open).take();
        drop(open);
    }

    fn __enter__(this: Bound<'_, Self>) -> Result<Bound<'_, Self>> {
        this.get().shared().map(|_| this)
    }

    #[pyo3(signature = (*_exception))]
    fn __exit__(&self, _exception: &Object) {
        self.close();
    }

    /// By its texels and not by its file's name, so that it means the same wherever it arrives.
    fn __reduce__<'py>(&self, py: Python<'py>) -> Result<(Object<'py>, (Bound<'py, PyBytes>,))> {
        let file_type =
            if self.shape.format().dxgi().is_some() { FileType::Baked } else { FileType::Ktx2 };
        let load = py.import("tilemem._native")?.getattr("parse_texture")?;
        Ok((load, (self.encode(py, file_type.name(), false)?,)))
    }

    #[pyo3(signature = (dtype=None, copy=None))]
    fn __array__<'py>(
        this: &Bound<'py, Self>,
        dtype: Option<Object<'py>>,
        copy: Option<bool>,
    ) -> PyResult<Object<'py>> {
        call_python(this.py(), "_texture_arrays", "top_mip", (this, dtype, copy))
    }

    fn _repr_png_<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_texture_arrays", "thumbnail", (this,))
    }

    fn __repr__<'py>(this: &Bound<'py, Self>) -> PyResult<Object<'py>> {
        call_python(this.py(), "_textures", "describe", (this,))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> std::result::Result<(), PyTraverseError> {
        // While a streamer or another texture shares the callable, it is not this one's to give up.
        match self.open.try_lock().as_deref() {
            Ok(Some(Open { texture, source: Some(source) })) if !texture.is_shared() => {
                visit.call(&**source)
            }
            _ => Ok(()),
        }
    }
}

/// What an array of all a texture's texels looks like: its box, or with mips, a row for each layer.
fn array_shape(shape: &Shape) -> Result<Option<ArrayShape>> {
    let (top, layers) = (shape.subresource(0)?, shape.desc().array_size());
    if shape.format().bytes_per_block().is_none() {
        return Ok(None);
    }
    let elements = match shape.desc().mip_levels {
        1 => [top.elements[0], top.elements[1], top.elements[2] * layers],
        _ => {
            let count = shape.packed_bytes() / u64::from(top.element_bytes * layers);
            [count.try_into().unwrap_or(u32::MAX), layers, 1]
        }
    };
    let array = ArrayShape::new(Elements(elements), top.element_bytes);
    Ok(Some(shape.format().dxgi().into_iter().fold(array, ArrayShape::with_format)))
}

fn to_bytes<'py>(py: Python<'py>, bytes: &[u8]) -> Result<Bound<'py, PyBytes>> {
    check_room(bytes.len() as u64).map(|()| PyBytes::new(py, bytes))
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
