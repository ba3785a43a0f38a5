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
mod cpu;
mod simulated;

use core::ptr::NonNull;
use core::time::Duration;

#[cfg(target_arch = "aarch64")]
pub use aarch64::Aarch64;
#[cfg(all(feature = "cortex-m7", target_arch = "arm", target_has_atomic = "32"))]
pub use cortex_m7::CortexM7;
pub use simulated::{CacheCounts, SimulatedCache};

use crate::bytes::Span;
use crate::error::Result;

/// The address at which other bus masters, such as a DMA controller, find a byte.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct BusAddress(pub u64);

impl core::ops::Add<u64> for BusAddress {
    type Output = Self;

    #[inline]
    fn add(self, bytes: u64) -> Self {
        Self(self.0.wrapping_add(bytes))
    }
}

/// How far it is past a multiple of an alignment.
impl core::ops::Rem<u64> for BusAddress {
    type Output = u64;

    #[inline]
    fn rem(self, alignment: u64) -> u64 {
        self.0 % alignment
    }
}

impl From<u64> for BusAddress {
    fn from(address: u64) -> Self {
        Self(address)
    }
}

impl From<BusAddress> for u64 {
    fn from(address: BusAddress) -> Self {
        address.0
    }
}

impl core::fmt::LowerHex for BusAddress {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        self.0.fmt(f)
    }
}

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

/// What a device needs from the machine. The defaults suit coherent memory with no MMU and no
/// operating system.
///
/// # Safety
/// The device relies on each paragraph below that starts with "Guarantee". No method may call the
/// device.
pub unsafe trait Platform: Sync {
    /// The length of a cache line. Heaps never share one.
    ///
    /// Guarantee: it is a power of two that never changes, and no data cache has longer lines.
    fn cache_line(&self) -> usize;

    /// Whether other bus masters see the cache. If so, the cache operations are never called.
    fn is_coherent(&self) -> bool {
        true
    }

    /// Writes the dirty lines that touch `memory` back, for other bus masters to see.
    ///
    /// Guarantee: what this CPU reads from a byte changes only if another bus master wrote it.
    fn clean(&self, _memory: Span) {}

    /// Writes the dirty lines that touch `memory` back, and then forgets all that touch it.
    /// Loads that follow see what other bus masters have written.
    ///
    /// Guarantee: as for [`clean`](Self::clean). No dirty line is discarded.
    fn clean_and_invalidate(&self, _memory: Span) {}

    /// Waits until other bus masters can see this thread's stores and cache operations. It comes
    /// before the register write that starts a transfer.
    fn store_barrier(&self) {
        cpu::device_barrier();
    }

    /// Keeps later loads from being served early. It comes after the register read that says that
    /// a transfer is done.
    fn load_barrier(&self) {
        cpu::device_barrier();
    }

    /// Gives the first Map of a resource a CPU address range, or `None` if there is none left.
    /// It runs with interrupts masked, as does [`unmap`](Self::unmap).
    ///
    /// Guarantee: until `unmap`, the range shows the same bytes as `memory`, with the same cache
    /// attributes, which are those of `page`.
    fn map(&self, memory: Span, _page: CpuPage) -> Option<NonNull<u8>> {
        Some(memory.start())
    }

    /// Takes back a range after the last Unmap.
    ///
    /// # Safety
    /// `range` came from [`map`](Self::map), and is not used again.
    unsafe fn unmap(&self, _range: Span) {}

    /// The address at which other bus masters find the byte at `address`.
    ///
    /// Guarantee: the bytes of a region or a heap are contiguous on the bus, and a cache line
    /// starts at a multiple of its length there too.
    fn bus_address(&self, address: NonNull<u8>) -> u64 {
        address.expose_provenance().get() as u64
    }

    /// Memory for a heap, on a device that was given no regions. It counts as cached.
    ///
    /// Guarantee: it is `size` bytes of zeros, as every bus master sees them, in cache lines of its
    /// own that nothing else uses. Its bus address is a multiple of `alignment`, a power of two.
    fn acquire(&self, _size: usize, _alignment: usize) -> Option<NonNull<u8>> {
        None
    }

    /// Takes back the memory of a heap.
    ///
    /// # Safety
    /// `memory` came from [`acquire`](Self::acquire), and is not used again.
    unsafe fn release(&self, _memory: Span) {}

    /// Keeps interrupt handlers and other tasks off this core, and returns what
    /// [`restore_interrupts`](Self::restore_interrupts) needs. Calls nest. The device masks
    /// interrupts whenever it holds a lock, so that a handler can use it too.
    ///
    /// The default uses `DAIF` on bare AArch64, the `critical-section` crate on other bare metal
    /// and on microcontrollers, and does nothing in a process.
    fn mask_interrupts(&self) -> usize {
        cpu::mask()
    }

    /// Undoes [`mask_interrupts`](Self::mask_interrupts).
    ///
    /// # Safety
    /// `before` is what the latest call of that returned which is not undone yet.
    unsafe fn restore_interrupts(&self, before: usize) {
        // SAFETY: the caller's promise.
        unsafe { cpu::restore(before) }
    }

    /// Lets other threads run, when one of them holds a lock that this one wants.
    fn yield_now(&self) {
        crate::sync::spin_loop();
    }

    /// Whether the caller may [`sleep`](Self::sleep) until another thread's copy is done. If not,
    /// it gets [`Error::Busy`](crate::Error::Busy). An interrupt handler must get `false`, as the
    /// code that it interrupted cannot finish meanwhile.
    fn can_wait(&self) -> bool {
        false
    }

    /// Blocks until `is_over` gives true, which is followed by a call of [`wake`](Self::wake), or
    /// for at most `timeout`. It may return sooner. An error ends the call that is waiting.
    fn sleep(&self, _is_over: &(dyn Fn() -> bool + Sync), _timeout: Option<Duration>) -> Result {
        self.relax();
        Ok(())
    }

    /// Makes every thread in [`sleep`](Self::sleep) look again. It may be called from a handler.
    fn wake(&self) {}

    /// What the default `sleep` does between the polls of a blocking wait.
    fn relax(&self) {
        crate::sync::spin_loop();
    }

    /// The time since some fixed moment, for timeouts, or `None` if there is no clock.
    fn now(&self) -> Option<Duration> {
        None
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
