//! Copies between a surface and its linear form, band by band.
#![allow(unsafe_code)]

use core::ops::Range;

use super::planner::Band;
use super::{Result, Side, SurfaceLayout};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::Quantity;
use crate::layout::TexelBox;
use crate::swizzle::{
    Copier, Direction, Engine, Memory, Pitch, Rows, TiledView, View, packed_pitch,
};
use crate::units::RowBytes;

/// A part of a surface to copy, and how its rows are spaced in the caller's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct SurfaceBox {
    /// The mip.
    pub mip: u32,
    /// The layer.
    pub layer: u32,
    /// A box of texels in whole blocks, or `None` for all of the subresource.
    pub area: Option<TexelBox>,
    /// The spacing on the linear side.
    pub pitch: Pitch,
}

impl SurfaceLayout {
    /// Copies the whole linear form into `swizzled`, whose padding is untouched.
    /// [`Engine::swizzle_surface`] also takes a box.
    pub fn swizzle(&self, linear: &[u8], swizzled: &mut [u8]) -> Result {
        Engine::DEFAULT.swizzle_surface(linear, swizzled, self, None)
    }

    /// The inverse of [`swizzle`](Self::swizzle).
    pub fn unswizzle(&self, swizzled: &[u8], linear: &mut [u8]) -> Result {
        Engine::DEFAULT.unswizzle_surface(swizzled, linear, self, None)
    }

    /// The size of a box.
    pub fn measure(&self, part: &SurfaceBox) -> Result<RowBytes> {
        Ok(self.locate(part)?.2)
    }

    /// The mips and layers that a box lies in, its corner and its size.
    fn locate(&self, part: &SurfaceBox) -> Result<([Range<u32>; 2], RowBytes, RowBytes)> {
        let (wanted, block) = (self.only(part.mip, part.layer)?, self.desc.block);
        // A box may end where the texels do, also if that is within a block.
        let (texels, elements) = (self.desc.size.mip(part.mip), self.desc.elements(part.mip));
        let padded = elements.to_texels(block.shape());
        let area = part.area.map(|TexelBox { start, end }| TexelBox {
            start,
            end: core::array::from_fn(|i| if end[i] == texels[i] { padded[i] } else { end[i] }),
        });
        let (corner, size) = TexelBox::locate(area, elements, block.shape())?;
        Ok((wanted, corner.to_bytes(block.bytes), size.to_bytes(block.bytes)))
    }
}

impl Engine<'_> {
    /// Copies `linear` into a part of a surface; `None` is all of it. The rest of `swizzled` is
    /// untouched, padding included.
    ///
    /// The source must have exactly its length. The destination may be longer.
    pub fn swizzle_surface<'a>(
        &self,
        linear: impl Into<Bytes<'a>>,
        swizzled: impl Into<BytesMut<'a>>,
        layout: &SurfaceLayout,
        part: Option<&SurfaceBox>,
    ) -> Result {
        let (swizzled, linear) = (swizzled.into().0, linear.into().0);
        Quantity::SwizzledSize.at_least(swizzled.len() as u64, layout.swizzled_bytes)?;
        if part.is_none() {
            layout.check_length(Side::Linear, linear.len() as u64)?;
        }
        // SAFETY: a `BytesMut` is ours alone, and nothing writes a `Bytes`.
        unsafe { self.copy_surface(Direction::ToTiles, swizzled, linear, layout, part) }
    }

    /// The inverse of [`swizzle_surface`](Self::swizzle_surface).
    pub fn unswizzle_surface<'a>(
        &self,
        swizzled: impl Into<Bytes<'a>>,
        linear: impl Into<BytesMut<'a>>,
        layout: &SurfaceLayout,
        part: Option<&SurfaceBox>,
    ) -> Result {
        let (swizzled, linear) = (swizzled.into().0, linear.into().0);
        layout.check_length(Side::Swizzled, swizzled.len() as u64)?;
        if part.is_none() {
            Quantity::DataSize.at_least(linear.len() as u64, layout.linear_bytes())?;
        }
        // SAFETY: a `BytesMut` is ours alone, and nothing writes a `Bytes`.
        unsafe { self.copy_surface(Direction::FromTiles, swizzled, linear, layout, part) }
    }

    /// # Safety
    /// The caller has sole use of the destination, and nothing writes the source.
    unsafe fn copy_surface(
        &self,
        direction: Direction,
        swizzled: Span,
        linear: Span,
        layout: &SurfaceLayout,
        part: Option<&SurfaceBox>,
    ) -> Result {
        let desc = &layout.desc;
        let (wanted, bytes, chosen_box) = match part {
            None => ([0..desc.mip_levels, 0..desc.array_size], layout.linear_bytes(), None),
            Some(part) => {
                let (wanted, corner, size) = layout.locate(part)?;
                let pitch = part.pitch.check(linear, size, direction == Direction::ToTiles)?;
                (wanted, size.count(), Some((corner.0, size.0, pitch)))
            }
        };
        // The rows that a band has on the linear side.
        let rows_of = |band: &Band| match chosen_box {
            Some((corner, _, pitch)) => {
                let position = core::array::from_fn(|axis| band.start[axis] - corner[axis]);
                Rows { span: linear, pitch }.part(position, band.size)
            }
            None => {
                let size = desc.row_bytes(band.mip);
                let span = linear.part(desc.linear_offset(band.mip, band.layer), size.count());
                Rows { span, pitch: packed_pitch(size.0) }.part(band.start, band.size)
            }
        };
        let job = |copier: &mut Copier| {
            layout.for_each_band(wanted.clone(), &mut |band| {
                let band =
                    chosen_box.map_or(Some(*band), |(corner, size, _)| band.clipped(corner, size));
                if let Some(band) = band {
                    copier.copy_now(
                        direction,
                        &view(&band, swizzled),
                        rows_of(&band),
                        band.size,
                        None,
                    );
                }
            });
        };
        // SAFETY: the caller's promise.
        unsafe { self.run(bytes, true, job, || ()) };
        Ok(())
    }
}

fn view<'a>(band: &Band<'a>, swizzled: Span<'a>) -> View<'a> {
    let (memory, placement) = (Memory::Flat(swizzled), band.placement);
    match placement.steps {
        // Tiles of one byte are plain rows.
        [1, row, slice] => View::linear(memory, placement.offset, [row as u64, slice as u64]),
        _ => View::Tiled(TiledView { memory, placement, corner: [0; 3] }),
    }
    .at(band.origin)
}
