//! A swizzle pattern as data: a linear map from coordinate bits to offset bits.
//!
//! Each coordinate bit has a *column*: the offset bits that it flips. In `x0 y0 x1^y0`, the column
//! of x0 is `0b001`, that of x1 is `0b100`, and that of y0 is `0b110`. The offset of a byte is the
//! XOR of the columns of the bits that are set in its position.
//!
//! Inside the engine a position is `[byte in the linear row, row, slice]`. A texel's samples are
//! adjacent in that row, so multisampling is only a few more bits of the first axis.

/// Coordinate bits that a pattern can name on each axis.
pub(super) const AXIS_BITS: usize = 20;
/// Offsets have 32 bits, so a tile is at most 1 GiB.
pub(super) const MAX_TILE_BITS: usize = 30;
/// The kernels move 16-byte cells, four to a 64-byte cache line.
pub(super) const CELL_BITS: usize = 4;
pub(super) const LINE_BITS: usize = 6;
/// Memory takes streamed lines at full speed if they come in runs of this many bytes.
pub(super) const STREAMED_RUN: u32 = 256;
/// The block of every standard pattern: 4 rows of one line.
pub(super) const TRANSPOSED_BLOCK: [u8; 3] = [6, 2, 0];
/// The shuffle kernel moves at least 256 bytes at a time, and the largest block is 1 KB.
pub(super) const BATCH_BITS: usize = 8;
pub(super) const MAX_BLOCK_BITS: usize = 10;

/// For each bit of x (in bytes), y, z and the sample index: the offset bits that it flips.
pub(super) type Columns = [[u32; AXIS_BITS]; 4];

/// How the bytes of a tile are arranged: which coordinate bits make each bit of the offset.
///
/// Take a named pattern, or [`parse`](Self::parse) any other.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Pattern {
    /// `carries[axis][k]` is the XOR of the axis's lowest `k` columns, which is how the offset
    /// changes when adding one to the coordinate flips `k` bits. The x columns go on past the
    /// tile into its neighbours, so that a row of small tiles can be walked as one.
    pub(super) carries: [[u32; AXIS_BITS + 1]; 3],
    pub(super) tile_bits: [u8; 3],
    pub(super) element_bits: u8,
    pub(super) sample_bits: u8,
    /// Aligned runs of `2^run_bits` bytes stay together. At most a cell.
    pub(super) run_bits: u8,
    pub(super) blocks: Blocks,
    /// The shape, in bits, of a small box that is whole cache lines in both rows and tiles.
    pub(super) block: [u8; 3],
    /// The same for the smallest box that is whole cells in both.
    pub(super) cell_block: [u8; 3],
    /// The offset bits within a line that several coordinate bits flip.
    pub(super) shared_line_bits: u8,
}

/// Which kernel can move whole blocks of a pattern.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Blocks {
    /// A tiled line is four rows of one cell, so a block is a 4x4 transpose of cells.
    Transposed,
    /// A tiled cell is spanned by four coordinate bits, whichever they are.
    Shuffled,
    /// There are no blocks, or they are too large.
    Irregular,
}

impl Pattern {
    /// `tile_bits` counts the bits of x, y, z and the sample that lie inside the tile. On those
    /// bits the columns must be one-to-one.
    pub(super) const fn from_columns(columns: &Columns, tile_bits: [u8; 4], element: u8) -> Self {
        let [x_bits, y_bits, z_bits, sample_bits] = tile_bits;
        let mut pattern = Self {
            carries: [[0; AXIS_BITS + 1]; 3],
            tile_bits: [x_bits + sample_bits, y_bits, z_bits],
            element_bits: element,
            sample_bits,
            run_bits: 0,
            blocks: Blocks::Irregular,
            block: [0; 3],
            cell_block: [0; 3],
            shared_line_bits: 0,
        };
        let (element, samples) = (element as usize, sample_bits as usize);
        let mut bit = 0;
        while bit < AXIS_BITS {
            let mut along_row = match bit {
                _ if bit < element => columns[0][bit],
                _ if bit < element + samples => columns[3][bit - element],
                _ => columns[0][bit - samples],
            };
            if let Some(tiles) = (bit as u32).checked_sub(pattern.tile_bits[0] as u32) {
                along_row |= pattern.tile_bytes().unbounded_shl(tiles);
            }
            pattern.carries[0][bit + 1] = pattern.carries[0][bit] ^ along_row;
            pattern.carries[1][bit + 1] = pattern.carries[1][bit] ^ columns[1][bit];
            pattern.carries[2][bit + 1] = pattern.carries[2][bit] ^ columns[2][bit];
            bit += 1;
        }
        pattern.classify();
        pattern
    }

