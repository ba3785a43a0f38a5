//! `Box` and `Arc` without an allocator: records in table slots that the caller lends.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Deref, DerefMut};
use core::ptr::NonNull;

use crate::error::{Error, Result, Rule};
use crate::platform::Platform;
use crate::sync::{AtomicUsize, Guard, Lock, Ordering, const_fn, fence};

/// What every slot's address must be a multiple of.
pub const SLOT_ALIGNMENT: usize = 8;
const NONE: u32 = u32::MAX;
/// The lowest bit of a count is a reference that only one holder can have: see [`Shared::try_pin`].
const PIN: usize = 1;
/// What any other reference adds to a count.
const ONE: usize = 2;
/// Only forgotten handles can take a count past half its range. It is then put back to here, far
/// from both ends, so the record leaks. A panic would not do, as it can be caught.
const SATURATED: usize = 3 << (usize::BITS - 2);

/// A kind of bookkeeping. When its table is full, the error names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum Table {
    /// One for each heap and each committed resource.
    Heaps,
    /// One for each heap that is carved from a region, for each free stretch between them, and
    /// for each range of GPU addresses that has been asked for.
    Extents,
    /// One for each resource.
    Resources,
    /// The nodes of reserved resources' page tables.
    PageNodes,
    /// One for each recorded command, each call that waits in a queue, each event and each loan.
    Commands,
    /// One for each queue and each fence.
    QueuesAndFences,
}

impl Table {
    /// Every table.
    pub const ALL: [Self; 6] = [
        Self::Heaps,
        Self::Extents,
        Self::Resources,
        Self::PageNodes,
        Self::Commands,
        Self::QueuesAndFences,
    ];

    /// A heap's index has to fit a page-table entry, and beyond that the limit only catches leaks.
    const fn max_slots(self) -> u32 {
        match self {
            Self::Heaps if usize::BITS < 64 => 1 << 15,
            _ => 1 << 28,
        }
    }
}

/// Lends a device the memory for its records. [`Tables`](crate::Tables) does so from a `static`.
///
/// # Safety
/// `claim` returns true at most once. A slot is [`Table::slot_size`] bytes, aligned to
/// [`SLOT_ALIGNMENT`], that nothing else uses while the storage is borrowed. Once `slot` has given
/// an address it always gives the same one, and gives one for every lower index too.
pub unsafe trait Storage: Sync {
    /// Makes the calling device the only one that uses this storage.
    fn claim(&self) -> bool;

    /// The address of a slot, or `None` if the table cannot be that long.
    fn slot(&self, table: Table, index: u32) -> Option<NonNull<u8>>;
}

/// A type that is kept in a table.
pub(crate) trait Record {
    const TABLE: Table;
}

/// Outlives the records that come and go in its slot.
struct Header<'d> {
    /// 0 unless the slot holds a [`Shared`] record.
    references: AtomicUsize,
    /// The slot's own index, or while it is free, that of the next free one.
    index: u32,
    pools: &'d Pools<'d>,
}

#[repr(C)]
struct Slot<'d, T> {
    header: Header<'d>,
    record: T,
}

pub(crate) const fn slot_size<T>() -> usize {
    size_of::<Slot<T>>().next_multiple_of(SLOT_ALIGNMENT)
}

#[derive(Clone, Copy)]
struct Counts {
    first_free: u32,
    /// Slots below this have a header.
    touched: u32,
    /// In use or reserved.
    taken: u32,
    /// The storage is known to have this many.
    available: u32,
}

struct AllCounts {
    tables: [Counts; Table::ALL.len()],
    /// Whether the storage has been claimed for this device.
    is_ours: bool,
}

/// The free slots of every table.
pub(crate) struct Pools<'d> {
    pub platform: &'d dyn Platform,
    storage: &'d dyn Storage,
    counts: Lock<AllCounts>,
}

impl<'d> Pools<'d> {
    const_fn! {
        pub fn new(platform: &'d dyn Platform, storage: &'d dyn Storage) -> Self {
            let empty = Counts { first_free: NONE, touched: 0, taken: 0, available: 0 };
            let counts = Lock::new(AllCounts { tables: [empty; Table::ALL.len()], is_ours: false });
            Self { platform, storage, counts }
        }
    }

