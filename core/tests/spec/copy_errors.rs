//! Each bad copy is refused as it is recorded, and records nothing.

use tilemem::CopyLocation::{Footprint as InBuffer, Subresource as In};
use tilemem::Quantity as Q;
use tilemem::*;

use crate::rig::*;

const BC: ResourceDesc = ResourceDesc::texture_2d(Format::BC1_UNORM, 16, 16);
const IMAGE: ResourceDesc = ResourceDesc::texture_2d(RGBA8, 16, 16);
const FOOTPRINT: Footprint =
    Footprint { offset: 0, format: Format::BC1_UNORM, texels: [16, 16, 1], row_pitch: 256 };

#[test]
fn footprints() {
    with_rig(|rig| {
        let (texture, buffer) = (rig.texture(BC), rig.buffer(&[1; 3 * 256 + 32]));
        let sized = |texels| Footprint { texels, ..FOOTPRINT };
        for (footprint, error) in [
            (Footprint { offset: 256, ..FOOTPRINT }, misaligned(Q::FootprintOffset, 256, 512)),
            (Footprint { row_pitch: 128, ..FOOTPRINT }, misaligned(Q::RowPitch, 128, 256)),
            (sized([132, 4, 1]), too_small(Q::RowPitch, 256, 264)),
            (sized([6, 4, 1]), misaligned(Q::FootprintWidth, 6, 4)),
            (sized([4, 2, 1]), misaligned(Q::FootprintHeight, 2, 4)),
            (sized([4, 4, 0]), too_small(Q::FootprintDepth, 0, 1)),
            (sized([20, 16, 1]), too_large(Q::FootprintEnd, 808, 800)),
            (sized([4, !3, !0]), too_large(Q::FootprintEnd, u64::MAX, 800)),
            (Footprint { offset: !511, ..FOOTPRINT }, too_large(Q::FootprintEnd, u64::MAX, 800)),
            (Footprint { format: Format::NV12, ..FOOTPRINT }, Rule::FootprintFormat.into()),
            (Footprint { format: Format::UNKNOWN, ..FOOTPRINT }, Rule::FootprintFormat.into()),
        ] {
            // The whole footprint counts, though only its first block is copied.
            let (ends, block) =
                ([In(&texture, 0), InBuffer(&buffer, footprint)], Some(TexelBox::rect(0, 0, 4, 4)));
            rig.rejects_copy(error, |list| {
                list.copy_texture_region(ends[0], [0; 3], ends[1], block)
            });
            rig.rejects_copy(error, |list| {
                list.copy_texture_region(ends[1], [0; 3], ends[0], block)
            });
        }
        rig.copy(|list| {
            list.copy_texture_region(In(&texture, 0), [0; 3], InBuffer(&buffer, FOOTPRINT), None)
        });
    });
}

#[test]
fn boxes_are_refused_rather_than_clipped() {
    with_rig(|rig| {
        let [dst, src] = [(); 2].map(|()| rig.texture(BC.with_array_size(2).with_mip_levels(0)));
        fill(&src, 0);
        let rect = |x, y, width, height| Some(TexelBox::rect(x, y, width, height));
        for (point, mip, area, error) in [
            ([0, 0, 0], 0, rect(8, 0, 12, 4), too_large(Q::BoxRight, 20, 16)),
            (
                [0, 0, 0],
                0,
                Some(TexelBox { start: [0; 3], end: [4, 4, 2] }),
                too_large(Q::BoxBack, 2, 1),
            ),
            ([0, 0, 0], 0, rect(0, 2, 4, 2), misaligned(Q::BoxTop, 2, 4)),
            ([0, 0, 0], 3, rect(0, 0, 2, 2), misaligned(Q::BoxRight, 2, 4)),
            ([2, 0, 0], 0, rect(0, 0, 4, 4), misaligned(Q::DestinationX, 2, 4)),
            ([0, !3, 0], 0, rect(0, 0, 4, 4), too_large(Q::DestinationY, 0xFFFF_FFFC, 16)),
            ([4, 0, 0], 0, None, too_large(Q::CopyWidth, 4, 3)),
            ([0, 0, 1], 0, None, too_large(Q::CopyDepth, 1, 0)),
            ([0, 0, 0], 10, None, no_such(Q::Subresource, 10, 10)),
        ] {
            rig.rejects_copy(error, |list| {
                list.copy_texture_region(In(&dst, 0), point, In(&src, mip), area)
            });
        }
        rig.copy(|list| {
            list.copy_texture_region(In(&dst, 0), [0; 3], In(&src, 0), rect(4, 4, 0, 4))
        });
        assert_eq!(contents(&dst, 0), [0; 128]);
    });
}

