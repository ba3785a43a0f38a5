//! Arithmetic on a description: validity, tile grids, packed mips, footprints and sizes.
//!
//! Nothing here needs a device. Sizes and positions are `[x, y, z]`, and names give their unit:
//! *texels*, *elements* (a texel, or one block of a BC format), *tiles* or *bytes*.

mod desc;
mod footprint;
mod grid;
mod region;
mod resource;
mod rules;
mod tiling;

pub(crate) use desc::blocks;
pub use desc::{Dimension, ResourceDesc, ResourceFlags, TexelBox, TextureLayout};
pub use footprint::{CopyableFootprint, CopyableFootprints, Footprint};
pub(crate) use grid::Grids;
pub(crate) use region::TileRuns;
pub use region::{TileCoordinate, TileRegion, TileRegionSize};
pub use resource::{AllocationInfo, ResourceLayout, Subresource};
pub use rules::{Capabilities, Tier};
pub use tiling::{SubresourceTiling, Tiling, small_tile_shape, tile_shape};

/// Bytes in a tile.
pub const TILE_SIZE: u64 = 1 << 16;
/// The default alignment of a multisampled texture, and of a heap that can hold one.
pub const MSAA_ALIGNMENT: u64 = 4 << 20;
/// The alignment that a small texture may ask for.
pub const SMALL_ALIGNMENT: u64 = 4096;
/// The largest resource or heap, in bytes: 16 TiB.
pub const MAX_RESOURCE_SIZE: u64 = 1 << 44;

/// `value` rounded up to `alignment`, a power of two.
#[inline]
pub(crate) const fn align(value: u64, alignment: u64) -> u64 {
    (value + (alignment - 1)) & !(alignment - 1)
}

/// `value` divided by `unit`, a power of two, and rounded up.
#[inline]
pub(crate) const fn units(value: u32, unit: u32) -> u32 {
    (value >> unit.trailing_zeros()) + (value & (unit - 1) != 0) as u32
}

#[inline]
pub(crate) const fn volume([width, height, depth]: [u32; 3]) -> u64 {
    (width as u64 * height as u64).saturating_mul(depth as u64)
}
