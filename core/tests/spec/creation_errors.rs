//! Each broken rule of creation is named, and nothing is made.

use tilemem::Quantity as Q;
use tilemem::ResourceFlags as Flags;
use tilemem::TextureLayout::{RowMajor, StandardSwizzle64Kb, UndefinedSwizzle64Kb, Unknown};
use tilemem::platform::{Coherent, CpuPage, SimulatedCache};
use tilemem::*;

use crate::rig::*;

const BUFFER: ResourceDesc = ResourceDesc::buffer(256);
const IMAGE: ResourceDesc = image(RGBA8);
const VOLUME: ResourceDesc = ResourceDesc::texture_3d(RGBA8, 32, 32, 16);
const LINE: ResourceDesc = ResourceDesc::texture_1d(RGBA8, 256);
const MSAA: ResourceDesc = IMAGE.with_sample_count(4);

const CROSS_ADAPTER: HeapFlags = HeapFlags::SHARED.union(HeapFlags::SHARED_CROSS_ADAPTER);

const fn image(format: Format) -> ResourceDesc {
    ResourceDesc::texture_2d(format, 256, 256)
}

fn heap(heap_type: HeapType, flags: HeapFlags) -> HeapDesc {
    HeapDesc { flags, ..heap_type.into() }
}

/// Neither committed nor placed.
#[track_caller]
fn check_descs<E: Into<Error> + Copy>(cases: &[(ResourceDesc, E)]) {
    with_rig(|rig| {
        let heap = rig.heap(1);
        for &(desc, error) in cases {
            rig.rejects(error, || rig.device.create_committed_resource(&desc, HeapType::Default));
            rig.rejects(error, || rig.device.create_placed_resource(&heap, 0, &desc));
            assert_eq!(AllocationInfo::of(&[BUFFER, desc]), Err(error.into()));
        }
    });
}

#[test]
fn heaps() {
    use HeapType::{Custom, Default, Upload};
    with_rig(|rig| {
        let aligned = |alignment| HeapDesc { alignment, ..Default.into() };
        for (size, desc, error) in [
            (0, aligned(0), too_small(Q::HeapSize, 0, 1)),
            (u64::MAX, aligned(0), too_large(Q::HeapSize, u64::MAX, 1 << 44)),
            (1, aligned(3 << 16), Rule::HeapAlignment.into()),
            (1, heap(Default, HeapFlags::ALLOW_DISPLAY), Rule::DisplayHeap.into()),
            (1, Custom(CpuPage::WriteBack, MemoryPool::L1).into(), Rule::WriteBackL1.into()),
            (1, heap(Default, HeapFlags::SHARED_CROSS_ADAPTER), Rule::CrossAdapterHeap.into()),
            (
                1,
                heap(Default, CROSS_ADAPTER | HeapFlags::DENY_BUFFERS),
                Rule::CrossAdapterHeap.into(),
            ),
            (1, heap(Default, HeapFlags::ALLOW_WRITE_WATCH), Rule::WriteWatchHeap.into()),
            (1, heap(Upload, HeapFlags::SHARED), Rule::SharedHeapIsVisible.into()),
            (1, heap(CACHED, HeapFlags::SHARED_CROSS_ADAPTER), Rule::SharedHeapIsVisible.into()),
        ] {
            rig.rejects(error, || rig.device.create_heap(size, desc));
        }
        let error = Error::OutOfMemory { size: 1 << 44, largest_free: None };
        assert_eq!(error.hresult(), 0x8007_000E);
        rig.refuses(error, || rig.device.create_heap(1 << 44, Default));
        rig.refuses(error, || {
            rig.device.create_committed_resource(&ResourceDesc::buffer(1 << 44), Default)
        });
    });
}

