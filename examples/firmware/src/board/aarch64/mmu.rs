//! A platform on which the first Map installs page-table entries, and the last Unmap removes them.
//!
//! The lower half of the address space is a fixed identity map, through which the copy engine
//! works. Mappings appear in the upper half, with the same cache attributes.

use core::ptr::NonNull;

use aarch64_cpu::asm::barrier;
use aarch64_cpu::registers::{PAR_EL1, ReadWriteable, Readable, TCR_EL1};
use aarch64_paging::Mapping;
use aarch64_paging::descriptor::{El1Attributes as Attributes, PhysicalAddress};
use aarch64_paging::mair::{Mair, MairAttribute, NormalMemory};
use aarch64_paging::paging::{
    Constraints, El1And0, MemoryRegion, PAGE_SIZE, PageTable, Translation, VaRange,
};
use aarch64_rt::{InitialPagetable, initial_pagetable};
use spin::mutex::SpinMutex;
use static_cell::ConstStaticCell;
use tilemem::Span;
use tilemem::platform::{Aarch64, CpuPage, Platform};

use super::at;

const CACHED_RAM: usize = 0x4000_0000;
pub const UNCACHED_RAM: usize = 0x8000_0000;

/// The upper half spans 1 GiB, so its root table is at level 2.
const UPPER_HALF_BITS: u64 = 30;
const WINDOWS_START: usize = usize::MAX << UPPER_HALF_BITS;
/// Each mapped resource has a window to itself. Two windows share a leaf table.
const WINDOW_SIZE: usize = 1 << 20;
const WINDOWS: usize = 8;

const MAIR: Mair = Mair::EMPTY
    .with_attribute(0, MairAttribute::DEVICE_NGNRE)
    .with_attribute(1, normal(NormalMemory::WriteBackNonTransientReadWriteAllocate))
    .with_attribute(2, normal(NormalMemory::NonCacheable));
const PRESENT: Attributes = Attributes::VALID.union(Attributes::ACCESSED);
const SHARED: Attributes = PRESENT.union(Attributes::INNER_SHAREABLE);
const NO_CODE: Attributes = Attributes::PXN.union(Attributes::UXN);
const DEVICE: Attributes = PRESENT.union(Attributes::ATTRIBUTE_INDEX_0).union(NO_CODE);
const WRITE_BACK: Attributes = SHARED.union(Attributes::ATTRIBUTE_INDEX_1);
const WRITE_COMBINE: Attributes = SHARED.union(Attributes::ATTRIBUTE_INDEX_2).union(NO_CODE);

const fn normal(policy: NormalMemory) -> MairAttribute {
    MairAttribute::normal(policy, policy)
}

initial_pagetable!(
    {
        let mut gigabytes = [0; 512];
        gigabytes[0] = DEVICE.bits();
        gigabytes[CACHED_RAM >> 30] = WRITE_BACK.bits() | CACHED_RAM;
        gigabytes[UNCACHED_RAM >> 30] = WRITE_COMBINE.bits() | UNCACHED_RAM;
        InitialPagetable(gigabytes)
    },
    MAIR.0
);

pub struct Mmu(spin::Once<SpinMutex<UpperHalf>>);

struct UpperHalf {
    table: Mapping<TablePool, El1And0>,
    is_taken: [bool; WINDOWS],
}

impl Mmu {
    pub const fn new() -> Self {
        Self(spin::Once::new())
    }

    /// Makes the upper half visible to the calling core.
    pub fn activate(&self) {
        static TABLES: ConstStaticCell<[PageTable<Attributes>; 1 + WINDOWS / 2]> =
            ConstStaticCell::new([PageTable::EMPTY; _]);
        let upper_half = self.0.call_once(|| {
            let pool = TablePool(TABLES.take().iter_mut());
            let table = Mapping::with_asid_and_va_range(pool, 0, 2, El1And0, VaRange::Upper);
            SpinMutex::new(UpperHalf { table, is_taken: [false; _] })
        });
        // SAFETY: the table is never dropped, and the program itself lies in the lower half.
        unsafe { upper_half.lock().table.activate() };
        TCR_EL1.modify(
            TCR_EL1::T1SZ.val(64 - UPPER_HALF_BITS)
                + TCR_EL1::EPD1::EnableTTBR1Walks
                + TCR_EL1::SH1::Inner
                + TCR_EL1::IRGN1::WriteBack_ReadAlloc_WriteAlloc_Cacheable
                + TCR_EL1::ORGN1::WriteBack_ReadAlloc_WriteAlloc_Cacheable,
        );
        barrier::isb(barrier::SY);
    }
}

