//! The sources of a Python streamer: a `Texture`, which is read without the GIL, or a callable.

use std::sync::{Arc, Mutex};

use pyo3::exceptions::{PyException, PyTypeError};
use pyo3::prelude::*;
use tilemem::streaming::Part;
use tilemem::{Pitch, ResourceLayout, TILE_SIZE, TileCoordinate, TileRegionSize};
use tilemem_host::streaming::TextureSource;
use tilemem_host::{device, files};

use super::arguments::{Object, copy_items};
use super::exit::attach_unless_exiting;
use crate::context::lock;
use crate::convert::{ArrayShape, Buffer};
use crate::error::{Error, Result};
use crate::textures::Texture;

/// What the callables of one streamer have in common.
#[derive(Default)]
pub struct Calling {
    pub is_on_threads: bool,
    /// Such as `KeyboardInterrupt`. No callable is called until an update has raised it.
    pub interruption: Mutex<Option<PyErr>>,
}

pub enum PythonSource {
    Texture(files::Texture),
    Callable(Callable),
}

pub struct Callable {
    pub function: Py<PyAny>,
    layout: ResourceLayout,
    /// A callable gives a packed mip whole, and the streamer may take it in bands.
    packed_mip: Mutex<Option<Vec<u8>>>,
    calling: Arc<Calling>,
}

impl PythonSource {
    pub fn new(source: &Object, layout: ResourceLayout, calling: &Arc<Calling>) -> Result<Self> {
        match source.cast::<Texture>() {
            Ok(texture) => texture.get().shared().map(Self::Texture),
            Err(_) if source.is_callable() => Ok(Self::Callable(Callable {
                function: source.clone().unbind(),
                layout,
                packed_mip: Mutex::default(),
                calling: calling.clone(),
            })),
            Err(_) => Err(PyTypeError::new_err("source must be a Texture or a callable").into()),
        }
    }
}

impl TextureSource for PythonSource {
    type Error = Error;

    fn read(&self, part: &Part, out: &mut [u8]) -> Result {
        match self {
            Self::Texture(texture) => Ok(texture.read_part(part, out)?),
            Self::Callable(callable) => callable.read(part, out),
        }
    }

    fn longest_run(&self) -> u32 {
        if let Self::Texture(texture) = self { texture.longest_run() } else { 1 }
    }

    fn in_memory(&self, part: &Part) -> Option<(&[u8], Pitch)> {
        if let Self::Texture(texture) = self { texture.in_memory(part) } else { None }
    }

    fn check_fits(&self, resource: &device::Resource) -> Result {
        let Self::Texture(texture) = self else { return Ok(()) };
        Ok(TextureSource::check_fits(texture, resource)?)
    }
}

impl Callable {
    fn read(&self, part: &Part, out: &mut [u8]) -> Result {
        match *part {
            Part::Tiles { first: TileCoordinate { x, y, z, subresource }, .. } => {
                self.call(subresource, Some((x, y, z)), out)
            }
            Part::Rows { subresource, ref rows, pitch } => {
                let mip = self.layout.subresource(subresource)?;
                let kept = lock(&self.packed_mip).take().filter(|_| rows.start > 0);
                let texels = kept.map(Ok).unwrap_or_else(|| {
                    let mut texels = vec![0; mip.packed_bytes as usize];
                    self.call(subresource, None, &mut texels).map(|()| texels)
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

    /// Fills `out`, which has the size of the tile or of the packed mip.
    fn call(&self, subresource: u32, tile: Option<(u32, u32, u32)>, out: &mut [u8]) -> Result {
        let interrupted = || Err(Error::invalid_call("the update was interrupted"));
        if lock(&self.calling.interruption).is_some() {
            return interrupted();
        }
        let call = |py: Python<'_>| {
            let data = self.function.bind(py).call1((subresource, tile)).inspect_err(|error| {
                if !error.is_instance_of::<PyException>(py) {
                    let _earlier = lock(&self.calling.interruption).replace(error.clone_ref(py));
                }
            })?;
            let (data, mip) = (Buffer::get(&data)?, self.layout.subresource(subresource)?);
            let len = if tile.is_some() { TILE_SIZE } else { mip.packed_bytes };
            if data.len() as u64 != len {
                let part = tile.map_or("packed mip".into(), |tile| format!("tile {tile:?}"));
                return Err(Error::invalid(format!(
                    "the source gave {} bytes for the {part} of subresource {subresource}, which has {len}",
                    data.len()
                )));
            }
            data.check_shape(|| match tile {
                Some(_) => ArrayShape::of_tiles(&self.layout, TileRegionSize::Run(1)),
                None => ArrayShape::of_box(&self.layout, subresource, mip.size()).map(Some),
            })?;
            copy_items(&data, out)
        };
        match self.calling.is_on_threads {
            true => attach_unless_exiting(call).unwrap_or_else(interrupted),
            false => Python::attach(call),
        }
    }
}
