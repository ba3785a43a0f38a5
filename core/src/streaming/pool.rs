//! The tiles of the pool: what each holds, which are free, and which is the next to go.
//!
//! ```text
//! Free -> Loading -> Arrived -> Shown -> Retiring or GivingWay -> Free
//!                       ^--- asked for again ---'
//! ```

use super::TextureId;
use super::list::{Listed, Neighbours, SlotList};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Phase {
    Free,
    /// A plan listed it, and the caller has not reported on it.
    Loading,
    /// Its data is there, but its parent or the rest of its tail is not.
    Arrived,
    /// It is in the residency map.
    Shown,
    /// It has left the map, and waits for the frames that saw it there to finish.
    Retiring,
    /// It retires although it is in use, for a coarser tile. No request brings it back, or the
    /// coarser tile would wait for ever.
    GivingWay,
    /// Its texture was removed while it was loading.
    Abandoned,
    /// Its texture was removed, and it waits for that texture's frames to finish.
    Removed,
}

impl Phase {
    /// Whether the tile is in the map, or on its way there.
    #[inline]
    pub fn is_staying(self) -> bool {
        matches!(self, Self::Loading | Self::Arrived | Self::Shown)
    }
}

/// Storage for one tile of the pool.
#[derive(Clone, Copy, Debug)]
pub struct PoolSlot {
    pub(super) phase: Phase,
    pub(super) texture: TextureId,
    pub(super) tile: u32,
    pub(super) mip: u8,
    /// The last frame that asked for it. A parent learns of its children's when they go.
    pub(super) last_used: u64,
    /// While it retires, the last frame whose map can have shown it.
    pub(super) last_shown: u64,
    /// Set while a batch of reports is checked, to find a tile that is in it twice.
    pub(super) is_reported: bool,
    is_candidate: bool,
    neighbours: Neighbours,
    /// An entry of the binary heap of candidates, which has nothing to do with this tile.
    heap_entry: Candidate,
}

impl PoolSlot {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self {
        phase: Phase::Free,
        texture: TextureId { index: 0, generation: 0 },
        tile: 0,
        mip: 0,
        last_used: 0,
        last_shown: 0,
        is_reported: false,
        is_candidate: false,
        neighbours: Neighbours::NONE,
        heap_entry: Candidate { last_used: 0, mip: 0, pool_tile: 0 },
    };
}

impl Listed for PoolSlot {
    fn neighbours(&mut self) -> &mut Neighbours {
        &mut self.neighbours
    }
}

/// A tile that may be the next to go, as it was when it was listed. The least goes first: the
/// oldest, then the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Candidate {
    last_used: u64,
    mip: u8,
    pool_tile: u32,
}

pub(super) struct Pool<'s> {
    slots: &'s mut [PoolSlot],
    free: SlotList,
    /// In the order of `last_shown`.
    retiring: SlotList,
    candidates: usize,
    loading: u32,
    /// Tiles that are not free, but whose texture has been removed.
    ownerless: u32,
}

impl<'s> Pool<'s> {
    pub fn new(slots: &'s mut [PoolSlot]) -> Self {
        slots.fill(PoolSlot::EMPTY);
        let mut free = SlotList::EMPTY;
        (0..slots.len() as u32).for_each(|pool_tile| free.push(slots, pool_tile));
        Self { slots, free, retiring: SlotList::EMPTY, candidates: 0, loading: 0, ownerless: 0 }
    }

    pub const fn size(&self) -> u32 {
        self.slots.len() as u32
    }

    pub const fn free(&self) -> &SlotList {
        &self.free
    }

    pub const fn retiring(&self) -> &SlotList {
        &self.retiring
    }

    pub const fn loading(&self) -> u32 {
        self.loading
    }

    /// The tiles that belong to a texture, in any phase.
    pub const fn owned(&self) -> u32 {
        self.size() - self.free.len() - self.ownerless
    }

