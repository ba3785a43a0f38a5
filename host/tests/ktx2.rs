//! KTX2 files, plain and supercompressed.

mod common;

use std::io::Write;

use common::*;
use tilemem::Format::*;
use tilemem::ResourceDesc;
use tilemem_host::files::{AlphaMode, FileType, Shape, Texture, TextureFormat};

const VK_R8_UNORM: u32 = 9;
const ZSTANDARD: u32 = 2;
const ZLIB: u32 = 3;

/// `counts` are width, height, depth, layers, faces and levels. The smallest level comes first.
fn ktx2(format: u32, counts: [u32; 6], scheme: u32, levels: &[&[u8]]) -> Vec<u8> {
    let pack = |level: &&[u8]| match scheme {
        ZSTANDARD => {
            let mut compressor = zstd::bulk::Compressor::new(1).unwrap();
            compressor.include_checksum(true).unwrap();
            // A skippable frame may come before the data.
            [words(&[0x184D_2A50, 4, 0]), compressor.compress(level).unwrap()].concat()
        }
        ZLIB => {
            let mut encoder = flate2::write::ZlibEncoder::new(Vec::new(), Default::default());
            encoder.write_all(level).unwrap();
            encoder.finish().unwrap()
        }
        _ => level.to_vec(),
    };
    let packed: Vec<_> = levels.iter().map(pack).collect();
    let mut bytes = b"\xABKTX 20\xBB\r\n\x1A\n".to_vec();
    bytes.extend(words(&[&[format, 1][..], &counts, &[scheme], &[0; 8]].concat()));
    for (mip, level) in levels.iter().enumerate() {
        let offset = 80 + 24 * levels.len() + packed[mip + 1..].iter().map(Vec::len).sum::<usize>();
        bytes.extend(
            [offset, packed[mip].len(), level.len()]
                .map(|n| (n as u64).to_le_bytes())
                .as_flattened(),
        );
    }
    bytes.extend(packed.iter().rev().flatten());
    bytes
}

/// Adds key/value data to the end of a file.
fn with_metadata(mut file: Vec<u8>, pairs: &[&str]) -> Vec<u8> {
    let start = file.len();
    for pair in pairs {
        file.extend(words(&[pair.len() as u32]).into_iter().chain(pair.bytes()));
        file.resize(start + (file.len() - start).next_multiple_of(4), 0);
    }
    let place = words(&[start as u32, (file.len() - start) as u32]);
    file[56..64].copy_from_slice(&place);
    file
}

#[test]
fn levels_are_dealt_out_to_layers() {
    for scheme in [0, ZSTANDARD, ZLIB] {
        let texture =
            open(&ktx2(VK_R8_UNORM, [2, 2, 0, 2, 1, 2], scheme, &[b"AAAABBBB", b"ab"])).unwrap();
        assert_eq!(subresources(&texture), [&b"AAAA"[..], b"a", b"BBBB", b"b"]);
    }
}

#[test]
fn stencil_comes_before_24_bit_depth() {
    for scheme in [0, ZSTANDARD] {
        let texture = open(&ktx2(129, [1, 1, 0, 2, 1, 1], scheme, &[b"sdddSDDD"])).unwrap();
        assert_eq!(subresources(&texture), [&b"ddd\0"[..], b"DDD\0", b"s", b"S"]);
    }
}

#[test]
fn zeros_in_the_counts_choose_the_kind_of_texture() {
    let square = ResourceDesc::texture_2d(R8_UNORM, 2, 2);
    for (counts, len, desc, is_cube) in [
        ([2, 2, 0, 0, 1, 0], 4, square, false),
        ([2, 0, 0, 3, 1, 1], 6, ResourceDesc::texture_1d(R8_UNORM, 2).with_array_size(3), false),
        ([2, 2, 3, 0, 1, 1], 12, ResourceDesc::texture_3d(R8_UNORM, 2, 2, 3), false),
        ([2, 2, 0, 2, 6, 1], 48, square.with_array_size(12), true),
    ] {
        let texture = open(&ktx2(VK_R8_UNORM, counts, 0, &[&noise(len)])).unwrap();
        assert_eq!((*texture.shape().desc(), texture.shape().is_cube()), (desc, is_cube));
        assert_eq!(subresources(&texture).concat(), noise(len));
    }
}

