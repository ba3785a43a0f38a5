//! Scatter-gather lists.

use core::ops::{Range, RangeBounds};

use crate::device::mapping::resolve;
use crate::device::{Resource, TileMappings};
use crate::error::Result;
use crate::layout::TILE_SIZE;
use crate::platform::BusAddress;

/// Bytes of a resource that are contiguous on the bus.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Segment {
    /// Where they start in the resource.
    pub offset: u64,
    /// How many they are.
    pub len: u64,
    /// Where they start on the bus, or `None` for tiles that are not mapped.
    pub address: Option<BusAddress>,
}

/// The segments of a range, in order, each as long as it can be. The resource's tile mappings do
/// not change while this exists.
#[derive(Debug)]
pub struct Segments<'a, 'd> {
    resource: &'a Resource<'d>,
    mappings: Option<TileMappings<'a, 'd>>,
    rest: Range<u64>,
}

impl<'d> Resource<'d> {
    /// The scatter-gather list of a range of the resource's memory, as the work that has run so far
    /// left it. A [`Loan`](crate::dma::Loan) also keeps it true, and does the cache work.
    pub fn segments(&self, range: impl RangeBounds<u64>) -> Result<Segments<'_, 'd>> {
        let range = resolve(range, self.layout().stored_bytes())?;
        let mappings = self.heap_range().is_none().then(|| self.tile_mappings()).transpose()?;
        let segments = Segments { resource: self, mappings, rest: range.clone() };
        let mut offset = range.start;
        while offset < range.end {
            offset += segments.stretch(offset)?.len;
        }
        Ok(segments)
    }
}

impl Segments<'_, '_> {
    /// Some contiguous bytes from `offset` on, which lies in the range.
    fn stretch(&self, offset: u64) -> Result<Segment> {
        let Some(mappings) = &self.mappings else {
            let address = Some(self.resource.bus_address()? + offset);
            return Ok(Segment { offset, len: self.rest.end - offset, address });
        };
        let tiles = (offset / TILE_SIZE) as u32..self.rest.end.div_ceil(TILE_SIZE) as u32;
        let stretch = mappings.table().stretch(tiles, false);
        let len = self.rest.end.min(u64::from(stretch.tiles().end) * TILE_SIZE) - offset;
        let address =
            mappings.target(offset).map(|(heap, at)| heap.dma_address().map(|it| it + at));
        Ok(Segment { offset, len, address: address.transpose()? })
    }
}

impl Iterator for Segments<'_, '_> {
    type Item = Segment;

    fn next(&mut self) -> Option<Segment> {
        let mut segment: Option<Segment> = None;
        while !self.rest.is_empty() {
            let next = self.stretch(self.rest.start).ok()?;
            match &mut segment {
                None => segment = Some(next),
                Some(it) if it.address.map(|start| start + it.len) == next.address => {
                    it.len += next.len
                }
                Some(_) => break,
            }
            self.rest.start += next.len;
        }
        segment
    }
}
