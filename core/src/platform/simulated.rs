//! A data cache that is not coherent, in software.

use core::ops::Range;
use core::ptr::NonNull;

use super::{BusAddress, Coherent, CpuPage, Platform, lines};
use crate::bytes::Span;
use crate::error::{Quantity, Result, Rule};
use crate::sync::Lock;

/// Lines that are evicted or refilled at random around each platform call.
const DISTURBED_LINES: usize = 4;

/// How much cache work has been asked for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[cfg_attr(feature = "defmt", derive(defmt::Format))]
pub struct CacheCounts {
    /// Lines that were cleaned and kept.
    pub cleaned_lines: u64,
    /// Lines that were cleaned and invalidated.
    pub invalidated_lines: u64,
    /// Store barriers and load barriers.
    pub barriers: u64,
}

/// A write-back cache that another bus master cannot see, for testing drivers on a host.
///
/// It is the worst cache that the rules allow. Every line is cached all the time, and is refilled
/// as soon as it is invalidated. Around each platform call a few lines, picked by the seed, are
/// written back and refilled. Stores to write-combined memory wait for a barrier.
///
/// The CPU's loads and stores are real ones, so a line counts as dirty when it differs from what
/// was last put in it. Storing the value that a byte already has goes unnoticed.
///
/// ```
/// use tilemem::platform::SimulatedCache;
/// use tilemem::{Device, HeapType, Options, ResourceDesc, Tables};
///
/// let mut backing = vec![0; SimulatedCache::backing_size(4096, 0, 32)];
/// // SAFETY: there is one thread, and only the device touches the memory.
/// let cache = unsafe { SimulatedCache::new(&mut backing, 4096, 0, 32, None)? };
/// let tables = Tables::<1, 1>::new();
/// let device = Device::new(&cache, &tables, Options::DEFAULT);
/// for (memory, page) in cache.regions() {
///     unsafe { device.add_raw_region(memory, page)? };
/// }
///
/// let buffer = device.create_committed_resource(&ResourceDesc::buffer(256), HeapType::Upload)?;
/// let (mapping, mut sent) = (buffer.map(0)?, [0; 5]);
/// mapping.write(0, b"hello")?;
/// cache.bus_read(buffer.bus_address()?, &mut sent)?;
/// assert_eq!(sent, [0; 5], "DMA that starts now sends stale bytes");
///
/// mapping.clean(0..5)?;
/// cache.bus_read(buffer.bus_address()?, &mut sent)?;
/// assert_eq!(&sent, b"hello");
/// # Ok::<(), tilemem::Error>(())
/// ```
pub struct SimulatedCache<'a> {
    /// What the CPU sees: the write-back part, and then the write-combined part.
    cpu: Span<'a>,
    /// What `cpu` held when each line was last clean.
    clean: Span<'a>,
    /// What other bus masters see.
    ram: Span<'a>,
    write_back_len: usize,
    line: usize,
    state: Lock<State>,
}

struct State {
    seed: Option<u64>,
    counts: CacheCounts,
    is_cleaning: bool,
}

impl<'a> SimulatedCache<'a> {
    /// The bytes of `backing` that [`new`](Self::new) needs.
    pub const fn backing_size(write_back: usize, write_combine: usize, line: usize) -> usize {
        write_back.saturating_add(write_combine).saturating_mul(3).saturating_add(line)
    }

    /// A cache with lines of `line` bytes over so much write-back and write-combined memory, both
    /// multiples of the line. With no `seed`, lines are never disturbed.
    ///
    /// # Safety
    /// The cache and its memory are used by one thread at a time, and no reference into the memory
    /// is alive during a call of the cache or of a device on it: evictions rewrite any line.
    pub unsafe fn new(
        backing: &'a mut [u8],
        write_back: usize,
        write_combine: usize,
        line: usize,
        seed: Option<u64>,
    ) -> Result<Self> {
        Quantity::CacheLine.within(line as u64, 4, 4096)?;
        Rule::CacheLine.broken_if(!line.is_power_of_two())?;
        Quantity::RegionSize.aligned(write_back as u64, line as u32)?;
        Quantity::RegionSize.aligned(write_combine as u64, line as u32)?;
        let needed = Self::backing_size(write_back, write_combine, line);
        Quantity::DataSize.at_least(backing.len() as u64, needed as u64)?;

        let backing = crate::BytesMut::from(backing).0;
        let skip = backing.addresses().start.wrapping_neg() % line;
        let len = write_back + write_combine;
        let [cpu, clean, ram] =
            [0, 1, 2].map(|i| backing.part((skip + i * len) as u64, len as u64));
        Self::copy(clean, cpu);
        Self::copy(ram, cpu);
        let state = Lock::new(State { seed, counts: CacheCounts::default(), is_cleaning: false });
        Ok(Self { cpu, clean, ram, write_back_len: write_back, line, state })
    }

