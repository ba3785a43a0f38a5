//! What a vendor's function is given, and the bands that it lists.

use core::array::from_fn;
use core::ops::Range;

use super::{LayoutKind, LayoutOption, Result, SurfaceDesc, SurfaceError};
use crate::error::{Error, Quantity};
use crate::swizzle::{Pattern, Placement};

const MAX_PITCH: u32 = 1 << 30;

/// A box of one subresource that one placement describes. Most subresources are a single band.
/// Positions and sizes are `[bytes, rows, slices]`.
#[derive(Clone, Copy)]
pub(super) struct Band<'a> {
    pub mip: u32,
    pub layer: u32,
    /// Its corner in the subresource.
    pub start: [u32; 3],
    pub size: [u32; 3],
    pub placement: Placement<'a>,
    /// Its corner in the placement's tiles.
    pub origin: [u32; 3],
}

impl Band<'_> {
    /// The part of the band that lies in a box of its subresource.
    pub fn clipped(&self, corner: [u32; 3], size: [u32; 3]) -> Option<Self> {
        let start: [u32; 3] = from_fn(|i| self.start[i].max(corner[i]));
        let end = |i: usize| (self.start[i] + self.size[i]).min(corner[i] + size[i]);
        let size = from_fn(|i| end(i).saturating_sub(start[i]));
        let origin = from_fn(|i| self.origin[i] + start[i] - self.start[i]);
        (!size.contains(&0)).then_some(Self { start, size, origin, ..*self })
    }

    /// Cuts the band along an axis wherever its place in the tiles is a multiple of `thickness`.
    pub fn cut(self, axis: usize, thickness: u32) -> impl Iterator<Item = Self> {
        let (first, end) = (self.origin[axis], self.origin[axis] + self.size[axis]);
        (first / thickness..end.div_ceil(thickness)).map(move |index| {
            let mut part = self;
            part.origin[axis] = first.max(index * thickness);
            part.start[axis] += part.origin[axis] - first;
            part.size[axis] = end.min((index + 1) * thickness) - part.origin[axis];
            part
        })
    }
}

/// Asks a kind of layout for the bands of some subresources. The kind's function checks the
/// description, [adds](Self::add) those bands, and returns the size of the whole surface.
pub(super) struct Planner<'a> {
    pub kind: &'a LayoutKind,
    pub desc: &'a SurfaceDesc,
    pub chosen_pitch: Option<u32>,
    /// Mips, and layers.
    wanted: [Range<u32>; 2],
    visit: &'a mut dyn FnMut(&Band),
}

impl<'a> Planner<'a> {
    pub fn new(
        kind: &'a LayoutKind,
        desc: &'a SurfaceDesc,
        wanted: [Range<u32>; 2],
        visit: &'a mut dyn FnMut(&Band),
    ) -> Self {
        Self { kind, desc, chosen_pitch: None, wanted, visit }
    }

    /// The layers in which this mip is wanted.
    pub fn layers(&self, mip: u32) -> Range<u32> {
        if self.wanted[0].contains(&mip) { self.wanted[1].clone() } else { 0..0 }
    }

