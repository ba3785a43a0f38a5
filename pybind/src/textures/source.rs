//! The sources of a Python streamer: a `Texture`, which is read without the GIL, or a callable.

use pyo3::exceptions::PyException;
use pyo3::prelude::*;
use tilemem::streaming::{Part, Source, TextureId};
use tilemem::{ResourceLayout, TILE_SIZE, TileCoordinate};
use tilemem_host::Pages;

use super::Texture;
use crate::convert::Buffer;
use crate::error::{Error, Result};

pub enum TextureSource {
    Texture(Py<Texture>),
    Callable(Py<PyAny>, ResourceLayout),
}

/// The sources during one update.
pub struct Sources<'a> {
    /// By the index of the texture's id.
    by_index: &'a [Option<TextureSource>],
    /// A callable gives a packed mip whole, and the streamer takes it in bands.
    packed_mip: Option<(TextureId, u32, Pages)>,
    /// Such as `KeyboardInterrupt`, after which no callable is called again.
    pub interruption: Option<PyErr>,
}

impl<'a> Sources<'a> {
    pub fn new(by_index: &'a [Option<TextureSource>]) -> Self {
        Self { by_index, packed_mip: None, interruption: None }
    }

    fn call(
        &mut self,
        source: &Py<PyAny>,
        subresource: u32,
        tile: Option<(u32, u32, u32)>,
        len: u64,
    ) -> Result<Pages> {
        if self.interruption.is_some() {
            return Err(Error::invalid_call("the update was interrupted"));
        }
        Python::attach(|py| {
            let data = source.bind(py).call1((subresource, tile)).inspect_err(|error| {
                if !error.is_instance_of::<PyException>(py) {
                    self.interruption = Some(error.clone_ref(py));
                }
            })?;
            let data = Buffer::get(&data)?;
            if data.len() as u64 != len {
                let part = tile.map_or("packed mip".into(), |tile| format!("tile {tile:?}"));
                return Err(Error::invalid(format!(
                    "the source gave {} bytes for the {part} of subresource {subresource}, which has {len}",
                    data.len()
                )));
            }
            data.gather()
        })
    }
}

impl Source for Sources<'_> {
    type Error = Error;

    fn read(&mut self, id: TextureId, part: &Part, out: &mut [u8]) -> Result {
        let (source, layout) = match &self.by_index[id.index()] {
            Some(TextureSource::Texture(texture)) => {
                return Ok(texture.get().0.read_part(part, out)?);
            }
            Some(TextureSource::Callable(source, layout)) => (source, layout),
            None => return Err(Error::invalid_call("the source has been collected")),
        };
        match *part {
            Part::Tiles { first: TileCoordinate { x, y, z, subresource }, .. } => {
                out.copy_from_slice(&self.call(source, subresource, Some((x, y, z)), TILE_SIZE)?);
            }
            Part::Rows { subresource, ref rows, pitch } => {
                let mip = layout.subresource(subresource)?;
                let texels = match self.packed_mip.take() {
                    Some((kept_id, kept, texels)) if (kept_id, kept) == (id, subresource) => texels,
                    _ => self.call(source, subresource, None, mip.packed_bytes)?,
                };
                let from = texels.chunks(mip.row_bytes() as usize).skip(rows.start as usize);
                for (to, from) in out.chunks_mut(pitch as usize).zip(from) {
                    to[..from.len()].copy_from_slice(from);
                }
                self.packed_mip = Some((id, subresource, texels));
            }
        }
        Ok(())
    }

    fn longest_run(&self, id: TextureId) -> u32 {
        if matches!(self.by_index[id.index()], Some(TextureSource::Texture(_))) {
            u32::MAX
        } else {
            1
        }
    }
}
