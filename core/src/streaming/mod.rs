//! Keeps the tiles that are asked for resident, out of one fixed pool that textures share.
//!
//! Each frame the caller [`request`](Streamer::request)s tiles and then calls
//! [`update`](Streamer::update), which loads what is missing from a [`Source`]. At all times:
//!
//! - a tail that has been loaded stays resident;
//! - a resident tile's parents, the tiles of coarser mips that cover it, are resident too;
//! - a tile that unfinished work uses keeps its memory.
//!
//! ```
//! use tilemem::streaming::*;
//! use tilemem::{Error, Format, HeapType, ResourceDesc, TILE_SIZE, TileCoordinate};
//!
//! struct Grey;
//!
//! impl Source for Grey {
//!     type Error = core::convert::Infallible;
//!
//!     fn read(&mut self, _: TextureId, part: &Part, out: &mut [u8]) -> Result<(), Self::Error> {
//!         out.fill(0x80 + part.subresource() as u8);
//!         Ok(())
//!     }
//! }
//!
//! # let host = tilemem_host::Host::new();
//! # let device = host.device();
//! let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 512, 512).with_mip_levels(0);
//! let texture = device.create_reserved_resource(&desc)?;
//! let queue = device.create_queue()?;
//! let pool = device.create_heap(8 * TILE_SIZE, HeapType::Default)?;
//!
//! // The caller lends a slot for each tile of the pool, each texture, and each tile of a texture.
//! let (mut slots, mut tiles) = ([PoolSlot::EMPTY; 8], [TileSlot::EMPTY; 22]);
//! let mut textures = [TextureSlot::EMPTY];
//! let settings = Settings::DEFAULT;
//! let mut streamer = Streamer::new(&device, &queue, &pool, settings, &mut slots, &mut textures)?;
//! let id = streamer.add(&texture, .., &mut tiles)?;
//!
//! streamer.request(id, TileCoordinate::new(3, 0))?;
//! assert_eq!(streamer.update(&mut Grey)?.loaded, 4); // The tail, two parents and the tile.
//!
//! let mut min_mips = [0; 16];
//! streamer.residency_map(id, 0, &mut min_mips)?;
//! assert_eq!(min_mips[..8], [2, 2, 1, 0, 2, 2, 1, 1]);
//! # Ok::<(), Error>(())
//! ```

mod load;
mod pool;
mod residency;
mod source;
mod texture;
mod upload;

use core::ops::{Bound, RangeBounds};

pub use load::Update;
pub use pool::PoolSlot;
use residency::{Key, Residency};
pub use source::{Part, Source};
use texture::Texture;
pub use texture::{TextureSlot, TileSlot};
pub use upload::MAX_UPLOAD_TILES;
use upload::Uploader;

use crate::error::{Error, Quantity, Result};
use crate::{Device, Fence, Heap, Queue, Resource, TileCoordinate, TileRegion, TileUpdate};

/// How a [`Streamer`] behaves.
#[derive(Clone, Debug)]
pub struct Settings<'d> {
    /// The most tiles that one update loads. A tail is loaded whole, even if it has more.
    pub loads_per_frame: u32,
    /// The size in tiles of the upload buffer, and so of a batch: 1 to [`MAX_UPLOAD_TILES`].
    /// `None` is an eighth of the pool, but at least 4.
    pub upload_tiles: Option<u32>,
    /// For work that the streamer's queue does not order. The tiles requested in frame `n`, and
    /// their parents, keep their memory until this fence is at least `n`. Frames count from 1.
    pub frame_fence: Option<Fence<'d>>,
}

impl Settings<'_> {
    /// Loads of up to 16 MiB a frame, and no work but that on the streamer's queue.
    pub const DEFAULT: Self = Self { loads_per_frame: 256, upload_tiles: None, frame_fence: None };
}

impl Default for Settings<'_> {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Names a texture of one [`Streamer`]. It is stale once the texture is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct TextureId {
    index: u32,
    generation: u32,
}

impl TextureId {
    /// The texture's place among the streamer's [`TextureSlot`]s.
    pub const fn index(self) -> usize {
        self.index as usize
    }
}

/// What a [`Streamer`] has done since it was made, counted in tiles.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Counts {
    /// Requests for a tile that was resident.
    pub hits: u64,
    /// Requests for a tile that was not.
    pub misses: u64,
    /// Tiles loaded, those of tails included.
    pub loads: u64,
    /// Tiles that made room for others.
    pub evictions: u64,
    /// Tiles and tails that the source could not give.
    pub failures: u64,
}

/// Streams the tiles of reserved textures through a pool. Its storage is lent for `'s`.
pub struct Streamer<'s, 'd> {
    residency: Residency<'s, 'd>,
    uploader: Uploader<'d>,
    settings: Settings<'d>,
    counts: Counts,
}

