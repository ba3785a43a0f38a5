//! The sizes, footprints and tilings of resources. Bad input gives Direct3D's sentinels.

use tilemem::{
    AllocationInfo, CopyableFootprints, MSAA_ALIGNMENT, ResourceLayout, SubresourceTiling,
    TILE_SIZE, Texels, Tiles,
};

use super::Device;
use crate::com::{In, Out};
use crate::convert;
use crate::error::Result;
use crate::sys::*;

impl Device {
    /// `casts` gives the castable formats of each description.
    ///
    /// # Safety
    /// `count` is that of `descs` and `each`.
    pub(super) unsafe fn allocation_info<'a>(
        &self,
        count: u32,
        descs: In<impl Copy + Into<D3D12_RESOURCE_DESC1>>,
        casts: impl Fn(usize) -> Result<&'a [DXGI_FORMAT]>,
        each: Out<D3D12_RESOURCE_ALLOCATION_INFO1>,
    ) -> D3D12_RESOURCE_ALLOCATION_INFO {
        let mut has_samples = false;
        let mut measure = || -> Result<_> {
            let mut layouts = Vec::new();
            // SAFETY: the caller's promise.
            for (at, &desc) in unsafe { descs.array(count) }?.iter().enumerate() {
                let desc = convert::resource_desc(&desc.into(), casts(at)?)?;
                has_samples |= desc.sample_count > 1;
                layouts.push(self.capabilities().layout(&desc, false));
            }
            let mut places = 0..;
            Ok(AllocationInfo::of_layouts(layouts, |Offset, info| {
                let (Alignment, SizeInBytes) = (info.alignment, info.size);
                let place = D3D12_RESOURCE_ALLOCATION_INFO1 { Offset, Alignment, SizeInBytes };
                // SAFETY: the caller's promise, as there is one place for each description.
                places.next().inspect(|&at| unsafe { each.offer_at(at, place) });
            })?)
        };
        // A refusal is no misuse: it is how programs learn that a texture cannot have 4 KB.
        let AllocationInfo { size, alignment } = measure().unwrap_or(AllocationInfo {
            size: u64::MAX,
            alignment: if has_samples { MSAA_ALIGNMENT } else { TILE_SIZE },
        });
        D3D12_RESOURCE_ALLOCATION_INFO { SizeInBytes: size, Alignment: alignment }
    }
}

/// # Safety
/// `count` is that of the three arrays.
pub unsafe fn copyable_footprints(
    desc: In<impl Copy + Into<D3D12_RESOURCE_DESC1>>,
    (first, count, base_offset): (u32, u32, u64),
    placed: Out<D3D12_PLACED_SUBRESOURCE_FOOTPRINT>,
    rows: Out<u32>,
    row_sizes: Out<u64>,
    total: Out<u64>,
) -> Result {
    let footprints = desc.get().and_then(|&desc| footprints(desc.into(), first, count));
    total.offer(footprints.as_ref().map_or(u64::MAX, CopyableFootprints::total_bytes));
    let mut valid = footprints.clone().into_iter().flatten();
    for at in 0..count as usize {
        // SAFETY: the caller's promise, and the structure is plain numbers.
        unsafe {
            let Some(mut next) = valid.next() else {
                placed.offer_at(
                    at,
                    std::mem::transmute::<[u64; 4], D3D12_PLACED_SUBRESOURCE_FOOTPRINT>(
                        [u64::MAX; 4],
                    ),
                );
                rows.offer_at(at, u32::MAX);
                row_sizes.offer_at(at, u64::MAX);
                continue;
            };
            next.footprint.offset = next.footprint.offset.wrapping_add(base_offset);
            placed.offer_at(at, convert::placed_footprint(next.footprint));
            rows.offer_at(at, next.num_rows);
            row_sizes.offer_at(at, next.row_size);
        }
    }
    footprints.map(drop)
}

fn footprints(
    mut desc: D3D12_RESOURCE_DESC1,
    first: u32,
    count: u32,
) -> Result<CopyableFootprints> {
    // Castable formats may be what allows this flag, and they are not given here.
    desc.Flags &= !D3D12_RESOURCE_FLAG_ALLOW_UNORDERED_ACCESS;
    Ok(convert::resource_desc(&desc, &[])?.copyable_footprints(first, Some(count), 0)?)
}

/// # Safety
/// `count` is null, or holds the length of `subresources`.
pub unsafe fn tiling(
    layout: &ResourceLayout,
    total: Out<u32>,
    tail: Out<D3D12_PACKED_MIP_INFO>,
    shape: Out<D3D12_TILE_SHAPE>,
    count: Out<u32>,
    first: u32,
    subresources: Out<D3D12_SUBRESOURCE_TILING>,
) -> Result {
    // SAFETY: the caller's promise.
    let room = unsafe { count.get() }.unwrap_or(0);
    let tiling = layout.tiling().inspect_err(|_| {
        [total, count].into_iter().for_each(|number| number.offer(0));
        tail.offer(Default::default());
        shape.offer(Default::default());
    })?;
    total.offer(tiling.total_tiles);
    tail.offer(D3D12_PACKED_MIP_INFO {
        NumStandardMips: tiling.standard_mips as u8,
        NumPackedMips: tiling.packed_mips as u8,
        NumTilesForPackedMips: tiling.tail_tiles,
        StartTileIndexInOverallResource: tiling.tail_start,
    });
    let Texels([WidthInTexels, HeightInTexels, DepthInTexels]) = tiling.tile_shape;
    shape.offer(D3D12_TILE_SHAPE { WidthInTexels, HeightInTexels, DepthInTexels });

    let given = room.min(layout.subresource_count().saturating_sub(first));
    count.offer(given);
    for at in 0..given {
        let packed = SubresourceTiling { grid: Tiles([0; 3]), first_tile: D3D12_PACKED_TILE };
        let found = layout.subresource_tiling(first + at)?.unwrap_or(packed);
        let entry = D3D12_SUBRESOURCE_TILING {
            WidthInTiles: found.grid[0],
            HeightInTiles: found.grid[1] as u16,
            DepthInTiles: found.grid[2] as u16,
            StartTileIndexInOverallResource: found.first_tile,
        };
        // SAFETY: the caller's promise.
        unsafe { subresources.offer_at(at as usize, entry) };
    }
    Ok(())
}
