//! The seam to a page table that hardware walks.

use core::ops::Range;

use crate::device::{Device, ResourceId};
use crate::layout::TILE_SIZE;
use crate::memory::HeapId;
use crate::page_table::{Change, Listener};
use crate::platform::BusAddress;

/// Hears of each change of tile mappings in queue order, to repeat it in an MMU's own tables.
///
/// A call's changes are followed by one [`flush`](Self::flush), and a heap that they have unmapped
/// keeps its memory until that has returned. A reserved resource that goes is unmapped likewise.
/// The methods run on whichever thread runs the queue or drops the resource, with interrupts unmasked.
/// The resource's own page table is being changed, so they must not read or copy through that.
pub trait PageTableSink: Sync {
    /// `tiles` of the resource are now the consecutive 64 KB pages from `target` on, or unmapped.
    /// The address is a multiple of 64 KB.
    fn map(&self, resource: ResourceId, tiles: Range<u32>, target: Option<BusAddress>);

    /// Returns once the hardware can no longer use the resource's old mappings: after invalidating
    /// its TLB, and waiting for the accesses that were under way.
    fn flush(&self, resource: ResourceId);

    /// Links the code that calls a sink only into programs that have one.
    #[doc(hidden)]
    fn wiring(&self) -> Wiring {
        Wiring(|announcer| announcer)
    }
}

/// See [`PageTableSink::wiring`].
#[derive(Debug)]
pub struct Wiring(for<'a> fn(&'a Announcer) -> &'a dyn Listener);

/// Turns the changes of one resource's page table into calls of the sink.
pub(crate) struct Announcer<'d> {
    device: &'d Device<'d>,
    sink: &'d dyn PageTableSink,
    resource: ResourceId,
}

impl<'d> Announcer<'d> {
    #[inline]
    pub fn new(device: &'d Device<'d>, resource: ResourceId) -> Option<Self> {
        device.options.page_table_sink.map(|sink| Self { device, sink, resource })
    }

    pub fn listener(&self) -> &dyn Listener {
        (self.sink.wiring().0)(self)
    }
}

impl Listener for Announcer<'_> {
    fn change(&self, change: Change) {
        let address = |heap: HeapId, tile: u32| {
            Some(self.device.heap(heap)?.bus_address() + u64::from(tile) * TILE_SIZE)
        };
        let target = change.entry.target().and_then(|target| address(target.heap, target.tile));
        if target.is_some() && !change.advances {
            change.tiles().for_each(|tile| self.sink.map(self.resource, tile..tile + 1, target));
        } else if change.count > 0 {
            self.sink.map(self.resource, change.tiles(), target);
        }
    }

    fn flush(&self) {
        self.sink.flush(self.resource);
    }
}
