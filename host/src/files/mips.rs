//! Generates mips. Each texel is the mean of the area that it covers in the mip above, so at odd
//! sizes it takes a share of the texels that its edges cut.

use resize::{Filter, PixelFormat, Resizer, Type};

use super::area::Area;
use super::format::{Number, Packing, load, store};
use super::input::allocate;
use super::row_major::Storage;
use super::{AlphaMode, FileError, Problem, Result, Shape, Texture};
use crate::fits_in_memory;

/// Columns are filtered this many at a time, so that they stay in the cache.
const STRIP: usize = 32;
/// Added to alpha as a weight, so that an area that is wholly transparent keeps its mean colour.
const LEAST_WEIGHT: f64 = 1e-12;

impl Texture {
    /// The texture with a full chain of mips: those that it has, and generated ones after them.
    ///
    /// sRGB is filtered in linear light. Colours are weighted by alpha if the alpha mode is
    /// `Straight` or `Unknown`, so give alpha that is data the mode [`AlphaMode::Custom`].
    pub fn with_mips(&self) -> Result<Self, FileError> {
        let (format, kept) = (self.shape.format(), self.shape.desc().mip_levels);
        if kept >= self.shape.desc().full_mip_levels() {
            return Ok(self.clone());
        }
        let Some(packing) = format.packing().filter(|it| it.number != Number::Typeless) else {
            let hint = if format.is_compressed() { " (texconv and toktx can)" } else { "" };
            let work = format!("generating mips in the format {format}{hint}");
            return Err(self.blame(Problem::Unsupported(work)));
        };
        let shape = self.shape.changed(format, 0)?;
        let (placements, len) = Storage::tight(0, None).by_layer(&shape);
        let (mut bytes, codec) = (allocate(len)?, Codec::new(&shape, packing));
        let mips = shape.desc().mip_levels as usize;
        for (placements, layer) in placements.chunks(mips).zip(0..) {
            let start = |mip: u32| placements[mip as usize].offset as usize;
            for mip in 0..kept {
                let area = Area::checked(&self.shape, layer * kept + mip, None)?;
                self.read_band(&area, &mut bytes[start(mip)..][..area.bytes()])?;
            }
            let (done, rest) = bytes.split_at_mut(start(kept));
            let (last, size) = (&done[start(kept - 1)..], shape.size().mip(kept - 1).0);
            // An `f32` cannot tell all 32-bit integers apart.
            match packing.channels[0].is_some_and(|it| it.bits == 32)
                && packing.number != Number::Float
            {
                true => codec.generate::<f64>(last, size, rest)?,
                false => codec.generate::<f32>(last, size, rest)?,
            }
        }
        self.derived(shape, bytes)
    }
}

/// What a channel is kept as between one mip and the next.
trait Lane: Copy + Default + Send + Sync + Into<f64> {
    fn from_f64(value: f64) -> Self;
}

impl Lane for f32 {
    fn from_f64(value: f64) -> Self {
        value as Self
    }
}

impl Lane for f64 {
    fn from_f64(value: f64) -> Self {
        value
    }
}

/// Between stored texels and the linear values that can be averaged.
struct Codec {
    packing: Packing,
    /// The channel that weights the others.
    alpha: Option<usize>,
    /// The linear light of each sRGB byte.
    light: [f64; 256],
}

impl Codec {
    fn new(shape: &Shape, packing: Packing) -> Self {
        let is_coverage = matches!(shape.alpha_mode, AlphaMode::Unknown | AlphaMode::Straight)
            && (packing.is_unorm() || packing.number == Number::Float);
        let alpha =
            shape.swizzle.source(3).filter(|&it| is_coverage && packing.channels[it].is_some());
        let light = std::array::from_fn(|byte| match byte as f64 / 255.0 {
            value @ ..=0.04045 => value / 12.92,
            value => ((value + 0.055) / 1.055).powf(2.4),
        });
        Self { packing, alpha, light }
    }

    fn is_srgb(&self, channel: usize) -> bool {
        self.packing.number == Number::Srgb && channel < 3
    }

    fn decode<L: Lane>(&self, texel: &[u8]) -> [L; 4] {
        let texel = load(texel);
        std::array::from_fn(|channel| {
            L::from_f64(match self.packing.channels[channel] {
                Some(field) if self.is_srgb(channel) => self.light[field.get(texel) as u8 as usize],
                Some(field) => self.packing.value_of(field, field.get(texel)),
                None => 0.0,
            })
        })
    }

    fn encode<L: Lane>(&self, values: &[L; 4], texel: &mut [u8]) {
        let mut bits = u128::MAX;
        for (channel, field) in self.packing.channels.into_iter().enumerate() {
            let Some(field) = field else { continue };
            let value = match values[channel].into() {
                value if !self.is_srgb(channel) => value,
                light @ ..=0.003_130_8 => 255.0 * 12.92 * light,
                light => 255.0 * (1.055 * light.powf(1.0 / 2.4) - 0.055),
            };
            bits ^= field.place(!self.packing.bits_of(field, value));
        }
        store(bits, texel);
    }

