//! Reading ahead: while a large copy makes one move, it asks for the source of the next.

use super::vector::{LINE, Vector};

/// Goes through the lines of a box in address order, which is what memory serves fastest.
#[derive(Clone, Copy)]
pub(in crate::swizzle) struct Prefetch {
    next: usize,
    row_end: usize,
    row_bytes: usize,
    rows: usize,
    rows_left: usize,
    /// From the end of a row to the end of the next, and the same after the last row of a slice.
    steps: [usize; 2],
}

/// Straight on from an address.
impl From<usize> for Prefetch {
    #[inline]
    fn from(start: usize) -> Self {
        Self::rows(start, [usize::MAX / 4, 1], [0; 2])
    }
}

impl Prefetch {
    /// Slices of `rows` rows from `start`. Addresses are only hints, so it may run past the box.
    #[inline]
    pub fn rows(
        start: usize,
        [mut row_bytes, mut rows]: [usize; 2],
        [row, slice]: [usize; 2],
    ) -> Self {
        if row == row_bytes {
            (row_bytes, rows) = (row_bytes * rows, 1);
        }
        let steps = [row, slice.max(row_bytes).wrapping_sub((rows - 1) * row)];
        Self {
            next: start,
            row_end: start.wrapping_add(row_bytes),
            row_bytes,
            rows,
            rows_left: rows,
            steps,
        }
    }

    /// Asks for the next `lines` lines.
    #[inline(always)]
    pub(super) fn advance<V: Vector>(&mut self, lines: usize) {
        for _ in 0..lines {
            V::prefetch(self.next);
            self.next = self.next.wrapping_add(LINE);
            if self.next >= self.row_end {
                self.rows_left -= 1;
                self.row_end =
                    self.row_end.wrapping_add(self.steps[usize::from(self.rows_left == 0)]);
                self.next = self.row_end.wrapping_sub(self.row_bytes);
                if self.rows_left == 0 {
                    self.rows_left = self.rows;
                }
            }
        }
    }
}
