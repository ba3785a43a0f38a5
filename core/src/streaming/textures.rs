//! The table of textures. Only growing it takes longer the more textures it has.

use super::list::{Listed, MAX_SLOTS, Neighbours, SlotList};
use super::texture::Texture;
use crate::error::{Quantity, Result, Rule};

/// Names a texture of one [`Residency`](super::Residency) or [`Streamer`](super::Streamer). It is
/// stale once the texture is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct TextureId {
    pub(super) index: u32,
    pub(super) generation: u32,
}

impl TextureId {
    /// The texture's place in the table of slots. A later texture can have the same.
    pub const fn index(self) -> usize {
        self.index as usize
    }

    /// A number that no other texture of the same table has had, for a binding to hand out.
    pub const fn to_bits(self) -> u64 {
        (self.generation as u64) << 32 | self.index as u64
    }

    /// The inverse of [`to_bits`](Self::to_bits). Calls refuse an id that names no texture.
    pub const fn from_bits(bits: u64) -> Self {
        Self { index: bits as u32, generation: (bits >> 32) as u32 }
    }
}

/// Storage for one texture of a [`Residency`](super::Residency).
///
/// `T` is what a streamer keeps with each texture.
pub struct ResidencySlot<'s, T = ()> {
    generation: u32,
    /// In the list of slots that are free, that lack tails, or that are leaving.
    neighbours: Neighbours,
    /// The table is also a hash table. This starts the chain of the keys that hash to this slot.
    chain: Option<u32>,
    occupant: Option<Occupant<'s, T>>,
}

impl<T> ResidencySlot<'_, T> {
    /// A slot to fill an array with.
    pub const EMPTY: Self =
        Self { generation: 0, neighbours: Neighbours::NONE, chain: None, occupant: None };
}

impl<T> Listed for ResidencySlot<'_, T> {
    fn neighbours(&mut self) -> &mut Neighbours {
        &mut self.neighbours
    }
}

impl<T> core::fmt::Debug for ResidencySlot<'_, T> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        let tree = self.occupant.as_ref().map(|occupant| &occupant.texture.tree);
        f.debug_tuple("ResidencySlot").field(&tree).finish()
    }
}

pub(super) struct Occupant<'s, T> {
    pub texture: Texture<'s>,
    pub attachment: T,
    /// Once it has been removed, the last frame whose map can have shown it.
    pub last_shown: Option<u64>,
    key: Option<u32>,
    next_in_chain: Option<u32>,
}

pub(super) struct Textures<'s, T> {
    slots: &'s mut [ResidencySlot<'s, T>],
    /// The last is taken first.
    free: SlotList,
    lacking_tails: SlotList,
    /// Removed textures whose slots are not free yet, oldest first.
    leaving: SlotList,
    pinned_tiles: u32,
}

impl<'s, T> Textures<'s, T> {
    pub const fn new() -> Self {
        let (free, lacking_tails, leaving) = (SlotList::EMPTY, SlotList::EMPTY, SlotList::EMPTY);
        Self { slots: &mut [], free, lacking_tails, leaving, pinned_tiles: 0 }
    }

