//! A DMA controller and an MMU in software, for testing on a host.
#![allow(unsafe_code)]

use core::ops::Range;

use super::{CopyEngine, PageTableSink, Piece, Progress, Run};
use crate::device::ResourceId;
use crate::layout::TILE_SIZE;
use crate::platform::{BusAddress, Coherent, SimulatedCache};
use crate::sync::Lock;

/// The most polls for which a piece stays pending.
const MAX_DELAY: u64 = 3;

/// The worst [`CopyEngine`] that the rules allow. A seed picks the pieces that it declines, and how
/// many polls each of the others stays pending. It moves a piece only as it says that it is done,
/// so whoever does not wait sees the old bytes.
pub struct SimulatedEngine<'a> {
    cache: Option<&'a SimulatedCache<'a>>,
    state: Lock<State>,
}

struct State {
    seed: u64,
    polls_left: u64,
    failure: Option<u32>,
    is_busy: bool,
    pieces: u64,
}

impl<'a> SimulatedEngine<'a> {
    /// An engine that reaches memory past `cache`, or with none, at the CPU's addresses.
    ///
    /// # Safety
    /// It is called only by a device whose platform is that cache, or with none, has the default
    /// [`bus_address`](crate::platform::Platform::bus_address).
    pub unsafe fn new(cache: Option<&'a SimulatedCache<'a>>, seed: u64) -> Self {
        Self {
            cache,
            state: Lock::new(State {
                seed,
                polls_left: 0,
                failure: None,
                is_busy: false,
                pieces: 0,
            }),
        }
    }

    /// Makes the next piece that it takes fail with `status`, having moved nothing.
    pub fn fail_next(&self, status: u32) {
        self.state.lock(&Coherent).failure = Some(status);
    }

    /// Whether it has a piece that it has not reported as done.
    pub fn is_busy(&self) -> bool {
        self.state.lock(&Coherent).is_busy
    }

    /// How many pieces it has moved.
    pub fn pieces(&self) -> u64 {
        self.state.lock(&Coherent).pieces
    }

    /// Moves `len` bytes, or with no source writes zeros, as another bus master.
    fn transfer(&self, dst: BusAddress, src: Option<BusAddress>, len: u32) {
        const CHUNK: usize = 256;
        let at =
            |address: BusAddress| core::ptr::with_exposed_provenance_mut::<u8>(address.0 as usize);
        let mut buffer = [0; CHUNK];
        for done in (0..len as usize).step_by(CHUNK) {
            let bytes = &mut buffer[..CHUNK.min(len as usize - done)];
            let (dst, src) = (dst + done as u64, src.map(|src| src + done as u64));
            if let Some(cache) = self.cache {
                let read = src.map_or(Ok(()), |src| cache.bus_read(src, bytes));
                assert!(read.and_then(|()| cache.bus_write(dst, bytes)).is_ok(), "not on the bus");
            } else {
                // SAFETY: by the promise of `new`, these are the bytes of a claimed piece.
                unsafe {
                    src.inspect(|&src| at(src).copy_to(bytes.as_mut_ptr(), bytes.len()));
                    at(dst).copy_from(bytes.as_ptr(), bytes.len());
                }
            }
        }
    }
}

// SAFETY: it touches a piece's own bytes, in the call that reports it as done.
unsafe impl CopyEngine for SimulatedEngine<'_> {
    unsafe fn start(&self, piece: &Piece) -> Progress {
        assert!(!self.cache.is_some_and(SimulatedCache::is_cleaning), "a barrier is missing");
        let mut state = self.state.lock(&Coherent);
        state.seed = state.seed.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        state.polls_left = (state.seed >> 40) % (MAX_DELAY + 1);
        let declines = state.seed >> 62 == 0 && state.failure.is_none();
        drop(state);
        // SAFETY: it has just become the pending piece.
        if declines { Progress::Declined } else { unsafe { self.poll(piece) } }
    }

    unsafe fn poll(&self, piece: &Piece) -> Progress {
        let mut state = self.state.lock(&Coherent);
        state.is_busy = state.polls_left > 0;
        if let Some(fewer) = state.polls_left.checked_sub(1) {
            state.polls_left = fewer;
            return Progress::Pending;
        } else if let Some(status) = state.failure.take() {
            return Progress::Failed(status);
        }
        state.pieces += 1;
        drop(state);
        if let Piece::Zeros { dst, len } = *piece {
            self.transfer(dst, None, len);
        }
        for Run { dst, src, len, count, dst_stride, src_stride } in
            piece.runs().into_iter().flatten()
        {
            for row in 0..u64::from(count) {
                let [to, from] = [dst_stride, src_stride].map(|stride| row * u64::from(stride));
                self.transfer(dst + to, Some(src + from), len);
            }
        }
        Progress::Done
    }
}

impl core::fmt::Debug for SimulatedEngine<'_> {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "SimulatedEngine({} pieces moved)", self.pieces())
    }
}

/// A [`PageTableSink`] for the first `TILES` tiles of the first `RESOURCES` resources, with a TLB
/// that holds every entry: a change is seen only after its flush.
pub struct SimulatedMmu<const RESOURCES: usize, const TILES: usize>(
    Lock<[Walked<TILES>; RESOURCES]>,
);

#[derive(Clone, Copy)]
struct Walked<const TILES: usize> {
    table: [Option<BusAddress>; TILES],
    tlb: [Option<BusAddress>; TILES],
}

impl<const RESOURCES: usize, const TILES: usize> SimulatedMmu<RESOURCES, TILES> {
    /// Where hardware finds the byte at `offset` of a resource now, or `None` if it faults.
    pub fn translate(&self, resource: ResourceId, offset: u64) -> Option<BusAddress> {
        let all = self.0.lock(&Coherent);
        let page = (*all.get(resource.0 as usize)?.tlb.get((offset / TILE_SIZE) as usize)?)?;
        Some(page + offset % TILE_SIZE)
    }
}

impl<const RESOURCES: usize, const TILES: usize> Default for SimulatedMmu<RESOURCES, TILES> {
    fn default() -> Self {
        Self(Lock::new([Walked { table: [None; TILES], tlb: [None; TILES] }; RESOURCES]))
    }
}

impl<const RESOURCES: usize, const TILES: usize> PageTableSink for SimulatedMmu<RESOURCES, TILES> {
    fn map(&self, resource: ResourceId, tiles: Range<u32>, target: Option<BusAddress>) {
        let mut all = self.0.lock(&Coherent);
        let Some(Walked { table, .. }) = all.get_mut(resource.0 as usize) else { return };
        for (page, entry) in
            (0..).zip(table.iter_mut().skip(tiles.start as usize).take(tiles.len()))
        {
            *entry = target.map(|first| first + page * TILE_SIZE);
        }
    }

    fn flush(&self, resource: ResourceId) {
        if let Some(walked) = self.0.lock(&Coherent).get_mut(resource.0 as usize) {
            walked.tlb = walked.table;
        }
    }
}

impl<const RESOURCES: usize, const TILES: usize> core::fmt::Debug
    for SimulatedMmu<RESOURCES, TILES>
{
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        write!(f, "SimulatedMmu({RESOURCES} resources of {TILES} tiles)")
    }
}
