//! ETC2 and EAC blocks.

use texture2ddecoder::{decode_etc2_rgb_block, decode_etc2_rgba1_block, decode_etc2_rgba8_block};

use super::Sample;
use crate::files::TextureFormat;

#[derive(Clone, Copy)]
pub(super) enum Kind {
    /// With a function from a block to its BGRA texels, and the bytes in a block.
    Colour(fn(&[u8], &mut [u32]), usize),
    Eac {
        channels: usize,
        is_signed: bool,
    },
}

impl Kind {
    pub fn of(format: TextureFormat) -> Option<Self> {
        let eac = |channels, number| Self::Eac { channels, is_signed: number == "SNORM" };
        Some(match format.name().split('_').collect::<Vec<_>>()[..] {
            ["ETC2", "R8G8B8", _] => Self::Colour(decode_etc2_rgb_block, 8),
            ["ETC2", "R8G8B8A1", _] => Self::Colour(decode_punch_through, 8),
            ["ETC2", "R8G8B8A8", _] => Self::Colour(decode_etc2_rgba8_block, 16),
            ["EAC", "R11", number] => eac(1, number),
            ["EAC", "R11G11", number] => eac(2, number),
            _ => return None,
        })
    }

    pub const fn sample(self) -> Sample {
        if matches!(self, Self::Colour(..)) { Sample::U8 } else { Sample::U16 }
    }

    /// Decodes a slice to RGBA of this kind's [`sample`](Self::sample).
    pub fn decode(self, blocks: &[u8], size: [u32; 2], out: &mut [u8]) {
        match self {
            Self::Colour(decode, block_bytes) => {
                spread(blocks.chunks(block_bytes), size, out, |block| {
                    let mut texels = [0; 16];
                    decode(block, &mut texels);
                    texels.map(|texel| {
                        let [blue, green, red, alpha] = texel.to_le_bytes();
                        [red, green, blue, alpha]
                    })
                })
            }
            Self::Eac { channels, is_signed } => {
                spread(blocks.chunks(8 * channels), size, out, |block| {
                    let zero = if is_signed { 0x8000 } else { 0 };
                    let mut texels = [[0, 0, zero, u16::MAX]; 16];
                    for (channel, block) in block.as_chunks().0.iter().enumerate() {
                        for (texel, value) in texels.iter_mut().zip(decode_eac(*block, is_signed)) {
                            texel[channel] = value;
                        }
                    }
                    texels.map(|texel| {
                        texel.iter().rfold(0, |all, &it| all << 16 | u64::from(it)).to_le_bytes()
                    })
                })
            }
        }
    }
}

/// Puts the 4x4 texels of each block in their place in a picture.
fn spread<'a, const N: usize>(
    blocks: impl Iterator<Item = &'a [u8]>,
    [width, _]: [u32; 2],
    out: &mut [u8],
    decode: impl Fn(&[u8]) -> [[u8; N]; 16],
) {
    let (width, out) = (width as usize, out.as_chunks_mut::<N>().0);
    for (number, block) in blocks.enumerate() {
        let (x, y) = (number % width.div_ceil(4) * 4, number / width.div_ceil(4) * 4);
        let columns = (width - x).min(4);
        for (row, texels) in out[y * width..].chunks_mut(width).zip(decode(block).chunks(4)) {
            row[x..][..columns].copy_from_slice(&texels[..columns]);
        }
    }
}

/// A transparent texel is black, but the library leaves it its colour.
fn decode_punch_through(block: &[u8], texels: &mut [u32]) {
    decode_etc2_rgba1_block(block, texels);
    texels.iter_mut().filter(|texel| **texel >> 24 == 0).for_each(|texel| *texel = 0);
}

/// The first four modifiers of each table are these, negated. The other four are these less one.
const EAC_MODIFIERS: [[i32; 4]; 16] = [
    [3, 6, 9, 15],
    [3, 7, 10, 13],
    [2, 5, 8, 13],
    [2, 4, 6, 13],
    [3, 6, 8, 12],
    [3, 7, 9, 11],
    [4, 7, 8, 11],
    [3, 5, 8, 11],
    [2, 6, 8, 10],
    [2, 5, 8, 10],
    [2, 4, 8, 10],
    [2, 5, 7, 10],
    [3, 4, 7, 10],
    [1, 2, 3, 10],
    [4, 6, 8, 9],
    [3, 5, 7, 9],
];

/// One channel of a block, row by row. The library keeps only 8 of its 11 bits, and reads its
/// indices in the wrong byte order.
fn decode_eac(block: [u8; 8], is_signed: bool) -> [u16; 16] {
    let (table, bits) = (EAC_MODIFIERS[usize::from(block[1] & 15)], u64::from_be_bytes(block));
    let multiplier = (i32::from(block[1] >> 4) * 8).max(1);
    std::array::from_fn(|texel| {
        // Indices run down each column, from the highest bits.
        let index = (bits >> (45 - 3 * (texel % 4 * 4 + texel / 4))) as usize & 7;
        let step = multiplier * if index < 4 { -table[index] } else { table[index - 4] - 1 };
        let (value, most) = match is_signed {
            true => (i32::from(block[0].cast_signed().max(-127)) * 8 + step + 1023, 2046),
            false => (i32::from(block[0]) * 8 + 4 + step, 2047),
        };
        ((value.clamp(0, most) * 65535 + most / 2) / most) as u16
    })
}
