//! What a driver is told: pieces, changes of mappings, and scatter-gather lists.

use std::ops::Range;
use std::sync::Mutex;

use tilemem::dma::*;
use tilemem::platform::{Coherent, CpuPage};
use tilemem::*;

use crate::common::random_bytes;
use crate::rig::*;

/// Notes the runs of each piece, and leaves it to the CPU.
#[derive(Default)]
struct Onlooker(Mutex<Vec<Vec<Run>>>);

// SAFETY: it touches no memory.
unsafe impl CopyEngine for Onlooker {
    unsafe fn start(&self, piece: &Piece) -> Progress {
        self.0.lock().unwrap().push(piece.runs().into_iter().flatten().collect());
        Progress::Declined
    }

    unsafe fn poll(&self, _: &Piece) -> Progress {
        unreachable!()
    }
}

#[test]
fn a_standard_tile_of_4_byte_texels_is_512_runs() {
    let engine = Onlooker::default();
    with_options(Options { copy_engine: Some(&engine), ..Options::DEFAULT }, |rig| {
        let (texture, heap) = rig.backed(ResourceDesc::texture_2d(RGBA8, 128, 128));
        let buffer = rig.buffer(&[0; TILE]);
        rig.copy(|list| list.copy_tiles(&texture, &run(0, 1), &buffer, 0, TO_TILES));
        let [runs] = &engine.0.lock().unwrap()[..] else { panic!("a tile is one piece") };
        let (dst, src) = (heap.bus_address(), buffer.bus_address().unwrap());
        let first = Run { dst, src, len: 16, count: 8, dst_stride: 16, src_stride: 512 };
        assert_eq!((runs.len(), runs[0]), (512, first));
        assert_eq!(runs[1], Run { dst: dst + 128, src: src + 16, ..first });
    });
}

#[test]
fn runs_follow_a_pattern_with_xor_terms() {
    let bits = "x0 x1 x2 x3 y0 y1^x5 x4^y2 x5 y2 y3^x8 x6 y4 x7 y5 x8 y6";
    let patterns = [Pattern::parse(bits, 4, None).unwrap()];
    // SAFETY: on a host, a bus address is the CPU's.
    let engine = unsafe { SimulatedEngine::new(None, 1) };
    with_options(
        Options { copy_engine: Some(&engine), patterns: &patterns, ..Options::DEFAULT },
        |rig| {
            let desc = ResourceDesc::texture_2d(RGBA8, 512, 256);
            let (texture, data) = (rig.texture(desc), random_bytes(1, 512 * 4 * 256));
            let footprint = desc.copyable_footprints(0, None, 0).unwrap().next().unwrap().footprint;
            let (buffer, area) = (rig.buffer(&data), TexelBox::rect(3, 5, 500, 240));
            let (dst, src) = (
                CopyLocation::Subresource(&texture, 0),
                CopyLocation::Footprint(&buffer, footprint),
            );
            rig.copy(|list| list.copy_texture_region(dst, area.start, src, Some(area)));
            let seen = contents(&texture, 0);
            for row in (5..245).map(|y| y * 2048 + 12) {
                assert_same(&seen[row..][..2000], &data[row..][..2000]);
            }
            assert!(engine.pieces() > 2);
        },
    );
}

#[test]
fn memory_that_dma_cannot_reach_is_used_only_when_named_and_copied_by_the_cpu() {
    let (engine, tables, mut memory) =
        (Onlooker::default(), Tables::<4, 4, 0, 4, 1>::new(), [[0; 1024]; 2]);
    let device =
        Device::new(&Coherent, &tables, Options { copy_engine: Some(&engine), ..Options::DEFAULT });
    let [coupled, sram] = &mut memory;
    let closed = RegionDesc { page: CpuPage::WriteCombine, is_dma_reachable: false };
    let region = device.add_region(coupled, closed).ok();
    device.add_region(sram, CpuPage::WriteBack).unwrap();
    Rig::run(&device, |rig| {
        let desc = ResourceDesc::buffer(4);
        let near =
            device.create_committed_resource(&desc, HeapDesc { region, ..CACHED.into() }).unwrap();
        let upload = rig.committed(desc, HeapType::Upload);
        upload.write_bytes(0, b"data").unwrap();
        rig.copy(|list| list.copy_resource(&near, &upload));
        assert_eq!((contents(&near, 0), engine.0.lock().unwrap().len()), (b"data".into(), 0));
        assert!(upload.bus_address().is_ok());
        rig.rejects(Rule::OutOfDmaReach, || near.bus_address());
        rig.rejects(Rule::OutOfDmaReach, || near.lend::<ToDevice>(..));
    });
}

#[derive(Debug, PartialEq)]
enum Heard {
    Map(Range<u32>, Option<BusAddress>),
    Flush,
    Release,
}

static HEARD: Mutex<Vec<Heard>> = Mutex::new(Vec::new());

struct Listener;

impl PageTableSink for Listener {
    fn map(&self, _: ResourceId, tiles: Range<u32>, target: Option<BusAddress>) {
        HEARD.lock().unwrap().push(Heard::Map(tiles, target));
    }

    fn flush(&self, _: ResourceId) {
        HEARD.lock().unwrap().push(Heard::Flush);
    }
}

