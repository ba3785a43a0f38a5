//! Making the calls of a recording.
#![allow(non_snake_case)]

mod memory;
mod transfers;

use std::collections::HashMap;

use memory::Memories;
pub use memory::stand_in;
use tilemem::{Error, HeapDesc, ResourceDesc, TILE_SIZE};

use super::bytes::stored;
use super::op::{Name, Op};
use super::recording::{Fault, expect, required};
use super::structures::{HResult, HeapNames, LentMemory, Location};
use super::version_1::Version1;
use crate::device::{CommandList, CopyLocation, Device, Fence, Heap, Queue, Resource, TileRun};

type Result<T = ()> = std::result::Result<T, Fault>;

/// What a recording calls [`Device::queue`].
pub const FIRST_QUEUE: &str = "queue0";

/// The objects that a recording has made so far.
pub struct Player {
    pub device: Device,
    heaps: Names<Heap>,
    resources: Names<Resource>,
    lists: Names<CommandList>,
    queues: Names<Queue>,
    fences: Names<Fence>,
    memories: Memories,
    version_1: Option<Version1>,
}

struct Names<T> {
    kind: &'static str,
    objects: HashMap<Name, T>,
}

impl<T> Names<T> {
    fn new(kind: &'static str) -> Self {
        Self { kind, objects: HashMap::new() }
    }

    /// A call that never returned made nothing to name.
    fn add(&mut self, name: &Option<Name>, object: T) {
        self.objects.insert(name.clone().unwrap_or_default(), object);
    }

    fn get(&self, key: &str, name: &str) -> Result<&T> {
        self.objects.get(name).ok_or_else(|| unknown(key, name, self.kind))
    }

    fn get_mut(&mut self, key: &str, name: &str) -> Result<&mut T> {
        self.objects.get_mut(name).ok_or_else(|| unknown(key, name, self.kind))
    }

    fn release(&mut self, name: &str) -> bool {
        self.objects.remove(name).is_some()
    }
}

fn unknown(key: &str, name: &str, kind: &str) -> Fault {
    Fault::key(key, format!("has '{name:.40}', which is no known {kind}"))
}

impl Player {
    /// `lent` describes the memory that the recorded device was given.
    pub fn new(device: &Device, version_1: Option<Version1>, lent: Option<&LentMemory>) -> Self {
        let mut queues = Names::new("queue");
        queues.add(&Some(FIRST_QUEUE.into()), device.queue());
        Self {
            device: device.clone(),
            heaps: Names::new("heap"),
            resources: Names::new("resource"),
            lists: Names::new("command list"),
            queues,
            fences: Names::new("fence"),
            memories: Memories::new(device, lent),
            version_1,
        }
    }

    /// Runs an op, and checks that it succeeds or fails as it did.
    pub fn play(&mut self, op: &Op, recorded: HResult) -> Result {
        if self.version_1.as_ref().is_some_and(|old| old.stays_refused(op, recorded)) {
            return Ok(());
        }
        let found = match self.call(op, recorded) {
            Err(Fault::Refused(error)) => Some(error),
            result => result.map(|()| None)?,
        };
        if found.map_or(HResult::S_OK, HResult::from) != recorded {
            let found = found.map_or("S_OK".into(), |error| format!("'{error}'"));
            return Err(Fault::mismatch("the result", found, format!("{recorded:?}")));
        }
        Ok(self.version_1.as_mut().map_or(Ok(()), Version1::settle)?)
    }

