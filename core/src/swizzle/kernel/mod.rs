//! The code that touches texels, and the choice of instruction set for it.
//!
//! The inside of a box is moved in [`blocks`] of whole cache lines, and what is left at its edges
//! in short [`runs`]. Both are written once; an instruction set only supplies a [`vector`] type.
#![allow(unsafe_code, unused_unsafe)]

mod blocks;
mod gather;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod prefetch;
mod runs;
mod transfer;
mod vector;
mod walk;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

use core::mem::MaybeUninit;
use core::ptr::NonNull;

pub(super) use prefetch::Prefetch;
pub(super) use transfer::{Direction, Transfer};
use vector::{Isa, PORTABLE};
use walk::Pace;

use super::pattern::Blocks;
use crate::bytes::Span;

/// From slowest to fastest.
static INSTRUCTION_SETS: &[&Isa] = &[
    &PORTABLE,
    #[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
    &neon::NEON,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    &x86::SSE2,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    &x86::AVX2,
    #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
    &x86::AVX512,
];

/// An instruction set that this CPU can run the copy kernels on.
#[derive(Clone, Copy)]
pub struct Kernel(&'static Isa);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    /// For a copy that fits the L2 cache.
    Near,
    Cached,
    /// Past the cache, where the destination's alignment allows, and with prefetching.
    Streamed,
}

impl Stores {
    /// Never on a small CPU, which so links none of the code for it.
    #[inline]
    pub fn are_streamed(self) -> bool {
        cfg!(any(target_feature = "sse2", target_feature = "neon")) && self == Self::Streamed
    }
}

/// What a kernel does in one call.
#[derive(Clone, Copy)]
pub(super) enum Piece<'a> {
    /// A plain copy, or zeros if there is no source.
    Bytes {
        dst: Span<'a>,
        src: Option<Span<'a>>,
    },
    Swizzle(Transfer<'a>),
}

impl Piece<'_> {
    /// What the piece reads.
    #[inline]
    pub fn source(&self) -> Option<Prefetch> {
        match self {
            Self::Bytes { src, .. } => src.map(|src| src.addresses().start.into()),
            Self::Swizzle(transfer) => Some(transfer.source()),
        }
    }
}

impl Kernel {
    /// The fastest that this CPU has.
    #[inline]
    pub fn best() -> Self {
        Self::available().next_back().unwrap_or(Self(&PORTABLE))
    }

    /// All that this CPU can run, from slowest to fastest.
    #[inline]
    pub fn available() -> impl DoubleEndedIterator<Item = Self> {
        INSTRUCTION_SETS.iter().filter(|isa| (isa.is_available)()).map(|isa| Self(isa))
    }

    /// `portable`, `sse2`, `avx2`, `avx512` or `neon`.
    pub fn name(self) -> &'static str {
        self.0.name
    }

    /// Moves a piece, and if it is streamed prefetches `next`.
    #[inline]
    pub(super) fn run(self, piece: &Piece, stores: Stores, next: Option<Prefetch>) {
        let ahead = if stores.are_streamed() { next.or_else(|| piece.source()) } else { None };
        match (piece, ahead) {
            (Piece::Swizzle(transfer), _) => {
                let cached = if stores == Stores::Near { Pace::Near } else { Pace::Cached };
                self.swizzle(transfer, ahead.as_ref().map_or(cached, Pace::Streamed));
            }
            // SAFETY: pieces come from a `Copier`, whose `Engine::run` has sole use of `dst`.
            (Piece::Bytes { dst, src: None }, _) => unsafe { dst.zero() },
            // SAFETY: as above, and nothing else writes `src`.
            (Piece::Bytes { dst, src: Some(src) }, None) => unsafe { dst.copy_from(*src) },
            // SAFETY: a `Kernel` is only made for an instruction set that is available.
            (Piece::Bytes { dst, src: Some(src) }, Some(ahead)) => unsafe {
                (self.0.stream_bytes)(*dst, *src, ahead);
            },
        }
    }

    #[inline]
    fn swizzle(self, transfer: &Transfer, pace: Pace) {
        let kernel = match transfer.pattern.blocks {
            Blocks::Transposed => Some(self.0.transpose),
            Blocks::Gathered(_) => self.0.gather,
            Blocks::Irregular => None,
        };
        // SAFETY: the instruction set is available.
        let edge = |edge: &Transfer| unsafe { (self.0.runs)(edge) };
        let Some(kernel) = kernel.filter(|_| transfer.is_aligned(self.0.alignment)) else {
            return edge(transfer);
        };
        let is_quick_in_runs =
            !matches!(pace, Pace::Streamed(_)) && transfer.pattern.blocks == Blocks::Transposed;
        let narrow = if is_quick_in_runs { self.0.narrow } else { 0 };
        // SAFETY: the instruction set is available, the pattern has such blocks, the addresses
        // have its alignment, and `split` passes a box of whole blocks.
        transfer.split(narrow, |inside| unsafe { kernel(inside, pace) }, edge);
    }

    /// Orders streaming stores before later ones.
    #[inline]
    pub(super) fn fence(self) {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        x86::fence();
    }
}

impl core::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.name())
    }
}

/// Lends stack memory that fits the L1 cache, or on bare metal holds one block.
/// `job` must write each byte before it reads it.
#[inline]
pub(super) fn with_scratch(job: impl FnOnce(Span)) {
    const LEN: usize = crate::tuning::SCRATCH_BYTES;
    #[repr(align(64))]
    struct Scratch(#[allow(dead_code)] [u32; LEN / 4]);

    let mut scratch = MaybeUninit::<Scratch>::uninit();
    // SAFETY: the bytes are ours until this function returns, and the span cannot leave `job`.
    job(unsafe { Span::new(NonNull::from(&mut scratch).cast(), LEN) });
}
