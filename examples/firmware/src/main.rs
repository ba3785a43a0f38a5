//! Scrolls a texture of 256 MiB through three tiles of RAM, one tile for each timer interrupt.
//!
//! Each core does so with a texture of its own, on one shared device. The exit status is 0 if what
//! arrived in the tiles is what the reference address function predicts, and 1 if not.
#![no_std]
#![no_main]

#[cfg_attr(target_arch = "aarch64", path = "board/aarch64/mod.rs")]
#[cfg_attr(target_arch = "arm", path = "board/cortex_m.rs")]
#[cfg_attr(target_arch = "riscv32", path = "board/riscv.rs")]
mod board;

use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use semihosting::println;
use tilemem::{
    Device, Fence, Format, HeapDesc, HeapType, Options, Pattern, Pitch, Resource, ResourceDesc,
    Result, TILE_SIZE, Tables, TexelBox, TileCoordinate, TileCopyFlags, TileRange, TileRegion,
    TileUpdate,
};

const TEXTURE: ResourceDesc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 8192, 8192);
/// Texels along each side of a tile.
const SIDE: u32 = 128;
const ROW_BYTES: usize = 4 * SIDE as usize;
const RESIDENT_TILES: u32 = 3;
const FRAMES: u32 = 12;

const CORES: usize = board::CORES;
/// Slots for heaps, resources, page-table nodes, commands, and queues and fences.
static TABLES: Tables<{ 3 * CORES }, { 4 * CORES }, { 8 * CORES }, { 9 * CORES }, { CORES + 1 }> =
    Tables::new();
static DEVICE: Device = Device::new(&board::PLATFORM, &TABLES, Options::DEFAULT);
static VSYNC: spin::Once<Fence> = spin::Once::new();

fn main() -> ! {
    let result = run();
    if let Err(error) = result {
        println!("error: {error}");
    }
    semihosting::process::exit(if result == Ok(true) { 0 } else { 1 })
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    semihosting::process::exit(101)
}

fn run() -> Result<bool> {
    board::add_memory(&DEVICE)?;
    VSYNC.try_call_once(|| DEVICE.create_fence(0))?;

    let mut passed = true;
    for (core, checksum) in (0..).zip(board::on_each_core(scroll)) {
        let (checksum, expected) = (checksum?, expected_checksum(core)?);
        let kernel = DEVICE.options().engine.kernel().name();
        println!("core {core}, {kernel} kernel: checksum {checksum:08x}, expected {expected:08x}");
        passed &= checksum == expected;
    }
    Ok(passed)
}

/// The board calls this from its timer interrupt.
fn on_timer() {
    static TICKS: AtomicU32 = AtomicU32::new(0);
    let ticks = TICKS.load(Relaxed) + 1;
    TICKS.store(ticks, Relaxed);
    if let Some(vsync) = VSYNC.get() {
        vsync.signal_from_interrupt(ticks.into());
    }
}

