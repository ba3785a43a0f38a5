//! Patterns as text, such as `x0 x1 x2 x3 y0 y1 x4^y2`.

use core::fmt;

use super::bits::{OffsetBits, SAMPLE, X};
use super::pattern::{AXIS_BITS, Columns, MAX_TILE_BITS, Pattern};

const AXES: [char; 4] = ['x', 'y', 'z', 's'];
pub(super) const MAX_ELEMENT_BYTES: u32 = 256;
const MAX_SAMPLE_BITS: u8 = 5;

/// The `?` operator, which a `const fn` cannot use.
macro_rules! attempt {
    ($result:expr) => {
        match $result {
            Ok(value) => value,
            Err(error) => return Err(error),
        }
    };
}
pub(super) use attempt;

/// Why there is no such pattern. Offset bits are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[non_exhaustive]
#[allow(missing_docs, reason = "each message is its variant's documentation")]
pub enum PatternError {
    #[error(
        "offset bit {0} is not x, X, y, z or s with a bit number below 20, or such joined by ^"
    )]
    Syntax(u8),
    #[error("a pattern has from 1 to 30 offset bits, at most 20 for an axis and 5 for samples")]
    Length,
    #[error("an element of {0} bytes is not a power of two up to {1}")]
    ElementBytes(u32, u32),
    #[error("not one-to-one: offset bit {0} follows from the bits before it")]
    DependentBit(u8),
    #[error("not one-to-one: {0}{1} is never used, or other bits of the tile cancel it")]
    LostBit(char, u8),
    #[error("tiles of {0:?} and {1:?} elements both fit these bits; say which is meant")]
    AmbiguousTile([u32; 3], [u32; 3]),
    #[error("a tile of {0:?} elements needs sides that are powers of two and {1} bytes in all")]
    TileSize([u32; 3], u32),
    #[error("the tile is narrower than one element; x counts bytes, and X counts elements")]
    NarrowTile,
    #[error("samples is {0}, but must be a power of two up to 16")]
    Samples(u32),
    #[error("block_height is {0}, but must be a power of two up to 32")]
    BlockHeight(u32),
    #[error("block_depth is {0}, but must be a power of two up to 32")]
    BlockDepth(u32),
    #[error("side is {0}, but must be a power of two up to 32768")]
    Side(u32),
    #[error(
        "offset bit {0} splits each element of {1} bytes, in a tile of {2:?} elements, because x \
         counts bytes. Write X to count elements, as in 'X0 y0 X1 y1', or state the tile if the \
         split is meant"
    )]
    SplitElement(u8, u32, [u32; 3]),
    #[error("the size is {0:?}, but must have from 2 to 2^24 elements, and rows of at most 1 MiB")]
    ImageSize([u32; 3]),
    #[error("the first element is at {0}, but a pattern puts it at 0; subtract or XOR that away")]
    OriginMoved(u32),
    #[error("element {0:?} is at {1}, which is no multiple of its size; addresses count bytes")]
    UnalignedAddress([u32; 3], u32),
    #[error(
        "no tile with sides that are powers of two, repeated across and down, has these addresses"
    )]
    NoTile,
    #[error(
        "element {0:?} is at {1}, but its coordinates' bits, each taken alone, put it at {2}; so the \
         addresses are not XORs of coordinate bits in a grid of tiles"
    )]
    NotLinear([u32; 3], u32, u32),
}

impl Pattern {
    /// Reads a pattern that lists what goes into each bit of the byte offset, bit 0 first.
    ///
    /// `X` is the column in elements, `y` the row, `z` the slice and `s` the sample. `X4` is bit 4
    /// of X, and `^` is XOR. The bytes of an element come first, and are not listed.
    ///
    /// `x` is the column in bytes. A pattern that names it lists every bit, so it can also split
    /// elements. As that is usually a mistake, it must then state its `tile`, or use `X` too.
    ///
    /// XOR terms may name bits beyond the tile. Then `tile`, the shape in elements, is needed if
    /// several shapes fit.
    ///
    /// ```
    /// use tilemem::Pattern;
    ///
    /// const MORTON: Pattern = match Pattern::parse("X0 y0 X1 y1", 4, None) {
    ///     Ok(pattern) => pattern,
    ///     Err(_) => panic!("a bad pattern stops the build"),
    /// };
    /// assert_eq!(MORTON.to_string(), "x0 x1 x2 y0 x3 y1");
    /// ```
    pub const fn parse(
        text: &str,
        element_bytes: u32,
        tile: Option<[u32; 3]>,
    ) -> Result<Self, PatternError> {
        let mut bits = OffsetBits::new(attempt!(element_bits(element_bytes, MAX_ELEMENT_BYTES)));
        let counts_elements = attempt!(bits.read(text));
        attempt!(check_independent(&bits));
        let samples = bits.named(SAMPLE);
        if bits.len == 0 || samples > MAX_SAMPLE_BITS || bits.named(X) + samples > AXIS_BITS as u8 {
            return Err(PatternError::Length);
        }
        let shape = attempt!(match tile {
            Some(tile) => stated_shape(&bits, tile),
            None => only_shape(&bits),
        });
        attempt!(check_one_to_one(&bits.columns, shape));
        let pattern = Self::from_columns(&bits.columns, shape, bits.element);
        match first_split(&bits) {
            Some(bit) if tile.is_none() && !counts_elements => {
                Err(PatternError::SplitElement(bit, element_bytes, pattern.tile()))
            }
            _ => Ok(pattern),
        }
    }

