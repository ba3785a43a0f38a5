//! What an instruction set has to supply, and the portable one that every CPU has.

use super::walk::Pace;
use super::{Prefetch, Transfer};
use crate::bytes::Span;

pub(super) const CELL: usize = 16;
pub(super) const LINE: usize = 64;

/// A loop of up to four rounds that is unrolled also in a build for size, as firmware's is.
macro_rules! unrolled {
    ($index:ident in $end:expr, step $step:expr, $body:block) => {
        unrolled!($index in $end, $step, $body, rounds 0 1 2 3)
    };
    ($index:ident in $end:expr, $step:expr, $body:block, rounds $($round:literal)*) => {
        $(if const { $round * $step < $end } {
            let $index = $round * $step;
            $body
        })*
    };
}
pub(super) use unrolled;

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

    /// Stores one lane, past the cache if `stream`, for which `to` must be a multiple of 16.
    unsafe fn store_lane(self, lane: usize, to: *mut u8, stream: bool);

    /// The same cell in every lane.
    #[inline(always)]
    unsafe fn repeat(cell: &[u8; CELL]) -> Self {
        // SAFETY: the cell can be read, and the caller promises the instruction set.
        unsafe { Self::gather(|_| cell.as_ptr()) }
    }

    /// For each byte: the byte of the same lane that `indices` names.
    unsafe fn shuffle(self, indices: Self) -> Self;

    /// In each lane, the bytes of the two by turns: of their low halves, and of their high halves.
    unsafe fn interleave(self, other: Self) -> [Self; 2];
}

/// A plain copy with streaming stores.
///
/// # Safety
/// `V` can run, at any alignment. The caller has sole use of `dst`, and nothing writes `src`.
#[allow(dead_code, reason = "only x86 has streaming stores")]
#[inline(always)]
pub(super) unsafe fn stream_bytes<V: Vector>(dst: Span, src: Span, mut ahead: Prefetch) {
    let len = dst.len() as u64;
    let head = len.min((dst.addresses().start.wrapping_neg() % LINE) as u64);
    let end = len - (len - head) % LINE as u64;
    // SAFETY: the caller has sole use of `dst`, and nothing writes `src`.
    unsafe { dst.part(0, head).copy_from(src) };
    let src = src.part(0, len);
    for line in (head as usize..end as usize).step_by(LINE) {
        ahead.advance::<V>(1);
        for at in (0..4 / V::LANES).map(|vector| line + vector * V::LANES * CELL) {
            // SAFETY: the line lies in both spans, and is aligned in the destination.
            unsafe { V::load(src.as_ptr().add(at)).stream(dst.as_ptr().add(at)) }
        }
    }
    // SAFETY: as for the head.
    unsafe { dst.part(end, len - end).copy_from(src.part(end, len - end)) };
}

/// Stores a vector, past the cache if `stream`, for which `to` must be a multiple of 16.
#[inline(always)]
pub(super) unsafe fn put<V: Vector>(vector: V, to: *mut u8, stream: bool) {
    // SAFETY: the caller's promise.
    unsafe { if stream { vector.stream(to) } else { vector.store(to) } }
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
    /// A box whose whole blocks are fewer bytes across than this is not transposed but goes to
    /// `runs` whole, as setting up four edges would cost more than it saves.
    pub narrow: u32,
    /// For whole blocks, and for whole cell blocks.
    pub shuffle: Option<[BlockKernel; 2]>,
    pub stream_bytes: unsafe fn(Span, Span, Prefetch),
}

pub(super) static PORTABLE: Isa = Isa {
    name: "portable",
    is_available: || true,
    alignment: align_of::<Words>(),
    // SAFETY: passes on the caller's promises.
    transpose: |transfer, _| unsafe {
        super::transpose::transpose::<Words>(transfer, Pace::Cached)
    },
    runs: super::runs::copy::<Words>,
    narrow: 128,
    shuffle: None,
    // SAFETY: passes on the caller's promises.
    stream_bytes: |dst, src, _| unsafe { dst.copy_from(src) },
};

/// A cell as four aligned words, which a microcontroller moves with its multi-word instructions.
/// As an array it would be moved by a call of `memcpy` in a build for size.
#[derive(Clone, Copy)]
pub(super) struct Words(u32, u32, u32, u32);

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
