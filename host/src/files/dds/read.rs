//! Reading the headers of a DDS file, as real tools write them and not only as documented.

use dds::header::{Caps2, DdsFlags, FourCC, MiscFlags, PixelFormatFlags, RawHeader};
use tilemem::{Format, ResourceDesc};

use super::legacy::{self, Pixels};
use super::{DX10_END, HEADER_END, MAGIC, format_with_number, four_cc};
use crate::files::format::Repack;
use crate::files::input::{Input, word};
use crate::files::row_major::{Placement, Storage};
use crate::files::texels::Texels;
use crate::files::{AlphaMode, Problem, Result, Shape, TextureFormat};

/// No chain of 32-bit sizes is longer.
const MAX_CLAIMED_MIPS: u32 = 32;
const PALETTE_BYTES: usize = 1024;
/// NVIDIA's Texture Tools sign this reserved word, and have a flag of their own for sRGB.
const NVTT_WORD: usize = 9;
const NVTT_SRGB: PixelFormatFlags = PixelFormatFlags::from_bits_retain(0x4000_0000);

/// One way to understand a header.
#[derive(Clone)]
struct Reading {
    /// Its format is a placeholder.
    desc: ResourceDesc,
    is_cube: bool,
    storage: Storage,
}

struct Placed {
    shape: Shape,
    placements: Vec<Placement>,
    end: u64,
}

pub(in crate::files) fn open(input: Input) -> Result<(Shape, Texels)> {
    // The library wants room for a DX10 header, which is read below if there is one.
    let raw = [&input.array::<124>(MAGIC.len() as u64)?[..], &[0; 20]].concat();
    let header = RawHeader::read(&mut &raw[..])?;
    let pixel = &header.pixel_format;
    // The two sizes have been seen as 24, and the second as 0.
    if ![124, 24].contains(&header.size) || ![32, 24, 0].contains(&pixel.size) {
        let sizes = format!("{} and {}", header.size, pixel.size);
        return Err(Problem::Damaged(format!(
            "the header gives its sizes as {sizes}, not 124 and 32"
        )));
    }

    let has_code = pixel.four_cc.0 != 0
        && (pixel.flags.contains(PixelFormatFlags::FOURCC) || pixel.rgb_bit_count == 0);
    let (pixels, start, (desc, is_cube)) = if has_code && pixel.four_cc == FourCC::DX10 {
        let dx10 = input.array::<20>(HEADER_END)?;
        let format = format_with_number(word(&dx10, 0))?;
        let pixels =
            Pixels { alpha_mode: AlphaMode::from_number(word(&dx10, 4) & 7), ..Pixels::of(format) };
        (pixels, DX10_END, dx10_desc(&header, &dx10, format)?)
    } else {
        let (mut pixels, start) = legacy_pixels(&input, &header, has_code)?;
        if header.reserved1[NVTT_WORD] == four_cc(b"NVTT") && pixel.flags.contains(NVTT_SRGB) {
            let same_texels = |srgb: &TextureFormat| srgb.widened().1.is_none();
            pixels.format = pixels.format.srgb().filter(same_texels).unwrap_or(pixels.format);
        }
        (pixels, start, legacy_desc(&header))
    };
    let Pixels { format, repack, alpha_mode, swizzle, channel_code } = pixels;
    let storage = Storage::tight(start, repack).with_shared_stencil(format, false);

    let Placed { mut shape, placements, end } =
        Reading { desc, is_cube, storage }.best_fit(&header, format, input.len)?;
    input.check_holds(end)?;
    (shape.alpha_mode, shape.swizzle, shape.channel_code) = (alpha_mode, swizzle, channel_code);
    Ok((shape, Texels::RowMajor(input, placements)))
}

/// Also returns where the texels start.
fn legacy_pixels(input: &Input, header: &RawHeader, has_code: bool) -> Result<(Pixels, u64)> {
    let (flags, bits) = (header.pixel_format.flags, header.pixel_format.rgb_bit_count);
    if has_code {
        Ok((legacy::from_four_cc(header)?, HEADER_END))
    } else if flags.contains(PixelFormatFlags::PAL8) && matches!(bits, 8 | 16) {
        let palette = input.array::<PALETTE_BYTES>(HEADER_END)?;
        let repack = Repack::of_palette(std::array::from_fn(|at| word(&palette, at)), bits == 16);
        let pixels = Pixels { repack: Some(repack), ..Pixels::of(Format::R8G8B8A8_UNORM) };
        Ok((pixels, HEADER_END + PALETTE_BYTES as u64))
    } else {
        Ok((legacy::from_masks(header)?, HEADER_END))
    }
}

