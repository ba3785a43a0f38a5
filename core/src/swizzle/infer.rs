//! From a function that gives addresses to the pattern that gives the same.
//!
//! A pattern is fixed by what each coordinate bit does alone. So the addresses of the elements 1, 2,
//! 4, ... along each axis suggest one pattern for each shape of tile, and every other element then
//! confirms or refutes it.

use core::array::from_fn;

use super::bits::{OffsetBits, X};
use super::notation::{MAX_ELEMENT_BYTES, PatternError, check_one_to_one, element_bits};
use super::pattern::{AXIS_BITS, MAX_TILE_BITS, Pattern};
use super::view::Placement;
use crate::units::Elements;

const MAX_ELEMENTS: u64 = 1 << 24;

impl Pattern {
    /// Finds the pattern of a function that gives the byte offset of each element of an image of
    /// `size`, or says why there is none. Every element is checked, of which there may be 2^24.
    ///
    /// The result has the largest tile that fits. So give the size of one tile, or if you do not know
    /// it, of an image that is an odd number of tiles wide.
    ///
    /// ```
    /// use tilemem::{Elements, Pattern};
    ///
    /// let address = |Elements([x, y, _])| (y / 4 * 5 + x / 4) * 32 + y % 4 * 8 + x % 4 * 2;
    /// let pattern = Pattern::infer(address, 2, [20, 12, 1])?;
    /// assert_eq!(pattern, Pattern::parse("X0 X1 y0 y1", 2, None)?);
    /// # Ok::<(), tilemem::swizzle::PatternError>(())
    /// ```
    pub fn infer(
        mut address: impl FnMut(Elements) -> u32,
        element_bytes: u32,
        size: impl Into<Elements>,
    ) -> Result<Self, PatternError> {
        let (element, size) = (element_bits(element_bytes, MAX_ELEMENT_BYTES)?, size.into());
        let is_too_long = |axis: usize| size[axis] > 1 << (AXIS_BITS as u8 - [element, 0, 0][axis]);
        if !(2..=MAX_ELEMENTS).contains(&size.count()) || (0..3).any(is_too_long) {
            return Err(PatternError::ImageSize(size.0));
        }
        let mut ask = |position| match address(Elements(position)) {
            address if address.is_multiple_of(element_bytes) => Ok(address),
            address => Err(PatternError::UnalignedAddress(position, address)),
        };
        if let address @ 1.. = ask([0; 3])? {
            return Err(PatternError::OriginMoved(address));
        }
        let side_bits = size.map(|side| side.next_power_of_two().ilog2() as u8);
        let mut probes = [[0; AXIS_BITS]; 3];
        for (axis, probes) in probes.iter_mut().enumerate() {
            for (bit, probe) in probes.iter_mut().enumerate().take(side_bits[axis].into()) {
                *probe = ask(from_fn(|other| u32::from(other == axis) << bit))?;
            }
        }

        let mut first_refusal = None;
        for total in (0..=side_bits.iter().sum()).rev() {
            let flat = (0..=side_bits[0]).flat_map(|x| (0..=side_bits[1]).map(move |y| (x, y)));
            let shapes = flat.filter_map(|(x, y)| Some([x, y, u8::checked_sub(total, x + y)?]));
            for shape in shapes.filter(|shape| shape[2] <= side_bits[2]) {
                let Some(pattern) = suggest(&probes, element, shape, size) else { continue };
                match confirm(&pattern, size, &mut ask) {
                    Ok(()) => return Ok(pattern),
                    Err(refusal) => first_refusal = first_refusal.or(Some(refusal)),
                }
            }
        }
        Err(first_refusal.unwrap_or(PatternError::NoTile))
    }
}

/// The pattern with a tile of `shape` bits that puts the probed elements where they are, if any.
fn suggest(
    probes: &[[u32; AXIS_BITS]; 3],
    element: u8,
    shape: [u8; 3],
    size: Elements,
) -> Option<Pattern> {
    let tile_bits = element + shape.iter().sum::<u8>();
    if !(1..=MAX_TILE_BITS).contains(&tile_bits.into()) {
        return None;
    }
    let grid = size.to_tiles(Elements(shape.map(|bits| 1 << bits)));
    let tiles_per_step = [1, u64::from(grid[0]), u64::from(grid[0]) * u64::from(grid[1])];
    let mut bits = OffsetBits::new(element);
    bits.push(X, element.into());
    for (axis, probes) in probes.iter().enumerate() {
        let first = if axis == X { usize::from(element) } else { 0 };
        for (bit, probe) in probes.iter().enumerate().take_while(|(bit, _)| 1 << bit < size[axis]) {
            if u64::from(probe >> tile_bits) != (1 << bit >> shape[axis]) * tiles_per_step[axis] {
                return None;
            }
            bits.columns[axis][first + bit] = probe % (1 << tile_bits);
        }
    }
    let shape = [shape[0] + element, shape[1], shape[2], 0];
    check_one_to_one(&bits.columns, shape).ok()?;
    Some(Pattern::from_columns(&bits.columns, shape, element))
}

fn confirm(
    pattern: &Pattern,
    size: Elements,
    ask: &mut impl FnMut([u32; 3]) -> Result<u32, PatternError>,
) -> Result<(), PatternError> {
    let grid = size.to_tiles(Elements(pattern.tile()));
    let placement = Placement::in_grid(pattern, 0, [grid[0], grid[1]]);
    for at in 0..size.count() as u32 {
        let [x, y, z] = [at % size[0], at / size[0] % size[1], at / size[0] / size[1]];
        let (address, expected) =
            (ask([x, y, z])?, placement.address([x << pattern.element_bits, y, z]));
        if u64::from(address) != expected {
            return Err(PatternError::NotLinear([x, y, z], address, expected as u32));
        }
    }
    Ok(())
}
