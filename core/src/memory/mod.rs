//! Raw memory: the regions that the caller lends, the heaps carved from them, and the tables in
//! which the device keeps its records.
//!
//! # Why safe code is safe
//!
//! **Records.** Every heap, resource, node and command is a record in a table slot. Handles count
//! references to it as `Arc` does, and borrow the device, so none can be stale or outlive it. A
//! mapped tile counts as a reference to its heap, a mapping or a loan to its resource, and a
//! recorded command to both its resources. No record lies in memory that can be mapped.
//!
//! **Bytes.** Resources alias and mappings nest, so heap memory is never a Rust reference. It is
//! only copied to and from, through a [`Span`](crate::Span) that is cut with bounds checks from
//! the heap's own. Reading or writing a span is `unsafe`.
//!
//! **Races.** Every copy, every safe access through a mapping and every loan first makes a *claim*
//! on the bytes that it will read and write. Claims are served in the order in which they were
//! made, and two that conflict are never granted together. The code that touches heap memory is
//! reached only through a type that a granted claim gives out. A claim covers what is touched, and
//! of a texture, each tile that is. Queued work parks until it is its turn. A call on the CPU waits
//! if the platform can, and otherwise gets [`Error::Busy`](crate::Error::Busy). The threads of one
//! large copy share its claim, and write different bytes. On a host, a small copy may claim its whole
//! heap through a *lane* instead, which every other claim that could meet it closes and waits for.
//!
//! **Page tables** each have a reader-writer lock. A claim on a reserved resource reads its table
//! for as long as it lasts, so the heaps that it covers stay mapped, and so stay alive.
//!
//! **Raw pointers** to a mapping make no claim. Using one is `unsafe`, and the caller orders it
//! against queued work with fences, as in Direct3D.

mod addresses;
mod allocator;
mod arena;
mod attachment;
mod gate;
mod heap;
mod heap_desc;
mod list;
mod pool;
mod reach;
mod tree;

pub use addresses::GpuAddress;
pub(crate) use addresses::{AddressOwner, GpuRange, TakenEntry};
pub(crate) use allocator::Extent;
pub(crate) use arena::Arena;
#[cfg(feature = "debug")]
pub(crate) use arena::Block;
pub use arena::{MAX_REGIONS, RegionDesc, RegionId};
pub(crate) use attachment::{Attachment, IfObserved};
pub(crate) use gate::{Gate, Reader};
pub(crate) use heap::{DeadHeaps, HeapRecord, HeapWatcher};
pub use heap::{Heap, HeapId, OnRelease};
pub use heap_desc::{HeapDesc, HeapFlags, HeapType, MemoryPool};
pub(crate) use list::{Link, List};
pub(crate) use pool::{Indexed, Owned, Pools, Record, Reservation, Shared, slot_size};
pub use pool::{SLOT_ALIGNMENT, Storage, Table};
pub(crate) use reach::Reach;
pub(crate) use tree::{Entry, Tree, Value};