/// Also returns whether it is a cube.
fn legacy_desc(header: &RawHeader) -> (ResourceDesc, bool) {
    let RawHeader { width, height, depth, caps2, .. } = *header;
    let faces = match (caps2 & Caps2::CUBE_MAP_ALL_FACES).bits().count_ones() {
        0 if caps2.contains(Caps2::CUBE_MAP) => 6,
        faces => faces.max(1),
    };
    let is_volume =
        caps2.contains(Caps2::VOLUME) || header.flags.contains(DdsFlags::DEPTH) && depth > 1;
    let desc = match is_volume && faces == 1 {
        true => ResourceDesc::texture_3d(Format::UNKNOWN, width, height, depth.max(1)),
        false => ResourceDesc::texture_2d(Format::UNKNOWN, width, height).with_array_size(faces),
    };
    (desc, faces == 6)
}

fn dx10_desc(
    header: &RawHeader,
    dx10: &[u8],
    format: TextureFormat,
) -> Result<(ResourceDesc, bool)> {
    let [_, dimension, misc, array_size] = std::array::from_fn(|index| word(dx10, index));
    let (width, height, layers) = (header.width, header.height, array_size.max(1));
    let is_cube = dimension != 4 && misc & MiscFlags::TEXTURE_CUBE.bits() != 0;
    let desc = match dimension {
        2 if height <= 1 && !format.is_compressed() => {
            ResourceDesc::texture_1d(Format::UNKNOWN, width).with_array_size(layers)
        }
        2 => {
            ResourceDesc::texture_2d(Format::UNKNOWN, width, height.max(1)).with_array_size(layers)
        }
        0 | 3 => ResourceDesc::texture_2d(Format::UNKNOWN, width, height)
            .with_array_size(layers.saturating_mul(if is_cube { 6 } else { 1 })),
        4 if layers == 1 => {
            ResourceDesc::texture_3d(Format::UNKNOWN, width, height, header.depth.max(1))
        }
        4 => return Err(Problem::Unsupported("an array of volumes".into())),
        _ => return Err(Problem::damaged(format!("resource dimension {dimension} is no texture"))),
    };
    Ok((desc, is_cube))
}

impl Reading {
    /// The plain reading stands, unless another accounts for every byte of the file and it does not.
    fn best_fit(mut self, header: &RawHeader, format: TextureFormat, len: u64) -> Result<Placed> {
        let (claimed, chain) = (header.mipmap_count.max(1), self.desc.full_mip_levels());
        self.desc.mip_levels =
            if claimed <= MAX_CLAIMED_MIPS { claimed.min(chain) } else { claimed };
        let with = |change: &dyn Fn(&mut Self)| {
            let mut other = self.clone();
            change(&mut other);
            let shape = Shape::with_format(&other.desc, format)?.with_cube(other.is_cube)?;
            let (placements, end) = other.storage.by_layer(&shape);
            Ok(Placed { shape, placements, end })
        };
        let fits = |placed: &Result<Placed>| placed.as_ref().is_ok_and(|it| it.end <= len);
        let is_exact = |placed: &Result<Placed>| placed.as_ref().is_ok_and(|it| it.end == len);

        let mut placed = with(&|_| {});
        if !is_exact(&placed) {
            let may_be_padded = header.pitch_or_linear_size.is_multiple_of(4)
                && format.block() == [1, 1]
                && self.storage.start != DX10_END;
            let others = [
                with(&|it| {
                    it.storage.surplus_mips = claimed.min(MAX_CLAIMED_MIPS).saturating_sub(chain)
                }),
                with(&|it| it.storage.row_alignment = if may_be_padded { 4 } else { 1 }),
                // An array size that counts faces, and not cubes.
                with(&|it| it.desc.depth_or_array_size /= if it.is_cube { 6 } else { 1 }),
            ];
            placed = others.into_iter().find(is_exact).unwrap_or(placed);
        }
        if !header.flags.contains(DdsFlags::MIPMAP_COUNT) && !fits(&placed) {
            placed = with(&|it| it.desc.mip_levels = 1);
        }
        placed
    }
}
