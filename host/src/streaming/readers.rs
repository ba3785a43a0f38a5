//! Threads that read slow sources. They start when there is work, and end when there is none.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::{process, thread};

use tilemem::streaming::{Fetch, Part, TextureId};
use tilemem::{Error, Pitch, ResourceLayout, RowBytes, Subresource, TILE_SIZE, TileCoordinate};

use super::TextureSource;

const TILE: usize = TILE_SIZE as usize;

pub(super) struct Readers<S: TextureSource> {
    most_threads: usize,
    backlog: Arc<Mutex<Backlog<S>>>,
    /// The process that has started threads, if any has.
    process: Option<u32>,
}

struct Backlog<S: TextureSource> {
    jobs: VecDeque<Job<S>>,
    /// A source's panic goes to the thread that updates, as it would with no threads.
    results: VecDeque<thread::Result<Fetched<S::Error>>>,
    threads: usize,
}

struct Job<S> {
    fetch: Fetch,
    source: Arc<S>,
    layout: ResourceLayout,
}

/// One tile as CopyTiles takes it, or the packed mips of a tail one after another.
pub(super) struct Fetched<E> {
    pub fetch: Fetch,
    /// The tiles of a run share a buffer, so each has its offset.
    bytes: Option<(Arc<Vec<u8>>, usize)>,
    error: Option<E>,
}

impl<S: TextureSource> Readers<S> {
    pub fn new(most_threads: usize) -> Self {
        let backlog = Backlog { jobs: VecDeque::new(), results: VecDeque::new(), threads: 0 };
        Self { most_threads, backlog: Arc::new(Mutex::new(backlog)), process: None }
    }

    pub fn has_threads(&self) -> bool {
        self.most_threads > 0
    }

    /// A forked child has none of its parent's threads, so their reads would never end.
    pub fn check_process(&self) -> tilemem::Result {
        if self.process.is_none_or(|id| id == process::id()) { Ok(()) } else { Err(Error::Forked) }
    }

    pub fn start(&mut self, fetch: Fetch, source: Arc<S>, layout: ResourceLayout) {
        self.process.get_or_insert_with(process::id);
        let mut backlog = lock(&self.backlog);
        backlog.jobs.push_back(Job { fetch, source, layout });
        if backlog.threads < self.most_threads {
            backlog.threads += 1;
            drop(backlog);
            let (shared, builder) = (self.backlog.clone(), thread::Builder::new());
            if builder.name("tilemem reader".into()).spawn(move || work(&shared)).is_err() {
                work(&self.backlog);
            }
        }
    }

    pub fn finished(&self) -> Option<Fetched<S::Error>> {
        let result = lock(&self.backlog).results.pop_front()?;
        Some(result.unwrap_or_else(|panic| resume_unwind(panic)))
    }

    /// Drops the jobs of some textures that no thread has begun.
    pub fn cancel(&self, is_cancelled: impl Fn(TextureId) -> bool) {
        lock(&self.backlog).jobs.retain(|job| !is_cancelled(job.fetch.texture));
    }
}

/// It does not wait for the threads, each of which ends after the read that it is in.
impl<S: TextureSource> Drop for Readers<S> {
    fn drop(&mut self) {
        if self.check_process().is_ok() {
            self.cancel(|_| true);
        }
    }
}

fn work<S: TextureSource>(backlog: &Mutex<Backlog<S>>) {
    let next_job = || {
        let mut backlog = lock(backlog);
        backlog.threads -= usize::from(backlog.jobs.is_empty());
        backlog.jobs.pop_front()
    };
    while let Some(job) = next_job() {
        match catch_unwind(AssertUnwindSafe(move || job.run(job.fetch))) {
            Ok(fetched) => lock(backlog).results.extend(fetched.into_iter().map(Ok)),
            Err(panic) => lock(backlog).results.push_back(Err(panic)),
        }
    }
}

