//! The map count of a resource, which takes no lock.
//!
//! The first Map pins the resource before it asks for an address range, and the last Unmap unpins
//! it once the range is given back. So the resource stays alive, and those two never overlap. Both
//! mask interrupts, as a handler could not wait for the pin.
#![allow(unsafe_code)]

use core::mem::ManuallyDrop;
use core::ptr::NonNull;

use super::Resource;
use super::resource::HeapRange;
use crate::bytes::Span;
use crate::error::{Error, Result};
use crate::sync::{AtomicPtr, AtomicU32, Masked, Ordering};

/// The top bit says that the count is part of the device's total. It is set only by someone who has
/// the pin, or while the count is above zero.
const IN_TOTAL: u32 = 1 << 31;
/// A count that cannot rise stays, and the range is never given back.
const STUCK: u32 = IN_TOTAL - 1;

pub(crate) struct MapState {
    count: AtomicU32,
    address: AtomicPtr<u8>,
}

impl MapState {
    pub fn new() -> Self {
        Self { count: AtomicU32::new(0), address: AtomicPtr::new(core::ptr::null_mut()) }
    }

    /// The short way, for a nested call that meets no other thread: adds `change` to the count if
    /// that is `least` or more, and not part of the total.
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

    /// Applies `change` to a count that is above zero, and returns the word as it was.
    #[inline]
    fn update(&self, change: impl Fn(u32) -> u32) -> Option<u32> {
        let changed = |word| (word & STUCK != 0).then(|| change(word));
        self.count.fetch_update(Ordering::AcqRel, Ordering::Acquire, changed).ok()
    }
}

/// One count on a resource's address range.
pub(super) struct MapCount<'d> {
    /// Counts no reference: the resource is pinned while it is mapped.
    resource: ManuallyDrop<Resource<'d>>,
}

impl<'d> MapCount<'d> {
    /// Raises the count of `resource`, whose range this is, and returns the CPU's addresses for it.
    #[inline(always)]
    pub fn raise(resource: &Resource<'d>, range: &HeapRange<'d>) -> Result<(Self, Span<'d>)> {
        if !range.maps.try_nested_step(1, 1) && !resource.raise_count(range) {
            return Err(Error::NoAddressRange(range.memory.len() as u64));
        }
        let address = range.maps.address.load(Ordering::Relaxed);
        // SAFETY: the count is above zero, so this is the platform's range, of this length, and the
        // resource is pinned. The copy of the handle is never dropped as a reference of its own.
        unsafe {
            let count = Self { resource: ManuallyDrop::new(core::ptr::read(resource)) };
            Ok((count, Span::new(NonNull::new_unchecked(address), range.memory.len())))
        }
    }

    /// Another count on the same range.
    pub fn another(&self) -> Self {
        self.resource.raise_count(self.range());
        // SAFETY: as in `raise`. The count was above zero, so raising it could not fail.
        Self { resource: ManuallyDrop::new(unsafe { core::ptr::read(&*self.resource) }) }
    }

    #[inline(always)]
    pub fn resource(&self) -> &Resource<'d> {
        &self.resource
    }

    #[inline(always)]
    pub fn range(&self) -> &HeapRange<'d> {
        // SAFETY: only a resource with a range on a heap can be mapped.
        unsafe { self.resource.heap_range().unwrap_unchecked() }
    }

    /// The last Unmap gives back the address range, and maybe the resource.
    #[inline(never)]
    fn lower(&mut self) {
        let (HeapRange { maps, memory, .. }, device) = (self.range(), self.resource.0.device);
        let masked = Masked::new(device.platform());
        let before = maps.update(|word| word - u32::from(word & STUCK != STUCK)).unwrap_or(STUCK);
        if before & IN_TOTAL != 0 {
            device.maps.sum.fetch_sub(1, Ordering::Relaxed);
        }
        if before & STUCK == 1 {
            // SAFETY: this was the last count, so the range is the platform's to take back, and the
            // pin is ours to give up. The handle is not used again.
            let last_reference = unsafe {
                let start = NonNull::new_unchecked(maps.address.load(Ordering::Relaxed));
                device.platform().unmap(Span::new(start, memory.len()));
                self.resource.0.unpin()
            };
            drop(masked);
            drop(last_reference);
        }
    }
}

impl Drop for MapCount<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if !self.range().maps.try_nested_step(2, -1) {
            // SAFETY: the duplicate is not dropped. It lets this one stay in registers.
            ManuallyDrop::new(unsafe { core::ptr::read(self) }).lower();
        }
    }
}

impl<'d> Resource<'d> {
    /// The Maps of all its subresources that have had no Unmap yet.
    pub fn map_count(&self) -> u32 {
        self.heap_range().map_or(0, |range| range.maps.count.load(Ordering::Relaxed) & STUCK)
    }

    /// Raises the map count, unless it is the first Map and the platform has no range for it.
    #[inline(never)]
    fn raise_count(&self, HeapRange { maps, memory, heap, .. }: &HeapRange<'d>) -> bool {
        let platform = self.0.device.platform();
        let before = loop {
            let masked = Masked::new(platform);
            if self.0.try_pin() {
                let Some(address) = platform.map(*memory, heap.0.page()) else {
                    // SAFETY: the pin is ours. With nothing mapped `self` counts a reference.
                    core::mem::forget(unsafe { self.0.unpin() });
                    return false;
                };
                let before = maps.count.load(Ordering::Relaxed);
                maps.address.store(address.as_ptr(), Ordering::Relaxed);
                maps.count.store(before + 1, Ordering::Release);
                break before;
            } else if let Some(before) = maps.update(|word| word + u32::from(word & STUCK != STUCK))
            {
                break before;
            }
            drop(masked);
            platform.yield_now();
        };
        if before & IN_TOTAL != 0 {
            self.0.device.maps.sum.fetch_add(1, Ordering::Relaxed);
        }
        true
    }

    /// Makes its count part of the device's total from now on. The handle counts a reference.
    #[cold]
    pub(super) fn add_to_map_total(&self) {
        let (Some(HeapRange { maps, .. }), device) = (self.heap_range(), self.0.device) else {
            return;
        };
        loop {
            let masked = Masked::new(device.platform());
            if self.0.try_pin() {
                maps.count.store(IN_TOTAL, Ordering::Relaxed);
                // SAFETY: the pin is ours, and the handle's own reference keeps the record.
                return core::mem::forget(unsafe { self.0.unpin() });
            } else if let Some(before) = maps.update(|word| word | IN_TOTAL) {
                let uncounted = if before & IN_TOTAL == 0 { before as usize } else { 0 };
                device.maps.sum.fetch_add(uncounted, Ordering::Relaxed);
                return;
            }
            drop(masked);
            device.platform().yield_now();
        }
    }
}