#[test]
fn formats_that_do_not_copy_to_each_other() {
    use Format::*;
    with_rig(|rig| {
        for (dst, src) in [
            (RGBA8, R32_UINT),
            (BC1_UNORM, BC4_UNORM),
            (R32G32_FLOAT, BC1_UNORM),
            (D24_UNORM_S8_UINT, D32_FLOAT_S8X24_UINT),
        ] {
            let [to, from] = [dst, src].map(|format| rig.texture(ResourceDesc { format, ..IMAGE }));
            let error = Error::IncompatibleFormats { dst, src };
            rig.rejects_copy(error, |list| {
                list.copy_texture_region(In(&to, 0), [0; 3], In(&from, 0), None)
            });
            rig.rejects_copy(error, |list| list.copy_resource(&to, &from));
        }
    });
}

#[test]
fn depth_and_multisampled_textures_are_copied_only_whole_by_a_lesser_device() {
    with_capabilities(Capabilities { partial_copies: false, ..Capabilities::DEFAULT }, |rig| {
        let depth = ResourceDesc { format: Format::D32_FLOAT, ..IMAGE }
            .with_flags(ResourceFlags::ALLOW_DEPTH_STENCIL);
        for desc in [depth, IMAGE.with_sample_count(4)] {
            let [dst, src, smaller] =
                [16, 16, 8].map(|width| rig.texture(ResourceDesc { width, ..desc }));
            for (src, area) in [(&src, Some(TexelBox::rect(0, 0, 8, 16))), (&smaller, None)] {
                rig.rejects_copy(Rule::WholeSubresourceOnly, |list| {
                    list.copy_texture_region(In(&dst, 0), [0; 3], In(src, 0), area)
                });
            }
        }
        let ([two, four], buffer) = (
            [2, 4].map(|samples| rig.texture(IMAGE.with_sample_count(samples))),
            rig.buffer(&[0; TILE]),
        );
        for (dst, samples) in
            [(In(&two, 0), 2), (InBuffer(&buffer, Footprint { format: RGBA8, ..FOOTPRINT }), 1)]
        {
            rig.rejects_copy(mismatch(Q::SampleCount, samples, 4), |list| {
                list.copy_texture_region(dst, [0; 3], In(&four, 0), None)
            });
        }
    });
}

#[test]
fn a_copy_within_one_resource_must_not_overlap() {
    with_rig(|rig| {
        let (texture, buffer) =
            (rig.texture(IMAGE), rig.backed(ResourceDesc::buffer(3 * TILE_SIZE)).0);
        let (texels, corner) = (fill(&texture, 0), Some(TexelBox::rect(0, 0, 4, 4)));
        let within = |list: &mut _, point| {
            CommandList::copy_texture_region(list, In(&texture, 0), point, In(&texture, 0), corner)
        };
        rig.rejects_copy(Rule::CopyOverlaps, |list| within(list, [3, 3, 0]));
        rig.rejects_copy(Rule::CopyOverlaps, |list| list.copy_resource(&texture, &texture));
        rig.rejects_copy(Rule::CopyOverlaps, |list| {
            list.copy_buffer_region(&buffer, 9, &buffer, 0, 10)
        });
        rig.rejects_copy(Rule::CopyOverlaps, |list| {
            list.copy_tiles(&buffer, &run(1, 1), &buffer, 1, TO_TILES)
        });
        rig.copy(|list| within(list, [4, 0, 0]));
        assert_eq!(contents(&texture, 0)[16..32], texels[..16]);
    });
}

