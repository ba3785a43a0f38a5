//! What can be created, and with which size, alignment and contents.

use tilemem::platform::{Coherent, CpuPage};
use tilemem::*;

use crate::common::random_bytes;
use crate::rig::*;

fn allocation(desc: ResourceDesc) -> Result<(u64, u64)> {
    AllocationInfo::of(&[desc]).map(|info| (info.size, info.alignment))
}

#[test]
fn a_description_reads_back_with_its_mips_and_alignment_resolved() {
    with_rig(|rig| {
        for (desc, mips) in [
            (ResourceDesc::texture_1d(RGBA8, 33), 6),
            (ResourceDesc::texture_2d(RGBA8, 5, 64).with_array_size(200), 7),
            (ResourceDesc::texture_3d(RGBA8, 4, 4, 200), 8),
        ] {
            let resolved = *rig.texture(desc.with_mip_levels(0)).desc();
            assert_eq!((resolved.mip_levels, resolved.alignment), (mips, 65536));
        }
    });
}

#[test]
fn subresources_count_mips_then_layers_then_planes() {
    let desc = ResourceDesc::texture_2d(Format::D24_UNORM_S8_UINT, 20, 8);
    let layout = ResourceLayout::new(&desc.with_mip_levels(5).with_array_size(6)).unwrap();
    assert_eq!(layout.subresource_count(), 60);
    assert_eq!(layout.subresource_index(4, 2, 1), Ok(4 + 5 * (2 + 6)));
    let found = layout.subresource(44).unwrap();
    assert_eq!((found.mip, found.layer, found.plane, found.texels.0), (4, 2, 1, [1, 1, 1]));
    assert_eq!(layout.subresource_index(5, 0, 0), Err(no_such(Quantity::Mip, 5, 5)));
    assert_eq!(layout.subresource_index(0, 6, 0), Err(no_such(Quantity::Layer, 6, 6)));
    assert_eq!(layout.subresource_index(0, 0, 2), Err(no_such(Quantity::Plane, 2, 2)));
}

#[test]
fn the_subresources_of_every_format_keep_their_own_bytes() {
    with_rig(|rig| {
        for &format in &Format::ALL[1..] {
            let is_planar_video = format.is_video() && format.bytes_per_block().is_none();
            let desc = ResourceDesc::texture_2d(format, 520, 260).with_array_size(2);
            let texture = rig.texture(desc.with_mip_levels(u32::from(is_planar_video)));
            let indices = 0..texture.layout().subresource_count();
            let written: Vec<_> = indices.clone().map(|index| fill(&texture, index)).collect();
            for (index, mut expected) in indices.zip(written) {
                if format.family() == Format::R24G8_TYPELESS && index < 20 {
                    expected.iter_mut().skip(3).step_by(4).for_each(|top| *top = 0);
                }
                assert!(contents(&texture, index) == expected, "{format:?}, {index}");
            }
        }
    });
}

#[test]
fn default_alignments() {
    let msaa = ResourceDesc::texture_2d(RGBA8, 64, 64).with_sample_count(4);
    assert_eq!(allocation(ResourceDesc::buffer(1024)), Ok((65536, 65536)));
    assert_eq!(allocation(ResourceDesc::buffer(65537)), Ok((131072, 65536)));
    assert_eq!(allocation(ResourceDesc::texture_2d(RGBA8, 1, 1)), Ok((65536, 65536)));
    assert_eq!(allocation(msaa), Ok((4 << 20, 4 << 20)));
    assert_eq!(
        allocation(msaa.with_layout(TextureLayout::UndefinedSwizzle64Kb)),
        Ok((65536, 65536))
    );
}

#[test]
fn small_looks_only_at_mip_0_of_one_layer() {
    let bc1 = |width| ResourceDesc::texture_2d(Format::BC1_UNORM, width, 512).with_alignment(4096);
    let volume = |depth| ResourceDesc::texture_3d(RGBA8, 32, 16, depth).with_alignment(4096);
    let msaa = |width| {
        ResourceDesc::texture_2d(RGBA8, width, 512).with_sample_count(4).with_alignment(65536)
    };
    for small in [bc1(256), bc1(256).with_array_size(64).with_mip_levels(0), volume(32), msaa(512)]
    {
        let (size, alignment) = allocation(small).unwrap();
        assert_eq!((size % alignment, alignment), (0, small.alignment.into()));
    }
    for large in [
        bc1(260),
        volume(33),
        volume(1).with_flags(ResourceFlags::ALLOW_RENDER_TARGET),
        volume(1).with_layout(TextureLayout::UndefinedSwizzle64Kb),
    ] {
        assert_eq!(allocation(large), Err(Rule::NotSmall.into()), "{large:?}");
    }
}

