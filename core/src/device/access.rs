//! Copies between a resource and the caller's memory, made at once on the calling thread.

use super::Resource;
use super::copy::{self, Boxes, CopyJob, DST, Endpoint, Place, SRC, Shape, Step, TileCopyFlags};
use super::observer::{Call, Portion};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::{Quantity, Result, Rule};
use crate::layout::{ResourceFlags, TILE_SIZE, TexelBox, TileRegion};
use crate::swizzle::Pitch;
use crate::units::RowBytes;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Manner {
    Plain,
    /// Under Direct3D's rules.
    Strict,
    Uncached,
}

/// These do not wait for queued work that has yet to start. They do wait for a copy that is using
/// the same bytes, or give [`Error::Busy`](crate::Error::Busy) on a platform that cannot wait.
/// All but the last two ignore the heap's type.
impl<'d> Resource<'d> {
    /// `CopyTiles` straight from `data`, which has 64 KB for each tile of the region.
    pub fn write_tiles<'a>(&self, region: &TileRegion, data: impl Into<Bytes<'a>>) -> Result {
        self.copy_tiles(DST, region, data.into().0)
    }

    /// `CopyTiles` straight to `out`. The gaps of edge tiles are left as they were.
    pub fn read_tiles<'a>(&self, region: &TileRegion, out: impl Into<BytesMut<'a>>) -> Result {
        self.copy_tiles(SRC, region, out.into().0)
    }

    /// Stores `data` in a buffer, at `offset`.
    pub fn write_bytes<'a>(&self, offset: u64, data: impl Into<Bytes<'a>>) -> Result {
        self.copy_bytes(DST, offset, data.into().0)
    }

    /// Fills `out` from a buffer, at `offset`.
    pub fn read_bytes<'a>(&self, offset: u64, out: impl Into<BytesMut<'a>>) -> Result {
        self.copy_bytes(SRC, offset, out.into().0)
    }

    /// Stores `data` in a box of a texture; `None` is the whole subresource. The first byte of
    /// `data` is the box's first element, and a texel's samples are adjacent.
    #[inline]
    pub fn write<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        data: impl Into<Bytes<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.copy_texels(DST, subresource, area, pitch, Manner::Plain, data.into().0)
    }

    /// As [`write`](Self::write), but past the CPU's cache however small the box, as suits one of
    /// many writes to memory that is cold.
    pub fn write_uncached<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        data: impl Into<Bytes<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.copy_texels(DST, subresource, area, pitch, Manner::Uncached, data.into().0)
    }

    /// The inverse of [`write`](Self::write). Padding in `out` is untouched.
    #[inline]
    pub fn read<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        out: impl Into<BytesMut<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.copy_texels(SRC, subresource, area, pitch, Manner::Plain, out.into().0)
    }

    /// The size of a box of a texture, once the box is checked.
    pub fn measure(&self, subresource: u32, area: Option<TexelBox>) -> Result<RowBytes> {
        Ok(copy::texels(self, subresource, area)?.1)
    }

    /// `WriteToSubresource`: [`write`](Self::write) under Direct3D's rules. It needs no Map.
    pub fn write_to_subresource<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        data: impl Into<Bytes<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.copy_texels(DST, subresource, area, pitch, Manner::Strict, data.into().0)
    }

    /// `ReadFromSubresource`: [`read`](Self::read) under Direct3D's rules. It needs no Map.
    pub fn read_from_subresource<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        out: impl Into<BytesMut<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.copy_texels(SRC, subresource, area, pitch, Manner::Strict, out.into().0)
    }

    #[inline]
    fn check_subresource_access(&self) -> Result {
        let desc = self.desc();
        Rule::NotTexture.broken_if(desc.is_buffer())?;
        self.cpu_visible_range()?;
        let depth_stencil = self.layout().flags().contains(ResourceFlags::ALLOW_DEPTH_STENCIL);
        let odd_elements = !desc.format.element_bytes().is_power_of_two();
        Rule::SubresourceAccess.broken_if(
            desc.sample_count > 1 || depth_stencil || desc.format.has_stencil() || odd_elements,
        )
    }

    pub(super) fn check_bytes(&self, offset: u64, len: u64, end: Quantity) -> Result {
        Rule::NotBuffer.broken_if(!self.desc().is_buffer())?;
        end.at_most(offset.saturating_add(len), self.desc().width)
    }

    // In the rest, `end` says which end the resource is, and `theirs` is the caller's memory.

    fn copy_tiles(&self, end: usize, region: &TileRegion, theirs: Span) -> Result {
        self.copy(
            end,
            theirs,
            Manner::Plain,
            || Portion::Tiles(*region),
            || {
                let runs = self.layout().standard_runs(region)?;
                let (given, needed) = (theirs.len() as u64, u64::from(runs.len()) * TILE_SIZE);
                match end {
                    DST => Quantity::DataSize.exactly(given, needed)?,
                    _ => Quantity::DataSize.at_least(given, needed)?,
                }
                Ok(copy::tiles_shape(self, runs, end, 0))
            },
        )
    }

    fn copy_bytes(&self, end: usize, offset: u64, theirs: Span) -> Result {
        self.copy(
            end,
            theirs,
            Manner::Plain,
            || Portion::Bytes { offset },
            || {
                let len = theirs.len() as u64;
                let (offsets, what) = match end {
                    DST => ([offset, 0], Quantity::DestinationEnd),
                    _ => ([0, offset], Quantity::SourceEnd),
                };
                self.check_bytes(offset, len, what).map(|()| Shape::Bytes { offsets, len })
            },
        )
    }

    #[inline]
    fn copy_texels(
        &self,
        end: usize,
        subresource: u32,
        area: Option<TexelBox>,
        pitch: Pitch,
        manner: Manner,
        theirs: Span,
    ) -> Result {
        let is_strict = manner == Manner::Strict;
        self.copy(
            end,
            theirs,
            manner,
            || Portion::Texels { subresource, area, pitch, is_strict },
            || {
                if is_strict {
                    self.check_subresource_access()?;
                }
                let (ours, size) = copy::texels(self, subresource, area)?;
                let rows =
                    Place::Linear { offset: 0, pitch: pitch.check(theirs, size, end == DST)? };
                let places = if end == DST { [ours, rows] } else { [rows, ours] };
                Ok(Shape::boxes(Boxes::One(Step { places, size })))
            },
        )
    }

    #[inline]
    fn copy(
        &self,
        end: usize,
        theirs: Span,
        manner: Manner,
        portion: impl FnOnce() -> Portion,
        check: impl FnOnce() -> Result<Shape>,
    ) -> Result {
        let (device, resource) = (self.0.device, self);
        let mut flags = TileCopyFlags::empty();
        flags.set(TileCopyFlags::BYPASS_CACHE, manner == Manner::Uncached);
        let mut ends = [Endpoint::Caller(theirs); 2];
        ends[end] = Endpoint::Resource(self);
        device.observe(
            || match end {
                DST => Call::Write { resource, portion: portion(), data: theirs },
                _ => Call::Read { resource, portion: portion(), out: theirs },
            },
            || CopyJob { device, ends, shape: &check()?, flags }.run_now(),
        )
    }
}
