//! QEMU's `virt` board with one 32-bit RISC-V hart, no MMU and coherent memory.

use riscv::interrupt::{self, Interrupt};
use riscv_rt::{core_interrupt, entry};
use static_cell::ConstStaticCell;
use tilemem::platform::{Coherent, CpuPage};
use tilemem::{Device, Result};

pub const CORES: usize = 1;
pub static PLATFORM: Coherent = Coherent;

const MTIMECMP: *mut u64 = 0x0200_4000 as _;
const CYCLES_PER_TICK: u64 = 10_000;

static SRAM: ConstStaticCell<[u8; 129 << 10]> = ConstStaticCell::new([0; _]);
/// Stands in for video memory: Map refuses it, and only the copy engine touches it.
static VRAM: ConstStaticCell<[u8; 193 << 10]> = ConstStaticCell::new([0; _]);

#[entry]
fn reset() -> ! {
    set_alarm();
    // SAFETY: no critical section is open, and the handler touches only atomics and a fence.
    unsafe {
        interrupt::enable_interrupt(Interrupt::MachineTimer);
        interrupt::enable();
    }
    crate::main()
}

#[core_interrupt(Interrupt::MachineTimer)]
fn timer() {
    set_alarm();
    crate::on_timer();
}

fn set_alarm() {
    // SAFETY: this is the compare register of hart 0, and its interrupt is masked here.
    unsafe { MTIMECMP.write_volatile(riscv::register::time::read64() + CYCLES_PER_TICK) }
}

pub fn add_memory(device: &'static Device<'static>) -> Result {
    device.add_region(SRAM.take(), CpuPage::WriteBack)?;
    device.add_region(VRAM.take(), CpuPage::NotAvailable).map(drop)
}

pub fn on_each_core(job: fn(u32) -> Result<u32>) -> [Result<u32>; CORES] {
    [job(0)]
}
