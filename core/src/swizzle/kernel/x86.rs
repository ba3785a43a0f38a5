//! SSE2, AVX2 and AVX-512, chosen at run time.
#![allow(unsafe_op_in_unsafe_fn, reason = "each method is an intrinsic under its trait's contract")]

use core::arch::x86_64::*;

use super::vector::{self, Isa, Shuffle, Vector};
use super::walk::Pace;
use super::{Prefetch, Transfer, runs, shuffle, transpose};
use crate::bytes::Span;

cpufeatures::new!(has_avx2, "avx2", "bmi1", "bmi2");
cpufeatures::new!(has_avx512, "avx512f", "avx512bw", "avx2", "bmi1", "bmi2");

pub(super) static SSE2: Isa = Isa {
    name: "sse2",
    is_available: || true,
    alignment: 1,
    transpose: transpose::transpose::<__m128i>,
    runs: runs::copy::<__m128i>,
    narrow: 256,
    shuffle: None,
    stream_bytes: vector::stream_bytes::<__m128i>,
};

/// Compiles the kernels for a vector type with the features that it needs.
macro_rules! isa {
    ($name:literal, $vector:ty, $features:literal, $is_available:path) => {{
        #[target_feature(enable = $features)]
        unsafe fn transpose(transfer: &Transfer, pace: Pace) {
            transpose::transpose::<$vector>(transfer, pace)
        }
        #[target_feature(enable = $features)]
        unsafe fn shuffle(transfer: &Transfer, pace: Pace) {
            shuffle::shuffle::<$vector, 4>(transfer, pace)
        }
        #[target_feature(enable = $features)]
        unsafe fn stream_bytes(dst: Span, src: Span, ahead: Prefetch) {
            vector::stream_bytes::<$vector>(dst, src, ahead)
        }
        #[target_feature(enable = $features)]
        unsafe fn runs(transfer: &Transfer) {
            runs::copy::<$vector>(transfer)
        }
        let (narrow, shuffle) = (4096, Some([shuffle as _, shuffle_cells as _]));
        let (name, is_available) = ($name, $is_available);
        Isa { name, is_available, alignment: 1, transpose, runs, narrow, shuffle, stream_bytes }
    }};
}

#[target_feature(enable = "avx2,bmi1,bmi2")]
unsafe fn shuffle_cells(transfer: &Transfer, pace: Pace) {
    shuffle::shuffle::<__m128i, 1>(transfer, pace)
}

pub(super) static AVX2: Isa = isa!("avx2", __m256i, "avx2,bmi1,bmi2", has_avx2::get);
pub(super) static AVX512: Isa =
    isa!("avx512", __m512i, "avx512f,avx512bw,avx2,bmi1,bmi2", has_avx512::get);

pub(super) fn fence() {
    // SAFETY: every x86-64 CPU has SSE.
    unsafe { _mm_sfence() }
}

impl Vector for __m128i {
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        _mm_loadu_si128(from.cast())
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        _mm_storeu_si128(to.cast(), self);
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        _mm_stream_si128(to.cast(), self);
    }

    #[inline(always)]
    fn prefetch(address: usize) {
        // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(core::ptr::without_provenance(address)) }
    }
}

/// Needs AVX, unlike the type's other methods.
impl Shuffle for __m128i {
    #[inline(always)]
    unsafe fn gather(cell: impl Fn(usize) -> *const u8) -> Self {
        Self::load(cell(0))
    }

    #[inline(always)]
    unsafe fn store_lane(self, _: usize, to: *mut u8, stream: bool) {
        if stream { stream_lane(self, to) } else { self.store(to) }
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        _mm_shuffle_epi8(self, indices)
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        [_mm_unpacklo_epi8(self, other), _mm_unpackhi_epi8(self, other)]
    }
}

impl Vector for __m256i {
    const LANES: usize = 2;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        _mm256_loadu_si256(from.cast())
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        _mm256_storeu_si256(to.cast(), self);
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        if to.addr().is_multiple_of(size_of::<Self>()) {
            return _mm256_stream_si256(to.cast(), self);
        }
        stream_lane(_mm256_castsi256_si128(self), to);
        stream_lane(_mm256_extracti128_si256::<1>(self), to.add(16));
    }

    #[inline(always)]
    fn prefetch(address: usize) {
        __m128i::prefetch(address);
    }

    #[inline(always)]
    unsafe fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        [_mm256_permute2x128_si256::<0x20>(a, b), _mm256_permute2x128_si256::<0x31>(a, b), c, d]
    }
}

