//! A page-table sink: an SMMUv3 walks the mappings of a reserved buffer for a PCI device, QEMU's
//! `edu`, which has a transfer in flight when the buffer is remapped.
#![no_std]
#![no_main]

use core::mem::MaybeUninit;
use core::ops::Range;
use core::sync::atomic::{AtomicU64, Ordering::Relaxed};

use aarch64_rt::entry;
use drivers::{Registers, address_of, noise};
use spin::mutex::SpinMutex;
use static_cell::ConstStaticCell;
use tilemem::dma::{FromDevice, PageTableSink, ToDevice};
use tilemem::platform::{Coherent, CpuPage, Platform};
use tilemem::*;

static TABLES: Tables<3, 3, 16, 6, 1> = Tables::new();
static DEVICE: Device =
    Device::new(&Coherent, &TABLES, Options { page_table_sink: Some(&SMMU), ..Options::DEFAULT });

const LEN: u64 = 2048;
/// Both ranges cross from one tile into the next. An offset in the buffer is `edu`'s address too.
const OUTGOING: Range<u64> = TILE_SIZE - LEN / 2..TILE_SIZE + LEN / 2;
const INCOMING: Range<u64> = OUTGOING.start + TILE_SIZE..OUTGOING.end + TILE_SIZE;

fn main() -> Result {
    static RAM: ConstStaticCell<[MaybeUninit<u8>; 1 << 20]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    DEVICE.add_uninit_region(RAM.take(), CpuPage::WriteBack)?;
    let queue = DEVICE.create_queue()?;
    let buffer = DEVICE.create_reserved_resource(&ResourceDesc::buffer(256 << 20))?;
    let new_heap = || DEVICE.create_heap(3 * TILE_SIZE, HeapType::Default);
    // Backwards, so that only the SMMU makes the bytes contiguous.
    let map = |heap: &_| queue.map_tiles(&buffer, &[0, 1, 2], heap, &[2, 1, 0]);
    let old = new_heap()?;
    map(&old)?;

    let words: [_; LEN as usize / 4] =
        core::array::from_fn(|index| noise(index as u32).to_le_bytes());
    let (data, mut seen) = (words.as_flattened(), [0; LEN as usize]);
    buffer.write_bytes(OUTGOING.start, data)?;
    let loan = buffer.lend::<ToDevice>(OUTGOING)?;
    edu::start(OUTGOING.start, edu::BUFFER);
    edu::wait();
    drop(loan);

    // The loan holds the remap back, so the transfer still goes to the old heap.
    let loan = buffer.lend::<FromDevice>(INCOMING)?;
    edu::start(edu::BUFFER, INCOMING.start);
    map(&new_heap()?)?;
    assert!(edu::is_busy() && !queue.poll()?, "the remap is to come during the transfer");
    edu::wait(); // Until the transfer is done, the loan must last.
    drop(loan);
    queue.wait_idle()?;
    let in_old = DEVICE.create_placed_resource(&old, 0, &ResourceDesc::buffer(old.size()))?;
    in_old.read_bytes(2 * TILE_SIZE - LEN / 2, &mut seen[..LEN as usize / 2])?;
    in_old.read_bytes(0, &mut seen[LEN as usize / 2..])?;
    assert!(seen == data, "the transfer did not reach the old heap");

    // The old heap's memory goes to someone else, and the same address now leads to the new heap.
    let old_address = old.bus_address();
    drop((old, in_old));
    let heir = DEVICE.create_placed_resource(&new_heap()?, 0, &ResourceDesc::buffer(LEN))?;
    assert_eq!(heir.bus_address()?, old_address);
    let loan = buffer.lend::<FromDevice>(INCOMING)?;
    edu::start(edu::BUFFER, INCOMING.start);
    edu::wait();
    drop(loan);
    heir.read_bytes(0, &mut seen)?;
    assert!(seen == [0; LEN as usize], "a stale entry let the transfer into freed memory");
    buffer.read_bytes(INCOMING.start, &mut seen)?;
    assert!(seen == data, "the transfer did not reach the new heap");
    semihosting::println!("three transfers followed the tile mappings");
    Ok(())
}

// The sink.

// SAFETY: the board has an SMMUv3 here, whose tables name only the tiles of the buffer.
const REGISTERS: Registers = unsafe { Registers::at(0x0905_0000) };
const CONTROL: usize = 0x20;
const CONTROL_ACKNOWLEDGED: usize = 0x24;
const STREAM_TABLE: usize = 0x80;
const STREAM_TABLE_SIZE: usize = 0x88;
const COMMANDS: usize = 0x90;
const COMMANDS_PRODUCED: usize = 0x98;
const COMMANDS_CONSUMED: usize = 0x9C;
const INVALIDATE_TLB: u64 = 0x30;
const SYNC: u64 = 0x46;
const EDU_STREAM: usize = 16;

