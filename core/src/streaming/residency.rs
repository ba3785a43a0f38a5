//! The books: which tiles are resident, which are wanted, and which goes next. No data moves here.
//!
//! A request for a resident tile only stamps it with the frame. Candidates for eviction are ordered
//! by the stamp that they had when they were listed, and one that comes up with a newer stamp is
//! listed again. So eviction is exactly least-recently-used, and hits never pay for the order.

use core::ops::Range;

use super::TextureId;
use super::pool::{Candidate, Pool, PoolSlot};
use super::texture::{MAX_MIPS, State, Texture, TextureSlot, TileSlot};
use crate::error::{Quantity, Result, Rule};

/// A tile of a texture that is in the books.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    pub texture: u32,
    pub tile: u32,
}

impl Key {
    pub fn with_tile(self, tile: u32) -> Self {
        Self { tile, ..self }
    }
}

pub(super) struct Residency<'s, 'd> {
    pub frame: u64,
    pub pool: Pool<'s>,
    textures: &'s mut [TextureSlot<'s, 'd>],
    /// The first and last of each mip's list of wanted tiles.
    wanted: [Option<(Key, Key)>; MAX_MIPS],
}

impl<'s, 'd> Residency<'s, 'd> {
    pub fn new(slots: &'s mut [PoolSlot], textures: &'s mut [TextureSlot<'s, 'd>]) -> Self {
        Self { frame: 1, pool: Pool::new(slots), textures, wanted: [None; MAX_MIPS] }
    }

    #[inline]
    pub fn find(&self, id: TextureId) -> Result<&Texture<'s, 'd>> {
        let slot = self.textures.get(id.index()).filter(|slot| slot.generation == id.generation);
        slot.and_then(|slot| slot.texture.as_ref()).ok_or(Rule::NotStreamed.into())
    }

    pub fn id(&self, index: u32) -> TextureId {
        TextureId { index, generation: self.textures[index as usize].generation }
    }

    pub fn texture(&self, index: u32) -> &Texture<'s, 'd> {
        let Some(texture) = &self.textures[index as usize].texture else { unreachable!() };
        texture
    }

    #[inline]
    pub fn texture_mut(&mut self, index: u32) -> &mut Texture<'s, 'd> {
        let Some(texture) = &mut self.textures[index as usize].texture else { unreachable!() };
        texture
    }

    /// The first texture, from this index on, whose tails are not all resident.
    pub fn next_with_missing_tails(&self, from: u32) -> Option<u32> {
        let has_missing = |slot: &TextureSlot| slot.texture.iter().any(|it| it.missing_tails > 0);
        Some(from + self.textures[from as usize..].iter().position(has_missing)? as u32)
    }

    /// Returns the index that the texture can have.
    pub fn check_room_for(&self, new: &Texture<'s, 'd>) -> Result<u32> {
        let mut pinned = new.pinned_tiles();
        for old in self.textures.iter().flat_map(|slot| &slot.texture) {
            let layers_meet =
                old.layers.start < new.layers.end && new.layers.start < old.layers.end;
            Rule::AlreadyStreamed.broken_if(old.resource == new.resource && layers_meet)?;
            pinned += old.pinned_tiles();
        }
        Quantity::PinnedTiles.at_most(pinned, self.pool.size())?;
        let index = self.textures.iter().position(|slot| slot.texture.is_none());
        Ok(index.ok_or(Rule::StreamerFull)? as u32)
    }

    pub fn insert(&mut self, index: u32, texture: Texture<'s, 'd>) -> TextureId {
        self.textures[index as usize].texture = Some(texture);
        self.id(index)
    }

    pub fn remove(&mut self, index: u32) -> &'s mut [TileSlot] {
        for mip in 0..MAX_MIPS as u32 {
            let mut rest = self.wanted[mip as usize].take().map(|(first, _)| first);
            while let Some(key) = rest {
                rest = self.wanted_after(key);
                if key.texture != index {
                    self.push_wanted(mip, key);
                }
            }
        }
        self.pool.retain_candidates(|key| key.texture != index);