#[test]
fn sizes_beyond_the_limits() {
    check_descs(&[
        (ResourceDesc::buffer(0), too_small(Q::BufferSize, 0, 1)),
        (ResourceDesc::buffer(u64::MAX), too_large(Q::BufferSize, u64::MAX, 1 << 44)),
        (ResourceDesc { width: 0, ..IMAGE }, too_small(Q::Width, 0, 1)),
        (ResourceDesc { width: 16385, ..LINE }, too_large(Q::Width, 16385, 16384)),
        (ResourceDesc { width: (1 << 32) + 1, ..IMAGE }, too_large(Q::Width, (1 << 32) + 1, 16384)),
        (ResourceDesc { height: 16385, ..IMAGE }, too_large(Q::Height, 16385, 16384)),
        (ResourceDesc { height: 2, ..LINE }, too_large(Q::Height, 2, 1)),
        (ResourceDesc { width: 2049, ..VOLUME }, too_large(Q::Width, 2049, 2048)),
        (ResourceDesc::texture_3d(RGBA8, 1, 1, 2049), too_large(Q::Depth, 2049, 2048)),
        (IMAGE.with_array_size(2049), too_large(Q::ArraySize, 2049, 2048)),
        (IMAGE.with_mip_levels(16), too_large(Q::MipLevels, 16, 15)),
        (
            image(Format::D24_UNORM_S8_UINT).with_mip_levels(8).with_array_size(2048),
            too_large(Q::SubresourceCount, 32768, 30720),
        ),
        (IMAGE.with_sample_count(0), too_small(Q::SampleCount, 0, 1)),
        (IMAGE.with_sample_count(64), too_large(Q::SampleCount, 64, 32)),
        (ResourceDesc::texture_2d(Format::NV12, 5, 4), misaligned(Q::Width, 5, 2)),
        (ResourceDesc::texture_2d(Format::NV12, 4, 5), misaligned(Q::Height, 5, 2)),
        (BUFFER.with_alignment(4096), mismatch(Q::Alignment, 4096, 65536)),
        (IMAGE.with_alignment(8192), mismatch(Q::Alignment, 8192, 65536)),
        (MSAA.with_alignment(4096), mismatch(Q::Alignment, 4096, 4 << 20)),
    ]);
}

#[test]
fn descriptions() {
    let target = Flags::ALLOW_RENDER_TARGET;
    let (depth_stencil, tight) = (Flags::ALLOW_DEPTH_STENCIL, Flags::USE_TIGHT_ALIGNMENT);
    let depth = image(Format::D32_FLOAT).with_flags(depth_stencil);
    check_descs(&[
        (BUFFER.with_mip_levels(2), Rule::BufferShape),
        (ResourceDesc { format: RGBA8, ..BUFFER }, Rule::BufferShape),
        (BUFFER.with_layout(Unknown), Rule::BufferLayout),
        (BUFFER.with_flags(Flags::ALLOW_SIMULTANEOUS_ACCESS), Rule::BufferFlags),
        (image(Format::UNKNOWN), Rule::TextureWithoutFormat),
        (ResourceDesc::texture_1d(Format::BC1_UNORM, 16), Rule::Compressed1D),
        (image(Format::NV12).with_mip_levels(2), Rule::PlanarVideoShape),
        (image(Format::NV12).with_mip_levels(0), Rule::PlanarVideoShape),
        (IMAGE.with_flags(Flags::ALLOW_DEPTH_STENCIL), Rule::DepthStencilFlag),
        (depth.with_flags(depth_stencil | target), Rule::DepthStencilFlag),
        (
            depth.with_flags(depth_stencil | Flags::ALLOW_SIMULTANEOUS_ACCESS),
            Rule::DepthStencilFlag,
        ),
        (depth.with_flags(depth_stencil | Flags::ALLOW_UNORDERED_ACCESS), Rule::DepthStencilFlag),
        (depth.with_flags(target), Rule::WritableFormat),
        (image(Format::BC1_UNORM).with_flags(target), Rule::WritableFormat),
        (image(Format::BC7_UNORM).with_flags(Flags::ALLOW_UNORDERED_ACCESS), Rule::WritableFormat),
        (IMAGE.with_flags(Flags::DENY_SHADER_RESOURCE), Rule::TextureFlags),
        (IMAGE.with_flags(Flags::RAYTRACING_ACCELERATION_STRUCTURE), Rule::TextureFlags),
        (IMAGE.with_mip_levels(3).with_flags(Flags::ALLOW_CROSS_ADAPTER), Rule::CrossAdapterShape),
        (BUFFER.with_alignment(8).with_flags(tight), Rule::TightAlignmentGiven),
        (IMAGE.with_alignment(65536).with_flags(tight), Rule::TightAlignmentGiven),
        (IMAGE.with_sample_count(3), Rule::SampleCount),
        (MSAA.with_mip_levels(2), Rule::MsaaShape),
        (VOLUME.with_sample_count(4), Rule::MsaaShape),
        (image(Format::BC1_UNORM).with_sample_count(4), Rule::MsaaFormat),
        (MSAA.with_flags(Flags::empty()), Rule::MsaaFlags),
        (MSAA.with_flags(target | Flags::ALLOW_SIMULTANEOUS_ACCESS), Rule::MsaaFlags),
        (MSAA.with_layout(StandardSwizzle64Kb), Rule::StandardSwizzleUse),
        (depth.with_layout(StandardSwizzle64Kb), Rule::StandardSwizzleUse),
        (LINE.with_layout(StandardSwizzle64Kb), Rule::Tiled1D),
        (IMAGE.with_alignment(4096), Rule::NotSmall),
        (
            IMAGE.with_layout(UndefinedSwizzle64Kb).with_flags(Flags::USE_TIGHT_ALIGNMENT),
            Rule::TightAlignmentWithTiles,
        ),
    ]);
}