impl<'s, 'd> Streamer<'s, 'd> {
    /// A streamer over all the tiles of `pool`, for each of which `slots` has one.
    ///
    /// It makes one upload buffer, and a batch takes up to one command for each of its tiles.
    pub fn new(
        device: &'d Device<'d>,
        queue: &Queue<'d>,
        pool: &Heap<'d>,
        settings: Settings<'d>,
        slots: &'s mut [PoolSlot],
        textures: &'s mut [TextureSlot<'s, 'd>],
    ) -> Result<Self> {
        Quantity::PoolTiles.at_least(pool.tile_count(), 1)?;
        Quantity::LentSlots.at_least(slots.len() as u64, pool.tile_count().into())?;
        Quantity::LoadsPerFrame.at_least(settings.loads_per_frame, 1)?;
        Ok(Self {
            uploader: Uploader::new(device, queue, pool, settings.upload_tiles)?,
            residency: Residency::new(&mut slots[..pool.tile_count() as usize], textures),
            settings,
            counts: Counts::default(),
        })
    }

    /// Takes over the tile mappings of some array layers of a reserved texture, and unmaps them.
    ///
    /// `tiles` has a slot for each of their tiles. Their tails are loaded by the next update, and
    /// must fit the pool together with the tails of all other textures.
    pub fn add(
        &mut self,
        resource: &Resource<'d>,
        layers: impl RangeBounds<u32>,
        tiles: &'s mut [TileSlot],
    ) -> Result<TextureId> {
        let start = match layers.start_bound() {
            Bound::Included(&start) => start,
            Bound::Excluded(&start) => start.saturating_add(1),
            Bound::Unbounded => 0,
        };
        let end = match layers.end_bound() {
            Bound::Included(&end) => end.saturating_add(1),
            Bound::Excluded(&end) => end,
            Bound::Unbounded => resource.desc().array_size(),
        };
        let texture = Texture::new(resource, start..end, tiles)?;
        self.uploader.check_suits(&texture)?;
        let index = self.residency.check_room_for(&texture)?;
        self.unmap(&texture)?;
        Ok(self.residency.insert(index, texture))
    }

    /// Unmaps a texture, frees its tiles of the pool, and gives its slots back.
    /// Gives [`Error::TextureInUse`] while a frame that requested any of its tiles is unfinished.
    pub fn remove(&mut self, id: TextureId) -> Result<&'s mut [TileSlot]> {
        let texture = self.residency.find(id)?;
        if texture.last_used().min(self.frame() - 1) > self.finished_frame() {
            return Err(Error::TextureInUse);
        }
        self.unmap(texture)?;
        Ok(self.residency.remove(id.index))
    }

    /// Moves the textures to a longer table, and gives the old one back. Ids stay valid.
    pub fn grow(
        &mut self,
        textures: &'s mut [TextureSlot<'s, 'd>],
    ) -> Result<&'s mut [TextureSlot<'s, 'd>]> {
        self.residency.grow(textures)
    }

    /// Asks for a tile in this frame, and says whether it is resident already. Any packed mip names
    /// its layer's tail. Within a mip, tiles load in the order in which they were asked for.
    #[inline]
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        let tile = self.residency.find(id)?.index_of(tile)?;
        Ok(self.request_key(Key { texture: id.index, tile }))
    }

    /// Asks for all tiles of some regions, and returns how many are not resident.
    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        let texture = self.residency.find(id)?;
        regions.iter().try_for_each(|region| texture.indices_of(region).map(drop))?;
        let mut missing = 0;
        for region in regions {
            for tile in self.residency.find(id)?.indices_of(region)? {
                missing += u64::from(!self.request_key(Key { texture: id.index, tile }));
            }
        }
        Ok(missing)
    }

    /// All the tiles of a texture that are streamed.
    pub fn region(&self, id: TextureId) -> Result<TileRegion> {
        self.residency.find(id).map(Texture::region)
    }

    /// Whether a tile is resident. Asking does not count as using it.
    pub fn is_resident(&self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        let texture = self.residency.find(id)?;
        Ok(texture.is_resident(texture.index_of(tile)?))
    }

    /// The min-mip map of a layer, with which a shader clamps its level of detail: for each tile
    /// of mip 0, row by row, the finest resident mip there, or the number of mips if none is.
    /// A texture that is all tail has one entry.
    pub fn residency_map(&self, id: TextureId, layer: u32, out: &mut [u8]) -> Result {
        self.residency.find(id)?.min_mips(layer, out)
    }

    /// The number of the frame that requests now belong to. The first is 1.
    pub const fn frame(&self) -> u64 {
        self.residency.frame
    }

    /// The tiles of the pool that are in use.
    pub fn resident_tiles(&self) -> u32 {
        self.residency.pool.used()
    }

    /// Hits, loads and evictions so far.
    pub const fn counts(&self) -> Counts {
        self.counts
    }

    #[inline]
    fn request_key(&mut self, key: Key) -> bool {
        let is_hit = self.residency.request(key);
        self.counts.hits += u64::from(is_hit);
        self.counts.misses += u64::from(!is_hit);
        is_hit
    }

    /// The last frame whose work is done, or is ordered by the streamer's own queue.
    fn finished_frame(&self) -> u64 {
        let fence = self.settings.frame_fence.as_ref();
        fence.map_or(u64::MAX, Fence::completed_value).min(self.frame() - 1)
    }

    fn unmap(&self, texture: &Texture<'s, 'd>) -> Result {
        let regions = [texture.region()];
        let update = TileUpdate::unmap(Some(&regions));
        self.uploader.queue.update_tile_mappings(&texture.resource, &update)
    }
}

impl core::fmt::Debug for Streamer<'_, '_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Streamer(frame {}, {} tiles resident)", self.frame(), self.resident_tiles())
    }
}
