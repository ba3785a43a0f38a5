//! Map, Unmap, aliasing, and the two calls that copy on the CPU.

use std::ops::Range;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use tilemem::Quantity as Q;
use tilemem::TextureLayout::{StandardSwizzle64Kb, UndefinedSwizzle64Kb, Unknown};
use tilemem::platform::{CpuPage, Platform};
use tilemem::*;

use crate::common::random_bytes;
use crate::masks::Masks;
use crate::rig::*;

const BUFFER: ResourceDesc = ResourceDesc::buffer(1000);
const IMAGE: ResourceDesc = ResourceDesc::texture_2d(RGBA8, 200, 150);

#[test]
fn only_heaps_that_the_cpu_can_reach_are_mapped() {
    use HeapType::{Custom, Default, GpuUpload, Readback, Upload};
    with_rig(|rig| {
        for heap in
            [Upload, Readback, GpuUpload, CACHED, Custom(CpuPage::WriteCombine, MemoryPool::L0)]
        {
            let buffer = rig.committed(BUFFER, heap);
            buffer.map(0).unwrap().write(997, b"end").unwrap();
            assert_eq!(contents(&buffer, 0)[996..], *b"\0end");
            assert_eq!(buffer.map_without_pointer(0, ..).unwrap().len(), 1000);
            rig.rejects(no_such(Q::Subresource, 1, 1), || buffer.map(1));
        }
        for heap in [Default, Custom(CpuPage::NotAvailable, MemoryPool::L1)] {
            let buffer = rig.committed(BUFFER, heap);
            rig.rejects(Rule::NotCpuVisible, || buffer.map(0));
            rig.rejects(Rule::NotCpuVisible, || buffer.map_without_pointer(0, ..));
        }
        let (reserved, heap) =
            (rig.reserved(BUFFER), rig.device.create_heap(TILE_SIZE, Upload).unwrap());
        rig.map(&reserved, run(0, 1), &heap, &[TileRange::new(0, 1)]);
        rig.rejects(Rule::MapReserved, || reserved.map(0));
        rig.rejects(Rule::MapReserved, || reserved.map_without_pointer(0, ..));
    });
}

#[test]
fn an_opaque_texture_is_mapped_only_without_a_pointer() {
    with_rig(|rig| {
        for layout in [Unknown, UndefinedSwizzle64Kb] {
            let texture = rig.committed(IMAGE.with_layout(layout).with_mip_levels(2), CACHED);
            let _mapping = texture.map_without_pointer(1, ..).unwrap();
            assert_eq!(texture.map_count(), 1);
            rig.rejects(Rule::MapOpaque, || texture.map(0));
            rig.rejects(no_such(Q::Subresource, 2, 2), || texture.map_without_pointer(2, ..));

            let volume = ResourceDesc::texture_3d(RGBA8, 8, 8, 8).with_layout(layout);
            rig.committed(volume, CACHED).map_without_pointer(0, ..).unwrap();
            let mipped = rig.committed(volume.with_mip_levels(2), CACHED);
            rig.rejects(Rule::MapMippedVolume, || mipped.map_without_pointer(0, ..));
        }
    });
}

#[test]
fn a_range_never_moves_the_pointer_and_is_checked_only_if_not_empty() {
    with_rig(|rig| {
        let buffer = rig.committed(BUFFER, HeapType::Readback);
        let outer = buffer.map_readable(0, ..).unwrap();
        for (start, end) in [(500, 1000), (7, 7), (9, 3), (5000, 5000), (u64::MAX, 0)] {
            let inner = buffer.map_readable(0, Range { start, end }).unwrap();
            assert_eq!((inner.as_ptr(), buffer.map_count()), (outer.as_ptr(), 2));
            inner.unmap(Range { start, end }).unwrap();
        }
        let past_the_end = too_large(Q::RangeEnd, 1001, 1000);
        rig.rejects(past_the_end, || buffer.map_readable(0, 0..1001));
        rig.rejects(past_the_end, || outer.write(999, &[1, 2]));
        rig.rejects(past_the_end, || outer.read(999, &mut [1, 2]));
        rig.rejects(too_large(Q::RangeEnd, u64::MAX, 1000), || outer.write(u64::MAX, &[1, 2]));
        assert_eq!((outer.unmap(0..1001), buffer.map_count()), (Err(past_the_end), 0));
    });
}