#[test]
fn row_major_textures() {
    let others = [
        LINE,
        VOLUME,
        MSAA,
        IMAGE.with_mip_levels(2),
        IMAGE.with_array_size(2),
        image(Format::NV12),
    ];
    check_descs(&others.map(|desc| (desc.with_layout(RowMajor), Rule::RowMajorTexture)));
    with_rig(|rig| {
        let create = |flags| {
            rig.device.create_committed_resource(
                &IMAGE.with_layout(RowMajor),
                heap(HeapType::Default, flags),
            )
        };
        rig.rejects(Rule::CrossAdapterMismatch, || create(HeapFlags::empty()));
        let texture = create(CROSS_ADAPTER).unwrap();
        rig.rejects(Rule::NotCpuVisible, || texture.map(0));
        let frame_buffer = IMAGE.with_layout(RowMajor).with_flags(Flags::empty());
        rig.rejects(Rule::FrameBuffersUnsupported, || {
            rig.device.create_committed_resource(&frame_buffer, CACHED)
        });
    });
}

#[test]
fn cross_adapter_and_display_heaps() {
    use HeapType::{Default, GpuUpload, Upload};
    let display = |heap_type| heap(heap_type, HeapFlags::ALLOW_DISPLAY);
    with_rig(|rig| {
        for (desc, heap, rule) in [
            (
                BUFFER.with_flags(Flags::ALLOW_CROSS_ADAPTER),
                Default.into(),
                Rule::CrossAdapterMismatch,
            ),
            (BUFFER, heap(Default, CROSS_ADAPTER), Rule::CrossAdapterMismatch),
            (BUFFER, display(Upload), Rule::DisplayHeap),
            (BUFFER, display(Default), Rule::DisplayHeap),
            (IMAGE, display(GpuUpload), Rule::DisplayHeap),
            (IMAGE.with_mip_levels(2), display(Default), Rule::DisplayHeap),
        ] {
            rig.rejects(rule, || rig.device.create_committed_resource(&desc, heap));
        }
        rig.device.create_committed_resource(&IMAGE, display(Default)).unwrap();
    });
}

#[test]
fn upload_and_readback_heaps_hold_only_plain_buffers() {
    with_rig(|rig| {
        for (desc, rule) in [
            (IMAGE, Rule::TextureOnStagingHeap),
            (BUFFER.with_flags(Flags::ALLOW_RENDER_TARGET), Rule::WritableOnStagingHeap),
            (BUFFER.with_flags(Flags::ALLOW_UNORDERED_ACCESS), Rule::WritableOnStagingHeap),
        ] {
            for heap_type in [HeapType::Upload, HeapType::Readback] {
                let heap = rig.device.create_heap(4 * TILE_SIZE, heap_type).unwrap();
                rig.rejects(rule, || rig.device.create_committed_resource(&desc, heap_type));
                rig.rejects(rule, || rig.device.create_placed_resource(&heap, 0, &desc));
            }
            rig.committed(desc, HeapType::GpuUpload);
        }
    });
}

#[test]
fn heap_flags_deny_placement_and_tile_mappings() {
    let kinds = [
        (BUFFER, HeapFlags::ALLOW_ONLY_BUFFERS),
        (IMAGE, HeapFlags::ALLOW_ONLY_NON_RT_DS_TEXTURES),
        (IMAGE.with_flags(Flags::ALLOW_RENDER_TARGET), HeapFlags::ALLOW_ONLY_RT_DS_TEXTURES),
    ];
    with_rig(|rig| {
        for (_, flags) in kinds {
            let heap =
                rig.device.create_heap(4 * TILE_SIZE, heap(HeapType::Default, flags)).unwrap();
            for (desc, needed) in kinds {
                let reserved = rig.reserved(desc);
                let place = || rig.device.create_placed_resource(&heap, 0, &desc).map(drop);
                let map = || rig.queue.update_tile_mappings(&reserved, &TileUpdate::whole(&heap));
                if flags == needed {
                    place().and(map()).unwrap();
                } else {
                    rig.rejects(Rule::HeapDeniesResource, place);
                    rig.rejects(Rule::HeapDeniesResource, map);
                }
            }
        }
    });
}

