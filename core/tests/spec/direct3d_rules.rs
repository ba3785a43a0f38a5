//! Calls that are easily thought invalid but work on Windows, and the capabilities behind them.

use tilemem::CopyLocation::Subresource as In;
use tilemem::ResourceFlags as Flags;
use tilemem::TextureLayout::RowMajor;
use tilemem::*;

use crate::rig::*;

const IMAGE: ResourceDesc = ResourceDesc::texture_2d(RGBA8, 32, 32);
const LARGE_MSAA: ResourceDesc = ResourceDesc::texture_2d(RGBA8, 1920, 1080).with_sample_count(4);
const TIGHT: Flags = Flags::USE_TIGHT_ALIGNMENT;

fn alignment(desc: ResourceDesc) -> Result<u64> {
    AllocationInfo::of(&[desc]).map(|info| info.alignment)
}

#[test]
fn mips_past_the_chain_are_one_texel_each() {
    with_rig(|rig| {
        let desc = IMAGE.with_mip_levels(10).with_array_size(2);
        let [dst, src] = [rig.texture(desc), rig.backed(desc).0];
        for index in 5..10 {
            src.write(index, None, &[index as u8; 4], Pitch::TIGHT).unwrap();
        }
        rig.copy(|list| list.copy_resource(&dst, &src));
        (5..10).for_each(|index| assert_eq!(contents(&dst, index), [index as u8; 4]));
        assert_eq!(contents(&dst, 10), [0; 4096]);
        assert_eq!(src.layout().tiling().unwrap().packed_mips, 10);
    });
}

#[test]
fn an_empty_box_copies_nothing_wherever_it_lies() {
    with_rig(|rig| {
        let [dst, src] =
            [(); 2].map(|()| rig.texture(ResourceDesc { format: Format::BC1_UNORM, ..IMAGE }));
        fill(&src, 0);
        for (start, end) in
            [([128, 0, 0], [32, 32, 1]), ([1, 3, 7], [999, 3, 9]), ([0; 3], [4, 4, 0])]
        {
            let area = Some(TexelBox { start, end });
            rig.copy(|list| list.copy_texture_region(In(&dst, 0), [99; 3], In(&src, 0), area));
        }
        assert_eq!(contents(&dst, 0), [0; 512]);
    });
}

#[test]
fn a_part_of_a_depth_or_multisampled_texture_is_copied() {
    let depth = ResourceDesc { format: Format::D32_FLOAT, ..IMAGE };
    with_rig(|rig| {
        for desc in [depth.with_flags(Flags::ALLOW_DEPTH_STENCIL), IMAGE.with_sample_count(4)] {
            let [dst, src] =
                [(); 2].map(|()| rig.texture(ResourceDesc { width: 256, height: 256, ..desc }));
            let (data, texel) = (fill(&src, 0), 4 * desc.sample_count as usize);
            let area = Some(TexelBox::rect(127, 3, 2, 1));
            rig.copy(|list| list.copy_texture_region(In(&dst, 0), [5, 1, 0], In(&src, 0), area));
            let mut expected = vec![0; data.len()];
            expected[(256 + 5) * texel..][..2 * texel]
                .copy_from_slice(&data[(3 * 256 + 127) * texel..][..2 * texel]);
            assert_same(&contents(&dst, 0), &expected);
        }
    });
}

#[test]
fn multisampling_options_can_be_turned_off() {
    let writable = Flags::ALLOW_RENDER_TARGET | Flags::ALLOW_UNORDERED_ACCESS;
    let msaa = |width| ResourceDesc { width, height: 512, ..LARGE_MSAA };
    let cases = [
        (msaa(513).with_alignment(65536), Rule::NotSmall),
        (IMAGE.with_sample_count(4).with_flags(writable), Rule::WritableMsaaUnsupported),
    ];
    let lesser =
        Capabilities { msaa_64kb_alignment: false, writable_msaa: false, ..Capabilities::DEFAULT };
    for (desc, rule) in cases {
        with_rig(|rig| drop(rig.texture(desc)));
        with_capabilities(lesser, |rig| {
            rig.rejects(rule, || rig.device.create_committed_resource(&desc, HeapType::Default));
            rig.texture(msaa(512).with_alignment(65536));
        });
    }
}

