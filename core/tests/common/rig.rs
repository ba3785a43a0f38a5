//! A device to test on, and a way to show that a call changed nothing.
#![allow(dead_code, reason = "each program uses a part")]

use std::fmt::Debug;
use std::hash::{DefaultHasher, Hash, Hasher};

use tilemem::platform::CpuPage;
use tilemem::*;
use tilemem_host::Host;

pub const TILE: usize = TILE_SIZE as usize;
pub const TO_TILES: TileCopyFlags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
pub const FROM_TILES: TileCopyFlags = TileCopyFlags::SWIZZLED_TILED_RESOURCE_TO_LINEAR_BUFFER;
/// A heap that the CPU can reach and that holds textures.
pub const CACHED: HeapType = HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0);
pub const RGBA8: Format = Format::R8G8B8A8_UNORM;

pub struct Rig<'d> {
    pub device: &'d Device<'d>,
    pub queue: Queue<'d>,
}

/// Runs `test` on a device of tier 4.
pub fn with_rig(test: impl for<'d> FnOnce(&Rig<'d>)) {
    with_capabilities(Capabilities::DEFAULT, test);
}

pub fn with_tier(tier: Tier, test: impl for<'d> FnOnce(&Rig<'d>)) {
    with_capabilities(Capabilities { tier, ..Capabilities::DEFAULT }, test);
}

pub fn with_capabilities(capabilities: Capabilities, test: impl for<'d> FnOnce(&Rig<'d>)) {
    with_options(Options { capabilities, ..Options::DEFAULT }, test);
}

pub fn with_options(options: Options, test: impl for<'d> FnOnce(&Rig<'d>)) {
    let host = Host::new();
    Rig::run(&host.device_with(options), test);
}

/// All that can be seen of a device.
#[derive(Debug, PartialEq)]
pub struct Snapshot {
    statistics: Statistics,
    heaps: Vec<(HeapId, u64)>,
    mappings: Vec<(ResourceId, Vec<(u32, HeapTile)>)>,
}

impl Snapshot {
    pub fn of<'d>(device: &'d Device<'d>) -> Self {
        let hash = |heap: Heap| {
            let mut hasher = DefaultHasher::new();
            bytes_of(&heap).hash(&mut hasher);
            (heap.id(), hasher.finish())
        };
        let reserved = device.resources().filter(|found| found.kind() == ResourceKind::Reserved);
        let mapped = |resource: Resource| {
            let mapped = resource.tile_mappings().unwrap().mapped(0..u32::MAX).collect();
            (resource.id(), mapped)
        };
        let (statistics, heaps) = (device.statistics(), device.heaps().map(hash).collect());
        Self { statistics, heaps, mappings: reserved.map(mapped).collect() }
    }
}

/// The bytes of a heap, read without the device's help. No other thread may be using them.
pub fn bytes_of(heap: &Heap) -> Vec<u8> {
    let start = std::ptr::with_exposed_provenance::<u8>(heap.bus_address().0 as usize);
    // SAFETY: on the platforms of these tests a bus address is a pointer, and the heap is alive.
    unsafe { std::slice::from_raw_parts(start, heap.size() as usize) }.to_vec()
}

impl<'d> Rig<'d> {
    /// Runs `test`, and checks that it left nothing behind.
    pub fn run(device: &'d Device<'d>, test: impl FnOnce(&Self)) {
        let at_first = device.statistics();
        test(&Self { device, queue: device.create_queue().unwrap() });
        assert_eq!(device.statistics(), at_first);
    }

    /// Checks that `call` gives `error` and changes nothing.
    #[track_caller]
    pub fn refuses<T>(&self, error: impl Into<Error>, call: impl FnOnce() -> Result<T>) {
        let before = Snapshot::of(self.device);
        assert_eq!(call().err(), Some(error.into()));
        assert_eq!(Snapshot::of(self.device), before);
    }

    /// As `refuses`, for a bad argument.
    #[track_caller]
    pub fn rejects<T>(&self, error: impl Into<Error>, call: impl FnOnce() -> Result<T>) {
        let error = error.into();
        assert_eq!(error.hresult(), 0x8007_0057);
        self.refuses(error, call);
    }

