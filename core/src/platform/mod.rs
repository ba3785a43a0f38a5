//! The one trait to the machine, and implementations of it.
//!
//! | Platform | For |
//! |---|---|
//! | [`Coherent`] | no MMU, and either no data cache or one that every bus master sees |
//! | `CortexM7` | the data cache of a Cortex-M7, with the feature `cortex-m7` |
//! | `Aarch64` | an AArch64 system whose other bus masters do not snoop the caches |
//! | [`SimulatedCache`] | testing a driver on a host, against a cache that is not coherent |
#![allow(unsafe_code)]

#[cfg(target_arch = "aarch64")]
mod aarch64;
#[cfg(all(feature = "cortex-m7", target_arch = "arm", target_has_atomic = "32"))]
mod cortex_m7;
mod simulated;

use core::ptr::NonNull;

#[cfg(target_arch = "aarch64")]
pub use aarch64::Aarch64;
#[cfg(all(feature = "cortex-m7", target_arch = "arm", target_has_atomic = "32"))]
pub use cortex_m7::CortexM7;
pub use simulated::{CacheCounts, SimulatedCache};

use crate::bytes::Span;

/// `D3D12_CPU_PAGE_PROPERTY`: how the CPU reaches some memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub enum CpuPage {
    /// Map refuses it. The copy engine still reaches it, and treats it as cached.
    NotAvailable = 1,
    /// Uncached. Stores wait in a buffer until a barrier, and loads are very slow.
    WriteCombine = 2,
    /// Cached.
    WriteBack = 3,
}

/// What a device needs from the machine. The defaults suit coherent memory with no MMU.
///
/// # Safety
/// Each method must keep the promise that its documentation makes. In particular, no cache
/// operation may change what this CPU reads from a byte that no other bus master has written.
pub unsafe trait Platform: Sync {
    /// A power of two that no data cache line is longer than. Heaps never share such a line.
    fn cache_line(&self) -> usize;

    /// Whether other bus masters see the cache. If so, the cache operations are never called.
    fn is_coherent(&self) -> bool {
        true
    }

    /// Writes the dirty lines that touch `memory` back, for other bus masters to see.
    fn clean(&self, _memory: Span) {}

    /// Writes the dirty lines that touch `memory` back, and then forgets all that touch it.
    /// Loads that follow see what other bus masters have written.
    fn clean_and_invalidate(&self, _memory: Span) {}

    /// Waits until this thread's stores and cache operations are visible to other bus masters.
    fn store_barrier(&self) {
        core::sync::atomic::fence(core::sync::atomic::Ordering::SeqCst);
    }

    /// Gives the first Map of a resource a CPU address range, or `None` if there is none left.
    /// Until [`unmap`](Self::unmap), the range shows the same bytes as `memory`, with the same
    /// cache attributes, which are those of `page`.
    fn map(&self, memory: Span, _page: CpuPage) -> Option<NonNull<u8>> {
        Some(memory.start())
    }

    /// Takes back a range after the last Unmap.
    ///
    /// # Safety
    /// `range` came from [`map`](Self::map), and is not used again.
    unsafe fn unmap(&self, _range: Span) {}

    /// The address at which other bus masters find the byte at `address`.
    fn bus_address(&self, address: NonNull<u8>) -> u64 {
        address.addr().get() as u64
    }

    /// Memory for a heap, on a device that was given no regions. It is `size` bytes of zeros, as
    /// every bus master sees them, in cache lines of its own, and nothing else uses it.
    fn acquire(&self, _size: usize) -> Option<NonNull<u8>> {
        None
    }

    /// Takes back the memory of a heap.
    ///
    /// # Safety
    /// `memory` came from [`acquire`](Self::acquire), and is not used again.
    unsafe fn release(&self, _memory: Span) {}

    /// Called between the polls of a blocking wait.
    fn relax(&self) {
        crate::sync::spin_loop();
    }
}

/// A machine with no MMU, on which every bus master sees the same bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct Coherent;

// SAFETY: the defaults hand back the addresses that they are given, and do nothing else.
unsafe impl Platform for Coherent {
    /// With no line to keep apart, heaps need only be aligned for any load.
    fn cache_line(&self) -> usize {
        16
    }
}

/// The address of each cache line that touches `memory`, for a platform's cache operations.
/// `line` is a power of two.
pub fn lines(memory: Span, line: usize) -> impl Iterator<Item = usize> + use<> {
    let core::ops::Range { start, end } = memory.addresses();
    (if memory.is_empty() { end } else { start & !(line - 1) }..end).step_by(line)
}