impl<S: TextureSource> Job<S> {
    fn run(&self, fetch: Fetch) -> Vec<Fetched<S::Error>> {
        let Fetch { first, count, .. } = fetch;
        let is_tail = packed_mips(&self.layout, first.subresource).next().is_some();
        let read = if is_tail { self.read_tail(first.subresource) } else { self.read_tiles(fetch) };
        let single =
            |at| Fetch { first: TileCoordinate { x: first.x + at, ..first }, count: 1, ..fetch };
        let piece =
            |fetch, bytes, offset| Fetched { fetch, bytes: Some((bytes, offset)), error: None };
        match read.map(Arc::new) {
            Ok(bytes) if is_tail => vec![piece(fetch, bytes, 0)],
            Ok(bytes) => {
                (0..count).map(|at| piece(single(at), bytes.clone(), at as usize * TILE)).collect()
            }
            // Only the bad tiles of a run stay unmapped.
            Err(_) if count > 1 && !is_tail => {
                (0..count).flat_map(|at| self.run(single(at))).collect()
            }
            Err(error) => vec![Fetched { fetch, bytes: None, error: Some(error) }],
        }
    }

    fn read_tiles(&self, Fetch { first, count, .. }: Fetch) -> Result<Vec<u8>, S::Error> {
        let mut bytes = vec![0; count as usize * TILE];
        self.source.read(&Part::Tiles { first, count }, &mut bytes).map(|()| bytes)
    }

    fn read_tail(&self, first: u32) -> Result<Vec<u8>, S::Error> {
        let mut bytes = Vec::new();
        for (subresource, mip) in packed_mips(&self.layout, first) {
            let (RowBytes([pitch, rows, slices]), start) = (mip.size(), bytes.len());
            bytes.resize(start + mip.packed_bytes as usize, 0);
            let part = Part::Rows { subresource, rows: 0..rows * slices, pitch };
            self.source.read(&part, &mut bytes[start..])?;
        }
        Ok(bytes)
    }
}

impl<E> Fetched<E> {
    /// The bytes of its tile, or of one of its packed mips.
    pub fn texels(&self, layout: &ResourceLayout, part: &Part) -> Option<(&[u8], Pitch)> {
        let ((bytes, start), mip) =
            (self.bytes.as_ref()?, layout.subresource(part.subresource()).ok()?);
        let (size, skipped) = match *part {
            Part::Tiles { .. } => {
                let tile = layout.tiling().ok()?.tile_shape.to_elements(mip.format.block());
                (tile.to_bytes(mip.element_bytes), 0)
            }
            Part::Rows { subresource, .. } => {
                let mips = packed_mips(layout, self.fetch.first.subresource);
                let larger = mips.take_while(|&(index, _)| index < subresource);
                (mip.size(), larger.map(|(_, mip)| mip.packed_bytes as usize).sum())
            }
        };
        let (row, slice) = (u64::from(size[0]), u64::from(size[0]) * u64::from(size[1]));
        let pitch = Pitch { row: Some(row), slice: Some(slice) };
        Some((&bytes[start + skipped..][..size.count() as usize], pitch))
    }

    /// What the source's own `read` gave.
    pub fn read(&mut self, layout: &ResourceLayout, part: &Part, out: &mut [u8]) -> Result<(), E> {
        match (part, self.texels(layout, part)) {
            (Part::Rows { rows, pitch, .. }, Some((bytes, Pitch { row: Some(row_bytes), .. }))) => {
                let from = bytes.chunks(row_bytes as usize).skip(rows.start as usize);
                for (to, from) in out.chunks_mut(*pitch as usize).zip(from) {
                    to[..from.len()].copy_from_slice(from);
                }
            }
            (_, Some((bytes, _))) => out.copy_from_slice(bytes),
            (_, None) => {}
        }
        self.error.take().map_or(Ok(()), Err)
    }
}

/// The packed mips of a layer from `first` on, with their indices. None if `first` is not packed.
fn packed_mips(layout: &ResourceLayout, first: u32) -> impl Iterator<Item = (u32, Subresource)> {
    let end = (first + 1).next_multiple_of(layout.desc().mip_levels);
    let mips = (first..end).map_while(|index| Some((index, layout.subresource(index).ok()?)));
    mips.take_while(|(_, mip)| mip.grid.is_none())
}

/// Nothing that can panic runs under the lock.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
