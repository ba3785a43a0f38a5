//! QEMU's `virt` board with two Cortex-A53 cores, their caches and MMUs on.

mod mmu;

use core::ptr::NonNull;

use aarch64_cpu::registers::{CNTFRQ_EL0, CNTV_CTL_EL0, CNTV_TVAL_EL0, Readable, Writeable};
use aarch64_rt::{ExceptionHandlers, RegisterStateRef, Stack, entry, exception_handlers};
use arm_gic::gicv3::{GicCpuInterface, GicV3};
use arm_gic::{IntId, InterruptGroup, UniqueMmioPointer};
use static_cell::ConstStaticCell;
use tilemem::platform::CpuPage;
use tilemem::{Device, Result, Span};

pub const CORES: usize = 2;
pub static PLATFORM: mmu::Mmu = mmu::Mmu::new();

const GIC_DISTRIBUTOR: usize = 0x0800_0000;
const GIC_REDISTRIBUTORS: usize = 0x080A_0000;
const VIRTUAL_TIMER: IntId = IntId::ppi(11);
const TICKS_PER_SECOND: u64 = 1000;

static CACHED_RAM: ConstStaticCell<[u8; 513 << 10]> = ConstStaticCell::new([0; _]);
static SECOND_STACK: ConstStaticCell<Stack<8>> = ConstStaticCell::new(Stack::new());

entry!(reset);
fn reset(_: u64, _: u64, _: u64, _: u64) -> ! {
    PLATFORM.activate();
    start_timer();
    crate::main()
}

fn start_timer() {
    // SAFETY: the board has these registers here, as device memory, and nothing else uses them.
    let gic = unsafe {
        GicV3::new(UniqueMmioPointer::new(at(GIC_DISTRIBUTOR)), at(GIC_REDISTRIBUTORS), CORES)
    };
    let mut gic = gic.unwrap();
    gic.setup(0);
    gic.enable_interrupt(VIRTUAL_TIMER, Some(0), true).unwrap();
    GicCpuInterface::set_priority_mask(u8::MAX);
    set_alarm();
    CNTV_CTL_EL0.write(CNTV_CTL_EL0::ENABLE::SET);
    arm_gic::irq_enable();
}

fn set_alarm() {
    CNTV_TVAL_EL0.set(CNTFRQ_EL0.get() / TICKS_PER_SECOND);
}

struct Handlers;
exception_handlers!(Handlers);

impl ExceptionHandlers for Handlers {
    extern "C" fn irq_current(_: RegisterStateRef) {
        if let Some(id) = GicCpuInterface::get_and_acknowledge_interrupt(InterruptGroup::Group1) {
            set_alarm();
            crate::on_timer();
            GicCpuInterface::end_interrupt(id, InterruptGroup::Group1);
        }
    }
}

pub fn add_memory(device: &'static Device<'static>) -> Result {
    device.add_region(CACHED_RAM.take(), CpuPage::WriteBack)?;
    // SAFETY: the board has this RAM, and it lies outside the program's image.
    let uncached = unsafe { Span::new(at(mmu::UNCACHED_RAM), 1 << 20) };
    // SAFETY: so nothing else uses it.
    unsafe { device.add_raw_region(uncached, CpuPage::WriteCombine) }.map(drop)
}

pub fn on_each_core(job: fn(u32) -> Result<u32>) -> [Result<u32>; CORES] {
    static SECOND_RESULT: spin::Once<Result<u32>> = spin::Once::new();
    let second_core = move || {
        PLATFORM.activate();
        SECOND_RESULT.call_once(|| job(1));
        loop {
            arm_gic::wfi();
        }
    };
    // SAFETY: the stack can be taken only once, and both cores start with the same page table.
    unsafe { aarch64_rt::start_core::<smccc::Hvc, _, _>(1, SECOND_STACK.take(), second_core) }
        .unwrap();
    [job(0), *SECOND_RESULT.wait()]
}

fn at<T>(address: usize) -> NonNull<T> {
    NonNull::new(core::ptr::with_exposed_provenance_mut(address)).unwrap()
}
