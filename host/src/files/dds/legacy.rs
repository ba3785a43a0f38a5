//! The formats of files with no DX10 header: FourCC codes, `D3DFORMAT` numbers and bit masks.

use dds::header::{FourCC, PixelFormatFlags as Flags, RawHeader, RawPixelFormat};
use tilemem::Format::{self, *};

use super::{GIMP, four_cc};
use crate::files::format::{Field, Number, Packing, Repack};
use crate::files::{AlphaMode, ChannelCode, Problem, Result, Shape, Swizzle, TextureFormat};

/// The flags of palettes with 1, 2 or 4 bits to an index.
const SMALL_PALETTES: Flags = Flags::from_bits_retain(0x8 | 0x10 | 0x800 | 0x1000);

/// The FourCC codes and `D3DFORMAT` numbers that are written, because readers know them.
const WRITTEN_CODES: &[(&[u8; 4], Format)] = &[
    (b"DXT1", BC1_UNORM),
    (b"DXT3", BC2_UNORM),
    (b"DXT5", BC3_UNORM),
    (b"BC4U", BC4_UNORM),
    (b"BC4S", BC4_SNORM),
    (b"BC5U", BC5_UNORM),
    (b"BC5S", BC5_SNORM),
    (b"RGBG", R8G8_B8G8_UNORM),
    (b"GRGB", G8R8_G8B8_UNORM),
    (b"YUY2", YUY2),
    (&[36, 0, 0, 0], R16G16B16A16_UNORM),
    (&[110, 0, 0, 0], R16G16B16A16_SNORM),
    (&[111, 0, 0, 0], R16_FLOAT),
    (&[112, 0, 0, 0], R16G16_FLOAT),
    (&[113, 0, 0, 0], R16G16B16A16_FLOAT),
    (&[114, 0, 0, 0], R32_FLOAT),
    (&[115, 0, 0, 0], R32G32_FLOAT),
    (&[116, 0, 0, 0], R32G32B32A32_FLOAT),
];

/// What a file's pixel format says.
pub(super) struct Pixels {
    pub format: TextureFormat,
    /// From the stored texels to the format's.
    pub repack: Option<Repack>,
    pub alpha_mode: AlphaMode,
    pub swizzle: Swizzle,
    pub channel_code: Option<ChannelCode>,
}

impl Pixels {
    pub fn of(format: impl Into<TextureFormat>) -> Self {
        let (format, repack) = format.into().widened();
        let (alpha_mode, swizzle) = (AlphaMode::Unknown, Swizzle::IDENTITY);
        Self { format, repack, alpha_mode, swizzle, channel_code: None }
    }

    fn packed(packing: &Packing) -> Option<Self> {
        TextureFormat::holding(packing).map(|(format, repack)| Self { repack, ..Self::of(format) })
    }

    fn coded(code: ChannelCode) -> Self {
        let swizzle = code.swizzle().unwrap_or(Swizzle::IDENTITY);
        Self { swizzle, channel_code: Some(code), ..Self::of(BC3_UNORM) }
    }

    /// Luminance is red, and its alpha green.
    fn grey_and_alpha() -> Self {
        Self { swizzle: Swizzle::GREY_AND_ALPHA, ..Self::of(R8G8_UNORM) }
    }
}

pub(super) fn from_four_cc(header: &RawHeader) -> Result<Pixels> {
    let code = header.pixel_format.four_cc.0;
    // Compressonator and GIMP say DXT5, and put their channel code elsewhere.
    let elsewhere = match header.reserved1[..2] == GIMP {
        true => header.reserved1[3],
        false => header.pixel_format.rgb_bit_count,
    };
    if let Some(code) =
        ChannelCode::from_word(if code == four_cc(b"DXT5") { elsewhere } else { code })
    {
        return Ok(Pixels::coded(code));
    }
    let text = code.to_le_bytes();
    if let Some(&(_, format)) = WRITTEN_CODES.iter().find(|(known, _)| **known == text) {
        return Ok(Pixels::of(format));
    }
    let premultiplied =
        |format| Pixels { alpha_mode: AlphaMode::Premultiplied, ..Pixels::of(format) };
    let name = match &text {
        b"DXT2" => return Ok(premultiplied(BC2_UNORM)),
        b"DXT4" => return Ok(premultiplied(BC3_UNORM)),
        b"UYVY" => {
            return Ok(Pixels {
                repack: Some(Repack::of_bytes(4, &[1, 0, 3, 2], 4)),
                ..Pixels::of(YUY2)
            });
        }
        [51, 0, 0, 0] => return Ok(Pixels::grey_and_alpha()),
        b"ATI1" => "BC4_UNORM",
        b"ATI2" | b"A2XY" => "BC5_UNORM",
        b"BC6H" => "BC6H_UF16",
        b"BC7L" | b"BC7\0" => "BC7_UNORM",
        b"ETC " | b"ETC1" | b"ETC2" => "ETC2_R8G8B8_UNORM",
        b"AYUV" | b"Y210" | b"Y216" | b"Y410" | b"Y416" | b"NV12" | b"P010" | b"P016" => {
            str::from_utf8(&text).unwrap_or_default()
        }
        [number, 0, 0, 0] => d3d_format_name(*number)?,
        _ => "",
    };
    (TextureFormat::named(name).map(Pixels::of))
        .or_else(|| Pixels::packed(&Packing::from_name(name)?))
        .ok_or_else(|| Problem::NoDxgiEqual(format!("FourCC '{}'", text.escape_ascii())))
}

