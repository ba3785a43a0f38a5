//! Map and Unmap: counted, nested, and taking no lock.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Bound, Range, RangeBounds};
use core::ptr::NonNull;

use super::Resource;
use super::resource::HeapRange;
use crate::bytes::{Bytes, BytesMut, Span};
use crate::debug::{self, Role};
use crate::error::{Error, Quantity, Result, Rule};
use crate::memory::{Access, Arena};
use crate::sync::{AtomicPtr, AtomicU32, Ordering, spin_loop};

/// A count that cannot rise stays, and the range is never given back.
const STUCK: u32 = u32::MAX;

/// The map count of a resource.
///
/// The first Map pins the resource before it asks for an address range, and the last Unmap unpins
/// it once the range is given back. So the resource stays alive, and those two never overlap.
pub(crate) struct MapState {
    count: AtomicU32,
    address: AtomicPtr<u8>,
}

impl MapState {
    pub fn new() -> Self {
        Self { count: AtomicU32::new(0), address: AtomicPtr::new(core::ptr::null_mut()) }
    }

    /// The short way, for a nested call that meets no other thread: adds `change` to the count if
    /// that is `least` or more.
    #[inline(always)]
    fn try_nested_step(&self, least: u32, change: i32) -> bool {
        let count = self.count.load(Ordering::Relaxed);
        let next = count.wrapping_add_signed(change);
        (least..STUCK).contains(&count)
            && self
                .count
                .compare_exchange_weak(count, next, Ordering::AcqRel, Ordering::Relaxed)
                .is_ok()
    }
}

/// A [`Mapping`] that can only be written, as suits write-combined memory.
#[derive(Debug)]
pub enum WriteOnly {}
/// A [`Mapping`] that can be read and written.
#[derive(Debug)]
pub enum Readable {}
/// A [`Mapping`] that only holds the address range.
#[derive(Debug)]
pub enum NoPointer {}

/// The kinds of [`Mapping`] that have a pointer.
pub trait Writable {}
impl Writable for WriteOnly {}
impl Writable for Readable {}

/// One Map of a subresource. Dropping it is the Unmap, and says that all of it may have changed.
///
/// Keep it for a persistent mapping: the device's own copies see its writes, and it sees theirs,
/// with no further call. It keeps its resource alive. Byte ranges count from the start of the
/// subresource, and are empty if they end before they begin.
pub struct Mapping<'d, A = WriteOnly> {
    /// Counts no reference: the resource is pinned while it is mapped.
    resource: ManuallyDrop<Resource<'d>>,
    /// The subresource, in the CPU address range.
    bytes: Span<'d>,
    /// Of the subresource in the resource.
    offset: usize,
    is_cached: bool,
    /// What dropping it says was written: everything, or nothing.
    is_written: bool,
    role: Role,
    access: PhantomData<A>,
}

