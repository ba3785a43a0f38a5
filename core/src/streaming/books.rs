//! The books of a [`Residency`](super::Residency): how requests, arrivals and evictions move a tile
//! from phase to phase, and keep the residency maps up to date as they do.
//!
//! A tile is shown only while its parent is, and goes only after its children. So showing a tile
//! paints its mip over the entries that it covers, and hiding it paints its parent's.

use super::feedback::NOT_SAMPLED;
use super::pool::{Phase, Pool, PoolSlot, TAIL_RANK};
use super::texture::{Key, Standing, Texture, TileSlot};
use super::textures::{TextureId, Textures};
use super::tree::{Node, TileTree};
use super::wanted::Wanted;
use super::{Counts, StreamedTile};
use crate::error::{Quantity, Result, Rule};
use crate::{Bytes, TileCoordinate, TileRegion};

/// Textures are named by their index in the table here. `T` is kept with each.
pub(super) struct Books<'s, T> {
    /// The frame that requests now belong to.
    pub frame: u64,
    pub pool: Pool<'s>,
    pub textures: Textures<'s, T>,
    pub wanted: Wanted,
    /// Tiles that this frame asked for and that cannot load in it, apart from those in `wanted`.
    pub deferred: u32,
    pub counts: Counts,
}

/// Adding and removing textures.
impl<'s, T> Books<'s, T> {
    pub fn new(slots: &'s mut [PoolSlot]) -> Self {
        let (pool, textures, counts) = (Pool::new(slots), Textures::new(), Counts::default());
        Self { frame: 1, pool, textures, wanted: Wanted::NOTHING, deferred: 0, counts }
    }

    pub fn check_room_for(&self, tree: &TileTree, slots: &[TileSlot]) -> Result {
        Quantity::LentSlots.at_least(slots.len() as u64, tree.tile_count().into())?;
        let pinned = u64::from(self.textures.pinned_tiles()) + u64::from(tree.pinned_tiles());
        Quantity::PinnedTiles.at_most(pinned, self.pool.size())?;
        Rule::StreamerFull.broken_if(self.textures.is_full())
    }

    /// Takes a texture's tiles from it, and leaves it in the table as one that is leaving. Tiles
    /// that are loading go to the phase `loading_becomes`.
    pub fn remove(&mut self, index: u32, loading_becomes: Phase) -> &'s mut [TileSlot] {
        if self.textures[index].last_requested == self.frame {
            self.wanted.drop_if(&mut self.textures, |texture| texture == index);
        }
        let (texture, last_shown) = (&self.textures[index], self.frame - 1);
        for pool_tile in (0..texture.tree.tile_count()).filter_map(|tile| texture.pool_tile(tile)) {
            let is_loading = self.pool[pool_tile].phase == Phase::Loading;
            self.pool[pool_tile].last_shown = last_shown;
            self.pool
                .set_phase(pool_tile, if is_loading { loading_becomes } else { Phase::Removed });
        }
        self.textures.start_leaving(index, last_shown);
        self.textures[index].take_slots()
    }
}

