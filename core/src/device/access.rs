//! Copies between a resource and the caller's memory, made at once on the calling thread.

use super::Resource;
use super::copy::{self, Endpoint, Place, Shape, TileCopyFlags};
use crate::bytes::{Bytes, BytesMut, Span};
use crate::error::{Quantity, Result, Rule};
use crate::layout::{ResourceFlags, TILE_SIZE, TexelBox, TileRegion};
use crate::swizzle::Pitch;
use crate::units::RowBytes;

/// These do not wait for queued work. They give [`Error::Busy`](crate::Error::Busy) if another
/// thread is using the same memory. All but the last two ignore the heap's type.
impl<'d> Resource<'d> {
    /// `CopyTiles` straight from `data`, which has 64 KB for each tile of the region.
    pub fn write_tiles<'a>(&self, region: &TileRegion, data: impl Into<Bytes<'a>>) -> Result {
        let (data, runs) = (data.into().0, self.layout().standard_runs(region)?);
        Quantity::DataSize.exactly(data.len() as u64, u64::from(runs.len()) * TILE_SIZE)?;
        let flags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
        self.copy_in(data, &Shape::Tiles { runs, offset: 0, flags })
    }

    /// `CopyTiles` straight to `out`. The gaps of edge tiles are left as they were.
    pub fn read_tiles<'a>(&self, region: &TileRegion, out: impl Into<BytesMut<'a>>) -> Result {
        let (out, runs) = (out.into().0, self.layout().standard_runs(region)?);
        Quantity::DataSize.at_least(out.len() as u64, u64::from(runs.len()) * TILE_SIZE)?;
        self.copy_out(out, &Shape::Tiles { runs, offset: 0, flags: TileCopyFlags::empty() })
    }

    /// Stores `data` in a buffer, at `offset`.
    pub fn write_bytes<'a>(&self, offset: u64, data: impl Into<Bytes<'a>>) -> Result {
        let data = data.into().0;
        self.check_bytes(offset, data.len() as u64, Quantity::DestinationEnd)?;
        self.copy_in(data, &Shape::Bytes { to: offset, from: 0, len: data.len() as u64 })
    }

    /// Fills `out` from a buffer, at `offset`.
    pub fn read_bytes<'a>(&self, offset: u64, out: impl Into<BytesMut<'a>>) -> Result {
        let out = out.into().0;
        self.check_bytes(offset, out.len() as u64, Quantity::SourceEnd)?;
        self.copy_out(out, &Shape::Bytes { to: 0, from: offset, len: out.len() as u64 })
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
        let data = data.into().0;
        let (to, size) = copy::texels(self, subresource, area)?;
        let from = Place::Linear { offset: 0, pitch: pitch.check(data, size, true)? };
        self.copy_in(data, &Shape::Image { to, from, size })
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
        let out = out.into().0;
        let (from, size) = copy::texels(self, subresource, area)?;
        let to = Place::Linear { offset: 0, pitch: pitch.check(out, size, false)? };
        self.copy_out(out, &Shape::Image { to, from, size })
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
        self.check_subresource_access()?;
        self.write(subresource, area, data, pitch)
    }

    /// `ReadFromSubresource`: [`read`](Self::read) under Direct3D's rules. It needs no Map.
    pub fn read_from_subresource<'a>(
        &self,
        subresource: u32,
        area: Option<TexelBox>,
        out: impl Into<BytesMut<'a>>,
        pitch: Pitch,
    ) -> Result {
        self.check_subresource_access()?;
        self.read(subresource, area, out, pitch)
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

    fn copy_in(&self, data: Span, shape: &Shape) -> Result {
        let (device, ends) = (self.0.device, [Endpoint::Resource(self), Endpoint::Caller(data)]);
        device.on_cpu(|lease| copy::run(device, lease, ends, shape))
    }

    fn copy_out(&self, out: Span, shape: &Shape) -> Result {
        let (device, ends) = (self.0.device, [Endpoint::Caller(out), Endpoint::Resource(self)]);
        device.on_cpu(|lease| copy::run(device, lease, ends, shape))
    }
}
