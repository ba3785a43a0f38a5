//! The calls whose flash and stack are measured.
//!
//! Every argument is hidden from the optimiser, so that it keeps the code for all of their values.
//! Only the fact that a buffer is a buffer shows, as it would in firmware that has no textures.
#![allow(dead_code, reason = "each program uses a part")]

use core::hint::black_box as any;

#[cfg(target_arch = "arm")]
pub use cortex_m_rt::entry;
#[cfg(target_arch = "riscv32")]
pub use riscv_rt::entry;
use static_cell::ConstStaticCell;
use tilemem::platform::CpuPage;
use tilemem::*;
// Each has the critical section of its architecture.
#[cfg(target_arch = "arm")]
use cortex_m as _;
#[cfg(target_arch = "riscv32")]
use riscv as _;

static TABLES: Tables<{ crate::SLOTS }, { crate::SLOTS }, 16, 16, 4> = Tables::new();
pub static DEVICE: Device = Device::new(&crate::PLATFORM, &TABLES, Options::DEFAULT);
static RAM: ConstStaticCell<[u8; 384 << 10]> = ConstStaticCell::new([0; _]);

/// RGB565 in tiles of 4x4.
pub const SMALL_TILES: Pattern = match Pattern::parse("X0 X1 y0 y1", 2, None) {
    Ok(pattern) => pattern,
    Err(_) => panic!("a bad pattern"),
};

pub fn use_swizzle() {
    let (linear, tiled): (&[u8], &mut [u8]) = any((&[], &mut []));
    if let Ok(surface) = any(&swizzle::Surface::new(&SMALL_TILES, any([320, 240, 1]))) {
        any(&swizzle::swizzle(linear, tiled, surface));
    }
}

