//! Turns texels of one packing into texels of another: wider, reordered, or one plane of two.

use super::{Field, Packing, load, store};
use crate::files::Swizzle;

/// Texels are converted this many at a time, so that they stay in the cache between passes.
const BATCH: usize = 1024;

pub(in crate::files) struct Repack {
    pub from_bytes: usize,
    pub to_bytes: usize,
    /// Each field of a stored texel that is kept, and the field that it becomes.
    moves: Vec<(Field, Field)>,
    /// The bits that every result has.
    constant: u128,
    /// Further bits for the result, by the first byte of the stored texel.
    palette: Option<Box<[u32; 256]>>,
}

impl Repack {
    /// Channels that `from` lacks are 0, or 1 for alpha. Bits that `to` does not use are set.
    /// An integer whose width changes is scaled, and a signed one that becomes unsigned is biased.
    pub fn new(from: &Packing, to: &Packing, swizzle: Swizzle) -> Self {
        let swizzle = swizzle.resolved(from.channels.map(|field| field.is_some()));
        let (mut moves, mut constant) = (Vec::new(), u128::MAX);
        for (channel, field) in to.channels.into_iter().enumerate() {
            let Some(field) = field else { continue };
            constant &= !field.place(u32::MAX);
            match swizzle.source(channel).and_then(|source| from.channels[source]) {
                Some(source) => moves.push((source, field)),
                None if swizzle.is_one(channel) => constant |= field.place(to.one(field)),
                None => {}
            }
        }
        Self { from_bytes: from.bytes, to_bytes: to.bytes, moves, constant, palette: None }
    }

    /// Takes the bytes `sources` of each texel, in that order, and pads them with zeros.
    pub fn of_bytes(from_bytes: usize, sources: &[u32], to_bytes: usize) -> Self {
        let byte = |index| Field::unsigned(8 * index, 8);
        let moves = sources.iter().zip(0..).map(|(&from, to)| (byte(from), byte(to))).collect();
        Self { from_bytes, to_bytes, moves, constant: 0, palette: None }
    }

    /// From an index, and an alpha byte after it if `has_alpha`, to the palette's RGBA.
    pub fn of_palette(palette: [u32; 256], has_alpha: bool) -> Self {
        let alpha = has_alpha.then_some((Field::unsigned(8, 8), Field::unsigned(24, 8)));
        let palette = palette.map(|colour| if has_alpha { colour & 0xFF_FFFF } else { colour });
        Self {
            from_bytes: 1 + usize::from(has_alpha),
            to_bytes: 4,
            moves: alpha.into_iter().collect(),
            constant: 0,
            palette: Some(Box::new(palette)),
        }
    }

    /// The bytes of the stored texels that give so many bytes.
    pub const fn stored(&self, bytes: usize) -> usize {
        bytes / self.to_bytes * self.from_bytes
    }

    pub fn apply(&self, from: &[u8], to: &mut [u8]) {
        let (from_bytes, to_bytes) = (self.from_bytes, self.to_bytes);
        let moves_bytes = |(from, to): &(Field, Field)| {
            (from.bits, from.is_signed) == (to.bits, to.is_signed)
                && (from.shift | to.shift | to.bits).is_multiple_of(8)
        };
        if self.palette.is_some() || !self.moves.iter().all(moves_bytes) {
            for (from, to) in from.chunks_exact(from_bytes).zip(to.chunks_exact_mut(to_bytes)) {
                store(self.convert(load(from)), to);
            }
            return;
        }
        let mut sources = [None; 16];
        self.byte_moves().for_each(|(from, to)| sources[to] = Some(from));
        for (from, to) in from.chunks(BATCH * from_bytes).zip(to.chunks_mut(BATCH * to_bytes)) {
            for (at, constant) in self.constant.to_le_bytes().into_iter().enumerate().take(to_bytes)
            {
                let texels = to.chunks_exact_mut(to_bytes).zip(from.chunks_exact(from_bytes));
                match sources[at] {
                    Some(source) => texels.for_each(|(to, from)| to[at] = from[source]),
                    None => texels.for_each(|(to, _)| to[at] = constant),
                }
            }
        }
    }

    /// Fills `bytes` with what the texels at its start become, which must be no smaller.
    pub fn apply_in_place(&self, bytes: &mut [u8]) {
        let (count, mut batch) = (bytes.len() / self.to_bytes, Vec::new());
        for first in (0..count).step_by(BATCH).rev() {
            let end = count.min(first + BATCH);
            bytes[first * self.from_bytes..end * self.from_bytes].clone_into(&mut batch);
            self.apply(&batch, &mut bytes[first * self.to_bytes..end * self.to_bytes]);
        }
    }

    /// The inverse of one that was made [`of_bytes`](Self::of_bytes). Other bytes stay as they are.
    pub fn put_back(&self, results: &[u8], stored: &mut [u8]) {
        for (from, to) in self.byte_moves() {
            let texels = stored.chunks_mut(self.from_bytes).zip(results.chunks(self.to_bytes));
            texels.for_each(|(stored, result)| stored[from] = result[to]);
        }
    }

    fn byte_moves(&self) -> impl Iterator<Item = (usize, usize)> {
        let bytes = |field: Field| (field.shift as usize / 8..).take(field.bits as usize / 8);
        self.moves.iter().flat_map(move |&(from, to)| bytes(from).zip(bytes(to)))
    }

    #[inline]
    fn convert(&self, texel: u128) -> u128 {
        let colour = self.palette.as_ref().map_or(0, |palette| palette[texel as u8 as usize]);
        self.moves.iter().fold(self.constant | u128::from(colour), |result, &(from, to)| {
            let bias = u32::from(from.is_signed && !to.is_signed) << (from.bits - 1);
            let mut value = u64::from(from.get(texel) ^ bias);
            if from.bits != to.bits {
                let most = u64::from(from.ones());
                value = (value * u64::from(to.ones()) + most / 2) / most;
            }
            result | to.place(value as u32)
        })
    }
}
