//! `ID3D12GraphicsCommandList` and `ID3D12CommandAllocator`.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};

use tilemem::{HeapType, ResourceDesc, TileCopyFlags};
use tilemem_host::device::{self as host, CopyLocation};

use crate::com::{Class, In, Object, Unknown, class, lock};
use crate::error::{Error, Result, require};
use crate::resource::Resource;
use crate::sys::*;
use crate::{convert, states};

pub fn check_list_type(list_type: D3D12_COMMAND_LIST_TYPE) -> Result {
    match list_type {
        D3D12_COMMAND_LIST_TYPE_DIRECT..=D3D12_COMMAND_LIST_TYPE_COPY => Ok(()),
        D3D12_COMMAND_LIST_TYPE_VIDEO_DECODE..=D3D12_COMMAND_LIST_TYPE_VIDEO_ENCODE => {
            Err(Error::Unsupported)
        }
        _ => Err(Error::Invalid("the list type is unknown")),
    }
}

/// It holds no memory. It only has the rule that one list at a time records into it.
pub struct Allocator {
    list_type: D3D12_COMMAND_LIST_TYPE,
    is_in_use: Arc<AtomicBool>,
}

class!(Allocator: ID3D12CommandAllocator);
impl Class for Allocator {}

/// An open list's hold on its allocator, which the program may release meanwhile.
struct AllocatorHold(Arc<AtomicBool>);

impl Drop for AllocatorHold {
    fn drop(&mut self) {
        self.0.store(false, Ordering::Relaxed);
    }
}

impl Allocator {
    pub fn new(list_type: D3D12_COMMAND_LIST_TYPE) -> Result<Self> {
        check_list_type(list_type).map(|()| Self { list_type, is_in_use: Arc::default() })
    }

    fn hold(&self, list_type: D3D12_COMMAND_LIST_TYPE) -> Result<AllocatorHold> {
        require(list_type == self.list_type, "the allocator is for another type of list")?;
        let was_free = !self.is_in_use.swap(true, Ordering::Relaxed);
        require(was_free, "another list is recording into the allocator")?;
        Ok(AllocatorHold(self.is_in_use.clone()))
    }
}

impl ID3D12CommandAllocator::Methods for Object<Allocator> {
    fn Reset(&self) -> Result {
        match self.is_in_use.load(Ordering::Relaxed) {
            true => Err(Error::Failed(E_FAIL, "a list is recording into the allocator")),
            false => Ok(()),
        }
    }
}

pub struct List {
    list_type: D3D12_COMMAND_LIST_TYPE,
    commands: Mutex<Commands>,
}

pub struct Commands {
    pub handle: host::CommandList,
    /// `None` while the list is closed.
    allocator: Option<AllocatorHold>,
    /// The first since the last reset. `Close` returns it.
    error: Option<Error>,
}

class!(List: ID3D12GraphicsCommandList7);

impl List {
    /// Without an allocator, the list starts closed.
    pub fn new(
        device: &host::Device,
        node_mask: u32,
        list_type: D3D12_COMMAND_LIST_TYPE,
        allocator: Option<&Allocator>,
    ) -> Result<Self> {
        convert::check_node_mask(node_mask).and(check_list_type(list_type))?;
        let allocator = allocator.map(|allocator| allocator.hold(list_type)).transpose()?;
        let mut handle = device.create_command_list()?;
        if allocator.is_none() {
            handle.close()?;
        }
        Ok(Self { list_type, commands: Mutex::new(Commands { handle, allocator, error: None }) })
    }

