//! A small model of the device, and a driver that gives both the same calls, valid and invalid.
//!
//! After each call they must agree on whether it was refused, on every byte of every heap as
//! another bus master sees it, on every tile mapping, and on what is alive and what is free.
//! The property test and the fuzzer differ only in where the bytes for [`run`] come from.

mod choices;
mod copies;
mod layout;
mod masks;
mod memory;
mod objects;
mod queues;

use std::collections::BTreeMap;
use std::fmt::Debug;
use std::rc::{Rc, Weak};

use choices::Choices;
use tilemem::dma::{SimulatedEngine, SimulatedMmu};
use tilemem::platform::{CpuPage, Platform, SimulatedCache};
use tilemem::swizzle::{Engine, Kernel};
use tilemem::{Capabilities, Device, Error, HeapTile, Options, Span, TILE_SIZE, Tier};

/// Small enough that heaps often do not fit.
const REGION_SIZES: [usize; 2] = [28 << 16, 4 << 16];

/// The simulated MMU follows so many resources, and so many tiles of each.
const MMU_SIZE: [usize; 2] = [12, 200];
type Mmu = SimulatedMmu<{ MMU_SIZE[0] }, { MMU_SIZE[1] }>;

/// How often each call was refused, and how often accepted.
pub type Tally = BTreeMap<&'static str, [u32; 2]>;

/// Drives a new device until `bytes` run out. The first few choose its tier, its kernel, and
/// whether it has a copy engine and an MMU.
pub fn run(bytes: &[u8], is_coherent: bool, options: Options, tally: &mut Tally) {
    let mut choices = Choices::new(bytes);
    let [cached, uncached] = REGION_SIZES;
    let line = choices.pick(&[64, 32, 128]);
    if is_coherent {
        // Memory that is not zero shows whether new heaps are.
        let mut memory = vec![0xEE_u8; cached + uncached + 64];
        let skip = memory.as_ptr().align_offset(64);
        let start = std::ptr::NonNull::from(&mut memory[skip..]).cast::<u8>();
        let at = |address: u64| start.as_ptr().with_addr(address as usize);
        // SAFETY: `memory` outlives the device, is reached only by `start`, and holds every heap.
        let (region, bus) = unsafe {
            let read = |from, out: &mut [u8]| at(from).copy_to(out.as_mut_ptr(), out.len());
            let write = |to, data: &[u8]| at(to).copy_from(data.as_ptr(), data.len());
            (Span::new(start, cached + uncached), (read, write))
        };
        let regions = vec![(region, CpuPage::WriteBack)];
        // The debug layer takes its own memory from such a platform, and leaves the region alone.
        let platform = &tilemem_host::HostMemory::default();
        let machine = Machine { platform, cache: None, regions, read: &bus.0, write: &bus.1 };
        drive(choices, &machine, options, tally);
    } else {
        let mut memory = vec![0xEE; SimulatedCache::backing_size(cached, uncached, line)];
        let seed = Some(choices.within(0..=255).into());
        // SAFETY: one thread uses the cache, and holds no reference into its memory.
        let cache =
            unsafe { SimulatedCache::new(&mut memory, cached, uncached, line, seed) }.unwrap();
        let machine = Machine {
            platform: &cache,
            cache: Some(&cache),
            regions: cache.regions().collect(),
            read: &|from, out| cache.bus_read(from, out).unwrap(),
            write: &|to, data| cache.bus_write(to, data).unwrap(),
        };
        drive(choices, &machine, options, tally);
    }
}

struct Machine<'a> {
    platform: &'a dyn Platform,
    cache: Option<&'a SimulatedCache<'a>>,
    regions: Vec<(Span<'a>, CpuPage)>,
    /// Accesses by another bus master.
    read: &'a dyn Fn(u64, &mut [u8]),
    write: &'a dyn Fn(u64, &[u8]),
}

/// An object of the device, and the model's.
struct Twin<R, M> {
    real: R,
    model: Rc<M>,
}

impl<R: Clone, M> Clone for Twin<R, M> {
    fn clone(&self) -> Self {
        Self { real: self.real.clone(), model: self.model.clone() }
    }
}

type Heap<'d> = Twin<tilemem::Heap<'d>, memory::Heap>;
type Resource<'d> = Twin<tilemem::Resource<'d>, memory::Resource>;

