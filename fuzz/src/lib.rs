//! What the fuzz targets share.

#[path = "../../core/tests/model/choices.rs"]
pub mod choices;

/// The letters of the notation, in the order of a point's coordinates.
pub const AXES: [char; 4] = ['x', 'y', 'z', 's'];

/// A pattern's text, evaluated as it reads: for each offset bit, the coordinate bits to XOR.
pub struct Notation(Vec<[u32; 4]>);

impl Notation {
    /// `text` is well formed.
    pub fn new(text: &str, element_bytes: u32) -> Self {
        let element_bits = element_bytes.ilog2();
        let masks = |word: &str| {
            let mut masks = [0; 4];
            for term in word.split('^') {
                let name = term.to_lowercase();
                let axis = AXES.iter().position(|&letter| name.starts_with(letter)).unwrap();
                let first = if term.starts_with('X') { element_bits } else { 0 };
                masks[axis] ^= 1 << (first + term[1..].parse::<u32>().unwrap());
            }
            masks
        };
        let unlisted = if text.contains('X') && !text.contains('x') { element_bits } else { 0 };
        let bytes = (0..unlisted).map(|bit| [1 << bit, 0, 0, 0]);
        Self(bytes.chain(text.split_whitespace().map(masks)).collect())
    }

    /// The offset in its tile of `[byte column, row, slice, sample]`.
    pub fn offset(&self, [x, y, z, sample]: [u32; 4]) -> u32 {
        let parity =
            |m: &[u32; 4]| (x & m[0] ^ y & m[1] ^ z & m[2] ^ sample & m[3]).count_ones() & 1;
        self.0.iter().rev().fold(0, |offset, masks| offset << 1 | parity(masks))
    }
}
