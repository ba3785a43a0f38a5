//! DDS files. DirectXTex's reader is the reference for what they mean.

mod legacy;
mod read;
mod write;

pub(super) use read::open;
pub(super) use write::{write, write_texture};

use super::{Problem, Result, TextureFormat};

pub(super) const MAGIC: &[u8] = b"DDS ";
/// Where the header ends, and where the DX10 header after it does.
const HEADER_END: u64 = 128;
const DX10_END: u64 = 148;
/// How GIMP signs the first two of the header's reserved words. Its channel code is in the fourth.
const GIMP: [u32; 2] = [four_cc(b"GIMP"), four_cc(b"-DDS")];

const fn four_cc(code: &[u8; 4]) -> u32 {
    u32::from_le_bytes(*code)
}

/// DXGI set numbers aside for ASTC, which tools use though Direct3D never did. From 133 on, each
/// block size has four, in Vulkan's order: typeless, UNORM, sRGB and a gap.
const FIRST_ASTC: u32 = 133;
const VULKAN_ASTC: std::ops::Range<u32> = 157..185;

/// A format's number in the DX10 header.
pub(super) fn format_number(format: TextureFormat) -> Option<u32> {
    format.dxgi().map(|format| format as u32).or_else(|| {
        let vulkan = Some(format.vulkan()?.value()).filter(|it| VULKAN_ASTC.contains(it))?;
        let index = vulkan - VULKAN_ASTC.start;
        Some(FIRST_ASTC + index / 2 * 4 + 1 + index % 2)
    })
}

fn format_with_number(number: u32) -> Result<TextureFormat> {
    let is_typeless_astc = (FIRST_ASTC..188).contains(&number) && number % 4 == FIRST_ASTC % 4;
    let wanted = Some(number + u32::from(is_typeless_astc));
    TextureFormat::all().find(|&format| format_number(format) == wanted).ok_or_else(|| {
        // The Xbox's own.
        Problem::NoDxgiEqual(match number {
            116 => "R10G10B10_7E3_A2_FLOAT".into(),
            117 => "R10G10B10_6E4_A2_FLOAT".into(),
            118 => "D16_UNORM_S8_UINT".into(),
            119 => "R16_UNORM_X8_TYPELESS".into(),
            120 => "X16_TYPELESS_G8_UINT".into(),
            _ => format!("number {number}"),
        })
    })
}
