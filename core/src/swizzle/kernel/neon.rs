//! NEON, which every AArch64 CPU with floating point has.
#![allow(unsafe_op_in_unsafe_fn, reason = "each method is an intrinsic under its trait's contract")]

use core::arch::aarch64::*;

use super::shuffle::shuffle;
use super::vector::{Isa, Shuffle, Vector};

pub(super) static NEON: Isa = Isa {
    name: "neon",
    is_available: || true,
    alignment: 1,
    transpose: super::transpose::transpose::<uint8x16_t>,
    runs: super::runs::copy::<uint8x16_t>,
    narrow: 256,
    shuffle: Some([shuffle::<uint8x16_t, 4>, shuffle::<uint8x16_t, 1>]),
    // SAFETY: passes on the caller's promises.
    stream_bytes: |dst, src, _| unsafe { dst.copy_from(src) },
};

// There is no `stream`: Arm cores notice runs of whole-line stores and bypass the cache themselves.
impl Vector for uint8x16_t {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        vld1q_u8(from)
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        vst1q_u8(to, self);
    }

    #[inline(always)]
    fn prefetch(address: usize) {
        // SAFETY: a prefetch never faults and changes nothing that a program can see.
        unsafe {
            core::arch::asm!(
                "prfm pldl2keep, [{}]",
                in(reg) address,
                options(nostack, readonly, preserves_flags),
            );
        }
    }
}

impl Shuffle for uint8x16_t {
    #[inline(always)]
    unsafe fn gather(cell: impl Fn(usize) -> *const u8) -> Self {
        vld1q_u8(cell(0))
    }

    #[inline(always)]
    unsafe fn store_lane(self, _: usize, to: *mut u8, _: bool) {
        self.store(to);
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        vqtbl1q_u8(self, indices)
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        [vzip1q_u8(self, other), vzip2q_u8(self, other)]
    }
}
