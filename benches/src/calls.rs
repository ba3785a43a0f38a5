//! Calls that move no texels.

use std::hint::black_box;

use tilemem::*;
use tilemem_host::Host;

use crate::peers::Vkd3dBuffer;
use crate::race::{Cell, Report, race};

pub fn map(report: &mut Report) {
    const CALLS: u16 = 1000;
    let host = Host::new();
    let device = host.device();
    let ours = device
        .create_committed_resource(&ResourceDesc::buffer(TILE_SIZE), HeapType::Upload)
        .unwrap();
    let (theirs, mut outer) = (Vkd3dBuffer::new(), Vec::new());
    for (name, target) in [("Map and Unmap, first", 2.0), ("Map and Unmap, nested", 3.0)] {
        let [a, b] = race([
            &mut || {
                (0..CALLS).for_each(|_| _ = black_box(black_box(&ours).map(0).unwrap().as_ptr()))
            },
            &mut || theirs.iter().for_each(|buffer| buffer.map(CALLS, true)),
        ])
        .map(|time| time / f64::from(CALLS));
        report.row(name, "vkd3d", Some(target), &[Cell::timed(a, theirs.as_ref().map(|_| b))]);
        outer.push(ours.map(0).unwrap());
        theirs.iter().for_each(|buffer| buffer.map(1, false));
    }
}

/// What the owned device adds to the core's calls, on the same objects.
pub fn owned_device(report: &mut Report) {
    const CALLS: u16 = 100;
    fn repeat(call: impl Fn() -> Result) -> Result {
        (0..CALLS).for_each(|_| black_box(&call)().unwrap());
        Ok(())
    }
    let mut row = |name, ours: &dyn Fn() -> Result, core: &dyn Fn() -> Result| {
        let times = race([&mut || ours().unwrap(), &mut || core().unwrap()]);
        let [ours, core] = times.map(|time| time / f64::from(CALLS));
        report.row(name, "the core", None, &[Cell::timed(ours, Some(core))]);
    };
    let device = tilemem_host::device::Device::new().unwrap();
    let upload = device
        .create_committed_resource(&ResourceDesc::buffer(TILE_SIZE), HeapType::Upload)
        .unwrap();

    #[inline(never)]
    fn map(resource: &Resource) -> Result {
        black_box(resource.map(0)?.as_ptr());
        Ok(())
    }
    let core_maps = || upload.with(|_, upload| repeat(|| map(upload)));
    let with_handle = || upload.map(0).map(|mapping| _ = black_box(mapping.as_ptr()));
    row(
        "Map and Unmap on the owned device",
        &|| repeat(|| upload.with(|_, it| map(it))),
        &core_maps,
    );
    row("The same, with a handle to the mapping", &|| repeat(with_handle), &core_maps);

    let desc = ResourceDesc::texture_2d(Format::R32_UINT, 128, 128);
    let (tiled, queue) = (device.create_reserved_resource(&desc).unwrap(), device.queue());
    let heap = device.create_heap(TILE_SIZE, HeapType::Default).unwrap();
    queue.map_tiles(&tiled, &[0], &heap, &[0]).unwrap();
    let region = TileRegion::run(TileCoordinate::ORIGIN, 1);
    let flags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
    let copy = || {
        let mut list = device.create_command_list()?;
        list.copy_tiles(&tiled, &region, &upload, 0, flags)?;
        queue.execute(&list)
    };
    let core_copies = || {
        queue.with(|scope, queue| {
            let (tiled, upload) = (scope.get(&tiled)?, scope.get(&upload)?);
            repeat(|| {
                let mut list = scope.core().create_command_list();
                list.copy_tiles(tiled, &region, upload, 0, flags)?;
                queue.execute(&list)
            })
        })
    };
    row("CopyTiles of one tile on the owned device", &|| repeat(copy), &core_copies);
}

/// Makes a piece of work of some size, and returns a turn of it.
type Work = for<'d> fn(&'d Device<'d>, u32) -> Box<dyn FnMut() + 'd>;

/// The time for one item at a size, held to the same at a tenth of that size.
pub fn scaling(report: &mut Report) {
    const SIZE: u32 = 100_000;
    let works: [(&str, Work); 5] = [
        ("Create and free a buffer, 100,000 alive", churn),
        ("The same in the caller's region", |device, size| {
            device.add_region(vec![0; 128 << 20].leak(), platform::CpuPage::WriteBack).unwrap();
            churn(device, size)
        }),
        ("Record, execute and free a command, of 100,000", commands),
        ("CopyTileMappings for a scattered tile, of 100,000", copy_mappings),
        ("Queue a signal behind a wait, of 100,000", held_signals),
    ];
    for (name, work) in works {
        let hosts = [Host::new(), Host::new()];
        let devices = hosts.each_ref().map(Host::device);
        let [large, small] =
            race([&mut work(&devices[0], SIZE), &mut work(&devices[1], SIZE / 10)]);
        let cell = Cell::timed(large / f64::from(SIZE), Some(small / f64::from(SIZE / 10)));
        report.row(name, "a tenth", None, &[cell]);
    }
}

fn buffer<'d>(device: &'d Device<'d>, size: u64) -> Resource<'d> {
    device.create_committed_resource(&ResourceDesc::buffer(size), HeapType::Default).unwrap()
}

fn churn<'d>(device: &'d Device<'d>, size: u32) -> Box<dyn FnMut() + 'd> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut alive: Vec<_> = (0..size).map(|_| buffer(device, random.u64(1..1024))).collect();
    Box::new(move || {
        (0..size).for_each(|_| {
            alive[random.usize(..size as usize)] = buffer(device, random.u64(1..1024))
        })
    })
}

fn commands<'d>(device: &'d Device<'d>, size: u32) -> Box<dyn FnMut() + 'd> {
    let (dst, src, queue) =
        (buffer(device, 64), buffer(device, 64), device.create_queue().unwrap());
    Box::new(move || {
        let mut list = device.create_command_list();
        (0..size).for_each(|_| list.copy_buffer_region(&dst, 0, &src, 0, 64).unwrap());
        queue.execute(&list).unwrap();
    })
}

fn copy_mappings<'d>(device: &'d Device<'d>, size: u32) -> Box<dyn FnMut() + 'd> {
    let desc = ResourceDesc::buffer(u64::from(size + 1) * TILE_SIZE);
    let (resource, queue) =
        (device.create_reserved_resource(&desc).unwrap(), device.create_queue().unwrap());
    let heap = device.create_heap(16 * TILE_SIZE, HeapType::Default).unwrap();
    let (tiles, targets): (Vec<_>, Vec<_>) = (0..size).map(|tile| (tile, tile * 7 % 16)).unzip();
    queue.map_tiles(&resource, &tiles, &heap, &targets).unwrap();
    let (to, from, run) =
        (TileCoordinate::new(1, 0), TileCoordinate::ORIGIN, TileRegionSize::Run(size));
    Box::new(move || {
        queue.copy_tile_mappings(&resource, to, &resource, from, run, Default::default()).unwrap()
    })
}

fn held_signals<'d>(device: &'d Device<'d>, size: u32) -> Box<dyn FnMut() + 'd> {
    let queue = device.create_queue().unwrap();
    Box::new(move || {
        let (gate, done) = (device.create_fence(0).unwrap(), device.create_fence(0).unwrap());
        queue.wait(&gate, 1).unwrap();
        (1..=size).for_each(|value| queue.signal(&done, value.into()).unwrap());
        gate.signal(1);
        assert_eq!(done.completed_value(), u64::from(size));
    })
}
