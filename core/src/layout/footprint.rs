//! Textures as buffers hold them: `GetCopyableFootprints`.

use core::ops::Range;

use super::{ResourceDesc, ResourceLayout};
use crate::Format;
use crate::error::{Quantity, Result, Rule};
use crate::units::{Elements, Texels, align};

pub(super) const PITCH_ALIGNMENT: u64 = 256;
const OFFSET_ALIGNMENT: u64 = 512;

/// `D3D12_PLACED_SUBRESOURCE_FOOTPRINT`: an image in a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct Footprint {
    /// Where its first row starts in the buffer.
    pub offset: u64,
    /// The format of its texels.
    pub format: Format,
    /// Its size in texels, a whole number of blocks.
    pub texels: [u32; 3],
    /// Bytes from one row of elements to the next. Slices follow each other with no gap.
    pub row_pitch: u32,
}

impl Footprint {
    /// Checks that the footprint is well formed and lies in a buffer of `buffer_size` bytes, and
    /// returns its size in elements.
    pub(crate) fn check(&self, buffer_size: u64, unrestricted_pitch: bool) -> Result<Elements> {
        let bytes = self.format.bytes_per_block().filter(|_| self.format != Format::UNKNOWN);
        let bytes = u64::from(bytes.ok_or(Rule::FootprintFormat)?);
        let [block_width, block_height] = self.format.block();
        let [width, height, depth] = self.texels;
        Quantity::FootprintWidth.within(width, 1, u32::MAX.into())?;
        Quantity::FootprintHeight.within(height, 1, u32::MAX.into())?;
        Quantity::FootprintDepth.within(depth, 1, u32::MAX.into())?;
        Quantity::FootprintWidth.aligned(width, block_width)?;
        Quantity::FootprintHeight.aligned(height, block_height)?;
        let elements = Texels(self.texels).to_elements(self.format.block());

        // The capability only adds to what is allowed: 256 is no multiple of a 12-byte element.
        let check = |what: Quantity, value: u64, usual: u64| match what.aligned(value, usual as u32)
        {
            Err(_) if unrestricted_pitch => what.multiple_of(value, bytes as u16),
            result => result,
        };
        check(Quantity::FootprintOffset, self.offset, OFFSET_ALIGNMENT)?;
        check(Quantity::RowPitch, self.row_pitch.into(), PITCH_ALIGNMENT)?;
        let row_bytes = u64::from(elements[0]) * bytes;
        Quantity::RowPitch.at_least(self.row_pitch, row_bytes)?;
        let rows = u64::from(elements[1]) * u64::from(depth);
        let size = (rows - 1).saturating_mul(self.row_pitch.into()).saturating_add(row_bytes);
        Quantity::FootprintEnd.at_most(self.offset.saturating_add(size), buffer_size)?;
        Ok(elements)
    }
}

/// What `GetCopyableFootprints` says of one subresource.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CopyableFootprint {
    /// Where and how it lies in the buffer.
    pub footprint: Footprint,
    /// Rows of elements in one slice.
    pub num_rows: u32,
    /// Bytes of data in a row.
    pub row_size: u64,
}

/// The footprints of a range of subresources, in order.
#[derive(Clone, Debug)]
pub struct CopyableFootprints {
    layout: ResourceLayout,
    subresources: Range<u32>,
    base_offset: u64,
    end: u64,
}

impl ResourceDesc {
    /// `GetCopyableFootprints` for `count` subresources from `first`; `None` is all the rest.
    pub fn copyable_footprints(
        &self,
        first: u32,
        count: Option<u32>,
        base_offset: u64,
    ) -> Result<CopyableFootprints> {
        let layout = ResourceLayout::new(self)?;
        Rule::FootprintFormat.broken_if(self.format == Format::OPAQUE_420)?;
        // A footprint's width and pitch have 32 bits.
        Quantity::BufferSize.at_most(self.width, (1 << 32) - PITCH_ALIGNMENT)?;
        Quantity::Subresource.below(first, layout.subresource_count())?;
        let rest = layout.subresource_count() - first;
        let count = count.unwrap_or(rest);
        Quantity::SubresourceCount.at_most(count, rest)?;
        Quantity::BaseOffset.at_most(base_offset, u64::MAX >> 1)?;
        Ok(CopyableFootprints { layout, subresources: first..first + count, base_offset, end: 0 })
    }
}

impl CopyableFootprints {
    /// The bytes from the base offset to the end of the last row, which is not padded.
    pub fn total_bytes(&self) -> u64 {
        let mut rest = self.clone();
        rest.by_ref().for_each(drop);
        rest.end
    }
}

impl Iterator for CopyableFootprints {
    type Item = CopyableFootprint;

    fn next(&mut self) -> Option<CopyableFootprint> {
        let subresource = self.layout.subresource(self.subresources.next()?).ok()?;
        let desc = self.layout.desc();
        let format = subresource.format;
        let Elements([mut columns, num_rows, depth]) = subresource.elements;
        if desc.is_buffer() {
            columns = desc.width as u32;
        }
        let row_size = u64::from(columns) * u64::from(format.element_bytes());
        // NV11's chroma rows are spaced, and counted, as if they were as long as its luma rows.
        let row_extent = if desc.format == Format::NV11 { desc.width } else { row_size };
        let planar = desc.format.plane_count() > 1;
        let row_pitch = align(row_extent, if planar { 512 } else { PITCH_ALIGNMENT });

        let start = align(self.end, OFFSET_ALIGNMENT);
        self.end = start + u64::from(num_rows * depth - 1) * row_pitch + row_extent;
        let footprint = Footprint {
            offset: self.base_offset + start,
            format,
            texels: Elements([columns, num_rows, depth]).to_texels(format.block()).0,
            row_pitch: row_pitch as u32,
        };
        Some(CopyableFootprint { footprint, num_rows, row_size })
    }
}
