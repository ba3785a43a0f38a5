//! GPU virtual addresses: 48 bits, handed out in pages of 64 KB.
//!
//! A heap or a reserved resource gets its range when its address is first asked for, so a program
//! that never asks pays nothing. The search for room goes on from the end of the last range, which
//! keeps it short, and leaves a stale address pointing at nothing for a long time.

use core::mem::ManuallyDrop;
use core::task::Poll;

use super::{Arena, Entry, Table, Tree, Value};
use crate::layout::TILE_SIZE;
use crate::sync::{AtomicU32, Guard, Lock, Ordering, const_fn};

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
    remove: fn(&Arena<'d>, u32),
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
            let mut search =
                Search { after: self.0.lock(arena.platform()).latest, has_wrapped: false };
            let mut room = None;
            let state = &mut *self.0.lock_after(arena.platform(), |state| {
                search.step(&mut state.taken, pages, step).map(|found| room = found).is_ready()
            });
            // Another thread may have been first.
            if let Some(first) = room.filter(|_| range.first_page() == 0) {
                (entry.key, entry.value.first_page) = (first + (pages - 1), first);
                (state.latest, state.remove) = (entry.key, remove);
                state.taken.push_next(entry);
                range.0.store(first, Ordering::Relaxed);
            }
        }
        GpuAddress(u64::from(range.first_page()) * TILE_SIZE)
    }

    /// The only object in whose range `address` can lie.
    #[inline]
    pub fn owner(&self, GpuAddress(address): GpuAddress, arena: &Arena) -> Option<AddressOwner> {
        let page = u32::try_from(address / TILE_SIZE).ok()?;
        self.at(page, arena).taken.next().map(|entry| entry.value.owner)
    }

    #[inline]
    pub fn free(&self, range: &GpuRange, arena: &Arena<'d>) {
        if let first_page @ 1.. = range.first_page() {
            let remove = self.0.lock(arena.platform()).remove;
            remove(arena, first_page);
        }
    }

    /// With the finger before the range that `page` can lie in.
    fn at<'a>(&'a self, page: u32, arena: &'a Arena) -> Guard<'a, State<'d>> {
        self.0.lock_after(arena.platform(), |state| state.taken.step_to(page))
    }
}

/// A search for free pages above the page `after`, and failing that, from the lowest page on.
struct Search {
    after: u32,
    has_wrapped: bool,
}

impl Search {
    /// Ends with the first of `pages` free pages at a multiple of `step`, and the finger there.
    fn step(&mut self, taken: &mut Tree<u32, Taken>, pages: u32, step: u32) -> Poll<Option<u32>> {
        let first = (self.after | (step - 1)).checked_add(1);
        match first.and_then(|first| Some((first, first.checked_add(pages - 1)?))) {
            None if self.has_wrapped => return Poll::Ready(None),
            None => *self = Self { after: 0, has_wrapped: true },
            Some((first, _)) if !taken.step_to(first) => {}
            Some((first, last)) => match taken.next() {
                Some(next) if next.value.first_page <= last => self.after = next.key,
                _ => return Poll::Ready(Some(first)),
            },
        }
        Poll::Pending
    }
}

fn remove(arena: &Arena, first_page: u32) {
    // The entry is dropped after the lock.
    let entry = arena.addresses.at(first_page, arena).taken.pop_next();
    drop(entry);
}
