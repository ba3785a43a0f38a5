//! The residency policy, with storage of its own.

use tilemem::streaming::{self, Counts, Pace, ResidencySlot, StreamedTile, TextureId, TileTree};
use tilemem::{Bytes, Result, TileCoordinate, TileRegion};

use super::Plan;
use super::storage::{Borrower, WithStorage};

/// [`tilemem::streaming::Residency`] for any number of textures. Its calls are documented there.
pub struct Residency(WithStorage<'static, streaming::Residency<'static>>);

// SAFETY: both calls hand back the only reference to the slots in question.
unsafe impl<'s> Borrower<'s> for streaming::Residency<'s> {
    type Attachment = ();

    fn is_full(&self) -> bool {
        self.is_full()
    }

    fn grow(&mut self, textures: &'s mut [ResidencySlot<'s>]) -> Result {
        self.grow(textures).map(drop)
    }

    fn remove(&mut self, id: TextureId) -> Result {
        self.remove(id).map(drop)
    }
}

impl Residency {
    /// A policy for a pool with this many places.
    pub fn new(pool_tiles: u32, pace: Pace) -> Result<Self> {
        let make = |slots| streaming::Residency::new(pace, slots, &mut []);
        // SAFETY: the slots go to the new policy alone.
        unsafe { WithStorage::new(pool_tiles, make) }.map(Self)
    }

    /// Adds a texture with nothing resident.
    pub fn add(&mut self, tree: TileTree) -> Result<TextureId> {
        // SAFETY: the slots go to the policy alone.
        unsafe { self.0.add(&tree, |residency, slots| residency.add(tree.clone(), slots)) }
    }

    /// Forgets a texture.
    pub fn remove(&mut self, id: TextureId) -> Result {
        self.0.remove(id)
    }

    /// Asks for a tile in this frame, and says whether it is resident already.
    #[inline]
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.0.borrower.request(id, tile)
    }

    /// Asks for all tiles of some regions, and returns how many are not resident.
    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        self.0.borrower.request_regions(id, regions)
    }

    /// Asks for what a layer's min-mip feedback map names.
    pub fn request_feedback<'a>(
        &mut self,
        id: TextureId,
        layer: u32,
        min_mips: impl Into<Bytes<'a>>,
    ) -> Result<u64> {
        self.0.borrower.request_feedback(id, layer, min_mips)
    }

    /// Ends the frame.
    pub fn update(&mut self) -> Plan {
        let mut plan = Plan { frame: self.frame(), ..Plan::default() };
        plan.deferred = self.0.borrower.update(|action| plan.push(action));
        plan
    }

    /// Reports loads whose data every later frame will see, in any order.
    pub fn loaded(&mut self, tiles: &[StreamedTile]) -> Result {
        self.0.borrower.loaded(tiles)
    }

    /// Reports loads that will not happen.
    pub fn failed(&mut self, tiles: &[StreamedTile]) -> Result {
        self.0.borrower.failed(tiles)
    }

    /// For each tile of a layer's mip 0, the finest resident mip there.
    pub fn residency_map(&self, id: TextureId, layer: u32) -> Result<&[u8]> {
        self.0.borrower.residency_map(id, layer)
    }

    /// Whether a tile is in the residency map.
    pub fn is_resident(&self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.0.borrower.is_resident(id, tile)
    }

    /// The tree that a texture was added with.
    pub fn tree(&self, id: TextureId) -> Result<&TileTree> {
        self.0.borrower.tree(id)
    }

    /// The number of the frame that requests now belong to. The first is 1.
    pub fn frame(&self) -> u64 {
        self.0.borrower.frame()
    }

    /// The places of the pool that textures have.
    pub fn resident_tiles(&self) -> u32 {
        self.0.borrower.resident_tiles()
    }

    /// Hits, loads and evictions so far.
    pub fn counts(&self) -> Counts {
        self.0.borrower.counts()
    }
}

impl std::fmt::Debug for Residency {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.0.borrower.fmt(f)
    }
}