impl<'d> Resource<'d> {
    /// `Map` with an empty read range.
    #[inline]
    pub fn map(&self, subresource: u32) -> Result<Mapping<'d, WriteOnly>> {
        Mapping::new(self, subresource, true, 0..0)
    }

    /// `Map` for reading `read_range`, which is made to show what other bus masters have written.
    /// The range never moves the pointer. Reading write-combined memory works, very slowly.
    #[inline]
    pub fn map_readable(
        &self,
        subresource: u32,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Mapping<'d, Readable>> {
        Mapping::new(self, subresource, true, read_range)
    }

    /// `Map` with no pointer, which textures with an opaque layout allow too.
    pub fn map_without_pointer(
        &self,
        subresource: u32,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Mapping<'d, NoPointer>> {
        Mapping::new(self, subresource, false, read_range)
    }

    /// The Maps of all its subresources that have had no Unmap yet.
    pub fn map_count(&self) -> u32 {
        self.heap_range().map_or(0, |range| range.maps.count.load(Ordering::Relaxed))
    }

    #[inline(always)]
    pub(super) fn cpu_visible_range(&self) -> Result<&HeapRange<'d>> {
        let range = self.heap_range().ok_or(Rule::MapReserved)?;
        Rule::NotCpuVisible.broken_if(!range.is_visible).map(|()| range)
    }

    /// Raises the map count, unless it is the first Map and the platform has no range for it.
    #[inline(never)]
    fn raise_count(&self, range: &HeapRange<'d>) -> bool {
        let HeapRange { maps, memory, heap, .. } = range;
        while !self.0.try_pin() {
            if maps.try_nested_step(1, 1) || maps.count.load(Ordering::Acquire) == STUCK {
                return true;
            }
            spin_loop();
        }
        let Some(address) = self.0.device.arena.platform.map(*memory, heap.0.page()) else {
            // SAFETY: the pin is ours. With nothing mapped `self` is no alias, so the record stays.
            core::mem::forget(unsafe { self.0.unpin() });
            return false;
        };
        maps.address.store(address.as_ptr(), Ordering::Relaxed);
        maps.count.store(1, Ordering::Release);
        true
    }

    /// Raises the map count, and returns the CPU address range of the whole resource.
    #[inline(always)]
    fn count_map(&self, range: &HeapRange<'d>) -> Result<Span<'d>> {
        if !range.maps.try_nested_step(1, 1) && !self.raise_count(range) {
            return Err(Error::NoAddressRange(range.memory.len() as u64));
        }
        let address = range.maps.address.load(Ordering::Relaxed);
        // SAFETY: the count is above zero, so this is the platform's range, of this length. The
        // mapping that holds the span holds the count too.
        Ok(unsafe { Span::new(NonNull::new_unchecked(address), range.memory.len()) })
    }

    /// Lowers the map count. The last Unmap gives back the address range, and maybe the resource.
    ///
    /// # Safety
    /// The caller holds a count, and uses neither the range nor `alias` again.
    unsafe fn lower_count(alias: &ManuallyDrop<Self>) {
        let Some(HeapRange { maps, memory, .. }) = alias.heap_range() else { return };
        let lowered = |count| (count != STUCK).then(|| count - 1);
        if maps.count.fetch_update(Ordering::AcqRel, Ordering::Relaxed, lowered) == Ok(1) {
            // SAFETY: this was the last mapping, so the range is the platform's to take back, and
            // the pin is ours to give up.
            unsafe {
                let start = NonNull::new_unchecked(maps.address.load(Ordering::Relaxed));
                alias.0.device.arena.platform.unmap(Span::new(start, memory.len()));
                drop(alias.0.unpin());
            }
        }
    }
}

impl<'d, A> Mapping<'d, A> {
    #[inline]
    fn new(
        resource: &Resource<'d>,
        subresource: u32,
        with_pointer: bool,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Self> {
        let range = resource.cpu_visible_range()?;
        let (offset, len) = match (resource.desc().is_buffer(), subresource) {
            (true, 0) => (0, range.memory.len()),
            _ => (range.class.mappable)(resource.layout(), subresource, with_pointer)?,
        };
        let read = resolve(read_range, len)?;
        let mapping = Self {
            bytes: resource.count_map(range)?.slice(offset..offset + len),
            // SAFETY: the map count keeps the resource alive until this mapping lowers it.
            resource: unsafe { resource.alias() },
            offset,
            is_cached: range.is_cached,
            is_written: with_pointer,
            role: Role::OWNER,
            access: PhantomData,
        };
        debug::mapped(resource, mapping.in_resource(&read));
        mapping.invalidate_lines(read);
        Ok(mapping)
    }

    /// The resource that is mapped.
    pub fn resource(&self) -> &Resource<'d> {
        &self.resource
    }

    /// Bytes in the subresource.
    #[inline]
    #[allow(clippy::len_without_is_empty, reason = "no subresource is empty")]
    pub fn len(&self) -> usize {
        self.bytes.len()
    }

    /// `Unmap`, saying that only `written_range` has changed. A range that goes past the end is an
    /// error, and then the Unmap still happens, for the whole subresource.
    #[inline]
    pub fn unmap(mut self, written_range: impl RangeBounds<u64>) -> Result {
        self.clean(written_range)?;
        self.is_written = false;
        Ok(())
    }

    /// Makes what the CPU wrote in `range` visible to other bus masters, without unmapping.
    #[inline]
    pub fn clean(&self, range: impl RangeBounds<u64>) -> Result {
        resolve(range, self.len()).map(|range| self.clean_lines(range))
    }

    /// Makes what other bus masters wrote in `range` visible to the CPU. What the CPU has written
    /// in the same cache lines is kept.
    pub fn invalidate(&self, range: impl RangeBounds<u64>) -> Result {
        resolve(range, self.len()).map(|range| self.invalidate_lines(range))
    }

