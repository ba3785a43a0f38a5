//! CopyTextureRegion, CopyBufferRegion and CopyResource.

use tilemem::CopyLocation::{Footprint as InBuffer, Subresource as In};
use tilemem::*;

use crate::common::random_bytes;
use crate::rig::*;

/// Sends noise to every subresource by way of its copyable footprint, and fetches it again.
fn check_footprints(rig: &Rig, desc: ResourceDesc) {
    let (texture, footprints) = (rig.texture(desc), desc.copyable_footprints(0, None, 0).unwrap());
    let data = random_bytes(1, footprints.total_bytes() as usize);
    let mut expected_back = vec![0xCD; data.len()];
    let (upload, readback) = (rig.buffer(&data), rig.buffer(&expected_back));
    for (index, CopyableFootprint { footprint, num_rows, row_size }) in (0..).zip(footprints) {
        rig.copy(|list| {
            list.copy_texture_region(
                In(&texture, index),
                [0; 3],
                InBuffer(&upload, footprint),
                None,
            )?;
            list.copy_texture_region(
                InBuffer(&readback, footprint),
                [0; 3],
                In(&texture, index),
                None,
            )
        });
        let mut expected = Vec::new();
        for row in 0..num_rows * footprint.texels[2] {
            let start = footprint.offset as usize + (row * footprint.row_pitch) as usize;
            let mut row = data[start..][..row_size as usize].to_vec();
            if desc.format == Format::D24_UNORM_S8_UINT && footprint.format == Format::R32_TYPELESS
            {
                row.iter_mut().skip(3).step_by(4).for_each(|top| *top = 0);
            }
            expected_back[start..][..row.len()].copy_from_slice(&row);
            expected.extend(row);
        }
        assert!(contents(&texture, index) == expected, "{index} of {desc:?}");
    }
    assert!(contents(&readback, 0) == expected_back, "{desc:?}");

    let twin = rig.texture(desc);
    rig.copy(|list| list.copy_resource(&twin, &texture));
    for index in 0..twin.layout().subresource_count() {
        assert!(contents(&twin, index) == contents(&texture, index), "{index} of {desc:?}");
    }
}

#[test]
fn planar_video_is_copied_a_plane_at_a_time() {
    use Format::{NV11, NV12, P010, P208, V208, V408};
    with_rig(|rig| {
        for format in [NV12, P010, NV11, P208, V208, V408] {
            for [width, height] in [[12, 6], [516, 258]] {
                check_footprints(
                    rig,
                    ResourceDesc::texture_2d(format, width, height).with_array_size(2),
                );
            }
        }
    });
}

#[test]
fn depth_and_stencil_are_planes_and_24_bit_depth_has_a_top_byte_of_zero() {
    use Format::{D16_UNORM, D24_UNORM_S8_UINT, D32_FLOAT, D32_FLOAT_S8X24_UINT};
    with_rig(|rig| {
        for format in [D16_UNORM, D24_UNORM_S8_UINT, D32_FLOAT, D32_FLOAT_S8X24_UINT] {
            let desc =
                ResourceDesc::texture_2d(format, 301, 257).with_array_size(2).with_mip_levels(4);
            check_footprints(rig, desc.with_flags(ResourceFlags::ALLOW_DEPTH_STENCIL));
        }
    });
}

#[test]
fn every_dimension_and_odd_format_goes_through_its_footprints() {
    use Format::{BC1_UNORM, BC6H_UF16, R1_UNORM, R8G8_B8G8_UNORM, R32G32B32_FLOAT, YUY2};
    with_rig(|rig| {
        check_footprints(
            rig,
            ResourceDesc::texture_1d(RGBA8, 16384).with_array_size(3).with_mip_levels(0),
        );
        for format in [BC1_UNORM, BC6H_UF16, R1_UNORM, R8G8_B8G8_UNORM, R32G32B32_FLOAT, YUY2] {
            check_footprints(
                rig,
                ResourceDesc::texture_2d(format, 530, 262).with_array_size(6).with_mip_levels(0),
            );
            check_footprints(rig, ResourceDesc::texture_3d(format, 134, 70, 17).with_mip_levels(0));
        }
    });
}

