//! Your own DMA, on a Cortex-M: a PL081 gathers the scattered tiles of a reserved buffer. Then a
//! timer interrupt uses the device 20,000 times while the main loop does.
#![no_std]
#![no_main]

use core::cell::RefCell;
use core::mem::MaybeUninit;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

use cortex_m::interrupt::Mutex;
use cortex_m::peripheral::{NVIC, SYST, syst::SystClkSource};
use cortex_m_rt::{entry, exception};
use drivers::{Registers, address_of, noise};
use static_cell::ConstStaticCell;
use tilemem::dma::{FromDevice, Segment, ToDevice};
use tilemem::platform::{Coherent, CpuPage, Platform};
use tilemem::*;

static TABLES: Tables<6, 6, 2, 8, 4> = Tables::new();
static DEVICE: Device = Device::new(&Coherent, &TABLES, Options::DEFAULT);
static TRANSFERS: spin::Once<Fence> = spin::Once::new();
static TICKS: spin::Once<Fence> = spin::Once::new();

#[entry]
fn main() -> ! {
    static RAM: ConstStaticCell<[MaybeUninit<u8>; 512 << 10]> =
        ConstStaticCell::new([MaybeUninit::uninit(); _]);
    let timer = cortex_m::Peripherals::take().unwrap().SYST;
    let region = DEVICE.add_uninit_region(RAM.take(), CpuPage::WriteBack);
    drivers::exit(region.and_then(|_| gather()).and_then(|()| share_with_a_handler(timer)))
}

// Scatter-gather.

// SAFETY: the board has its first PL081 here, and it is given only memory that is on loan.
const DMA: Registers = unsafe { Registers::at(0x5011_0000) };
const CLEAR_DONE: usize = 0x08;
const CLEAR_ERROR: usize = 0x10;
const ENABLE: usize = 0x30;
const CHANNEL: usize = 0x100;
const CHANNEL_ENABLE: usize = 0x110;
const DMA_INTERRUPT: u16 = 58;

/// Source, destination, the next item's address and the control word, as the controller reads them.
type Item = [u32; 4];
/// Whole words, with both addresses counting up.
const WORDS: u32 = 2 << 18 | 2 << 21 | 3 << 26;
const INTERRUPT_AT_END: u32 = 1 << 31;
const MOST_BYTES: u64 = 4095 * 4;

fn gather() -> Result {
    let (queue, done) =
        (DEVICE.create_queue()?, TRANSFERS.try_call_once(|| DEVICE.create_fence(0))?);
    let scattered = DEVICE.create_reserved_resource(&ResourceDesc::buffer(3 * TILE_SIZE))?;
    queue.map_tiles(
        &scattered,
        &[0, 1, 2],
        &DEVICE.create_heap(3 * TILE_SIZE, HeapType::Default)?,
        &[2, 0, 1],
    )?;
    let row = |index: u32| {
        core::array::from_fn::<_, 256, _>(|at| noise(index * 256 + at as u32).to_le_bytes())
    };
    (0..192).try_for_each(|index| {
        scattered.write_bytes(u64::from(index) * 1024, row(index).as_flattened())
    })?;
    let gathered = DEVICE
        .create_committed_resource(&ResourceDesc::buffer(3 * TILE_SIZE), HeapType::Readback)?;

    let (source, destination) =
        (scattered.lend::<ToDevice>(..)?, gathered.lend::<FromDevice>(..)?.into_buffer()?);
    let (mut items, mut used): ([Item; 16], usize) = Default::default();
    for Segment { offset, len, address } in source.segments()? {
        let from = address.expect("every tile is mapped");
        for done in (0..len).step_by(MOST_BYTES as usize) {
            let (to, next) =
                (destination.bus_address() + offset + done, address_of(&items[used + 1]));
            let words = (len - done).min(MOST_BYTES) as u32 / 4;
            (items[used], used) =
                ([(from + done).0 as u32, to.0 as u32, next as u32, WORDS | words], used + 1);
        }
    }
    items[used - 1][2] = 0;
    items[used - 1][3] |= INTERRUPT_AT_END;

    // The loans have done this for the data. The list is ours to do.
    Coherent.store_barrier();
    // SAFETY: no critical section relies on this interrupt being masked.
    unsafe { NVIC::unmask(Dma) };
    DMA.write(ENABLE, 1_u32);
    (0..4).for_each(|word| DMA.write(CHANNEL + 4 * word, items[0][word]));
    DMA.write(CHANNEL_ENABLE, 1_u32 | 1 << 15);
    // QEMU raises the interrupt only after a further write.
    DMA.write(CLEAR_ERROR, 0_u32);
    done.wait(1)?;
    drop((source, destination));

    let mut seen = [[0; 4]; 256];
    for index in 0..192 {
        gathered.read_bytes(u64::from(index) * 1024, seen.as_flattened_mut())?;
        assert!(seen == row(index), "kilobyte {index} is wrong");
    }
    semihosting::println!("three tiles were gathered by {used} items");
    Ok(())
}

