//! What an instruction set has to supply, and the portable one that every CPU has.

use super::walk::Pace;
use super::{Prefetch, Transfer};
use crate::bytes::Span;

pub(super) const CELL: usize = 16;
pub(super) const LINE: usize = 64;

/// A register of one, two or four 16-byte lanes.
///
/// # Safety
/// Every method needs the type's instruction set. Pointers are valid for the bytes that are moved,
/// and are multiples of [`Isa::alignment`].
pub(super) trait Vector: Copy {
    const LANES: usize;

    unsafe fn load(from: *const u8) -> Self;

    unsafe fn store(self, to: *mut u8);

    /// Stores past the cache. `to` is a multiple of 16.
    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        // SAFETY: the caller's promise is enough for `store`.
        unsafe { self.store(to) }
    }

    /// Starts loading a line from any address, valid or not.
    #[inline(always)]
    fn prefetch(_address: usize) {}

    /// Transposes the lanes of the first `LANES` vectors.
    #[inline(always)]
    unsafe fn transpose(vectors: [Self; 4]) -> [Self; 4] {
        vectors
    }
}

/// A vector that can also rearrange the bytes of each lane.
#[allow(dead_code, reason = "some targets have no such vector")]
pub(super) trait Shuffle: Vector {
    /// Loads lane `i` from `cell(i)`.
    unsafe fn gather(cell: impl Fn(usize) -> *const u8) -> Self;

    /// For each byte: the byte of the same lane that `indices` names.
    unsafe fn shuffle(self, indices: Self) -> Self;

    /// In each lane, the bytes of the two by turns: of their low halves, and of their high halves.
    unsafe fn interleave(self, other: Self) -> [Self; 2];
}

/// Moves a box of whole blocks.
pub(super) type BlockKernel = unsafe fn(&Transfer, Pace);

/// The kernels, compiled for one instruction set.
pub(super) struct Isa {
    pub name: &'static str,
    pub is_available: fn() -> bool,
    /// What the block kernels need every address to be a multiple of.
    pub alignment: usize,
    pub transpose: BlockKernel,
    pub runs: unsafe fn(&Transfer),
    /// Boxes with fewer bytes of whole blocks in a row go to `runs` in one piece, as setting up four
    /// edges would cost more than it saves.
    pub narrow: u32,
    pub gather: Option<BlockKernel>,
    pub stream_bytes: unsafe fn(Span, Span, Prefetch),
}

pub(super) static PORTABLE: Isa = Isa {
    name: "portable",
    is_available: || true,
    alignment: align_of::<Words>(),
    // SAFETY: passes on the caller's promises.
    transpose: |transfer, _| unsafe { super::blocks::transpose::<Words>(transfer, Pace::Cached) },
    runs: super::runs::copy::<Words>,
    narrow: 128,
    gather: None,
    // SAFETY: passes on the caller's promises.
    stream_bytes: |dst, src, _| unsafe { dst.copy_from(src) },
};

/// A cell as four aligned words, which a microcontroller moves with its multi-word instructions.
/// As an array it would be moved by a call of `memcpy` in a build for size.
#[derive(Clone, Copy)]
struct Words(u32, u32, u32, u32);

impl Vector for Words {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        let from = from.cast::<u32>();
        // SAFETY: the caller passes a valid and aligned pointer.
        unsafe { Self(*from, *from.add(1), *from.add(2), *from.add(3)) }
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        let to = to.cast::<u32>();
        // SAFETY: the caller passes a valid and aligned pointer.
        unsafe { Self(*to, *to.add(1), *to.add(2), *to.add(3)) = self }
    }
}
