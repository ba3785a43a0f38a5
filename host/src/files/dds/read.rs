//! Reading the headers of a DDS file, as real tools write them and not only as documented.

use ddsfile::{Caps2, FourCC, Header, Header10, HeaderFlags, PixelFormatFlags};
use tilemem::{Format, ResourceDesc};

use super::{DX10_END, HEADER_END, MAGIC, MISC_CUBE, legacy};
use crate::files::bytes::{Input, set_word, word};
use crate::files::row_major::{Placement, Spacing};
use crate::files::texture::Arrangement;
use crate::files::{AlphaMode, Problem, Result, Shape};

/// Words of the header.
const FLAGS: usize = 1;
const PIXEL_SIZE: usize = 18;
const PIXEL_FLAGS: usize = 19;
/// No chain of 32-bit sizes is longer.
const MAX_CLAIMED_MIPS: u32 = 32;

/// One way to understand a header.
#[derive(Clone, Copy)]
struct Reading {
    desc: ResourceDesc,
    is_cube: bool,
    alpha_mode: AlphaMode,
    spacing: Spacing,
}

pub(in crate::files) fn open(input: &Input) -> Result<(Shape, Arrangement)> {
    let raw = input.array::<124>(MAGIC.len() as u64)?;
    let (flags, pixel_flags) =
        (HeaderFlags::from_bits_retain(word(&raw, FLAGS)), word(&raw, PIXEL_FLAGS));
    let header = parse_leniently(raw)?;

    let has_code =
        pixel_flags & PixelFormatFlags::FOURCC.bits() != 0 || header.spf.rgb_bit_count == Some(0);
    let mut reading =
        match header.spf.fourcc.as_ref().map(|code| code.0).filter(|&code| has_code && code != 0) {
            Some(FourCC::DX10) => dx10_reading(&header, input.array(HEADER_END)?)?,
            Some(code) => legacy_reading(&header, flags, legacy::from_four_cc(code)?),
            None => {
                let format = legacy::from_masks(&header.spf, pixel_flags)?;
                legacy_reading(&header, flags, (format, AlphaMode::Unknown))
            }
        };

    let claimed = header.mip_map_count.unwrap_or(1).max(1);
    let chain = reading.desc.full_mip_levels();
    let has_mip_flag = flags.contains(HeaderFlags::MIPMAPCOUNT);
    reading.desc.mip_levels =
        if claimed <= MAX_CLAIMED_MIPS { claimed.min(chain) } else { claimed };
    let with = |change: &dyn Fn(&mut Reading)| {
        let mut other = reading;
        change(&mut other);
        other.place()
    };
    let fits = |placed: &Result<Placed>| placed.as_ref().is_ok_and(|it| it.end <= input.len);
    let is_exact = |placed: &Result<Placed>| placed.as_ref().is_ok_and(|it| it.end == input.len);

    // The plain reading stands, unless another accounts for every byte of the file and it does not.
    let mut placed = reading.place();
    if !is_exact(&placed) {
        let is_padded = header.pitch.is_some_and(|pitch| pitch % 4 == 0)
            && reading.desc.format.block() == [1, 1];
        let others = [
            with(&|it| {
                it.spacing.surplus_mips = claimed.min(MAX_CLAIMED_MIPS).saturating_sub(chain)
            }),
            with(&|it| {
                it.spacing.row_alignment =
                    if is_padded && it.spacing.start == HEADER_END { 4 } else { 1 }
            }),
            // An array size that counts faces, and not cubes.
            with(&|it| it.desc.depth_or_array_size /= if it.is_cube { 6 } else { 1 }),
        ];
        placed = others.into_iter().find(is_exact).unwrap_or(placed);
    }
    if !has_mip_flag && !fits(&placed) {
        placed = with(&|it| it.desc.mip_levels = 1);
    }
    let Placed { shape, placements, end } = placed?;
    input.check_holds(end).map(|()| (shape, Arrangement::RowMajor(placements)))
}

/// `ddsfile` hides each field whose flag is missing, and writers forget flags, so all are set first.
fn parse_leniently(mut raw: [u8; 124]) -> Result<Header> {
    // The two sizes have been seen as 24, and the second as 0.
    for (index, size, also) in [(0, 124, [24, 24]), (PIXEL_SIZE, 32, [24, 0])] {
        if also.contains(&word(&raw, index)) {
            set_word(&mut raw, index, size);
        }
    }
    set_word(&mut raw, FLAGS, HeaderFlags::all().bits());
    set_word(&mut raw, PIXEL_FLAGS, PixelFormatFlags::all().bits());
    Header::read(&raw[..]).map_err(Problem::damaged)
}

fn legacy_reading(
    header: &Header,
    flags: HeaderFlags,
    (format, alpha_mode): (Format, AlphaMode),
) -> Reading {
    let depth = header.depth.unwrap_or(1).max(1);
    let faces = match (header.caps2 & Caps2::CUBEMAP_ALLFACES).bits().count_ones() {
        0 if header.caps2.contains(Caps2::CUBEMAP) => 6,
        faces => faces.max(1),
    };
    let is_volume =
        header.caps2.contains(Caps2::VOLUME) || flags.contains(HeaderFlags::DEPTH) && depth > 1;
    let desc = match is_volume && faces == 1 {
        true => ResourceDesc::texture_3d(format, header.width, header.height, depth),
        false => {
            ResourceDesc::texture_2d(format, header.width, header.height).with_array_size(faces)
        }
    };
    Reading { desc, is_cube: faces == 6, alpha_mode, spacing: Spacing::tight(HEADER_END) }
}

fn dx10_reading(header: &Header, raw: [u8; 20]) -> Result<Reading> {
    let [number, dimension, misc, array_size, alpha] =
        std::array::from_fn(|index| word(&raw, index));
    let format = Format::from_number(number).ok_or_else(|| {
        // `ddsfile` knows the names of the ASTC formats, which were numbered but never shipped.
        let name = Header10::read(&raw[..]).map(|header| format!("{:?}", header.dxgi_format));
        Problem::NoDxgiEqual(name.unwrap_or_else(|_| format!("number {number}")))
    })?;

    let (width, height, layers) = (header.width, header.height, array_size.max(1));
    let is_cube = dimension != 4 && misc & MISC_CUBE != 0;
    let desc = match dimension {
        2 if height <= 1 && !format.is_compressed() => {
            ResourceDesc::texture_1d(format, width).with_array_size(layers)
        }
        2 => ResourceDesc::texture_2d(format, width, height.max(1)).with_array_size(layers),
        0 | 3 => ResourceDesc::texture_2d(format, width, height)
            .with_array_size(layers.saturating_mul(if is_cube { 6 } else { 1 })),
        4 if layers == 1 => {
            ResourceDesc::texture_3d(format, width, height, header.depth.unwrap_or(1).max(1))
        }
        4 => return Err(Problem::Unsupported("an array of volumes".into())),
        _ => return Err(Problem::damaged(format!("resource dimension {dimension} is no texture"))),
    };
    let alpha_mode = AlphaMode::from_number(alpha & 7);
    Ok(Reading { desc, is_cube, alpha_mode, spacing: Spacing::tight(DX10_END) })
}

struct Placed {
    shape: Shape,
    placements: Vec<Placement>,
    end: u64,
}

impl Reading {
    fn place(&self) -> Result<Placed> {
        let mut shape = Shape::new(&self.desc)?.with_cube(self.is_cube)?;
        shape.alpha_mode = self.alpha_mode;
        let (placements, end) = Placement::by_layer(&shape, self.spacing);
        Ok(Placed { shape, placements, end })
    }
}
