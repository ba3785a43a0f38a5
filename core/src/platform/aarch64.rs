//! AArch64 cache maintenance, by address and to the point of coherency.

use core::arch::asm;

use super::{Platform, lines};
use crate::bytes::Span;

bitfield::bitfield! {
    /// `CTR_EL0`. Both sizes are logarithms of a number of 4-byte words.
    struct CacheType(u64);
    smallest_line, _: 19, 16;
    /// The most that the eviction of one line can write, or 0 if the CPU does not say.
    writeback_granule, _: 27, 24;
}

impl CacheType {
    /// The architecture's limit on the granule: 2 KB.
    const LARGEST_GRANULE: u64 = 9;

    fn read() -> Self {
        let bits;
        // SAFETY: reading this register has no effect.
        unsafe { asm!("mrs {}, ctr_el0", out(reg) bits, options(nomem, nostack, preserves_flags)) };
        Self(bits)
    }
}

/// An AArch64 system with bus masters that do not snoop the caches. Line sizes come from the CPU.
///
/// Map returns the address that the memory already has. To install page-table entries instead,
/// wrap this type as `examples/firmware/src/board/aarch64/mmu.rs` does.
#[derive(Clone, Copy, Debug, Default)]
pub struct Aarch64;

// SAFETY: the granule covers the longest line of any level, no operation discards a dirty line,
// and addresses are handed back as they are given.
unsafe impl Platform for Aarch64 {
    fn cache_line(&self) -> usize {
        4 << match CacheType::read().writeback_granule() {
            0 => CacheType::LARGEST_GRANULE,
            granule => granule,
        }
    }

    fn is_coherent(&self) -> bool {
        false
    }

    fn clean(&self, memory: Span) {
        // On early Cortex-A53s a plain clean can be lost (errata 826319, 827319 and 824069).
        self.clean_and_invalidate(memory);
    }

    fn clean_and_invalidate(&self, memory: Span) {
        for line in lines(memory, 4 << CacheType::read().smallest_line()) {
            // SAFETY: the line touches allocated memory, and is written back before it is dropped.
            unsafe { asm!("dc civac, {}", in(reg) line, options(nostack, preserves_flags)) }
        }
        // Without it, a later load could be served before the line has gone.
        self.store_barrier();
    }
}
