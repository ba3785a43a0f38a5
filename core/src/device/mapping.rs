//! Map and Unmap: counted and nested.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::{Bound, Range, RangeBounds};
use core::ptr::NonNull;

use super::claim::Outline;
use super::copy::{DST, SRC};
use super::lanes::Traveller;
use super::map_count::MapCount;
use super::observer::{Answer, Call, Mapped, Outcome};
use super::resource::HeapRange;
use super::{Device, Resource};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::{Quantity, Result, Rule};
use crate::memory::IfObserved;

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
pub trait Writable: sealed::Sealed {}
impl Writable for WriteOnly {}
impl Writable for Readable {}

mod sealed {
    pub trait Sealed {}
    impl Sealed for super::WriteOnly {}
    impl Sealed for super::Readable {}
}

/// Tells an observer one mapping from another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct MappingId(pub u64);

/// One Map of a subresource. Dropping it is the Unmap, and says that all of it may have changed.
///
/// Keep it for a persistent mapping: the device's own copies see its writes, and it sees theirs,
/// with no further call. It keeps its resource alive. Byte ranges count from the start of the
/// subresource, and are empty if they end before they begin.
pub struct Mapping<'d, A = WriteOnly> {
    /// The subresource, in the CPU address range.
    bytes: Span<'d>,
    /// Of the subresource in the resource.
    offset: usize,
    is_cached: bool,
    /// What dropping it says was written: everything, or nothing.
    is_written: bool,
    is_view: bool,
    id: IfObserved<MappingId>,
    count: MapCount<'d>,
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

    #[inline(always)]
    pub(super) fn cpu_visible_range(&self) -> Result<&HeapRange<'d>> {
        let range = self.heap_range().ok_or(Rule::MapReserved)?;
        Rule::NotCpuVisible.broken_if(!range.is_visible).map(|()| range)
    }

    /// The range on its heap, and the bytes in that of a subresource that may be mapped.
    #[inline(always)]
    fn mappable(
        &self,
        subresource: u32,
        has_pointer: bool,
    ) -> Result<(&HeapRange<'d>, Range<usize>)> {
        let range = self.cpu_visible_range()?;
        match (self.desc().is_buffer(), subresource) {
            (true, 0) => Ok((range, 0..range.memory.len())),
            _ => Ok((range, (range.class.mappable)(self.layout(), subresource, has_pointer)?)),
        }
    }
}

impl<'d, A> Mapping<'d, A> {
    #[inline(always)]
    fn new(
        resource: &Resource<'d>,
        subresource: u32,
        has_pointer: bool,
        read_range: impl RangeBounds<u64>,
    ) -> Result<Self> {
        let bounds = bounds(read_range);
        if !resource.0.device.is_observed() {
            return Self::unobserved(resource, subresource, has_pointer, bounds);
        }
        // Field by field: moved whole, it would keep the other branch's mapping in memory too.
        let made = ManuallyDrop::new(Self::observed(resource, subresource, has_pointer, bounds)?);
        // SAFETY: `made` is never dropped, so its count moves.
        Ok(unsafe { made.duplicate() })
    }

    /// # Safety
    /// At most one of the two is dropped, and the other is not used after that.
    #[inline(always)]
    unsafe fn duplicate(&self) -> Self {
        // SAFETY: the caller's promise.
        let (count, id) = unsafe { (core::ptr::read(&self.count), core::ptr::read(&self.id)) };
        Self { count, id, ..*self }
    }

    #[cold]
    #[inline(never)]
    fn observed(
        resource: &Resource<'d>,
        subresource: u32,
        has_pointer: bool,
        bounds: (u64, Option<u64>),
    ) -> Result<Self> {
        let call = || {
            let len = resource.mappable(subresource, has_pointer).map_or(0, |it| it.1.len());
            let (read_range, is_range_null) = (close(bounds, len as u64), bounds == (0, None));
            Call::Map { resource, subresource, read_range, is_range_null, has_pointer }
        };
        resource
            .0
            .device
            .observe(call, || Self::unobserved(resource, subresource, has_pointer, bounds))
    }

