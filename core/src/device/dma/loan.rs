//! Lending memory to a transfer that the program runs itself.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::{Range, RangeBounds};
use core::ptr::NonNull;

use super::Segments;
use crate::bytes::Span;
use crate::device::Resource;
use crate::device::claim::{Claim, Detail, Outline};
use crate::device::copy::{DST, SRC, Shape};
use crate::device::mapping::resolve;
use crate::error::{Result, Rule};
use crate::memory::{Owned, Reader, Record, Table};
use crate::platform::BusAddress;
use crate::swizzle::Memory;
use crate::units::align;

/// Which way the bytes of a [`Loan`] go.
pub trait Direction: sealed::Sealed {}

/// The peripheral reads the memory.
#[derive(Debug)]
pub enum ToDevice {}
/// The peripheral writes the memory.
#[derive(Debug)]
pub enum FromDevice {}

impl Direction for ToDevice {}
impl Direction for FromDevice {}

mod sealed {
    pub trait Sealed {
        /// Which end of the transfer the memory is.
        const END: usize;
    }

    impl Sealed for super::ToDevice {
        const END: usize = super::SRC;
    }

    impl Sealed for super::FromDevice {
        const END: usize = super::DST;
    }
}

/// Bytes of a resource that a peripheral may use. Drop it once the transfer is done.
///
/// Meanwhile their memory stays where it is, and the resource's tile mappings do not change. Queued
/// work that conflicts with the transfer waits, and a call on the CPU that does gets
/// [`Error::Busy`](crate::Error::Busy). Making the loan and dropping it do the cache work and the
/// barriers. It takes two slots of [`Table::Commands`].
pub struct Loan<'d, D: Direction> {
    // Both are records, so that they stay where they are if the loan moves or is forgotten.
    claim: Owned<'d, Claim<'d>>,
    subject: Owned<'d, Subject<'d>>,
    range: Range<u64>,
    is_in_line: bool,
    is_granted: bool,
    direction: PhantomData<D>,
}

pub(crate) struct Subject<'d> {
    resource: Resource<'d>,
    shape: Shape,
}

impl Record for Subject<'_> {
    const TABLE: Table = Table::Commands;
}

impl Record for Claim<'_> {
    const TABLE: Table = Table::Commands;
}

impl<'d> Resource<'d> {
    /// Lends a range of the resource's memory to a peripheral, whatever the type of its heap. It
    /// does not wait for queued work that has yet to start.
    ///
    /// A loan [`FromDevice`] of cached memory covers whole cache lines, so that the CPU cannot
    /// write a line back over the peripheral's bytes.
    pub fn lend<D: Direction>(&self, range: impl RangeBounds<u64>) -> Result<Loan<'d, D>> {
        let (device, range) = (self.0.device, resolve(range, self.layout().stored_bytes())?);
        let is_widened = D::END == DST && self.0.is_cached && !range.is_empty();
        let line = if is_widened { device.platform().cache_line() as u64 } else { 1 };
        // Tiles start on a line. A placed resource need not, and is widened by its addresses below.
        let unit = if self.heap_range().is_none() { line } else { 1 };
        let start = range.start & !(unit - 1);
        let shape = Shape::Bytes { offsets: [start; 2], len: align(range.end, unit) - start };
        let subject = self.0.pools().own(Subject { resource: self.clone(), shape })?;
        let claim = self.0.pools().own(Claim::new())?;

        self.begin_guarded_read()?;
        let mut loan = Loan {
            claim,
            subject,
            range,
            is_in_line: false,
            is_granted: false,
            direction: PhantomData,
        };
        loan.segments()?;
        let mut outline = Some(loan.outline(line as usize));
        let Loan { claim, is_in_line, .. } = &mut loan;
        device.insist(|| {
            *is_in_line = true;
            // SAFETY: only the first attempt has the outline. The claim and its subject are records
            // of the loan, which reads the page table, and which leaves the line when it is dropped.
            unsafe { claim.as_ptr().as_ref().try_grant(device, outline.take().as_ref()) }
        })?;
        loan.is_granted = true;

        let platform = device.platform();
        loan.for_each_cached_span(&mut |span| match D::END {
            SRC => platform.clean(span),
            _ => platform.clean_and_invalidate(span),
        });
        platform.store_barrier();
        Ok(loan)
    }
}

impl<'d, D: Direction> Loan<'d, D> {
    /// The scatter-gather list to give the peripheral.
    pub fn segments(&self) -> Result<Segments<'_, 'd>> {
        self.subject.resource.segments(self.range.clone())
    }

