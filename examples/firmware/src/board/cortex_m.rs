//! Arm's MPS2 boards: a Cortex-M7 with its data cache on, or an ARMv6-M, which has no cache.

use cortex_m::peripheral::syst::SystClkSource;
use cortex_m_rt::{entry, exception};
use static_cell::ConstStaticCell;
use tilemem::platform::{self, CpuPage};
use tilemem::{Device, Result};

pub const CORES: usize = 1;
#[cfg(target_abi = "eabihf")]
pub static PLATFORM: platform::CortexM7 = platform::CortexM7;
#[cfg(not(target_abi = "eabihf"))]
pub static PLATFORM: platform::Coherent = platform::Coherent;

const CYCLES_PER_TICK: u32 = 25_000;

static SRAM: ConstStaticCell<[u8; 321 << 10]> = ConstStaticCell::new([0; _]);

#[entry]
fn reset() -> ! {
    let mut core = cortex_m::Peripherals::take().unwrap();
    #[cfg(target_abi = "eabihf")]
    core.SCB.enable_dcache(&mut core.CPUID);
    core.SYST.set_clock_source(SystClkSource::Core);
    core.SYST.set_reload(CYCLES_PER_TICK - 1);
    core.SYST.enable_interrupt();
    core.SYST.enable_counter();
    crate::main()
}

#[exception]
fn SysTick() {
    crate::on_timer();
}

pub fn add_memory(device: &'static Device<'static>) -> Result {
    device.add_region(SRAM.take(), CpuPage::WriteBack).map(drop)
}

pub fn on_each_core(job: fn(u32) -> Result<u32>) -> [Result<u32>; CORES] {
    [job(0)]
}