/// Requests, and questions.
impl<T> Books<'_, T> {
    #[inline]
    pub fn request(&mut self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        let node = self.textures.find(id)?.tree.find(tile)?;
        Ok(self.request_node(id.index, node))
    }

    pub fn request_regions(&mut self, id: TextureId, regions: &[TileRegion]) -> Result<u64> {
        let (tree, misses) = (&self.textures.find(id)?.tree, self.counts.misses);
        regions.iter().try_for_each(|region| tree.tiles_of(region).map(drop))?;
        for region in regions {
            for tile in self.textures[id.index].tree.tiles_of(region)? {
                self.request_node(id.index, self.textures[id.index].tree.node(tile));
            }
        }
        Ok(self.counts.misses - misses)
    }

    pub fn request_feedback(&mut self, id: TextureId, layer: u32, min_mips: Bytes) -> Result<u64> {
        let layer = self.textures.find(id)?.tree.streamed_layer(layer)?;
        let (texture, misses) = (&mut self.textures[id.index], self.counts.misses);
        texture.add_feedback(self.frame, layer, min_mips)?;

        // The pyramid's top, or the one entry of a texture that is all tail.
        let (tree, top) = (&texture.tree, texture.tree.standard_mips().saturating_sub(1));
        let first = tree.node_at(layer, top, [0; 3]).tile;
        let entries =
            if tree.standard_mips() == 0 { 1 } else { tree.level(top).tile_count() as u32 };
        if (first..first + entries).all(|tile| texture.finest_sampled(tile) == NOT_SAMPLED) {
            return Ok(0);
        }
        texture.last_requested = self.frame;
        let (tail, roots) = (texture.tree.tail(layer), texture.tree.whole_mip(layer, top));
        if !tail.is_empty() {
            self.request_node(id.index, self.textures[id.index].tree.node(tail.start));
        }
        if self.textures[id.index].tree.standard_mips() > 0 {
            roots.for_each(|root| self.follow_feedback(id.index, root));
        }
        Ok(self.counts.misses - misses)
    }

    pub fn is_resident(&self, id: TextureId, tile: TileCoordinate) -> Result<bool> {
        let texture = self.textures.find(id)?;
        Ok(self.phase(texture, texture.tree.find(tile)?.tile) == Phase::Shown)
    }

    pub fn residency_map(&self, id: TextureId, layer: u32) -> Result<&[u8]> {
        let texture = self.textures.find(id)?;
        Ok(texture.residency_map(texture.tree.streamed_layer(layer)?))
    }

    /// `Free` for a tile that has no memory.
    #[inline]
    pub fn phase(&self, texture: &Texture, tile: u32) -> Phase {
        texture.pool_tile(tile).map_or(Phase::Free, |pool_tile| self.pool[pool_tile].phase)
    }

    /// What a tile of the pool holds. Its texture must not have been removed.
    pub fn describe(&self, pool_tile: u32) -> StreamedTile {
        let PoolSlot { texture, tile, .. } = self.pool[pool_tile];
        let tree = &self.textures[texture.index].tree;
        StreamedTile { texture, at: tree.coordinate(tree.node(tile)), pool_tile }
    }

    /// Goes on below a tile that is about to get memory, if feedback stopped at it.
    pub fn resume_feedback_below(&mut self, index: u32, node: Node) {
        let texture = &self.textures[index];
        if texture.has_feedback(self.frame, node.layer)
            && u32::from(texture.finest_sampled(node.tile)) < node.mip
        {
            self.follow_feedback_below(index, node);
        }
    }

    fn follow_feedback_below(&mut self, index: u32, node: Node) {
        for child in self.textures[index].tree.children(node) {
            self.follow_feedback(index, child);
        }
    }

    /// Asks for a tile if feedback needs it, and goes on below it if it has memory.
    #[inline(always)]
    fn follow_feedback(&mut self, index: u32, node: Node) {
        let texture = &self.textures[index];
        let finest = texture.finest_sampled(node.tile);
        // A sampler clamps to the coarsest mip.
        let mip = u32::from(finest).min(texture.tree.mip_levels() - 1);
        if finest != NOT_SAMPLED && mip <= node.mip {
            let phase = self.use_tile(index, node);
            self.count_request(phase == Phase::Shown);
            if mip < node.mip && phase.is_staying() {
                self.follow_feedback_below(index, node);
            }
        }
    }

    /// Asks for a tile and its parents, and says whether it is shown.
    #[inline]
    fn request_node(&mut self, index: u32, node: Node) -> bool {
        if !self.is_asked_for(index, node) {
            self.use_with_parents(index, node);
        }
        let is_shown = self.phase(&self.textures[index], node.tile) == Phase::Shown;
        self.count_request(is_shown);
        is_shown
    }

    #[inline(never)]
    fn use_with_parents(&mut self, index: u32, node: Node) {
        self.textures[index].last_requested = self.frame;
        let mut next = Some(node);
        while let Some(node) = next.filter(|&node| !self.is_asked_for(index, node)) {
            self.use_tile(index, node);
            next = self.textures[index].tree.parent(node);
        }
    }

    /// Whether this frame has asked for a tile, and so for its parents.
    #[inline]
    fn is_asked_for(&self, index: u32, node: Node) -> bool {
        match self.textures[index].standing(node.tile) {
            Standing::Absent => false,
            Standing::Held(pool_tile) => self.pool[pool_tile].last_used == self.frame,
            Standing::Wanted { .. } => true,
        }
    }

    /// Stamps a tile with the frame, or lists it as wanted. Returns its phase.
    #[inline(always)]
    fn use_tile(&mut self, index: u32, node: Node) -> Phase {
        let texture = &self.textures[index];
        let pool_tile = match texture.standing(node.tile) {
            Standing::Held(pool_tile) => pool_tile,
            // Tails load whether they are asked for or not.
            Standing::Absent if !texture.tree.is_in_tail(node) => {
                let key = Key { texture: index, tile: node.tile };
                self.wanted.push(&mut self.textures, node.mip, key);
                return Phase::Free;
            }
            _ => return Phase::Free,
        };
        if core::mem::replace(&mut self.pool[pool_tile].last_used, self.frame) != self.frame {
            match self.pool[pool_tile].phase {
                Phase::Retiring => self.arrive(pool_tile),
                Phase::GivingWay => self.deferred += 1,
                _ => self.pool.renew(pool_tile),
            }
        }
        self.pool[pool_tile].phase
    }

    #[inline]
    fn count_request(&mut self, is_hit: bool) {
        self.counts.hits += u64::from(is_hit);
        self.counts.misses += u64::from(!is_hit);
    }
}

