//! The formats of files with no DX10 header: FourCC codes, `D3DFORMAT` numbers and bit masks.

use ddsfile::{PixelFormat, PixelFormatFlags};
use tilemem::Format::{self, *};

use crate::files::{AlphaMode, Problem, Result};

/// Flags of the pixel format that `ddsfile` drops.
const PALETTE: u32 = 0x8 | 0x10 | 0x20 | 0x800 | 0x1000;
const BUMP_LUMINANCE: u32 = 0x40000;
const BUMP_DU_DV: u32 = 0x80000;

pub(super) fn from_four_cc(code: u32) -> Result<(Format, AlphaMode)> {
    let text = code.to_le_bytes();
    let format = match &text {
        b"DXT1" => BC1_UNORM,
        b"DXT2" | b"DXT3" => BC2_UNORM,
        // The last eight hold normal maps, with their channels in other places.
        b"DXT4" | b"DXT5" | b"RXGB" | b"A2D5" | b"xGBR" | b"RxBG" | b"RBxG" | b"xRBG" | b"RGxB"
        | b"xGxR" => BC3_UNORM,
        b"ATI1" | b"BC4U" => BC4_UNORM,
        b"BC4S" => BC4_SNORM,
        b"ATI2" | b"BC5U" | b"A2XY" => BC5_UNORM,
        b"BC5S" => BC5_SNORM,
        b"BC6H" => BC6H_UF16,
        b"BC7L" | b"BC7\0" => BC7_UNORM,
        b"RGBG" => R8G8_B8G8_UNORM,
        b"GRGB" => G8R8_G8B8_UNORM,
        b"YUY2" => YUY2,
        b"AYUV" => AYUV,
        b"Y210" => Y210,
        b"Y216" => Y216,
        b"Y410" => Y410,
        b"Y416" => Y416,
        b"NV12" => NV12,
        b"P010" => P010,
        b"P016" => P016,
        [number, 0, 0, 0] => from_d3d_format(*number)?,
        _ => return Err(Problem::NoDxgiEqual(format!("FourCC '{}'", text.escape_ascii()))),
    };
    let is_premultiplied = matches!(&text, b"DXT2" | b"DXT4");
    Ok((format, if is_premultiplied { AlphaMode::Premultiplied } else { AlphaMode::Unknown }))
}

fn from_d3d_format(number: u8) -> Result<Format> {
    Ok(match number {
        21 => B8G8R8A8_UNORM,
        22 => B8G8R8X8_UNORM,
        23 => B5G6R5_UNORM,
        25 => B5G5R5A1_UNORM,
        26 => B4G4R4A4_UNORM,
        28 => A8_UNORM,
        31 => R10G10B10A2_UNORM,
        32 => R8G8B8A8_UNORM,
        34 => R16G16_UNORM,
        36 => R16G16B16A16_UNORM,
        50 => R8_UNORM,
        51 => R8G8_UNORM,
        60 => R8G8_SNORM,
        63 => R8G8B8A8_SNORM,
        64 => R16G16_SNORM,
        70 | 80 => D16_UNORM,
        81 => R16_UNORM,
        82 => D32_FLOAT,
        110 => R16G16B16A16_SNORM,
        111 => R16_FLOAT,
        112 => R16G16_FLOAT,
        113 => R16G16B16A16_FLOAT,
        114 => R32_FLOAT,
        115 => R32G32_FLOAT,
        116 => R32G32B32A32_FLOAT,
        119 => R10G10B10_XR_BIAS_A2_UNORM,
        20 => return Err(Problem::NoDxgiEqual("R8G8B8 (24-bit RGB)".into())),
        117 => return Err(Problem::NoDxgiEqual("CxV8U8".into())),
        _ => return Err(Problem::NoDxgiEqual(format!("D3DFORMAT {number}"))),
    })
}