    /// Checks that a copy is refused as it is recorded, and that its list is none the worse.
    #[track_caller]
    pub fn rejects_copy(
        &self,
        error: impl Into<Error>,
        record: impl FnOnce(&mut CommandList<'d>) -> Result,
    ) {
        self.rejects(error, || {
            let mut list = self.device.create_command_list();
            let result = record(&mut list);
            assert!(list.is_empty());
            self.queue.execute(&list).and(self.queue.wait_idle()).unwrap();
            result
        });
    }

    pub fn list(&self, record: impl FnOnce(&mut CommandList<'d>) -> Result) -> CommandList<'d> {
        let mut list = self.device.create_command_list();
        record(&mut list).unwrap();
        list
    }

    /// Records some copies, and runs them to the end.
    pub fn try_copy(&self, record: impl FnOnce(&mut CommandList<'d>) -> Result) -> Result {
        let mut list = self.device.create_command_list();
        record(&mut list)?;
        self.queue.execute(&list)?;
        self.queue.wait_idle()
    }

    #[track_caller]
    pub fn copy(&self, record: impl FnOnce(&mut CommandList<'d>) -> Result) {
        self.try_copy(record).unwrap();
    }

    pub fn heap(&self, tiles: u32) -> Heap<'d> {
        self.device.create_heap(u64::from(tiles) * TILE_SIZE, HeapType::Default).unwrap()
    }

    pub fn fence(&self) -> Fence<'d> {
        self.device.create_fence(0).unwrap()
    }

    #[track_caller]
    pub fn committed(&self, desc: ResourceDesc, heap: HeapType) -> Resource<'d> {
        self.device.create_committed_resource(&desc, heap).unwrap()
    }

    /// A committed texture on a default heap.
    #[track_caller]
    pub fn texture(&self, desc: ResourceDesc) -> Resource<'d> {
        self.committed(desc, HeapType::Default)
    }

    /// A buffer on a default heap that holds `data`.
    pub fn buffer(&self, data: &[u8]) -> Resource<'d> {
        let buffer = self.committed(ResourceDesc::buffer(data.len() as u64), HeapType::Default);
        buffer.write_bytes(0, data).unwrap();
        buffer
    }

    #[track_caller]
    pub fn reserved(&self, desc: ResourceDesc) -> Resource<'d> {
        self.device.create_reserved_resource(&desc).unwrap()
    }

    pub fn reserved_buffer(&self, tiles: u32) -> Resource<'d> {
        self.reserved(ResourceDesc::buffer(u64::from(tiles) * TILE_SIZE))
    }

    /// A reserved resource that is wholly mapped, in order, to a heap of its own.
    pub fn backed(&self, desc: ResourceDesc) -> (Resource<'d>, Heap<'d>) {
        let resource = self.reserved(desc);
        let heap = self.heap(resource.layout().tiling().unwrap().total_tiles);
        self.queue.update_tile_mappings(&resource, &TileUpdate::whole(&heap)).unwrap();
        (resource, heap)
    }

    #[track_caller]
    pub fn map(
        &self,
        resource: &Resource<'d>,
        region: TileRegion,
        heap: &Heap<'d>,
        ranges: &[TileRange],
    ) {
        let update = TileUpdate { regions: Some(&[region]), ..TileUpdate::whole(heap) };
        self.queue.update_tile_mappings(resource, &update.with_ranges(ranges)).unwrap();
    }
}

/// `count` tiles from column `x` of subresource 0.
pub fn run(x: u32, count: u32) -> TileRegion {
    TileRegion::run(TileCoordinate::new(x, 0), count)
}

/// The mapped tiles by number, each with its tile of whichever heap.
pub fn mapped(resource: &Resource) -> Vec<(u32, u32)> {
    let mappings = resource.tile_mappings().unwrap();
    mappings.mapped(0..u32::MAX).map(|(number, target)| (number, target.tile)).collect()
}

/// All of a buffer, or of a subresource, tightly packed.
#[track_caller]
pub fn contents(resource: &Resource, subresource: u32) -> Vec<u8> {
    let len = resource.layout().subresource(subresource).unwrap().packed_bytes;
    let mut bytes = vec![0xCD; len as usize];
    match resource.desc().is_buffer() {
        true => resource.read_bytes(0, &mut bytes).unwrap(),
        false => resource.read(subresource, None, &mut bytes, Pitch::TIGHT).unwrap(),
    }
    bytes
}

/// Fills a subresource of a texture with noise, and returns that.
#[track_caller]
pub fn fill(texture: &Resource, subresource: u32) -> Vec<u8> {
    let len = texture.layout().subresource(subresource).unwrap().packed_bytes;
    let seed = u64::from(texture.id().0) << 32 | u64::from(subresource);
    let data = crate::common::random_bytes(seed, len as usize);
    texture.write(subresource, None, &data, Pitch::TIGHT).unwrap();
    data
}

/// As `assert_eq`, without printing megabytes.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(seen: &[T], expected: &[T]) {
    assert_eq!(seen.len(), expected.len());
    if let Some(at) = seen.iter().zip(expected).position(|(a, b)| a != b) {
        panic!("at {at} there is {:?}, not {:?}", seen[at], expected[at]);
    }
}

pub fn too_large(what: Quantity, value: u64, limit: u64) -> Error {
    Error::TooLarge { what, value, limit }
}

pub fn too_small(what: Quantity, value: u64, limit: u64) -> Error {
    Error::TooSmall { what, value, limit }
}

pub fn no_such(what: Quantity, value: u64, count: u64) -> Error {
    Error::NoSuch { what, value, count }
}

pub fn misaligned(what: Quantity, value: u64, unit: u64) -> Error {
    Error::Misaligned { what, value, unit }
}

pub fn mismatch(what: Quantity, value: u64, expected: u64) -> Error {
    Error::Mismatch { what, value, expected }
}