    #[inline]
    pub fn own<T: Record>(&'d self, record: T) -> Result<Owned<'d, T>> {
        self.reservation(T::TABLE).own_with(|| record)
    }

    #[inline]
    pub fn share<T: Record>(&'d self, record: T) -> Result<Shared<'d, T>> {
        self.own(record).map(Owned::share)
    }

    /// An empty reservation, from which records can still be taken while the table has room.
    pub fn reservation(&'d self, table: Table) -> Reservation<'d> {
        Reservation { pools: self, table, slots: 0 }
    }

    /// Sets `slots` aside, so that taking that many records cannot fail.
    pub fn reserve(&'d self, table: Table, slots: u32) -> Result<Reservation<'d>> {
        if slots > 0 {
            drop(self.count_in(table, slots)?);
        }
        Ok(Reservation { pools: self, table, slots })
    }

    /// Slots that are in use or reserved.
    pub fn taken(&self, table: Table) -> u32 {
        self.counts().tables[table as usize].taken
    }

    /// The live records of a table that holds only `T`.
    pub fn all<T: Indexed>(&'d self) -> impl Iterator<Item = Shared<'d, T>> {
        let touched = self.counts().tables[T::TABLE as usize].touched;
        (0..touched).filter_map(|index| self.find(index))
    }

    /// The record with this index, if it is alive.
    pub fn find<T: Indexed>(&'d self, index: u32) -> Option<Shared<'d, T>> {
        if index >= self.counts().tables[T::TABLE as usize].touched {
            return None;
        }
        // SAFETY: the slot has been touched.
        let slot = unsafe { self.slot(T::TABLE, index) }.cast::<Slot<T>>();
        // SAFETY: a slot that was touched has a header, whose count is only ever used atomically.
        let references = unsafe { &(*slot.as_ptr()).header.references };
        let alive = |count: usize| (count > 0).then(|| count.min(SATURATED | count & PIN) + ONE);
        references.fetch_update(Ordering::Acquire, Ordering::Relaxed, alive).ok()?;
        Some(Shared(slot, PhantomData))
    }

    /// A handle that counts no reference.
    ///
    /// # Safety
    /// The record with this index stays alive for as long as the handle is used.
    #[inline]
    pub unsafe fn peek<T: Indexed>(&self, index: u32) -> ManuallyDrop<Shared<'d, T>> {
        // SAFETY: a live record has a slot.
        ManuallyDrop::new(Shared(unsafe { self.slot(T::TABLE, index) }.cast(), PhantomData))
    }

    /// # Safety
    /// The table is known to have this slot.
    #[inline]
    unsafe fn slot(&self, table: Table, index: u32) -> NonNull<Header<'d>> {
        // SAFETY: a storage that has given a slot's address gives it again, and those of lower slots.
        unsafe { self.storage.slot(table, index).unwrap_unchecked() }.cast()
    }

    #[inline]
    fn counts(&self) -> Guard<'_, AllCounts> {
        self.counts.lock(self.platform)
    }

    /// Counts `slots` more as taken, and returns with the lock held.
    fn count_in(&self, table: Table, slots: u32) -> Result<Guard<'_, AllCounts>> {
        let mut available = 0;
        loop {
            let mut all = self.counts();
            all.is_ours = all.is_ours || self.storage.claim();
            Rule::StorageInUse.broken_if(!all.is_ours)?;
            let counts = &mut all.tables[table as usize];
            counts.available = counts.available.max(available);
            let taken = counts.taken.saturating_add(slots);
            if taken <= counts.available {
                counts.taken = taken;
                return Ok(all);
            }
            // The storage may have to ask the system for memory, so the lock goes first.
            drop(all);
            if taken > table.max_slots() || self.storage.slot(table, taken - 1).is_none() {
                return Err(Error::TableFull(table));
            }
            available = taken;
        }
    }

    fn take(&'d self, table: Table, is_reserved: bool) -> Result<NonNull<Header<'d>>> {
        let mut all = self.count_in(table, u32::from(!is_reserved))?;
        let counts = &mut all.tables[table as usize];
        let index = counts.first_free.min(counts.touched);
        // SAFETY: with one more counted in than are in use, the index is below `available`.
        let slot = unsafe { self.slot(table, index) };
        // SAFETY: the slot is free, so only the holder of the lock uses it, but for the count.
        unsafe {
            if index == counts.touched {
                slot.write(Header { references: AtomicUsize::new(0), index, pools: self });
                counts.touched += 1;
            } else {
                counts.first_free = (&raw mut (*slot.as_ptr()).index).replace(index);
            }
        }
        Ok(slot)
    }

    /// # Safety
    /// The slot came from `take` on this table, its record is gone, and it is not used again.
    unsafe fn put_back(table: Table, slot: NonNull<Header<'d>>) {
        // SAFETY: the slot has a header, and is the caller's until it is on the free list.
        unsafe {
            let counts = &mut (*slot.as_ptr()).pools.counts().tables[table as usize];
            counts.first_free = (&raw mut (*slot.as_ptr()).index).replace(counts.first_free);
            counts.taken -= 1;
        }
    }
}

/// A record that has its table to itself, so that an index is enough to find it.
///
/// # Safety
/// No other type names the same table.
pub(crate) unsafe trait Indexed: Record {}

/// Slots that are set aside. Those that are left go back when it is dropped.
pub(crate) struct Reservation<'d> {
    pools: &'d Pools<'d>,
    table: Table,
    slots: u32,
}

impl<'d> Reservation<'d> {
    /// The record is made once it has a slot, so that a large one is not copied there.
    #[inline]
    pub fn own_with<T: Record>(&mut self, record: impl FnOnce() -> T) -> Result<Owned<'d, T>> {
        const {
            assert!(slot_size::<T>() <= T::TABLE.slot_size());
            assert!(align_of::<Slot<T>>() <= SLOT_ALIGNMENT);
        }
        let is_reserved = self.slots > 0 && self.table == T::TABLE;
        let slot = self.pools.take(T::TABLE, is_reserved)?.cast::<Slot<T>>();
        self.slots -= u32::from(is_reserved);
        // SAFETY: the slot is ours now, and the assertions above show that a `T` fits it.
        unsafe { (&raw mut (*slot.as_ptr()).record).write(record()) };
        Ok(Owned(slot, PhantomData))
    }
}

impl Drop for Reservation<'_> {
    #[inline]
    fn drop(&mut self) {
        if self.slots > 0 {
            self.pools.counts().tables[self.table as usize].taken -= self.slots;
        }
    }
}