#[test]
fn across_a_bc_pair_a_texel_is_a_block() {
    use Format::*;
    with_rig(|rig| {
        for (bc, plain) in [
            (BC1_UNORM, R16G16B16A16_SINT),
            (BC4_SNORM, R32G32_UINT),
            (BC7_UNORM, R32G32B32A32_UINT),
        ] {
            let bytes = bc.bytes_per_block().unwrap() as usize;
            let compressed = rig.texture(ResourceDesc::texture_2d(bc, 30, 16).with_mip_levels(0));
            let texels = rig.texture(ResourceDesc::texture_2d(plain, 3, 2));
            let blocks = fill(&compressed, 0);
            // The box reaches into the last block, of which the texture has only half.
            let area = Some(TexelBox::rect(24, 8, 8, 4));
            rig.copy(|list| {
                list.copy_texture_region(In(&texels, 0), [1, 1, 0], In(&compressed, 0), area)
            });
            let moved = &blocks[(2 * 8 + 6) * bytes..][..2 * bytes];
            assert_eq!(contents(&texels, 0), [&vec![0; 4 * bytes], moved].concat());

            let area = Some(TexelBox::rect(2, 1, 1, 1));
            rig.copy(|list| {
                list.copy_texture_region(In(&compressed, 2), [4, 0, 0], In(&texels, 0), area)?;
                list.copy_texture_region(In(&compressed, 4), [0; 3], In(&texels, 0), area)
            });
            assert_eq!(contents(&compressed, 2), [&vec![0; bytes], &moved[bytes..]].concat());
            assert_eq!(contents(&compressed, 4), moved[bytes..]);
        }
    });
}

#[test]
fn only_a_family_or_a_listed_pair_is_compatible() {
    let listed = |plain: Format, packed: Format| match plain as u8 {
        42 | 43 => packed as u8 == 67,
        12 | 14 | 17 | 18 => matches!(packed as u8, 70..=72 | 79..=81),
        3 | 4 => matches!(packed as u8, 73..=78 | 82..=84 | 94..=99),
        _ => false,
    };
    for (&a, &b) in Format::ALL.iter().flat_map(|a| Format::ALL.iter().map(move |b| (a, b))) {
        let expected = a.family() == b.family() || listed(a, b) || listed(b, a);
        assert_eq!(a.is_copy_compatible(b), expected, "{a:?} and {b:?}");
    }
}

#[test]
fn a_row_goes_from_1d_through_2d_to_3d() {
    with_rig(|rig| {
        let line = rig.texture(ResourceDesc::texture_1d(Format::R8_UINT, 70));
        let image = rig.texture(ResourceDesc::texture_2d(Format::R8_UNORM, 300, 300));
        let volume = rig.texture(ResourceDesc::texture_3d(Format::R8_SINT, 80, 40, 40));
        let (row, area) = (fill(&line, 0), Some(TexelBox::rect(220, 299, 70, 1)));
        rig.copy(|list| {
            list.copy_texture_region(In(&image, 0), [220, 299, 0], In(&line, 0), None)?;
            list.copy_texture_region(In(&volume, 0), [3, 33, 39], In(&image, 0), area)
        });
        let mut expected = vec![0; 80 * 40 * 40];
        expected[(39 * 40 + 33) * 80 + 3..][..70].copy_from_slice(&row);
        assert_same(&contents(&volume, 0), &expected);
    });
}

#[test]
fn a_multisampled_texture_is_copied_whole_with_every_sample() {
    with_rig(|rig| {
        for (samples, side) in [(2, 5), (4, 130), (8, 70), (16, 70), (32, 70)] {
            let desc = ResourceDesc::texture_2d(RGBA8, side, side).with_sample_count(samples);
            let (array, single) = (rig.texture(desc.with_array_size(2)), rig.texture(desc));
            let written = fill(&single, 0);
            rig.copy(|list| list.copy_texture_region(In(&array, 1), [0; 3], In(&single, 0), None));
            assert_same(&contents(&array, 1), &written);
            assert_same(&contents(&array, 0), &vec![0; (side * side * samples * 4) as usize]);
        }
    });
}

