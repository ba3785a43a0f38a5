//! The tiles of the pool: what each holds, which are free, and which is the next to go.
//!
//! ```text
//! Free -> Loading -> Arrived -> Shown -> Retiring or GivingWay -> Free
//!                       ^--- asked for again ---'
//! ```
//!
//! The tiles that stay are in a list for each mip, least recently used first. Using a tile uses its
//! parents, so the oldest and finest of all has no child that is younger.

use super::TextureId;
use super::list::{Listed, Neighbours, SlotList};
use super::tree::MAX_MIPS;

/// The rank of a tail. That of any other tile is its mip, and the lower gives way to the higher.
pub(super) const TAIL_RANK: u32 = MAX_MIPS as u32;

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
    pub(super) rank: u8,
    /// The last frame that asked for it, or for a child.
    pub(super) last_used: u64,
    /// While it retires, the last frame whose map can have shown it.
    pub(super) last_shown: u64,
    /// Set while a batch of reports is checked, to find a tile that is in it twice.
    pub(super) is_reported: bool,
    neighbours: Neighbours,
}

impl PoolSlot {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self {
        phase: Phase::Free,
        texture: TextureId { index: 0, generation: 0 },
        tile: 0,
        rank: 0,
        last_used: 0,
        last_shown: 0,
        is_reported: false,
        neighbours: Neighbours::NONE,
    };
}

impl Listed for PoolSlot {
    fn neighbours(&mut self) -> &mut Neighbours {
        &mut self.neighbours
    }
}

pub(super) struct Pool<'s> {
    slots: &'s mut [PoolSlot],
    free: SlotList,
    /// In the order of `last_shown`.
    retiring: SlotList,
    /// By rank, in the order of `last_used`.
    staying: [SlotList; MAX_MIPS + 1],
    /// For each mip, the last of the oldest tiles that this update has found it cannot retire.
    passed_over: [Option<u32>; MAX_MIPS],
    loading: u32,
    /// Tiles that are not free, but whose texture has been removed.
    ownerless: u32,
}

impl<'s> Pool<'s> {
    pub fn new(slots: &'s mut [PoolSlot]) -> Self {
        slots.fill(PoolSlot::EMPTY);
        let mut free = SlotList::EMPTY;
        (0..slots.len() as u32).for_each(|pool_tile| free.push(slots, pool_tile));
        let (retiring, staying) = (SlotList::EMPTY, [SlotList::EMPTY; MAX_MIPS + 1]);
        let passed_over = [None; MAX_MIPS];
        Self { slots, free, retiring, staying, passed_over, loading: 0, ownerless: 0 }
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

    /// Moves a tile to another phase. If that has another list, it goes to the end of it.
    pub fn set_phase(&mut self, pool_tile: u32, phase: Phase) {
        let old = self[pool_tile].phase;
        let changes_list = !(old.is_staying() && phase.is_staying());
        if changes_list && let Some((list, slots)) = self.list_of(pool_tile) {
            list.remove(slots, pool_tile);
            self.forget_if_passed_over(pool_tile);
        }
        self[pool_tile].phase = phase;
        if changes_list && let Some((list, slots)) = self.list_of(pool_tile) {
            list.push(slots, pool_tile);
        }

        let is_loading = |phase| u32::from(phase == Phase::Loading);
        let is_ownerless = |phase| u32::from(matches!(phase, Phase::Abandoned | Phase::Removed));
        self.loading = self.loading + is_loading(phase) - is_loading(old);
        self.ownerless = self.ownerless + is_ownerless(phase) - is_ownerless(old);
    }

    /// Makes a tile that stays the most recently used of its mip.
    #[inline]
    pub fn renew(&mut self, pool_tile: u32) {
        let list = &mut self.staying[usize::from(self.slots[pool_tile as usize].rank)];
        list.remove(self.slots, pool_tile);
        list.push(self.slots, pool_tile);
        self.forget_if_passed_over(pool_tile);
    }

    /// Makes a tile that stays the least recently used of its mip.
    pub fn make_oldest(&mut self, pool_tile: u32) {
        let list = &mut self.staying[usize::from(self.slots[pool_tile as usize].rank)];
        list.remove(self.slots, pool_tile);
        list.push_front(self.slots, pool_tile);
    }

    /// The retiring tiles that no unfinished frame has seen, oldest first.
    pub fn retired(&self, finished_frame: u64) -> impl Iterator<Item = u32> {
        core::iter::successors(self.retiring.first(), |&tile| self[tile].neighbours.next())
            .take_while(move |&tile| self[tile].last_shown <= finished_frame)
    }

    /// The oldest tile that stays, and of those the finest, apart from tails and those passed over.
    pub fn least_recently_used(&self) -> Option<u32> {
        let oldest = self.staying.iter().zip(self.passed_over).filter_map(|(list, passed_over)| {
            passed_over.map_or(list.first(), |tile| self[tile].neighbours.next())
        });
        oldest.min_by_key(|&tile| self[tile].last_used)
    }

    /// Leaves the least recently used tile out of the search until [`end_search`](Self::end_search).
    pub fn pass_over(&mut self, pool_tile: u32) {
        self.passed_over[usize::from(self[pool_tile].rank)] = Some(pool_tile);
    }

    pub fn end_search(&mut self) {
        self.passed_over = [None; MAX_MIPS];
    }

    /// A search cannot go on from a tile that has left its place, so it starts again.
    #[inline]
    fn forget_if_passed_over(&mut self, pool_tile: u32) {
        let rank = usize::from(self[pool_tile].rank);
        if let Some(passed_over) = self.passed_over.get_mut(rank) {
            passed_over.take_if(|tile| *tile == pool_tile);
        }
    }

    fn list_of(&mut self, pool_tile: u32) -> Option<(&mut SlotList, &mut [PoolSlot])> {
        let PoolSlot { phase, rank, .. } = self[pool_tile];
        let list = match phase {
            Phase::Free => &mut self.free,
            Phase::Loading | Phase::Arrived | Phase::Shown => &mut self.staying[usize::from(rank)],
            Phase::Retiring | Phase::GivingWay | Phase::Removed => &mut self.retiring,
            Phase::Abandoned => return None,
        };
        Some((list, self.slots))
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
