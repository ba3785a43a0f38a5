//! A streamer on the owned device, with a source for each texture.

use std::ops::RangeBounds;
use std::sync::Arc;

use tilemem::streaming::{self, Counts, Settings, TextureId, TextureSlot, TileTree};
use tilemem::{Bytes, Result, TileCoordinate, TileRegion};

use super::sources::Sources;
use super::storage::{Borrower, WithStorage};
use super::{Plan, TextureSource};
use crate::device::{Fence, Handle, Heap, Kind, Queue, Resource};

/// How a [`Streamer`] behaves.
#[derive(Clone, Debug)]
pub struct StreamerOptions {
    /// As in [`Settings`].
    pub loads_per_frame: u32,
    /// As in [`Settings`].
    pub upload_tiles: Option<u32>,
    /// As in [`Settings`].
    pub frame_fence: Option<Fence>,
    /// The queue for its mapping updates and copies. `None` is the one that the device started with.
    pub queue: Option<Queue>,
    /// The most threads that read slow sources, whose tiles then arrive in later updates.
    /// With 0, an update reads all that it loads.
    pub read_threads: usize,
}

impl Default for StreamerOptions {
    fn default() -> Self {
        let Settings { loads_per_frame, upload_tiles, .. } = Settings::DEFAULT;
        Self { loads_per_frame, upload_tiles, frame_fence: None, queue: None, read_threads: 0 }
    }
}

/// What one [`Streamer::update`] did.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Streamed<E> {
    /// The tiles that it loaded and evicted.
    pub done: Plan,
    /// Tiles that are still being read or copied.
    pub pending: u32,
    /// Tiles and tails that their sources could not give. They stay unmapped.
    pub failed: u32,
    /// The error for the first of those.
    pub error: Option<E>,
}

/// [`tilemem::streaming::Streamer`] for any number of textures, each with a source of its own.
///
/// ```
/// # #[cfg(feature = "files")] {
/// use tilemem::{Format, HeapType, ResourceDesc, TILE_SIZE, TileCoordinate};
/// use tilemem_host::device::Device;
/// use tilemem_host::files::{Shape, Texture};
/// use tilemem_host::streaming::{Streamer, StreamerOptions};
///
/// let desc = ResourceDesc::texture_2d(Format::R8_UNORM, 512, 512);
/// let source = Texture::from_bytes(Shape::new(&desc)?, vec![7; 512 * 512])?; // Or `Texture::open`.
///
/// let device = Device::new()?;
/// let pool = device.create_heap(16 * TILE_SIZE, HeapType::Default)?;
/// let mut streamer = Streamer::new(&pool, StreamerOptions { read_threads: 4, ..Default::default() })?;
/// let id = streamer.add(&device.create_reserved_resource(&desc)?, .., source)?;
///
/// while !streamer.request(id, TileCoordinate::new(1, 1))? {
///     streamer.update()?.error.map_or(Ok(()), Err)?;
/// }
/// assert_eq!(streamer.residency_map(id, 0)?, [1, 1, 1, 0]);
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Streamer<S: TextureSource> {
    core: Handle<StreamerKind>,
    sources: Sources<S>,
}

enum StreamerKind {}

impl Kind for StreamerKind {
    type Core<'d> = WithStorage<'d, streaming::Streamer<'d, 'd>>;
}

// SAFETY: both calls hand back the only reference to the slots in question.
unsafe impl<'d> Borrower<'d> for streaming::Streamer<'d, 'd> {
    type Attachment = tilemem::Resource<'d>;

    fn is_full(&self) -> bool {
        self.is_full()
    }

    fn grow(&mut self, textures: &'d mut [TextureSlot<'d, 'd>]) -> Result {
        self.grow(textures).map(drop)
    }

    fn remove(&mut self, id: TextureId) -> Result {
        self.remove(id).map(drop)
    }
}

impl<S: TextureSource> Streamer<S> {
    /// A streamer over all the tiles of `pool`.
    pub fn new(pool: &Heap, options: StreamerOptions) -> Result<Self> {
        let StreamerOptions { loads_per_frame, upload_tiles, frame_fence, queue, .. } = options;
        let queue = queue.unwrap_or_else(|| pool.device().queue());
        let core = pool.with(|scope, pool| {
            let frame_fence =
                frame_fence.as_ref().map(|fence| scope.get(fence)).transpose()?.cloned();
            let settings = Settings { loads_per_frame, upload_tiles, frame_fence };
            let (device, queue) = (scope.core(), scope.get(&queue)?);
            let make =
                |slots| streaming::Streamer::new(device, queue, pool, settings, slots, &mut []);
            // SAFETY: the slots go to the new streamer alone.
            Ok(scope.own(unsafe { WithStorage::new(pool.tile_count(), make) }?))
        })?;
        Ok(Self { core, sources: Sources::new(options.read_threads) })
    }