#[test]
fn the_unrestricted_option_needs_only_multiples_of_the_element() {
    with_capabilities(Capabilities { unrestricted_pitch: true, ..Capabilities::DEFAULT }, |rig| {
        let (texture, data) =
            (rig.texture(ResourceDesc::texture_2d(RGBA8, 1, 2)), random_bytes(1, 20));
        let (buffer, texels) = (rig.buffer(&data), [1, 2, 1]);
        let from =
            |offset| InBuffer(&buffer, Footprint { offset, format: RGBA8, texels, row_pitch: 12 });
        rig.copy(|list| list.copy_texture_region(In(&texture, 0), [0; 3], from(4), None));
        assert_eq!(contents(&texture, 0), [&data[4..8], &data[16..]].concat());
        rig.rejects_copy(misaligned(Quantity::FootprintOffset, 2, 4), |list| {
            list.copy_texture_region(In(&texture, 0), [0; 3], from(2), None)
        });
    });
}

#[test]
fn one_footprint_is_copied_to_another_even_in_the_same_buffer() {
    with_rig(|rig| {
        let mut expected = random_bytes(1, 2048);
        let (buffer, format) = (rig.buffer(&expected), Format::R8_UINT);
        let at = |offset, row_pitch| {
            InBuffer(&buffer, Footprint { offset, format, texels: [9, 2, 1], row_pitch })
        };
        rig.copy(|list| list.copy_texture_region(at(1024, 512), [0; 3], at(0, 256), None));
        expected.copy_within(0..9, 1024);
        expected.copy_within(256..265, 1536);
        assert_same(&contents(&buffer, 0), &expected);
        rig.rejects_copy(Rule::CopyOverlaps, |list| {
            list.copy_texture_region(at(512, 256), [0; 3], at(0, 512), None)
        });
    });
}

#[test]
fn buffer_copies_need_no_alignment_and_land_in_recorded_order() {
    with_rig(|rig| {
        let (dst, src) = (rig.buffer(b"........"), rig.buffer(b"abcdefgh"));
        rig.copy(|list| {
            list.copy_buffer_region(&dst, 1, &src, 3, 5)?;
            list.copy_buffer_region(&dst, 3, &src, 0, 1)?;
            list.copy_buffer_region(&dst, 8, &src, 8, 0)?;
            list.copy_buffer_region(&dst, 6, &dst, 2, 2)
        });
        assert_eq!(contents(&dst, 0), b".deaghea");
    });
}

#[test]
fn unrestricted_pitch_still_takes_the_usual_footprints_of_96_bit_formats() {
    with_capabilities(Capabilities { unrestricted_pitch: true, ..Capabilities::DEFAULT }, |rig| {
        let desc = ResourceDesc::texture_2d(Format::R32G32B32_FLOAT, 16, 16).with_mip_levels(2);
        let (texture, buffer) = (rig.texture(desc), rig.buffer(&[0; 8192]));
        let usual = desc.copyable_footprints(0, None, 0).unwrap().nth(1).unwrap().footprint;
        assert_eq!((usual.offset % 12, usual.row_pitch % 12), (4, 4));
        let copy = |footprint| {
            let dst = CopyLocation::Subresource(&texture, 1);
            let src = CopyLocation::Footprint(&buffer, footprint);
            rig.try_copy(|list| list.copy_texture_region(dst, [0; 3], src, None))
        };
        assert_eq!(copy(usual), Ok(()));
        assert_eq!(copy(Footprint { offset: 12, row_pitch: 108, ..usual }), Ok(()));
        let odd = Footprint { row_pitch: 100, ..usual };
        assert_eq!(copy(odd), Err(misaligned(Quantity::RowPitch, 100, 12)));
    });
}
