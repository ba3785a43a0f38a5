//! The device's methods, each of which hands its arguments to the code that has the rules.

use std::ffi::c_void;

use tilemem::{HeapType, MemoryPool};

use super::creation::Memory::{Committed, Placed, Reserved};
use super::creation::check_unprotected;
use super::features::Query;
use super::{Device, features, queries};
use crate::com::{In, Object, Out, Request, Unknown};
use crate::error::{Error, Result, require};
use crate::fence::{self, Fence};
use crate::heap::Heap;
use crate::list::{Allocator, List};
use crate::placeholder::{
    CommandSignature, DescriptorHeap, PipelineState, QueryHeap, RootSignature,
};
use crate::queue::Queue;
use crate::resource::Resource;
use crate::states::Initial::{Layout, State};
use crate::sys::*;
use crate::{convert, os};

// The types of the arguments that most methods repeat.
type Desc<'a> = In<'a, D3D12_RESOURCE_DESC>;
type Desc1<'a> = In<'a, D3D12_RESOURCE_DESC1>;
type Properties<'a> = In<'a, D3D12_HEAP_PROPERTIES>;
type Clear<'a> = In<'a, D3D12_CLEAR_VALUE>;
type Casts<'a> = In<'a, DXGI_FORMAT>;
type Info = D3D12_RESOURCE_ALLOCATION_INFO;
type EachInfo<'a> = Out<'a, D3D12_RESOURCE_ALLOCATION_INFO1>;
type Footprints<'a> = Out<'a, D3D12_PLACED_SUBRESOURCE_FOOTPRINT>;
type ListType = D3D12_COMMAND_LIST_TYPE;

// Formatted, the signatures would take a line for each argument and hide the bodies.
#[rustfmt::skip]
impl ID3D12Device13::Methods for Object<Device> {
    // The device itself.

    fn GetNodeCount(&self) -> Result<u32> {
        Ok(1)
    }

    fn GetAdapterLuid(&self) -> Result<LUID> {
        Ok(LUID::default())
    }

    fn GetDeviceRemovedReason(&self) -> Result {
        self.removal_reason.get().map_or(Ok(()), |&reason| Err(Error::Answer(reason)))
    }

    fn RemoveDevice(&self) -> Result {
        self.removal_reason.get_or_init(|| DXGI_ERROR_DEVICE_REMOVED);
        Ok(())
    }

    fn CheckFeatureSupport(&self, feature: D3D12_FEATURE, data: Unknown, size: u32) -> Result {
        // SAFETY: the arguments are that structure and its size.
        features::answer(self.capabilities(), feature, unsafe { Query::new(data.as_ptr(), size) })
    }

    fn EnumerateMetaCommands(&self, count: Out<u32>, _: Out<D3D12_META_COMMAND_DESC>) -> Result {
        count.set(0)
    }

    // Queues, lists and fences.

    fn CreateCommandQueue(&self, desc: In<D3D12_COMMAND_QUEUE_DESC>, request: Request) -> Result {
        self.create(request, Queue::new(&self.handle, desc.get()?)?)
    }

    fn CreateCommandQueue1(&self, desc: In<D3D12_COMMAND_QUEUE_DESC>, _creator: In<GUID>, request: Request) -> Result {
        self.CreateCommandQueue(desc, request)
    }

    fn CreateCommandAllocator(&self, list_type: ListType, request: Request) -> Result {
        self.create(request, Allocator::new(list_type)?)
    }

    fn CreateCommandList(&self, nodes: u32, list_type: ListType, allocator: Unknown, _pipeline: Unknown, request: Request) -> Result {
        self.create(request, List::new(&self.handle, nodes, list_type, Some(allocator.get::<Allocator>()?))?)
    }

    fn CreateCommandList1(&self, nodes: u32, list_type: ListType, flags: D3D12_COMMAND_LIST_FLAGS, request: Request) -> Result {
        require(flags == 0, "a flag is unknown")?;
        self.create(request, List::new(&self.handle, nodes, list_type, None)?)
    }

    fn CreateFence(&self, value: u64, flags: D3D12_FENCE_FLAGS, request: Request) -> Result {
        let known = D3D12_FENCE_FLAG_SHARED | D3D12_FENCE_FLAG_SHARED_CROSS_ADAPTER | D3D12_FENCE_FLAG_NON_MONITORED;
        require(flags & !known == 0, "a flag is unknown")?;
        self.create(request, Fence { handle: self.handle.create_fence(value)?, flags })
    }

    fn SetEventOnMultipleFenceCompletion(&self, fences: In<Unknown>, values: In<u64>, count: u32, flags: D3D12_MULTIPLE_FENCE_WAIT_FLAGS, event: HANDLE) -> Result {
        // SAFETY: `count` is that of both arrays.
        let (fences, values) = unsafe { (fences.array(count)?, values.array(count)?) };
        fence::wait_for_several(self, fences, values, flags, event)
    }

    // Heaps.

