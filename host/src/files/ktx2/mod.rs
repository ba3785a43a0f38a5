//! KTX2 files. They hold level after level, each with all its layers and faces.

mod formats;
mod levels;

use ktx2::{ColorModel, Header, LevelIndex, SupercompressionScheme};
pub(super) use levels::Levels;
use tilemem::{Format, ResourceDesc};

use super::bytes::Input;
use super::row_major::{Placement, Spacing};
use super::stencil::StencilOrder;
use super::texture::Arrangement;
use super::{AlphaMode, Problem, Result, Shape};

pub(super) fn open(input: &Input) -> Result<(Shape, Arrangement)> {
    if input.array::<7>(0)?.ends_with(b"11") {
        return Err(Problem::Unsupported("KTX version 1".into()));
    }
    let header = Header::from_bytes(&input.array(0)?).map_err(Problem::damaged)?;
    let shape = shape(input, &header)?;
    let (desc, layers) = (shape.desc(), u64::from(shape.desc().array_size()));

    let mut spacing = Spacing::tight(0);
    if header.format == Some(ktx2::Format::D24_UNORM_S8_UINT) {
        spacing.stencil = StencilOrder::BeforeDepth;
    }
    let first_layer = |subresource: &_| Placement::new(desc.format, subresource, spacing);

    let mut levels = Vec::new();
    for (mip, subresource) in
        shape.layout().subresources().take(desc.mip_levels as usize).enumerate()
    {
        let level = LevelIndex::from_bytes(
            &input.array((Header::LENGTH + mip * LevelIndex::LENGTH) as u64)?,
        );
        input.check_holds(level.byte_offset.saturating_add(level.byte_length))?;
        let needed = first_layer(&subresource).len(&subresource) * layers;
        let is_plain = header.supercompression_scheme.is_none();
        let len = if is_plain { level.byte_length } else { level.uncompressed_byte_length };
        if len != needed {
            return Err(Problem::Damaged(format!(
                "level {mip} has {len} bytes, but its texels take {needed}"
            )));
        }
        levels.push(level);
    }

    // Within its level.
    let placements = shape.layout().subresources().map(|subresource| {
        let first = first_layer(&subresource);
        Placement { offset: first.len(&subresource) * u64::from(subresource.layer), ..first }
    });
    let arrangement = match header.supercompression_scheme {
        Some(scheme) => {
            Arrangement::Supercompressed(Levels::new(scheme, levels, placements.collect())?)
        }
        None => {
            let in_file = |(placement, level): (Placement, &LevelIndex)| Placement {
                offset: level.byte_offset + placement.offset,
                ..placement
            };
            Arrangement::RowMajor(placements.zip(levels.iter().cycle()).map(in_file).collect())
        }
    };
    Ok((shape, arrangement))
}

fn shape(input: &Input, header: &Header) -> Result<Shape> {
    // The start of the data format descriptor's first block.
    let descriptor = input.array::<4>(u64::from(header.index.dfd_byte_offset) + 12);
    let [model, _, _, flags] =
        descriptor.ok().filter(|_| header.index.dfd_byte_length >= 16).unwrap_or_default();
    let format = format(header, ColorModel::new(model))?;

    let Header { pixel_width: width, pixel_height: height, pixel_depth: depth, .. } = *header;
    if ![1, 6].contains(&header.face_count) {
        return Err(Problem::Damaged(format!("{} faces are neither 1 nor 6", header.face_count)));
    }
    let layers = header.layer_count.max(1).saturating_mul(header.face_count);
    let desc = match (height, depth) {
        (0, 0) if !format.is_compressed() => {
            ResourceDesc::texture_1d(format, width).with_array_size(layers)
        }
        (_, 1..) if layers == 1 => ResourceDesc::texture_3d(format, width, height, depth),
        (_, 2..) => return Err(Problem::Unsupported("an array of volumes".into())),
        _ => ResourceDesc::texture_2d(format, width, height.max(1)).with_array_size(layers),
    };
    // A count of 0 asks the loader to make mips. The file holds one.
    let desc = desc.with_mip_levels(header.level_count.clamp(1, desc.full_mip_levels()));
    input.check_holds(
        Header::LENGTH as u64 + u64::from(header.level_count) * LevelIndex::LENGTH as u64,
    )?;

    let mut shape = Shape::new(&desc)?.with_cube(header.face_count == 6)?;
    if flags & 1 != 0 {
        shape.alpha_mode = AlphaMode::Premultiplied;
    }
    Ok(shape)
}

fn format(header: &Header, model: Option<ColorModel>) -> Result<Format> {
    let name = match (header.format, model, header.supercompression_scheme) {
        (.., Some(SupercompressionScheme::BasisLZ)) => "Basis Universal (ETC1S)".into(),
        (Some(format), ..) => match formats::dxgi_equal(format) {
            Some(format) => return Ok(format),
            None => format!("VK_FORMAT_{format:?}").replace("_Format(", " ("),
        },
        (None, Some(ColorModel::UASTC), _) => "Basis Universal (UASTC)".into(),
        (None, ..) => "VK_FORMAT_UNDEFINED".into(),
    };
    Err(Problem::NoDxgiEqual(name))
}
