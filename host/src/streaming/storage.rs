//! The slots that the core borrows, kept beside their borrower.

use std::ptr::NonNull;

use tilemem::streaming::{PoolSlot, ResidencySlot, TextureId, TileSlot, TileTree};
use tilemem::{Error, Result};

use crate::fits_in_memory;

/// A boxed slice that is lent for as long as the borrower likes.
struct Slots<T>(NonNull<[T]>);

// SAFETY: it owns its slots, as a `Box` does.
unsafe impl<T: Send> Send for Slots<T> {}
// SAFETY: a shared reference to it gives no access to them.
unsafe impl<T> Sync for Slots<T> {}

impl<T> Slots<T> {
    /// # Safety
    /// The reference is not used once `Self` has been dropped.
    unsafe fn new<'s>(len: usize, slot: impl FnMut() -> T) -> Result<(Self, &'s mut [T])> {
        let (mut slots, size) = (Vec::new(), (len as u64).saturating_mul(size_of::<T>() as u64));
        if !fits_in_memory(size) || slots.try_reserve_exact(len).is_err() {
            return Err(Error::OutOfMemory { size, largest_free: None });
        }
        slots.resize_with(len, slot);
        let mut slots = NonNull::from(Box::leak(slots.into_boxed_slice()));
        // SAFETY: this is the only reference, and the caller ends it in time.
        Ok((Self(slots), unsafe { slots.as_mut() }))
    }
}

impl<T> Drop for Slots<T> {
    fn drop(&mut self) {
        // SAFETY: they came from a `Box`, and nothing borrows them any more.
        drop(unsafe { Box::from_raw(self.0.as_ptr()) });
    }
}

/// The calls with which the core's `Residency` and `Streamer` take slots and give them back.
///
/// # Safety
/// `grow` keeps no reference to the old table if it succeeds, nor to the new one if it fails.
/// If `remove` succeeds, it keeps none to that texture's tiles.
pub(super) unsafe trait Borrower<'s> {
    /// What it keeps with each texture.
    type Attachment: 's;

    fn is_full(&self) -> bool;
    fn grow(&mut self, textures: &'s mut [ResidencySlot<'s, Self::Attachment>]) -> Result;
    fn remove(&mut self, id: TextureId) -> Result;
}

/// A borrower with the slots that it borrows. Fields are dropped in order, so it goes first.
pub(super) struct WithStorage<'s, B: Borrower<'s>> {
    /// Must not be moved out or replaced, nor be given slots other than through this type.
    pub borrower: B,
    _pool: Slots<PoolSlot>,
    textures: Option<Slots<ResidencySlot<'s, B::Attachment>>>,
    /// By the index of the texture's id.
    tiles: Vec<Option<Slots<TileSlot>>>,
}

impl<'s, B: Borrower<'s>> WithStorage<'s, B> {
    /// # Safety
    /// `make` keeps the slots nowhere but in its result.
    pub unsafe fn new(
        pool_tiles: u32,
        make: impl FnOnce(&'s mut [PoolSlot]) -> Result<B>,
    ) -> Result<Self> {
        // SAFETY: only the borrower has them, and it is dropped first.
        let (_pool, slots) = unsafe { Slots::new(pool_tiles as usize, || PoolSlot::EMPTY) }?;
        Ok(Self { borrower: make(slots)?, _pool, textures: None, tiles: Vec::new() })
    }

    /// # Safety
    /// `add` keeps the slots nowhere but in the borrower, under the id that it returns.
    pub unsafe fn add(
        &mut self,
        tree: &TileTree,
        add: impl FnOnce(&mut B, &'s mut [TileSlot]) -> Result<TextureId>,
    ) -> Result<TextureId> {
        if self.borrower.is_full() {
            let len = (2 * self.tiles.len()).max(4);
            // SAFETY: the borrower has this table until it grows again, or is dropped.
            let (table, slots) = unsafe { Slots::new(len, || ResidencySlot::EMPTY) }?;
            self.borrower.grow(slots)?;
            self.textures = Some(table);
            self.tiles.resize_with(len, || None);
        }
        // SAFETY: the borrower has them until the texture is removed, or it is dropped.
        let (tiles, slots) = unsafe { Slots::new(tree.tile_count() as usize, || TileSlot::EMPTY) }?;
        let id = add(&mut self.borrower, slots)?;
        self.tiles[id.index()] = Some(tiles);
        Ok(id)
    }

    pub fn remove(&mut self, id: TextureId) -> Result {
        self.borrower.remove(id).map(|()| self.tiles[id.index()] = None)
    }
}