/// The name that DXGI has for a `D3DFORMAT`, or would have.
fn d3d_format_name(number: u8) -> Result<&'static str> {
    Ok(match number {
        20 => "B8G8R8_UNORM",
        21 => "B8G8R8A8_UNORM",
        22 => "B8G8R8X8_UNORM",
        23 => "B5G6R5_UNORM",
        24 => "B5G5R5X1_UNORM",
        25 => "B5G5R5A1_UNORM",
        26 => "B4G4R4A4_UNORM",
        27 => "B2G3R3_UNORM",
        28 => "A8_UNORM",
        29 => "B2G3R3A8_UNORM",
        30 => "B4G4R4X4_UNORM",
        31 => "R10G10B10A2_UNORM",
        32 => "R8G8B8A8_UNORM",
        33 => "R8G8B8X8_UNORM",
        34 => "R16G16_UNORM",
        35 => "B10G10R10A2_UNORM",
        50 => "R8_UNORM",
        60 => "R8G8_SNORM",
        63 => "R8G8B8A8_SNORM",
        64 => "R16G16_SNORM",
        70 | 80 => "D16_UNORM",
        81 => "R16_UNORM",
        82 => "D32_FLOAT",
        119 => "R10G10B10_XR_BIAS_A2_UNORM",
        117 => return Err(Problem::NoDxgiEqual("CxV8U8".into())),
        _ => return Err(Problem::NoDxgiEqual(format!("D3DFORMAT {number}"))),
    })
}

pub(super) fn from_masks(header: &RawHeader) -> Result<Pixels> {
    let pixel = &header.pixel_format;
    let (bits, has) = (pixel.rgb_bit_count, |flags| pixel.flags.intersects(flags));
    let stated = [pixel.r_bit_mask, pixel.g_bit_mask, pixel.b_bit_mask, pixel.a_bit_mask];
    let [red, green, blue, alpha] = stated;
    let refuse = |kind: &str, letters| {
        Problem::NoDxgiEqual(format!("{}({bits}-bit {kind})", channel_names(bits, stated, letters)))
    };
    let widen =
        |masks, signed: [bool; 4], number| Pixels::packed(&packing(bits, masks, signed, number)?);
    let unsigned = |masks| widen(masks, [false; 4], Number::Unorm);

    if has(SMALL_PALETTES | Flags::PAL8) {
        return Err(refuse("palette", *b"RGBA"));
    }
    if has(Flags::YUV) {
        return Err(refuse("YUV", *b"YUVA"));
    }
    // Texels that mix signed and unsigned channels become unsigned, as in DirectXTex.
    if has(Flags::BUMP_LUMINANCE) {
        let pixels = widen([blue, red, green, 0], [false, true, true, false], Number::Unorm);
        return pixels.ok_or_else(|| refuse("bump with luminance", *b"UVLA"));
    }
    if has(Flags::BUMP_DUDV) {
        let pixels = match stated {
            [_, 0xF_FC00, _, 0xC000_0000] => {
                widen([0x3FF, green, 0x3FF0_0000, alpha], [true, true, true, false], Number::Unorm)
            }
            _ => widen(stated, [true; 4], Number::Snorm),
        };
        return pixels.ok_or_else(|| refuse("bump", *b"UVWQ"));
    }
    let has_no_colour = has(Flags::ALPHA) && !has(Flags::RGB | Flags::LUMINANCE);
    if has_no_colour || stated == [0, 0, 0, 0xFF] {
        return (bits == 8).then(|| Pixels::of(A8_UNORM)).ok_or_else(|| refuse("alpha", *b"RGBA"));
    }

    // Without its flag, the alpha mask covers bits that mean nothing.
    let alpha = if has(Flags::ALPHAPIXELS | Flags::ALPHA) { alpha } else { 0 };
    // Writers give luminance one mask or the same three times, and some one beyond the texel.
    if has(Flags::LUMINANCE) || red == green && red == blue || green | blue == 0 {
        let pixels = match (bits, red, alpha) {
            (8 | 16, 0xFF, 0xFF00) | (16, 0xFF, 0xFF00_0000) => Some(Pixels::grey_and_alpha()),
            (8, 0 | 0xFF | 0xFF00_0000, _) => Some(Pixels::of(R8_UNORM)),
            (32, u32::MAX, 0) if !has(Flags::LUMINANCE) => Some(Pixels::of(R32_FLOAT)),
            (_, _, 0) => unsigned([red, 0, 0, 0]),
            _ => unsigned([red, red, red, alpha]),
        };
        return pixels.ok_or_else(|| refuse("luminance", *b"LLLA"));
    }
    // D3DX wrote these masks the wrong way round, and most writers have followed it.
    let is_10_10_10_2 = matches!(stated, [0x3FF | 0x3FF0_0000, 0xF_FC00, _, 0xC000_0000]);
    let is_reversed = is_10_10_10_2 && header.reserved1[..2] != GIMP;
    let masks = if is_reversed { [blue, green, red, alpha] } else { [red, green, blue, alpha] };
    unsigned(masks).ok_or_else(|| refuse("RGB", *b"RGBA"))
}

