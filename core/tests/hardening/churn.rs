//! Nothing leaks, and nothing is lost to fragmentation.

use tilemem::platform::{Coherent, CpuPage};
use tilemem::*;

use crate::rig::{CACHED, Rig, TILE, run};

const TILES: u32 = 70_000;

#[test]
fn after_a_million_creations_mappings_and_frees_everything_is_back() {
    let (tables, mut memory) = (Tables::<24, 22, 32, 24, 2>::new(), vec![0; 6 * TILE]);
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    Rig::run(&device, |Rig { queue, .. }| {
        let (mut rng, gate) = (fastrand::Rng::with_seed(1), device.create_fence(0).unwrap());
        let (mut heaps, mut resources) = (vec![None; 32], vec![None; 32]);
        let mut mappings = [const { None }; 4];
        let (mut done, mut shortages) = (0, Vec::new());
        while done < 1_000_000 {
            let size = if rng.u8(..4) == 0 { TILE_SIZE } else { rng.u64(1..3000) };
            let (at, other, tile) = (rng.usize(..32), rng.usize(..32), rng.u32(..TILES - 600));
            let (region, buffer) = (run(tile, rng.u32(1..600)), ResourceDesc::buffer(size));
            let reserved = |at: usize| {
                resources[at]
                    .clone()
                    .filter(|found: &Resource| found.kind() == ResourceKind::Reserved)
            };
            let roomy = heaps[other].clone().filter(|heap: &Heap| heap.tile_count() > 0);
            let result = match (rng.u8(..16), reserved(at), reserved(other), roomy) {
                (0..=1, ..) => device.create_heap(size, CACHED).map(|heap| heaps[at] = Some(heap)),
                (2, ..) => device
                    .create_committed_resource(&buffer, CACHED)
                    .map(|made| resources[at] = Some(made)),
                (3, .., Some(heap)) => device
                    .create_placed_resource(&heap, 0, &buffer)
                    .map(|made| resources[at] = Some(made)),
                (4, ..) => {
                    let desc = ResourceDesc::buffer(u64::from(TILES) * TILE_SIZE);
                    device.create_reserved_resource(&desc).map(|made| resources[at] = Some(made))
                }
                (5..=10, Some(resource), _, Some(heap)) => {
                    let ranges = [TileRange { kind: TileRangeKind::Reuse(0), count: None }];
                    queue.update_tile_mappings(
                        &resource,
                        &TileUpdate::new(&[region], &heap).with_ranges(&ranges),
                    )
                }
                (11, Some(resource), ..) => {
                    queue.update_tile_mappings(&resource, &TileUpdate::unmap(Some(&[run(0, tile)])))
                }
                (12, Some(dst), Some(src), _) => {
                    let (to, size) = (TileCoordinate::ORIGIN, TileRegionSize::Run(600));
                    queue.copy_tile_mappings(&dst, to, &src, region.start, size, Default::default())
                }
                (13, None, ..) => resources[at]
                    .as_ref()
                    .map(|found| found.map(0))
                    .transpose()
                    .map(|made| mappings[at % 4] = made),
                (14, ..) => {
                    (heaps[at], resources[other]) = (heaps[at].take().filter(|_| rng.bool()), None);
                    Ok(())
                }
                (15, ..) if at < 4 => {
                    gate.signal(1);
                    gate.signal(0);
                    queue.wait(&gate, (at == 0).into())
                }
                _ => continue,
            };
            let shortage = match result {
                Ok(()) => {
                    done += 1;
                    continue;
                }
                Err(Error::TableFull(table)) => Some(table),
                Err(Error::OutOfMemory { .. }) => None,
                Err(error) => panic!("{error}"),
            };
            if !shortages.contains(&shortage) {
                shortages.push(shortage);
            }
        }
        gate.signal(1);
        for table in [Table::Heaps, Table::Resources, Table::PageNodes] {
            assert!(shortages.contains(&Some(table)), "{table:?} was never full");
        }
        assert!(shortages.contains(&None), "the region was never full");
    });
}

#[test]
#[cfg(target_pointer_width = "64")]
fn a_host_holds_a_hundred_thousand_resources_and_reuses_their_slots() {
    crate::rig::with_rig(|rig| {
        for _ in 0..2 {
            let buffers = Vec::from_iter((0..100_000_u32).map(|at| rig.buffer(&at.to_le_bytes())));
            for (at, buffer) in (0_u32..).zip(&buffers) {
                assert_eq!(crate::rig::contents(buffer, 0), at.to_le_bytes());
                assert!(buffer.id().0 < 100_000);
            }
        }
    });
}
