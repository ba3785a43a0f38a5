//! The policy alone: requests in, a plan out.

use super::books::Books;
use super::list::MAX_SLOTS;
use super::plan::{Allowance, Planner};
use super::pool::{Phase, PoolSlot};
use super::texture::{Texture, TileSlot};
use super::{Action, Counts, ResidencySlot, StreamedTile, TextureId, TileTree};
use crate::error::{Quantity, Result, Rule};
use crate::{Bytes, TileCoordinate, TileRegion};

/// How fast a [`Residency`] works.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Pace {
    /// How many of the frames before an update may still be running, and may sample whatever their
    /// residency maps showed.
    pub frames_in_flight: u32,
    /// The most tiles that one update plans. A tail is planned whole, even if it has more.
    pub loads_per_frame: u32,
}

impl Pace {
    /// Two frames in flight, and loads of up to 16 MiB a frame.
    pub const DEFAULT: Self = Self { frames_in_flight: 2, loads_per_frame: 256 };
}

impl Default for Pace {
    fn default() -> Self {
        Self::DEFAULT
    }
}

/// Decides which tiles have the places of a pool. It has no device, and the pool's memory is the
/// caller's: a heap, or the cells of an atlas. Its storage is lent for `'s`.
///
/// The [module's documentation](super) has a frame loop.
pub struct Residency<'s> {
    books: Books<'s, ()>,
    pace: Pace,
}

