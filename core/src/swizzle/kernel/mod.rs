//! The code that touches texels, and the choice of instruction set for it.
//!
//! The inside of a box is moved in *blocks*: small boxes that are whole cache lines on both sides.
//! What is left at its edges is moved in ever smaller units.
//!
//! | Kernel | Moves | For |
//! |---|---|---|
//! | [`transpose`] | blocks of 16-byte *cells* | the standard swizzle and its like |
//! | [`shuffle`] | blocks whose cells are cut up | nearly every other pattern |
//! | [`runs`] | the bytes that stay together | any box of any pattern |
//! | [`compact`] | the same, in less code | the small tuning, and 3-byte units |
//!
//! Each is written once. An instruction set only supplies a [`vector`] type.
#![allow(unsafe_code)]

mod compact;
#[cfg(all(target_arch = "aarch64", target_feature = "neon"))]
mod neon;
mod prefetch;
mod runs;
mod shuffle;
mod transfer;
mod transpose;
mod vector;
mod walk;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
mod x86;

use core::mem::MaybeUninit;
use core::ptr::NonNull;

pub(super) use prefetch::Prefetch;
pub(crate) use transfer::Direction;
pub(super) use transfer::Transfer;
use vector::{Isa, PORTABLE};
use walk::Pace;

use super::pattern::{Blocks, CELL_BITS};
use crate::bytes::Span;
use crate::tuning::SPECIALISES_LOOPS;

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

/// An instruction set that this CPU can run the copy kernels on. The small tuning ignores it.
#[derive(Clone, Copy)]
pub struct Kernel(&'static Isa);

/// How a copy writes, which depends on its size.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stores {
    /// For a copy that fits the L2 cache.
    Near,
    Cached,
    /// Past the cache, where the destination's alignment allows, and with prefetching.
    Streamed,
}

impl Stores {
    /// Always false in the small tuning, which therefore links none of the code for streaming.
    #[inline]
    pub fn are_streamed(self) -> bool {
        SPECIALISES_LOOPS && self == Self::Streamed
    }
}

/// What a kernel does in one call.
#[derive(Clone, Copy)]
pub(super) enum Move<'a> {
    /// A plain copy, or zeros if there is no source.
    Bytes {
        dst: Span<'a>,
        src: Option<Span<'a>>,
    },
    Swizzle(Transfer<'a>),
}

impl Move<'_> {
    /// What the move reads.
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

    /// Makes a move past the cache, and meanwhile prefetches `ahead`, or else its own source.
    ///
    /// # Safety
    /// The caller has sole use of the bytes that the move writes, and nothing writes its source.
    #[inline]
    pub(super) unsafe fn stream(self, next: &Move, ahead: Option<Prefetch>) {
        let ahead = ahead.or_else(|| next.source()).unwrap_or(0.into());
        // SAFETY: the caller's promise. A `Kernel` is only made for an available instruction set.
        unsafe {
            match *next {
                Move::Swizzle(ref transfer) => self.swizzle(transfer, Pace::Streamed(&ahead)),
                Move::Bytes { dst, src: Some(src) } => (self.0.stream_bytes)(dst, src, ahead),
                Move::Bytes { dst, src: None } => dst.zero(),
            }
        }
    }

    /// Gives each part of a box to the fastest kernel that can move it.
    #[inline]
    unsafe fn swizzle(self, transfer: &Transfer, pace: Pace) {
        let (isa, pattern) = (self.0, transfer.pattern);
        // SAFETY: the caller may use the bytes, and the instruction set is available. Each kernel
        // gets a pattern of its kind, and `split` passes it a box of whole blocks.
        unsafe {
            let runs = |edge: &Transfer| (isa.runs)(edge);
            match (transfer.blocks, isa.shuffle) {
                (Blocks::Transposed, _) if transfer.is_aligned(isa.alignment) => {
                    let least = if matches!(pace, Pace::Streamed(_)) { 0 } else { isa.narrow };
                    transfer.split(
                        pattern.block,
                        least,
                        |inside| (isa.transpose)(inside, pace),
                        runs,
                    );
                }
                (Blocks::Shuffled, Some([lines, cells])) => {
                    let edge = |edge: &Transfer| match usize::from(transfer.run_bits) {
                        CELL_BITS => runs(edge),
                        _ if edge.is_tiny() => runs(edge),
                        _ => edge.split(
                            pattern.cell_block,
                            0,
                            |inside| cells(inside, Pace::Cached),
                            runs,
                        ),
                    };
                    transfer.split(pattern.block, 0, |inside| lines(inside, pace), edge);
                }
                _ if transfer.is_tripled => compact::copy(transfer),
                _ => runs(transfer),
            }
        }
    }

    /// Orders streaming stores before later ones.
    #[inline]
    pub(super) fn fence() {
        #[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
        x86::fence();
    }
}

impl core::fmt::Debug for Kernel {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        f.write_str(self.name())
    }
}

/// Moves a box through the cache, on `kernel` or else the best.
///
/// # Safety
/// The caller has sole use of the bytes that the transfer writes, and nothing writes its source.
#[inline]
pub(super) unsafe fn move_box(kernel: Option<Kernel>, transfer: &Transfer, stores: Stores) {
    let pace = if stores == Stores::Near { Pace::Near } else { Pace::Cached };
    // SAFETY: the caller's promise.
    unsafe {
        match SPECIALISES_LOOPS {
            true => kernel.unwrap_or_else(Kernel::best).swizzle(transfer, pace),
            false => compact::copy(transfer),
        }
    }
}

/// A plain copy through the cache, or zeros if there is no source.
///
/// # Safety
/// The caller has sole use of `dst`, and nothing else writes `src`.
#[inline]
pub(super) unsafe fn move_bytes(dst: Span, src: Option<Span>) {
    // SAFETY: the caller's promise.
    unsafe {
        match src {
            Some(src) => dst.copy_from(src),
            None => dst.zero(),
        }
    }
}

/// Lends stack memory that fits the L1 cache, or in the small tuning holds one block.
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
