//! Texels of any format, as a picture.

mod etc;

use std::cmp::Ordering;

use dds::header::DxgiFormat;
use dds::{ColorFormat, DecodeOptions, ImageViewMut, Size};
use tilemem::{Format, Texels};

use super::format::{Number, Packing, Repack};
use super::input::allocate;
use super::{AlphaMode, FileError, Problem, Result, Swizzle, Texture, TextureFormat};
use crate::Pages;

/// The type of a decoded channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sample {
    /// 0 to 255.
    U8,
    /// 0 to 65535.
    U16,
    /// 0 to 1, and beyond for a format of floats.
    F32,
}

impl Sample {
    /// Its size in bytes.
    pub const fn bytes(self) -> usize {
        1 << self as usize
    }

    /// Of an RGBA texel.
    pub(super) fn packing(self) -> Packing {
        let number = if self == Self::F32 { Number::Float } else { Number::Unorm };
        Packing::of_samples(4, self.bytes(), number)
    }
}

/// Tightly packed, little-endian RGBA texels that run right, down and in.
#[derive(Debug)]
pub struct Picture {
    /// Its width, height and depth.
    pub size: Texels,
    /// The type of each channel.
    pub sample: Sample,
    /// The texels.
    pub bytes: Pages,
}

/// What turns one slice of a format into RGBA.
#[derive(Clone, Copy)]
enum Decoder {
    Library(dds::Format),
    Etc(etc::Kind),
    /// Integers and typeless bits, which are scaled so that their whole range shows.
    Scaled(Packing),
}

impl Decoder {
    fn new(format: TextureFormat) -> Result<Self> {
        let number = match format.dxgi() {
            Some(Format::D32_FLOAT) => Some(Format::R32_FLOAT as u32),
            _ => super::dds::format_number(format),
        };
        let known = number.and_then(|it| dds::Format::from_dxgi(DxgiFormat::try_from(it).ok()?));
        (known.map(Self::Library))
            .or_else(|| etc::Kind::of(format).map(Self::Etc))
            .or_else(|| format.packing().map(Self::Scaled))
            .ok_or_else(|| Problem::Unsupported(format!("decoding the format {format}")))
    }

    /// The smallest type that keeps the format's precision.
    fn natural_sample(self) -> Sample {
        match self {
            Self::Library(format) => match format.precision() {
                dds::Precision::U8 => Sample::U8,
                dds::Precision::U16 => Sample::U16,
                dds::Precision::F32 => Sample::F32,
            },
            Self::Etc(kind) => kind.sample(),
            Self::Scaled(packing) if packing.channels.iter().flatten().all(|it| it.bits <= 8) => {
                Sample::U8
            }
            Self::Scaled(_) => Sample::U16,
        }
    }

    fn decode(self, stored: &[u8], size: [u32; 2], sample: Sample, out: &mut [u8]) -> Result {
        // Our own decoders give RGBA of their natural precision, which the library then converts.
        let natural = self.natural_sample();
        let room = || allocate((out.len() / sample.bytes() * natural.bytes()) as u64);
        let mut rgba;
        match self {
            Self::Library(format) => return decode_slice(format, stored, size, sample, out),
            Self::Etc(kind) => {
                rgba = room()?;
                kind.decode(stored, size, &mut rgba);
            }
            Self::Scaled(packing) => {
                rgba = room()?;
                Repack::new(&packing, &natural.packing(), Swizzle::IDENTITY)
                    .apply(stored, &mut rgba);
            }
        }
        let format = match natural {
            Sample::U8 => dds::Format::R8G8B8A8_UNORM,
            _ => dds::Format::R16G16B16A16_UNORM,
        };
        decode_slice(format, &rgba, size, sample, out)
    }
}

fn decode_slice(
    format: dds::Format,
    mut stored: &[u8],
    [width, height]: [u32; 2],
    sample: Sample,
    out: &mut [u8],
) -> Result {
    let colour =
        [ColorFormat::RGBA_U8, ColorFormat::RGBA_U16, ColorFormat::RGBA_F32][sample as usize];
    let view =
        ImageViewMut::new(out, Size::new(width, height), colour).ok_or(Problem::OtherShape)?;
    let mut options = DecodeOptions::default();
    options.memory_limit = usize::MAX;
    dds::decode(&mut stored, view, format, &options).map_err(Problem::damaged)
}

