//! Queues, fences, command lists and the calls that change tile mappings.

use std::collections::VecDeque;
use std::rc::Rc;

use tilemem::{
    CommandList, Device, Error, Fence, NULL_TILE, Tier, TileCoordinate, TileMappingFlags,
    TileRange, TileRangeKind, TileRegion, TileRegionSize, TileUpdate,
};

use super::World;
use super::layout::Layout;
use super::memory::{Copy, Entry, Heap, Outcome, Resource};

enum Work {
    Execute(Vec<Rc<Copy>>),
    /// With the heap that the call named, which lives until it has run.
    Update(Rc<Resource>, Vec<(u32, Entry)>, #[allow(dead_code)] Option<Rc<Heap>>),
    CopyMappings([(Rc<Resource>, Vec<u32>); 2]),
    /// With the value, until the gate has been that high.
    Wait(Option<u64>),
    Signal(u64),
}

/// Only the CPU signals a queue's `gate`, so the order between queues is never in doubt.
pub struct Queue<'d> {
    real: tilemem::Queue<'d>,
    gate: (Fence<'d>, u64),
    progress: (Fence<'d>, u64),
    work: VecDeque<Work>,
    /// A call has returned the error of an earlier copy.
    has_reported: bool,
}

impl<'d> Queue<'d> {
    pub fn new(device: &'d Device<'d>) -> Self {
        let [gate, progress] = [(); 2].map(|()| (device.create_fence(0).unwrap(), 0));
        Self {
            real: device.create_queue().unwrap(),
            gate,
            progress,
            work: VecDeque::new(),
            has_reported: false,
        }
    }

    /// Makes a call, and returns its own result.
    fn call<T: Default>(
        &mut self,
        call: impl FnOnce(&Self) -> tilemem::Result<T>,
    ) -> tilemem::Result<T> {
        let result = call(self);
        let is_late = result.as_ref().is_err_and(Error::is_late);
        self.has_reported |= is_late;
        if is_late { Ok(T::default()) } else { result }
    }
}

pub struct List<'d> {
    real: CommandList<'d>,
    copies: Vec<Rc<Copy>>,
    is_closed: bool,
}

impl<'d> List<'d> {
    pub fn new(device: &'d Device<'d>) -> Self {
        Self { real: device.create_command_list(), copies: Vec::new(), is_closed: false }
    }
}

impl<'d> World<'d> {
    /// Records a copy, and often executes the list.
    pub(super) fn record(
        &mut self,
        call: (&'static str, &dyn std::fmt::Debug),
        record: impl FnOnce(&mut CommandList<'d>) -> tilemem::Result,
        copy: Option<Copy>,
    ) -> Option<()> {
        use tilemem::HeapType::{Readback, Upload};
        if std::mem::take(&mut self.list.is_closed) {
            self.list.real.reset().unwrap();
            self.list.copies.clear();
        }
        let copy = copy.filter(|Copy { ends: [dst, src], .. }| {
            dst.heap_type() != Some(Upload) && src.heap_type() != Some(Readback)
        });
        let result = record(&mut self.list.real);
        let ((), copy) = self.agree(call, result, copy)?;
        self.list.copies.push(Rc::new(copy));
        (!self.choices.one_in(4)).then(|| self.execute())?
    }

    pub(super) fn execute(&mut self) -> Option<()> {
        let queue = self.choose_queue();
        self.log.push(format!("execute on {queue}"));
        self.queues[queue].call(|it| it.real.execute(&self.list.real)).unwrap();
        self.queues[queue].work.push_back(Work::Execute(self.list.copies.clone()));
        self.list.is_closed = true;
        Some(())
    }

    pub(super) fn use_fence(&mut self) -> Option<()> {
        let (index, value) = (self.choose_queue(), self.choices.within(0..=3).into());
        let (queue, call) =
            (&mut self.queues[index], self.choices.pick(&["wait", "cpu", "cpu", "signal"]));
        self.log.push(format!("{call} {value} on {index}"));
        match call {
            "wait" => {
                queue.call(|it| it.real.wait(&it.gate.0, value)).unwrap();
                queue.work.push_back(Work::Wait((value > queue.gate.1).then_some(value)));
            }
            "signal" => {
                queue.call(|it| it.real.signal(&it.progress.0, value)).unwrap();
                queue.work.push_back(Work::Signal(value));
            }
            _ => queue.open_gate(value),
        }
        Some(())
    }

    pub(super) fn release_queues(&mut self) {
        for index in 0..self.queues.len() {
            self.queue = index;
            self.queues[index].open_gate(u64::MAX);
            self.compare();
        }
    }

    fn choose_queue(&mut self) -> usize {
        if !self.is_engine_busy() {
            self.queue = self.choices.index(2);
        }
        self.queue
    }

    /// An MMU takes only heaps that are aligned to its pages.
    fn suits_the_mmu(&self, heap: Option<&Rc<Heap>>) -> bool {
        self.mmu.is_none() || heap.is_none_or(|heap| heap.bus_address % tilemem::TILE_SIZE == 0)
    }

    /// Runs what the queues can run, on the device and in the model.
    pub(super) fn compare_queues(&mut self) {
        self.device.poll();
        while self.is_engine_busy() {
            assert_eq!(
                self.queues[self.queue]
                    .call(|it| it.real.poll())
                    .map(|idle| idle && self.is_engine_busy()),
                Ok(false)
            );
        }
        for index in 0..self.queues.len() {
            let mut has_failed = false;
            while let Some(work) = self.queues[index].next() {
                match work {
                    Work::Execute(copies) => {
                        has_failed |= !copies.iter().all(|copy| self.run(copy))
                    }
                    Work::Update(resource, changes, _) => remap(&resource, changes),
                    Work::CopyMappings([(dst, to), (src, from)]) => {
                        let entry = |tile| src.entries().unwrap().borrow()[tile as usize].clone();
                        remap(&dst, to.into_iter().zip(from.into_iter().map(entry)).collect());
                    }
                    Work::Signal(value) => self.queues[index].progress.1 = value,
                    Work::Wait(_) => {}
                }
            }
            self.queues[index].call(|it| it.real.poll()).unwrap();
            let Queue { real, progress, work, has_reported, .. } = &mut self.queues[index];
            assert_eq!(
                (real.poll(), std::mem::take(has_reported)),
                (Ok(work.is_empty()), has_failed)
            );
            assert_eq!(progress.0.completed_value(), progress.1);
        }
    }

    /// Runs a copy in the model, and says whether it went through.
    pub(super) fn run(&mut self, copy: &Copy) -> bool {
        let outcome = copy.run(self.tier > Tier::One);
        self.has_undefined_bytes |= matches!(outcome, Outcome::Undefined);
        let went_through = !matches!(outcome, Outcome::Refused);
        self.tally.entry("a copy as it runs").or_default()[usize::from(went_through)] += 1;
        went_through
    }

    pub(super) fn update_tile_mappings(&mut self) -> Option<()> {
        let resource = self.choose_resource(|resource| resource.entries().is_some())?;
        let (layout, heap) = (&resource.model.layout, self.choose_heap());
        let heap = heap.filter(|_| !self.choices.one_in(32));
        // Batches of single tiles take a way of their own.
        let most = if self.choices.one_in(4) { 1 } else { 700 };
        let regions = (!self.choices.one_in(3)).then(|| {
            (0..self.about(1, 3).min(4))
                .map(|_| self.choose_region(layout, most))
                .collect::<Vec<_>>()
        });
        let tiles: Option<Vec<u32>> = match &regions {
            Some(regions) => regions.iter().try_fold(Vec::new(), |tiles, region| {
                Some([tiles, layout.region(region)?].concat())
            }),
            None => Some((0..layout.tiles()).collect()),
        };
        let heap_tiles = heap.as_ref().map_or(0, |heap| heap.real.tile_count());
        let count = tiles.as_ref().map_or(1, Vec::len) as u32;
        let ranges = (!self.choices.one_in(8)).then(|| self.choose_ranges(count, heap_tiles));

        let update = TileUpdate {
            regions: regions.as_deref(),
            heap: heap.as_ref().map(|heap| &heap.real),
            ranges: ranges.as_deref(),
            flags: TileMappingFlags::empty(),
        };
        let queue = self.choose_queue();
        let result =
            self.queues[queue].call(|it| it.real.update_tile_mappings(&resource.real, &update));
        let heap = heap.as_ref().map(|heap| heap.model.clone());
        let changes = resource.model.entries().and(tiles).and_then(|tiles| {
            let whole = [TileRange::new(0, count)];
            consume(&tiles, ranges.as_deref().unwrap_or(&whole), heap.as_ref(), heap_tiles)
        });
        let changes = changes.filter(|_| self.suits_the_mmu(heap.as_ref()));
        let call = (queue, &resource.real, update);
        let ((), changes) = self.agree(("update_tile_mappings", &call), result, changes)?;
        self.queues[queue].work.push_back(Work::Update(resource.model, changes, heap));
        Some(())
    }

    pub(super) fn map_tiles(&mut self) -> Option<()> {
        let resource = self.choose_resource(|resource| resource.entries().is_some())?;
        let (heap, total) = (self.choose_heap()?, resource.model.layout.tiles());
        let room = heap.real.tile_count();
        let (tiles, targets): (Vec<_>, Vec<_>) = (0..self.choices.within(0..=6))
            .map(|_| {
                let target =
                    if self.choices.one_in(4) { NULL_TILE } else { self.about(0, room - 1) };
                (self.about(0, total - 1), target)
            })
            .unzip();
        let queue = self.choose_queue();
        let result = self.queues[queue]
            .call(|it| it.real.map_tiles(&resource.real, &tiles, &heap.real, &targets));
        let change = |(&tile, &target): (&u32, &u32)| {
            let entry = (target != NULL_TILE).then(|| (heap.model.clone(), target));
            (tile < total && (entry.is_none() || target < room)).then_some((tile, entry))
        };
        let changes: Option<Vec<_>> =
            resource.model.entries().and(tiles.iter().zip(&targets).map(change).collect());
        let changes = changes.filter(|_| self.suits_the_mmu(Some(&heap.model)));
        let call = (queue, &resource.real, &tiles, &heap.real, &targets);
        let ((), changes) = self.agree(("map_tiles", &call), result, changes)?;
        let held = targets.iter().any(|&target| target != NULL_TILE).then_some(heap.model);
        self.queues[queue].work.push_back(Work::Update(resource.model, changes, held));
        Some(())
    }

    pub(super) fn copy_tile_mappings(&mut self) -> Option<()> {
        let dst = self.choose_resource(|resource| resource.entries().is_some())?;
        let other = self.choose_resource(|resource| resource.entries().is_some())?;
        let src = if self.choices.one_in(2) { other } else { dst.clone() };
        let to = self.choose_region(&dst.model.layout, 700);
        let from = TileRegion { size: to.size, ..self.choose_region(&src.model.layout, 1) };
        let (queue, flags) = (self.choose_queue(), TileMappingFlags::empty());
        let result = self.queues[queue].call(|it| {
            it.real.copy_tile_mappings(&dst.real, to.start, &src.real, from.start, to.size, flags)
        });
        let side = |resource: &Rc<Resource>, region| {
            Some((resource.clone(), resource.entries().and(resource.layout.region(region))?))
        };
        let sides = side(&dst.model, &to).zip(side(&src.model, &from));
        let call = (queue, &dst.real, to, &src.real, from);
        let ((), sides) = self.agree(("copy_tile_mappings", &call), result, sides)?;
        self.queues[queue].work.push_back(Work::CopyMappings(sides.into()));
        Some(())
    }

    /// A run or a box, of about `most` tiles along x.
    pub(super) fn choose_region(&mut self, layout: &Layout, most: u32) -> TileRegion {
        let subresource = self.about(0, layout.subresources() - 1);
        let (mip, layer) = layout.subresource(subresource).unwrap_or((layout.mips[0], 0));
        let grid = layout.grid(mip);
        let [x, y, z] = grid.map(|side| self.about(0, side - 1));
        let start = TileCoordinate { x, y, z, subresource };
        let size = if self.choices.one_in(if mip.grid.is_some() { 2 } else { 16 }) {
            let deep = grid[2].saturating_sub(z) + layout.desc.array_size() - layer - 1;
            let room = [grid[0].saturating_sub(x).min(most), grid[1].saturating_sub(y), deep];
            TileRegionSize::Box(room.map(|room| self.about(1, room)))
        } else {
            let first = layout.region(&TileRegion::run(start, 1)).map_or(0, |tiles| tiles[0]);
            TileRegionSize::Run(self.about(1, most.min(layout.tiles() - first)))
        };
        TileRegion { start, size }
    }

    fn choose_ranges(&mut self, mut tiles: u32, heap_tiles: u32) -> Vec<TileRange> {
        let mut ranges = Vec::new();
        while tiles > 0 {
            let offset = self.about(0, heap_tiles.saturating_sub(1));
            let (from, reuse) = (TileRangeKind::From(offset), TileRangeKind::Reuse(offset));
            let kind = self.choices.pick(&[
                from,
                from,
                from,
                reuse,
                TileRangeKind::Null,
                TileRangeKind::Skip,
            ]);
            let (kind, count) = match kind {
                _ if ranges.len() == 6 => (reuse, tiles),
                TileRangeKind::From(_) => {
                    (kind, self.about(1, tiles.min(heap_tiles.saturating_sub(offset))))
                }
                _ => (kind, self.about(0, tiles)),
            };
            tiles = tiles.saturating_sub(count);
            let has_default = ranges.is_empty() && tiles == 0 || count == 1;
            let count = (!has_default || self.choices.one_in(2)).then_some(count);
            ranges.push(TileRange { kind, count });
        }
        ranges
    }
}

impl Queue<'_> {
    #[allow(clippy::incompatible_msrv, reason = "only the library keeps to the oldest Rust")]
    fn next(&mut self) -> Option<Work> {
        self.work.pop_front_if(|work| !matches!(work, Work::Wait(Some(_))))
    }

    fn open_gate(&mut self, value: u64) {
        self.gate.0.signal(value);
        self.gate.1 = value;
        for work in &mut self.work {
            if let Work::Wait(target) = work {
                target.take_if(|target| *target <= value);
            }
        }
    }
}

fn remap(resource: &Resource, changes: Vec<(u32, Entry)>) {
    let mut entries = resource.entries().unwrap().borrow_mut();
    changes.into_iter().for_each(|(tile, entry)| entries[tile as usize] = entry);
}

/// Deals `tiles` out to the ranges, or gives `None` if they do not match or leave the heap.
fn consume(
    mut tiles: &[u32],
    ranges: &[TileRange],
    heap: Option<&Rc<Heap>>,
    heap_tiles: u32,
) -> Option<Vec<(u32, Entry)>> {
    let mut changes = Vec::new();
    let default = if ranges.len() == 1 { tiles.len() as u32 } else { 1 };
    for range in ranges {
        let count = range.count.unwrap_or(default);
        let taken = (0..).zip(tiles.split_off(..count as usize)?.iter().copied());
        let (first, step) = match range.kind {
            TileRangeKind::From(first) if first.checked_add(count)? <= heap_tiles => (first, 1),
            TileRangeKind::Reuse(first) if first < heap_tiles => (first, 0),
            TileRangeKind::From(_) | TileRangeKind::Reuse(_) => return None,
            TileRangeKind::Null => {
                changes.extend(taken.map(|(_, tile)| (tile, None)));
                continue;
            }
            TileRangeKind::Skip => continue,
        };
        let heap = heap?;
        changes.extend(taken.map(|(k, tile)| (tile, Some((heap.clone(), first + k * step)))));
    }
    tiles.is_empty().then_some(changes)
}