    pub fn grow(
        &mut self,
        slots: &'s mut [ResidencySlot<'s, T>],
    ) -> Result<&'s mut [ResidencySlot<'s, T>]> {
        Quantity::LentSlots.within(
            slots.len() as u64,
            self.slots.len() as u64,
            MAX_SLOTS.into(),
        )?;
        slots.fill_with(|| ResidencySlot::EMPTY);
        slots[..self.slots.len()].swap_with_slice(self.slots);
        let old = core::mem::replace(&mut self.slots, slots);
        for index in (old.len() as u32..self.slots.len() as u32).rev() {
            self.free.push(self.slots, index);
        }
        self.slots.iter_mut().for_each(|slot| slot.chain = None);
        for index in 0..old.len() as u32 {
            if self.slots[index as usize].occupant.is_some() {
                self.enter_key(index);
            }
        }
        Ok(old)
    }

    pub const fn is_full(&self) -> bool {
        self.free.len() == 0
    }

    pub const fn pinned_tiles(&self) -> u32 {
        self.pinned_tiles
    }

    pub const fn lacking_tails(&self) -> &SlotList {
        &self.lacking_tails
    }

    pub fn next_in_list(&self, index: u32) -> Option<u32> {
        self.slots[index as usize].neighbours.next()
    }

    pub fn first_leaving(&self) -> Option<u32> {
        self.leaving.first()
    }

    #[inline]
    pub fn find(&self, id: TextureId) -> Result<&Texture<'s>> {
        let slot = self.slots.get(id.index()).filter(|slot| slot.generation == id.generation);
        let occupant = slot.and_then(|slot| slot.occupant.as_ref());
        let occupant = occupant.filter(|occupant| occupant.last_shown.is_none());
        Ok(&occupant.ok_or(Rule::NotStreamed)?.texture)
    }

    pub fn id(&self, index: u32) -> TextureId {
        TextureId { index, generation: self.slots[index as usize].generation }
    }

    #[inline]
    pub fn occupant(&self, index: u32) -> &Occupant<'s, T> {
        let Some(occupant) = &self.slots[index as usize].occupant else { unreachable!() };
        occupant
    }

    /// The textures that were inserted with this key, leaving ones included.
    pub fn with_key(&self, key: u32) -> impl Iterator<Item = u32> {
        let first = self.slots.get(self.bucket(key)).and_then(|slot| slot.chain);
        core::iter::successors(first, |&index| self.occupant(index).next_in_chain)
            .filter(move |&index| self.occupant(index).key == Some(key))
    }

    /// The table must not be full.
    pub fn insert(&mut self, texture: Texture<'s>, attachment: T, key: Option<u32>) -> TextureId {
        let Some(index) = self.free.last() else { unreachable!() };
        self.free.remove(self.slots, index);
        self.pinned_tiles += texture.tree.pinned_tiles();
        if texture.absent_tail_tiles > 0 {
            self.lacking_tails.push(self.slots, index);
        }
        let occupant = Occupant { texture, attachment, last_shown: None, key, next_in_chain: None };
        self.slots[index as usize].occupant = Some(occupant);
        self.enter_key(index);
        self.id(index)
    }

    /// Also moves the texture to the end of the list of those that lack tails, or out of it.
    pub fn set_absent_tail_tiles(&mut self, index: u32, count: u32) {
        if core::mem::replace(&mut self[index].absent_tail_tiles, count) > 0 {
            self.lacking_tails.remove(self.slots, index);
        }
        if count > 0 {
            self.lacking_tails.push(self.slots, index);
        }
    }

    /// Makes a texture's id stale. It keeps its slot until [`vacate`](Self::vacate).
    pub fn start_leaving(&mut self, index: u32, last_shown: u64) {
        self.set_absent_tail_tiles(index, 0);
        self.pinned_tiles -= self[index].tree.pinned_tiles();
        self.occupant_mut(index).last_shown = Some(last_shown);
        let generation = &mut self.slots[index as usize].generation;
        *generation = generation.wrapping_add(1);
        self.leaving.push(self.slots, index);
    }

    /// Frees the slot of a texture that is leaving.
    pub fn vacate(&mut self, index: u32) {
        let &Occupant { key, next_in_chain, .. } = self.occupant(index);
        if let Some(key) = key {
            let mut link = &mut self.slots[self.bucket(key)].chain;
            while let Some(other) = link.filter(|&other| other != index) {
                link = &mut self.occupant_mut(other).next_in_chain;
            }
            *link = next_in_chain;
        }
        self.slots[index as usize].occupant = None;
        self.leaving.remove(self.slots, index);
        self.free.push(self.slots, index);
    }

    #[inline]
    fn occupant_mut(&mut self, index: u32) -> &mut Occupant<'s, T> {
        let Some(occupant) = &mut self.slots[index as usize].occupant else { unreachable!() };
        occupant
    }

    fn enter_key(&mut self, index: u32) {
        if let Some(key) = self.occupant(index).key {
            let next = self.slots[self.bucket(key)].chain.replace(index);
            self.occupant_mut(index).next_in_chain = next;
        }
    }

    /// Fibonacci hashing, scaled to the table.
    fn bucket(&self, key: u32) -> usize {
        ((u64::from(key.wrapping_mul(0x9E37_79B9)) * self.slots.len() as u64) >> 32) as usize
    }
}

impl<'s, T> core::ops::Index<u32> for Textures<'s, T> {
    type Output = Texture<'s>;

    #[inline]
    fn index(&self, index: u32) -> &Texture<'s> {
        &self.occupant(index).texture
    }
}

impl<T> core::ops::IndexMut<u32> for Textures<'_, T> {
    #[inline]
    fn index_mut(&mut self, index: u32) -> &mut Self::Output {
        &mut self.occupant_mut(index).texture
    }
}