struct World<'d> {
    choices: Choices<'d>,
    machine: &'d Machine<'d>,
    device: &'d Device<'d>,
    tier: Tier,
    engine: Option<&'d SimulatedEngine<'d>>,
    mmu: Option<&'d Mmu>,
    /// The queue that was used last. While the engine works for it, no other is used.
    queue: usize,
    /// The handles that the program holds.
    heaps: Vec<Heap<'d>>,
    resources: Vec<Resource<'d>>,
    /// Everything that was made, to see what is still alive.
    all_heaps: Vec<Weak<memory::Heap>>,
    all_resources: Vec<Weak<memory::Resource>>,
    list: queues::List<'d>,
    queues: [queues::Queue<'d>; 2],
    has_undefined_bytes: bool,
    tally: Tally,
    /// The calls so far. A failure prints the last few.
    log: Vec<String>,
}

fn drive(mut choices: Choices, machine: &Machine, options: Options, tally: &mut Tally) {
    let tier =
        choices.pick(&[Tier::Four, Tier::Four, Tier::Four, Tier::Three, Tier::Two, Tier::One]);
    let kernel = Some(choices.pick(&Kernel::available().collect::<Vec<_>>()));
    // SAFETY: the device's platform is that cache, or has the CPU's addresses on the bus.
    let engine = unsafe { SimulatedEngine::new(machine.cache, choices.within(0..=255).into()) };
    let mmu = Mmu::default();
    let (engine, mmu) = (choices.one_in(2).then_some(&engine), choices.one_in(4).then_some(&mmu));
    let options = Options {
        copy_engine: engine.map(|engine| engine as _),
        page_table_sink: mmu.map(|mmu| mmu as _),
        capabilities: Capabilities { tier, ..Capabilities::DEFAULT },
        engine: Engine { kernel, workers: None, streaming_from: choices.pick(&[u64::MAX, 0]) },
        ..options
    };
    let tables = tilemem_host::HostTables::default();
    let device = Device::new(machine.platform, &tables, options);
    for &(memory, page) in &machine.regions {
        // SAFETY: the machine's memory is the device's alone, but for accesses between calls.
        unsafe { device.add_raw_region(memory, page) }.unwrap();
    }
    let at_first = device.statistics();
    let mut world = World {
        choices,
        machine,
        device: &device,
        tier,
        engine,
        mmu,
        queue: 0,
        heaps: Vec::new(),
        resources: Vec::new(),
        all_heaps: Vec::new(),
        all_resources: Vec::new(),
        list: queues::List::new(&device),
        queues: [(); 2].map(|()| queues::Queue::new(&device)),
        has_undefined_bytes: false,
        tally: std::mem::take(tally),
        log: Vec::new(),
    };
    while !world.choices.is_spent() {
        world.step();
        while world.is_engine_busy() && world.choices.one_in(2) && !world.choices.is_spent() {
            world.step_behind_the_engine();
        }
        world.compare();
    }
    world.release_queues();
    let pieces = engine.map_or(0, SimulatedEngine::pieces) as u32;
    world.tally.entry("a piece for the engine").or_default()[1] += pieces;
    *tally = std::mem::take(&mut world.tally);
    drop(world);
    assert_eq!(device.statistics(), at_first);
}

