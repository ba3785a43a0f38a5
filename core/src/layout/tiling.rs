//! Tile shapes, and `GetResourceTiling`.

use super::{Dimension, ResourceLayout, TILE_SIZE, TextureLayout};
use crate::Format;
use crate::error::{Result, Rule};
use crate::units::{Elements, Texels, Tiles};

/// The shape in texels of a 64 KB tile, if the format's elements can fill one evenly.
#[inline]
pub const fn tile_shape(format: Format, dimension: Dimension, samples: u32) -> Option<Texels> {
    shape(16, format, dimension, samples)
}

/// The shape in texels of the 4 KB tiles that decide whether a texture is small.
pub const fn small_tile_shape(format: Format, dimension: Dimension) -> Option<Texels> {
    shape(12, format, dimension, 1)
}

#[inline]
const fn shape(
    byte_bits: u32,
    format: Format,
    dimension: Dimension,
    samples: u32,
) -> Option<Texels> {
    let Some(bytes) = format.bytes_per_block() else { return None };
    if !bytes.is_power_of_two() || !samples.is_power_of_two() || samples > 16 {
        return None;
    }
    // The element count's bits are dealt out to the axes, and samples take some back, x first.
    let (bits, sample_bits) = (byte_bits - bytes.ilog2(), samples.ilog2());
    let [x, y, z] = match dimension {
        Dimension::Buffer | Dimension::Texture1D => [bits, 0, 0],
        Dimension::Texture2D => {
            [bits.div_ceil(2) - sample_bits.div_ceil(2), bits / 2 - sample_bits / 2, 0]
        }
        Dimension::Texture3D => [bits.div_ceil(3), (bits + 1) / 3, bits / 3],
    };
    Some(Elements([1 << x, 1 << y, 1 << z]).to_texels(format.block()))
}

/// How a resource is cut into tiles: the answer of `GetResourceTiling`.
///
/// Each array layer has its standard mips, largest first, and then its own tail of packed mips.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Tiling {
    /// The tiles of all layers, with their tails.
    pub total_tiles: u32,
    /// The shape of a tile in texels; for a buffer, in bytes.
    pub tile_shape: Texels,
    /// The mips that have a grid of tiles. 0 for a buffer.
    pub standard_mips: u32,
    /// The mips that share the tail.
    pub packed_mips: u32,
    /// The tiles of one layer's tail.
    pub tail_tiles: u32,
    /// The number of the first tile of layer 0's tail, or 0 when there is no tail.
    pub tail_start: u32,
}

/// `D3D12_SUBRESOURCE_TILING`, for a subresource that is not packed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct SubresourceTiling {
    /// Tiles across, down and deep.
    pub grid: Tiles,
    /// The number of its first tile in the whole resource.
    pub first_tile: u32,
}

impl ResourceLayout {
    /// The tiling of a buffer, or of a texture with a 64 KB layout.
    pub fn tiling(&self) -> Result<Tiling> {
        self.check_tiled()?;
        let is_texture = !self.desc().is_buffer();
        let tail_tiles = self.layer_tiles() - self.standard_tiles();
        Ok(Tiling {
            total_tiles: self.total_tiles(),
            tile_shape: self.tile_texels(),
            standard_mips: if is_texture { self.standard_mips() } else { 0 },
            packed_mips: self.desc().mip_levels - self.standard_mips(),
            tail_tiles,
            tail_start: if tail_tiles == 0 { 0 } else { self.standard_tiles() },
        })
    }

    /// The tile grid of a subresource, or `None` if it is packed.
    pub fn subresource_tiling(&self, index: u32) -> Result<Option<SubresourceTiling>> {
        self.check_tiled()?;
        let subresource = self.subresource(index)?;
        let first_tile = (subresource.offset / TILE_SIZE) as u32;
        Ok(subresource.grid.map(|grid| SubresourceTiling { grid, first_tile }))
    }

    pub(crate) fn check_tiled(&self) -> Result {
        let layout = self.texture_layout();
        let buffer = self.desc().is_buffer() && layout == TextureLayout::RowMajor;
        Rule::NotTiled.broken_if(!buffer && !layout.is_64kb())
    }

    pub(crate) fn tile_texels(&self) -> Texels {
        let desc = self.desc();
        tile_shape(desc.format, desc.dimension, desc.sample_count).unwrap_or(Texels([1; 3]))
    }

    pub(crate) fn total_tiles(&self) -> u32 {
        self.layer_tiles() * self.desc().array_size()
    }
}
