//! Measures bookkeeping, stack and instructions. QEMU must run it with `-icount shift=0`.
#![no_std]
#![no_main]

mod common;

use core::hint::black_box;

use common::{Probe, device};
use semihosting::println;
use tilemem::platform::Coherent as PLATFORM;
use tilemem::swizzle::{Surface, swizzle, unswizzle};
use tilemem::*;

const SLOTS: usize = 16;
const TILE: usize = TILE_SIZE as usize;

#[common::entry]
fn main() -> ! {
    measure().unwrap();
    semihosting::process::exit(0)
}

#[panic_handler]
fn panic(info: &core::panic::PanicInfo) -> ! {
    println!("{info}");
    semihosting::process::exit(101)
}

fn measure() -> Result {
    let mut stack = DeepestCall { name: "", bytes: 0 };
    common::make_calls(&mut stack, 5);
    println!("stack, the deepest call: {}, in {}", stack.bytes, stack.name);
    nested_map()?;
    bookkeeping()?;
    one_tile()
}

/// 15 committed buffers, and a reserved texture with a square of 16 by 16 tiles mapped.
fn bookkeeping() -> Result {
    let buffers: [_; 15] = core::array::from_fn(|_| {
        device().create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)
    });
    let desc = ResourceDesc::texture_2d(Format::R8G8B8A8_UNORM, 2048, 2048);
    let (texture, queue) = (device().create_reserved_resource(&desc)?, device().create_queue()?);
    // An entry costs the same whichever tile it names, and the board has no room for 256.
    let heap = device().create_heap(TILE_SIZE, HeapType::Default)?;
    let ranges = [TileRange::reuse(0, 256)];
    queue.update_tile_mappings(&texture, &TileUpdate::whole(&heap).with_ranges(&ranges))?;
    buffers.iter().try_for_each(|buffer| buffer.as_ref().map(drop).map_err(|error| *error))?;

    let (slots, fixed) = (device().statistics().bookkeeping_bytes, size_of::<Device>() as u64);
    println!(
        "bookkeeping, 16 resources and 256 mapped tiles: {}, of which {fixed} are the device",
        slots + fixed
    );
    for table in Table::ALL {
        println!("a slot of {table:?}: {} bytes", table.slot_size());
    }
    Ok(())
}

fn nested_map() -> Result {
    const ROUNDS: u32 = 1000;
    let buffer =
        device().create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)?;
    let map_and_unmap = || {
        for _ in 0..ROUNDS {
            black_box(black_box(&buffer).map(0)?.as_ptr());
        }
        Ok(())
    };
    println!("instructions, first Map and last Unmap: {}", instructions(map_and_unmap)? / ROUNDS);
    let _outer = buffer.map(0)?;
    println!("instructions, nested Map and Unmap: {}", instructions(map_and_unmap)? / ROUNDS);
    Ok(())
}

fn one_tile() -> Result {
    let desc = ResourceDesc::buffer(2 * TILE_SIZE);
    let scratch = device().create_committed_resource(&desc, HeapType::Readback)?;
    let mapping = scratch.map_readable(0, ..)?;
    // SAFETY: the bytes are zeroed and stay mapped, and no call of the device touches them.
    let bytes = unsafe { core::slice::from_raw_parts_mut(mapping.as_ptr().as_ptr(), 2 * TILE) };
    let (linear, tiled) = black_box(bytes.split_at_mut(TILE));
    let copy = instructions(|| {
        black_box(&mut *tiled).copy_from_slice(linear);
        Ok(())
    })?;
    println!("instructions, copy_from_slice of 64 KB: {copy}");

    // The worst element size of each: 1 to 16 bytes.
    let [mut there, mut back, mut through_device] = [0; 3];
    let mut stack = DeepestCall { name: "", bytes: 0 };
    use Format::*;
    for (bits, format) in (0..).zip([R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT]) {
        let pattern = Pattern::standard_2d(black_box(1 << bits))?;
        let surface = Surface::new(&pattern, pattern.tile())?;
        there = instructions(|| swizzle(linear, tiled, &surface))?.max(there);
        back = instructions(|| unswizzle(tiled, linear, &surface))?.max(back);

        let [width, height, _] = pattern.tile();
        let desc = ResourceDesc::texture_2d(format, width, height)
            .with_layout(TextureLayout::StandardSwizzle64Kb);
        let texture = device().create_committed_resource(&desc, HeapType::Default)?;
        let tile = TileRegion::run(TileCoordinate::new(0, 0), 1);
        through_device = instructions(|| texture.write_tiles(&tile, &*linear))?.max(through_device);
        stack.call("write_tiles", || texture.write_tiles(&tile, &*linear));
    }
    println!("stack, write_tiles: {}", stack.bytes);
    for (name, count) in [("swizzle", there), ("unswizzle", back), ("write_tiles", through_device)]
    {
        let percent = (100 * count).div_ceil(copy);
        println!(
            "percent of copy_from_slice, {name} of a tile: {percent}, for {count} instructions"
        );
    }
    Ok(())
}

/// SysTick counts down, once in 40 instructions: its clock has 25 MHz, and each takes 1 ns.
#[cfg(target_arch = "arm")]
fn instructions(job: impl FnOnce() -> Result) -> Result<u32> {
    use cortex_m::peripheral::{SYST, syst::SystClkSource};
    const MASK: u32 = (1 << 24) - 1;
    // SAFETY: nothing else in this program uses a peripheral.
    let mut timer = unsafe { cortex_m::Peripherals::steal() }.SYST;
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(MASK);
    timer.enable_counter();
    let start = SYST::get_current();
    job().map(|()| (start.wrapping_sub(SYST::get_current()) & MASK) * 40)
}

#[cfg(target_arch = "riscv32")]
fn instructions(job: impl FnOnce() -> Result) -> Result<u32> {
    let start = riscv::register::minstret::read();
    job().map(|()| riscv::register::minstret::read().wrapping_sub(start) as u32)
}

/// Paints the free stack before each call, and afterwards looks how much of the paint is gone.
struct DeepestCall {
    name: &'static str,
    bytes: usize,
}

impl Probe for DeepestCall {
    #[inline(never)]
    fn measure<T>(&mut self, name: &'static str, call: impl FnOnce() -> T) -> T {
        const PAINT: u32 = 0xC5C5_C5C5;
        const WORDS: usize = 4096;
        #[inline(never)]
        fn in_own_frame<T>(call: impl FnOnce() -> T) -> T {
            call()
        }

        let top: *mut u32;
        // SAFETY: these words are free stack, and no interrupt is enabled that would use them.
        // The loops are plain, so that they call nothing which would.
        unsafe {
            #[cfg(target_arch = "arm")]
            core::arch::asm!("mov {}, sp", out(reg) top);
            #[cfg(target_arch = "riscv32")]
            core::arch::asm!("mv {}, sp", out(reg) top);
            let mut used = 0;
            while used < WORDS {
                used += 1;
                top.wrapping_sub(used).write_volatile(PAINT);
            }
            let result = in_own_frame(call);
            while used > 0 && top.wrapping_sub(used).read_volatile() == PAINT {
                used -= 1;
            }
            assert!(used < WORDS);
            if 4 * used > self.bytes {
                *self = Self { name, bytes: 4 * used };
            }
            result
        }
    }
}
