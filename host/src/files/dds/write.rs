//! Writing DDS files, with the older header wherever it says the same as the DX10 one.

use dds::header::{
    Caps, Caps2, DdsFlags, FourCC, MiscFlags, RawDx10Header, RawHeader, RawPixelFormat,
};
use tilemem::Dimension;

use super::{GIMP, MAGIC, format_number, legacy};
use crate::files::output::Output;
use crate::files::row_major::{self, ReadBand, Storage};
use crate::files::{FileError, Orientation, Problem, Progress, Result, Shape, Texture};

const HOLDER: &str = "a DDS file";

/// Applies to the texels what the header cannot say.
pub(in crate::files) fn write_texture(
    texture: &Texture,
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let shape = texture.shape();
    shape.check_usual_colors(HOLDER).map_err(|problem| texture.blame(problem))?;
    let is_said =
        shape.orientation == Orientation::default() && legacy_pixel_format(shape).is_some();
    let texture = if is_said { texture } else { &texture.applied()? };
    write(texture.shape(), &|band, out| texture.read_band(band, out), output, progress)
}

pub(in crate::files) fn write(
    shape: &Shape,
    read: ReadBand,
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let mut storage = Storage::tight(0, None).with_shared_stencil(shape.format(), false);
    let pitch = storage.place(&shape.subresource(0)?, 0).pitch;
    let mut bytes = MAGIC.to_vec();
    header(shape, pitch).map_err(|problem| output.blame(problem))?.write(&mut bytes)?;
    output.write_at(0, &bytes)?;
    storage.start = bytes.len() as u64;
    row_major::write(shape, read, &storage.by_layer(shape).0, output, progress)
}

/// The older header has no 1D textures and no arrays.
fn legacy_pixel_format(shape: &Shape) -> Option<RawPixelFormat> {
    let is_single = shape.desc().array_size() == faces(shape);
    legacy::pixel_format(shape)
        .filter(|_| is_single && shape.desc().dimension != Dimension::Texture1D)
}

fn faces(shape: &Shape) -> u32 {
    if shape.is_cube() { 6 } else { 1 }
}

fn header(shape: &Shape, [row_pitch, slice_pitch]: [usize; 2]) -> Result<RawHeader> {
    let (desc, format) = (shape.desc(), shape.format());
    let refuse = || Problem::CannotHold(HOLDER, format!("the format {format}; KTX2 can"));
    let dx10 = RawDx10Header {
        dxgi_format: format_number(format).ok_or_else(refuse)?,
        resource_dimension: desc.dimension as u32,
        misc_flag: if shape.is_cube() { MiscFlags::TEXTURE_CUBE } else { MiscFlags::empty() },
        array_size: desc.array_size() / faces(shape),
        misc_flags2: shape.alpha_mode as u32,
    };
    let legacy = legacy_pixel_format(shape);

    let mut reserved1 = [0; 11];
    if let Some(code) = shape.channel_code.filter(|code| code.swizzle().is_none()) {
        // The third word is the version of GIMP's plug-in: the last, 3.9.92.
        reserved1[..4].copy_from_slice(&[GIMP[0], GIMP[1], 0x03_09_5C, code.word()]);
    }
    let (is_compressed, has_mips) = (format.is_compressed(), desc.mip_levels > 1);
    let mut flags =
        DdsFlags::REQUIRED | if is_compressed { DdsFlags::LINEAR_SIZE } else { DdsFlags::PITCH };
    flags.set(DdsFlags::MIPMAP_COUNT, has_mips);
    flags.set(DdsFlags::DEPTH, desc.is_volume());
    let mut caps = Caps::TEXTURE;
    caps.set(Caps::MIPMAP, has_mips);
    caps.set(Caps::COMPLEX, has_mips || desc.depth_or_array_size > 1);
    let mut caps2 = Caps2::empty();
    caps2.set(Caps2::CUBE_MAP | Caps2::CUBE_MAP_ALL_FACES, shape.is_cube());
    caps2.set(Caps2::VOLUME, desc.is_volume());
    Ok(RawHeader {
        size: 124,
        flags,
        height: desc.height,
        width: desc.width as u32,
        pitch_or_linear_size: if is_compressed { slice_pitch } else { row_pitch }
            .try_into()
            .unwrap_or(0),
        depth: desc.depth(),
        mipmap_count: desc.mip_levels,
        reserved1,
        dx10: legacy.is_none().then_some(dx10),
        pixel_format: legacy.unwrap_or(legacy::with_code(FourCC::DX10.0)),
        caps,
        caps2,
        caps3: 0,
        caps4: 0,
        reserved2: 0,
    })
}
