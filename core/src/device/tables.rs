//! The size of each table's slots, and tables of a fixed length for firmware.
#![allow(unsafe_code)]

use core::cell::UnsafeCell;
use core::mem::MaybeUninit;
use core::ptr::NonNull;

use portable_atomic::{AtomicBool, Ordering};

use super::ResourceRecord;
use super::claim::Claim;
use super::command_list::Command;
use super::dma::LoanSubject;
use super::fence::{FenceRecord, WatchEntry};
use super::queue::{QueueRecord, Work};
use crate::memory::{Extent, HeapRecord, Link, MAX_REGIONS, Storage, Table, TakenEntry, slot_size};
use crate::page_table::Node;

impl Table {
    /// The bytes of one slot on this target.
    pub const fn slot_size(self) -> usize {
        const fn larger(a: usize, b: usize) -> usize {
            if a > b { a } else { b }
        }
        match self {
            Self::Heaps => slot_size::<HeapRecord>(),
            Self::Extents => larger(slot_size::<Extent>(), slot_size::<TakenEntry>()),
            Self::Resources => slot_size::<ResourceRecord>(),
            Self::PageNodes => slot_size::<Node>(),
            Self::Commands => larger(
                larger(slot_size::<Command>(), slot_size::<Link<Work>>()),
                larger(
                    slot_size::<WatchEntry>(),
                    larger(slot_size::<Claim>(), slot_size::<LoanSubject>()),
                ),
            ),
            Self::QueuesAndFences => larger(slot_size::<QueueRecord>(), slot_size::<FenceRecord>()),
        }
    }
}

macro_rules! slots {
    ($table:ident, $count:expr) => {
        [[u64; Table::$table.slot_size() / 8]; $count]
    };
}

#[repr(C, align(8))]
struct Slots<const H: usize, const R: usize, const N: usize, const C: usize, const Q: usize> {
    heaps: slots!(Heaps, H),
    heap_extents: slots!(Extents, H),
    hole_extents: slots!(Extents, H),
    heap_addresses: slots!(Extents, H),
    resource_addresses: slots!(Extents, R),
    region_extents: slots!(Extents, MAX_REGIONS),
    resources: slots!(Resources, R),
    page_nodes: slots!(PageNodes, N),
    commands: slots!(Commands, C),
    queues_and_fences: slots!(QueuesAndFences, Q),
}

/// Tables of a fixed length for one device. As a `static` they take no flash.
///
/// [`Table`] says what takes a slot in each.
pub struct Tables<
    const HEAPS: usize,
    const RESOURCES: usize,
    const PAGE_NODES: usize = 0,
    const COMMANDS: usize = 0,
    const QUEUES_AND_FENCES: usize = 0,
> {
    #[allow(clippy::type_complexity)]
    slots:
        UnsafeCell<MaybeUninit<Slots<HEAPS, RESOURCES, PAGE_NODES, COMMANDS, QUEUES_AND_FENCES>>>,
    is_claimed: AtomicBool,
}

impl<const H: usize, const R: usize, const N: usize, const C: usize, const Q: usize>
    Tables<H, R, N, C, Q>
{
    /// Empty tables.
    #[allow(clippy::new_without_default, reason = "a default would pass through the stack")]
    pub const fn new() -> Self {
        Self { slots: UnsafeCell::new(MaybeUninit::uninit()), is_claimed: AtomicBool::new(false) }
    }
}

impl<const H: usize, const R: usize, const N: usize, const C: usize, const Q: usize>
    core::fmt::Debug for Tables<H, R, N, C, Q>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "Tables<{H}, {R}, {N}, {C}, {Q}>")
    }
}

// SAFETY: the slots are touched only by the device that claimed them, under its own locks.
unsafe impl<const H: usize, const R: usize, const N: usize, const C: usize, const Q: usize> Sync
    for Tables<H, R, N, C, Q>
{
}

// SAFETY: each table is a separate array of slots of its size, aligned to 8, that cannot move
// while it is borrowed. The arrays of extents are adjacent.
unsafe impl<const H: usize, const R: usize, const N: usize, const C: usize, const Q: usize> Storage
    for Tables<H, R, N, C, Q>
{
    fn claim(&self) -> bool {
        !self.is_claimed.swap(true, Ordering::Relaxed)
    }

    fn slot(&self, table: Table, index: u32) -> Option<NonNull<u8>> {
        use core::mem::offset_of;
        let (offset, count) = match table {
            Table::Heaps => (offset_of!(Slots<H, R, N, C, Q>, heaps), H),
            Table::Extents => {
                (offset_of!(Slots<H, R, N, C, Q>, heap_extents), 3 * H + R + MAX_REGIONS)
            }
            Table::Resources => (offset_of!(Slots<H, R, N, C, Q>, resources), R),
            Table::PageNodes => (offset_of!(Slots<H, R, N, C, Q>, page_nodes), N),
            Table::Commands => (offset_of!(Slots<H, R, N, C, Q>, commands), C),
            Table::QueuesAndFences => (offset_of!(Slots<H, R, N, C, Q>, queues_and_fences), Q),
        };
        let index = Some(index as usize).filter(|&index| index < count)?;
        NonNull::new(self.slots.get().cast::<u8>().wrapping_add(offset + index * table.slot_size()))
    }
}
