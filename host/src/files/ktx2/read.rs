//! Reading the header, descriptor and metadata of a KTX2 file.

use ktx2::{
    ColorModel, Format as Vk, Header, KeyValueDataIterator, LevelIndex, SupercompressionScheme,
};
use tilemem::{Format, ResourceDesc};

use super::{
    ALPHA_MODE_KEY, Levels, ORIENTATION_KEY, SWIZZLE_KEY, level_lens, placements, storage,
};
use crate::files::format::vulkan_name;
use crate::files::input::Input;
use crate::files::texels::Texels;
use crate::files::{AlphaMode, ColorSpace, Problem, Result, Shape, TextureFormat};

pub(in crate::files) fn open(input: Input) -> Result<(Shape, Texels)> {
    if input.array::<7>(0)?.ends_with(b"11") {
        return Err(Problem::Unsupported("KTX version 1".into()));
    }
    let header = Header::from_bytes(&input.array(0)?).map_err(Problem::damaged)?;
    // The start of the data format descriptor's first block.
    let descriptor = input.array::<4>(u64::from(header.index.dfd_byte_offset) + 12);
    let [model, primaries, transfer, flags] =
        descriptor.ok().filter(|_| header.index.dfd_byte_length >= 16).unwrap_or_default();
    let (vulkan, format) = format(&header, ColorModel::new(model))?;
    let (format, repack) = format.widened();

    let mut shape = shape(&input, &header, format)?;
    shape.color_space = ColorSpace::unless_usual(primaries, transfer);
    read_metadata(&input, &header, &mut shape)?;
    if matches!(vulkan, Vk::BC1_RGB_UNORM_BLOCK | Vk::BC1_RGB_SRGB_BLOCK) {
        shape.alpha_mode = AlphaMode::Opaque;
    } else if flags & 1 != 0 {
        shape.alpha_mode = AlphaMode::Premultiplied;
    }

    let (storage, scheme) = (storage(&shape, vulkan, repack), header.supercompression_scheme);
    let mut levels = Vec::new();
    for (mip, needed) in level_lens(&shape, &storage).into_iter().enumerate() {
        let level = LevelIndex::from_bytes(
            &input.array((Header::LENGTH + mip * LevelIndex::LENGTH) as u64)?,
        );
        input.check_holds(level.byte_offset.saturating_add(level.byte_length))?;
        let len = if scheme.is_none() { level.byte_length } else { level.uncompressed_byte_length };
        if len != needed {
            return Err(Problem::Damaged(format!(
                "level {mip} has {len} bytes, but its texels take {needed}"
            )));
        }
        levels.push(level);
    }
    let texels = match scheme {
        Some(scheme) => Texels::Supercompressed(Levels::new(
            input,
            scheme,
            levels,
            placements(&shape, &storage, |_| 0),
        )?),
        None => {
            Texels::RowMajor(input, placements(&shape, &storage, |mip| levels[mip].byte_offset))
        }
    };
    Ok((shape, texels))
}

fn shape(input: &Input, header: &Header, format: TextureFormat) -> Result<Shape> {
    let Header { pixel_width: width, pixel_height: height, pixel_depth: depth, .. } = *header;
    if ![1, 6].contains(&header.face_count) {
        return Err(Problem::Damaged(format!("{} faces are neither 1 nor 6", header.face_count)));
    }
    let layers = header.layer_count.max(1).saturating_mul(header.face_count);
    let desc = match (height, depth) {
        (0, 0) if !format.is_compressed() => {
            ResourceDesc::texture_1d(Format::UNKNOWN, width).with_array_size(layers)
        }
        (_, 1..) if layers == 1 => ResourceDesc::texture_3d(Format::UNKNOWN, width, height, depth),
        (_, 2..) => return Err(Problem::Unsupported("an array of volumes".into())),
        _ => {
            ResourceDesc::texture_2d(Format::UNKNOWN, width, height.max(1)).with_array_size(layers)
        }
    };
    // A count of 0 asks the loader to make mips. The file holds one.
    let desc = desc.with_mip_levels(header.level_count.clamp(1, desc.full_mip_levels()));
    input.check_holds(
        Header::LENGTH as u64 + u64::from(header.level_count) * LevelIndex::LENGTH as u64,
    )?;
    Shape::with_format(&desc, format)?.with_cube(header.face_count == 6)
}

fn read_metadata(input: &Input, header: &Header, shape: &mut Shape) -> Result {
    if header.index.kvd_byte_length == 0 {
        return Ok(());
    }
    let pairs =
        input.part(header.index.kvd_byte_offset.into(), header.index.kvd_byte_length.into())?;
    for (key, value) in KeyValueDataIterator::new(&pairs) {
        let text =
            || String::from_utf8_lossy(value.split(|&byte| byte == 0).next().unwrap_or_default());
        match key {
            // Some writers keep the spelling of KTX 1, `S=r,T=d`.
            ORIENTATION_KEY => {
                shape.orientation = text().replace(['S', 'T', 'R', '=', ','], "").parse()?
            }
            SWIZZLE_KEY => shape.swizzle = text().parse()?,
            ALPHA_MODE_KEY => shape.alpha_mode = text().parse()?,
            _ => {}
        }
    }
    let axes = shape.axes();
    shape.orientation.is_flipped[axes..].fill(false);
    Ok(())
}

fn format(header: &Header, model: Option<ColorModel>) -> Result<(Vk, TextureFormat)> {
    let name = match (header.format, model, header.supercompression_scheme) {
        (.., Some(SupercompressionScheme::BasisLZ)) => "Basis Universal (ETC1S)".into(),
        (Some(vulkan), ..) => match TextureFormat::from_vulkan(vulkan) {
            Some(format) => return Ok((vulkan, format)),
            None => vulkan_name(vulkan),
        },
        (None, Some(ColorModel::UASTC), _) => "Basis Universal (UASTC)".into(),
        (None, ..) => "VK_FORMAT_UNDEFINED".into(),
    };
    Err(Problem::NoDxgiEqual(name))
}
