//! [`tilemem::streaming`] with storage that grows, and with threads for slow sources.
//!
//! ```
//! use tilemem::streaming::{Pace, TileTree};
//! use tilemem::{Format, ResourceDesc, ResourceLayout, TileCoordinate};
//! use tilemem_host::streaming::Residency;
//!
//! let desc = ResourceDesc::texture_2d(Format::BC7_UNORM, 4096, 4096).with_mip_levels(0);
//! let mut residency = Residency::new(1024, Pace::DEFAULT)?;
//! let terrain = residency.add(TileTree::of(&ResourceLayout::reserved(&desc)?)?)?;
//!
//! residency.request(terrain, TileCoordinate::new(3, 5))?;
//! let plan = residency.update();
//! residency.loaded(&plan.loads)?;
//! assert_eq!(residency.residency_map(terrain, 0)?[5 * 16 + 3], 0);
//! # Ok::<(), tilemem::Error>(())
//! ```

#[cfg(feature = "device")]
mod readers;
mod residency;
#[cfg(feature = "device")]
mod sources;
mod storage;
#[cfg(feature = "device")]
mod streamer;

pub use residency::Residency;
#[cfg(feature = "device")]
pub use sources::TextureSource;
#[cfg(feature = "device")]
pub use streamer::{Streamed, Streamer, StreamerOptions};
use tilemem::streaming::{Action, StreamedTile};

/// What a [`Residency`] wants done, or what a streamer has done.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// The frame that the update ended.
    pub frame: u64,
    /// Tiles that lose their places, which no running frame can sample. These come first.
    pub evictions: Vec<StreamedTile>,
    /// Tiles and their new places, parents before children.
    pub loads: Vec<StreamedTile>,
    /// Wanted tiles that were left out for want of time, room or a parent. Ask for them again.
    pub deferred: u32,
}

impl Plan {
    fn push(&mut self, action: Action) {
        match action {
            Action::Evict(tile) => self.evictions.push(tile),
            Action::Load(tile) => self.loads.push(tile),
        }
    }
}
