//! A swizzle pattern as data: a linear map from coordinate bits to offset bits.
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
/// Smaller tiles are always walked in groups of this many bytes.
pub(super) const GROUP_BITS: u8 = 16;
/// Memory takes streamed lines at full speed if they come in runs of this many bytes.
pub(super) const STREAMED_RUN: u32 = 256;
/// The block of every standard pattern: 4 rows of one line.
pub(super) const TRANSPOSED_BLOCK: [u8; 3] = [6, 2, 0];
pub(super) const MAX_BLOCK_LINES: usize = 16;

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
}

/// A block is a small box that is whole cache lines on both the linear and the tiled side.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Blocks {
    /// A tiled line is four rows of one cell, so a block is a 4x4 transpose of cells.
    Transposed,
    /// Blocks of this shape, in bits, are all arranged alike.
    Gathered([u8; 3]),
    /// Blocks differ from each other, or are too large.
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
        // An offset bit that two coordinate bits flip makes blocks differ from each other.
        let (mut seen, mut shared) = (0, 0);
        let mut at = 0;
        while at < 3 * AXIS_BITS {
            let column = self.column(at % 3, at / 3);
            (seen, shared) = (seen | column, shared | seen & column);
            at += 1;
        }

        while self.run_bits < self.tile_bits[0] && (self.run_bits as usize) < CELL_BITS {
            let own = 1 << self.run_bits;
            if self.column(0, self.run_bits as usize) != own || shared & own != 0 {
                break;
            }
            self.run_bits += 1;
        }

        const LINE: u32 = (1 << LINE_BITS) - 1;
        let group_width =
            self.tile_bits[0] + GROUP_BITS.saturating_sub(self.tile_bytes().ilog2() as u8);
        if (group_width as usize) < LINE_BITS || shared & LINE != 0 {
            return;
        }
        let rows_in_line = self.column(1, 0) == 16 && self.column(1, 1) == 32;
        if self.run_bits as usize == CELL_BITS && rows_in_line {
            self.blocks = Blocks::Transposed;
            return;
        }

        let mut block = [LINE_BITS as u8, 0, 0];
        let mut plain = true;
        while at > 0 {
            at -= 1;
            let (axis, bit) = (at % 3, (at / 3) as u8);
            let column = self.column(axis, bit as usize);
            if column & LINE != 0 && bit >= block[axis] {
                block[axis] = bit + 1;
            }
            plain &= bit >= block[axis] || column.is_power_of_two() && column & shared == 0;
        }
        // A larger block spreads the cost of stepping to the next. More than four rows would be
        // more unfinished lines than streaming stores can hold.
        while block[0] + block[1] + block[2] < LINE_BITS as u8 + 3 {
            let is_short = block[1] + block[2] < 2 && block[1] < self.tile_bits[1];
            let axis = is_short as usize;
            let column = self.column(axis, block[axis] as usize);
            if !column.is_power_of_two() || column & shared != 0 || block[0] >= group_width {
                break;
            }
            block[axis] += 1;
        }
        let lines = 1u64 << ((block[0] + block[1] + block[2]) as usize - LINE_BITS);
        if plain && lines <= MAX_BLOCK_LINES as u64 {
            self.blocks = Blocks::Gathered(block);
        }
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
        let mut offset = 0;
        for (axis, coordinate) in [along_row, y, z].into_iter().enumerate() {
            for bit in (0..AXIS_BITS).filter(|bit| coordinate >> bit & 1 == 1) {
                offset ^= self.column(axis, bit);
            }
        }
        offset % self.tile_bytes()
    }

    /// The shape of a block in bits, which is a single byte if the pattern has none.
    #[inline]
    pub(super) const fn block(&self) -> [u8; 3] {
        match self.blocks {
            Blocks::Transposed => TRANSPOSED_BLOCK,
            Blocks::Gathered(block) => block,
            Blocks::Irregular => [0; 3],
        }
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
