//! Every call that takes table slots or memory, given none, then one more each time until it works.
//! So a call that needs several runs out at each point along its way.

use std::ptr::NonNull;

use tilemem::platform::{Coherent, CpuPage};
use tilemem::*;
use tilemem_host::HostTables;

use crate::rig::*;

const SLOTS: u32 = 40;
/// Tiles this far apart share no node but the root, on any target.
const APART: u32 = 1 << 20;
/// Such a heap leaves no gap before it, and so takes exactly one extent.
const PACKED: HeapDesc = HeapDesc {
    heap_type: CACHED,
    flags: HeapFlags::empty(),
    alignment: 16,
    region: None,
    adopted_as: None,
};

/// Tables of which only one can fill.
struct OneShort(HostTables, Table);

// SAFETY: it gives the first slots of another storage.
unsafe impl Storage for OneShort {
    fn claim(&self) -> bool {
        self.0.claim()
    }

    fn slot(&self, table: Table, index: u32) -> Option<NonNull<u8>> {
        self.0.slot(table, index).filter(|_| table != self.1 || index < SLOTS)
    }
}

struct Shortage<'a, 'd> {
    rig: &'a Rig<'d>,
    table: Table,
}

fn with_short(table: Table, test: impl for<'d> FnOnce(&Rig<'d>, Shortage<'_, 'd>)) {
    let (tables, mut memory) = (OneShort(HostTables::default(), table), vec![0xEE; 16 * TILE]);
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    Rig::run(&device, |rig| test(rig, Shortage { rig, table }));
}

impl<'d> Shortage<'_, 'd> {
    /// Checks that `call` fails cleanly with fewer than `least` slots, and returns what it gives
    /// once it has enough.
    #[track_caller]
    fn squeeze<T>(&self, least: usize, mut call: impl FnMut() -> Result<T>) -> T {
        let (device, tile) = (self.rig.device, self.rig.heap(1));
        let take_slot = self.slot_taker(&tile);
        let mut ballast: Vec<_> = std::iter::from_fn(|| take_slot().ok()).collect();
        assert_eq!(take_slot().err().map(|error| error.hresult()), Some(0x8007_000E));
        for free in 0.. {
            let before = Snapshot::of(device);
            match call() {
                Ok(made) => return (free >= least).then_some(made).expect("it never ran short"),
                Err(error) => assert_eq!(error, Error::TableFull(self.table)),
            }
            assert_eq!(Snapshot::of(device), before, "with {free} free slots");
            ballast.pop().expect("the call needs more than the whole table");
        }
        unreachable!()
    }

    fn signal_when_full(&self, fence: &Fence) {
        self.squeeze(0, || {
            fence.signal(1);
            Ok(())
        });
    }

    /// Makes things that each hold one slot of the table.
    fn slot_taker(&self, tile: &Heap<'d>) -> impl Fn() -> Result<Box<dyn Send + 'd>> {
        let (device, table) = (self.rig.device, self.table);
        let (idle, fence) = (device.create_queue().unwrap(), self.rig.fence());
        let reserve = move || device.create_reserved_resource(&ResourceDesc::buffer(1));
        move || {
            Ok(match table {
                Table::Heaps | Table::Extents => Box::new(device.create_heap(16, PACKED)?),
                Table::Resources => Box::new(reserve()?),
                Table::Commands => Box::new(fence.event(1)?),
                Table::QueuesAndFences => Box::new(device.create_fence(0)?),
                _ => {
                    let buffer = reserve()?;
                    idle.update_tile_mappings(&buffer, &TileUpdate::whole(tile))?;
                    Box::new(buffer)
                }
            })
        }
    }
}

#[test]
fn heaps_and_extents() {
    for table in [Table::Heaps, Table::Extents] {
        with_short(table, |rig, shortage| {
            shortage.squeeze(1, || rig.device.create_heap(100, CACHED));
            let buffer = shortage.squeeze(1, || {
                rig.device.create_committed_resource(&ResourceDesc::buffer(3), CACHED)
            });
            assert_eq!(contents(&buffer, 0), [0; 3]);
        });
    }
}

#[test]
fn a_raw_heap_that_is_refused_does_not_release_its_memory() {
    use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
    static RELEASES: AtomicU32 = AtomicU32::new(0);
    let on_release = Some(OnRelease { call: |_| _ = RELEASES.fetch_add(1, Relaxed), context: 0 });
    let mut memory = [0_u8; 64];
    let start = NonNull::from(&mut memory).cast();
    with_short(Table::Heaps, |rig, shortage| {
        // SAFETY: the memory outlives the device, and nothing else uses it.
        shortage.squeeze(1, || unsafe {
            rig.device.create_raw_heap(Span::new(start, 64), CACHED, on_release)
        });
    });
    assert_eq!(RELEASES.load(Relaxed), 1);
}