/// A machine with one CPU address range to give.
#[derive(Default)]
struct OneWindow {
    open: AtomicU32,
}

// SAFETY: it hands back the address that it is given.
unsafe impl Platform for OneWindow {
    fn cache_line(&self) -> usize {
        64
    }

    fn map(&self, memory: Span, _: CpuPage) -> Option<NonNull<u8>> {
        self.open.compare_exchange(0, 1, Relaxed, Relaxed).ok().map(|_| memory.start())
    }

    unsafe fn unmap(&self, _: Span) {
        assert_eq!(self.open.swap(0, Relaxed), 1);
    }
}

#[test]
fn the_first_map_takes_an_address_range_and_the_last_unmap_gives_it_back() {
    let (platform, tables) = (OneWindow::default(), Tables::<2, 2, 0, 0, 1>::new());
    let mut memory = vec![0; 8 * TILE];
    let device = Device::new(&platform, &tables, Options::DEFAULT);
    device.add_region(&mut memory, CpuPage::WriteBack).unwrap();
    Rig::run(&device, |rig| {
        let texture =
            rig.committed(IMAGE.with_layout(StandardSwizzle64Kb).with_mip_levels(2), CACHED);
        let buffer = rig.committed(BUFFER, CACHED);
        let [first, second] = [0, 1].map(|mip| texture.map(mip).unwrap());
        let view = second.view();
        assert_eq!(device.statistics().live_maps, 3);
        drop((first, second));
        rig.refuses(Error::NoAddressRange(1000), || buffer.map(0));
        drop(view);
        buffer.map(0).unwrap();
    });
    assert_eq!(platform.open.load(Relaxed), 0);
}

/// A mip as the standard swizzle has it, with padding of zero.
fn swizzled(linear: &[u8], [width, height, depth]: [u32; 3], bytes: u32, masks: Masks) -> Vec<u8> {
    let tile = masks.tile(bytes);
    let [across, down, deep] =
        [width.div_ceil(tile[0]), height.div_ceil(tile[1]), depth.div_ceil(tile[2])];
    let mut tiles = vec![0; (across * down * deep) as usize * TILE];
    for (at, element) in (0..).zip(linear.chunks(bytes as usize)) {
        let [x, y, z] = [at % width, at / width % height, at / width / height];
        let number = (z / tile[2] * down + y / tile[1]) * across + x / tile[0];
        let offset = number as usize * TILE + masks.offset([x * bytes, y, z, 0]) as usize;
        tiles[offset..][..element.len()].copy_from_slice(element);
    }
    tiles
}

#[test]
fn a_buffer_or_a_mapping_over_a_standard_swizzle_texture_shows_the_swizzled_bytes() {
    use Format::{BC1_UNORM, BC7_UNORM, R8_UINT, R16_UINT, R32G32B32A32_UINT};
    with_rig(|rig| {
        for format in [R8_UINT, R16_UINT, RGBA8, BC1_UNORM, BC7_UNORM, R32G32B32A32_UINT] {
            for dimension in [Dimension::Texture2D, Dimension::Texture3D] {
                let [width, height, depth] = tile_shape(format, dimension, 1).unwrap().0;
                let desc = ResourceDesc::texture_3d(format, width * 2 + 8, height * 2, depth * 2);
                let desc = ResourceDesc { dimension, ..desc }
                    .with_mip_levels(2)
                    .with_layout(StandardSwizzle64Kb);
                let size = AllocationInfo::of(&[desc]).unwrap().size;
                let heap = rig.device.create_heap(TILE_SIZE + size, CACHED).unwrap();
                let [texture, buffer] = [desc, ResourceDesc::buffer(size)].map(|desc| {
                    rig.device.create_placed_resource(&heap, TILE_SIZE, &desc).unwrap()
                });

                let (bytes, mut all) = (format.bytes_per_block().unwrap(), Vec::new());
                for (index, mip) in (0..).zip(texture.layout().subresources()) {
                    let masks = Masks::new(bytes, 1, desc.is_volume());
                    let expected = swizzled(&fill(&texture, index), mip.elements.0, bytes, masks);
                    let mapping = texture.map_readable(index, ..).unwrap();
                    let mut seen = vec![0; mapping.len()];
                    mapping.read(0, &mut seen).unwrap();
                    assert_same(&seen, &expected);
                    all.extend(expected);
                }
                assert_same(&contents(&buffer, 0), &all);
            }
        }
    });
}