    /// Its commands, if they can be executed where a list of this type is expected.
    #[inline]
    pub fn finished_as(
        &self,
        expected: D3D12_COMMAND_LIST_TYPE,
    ) -> Result<MutexGuard<'_, Commands>> {
        let commands = lock(&self.commands);
        require(self.list_type == expected, "a list of this type cannot be executed here")?;
        require(commands.allocator.is_none(), "the list has not been closed")?;
        require(commands.error.is_none(), "the list's Close failed").map(|()| commands)
    }

    #[inline]
    fn open(&self) -> Result<MutexGuard<'_, Commands>> {
        let commands = lock(&self.commands);
        commands.allocator.as_ref().ok_or(tilemem::Error::ListClosed)?;
        Ok(commands)
    }

    /// For copies and barriers.
    #[inline]
    fn record(&self, call: impl FnOnce(&mut host::CommandList) -> tilemem::Result) -> Result {
        let is_bundle = self.list_type == D3D12_COMMAND_LIST_TYPE_BUNDLE;
        require(!is_bundle, "a bundle cannot hold copies or barriers")?;
        Ok(call(&mut self.open()?.handle)?)
    }

    /// Commands take effect in order, so a barrier or a hint leaves nothing to record.
    fn record_nothing(&self) -> Result {
        self.record(|_| Ok(()))
    }
}

impl Class for List {
    fn accept(list: &Object<Self>, method: &str) -> Result {
        let starts_with = |starts: &[&str]| starts.iter().any(|start| method.starts_with(start));
        let is_allowed = match list.list_type {
            D3D12_COMMAND_LIST_TYPE_COPY => starts_with(&["SetMarker", "BeginEvent", "EndEvent"]),
            D3D12_COMMAND_LIST_TYPE_COMPUTE => {
                !starts_with(&["IA", "RS", "OM", "SO", "SetGraphics"])
            }
            _ => true,
        };
        require(is_allowed, "a list of this type does not have that state")?;
        list.open().map(drop)
    }

    fn keep_error(&self, error: Error) {
        if let Ok(mut commands) = self.open() {
            commands.error.get_or_insert(error);
        }
    }
}

impl ID3D12GraphicsCommandList7::Methods for Object<List> {
    fn GetType(&self) -> Result<D3D12_COMMAND_LIST_TYPE> {
        Ok(self.list_type)
    }

    fn Close(&self) -> Result {
        let mut commands = self.open()?;
        commands.handle.close()?;
        commands.allocator = None;
        // The method that failed has been reported already.
        commands.error.map_or(Ok(()), |error| Err(Error::Answer(error.code())))
    }

    fn Reset(&self, allocator: Unknown, _pipeline: Unknown) -> Result {
        let mut commands = lock(&self.commands);
        if commands.allocator.is_some() {
            return Err(tilemem::Error::ListOpen.into());
        }
        let hold = allocator.get::<Allocator>()?.hold(self.list_type)?;
        commands.handle.reset()?;
        (commands.allocator, commands.error) = (Some(hold), None);
        Ok(())
    }

    fn CopyBufferRegion(&self, dst: Unknown, to: u64, src: Unknown, from: u64, len: u64) -> Result {
        let (dst, src) = (handle(dst)?, handle(src)?);
        self.record(|list| list.copy_buffer_region(dst, to, src, from, len))
    }

    fn CopyTextureRegion(
        &self,
        dst: In<D3D12_TEXTURE_COPY_LOCATION>,
        x: u32,
        y: u32,
        z: u32,
        src: In<D3D12_TEXTURE_COPY_LOCATION>,
        area: In<D3D12_BOX>,
    ) -> Result {
        let (dst, src) = (location(dst.get()?)?, location(src.get()?)?);
        self.record(|list| list.copy_texture_region(dst, [x, y, z], src, convert::texel_box(area)))
    }

    fn CopyResource(&self, dst: Unknown, src: Unknown) -> Result {
        let (dst, src) = (handle(dst)?, handle(src)?);
        self.record(|list| list.copy_resource(dst, src))
    }

    fn CopyTiles(
        &self,
        tiled: Unknown,
        start: In<D3D12_TILED_RESOURCE_COORDINATE>,
        size: In<D3D12_TILE_REGION_SIZE>,
        buffer: Unknown,
        offset: u64,
        flags: D3D12_TILE_COPY_FLAGS,
    ) -> Result {
        let (tiled, buffer) = (handle(tiled)?, handle(buffer)?);
        let region = convert::tile_region(convert::tile_coordinate(start.get()?), size.get()?)?;
        let flags = convert::flags(flags, TileCopyFlags::from_bits)?;
        self.record(|list| list.copy_tiles(tiled, &region, buffer, offset, flags))
    }

