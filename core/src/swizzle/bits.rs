//! A pattern in the making: the list of what goes into each bit of the offset.

use super::notation::PatternError;
use super::pattern::{AXIS_BITS, Columns, MAX_TILE_BITS, Pattern};

pub(crate) const X: usize = 0;
pub(crate) const Y: usize = 1;
pub(crate) const Z: usize = 2;
pub(super) const SAMPLE: usize = 3;

/// Offset bits, from bit 0 up. Nothing here checks that they are one-to-one.
pub(crate) struct OffsetBits {
    pub(super) columns: Columns,
    pub(super) len: u8,
    /// The logarithm of the element size.
    pub(super) element: u8,
}

impl OffsetBits {
    pub const fn new(element: u8) -> Self {
        Self { columns: [[0; AXIS_BITS]; 4], len: 0, element }
    }

    /// Bits that this crate spells in the notation of [`Pattern::parse`], and its tests hold right.
    pub const fn of(text: &str, element: u8) -> Self {
        let mut bits = Self::new(element);
        bits.extend(text);
        bits
    }

    /// Appends more of the same.
    pub const fn extend(&mut self, text: &str) -> &mut Self {
        let result = self.read(text);
        debug_assert!(result.is_ok());
        self
    }

    /// Appends, for each of the letters `x`, `y`, `z` and `s`, the next bit of that axis.
    pub const fn spell(&mut self, mut letters: &[u8]) -> &mut Self {
        while let [letter, rest @ ..] = letters {
            self.push(if *letter == b's' { SAMPLE } else { (*letter - b'x') as usize }, 1);
            letters = rest;
        }
        self
    }

    /// Appends the next `count` bits of an axis.
    pub const fn push(&mut self, axis: usize, count: u32) -> &mut Self {
        let first = self.named(axis) as usize;
        let mut bit = first;
        while bit < first + count as usize {
            self.columns[axis][bit] = 1 << self.len;
            (self.len, bit) = (self.len + 1, bit + 1);
        }
        self
    }

    /// Appends the next bit of each of `axes` in turn, until there are `len` bits in all.
    pub const fn interleave(&mut self, axes: &[usize], len: u32) -> &mut Self {
        let mut turn = 0;
        while (self.len as u32) < len {
            self.push(axes[turn % axes.len()], 1);
            turn += 1;
        }
        self
    }

    /// XORs what goes into the offset bit `from` into the offset bit `into` as well.
    pub fn fold(&mut self, from: u32, into: u32) {
        self.columns.as_flattened_mut().iter_mut().for_each(|c| *c ^= (*c >> from & 1) << into);
    }

    /// Keeps the first `len` bits.
    pub fn truncate(&mut self, len: u32) -> &mut Self {
        self.columns.as_flattened_mut().iter_mut().for_each(|column| *column %= 1 << len);
        self.len = self.len.min(len as u8);
        self
    }

    /// The pattern whose tile has every coordinate bit that is named.
    pub const fn pattern(&self) -> Pattern {
        Pattern::from_columns(&self.columns, self.all_named(), self.element)
    }

    /// The pattern whose tile is `[bytes, rows, slices]`, for XOR terms that reach outside it.
    pub const fn pattern_of(&self, [width, height, depth]: [u32; 3]) -> Pattern {
        let shape = [width.ilog2() as u8, height.ilog2() as u8, depth.ilog2() as u8, 0];
        Pattern::from_columns(&self.columns, shape, self.element)
    }

    /// One more than the highest bit of an axis that is named.
    pub const fn named(&self, axis: usize) -> u8 {
        let mut count = AXIS_BITS;
        while count > 0 && self.columns[axis][count - 1] == 0 {
            count -= 1;
        }
        count as u8
    }

    pub(super) const fn all_named(&self) -> [u8; 4] {
        [self.named(X), self.named(Y), self.named(Z), self.named(SAMPLE)]
    }

    /// Appends the bits that `text` lists, and says whether it counts x in elements.
    pub(super) const fn read(&mut self, text: &str) -> Result<bool, PatternError> {
        let mut text = text.as_bytes();
        let counts_elements = contains(text, b'X');
        if counts_elements && self.len == 0 && !contains(text, b'x') {
            self.push(X, self.element as u32);
        }
        let mut word = 0;
        loop {
            while let Some(rest) = after_space(text) {
                text = rest;
            }
            if text.is_empty() {
                return Ok(counts_elements);
            } else if self.len as usize == MAX_TILE_BITS {
                return Err(PatternError::Length);
            }
            loop {
                let Some((axis, bit, rest)) = self.read_term(text) else {
                    return Err(PatternError::Syntax(word));
                };
                self.columns[axis][bit] ^= 1 << self.len;
                text = rest;
                match text {
                    [b'^', rest @ ..] => text = rest,
                    _ if text.is_empty() || after_space(text).is_some() => break,
                    _ => return Err(PatternError::Syntax(word)),
                }
            }
            (self.len, word) = (self.len + 1, word + 1);
        }
    }

    /// The axis and the bit that `text` starts with, and the rest of it.
    const fn read_term<'t>(&self, text: &'t [u8]) -> Option<(usize, usize, &'t [u8])> {
        let [letter, b'0'..=b'9', ..] = text else { return None };
        let (axis, first) = match letter {
            b'x' => (X, 0),
            b'X' => (X, self.element as usize),
            b'y' | b'Y' => (Y, 0),
            b'z' | b'Z' => (Z, 0),
            b's' | b'S' => (SAMPLE, 0),
            _ => return None,
        };
        let (mut number, mut text) = (0, text.split_at(1).1);
        while let [digit @ b'0'..=b'9', rest @ ..] = text {
            (number, text) = (number * 10 + (*digit - b'0') as usize, rest);
            if first + number >= AXIS_BITS {
                return None;
            }
        }
        Some((axis, first + number, text))
    }
}

const fn contains(mut text: &[u8], letter: u8) -> bool {
    while let [first, rest @ ..] = text {
        if *first == letter {
            return true;
        }
        text = rest;
    }
    false
}

/// The rest of UTF-8 text, if it starts with any kind of space.
const fn after_space(text: &[u8]) -> Option<&[u8]> {
    let (code, rest) = match *text {
        [a @ ..0x80, ref rest @ ..] => (a as u32, rest),
        [a @ ..0xE0, b, ref rest @ ..] => ((a as u32 % 32) << 6 | (b as u32 % 64), rest),
        [a @ ..0xF0, b, c, ref rest @ ..] => {
            ((a as u32 % 16) << 12 | (b as u32 % 64) << 6 | (c as u32 % 64), rest)
        }
        _ => return None,
    };
    match char::from_u32(code) {
        Some(letter) if letter.is_whitespace() => Some(rest),
        _ => None,
    }
}