/// A tile's way into the map, and out again.
impl<T> Books<'_, T> {
    /// Gives an absent tile the first free tile of the pool, and returns that.
    pub fn admit(&mut self, index: u32, node: Node) -> u32 {
        let Some(pool_tile) = self.pool.free().first() else { unreachable!() };
        let rank = if self.textures[index].tree.is_in_tail(node) { TAIL_RANK } else { node.mip };
        let slot = &mut self.pool[pool_tile];
        (slot.texture, slot.tile) = (self.textures.id(index), node.tile);
        (slot.rank, slot.last_used) = (rank as u8, self.frame);
        self.pool.set_phase(pool_tile, Phase::Loading);
        self.textures[index].set_standing(node.tile, Standing::Held(pool_tile));
        pool_tile
    }

    /// Notes that a tile's data is in the pool, and shows it if all that it depends on is there.
    #[inline(never)]
    pub fn arrive(&mut self, pool_tile: u32) {
        self.pool.set_phase(pool_tile, Phase::Arrived);
        let (index, node) = self.owner(pool_tile);
        let texture = &self.textures[index];
        if texture.tree.is_in_tail(node) {
            let tail = texture.tree.tail(node.layer);
            if tail.clone().rev().all(|tile| self.phase(texture, tile) == Phase::Arrived) {
                for pool_tile in tail.filter_map(|tile| texture.pool_tile(tile)) {
                    self.pool.set_phase(pool_tile, Phase::Shown);
                }
                self.show(index, node);
            }
            return;
        }
        let parent = texture.tree.parent(node);
        if parent.is_none_or(|parent| self.phase(texture, parent.tile) == Phase::Shown) {
            self.pool.set_phase(pool_tile, Phase::Shown);
            self.show(index, node);
        }
    }

    /// Frees a tile whose data never came. Children that have arrived stay out of the map.
    pub fn forget(&mut self, pool_tile: u32) {
        let (index, node) = self.owner(pool_tile);
        self.pool.set_phase(pool_tile, Phase::Free);
        let texture = &mut self.textures[index];
        texture.set_standing(node.tile, Standing::Absent);
        if texture.tree.is_in_tail(node) {
            let absent = texture.absent_tail_tiles + 1;
            self.textures.set_absent_tail_tiles(index, absent);
        }
    }

    /// Takes the least recently used tile out of the map, to make room for one of `rank`. Says
    /// whether there was one. A tile of this frame gives way only to a higher rank.
    pub fn retire_one(&mut self, rank: u32) -> bool {
        while let Some(pool_tile) = self.pool.least_recently_used() {
            let slot = self.pool[pool_tile];
            let is_in_use = slot.last_used == self.frame;
            if is_in_use && u32::from(slot.rank) >= rank {
                return false;
            }
            // A tile that is loading has to stay, and so have its parents.
            let (index, node) = self.owner(pool_tile);
            let texture = &self.textures[index];
            let is_staying = |child: Node| self.phase(texture, child.tile).is_staying();
            if slot.phase == Phase::Loading || texture.tree.children(node).any(is_staying) {
                self.pool.pass_over(pool_tile);
                continue;
            }
            if slot.phase == Phase::Shown {
                self.textures[index].paint(node, node.mip + 1);
            }
            self.pool[pool_tile].last_shown = self.frame - 1;
            self.pool
                .set_phase(pool_tile, if is_in_use { Phase::GivingWay } else { Phase::Retiring });
            return true;
        }
        false
    }

    /// Frees a tile that has retired, and says what it held, unless its texture has been removed.
    pub fn evict(&mut self, pool_tile: u32) -> Option<StreamedTile> {
        let PoolSlot { phase, texture, tile, .. } = self.pool[pool_tile];
        self.pool.set_phase(pool_tile, Phase::Free);
        (phase != Phase::Removed).then(|| {
            self.textures[texture.index].set_standing(tile, Standing::Absent);
            self.counts.evictions += 1;
            self.describe(pool_tile)
        })
    }

    /// Paints a tile that has just been shown, and shows the children that were waiting for it.
    fn show(&mut self, index: u32, node: Node) {
        self.textures[index].paint(node, node.mip);
        for child in self.textures[index].tree.children(node) {
            if let Some(pool_tile) = self.textures[index].pool_tile(child.tile)
                && self.pool[pool_tile].phase == Phase::Arrived
            {
                self.pool.set_phase(pool_tile, Phase::Shown);
                self.show(index, child);
            }
        }
    }

    fn owner(&self, pool_tile: u32) -> (u32, Node) {
        let PoolSlot { texture, tile, .. } = self.pool[pool_tile];
        (texture.index, self.textures[texture.index].tree.node(tile))
    }
}