    /// The loan as one buffer, if it is contiguous. If it is not, the loan ends.
    pub fn into_buffer(self) -> Result<DmaBuffer<'d, D>> {
        let (mut found, mut spans) = (None::<(NonNull<u8>, usize)>, 0);
        self.memory().for_each_span(
            self.range.start,
            self.range.end - self.range.start,
            |_, span| match (&mut found, span) {
                (Some((start, len)), Some(next))
                    if start.addr().get() + *len == next.addresses().start =>
                {
                    *len += next.len();
                }
                (_, span) => (found, spans) = (span.map(|it| (it.start(), it.len())), spans + 1),
            },
        );
        let is_one_segment = spans == 1 && self.segments()?.count() == 1;
        let (start, len) = found.filter(|_| is_one_segment).ok_or(Rule::NotContiguous)?;
        // SAFETY: the bytes are adjacent parts of memory that the loan keeps alive.
        Ok(DmaBuffer { memory: unsafe { Span::new(start, len) }, loan: self })
    }

    fn memory(&self) -> Memory<'_> {
        // SAFETY: the loan reads the page table for as long as it lasts.
        unsafe { self.subject.resource.memory().0 }
    }

    fn outline(&self, line: usize) -> Outline<'d> {
        let Subject { resource, shape } = &*self.subject;
        let mut resources = [None; 2];
        resources[D::END] = Some(resource);
        let (reach, detail) = match resource.heap_range() {
            Some(heap_range) => {
                let bytes =
                    heap_range.memory.part(self.range.start, self.range.end - self.range.start);
                (heap_range.reach(bytes).widened(line), None)
            }
            // SAFETY: as in `memory`.
            None => (unsafe { resource.memory().1 }, Detail::new(resources, shape)),
        };
        Outline { detail, is_loan: true, ..Outline::plain(D::END, reach) }
    }

    fn for_each_cached_span(&self, visit: &mut dyn FnMut(Span)) {
        let Subject { resource, shape } = &*self.subject;
        if resource.0.is_cached {
            shape.for_each_span([Some(resource); 2], self.memory(), D::END, None, visit);
        }
    }
}

impl<D: Direction> Drop for Loan<'_, D> {
    fn drop(&mut self) {
        let resource = &self.subject.resource;
        let (device, platform) = (resource.0.device, resource.0.device.platform());
        if self.is_granted && D::END == DST {
            platform.load_barrier();
            self.for_each_cached_span(&mut |span| platform.clean_and_invalidate(span));
        }
        // SAFETY: the flag says that the claim is in line, and a loan always reads the page table.
        let is_wanted = unsafe {
            (self.is_in_line && self.claim.leave(device)) | resource.end_read(Reader::Guard)
        };
        if is_wanted {
            device.unblock_outside_a_call();
        }
    }
}

impl<D: Direction> core::fmt::Debug for Loan<'_, D> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Loan(bytes {:?} of resource {})", self.range, self.subject.resource.id().0)
    }
}

/// A [`Loan`] that is contiguous. With the feature `embedded-dma` it has that crate's trait for its
/// direction, so a HAL's DMA driver takes it as it is.
#[derive(Debug)]
pub struct DmaBuffer<'d, D: Direction> {
    memory: Span<'d>,
    loan: Loan<'d, D>,
}

impl<D: Direction> DmaBuffer<'_, D> {
    /// The bytes, at the CPU's addresses.
    pub fn memory(&self) -> Span<'_> {
        self.memory
    }

    /// Where they start on the bus.
    pub fn bus_address(&self) -> BusAddress {
        self.loan.subject.resource.0.device.arena.bus_address(self.memory)
    }
}

// SAFETY: the bytes do not move with the buffer, stay allocated even if it is forgotten, and are
// not written by safe code while the loan lasts.
#[cfg(feature = "embedded-dma")]
unsafe impl embedded_dma::ReadBuffer for DmaBuffer<'static, ToDevice> {
    type Word = u8;

    unsafe fn read_buffer(&self) -> (*const u8, usize) {
        (self.memory.as_ptr(), self.memory.len())
    }
}

// SAFETY: as for `ReadBuffer`, and safe code does not read them either.
#[cfg(feature = "embedded-dma")]
unsafe impl embedded_dma::WriteBuffer for DmaBuffer<'static, FromDevice> {
    type Word = u8;

    unsafe fn write_buffer(&mut self) -> (*mut u8, usize) {
        (self.memory.as_ptr(), self.memory.len())
    }
}