/// `_mm_stream_si128` is assembly in the legacy encoding, which stalls some CPUs amid AVX code.
#[inline]
#[target_feature(enable = "avx")]
unsafe fn stream_lane(lane: __m128i, to: *mut u8) {
    core::arch::asm!(
        "vmovntdq [{to}], {lane}",
        to = in(reg) to,
        lane = in(xmm_reg) lane,
        options(nostack, preserves_flags),
    );
}

impl Shuffle for __m256i {
    #[inline(always)]
    unsafe fn gather(cell: impl Fn(usize) -> *const u8) -> Self {
        _mm256_loadu2_m128i(cell(1).cast(), cell(0).cast())
    }

    #[inline(always)]
    unsafe fn store_lane(self, lane: usize, to: *mut u8, stream: bool) {
        let half = if lane == 0 {
            _mm256_castsi256_si128(self)
        } else {
            _mm256_extracti128_si256::<1>(self)
        };
        half.store_lane(0, to, stream);
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        _mm256_shuffle_epi8(self, indices)
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        [_mm256_unpacklo_epi8(self, other), _mm256_unpackhi_epi8(self, other)]
    }
}

impl Vector for __m512i {
    const LANES: usize = 4;

    #[inline(always)]
    unsafe fn load(from: *const u8) -> Self {
        _mm512_loadu_si512(from.cast())
    }

    #[inline(always)]
    unsafe fn store(self, to: *mut u8) {
        _mm512_storeu_si512(to.cast(), self);
    }

    #[inline(always)]
    unsafe fn stream(self, to: *mut u8) {
        if to.addr().is_multiple_of(size_of::<Self>()) {
            return _mm512_stream_si512(to.cast(), self);
        }
        _mm512_castsi512_si256(self).stream(to);
        _mm512_extracti64x4_epi64::<1>(self).stream(to.add(32));
    }

    #[inline(always)]
    fn prefetch(address: usize) {
        __m128i::prefetch(address);
    }

    #[inline(always)]
    unsafe fn transpose([a, b, c, d]: [Self; 4]) -> [Self; 4] {
        let (ab_low, ab_high) =
            (_mm512_shuffle_i32x4::<0x44>(a, b), _mm512_shuffle_i32x4::<0xEE>(a, b));
        let (cd_low, cd_high) =
            (_mm512_shuffle_i32x4::<0x44>(c, d), _mm512_shuffle_i32x4::<0xEE>(c, d));
        [
            _mm512_shuffle_i32x4::<0x88>(ab_low, cd_low),
            _mm512_shuffle_i32x4::<0xDD>(ab_low, cd_low),
            _mm512_shuffle_i32x4::<0x88>(ab_high, cd_high),
            _mm512_shuffle_i32x4::<0xDD>(ab_high, cd_high),
        ]
    }
}

impl Shuffle for __m512i {
    #[inline(always)]
    unsafe fn gather(cell: impl Fn(usize) -> *const u8) -> Self {
        let vector = _mm512_castsi128_si512(__m128i::load(cell(0)));
        let vector = _mm512_inserti32x4::<1>(vector, __m128i::load(cell(1)));
        let vector = _mm512_inserti32x4::<2>(vector, __m128i::load(cell(2)));
        _mm512_inserti32x4::<3>(vector, __m128i::load(cell(3)))
    }

    #[inline(always)]
    unsafe fn store_lane(self, lane: usize, to: *mut u8, stream: bool) {
        let half = if lane < 2 {
            _mm512_castsi512_si256(self)
        } else {
            _mm512_extracti64x4_epi64::<1>(self)
        };
        half.store_lane(lane % 2, to, stream);
    }

    #[inline(always)]
    unsafe fn shuffle(self, indices: Self) -> Self {
        _mm512_shuffle_epi8(self, indices)
    }

    #[inline(always)]
    unsafe fn interleave(self, other: Self) -> [Self; 2] {
        [_mm512_unpacklo_epi8(self, other), _mm512_unpackhi_epi8(self, other)]
    }
}
