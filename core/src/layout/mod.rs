//! Arithmetic on a description: validity, tile grids, packed mips, footprints and sizes.
//!
//! Nothing here needs a device. Sizes and positions have their unit as their type, such as
//! [`Texels`](crate::Texels) or [`Tiles`](crate::Tiles).

mod desc;
mod footprint;
mod grid;
mod region;
mod resource;
mod rules;
mod tiling;

pub(crate) use desc::element_at;
pub use desc::{Dimension, ResourceDesc, ResourceFlags, TexelBox, TextureLayout};
pub use footprint::{CopyableFootprint, CopyableFootprints, Footprint};
pub(crate) use grid::{Grid, Grids};
pub(crate) use region::TileRuns;
pub use region::{TileCoordinate, TileRegion, TileRegionSize};
pub use resource::{AllocationInfo, ResourceLayout, Subresource};
pub(crate) use rules::buffer_layout;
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