#[test]
fn placement() {
    with_rig(|rig| {
        let heap = rig.heap(4);
        for (offset, desc, error) in [
            (4096, BUFFER, misaligned(Q::HeapOffset, 4096, 65536)),
            (TILE_SIZE, IMAGE, too_large(Q::HeapEnd, 5 * TILE_SIZE, 4 * TILE_SIZE)),
            (!0xFFFF, IMAGE, too_large(Q::HeapEnd, u64::MAX, 4 * TILE_SIZE)),
            (0, MSAA, too_small(Q::HeapAlignment, 65536, 4 << 20)),
        ] {
            rig.rejects(error, || rig.device.create_placed_resource(&heap, offset, &desc));
        }
        let for_msaa = HeapDesc { alignment: 4 << 20, ..HeapDesc::default() };
        let heap = rig.device.create_heap(16 * TILE_SIZE, for_msaa).unwrap();
        rig.device.create_placed_resource(&heap, 0, &MSAA).unwrap();
    });
}

#[test]
fn reserved_resources() {
    with_rig(|rig| {
        let rejects =
            |desc, error: Error| rig.rejects(error, || rig.device.create_reserved_resource(&desc));
        rejects(BUFFER.with_layout(UndefinedSwizzle64Kb), Rule::BufferLayout.into());
        rejects(IMAGE.with_flags(Flags::USE_TIGHT_ALIGNMENT), Rule::TightAlignmentWithTiles.into());
        for desc in [BUFFER, IMAGE] {
            rejects(desc.with_flags(Flags::ALLOW_CROSS_ADAPTER), Rule::CrossAdapterShape.into());
        }
        rejects(IMAGE.with_layout(Unknown), Rule::ReservedTextureLayout.into());
        rejects(IMAGE.with_layout(RowMajor), Rule::ReservedTextureLayout.into());
        rejects(LINE, Rule::Tiled1D.into());
        rejects(IMAGE.with_sample_count(32), too_large(Q::SampleCount, 32, 16));
        for number in [5..=8, 19..=22, 44..=47, 66..=66, 68..=69, 100..=114].into_iter().flatten() {
            let format = Format::from_number(number).unwrap();
            rejects(image(format), Error::FormatCannotBeTiled(format));
        }
        for format in [Format::D16_UNORM, Format::D32_FLOAT] {
            let depth = rig.reserved(image(format).with_flags(Flags::ALLOW_DEPTH_STENCIL));
            rig.rejects(Rule::ReservedHasNoHeap, || depth.placement().map(drop));
        }
        assert_eq!(rig.texture(IMAGE).layout().tiling(), Err(Rule::NotTiled.into()));
    });
}

#[test]
fn each_tier_allows_what_the_one_before_does_not() {
    let array =
        |width, mips| ResourceDesc { width, ..IMAGE }.with_array_size(2).with_mip_levels(mips);
    for tier in [Tier::One, Tier::Two, Tier::Three, Tier::Four] {
        with_tier(tier, |rig| {
            for (desc, needed, rule) in [
                (IMAGE.with_mip_levels(0), Tier::One, Rule::ArrayWithSmallMips),
                (array(256, 2), Tier::One, Rule::ArrayWithSmallMips),
                (array(384, 2), Tier::Two, Rule::ArrayWithSmallMips),
                (VOLUME, Tier::Three, Rule::VolumeBelowTier3),
                (array(256, 3), Tier::Four, Rule::ArrayWithSmallMips),
                (array(127, 1), Tier::Four, Rule::ArrayWithSmallMips),
            ] {
                match tier >= needed {
                    true => drop(rig.reserved(desc)),
                    false => rig.rejects(rule, || rig.device.create_reserved_resource(&desc)),
                }
            }
            let standard = array(256, 3).with_layout(StandardSwizzle64Kb);
            rig.rejects(Rule::ArrayWithSmallMips, || {
                rig.device.create_reserved_resource(&standard)
            });
        });
    }
}