#[test]
fn a_devices_own_pattern_arranges_opaque_textures_but_not_standard_ones() {
    let pattern = Pattern::intel_tile_64(4).unwrap();
    with_options(Options { patterns: &[pattern], ..Options::DEFAULT }, |rig| {
        let desc = ResourceDesc::texture_2d(RGBA8, 128, 128);
        let (opaque, opaque_heap) = rig.backed(desc);
        let (standard, standard_heap) = rig.backed(desc.with_layout(StandardSwizzle64Kb));
        let linear = fill(&opaque, 0);
        rig.copy(|list| list.copy_resource(&standard, &opaque));
        // x0 x1 x2 x3 y0 y1 x4 x5 y2 x6 y3 y4 x7 x8 y5 y6
        let tile_64 = Masks([0x32CF, 0xCD30, 0, 0]);
        assert_same(&bytes_of(&opaque_heap), &swizzled(&linear, [128, 128, 1], 4, tile_64));
        assert_same(
            &bytes_of(&standard_heap),
            &swizzled(&linear, [128, 128, 1], 4, Masks::new(4, 1, false)),
        );
        assert_eq!(bytes_of(&standard_heap)[180..184], linear[(3 * 128 + 5) * 4..][..4]);
    });
}

#[test]
fn the_data_starts_at_the_box_and_may_have_any_pitch_and_alignment() {
    with_rig(|rig| {
        for layout in [Unknown, StandardSwizzle64Kb] {
            let desc = ResourceDesc::texture_3d(RGBA8, 70, 40, 20).with_layout(layout);
            let texture = rig.committed(desc, HeapType::GpuUpload);
            let mut expected = fill(&texture, 0);
            let area = Some(TexelBox { start: [29, 30, 15], end: [67, 35, 18] });
            let (width, row, slice) = (38 * 4, 157, 801);
            let pitch = Pitch { row: Some(row as u64), slice: Some(slice as u64) };
            let data = random_bytes(1, 1 + 2 * slice + 4 * row + width);
            texture.write_to_subresource(0, area, &data[1..], pitch).unwrap();

            let mut seen = vec![0xCD; data.len()];
            let mut with_padding = seen.clone();
            texture.read_from_subresource(0, area, &mut seen[1..], pitch).unwrap();
            for (z, y) in (0..3).flat_map(|z| (0..5).map(move |y| (z, y))) {
                let (from, to) =
                    (1 + z * slice + y * row, (((15 + z) * 40 + 30 + y) * 70 + 29) * 4);
                expected[to..][..width].copy_from_slice(&data[from..][..width]);
                with_padding[from..][..width].copy_from_slice(&data[from..][..width]);
            }
            assert_same(&contents(&texture, 0), &expected);
            assert_same(&seen, &with_padding);
        }
    });
}