    fn CreateHeap(&self, desc: In<D3D12_HEAP_DESC>, request: Request) -> Result {
        self.create(request, Heap::new(&self.handle, desc.get()?)?)
    }

    fn CreateHeap1(&self, desc: In<D3D12_HEAP_DESC>, session: Unknown, request: Request) -> Result {
        check_unprotected(session)?;
        self.CreateHeap(desc, request)
    }

    fn OpenExistingHeapFromAddress(&self, start: In<c_void>, request: Request) -> Result {
        let size = os::allocation_size(start.as_ptr()).ok_or(Error::Invalid("no writable allocation starts at the address"))?;
        self.OpenExistingHeapFromAddress1(start, size, request)
    }

    fn OpenExistingHeapFromAddress1(&self, start: In<c_void>, size: usize, request: Request) -> Result {
        // SAFETY: Direct3D asks the same of the memory.
        self.create(request, unsafe { Heap::over(&self.handle, start.as_ptr(), size) }?)
    }

    fn GetCustomHeapProperties(&self, _nodes: u32, heap_type: D3D12_HEAP_TYPE) -> Result<D3D12_HEAP_PROPERTIES> {
        let named = convert::heap_type(&D3D12_HEAP_PROPERTIES { Type: heap_type, ..Default::default() })?;
        let pool = if matches!(named, HeapType::Upload | HeapType::Readback) { MemoryPool::L0 } else { MemoryPool::L1 };
        Ok(convert::heap_properties(HeapType::Custom(named.cpu_page(), pool)))
    }

    // Everything is always resident.

    fn MakeResident(&self, count: u32, objects: In<Unknown>) -> Result {
        // SAFETY: `count` is the array's.
        let objects = unsafe { objects.array(count) }?;
        if objects.iter().any(|object| object.is_null()) { Err(Error::NULL) } else { Ok(()) }
    }

    fn Evict(&self, count: u32, objects: In<Unknown>) -> Result {
        self.MakeResident(count, objects)
    }

    fn SetResidencyPriority(&self, count: u32, objects: In<Unknown>, priorities: In<D3D12_RESIDENCY_PRIORITY>) -> Result {
        // SAFETY: `count` is the array's.
        unsafe { priorities.array(count) }?;
        self.MakeResident(count, objects)
    }

    fn EnqueueMakeResident(&self, _: D3D12_RESIDENCY_FLAGS, count: u32, objects: In<Unknown>, fence: Unknown, value: u64) -> Result {
        self.MakeResident(count, objects)?;
        Ok(fence.get::<Fence>()?.handle.signal(value)?)
    }

    // Resources.

    fn CreateCommittedResource(&self, heap: Properties, flags: D3D12_HEAP_FLAGS, desc: Desc, state: u32, clear: Clear, request: Request) -> Result {
        self.create_resource(Committed(heap, flags), desc, State(state), clear, &[], request)
    }

    fn CreateCommittedResource1(&self, heap: Properties, flags: D3D12_HEAP_FLAGS, desc: Desc, state: u32, clear: Clear, session: Unknown, request: Request) -> Result {
        check_unprotected(session)?;
        self.CreateCommittedResource(heap, flags, desc, state, clear, request)
    }

    fn CreateCommittedResource2(&self, heap: Properties, flags: D3D12_HEAP_FLAGS, desc: Desc1, state: u32, clear: Clear, session: Unknown, request: Request) -> Result {
        check_unprotected(session)?;
        self.create_resource(Committed(heap, flags), desc, State(state), clear, &[], request)
    }

    fn CreateCommittedResource3(&self, heap: Properties, flags: D3D12_HEAP_FLAGS, desc: Desc1, layout: i32, clear: Clear, session: Unknown, count: u32, casts: Casts, request: Request) -> Result {
        check_unprotected(session)?;
        // SAFETY: `count` is the array's.
        self.create_resource(Committed(heap, flags), desc, Layout(layout), clear, unsafe { casts.array(count) }?, request)
    }

    fn CreatePlacedResource(&self, heap: Unknown, offset: u64, desc: Desc, state: u32, clear: Clear, request: Request) -> Result {
        self.create_resource(Placed(heap, offset), desc, State(state), clear, &[], request)
    }

    fn CreatePlacedResource1(&self, heap: Unknown, offset: u64, desc: Desc1, state: u32, clear: Clear, request: Request) -> Result {
        self.create_resource(Placed(heap, offset), desc, State(state), clear, &[], request)
    }

    fn CreatePlacedResource2(&self, heap: Unknown, offset: u64, desc: Desc1, layout: i32, clear: Clear, count: u32, casts: Casts, request: Request) -> Result {
        // SAFETY: `count` is the array's.
        self.create_resource(Placed(heap, offset), desc, Layout(layout), clear, unsafe { casts.array(count) }?, request)
    }

    fn CreateReservedResource(&self, desc: Desc, state: u32, clear: Clear, request: Request) -> Result {
        self.create_resource(Reserved, desc, State(state), clear, &[], request)
    }