    /// Each value is a copy from a small buffer that the list keeps.
    fn WriteBufferImmediate(
        &self,
        count: u32,
        writes: In<D3D12_WRITEBUFFERIMMEDIATE_PARAMETER>,
        modes: In<D3D12_WRITEBUFFERIMMEDIATE_MODE>,
    ) -> Result {
        // SAFETY: `count` is that of both arrays.
        let (writes, modes) = unsafe { (writes.array(count)?, modes.optional_array(count)) };
        let known =
            D3D12_WRITEBUFFERIMMEDIATE_MODE_DEFAULT..=D3D12_WRITEBUFFERIMMEDIATE_MODE_MARKER_OUT;
        require(modes.into_iter().flatten().all(|mode| known.contains(mode)), "a mode is unknown")?;
        if writes.is_empty() {
            return self.record_nothing();
        }
        let values: Vec<_> = writes.iter().flat_map(|write| write.Value.to_le_bytes()).collect();
        let (device, desc) = (self.parent(), ResourceDesc::buffer(values.len() as u64));
        let src = device.handle.create_committed_resource(&desc, HeapType::Upload)?;
        src.write_bytes(0, &values)?;
        for (write, from) in writes.iter().zip((0..).step_by(4)) {
            require(write.Dest.is_multiple_of(4), "an address must be a multiple of 4")?;
            let found = device.addresses.find(write.Dest, 4);
            let (dst, to) = found.ok_or(Error::Invalid("no buffer has that address"))?;
            self.record(|list| list.copy_buffer_region(&dst, to, &src, from, 4))?;
        }
        Ok(())
    }

    fn ResourceBarrier(&self, count: u32, barriers: In<D3D12_RESOURCE_BARRIER>) -> Result {
        // SAFETY: `count` is the array's.
        unsafe { barriers.array(count) }?.iter().try_for_each(states::check_barrier)?;
        self.record_nothing()
    }

    fn Barrier(&self, count: u32, groups: In<D3D12_BARRIER_GROUP>) -> Result {
        // SAFETY: `count` is the array's.
        unsafe { groups.array(count) }.and_then(|_| self.record_nothing())
    }

    /// The contents become undefined, and what they were is as good as anything.
    fn DiscardResource(&self, resource: Unknown, _: In<D3D12_DISCARD_REGION>) -> Result {
        handle(resource).and_then(|_| self.record_nothing())
    }

    /// A bundle whose `Close` succeeded has no command with an effect.
    fn ExecuteBundle(&self, bundle: Unknown) -> Result {
        let is_direct = self.list_type == D3D12_COMMAND_LIST_TYPE_DIRECT;
        require(is_direct, "only a direct list executes bundles")?;
        drop(bundle.get::<List>()?.finished_as(D3D12_COMMAND_LIST_TYPE_BUNDLE)?);
        self.record_nothing()
    }

    fn SetPredication(&self, buffer: Unknown, _: u64, _: D3D12_PREDICATION_OP) -> Result {
        if buffer.is_null() { self.record_nothing() } else { Err(Error::Unsupported) }
    }
}

#[inline]
fn handle(resource: Unknown<'_>) -> Result<&host::Resource> {
    Ok(&resource.get::<Resource>()?.handle)
}

fn location(given: &D3D12_TEXTURE_COPY_LOCATION) -> Result<CopyLocation<'_>> {
    // SAFETY: the structure points to an object, and its type says which member is set.
    unsafe {
        let resource = handle(Unknown::new(given.pResource))?;
        match given.Type {
            D3D12_TEXTURE_COPY_TYPE_SUBRESOURCE_INDEX => {
                Ok(CopyLocation::Subresource(resource, given.Anonymous.SubresourceIndex))
            }
            D3D12_TEXTURE_COPY_TYPE_PLACED_FOOTPRINT => {
                let footprint = convert::footprint(&given.Anonymous.PlacedFootprint)?;
                Ok(CopyLocation::Footprint(resource, footprint))
            }
            _ => Err(Error::Invalid("the type of a copy's location is unknown")),
        }
    }
}
