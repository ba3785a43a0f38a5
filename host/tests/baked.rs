//! Baked files, held to their documentation and to what a device makes of them.

mod common;

use std::fs;
use std::ops::ControlFlow;
use std::path::Path;

use common::*;
use tilemem::Format::*;
use tilemem::*;
use tilemem_host::Host;
use tilemem_host::files::{AlphaMode, FileType, Problem, Shape, Texture, no_progress};

const TILE: usize = TILE_SIZE as usize;

fn baked(texture: &Texture) -> Vec<u8> {
    let file = file_of(b"");
    texture.bake(file.path(), &mut no_progress).unwrap();
    fs::read(file.path()).unwrap()
}

fn compressed(texture: &Texture) -> Vec<u8> {
    texture.encode(FileType::Baked, true, &mut no_progress).unwrap()
}

fn descs() -> [ResourceDesc; 9] {
    [
        ResourceDesc::texture_2d(R8G8B8A8_UNORM, 2300, 270),
        ResourceDesc::texture_2d(BC1_UNORM, 1030, 515).with_array_size(2),
        ResourceDesc::texture_2d(R32G32B32A32_UINT, 1500, 63),
        ResourceDesc::texture_3d(R16_UINT, 70, 65, 40),
        ResourceDesc::texture_3d(R32_UINT, 333, 210, 7),
        ResourceDesc::texture_3d(BC7_UNORM, 130, 70, 17),
        ResourceDesc::texture_2d(R32G32B32_FLOAT, 300, 200),
        ResourceDesc::texture_2d(D32_FLOAT_S8X24_UINT, 700, 500).with_array_size(2),
        ResourceDesc::texture_1d(R8_UNORM, 1000).with_array_size(3),
    ]
    .map(|desc| desc.with_mip_levels(0))
}

/// As an engine would use the file: it is the upload buffer, and the index gives the copies.
#[test]
fn a_device_copies_a_baked_file_straight_into_a_texture() {
    let host = Host::new();
    let device = host.device();
    for texture in descs().map(noise_texture) {
        let (file, desc) = (baked(&texture), texture.shape().layout().desc());
        let word = |at: usize| u32::from_le_bytes(file[at..at + 4].try_into().unwrap());
        let buffer = device
            .create_committed_resource(&ResourceDesc::buffer(file.len() as u64), HeapType::Upload)
            .unwrap();
        buffer.write_bytes(0, &file).unwrap();
        let resource = device.create_committed_resource(desc, HeapType::Default).unwrap();

        let (mut commands, count) = (device.create_command_list(), word(48));
        let mut tail = None;
        for index in 0..count {
            let entry = 64 + 32 * index as usize;
            let (offset, len, grid) =
                (word(entry) as usize, word(entry + 8) as usize, word(entry + 24));
            for (chunk, number) in file[offset..offset + len].chunks(TILE).zip(word(entry + 16)..) {
                assert_eq!(
                    crc32fast::hash(chunk),
                    word(64 + 32 * count as usize + 4 * number as usize)
                );
            }
            if grid != 0 {
                assert_eq!(offset % 4096, 0);
                let start = TileCoordinate::ORIGIN.in_subresource(index);
                let region =
                    TileRegion::boxed(start, [grid & 0xFFFF, grid >> 16, word(entry + 28)]);
                let flags = TileCopyFlags::LINEAR_BUFFER_TO_SWIZZLED_TILED_RESOURCE;
                commands.copy_tiles(&resource, &region, &buffer, offset as u64, flags).unwrap();
                continue;
            }
            // A layer's small mips are laid out by one call of GetCopyableFootprints.
            let rest = desc.mip_levels - index % desc.mip_levels;
            let footprints = tail.get_or_insert_with(|| {
                assert_eq!(offset % 4096, 0);
                desc.copyable_footprints(index, Some(rest), offset as u64).unwrap()
            });
            let footprint = footprints.next().unwrap().footprint;
            tail.take_if(|_| rest == 1);
            assert_eq!((footprint.offset, footprint.row_pitch), (offset as u64, word(entry + 20)));
            let (dst, src) = (
                CopyLocation::Subresource(&resource, index),
                CopyLocation::Footprint(&buffer, footprint),
            );
            commands.copy_texture_region(dst, [0; 3], src, None).unwrap();
        }
        let queue = device.create_queue().unwrap();
        queue.execute(&commands).and_then(|()| queue.wait_idle()).unwrap();

        for (expected, index) in subresources(&texture).iter().zip(0..) {
            let mut texels = vec![0; expected.len()];
            resource.read(index, None, &mut texels, Pitch::TIGHT).unwrap();
            assert!(texels == *expected, "subresource {index} of {desc:?}");
        }
    }
}