/// Scrolls along a row of tiles, and returns the checksum of each new tile's swizzled bytes.
fn scroll(row: u32) -> Result<u32> {
    let (queue, vsync) = (DEVICE.create_queue()?, VSYNC.wait());
    let texture = DEVICE.create_reserved_resource(&TEXTURE)?;
    // RAM is tight, and no hardware here needs the 64 KB that a heap is aligned to unasked.
    let packed = HeapDesc { alignment: 64, ..HeapType::Default.into() };
    let heap = DEVICE.create_heap(u64::from(RESIDENT_TILES) * TILE_SIZE, packed)?;
    // The heap as plain bytes, which is how a display controller would see it.
    let scanout = DEVICE.create_placed_resource(&heap, 0, &ResourceDesc::buffer(heap.size()))?;
    let one_tile = ResourceDesc::buffer(TILE_SIZE);
    let upload = DEVICE.create_committed_resource(&one_tile, HeapType::Upload)?;
    let readback = DEVICE.create_committed_resource(&one_tile, HeapType::Readback)?;
    let tile = |column| [TileRegion::run(TileCoordinate::new(column, row), 1)];

    let mut checksum = 0u32;
    for column in 0..FRAMES {
        paint(&upload, column, row)?;

        // At the next interrupt, the tile that scrolls in takes over from the one that scrolls out.
        queue.wait(vsync, vsync.completed_value() + 1)?;
        if let Some(oldest) = column.checked_sub(RESIDENT_TILES) {
            queue.update_tile_mappings(&texture, &TileUpdate::unmap(Some(&tile(oldest))))?;
        }
        let (newest, slot) = (tile(column), column % RESIDENT_TILES);
        let ranges = [TileRange::new(slot, 1)];
        let update = TileUpdate::new(&newest, &heap).with_ranges(&ranges);
        queue.update_tile_mappings(&texture, &update)?;

        let mut commands = DEVICE.create_command_list();
        let to_tiles = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
        commands.copy_tiles(&texture, &newest[0], &upload, 0, to_tiles)?;
        let offset = u64::from(slot) * TILE_SIZE;
        commands.copy_buffer_region(&readback, 0, &scanout, offset, TILE_SIZE)?;
        queue.execute(&commands)?;
        queue.wait_idle()?;

        checksum = checksum.wrapping_add(checksum_of(&readback)?);
    }

    let mut first_texel = [0xFF; 4];
    texture.read(0, Some(TexelBox::rect(0, row * SIDE, 1, 1)), &mut first_texel, Pitch::TIGHT)?;
    assert!(first_texel == [0; 4], "a tile that has scrolled out reads as zero");
    Ok(checksum)
}

/// The picture. No two of its texels are the same.
fn texel(x: u32, y: u32) -> u32 {
    0x8000_0000 | y << 16 | x
}

/// Fills `upload` with one tile of the picture, row by row.
fn paint(upload: &Resource, column: u32, row: u32) -> Result {
    let mapping = upload.map(0)?;
    for y in 0..SIDE {
        let texels: [_; SIDE as usize] =
            core::array::from_fn(|x| texel(column * SIDE + x as u32, row * SIDE + y).to_le_bytes());
        mapping.write(u64::from(y) * ROW_BYTES as u64, texels.as_flattened())?;
    }
    // Dropping the mapping is the Unmap, which makes the texels visible to other bus masters.
    Ok(())
}

fn checksum_of(tile: &Resource) -> Result<u32> {
    let mapping = tile.map_readable(0, ..)?;
    let (mut checksum, mut texels) = (0u32, [[0; 4]; SIDE as usize]);
    for start in (0..TILE_SIZE as u32).step_by(ROW_BYTES) {
        mapping.read(start.into(), texels.as_flattened_mut())?;
        for (offset, texel) in (start..).step_by(4).zip(texels) {
            checksum = checksum.wrapping_add(mix(offset, u32::from_le_bytes(texel)));
        }
    }
    // Nothing was written, so no cache line needs cleaning.
    mapping.unmap(0..0)?;
    Ok(checksum)
}

fn expected_checksum(row: u32) -> Result<u32> {
    let pattern = Pattern::standard_2d(4)?;
    let mut checksum = u32::from(cfg!(feature = "wrong-checksum"));
    for y in row * SIDE..(row + 1) * SIDE {
        for x in 0..FRAMES * SIDE {
            checksum = checksum.wrapping_add(mix(pattern.offset([x, y, 0], 0), texel(x, y)));
        }
    }
    Ok(checksum)
}

/// A texel's share of the checksum, which changes if the texel lies at another offset.
fn mix(offset: u32, texel: u32) -> u32 {
    let mixed = (texel ^ offset.wrapping_mul(0x9E37_79B1)).wrapping_mul(0x85EB_CA6B);
    mixed ^ mixed >> 15
}