#[test]
fn arguments_of_the_wrong_kind() {
    with_rig(|rig| {
        let (texture, buffer, tiled) =
            (rig.texture(BC), rig.buffer(&[1; TILE]), rig.reserved_buffer(1));
        rig.rejects_copy(Rule::NotBuffer, |list| {
            list.copy_buffer_region(&texture, 0, &buffer, 0, 1)
        });
        rig.rejects_copy(Rule::NotBuffer, |list| {
            list.copy_buffer_region(&buffer, 0, &texture, 0, 1)
        });
        rig.rejects_copy(Rule::NotBuffer, |list| {
            list.copy_tiles(&tiled, &run(0, 1), &texture, 0, TO_TILES)
        });
        rig.rejects_copy(Rule::NotTiled, |list| {
            list.copy_tiles(&texture, &run(0, 1), &buffer, 0, TO_TILES)
        });
        rig.rejects_copy(Rule::CopyDirection, |list| {
            list.copy_tiles(&tiled, &run(0, 1), &buffer, 0, TO_TILES | FROM_TILES)
        });
        for (from, rule) in
            [(In(&buffer, 0), Rule::NotTexture), (InBuffer(&texture, FOOTPRINT), Rule::NotBuffer)]
        {
            rig.rejects_copy(rule, |list| {
                list.copy_texture_region(In(&texture, 0), [0; 3], from, None)
            });
        }
    });
}

#[test]
fn ranges_must_fit_their_buffers() {
    with_rig(|rig| {
        let (small, large, tiled) =
            (rig.buffer(&[1; 10]), rig.buffer(&[2; TILE]), rig.reserved_buffer(1));
        for (offset, end) in [(7, 11), (u64::MAX, u64::MAX)] {
            rig.rejects_copy(too_large(Q::DestinationEnd, end, 10), |list| {
                list.copy_buffer_region(&small, offset, &large, 0, 4)
            });
            rig.rejects_copy(too_large(Q::SourceEnd, end, 10), |list| {
                list.copy_buffer_region(&large, 0, &small, offset, 4)
            });
            rig.rejects(too_large(Q::DestinationEnd, end, 10), || {
                small.write_bytes(offset, &[0; 4])
            });
            rig.rejects(too_large(Q::SourceEnd, end, 10), || small.read_bytes(offset, &mut [0; 4]));
        }
        rig.rejects_copy(too_large(Q::BufferEnd, 65537, 65536), |list| {
            list.copy_tiles(&tiled, &run(0, 1), &large, 1, FROM_TILES)
        });
        rig.rejects(mismatch(Q::DataSize, 10, 65536), || tiled.write_tiles(&run(0, 1), &[0; 10]));
        rig.rejects(too_small(Q::DataSize, 10, 65536), || {
            tiled.read_tiles(&run(0, 1), &mut [0; 10])
        });
    });
}

#[test]
fn upload_buffers_are_only_read_and_readback_buffers_only_written() {
    with_rig(|rig| {
        let [upload, readback] = [HeapType::Upload, HeapType::Readback]
            .map(|heap| rig.committed(ResourceDesc::buffer(TILE_SIZE), heap));
        let (other, texture) = (rig.reserved_buffer(1), rig.texture(BC));
        rig.rejects_copy(Rule::UploadAsDestination, |list| list.copy_resource(&upload, &other));
        rig.rejects_copy(Rule::UploadAsDestination, |list| {
            list.copy_tiles(&other, &run(0, 1), &upload, 0, FROM_TILES)
        });
        rig.rejects_copy(Rule::ReadbackAsSource, |list| {
            list.copy_buffer_region(&other, 0, &readback, 0, 1)
        });
        rig.rejects_copy(Rule::ReadbackAsSource, |list| {
            list.copy_texture_region(In(&texture, 0), [0; 3], InBuffer(&readback, FOOTPRINT), None)
        });
    });
}

#[test]
fn copy_resource_needs_equal_types_and_sizes() {
    with_rig(|rig| {
        for (dst, src) in [
            (IMAGE, ResourceDesc { height: 17, ..IMAGE }),
            (IMAGE, IMAGE.with_array_size(2)),
            (IMAGE, IMAGE.with_mip_levels(2)),
            (IMAGE, IMAGE.with_sample_count(2)),
            (IMAGE, ResourceDesc::texture_3d(RGBA8, 16, 16, 1)),
            (IMAGE, ResourceDesc::buffer(1024)),
            // Equal in blocks is not enough.
            (BC, ResourceDesc { width: 13, ..BC }),
        ] {
            let [dst, src] = [dst, src].map(|desc| rig.texture(desc));
            rig.rejects_copy(Rule::CopyResourceShape, |list| list.copy_resource(&dst, &src));
        }
        let [dst, src] = [&[0; 3][..], &[0; 4]].map(|data| rig.buffer(data));
        rig.rejects_copy(mismatch(Q::BufferSize, 3, 4), |list| list.copy_resource(&dst, &src));
    });
}
