//! GPU virtual addresses: 48 bits, handed out in pages of 64 KB.
//!
//! A heap or a reserved resource gets its range when its address is first asked for, so a program
//! that never asks pays nothing. The search for room goes on from the end of the last range, which
//! keeps it short, and leaves a stale address pointing at nothing for a long time.

use core::mem::ManuallyDrop;

use super::{Arena, Entry, Table, Tree, Value};
use crate::layout::TILE_SIZE;
use crate::sync::{AtomicU32, Lock, Ordering, const_fn};

/// `D3D12_GPU_VIRTUAL_ADDRESS`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct GpuAddress(pub u64);

impl GpuAddress {
    /// The address of nothing.
    pub const NULL: Self = Self(0);
}

/// The index of the heap or of the reserved resource that has a range.
#[derive(Clone, Copy)]
pub(crate) enum AddressOwner {
    Heap(u32),
    Resource(u32),
}

/// The first page of an object's range, or 0 if it has none yet.
pub(crate) struct GpuRange(AtomicU32);

impl GpuRange {
    pub fn new() -> Self {
        Self(AtomicU32::new(0))
    }

    #[inline]
    fn first_page(&self) -> u32 {
        self.0.load(Ordering::Relaxed)
    }

    /// How far `address` is into the range, if it is among its first `size` bytes.
    #[inline]
    pub fn offset_of(&self, GpuAddress(address): GpuAddress, size: u64) -> Option<u64> {
        let start = u64::from(self.first_page()) * TILE_SIZE;
        address.checked_sub(start).filter(|&offset| start != 0 && offset < size)
    }
}

pub(crate) struct Taken {
    first_page: u32,
    owner: AddressOwner,
}

impl Value for Taken {
    const TABLE: Table = Table::Extents;
}

/// The ranges that are taken, by their last page.
pub(crate) type TakenEntry<'d> = Entry<'d, u32, Taken>;

struct State<'d> {
    taken: Tree<'d, u32, Taken>,
    /// The last page of the range that was handed out last.
    latest: u32,
    /// A pointer, so that firmware which asks for no address does not link the tree.
    remove: fn(&mut Tree<'d, u32, Taken>, u32),
}

/// Never dropped, as the device has no destructor.
pub(crate) struct AddressSpace<'d>(ManuallyDrop<Lock<State<'d>>>);

impl<'d> AddressSpace<'d> {
    const_fn! {
        pub fn new() -> Self {
            let state = State { taken: Tree::new(), latest: 0, remove: |_, _| () };
            Self(ManuallyDrop::new(Lock::new(state)))
        }
    }

    /// The start of `range`, which is given `size` bytes now if it has none.
    pub fn assign(
        &self,
        range: &GpuRange,
        size: u64,
        alignment: u32,
        owner: AddressOwner,
        arena: &'d Arena<'d>,
    ) -> GpuAddress {
        if range.first_page() == 0
            && let Ok(mut entry) = arena.pools.own(Entry::new(0, Taken { first_page: 0, owner }))
        {
            let pages = size.div_ceil(TILE_SIZE) as u32;
            let step = u64::from(alignment).div_ceil(TILE_SIZE) as u32;
            let state = &mut *self.0.lock(arena.platform());
            // Another thread may have been first.
            if range.first_page() == 0
                && let Some(first) = state
                    .find_room(state.latest, pages, step)
                    .or_else(|| state.find_room(0, pages, step))
            {
                (entry.key, entry.value.first_page) = (first + (pages - 1), first);
                (state.latest, state.remove) = (entry.key, remove);
                state.taken.insert(entry);
                range.0.store(first, Ordering::Relaxed);
            }
        }
        GpuAddress(u64::from(range.first_page()) * TILE_SIZE)
    }

    /// The only object in whose range `address` can lie.
    #[inline]
    pub fn owner(&self, GpuAddress(address): GpuAddress, arena: &Arena) -> Option<AddressOwner> {
        let page = u32::try_from(address / TILE_SIZE).ok()?;
        self.0.lock(arena.platform()).taken.first_from(page).map(|(_, taken)| taken.owner)
    }

    #[inline]
    pub fn free(&self, range: &GpuRange, arena: &Arena) {
        if let first_page @ 1.. = range.first_page() {
            let state = &mut *self.0.lock(arena.platform());
            (state.remove)(&mut state.taken, first_page);
        }
    }
}

impl State<'_> {
    /// The first of `pages` free pages that lie above the page `after`, at a multiple of `step`.
    fn find_room(&mut self, mut after: u32, pages: u32, step: u32) -> Option<u32> {
        loop {
            let first = (after | (step - 1)).checked_add(1)?;
            let last = first.checked_add(pages - 1)?;
            match self.taken.first_from(first) {
                Some((their_last, theirs)) if theirs.first_page <= last => after = their_last,
                _ => return Some(first),
            }
        }
    }
}

fn remove(taken: &mut Tree<u32, Taken>, first_page: u32) {
    if let Some((last_page, _)) = taken.first_from(first_page) {
        taken.remove(last_page);
    }
}
