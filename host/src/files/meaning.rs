//! What a file says about how to understand its texels.

use std::fmt;
use std::str::FromStr;

use super::{Problem, Result};

/// `DDS_ALPHA_MODE`: what the alpha channel means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AlphaMode {
    /// The file does not say.
    #[default]
    Unknown = 0,
    /// Transparency, with the colours as they are.
    Straight = 1,
    /// Transparency, which the colours have been multiplied by.
    Premultiplied = 2,
    /// It counts as 1, whatever is stored.
    Opaque = 3,
    /// A fourth channel of data.
    Custom = 4,
}

impl AlphaMode {
    const ALL: [Self; 5] =
        [Self::Unknown, Self::Straight, Self::Premultiplied, Self::Opaque, Self::Custom];

    /// Its name in lower case, which `parse` takes.
    pub const fn name(self) -> &'static str {
        ["unknown", "straight", "premultiplied", "opaque", "custom"][self as usize]
    }

    pub(super) fn from_number(number: u32) -> Self {
        Self::ALL.get(number as usize).copied().unwrap_or_default()
    }
}

impl FromStr for AlphaMode {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let expected = "unknown, straight, premultiplied, opaque or custom";
        let mode = Self::ALL.into_iter().find(|mode| mode.name() == text);
        mode.ok_or_else(|| Problem::invalid("alpha mode", text, expected))
    }
}

/// Where red, green, blue and alpha come from, written as in KTX2: `rrr1` is opaque grey.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Swizzle(pub(super) [u8; 4]);

impl Swizzle {
    /// `rgba`: each channel is what it is called.
    pub const IDENTITY: Self = Self(*b"rgba");
    pub(super) const GREY: Self = Self(*b"rrr1");
    pub(super) const GREY_AND_ALPHA: Self = Self(*b"rrrg");

    /// The stored channel that gives a channel, unless that is a constant.
    pub(super) fn source(self, channel: usize) -> Option<usize> {
        b"rgba".iter().position(|&letter| letter == self.0[channel])
    }

    pub(super) const fn is_one(self, channel: usize) -> bool {
        self.0[channel] == b'1'
    }

    pub(super) const fn opaque(self) -> Self {
        Self([self.0[0], self.0[1], self.0[2], b'1'])
    }

    /// The same for a format with these channels: one that it lacks reads as 0, or 1 for alpha.
    pub(super) fn resolved(self, channels: [bool; 4]) -> Self {
        Self(std::array::from_fn(|channel| match self.source(channel) {
            Some(source) if !channels[source] => b"0001"[source],
            _ => self.0[channel],
        }))
    }
}

impl FromStr for Swizzle {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let is_valid = |letters: &[u8; 4]| letters.iter().all(|it| b"rgba01".contains(it));
        let letters = text.as_bytes().try_into().ok().filter(is_valid);
        letters
            .map(Self)
            .ok_or_else(|| Problem::invalid("swizzle", text, "four of r, g, b, a, 0 and 1"))
    }
}

impl fmt::Display for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.escape_ascii().fmt(f)
    }
}

impl fmt::Debug for Swizzle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Swizzle({self})")
    }
}

/// Which way the stored axes run, written as in KTX2: `rdi` is right, down and in, as in Direct3D,
/// and `luo` is left, up and out. Axes that are not named run the usual way.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Orientation {
    /// Whether x, y and z run against Direct3D's way.
    pub is_flipped: [bool; 3],
}

impl Orientation {
    const LETTERS: [[char; 2]; 3] = [['r', 'l'], ['d', 'u'], ['i', 'o']];

    /// The letters of the first `axes` axes.
    pub fn letters(self, axes: usize) -> String {
        let letter = |(pair, is_flipped): ([char; 2], bool)| pair[usize::from(is_flipped)];
        Self::LETTERS.into_iter().zip(self.is_flipped).map(letter).take(axes).collect()
    }

