//! `ID3D12CommandQueue`.

use tilemem::{TileCoordinate, TileMappingFlags, TileRange, TileRangeKind, TileRegion};
use tilemem_host::device as host;

use crate::com::{Class, In, Object, Unknown, class};
use crate::convert;
use crate::error::{Error, Result, require};
use crate::fence::Fence;
use crate::heap::Heap;
use crate::list::{List, check_list_type};
use crate::resource::Resource;
use crate::sys::*;

pub struct Queue {
    handle: host::Queue,
    desc: D3D12_COMMAND_QUEUE_DESC,
}

class!(Queue: ID3D12CommandQueue);
impl Class for Queue {}

impl Queue {
    pub fn new(device: &host::Device, desc: &D3D12_COMMAND_QUEUE_DESC) -> Result<Self> {
        check_list_type(desc.Type)?;
        require(desc.Type != D3D12_COMMAND_LIST_TYPE_BUNDLE, "no queue executes bundles")?;
        convert::check_node_mask(desc.NodeMask)?;
        let desc = D3D12_COMMAND_QUEUE_DESC { NodeMask: 1, ..*desc };
        Ok(Self { handle: device.create_queue()?, desc })
    }
}

impl Object<Queue> {
    /// A copy that fails as it runs removes the device, as a GPU's page fault does.
    #[inline]
    fn submit(&self, call: impl FnOnce(&host::Queue) -> tilemem::Result) -> Result {
        self.parent().check_not_removed()?;
        match call(&self.handle) {
            Err(error) if error.is_late() => Err(self.parent().remove(error.into())),
            result => Ok(result?),
        }
    }
}

impl ID3D12CommandQueue::Methods for Object<Queue> {
    fn ExecuteCommandLists(&self, count: u32, lists: In<Unknown>) -> Result {
        // SAFETY: `count` is the array's.
        for list in unsafe { lists.array(count) }? {
            let commands = list.get::<List>().and_then(|list| list.finished_as(self.desc.Type));
            let commands = commands.map_err(|error| self.parent().remove(error))?;
            self.submit(|queue| queue.execute(&commands.handle))?;
        }
        Ok(())
    }

    fn Signal(&self, fence: Unknown, value: u64) -> Result {
        let fence = fence.get::<Fence>()?;
        self.submit(|queue| queue.signal(&fence.handle, value))
    }

    fn Wait(&self, fence: Unknown, value: u64) -> Result {
        let fence = fence.get::<Fence>()?;
        self.submit(|queue| queue.wait(&fence.handle, value))
    }

    fn UpdateTileMappings(
        &self,
        resource: Unknown,
        region_count: u32,
        starts: In<D3D12_TILED_RESOURCE_COORDINATE>,
        sizes: In<D3D12_TILE_REGION_SIZE>,
        heap: Unknown,
        range_count: u32,
        range_flags: In<D3D12_TILE_RANGE_FLAGS>,
        offsets: In<u32>,
        counts: In<u32>,
        flags: D3D12_TILE_MAPPING_FLAGS,
    ) -> Result {
        let (resource, heap) = (resource.get::<Resource>()?, heap.optional::<Heap>()?);
        let flags = convert::flags(flags, TileMappingFlags::from_bits)?;
        if region_count == 0 || range_count == 0 {
            return Ok(());
        }
        // SAFETY: each count is that of the arrays that follow it.
        let (regions, ranges) = unsafe {
            let [offsets, counts] =
                [offsets, counts].map(|array| array.optional_array(range_count));
            (
                regions(
                    region_count,
                    starts.optional_array(region_count),
                    sizes.optional_array(region_count),
                )?,
                ranges(range_count, range_flags.optional_array(range_count), offsets, counts)?,
            )
        };
        let (regions, heap) = (regions.as_deref(), heap.map(|heap| &heap.handle));
        self.submit(|queue| {
            queue.update_tile_mappings(&resource.handle, regions, heap, Some(&ranges), flags)
        })
    }

    fn CopyTileMappings(
        &self,
        dst: Unknown,
        dst_start: In<D3D12_TILED_RESOURCE_COORDINATE>,
        src: Unknown,
        src_start: In<D3D12_TILED_RESOURCE_COORDINATE>,
        size: In<D3D12_TILE_REGION_SIZE>,
        flags: D3D12_TILE_MAPPING_FLAGS,
    ) -> Result {
        let (dst, src) = (&dst.get::<Resource>()?.handle, &src.get::<Resource>()?.handle);
        let to = convert::tile_coordinate(dst_start.get()?);
        let from = convert::tile_region(convert::tile_coordinate(src_start.get()?), size.get()?)?;
        let flags = convert::flags(flags, TileMappingFlags::from_bits)?;
        self.submit(|queue| queue.copy_tile_mappings(dst, to, src, from.start, from.size, flags))
    }

    fn GetDesc(&self) -> Result<D3D12_COMMAND_QUEUE_DESC> {
        Ok(self.desc)
    }
}

/// `None` is the whole resource.
fn regions(
    count: u32,
    starts: Option<&[D3D12_TILED_RESOURCE_COORDINATE]>,
    sizes: Option<&[D3D12_TILE_REGION_SIZE]>,
) -> Result<Option<Vec<TileRegion>>> {
    require(starts.is_some() || count == 1, "without coordinates there must be one region")?;
    let region = |at: usize| {
        let start = starts.map_or(TileCoordinate::ORIGIN, |all| convert::tile_coordinate(&all[at]));
        sizes.map_or(Ok(TileRegion::run(start, 1)), |all| convert::tile_region(start, &all[at]))
    };
    let is_given = starts.is_some() || sizes.is_some();
    is_given.then(|| (0..count as usize).map(region).collect()).transpose()
}

fn ranges(
    count: u32,
    flags: Option<&[D3D12_TILE_RANGE_FLAGS]>,
    offsets: Option<&[u32]>,
    counts: Option<&[u32]>,
) -> Result<Vec<TileRange>> {
    let range = |at: usize| {
        let offset = || offsets.map(|offsets| offsets[at]).ok_or(Error::NULL);
        let kind = match flags.map_or(D3D12_TILE_RANGE_FLAG_NONE, |flags| flags[at]) {
            D3D12_TILE_RANGE_FLAG_NONE => TileRangeKind::From(offset()?),
            D3D12_TILE_RANGE_FLAG_REUSE_SINGLE_TILE => TileRangeKind::Reuse(offset()?),
            D3D12_TILE_RANGE_FLAG_NULL => TileRangeKind::Null,
            D3D12_TILE_RANGE_FLAG_SKIP => TileRangeKind::Skip,
            _ => return Err(Error::Invalid("a range has at most one flag")),
        };
        Ok(TileRange { kind, count: counts.map(|counts| counts[at]) })
    };
    (0..count as usize).map(range).collect()
}
