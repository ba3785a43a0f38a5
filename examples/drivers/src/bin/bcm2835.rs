//! A copy engine: the DMA controller of a Raspberry Pi 3 swizzles the tiles of an ordinary command
//! list, while an async task awaits the fence behind it.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::ptr::NonNull;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};

use aarch64_rt::{ExceptionHandlers, InitialPagetable, RegisterStateRef, entry};
use drivers::{Registers, address_of, noise};
use embassy_executor::Executor;
use spin::mutex::SpinMutex;
use static_cell::{ConstStaticCell, StaticCell};
use tilemem::dma::{CopyEngine, Piece, Progress, Run};
use tilemem::platform::{Aarch64, CpuPage, Platform};
use tilemem::*;

static TABLES: Tables<2, 3, 2, 6, 2> = Tables::new();
static DEVICE: Device =
    Device::new(&Pi, &TABLES, Options { copy_engine: Some(&DMA), ..Options::DEFAULT });

#[embassy_executor::task]
async fn main() {
    drivers::exit(swizzle_two_tiles().await)
}

async fn swizzle_two_tiles() -> Result {
    const TEXELS: u32 = 2 * 128 * 128;
    static RAM: ConstStaticCell<[MaybeUninit<u8>; 1 << 20]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    DEVICE.add_uninit_region(RAM.take(), CpuPage::WriteBack)?;
    let (queue, fence) = (DEVICE.create_queue()?, DEVICE.create_fence(0)?);
    let texture =
        DEVICE.create_reserved_resource(&ResourceDesc::texture_2d(Format::R32_UINT, 4096, 4096))?;
    let heap = DEVICE.create_heap(2 * TILE_SIZE, HeapType::Default)?;
    let region = TileRegion::run(TileCoordinate::new(3, 5), 2);
    queue.update_tile_mappings(&texture, &TileUpdate::new(&[region], &heap))?;

    let upload =
        DEVICE.create_committed_resource(&ResourceDesc::buffer(2 * TILE_SIZE), HeapType::Upload)?;
    let mapping = upload.map(0)?;
    (0..TEXELS)
        .try_for_each(|index| mapping.write(4 * u64::from(index), &noise(index).to_le_bytes()))?;
    drop(mapping);

    let mut commands = DEVICE.create_command_list();
    let to_tiles = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
    commands.copy_tiles(&texture, &region, &upload, 0, to_tiles)?;
    queue.execute(&commands)?;
    queue.signal(&fence, 1)?;
    fence.reached(1).await?;
    queue.poll()?;

    // The heap as plain bytes, against the pattern's reference function.
    let bytes = DEVICE.create_placed_resource(&heap, 0, &ResourceDesc::buffer(heap.size()))?;
    let (pattern, mut texel) = (Pattern::standard_2d(4)?, [0; 4]);
    for index in 0..TEXELS {
        let (tile, x, y) = (index / (128 * 128), index % 128, index / 128 % 128);
        bytes.read_bytes(u64::from(tile << 16 | pattern.offset([x, y, 0], 0)), &mut texel)?;
        assert_eq!(u32::from_le_bytes(texel), noise(index), "texel {index} is wrong");
    }
    assert_eq!(DMA.interrupts.load(SeqCst), 2, "the controller is to move each tile");
    semihosting::println!("two tiles were swizzled by DMA");
    Ok(())
}

// The engine.

// SAFETY: the board has channel 0 here, and it is given only control blocks for a device's pieces.
const CHANNEL: Registers = unsafe { Registers::at(0x3F00_7000) };
const STATUS: usize = 0;
const FIRST_BLOCK: usize = 4;
const ACTIVE: u32 = 1;
const ENDED_AND_INTERRUPTED: u32 = 0b110;
const ERROR: u32 = 1 << 8;

/// One run, as the controller reads it from memory.
#[derive(Clone, Copy)]
#[repr(C, align(32))]
struct ControlBlock {
    flags: u32,
    src: u32,
    dst: u32,
    len: u32,
    gaps: u32,
    next: u32,
}

impl ControlBlock {
    const EMPTY: Self = Self { flags: 0, src: 0, dst: 0, len: 0, gaps: 0, next: 0 };
    const INTERRUPT: u32 = 1;
    /// Rows, with both addresses counting up.
    const TWO_D: u32 = 1 << 1 | 1 << 4 | 1 << 8;

    /// `None` if the run does not fit the fields, or is not whole words.
    fn new(Run { dst, src, len, count, dst_stride, src_stride }: Run, next: u32) -> Option<Self> {
        // The controller adds the gap to where a row has ended.
        let gap = |stride: u32| {
            i16::try_from(i64::from(stride) - i64::from(len)).ok().map(|gap| gap as u16)
        };
        let gaps = if count > 1 {
            u32::from(gap(dst_stride)?) << 16 | u32::from(gap(src_stride)?)
        } else {
            0
        };
        let fits = len.is_multiple_of(4) && len < 1 << 16 && count <= 1 << 14;
        let (src, dst, len) = (src.0 as u32, dst.0 as u32, (count - 1) << 16 | len);
        fits.then_some(Self { flags: Self::TWO_D, src, dst, len, gaps, next })
    }
}