    /// A whole subresource as one band.
    pub fn band<'p>(&self, mip: u32, layer: u32, placement: Placement<'p>) -> Band<'p> {
        let size = self.desc.row_bytes(mip).0;
        Band { mip, layer, start: [0; 3], size, placement, origin: [0; 3] }
    }

    /// Passes a band on, if it is wanted.
    pub fn add(&mut self, band: Band) {
        if self.layers(band.mip).contains(&band.layer) {
            (self.visit)(&band);
        }
    }

    /// Adds a mip as one band in each layer, with layers `layer_step` bytes apart.
    pub fn add_mip(&mut self, mip: u32, first: Placement, layer_step: u64, origin: [u32; 3]) {
        for layer in self.layers(mip) {
            let offset = first.offset + layer_step * u64::from(layer);
            self.add(Band { origin, ..self.band(mip, layer, Placement { offset, ..first }) });
        }
    }

    /// Lays out each layer in turn, with its mips from the largest and each padded to whole tiles.
    pub fn add_layer_by_layer(&mut self, pattern: &Pattern) -> u64 {
        let desc = self.desc;
        let image = |mip: u32, offset: u64| cover(pattern, offset, desc.row_bytes(mip).0);
        let layer_bytes = (0..desc.mip_levels).map(|mip| image(mip, 0).1).sum();
        let mut offset = 0;
        for mip in 0..desc.mip_levels {
            let (placement, bytes) = image(mip, offset);
            self.add_mip(mip, placement, layer_bytes, [0; 3]);
            offset += bytes;
        }
        layer_bytes * u64::from(desc.array_size)
    }

    /// Lays out a surface of one image as a grid of tiles that is as wide as the pitch.
    pub fn add_grid(&mut self, pattern: &Pattern) -> Result<u64> {
        let (band, bytes) = self.grid(pattern, false)?;
        self.add(band);
        Ok(bytes)
    }

    /// The band and the size that [`add_grid`](Self::add_grid) would give.
    pub fn grid<'p>(&mut self, pattern: &'p Pattern, is_tripled: bool) -> Result<(Band<'p>, u64)> {
        self.require_one_image()?;
        let ([width, height, _], unit) = (pattern.tile_in_bytes(), if is_tripled { 3 } else { 1 });
        let across = self.pitch(width * unit)? / (width * unit);
        let grid = [across, self.desc.elements(0)[1].div_ceil(height)];
        let mut placement = Placement { is_tripled, ..Placement::in_grid(pattern, 0, grid) };
        placement.steps = placement.steps.map(|step| step * i64::from(unit));
        Ok((self.band(0, 0, placement), placement.steps[2] as u64))
    }

    /// The pitch that was asked for, or else the least multiple of `unit` that holds a row.
    pub fn pitch(&mut self, unit: u32) -> Result<u32> {
        let least = self.desc.row_bytes(0)[0].next_multiple_of(unit);
        let pitch = self.desc.option(LayoutOption::Pitch).unwrap_or(least);
        Quantity::Pitch.within(pitch, least.into(), MAX_PITCH.into())?;
        if !pitch.is_multiple_of(unit) {
            let (what, value, unit) = (Quantity::Pitch, pitch.into(), unit.into());
            return Err(Error::Misaligned { what, value, unit }.into());
        }
        self.chosen_pitch = self.kind.modifier.and(Some(pitch));
        Ok(pitch)
    }

    /// The logarithm of the element size, which must be 1, 2, 4, 8 or 16 bytes.
    pub fn element(&self) -> Result<u8> {
        let bytes = self.desc.block.bytes;
        self.require_block(bytes.is_power_of_two() && bytes <= 16, "1, 2, 4, 8 or 16 bytes")?;
        Ok(bytes.ilog2() as u8)
    }

    pub fn require_block(&self, is_covered: bool, covered: &'static str) -> Result {
        let (layout, block) = (self.kind.name, self.desc.block);
        if is_covered { Ok(()) } else { Err(SurfaceError::Block { layout, block, covered }) }
    }

    pub fn refuse_if(&self, is_so: bool, what: &'static str) -> Result {
        if is_so { Err(SurfaceError::NotCovered { layout: self.kind.name, what }) } else { Ok(()) }
    }

    pub fn require_one_image(&self) -> Result {
        self.refuse_if(self.desc.mip_levels > 1, "mips")?;
        self.refuse_if(self.desc.array_size > 1, "layers")?;
        self.refuse_if(self.desc.is_volume(), "volumes")
    }
}

/// Whole tiles that cover `[bytes, rows, slices]` from `offset` on, and their size.
pub(super) fn cover(pattern: &Pattern, offset: u64, size: [u32; 3]) -> (Placement<'_>, u64) {
    let tile = pattern.tile_in_bytes();
    let [across, down, deep] = from_fn(|axis| size[axis].div_ceil(tile[axis]));
    let placement = Placement::in_grid(pattern, offset, [across, down]);
    (placement, placement.steps[2] as u64 * u64::from(deep))
}
