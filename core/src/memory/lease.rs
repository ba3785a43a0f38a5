//! Leases: short claims on memory and page tables that keep their users from racing.
#![allow(unsafe_code)]

use core::cell::{Cell, UnsafeCell};
use core::ops::{Deref, Range};

use crate::error::{Error, Result};
use crate::sync::{Guard, Lock, const_fn};

/// A copy makes at most four.
const MAX_CLAIMS: usize = if cfg!(target_os = "none") { 8 } else { 128 };

/// Memory that something may touch. It errs on the large side: a reserved resource reaches from
/// its lowest heap to its highest, and the set of heaps keeps that from covering those between.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    /// Bit 0 stands for all committed heaps, which only their addresses tell apart, so that no
    /// reserved resource is in their way. Other heaps take the other bits by their index.
    heaps: usize,
    start: usize,
    end: usize,
}

impl Reach {
    pub const NOTHING: Self = Self { heaps: 0, start: usize::MAX, end: 0 };

    #[inline]
    pub fn in_heap(index: u32, Range { start, end }: Range<usize>) -> Self {
        Self { heaps: usize::max(1 << (index % usize::BITS), 2), start, end }
    }

    #[inline]
    pub fn in_committed_heap(Range { start, end }: Range<usize>) -> Self {
        Self { heaps: 1, start, end }
    }

    #[inline]
    pub fn anywhere(Range { start, end }: Range<usize>) -> Self {
        Self { heaps: usize::MAX, start, end }
    }

    pub fn include(&mut self, other: Self) {
        self.heaps |= other.heaps;
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
    }

    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.heaps & other.heaps != 0 && self.start.max(other.start) < self.end.min(other.end)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
}

#[derive(Clone, Copy)]
struct Claim {
    reach: Reach,
    access: Access,
    /// Someone was turned away because of this claim.
    is_wanted: bool,
    holder: u16,
}

type Table = heapless::Vec<Claim, MAX_CLAIMS, u8>;

/// The claims that are held on a device.
pub(crate) struct Leases(core::mem::ManuallyDrop<Lock<Table>>);

impl Leases {
    const_fn! {
        pub fn new() -> Self {
            Self(core::mem::ManuallyDrop::new(Lock::new(Table::new())))
        }
    }
}

/// A value that is reached only under a lease, which claims the value's own address.
/// All its leases come from one [`Leases`].
pub(crate) struct Leased<T>(UnsafeCell<T>);

// SAFETY: leases give either one `&mut T` or any number of `&T`, as a reader-writer lock does.
unsafe impl<T: Send + Sync> Sync for Leased<T> {}

impl<T> Leased<T> {
    pub const fn new(value: T) -> Self {
        Self(UnsafeCell::new(value))
    }

    fn reach(&self) -> Reach {
        // No heap, so that it meets no claim on memory. `take` tells cells apart by address.
        let start = self.0.get().addr();
        Reach { heaps: 0, start, end: start }
    }
}

/// Some claims, held until [`release`](Self::release).
pub(crate) struct Lease<'a> {
    leases: &'a Leases,
    holder: Cell<Option<u16>>,
}

impl<'a> Lease<'a> {
    #[inline]
    pub fn new(leases: &'a Leases) -> Self {
        Self { leases, holder: Cell::new(None) }
    }

    /// Makes the claims that `make` asks for: all of them, or none.
    #[inline]
    pub fn claim<'l, T>(
        &'l mut self,
        make: impl FnOnce(&mut Claims<'l>) -> Result<T>,
    ) -> Result<T> {
        let table = self.leases.0.lock();
        let first = table.len();
        let holder = self.holder.get().unwrap_or_else(|| Claims::unused_holder(&table));
        let mut claims = Claims { table, holder };
        let made = make(&mut claims);
        match made {
            Ok(_) if claims.table.len() > first => self.holder.set(Some(holder)),
            _ => claims.table.truncate(first),
        }
        made
    }

    /// Gives up the claims, and says whether anyone was turned away because of them.
    #[inline]
    pub fn release(&mut self) -> bool {
        let Some(holder) = self.holder.take() else { return false };
        let mut was_wanted = false;
        self.leases.0.lock().retain(|claim| {
            was_wanted |= claim.holder == holder && claim.is_wanted;
            claim.holder != holder
        });
        was_wanted
    }

    /// Turns the lease into one that reads `cell` for as long as it is kept.
    pub fn into_reader<T>(mut self, cell: &'a Leased<T>) -> Result<ReadGuard<'a, T>> {
        self.claim(|claims| claims.read(cell).map(drop))?;
        Ok(ReadGuard { _lease: self, cell })
    }
}

impl Drop for Lease<'_> {
    #[inline]
    fn drop(&mut self) {
        self.release();
    }
}

/// The table of claims, locked. What it hands out borrows the lease, which so cannot be released.
pub(crate) struct Claims<'l> {
    table: Guard<'l, Table>,
    holder: u16,
}

impl<'l> Claims<'l> {
    #[inline]
    fn unused_holder(table: &Table) -> u16 {
        (0..).find(|&holder| table.iter().all(|claim| claim.holder != holder)).unwrap_or(0)
    }

    /// Claims of one lease on memory may overlap each other: its holder is one thread of control.
    #[inline]
    pub fn memory(&mut self, reach: Reach, access: Access) -> Result {
        let holder = self.holder;
        self.take(reach, access, |other| other.holder != holder && other.reach.meets(&reach))
    }

    #[inline]
    pub fn read<T>(&mut self, cell: &'l Leased<T>) -> Result<&'l T> {
        self.cell(cell.reach(), Access::Read)?;
        // SAFETY: nobody holds a claim to write the cell, or can get one until the lease ends.
        Ok(unsafe { &*cell.0.get() })
    }

    #[inline]
    #[allow(clippy::mut_from_ref, reason = "the claim is exclusive")]
    pub fn write<T>(&mut self, cell: &'l Leased<T>) -> Result<&'l mut T> {
        self.cell(cell.reach(), Access::Write)?;
        // SAFETY: nobody, this lease included, holds another claim on the cell or can get one.
        Ok(unsafe { &mut *cell.0.get() })
    }

    #[inline]
    fn cell(&mut self, reach: Reach, access: Access) -> Result {
        self.take(reach, access, |other| other.reach.heaps == 0 && other.reach.start == reach.start)
    }

    #[inline]
    fn take(&mut self, reach: Reach, access: Access, meets: impl Fn(&Claim) -> bool) -> Result {
        let writes = |access| access == Access::Write;
        let conflicts = |other: &Claim| (writes(access) || writes(other.access)) && meets(other);
        if let Some(other) = self.table.iter_mut().find(|other| conflicts(other)) {
            other.is_wanted = true;
            return Err(Error::Busy);
        }
        let claim = Claim { reach, access, is_wanted: false, holder: self.holder };
        self.table.push(claim).map_err(|_| {
            self.table.iter_mut().for_each(|other| other.is_wanted = true);
            Error::Busy
        })
    }
}

/// A lease that reads one cell.
pub(crate) struct ReadGuard<'a, T> {
    _lease: Lease<'a>,
    cell: &'a Leased<T>,
}

impl<T> Deref for ReadGuard<'_, T> {
    type Target = T;

    #[inline]
    fn deref(&self) -> &T {
        // SAFETY: the lease holds a claim to read the cell for as long as the guard exists.
        unsafe { &*self.cell.0.get() }
    }
}