#[test]
fn texels_survive_dds_to_baked_to_dds() {
    for texture in
        descs().into_iter().chain([ResourceDesc::texture_2d(NV12, 600, 400)]).map(noise_texture)
    {
        let (first, second) = (file_of(b""), file_of(b""));
        texture.save_dds(first.path(), &mut no_progress).unwrap();
        let from_dds = baked(&Texture::open(first.path()).unwrap());
        assert!(from_dds == baked(&texture), "{texture:?}");

        let reopened = open(&from_dds).unwrap();
        assert!(subresources(&reopened) == subresources(&texture), "{texture:?}");
        assert!(baked(&reopened) == from_dds, "{texture:?}");
        reopened.save_dds(second.path(), &mut no_progress).unwrap();
        assert!(fs::read(first.path()).unwrap() == fs::read(second.path()).unwrap(), "{texture:?}");
    }
}

#[test]
fn a_box_is_the_same_from_tiles_and_from_rows() {
    let texture = noise_texture(ResourceDesc::texture_3d(R16_UINT, 70, 65, 40).with_mip_levels(2));
    let (reopened, whole) = (open(&baked(&texture)).unwrap(), subresources(&texture));
    for (index, [width, height]) in [[70, 65], [35, 32]].into_iter().enumerate() {
        let area = TexelBox { start: [29, 30, 15], end: [34, 32, 18] };
        let row = |z: usize, y: usize| &whole[index][((z * height + y) * width + 29) * 2..][..10];
        let expected = Vec::from_iter((15..18).flat_map(|z| [row(z, 30), row(z, 31)])).concat();
        for source in [&texture, &reopened] {
            let mut texels = [0; 60];
            source.read(index as u32, Some(area), &mut texels).unwrap();
            assert_eq!(texels[..], expected);
        }
    }
}

#[test]
fn every_byte_is_checked() {
    let desc = ResourceDesc::texture_2d(R32_UINT, 130, 128).with_mip_levels(3);
    for whole in [baked(&noise_texture(desc)), compressed(&noise_texture(desc))] {
        for at in (12..240).chain((240..whole.len()).step_by(1021)).chain([whole.len() - 1]) {
            let mut flipped = whole.clone();
            flipped[at] ^= 0x10;
            let message = refusal(&flipped);
            assert!(
                message.contains("damaged") || message.contains("truncated"),
                "{at}: {message}"
            );
        }
        assert_says(refusal(&whole[..whole.len() - 1]), "truncated");
        assert_says(refusal(&[&whole[..], b"!"].concat()), "follow its end");
        assert_says(
            refusal(&[&whole[..8], &[3], &whole[9..]].concat()),
            "version 3, which is newer",
        );
    }
}

#[test]
fn a_compressed_tile_is_nothing_or_itself_or_a_frame() {
    let tiles = [vec![0; TILE], noise(TILE), b"pattern.".repeat(TILE / 8)];
    let shape = Shape::new(&ResourceDesc::texture_2d(R8_UNORM, 256, 768)).unwrap();
    let file = compressed(&Texture::from_bytes(shape, tiles.concat()).unwrap());
    let frame = &file[4096 + TILE..];
    assert_eq!(zstd::decode_all(frame).unwrap(), tiles[2]);
    assert!(file[4096..][..TILE] == tiles[1]);
    let checksums = [0, crc32fast::hash(&tiles[1]), crc32fast::hash(frame)];
    assert_eq!(
        file[84 + 32..][..24],
        words(&[checksums, [0, TILE as u32, frame.len() as u32]].concat())
    );
    assert_eq!((file[8], file[64]), (2, 1));
}

