//! The policy, with a device to carry it out.

use core::ops::RangeBounds;

use super::books::Books;
use super::list::MAX_SLOTS;
use super::load::Unfinished;
use super::pool::Phase;
use super::texture::Texture;
use super::upload::Uploader;
use super::{Counts, PoolSlot, ResidencySlot, TextureId, TileSlot, TileTree};
use crate::error::{Error, Quantity, Result, Rule};
use crate::{
    Bytes, Device, Fence, Heap, Queue, Resource, ResourceKind, TileCoordinate, TileRegion,
};

/// How a [`Streamer`] behaves.
#[derive(Clone, Debug)]
pub struct Settings<'d> {
    /// The most tiles that one update loads, and that slow sources are fetching at any time.
    /// A tail is loaded whole, even if it has more.
    pub loads_per_frame: u32,
    /// The size in tiles of the upload buffer, and so of the longest read: 1 to
    /// [`MAX_UPLOAD_TILES`](super::MAX_UPLOAD_TILES). `None` is an eighth of the pool, but at least 4.
    pub upload_tiles: Option<u32>,
    /// For work that the streamer's queue does not order. The tiles that were resident in frame `n`
    /// keep their memory until this fence is at least `n`. Frames count from 1.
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

/// Storage for one texture of a [`Streamer`].
pub type TextureSlot<'s, 'd> = ResidencySlot<'s, Resource<'d>>;

/// Streams the tiles of reserved textures through a pool. Its storage is lent for `'s`.
///
/// ```
/// use tilemem::streaming::*;
/// use tilemem::{Error, Format, HeapType, ResourceDesc, TILE_SIZE, TileCoordinate};
///
/// struct Grey;
///
/// impl Source for Grey {
///     type Error = core::convert::Infallible;
///
///     fn read(&mut self, _: TextureId, part: &Part, out: &mut [u8]) -> Result<(), Self::Error> {
///         out.fill(0x80 + part.subresource() as u8);
///         Ok(())
///     }
/// }
///
/// # let host = tilemem_host::Host::new();
/// # let device = host.device();
/// let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 512, 512).with_mip_levels(0);
/// let texture = device.create_reserved_resource(&desc)?;
/// let queue = device.create_queue()?;
/// let pool = device.create_heap(8 * TILE_SIZE, HeapType::Default)?;
///
/// let (mut slots, mut tiles) = ([PoolSlot::EMPTY; 8], [TileSlot::EMPTY; 22]);
/// let mut textures = [TextureSlot::EMPTY];
/// let settings = Settings::DEFAULT;
/// let mut streamer = Streamer::new(&device, &queue, &pool, settings, &mut slots, &mut textures)?;
/// let id = streamer.add(&texture, .., &mut tiles)?;
///
/// streamer.request(id, TileCoordinate::new(3, 0))?;
/// assert_eq!(streamer.update(&mut Grey)?.loaded, 4); // The tail, two parents and the tile.
///
/// let mut min_mips = [0; 16];
/// streamer.residency_map(id, 0, &mut min_mips)?;
/// assert_eq!(min_mips[..8], [2, 2, 1, 0, 2, 2, 1, 1]);
/// # Ok::<(), Error>(())
/// ```
pub struct Streamer<'s, 'd> {
    pub(super) books: Books<'s, Resource<'d>>,
    pub(super) uploader: Uploader<'d>,
    pub(super) settings: Settings<'d>,
    pub(super) unfinished: Unfinished,
}

impl<'s, 'd> Streamer<'s, 'd> {
    /// A streamer over all the tiles of `pool`, for each of which `slots` has one.
    ///
    /// It makes one upload buffer and one command list.
    pub fn new(
        device: &'d Device<'d>,
        queue: &Queue<'d>,
        pool: &Heap<'d>,
        settings: Settings<'d>,
        slots: &'s mut [PoolSlot],
        textures: &'s mut [TextureSlot<'s, 'd>],
    ) -> Result<Self> {
        Quantity::PoolTiles.within(pool.tile_count(), 1, MAX_SLOTS.into())?;
        Quantity::LentSlots.at_least(slots.len() as u64, pool.tile_count().into())?;
        Quantity::LoadsPerFrame.at_least(settings.loads_per_frame, 1)?;
        let uploader = Uploader::new(device, queue, pool, settings.upload_tiles)?;
        let mut books = Books::new(&mut slots[..pool.tile_count() as usize]);
        books.textures.grow(textures)?;
        Ok(Self { books, uploader, settings, unfinished: Unfinished::default() })
    }

    /// Takes over the tile mappings of some array layers of a reserved texture, and unmaps them.
    ///
    /// `tiles` has a slot for each of their tiles. Their tails are loaded by the next update, and
    /// must fit the pool together with the tails of all other textures. Layers that were removed
    /// give [`Error::TextureInUse`] until the frames that saw them have finished.
    pub fn add(
        &mut self,
        resource: &Resource<'d>,
        layers: impl RangeBounds<u32>,
        tiles: &'s mut [TileSlot],
    ) -> Result<TextureId> {
        let tree = Self::tree_for(resource, layers)?;
        self.uploader.check_suits(resource)?;
        self.unmap_removed(self.finished_frame())?;
        let key = resource.id().0;
        for index in self.books.textures.with_key(key) {
            let other = self.books.textures.occupant(index);
            let (old, new) = (other.texture.tree.layers(), tree.layers());
            if old.start < new.end && new.start < old.end {
                let is_removed = other.last_shown.is_some();
                return Err(if is_removed {
                    Error::TextureInUse
                } else {
                    Rule::AlreadyStreamed.into()
                });
            }
        }
        self.books.check_room_for(&tree, tiles)?;
        self.uploader.unmap(resource, tree.region())?;
        Ok(self.books.textures.insert(Texture::new(tree, tiles), resource.clone(), Some(key)))
    }

