//! Patterns as text, such as `x0 x1 x2 x3 y0 y1 x4^y2`.

use core::fmt;

use super::pattern::{AXIS_BITS, Columns, MAX_TILE_BITS, Pattern};

const AXES: [char; 4] = ['x', 'y', 'z', 's'];
const MAX_ELEMENT_BYTES: u32 = 256;
const MAX_SAMPLE_BITS: u8 = 5;

/// Why there is no such pattern. Offset bits are counted from 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
#[allow(missing_docs)]
pub enum PatternError {
    #[error("offset bit {0} is not x, y, z or s with a bit number below 20, or such joined by ^")]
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
    #[error("the tile is narrower than one element")]
    NarrowTile,
    #[error("{0} is not a power of two up to {1}")]
    Parameter(u32, u32),
}

impl Pattern {
    /// Reads a pattern that lists what goes into each bit of the byte offset, bit 0 first.
    ///
    /// `x` is the column in bytes, `y` the row, `z` the slice and `s` the sample; `x4` is bit 4 of
    /// x, and `^` is XOR. XOR terms may name bits beyond the tile, and then `tile`, the shape in
    /// elements, is needed if several shapes fit.
    pub fn parse(
        bits: &str,
        element_bytes: u32,
        tile: Option<[u32; 3]>,
    ) -> Result<Self, PatternError> {
        let element = element_bits(element_bytes, MAX_ELEMENT_BYTES)?;
        let (columns, offset_bits) = read_columns(bits)?;
        let named =
            columns.map(|axis| axis.iter().rposition(|&c| c != 0).map_or(0, |k| k as u8 + 1));
        if named[3] > MAX_SAMPLE_BITS || usize::from(named[0] + named[3]) > AXIS_BITS {
            return Err(PatternError::Length);
        }
        let shape = match tile {
            Some(tile) => stated_shape(tile, element, named[3], offset_bits)?,
            None => only_shape(&columns, named, element, offset_bits)?,
        };
        check_one_to_one(&columns, shape)?;
        Ok(Self::from_columns(&columns, shape, element))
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

fn read_columns(bits: &str) -> Result<(Columns, u8), PatternError> {
    let mut columns = [[0; AXIS_BITS]; 4];
    let mut independent = Basis::<u128>::default();
    let mut count = 0;
    for word in bits.split_whitespace() {
        if usize::from(count) == MAX_TILE_BITS {
            return Err(PatternError::Length);
        }
        let mut row = 0;
        for term in word.split('^') {
            let (axis, bit) = read_term(term).ok_or(PatternError::Syntax(count))?;
            columns[axis][bit] ^= 1 << count;
            row ^= 1 << (axis * AXIS_BITS + bit);
        }
        if !independent.insert(row) {
            return Err(PatternError::DependentBit(count));
        }
        count += 1;
    }
    if count == 0 { Err(PatternError::Length) } else { Ok((columns, count)) }
}

fn read_term(term: &str) -> Option<(usize, usize)> {
    let axis = AXES.iter().position(|&letter| term.starts_with(letter))?;
    let bit = term[1..].parse().ok().filter(|&bit| bit < AXIS_BITS)?;
    Some((axis, bit))
}

fn stated_shape(
    tile: [u32; 3],
    element: u8,
    samples: u8,
    offset_bits: u8,
) -> Result<[u8; 4], PatternError> {
    let [x, y, z] = tile.map(|side| side.trailing_zeros() as u8);
    let shape = [x + element, y, z, samples];
    let fits = [shape[0] + samples, y, z].iter().all(|&bits| usize::from(bits) <= AXIS_BITS);
    if fits
        && tile.iter().all(|side| side.is_power_of_two())
        && shape.iter().sum::<u8>() == offset_bits
    {
        Ok(shape)
    } else {
        Err(PatternError::TileSize(tile, 1 << offset_bits))
    }
}

/// The one tile shape, within the `named` bits, on which the columns are one-to-one.
fn only_shape(
    columns: &Columns,
    named: [u8; 4],
    element: u8,
    offset_bits: u8,
) -> Result<[u8; 4], PatternError> {
    let shapes = (element..=named[0]).flat_map(|x| {
        (0..=named[1]).filter_map(move |y| {
            let z = offset_bits.checked_sub(x + y + named[3]).filter(|&z| z <= named[2])?;
            Some([x, y, z, named[3]])
        })
    });
    let mut fitting = shapes.filter(|&shape| check_one_to_one(columns, shape).is_ok());
    let in_elements = |[x, y, z, _]: [u8; 4]| [1 << (x - element), 1 << y, 1 << z];
    match (fitting.next(), fitting.next()) {
        (Some(shape), None) => Ok(shape),
        (Some(a), Some(b)) => Err(PatternError::AmbiguousTile(in_elements(a), in_elements(b))),
        (None, _) => check_one_to_one(columns, named).and(Err(PatternError::NarrowTile)),
    }
}

fn check_one_to_one(columns: &Columns, shape: [u8; 4]) -> Result<(), PatternError> {
    let mut independent = Basis::<u32>::default();
    for (axis, bits) in shape.into_iter().enumerate() {
        if let Some(bit) = (0..bits).find(|&bit| !independent.insert(columns[axis][bit as usize])) {
            return Err(PatternError::LostBit(AXES[axis], bit));
        }
    }
    Ok(())
}

/// Bit vectors of which none is an XOR of others.
#[derive(Default)]
struct Basis<T>(heapless::Vec<T, MAX_TILE_BITS>);

impl<T: Copy + Default + Ord + core::ops::BitXor<Output = T>> Basis<T> {
    /// Adds `vector`, unless it is an XOR of those already there.
    fn insert(&mut self, vector: T) -> bool {
        let rest = self.0.iter().fold(vector, |rest, &known| rest.min(rest ^ known));
        rest != T::default() && self.0.push(rest).is_ok()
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