    /// Works out which kernels can move this pattern.
    const fn classify(&mut self) {
        const CELL: u32 = 1 << CELL_BITS;
        const LINE: u32 = 1 << LINE_BITS;
        let group = [self.widest_group(), self.tile_bits[1], self.tile_bits[2]];
        let (mut block, mut cell_block) = ([LINE_BITS as u8, 0, 0], [CELL_BITS as u8, 0, 0]);
        let (mut seen, mut shared, mut bits_in_cell, mut has_plain_cells) = (0, 0, 0, true);
        let (mut axis, mut has_flips) = (0, false);
        while axis < 3 {
            let mut bit = 0;
            while bit < AXIS_BITS as u8 {
                let column = self.column(axis, bit as usize);
                (seen, shared) = (seen | column, shared | seen & column);
                if bit < group[axis] && column < LINE && bit >= block[axis] {
                    block[axis] = bit + 1;
                }
                if bit < group[axis] && column < CELL {
                    bits_in_cell += 1;
                    if bit >= cell_block[axis] {
                        cell_block[axis] = bit + 1;
                    }
                } else if axis > 0 && bit < block[axis] && !column.is_multiple_of(CELL) {
                    has_flips = true;
                } else if axis == 0 && bit < CELL_BITS as u8 {
                    // A bit that leaves a cell of rows must not move a byte within its tiled cell.
                    has_plain_cells &= column.is_multiple_of(CELL);
                }
                bit += 1;
            }
            axis += 1;
        }

        while self.run_bits < self.tile_bits[0] && (self.run_bits as usize) < CELL_BITS {
            let own = 1 << self.run_bits;
            if self.column(0, self.run_bits as usize) != own || shared & own != 0 {
                break;
            }
            self.run_bits += 1;
        }

        // A block grows, by the bit that is nearest in the tiles, until it holds a batch. Bits that
        // move a byte within its cell, from outside that cell, do not count towards one.
        while (block[0] + block[1] + block[2]) < BATCH_BITS as u8 + has_flips as u8 {
            let has_row = block[1] < group[1];
            let is_row_nearer =
                has_row && self.column(1, block[1] as usize) < self.column(0, block[0] as usize);
            block[(is_row_nearer || has_row && block[0] >= group[0]) as usize] += 1;
        }
        let is_small = (block[0] + block[1] + block[2]) as usize <= MAX_BLOCK_BITS;
        if bits_in_cell != CELL_BITS || !has_plain_cells || !is_small || block[0] > group[0] {
            return;
        }
        (self.block, self.cell_block) = (block, cell_block);
        self.shared_line_bits = (shared % LINE) as u8;
        let has_rows_in_line = self.column(1, 0) == CELL && self.column(1, 1) == 2 * CELL;
        self.blocks = match self.run_bits as usize {
            CELL_BITS if has_rows_in_line && self.shared_line_bits == 0 => Blocks::Transposed,
            _ => Blocks::Shuffled,
        };
    }

    /// The bits of x over which a row of adjacent tiles can be walked as one tile.
    #[inline]
    pub(super) const fn widest_group(&self) -> u8 {
        let bits = MAX_TILE_BITS as u8 - self.tile_bits[1] - self.tile_bits[2];
        if bits < AXIS_BITS as u8 { bits } else { AXIS_BITS as u8 }
    }

    /// Bytes in an element of one sample.
    pub const fn element_bytes(&self) -> u32 {
        1 << self.element_bits
    }

    /// Samples in a texel.
    pub const fn samples(&self) -> u32 {
        1 << self.sample_bits
    }

    /// The shape of a tile in elements.
    #[inline]
    pub const fn tile(&self) -> [u32; 3] {
        let [x, y, z] = self.tile_bits;
        [1 << (x - self.texel_bits()), 1 << y, 1 << z]
    }

    /// Bytes in a tile.
    #[inline]
    pub const fn tile_bytes(&self) -> u32 {
        1 << (self.tile_bits[0] + self.tile_bits[1] + self.tile_bits[2])
    }

    /// Whether all tiles are arranged alike, which they are unless XOR terms reach outside one.
    pub(super) fn repeats_each_tile(&self) -> bool {
        let outside = |axis: usize| usize::from(self.tile_bits[axis])..AXIS_BITS;
        (0..3).all(|axis| {
            outside(axis).all(|bit| self.column(axis, bit).is_multiple_of(self.tile_bytes()))
        })
    }

    /// The offset within its tile of a sample of the element at `[x, y, z]` of a surface.
    ///
    /// This is the slow and obvious reference that the kernels are held to.
    pub fn offset(&self, [x, y, z]: [u32; 3], sample: u32) -> u32 {
        let along_row = x << self.texel_bits() | (sample % self.samples()) << self.element_bits;
        self.byte_offset([along_row, y, z])
    }

    /// As [`offset`](Self::offset), with x in bytes along the linear row.
    pub(super) fn byte_offset(&self, position: [u32; 3]) -> u32 {
        let mut offset = 0;
        for (axis, coordinate) in position.into_iter().enumerate() {
            for bit in (0..AXIS_BITS).filter(|bit| coordinate >> bit & 1 == 1) {
                offset ^= self.column(axis, bit);
            }
        }
        offset % self.tile_bytes()
    }

    /// The shape of a tile as `[bytes, rows, slices]`.
    #[inline]
    pub(crate) const fn tile_in_bytes(&self) -> [u32; 3] {
        [1 << self.tile_bits[0], 1 << self.tile_bits[1], 1 << self.tile_bits[2]]
    }

    #[inline]
    pub(super) const fn texel_bits(&self) -> u8 {
        self.element_bits + self.sample_bits
    }

    #[inline]
    pub(super) const fn column(&self, axis: usize, bit: usize) -> u32 {
        self.carries[axis][bit] ^ self.carries[axis][bit + 1]
    }

    /// What one coordinate contributes to the offset.
    #[inline]
    pub(crate) fn contribution(&self, axis: usize, coordinate: u32) -> u32 {
        let (mut bits, mut offset) = (coordinate % (1 << AXIS_BITS), 0);
        while bits != 0 {
            offset ^= self.column(axis, Self::lowest_bit(bits));
            bits &= bits - 1;
        }
        offset
    }

    /// How the offset changes when a coordinate rises by `2^step_bits` to `next`.
    #[inline(always)]
    pub(super) fn step(&self, axis: usize, step_bits: u8, next: u32) -> u32 {
        let carries = &self.carries[axis];
        carries[Self::lowest_bit(next) + 1] ^ carries[usize::from(step_bits).min(AXIS_BITS)]
    }

    #[inline(always)]
    const fn lowest_bit(value: u32) -> usize {
        (value | 1 << (AXIS_BITS - 1)).trailing_zeros() as usize
    }
}