#[derive(Clone, Copy)]
struct Dma;

// SAFETY: it is the number of an interrupt of this board.
unsafe impl cortex_m::interrupt::InterruptNumber for Dma {
    fn number(self) -> u16 {
        DMA_INTERRUPT
    }
}

#[exception]
unsafe fn DefaultHandler(number: i16) {
    assert_eq!(number, DMA_INTERRUPT as i16);
    DMA.write(CLEAR_DONE, 1_u32);
    TRANSFERS.wait().signal_from_interrupt(1);
}

// One device for a handler and the main loop.

const INTERRUPTS: u32 = 20_000;

fn buffer_with(word: u32, heap: HeapType) -> Result<Resource<'static>> {
    let buffer =
        DEVICE.create_committed_resource(&ResourceDesc::buffer(4 + u64::from(word % 200)), heap)?;
    buffer.map(0)?.write(0, &word.to_le_bytes())?;
    Ok(buffer)
}

fn word_in(buffer: &Resource) -> Result<u32> {
    let mut bytes = [0; 4];
    buffer.read_bytes(0, &mut bytes).map(|()| u32::from_le_bytes(bytes))
}

fn share_with_a_handler(mut timer: SYST) -> Result {
    let (queue, ticks) = (DEVICE.create_queue()?, TICKS.try_call_once(|| DEVICE.create_fence(0))?);
    timer.set_clock_source(SystClkSource::Core);
    timer.set_reload(211);
    timer.enable_interrupt();
    timer.enable_counter();
    let mut rounds = 0;
    while ticks.completed_value() < INTERRUPTS.into() {
        let (src, dst) =
            (buffer_with(noise(rounds), HeapType::Upload)?, buffer_with(0, HeapType::Readback)?);
        let mut commands = DEVICE.create_command_list();
        commands.copy_buffer_region(&dst, 0, &src, 0, 4)?;
        // Now and then the copy waits for the next tick, and so runs in the handler.
        queue.wait(ticks, ticks.completed_value() + u64::from(rounds % 4 == 0))?;
        queue.execute(&commands)?;
        drop((commands, src));
        queue.wait_idle()?;
        assert_eq!(word_in(&dst)?, noise(rounds));
        rounds += 1;
    }
    timer.disable_counter();
    semihosting::println!(
        "{INTERRUPTS} interrupts used the device during {rounds} rounds of the main loop"
    );
    Ok(())
}

#[exception]
fn SysTick() {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    static KEPT: Mutex<RefCell<Option<Resource<'static>>>> = Mutex::new(RefCell::new(None));
    let tick = COUNT.fetch_add(1, Relaxed) + 1;
    let new = buffer_with(noise(tick), HeapType::Upload).unwrap();
    if let Some(old) = cortex_m::interrupt::free(|section| KEPT.borrow(section).replace(Some(new)))
    {
        assert_eq!(word_in(&old), Ok(noise(tick - 1)));
    }
    TICKS.wait().signal(tick.into());
}