    #[inline]
    fn clean_lines(&self, range: Range<usize>) {
        if !range.is_empty() {
            debug::declared(&self.resource, self.role, self.in_resource(&range));
            if self.is_cached {
                self.arena().platform.clean(self.bytes.slice(range));
            }
            self.arena().platform.store_barrier();
        }
    }

    #[inline(always)]
    fn invalidate_lines(&self, range: Range<usize>) {
        if self.is_cached && !range.is_empty() {
            let bytes = self.bytes.slice(range);
            self.arena().platform.clean_and_invalidate(bytes);
        }
    }

    #[inline(always)]
    fn in_resource(&self, range: &Range<usize>) -> Range<u64> {
        (self.offset + range.start) as u64..(self.offset + range.end) as u64
    }

    #[inline]
    fn arena(&self) -> &'d Arena<'d> {
        &self.resource.0.device.arena
    }

    #[inline]
    fn heap_range(&self) -> &HeapRange<'d> {
        let Some(range) = self.resource.heap_range() else { unreachable!() };
        range
    }

    /// Calls `copy` with `len` bytes at `offset`, under a lease.
    fn access(&self, offset: u64, len: usize, access: Access, copy: impl FnOnce(Span)) -> Result {
        let len = len as u64;
        Quantity::RangeEnd.at_most(offset.saturating_add(len), self.len() as u64)?;
        let range = self.heap_range();
        let reach = range.reach(range.memory.part(self.offset as u64 + offset, len));
        self.resource.0.device.on_cpu(|lease| {
            lease.claim(|claims| claims.memory(reach, access))?;
            copy(self.bytes.part(offset, len));
            Ok(())
        })
    }
}

impl<'d, A: Writable> Mapping<'d, A> {
    /// The first byte of the subresource. Nested Maps give the same address.
    ///
    /// The pointer is good while the resource stays mapped. Accesses through it take no lease, so
    /// order them against queued work with fences.
    #[inline]
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.bytes.start()
    }

    /// Stores `data` at `offset`. Gives [`Error::Busy`] if another thread is using those bytes.
    pub fn write<'a>(&self, offset: u64, data: impl Into<Bytes<'a>>) -> Result {
        let data = data.into().0;
        self.access(offset, data.len(), Access::Write, |bytes| bytes.copy_from(data))
    }

    /// Another count on the same bytes, for a view of them that may outlive this mapping.
    /// Dropping it cleans them all, as the view may have written any.
    pub fn view(&self) -> Self {
        // The count is above zero, so the platform is not asked and this cannot fail.
        let _ = self.resource.count_map(self.heap_range());
        // SAFETY: as in `new`.
        let resource = unsafe { self.resource.alias() };
        Self { resource, is_written: true, role: Role::VIEW, ..*self }
    }
}

impl Mapping<'_, Readable> {
    /// Loads `out` from `offset`. Gives [`Error::Busy`] if another thread is writing those bytes.
    pub fn read<'a>(&self, offset: u64, out: impl Into<BytesMut<'a>>) -> Result {
        let out = out.into().0;
        self.access(offset, out.len(), Access::Read, |bytes| out.copy_from(bytes))?;
        debug::read_through_mapping(
            &self.resource,
            self.in_resource(&(offset as usize..offset as usize + out.len())),
        );
        Ok(())
    }
}

impl<A> Drop for Mapping<'_, A> {
    #[inline]
    fn drop(&mut self) {
        if self.is_written {
            self.clean_lines(0..self.len());
        }
        debug::unmapped(&self.resource, self.role);
        if !self.heap_range().maps.try_nested_step(2, -1) {
            // SAFETY: this mapping holds a count, and its alias is not used again.
            unsafe { Resource::lower_count(&self.resource) }
        }
    }
}

impl<A> core::fmt::Debug for Mapping<'_, A> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Mapping({} bytes of resource {})", self.len(), self.resource.id().0)
    }
}

impl Resource<'_> {
    /// # Safety
    /// The resource stays alive for as long as the alias is used.
    #[inline]
    unsafe fn alias(&self) -> ManuallyDrop<Self> {
        // SAFETY: the copy is never dropped as a reference of its own.
        ManuallyDrop::new(unsafe { core::ptr::read(self) })
    }
}

/// Only a range that is not empty has to lie within `len`.
#[inline(always)]
fn resolve(range: impl RangeBounds<u64>, len: usize) -> Result<Range<usize>> {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len as u64,
    };
    if start >= end {
        return Ok(0..0);
    }
    Quantity::RangeEnd.at_most(end, len as u64).map(|()| start as usize..end as usize)
}