    #[inline(always)]
    fn unobserved(
        resource: &Resource<'d>,
        subresource: u32,
        has_pointer: bool,
        bounds: (u64, Option<u64>),
    ) -> Result<Self> {
        let (range, bytes) = resource.mappable(subresource, has_pointer)?;
        let read = check(close(bounds, bytes.len() as u64), bytes.len() as u64)?;
        let (count, all) = MapCount::raise(resource, range)?;
        let mapping = Self {
            offset: bytes.start,
            bytes: all.clipped(bytes.start, bytes.len()),
            is_cached: resource.0.is_cached,
            is_written: has_pointer,
            is_view: false,
            id: IfObserved::new(MappingId(resource.0.device.serial())),
            count,
            access: PhantomData,
        };
        mapping.invalidate_lines(read);
        Ok(mapping)
    }

    /// The resource that is mapped.
    #[inline]
    pub fn resource(&self) -> &Resource<'d> {
        self.count.resource()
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
        let range = close(bounds(range), self.len() as u64);
        if range.is_empty() {
            return Ok(());
        }
        self.device().observe(
            || Call::Clean { mapping: self.mapped(), range: range.clone() },
            #[inline(always)]
            || {
                let Range { start, end } = check(range.clone(), self.len() as u64)?;
                let is_opaque = self.resource().layout().is_opaque();
                Rule::OpaqueByteRange.broken_if(is_opaque && end - start < self.len() as u64)?;
                self.clean_lines(self.bytes.clipped(start as usize, (end - start) as usize));
                Ok(())
            },
        )
    }

    /// Makes what other bus masters wrote in `range` visible to the CPU. What the CPU has written
    /// in the same cache lines is kept.
    pub fn invalidate(&self, range: impl RangeBounds<u64>) -> Result {
        let range = close(bounds(range), self.len() as u64);
        self.device().observe(
            || Call::Invalidate { mapping: self.mapped(), range: range.clone() },
            || check(range.clone(), self.len() as u64).map(|range| self.invalidate_lines(range)),
        )
    }

    #[inline(always)]
    fn clean_lines(&self, bytes: Span) {
        if self.is_cached {
            self.device().platform().clean(bytes);
        }
        self.device().platform().store_barrier();
    }

    #[cold]
    #[inline(never)]
    fn end_observed(&self) {
        if self.is_written {
            let _ = self.clean(..);
        }
        self.device().observe(|| Call::Unmap { mapping: self.mapped() }, || ());
    }

    #[inline(always)]
    fn invalidate_lines(&self, Range { start, end }: Range<u64>) {
        if start < end {
            // Uncached memory needs the barrier too: a load could be served before it is due.
            self.device().platform().load_barrier();
            if self.is_cached {
                let bytes = self.bytes.clipped(start as usize, (end - start) as usize);
                self.device().platform().clean_and_invalidate(bytes);
            }
        }
    }

    #[inline(always)]
    fn device(&self) -> &'d Device<'d> {
        self.resource().0.device
    }

    fn mapped(&self) -> Mapped<'_, 'd> {
        Mapped {
            id: self.id.get().map_or(MappingId(0), |id| *id),
            resource: self.resource(),
            bytes: self.bytes,
            offset: self.offset as u64,
            is_view: self.is_view,
        }
    }

    /// Copies between `other` and the bytes at `offset`, which are the destination or the source.
    ///
    /// # Safety
    /// `other` may be read if the mapping is the destination, and otherwise may be written.
    unsafe fn copy(&self, end: usize, offset: u64, other: Span) -> Result {
        Quantity::RangeEnd.at_most(offset.saturating_add(other.len() as u64), self.len() as u64)?;
        let (range, start) = (self.count.range(), offset as usize);
        let ours = self.bytes.clipped(start, other.len());
        let reach = range.reach(range.memory).part(self.offset + start, other.len());
        let (dst, src) = if end == DST { (ours, other) } else { (other, ours) };
        let traveller = Traveller::new(range, other.len() as u64);
        let outline = Outline { traveller, ..Outline::plain(end, reach) };
        // SAFETY: the claim covers our bytes, and the others are the caller's.
        self.device().with_claim(&outline, true, || unsafe { dst.copy_from(src) })
    }
}

