//! The data cache of a Cortex-M7, maintained by address.

use cortex_m::asm::{dsb, isb};
use cortex_m::peripheral::CBP;

use super::{Platform, lines};
use crate::bytes::Span;

const LINE: usize = 32;

/// A Cortex-M7, whose data cache no DMA or display controller sees.
///
/// It leaves the cache and the MPU as it finds them. So a region is
/// [`WriteCombine`](super::CpuPage::WriteCombine) only if it is tightly coupled memory, or the MPU
/// makes it non-cacheable. Calls of the device must come from privileged code.
#[derive(Clone, Copy, Debug, Default)]
pub struct CortexM7;

impl CortexM7 {
    /// Writes the address of each line that touches `memory` to a maintenance register.
    ///
    /// `SCB` has methods for this, but they need the one `&mut SCB`, which is the application's.
    fn maintain(memory: Span, register: *const u32) {
        dsb();
        for line in lines(memory, LINE) {
            // SAFETY: the register is write-only and holds no state, and both that are used here
            // write a dirty line back before they do anything else with it.
            unsafe { register.cast_mut().write_volatile(line as u32) }
        }
        dsb();
        isb();
    }
}

// SAFETY: every line of an M7 has 32 bytes, no operation discards a dirty one, and addresses are
// handed back as they are given.
unsafe impl Platform for CortexM7 {
    fn cache_line(&self) -> usize {
        LINE
    }

    fn is_coherent(&self) -> bool {
        false
    }

    fn clean(&self, memory: Span) {
        // SAFETY: this only takes the address of a register that every ARMv7-M has.
        Self::maintain(memory, unsafe { &raw const (*CBP::PTR).dccmvac }.cast());
    }

    fn clean_and_invalidate(&self, memory: Span) {
        // SAFETY: as in `clean`.
        Self::maintain(memory, unsafe { &raw const (*CBP::PTR).dccimvac }.cast());
    }

    fn store_barrier(&self) {
        dsb();
    }
}