/// `flags` are the pixel format's as the file has them. Luminance goes to red, and its alpha to green.
pub(super) fn from_masks(pixel: &PixelFormat, flags: u32) -> Result<Format> {
    let bits = pixel.rgb_bit_count.unwrap_or(0);
    let masks = [pixel.r_bit_mask, pixel.g_bit_mask, pixel.b_bit_mask, pixel.a_bit_mask];
    let [red, green, blue, alpha] = masks.map(|mask| mask.unwrap_or(0));
    let has = |flag: PixelFormatFlags| flags & flag.bits() != 0;
    let refuse = |kind: &str, letters| {
        let name = channel_names(bits, [red, green, blue, alpha], letters);
        Err(Problem::NoDxgiEqual(format!("{name}({bits}-bit {kind})")))
    };
    if flags & PALETTE != 0 {
        return refuse("palette", *b"RGBA");
    }
    if flags & BUMP_LUMINANCE != 0 {
        return refuse("bump with luminance", *b"UVLA");
    }
    if has(PixelFormatFlags::YUV) {
        return refuse("YUV", *b"YUVA");
    }
    if flags & BUMP_DU_DV != 0 {
        return match (bits, [red, green, blue, alpha]) {
            (16, [0xFF, 0xFF00, 0, 0]) => Ok(R8G8_SNORM),
            (32, [0xFF, 0xFF00, 0xFF_0000, 0xFF00_0000]) => Ok(R8G8B8A8_SNORM),
            (32, [0xFFFF, 0xFFFF_0000, 0, 0]) => Ok(R16G16_SNORM),
            _ => refuse("bump", *b"UVWQ"),
        };
    }
    if has(PixelFormatFlags::ALPHA) && !has(PixelFormatFlags::RGB | PixelFormatFlags::LUMINANCE) {
        return if bits == 8 { Ok(A8_UNORM) } else { refuse("alpha", *b"RGBA") };
    }

    // Some writers give luminance the same mask three times, or one that is wider than the texel.
    let is_grey = has(PixelFormatFlags::LUMINANCE) || red == green && red == blue;
    if is_grey {
        return match (bits, red, alpha) {
            (8, 0, 0xFF) => Ok(A8_UNORM),
            (8 | 16, 0xFF, 0xFF00) | (16, 0xFF, 0xFF00_0000) => Ok(R8G8_UNORM),
            (8, 0 | 0xFF | 0xFF00_0000, _) => Ok(R8_UNORM),
            (16, 0xFFFF, 0) => Ok(R16_UNORM),
            _ => refuse("luminance", *b"LLLA"),
        };
    }
    Ok(match (bits, [red, green, blue, alpha]) {
        (32, [0xFF, 0xFF00, 0xFF_0000, 0xFF00_0000]) => R8G8B8A8_UNORM,
        (32, [0xFF_0000, 0xFF00, 0xFF, 0xFF00_0000]) => B8G8R8A8_UNORM,
        (32, [0xFF_0000, 0xFF00, 0xFF, 0]) => B8G8R8X8_UNORM,
        // D3DX wrote these masks the wrong way round, so both mean the one format that DXGI has.
        (32, [0x3FF, 0xF_FC00, 0x3FF0_0000, 0xC000_0000])
        | (32, [0x3FF0_0000, 0xF_FC00, 0x3FF, 0xC000_0000]) => R10G10B10A2_UNORM,
        (32, [0xFFFF, 0xFFFF_0000, 0, 0]) => R16G16_UNORM,
        (32, [0xFFFF_FFFF, 0, 0, 0]) => R32_FLOAT,
        (16, [0xF800, 0x7E0, 0x1F, 0]) => B5G6R5_UNORM,
        (16, [0x7C00, 0x3E0, 0x1F, 0x8000]) => B5G5R5A1_UNORM,
        (16, [0xF00, 0xF0, 0xF, 0xF000]) => B4G4R4A4_UNORM,
        (16, [0xF000, 0xF00, 0xF0, 0xF]) => A4B4G4R4_UNORM,
        (16, [0xFF, 0xFF00, 0, 0] | [0xFF, 0, 0, 0xFF00]) => R8G8_UNORM,
        (16, [0xFFFF, 0, 0, 0]) => R16_UNORM,
        (8, [0xFF, 0, 0, 0]) => R8_UNORM,
        _ => return refuse("RGB", *b"RGBA"),
    })
}

/// The name that Direct3D 9 would give, such as `X1R5G5B5`, and a space. Empty if there is no mask.
fn channel_names(bits: u32, masks: [u32; 4], letters: [u8; 4]) -> String {
    let letter = |bit: u32| {
        masks.iter().position(|mask| mask >> bit & 1 != 0).map_or(b'X', |at| letters[at])
    };
    let by_bit: Vec<u8> = (0..bits.min(32)).rev().map(letter).collect();
    let channels =
        by_bit.chunk_by(u8::eq).map(|run| format!("{}{}", char::from(run[0]), run.len()));
    if masks == [0; 4] { String::new() } else { channels.chain([" ".into()]).collect() }
}