#[test]
fn options_that_the_device_lacks() {
    let lesser = Capabilities {
        standard_swizzle: false,
        gpu_upload_heaps: false,
        extended_tiled_msaa: false,
        ..Capabilities::DEFAULT
    };
    with_capabilities(lesser, |rig| {
        for (desc, rule) in [
            (IMAGE.with_layout(StandardSwizzle64Kb), Rule::StandardSwizzleUnsupported),
            (IMAGE.with_sample_count(2), Rule::TiledMsaaUnsupported),
            (image(Format::R32G32B32A32_UINT).with_sample_count(4), Rule::TiledMsaaUnsupported),
        ] {
            rig.rejects(rule, || rig.device.create_reserved_resource(&desc));
        }
        rig.reserved(MSAA);
        for heap_type in
            [HeapType::GpuUpload, HeapType::Custom(CpuPage::WriteCombine, MemoryPool::L1)]
        {
            rig.rejects(Rule::GpuUploadUnsupported, || rig.device.create_heap(1, heap_type));
        }
    });
}

#[test]
fn a_device_pattern_needs_a_standard_shape_and_tiles_that_are_alike() {
    let varying = "x0 x1 x2 x3 x4 y0 x5 y1 x7^y3 x8^y4 x10^y5 x9^y6 y2 x6 y3 x8";
    for pattern in [Pattern::intel_tile_y(4), Pattern::parse(varying, 16, Some([64, 64, 1]))] {
        with_options(Options { patterns: &[pattern.unwrap()], ..Options::DEFAULT }, |rig| {
            rig.rejects(Rule::DevicePattern, || rig.device.create_reserved_resource(&IMAGE));
        });
    }
}

#[test]
fn storage_that_cannot_be_used() {
    let (tables, mut memory) = (Tables::<2, 0, 0, 0, 1>::new(), [0; 5 * 64 + 8]);
    let [device, second] = [(); 2].map(|()| Device::new(&Coherent, &tables, Options::DEFAULT));
    let mut regions = memory.chunks_mut(64);
    for memory in regions.by_ref().take(MAX_REGIONS) {
        device.add_region(memory, CpuPage::WriteBack).unwrap();
    }
    let [fifth, tiny] = [(); 2].map(|()| regions.next().unwrap());
    Rig::run(&device, |rig| {
        rig.rejects(Rule::TooManyRegions, || device.add_region(fifth, CpuPage::WriteBack));
        let error = device.add_region(tiny, CpuPage::WriteBack);
        assert!(matches!(error, Err(Error::TooSmall { what: Q::RegionSize, value: 8, .. })));
        rig.rejects(Rule::StorageInUse, || second.create_fence(0));
    });
    let mut backing = [0; 1024];
    // SAFETY: no cache is made.
    let error = unsafe { SimulatedCache::new(&mut backing, 96, 0, 48, None) }.err();
    assert_eq!(error, Some(Rule::CacheLine.into()));
}

#[test]
fn objects_of_another_device() {
    let hosts = [(); 2].map(|()| tilemem_host::Host::new());
    let devices = hosts.each_ref().map(|host| host.device());
    let [rig, other] =
        devices.each_ref().map(|device| Rig { device, queue: device.create_queue().unwrap() });
    let [(ours, our_heap), (theirs, their_heap)] = [&rig, &other].map(|rig| rig.backed(BUFFER));
    let (fence, list, queue) = (other.fence(), other.list(|_| Ok(())), &rig.queue);
    let (origin, one) = (TileCoordinate::ORIGIN, TileRegionSize::Run(1));
    let calls: [&dyn Fn() -> Result; 10] = [
        &|| rig.device.create_placed_resource(&their_heap, 0, &BUFFER).map(drop),
        &|| queue.update_tile_mappings(&ours, &TileUpdate::whole(&their_heap)),
        &|| queue.update_tile_mappings(&theirs, &TileUpdate::whole(&our_heap)),
        &|| queue.map_tiles(&ours, &[0], &their_heap, &[0]),
        &|| queue.copy_tile_mappings(&ours, origin, &theirs, origin, one, Default::default()),
        &|| queue.execute(&list),
        &|| queue.signal(&fence, 1),
        &|| queue.wait(&fence, 1),
        &|| rig.try_copy(|list| list.copy_resource(&ours, &theirs)),
        &|| rig.try_copy(|list| list.copy_resource(&theirs, &ours)),
    ];
    let before = Snapshot::of(other.device);
    calls.into_iter().for_each(|call| rig.rejects(Rule::ForeignObject, call));
    assert_eq!((Snapshot::of(other.device), fence.completed_value()), (before, 0));
}
