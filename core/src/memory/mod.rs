//! Raw memory: the regions that the caller lends, the heaps carved from them, and the tables in
//! which the device keeps its records.
//!
//! # Why safe code is safe
//!
//! **Records.** Every heap, resource, node and command is a record in a table slot. Handles count
//! references to it as `Arc` does, and borrow the device, so none can be stale or outlive it. A
//! mapped tile counts as a reference to its heap, a mapping to its resource, and a recorded command
//! to both its resources. No record lies in memory that can be mapped.
//!
//! **Bytes.** Resources alias and mappings nest, so heap memory is never a Rust reference. It is
//! only copied to and from, through a [`Span`](crate::Span) that is cut with bounds checks from
//! the heap's own. The one exception is a streamer's private upload buffer, which its source fills
//! as a slice, under a lease.
//!
//! **Races.** Every copy, every safe access through a mapping, and every use of a page table first
//! takes a *lease* on what it will read and write. Leases that conflict are never held together:
//! queued work waits for its turn, and a call on the CPU gets [`Error::Busy`](crate::Error::Busy).
//! Taking a lease never blocks, so there is no order to get wrong. A lease errs on the large side:
//! a copy's covers its whole resources, and a reserved resource's may cover heaps that lie between
//! those that it uses. The threads of one large copy share its lease, and write different bytes.
//!
//! **Raw pointers** to a mapping take no lease. Using one is `unsafe`, and the caller orders it
//! against queued work with fences, as in Direct3D.

mod allocator;
mod arena;
mod heap;
mod lease;
mod list;
mod pool;

pub(crate) use arena::Arena;
#[cfg(feature = "debug")]
pub(crate) use arena::Block;
pub use arena::{MAX_REGIONS, RegionId};
pub(crate) use heap::HeapRecord;
pub use heap::{Heap, HeapDesc, HeapFlags, HeapId, HeapType, MemoryPool, OnRelease};
pub(crate) use lease::{Access, Claims, Lease, Leased, Reach, ReadGuard};
pub(crate) use list::{Link, List};
pub(crate) use pool::{Owned, Pools, Record, Reservation, Shared, slot_size};
pub use pool::{SLOT_ALIGNMENT, Storage, Table};

pub(crate) use self::allocator::Extent;