    /// The simulated memory, to give to [`Device::add_raw_region`](crate::Device::add_raw_region).
    pub fn regions(&self) -> impl Iterator<Item = (Span<'a>, CpuPage)> + use<'a> {
        let (split, len) = (self.write_back_len as u64, self.cpu.len() as u64);
        let write_back = (self.cpu.part(0, split), CpuPage::WriteBack);
        let write_combine = (self.cpu.part(split, len - split), CpuPage::WriteCombine);
        [write_back, write_combine].into_iter().filter(|(memory, _)| !memory.is_empty())
    }

    /// Reads as another bus master would: past the cache.
    pub fn bus_read(&self, address: impl Into<BusAddress>, out: &mut [u8]) -> Result {
        let out = crate::BytesMut::from(out).0;
        let offset = self.bus_offset(address.into(), out.len())?;
        Self::copy(out, self.ram.part(offset, out.len() as u64));
        Ok(())
    }

    /// Writes as another bus master would: the cache does not notice.
    pub fn bus_write(&self, address: impl Into<BusAddress>, data: &[u8]) -> Result {
        let data = crate::Bytes::from(data).0;
        let (start, len) = (self.bus_offset(address.into(), data.len())?, data.len() as u64);
        Self::copy(self.ram.part(start, len), data);
        // Write-combined memory is not cached, so the CPU sees that part at once.
        let uncached = start.max(self.write_back_len as u64).min(start + len);
        self.refill(uncached as usize..(start + len) as usize);
        Ok(())
    }

    /// The work asked for since the last call.
    pub fn take_counts(&self) -> CacheCounts {
        core::mem::take(&mut self.state.lock(&Coherent).counts)
    }

    /// Whether a clean has had no barrier after it yet. Here its lines are in RAM already, but on
    /// hardware they may not be, so a driver must not start another bus master now.
    pub fn is_cleaning(&self) -> bool {
        self.state.lock(&Coherent).is_cleaning
    }

    fn bus_offset(&self, BusAddress(address): BusAddress, len: usize) -> Result<u64> {
        let Range { start, end } = self.cpu.addresses();
        Quantity::BusAddress.at_least(address, start as u64)?;
        Quantity::BusAddress.at_most(address.saturating_add(len as u64), end as u64)?;
        Ok(address - start as u64)
    }

    /// Cleans the cached lines that touch `memory`, and returns how many there are.
    fn maintain(&self, memory: Span, invalidate: bool) -> u64 {
        self.disturb();
        let base = self.cpu.addresses().start;
        let offsets = lines(memory, self.line).map(|address| address.wrapping_sub(base));
        let cached = offsets.filter(|&offset| offset < self.write_back_len);
        cached.inspect(|offset| self.write_back(offset / self.line, invalidate)).count() as u64
    }

    fn write_back(&self, line: usize, invalidate: bool) {
        let bytes = line * self.line..(line + 1) * self.line;
        if self.is_dirty(bytes.clone()) {
            self.commit(bytes);
        } else if invalidate {
            self.refill(bytes);
        }
    }

    fn disturb(&self) {
        let lines = (self.write_back_len / self.line) as u64;
        let mut state = self.state.lock(&Coherent);
        let Some(seed) = state.seed.as_mut().filter(|_| lines > 0) else { return };
        for _ in 0..DISTURBED_LINES {
            *seed = seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            self.write_back(((*seed >> 24) % lines) as usize, true);
        }
    }

    fn is_dirty(&self, bytes: Range<usize>) -> bool {
        let [cpu, clean] = [self.cpu, self.clean].map(|view| Self::cut(view, &bytes).start());
        let view = |start| NonNull::slice_from_raw_parts(start, bytes.len());
        // SAFETY: both are initialised, and by the promise of `new` nothing writes them now.
        unsafe { view(cpu).as_ref() != view(clean).as_ref() }
    }

    fn commit(&self, bytes: Range<usize>) {
        for view in [self.ram, self.clean] {
            Self::copy(Self::cut(view, &bytes), Self::cut(self.cpu, &bytes));
        }
    }

    fn refill(&self, bytes: Range<usize>) {
        for view in [self.cpu, self.clean] {
            Self::copy(Self::cut(view, &bytes), Self::cut(self.ram, &bytes));
        }
    }

    fn copy(dst: Span, src: Span) {
        // SAFETY: each is a slice of the caller's or simulated memory, which by the promise of
        // `new` only this thread uses, and through no reference.
        unsafe { dst.copy_from(src) }
    }

    fn cut(view: Span<'a>, bytes: &Range<usize>) -> Span<'a> {
        view.part(bytes.start as u64, bytes.len() as u64)
    }
}

impl core::fmt::Debug for SimulatedCache<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "SimulatedCache({} bytes in lines of {})", self.cpu.len(), self.line)
    }
}

// SAFETY: the CPU's view of a byte changes only by a refill of a clean line, which brings in what
// is already there unless another bus master has written it.
unsafe impl Platform for SimulatedCache<'_> {
    fn cache_line(&self) -> usize {
        self.line
    }

    fn is_coherent(&self) -> bool {
        false
    }

    fn clean(&self, memory: Span) {
        let lines = self.maintain(memory, false);
        let mut state = self.state.lock(&Coherent);
        state.counts.cleaned_lines += lines;
        state.is_cleaning |= lines > 0;
    }

    fn clean_and_invalidate(&self, memory: Span) {
        let lines = self.maintain(memory, true);
        self.state.lock(&Coherent).counts.invalidated_lines += lines;
    }

    fn load_barrier(&self) {
        self.state.lock(&Coherent).counts.barriers += 1;
    }

    fn store_barrier(&self) {
        const PAGE: usize = 4096;
        let mut state = self.state.lock(&Coherent);
        (state.counts.barriers, state.is_cleaning) = (state.counts.barriers + 1, false);
        drop(state);
        self.disturb();
        // A bus write reaches all three views here, so unchanged bytes can be sent along.
        for start in (self.write_back_len..self.cpu.len()).step_by(PAGE) {
            let page = start..self.cpu.len().min(start + PAGE);
            if self.is_dirty(page.clone()) {
                self.commit(page);
            }
        }
    }
}
