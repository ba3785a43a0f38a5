//! Borrowed raw memory. Nothing here forms a reference to the bytes, so they may be exported.
#![allow(unsafe_code)]

use core::marker::PhantomData;
use core::ops::Range;
use core::ptr::NonNull;

/// Bytes that stay allocated for `'a`.
///
/// A span proves only that. Who may touch the bytes, and when, is the business of the
/// [claims](crate::memory#why-safe-code-is-safe).
#[derive(Clone, Copy, Debug)]
pub struct Span<'a> {
    start: NonNull<u8>,
    len: usize,
    borrow: PhantomData<&'a ()>,
}

// SAFETY: a span is an address and a length, and its public methods access no memory.
unsafe impl Send for Span<'_> {}
// SAFETY: as for `Send`.
unsafe impl Sync for Span<'_> {}

impl Span<'_> {
    /// # Safety
    /// The `len` bytes at `start` stay allocated for the span's lifetime.
    #[inline]
    pub const unsafe fn new(start: NonNull<u8>, len: usize) -> Self {
        Self { start, len, borrow: PhantomData }
    }

    /// The first byte.
    #[inline]
    pub const fn start(&self) -> NonNull<u8> {
        self.start
    }

    /// The number of bytes.
    #[inline]
    pub const fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no bytes.
    #[inline]
    pub const fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The addresses of the bytes.
    #[inline]
    pub fn addresses(&self) -> Range<usize> {
        self.start.addr().get()..self.start.addr().get() + self.len
    }

    #[inline]
    pub(crate) const fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    /// Callers validate their input first. This check is what keeps a mistake of theirs from
    /// becoming a wild access.
    #[inline]
    pub(crate) fn part(self, offset: u64, len: u64) -> Self {
        assert!(offset <= self.len as u64 && len <= self.len as u64 - offset);
        // SAFETY: the part lies within this span.
        unsafe { Self::new(self.start.add(offset as usize), len as usize) }
    }

    /// As [`part`](Self::part), for a range that is known to fit the address space.
    #[inline(always)]
    pub(crate) fn slice(self, Range { start, end }: Range<usize>) -> Self {
        assert!(start <= end && end <= self.len);
        // SAFETY: the range lies within this span.
        unsafe { Self::new(self.start.add(start), end - start) }
    }

    /// As [`part`](Self::part), but cut short where that would panic. It is for callers that stay
    /// safe with a shorter span, so that firmware with only those has no panic path.
    #[inline(always)]
    pub(crate) fn clipped(self, offset: usize, len: usize) -> Self {
        debug_assert!(offset <= self.len && len <= self.len - offset);
        let offset = offset.min(self.len);
        // SAFETY: the part lies within this span.
        unsafe { Self::new(self.start.add(offset), len.min(self.len - offset)) }
    }

    /// Copies from a span of the same length, which may overlap this one.
    ///
    /// # Safety
    /// The caller may write these bytes and read the source, and nothing races with it.
    #[inline]
    pub(crate) unsafe fn copy_from(self, source: Span<'_>) {
        let (to, from, len) = (self.start, source.start, source.clipped(0, self.len).len);
        // SAFETY: both are allocated for `len` bytes, and the rest is the caller's promise.
        unsafe {
            if crate::tuning::USES_MEMMOVE {
                to.copy_from(from, len);
            } else if to.addr().get().abs_diff(from.addr().get()) >= len {
                to.copy_from_nonoverlapping(from, len);
            } else {
                // Overlap is rare, and `memmove` is 1.5 KB of flash. Being volatile keeps this loop
                // from becoming a call of it.
                for step in 0..len {
                    let at = if to < from { step } else { len - 1 - step };
                    to.add(at).write_volatile(from.add(at).read());
                }
            }
        }
    }

    /// # Safety
    /// The caller may write these bytes, and nothing races with it.
    #[inline]
    pub(crate) unsafe fn zero(self) {
        // SAFETY: the bytes are allocated, and the rest is the caller's promise.
        unsafe { self.start.write_bytes(0, self.len) }
    }

    /// Zeroes the last byte of each 4-byte word, without reading any.
    ///
    /// # Safety
    /// As for [`zero`](Self::zero).
    pub(crate) unsafe fn zero_top_bytes(self) {
        for at in (3..self.len).step_by(4) {
            // SAFETY: the byte is allocated, and the caller may write it. The store is volatile
            // so that it does not become a read, a mask and a write.
            unsafe { self.start.add(at).write_volatile(0) }
        }
    }
}

/// The caller's memory as the source of a copy. Any `&[u8]` converts to one.
#[derive(Clone, Copy, Debug)]
pub struct Bytes<'a>(pub(crate) Span<'a>);

/// The caller's memory as the destination of a copy. Any `&mut [u8]` converts to one.
#[derive(Debug)]
pub struct BytesMut<'a>(pub(crate) Span<'a>);

impl<'a> Bytes<'a> {
    /// For memory that a slice cannot describe, such as a buffer that Python also holds.
    ///
    /// # Safety
    /// The span is readable, and nothing writes it while a copy reads it.
    pub const unsafe fn from_span(span: Span<'a>) -> Self {
        Self(span)
    }
}

impl<'a> BytesMut<'a> {
    /// For memory that a slice cannot describe. It need not be initialised.
    ///
    /// # Safety
    /// The span is writable, and nothing else uses it while a copy writes it.
    pub const unsafe fn from_span(span: Span<'a>) -> Self {
        Self(span)
    }
}

impl<'a, T: AsRef<[u8]> + ?Sized> From<&'a T> for Bytes<'a> {
    #[inline]
    fn from(bytes: &'a T) -> Self {
        let bytes = bytes.as_ref();
        // SAFETY: the slice is borrowed for `'a`, and a `Bytes` is never written.
        Self(unsafe { Span::new(NonNull::from(bytes).cast(), bytes.len()) })
    }
}

impl<'a, T: AsMut<[u8]> + ?Sized> From<&'a mut T> for BytesMut<'a> {
    #[inline]
    fn from(bytes: &'a mut T) -> Self {
        let bytes = NonNull::from(bytes.as_mut());
        // SAFETY: the slice is borrowed exclusively for `'a`.
        Self(unsafe { Span::new(bytes.cast(), bytes.len()) })
    }
}
