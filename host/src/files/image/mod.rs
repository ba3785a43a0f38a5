//! Images: PNG, JPEG, TGA, BMP, TIFF, WebP, HDR and EXR. Each is decoded whole, into memory.

mod codecs;
mod exr;

use image::metadata::Orientation as Exif;
use tilemem::ResourceDesc;

use super::error::quoted;
use super::format::Packing;
use super::input::{Input, Reader, Unpacked, allocate};
use super::row_major::{Placement, Storage};
use super::texels::Texels;
use super::{AlphaMode, Orientation, Problem, Result, Shape, TextureFormat};

/// Enough of a file's start to tell its kind.
pub(super) const SIGNATURE_BYTES: u64 = 18;

/// What an image's header says, and the means to read on.
struct Decoder<'a> {
    size: [u32; 2],
    packing: Packing,
    exif: Option<Exif>,
    is_premultiplied: bool,
    /// Fills a buffer with tightly packed rows.
    read: ReadRows<'a>,
}

type ReadRows<'a> = Box<dyn FnOnce(&mut [u8]) -> Result + 'a>;

/// Reads an image's header.
type Codec = fn(Reader<'_>) -> Result<Decoder<'_>>;

pub(super) struct Image {
    input: Input,
    codec: Codec,
    shape: Shape,
    placement: Placement,
    decoded: Unpacked,
}

pub(super) fn open(input: Input, start: &[u8]) -> Result<(Shape, Texels)> {
    let codec: Codec = match start {
        [0x89, b'P', b'N', b'G', ..] => codecs::png,
        [0xFF, 0xD8, 0xFF, ..] => codecs::jpeg,
        [b'B', b'M', ..] => codecs::bmp,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => codecs::tiff,
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => codecs::webp,
        [b'#', b'?', ..] => codecs::hdr,
        [0x76, 0x2F, 0x31, 0x01, ..] => exr::open,
        // TGA has no signature, but few values are valid as its map type, image type and depth.
        [_, 0 | 1, 1..=3 | 9..=11, .., 8 | 15 | 16 | 24 | 32, _] => codecs::tga,
        _ => return Err(Problem::Foreign),
    };
    let shape = codec(input.reader(0))?.shape()?;
    let placement = Storage::tight(0, None).place(&shape.subresource(0)?, 0);
    Ok((
        shape,
        Texels::Image(Image { input, codec, shape, placement, decoded: Unpacked::default() }),
    ))
}

impl Image {
    pub fn rows(&self) -> Result<(&Input, &Placement)> {
        Ok((self.decoded.get_or(|| self.decode())?, &self.placement))
    }

    fn decode(&self) -> Result<Input> {
        let decoder = (self.codec)(self.input.reader(0))?;
        if decoder.shape()? != self.shape {
            return Err(Problem::damaged("it changed while it was open"));
        }
        let (is_transposed, flips) = decoder.turn();
        let (size, stored_bytes) = (decoder.size.map(|side| side as usize), decoder.packing.bytes);
        let stored_len = size[0] * size[1] * stored_bytes;
        // The decoder's texels are never larger than ours, so they are widened where they are.
        let mut texels = allocate(self.shape.packed_bytes())?;
        if is_transposed {
            let mut stored = allocate(stored_len as u64)?;
            (decoder.read)(&mut stored)?;
            transpose(&stored, size, stored_bytes, &mut texels);
        } else {
            (decoder.read)(&mut texels[..stored_len])?;
        }
        if let Some((_, Some(repack))) = TextureFormat::holding(&decoder.packing) {
            repack.apply_in_place(&mut texels);
        }
        let subresource = self.shape.subresource(0)?;
        flips.apply(&mut texels, subresource.element_bytes as usize, subresource.size().0);
        Ok(Input::of_memory(texels))
    }
}

impl<'a> Decoder<'a> {
    fn new(size: [u32; 2], packing: Packing, read: impl FnOnce(&mut [u8]) -> Result + 'a) -> Self {
        Self { size, packing, exif: None, is_premultiplied: false, read: Box::new(read) }
    }

    fn shape(&self) -> Result<Shape> {
        let (format, _) = TextureFormat::holding(&self.packing)
            .ok_or_else(|| Problem::Unsupported("this image's type of sample".into()))?;
        let [width, height] = if self.turn().0 { [self.size[1], self.size[0]] } else { self.size };
        let desc = ResourceDesc::texture_2d(tilemem::Format::UNKNOWN, width, height);
        let mut shape = Shape::with_format(&desc, format)?;
        if self.is_premultiplied {
            shape.alpha_mode = AlphaMode::Premultiplied;
        }
        Ok(shape)
    }

    /// What sets the image upright: whether rows become columns, and the flips after that.
    fn turn(&self) -> (bool, Orientation) {
        let number = self.exif.map_or(1, Exif::to_exif);
        let is_flipped = [matches!(number, 2 | 3 | 6 | 7), matches!(number, 3 | 4 | 7 | 8), false];
        (number >= 5, Orientation { is_flipped })
    }
}

fn transpose(from: &[u8], [width, height]: [usize; 2], texel_bytes: usize, to: &mut [u8]) {
    // A band of rows at a time, so that their cache lines serve many columns.
    const BAND: usize = 64;
    for top in (0..height).step_by(BAND) {
        for x in 0..width {
            let column = to[(x * height + top) * texel_bytes..].chunks_exact_mut(texel_bytes);
            for (texel, y) in column.zip(top..height.min(top + BAND)) {
                texel.copy_from_slice(&from[(y * width + x) * texel_bytes..][..texel_bytes]);
            }
        }
    }
}

/// A decoder's complaint about a file of this kind.
fn undecodable(kind: &str, cause: impl ToString) -> Problem {
    let mut cause = cause.to_string();
    // Some print a number that they have no name for as Rust would.
    if let Some((before, after)) = cause.split_once("Unknown(") {
        cause = format!("{before}{}", after.replacen(')', "", 1));
    }
    let says = |words: &str| cause.to_lowercase().contains(words);
    // Each library has words of its own for a file that ends too soon.
    if ["end of file", "fill whole buffer", "exhausted data", "missing bytes"].into_iter().any(says)
    {
        return Problem::Undecodable(format!("truncated: the {kind} data ends too soon"));
    }
    Problem::Undecodable(format!(
        "the {kind} data cannot be decoded: {}",
        quoted(cause.trim().trim_matches('"'))
    ))
}
