//! A device on a cache that is not coherent: nothing is lost or stale, and no line is touched
//! without need. "The bus" is another master, such as a DMA controller, that sees only RAM.

#[path = "../common/mod.rs"]
mod common;
mod copies;
mod dma;
mod heaps;
mod mappings;
mod simulation;

use common::random_bytes;
use tilemem::platform::{CacheCounts, CpuPage, Platform, SimulatedCache, lines};
use tilemem::*;

const CACHED: HeapType = HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0);
const UNCACHED: HeapType = HeapType::Custom(CpuPage::WriteCombine, MemoryPool::L0);
const TILE: usize = TILE_SIZE as usize;
const TO_TILES: TileCopyFlags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;

struct Machine<'d> {
    cache: &'d SimulatedCache<'d>,
    device: &'d Device<'d>,
    line: u64,
}

/// Runs `test` with several line sizes: on a cache that never evicts, where a missing operation
/// always shows, and on some that evict and refill at random.
fn on_each_cache(test: impl Fn(&Machine) -> Result) {
    for (line, seed) in [(32, None), (128, None), (16, Some(1)), (32, Some(2)), (64, Some(3))] {
        println!("lines of {line} bytes, seed {seed:?}");
        on_cache(line, seed, |machine| {
            for (memory, page) in machine.cache.regions() {
                // SAFETY: only this device uses the simulated memory.
                unsafe { machine.device.add_raw_region(memory, page) }?;
            }
            test(machine)
        });
    }
}

/// The device has no regions yet.
fn on_cache(line: usize, seed: Option<u64>, test: impl FnOnce(&Machine) -> Result) {
    with_cache(line, seed, |cache| {
        let tables = Tables::<8, 8, 4, 8, 2>::new();
        let device = &Device::new(cache, &tables, Options::DEFAULT);
        test(&Machine { cache, device, line: line as u64 })
    });
}

fn with_cache(line: usize, seed: Option<u64>, test: impl FnOnce(&SimulatedCache) -> Result) {
    let (write_back, write_combine) = (6 * TILE, 2 * TILE);
    let mut backing = vec![0xEE; SimulatedCache::backing_size(write_back, write_combine, line)];
    // SAFETY: the test has one thread, and forms no reference into the memory.
    let cache = unsafe { SimulatedCache::new(&mut backing, write_back, write_combine, line, seed) };
    test(&cache.unwrap()).unwrap();
}

impl<'d> Machine<'d> {
    fn buffer(&self, size: u64, heap: HeapType) -> Resource<'d> {
        self.device.create_committed_resource(&ResourceDesc::buffer(size), heap).unwrap()
    }

    fn bus_read(&self, resource: &Resource, offset: u64, len: usize) -> Vec<u8> {
        self.bus_read_at(resource.bus_address().unwrap() + offset, len)
    }

    fn bus_read_at(&self, address: impl Into<BusAddress>, len: usize) -> Vec<u8> {
        assert!(!self.cache.is_cleaning(), "a barrier is missing after a clean");
        let mut bytes = vec![0; len];
        self.cache.bus_read(address, &mut bytes).unwrap();
        bytes
    }

    fn bus_write(&self, resource: &Resource, offset: u64, data: &[u8]) {
        self.cache.bus_write(resource.bus_address().unwrap() + offset, data).unwrap();
    }

    /// Executes what `record` records, and waits for a fence behind it.
    fn run(&self, record: impl FnOnce(&mut CommandList<'d>) -> Result) -> Result {
        let (queue, fence) = (self.device.create_queue()?, self.device.create_fence(0)?);
        let mut commands = self.device.create_command_list();
        record(&mut commands)?;
        queue.execute(&commands)?;
        queue.signal(&fence, 1)?;
        fence.wait(1)
    }

    /// The lines that `job` cleans, and those that it invalidates.
    fn lines_touched<T>(&self, job: impl FnOnce() -> Result<T>) -> [u64; 2] {
        self.cache.take_counts();
        let _kept = job().unwrap();
        let counts = self.cache.take_counts();
        [counts.cleaned_lines, counts.invalidated_lines]
    }

    /// Ranges of the first four lines that start and end on, just before and just after a boundary.
    fn awkward_ranges(&self) -> Vec<std::ops::Range<u64>> {
        let line = self.line;
        let points = [0, 1, line - 1, line, line + 1, 2 * line, 3 * line + 1, 4 * line - 1];
        let ranges = points.into_iter().flat_map(|start| points.map(|end| start..end));
        ranges.filter(|range| !range.is_empty()).collect()
    }

    fn lines_in(&self, range: &std::ops::Range<u64>) -> u64 {
        range.end.div_ceil(self.line) - range.start / self.line
    }
}

fn read(mapping: &Mapping<Readable>, offset: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    mapping.read(offset, &mut bytes).unwrap();
    bytes
}