impl<'s> Residency<'s> {
    /// A policy for a pool with as many tiles as `pool` has slots.
    pub fn new(
        pace: Pace,
        pool: &'s mut [PoolSlot],
        textures: &'s mut [ResidencySlot<'s>],
    ) -> Result<Self> {
        Quantity::PoolTiles.within(pool.len() as u64, 1, MAX_SLOTS.into())?;
        Quantity::LoadsPerFrame.at_least(pace.loads_per_frame, 1)?;
        let mut books = Books::new(pool);
        books.textures.grow(textures)?;
        Ok(Self { books, pace })
    }

    /// Adds a texture with nothing resident. `tiles` has a slot for each of its tiles.
    ///
    /// Its tails are planned by the next update, and must fit the pool together with all others.
    pub fn add(&mut self, tree: TileTree, tiles: &'s mut [TileSlot]) -> Result<TextureId> {
        self.books.check_room_for(&tree, tiles)?;
        Ok(self.books.textures.insert(Texture::new(tree, tiles), (), None))
    }

    /// Forgets a texture, and gives its slots back.
    ///
    /// No plan lists its tiles as evictions. Their places are given to others once the frames in
    /// flight have finished, or for a tile that is loading, once it has been reported.
    pub fn remove(&mut self, id: TextureId) -> Result<&'s mut [TileSlot]> {
        self.books.textures.find(id)?;
        let tiles = self.books.remove(id.index, Phase::Abandoned);
        self.books.textures.vacate(id.index);
        Ok(tiles)
    }

    /// Whether another texture needs a longer table.
    pub const fn is_full(&self) -> bool {
        self.books.textures.is_full()
    }

    /// Moves the textures to a longer table, and gives the old one back. Ids stay valid.
    pub fn grow(
        &mut self,
        textures: &'s mut [ResidencySlot<'s>],
    ) -> Result<&'s mut [ResidencySlot<'s>]> {
        self.books.textures.grow(textures)
    }

    /// Asks for a tile in this frame, and says whether it is resident already. Any place in a packed
    /// mip names its layer's tail. Within a mip, tiles load in the order in which they were asked for.
    #[inline]
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.books.request(id, tile)
    }

    /// Asks for all tiles of some regions, and returns how many are not resident.
    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        self.books.request_regions(id, regions)
    }

    /// Asks for what a min-mip feedback map names: for each tile of a layer's mip 0, row by row, the
    /// finest mip that was sampled there, or [`NOT_SAMPLED`](super::NOT_SAMPLED).
    ///
    /// Returns how many tiles it found missing. It does not look below a tile that is absent.
    pub fn request_feedback<'a>(
        &mut self,
        id: TextureId,
        layer: u32,
        min_mips: impl Into<Bytes<'a>>,
    ) -> Result<u64> {
        self.books.request_feedback(id, layer, min_mips.into())
    }

    /// Ends the frame, and gives its plan to `act`. A tile is evicted before its place is loaded
    /// again, and a parent is loaded before its children.
    ///
    /// Returns how many tiles are deferred: wanted, but not planned for want of time, room or a
    /// parent. Requests last one frame, so ask for them again.
    pub fn update(&mut self, mut act: impl FnMut(Action)) -> u32 {
        let books = &mut self.books;
        let finished = (books.frame - 1).saturating_sub(self.pace.frames_in_flight.into());
        let mut planner = Planner::new(books, finished, self.pace.loads_per_frame);
        evict_until(books, finished, u32::MAX, &mut act);

        let mut spent = 0;
        while let Some(run) = planner.next_run(books, |_| Allowance { spent, longest_run: 1 }) {
            evict_until(books, finished, run.count, &mut act);
            planner.admit(books, &run, |books, tile| act(Action::Load(books.describe(tile))));
            spent += run.count;
        }
        planner.finish(books)
    }

    /// Reports loads whose data every later frame will see, in any order. A tile enters the
    /// residency map once it and its parents have been reported.
    pub fn loaded(&mut self, tiles: &[StreamedTile]) -> Result {
        self.report(tiles, Books::arrive)?;
        self.books.counts.loads += tiles.len() as u64;
        Ok(())
    }

    /// Reports loads that will not happen, and frees their places. They are planned again when they
    /// are next asked for; a tail, in the next update.
    pub fn failed(&mut self, tiles: &[StreamedTile]) -> Result {
        self.report(tiles, Books::forget)?;
        self.books.counts.failures += tiles.len() as u64;
        Ok(())
    }

    /// The min-mip map of a layer, with which a shader clamps its level of detail: for each tile
    /// of mip 0, row by row, the finest resident mip there, or the number of mips if none is.
    pub fn residency_map(&self, id: TextureId, layer: u32) -> Result<&[u8]> {
        self.books.residency_map(id, layer)
    }

    /// Whether a tile is in the residency map. Asking does not count as using it.
    pub fn is_resident(&self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        self.books.is_resident(id, tile)
    }

    /// The tree that a texture was added with.
    pub fn tree(&self, id: TextureId) -> Result<&TileTree> {
        Ok(&self.books.textures.find(id)?.tree)
    }

    /// The number of the frame that requests now belong to. The first is 1.
    pub const fn frame(&self) -> u64 {
        self.books.frame
    }

    /// The places of the pool that textures have, whether or not the tile there is in its map.
    pub const fn resident_tiles(&self) -> u32 {
        self.books.pool.owned()
    }

    /// Hits, loads and evictions so far.
    pub const fn counts(&self) -> Counts {
        self.books.counts
    }

    /// Checks that each tile is loading and is named once, and then calls `settle` for each.
    fn report(&mut self, tiles: &[StreamedTile], settle: fn(&mut Books<'s, ()>, u32)) -> Result {
        let books = &mut self.books;
        let checked = tiles.iter().take_while(|tile| {
            is_loading(books, tile)
                && !core::mem::replace(&mut books.pool[tile.pool_tile].is_reported, true)
        });
        let checked = &tiles[..checked.count()];
        checked.iter().for_each(|tile| books.pool[tile.pool_tile].is_reported = false);
        Rule::NotLoading.broken_if(checked.len() < tiles.len())?;

        for &StreamedTile { pool_tile, .. } in tiles {
            match books.pool[pool_tile].phase {
                Phase::Abandoned => books.pool.set_phase(pool_tile, Phase::Free),
                _ => settle(books, pool_tile),
            }
        }
        Ok(())
    }
}

impl core::fmt::Debug for Residency<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Residency(frame {}, {} tiles resident)", self.frame(), self.resident_tiles())
    }
}

/// Evicts retired tiles until `count` are free, or none is left.
fn evict_until(books: &mut Books<()>, finished: u64, count: u32, act: &mut impl FnMut(Action)) {
    while books.pool.free().len() < count {
        let Some(pool_tile) = books.pool.retired(finished).next() else { return };
        books.evict(pool_tile).into_iter().map(Action::Evict).for_each(&mut *act);
    }
}

fn is_loading(books: &Books<()>, tile: &StreamedTile) -> bool {
    tile.pool_tile < books.pool.size()
        && match books.pool[tile.pool_tile].phase {
            Phase::Loading => books.describe(tile.pool_tile) == *tile,
            Phase::Abandoned => books.pool[tile.pool_tile].texture == tile.texture,
            _ => false,
        }
}