    /// Writes every mip after the one in `texels` to the start of `out`.
    fn generate<L: Lane>(&self, texels: &[u8], size: [u32; 3], mut out: &mut [u8]) -> Result {
        let [mut width, mut height, mut depth] = size.map(|side| side as usize);
        let (mean, texel_bytes) = (Mean::<L>(self.alpha, Default::default()), self.packing.bytes);
        let (mut level, len) = (Vec::new(), half(width) * height * depth);
        let bytes = len as u64 * size_of::<[L; 4]>() as u64;
        if !fits_in_memory(bytes) || level.try_reserve_exact(len).is_err() {
            return Err(Problem::NoMemory(bytes));
        }
        level.resize(len, [L::default(); 4]);

        // Only the first mip is made from stored texels, so rounding errors do not add up.
        let (mut stored, mut row) = (Some(texels), Vec::new());
        while [width, height, depth] != [1; 3] {
            let mut across = mean.resizer([width, 1], [half(width), 1])?;
            for y in 0..height * depth {
                row.clear();
                match stored {
                    Some(texels) => {
                        let texels = texels[y * width * texel_bytes..].chunks_exact(texel_bytes);
                        row.extend(texels.take(width).map(|texel| self.decode::<L>(texel)));
                    }
                    None => row.extend_from_slice(&level[y * width..][..width]),
                }
                across
                    .resize(&row, &mut level[y * half(width)..][..half(width)])
                    .map_err(no_room)?;
            }
            (stored, width) = (None, half(width));
            mean.halve_rows(&mut level, [width, height, depth])?;
            height = half(height);
            mean.halve_rows(&mut level, [width * height, depth, 1])?;
            depth = half(depth);

            let mip;
            (mip, out) = out.split_at_mut(width * height * depth * texel_bytes);
            for (values, texel) in level.iter().zip(mip.chunks_exact_mut(texel_bytes)) {
                self.encode(values, texel);
            }
        }
        Ok(())
    }
}

fn half(side: usize) -> usize {
    (side / 2).max(1)
}

fn no_room(_: resize::Error) -> Problem {
    std::io::Error::from(std::io::ErrorKind::OutOfMemory).into()
}

/// The mean of texels, with the colours weighted by the given channel.
#[derive(Clone, Copy)]
struct Mean<L>(Option<usize>, std::marker::PhantomData<L>);

impl<L: Lane> Mean<L> {
    /// An area filter between two sizes that differ on one axis.
    fn resizer(self, from: [usize; 2], to: [usize; 2]) -> Result<Resizer<Self>> {
        // A source texel is this wide, in texels of the result. Its weight is their overlap.
        let width = (to[0] * to[1]) as f32 / (from[0] * from[1]) as f32;
        let overlap = move |distance: f32| (0.5 + width / 2.0 - distance.abs()).clamp(0.0, width);
        let filter = Type::Custom(Filter::new(Box::new(overlap), 1.0));
        Resizer::new(from[0], from[1], to[0], to[1], self, filter).map_err(no_room)
    }

    /// Halves the rows of each slice at the start of `level`, and closes the gaps.
    fn halve_rows(self, level: &mut [[L; 4]], [width, rows, slices]: [usize; 3]) -> Result {
        if rows == 1 {
            return Ok(());
        }
        let mut strip = vec![[L::default(); 4]; STRIP * half(rows)];
        let mut whole = self.resizer([STRIP, rows], [STRIP, half(rows)])?;
        let last_columns = (width - 1) % STRIP + 1;
        let mut last = self.resizer([last_columns, rows], [last_columns, half(rows)])?;
        let mut source = Vec::new();
        for z in 0..slices {
            for x in (0..width).step_by(STRIP) {
                let (down, columns) =
                    if x + STRIP < width { (&mut whole, STRIP) } else { (&mut last, last_columns) };
                source.clear();
                for row in level[z * rows * width..].chunks(width).take(rows) {
                    source.extend_from_slice(&row[x..][..columns]);
                }
                let strip = &mut strip[..columns * half(rows)];
                down.resize(&source, strip).map_err(no_room)?;
                let results = level[z * half(rows) * width..].chunks_mut(width);
                for (row, values) in results.zip(strip.chunks(columns)) {
                    row[x..][..columns].copy_from_slice(values);
                }
            }
        }
        Ok(())
    }
}

/// For each channel, the sum of its weighted values and the sum of their weights.
type Sums = [[f64; 4]; 2];

impl<L: Lane> PixelFormat for Mean<L> {
    type InputPixel = [L; 4];
    type OutputPixel = [L; 4];
    type Accumulator = Sums;

    fn new() -> Sums {
        Sums::default()
    }

    #[inline]
    fn add(&self, sums: &mut Sums, texel: [L; 4], share: f32) {
        let values = texel.map(Into::into);
        let mut weights = [1.0; 4];
        if let Some(alpha) = self.0 {
            weights = [values[alpha].max(0.0) + LEAST_WEIGHT; 4];
            weights[alpha] = 1.0;
        }
        Self::add_acc(sums, [std::array::from_fn(|at| values[at] * weights[at]), weights], share);
    }

    #[inline]
    fn add_acc(sums: &mut Sums, other: Sums, share: f32) {
        // An infinite texel outside the area must not spoil the sum.
        if share > 0.0 {
            for (sum, other) in sums.as_flattened_mut().iter_mut().zip(other.as_flattened()) {
                *sum += other * f64::from(share);
            }
        }
    }

    #[inline]
    fn into_pixel(&self, [values, weights]: Sums) -> [L; 4] {
        std::array::from_fn(|channel| L::from_f64(values[channel] / weights[channel]))
    }
}
