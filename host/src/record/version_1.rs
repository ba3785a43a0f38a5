//! What the ops of a version 1 file meant, where the device now does something else.
//!
//! - A call that reported a late error did nothing else, though a signal still fired.
//! - Releasing a fence did not release the queues that waited for it.
//! - A queued wait saw only the signals that came after its queue had reached it.
//! - Under the debug layer, lowering a fence from the CPU first ran the work that was put off,
//!   and a wait was put off too even if it was satisfied.
//! - Heaps in lent memory were aligned only to a cache line.
//! - Some rules were stricter, so a call that was refused then might now succeed.
//! - Others were looser. They concern flags that change no byte, which are taken off or added.

use std::collections::VecDeque;

use tilemem::{
    HeapDesc, HeapFlags, ResourceDesc, ResourceFlags, ResourceLayout, Result, TILE_SIZE,
    TextureLayout,
};

use super::op::Op;
use super::recording::DeviceKeys;
use super::structures::HResult;
use crate::device::{Device, Event, Fence, Queue, Resource};
use crate::pages::CACHE_LINE;

pub struct Version1 {
    /// Whether tilemem wrote the file. Others hold a real GPU's results, which are never excused.
    is_ours: bool,
    /// Whether heaps are carved from lent memory, where the file knows them by their offsets.
    packs_heaps: bool,
    pub released_fences: Vec<Fence>,
    /// The waits that were submitted behind another, queue by queue and oldest first.
    late_waits: Vec<(Queue, VecDeque<LateWait>)>,
}

/// The queue does not wait for `fence`. It sets `proxy` to [`REACHED`] and waits for that to be
/// [`SATISFIED`], which the player sees to.
struct LateWait {
    fence: Fence,
    value: u64,
    proxy: Fence,
    /// Until the queue has reached the wait, this is made anew after every op.
    event: Option<Event>,
}

const REACHED: u64 = 1;
const SATISFIED: u64 = 2;

impl Version1 {
    pub fn new(device: Option<&DeviceKeys>) -> Self {
        let packs_heaps = device.is_some_and(|keys| keys.memory.is_some());
        Self {
            is_ours: device.is_some(),
            packs_heaps,
            released_fences: Vec::new(),
            late_waits: Vec::new(),
        }
    }

    /// Whether the op was refused under rules that may since have been relaxed.
    pub fn stays_refused(&self, op: &Op, recorded: HResult) -> bool {
        let creates = matches!(
            op,
            Op::CreateHeap { .. }
                | Op::CreateCommittedResource { .. }
                | Op::CreatePlacedResource { .. }
                | Op::CreateReservedResource { .. }
        );
        let copies = matches!(op, Op::CopyTiles { .. } | Op::CopyTextureRegion { .. });
        self.is_ours && recorded == HResult::E_INVALIDARG && (creates || copies)
    }

    /// A heap that today's rules accept in place of `desc`.
    pub fn valid_heap(&self, mut desc: HeapDesc) -> HeapDesc {
        if self.is_ours && desc.flags.contains(HeapFlags::SHARED_CROSS_ADAPTER) {
            desc.flags = HeapFlags::SHARED | HeapFlags::SHARED_CROSS_ADAPTER;
            desc.heap_type = tilemem::HeapType::Default;
        }
        desc
    }

    /// The same for a resource on a heap with these flags.
    pub fn valid_resource(&self, mut desc: ResourceDesc, heap: HeapFlags) -> ResourceDesc {
        use ResourceFlags as Flags;
        let is_cross_adapter = heap.contains(HeapFlags::SHARED_CROSS_ADAPTER);
        if !self.is_ours || desc.flags.is_none() && (!is_cross_adapter || desc.sample_count > 1) {
            return desc;
        }
        let mut flags = desc.flags.unwrap_or_default();
        flags.set(Flags::ALLOW_CROSS_ADAPTER, is_cross_adapter);
        if desc.is_buffer() && flags.contains(Flags::USE_TIGHT_ALIGNMENT) {
            desc.alignment = 0;
        } else if !desc.is_buffer() {
            flags -= Flags::ALLOW_UNORDERED_ACCESS
                | Flags::ALLOW_SIMULTANEOUS_ACCESS
                | Flags::DENY_SHADER_RESOURCE;
            flags.set(
                Flags::USE_TIGHT_ALIGNMENT,
                flags.contains(Flags::USE_TIGHT_ALIGNMENT) && desc.alignment == 0,
            );
            if ResourceLayout::new(&desc.with_flags(flags))
                == Err(tilemem::Rule::WritableFormat.into())
            {
                flags -= Flags::ALLOW_RENDER_TARGET;
                // A multisampled texture has to be one of the two.
                flags.set(Flags::ALLOW_DEPTH_STENCIL, desc.sample_count > 1);
            }
        }
        desc.with_flags(flags)
    }

