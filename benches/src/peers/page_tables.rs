//! The two page-table crates, on ordinary memory and with no TLB to flush.

use memory_addr::{PhysAddr, VirtAddr};
use page_table_entry::x86_64::X64PTE;
use page_table_multiarch::{MappingFlags, PageSize, PageTable64, PagingHandler, PagingMetaData};
use x86_64::structures::paging::{self as x86, Mapper, PageTableFlags, PhysFrame, Size4KiB};

const PAGE: usize = 4096;

/// Pages stand for tiles, and frames for the tiles of a heap.
pub trait PageTable {
    fn map(&mut self, pages: &[u32], frames: &[u32]);
    fn unmap(&mut self, pages: &[u32]);
    fn translate(&self, page: u32) -> Option<u32>;

    /// `pages` are consecutive, and so are `frames`.
    fn map_range(&mut self, pages: &[u32], frames: &[u32]) {
        self.map(pages, frames);
    }

    fn unmap_range(&mut self, pages: &[u32]) {
        self.unmap(pages);
    }
}

/// Tables are never freed, which spares both crates that work.
fn new_table() -> &'static mut x86::PageTable {
    Box::leak(Box::new(x86::PageTable::new()))
}

fn address(page: u32) -> usize {
    page as usize * PAGE
}

pub struct Machine;

impl PagingMetaData for Machine {
    const LEVELS: usize = 4;
    const PA_MAX_BITS: usize = 52;
    const VA_MAX_BITS: usize = 48;
    type VirtAddr = VirtAddr;

    fn flush_tlb(_: Option<VirtAddr>) {}
}

impl PagingHandler for Machine {
    fn alloc_frames(_: usize, _: usize) -> Option<PhysAddr> {
        Some(std::ptr::from_mut(new_table()).expose_provenance().into())
    }

    fn dealloc_frames(_: PhysAddr, _: usize) {}

    fn phys_to_virt(address: PhysAddr) -> VirtAddr {
        address.as_usize().into()
    }
}

// SAFETY: every frame is a new table.
unsafe impl x86::FrameAllocator<Size4KiB> for Machine {
    fn allocate_frame(&mut self) -> Option<PhysFrame> {
        Some(frame_at(Self::alloc_frame()?.as_usize()))
    }
}

fn frame_at(address: usize) -> PhysFrame {
    PhysFrame::containing_address(x86_64::PhysAddr::new_truncate(address as u64))
}

pub type Multiarch = PageTable64<Machine, X64PTE, Machine>;

impl PageTable for Multiarch {
    fn map(&mut self, pages: &[u32], frames: &[u32]) {
        let mut cursor = self.cursor();
        for (&page, &frame) in pages.iter().zip(frames) {
            cursor
                .map(
                    address(page).into(),
                    address(frame).into(),
                    PageSize::Size4K,
                    MappingFlags::READ,
                )
                .unwrap();
        }
    }

    fn unmap(&mut self, pages: &[u32]) {
        let mut cursor = self.cursor();
        pages.iter().for_each(|&page| _ = cursor.unmap(address(page).into()).unwrap());
    }

    #[inline]
    fn translate(&self, page: u32) -> Option<u32> {
        self.query(address(page).into()).ok().map(|found| (found.0.as_usize() / PAGE) as u32)
    }

    fn map_range(&mut self, pages: &[u32], frames: &[u32]) {
        let (start, first_frame) = (address(pages[0]), address(frames[0]));
        let frame = |page: VirtAddr| (page.as_usize() - start + first_frame).into();
        self.cursor()
            .map_region(start.into(), frame, pages.len() * PAGE, MappingFlags::READ, false)
            .unwrap();
    }

    fn unmap_range(&mut self, pages: &[u32]) {
        self.cursor().unmap_region(address(pages[0]).into(), pages.len() * PAGE).unwrap();
    }
}

pub struct X86(x86::OffsetPageTable<'static>);

impl X86 {
    pub fn new() -> Self {
        // SAFETY: the "physical" addresses of its tables are their own.
        Self(unsafe { x86::OffsetPageTable::new(new_table(), x86_64::VirtAddr::zero()) })
    }

    fn page(page: u32) -> x86::Page {
        x86::Page::containing_address(x86_64::VirtAddr::new_truncate(address(page) as u64))
    }
}

impl PageTable for X86 {
    fn map(&mut self, pages: &[u32], frames: &[u32]) {
        for (&page, &frame) in pages.iter().zip(frames) {
            let (page, frame) = (Self::page(page), frame_at(address(frame)));
            // SAFETY: no CPU ever uses the table.
            unsafe { self.0.map_to(page, frame, PageTableFlags::PRESENT, &mut Machine) }
                .unwrap()
                .ignore();
        }
    }

    fn unmap(&mut self, pages: &[u32]) {
        pages.iter().for_each(|&page| self.0.unmap(Self::page(page)).unwrap().1.ignore());
    }

    #[inline]
    fn translate(&self, page: u32) -> Option<u32> {
        let frame = self.0.translate_page(Self::page(page)).ok()?;
        Some((frame.start_address().as_u64() / PAGE as u64) as u32)
    }
}