impl UpperHalf {
    /// Sets the entries of the pages that touch `range`, in a window that is taken or given up.
    fn set(&mut self, range: Span, physical: usize, attributes: Attributes) {
        let addresses = range.addresses();
        let pages = MemoryRegion::new(addresses.start, addresses.end);
        let physical = PhysicalAddress(physical - physical % PAGE_SIZE);
        self.table.map_range(&pages, physical, attributes, Constraints::empty()).unwrap();
        self.is_taken[(addresses.start - WINDOWS_START) / WINDOW_SIZE] = !attributes.is_empty();
    }
}

// SAFETY: the cache operations are those of `Aarch64`. A window shows the memory that it was made
// for until it is taken back, with the attributes that the identity map gives such memory.
unsafe impl Platform for Mmu {
    fn map(&self, memory: Span, page: CpuPage) -> Option<NonNull<u8>> {
        let mut upper_half = self.0.get()?.lock();
        let physical = memory.addresses().start;
        let offset = physical % PAGE_SIZE;
        let free = upper_half.is_taken.iter().position(|&is_taken| !is_taken);
        let window = free.filter(|_| offset + memory.len() <= WINDOW_SIZE)?;
        let start = at(WINDOWS_START + window * WINDOW_SIZE + offset);
        let attributes = if page == CpuPage::WriteCombine { WRITE_COMBINE } else { WRITE_BACK };
        // SAFETY: this call is what puts memory behind the range.
        upper_half.set(unsafe { Span::new(start, memory.len()) }, physical, attributes | NO_CODE);
        assert_eq!(translate(start), translate(memory.start()), "same page, same attributes");
        Some(start)
    }

    unsafe fn unmap(&self, range: Span) {
        let mut upper_half = self.0.wait().lock();
        upper_half.set(range, 0, Attributes::empty());
        assert_eq!(translate(range.start()), None, "a stale pointer faults");
    }

    fn cache_line(&self) -> usize {
        Aarch64.cache_line()
    }

    fn is_coherent(&self) -> bool {
        Aarch64.is_coherent()
    }

    fn clean(&self, memory: Span) {
        Aarch64.clean(memory);
    }

    fn clean_and_invalidate(&self, memory: Span) {
        Aarch64.clean_and_invalidate(memory);
    }

    fn store_barrier(&self) {
        Aarch64.store_barrier();
    }
}

/// Asks the MMU for the physical page and the attributes behind an address.
fn translate(address: NonNull<u8>) -> Option<u64> {
    // SAFETY: this only sets `PAR_EL1`, which no interrupt handler uses.
    unsafe { core::arch::asm!("at s1e1r, {}", "isb", in(reg) address.addr().get()) };
    let result = PAR_EL1.extract();
    (!result.is_set(PAR_EL1::F)).then_some(result.get())
}

/// Page tables from a `static`. There are enough for every window, so none is ever given back.
struct TablePool(core::slice::IterMut<'static, PageTable<Attributes>>);

impl Translation<Attributes> for TablePool {
    fn allocate_table(&mut self) -> (NonNull<PageTable<Attributes>>, PhysicalAddress) {
        let table = NonNull::from(self.0.next().unwrap());
        (table, PhysicalAddress(table.expose_provenance().get()))
    }

    unsafe fn deallocate_table(&mut self, _: NonNull<PageTable<Attributes>>) {}

    fn physical_to_virtual(&self, address: PhysicalAddress) -> NonNull<PageTable<Attributes>> {
        at(address.0)
    }
}