    fn call(&mut self, op: &Op, recorded: HResult) -> Result {
        if let (Some(_), HResult::DXGI_ERROR_INVALID_CALL, Some(queue)) =
            (&self.version_1, recorded, queue_that_is_given_work(op))
        {
            return Ok(Version1::submit_nothing(self.queues.get("queue", queue)?)?);
        }
        let Self { device, heaps, resources, lists, queues, fences, version_1, .. } = self;
        match op {
            Op::CreateHeap {
                SizeInBytes,
                HeapType,
                CPUPageProperty,
                MemoryPoolPreference,
                HeapFlags,
                Alignment,
                over,
                adopted_as,
                label,
                id,
            } => {
                let heap_type =
                    HeapNames(*HeapType, *CPUPageProperty, *MemoryPoolPreference).heap_type()?;
                let mut desc =
                    HeapDesc { flags: HeapFlags.0, alignment: *Alignment, ..heap_type.into() };
                desc.adopted_as = adopted_as.and_then(|name| name.page());
                let desc = version_1.as_ref().map_or(desc, |old| old.valid_heap(desc));
                let heap = match over {
                    Some(over) => {
                        // In version 1 a heap did not need the alignment that it reported.
                        let misalignment = if version_1.is_some() { 0 } else { over.misalignment };
                        let memory = stand_in(
                            over.size,
                            misalignment,
                            TILE_SIZE.max(desc.alignment.into()),
                        )?;
                        let heap = device.create_heap_over(memory.lend(), desc)?;
                        self.memories.add_lent(&over.id, memory);
                        heap
                    }
                    None => {
                        let desc = version_1.as_ref().map_or(desc, |old| old.carved_heap(desc));
                        device.create_heap(required("SizeInBytes", *SizeInBytes)?, desc)?
                    }
                };
                heap.set_label(label.as_deref().or(id.as_deref()))?;
                heaps.add(id, heap);
            }
            Op::CreateCommittedResource {
                pDesc,
                HeapType,
                CPUPageProperty,
                MemoryPoolPreference,
                HeapFlags,
                Alignment,
                label,
                id,
                heap,
            } => {
                let heap_type =
                    HeapNames(*HeapType, *CPUPageProperty, *MemoryPoolPreference).heap_type()?;
                let desc =
                    HeapDesc { flags: HeapFlags.0, alignment: *Alignment, ..heap_type.into() };
                let resource = match version_1 {
                    Some(old) => old.create_committed_resource(device, pDesc.into(), desc)?,
                    None => device.create_committed_resource(&pDesc.into(), desc)?,
                };
                if heap.is_some() {
                    heaps.add(heap, resource.placement()?.0);
                }
                self.add_resource(id, label, resource)?;
            }
            Op::CreateBuffer { id, HeapType, Width, data, seed } => {
                let heap_type = HeapNames(*HeapType, <_>::default(), <_>::default()).heap_type()?;
                let buffer =
                    device.create_committed_resource(&ResourceDesc::buffer(*Width), heap_type)?;
                buffer.write_bytes(0, &*stored(data, *seed, *Width)?)?;
                self.add_resource(&Some(id.clone()), &None, buffer)?;
            }
            Op::CreatePlacedResource { pHeap, HeapOffset, pDesc, label, id } => {
                let heap = heaps.get("pHeap", pHeap)?;
                let desc = version_1.as_ref().map_or(pDesc.into(), |old| {
                    old.placed_resource(old.valid_resource(pDesc.into(), heap.desc().flags))
                });
                let resource = device.create_placed_resource(heap, *HeapOffset, &desc)?;
                self.add_resource(id, label, resource)?;
            }
            Op::CreateReservedResource { pDesc, label, id } => {
                let valid = |old: &Version1| old.valid_resource(pDesc.into(), Default::default());
                let desc = version_1.as_ref().map_or(pDesc.into(), valid);
                let resource = device.create_reserved_resource(&desc)?;
                self.add_resource(id, label, resource)?;
            }
            Op::CreateCommandList { id } => {
                lists.add(&Some(id.clone()), device.create_command_list()?)
            }
            Op::CreateQueue { id } => queues.add(id, device.create_queue()?),
            Op::CreateFence { InitialValue, id } => {
                fences.add(id, device.create_fence(*InitialValue)?)
            }
            Op::SetLabel { id, label } => match heaps.objects.get(id) {
                Some(heap) => heap.set_label(label.as_deref())?,
                None => resources.get("id", id)?.set_label(label.as_deref())?,
            },
            Op::Release { id } => self.release(id)?,
            Op::GetStatistics { used_bytes, heaps, resources } => {
                let found = device.statistics()?;
                expect("used_bytes", found.used_bytes, *used_bytes)?;
                expect("heaps", found.heaps.into(), *heaps)?;
                expect("resources", found.resources.into(), *resources)?;
            }

            Op::CopyTiles {
                list,
                pTiledResource,
                pTileRegionStartCoordinate: start,
                pTileRegionSize: size,
                pBuffer,
                BufferStartOffsetInBytes: offset,
                Flags,
            } => self.copy(list, |resources, list| {
                let tiled = resources.get("pTiledResource", pTiledResource)?;
                let buffer = resources.get("pBuffer", pBuffer)?;
                Ok(list.copy_tiles(tiled, &size.from(*start), buffer, *offset, Flags.0)?)
            })?,
            Op::CopyTextureRegion { list, pDst, DstX, DstY, DstZ, pSrc, pSrcBox } => {
                self.copy(list, |resources, list| {
                    let (dst, src) =
                        (location(resources, "pDst", pDst)?, location(resources, "pSrc", pSrc)?);
                    Ok(list.copy_texture_region(
                        dst,
                        [*DstX, *DstY, *DstZ],
                        src,
                        pSrcBox.map(Into::into),
                    )?)
                })?;
            }
            Op::CopyBufferRegion {
                list,
                pDstBuffer,
                DstOffset,
                pSrcBuffer,
                SrcOffset,
                NumBytes,
            } => {
                self.copy(list, |resources, list| {
                    let dst = resources.get("pDstBuffer", pDstBuffer)?;
                    let src = resources.get("pSrcBuffer", pSrcBuffer)?;
                    Ok(list.copy_buffer_region(dst, *DstOffset, src, *SrcOffset, *NumBytes)?)
                })?;
            }
            Op::CopyResource { list, pDstResource, pSrcResource } => {
                self.copy(list, |resources, list| {
                    let dst = resources.get("pDstResource", pDstResource)?;
                    Ok(list.copy_resource(dst, resources.get("pSrcResource", pSrcResource)?)?)
                })?;
            }
            Op::Close { list } => lists.get_mut("list", list)?.close()?,
            Op::Reset { list } => lists.get_mut("list", list)?.reset()?,

            Op::Execute { queue, list } => {
                let list = self.lists.get("list", list)?;
                self.submit(queue, |queue| queue.execute(list))?;
            }
            Op::UpdateTileMappings(update) => {
                let resource = self.resources.get("pResource", &update.pResource)?;
                let heap =
                    update.pHeap.as_ref().map(|name| self.heaps.get("pHeap", name)).transpose()?;
                let (regions, ranges) = (update.regions()?, update.ranges()?);
                let (regions, ranges) = (regions.as_deref(), ranges.as_deref());
                self.submit(&update.queue, |queue| {
                    queue.update_tile_mappings(resource, regions, heap, ranges, update.Flags.0)
                })?;
            }
            Op::MapTiles { queue, pResource, tiles, pHeap, heap_tiles } => {
                let resource = self.resources.get("pResource", pResource)?;
                let heap = self.heaps.get("pHeap", pHeap)?;
                self.submit(queue, |queue| queue.map_tiles(resource, tiles, heap, heap_tiles))?;
            }
            Op::CopyTileMappings {
                queue,
                pDstResource,
                pDstRegionStartCoordinate: to,
                pSrcResource,
                pSrcRegionStartCoordinate: from,
                pRegionSize: size,
                Flags,
            } => {
                let dst = self.resources.get("pDstResource", pDstResource)?;
                let src = self.resources.get("pSrcResource", pSrcResource)?;
                self.submit(queue, |queue| {
                    queue.copy_tile_mappings(
                        dst,
                        (*to).into(),
                        src,
                        (*from).into(),
                        size.0,
                        Flags.0,
                    )
                })?;
            }
            Op::Signal { queue: Some(queue), pFence, Value } => {
                queues.get("queue", queue)?.signal(fences.get("pFence", pFence)?, *Value)?;
            }
            Op::Signal { queue: None, pFence, Value } if version_1.is_some() => {
                Version1::signal(fences.get("pFence", pFence)?, *Value)?;
            }
            Op::Signal { queue: None, pFence, Value } => {
                fences.get("pFence", pFence)?.signal(*Value)?
            }
            Op::Wait { queue, pFence, Value } => {
                let (queue, fence) = (queues.get("queue", queue)?, fences.get("pFence", pFence)?);
                match version_1 {
                    Some(version_1) => version_1.wait(queue, fence, *Value)?,
                    None => queue.wait(fence, *Value)?,
                }
            }
            Op::Poll { queue: Some(queue), idle } => {
                let is_idle = queues.get("queue", queue)?.poll()?;
                expect("whether the queue is idle", is_idle, idle.map(|idle| idle.0))?;
            }
            Op::Poll { queue: None, .. } | Op::GetFindings {} => device.poll()?,
            Op::GetCompletedValue { pFence, Value } => {
                expect("Value", fences.get("pFence", pFence)?.completed_value()?, *Value)?;
            }
            Op::GetTileMappings { pResource, first, end, runs } => {
                let found = resources.get("pResource", pResource)?.mapped_runs(*first..*end)?;
                let Some(runs) = runs else { return Ok(()) };
                for (index, (&found, run)) in found.iter().zip(runs).enumerate() {
                    let heap = heaps.get(&format!("runs[{index}].pHeap"), &run.pHeap)?.id();
                    let (first, count, heap_tile) = (run.first, run.count, run.heap_tile);
                    expect(
                        &format!("run {index}"),
                        found,
                        Some(TileRun { first, count, heap, heap_tile }),
                    )?;
                }
                expect("the number of runs", found.len(), Some(runs.len()))?;
            }
            Op::Translate { pResource, offset, pHeap, HeapOffset } => {
                let found = match pResource {
                    Some(name) => resources.get("pResource", name)?.translate(*offset)?,
                    None => None,
                };
                let place = |name: &Name| -> Result<_> {
                    Ok((heaps.get("pHeap", name)?.clone(), required("HeapOffset", *HeapOffset)?))
                };
                let recorded = pHeap.as_ref().map(|name| name.as_ref().map(place).transpose());
                expect("the heap and offset", found, recorded.transpose()?)?;
            }

            Op::Map { pResource, Subresource, pReadRange, ppData, id } => {
                let (resource, has_pointer) =
                    (resources.get("pResource", pResource)?, *ppData != Some(None));
                self.memories.map(resource, *Subresource, *pReadRange, has_pointer, id)?;
            }
            Op::Unmap { memory, pResource, Subresource, pWrittenRange } => {
                let place = Memories::place(
                    resources,
                    memory,
                    ("pResource", pResource),
                    Subresource.unwrap_or(0),
                )?;
                match self.memories.unmap(place, *pWrittenRange) {
                    // Version 1 took a byte range in an opaque layout.
                    Err(Fault::Refused(tilemem::Error::Rule(tilemem::Rule::OpaqueByteRange)))
                        if version_1.is_some() =>
                    {
                        self.memories.unmap(place, None)?
                    }
                    result => result?,
                }
            }
            Op::View { memory, id } => self.memories.view(memory, id)?,
            Op::Clean(work) => self.memories.clean(resources, work)?,
            Op::Invalidate(work) => self.memories.invalidate(resources, work)?,
            Op::CpuWrite(access) => self.memories.write(resources, access)?,
            Op::CpuRead(access) => self.memories.read(resources, access)?,
            Op::Check { memory, buffer, spans } => {
                let place = Memories::place(resources, memory, ("buffer", buffer), 0)?;
                self.memories.check(place, spans)?;
            }

            Op::WriteTiles(copy) => self.write_tiles(copy)?,
            Op::ReadTiles(copy) => self.read_tiles(copy)?,
            Op::WriteBytes(copy) => self.write_bytes(copy)?,
            Op::ReadBytes(copy) => self.read_bytes(copy)?,
            Op::Write(copy) => self.write_texels(copy, false)?,
            Op::Read(copy) => self.read_texels(copy, false)?,
            Op::WriteToSubresource(copy) => self.write_texels(copy, true)?,
            Op::ReadFromSubresource(copy) => self.read_texels(copy, true)?,
        }
        Ok(())
    }