#[test]
fn vulkan_formats_get_their_dxgi_equals() {
    for (number, format, len) in [
        (4, B5G6R5_UNORM, 2),
        (8, B5G5R5A1_UNORM, 2),
        (43, R8G8B8A8_UNORM_SRGB, 4),
        (51, R8G8B8A8_UNORM, 4),
        (64, R10G10B10A2_UNORM, 4),
        (97, R16G16B16A16_FLOAT, 8),
        (106, R32G32B32_FLOAT, 12),
        (122, R11G11B10_FLOAT, 4),
        (131, BC1_UNORM, 8),
        (143, BC6H_UF16, 16),
        (146, BC7_UNORM_SRGB, 16),
        (1_000_340_000, B4G4R4A4_UNORM, 2),
    ] {
        let texture = open(&ktx2(number, [1, 1, 0, 0, 1, 1], 0, &[&noise(len)])).unwrap();
        assert_eq!(texture.shape().desc().format, format);
    }
}

#[test]
fn formats_with_no_equal_are_refused_by_name() {
    for (number, scheme, name) in [
        (112, 0, "R64_SFLOAT"),
        (1_000_054_000, 0, "PVRTC1_2BPP"),
        (999, 0, "VkFormat 999"),
        (0, 1, "Basis"),
    ] {
        assert_says(refusal(&ktx2(number, [1, 1, 0, 0, 1, 1], scheme, &[&[0; 16]])), name);
    }
    assert_says(refusal(b"\xABKTX 11\xBB\r\n\x1A\n"), "KTX version 1");
}

#[test]
fn a_level_too_large_for_memory_still_unpacks() {
    let texels: Vec<u8> = (0..17u32 << 20).map(|at| (at >> 13) as u8).collect();
    let texture = open(&ktx2(VK_R8_UNORM, [4096, 4352, 0, 0, 1, 1], ZLIB, &[&texels])).unwrap();
    assert!(subresources(&texture) == [texels]);
}

#[test]
fn damage_is_named() {
    let packed = ktx2(VK_R8_UNORM, [16, 16, 0, 0, 1, 1], ZSTANDARD, &[&noise(256)]);
    for len in 12..packed.len() {
        assert_says(refusal(&packed[..len]), "truncated");
    }
    for at in [116, 200] {
        let mut flipped = packed.clone();
        flipped[at] ^= 1;
        assert_says(refusal(&flipped), "Zstandard data of level 0");
    }
    assert_says(
        refusal(&ktx2(VK_R8_UNORM, [4, 4, 0, 0, 1, 1], 0, &[&[0; 15]])),
        "level 0 has 15 bytes",
    );

    let mut boastful = ktx2(VK_R8_UNORM, [16384, 16384, 0, 0, 1, 1], ZSTANDARD, &[&[0; 16]]);
    boastful[96..100].copy_from_slice(&words(&[1 << 28]));
    assert_says(refusal(&boastful), "cannot unpack to 268435456");
}

#[test]
fn texels_that_dxgi_lacks_are_widened() {
    let cases: [(_, _, &[u8], &[u8]); 9] = [
        (23, R8G8B8A8_UNORM, b"RGB", b"RGB\xFF"),
        (36, R8G8B8A8_UNORM_SRGB, b"BGR", b"RGB\xFF"),
        (24, R8G8B8A8_SNORM, b"RGB", b"RGB\x7F"),
        (27, R8G8B8A8_UINT, b"RGB", b"RGB\x01"),
        (15, R8G8B8A8_UNORM_SRGB, b"R", b"R\0\0\xFF"),
        (84, R16G16B16A16_UNORM, b"rRgGbB", b"rRgGbB\xFF\xFF"),
        (90, R16G16B16A16_FLOAT, b"rRgGbB", b"rRgGbB\0\x3C"),
        (5, B5G6R5_UNORM, &[0x1F, 0], &[0, 0xF8]),
        (58, R10G10B10A2_UNORM, &[0xFF, 3, 0, 0x40], &[0, 0, 0xF0, 0x7F]),
    ];
    for (number, format, stored, texel) in cases {
        for scheme in [0, ZSTANDARD] {
            let texture =
                open(&ktx2(number, [3, 1, 0, 2, 1, 1], scheme, &[&stored.repeat(6)])).unwrap();
            assert_eq!(texture.shape().desc().format, format);
            assert_eq!(subresources(&texture), [texel.repeat(3), texel.repeat(3)], "{number}");
        }
    }
}

