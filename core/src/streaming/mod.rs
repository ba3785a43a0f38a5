//! Keeps the tiles that are asked for resident, out of one fixed pool that textures share.
//!
//! A [`Residency`] is the policy alone, for an engine with a graphics API of its own. A [`Streamer`]
//! is the same policy with a [`Device`](crate::Device) and a [`Source`] to carry it out. With both:
//!
//! - a tail that has been loaded stays resident;
//! - a tile is in the residency map only if its parents, the tiles of coarser mips that cover it, are;
//! - a tile that a frame's map showed keeps its memory until that frame has finished.
//!
//! ```
//! use tilemem::streaming::*;
//! use tilemem::{Format, ResourceDesc, ResourceLayout};
//!
//! let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 512, 512).with_mip_levels(0);
//! let tree = TileTree::of(&ResourceLayout::reserved(&desc)?)?; // Or `new`, from a GPU's tiling.
//!
//! // The caller lends a slot for each tile of the pool, each texture, and each tile of a texture.
//! let (mut pool, mut tiles) = ([PoolSlot::EMPTY; 8], [TileSlot::EMPTY; 22]);
//! let mut textures = [ResidencySlot::EMPTY];
//! let mut residency = Residency::new(Pace::DEFAULT, &mut pool, &mut textures)?;
//! let terrain = residency.add(tree, &mut tiles)?;
//!
//! // Each frame: feedback in, and a plan out.
//! let mut feedback = [NOT_SAMPLED; 16];
//! feedback[3] = 0;
//! residency.request_feedback(terrain, 0, &feedback)?;
//! let mut loads = Vec::new();
//! residency.update(|action| match action {
//!     Action::Evict(tile) => println!("unmap {:?}", tile.at),
//!     Action::Load(tile) => loads.push(tile),
//! });
//! assert_eq!(loads.len(), 4); // The tail, two parents and the tile.
//!
//! // Now or frames later, when their texels are in their places of the pool:
//! residency.loaded(&loads)?;
//! assert_eq!(residency.residency_map(terrain, 0)?[..8], [2, 2, 1, 0, 2, 2, 1, 1]);
//! # Ok::<(), tilemem::Error>(())
//! ```

mod books;
mod feedback;
mod list;
mod load;
mod plan;
mod pool;
mod residency;
mod source;
mod streamer;
mod texture;
mod textures;
mod tree;
mod upload;
mod wanted;

pub use feedback::NOT_SAMPLED;
pub use load::Update;
pub use pool::PoolSlot;
pub use residency::{Pace, Residency};
pub use source::{Fetch, Part, Source};
pub use streamer::{Settings, Streamer, TextureSlot};
pub use texture::TileSlot;
pub use textures::{ResidencySlot, TextureId};
pub use tree::TileTree;
pub use upload::MAX_UPLOAD_TILES;

use crate::TileCoordinate;

/// A tile of a texture, and its place in the pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct StreamedTile {
    /// The texture.
    pub texture: TextureId,
    /// The tile. Those of a tail are named as in Direct3D: by the first packed subresource, and `x`.
    pub at: TileCoordinate,
    /// Its place, from 0.
    pub pool_tile: u32,
}

/// An entry of a [`Residency`]'s plan, or of what a [`Streamer`] has done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Action {
    /// The tile loses its place. No frame that is still running has seen it in a residency map.
    Evict(StreamedTile),
    /// The tile's texels go to this place.
    Load(StreamedTile),
}

/// What a [`Residency`] or a [`Streamer`] has done since it was made, counted in tiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Counts {
    /// Requests for a tile that was resident.
    pub hits: u64,
    /// Requests for a tile that was not.
    pub misses: u64,
    /// Tiles loaded, those of tails included.
    pub loads: u64,
    /// Tiles that made room for others.
    pub evictions: u64,
    /// Tiles whose load failed. A streamer counts a tail as one.
    pub failures: u64,
}