    /// With no label, findings quote the name.
    fn add_resource(
        &mut self,
        id: &Option<Name>,
        label: &Option<String>,
        made: Resource,
    ) -> Result {
        made.set_label(label.as_deref().or(id.as_deref()))?;
        self.resources.add(id, made);
        Ok(())
    }

    fn release(&mut self, id: &str) -> Result {
        if let (Some(version_1), Some(fence)) = (&mut self.version_1, self.fences.objects.get(id)) {
            version_1.released_fences.push(fence.clone());
        }
        let was_known = self.heaps.release(id)
            || self.resources.release(id)
            || self.lists.release(id)
            || self.queues.release(id)
            || self.fences.release(id)
            || self.memories.release(id);
        if was_known { Ok(()) } else { Err(Fault::key("id", "names no known object")) }
    }

    /// Records a copy in the list that its op names, or else executes it at once.
    fn copy(
        &mut self,
        list: &Option<Name>,
        record: impl FnOnce(&Names<Resource>, &mut CommandList) -> Result,
    ) -> Result {
        if let Some(list) = list {
            return record(&self.resources, self.lists.get_mut("list", list)?);
        }
        let mut list = self.device.create_command_list()?;
        record(&self.resources, &mut list)?;
        self.submit(&None, |queue| queue.execute(&list))
    }