/// What the SMMU reads from memory. It has one address space, so this driver serves one resource.
#[repr(C, align(65536))]
struct Smmu {
    /// With 64 KB pages and 512 MiB of addresses there is one level, with an entry for each tile.
    pages: [AtomicU64; 8192],
    streams: [[AtomicU64; 8]; 32],
    commands: [[AtomicU64; 2]; 16],
    context: [AtomicU64; 8],
    produced: SpinMutex<u32>,
}

static SMMU: Smmu = Smmu {
    pages: [const { AtomicU64::new(0) }; _],
    streams: [const { [const { AtomicU64::new(0) }; _] }; _],
    commands: [const { [const { AtomicU64::new(0) }; _] }; _],
    context: [const { AtomicU64::new(0) }; _],
    produced: SpinMutex::new(0),
};

impl PageTableSink for Smmu {
    fn map(&self, _: ResourceId, tiles: Range<u32>, target: Option<BusAddress>) {
        /// Valid, writable, shareable, and already accessed.
        const PAGE: u64 = 0x743;
        for (page, entry) in (0..).zip(&self.pages[tiles.start as usize..tiles.end as usize]) {
            entry.store(target.map_or(0, |first| (first + page * TILE_SIZE).0 | PAGE), Relaxed);
        }
    }

    fn flush(&self, _: ResourceId) {
        self.command(INVALIDATE_TLB);
        self.command(SYNC);
    }
}

impl Smmu {
    fn enable(&self) {
        /// 29 bits of address in 64 KB pages, cached walks, AArch64 tables, and faults abort.
        const CONTEXT: u64 = 35 | 1 << 6 | 0x3500 | 3 << 30 | 2 << 32 | 1 << 41 | 3 << 45;
        /// Valid, with stage 1 translation.
        const STREAM: u64 = 0b1011;
        /// Attribute 0 is cached memory.
        const ATTRIBUTES: u64 = 0xFF;
        for (word, value) in
            self.context.iter().zip([CONTEXT, address_of(&self.pages), 0, ATTRIBUTES])
        {
            word.store(value, Relaxed);
        }
        self.streams[EDU_STREAM][0].store(address_of(&self.context) | STREAM, Relaxed);
        Coherent.store_barrier();
        REGISTERS.write(STREAM_TABLE, address_of(&self.streams));
        REGISTERS.write(STREAM_TABLE_SIZE, self.streams.len().ilog2());
        REGISTERS
            .write(COMMANDS, address_of(&self.commands) | u64::from(self.commands.len().ilog2()));
        // Translation and the command queue.
        REGISTERS.write(CONTROL, 0b1001_u32);
        while REGISTERS.read(CONTROL_ACKNOWLEDGED) != 0b1001 {}
    }

    /// Returns once the SMMU has carried the command out.
    fn command(&self, opcode: u64) {
        let (mut produced, len) = (self.produced.lock(), self.commands.len() as u32);
        self.commands[(*produced % len) as usize][0].store(opcode, Relaxed);
        // The position has one more bit, which flips each time round.
        *produced = (*produced + 1) % (2 * len);
        Coherent.store_barrier();
        REGISTERS.write(COMMANDS_PRODUCED, *produced);
        while REGISTERS.read(COMMANDS_CONSUMED) != *produced {}
    }
}

/// QEMU's teaching device. It copies between its own buffer and the bus, and takes 100 ms to.
mod edu {
    use super::{LEN, Registers};

    pub const BUFFER: u64 = 0x4_0000;
    const BAR: u32 = 0x1000_0000;
    // SAFETY: this is the configuration space of slot 2.
    const CONFIGURATION: Registers = unsafe { Registers::at(0x3F00_0000 + (2 << 15)) };
    // SAFETY: `enable` puts the device here. It reaches memory only through the SMMU.
    const REGISTERS: Registers = unsafe { Registers::at(BAR as usize) };
    const COMMAND: usize = 0x98;

    pub fn enable() {
        CONFIGURATION.write(0x10, BAR);
        // Its registers, and bus mastering.
        CONFIGURATION.write(4, 0b110_u16);
    }

    pub fn start(from: u64, to: u64) {
        REGISTERS.write(0x80, from);
        REGISTERS.write(0x88, to);
        REGISTERS.write(0x90, LEN);
        REGISTERS.write(COMMAND, 1 | u64::from(from == BUFFER) << 1);
    }

    pub fn is_busy() -> bool {
        REGISTERS.read(COMMAND) & 1 != 0
    }

    pub fn wait() {
        while is_busy() {}
    }
}

// The board: a gigabyte of peripherals, and one of cached RAM.

aarch64_rt::initial_pagetable!({
    let mut gigabytes = [0; 512];
    (gigabytes[0], gigabytes[1]) = (0x401, 0x4000_0705);
    aarch64_rt::InitialPagetable(gigabytes)
});

struct Handlers;
aarch64_rt::exception_handlers!(Handlers);
impl aarch64_rt::ExceptionHandlers for Handlers {}

entry!(reset);
fn reset(_: u64, _: u64, _: u64, _: u64) -> ! {
    SMMU.enable();
    edu::enable();
    drivers::exit(main())
}
