//! The ops that copy between a resource and the caller's memory.

use tilemem::{Pitch, TexelBox, TileRegion};

use super::{Player, Result};
use crate::Pages;
use crate::device::Resource;
use crate::record::bytes::{Shared, stored, zeros};
use crate::record::op::Transfer;
use crate::record::recording::{expect, required};

impl Player {
    pub(super) fn write_tiles(&self, copy: &Transfer) -> Result {
        Ok(self.resource_after_queue(copy)?.write_tiles(&copy.region()?, &*copy.bytes()?)?)
    }

    pub(super) fn read_tiles(&self, copy: &Transfer) -> Result {
        let (resource, region) = (self.resource_after_queue(copy)?, copy.region()?);
        copy.read(|out| resource.read_tiles(&region, out))
    }

    pub(super) fn write_bytes(&self, copy: &Transfer) -> Result {
        let offset = required("offset", copy.offset)?;
        Ok(self.resource_after_queue(copy)?.write_bytes(offset, &*copy.bytes()?)?)
    }

    pub(super) fn read_bytes(&self, copy: &Transfer) -> Result {
        let (resource, offset) =
            (self.resource_after_queue(copy)?, required("offset", copy.offset)?);
        // A size that the device refuses may be one that no machine has.
        let end = offset.saturating_add(copy.size);
        if end > resource.desc().width || !resource.desc().is_buffer() {
            resource.read_bytes(end, &mut [])?;
        }
        copy.read(|out| resource.read_bytes(offset, out))
    }

    pub(super) fn write_texels(&self, copy: &Transfer, is_strict: bool) -> Result {
        let ((index, area, pitch), data) = (copy.texels()?, copy.bytes()?);
        Ok(match is_strict {
            true => self.resource(copy)?.write_to_subresource(index, area, &*data, pitch),
            false => self.resource_after_queue(copy)?.write(index, area, &*data, pitch),
        }?)
    }

    pub(super) fn read_texels(&self, copy: &Transfer, is_strict: bool) -> Result {
        let (index, area, pitch) = copy.texels()?;
        if is_strict {
            let resource = self.resource(copy)?;
            copy.read(|out| resource.read_from_subresource(index, area, out, pitch))
        } else {
            let resource = self.resource_after_queue(copy)?;
            copy.read(|out| resource.read(index, area, out, pitch))
        }
    }

    fn resource(&self, copy: &Transfer) -> Result<&Resource> {
        self.resources.get("pResource", &copy.pResource)
    }

    /// In version 1 these copies came after the work on the first queue. Now a `poll` says so.
    fn resource_after_queue(&self, copy: &Transfer) -> Result<&Resource> {
        if self.version_1.is_some() {
            self.device.queue().poll()?;
        }
        self.resource(copy)
    }
}

impl Transfer {
    fn region(&self) -> Result<TileRegion> {
        let start = required("pTileRegionStartCoordinate", self.pTileRegionStartCoordinate)?;
        Ok(required("pTileRegionSize", self.pTileRegionSize)?.from(start))
    }

    fn texels(&self) -> Result<(u32, Option<TexelBox>, Pitch)> {
        let pitch = Pitch { row: self.RowPitch, slice: self.DepthPitch };
        Ok((required("Subresource", self.Subresource)?, self.pBox.map(Into::into), pitch))
    }

    fn bytes(&self) -> Result<Pages> {
        stored(&self.data, self.seed, self.size)
    }

    /// Has `fill` read into the caller's buffer, and checks the hash of all of that.
    fn read(&self, fill: impl FnOnce(&mut [u8]) -> tilemem::Result) -> Result {
        let mut out = if self.data.is_some() { self.bytes()? } else { zeros(self.size)? };
        fill(&mut out)?;
        expect("the hash of the data", &Shared::from(&*out).sha256(), self.sha256.as_ref())
    }
}
