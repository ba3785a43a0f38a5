//! Adapts each decoding library. None of them is asked for metadata other than the orientation.

use std::error::Error;
use std::io::Seek;

use image::codecs::{bmp, hdr, tga, webp};
use image::error::UnsupportedErrorKind;
use image::{ImageDecoder, ImageError, ImageResult, Limits};
use tiff::ColorType;
use tiff::tags::{PhotometricInterpretation, SampleFormat, Tag};
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{Decoder, Exif, undecodable};
use crate::files::format::{Number, Packing};
use crate::files::input::Reader;
use crate::files::{Problem, Result};

pub(super) fn png(file: Reader<'_>) -> Result<Decoder<'_>> {
    let failed = |error| undecodable("PNG", error);
    let mut decoder = png::Decoder::new_with_limits(file, png::Limits { bytes: usize::MAX });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    // Palettes and depths below 8 become bytes, and a colour key becomes alpha.
    decoder.set_transformations(png::Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(failed)?;
    let (colour, depth) = reader.output_color_type();
    let packing = Packing::of_samples(colour.samples(), depth as usize / 8, Number::Unorm);
    let exif = reader.info().exif_metadata.as_deref().and_then(Exif::from_exif_chunk);
    let size = reader.info().size().into();
    let read = move |out: &mut [u8]| {
        reader.next_frame(out).map_err(failed)?;
        if depth == png::BitDepth::Sixteen {
            out.as_chunks_mut::<2>().0.iter_mut().for_each(|big_endian| big_endian.reverse());
        }
        Ok(())
    };
    Ok(Decoder { exif, ..Decoder::new(size, packing, read) })
}

pub(super) fn jpeg(file: Reader<'_>) -> Result<Decoder<'_>> {
    let failed = |error| undecodable("JPEG", error);
    let any_size = DecoderOptions::default().set_max_width(usize::MAX).set_max_height(usize::MAX);
    let mut decoder =
        zune_jpeg::JpegDecoder::new_with_options(file, any_size.set_strict_mode(false));
    decoder.decode_headers().map_err(failed)?;
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    let colours = if is_grey { ColorSpace::Luma } else { ColorSpace::RGB };
    // From here on, leniency would paint the rest of a damaged picture grey.
    decoder.set_options(any_size.set_strict_mode(true).jpeg_set_out_colorspace(colours));
    let (width, height) = decoder.dimensions().unwrap_or_default();
    let exif = decoder.exif().and_then(|chunk| Exif::from_exif_chunk(chunk));
    let packing = Packing::of_samples(colours.num_components(), 1, Number::Unorm);
    let read = move |out: &mut [u8]| decoder.decode_into(out).map_err(failed);
    Ok(Decoder { exif, ..Decoder::new([width as u32, height as u32], packing, read) })
}

pub(super) fn tiff(file: Reader<'_>) -> Result<Decoder<'_>> {
    let failed = |error| undecodable("TIFF", error);
    let mut limits = tiff::decoder::Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    let mut decoder = tiff::decoder::Decoder::new(file).map_err(failed)?.with_limits(limits);
    let mut tag = |tag| decoder.find_tag_unsigned_vec::<u16>(tag).ok()??.first().copied();
    let exif = tag(Tag::Orientation).and_then(|number| Exif::from_exif(number.try_into().ok()?));
    let is_premultiplied = tag(Tag::ExtraSamples) == Some(1);
    let unsupported = |what: &str| Err(Problem::Unsupported(format!("a TIFF image with {what}")));
    match tag(Tag::PhotometricInterpretation).and_then(PhotometricInterpretation::from_u16) {
        Some(PhotometricInterpretation::RGBPalette) => return unsupported("a palette"),
        Some(PhotometricInterpretation::YCbCr) => return unsupported("YCbCr colours"),
        Some(PhotometricInterpretation::CIELab) => return unsupported("Lab colours"),
        _ => {}
    }

    let size = decoder.dimensions().map_err(failed)?.into();
    let (count, bits) = match decoder.colortype().map_err(failed)? {
        ColorType::Gray(bits) => (1, bits),
        ColorType::GrayA(bits) | ColorType::Multiband { bit_depth: bits, num_samples: 2 } => {
            (2, bits)
        }
        ColorType::RGB(bits) => (3, bits),
        ColorType::RGBA(bits) => (4, bits),
        other => (0, other.bit_depth()),
    };
    if ![1, 8, 16, 32].contains(&bits) {
        return unsupported(&format!("samples of {bits} bits"));
    }
    let layout = decoder.image_buffer_layout().map_err(failed)?;
    let number = match (layout.sample_format, bits) {
        (SampleFormat::IEEEFP, _) => Number::Float,
        (SampleFormat::Int, 32) => Number::Sint,
        (SampleFormat::Int, _) => Number::Snorm,
        (_, 32) => Number::Uint,
        _ => Number::Unorm,
    };
    let packing = Packing::of_samples(count, usize::from(bits / 8), number);
    let [width, height]: [u32; 2] = size;
    let len = u128::from(width) * u128::from(height) * packing.bytes as u128;
    let image = if layout.planes == 1 && layout.len as u128 == len {
        Decoder::new(size, packing, move |out| decoder.read_image_bytes(out).map_err(failed))
    } else {
        // `image` converts single bits, CMYK and separate planes, but lacks grey floats.
        let mut file = decoder.inner().get_ref().clone().buffered();
        file.rewind()?;
        converted("TIFF", image::codecs::tiff::TiffDecoder::new(file))?
    };
    Ok(Decoder { exif, is_premultiplied, ..image })
}

pub(super) fn bmp(file: Reader<'_>) -> Result<Decoder<'_>> {
    converted("BMP", bmp::BmpDecoder::new(file))
}

pub(super) fn tga(file: Reader<'_>) -> Result<Decoder<'_>> {
    converted("TGA", tga::TgaDecoder::new(file))
}

pub(super) fn webp(file: Reader<'_>) -> Result<Decoder<'_>> {
    converted("WebP", webp::WebPDecoder::new(file))
}

pub(super) fn hdr(file: Reader<'_>) -> Result<Decoder<'_>> {
    converted("HDR", hdr::HdrDecoder::new_nonstrict(file))
}

/// From a decoder of the `image` crate.
fn converted<'a>(
    kind: &'static str,
    decoder: ImageResult<impl ImageDecoder + 'a>,
) -> Result<Decoder<'a>> {
    let failed = move |error| undecodable(kind, cause(error));
    let mut decoder = decoder.map_err(failed)?;
    let exif = decoder.orientation().ok();
    decoder.set_limits(Limits::no_limits()).map_err(failed)?;
    let (colour, size) = (decoder.color_type(), decoder.dimensions().into());
    let count = usize::from(colour.channel_count());
    let sample_bytes = usize::from(colour.bytes_per_pixel()) / count;
    let number = if sample_bytes == 4 { Number::Float } else { Number::Unorm };
    let read = move |out: &mut [u8]| decoder.read_image(out).map_err(failed);
    Ok(Decoder {
        exif,
        ..Decoder::new(size, Packing::of_samples(count, sample_bytes, number), read)
    })
}

/// An error of the `image` crate, without the names of its types.
fn cause(error: ImageError) -> String {
    match &error {
        ImageError::Unsupported(what) => match what.kind() {
            UnsupportedErrorKind::Color(colour) => {
                format!("its kind of {}-bit texel is not supported", colour.bits_per_pixel())
            }
            UnsupportedErrorKind::GenericFeature(feature) => feature,
            _ => error.to_string(),
        },
        _ => error.source().unwrap_or(&error).to_string(),
    }
}