#[test]
fn a_small_bc_mip_is_one_block_and_an_empty_box_copies_nothing() {
    with_rig(|rig| {
        let texture = rig.committed(
            ResourceDesc::texture_2d(Format::BC1_UNORM, 8, 8).with_mip_levels(0),
            CACHED,
        );
        texture
            .write_to_subresource(2, Some(TexelBox::rect(0, 0, 4, 4)), &[7; 8], Pitch::TIGHT)
            .unwrap();
        assert_eq!([1, 2, 3].map(|mip| contents(&texture, mip)), [[0; 8], [7; 8], [0; 8]]);

        let before = Snapshot::of(rig.device);
        for (start, end) in [([8, 0, 0], [8, 8, 1]), ([0, 8, 0], [8, 4, 1]), ([0, 0, 1], [8, 8, 0])]
        {
            let (area, mut data) = (Some(TexelBox { start, end }), [9; 32]);
            texture.write_to_subresource(0, area, &data, Pitch::TIGHT).unwrap();
            texture.read_from_subresource(0, area, &mut data, Pitch::TIGHT).unwrap();
            assert_eq!(data, [9; 32]);
        }
        assert_eq!(Snapshot::of(rig.device), before);
    });
}

#[test]
fn subresource_access_that_direct3d_refuses() {
    with_rig(|rig| {
        let rejects = |resource: &Resource, index, area, pitch, error: Error| {
            let mut data = [9; 64];
            rig.rejects(error, || resource.write_to_subresource(index, area, &data, pitch));
            rig.rejects(error, || resource.read_from_subresource(index, area, &mut data, pitch));
            assert_eq!(data, [9; 64]);
        };
        let tiny = |format| ResourceDesc::texture_2d(format, 4, 4);
        let depth = tiny(Format::D32_FLOAT).with_flags(ResourceFlags::ALLOW_DEPTH_STENCIL);
        for (resource, rule) in [
            (rig.committed(BUFFER, CACHED), Rule::NotTexture),
            (rig.texture(tiny(RGBA8)), Rule::NotCpuVisible),
            (rig.reserved(tiny(RGBA8)), Rule::MapReserved),
            (rig.committed(tiny(RGBA8).with_sample_count(2), CACHED), Rule::SubresourceAccess),
            (rig.committed(depth, CACHED), Rule::SubresourceAccess),
            (rig.committed(tiny(Format::R32G32B32_UINT), CACHED), Rule::SubresourceAccess),
        ] {
            rejects(&resource, 0, None, Pitch::TIGHT, rule.into());
        }

        let bc = rig.committed(ResourceDesc::texture_2d(Format::BC7_UNORM, 8, 8), CACHED);
        for (start, end, error) in [
            ([0, 0, 0], [12, 8, 1], too_large(Q::BoxRight, 12, 8)),
            ([0, 0, 0], [8, 8, 2], too_large(Q::BoxBack, 2, 1)),
            ([0, 12, 0], [8, 0, 1], too_large(Q::BoxTop, 12, 8)),
            ([2, 0, 0], [8, 8, 1], misaligned(Q::BoxLeft, 2, 4)),
            ([0, 0, 0], [0, 7, 1], misaligned(Q::BoxBottom, 7, 4)),
        ] {
            rejects(&bc, 0, Some(TexelBox { start, end }), Pitch::TIGHT, error);
        }
        rejects(&bc, 1, None, Pitch::TIGHT, no_such(Q::Subresource, 1, 1));
        rejects(&bc, 0, None, Pitch::rows(31), too_small(Q::RowPitch, 31, 32));
        rejects(&bc, 0, None, Pitch::rows(33), too_small(Q::DataSize, 64, 65));
        rejects(&bc, 0, None, Pitch::rows(u64::MAX), too_small(Q::DataSize, 64, u64::MAX));
    });
}

#[test]
fn data_that_lies_in_the_bytes_being_written_is_refused() {
    with_rig(|rig| {
        let buffer = rig.committed(BUFFER, CACHED);
        let mapping = buffer.map(0).unwrap();
        mapping.write(0, b"abcd").unwrap();
        // SAFETY: the bytes stay mapped, and the copy that would write them is refused.
        let data = unsafe { Bytes::from_span(Span::new(mapping.as_ptr(), 4)) };
        rig.rejects(Rule::CallerMemoryOverlaps, || buffer.write_bytes(3, data));
        buffer.write_bytes(4, data).unwrap();
        assert_eq!(contents(&buffer, 0)[..8], *b"abcdabcd");
    });
}
