//! The pool's free tiles, and the order in which the others are evicted.

use super::residency::Key;

/// A streamer's storage for one tile of its pool.
#[derive(Clone, Copy, Debug)]
pub struct PoolSlot {
    /// An entry of the stack of free heap tiles.
    free: u32,
    /// An entry of the binary heap of candidates.
    candidate: Candidate,
}

impl PoolSlot {
    /// A slot to fill an array with.
    pub const EMPTY: Self = Self {
        free: 0,
        candidate: Candidate { last_used: 0, mip: 0, key: Key { texture: 0, tile: 0 } },
    };
}

/// A resident tile that may be the next to go. The least goes first: the oldest, then the finest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Candidate {
    pub last_used: u64,
    pub mip: u32,
    pub key: Key,
}

pub(super) struct Pool<'s> {
    slots: &'s mut [PoolSlot],
    free: usize,
    candidates: usize,
}

impl<'s> Pool<'s> {
    pub fn new(slots: &'s mut [PoolSlot]) -> Self {
        slots.iter_mut().rev().zip(0..).for_each(|(slot, heap_tile)| slot.free = heap_tile);
        Self { free: slots.len(), candidates: 0, slots }
    }

    pub fn size(&self) -> u32 {
        self.slots.len() as u32
    }

    pub fn free(&self) -> u32 {
        self.free as u32
    }

    pub fn used(&self) -> u32 {
        self.size() - self.free()
    }

    /// The heap tile that was given back last. There must be one.
    pub fn take(&mut self) -> u32 {
        self.free -= 1;
        self.slots[self.free].free
    }

    pub fn give_back(&mut self, heap_tile: u32) {
        self.slots[self.free].free = heap_tile;
        self.free += 1;
    }

    pub fn least_candidate(&self) -> Option<Candidate> {
        (self.candidates > 0).then(|| self.slots[0].candidate)
    }

    /// There is room as long as only resident tiles are candidates, and none twice.
    pub fn push_candidate(&mut self, candidate: Candidate) {
        let mut at = self.candidates;
        self.candidates += 1;
        while at > 0 && candidate < self.slots[(at - 1) / 2].candidate {
            self.slots[at].candidate = self.slots[(at - 1) / 2].candidate;
            at = (at - 1) / 2;
        }
        self.slots[at].candidate = candidate;
    }

    pub fn pop_candidate(&mut self) {
        self.candidates -= 1;
        let (last, mut at) = (self.slots[self.candidates].candidate, 0);
        while let Some(child) = (2 * at + 1..self.candidates.min(2 * at + 3))
            .min_by_key(|&child| self.slots[child].candidate)
            .filter(|&child| self.slots[child].candidate < last)
        {
            self.slots[at].candidate = self.slots[child].candidate;
            at = child;
        }
        self.slots[at].candidate = last;
    }

    pub fn retain_candidates(&mut self, keep: impl Fn(Key) -> bool) {
        for at in 0..core::mem::take(&mut self.candidates) {
            let candidate = self.slots[at].candidate;
            if keep(candidate.key) {
                self.push_candidate(candidate);
            }
        }
    }
}