#[test]
fn several_resources_are_laid_one_after_another() {
    let small = ResourceDesc::texture_2d(RGBA8, 16, 16).with_alignment(4096);
    let info = AllocationInfo::of(&[small, small, ResourceDesc::buffer(1), small]);
    assert_eq!(info, Ok(AllocationInfo { size: 3 * 65536, alignment: 65536 }));
}

#[test]
fn small_textures_and_tight_buffers_lie_side_by_side() {
    with_rig(|rig| {
        let heap = rig.heap(1);
        let small = ResourceDesc::texture_2d(RGBA8, 32, 32).with_alignment(4096);
        let tight = ResourceDesc::buffer(24).with_flags(ResourceFlags::USE_TIGHT_ALIGNMENT);
        assert_eq!(allocation(tight), Ok((24, 8)));
        let place = |offset, desc| rig.device.create_placed_resource(&heap, offset, &desc);
        let textures = [4096, 8192].map(|offset| place(offset, small).unwrap());
        let written = textures.each_ref().map(|texture| fill(texture, 0));
        place(4072, tight).unwrap().write_bytes(0, &[7; 24]).unwrap();
        assert!(textures.each_ref().map(|texture| contents(texture, 0)) == written);
        assert_eq!(bytes_of(&heap)[4071..4096], [&[0][..], &[7; 24]].concat());
        rig.rejects(misaligned(Quantity::HeapOffset, 4, 8), || place(4, tight));
        rig.rejects(misaligned(Quantity::HeapOffset, 2048, 4096), || place(2048, small));
    });
}

#[test]
fn a_buffer_fits_a_heap_of_its_own_odd_size() {
    with_rig(|rig| {
        let heap = rig.device.create_heap(1024, HeapType::Upload).unwrap();
        let place = |size| rig.device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(size));
        assert_eq!(place(1024).unwrap().placement(), Ok((&heap, 0)));
        rig.rejects(too_large(Quantity::HeapEnd, 1025, 1024), || place(1025));
    });
}

#[test]
fn a_heap_over_the_callers_memory_keeps_its_bytes_and_shares_them() {
    let (mut memory, tables) = (random_bytes(1, TILE), Tables::<1, 1>::new());
    let mut expected = memory.clone();
    {
        let device = Device::new(&Coherent, &tables, Options::DEFAULT);
        let heap = device.create_heap_over(&mut memory, CACHED).unwrap();
        let buffer =
            device.create_placed_resource(&heap, 0, &ResourceDesc::buffer(TILE_SIZE)).unwrap();
        assert_same(&contents(&buffer, 0), &expected);
        buffer.map(0).unwrap().write(9, b"shared").unwrap();
    }
    expected[9..15].copy_from_slice(b"shared");
    assert_same(&memory, &expected);
}

#[test]
fn a_heap_goes_to_a_region_of_its_kind_and_never_shows_old_bytes() {
    let tables = Tables::<4, 1>::new();
    let mut memory = [(); 3].map(|()| vec![0xEE; 2 * TILE]);
    let homes = memory.each_ref().map(|memory| memory.as_ptr_range());
    let device = Device::new(&Coherent, &tables, Options::DEFAULT);
    let pages = [CpuPage::NotAvailable, CpuPage::WriteCombine, CpuPage::WriteBack];
    for (memory, page) in memory.iter_mut().zip(pages) {
        device.add_region(memory, page).unwrap();
    }
    let home = |heap: &Heap| {
        homes.iter().position(|home| {
            (home.start.addr()..home.end.addr()).contains(&(heap.bus_address().0 as usize))
        })
    };
    let create = |heap_type| device.create_heap(TILE_SIZE + 1, heap_type);
    let heaps =
        [HeapType::Default, HeapType::Upload, HeapType::Readback].map(|kind| create(kind).unwrap());
    assert_eq!(heaps.each_ref().map(home), [Some(0), Some(1), Some(2)]);
    assert!(heaps.iter().flat_map(bytes_of).all(|byte| byte == 0));

    // Memory that the CPU cannot reach is no use to an upload heap, but cached memory is.
    let [default, _upload, readback] = heaps;
    drop(default);
    assert_eq!(create(HeapType::Upload).unwrap_err().hresult(), 0x8007_000E);
    drop(readback);
    assert_eq!(home(&create(HeapType::Upload).unwrap()), Some(2));
}