#[test]
fn alignments() {
    let small = |desc: ResourceDesc| alignment(desc.with_alignment(4096));
    let (buffer, rgb) = (ResourceDesc::buffer(256), Format::R32G32B32_FLOAT);
    assert_eq!(alignment(LARGE_MSAA.with_alignment(65536)), Ok(65536));
    assert_eq!(small(ResourceDesc::texture_2d(rgb, 64, 64)), Ok(4096));
    assert_eq!(small(ResourceDesc::texture_2d(rgb, 128, 64)), Err(Rule::NotSmall.into()));
    assert_eq!(small(ResourceDesc::texture_3d(Format::R8_UNORM, 256, 256, 1)), Ok(4096));
    assert_eq!(small(ResourceDesc::texture_3d(RGBA8, 128, 128, 2)), Err(Rule::NotSmall.into()));
    for desc in [buffer, IMAGE] {
        assert_eq!(alignment(desc.with_flags(TIGHT | Flags::ALLOW_CROSS_ADAPTER)), Ok(65536));
    }
    with_rig(|rig| {
        assert_eq!(rig.reserved(buffer.with_flags(TIGHT)).desc().alignment, 65536);
        for (desc, bytes) in [(buffer, 256), (IMAGE, 31 * 256 + 128)] {
            let resolved = *rig.texture(desc.with_flags(TIGHT)).desc();
            assert_eq!(resolved.copyable_footprints(0, None, 0).unwrap().total_bytes(), bytes);
        }
    });
}

#[test]
fn a_shared_heap_over_the_callers_memory_can_be_mapped() {
    let (host, mut memory) = (tilemem_host::Host::new(), vec![7; TILE]);
    let device = host.device();
    let flags = HeapFlags::SHARED | HeapFlags::SHARED_CROSS_ADAPTER;
    let start = memory.as_mut_ptr();
    let heap = device.create_heap_over(&mut memory, HeapDesc { flags, ..CACHED.into() }).unwrap();
    let desc = ResourceDesc::buffer(TILE_SIZE).with_flags(Flags::ALLOW_CROSS_ADAPTER);
    let buffer = device.create_placed_resource(&heap, 0, &desc).unwrap();
    assert_eq!(buffer.map(0).unwrap().as_ptr().as_ptr(), start);
}

#[test]
fn the_unmap_of_an_opaque_layout_names_all_or_nothing() {
    with_rig(|rig| {
        let texture = rig.committed(IMAGE, CACHED);
        let map = || texture.map_without_pointer(0, ..).unwrap();
        assert_eq!(map().unmap(0..16), Err(Rule::OpaqueByteRange.into()));
        assert_eq!((map().unmap(..), map().unmap(9..9), texture.map_count()), (Ok(()), Ok(()), 0));
    });
}

#[test]
fn a_frame_buffer_has_no_padding_and_shows_its_rows() {
    let desc = ResourceDesc::texture_2d(Format::B5G6R5_UNORM, 320, 240).with_layout(RowMajor);
    with_capabilities(Capabilities { frame_buffers: true, ..Capabilities::DEFAULT }, |rig| {
        let screen = rig.committed(desc, CACHED);
        assert_eq!(screen.placement().unwrap().0.size(), 153_600);
        let sprite = rig.texture(ResourceDesc::texture_2d(desc.format, 1, 2));
        sprite.write(0, None, &[1, 2, 3, 4], Pitch::TIGHT).unwrap();
        rig.copy(|list| {
            list.copy_texture_region(In(&screen, 0), [319, 238, 0], In(&sprite, 0), None)
        });

        let (mut seen, mut expected) = (vec![9; 153_600], vec![0; 153_600]);
        screen.map_readable(0, ..).unwrap().read(0, &mut seen[..]).unwrap();
        expected[239 * 640 - 2..][..2].copy_from_slice(&[1, 2]);
        expected[240 * 640 - 2..].copy_from_slice(&[3, 4]);
        assert_same(&seen, &expected);
        rig.device.create_placed_resource(&rig.heap(3), 0, &desc).unwrap();
    });
}