        let slot = &mut self.textures[index as usize];
        slot.generation = slot.generation.wrapping_add(1);
        let Some(Texture { tiles, .. }) = slot.texture.take() else { unreachable!() };
        for tile in &*tiles {
            if let State::Resident { heap_tile, .. } = tile.state {
                self.pool.give_back(heap_tile);
            }
        }
        tiles
    }

    pub fn grow(
        &mut self,
        textures: &'s mut [TextureSlot<'s, 'd>],
    ) -> Result<&'s mut [TextureSlot<'s, 'd>]> {
        Quantity::LentSlots.at_least(textures.len() as u64, self.textures.len() as u64)?;
        textures[..self.textures.len()].swap_with_slice(self.textures);
        Ok(core::mem::replace(&mut self.textures, textures))
    }

    /// Returns whether the tile is resident.
    #[inline]
    pub fn request(&mut self, key: Key) -> bool {
        let frame = self.frame;
        let tile = self.tile(key);
        tile.last_used = frame;
        let is_resident = matches!(tile.state, State::Resident { .. });
        if !is_resident {
            self.want(key);
        }
        is_resident
    }

    /// Lists a tile and its absent parents, and stamps the resident tile that stands in for them.
    fn want(&mut self, mut key: Key) {
        loop {
            self.tile(key).last_used = self.frame;
            let is_absent = matches!(self.tile(key).state, State::Absent);
            let texture = self.texture(key.texture);
            if !is_absent || texture.is_in_tail(key.tile) {
                return;
            }
            let (mip, parent) = (texture.mip_of(key.tile), texture.parent(key.tile));
            self.push_wanted(mip, key);
            let Some(parent) = parent else { return };
            key.tile = parent;
        }
    }

    fn push_wanted(&mut self, mip: u32, key: Key) {
        self.tile(key).state = State::Wanted { next: None };
        let list = self.wanted[mip as usize];
        if let Some((_, last)) = list {
            self.tile(last).state = State::Wanted { next: Some(key) };
        }
        self.wanted[mip as usize] = Some((list.map_or(key, |(first, _)| first), key));
    }

    fn wanted_after(&self, key: Key) -> Option<Key> {
        match self.texture(key.texture).tiles[key.tile as usize].state {
            State::Wanted { next } => next,
            _ => None,
        }
    }

    /// Takes the first tile off a mip's list, and leaves it absent.
    pub fn pop_wanted(&mut self, mip: u32) -> Option<Key> {
        let (first, last) = self.wanted[mip as usize]?;
        self.wanted[mip as usize] = self.wanted_after(first).map(|second| (second, last));
        self.tile(first).state = State::Absent;
        Some(first)
    }

    /// The first tile of a mip's list, and how many from there are neighbours in a row that have
    /// their parents. That is none if the first lacks its own.
    pub fn wanted_run(&self, mip: u32, limit: u32) -> Option<(Key, u32)> {
        let (first, _) = self.wanted[mip as usize]?;
        let texture = self.texture(first.texture);
        let next = |&key: &Key| {
            let neighbour = key.with_tile(key.tile + 1);
            self.wanted_after(key)
                .filter(|&next| next == neighbour && texture.coordinate(next.tile).x > 0)
        };
        let has_parent =
            |key: &Key| texture.parent(key.tile).is_none_or(|it| texture.is_resident(it));
        let run = core::iter::successors(Some(first), next).take(limit as usize);
        Some((first, run.take_while(has_parent).count() as u32))
    }

    /// Gives an absent tile the free heap tile that was given back last, and returns that.
    pub fn admit(&mut self, key: Key) -> u32 {
        let heap_tile = self.pool.take();
        self.tile(key).state = State::Resident { heap_tile, children: 0, is_candidate: false };
        self.list_if_evictable(key);
        if let Some(parent) = self.parent(key)
            && let State::Resident { children, .. } = &mut self.tile(parent).state
        {
            *children += 1;
        }
        heap_tile
    }

    /// Frees the least recently used tile for one of `mip`, if any can go.
    ///
    /// A tile of this frame has no work yet, so it gives way to a coarser one, as long as no
    /// earlier frame could still be using it.
    pub fn evict(&mut self, mip: u32, finished_frame: u64) -> Option<Key> {
        loop {
            let listed = self.pool.least_candidate()?;
            let TileSlot { last_used, state } = *self.tile(listed.key);
            let is_current = last_used == listed.last_used
                && matches!(state, State::Resident { children: 0, .. });
            let gives_way = listed.mip < mip && finished_frame + 1 == self.frame;
            if is_current && last_used > finished_frame && !gives_way {
                return None;
            }
            self.pool.pop_candidate();
            if is_current {
                self.release(listed.key);
                return Some(listed.key);
            }
            if let State::Resident { is_candidate, .. } = &mut self.tile(listed.key).state {
                *is_candidate = false;
            }
            self.list_if_evictable(listed.key);
        }
    }

    /// Takes back the admission of tiles whose data never came. They have no resident children.
    pub fn forget(&mut self, texture: u32, tiles: Range<u32>) {
        if !self.texture(texture).is_in_tail(tiles.start) {
            self.pool.retain_candidates(|key| key.texture != texture || !tiles.contains(&key.tile));
        }
        tiles.for_each(|tile| self.release(Key { texture, tile }));
    }

    fn release(&mut self, key: Key) {
        let TileSlot { last_used, state } = *self.tile(key);
        let State::Resident { heap_tile, .. } = state else { return };
        self.tile(key).state = State::Absent;
        self.pool.give_back(heap_tile);
        let Some(parent) = self.parent(key) else { return };
        let slot = self.tile(parent);
        slot.last_used = slot.last_used.max(last_used);
        if let State::Resident { children, .. } = &mut slot.state {
            *children -= 1;
        }
        self.list_if_evictable(parent);
    }

    fn list_if_evictable(&mut self, key: Key) {
        let texture = self.texture(key.texture);
        let (mip, is_pinned) = (texture.mip_of(key.tile), texture.is_in_tail(key.tile));
        let TileSlot { last_used, state } = self.tile(key);
        if let State::Resident { children: 0, is_candidate: is_candidate @ false, .. } = state
            && !is_pinned
        {
            *is_candidate = true;
            let candidate = Candidate { last_used: *last_used, mip, key };
            self.pool.push_candidate(candidate);
        }
    }

    fn parent(&self, key: Key) -> Option<Key> {
        self.texture(key.texture).parent(key.tile).map(|tile| key.with_tile(tile))
    }

    #[inline]
    fn tile(&mut self, key: Key) -> &mut TileSlot {
        &mut self.texture_mut(key.texture).tiles[key.tile as usize]
    }
}