impl World<'_> {
    fn step(&mut self) {
        // A call for which there are no suitable objects yet is left out.
        let _: Option<()> = match self.choices.within(0..=31) {
            0..=1 => self.create_heap(),
            2..=6 => self.create_resource(),
            7 => self.drop_handle(),
            8..=11 => self.update_tile_mappings(),
            12 => self.map_tiles(),
            13..=14 => self.copy_tile_mappings(),
            15..=17 => self.copy_tiles(),
            18..=21 => self.copy_texture_region(),
            22 => self.copy_buffer_region(),
            23 => self.copy_resource(),
            24..=25 => self.access_texels(),
            26 => self.access_mapping(),
            27..=28 => self.write_from_the_bus(),
            29 => self.execute(),
            _ => self.use_fence(),
        };
    }

    fn is_engine_busy(&self) -> bool {
        self.engine.is_some_and(SimulatedEngine::is_busy)
    }

    /// A call that must not disturb the copy which the engine is in the middle of.
    fn step_behind_the_engine(&mut self) {
        let _: Option<()> = match self.choices.within(0..=5) {
            0 => self.update_tile_mappings(),
            1 => self.map_tiles(),
            2 => self.copy_tile_mappings(),
            3 => self.drop_handle(),
            4 => self.execute(),
            _ => self.use_fence(),
        };
    }

    /// Checks that a call succeeded if the model found it `valid`, and was refused if not.
    #[track_caller]
    fn agree<T, M>(
        &mut self,
        (name, arguments): (&'static str, &dyn Debug),
        result: tilemem::Result<T>,
        valid: Option<M>,
    ) -> Option<(T, M)> {
        self.log.push(format!("{name}{arguments:?}: {:?}", result.as_ref().err()));
        self.tally.entry(name).or_default()[usize::from(result.is_ok())] += 1;
        let expected = valid.is_none().then_some(Error::E_INVALIDARG);
        assert_eq!(result.as_ref().err().map(Error::hresult), expected);
        result.ok().zip(valid)
    }

    fn compare(&mut self) {
        self.compare_queues();
        self.all_heaps.retain(|heap| heap.strong_count() > 0);
        self.all_resources.retain(|resource| resource.strong_count() > 0);
        let (statistics, gaps) = (self.device.statistics(), self.gaps());
        assert_eq!(statistics.heaps as usize, self.all_heaps.len());
        assert_eq!(statistics.resources as usize, self.all_resources.len());
        assert_eq!(statistics.free_bytes, Some(gaps.iter().sum()));
        assert_eq!(statistics.largest_free_block, gaps.into_iter().max());
        assert_eq!(statistics.live_maps, 0);

        let takes_the_devices = std::mem::take(&mut self.has_undefined_bytes);
        for heap in self.all_heaps.iter().filter_map(Weak::upgrade) {
            let mut expected = heap.bytes.borrow_mut();
            let mut seen = vec![0; expected.len()];
            (self.machine.read)(heap.bus_address, &mut seen);
            if !takes_the_devices && seen != *expected {
                let at = seen.iter().zip(&*expected).position(|(a, b)| a != b);
                panic!("{:?} differs at byte {at:?}", heap.id);
            }
            *expected = seen;
        }
        for Twin { real, model } in &self.resources {
            let Some(entries) = model.entries().map(|entries| entries.borrow()) else { continue };
            let expected = (0..).zip(entries.iter()).filter_map(|(number, entry)| {
                entry.as_ref().map(|(heap, tile)| (number, HeapTile { heap: heap.id, tile: *tile }))
            });
            let mappings = real.tile_mappings().unwrap();
            assert!(mappings.mapped(0..u32::MAX).eq(expected), "the mappings of {real:?} differ");
            let Some(mmu) = self.mmu.filter(|_| (real.id().0 as usize) < MMU_SIZE[0]) else {
                continue;
            };
            for (tile, entry) in (0..MMU_SIZE[1] as u64).zip(entries.iter()) {
                let expected =
                    entry.as_ref().map(|(heap, at)| heap.bus_address + u64::from(*at) * TILE_SIZE);
                assert_eq!(mmu.translate(real.id(), tile * TILE_SIZE).map(u64::from), expected);
            }
        }
    }

    /// The lengths of the stretches between live heaps, which must not share a cache line.
    fn gaps(&self) -> Vec<u64> {
        let line = self.machine.platform.cache_line() as u64;
        let mut heaps: Vec<_> = self.all_heaps.iter().filter_map(Weak::upgrade).collect();
        heaps.sort_by_key(|heap| heap.bus_address);
        let mut gaps = Vec::new();
        for (region, _) in &self.machine.regions {
            let (mut free, end) = (region.addresses().start as u64, region.addresses().end as u64);
            for heap in heaps.extract_if(.., |heap| heap.bus_address < end) {
                assert!(heap.bus_address >= free && heap.bus_address % line == 0);
                gaps.push(heap.bus_address - free);
                free = heap.bus_address + (heap.bytes.borrow().len() as u64).next_multiple_of(line);
            }
            gaps.push(end.checked_sub(free).unwrap());
        }
        assert!(heaps.is_empty());
        gaps
    }

    /// From `least` to `most`, but now and then beyond.
    fn about(&mut self, least: u32, most: u32) -> u32 {
        match self.choices.within(0..=127) {
            127 => self.choices.pick(&[u32::MAX, u32::MAX - 3, 1 << 31, 1 << 16]),
            125..=126 => most.saturating_add(1),
            100..=124 => most.max(least),
            70..=99 => least,
            _ => self.choices.within(least..=most.max(least)),
        }
    }
}

impl Drop for World<'_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let last = &self.log[self.log.len().saturating_sub(12)..];
            eprintln!("on tier {:?}, after:\n{}", self.tier, last.join("\n"));
        }
    }
}