    /// The axis letter and bit number of each coordinate bit, with its column.
    fn terms(&self) -> impl Iterator<Item = (char, usize, u32)> {
        let (element, texel) = (usize::from(self.element_bits), usize::from(self.texel_bits()));
        (0..3).flat_map(move |axis| {
            (0..AXIS_BITS).map(move |bit| {
                let (letter, number) = match axis {
                    0 if bit >= texel => ('x', bit - texel + element),
                    0 if bit >= element => ('s', bit - element),
                    _ => (AXES[axis], bit),
                };
                (letter, number, self.column(axis, bit))
            })
        })
    }
}

pub(super) const fn element_bits(bytes: u32, limit: u32) -> Result<u8, PatternError> {
    if bytes.is_power_of_two() && bytes <= limit {
        Ok(bytes.ilog2() as u8)
    } else {
        Err(PatternError::ElementBytes(bytes, limit))
    }
}

/// The coordinate bits that go into one offset bit, as a set.
const fn terms_of(bits: &OffsetBits, offset_bit: u8) -> u128 {
    let (mut terms, mut at) = (0, 0);
    while at < 4 * AXIS_BITS {
        terms |= ((bits.columns[at / AXIS_BITS][at % AXIS_BITS] >> offset_bit & 1) as u128) << at;
        at += 1;
    }
    terms
}

const fn check_independent(bits: &OffsetBits) -> Result<(), PatternError> {
    let (mut independent, mut bit) = (Basis::EMPTY, 0);
    while bit < bits.len {
        if !independent.insert(terms_of(bits, bit)) {
            return Err(PatternError::DependentBit(bit));
        }
        bit += 1;
    }
    Ok(())
}

/// The lowest offset bit that parts the bytes of an element or changes their order.
const fn first_split(bits: &OffsetBits) -> Option<u8> {
    let mut bit = 0;
    while bit < bits.element {
        if terms_of(bits, bit) != 1 << bit || bits.columns[X][bit as usize] != 1 << bit {
            return Some(bit);
        }
        bit += 1;
    }
    None
}

const fn stated_shape(bits: &OffsetBits, tile: [u32; 3]) -> Result<[u8; 4], PatternError> {
    let ([width, height, depth], samples) = (tile, bits.named(SAMPLE));
    if width.is_power_of_two() && height.is_power_of_two() && depth.is_power_of_two() {
        let [x, y, z] =
            [width.ilog2() as u8 + bits.element, height.ilog2() as u8, depth.ilog2() as u8];
        let most = AXIS_BITS as u8;
        if x + samples <= most && y <= most && z <= most && x + y + z + samples == bits.len {
            return Ok([x, y, z, samples]);
        }
    }
    Err(PatternError::TileSize(tile, 1 << bits.len))
}

/// The one tile shape, within the bits that are named, on which the columns are one-to-one.
const fn only_shape(bits: &OffsetBits) -> Result<[u8; 4], PatternError> {
    const fn in_elements([x, y, z, _]: [u8; 4], element: u8) -> [u32; 3] {
        [1 << (x - element), 1 << y, 1 << z]
    }
    let (named, element) = (bits.all_named(), bits.element);
    let (mut found, mut x) = (None, element);
    while x <= named[0] {
        let mut y = 0;
        while y <= named[1] && x + y + named[3] <= bits.len {
            let shape = [x, y, bits.len - x - y - named[3], named[3]];
            if shape[2] <= named[2] && check_one_to_one(&bits.columns, shape).is_ok() {
                if let Some(other) = found {
                    let tiles = (in_elements(other, element), in_elements(shape, element));
                    return Err(PatternError::AmbiguousTile(tiles.0, tiles.1));
                }
                found = Some(shape);
            }
            y += 1;
        }
        x += 1;
    }
    match (found, check_one_to_one(&bits.columns, named)) {
        (Some(shape), _) => Ok(shape),
        (None, Ok(())) => Err(PatternError::NarrowTile),
        (None, Err(error)) => Err(error),
    }
}

pub(super) const fn check_one_to_one(
    columns: &Columns,
    shape: [u8; 4],
) -> Result<(), PatternError> {
    let (mut independent, mut at) = (Basis::EMPTY, 0);
    while at < 4 * AXIS_BITS {
        let (axis, bit) = (at / AXIS_BITS, at % AXIS_BITS);
        if bit < shape[axis] as usize && !independent.insert(columns[axis][bit] as u128) {
            return Err(PatternError::LostBit(AXES[axis], bit as u8));
        }
        at += 1;
    }
    Ok(())
}

/// Bit vectors of which none is an XOR of others.
struct Basis {
    vectors: [u128; MAX_TILE_BITS],
    len: usize,
}

impl Basis {
    const EMPTY: Self = Self { vectors: [0; _], len: 0 };

    /// Adds `vector`, unless it is an XOR of those already there. This is Gaussian elimination:
    /// each known vector is XORed in if that clears its highest bit.
    const fn insert(&mut self, mut vector: u128) -> bool {
        let mut at = 0;
        while at < self.len {
            if vector ^ self.vectors[at] < vector {
                vector ^= self.vectors[at];
            }
            at += 1;
        }
        let is_new = vector != 0 && self.len < MAX_TILE_BITS;
        if is_new {
            self.vectors[self.len] = vector;
            self.len += 1;
        }
        is_new
    }
}

/// Writes the notation that [`Pattern::parse`] reads.
impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for offset_bit in 0..self.tile_bytes().ilog2() {
            let mut separator = if offset_bit == 0 { "" } else { " " };
            for (letter, number, _) in self.terms().filter(|term| term.2 >> offset_bit & 1 == 1) {
                write!(f, "{separator}{letter}{number}")?;
                separator = "^";
            }
        }
        Ok(())
    }
}

impl fmt::Debug for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pattern(\"{self}\", {}, {:?})", self.element_bytes(), self.tile())
    }
}
