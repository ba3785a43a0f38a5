//! OpenEXR images: the display window of the first part that has RGB or a single channel.

use exr::block::reader::ChunksReader;
use exr::meta::attribute::{SampleType, Text};
use exr::meta::header::Header;
use half::f16;

use super::{Decoder, undecodable};
use crate::files::format::{Number, Packing};
use crate::files::input::Reader;
use crate::files::{Problem, Result};

pub(super) fn open(file: Reader<'_>) -> Result<Decoder<'_>> {
    let failed = |error| undecodable("EXR", error);
    let reader = exr::block::read(file, false).map_err(failed)?;
    let (part, channels) = (reader.headers().iter().enumerate())
        .find_map(|(part, header)| Some((part, colour_channels(header)?)))
        .ok_or_else(|| {
            Problem::Unsupported("an EXR image with neither RGB nor one grey channel".into())
        })?;
    let header = reader.headers()[part].clone();
    let types: Vec<_> = channels.iter().map(|&at| header.channels.list[at].sample_type).collect();
    let (sample_bytes, number) = match types[0] {
        SampleType::F16 if types.iter().all(|&it| it == SampleType::F16) => (2, Number::Float),
        SampleType::U32 if types.iter().all(|&it| it == SampleType::U32) => (4, Number::Uint),
        _ if types.contains(&SampleType::U32) => {
            return Err(Problem::Unsupported("an EXR image with both integers and floats".into()));
        }
        _ => (4, Number::Float),
    };
    let packing = Packing::of_samples(channels.len(), sample_bytes, number);
    let (window, has_alpha) = (header.shared_attributes.display_window, channels.len() % 2 == 0);
    let (width, height) = (window.size.width(), window.size.height());

    let read = move |out: &mut [u8]| {
        let wanted = reader.filter_chunks(false, |_, tile, block| {
            block.layer == part && tile.is_largest_resolution_level()
        });
        let data = header.own_attributes.layer_position;
        let left = data.x() as isize - window.position.x() as isize;
        let top = data.y() as isize - window.position.y() as isize;
        for block in wanted.map_err(failed)?.sequential_decompressor(false) {
            for line in block.map_err(failed)?.lines(&header.channels) {
                let at = line.location;
                let Some(slot) = channels.iter().position(|&it| it == at.channel) else { continue };
                let y = at.position.y().checked_add_signed(top).filter(|&y| y < height);
                let Some(y) = y else { continue };
                let samples = line.value.chunks_exact(types[slot].bytes_per_sample());
                for (sample, x) in samples.zip(at.position.x()..) {
                    let Some(x) = x.checked_add_signed(left).filter(|&x| x < width) else {
                        continue;
                    };
                    let out = &mut out[(y * width + x) * packing.bytes + slot * sample_bytes..];
                    match *sample {
                        [low, high] if sample_bytes == 4 => {
                            out[..4].copy_from_slice(
                                &f16::from_ne_bytes([low, high]).to_f32().to_le_bytes(),
                            );
                        }
                        _ => out[..sample_bytes].copy_from_slice(sample),
                    }
                }
            }
        }
        Ok(())
    };
    let size = [width, height].map(|side| side.try_into().unwrap_or(u32::MAX));
    // OpenEXR's colours are premultiplied by definition.
    Ok(Decoder { is_premultiplied: has_alpha, ..Decoder::new(size, packing, read) })
}

/// The indices of grey, or of red, green and blue, and then of alpha if there is any.
fn colour_channels(header: &Header) -> Option<Vec<usize>> {
    let find = |name: &str| header.channels.find_index_of_channel(&Text::from(name));
    let (count, alpha) = (header.channels.list.len(), find("A"));
    let colours = match (find("R"), find("G"), find("B"), find("Y")) {
        _ if header.deep => return None,
        _ if count == 1 => return Some(vec![0]),
        (Some(red), Some(green), Some(blue), _) => vec![red, green, blue],
        (.., Some(grey)) if find("RY").is_none() => vec![grey],
        _ => return None,
    };
    Some(colours.into_iter().chain(alpha).collect())
}