    /// Mirrors a tightly packed box of `[bytes, rows, slices]` on each flipped axis.
    pub(super) fn apply(self, bytes: &mut [u8], element_bytes: usize, size: [u32; 3]) {
        let [row_bytes, rows, slices] = size.map(|side| side as usize);
        let steps = [element_bytes, row_bytes, row_bytes * rows, row_bytes * rows * slices];
        for axis in (0..3).filter(|&axis| self.is_flipped[axis]) {
            for line in bytes.chunks_exact_mut(steps[axis + 1]) {
                let mut items = line.chunks_exact_mut(steps[axis]);
                while let (Some(first), Some(last)) = (items.next(), items.next_back()) {
                    first.swap_with_slice(last);
                }
            }
        }
    }
}

impl FromStr for Orientation {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self> {
        let is_flipped =
            std::array::from_fn(|axis| text.chars().nth(axis) == Some(Self::LETTERS[axis][1]));
        let orientation = Self { is_flipped };
        match orientation.letters(text.len()) == text {
            true => Ok(orientation),
            false => Err(Problem::invalid("orientation", text, "r or l, then d or u, then i or o")),
        }
    }
}

/// The code by which a DDS file says that its BC3 blocks hold something other than RGBA.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ChannelCode(&'static str, Option<Swizzle>);

impl ChannelCode {
    const ALL: [Self; 14] = [
        Self::moved("RXGB", b"agb1"),
        Self::moved("xGBR", b"agb1"),
        Self::moved("RxBG", b"rab1"),
        Self::moved("GRXB", b"rab1"),
        Self::moved("RBxG", b"rag1"),
        Self::moved("xRBG", b"gab1"),
        Self::moved("GXRB", b"gab1"),
        Self::moved("RGxB", b"rga1"),
        Self::moved("BRGX", b"rga1"),
        Self::moved("xGxR", b"ag01"),
        Self::moved("A2D5", b"ag01"),
        // GIMP's: YCoCg, scaled YCoCg, and colours that are to be multiplied by alpha.
        Self("YCG1", None),
        Self("YCG2", None),
        Self("AEXP", None),
    ];

    const fn moved(name: &'static str, swizzle: &[u8; 4]) -> Self {
        Self(name, Some(Swizzle(*swizzle)))
    }

    /// Its four characters, such as `RXGB`.
    pub const fn name(self) -> &'static str {
        self.0
    }

    /// The swizzle that says the same, if the code only moves channels.
    pub const fn swizzle(self) -> Option<Swizzle> {
        self.1
    }

    pub(super) fn from_word(word: u32) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.word() == word)
    }

    pub(super) fn for_swizzle(swizzle: Swizzle) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.1 == Some(swizzle))
    }

    pub(super) fn word(self) -> u32 {
        super::input::word(self.0.as_bytes(), 0)
    }
}

/// A KTX2 file's colour space, where that is neither sRGB nor its linear form. The numbers are
/// those of the Khronos Data Format Specification.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ColorSpace {
    /// `KHR_DF_PRIMARIES_*`.
    pub primaries: u8,
    /// `KHR_DF_TRANSFER_*`.
    pub transfer: u8,
}

impl ColorSpace {
    /// `None` for unspecified or BT.709 primaries with an unspecified, linear or sRGB transfer.
    pub(super) fn unless_usual(primaries: u8, transfer: u8) -> Option<Self> {
        (primaries > 1 || transfer > 2).then_some(Self { primaries, transfer })
    }
}

impl fmt::Display for ColorSpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn name<T: PartialEq + fmt::Debug>(value: Option<T>, known: &[T], number: u8) -> String {
            match value {
                Some(value) if known.contains(&value) => format!("{value:?}"),
                Some(_) => format!("number {number}"),
                None => "unspecified".into(),
            }
        }
        use ktx2::{ColorPrimaries as Primaries, TransferFunction as Transfer};
        let primaries = name(Primaries::new(self.primaries), Primaries::ALL, self.primaries);
        let transfer = name(Transfer::new(self.transfer), Transfer::ALL, self.transfer);
        write!(f, "{primaries} primaries with {transfer} transfer")
    }
}