#[test]
fn a_texture_of_over_a_hundred_million_tiles_costs_what_is_mapped() {
    with_rig(|rig| {
        let desc = ResourceDesc::texture_2d(Format::R32G32B32A32_UINT, 16384, 16384);
        let (texture, heap) = (rig.reserved(desc.with_array_size(2048)), rig.heap(1));
        assert_eq!(texture.layout().tiling().unwrap().total_tiles, 1 << 27);
        assert!(rig.device.statistics().bookkeeping_bytes < 4096);

        let last = TileRegion::run(TileCoordinate::new(255, 255).in_subresource(2047), 1);
        for region in [run(0, 1), last] {
            rig.map(&texture, region, &heap, &[TileRange::new(0, 1)]);
        }
        assert!(rig.device.statistics().bookkeeping_bytes < 64 << 10);
        assert_eq!(mapped(&texture), [(0, 0), ((1 << 27) - 1, 0)]);
        let (corner, mut seen) = (TexelBox::rect(16383, 16383, 1, 1), [0; 16]);
        texture.write(2047, Some(corner), &[9; 16], Pitch::TIGHT).unwrap();
        texture.read(0, Some(TexelBox::rect(63, 63, 1, 1)), &mut seen, Pitch::TIGHT).unwrap();
        assert_eq!(seen, [9; 16]);

        rig.queue.update_tile_mappings(&texture, &TileUpdate::unmap(None)).unwrap();
        assert_eq!(rig.device.statistics().page_table_nodes, 0);
    });
}

#[test]
fn offsets_beyond_32_bits_reach_their_own_tile() {
    with_rig(|rig| {
        let (buffer, heap) = (rig.reserved(ResourceDesc::buffer(1 << 44)), rig.heap(2));
        rig.queue.map_tiles(&buffer, &[0, 1 << 27], &heap, &[0, 1]).unwrap();
        rig.copy(|list| {
            list.copy_buffer_region(&buffer, (1 << 43) - 2, &rig.buffer(b"abcd"), 0, 4)
        });
        let mut expected = vec![0; 2 * TILE];
        expected[TILE..][..2].copy_from_slice(b"cd");
        assert_same(&bytes_of(&heap), &expected);
    });
}

#[test]
fn footprints_do_not_wrap_at_4_gib_and_refuse_bad_input() {
    let desc = ResourceDesc::texture_2d(Format::R32G32B32A32_UINT, 16384, 16384).with_array_size(2);
    let total = |desc: ResourceDesc, first, count| {
        desc.copyable_footprints(first, count, 0).map(|all| all.total_bytes())
    };
    assert_eq!(total(desc, 0, None), Ok(8 << 30));
    assert_eq!(total(desc, 2, None), Err(no_such(Quantity::Subresource, 2, 2)));
    assert_eq!(total(desc, 1, Some(2)), Err(too_large(Quantity::SubresourceCount, 2, 1)));
    assert_eq!(total(desc.with_array_size(0), 0, None), Err(too_small(Quantity::ArraySize, 0, 1)));
    assert!(total(ResourceDesc::buffer(u32::MAX.into()), 0, None).is_err());
    assert!(desc.copyable_footprints(0, None, u64::MAX).is_err());
}

#[test]
fn addresses_translate_to_a_heap_and_an_offset() {
    with_rig(|rig| {
        let (heap, reserved) = (rig.heap(4), rig.reserved_buffer(3));
        let placed = rig
            .device
            .create_placed_resource(&heap, TILE_SIZE, &ResourceDesc::buffer(100))
            .unwrap();
        rig.map(&reserved, run(1, 1), &heap, &[TileRange::new(3, 1)]);
        let (in_placed, in_reserved) = (placed.gpu_address().0, reserved.gpu_address().0);
        let translate = |address| rig.device.translate(GpuAddress(address)).unwrap();
        assert_eq!(translate(in_placed + 99), Some((heap.clone(), TILE_SIZE + 99)));
        assert_eq!(translate(in_reserved + TILE_SIZE + 7), Some((heap.clone(), 3 * TILE_SIZE + 7)));
        assert_eq!(placed.bus_address(), Ok(heap.bus_address() + TILE_SIZE));
        assert_eq!(in_placed, heap.gpu_address().0 + TILE_SIZE);
        for nothing in [0, in_reserved, in_reserved + 3 * TILE_SIZE, u64::MAX] {
            assert_eq!(translate(nothing), None);
        }
        drop((placed, reserved, heap));
        assert_eq!(translate(in_placed), None);
    });
}