/// `None` unless there is a mask, and each is one run of bits within a texel of whole bytes.
fn packing(bits: u32, masks: [u32; 4], signed: [bool; 4], number: Number) -> Option<Packing> {
    let channels = std::array::from_fn(|at| {
        let (shift, bits) = (masks[at].trailing_zeros(), masks[at].count_ones());
        (bits > 0).then_some(Field { shift, bits, is_signed: signed[at] })
    });
    let is_run = |(field, mask): (&Option<Field>, u32)| {
        field.is_none_or(|it| it.place(u32::MAX) == u128::from(mask) && it.shift + it.bits <= bits)
    };
    let is_valid = matches!(bits, 8 | 16 | 24 | 32) && channels.iter().zip(masks).all(is_run);
    (is_valid && masks != [0; 4]).then_some(Packing { bytes: bits as usize / 8, channels, number })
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

pub(super) fn with_code(code: u32) -> RawPixelFormat {
    RawPixelFormat {
        flags: Flags::FOURCC,
        four_cc: FourCC(code),
        ..with_masks(Flags::empty(), 0, [0; 4])
    }
}

fn with_masks(flags: Flags, rgb_bit_count: u32, masks: [u32; 4]) -> RawPixelFormat {
    let ([r_bit_mask, g_bit_mask, b_bit_mask, a_bit_mask], four_cc) = (masks, FourCC(0));
    RawPixelFormat {
        size: 32,
        flags,
        four_cc,
        rgb_bit_count,
        r_bit_mask,
        g_bit_mask,
        b_bit_mask,
        a_bit_mask,
    }
}

/// The pixel format that says all that a shape does of its texels, if there is one. A channel code
/// of GIMP's goes elsewhere in the header.
pub(super) fn pixel_format(shape: &Shape) -> Option<RawPixelFormat> {
    let format = shape.format().dxgi()?;
    match (format, shape.alpha_mode) {
        (BC3_UNORM, AlphaMode::Unknown) if shape.is_swizzled() => {
            let code = shape.channel_code.or(ChannelCode::for_swizzle(shape.swizzle))?;
            return Some(with_code(code.word()));
        }
        (R8G8_UNORM, AlphaMode::Unknown) if shape.swizzle == Swizzle::GREY_AND_ALPHA => {
            return Some(with_masks(Flags::LUMINANCE_ALPHA, 16, [0xFF, 0, 0, 0xFF00]));
        }
        _ if shape.is_swizzled() => return None,
        (BC2_UNORM, AlphaMode::Premultiplied) => return Some(with_code(four_cc(b"DXT2"))),
        (BC3_UNORM, AlphaMode::Premultiplied) => return Some(with_code(four_cc(b"DXT4"))),
        (_, AlphaMode::Unknown) => {}
        _ => return None,
    }
    let flags = match format {
        R8G8B8A8_UNORM | B8G8R8A8_UNORM | B5G5R5A1_UNORM | B4G4R4A4_UNORM => Flags::RGBA,
        B8G8R8X8_UNORM | B5G6R5_UNORM | R16G16_UNORM => Flags::RGB,
        R8_UNORM | R16_UNORM => Flags::LUMINANCE,
        A8_UNORM => Flags::ALPHA,
        R8G8_SNORM | R8G8B8A8_SNORM | R16G16_SNORM => Flags::BUMP_DUDV,
        _ => {
            return WRITTEN_CODES
                .iter()
                .find(|it| it.1 == format)
                .map(|it| with_code(four_cc(it.0)));
        }
    };
    let packing = shape.format().packing()?;
    let masks = packing.channels.map(|field| field.map_or(0, |it| it.place(u32::MAX) as u32));
    Some(with_masks(flags, 8 * packing.bytes as u32, masks))
}