#[test]
fn a_region_needs_an_extent() {
    let (tables, mut memory) = (OneShort(HostTables::default(), Table::Extents), [[0; 1024]; 3]);
    let [first, refused, accepted] = &mut memory;
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    device.add_region(first, CpuPage::WriteBack).unwrap();
    let rig = Rig { device: &device, queue: device.create_queue().unwrap() };
    let heaps: Vec<_> = std::iter::from_fn(|| device.create_heap(16, PACKED).ok()).collect();
    rig.refuses(Error::TableFull(Table::Extents), || {
        device.add_region(refused, CpuPage::WriteBack)
    });
    drop(heaps);
    device.add_region(accepted, CpuPage::WriteBack).unwrap();
}

#[test]
fn resources() {
    with_short(Table::Resources, |rig, shortage| {
        let (device, desc, heap) = (rig.device, ResourceDesc::buffer(3), rig.heap(1));
        shortage.squeeze(1, || device.create_committed_resource(&desc, CACHED));
        shortage.squeeze(1, || device.create_placed_resource(&heap, 0, &desc));
        shortage.squeeze(1, || device.create_reserved_resource(&desc));
    });
}

#[test]
fn queues_and_fences() {
    with_short(Table::QueuesAndFences, |rig, shortage| {
        let queue = shortage.squeeze(1, || rig.device.create_queue());
        let fence = shortage.squeeze(1, || rig.device.create_fence(0));
        queue.signal(&fence, 1).unwrap();
        assert_eq!(fence.completed_value(), 1);
    });
}

/// Each call replaces or clears one mapping before it comes to the tiles that need new nodes.
fn check_remaps(table: Table, is_held: bool, least: [usize; 4]) {
    with_short(table, |rig, shortage| {
        let (queue, heap, gate) = (&rig.queue, rig.heap(4), rig.fence());
        let new_buffer = || {
            let buffer = rig.reserved_buffer(2 * APART);
            queue.map_tiles(&buffer, &[0], &rig.heap(1), &[0]).unwrap();
            buffer
        };
        let (tiles, targets) = ([0, APART, APART + 1, APART + 2, 2 * APART - 1], [3, 0, 1, 2, 3]);
        let (scattered, regions) =
            (Vec::from_iter(tiles.into_iter().zip(targets)), tiles.map(|tile| run(tile, 1)));
        let ranges = [TileRange::reuse(3, 1), TileRange::new(0, 4)];
        let update = TileUpdate::new(&regions, &heap).with_ranges(&ranges);
        let source = rig.reserved_buffer(2 * APART);
        queue.map_tiles(&source, &[300], &heap, &[2]).unwrap();
        let at = |tile| TileCoordinate::new(tile, 0);
        let copy = |dst: &_, to, src: &_| {
            queue.copy_tile_mappings(
                dst,
                at(to),
                src,
                at(0),
                TileRegionSize::Run(301),
                Default::default(),
            )
        };

        for (call, least) in least.into_iter().enumerate() {
            let buffer = new_buffer();
            gate.signal(0);
            queue.wait(&gate, is_held.into()).unwrap();
            let expected = shortage.squeeze(least, || match call {
                0 => queue.update_tile_mappings(&buffer, &update).map(|()| scattered.clone()),
                1 => queue.map_tiles(&buffer, &tiles, &heap, &targets).map(|()| scattered.clone()),
                2 => copy(&buffer, 0, &source).map(|()| vec![(300, 2)]),
                _ => copy(&buffer, APART, &buffer).map(|()| vec![(0, 0), (APART, 0)]),
            });
            // What a queued call set aside is enough, however full the table is when it runs.
            shortage.signal_when_full(&gate);
            assert_eq!((queue.poll(), mapped(&buffer)), (Ok(true), expected));
        }
    });
}

#[test]
fn page_nodes_on_an_idle_queue() {
    check_remaps(Table::PageNodes, false, [3, 3, 1, 2]);
}

#[test]
fn page_nodes_on_a_held_queue() {
    check_remaps(Table::PageNodes, true, [3, 3, 1, 2]);
}