/// A record with one owner, like `Box`.
pub(crate) struct Owned<'d, T: Record>(NonNull<Slot<'d, T>>, PhantomData<T>);

/// A record with counted references, like `Arc`.
pub(crate) struct Shared<'d, T: Record>(NonNull<Slot<'d, T>>, PhantomData<T>);

// SAFETY: as for `Box`; the pools that it returns its slot to are `Sync`.
unsafe impl<T: Record + Send> Send for Owned<'_, T> {}
// SAFETY: as for `Box`.
unsafe impl<T: Record + Sync> Sync for Owned<'_, T> {}
// SAFETY: as for `Arc`.
unsafe impl<T: Record + Send + Sync> Send for Shared<'_, T> {}
// SAFETY: as for `Arc`.
unsafe impl<T: Record + Send + Sync> Sync for Shared<'_, T> {}

impl<'d, T: Record> Owned<'d, T> {
    pub fn share(self) -> Shared<'d, T> {
        let shared = Shared(ManuallyDrop::new(self).0, PhantomData);
        shared.header().references.store(ONE, Ordering::Release);
        shared
    }

    /// Its place in its table, which no other live record has.
    #[inline(always)]
    pub fn index(&self) -> u32 {
        // SAFETY: the slot has a header, whose index does not change while the record is alive.
        unsafe { (*self.0.as_ptr()).header.index }
    }

    /// The record's address, which stays good when the handle moves.
    pub fn as_ptr(&self) -> NonNull<T> {
        // SAFETY: the record lies within its slot.
        unsafe { NonNull::new_unchecked(&raw mut (*self.0.as_ptr()).record) }
    }
}

impl<T: Record> Deref for Owned<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the record lives as long as its owner.
        unsafe { &(*self.0.as_ptr()).record }
    }
}

