//! What a device is using, in constant time.

use super::observer::Call;
use super::{Device, Resource};
use crate::memory::Table;
use crate::sync::{AtomicBool, AtomicUsize, Ordering, const_fn, fence};

/// What a device is using.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Statistics {
    /// Bytes in heaps, those of committed resources included.
    pub used_bytes: u64,
    /// Bytes that the regions have left, or `None` if the platform supplies memory.
    pub free_bytes: Option<u64>,
    /// The longest stretch that a region has free.
    pub largest_free_block: Option<u64>,
    /// Heaps, those of committed resources included.
    pub heaps: u32,
    /// Resources.
    pub resources: u32,
    /// Page-table nodes that are in use, or set aside for queued calls.
    pub page_table_nodes: u32,
    /// Maps that have had no Unmap yet.
    pub live_maps: u64,
    /// Bytes of all table slots that are in use.
    pub bookkeeping_bytes: u64,
}

/// The sum of all map counts.
///
/// Keeping it would double the cost of a nested Map, so resources start to add to it only once it
/// has been asked for.
pub(super) struct MapTotal {
    pub sum: AtomicUsize,
    is_wanted: AtomicBool,
    /// Every resource adds to the sum.
    is_complete: AtomicBool,
}

impl MapTotal {
    const_fn! {
        pub fn new() -> Self {
            Self { sum: AtomicUsize::new(0), is_wanted: AtomicBool::new(false), is_complete: AtomicBool::new(false) }
        }
    }

    /// For a resource that others can now find. Either this sees that the sum is wanted, or whoever
    /// wants it finds the resource.
    #[inline]
    pub fn admit(&self, resource: &Resource) {
        fence(Ordering::SeqCst);
        if self.is_wanted.load(Ordering::Relaxed) {
            resource.add_to_map_total();
        }
    }
}

impl<'d> Device<'d> {
    /// Counts what is in use. Only the first call has to visit the resources.
    pub fn statistics(&'d self) -> Statistics {
        self.observe(|| Call::Statistics, || self.count())
    }

    fn count(&'d self) -> Statistics {
        if !self.maps.is_complete.load(Ordering::Acquire) {
            self.maps.is_wanted.store(true, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            self.resources().for_each(|resource| resource.add_to_map_total());
            self.maps.is_complete.store(true, Ordering::Release);
        }
        let taken = |table| self.arena.pools.taken(table);
        let free = self.arena.free_space();
        let bytes = |table: Table| u64::from(taken(table)) * table.slot_size() as u64;
        Statistics {
            used_bytes: self.arena.heap_bytes() as u64,
            free_bytes: free.map(|(total, _)| total as u64),
            largest_free_block: free.map(|(_, largest)| largest as u64),
            heaps: taken(Table::Heaps),
            resources: taken(Table::Resources),
            page_table_nodes: taken(Table::PageNodes),
            // Another thread's Unmap can be counted just before the Map that it ends.
            live_maps: (self.maps.sum.load(Ordering::Relaxed) as isize).max(0) as u64,
            bookkeeping_bytes: Table::ALL.into_iter().map(bytes).sum(),
        }
    }
}