#[test]
fn orientation_and_swizzle_are_kept_or_applied() {
    let plain = ktx2(16, [2, 2, 0, 0, 1, 1], 0, &[b"aAbBcCdD"]);
    let texture =
        open(&with_metadata(plain, &["KTXorientation\0ru\0", "KTXswizzle\0g1r0\0"])).unwrap();
    assert_eq!(subresources(&texture), [b"aAbBcCdD"]);
    for kept in [FileType::Ktx2, FileType::Baked].map(|file_type| saved_as(&texture, file_type)) {
        let shape = kept.shape();
        assert_eq!(
            (shape.orientation.letters(2), shape.swizzle.to_string()),
            ("ru".into(), "g1r0".into())
        );
        assert_eq!(subresources(&kept), [b"aAbBcCdD"]);
    }
    for applied in [FileType::Dds, FileType::Png].map(|file_type| saved_as(&texture, file_type)) {
        assert_eq!(subresources(&applied), [b"C\xFFc\0D\xFFd\0A\xFFa\0B\xFFb\0"]);
    }
}

#[test]
fn what_blocks_cannot_take_is_refused_by_name() {
    let blocks =
        |pair| open(&with_metadata(ktx2(145, [4, 4, 0, 0, 1, 1], 0, &[&[0; 16]]), &[pair]));
    assert_says(
        refusal_to_save(&blocks("KTXorientation\0ru\0").unwrap(), FileType::Dds),
        "orientation ru",
    );
    assert_says(
        refusal_to_save(&blocks("KTXswizzle\0bgra\0").unwrap(), FileType::Dds),
        "swizzle bgra",
    );
    let opaque = saved_as(&blocks("KTXswizzle\0rgb1\0").unwrap(), FileType::Dds);
    assert_eq!(opaque.shape().alpha_mode, AlphaMode::Opaque);
    assert_says(blocks("KTXswizzle\0rgbx\0").unwrap_err().to_string(), "swizzle 'rgbx'");
}

#[test]
fn bc1_without_alpha_stays_opaque() {
    // Every texel has the index that BC1 with alpha takes for transparent black.
    let block = [0, 0, 0, 0, 255, 255, 255, 255];
    let texture = open(&ktx2(131, [4, 4, 0, 0, 1, 1], 0, &[&block])).unwrap();
    for file_type in [FileType::Dds, FileType::Ktx2, FileType::Baked] {
        let saved = saved_as(&texture, file_type);
        assert_eq!(encoded(&saved, FileType::Ktx2)[12], 131);
        assert_eq!(saved.decode(0, 0, None).unwrap().bytes[..4], [0, 0, 0, 255]);
    }
}

#[test]
fn an_unusual_colour_space_is_kept_or_refused() {
    let mut file =
        encoded(&noise_texture(ResourceDesc::texture_2d(R16_UNORM, 2, 2)), FileType::Ktx2);
    file[117..119].copy_from_slice(&[4, 15]);
    let texture = saved_as(&open(&file).unwrap(), FileType::Baked);
    assert_eq!(encoded(&texture, FileType::Ktx2), file);
    assert_says(refusal_to_save(&texture, FileType::Dds), "BT2020 primaries");
}

#[test]
fn another_reader_finds_each_level_of_a_saved_file() {
    let format: TextureFormat = "ASTC_5x4_SRGB".parse().unwrap();
    let desc = ResourceDesc::texture_2d(UNKNOWN, 11, 11).with_array_size(12).with_mip_levels(3);
    let shape = Shape::with_format(&desc, format).unwrap().with_cube(true).unwrap();
    // The mips have 3x3, 1x2 and 1x1 blocks.
    let texels = noise(12 * 12 * 16);
    let texture = Texture::from_bytes(shape, texels.clone()).unwrap();
    let reader = ktx2::Reader::new(encoded(&texture, FileType::Ktx2)).unwrap();
    let header = reader.header();
    assert_eq!(
        (header.format.unwrap().value(), header.layer_count, header.face_count),
        (160, 2, 6)
    );
    assert_eq!(reader.levels().len(), 3);
    for (level, range) in reader.levels().zip([0..144, 144..176, 176..192]) {
        assert_eq!(
            level.data,
            Vec::from_iter(texels.chunks(192).map(|it| &it[range.clone()])).concat()
        );
    }
    assert_eq!(*saved_as(&texture, FileType::Dds).to_linear().unwrap(), texels);
    assert_says(
        refusal_to_save(&texture, FileType::Baked),
        "no resources of the format ASTC_5x4_SRGB",
    );
}