impl<T: Record> DerefMut for Owned<'_, T> {
    #[inline]
    fn deref_mut(&mut self) -> &mut T {
        // SAFETY: as for `deref`, and there is no other owner.
        unsafe { &mut (*self.0.as_ptr()).record }
    }
}

impl<T: Record> Drop for Owned<'_, T> {
    fn drop(&mut self) {
        /// Gives the slot back even if the record's destructor panics.
        struct Vacated<'d>(Table, NonNull<Header<'d>>);

        impl Drop for Vacated<'_> {
            #[inline(always)]
            fn drop(&mut self) {
                // SAFETY: the slot is of this table, and its record has been dropped.
                unsafe { Pools::put_back(self.0, self.1) }
            }
        }

        let _slot = Vacated(T::TABLE, self.0.cast());
        // SAFETY: the only owner is going, so the record is dropped once.
        unsafe { (&raw mut (*self.0.as_ptr()).record).drop_in_place() }
    }
}

impl<'d, T: Record> Shared<'d, T> {
    #[inline]
    fn header(&self) -> &Header<'d> {
        // SAFETY: while the record is alive, only the atomic count in its header changes.
        unsafe { &(*self.0.as_ptr()).header }
    }

    /// Its place in its table, which no other live record has.
    #[inline]
    pub fn index(&self) -> u32 {
        self.header().index
    }

    #[inline]
    pub fn pools(&self) -> &'d Pools<'d> {
        self.header().pools
    }

    /// Counts `count` more references, which the caller keeps track of.
    #[inline]
    pub fn retain(&self, count: usize) {
        let references = &self.header().references;
        if references.fetch_add(count * ONE, Ordering::Relaxed) > usize::MAX / 2 {
            saturate(references);
        }
    }

    /// Takes the pin, if nobody has it. It is a lock and a reference in one atomic operation.
    #[inline]
    pub fn try_pin(&self) -> bool {
        self.header().references.fetch_or(PIN, Ordering::Acquire) & PIN == 0
    }

    /// Gives up the pin, and returns the record if that was the last reference.
    ///
    /// # Safety
    /// The caller has the pin, and this handle is not used again unless it counts a reference.
    #[inline]
    pub unsafe fn unpin(&self) -> Option<Owned<'d, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.subtract(PIN) }
    }

    /// Gives up `count` references, and returns the record if they were the last.
    ///
    /// # Safety
    /// The caller has that many, and this handle is not used again unless it has more.
    #[inline]
    pub unsafe fn release(&self, count: usize) -> Option<Owned<'d, T>> {
        // SAFETY: the caller's promise.
        unsafe { self.subtract(count * ONE) }
    }

    #[inline]
    unsafe fn subtract(&self, count: usize) -> Option<Owned<'d, T>> {
        // SAFETY: the record is alive. Only the atomic is borrowed, as another thread may free
        // the slot as soon as the count has changed.
        let references = unsafe { &(*self.0.as_ptr()).header.references };
        (references.fetch_sub(count, Ordering::Release) == count).then(|| {
            fence(Ordering::Acquire);
            Owned(self.0, PhantomData)
        })
    }

    /// Gives up this reference, and returns the record if it was the last.
    pub fn into_last(self) -> Option<Owned<'d, T>> {
        // SAFETY: the handle is one reference, and is not dropped.
        unsafe { ManuallyDrop::new(self).release(1) }
    }
}

#[cold]
fn saturate(references: &AtomicUsize) {
    let saturated = |count| Some(SATURATED | count & PIN);
    let _ = references.fetch_update(Ordering::Relaxed, Ordering::Relaxed, saturated);
}

impl<T: Record> Clone for Shared<'_, T> {
    #[inline]
    fn clone(&self) -> Self {
        self.retain(1);
        Self(self.0, PhantomData)
    }
}

impl<T: Record> Deref for Shared<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the record lives as long as any reference to it.
        unsafe { &(*self.0.as_ptr()).record }
    }
}

impl<T: Record> PartialEq for Shared<'_, T> {
    fn eq(&self, other: &Self) -> bool {
        self.0 == other.0
    }
}

impl<T: Record> Eq for Shared<'_, T> {}

impl<T: Record> Drop for Shared<'_, T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the handle is one reference, and this is its last use.
        drop(unsafe { self.release(1) });
    }
}