    fn CreateReservedResource1(&self, desc: Desc, state: u32, clear: Clear, session: Unknown, request: Request) -> Result {
        check_unprotected(session)?;
        self.CreateReservedResource(desc, state, clear, request)
    }

    fn CreateReservedResource2(&self, desc: Desc, layout: i32, clear: Clear, session: Unknown, count: u32, casts: Casts, request: Request) -> Result {
        check_unprotected(session)?;
        // SAFETY: `count` is the array's.
        self.create_resource(Reserved, desc, Layout(layout), clear, unsafe { casts.array(count) }?, request)
    }

    // Questions about resources.

    fn GetResourceAllocationInfo(&self, nodes: u32, count: u32, descs: Desc) -> Result<Info> {
        self.GetResourceAllocationInfo1(nodes, count, descs, Out::NULL)
    }

    fn GetResourceAllocationInfo1(&self, _nodes: u32, count: u32, descs: Desc, each: EachInfo) -> Result<Info> {
        // SAFETY: `count` is that of both arrays.
        Ok(unsafe { self.allocation_info(count, descs, |_| Ok(&[]), each) })
    }

    fn GetResourceAllocationInfo2(&self, nodes: u32, count: u32, descs: Desc1, each: EachInfo) -> Result<Info> {
        self.GetResourceAllocationInfo3(nodes, count, descs, In::NULL, In::NULL, each)
    }

    fn GetResourceAllocationInfo3(&self, _nodes: u32, count: u32, descs: Desc1, cast_counts: In<u32>, casts: In<*const DXGI_FORMAT>, each: EachInfo) -> Result<Info> {
        // SAFETY: `count` is that of all four arrays, and `cast_counts` has those of the lists.
        unsafe {
            let casts = |at: usize| match cast_counts.optional_array(count).map_or(0, |counts| counts[at]) {
                0 => Ok(&[][..]),
                len => In::new(casts.array(count)?[at]).array(len),
            };
            Ok(self.allocation_info(count, descs, casts, each))
        }
    }

    fn GetCopyableFootprints(&self, desc: Desc, first: u32, count: u32, base: u64, placed: Footprints, rows: Out<u32>, row_sizes: Out<u64>, total: Out<u64>) -> Result {
        // SAFETY: `count` is that of the arrays.
        unsafe { queries::copyable_footprints(desc, (first, count, base), placed, rows, row_sizes, total) }
    }

    fn GetCopyableFootprints1(&self, desc: Desc1, first: u32, count: u32, base: u64, placed: Footprints, rows: Out<u32>, row_sizes: Out<u64>, total: Out<u64>) -> Result {
        // SAFETY: `count` is that of the arrays.
        unsafe { queries::copyable_footprints(desc, (first, count, base), placed, rows, row_sizes, total) }
    }

    fn GetResourceTiling(&self, resource: Unknown, total: Out<u32>, tail: Out<D3D12_PACKED_MIP_INFO>, shape: Out<D3D12_TILE_SHAPE>, count: Out<u32>, first: u32, each: Out<D3D12_SUBRESOURCE_TILING>) -> Result {
        let layout = resource.get::<Resource>()?.handle.layout();
        // SAFETY: `count` is the array's.
        unsafe { queries::tiling(layout, total, tail, shape, count, first, each) }
    }

    // Placeholders.

    fn CreateDescriptorHeap(&self, desc: In<D3D12_DESCRIPTOR_HEAP_DESC>, request: Request) -> Result {
        self.create(request, DescriptorHeap::new(desc.get()?)?)
    }

    fn GetDescriptorHandleIncrementSize(&self, _: D3D12_DESCRIPTOR_HEAP_TYPE) -> Result<u32> {
        Ok(DescriptorHeap::INCREMENT)
    }

    fn CreateRootSignature(&self, _nodes: u32, blob: In<c_void>, _len: usize, request: Request) -> Result {
        blob.get().and_then(|_| self.create(request, RootSignature))
    }

    fn CreateGraphicsPipelineState(&self, desc: In<D3D12_GRAPHICS_PIPELINE_STATE_DESC>, request: Request) -> Result {
        desc.get().and_then(|_| self.create(request, PipelineState))
    }

    fn CreateComputePipelineState(&self, desc: In<D3D12_COMPUTE_PIPELINE_STATE_DESC>, request: Request) -> Result {
        desc.get().and_then(|_| self.create(request, PipelineState))
    }

    fn CreatePipelineState(&self, desc: In<D3D12_PIPELINE_STATE_STREAM_DESC>, request: Request) -> Result {
        desc.get().and_then(|_| self.create(request, PipelineState))
    }

    fn CreateQueryHeap(&self, desc: In<D3D12_QUERY_HEAP_DESC>, request: Request) -> Result {
        desc.get().and_then(|_| self.create(request, QueryHeap))
    }

    fn CreateCommandSignature(&self, desc: In<D3D12_COMMAND_SIGNATURE_DESC>, _root: Unknown, request: Request) -> Result {
        self.create(request, CommandSignature::new(desc.get()?)?)
    }
}
