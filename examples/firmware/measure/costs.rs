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
    one_tile()?;
    small_tiles()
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

/// Some of the device's memory, as the board has no more.
struct Scratch(Mapping<'static, Readable>);

impl Scratch {
    fn new(len: usize) -> Result<Self> {
        let desc = ResourceDesc::buffer(len as u64);
        device().create_committed_resource(&desc, HeapType::Readback)?.map_readable(0, ..).map(Self)
    }

    fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the bytes are zeroed and stay mapped, and no call of the device touches them.
        unsafe { core::slice::from_raw_parts_mut(self.0.as_ptr().as_ptr(), self.0.len()) }
    }
}

/// A frame of RGB565 into tiles of 4x4, against the loop that a driver would have for that.
fn small_tiles() -> Result {
    const FRAME: usize = 320 * 240 * 2;
    let mut scratch = Scratch::new(2 * FRAME)?;
    let (linear, tiled) = black_box(scratch.bytes().split_at_mut(FRAME));
    linear.iter_mut().enumerate().for_each(|(at, byte)| *byte = (at % 251) as u8);
    let plain = instructions(|| {
        let (from, to) = (linear.as_chunks::<8>().0, tiled.as_chunks_mut::<8>().0);
        let across = black_box(320 / 4);
        for y in 0..from.len() / across {
            for x in 0..across {
                to[(y / 4 * across + x) * 4 + y % 4] = from[y * across + x];
            }
        }
        Ok(())
    })?;
    let hash = |bytes: &[u8]| {
        bytes.iter().fold(0_u32, |sum, &byte| sum.wrapping_mul(31) ^ u32::from(byte))
    };
    let expected = hash(tiled);
    tiled.fill(0);
    let surface = Surface::new(black_box(&common::SMALL_TILES), black_box([320, 240, 1]))?;
    let count = instructions(|| swizzle(linear, tiled, &surface))?;
    assert_eq!(hash(tiled), expected);
    println!(
        "percent of a plain loop, RGB565 into tiles of 4x4: {}",
        (100 * count).div_ceil(plain)
    );
    Ok(())
}

fn one_tile() -> Result {
    let mut scratch = Scratch::new(2 * TILE + 4)?;
    let (tiled, spare) = black_box(scratch.bytes().split_at_mut(TILE));
    let copy = instructions(|| {
        black_box(&mut *tiled).copy_from_slice(&spare[..TILE]);
        Ok(())
    })?;
    println!("instructions, copy_from_slice of 64 KB: {copy}");

    // The worst element size of each: 1 to 16 bytes.
    let [mut there, mut back, mut through_device, mut percent_if_off] = [0; 4];
    let mut stack = DeepestCall { name: "", bytes: 0 };
    use Format::*;
    for (bits, format) in (0..).zip([R8_UINT, R16_UINT, R32_UINT, R32G32_UINT, R32G32B32A32_UINT]) {
        let pattern = Pattern::standard_2d(black_box(1 << bits))?;
        let surface = Surface::new(&pattern, pattern.tile())?;
        let off = instructions(|| swizzle(&spare[2..][..TILE], tiled, &surface))?;
        let linear = &mut spare[..TILE];
        let aligned = instructions(|| swizzle(linear, tiled, &surface))?;
        (there, percent_if_off) =
            (aligned.max(there), (100 * off).div_ceil(aligned).max(percent_if_off));
        back = instructions(|| unswizzle(tiled, linear, &surface))?.max(back);

        let [width, height, _] = pattern.tile();
        let desc = ResourceDesc::texture_2d(format, width, height)
            .with_layout(TextureLayout::StandardSwizzle64Kb);
        let texture = device().create_committed_resource(&desc, HeapType::Default)?;
        let tile = TileRegion::run(TileCoordinate::new(0, 0), 1);
        through_device = instructions(|| texture.write_tiles(&tile, &*linear))?.max(through_device);
        stack.call("write_tiles", || texture.write_tiles(&tile, &*linear));
    }
    println!("percent of an aligned tile, one whose source is 2 bytes off: {percent_if_off}");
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