/// Makes each call into the library, so that it can measure them.
pub trait Probe {
    fn measure<T>(&mut self, name: &'static str, call: impl FnOnce() -> T) -> T;

    #[inline(always)]
    fn call<T>(&mut self, name: &'static str, call: impl FnOnce() -> Result<T>) -> T {
        ok(self.measure(name, call))
    }
}

/// As `unwrap`, but it does not link the text of the error, only the code that works it out.
#[inline(always)]
fn ok<T>(result: Result<T>) -> T {
    match result {
        Ok(value) => value,
        Err(ref error) => {
            any(error);
            semihosting::process::exit(1)
        }
    }
}

pub fn device() -> &'static Device<'static> {
    any(&DEVICE)
}

/// Makes the calls and measures nothing.
pub struct Plain;

impl Probe for Plain {
    #[inline(always)]
    fn measure<T>(&mut self, _: &'static str, call: impl FnOnce() -> T) -> T {
        call()
    }
}

/// The first `uses` of the five kinds of call below.
#[inline(always)]
pub fn make_calls(probe: &mut impl Probe, uses: u8) {
    if uses >= 1 {
        add_memory(probe);
        use_buffers(probe);
    }
    if uses >= 2 {
        let (queue, buffer) = use_queue(probe);
        if uses >= 3 {
            let heap = use_tile_mappings(probe, &queue);
            if uses >= 4 {
                use_tiled_texture(probe, &queue, &buffer, &heap);
            }
        }
    }
    if uses >= 5 {
        use_the_rest(probe);
    }
}

fn add_memory(probe: &mut impl Probe) {
    let Some(ram) = RAM.try_take() else { semihosting::process::exit(1) };
    probe.call("add_region", || device().add_region(ram, any(CpuPage::WriteBack)));
}

/// Heaps, buffers, Map and Unmap.
fn use_buffers(probe: &mut impl Probe) {
    let (size, upload) = any((256, HeapDesc::from(HeapType::Upload)));
    let heap = probe.call("create_heap", || device().create_heap(size, upload));
    let placed = probe.call("create_placed_resource", || {
        device().create_placed_resource(&heap, any(0), &ResourceDesc::buffer(size))
    });
    let committed = probe.call("create_committed_resource", || {
        device().create_committed_resource(&ResourceDesc::buffer(size), upload)
    });
    let writing = probe.call("map", || placed.map(any(0)));
    let reading = probe.call("map_readable", || committed.map_readable(any(0), any(0..16)));
    any([writing.as_ptr(), reading.as_ptr()]);
    probe.call("unmap", || reading.unmap(any(0..16)));
    probe.measure("drop", || drop((heap, placed, committed, writing)));
}

/// A queue, a fence and a copy between buffers, held back by a wait.
fn use_queue(probe: &mut impl Probe) -> (Queue<'static>, Resource<'static>) {
    let desc = ResourceDesc::buffer(any(TILE_SIZE));
    let buffer = ok(device().create_committed_resource(&desc, any(HeapDesc::default())));
    let queue = probe.call("create_queue", || device().create_queue());
    let fence = probe.call("create_fence", || device().create_fence(any(0)));
    let mut commands = device().create_command_list();
    probe.call("copy_buffer_region", || {
        commands.copy_buffer_region(&buffer, any(0), any(&buffer), any(512), any(512))
    });
    probe.call("wait", || queue.wait(&fence, any(1)));
    probe.call("execute", || queue.execute(&commands));
    probe.call("signal", || queue.signal(&fence, any(2)));
    fence.signal_from_interrupt(any(1));
    probe.call("wait", || fence.wait(any(2)));
    (queue, buffer)
}

/// A reserved buffer, and its tile mappings.
fn use_tile_mappings(probe: &mut impl Probe, queue: &Queue<'static>) -> Heap<'static> {
    let desc = ResourceDesc::buffer(any(1 << 30));
    let sparse =
        probe.call("create_reserved_resource", || device().create_reserved_resource(&desc));
    let heap = ok(device().create_heap(any(TILE_SIZE), any(HeapDesc::default())));
    let update = any(TileUpdate::new(ONE_TILE, &heap));
    probe.call("update_tile_mappings", || queue.update_tile_mappings(&sparse, &update));
    heap
}

const ONE_TILE: &[TileRegion] = &[TileRegion::run(TileCoordinate::new(1, 0), 1)];

/// A reserved 2D texture, and CopyTiles. Only the fact that it is 2D, with one sample, shows.
fn use_tiled_texture(
    probe: &mut impl Probe,
    queue: &Queue<'static>,
    buffer: &Resource<'static>,
    heap: &Heap<'static>,
) {
    let (format, side, mips) = any((Format::R8G8B8A8_UNORM, 16384, 0));
    let texture = probe.call("create_reserved_resource", || {
        device().create_reserved_resource(
            &ResourceDesc::texture_2d(format, side, side).with_mip_levels(mips),
        )
    });
    ok(queue.update_tile_mappings(&texture, &any(TileUpdate::new(ONE_TILE, heap))));
    let mut commands = device().create_command_list();
    probe.call("copy_tiles", || {
        commands.copy_tiles(
            &texture,
            any(&ONE_TILE[0]),
            buffer,
            any(0),
            any(TileCopyFlags::empty()),
        )
    });
    probe.call("execute", || queue.execute(&commands));
}

/// Any texture, and every other kind of copy.
fn use_the_rest(probe: &mut impl Probe) {
    const FORMAT: Format = Format::R8G8B8A8_UNORM;
    let large = any(const { &ResourceDesc::texture_2d(FORMAT, 16384, 16384).with_mip_levels(0) });
    let small = any(const { &ResourceDesc::texture_2d(FORMAT, 128, 128) });
    let cached = any(HeapDesc::from(HeapType::Custom(CpuPage::WriteBack, MemoryPool::L0)));

    let sparse =
        probe.call("create_reserved_resource", || device().create_reserved_resource(large));
    let mut committed = |desc| {
        probe.call("create_committed_resource", || device().create_committed_resource(desc, cached))
    };
    let (texture, twin) = (committed(small), committed(small));
    let buffer = committed(any(const { &ResourceDesc::buffer(TILE_SIZE) }));
    let heap = ok(device().create_heap(any(2 * TILE_SIZE), cached));
    let (queue, fence) = (ok(device().create_queue()), ok(device().create_fence(any(0))));

    let tiles = any(const { &[TileRegion::run(TileCoordinate::new(0, 0), 2)] });
    let update = any(TileUpdate::new(tiles, &heap));
    probe.call("update_tile_mappings", || queue.update_tile_mappings(&sparse, &update));
    probe.call("copy_tile_mappings", || {
        let (to, TileRegion { start, size }) = (any(TileCoordinate::new(9, 9)), tiles[0]);
        queue.copy_tile_mappings(&sparse, to, &sparse, start, size, any(TileMappingFlags::empty()))
    });

    // Boxes at odd places take the longest way through the copy engine.
    let &(area, pitch) = any(const { &(Some(TexelBox::rect(1, 1, 50, 10)), Pitch::TIGHT) });
    static TEXELS: ConstStaticCell<[u8; 2000]> = ConstStaticCell::new([0; _]);
    let texels = any(&mut TEXELS.take()[..]);
    probe.call("write_to_subresource", || {
        texture.write_to_subresource(any(0), area, &*texels, pitch)
    });
    probe.call("read_from_subresource", || {
        texture.read_from_subresource(any(0), area, texels, pitch)
    });

    let mut commands = device().create_command_list();
    probe.call("copy_tiles", || {
        let tile = any(const { &TileRegion::run(TileCoordinate::new(1, 0), 1) });
        commands.copy_tiles(&sparse, tile, &buffer, any(0), any(TileCopyFlags::empty()))
    });
    probe.call("copy_texture_region", || {
        let location = |texture| any(CopyLocation::Subresource(texture, 0));
        commands.copy_texture_region(location(&sparse), any([99, 3, 0]), location(&texture), area)
    });
    probe.call("copy_buffer_region", || {
        commands.copy_buffer_region(&buffer, any(0), any(&buffer), any(512), any(512))
    });
    probe.call("copy_resource", || commands.copy_resource(&twin, &texture));
    probe.call("execute", || queue.execute(&commands));

    // The same work again, held back by a wait and run by the call that finds it released.
    probe.call("wait", || queue.wait(&fence, any(1)));
    probe.call("update_tile_mappings", || queue.update_tile_mappings(&sparse, &update));
    ok(queue.execute(&commands));
    ok(queue.signal(&fence, any(2)));
    fence.signal_from_interrupt(any(1));
    probe.call("wait_idle", || queue.wait_idle());
    probe.measure("drop", || drop((commands, sparse, texture, twin, buffer)));
}
