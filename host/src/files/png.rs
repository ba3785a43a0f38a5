//! Writes a texture as a PNG picture: mip 0, with its layers or slices one below the other.

use std::io::{self, BufWriter, Write};

use png::{BitDepth, ColorType, Encoder};

use super::format::{Repack, load, store};
use super::output::Output;
use super::{AlphaMode, FileError, Progress, Result, Sample, Swizzle, Texture};

pub(super) fn write(
    texture: &Texture,
    output: &Output,
    progress: Progress,
) -> Result<(), FileError> {
    let shape = texture.shape();
    shape.check_usual_colors("a PNG file").map_err(|problem| texture.blame(problem))?;
    let (sample, depth) = match texture.natural_sample()? {
        Sample::U8 => (Sample::U8, BitDepth::Eight),
        _ => (Sample::U16, BitDepth::Sixteen),
    };
    let swizzle = texture.shown_swizzle().resolved(shape.format().channels());
    let (colour, channels): (_, &[u32]) = match swizzle {
        Swizzle::GREY => (ColorType::Grayscale, &[0]),
        _ if swizzle.is_one(3) => (ColorType::Rgb, &[0, 1, 2]),
        _ => (ColorType::Rgba, &[0, 1, 2, 3]),
    };
    // PNG is big-endian.
    let size = sample.bytes() as u32;
    let bytes: Vec<_> = channels.iter().flat_map(|at| (at * size..(at + 1) * size).rev()).collect();
    let repack = Repack::of_bytes(4 * sample.bytes(), &bytes, bytes.len());

    let ([width, height, slices], layers) = (shape.size().0, shape.desc().array_size());
    let mut file = BufWriter::with_capacity(1 << 18, output.writer(0));
    let mut encoder = Encoder::new(&mut file, width, height * slices * layers);
    encoder.set_color(colour);
    encoder.set_depth(depth);
    if shape.format().srgb() == Some(shape.format()) {
        encoder.set_source_srgb(png::SrgbRenderingIntent::Perceptual);
    }
    let failed = |error: png::EncodingError| match error {
        png::EncodingError::IoError(error) => output.blame(error),
        error => output.blame(io::Error::other(error)),
    };
    let mut writer = encoder.write_header().map_err(failed)?;
    let mut stream = writer.stream_writer_with_size(1 << 16).map_err(failed)?;
    let mut row = vec![0; width as usize * bytes.len()];
    let (mut done, total) = (0, row.len() as u64 * u64::from(height * slices * layers));
    for layer in 0..layers {
        let mut picture = texture.decode(0, layer, Some(sample))?;
        for texels in picture.bytes.chunks_mut(width as usize * repack.from_bytes) {
            output.report(progress, done, total)?;
            if shape.alpha_mode == AlphaMode::Premultiplied {
                divide_by_alpha(texels, sample);
            }
            repack.apply(texels, &mut row);
            stream.write_all(&row).map_err(|error| output.blame(error))?;
            done += row.len() as u64;
        }
    }
    stream.finish().map_err(failed)?;
    writer.finish().map_err(failed)?;
    file.flush().map_err(|error| output.blame(error))?;
    output.report(progress, total, total)
}

/// PNG's alpha is never premultiplied. Multiplying again gives back each colour up to its alpha.
fn divide_by_alpha(texels: &mut [u8], sample: Sample) {
    let (size, most) = (sample.bytes(), (1u64 << (8 * sample.bytes())) - 1);
    for texel in texels.chunks_mut(4 * size) {
        let (colours, alpha) = texel.split_at_mut(3 * size);
        let alpha = (load(alpha) as u64).max(1);
        for colour in colours.chunks_mut(size) {
            store(((load(colour) as u64 * most + alpha / 2) / alpha).min(most).into(), colour);
        }
    }
}
