//! A quick outline of where some memory lies.

use core::ops::Range;

/// Memory that something may touch. It errs on the large side: a reserved resource reaches from
/// its lowest heap to its highest, and the set of heaps keeps that from covering those between.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Reach {
    /// Bit 0 stands for all committed heaps, which only their addresses tell apart, so that no
    /// reserved resource is in their way. Other heaps take the other bits by their index.
    heaps: usize,
    start: usize,
    end: usize,
}

impl Reach {
    pub const NOTHING: Self = Self { heaps: 0, start: usize::MAX, end: 0 };

    #[inline]
    pub fn in_heap(index: u32, Range { start, end }: Range<usize>) -> Self {
        Self { heaps: usize::max(1 << (index % usize::BITS), 2), start, end }
    }

    #[inline]
    pub fn in_committed_heap(Range { start, end }: Range<usize>) -> Self {
        Self { heaps: 1, start, end }
    }

    #[inline]
    pub fn anywhere(Range { start, end }: Range<usize>) -> Self {
        Self { heaps: usize::MAX, start, end }
    }

    pub fn addresses(&self) -> Range<usize> {
        self.start..self.end
    }

    /// `len` of its bytes from `offset` on, for a reach that is exact.
    #[inline]
    pub fn part(self, offset: usize, len: usize) -> Self {
        Self { start: self.start + offset, end: self.start + offset + len, ..self }
    }

    /// Out to whole multiples of `unit`, a power of two.
    pub fn widened(self, unit: usize) -> Self {
        Self {
            start: self.start & !(unit - 1),
            end: self.end.saturating_add(unit - 1) & !(unit - 1),
            ..self
        }
    }

    pub fn include(&mut self, other: Self) {
        self.heaps |= other.heaps;
        (self.start, self.end) = (self.start.min(other.start), self.end.max(other.end));
    }

    #[inline]
    pub fn meets(&self, other: &Self) -> bool {
        self.heaps & other.heaps != 0 && self.start.max(other.start) < self.end.min(other.end)
    }
}