struct Dma {
    /// Enough for a standard tile of 4-byte texels.
    blocks: SpinMutex<[ControlBlock; 512]>,
    is_done: AtomicBool,
    interrupts: AtomicU32,
}

static DMA: Dma = Dma {
    blocks: SpinMutex::new([ControlBlock::EMPTY; _]),
    is_done: AtomicBool::new(false),
    interrupts: AtomicU32::new(0),
};

// SAFETY: the control blocks are the piece's own runs, and `Done` follows the last one's interrupt.
unsafe impl CopyEngine for Dma {
    unsafe fn start(&self, piece: &Piece) -> Progress {
        let mut blocks = self.blocks.lock();
        let first = (address_of(&*blocks) | UNCACHED_ALIAS) as u32;
        let (Some(runs), mut used) = (piece.runs(), 0) else { return Progress::Declined };
        for run in runs {
            let next = first + ((used + 1) * size_of::<ControlBlock>()) as u32;
            let Some((slot, block)) = blocks.get_mut(used).zip(ControlBlock::new(run, next)) else {
                return Progress::Declined;
            };
            (*slot, used) = (block, used + 1);
        }
        blocks[used - 1].flags |= ControlBlock::INTERRUPT;
        blocks[used - 1].next = 0;

        // The device has done the cache work for the texels. The control blocks are ours to do.
        // SAFETY: the span is the array.
        Pi.clean(unsafe { Span::new(NonNull::from(&*blocks).cast(), size_of_val(&*blocks)) });
        self.is_done.store(false, SeqCst);
        Pi.store_barrier();
        CHANNEL.write(FIRST_BLOCK, first);
        CHANNEL.write(STATUS, ACTIVE);
        Progress::Pending
    }

    unsafe fn poll(&self, _: &Piece) -> Progress {
        match CHANNEL.read(STATUS) {
            status if status & ERROR != 0 => Progress::Failed(status),
            _ if self.is_done.load(SeqCst) => Progress::Done,
            _ => Progress::Pending,
        }
    }
}

struct Handlers;
aarch64_rt::exception_handlers!(Handlers);

impl ExceptionHandlers for Handlers {
    extern "C" fn irq_current(_: RegisterStateRef) {
        CHANNEL.write(STATUS, ENDED_AND_INTERRUPTED);
        DMA.interrupts.fetch_add(1, SeqCst);
        DMA.is_done.store(true, SeqCst);
        DEVICE.wake_engine();
    }
}

// The board.

/// Other bus masters find RAM with these bits set.
const UNCACHED_ALIAS: u64 = 0xC000_0000;

struct Pi;

// SAFETY: the cache operations are those of `Aarch64`, and the alias moves all of RAM alike.
unsafe impl Platform for Pi {
    fn cache_line(&self) -> usize {
        Aarch64.cache_line()
    }

    fn is_coherent(&self) -> bool {
        false
    }

    fn clean(&self, memory: Span) {
        Aarch64.clean(memory);
    }

    fn clean_and_invalidate(&self, memory: Span) {
        Aarch64.clean_and_invalidate(memory);
    }

    fn bus_address(&self, address: NonNull<u8>) -> u64 {
        Aarch64.bus_address(address) | UNCACHED_ALIAS
    }
}

// One table of 2 MiB blocks: cached RAM, and from 0x3F00_0000 on, the peripherals.
aarch64_rt::initial_pagetable!(
    {
        let (mut blocks, mut at) = ([0; 512], 0);
        while at < 512 {
            blocks[at] = at << 21 | if at < 504 { 0x705 } else { 0x401 };
            at += 1;
        }
        InitialPagetable(blocks)
    },
    aarch64_rt::DEFAULT_MAIR,
    aarch64_rt::DEFAULT_SCTLR,
    aarch64_rt::DEFAULT_TCR & !0x3F | 34
);

// All four cores start here, at EL3. The first goes on to the runtime's entry at EL1.
core::arch::global_asm!(
    ".global boot",
    "boot: mrs x0, mpidr_el1; tst x0, #3; b.eq 2f",
    "1: wfi; b 1b",
    "2: mov x0, #0x431; msr scr_el3, x0",
    "mov x0, #0x80000000; msr hcr_el2, x0",
    "mov x0, #0x3c5; msr spsr_el3, x0",
    "adr x0, entry; msr elr_el3, x0; eret",
);

entry!(reset);
fn reset(_: u64, _: u64, _: u64, _: u64) -> ! {
    // SAFETY: this is the register that enables interrupts, and bit 16 is the channel's.
    unsafe {
        Registers::at(0x3F00_B210).write(0, 1_u32 << 16);
        core::arch::asm!("msr daifclr, #2");
    }
    static EXECUTOR: StaticCell<Executor> = StaticCell::new();
    EXECUTOR.init(Executor::new()).run(|spawner| spawner.spawn(main().unwrap()))
}