#[test]
fn a_queued_call_sets_aside_enough_nodes_where_it_can_share_none() {
    with_short(Table::PageNodes, |rig, shortage| {
        // Two tiles on either side of a boundary at every level.
        for region in [run(APART, 1), run(APART - 1, 2)] {
            let (buffer, heap, gate) = (rig.reserved_buffer(2 * APART), rig.heap(2), rig.fence());
            rig.queue.wait(&gate, 1).unwrap();
            rig.queue.update_tile_mappings(&buffer, &TileUpdate::new(&[region], &heap)).unwrap();
            shortage.signal_when_full(&gate);
            assert_eq!(
                (rig.queue.poll(), mapped(&buffer).len() as u64),
                (Ok(true), region.tile_count())
            );
        }
    });
}

#[test]
fn commands_for_changes_that_wait() {
    check_remaps(Table::Commands, true, [2, 2, 1, 1]);
}

#[test]
fn commands_for_lists_and_queues() {
    with_short(Table::Commands, |rig, shortage| {
        let planar = ResourceDesc::texture_2d(Format::V408, 4, 4);
        let ([a, b, c], [dst, src]) =
            ([(); 3].map(|()| rig.texture(planar)), [1, 2].map(|byte| rig.buffer(&[byte; TILE])));
        let planes = [0, 1, 2].map(|plane| fill(&a, plane));
        let (tiled, _heap) = rig.backed(ResourceDesc::buffer(TILE_SIZE));
        let (mut list, gate, done) = (rig.device.create_command_list(), rig.fence(), rig.fence());
        let [to, from] = [&c, &b].map(|texture| CopyLocation::Subresource(texture, 2));
        shortage.squeeze(3, || list.copy_resource(&b, &a));
        shortage.squeeze(1, || list.copy_texture_region(to, [0; 3], from, None));
        shortage.squeeze(1, || list.copy_tiles(&tiled, &run(0, 1), &src, 0, TO_TILES));
        shortage.squeeze(1, || list.copy_buffer_region(&dst, 0, &tiled, 0, 1));
        assert_eq!(list.len(), 6);

        let mut event = shortage.squeeze(1, || done.event(1));
        shortage.squeeze(1, || rig.queue.wait(&gate, 1));
        shortage.squeeze(1, || rig.queue.execute(&list));
        shortage.squeeze(1, || rig.queue.signal(&done, 1));
        shortage.signal_when_full(&gate);
        assert!(event.is_set());
        assert_eq!((contents(&c, 2), &contents(&dst, 0)[..2]), (planes[2].clone(), &[2, 1][..]));
    });
}

#[test]
fn a_full_region_says_how_much_would_fit_and_merges_what_is_freed() {
    with_short(Table::Commands, |rig, _| {
        let create =
            |size| rig.device.create_committed_resource(&ResourceDesc::buffer(size), CACHED);
        let mut heaps: Vec<_> =
            std::iter::from_fn(|| rig.device.create_heap(TILE_SIZE, CACHED).ok())
                .map(Some)
                .collect();
        (heaps[3], heaps[5]) = (None, None);
        let size = TILE_SIZE + 1;
        let error = Error::OutOfMemory { size, largest_free: Some(TILE_SIZE) };
        rig.refuses(error, || rig.device.create_heap(size, CACHED));
        rig.refuses(error, || create(size));
        heaps[4] = None;
        create(3 * TILE_SIZE).unwrap();
    });
}

#[test]
fn fixed_tables_hold_all_their_heaps_however_many_holes_lie_between() {
    const HEAPS: usize = 32;
    let (tables, mut memory) = (Tables::<HEAPS, 0>::new(), vec![0; TILE]);
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    // No heap fits an earlier hole.
    let create = |index: usize| device.create_heap(16 * (index as u64 + 1), CACHED);
    let pair = |index| (create(index).unwrap(), create(index).unwrap()).1;
    let mut heaps: Vec<_> = (0..HEAPS - 1).map(pair).collect();
    heaps.push(create(HEAPS).unwrap());
    assert_eq!(create(0).err(), Some(Error::TableFull(Table::Heaps)));
}

#[test]
fn waiting_for_a_value_that_is_reached_takes_no_slot() {
    let tables = Tables::<0, 0, 0, 0, 2>::new();
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    let (fence, queue) = (device.create_fence(3).unwrap(), device.create_queue().unwrap());
    assert_eq!([fence.wait(3), queue.wait(&fence, 2)], [Ok(()); 2]);
    assert_eq!(fence.wait(4), Err(Error::TableFull(Table::Commands)));
}