    /// Checks that some layers of a resource can be streamed, and says how many tiles they have.
    pub fn tree_for(resource: &Resource, layers: impl RangeBounds<u32>) -> Result<TileTree> {
        Rule::NotReserved.broken_if(resource.kind() != ResourceKind::Reserved)?;
        Quantity::SampleCount.exactly(resource.desc().sample_count, 1u32)?;
        TileTree::of(resource.layout())?.with_layers(layers)
    }

    /// Stops streaming a texture, and gives its slots back. Gives [`Error::TextureInUse`] while a
    /// frame that requested any of its tiles is unfinished.
    ///
    /// It is unmapped, and its tiles of the pool are freed, when all frames so far have finished.
    pub fn remove(&mut self, id: TextureId) -> Result<&'s mut [TileSlot]> {
        let (texture, finished) = (self.books.textures.find(id)?, self.finished_frame());
        if texture.last_requested.min(self.frame() - 1) > finished {
            return Err(Error::TextureInUse);
        }
        let is_mapped =
            (0..texture.tree.tile_count()).any(|tile| texture.pool_tile(tile).is_some());
        let can_leave_now = !is_mapped || finished == self.frame() - 1;
        if can_leave_now {
            let resource = &self.books.textures.occupant(id.index).attachment;
            self.uploader.unmap(resource, texture.tree.region())?;
        }
        // Only this streamer's queue writes to the pool, so a tile that is loading need not wait.
        let tiles = self.books.remove(id.index, Phase::Removed);
        if can_leave_now {
            self.books.textures.vacate(id.index);
        }
        Ok(tiles)
    }

    /// Whether another texture needs a longer table.
    pub const fn is_full(&self) -> bool {
        self.books.textures.is_full()
    }

    /// Moves the textures to a longer table, and gives the old one back. Ids stay valid.
    pub fn grow(
        &mut self,
        textures: &'s mut [TextureSlot<'s, 'd>],
    ) -> Result<&'s mut [TextureSlot<'s, 'd>]> {
        self.books.textures.grow(textures)
    }

    /// As [`Residency::request`](super::Residency::request).
    #[inline]
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.books.request(id, tile)
    }

    /// Asks for all tiles of some regions, and returns how many are not resident.
    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        self.books.request_regions(id, regions)
    }

    /// As [`Residency::request_feedback`](super::Residency::request_feedback).
    pub fn request_feedback<'a>(
        &mut self,
        id: TextureId,
        layer: u32,
        min_mips: impl Into<Bytes<'a>>,
    ) -> Result<u64> {
        self.books.request_feedback(id, layer, min_mips.into())
    }

    /// A texture's tiles, mips and layers.
    pub fn tree(&self, id: TextureId) -> Result<&TileTree> {
        Ok(&self.books.textures.find(id)?.tree)
    }

    /// All the tiles of a texture that are streamed.
    pub fn region(&self, id: TextureId) -> Result<TileRegion> {
        self.tree(id).map(TileTree::region)
    }

    /// Whether a tile is in the residency map. Asking does not count as using it.
    pub fn is_resident(&self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.books.is_resident(id, tile)
    }

    /// As [`Residency::residency_map`](super::Residency::residency_map).
    pub fn borrow_residency_map(&self, id: TextureId, layer: u32) -> Result<&[u8]> {
        self.books.residency_map(id, layer)
    }

    /// Copies that map to `out`, which has its size.
    pub fn residency_map(&self, id: TextureId, layer: u32, out: &mut [u8]) -> Result {
        let map = self.books.residency_map(id, layer)?;
        Quantity::DataSize.exactly(out.len() as u64, map.len() as u64)?;
        out.copy_from_slice(map);
        Ok(())
    }

    /// The number of the frame that requests now belong to. The first is 1.
    pub const fn frame(&self) -> u64 {
        self.books.frame
    }

    /// The tiles of the pool that textures have.
    pub const fn resident_tiles(&self) -> u32 {
        self.books.pool.owned()
    }

    /// Those of them that wait for a slow source, or for a copy on the queue.
    pub const fn pending_tiles(&self) -> u32 {
        self.books.pool.loading()
    }

    /// Hits, loads and evictions so far.
    pub const fn counts(&self) -> Counts {
        self.books.counts
    }

    /// The last frame whose work is done, or is ordered by the streamer's own queue.
    pub(super) fn finished_frame(&self) -> u64 {
        let fence = self.settings.frame_fence.as_ref();
        fence.map_or(u64::MAX, Fence::completed_value).min(self.frame() - 1)
    }

    /// Lets go of the removed textures that no unfinished frame has seen.
    pub(super) fn unmap_removed(&mut self, finished_frame: u64) -> Result {
        while let Some(index) = self.books.textures.first_leaving()
            && let leaving = self.books.textures.occupant(index)
            && leaving.last_shown <= Some(finished_frame)
        {
            self.uploader.unmap(&leaving.attachment, leaving.texture.tree.region())?;
            self.books.textures.vacate(index);
        }
        Ok(())
    }
}

impl core::fmt::Debug for Streamer<'_, '_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Streamer(frame {}, {} tiles resident)", self.frame(), self.resident_tiles())
    }
}