    /// Moves a tile to another phase, and to the end of the list that goes with that.
    pub fn set_phase(&mut self, pool_tile: u32, phase: Phase) {
        match core::mem::replace(&mut self[pool_tile].phase, phase) {
            Phase::Free => self.free.remove(self.slots, pool_tile),
            Phase::Loading => self.loading -= 1,
            Phase::Arrived | Phase::Shown => {}
            Phase::Retiring | Phase::GivingWay => self.retiring.remove(self.slots, pool_tile),
            Phase::Abandoned => self.ownerless -= 1,
            Phase::Removed => {
                self.retiring.remove(self.slots, pool_tile);
                self.ownerless -= 1;
            }
        }
        match phase {
            Phase::Free => self.free.push(self.slots, pool_tile),
            Phase::Loading => self.loading += 1,
            Phase::Arrived | Phase::Shown => {}
            Phase::Retiring | Phase::GivingWay => self.retiring.push(self.slots, pool_tile),
            Phase::Abandoned => self.ownerless += 1,
            Phase::Removed => {
                self.retiring.push(self.slots, pool_tile);
                self.ownerless += 1;
            }
        }
    }

    /// The retiring tiles that no unfinished frame has seen, oldest first.
    pub fn retired(&self, finished_frame: u64) -> impl Iterator<Item = u32> {
        core::iter::successors(self.retiring.first(), |&tile| self[tile].neighbours.next())
            .take_while(move |&tile| self[tile].last_shown <= finished_frame)
    }

    /// The least recently used candidate.
    ///
    /// A request only stamps its tile. A candidate that comes up with a newer stamp than it was
    /// listed with is listed again, so the order is exact, and hits never pay for it.
    pub fn least_candidate(&mut self) -> Option<u32> {
        while self.candidates > 0 {
            let listed = self.slots[0].heap_entry;
            let current = self.candidate(listed.pool_tile);
            if listed == current {
                return Some(listed.pool_tile);
            }
            self.replace_least(current);
        }
        None
    }

    /// Lists a tile as a candidate, unless it is one.
    pub fn push_candidate(&mut self, pool_tile: u32) {
        if core::mem::replace(&mut self[pool_tile].is_candidate, true) {
            return;
        }
        let (candidate, mut at) = (self.candidate(pool_tile), self.candidates);
        self.candidates += 1;
        while at > 0 && candidate < self.slots[(at - 1) / 2].heap_entry {
            self.slots[at].heap_entry = self.slots[(at - 1) / 2].heap_entry;
            at = (at - 1) / 2;
        }
        self.slots[at].heap_entry = candidate;
    }

    pub fn pop_candidate(&mut self) {
        let least = self.slots[0].heap_entry.pool_tile;
        self[least].is_candidate = false;
        self.candidates -= 1;
        self.replace_least(self.slots[self.candidates].heap_entry);
    }

    fn candidate(&self, pool_tile: u32) -> Candidate {
        let PoolSlot { last_used, mip, .. } = self[pool_tile];
        Candidate { last_used, mip, pool_tile }
    }

    fn replace_least(&mut self, candidate: Candidate) {
        let mut at = 0;
        while let Some(child) = (2 * at + 1..self.candidates.min(2 * at + 3))
            .min_by_key(|&child| self.slots[child].heap_entry)
            .filter(|&child| self.slots[child].heap_entry < candidate)
        {
            self.slots[at].heap_entry = self.slots[child].heap_entry;
            at = child;
        }
        self.slots[at].heap_entry = candidate;
    }
}

impl core::ops::Index<u32> for Pool<'_> {
    type Output = PoolSlot;

    #[inline]
    fn index(&self, pool_tile: u32) -> &PoolSlot {
        &self.slots[pool_tile as usize]
    }
}

impl core::ops::IndexMut<u32> for Pool<'_> {
    #[inline]
    fn index_mut(&mut self, pool_tile: u32) -> &mut PoolSlot {
        &mut self.slots[pool_tile as usize]
    }
}