#[test]
fn a_sink_hears_of_changes_in_queue_order_and_a_heap_goes_only_after_the_flush() {
    use Heard::{Flush, Map, Release};
    let mut memory = vec![0_u8; 4 * TILE];
    let skip = memory.as_ptr().align_offset(TILE);
    let start = std::ptr::NonNull::from(&mut memory[skip..]).cast::<u8>();
    let heard = || std::mem::take(&mut *HEARD.lock().unwrap());
    with_options(Options { page_table_sink: Some(&Listener), ..Options::DEFAULT }, |rig| {
        let on_release =
            Some(OnRelease { call: |_| HEARD.lock().unwrap().push(Release), context: 0 });
        // SAFETY: the memory outlives the device, and nothing else uses it.
        let lend = |skip| unsafe {
            rig.device
                .create_raw_heap(Span::new(start.add(skip), 2 * TILE), CACHED, on_release)
                .unwrap()
        };
        let (buffer, heap, gate) = (rig.reserved_buffer(8), lend(0), rig.fence());
        let at = |tile| Some(heap.bus_address() + tile * TILE_SIZE);
        let (first, second) = (at(0), at(1));
        rig.map(&buffer, run(1, 4), &heap, &[TileRange::new(0, 2), TileRange::reuse(1, 2)]);
        assert_eq!(heard(), [Map(1..3, first), Map(3..4, second), Map(4..5, second), Flush]);

        rig.queue.wait(&gate, 1).unwrap();
        rig.queue.update_tile_mappings(&buffer, &TileUpdate::unmap(None)).unwrap();
        drop(heap);
        assert_eq!(heard(), []);
        gate.signal(1);
        assert_eq!(heard(), [Map(0..8, None), Flush, Release]);

        rig.map(&buffer, run(6, 2), &lend(0), &[TileRange::new(0, 2)]);
        let crooked = rig.queue.map_tiles(&buffer, &[0], &lend(0x100), &[0]);
        assert!(matches!(crooked, Err(Error::Misaligned { unit: TILE_SIZE, .. })));
        heard();
        drop(buffer);
        assert_eq!(heard(), [Map(6..8, None), Flush, Release]);
    });
}

#[test]
fn segments_are_as_long_as_they_can_be_and_show_holes() {
    with_rig(|rig| {
        let (buffer, heap) = (rig.reserved_buffer(600), rig.heap(400));
        let ranges = [TileRange::new(399, 1), TileRange::null(2), TileRange::new(0, 300)];
        rig.map(&buffer, run(0, 303), &heap, &ranges);
        let segment = |offset, end: u64, at: Option<u64>| Segment {
            offset,
            len: end - offset,
            address: at.map(|at| heap.bus_address() + at),
        };
        let expected = [
            segment(10, TILE_SIZE, Some(399 * TILE_SIZE + 10)),
            segment(TILE_SIZE, 3 * TILE_SIZE, None),
            segment(3 * TILE_SIZE, 303 * TILE_SIZE, Some(0)),
            segment(303 * TILE_SIZE, 600 * TILE_SIZE, None),
        ];
        assert_eq!(Vec::from_iter(buffer.segments(10..).unwrap()), expected);
        assert_eq!(buffer.segments(5..5).unwrap().count(), 0);

        let placed =
            rig.device.create_placed_resource(&heap, TILE_SIZE, &ResourceDesc::buffer(99)).unwrap();
        assert_eq!(
            Vec::from_iter(placed.segments(9..).unwrap()),
            [segment(9, 99, Some(TILE_SIZE + 9))]
        );
        rig.rejects(too_large(Quantity::RangeEnd, 100, 99), || placed.segments(..100));
    });
}

#[test]
fn a_loan_pins_its_tiles_and_makes_conflicting_work_wait_without_holding_others_up() {
    with_rig(|rig| {
        let (buffer, heap) = (rig.reserved_buffer(2), rig.heap(2));
        rig.map(&buffer, run(0, 2), &heap, &[TileRange::new(1, 1), TileRange::new(0, 1)]);
        let loan = buffer.lend::<ToDevice>(TILE_SIZE - 2..TILE_SIZE + 2).unwrap();
        assert_eq!(loan.segments().unwrap().map(|segment| segment.len).collect::<Vec<_>>(), [2, 2]);

        let source = rig.buffer(b"ab");
        rig.queue
            .execute(
                &rig.list(|list| list.copy_buffer_region(&buffer, TILE_SIZE + 1, &source, 0, 2)),
            )
            .unwrap();
        let other = rig.device.create_queue().unwrap();
        other.update_tile_mappings(&buffer, &TileUpdate::unmap(Some(&[run(0, 1)]))).unwrap();
        assert_eq!([rig.queue.poll(), other.poll()], [Ok(false); 2]);
        let writes = [TILE_SIZE + 1, TILE_SIZE + 2].map(|at| buffer.write_bytes(at, b"!"));
        assert_eq!(writes, [Err(Error::Busy), Ok(())]);

        assert_eq!(loan.into_buffer().err(), Some(Rule::NotContiguous.into()));
        assert_eq!(
            (&contents(&buffer, 0)[TILE..][..3], mapped(&buffer)),
            (&b"\0ab"[..], vec![(1, 0)])
        );
    });
}