#[test]
fn compression_changes_no_texel() {
    for desc in descs().into_iter().chain([ResourceDesc::texture_2d(R32_UINT, 2048, 1100)]) {
        let shape = Shape::new(&desc).unwrap();
        let texels =
            noise(shape.packed_bytes() as usize).iter().map(|byte| byte / 100).collect::<Vec<_>>();
        let texture = Texture::from_bytes(shape, texels).unwrap();
        let (plain, file) = (baked(&texture), compressed(&texture));
        assert!(file.len() < plain.len() / 2, "{desc:?}");
        assert!(baked(&open(&file).unwrap()) == plain, "{desc:?}");
    }
}

#[test]
fn a_function_bakes_as_its_texels_do() {
    for texture in descs().map(noise_texture) {
        let source = texture.clone();
        let fill = move |subresource, tile: Option<[u32; 3]>, out: &mut [u8]| match tile {
            Some([x, y, z]) => Ok(source.read_tiles(TileCoordinate { x, y, z, subresource }, out)?),
            None => Ok(source.read(subresource, None, out)?),
        };
        assert!(baked(&Texture::from_fn(*texture.shape(), fill)) == baked(&texture), "{texture:?}");
    }
}

#[test]
fn a_damaged_file_leaves_the_target_of_an_upload_alone() {
    let desc = ResourceDesc::texture_2d(R32_UINT, 1024, 1024);
    let mut file = baked(&noise_texture(desc));
    *file.last_mut().unwrap() ^= 1;
    let host = Host::new();
    let device = host.device();
    let resource = device.create_committed_resource(&desc, HeapType::Default).unwrap();
    assert_says(open(&file).unwrap().upload(&resource).unwrap_err().to_string(), "checksum");
    let mut texels = vec![1; 4 << 20];
    resource.read(0, None, &mut texels, Pitch::TIGHT).unwrap();
    assert!(texels.iter().all(|&byte| byte == 0));
}

/// The fixture is never to be made again: files that users have baked must keep opening.
#[test]
fn version_1_still_opens() {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures/version_1.tiles");
    let desc = ResourceDesc::texture_2d(R8G8B8A8_UNORM, 128, 128).with_mip_levels(3);
    let mut shape = Shape::new(&desc).unwrap();
    shape.alpha_mode = AlphaMode::Straight;
    let texels = Vec::from_iter((0..shape.packed_bytes()).map(|at| (at % 251) as u8));

    let texture = Texture::open(&path).unwrap();
    assert_eq!(*texture.shape(), shape);
    assert!(subresources(&texture).concat() == texels);
    assert!(baked(&texture) == fs::read(path).unwrap(), "what needs nothing new stays version 1");
}

#[test]
fn output_appears_whole_or_not_at_all() {
    let folder = tempfile::tempdir().unwrap();
    let [input, link, output] = ["in.dds", "link", "out"].map(|name| folder.path().join(name));
    noise_texture(descs()[0]).save_dds(&input, &mut no_progress).unwrap();
    fs::hard_link(&input, &link).unwrap();
    fs::write(&output, "old").unwrap();
    let texture = Texture::open(&input).unwrap();

    for path in [&input, &link] {
        assert!(matches!(
            texture.bake(path, &mut no_progress).unwrap_err().problem,
            Problem::ReplacesInput
        ));
    }
    let mut cancel =
        |done, _| if done > 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    assert!(matches!(texture.bake(&output, &mut cancel).unwrap_err().problem, Problem::Cancelled));
    fs::File::options().write(true).open(&input).unwrap().set_len(1 << 20).unwrap();
    let error = texture.bake(&output, &mut no_progress).unwrap_err();
    assert_eq!(error.path, Some(input));

    assert_eq!(fs::read(&output).unwrap(), b"old");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}
