//! Writing KTX2 files, without supercompression.

use ktx2::dfd::{Basic, Block};
use ktx2::{ColorPrimaries, Format as Vk, Header, Index, LevelIndex, TransferFunction};
use tilemem::Format;

use super::{ALPHA_MODE_KEY, ORIENTATION_KEY, SWIZZLE_KEY, level_lens, placements, storage};
use crate::files::output::Output;
use crate::files::{
    AlphaMode, FileError, Problem, Progress, Result, Shape, Swizzle, Texture, row_major,
};

const HOLDER: &str = "a KTX2 file";

pub(in crate::files) fn write(
    texture: &Texture,
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let (shape, desc) = (texture.shape(), texture.shape().desc());
    let (format, swizzle) = vulkan_format(shape).map_err(|problem| output.blame(problem))?;
    let (descriptor, type_size) =
        descriptor(shape, format).map_err(|problem| output.blame(problem))?;
    let metadata = metadata(shape, swizzle);
    let dfd_byte_offset = (Header::LENGTH + desc.mip_levels as usize * LevelIndex::LENGTH) as u32;
    let kvd_byte_offset = dfd_byte_offset + descriptor.len() as u32;
    let face_count = if shape.is_cube() { 6 } else { 1 };
    // A count is 0 where the texture has no such axis.
    let count = |count, exists| if exists { count } else { 0 };
    let header = Header {
        format: Some(format),
        type_size,
        pixel_width: desc.width as u32,
        pixel_height: count(desc.height, shape.axes() > 1),
        pixel_depth: count(desc.depth(), desc.is_volume()),
        layer_count: count(desc.array_size() / face_count, desc.array_size() > face_count),
        face_count,
        level_count: desc.mip_levels,
        supercompression_scheme: None,
        index: Index {
            dfd_byte_offset,
            dfd_byte_length: descriptor.len() as u32,
            kvd_byte_offset,
            kvd_byte_length: metadata.len() as u32,
            sgd_byte_offset: 0,
            sgd_byte_length: 0,
        },
    };

    // The smallest level comes first, and each starts at a multiple of 4 and of a block's size.
    let storage = storage(shape, format, None);
    let first = shape.subresource(0)?;
    let alignment = (storage.len(&first) / first.elements.count()).max(4);
    let (mut end, mut levels) = (u64::from(kvd_byte_offset) + metadata.len() as u64, Vec::new());
    for len in level_lens(shape, &storage).into_iter().rev() {
        let byte_offset = end.next_multiple_of(alignment);
        levels
            .insert(0, LevelIndex { byte_offset, byte_length: len, uncompressed_byte_length: len });
        end = byte_offset + len;
    }
    let index: Vec<_> = levels.iter().flat_map(LevelIndex::as_bytes).collect();
    output.write_at(0, &[&header.as_bytes()[..], &index, &descriptor, &metadata].concat())?;
    let placements = placements(shape, &storage, |mip| levels[mip].byte_offset);
    row_major::write(
        shape,
        &|band, out| texture.read_band(band, out),
        &placements,
        output,
        progress,
    )
}

/// With the swizzle that makes it mean what the shape does.
fn vulkan_format(shape: &Shape) -> Result<(Vk, Swizzle)> {
    shape.check_code_is_swizzle(HOLDER)?;
    let (format, swizzle) = (shape.format(), shape.swizzle);
    let is_opaque = shape.alpha_mode == AlphaMode::Opaque && format.channels()[3];
    let without_alpha = swizzle.resolved([true, true, true, false]);
    Ok(match format.dxgi() {
        Some(Format::BC1_UNORM) if is_opaque => (Vk::BC1_RGB_UNORM_BLOCK, swizzle),
        Some(Format::BC1_UNORM_SRGB) if is_opaque => (Vk::BC1_RGB_SRGB_BLOCK, swizzle),
        Some(Format::B8G8R8X8_UNORM) => (Vk::B8G8R8A8_UNORM, without_alpha),
        Some(Format::B8G8R8X8_UNORM_SRGB) => (Vk::B8G8R8A8_SRGB, without_alpha),
        _ => (
            format
                .vulkan()
                .ok_or_else(|| Problem::CannotHold(HOLDER, format!("the format {format}")))?,
            if is_opaque { swizzle.opaque() } else { swizzle },
        ),
    })
}

/// The data format descriptor, and the header's type size.
fn descriptor(shape: &Shape, format: Vk) -> Result<(Vec<u8>, u32)> {
    let is_premultiplied = shape.alpha_mode == AlphaMode::Premultiplied;
    let (mut basic, type_size) =
        Basic::from_format_with(format, is_premultiplied, None, None, None).map_err(|error| {
            Problem::CannotHold(HOLDER, format!("this {}: {error}", shape.format()))
        })?;
    if let Some(space) = shape.color_space {
        basic.color_primaries = ColorPrimaries::new(space.primaries);
        basic.transfer_function = TransferFunction::new(space.transfer);
    }
    let block = Block::Basic(basic).to_vec();
    Ok(([&(block.len() as u32 + 4).to_le_bytes()[..], &block].concat(), type_size))
}

fn metadata(shape: &Shape, swizzle: Swizzle) -> Vec<u8> {
    let is_said = matches!(shape.alpha_mode, AlphaMode::Unknown | AlphaMode::Premultiplied);
    // In the order of their keys, as KTX2 demands.
    let pairs = [
        Some((ORIENTATION_KEY, shape.orientation.letters(shape.axes()))),
        (swizzle != Swizzle::IDENTITY).then(|| (SWIZZLE_KEY, swizzle.to_string())),
        Some(("KTXwriter", concat!("tilemem ", env!("CARGO_PKG_VERSION")).into())),
        (!is_said).then(|| (ALPHA_MODE_KEY, shape.alpha_mode.name().into())),
    ];
    let mut bytes = Vec::new();
    for (key, value) in pairs.into_iter().flatten() {
        let pair = format!("{key}\0{value}\0");
        bytes.extend((pair.len() as u32).to_le_bytes().into_iter().chain(pair.bytes()));
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    bytes
}
