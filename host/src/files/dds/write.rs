//! Writing DDS files. They always have the DX10 header, which names every format exactly.

use std::path::Path;

use ddsfile::{Caps2, DxgiFormat, Header, PixelFormatFlags};
use tilemem::{Pitch, Resource};

use super::{DX10_END, MAGIC, MISC_CUBE};
use crate::files::area::Area;
use crate::files::output::Output;
use crate::files::row_major::{Placement, Spacing};
use crate::files::{FileError, Problem, Progress, Result, Shape};

/// Fills a buffer with a tightly packed box.
type ReadBand<'a> = &'a (dyn Fn(&Area, &mut [u8]) -> Result<(), FileError> + Sync);

/// Writes a texture resource as a DDS file, which appears whole or not at all.
pub fn save_dds(
    resource: &Resource,
    is_cube: bool,
    path: &Path,
    progress: Progress,
) -> Result<(), FileError> {
    let shape = Shape::new(resource.desc())?.with_cube(is_cube)?;
    let read = |band: &Area, out: &mut [u8]| {
        let texels = band.texels(&shape.layout().subresource(band.subresource)?);
        Ok(resource.read(band.subresource, Some(texels), out, Pitch::TIGHT)?)
    };
    let mut output = Output::create(path, None)?;
    // Only the device knows whether its platform allows other threads.
    output.most_threads = 1;
    write(&shape, &read, output, progress)
}

pub(in crate::files) fn write(
    shape: &Shape,
    read: ReadBand,
    output: Output,
    progress: Progress,
) -> Result<(), FileError> {
    let (placements, end) = Placement::by_layer(shape, Spacing::tight(DX10_END));
    output.write_at(0, &headers(shape, placements[0].pitch)?)?;
    let write_band = |band: Area, buffer: &mut Vec<u8>| {
        let placement = placements[band.subresource as usize];
        buffer.resize(band.bytes(), 0);
        read(&band, buffer)?;
        if let Some(depth_field) = placement.field {
            let subresource = band.subresource + shape.plane_subresources();
            let stencil =
                Area { subresource, size: [band.size[0] / 4, band.size[1], band.size[2]], ..band };
            let mut plane = std::mem::replace(buffer, vec![0; depth_field.stored(band.bytes())]);
            depth_field.insert(&plane, buffer);
            plane.truncate(stencil.bytes());
            read(&stencil, &mut plane)?;
            placements[subresource as usize].field.inspect(|field| field.insert(&plane, buffer));
        }
        for (slice, z) in buffer.chunks(buffer.len() / band.size[2] as usize).zip(0..) {
            output.write_at(placement.offset_of(&band) + z * placement.pitch[1] as u64, slice)?;
        }
        Ok(buffer.len())
    };
    // Stencil is written with its depth.
    let is_stencil = |band: &Area| {
        shape.desc().format.has_stencil() && band.subresource >= shape.plane_subresources()
    };
    let bands = Area::bands(shape).filter(|band| !is_stencil(band));
    output.run(end - DX10_END, bands, write_band, progress)?;
    output.finish()
}

fn headers(shape: &Shape, [row_pitch, slice_pitch]: [usize; 2]) -> Result<Vec<u8>> {
    let desc = shape.desc();
    let faces = if shape.is_cube() { 6 } else { 1 };
    let caps = match (shape.is_cube(), desc.is_volume()) {
        (true, _) => Caps2::CUBEMAP | Caps2::CUBEMAP_ALLFACES,
        (_, true) => Caps2::VOLUME,
        _ => Caps2::empty(),
    };
    // `ddsfile` does not know every format. It is given one that needs the same flags, and a depth
    // that makes it set the flag of a volume; the real figures follow.
    let is_compressed = desc.format.is_compressed();
    let stand_in = if is_compressed { DxgiFormat::BC1_UNorm } else { DxgiFormat::R8_UNorm };
    let (depth, mips, layers) =
        (desc.is_volume().then_some(2), Some(desc.mip_levels), Some(desc.array_size()));
    let mut header = Header::new_dxgi(1, 1, depth, stand_in, mips, layers, Some(caps))
        .map_err(Problem::damaged)?;
    (header.width, header.height, header.depth) =
        (desc.width as u32, desc.height, Some(desc.depth()));
    header.pitch = header.pitch.map(|_| row_pitch as u32);
    header.linear_size = header.linear_size.map(|_| slice_pitch.try_into().unwrap_or(0));
    (header.spf.flags, header.spf.rgb_bit_count) = (PixelFormatFlags::FOURCC, None);

    let mut bytes = MAGIC.to_vec();
    header.write(&mut bytes).map_err(Problem::damaged)?;
    let misc = if shape.is_cube() { MISC_CUBE } else { 0 };
    let dx10 = [
        desc.format as u32,
        desc.dimension as u32,
        misc,
        desc.array_size() / faces,
        shape.alpha_mode as u32,
    ];
    bytes.extend(dx10.into_iter().flat_map(u32::to_le_bytes));
    Ok(bytes)
}
