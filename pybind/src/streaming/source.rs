//! The sources of a Python streamer: a `Texture`, which is read without the GIL, or a callable.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use tilemem::streaming::Part;
use tilemem::{Pitch, ResourceLayout, TileCoordinate, TileRegionSize};
use tilemem_host::streaming::TextureSource;
use tilemem_host::{device, files};

use super::arguments::Object;
use super::exit::unless_exiting;
use crate::context::lock;
use crate::convert::{ArrayShape, Buffer, triple};
use crate::error::{Error, Result};
use crate::textures::Texture;

/// What the sources of one streamer have in common.
#[derive(Default)]
pub struct Calling {
    pub is_on_threads: bool,
    /// Such as `KeyboardInterrupt`. No source is read until an update has raised it.
    pub interruption: Mutex<Option<PyErr>>,
}

pub struct PythonSource {
    origin: Origin,
    calling: Arc<Calling>,
}

enum Origin {
    Texture(files::Texture),
    Callable(Callable),
}

struct Callable {
    function: Py<PyAny>,
    layout: ResourceLayout,
    /// A callable gives a packed mip whole, and the streamer may take it in bands.
    packed_mip: Mutex<Option<Vec<u8>>>,
}

impl PythonSource {
    pub fn new(source: &Object, layout: ResourceLayout, calling: &Arc<Calling>) -> Result<Self> {
        let origin = match source.cast::<Texture>() {
            Ok(texture) => Origin::Texture(texture.get().shared()?),
            Err(_) if source.is_callable() => {
                let (function, packed_mip) = (source.clone().unbind(), Mutex::default());
                Origin::Callable(Callable { function, layout, packed_mip })
            }
            Err(_) => {
                return Err(PyTypeError::new_err("source must be a Texture or a callable").into());
            }
        };
        Ok(Self { origin, calling: calling.clone() })
    }

    pub fn function(&self) -> Option<&Py<PyAny>> {
        if let Origin::Callable(callable) = &self.origin { Some(&callable.function) } else { None }
    }

    fn texture(&self) -> Option<&files::Texture> {
        if let Origin::Texture(texture) = &self.origin { Some(texture) } else { None }
    }

    fn read_and_note_interruption(&self, part: &Part, out: &mut [u8]) -> Result {
        let result = match &self.origin {
            Origin::Texture(texture) => texture.read_part(part, out).map_err(Error::from),
            Origin::Callable(callable) => callable.read(part, out),
        };
        if let Err(Error::Python(error)) = &result {
            Python::attach(|py| {
                if !error.is_instance_of::<PyException>(py) {
                    let _earlier = lock(&self.calling.interruption).replace(error.clone_ref(py));
                }
            });
        }
        result
    }
}

impl TextureSource for PythonSource {
    type Error = Error;

    fn read(&self, part: &Part, out: &mut [u8]) -> Result {
        let is_interrupted = lock(&self.calling.interruption).is_some();
        let mut read = || self.read_and_note_interruption(part, out);
        let result = match self.calling.is_on_threads {
            _ if is_interrupted => None,
            true => unless_exiting(read),
            false => Some(read()),
        };
        result.unwrap_or_else(|| Err(Error::invalid_call("the update was interrupted")))
    }

    fn longest_run(&self) -> u32 {
        self.texture().map_or(1, files::Texture::longest_run)
    }

    fn in_memory(&self, part: &Part) -> Option<(&[u8], Pitch)> {
        self.texture()?.in_memory(part)
    }

    fn check_fits(&self, resource: &device::Resource) -> Result {
        Ok(self.texture().map_or(Ok(()), |texture| TextureSource::check_fits(texture, resource))?)
    }
}

impl Callable {
    fn read(&self, part: &Part, out: &mut [u8]) -> Result {
        let call = |tile, out: &mut [u8]| {
            Python::attach(|py| {
                fill_from(self.function.bind(py), &self.layout, part.subresource(), tile, out)
            })
        };
        match *part {
            Part::Tiles { first: TileCoordinate { x, y, z, .. }, .. } => call(Some([x, y, z]), out),
            Part::Rows { subresource, ref rows, pitch } => {
                let mip = self.layout.subresource(subresource)?;
                let kept = lock(&self.packed_mip).take().filter(|_| rows.start > 0);
                let texels = kept.map(Ok).unwrap_or_else(|| {
                    let mut texels = vec![0; mip.packed_bytes as usize];
                    call(None, &mut texels).map(|()| texels)
                })?;
                let from = texels.chunks(mip.row_bytes() as usize).skip(rows.start as usize);
                let has_more = from.len() > rows.len();
                for (to, from) in out.chunks_mut(pitch as usize).zip(from) {
                    to[..from.len()].copy_from_slice(from);
                }
                *lock(&self.packed_mip) = has_more.then_some(texels);
                Ok(())
            }
        }
    }
}

/// Asks a callable source for a tile, or for a subresource that has none.
pub fn fill_from(
    source: &Object,
    layout: &ResourceLayout,
    subresource: u32,
    tile: Option<[u32; 3]>,
    out: &mut [u8],
) -> Result {
    let data = Buffer::get(&source.call1((subresource, tile.map(triple)))?)?;
    data.check_shape(|| match tile {
        Some(_) => ArrayShape::of_tiles(layout, TileRegionSize::Run(1)),
        None => ArrayShape::of_box(layout, subresource, layout.subresource(subresource)?.size())
            .map(Some),
    })?;
    if data.len() != out.len() {
        let part = tile.map_or("packed mip".into(), |[x, y, z]| format!("tile ({x}, {y}, {z})"));
        return Err(Error::invalid(format!(
            "the source gave {} bytes for the {part} of subresource {subresource}, which has {}",
            data.len(),
            out.len()
        )));
    }
    out.copy_from_slice(&data.gather()?);
    Ok(())
}