/// BC3 always has four colours, but the library reads three and black if the first endpoint is not
/// the greater, as in BC1. This rewrites such a block as one with the same colours that it reads well.
fn order_bc3_endpoints(block: &mut [u8; 16]) {
    let (endpoints, indices) = block[8..].split_at_mut(4);
    match [endpoints[1], endpoints[0]].cmp(&[endpoints[3], endpoints[2]]) {
        Ordering::Greater => {}
        Ordering::Equal => indices.fill(0),
        Ordering::Less => {
            endpoints.rotate_left(2);
            indices.iter_mut().for_each(|four_indices| *four_indices ^= 0b0101_0101);
        }
    }
}

impl Texture {
    /// One mip of one layer as RGBA, with the orientation, the swizzle and opaque alpha applied.
    ///
    /// A lone red channel shows as grey, and signed values are biased so that 0 is mid-grey. YUV is
    /// taken as BT.601 of limited range. sRGB stays encoded, and premultiplied alpha multiplied.
    /// Without a `sample`, it is the smallest that keeps the format's precision.
    pub fn decode(
        &self,
        mip: u32,
        layer: u32,
        sample: Option<Sample>,
    ) -> Result<Picture, FileError> {
        let (shape, layout) = (&self.shape, self.shape.layout());
        let decoder = Decoder::new(shape.format()).map_err(|problem| self.blame(problem))?;
        shape.check_code_is_swizzle("an RGBA picture").map_err(|problem| self.blame(problem))?;
        let sample = sample.unwrap_or(decoder.natural_sample());

        let planes = (0..layout.desc().format.plane_count())
            .map(|plane| layout.subresource_index(mip, layer, plane))
            .map(|index| Ok((index?, self.measure(index?, None)?)))
            .collect::<tilemem::Result<Vec<_>>>()?;
        let mut stored = allocate(planes.iter().map(|&(_, len)| len as u64).sum())?;
        let mut rest = &mut stored[..];
        for (index, len) in planes {
            self.read(index, None, rest.split_off_mut(..len).unwrap_or_default())?;
        }

        if matches!(decoder, Decoder::Library(dds::Format::BC3_UNORM)) {
            stored.as_chunks_mut().0.iter_mut().for_each(order_bc3_endpoints);
        }

        let (size, packing) = (shape.size().mip(mip), sample.packing());
        let mut bytes = allocate(size.count() * packing.bytes as u64)?;
        let [stored_slice, slice] = [&stored, &bytes].map(|it| it.len() / size[2] as usize);
        for (stored, out) in stored.chunks(stored_slice).zip(bytes.chunks_mut(slice)) {
            decoder.decode(stored, [size[0], size[1]], sample, out)?;
        }
        if self.shown_swizzle() != Swizzle::IDENTITY {
            Repack::new(&packing, &packing, self.shown_swizzle()).apply_in_place(&mut bytes);
        }
        let row_bytes = size[0] * packing.bytes as u32;
        shape.orientation.apply(&mut bytes, packing.bytes, [row_bytes, size[1], size[2]]);
        Ok(Picture { size, sample, bytes })
    }

    /// The sample that [`decode`](Self::decode) chooses.
    pub(super) fn natural_sample(&self) -> Result<Sample, FileError> {
        Decoder::new(self.shape.format()).map(Decoder::natural_sample).map_err(|it| self.blame(it))
    }

    /// What turns a decoder's RGBA into the picture's.
    pub(super) fn shown_swizzle(&self) -> Swizzle {
        let channels = self.shape.format().channels();
        let swizzle = match self.shape.is_swizzled() {
            true => self.shape.swizzle.resolved(channels),
            false if channels == [true, false, false, false] => Swizzle::GREY,
            false => Swizzle::IDENTITY,
        };
        if self.shape.alpha_mode == AlphaMode::Opaque { swizzle.opaque() } else { swizzle }
    }
}