#[test]
fn gpu_addresses_fit_48_bits_and_are_used_again_once_they_run_out() {
    with_rig(|rig| {
        let huge = || rig.reserved(ResourceDesc::buffer(MAX_RESOURCE_SIZE));
        let mut all: Vec<_> = (0..15).map(|_| huge()).collect();
        let starts: Vec<_> = all.iter().map(|resource| resource.gpu_address().0).collect();
        assert!(starts.is_sorted_by(|a, b| a + MAX_RESOURCE_SIZE <= *b));
        assert!(starts[0] > 0 && starts[14] + MAX_RESOURCE_SIZE <= 1 << 48);

        let late = huge();
        assert_eq!(late.gpu_address(), GpuAddress::NULL);
        all.remove(7);
        assert_eq!(late.gpu_address().0, starts[7]);
        let msaa = HeapDesc { alignment: MSAA_ALIGNMENT as u32, ..HeapDesc::default() };
        assert_eq!(rig.device.create_heap(1, msaa).unwrap().gpu_address().0 % MSAA_ALIGNMENT, 0);
    });
}

#[test]
fn a_heap_has_the_alignment_that_it_reports() {
    let check = |rig: &Rig| {
        let heaps = [0, 64, 4096, 0, 1 << 17].map(|alignment| {
            let heap =
                rig.device.create_heap(300, HeapDesc { alignment, ..HeapDesc::default() }).unwrap();
            assert_eq!(heap.desc().alignment, if alignment == 0 { 1 << 16 } else { alignment });
            heap
        });
        let desc = ResourceDesc::buffer(256);
        let asked = rig.committed(desc.with_alignment(1 << 16), HeapType::Upload);
        assert_eq!(asked.bus_address().unwrap() % TILE_SIZE, 0);

        let before = rig.device.statistics().free_bytes;
        let _plain = rig.committed(desc, HeapType::Upload);
        assert_eq!(rig.device.statistics().free_bytes, before.map(|free| free - 256));
        assert_eq!(rig.device.heaps().count(), heaps.len() + 2);
        assert!(
            rig.device.heaps().all(|heap| heap.bus_address() % heap.desc().alignment.into() == 0)
        );
    };
    with_rig(check);

    let (tables, mut memory) =
        (Tables::<8, 8, 0, 0, 1>::new(), vec![std::mem::MaybeUninit::uninit(); 8 * TILE]);
    let device = Device::new(&platform::Coherent, &tables, Options::DEFAULT);
    device.add_uninit_region(&mut memory[0x110..], CpuPage::WriteBack).unwrap();
    Rig::run(&device, check);
}

#[test]
fn a_heap_that_asks_for_no_alignment_takes_less_where_64_kb_cannot_be_had() {
    let (tables, mut memory) = (Tables::<2, 2>::new(), vec![0; 3 * TILE]);
    let skip = memory.as_ptr().align_offset(TILE) + 0x100;
    let (region, own) = memory[skip..].split_at_mut(TILE);
    let device = Device::new(&platform::Coherent, &tables, Options::DEFAULT);
    device.add_region(region, CpuPage::WriteBack).unwrap();
    let exact = HeapDesc { alignment: 1 << 16, ..HeapDesc::default() };
    assert!(matches!(device.create_heap(TILE_SIZE, exact), Err(Error::OutOfMemory { .. })));
    assert_eq!(device.create_heap(TILE_SIZE, HeapType::Default).unwrap().desc().alignment, 16);

    let (first, second) = own.split_at_mut(0x200);
    assert!(matches!(device.create_heap_over(first, exact), Err(Error::Misaligned { .. })));
    assert_eq!(device.create_heap_over(second, HeapType::Default).unwrap().desc().alignment, 0x100);
}

#[test]
fn statistics_count_the_maps_from_before_they_were_first_asked_for() {
    let host = tilemem_host::Host::new();
    let device = host.device();
    let buffer = || device.create_committed_resource(&ResourceDesc::buffer(1), CACHED).unwrap();
    let (mapped, unmapped) = (buffer(), buffer());
    let early = [mapped.map(0), mapped.map(0)];
    assert_eq!(device.statistics().live_maps, 2);
    let late = [mapped.map(0), unmapped.map(0), buffer().map(0)];
    assert_eq!((device.statistics().live_maps, mapped.map_count()), (5, 3));
    drop((early, late));
    assert_eq!(device.statistics().live_maps, 0);
}