    pub fn carved_heap(&self, desc: HeapDesc) -> HeapDesc {
        if self.packs_heaps { HeapDesc { alignment: CACHE_LINE as u32, ..desc } } else { desc }
    }

    /// A heap that is aligned to a cache line holds nothing that asks for more than 64 KB.
    pub fn placed_resource(&self, desc: ResourceDesc) -> ResourceDesc {
        if self.packs_heaps && desc.sample_count > 1 {
            desc.with_alignment(TILE_SIZE as u32)
        } else {
            desc
        }
    }

    /// A committed resource now gets the alignment that it asks for, but a placed one does not.
    pub fn create_committed_resource(
        &self,
        device: &Device,
        desc: ResourceDesc,
        mut heap: HeapDesc,
    ) -> Result<Resource> {
        if self.is_ours && (desc.is_buffer() || desc.layout != Some(TextureLayout::RowMajor)) {
            heap.flags = HeapFlags::empty();
        }
        let heap = self.valid_heap(heap);
        let desc = self.valid_resource(desc, heap.flags);
        if !self.packs_heaps || desc.alignment == 0 {
            return device.create_committed_resource(&desc, heap);
        }
        let size = ResourceLayout::new(&desc)?.stored_bytes();
        let heap = device.create_heap(size, self.carved_heap(heap))?;
        device.create_placed_resource(&heap, 0, &self.placed_resource(desc))
    }

    /// Gives the queue something to put off, and reports its late error.
    pub fn submit_nothing(queue: &Queue) -> Result {
        queue.execute(&queue.device().create_command_list()?)
    }

    pub fn signal(fence: &Fence, value: u64) -> Result {
        let device = fence.device();
        if device.options().debug && value < u64::MAX {
            // Asking for the fence's value would run that work, but queueing a wait does not.
            let probe = device.create_queue()?;
            probe.wait(fence, value + 1)?;
            if !probe.is_held()? {
                device.poll()?;
            }
        }
        fence.signal(value)
    }

    pub fn wait(&mut self, queue: &Queue, fence: &Fence, value: u64) -> Result {
        if !queue.is_held()? {
            queue.wait(fence, value)?;
            return Self::submit_nothing(queue);
        }
        let proxy = queue.device().create_fence(0)?;
        queue.signal(&proxy, REACHED)?;
        queue.wait(&proxy, SATISFIED)?;
        let wait = LateWait { fence: fence.clone(), value, proxy, event: None };
        match self.late_waits.iter_mut().find(|(held, _)| held == queue) {
            Some((_, waits)) => waits.push_back(wait),
            None => self.late_waits.push((queue.clone(), [wait].into())),
        }
        Ok(())
    }

    /// Lets the queues past the waits that the last op has satisfied.
    pub fn settle(&mut self) -> Result {
        while let Some(proxy) = self.take_satisfied()? {
            proxy.signal(SATISFIED)?;
        }
        self.late_waits.retain(|(_, waits)| !waits.is_empty());
        for wait in self.late_waits.iter_mut().map(|(_, waits)| &mut waits[0]) {
            if wait.event.is_none() || wait.proxy.completed_value()? != REACHED {
                // A value that the fence already has counts only if it is still there later.
                let mut event = wait.fence.event(wait.value)?;
                wait.event = (!event.is_set()?).then_some(event);
            }
        }
        Ok(())
    }

    fn take_satisfied(&mut self) -> Result<Option<Fence>> {
        for (_, waits) in &mut self.late_waits {
            let Some(LateWait { fence, value, proxy, event }) = waits.front_mut() else { continue };
            let was_signalled = event.as_mut().map_or(Ok(false), Event::is_set)?;
            if proxy.completed_value()? == REACHED
                && (was_signalled || fence.completed_value()? >= *value)
            {
                return Ok(waits.pop_front().map(|wait| wait.proxy));
            }
        }
        Ok(None)
    }
}