    /// Gives work to the queue that its op names, or else finishes it on the first queue.
    fn submit(&self, queue: &Option<Name>, give: impl FnOnce(&Queue) -> tilemem::Result) -> Result {
        if let Some(queue) = queue {
            return Ok(give(self.queues.get("queue", queue)?)?);
        }
        let queue = self.device.queue();
        give(&queue)?;
        if queue.poll()? { Ok(()) } else { Err(Error::TimedOut.into()) }
    }
}

fn queue_that_is_given_work(op: &Op) -> Option<&Name> {
    match op {
        Op::Execute { queue, .. }
        | Op::MapTiles { queue, .. }
        | Op::CopyTileMappings { queue, .. } => queue.as_ref(),
        Op::UpdateTileMappings(update) => update.queue.as_ref(),
        Op::Wait { queue, .. } => Some(queue),
        _ => None,
    }
}

fn location<'a>(
    resources: &'a Names<Resource>,
    key: &str,
    at: &Location,
) -> Result<CopyLocation<'a>> {
    let resource = resources.get(&format!("{key}.pResource"), &at.pResource)?;
    Ok(match at.PlacedFootprint {
        Some(placed) => CopyLocation::Footprint(resource, placed.into()),
        None => CopyLocation::Subresource(
            resource,
            required(&format!("{key}.SubresourceIndex"), at.SubresourceIndex)?,
        ),
    })
}