    /// Takes over the tile mappings of some array layers of a reserved texture, and unmaps them.
    pub fn add(
        &mut self,
        resource: &Resource,
        layers: impl RangeBounds<u32>,
        source: S,
    ) -> std::result::Result<TextureId, S::Error> {
        source.check_fits(resource)?;
        let (id, layout) = self.core.with_mut(|scope, core| {
            let resource = scope.get(resource)?;
            let tree = streaming::Streamer::tree_for(resource, layers)?;
            // SAFETY: the slots go to the streamer alone.
            let id =
                unsafe { core.add(&tree, |core, slots| core.add(resource, tree.layers(), slots)) };
            Ok((id?, *resource.layout()))
        })?;
        self.sources.insert(id, source, layout);
        Ok(id)
    }

    /// Stops streaming a texture, and returns its source, which a thread may still be reading.
    /// See [`tilemem::streaming::Streamer::remove`].
    pub fn remove(&mut self, id: TextureId) -> Result<Arc<S>> {
        self.sources.check_process()?;
        self.core.with_mut(|_, core| core.remove(id))?;
        Ok(self.sources.remove(id))
    }

    /// Asks for a tile in this frame, and says whether it is resident already.
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.core.with_mut(|_, core| core.borrower.request(id, tile))
    }

    /// Asks for all tiles of some regions, and returns how many are not resident.
    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        self.core.with_mut(|_, core| core.borrower.request_regions(id, regions))
    }

    /// Asks for what a layer's min-mip feedback map names.
    pub fn request_feedback<'a>(
        &mut self,
        id: TextureId,
        layer: u32,
        min_mips: impl Into<Bytes<'a>>,
    ) -> Result<u64> {
        self.core.with_mut(|_, core| core.borrower.request_feedback(id, layer, min_mips))
    }

    /// Ends the frame. It loads what the threads have read, and loads or starts to read what the
    /// frame asked for. An error here is the device's, and the frame still ends.
    pub fn update(&mut self) -> Result<Streamed<S::Error>> {
        self.sources.check_process()?;
        let (mut done, sources) = (Plan::default(), &mut self.sources);
        self.core.with_mut(|_, core| {
            let streaming::Update { frame, deferred, failed, error, .. } =
                core.borrower.update_with(sources, &mut |action| done.push(action))?;
            let (done, pending) = (Plan { frame, deferred, ..done }, core.borrower.pending_tiles());
            Ok(Streamed { done, pending, failed, error })
        })
    }

    /// For each tile of a layer's mip 0, the finest resident mip there.
    pub fn residency_map(&self, id: TextureId, layer: u32) -> Result<Vec<u8>> {
        self.with_residency_map(id, layer, <[u8]>::to_vec)
    }

    /// Lends that map to `call`, which saves a copy.
    pub fn with_residency_map<T>(
        &self,
        id: TextureId,
        layer: u32,
        call: impl FnOnce(&[u8]) -> T,
    ) -> Result<T> {
        self.core.with(|_, core| core.borrower.borrow_residency_map(id, layer).map(call))
    }

    /// A texture's tiles and layers.
    pub fn tree(&self, id: TextureId) -> Result<TileTree> {
        self.core.with(|_, core| core.borrower.tree(id).cloned())
    }

    /// The number of the frame that requests now belong to. The first is 1.
    pub fn frame(&self) -> Result<u64> {
        self.core.with(|_, core| Ok(core.borrower.frame()))
    }

    /// The tiles of the pool that textures have.
    pub fn resident_tiles(&self) -> Result<u32> {
        self.core.with(|_, core| Ok(core.borrower.resident_tiles()))
    }

    /// Hits, loads and evictions so far.
    pub fn counts(&self) -> Result<Counts> {
        self.core.with(|_, core| Ok(core.borrower.counts()))
    }

    /// The sources that no thread is reading or waiting to read, for a binding's garbage collector.
    pub fn idle_sources(&self) -> impl Iterator<Item = &S> {
        self.sources.idle()
    }
}

impl<S: TextureSource> std::fmt::Debug for Streamer<S> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.core
            .with(|_, core| Ok(core.borrower.fmt(f)))
            .unwrap_or_else(|_| f.write_str("Streamer"))
    }
}
