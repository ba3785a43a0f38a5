//! Zeroed memory from the system, refused at once if the machine could not hold it.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::NonNull;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Instant;

use memmap2::{MmapMut, MmapRaw};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate};
use tilemem::Span;

pub(crate) const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Smaller blocks come from the allocator, since a process can have only so many mappings.
const MAP_FROM: usize = 256 << 10;
/// Up to here nobody needs to ask how much memory the machine has.
const ALWAYS_FITS: u64 = 64 << 20;
/// Asking takes several system calls, so an answer that says yes is believed for this long.
const ASK_EVERY_MS: u64 = 250;

/// The bytes of all [`Pages`] in the process.
static HELD: AtomicU64 = AtomicU64::new(0);

/// Whether the process could have `bytes` on top of what tilemem already has.
///
/// Systems promise more memory than they have, and kill a process that then uses it.
pub fn fits_in_memory(bytes: u64) -> bool {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    /// The last answer of [`room`], and when it was given, in milliseconds from `START`.
    static ROOM: [AtomicU64; 2] = [const { AtomicU64::new(0) }; 2];

    let held = HELD.load(Ordering::Relaxed);
    let total = held.saturating_add(bytes);
    if total <= ALWAYS_FITS {
        return true;
    }
    let now = START.elapsed().as_millis() as u64;
    let [known, asked_at] = ROOM.each_ref().map(|value| value.load(Ordering::Relaxed));
    if total <= known && now.saturating_sub(asked_at) < ASK_EVERY_MS {
        return true;
    }
    let room = room(held).unwrap_or(u64::MAX);
    ROOM[0].store(room, Ordering::Relaxed);
    ROOM[1].store(now, Ordering::Relaxed);
    total <= room
}

/// The most that all [`Pages`] could take now, `held` bytes of which exist. `None` if the system
/// does not say.
fn room(held: u64) -> Option<u64> {
    let (mut system, pid) = (sysinfo::System::new().ok()?, sysinfo::get_current_pid().ok()?);
    system.refresh_memory();
    let only_memory = ProcessRefreshKind::nothing().without_tasks().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, only_memory);
    let process = system.process(pid).filter(|_| system.total_memory() > 0)?;
    let mut available = system.available_memory() + system.free_swap();
    if let Some(group) =
        process.cgroup_limits().filter(|it| it.total_memory < system.total_memory())
    {
        // A group's cached files count as used, but give way.
        available = available.min(group.total_memory.saturating_sub(group.rss));
    }
    // Pages that have been touched are already missing from what is available.
    Some(available + held.min(process.memory()))
}

/// Asks for huge pages behind `memory`, where the system has them. Large copies are much faster so.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn advise_huge_pages(memory: Span) {
    #[cfg(target_os = "linux")]
    {
        let skip = memory.addresses().start.wrapping_neg() % HUGE_PAGE;
        let len = memory.len().saturating_sub(skip) / HUGE_PAGE * HUGE_PAGE;
        if len > 0 {
            // SAFETY: the pages lie in the span, and this advice changes none of their bytes.
            unsafe {
                libc::madvise(memory.start().add(skip).as_ptr().cast(), len, libc::MADV_HUGEPAGE)
            };
        }
    }
}

/// Zeroed bytes in cache lines of their own, on huge pages if there are enough of them.
pub struct Pages {
    start: NonNull<u8>,
    len: usize,
    owner: Owner,
}

impl std::fmt::Debug for Pages {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Pages({} bytes)", self.len)
    }
}

enum Owner {
    Allocator(NonNull<u8>, Layout),
    Mapping(#[allow(dead_code, reason = "kept for its destructor")] MmapRaw),
}

// SAFETY: it owns its bytes, as a `Vec` does.
unsafe impl Send for Pages {}
// SAFETY: as for `Send`.
unsafe impl Sync for Pages {}

impl Pages {
    /// `None` if there is no memory for them.
    pub fn new(len: usize) -> Option<Self> {
        Self::allocate(len, MAP_FROM)
    }

    /// As [`new`](Self::new), for bytes that are soon freed again. The allocator keeps those for
    /// the next call, which so has no pages to fault in.
    pub fn temporary(len: usize) -> Option<Self> {
        Self::allocate(len, 16 * HUGE_PAGE)
    }

    fn allocate(len: usize, map_from: usize) -> Option<Self> {
        if !fits_in_memory(len as u64) {
            return None;
        }
        let alignment = if len >= HUGE_PAGE { HUGE_PAGE } else { CACHE_LINE };
        let padded = len.checked_next_multiple_of(CACHE_LINE)?.checked_add(alignment)?;
        let (base, owner) = if len >= map_from {
            let mapping = MmapRaw::from(MmapMut::map_anon(padded).ok()?);
            (NonNull::new(mapping.as_mut_ptr())?, Owner::Mapping(mapping))
        } else {
            // Aligning by hand lets the allocator use `calloc`, which skips memory that is fresh.
            let layout = Layout::array::<u8>(padded).ok()?;
            // SAFETY: the layout is not empty.
            let base = NonNull::new(unsafe { alloc_zeroed(layout) })?;
            (base, Owner::Allocator(base, layout))
        };
        // SAFETY: the padding leaves room to align the start.
        let start = unsafe { base.add(base.addr().get().wrapping_neg() % alignment) };
        HELD.fetch_add(len as u64, Ordering::Relaxed);
        let pages = Self { start, len, owner };
        advise_huge_pages(pages.span());
        Some(pages)
    }

    /// The bytes, without a reference to them.
    pub fn span(&self) -> Span<'_> {
        // SAFETY: they stay allocated while `self` is borrowed.
        unsafe { Span::new(self.start, self.len) }
    }
}

impl std::ops::Deref for Pages {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        // SAFETY: the bytes are initialised and ours.
        unsafe { std::slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl std::ops::DerefMut for Pages {
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as for `deref`, and `self` is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        HELD.fetch_sub(self.len as u64, Ordering::Relaxed);
        if let Owner::Allocator(base, layout) = self.owner {
            // SAFETY: this is the block and layout that `new` allocated.
            unsafe { dealloc(base.as_ptr(), layout) }
        }
    }
}