impl<'d, A: Writable> Mapping<'d, A> {
    /// The first byte of the subresource. Nested Maps give the same address.
    ///
    /// The pointer is good while the resource stays mapped. Accesses through it make no claim, so
    /// order them against queued work with fences.
    #[inline]
    pub fn as_ptr(&self) -> NonNull<u8> {
        self.bytes.start()
    }

    /// Stores `data` at `offset`, after any copy that is using those bytes.
    pub fn write<'a>(&self, offset: u64, data: impl Into<Bytes<'a>>) -> Result {
        let data = data.into().0;
        self.device().observe(
            || Call::WriteMapping { mapping: self.mapped(), offset, data },
            // SAFETY: a `Bytes` may be read.
            || unsafe { self.copy(DST, offset, data) },
        )
    }

    /// Another count on the same bytes, for a view of them that may outlive this mapping.
    /// Dropping it cleans them all, as the view may have written any.
    pub fn view(&self) -> Self {
        self.device().observe(
            || Call::View { mapping: self.mapped() },
            || {
                let id = IfObserved::new(MappingId(self.device().serial()));
                Self { count: self.count.another(), is_written: true, is_view: true, id, ..*self }
            },
        )
    }
}

impl Mapping<'_, Readable> {
    /// Loads `out` from `offset`, after any copy that is writing those bytes.
    pub fn read<'a>(&self, offset: u64, out: impl Into<BytesMut<'a>>) -> Result {
        let out = out.into().0;
        self.device().observe(
            || Call::ReadMapping { mapping: self.mapped(), offset, out },
            // SAFETY: a `BytesMut` may be written.
            || unsafe { self.copy(SRC, offset, out) },
        )
    }
}

/// The count is lowered afterwards, when its field is dropped.
impl<A> Drop for Mapping<'_, A> {
    #[inline(always)]
    fn drop(&mut self) {
        if self.device().is_observed() {
            // SAFETY: the duplicate is not dropped. It lets this one stay in registers.
            ManuallyDrop::new(unsafe { self.duplicate() }).end_observed();
        } else if self.is_written {
            self.clean_lines(self.bytes);
        }
    }
}

impl<'d, A> Answer<'d> for Mapping<'d, A> {
    fn outcome(&self) -> Outcome<'_, 'd> {
        Outcome::Mapping(self.mapped())
    }
}

impl<A> core::fmt::Debug for Mapping<'_, A> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Mapping({} bytes of resource {})", self.len(), self.resource().id().0)
    }
}

/// Where a range starts, and where it ends if it says so.
#[inline(always)]
fn bounds(range: impl RangeBounds<u64>) -> (u64, Option<u64>) {
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    match range.end_bound() {
        Bound::Included(&end) => (start, Some(end.saturating_add(1))),
        Bound::Excluded(&end) => (start, Some(end)),
        Bound::Unbounded => (start, None),
    }
}

#[inline(always)]
fn close((start, end): (u64, Option<u64>), len: u64) -> Range<u64> {
    start..end.unwrap_or(len)
}

/// Only a range that is not empty has to lie within `len`.
#[inline(always)]
fn check(range: Range<u64>, len: u64) -> Result<Range<u64>> {
    if range.is_empty() {
        Ok(0..0)
    } else {
        Quantity::RangeEnd.at_most(range.end, len).map(|()| range)
    }
}

/// A range of `len` bytes, checked.
pub(super) fn resolve(range: impl RangeBounds<u64>, len: u64) -> Result<Range<u64>> {
    check(close(bounds(range), len), len)
}
